/*
 * The intermediate form: BPF's operations on as many registers as one likes.
 *
 * A register is alive from the first instruction that names it to the last, and throughout any
 * loop that it enters or leaves.
 */
#pragma once

#include "base/vector.h"
#include "bpf/code.h"

#define IR_ARGUMENTS_MAX 5

enum ir_value_kind {
	IR_NONE,
	IR_CONSTANT,
	IR_REGISTER,
	IR_FRAME, /* the address at `number`, below 0, from the frame pointer */
};

struct ir_value {
	enum ir_value_kind kind;
	int64_t number;
};

typedef uint32_t ir_label;

enum ir_op {
	IR_ARGUMENT, /* result = the function's argument number `code`, from 0 */
	IR_FUNCTION, /* result = the address of the generated function number `code` */
	IR_MOVE,     /* result = a; of the low 32 bits if `size` is 4 */
	IR_ALU,	     /* result = a `code` b */
	IR_SWAP,     /* result = the low `size` bytes of a, reversed */
	IR_LOAD,     /* result = `size` bytes at a + `offset` */
	IR_STORE,    /* `size` bytes at a + `offset` = b */
	IR_BINDING,  /* result = the address `offset` bytes into the data `name` */
	IR_CALL,     /* result = the routine `name`, or else the helper `code`, of the operands */
	IR_BRANCH,   /* to `label` if a `code` b; always, if `code` is BPF_JA */
	IR_LABEL,
	IR_RETURN, /* a */
};

struct ir_instruction {
	enum ir_op op;
	int code;
	struct ir_value result, operands[IR_ARGUMENTS_MAX];
	int32_t offset;
	uint8_t size;
	ir_label label;
	const char *name;
	struct span span;
};

/* A function. What follows a jump or a return is dropped, up to a label that something uses. */
struct ir {
	uint32_t number, caller; /* the main function is 0 */
	VECTOR(struct ir_instruction) instructions;
	VECTOR(bool) label_used;
	uint32_t register_count;
	uint32_t frame_size, frame_limit;
	bool is_unreachable;
	struct span span; /* given to new instructions */
};

void ir_free(struct ir *ir);

/* The functions besides the main one. Item N has the number N + 1. */
typedef VECTOR(struct ir) ir_functions;

void ir_functions_free(ir_functions *functions);

/* Ending a function moves it into the list, and gives its address in the caller. */
struct ir ir_function_begin(ir_functions *functions, const struct ir *caller);
struct ir_value ir_function_end(ir_functions *functions, struct ir *function, struct ir *caller);

static inline struct ir_value ir_constant(int64_t number)
{
	return (struct ir_value){ IR_CONSTANT, number };
}

struct ir_value ir_register(struct ir *ir);
struct ir_value ir_frame(struct ir *ir, uint32_t size);
ir_label ir_label_new(struct ir *ir);

/* Arguments are read before all else. */
struct ir_value ir_argument(struct ir *ir, unsigned number);
void ir_move(struct ir *ir, struct ir_value to, struct ir_value from);
struct ir_value ir_alu(struct ir *ir, int code, struct ir_value a, struct ir_value b);
struct ir_value ir_offset(struct ir *ir, struct ir_value pointer, uint32_t offset);
struct ir_value ir_extend(struct ir *ir, struct ir_value a, unsigned bits, bool is_signed);
struct ir_value ir_swap(struct ir *ir, struct ir_value a, unsigned size);
struct ir_value ir_load(struct ir *ir, struct ir_value base, size_t offset, unsigned size);
void ir_store(struct ir *ir, struct ir_value base, size_t offset, unsigned size,
	      struct ir_value value);
struct ir_value ir_binding(struct ir *ir, const char *name, size_t offset);
void ir_branch(struct ir *ir, int code, struct ir_value a, struct ir_value b, ir_label label);
void ir_jump(struct ir *ir, ir_label label);
void ir_place(struct ir *ir, ir_label label);
void ir_return(struct ir *ir, int value);

struct ir_value ir_add_call(struct ir *ir, struct ir_instruction call);
#define ir_call(ir, routine, ...)                                                                  \
	ir_add_call(ir, (struct ir_instruction){ .name = (routine), .operands = { __VA_ARGS__ } })
#define ir_helper(ir, helper, ...)                                                                 \
	ir_add_call(ir, (struct ir_instruction){ .code = (helper), .operands = { __VA_ARGS__ } })

/* Where a register of the intermediate form lives. */
struct home {
	uint8_t reg;  /* 0 if it is spilled, as R0 is never handed out */
	int16_t slot; /* its offset from the frame pointer */
};

/* Fills one home for each register, and adds the spill slots to the frame. */
void ir_allocate(struct ir *ir, struct home *homes);

/* Allocates registers and makes the instructions, which live in the arena. */
struct sonde_error *ir_emit(struct ir *ir, ir_functions *others, struct arena *arena,
			    struct code *code);
