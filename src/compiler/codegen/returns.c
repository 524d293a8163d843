/* Generates the link between a call's entry and its return: what is saved, and under which key. */
#include "arch/arch.h"
#include "bpf/config.h"
#include "compiler/codegen/generator.h"

/* Where a goroutine keeps the top of its stack: runtime.g's stack.hi. */
#define GO_STACK_TOP_OFFSET 8
#define HASH_MULTIPLIER 0x01000193

uint32_t probe_entry_words(const struct probe *probe)
{
	uint32_t most = 0;

	vector_for_each(body, &probe->bodies)
		most = MAX(most, body->saved_count);
	return sizeof(struct entry) / 8 + most;
}

static void entry_clear(struct generator *gen, struct ir_value tag)
{
	for (uint32_t word = 0; word < probe_entry_words(gen->request->probe); word++)
		ir_store(&gen->ir, gen->entry, word * 8UL, 8,
			 word * 8UL == offsetof(struct entry, tag) ? tag : ir_constant(0));
}

void generate_entry(struct generator *gen, struct ir_value tag)
{
	struct ir *ir = &gen->ir;
	size_t faults = offsetof(struct entry, faults);

	entry_clear(gen, tag);
	for (uint32_t i = 0; i < gen->body->saved_count; i++) {
		ir_label fault = ir_label_new(ir), done = ir_label_new(ir);

		ir_store(ir, gen->entry, offsetof(struct entry, values[i]), 8,
			 generate_value(gen, gen->body->saved[i], fault));
		ir_jump(ir, done);
		ir_place(ir, fault);
		ir_store(ir, gen->entry, faults, 8,
			 ir_alu(ir, BPF_OR, ir_load(ir, gen->entry, faults, 8),
				ir_constant((int64_t)BIT(i))));
		ir_place(ir, done);
	}
}

/* Where every exit is an EXIT_RETURN, the cookie has nothing but zeros above the event. */
static bool has_exit_cookie(const struct generator *gen)
{
	return gen->event->site->follows_calls && gen->request->phase == PHASE_RETURN;
}

static struct ir_value cookie_generate(struct generator *gen)
{
	return has_exit_cookie(gen) ? ir_helper(&gen->ir, BPF_FUNC_get_attach_cookie, gen->context)
				    : ir_constant(0);
}

struct ir_value generate_cookie_part(struct generator *gen, unsigned shift, unsigned bits,
				     bool is_signed)
{
	struct ir *ir = &gen->ir;

	if (!has_exit_cookie(gen))
		return ir_constant(0);
	return ir_extend(ir, ir_alu(ir, BPF_RSH, cookie_generate(gen), ir_constant(shift)), bits,
			 is_signed);
}

static struct ir_value key_new(struct generator *gen, struct ir_value owner, struct ir_value frame)
{
	struct ir *ir = &gen->ir;
	struct ir_value key = ir_frame(ir, sizeof(struct entry_key));

	ir_store(ir, key, offsetof(struct entry_key, owner), 8, owner);
	ir_store(ir, key, offsetof(struct entry_key, frame), 8, frame);
	ir_store(ir, key, offsetof(struct entry_key, event), 8, gen->event_id);
	return key;
}

struct ir_value generate_kernel_frame(struct generator *gen, ir_label fault)
{
	if (gen->request->context == CONTEXT_TRAMPOLINE)
		return ir_call(&gen->ir, "address_of", gen->context);
	return ir_alu(&gen->ir, BPF_SUB, generate_register(gen, arch.kernel_frame, fault),
		      ir_constant(gen->at_entry ? 0 : arch.call_push));
}

struct ir_value generate_user_frame(struct generator *gen, ir_label fault)
{
	return ir_alu(&gen->ir, BPF_ADD, generate_register(gen, arch.stack_pointer, fault),
		      generate_cookie_part(gen, EXIT_FRAME_SHIFT, 16, true));
}

struct ir_value generate_stack_top(struct generator *gen, struct ir_value g, ir_label fault)
{
	return generate_read(gen, ir_alu(&gen->ir, BPF_ADD, g, ir_constant(GO_STACK_TOP_OFFSET)), 8,
			     fault);
}

static struct ir_value kernel_key_generate(struct generator *gen, ir_label fault)
{
	struct ir_value frame = generate_kernel_frame(gen, fault);

	return key_new(gen, ir_helper(&gen->ir, BPF_FUNC_get_current_pid_tgid), frame);
}

/* The key names no thread, since a fiber or a goroutine may return on another than it began on. */
static struct ir_value user_key_generate(struct generator *gen, ir_label fault)
{
	struct ir *ir = &gen->ir;
	struct ir_value frame = generate_user_frame(gen, fault);
	struct ir_value owner =
		ir_alu(ir, BPF_RSH, ir_helper(ir, BPF_FUNC_get_current_pid_tgid), ir_constant(32));

	/* A goroutine's stack moves as it grows, so its frames are counted from the top. */
	if (gen->event->site->is_go) {
		struct ir_value g = generate_register(gen, arch.goroutine, fault);
		struct ir_value top = generate_stack_top(gen, g, fault);

		owner = ir_alu(
			ir, BPF_OR, owner,
			ir_alu(ir, BPF_LSH, ir_alu(ir, BPF_SUB, top, frame), ir_constant(32)));
		frame = g;
	}
	return key_new(gen, owner, frame);
}

/* A hash of the registers that a function gives back as it found them. Go's gives back none. */
static struct ir_value registers_hash_generate(struct generator *gen, ir_label fault)
{
	const struct site *site = gen->event->site;
	struct ir *ir = &gen->ir;
	struct ir_value hash = ir_constant(0);

	for (unsigned i = 0; i < arch.callee_saved_count && !site->is_go; i++)
		hash = ir_alu(ir, BPF_MUL,
			      ir_alu(ir, BPF_XOR, hash,
				     generate_register(gen, arch.callee_saved[i], fault)),
			      ir_constant(HASH_MULTIPLIER));
	return ir_alu(ir, BPF_LSH, hash, ir_constant(ENTRY_HASH_SHIFT));
}

static void user_pairing_generate(struct generator *gen, const struct outcomes *outcomes)
{
	bool may_leave = gen->event->site->has_pointer_jump;
	struct ir *ir = &gen->ir;
	struct ir_value key = user_key_generate(gen, outcomes->predicate_fault), counts;
	struct ir_value hash = registers_hash_generate(gen, outcomes->predicate_fault);

	if (gen->at_entry) {
		generate_entry(gen, hash);
		if (may_leave)
			ir_call(ir, "entry_match_caller", key, gen->entry, gen->context);
		counts = ir_call(ir, "entry_begin", key, gen->entry);
	} else {
		entry_clear(gen, hash);
		counts = ir_call(ir, may_leave ? "entry_step_or_leave" : "entry_step", key,
				 gen->entry, cookie_generate(gen), gen->context);
	}
	ir_branch(ir, BPF_JEQ, ir_extend(ir, counts, 32, false), ir_constant(0), outcomes->done);
}

void generate_pairing(struct generator *gen, const struct outcomes *outcomes)
{
	gen->entry = ir_frame(&gen->ir, probe_entry_words(gen->request->probe) * 8);
	if (gen->event->site->point.kind == POINT_USER) {
		user_pairing_generate(gen, outcomes);
		return;
	}

	struct ir_value key = kernel_key_generate(gen, outcomes->predicate_fault);

	if (gen->at_entry)
		generate_entry(gen, ir_constant(0));
	ir_call(&gen->ir, gen->at_entry ? "entry_put" : "entry_take", key, gen->entry);
}

struct ir_value generate_exit_extras(struct generator *gen, uint32_t extras)
{
	struct ir *ir = &gen->ir;

	if (!has_exit_cookie(gen))
		return ir_constant(extras | EXTRAS_AT_USER_EXIT);

	struct ir_value all = ir_register(ir);
	ir_label done = ir_label_new(ir);

	/*
	 * Only where the stack pointer is the entry's is the return address where the call left it.
	 */
	ir_move(ir, all, ir_constant(extras));
	ir_branch(ir, BPF_JNE, generate_cookie_part(gen, EXIT_FRAME_SHIFT, 16, false),
		  ir_constant(0), done);
	ir_move(ir, all, ir_constant(extras | EXTRAS_AT_USER_EXIT));
	ir_place(ir, done);
	return all;
}
