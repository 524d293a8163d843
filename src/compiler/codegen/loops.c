/*
 * Generates loops. A short one jumps back, with a counter that the verifier follows. Any other is a
 * function that the kernel calls for each turn, and that the verifier need not walk for each.
 */
#include "compiler/codegen/generator.h"

/* What a turn's function needs from the main one. It lies in the main function's frame. */
enum closure_word {
	CLOSURE_MEMORY,
	CLOSURE_CONTEXT,
	CLOSURE_EVENT_ID,
	CLOSURE_ENTRY,
	CLOSURE_WORDS
};

/* The closure is this argument of a turn's function, from 0. */
#define LOOP_CLOSURE_ARGUMENT 1
#define MAP_LOOP_CLOSURE_ARGUMENT 3

/* A loop that waits for a map to change would not end in a rehearsal. */
#define REHEARSED_TURNS_MAX 256

#define TURN_NEXT 0
#define TURN_LAST 1

static size_t state_offset(const struct generator *gen, size_t member)
{
	return gen->request->probe->locals_size + member;
}

#define STATE(gen, member) state_offset(gen, offsetof(struct loop_state, member))

void generate_loops_begin(struct generator *gen)
{
	ir_store(&gen->ir, gen->locals, STATE(gen, turns), 8, ir_constant(0));
	ir_store(&gen->ir, gen->locals, STATE(gen, is_leaving), 8, ir_constant(0));
}

void generate_repeat(struct generator *gen, const struct statement *loop)
{
	struct ir *ir = &gen->ir;
	ir_label outer_end = gen->loop_end, outer_next = gen->next_turn, top = ir_label_new(ir);
	struct ir_value turns = ir_register(ir);

	gen->loop_end = ir_label_new(ir);
	gen->next_turn = ir_label_new(ir);
	ir_move(ir, turns, ir_constant(0));
	ir_place(ir, top);
	generate_statement(gen, loop->body);
	ir_place(ir, gen->next_turn);
	generate_statement(gen, loop->other);
	ir_move(ir, turns, ir_alu(ir, BPF_ADD, turns, ir_constant(1)));
	ir_branch(ir, BPF_JLT, turns, ir_constant(loop->size), top);
	ir_place(ir, gen->loop_end);
	gen->loop_end = outer_end;
	gen->next_turn = outer_next;
}

static void closure_words(struct generator *gen, struct ir_value *words[CLOSURE_WORDS])
{
	words[CLOSURE_MEMORY] = &gen->claimed;
	words[CLOSURE_CONTEXT] = &gen->context;
	words[CLOSURE_EVENT_ID] = &gen->event_id;
	words[CLOSURE_ENTRY] = &gen->entry;
}

static bool is_passed(const struct ir_value *word)
{
	return word->kind == IR_REGISTER || word->kind == IR_FRAME;
}

/* An inner loop is given the closure that the outer one got. */
static struct ir_value closure_generate(struct generator *gen)
{
	struct ir_value *words[CLOSURE_WORDS];

	if (gen->ir.number)
		return gen->closure;
	if (!gen->closure.kind)
		gen->closure = ir_frame(&gen->ir, CLOSURE_WORDS * sizeof(uint64_t));
	closure_words(gen, words);
	for (size_t i = 0; i < CLOSURE_WORDS; i++) {
		if (is_passed(words[i]))
			ir_store(&gen->ir, gen->closure, i * sizeof(uint64_t), 8, *words[i]);
	}
	return gen->closure;
}

/* Starts a turn's function. Its arguments are read first, while their registers still hold them. */
static struct generator turn_begin(struct generator *outer, unsigned closure_argument,
				   struct ir_value *arguments)
{
	struct generator turn = *outer;
	struct ir_value *words[CLOSURE_WORDS];
	struct ir *ir = &turn.ir;

	turn.ir = ir_function_begin(outer->functions, &outer->ir);
	turn.closure = ir_argument(ir, closure_argument);
	for (unsigned i = 1; i < closure_argument; i++)
		arguments[i] = ir_argument(ir, i);
	closure_words(&turn, words);
	for (size_t i = 0; i < CLOSURE_WORDS; i++) {
		if (is_passed(words[i]))
			*words[i] = ir_load(ir, turn.closure, i * sizeof(uint64_t), 8);
	}
	turn.locals = turn.claimed;
	turn.word = ir_frame(ir, 8);
	turn.leave = ir_label_new(ir);
	turn.loop_end = ir_label_new(ir);
	turn.next_turn = ir_label_new(ir);
	return turn;
}

/* Generates the rest of the function, and gives its address in the outer one. */
static struct ir_value turn_end(struct generator *turn, const struct statement *loop,
				struct generator *outer)
{
	struct ir *ir = &turn->ir;
	struct ir_value turns = ir_load(ir, turn->locals, STATE(turn, turns), 8);
	ir_label too_long = ir_label_new(ir);

	ir_branch(ir, BPF_JGE, turns,
		  ir_constant(generator_rehearses(turn) ? REHEARSED_TURNS_MAX : LOOP_TURNS_MAX),
		  too_long);
	ir_store(ir, turn->locals, STATE(turn, turns), 8,
		 ir_alu(ir, BPF_ADD, turns, ir_constant(1)));
	generate_statement(turn, loop->body);
	ir_place(ir, turn->next_turn);
	generate_statement(turn, loop->other);
	ir_return(ir, TURN_NEXT);
	ir_place(ir, too_long);
	generate_mishap(turn, MISHAP_LONG_LOOP);
	ir_place(ir, turn->leave);
	ir_store(ir, turn->locals, STATE(turn, is_leaving), 8, ir_constant(1));
	ir_place(ir, turn->loop_end);
	ir_return(ir, TURN_LAST);
	return ir_function_end(outer->functions, ir, &outer->ir);
}

/* A function cannot leave its callers, so each of them looks whether it wanted to. */
static void leaving_follow(struct generator *gen)
{
	ir_branch(&gen->ir, BPF_JNE, ir_load(&gen->ir, gen->locals, STATE(gen, is_leaving), 8),
		  ir_constant(0), gen->leave);
}

void generate_loop(struct generator *gen, const struct statement *loop)
{
	struct ir_value closure = closure_generate(gen);
	struct generator turn = turn_begin(gen, LOOP_CLOSURE_ARGUMENT, NULL);

	generate_branch(&turn, loop->value, false, turn.loop_end, turn.leave);
	ir_helper(&gen->ir, BPF_FUNC_loop, ir_constant(LOOP_TURNS_MAX + 1),
		  turn_end(&turn, loop, gen), closure, ir_constant(0));
	leaving_follow(gen);
}

void generate_map_loop(struct generator *gen, const struct statement *loop)
{
	struct ir_value closure = closure_generate(gen), arguments[MAP_LOOP_CLOSURE_ARGUMENT];
	struct generator turn = turn_begin(gen, MAP_LOOP_CLOSURE_ARGUMENT, arguments);

	turn.is_locked = true;
	generate_copy(&turn, loop->key, arguments[1], 0, loop->map->key_size);
	generate_copy(&turn, loop->place, arguments[2], 0, loop->size);

	struct ir_value function = turn_end(&turn, loop, gen);
	struct ir *ir = &gen->ir;
	ir_label first = ir_label_new(ir), done = ir_label_new(ir);

	/* The verifier lets one call walk only one map, so each side has a call of its own. */
	if (script_map_alternates(loop->map)) {
		ir_branch(ir, BPF_JEQ, generate_map_side(gen, loop->map), ir_constant(0), first);
		ir_helper(ir, BPF_FUNC_for_each_map_elem, ir_binding(ir, loop->map->sides[1], 0),
			  function, closure, ir_constant(0));
		ir_jump(ir, done);
	}
	ir_place(ir, first);
	ir_helper(ir, BPF_FUNC_for_each_map_elem, ir_binding(ir, loop->map->name, 0), function,
		  closure, ir_constant(0));
	ir_place(ir, done);
	leaving_follow(gen);
}
