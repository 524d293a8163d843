/* Checks scratch variables: their scopes, their inferred types, and assignments to them. */
#include <ctype.h>

#include "compiler/check/dialect.h"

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

/* Each call of a macro has variables of its own. */
static const struct local *local_among(const struct local *local, const struct token *name)
{
	while (local && (strcmp(local->name->text, name->text) != 0 ||
			 local->name->expansion != name->expansion))
		local = local->outer;
	return local;
}

static const struct local *local_find(const struct checker *checker, const struct token *name)
{
	return local_among(checker->locals, name);
}

/*
 * Older scripts assign a variable in both arms of an `if` and use it afterwards. From the next pass
 * on, such a variable belongs to the whole probe.
 */
static struct sonde_error *local_unknown(struct checker *checker, const struct token *name)
{
	const struct local *ended = local_among(checker->ended, name);
	struct inference *inference = &checker->script->inference;
	struct suggestion near = { .typed = name->text };

	vector_for_each(hoisted, &inference->hoisted) {
		if (ended && hoisted->probe == checker->options && hoisted->name == ended->name)
			ended = NULL;
	}
	if (ended) {
		vector_push(&inference->hoisted, (struct hoisted){ checker->options, ended->name });
		inference->has_learnt = true;
	}
	for (const struct local *local = checker->locals; local; local = local->outer) {
		if (local->name->expansion == name->expansion)
			suggestion_offer(&near, local->name->text);
	}
	return error_at(name->span, "%s has not been assigned in this %s%s", name->text,
			name->expansion ? "macro, and is none of its parameters"
					: "block or one around it",
			suggestion_text(&near));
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

/* A variable whose type is given takes only what fits that. */
static struct sonde_error *fit_check(struct checker *checker, const struct local *local,
				     const struct type *type, struct typed *value)
{
	const struct type *own = *local->type;
	const struct type *merged = type_merge(checker->make.arena, own, type);
	bool fits = merged == own;

	if (type_is_integer(own) && type_is_integer(type)) {
		const struct expr *cut =
			kind_of(own) == TYPE_BOOL
				? expr_truth(&checker->make, value->expr)
				: expr_extend(&checker->make, value->expr, type_size(own) * 8,
					      type_is_signed(own));

		fits = cut->kind == EXPR_CONSTANT
			       ? cut->number == value->expr->number &&
					 (cut->number >= 0 ||
					  type_is_signed(own) == type_is_signed(type))
			       : type_size(type) <= type_size(own);
		value->expr = cut;
	}
	if (fits)
		return NULL;
	return error_at(value->span, "%s is declared as %s, which this %s does not fit",
			local->name->text, script_type_text(checker, own),
			script_type_text(checker, type));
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
	TRY(local->is_fixed ? fit_check(checker, local, type, &value)
			    : type_learn(checker, local->type, type, value.span, name->text));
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
					bool is_fixed, const struct node *initial,
					struct typed *out)
{
	struct local local = { name, declared_type(checker, name), .is_fixed = is_fixed };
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
	/*
	 * Even after an error, so that its later uses wait for its type and are no errors
	 * themselves.
	 */
	checker->locals_used = end;
	local_declare(checker, local);
	statement_add(&checker->make, &code, STATEMENT_BLOCK, .uses = USE_VARIABLES);
	*out = typed_nothing(checker, code);
	return error;
}

struct sonde_error *locals_hoist(struct checker *checker, const struct statement **code)
{
	vector_for_each(hoisted, &checker->script->inference.hoisted) {
		struct typed zeroing = typed_nothing(checker, NULL);

		if (hoisted->probe != checker->options || local_find(checker, hoisted->name))
			continue;
		TRY(local_define(checker, hoisted->name, false, NULL, &zeroing));
		expr_settle(&checker->make, code, zeroing.expr);
	}
	return NULL;
}

struct sonde_error *check_local(struct checker *checker, const struct node *node, struct typed *out)
{
	const struct local *local = local_find(checker, node->token);

	if (!local)
		return local_unknown(checker, node->token);
	if (!*local->type && checker->script->inference.guesses)
		TRY(type_learn(checker, local->type, type_natural(1), node->span,
			       node->token->text));
	if (!*local->type)
		return type_await(checker, node->token);
	*out = typed_local(checker, *local->type, local->place, NULL);
	return NULL;
}

struct sonde_error *check_local_address(struct checker *checker, const struct node *node,
					struct typed *out)
{
	TRY(check(checker, node->operands[0], out));

	const struct local *local = local_find(checker, node->operands[0]->token);

	*out = typed_value(checker, checker_pointer_to(checker, out->type),
			   expr_leaf(&checker->make, EXPR_LOCAL, local->place));
	return NULL;
}

struct sonde_error *check_let(struct checker *checker, const struct node *node, struct typed *out)
{
	const struct type_name *name = node->type;
	/* A string with no length is as long as what it is given. */
	bool is_fixed = name && (name->base != BASE_STRING || name->length || name->pointers);
	const struct type *type, **kept = declared_type(checker, node->token);

	if (local_find(checker, node->token))
		return error_at(node->token->span, "%s is declared already", node->token->text);
	if (name) {
		TRY(script_type_bind(checker, name, &type));
		if (!type_size(type) || kind_of(type) == TYPE_FLOAT)
			return error_at(name->span, "a variable cannot be of type %s",
					script_type_text(checker, type));
		if (kind_of(type) == TYPE_ARRAY && type_is_text(type))
			type = type_string(checker->make.arena, type_size(type));
		*kept = is_fixed || !*kept ? type : *kept;
	}
	return local_define(checker, node->token, is_fixed,
			    node->operand_count ? node->operands[0] : NULL, out);
}

struct sonde_error *local_assign(struct checker *checker, const struct token *name,
				 struct typed value, const struct statement **code)
{
	const struct local *local = local_find(checker, name);

	return local ? local_store(checker, local, name, value, code)
		     : local_unknown(checker, name);
}

struct sonde_error *check_assign(struct checker *checker, const struct node *node,
				 struct typed *out)
{
	const struct token *name = node->operands[0]->token;
	const struct statement *code = NULL;
	struct typed value;

	if (node->operands[0]->kind == NODE_MAP)
		return check_map_assign(checker, node, out);
	if (!local_find(checker, name)) {
		struct local ended = { name, .outer = checker->ended };
		struct sonde_error *error =
			local_define(checker, name, false, node->operands[1], out);

		checker->ended = arena_copy(checker->make.arena, &ended, sizeof(ended));
		return error;
	}
	TRY(check(checker, node->operands[1], &value));
	TRY(local_assign(checker, name, value, &code));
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
	return typed_operation(checker, node->op, target, operand, out);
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

	const struct local *local = local_find(checker, name);
	uint32_t result = local->place;

	/* Counting wraps at the width that a variable is declared with. */
	if (local->is_fixed)
		new.type = old.type;
	if (node->kind == NODE_POSTFIX)
		TRY(typed_store_new(checker, old, old.type, &result, &code));
	TRY(local_store(checker, local, name, new, &code));
	*out = typed_local(checker, *local->type, result, code);
	return NULL;
}
