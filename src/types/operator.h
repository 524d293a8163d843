/* The operators of expressions. */
#pragma once

#include "base/macros.h"

enum operator_kind {
	/* binary, on integers */
	OP_ADD,
	OP_SUB,
	OP_MUL,
	OP_DIV,
	OP_MOD,
	OP_AND,
	OP_OR,
	OP_XOR,
	OP_SHL,
	OP_SHR,
	/* comparisons, which give 0 or 1 */
	OP_EQ,
	OP_NE,
	OP_LT,
	OP_LE,
	OP_GT,
	OP_GE,
	/* other binary ones */
	OP_MATCH,
	OP_LOGICAL_AND,
	OP_LOGICAL_OR,
	/* unary */
	OP_PLUS,
	OP_NEGATE,
	OP_COMPLEMENT,
	OP_NOT,
	OP_DEREFERENCE,
	OP_ADDRESS,
};

static inline bool operator_compares(enum operator_kind op)
{
	return op >= OP_EQ && op <= OP_GE;
}

/* An operator up to OP_GE on 64-bit integers. False for a division by zero. */
bool operator_apply(enum operator_kind op, bool is_signed, uint64_t left, uint64_t right,
		    uint64_t *result);
