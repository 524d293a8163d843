/* Checks the functions of a script that take effect in the kernel, at once: exit and the unsafe. */
#include <ctype.h>
#include <linux/bpf.h>
#include <signal.h>

#include "base/text.h"
#include "compiler/check/library.h"
#include "linux/constants.h"

struct sonde_error *check_unsafe(const struct checker *checker, const struct node *call)
{
	if (checker->script->is_unsafe)
		return NULL;
	return error_at(call->token->span, "%s() changes the system, so it needs --unsafe",
			call->token->text);
}

static struct sonde_error *call_exit(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	struct typed status = { .expr = expr_constant(&checker->make, 0) };
	const struct statement *code = NULL;

	if (node->operand_count)
		TRY(check_integer(checker, node->operands[0], &status));
	statement_add(&checker->make, &code, STATEMENT_EXIT, .value = status.expr);
	*out = typed_nothing(checker, code);
	return NULL;
}

static struct sonde_error *helper_call(struct checker *checker, struct routine_call call,
				       struct typed *out)
{
	const struct statement *code = NULL;

	call.acts = true;
	TRY(routine_add(checker, &code, call, NULL));
	*out = typed_nothing(checker, code);
	return NULL;
}

/* A number, or a name with or without its "SIG". */
static struct sonde_error *signal_check(struct checker *checker, const struct node *node,
					struct typed *signal)
{
	if (node->kind == NODE_STRING) {
		char *name = arena_printf(checker->make.arena, "SIG%s", node->token->text);
		int64_t number;

		for (char *at = name; *at; at++)
			*at = (char)toupper((uint8_t)*at);
		if (!linux_constant(name + (starts_with(name, "SIGSIG") ? 3 : 0), &number))
			return error_at(node->span, "there is no such signal");
		signal->expr = expr_constant(&checker->make, number);
	} else {
		TRY(check_integer(checker, node, signal));
	}
	if (signal->expr->kind == EXPR_CONSTANT &&
	    (signal->expr->number < 1 || signal->expr->number >= NSIG))
		return error_at(node->span, "a signal's number lies between 1 and %d", NSIG - 1);
	return NULL;
}

static struct sonde_error *call_signal(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	struct typed signal = {};

	TRY(check_unsafe(checker, node));
	if (probe_is_one_of(checker, " begin end interval self iter "))
		return error_at(node->span, "this probe runs in sonde, which %s() would hit",
				node->token->text);
	TRY(signal_check(checker, node->operands[0], &signal));
	return helper_call(checker,
			   (struct routine_call){ .helper = token_is(node->token, "signal")
								    ? BPF_FUNC_send_signal
								    : BPF_FUNC_send_signal_thread,
						  .may_fault = true,
						  .arguments = { argument_value(signal.expr) } },
			   out);
}

static struct sonde_error *call_override(struct checker *checker, const struct node *node,
					 struct typed *out)
{
	struct typed result;

	TRY(check_unsafe(checker, node));
	if (!probe_is_one_of(checker, " kprobe ") || !checker->site->is_entry)
		return error_at(node->span,
				"override() works only in a kprobe at a function's entry");
	TRY(check_integer(checker, node->operands[0], &result));
	checker->probe->overrides = true;
	return helper_call(checker,
			   (struct routine_call){ .helper = BPF_FUNC_override_return,
						  .uses = USE_FRAME | USE_CONTEXT,
						  .arguments = { { .kind = ARGUMENT_CONTEXT },
								 argument_value(result.expr) } },
			   out);
}

static struct sonde_error *call_refuse(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	(void)checker, (void)out;
	return error_at(node->token->span, "%s() is not supported", node->token->text);
}

const struct function effect_functions[] = {
	{ "exit", 0, 1, call_exit },
	{ "signal", 1, 1, call_signal },
	{ "signal_thread", 1, 1, call_signal },
	{ "override", 1, 1, call_override },
	{ "skboutput", 1, UINT32_MAX, call_refuse },
	{ "unwatch", 1, UINT32_MAX, call_refuse },
	{ "write_user", 1, UINT32_MAX, call_refuse },
	{},
};
