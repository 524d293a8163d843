/* What the families of a script's standard library share. */
#pragma once

#include "compiler/check/state.h"
#include "compiler/parse/parser.h"
#include "event/script_shape.h"

extern const struct function builtin_functions[], string_functions[], address_functions[],
	stack_functions[], static_functions[], effect_functions[];

/* library.c */

struct script_context *checker_context(struct checker *checker);

/* A type whose values can be kept, compared and printed, but not taken apart. */
const struct type *type_opaque(struct checker *checker, enum script_kind kind, uint32_t size);

/* NULL for any other type. */
const struct script_shape *type_opaque_shape(const struct type *type);

static inline bool type_is_depth(const struct type *type)
{
	return type_opaque_shape(type) && type_opaque_shape(type)->kind == SCRIPT_DEPTH;
}

/* The opaque value that starts with these words, once `code` has run. */
struct sonde_error *typed_opaque(struct checker *checker, enum script_kind kind,
				 const struct expr *first, const struct expr *second,
				 const struct statement *code, struct typed *out);

/* As typed_store(). Only a buffer can be smaller than the type that holds it. */
void opaque_store(struct checker *checker, struct typed value, const struct type *type,
		  uint32_t place, const struct statement **code);

/* The script's one copy of a text. */
const struct script_text *text_intern(struct checker *checker, const char *text);

/* As a literal in the script would check. */
struct typed typed_text(struct checker *checker, const char *text);

/* Appends a call. Its result is the word `*result`, unless that is NULL. */
struct sonde_error *routine_add(struct checker *checker, const struct statement **code,
				struct routine_call call, const struct expr **result);

static inline struct call_argument argument_value(const struct expr *value)
{
	return (struct call_argument){ ARGUMENT_VALUE, .value = value };
}

static inline struct call_argument argument_constant(const struct checker *checker, int64_t number)
{
	return argument_value(expr_constant(&checker->make, number));
}

static inline struct call_argument argument_place(uint32_t place)
{
	return (struct call_argument){ ARGUMENT_PLACE, .place = place };
}

/* Makes a value safe to use twice: appends what computes it once, and gives where that is kept. */
struct sonde_error *expr_keep(struct checker *checker, const struct statement **code,
			      const struct expr **value);

/* Arguments of a kind: a string that is known now, a pointer or a number, one of some words. */
struct sonde_error *check_constant_text(struct checker *checker, const struct node *node,
					const char **text);
struct sonde_error *check_constant_count(struct checker *checker, const struct node *node,
					 uint64_t *count);
struct sonde_error *check_any_address(struct checker *checker, const struct node *node,
				      struct typed *out);
struct sonde_error *check_word(const struct node *node, const char *const *words, unsigned *index);

/* Whether the probe is of one of these kinds, between spaces: " kprobe uprobe ". */
bool probe_is_one_of(const struct checker *checker, const char *kinds);

/* strings.c */

/* How much a stored string needs, after the most characters that are read, to say it was cut. */
uint32_t trailer_size(struct checker *checker);

static inline bool capture_may_be_cut(const struct capture *capture)
{
	return capture->kind != CAPTURE_CHARS && capture->kind != CAPTURE_INT;
}

/* Appends what reads such a capture into zeros, and ends it with the trailer if it is cut. */
void cut_text_store(struct checker *checker, struct capture capture, uint32_t place,
		    const struct statement **code);

/* stacks.c */

/* By enum stack_mode; it ends with NULL. */
extern const char *const stack_mode_names[];

/* len() of what is not a map. */
struct sonde_error *check_stack_length(struct checker *checker, const struct node *call,
				       struct typed *out);

/* series.c: checks a call of tseries(), and appends the update of the key at the place `key`. */
struct sonde_error *check_series(struct checker *checker, const struct node *call,
				 struct series *series, enum aggregate_kind *kind,
				 struct typed *measure);
struct sonde_error *series_update_add(struct checker *checker, const struct script_map *map,
				      uint32_t key, const struct expr *measure,
				      const struct statement **code);

/* effects.c: fails unless the user has allowed calls that change the system. */
struct sonde_error *check_unsafe(const struct checker *checker, const struct node *call);

/* printing.c */

/* Rewrites what only bpftrace's formats have: %gr, and a percent sign that starts no conversion. */
void script_format_translate(struct arena *arena, struct syntax *syntax);

/* Makes a value ready for a record. `directive` is NULL where there is no format. */
struct directive;
struct sonde_error *script_describe(struct checker *checker, const struct directive *directive,
				    struct typed *value);
