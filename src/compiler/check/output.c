/* Checks the functions of a script that print, or ask user space to act: each sends a record. */
#include "compiler/check/dialect.h"
#include "compiler/check/library.h"
#include "event/script_action.h"

/* Sixteen of them fit one record. */
#define JOINED_LENGTH_MAX 2048

/* `action` is NULL for a plain printf(). */
static struct sonde_error *record_check(struct checker *checker, const struct syntax *syntax,
					const struct script_action *action, struct typed *out)
{
	const struct statement *code;

	TRY(check_action(checker, syntax, &code));
	for (uint32_t i = 0; i < syntax->value_count; i++) {
		/* Both would build their records in the same memory. */
		if (capture_uses(&code->captures[i]) & USE_RECORD)
			return error_at(syntax->values[i]->span,
					"a value that is printed cannot print something itself");
	}
	if (action)
		vector_last(&checker->outputs)->script_action =
			arena_copy(checker->make.arena, action, sizeof(*action));
	*out = typed_nothing(checker, code);
	return NULL;
}

static struct sonde_error *formatted_check(struct checker *checker, const struct node *node,
					   const struct script_action *action, struct typed *out)
{
	const struct node *format = node->operands[0];

	if (format->kind != NODE_STRING)
		return error_at(format->span, "%s() takes a format in double quotes first",
				node->token->text);

	struct syntax syntax = { .format = format->token,
				 .values = node->operands + 1,
				 .value_count = node->operand_count - 1 };

	script_format_translate(checker->make.arena, &syntax);
	return record_check(checker, &syntax, action, out);
}

static struct sonde_error *call_printf(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	return formatted_check(checker, node, NULL, out);
}

static struct sonde_error *call_cat(struct checker *checker, const struct node *node,
				    struct typed *out)
{
	return formatted_check(checker, node, &(struct script_action){ .kind = ACTION_CAT }, out);
}

static struct sonde_error *call_system(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	TRY(check_unsafe(checker, node));
	return formatted_check(checker, node, &(struct script_action){ .kind = ACTION_SYSTEM },
			       out);
}

static struct script_action complaint_at(const struct checker *checker, enum action_kind kind,
					 struct span span)
{
	struct script_action action = { kind, checker->script->path ?: "stdin", .line = 1,
					.column = 1 };

	for (uint32_t at = 0; at < span.start; at++) {
		action.line += span.source[at] == '\n';
		action.column = span.source[at] == '\n' ? 1 : action.column + 1;
	}
	action.end_column = action.column + span.length;
	return action;
}

static struct sonde_error *call_complain(struct checker *checker, const struct node *node,
					 struct typed *out)
{
	struct script_action action = complaint_at(
		checker, token_is(node->token, "errorf") ? ACTION_ERROR : ACTION_WARNING,
		node->span);

	return formatted_check(checker, node, &action, out);
}

static struct sonde_error *call_assert(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	static const char text[] = "assert failed: %s";
	struct token format = { TOKEN_STRING, node->span, text, .size = sizeof(text) - 1 };
	struct script_action action = complaint_at(checker, ACTION_ERROR, node->span);
	const struct expr_maker *make = &checker->make;
	const struct statement *failure = NULL, *code = NULL;
	struct typed test, message = {};

	TRY(check_condition(checker, node->operands[0], &test));
	TRY(record_check(checker,
			 &(struct syntax){ .format = &format,
					   .values = node->operands + 1,
					   .value_count = 1 },
			 &action, &message));
	expr_settle(make, &failure, message.expr);
	statement_add(make, &failure, STATEMENT_EXIT, .value = expr_constant(make, EXIT_FAILURE));
	statement_add(make, &code, STATEMENT_IF, .value = test.expr, .other = failure);
	*out = typed_nothing(checker, code);
	return NULL;
}

static struct sonde_error *call_time(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	struct script_action action = { ACTION_TIME, .text = "%H:%M:%S\n" };

	if (node->operand_count)
		TRY(check_constant_text(checker, node->operands[0], &action.text));
	return record_check(checker, &(struct syntax){}, &action, out);
}

/* Leaves the array's pointers in words from `place` on, with zeros after the first NULL. */
static const struct expr *pointers_read(struct checker *checker, const struct expr *array,
					uint32_t place, const struct statement **code)
{
	const struct expr_maker *make = &checker->make;
	const struct expr *zero = expr_constant(make, 0), *count = zero, *last = array;
	unsigned size = site_word_size(checker->site);

	for (unsigned i = 0; i <= JOINED_MAX; i++, place += 8) {
		const struct expr *address = expr_with(make, array, OP_ADD, (int64_t)i * size);

		statement_add(
			make, code, STATEMENT_STORE, place,
			.value = expr_select(make, last, expr_load(make, address, size), zero));
		last = expr_word(make, place);
		count = expr_binary(make, OP_ADD, false, count, expr_truth(make, last));
	}
	return count;
}

static struct sonde_error *call_join(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	struct script_action action = { ACTION_JOIN, .text = " " };
	struct capture *captures = arena_array(make->arena, struct capture, JOINED_MAX + 1);
	struct field *fields = arena_array(make->arena, struct field, JOINED_MAX + 1);
	struct script_shape text = { { SHAPE_STRING, .show = SHOW_SCRIPT },
				     SCRIPT_TEXT,
				     checker_context(checker) };
	struct schema schema = checker->event->schema;
	const struct statement *code = NULL;
	struct typed array;
	uint32_t place, count;

	if (node->operand_count > 1)
		TRY(check_constant_text(checker, node->operands[1], &action.text));
	TRY(check_any_address(checker, node->operands[0], &array));
	TRY(expr_keep(checker, &code, &array.expr));
	TRY(place_new(checker, type_string(make->arena, (JOINED_MAX + 1) * 8ULL), &place));
	TRY(place_new(checker, type_int(8, false), &count));

	const struct expr *sum = pointers_read(checker, array.expr, place, &code);

	statement_add(make, &code, STATEMENT_STORE, count, .value = sum);
	captures[0] = (struct capture){ CAPTURE_SCALAR, .value = expr_word(make, count) };
	fields[0] = (struct field){ "count", .shape = &shape_u64 };
	for (uint32_t i = 1; i <= JOINED_MAX; i++, place += 8) {
		const struct expr *pointer = expr_word(make, place);

		captures[i] = (struct capture){
			CAPTURE_STRING,
			expr_select(make, pointer, pointer, typed_text(checker, "").expr),
			.limit = MIN(checker_string_size(checker), JOINED_LENGTH_MAX),
		};
		fields[i] = (struct field){ "word",
					    .shape = arena_copy(make->arena, &text, sizeof(text)) };
	}

	struct statement emit = { STATEMENT_EMIT, .size = JOINED_MAX + 1, .captures = captures,
				  .capture_count = JOINED_MAX + 1,
				  .output = checker->outputs.count };

	schema.fields = fields;
	schema.field_count = emit.size;
	schema.script_action = arena_copy(make->arena, &action, sizeof(action));
	vector_push(&checker->outputs, schema);
	checker->body->record_size = MAX(checker->body->record_size, statement_record_size(&emit));
	statement_then(make, &code, statement_new(make, emit));
	*out = typed_nothing(checker, code);
	return NULL;
}

static bool is_whole_map(const struct node *node)
{
	return node->kind == NODE_MAP && !node->operand_count;
}

static bool is_map_call(const struct node *node, const char *function, const char *map)
{
	return node->kind == NODE_CALL && token_is(node->token, function) && node->operand_count &&
	       is_whole_map(node->operands[0]) && token_is(node->operands[0]->token, map);
}

static enum map_reset reset_of(const struct node *node, const char *map)
{
	if (is_map_call(node, "clear", map))
		return RESET_CLEAR;
	return is_map_call(node, "zero", map) ? RESET_ZERO : RESET_NONE;
}

/* Whether a statement names the map, or may keep the next one from running. */
static bool interferes(const struct node *node, const char *map)
{
	if (node->kind == NODE_RETURN || node->kind == NODE_BREAK || node->kind == NODE_CONTINUE ||
	    (node->kind == NODE_MAP && token_is(node->token, map)) ||
	    ((node->kind == NODE_CALL || node->kind == NODE_NAME) &&
	     (token_is(node->token, "exit") || token_is(node->token, "assert"))))
		return true;
	for (uint32_t i = 0; i < node->operand_count; i++) {
		if (interferes(node->operands[i], map))
			return true;
	}
	return false;
}

/* The nearest statement of the same block, after or before `call`, that interferes; or NULL. */
static const struct node *neighbour_find(const struct node *tree, const struct node *call, int step)
{
	const char *map = call->operands[0]->token->text;

	for (uint32_t i = 0; i < tree->operand_count; i++) {
		const struct node *found = NULL;

		if (tree->operands[i] != call)
			found = neighbour_find(tree->operands[i], call, step);
		else if (tree->kind == NODE_BLOCK)
			for (uint32_t j = i + step; !found && j < tree->operand_count; j += step)
				found = interferes(tree->operands[j], map) ? tree->operands[j]
									   : NULL;
		if (found)
			return found;
	}
	return NULL;
}

static struct sonde_error *call_print(struct checker *checker, const struct node *node,
				      struct typed *out)
{
	struct syntax syntax = { .values = node->operands, .value_count = 1 };
	struct script_map *map;

	if (!is_whole_map(node->operands[0]) && node->operand_count > 1)
		return error_at(node->operands[1]->span,
				"only a whole map has a top and a divisor");
	if (!is_whole_map(node->operands[0]))
		return record_check(checker, &syntax,
				    &(struct script_action){ .kind = ACTION_VALUE }, out);
	TRY(check_whole_map(checker, node->operands[0], &map));

	const struct node *next = neighbour_find(checker->probe->syntax.statements, node, 1);
	struct script_action action = { ACTION_MAP, map->name, .prints = true,
					.reset = next ? reset_of(next, map->name) : RESET_NONE };

	map->is_drained |= action.reset != RESET_NONE;
	syntax = (struct syntax){ .values = node->operands + 1,
				  .value_count = node->operand_count - 1 };
	TRY(record_check(checker, &syntax, &action, out));
	for (uint32_t i = 0; i < syntax.value_count; i++) {
		if (vector_last(&checker->outputs)->fields[i].shape->kind != SHAPE_INT)
			return error_at(syntax.values[i]->span, "an integer is needed here");
	}
	return NULL;
}

static struct sonde_error *call_reset(struct checker *checker, const struct node *node,
				      struct typed *out)
{
	struct script_map *map;

	if (!is_whole_map(node->operands[0]))
		return error_at(node->operands[0]->span,
				"%s() takes a whole map; delete() removes one key",
				node->token->text);
	TRY(check_whole_map(checker, node->operands[0], &map));

	const struct node *before = neighbour_find(checker->probe->syntax.statements, node, -1);

	*out = typed_nothing(checker, NULL);
	if (before && is_map_call(before, "print", map->name))
		return NULL;
	return record_check(checker, &(struct syntax){},
			    &(struct script_action){ ACTION_MAP, map->name,
						     .reset = reset_of(node, map->name) },
			    out);
}

const struct function output_functions[] = {
	{ "printf", 1, UINT32_MAX, call_printf },
	{ "print", 1, 3, call_print },
	{ "clear", 1, 1, call_reset },
	{ "zero", 1, 1, call_reset },
	{ "time", 0, 1, call_time },
	{ "join", 1, 2, call_join },
	{ "cat", 1, UINT32_MAX, call_cat },
	{ "system", 1, UINT32_MAX, call_system },
	{ "errorf", 1, UINT32_MAX, call_complain },
	{ "warnf", 1, UINT32_MAX, call_complain },
	{ "assert", 2, 2, call_assert },
	{},
};
