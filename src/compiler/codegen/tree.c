/* Generates what the probes of a tree add to a hit: finding its log, and the root's verdict. */
#include "arch/arch.h"
#include "compiler/codegen/generator.h"

static const struct tree_member *part_of(const struct generator *gen)
{
	return &gen->request->probe->options.tree;
}

static bool is_return_probe(const struct generator *gen)
{
	return gen->request->probe->target.kind == TARGET_RETURN;
}

/* Whether this program makes the probe's records, and does not only pair entries and returns. */
static bool makes_records(const struct generator *gen)
{
	return part_of(gen)->role && is_return_probe(gen) != gen->at_entry;
}

/* The index of the hit's function in the arrays of struct tree_state. Good at an entry only. */
static struct ir_value callee_generate(struct generator *gen)
{
	struct ir *ir = &gen->ir;
	int event = gen->request->event_id;
	uint32_t first = part_of(gen)->first_callee;

	if (event != EVENT_FROM_COOKIE || !gen->at_entry)
		return ir_constant(first + MAX(event, 0));

	struct ir_value id = ir_extend(ir, ir_helper(ir, BPF_FUNC_get_attach_cookie, gen->context),
				       EXIT_KIND_SHIFT, false);

	return first ? ir_alu(ir, BPF_ADD, id, ir_constant(first)) : id;
}

void generate_tree_count(struct generator *gen, ir_label done)
{
	struct ir *ir = &gen->ir;

	if (part_of(gen)->role != TREE_CALLEE || !makes_records(gen))
		return;
	ir_branch(ir, BPF_JEQ,
		  ir_call(ir, "tree_is_current", ir_constant(part_of(gen)->generation),
			  callee_generate(gen), ir_constant(gen->at_entry)),
		  ir_constant(0), done);
}

/* A wrapper may make its system call with the stack as it found it, and the call lies beneath. */
static struct ir_value frame_generate(struct generator *gen, ir_label fault)
{
	struct ir *ir = &gen->ir;

	if (part_of(gen)->role != TREE_SYSCALL)
		return gen->event->site->point.kind == POINT_USER
			       ? generate_user_frame(gen, fault)
			       : generate_kernel_frame(gen, fault);
	if (part_of(gen)->by_goroutine)
		return ir_constant(0);
	return ir_alu(ir, BPF_SUB, generate_register(gen, arch.stack_pointer, fault),
		      ir_constant(1));
}

void generate_tree_hit(struct generator *gen, ir_label done)
{
	const struct tree_member *part = part_of(gen);
	struct ir *ir = &gen->ir;

	if (!makes_records(gen))
		return;

	struct ir_value owner = ir_helper(ir, BPF_FUNC_get_current_pid_tgid), found;
	struct ir_value frame = frame_generate(gen, done), context = ir_constant(0);
	bool is_function = part->role != TREE_SYSCALL;

	/* A goroutine changes threads and its stack moves, so frames are counted from the top. */
	if (part->by_goroutine) {
		owner = ir_alu(ir, BPF_RSH, owner, ir_constant(32));
		context = generate_register(gen, arch.goroutine, done);
		if (is_function)
			frame = ir_alu(ir, BPF_SUB, frame, generate_stack_top(gen, context, done));
	}
	gen->tree_hit = ir_frame(ir, sizeof(struct tree_hit));
	ir_store(ir, gen->tree_hit, offsetof(struct tree_hit, key.owner), 8, owner);
	ir_store(ir, gen->tree_hit, offsetof(struct tree_hit, key.context), 8, context);
	ir_store(ir, gen->tree_hit, offsetof(struct tree_hit, frame), 8, frame);
	ir_store(ir, gen->tree_hit, offsetof(struct tree_hit, exit), 8,
		 is_function ? generate_cookie_part(gen, EXIT_KIND_SHIFT, EXIT_KIND_BITS, false)
			     : ir_constant(0));
	if (part->role == TREE_ROOT && gen->at_entry)
		found = ir_call(ir, "tree_open", gen->tree_hit);
	else
		found = ir_call(ir, "tree_join", gen->tree_hit, ir_constant(part->role),
				ir_constant(gen->at_entry));
	ir_branch(ir, BPF_JEQ, found, ir_constant(0), done);
	if (part->role == TREE_CALLEE && gen->at_entry &&
	    gen->event->site->point.kind == POINT_KERNEL)
		ir_call(ir, "tree_note_call", callee_generate(gen));
}

/* The return is a step whatever the predicate says, since it may be that of a recursive call. */
static void root_return_generate(struct generator *gen, ir_label done)
{
	struct ir *ir = &gen->ir;
	const struct body *whole = gen->body;
	struct body record_only = *whole;
	struct outcomes recorded = { ir_label_new(ir), ir_label_new(ir),
				     .retry = ir_label_new(ir) };
	struct outcomes judged = { ir_label_new(ir), ir_label_new(ir), .retry = ir_label_new(ir) };
	ir_label wanted = ir_label_new(ir);

	record_only.predicate = NULL;
	gen->body = &record_only;
	generate_event(gen, &recorded);
	gen->body = whole;
	ir_place(ir, recorded.predicate_fault);
	ir_place(ir, recorded.retry);
	ir_place(ir, recorded.done);

	generate_verdict(gen, wanted, &judged);
	ir_place(ir, judged.predicate_fault);
	ir_place(ir, judged.retry);
	generate_count(gen, COUNTER_PREDICATE_FAULTS, 1);
	ir_place(ir, judged.done);
	ir_call(ir, "tree_close", gen->tree_hit, ir_constant(false));
	ir_jump(ir, done);
	ir_place(ir, wanted);
	ir_call(ir, "tree_close", gen->tree_hit, ir_constant(true));
	ir_jump(ir, done);
}

void generate_tree_event(struct generator *gen, const struct outcomes *outcomes)
{
	generate_tree_hit(gen, outcomes->done);
	if (!makes_records(gen))
		ir_jump(&gen->ir, outcomes->done);
	else if (part_of(gen)->role == TREE_ROOT && is_return_probe(gen))
		root_return_generate(gen, outcomes->done);
	else
		generate_event(gen, outcomes);
}
