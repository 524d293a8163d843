/* The parts of the checker that deal with state and control: values in locals, variables, maps. */
#pragma once

#include "compiler/check/check.h"
#include "compiler/check/script.h"

/* values.c: strings, tuples, and whatever else is kept in locals */

/* A string that is padded with zeros. One that fills it has no NUL. */
const struct type *type_string(struct arena *arena, uint64_t length);
bool type_is_string(const struct type *type);
bool type_is_tuple(const struct type *type);
bool type_has_labels(const struct type *tuple); /* which makes it a record */

/* Whether a value is a string, kept or not. A pointer to char is none. */
bool typed_is_text(const struct typed *value);

/* The text of a string that is known before the script runs, or NULL. */
const char *typed_literal_text(const struct checker *checker, const struct typed *value);

/* Lays out members that have their names and their stored types. */
const struct type *type_tuple(struct arena *arena, struct type_member *members, uint32_t count);

static inline bool type_is_scalar(const struct type *type)
{
	return type_is_integer(type) || kind_of(type) == TYPE_POINTER;
}

static inline uint32_t stored_size(const struct type *type)
{
	return ALIGN_UP(type_size(type), 8);
}

/* Gives the type that a value has once it is stored, and makes it ready for typed_store(). */
struct sonde_error *typed_to_stored(struct checker *checker, struct typed *value,
				    const struct type **type);

/* The least stored type that holds both; `a` itself if that does; NULL if there is none. */
const struct type *type_merge(struct arena *arena, const struct type *a, const struct type *b);
/* Whether a stored value of a type has the same bytes as a type that it was merged into. */
bool types_lie_alike(const struct type *type, const struct type *merged);
const char *stored_type_text(const struct checker *checker, const struct type *type);

/* Merges a type into `*known`, which may be NULL. `subject` names what has it, for the error. */
struct sonde_error *type_learn(struct checker *checker, const struct type **known,
			       const struct type *type, struct span span, const char *subject);

/* Room for a value. It lasts until the end of the statement that is being checked. */
struct sonde_error *place_new(struct checker *checker, const struct type *type, uint32_t *place);

/* Appends what writes a value as `type`, which holds it, to a place that it does not read. */
void typed_store(struct checker *checker, struct typed value, const struct type *type,
		 uint32_t place, const struct statement **code);

/* The same, to a new place. */
struct sonde_error *typed_store_new(struct checker *checker, struct typed value,
				    const struct type *type, uint32_t *place,
				    const struct statement **code);

/* The value at a place, once `code` has run. */
struct typed typed_local(const struct checker *checker, const struct type *type, uint32_t place,
			 const struct statement *code);

struct sonde_error *check_tuple(struct checker *checker, const struct node *node,
				struct typed *out);
struct sonde_error *check_equal(struct checker *checker, const struct node *node,
				struct typed *out);

/* variables.c */

/* A scratch variable that is in scope. */
struct local {
	const struct token *name; /* where it is declared */
	const struct type **type; /* as inferred so far, which may be NULL */
	uint32_t place;
	bool is_read_only;
	bool is_fixed; /* `let` has given its type */
	const struct local *outer;
};

/* Brings a variable into scope until the end of the block. */
void local_declare(struct checker *checker, struct local local);

/* The error for a use of what has no type yet. It counts only if no later pass finds one. */
struct sonde_error *type_await(struct checker *checker, const struct token *name);

/* `target op value` for a NODE_UPDATE or a NODE_POSTFIX, as an integer of 64 bits or a pointer. */
struct sonde_error *typed_update(struct checker *checker, const struct node *node,
				 struct typed target, struct typed *out);

struct sonde_error *check_local(struct checker *checker, const struct node *node,
				struct typed *out);
struct sonde_error *check_local_address(struct checker *checker, const struct node *node,
					struct typed *out);

/* Appends what assigns a value to a variable that is in scope. */
struct sonde_error *local_assign(struct checker *checker, const struct token *name,
				 struct typed value, const struct statement **code);

/* Declares the variables that a probe uses outside the blocks that first assign them. */
struct sonde_error *locals_hoist(struct checker *checker, const struct statement **code);

struct sonde_error *check_let(struct checker *checker, const struct node *node, struct typed *out);
struct sonde_error *check_assign(struct checker *checker, const struct node *node,
				 struct typed *out);
struct sonde_error *check_update(struct checker *checker, const struct node *node,
				 struct typed *out);

/* maps.c */
struct sonde_error *check_map(struct checker *checker, const struct node *node, struct typed *out);
struct sonde_error *check_map_assign(struct checker *checker, const struct node *node,
				     struct typed *out);
struct sonde_error *check_map_update(struct checker *checker, const struct node *node,
				     struct typed *out);
struct sonde_error *check_map_aggregate(struct checker *checker, const struct node *node,
					struct typed *out);
/* For a NODE_MAP that stands for all its keys. */
struct sonde_error *check_whole_map(struct checker *checker, const struct node *node,
				    struct script_map **map);
struct sonde_error *check_map_loop(struct checker *checker, const struct node *node,
				   struct typed *out);

/* control.c */

/* What a node that gives no value checks to. */
struct typed typed_nothing(const struct checker *checker, const struct statement *code);
bool typed_is_nothing(const struct typed *typed);

/* The same value, once `code` has run. */
struct typed typed_after(struct checker *checker, const struct statement *code, struct typed value);

/* Checks the block of a loop, in which `variable` is in scope unless that is NULL. */
struct sonde_error *check_loop_body(struct checker *checker, const struct node *node,
				    const struct local *variable, const struct statement **code);

struct sonde_error *check_block(struct checker *checker, const struct node *node,
				struct typed *out);
struct sonde_error *check_if(struct checker *checker, const struct node *node, struct typed *out);
struct sonde_error *check_while(struct checker *checker, const struct node *node,
				struct typed *out);
struct sonde_error *check_range_loop(struct checker *checker, const struct node *node,
				     struct typed *out);
struct sonde_error *check_jump(struct checker *checker, const struct node *node, struct typed *out);
