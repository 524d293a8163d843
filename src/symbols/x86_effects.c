/* Decodes the instructions that prologues and epilogues are made of, and refuses all others. */
#include "symbols/x86_effects.h"

#include <string.h>

#include "arch/arch.h"

/* Registers, as instructions number them. */
enum {
	AX = 0,
	DX = 2,
	SP = 4,
	BP = 5,
};

enum rex {
	REX_B = 1,
	REX_X = 2,
	REX_R = 4,
	REX_W = 8,
};

#define PREFIX_WORD 0x66
#define PREFIX_FS 0x64
#define TWO_BYTES 0x100 /* added to an opcode that follows 0f */
#define ANY_GROUP 0xff
#define GROUP_ADD 0
#define GROUP_SUB 5

/* The register that an instruction changes. */
enum output {
	TO_NONE,
	TO_REG, /* of the ModRM byte's two operands */
	TO_RM,
	TO_OPCODE, /* the one in its low three bits */
	TO_AX,
	TO_DX,
};

enum form {
	MODRM = 1 << 0,
	NO_ACCESS = 1 << 1, /* its memory operand is only an address */
	NO_MEMORY = 1 << 2, /* plain only between registers */
	BYTE = 1 << 3,	    /* its output is one */
	SIZED = 1 << 4,	    /* the same if the opcode is even, and then so is an IMMEDIATE */
	IMMEDIATE_BYTE = 1 << 5,
	IMMEDIATE = 1 << 6, /* of the operands' size, but no more than 4 bytes */
	IMMEDIATE_WHOLE = 1 << 7,
};

/* The first row that matches. `groups` has a bit for each value of ModRM's middle field. */
static const struct row {
	uint16_t mask, opcode;
	uint8_t groups, form;
	enum output output;
} rows[] = {
	{ 0x1fc, 0x038, ANY_GROUP, MODRM, TO_NONE },			    /* cmp */
	{ 0x1fe, 0x03c, ANY_GROUP, SIZED | IMMEDIATE, TO_NONE },	    /* cmp */
	{ 0x1c6, 0x000, ANY_GROUP, MODRM | SIZED, TO_RM },		    /* add to xor */
	{ 0x1c6, 0x002, ANY_GROUP, MODRM | SIZED, TO_REG },		    /* add to xor */
	{ 0x1c6, 0x004, ANY_GROUP, SIZED | IMMEDIATE, TO_AX },		    /* add to xor */
	{ 0x1f8, 0x058, ANY_GROUP, 0, TO_OPCODE },			    /* pop */
	{ 0x1ff, 0x063, ANY_GROUP, MODRM, TO_REG },			    /* movsxd */
	{ 0x1ff, 0x069, ANY_GROUP, MODRM | IMMEDIATE, TO_REG },		    /* imul */
	{ 0x1ff, 0x06b, ANY_GROUP, MODRM | IMMEDIATE_BYTE, TO_REG },	    /* imul */
	{ 0x1fe, 0x080, 0x80, MODRM | SIZED | IMMEDIATE, TO_NONE },	    /* cmp */
	{ 0x1fe, 0x080, 0x7f, MODRM | SIZED | IMMEDIATE, TO_RM },	    /* add to xor */
	{ 0x1ff, 0x083, 0x80, MODRM | IMMEDIATE_BYTE, TO_NONE },	    /* cmp */
	{ 0x1ff, 0x083, 0x7f, MODRM | IMMEDIATE_BYTE, TO_RM },		    /* add to xor */
	{ 0x1fe, 0x084, ANY_GROUP, MODRM, TO_NONE },			    /* test */
	{ 0x1fe, 0x088, ANY_GROUP, MODRM | SIZED, TO_RM },		    /* mov */
	{ 0x1fe, 0x08a, ANY_GROUP, MODRM | SIZED, TO_REG },		    /* mov */
	{ 0x1ff, 0x08d, ANY_GROUP, MODRM | NO_ACCESS, TO_REG },		    /* lea */
	{ 0x1ff, 0x098, ANY_GROUP, 0, TO_AX },				    /* cltq */
	{ 0x1ff, 0x099, ANY_GROUP, 0, TO_DX },				    /* cqto */
	{ 0x1fe, 0x0a8, ANY_GROUP, SIZED | IMMEDIATE, TO_NONE },	    /* test */
	{ 0x1f8, 0x0b0, ANY_GROUP, BYTE | IMMEDIATE_BYTE, TO_OPCODE },	    /* mov */
	{ 0x1f8, 0x0b8, ANY_GROUP, IMMEDIATE_WHOLE, TO_OPCODE },	    /* mov */
	{ 0x1fe, 0x0c0, ANY_GROUP, MODRM | SIZED | IMMEDIATE_BYTE, TO_RM }, /* shifts */
	{ 0x1fe, 0x0c6, 0x01, MODRM | SIZED | IMMEDIATE, TO_RM },	    /* mov */
	{ 0x1fc, 0x0d0, ANY_GROUP, MODRM | SIZED, TO_RM },		    /* shifts */
	{ 0x1fe, 0x0f6, 0x01, MODRM | SIZED | IMMEDIATE, TO_NONE },	    /* test */
	{ 0x1fe, 0x0f6, 0x0c, MODRM | SIZED, TO_RM },			    /* not, neg */
	{ 0x1fe, 0x0fe, 0x03, MODRM | SIZED, TO_RM },			    /* inc, dec */
	{ 0x1ff, 0x11f, 0x01, MODRM | NO_ACCESS, TO_NONE },		    /* nop */
	{ 0x1ff, 0x128, ANY_GROUP, MODRM | NO_MEMORY, TO_NONE },	    /* movaps */
	{ 0x1f0, 0x140, ANY_GROUP, MODRM, TO_REG },			    /* cmov */
	{ 0x1ff, 0x157, ANY_GROUP, MODRM | NO_MEMORY, TO_NONE },	    /* xorps */
	{ 0x1ff, 0x16e, ANY_GROUP, MODRM | NO_MEMORY, TO_NONE },	    /* movd */
	{ 0x1f0, 0x190, ANY_GROUP, MODRM | BYTE, TO_RM },		    /* set */
	{ 0x1ff, 0x1af, ANY_GROUP, MODRM, TO_REG },			    /* imul */
	{ 0x1f6, 0x1b6, ANY_GROUP, MODRM, TO_REG },			    /* movzx, movsx */
	{ 0x1ff, 0x1ef, ANY_GROUP, MODRM | NO_MEMORY, TO_NONE },	    /* pxor */
};

struct decoder {
	const uint8_t *next;
	unsigned rex, opcode, group, rm;
	bool is_word, is_thread_local, is_memory;
	int64_t immediate;
	struct x86_effect effect;
};

static int64_t number_take(struct decoder *decoder, unsigned size)
{
	uint64_t number = 0;

	memcpy(&number, decoder->next, size);
	decoder->next += size;
	return size ? (int64_t)bits_extend(number, 8 * size, true) : 0;
}

/* Takes the ModRM byte and what follows from it. Returns whether the operand can be read. */
static bool operand_take(struct decoder *decoder)
{
	unsigned mode = *decoder->next >> 6, base = *decoder->next++ & 7, index = SP;
	bool has_index_byte = mode != 3 && base == SP;

	decoder->is_memory = mode != 3;
	if (has_index_byte) {
		index = (*decoder->next >> 3 & 7) | (decoder->rex & REX_X ? 8 : 0);
		base = *decoder->next++ & 7;
	}

	bool has_base = mode != 0 || base != BP;
	int64_t displacement = number_take(decoder, mode == 2 || !has_base ? 4 : mode == 1);

	decoder->rm = base | (decoder->rex & REX_B ? 8 : 0);
	if (!decoder->is_memory)
		return true;
	if (index != SP)
		return false;
	/*
	 * With no base it is relative to the program counter, or after an index byte to the
	 * segment.
	 */
	if (!has_base || decoder->is_thread_local)
		return !has_base && has_index_byte == decoder->is_thread_local;
	decoder->effect.reads_frame = decoder->rm == BP;
	return decoder->rm == BP || (decoder->rm == SP && displacement >= 0);
}

static unsigned immediate_size(const struct decoder *decoder, unsigned form)
{
	if (form & IMMEDIATE_BYTE || (form & IMMEDIATE && form & BYTE))
		return 1;
	if (!(form & (IMMEDIATE | IMMEDIATE_WHOLE)))
		return 0;
	if (decoder->rex & REX_W)
		return form & IMMEDIATE_WHOLE ? 8 : 4;
	return decoder->is_word ? 2 : 4;
}

/* Returns whether the change is one that can be described. */
static bool output_take(struct decoder *decoder, enum output output, bool is_byte)
{
	static const uint8_t dwarf_numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5 };
	const unsigned numbers[] = {
		[TO_REG] = decoder->group | (decoder->rex & REX_R ? 8 : 0),
		[TO_RM] = decoder->rm,
		[TO_OPCODE] = (decoder->opcode & 7) | (decoder->rex & REX_B ? 8 : 0),
		[TO_AX] = AX,
		[TO_DX] = DX,
	};
	/* Without a REX prefix, bytes 4 to 7 are the second ones of the first four registers. */
	unsigned number = numbers[output] & (is_byte && !decoder->rex ? 3 : 15);

	if (output == TO_NONE)
		return true;
	if (output == TO_RM && decoder->is_memory)
		return false;
	if (number != SP) {
		decoder->effect.writes = BIT(number < 8 ? dwarf_numbers[number] : number);
		return true;
	}
	if ((decoder->opcode != 0x81 && decoder->opcode != 0x83) || !(decoder->rex & REX_W) ||
	    (decoder->group != GROUP_ADD && decoder->group != GROUP_SUB) ||
	    decoder->immediate == INT32_MIN)
		return false;
	decoder->effect.stack =
		(int32_t)(decoder->group == GROUP_ADD ? decoder->immediate : -decoder->immediate);
	return true;
}

static bool row_decode(struct decoder *decoder, const struct row *row)
{
	unsigned form = row->form | (row->form & SIZED && !(decoder->opcode & 1) ? BYTE : 0);
	bool is_readable = !(form & MODRM) || operand_take(decoder);

	if (form & NO_ACCESS)
		decoder->effect.reads_frame = false;
	else if (!is_readable || (form & NO_MEMORY && decoder->is_memory))
		return false;
	decoder->immediate = number_take(decoder, immediate_size(decoder, form));
	if (decoder->opcode >> 3 == 0x58 >> 3)
		decoder->effect.stack = decoder->is_word ? 2 : 8;
	return output_take(decoder, row->output, form & BYTE);
}

static struct x86_effect integer_effect(const uint8_t *bytes)
{
	struct decoder decoder = { bytes, .effect.kind = X86_PLAIN };

	decoder.next += decoder.is_word = *decoder.next == PREFIX_WORD;
	decoder.next += decoder.is_thread_local = *decoder.next == PREFIX_FS;
	if (*decoder.next >> 4 == 4)
		decoder.rex = *decoder.next++;
	decoder.opcode = *decoder.next++;
	if (decoder.opcode == 0x0f)
		decoder.opcode = TWO_BYTES + *decoder.next++;
	decoder.group = *decoder.next >> 3 & 7;
	for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		if ((decoder.opcode & row->mask) != row->opcode ||
		    !(row->groups & BIT(decoder.group)))
			continue;
		if (!row_decode(&decoder, row))
			break;
		decoder.effect.size = decoder.next - bytes;
		return decoder.effect;
	}
	return (struct x86_effect){};
}

/* The size of a vpxor, vmovd or vpbroadcast between registers that this processor has; or 0. */
static unsigned vector_size(const uint8_t *bytes)
{
	unsigned prefix = bytes[0] == 0xc5 ? 2 : bytes[0] == 0xc4 ? 3 : bytes[0] == 0x62 ? 4 : 0;
	unsigned map = prefix == 2 ? 1 : bytes[1] & (prefix == 3 ? 0x1f : 0x07);

	if (!prefix || bytes[prefix + 1] >> 6 != 3 ||
	    !(map == 1	 ? memchr("\x6e\xef", bytes[prefix], 2)
	      : map == 2 ? memchr("\x58\x78\x7a\x7c", bytes[prefix], 4)
			 : NULL))
		return 0;
	for (const char *const *level = arch_levels(); *level; level++)
		if (!strcmp(*level, prefix == 4 ? "x86-64-v4" : "x86-64-v3"))
			return prefix + 2;
	return 0;
}

struct x86_effect x86_effect_of(const uint8_t *bytes)
{
	/* Each has just the prefixes with which every kernel emulates it. */
	static const struct {
		uint8_t length, bytes[5], last_mask;
		struct x86_effect effect;
	} fixed[] = {
		{ 1, { 0x50 }, 0xf8, { X86_PUSH, .size = 1 } },
		{ 2, { 0x41, 0x50 }, 0xf8, { X86_PUSH, .size = 2 } },
		{ 1, { 0x90 }, 0xff, { X86_NOP, .size = 1 } },
		{ 5, { 0x66, 0x2e, 0x0f, 0x1f, 0x84 }, 0xff, { X86_LONG_NOP, .size = 10 } },
		{ 1, { 0xeb }, 0xff, { X86_JUMP, .size = 2 } },
		{ 1, { 0xe9 }, 0xff, { X86_JUMP, .size = 5 } },
		{ 1, { 0x70 }, 0xf0, { X86_BRANCH, .size = 2 } },
		{ 2, { 0x0f, 0x80 }, 0xf0, { X86_BRANCH, .size = 6 } },
		{ 1, { 0xe8 }, 0xff, { X86_CALL, .size = 5 } },
		{ 2, { 0x66, 0x90 }, 0xff, { X86_PLAIN, .size = 2 } },		   /* nop */
		{ 4, { 0xf3, 0x0f, 0x1e, 0xfa }, 0xff, { X86_PLAIN, .size = 4 } }, /* endbr64 */
	};

	for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
		struct x86_effect effect = fixed[i].effect;
		unsigned last = fixed[i].length - 1;

		effect.condition = bytes[last] & 15;
		if (!memcmp(bytes, fixed[i].bytes, last) &&
		    (bytes[last] & fixed[i].last_mask) == fixed[i].bytes[last])
			return effect;
	}

	unsigned size = vector_size(bytes);

	return size ? (struct x86_effect){ X86_PLAIN, .size = size } : integer_effect(bytes);
}
