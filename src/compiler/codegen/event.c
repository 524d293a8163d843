/* Generates what happens at a hit: the predicate, the record, and its way to a ring or a table. */
#include "bpf/config.h"
#include "compiler/codegen/generator.h"
#include "event/value.h"

/* A record of so few scalars, with the entry's values beside it, is built on the stack. */
#define SMALL_RECORD_WORDS 10

size_t event_record_size(const struct probe *probe, const struct probe_event *event)
{
	const struct body *body = &probe->bodies.items[event->body];
	size_t size = offsetof(struct record, slots[event->schema.field_count]);

	for (uint32_t i = 0; i < body->capture_count; i++)
		size += capture_size(&body->captures[i]);
	return size;
}

static struct ir_value data_generate(struct generator *gen, struct ir_value record,
				     const struct capture *capture, ir_label fault)
{
	struct ir *ir = &gen->ir;
	struct ir_value limit = ir_constant(capture->limit);
	struct ir_value value = capture->value ? generate_value(gen, capture->value, fault) : limit;

	switch (capture->kind) {
	case CAPTURE_STRING:
	case CAPTURE_CHARS:
		return ir_call(ir, "put_string", record, value, limit,
			       ir_constant(capture->kind == CAPTURE_CHARS));
	case CAPTURE_BYTES:
		return ir_call(ir, "put_bytes", record, value,
			       generate_value(gen, capture->size, fault), limit);
	case CAPTURE_PATH:
		return ir_call(ir, "put_path", record, value, gen->scratch);
	case CAPTURE_GROUP:
		value = ir_call(ir, "put_empty", record, ir_constant(VALUE_WHOLE));
		for (uint32_t i = 0; i < capture->part_count; i++)
			generate_item(gen, record, &capture->parts[i]);
		return ir_call(ir, "group_close", record, value);
	default:
		return ir_call(ir, "put_int", record, value, limit);
	}
}

struct ir_value generate_item(struct generator *gen, struct ir_value record,
			      const struct capture *capture)
{
	struct ir *ir = &gen->ir;
	struct ir_value item = ir_register(ir);
	ir_label fault = ir_label_new(ir), done = ir_label_new(ir);

	if (capture->kind == CAPTURE_GROUP && capture->size) {
		ir_label present = ir_label_new(ir);

		ir_branch(ir, BPF_JNE, generate_value(gen, capture->size, fault), ir_constant(0),
			  present);
		ir_move(ir, item, ir_call(ir, "put_empty", record, ir_constant(VALUE_ABSENT)));
		ir_jump(ir, done);
		ir_place(ir, present);
	}
	ir_move(ir, item, data_generate(gen, record, capture, fault));
	ir_jump(ir, done);
	ir_place(ir, fault);
	ir_move(ir, item, ir_call(ir, "put_fault", record));
	ir_place(ir, done);
	return item;
}

static void field_generate(struct generator *gen, struct ir_value record, uint32_t index)
{
	const struct capture *capture = &gen->body->captures[index];
	size_t slot = offsetof(struct record, slots[index]), mask = offsetof(struct record, fault);
	struct ir *ir = &gen->ir;
	ir_label fault = ir_label_new(ir), done = ir_label_new(ir);

	if (capture->kind != CAPTURE_SCALAR) {
		ir_call(ir, "field_set", record, ir_constant(index),
			generate_item(gen, record, capture));
		return;
	}
	ir_store(ir, record, slot, 8, generate_value(gen, capture->value, fault));
	ir_jump(ir, done);
	ir_place(ir, fault);
	ir_store(ir, record, slot, 8, ir_constant(0));
	ir_store(
		ir, record, mask, 8,
		ir_alu(ir, BPF_OR, ir_load(ir, record, mask, 8), ir_constant((int64_t)BIT(index))));
	ir_place(ir, done);
}

/* The places where generated code can leave while it holds scratch memory. */
struct exits {
	struct outcomes outer, inner;
	ir_label yes, outer_yes;
};

static void scratch_claim(struct generator *gen, struct exits *exits)
{
	struct ir *ir = &gen->ir;

	gen->scratch = ir_call(ir, "memory_claim");
	ir_branch(ir, BPF_JEQ, gen->scratch, ir_constant(0), exits->outer.done);
	exits->inner.done = ir_label_new(ir);
	exits->inner.predicate_fault = ir_label_new(ir);
	exits->inner.retry = ir_label_new(ir);
	exits->yes = ir_label_new(ir);
}

static void scratch_release(struct generator *gen, const struct exits *exits)
{
	const ir_label ways[][2] = {
		{ exits->inner.done, exits->outer.done },
		{ exits->inner.predicate_fault, exits->outer.predicate_fault },
		{ exits->inner.retry, exits->outer.retry },
		{ exits->yes, exits->outer_yes },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ways) && gen->scratch.kind; i++) {
		ir_place(&gen->ir, ways[i][0]);
		ir_call(&gen->ir, "memory_release", gen->scratch);
		ir_jump(&gen->ir, ways[i][1]);
	}
	gen->scratch = (struct ir_value){};
}

static void predicate_generate(struct generator *gen, struct exits *exits)
{
	const struct expr *predicate = gen->body->predicate;

	if (predicate && predicate->uses & USE_MATCH)
		scratch_claim(gen, exits);
	if (predicate)
		generate_branch(gen, predicate, false, exits->inner.done,
				exits->inner.predicate_fault);
}

void generate_verdict(struct generator *gen, ir_label yes, const struct outcomes *outcomes)
{
	struct exits exits = { *outcomes, *outcomes, yes, yes };

	predicate_generate(gen, &exits);
	ir_jump(&gen->ir, exits.yes);
	scratch_release(gen, &exits);
}

static bool record_is_small(const struct generator *gen)
{
	const struct probe *probe = gen->request->probe;
	uint32_t count = gen->body->capture_count;

	return !probe->options.extras && (!probe->aggregate || probe_is_keyless(probe)) &&
	       count + (gen->entry.kind ? probe_entry_words(probe) : 0) <= SMALL_RECORD_WORDS &&
	       event_record_size(probe, gen->event) == offsetof(struct record, slots[count]);
}

void generate_retry(struct generator *gen, const struct outcomes *outcomes)
{
	if (outcomes->may_retry.kind)
		ir_branch(&gen->ir, BPF_JNE, outcomes->may_retry, ir_constant(0), outcomes->retry);
}

static void measure_generate(struct generator *gen, struct ir_value record,
			     const struct outcomes *outcomes)
{
	const struct probe *probe = gen->request->probe;
	uint64_t mask = column_mask(gen->event->columns);
	struct ir *ir = &gen->ir;
	ir_label fault = ir_label_new(ir), done = ir_label_new(ir);
	struct ir_value value = generate_value(gen, gen->body->measure, fault);

	if (mask)
		value = ir_alu(ir, BPF_XOR, value, ir_constant((int64_t)mask));
	if (probe_has_table(probe))
		ir_call(ir, "table_update", record, value,
			ir_constant(column_update(gen->event->columns)));
	else
		ir_store(ir, record, offsetof(struct record, slots[gen->body->capture_count - 1]),
			 8, value);
	ir_jump(ir, done);
	ir_place(ir, fault);
	generate_retry(gen, outcomes);
	generate_count(gen, COUNTER_MEASURE_FAULTS, 1);
	ir_jump(ir, outcomes->done);
	ir_place(ir, done);
}

/* Where a function has no frame, a stack needs help to find its caller. */
static struct ir_value extras_generate(struct generator *gen, const struct site *site)
{
	uint32_t extras = gen->request->probe->options.extras;

	if (site->exit_count && !gen->at_entry && extras & EXTRA_USER_STACK)
		return generate_exit_extras(gen, extras);
	if (!gen->at_entry || gen->request->context != CONTEXT_REGISTERS)
		return ir_constant(extras);
	if (site->point.kind == POINT_KERNEL)
		extras |= EXTRAS_IN_KPROBE;
	if (site->is_entry)
		extras |= site->point.kind == POINT_USER ? EXTRAS_AT_USER_ENTRY
							 : EXTRAS_AT_KPROBE_ENTRY;
	return ir_constant(extras);
}

static void record_generate(struct generator *gen, struct ir_value record,
			    const struct outcomes *outcomes)
{
	const struct probe *probe = gen->request->probe;
	struct ir *ir = &gen->ir;
	const struct site *site = gen->event->site;
	struct ir_value header_size =
		ir_constant(offsetof(struct record, slots[gen->event->schema.field_count]));
	struct ir_value first_extra = ir_constant(gen->body->capture_count);
	ir_label whole = ir_label_new(ir);

	ir_call(ir, probe_has_table(probe) ? "key_begin" : "event_begin", record, gen->event_id,
		header_size);
	for (uint32_t i = 0; i < gen->body->capture_count; i++)
		field_generate(gen, record, i);
	if (outcomes->may_retry.kind) {
		ir_branch(ir, BPF_JEQ, ir_load(ir, record, offsetof(struct record, fault), 8),
			  ir_constant(0), whole);
		generate_retry(gen, outcomes);
		ir_place(ir, whole);
	}
	if (probe->options.extras)
		ir_call(ir, "event_add_extras", gen->context, record, first_extra,
			extras_generate(gen, site));
	if (probe_has_table(probe) && !probe_is_keyless(probe))
		ir_call(ir, "key_end", record);
	if (probe->aggregate)
		measure_generate(gen, record, outcomes);
	/* The verifier knows the size of a small record only as a constant. */
	if (!probe_has_table(probe))
		ir_call(ir, "event_submit", record,
			record.kind == IR_FRAME
				? header_size
				: ir_load(ir, record, offsetof(struct record, size), 4));
}

void generate_event(struct generator *gen, const struct outcomes *outcomes)
{
	struct exits exits = { .outer = *outcomes, .inner = *outcomes };
	bool is_small = record_is_small(gen);

	if (gen->body->uses & USE_MATCH &&
	    !(gen->body->predicate && gen->body->predicate->uses & USE_MATCH))
		scratch_claim(gen, &exits);
	predicate_generate(gen, &exits);
	if (is_small && !gen->small_record.kind)
		gen->small_record = ir_frame(
			&gen->ir, offsetof(struct record, slots[gen->body->capture_count]));
	if (!is_small && !gen->scratch.kind)
		scratch_claim(gen, &exits);
	record_generate(gen, is_small ? gen->small_record : gen->scratch, &exits.inner);
	ir_jump(&gen->ir, exits.inner.done);
	scratch_release(gen, &exits);
}
