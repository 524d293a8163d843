/* Checks what a script asks about a type: sizeof, offsetof and typeinfo. */
#include "compiler/check/dialect.h"

static const char *tuple_text(const struct checker *checker, const struct type *type)
{
	bool is_record = type_has_labels(type);
	AUTO_BUFFER struct buffer text = {};

	buffer_add_string(&text, is_record ? "record { " : "(");
	for (uint32_t i = 0; i < type->member_count; i++) {
		if (is_record)
			buffer_printf(&text, "%s.%s = ", i ? ", " : "", type->members[i].name);
		buffer_printf(&text, "%s%s", i && !is_record ? "," : "",
			      script_type_text(checker, type->members[i].type));
	}
	return arena_printf(checker->make.arena, "%s%s", buffer_string(&text),
			    is_record ? " }" : ")");
}

static const char *type_text_within(const struct checker *checker, const struct type *type,
				    unsigned depth)
{
	struct arena *arena = checker->make.arena;

	type = type_strip(type);
	if (type_is_tuple(type))
		return tuple_text(checker, type);
	if (type->kind == TYPE_INT)
		return arena_printf(arena, "%sint%u", type->is_signed ? "" : "u",
				    (unsigned)type->size * 8);
	if (!depth || (type->kind != TYPE_POINTER && type->kind != TYPE_ARRAY))
		return checker_type_text(checker, type);

	const char *target = type_text_within(checker, type_target(type), depth - 1);

	if (type->kind == TYPE_POINTER)
		return arena_printf(arena, "%s *", target);
	return arena_printf(arena, "%s[%llu]", type_is_text(type) ? "string" : target,
			    (unsigned long long)type->length);
}

const char *script_type_text(const struct checker *checker, const struct type *type)
{
	return type_text_within(checker, type, NESTING_MAX);
}

static const char *family_name(const struct type *type)
{
	if (type_is_tuple(type))
		return type_has_labels(type) ? "record" : "tuple";
	if (kind_of(type) == TYPE_ARRAY)
		return type_is_text(type) ? "string" : "array";
	if (kind_of(type) == TYPE_BOOL || kind_of(type) == TYPE_POINTER)
		return kind_of(type) == TYPE_BOOL ? "bool" : "pointer";
	return type_is_integer(type) ? "int" : "c_type";
}

struct sonde_error *type_info_record(struct checker *checker, const struct node *node,
				     const struct node **record)
{
	static const char *const labels[] = { "btf_id", "base_type", "full_type" };
	struct arena *arena = checker->make.arena;
	const struct type *type;

	TRY(script_type_bind(checker, node->type, &type));
	*record = node_new(arena,
			   (struct node){ NODE_TUPLE, .span = node->span, .labels = labels,
					  OPERANDS(node_number(arena, node->span, 0),
						   node_named(arena, NODE_STRING, node->span,
							      family_name(type)),
						   node_named(arena, NODE_STRING, node->span,
							      script_type_text(checker, type))) });
	return NULL;
}

struct sonde_error *check_type_info(struct checker *checker, const struct node *node,
				    struct typed *out)
{
	TRY(type_info_record(checker, node, &node));
	return check(checker, node, out);
}

/* A tuple counts as the C struct of its parts, though sonde gives each part whole words. */
static uint64_t packed_size(const struct type *type, uint64_t *alignment)
{
	uint64_t size = 0;

	*alignment = 1;
	if (!type_is_tuple(type)) {
		const struct type *unit = kind_of(type) == TYPE_ARRAY ? type_target(type) : type;

		*alignment = type_is_scalar(unit) ? type_size(unit) : 8;
		return type_size(type);
	}
	for (uint32_t i = 0; i < type->member_count; i++) {
		uint64_t own, part = packed_size(type->members[i].type, &own);

		size = ALIGN_UP(size, own) + part;
		*alignment = MAX(*alignment, own);
	}
	return ALIGN_UP(size, *alignment);
}

struct sonde_error *check_type_size(struct checker *checker, const struct node *node,
				    struct typed *out)
{
	const struct type *type;
	uint64_t alignment;

	TRY(script_type_bind(checker, node->type, &type));
	if (type_strip(type)->is_declaration)
		return error_at(node->span, "the size of %s is not known",
				script_type_text(checker, type));
	*out = typed_number(checker, (int64_t)packed_size(type, &alignment));
	return NULL;
}

struct sonde_error *check_offset(struct checker *checker, const struct node *node,
				 struct typed *out)
{
	const struct type *type;

	TRY(script_type_bind(checker, node->type, &type));
	*out = typed_memory(checker, type, expr_constant(&checker->make, 0));
	for (uint32_t i = 0; i < node->operand_count; i++)
		TRY(typed_member(checker, node->operands[i]->token,
				 i ? node->operands[i - 1]->span : node->type->span, out));
	if (out->bit_size || out->expr->kind != EXPR_CONSTANT)
		return error_at(node->span, "this member has no fixed offset in bytes");
	*out = typed_number(checker, out->expr->number);
	return NULL;
}

struct sonde_error *check_bare_type(struct checker *checker, const struct node *node,
				    struct typed *out)
{
	(void)checker, (void)out;
	return error_at(
		node->span,
		"this is a type and no value; it belongs in a cast, a let or the call of a macro");
}
