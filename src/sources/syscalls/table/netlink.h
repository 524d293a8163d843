/* How the tables describe the protocols of netlink. */
#pragma once

#include "sources/syscalls/table/notation.h"

struct attribute {
	const char *name;
	uint16_t type;
	const struct shape *shape;
};

#define ANY_FAMILY (-1)

/*
 * What follows the header of the messages whose types lie in a range. The first that fits counts.
 */
struct message_kind {
	uint16_t first, last;
	int family;	 /* the payload's first byte */
	bool is_request; /* only those with NLM_F_REQUEST */
	const struct shape *payload, *attributes;
};

struct netlink_protocol {
	const struct shape *types;
	const struct message_kind *kinds; /* ends with {} */
};

extern const struct netlink_protocol route_protocol, diagnostics_protocol;

/*
 * Goes by a table of struct attribute that ends with {}. `element` suits the types that it lacks.
 */
decode_function decode_attributes;

/* A run of attributes whose types have no names. */
extern const struct shape shape_any_attributes;

/* clang-format off */
#define ATTRIBUTE(name, what) { #name, name, &shape_##what }
#define NEW_ATTRIBUTE(name, type, what) { #name, type, &shape_##what }
#define ATTRIBUTES(id, ...)                                                                        \
	static const struct attribute id##_table[] = { __VA_ARGS__, {} };                          \
	DECODED_BY(id, decode_attributes, .table = id##_table)

/* Attributes that are numbered like the elements of an array. */
#define ATTRIBUTE_ARRAY(id, of) DECODED_BY(id, decode_attributes, .element = &shape_##of)

#define CONTROL_TYPES N(NLMSG_NOOP), N(NLMSG_ERROR), N(NLMSG_DONE), N(NLMSG_OVERRUN)
/* clang-format on */
