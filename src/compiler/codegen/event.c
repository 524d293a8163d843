/* Generates records, and their way to a ring or to the probe's table. */
#include "arch/arch.h"
#include "bpf/config.h"
#include "compiler/codegen/generator.h"
#include "event/value.h"

/* A record of so few scalars, with the entry's values beside it, is built on the stack. */
#define SMALL_RECORD_WORDS 10

/* What a capture's expressions gave. */
struct operands {
	struct ir_value value, size;
};

static struct operands operands_generate(struct generator *gen, const struct capture *capture,
					 ir_label fault)
{
	struct operands given = { .value = capture->value
						   ? generate_value(gen, capture->value, fault)
						   : ir_constant(0) };

	if (capture->kind == CAPTURE_BYTES)
		given.size = generate_value(gen, capture->size, fault);
	return given;
}

static void condition_generate(struct generator *gen, const struct capture *part,
			       ir_label otherwise, ir_label fault)
{
	if (part->condition)
		generate_branch(gen, part->condition, false, otherwise, fault);
}

/* An item that is being filled, part by part. */
struct whole {
	struct ir_value record, start;
	const struct capture *capture;
	ir_label end, fault;
};

static void choice_generate(struct generator *gen, const struct whole *whole)
{
	struct ir *ir = &gen->ir;

	for (uint32_t i = 0; i < whole->capture->part_count; i++) {
		ir_label next = ir_label_new(ir);

		condition_generate(gen, &whole->capture->parts[i], next, whole->fault);
		generate_item(gen, whole->record, &whole->capture->parts[i]);
		ir_jump(ir, whole->end);
		ir_place(ir, next);
		ir_call(ir, "put_empty", whole->record, ir_constant(VALUE_ABSENT));
	}
	ir_jump(ir, whole->fault);
}

static void items_generate(struct generator *gen, const struct whole *whole)
{
	const struct capture *capture = whole->capture;

	for (uint32_t i = 0; i < capture->part_count; i++) {
		condition_generate(gen, &capture->parts[i], whole->end, whole->fault);
		generate_item(gen, whole->record, &capture->parts[i]);
	}
	if (capture->kind == CAPTURE_LIST) {
		generate_branch(gen, capture->size, false, whole->end, whole->fault);
		ir_call(&gen->ir, "item_mark_cut", whole->record, whole->start);
	}
}

static void join_generate(struct generator *gen, const struct whole *whole,
			  const struct capture *joined)
{
	struct ir *ir = &gen->ir;

	for (uint32_t i = 0; i < joined->part_count; i++) {
		const struct capture *part = &joined->parts[i];
		ir_label next = ir_label_new(ir);

		condition_generate(gen, part, next, whole->fault);
		if (part->kind == CAPTURE_JOINED) {
			join_generate(gen, whole, part);
		} else {
			struct operands given = operands_generate(gen, part, whole->fault);

			ir_branch(ir, BPF_JNE,
				  ir_call(ir, READER(gen, "join_bytes"), whole->record,
					  whole->start, given.value, given.size,
					  ir_constant(whole->capture->limit)),
				  ir_constant(0), whole->fault);
		}
		ir_place(ir, next);
	}
}

static struct ir_value whole_generate(struct generator *gen, struct ir_value record,
				      const struct capture *capture)
{
	struct ir *ir = &gen->ir;
	struct whole whole = { record, ir_call(ir, "put_empty", record, ir_constant(VALUE_WHOLE)),
			       capture, ir_label_new(ir), ir_label_new(ir) };
	ir_label done = ir_label_new(ir);

	if (capture->kind == CAPTURE_JOINED)
		join_generate(gen, &whole, capture);
	else
		(capture->kind == CAPTURE_CHOICE ? choice_generate : items_generate)(gen, &whole);
	ir_place(ir, whole.end);
	ir_call(ir, "group_close", record, whole.start);
	ir_jump(ir, done);
	ir_place(ir, whole.fault);
	ir_call(ir, "item_fail", record, whole.start);
	ir_place(ir, done);
	return whole.start;
}

static struct ir_value data_generate(struct generator *gen, struct ir_value record,
				     const struct capture *capture, struct operands given)
{
	struct ir *ir = &gen->ir;
	struct ir_value limit = ir_constant(capture->limit), value = given.value;

	switch (capture->kind) {
	case CAPTURE_STRING:
	case CAPTURE_CHARS:
		return ir_call(ir, READER(gen, "put_string"), record, value, limit,
			       ir_constant(capture->kind == CAPTURE_CHARS));
	case CAPTURE_BYTES:
		return ir_call(ir, READER(gen, "put_bytes"), record, value, given.size, limit);
	case CAPTURE_PATH:
		return ir_call(ir, "put_path", record, value, generate_scratch(gen),
			       ir_constant(capture->start));
	case CAPTURE_GROUP:
	case CAPTURE_CHOICE:
	case CAPTURE_LIST:
	case CAPTURE_JOINED:
		return whole_generate(gen, record, capture);
	default:
		return ir_call(ir, "put_int", record, value, limit);
	}
}

struct ir_value generate_text(struct generator *gen, const struct capture *capture, ir_label fault)
{
	/* The address comes first, as a string test inside it needs the same record. */
	struct operands given = operands_generate(gen, capture, fault);
	struct ir_value text = ir_call(&gen->ir, "match_begin", generate_scratch(gen));

	data_generate(gen, text, capture, given);
	return text;
}

struct ir_value generate_item(struct generator *gen, struct ir_value record,
			      const struct capture *capture)
{
	struct ir *ir = &gen->ir;
	struct ir_value item = ir_register(ir);
	ir_label fault = ir_label_new(ir), done = ir_label_new(ir);

	ir_move(ir, item,
		data_generate(gen, record, capture, operands_generate(gen, capture, fault)));
	if (capture->is_text)
		ir_call(ir, "text_close", record, item, ir_constant(capture->limit));
	ir_jump(ir, done);
	ir_place(ir, fault);
	ir_move(ir, item, ir_call(ir, "put_fault", record));
	ir_place(ir, done);
	return item;
}

/* An event's header has the thread's ids already. That of a table's key does not. */
static struct ir_value scalar_generate(struct generator *gen, struct ir_value record,
				       const struct statement *statement, const struct expr *value,
				       ir_label fault)
{
	if (statement->kind != STATEMENT_EMIT || value->kind != EXPR_BUILTIN ||
	    (value->number != BUILTIN_TID && value->number != BUILTIN_TGID))
		return generate_value(gen, value, fault);
	return ir_load(&gen->ir, record,
		       value->number == BUILTIN_TID ? offsetof(struct record, tid)
						    : offsetof(struct record, pid),
		       4);
}

static void field_generate(struct generator *gen, struct ir_value record,
			   const struct statement *statement, uint32_t index)
{
	const struct capture *capture = &statement->captures[index];
	size_t slot = offsetof(struct record, slots[index]), mask = offsetof(struct record, fault);
	struct ir *ir = &gen->ir;
	ir_label fault = ir_label_new(ir), done = ir_label_new(ir);

	if (capture->kind != CAPTURE_SCALAR) {
		ir_call(ir, "field_set", record, ir_constant(index),
			generate_item(gen, record, capture));
		return;
	}
	ir_store(ir, record, slot, 8,
		 scalar_generate(gen, record, statement, capture->value, fault));
	ir_jump(ir, done);
	ir_place(ir, fault);
	ir_store(ir, record, slot, 8, ir_constant(0));
	ir_store(
		ir, record, mask, 8,
		ir_alu(ir, BPF_OR, ir_load(ir, record, mask, 8), ir_constant((int64_t)BIT(index))));
	ir_place(ir, done);
}

bool record_is_small(const struct generator *gen)
{
	const struct probe *probe = gen->request->probe;
	size_t count = (gen->body->record_size - sizeof(struct record)) / sizeof(uint64_t);

	return !probe->options.extras && (!probe->aggregate || probe_is_keyless(probe)) &&
	       !(gen->body->uses & (USE_TAIL | USE_LOOP)) &&
	       count + (gen->entry.kind ? probe_entry_words(probe) : 0) <= SMALL_RECORD_WORDS;
}

static struct ir_value record_memory(struct generator *gen)
{
	if (!record_is_small(gen))
		return generate_scratch(gen);
	if (gen->small_record_size < gen->body->record_size) {
		gen->small_record_size = gen->body->record_size;
		gen->small_record = ir_frame(&gen->ir, gen->small_record_size);
	}
	return gen->small_record;
}

uint32_t generator_context_flags(const struct generator *gen)
{
	const struct site *site = gen->event->site;
	bool has_flags = gen->request->has_flags && arch.abi != ABI_ARM64;

	if (site->point.kind == POINT_TRACEPOINT)
		return EXTRAS_AT_TRACEPOINT |
		       (site_has_interrupts_off(site) ? EXTRAS_INTERRUPTS_OFF : 0);
	if (site->point.kind == POINT_KERNEL)
		return EXTRAS_IN_KERNEL_FUNCTION | (has_flags ? EXTRAS_WITH_FLAGS : 0);
	return 0;
}

/* Where a function has no frame, a stack needs help to find its caller. */
/*
 * Inside a function, unwind rules may name any register. At its ends they need only its caller's.
 */
static uint64_t registers_for_unwinding(const struct site *site)
{
	uint64_t registers = BIT(arch.frame_pointer);

	for (unsigned i = 0; i < arch.callee_saved_count; i++)
		registers |= BIT(arch.callee_saved[i]);
	return site->is_entry ? registers : BIT(arch.register_count) - 1;
}

struct ir_value generate_extras(struct generator *gen, uint32_t extras)
{
	const struct site *site = gen->event->site;

	if (site->point.kind == POINT_USER && extras & EXTRA_USER_STACK) {
		extras |= EXTRAS_PLACED;
		generator_reads(gen, registers_for_unwinding(site));
	}
	if (extras & EXTRA_CONTEXTS)
		extras |= generator_context_flags(gen);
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

static struct ir_value event_id_generate(struct generator *gen, uint32_t output)
{
	uint32_t count = gen->request->probe->output_count;

	if (gen->event_id.kind == IR_CONSTANT)
		return ir_constant(gen->event_id.number * count + output);
	if (count == 1)
		return gen->event_id;
	return ir_offset(&gen->ir, ir_alu(&gen->ir, BPF_MUL, gen->event_id, ir_constant(count)),
			 output);
}

/*
 * A record with a fault is made again at a call's exit, or shows nothing in that field, or says so.
 */
static void faults_generate(struct generator *gen, struct ir_value record,
			    const struct statement *statement)
{
	bool forgives = gen->forgives_faults && statement->uses & USE_TAIL;
	size_t mask = offsetof(struct record, fault);
	struct ir *ir = &gen->ir;
	ir_label whole = ir_label_new(ir);

	if (!forgives && !gen->outcomes->may_retry.kind)
		return;
	ir_branch(ir, BPF_JEQ, ir_load(ir, record, mask, 8), ir_constant(0), whole);
	generate_retry(gen, gen->outcomes);
	if (forgives) {
		ir_store(ir, record, mask, 8, ir_constant(0));
		generate_mishap(gen, MISHAP_FAULT);
	}
	ir_place(ir, whole);
}

/* `begin` is the routine that fills in the header. */
static struct ir_value record_generate(struct generator *gen, const struct statement *statement,
				       const char *begin)
{
	struct ir_value record = record_memory(gen);
	struct ir *ir = &gen->ir;

	ir_call(ir, begin, record, event_id_generate(gen, statement->output),
		ir_constant(offsetof(struct record, slots[statement->size])), member_context(gen));
	for (uint32_t i = 0; i < statement->capture_count; i++)
		field_generate(gen, record, statement, i);
	faults_generate(gen, record, statement);
	if (gen->request->probe->options.extras)
		ir_call(ir, "event_add_extras", gen->context, record,
			ir_constant(statement->capture_count),
			generate_extras(gen, gen->request->probe->options.extras));
	return record;
}

static void submit_generate(struct generator *gen, const struct statement *statement,
			    struct ir_value record)
{
	struct ir *ir = &gen->ir;

	/* The verifier knows the size of a small record only as a constant. */
	struct ir_value size =
		record.kind == IR_FRAME
			? ir_constant(offsetof(struct record, slots[statement->size]))
			: ir_load(ir, record, offsetof(struct record, size), 4);

	if (gen->tree_hit.kind)
		ir_call(ir, "tree_add", gen->tree_hit, record, size);
	else
		ir_call(ir, "event_submit", record, size);
}

void generate_emit(struct generator *gen, const struct statement *emit)
{
	struct ir_value record = record_generate(gen, emit, "event_begin");

	if (!generator_rehearses(gen))
		submit_generate(gen, emit, record);
}

/* Finding the row and updating its first cell are one call, as most tables have one column. */
static void row_generate(struct generator *gen, const struct statement *tally, struct ir_value key,
			 const struct ir_value *values, ir_label done)
{
	struct ir *ir = &gen->ir;
	struct ir_value row = ir_call(
		ir, "table_update", key, values[0], ir_constant(column_update(tally->columns)),
		ir_constant(column_cell_buckets(tally->columns)), member_context(gen));
	ir_label missed = ir_label_new(ir);

	if (tally->column_count == 1 && !tally->columns->is_sparse)
		return;
	ir_branch(ir, BPF_JEQ, row, ir_constant(0), done);
	generate_cells(gen, tally, 1, row, values, missed);
	for (uint32_t i = 0; i < tally->column_count; i++) {
		const struct map_column *column = &tally->columns[i];

		if (column->is_sparse && !column->twin_distance)
			ir_branch(ir, BPF_JNE,
				  ir_call(ir, "sparse_update", key, row,
					  ir_constant(column->offset), values[i]),
				  ir_constant(0), missed);
	}
	ir_jump(ir, done);
	ir_place(ir, missed);
	generate_count(gen, COUNTER_TABLE_MISSES, 1);
}

/* Where the table is in user space, the record carries the values in the columns' fields. */
void generate_tally(struct generator *gen, const struct statement *tally)
{
	const struct probe *probe = gen->request->probe;
	struct ir_value record =
		record_generate(gen, tally, probe_has_table(probe) ? "key_begin" : "event_begin");
	uint32_t first = tally->capture_count - tally->column_count;
	struct ir_value values[RECORD_FIELDS_MAX];
	struct ir *ir = &gen->ir;
	ir_label fault = ir_label_new(ir), done = ir_label_new(ir);

	if (probe_has_table(probe) && !probe_is_keyless(probe))
		ir_call(ir, "key_end", record);
	generate_measures(gen, tally, fault, values);
	if (probe_has_table(probe)) {
		row_generate(gen, tally, record, values, done);
	} else {
		for (uint32_t i = 0; i < tally->column_count; i++)
			ir_store(ir, record, offsetof(struct record, slots[first + i]), 8,
				 values[i]);
		submit_generate(gen, tally, record);
	}
	ir_jump(ir, done);
	ir_place(ir, fault);
	generate_retry(gen, gen->outcomes);
	generate_count(gen, COUNTER_MEASURE_FAULTS, 1);
	ir_place(ir, done);
}
