/*
 * Turns bytes that were copied from a traced program into a tree of typed values.
 *
 * A shape says all about a struct whose members never change. A decoder is for the rest: unions,
 * structs that grow, runs of records, and structs with pointers. Records and recordings keep the
 * bytes, and a printer decodes them when it meets them. The tree is made of ordinary values, so
 * parts_next() walks it. The traced program chose the bytes, and nothing here trusts them.
 */
#pragma once

#include "event/value.h"

/* An unsigned integer among the bytes of a struct. With a size of 0 there is none. */
struct number_at {
	uint16_t offset;
	uint8_t size;
};

/* Holds if the number's bits under `mask` equal `value`; so always, when it is zeroed. */
struct part_test {
	struct number_at number;
	bool is_negated;
	uint64_t mask, value;
};

/*
 * A member of a decoded struct. It is left out if a test fails, or if it lies past the bytes. Of
 * parts with one name that follow each other, the first that is not left out counts.
 */
struct part {
	const char *name; /* or NULL, to make its own members those of the struct */
	const struct shape *shape;
	uint16_t offset;
	uint8_t first_bit, bit_size; /* of a bit-field */
	uint8_t pointer_size;	     /* unless 0, the member is a pointer to the shape */
	struct number_at count;	     /* of elements; with none, it takes all bytes that are left */
	uint16_t unit;	   /* the bytes that one of `count` stands for, or 0 for an element */
	uint8_t following; /* of a pointer: enum pointee_flag, for the capture */
	uint8_t argument, header; /* as in struct pointee */
	bool is_sized_by_call;	  /* so it takes all that was copied, whatever `count` says */
	bool is_descriptor;	  /* in place of a pointer; its region has the address ~fd */
	struct part_test tests[2];
	bool unless_zero;
	enum detail detail;
};

struct decoding;

/* `bytes` is whole or cut. Its shape has the decoder. */
typedef struct value decode_function(struct decoding *decoding, struct value bytes);

struct decoder {
	const char *name; /* by which a recording finds it again */
	decode_function *decode;
	uint32_t size; /* of a struct, or the most that is worth copying; 0 for a run */

	const struct part *parts;
	uint32_t part_count;

	const struct shape *element; /* of an array, or of a run of records */
	struct number_at length;     /* of a record, with its header */
	uint8_t alignment;

	const void *table; /* for a function of its own */
};

/* These go by `parts`; by `element`; and by `element`, `length` and `alignment`. */
decode_function decode_struct, decode_array, decode_records;

/*
 * Whether a decoder follows pointers. Its bytes are then a run of regions, the first of which is
 * the value's own. A region is a struct item that holds an address and what lay there.
 */
bool decoder_has_pointers(const struct decoder *decoder);

/* The size of a shape's values, or 0 where it varies. */
static inline uint32_t shape_extent(const struct shape *shape)
{
	return shape->decoder ? shape->decoder->size : shape->size;
}

/* The size of each element of an array, decoded or not; 1 for any other shape. */
uint32_t shape_stride(const struct shape *shape);

/* The tree of a value whose shape has a decoder. It points into the arena and into the value. */
struct value value_decode(struct value value, struct arena *arena);

/* What follows is for writing a decode_function. */

/* A struct or a list in the making. */
struct tree {
	struct decoding *decoding;
	struct value value;
	struct tree_part *last;
};

struct tree tree_struct(struct decoding *decoding);
struct tree tree_list(struct decoding *decoding);

/* An absent value is left out. In a struct, a NULL name adds the members of a decoded struct. */
void tree_add(struct tree *tree, const char *name, struct value value);

/* Room that lasts as long as the tree. */
void *decoding_alloc(struct decoding *decoding, size_t size);

/* At most `size` bytes from `offset` on. They are cut if they end where `bytes` was cut. */
struct value bytes_slice(struct value bytes, uint64_t offset, uint64_t size);

/* 0 if it lies past the bytes. */
uint64_t bytes_number(struct value bytes, uint32_t offset, uint32_t size);

/* The bytes under another shape, and decoded if it has a decoder. Too few for a number stay. */
struct value bytes_as(struct decoding *decoding, struct value bytes, const struct shape *shape);

/* It is absent if the struct in `bytes` leaves the part out. */
struct value part_decode(struct decoding *decoding, const struct part *part, struct value bytes);

/* The shape has to outlive the printer, which caches names by its address. */
static inline struct value value_of_number(const struct shape *shape, uint64_t bits)
{
	return (struct value){ shape, .bits = bits };
}

/* The name of a constant, which is shown without quotes. */
struct value value_of_name(const char *name);
