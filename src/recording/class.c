/* Derives a schema's CTF event class, with the fields that LTTng gives that event. */
#include "recording/class.h"

#include "base/text.h"
#include "base/vector.h"
#include "event/format.h"
#include "recording/lttng.h"

struct design {
	const struct schema *schema;
	const char *category; /* if it is a tracepoint */
	VECTOR(struct column) columns;
	uint64_t shorts;
	uint64_t placed; /* the fields that have a column, or are to have none */
};

static const struct {
	const char *name;
	enum column_source source;
} record_contexts[] = {
	{ "pid", COLUMN_PID },
	{ "tid", COLUMN_TID },
	{ "procname", COLUMN_COMM },
	{ "hostname", COLUMN_HOST },
};

/* It stands in for an input that could not be read at the entry. */
static bool field_is_rare(const struct field *field)
{
	return field->role == ROLE_HIDDEN && starts_with(field->name, CALL_LATE_PREFIX);
}

static bool field_can_fail(const struct schema *schema, const struct field *field)
{
	if (field->role != ROLE_VALUE)
		return call_field_is_path(field) || call_field_is_member_paths(field) ||
		       field->role == ROLE_STACK;
	if (schema->kind == EVENT_PROBE || schema->kind == EVENT_RETURN)
		return strcmp(field->name, "ip") != 0 && strcmp(field->name, "parent_ip") != 0;
	if (schema->kind == EVENT_TRACEPOINT)
		return schema->format;
	return !shape_is_scalar(field->shape);
}

static int token_field_find(const struct schema *schema)
{
	if (schema->kind != EVENT_CALL_ENTRY && schema->kind != EVENT_CALL_EXIT)
		return -1;

	int index = schema_find(schema, CALL_TOKEN);

	return index >= 0 && schema->fields[index].shape->kind == SHAPE_INT ? index : -1;
}

static bool field_may_be_short(const struct field *field)
{
	const struct shape *shape = field->shape;

	return (field->role == ROLE_VALUE || field->role == ROLE_RESULT) &&
	       shape->kind == SHAPE_INT && shape->size > sizeof(uint16_t) &&
	       shape->show != SHOW_HEX && shape->show != SHOW_POINTER;
}

/*
 * A list or a group that is whole may still lack an item, which only the masks tell a CTF reader.
 */
static void brief_forms_find(struct form_test *test)
{
	const struct schema *schema = test->schema;

	for (uint32_t i = 0; test->token_field >= 0 && i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];

		if (test->absent & BIT(i))
			continue;
		if (field->shape->kind == SHAPE_LIST || field->shape->kind == SHAPE_GROUP) {
			test->brief = 0;
			return;
		}
		test->brief |= BIT(i);
		test->shorts |= field_may_be_short(field) ? BIT(i) : 0;
		test->negatives |= field->shape->is_signed ? BIT(i) : 0;
	}
}

struct form_test class_form_test(const struct schema *schema)
{
	struct form_test test = { .token_field = token_field_find(schema), .schema = schema };
	bool can_fail = false;

	for (uint32_t i = 0; i < schema->field_count; i++) {
		*(field_is_rare(&schema->fields[i]) ? &test.absent : &test.whole) |= BIT(i);
		can_fail |= field_can_fail(schema, &schema->fields[i]);
	}
	if (can_fail)
		test.whole = 0;
	brief_forms_find(&test);
	return test;
}

enum class_form class_form_of(const struct form_test *test, const struct record *record,
			      uint32_t token)
{
	uint64_t flawed = record->fault | record->cut, excess = 0;

	if (flawed & test->whole || (record->fault & record->cut & test->absent) != test->absent)
		return FORM_FULL;
	if (!test->brief || flawed & test->brief || !token ||
	    record->size < sizeof(*record) + test->schema->field_count * sizeof(*record->slots) ||
	    record->slots[test->token_field] != class_next_token(test->schema, token))
		return FORM_LEAN;
	for (uint64_t left = test->shorts; left; left &= left - 1) {
		uint64_t bits = record->slots[__builtin_ctzll(left)];

		excess |= bits ^ bits_extend(bits, 16, test->negatives & left & -left);
	}
	return excess || !test->shorts ? FORM_BRIEF : FORM_SHORT;
}

const struct shape *column_shape(const struct schema *schema, const struct column *column)
{
	static const struct shape shorts[] = { { SHAPE_INT, .size = 2 },
					       { SHAPE_INT, .size = 2, .is_signed = true } };

	if (column->source != COLUMN_FIELD)
		return column->source >= COLUMN_COMM ? &shape_string : &shape_s32;

	const struct shape *shape = schema->fields[column->field].shape;

	return column->is_short && shape->kind == SHAPE_INT ? &shorts[shape->is_signed] : shape;
}

static struct column *add_column(struct design *design, const char *name, enum column_source source)
{
	return vector_push(&design->columns, (struct column){ .name = name, .source = source });
}

static void add_field(struct design *design, uint32_t index, const char *name)
{
	const struct field *field = &design->schema->fields[index];

	if (design->placed & BIT(index))
		return;
	design->placed |= BIT(index);

	struct column *column = add_column(design, name, COLUMN_FIELD);

	column->field = index;
	column->is_short = design->shorts & BIT(index);
	if (field->role == ROLE_VALUE && field->shape->kind == SHAPE_INT &&
	    lttng_is_priority(design->category, field->name))
		column->addend = -LTTNG_PRIORITY_BASE;
}

static void add_context(struct design *design, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(record_contexts); i++) {
		bool is_wanted = !strcmp(record_contexts[i].name, name);

		vector_for_each(column, &design->columns)
			is_wanted &= column->source != record_contexts[i].source;
		if (is_wanted)
			add_column(design, record_contexts[i].name, record_contexts[i].source);
	}
	for (uint32_t i = 0; i < design->schema->field_count; i++) {
		const struct field *field = &design->schema->fields[i];

		if (field->role == ROLE_CONTEXT && !strcmp(field->name, name))
			add_field(design, i, field->name);
	}
}

/* LTTng follows each thread of a fork with its process, which takes two more bits of the masks. */
static void add_fork_process(struct design *design, const char *after)
{
	int child = schema_find(design->schema, "child_tgid");

	if (!design->category || strcmp(design->schema->name, "sched_process_fork") != 0 ||
	    design->schema->field_count + 2 > RECORD_FIELDS_MAX)
		return;
	if (!strcmp(after, "parent_tid"))
		add_column(design, "parent_pid", COLUMN_PID);
	else if (!strcmp(after, "child_tid") && child >= 0 && !(design->placed & BIT(child)))
		add_field(design, child, "child_pid");
	else if (!strcmp(after, "child_tid"))
		add_column(design, "child_pid", COLUMN_ABSENT);
}

/* LTTng has a request's kind as a number, and the thread's id wherever it has the thread's name. */
static void add_block_request(struct design *design, uint32_t letters)
{
	if (design->schema->field_count + 2 > RECORD_FIELDS_MAX)
		return;
	if (schema_find(design->schema, "comm") >= 0)
		add_column(design, "tid", COLUMN_TID);
	add_column(design, "rwbs", COLUMN_RWBS)->field = letters;
}

/* LTTng has stacks among the contexts, but babeltrace2 2.0 aborts on a sequence in an event's. */
static const char *further_name(const struct field *field)
{
	if (field->role != ROLE_STACK)
		return field->name;
	return field->shape->show == SHOW_USER_STACK ? "callstack_user" : "callstack_kernel";
}

static void add_payload(struct design *design)
{
	const struct schema *schema = design->schema;
	int result = schema_find_role(schema, ROLE_RESULT);
	int number = strcmp(schema->name, CALL_UNKNOWN) ? -1 : schema_find(schema, "id");

	if (number >= 0)
		add_field(design, number, "id");
	if (result >= 0)
		add_field(design, result, "ret");
	for (uint32_t i = 0; i < schema->field_count; i++) {
		const char *name = lttng_field_name(design->category, schema->fields[i].name);

		if (schema->fields[i].role != ROLE_VALUE)
			continue;
		if (lttng_is_rwbs(design->category, schema->fields[i].name) &&
		    schema->fields[i].shape->kind == SHAPE_STRING)
			add_block_request(design, i);
		add_field(design, i, name);
		if (name != schema->fields[i].name)
			add_fork_process(design, name);
	}
	for (uint32_t i = 0; i < schema->field_count; i++)
		add_field(design, i, further_name(&schema->fields[i]));
}

/* The payload's fields take the first bits, so that their numbers do not depend on contexts. */
static uint32_t number_bits(struct design *design, size_t context_count)
{
	uint32_t bits = 0;

	for (size_t i = 0; i < design->columns.count; i++) {
		size_t at = (context_count + i) % design->columns.count;
		struct column *column = &design->columns.items[at];

		column->is_context = at < context_count;
		column->shape = column_shape(design->schema, column);
		column->bit = -1;
		if (!column->is_context || column->source == COLUMN_FIELD)
			column->bit = (int8_t)bits++;
	}
	return bits;
}

struct event_class class_design(struct arena *arena, const struct schema *schema,
				const char *const *contexts, enum class_form form)
{
	struct form_test test = class_form_test(schema);
	struct design design = {
		.schema = schema,
		.category = schema->kind == EVENT_TRACEPOINT ? schema->category : NULL,
		.shorts = form == FORM_SHORT ? test.shorts : 0,
		.placed = form == FORM_FULL ? 0 : test.absent,
	};
	bool has_masks = form == FORM_FULL || (form == FORM_LEAN && !test.whole);

	if (form >= FORM_BRIEF && test.token_field >= 0)
		design.placed |= BIT(test.token_field);
	for (; contexts && *contexts; contexts++)
		add_context(&design, *contexts);
	for (uint32_t i = 0; i < schema->field_count; i++)
		if (schema->fields[i].role == ROLE_CONTEXT)
			add_field(&design, i, schema->fields[i].name);

	size_t context_count = design.columns.count;

	add_payload(&design);
	vector_for_each(column, &design.columns)
		has_masks |= column->source == COLUMN_ABSENT;

	uint32_t bits = number_bits(&design, context_count);
	struct event_class class = {
		.name = lttng_event_name(arena, schema),
		.schema = schema,
		.columns = vector_keep(&design.columns, arena),
		.column_count = design.columns.count,
		.mask_size = has_masks ? (bits + 7) / 8 : 0,
	};

	vector_free(&design.columns);
	return class;
}

static bool shape_has_address(const struct shape *shape)
{
	if (shape->show == SHOW_KERNEL_SYMBOL || shape->show == SHOW_USER_SYMBOL ||
	    shape->show == SHOW_KERNEL_STACK || shape->show == SHOW_USER_STACK)
		return true;
	for (uint32_t i = 0; i < shape->member_count; i++)
		if (shape_has_address(shape->members[i].shape))
			return true;
	return shape->element && shape_has_address(shape->element);
}

static void addresses_find(struct event_class *class)
{
	const struct schema *schema = class->schema;
	AUTO_ARENA struct arena arena = {};
	struct format format = {};
	uint32_t next = 0;

	/* No sink gets further than this with a format that does not parse. */
	AUTO_ERROR struct sonde_error *error =
		schema->format ? format_parse(&arena, schema->format, &format) : NULL;

	for (uint32_t i = 0; i < schema->field_count; i++) {
		if (shape_has_address(schema->fields[i].shape))
			class->named_fields |= BIT(i);
		if (error || schema->fields[i].role != ROLE_VALUE || next == format.count)
			continue;

		char conversion = format.directives[next++].conversion;

		class->kernel_fields |= conversion == 'K' ? BIT(i) : 0;
		class->user_fields |= conversion == 'U' ? BIT(i) : 0;
	}
	class->named_fields |= class->kernel_fields | class->user_fields;
}

void class_complete(struct event_class *class)
{
	addresses_find(class);
	class->token_field = token_field_find(class->schema);
	class->implies_token = class->token_field >= 0;
	for (uint32_t i = 0; i < class->column_count; i++)
		if (class->columns[i].source == COLUMN_FIELD &&
		    class->columns[i].field == class->token_field)
			class->implies_token = false;
}

static void visit_value(struct value value, enum show show, address_visitor *visit, void *context)
{
	bool user = show == SHOW_USER_SYMBOL || show == SHOW_USER_STACK;
	bool is_stack = show == SHOW_KERNEL_STACK || show == SHOW_USER_STACK;
	struct parts parts = { .whole = value };
	const char *name;

	if (!value_has_data(value))
		return;
	if (shape_is_scalar(value.shape) && (user || show == SHOW_KERNEL_SYMBOL))
		visit(context, value.bits, user, false);
	while (parts_next(&parts, &value, &name)) {
		if (!is_stack) {
			visit_value(value, value.shape->show, visit, context);
			continue;
		}

		struct frame frame = visit(context, value.bits, user, true);

		if (frame_needs_call(&frame))
			visit(context, value.bits - 1, user, true);
	}
}

void class_visit_addresses(const struct event_class *class, const struct record *record,
			   address_visitor *visit, void *context)
{
	for (uint64_t left = class->named_fields; left; left &= left - 1) {
		uint32_t index = __builtin_ctzll(left);
		struct value value = record_field(class->schema, record, index);

		visit_value(value, value.shape->show, visit, context);
		if (class->kernel_fields & BIT(index) && value.shape->show != SHOW_KERNEL_SYMBOL)
			visit_value(value, SHOW_KERNEL_SYMBOL, visit, context);
		if (class->user_fields & BIT(index) && value.shape->show != SHOW_USER_SYMBOL)
			visit_value(value, SHOW_USER_SYMBOL, visit, context);
	}
}

/* How many sequences lie one inside the other, at most. */
static unsigned sequence_depth(const struct shape *shape)
{
	unsigned depth = shape_is_sequence(shape);

	if (shape->kind == SHAPE_LIST)
		depth += sequence_depth(shape->element);
	for (uint32_t i = 0; shape->kind == SHAPE_GROUP && i < shape->member_count; i++) {
		unsigned inner = sequence_depth(shape->members[i].shape);

		depth = MAX(depth, inner);
	}
	return depth;
}

uint32_t nested_list_limit(const struct shape *shape)
{
	enum {
		VECTORS = 32,
		MESSAGES = 8
	};
	unsigned depth = shape->kind == SHAPE_LIST ? sequence_depth(shape) : 0;

	return depth > 2 ? MESSAGES : depth == 2 ? VECTORS : 0;
}

bool member_is_recorded(const struct shape *whole, const struct member *member)
{
	uint64_t bits = member->bit_size ?: member->shape->size * 8ULL;

	if (member->bit_size && (member->shape->kind != SHAPE_INT || bits > 64))
		return false;
	return shape_is_fixed(member->shape) && member->bit_offset + bits <= whole->size * 8ULL;
}

static uint64_t fixed_size(const struct shape *shape)
{
	uint64_t size = 0;

	if (shape->kind == SHAPE_ARRAY)
		return array_length(shape, shape->size) * fixed_size(shape->element);
	if (shape->kind != SHAPE_STRUCT)
		return shape->size;
	for (uint32_t i = 0; i < shape->member_count; i++)
		if (member_is_recorded(shape, &shape->members[i]))
			size += fixed_size(shape->members[i].shape);
	return size;
}

uint64_t shape_blank_size(const struct shape *shape)
{
	uint64_t size = 0;

	if (shape->kind == SHAPE_STRING)
		return 1;
	if (shape_is_sequence(shape))
		return sizeof(uint16_t);
	if (shape->kind != SHAPE_GROUP)
		return fixed_size(shape);
	for (uint32_t i = 0; i < shape->member_count; i++)
		size += shape_blank_size(shape->members[i].shape);
	return size;
}
