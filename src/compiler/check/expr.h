/*
 * Checked expressions: what the code generator and the evaluator of recordings run.
 *
 * No types are left in them. Every value is 64 bits wide, widened by the sign of the type that it
 * had, and every conversion is explicit. They may fault, and only an EXPR_AFTER has side effects.
 */
#pragma once

#include "base/error.h"
#include "bpf/probe.h"
#include "dwarf/variable.h"

enum expr_kind {
	EXPR_CONSTANT, /* `number` */
	EXPR_FAULT,    /* there is no value, because of `missing` */
	EXPR_REGISTER, /* whose DWARF number is `number` */
	EXPR_SITE,     /* the site's run-time address */
	EXPR_CONTEXT,  /* the address of the saved registers, or of a tracepoint's fields */
	EXPR_LITERAL,  /* the address of byte `number` of the probe's constants */
	EXPR_BUILTIN,  /* `number` is an enum builtin */
	EXPR_SAVED,    /* value `number` of those that the body computes at the entry */
	EXPR_LOAD,     /* `number` bytes at operands[0], widened with zeros */
	EXPR_EXTEND,   /* the low `number` bits of operands[0], widened by `is_signed` */
	EXPR_SWAP,     /* the low `number` bytes of operands[0], reversed */
	EXPR_BINARY,   /* an operator up to OP_GE */
	EXPR_SELECT,   /* operands[0] ? operands[1] : operands[2] */
	EXPR_MATCH,    /* whether `text` matches the pattern at byte `number` of the constants */
	EXPR_FAILS,    /* whether operands[0] is 0, or cannot be read at the last attempt */
	EXPR_LOCAL,    /* the address of byte `number` of the locals */
	EXPR_AFTER,    /* operands[0], once the statement `effect` has run */
};

enum builtin {
	BUILTIN_UID,
	BUILTIN_GID,
	BUILTIN_TID,
	BUILTIN_TGID,
	BUILTIN_CPU,
	BUILTIN_TASK,
	BUILTIN_COMM, /* its address */
	BUILTIN_LATENCY,
	BUILTIN_NSECS,
	BUILTIN_PPID,
	BUILTIN_VPID,
	BUILTIN_VTID,
	BUILTIN_PRIO,
	BUILTIN_NICE,
	BUILTIN_EVENT,	 /* the index of the site among the probe's events */
	BUILTIN_EXIT,	 /* as OPERAND_EXIT */
	BUILTIN_CONTEXT, /* plus an enum session_context */
};

/* What an expression, or any part of it, needs from the program that runs it. */
enum use {
	USE_MEMORY = 1 << 0,
	USE_FRAME = 1 << 1, /* registers besides the arguments and the result, which fentry lacks */
	USE_MATCH = 1 << 2,
	USE_LATENCY = 1 << 3,
	USE_RESULT = 1 << 4,
	USE_CONTEXT = 1 << 5,	/* what the kernel passes to the program, as `ctx` */
	USE_LOCALS = 1 << 6,	/* it reads them */
	USE_VARIABLES = 1 << 7, /* some of the locals outlast a statement */
	USE_EFFECT = 1 << 8,	/* it runs a statement, so the order of operands matters */
	USE_LOOP = 1 << 9,
	USE_RECORD = 1 << 10,
	USE_TAIL = 1 << 11,    /* of a record: a field does not fit its slot */
	USE_POINTER = 1 << 12, /* it reads through a pointer that may have come from the context */
	USE_CLOCK = 1 << 13,   /* a script asks for the time */
	USE_ALL_REGISTERS = 1 << 14, /* even those that the function graph tracer does not save */
};

struct expr {
	enum expr_kind kind;
	enum operator_kind op;
	bool is_signed;
	int64_t number;
	const struct expr *operands[3];
	const struct capture *text;
	const struct statement *effect;
	const char *missing;
	struct span span;
	uint32_t uses;
	uint32_t weight; /* how many values are alive at once while it is computed */
};

/* How a field, or the text of a string test, gets into a record. */
enum capture_kind {
	CAPTURE_SCALAR, /* `value`, in the slot */
	CAPTURE_INT,	/* the low `limit` bytes of `value`, as data */
	CAPTURE_STRING, /* at `value`; cut after `limit` bytes */
	CAPTURE_CHARS,	/* the same from an array that may fill all its `limit` bytes */
	CAPTURE_BYTES,	/* `size` bytes at `value`; cut after `limit` */
	CAPTURE_PATH,	/* of `value`, which is what `start` says */

	/* These are a fault if they have a `value` that is one. */
	CAPTURE_GROUP,	/* `parts`, as items */
	CAPTURE_CHOICE, /* the first part whose condition holds; those before it are absent */
	CAPTURE_LIST,	/* the parts until a condition fails; if none does, cut if `size` holds */
	CAPTURE_JOINED, /* the bytes of the parts whose conditions hold; cut after `limit` */
};

struct capture {
	enum capture_kind kind;
	const struct expr *value, *size;
	uint32_t limit;
	const struct capture *parts;
	uint32_t part_count;
	const struct expr *condition; /* of a part; NULL holds */
	enum path_start start;
	bool is_text; /* bytes that are shown up to their first NUL */
};

static inline bool capture_ends_at_nul(const struct capture *capture)
{
	return capture->kind == CAPTURE_STRING || capture->kind == CAPTURE_CHARS;
}

static inline bool capture_is_comm(const struct capture *capture)
{
	return capture->kind == CAPTURE_CHARS && capture->value->kind == EXPR_BUILTIN &&
	       capture->value->number == BUILTIN_COMM;
}

/* Where new expressions are kept, and the text that they come from. */
struct expr_maker {
	struct arena *arena;
	struct span span;
};

/* These fold what is constant, and pass a certain fault on. */
const struct expr *expr_new(const struct expr_maker *maker, struct expr expr);
const struct expr *expr_leaf(const struct expr_maker *maker, enum expr_kind kind, int64_t number);
const struct expr *expr_constant(const struct expr_maker *maker, int64_t value);
const struct expr *expr_fault(const struct expr_maker *maker, const char *missing);
const struct expr *expr_load(const struct expr_maker *maker, const struct expr *address,
			     unsigned size);
const struct expr *expr_extend(const struct expr_maker *maker, const struct expr *value,
			       unsigned bits, bool is_signed);
const struct expr *expr_binary(const struct expr_maker *maker, enum operator_kind op,
			       bool is_signed, const struct expr *left, const struct expr *right);
const struct expr *expr_with(const struct expr_maker *maker, const struct expr *left,
			     enum operator_kind op, int64_t right); /* unsigned */
const struct expr *expr_select(const struct expr_maker *maker, const struct expr *condition,
			       const struct expr *yes, const struct expr *no);
const struct expr *expr_truth(const struct expr_maker *maker, const struct expr *value);

/* `site` stands for the site's address. */
const struct expr *expr_from_operand(const struct expr_maker *maker, const struct operand *operand,
				     const struct expr *site);

static inline bool expr_is_constant(const struct expr *expr, int64_t value)
{
	return expr->kind == EXPR_CONSTANT && expr->number == value;
}

/* Either may be NULL. */
bool expr_same(const struct expr *a, const struct expr *b);
bool capture_same(const struct capture *a, const struct capture *b);

/* What a read at this address uses, besides the address. */
uint32_t read_uses(const struct expr *address);
uint32_t capture_uses(const struct capture *capture);

/* The most bytes that it adds to a record's tail. */
size_t capture_size(const struct capture *capture);
