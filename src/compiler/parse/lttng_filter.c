/* Parses LTTng's filters: C's syntax with other precedences, turned into sonde's tree. */
#include <sys/utsname.h>

#include "compiler/parse/parser.h"
#include "event/context.h"

/* Bitwise operators bind tighter than comparisons, and there is no arithmetic. */
static const struct binary_operator lttng_operators[] = {
	{ "||", OP_LOGICAL_OR, 1 }, { "&&", OP_LOGICAL_AND, 2 },
	{ "==", OP_EQ, 3 },	    { "!=", OP_NE, 3 },
	{ "<", OP_LT, 4 },	    { "<=", OP_LE, 4 },
	{ ">", OP_GT, 4 },	    { ">=", OP_GE, 4 },
	{ "|", OP_OR, 5 },	    { "^", OP_XOR, 6 },
	{ "&", OP_AND, 7 },	    { "<<", OP_SHL, 8 },
	{ ">>", OP_SHR, 8 },	    {},
};

/* Every integer of a filter is 64 bits wide and signed. */
static const struct type_name long_type = { .base = BASE_INT, .size = 8, .is_signed = true };

static const struct {
	const char *name, *builtin;
} contexts[] = {
	{ "pid", "$tgid" },  { "tid", "$pid" },	  { "procname", "$comm" }, { "cpu_id", "$cpu" },
	{ "uid", "$uid" },   { "gid", "$gid" },	  { "ppid", "$ppid" },	   { "vpid", "$vpid" },
	{ "vtid", "$vtid" }, { "prio", "$prio" }, { "nice", "$nice" },
};

/* A string that is data and no pattern, so it is wrapped in a cast. */
static const struct node *hostname_node(struct arena *arena, struct span span)
{
	static const struct type_name text_type = { .base = BASE_CHAR, .pointers = 1 };
	struct utsname machine = {};

	uname(&machine);

	struct node *name =
		node_named(arena, NODE_STRING, span, arena_strdup(arena, machine.nodename));

	return node_new(arena, (struct node){ NODE_CAST, .span = span, .type = &text_type,
					      OPERANDS(name) });
}

static struct sonde_error *context_rewrite(struct arena *arena, const struct node **node)
{
	const struct token *name = (*node)->token;

	if (token_is(name, "hostname")) {
		*node = hostname_node(arena, (*node)->span);
		return NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(contexts); i++) {
		if (token_is(name, contexts[i].name)) {
			*node = node_named(arena, NODE_BUILTIN, (*node)->span, contexts[i].builtin);
			return NULL;
		}
	}
	if (context_kind_find(name->text) >= 0) {
		*node = node_named(arena, NODE_BUILTIN, (*node)->span, name->text);
		return NULL;
	}
	return error_at((*node)->span, "a filter cannot test the context '%s'", name->text);
}

/* Only a star is special in LTTng's strings, so the rest of a glob's characters are escaped. */
static const struct node *pattern_rewrite(struct arena *arena, struct node *node)
{
	struct token *pattern = arena_copy(arena, node->token, sizeof(*pattern));
	char *out = arena_alloc(arena, (size_t)pattern->size * 2 + 1);

	pattern->text = out;
	for (const char *at = node->token->text; *at; at++) {
		if (*at == '\\' && at[1])
			*out++ = *at++;
		else if (*at == '?' || *at == '[')
			*out++ = '\\';
		*out++ = *at;
	}
	pattern->size = out - pattern->text;
	node->token = pattern;
	return node;
}

static const struct node *wrapped(struct arena *arena, enum node_kind kind, enum operator_kind op,
				  const struct node *inner)
{
	return node_new(arena, (struct node){ kind, op, inner->span, inner->token, &long_type,
					      OPERANDS(inner) });
}

/* A comparison with a string is a match. */
static const struct node *equality_rewrite(struct arena *arena, const struct node *node)
{
	bool is_swapped = node->operands[0]->kind == NODE_STRING;
	const struct node *text = node->operands[is_swapped],
			  *pattern = node->operands[!is_swapped];

	if (pattern->kind != NODE_STRING)
		return node;
	return wrapped(arena, NODE_UNARY, node->op == OP_NE ? OP_NOT : OP_PLUS,
		       node_new(arena, (struct node){ NODE_BINARY, OP_MATCH, node->span,
						      node->token, OPERANDS(text, pattern) }));
}

static struct sonde_error *node_rewrite(struct arena *arena, const struct node **tree)
{
	struct node *node = node_new(arena, **tree);
	const struct node **operands = (const struct node **)node->operands;

	*tree = node;
	if (node->kind == NODE_MEMBER && operands[0]->kind == NODE_NAME &&
	    token_is(operands[0]->token, "$ctx"))
		return context_rewrite(arena, tree);
	for (uint32_t i = 0; i < node->operand_count; i++)
		TRY(node_rewrite(arena, &operands[i]));
	if (node->kind == NODE_NAME && node->token->text[0] == '$')
		return error_at(node->span,
				"a filter cannot test '%s'; a context is written $ctx.NAME",
				node->token->text);
	if (node->kind == NODE_STRING)
		*tree = pattern_rewrite(arena, node);
	else if (node->kind == NODE_NUMBER)
		*tree = wrapped(arena, NODE_WIDEN, OP_PLUS, node);
	else if (node->kind == NODE_BINARY && (node->op == OP_EQ || node->op == OP_NE))
		*tree = equality_rewrite(arena, node);
	return NULL;
}

struct sonde_error *lttng_filter_parse(struct arena *arena, const char *text,
				       const struct node **predicate)
{
	struct parser parser = { .arena = arena, .operators = lttng_operators };

	TRY(expression_parse_text(&parser, text, true, predicate));
	return node_rewrite(arena, predicate);
}

/* A filter names only the event's fields, some under names and scales of LTTng's own. */
static const struct node *field_node(struct arena *arena, const struct node *name,
				     const struct lttng_event *event)
{
	const char *text = name->token->text;
	int64_t added = 0;

	if (event->field && event->category)
		text = event->field(event->category, text, &added);

	bool is_result = event->has_result && !strcmp(text, "ret");
	const struct node *field =
		wrapped(arena, NODE_WIDEN, OP_PLUS,
			is_result ? node_named(arena, NODE_NAME, name->span, "retval")
				  : node_named(arena, NODE_FIELD, name->span, text));

	if (!added)
		return field;
	return node_new(arena,
			(struct node){ NODE_BINARY, OP_ADD, name->span,
				       OPERANDS(field, node_number(arena, name->span, added)) });
}

static const struct node *fields_rewrite(struct arena *arena, const struct node *tree,
					 const struct lttng_event *event)
{
	if (tree->kind == NODE_NAME)
		return field_node(arena, tree, event);

	struct node *node = node_new(arena, *tree);
	const struct node **operands = (const struct node **)node->operands;

	for (uint32_t i = 0; i < node->operand_count; i++)
		operands[i] = fields_rewrite(arena, operands[i], event);
	return node;
}

/* A field that the event lacks makes one filter false, and leaves the others be. */
const struct node *lttng_filters_join(struct arena *arena, const struct node *const *filters,
				      size_t count, const struct lttng_event *event)
{
	if (count == 1)
		return wrapped(arena, NODE_OPTIONAL, OP_PLUS,
			       fields_rewrite(arena, *filters, event));

	const struct node *left = lttng_filters_join(arena, filters, count / 2, event);
	const struct node *right =
		lttng_filters_join(arena, filters + count / 2, count - count / 2, event);

	return node_new(arena, (struct node){ NODE_BINARY, OP_LOGICAL_OR, left->span,
					      OPERANDS(left, right) });
}
