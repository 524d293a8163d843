/* Chooses between the raw tracepoints of system calls and perf's events of them. */
#include "loader/call_hooks.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "linux/kernel_fs.h"
#include "loader/features.h"
#include "loader/kernel.h"
#include "loader/loader.h"

#define COMMAND_LINE_MAX 65536

static const struct {
	const char *category, *name;
} hooks[] = {
	[HOOK_ENTER] = { "raw_syscalls", "sys_enter" },
	[HOOK_EXIT] = { "raw_syscalls", "sys_exit" },
	[HOOK_TASK_EXIT] = { "sched", "sched_process_exit" },
};

static bool kernel_preempts_itself(void)
{
	AUTO_BUFFER struct buffer text = {};
	struct utsname system;

	if (uname(&system) || !strstr(system.version, "PREEMPT"))
		return false;
	error_free(file_read(AT_FDCWD, "/proc/cmdline", COMMAND_LINE_MAX, &text));
	return !strstr(buffer_string(&text), "preempt=none") &&
	       !strstr(buffer_string(&text), "preempt=voluntary");
}

/* These tracepoints stopped turning preemption off when their programs were allowed to sleep. */
static bool raw_hooks_are_preemptible(struct loader *loader)
{
	return kernel_preempts_itself() && kernel_has(loader, FEATURE_SLEEPABLE_TRACEPOINT);
}

/* Or 0. */
static uint32_t event_id(int tracefs, enum call_hook hook)
{
	AUTO_FREE char *path =
		memory_printf("events/%s/%s/id", hooks[hook].category, hooks[hook].name);
	AUTO_BUFFER struct buffer text = {};
	AUTO_ERROR struct sonde_error *error = file_read(tracefs, path, 64, &text);

	return error ? 0 : strtoul(buffer_string(&text), NULL, 10);
}

/* Debian's level 3 closes perf's events to CAP_PERFMON too. */
static bool may_open_events(void)
{
	AUTO_BUFFER struct buffer level = {};

	if (capability_held(CAP_SYS_ADMIN))
		return true;
	error_free(file_read(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", 64, &level));
	return strtol(buffer_string(&level), NULL, 10) < 3;
}

/* Without those events the raw tracepoints must do, and what the kernel skips counts as lost. */
bool calls_go_through_perf(struct loader *loader)
{
	if (loader->may_mask_probes && !loader->has_call_events &&
	    raw_hooks_are_preemptible(loader) && may_open_events()) {
		AUTO_CLOSE int tracefs = -1;
		AUTO_ERROR struct sonde_error *error = tracefs_root_open(&tracefs);

		for (enum call_hook hook = HOOK_ENTER; !error && hook < ARRAY_SIZE(hooks); hook++)
			loader->call_events[hook] = event_id(tracefs, hook);
	}
	loader->has_call_events = true;
	return loader->call_events[HOOK_ENTER] && loader->call_events[HOOK_EXIT] &&
	       loader->call_events[HOOK_TASK_EXIT];
}

struct sonde_error *attach_call_hook(struct loader *loader, struct links *links, int program,
				     enum call_hook hook)
{
	if (!calls_go_through_perf(loader))
		return attach_raw_tracepoint(links, program, hooks[hook].name);

	struct attachment event = { .point = { .kind = POINT_TRACEPOINT,
					       .id = loader->call_events[hook] } };

	return attach_kernel_points(links, program, &event, 1, false, false);
}
