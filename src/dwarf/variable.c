/* Makes operands. */
#include "dwarf/variable.h"

#include "arch/arch.h"

static const struct operand *operand_new(struct arena *arena, struct operand operand)
{
	return arena_copy(arena, &operand, sizeof(operand));
}

const struct operand *operand_constant(struct arena *arena, int64_t value)
{
	return operand_new(arena, (struct operand){ .kind = OPERAND_CONSTANT, .number = value });
}

const struct operand *operand_register(struct arena *arena, unsigned number)
{
	return operand_new(arena, (struct operand){ .kind = OPERAND_REGISTER, .number = number });
}

const struct operand *operand_near(struct arena *arena, int64_t distance)
{
	return operand_new(arena, (struct operand){ .kind = OPERAND_NEAR, .number = distance });
}

const struct operand *operand_context(struct arena *arena)
{
	return operand_new(arena, (struct operand){ .kind = OPERAND_CONTEXT });
}

const struct operand *operand_exit(struct arena *arena)
{
	return operand_new(arena, (struct operand){ .kind = OPERAND_EXIT });
}

const struct operand *operand_cpu(struct arena *arena)
{
	return operand_new(arena, (struct operand){ .kind = OPERAND_CPU });
}

const struct operand *operand_task(struct arena *arena)
{
	return operand_new(arena, (struct operand){ .kind = OPERAND_TASK });
}

const struct operand *operand_load(struct arena *arena, const struct operand *address,
				   unsigned size, bool is_signed)
{
	return operand_new(arena, (struct operand){ .kind = OPERAND_LOAD,
						    .left = address,
						    .size = size,
						    .is_signed = is_signed });
}

const struct operand *operand_extend(struct arena *arena, const struct operand *value,
				     unsigned size, bool is_signed)
{
	return operand_new(arena, (struct operand){ .kind = OPERAND_EXTEND,
						    .left = value,
						    .size = size,
						    .is_signed = is_signed });
}

const struct operand *operand_binary(struct arena *arena, enum operator_kind op, bool is_signed,
				     const struct operand *left, const struct operand *right)
{
	return operand_new(arena, (struct operand){ .kind = OPERAND_BINARY,
						    .op = op,
						    .is_signed = is_signed,
						    .left = left,
						    .right = right });
}

const struct operand *operand_add(struct arena *arena, const struct operand *base, int64_t offset)
{
	if (!offset)
		return base;
	return operand_binary(arena, OP_ADD, false, base, operand_constant(arena, offset));
}

/* Reads the stack, or else address 0, and discards what it read. */
const struct operand *operand_provided(struct arena *arena, const struct operand *condition,
				       const struct operand *value)
{
	const struct operand *stack = operand_register(arena, arch.stack_pointer);
	const struct operand *byte = operand_load(
		arena, operand_binary(arena, OP_MUL, false, condition, stack), 1, false);

	/* A script goes on after the read has failed, and must then get 0. */
	return operand_binary(
		arena, OP_ADD, false, operand_binary(arena, OP_MUL, false, condition, value),
		operand_binary(arena, OP_SHR, false, byte, operand_constant(arena, 8)));
}

void variable_lose(struct variable *variable, const char *reason)
{
	*variable = (struct variable){ .name = variable->name,
				       .type = variable->type,
				       .missing = reason,
				       .is_parameter = variable->is_parameter };
}
