/*
 * Checks an aggregate for each schema as a probe's is checked for each site, and fills its table.
 */
#include "stages/aggregate.h"

#include <inttypes.h>

#include "compiler/check/check.h"
#include "compiler/eval/record_site.h"
#include "stages/rows.h"

/* What the user sees as one event. Inlined copies and the variants of a call share one. */
struct subject {
	const struct schema *source; /* the first */
	struct probe_event event;
	uint16_t number;
};

/* How the events of one schema reach the table. */
struct binding {
	struct subject *subject; /* NULL if the aggregate does not fit */
	const struct statement *action;
	int8_t copied[RECORD_FIELDS_MAX]; /* for each key, the field that it is; or -1 */
	int duration;			  /* of a call, which counts when it ends; or -1 */
};

struct aggregate_stage {
	struct sink sink;
	const struct warnings *warnings;
	struct symbolizer *symbolizer;
	struct arena arena;
	struct syntax syntax;
	struct span span;
	struct constants constants;
	struct map bindings, shapes; /* by schema, and by type */
	VECTOR(struct subject *) subjects;
	struct rows rows;
	struct builder key;
	struct buffer id;
	uint64_t interval, next_turn, latest;
	struct sonde_error *first_misfit;
	uint64_t unfit, faults; /* events */
};

static struct sonde_error *stack_find(const struct schema *schema, const struct node *key,
				      int8_t *index)
{
	bool is_user = !strcmp(key->token->text, "$ustack");

	for (uint32_t i = 0; i < schema->field_count; i++) {
		*index = (int8_t)i;
		if (schema->fields[i].shape->show ==
		    (is_user ? SHOW_USER_STACK : SHOW_KERNEL_STACK))
			return NULL;
	}
	return error_at(key->span, "%s was not recorded for %s; record with -%c", key->token->text,
			schema->name, is_user ? 'U' : 'K');
}

/*
 * A key that only names a field is copied, since a C type cannot tell all that a shape does: flags,
 * lists, addresses of sockets. The checker sees a constant in its place. Stacks come last in a row,
 * the kernel's first.
 */
static struct sonde_error *syntax_adapt(struct record_site *site, struct syntax *syntax,
					int8_t *copied)
{
	size_t size = sizeof(struct node *);
	const struct node **keys =
		arena_array(site->arena, const struct node *, syntax->value_count);
	const struct node **measures =
		arena_copy(site->arena, syntax->measures, syntax->measure_count * size);
	int8_t stacks[2] = { -1, -1 };
	uint32_t count = 0;

	for (uint32_t i = 0; i < syntax->value_count; i++) {
		const struct node *key = keys[i] = syntax->values[i];
		uint32_t stack = action_stack_keys(&(struct syntax){
			.aggregate = syntax->aggregate, .values = &key, .value_count = 1 });

		if (stack) {
			TRY(stack_find(site->schema, key, &stacks[stack == EXTRA_USER_STACK]));
			continue;
		}
		if (count + syntax->measure_count + ARRAY_SIZE(stacks) >= RECORD_FIELDS_MAX)
			return error_at(key->span, "a table cannot have so many keys");
		TRY(record_site_adapt(site, key, &keys[i]));
		copied[count] = (int8_t)record_site_field(site, keys[i]);
		if (copied[count++] >= 0)
			keys[i] = node_number(site->arena, key->span, 0);
	}
	for (uint32_t i = 0; i < syntax->measure_count; i++, count++)
		TRY(record_site_adapt(site, measures[i], &measures[i]));
	for (size_t i = 0; i < ARRAY_SIZE(stacks); i++) {
		if (stacks[i] >= 0)
			copied[count++] = stacks[i];
	}
	syntax->values = keys;
	syntax->measures = measures;
	return NULL;
}

static void checker_free(struct checker *checker)
{
	vector_free(&checker->outputs);
}

static struct sonde_error *binding_check(struct aggregate_stage *stage, const struct schema *schema,
					 struct binding *binding, struct probe_event *event)
{
	struct record_site site;
	struct syntax syntax = stage->syntax;
	struct probe_options options = { .extras = action_stack_keys(&syntax) };
	struct body body = {};
	CLEANUP(checker_free)
	struct checker checker = { .make = { &stage->arena, stage->span },
				   .site = &site.site,
				   .options = &options,
				   .constants = &stage->constants,
				   .body = &body,
				   .is_return = true,
				   .shapes = &stage->shapes,
				   .event = event };

	event->schema = (struct schema){ EVENT_AGGREGATE, schema->name, schema->category,
					 schema->label, .may_be = schema->may_be };
	memset(binding->copied, -1, sizeof(binding->copied));
	record_site_init(&site, &stage->arena, schema);
	TRY(syntax_adapt(&site, &syntax, binding->copied));
	TRY(check_action(&checker, &syntax, &binding->action));
	event->schema = checker.outputs.items[0];

	struct field *fields = arena_copy(&stage->arena, event->schema.fields,
					  event->schema.field_count * sizeof(*fields));

	for (uint32_t i = 0; i < event->schema.field_count; i++) {
		if (binding->copied[i] < 0)
			continue;
		fields[i].shape = schema->fields[binding->copied[i]].shape;
		fields[i].missing = schema->fields[binding->copied[i]].missing;
	}
	event->schema.fields = fields;
	return NULL;
}

static bool texts_same(const char *a, const char *b)
{
	return !strcmp(a ?: "", b ?: "");
}

static bool names_same(const struct names *a, const struct names *b)
{
	if (!a || !b || a->count != b->count)
		return a == b;
	for (uint32_t i = 0; i < a->count; i++) {
		if (a->items[i].value != b->items[i].value ||
		    !texts_same(a->items[i].text, b->items[i].text))
			return false;
	}
	return true;
}

/* Whether equal bytes mean the same in both. */
static bool shapes_same(const struct shape *a, const struct shape *b)
{
	if (!a || !b || a == b)
		return a == b;
	if (a->kind != b->kind || a->show != b->show || a->size != b->size ||
	    a->is_signed != b->is_signed || a->member_count != b->member_count)
		return false;
	for (uint32_t i = 0; i < a->member_count; i++) {
		if (!texts_same(a->members[i].name, b->members[i].name) ||
		    a->members[i].bit_offset != b->members[i].bit_offset ||
		    !shapes_same(a->members[i].shape, b->members[i].shape))
			return false;
	}
	return names_same(a->names, b->names) && shapes_same(a->element, b->element);
}

static bool tables_same(const struct probe_event *a, const struct probe_event *b)
{
	for (uint32_t i = 0; i < a->column_count; i++) {
		if (!column_same(&a->columns[i], &b->columns[i]))
			return false;
	}
	for (uint32_t i = 0; i < a->schema.field_count; i++) {
		if (!shapes_same(a->schema.fields[i].shape, b->schema.fields[i].shape))
			return false;
	}
	return true;
}

/* A row does not tell its event's kind, so a name that two kinds share has to. */
static void subject_qualify(struct aggregate_stage *stage, struct subject *subject)
{
	const struct schema *source = subject->source;
	struct schema *shown = &subject->event.schema;
	const char **name = source->label ? &shown->label : &shown->name;
	const char *plain = source->label ?: source->name;

	if (source->kind == EVENT_RETURN)
		*name = arena_printf(&stage->arena, "%s_exit", plain);
	else if (source->kind == EVENT_CALL || source->kind == EVENT_TRACEPOINT)
		*name = arena_printf(&stage->arena, "%s:%s",
				     source->kind == EVENT_CALL ? "sys" : source->category ?: "t",
				     plain);
	map_free(&stage->rows.schemas);
}

static struct subject *subject_find(struct aggregate_stage *stage, const struct schema *schema,
				    const struct probe_event *event)
{
	struct subject *made = arena_new(&stage->arena, struct subject);

	*made = (struct subject){ schema, *event, stage->subjects.count };
	vector_for_each(item, &stage->subjects) {
		const struct schema *other = (*item)->source;

		if (!texts_same(other->may_be ?: other->name, schema->may_be ?: schema->name) ||
		    !texts_same(other->label, schema->label))
			continue;
		if (other->kind != schema->kind ||
		    (schema->kind == EVENT_TRACEPOINT &&
		     !texts_same(other->category, schema->category))) {
			subject_qualify(stage, *item);
			subject_qualify(stage, made);
		} else if (tables_same(&(*item)->event, event)) {
			return *item;
		}
	}
	return *vector_push(&stage->subjects, made);
}

static const struct binding *binding_of(struct aggregate_stage *stage, const struct schema *schema)
{
	struct binding *binding = map_get(&stage->bindings, (uintptr_t)schema);
	struct probe_event event = {};

	if (binding)
		return binding;
	binding = arena_new(&stage->arena, struct binding);
	binding->duration = schema->kind == EVENT_CALL ? schema_find_duration(schema) : -1;

	struct sonde_error *misfit = binding_check(stage, schema, binding, &event);

	binding->subject = misfit ? NULL : subject_find(stage, schema, &event);
	stage->first_misfit = error_first(stage->first_misfit, misfit);
	map_put(&stage->bindings, (uintptr_t)schema, binding);
	return binding;
}

static bool names_code(const struct shape *shape)
{
	return shape->show == SHOW_KERNEL_STACK || shape->show == SHOW_USER_STACK ||
	       shape->show == SHOW_KERNEL_SYMBOL || shape->show == SHOW_USER_SYMBOL;
}

static void frame_identify(struct buffer *id, const struct frame *frame, uint64_t address)
{
	frame_key(frame, id);
	if (!frame->module)
		buffer_add(id, &address, sizeof(address));
}

/* Code is compared by its place in a file, since each process has it at another address. */
static void code_identify(struct aggregate_stage *stage, const struct record *record,
			  struct value value)
{
	struct frames frames = { stage->symbolizer, record, .stack = value };
	struct frame frame;
	uint32_t head[] = { value.state, value.size };

	buffer_add(&stage->id, head, sizeof(head));
	if (!value_has_data(value))
		return;
	if (shape_is_scalar(value.shape)) {
		frame = symbolizer_frame(stage->symbolizer, record, value.bits,
					 value.shape->show == SHOW_USER_SYMBOL, false);
		return frame_identify(&stage->id, &frame, value.bits);
	}
	while (frames_next(&frames, &frame))
		frame_identify(&stage->id, &frame, frames.address);
}

static struct value key_evaluate(const struct binding *binding, const struct evaluation *on,
				 uint32_t index, uint64_t *word)
{
	if (binding->copied[index] < 0)
		return capture_evaluate(on, &binding->action->captures[index],
					binding->subject->event.schema.fields[index].shape, word);

	struct value value = record_field(on->schema, on->record, binding->copied[index]);

	/* All faults are one key, whatever address each had. */
	value.bits = value_has_data(value) ? value.bits : 0;
	return value;
}

static struct row *row_find(struct aggregate_stage *stage, const struct binding *binding,
			    const struct evaluation *on)
{
	const struct probe_event *event = &binding->subject->event;
	const struct schema *schema = &event->schema;
	struct builder *key = &stage->key;
	uint64_t code = 0, word;

	builder_start(key, schema, &(struct record){ .event = binding->subject->number });
	for (uint32_t i = 0; i < schema->field_count; i++) {
		if (names_code(schema->fields[i].shape))
			code |= BIT(i);
		else if (schema->fields[i].role != ROLE_AGGREGATE)
			builder_set(key, i, key_evaluate(binding, on, i, &word));
	}
	stage->id.size = 0;
	buffer_add(&stage->id, key->record, key->record->size);
	buffer_add(&stage->id, &event, sizeof(struct probe_event *));
	for (uint64_t left = code; left; left &= left - 1) {
		uint32_t index = __builtin_ctzll(left);
		struct value value = key_evaluate(binding, on, index, &word);

		builder_set(key, index, value);
		code_identify(stage, on->record, value);
	}

	struct row *row = rows_find(&stage->rows, stage->id.bytes, stage->id.size);
	struct record *kept = key->record;

	if (row)
		return row;
	kept->time = on->record->time;
	kept->pid = on->record->pid;
	kept->flags = on->record->flags & RECORD_ORIGIN_MASK;
	if (code && stage->symbolizer && stage->symbolizer->pin)
		kept = stage->symbolizer->pin(stage->symbolizer, schema, kept);
	return rows_add(&stage->rows, event, kept, stage->id.bytes, stage->id.size);
}

static struct sonde_error *clock_advance(struct aggregate_stage *stage, uint64_t time)
{
	uint64_t turn = stage->next_turn;

	stage->latest = MAX(stage->latest, time);
	if (!stage->interval || time < turn)
		return NULL;
	stage->next_turn = time - (time - turn) % stage->interval + stage->interval;
	return rows_deliver(&stage->rows, stage->sink.next, turn);
}

static struct sonde_error *table_event(struct sink *sink, const struct schema *schema,
				       const struct record *record)
{
	struct aggregate_stage *stage = container_of(sink, struct aggregate_stage, sink);
	const struct binding *binding = binding_of(stage, schema);
	const struct evaluation on = { schema, record, &stage->constants.bytes, NULL };
	struct value duration = binding->duration < 0
					? (struct value){}
					: record_field(schema, record, binding->duration);
	__u64 operands[RECORD_FIELDS_MAX];

	TRY(clock_advance(stage, record->time + (value_has_data(duration) ? duration.bits : 0)));
	if (!binding->subject) {
		stage->unfit++;
		return NULL;
	}
	for (uint32_t i = 0; i < binding->action->column_count; i++) {
		uint64_t value;

		if (!expr_evaluate(&on, binding->action->measures[i], &value)) {
			stage->faults++;
			return NULL;
		}
		operands[i] = column_operand(&binding->action->columns[i], value);
	}
	row_take(row_find(stage, binding, &on), operands);
	return NULL;
}

static struct sonde_error *table_start(struct sink *sink, const struct stream *stream)
{
	struct aggregate_stage *stage = container_of(sink, struct aggregate_stage, sink);

	stage->symbolizer = stream->symbolizer;
	stage->next_turn = stream->start_time + stage->interval;
	return sink_start(sink->next, stream);
}

static struct sonde_error *table_finish(struct sink *sink, const struct totals *totals)
{
	struct aggregate_stage *stage = container_of(sink, struct aggregate_stage, sink);

	TRY(rows_deliver(&stage->rows, sink->next, stage->latest));
	TRY(sink_finish(sink->next, totals));
	if (!stage->subjects.count)
		return error_prefix(TAKE(stage->first_misfit), "the aggregate fits no event");
	if (stage->unfit)
		warn_user(stage->warnings,
			  "%" PRIu64
			  " events are left out that the aggregate does not fit (the first: %s)",
			  stage->unfit, stage->first_misfit->message);
	if (stage->faults)
		warn_user(stage->warnings,
			  "%" PRIu64
			  " events are left out in which an aggregate's value is missing",
			  stage->faults);
	return NULL;
}

static void stage_free(struct sink *sink)
{
	struct aggregate_stage *stage = container_of(sink, struct aggregate_stage, sink);

	sink_free(sink->next);
	error_free(stage->first_misfit);
	rows_free(&stage->rows);
	free(stage->key.record);
	buffer_free(&stage->id);
	vector_free(&stage->subjects);
	map_free(&stage->bindings);
	map_free(&stage->shapes);
	constants_free(&stage->constants);
	arena_free(&stage->arena);
	free(stage);
}

static struct sonde_error *aggregation_parse(struct arena *arena, const char *text,
					     struct syntax *syntax)
{
	static const struct schema no_fields = { .name = "" };
	struct record_site site;

	record_site_init(&site, arena, &no_fields);
	return aggregates_parse_text(arena, text, site_type_oracle(&site.site), syntax);
}

struct sonde_error *aggregation_check(const char *text, bool *gives_one_number)
{
	AUTO_ARENA struct arena arena = {};
	struct syntax syntax;

	TRY(aggregation_parse(&arena, text, &syntax));
	*gives_one_number = syntax_gives_one_number(&syntax);
	return NULL;
}

struct sonde_error *aggregate_stage_new(const struct aggregation *aggregation,
					const struct warnings *warnings, struct sink *next,
					struct sink **made)
{
	static const struct sink_ops ops = { .start = table_start,
					     .event = table_event,
					     .finish = table_finish,
					     .free = stage_free };
	struct aggregate_stage *stage = memory_new(struct aggregate_stage);
	AUTO_SINK struct sink *sink = &stage->sink;
	const char *text = arena_strdup(&stage->arena, aggregation->text);

	sink->ops = &ops;
	stage->warnings = warnings;
	stage->span = (struct span){ text, 0, strlen(text) };
	stage->interval = aggregation->interval;
	stage->rows = (struct rows){ aggregation->top, .is_periodic = aggregation->interval };
	TRY(aggregation_parse(&stage->arena, text, &stage->syntax));
	sink->next = next;
	*made = TAKE(sink);
	return NULL;
}
