/*
 * How the tables describe memory. Each macro defines `shape_ID` or `layout_ID`, and names other
 * shapes without their `shape_`. Members are listed in the order in which strace shows them.
 *
 * A struct whose members never change is a STRUCT, which other readers of a recording see member
 * by member. Any other is DECODED, and so is whatever holds a decoded one:
 *
 *	DECODED(sock_fprog, 16, PART(0, len, u16), FOLLOW(8, filter, sock_filters, COUNTED(0, 2)));
 *	SAME(sock_fprog, MEMORY, sock_fprog);
 */
#pragma once

#include "event/decode.h"
#include "linux/names.h"
#include "sources/syscalls/table/layouts.h"

/* clang-format off */
#define INTEGER(id, type, how, ...)                                                                \
	const struct shape shape_##id = {                                                          \
		SHAPE_INT, how, sizeof(type), .is_signed = (type)-1 < 1, __VA_ARGS__               \
	}
#define TEXT(id, bytes) const struct shape shape_##id = { SHAPE_STRING, .size = (bytes) }
#define BLOB(id, bytes, how) const struct shape shape_##id = { SHAPE_BYTES, how, .size = (bytes) }

/* A member at a byte offset; the low 32 bits of a wider shape; a member of a group. */
#define AT(offset, id, what, ...) { #id, &shape_##what, .bit_offset = (offset) * 8, __VA_ARGS__ }
#define LOW(offset, id, what, ...) AT(offset, id, what, .bit_size = 32, __VA_ARGS__)
#define ITEM(id, what, ...) AT(0, id, what, __VA_ARGS__)

/* For members and parts that strace shows only with -v. See enum detail. */
#define USEFUL .detail = DETAIL_USEFUL
#define MINOR .detail = DETAIL_MINOR

#define MEMBERS(how, id, bytes, ...)                                                               \
	static const struct member id##_members[] = { __VA_ARGS__ };                               \
	const struct shape shape_##id = {                                                          \
		how, .size = (bytes), .members = id##_members,                                     \
		.member_count = ARRAY_SIZE(id##_members)                                           \
	}
#define STRUCT(...) MEMBERS(SHAPE_STRUCT, __VA_ARGS__)
#define GROUP(id, ...) MEMBERS(SHAPE_GROUP, id, 0, __VA_ARGS__)
#define ARRAY(id, bytes, of)                                                                       \
	const struct shape shape_##id = { SHAPE_ARRAY, .size = (bytes), .element = &shape_##of }
#define LIST(id, of) const struct shape shape_##id = { SHAPE_LIST, .element = &shape_##of }

/* Bytes that a decode_function takes apart. The rest sets members of its struct decoder. */
#define DECODED_BY(id, function, ...)                                                              \
	static const struct decoder id##_decoder = { #id, .decode = function, __VA_ARGS__ };       \
	const struct shape shape_##id = { SHAPE_BYTES, SHOW_DECODED, .decoder = &id##_decoder }

/* A struct of at most `bytes`, or with 0 of any size. */
#define DECODED(id, bytes, ...)                                                                    \
	static const struct part id##_parts[] = { __VA_ARGS__ };                                   \
	DECODED_BY(id, decode_struct, .size = (bytes), .parts = id##_parts,                        \
		   .part_count = ARRAY_SIZE(id##_parts))
#define DECODED_ARRAY(id, bytes, of)                                                               \
	DECODED_BY(id, decode_array, .size = (bytes), .element = &shape_##of)

/* Records one after another, each with its own length in `width` bytes at `offset`. */
#define RECORDS(id, of, offset, width, aligned)                                                    \
	DECODED_BY(id, decode_records, .element = &shape_##of, .length = { offset, width },        \
		   .alignment = (aligned))

/* The parts of a DECODED struct. INLINE has no name, and so suits the arms of a union. */
#define PART(at, id, what, ...) { #id, &shape_##what, .offset = (at), __VA_ARGS__ }
#define INLINE(at, what, ...) { NULL, &shape_##what, .offset = (at), __VA_ARGS__ }
#define BITS(at, first, width, id, what, ...)                                                      \
	PART(at, id, what, .first_bit = (first), .bit_size = (width), __VA_ARGS__)
#define FOLLOW(at, id, what, ...) PART(at, id, what, .pointer_size = 8, __VA_ARGS__)
#define FOLLOW32(at, id, what, ...) PART(at, id, what, .pointer_size = 4, __VA_ARGS__)

/* A part's length, in elements or in bytes, is the number of `width` bytes at `at`. */
#define COUNTED(at, width) .count = { at, width }
#define SIZED(at, width) COUNTED(at, width), .unit = 1

/* How a pointer is followed; see enum pointee_flag. `more` bytes are added to the call's result. */
#define WRITTEN .following = POINTEE_OUTPUT
#define WRITTEN_BYTES(more)                                                                        \
	.following = POINTEE_OUTPUT | POINTEE_RESULT_COUNTS, .header = (more), .unit = 1,          \
	.is_sized_by_call = true
#define COUNTED_BY(position)                                                                       \
	.following = POINTEE_ARGUMENT_COUNTS, .argument = (position), .is_sized_by_call = true
#define WITH_BUFFERS .following = POINTEE_VECTORS
#define WITH_STRINGS .following = POINTEE_VECTORS | POINTEE_STRINGS
#define FILE_NAME_OF(at)                                                                           \
	{ NULL, &shape_string, .offset = (at), .pointer_size = 4, .following = POINTEE_DESCRIPTOR, \
	  .is_descriptor = true }

/* A part applies if the number of `width` bytes at `at` passes. AND_TEST is a second test. */
#define PART_TEST(at, width, bits, number, negated)                                                \
	{ { at, width }, negated, bits, (uint64_t)(number) & (bits) }
#define ALL_OF(width) (UINT64_MAX >> (64 - 8 * (width)))
#define IF_MASKED(at, width, bits, number) .tests[0] = PART_TEST(at, width, bits, number, false)
#define IF_IS(at, width, number) IF_MASKED(at, width, ALL_OF(width), number)
#define IF_NOT(at, width, number) .tests[0] = PART_TEST(at, width, ALL_OF(width), number, true)
#define IF_ANY(at, width, bits) .tests[0] = PART_TEST(at, width, bits, 0, true)
#define AND_TEST(...) .tests[1] = PART_TEST(__VA_ARGS__)
#define UNLESS_ZERO .unless_zero = true

/* What a parameter points to: how it is captured, and its shapes in the two ABIs. */
#define LAYOUT(id, how, native, compat, ...)                                                       \
	const struct layout layout_##id = {                                                        \
		CAPTURE_##how, .shapes = { &shape_##native, &shape_##compat }, __VA_ARGS__         \
	}
#define SAME(id, how, what, ...) LAYOUT(id, how, what, what, __VA_ARGS__)
#define NATIVE(id, how, what, ...)                                                                 \
	const struct layout layout_##id = { CAPTURE_##how, .shapes = { &shape_##what }, __VA_ARGS__ }
/* The shape of the same name, in both ABIs; or with its twin that ends in 32. */
#define PLAIN(id, ...) SAME(id, MEMORY, id, __VA_ARGS__)
#define TWINS(id, ...) LAYOUT(id, MEMORY, id, id##32, __VA_ARGS__)
#define KERNEL(type) .struct_name = #type /* lets a filter look inside */
/* clang-format on */
