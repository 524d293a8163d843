/* Checks what a script knows of a hit: its task, its time, its probe and its registers. */
#include <linux/bpf.h>
#include <sys/sysinfo.h>
#include <time.h>

#include "arch/arch.h"
#include "bpf/script_facts.h"
#include "compiler/check/library.h"

#define FUNCTION_PROBES " kprobe kretprobe uprobe uretprobe "
#define SAMPLING_PROBES " profile interval software hardware "

static struct typed typed_unsigned(struct checker *checker, unsigned size, const struct expr *value)
{
	return typed_value(checker, type_int(size, false), value);
}

static const struct expr *expr_builtin(struct checker *checker, enum builtin builtin)
{
	return expr_leaf(&checker->make, EXPR_BUILTIN, builtin);
}

/* The result of one of the kernel's helpers that take no argument. */
static struct sonde_error *helper_check(struct checker *checker, int helper, unsigned size,
					struct typed *out)
{
	const struct statement *code = NULL;
	const struct expr *result;

	TRY(routine_add(checker, &code, (struct routine_call){ .helper = helper }, &result));
	*out = typed_unsigned(checker, size,
			      expr_after(&checker->make, code,
					 expr_extend(&checker->make, result, size * 8, false)));
	return NULL;
}

static struct sonde_error *call_plain(struct checker *checker, const struct node *node,
				      struct typed *out)
{
	static const struct {
		const char *name;
		uint8_t size;
		int helper;
		enum builtin builtin; /* where there is no helper */
	} rows[] = {
		{ "uid", 8, .builtin = BUILTIN_UID },
		{ "gid", 8, .builtin = BUILTIN_GID },
		{ "cpu", 4, .builtin = BUILTIN_CPU },
		{ "cgroup", 8, .helper = BPF_FUNC_get_current_cgroup_id },
		{ "jiffies", 8, .helper = BPF_FUNC_jiffies64 },
		{ "numaid", 4, .helper = BPF_FUNC_get_numa_node_id },
		{ "rand", 4, .helper = BPF_FUNC_get_prandom_u32 },
	};
	size_t i = 0;

	while (strcmp(rows[i].name, node->token->text) != 0)
		i++;
	if (rows[i].helper)
		return helper_check(checker, rows[i].helper, rows[i].size, out);
	*out = typed_unsigned(checker, rows[i].size, expr_builtin(checker, rows[i].builtin));
	return NULL;
}

static struct sonde_error *call_id(struct checker *checker, const struct node *node,
				   struct typed *out)
{
	static const char *const namespaces[] = { "curr_ns", "init", NULL };
	bool is_thread = token_is(node->token, "tid");
	unsigned is_initial = 0;

	if (node->operand_count)
		TRY(check_word(node->operands[0], namespaces, &is_initial));
	*out = typed_unsigned(checker, 4,
			      expr_builtin(checker, is_thread ? BUILTIN_TID : BUILTIN_TGID));
	if (!is_initial)
		return NULL;
	TRY(helper_check(checker, BPF_FUNC_get_current_pid_tgid, is_thread ? 4 : 8, out));
	*out = typed_unsigned(checker, 4,
			      expr_with(&checker->make, out->expr, OP_SHR, is_thread ? 0 : 32));
	return NULL;
}

static const struct node *builtin_node(struct checker *checker, const char *name)
{
	return node_named(checker->make.arena, NODE_BUILTIN, checker->make.span, name);
}

static struct sonde_error *call_curtask(struct checker *checker, const struct node *node,
					struct typed *out)
{
	(void)node;
	return check(checker, builtin_node(checker, "$task"), out);
}

static struct sonde_error *call_comm(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	if (!node->operand_count)
		return check(checker, builtin_node(checker, "$comm"), out);

	const struct type *type = type_string(checker->make.arena, TASK_NAME_SIZE);
	const struct statement *code = NULL;
	struct typed id;
	uint32_t place;

	TRY(check_integer(checker, node->operands[0], &id));
	TRY(typed_store_new(checker, typed_text(checker, "N/A"), type, &place, &code));
	TRY(routine_add(checker, &code,
			(struct routine_call){
				"task_name_find",
				.arguments = { argument_place(place),
					       argument_value(id.expr),
					       { ARGUMENT_BINDING, .name = "script_facts" } } },
			NULL));
	checker_context(checker)->finds_tasks = true;
	*out = typed_local(checker, type, place, code);
	return NULL;
}

static struct sonde_error *member_follow(struct checker *checker, const char *name,
					 struct typed *pointer)
{
	struct type_member member;

	TRY(typed_to_scalar(checker, pointer));
	TRY(typed_dereference(checker, pointer));
	if (!type_is_record(pointer->type) || !type_member_find(pointer->type, name, &member))
		return error_at(pointer->span, "a struct task_struct * is needed here");
	*pointer = typed_part(checker, pointer, &member);
	return NULL;
}

/* ppid, pcomm, leader_tid and leader_comm. The current task's ids are those that `pid` gives. */
static struct sonde_error *call_relative(struct checker *checker, const struct node *node,
					 struct typed *out)
{
	bool is_parent = node->token->text[0] == 'p', is_name = strstr(node->token->text, "comm");

	if (!node->operand_count && !is_name) {
		*out = typed_unsigned(
			checker, 4, expr_builtin(checker, is_parent ? BUILTIN_PPID : BUILTIN_TGID));
		return NULL;
	}
	TRY(check(checker, node->operand_count ? node->operands[0] : builtin_node(checker, "$task"),
		  out));
	TRY(member_follow(checker, is_parent ? "real_parent" : "group_leader", out));
	TRY(member_follow(checker, is_name ? "comm" : "pid", out));
	if (!is_name)
		out->type = type_int(4, false);
	return NULL;
}

/* The result of a routine of bpf/probe_events.bpf.c that takes a task and its user, or nothing. */
static struct sonde_error *task_ask(struct checker *checker, const struct node *node,
				    const char *routine, const struct expr **answer)
{
	struct routine_call call = { routine, .arguments = {} };
	const struct statement *code = NULL;
	struct typed task;

	if (node->operand_count) {
		TRY(check_scalar(checker, node->operands[0], &task));
		TRY(expr_keep(checker, &code, &task.expr));
		call.arguments[0] = argument_value(task.expr);
		TRY(member_follow(checker, "cred", &task));
	}
	if (node->operand_count && token_is(node->token, "is_traced")) {
		TRY(member_follow(checker, "uid", &task));
		call.arguments[1] = argument_value(expr_load(&checker->make, task.expr, 4));
	}
	TRY(routine_add(checker, &code, call, answer));
	*answer = expr_after(&checker->make, code, *answer);
	return NULL;
}

static struct sonde_error *call_task_test(struct checker *checker, const struct node *node,
					  struct typed *out)
{
	const char *routine = token_is(node->token, "has_target")   ? "target_is_given"
			      : !token_is(node->token, "is_traced") ? "current_call_is_compat"
			      : node->operand_count		    ? "target_has_task"
								    : "target_has_current";
	const struct expr *answer = NULL;

	TRY(task_ask(checker, node, routine, &answer));
	*out = typed_value(checker, &type_bool, expr_truth(&checker->make, answer));
	return NULL;
}

static struct sonde_error *call_task_id(struct checker *checker, const struct node *node,
					struct typed *out)
{
	const struct expr *id = NULL;

	TRY(task_ask(checker, node,
		     token_is(node->token, "task_tid") ? "task_thread_id" : "task_process_id",
		     &id));
	*out = typed_unsigned(checker, 4, id);
	return NULL;
}

static struct sonde_error *call_latency(struct checker *checker, const struct node *node,
					struct typed *out)
{
	if (!checker->is_return)
		return error_at(node->span,
				"latency exists only in a probe on a function's return");
	TRY(check_scalar(checker, builtin_node(checker, "$latency"), out));
	*out = typed_unsigned(checker, 8, out->expr);
	return NULL;
}

static struct sonde_error *call_username(struct checker *checker, const struct node *node,
					 struct typed *out)
{
	(void)node;
	return typed_opaque(checker, SCRIPT_USERNAME, expr_builtin(checker, BUILTIN_UID), NULL,
			    NULL, out);
}

/* A format's %gr is a %s of this. */
static struct sonde_error *call_gfp(struct checker *checker, const struct node *node,
				    struct typed *out)
{
	TRY(check_integer(checker, node->operands[0], out));
	return typed_opaque(checker, SCRIPT_GFP, out->expr, NULL, NULL, out);
}

static struct sonde_error *call_ncpus(struct checker *checker, const struct node *node,
				      struct typed *out)
{
	(void)node;
	*out = typed_unsigned(checker, 8, expr_constant(&checker->make, get_nprocs_conf()));
	return NULL;
}

/* A member of the struct script_facts that user space fills in. */
static struct sonde_error *fact_read(struct checker *checker, size_t offset, unsigned size,
				     const struct expr **value)
{
	const struct statement *code = NULL;
	uint32_t place;

	TRY(place_new(checker, type_int(8, false), &place));
	TRY(routine_add(
		checker, &code,
		(struct routine_call){ .helper = BPF_FUNC_probe_read_kernel,
				       .arguments = { argument_place(place),
						      argument_constant(checker, size),
						      { ARGUMENT_BINDING, .name = "script_facts",
							.place = offset } } },
		NULL));
	*value = expr_after(
		&checker->make, code,
		expr_load(&checker->make, expr_leaf(&checker->make, EXPR_LOCAL, place), size));
	return NULL;
}

#define FACT_READ(checker, member, value)                                                          \
	fact_read(checker, offsetof(struct script_facts, member),                                  \
		  sizeof(((struct script_facts *)NULL)->member), value)

static struct sonde_error *call_cpid(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	const struct expr *pid = NULL;

	TRY(FACT_READ(checker, command_pid, &pid));
	*out = token_is(node->token, "cpid")
		       ? typed_unsigned(checker, 4, pid)
		       : typed_value(checker, &type_bool, expr_truth(&checker->make, pid));
	return NULL;
}

static struct sonde_error *call_elapsed(struct checker *checker, const struct node *node,
					struct typed *out)
{
	const struct expr *start = NULL;

	(void)node;
	checker->body->uses |= USE_CLOCK;
	TRY(FACT_READ(checker, start_time, &start));
	*out = typed_unsigned(checker, 8,
			      expr_binary(&checker->make, OP_SUB, false,
					  expr_builtin(checker, BUILTIN_NSECS), start));
	return NULL;
}

static struct sonde_error *call_nsecs(struct checker *checker, const struct node *node,
				      struct typed *out)
{
	static const char *const clocks[] = { "boot", "monotonic", "tai", "sw_tai", NULL };
	unsigned clock = 0;

	if (node->operand_count)
		TRY(check_word(node->operands[0], clocks, &clock));
	checker->body->uses |= USE_CLOCK;
	if (clock)
		return helper_check(checker,
				    clock == 1 ? BPF_FUNC_ktime_get_ns : BPF_FUNC_ktime_get_tai_ns,
				    8, out);
	*out = typed_unsigned(checker, 8, expr_builtin(checker, BUILTIN_NSECS));
	return NULL;
}

static struct sonde_error *call_strftime(struct checker *checker, const struct node *node,
					 struct typed *out)
{
	const struct node *time = node->operands[1];
	uint64_t clock = CLOCK_BOOTTIME;
	const char *format;
	struct typed value;

	TRY(check_constant_text(checker, node->operands[0], &format));
	TRY(check_integer(checker, time, &value));
	if (value.expr->kind == EXPR_CONSTANT && value.expr->number < 0)
		return error_at(time->span, "a timestamp cannot be negative");
	if (time->kind == NODE_CALL && token_is(time->token, "nsecs") && time->operand_count &&
	    token_is(time->operands[0]->token, "monotonic"))
		clock = CLOCK_MONOTONIC;
	return typed_opaque(
		checker, SCRIPT_TIMESTAMP, value.expr,
		expr_constant(&checker->make,
			      (int64_t)(clock << 32 | text_intern(checker, format)->number)),
		NULL, out);
}

/* A row in the constants for each site, so that all of them can share a body. */
struct site_table {
	uint32_t offset, stride;
};

/* The probe's name with its kind in full, and without wildcards. */
static const char *site_probe_name(struct checker *checker, const struct site *site)
{
	const struct target *target = &checker->probe->target;
	struct arena *arena = checker->make.arena;
	const char *kind = target->kind_name, *path = site->point.file_name;
	const char *offset = target->has_offset ? arena_printf(arena, "+%llu",
							       (unsigned long long)target->number)
						: "";

	if (target->library && strchr(target->library, '/'))
		path = target->library;
	if (probe_is_one_of(checker, " tracepoint "))
		return arena_printf(arena, "%s:%s:%s", kind, site->category, site->name);
	if (probe_is_one_of(checker, " usdt "))
		return arena_printf(arena, "%s:%s:%s:%s", kind, path, site->category, site->name);
	if (probe_is_one_of(checker, " uprobe uretprobe "))
		return arena_printf(arena, "%s:%s:%s%s", kind, path, site->name, offset);
	if (probe_is_one_of(checker, " kprobe kretprobe "))
		return arena_printf(arena, "%s:%s%s", kind, site->name, offset);
	if (probe_is_one_of(checker, " fentry fexit rawtracepoint "))
		return arena_printf(arena, "%s:%s:%s", kind, site->module ?: "vmlinux", site->name);

	const char *written =
		arena_strndup(arena, target->span.source + target->span.start, target->span.length);

	return arena_printf(arena, "%s%s", kind, strchrnul(written, ':'));
}

enum site_column {
	SITE_PROBE_NAME,
	SITE_FUNCTION_NAME,
	SITE_FUNCTION_ADDRESS,
	SITE_COLUMNS
};

static const void *site_row(struct checker *checker, const struct site *site,
			    enum site_column column, uint32_t *size)
{
	if (column == SITE_FUNCTION_ADDRESS) {
		*size = sizeof(site->point.address);
		return &site->point.address;
	}

	const char *name = column == SITE_PROBE_NAME ? site_probe_name(checker, site) : site->name;

	*size = strlen(name) + 1;
	return name;
}

/* Fills in the row of the site that is being checked, and gives the row of the one that is hit. */
static struct typed site_row_find(struct checker *checker, enum site_column column)
{
	static const char keys[SITE_COLUMNS];
	const struct expr_maker *make = &checker->make;
	struct constants *constants = checker->constants;
	struct site_table *table = map_get(&constants->places, (uintptr_t)&keys[column]);
	uint32_t size;

	if (!table) {
		table = arena_new(make->arena, struct site_table);
		vector_for_each(site, &checker->probe->sites) {
			site_row(checker, *site, column, &size);
			table->stride = MAX(table->stride, size);
		}
		table->offset = constants->bytes.size;
		buffer_fill(&constants->bytes, 0, table->stride * checker->probe->sites.count);
		map_put(&constants->places, (uintptr_t)&keys[column], table);
	}

	const void *row = site_row(checker, checker->site, column, &size);

	memcpy(constants->bytes.bytes + table->offset +
		       checker->probe->events.count * table->stride,
	       row, size);
	return typed_memory(checker, type_array_of(make->arena, &type_char, table->stride),
			    expr_binary(make, OP_ADD, false,
					expr_leaf(make, EXPR_LITERAL, table->offset),
					expr_with(make, expr_builtin(checker, BUILTIN_EVENT),
						  OP_MUL, table->stride)));
}

static struct sonde_error *call_probe(struct checker *checker, const struct node *node,
				      struct typed *out)
{
	(void)node;
	*out = site_row_find(checker, SITE_PROBE_NAME);
	return NULL;
}

/* Scripts keep a kernel function's name where they keep what ksym() gives. */
static struct sonde_error *call_func(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	if (!probe_is_one_of(checker, FUNCTION_PROBES "fentry fexit "))
		return error_at(node->span, "func exists only in a probe on a function");
	if (checker->site->point.kind != POINT_KERNEL || !checker->site->point.address) {
		*out = site_row_find(checker, SITE_FUNCTION_NAME);
		return NULL;
	}
	return typed_opaque(
		checker, SCRIPT_KSYM,
		expr_load(&checker->make, site_row_find(checker, SITE_FUNCTION_ADDRESS).expr, 8),
		NULL, NULL, out);
}

static struct sonde_error *call_probetype(struct checker *checker, const struct node *node,
					  struct typed *out)
{
	(void)node;
	*out = typed_text(checker, probe_is_one_of(checker, " begin end self ")
					   ? "special"
					   : checker->probe->target.kind_name);
	return NULL;
}

static struct sonde_error *word_check(struct checker *checker, const struct operand *where,
				      bool at_entry, struct typed *out)
{
	struct variable variable = { .type = type_int(8, false),
				     .value = where,
				     .is_parameter = at_entry };

	TRY(check_variable(checker, &variable, out));
	return typed_to_scalar(checker, out);
}

static struct sonde_error *call_reg(struct checker *checker, const struct node *node,
				    struct typed *out)
{
	struct suggestion near = {};

	if (!probe_is_one_of(checker, FUNCTION_PROBES "usdt" SAMPLING_PROBES))
		return error_at(node->span, "a %s probe has no registers",
				checker->probe->target.kind_name);
	TRY(check_constant_text(checker, node->operands[0], &near.typed));
	for (unsigned i = 0; i < arch.register_count; i++) {
		const char *name = arch.registers[i].name;

		if (!name)
			continue;
		/* Both "rax" and "ax", and both "x0" and "r0", are in use. */
		if (!strcmp(name, near.typed) ||
		    (near.typed[0] == 'r' && !strcmp(name + (name[0] == 'x'), near.typed + 1)))
			return word_check(checker, operand_register(checker->make.arena, i), false,
					  out);
		suggestion_offer(&near, name);
	}
	return error_at(node->operands[0]->span, "%s has no register '%s' that sonde reads%s",
			arch.name, near.typed, suggestion_text(&near));
}

static struct sonde_error *call_usermode(struct checker *checker, const struct node *node,
					 struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	const struct expr *is_user = expr_constant(make, checker->site->point.kind == POINT_USER);

	(void)node;
	if (probe_is_one_of(checker, SAMPLING_PROBES))
		is_user = expr_binary(make, OP_GE, true,
				      expr_leaf(make, EXPR_REGISTER, arch.program_counter),
				      expr_constant(make, 0));
	*out = typed_unsigned(checker, 1, is_user);
	return NULL;
}

/* Whether scripts expect C's registers here, whatever the function's prototype says. */
static bool has_bare_registers(const struct checker *checker)
{
	return probe_is_one_of(checker, FUNCTION_PROBES) && !checker->site->is_go &&
	       !checker->site->is_32bit;
}

static struct sonde_error *stack_word_check(struct checker *checker, uint64_t index,
					    struct typed *out)
{
	struct arena *arena = checker->make.arena;
	const struct operand *address =
		operand_add(arena, operand_register(arena, arch.stack_pointer),
			    (int64_t)(arch.call_push + index * 8));

	return word_check(checker, operand_load(arena, address, 8, false), true, out);
}

/* The parser turns argN and sargN into calls of these two. */
static struct sonde_error *call_argument(struct checker *checker, const struct node *node,
					 struct typed *out)
{
	struct arena *arena = checker->make.arena;
	uint64_t index = node->operands[0]->token->number;

	if (has_bare_registers(checker))
		return index < arch.argument_count
			       ? word_check(checker, operand_register(arena, arch.arguments[index]),
					    true, out)
			       : stack_word_check(checker, index - arch.argument_count, out);
	TRY(check_scalar(checker,
			 node_named(arena, NODE_NAME, node->span,
				    arena_printf(arena, "arg%u", (unsigned)index + 1)),
			 out));
	*out = typed_value(checker, type_int(8, type_is_signed(out->type)), out->expr);
	return NULL;
}

static struct sonde_error *call_stack_argument(struct checker *checker, const struct node *node,
					       struct typed *out)
{
	if (!has_bare_registers(checker))
		return error_at(node->span, "sargN exists only in a kprobe, or a uprobe on C code");
	return stack_word_check(checker, node->operands[0]->token->number, out);
}

static struct sonde_error *call_retval(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	struct variable result = {};

	if (!checker->is_return || !checker->site->ops->result)
		return error_at(node->span,
				"retval exists only in a kretprobe, uretprobe or fexit");
	if (!has_bare_registers(checker)) {
		TRY(check_result(checker, out));
		out->show = SHOW_PLAIN;
		return NULL;
	}

	/* The site's own place for it knows of the exits at which there is none. */
	AUTO_ERROR struct sonde_error *is_void = checker->site->ops->result(checker->site, &result);

	checker->body->uses |= USE_RESULT;
	return word_check(checker,
			  !is_void && result.value
				  ? result.value
				  : operand_register(checker->make.arena, arch.result),
			  false, out);
}

const struct function builtin_functions[] = {
	{ "pid", 0, 1, call_id },
	{ "tid", 0, 1, call_id },
	{ "uid", 0, 0, call_plain },
	{ "gid", 0, 0, call_plain },
	{ "cpu", 0, 0, call_plain },
	{ "cgroup", 0, 0, call_plain },
	{ "jiffies", 0, 0, call_plain },
	{ "numaid", 0, 0, call_plain },
	{ "rand", 0, 0, call_plain },
	{ "curtask", 0, 0, call_curtask },
	{ "comm", 0, 1, call_comm },
	{ "ppid", 0, 1, call_relative },
	{ "pcomm", 0, 1, call_relative },
	{ "leader_tid", 0, 1, call_relative },
	{ "leader_comm", 0, 1, call_relative },
	{ "task_pid", 1, 1, call_task_id },
	{ "task_tid", 1, 1, call_task_id },
	{ "is_traced", 0, 1, call_task_test },
	{ "has_target", 0, 0, call_task_test },
	{ "in_compat_syscall", 0, 0, call_task_test },
	{ "latency", 0, 0, call_latency },
	{ "username", 0, 0, call_username },
	{ "ncpus", 0, 0, call_ncpus },
	{ "cpid", 0, 0, call_cpid },
	{ "has_cpid", 0, 0, call_cpid },
	{ "elapsed", 0, 0, call_elapsed },
	{ "nsecs", 0, 1, call_nsecs },
	{ "strftime", 2, 2, call_strftime },
	{ "probe", 0, 0, call_probe },
	{ "func", 0, 0, call_func },
	{ "probetype", 0, 0, call_probetype },
	{ "reg", 1, 1, call_reg },
	{ "usermode", 0, 0, call_usermode },
	{ "$argument", 1, 1, call_argument },
	{ "$stack_argument", 1, 1, call_stack_argument },
	{ "$gfp", 1, 1, call_gfp },
	{ "retval", 0, 0, call_retval },
	{},
};
