/* Decodes structs, arrays and runs of records by their tables. */
#include "event/decode.h"

#define DEPTH_MAX 24

struct decoding {
	struct arena *arena;
	struct value regions;
	unsigned depth;
};

static const struct shape shape_tree_struct = { SHAPE_GROUP, .show = SHOW_TREE };
static const struct shape shape_tree_list = { SHAPE_LIST, .show = SHOW_TREE };
static const struct shape shape_name = { SHAPE_STRING, .show = SHOW_NAME };
static const struct shape shape_regions = { SHAPE_LIST, .element = &shape_bytes };
static const struct value no_value = { &shape_bytes, .state = VALUE_ABSENT };

struct tree tree_struct(struct decoding *decoding)
{
	return (struct tree){ decoding, .value.shape = &shape_tree_struct };
}

struct tree tree_list(struct decoding *decoding)
{
	return (struct tree){ decoding, .value.shape = &shape_tree_list };
}

void *decoding_alloc(struct decoding *decoding, size_t size)
{
	return arena_alloc(decoding->arena, size);
}

static void part_add(struct tree *tree, struct tree_part own)
{
	if (own.value.state == VALUE_ABSENT)
		return;
	if (!own.name && tree->value.shape == &shape_tree_struct &&
	    own.value.shape == &shape_tree_struct) {
		for (const struct tree_part *inner = (const void *)own.value.data; inner;
		     inner = inner->next)
			part_add(tree,
				 (struct tree_part){ inner->name, inner->value,
						     .detail = MAX(inner->detail, own.detail) });
		return;
	}

	struct tree_part *added = arena_copy(tree->decoding->arena, &own, sizeof(own));

	if (tree->last)
		tree->last->next = added;
	else
		tree->value.data = (const uint8_t *)added;
	tree->last = added;
}

void tree_add(struct tree *tree, const char *name, struct value value)
{
	part_add(tree, (struct tree_part){ name, .value = value });
}

struct value value_of_name(const char *name)
{
	return (struct value){ &shape_name, .data = (const uint8_t *)name, .size = strlen(name) };
}

struct value bytes_slice(struct value bytes, uint64_t offset, uint64_t size)
{
	offset = MIN(offset, bytes.size);

	uint32_t left = bytes.size - offset;

	return (struct value){ &shape_bytes, size > left ? bytes.state : VALUE_WHOLE, 0,
			       bytes.data + offset, MIN(size, left) };
}

uint64_t bytes_number(struct value bytes, uint32_t offset, uint32_t size)
{
	uint64_t number = 0;

	if (size && (uint64_t)offset + size <= bytes.size)
		memcpy(&number, bytes.data + offset, MIN(size, sizeof(number)));
	return number;
}

struct value bytes_as(struct decoding *decoding, struct value bytes, const struct shape *shape)
{
	if (shape_is_scalar(shape) && shape->size && bytes.size >= shape->size)
		return value_of_number(shape, bits_extend(bytes_number(bytes, 0, shape->size),
							  8 * shape->size, shape->is_signed));
	if (shape_is_scalar(shape) || decoding->depth == DEPTH_MAX)
		return bytes_slice(bytes, 0, UINT64_MAX);
	if (shape->size)
		bytes = bytes_slice(bytes, 0, shape->size);
	bytes.shape = shape;
	if (shape->decoder) {
		decoding->depth++;
		bytes = shape->decoder->decode(decoding, bytes);
		decoding->depth--;
	} else if (shape->kind == SHAPE_STRING) {
		uint32_t length = strnlen((const char *)bytes.data, bytes.size);

		bytes = bytes_slice(bytes, 0, length < bytes.size ? length : UINT64_MAX);
		bytes.shape = shape;
	}
	return bytes;
}

uint32_t shape_stride(const struct shape *shape)
{
	if (shape->decoder && shape->decoder->decode == decode_array)
		return shape_extent(shape->decoder->element);
	return shape->kind == SHAPE_ARRAY ? shape->element->size : 1;
}

static uint64_t number_of(struct value bytes, struct number_at number)
{
	return bytes_number(bytes, number.offset, number.size);
}

static bool test_holds(const struct part_test *test, struct value bytes)
{
	return ((number_of(bytes, test->number) & test->mask) == test->value) != test->is_negated;
}

static bool is_zero(struct value bytes)
{
	for (uint32_t i = 0; i < bytes.size; i++)
		if (bytes.data[i])
			return false;
	return true;
}

/* How many bytes the part's value takes. */
static uint64_t part_size(const struct part *part, struct value bytes)
{
	if (part->is_sized_by_call)
		return UINT64_MAX;
	if (!part->count.size)
		return shape_extent(part->shape) ?: UINT64_MAX;
	return MIN(number_of(bytes, part->count), UINT32_MAX) *
	       (part->unit ?: shape_stride(part->shape));
}

/* Two pointers may lead to one address. The region that has the most of it serves both. */
static struct value pointer_follow(struct decoding *decoding, uint64_t address, uint64_t size,
				   const struct shape *shape)
{
	struct parts regions = { .whole = decoding->regions };
	struct value region, found = no_value;
	const char *name;

	while (address && parts_next(&regions, &region, &name))
		if (value_has_data(region) && region.size > found.size &&
		    bytes_number(region, 0, sizeof(address)) == address)
			found = region;
	if (!value_has_data(found))
		return (struct value){ shape, VALUE_FAULT, .bits = address };
	return bytes_as(decoding, bytes_slice(found, sizeof(address), size), shape);
}

struct value part_decode(struct decoding *decoding, const struct part *part, struct value bytes)
{
	const struct shape *shape = part->shape;
	uint32_t needed = part->pointer_size ?: shape->decoder ? 1 : shape->size;

	if (part->bit_size)
		needed = (part->first_bit + part->bit_size + 7) / 8;

	if (part->offset + (part->count.size && !part->pointer_size ? 0 : needed) > bytes.size ||
	    !test_holds(&part->tests[0], bytes) || !test_holds(&part->tests[1], bytes))
		return no_value;
	if (part->pointer_size) {
		uint64_t address = bytes_number(bytes, part->offset, part->pointer_size);

		if (!address && part->unless_zero)
			return no_value;
		return pointer_follow(decoding, part->is_descriptor ? ~address : address,
				      part_size(part, bytes), shape);
	}
	if (part->bit_size) {
		uint64_t bits = bytes_number(bytes, part->offset, needed) >> part->first_bit;

		bits = bits_extend(bits, part->bit_size, shape->is_signed);
		return !bits && part->unless_zero ? no_value : value_of_number(shape, bits);
	}

	struct value own = bytes_slice(bytes, part->offset, part_size(part, bytes));

	return part->unless_zero && is_zero(own) ? no_value : bytes_as(decoding, own, shape);
}

/* A struct of which only one nameless part applies is that part: a union, or a bare pointer. */
struct value decode_struct(struct decoding *decoding, struct value bytes)
{
	const struct decoder *decoder = bytes.shape->decoder;
	struct tree tree = tree_struct(decoding);

	for (const struct part *part = decoder->parts; part < decoder->parts + decoder->part_count;
	     part++)
		if (!part->name || !tree.last || !tree.last->name ||
		    strcmp(part->name, tree.last->name) != 0)
			part_add(&tree,
				 (struct tree_part){ part->name, part_decode(decoding, part, bytes),
						     .detail = part->detail });
	if (tree.last && (const void *)tree.last == tree.value.data && !tree.last->name)
		return tree.last->value;
	tree.value.state = bytes.state;
	return tree.value;
}

struct value decode_array(struct decoding *decoding, struct value bytes)
{
	const struct shape *element = bytes.shape->decoder->element;
	uint32_t size = shape_extent(element);
	struct tree list = tree_list(decoding);

	for (uint32_t at = 0; at + size <= bytes.size; at += size)
		tree_add(&list, NULL, bytes_as(decoding, bytes_slice(bytes, at, size), element));
	list.value.state = bytes.state;
	return list.value;
}

/* What follows the last sound record is shown as bytes, unless it is only what the cut left. */
struct value decode_records(struct decoding *decoding, struct value bytes)
{
	const struct decoder *decoder = bytes.shape->decoder;
	uint32_t header = decoder->length.offset + decoder->length.size;
	struct tree list = tree_list(decoding);

	for (uint64_t at = 0; at < bytes.size;) {
		struct value rest = bytes_slice(bytes, at, UINT64_MAX);
		uint64_t length = number_of(rest, decoder->length);

		if (bytes.state == VALUE_CUT && (rest.size < header || length > rest.size))
			break;
		if (length < header || length > rest.size) {
			tree_add(&list, NULL, rest);
			break;
		}
		tree_add(&list, NULL,
			 bytes_as(decoding, bytes_slice(rest, 0, length), decoder->element));
		at += ALIGN_UP(length, (uint64_t)(decoder->alignment ?: 1));
	}
	list.value.state = bytes.state;
	return list.value;
}

bool decoder_has_pointers(const struct decoder *decoder)
{
	if (!decoder)
		return false;
	for (uint32_t i = 0; i < decoder->part_count; i++)
		if (decoder->parts[i].pointer_size ||
		    decoder_has_pointers(decoder->parts[i].shape->decoder))
			return true;
	return decoder->decode == decode_array && decoder_has_pointers(decoder->element->decoder);
}

struct value value_decode(struct value value, struct arena *arena)
{
	struct decoding decoding = { arena, .regions.shape = &shape_regions };
	const struct shape *shape = value.shape;

	if (decoder_has_pointers(shape->decoder)) {
		value.shape = &shape_regions;
		decoding.regions = value;

		struct parts regions = { .whole = value };
		const char *name;

		if (!parts_next(&regions, &value, &name) || !value_has_data(value))
			return (struct value){ &shape_bytes, VALUE_FAULT, .bits = FAULT_UNPLACED };
		value = bytes_slice(value, sizeof(uint64_t), UINT64_MAX);
	}
	return bytes_as(&decoding, value, shape);
}
