/*
 * A frame pointer is the function's own only between its prologue and its epilogue, and only if it
 * keeps one at all. Following it anywhere else would drop callers from a stack without a sign.
 */
#include "symbols/frame_code.h"

#include <string.h>

#include "symbols/instructions.h"

#define PROLOGUE_SIZE_MAX 256
#define EPILOGUE_SIZE_MAX 96
#define FUNCTION_SIZE_MAX (1 << 20)

/* What an instruction does to the frame. */
struct effect {
	enum {
		EFFECT_NONE,
		EFFECT_MOVES_STACK, /* by `growth` */
		EFFECT_SETS_FRAME_POINTER,
		EFFECT_RESTORES_FRAME_POINTER,
		EFFECT_OTHER, /* on the stack pointer */
	} kind;
	int32_t growth;
};

static struct effect x86_effect(const uint8_t *code, int word)
{
	uint8_t prefix = word == 8 && (code[0] & 0xf0) == 0x40 ? *code++ : 0;
	bool is_extended = prefix & 1, has_extended_register = prefix & 4;
	int32_t immediate = (int32_t)bits_extend(code[2], 8, true);

	if (code[0] == 0xc9 || (code[0] == 0x5d && !is_extended))
		return (struct effect){ EFFECT_RESTORES_FRAME_POINTER, -word };
	if ((code[0] & 0xf0) == 0x50)
		return (struct effect){ EFFECT_MOVES_STACK, code[0] & 8 ? -word : word };
	if (code[0] == 0x68 || code[0] == 0x6a || (code[0] == 0xff && (code[1] & 0x38) == 0x30))
		return (struct effect){ EFFECT_MOVES_STACK, word };
	if (!is_extended && !has_extended_register &&
	    (!memcmp(code, "\x89\xe5", 2) || !memcmp(code, "\x8b\xec", 2)))
		return (struct effect){ .kind = EFFECT_SETS_FRAME_POINTER };
	if (code[0] == 0x81)
		memcpy(&immediate, code + 2, sizeof(immediate));
	if ((code[0] | 2) == 0x83 && !is_extended && (code[1] == 0xec || code[1] == 0xc4) &&
	    immediate != INT32_MIN)
		return (struct effect){ EFFECT_MOVES_STACK,
					code[1] == 0xec ? immediate : -immediate };

	/* Arithmetic, mov and lea that have the stack pointer for their destination. */
	bool writes_operand =
		(code[0] | 2) == 0x83 || code[0] == 0x01 || code[0] == 0x29 || code[0] == 0x89;
	bool writes_register = code[0] == 0x8b || code[0] == 0x8d;

	if ((writes_operand && !is_extended && (code[1] & 0xc7) == 0xc4) ||
	    (writes_register && !has_extended_register && (code[1] & 0x38) == 0x20))
		return (struct effect){ .kind = EFFECT_OTHER };
	return (struct effect){};
}

static struct effect arm64_effect(uint32_t code)
{
	int32_t immediate = (int32_t)((code >> 10 & 0xfff) << (code & BIT(22) ? 12 : 0));
	bool is_pair_on_stack = (code & 0x3a0003e0) == 0x280003e0;
	bool is_single_with_writeback = (code & 0x3b2007e0) == 0x380007e0;

	if ((code & 0xffc003ff) == 0x910003fd) /* add x29, sp, #N */
		return (struct effect){ .kind = EFFECT_SETS_FRAME_POINTER };
	if ((code & 0xfe407fff) == 0xa8407bfd) /* ldp x29, x30, [sp…] */
		return (struct effect){ .kind = EFFECT_RESTORES_FRAME_POINTER };
	if ((code & 0xbf8003ff) == 0x910003ff) /* add or sub sp, sp, #N */
		return (struct effect){ EFFECT_MOVES_STACK,
					code & BIT(30) ? immediate : -immediate };
	if ((is_pair_on_stack && code & BIT(23)) || is_single_with_writeback)
		return (struct effect){ .kind = EFFECT_OTHER };
	return (struct effect){};
}

static struct effect effect_of(struct elf_file *file, const struct instruction *instruction)
{
	uint8_t code[16] = {};
	uint32_t word;

	elf_file_read(file, instruction->address, code, MIN(instruction->size, sizeof(code)));
	memcpy(&word, code, sizeof(word));
	return file->header.e_machine == EM_AARCH64 ? arm64_effect(word)
						    : x86_effect(code, file->is_32bit ? 4 : 8);
}

static struct frame_layout by_stack_pointer(int64_t size)
{
	if (size < 0 || size > INT32_MAX)
		return (struct frame_layout){};
	return (struct frame_layout){ FRAME_BY_STACK_POINTER, size };
}

/* Follows the code from `address` to a return, if it gets there without a jump or a call. */
static bool epilogue_read(struct elf_file *file, uint64_t address, struct frame_layout *layout)
{
	AUTO_VECTOR instruction_vector code = {};
	int64_t size = 0;

	error_free(instructions_decode(file, address, address + EPILOGUE_SIZE_MAX, &code));
	vector_for_each(instruction, &code) {
		struct effect effect = effect_of(file, instruction);

		if (instruction->flow == FLOW_RETURN) {
			*layout = by_stack_pointer(size);
			return true;
		}
		if (instruction->flow != FLOW_NEXT || effect.kind > EFFECT_MOVES_STACK)
			return false;
		size -= effect.growth;
	}
	return false;
}

/* Whether the code just before `address` has given the frame pointer back, as for a tail call. */
static bool frame_was_left(struct elf_file *file, uint64_t start, uint64_t address)
{
	AUTO_VECTOR instruction_vector code = {};

	if (address - start <= FUNCTION_SIZE_MAX)
		error_free(instructions_decode(file, start, address, &code));
	if (!code.count || vector_last(&code)->address + vector_last(&code)->size != address)
		return false;
	for (size_t i = code.count; i-- && code.items[i].flow == FLOW_NEXT;)
		if (effect_of(file, &code.items[i]).kind == EFFECT_RESTORES_FRAME_POINTER)
			return true;
	return false;
}

/* Follows the code from the function's start towards `address`. */
static struct frame_layout prologue_read(struct elf_file *file, uint64_t start, uint64_t address,
					 bool is_in_call)
{
	AUTO_VECTOR instruction_vector code = {};
	bool is_straight = true;
	uint64_t reached = start;
	int64_t size = 0;

	error_free(
		instructions_decode(file, start, MIN(address, start + PROLOGUE_SIZE_MAX), &code));
	vector_for_each(instruction, &code) {
		struct effect effect = effect_of(file, instruction);

		if (effect.kind == EFFECT_SETS_FRAME_POINTER)
			return (struct frame_layout){ .base = FRAME_BY_FRAME_POINTER };
		reached += instruction->size;
		size += effect.growth;

		/* On arm64, a call overwrites the return address, and nothing says where it is
		 * kept. */
		bool goes_on =
			instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH ||
			(is_in_call && reached > address && file->header.e_machine != EM_AARCH64);

		is_straight &= goes_on && effect.kind <= EFFECT_MOVES_STACK;
	}
	return is_straight && reached == address + is_in_call ? by_stack_pointer(size)
							      : (struct frame_layout){};
}

struct frame_layout frame_code_read(struct elf_file *file, uint64_t address, bool is_in_call)
{
	const struct symbol *function = elf_file_symbol_at(file, address);
	struct frame_layout layout;

	if (!function && elf_file_debug(file))
		function = elf_file_symbol_at(elf_file_debug(file), address);
	if (!is_in_call && epilogue_read(file, address, &layout))
		return layout;
	if (!function)
		return (struct frame_layout){ .base = FRAME_BY_FRAME_POINTER };
	layout = prologue_read(file, function->address, address, is_in_call);
	if (layout.base == FRAME_BY_FRAME_POINTER && !is_in_call &&
	    frame_was_left(file, function->address, address))
		return by_stack_pointer(0);
	return layout;
}
