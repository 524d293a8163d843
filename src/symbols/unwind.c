/*
 * Unwinds by Go's own table, by the call frame information that libdw decodes, and else by what a
 * function's code shows of its frame. The rule for each address is decoded once for all processes,
 * which libdwfl, with its session for each process, would not allow.
 */
#include "symbols/unwind.h"

#include <dwarf.h>

#include "arch/arch.h"
#include "base/text.h"
#include "symbols/frame_code.h"
#include "symbols/go_table.h"

#define REGISTERS_MAX 33
#define EXPRESSION_DEPTH 8

/* The dynamic linker's first instructions have no frame information to say that they are first. */
#define ENTRY_CODE_SIZE 64

#define GO_WINDOWS_ROOM 40
#define PYTHON_TRAMPOLINE_RETURN 10 /* the offset of its last instruction */

/* arm64 signs return addresses in the bits above these. */
#define ARM64_ADDRESS_BITS 48
#define ARM64_STACK_ALIGNMENT 16

struct expression {
	const Dwarf_Op *operations;
	uint32_t count;
	uint32_t target; /* the register that it restores */
};

enum step_kind {
	STEP_UNKNOWN,
	STEP_OUTERMOST,
	STEP_BY_RULES,
	STEP_BY_SIZE,
	STEP_BY_GO_SIZE,
	STEP_BY_GO_SWITCH,
	STEP_BY_FRAME_POINTER,
};

/* How to get from a frame to its caller's. A register without a rule keeps its value. */
struct step {
	enum step_kind kind;
	bool is_signal_frame; /* the caller was interrupted, and made no call */
	uint32_t size;	      /* how far the stack pointer has moved since the function's entry */
	uint32_t saved_frame_pointer; /* as in struct frame_layout */
	bool is_inferred;  /* from the code, so the caller that it gives must be checked */
	bool follows_call; /* the next byte can be a return address */
	enum go_switch go_switch;
	uint32_t go_saved_at; /* GO_SWITCH_C: where above the stack pointer the way back is kept */
	unsigned return_register;
	struct expression frame_address;
	const struct expression *rules;
	uint32_t rule_count;
};

struct registers {
	uint64_t values[REGISTERS_MAX]; /* by the DWARF numbers of the process's own kind of code */
};

struct walk {
	struct stack_copy copy;
	const uint8_t *stack;
	uint64_t stack_start, stack_size;
	const page_vector *pages;
	const struct stack_reader *reader;
	unsigned word, register_count, stack_pointer, frame_pointer;
	struct registers registers;
	uint64_t pc, frame_address;
};

/* A stack's pages come in order, so most are where their distance from the first says. */
static bool pages_read(const struct walk *walk, uint64_t address, uint64_t *value)
{
	const page_vector *pages = walk->pages;
	uint64_t offset = address % STACK_PIECE_SIZE;

	if (walk->reader) {
		*value = 0;
		return walk->reader->read(walk->reader->context, address, value, walk->word);
	}
	if (!pages->count || offset + walk->word > STACK_PIECE_SIZE)
		return false;
	for (size_t i = 0, guess = (address - pages->items->address) / STACK_PIECE_SIZE;
	     i < pages->count; i++) {
		const struct stack_page *page = &pages->items[(guess + i) % pages->count];

		if (page->address == address - offset) {
			*value = 0;
			memcpy(value, page->bytes + offset, walk->word);
			return true;
		}
	}
	return false;
}

static bool stack_read(const struct walk *walk, uint64_t address, uint64_t *value)
{
	uint64_t offset = address - walk->stack_start;
	uint64_t from_page = offset + walk->stack_start % STACK_PIECE_SIZE;

	if (offset >= walk->stack_size || walk->stack_size - offset < walk->word ||
	    !(walk->copy.readable >> from_page / STACK_PIECE_SIZE & 1) ||
	    !(walk->copy.readable >> (from_page + walk->word - 1) / STACK_PIECE_SIZE & 1))
		return pages_read(walk, address, value);
	*value = 0;
	memcpy(value, walk->stack + offset, walk->word);
	return true;
}

/* The operations that take nothing from the stack. */
static bool operation_push(const struct walk *walk, const Dwarf_Op *operation, uint64_t *value)
{
	uint8_t code = operation->atom;
	uint64_t number = operation->number, offset = operation->number2;

	if (code == DW_OP_call_frame_cfa) {
		*value = walk->frame_address;
		return true;
	}
	if (code >= DW_OP_lit0 && code <= DW_OP_lit31) {
		*value = code - DW_OP_lit0;
		return true;
	}
	if (code >= DW_OP_const1u && code <= DW_OP_consts) {
		*value = number;
		return true;
	}
	if (code >= DW_OP_breg0 && code <= DW_OP_breg31) {
		offset = number;
		number = code - DW_OP_breg0;
	} else if (code != DW_OP_bregx && code != DW_OP_regx) {
		return false;
	}
	if (number >= walk->register_count)
		return false;
	*value = walk->registers.values[number] + (code == DW_OP_regx ? 0 : offset);
	return true;
}

static bool operation_combine(uint8_t code, uint64_t *left, uint64_t right)
{
	switch (code) {
	case DW_OP_plus:
		*left += right;
		return true;
	case DW_OP_minus:
		*left -= right;
		return true;
	case DW_OP_mul:
		*left *= right;
		return true;
	case DW_OP_and:
		*left &= right;
		return true;
	case DW_OP_shl:
		*left <<= right % 64;
		return true;
	case DW_OP_ge:
		*left = (int64_t)*left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

/* Covers what compilers, linkers and libc use: realigned stacks, PLT entries, signal frames. */
static bool expression_run(const struct walk *walk, const struct expression *expression,
			   uint64_t *result)
{
	uint64_t stack[EXPRESSION_DEPTH];
	unsigned depth = 0;

	for (uint32_t i = 0; i < expression->count; i++) {
		const Dwarf_Op *operation = &expression->operations[i];

		if (depth < EXPRESSION_DEPTH && operation_push(walk, operation, &stack[depth])) {
			depth++;
		} else if (depth && operation->atom == DW_OP_plus_uconst) {
			stack[depth - 1] += operation->number;
		} else if (depth && operation->atom == DW_OP_deref) {
			if (!stack_read(walk, stack[depth - 1], &stack[depth - 1]))
				return false;
		} else if (depth > 1 && operation_combine(operation->atom, &stack[depth - 2],
							  stack[depth - 1])) {
			depth--;
		} else if (operation->atom != DW_OP_stack_value) {
			return false;
		}
	}
	if (depth)
		*result = bits_extend(stack[depth - 1], walk->word * 8, false);
	return depth;
}

static bool rule_run(const struct walk *walk, const struct expression *rule, uint64_t *value)
{
	uint8_t last = rule->operations[rule->count - 1].atom;
	uint64_t result;

	if (!expression_run(walk, rule, &result))
		return false;
	if (last != DW_OP_stack_value && last != DW_OP_regx)
		return stack_read(walk, result, value);
	*value = result;
	return true;
}

static struct expression expression_keep(struct arena *arena, const Dwarf_Op *operations,
					 size_t count, unsigned target)
{
	return (struct expression){ arena_copy(arena, operations, count * sizeof(*operations)),
				    count, target };
}

static void step_decode(struct step *step, struct arena *arena, Dwarf_Frame *frame)
{
	int return_register = dwarf_frame_info(frame, NULL, NULL, &step->is_signal_frame);
	struct expression rules[REGISTERS_MAX];
	Dwarf_Op room[3], *operations;
	enum step_kind kind = STEP_BY_RULES;
	size_t count;

	if (return_register < 0 || return_register >= REGISTERS_MAX ||
	    dwarf_frame_cfa(frame, &operations, &count) || !count)
		return;
	step->return_register = return_register;
	step->frame_address = expression_keep(arena, operations, count, 0);
	for (int number = 0; number < (int)arch.register_count; number++) {
		if (dwarf_frame_register(frame, number, room, &operations, &count))
			return;
		if (count)
			rules[step->rule_count++] =
				expression_keep(arena, operations, count, number);
		else if (number == return_register && operations)
			kind = STEP_OUTERMOST;
	}
	step->rules = arena_copy(arena, rules, step->rule_count * sizeof(*rules));
	step->kind = kind;
}

/* Older Go leaves room for Windows's arguments, as the loads after the call of C code show. */
static uint32_t go_saved_offset(struct elf_file *file, uint64_t after_call)
{
	static const char load_goroutine[] = "\x48\x8b\x7c\x24\x30", /* mov 48(%rsp), %rdi */
		load_pointer[] = "\x48\x8b\x74\x24\x28";	     /* mov 40(%rsp), %rsi */
	char code[32] = {};

	elf_file_read(file, after_call, code, sizeof(code));
	if (memmem(code, sizeof(code), load_goroutine, strlen(load_goroutine)) ||
	    !memcmp(code, load_pointer, strlen(load_pointer)))
		return GO_WINDOWS_ROOM;
	return 0;
}

/* A thread in rt_sigreturn stands just past its trampoline, whose last instruction is the call. */
static Dwarf_Frame *sigreturn_rules(struct elf_file *file, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *rules = elf_file_unwind_rules(file, address - 1);
	bool is_signal_frame = false;

	if (rules)
		dwarf_frame_info(rules, NULL, NULL, &is_signal_frame);
	return is_signal_frame ? TAKE(rules) : NULL;
}

static void step_read(struct step *step, struct mapped_file *file, uint64_t address,
		      bool is_in_call)
{
	uint64_t entry = file->elf->header.e_entry;
	struct go_frame go;

	if (go_table_frame(file->elf, address, &go)) {
		*step = (struct step){ .kind = go.is_outermost ? STEP_OUTERMOST
					       : go.switches   ? STEP_BY_GO_SWITCH
							       : STEP_BY_GO_SIZE,
				       .is_signal_frame = go.is_injected,
				       .size = go.size,
				       .go_switch = go.switches };
		if (go.switches == GO_SWITCH_C)
			step->go_saved_at = go_saved_offset(file->elf, address + 1);
		return;
	}

	if (frame_code_starts_fiber(file->elf, address + is_in_call)) {
		step->kind = STEP_OUTERMOST;
		return;
	}

	AUTO_FREE Dwarf_Frame *rules = elf_file_unwind_rules(file->elf, address);

	if (!rules && !is_in_call)
		rules = sigreturn_rules(file->elf, address);
	if (rules) {
		step_decode(step, &file->arena, rules);
	} else if (entry && address - entry < ENTRY_CODE_SIZE &&
		   elf_file_symbol_at(file->elf, address) == elf_file_symbol_at(file->elf, entry)) {
		step->kind = STEP_OUTERMOST;
	} else {
		struct frame_layout layout = frame_code_read(file->elf, address, is_in_call);

		step->kind = layout.base == FRAME_BY_STACK_POINTER   ? STEP_BY_SIZE
			     : layout.base == FRAME_BY_FRAME_POINTER ? STEP_BY_FRAME_POINTER
								     : STEP_UNKNOWN;
		step->size = layout.size;
		step->saved_frame_pointer = layout.saved_frame_pointer;
		step->is_inferred = true;
	}
}

/*
 * Code that is in no file is a JIT compiler's, and those keep frame pointers. Python's trampolines
 * on x86 only align the stack, make a call and return.
 */
static const struct step *generated_step(struct space *space, uint64_t time, uint64_t place,
					 bool is_in_call)
{
	static const struct step by_frame_pointer = { .kind = STEP_BY_FRAME_POINTER },
				 empty = { STEP_BY_SIZE, .is_inferred = true },
				 aligned = { STEP_BY_SIZE, .size = 8, .is_inferred = true };
	struct code_name name = space && arch.call_push
					? jit_map_name(&space->jit, space->pid, time, place)
					: (struct code_name){};

	if (!name.symbol || !starts_with(name.symbol, "py::"))
		return &by_frame_pointer;
	return is_in_call || (name.offset && name.offset != PYTHON_TRAMPOLINE_RETURN) ? &aligned
										      : &empty;
}

static const struct step *step_find(struct mapped_file *file, const struct mapping *mapping,
				    uint64_t place, bool is_in_call)
{
	uint64_t offset = place - mapping->start + mapping->offset, address;
	struct step *step = map_get(&file->steps, offset * 2 + is_in_call);

	if (!step) {
		step = arena_new(&file->arena, struct step);
		if (elf_file_address(file->elf, offset, &address)) {
			step_read(step, file, address, is_in_call);
			step->follows_call =
				is_in_call && frame_code_follows_call(file->elf, address + 1);
		}
		map_put(&file->steps, offset * 2 + is_in_call, step);
	}
	return step;
}

static bool step_by_rules(struct walk *walk, const struct step *step)
{
	struct registers caller = walk->registers;

	if (!expression_run(walk, &step->frame_address, &walk->frame_address))
		return false;
	caller.values[walk->stack_pointer] = walk->frame_address;

	/* An epilogue keeps the rules of registers it has popped, which point below the copy. */
	for (const struct expression *rule = step->rules; rule < step->rules + step->rule_count;
	     rule++)
		if (!rule_run(walk, rule, &caller.values[rule->target]) &&
		    rule->target == step->return_register)
			return false;
	walk->registers = caller;
	walk->pc = caller.values[step->return_register];
	return true;
}

static bool step_by_size(struct walk *walk, uint32_t size)
{
	uint64_t *stack_pointer = &walk->registers.values[walk->stack_pointer];

	*stack_pointer += size;
	if (!arch.call_push) {
		walk->pc = walk->registers.values[ARM64_LINK_REGISTER];
		return true;
	}
	*stack_pointer += walk->word;
	return stack_read(walk, *stack_pointer - walk->word, &walk->pc);
}

/* Go keeps the link register at the bottom of a frame, and the frame pointer just below that. */
static bool step_by_go_size(struct walk *walk, const struct step *step)
{
	uint64_t *values = walk->registers.values, bottom = values[walk->stack_pointer];
	uint64_t saved = (arch.call_push ? bottom + step->size : bottom) - walk->word;

	if (step->size && values[walk->frame_pointer] == saved)
		stack_read(walk, saved, &values[walk->frame_pointer]);
	if (arch.call_push)
		return step_by_size(walk, step->size);
	if ((step->size && !stack_read(walk, bottom, &values[ARM64_LINK_REGISTER])) ||
	    !step_by_size(walk, step->size))
		return false;
	if (!step->is_signal_frame)
		return true;

	/* To fake a call, the signal handler has pushed the interrupted link register. */
	values[walk->stack_pointer] += ARM64_STACK_ALIGNMENT;
	return stack_read(walk, bottom + step->size, &values[ARM64_LINK_REGISTER]);
}

static bool is_on_goroutine(const struct walk *walk, uint64_t address)
{
	return address >= walk->copy.goroutine.low && address < walk->copy.goroutine.high;
}

static bool step_by_frame_pointer(struct walk *walk)
{
	uint64_t *values = walk->registers.values, frame = values[walk->frame_pointer];
	bool changes_stack =
		is_on_goroutine(walk, frame) && !is_on_goroutine(walk, values[walk->stack_pointer]);

	if ((frame < values[walk->stack_pointer] && !changes_stack) || frame % walk->word)
		return false;
	values[walk->stack_pointer] = frame + 2ULL * walk->word;
	return stack_read(walk, frame, &values[walk->frame_pointer]) &&
	       stack_read(walk, frame + walk->word, &walk->pc);
}

/* Goes back from the thread's own stack to the goroutine's, as Go's runtime does. */
static bool step_by_go_switch(struct walk *walk, const struct step *step, bool is_in_call)
{
	const struct go_stack *goroutine = &walk->copy.goroutine;
	uint64_t *stack_pointer = &walk->registers.values[walk->stack_pointer];
	uint64_t saved, left;

	if (step->go_switch == GO_SWITCH_OTHER || !arch.call_push)
		return step_by_frame_pointer(walk);
	if (is_on_goroutine(walk, *stack_pointer))
		return step_by_go_size(walk, step);
	if (step->go_switch == GO_SWITCH_C) {
		/* It saves the depth and the goroutine, or else the stack pointer and nil. */
		uint64_t at = *stack_pointer + step->go_saved_at;

		if (!is_in_call || !stack_read(walk, at, &saved) ||
		    !stack_read(walk, at + walk->word, &left))
			return false;
		*stack_pointer = left ? goroutine->high - saved : saved;
		return step_by_go_size(walk, step);
	}
	if (!is_on_goroutine(walk, goroutine->stack_pointer))
		return false;
	*stack_pointer = goroutine->stack_pointer;
	walk->pc = goroutine->program_counter;
	return step->go_switch == GO_SWITCH_GROW || step_by_go_size(walk, step);
}

static bool step_take(struct walk *walk, const struct step *step, bool is_in_call)
{
	switch (step->kind) {
	case STEP_BY_RULES:
		return step_by_rules(walk, step);
	case STEP_BY_GO_SWITCH:
		return step_by_go_switch(walk, step, is_in_call);
	case STEP_BY_SIZE:
		if (step->saved_frame_pointer)
			stack_read(walk,
				   walk->registers.values[walk->stack_pointer] + step->size -
					   step->saved_frame_pointer,
				   &walk->registers.values[walk->frame_pointer]);
		return step_by_size(walk, step->size);
	case STEP_BY_GO_SIZE:
		return step_by_go_size(walk, step);
	case STEP_BY_FRAME_POINTER:
		return step_by_frame_pointer(walk);
	default:
		return false;
	}
}

static void return_restore(struct walk *walk)
{
	uint64_t at_entry =
		walk->registers.values[walk->stack_pointer] - (arch.call_push ? walk->word : 0);

	for (unsigned i = 0; i < MIN(walk->copy.return_count, STACK_RETURNS_MAX); i++) {
		if (walk->copy.returns[i].stack_pointer == at_entry) {
			walk->pc = walk->copy.returns[i].address;
			return;
		}
	}
}

static uint64_t saved_register(const struct walk *walk, unsigned number)
{
	uint64_t value;

	memcpy(&value, walk->copy.registers + arch.registers[number].offset, sizeof(value));
	return value;
}

static void registers_load(struct walk *walk, bool is_32bit)
{
	walk->word = is_32bit ? 4 : 8;
	walk->register_count = is_32bit ? arch.compat_register_count : arch.register_count;
	for (unsigned i = 0; i < walk->register_count; i++) {
		unsigned native = is_32bit ? arch.compat_registers[i] : i;

		walk->registers.values[i] = saved_register(walk, native);
		if (native == arch.stack_pointer)
			walk->stack_pointer = i;
		if (native == arch.frame_pointer)
			walk->frame_pointer = i;
	}
}

/* A word that only looks like an address of code would put a false caller in the stack. */
static bool is_return_address(struct mapped_file *file, const struct mapping *mapping, uint64_t pc)
{
	const struct step *step = file ? step_find(file, mapping, pc - 1, true) : NULL;

	return !step || step->follows_call || step->is_signal_frame || step->kind == STEP_OUTERMOST;
}

void stack_unwind(struct space *space, uint64_t time, const struct copied_stack *stack,
		  struct unwound *result)
{
	static const struct step frameless = { .kind = STEP_BY_SIZE };
	struct walk walk = { .stack = (const uint8_t *)stack->bytes + sizeof(walk.copy),
			     .pages = &stack->pages,
			     .reader = stack->reader };
	bool was_interrupted = true, by_chain = false;

	*result = (struct unwound){ result->addresses, result->capacity, .is_cut = true };
	if (stack->size < sizeof(walk.copy) || stack->size > STACK_COPY_SIZE_MAX)
		return;
	memcpy(&walk.copy, stack->bytes, sizeof(walk.copy));
	walk.stack_size = stack->size - sizeof(walk.copy);
	walk.stack_start = saved_register(&walk, arch.stack_pointer);
	walk.pc = saved_register(&walk, arch.program_counter);

	const struct mapping *mapping = space_find(space, time, walk.pc);
	struct mapped_file *file = space_open(space, mapping);

	registers_load(&walk, file ? file->elf->is_32bit
				   : walk.stack_start <= UINT32_MAX && walk.pc <= UINT32_MAX &&
					      arch.compat_register_count);
	result->met_unknown = !mapping;
	while (result->count < result->capacity) {
		/* A call that never returns may be its function's last instruction. */
		uint64_t place = walk.pc - !was_interrupted;
		const struct step *step =
			file ? step_find(file, mapping, place, !was_interrupted)
			     : generated_step(space, time, place, !was_interrupted);

		result->addresses[result->count++] = walk.pc;
		result->ends_in_generated = mapping && !file;
		if (step->kind == STEP_OUTERMOST) {
			result->is_cut = false;
			return;
		}
		/* Some compilers leave epilogues out of their tables, so the probe's word wins. */
		if (result->count == 1 && walk.copy.at_entry)
			step = &frameless;
		if (!step_take(&walk, step, !was_interrupted)) {
			/* A chain of frame pointers ends in zero, but only a chain can end so. */
			result->is_cut = step->kind != STEP_BY_FRAME_POINTER || !by_chain ||
					 walk.registers.values[walk.frame_pointer];
			return;
		}
		by_chain = step->kind == STEP_BY_FRAME_POINTER;
		was_interrupted = step->is_signal_frame;
		if (arch.abi == ABI_ARM64)
			walk.pc = bits_extend(walk.pc, ARM64_ADDRESS_BITS, false);
		mapping = space_find(space, time, walk.pc - !was_interrupted);
		if (!mapping || !mapping->file) {
			return_restore(&walk);
			mapping = space_find(space, time, walk.pc - !was_interrupted);
		}
		if (!mapping) {
			result->is_cut = walk.pc || step->kind != STEP_BY_RULES;
			result->met_unknown |= walk.pc != 0;
			return;
		}
		file = space_open(space, mapping);
		if (step->is_inferred && !is_return_address(file, mapping, walk.pc))
			return;
	}
}
