/* The parts of the checker for a script's own operators and types, whose rules are not C's. */
#pragma once

#include "compiler/check/state.h"

/* operators.c */

/* The signed type of a literal that is not negative. It gives way to an unsigned one. */
const struct type *type_natural(unsigned size);
bool type_is_natural(const struct type *type);

/* The least type that holds both, or else int64. It is `a` itself if that will do. */
const struct type *integers_merge(const struct type *a, const struct type *b);

/* A number, with the type that it would have as a literal. */
struct typed typed_number(const struct checker *checker, int64_t value);
struct typed typed_bool(const struct checker *checker, const struct expr *truth);

/* Reads whether a value is other than 0 or "". */
struct sonde_error *typed_to_truth(struct checker *checker, struct typed *value);
struct sonde_error *check_condition(struct checker *checker, const struct node *node,
				    struct typed *out);

/* A script's binary operator, on operands that are checked already. */
struct sonde_error *typed_operation(struct checker *checker, enum operator_kind op,
				    struct typed left, struct typed right, struct typed *out);

struct sonde_error *check_operation(struct checker *checker, const struct node *node,
				    struct typed *out);
struct sonde_error *check_truth(struct checker *checker, const struct node *node,
				struct typed *out);
struct sonde_error *check_comptime(struct checker *checker, const struct node *node,
				   struct typed *out);

/* parts.c */
struct sonde_error *check_part(struct checker *checker, const struct node *node, struct typed *out);
struct sonde_error *check_element(struct checker *checker, const struct node *node,
				  struct typed *out);
struct sonde_error *check_convert(struct checker *checker, const struct node *node,
				  struct typed *out);

/* layout.c: binds a type that a script names, and lays out the script's own structs */
struct sonde_error *script_type_bind(struct checker *checker, const struct type_name *name,
				     const struct type **type);

/* queries.c: what a script can ask about a type */

/* As a script writes it: "uint8[4]", "struct file *". */
const char *script_type_text(const struct checker *checker, const struct type *type);

/* The record of literals that a NODE_TYPE_INFO stands for. */
struct sonde_error *type_info_record(struct checker *checker, const struct node *node,
				     const struct node **record);

struct sonde_error *check_type_size(struct checker *checker, const struct node *node,
				    struct typed *out);
struct sonde_error *check_type_info(struct checker *checker, const struct node *node,
				    struct typed *out);
struct sonde_error *check_offset(struct checker *checker, const struct node *node,
				 struct typed *out);
struct sonde_error *check_bare_type(struct checker *checker, const struct node *node,
				    struct typed *out);
