/* Finds the function that a call names, among the families that the probe may use. */
#include "compiler/check/containers.h"
#include "compiler/check/foreign.h"
#include "compiler/check/library.h"

static const struct {
	const struct function *functions;
	bool needs_script;
} families[] = {
	{ builtin_functions, true },
	{ string_functions, true },
	{ address_functions, true },
	{ stack_functions, true },
	{ static_functions, true },
	{ map_functions, true },
	/* In a script, the families above hide those of these that have the same name. */
	{ value_functions, false },
	{ per_cpu_functions, false },
	{ output_functions, true },
	{ effect_functions, true },
};

static struct sonde_error *function_call(struct checker *checker, const struct function *function,
					 const struct node *node, struct typed *out)
{
	static const char *const counts[] = { "no arguments", "one argument", "two arguments" };
	bool has_too_few = node->operand_count < function->fewest;
	uint32_t limit = has_too_few ? function->fewest : function->most;

	if (!has_too_few && node->operand_count <= function->most)
		return function->check(checker, node, out);
	return error_at(node->span, "%s() takes %s%s", function->name,
			function->fewest == function->most ? ""
			: has_too_few			   ? "at least "
							   : "at most ",
			limit < ARRAY_SIZE(counts)
				? counts[limit]
				: arena_printf(checker->make.arena, "%u arguments", limit));
}

/* In a script, `pid` stands for `pid()`. The other such names are offered as suggestions. */
bool function_needs_no_call(const struct checker *checker, struct suggestion *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(families) && checker->script; i++) {
		for (const struct function *row = families[i].functions; row->name; row++) {
			if (row->fewest)
				continue;
			if (!strcmp(name->typed, row->name))
				return true;
			suggestion_offer(name, row->name);
		}
	}
	return false;
}

struct sonde_error *check_call(struct checker *checker, const struct node *node, struct typed *out)
{
	const char *name = node->token->text;
	struct suggestion near = { .typed = name };

	if (name[0] == '.')
		return check_method(checker, node, out);
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		if (families[i].needs_script && !checker->script)
			continue;
		for (const struct function *row = families[i].functions; row->name; row++) {
			if (!strcmp(name, row->name))
				return function_call(checker, row, node, out);
			if (row->name[0] != '$')
				suggestion_offer(&near, row->name);
		}
	}
	if ((aggregate_find(name) || !strcmp(name, "tseries")) && checker->script)
		return error_at(node->span,
				"an aggregate is assigned to a map, as in '@m[KEY] = %s(...)'",
				name);
	if (aggregate_find(name))
		return error_at(node->span,
				"an aggregate is the whole action, as in '%s(...) by KEY'", name);
	if (!checker->script && foreign_function_advice(name))
		return error_at(node->token->span, "there is no function '%s'; %s", name,
				foreign_function_advice(name));
	for (size_t kind = AGGREGATE_COUNT; kind <= AGGREGATE_HIST; kind++)
		suggestion_offer(&near, aggregate_names[kind]);
	return error_at(node->token->span, "there is no function '%s'%s", name,
			suggestion_text(&near));
}
