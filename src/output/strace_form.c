/* What is peculiar to single calls in strace's notation. */
#include "output/strace_form.h"

#include <ctype.h>
#include <linux/sched.h>

#include "base/text.h"
#include "event/call.h"
#include "linux/names.h"

/* Both names are lists between spaces. Labelled arguments are shown in the order of their rows. */
static const struct argument_habit {
	const char *calls, *parameters;
	enum manner manner;
	const char *label, *prefix;
	uint32_t if_flags;
} argument_habits[] = {
	{ "clone", "newsp", MANNER_PLAIN, .label = "child_stack" },
	{ "clone", "clone_flags", MANNER_PLAIN, .label = "flags" },
	{ "clone", "parent_tidptr", MANNER_LATE, .label = "parent_tid",
	  .if_flags = CLONE_PARENT_SETTID | CLONE_PIDFD },
	{ "clone", "tls", MANNER_LATE, .label = "tls" },
	{ "clone", "child_tidptr", MANNER_LATE, .label = "child_tidptr" },
	{ "clone3", "size", .manner = MANNER_CLONE_SIZE },
	{ "preadv pwritev preadv2 pwritev2", "pos_h", .manner = MANNER_LEFT_OUT },
	{ "epoll_ctl", "event", .manner = MANNER_KEPT },
	{ "readlink readlinkat", "buf", .manner = MANNER_LIMITED },
	{ "getxattr lgetxattr fgetxattr setxattr lsetxattr fsetxattr", "name",
	  .manner = MANNER_LIMITED },
	{ "removexattr lremovexattr fremovexattr", "name", .manner = MANNER_LIMITED },
	{ "listxattr llistxattr flistxattr", "list", .manner = MANNER_UNSIZED },
	{ "getxattr lgetxattr fgetxattr", "value", .manner = MANNER_UNSIZED },
	{ "getdents getdents64", "dirent", .manner = MANNER_COUNTED },
	{ "epoll_create1", "flags", .prefix = "EPOLL_" },
	{ "timerfd_create", "flags", .prefix = "TFD_" },
	{ "signalfd4", "flags", .prefix = "SFD_" },
	{ "signalfd signalfd4", "sizemask", .manner = MANNER_DECIMAL },
	{ "getrandom", "ubuf", .manner = MANNER_IN_HEX },
	{ "rt_sigreturn sigreturn", "mask", .manner = MANNER_BRACED },
	{ "splice copy_file_range", "off_in off_out", .manner = MANNER_AS_GIVEN },
	{ "poll ppoll ppoll_time64", "ufds", .manner = MANNER_POLLED },
	{ "select _newselect pselect6 pselect6_time64", "inp outp exp", .manner = MANNER_SELECTED },
	{ "sched_getaffinity sched_setaffinity", "user_mask_ptr", .manner = MANNER_CPUS },
	{ "io_uring_register", "arg", .manner = MANNER_CPUS },
	{ "utimensat utimensat_time64 utimes futimesat", "utimes", .manner = MANNER_DATES },
	{ "mknod mknodat", "mode", .manner = MANNER_FILE_MODE },
	{ "mknod mknodat ustat", "dev", .manner = MANNER_DEVICE },
	{ "statx", "flags", .manner = MANNER_STATX },
	{ "rseq", "rseq", .manner = MANNER_RSEQ },
	{ "shmget semget msgget", "key first", .manner = MANNER_IPC_KEY },
	{ "shmget semget msgget", "shmflg semflg msgflg third", .manner = MANNER_IPC_MODE },
	{ "msgget", "second", .manner = MANNER_IPC_MODE },
	{ "sendmmsg", "mmsg", .manner = MANNER_SENT },
	{ "ioctl", "cmd", .manner = MANNER_COMMAND },
};

static const struct call_habit {
	const char *calls;
	enum result_manner result;
	enum transfer transfer;
} call_habits[] = {
	{ "poll ppoll ppoll_time64 select _newselect pselect6 pselect6_time64",
	  .result = RESULT_READY },
	{ "time", .result = RESULT_DATE },
	{ "fcntl fcntl64", .result = RESULT_FLAGS },
	{ "read pread64 readv preadv preadv2 recv recvfrom recvmsg recvmmsg",
	  .transfer = TRANSFER_READ },
	{ "write pwrite64 writev pwritev pwritev2 vmsplice send sendto sendmsg sendmmsg",
	  .transfer = TRANSFER_WRITE },
};

/* The registers that hold the arguments of each call of ipc. The upper half is a version. */
static const struct ipc_order {
	const char *positions;
	uint32_t call;
	uint8_t result; /* the register that points to that, or 0 */
} ipc_orders[] = {
	{ "142", .call = 1 },
	{ "123", .call = 2 },
	{ "1234", .call = 3 },
	{ "1425", .call = 4 },
	{ "1423", .call = 11 },
	{ "1423", .call = 12 },
	{ "14253", .call = 1 << 16 | 12 },
	{ "12", .call = 13 },
	{ "124", .call = 14 },
	{ "142", 21, 3 },
	{ "4", .call = 22 },
	{ "123", .call = 23 },
	{ "124", .call = 24 },
};

static const struct {
	const char *name;
	const struct shape *calls;
} multiplexers[] = { { "socketcall", &shape_socket_call }, { "ipc", &shape_ipc_call } };

static const char *const exits[] = { "exit", "exit_group" };

static bool list_has(const char *list, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = list; length && (at = strstr(at, word)); at += length)
		if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

/* Returns the call's index, or one that no set has for itself. */
static uint32_t call_identify(struct form *form, struct arena *arena, uint32_t *parameters)
{
	const struct schema *schema = form->view->schema;
	struct syscall call;

	form->name = schema->name;
	*parameters = SYSCALL_ARGUMENTS;
	if (syscall_by_name(schema->category ? ABI_COMPAT : ABI_NATIVE, schema->name, &call)) {
		form->number = (int)call.number;
		*parameters = call.parameter_count;
		return call.index;
	}
	if (starts_with(schema->name, UNKNOWN_CALL_PREFIX)) {
		form->number = (int)strtol(schema->name + strlen(UNKNOWN_CALL_PREFIX), NULL, 10);
		form->name = arena_printf(arena, UNKNOWN_CALL_PREFIX "%#x", form->number);
	}
	return SYSCALL_INDEXES - 1;
}

/* SYS_BIND gives "bind". */
static const char *inner_name(struct arena *arena, const struct shape *calls, const char *constant)
{
	char *name = arena_strdup(arena, constant + strlen(calls->names->prefix));

	for (char *at = name; *at; at++)
		*at = (char)tolower(*at);
	return name;
}

/* A call that i386 has in no other way goes by x86-64's of its name, and send() by sendto(). */
static uint32_t inner_index(const char *name)
{
	struct syscall call;

	name = !strcmp(name, "send") ? "sendto" : !strcmp(name, "recv") ? "recvfrom" : name;
	return syscall_by_name(ABI_COMPAT, name, &call) || syscall_by_name(ABI_NATIVE, name, &call)
		       ? call.index
		       : SYSCALL_INDEXES - 1;
}

void strace_exits_add(struct syscall_set *set)
{
	struct syscall call;

	for (enum syscall_abi abi = 0; abi < ABI_COUNT; abi++)
		for (size_t i = 0; i < ARRAY_SIZE(exits); i++)
			if (syscall_by_name(abi, exits[i], &call))
				syscall_set_add(set, call.index);
}

void strace_multiplexers_add(struct syscall_set *set)
{
	AUTO_ARENA struct arena arena = {};
	struct syscall call;

	for (size_t i = 0; i < ARRAY_SIZE(multiplexers); i++) {
		const struct shape *calls = multiplexers[i].calls;

		if (!syscall_by_name(ABI_COMPAT, multiplexers[i].name, &call))
			continue;
		for (uint32_t j = 0; j < calls->names->count; j++)
			if (syscall_set_has(set,
					    inner_index(inner_name(&arena, calls,
								   calls->names->items[j].text))))
				syscall_set_add(set, call.index);
	}
}

static bool ipc_reorder(struct form *form, uint32_t number)
{
	const struct form given = *form;

	for (const struct ipc_order *order = ipc_orders;
	     order < ipc_orders + ARRAY_SIZE(ipc_orders); order++) {
		if (order->call != number)
			continue;
		form->argument_count = strlen(order->positions);
		for (uint8_t i = 0; i < form->argument_count; i++)
			form->arguments[i] = given.arguments[order->positions[i] - '0'];
		form->arguments[form->argument_count] = given.arguments[order->result];
		form->result = order->result ? RESULT_POINTED : RESULT_PLAIN;
		return true;
	}
	return false;
}

/* strace shows the call that socketcall or ipc makes, instead of them. Returns its index. */
static uint32_t multiplexer_resolve(struct form *form, struct arena *arena,
				    const struct record *record, uint32_t index)
{
	const struct schema *schema = form->view->schema;
	bool has_block = schema_find(schema, "args") < 0 && schema_find(schema, "arg") < 0;
	int field = schema_find(schema, "call");

	if (!schema->category || form->registers == NO_FIELD)
		return index;
	if (has_block && list_has("socketcall select", form->name))
		form->argument_count = MIN(record_field(schema, record, form->registers).size / 8,
					   SYSCALL_ARGUMENTS);
	if (!has_block || field < 0)
		return index;

	struct value number = record_field(schema, record, field);
	const char *constant = names_find(number.shape, (uint16_t)number.bits);

	if (!constant || (number.shape == &shape_ipc_call && !ipc_reorder(form, number.bits)))
		return index;
	if (number.shape == &shape_socket_call)
		form->arguments[0] =
			(struct argument){ 0, form->arguments[0].beside, .beside = NO_FIELD };
	form->name = inner_name(arena, number.shape, constant);
	return inner_index(form->name);
}

static void arguments_find(struct form *form, uint32_t parameters)
{
	const struct schema *schema = form->view->schema;

	form->argument_count = parameters;
	for (uint8_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		form->arguments[i] = (struct argument){ i, NO_FIELD, .beside = NO_FIELD };
	for (uint64_t fields = form->view->values; fields;) {
		int index = fields_take(&fields);
		uint8_t position = schema->fields[index].about % SYSCALL_ARGUMENTS;
		struct argument *argument = &form->arguments[position];

		*(argument->field == NO_FIELD ? &argument->field : &argument->beside) = index;
		if (!form->is_raw)
			form->argument_count = MAX(form->argument_count, position + 1);
	}
}

static void habit_apply(struct form *form, const struct argument_habit *habit, uint8_t *labelled)
{
	for (struct argument *argument = form->arguments;
	     argument < form->arguments + form->argument_count; argument++) {
		if (argument->field == NO_FIELD ||
		    !list_has(habit->parameters, form->view->schema->fields[argument->field].name))
			continue;
		argument->manner = habit->manner;
		argument->label = habit->label;
		argument->prefix = habit->prefix;
		argument->if_flags = habit->if_flags;
		if (habit->label) {
			struct argument displaced = form->arguments[*labelled];

			form->arguments[(*labelled)++] = *argument;
			*argument = displaced;
			return;
		}
	}
}

struct form *form_new(struct arena *arena, const struct view *view, const struct record *record,
		      const struct strace_options *options)
{
	struct form *form = arena_new(arena, struct form);
	uint32_t parameters;
	uint8_t labelled = 0;

	form->view = view;
	form->registers = schema_find(view->schema, CALL_REGISTERS);
	form->token = schema_find(view->schema, CALL_TOKEN);

	uint32_t index = call_identify(form, arena, &parameters);

	form->is_raw = syscall_set_has(&options->raw, index) && form->registers != NO_FIELD;
	arguments_find(form, parameters);
	index = multiplexer_resolve(form, arena, record, index);
	form->is_raw = syscall_set_has(&options->raw, index) && form->registers != NO_FIELD;
	form->is_unabridged = syscall_set_has(&options->unabridged, index);
	for (size_t i = 0; i < ARRAY_SIZE(exits); i++)
		form->is_exit |= !strcmp(form->name, exits[i]);
	form->is_selected = (!view->schema->category && !form->is_exit) ||
			    syscall_set_has(&options->calls, index);
	for (size_t i = 0; i < ARRAY_SIZE(argument_habits) && !form->is_raw; i++)
		if (list_has(argument_habits[i].calls, form->name))
			habit_apply(form, &argument_habits[i], &labelled);
	for (size_t i = 0; i < ARRAY_SIZE(call_habits); i++) {
		if (list_has(call_habits[i].calls, form->name)) {
			form->result = call_habits[i].result;
			form->transfer = call_habits[i].transfer;
		}
	}
	return form;
}
