/* The syntax tree of a probe, a filter or a script. Names in it are not yet bound to anything. */
#pragma once

#include "compiler/parse/lexer.h"
#include "compiler/parse/script_config.h"
#include "compiler/parse/target.h"
#include "types/operator.h"
#include "types/type.h"

#define NESTING_MAX 256
#define TREE_SIZE_MAX 200000

enum base_kind {
	BASE_VOID,
	BASE_BOOL,
	BASE_CHAR,
	BASE_INT,
	BASE_FLOAT,
	BASE_STRING, /* of `length` bytes, or of any if that is 0 */
	BASE_ARRAY,  /* of `length` times `element` */
	BASE_TYPEOF, /* that of the expression `of` */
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

	/* In a script. */
	uint64_t length;
	const struct type_name *element;
	const struct node *of;	       /* with BASE_TYPEDEF, what the name is if it is no type */
	struct record_syntax *record;  /* the script's own struct or union, if it defines that */
	const struct type *known;      /* the script's own enum */
	uint32_t height, size_of_tree; /* as a node's */
};

struct member_syntax {
	const char *name; /* or NULL */
	struct type_name type;
	int64_t bit_size; /* -1 unless it is a bit-field */
	uint32_t alignment;
	bool is_packed;
};

/* A struct or a union that a script names. */
struct record_syntax {
	const char *name; /* or NULL */
	const struct member_syntax *members;
	uint32_t member_count;
	uint32_t index; /* among those that are defined, in the order of their closing braces */
	uint32_t alignment;
	bool is_defined, is_union, is_packed;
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

	/* With these, a dialect's parser says what its names and operators mean. */
	NODE_BUILTIN,  /* the built-in `token`, which may be one that a probe cannot name */
	NODE_FIELD,    /* the event's own field or parameter `token`, and never a global */
	NODE_WIDEN,    /* operands[0]; an integer becomes `type`, or else 64 bits wide */
	NODE_OPTIONAL, /* operands[0]; or 0 at a site that lacks one of its names */
	NODE_EQUAL,    /* operands[0] == or != operands[1]; strings and tuples by their contents */

	/* A script's operators, whose rules are not C's. */
	NODE_OPERATION, /* op on one operand or two */
	NODE_TRUTH,	/* whether operands[0] is other than 0 or "" */
	NODE_CONVERT,	/* (type) operands[0] */
	NODE_PART,	/* operands[0] . token, of a pointer too */
	NODE_ELEMENT,	/* operands[0] [ operands[1] ], of a tuple or a string too */
	NODE_COMPTIME,	/* operands[0], which must be constant */
	NODE_TYPE,	/* `type`, as the argument of a macro */
	NODE_TYPE_SIZE, /* of `type` */
	NODE_TYPE_INFO, /* of `type` */
	NODE_OFFSET,	/* in `type`, of the member that the operands lead to */

	/* State. A target is a NODE_VARIABLE or a NODE_MAP. */
	NODE_VARIABLE, /* `token` */
	NODE_MAP,      /* token [ operands[0] ], where the key is optional */
	NODE_TUPLE,    /* ( operands ); a record if it has `labels` */
	NODE_LET, /* declares `token`, of `type` if there is one, as operands[0] or else as zero */
	NODE_ASSIGN,	/* operands[0] = operands[1] */
	NODE_UPDATE,	/* operands[0] op= operands[1], which gives the new value */
	NODE_POSTFIX,	/* the same, but it gives the old value */
	NODE_AGGREGATE, /* operands[0] = operands[1], which is the NODE_CALL of an aggregate */

	/* Control. A statement is a node that gives no value. */
	NODE_BLOCK,	 /* { operands }, which gives the last one if it `has_value` */
	NODE_IF,	 /* if (operands[0]) operands[1] else operands[2]; the last is optional */
	NODE_WHILE,	 /* while (operands[0]) operands[1] */
	NODE_RANGE_LOOP, /* for (token : operands[0]..operands[1]) operands[2] */
	NODE_MAP_LOOP,	 /* for (token : operands[0]) operands[1] */
	NODE_BREAK,
	NODE_CONTINUE,
	NODE_RETURN,
};

struct node {
	enum node_kind kind;
	enum operator_kind op;
	struct span span;
	const struct token *token;
	const struct type_name *type;
	const struct node *const *operands;
	uint32_t operand_count;
	uint32_t height;
	uint32_t size;		   /* in nodes, where one that is shared counts each time */
	const char *const *labels; /* one for each operand */
	bool has_value;
};

/* Gives a node its operands, in an initialiser. They last only until node_new() copies them. */
#define OPERANDS(...)                                                                              \
	.operands = (const struct node *const[]){ __VA_ARGS__ },                                   \
	.operand_count = ARRAY_SIZE(((const struct node *const[]){ __VA_ARGS__ }))

struct node *node_new(struct arena *arena, struct node node);

/* Leaves that the user did not write, in the place of what stands at `span`. */
struct node *node_named(struct arena *arena, enum node_kind kind, struct span span,
			const char *text);
struct node *node_number(struct arena *arena, struct span span, int64_t number);

/* The text of the command line's parameter that a literal stands for, or NULL. */
static inline const char *node_parameter_text(const struct node *node)
{
	bool is_literal = node->kind == NODE_NUMBER || node->kind == NODE_STRING;

	return is_literal && node->token->is_parameter ? node->token->text : NULL;
}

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
	AGGREGATE_STATS,
	AGGREGATE_LHIST,
	AGGREGATE_HIST,
	AGGREGATE_PERCENTILE, /* has a name for each share, such as p99 */
};

extern const char *const aggregate_names[];

/* AGGREGATE_NONE if no aggregate has this name. */
enum aggregate_kind aggregate_find(const char *name);

#define MILLION 1000000

/* 990,000 for "p99", and 999,000 for "p99.9" and "p999". 0 if it names no percentile. */
uint32_t percentile_millionths(const char *name);

/* All that follows a probe's target. The action is `statements`, or else a one-liner's. */
struct syntax {
	bool has_signature;
	const struct declared_parameter *parameters;
	uint32_t parameter_count;

	const struct node *predicate; /* or NULL */

	const struct node *statements; /* or NULL */
	bool forgives_faults; /* a value that cannot be had is 0, and is counted by its line */

	const struct token *format;	    /* or NULL */
	enum aggregate_kind aggregate;	    /* the first */
	const struct node *const *measures; /* the aggregates, each a NODE_CALL */
	const char *const *measure_names;   /* for each, its name or NULL */
	uint32_t measure_count;
	const struct node *const *values; /* for the format, the bare list, or the keys */
	const char *const *value_names;	  /* likewise; or NULL */
	uint32_t value_count;
};

/* Whether each row of its aggregates' table is a single number. */
static inline bool syntax_gives_one_number(const struct syntax *syntax)
{
	return syntax->measure_count == 1 && syntax->aggregate != AGGREGATE_STATS &&
	       syntax->aggregate != AGGREGATE_HIST && syntax->aggregate != AGGREGATE_LHIST;
}

/* C cannot be parsed without knowing which names are types. */
struct type_oracle {
	bool (*is_type)(void *context, const char *name);
	void *context;
};

struct sonde_error *probe_parse(struct arena *arena, const struct target *target,
				struct type_oracle oracle, struct syntax *syntax);

/* Aggregates and their keys on their own. */
struct sonde_error *aggregates_parse_text(struct arena *arena, const char *text,
					  struct type_oracle oracle, struct syntax *syntax);

/* A predicate on its own. */
struct sonde_error *predicate_parse(struct arena *arena, const char *text,
				    struct type_oracle oracle, const struct node **predicate);

/* One of LTTng's filters. `$ctx.NAME` becomes a built-in, and a string test a glob match. */
struct sonde_error *lttng_filter_parse(struct arena *arena, const char *text,
				       const struct node **predicate);

/* What the names in LTTng's filters mean depends on the event. */
struct lttng_event {
	bool has_result;
	const char *category; /* of a tracepoint, or NULL */
	/* Gives a tracepoint's own name for a field, and what LTTng adds to it. May be NULL. */
	const char *(*field)(const char *category, const char *name, int64_t *added);
};

/* The test that one of `count` filters, at least 1, holds for an event. */
const struct node *lttng_filters_join(struct arena *arena, const struct node *const *filters,
				      size_t count, const struct lttng_event *event);

#define SCRIPT_LENGTH_MAX 262144
#define SCRIPT_MAP_KEYS_MAX (1 << 27)

/* One probe of a script. Each of a list of targets has one, and they share the tree. */
struct script_probe {
	struct target target;
	struct syntax syntax;
};

/* let @name = hash(max_keys) */
struct map_declaration {
	const char *name;
	uint32_t max_keys;
	bool is_lru;
};

/* The script's own text, or that of a file which it includes or imports. */
struct script_file {
	const char *path; /* or NULL */
	const char *text;
};

/* A named parameter, as getopt() declares it. */
struct script_option {
	const char *name;
	const char *kind; /* "=NUMBER", "=TEXT", or "" for a boolean */
	const char *description;
};

struct script_syntax {
	const struct script_probe *probes;
	uint32_t probe_count;
	struct script_config config;
	const struct map_declaration *maps;
	uint32_t map_count;
	const struct record_syntax *const *records;
	uint32_t record_count;
	const struct script_file *sources; /* which are set even if parsing fails */
	uint32_t source_count;
	const struct script_option *options;
	uint32_t option_count;
	const char *help; /* if --help is among the named parameters, the list of those */
};

/* A copy with no byte-order mark, and with every kind of line end as a newline. */
char *script_text_clean(struct arena *arena, const char *text);

/* Consumes an error, and starts it with the file and the line that it points to. */
struct sonde_error *script_error_locate(const struct script_syntax *script,
					struct sonde_error *error);

/* A script in bpftrace's language. `text` must outlive the tree. */
struct sonde_error *script_parse(struct arena *arena, const char *text,
				 const struct script_input *input, struct script_syntax *script);
