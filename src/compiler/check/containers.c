/* Checks what can be done with a library's containers: lengths, indexes, contents and methods. */
#include "compiler/check/containers.h"

#include <string.h>

/* Damaged debug data can describe a reference to itself. */
#define INDIRECTIONS_MAX 8

#define GIVEN_AWAY "owned by the function, which may have freed it"

struct container typed_container(const struct checker *checker, struct typed *typed)
{
	struct container container = container_of_type(typed->type);

	if (container.kind != CONTAINER_WRAPPER)
		return container;
	*typed = typed_part(checker, typed, &container.data);
	return (struct container){};
}

struct container typed_container_behind(const struct checker *checker, struct typed *typed)
{
	struct container container = typed_container(checker, typed);

	for (int i = 0; i < INDIRECTIONS_MAX && container.is_transparent; i++) {
		struct span span = typed->span;

		*typed = container_content(checker, typed, &container);
		typed->span = span;
		container = typed_container(checker, typed);
	}
	return container;
}

/* By the time that a function returns, it may have freed what a parameter owned at the entry. */
static const struct expr *data_address(const struct checker *checker, const struct typed *typed,
				       const struct container *container)
{
	if (container->is_owner && typed->is_from_entry)
		return expr_fault(&checker->make, GIVEN_AWAY);
	if (kind_of(typed->type) == TYPE_POINTER)
		return typed_bits(checker, typed);
	return member_bits(checker, typed, &container->data);
}

struct elements container_elements(const struct checker *checker, const struct typed *typed,
				   const struct container *container)
{
	const struct expr_maker *make = &checker->make;
	struct elements elements = { data_address(checker, typed, container),
				     member_bits(checker, typed, &container->extent) };

	if (container->measure == MEASURE_END) {
		const struct expr *bytes =
			expr_binary(make, OP_SUB, false, elements.count,
				    member_bits(checker, typed, &container->data));

		elements.count =
			expr_with(make, bytes, OP_DIV, (int64_t)type_size(container->element));
	} else if (container->measure == MEASURE_COUNT_OR_INSIDE) {
		const struct expr *first = member_bits(
			checker, typed, &(struct type_member){ .type = type_int(1, false) });
		const struct expr *is_outside = expr_with(make, first, OP_AND, 1);
		const struct expr *inside = typed->held == HELD_MEMORY
						    ? expr_with(make, typed->expr, OP_ADD, 1)
						    : expr_fault(make, NULL);

		if (elements.address->kind != EXPR_FAULT)
			elements.address = expr_select(make, is_outside, elements.address, inside);
		elements.count = expr_select(make, is_outside, elements.count,
					     expr_with(make, first, OP_SHR, 1));
	}
	return elements;
}

struct typed container_content(const struct checker *checker, const struct typed *typed,
			       const struct container *container)
{
	if (container->kind == CONTAINER_POINTER)
		return typed_memory(checker, container->element,
				    expr_with(&checker->make,
					      data_address(checker, typed, container), OP_ADD,
					      (int64_t)container->element_offset));

	struct typed content = typed_part(checker, typed, &container->data);

	typed_guard(checker, &content, member_bits(checker, typed, &container->extent));
	return content;
}

bool container_is_indexed(const struct checker *checker, struct typed *typed)
{
	struct typed behind = *typed;
	enum container_kind kind = typed_container_behind(checker, &behind).kind;
	bool has_elements = kind == CONTAINER_TEXT || kind == CONTAINER_SEQUENCE;

	if (has_elements || kind_of(behind.type) == TYPE_ARRAY)
		*typed = behind;
	return has_elements;
}

struct sonde_error *container_index(struct checker *checker, const struct expr *index,
				    struct typed *typed)
{
	const struct expr_maker *make = &checker->make;
	struct container container = container_of_type(typed->type);
	struct elements elements = container_elements(checker, typed, &container);
	int64_t size = (int64_t)type_size(container.element);

	if (!size)
		return error_at(typed->span, "the size of %s is not known",
				checker_type_text(checker, container.element));
	if (index->uses & USE_EFFECT)
		return error_at(typed->span, "put the index of this in a variable first");
	*typed = typed_memory(checker, container.element,
			      expr_binary(make, OP_ADD, false, elements.address,
					  expr_with(make, index, OP_MUL, size)));
	if (typed->expr->kind != EXPR_FAULT)
		typed_guard(checker, typed, expr_binary(make, OP_LT, false, index, elements.count));
	return NULL;
}

struct sonde_error *container_length(struct checker *checker, struct typed *typed)
{
	const struct expr_maker *make = &checker->make;
	struct container container = typed_container_behind(checker, typed);
	const struct type *type = type_strip(typed->type);
	const struct expr *count;

	if (container.kind == CONTAINER_TEXT || container.kind == CONTAINER_SEQUENCE)
		count = container_elements(checker, typed, &container).count;
	else if (type->kind == TYPE_ARRAY && type->length && !type_is_text(type))
		count = expr_constant(make, (int64_t)type->length);
	else
		return error_at(
			typed->span,
			"only a vector, a slice, an array or a string that keeps its length has one, and this is %s",
			typed->held == HELD_CAPTURE ? "none of them"
						    : checker_type_text(checker, typed->type));
	*typed = typed_value(checker, type_int(8, true), count);
	return NULL;
}

/* These print as what they hold, so a test of the word that stands for it would surprise. */
struct sonde_error *container_comparison_check(const struct checker *checker,
					       const struct typed *one, const struct typed *other)
{
	struct container container = container_of_type(one->type);

	if (!type_is_integer(other->type) || expr_is_constant(typed_bits(checker, other), 0))
		return NULL;
	if (container.kind == CONTAINER_INTERFACE)
		return error_at(one->span, "an interface can be compared only with nil");
	if (container.is_transparent && type_is_integer(container.element))
		return error_at(one->span, "this is an address; write *%.*s for the number there",
				(int)one->span.length, one->span.source + one->span.start);
	return NULL;
}

static struct sonde_error *method_empty(struct checker *checker, struct typed *typed)
{
	TRY(container_length(checker, typed));
	*typed = typed_value(checker, &type_bool, expr_with(&checker->make, typed->expr, OP_EQ, 0));
	return NULL;
}

static struct sonde_error *optional_need(struct checker *checker, struct typed *typed,
					 struct container *optional)
{
	*optional = typed_container(checker, typed);
	return optional->kind == CONTAINER_OPTIONAL
		       ? NULL
		       : error_at(typed->span, "a std::optional is needed here, but this is %s",
				  checker_type_text(checker, typed->type));
}

static struct sonde_error *method_has_value(struct checker *checker, struct typed *typed)
{
	struct container optional;

	TRY(optional_need(checker, typed, &optional));
	*typed = typed_value(checker, &type_bool, member_bits(checker, typed, &optional.extent));
	return NULL;
}

static struct sonde_error *method_value(struct checker *checker, struct typed *typed)
{
	struct container optional;

	TRY(optional_need(checker, typed, &optional));
	*typed = container_content(checker, typed, &optional);
	return NULL;
}

static struct sonde_error *method_get(struct checker *checker, struct typed *typed)
{
	if (typed_container(checker, typed).kind != CONTAINER_POINTER)
		return error_at(typed->span, "a smart pointer is needed here, but this is %s",
				checker_type_text(checker, typed->type));
	return typed_to_scalar(checker, typed);
}

static const struct {
	const char *name;
	struct sonde_error *(*check)(struct checker *checker, struct typed *typed);
} methods[] = {
	{ "size", container_length }, { "length", container_length },
	{ "len", container_length },  { "empty", method_empty },
	{ "is_empty", method_empty }, { "has_value", method_has_value },
	{ "value", method_value },    { "get", method_get },
};

struct sonde_error *check_method(struct checker *checker, const struct node *call,
				 struct typed *out)
{
	const char *name = call->token->text + 1;

	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		if (strcmp(name, methods[i].name) != 0)
			continue;
		TRY(check(checker, call->operands[0], out));
		if (call->op == OP_DEREFERENCE)
			TRY(typed_follow(checker, out));
		return methods[i].check(checker, out);
	}
	return error_at(
		call->token->span,
		"sonde runs no code of the program, so it cannot call %s(); it knows size(), len(), empty(), has_value(), value() and get()",
		name);
}

struct typed variant_name(struct checker *checker, const struct typed *typed)
{
	const struct expr *name = expr_fault(&checker->make, NULL);
	uint32_t count;

	for (const struct type_member *member = type_members(typed->type, &count); count--;
	     member++)
		if (member->variant && member->name)
			name = expr_select(&checker->make,
					   variant_is_in_use(checker, typed, member->variant),
					   expr_literal(checker, member, member->name,
							strlen(member->name) + 1),
					   name);
	return typed_value(checker, type_pointer_to(checker->make.arena, &type_char), name);
}
