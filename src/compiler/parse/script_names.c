/* Turns a script's argN and sargN, which count from 0, into calls that take the number. */
#include <ctype.h>

#include "base/text.h"
#include "compiler/parse/parser.h"

const struct node *script_name_translate(struct arena *arena, const struct node *node)
{
	const char *name = node->token->text;
	bool is_on_stack = name[0] == 's';
	char *end;

	name += is_on_stack;
	if (node->kind != NODE_NAME || !starts_with(name, "arg") || !isdigit((uint8_t)name[3]))
		return node;

	unsigned long number = strtoul(name + 3, &end, 10);

	if (*end || number > UINT8_MAX)
		return node;

	const struct node *call = node_named(arena, NODE_CALL, node->span,
					     is_on_stack ? "$stack_argument" : "$argument");

	return node_new(arena,
			(struct node){ NODE_CALL, .span = node->span, .token = call->token,
				       OPERANDS(node_number(arena, node->span, (int64_t)number)) });
}
