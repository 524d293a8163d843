/*
 * One model of C types, whatever described them: BTF, DWARF, a tracefs format or the user.
 *
 * Qualifiers are dropped. What a type refers to is imported when first asked for, so read it
 * through the functions here. Types live as long as their importer, and are not unique: the same
 * type may exist at several addresses.
 */
#pragma once

#include "base/arena.h"

enum type_kind {
	TYPE_VOID,
	TYPE_BOOL,
	TYPE_INT, /* of 1 to 16 bytes */
	TYPE_ENUM,
	TYPE_FLOAT,
	TYPE_POINTER,
	TYPE_ARRAY,
	TYPE_STRUCT,
	TYPE_UNION,
	TYPE_TYPEDEF,
	TYPE_FUNCTION,
};

/* A member of a struct or union, a parameter of a function, or an enumerator. */
struct type_member {
	const char *name; /* NULL if anonymous */
	const struct type *type;
	uint64_t bit_offset;
	uint32_t bit_size;  /* 0 unless it is a bit-field */
	int64_t value;	    /* of an enumerator */
	uint32_t alignment; /* that the source asks for, or 0 */
	bool has_rival;	    /* of one that was found: another base class has one of this name too */
	const struct type *owner; /* of one that was found: the class that declares it */

	/*
	 * Of a virtual base class: how far below the address in the vtable pointer at `bit_offset`
	 * the distance to the base is kept. Otherwise 0.
	 */
	uint32_t vtable_slot;
	const char *sought; /* of a virtual base that a search ended at: the member to find in it */

	const struct enum_variant *variant; /* of one of a Rust enum's variants; otherwise NULL */
};

/* When a variant is the one in use. */
struct enum_variant {
	struct type_member tag;
	const int64_t *values; /* of the tag: its own one, or with `is_default` all the others' */
	uint32_t value_count;
	bool is_default;
};

/* How calls pass and return a C++ class. */
enum passing {
	PASSING_BY_MEMBERS, /* as in C, unless a member or a base says otherwise */
	PASSING_BY_VALUE,   /* as in C, whatever they say */
	PASSING_BY_ADDRESS,
	PASSING_UNCOPYABLE, /* by address too, but gcc passes a class that holds it in other ways */
	PASSING_UNKNOWN,
};

/* Whose library a type may belong to. */
enum language {
	LANGUAGE_OTHER,
	LANGUAGE_CPP,
	LANGUAGE_RUST,
	LANGUAGE_GO,
};

struct type {
	enum type_kind kind;
	const char *name;   /* without "struct"; NULL if it has none */
	uint64_t size;	    /* through type_size(): unset for typedefs and arrays */
	uint64_t length;    /* of an array; 0 if unknown */
	uint32_t alignment; /* that the source asks for, or 0 */
	bool is_signed;
	bool is_char; /* plain char, so that an array of it or a pointer to it is text */
	bool is_variadic;
	bool is_declaration; /* a struct or union whose members nobody knows */
	bool is_reference;   /* a pointer that C++ follows by itself */
	bool has_rival;	     /* it was found by a name that has another definition too */
	enum passing passing;
	enum language language;
	uint8_t go_kind;    /* enum go_kind, or 0 */
	uint64_t go_offset; /* of the Go runtime's description of it, among all of them; or 0 */

	/* Fills in the rest, and is then cleared. It may find a declaration's definition. */
	void (*complete)(struct type *type);
	void *importer;
	uint64_t id;
	const struct type *target;
	const struct type_member *members;
	uint32_t member_count;
	const struct type *argument; /* the first type of a generic one of Rust, or NULL */

	/* These have no fixed place in an object, so they are not among the members. */
	const struct type_member *virtual_bases;
	uint32_t virtual_base_count;
};

extern const struct type type_void, type_bool, type_char, type_float, type_double;
const struct type *type_int(unsigned size, bool is_signed); /* named as in C: "unsigned long" */
const struct type *type_pointer_to(struct arena *arena, const struct type *target);
const struct type *type_array_of(struct arena *arena, const struct type *element, uint64_t length);
const struct type *type_function(struct arena *arena, const struct type *result,
				 const struct type_member *parameters, uint32_t count);

/* A copy of a type, behind any typedefs, with `has_rival` set. */
const struct type *type_with_rival(struct arena *arena, const struct type *type);

/* The type behind any typedefs, completed. The functions below apply it themselves. */
const struct type *type_strip(const struct type *type);

/* What a pointer points to, an array's element, or a function's result. */
const struct type *type_target(const struct type *type);
const struct type_member *type_members(const struct type *type, uint32_t *count);
uint64_t type_size(const struct type *type);

/*
 * Looks inside anonymous members and base classes too; `Base::name` looks in that base only.
 * `found->bit_offset` counts from the start of `type`. For a member of a virtual base, `found` is
 * that base, with `sought` set.
 */
bool type_member_find(const struct type *type, const char *name, struct type_member *found);

/*
 * How `whole` names a member that it has from `base`: as `Base::name` if another hides or rivals
 * it.
 */
const char *type_member_label(struct arena *arena, const struct type *whole,
			      const struct type *base, const struct type_member *member);

/* As C writes it: "struct file *", or with a name "int (*name)(void)". `name` may be NULL. */
const char *type_text(struct arena *arena, const struct type *type, const char *name);

/* C looks a type's name up in one of these. */
enum name_space {
	NAME_TYPEDEF,
	NAME_STRUCT,
	NAME_UNION,
	NAME_ENUM
};
