/* Refuses a scope whose parts contradict each other, so that it would silently show nothing. */
#include "tracer/scope_check.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>

#include "base/cgroup.h"
#include "base/file.h"
#include "base/memory.h"
#include "bpf/config.h"
#include "linux/cpu_hotplug.h"

#define CPUS_MAX 8192 /* the largest NR_CPUS of any architecture */

/* Filters go by the real user id, which a set-user-id program leaves as it is. */
static struct sonde_error *command_user_check(const struct tracee *scope, const struct child *child)
{
	/* Whoever names the command's user knows that it differs, and expects it to change. */
	if (getuid() == scope->uid || child->changes_user)
		return NULL;
	return error_new(ERROR_USAGE,
			 "the command would run as user %u, and only user %u is traced; --user %u "
			 "runs it as that user, and --user %u confirms that it changes by itself",
			 getuid(), scope->uid, scope->uid, getuid());
}

static struct sonde_error *tasks_user_check(const struct tracee *scope, const id_vector *tids,
					    const struct warnings *warnings)
{
	AUTO_BUFFER struct buffer status = {};
	bool may_change = false;

	vector_for_each(tid, tids) {
		AUTO_ERROR struct sonde_error *gone = process_file_read(&status, *tid, "status");
		char *ids = strstr(buffer_string(&status), "\nUid:");
		const char *permitted = strstr(buffer_string(&status), "\nCapPrm:");

		if (!ids || !permitted)
			continue;
		if (strtoul(ids + strlen("\nUid:"), &ids, 10) == scope->uid)
			return NULL;
		/* The effective and the saved id follow, and either may become the real one. */
		may_change |= strtoul(ids, &ids, 10) == scope->uid;
		may_change |= strtoul(ids, &ids, 10) == scope->uid;
		may_change |= strtoull(permitted + strlen("\nCapPrm:"), NULL, 16) & BIT(CAP_SETUID);
	}
	if (!may_change)
		return error_new(ERROR_USAGE,
				 "the target does not run as user %u and has no right to, so "
				 "nothing would be traced",
				 scope->uid);
	warn_user(warnings,
		  "the target does not run as user %u, so nothing is traced until it does",
		  scope->uid);
	return NULL;
}

static struct sonde_error *cgroup_check(const struct tracee *scope, const id_vector *tids,
					const struct warnings *warnings)
{
	AUTO_VECTOR id_vector members = {};

	if (cgroup_depth(scope->cgroup) >= CGROUP_DEPTH_MAX)
		return error_new(ERROR_USAGE, "the cgroup %s lies more than %d levels deep",
				 scope->cgroup, CGROUP_DEPTH_MAX - 1);
	cgroup_threads_list(scope->cgroup, &members);
	vector_for_each(member, &members) {
		if (scope->command ? *member == getpid() : !tids->count || ids_have(tids, *member))
			return NULL;
	}
	if (scope->command)
		return error_new(ERROR_USAGE,
				 "the command would start in sonde's cgroup, which is outside %s; "
				 "trace the cgroup with no command, or start sonde inside it",
				 scope->cgroup);
	if (tids->count)
		return error_new(ERROR_USAGE,
				 "the target is outside the cgroup %s, so nothing would be traced",
				 scope->cgroup);
	warn_user(warnings,
		  "the cgroup %s is empty, so nothing is traced until a process enters it",
		  scope->cgroup);
	return NULL;
}

static bool thread_may_run_on(int tid, const id_vector *cpus)
{
	cpu_set_t allowed[CPUS_MAX / CPU_SETSIZE];

	if (sched_getaffinity(tid, sizeof(allowed), allowed))
		return false;
	vector_for_each(cpu, cpus)
		if (CPU_ISSET_S(*cpu, sizeof(allowed), allowed))
			return true;
	return false;
}

static struct sonde_error *cpus_check(const struct tracee *scope, const id_vector *tids,
				      const id_vector *cpus, const struct warnings *warnings)
{
	bool any_online = false;
	/* The command inherits sonde's affinity. */
	bool may_run = scope->command ? thread_may_run_on(0, cpus) : !tids->count;

	vector_for_each(cpu, cpus)
		any_online |= cpu_is_online(*cpu);
	if (!any_online)
		return error_new(ERROR_USAGE, "CPU %s is offline, so nothing would be traced",
				 scope->cpus);
	vector_for_each(tid, tids)
		may_run = may_run || thread_may_run_on(*tid, cpus);
	if (!may_run)
		warn_user(
			warnings,
			"the target's affinity keeps it off CPU %s, so nothing is traced until that "
			"changes",
			scope->cpus);
	return NULL;
}

struct sonde_error *scope_check(const struct tracee *scope, const struct child *child,
				const id_vector *tids, const id_vector *cpus,
				const struct warnings *warnings)
{
	if (scope->has_uid && scope->command)
		TRY(command_user_check(scope, child));
	if (scope->has_uid && tids->count)
		TRY(tasks_user_check(scope, tids, warnings));
	if (scope->cgroup)
		TRY(cgroup_check(scope, tids, warnings));
	return cpus ? cpus_check(scope, tids, cpus, warnings) : NULL;
}
