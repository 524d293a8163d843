/*
 * The types of a language's library that stand for a value: a string, a vector, a smart pointer.
 *
 * Each is known by its name and by the paths to the members that matter. Their offsets come from
 * the debug data, so one row serves every version that keeps the names. A type whose members do not
 * fit any row is an ordinary struct.
 */
#pragma once

#include "types/type.h"

enum container_kind {
	CONTAINER_NONE,
	CONTAINER_TEXT,	     /* `data` points to bytes, and `extent` says how many */
	CONTAINER_SEQUENCE,  /* the same for elements of any type */
	CONTAINER_OPTIONAL,  /* `data` holds a value unless `extent` is 0 */
	CONTAINER_POINTER,   /* `data` points to one element */
	CONTAINER_WRAPPER,   /* `data` is all that it means */
	CONTAINER_INTERFACE, /* of Go: `data` is the value's word, and `extent` leads to its type */
};

enum measure {
	MEASURE_COUNT, /* `extent` is the number of elements */
	MEASURE_END,   /* it points past the last */
	/*
	 * It is the number if the object's lowest bit is set. Otherwise the rest of the first byte
	 * is, and the elements follow that byte.
	 */
	MEASURE_COUNT_OR_INSIDE,
};

struct container {
	enum container_kind kind;
	enum measure measure;
	bool is_owner;	     /* it frees what it points to */
	bool is_transparent; /* a pointer that its language prints as what it points to */
	struct type_member data, extent;
	const struct type *element;
	uint64_t element_offset; /* from where a pointer points, past its counts of references */
};

struct container container_of_type(const struct type *type);

/*
 * A path is steps joined by dots. A step is a member's name, `?name` for one that only some
 * versions have, or `^Prefix` for the base class whose name starts so.
 */
bool type_path_find(const struct type *type, const char *path, struct type_member *found);

/* The rest is for the files that describe a library. */
struct container_row {
	const char *name; /* the type's, or its start if this ends in '*' */
	enum container_kind kind;
	const char *data, *extent;
	enum measure measure;
	bool is_owner;
};

/* By the first row that fits. The rows end with {}. */
struct container container_by_rows(const struct type *type, const struct container_row *rows);

struct container cpp_container(const struct type *type);
struct container rust_container(const struct type *type);
struct container go_container(const struct type *type);

/*
 * Fills in a class that the debug data only declares, if its library's ABI fixes the layout.
 * `scope` names the namespace or class around it, which is dear to find, so the first asks without
 * it.
 */
bool cpp_may_fill(const char *name);
bool cpp_declaration_fill(struct arena *arena, struct type *type, const char *scope, unsigned word);

/* Go's kinds of type, as its debug data and its runtime number them. */
enum go_kind {
	GO_BOOL = 1,
	GO_INT = 2,
	GO_INT64 = 6,
	GO_UINT = 7,
	GO_UINTPTR = 12,
	GO_FLOAT32 = 13,
	GO_FLOAT64 = 14,
	GO_SLICE = 23,
	GO_STRING = 24,
	GO_KIND_MASK = 31,
};

/* A type of Go whose Error method only joins its members. */
struct go_error {
	const char *type;
	const char *text;  /* with `{name}` for a member that is a string or another error */
	bool may_be_cause; /* it is looked for inside the others too */
};

/* Ends with {}. An errno has no `text`: the program has a table of them, called GO_ERRNO_TEXTS. */
extern const struct go_error go_errors[];
#define GO_ERRNO_TEXTS "syscall.errors"

/* The members of the runtime's description of a type, and the symbols around all descriptions. */
struct go_runtime_type {
	struct type_member pointer; /* to it, in an itab; without a type in an empty interface */
	struct type_member size, flags, kind, name;
};

bool go_runtime_type_find(const struct container *interface, struct go_runtime_type *found);
#define GO_TYPES_START "runtime.types"
#define GO_TYPES_END "runtime.etypes"
#define GO_FLAG_EXTRA_STAR 2 /* the name is that of the pointer to the type */
