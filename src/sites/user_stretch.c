/* Tells whether control can come into the middle of a few instructions of x86-64. */
#include "sites/user.h"

#define SHORT_JUMP_REACH 130 /* bytes, from its start */
#define CHUNK_SIZE (64 << 10)
#define LANES 16

typedef uint8_t lanes __attribute__((vector_size(LANES)));
typedef uint64_t halves __attribute__((vector_size(LANES)));

/* A bit for each byte of a segment of code, set if some bytes there look like a long jump to it. */
struct jump_targets {
	uint64_t start, size;
	uint8_t bits[];
};

static void target_mark(struct jump_targets *targets, const uint8_t *bytes, uint64_t at)
{
	unsigned opcode_size = 1 + (bytes[0] == 0x0f);
	int32_t distance;

	memcpy(&distance, bytes + opcode_size, sizeof(distance));
	at += opcode_size + sizeof(distance) + (uint64_t)distance;
	if (at < targets->size)
		targets->bits[at / 8] |= 1 << at % 8;
}

/* This reads all of a program's code while the user waits, so it takes 16 bytes at a time. */
static void chunk_scan(struct jump_targets *targets, const uint8_t *code, uint64_t at)
{
	for (size_t i = 0; i < MIN(CHUNK_SIZE, targets->size - at); i += LANES) {
		lanes first, second;

		memcpy(&first, code + i, LANES);
		memcpy(&second, code + i + 1, LANES);

		halves found = (halves)(((first & 0xfe) == 0xe8) |
					((first == 0x0f) & ((second & 0xf0) == 0x80)));

		for (size_t half = 0; half < 2; half++) {
			for (uint64_t left = found[half] & 0x0101010101010101; left;
			     left &= left - 1) {
				size_t place = i + 8 * half + __builtin_ctzll(left) / 8;

				target_mark(targets, code + place, at + place);
			}
		}
	}
}

static struct jump_targets *targets_new(struct elf_file *elf, const GElf_Phdr *segment)
{
	if (segment->p_filesz > (uint64_t)elf->status.st_size)
		return NULL;

	AUTO_FREE struct jump_targets *targets =
		memory_alloc(sizeof(*targets) + segment->p_filesz / 8 + 1);
	AUTO_FREE uint8_t *code = memory_alloc(CHUNK_SIZE + LANES);

	targets->start = segment->p_vaddr;
	targets->size = segment->p_filesz;
	for (uint64_t at = 0; at < targets->size; at += CHUNK_SIZE) {
		if (pread(elf->fd, code, CHUNK_SIZE + LANES, (off_t)(segment->p_offset + at)) <
		    (ssize_t)MIN(CHUNK_SIZE, targets->size - at))
			return NULL;
		chunk_scan(targets, code, at);
	}
	return TAKE(targets);
}

/* NULL if the code cannot be read, or is in several segments, as after a binary optimiser. */
static const struct jump_targets *targets_of(struct user_file *file)
{
	const GElf_Phdr *code = NULL;
	size_t count = 0;

	if (file->has_sought_targets)
		return file->targets;
	file->has_sought_targets = true;
	vector_for_each(segment, &file->elf->segments) {
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
			code = segment;
			count++;
		}
	}
	return file->targets = count == 1 ? targets_new(file->elf, code) : NULL;
}

static bool has_long_jump_into(const struct jump_targets *targets, uint64_t start, uint64_t end)
{
	for (uint64_t at = start + 1 - targets->start; at <= end - targets->start; at++)
		if (at >= targets->size || targets->bits[at / 8] & 1 << at % 8)
			return true;
	return false;
}

/* Bytes that look like a jump are mostly a part of something else, which only decoding shows. */
static bool may_start_instruction(struct user_file *file, uint64_t address)
{
	AUTO_VECTOR instruction_vector code = {};
	uint64_t start, end;

	if (!user_code_extent(file, address, &start, &end))
		return true;

	AUTO_ERROR struct sonde_error *error =
		instructions_decode(file->elf, start, address + 1, &code);

	/* The jump may have a prefix. */
	return error || vector_last(&code)->address == address ||
	       (vector_last(&code)->address == address - 1 && vector_last(&code)->target);
}

static bool has_short_jump_into(struct user_file *file, uint64_t start, uint64_t end)
{
	uint64_t first = start - MIN(start - file->targets->start, SHORT_JUMP_REACH);
	uint64_t last = MIN(end + SHORT_JUMP_REACH, file->targets->start + file->targets->size);
	AUTO_FREE uint8_t *code = code_read(file->elf, first, last - first);

	for (uint64_t address = first; code && address < last; address++) {
		const uint8_t *bytes = code + (address - first);
		uint64_t target = address + 2 + (int8_t)bytes[1];

		/* jmp, the conditional jumps, and loop with its kin. */
		if ((bytes[0] == 0xeb || bytes[0] >> 4 == 7 || bytes[0] >> 2 == 0xe0 >> 2) &&
		    target > start && target <= end && may_start_instruction(file, address))
			return true;
	}
	return !code;
}

/* Whether the bytes of a jump through a register, or through a table, are anywhere in it. */
static bool may_have_switch(struct user_file *file, uint64_t start, uint64_t end)
{
	AUTO_FREE uint8_t *code = code_read(file->elf, start, end - start);

	for (uint64_t i = 0; code && i < end - start; i++)
		if (code[i] == 0xff && (code[i + 1] >> 3 & 7) == 4 && code[i + 1] != 0x25)
			return true;
	return !code;
}

/* A computed jump leads to code with the frame that it has itself. */
static bool has_switch_into(struct user_file *file, uint64_t start, uint64_t end, bool is_frameless)
{
	AUTO_VECTOR instruction_vector code = {};

	if (!may_have_switch(file, start, end))
		return false;

	AUTO_ERROR struct sonde_error *error = instructions_decode(file->elf, start, end, &code);

	vector_for_each(jump, &code)
		if ((jump->flow == FLOW_SWITCH ||
		     (jump->flow == FLOW_INDIRECT && !(jump->loads && jump->reference))) &&
		    !(is_frameless && user_code_has_frame(file, jump->address)))
			return true;
	return error;
}

/* The cold part of a function may have a switch too, whose cases lie in the function. */
static bool cold_part_has_switch(struct user_file *file, uint64_t start, uint64_t end)
{
	AUTO_VECTOR instruction_vector code = {};
	AUTO_ERROR struct sonde_error *error = instructions_decode(file->elf, start, end, &code);
	uint64_t cold, cold_end;

	vector_for_each(jump, &code)
		if (jump->target && jump->flow != FLOW_CALL &&
		    (jump->target < start || jump->target >= end) &&
		    user_code_extent(file, jump->target, &cold, &cold_end) &&
		    user_code_is_cold(file, cold) && has_switch_into(file, cold, cold_end, false))
			return true;
	return error;
}

bool user_stretch_is_closed(struct user_file *file, uint64_t start, uint64_t end)
{
	const struct symbol *symbol = elf_file_symbol_at(file->elf, end);
	uint64_t function, function_end;

	if (!user_code_extent(file, start, &function, &function_end) || end >= function_end ||
	    (symbol && symbol->address > start) || user_code_is_cold(file, function))
		return false;
	return targets_of(file) && !has_long_jump_into(file->targets, start, end) &&
	       !has_short_jump_into(file, start, end) &&
	       !has_switch_into(file, function, function_end,
				start == function && !user_code_has_frame(file, end)) &&
	       (start == function || !cold_part_has_switch(file, function, function_end));
}
