/* Values of the types that types/container.h knows, and how far they are followed when printed. */
#pragma once

#include "compiler/check/check.h"
#include "types/container.h"

/* What is left for printing one value. Every part is code that the kernel has to verify. */
struct budget {
	unsigned parts; /* members of structs; a value that needs more is refused */
	unsigned spare; /* for elements and the targets of pointers, which can be left out */
	unsigned depth; /* how many of those lie around this part */
};

#define INTERFACE_PARTS 16
#define TOO_MANY_PARTS "this has too many parts to print here; name the ones that matter"

/* containers.c */
/* Of a value, which may be none. A wrapper is taken off. */
struct container typed_container(const struct checker *checker, struct typed *typed);

/* The same, past the references and boxes that Rust follows by itself. */
struct container typed_container_behind(const struct checker *checker, struct typed *typed);

/* Where the elements of a text or a sequence are, and how many. */
struct elements {
	const struct expr *address, *count;
};

struct elements container_elements(const struct checker *checker, const struct typed *typed,
				   const struct container *container);

/* What a smart pointer points to or an optional holds. Reading it is a fault if there is none. */
struct typed container_content(const struct checker *checker, const struct typed *typed,
			       const struct container *container);

/* Moves to the array, text or sequence that an index would apply to. True for the last two. */
bool container_is_indexed(const struct checker *checker, struct typed *typed);

/* An index outside the elements is a fault. */
struct sonde_error *container_index(struct checker *checker, const struct expr *index,
				    struct typed *typed);
struct sonde_error *container_length(struct checker *checker, struct typed *typed);
struct sonde_error *container_comparison_check(const struct checker *checker,
					       const struct typed *one, const struct typed *other);

/* `v.size()` is a call of ".size". */
struct sonde_error *check_method(struct checker *checker, const struct node *call,
				 struct typed *out);

/* The name of the variant that an enum of Rust holds. */
struct typed variant_name(struct checker *checker, const struct typed *typed);

static inline const struct expr *member_bits(const struct checker *checker,
					     const struct typed *whole,
					     const struct type_member *member)
{
	struct typed part = typed_part(checker, whole, member);

	return typed_bits(checker, &part);
}

static inline bool type_has_variants(const struct type *type)
{
	type = type_strip(type);
	return type->member_count && type->members[type->member_count - 1].variant;
}

/* describe.c */
struct sonde_error *describe_within(struct checker *checker, struct typed *typed,
				    struct budget *budget);

/* Whether a copy of its bytes is all that printing it takes. */
bool type_is_flat(const struct type *type);

/* The parts of a group, a list or a choice, as they are gathered. */
struct group {
	VECTOR(struct capture) parts;
	VECTOR(struct member) members;
};

void group_free(struct group *group);

/* `part` is described already. `condition` may be NULL. */
void group_push(struct group *group, const char *name, struct typed part,
		const struct expr *condition);

/* `capture` lacks only its parts. */
struct typed group_close(struct checker *checker, struct group *group, struct capture capture,
			 enum show show);

/* describe_containers.c. A pointer that is not followed is left as a value to be described. */
struct sonde_error *container_describe(struct checker *checker, const struct container *container,
				       struct typed *typed, struct budget *budget);
struct typed container_text(struct checker *checker, const struct typed *typed,
			    const struct container *container, uint32_t limit);

/* An array of strings that ends with NULL, as argv does. */
struct typed strings_describe(struct checker *checker, const struct typed *array);

/* A value that is only a name, such as nil. */
struct typed typed_name(struct checker *checker, const char *name);

/* interfaces.c. Both are false, and leave the value alone, if it is not one that they can read. */
bool interface_describe(struct checker *checker, struct typed *typed);
bool go_error_to_text(struct checker *checker, struct typed *typed, uint32_t limit);
