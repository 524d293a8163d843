/*
 * Gives each register of the intermediate form a BPF register or a stack slot, by linear scan.
 *
 * R0 to R2 are left to the emitter. R3 to R5 hold values that no call outlives, R6 to R9 any.
 */
#include "compiler/codegen/ir.h"

struct interval {
	uint32_t index;	     /* of the register */
	uint32_t start, end; /* instructions, from 1; 0 if nothing names it */
	bool crosses_call;
};

struct scan {
	struct ir *ir;
	struct home *homes;
	const struct interval *holders[BPF_REG_9 + 1];
	VECTOR(struct slot) slots;
};

struct slot {
	int16_t offset;
	uint32_t busy_until;
};

static void interval_touch(struct interval *intervals, struct ir_value value, uint32_t at,
			   uint32_t last_call)
{
	if (value.kind != IR_REGISTER)
		return;
	struct interval *interval = &intervals[value.number];

	interval->index = value.number;
	interval->start = interval->start ?: at;
	interval->end = at;
	interval->crosses_call |= last_call > interval->start;
}

static void intervals_find(const struct ir *ir, struct interval *intervals)
{
	uint32_t at = 0, last_call = 0;

	vector_for_each(instruction, &ir->instructions) {
		at++;
		for (int i = 0; i < IR_ARGUMENTS_MAX; i++) {
			/* Arguments move in order, so R3 is written before the fourth is read. */
			if (instruction->op == IR_CALL && i >= 3)
				last_call = at;
			interval_touch(intervals, instruction->operands[i], at, last_call);
		}
		interval_touch(intervals, instruction->result, at, last_call);
		/*
		 * Later arguments arrive in R3 to R5, so none of them may be moved to one of those.
		 */
		if (instruction->op == IR_ARGUMENT && instruction->code)
			intervals[instruction->result.number].crosses_call = true;
	}
}

/* A value that is not wholly inside a loop must survive all of it. Returns whether any grew. */
static bool intervals_cover(const struct ir *ir, struct interval *intervals, uint32_t top,
			    uint32_t bottom)
{
	bool has_call = false, has_grown = false;

	for (uint32_t at = top; at < bottom; at++)
		has_call |= ir->instructions.items[at - 1].op == IR_CALL;
	for (struct interval *value = intervals; value < intervals + ir->register_count; value++) {
		bool is_apart = value->end < top || value->start > bottom;

		if (is_apart || (value->start > top && value->end <= bottom))
			continue;
		has_grown |= value->start > top || value->end < bottom;
		value->start = MIN(value->start, top);
		value->end = MAX(value->end, bottom);
		value->crosses_call |= has_call;
	}
	return has_grown;
}

/* Covering one loop can take a value into another that overlaps it, so this is repeated. */
static void loops_cover(const struct ir *ir, struct interval *intervals)
{
	for (bool has_grown = true; has_grown;) {
		AUTO_FREE uint32_t *tops = memory_alloc(ir->label_used.count * sizeof(*tops));
		uint32_t at = 0;

		has_grown = false;
		vector_for_each(instruction, &ir->instructions) {
			at++;
			if (instruction->op == IR_LABEL)
				tops[instruction->label] = at;
			else if (instruction->op == IR_BRANCH && tops[instruction->label])
				has_grown |= intervals_cover(ir, intervals,
							     tops[instruction->label], at);
		}
	}
}

static void spill(struct scan *scan, const struct interval *interval)
{
	struct slot *free_slot = NULL;

	vector_for_each(slot, &scan->slots) {
		if (slot->busy_until <= interval->start)
			free_slot = slot;
	}
	if (!free_slot)
		free_slot = vector_push(
			&scan->slots,
			(struct slot){ .offset = (int16_t)ir_frame(scan->ir, 8).number });
	free_slot->busy_until = interval->end;
	scan->homes[interval->index] = (struct home){ .slot = free_slot->offset };
}

/* Takes a free register, or else the one whose value is needed for longest. */
static void interval_assign(struct scan *scan, const struct interval *interval)
{
	int chosen = 0;
	const struct interval *evicted = interval;

	for (int reg = interval->crosses_call ? BPF_REG_6 : BPF_REG_3; reg <= BPF_REG_9; reg++) {
		const struct interval *holder = scan->holders[reg];

		if (!holder || holder->end <= interval->start) {
			chosen = reg;
			evicted = NULL;
			break;
		}
		if (holder->end > evicted->end) {
			chosen = reg;
			evicted = holder;
		}
	}
	if (evicted)
		spill(scan, evicted);
	if (chosen) {
		scan->holders[chosen] = interval;
		scan->homes[interval->index] = (struct home){ .reg = chosen };
	}
}

static int interval_compare(const void *a, const void *b)
{
	return (int)((const struct interval *)a)->start - (int)((const struct interval *)b)->start;
}

void ir_allocate(struct ir *ir, struct home *homes)
{
	AUTO_FREE struct interval *intervals =
		memory_alloc(ir->register_count * sizeof(*intervals));
	struct scan scan = { .ir = ir, .homes = homes };

	intervals_find(ir, intervals);
	loops_cover(ir, intervals);
	qsort(intervals, ir->register_count, sizeof(*intervals), interval_compare);
	/* A value that nothing reads keeps the zeroed home, and is never stored. */
	for (uint32_t i = 0; i < ir->register_count; i++) {
		if (intervals[i].start < intervals[i].end)
			interval_assign(&scan, &intervals[i]);
	}
	vector_free(&scan.slots);
}
