/*
 * Where a file's own code and data refer to its functions. It goes by bytes, and decodes nothing.
 * Bytes that look like a use by chance only make a function seem to have more than it has.
 */
#include "symbols/function_uses.h"

#include "symbols/instructions.h"

#define ARM64_PAIR_SPAN 64 /* bytes within which the add of an adrp is looked for */

struct function_use {
	uint64_t address; /* of the last */
	uint64_t count;
};

void function_uses_free(struct function_uses *uses)
{
	map_free(&uses->by_start);
	arena_free(&uses->arena);
}

static void code_use_add(struct function_uses *uses, uint64_t address, uint64_t target)
{
	struct function_use *use = map_get(&uses->by_start, target);
	const struct symbol *user = use ? elf_file_symbol_at(uses->file, address) : NULL;

	if (user && user->type == STT_FUNC && user->address != target)
		*use = (struct function_use){ address, use->count + 1 };
}

static void other_use_add(struct function_uses *uses, uint64_t target)
{
	struct function_use *use = map_get(&uses->by_start, target);

	if (use)
		use->count += 2;
}

static uint32_t word_at(const uint8_t *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

/* A distance follows the opcode of a call or a jump, or an operand that is relative to %rip. */
static void x86_scan(struct function_uses *uses, const uint8_t *code, uint64_t start, uint64_t size)
{
	bool has_fixed_addresses = uses->file->header.e_type == ET_EXEC;

	for (uint64_t at = 1; at + sizeof(uint32_t) <= size; at++) {
		uint8_t before = code[at - 1];

		if (before == 0xe8 || before == 0xe9 || before >> 4 == 8 || (before & 0xc7) == 5)
			code_use_add(uses, start + at - 1,
				     start + at + sizeof(uint32_t) + (int32_t)word_at(code + at));
		if (has_fixed_addresses)
			code_use_add(uses, start + at - 1, word_at(code + at));
	}
}

static void arm64_scan(struct function_uses *uses, const uint8_t *code, uint64_t start,
		       uint64_t size)
{
	for (uint64_t at = 0; at + sizeof(uint32_t) <= size; at += sizeof(uint32_t)) {
		struct instruction branch = { .address = start + at };
		uint32_t word = word_at(code + at);

		arm64_flow(word, &branch);
		if (branch.target)
			code_use_add(uses, branch.address, branch.target);
		if ((word & 0x9f000000) == 0x10000000) /* adr */
			other_use_add(uses, branch.address + bits_extend((word >> 3 & 0x1ffffc) |
										 (word >> 29 & 3),
									 21, true));
		if ((word & 0x9f000000) != 0x90000000) /* adrp */
			continue;
		for (uint64_t next = at + sizeof(word);
		     next + sizeof(word) <= MIN(size, at + ARM64_PAIR_SPAN); next += sizeof(word)) {
			uint32_t add = word_at(code + next);

			if ((add & 0xffc003e0) == (0x91000000 | (word & 31) << 5))
				other_use_add(uses, arm64_page(word, branch.address) +
							    (add >> 10 & 0xfff));
		}
	}
}

static void segment_scan(struct function_uses *uses, const GElf_Phdr *segment)
{
	Elf_Data *data =
		elf_file_chunk(uses->file, segment->p_vaddr, segment->p_filesz, ELF_T_BYTE);
	uint64_t word;

	if (!data)
		return;
	if (segment->p_flags & PF_X)
		(uses->file->header.e_machine == EM_AARCH64 ? arm64_scan : x86_scan)(
			uses, data->d_buf, segment->p_vaddr, data->d_size);
	/* A packed relocation leaves its address in place, as does a program that is not moved. */
	if (!(segment->p_flags & PF_W) && uses->file->header.e_type != ET_EXEC)
		return;
	for (uint64_t at = -segment->p_vaddr % sizeof(word); at + sizeof(word) <= data->d_size;
	     at += sizeof(word)) {
		memcpy(&word, (const char *)data->d_buf + at, sizeof(word));
		other_use_add(uses, word);
	}
}

static void uses_index(struct function_uses *uses)
{
	AUTO_VECTOR relocation_vector relocations = {};

	vector_for_each(symbol, &elf_file_symbols(uses->file)->list)
		if (symbol->type == STT_FUNC && symbol->address)
			map_put(&uses->by_start, symbol->address,
				arena_new(&uses->arena, struct function_use));
	vector_for_each(symbol, &elf_file_dynamic_symbols(uses->file)->list)
		other_use_add(uses, symbol->address);
	elf_file_relocations(uses->file, &relocations);
	vector_for_each(relocation, &relocations)
		other_use_add(uses, relocation->r_addend);
	vector_for_each(segment, &uses->file->segments)
		if (segment->p_type == PT_LOAD)
			segment_scan(uses, segment);
}

uint64_t function_sole_use(struct function_uses *uses, uint64_t start)
{
	/* 32-bit x86 takes an address as an offset from a register. */
	if (!uses->is_indexed && !uses->file->is_32bit)
		uses_index(uses);
	uses->is_indexed = true;

	const struct function_use *use = map_get(&uses->by_start, start);

	return use && use->count == 1 ? use->address : 0;
}
