/*
 * A frame pointer is the function's own only between its prologue and its epilogue, and only if it
 * keeps one at all. Following it anywhere else would drop callers from a stack without a sign.
 */
#include "symbols/frame_code.h"

#include <string.h>

#include "base/map.h"
#include "symbols/instructions.h"

#define PROLOGUE_SIZE_MAX 256
#define EPILOGUE_SIZE_MAX 96
#define FUNCTION_SIZE_MAX (1 << 20)
#define BLOCK_SIZE 64
#define SEARCH_BLOCKS_MAX 512
#define CALL_SIZE_MAX 7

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
	bool pushes_frame_pointer;
	bool unwinds_by_frame_pointer; /* it sets the stack pointer from that */
};

static struct effect x86_effect(const uint8_t *code, int word)
{
	uint8_t prefix = word == 8 && (code[0] & 0xf0) == 0x40 ? *code++ : 0;
	bool is_extended = prefix & 1, has_extended_register = prefix & 4;
	int32_t immediate = (int32_t)bits_extend(code[2], 8, true);

	if (code[0] == 0xc9 || (code[0] == 0x5d && !is_extended))
		return (struct effect){ EFFECT_RESTORES_FRAME_POINTER, -word,
					.unwinds_by_frame_pointer = code[0] == 0xc9 };
	if ((code[0] & 0xf0) == 0x50)
		return (struct effect){ EFFECT_MOVES_STACK, code[0] & 8 ? -word : word,
					.pushes_frame_pointer = code[0] == 0x55 && !is_extended };
	if (code[0] == 0x68 || code[0] == 0x6a || (code[0] == 0xff && (code[1] & 0x38) == 0x30))
		return (struct effect){ EFFECT_MOVES_STACK, .growth = word };
	if (!is_extended && !has_extended_register &&
	    (!memcmp(code, "\x89\xe5", 2) || !memcmp(code, "\x8b\xec", 2)))
		return (struct effect){ .kind = EFFECT_SETS_FRAME_POINTER };
	if (code[0] == 0x81)
		memcpy(&immediate, code + 2, sizeof(immediate));
	if ((code[0] | 2) == 0x83 && !is_extended && (code[1] == 0xec || code[1] == 0xc4) &&
	    immediate != INT32_MIN)
		return (struct effect){ EFFECT_MOVES_STACK,
					.growth = code[1] == 0xec ? immediate : -immediate };

	/* Arithmetic, mov and lea that have the stack pointer for their destination. */
	bool writes_operand =
		(code[0] | 2) == 0x83 || code[0] == 0x01 || code[0] == 0x29 || code[0] == 0x89;
	bool writes_register = code[0] == 0x8b || code[0] == 0x8d;
	bool from_frame_pointer = !is_extended && !has_extended_register &&
				  (!memcmp(code, "\x89\xec", 2) || !memcmp(code, "\x8b\xe5", 2) ||
				   !memcmp(code, "\x8d\x65", 2) || !memcmp(code, "\x8d\xa5", 2));

	if ((writes_operand && !is_extended && (code[1] & 0xc7) == 0xc4) ||
	    (writes_register && !has_extended_register && (code[1] & 0x38) == 0x20))
		return (struct effect){ EFFECT_OTHER,
					.unwinds_by_frame_pointer = from_frame_pointer };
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
					.growth = code & BIT(30) ? immediate : -immediate };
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
	return (struct frame_layout){ FRAME_BY_STACK_POINTER, .size = size };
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

		/*
		 * On arm64, a call overwrites the return address, and nothing says where it is
		 * kept.
		 */
		bool goes_on =
			instruction->flow == FLOW_NEXT || instruction->flow == FLOW_BRANCH ||
			(is_in_call && reached > address && file->header.e_machine != EM_AARCH64);

		is_straight &= goes_on && effect.kind <= EFFECT_MOVES_STACK;
	}
	return is_straight && reached == address + is_in_call ? by_stack_pointer(size)
							      : (struct frame_layout){};
}

/* A way through x86 code. Heights are of the stack, above where its pointer was at the start. */
struct path {
	uint64_t address;
	int64_t height, frame_pointer_height;
	int64_t saved_height;	/* of the caller's frame pointer, if `restored` */
	unsigned calls, pushes; /* the second of the frame pointer, and not yet popped */
	bool follows_call, has_frame_pointer, has_restored, has_lost_height;
};

typedef VECTOR(struct path) path_vector;

enum progress {
	PATH_GOES_ON,
	PATH_ENDS,
	PATH_FINDS_LAYOUT
};

static enum progress path_apply(struct path *path, struct effect effect, int word,
				struct frame_layout *layout)
{
	if (effect.unwinds_by_frame_pointer && !path->has_frame_pointer) {
		*layout = (struct frame_layout){ .base = FRAME_BY_FRAME_POINTER };
		return path->pushes || path->has_restored ? PATH_ENDS : PATH_FINDS_LAYOUT;
	}
	if (effect.kind == EFFECT_SETS_FRAME_POINTER && !path->has_lost_height) {
		path->has_frame_pointer = true;
		path->frame_pointer_height = path->height;
	}
	path->has_lost_height |= effect.kind == EFFECT_OTHER;
	path->pushes += effect.pushes_frame_pointer;
	if (effect.kind != EFFECT_RESTORES_FRAME_POINTER) {
		path->height -= effect.growth;
		return PATH_GOES_ON;
	}
	if (path->has_frame_pointer && (effect.unwinds_by_frame_pointer || path->has_lost_height)) {
		path->height = path->frame_pointer_height;
		path->has_lost_height = false;
	}
	if (path->pushes) {
		path->pushes--;
	} else {
		path->has_restored = true;
		path->saved_height = path->height;
	}
	path->height += word;
	return PATH_GOES_ON;
}

/* After a call that never returns come padding and the next function. */
static bool is_past_function(const struct instruction *next, struct effect effect)
{
	return next->is_nop || effect.pushes_frame_pointer;
}

/* Follows a path for one block, and adds the ways on to `paths`. */
static bool path_follow(struct elf_file *file, struct path path, const struct symbol *function,
			path_vector *paths, struct frame_layout *layout)
{
	AUTO_VECTOR instruction_vector code = {};

	error_free(instructions_decode(file, path.address, path.address + BLOCK_SIZE, &code));
	vector_for_each(instruction, &code) {
		struct effect effect = effect_of(file, instruction);
		enum flow flow = instruction->flow;

		if (path.follows_call &&
		    (function && function->size ? path.address == function->address + function->size
						: is_past_function(instruction, effect)))
			return false;

		enum progress progress = path_apply(&path, effect, file->is_32bit ? 4 : 8, layout);

		if (progress != PATH_GOES_ON)
			return progress == PATH_FINDS_LAYOUT;
		path.address += instruction->size;
		path.follows_call = flow == FLOW_CALL;
		path.calls += path.follows_call;

		/*
		 * A jump through a slot is a call of another file's function, made in last place.
		 */
		if (flow == FLOW_RETURN ||
		    (flow == FLOW_INDIRECT && instruction_stub_slot(file, instruction->address))) {
			*layout = by_stack_pointer(path.height);
			if (path.has_restored && path.saved_height >= 0)
				layout->saved_frame_pointer = path.height - path.saved_height;
			return layout->base && !path.has_lost_height;
		}
		if (flow == FLOW_JUMP || flow == FLOW_BRANCH)
			vector_push(paths, path)->address = instruction->target;
		if (flow == FLOW_CALL)
			break;
		if (flow != FLOW_NEXT && flow != FLOW_BRANCH)
			return false;
	}
	if (code.count)
		vector_push(paths, path);
	return false;
}

/*
 * Looks for a way from `address` to a return, which shows where the return address is without a
 * word of where the function starts. Ways with fewer calls come first, as a call may not return.
 */
static bool return_search(struct elf_file *file, uint64_t address, bool is_in_call,
			  const struct symbol *function, struct frame_layout *layout)
{
	AUTO_VECTOR path_vector paths = {};
	AUTO_MAP struct map seen = {};

	vector_push(&paths, (struct path){ address + is_in_call, .follows_call = is_in_call });
	while (paths.count && seen.count < SEARCH_BLOCKS_MAX) {
		struct path *best = vector_last(&paths);

		vector_for_each(other, &paths)
			if (other->calls < best->calls)
				best = other;

		struct path path = *best;

		*best = paths.items[--paths.count];
		if (map_get(&seen, path.address))
			continue;
		map_put(&seen, path.address, file);
		if (path_follow(file, path, function, &paths, layout))
			return true;
	}
	return false;
}

struct frame_layout frame_code_read(struct elf_file *file, uint64_t address, bool is_in_call)
{
	const struct symbol *function = elf_file_symbol_at(file, address);
	struct frame_layout layout;

	if (!function && elf_file_debug(file))
		function = elf_file_symbol_at(elf_file_debug(file), address);
	if (file->header.e_machine == EM_AARCH64
		    ? !is_in_call && epilogue_read(file, address, &layout)
		    : return_search(file, address, is_in_call, function, &layout))
		return layout;

	/* On arm64, a function that makes calls keeps a frame pointer by convention. */
	if (!function && is_in_call && file->header.e_machine == EM_AARCH64)
		return (struct frame_layout){ .base = FRAME_BY_FRAME_POINTER };
	if (!function)
		return (struct frame_layout){};
	layout = prologue_read(file, function->address, address, is_in_call);
	if (layout.base == FRAME_BY_FRAME_POINTER && !is_in_call &&
	    frame_was_left(file, function->address, address))
		return by_stack_pointer(0);
	return layout;
}

/* The size of x86's `call *OPERAND` whose opcode is at `code`. */
static size_t indirect_call_size(const uint8_t *code)
{
	unsigned mode = code[1] >> 6, base = code[1] & 7;
	bool has_index = mode != 3 && base == 4;

	if (has_index)
		base = code[2] & 7;
	return 2 + has_index + (mode == 1 ? 1 : mode == 2 || (!mode && base == 5) ? 4 : 0);
}

bool frame_code_follows_call(struct elf_file *file, uint64_t address)
{
	uint8_t code[CALL_SIZE_MAX + 1] = {};
	const uint8_t *end = code + CALL_SIZE_MAX;

	if (!elf_file_read(file, address - CALL_SIZE_MAX, code, CALL_SIZE_MAX))
		return true;
	if (file->header.e_machine == EM_AARCH64) {
		struct instruction before = { .address = address - sizeof(uint32_t) };
		uint32_t word;

		memcpy(&word, end - sizeof(word), sizeof(word));
		arm64_flow(word, &before);
		return before.flow == FLOW_CALL;
	}
	for (const uint8_t *at = code; at + 2 <= end; at++)
		if ((at[0] == 0xe8 && at + 5 == end) ||
		    (at[0] == 0xff && (at[1] & 0x38) == 0x10 && at + indirect_call_size(at) == end))
			return true;
	return false;
}

/*
 * glibc's trampoline on x86-64 starts with `mov %rbx, %rsp`, to find the context that comes next.
 */
bool frame_code_starts_fiber(struct elf_file *file, uint64_t address)
{
	static const char endbr[] = "\xf3\x0f\x1e\xfa", start[] = "\x48\x89\xdc";
	char code[sizeof(endbr) + sizeof(start)];
	uint64_t first, end;

	return file->header.e_machine == EM_X86_64 &&
	       elf_file_read(file, address, code, sizeof(code)) &&
	       !memcmp(code + (memcmp(code, endbr, strlen(endbr)) ? 0 : strlen(endbr)), start,
		       strlen(start)) &&
	       elf_file_unwind_range(file, address, &first, &end) && address - first <= 1;
}
