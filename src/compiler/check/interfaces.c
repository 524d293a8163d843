/*
 * Decides how an interface of Go gets into a record, by the type that it has when the probe fires.
 */
#include <string.h>

#include "compiler/check/containers.h"

/* A name's length is a varint after one byte of flags. No name needs a third byte. */
#define VARINT_MORE 0x80

struct interface {
	struct checker *checker;
	const struct expr *word;  /* 0 for nil */
	const struct expr *data;  /* the value if it is a pointer; otherwise its address */
	struct typed type;	  /* the runtime's description of the value's type */
	const struct expr *types; /* where the program's descriptions start */
	struct go_runtime_type members;
};

typedef VECTOR(struct capture) capture_vector;

static const struct expr *symbol_address(struct checker *checker, const char *name)
{
	struct site *site = checker->site;
	struct variable address = { .type = type_int(8, false) };
	struct typed value;

	address.value = site->ops->symbol ? site->ops->symbol(site, name) : NULL;
	if (!address.value)
		return NULL;

	AUTO_ERROR struct sonde_error *error = check_variable(checker, &address, &value);

	return error ? NULL : typed_bits(checker, &value);
}

static bool interface_open(struct checker *checker, const struct typed *typed, struct interface *it)
{
	struct container container = container_of_type(typed->type);

	if (container.kind != CONTAINER_INTERFACE ||
	    !go_runtime_type_find(&container, &it->members))
		return false;
	it->checker = checker;
	it->word = member_bits(checker, typed, &container.extent);
	it->data = member_bits(checker, typed, &container.data);
	it->type = typed_memory(checker, &type_void, it->word);
	if (it->members.pointer.type)
		it->type.expr = member_bits(checker, &it->type, &it->members.pointer);
	it->types = symbol_address(checker, GO_TYPES_START);
	return it->types;
}

static const struct expr *both(const struct expr_maker *make, const struct expr *first,
			       const struct expr *second)
{
	return expr_select(make, first, second, expr_constant(make, 0));
}

static struct capture text_of(struct checker *checker, const struct typed *string, uint32_t limit)
{
	struct container container = container_of_type(string->type);

	return container_text(checker, string, &container, limit).capture;
}

/* Gives the test of whether the table has a text for this number, or NULL if there is no table. */
static const struct expr *errno_add(const struct interface *it, const struct type *type,
				    uint32_t limit, capture_vector *parts)
{
	struct checker *checker = it->checker;
	const struct expr_maker *make = &checker->make;
	struct typed number = typed_memory(checker, type, it->data), table;
	const struct expr *index = typed_bits(checker, &number);
	struct variable texts = {};

	if (!checker->site->ops->variable(checker->site, GO_ERRNO_TEXTS, true, &texts, NULL))
		return NULL;

	AUTO_ERROR struct sonde_error *error = check_variable(checker, &texts, &table);

	if (error || table.held != HELD_MEMORY || kind_of(table.type) != TYPE_ARRAY ||
	    container_of_type(type_target(table.type)).kind != CONTAINER_TEXT)
		return NULL;

	const struct type *string = type_target(table.type);
	struct typed text = typed_memory(
		checker, string,
		expr_binary(make, OP_ADD, false, table.expr,
			    expr_with(make, index, OP_MUL, (int64_t)type_size(string))));

	return both(make, expr_with(make, index, OP_LT, (int64_t)type_strip(table.type)->length),
		    vector_push(parts, text_of(checker, &text, limit))->size);
}

static const struct expr *error_add(const struct interface *it, bool is_cause, uint32_t limit,
				    capture_vector *parts);

/* Gives the test of whether all of the text is known, or NULL if the type does not fit the row. */
static const struct expr *members_add(const struct interface *it, const struct type *type,
				      const char *text, uint32_t limit, capture_vector *parts)
{
	struct checker *checker = it->checker;
	const struct expr_maker *make = &checker->make;
	struct typed object = typed_memory(checker, type_target(type), it->data);
	const struct expr *is_known = expr_constant(make, 1);
	struct type_member member;
	struct interface cause;

	for (size_t length; *text; text += length) {
		if (*text != '{') {
			length = strcspn(text, "{");
			vector_push(parts, (struct capture){
						   CAPTURE_BYTES,
						   expr_literal(checker, text, text, length),
						   .size = expr_constant(make, (int64_t)length) });
			continue;
		}
		length = strcspn(text, "}") + 1;
		if (!type_member_find(object.type, arena_strndup(make->arena, text + 1, length - 2),
				      &member))
			return NULL;

		struct typed part = typed_part(checker, &object, &member);

		if (container_of_type(part.type).kind == CONTAINER_TEXT)
			vector_push(parts, text_of(checker, &part, limit));
		else if (interface_open(checker, &part, &cause))
			is_known = both(make, cause.word, error_add(&cause, true, limit, parts));
		else
			return NULL;
	}
	return is_known;
}

/* Adds the text of each known type of error, under its test. Gives the test of whether one fits. */
static const struct expr *error_add(const struct interface *it, bool is_cause, uint32_t limit,
				    capture_vector *parts)
{
	struct site *site = it->checker->site;
	const struct expr_maker *make = &it->checker->make;
	const struct expr *is_known = expr_constant(make, 0);

	for (const struct go_error *row = go_errors; row->type; row++) {
		const struct type *type =
			is_cause && !row->may_be_cause
				? NULL
				: site->ops->type(site, NAME_TYPEDEF, row->type, NULL);
		AUTO_VECTOR capture_vector own = {};

		if (!type || !type_strip(type)->go_offset)
			continue;

		const struct expr *is_whole =
			row->text ? members_add(it, type, row->text, limit, &own)
				  : errno_add(it, type, limit, &own);
		const struct expr *has_type = expr_binary(
			make, OP_EQ, false, it->type.expr,
			expr_with(make, it->types, OP_ADD, (int64_t)type_strip(type)->go_offset));

		if (!is_whole)
			continue;
		is_known = expr_select(make, has_type, is_whole, is_known);
		vector_push(parts, (struct capture){ CAPTURE_JOINED, .condition = has_type,
						     .parts = vector_keep(&own, make->arena),
						     .part_count = own.count });
	}
	return is_known;
}

static bool type_is_error(const struct type *type)
{
	return type->name && !strcmp(type->name, "error");
}

static struct typed error_text(const struct interface *it, uint32_t limit,
			       const struct expr **is_known)
{
	const struct expr_maker *make = &it->checker->make;
	AUTO_VECTOR capture_vector parts = {};

	*is_known = error_add(it, false, limit, &parts);
	return typed_capture(it->checker,
			     (struct capture){ CAPTURE_JOINED, it->word,
					       .limit = MIN(limit, JOINED_SIZE_MAX),
					       .parts = vector_keep(&parts, make->arena),
					       .part_count = parts.count, .is_text = true },
			     &shape_string);
}

/* A nil error has no text. That of a type which computes it is a fault. */
bool go_error_to_text(struct checker *checker, struct typed *typed, uint32_t limit)
{
	const struct expr_maker *make = &checker->make;
	const struct expr *is_known, *zero = expr_constant(make, 0);
	struct interface it;

	if (!type_is_error(typed->type) || !interface_open(checker, typed, &it))
		return false;
	*typed = error_text(&it, limit, &is_known);

	struct capture text = typed->capture;

	text.condition = it.word;
	typed->capture.parts = arena_copy(make->arena, &text, sizeof(text));
	typed->capture.part_count = 1;
	typed->capture.value = expr_select(
		make, it.word, expr_select(make, is_known, zero, expr_fault(make, NULL)), zero);
	return true;
}

/*
 * A type that reflection or a plugin has made counts its name from elsewhere, so that is a fault.
 */
static struct typed name_describe(const struct interface *it, const struct expr *types_end)
{
	struct checker *checker = it->checker;
	const struct expr_maker *make = &checker->make;
	const struct expr *name = expr_binary(make, OP_ADD, false, it->types,
					      member_bits(checker, &it->type, &it->members.name));
	const struct expr *low = expr_load(make, expr_with(make, name, OP_ADD, 1), 1);
	const struct expr *high = expr_load(make, expr_with(make, name, OP_ADD, 2), 1);
	const struct expr *is_long = expr_with(make, low, OP_GE, VARINT_MORE);
	const struct expr *length = expr_select(
		make, is_long,
		expr_binary(make, OP_ADD, false, expr_with(make, low, OP_SUB, VARINT_MORE),
			    expr_with(make, high, OP_MUL, VARINT_MORE)),
		low);
	const struct expr *star = expr_truth(
		make, expr_with(make, member_bits(checker, &it->type, &it->members.flags), OP_AND,
				GO_FLAG_EXTRA_STAR));
	const struct expr *start =
		expr_binary(make, OP_ADD, false, expr_with(make, name, OP_ADD, 2),
			    expr_binary(make, OP_ADD, false, is_long, star));
	const struct expr *is_own = expr_binary(
		make, OP_LT, false, expr_binary(make, OP_SUB, false, it->type.expr, it->types),
		expr_binary(make, OP_SUB, false, types_end, it->types));

	return typed_capture(
		checker,
		(struct capture){ CAPTURE_BYTES,
				  expr_select(make, is_own, start, expr_fault(make, NULL)),
				  expr_binary(make, OP_SUB, false, length, star),
				  .limit = checker_string_size(checker) },
		&shape_string);
}

static const struct expr *integer_load(const struct interface *it, bool is_signed)
{
	const struct expr_maker *make = &it->checker->make;
	const struct expr *size = member_bits(it->checker, &it->type, &it->members.size);
	const struct expr *value = expr_load(make, it->data, 8);

	for (unsigned bytes = 1; bytes < 8; bytes *= 2)
		value = expr_select(
			make, expr_with(make, size, OP_EQ, bytes),
			expr_extend(make, expr_load(make, it->data, bytes), bytes * 8, is_signed),
			value);
	return value;
}

static void scalar_push(const struct interface *it, struct group *choice, const char *name,
			const struct type *type, const struct expr *value,
			const struct expr *condition)
{
	group_push(choice, name,
		   typed_capture(it->checker, (struct capture){ CAPTURE_SCALAR, .value = value },
				 shape_of_type(it->checker, type)),
		   condition);
}

/* A number or a string is read. Anything else is shown by its address. */
static struct typed value_describe(const struct interface *it)
{
	struct checker *checker = it->checker;
	const struct expr_maker *make = &checker->make;
	const struct expr *kind = expr_with(
		make, member_bits(checker, &it->type, &it->members.kind), OP_AND, GO_KIND_MASK);
	unsigned word = site_word_size(checker->site);
	struct capture string = { CAPTURE_BYTES, expr_load(make, it->data, word),
				  expr_load(make, expr_with(make, it->data, OP_ADD, word), word),
				  checker_string_size(checker), .is_text = true };
	CLEANUP(group_free) struct group choice = {};

	/* The first that fits is taken, and the kinds come in this order. */
	scalar_push(it, &choice, "bool", &type_bool, expr_load(make, it->data, 1),
		    expr_with(make, kind, OP_EQ, GO_BOOL));
	scalar_push(it, &choice, "int", type_int(8, true), integer_load(it, true),
		    expr_with(make, kind, OP_LE, GO_INT64));
	scalar_push(it, &choice, "uint", type_int(8, false), integer_load(it, false),
		    expr_with(make, kind, OP_LE, GO_UINTPTR));
	scalar_push(it, &choice, "float32", &type_float, expr_load(make, it->data, 4),
		    expr_with(make, kind, OP_EQ, GO_FLOAT32));
	scalar_push(it, &choice, "float64", &type_double, expr_load(make, it->data, 8),
		    expr_with(make, kind, OP_EQ, GO_FLOAT64));
	group_push(&choice, "string", typed_capture(checker, string, &shape_string),
		   expr_with(make, kind, OP_EQ, GO_STRING));
	scalar_push(it, &choice, "address", checker_pointer_to(checker, &type_void), it->data,
		    NULL);
	return group_close(checker, &choice, (struct capture){ .kind = CAPTURE_CHOICE },
			   SHOW_CHOICE);
}

bool interface_describe(struct checker *checker, struct typed *typed)
{
	const struct expr *types_end = symbol_address(checker, GO_TYPES_END), *is_known;
	CLEANUP(group_free) struct group choice = {}, described = {};
	struct interface it;

	if (!types_end || !interface_open(checker, typed, &it))
		return false;
	group_push(&choice, "nil", typed_name(checker, "nil"),
		   expr_with(&checker->make, it.word, OP_EQ, 0));
	if (type_is_error(typed->type)) {
		struct typed text = error_text(&it, checker_string_size(checker), &is_known);

		group_push(&choice, "text", text, is_known);
	}
	group_push(&described, "type", name_describe(&it, types_end), NULL);
	group_push(&described, "value", value_describe(&it), NULL);
	group_push(&choice, "other",
		   group_close(checker, &described, (struct capture){ .kind = CAPTURE_GROUP },
			       SHOW_PLAIN),
		   NULL);
	*typed = group_close(checker, &choice, (struct capture){ CAPTURE_CHOICE, .value = it.word },
			     SHOW_CHOICE);
	return true;
}
