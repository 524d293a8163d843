/* Checks how a script takes values apart and sees them as other types: members, elements, casts. */
#include "compiler/check/containers.h"
#include "compiler/check/dialect.h"

struct sonde_error *check_part(struct checker *checker, const struct node *node, struct typed *out)
{
	const struct node *base = node->operands[0];

	/* These stay literals, so that comptime can test them. */
	if (base->kind == NODE_TYPE_INFO) {
		TRY(type_info_record(checker, base, &base));
		for (uint32_t i = 0; i < base->operand_count; i++) {
			if (!strcmp(base->labels[i], node->token->text))
				return check(checker, base->operands[i], out);
		}
	}
	TRY(check(checker, base, out));
	if (out->held == HELD_CAPTURE)
		return error_at(base->span, "this has no members");
	if (kind_of(out->type) == TYPE_INT && type_size(out->type) == 8)
		return error_at(
			base->span,
			"this is an integer, which has no members; cast it, as in ((struct NAME *)%.*s)->%s",
			(int)base->span.length, base->span.source + base->span.start,
			node->token->text);
	if (container_of_type(out->type).kind == CONTAINER_POINTER &&
	    !type_member_find(out->type, node->token->text, &(struct type_member){}))
		TRY(typed_follow(checker, out));
	/* Damaged debug data can describe a pointer to itself. */
	for (int i = 0; i < NESTING_MAX && kind_of(out->type) == TYPE_POINTER; i++) {
		TRY(typed_to_scalar(checker, out));
		TRY(typed_dereference(checker, out));
		out->span = base->span;
	}
	return typed_member(checker, node->token, base->span, out);
}

static struct sonde_error *index_check(const struct typed *index, uint64_t length)
{
	if ((uint64_t)index->expr->number < length)
		return NULL;
	return error_at(index->span, "the index goes from 0 to %llu here",
			(unsigned long long)length - 1);
}

/* An index that is known only at a hit is a fault if it lies outside the array. */
static struct sonde_error *bounded_element(struct checker *checker, const struct expr *index,
					   struct typed *array)
{
	const struct expr_maker *make = &checker->make;
	const struct type *element = type_target(array->type);
	int64_t length = (int64_t)type_strip(array->type)->length;
	const struct statement *code = NULL;
	uint32_t place;

	TRY(typed_to_scalar(checker, array));

	const struct expr *address = expr_settle(make, &code, array->expr);

	TRY(typed_store_new(checker, typed_value(checker, type_int(8, false), index),
			    type_int(8, false), &place, &code));
	index = expr_word(make, place);
	address = expr_binary(make, OP_ADD, false, address,
			      expr_with(make, index, OP_MUL, (int64_t)type_size(element)));
	/* Reading at 0 fails, which is counted. */
	address = expr_select(make, expr_with(make, index, OP_LT, length), address,
			      expr_constant(make, 0));
	*array = typed_memory(checker, element, expr_after(make, code, address));
	return NULL;
}

/* What a function such as str() gives has no place yet. */
static struct sonde_error *capture_keep(struct checker *checker, struct typed *value)
{
	const struct statement *code = NULL;
	const struct type *type;
	uint32_t place;

	if (value->held != HELD_CAPTURE)
		return NULL;
	TRY(typed_to_stored(checker, value, &type));
	TRY(typed_store_new(checker, *value, type, &place, &code));
	*value = typed_local(checker, type, place, code);
	return NULL;
}

struct sonde_error *check_element(struct checker *checker, const struct node *node,
				  struct typed *out)
{
	struct typed index;

	TRY(check(checker, node->operands[0], out));
	TRY(capture_keep(checker, out));
	TRY(check_integer(checker, node->operands[1], &index));
	if (container_is_indexed(checker, out))
		return container_index(checker, index.expr, out);

	const struct type *type = type_strip(out->type);
	bool is_constant = index.expr->kind == EXPR_CONSTANT;

	if (type_is_tuple(type)) {
		if (!is_constant)
			return error_at(index.span, "the index of a tuple must be a constant");
		TRY(index_check(&index, type->member_count));
		*out = typed_part(checker, out, &type->members[index.expr->number]);
		return NULL;
	}
	if (type->kind != TYPE_ARRAY && type->kind != TYPE_POINTER)
		return error_at(out->span, "this is %s, which has no elements",
				script_type_text(checker, type));
	if (type->kind == TYPE_POINTER || !type->length) {
		TRY(typed_binary(checker, OP_ADD, *out, index, out));
		return typed_dereference(checker, out);
	}
	if (!is_constant)
		return bounded_element(checker, index.expr, out);
	TRY(index_check(&index, type->length));

	struct type_member element = { .type = type_target(type) };

	element.bit_offset = index.expr->number * type_size(element.type) * 8;
	*out = typed_part(checker, out, &element);
	return NULL;
}

static struct sonde_error *cast_refuse(struct checker *checker, const struct typed *value,
				       const struct type *type, const char *advice)
{
	return error_at(checker->make.span, "%s cannot be cast to %s%s",
			script_type_text(checker, value->type), script_type_text(checker, type),
			advice);
}

static struct sonde_error *scalar_convert(struct checker *checker, const struct type *type,
					  struct typed *value)
{
	if (kind_of(value->type) == TYPE_ARRAY && type_is_integer(type)) {
		if (type_size(value->type) != type_size(type))
			return cast_refuse(checker, value, type, ", which has another size");
		value->type = type;
	}
	TRY(typed_to_scalar(checker, value));
	*value = typed_value(checker, type,
			     expr_extend(&checker->make, value->expr, type_size(type) * 8,
					 type_is_signed(type)));
	return NULL;
}

/* The same bytes, as an array. One with no length takes as many elements as they fill. */
static struct sonde_error *array_convert(struct checker *checker, const struct type *type,
					 struct typed *value)
{
	const struct type *element = type_target(type);
	uint64_t own = type_size(value->type), size = type_size(type) ?: own;
	const struct statement *code = NULL;
	uint32_t place;

	if (!type_is_integer(element) ||
	    (!type_is_integer(value->type) && kind_of(value->type) != TYPE_ARRAY))
		return cast_refuse(checker, value, type, "");
	if (!size || size % type_size(element) ||
	    (type_is_integer(value->type) ? size < own || size > 8 : size != own))
		return cast_refuse(checker, value, type, ", which has another size");
	type = type_array_of(checker->make.arena, element, size / type_size(element));
	if (kind_of(value->type) == TYPE_ARRAY) {
		value->type = type;
		return NULL;
	}
	TRY(typed_store_new(checker, *value, value->type, &place, &code));
	*value = typed_local(checker, type, place, code);
	return NULL;
}

static struct sonde_error *string_convert(struct checker *checker, const struct type *type,
					  bool has_length, struct typed *value)
{
	const struct statement *code = NULL;
	const struct type *own;
	uint32_t place;

	if (kind_of(value->type) != TYPE_ARRAY || type_size(type_target(value->type)) != 1)
		return cast_refuse(checker, value, type, "; str() reads the string at an address");
	if (!type_is_text(value->type))
		value->type =
			type_array_of(checker->make.arena, &type_char, type_size(value->type));
	TRY(typed_to_stored(checker, value, &own));
	type = has_length ? type : own;
	TRY(typed_store_new(checker, *value, type, &place, &code));
	*value = typed_local(checker, type, place, code);
	return NULL;
}

struct sonde_error *check_convert(struct checker *checker, const struct node *node,
				  struct typed *out)
{
	const struct type *type;

	TRY(script_type_bind(checker, node->type, &type));
	TRY(check(checker, node->operands[0], out));
	if (kind_of(type) == TYPE_BOOL)
		return typed_to_truth(checker, out);
	TRY(capture_keep(checker, out));
	if (type_is_scalar(type))
		return scalar_convert(checker, type, out);
	if (type_is_string(type))
		return string_convert(checker, type, node->type->length, out);
	if (kind_of(type) == TYPE_ARRAY)
		return array_convert(checker, type, out);
	if (!typed_is_nothing(out) && type_merge(checker->make.arena, type, out->type))
		return NULL;
	return cast_refuse(checker, out, type,
			   type_is_record(type) ? "; cast an address to a pointer to it" : "");
}
