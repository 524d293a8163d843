/* Checks the functions of a script that read, compare, search and make strings and buffers. */
#include <limits.h>
#include <linux/bpf.h>
#include <signal.h>

#include "compiler/check/library.h"
#include "linux/constants.h"
#include "sources/syscalls/table/lookup.h"

/* The search of text_search() ends within the turns that the kernel allows one loop. */
#define SEARCH_STEPS_MAX (1 << 23)

#define ERRNO_COUNT 134
#define INNER_ERRNO_COUNT 532 /* with those of the kernel's own, such as ERESTARTSYS */
#define SIGNAL_COUNT 65
#define FIRST_REAL_TIME_SIGNAL 34
#define SYSCALL_COUNT 512

uint32_t trailer_size(struct checker *checker)
{
	return MAX(strlen(checker_context(checker)->trailer), 1);
}

/* Turns a character at `end`, which lies past the limit, into the trailer. */
static void trailer_add(struct checker *checker, uint32_t end, const struct statement **code)
{
	const struct expr_maker *make = &checker->make;
	const struct statement *write = NULL;

	statement_add(make, &write, STATEMENT_READ, end, trailer_size(checker),
		      .value = typed_text(checker, checker_context(checker)->trailer).expr);
	statement_add(make, code, STATEMENT_IF,
		      .value = expr_load(make, expr_leaf(make, EXPR_LOCAL, end), 1), .body = write);
}

void cut_text_store(struct checker *checker, struct capture capture, uint32_t place,
		    const struct statement **code)
{
	uint32_t limit = checker_string_size(checker);

	capture.limit = MAX(capture.limit, limit + 1);
	statement_add(&checker->make, code, STATEMENT_TEXT, place, limit + 1,
		      .captures = arena_copy(checker->make.arena, &capture, sizeof(capture)),
		      .capture_count = 1);
	trailer_add(checker, place + limit, code);
}

/* A string, an array of characters, or the address of some. */
static struct sonde_error *check_text(struct checker *checker, const struct node *node,
				      struct typed *out)
{
	TRY(check(checker, node, out));
	if (type_opaque_shape(out->type))
		return error_at(node->span, "a %s becomes text only when it is printed",
				out->type->name);
	if (out->held == HELD_MEMORY && kind_of(out->type) == TYPE_ARRAY &&
	    type_is_text(out->type) && type_size(out->type))
		return NULL;
	*out = typed_widen(checker, *out, NULL);
	return typed_to_text(checker, out, checker_string_size(checker));
}

static struct sonde_error *check_stored_text(struct checker *checker, const struct node *node,
					     struct typed *out, uint64_t *length)
{
	const struct type *type;

	TRY(check_text(checker, node, out));
	TRY(typed_to_stored(checker, out, &type));
	*length = type->length;
	return NULL;
}

static struct sonde_error *text_keep_as(struct checker *checker, struct typed text, uint64_t length,
					uint32_t *place, const struct statement **code)
{
	return typed_store_new(checker, text, type_string(checker->make.arena, length), place,
			       code);
}

/* The address of the characters, which are put in the locals if they have none. */
static struct sonde_error *text_locate(struct checker *checker, struct typed text,
				       const struct statement **code, const struct expr **address,
				       uint64_t *capacity)
{
	const struct type *type;
	uint32_t place;

	if (text.held == HELD_CAPTURE && capture_ends_at_nul(&text.capture)) {
		*address = text.capture.value;
		*capacity = text.capture.kind == CAPTURE_CHARS ? text.capture.limit : UINT64_MAX;
		return NULL;
	}
	if (text.held == HELD_MEMORY) {
		*address = text.expr;
		*capacity = type_size(text.type);
		return NULL;
	}
	TRY(typed_to_stored(checker, &text, &type));
	TRY(typed_store_new(checker, text, type, &place, code));
	*address = expr_leaf(&checker->make, EXPR_LOCAL, place);
	*capacity = type->length;
	return NULL;
}

/* As text_read() or memory_read() of `count` bytes, which is at most `limit`, into zeros. */
static struct sonde_error *some_read(struct checker *checker, bool is_text, uint32_t place,
				     uint32_t limit, const struct expr *address,
				     const struct expr *count, const struct statement **code)
{
	return routine_add(
		checker, code,
		(struct routine_call){
			is_text ? "text_read_some" : "memory_read_some",
			is_text ? "text_read_some_locked" : "memory_read_some_locked",
			.may_fault = true,
			.arguments = { argument_place(place), argument_constant(checker, limit),
				       argument_value(address), argument_value(count) } },
		NULL);
}

/* A length that is negative counts as 0. */
static struct sonde_error *check_length(struct checker *checker, const struct node *node,
					const struct statement **code, const struct expr **length)
{
	const struct expr_maker *make = &checker->make;
	const struct expr *zero = expr_constant(make, 0);
	struct typed value;

	*length = zero;
	TRY(check_integer(checker, node, &value));
	if (value.expr->kind == EXPR_CONSTANT && value.expr->number < 0)
		return error_at(node->span, "a length cannot be negative");
	TRY(expr_keep(checker, code, &value.expr));
	*length = expr_select(make, expr_binary(make, OP_LT, true, value.expr, zero), zero,
			      value.expr);
	return NULL;
}

static struct sonde_error *call_str(struct checker *checker, const struct node *node,
				    struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	uint32_t limit = checker_string_size(checker), place;
	const struct expr *address = NULL, *count = NULL;
	const struct statement *code = NULL;
	uint64_t capacity = 0;

	TRY(check_text(checker, node->operands[0], out));
	if (node->operand_count == 1)
		return NULL;
	TRY(text_locate(checker, *out, &code, &address, &capacity));
	TRY(expr_keep(checker, &code, &address));
	TRY(check_length(checker, node->operands[1], &code, &count));
	/* The length includes the NUL. */
	count = expr_select(make, count, expr_with(make, count, OP_SUB, 1), count);
	if (count->kind == EXPR_CONSTANT)
		capacity = MIN(capacity, (uint64_t)count->number);

	bool may_be_cut = capacity > limit;
	const struct type *type =
		type_string(make->arena, may_be_cut ? limit + trailer_size(checker) : capacity);

	TRY(place_new(checker, type, &place));
	statement_add(make, &code, STATEMENT_ZERO, place, .size = stored_size(type));
	TRY(some_read(checker, true, place, may_be_cut ? limit + 1 : capacity, address, count,
		      &code));
	if (may_be_cut)
		trailer_add(checker, place + limit, &code);
	*out = typed_local(checker, type, place, code);
	return NULL;
}

static struct sonde_error *call_buf(struct checker *checker, const struct node *node,
				    struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	uint32_t limit = checker->script->config.max_strlen, place;
	const struct statement *code = NULL;
	const struct expr *count = NULL;
	struct typed data;

	TRY(check(checker, node->operands[0], &data));
	if (data.held == HELD_CAPTURE) {
		const struct type *type;

		TRY(typed_to_stored(checker, &data, &type));
		TRY(typed_store_new(checker, data, type, &place, &code));
		data = typed_local(checker, type, place, NULL);
	}
	if (kind_of(data.type) == TYPE_ARRAY && type_size(data.type))
		count = expr_constant(make, (int64_t)type_size(data.type));
	data = typed_widen(checker, data, NULL);
	TRY(typed_to_address(checker, &data, "an address"));
	TRY(expr_keep(checker, &code, &data.expr));
	if (node->operand_count > 1)
		TRY(check_length(checker, node->operands[1], &code, &count));
	if (!count)
		return error_at(node->span, "buf() needs a length, unless it is given an array");
	if (count->kind == EXPR_CONSTANT)
		limit = MIN(limit, count->number);

	const struct type *type =
		type_opaque(checker, SCRIPT_BUFFER, sizeof(struct buffer_value) + limit);

	TRY(place_new(checker, type, &place));
	statement_add(make, &code, STATEMENT_ZERO, place, .size = stored_size(type));
	statement_add(make, &code, STATEMENT_STORE, place,
		      .value = expr_select(make, expr_with(make, count, OP_GT, limit),
					   expr_constant(make, (int64_t)(BIT(32) | limit)), count));
	if (limit)
		TRY(some_read(checker, false, place + sizeof(struct buffer_value), limit, data.expr,
			      count, &code));
	*out = typed_local(checker, type, place, code);
	return NULL;
}

/* Copying a string onto itself measures it. */
static struct sonde_error *length_add(struct checker *checker, uint32_t place, uint64_t capacity,
				      const struct statement **code, const struct expr **length)
{
	TRY(routine_add(checker, code,
			(struct routine_call){
				.helper = BPF_FUNC_probe_read_kernel_str,
				.arguments = { argument_place(place),
					       argument_constant(checker, (int64_t)capacity + 1),
					       argument_place(place) } },
			length));
	*length = expr_with(&checker->make, *length, OP_SUB, 1);
	return NULL;
}

static struct sonde_error *call_strlen(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	const struct statement *code = NULL;
	const struct expr *length;
	uint64_t capacity = 0;
	uint32_t place;

	TRY(check_stored_text(checker, node->operands[0], out, &capacity));
	TRY(text_keep_as(checker, *out, capacity, &place, &code));
	TRY(length_add(checker, place, capacity, &code, &length));
	*out = typed_value(checker, type_int(8, false), expr_after(&checker->make, code, length));
	return NULL;
}

static struct sonde_error *call_strcap(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	TRY(check(checker, node->operands[0], out));
	if (kind_of(out->type) == TYPE_POINTER)
		return call_strlen(checker, node, out);

	uint64_t capacity = 0;

	TRY(check_stored_text(checker, node->operands[0], out, &capacity));
	if (capacity == checker_string_size(checker) + trailer_size(checker))
		capacity = checker->script->config.max_strlen;
	*out = typed_value(checker, type_int(8, true),
			   expr_constant(&checker->make, (int64_t)capacity));
	return NULL;
}

static struct sonde_error *comparison_add(struct checker *checker, const uint32_t places[2],
					  uint64_t size, const struct expr *count,
					  const struct statement **code, const struct expr **order)
{
	return routine_add(
		checker, code,
		(struct routine_call){ "bytes_compare",
				       .arguments = { argument_place(places[0]),
						      argument_place(places[1]),
						      argument_constant(checker, (int64_t)size),
						      argument_value(count) } },
		order);
}

static struct sonde_error *call_strncmp(struct checker *checker, const struct node *node,
					struct typed *out)
{
	const struct statement *code = NULL, *counting = NULL;
	const struct expr *count = NULL, *order;
	uint64_t lengths[2] = {};
	struct typed texts[2];
	uint32_t places[2] = {};

	for (int i = 0; i < 2; i++)
		TRY(check_stored_text(checker, node->operands[i], &texts[i], &lengths[i]));
	TRY(check_length(checker, node->operands[2], &counting, &count));

	/* One character past the shorter string decides. */
	uint64_t size = MIN(lengths[0], lengths[1]) + 1;

	if (count->kind == EXPR_CONSTANT)
		size = MIN(size, (uint64_t)count->number ?: 1);
	for (int i = 0; i < 2; i++)
		TRY(text_keep_as(checker, texts[i], size, &places[i], &code));
	statement_then(&checker->make, &code, counting);
	TRY(comparison_add(checker, places, size, count, &code, &order));
	*out = typed_value(checker, type_int(8, false),
			   expr_after(&checker->make, code, expr_truth(&checker->make, order)));
	return NULL;
}

/* A pointer stands for what it points to, and any other value for its own bytes. */
static struct sonde_error *bytes_keep(struct checker *checker, const struct node *node,
				      uint64_t count, uint32_t *place,
				      const struct statement **code)
{
	const struct type *type;
	struct typed value;

	TRY(check(checker, node, &value));
	TRY(typed_to_stored(checker, &value, &type));
	if (kind_of(type) == TYPE_POINTER) {
		TRY(place_new(checker, type_string(checker->make.arena, count), place));
		statement_add(&checker->make, code, STATEMENT_READ, *place, count,
			      .value = value.expr);
		return NULL;
	}
	if (type_is_string(type))
		return text_keep_as(checker, value, count, place, code);
	if (count > stored_size(type))
		return error_at(node->span, "this has only %u bytes", stored_size(type));
	return typed_store_new(checker, value, type, place, code);
}

static struct sonde_error *call_memcmp(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	const struct statement *code = NULL;
	const struct expr *order;
	uint32_t places[2] = {};
	uint64_t count;

	TRY(check_constant_count(checker, node->operands[2], &count));
	for (int i = 0; i < 2; i++)
		TRY(bytes_keep(checker, node->operands[i], count ?: 1, &places[i], &code));
	TRY(comparison_add(checker, places, count ?: 1,
			   expr_constant(&checker->make, (int64_t)count), &code, &order));
	*out = typed_value(checker, type_int(4, true), expr_after(&checker->make, code, order));
	return NULL;
}

/* strstr and strcontains */
static struct sonde_error *call_search(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	struct routine_call call = { .routine = "text_search" };
	const struct statement *code = NULL;
	const struct expr *index;
	uint64_t lengths[2] = {};
	uint32_t place;

	for (size_t i = 0; i < 2; i++) {
		TRY(check_stored_text(checker, node->operands[i], out, &lengths[i]));
		TRY(text_keep_as(checker, *out, lengths[i] + 1, &place, &code));
		call.arguments[2 * i] = argument_place(place);
		call.arguments[2 * i + 1] = argument_constant(checker, (int64_t)lengths[i]);
	}
	if ((lengths[0] + 1) * (lengths[1] + 1) > SEARCH_STEPS_MAX)
		return error_at(node->span,
				"these strings are too long to search; give str() a length");
	TRY(place_new(checker, type_string(make->arena, 2 * sizeof(uint64_t)), &place));
	call.arguments[4] = argument_place(place);
	TRY(routine_add(checker, &code, call, &index));
	*out = token_is(node->token, "strstr")
		       ? typed_value(checker, type_int(8, true), expr_after(make, code, index))
		       : typed_value(checker, &type_bool,
				     expr_after(make, code, expr_with(make, index, OP_NE, -1)));
	return NULL;
}

static struct sonde_error *call_str_concat(struct checker *checker, const struct node *node,
					   struct typed *out)
{
	const struct statement *code = NULL;
	uint64_t lengths[2] = {};
	struct typed texts[2];
	uint32_t places[2] = {};

	for (int i = 0; i < 2; i++)
		TRY(check_stored_text(checker, node->operands[i], &texts[i], &lengths[i]));

	/* So that `$s = str_concat($s, "x")` has a type, the result is cut as str() is. */
	uint64_t limit = checker_string_size(checker), whole = lengths[0] + lengths[1];
	uint64_t room = MAX(whole, limit + trailer_size(checker));

	TRY(text_keep_as(checker, texts[0], room, &places[0], &code));
	TRY(text_keep_as(checker, texts[1], lengths[1] + 1, &places[1], &code));
	TRY(routine_add(checker, &code,
			(struct routine_call){
				"text_append",
				.arguments = { argument_place(places[0]),
					       argument_constant(checker, (int64_t)lengths[0]),
					       argument_place(places[1]),
					       argument_constant(checker, (int64_t)lengths[1]) } },
			NULL));
	*out = typed_capture(
		checker,
		(struct capture){ CAPTURE_STRING,
				  expr_after(&checker->make, code,
					     expr_leaf(&checker->make, EXPR_LOCAL, places[0])),
				  .limit = limit },
		&shape_string);
	return NULL;
}

static struct sonde_error *call_path(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	struct capture path;
	const struct statement *code = NULL;
	const struct expr *length;
	uint32_t place;
	uint64_t size;

	TRY(check_path(checker, node->operands[0], &path));
	*out = typed_capture(checker, path, &shape_string);
	if (node->operand_count == 1)
		return NULL;

	/* With a size, which includes the NUL, the end of the path is kept. */
	TRY(check_constant_count(checker, node->operands[1], &size));
	size = MIN(MAX(size, 2), PATH_MAX) - 1;
	TRY(place_new(checker, type_string(make->arena, PATH_MAX), &place));
	statement_add(make, &code, STATEMENT_ZERO, place, .size = 8);
	statement_add(make, &code, STATEMENT_TEXT, place, PATH_MAX - 1,
		      .captures = arena_copy(make->arena, &path, sizeof(path)), .capture_count = 1);
	TRY(length_add(checker, place, PATH_MAX, &code, &length));

	const struct expr *skipped =
		expr_select(make, expr_with(make, length, OP_GT, (int64_t)size),
			    expr_with(make, length, OP_SUB, (int64_t)size), expr_constant(make, 0));

	*out = typed_memory(checker, type_array_of(make->arena, &type_char, size),
			    expr_after(make, code,
				       expr_binary(make, OP_ADD, false,
						   expr_leaf(make, EXPR_LOCAL, place), skipped)));
	return NULL;
}

static const char *errno_describe(struct arena *arena, int number)
{
	(void)arena;
	return strerrordesc_np(number);
}

static const char *signal_describe(struct arena *arena, int number)
{
	if (number < FIRST_REAL_TIME_SIGNAL)
		return sigdescr_np(number);
	return arena_printf(arena, "Real-time signal %d", number - FIRST_REAL_TIME_SIGNAL);
}

static const char *syscall_describe(struct arena *arena, int number)
{
	struct syscall call;

	(void)arena;
	return syscall_by_number(ABI_NATIVE, number, &call) ? call.name : NULL;
}

static const char *compat_syscall_describe(struct arena *arena, int number)
{
	struct syscall call;

	(void)arena;
	return syscall_by_number(ABI_COMPAT, number, &call) ? call.name : NULL;
}

static const char *errno_abbreviate(struct arena *arena, int number)
{
	return errno_name(number) ?: arena_printf(arena, "%d", number);
}

static const char *signal_abbreviate(struct arena *arena, int number)
{
	const char *name = sigabbrev_np(number);

	return name ? arena_printf(arena, "SIG%s", name) : arena_printf(arena, "SIG%d", number);
}

/* Each is a table in the probe's constants, with the text for all other numbers last. */
static const struct name_table {
	const char *function, *unknown;
	const char *(*describe)(struct arena *arena, int number);
	int count, stride;
	bool ignores_sign;
} name_tables[] = {
	{ "strerror", "Unknown error", errno_describe, ERRNO_COUNT, 56, true },
	{ "signal_name", "N/A", signal_describe, SIGNAL_COUNT, 32, false },
	{ "syscall_name", "Unknown syscall", syscall_describe, SYSCALL_COUNT, 32, false },
	{ "compat_syscall_name", "Unknown syscall", compat_syscall_describe, SYSCALL_COUNT, 32,
	  false },
	{ "errno_abbrev", "E?", errno_abbreviate, INNER_ERRNO_COUNT, 24, true },
	{ "signal_abbrev", "SIG?", signal_abbreviate, SIGNAL_COUNT, 16, false },
};

static const struct expr *name_table_place(struct checker *checker, const struct name_table *table)
{
	size_t size = (size_t)(table->count + 1) * table->stride;
	AUTO_FREE char *bytes = memory_alloc(size);
	bool is_there = map_get(&checker->constants->places, (uintptr_t)table);

	for (int i = 0; i <= table->count && !is_there; i++) {
		const char *text =
			i < table->count ? table->describe(checker->make.arena, i) : NULL;

		snprintf(bytes + (size_t)i * table->stride, table->stride, "%s",
			 text ?: table->unknown);
	}
	return expr_literal(checker, table, bytes, size);
}

static struct sonde_error *call_number_name(struct checker *checker, const struct node *node,
					    struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	const struct name_table *table = name_tables;
	const struct expr *zero = expr_constant(make, 0);
	const struct statement *code = NULL;

	while (!token_is(node->token, table->function))
		table++;
	TRY(check_integer(checker, node->operands[0], out));

	const struct expr *row = expr_extend(make, out->expr, 32, true);

	TRY(expr_keep(checker, &code, &row));
	if (table->ignores_sign)
		row = expr_select(make, expr_binary(make, OP_LT, true, row, zero),
				  expr_binary(make, OP_SUB, true, zero, row), row);
	row = expr_select(make, expr_with(make, row, OP_LT, table->count), row,
			  expr_constant(make, table->count));
	*out = typed_memory(
		checker, type_array_of(make->arena, &type_char, table->stride),
		expr_after(make, code,
			   expr_binary(make, OP_ADD, false, name_table_place(checker, table),
				       expr_with(make, row, OP_MUL, table->stride))));
	return NULL;
}

const struct function string_functions[] = {
	{ "str", 1, 2, call_str },
	{ "buf", 1, 2, call_buf },
	{ "strlen", 1, 1, call_strlen },
	{ "strcap", 1, 1, call_strcap },
	{ "strncmp", 3, 3, call_strncmp },
	{ "memcmp", 3, 3, call_memcmp },
	{ "strstr", 2, 2, call_search },
	{ "strcontains", 2, 2, call_search },
	{ "str_concat", 2, 2, call_str_concat },
	{ "path", 1, 2, call_path },
	{ "strerror", 1, 1, call_number_name },
	{ "signal_name", 1, 1, call_number_name },
	{ "syscall_name", 1, 1, call_number_name },
	{ "compat_syscall_name", 1, 1, call_number_name },
	{ "errno_abbrev", 1, 1, call_number_name },
	{ "signal_abbrev", 1, 1, call_number_name },
	{},
};
