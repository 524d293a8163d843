/* Generates whole programs: the test of the task, the link from entry to return, and the event. */
#include "arch/arch.h"
#include "compiler/check/script.h"
#include "compiler/codegen/generator.h"

/* Of the 512 bytes of a BPF stack, the rest is for the routines that are called. */
#define FRAME_SIZE_MAX 288
#define FILTER_FRAME_SIZE_MAX 160

static void event_choose(struct generator *gen, const struct probe_event *event)
{
	gen->event = event;
	gen->body = &gen->request->probe->bodies.items[event->body];
}

static struct outcomes outcomes_new(struct generator *gen)
{
	return (struct outcomes){ ir_label_new(&gen->ir), ir_label_new(&gen->ir),
				  .retry = ir_label_new(&gen->ir) };
}

static void predicate_fault_generate(struct generator *gen, const struct outcomes *outcomes)
{
	ir_place(&gen->ir, outcomes->predicate_fault);
	generate_retry(gen, outcomes);
	generate_count(gen, COUNTER_PREDICATE_FAULTS, 1);
	ir_jump(&gen->ir, outcomes->done);
}

static void selection_generate(struct generator *gen, ir_label done)
{
	struct ir *ir = &gen->ir;
	const struct expr *const *named = gen->body->named_tasks;
	const struct point *point = &gen->event->site->point;
	const struct script *script = gen->request->probe->script;
	enum hit_cause cause = site_hit_cause(gen->event->site);
	struct ir_value selected;

	if (point->kind == POINT_CALLED)
		return;
	/* An iterator's program is run once more at the end, with no object. */
	if (point->kind == POINT_ITERATOR)
		selected = generate_read(
			gen, ir_offset(ir, ir_call(ir, "address_of", gen->context), point->offset),
			8, done);
	else if (script && !script->config.confine_probes)
		selected = ir_call(ir, "probe_unconfined");
	else if (named[0])
		selected = ir_call(ir, "probe_selected_by", ir_constant(cause),
				   generate_value(gen, named[0], done),
				   generate_value(gen, named[1] ?: named[0], done));
	else if (cause != CAUSE_TASK)
		selected = ir_call(ir, "probe_selected_in_kernel", ir_constant(cause));
	else
		selected = ir_call(ir, "probe_selected", member_context(gen));
	ir_branch(ir, BPF_JEQ, selected, ir_constant(0), done);
}

/* The return address is on top of the stack at a function's entry and at its return alike. */
static void caller_test_generate(struct generator *gen, ir_label done)
{
	struct ir_value stack = generate_register(gen, arch.stack_pointer, done);

	ir_branch(&gen->ir, BPF_JEQ, ir_call(&gen->ir, "caller_selects", gen->event_id, stack),
		  ir_constant(0), done);
}

/* A return probe may sit on the conditional jump before its return, whose flags then decide. */
static void place_test_generate(struct generator *gen, ir_label done)
{
	struct ir *ir = &gen->ir;
	struct ir_value flags = ir_load(ir, gen->context, arch.flags_offset, 8);

	ir_branch(ir, BPF_JEQ, ir_call(ir, "user_place_reached", gen->context, flags),
		  ir_constant(0), done);
}

static void site_program_generate(struct generator *gen)
{
	const struct program_request *request = gen->request;
	struct outcomes outcomes = outcomes_new(gen);
	struct ir *ir = &gen->ir;
	bool is_user = request->event->site->point.kind == POINT_USER;
	ir_label end = ir_label_new(ir);

	event_choose(gen, request->event);
	generate_tree_count(gen, end);
	selection_generate(gen, end);
	if (request->run == RUN_PAGING)
		ir_branch(ir, BPF_JEQ, ir_call(ir, "paging_begins"), ir_constant(0), outcomes.done);
	if (is_user)
		place_test_generate(gen, outcomes.done);
	gen->event_id = request->event_id == EVENT_FROM_COOKIE
				? ir_helper(ir, BPF_FUNC_get_attach_cookie, gen->context)
				: ir_constant(request->event_id);

	if (is_user)
		gen->event_id = ir_extend(ir, gen->event_id, EXIT_KIND_SHIFT, false);
	if (request->run == RUN_DEFERRABLE)
		ir_branch(ir, BPF_JNE,
			  ir_call(ir, "call_defer", gen->context,
				  ir_alu(ir, BPF_OR, gen->event_id,
					 ir_constant(CALL_TAG(gen->event->body, 0)))),
			  ir_constant(0), outcomes.done);
	if (request->is_paired)
		generate_pairing(gen, &outcomes);
	if ((request->probe->target.kind == TARGET_RETURN) == gen->at_entry)
		ir_jump(ir, outcomes.done);
	if (request->probe->tells_callers)
		caller_test_generate(gen, outcomes.done);
	if (request->probe->options.tree.role)
		generate_tree_event(gen, &outcomes);
	else
		generate_event(gen, &outcomes);
	predicate_fault_generate(gen, &outcomes);
	ir_place(ir, outcomes.done);
	if (request->event->site->point.kind != POINT_CALLED)
		ir_call(ir, "probe_ends", member_context(gen));
	ir_place(ir, end);
	/* A 0 would hide a tracepoint's event from everyone else who listens through perf. */
	ir_return(ir, request->context == CONTEXT_TRACEPOINT);
}

/* The task was selected at the call's entry. */
static void deferred_program_generate(struct generator *gen)
{
	struct outcomes outcomes = outcomes_new(gen);
	struct ir *ir = &gen->ir;

	event_choose(gen, gen->request->event);
	gen->entry = ir_call(ir, "call_deferred", ir_constant(gen->event->body));
	ir_branch(ir, BPF_JEQ, gen->entry, ir_constant(0), outcomes.done);
	gen->event_id = ir_load(ir, gen->entry, offsetof(struct entry, tag), 8);
	generate_event(gen, &outcomes);
	predicate_fault_generate(gen, &outcomes);
	ir_place(ir, outcomes.done);
	ir_return(ir, 1);
}

/* Leaves the call for the program at its exit. */
static void call_suspend(struct generator *gen, struct ir_value tag)
{
	generate_entry(gen, tag);
	ir_call(&gen->ir, "call_suspend", gen->entry);
}

/* What cannot be read now may be readable at the exit, once the call itself has touched it. */
static void call_entry_generate(struct generator *gen, struct ir_value tag,
				struct outcomes *outcomes)
{
	struct ir *ir = &gen->ir;

	if (gen->request->probe->target.kind == TARGET_RETURN) {
		call_suspend(gen, tag);
		return;
	}
	if (gen->body->uses & USE_MEMORY && !gen->request->probe->syntax.statements &&
	    !gen->tree_hit.kind)
		outcomes->may_retry =
			ir_alu(ir, BPF_AND, ir_alu(ir, BPF_XOR, tag, ir_constant(TAG_FINAL)),
			       ir_constant(TAG_FINAL));
	generate_event(gen, outcomes);
	predicate_fault_generate(gen, outcomes);
	ir_place(ir, outcomes->retry);
	generate_count(gen, COUNTER_DEFERRED, 1);
	call_suspend(gen, tag);
}

static void call_exit_generate(struct generator *gen, const struct outcomes *outcomes)
{
	if (gen->request->probe->target.kind != TARGET_RETURN)
		generate_count(gen, COUNTER_DEFERRED, -1);
	generate_event(gen, outcomes);
	predicate_fault_generate(gen, outcomes);
}

static void call_filter_entry_generate(struct generator *gen, struct ir_value tag,
				       const struct outcomes *outcomes)
{
	struct ir *ir = &gen->ir;
	ir_label yes = ir_label_new(ir);

	if (!(gen->body->uses & (USE_RESULT | USE_LATENCY))) {
		generate_verdict(gen, yes, outcomes);
		ir_place(ir, yes);
		ir_call(ir, "syscall_enter", gen->context);
		ir_jump(ir, outcomes->done);
	}
	ir_place(ir, outcomes->predicate_fault);
	call_suspend(gen, tag);
	ir_call(ir, "syscall_hold", gen->context);
}

static void call_filter_exit_generate(struct generator *gen, ir_label keep,
				      const struct outcomes *outcomes)
{
	generate_verdict(gen, keep, outcomes);
	predicate_fault_generate(gen, outcomes);
	ir_place(&gen->ir, outcomes->done);
	ir_call(&gen->ir, "syscall_drop", gen->context);
}

static const struct probe_event *event_with_body(const struct probe *probe, uint32_t body)
{
	const struct probe_event *event = probe->events.items;

	while (event->body != body)
		event++;
	return event;
}

/* One program serves all the calls of a probe, and their tag picks the body. */
static void call_program_generate(struct generator *gen)
{
	const struct probe *probe = gen->request->probe;
	bool is_call_filter = probe_is_call_filter(probe);
	struct ir *ir = &gen->ir;
	ir_label unprobed = ir_label_new(ir), end = ir_label_new(ir);
	struct ir_value tag;

	gen->entry = ir_frame(ir, probe_entry_words(probe) * 8);
	if (gen->at_entry)
		tag = ir_call(ir, "call_tag",
			      ir_call(ir, is_call_filter ? "syscall_wanted" : "call_index",
				      gen->context));
	else
		tag = ir_call(ir, "call_resume", gen->entry);
	if (is_call_filter && !gen->at_entry)
		ir_branch(ir, BPF_JSLT,
			  ir_extend(ir, ir_call(ir, "syscall_pending", gen->context), 32, true),
			  ir_constant(0), end);
	ir_branch(ir, BPF_JEQ, tag, ir_constant(0), unprobed);
	generate_tree_hit(gen, end);
	gen->event_id = ir_alu(ir, BPF_AND, tag, ir_constant(TAG_EVENT_MASK));
	struct ir_value body =
		ir_alu(ir, BPF_AND, ir_alu(ir, BPF_RSH, tag, ir_constant(TAG_BODY_SHIFT)),
		       ir_constant(TAG_BODY_MASK));

	for (uint32_t i = 0; i < probe->bodies.count; i++) {
		struct outcomes outcomes = outcomes_new(gen);
		ir_label next = ir_label_new(ir);

		event_choose(gen, event_with_body(probe, i));
		ir_branch(ir, BPF_JNE, body, ir_constant(i), next);
		if (is_call_filter && gen->at_entry)
			call_filter_entry_generate(gen, tag, &outcomes);
		else if (is_call_filter)
			call_filter_exit_generate(gen, unprobed, &outcomes);
		else if (gen->at_entry)
			call_entry_generate(gen, tag, &outcomes);
		else
			call_exit_generate(gen, &outcomes);
		if (!is_call_filter || gen->at_entry)
			ir_place(ir, outcomes.done);
		ir_jump(ir, end);
		ir_place(ir, next);
	}
	ir_place(ir, unprobed);
	if (is_call_filter && !gen->at_entry)
		ir_call(ir, "syscall_exit", gen->context);
	ir_place(ir, end);
	ir_return(ir, 1);
}

static void generator_free(struct generator *gen)
{
	ir_free(&gen->ir);
	ir_functions_free(gen->functions);
}

struct sonde_error *program_generate(struct arena *arena, const struct program_request *request,
				     struct code *code)
{
	ir_functions functions = {};
	CLEANUP(generator_free)
	struct generator gen = { .request = request,
				 .functions = &functions,
				 .at_entry = request->phase == PHASE_ENTRY };

	gen.ir.frame_limit =
		probe_is_call_filter(request->probe) ? FILTER_FRAME_SIZE_MAX : FRAME_SIZE_MAX;
	gen.ir.span = request->probe->target.span;
	gen.context = ir_argument(&gen.ir, 0);
	gen.word = ir_frame(&gen.ir, 8);
	gen.is_locked = request->context == CONTEXT_TRACEPOINT && !generator_rehearses(&gen);
	if (request->context == CONTEXT_SYSCALL)
		call_program_generate(&gen);
	else if (request->run == RUN_DEFERRED)
		deferred_program_generate(&gen);
	else
		site_program_generate(&gen);
	return error_place(ir_emit(&gen.ir, &functions, arena, code), request->probe->target.span);
}
