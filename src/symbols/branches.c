/* Recognises branches by their bytes alone, which is quick enough for all the code of a file. */
#include <string.h>

#include "arch/arch.h"
#include "symbols/instructions.h"

#define STUB_SIZE_MAX 20
#define X86_SLOT_BRANCH_SIZE 6 /* call or jmp *slot(%rip) */

static int64_t x86_distance(const uint8_t *bytes)
{
	int32_t distance;

	memcpy(&distance, bytes, sizeof(distance));
	return distance;
}

static uint32_t arm64_word_at(const uint8_t *bytes)
{
	return (uint32_t)x86_distance(bytes);
}

/* [endbr64] [mov $index, %r11d] [bnd] jmp *slot(%rip) */
static uint64_t x86_stub_slot(const uint8_t *bytes, uint64_t address)
{
	size_t at = memcmp(bytes, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4;

	at += memcmp(bytes + at, "\x41\xbb", 2) ? 0 : 6;
	at += bytes[at] == 0xf2;
	if (memcmp(bytes + at, "\xff\x25", 2) != 0)
		return 0;
	return address + at + X86_SLOT_BRANCH_SIZE + x86_distance(bytes + at + 2);
}

/* [bti c] adrp x16, page; ldr x17, [x16, #low]; … br x17 */
static uint64_t arm64_stub_slot(const uint8_t *bytes, uint64_t address)
{
	size_t at = arm64_word_at(bytes) == 0xd503245f ? 4 : 0;
	uint32_t page = arm64_word_at(bytes + at), load = arm64_word_at(bytes + at + 4);

	if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	return arm64_page(page, address + at) + (load >> 10 & 0xfffULL) * 8;
}

static uint64_t stub_slot(const struct elf_file *file, const uint8_t *bytes, uint64_t address)
{
	if (file->header.e_machine == EM_AARCH64)
		return arm64_stub_slot(bytes, address);
	return file->is_32bit ? 0 : x86_stub_slot(bytes, address);
}

uint64_t instruction_stub_slot(struct elf_file *file, uint64_t address)
{
	AUTO_FREE uint8_t *code = code_read(file, address, STUB_SIZE_MAX);

	return code ? stub_slot(file, code, address) : 0;
}

/* Where the bytes would go if they were such a branch; or 0. */
static uint64_t branch_target(const struct elf_file *file, const uint8_t *bytes, uint64_t address,
			      enum flow flow)
{
	if (file->header.e_machine == EM_AARCH64) {
		struct instruction branch = { .address = address };

		arm64_flow(arm64_word_at(bytes), &branch);
		return (branch.flow == FLOW_CALL) == (flow == FLOW_CALL) ? branch.target : 0;
	}
	if (bytes[0] == (flow == FLOW_CALL ? 0xe8 : 0xe9))
		return address + 5 + x86_distance(bytes + 1);
	if (flow == FLOW_CALL)
		return 0;
	if (bytes[0] == 0xeb || bytes[0] >> 4 == 7)
		return address + 2 + (int8_t)bytes[1];
	return bytes[0] == 0x0f && bytes[1] >> 4 == 8 ? address + 6 + x86_distance(bytes + 2) : 0;
}

void branches_scan(struct elf_file *file, uint64_t start, uint64_t end, enum flow flow,
		   branch_vector *found)
{
	AUTO_FREE uint8_t *code = code_read(file, start, end - start);
	unsigned step = file->header.e_machine == EM_AARCH64 ? 4 : 1;

	for (uint64_t address = start; code && address < end; address += step) {
		const uint8_t *bytes = code + (address - start);
		uint64_t target = branch_target(file, bytes, address, flow);

		if (target >= start && target < end)
			vector_push(found, (struct branch){
						   address,
						   stub_slot(file, code + (target - start), target)
							   ?: target });
		else if (file->header.e_machine == EM_X86_64 && bytes[0] == 0xff &&
			 bytes[1] == (flow == FLOW_CALL ? 0x15 : 0x25))
			vector_push(found,
				    (struct branch){ address, address + X86_SLOT_BRANCH_SIZE +
								      x86_distance(bytes + 2) });
	}
}

static int16_t x86_register_offset(unsigned encoding)
{
	static const uint8_t dwarf_numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return (int16_t)arch.registers[encoding < 8 ? dwarf_numbers[encoding] : encoding].offset;
}

/* [prefix] [REX] ff ModRM [SIB] [displacement]. No switch is relative to the program counter. */
static bool x86_pointer_jump(const uint8_t *bytes, bool is_32bit, struct pointer_jump *jump)
{
	bytes += *bytes == 0xf2 || *bytes == 0x3e;

	unsigned rex = !is_32bit && *bytes >> 4 == 4 ? *bytes++ : 0;

	if (*bytes++ != 0xff)
		return false;

	unsigned mode = *bytes >> 6, base = *bytes++ & 7;

	if (mode == 0 && base == 5)
		return false;
	if (mode != 3 && base == 4) {
		unsigned index = (*bytes >> 3 & 7) | (rex & 2) << 2;

		if (index != 4)
			jump->index = x86_register_offset(index);
		jump->scale = 1 << (*bytes >> 6);
		base = *bytes++ & 7;
	}
	if (mode != 0 || base != 5)
		jump->base = x86_register_offset(base | (rex & 1) << 3);
	if (mode == 1)
		jump->displacement = (int32_t)bits_extend(*bytes, 8, true);
	else if (mode == 2 || jump->base < 0)
		jump->displacement = (int32_t)x86_distance(bytes);
	jump->loads = mode != 3;
	return true;
}

bool instruction_pointer_jump(struct elf_file *file, uint64_t address, struct pointer_jump *jump)
{
	AUTO_FREE uint8_t *code = code_read(file, address, 1);

	*jump = (struct pointer_jump){ .base = -1,
				       .index = -1,
				       .word_size = file->is_32bit ? 4 : 8 };
	if (!code)
		return false;
	if (file->header.e_machine != EM_AARCH64)
		return x86_pointer_jump(code, file->is_32bit, jump);
	jump->base = (int16_t)(8 * (arm64_word_at(code) >> 5 & 31));
	return true;
}

bool instruction_releases_frame(struct elf_file *file, uint64_t address, int16_t *size)
{
	AUTO_FREE uint8_t *code = code_read(file, address, 4);
	uint32_t word = code && file->header.e_machine == EM_AARCH64 ? arm64_word_at(code) : 0;

	if ((word & 0xffc003e0) == 0xa8c003e0) /* ldp xN, xM, [sp], #size */
		*size = (int16_t)(8 * bits_extend(word >> 15, 7, true));
	else if ((word & 0xffe00fe0) == 0xf84007e0) /* ldr xN, [sp], #size */
		*size = (int16_t)bits_extend(word >> 12, 9, true);
	else if ((word & 0xffc003ff) == 0x910003ff) /* add sp, sp, #size */
		*size = (int16_t)(word >> 10 & 0xfff);
	else
		return false;
	return true;
}
