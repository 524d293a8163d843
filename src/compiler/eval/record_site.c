/* Gives a schema's fields C types and places. */
#include "compiler/eval/record_site.h"

#include <ctype.h>

#include "base/vector.h"
#include "event/call.h"
#include "event/decode.h"

static const struct type *shape_type(struct arena *arena, const struct shape *shape);

static const struct type *struct_type(struct arena *arena, const struct shape *shape)
{
	struct type_member *members = arena_array(arena, struct type_member, shape->member_count);
	struct type type = { TYPE_STRUCT, .size = shape->size, .members = members,
			     .member_count = shape->member_count };

	for (uint32_t i = 0; i < shape->member_count; i++) {
		const struct member *member = &shape->members[i];

		members[i] =
			(struct type_member){ member->name, shape_type(arena, member->shape),
					      member->bit_offset, .bit_size = member->bit_size };
	}
	return arena_copy(arena, &type, sizeof(type));
}

typedef VECTOR(struct type_member) member_vector;

/* The arms of a union overlap, as they do in C. What a pointer leads to has no fixed place. */
static void parts_list(struct arena *arena, const struct decoder *decoder, uint32_t offset,
		       member_vector *members)
{
	for (uint32_t i = 0; i < decoder->part_count; i++) {
		const struct part *part = &decoder->parts[i];
		const struct type *type = part->pointer_size ? type_int(part->pointer_size, false)
							     : shape_type(arena, part->shape);

		if (part->name)
			vector_push(members, (struct type_member){ part->name, type,
								   8 * (offset + part->offset) +
									   part->first_bit,
								   .bit_size = part->bit_size });
		else if (part->shape->decoder && !part->pointer_size)
			parts_list(arena, part->shape->decoder, offset + part->offset, members);
	}
}

static const struct type *decoded_type(struct arena *arena, const struct decoder *decoder,
				       uint32_t offset)
{
	AUTO_VECTOR member_vector members = {};

	parts_list(arena, decoder, offset, &members);

	struct type type = { TYPE_STRUCT, .size = offset + decoder->size,
			     .members = arena_copy(arena, members.items,
						   members.count * sizeof(*members.items)),
			     .member_count = members.count };

	return arena_copy(arena, &type, sizeof(type));
}

static const struct type *shape_type(struct arena *arena, const struct shape *shape)
{
	if (shape->decoder && shape->decoder->part_count)
		return decoded_type(arena, shape->decoder, 0);
	switch (shape->kind) {
	case SHAPE_INT:
		return type_int(shape->size, shape->is_signed);
	case SHAPE_FLOAT:
		return shape->size == 4 ? &type_float : &type_double;
	case SHAPE_STRING:
		return type_array_of(arena, &type_char, shape->size);
	case SHAPE_BYTES:
		return type_array_of(arena, type_int(1, false), shape->size);
	case SHAPE_ARRAY:
		return type_array_of(arena, shape_type(arena, shape->element),
				     shape->size / (shape->element->size ?: 1));
	case SHAPE_STRUCT:
		return struct_type(arena, shape);
	default:
		return &type_void;
	}
}

static enum errno_use errno_use_of(const struct field *field)
{
	if (field->role == ROLE_RESULT || field->shape->show == SHOW_ERRNO)
		return ERRNO_ANY_NEGATIVE;
	return field->shape->show == SHOW_PROGRAM_ERRNO ? ERRNO_BELOW_MINUS_ONE : ERRNO_NONE;
}

/* What a call's argument pointed to is still reached through a pointer. */
static void field_variable(struct site *base, uint32_t index, struct variable *found)
{
	struct record_site *site = container_of(base, struct record_site, site);
	const struct field *field = &site->schema->fields[index];
	const struct type *type = shape_type(site->arena, field->shape);
	const struct operand *place = operand_register(site->arena, index);

	/* The struct is then the first of a run of regions. */
	if (decoder_has_pointers(field->shape->decoder))
		type = decoded_type(site->arena, field->shape->decoder,
				    sizeof(struct item) + sizeof(uint64_t));
	*found = (struct variable){ field->name, type, .errno_use = errno_use_of(field),
				    .is_parameter = true };
	if (shape_is_scalar(field->shape)) {
		found->value = place;
	} else if (field->shows_address || type->kind == TYPE_VOID) {
		found->type = type_pointer_to(site->arena,
					      type->kind == TYPE_ARRAY ? type_target(type) : type);
		found->value = place;
	} else {
		found->address = place;
	}
}

/* A descriptor's file is always recorded, and is hidden from the lines unless -y was given. */
static bool field_has_name(const struct field *field)
{
	const char *suffix = strrchr(field->name, '_');

	return field->role != ROLE_HIDDEN || (suffix && !strcmp(suffix, CALL_PATH_SUFFIX));
}

static bool record_variable(struct site *site, const char *name, bool global,
			    struct variable *found, struct suggestion *near)
{
	const struct schema *schema = container_of(site, struct record_site, site)->schema;

	for (uint32_t i = 0; i < schema->field_count && !global; i++) {
		if (!field_has_name(&schema->fields[i]))
			continue;
		if (!strcmp(schema->fields[i].name, name)) {
			field_variable(site, i, found);
			return true;
		}
		if (near)
			suggestion_offer(near, schema->fields[i].name);
	}
	return false;
}

static struct sonde_error *record_argument(struct site *site, uint32_t index,
					   struct variable *found)
{
	const struct schema *schema = container_of(site, struct record_site, site)->schema;
	AUTO_FREE char *name = memory_printf("arg%u", index + 1);
	bool is_call = schema->kind >= EVENT_CALL && schema->kind <= EVENT_CALL_CONTINUED;

	if (record_variable(site, name, false, found, NULL))
		return NULL;
	/* A parameter may have two fields, as select's sets do, or none in a call's one half. */
	for (uint32_t i = 0; is_call && i < schema->field_count; i++) {
		if (schema->fields[i].role == ROLE_VALUE && schema->fields[i].about == index) {
			field_variable(site, i, found);
			return NULL;
		}
	}
	return error_new(ERROR_PROBE, "%s was not recorded for %s", name, schema->name);
}

static struct sonde_error *record_result(struct site *site, struct variable *found)
{
	int index =
		schema_find_role(container_of(site, struct record_site, site)->schema, ROLE_RESULT);

	if (index >= 0)
		field_variable(site, index, found);
	else if (!record_variable(site, "retval", false, found, NULL))
		return error_new(ERROR_PROBE, "no result was recorded for %s", site->name);
	return NULL;
}

void record_site_init(struct record_site *site, struct arena *arena, const struct schema *schema)
{
	static const struct site_ops ops = { .variable = record_variable,
					     .argument = record_argument,
					     .result = record_result };

	*site = (struct record_site){ { &ops, .name = schema->name, .category = schema->category },
				      arena,
				      schema };
	site->site.point.kind = schema->kind == EVENT_TRACEPOINT && schema->category
					? POINT_TRACEPOINT
					: POINT_SYSCALL;
}

/* Spaces outside quotes make no difference. */
static bool is_spelt(struct span span, const char *name)
{
	const char *at = span.source + span.start, *end = at + span.length;

	for (bool quoted = false;; at++, name++) {
		while (!quoted && at < end && isspace((uint8_t)*at))
			at++;
		while (!quoted && *name == ' ')
			name++;
		if (at == end || *at != *name)
			return at == end && !*name;
		quoted ^= *at == '"' && at[-1] != '\\';
	}
}

static bool is_name(const struct node *node, const char *name)
{
	return node->kind == NODE_NAME && !strcmp(node->token->text, name);
}

static struct sonde_error *builtin_require(const struct schema *schema, const struct node *node)
{
	if (is_name(node, "$latency") && schema_find_duration(schema) < 0)
		return error_at(
			node->span,
			"$latency was not recorded for %s; system calls have it, and returns that were recorded as in 'r:FUNCTION $latency'",
			schema->name);
	if (!is_name(node, "$uid") && !is_name(node, "$gid"))
		return NULL;

	int context = schema_find(schema, node->token->text + 1);

	if (context >= 0 && schema->fields[context].role == ROLE_CONTEXT)
		return NULL;
	return error_at(node->span, "%s was not recorded for %s", node->token->text, schema->name);
}

struct sonde_error *record_site_adapt(struct record_site *site, const struct node *node,
				      const struct node **adapted)
{
	const struct schema *schema = site->schema;
	/* As a built-in, $latency keeps its unit. */
	bool may_be_field = node->kind != NODE_NUMBER && node->kind != NODE_STRING &&
			    !is_name(node, "$latency");

	for (uint32_t i = 0; may_be_field && i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];

		if (field_has_name(field) && is_spelt(node->span, field->name)) {
			*adapted = node_named(site->arena, NODE_FIELD, node->span, field->name);
			return NULL;
		}
	}
	TRY(builtin_require(schema, node));

	struct node *copy = arena_copy(site->arena, node, sizeof(*node));
	const struct node **operands =
		arena_array(site->arena, const struct node *, node->operand_count);

	for (uint32_t i = 0; i < node->operand_count; i++)
		TRY(record_site_adapt(site, node->operands[i], &operands[i]));
	copy->operands = operands;
	*adapted = copy;
	return NULL;
}

int record_site_field(struct record_site *site, const struct node *node)
{
	bool is_field = node->kind == NODE_FIELD || node->kind == NODE_NAME ||
			(node->kind == NODE_MEMBER && is_name(node->operands[0], "args") &&
			 site->site.point.kind == POINT_TRACEPOINT);
	const char *name = is_field ? node->token->text : "";
	struct variable found = {};

	if (node->kind == NODE_NAME && !strncmp(name, "arg", 3) && name[3] > '0' &&
	    name[3] <= '9' && !name[4])
		error_free(record_argument(&site->site, name[3] - '1', &found));
	else if (is_field)
		record_variable(&site->site, name, false, &found, NULL);

	const struct operand *place = found.value ?: found.address;

	return place ? (int)place->number : -1;
}
