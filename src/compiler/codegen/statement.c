/* Hands each checked statement to its generator, and generates blocks, conditions and locals. */
#include "bpf/config.h"
#include "compiler/codegen/generator.h"

/* Up to this size, bytes are moved word by word and not by a call. */
#define INLINE_SIZE_MAX 64

void generate_mishap(struct generator *gen, enum mishap mishap)
{
	size_t line = script_line(gen->request->probe->script, gen->ir.span);
	size_t offset = (line * MISHAP_COUNT + mishap) * sizeof(uint64_t);

	if (!generator_rehearses(gen))
		ir_call(&gen->ir, "word_add", ir_binding(&gen->ir, "script_mishaps", offset),
			ir_constant(1));
}

void generate_mishap_unless_zero(struct generator *gen, struct ir_value status, enum mishap mishap)
{
	ir_label fine = ir_label_new(&gen->ir);

	ir_branch(&gen->ir, BPF_JEQ, status, ir_constant(0), fine);
	generate_mishap(gen, mishap);
	ir_place(&gen->ir, fine);
}

struct ir_value generate_place(struct generator *gen, uint32_t place)
{
	return ir_offset(&gen->ir, gen->locals, place);
}

void generate_copy(struct generator *gen, uint32_t place, struct ir_value base, uint32_t offset,
		   uint32_t size)
{
	struct ir *ir = &gen->ir;

	if (size > INLINE_SIZE_MAX) {
		struct ir_value to = generate_place(gen, place);

		ir_helper(ir, BPF_FUNC_probe_read_kernel, to, ir_constant(size),
			  ir_offset(ir, base, offset));
		return;
	}
	for (uint32_t at = 0; at < size; at += 8)
		ir_store(ir, gen->locals, place + at, 8, ir_load(ir, base, offset + at, 8));
}

void generate_zero(struct generator *gen, uint32_t place, uint32_t size)
{
	if (size > INLINE_SIZE_MAX)
		return generate_copy(gen, place, ir_binding(&gen->ir, "script_zeros", 0), 0, size);
	for (uint32_t at = 0; at < size; at += 8)
		ir_store(&gen->ir, gen->locals, place + at, 8, ir_constant(0));
}

static void block_generate(struct generator *gen, const struct statement *block)
{
	for (uint32_t i = 0; i < block->part_count; i++)
		generate_statement(gen, block->parts[i]);
}

static void evaluate_generate(struct generator *gen, const struct statement *statement)
{
	generate_value(gen, statement->value, gen->leave);
}

static void if_generate(struct generator *gen, const struct statement *statement)
{
	struct ir *ir = &gen->ir;
	ir_label other = ir_label_new(ir), done = ir_label_new(ir);

	generate_branch(gen, statement->value, false, other, gen->leave);
	generate_statement(gen, statement->body);
	if (statement->other)
		ir_jump(ir, done);
	ir_place(ir, other);
	generate_statement(gen, statement->other);
	ir_place(ir, done);
}

static void jump_generate(struct generator *gen, const struct statement *jump)
{
	ir_jump(&gen->ir, jump->kind == STATEMENT_RETURN  ? gen->leave
			  : jump->kind == STATEMENT_BREAK ? gen->loop_end
							  : gen->next_turn);
}

/* Tracing goes off here and now, and a full ring cannot lose the news. */
static void exit_generate(struct generator *gen, const struct statement *exit)
{
	struct ir *ir = &gen->ir;
	struct ir_value status = generate_value(gen, exit->value, gen->leave);
	struct ir_value control = ir_binding(ir, "script_control", 0);

	ir_store(ir, ir_binding(ir, "state", 0), offsetof(struct state, on), 1, ir_constant(0));
	ir_store(ir, control, offsetof(struct script_control, status), 8, status);
	ir_store(ir, control, offsetof(struct script_control, exits), 8, ir_constant(1));
	ir_jump(ir, gen->leave);
}

static void store_generate(struct generator *gen, const struct statement *store)
{
	ir_store(&gen->ir, gen->locals, store->place, 8,
		 generate_value(gen, store->value, gen->leave));
}

static void zero_generate(struct generator *gen, const struct statement *zero)
{
	generate_zero(gen, zero->place, zero->size);
}

static void copy_generate(struct generator *gen, const struct statement *copy)
{
	generate_copy(gen, copy->place, gen->locals, copy->from, copy->size);
}

/* A read that fails leaves zeros. */
static void read_generate(struct generator *gen, const struct statement *read)
{
	struct ir_value address = generate_value(gen, read->value, gen->leave);

	generate_mishap_unless_zero(gen,
				    ir_call(&gen->ir, READER(gen, "memory_read"),
					    generate_place(gen, read->place),
					    ir_constant(read->size), address),
				    MISHAP_FAULT);
}

static void text_generate(struct generator *gen, const struct statement *text)
{
	if (capture_is_comm(text->captures)) {
		ir_call(&gen->ir, "comm_copy", generate_place(gen, text->place),
			ir_constant(text->size));
		return;
	}

	bool is_direct = capture_ends_at_nul(text->captures);
	struct ir_value source = is_direct ? generate_value(gen, text->captures->value, gen->leave)
					   : generate_text(gen, text->captures, gen->leave);

	generate_mishap_unless_zero(
		gen,
		ir_call(&gen->ir, is_direct ? READER(gen, "text_read") : "text_take",
			generate_place(gen, text->place), ir_constant(text->size), source),
		MISHAP_FAULT);
}

static void compare_generate(struct generator *gen, const struct statement *compare)
{
	struct ir_value left = generate_place(gen, compare->from);

	ir_store(&gen->ir, gen->locals, compare->place, 8,
		 ir_call(&gen->ir, "words_differ", left, generate_place(gen, compare->key),
			 ir_constant(compare->size / 8)));
}

static void (*const generators[])(struct generator *, const struct statement *) = {
	[STATEMENT_BLOCK] = block_generate,
	[STATEMENT_EVALUATE] = evaluate_generate,
	[STATEMENT_IF] = if_generate,
	[STATEMENT_LOOP] = generate_loop,
	[STATEMENT_REPEAT] = generate_repeat,
	[STATEMENT_BREAK] = jump_generate,
	[STATEMENT_CONTINUE] = jump_generate,
	[STATEMENT_RETURN] = jump_generate,
	[STATEMENT_EXIT] = exit_generate,
	[STATEMENT_STORE] = store_generate,
	[STATEMENT_ZERO] = zero_generate,
	[STATEMENT_COPY] = copy_generate,
	[STATEMENT_READ] = read_generate,
	[STATEMENT_TEXT] = text_generate,
	[STATEMENT_COMPARE] = compare_generate,
	[STATEMENT_CALL] = generate_call,
	[STATEMENT_EMIT] = generate_emit,
	[STATEMENT_TALLY] = generate_tally,
	[STATEMENT_MAP_READ] = generate_map_read,
	[STATEMENT_MAP_WRITE] = generate_map_write,
	[STATEMENT_MAP_ADD] = generate_map_add,
	[STATEMENT_MAP_TALLY] = generate_map_tally,
	[STATEMENT_MAP_GATHER] = generate_map_gather,
	[STATEMENT_MAP_FIND] = generate_map_find,
	[STATEMENT_MAP_DELETE] = generate_map_find,
	[STATEMENT_MAP_LOOP] = generate_map_loop,
};

void generate_statement(struct generator *gen, const struct statement *statement)
{
	struct span outer = gen->ir.span;

	/* A loop that cannot be reached would leave a function that nothing calls. */
	if (!statement || gen->ir.is_unreachable)
		return;
	gen->ir.span = statement->span;
	if (!generator_rehearses(gen) || !generate_rehearsal(gen, statement))
		generators[statement->kind](gen, statement);
	gen->ir.span = outer;
}
