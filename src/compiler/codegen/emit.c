/* Turns the intermediate form into BPF instructions. */
#include <string.h>

#include "compiler/codegen/ir.h"

/* With the mode BPF_IMM, which is 0. */
#define LOAD_WIDE (BPF_LD | BPF_DW)

/* The kernel rounds each function's frame up to this. */
#define FRAME_GRAIN 32

/* To a label; or the load of a function's address. */
struct jump {
	uint32_t at;
	uint32_t to;
};

struct emitter {
	struct home *homes;
	uint32_t *label_places;
	VECTOR(struct bpf_insn) instructions;
	VECTOR(struct span) spans;
	VECTOR(struct reference) references;
	VECTOR(struct jump) jumps, function_loads;
	VECTOR(uint32_t) function_starts;
	struct span span;
};

static void emitter_free(struct emitter *emitter)
{
	free(emitter->homes);
	free(emitter->label_places);
	vector_free(&emitter->instructions);
	vector_free(&emitter->spans);
	vector_free(&emitter->references);
	vector_free(&emitter->jumps);
	vector_free(&emitter->function_loads);
	vector_free(&emitter->function_starts);
}

static void emit(struct emitter *emitter, int code, int dst, int src, int64_t offset, int64_t imm)
{
	vector_push(&emitter->instructions,
		    (struct bpf_insn){ code, dst, src, (int16_t)offset, (int32_t)imm });
	vector_push(&emitter->spans, emitter->span);
}

static void emit_wide(struct emitter *emitter, int dst, int src, uint64_t value)
{
	emit(emitter, LOAD_WIDE, dst, src, 0, (int32_t)value);
	emit(emitter, 0, 0, 0, 0, (int32_t)(value >> 32));
}

static void refer(struct emitter *emitter, const char *name)
{
	vector_push(&emitter->references, (struct reference){ emitter->instructions.count, name });
}

static int size_code(unsigned size)
{
	return size == 1 ? BPF_B : size == 2 ? BPF_H : size == 4 ? BPF_W : BPF_DW;
}

static bool is_immediate(struct ir_value value)
{
	return value.kind == IR_CONSTANT && value.number == (int32_t)value.number;
}

/* The BPF register that a value lives in, or 0. */
static int register_of(const struct emitter *emitter, struct ir_value value)
{
	return value.kind == IR_REGISTER ? emitter->homes[value.number].reg : 0;
}

static void load_into(struct emitter *emitter, int reg, struct ir_value value)
{
	int home = register_of(emitter, value);

	if (is_immediate(value)) {
		emit(emitter, BPF_ALU64 | BPF_MOV | BPF_K, reg, 0, 0, value.number);
	} else if (value.kind == IR_CONSTANT) {
		emit_wide(emitter, reg, 0, value.number);
	} else if (value.kind == IR_FRAME) {
		emit(emitter, BPF_ALU64 | BPF_MOV | BPF_X, reg, BPF_REG_10, 0, 0);
		emit(emitter, BPF_ALU64 | BPF_ADD, reg, 0, 0, value.number);
	} else if (!home) {
		emit(emitter, BPF_LDX | BPF_MEM | BPF_DW, reg, BPF_REG_10,
		     emitter->homes[value.number].slot, 0);
	} else if (home != reg) {
		emit(emitter, BPF_ALU64 | BPF_MOV | BPF_X, reg, home, 0, 0);
	}
}

/* A register that holds the value: its own, or else `spare`. */
static int in_register(struct emitter *emitter, struct ir_value value, int spare)
{
	int reg = register_of(emitter, value) ?: spare;

	load_into(emitter, reg, value);
	return reg;
}

static void result_set(struct emitter *emitter, struct ir_value result, int from)
{
	struct home home = emitter->homes[result.number];

	if (home.slot)
		emit(emitter, BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, from, home.slot, 0);
	else if (home.reg && home.reg != from)
		emit(emitter, BPF_ALU64 | BPF_MOV | BPF_X, home.reg, from, 0, 0);
}

/* The register and the offset of a load or a store. */
static int base_of(struct emitter *emitter, const struct ir_instruction *access, int64_t *offset)
{
	struct ir_value base = access->operands[0];

	*offset = access->offset + (base.kind == IR_FRAME ? base.number : 0);
	return base.kind == IR_FRAME ? BPF_REG_10 : in_register(emitter, base, BPF_REG_1);
}

/* An arithmetic operation or a branch, whose second operand is a register or an immediate. */
static void emit_with(struct emitter *emitter, int code, int dst, struct ir_value second)
{
	if (is_immediate(second))
		emit(emitter, code | BPF_K, dst, 0, 0, second.number);
	else
		emit(emitter, code | BPF_X, dst, in_register(emitter, second, BPF_REG_2), 0, 0);
}

/* Returns the register that holds the result. */
static int emit_computation(struct emitter *emitter, const struct ir_instruction *instruction)
{
	const struct ir_value *operands = instruction->operands;
	int reg = register_of(emitter, instruction->result), base;
	int64_t offset;

	switch (instruction->op) {
	case IR_MOVE:
		if (instruction->size)
			emit(emitter, BPF_ALU | BPF_MOV | BPF_X, reg,
			     in_register(emitter, operands[0], reg), 0, 0);
		else
			load_into(emitter, reg, operands[0]);
		return reg;
	case IR_ALU:
		reg = reg == register_of(emitter, operands[1]) ? BPF_REG_0 : reg;
		load_into(emitter, reg, operands[0]);
		emit_with(emitter, BPF_ALU64 | instruction->code, reg, operands[1]);
		return reg;
	case IR_SWAP:
		load_into(emitter, reg, operands[0]);
		emit(emitter, BPF_ALU | BPF_END | BPF_TO_BE, reg, 0, 0, instruction->size * 8L);
		return reg;
	case IR_LOAD:
		base = base_of(emitter, instruction, &offset);
		emit(emitter, BPF_LDX | BPF_MEM | size_code(instruction->size), reg, base, offset,
		     0);
		return reg;
	case IR_BINDING:
		refer(emitter, instruction->name);
		emit_wide(emitter, reg, 0, (uint64_t)instruction->offset << 32);
		return reg;
	case IR_FUNCTION:
		vector_push(&emitter->function_loads,
			    (struct jump){ emitter->instructions.count, instruction->code });
		emit_wide(emitter, reg, BPF_PSEUDO_FUNC, 0);
		return reg;
	case IR_CALL:
		for (int i = 0; i < IR_ARGUMENTS_MAX && operands[i].kind; i++)
			load_into(emitter, BPF_REG_1 + i, operands[i]);
		if (instruction->name)
			refer(emitter, instruction->name);
		emit(emitter, BPF_JMP | BPF_CALL, 0, instruction->name ? BPF_PSEUDO_CALL : 0, 0,
		     instruction->code);
		return BPF_REG_0;
	default:
		return BPF_REG_1 + instruction->code;
	}
}

static void emit_instruction(struct emitter *emitter, const struct ir_instruction *instruction)
{
	const struct ir_value *operands = instruction->operands;
	int64_t offset;
	int base;

	emitter->span = instruction->span;
	switch (instruction->op) {
	case IR_STORE:
		base = base_of(emitter, instruction, &offset);
		emit(emitter, BPF_STX | BPF_MEM | size_code(instruction->size), base,
		     in_register(emitter, operands[1], BPF_REG_2), offset, 0);
		break;
	case IR_BRANCH:
		if (instruction->code == BPF_JA)
			emit(emitter, BPF_JMP | BPF_JA, 0, 0, 0, 0);
		else
			emit_with(emitter, BPF_JMP | instruction->code,
				  in_register(emitter, operands[0], BPF_REG_1), operands[1]);
		vector_push(&emitter->jumps,
			    (struct jump){ emitter->instructions.count - 1, instruction->label });
		break;
	case IR_LABEL:
		emitter->label_places[instruction->label] = emitter->instructions.count;
		break;
	case IR_RETURN:
		load_into(emitter, BPF_REG_0, operands[0]);
		emit(emitter, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
		break;
	default:
		result_set(emitter, instruction->result, emit_computation(emitter, instruction));
	}
}

static struct sonde_error *function_emit(struct emitter *emitter, struct ir *ir)
{
	size_t start = emitter->instructions.count;

	free(TAKE(emitter->homes));
	free(TAKE(emitter->label_places));
	emitter->homes = memory_alloc(ir->register_count * sizeof(struct home));
	emitter->label_places = memory_alloc(ir->label_used.count * sizeof(uint32_t));
	memset(emitter->label_places, 0xff, ir->label_used.count * sizeof(uint32_t));
	emitter->jumps.count = 0;
	vector_push(&emitter->function_starts, start);

	ir_allocate(ir, emitter->homes);
	if (ir->frame_size > ir->frame_limit)
		return error_new(
			ERROR_PROBE,
			"this probe keeps more values at once than a BPF stack holds; split it in two");
	vector_for_each(instruction, &ir->instructions)
		emit_instruction(emitter, instruction);
	/* The kernel lengthens some calls in place, and every jump must still fit 16 bits. */
	if (emitter->instructions.count - start > INT16_MAX / 2)
		return error_new(ERROR_PROBE,
				 "this probe needs more than %d instructions; split it in two",
				 INT16_MAX / 2);
	vector_for_each(jump, &emitter->jumps) {
		if (emitter->label_places[jump->to] == UINT32_MAX)
			return error_new(ERROR_BUG,
					 "generated code jumps to a label that has no place");
		emitter->instructions.items[jump->at].off =
			(int16_t)(emitter->label_places[jump->to] - jump->at - 1);
	}
	return NULL;
}

struct sonde_error *ir_emit(struct ir *ir, ir_functions *others, struct arena *arena,
			    struct code *code)
{
	CLEANUP(emitter_free) struct emitter emitter = {};

	TRY(function_emit(&emitter, ir));
	/* A function comes after its caller, and has the stack that the caller leaves. */
	vector_for_each(function, others) {
		const struct ir *caller =
			function->caller ? &others->items[function->caller - 1] : ir;

		function->frame_limit =
			caller->frame_limit - ALIGN_UP(caller->frame_size, FRAME_GRAIN);
		TRY(function_emit(&emitter, function));
	}
	vector_for_each(load, &emitter.function_loads)
		emitter.instructions.items[load->at].imm =
			(int32_t)(emitter.function_starts.items[load->to] - load->at - 1);

	*code = (struct code){ vector_keep(&emitter.instructions, arena),
			       vector_keep(&emitter.spans, arena),
			       emitter.instructions.count,
			       vector_keep(&emitter.references, arena),
			       emitter.references.count,
			       vector_keep(&emitter.function_starts, arena) + 1,
			       others->count };
	return NULL;
}
