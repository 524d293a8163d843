/* The type checker's parts. It binds a syntax tree at one site, and makes checked expressions. */
#pragma once

#include "compiler/check/probe.h"

struct checker {
	struct expr_maker make; /* its span is that of the node being checked */
	struct site *site;
	const struct probe_options *options;
	struct constants *constants;
	struct body *body;
	bool is_return;
	bool saves_parameters; /* they are read at the entry, and used later */
	bool lacks_name;       /* the last error was a name that the site does not have */
	const char *warning;   /* the first thing that the user should hear of */
	struct map *shapes;    /* of the types described so far */
	struct probe_event *event;
	unsigned spare_parts_spent; /* on elements and the targets of pointers, in all its values */
	VECTOR(struct schema) outputs;

	/* For statements. */
	struct script *script;
	struct probe *probe;
	const struct local *locals; /* the variables in scope, innermost first */
	const struct local *ended;  /* those without `let` whose blocks have ended, among others */
	uint32_t locals_used;	    /* bytes, now */
	uint32_t locals_kept;	    /* of those, by variables; a statement's end frees the rest */
	uint32_t locals_size;	    /* at most */
	uint32_t loop_depth;
	bool in_loop_body;
	struct sonde_error *first_error; /* of a statement, after which checking went on */
};

/* A part of a value that is not in memory. */
struct checked_piece {
	uint32_t offset, size;
	const struct expr *value;
};

enum holding {
	HELD_VALUE,   /* `expr` is the value */
	HELD_MEMORY,  /* at the address `expr` */
	HELD_PIECES,  /* in `pieces`; what they do not cover is `missing` */
	HELD_CAPTURE, /* what a function such as path() gives: only to print or to match */
};

/* A checked expression with its type. */
struct typed {
	const struct type *type;
	struct span span;
	enum holding held;
	const struct expr *expr;
	const struct expr *size; /* of an array whose length varies */
	uint64_t bit_offset;	 /* from `expr`, or into the pieces */
	uint32_t bit_size;	 /* of a bit-field */
	const struct checked_piece *pieces;
	uint32_t piece_count;
	const char *missing;
	struct capture capture;
	const struct shape *shape; /* of the capture, or of an integer whose values have names */
	enum show show;		   /* where the name says more than the type: a latency, a result */
	bool is_untyped;	   /* a register that is a long for want of a prototype */
	bool is_from_entry;	   /* a parameter that was saved for the return */
	const struct type *held_type; /* as in struct variable, or NULL */
};

/* check.c: operators */
struct sonde_error *check(struct checker *checker, const struct node *node, struct typed *out);
struct sonde_error *check_scalar(struct checker *checker, const struct node *node,
				 struct typed *out);
struct sonde_error *check_integer(struct checker *checker, const struct node *node,
				  struct typed *out);

/* An operator other than a string test, on operands that are checked already. */
struct sonde_error *typed_binary(struct checker *checker, enum operator_kind op, struct typed left,
				 struct typed right, struct typed *out);

/* As NODE_WIDEN does. */
struct typed typed_widen(struct checker *checker, struct typed value, const struct type *type);

/* objects.c: members, elements and their values */
struct typed typed_value(const struct checker *checker, const struct type *type,
			 const struct expr *value);
struct typed typed_memory(const struct checker *checker, const struct type *type,
			  const struct expr *address);
struct typed typed_part(const struct checker *checker, const struct typed *whole,
			const struct type_member *member);
const struct expr *variant_is_in_use(const struct checker *checker, const struct typed *whole,
				     const struct enum_variant *variant);
void typed_guard(const struct checker *checker, struct typed *typed, const struct expr *condition);
struct sonde_error *check_unambiguous(struct span span, const struct type_member *member);
const struct expr *typed_bits(const struct checker *checker, const struct typed *typed);
struct sonde_error *typed_to_scalar(struct checker *checker, struct typed *typed);
struct sonde_error *typed_to_address(struct checker *checker, struct typed *typed,
				     const char *needed);
struct sonde_error *typed_dereference(struct checker *checker, struct typed *typed);
/* What `*` does: it reads a pointer, smart or not, or opens an optional. */
struct sonde_error *typed_follow(struct checker *checker, struct typed *typed);
struct sonde_error *typed_follow_reference(struct checker *checker, struct typed *typed);
struct sonde_error *check_member(struct checker *checker, const struct node *node,
				 struct typed *out);
/* From a struct or a union, which is written at `span`, to its member. */
struct sonde_error *typed_member(struct checker *checker, const struct token *member_name,
				 struct span span, struct typed *typed);
struct sonde_error *check_address(struct checker *checker, const struct node *node,
				  struct typed *out);

/* names.c */
struct sonde_error *check_name(struct checker *checker, const struct node *node, struct typed *out);
struct sonde_error *check_tracepoint_field(struct checker *checker, const struct token *name,
					   struct typed *out);
struct sonde_error *check_variable(struct checker *checker, const struct variable *variable,
				   struct typed *out);
struct sonde_error *check_result(struct checker *checker, struct typed *out);
struct sonde_error *check_builtin_node(struct checker *checker, const struct node *node,
				       struct typed *out);
struct sonde_error *check_field(struct checker *checker, const struct node *node,
				struct typed *out);
bool name_is_builtin(const char *name);

/* types.c */
struct sonde_error *check_type_name(struct checker *checker, const struct type_name *name,
				    const struct type **type);
/* The same. If it `may_be_opaque`, a name that is not known is a struct without members. */
struct sonde_error *check_c_type(struct checker *checker, const struct type_name *name,
				 bool may_be_opaque, const struct type **type);
struct sonde_error *check_signature(struct checker *checker, const struct syntax *syntax);
/* Fails if `type`, or the constant of that type, is only one of those called `name`. */
struct sonde_error *check_rivals(struct span span, const struct type *type, const char *name);
struct type_oracle site_type_oracle(struct site *site);
const struct type *checker_pointer_to(const struct checker *checker, const struct type *target);
const char *checker_type_text(const struct checker *checker, const struct type *type);

/* A function of the language. A family of them is a table that ends with {}. */
struct function {
	const char *name;
	uint32_t fewest, most; /* arguments */
	struct sonde_error *(*check)(struct checker *checker, const struct node *call,
				     struct typed *out);
};

extern const struct function value_functions[], per_cpu_functions[], map_functions[],
	output_functions[];

/* calls.c: finds a function in its family. text.c: literals and string tests */
struct sonde_error *check_call(struct checker *checker, const struct node *node, struct typed *out);
struct sonde_error *check_string_test(struct checker *checker, const struct node *node,
				      struct typed *out);
bool function_needs_no_call(const struct checker *checker, struct suggestion *name);

/* The address of a copy of some bytes in the probe's constants. Calls with one key share it. */
const struct expr *expr_literal(struct checker *checker, const void *key, const void *bytes,
				size_t size);
struct typed typed_literal(struct checker *checker, const struct token *literal);

/* describe.c: from a value to a field */
bool type_is_text(const struct type *type);
/* Whether `%s` prints it as `%v` does, since str() would give only a part of it, or nothing. */
bool type_has_own_text(const struct type *type);
bool type_is_socket_address(const struct type *type);
struct sonde_error *typed_to_text(struct checker *checker, struct typed *typed, uint32_t limit);
struct sonde_error *describe_by_type(struct checker *checker, struct typed *typed);
struct typed typed_capture(const struct checker *checker, struct capture capture,
			   const struct shape *shape);

/* paths.c */
struct sonde_error *check_path(struct checker *checker, const struct node *node,
			       struct capture *capture);

/* shapes.c */
enum show record_show(const struct type *type);
const struct shape *shape_of_type(struct checker *checker, const struct type *type);
const struct shape *shape_shown(struct checker *checker, const struct shape *shape, enum show show);

/* control.c */
struct sonde_error *check_statement(struct checker *checker, const struct node *node,
				    const struct statement **code);

/* Fills in the body from a predicate and statements. */
struct sonde_error *check_body(struct checker *checker, const struct syntax *syntax);

/* aggregate.c: fills in a column but for its place. For count(), the measure is 1. */
struct sonde_error *check_aggregate(struct checker *checker, const struct node *call,
				    struct map_column *column, struct typed *measure);

/* action.c: lowers a format, a list of values or an aggregate to a statement with a new output */
struct sonde_error *check_action(struct checker *checker, const struct syntax *syntax,
				 const struct statement **code);
uint32_t action_stack_keys(const struct syntax *syntax);

static inline uint32_t typed_uses(const struct typed *typed)
{
	return typed->held == HELD_CAPTURE ? capture_uses(&typed->capture)
	       : typed->expr		   ? typed->expr->uses
					   : 0;
}

static inline enum type_kind kind_of(const struct type *type)
{
	return type_strip(type)->kind;
}

static inline bool type_is_integer(const struct type *type)
{
	enum type_kind kind = kind_of(type);

	return (kind == TYPE_INT || kind == TYPE_ENUM || kind == TYPE_BOOL) && type_size(type) &&
	       type_size(type) <= 8;
}

static inline bool type_is_record(const struct type *type)
{
	return kind_of(type) == TYPE_STRUCT || kind_of(type) == TYPE_UNION;
}

static inline bool type_is_signed(const struct type *type)
{
	return type_is_integer(type) && type_strip(type)->is_signed;
}

static inline uint32_t checker_string_size(const struct checker *checker)
{
	return checker->options->string_size ?: STRING_SIZE_DEFAULT;
}
