/* Makes the nodes of syntax trees. */
#include "compiler/parse/syntax.h"

#include <string.h>

struct node *node_new(struct arena *arena, struct node node)
{
	uint64_t size = 1 + (node.type ? node.type->size_of_tree : 0);

	for (uint32_t i = 0; i < node.operand_count; i++)
		size += node.operands[i]->size;
	node.size = MIN(size, TREE_SIZE_MAX + 1);
	node.operands =
		arena_copy(arena, node.operands, node.operand_count * sizeof(struct node *));
	return arena_copy(arena, &node, sizeof(node));
}

static struct node *leaf_new(struct arena *arena, enum node_kind kind, struct token token)
{
	return node_new(arena, (struct node){ kind, .span = token.span,
					      .token = arena_copy(arena, &token, sizeof(token)) });
}

struct node *node_named(struct arena *arena, enum node_kind kind, struct span span,
			const char *text)
{
	return leaf_new(arena, kind,
			(struct token){ kind == NODE_STRING ? TOKEN_STRING : TOKEN_NAME, span, text,
					.size = strlen(text) });
}

struct node *node_number(struct arena *arena, struct span span, int64_t number)
{
	return leaf_new(arena, NODE_NUMBER,
			(struct token){ TOKEN_NUMBER, span, "", 8, true, .number = number });
}
