/*
 * Checked statements: what a probe does at a hit, whatever language it was written in.
 *
 * Variables, keys, strings and tuples lie in the hit's *locals*, a run of bytes in which each has a
 * *place*. Places and sizes are multiples of 8. A scalar fills its word, widened by its sign, and
 * a string is padded with zeros, so equal values are equal bytes.
 */
#pragma once

#include "compiler/check/column.h"
#include "compiler/check/expr.h"

/* A load or a store reaches this far from its base. */
#define LOCALS_SIZE_MAX 32000

/* A loop's body is a BPF function. The kernel allows 8 frames, and routines need 3 of them. */
#define LOOP_DEPTH_MAX 4

/* A hit that takes more turns, in all its loops together, ends there and is counted. */
#define LOOP_TURNS_MAX (1 << 20)

enum statement_kind {
	STATEMENT_BLOCK,    /* `parts`, in turn */
	STATEMENT_EVALUATE, /* `value`, for the statements in it */
	STATEMENT_IF,	    /* `body` if `value` holds, or else `other` */
	STATEMENT_LOOP,	    /* `body` and then `other`, while `value` holds */
	STATEMENT_REPEAT,   /* the same, `size` times */
	STATEMENT_BREAK,
	STATEMENT_CONTINUE,
	STATEMENT_RETURN,
	STATEMENT_EXIT, /* ends the hit and the script, with the status `value` */

	/* These fill `size` bytes at `place`. */
	STATEMENT_STORE, /* one word, with `value` */
	STATEMENT_ZERO,
	STATEMENT_COPY,	   /* from the place `from` */
	STATEMENT_READ,	   /* from the address `value` */
	STATEMENT_TEXT,	   /* from captures[0]. The bytes are zeros, and one more may be zeroed */
	STATEMENT_COMPARE, /* one word, which is 0 if `size` bytes at `from` and `key` are equal */
	STATEMENT_CALL,	   /* one word or none, with what `call` returns */

	/* `captures` fill the first of a record's `size` fields, and the extras the rest. */
	STATEMENT_EMIT,	 /* sends it as the site's output number `output` */
	STATEMENT_TALLY, /* it is the key of the probe's table, whose `columns` take `measures` */

	/* These work on the element of `map` whose key lies at the place `key`. */
	STATEMENT_MAP_READ,   /* into `place`; zeros if there is none */
	STATEMENT_MAP_WRITE,  /* from `from` */
	STATEMENT_MAP_ADD,    /* `value`, atomically; `place` gets what was there */
	STATEMENT_MAP_TALLY,  /* its `columns` take `measures` */
	STATEMENT_MAP_GATHER, /* all CPUs' cells of columns[0], into the struct cell at `place` */
	STATEMENT_MAP_FIND,   /* `place` gets whether it exists */
	STATEMENT_MAP_DELETE, /* likewise */
	STATEMENT_MAP_LOOP,   /* `body` for each, with `size` bytes of its value at `place` */
};

enum call_argument_kind {
	ARGUMENT_NONE,
	ARGUMENT_VALUE,
	ARGUMENT_PLACE,	  /* the address of `place` */
	ARGUMENT_CONTEXT, /* what the kernel passed to the program */
	ARGUMENT_BINDING, /* the address `place` bytes into the data `name` */
	ARGUMENT_EXTRAS,  /* the extras `place`, with the flags that say where a stack starts */

	/*
	 * The traced function's parameter number `place`, from 0, with its type for the verifier.
	 * Only a trampoline has that, and elsewhere the call is left out.
	 */
	ARGUMENT_PARAMETER,
};

struct call_argument {
	enum call_argument_kind kind;
	const struct expr *value;
	uint32_t place;
	const char *name;
};

/* A call of a routine or, if that is NULL, of one of the kernel's helpers. */
struct routine_call {
	const char *routine;
	const char
		*locked_routine; /* its twin that never sleeps, if it reads the target's memory */
	int helper;
	bool may_fault;	   /* a result other than 0 is counted as a value that could not be had */
	bool may_fill_map; /* or as an update that found no room */
	bool acts;	   /* it changes something besides the locals */
	uint32_t uses;
	struct call_argument arguments[5];
};

struct script_map;

/* NULL is the statement that does nothing. */
struct statement {
	enum statement_kind kind;
	uint32_t place, size, from, key;
	const struct expr *value;
	const struct statement *body, *other;
	const struct statement *const *parts;
	uint32_t part_count;
	const struct capture *captures;
	uint32_t capture_count;
	const struct map_column *columns;
	const struct expr *const *measures;
	uint32_t column_count;
	const struct script_map *map;
	const struct routine_call *call;
	uint32_t output;
	struct span span;
	uint32_t uses; /* enum use, of all that is in it */
};

const struct statement *statement_new(const struct expr_maker *maker, struct statement statement);
const struct statement *statement_block(const struct expr_maker *maker,
					const struct statement *const *parts, size_t count);

/* Appends a statement to `*all`. */
void statement_then(const struct expr_maker *maker, const struct statement **all,
		    const struct statement *next);
#define statement_add(maker, all, ...)                                                             \
	statement_then(maker, all, statement_new(maker, (struct statement){ __VA_ARGS__ }))

/* A value that is computed after a statement has run. */
const struct expr *expr_after(const struct expr_maker *maker, const struct statement *first,
			      const struct expr *value);

/* Undoes that: appends the statement to `*all`, and gives the value. */
const struct expr *expr_settle(const struct expr_maker *maker, const struct statement **all,
			       const struct expr *value);

/* The word at a place. */
const struct expr *expr_word(const struct expr_maker *maker, uint32_t place);

bool statement_same(const struct statement *a, const struct statement *b);

/* Of an EMIT or a TALLY: the header, slots and values, without what the extras append. */
size_t statement_record_size(const struct statement *statement);
