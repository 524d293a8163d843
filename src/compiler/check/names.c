/* Binds names: locals and parameters, then built-ins, globals and constants. */
#include <ctype.h>
#include <string.h>

#include "compiler/check/containers.h"
#include "compiler/check/dialect.h"
#include "compiler/check/foreign.h"
#include "event/context.h"
#include "linux/constants.h"
#include "sites/kernel.h"

#define ARGUMENTS_MAX 32

static const struct builtin_name {
	const char *name;
	enum builtin builtin;
	uint8_t size;
	bool is_signed;
	bool is_private; /* only a dialect's NODE_BUILTIN can name it */
} builtins[] = {
	{ "$uid", BUILTIN_UID, 4, false, false },
	{ "$gid", BUILTIN_GID, 4, false, false },
	{ "$pid", BUILTIN_TID, 4, true, false },
	{ "$tgid", BUILTIN_TGID, 4, true, false },
	{ "$cpu", BUILTIN_CPU, 4, false, false },
	{ "$task", BUILTIN_TASK, 8, false, false },
	{ "$comm", BUILTIN_COMM, 8, false, false },
	{ "$latency", BUILTIN_LATENCY, 8, false, false },
	{ "$nsecs", BUILTIN_NSECS, 8, false, true },
	{ "$ppid", BUILTIN_PPID, 4, true, true },
	{ "$vpid", BUILTIN_VPID, 4, true, true },
	{ "$vtid", BUILTIN_VTID, 4, true, true },
	{ "$prio", BUILTIN_PRIO, 4, true, true },
	{ "$nice", BUILTIN_NICE, 4, true, true },
};

static const struct {
	const char *name;
	int value;
} c_constants[] = { { "NULL", 0 }, { "nullptr", 0 }, { "nil", 0 }, { "false", 0 }, { "true", 1 } };

/* N for "argN", or 0. */
static unsigned argument_number(const char *name)
{
	char *end;

	if (strncmp(name, "arg", 3) != 0 || !isdigit((uint8_t)name[3]))
		return 0;
	unsigned long number = strtoul(name + 3, &end, 10);

	return *end || number > ARGUMENTS_MAX ? 0 : number;
}

bool name_is_builtin(const char *name)
{
	return name[0] == '$' || argument_number(name) || !strcmp(name, "retval");
}

/* Where an expression is used later than the entry, it is computed there and saved. */
static struct sonde_error *check_at_entry(struct checker *checker, const struct expr **expr)
{
	struct body *body = checker->body;
	uint32_t index = 0;

	if (!checker->saves_parameters || (*expr)->kind == EXPR_CONSTANT ||
	    (*expr)->kind == EXPR_FAULT)
		return NULL;
	while (index < body->saved_count && !expr_same(body->saved[index], *expr))
		index++;
	if (index == SAVED_MAX)
		return error_at(checker->make.span,
				"a return probe keeps at most %d words from the entry", SAVED_MAX);
	body->saved[index] = *expr;
	body->saved_count = MAX(body->saved_count, index + 1);
	*expr = expr_new(&checker->make,
			 (struct expr){ EXPR_SAVED, .number = index, .uses = (*expr)->uses });
	return NULL;
}

static bool operand_is_near(const struct operand *operand)
{
	return operand && (operand->kind == OPERAND_NEAR || operand_is_near(operand->left) ||
			   operand_is_near(operand->right));
}

static struct sonde_error *operand_check(struct checker *checker, const struct operand *operand,
					 bool at_entry, const struct expr **expr)
{
	const struct point *point = &checker->site->point;
	const struct expr *site = point->kind == POINT_KERNEL && point->address
					  ? expr_constant(&checker->make, (int64_t)point->address)
					  : expr_leaf(&checker->make, EXPR_SITE, 0);

	/* At a return, the program counter is the caller's. */
	if (!at_entry && operand_is_near(operand))
		TRY(check_at_entry(checker, &site));
	*expr = expr_from_operand(&checker->make, operand, site);
	return at_entry ? check_at_entry(checker, expr) : NULL;
}

/* The stack that held a parameter is gone at the return, so its bytes are saved word by word. */
static struct variable variable_in_words(struct arena *arena, const struct variable *variable)
{
	struct variable words = *variable;
	uint64_t size = MIN(type_size(variable->type), (SAVED_MAX + 1) * 8ULL);
	struct piece *pieces = arena_array(arena, struct piece, (size + 7) / 8);

	words.address = NULL;
	words.pieces = pieces;
	for (uint32_t at = 0; at < size; at += 8) {
		uint32_t part = MIN(size - at, 8);

		pieces[words.piece_count++] = (struct piece){
			at, part,
			operand_load(arena, operand_add(arena, variable->address, at), part, false)
		};
	}
	return words;
}

/* A program may load only from inside a tracepoint's fields, and an index can point past them. */
static void fields_size_extend(struct body *body, const struct operand *operand, int64_t size)
{
	if (!operand)
		return;
	if (operand->kind == OPERAND_BINARY && operand->op == OP_ADD &&
	    operand->left->kind == OPERAND_CONTEXT && operand->right->kind == OPERAND_CONSTANT)
		body->fields_size = MAX(body->fields_size, operand->right->number + size);
	fields_size_extend(body, operand->left, operand->kind == OPERAND_LOAD ? operand->size : 0);
	fields_size_extend(body, operand->right, 0);
}

/* A caller in C++ destroys the string or vector that it has passed, so the return can read it. */
static bool outlives_call(const struct type *type)
{
	return type_strip(type)->language == LANGUAGE_CPP && container_of_type(type).is_owner;
}

static struct sonde_error *entry_base_add(struct checker *checker, const struct variable *variable,
					  const struct expr **address)
{
	const struct expr *base;

	TRY(operand_check(checker, variable->entry_base, true, &base));
	*address = expr_binary(&checker->make, OP_ADD, false, base, *address);
	return NULL;
}

struct sonde_error *check_variable(struct checker *checker, const struct variable *variable,
				   struct typed *out)
{
	struct arena *arena = checker->make.arena;
	bool at_entry = variable->is_parameter;

	*out = (struct typed){ variable->type ?: type_int(site_word_size(checker->site), true),
			       checker->make.span,
			       HELD_PIECES,
			       .missing = variable->missing ?: "optimised out",
			       .shape = variable->shape,
			       .is_untyped = !variable->type,
			       .is_from_entry =
				       at_entry && checker->is_return && checker->saves_parameters,
			       .held_type = variable->held_type };
	fields_size_extend(checker->body, variable->address ?: variable->value,
			   variable->address ? (int64_t)type_size(out->type) : 0);
	if (variable->address && at_entry && outlives_call(out->type)) {
		out->held = HELD_MEMORY;
		out->is_from_entry = false;
		return operand_check(checker, variable->address, true, &out->expr);
	}
	if (variable->address && at_entry && checker->saves_parameters) {
		struct variable words = variable_in_words(arena, variable);

		return check_variable(checker, &words, out);
	}
	if (variable->address) {
		out->held = HELD_MEMORY;
		if (variable->size)
			TRY(operand_check(checker, variable->size, false, &out->size));
		TRY(operand_check(checker, variable->address, false, &out->expr));
		return variable->entry_base ? entry_base_add(checker, variable, &out->expr) : NULL;
	}

	struct piece whole = { 0, 8, variable->value };
	const struct piece *pieces = variable->value ? &whole : variable->pieces;
	uint32_t count = variable->value ? 1 : variable->piece_count;
	struct checked_piece *checked = arena_array(arena, struct checked_piece, count);

	out->pieces = checked;
	for (const struct piece *piece = pieces; count--; piece++) {
		if (!piece->value)
			continue;
		*checked = (struct checked_piece){ .offset = piece->offset, .size = piece->size };
		TRY(operand_check(checker, piece->value, at_entry, &checked++->value));
		out->piece_count++;
	}
	return NULL;
}

static bool variable_find(struct site *site, const char *name, bool global, struct variable *found,
			  struct suggestion *near)
{
	*found = (struct variable){};
	return site->ops->variable && site->ops->variable(site, name, global, found, near);
}

struct sonde_error *check_tracepoint_field(struct checker *checker, const struct token *name,
					   struct typed *out)
{
	struct suggestion near = { .typed = name->text };
	struct variable field;

	if (variable_find(checker->site, name->text, false, &field, &near))
		return check_variable(checker, &field, out);
	return error_at(name->span, "%s:%s has no field '%s'%s", checker->site->category,
			checker->site->name, name->text, suggestion_text(&near));
}

static struct sonde_error *check_argument(struct checker *checker, const char *name,
					  struct typed *out)
{
	struct site *site = checker->site;
	uint32_t index = argument_number(name) - 1;
	struct variable variable = {};

	if (!site->ops->argument)
		return error_at(checker->make.span, "%s has no numbered arguments%s", site->name,
				site->point.kind == POINT_TRACEPOINT ? "; write args->FIELD" : "");
	/* A parameter of this very name wins, wherever it stands. */
	for (uint32_t i = 0; i < ARGUMENTS_MAX; i++) {
		AUTO_ERROR struct sonde_error *past_the_last =
			site->ops->argument(site, i, &variable);

		if (past_the_last || !variable.type)
			break;
		if (variable.name && !strcmp(variable.name, name))
			index = i;
	}
	variable = (struct variable){};
	TRY(site->ops->argument(site, index, &variable));
	variable.is_parameter = true;
	return check_variable(checker, &variable, out);
}

struct sonde_error *check_result(struct checker *checker, struct typed *out)
{
	static const enum show shows[] = { [ERRNO_ANY_NEGATIVE] = SHOW_ERRNO,
					   [ERRNO_BELOW_MINUS_ONE] = SHOW_PROGRAM_ERRNO,
					   [ERRNO_NONE] = SHOW_PLAIN };
	struct variable result = {};

	if (!checker->is_return || !checker->site->ops->result)
		return error_at(checker->make.span,
				"retval exists only in a return probe; start the probe with r:");
	TRY(checker->site->ops->result(checker->site, &result));
	result.is_parameter = false;
	checker->body->uses |= USE_RESULT;
	TRY(check_variable(checker, &result, out));
	if (result.type && kind_of(result.type) == TYPE_INT && type_is_signed(result.type))
		out->show = shows[result.errno_use];
	return NULL;
}

static struct sonde_error *kernel_pointer(struct checker *checker, const char *name,
					  const struct expr *address, struct typed *out)
{
	const struct type *type;

	if (!checker->site->finder)
		return error_at(checker->make.span, "a recording does not hold this");
	TRY(finder_kernel_type(checker->site->finder, NAME_STRUCT, name, &type));
	*out = typed_value(checker, type_pointer_to(checker->make.arena, type), address);
	return NULL;
}

static struct sonde_error *check_builtin(struct checker *checker, const struct builtin_name *row,
					 struct typed *out)
{
	const struct expr *value = expr_leaf(&checker->make, EXPR_BUILTIN, row->builtin);

	*out = typed_value(checker, type_int(row->size, row->is_signed), value);
	if (row->builtin == BUILTIN_TASK)
		return kernel_pointer(checker, "task_struct", value, out);
	if (row->builtin == BUILTIN_COMM)
		*out = typed_memory(
			checker, type_array_of(checker->make.arena, &type_char, COMM_SIZE), value);
	if (row->builtin != BUILTIN_LATENCY)
		return NULL;
	out->show = SHOW_DURATION;
	return checker->is_return
		       ? NULL
		       : error_at(
				 checker->make.span,
				 "$latency exists only in a return probe; start the probe with r:");
}

struct sonde_error *check_builtin_node(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(builtins); i++) {
		if (!strcmp(node->token->text, builtins[i].name))
			return check_builtin(checker, &builtins[i], out);
	}

	const struct expr_maker *make = &checker->make;
	int kind = context_kind_find(node->token->text);

	if (kind < 0)
		return error_new(ERROR_BUG, "there is no built-in '%s'", node->token->text);

	const struct expr *value = expr_leaf(make, EXPR_BUILTIN, BUILTIN_CONTEXT + kind);

	*out = typed_value(checker, type_int(8, true),
			   expr_select(make, expr_with(make, value, OP_EQ, CONTEXT_UNKNOWN),
				       expr_fault(make, "not known here"), value));
	return NULL;
}

static struct sonde_error *check_dollar_name(struct checker *checker, const char *name,
					     struct typed *out)
{
	struct suggestion near = { .typed = name };

	for (const struct builtin_name *row = builtins; row < builtins + ARRAY_SIZE(builtins);
	     row++) {
		if (row->is_private)
			continue;
		if (!strcmp(name, row->name))
			return check_builtin(checker, row, out);
		suggestion_offer(&near, row->name);
	}
	if (!strcmp(name, "$kstack") || !strcmp(name, "$ustack"))
		return error_at(checker->make.span,
				"%s is a key for an aggregate; -%c prints the stack of each event",
				name, toupper(name[1]));
	if (foreign_name_advice(name))
		return error_at(checker->make.span, "there is no built-in '%s'; %s", name,
				foreign_name_advice(name));
	return error_at(checker->make.span, "there is no built-in '%s'%s", name,
			suggestion_text(&near));
}

/* Any of a script's probes may use what the kernel's headers would have given it. */
static bool header_constant_find(struct checker *checker, const char *name, int64_t *value,
				 const struct type **type)
{
	return checker->script &&
	       (kernel_constant(name, value) ||
		kernel_enumerator(finder_kernel(checker->site->finder), NULL, name, value, type));
}

/* Leaves `out->type` NULL if there is no such constant. */
static struct sonde_error *check_constant(struct checker *checker, const char *name,
					  struct typed *out)
{
	struct site *site = checker->site;
	const struct type *type = NULL;
	int64_t value = 0;
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(c_constants) && !found; i++) {
		found = !strcmp(name, c_constants[i].name);
		value = c_constants[i].value;
	}
	out->type = NULL;
	if (!found && !(site->ops->constant && site->ops->constant(site, name, &value, &type)) &&
	    !linux_constant(name, &value) && !header_constant_find(checker, name, &value, &type))
		return NULL;
	if (type)
		TRY(check_rivals(checker->make.span, type, name));
	if (checker->script) {
		*out = typed_number(checker, value);
		out->type = type && type_is_integer(type) ? type : out->type;
		return NULL;
	}
	/* As in C, a constant is an int if it fits one. */
	if (!type || !type_is_integer(type) || kind_of(type) == TYPE_ENUM)
		type = value == (int32_t)value ? type_int(4, true)
					       : type_int(value == (uint32_t)value ? 4 : 8,
							  value != (uint32_t)value);
	*out = typed_value(checker, type, expr_constant(&checker->make, value));
	return NULL;
}

struct sonde_error *check_field(struct checker *checker, const struct node *node, struct typed *out)
{
	struct suggestion near = { .typed = node->token->text };
	struct variable variable;

	if (variable_find(checker->site, near.typed, false, &variable, &near) &&
	    (variable.is_parameter || !checker->is_return))
		return check_variable(checker, &variable, out);
	checker->lacks_name = true;
	return error_at(node->span, "%s has no field '%s'%s", checker->site->name, near.typed,
			suggestion_text(&near));
}

static struct sonde_error *check_named(struct checker *checker, const struct variable *variable,
				       struct typed *out)
{
	TRY(check_variable(checker, variable, out));
	return typed_follow_reference(checker, out);
}

/* In a C++ method, the members of the object hide globals. */
static bool own_member_find(struct site *site, const char *name, struct variable *object,
			    struct type_member *member)
{
	return site->point.kind == POINT_USER && strstr(site->name, "::") &&
	       variable_find(site, "this", false, object, NULL) && object->type &&
	       kind_of(object->type) == TYPE_POINTER && type_is_record(type_target(object->type)) &&
	       type_member_find(type_target(object->type), name, member);
}

static struct sonde_error *check_own_member(struct checker *checker, const struct variable *object,
					    const struct type_member *member, struct typed *out)
{
	TRY(check_unambiguous(checker->make.span, member));
	TRY(check_variable(checker, object, out));
	TRY(typed_to_scalar(checker, out));
	TRY(typed_dereference(checker, out));
	*out = typed_part(checker, out, member);
	return typed_follow_reference(checker, out);
}

/* In a script, `args` by itself is a record of the parameters, or of a tracepoint's fields. */
static struct sonde_error *check_all_arguments(struct checker *checker, const struct node *node,
					       struct typed *out)
{
	const struct node *fields[RECORD_FIELDS_MAX];
	const char *labels[RECORD_FIELDS_MAX];
	struct node record = { NODE_TUPLE, .span = node->span, .operands = fields,
			       .labels = labels };
	struct site *site = checker->site;
	struct variable variable = {};

	for (uint32_t i = 0; record.operand_count < RECORD_FIELDS_MAX && site->ops->nth_variable &&
			     site->ops->nth_variable(site, i, &variable);
	     i++, variable = (struct variable){}) {
		if (!variable.name ||
		    (!variable.is_parameter && site->point.kind != POINT_TRACEPOINT))
			break;
		labels[record.operand_count] = variable.name;
		fields[record.operand_count++] =
			node_named(checker->make.arena, NODE_FIELD, node->span, variable.name);
	}
	if (!record.operand_count)
		return error_at(node->span, "%s has no arguments whose names are known",
				site->name);
	return check(checker, &record, out);
}

struct sonde_error *check_name(struct checker *checker, const struct node *node, struct typed *out)
{
	const char *name = node->token->text;
	struct suggestion near = { .typed = name };
	struct site *site = checker->site;
	struct type_member member;
	struct variable variable;

	if (name[0] == '$')
		return check_dollar_name(checker, name, out);
	if (function_needs_no_call(checker, &near))
		return check_call(checker, node, out);
	if (checker->script && !strcmp(name, "args"))
		return check_all_arguments(checker, node, out);
	/* These two come first, as looking among the locals may open a large debug file. */
	if (argument_number(name) &&
	    (site->ops->argument || !variable_find(site, name, false, &variable, NULL)))
		return check_argument(checker, name, out);
	if (!strcmp(name, "retval") && checker->is_return)
		return check_result(checker, out);

	if (variable_find(site, name, false, &variable, &near)) {
		if (checker->is_return && !variable.is_parameter)
			return error_at(node->span,
					"'%s' is a local variable, and is gone when %s returns",
					name, site->name);
		return check_named(checker, &variable, out);
	}
	if (!strcmp(name, "retval"))
		return check_result(checker, out);
	if (!strcmp(name, "ctx") && site->point.kind != POINT_TRACEPOINT)
		return kernel_pointer(checker, "pt_regs",
				      expr_leaf(&checker->make, EXPR_CONTEXT, 0), out);
	if (!strcmp(name, "args") && site->point.kind == POINT_TRACEPOINT)
		return error_at(node->span, "args is not a value; write args->FIELD");
	if (!linux_constant(name, &(int64_t){ 0 }) &&
	    own_member_find(site, name, &variable, &member))
		return check_own_member(checker, &variable, &member, out);
	if (variable_find(site, name, true, &variable, &near))
		return check_named(checker, &variable, out);
	TRY(check_constant(checker, name, out));
	if (out->type)
		return NULL;

	checker->lacks_name = true;
	if (!checker->script && foreign_name_advice(name))
		return error_at(node->span, "'%s' is not known in %s%s%s%s", name, site->name,
				suggestion_text(&near), near.best[0] ? " Or else " : "; ",
				foreign_name_advice(name));
	suggestion_offer(&near, checker->is_return ? "retval" : "arg1");
	for (size_t i = 0; i < ARRAY_SIZE(builtins) && !builtins[i].is_private && !checker->script;
	     i++)
		suggestion_offer(&near, builtins[i].name);
	bool is_function = site->point.kind == POINT_USER || site->point.kind == POINT_KERNEL;
	bool knows_names = !is_function ||
			   (site->ops->nth_variable && site->ops->nth_variable(site, 0, &variable));

	return error_at(
		node->span, "'%s' is not known in %s%s%s", name, site->name, suggestion_text(&near),
		near.best[0] || knows_names || checker->script
			? ""
			: "; without debug data, use arg1, arg2 and so on, or a parameter list");
}
