/* Decodes instructions: x86's through capstone, and arm64's few branches by their bits. */
#include "symbols/instructions.h"

#include <inttypes.h>
#include <string.h>

#include "symbols/disassembler.h"

#define X86_LENGTH_MAX 15
#define CODE_SIZE_MAX (512 << 20)
#define CODE_SLACK 32		   /* bytes: the longest instruction, or a stub */
#define ARM64_ATOMIC_LENGTH_MAX 32 /* instructions, from an exclusive load to its store */
#define ARM64_GO_SCRATCH 27
#define ARM64_NOP 0xd503201f

/* An instruction with a VEX or EVEX prefix. */
struct vector_instruction {
	unsigned size, map, opcode;
};

static unsigned x86_operand_bytes(const uint8_t *modrm)
{
	unsigned mode = modrm[0] >> 6, has_index = mode != 3 && (modrm[0] & 7) == 4;

	if (mode == 2 || (mode == 0 && (modrm[has_index] & 7) == 5))
		return 1 + has_index + 4;
	return 1 + has_index + (mode == 1);
}

/* Capstone lacks many of these, but their length follows from the encoding alone. */
static bool x86_vector_decode(const uint8_t *bytes, bool is_32bit, struct vector_instruction *out)
{
	unsigned prefix = bytes[0] == 0xc5 ? 2 : bytes[0] == 0xc4 ? 3 : bytes[0] == 0x62 ? 4 : 0;

	if (!prefix || (is_32bit && bytes[1] < 0xc0))
		return false;
	out->map = prefix == 2 ? 1 : bytes[1] & (prefix == 3 ? 0x1f : 0x07);
	out->opcode = bytes[prefix];
	out->size = prefix + 1;
	if (out->map == 1 && out->opcode == 0x77) /* vzeroupper */
		return true;
	out->size += x86_operand_bytes(bytes + prefix + 1);
	out->size += out->map == 3 || (out->map == 1 && memchr("\x70\x71\x72\x73\xc2\xc4\xc5\xc6",
							       (int)out->opcode, 8));
	return out->map >= 1 && out->map <= 3;
}

/*
 * The kernel judges an instruction by its opcode alone. So it refuses a vector instruction whose
 * opcode is that of a privileged or invalid one, and runs as a jump one that has a jump's.
 */
static enum probing x86_probing(const uint8_t *bytes, bool is_32bit)
{
	static const uint8_t refused[] = { 0x06, 0x07, 0x0e, 0x16, 0x17, 0x1e, 0x1f, 0x27,
					   0x2f, 0x37, 0x3f, 0x60, 0x61, 0x62, 0x6c, 0x6d,
					   0x6e, 0x6f, 0x82, 0x9a, 0xcc, 0xcd, 0xce, 0xcf,
					   0xd4, 0xd5, 0xd6, 0xe4, 0xe5, 0xe6, 0xe7, 0xea,
					   0xec, 0xed, 0xee, 0xef, 0xf1, 0xf4, 0xfa, 0xfb };
	static const uint8_t emulated[] = { 0x0f, 0x90, 0xe8, 0xe9, 0xeb };
	struct vector_instruction vector;

	if (x86_vector_decode(bytes, is_32bit, &vector)) {
		unsigned opcode = vector.opcode;
		bool writes_integer =
			(vector.map == 1 && (opcode == 0x7e || opcode == 0x78 || opcode == 0x79)) ||
			(vector.map == 3 && (opcode == 0x16 || opcode == 0x17 || opcode == 0x61));

		if (opcode >> 4 != 7 && !memchr(refused, (int)opcode, sizeof(refused)) &&
		    !memchr(emulated, (int)opcode, sizeof(emulated)))
			return PROBING_WORKS;
		return writes_integer ? PROBING_FAILS : PROBING_NEXT;
	}
	/* Of the prefixes it refuses lock and the segments that mean nothing any more. */
	for (int i = 0; i < 4 && memchr("\x66\x67\xf2\xf3\x64\x65", bytes[0], 6); i++)
		bytes++;
	if (memchr("\xf0\x26\x2e\x36\x3e", bytes[0], 5) ||
	    (!is_32bit && memchr(refused, bytes[0], sizeof(refused))))
		return PROBING_FAILS;
	return PROBING_WORKS;
}

/* Capstone lacks newer system instructions too, such as rdssp and serialize. Gives 0 for others. */
static unsigned x86_system_size(const uint8_t *bytes, bool is_32bit)
{
	unsigned at = 0;

	while (at < 4 && memchr("\x66\x67\xf2\xf3", bytes[at], 4))
		at++;
	at += !is_32bit && bytes[at] >> 4 == 4;
	if (bytes[at] != 0x0f || !memchr("\x01\x0d\x18\x1c\x1e\x38\x3a\xae\xc7", bytes[at + 1], 9))
		return 0;

	bool has_immediate = bytes[at + 1] == 0x3a;

	at += 2 + (has_immediate || bytes[at + 1] == 0x38);
	return at + x86_operand_bytes(bytes + at) + has_immediate;
}

/* `sum` is the register to which the instruction before has added another, if any. */
static enum flow x86_flow(const struct disassembler *disassembler, x86_reg sum)
{
	const cs_insn *decoded = disassembler->decoded;
	const cs_x86 *x86 = &decoded->detail->x86;
	const cs_x86_op *operand = &x86->operands[0];

	if (decoded->id == X86_INS_UD2 || decoded->id == X86_INS_INT3 || decoded->id == X86_INS_HLT)
		return FLOW_STOP;
	if (disassembler_in_group(disassembler, CS_GRP_RET))
		return FLOW_RETURN;
	if (disassembler_in_group(disassembler, CS_GRP_CALL))
		return FLOW_CALL;
	if (!disassembler_in_group(disassembler, CS_GRP_JUMP))
		return FLOW_NEXT;
	if (operand->type == X86_OP_IMM)
		return decoded->id == X86_INS_JMP ? FLOW_JUMP : FLOW_BRANCH;
	/* A table holds distances that are added to its own address, or else is marked notrack. */
	if (decoded->bytes[0] == 0x3e || (operand->type == X86_OP_REG && operand->reg == sum))
		return FLOW_SWITCH;
	return FLOW_INDIRECT;
}

static void x86_describe(const cs_insn *decoded, struct instruction *out)
{
	const cs_x86 *x86 = &decoded->detail->x86;

	out->size = decoded->size;
	out->is_nop = decoded->id == X86_INS_NOP;
	for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
	     operand++) {
		if (operand->type == X86_OP_IMM && out->flow != FLOW_NEXT &&
		    out->flow != FLOW_RETURN) {
			out->target = operand->imm;
		} else if (operand->type == X86_OP_IMM && decoded->id == X86_INS_MOV) {
			out->reference = operand->imm;
		} else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP) {
			out->reference = decoded->address + decoded->size + operand->mem.disp;
			out->loads = decoded->id != X86_INS_LEA;
		} else if (operand->type == X86_OP_MEM && !operand->mem.base &&
			   operand->mem.index) {
			out->reference = operand->mem.disp; /* a table at a fixed address */
		}
	}
}

/* `is_scalar` is for the prefixes F2 and F3. Scalar code uses packed logic and moves, too. */
static bool x86_opcode_is_packed(unsigned map, unsigned opcode, bool is_scalar)
{
	if (map == 2) /* the odd ones of these are the scalar fused multiplications */
		return opcode < 0xc0 && !(opcode >= 0x99 && (opcode & 9) == 9);
	if (map != 1)
		return false;
	if (opcode == 0x6f || opcode == 0x7f)
		return true;
	return !is_scalar && (memchr("\x10\x11\x29\x58\x59\x5c\x5d\x5e\x5f", (int)opcode, 9) ||
			      (opcode >= 0xd1 && opcode != 0xd6 && opcode != 0xef));
}

static bool x86_is_packed(const uint8_t *bytes, bool is_32bit)
{
	struct vector_instruction vector;
	bool is_scalar = false;

	if (x86_vector_decode(bytes, is_32bit, &vector))
		return x86_opcode_is_packed(vector.map, vector.opcode,
					    bytes[bytes[0] == 0xc5 ? 1 : 2] & 2);
	if (memchr("\x66\xf2\xf3", *bytes, 3))
		is_scalar = *bytes++ != 0x66;
	bytes += !is_32bit && *bytes >> 4 == 4;
	if (bytes[0] != 0x0f)
		return false;
	return bytes[1] == 0x38 ? x86_opcode_is_packed(2, bytes[2], is_scalar)
				: x86_opcode_is_packed(1, bytes[1], is_scalar);
}

/* Returns the address at which it stopped. `code` is padded with zeros. */
static uint64_t x86_decode(struct disassembler *disassembler, const uint8_t *code, bool is_32bit,
			   uint64_t address, uint64_t end, instruction_vector *out)
{
	const cs_insn *decoded = disassembler->decoded;
	x86_reg sum = X86_REG_INVALID;

	while (address < end) {
		struct instruction next = { .address = address };
		struct vector_instruction vector;

		if (x86_vector_decode(code, is_32bit, &vector)) {
			next.size = vector.size;
		} else if (disassembler_decode(disassembler, code, X86_LENGTH_MAX, address)) {
			const cs_x86_op *operands = decoded->detail->x86.operands;

			next.flow = x86_flow(disassembler, sum);
			sum = decoded->id == X86_INS_ADD && operands[0].type == X86_OP_REG &&
					      operands[1].type == X86_OP_REG
				      ? operands[0].reg
				      : X86_REG_INVALID;
			x86_describe(decoded, &next);
		} else if (!(next.size = x86_system_size(code, is_32bit))) {
			break;
		}
		next.is_packed = x86_is_packed(code, is_32bit);
		vector_push(out, next);
		code += next.size;
		address += next.size;
	}
	return address;
}

static const struct {
	uint32_t mask, bits;
	enum flow flow;
	uint8_t shift, width; /* of the distance in words */
} arm64_branches[] = {
	{ 0xfc000000, 0x14000000, FLOW_JUMP, 0, 26 },	 /* b */
	{ 0xfc000000, 0x94000000, FLOW_CALL, 0, 26 },	 /* bl */
	{ 0xff000000, 0x54000000, FLOW_BRANCH, 5, 19 },	 /* b.cond */
	{ 0x7e000000, 0x34000000, FLOW_BRANCH, 5, 19 },	 /* cbz, cbnz */
	{ 0x7e000000, 0x36000000, FLOW_BRANCH, 5, 14 },	 /* tbz, tbnz */
	{ 0xffe0001f, 0xd4200000, FLOW_STOP, 0, 0 },	 /* brk */
	{ 0xffff0000, 0x00000000, FLOW_STOP, 0, 0 },	 /* udf */
	{ 0xfeff0000, 0xd65f0000, FLOW_RETURN, 0, 0 },	 /* ret, retaa, retab */
	{ 0xfeff0000, 0xd63f0000, FLOW_CALL, 0, 0 },	 /* blr */
	{ 0xfeff0000, 0xd61f0000, FLOW_INDIRECT, 0, 0 }, /* br */
};

/* The first that matches. The kernel refuses what it can neither step elsewhere nor simulate. */
static const struct {
	uint32_t mask, bits;
	enum probing probing;
} arm64_probings[] = {
	{ 0xffffffff, ARM64_NOP, PROBING_WORKS },
	{ 0xffffff3f, 0xd503241f, PROBING_WORKS }, /* bti */
	{ 0xffffff9f, 0xd503231f, PROBING_WORKS }, /* paciasp and its like */
	{ 0xffffffbf, 0xd503211f, PROBING_WORKS }, /* pacia1716, pacib1716 */
	{ 0xffffffff, 0xd50320ff, PROBING_WORKS }, /* xpaclri */
	{ 0xfffff01f, 0xd503201f, PROBING_FAILS }, /* other hints: yield, autiasp */
	{ 0xfff8f01f, 0xd500401f, PROBING_FAILS }, /* msr of a constant */
	{ 0xfff00000, 0xd5100000, PROBING_FAILS }, /* msr of a register */
	{ 0xff000000, 0xd4000000, PROBING_FAILS }, /* svc, brk */
	{ 0xfe1ff800, 0xd61f0800, PROBING_FAILS }, /* retaa, braa, blraa */
	{ 0x3f800000, 0x08000000, PROBING_FAILS }, /* exclusive loads and stores */
	{ 0x3f000000, 0x18000000, PROBING_FAILS }, /* ldr of a literal */
	{ 0x3f000000, 0x1c000000, PROBING_NEXT },  /* the same of a float, which it would misread */
};

/* 0, which is no instruction, where the file has no bytes. */
static uint32_t arm64_word(struct elf_file *file, uint64_t address)
{
	uint64_t offset;
	uint32_t word;

	if (!elf_file_offset(file, address, &offset) ||
	    pread(file->fd, &word, sizeof(word), (off_t)offset) != sizeof(word))
		return 0;
	return word;
}

static bool arm64_is_adrp(uint32_t word)
{
	return (word & 0x9f000000) == 0x90000000;
}

/* Of adr in bytes, and of adrp in pages. */
static uint64_t arm64_distance(uint32_t word)
{
	return bits_extend((word >> 3 & ~3U) | (word >> 29 & 3), 21, true);
}

uint64_t arm64_page(uint32_t word, uint64_t address)
{
	return (address / ARM64_PAGE_SIZE + arm64_distance(word)) * ARM64_PAGE_SIZE;
}

#define NO_PAGE UINT64_MAX /* in a small file, the code is on page 0 */

/* An address is made by adr, or by adrp and then add or ldr. `pages` follows the registers. */
static void arm64_reference(uint32_t word, uint64_t pages[32], struct instruction *out)
{
	uint64_t page = pages[word >> 5 & 31], low = word >> 10 & 0xfff;

	if ((word & 0x9f000000) == 0x10000000) {
		out->reference = out->address + arm64_distance(word);
	} else if (arm64_is_adrp(word)) {
		pages[word & 31] = arm64_page(word, out->address);
	} else if ((word & 0xffc00000) == 0x91000000 && page != NO_PAGE) {
		out->reference = page + low;
	} else if ((word & 0xffc00000) == 0xf9400000 && page != NO_PAGE) {
		out->reference = page + low * 8;
		out->loads = true;
	}
}

void arm64_flow(uint32_t word, struct instruction *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(arm64_branches); i++) {
		if ((word & arm64_branches[i].mask) != arm64_branches[i].bits)
			continue;
		out->flow = arm64_branches[i].flow;
		if (arm64_branches[i].width)
			out->target =
				out->address + 4 * bits_extend(word >> arm64_branches[i].shift,
							       arm64_branches[i].width, true);
	}
}

static uint64_t arm64_decode(const uint8_t *code, uint64_t address, uint64_t end,
			     instruction_vector *out)
{
	uint64_t pages[32];
	uint32_t word = 0;

	for (size_t i = 0; i < ARRAY_SIZE(pages); i++)
		pages[i] = NO_PAGE;
	for (; address < end; address += sizeof(word), code += sizeof(word)) {
		struct instruction next = { .address = address, .size = sizeof(word) };
		unsigned sum = (word & 0xff000000) == 0x8b000000 ? word & 31 : 32;

		memcpy(&word, code, sizeof(word));
		arm64_flow(word, &next);
		if (next.flow == FLOW_INDIRECT && (word >> 5 & 31) == sum)
			next.flow = FLOW_SWITCH;
		next.is_nop = word == ARM64_NOP;
		/* Advanced SIMD arithmetic, a load or store of a q register, and SVE. */
		next.is_packed =
			(word & 0x9f000000) == 0x0e000000 || (word & 0xfe800000) == 0x3c800000 ||
			(word & 0xfe000000) == 0xac000000 || (word & 0x1e000000) == 0x04000000;
		arm64_reference(word, pages, &next);
		vector_push(out, next);
	}
	return address;
}

uint8_t *code_read(struct elf_file *file, uint64_t address, uint64_t size)
{
	AUTO_FREE uint8_t *code = NULL;
	uint64_t offset;

	if (size > MIN(CODE_SIZE_MAX, (uint64_t)file->status.st_size) ||
	    !elf_file_offset(file, address, &offset))
		return NULL;
	code = memory_alloc(size + CODE_SLACK);
	return pread(file->fd, code, size + CODE_SLACK, (off_t)offset) >= (ssize_t)size ? TAKE(code)
											: NULL;
}

bool instructions_jump_to(const instruction_vector *code, uint64_t address)
{
	vector_for_each(instruction, code)
		if (instruction->target == address && instruction->flow != FLOW_CALL)
			return true;
	return false;
}

struct sonde_error *instructions_decode(struct elf_file *file, uint64_t start, uint64_t end,
					instruction_vector *out)
{
	AUTO_FREE uint8_t *code = code_read(file, start, end - start);
	uint64_t reached;

	if (!code)
		return error_new(ERROR_CORRUPT, "cannot read the code at %#" PRIx64 " in %s", start,
				 file->path);
	if (file->header.e_machine == EM_AARCH64) {
		reached = arm64_decode(code, start, end, out);
	} else {
		CLEANUP(disassembler_close) struct disassembler disassembler = {};

		TRY(disassembler_open(&disassembler, file->is_32bit));
		reached = x86_decode(&disassembler, code, file->is_32bit, start, end, out);
	}
	if (reached < end)
		return error_new(ERROR_UNSUPPORTED,
				 "sonde does not know the instruction at %#" PRIx64
				 " in %s, so it cannot tell where the next begins",
				 reached, file->path);
	return NULL;
}

/* A trap between an exclusive load and its store fails the store, and the loop never ends. */
static bool arm64_is_in_atomic(struct elf_file *file, uint64_t address)
{
	uint32_t words[ARM64_ATOMIC_LENGTH_MAX];
	AUTO_FREE uint8_t *code = code_read(file, address - sizeof(words), sizeof(words));

	if (!code)
		return false;
	memcpy(words, code, sizeof(words));
	for (size_t i = ARRAY_SIZE(words); i--;) {
		uint32_t word = words[i];
		bool is_casp = (word & 0xbfa00000) == 0x08200000;

		if ((word & 0x3f800000) == 0x08000000 && !is_casp)
			return word >> 22 & 1;
		/* Control does not go on from b, br or ret. */
		if ((word & 0xfc000000) == 0x14000000 || (word & 0xfebf0000) == 0xd61f0000)
			break;
	}
	return false;
}

static enum probing arm64_probing(struct elf_file *file, uint64_t address)
{
	uint32_t word = arm64_word(file, address);

	if (arm64_is_in_atomic(file, address))
		return PROBING_FAILS;
	for (size_t i = 0; i < ARRAY_SIZE(arm64_probings); i++)
		if ((word & arm64_probings[i].mask) == arm64_probings[i].bits)
			return arm64_probings[i].probing;
	return PROBING_WORKS;
}

enum probing instruction_probing(struct elf_file *file, uint64_t address)
{
	if (file->header.e_machine == EM_AARCH64)
		return arm64_probing(file, address);
	AUTO_FREE uint8_t *code = code_read(file, address, 1);

	return code ? x86_probing(code, file->is_32bit) : PROBING_WORKS;
}

bool instruction_sets_go_scratch(struct elf_file *file, uint64_t address)
{
	uint32_t word = file->header.e_machine == EM_AARCH64 ? arm64_word(file, address) : 0;

	/* Arithmetic with a constant or with registers, or the load of a literal. */
	return (word & 31) == ARM64_GO_SCRATCH &&
	       ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000 ||
		(word & 0x3f000000) == 0x18000000);
}

uint64_t instructions_page(struct elf_file *file, uint64_t start, uint64_t end, unsigned number)
{
	AUTO_FREE uint8_t *code = code_read(file, start, end - start);
	uint64_t page = 0;
	uint32_t word;

	for (uint64_t address = start; code && address < end; address += sizeof(word)) {
		memcpy(&word, code + (address - start), sizeof(word));
		if (arm64_is_adrp(word) && (word & 31) == number)
			page = arm64_page(word, address);
	}
	return page;
}
