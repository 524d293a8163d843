/*
 * Constant propagation and removal of dead code, on the instructions of one function.
 *
 * The verifier too takes a frozen map's values as constants. But most of its passes first go over
 * every instruction, dead or not, and it leaves each load of a setting to be run at every event.
 * Only registers are followed here: whatever goes through the stack is left to the verifier.
 */
#include "loader/specialise.h"

#include <string.h>

#include "base/arena.h"

#define LOAD_WIDE (BPF_LD | BPF_IMM | BPF_DW)
#define JUMP (BPF_JMP | BPF_JA)
#define CALL (BPF_JMP | BPF_CALL)
#define EXIT (BPF_JMP | BPF_EXIT)

#define ARGUMENT_REGISTERS (BIT(BPF_REG_6) - BIT(BPF_REG_1))

/* A zeroed one may be anything. */
struct known {
	bool is_number;
	const struct binding *frozen; /* `bits` is then an offset into this */
	uint64_t bits;
};

struct registers {
	struct known of[MAX_BPF_REG];
};

struct place {
	struct registers *arriving; /* by the jumps seen so far, or NULL */
	uint16_t live;		    /* the registers that are read from here on */
	bool is_kept;
	uint32_t new_index;
};

struct function {
	struct loose_insn *code;
	struct place *places; /* one more than there are instructions */
	size_t count;
	struct arena arena;
};

static bool is_arithmetic(struct bpf_insn insn)
{
	return BPF_CLASS(insn.code) == BPF_ALU || BPF_CLASS(insn.code) == BPF_ALU64;
}

static bool is_jump(struct bpf_insn insn)
{
	return (BPF_CLASS(insn.code) == BPF_JMP || BPF_CLASS(insn.code) == BPF_JMP32) &&
	       insn.code != CALL && insn.code != EXIT;
}

static unsigned width_of(struct bpf_insn insn)
{
	return BPF_CLASS(insn.code) == BPF_ALU || BPF_CLASS(insn.code) == BPF_JMP32 ? 32 : 64;
}

/* Of arithmetic or a jump. In a swap of bytes this bit means something else. */
static bool has_source_register(struct bpf_insn insn)
{
	return BPF_SRC(insn.code) == BPF_X &&
	       !(is_arithmetic(insn) && BPF_OP(insn.code) == BPF_END);
}

static uint16_t registers_read(struct bpf_insn insn)
{
	uint16_t target = BIT(insn.dst_reg), source = BIT(insn.src_reg);

	switch (BPF_CLASS(insn.code)) {
	case BPF_LD:
		return 0;
	case BPF_LDX:
		return source;
	case BPF_ST:
		return target;
	case BPF_STX:
		return target | source | (insn.imm == BPF_CMPXCHG ? BIT(BPF_REG_0) : 0);
	}
	if (insn.code == CALL || insn.code == EXIT)
		return insn.code == CALL ? ARGUMENT_REGISTERS : BIT(BPF_REG_0);
	if (insn.code == JUMP || (is_arithmetic(insn) && BPF_OP(insn.code) == BPF_MOV))
		target = 0;
	return target | (has_source_register(insn) ? source : 0);
}

/* Whether setting its target register is all that an instruction does. */
static bool is_pure(struct bpf_insn insn)
{
	return is_arithmetic(insn) || insn.code == LOAD_WIDE || BPF_CLASS(insn.code) == BPF_LDX;
}

static uint16_t registers_written(struct bpf_insn insn)
{
	if (is_pure(insn))
		return BIT(insn.dst_reg);
	if (insn.code == CALL)
		return BIT(BPF_REG_0) | ARGUMENT_REGISTERS;
	if (BPF_CLASS(insn.code) == BPF_STX && insn.imm & BPF_FETCH)
		return BIT(insn.imm == BPF_CMPXCHG ? BPF_REG_0 : insn.src_reg);
	return 0;
}

static struct known number(uint64_t bits)
{
	return (struct known){ .is_number = true, .bits = bits };
}

static struct known operand_of(struct bpf_insn insn, const struct registers *now)
{
	return has_source_register(insn) ? now->of[insn.src_reg] : number((int64_t)insn.imm);
}

/* Division and the like are too rare in settings to be worth knowing. */
static struct known arithmetic_result(struct bpf_insn insn, struct known a, struct known b)
{
	unsigned width = width_of(insn), operation = BPF_OP(insn.code), shift = b.bits % width;
	uint64_t mask = bits_extend(~0ULL, width, false);

	/* An offset marks a signed variant. */
	if (insn.off)
		return (struct known){};
	if (operation == BPF_MOV && (width == 64 || b.is_number))
		return (struct known){ b.is_number, b.frozen, b.bits & mask };
	if (operation == BPF_ADD && width == 64 && a.frozen && b.is_number)
		return (struct known){ .frozen = a.frozen, .bits = a.bits + b.bits };
	if (!a.is_number || !b.is_number)
		return (struct known){};
	switch (operation) {
	case BPF_ADD:
		return number((a.bits + b.bits) & mask);
	case BPF_SUB:
		return number((a.bits - b.bits) & mask);
	case BPF_MUL:
		return number(a.bits * b.bits & mask);
	case BPF_AND:
		return number(a.bits & b.bits & mask);
	case BPF_OR:
		return number((a.bits | b.bits) & mask);
	case BPF_XOR:
		return number((a.bits ^ b.bits) & mask);
	case BPF_LSH:
		return number(a.bits << shift & mask);
	case BPF_RSH:
		return number((a.bits & mask) >> shift);
	case BPF_ARSH:
		return number((int64_t)bits_extend(a.bits, width, true) >> shift & mask);
	}
	return (struct known){};
}

static struct known loaded_result(struct bpf_insn insn, struct known address)
{
	static const uint8_t sizes[] = { [BPF_B] = 1, [BPF_H] = 2, [BPF_W] = 4, [BPF_DW] = 8 };
	uint64_t at = address.bits + insn.off, size = sizes[BPF_SIZE(insn.code)], bits = 0;

	if (!address.frozen || BPF_MODE(insn.code) != BPF_MEM || at > address.frozen->frozen_size ||
	    size > address.frozen->frozen_size - at)
		return (struct known){};
	memcpy(&bits, (const char *)address.frozen->frozen + at, size);
	return number(bits);
}

static struct known pure_result(const struct loose_insn *at, const struct registers *now)
{
	struct bpf_insn insn = at->insn;

	if (is_arithmetic(insn))
		return arithmetic_result(insn, now->of[insn.dst_reg], operand_of(insn, now));
	if (insn.code != LOAD_WIDE)
		return loaded_result(insn, now->of[insn.src_reg]);
	if (!at->target)
		return number((uint32_t)insn.imm | (uint64_t)at[1].insn.imm << 32);
	if (at->binding && at->binding->frozen)
		return (struct known){ .frozen = at->binding, .bits = (uint32_t)insn.imm };
	return (struct known){};
}

/* Gives 1 or 0 if it is known whether the jump is taken. */
static struct known jump_result(struct bpf_insn insn, const struct registers *now)
{
	struct known first = now->of[insn.dst_reg], second = operand_of(insn, now);
	int64_t a = (int64_t)bits_extend(first.bits, width_of(insn), true);
	int64_t b = (int64_t)bits_extend(second.bits, width_of(insn), true);
	/* Widening by the sign keeps the unsigned order too. */
	bool is_equal = a == b, is_less = a < b, is_below = (uint64_t)a < (uint64_t)b;
	const bool holds[] = {
		[BPF_JEQ >> 4] = is_equal,
		[BPF_JNE >> 4] = !is_equal,
		[BPF_JSET >> 4] = a & b,
		[BPF_JSLT >> 4] = is_less,
		[BPF_JSLE >> 4] = is_less || is_equal,
		[BPF_JSGT >> 4] = !is_less && !is_equal,
		[BPF_JSGE >> 4] = !is_less,
		[BPF_JLT >> 4] = is_below,
		[BPF_JLE >> 4] = is_below || is_equal,
		[BPF_JGT >> 4] = !is_below && !is_equal,
		[BPF_JGE >> 4] = !is_below,
		[0xf] = false,
	};

	if (insn.code == JUMP)
		return number(true);
	if (!first.is_number || !second.is_number)
		return (struct known){};
	return number(holds[BPF_OP(insn.code) >> 4]);
}

/* Leaves in `into` what both agree on. Returns whether that changed it. */
static bool registers_meet(struct registers *into, const struct registers *other)
{
	bool changed = false;

	for (int i = 0; i < MAX_BPF_REG; i++) {
		struct known *a = &into->of[i], b = other->of[i];

		if ((a->is_number || a->frozen) &&
		    (a->is_number != b.is_number || a->frozen != b.frozen || a->bits != b.bits)) {
			*a = (struct known){};
			changed = true;
		}
	}
	return changed;
}

/* Returns whether that tells the place anything new. */
static bool place_arrive(struct function *function, size_t index, const struct registers *now)
{
	struct place *place = &function->places[index];

	if (place->arriving)
		return registers_meet(place->arriving, now);
	place->arriving = arena_copy(&function->arena, now, sizeof(*now));
	return true;
}

static void result_write_in(struct bpf_insn *insn, struct known result)
{
	bool is_narrow = result.bits == (uint32_t)result.bits;

	if (result.is_number && (is_narrow || result.bits == (uint64_t)(int32_t)result.bits))
		*insn = (struct bpf_insn){ (is_narrow ? BPF_ALU : BPF_ALU64) | BPF_MOV | BPF_K,
					   insn->dst_reg, .imm = (int32_t)result.bits };
}

/* The verifier refuses some constants for a shift or a division, which it allows in a register. */
static void operand_write_in(struct bpf_insn *insn, const struct registers *now)
{
	unsigned operation = BPF_OP(insn->code);
	struct known operand = operand_of(*insn, now);

	if (is_arithmetic(*insn) && operation != BPF_ADD && operation != BPF_SUB &&
	    operation != BPF_MUL && operation != BPF_AND && operation != BPF_OR)
		return;
	if (!operand.is_number ||
	    (width_of(*insn) == 64 && operand.bits != (uint64_t)(int32_t)operand.bits))
		return;
	insn->code &= ~BPF_X;
	insn->src_reg = 0;
	insn->imm = (int32_t)operand.bits;
}

static void instruction_simplify(struct function *function, size_t index,
				 const struct registers *now)
{
	struct bpf_insn *insn = &function->code[index].insn;
	struct known taken = is_jump(*insn) ? jump_result(*insn, now) : (struct known){};

	function->places[index].is_kept = true;
	if (taken.is_number)
		*insn = (struct bpf_insn){ JUMP, .off = (int16_t)(taken.bits ? insn->off : 0) };
	else if (is_jump(*insn) || is_arithmetic(*insn))
		operand_write_in(insn, now);
	if (is_pure(*insn) && insn->code != LOAD_WIDE)
		result_write_in(insn, pure_result(&function->code[index], now));
}

/*
 * Follows the instructions that can be reached, from the first to the last. Returns whether a loop
 * needs another pass. Once none does, a last pass `simplifies` them.
 */
static bool constants_follow(struct function *function, bool simplifies)
{
	struct registers now = {};
	bool falls_in = true, again = false;

	for (size_t i = 0; i < function->count;
	     i += 1 + (function->code[i].insn.code == LOAD_WIDE)) {
		const struct registers *arriving = function->places[i].arriving;
		const struct loose_insn *at = &function->code[i];

		if (arriving && falls_in)
			registers_meet(&now, arriving);
		else if (arriving)
			now = *arriving;
		else if (!falls_in)
			continue;
		if (simplifies)
			instruction_simplify(function, i, &now);
		falls_in = at->insn.code != EXIT;
		if (is_pure(at->insn)) {
			now.of[at->insn.dst_reg] = pure_result(at, &now);
		} else if (is_jump(at->insn)) {
			struct known taken = jump_result(at->insn, &now);

			falls_in = !taken.is_number || !taken.bits;
			if (!taken.is_number || taken.bits)
				again |= place_arrive(function, i + 1 + at->insn.off, &now) &&
					 at->insn.off < 0;
		} else {
			for (unsigned left = registers_written(at->insn); left; left &= left - 1)
				now.of[__builtin_ctz(left)] = (struct known){};
		}
	}
	return again;
}

static uint16_t live_after(const struct function *function, size_t index)
{
	struct bpf_insn insn = function->code[index].insn;
	const struct place *next = &function->places[index + 1];

	if (insn.code == EXIT)
		return 0;
	if (is_jump(insn))
		return next[insn.off].live | (insn.code == JUMP ? 0 : next->live);
	return next[insn.code == LOAD_WIDE].live;
}

static bool has_effect(const struct function *function, size_t index)
{
	struct bpf_insn insn = function->code[index].insn;

	return !is_pure(insn) || live_after(function, index) & BIT(insn.dst_reg);
}

/* One pass from the end. Returns whether it found more registers to be live. */
static bool liveness_follow(struct function *function)
{
	bool changed = false;

	for (size_t i = function->count; i--;) {
		struct bpf_insn insn = function->code[i].insn;

		if (!function->places[i].is_kept)
			continue;

		uint16_t live = live_after(function, i);

		if (has_effect(function, i))
			live = (live & ~registers_written(insn)) | registers_read(insn);
		changed |= live != function->places[i].live;
		function->places[i].live = live;
	}
	return changed;
}

/* Drops what has no effect, and the jumps over nothing but what was dropped. */
static void useless_drop(struct function *function)
{
	size_t next_kept = function->count;

	for (size_t i = function->count; i--;) {
		struct bpf_insn insn = function->code[i].insn;
		struct place *place = &function->places[i];

		if (!place->is_kept)
			continue;
		place->is_kept = insn.code == JUMP ? insn.off < 0 || i + 1 + insn.off > next_kept
						   : has_effect(function, i);
		if (!place->is_kept)
			continue;
		place[1].is_kept |= insn.code == LOAD_WIDE;
		next_kept = i;
	}
}

static size_t gaps_close(struct function *function)
{
	struct place *places = function->places;
	size_t kept = 0;

	for (size_t i = 0; i < function->count; i++) {
		places[i].new_index = kept;
		kept += places[i].is_kept;
	}
	for (size_t i = 0; i < function->count; i++) {
		struct loose_insn moved = function->code[i];

		if (!places[i].is_kept)
			continue;
		if (is_jump(moved.insn))
			moved.insn.off = (int16_t)(places[i + 1 + moved.insn.off].new_index -
						   places[i].new_index - 1);
		function->code[places[i].new_index] = moved;
	}
	return kept;
}

size_t function_specialise(struct loose_insn *code, size_t count)
{
	struct function function = { code, .count = count };

	function.places = arena_array(&function.arena, struct place, count + 1);
	while (constants_follow(&function, false))
		;
	constants_follow(&function, true);
	while (liveness_follow(&function))
		;
	useless_drop(&function);
	count = gaps_close(&function);
	arena_free(&function.arena);
	return count;
}
