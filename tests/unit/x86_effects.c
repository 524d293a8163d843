/* Capstone is the judge of what sonde takes for an instruction that a probe may pass. */
#include "symbols/x86_effects.h"

#include <capstone.h>

#include "sinks_support.h"

#define ROUNDS 300000
#define STACK_POINTER 7

/* Every name of each register, in DWARF's order. */
static const char *const names[] = {
	" rax eax ax al ah ",	" rdx edx dx dl dh ",	" rcx ecx cx cl ch ",
	" rbx ebx bx bl bh ",	" rsi esi si sil ",	" rdi edi di dil ",
	" rbp ebp bp bpl ",	" rsp esp sp spl ",	" r8 r8d r8w r8b ",
	" r9 r9d r9w r9b ",	" r10 r10d r10w r10b ", " r11 r11d r11w r11b ",
	" r12 r12d r12w r12b ", " r13 r13d r13w r13b ", " r14 r14d r14w r14b ",
	" r15 r15d r15w r15b ",
};

static uint32_t registers_written(csh handle, const cs_insn *decoded)
{
	uint8_t read_count, written_count;
	cs_regs read, written;
	uint32_t set = 0;
	char word[16];

	assert_int_equal(
		cs_regs_access(handle, decoded, read, &read_count, written, &written_count), 0);
	for (unsigned i = 0; i < written_count; i++) {
		snprintf(word, sizeof(word), " %s ", cs_reg_name(handle, written[i]));
		for (unsigned number = 0; number < ARRAY_SIZE(names); number++)
			set |= strstr(names[number], word) ? BIT(number) : 0;
	}
	return set;
}

static bool only_compares(const cs_insn *decoded)
{
	return decoded->id == X86_INS_TEST || decoded->id == X86_INS_CMP;
}

static bool memory_is_harmless(const cs_insn *decoded, struct x86_effect effect)
{
	const cs_x86 *x86 = &decoded->detail->x86;

	for (unsigned i = 0; i < x86->op_count; i++) {
		const x86_op_mem *memory = &x86->operands[i].mem;

		if (x86->operands[i].type != X86_OP_MEM || decoded->id == X86_INS_LEA ||
		    decoded->id == X86_INS_NOP)
			continue;
		if ((i == 0 && !only_compares(decoded)) ||
		    (memory->index && memory->index != X86_REG_RIZ))
			return false;
		if (memory->segment == X86_REG_FS)
			return !memory->base;
		return memory->base == X86_REG_RIP || memory->base == X86_REG_RSP ||
		       (memory->base == X86_REG_RBP && effect.reads_frame);
	}
	return true;
}

static void plain_instructions_do_no_more_than_is_said(void **state)
{
	static const uint8_t starts[] = { 0x66, 0x64, 0x48, 0x41, 0x4c, 0x40, 0x0f, 0x0f };
	unsigned seed = 1, judged = 0;
	csh handle;

	(void)state;
	assert_int_equal(cs_open(CS_ARCH_X86, CS_MODE_64, &handle), 0);
	cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);

	cs_insn *decoded = cs_malloc(handle);

	for (int round = 0; round < ROUNDS; round++) {
		uint8_t bytes[X86_SIZE_MAX];
		const uint8_t *next = bytes;
		size_t size = sizeof(bytes);
		uint64_t address = 0;

		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = i < (size_t)round % 3 ? starts[rand_r(&seed) % sizeof(starts)]
							 : rand_r(&seed) >> 8;

		struct x86_effect effect = x86_effect_of(bytes);

		if (effect.kind == X86_OTHER ||
		    !cs_disasm_iter(handle, &next, &size, &address, decoded))
			continue;

		/* Capstone 4 has some of the forms of test write to their operand. */
		uint32_t written = only_compares(decoded) ? 0 : registers_written(handle, decoded);
		uint32_t said = effect.writes | (effect.stack ? BIT(STACK_POINTER) : 0);

		/* It also has cqo and its kin write to the register that they only read. */
		if (decoded->id == X86_INS_CQO || decoded->id == X86_INS_CDQ ||
		    decoded->id == X86_INS_CWD)
			written &= ~BIT(0);
		judged++;
		if (effect.size != decoded->size ||
		    (effect.kind == X86_PLAIN &&
		     (written & ~said || !memory_is_harmless(decoded, effect))))
			fail_msg("%s %s (%02x %02x %02x): size %u, writes %#x", decoded->mnemonic,
				 decoded->op_str, bytes[0], bytes[1], bytes[2], effect.size, said);
	}
	assert_true(judged > ROUNDS / 10);
	cs_free(decoded, 1);
	cs_close(&handle);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plain_instructions_do_no_more_than_is_said),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
