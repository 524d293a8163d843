/* A random function gives the same results once it is specialised. The kernel runs both. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/file.h"
#include "base/vector.h"
#include "loader/maps.h"
#include "loader/specialise.h"

#define FUNCTIONS 1500
#define INPUTS 4

/* r0 to r5 hold values. */
#define VALUES 6
#define CONTEXT BPF_REG_6
#define SETTINGS BPF_REG_7
#define COUNTER BPF_REG_8

#define PICK(...) ((int64_t[]){ __VA_ARGS__ }[random() % ARRAY_SIZE(((int64_t[]){ __VA_ARGS__ }))])

static uint64_t frozen[8];
static struct binding settings = { "settings", -1, true, frozen, .frozen_size = sizeof(frozen) };
static VECTOR(struct loose_insn) code;

static size_t emit(uint8_t opcode, int target, int source, int offset, int64_t constant)
{
	struct bpf_insn insn = { opcode, target, source, (int16_t)offset, (int32_t)constant };

	vector_push(&code, (struct loose_insn){ .insn = insn });
	return code.count - 1;
}

static void jump_land(size_t jump)
{
	code.items[jump].insn.off = (int16_t)(code.count - jump - 1);
}

static int value(void)
{
	return (int)(random() % VALUES);
}

static int64_t constant(void)
{
	return PICK(0, 0, 1, -1, 31, 32, 64, INT32_MAX, INT32_MIN, UINT32_MAX, 1LL << 32, INT64_MIN,
		    random(), -random() * random());
}

static void settings_address_load(int offset)
{
	size_t at = emit(BPF_LD | BPF_DW, SETTINGS, BPF_PSEUDO_MAP_VALUE, 0, offset);

	code.items[at].target = code.items[at].binding = &settings;
	emit(0, 0, 0, 0, 0);
}

static void value_load(int target)
{
	int size = (int)PICK(BPF_B, BPF_H, BPF_W, BPF_DW);
	int64_t wide = constant();

	switch (random() % 6) {
	case 0:
		emit(BPF_LDX | BPF_MEM | BPF_DW, target, CONTEXT, (int)(random() % 2 * 8), 0);
		break;
	case 1:
		emit(BPF_LD | BPF_DW, target, 0, 0, wide);
		emit(0, 0, 0, 0, wide >> 32);
		break;
	case 2:
		settings_address_load((int)(random() % 2 * 8));
		emit(BPF_ALU64 | BPF_ADD, SETTINGS, 0, 0, random() % 2 * 8);
		/* fall through */
	default:
		emit(BPF_LDX | BPF_MEM | size, target, SETTINGS, (int)(random() % 6 * 8), 0);
	}
}

static void arithmetic_write(void)
{
	int class = (int)PICK(BPF_ALU, BPF_ALU64), target = value(), source = value();
	int operation = (int)PICK(BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_OR, BPF_XOR, BPF_MOV);

	switch (random() % 8) {
	case 0:
		emit(class | PICK(BPF_LSH, BPF_RSH, BPF_ARSH, BPF_DIV, BPF_MOD), target, 0, 0,
		     1 + random() % 31);
		break;
	case 1:
		emit(BPF_ALU64 | BPF_AND, source, 0, 0, class == BPF_ALU ? 31 : 63);
		emit(class | PICK(BPF_LSH, BPF_RSH, BPF_ARSH, BPF_DIV) | BPF_X, target, source, 0,
		     0);
		break;
	case 2:
		if (random() % 2)
			emit(class | BPF_NEG, target, 0, 0, 0);
		else
			emit(BPF_ALU | BPF_END | BPF_TO_BE, target, 0, 0, PICK(16, 32, 64));
		break;
	case 3:
	case 4:
		emit(class | operation, target, 0, 0, constant());
		break;
	default:
		emit(class | operation | BPF_X, target, source, 0, 0);
	}
}

static size_t condition_write(void)
{
	int opcode = (int)(PICK(BPF_JMP, BPF_JMP32) | PICK(BPF_JEQ, BPF_JNE, BPF_JSET, BPF_JGT,
							   BPF_JGE, BPF_JLT, BPF_JLE, BPF_JSGT,
							   BPF_JSGE, BPF_JSLT, BPF_JSLE));

	if (random() % 2)
		return emit(opcode | BPF_X, value(), value(), 0, 0);
	return emit(opcode, value(), 0, 0, constant());
}

static void memory_use_write(void)
{
	int operation = (int)PICK(BPF_ADD, BPF_ADD | BPF_FETCH, BPF_XCHG, BPF_CMPXCHG);

	emit(BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, value(), -8, 0);
	emit(BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_10, value(), -8, operation);
	emit(BPF_LDX | BPF_MEM | BPF_DW, value(), BPF_REG_10, -8, 0);
}

static void block_write(int depth, bool in_loop)
{
	for (long count = random() % 6; count >= 0; count--) {
		long kind = random() % (depth ? 12 : 8);

		if (kind < 4) {
			arithmetic_write();
		} else if (kind < 7) {
			value_load(value());
		} else if (kind == 7) {
			memory_use_write();
		} else if (kind == 8 && !in_loop) {
			size_t start = emit(BPF_ALU64 | BPF_MOV, COUNTER, 0, 0, 0);

			block_write(depth - 1, true);
			emit(BPF_ALU64 | BPF_ADD, COUNTER, 0, 0, 1);
			emit(BPF_JMP | BPF_JLT, COUNTER, 0, (int)(start - code.count),
			     PICK(1, 2, 3));
		} else if (kind == 9) {
			emit(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_get_current_pid_tgid);
			for (int i = 1; i < VALUES; i++)
				value_load(i);
		} else {
			size_t otherwise = condition_write();

			block_write(depth - 1, in_loop);

			size_t end = emit(BPF_JMP | BPF_JA, 0, 0, 0, 0);

			jump_land(otherwise);
			block_write(depth - 1, in_loop);
			jump_land(end);
		}
	}
}

/* The result has something of each bit of most values, and the others are dead at the end. */
static void function_write(void)
{
	code.count = 0;
	emit(BPF_ALU64 | BPF_MOV | BPF_X, CONTEXT, BPF_REG_1, 0, 0);
	settings_address_load(0);
	for (int i = 0; i < VALUES; i++)
		value_load(i);
	block_write(2, false);
	block_write(2, false);
	for (int i = 1; i < VALUES - 1; i++) {
		emit(BPF_ALU64 | BPF_MUL, BPF_REG_0, 0, 0, 1000003);
		emit(BPF_ALU64 | BPF_ADD | BPF_X, BPF_REG_0, i, 0, 0);
	}
	emit(BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_0, 0, 0);
	emit(BPF_ALU64 | BPF_RSH, BPF_REG_1, 0, 0, 32);
	emit(BPF_ALU64 | BPF_XOR | BPF_X, BPF_REG_0, BPF_REG_1, 0, 0);
	emit(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static int function_load(void)
{
	AUTO_VECTOR VECTOR(struct bpf_insn) linked = {};
	union bpf_attr attributes;

	vector_for_each(at, &code) {
		struct bpf_insn insn = at->insn;

		if (at->binding)
			insn.imm = settings.fd;
		else if (at > code.items && at[-1].binding)
			insn.imm = at[-1].insn.imm;
		vector_push(&linked, insn);
	}
	memset(&attributes, 0, sizeof(attributes));
	attributes.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
	attributes.license = POINTER("Dual MIT/GPL");
	attributes.insns = POINTER(linked.items);
	attributes.insn_cnt = linked.count;

	int program = KERNEL_BPF(BPF_PROG_LOAD, &attributes);

	if (program < 0)
		fail_msg("cannot load a function: %s", strerror(-program));
	return program;
}

static uint32_t function_run(int program, const int64_t arguments[2])
{
	union bpf_attr attributes;

	memset(&attributes, 0, sizeof(attributes));
	attributes.test.prog_fd = program;
	attributes.test.ctx_in = POINTER(arguments);
	attributes.test.ctx_size_in = 2 * sizeof(*arguments);
	assert_int_equal(KERNEL_BPF(BPF_PROG_TEST_RUN, &attributes), 0);
	return attributes.test.retval;
}

static void random_functions_keep_their_results(void **state)
{
	(void)state;
	for (unsigned seed = 1; seed <= FUNCTIONS; seed++) {
		srandom(seed);
		for (size_t i = 0; i < ARRAY_SIZE(frozen); i++)
			frozen[i] = constant();
		assert_null(frozen_map_new("settings", frozen, sizeof(frozen), &settings.fd));
		function_write();

		AUTO_CLOSE int original = function_load();

		code.count = function_specialise(code.items, code.count);

		AUTO_CLOSE int specialised = function_load();

		for (int i = 0; i < INPUTS; i++) {
			const int64_t arguments[] = { constant(), constant() };

			if (function_run(original, arguments) !=
			    function_run(specialised, arguments))
				fail_msg("the function of seed %u has changed", seed);
		}
		fd_close(&settings.fd);
	}
	vector_free(&code);
}

static void a_setting_leaves_only_its_own_branch(void **state)
{
	(void)state;
	for (frozen[1] = 0; frozen[1] < 2; frozen[1]++) {
		settings_address_load(0);
		emit(BPF_LDX | BPF_MEM | BPF_B, BPF_REG_2, SETTINGS, 8, 0);
		emit(BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, 70);
		emit(BPF_JMP | BPF_JEQ, BPF_REG_2, 0, 2, 0);
		emit(BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, 6);
		emit(BPF_ALU64 | BPF_ADD | BPF_X, BPF_REG_0, BPF_REG_2, 0, 0);
		emit(BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
		assert_int_equal(function_specialise(code.items, code.count), 2);
		assert_int_equal(code.items[0].insn.imm, frozen[1] ? 7 : 70);
		vector_free(&code);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_functions_keep_their_results),
		cmocka_unit_test(a_setting_leaves_only_its_own_branch),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
