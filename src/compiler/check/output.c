/* Checks the functions of a script that send a record to user space. */
#include "compiler/check/state.h"

static struct sonde_error *call_printf(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	const struct node *format = node->operands[0];
	const struct statement *code;

	if (format->kind != NODE_STRING)
		return error_at(format->span, "printf() takes a format in double quotes first");

	struct syntax action = { .format = format->token,
				 .values = node->operands + 1,
				 .value_count = node->operand_count - 1 };

	TRY(check_action(checker, &action, &code));
	for (uint32_t i = 0; i < code->capture_count; i++) {
		/* Both would build their records in the same memory. */
		if (capture_uses(&code->captures[i]) & USE_RECORD)
			return error_at(action.values[i]->span,
					"a value that is printed cannot print something itself");
	}
	*out = typed_nothing(checker, code);
	return NULL;
}

const struct function output_functions[] = {
	{ "printf", 1, UINT32_MAX, call_printf },
	{},
};
