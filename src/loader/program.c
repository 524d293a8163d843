/* Loads linked programs, and explains a refusal. */
#include "loader/program.h"

#include <bpf/btf.h>
#include <errno.h>

#include "base/parallel.h"
#include "loader/linker.h"
#include "loader/loader.h"
#include "loader/maps.h"

#define LOG_SIZE (16 << 20)
#define LOG_LINES_SHOWN 16

/* Of a static function the verifier needs no more than that it exists. */
static int function_describe(struct btf *btf, const struct linked_function *function, int scalar,
			     int context, bool tags_context, int workspace)
{
	bool takes_context = function->once && !strcmp(function->once, "ctx");
	int prototype = btf__add_func_proto(btf, scalar);

	if (takes_context) {
		btf__add_func_param(btf, "ctx", context);
	} else if (function->once) {
		btf__add_func_param(btf, "work", workspace);
		for (char name[] = "a"; *name - 'a' < *function->once - '0'; ++*name)
			btf__add_func_param(btf, name, scalar);
	}

	int id = btf__add_func(btf, function->name,
			       function->once ? BTF_FUNC_GLOBAL : BTF_FUNC_STATIC, prototype);

	if (takes_context && tags_context)
		btf__add_decl_tag(btf, "arg:ctx", id, 0);
	return id;
}

/* Callbacks and global functions need BTF that describes every function of the program. */
static struct sonde_error *functions_describe(const struct linked *linked,
					      const struct program_spec *spec,
					      struct bpf_func_info *functions, int *fd)
{
	struct btf *btf = btf__new_empty();

	if (!btf)
		memory_exhausted();

	int scalar = btf__add_int(btf, "long", sizeof(long), BTF_INT_SIGNED);
	/* The verifier knows a raw tracepoint's context by its name. perf's has none. */
	bool tags_context = spec->type == BPF_PROG_TYPE_TRACEPOINT;
	int context = btf__add_ptr(
		btf, tags_context ? 0 : btf__add_struct(btf, "bpf_raw_tracepoint_args", 0));
	int workspace = btf__add_ptr(btf, btf__add_struct(btf, "workspace", spec->workspace_size));

	for (size_t i = 0; i < linked->functions.count; i++) {
		const struct linked_function *function = &linked->functions.items[i];

		functions[i].insn_off = function->start;
		functions[i].type_id =
			function_describe(btf, function, scalar, context, tags_context, workspace);
	}

	struct sonde_error *error = kernel_btf_load(btf, fd);

	btf__free(btf);
	return error;
}

/* The text behind the last generated instruction on the path that the log shows. */
static struct span log_span(const char *log, const struct code *code)
{
	struct span span = {};

	for (const char *line = log; code && code->spans && *line;) {
		char *end;
		unsigned long index = strtoul(line, &end, 10);

		if (end != line && !strncmp(end, ": (", 3) && index < code->count &&
		    code->spans[index].source)
			span = code->spans[index];
		line = strchrnul(line, '\n');
		line += *line != '\0';
	}
	return span;
}

/* The log's last lines, without the statistics that end it. */
static const char *log_tail(char *log)
{
	char *end = strstr(log, "processed "), *start;
	int lines = 0;

	if (!end || (end > log && end[-1] != '\n'))
		end = log + strlen(log);
	while (end > log && end[-1] == '\n')
		end--;
	*end = '\0';
	for (start = end; start > log; start--)
		if (start[-1] == '\n' && ++lines == LOG_LINES_SHOWN)
			break;
	return start;
}

/* Writing the log slows the verifier, so only a program that failed is loaded with one. */
static struct sonde_error *refusal_explain(const struct program_spec *spec,
					   union bpf_attr *attributes, int number)
{
	AUTO_FREE char *log = memory_alloc(LOG_SIZE);

	attributes->log_buf = POINTER(log);
	attributes->log_size = LOG_SIZE - 1;
	attributes->log_level = 1;

	AUTO_CLOSE int fd = KERNEL_BPF(BPF_PROG_LOAD, attributes);
	struct span span = log_span(log, spec->code);
	const char *tail = log_tail(log);

	/* Linux 6.1 logs nothing for this. */
	if (number == E2BIG && spec->code && (!*tail || strstr(tail, "number of maps")))
		return error_new(
			ERROR_PROBE,
			"this probe needs more maps than this kernel allows one program; split it in two");

	if (!*tail || number == EMFILE || number == ENOMEM)
		return error_kernel(number, "cannot load the BPF program '%s'", spec->name);

	if (number == E2BIG && spec->code)
		return error_place(
			error_new(
				ERROR_PROBE,
				"this probe has more paths than this kernel's verifier will follow; split it in two"),
			span);

	/* Under lockdown the kernel acts as if it did not have this helper. */
	if (strstr(tail, "func bpf_probe_read_kernel") ||
	    strstr(tail, "helper bpf_probe_read_kernel"))
		return error_lockdown();

	if (strstr(tail, "func bpf_override_return") || strstr(tail, "helper bpf_override_return"))
		return error_new(
			ERROR_UNSUPPORTED,
			"override() needs error injection, and this kernel was built without "
			"it (CONFIG_FUNCTION_ERROR_INJECTION, CONFIG_BPF_KPROBE_OVERRIDE)");

	/* The kernel checks a trampoline's function before it looks at any instruction. */
	if (spec->attach_btf_id && !strstr(log, "0: ("))
		return error_new(ERROR_UNSUPPORTED, "the kernel cannot attach there: %s", tail);
	return error_place(
		error_new(ERROR_BUG,
			  "the kernel's verifier refused the program '%s' (%s), which is "
			  "a bug in sonde; please report it with these lines:\n%s",
			  spec->name, strerror(number), tail),
		span);
}

struct sonde_error *program_load(struct loader *loader, const struct program_spec *spec, int *fd)
{
	CLEANUP(linked_free) struct linked linked = {};
	AUTO_FREE struct bpf_func_info *functions = NULL;
	AUTO_CLOSE int types = -1;
	union bpf_attr attributes;

	*fd = -1;
	TRY(program_link(spec, loader->bindings.items, loader->bindings.count, &linked));

	memset(&attributes, 0, sizeof(attributes));
	kernel_object_name(attributes.prog_name, spec->name);
	attributes.prog_type = spec->type;
	attributes.expected_attach_type = spec->attach_type;
	attributes.attach_btf_id = spec->attach_btf_id;
	attributes.attach_btf_obj_fd = spec->attach_btf_fd;
	attributes.prog_flags = spec->sleepable ? BPF_F_SLEEPABLE : 0;
	attributes.license = POINTER("Dual MIT/GPL");
	attributes.insns = POINTER(linked.instructions.items);
	attributes.insn_cnt = linked.instructions.count;
	if (linked.needs_btf) {
		functions = memory_resize(NULL, linked.functions.count, sizeof(*functions));
		TRY(functions_describe(&linked, spec, functions, &types));
		attributes.prog_btf_fd = types;
		attributes.func_info = POINTER(functions);
		attributes.func_info_cnt = linked.functions.count;
		attributes.func_info_rec_size = sizeof(*functions);
	}

	int result = KERNEL_BPF(BPF_PROG_LOAD, &attributes);

	if (result < 0)
		return refusal_explain(spec, &attributes, -result);
	*fd = result;
	return NULL;
}

struct batch {
	struct loader *loader;
	const struct program_spec *specs;
	size_t count, begun;
	int *fds;
};

static struct sonde_error *batch_load(void *context)
{
	struct batch *batch = context;
	size_t next;

	while ((next = __atomic_fetch_add(&batch->begun, 1, __ATOMIC_RELAXED)) < batch->count)
		TRY(program_load(batch->loader, &batch->specs[next], &batch->fds[next]));
	return NULL;
}

/* Links a program once for nothing but its maps, so that no two threads make the same one. */
static struct sonde_error *maps_make(struct loader *loader, const struct program_spec *spec)
{
	CLEANUP(linked_free) struct linked linked = {};

	for (size_t i = 0; i < spec->binding_count; i++)
		if (spec->bindings[i].get)
			return program_link(spec, loader->bindings.items, loader->bindings.count,
					    &linked);
	return NULL;
}

struct sonde_error *programs_load(struct loader *loader, const struct program_spec *specs,
				  size_t count, int *fds)
{
	struct job job = { batch_load, &(struct batch){ loader, specs, count, .fds = fds } };

	for (size_t i = 0; i < count; i++)
		fds[i] = -1;
	for (size_t i = 0; i < count; i++)
		TRY(maps_make(loader, &specs[i]));
	return parallel_run(job, job);
}
