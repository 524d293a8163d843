/* The syntax tree of a probe or a filter. Names in it are not yet bound to anything. */
#pragma once

#include "compiler/parse/lexer.h"
#include "compiler/parse/operator.h"
#include "compiler/parse/target.h"

#define NESTING_MAX 256

enum base_kind {
	BASE_VOID,
	BASE_BOOL,
	BASE_CHAR,
	BASE_INT,
	BASE_FLOAT,
	BASE_TYPEDEF,
	BASE_STRUCT,
	BASE_UNION,
	BASE_ENUM,
};

/* A type as it is written: a base, and stars. */
struct type_name {
	struct span span;
	enum base_kind base;
	const char *name; /* from BASE_TYPEDEF on */
	uint8_t size;	  /* of BASE_INT and BASE_FLOAT */
	bool is_signed;
	bool is_word; /* a long, which is as wide as the program's pointers */
	uint32_t pointers;
};

enum node_kind {
	NODE_NUMBER,	  /* `token` */
	NODE_STRING,	  /* `token` */
	NODE_NAME,	  /* `token` */
	NODE_UNARY,	  /* op operands[0] */
	NODE_BINARY,	  /* operands[0] op operands[1] */
	NODE_CONDITIONAL, /* operands[0] ? operands[1] : operands[2] */
	NODE_CAST,	  /* (type) operands[0] */
	NODE_SIZEOF,	  /* of `type`, or else of operands[0] */
	NODE_MEMBER,	  /* operands[0] . token, or -> if `op` is OP_DEREFERENCE */
	NODE_INDEX,	  /* operands[0] [ operands[1] ] */
	NODE_CALL,	  /* token ( operands ) */
};

#define OPERANDS_MAX 3

struct node {
	enum node_kind kind;
	enum operator_kind op;
	struct span span;
	const struct token *token;
	const struct type_name *type;
	const struct node *operands[OPERANDS_MAX];
	uint32_t operand_count;
	uint32_t height;
};

struct declared_parameter {
	struct type_name type;
	const char *name; /* or NULL */
};

enum aggregate_kind {
	AGGREGATE_NONE,
	AGGREGATE_COUNT,
	AGGREGATE_SUM,
	AGGREGATE_AVG,
	AGGREGATE_MIN,
	AGGREGATE_MAX,
	AGGREGATE_HIST,
};

extern const char *const aggregate_names[];

/* All that follows a probe's target. */
struct syntax {
	bool has_signature;
	const struct declared_parameter *parameters;
	uint32_t parameter_count;

	const struct node *predicate; /* or NULL */

	const struct token *format; /* or NULL */
	enum aggregate_kind aggregate;
	const struct node *measure;	  /* the aggregate, as a NODE_CALL */
	const struct node *const *values; /* for the format, the bare list, or the keys */
	uint32_t value_count;
};

/* C cannot be parsed without knowing which names are types. */
struct type_oracle {
	bool (*is_type)(void *context, const char *name);
	void *context;
};

struct sonde_error *probe_parse(struct arena *arena, const struct target *target,
				struct type_oracle oracle, struct syntax *syntax);

/* A predicate on its own. */
struct sonde_error *predicate_parse(struct arena *arena, const char *text,
				    struct type_oracle oracle, const struct node **predicate);

/* One of LTTng's filters. `$ctx.NAME` becomes the name `$NAME`, and a string test a glob match. */
struct sonde_error *lttng_filter_parse(struct arena *arena, const char *text,
				       const struct node **predicate);
