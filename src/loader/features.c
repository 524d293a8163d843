/* Tries what the kernel can do, with programs and requests that have no effect. */
#include "loader/features.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/btf.h>

#include "arch/arch.h"
#include "base/file.h"
#include "loader/attach.h"
#include "loader/kernel.h"
#include "loader/loader.h"
#include "types/btf_peek.h"

/* x86-64's numbers, which older headers lack. */
#define CALL_UPROBE 336
#define CALL_MAP_SHADOW_STACK 453

int pmu_type(const char *name)
{
	AUTO_FREE char *path = memory_printf("/sys/bus/event_source/devices/%s/type", name);
	AUTO_BUFFER struct buffer text = {};
	AUTO_ERROR struct sonde_error *error = file_read(AT_FDCWD, path, 64, &text);

	return error ? -1 : (int)strtol(buffer_string(&text), NULL, 10);
}

int idle_program(struct loader *loader, struct program_spec spec)
{
	static const struct bpf_insn instructions[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static const struct code code = { .instructions = instructions,
					  .count = ARRAY_SIZE(instructions) };
	int fd;

	spec.name = "feature";
	spec.code = &code;
	error_free(program_load(loader, &spec, &fd));
	return fd;
}

static bool probe_loads(struct loader *loader, bool sleepable)
{
	AUTO_CLOSE int program =
		idle_program(loader, (struct program_spec){ .type = BPF_PROG_TYPE_KPROBE,
							    .sleepable = sleepable });

	return program >= 0;
}

/*
 * Of all that sonde cannot do without, probes that may sleep came last. A kernel that loads no
 * probe at all has another reason, which the first real program reports.
 */
struct sonde_error *kernel_age_check(struct loader *loader)
{
	if (probe_loads(loader, true) || !probe_loads(loader, false))
		return NULL;
	return error_new(ERROR_UNSUPPORTED, "this kernel is too old: it lacks BPF probes that can "
					    "sleep to read a process's memory; sonde needs Linux "
					    "6.1 or later");
}

/* Whether a bad request fails as it does once the kernel has understood it. */
static bool multi_fails_with(struct loader *loader, struct link_request *request, int number)
{
	AUTO_CLOSE int program =
		idle_program(loader, (struct program_spec){ .type = BPF_PROG_TYPE_KPROBE,
							    .attach_type = request->attach_type });

	request->program = program;
	return program >= 0 && KERNEL_BPF(BPF_LINK_CREATE, request) == -number;
}

static bool has_kprobe(struct loader *loader)
{
	(void)loader;
	return pmu_type("kprobe") >= 0;
}

static bool has_uprobe(struct loader *loader)
{
	(void)loader;
	return pmu_type("uprobe") >= 0;
}

static bool has_kprobe_multi(struct loader *loader)
{
	struct link_request no_functions = { .attach_type = ATTACH_KPROBE_MULTI };

	return has_kprobe(loader) && multi_fails_with(loader, &no_functions, EINVAL);
}

static bool has_uprobe_multi(struct loader *loader)
{
	uint64_t offset = 0;
	struct link_request not_a_file = {
		.attach_type = ATTACH_UPROBE_MULTI,
		.uprobes = { .path = POINTER("/"), .offsets = POINTER(&offset), .count = 1 },
	};

	return multi_fails_with(loader, &not_a_file, EBADF);
}

/* Some kernels load such a program and then cannot attach it. The function is there for tests. */
static bool has_fentry(struct loader *loader)
{
	uint32_t id = btf_peek_id(loader->btf, BTF_KIND_FUNC, "bpf_fentry_test1");
	AUTO_CLOSE int program =
		idle_program(loader, (struct program_spec){ .type = BPF_PROG_TYPE_TRACING,
							    .attach_type = BPF_TRACE_FENTRY,
							    .attach_btf_id = id });
	struct links links = {};

	if (program < 0)
		return false;

	AUTO_ERROR struct sonde_error *error = attach_trampoline(&links, program);

	links_close(loader, &links);
	return !error;
}

/*
 * Kernels that answer ENXIO do the same for a nop of five bytes. That is not used, since the call
 * overwrites the red zone below the stack pointer, and a forked child lacks the code that it calls.
 */
static bool has_uprobe_syscall(struct loader *loader)
{
	(void)loader;
	return arch.abi == ABI_X86_64 && syscall(CALL_UPROBE) < 0 && errno == EPROTO;
}

/* The flags are looked at only where the processor and the kernel have shadow stacks. */
static bool has_shadow_stack(struct loader *loader)
{
	(void)loader;
	return syscall(CALL_MAP_SHADOW_STACK, 0L, 0L, ~0L) >= 0 ||
	       (errno != ENOSYS && errno != EOPNOTSUPP);
}

static bool has_sleeping_calls(struct loader *loader)
{
	AUTO_CLOSE int program =
		idle_program(loader, (struct program_spec){ .type = BPF_PROG_TYPE_TRACEPOINT,
							    .sleepable = true });

	return program >= 0;
}

static bool has_sleepable_tracepoints(struct loader *loader)
{
	AUTO_CLOSE int program =
		idle_program(loader, (struct program_spec){ .type = BPF_PROG_TYPE_RAW_TRACEPOINT,
							    .sleepable = true });

	return program >= 0;
}

static const struct {
	bool (*test)(struct loader *loader);
	const char *lack;
} features[FEATURE_COUNT] = {
	[FEATURE_KPROBE] = { has_kprobe, "this kernel has no kprobes; use tracepoints, or boot one "
					 "built with CONFIG_KPROBE_EVENTS" },
	[FEATURE_KPROBE_MULTI] = { has_kprobe_multi,
				   "this kernel attaches kprobes one by one; one built with "
				   "CONFIG_FPROBE attaches many at once" },
	[FEATURE_FENTRY] = { has_fentry,
			     "this kernel refuses fentry programs; they need the function tracer "
			     "and CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS" },
	[FEATURE_UPROBE] = { has_uprobe, "this kernel has no uprobes; boot one built with "
					 "CONFIG_UPROBE_EVENTS" },
	[FEATURE_UPROBE_MULTI] = { has_uprobe_multi, "this kernel attaches uprobes one by one; "
						     "Linux 6.6 and later attach many at once" },
	[FEATURE_UPROBE_SYSCALL] = { has_uprobe_syscall, "every user probe traps on this kernel" },
	[FEATURE_SHADOW_STACK] = { has_shadow_stack, "this machine has no shadow stacks" },
	[FEATURE_SLEEPING_CALLS] = { has_sleeping_calls, "no tracepoint may sleep on this kernel" },
	[FEATURE_SLEEPABLE_TRACEPOINT] = { has_sleepable_tracepoints,
					   "programs on tracepoints cannot sleep on this kernel" },
};

bool kernel_has(struct loader *loader, enum feature feature)
{
	if (!(loader->features_asked & BIT(feature)) && features[feature].test(loader))
		loader->features |= BIT(feature);
	loader->features_asked |= BIT(feature);
	return loader->features & BIT(feature);
}

struct sonde_error *error_feature(enum feature feature)
{
	return error_new(ERROR_UNSUPPORTED, "%s", features[feature].lack);
}

static bool cast_loads(struct loader *loader, struct cast cast)
{
	const struct bpf_insn instructions[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K,
		  .dst_reg = BPF_REG_2,
		  .imm = (int)cast.type },
		{ .code = BPF_JMP | BPF_CALL,
		  .src_reg = BPF_PSEUDO_KFUNC_CALL,
		  .imm = (int)cast.function },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	struct code code = { .instructions = instructions, .count = ARRAY_SIZE(instructions) };
	struct program_spec spec = { "feature", BPF_PROG_TYPE_RAW_TRACEPOINT, .code = &code };
	AUTO_CLOSE int program = -1;

	error_free(program_load(loader, &spec, &program));
	return program >= 0;
}

struct cast cast_find(struct loader *loader, const char *record)
{
	struct cast cast = { .function =
				     btf_peek_id(loader->btf, BTF_KIND_FUNC, "bpf_rdonly_cast") };

	if (!cast.function)
		return cast;
	cast.type = btf_peek_id(loader->btf, BTF_KIND_STRUCT, record);
	return cast_loads(loader, cast) ? cast : (struct cast){};
}
