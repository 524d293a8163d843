/* Checks scratch variables: their scopes, their inferred types, and assignments to them. */
#include <ctype.h>

#include "compiler/check/state.h"

void local_declare(struct checker *checker, struct local local)
{
	local.outer = checker->locals;
	checker->locals = arena_copy(checker->make.arena, &local, sizeof(local));
	checker->locals_kept = checker->locals_used;
}

struct sonde_error *type_await(struct checker *checker, const struct token *name)
{
	checker->script->inference.is_waiting = true;
	return error_at(name->span, "%s is never given a value", name->text);
}

static const struct local *local_find(const struct checker *checker, const char *name)
{
	const struct local *local = checker->locals;

	while (local && strcmp(local->name, name) != 0)
		local = local->outer;
	return local;
}

static struct sonde_error *local_unknown(const struct checker *checker, const struct token *name)
{
	struct suggestion near = { .typed = name->text };

	if (isdigit((uint8_t)name->text[1]))
		return error_at(name->span, "positional parameters are not supported");
	for (const struct local *local = checker->locals; local; local = local->outer)
		suggestion_offer(&near, local->name);
	return error_at(name->span, "%s has not been assigned in this block or one around it%s",
			name->text, suggestion_text(&near));
}

/* Where a declaration's type is kept from pass to pass. Each site may give it another. */
static const struct type **declared_type(struct checker *checker, const struct token *name)
{
	struct script *script = checker->script;
	const void *id[] = { name, checker->site };
	const struct type **type = map_get_bytes(&script->inference.variables, id, sizeof(id));

	if (type)
		return type;
	type = arena_new(&script->arena, const struct type *);
	map_put_bytes(&script->inference.variables, arena_copy(&script->arena, id, sizeof(id)),
		      sizeof(id), type);
	return type;
}

static struct sonde_error *local_store(struct checker *checker, const struct local *local,
				       const struct token *name, struct typed value,
				       const struct statement **code)
{
	const struct type *type;
	uint32_t from;

	if (local->is_read_only)
		return error_at(name->span, "%s belongs to its loop, and cannot be assigned",
				name->text);
	TRY(typed_to_stored(checker, &value, &type));
	TRY(type_learn(checker, local->type, type, value.span, name->text));
	type = *local->type;
	if (type_is_scalar(type) || !(typed_uses(&value) & (USE_LOCALS | USE_EFFECT))) {
		typed_store(checker, value, type, local->place, code);
		return NULL;
	}
	/* The value may be made from the variable itself, so it is finished elsewhere first. */
	TRY(typed_store_new(checker, value, type, &from, code));
	statement_add(&checker->make, code, STATEMENT_COPY, local->place, stored_size(type),
		      .from = from);
	return NULL;
}

/* A variable that gets its type in this pass has the wrong room, but then another pass follows. */
static struct sonde_error *local_define(struct checker *checker, const struct token *name,
					const struct node *initial, struct typed *out)
{
	struct local local = { name->text, .type = declared_type(checker, name) };
	const struct statement *code = NULL;
	struct typed value;

	if (isdigit((uint8_t)name->text[1]) || !name->text[1])
		return error_at(name->span, "a variable's name starts with a letter or '_'");
	if (*local.type)
		TRY(place_new(checker, *local.type, &local.place));

	uint32_t end = checker->locals_used;
	struct sonde_error *error =
		initial ? check(checker, initial, &value)
				  ?: local_store(checker, &local, name, value, &code)
			: NULL;

	if (!initial && *local.type)
		statement_add(&checker->make, &code, STATEMENT_ZERO, local.place,
			      .size = stored_size(*local.type));
	/* Even after an error, so that its later uses wait for its type and are no errors
	 * themselves. */
	checker->locals_used = end;
	local_declare(checker, local);
	statement_add(&checker->make, &code, STATEMENT_BLOCK, .uses = USE_VARIABLES);
	*out = typed_nothing(checker, code);
	return error;
}

struct sonde_error *check_local(struct checker *checker, const struct node *node, struct typed *out)
{
	const struct local *local = local_find(checker, node->token->text);

	if (!local)
		return local_unknown(checker, node->token);
	if (!*local->type && checker->script->inference.guesses)
		TRY(type_learn(checker, local->type, type_int(4, false), node->span, local->name));
	if (!*local->type)
		return type_await(checker, node->token);
	*out = typed_local(checker, *local->type, local->place, NULL);
	return NULL;
}

struct sonde_error *check_let(struct checker *checker, const struct node *node, struct typed *out)
{
	if (local_find(checker, node->token->text))
		return error_at(node->token->span, "%s is declared already", node->token->text);
	return local_define(checker, node->token, node->operand_count ? node->operands[0] : NULL,
			    out);
}

struct sonde_error *check_assign(struct checker *checker, const struct node *node,
				 struct typed *out)
{
	const struct token *name = node->operands[0]->token;
	const struct local *local = local_find(checker, name->text);
	const struct statement *code = NULL;
	struct typed value;

	if (node->operands[0]->kind == NODE_MAP)
		return check_map_assign(checker, node, out);
	if (!local)
		return local_define(checker, name, node->operands[1], out);
	TRY(check(checker, node->operands[1], &value));
	TRY(local_store(checker, local, name, value, &code));
	*out = typed_nothing(checker, code);
	return NULL;
}

struct sonde_error *typed_update(struct checker *checker, const struct node *node,
				 struct typed target, struct typed *out)
{
	struct typed operand;

	if (!type_is_scalar(target.type))
		return error_at(node->operands[0]->span,
				"this is %s, which cannot be computed with",
				stored_type_text(checker, target.type));
	TRY(check_integer(checker, node->operands[1], &operand));
	TRY(typed_binary(checker, node->op, typed_widen(checker, target, NULL),
			 typed_widen(checker, operand, NULL), out));
	if (node->op == OP_SUB)
		*out = typed_widen(checker, *out, type_int(8, true));
	return NULL;
}

struct sonde_error *check_update(struct checker *checker, const struct node *node,
				 struct typed *out)
{
	const struct token *name = node->operands[0]->token;
	const struct statement *code = NULL;
	struct typed old, new;

	if (node->operands[0]->kind == NODE_MAP)
		return check_map_update(checker, node, out);
	TRY(check(checker, node->operands[0], &old));
	TRY(typed_update(checker, node, old, &new));

	const struct local *local = local_find(checker, name->text);
	uint32_t result = local->place;

	if (node->kind == NODE_POSTFIX)
		TRY(typed_store_new(checker, old, old.type, &result, &code));
	TRY(local_store(checker, local, name, new, &code));
	*out = typed_local(checker, *local->type, result, code);
	return NULL;
}
