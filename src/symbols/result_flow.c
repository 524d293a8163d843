/* Walks every way from a call to the function's end, keeping track of where its result lies. */
#include "symbols/result_flow.h"

#include "arch/arch.h"
#include "base/text.h"
#include "symbols/result_step.h"

#define STEPS_MAX 5000
#define INSTRUCTION_SIZE_MAX 16
#define REGISTER_PLACES 34 /* the bits of a set of places that follow these are for memory */
#define MEMORY_PLACES (64 - REGISTER_PLACES)
#define ERRNO_BITS 12

struct result_flow {
	struct kernel_code *code;
	struct disassembler disassembler;
	struct map steps; /* by address */
	struct map fates; /* by site and error */
	struct arena arena;
};

/* One way through the code. It has no padding, so that its bytes can be hashed. */
struct way {
	uint64_t address;
	uint64_t holders; /* the places that have the value */
	uint64_t truths;  /* a bit for each condition that is known to hold */
};

struct walk {
	struct result_flow *flow;
	const struct kernel_function *function;
	int64_t value;
	struct result_fate *fate;
	VECTOR(struct way) ways; /* that are still to be walked */
	uint64_t memory[MEMORY_PLACES];
	unsigned memory_count;
};

struct sonde_error *result_flow_new(struct kernel_code *code, struct result_flow **flow)
{
	*flow = memory_new(struct result_flow);
	(*flow)->code = code;
	return arch.abi == ABI_X86_64 ? disassembler_open(&(*flow)->disassembler, false) : NULL;
}

void result_flow_free(struct result_flow *flow)
{
	if (!flow)
		return;
	disassembler_close(&flow->disassembler);
	map_free(&flow->steps);
	map_free(&flow->fates);
	arena_free(&flow->arena);
	free(flow);
}

/* A call of a retpoline is one through a pointer, and a jump to a return thunk is a return. */
static void step_settle(struct walk *walk, struct result_step *step)
{
	const struct kernel_function *target =
		step->kind == STEP_CALL || step->kind == STEP_JUMP
			? kernel_function_at(walk->flow->code, step->target)
			: NULL;

	if (!target)
		return;
	if (kernel_function_is_return(target))
		step->kind = STEP_RETURN;
	else if (!strcmp(target->symbol->name, "__stack_chk_fail"))
		step->kind = STEP_STOP;
	else if (starts_with(target->symbol->name, "__x86_indirect_"))
		step->target = 0;
}

static const struct result_step *step_at(struct walk *walk, uint64_t address)
{
	struct result_flow *flow = walk->flow;
	struct result_step *step = map_get(&flow->steps, address);
	uint64_t offset = address - walk->function->symbol->address;
	uint32_t words[INSTRUCTION_SIZE_MAX / 4];

	if (step)
		return step;
	step = arena_new(&flow->arena, struct result_step);
	map_put(&flow->steps, address, step);
	if (offset < walk->function->size) {
		memcpy(words, walk->function->bytes + offset, sizeof(words));
	} else if (!kernel_code_read(flow->code, address, words, sizeof(words))) {
		step->kind = STEP_UNKNOWN;
		return step;
	}
	*step = arch.abi == ABI_X86_64 ? x86_result_step(&flow->disassembler, (uint8_t *)words,
							 sizeof(words), address)
				       : arm64_result_step(words[0], address);
	step_settle(walk, step);
	return step;
}

/* The bit of a place in a set; 0 for memory that has never had the value, unless it `gets` it. */
static uint64_t place_bit(struct walk *walk, uint64_t place, bool gets)
{
	if (place < REGISTER_PLACES)
		return place ? BIT(place) : 0;
	for (unsigned i = 0; i < walk->memory_count; i++)
		if (walk->memory[i] == place)
			return BIT(REGISTER_PLACES + i);
	if (!gets)
		return 0;
	if (place >> 32 != PLACE_REGISTER(arch.stack_pointer) ||
	    walk->memory_count == MEMORY_PLACES)
		walk->fate->escapes = true;
	if (walk->memory_count == MEMORY_PLACES)
		return 0;
	walk->memory[walk->memory_count] = place;
	return BIT(REGISTER_PLACES + walk->memory_count++);
}

static bool place_holds(struct walk *walk, const struct way *way, uint64_t place)
{
	return way->holders & place_bit(walk, place, false);
}

static void place_set(struct walk *walk, struct way *way, uint64_t place, bool holds)
{
	uint64_t bit = place_bit(walk, place, holds);

	way->holders = holds ? way->holders | bit : way->holders & ~bit;
}

/* The value is a small negative number, so a subtraction of a 32-bit constant cannot overflow. */
static uint64_t truths_compare(int64_t value, int64_t constant)
{
	return BIT(CONDITION_EQUAL + !(value == constant)) |
	       BIT(CONDITION_ABOVE_OR_EQUAL + !((uint64_t)value >= (uint64_t)constant)) |
	       BIT(CONDITION_NEGATIVE + !(value < constant)) |
	       BIT(CONDITION_ABOVE + !((uint64_t)value > (uint64_t)constant)) |
	       BIT(CONDITION_GREATER_OR_EQUAL + !(value >= constant)) |
	       BIT(CONDITION_GREATER + !(value > constant));
}

static void handover_note(struct walk *walk, const struct way *way, uint64_t callee)
{
	struct result_fate *fate = walk->fate;

	for (unsigned i = 0; i < fate->handover_count; i++)
		if (fate->handovers[i].callee == callee)
			return;
	for (unsigned i = 0; callee && i < arch.argument_count; i++) {
		if (place_holds(walk, way, PLACE_REGISTER(arch.arguments[i])) &&
		    fate->handover_count < HANDOVERS_MAX) {
			fate->handovers[fate->handover_count++] = (struct handover){ callee, i };
			return;
		}
	}
}

static uint64_t places_kept_by_calls(void)
{
	uint64_t kept = ~0ULL << REGISTER_PLACES | BIT(PLACE_REGISTER(arch.frame_pointer));

	for (unsigned i = 0; i < arch.callee_saved_count; i++)
		kept |= BIT(PLACE_REGISTER(arch.callee_saved[i]));
	return kept;
}

/* A jump out of the function is a tail call, whose result takes the place of the value. */
static void jump_take(struct walk *walk, struct way way, uint64_t target)
{
	const struct kernel_function *function = walk->function;

	way.address = target;
	if (target - function->symbol->address < function->size ||
	    kernel_function_at(walk->flow->code, target) == function)
		vector_push(&walk->ways, way);
	else
		handover_note(walk, &way, target);
}

/* Returns whether the way goes on with the next instruction. */
static bool step_take(struct walk *walk, struct way *way, const struct result_step *step)
{
	bool from = place_holds(walk, way, step->from);
	bool also_from = place_holds(walk, way, step->also_from);
	uint64_t truths = way->truths;

	if (step->kind == STEP_BRANCH_ON_BITS)
		truths = from ? BIT(CONDITION_EQUAL + !!(walk->value & step->constant)) : 0;

	bool may_hold = !(truths & BIT(step->condition ^ 1));
	bool may_fail = !(truths & BIT(step->condition));

	if (step->spoils_flags)
		way->truths = 0;
	switch (step->kind) {
	case STEP_MOVE:
		place_set(walk, way, step->to, from);
		place_set(walk, way, step->also_to, also_from);
		return true;
	case STEP_SELECT:
		place_set(walk, way, step->to, (may_hold && from) || (may_fail && also_from));
		return true;
	case STEP_COMPARE:
		way->truths = !from ? 0
				    : truths_compare(walk->value, step->is_narrow
									  ? (int32_t)step->constant
									  : step->constant);
		return true;
	case STEP_BRANCH:
	case STEP_BRANCH_ON_BITS:
		if (may_hold)
			jump_take(walk, *way, step->target);
		return may_fail;
	case STEP_JUMP:
		jump_take(walk, *way, step->target);
		return false;
	case STEP_CALL:
		handover_note(walk, way, step->target);
		way->holders &= places_kept_by_calls();
		way->truths = 0;
		return true;
	case STEP_RETURN:
		walk->fate->is_returned |= place_holds(walk, way, PLACE_REGISTER(arch.result));
		return false;
	case STEP_UNKNOWN:
		walk->fate->escapes = true;
		return false;
	case STEP_STOP:
		break;
	}
	return false;
}

static void ways_walk(struct walk *walk)
{
	AUTO_MAP struct map seen = {};
	unsigned steps = 0;

	while (walk->ways.count) {
		struct way way = walk->ways.items[--walk->ways.count];
		uint64_t key = hash_bytes(&way, sizeof(way));

		if (map_get(&seen, key))
			continue;
		map_put(&seen, key, walk);
		while (way.holders) {
			const struct result_step *step = step_at(walk, way.address);

			if (++steps > STEPS_MAX) {
				walk->fate->escapes = true;
				return;
			}
			if (!step_take(walk, &way, step))
				break;
			way.address += step->size;
			/* Ways meet at a branch, and one that was walked from there ends. */
			if (step->kind == STEP_BRANCH || step->kind == STEP_BRANCH_ON_BITS) {
				vector_push(&walk->ways, way);
				break;
			}
		}
	}
}

const struct result_fate *result_follow(struct result_flow *flow, uint64_t site, int error)
{
	uint64_t key = site << ERRNO_BITS | error;
	struct walk walk = { flow, .value = -error, .fate = map_get(&flow->fates, key) };

	if (walk.fate)
		return walk.fate;
	walk.fate = arena_new(&flow->arena, struct result_fate);
	map_put(&flow->fates, key, walk.fate);

	struct kernel_function *function = kernel_function_at(flow->code, site - 1);

	walk.fate->escapes = !function;
	if (function) {
		walk.function = kernel_function_read(flow->code, function);
		vector_push(&walk.ways,
			    (struct way){ site, .holders = BIT(PLACE_REGISTER(arch.result)) });
		ways_walk(&walk);
		vector_free(&walk.ways);
	}
	return walk.fate;
}
