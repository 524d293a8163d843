/* Builds the intermediate form. */
#include "compiler/codegen/ir.h"

#include <string.h>

void ir_free(struct ir *ir)
{
	vector_free(&ir->instructions);
	vector_free(&ir->label_used);
}

struct ir_value ir_register(struct ir *ir)
{
	return (struct ir_value){ IR_REGISTER, ir->register_count++ };
}

struct ir_value ir_frame(struct ir *ir, uint32_t size)
{
	ir->frame_size += ALIGN_UP(size, 8);
	return (struct ir_value){ IR_FRAME, -(int64_t)ir->frame_size };
}

ir_label ir_label_new(struct ir *ir)
{
	vector_push(&ir->label_used, false);
	return ir->label_used.count - 1;
}

/* The verifier refuses a program with an instruction that no jump could reach. */
static void add(struct ir *ir, struct ir_instruction instruction)
{
	instruction.span = ir->span;
	if (!ir->is_unreachable)
		vector_push(&ir->instructions, instruction);
}

static struct ir_value add_with_result(struct ir *ir, struct ir_instruction instruction)
{
	instruction.result = ir_register(ir);
	add(ir, instruction);
	return instruction.result;
}

void ir_functions_free(ir_functions *functions)
{
	vector_for_each(function, functions)
		ir_free(function);
	vector_free(functions);
}

struct ir ir_function_begin(ir_functions *functions, const struct ir *caller)
{
	vector_push(functions, (struct ir){});
	return (struct ir){ functions->count, caller->number, .span = caller->span };
}

struct ir_value ir_function_end(ir_functions *functions, struct ir *function, struct ir *caller)
{
	functions->items[function->number - 1] = *function;
	return add_with_result(
		caller, (struct ir_instruction){ IR_FUNCTION, .code = (int)function->number });
}

struct ir_value ir_argument(struct ir *ir, unsigned number)
{
	return add_with_result(ir, (struct ir_instruction){ IR_ARGUMENT, .code = (int)number });
}

struct ir_value ir_offset(struct ir *ir, struct ir_value pointer, uint32_t offset)
{
	if (pointer.kind == IR_FRAME)
		return (struct ir_value){ IR_FRAME, pointer.number + offset };
	return offset ? ir_alu(ir, BPF_ADD, pointer, ir_constant(offset)) : pointer;
}

void ir_move(struct ir *ir, struct ir_value to, struct ir_value from)
{
	add(ir, (struct ir_instruction){ IR_MOVE, .result = to, .operands = { from } });
}

struct ir_value ir_alu(struct ir *ir, int code, struct ir_value a, struct ir_value b)
{
	return add_with_result(ir, (struct ir_instruction){ IR_ALU, code, .operands = { a, b } });
}

struct ir_value ir_extend(struct ir *ir, struct ir_value a, unsigned bits, bool is_signed)
{
	if (!is_signed && bits == 32)
		return add_with_result(
			ir, (struct ir_instruction){ IR_MOVE, .operands = { a }, .size = 4 });
	if (!is_signed && bits < 32)
		return ir_alu(ir, BPF_AND, a, ir_constant((int64_t)BIT(bits) - 1));
	a = ir_alu(ir, BPF_LSH, a, ir_constant(64 - bits));
	return ir_alu(ir, is_signed ? BPF_ARSH : BPF_RSH, a, ir_constant(64 - bits));
}

struct ir_value ir_swap(struct ir *ir, struct ir_value a, unsigned size)
{
	return add_with_result(ir,
			       (struct ir_instruction){ IR_SWAP, .operands = { a }, .size = size });
}

struct ir_value ir_load(struct ir *ir, struct ir_value base, size_t offset, unsigned size)
{
	return add_with_result(ir,
			       (struct ir_instruction){ IR_LOAD, .operands = { base },
							.offset = (int32_t)offset, .size = size });
}

void ir_store(struct ir *ir, struct ir_value base, size_t offset, unsigned size,
	      struct ir_value value)
{
	add(ir, (struct ir_instruction){ IR_STORE, .operands = { base, value },
					 .offset = (int32_t)offset, .size = size });
}

struct ir_value ir_binding(struct ir *ir, const char *name, size_t offset)
{
	return add_with_result(
		ir, (struct ir_instruction){ IR_BINDING, .offset = (int32_t)offset, .name = name });
}

struct ir_value ir_add_call(struct ir *ir, struct ir_instruction call)
{
	call.op = IR_CALL;
	return add_with_result(ir, call);
}

void ir_branch(struct ir *ir, int code, struct ir_value a, struct ir_value b, ir_label label)
{
	ir->label_used.items[label] |= !ir->is_unreachable;
	add(ir, (struct ir_instruction){ IR_BRANCH, code, .operands = { a, b }, .label = label });
}

void ir_jump(struct ir *ir, ir_label label)
{
	ir_branch(ir, BPF_JA, (struct ir_value){}, (struct ir_value){}, label);
	ir->is_unreachable = true;
}

/*
 * A label that nothing has used is kept too where it can be reached, as a jump may come back to it.
 */
void ir_place(struct ir *ir, ir_label label)
{
	size_t end = ir->instructions.count;

	if (ir->is_unreachable && !ir->label_used.items[label])
		return;
	while (end && ir->instructions.items[end - 1].op == IR_LABEL)
		end--;

	struct ir_instruction *last = end ? &ir->instructions.items[end - 1] : NULL;

	if (last && last->op == IR_BRANCH && last->label == label)
		memmove(last, last + 1, (ir->instructions.count-- - end) * sizeof(*last));
	ir->is_unreachable = false;
	add(ir, (struct ir_instruction){ IR_LABEL, .label = label });
}

void ir_return(struct ir *ir, int value)
{
	add(ir, (struct ir_instruction){ IR_RETURN, .operands = { ir_constant(value) } });
	ir->is_unreachable = true;
}
