/* Calling conventions: the System V ABIs of x86-64 and i386, AAPCS64, and Go's ABIInternal. */
#include "dwarf/convention.h"

#include <string.h>

#include "arch/arch.h"

#define WORD 8
#define FLOAT_REGISTERS 8
#define LEAVES_MAX 64 /* more than any convention puts in registers, even as a union */
#define DEPTH_MAX 32
#define UNTYPED_MAX 32

/* A type, flattened into its scalars. */
struct shape {
	struct leaf {
		uint32_t offset, size;
		bool is_float;
	} leaves[LEAVES_MAX];
	uint32_t count;
	uint64_t size, align;
	uint64_t own_align; /* that the whole asks for, which only x86-64 heeds */
	bool is_aggregate, is_indirect, is_unknown;
	bool is_doubtful; /* its layout is known, but not whether calls pass its address */
	bool is_large, is_packed, has_x87, has_array, has_uncopyable;
};

/* What the values placed so far have used up. */
struct call {
	struct arena *arena;
	const unsigned *registers;
	unsigned register_count, integers, floats;
	uint64_t stack, stack_start;
	bool is_lost; /* how an earlier value is passed is not known */
};

static void shape_add_leaf(struct shape *shape, uint64_t offset, uint64_t size, bool is_float)
{
	for (const struct leaf *leaf = shape->leaves; leaf < shape->leaves + shape->count; leaf++)
		if (leaf->offset == offset && leaf->size == size && leaf->is_float == is_float)
			return;
	if (shape->count == LEAVES_MAX)
		shape->is_large = true;
	else
		shape->leaves[shape->count++] = (struct leaf){ offset, size, is_float };
}

static void shape_add(struct shape *shape, const struct type *type, uint64_t offset, int depth)
{
	const struct type_member *members;
	uint64_t size = type_size(type);
	uint32_t count;

	type = type_strip(type);
	shape->is_indirect |= type->passing == PASSING_BY_ADDRESS ||
			      (type->passing == PASSING_UNCOPYABLE && !depth);
	shape->has_uncopyable |= type->passing == PASSING_UNCOPYABLE;
	shape->is_doubtful |= type->passing == PASSING_UNKNOWN;
	shape->align = MAX(shape->align, depth ? type->alignment : 0);
	if (type->is_declaration || depth > DEPTH_MAX) {
		shape->is_unknown = true;
	} else if (type->kind == TYPE_ARRAY) {
		shape->has_array |= type->length > 1;
		for (uint64_t i = 0; size && i < type->length && !shape->is_large; i++)
			shape_add(shape, type_target(type), offset + i * (size / type->length),
				  depth + 1);
	} else if (type->kind == TYPE_STRUCT || type->kind == TYPE_UNION) {
		members = type_members(type, &count);
		for (uint32_t i = 0; i < count && !shape->is_unknown; i++) {
			uint64_t at = offset + members[i].bit_offset / 8;

			shape->align = MAX(shape->align, members[i].alignment);
			if (members[i].bit_size)
				shape_add_leaf(shape, at, 1, false);
			else
				shape_add(shape, members[i].type, at, depth + 1);
		}
	} else if (size) {
		shape->align = MAX(shape->align, MIN(size, 16));
		shape->is_packed |= offset % MIN(size, 16) != 0;
		shape->has_x87 |=
			type->kind == TYPE_FLOAT && strstr(type->name ?: "", "long double");
		shape_add_leaf(shape, offset, size, type->kind == TYPE_FLOAT);
	}
}

static struct shape shape_of(const struct type *type)
{
	enum type_kind kind = type_strip(type)->kind;
	struct shape shape = {
		.size = type_size(type),
		.align = 1,
		.own_align = type_strip(type)->alignment,
		.is_aggregate = kind == TYPE_STRUCT || kind == TYPE_UNION || kind == TYPE_ARRAY,
	};

	shape_add(&shape, type, 0, 0);
	if (type_strip(type)->passing == PASSING_BY_VALUE)
		shape.is_indirect = shape.is_doubtful = false;
	/*
	 * gcc passes nothing for a large class with no data in it, and clang passes it as any
	 * other.
	 */
	shape.is_doubtful |= !shape.count && shape.size > 16;
	if (shape.is_indirect)
		shape.is_unknown = shape.is_doubtful = false;
	return shape;
}

static const struct operand *take_register(struct call *call)
{
	return operand_register(call->arena, call->registers[call->integers++]);
}

static const struct operand *take_stack(struct call *call, uint64_t size, uint64_t align)
{
	uint64_t offset = ALIGN_UP(call->stack, align);

	call->stack = offset + size;
	return operand_add(call->arena, operand_register(call->arena, arch.stack_pointer),
			   (int64_t)(call->stack_start + offset));
}

static const struct operand *take_word(struct call *call, unsigned size)
{
	if (call->integers < call->register_count)
		return take_register(call);
	return operand_load(call->arena, take_stack(call, size, size), size, false);
}

/* Gives each of `parts` the next register of its kind. */
static void place_in_registers(struct call *call, const struct shape *shape,
			       const struct leaf *parts, uint32_t count, struct variable *out)
{
	struct piece *pieces = arena_array(call->arena, struct piece, count + 1);
	uint32_t floats = 0;

	for (uint32_t i = 0; i < count; i++) {
		pieces[i] = (struct piece){ parts[i].offset, parts[i].size,
					    parts[i].is_float ? NULL : take_register(call) };
		floats += parts[i].is_float;
	}
	call->floats += floats;
	if (floats == count) {
		out->missing = count ? FLOAT_REGISTER_REASON : "empty";
	} else if (count == 1 && !shape->is_aggregate) {
		out->value = pieces[0].value;
	} else {
		out->pieces = pieces;
		out->piece_count = count;
	}
}

static bool parts_fit(const struct call *call, const struct leaf *parts, uint32_t count,
		      unsigned float_registers)
{
	unsigned floats = 0;

	for (uint32_t i = 0; i < count; i++)
		floats += parts[i].is_float;
	return call->floats + floats <= float_registers &&
	       call->integers + (count - floats) <= call->register_count;
}

/* The words of a value of up to two. One that holds any integer is an integer. */
static uint32_t shape_words(const struct shape *shape, bool floats_apart, struct leaf words[2])
{
	uint32_t count = 0;

	for (uint32_t offset = 0; offset < shape->size; offset += WORD) {
		bool has_integer = !floats_apart, has_float = false;

		for (const struct leaf *leaf = shape->leaves; leaf < shape->leaves + shape->count;
		     leaf++) {
			if (leaf->offset >= offset + WORD || leaf->offset + leaf->size <= offset)
				continue;
			has_integer |= !leaf->is_float;
			/* A vector's upper half shares the register of its lower half. */
			has_float |= leaf->is_float && leaf->offset >= offset;
		}
		if (has_integer || has_float)
			words[count++] = (struct leaf){ offset, MIN(shape->size - offset, WORD),
							!has_integer };
	}
	return count;
}

static bool shape_is_float(const struct shape *shape)
{
	return !shape->is_aggregate && shape->count == 1 && shape->leaves[0].is_float;
}

static bool x86_64_returns_in_memory(const struct shape *shape)
{
	if (shape_is_float(shape))
		return false;
	return shape->is_indirect || shape->size > 16 || shape->is_packed ||
	       (shape->has_x87 && shape->count > 1);
}

static void x86_64_place(struct call *call, const struct shape *shape, struct variable *out)
{
	struct leaf words[2] = { { .is_float = true } };
	bool in_memory = x86_64_returns_in_memory(shape) || shape->has_x87;
	uint32_t count = in_memory || shape_is_float(shape) ? 1 : shape_words(shape, true, words);

	uint64_t align = MAX(shape->own_align, shape->is_packed ? WORD : shape->align);

	if (shape->is_indirect)
		out->address = take_word(call, WORD);
	else if (!in_memory && parts_fit(call, words, count, FLOAT_REGISTERS))
		place_in_registers(call, shape, words, count, out);
	else
		out->address = take_stack(call, shape->size, MAX(align, WORD));
}

/* Up to four floats of one size travel in as many floating-point registers. */
static bool arm64_is_homogeneous(const struct shape *shape)
{
	for (uint32_t i = 0; i < shape->count; i++)
		if (!shape->leaves[i].is_float || shape->leaves[i].size != shape->leaves[0].size)
			return false;
	return shape->count && shape->size <= 4ULL * shape->leaves[0].size && !shape->is_indirect;
}

static bool arm64_returns_in_memory(const struct shape *shape)
{
	return !arm64_is_homogeneous(shape) && (shape->is_indirect || shape->size > 16);
}

static void arm64_place(struct call *call, const struct shape *shape, struct variable *out)
{
	struct leaf words[2];

	if (arm64_returns_in_memory(shape)) {
		out->address = take_word(call, WORD);
		return;
	}
	if (arm64_is_homogeneous(shape)) {
		call->floats += shape->size / shape->leaves[0].size;
		if (call->floats <= FLOAT_REGISTERS) {
			out->missing = FLOAT_REGISTER_REASON;
			return;
		}
	} else {
		uint32_t count = shape_words(shape, false, words);

		if (shape->align >= 16)
			call->integers = ALIGN_UP(call->integers, 2);
		if (call->integers + count <= call->register_count) {
			place_in_registers(call, shape, words, count, out);
			return;
		}
		call->integers = call->register_count;
	}
	out->address = take_stack(call, shape->size, shape->align >= 16 ? 16 : WORD);
}

static void i386_place(struct call *call, const struct shape *shape, struct variable *out)
{
	out->address = shape->is_indirect ? take_word(call, 4) : take_stack(call, shape->size, 4);
}

static void go_place(struct call *call, const struct shape *shape, struct variable *out)
{
	if (shape->size && !shape->is_large && !shape->has_array &&
	    parts_fit(call, shape->leaves, shape->count, arch.go_float_count))
		place_in_registers(call, shape, shape->leaves, shape->count, out);
	else
		out->address = take_stack(call, shape->size, MIN(shape->align, WORD));
}

static void place(struct call *call, enum convention convention, const struct type *type,
		  struct variable *out)
{
	struct shape shape = shape_of(type);

	call->is_lost |= shape.is_unknown || shape.is_doubtful ||
			 (shape.has_uncopyable && !shape.is_indirect);
	if (call->is_lost)
		out->missing = UNKNOWN_PASSING_REASON;
	else if (convention == CONVENTION_GO)
		go_place(call, &shape, out);
	else if (convention == CONVENTION_I386)
		i386_place(call, &shape, out);
	else if (arch.abi == ABI_X86_64)
		x86_64_place(call, &shape, out);
	else
		arm64_place(call, &shape, out);
}

static bool returns_in_memory(enum convention convention, const struct shape *shape)
{
	if (convention == CONVENTION_I386)
		return shape->is_aggregate;
	if (convention == CONVENTION_GO)
		return false;
	if (shape->has_uncopyable)
		return true;
	return arch.abi == ABI_X86_64 ? x86_64_returns_in_memory(shape)
				      : arm64_returns_in_memory(shape);
}

static unsigned word_size(enum convention convention)
{
	return convention == CONVENTION_I386 ? 4 : WORD;
}

/* The state of a call once the parameters before `index` have their places. */
static struct call call_advance(struct arena *arena, enum convention convention,
				const struct type *function, uint32_t index)
{
	struct call call = { arena, arch.arguments, arch.argument_count,
			     .stack_start = arch.call_push };
	const struct type_member *parameters = NULL;
	uint32_t count = 0;

	if (convention == CONVENTION_I386)
		call = (struct call){ arena, .stack_start = 4 };
	else if (convention == CONVENTION_GO)
		call = (struct call){ arena, arch.go_arguments, arch.go_argument_count,
				      .stack_start = WORD };
	if (function) {
		struct shape result = shape_of(type_target(function));

		parameters = type_members(function, &count);
		/* On x86 the address for a large result comes first. arm64 has x8 for it. */
		if (arch.abi == ABI_X86_64 && convention != CONVENTION_GO) {
			if (returns_in_memory(convention, &result))
				take_word(&call, word_size(convention));
			call.is_lost = (result.is_unknown || result.is_doubtful) &&
				       !(result.count && returns_in_memory(convention, &result));
		}
	}
	for (uint32_t i = 0; i < index; i++) {
		if (i < count)
			place(&call, convention, parameters[i].type, &(struct variable){});
		else
			take_word(&call, word_size(convention));
	}
	return call;
}

struct sonde_error *convention_argument(struct arena *arena, enum convention convention,
					const struct type *function, uint32_t index,
					struct variable *found)
{
	uint32_t count = 0;
	const struct type_member *parameters = function ? type_members(function, &count) : NULL;
	struct call call;

	if (function && index >= count && !type_strip(function)->is_variadic)
		return error_new(ERROR_PROBE, "there is no arg%u: the function has %u parameter%s",
				 index + 1, count, count == 1 ? "" : "s");
	if (index >= count + UNTYPED_MAX)
		return error_new(ERROR_PROBE, "there is no arg%u: the last is arg%u", index + 1,
				 count + UNTYPED_MAX);
	call = call_advance(arena, convention, function, index);
	*found = (struct variable){ .is_parameter = true };
	if (index < count) {
		found->name = parameters[index].name;
		found->type = parameters[index].type;
		place(&call, convention, found->type, found);
	} else if (call.is_lost) {
		found->missing = UNKNOWN_PASSING_REASON;
	} else if (convention == CONVENTION_GO && index >= call.register_count) {
		found->missing = "beyond Go's argument registers, and there is no prototype";
	} else {
		found->value = take_word(&call, word_size(convention));
	}
	found->name = found->name ?: arena_printf(arena, "arg%u", index + 1);
	return NULL;
}

static void i386_result(struct arena *arena, const struct shape *shape, struct variable *found)
{
	const struct operand *low = operand_register(arena, arch.result), *high;

	found->value = low;
	if (shape->size <= 4)
		return;
	high = operand_binary(arena, OP_SHL, false, operand_register(arena, arch.second_result),
			      operand_constant(arena, 32));
	found->value =
		operand_binary(arena, OP_OR, false, high, operand_extend(arena, low, 4, false));
}

/* Results start again at the first register, and on the stack follow the arguments. */
static void go_result(struct arena *arena, const struct type *function, struct variable *found)
{
	const struct type *result = type_strip(found->type);
	struct call call;
	uint32_t count;

	type_members(function, &count);
	call = call_advance(arena, CONVENTION_GO, function, count);
	call.integers = call.floats = 0;
	call.stack = ALIGN_UP(call.stack, WORD);
	place(&call, CONVENTION_GO, result, found);
	/* Several results are one nameless struct here, but Go spills each on its own. */
	if (found->address && result->kind == TYPE_STRUCT && !result->name) {
		found->address = NULL;
		found->missing = "spread over registers and the stack";
	}
}

struct sonde_error *convention_result(struct arena *arena, enum convention convention,
				      const struct type *function, struct variable *found)
{
	const unsigned registers[] = { arch.result, arch.second_result };
	struct call call = { arena, registers, .register_count = ARRAY_SIZE(registers) };
	struct shape shape;

	*found = (struct variable){ .name = "retval" };
	if (!function) {
		found->value = operand_register(arena, arch.result);
		return NULL;
	}
	found->type = type_target(function);
	if (type_strip(found->type)->kind == TYPE_VOID)
		return error_new(ERROR_PROBE, "there is no retval: the function returns void");
	shape = shape_of(found->type);
	if (convention == CONVENTION_GO)
		go_result(arena, function, found);
	else if (returns_in_memory(convention, &shape) && arch.abi == ABI_X86_64)
		found->address = operand_register(arena, arch.result);
	else if (returns_in_memory(convention, &shape))
		found->missing = "in memory whose address the function need not keep";
	else if (shape_is_float(&shape) || shape.has_x87)
		found->missing = FLOAT_REGISTER_REASON;
	else if (convention == CONVENTION_I386)
		i386_result(arena, &shape, found);
	else
		place(&call, convention, found->type, found);
	return NULL;
}
