/* Where a value is when a probe fires, according to DWARF, a USDT note or a calling convention. */
#pragma once

#include "types/operator.h"
#include "types/type.h"

/* A computation on 64-bit integers. */
enum operand_kind {
	OPERAND_CONSTANT, /* `number` */
	OPERAND_REGISTER, /* whose DWARF number is `number` */
	OPERAND_NEAR,	  /* the run-time address that lies `number` bytes after the site's own */
	OPERAND_CONTEXT,  /* the address of a tracepoint's fields */
	OPERAND_EXIT,	  /* the enum exit_kind at which a return probe has fired */
	OPERAND_CPU,	  /* the number of the CPU on which the probe fires */
	OPERAND_TASK,	  /* the address of the firing thread's task_struct */
	OPERAND_LOAD,	  /* `size` bytes at the address `left`, widened by `is_signed` */
	OPERAND_EXTEND,	  /* the low `size` bytes of `left`, widened by `is_signed` */
	OPERAND_BINARY,	  /* `left op right`, signed if `is_signed` */
};

struct operand {
	enum operand_kind kind;
	enum operator_kind op;
	uint8_t size;
	bool is_signed;
	int64_t number;
	const struct operand *left, *right;
};

const struct operand *operand_constant(struct arena *arena, int64_t value);
const struct operand *operand_register(struct arena *arena, unsigned number);
const struct operand *operand_near(struct arena *arena, int64_t distance);
const struct operand *operand_context(struct arena *arena);
const struct operand *operand_exit(struct arena *arena);
const struct operand *operand_cpu(struct arena *arena);
const struct operand *operand_task(struct arena *arena);
const struct operand *operand_load(struct arena *arena, const struct operand *address,
				   unsigned size, bool is_signed);
const struct operand *operand_extend(struct arena *arena, const struct operand *value,
				     unsigned size, bool is_signed);
const struct operand *operand_binary(struct arena *arena, enum operator_kind op, bool is_signed,
				     const struct operand *left, const struct operand *right);
const struct operand *operand_add(struct arena *arena, const struct operand *base, int64_t offset);

/* `value` if `condition` is 1, and a fault if it is 0. */
const struct operand *operand_provided(struct arena *arena, const struct operand *condition,
				       const struct operand *value);

/* A part of a variable, of at most 8 bytes, that is not in one place with the rest. */
struct piece {
	uint32_t offset, size;
	const struct operand *value; /* NULL if this part is optimised out */
};

/* Which values of a signed result stand for a negated errno. */
enum errno_use {
	ERRNO_ANY_NEGATIVE,
	ERRNO_BELOW_MINUS_ONE, /* to a program, -1 means "see errno", and seldom EPERM */
	ERRNO_NONE,
};

/* Exactly one of `value`, `address`, `pieces` and `missing` is set. */
struct variable {
	const char *name;
	const struct type *type;     /* NULL for a register of unknown type */
	const struct operand *value; /* the bits above the type's size may hold anything */
	const struct operand *address;
	const struct operand
		*entry_base;	    /* computed at the entry and added to `address`, or NULL */
	const struct operand *size; /* in bytes, of an array whose length varies, or NULL */
	const struct piece *pieces;
	uint32_t piece_count;
	const char *missing;	      /* why there is no value here: "optimised out" */
	const struct shape *shape;    /* of an integer whose flags or values have names, or NULL */
	const struct type *held_type; /* what a register that counts as a long is known to hold */
	enum errno_use errno_use;     /* of a result */
	bool is_parameter;

	/*
	 * DWARF gives only an offset in a file's thread-local block, and the variable as missing.
	 */
	bool is_thread_local;
	uint64_t thread_offset;
	const char *symbol; /* under which another file may override it, or NULL */
};

#define THREAD_LOCAL_REASON "thread-local, in a block that sonde cannot find"

/* Keeps a variable's name and type, and forgets its place. */
void variable_lose(struct variable *variable, const char *reason);
