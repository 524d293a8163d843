/*
 * Checks what goes into a record: makes the fields of its schema, and the statement that fills it.
 */
#include <string.h>

#include "arch/arch.h"
#include "compiler/check/library.h"
#include "event/context.h"
#include "event/format.h"
#include "sites/kernel.h"

/* What is left of a record's fields after the extras and an aggregate's value. */
#define VALUES_MAX (RECORD_FIELDS_MAX - 12)

/* The rest of RECORD_SIZE_MAX is for the extras, of which a copied stack is the largest. */
#define VALUES_SIZE_MAX 40000

/* A row must fit a record. */
#define ROW_BUCKETS_MAX 4096

struct fields {
	struct field fields[RECORD_FIELDS_MAX];
	struct capture captures[RECORD_FIELDS_MAX];
	uint32_t count;
	struct map_column columns[RECORD_FIELDS_MAX];
	const struct expr *measures[RECORD_FIELDS_MAX];
	uint32_t column_count;
	uint32_t buckets; /* of all histograms */
};

static struct sonde_error *field_add(struct fields *list, const char *name,
				     const struct typed *value)
{
	const struct expr *root = value->capture.value;

	if (list->count == VALUES_MAX)
		return error_at(value->span, "an event has at most %d values", VALUES_MAX);
	list->captures[list->count] = value->capture;
	list->fields[list->count++] =
		(struct field){ name, value->shape,
				.missing =
					root && root->kind == EXPR_FAULT ? root->missing : NULL };
	return NULL;
}

/* Its source text, with each run of white space outside quotes as one space. */
static const char *node_name(struct checker *checker, const struct node *node)
{
	const char *at = node->span.source + node->span.start, *end = at + node->span.length;
	char *name = arena_alloc(checker->make.arena, node->span.length + 1), *out = name;
	bool quoted = false;

	while (at < end) {
		size_t blank = quoted ? 0 : blank_length(at);

		quoted ^= *at == '"' && at[-1] != '\\';
		*out++ = blank ? ' ' : *at;
		at += blank ?: 1;
	}
	return name;
}

static const struct shape *integer_shape(struct checker *checker, const struct type *type)
{
	if (kind_of(type) == TYPE_POINTER)
		return &shape_pointer;
	return shape_of_type(checker, type_int(type_size(type), type_is_signed(type)));
}

static struct sonde_error *integer_describe(struct checker *checker,
					    const struct directive *directive, struct typed *value)
{
	char conversion = directive->conversion;
	bool is_signed = conversion == 'd' || conversion == 'i';

	TRY(typed_to_scalar(checker, value));
	/* Nothing but the format tells how much of a bare register is the value. */
	if (value->is_untyped) {
		bool is_narrow = strchr("diuc", conversion) ||
				 (value->held_type && type_size(value->held_type) <= 4);
		unsigned size = directive->length ?: is_narrow ? 4 : 8;

		size = MIN(size, type_size(value->type));
		value->type = type_int(size, is_signed);
		value->expr = expr_extend(&checker->make, value->expr, size * 8, is_signed);
	}
	const struct shape *shape =
		conversion == 'p' ? &shape_pointer : integer_shape(checker, value->type);

	if (conversion == 'K' || conversion == 'U')
		shape = shape_shown(checker, &shape_pointer,
				    conversion == 'K' ? SHOW_KERNEL_SYMBOL : SHOW_USER_SYMBOL);
	*value = typed_capture(checker, (struct capture){ CAPTURE_SCALAR, .value = value->expr },
			       shape);
	return NULL;
}

static struct sonde_error *
directive_describe(struct checker *checker, const struct directive *directive, struct typed *value)
{
	bool is_float = kind_of(value->type) == TYPE_FLOAT;

	if (checker->script)
		return script_describe(checker, directive, value);
	if (!directive || directive->conversion == 'v' ||
	    (directive->conversion == 's' && type_has_own_text(value->type)))
		return describe_by_type(checker, value);
	if (directive->conversion == 'r')
		return error_at(value->span, "only a script has %%r; print bytes with %%v");
	if (directive->conversion == 's')
		return value->held == HELD_CAPTURE
			       ? NULL
			       : typed_to_text(checker, value, checker_string_size(checker));
	if (!strchr("fFeEgG", directive->conversion))
		return is_float
			       ? error_at(
					 value->span,
					 "this is a floating-point number; print it with %%f or %%g")
			       : integer_describe(checker, directive, value);
	if (!is_float)
		return error_at(value->span, "%%%c takes a float or a double, but this is %s",
				directive->conversion, checker_type_text(checker, value->type));
	return describe_by_type(checker, value);
}

static struct sonde_error *value_add(struct checker *checker, struct fields *list,
				     const struct directive *directive, const struct node *node)
{
	struct typed value;

	checker->make.span = node->span;
	TRY(check(checker, node, &value));
	if (value.held == HELD_VALUE && value.type == &type_void)
		return error_at(node->span, "this gives no value");
	TRY(directive_describe(checker, directive, &value));
	return field_add(list, node_name(checker, node), &value);
}

static const char *value_name(const struct syntax *syntax, uint32_t index)
{
	return syntax->value_names ? syntax->value_names[index] : NULL;
}

static struct sonde_error *item_add(struct checker *checker, struct fields *list,
				    const struct directive *directive, const struct syntax *syntax,
				    uint32_t index)
{
	TRY(value_add(checker, list, directive, syntax->values[index]));
	if (value_name(syntax, index))
		list->fields[list->count - 1].name = value_name(syntax, index);
	return NULL;
}

/* In JSON, the second field of one name would be left out. */
static struct sonde_error *name_check(const struct schema *schema, const char *name,
				      const struct node *node)
{
	uint32_t uses = 0;

	for (uint32_t i = 0; name && i < schema->field_count; i++) {
		enum role role = schema->fields[i].role;

		uses += (role == ROLE_VALUE || role == ROLE_AGGREGATE) &&
			!strcmp(schema->fields[i].name, name);
	}
	return uses > 1 ? error_at(node->span, "another value is called '%s' too", name) : NULL;
}

/* A place in a format is a place in the probe's text, unless an escape has moved it. */
static struct span format_span(const struct token *format, uint32_t start, uint32_t length)
{
	if (format->span.length != format->size + 2)
		return format->span;
	return (struct span){ format->span.source, format->span.start + 1 + start, length };
}

static struct sonde_error *formatted_add(struct checker *checker, struct fields *list,
					 const struct syntax *syntax)
{
	struct format format;
	AUTO_ERROR struct sonde_error *error =
		format_parse(checker->make.arena, syntax->format->text, &format);

	if (error)
		return error_at(format_span(syntax->format, error->span.start, error->span.length),
				"%s", error->message);
	if (strlen(syntax->format->text) != syntax->format->size)
		return error_at(syntax->format->span, "a format cannot hold a NUL");

	const struct directive *directive = format.directives;

	for (uint32_t i = 0; i < syntax->value_count; i++, directive++) {
		if (!directive->conversion)
			return error_at(syntax->values[i]->span,
					"the format has no conversion left for this value");
		TRY(item_add(checker, list, directive, syntax, i));
	}
	if (directive->conversion)
		return error_at(format_span(syntax->format, directive->start, directive->size),
				"no value follows for this conversion");
	return NULL;
}

static uint32_t stack_key(const struct node *node)
{
	if (node->kind != NODE_NAME)
		return 0;
	return !strcmp(node->token->text, "$kstack")   ? EXTRA_KERNEL_STACK
	       : !strcmp(node->token->text, "$ustack") ? EXTRA_USER_STACK
						       : 0;
}

uint32_t action_stack_keys(const struct syntax *syntax)
{
	uint32_t extras = 0;

	for (uint32_t i = 0; i < syntax->value_count && syntax->aggregate; i++)
		extras |= stack_key(syntax->values[i]);
	return extras;
}

/*
 * Cells stay small, since every key has them on every CPU. Percentiles of one value share theirs.
 */
static void column_place(struct fields *list, uint32_t index)
{
	struct map_column *column = &list->columns[index];
	uint32_t buckets = column_buckets(column);

	column->offset = index ? column_end(column - 1) : 0;
	for (uint32_t i = index; i--;) {
		const struct map_column *other = &list->columns[i];

		buckets += column_cell_buckets(other);
		if (column->kind == AGGREGATE_PERCENTILE && other->kind == column->kind &&
		    other->is_signed == column->is_signed &&
		    expr_same(list->measures[i], list->measures[index]))
			column->twin_distance = index - i;
	}
	column->is_sparse = column->kind == AGGREGATE_PERCENTILE ||
			    (column_buckets(column) && buckets > HISTOGRAM_BUCKETS);
}

static struct sonde_error *measure_add(struct checker *checker, struct fields *list,
				       const struct node *call, const char *name)
{
	struct map_column *column = &list->columns[list->column_count];
	struct typed measure;

	checker->make.span = call->span;
	TRY(check_aggregate(checker, call, column, &measure));
	column->text = node_name(checker, call);
	column->name = name;
	list->measures[list->column_count] = measure.expr;
	column_place(list, list->column_count++);
	list->buckets += column_buckets(column);
	if (list->buckets > ROW_BUCKETS_MAX)
		return error_at(
			call->span,
			"the histograms of a table have at most %d buckets in all, and these have %u",
			ROW_BUCKETS_MAX, list->buckets);

	struct typed value = typed_capture(
		checker,
		(struct capture){ CAPTURE_SCALAR, .value = expr_constant(&checker->make, 0) },
		column_value_shape(checker->make.arena, column,
				   measure.show == SHOW_DURATION ? SHOW_DURATION : SHOW_PLAIN));

	TRY(field_add(list, name ?: column->text, &value));
	list->fields[list->count - 1].role = ROLE_AGGREGATE;
	return NULL;
}

static struct sonde_error *address_check(struct checker *checker, const struct operand *where,
					 bool at_entry, const struct expr **address)
{
	struct variable variable = { .type = type_int(8, false),
				     .value = where,
				     .is_parameter = at_entry };
	struct typed value;

	TRY(check_variable(checker, &variable, &value));
	*address = typed_bits(checker, &value);
	return NULL;
}

/*
 * Nobody writes an expression on a result in a tree, so it can have the type that it is known to
 * hold. Few of the functions in a program's tree return a negated errno, so none is named.
 */
static struct sonde_error *result_describe(struct checker *checker, struct typed *value)
{
	TRY(check_result(checker, value));
	if (checker->options->tree.role && checker->site->point.kind == POINT_USER) {
		if (value->held_type && value->held_type->kind != TYPE_POINTER)
			value->type = value->held_type;
		if (value->show == SHOW_PROGRAM_ERRNO)
			value->show = SHOW_PLAIN;
	}
	return describe_by_type(checker, value);
}

/* For a probe with no action. What cannot be printed is left out. */
static struct sonde_error *everything_add(struct checker *checker, struct fields *list)
{
	struct site *site = checker->site;
	struct variable variable = {};
	struct typed value;

	if (checker->is_return) {
		AUTO_ERROR struct sonde_error *is_void = result_describe(checker, &value);

		return is_void ? NULL : field_add(list, "retval", &value);
	}
	for (uint32_t i = 0; list->count < VALUES_MAX && site->ops->nth_variable &&
			     site->ops->nth_variable(site, i, &variable);
	     i++) {
		if (!variable.is_parameter && site->point.kind != POINT_TRACEPOINT)
			break;
		/* Only the address of a system call's struct is shown, which needs no BTF. */
		if (site->point.kind == POINT_SYSCALL && variable.type->kind == TYPE_POINTER &&
		    variable.type->target->kind == TYPE_STRUCT) {
			variable.type = type_int(site_word_size(site), false);
			variable.shape = &shape_pointer;
		}
		AUTO_ERROR struct sonde_error *unprintable =
			check_variable(checker, &variable, &value)
				?: describe_by_type(checker, &value);

		/* System calls come down to a few bodies if the reader narrows their registers. */
		if (!unprintable && site->point.kind == POINT_SYSCALL &&
		    value.capture.kind == CAPTURE_SCALAR)
			TRY(address_check(checker, variable.value, true, &value.capture.value));
		if (!unprintable)
			TRY(field_add(list,
				      variable.name
					      ?: arena_printf(checker->make.arena, "arg%u", i + 1),
				      &value));
		variable = (struct variable){};
	}
	return NULL;
}

/* A kretprobe whose turn came first has put its trampoline in place of the return address. */
static struct sonde_error *hooked_caller_hide(struct checker *checker, const struct expr **caller)
{
	static const char *const trampolines[] = { "arch_rethook_trampoline",
						   "__kretprobe_trampoline" };
	const struct expr_maker *make = &checker->make;
	const struct kallsyms *kallsyms;

	TRY(kernel_symbols(finder_kernel(checker->site->finder), &kallsyms));
	for (size_t i = 0; i < ARRAY_SIZE(trampolines); i++) {
		const struct kernel_symbol *hook = kallsyms_find(kallsyms, trampolines[i]);

		if (hook)
			*caller = expr_select(
				make, expr_with(make, *caller, OP_EQ, (int64_t)hook->address),
				expr_fault(make, NULL), *caller);
	}
	return NULL;
}

static struct sonde_error *caller_check(struct checker *checker, const struct expr **caller)
{
	struct arena *arena = checker->make.arena;
	const struct site *site = checker->site;
	bool in_kernel = site->point.kind == POINT_KERNEL;

	if (!site->is_entry)
		return error_at(checker->make.span, "this is not the entry of a function");
	if (in_kernel && checker->is_return)
		return address_check(checker, operand_register(arena, arch.program_counter), false,
				     caller);
	TRY(address_check(checker,
			  arch.call_push
				  ? operand_load(arena, operand_register(arena, arch.stack_pointer),
						 site_word_size(site), false)
				  : operand_register(arena, ARM64_LINK_REGISTER),
			  true, caller));
	return in_kernel ? hooked_caller_hide(checker, caller) : NULL;
}

static struct sonde_error *address_add(struct checker *checker, struct fields *list,
				       const char *name, const struct expr *address)
{
	struct typed value = typed_capture(
		checker, (struct capture){ CAPTURE_SCALAR, .value = address }, &shape_hex64);

	return field_add(list, name, &value);
}

static struct sonde_error *addresses_add(struct checker *checker, struct fields *list)
{
	const struct expr *address = NULL;

	if (checker->options->with_ip) {
		TRY(address_check(checker, operand_near(checker->make.arena, 0), true, &address));
		TRY(address_add(checker, list, "ip", address));
	}
	if (!checker->options->with_parent_ip)
		return NULL;
	TRY(caller_check(checker, &address));
	return address_add(checker, list, "parent_ip", address);
}

#define NEWEST_TASK(list, link)                                                                    \
	"((struct task_struct *)((long)$task->" list ".prev - (long)&$task->" link                 \
	" + (long)$task))"

static bool is_no_type(void *context, const char *name)
{
	(void)context, (void)name;
	return false;
}

/*
 * A recording gives a fork's child its process, which the tracepoint lacks. The child is the newest
 * thread or else the newest child; if another has come since, the field faults.
 */
static struct sonde_error *fork_process_add(struct checker *checker, struct fields *list)
{
	/* clang-format off */
	static const char text[] =
		NEWEST_TASK("signal->thread_head", "thread_node") "->pid == args->child_pid ? $task->tgid : "
		NEWEST_TASK("children", "sibling") "->pid == args->child_pid ? args->child_pid : *(int *)0";
	/* clang-format on */
	const struct node *node;

	if (checker->site->point.kind != POINT_TRACEPOINT ||
	    strcmp(checker->site->name, "sched_process_fork") != 0)
		return NULL;
	TRY(predicate_parse(checker->make.arena, text,
			    (struct type_oracle){ .is_type = is_no_type }, &node));
	TRY(value_add(checker, list, NULL, node));
	list->fields[list->count - 1].name = "child_tgid";
	list->fields[list->count - 1].role = ROLE_HIDDEN;
	return NULL;
}

static struct sonde_error *values_add(struct checker *checker, struct fields *list,
				      const struct syntax *syntax)
{
	if (syntax->format)
		return formatted_add(checker, list, syntax);
	if (!syntax->aggregate)
		TRY(addresses_add(checker, list));
	for (uint32_t i = 0; i < syntax->value_count; i++) {
		if (!syntax->aggregate || !stack_key(syntax->values[i]))
			TRY(item_add(checker, list, NULL, syntax, i));
	}
	for (uint32_t i = 0; i < syntax->measure_count; i++)
		TRY(measure_add(checker, list, syntax->measures[i], syntax->measure_names[i]));
	if (syntax->aggregate || syntax->value_count)
		return NULL;
	if (checker->options->all_fields &&
	    (checker->site->point.kind != POINT_SYSCALL || checker->options->tree.role))
		return everything_add(checker, list) ?: fork_process_add(checker, list);
	if (checker->site->point.kind == POINT_TRACEPOINT && !checker->script &&
	    !checker->options->tree.role)
		return everything_add(checker, list);
	return NULL;
}

static const char *stack_name(const struct syntax *syntax, const struct shape *shape)
{
	bool is_user = shape->show == SHOW_USER_STACK;

	for (uint32_t i = 0; i < syntax->value_count; i++) {
		if (value_name(syntax, i) &&
		    stack_key(syntax->values[i]) ==
			    (is_user ? EXTRA_USER_STACK : EXTRA_KERNEL_STACK))
			return value_name(syntax, i);
	}
	return is_user ? "$ustack" : "$kstack";
}

static struct schema schema_make(struct checker *checker, const struct syntax *syntax,
				 struct fields *list)
{
	struct schema schema = checker->event->schema;

	schema.field_count =
		list->count + extras_describe(checker->options->extras, checker->options->contexts,
					      list->fields + list->count);
	for (uint32_t i = list->count; i < schema.field_count && syntax->aggregate; i++) {
		if (list->fields[i].role == ROLE_STACK)
			list->fields[i].name = stack_name(syntax, list->fields[i].shape);
		list->fields[i].role = ROLE_VALUE;
	}
	schema.fields = arena_copy(checker->make.arena, list->fields,
				   schema.field_count * sizeof(*list->fields));
	if (syntax->predicate)
		schema.predicate = node_name(checker, syntax->predicate);
	if (syntax->aggregate)
		schema.format = list->columns[0].text;
	else if (syntax->format)
		schema.format = syntax->format->text;
	return schema;
}

struct sonde_error *check_action(struct checker *checker, const struct syntax *syntax,
				 const struct statement **code)
{
	struct expr_maker make = checker->make;
	struct fields list = {};

	TRY(values_add(checker, &list, syntax));
	checker->make = make;
	if (list.count + context_set_size(checker->options->contexts) > VALUES_MAX)
		return error_new(ERROR_USAGE,
				 "%s has %u fields, and an event has at most %d with its contexts",
				 checker->site->name, list.count, VALUES_MAX);

	struct schema schema = schema_make(checker, syntax, &list);
	struct statement action = {
		syntax->aggregate ? STATEMENT_TALLY : STATEMENT_EMIT,
		.size = schema.field_count,
		.captures =
			arena_copy(make.arena, list.captures, list.count * sizeof(*list.captures)),
		.capture_count = list.count,
		.columns = arena_copy(make.arena, list.columns,
				      list.column_count * sizeof(*list.columns)),
		.measures = arena_copy(make.arena, list.measures,
				       list.column_count * sizeof(struct expr *)),
		.column_count = list.column_count,
		.output = checker->outputs.count,
	};
	size_t size = statement_record_size(&action) - offsetof(struct record, slots[action.size]);

	for (uint32_t i = 0; i < syntax->value_count; i++)
		TRY(name_check(&schema, value_name(syntax, i), syntax->values[i]));
	for (uint32_t i = 0; i < syntax->measure_count; i++)
		TRY(name_check(&schema, syntax->measure_names[i], syntax->measures[i]));
	size += list.buckets * sizeof(uint64_t);
	if (size > VALUES_SIZE_MAX)
		return error_at(
			make.span,
			"the values of one event may take %d bytes, and these could take %zu; print fewer%s",
			VALUES_SIZE_MAX, size, checker->script ? "" : ", or lower -Z");
	checker->body->record_size =
		MAX(checker->body->record_size, statement_record_size(&action));
	checker->event->columns = action.columns;
	checker->event->column_count = action.column_count;
	vector_push(&checker->outputs, schema);
	*code = statement_new(&make, action);
	return NULL;
}
