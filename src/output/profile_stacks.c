/* A profile as data for a program: a line of JSON for each distinct stack. */
#include "output/escape.h"
#include "output/profile.h"

static void frames_write(const struct profile_stack *stack, uint32_t first, uint32_t end,
			 struct buffer *out)
{
	static const char *const kinds[] = {
		[FUNCTION_USER] = "user", [FUNCTION_KERNEL] = "kernel", [FUNCTION_LABEL] = "label"
	};

	for (uint32_t i = first; i < end; i++) {
		buffer_add_string(out, i > first ? ",{\"name\":" : "{\"name\":");
		escape_json_name(out, stack->frames[i]->name);
		put_literal(out, ",\"module\":");
		escape_json_name(out, stack->frames[i]->module);
		buffer_printf(out, ",\"kind\":\"%s\"}", kinds[stack->frames[i]->kind]);
	}
}

void profile_stacks(const struct profile *profile, struct buffer *out)
{
	vector_for_each(item, &profile->stacks) {
		const struct profile_stack *stack = *item;

		buffer_printf(out, "{\"state\":\"%s\",\"samples\":%ju,\"weight_us\":",
			      sample_schemas[stack->state].name ?: "", (uintmax_t)stack->events);
		put_wide(out, stack->weight);
		put_literal(out, ",\"frames\":[");
		frames_write(stack, 0, stack->own, out);
		/* One frame, "--", stands between the two. */
		put_literal(out, "],\"waker\":[");
		frames_write(stack, stack->own + 1, stack->count, out);
		put_literal(out, "]}\n");
	}
}
