/* Reads the parts of values, and builds records. */
#include "event/value.h"

#include "base/memory.h"

double value_double(struct value value)
{
	uint32_t low = value.bits;
	double wide;
	float narrow;

	memcpy(&narrow, &low, sizeof(narrow));
	memcpy(&wide, &value.bits, sizeof(wide));
	return value.shape->size == sizeof(narrow) ? narrow : wide;
}

int schema_find(const struct schema *schema, const char *name)
{
	for (uint32_t i = 0; i < schema->field_count; i++)
		if (!strcmp(schema->fields[i].name, name))
			return (int)i;
	return -1;
}

int schema_find_role(const struct schema *schema, enum role role)
{
	for (uint32_t i = 0; i < schema->field_count; i++)
		if (schema->fields[i].role == role)
			return (int)i;
	return -1;
}

int schema_find_duration(const struct schema *schema)
{
	int latency = schema->kind == EVENT_RETURN ? schema_find(schema, "$latency") : -1;

	return latency < 0 ? schema_find_role(schema, ROLE_DURATION) : latency;
}

/* Both architectures are little-endian. */
static uint64_t bits_load(const uint8_t *data, uint32_t size)
{
	uint64_t bits = 0;

	memcpy(&bits, data, MIN(size, sizeof(bits)));
	return bits;
}

static struct value value_at(const struct shape *shape, const uint8_t *data, uint32_t size)
{
	struct value value = { .shape = shape };

	if (!shape_is_scalar(shape)) {
		value.data = data;
		value.size = shape->kind == SHAPE_STRING ? strnlen((const char *)data, size) : size;
	} else if (size) {
		value.bits = bits_extend(bits_load(data, size), MIN(size, 8) * 8,
					 shape->kind == SHAPE_INT && shape->is_signed);
	}
	return value;
}

static bool element_next(struct parts *parts, struct value *part)
{
	const struct shape *element = parts->whole.shape->element;

	if (!element->size || parts->whole.size - parts->offset < element->size)
		return false;
	*part = value_at(element, parts->whole.data + parts->offset, element->size);
	parts->offset += element->size;
	return true;
}

/* A member that lies past the data ends the walk, as it does in a struct that was cut. */
static bool member_read(struct value whole, const struct member *member, struct value *part)
{
	uint32_t offset = member->bit_offset / 8, shift = member->bit_offset % 8;
	uint32_t bits = MIN(member->bit_size, 64);
	uint32_t size = bits ? (shift + bits + 7) / 8 : member->shape->size;
	unsigned __int128 window = 0;

	if ((uint64_t)offset + size > whole.size)
		return false;
	if (!bits) {
		*part = value_at(member->shape, whole.data + offset, size);
		return true;
	}
	memcpy(&window, whole.data + offset, size);
	*part = (struct value){
		.shape = member->shape,
		.bits = bits_extend(window >> shift, bits, member->shape->is_signed),
	};
	return true;
}

static bool item_next(struct parts *parts, const struct shape *shape, struct value *part)
{
	const uint8_t *data = parts->whole.data + parts->offset;
	uint32_t left = parts->whole.size - parts->offset;
	struct item item;

	if (left < sizeof(item))
		return false;
	memcpy(&item, data, sizeof(item));
	data += sizeof(item);
	left -= sizeof(item);

	uint32_t size = MIN(item.size, left);
	enum value_state state = item.state & VALUE_ABSENT;

	if (state == VALUE_FAULT || state == VALUE_ABSENT) {
		*part = (struct value){ .shape = shape, .bits = bits_load(data, size) };
	} else if (size < item.size && shape_is_scalar(shape)) {
		return false;
	} else {
		*part = value_at(shape, data, size);
		state = size < item.size ? VALUE_CUT : state;
	}
	part->state = state;
	parts->offset += sizeof(item) + size;
	return true;
}

/*
 * A struct with `names` starts with a mask, as a statx does. A member that is among those names
 * holds a value only if the mask has one of the name's bits.
 */
static bool member_is_filled(struct value whole, const struct member *member)
{
	const struct names *names = whole.shape->names;
	struct value mask;

	if (!member->name || !member_read(whole, whole.shape->members, &mask))
		return true;
	for (const struct name *name = names->items; name < names->items + names->count; name++)
		if (!strcmp(name->text, member->name))
			return mask.bits & name->value;
	return true;
}

static bool tree_part_next(struct parts *parts, struct value *part, const char **name)
{
	const struct tree_part *own =
		parts->latest ? parts->latest->next : (const void *)parts->whole.data;

	if (!own)
		return false;
	parts->latest = own;
	parts->detail = own->detail;
	*part = own->value;
	*name = own->name;
	return true;
}

bool parts_next(struct parts *parts, struct value *part, const char **name)
{
	const struct shape *shape = parts->whole.shape;
	bool found = false;

	*name = NULL;
	if (!parts->whole.data)
		return false;
	if (shape->show == SHOW_TREE) {
		found = tree_part_next(parts, part, name);
	} else if (shape->kind == SHAPE_ARRAY) {
		found = element_next(parts, part);
	} else if (shape->kind == SHAPE_LIST) {
		found = item_next(parts, shape->element, part);
	} else if (parts->index < shape->member_count) {
		const struct member *member = &shape->members[parts->index];

		*name = member->name;
		parts->detail = member->detail;
		found = shape->kind == SHAPE_GROUP ? item_next(parts, member->shape, part)
						   : member_read(parts->whole, member, part);
		if (unlikely(shape->names) && found && !member_is_filled(parts->whole, member))
			*part = (struct value){ .shape = member->shape, .state = VALUE_ABSENT };
	}
	parts->index += found;
	return found;
}

struct value value_member(struct value whole, const char *name)
{
	struct parts parts = { .whole = whole };
	struct value part;
	const char *own;

	while (value_has_data(whole) && whole.shape->kind >= SHAPE_ARRAY &&
	       parts_next(&parts, &part, &own))
		if (own && !strcmp(own, name))
			return part;
	return (struct value){ &shape_u64, .state = VALUE_ABSENT };
}

struct value value_chosen(struct value group, const char **name)
{
	struct parts parts = { .whole = group };
	struct value part;

	while (parts_next(&parts, &part, name))
		if (part.state != VALUE_ABSENT)
			return part;
	return (struct value){ &shape_s64, VALUE_FAULT, .bits = FAULT_UNPLACED };
}

void builder_start(struct builder *builder, const struct schema *schema, const struct record *like)
{
	if (!builder->record)
		builder->record = memory_alloc(RECORD_SIZE_MAX);

	struct record *record = builder->record;
	size_t slots = schema->field_count * sizeof(*record->slots);

	*record = like ? *like : (struct record){};
	record->size = sizeof(*record) + slots;
	record->fault = schema->field_count ? ~0ULL >> (64 - schema->field_count) : 0;
	record->cut = record->fault;
	memset(record->slots, 0, slots);
}

static void tail_add(struct record *record, uint32_t index, const void *data, size_t size,
		     enum value_state state)
{
	uint32_t kept = MIN(size, RECORD_SIZE_MAX - record->size);

	if (kept)
		memcpy((char *)record + record->size, data, kept);
	record_set(record, index, SLOT(record->size, kept), kept < size ? VALUE_CUT : state);
	record->size += kept;
}

void builder_set(struct builder *builder, uint32_t index, struct value value)
{
	if (!value_has_data(value) || shape_is_scalar(value.shape))
		record_set(builder->record, index, value.bits, value.state);
	else
		tail_add(builder->record, index, value.data, value.size, value.state);
}

void builder_set_int(struct builder *builder, uint32_t index, uint64_t bits)
{
	record_set(builder->record, index, bits, VALUE_WHOLE);
}

void builder_set_data(struct builder *builder, uint32_t index, const void *data, size_t size)
{
	tail_add(builder->record, index, data, size, VALUE_WHOLE);
}
