/* Checks blocks, conditions, loops and jumps. */
#include "compiler/check/dialect.h"

/* The verifier walks each turn of a loop that jumps back, so only short ones do. */
#define REPEAT_TURNS_MAX 8

struct typed typed_nothing(const struct checker *checker, const struct statement *code)
{
	return typed_value(checker, &type_void,
			   expr_after(&checker->make, code, expr_constant(&checker->make, 0)));
}

bool typed_is_nothing(const struct typed *typed)
{
	return typed->held == HELD_VALUE && typed->type == &type_void;
}

struct typed typed_after(struct checker *checker, const struct statement *code, struct typed value)
{
	const struct expr_maker *make = &checker->make;

	if (value.held == HELD_PIECES && type_is_scalar(value.type))
		value = typed_value(checker, value.type, typed_bits(checker, &value));
	if (value.held == HELD_CAPTURE)
		value.capture.value = expr_after(make, code, value.capture.value);
	else if (value.held == HELD_PIECES)
		return typed_nothing(checker, code);
	else
		value.expr = expr_after(make, code, value.expr);
	return value;
}

/* What a value does when nobody wants it. */
static const struct statement *typed_effect(struct checker *checker, const struct typed *value)
{
	bool is_capture = value->held == HELD_CAPTURE;
	const struct expr *parts[] = { is_capture ? value->capture.value : value->expr,
				       is_capture ? value->capture.size : NULL };
	const struct statement *code = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(parts) && parts[i]; i++) {
		const struct expr *rest = expr_settle(&checker->make, &code, parts[i]);

		if (rest->uses & USE_EFFECT)
			statement_add(&checker->make, &code, STATEMENT_EVALUATE, .value = rest);
	}
	return code;
}

struct sonde_error *check_statement(struct checker *checker, const struct node *node,
				    const struct statement **code)
{
	struct typed value;

	TRY(check(checker, node, &value));
	*code = typed_effect(checker, &value);
	return NULL;
}

/* The statements after one that fails are checked too, as they may tell the type that it lacks. */
static void failure_keep(struct checker *checker, struct sonde_error *error)
{
	struct inference *inference = &checker->script->inference;
	struct sonde_error **first =
		inference->is_waiting ? &inference->first_wait : &checker->first_error;

	*first = error_first(*first, error);
	inference->is_waiting = false;
}

struct sonde_error *check_block(struct checker *checker, const struct node *node, struct typed *out)
{
	const struct statement **parts =
		arena_array(checker->make.arena, const struct statement *, node->operand_count);
	const struct local *outer = checker->locals;
	uint32_t outer_kept = checker->locals_kept;
	struct typed last = typed_nothing(checker, NULL);
	struct sonde_error *error = NULL;

	checker->locals_kept = checker->locals_used;
	for (uint32_t i = 0; i < node->operand_count; i++) {
		checker->locals_used = checker->locals_kept;
		if (node->has_value && i + 1 == node->operand_count)
			error = check(checker, node->operands[i], &last);
		else
			failure_keep(checker,
				     check_statement(checker, node->operands[i], &parts[i]));
	}
	checker->locals = outer;
	checker->locals_kept = outer_kept;
	if (!error)
		*out = typed_after(
			checker, statement_block(&checker->make, parts, node->operand_count), last);
	return error;
}

struct sonde_error *check_body(struct checker *checker, const struct syntax *syntax)
{
	struct body *body = checker->body;
	const struct statement *code = NULL;
	struct typed test;

	if (syntax->predicate) {
		struct sonde_error *error = check_scalar(checker, syntax->predicate, &test);

		body->predicate = error ? NULL : test.expr;
		failure_keep(checker, error);
	}
	body->predicate_locals_size = checker->locals_size;
	checker->locals_used = checker->locals_size = 0;
	checker->ended = NULL;
	failure_keep(checker, locals_hoist(checker, &body->statements));
	failure_keep(checker, check_statement(checker, syntax->statements, &code));
	statement_then(&checker->make, &body->statements, code);
	body->locals_size = checker->locals_size;
	return TAKE(checker->first_error);
}

/* Both arms leave their value at one place. Gives nothing unless they have a type in common. */
static struct sonde_error *arms_join(struct checker *checker, const struct expr *condition,
				     struct typed arms[2], struct typed *out)
{
	const struct statement *codes[2] = {}, *code = NULL;
	const struct type *types[2], *type;
	uint32_t place;

	for (int i = 0; i < 2; i++) {
		AUTO_ERROR struct sonde_error *unkept =
			typed_to_stored(checker, &arms[i], &types[i]);

		if (unkept)
			return NULL;
	}
	type = type_merge(checker->make.arena, types[0], types[1]);
	if (!type) {
		out->missing = arena_printf(
			checker->make.arena, ", as one arm is %s and the other %s",
			stored_type_text(checker, types[0]), stored_type_text(checker, types[1]));
		return NULL;
	}
	if (type_is_scalar(type)) {
		*out = typed_value(
			checker, type,
			expr_select(&checker->make, condition, arms[0].expr, arms[1].expr));
		return NULL;
	}
	TRY(place_new(checker, type, &place));
	for (int i = 0; i < 2; i++)
		typed_store(checker, arms[i], type, place, &codes[i]);
	statement_add(&checker->make, &code, STATEMENT_IF, .value = condition, .body = codes[0],
		      .other = codes[1]);
	*out = typed_local(checker, type, place, code);
	return NULL;
}

struct sonde_error *check_if(struct checker *checker, const struct node *node, struct typed *out)
{
	struct typed condition, arms[2] = { [1] = typed_nothing(checker, NULL) };
	const struct statement *code = NULL;
	struct sonde_error *error = check_condition(checker, node->operands[0], &condition);
	bool is_waiting = checker->script->inference.is_waiting;

	/* The arm that comptime rules out need not make sense. */
	if (node->operands[0]->kind == NODE_COMPTIME) {
		uint32_t taken = error || condition.expr->number ? 1 : 2;

		*out = arms[1];
		return error || taken == node->operand_count
			       ? error
			       : check(checker, node->operands[taken], out);
	}

	/* The arms may hold the only assignment to the map that the condition reads. */
	for (uint32_t i = 1; i < node->operand_count; i++) {
		checker->script->inference.is_waiting = false;

		struct sonde_error *next = check(checker, node->operands[i], &arms[i - 1]);

		if (error) {
			failure_keep(checker, next);
		} else {
			error = next;
			is_waiting = checker->script->inference.is_waiting;
		}
	}
	checker->script->inference.is_waiting = is_waiting;
	if (error)
		return error;
	statement_add(&checker->make, &code, STATEMENT_IF, .value = condition.expr,
		      .body = typed_effect(checker, &arms[0]),
		      .other = typed_effect(checker, &arms[1]));
	*out = typed_nothing(checker, code);
	return arms_join(checker, condition.expr, arms, out);
}

struct sonde_error *check_loop_body(struct checker *checker, const struct node *node,
				    const struct local *variable, const struct statement **code)
{
	const struct local *outer = checker->locals;
	uint32_t outer_kept = checker->locals_kept;
	bool was_in_loop = checker->in_loop_body;

	if (checker->loop_depth == LOOP_DEPTH_MAX)
		return error_at(node->span, "loops may nest at most %d deep", LOOP_DEPTH_MAX);
	if (variable)
		local_declare(checker, *variable);
	checker->loop_depth++;
	checker->in_loop_body = true;
	*code = NULL;
	failure_keep(checker,
		     check_statement(checker, node->operands[node->operand_count - 1], code));
	checker->in_loop_body = was_in_loop;
	checker->loop_depth--;
	checker->locals = outer;
	checker->locals_kept = outer_kept;
	return NULL;
}

struct sonde_error *check_while(struct checker *checker, const struct node *node, struct typed *out)
{
	const struct statement *body = NULL, *code = NULL;
	bool was_in_loop = checker->in_loop_body;
	struct typed condition;

	TRY(check_loop_body(checker, node, NULL, &body));
	/* The condition runs in the loop's own function, from where no outer loop can be left. */
	checker->loop_depth++;
	checker->in_loop_body = false;

	struct sonde_error *error = check_condition(checker, node->operands[0], &condition);

	checker->in_loop_body = was_in_loop;
	checker->loop_depth--;
	if (error)
		return error;
	statement_add(&checker->make, &code, STATEMENT_LOOP, .value = condition.expr, .body = body);
	*out = typed_nothing(checker, code);
	return NULL;
}

struct sonde_error *check_range_loop(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	const struct type **type = arena_new(make->arena, const struct type *), *types[2];
	struct statement loop = { .kind = STATEMENT_LOOP };
	const struct statement *code = NULL;
	struct typed ends[2];
	uint32_t places[2];

	for (int i = 0; i < 2; i++) {
		TRY(check_integer(checker, node->operands[i], &ends[i]));
		TRY(typed_to_stored(checker, &ends[i], &types[i]));
		TRY(typed_store_new(checker, ends[i], types[i], &places[i], &code));
	}
	*type = type_merge(make->arena, types[0], types[1]);
	TRY(check_loop_body(checker, node,
			    &(struct local){ node->token, type, places[0], .is_read_only = true },
			    &loop.body));
	statement_add(make, &loop.other, STATEMENT_STORE, places[0],
		      .value = expr_with(make, expr_word(make, places[0]), OP_ADD, 1));
	loop.value = expr_binary(make, OP_LT, type_is_signed(*type), expr_word(make, places[0]),
				 expr_word(make, places[1]));

	const struct expr *turns = expr_binary(make, OP_SUB, false, ends[1].expr, ends[0].expr);
	const struct expr *runs =
		expr_binary(make, OP_LT, type_is_signed(*type), ends[0].expr, ends[1].expr);

	if (expr_is_constant(runs, 1) && (uint64_t)turns->number <= REPEAT_TURNS_MAX &&
	    !(loop.body && loop.body->uses & USE_LOOP)) {
		loop.kind = STATEMENT_REPEAT;
		loop.size = turns->number;
		loop.value = NULL;
	}
	statement_then(make, &code, statement_new(make, loop));
	*out = typed_nothing(checker, code);
	return NULL;
}

struct sonde_error *check_jump(struct checker *checker, const struct node *node, struct typed *out)
{
	const struct statement *code = NULL;

	if (node->kind != NODE_RETURN && !checker->in_loop_body)
		return error_at(node->span, "this is not inside a loop");
	statement_add(&checker->make, &code,
		      .kind = node->kind == NODE_RETURN	 ? STATEMENT_RETURN
			      : node->kind == NODE_BREAK ? STATEMENT_BREAK
							 : STATEMENT_CONTINUE);
	*out = typed_nothing(checker, code);
	return NULL;
}
