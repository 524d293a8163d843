/* Reduces the instructions of x86-64 and of arm64 to steps. What is not a copy destroys a value. */
#include "symbols/result_step.h"

#include "symbols/instructions.h"

#define ARM64_ZERO 31 /* the stack pointer as a base, and else the zero register */

// clang-format off
#define NUMBERED(n) { X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B }
static const x86_reg x86_registers[][4] = {
	{ X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL },
	{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL },
	{ X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL },
	{ X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL },
	{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
	{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
	{ X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
	{ X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
	NUMBERED(8), NUMBERED(9), NUMBERED(10), NUMBERED(11),
	NUMBERED(12), NUMBERED(13), NUMBERED(14), NUMBERED(15),
};
// clang-format on

/* By the low four bits of the opcode of a jcc or cmovcc. */
static const uint8_t x86_conditions[16] = {
	CONDITION_OVERFLOW,
	CONDITION_OVERFLOW | 1,
	CONDITION_ABOVE_OR_EQUAL | 1,
	CONDITION_ABOVE_OR_EQUAL,
	CONDITION_EQUAL,
	CONDITION_EQUAL | 1,
	CONDITION_ABOVE | 1,
	CONDITION_ABOVE,
	CONDITION_NEGATIVE,
	CONDITION_NEGATIVE | 1,
	CONDITION_UNKNOWN,
	CONDITION_UNKNOWN,
	CONDITION_GREATER_OR_EQUAL | 1,
	CONDITION_GREATER_OR_EQUAL,
	CONDITION_GREATER | 1,
	CONDITION_GREATER,
};

static uint64_t x86_place(const cs_x86 *details, unsigned index)
{
	const cs_x86_op *operand = &details->operands[index];

	if (index >= details->op_count || operand->type == X86_OP_IMM)
		return PLACE_NONE;

	x86_reg name = operand->type == X86_OP_REG ? operand->reg : operand->mem.base;
	unsigned number = 0;

	while (number < ARRAY_SIZE(x86_registers) && name != x86_registers[number][0] &&
	       name != x86_registers[number][1] && name != x86_registers[number][2] &&
	       name != x86_registers[number][3])
		number++;
	return operand->type == X86_OP_REG ? PLACE_REGISTER(number)
					   : PLACE_MEMORY(number, operand->mem.disp);
}

/* Returns whether the instruction has a condition. */
static bool x86_conditional(const cs_x86 *details, struct result_step *step)
{
	bool is_long = details->opcode[0] == 0x0f;
	unsigned opcode = details->opcode[is_long];

	step->condition = x86_conditions[opcode & 15];
	if (opcode >> 4 == (is_long ? 8 : 7)) {
		step->kind = STEP_BRANCH;
	} else if (is_long && opcode >> 4 == 4) {
		step->kind = STEP_SELECT;
		step->from = x86_place(details, 1);
		step->also_from = step->to;
	}
	return step->kind != STEP_MOVE || (is_long && opcode >> 4 == 9);
}

struct result_step x86_result_step(struct disassembler *disassembler, const uint8_t *bytes,
				   size_t size, uint64_t address)
{
	if (!disassembler_decode(disassembler, bytes, size, address))
		return (struct result_step){ .kind = STEP_UNKNOWN };

	const cs_insn *decoded = disassembler->decoded;
	const cs_x86 *details = &decoded->detail->x86;
	const cs_x86_op *operands = details->operands;
	uint64_t first = x86_place(details, 0), second = x86_place(details, 1);
	struct result_step step = { STEP_MOVE, decoded->size, .to = first };

	if (details->op_count && operands[0].type == X86_OP_IMM)
		step.target = operands[0].imm;
	if (x86_conditional(details, &step))
		return step;
	switch (decoded->id) {
	case X86_INS_MOV:
	case X86_INS_MOVSXD:
		step.from = second;
		break;
	case X86_INS_AND: /* as a way to choose between a value and 0 without a branch */
	case X86_INS_OR:
		step.spoils_flags = true;
		step.kind = second ? STEP_SELECT : STEP_MOVE;
		step.condition = CONDITION_UNKNOWN;
		step.from = second;
		step.also_from = second ? first : PLACE_NONE;
		break;
	case X86_INS_CMP:
	case X86_INS_TEST:
		step.kind = STEP_COMPARE;
		step.is_narrow = operands[0].size == 4;
		if (operands[0].size >= 4 &&
		    (decoded->id == X86_INS_CMP ? !second : first == second))
			step.from = first;
		step.constant = second ? 0 : operands[1].imm;
		break;
	case X86_INS_NOP:
	case X86_INS_PUSH:
	case X86_INS_CDQE:
		step.to = PLACE_NONE;
		break;
	case X86_INS_LEA:
	case X86_INS_POP:
	case X86_INS_MOVZX:
	case X86_INS_MOVSX:
	case X86_INS_MOVABS:
		break;
	case X86_INS_JMP:
		step.kind = STEP_JUMP;
		break;
	case X86_INS_CALL:
		step.kind = STEP_CALL;
		break;
	case X86_INS_RET:
		step.kind = STEP_RETURN;
		break;
	case X86_INS_INT3:
	case X86_INS_UD2:
		step.kind = STEP_STOP;
		break;
	default:
		step.spoils_flags = true;
	}
	return step;
}

static uint64_t arm64_register(uint32_t word, unsigned shift)
{
	unsigned number = word >> shift & 31;

	return number == ARM64_ZERO ? PLACE_NONE : PLACE_REGISTER(number);
}

static void arm64_branch(uint32_t word, const struct instruction *branch, struct result_step *step)
{
	step->target = branch->target;
	if (branch->flow == FLOW_CALL) {
		step->kind = STEP_CALL;
	} else if (branch->flow == FLOW_RETURN) {
		step->kind = STEP_RETURN;
	} else if (branch->flow == FLOW_STOP) {
		step->kind = STEP_STOP;
	} else if (branch->flow != FLOW_BRANCH) {
		step->kind = STEP_JUMP;
	} else if (word >> 24 == 0x54) { /* b.cond */
		step->kind = STEP_BRANCH;
		step->condition = word & 15;
	} else { /* cbz, cbnz, tbz, tbnz */
		step->kind = STEP_BRANCH_ON_BITS;
		step->condition = CONDITION_EQUAL | (word >> 24 & 1);
		step->from = arm64_register(word, 0);
		step->constant =
			word & BIT(25) ? (int64_t)BIT((word >> 31) * 32 + (word >> 19 & 31)) : -1;
	}
}

/* Bit 22 tells a load from a store. Only those with a plain offset name a place. */
static void arm64_transfer(uint32_t word, struct result_step *step)
{
	bool is_pair = (word & 0x3a000000) == 0x28000000;
	bool loads = word & (is_pair ? BIT(22) : BIT(22) | BIT(23));
	unsigned base = word >> 5 & 31, size = is_pair ? 4 << (word >> 31) : 1 << (word >> 30);
	uint64_t memory[2] = { PLACE_MEMORY(32, 0), PLACE_MEMORY(32, 0) };
	uint64_t registers[2] = { arm64_register(word, 0),
				  is_pair ? arm64_register(word, 10) : PLACE_NONE };

	if (word & BIT(26)) /* of vector registers */
		return;
	if (is_pair && (word >> 23 & 3) == 2) {
		memory[0] = PLACE_MEMORY(base, bits_extend(word >> 15, 7, true) * size);
		memory[1] = PLACE_MEMORY(base, (bits_extend(word >> 15, 7, true) + 1) * size);
	} else if ((word & 0x3b000000) == 0x39000000) {
		memory[0] = PLACE_MEMORY(base, (word >> 10 & 0xfff) * size);
	}
	step->to = loads ? registers[0] : memory[0];
	step->from = loads ? memory[0] : registers[0];
	if (is_pair) {
		step->also_to = loads ? registers[1] : memory[1];
		step->also_from = loads ? memory[1] : registers[1];
	}
}

struct result_step arm64_result_step(uint32_t word, uint64_t address)
{
	struct instruction branch = { .address = address };
	struct result_step step = { STEP_MOVE, sizeof(word), .is_narrow = !(word >> 31) };

	arm64_flow(word, &branch);
	if (branch.flow != FLOW_NEXT) {
		arm64_branch(word, &branch, &step);
	} else if ((word & 0x0a000000) == 0x08000000) {
		arm64_transfer(word, &step);
	} else if ((word & 0x3f80001f) == 0x3100001f) { /* cmp or cmn with a constant */
		step.kind = STEP_COMPARE;
		step.from = arm64_register(word, 5);
		step.constant = (int64_t)(word >> 10 & 0xfff) << (word & BIT(22) ? 12 : 0);
		step.constant *= word & BIT(30) ? 1 : -1;
	} else if ((word & 0x3fe00800) == 0x1a800000) { /* csel, and those that change one value */
		step.kind = STEP_SELECT;
		step.condition = word >> 12 & 15;
		step.to = arm64_register(word, 0);
		step.from = arm64_register(word, 5);
		step.also_from = word & (BIT(30) | BIT(10)) ? PLACE_NONE : arm64_register(word, 16);
	} else if ((word & 0x1fe00000) == 0x1a400000) { /* ccmp */
		step.spoils_flags = true;
	} else if (word >> 22 != 0x354 || word & BIT(21)) { /* all but hints, barriers and msr */
		step.to = arm64_register(word, 0);
		if ((word & 0x7fe0ffe0) == 0x2a0003e0) /* mov */
			step.from = arm64_register(word, 16);
		else if ((word & 0xfffffc00) == 0x93407c00) /* sxtw */
			step.from = arm64_register(word, 5);
		else
			step.spoils_flags = word & BIT(29) && (word & 0x1f000000) != 0x10000000;
	}
	return step;
}
