/*
 * A profile as folded stacks: a line for each, root first, as flame-graph tools read them. Against
 * a baseline a line ends with two weights, which flamegraph.pl draws as a difference.
 */
#include "output/profile.h"

struct fold {
	const char *text;
	__int128 weight, baseline;
};

static void frames_write(const struct profile_stack *stack, struct buffer *text)
{
	for (uint32_t i = 0; i < stack->count; i++) {
		if (i)
			buffer_add_char(text, ';');

		/* A semicolon separates frames, so none may stand inside one. */
		for (const char *at = stack->frames[i]->name; *at; at++)
			buffer_add_char(text, *at == ';' ? ':' : *at);
		/* The marks by which flamegraph.pl colours frames. */
		if (stack->frames[i]->kind == FUNCTION_KERNEL)
			put_literal(text, "_[k]");
		else if (stack->frames[i]->is_inlined)
			put_literal(text, "_[i]");
	}
}

static int fold_compare(const void *left, const void *right)
{
	return strcmp(((const struct fold *)left)->text, ((const struct fold *)right)->text);
}

void profile_folded(const struct profile *profile, struct buffer *out)
{
	AUTO_VECTOR VECTOR(struct fold) folds = {};
	AUTO_ARENA struct arena arena = {};
	AUTO_BUFFER struct buffer text = {};

	vector_for_each(stack, &profile->stacks) {
		text.size = 0;
		frames_write(*stack, &text);
		vector_push(&folds, (struct fold){ arena_strdup(&arena, buffer_string(&text)),
						   (*stack)->weight, (*stack)->baseline });
	}
	vector_sort(&folds, fold_compare);

	/* Stacks that differ only in their modules or their state read the same. */
	vector_for_each(fold, &folds) {
		if (fold < vector_last(&folds) && !fold_compare(fold, fold + 1)) {
			fold[1].weight += fold->weight;
			fold[1].baseline += fold->baseline;
			continue;
		}
		buffer_printf(out, "%s ", fold->text);
		if (profile->has_baseline) {
			put_wide(out, fold->baseline);
			buffer_add_char(out, ' ');
		}
		put_wide(out, fold->weight);
		buffer_add_char(out, '\n');
	}
}

struct sink *folded_sink_new(struct destination destination)
{
	return profile_sink_new(destination, profile_folded, NULL);
}
