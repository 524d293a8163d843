/*
 * Follows the first instructions of an x86-64 function of LLVM's, which copy its arguments to
 * their stack slots, to learn where each byte of a slot was at the entry. That needs no calling
 * convention.
 *
 * The optimiser drops that copy if the function first assigns to the parameter, and the slot then
 * starts with another value. So in optimised code only the prologue counts, which holds no
 * statement.
 */
#include "arch/arch.h"
#include "dwarf/llvm.h"
#include "symbols/demangle.h"
#include "symbols/disassembler.h"

#define WORD 8
#define REGISTERS 16
#define STEPS_MAX 256
#define INSTRUCTION_SIZE_MAX 15
#define PARAMETER_SIZE_MAX 128

/* A byte of a value that the function's entry can compute. */
struct origin {
	const struct operand *word; /* NULL if it is not known */
	uint8_t byte;
};

struct stack_byte {
	struct origin first, last;
};

struct tracker {
	struct arena *arena, scratch;
	struct origin registers[REGISTERS][WORD];
	struct map stack; /* a distance from the entry's stack pointer -> struct stack_byte */
	int64_t stack_pointer, frame_pointer;
	uint64_t site_address;
	int64_t sought; /* a word of the caller's, as such a distance */
	bool is_optimised, has_frame_pointer, has_spilled, has_loaded_sought;
};

static void tracker_free(struct tracker *tracker)
{
	map_free(&tracker->stack);
	arena_free(&tracker->scratch);
}

/* DWARF's number for the register that this is the low part of, or -1. */
static int register_number(unsigned name)
{
#define LEGACY(x, low)                                                                             \
	{                                                                                          \
		X86_REG_R##x, X86_REG_E##x, X86_REG_##x, X86_REG_##low                             \
	}
#define NUMBERED(n)                                                                                \
	{                                                                                          \
		X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B                    \
	}
	static const unsigned names[REGISTERS][4] = {
		LEGACY(AX, AL),	 LEGACY(DX, DL),  LEGACY(CX, CL),  LEGACY(BX, BL),
		LEGACY(SI, SIL), LEGACY(DI, DIL), LEGACY(BP, BPL), LEGACY(SP, SPL),
		NUMBERED(8),	 NUMBERED(9),	  NUMBERED(10),	   NUMBERED(11),
		NUMBERED(12),	 NUMBERED(13),	  NUMBERED(14),	   NUMBERED(15),
	};

	for (int number = 0; number < REGISTERS; number++)
		for (size_t part = 0; part < ARRAY_SIZE(*names); part++)
			if (names[number][part] == name)
				return number;
	return -1;
}

static void word_fill(struct origin *bytes, const struct operand *word, unsigned size)
{
	for (unsigned i = 0; i < size; i++)
		bytes[i] = (struct origin){ word, i };
}

/* The word that these bytes are all of, or NULL. */
static const struct operand *word_of(const struct origin *bytes)
{
	for (unsigned i = 0; i < WORD; i++)
		if (bytes[i].word != bytes->word || bytes[i].byte != i)
			return NULL;
	return bytes->word;
}

static bool stack_offset(const struct tracker *tracker, const x86_op_mem *memory, int64_t *offset)
{
	bool is_frame = memory->base == X86_REG_RBP && tracker->has_frame_pointer;

	*offset = memory->disp + (is_frame ? tracker->frame_pointer : tracker->stack_pointer);
	return (is_frame || memory->base == X86_REG_RSP) && !memory->index && !memory->segment;
}

static void source_read(struct tracker *tracker, const cs_x86_op *from, struct origin *bytes)
{
	unsigned size = MIN(from->size, WORD);
	const struct operand *base = NULL;
	int64_t offset;

	if (from->type == X86_OP_REG && register_number(from->reg) >= 0)
		memcpy(bytes, tracker->registers[register_number(from->reg)],
		       size * sizeof(*bytes));
	if (from->type == X86_OP_IMM && tracker->is_optimised)
		word_fill(bytes, operand_constant(tracker->arena, from->imm), size);
	if (from->type != X86_OP_MEM)
		return;
	if (stack_offset(tracker, &from->mem, &offset)) {
		tracker->has_loaded_sought |= offset == tracker->sought && size == WORD;
		/* What lies above the return address is the caller's. */
		base = offset > 0 ? operand_register(tracker->arena, arch.stack_pointer) : NULL;
		for (unsigned i = 0; i < size && !base; i++) {
			const struct stack_byte *byte = map_get(&tracker->stack, offset + i);

			bytes[i] = byte ? byte->last : (struct origin){};
		}
	} else if (!from->mem.index && !from->mem.segment && register_number(from->mem.base) >= 0) {
		base = word_of(tracker->registers[register_number(from->mem.base)]);
		offset = from->mem.disp;
	}
	if (base)
		word_fill(bytes,
			  operand_load(tracker->arena, operand_add(tracker->arena, base, offset),
				       size, false),
			  size);
}

/* False for a write that may change what is still to be read. */
static bool target_write(struct tracker *tracker, const cs_x86_op *to, const struct origin *bytes)
{
	int64_t offset;

	if (to->type == X86_OP_REG) {
		int number = register_number(to->reg);

		if (number < 0 || (unsigned)number == arch.stack_pointer)
			return to->reg >= X86_REG_XMM0 && to->reg <= X86_REG_XMM15;
		memcpy(tracker->registers[number], bytes, sizeof(tracker->registers[number]));
		return true;
	}
	if (to->type != X86_OP_MEM || !stack_offset(tracker, &to->mem, &offset) ||
	    offset + to->size > 0)
		return false;
	for (unsigned i = 0; i < to->size; i++) {
		struct origin origin = i < WORD ? bytes[i] : (struct origin){};
		struct stack_byte *byte = map_get(&tracker->stack, offset + i);

		if (!byte) {
			byte = arena_new(&tracker->scratch, struct stack_byte);
			byte->first = origin;
			map_put(&tracker->stack, offset + i, byte);
		}
		byte->last = origin;
		tracker->has_spilled |= !!origin.word;
	}
	return true;
}

/* False at an instruction whose effect is not followed. */
static bool tracker_step(struct tracker *tracker, const cs_insn *instruction)
{
	const cs_x86 *x86 = &instruction->detail->x86;
	const cs_x86_op *to = &x86->operands[0], *from = &x86->operands[1];
	struct origin bytes[WORD] = {};

	if (instruction->id == X86_INS_PUSH && !tracker->has_spilled) {
		tracker->stack_pointer -= WORD;
		return true;
	}
	if (x86->op_count != 2)
		return false;
	switch (instruction->id) {
	case X86_INS_SUB:
		if (to->type != X86_OP_REG || to->reg != X86_REG_RSP || from->type != X86_OP_IMM ||
		    tracker->has_spilled)
			return false;
		tracker->stack_pointer -= from->imm;
		return true;
	case X86_INS_MOV:
	case X86_INS_MOVZX:
		if (to->type == X86_OP_REG && to->reg == X86_REG_RBP) {
			tracker->has_frame_pointer =
				from->type == X86_OP_REG && from->reg == X86_REG_RSP;
			tracker->frame_pointer = tracker->stack_pointer;
		}
		source_read(tracker, from, bytes);
		return target_write(tracker, to, bytes);
	case X86_INS_AND:
		/* A bool arrives with only its lowest bit set for certain. */
		if (to->type == X86_OP_REG && from->type == X86_OP_IMM && from->imm == 1)
			source_read(tracker, to, bytes);
		word_fill(bytes,
			  bytes->word && !bytes->byte
				  ? operand_binary(tracker->arena, OP_AND, false, bytes->word,
						   operand_constant(tracker->arena, 1))
				  : NULL,
			  WORD);
		return target_write(tracker, to, bytes);
	case X86_INS_LEA:
		/* The optimiser leaves out an address that every caller would pass. */
		if (tracker->is_optimised && from->mem.base == X86_REG_RIP && to->size == WORD)
			word_fill(bytes,
				  operand_near(tracker->arena,
					       (int64_t)(instruction->address + instruction->size -
							 tracker->site_address) +
						       from->mem.disp),
				  WORD);
		return target_write(tracker, to, bytes);
	case X86_INS_XOR:
	case X86_INS_MOVABS:
	case X86_INS_MOVSS:
	case X86_INS_MOVSD:
	case X86_INS_MOVAPS:
	case X86_INS_MOVUPS:
		return target_write(tracker, to, bytes);
	default:
		return false;
	}
}

static bool decode_at(struct disassembler *disassembler, struct scope *scope, uint64_t address)
{
	uint8_t code[INSTRUCTION_SIZE_MAX];

	return elf_file_read(scope->debug->code, address, code, sizeof(code)) &&
	       disassembler_decode(disassembler, code, sizeof(code), address);
}

/* Follows the code from the function's entry up to `end`, or as far as it can. */
static void tracker_run(struct tracker *tracker, struct scope *scope, uint64_t end)
{
	CLEANUP(disassembler_close) struct disassembler disassembler = {};
	AUTO_ERROR struct sonde_error *error = disassembler_open(&disassembler, false);
	uint64_t address;

	if (!die_entry(&scope->frame, &address))
		return;
	for (unsigned i = 0; i < arch.argument_count; i++)
		word_fill(tracker->registers[arch.arguments[i]],
			  operand_register(tracker->arena, arch.arguments[i]), WORD);
	for (int steps = 0; !error && steps < STEPS_MAX && address < end &&
			    decode_at(&disassembler, scope, address) &&
			    tracker_step(tracker, disassembler.decoded);
	     steps++)
		address += disassembler.decoded->size;
}

/* The slot holds the parameter, or its address. */
struct slot {
	unsigned base; /* a register, as it is after the prologue */
	int64_t offset;
	bool holds_address;
};

static bool slot_find(struct scope *scope, Dwarf_Die *parameter, struct slot *slot)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr origin, start, end;
	Dwarf_Op *base, *ops;
	size_t count;

	if (dwarf_getlocation(dwarf_attr(&scope->frame, DW_AT_frame_base, &attribute), &base,
			      &count) ||
	    count != 1 || !dwarf_attr(parameter, DW_AT_location, &attribute))
		return false;
	for (ptrdiff_t next = 0; (next = dwarf_getlocations(&attribute, next, &origin, &start, &end,
							    &ops, &count)) > 0;) {
		if (!count)
			continue;
		*slot = (struct slot){ base->atom - DW_OP_reg0, (int64_t)ops->number,
				       count == 2 && ops[1].atom == DW_OP_deref };
		/*
		 * A slot that is given for only a part of the function may serve other values too,
		 * but rustc gives that of an address so even where it does not.
		 */
		if (slot->holds_address
			    ? ops->atom == DW_OP_fbreg || ops->atom == DW_OP_breg0 + slot->base
			    : ops->atom == DW_OP_fbreg && count == 1 && !start)
			return true;
	}
	return false;
}

/*
 * Newer clang gives a slot for only parts of the function even if it is the parameter's own. One
 * that it gives from within the prologue is where the prologue puts the parameter.
 */
static bool early_slot_find(struct scope *scope, Dwarf_Die *parameter, struct slot *slot)
{
	uint64_t prologue_end = scope_prologue_end(scope);
	Dwarf_Addr origin, start, end;
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	if (!dwarf_attr(parameter, DW_AT_location, &attribute) ||
	    dwarf_getlocations(&attribute, 0, &origin, &start, &end, &ops, &count) <= 0 ||
	    count != 1 || start < scope->address || start >= prologue_end)
		return false;
	*slot = (struct slot){ ops->atom - DW_OP_breg0, (int64_t)ops->number, false };
	return slot->base == arch.stack_pointer || slot->base == arch.frame_pointer;
}

/* Bytes that nothing was copied to are padding. False if some byte's origin is not known. */
static bool pieces_gather(const struct tracker *tracker, int64_t offset, uint32_t size,
			  struct variable *found)
{
	struct piece *pieces = arena_array(tracker->arena, struct piece, size), *last = NULL;
	struct origin expected = {};

	found->pieces = pieces;
	for (uint32_t at = 0; at < size; at++) {
		const struct stack_byte *byte = map_get(&tracker->stack, offset + at);
		struct origin origin = byte ? byte->first : (struct origin){};

		if (byte && !origin.word)
			return false;
		if (byte && (origin.word != expected.word || origin.byte != expected.byte)) {
			last = &pieces[found->piece_count++];
			*last = (struct piece){ at, 0, origin.word };
			if (origin.byte)
				last->value = operand_binary(
					tracker->arena, OP_SHR, false, origin.word,
					operand_constant(tracker->arena, origin.byte * 8L));
		}
		if (byte && last)
			last->size++;
		expected = (struct origin){ origin.word, origin.byte + 1 };
	}
	return found->piece_count;
}

/*
 * How far above the caller's stack pointer a slot is, by the unwind rules; or a negative number. A
 * function that has no frame at the end of its prologue may still make one, on some of its paths.
 */
static int64_t callers_offset(struct scope *scope, const struct slot *slot)
{
	AUTO_FREE Dwarf_Frame *rules = elf_file_unwind_rules(
		scope->debug->code, MAX(scope->address, scope_prologue_end(scope)));
	int64_t pushed = scope->debug->code->is_32bit ? 4 : arch.call_push;
	Dwarf_Addr start, end;
	Dwarf_Op *frame;
	size_t count;

	if (!rules || dwarf_frame_info(rules, &start, &end, NULL) < 0 ||
	    dwarf_frame_cfa(rules, &frame, &count) || count != 1 || frame->atom != DW_OP_bregx ||
	    frame->number != slot->base ||
	    ((int64_t)frame->number2 <= pushed && die_covers(&scope->frame, end)))
		return -1;
	return slot->offset - (int64_t)frame->number2;
}

bool spill_is_needless(struct scope *scope, Dwarf_Die *parameter)
{
	struct slot slot;

	return slot_find(scope, parameter, &slot) && callers_offset(scope, &slot) >= 0;
}

/* Whether the prologue loads a word from so far above the caller's stack pointer. */
static bool prologue_loads(struct scope *scope, int64_t offset)
{
	CLEANUP(tracker_free) struct tracker tracker = { .arena = &scope->debug->index.arena };

	tracker.sought = offset + WORD;
	if (spills_are_followed(scope))
		tracker_run(&tracker, scope, scope_prologue_end(scope));
	return tracker.has_loaded_sought;
}

static bool is_passed_by_address(struct scope *scope, const struct type *type)
{
	struct arena *arena = &scope->debug->index.arena;
	struct variable passed;
	AUTO_ERROR struct sonde_error *error = convention_argument(
		arena, scope->debug->code->is_32bit ? CONVENTION_I386 : CONVENTION_C,
		type_function(arena, &type_void, &(struct type_member){ .type = type }, 1), 0,
		&passed);

	return !error && passed.address &&
	       (passed.address->kind == OPERAND_REGISTER || passed.address->kind == OPERAND_LOAD);
}

enum slot_content slot_content(struct scope *scope, Dwarf_Die *variable, const struct type *type)
{
	struct slot slot;

	if (!scope->frame.addr || !scope_is_llvms(scope) ||
	    type_strip(type)->kind <= TYPE_POINTER || !slot_find(scope, variable, &slot) ||
	    slot.holds_address)
		return SLOT_AS_DESCRIBED;

	int64_t offset = callers_offset(scope, &slot);

	if (offset < 0)
		return SLOT_AS_DESCRIBED;
	if (die_language(&scope->frame) != DW_LANG_Rust)
		return is_passed_by_address(scope, type) ? SLOT_ADDRESS : SLOT_AS_DESCRIBED;
	/* Rust's own convention passes a large value by its address, and `extern "C"` does not. */
	if (type_size(type) > 2ULL * WORD && prologue_loads(scope, offset))
		return SLOT_ADDRESS;
	return type_size(type) > WORD &&
			       symbol_is_mangled(die_string(&scope->frame, DW_AT_linkage_name)
							 ?: "")
		       ? SLOT_DOUBTFUL
		       : SLOT_AS_DESCRIBED;
}

static bool callers_slot_locate(struct scope *scope, const struct slot *slot,
				struct variable *found)
{
	struct arena *arena = &scope->debug->index.arena;
	int64_t offset = callers_offset(scope, slot);

	if (offset < 0)
		return false;

	const struct operand *address =
		operand_add(arena, operand_register(arena, arch.stack_pointer), offset + WORD);

	*found = (struct variable){ found->name, found->type,
				    .address = slot->holds_address
						       ? operand_load(arena, address, WORD, false)
						       : address,
				    .is_parameter = true };
	return true;
}

bool spills_are_followed(struct scope *scope)
{
	return arch.abi == ABI_X86_64 && !scope->debug->code->is_32bit;
}

void spill_locate(struct scope *scope, Dwarf_Die *parameter, struct variable *found)
{
	CLEANUP(tracker_free)
	struct tracker tracker = { .arena = &scope->debug->index.arena,
				   .site_address = scope->site_address,
				   .is_optimised = scope_is_optimised(scope) };
	struct variable traced = { found->name, found->type, .is_parameter = true };
	struct slot slot;
	enum slot_content content = slot_content(scope, parameter, found->type);

	if (!spills_are_followed(scope) || content == SLOT_DOUBTFUL)
		return;
	if (slot_find(scope, parameter, &slot)) {
		slot.holds_address |= content == SLOT_ADDRESS;
		if (callers_slot_locate(scope, &slot, found))
			return;
	} else if (!tracker.is_optimised || !early_slot_find(scope, parameter, &slot)) {
		return;
	}
	tracker_run(&tracker, scope, tracker.is_optimised ? scope_prologue_end(scope) : UINT64_MAX);
	if (slot.base == arch.stack_pointer)
		slot.offset += tracker.stack_pointer;
	else if (slot.base == arch.frame_pointer && tracker.has_frame_pointer)
		slot.offset += tracker.frame_pointer;
	else
		return;

	uint64_t size = slot.holds_address ? WORD : type_size(found->type);

	if (size > PARAMETER_SIZE_MAX || !pieces_gather(&tracker, slot.offset, size, &traced))
		return;
	if (!slot.holds_address)
		*found = traced;
	else if (traced.pieces->size == WORD)
		*found = (struct variable){ found->name, found->type,
					    .address = traced.pieces->value, .is_parameter = true };
}

static uint32_t register_bits(const uint16_t *names, uint8_t count)
{
	uint32_t bits = 0;

	for (uint8_t i = 0; i < count; i++)
		if (register_number(names[i]) >= 0)
			bits |= 1U << register_number(names[i]);
	return bits;
}

/* Whether it names a register twice, and gives a result that does not depend on it. */
static bool ignores_input(const cs_insn *instruction)
{
	const cs_x86_op *operands = instruction->detail->x86.operands;

	return (instruction->id == X86_INS_XOR || instruction->id == X86_INS_SUB ||
		instruction->id == X86_INS_SBB) &&
	       operands[0].type == X86_OP_REG && operands[1].type == X86_OP_REG &&
	       operands[0].reg == operands[1].reg;
}

/* One path is proof enough, so it takes no conditional jump. */
uint32_t spill_registers_used(struct scope *scope)
{
	CLEANUP(disassembler_close) struct disassembler disassembler = {};
	AUTO_ERROR struct sonde_error *error = disassembler_open(&disassembler, false);
	uint64_t address = scope->address;
	uint32_t used = 0, changed = 0;
	uint8_t read_count, write_count;
	cs_regs reads, writes;

	for (int steps = 0; !error && steps < STEPS_MAX && die_covers(&scope->frame, address) &&
			    decode_at(&disassembler, scope, address);
	     steps++) {
		const cs_insn *instruction = disassembler.decoded;

		if (disassembler.cs_regs_access(disassembler.handle, instruction, reads,
						&read_count, writes, &write_count))
			break;
		if (!ignores_input(instruction))
			used |= register_bits(reads, read_count) & ~changed;
		changed |= register_bits(writes, write_count);
		if (instruction->id == X86_INS_JMP || instruction->id == X86_INS_UD2 ||
		    disassembler_in_group(&disassembler, CS_GRP_CALL) ||
		    disassembler_in_group(&disassembler, CS_GRP_RET))
			break;
		address += instruction->size;
	}
	return used;
}
