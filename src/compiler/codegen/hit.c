/* Generates what happens at a hit: the predicate, the statements, and the memory that they need. */
#include "compiler/codegen/generator.h"

/* Locals of this size lie in the frame, unless the verifier could follow values through them. */
#define FRAME_LOCALS_SIZE 64

/* The places where generated code can leave while it holds scratch memory. */
struct exits {
	struct outcomes outer, inner;
	ir_label yes, outer_yes;
};

static void scratch_claim(struct generator *gen, struct exits *exits)
{
	struct ir *ir = &gen->ir;

	gen->claimed =
		ir_call(ir, gen->request->run == RUN_PAGING ? "paging_claim" : "memory_claim");
	ir_branch(ir, BPF_JEQ, gen->claimed, ir_constant(0), exits->outer.done);
	exits->inner.done = ir_label_new(ir);
	exits->inner.predicate_fault = ir_label_new(ir);
	exits->inner.retry = ir_label_new(ir);
	exits->yes = ir_label_new(ir);
	if (rehearsal_drafts(gen))
		generate_drafts_begin(gen);
}

static void scratch_release(struct generator *gen, const struct exits *exits)
{
	const ir_label ways[][2] = {
		{ exits->inner.done, exits->outer.done },
		{ exits->inner.predicate_fault, exits->outer.predicate_fault },
		{ exits->inner.retry, exits->outer.retry },
		{ exits->yes, exits->outer_yes },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ways) && gen->claimed.kind; i++) {
		ir_place(&gen->ir, ways[i][0]);
		ir_call(&gen->ir, "memory_release", gen->claimed);
		ir_jump(&gen->ir, ways[i][1]);
	}
	gen->claimed = (struct ir_value){};
	gen->outcomes = NULL;
	gen->forgives_faults = false;
}

struct ir_value generate_scratch(struct generator *gen)
{
	return ir_offset(&gen->ir, gen->claimed, probe_locals_room(gen->request->probe));
}

/*
 * Gets ready for the predicate, or for the statements. The verifier does not track what scratch
 * memory holds, so with variables there, the paths through a program and the turns of a loop merge.
 */
static void stretch_begin(struct generator *gen, struct exits *exits, uint32_t uses,
			  uint32_t locals_size)
{
	bool needs_scratch = uses & (USE_MATCH | USE_LOOP | USE_VARIABLES) ||
			     locals_size > FRAME_LOCALS_SIZE ||
			     (uses & USE_RECORD && !record_is_small(gen)) || rehearsal_drafts(gen);

	if (needs_scratch && !gen->claimed.kind)
		scratch_claim(gen, exits);
	gen->outcomes = &exits->inner;
	gen->leave = exits->inner.done;
	gen->forgives_faults = gen->request->probe->syntax.forgives_faults;
	gen->locals = gen->claimed;
	if (locals_size && !gen->claimed.kind) {
		if (!gen->frame_locals.kind)
			gen->frame_locals = ir_frame(&gen->ir, FRAME_LOCALS_SIZE);
		gen->locals = gen->frame_locals;
		/* A cast can read any of it, and the verifier allows no read before a write. */
		generate_zero(gen, 0, locals_size);
	}
	gen->locals_size = locals_size;
	if (uses & USE_LOOP)
		generate_loops_begin(gen);
}

static void predicate_generate(struct generator *gen, struct exits *exits)
{
	const struct expr *predicate = gen->body->predicate;

	if (!predicate)
		return;
	stretch_begin(gen, exits, predicate->uses, gen->body->predicate_locals_size);
	generate_branch(gen, predicate, false, exits->inner.done, exits->inner.predicate_fault);
}

void generate_verdict(struct generator *gen, ir_label yes, const struct outcomes *outcomes)
{
	struct exits exits = { *outcomes, *outcomes, yes, yes };

	predicate_generate(gen, &exits);
	ir_jump(&gen->ir, exits.yes);
	scratch_release(gen, &exits);
}

void generate_retry(struct generator *gen, const struct outcomes *outcomes)
{
	if (outcomes->may_retry.kind)
		ir_branch(&gen->ir, BPF_JNE, outcomes->may_retry, ir_constant(0), outcomes->retry);
}

void generate_event(struct generator *gen, const struct outcomes *outcomes)
{
	const struct statement *statements = gen->body->statements;
	struct exits exits = { .outer = *outcomes, .inner = *outcomes };

	predicate_generate(gen, &exits);
	if (statements)
		stretch_begin(gen, &exits, statements->uses, gen->body->locals_size);
	generate_statement(gen, statements);
	ir_jump(&gen->ir, exits.inner.done);
	scratch_release(gen, &exits);
}
