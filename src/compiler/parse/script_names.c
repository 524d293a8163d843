/* What the names that a script does not declare stand for. */
#include <ctype.h>

#include "base/text.h"
#include "compiler/parse/parser.h"

static const struct {
	const char *name, *builtin;
} builtins[] = {
	{ "pid", "$tgid" }, { "tid", "$pid" },	 { "uid", "$uid" },	 { "gid", "$gid" },
	{ "cpu", "$cpu" },  { "comm", "$comm" }, { "curtask", "$task" }, { "nsecs", "$nsecs" },
};

static const struct type_name int64_type = { .base = BASE_INT, .size = 8, .is_signed = true };

/* Arguments count from 0. Like the result, they are numbers, whatever their declared type. */
const struct node *script_name_translate(struct arena *arena, const struct node *node)
{
	const char *name = node->token->text;

	for (size_t i = 0; i < ARRAY_SIZE(builtins); i++) {
		if (!strcmp(name, builtins[i].name))
			return node_named(arena, NODE_BUILTIN, node->span, builtins[i].builtin);
	}
	if (starts_with(name, "arg") && isdigit((uint8_t)name[3]) && !name[4])
		node = node_named(arena, NODE_NAME, node->span,
				  arena_printf(arena, "arg%d", name[3] - '0' + 1));
	else if (strcmp(name, "retval") != 0)
		return node;
	return node_new(arena, (struct node){ NODE_CAST, .span = node->span, .type = &int64_type,
					      OPERANDS(node) });
}
