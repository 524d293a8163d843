/* Finds the pointers of a decoded struct, which the kernel side has to follow. */
#include "event/decode.h"
#include "sources/syscalls/table/plan.h"

#define ELEMENTS_MIN 32 /* of an array, however small the string size */

struct search {
	struct capture_plan *capture_plan;
	struct capture_step *step;
	uint32_t string_size;
};

uint32_t capture_limit(const struct shape *shape, uint32_t string_size)
{
	uint32_t stride = shape_stride(shape);

	if (shape_extent(shape))
		return shape_extent(shape);
	if (shape->element || stride > 1)
		return MIN(MAX(string_size, ELEMENTS_MIN), CALL_VALUE_MAX / stride) * stride;
	return shape->decoder ? MAX(string_size, STRING_MAX) : string_size;
}

static struct pointee pointee_describe(const struct search *search, const struct part *part,
				       uint32_t offset)
{
	const struct shape *shape = part->shape;
	struct pointee pointee = {
		.offset = offset + part->offset,
		.size = part->pointer_size,
		.count_offset = offset + part->count.offset,
		.count_size = part->count.size,
		.unit = shape_extent(shape),
		.limit = capture_limit(shape, search->string_size),
		.flags = part->following,
		.argument = part->argument,
		.header = part->header,
	};

	if (part->count.size || part->is_sized_by_call)
		pointee.unit = part->unit ?: shape_stride(shape);
	if (shape->kind == SHAPE_STRING && !shape->size)
		pointee.limit = MAX(search->string_size, STRING_MAX);
	return pointee;
}

/* Those of an array are its first element's. */
uint64_t shape_descriptors_find(const struct shape *shape)
{
	const struct decoder *decoder = shape->decoder;
	uint64_t found = shape->show == SHOW_DESCRIPTOR;

	if (shape->kind == SHAPE_ARRAY)
		return shape_descriptors_find(shape->element);
	if (decoder && decoder->decode == decode_array)
		return shape_descriptors_find(decoder->element);
	for (uint32_t i = 0; shape->kind == SHAPE_STRUCT && i < shape->member_count; i++)
		if (shape->members[i].bit_offset / 32 < 64)
			found |= shape_descriptors_find(shape->members[i].shape)
				 << shape->members[i].bit_offset / 32;
	for (uint32_t i = 0; decoder && i < decoder->part_count; i++) {
		const struct part *part = &decoder->parts[i];

		if (part->offset / sizeof(int) < 64)
			found |= (part->pointer_size ? part->is_descriptor
						     : shape_descriptors_find(part->shape))
				 << part->offset / sizeof(int);
	}
	return found;
}

void pointee_keep(struct capture_plan *capture_plan, struct capture_step *step,
		  struct pointee pointee)
{
	if (step->pointee_count == STEP_POINTEES_MAX ||
	    capture_plan->pointee_count == PLAN_POINTEES_MAX) {
		capture_plan->overflows = true;
		return;
	}
	if (!step->pointee_count++)
		step->first_pointee = capture_plan->pointee_count;
	capture_plan->pointees[capture_plan->pointee_count++] = pointee;
}

/* The kernel side makes one test: the innermost. The decoder leaves out what that lets through. */
static void pointees_find(struct search *search, const struct decoder *decoder, uint32_t offset,
			  uint8_t parent, struct part_test outer)
{
	if (decoder && decoder->decode == decode_array)
		decoder = decoder->element->decoder;
	for (uint32_t i = 0; decoder && i < decoder->part_count; i++) {
		const struct part *part = &decoder->parts[i];
		struct part_test test = part->tests[0];

		test.number.offset += offset;
		if (!test.number.size)
			test = outer;
		if (!part->pointer_size) {
			pointees_find(search, part->shape->decoder, offset + part->offset, parent,
				      test);
			continue;
		}

		struct pointee pointee = pointee_describe(search, part, offset);

		pointee.parent = parent;
		pointee.test_offset = test.number.offset;
		pointee.test_size = test.number.size;
		pointee.is_negated = test.is_negated;
		pointee.mask = test.mask;
		pointee.value = test.value;
		pointee.descriptors = shape_descriptors_find(part->shape);
		pointee_keep(search->capture_plan, search->step, pointee);
		if (!search->capture_plan->overflows && !(part->following & POINTEE_VECTORS))
			pointees_find(search, part->shape->decoder, 0, search->step->pointee_count,
				      (struct part_test){});
	}
}

void pointees_add(struct capture_plan *capture_plan, struct capture_step *step,
		  const struct shape *shape, uint32_t string_size)
{
	step->capture = CAPTURE_REGIONS;
	step->stride = shape->decoder->decode == decode_array ? shape_stride(shape) : 0;
	pointees_find(&(struct search){ capture_plan, step, string_size }, shape->decoder, 0, 0,
		      (struct part_test){});
}
