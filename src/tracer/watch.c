/* Whom a tracer watches: its scope, as the maps that every kernel-side program tests. */
#include "tracer/watch.h"

#include <errno.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/cgroup.h"
#include "base/clock.h"
#include "base/process.h"
#include "loader/offsets.h"
#include "tracer/scope_check.h"
#include "tracer/tracer_private.h"

#define FIRST_PID_NAMESPACE_INODE 0xEFFFFFFCU
#define OWNERS_MAX 4096

extern const struct bpf_image follow_bpf_image;

/* On the unified hierarchy, a cgroup's id is its folder's inode number. */
static struct sonde_error *cgroup_find(const char *path, volatile __u64 *id)
{
	struct statfs filesystem;
	struct stat status;

	if (stat(path, &status) || statfs(path, &filesystem))
		return error_errno(errno, "cannot find the cgroup '%s'", path);
	if (filesystem.f_type != CGROUP2_SUPER_MAGIC || !S_ISDIR(status.st_mode))
		return error_new(ERROR_USAGE,
				 "'%s' is not a cgroup; give a folder of a cgroup2 mount, such as "
				 "/sys/fs/cgroup/system.slice",
				 path);
	*id = status.st_ino;
	return NULL;
}

static struct sonde_error *cpus_select(struct tracer *tracer, const char *list)
{
	struct cpu_state *cpus = tracer->watch.cpus.memory;
	const char *rest = list;
	uint32_t first, last;

	while (cpu_list_next(&rest, &first, &last)) {
		if (last >= tracer->config.cpu_count)
			return error_new(ERROR_USAGE, "there is no CPU %u; the last is %u", last,
					 tracer->config.cpu_count - 1);
		for (; first <= last; first++)
			cpus[first].selected = true;
	}
	if (*rest || rest == list)
		return error_new(ERROR_USAGE, "'%s' is not a list of CPUs such as 0,2-3", list);
	return NULL;
}

static bool scope_names_tasks(const struct tracee *scope)
{
	return (scope->command && !scope->is_companion) || scope->pid_count || scope->tid_count;
}

static struct sonde_error *config_complete(struct tracer *tracer)
{
	const struct tracee *scope = &tracer->options.scope;
	struct config *config = &tracer->config;
	struct stat namespace;

	if (!!scope->command + !!scope->pid_count + !!scope->tid_count > 1)
		return error_new(ERROR_USAGE, "give only one of a command, processes and threads");
	if (scope->run_as && !scope->command)
		return error_new(ERROR_USAGE, "there is no command to run as '%s'", scope->run_as);

	config->changeable = scope->changeable;
	config->by_task = scope_names_tasks(scope) && !scope->changeable;
	config->ignores = !config->by_task;
	config->follow_threads = !scope->tid_count;
	config->follow_children = !scope->tid_count && !scope->no_inherit;
	config->by_uid = scope->has_uid;
	config->uid = scope->uid;
	config->by_cpu = scope->cpus != NULL;
	config->cpu_count = cpus_possible();
	/* The way of namespaces is right in the first one too, so it serves when in doubt. */
	config->in_namespace = stat("/proc/self/ns/pid", &namespace) ||
			       namespace.st_ino != FIRST_PID_NAMESPACE_INODE;
	config->by_cgroup = scope->cgroup != NULL;
	if (config->by_cgroup)
		TRY(offsets_find(&tracer->loader, OFFSETS_CGROUPS, &config->offsets.cgroups));
	if (config->in_namespace)
		TRY(offsets_find(&tracer->loader, OFFSETS_PID_NAMESPACE, &config->offsets.ids));
	return offsets_find(&tracer->loader, OFFSETS_TASKS, &config->offsets);
}

/* Dead code too must name a map of the right kind, so an unused set stands for the other. */
static struct sonde_error *maps_create(struct tracer *tracer)
{
	const struct config *config = &tracer->config;
	struct watch *watch = &tracer->watch;
	struct map_spec owners = {
		"owners",
		BPF_MAP_TYPE_HASH,
		sizeof(uint64_t),
		1,
		config->changeable ? OWNERS_MAX : 1,
		0,
	};

	TRY(context_maps_start(tracer));
	TRY(frozen_map_new("config", config, sizeof(*config), &watch->config_fd));
	TRY(shared_data_new("state", sizeof(struct state), &watch->state));
	TRY(shared_data_new("cpus", config->cpu_count * sizeof(struct cpu_state), &watch->cpus));
	cpus_seat(watch->cpus.memory, config->cpu_count);
	TRY(kernel_map_new(&owners, &watch->owners));
	if (config->by_task || config->changeable)
		TRY(shared_data_new("followed", sizeof(struct id_set), &watch->followed));
	if (config->ignores)
		TRY(shared_data_new("ignored", sizeof(struct id_set), &watch->ignored));

	const struct binding bindings[] = {
		{ "config", watch->config_fd, true, config, .frozen_size = sizeof(*config) },
		{ "state", watch->state.fd, .is_data = true },
		{ "cpu_states", watch->cpus.fd, .is_data = true },
		{ "owners", watch->owners, .is_data = false },
		{ "followed", watch->followed.memory ? watch->followed.fd : watch->ignored.fd,
		  .is_data = true },
		{ "ignored", watch->ignored.memory ? watch->ignored.fd : watch->followed.fd,
		  .is_data = true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++)
		vector_push(&tracer->loader.bindings, bindings[i]);
	return NULL;
}

static struct sonde_error *follow_load(struct tracer *tracer, const char *name, const char *entry,
				       int *fd)
{
	static const struct bpf_image *const images[] = { &follow_bpf_image, NULL };
	struct program_spec spec = {
		.name = name, .type = BPF_PROG_TYPE_RAW_TRACEPOINT, .entry = entry, .images = images
	};

	return program_load(tracer_loader(tracer), &spec, fd);
}

uint32_t watch_kernel_id(const struct tracer *tracer, int id)
{
	uint64_t argument = id;
	union bpf_attr attributes;

	if (!tracer->config.in_namespace)
		return id < TASK_ID_LIMIT ? id : 0;
	memset(&attributes, 0, sizeof(attributes));
	attributes.test.prog_fd = tracer->watch.translator;
	attributes.test.ctx_in = POINTER(&argument);
	attributes.test.ctx_size_in = sizeof(argument);
	return KERNEL_BPF(BPF_PROG_TEST_RUN, &attributes) < 0 ? 0 : attributes.test.retval;
}

/* Returns whether that changed the set. Programs change other bits of the word meanwhile. */
static bool id_set_change(const struct tracer *tracer, const struct shared_data *set, int id,
			  bool add)
{
	uint32_t kernel_id = watch_kernel_id(tracer, id);
	uint64_t *word = (uint64_t *)set->memory + kernel_id / 64, bit = BIT(kernel_id % 64);

	if (!kernel_id)
		return false;
	if (add)
		return !(__atomic_fetch_or(word, bit, __ATOMIC_SEQ_CST) & bit);
	return __atomic_fetch_and(word, ~bit, __ATOMIC_SEQ_CST) & bit;
}

/* /proc shows the ids of the namespace that mounted it. */
static struct sonde_error *procfs_check(void)
{
	char link[16] = "";

	if (readlink("/proc/self", link, sizeof(link) - 1) > 0 &&
	    strtol(link, NULL, 10) == getpid())
		return NULL;
	return error_new(ERROR_UNSUPPORTED, "/proc does not belong to sonde's PID namespace; mount "
					    "one that does, as 'unshare --mount-proc' would");
}

static struct sonde_error *process_of(int tid, int *pid)
{
	AUTO_BUFFER struct buffer text = {};

	TRY(procfs_check());

	AUTO_ERROR struct sonde_error *error = process_file_read(&text, tid, "status");
	const char *line = strstr(buffer_string(&text), "\nTgid:");

	if (error && error->code != ERROR_NOT_FOUND)
		return TAKE(error);
	if (!line)
		return error_new(ERROR_NOT_FOUND, "there is no process or thread %d", tid);
	if (process_has_exited(tid))
		return error_new(ERROR_NOT_FOUND, "process %d has exited, and is only a zombie",
				 tid);
	*pid = (int)strtol(line + strlen("\nTgid:"), NULL, 10);
	return NULL;
}

/*
 * A new thread takes after its maker, which may not have been marked yet. Once a pass changes
 * nothing, all are marked and so will those be that they make. Returns whether any was changed.
 */
static bool threads_follow(struct tracer *tracer, int pid, bool add)
{
	AUTO_VECTOR id_vector tids = {};
	int passes = 0;

	for (bool changed = true; changed; passes++) {
		changed = false;
		tids.count = 0;
		process_threads_list(pid, &tids);
		vector_for_each(tid, &tids)
			changed |= id_set_change(tracer, &tracer->watch.followed, *tid, add);
	}
	return passes > 1;
}

static struct sonde_error *process_follow(struct tracer *tracer, int pid, bool add)
{
	int owner = 0;

	TRY(process_of(pid, &owner));
	if (owner != pid)
		return error_new(ERROR_USAGE, "%d is a thread; its process is %d", pid, owner);
	threads_follow(tracer, pid, add);
	return NULL;
}

/*
 * The kernel side marks the children of whoever is marked, so the same holds for processes as for
 * threads: once a pass changes nothing, no descendant can slip through.
 */
static void descendants_follow(struct tracer *tracer)
{
	const struct tracee *scope = &tracer->options.scope;
	AUTO_VECTOR id_vector pids = {};

	for (size_t i = 0; i < scope->pid_count; i++)
		vector_push(&pids, scope->pids[i]);
	for (bool changed = true; changed;) {
		size_t known = pids.count;

		changed = false;
		process_descendants_add(&pids, scope->include_self ? 0 : getpid());
		for (size_t i = known; i < pids.count; i++)
			changed |= threads_follow(tracer, pids.items[i], true);
	}
	if (pids.count > scope->pid_count)
		tracer_state(tracer)->has_descendants = true;
}

static bool is_subject(const struct tracer *tracer, int pid)
{
	vector_for_each(subject, &tracer->watch.subjects)
		if (subject->pid == pid)
			return true;
	return false;
}

bool watch_takes_strangers(const struct tracer *tracer)
{
	return tracer->config.ignores ||
	       (tracer->options.scope.pid_count && tracer->config.follow_children);
}

bool watch_ignore(struct tracer *tracer, int pid)
{
	if (tracer->config.ignores)
		return id_set_change(tracer, &tracer->watch.ignored, pid, true);
	return watch_takes_strangers(tracer) && !is_subject(tracer, pid) &&
	       threads_follow(tracer, pid, false);
}

static bool is_followed(const struct tracer *tracer, int tid)
{
	const volatile uint64_t *words = tracer->watch.followed.memory;
	uint32_t id = watch_kernel_id(tracer, tid);

	return id && words[id / 64] & BIT(id % 64);
}

void watch_processes_list(const struct tracer *tracer, id_vector *pids)
{
	AUTO_VECTOR id_vector all = {};

	vector_for_each(subject, &tracer->watch.subjects)
		if (!subject->ended && !ids_have(pids, subject->pid))
			vector_push(pids, subject->pid);
	if (tracer_state(tracer)->has_descendants)
		processes_list(&all);
	vector_for_each(pid, &all)
		if (is_followed(tracer, *pid) && !ids_have(pids, *pid) && !process_has_exited(*pid))
			vector_push(pids, *pid);
}

void watch_candidates_list(const struct tracer *tracer, id_vector *pids)
{
	const struct tracee *scope = &tracer->options.scope;

	if (scope->command && !scope->is_companion)
		return;
	if (scope->pid_count || scope->tid_count)
		watch_processes_list(tracer, pids);
	else if (scope->cgroup)
		cgroup_processes_list(scope->cgroup, pids);
	else
		processes_list(pids);
}

struct sonde_error *watch_add_subject(struct tracer *tracer, int pid, int tid)
{
	struct subject *subject =
		vector_push(&tracer->watch.subjects, (struct subject){ pid, tid, -1, false });
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	subject->pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	if (subject->pidfd < 0 || epoll_ctl(tracer->epoll, EPOLL_CTL_ADD, subject->pidfd, &event))
		return error_kernel(errno, "cannot watch process %d", pid);
	return NULL;
}

static bool subjects_ended(struct tracer *tracer)
{
	vector_for_each(subject, &tracer->watch.subjects) {
		struct pollfd process = { .fd = subject->pidfd, .events = POLLIN };

		/* Older kernels have no pidfd for a thread. */
		subject->ended =
			subject->ended || poll(&process, 1, 0) > 0 ||
			(subject->tid && tgkill(subject->pid, subject->tid, 0) && errno == ESRCH);
		if (!subject->ended)
			return false;
	}
	return tracer->watch.subjects.count;
}

/*
 * A restarted service gets a new cgroup, which has the same path and another id. This follows it
 * there, and returns false if the target has ended with the old one.
 */
static bool cgroup_follow(struct tracer *tracer)
{
	const struct tracee *scope = &tracer->options.scope;
	struct watch *watch = &tracer->watch;
	uint64_t before = watch->cgroup_seen_at;
	struct stat status;

	watch->cgroup_seen_at = clock_of_events();

	bool exists = !stat(scope->cgroup, &status);

	if (!exists && !watch->cgroup_is_gone)
		warn_user(tracer->options.warnings, "the cgroup %s was removed; %s", scope->cgroup,
			  scope->ends_with_cgroup ? "tracing ends"
						  : "tracing goes on if it is made again");
	watch->cgroup_is_gone = !exists;
	if (exists && status.st_ino != tracer_state(tracer)->cgroup) {
		tracer_state(tracer)->cgroup = status.st_ino;
		tracer_gap(tracer, (struct gap){ "new_cgroup", before, .end = clock_of_events() },
			   "the cgroup %s was made again, and its first moments may be missing",
			   scope->cgroup);
	}
	return exists || !scope->ends_with_cgroup;
}

/* Waits for a descendant that has outlived the processes that were named. False if none has. */
static bool survivor_adopt(struct tracer *tracer, const id_vector *survivors)
{
	vector_for_each(pid, survivors) {
		AUTO_ERROR struct sonde_error *gone = watch_add_subject(tracer, *pid, 0);

		if (!gone)
			return true;
		fd_close(&tracer->watch.subjects.items[--tracer->watch.subjects.count].pidfd);
	}
	return false;
}

bool watch_ended(struct tracer *tracer)
{
	AUTO_VECTOR id_vector survivors = {};

	if (tracer->ended || (tracer->options.scope.cgroup && !cgroup_follow(tracer)))
		return true;
	if (!subjects_ended(tracer))
		return false;
	if (tracer->options.scope.is_companion)
		return true;
	watch_processes_list(tracer, &survivors);
	if (!tracer->options.scope.command || tracer->options.scope.awaits_descendants)
		return !survivor_adopt(tracer, &survivors);
	if (survivors.count)
		warn_user(
			tracer->options.warnings,
			"tracing has ended with the command, which leaves %zu descendant%s running, such as %d",
			survivors.count, survivors.count == 1 ? "" : "s", *survivors.items);
	return true;
}

static struct sonde_error *subjects_follow(struct tracer *tracer)
{
	const struct tracee *scope = &tracer->options.scope;
	struct watch *watch = &tracer->watch;

	for (size_t i = 0; i < scope->pid_count; i++) {
		TRY(process_follow(tracer, scope->pids[i], true));
		TRY(watch_add_subject(tracer, scope->pids[i], 0));
	}
	for (size_t i = 0; i < scope->tid_count; i++) {
		int pid = 0;

		TRY(process_of(scope->tids[i], &pid));
		TRY(watch_add_subject(tracer, pid, scope->tids[i]));
		id_set_change(tracer, &watch->followed, scope->tids[i], true);
	}
	if (scope->pid_count && tracer->config.follow_children)
		descendants_follow(tracer);
	return NULL;
}

struct sonde_error *watch_check(struct tracer *tracer)
{
	const struct tracee *scope = &tracer->options.scope;
	const struct cpu_state *states = tracer->watch.cpus.memory;
	AUTO_VECTOR id_vector tids = {};
	AUTO_VECTOR id_vector cpus = {};
	AUTO_VECTOR id_vector pids = {};

	if (scope->pid_count && (scope->has_uid || scope->cgroup || scope->cpus))
		watch_processes_list(tracer, &pids);
	vector_for_each(pid, &pids)
		process_threads_list(*pid, &tids);
	for (size_t i = 0; i < scope->tid_count; i++)
		vector_push(&tids, scope->tids[i]);
	for (int cpu = 0; cpu < (int)tracer->config.cpu_count; cpu++)
		if (states[cpu].selected)
			vector_push(&cpus, cpu);
	return scope_check(scope, &tracer->child, &tids, scope->cpus ? &cpus : NULL,
			   tracer->options.warnings);
}

struct sonde_error *watch_start(struct tracer *tracer)
{
	const struct tracee *scope = &tracer->options.scope;
	struct watch *watch = &tracer->watch;

	TRY(config_complete(tracer));
	TRY(maps_create(tracer));
	if (scope->cgroup)
		TRY(cgroup_find(scope->cgroup, &tracer_state(tracer)->cgroup));
	if (scope->cpus)
		TRY(cpus_select(tracer, scope->cpus));
	if (tracer->config.in_namespace) {
		TRY(follow_load(tracer, "translate", "follow_translate", &watch->translator));
		if (!watch_kernel_id(tracer, getpid()))
			return error_new(ERROR_UNSUPPORTED, "cannot translate the ids of this PID "
							    "namespace; run sonde on the host");
	}
	if (!scope->include_self && tracer->config.ignores)
		watch_ignore(tracer, getpid());
	if (!watch->followed.memory)
		return NULL;

	tracer_state(tracer)->by_task = scope_names_tasks(scope);
	TRY(follow_load(tracer, "follow", "follow_new_task", &watch->follower));
	TRY(attach_raw_tracepoint(&watch->links, watch->follower, "task_newtask"));
	return subjects_follow(tracer);
}

/*
 * Where programs can be preempted, the kernel skips one whose last run on that CPU has not ended.
 */
void watch_finish(struct tracer *tracer)
{
	uint64_t skipped = tracer->watch.follower < 0 ? 0 : program_missed(tracer->watch.follower);

	if (skipped)
		tracer_gap(tracer, (struct gap){ .cause = "new_process" },
			   "the kernel skipped sonde's probe at the start of %ju of this machine's "
			   "threads; if the target started one of those, it was not traced",
			   (uintmax_t)skipped);
}

void watch_free(struct tracer *tracer)
{
	struct watch *watch = &tracer->watch;

	tracer_detach(tracer, &watch->links);
	vector_for_each(subject, &watch->subjects)
		fd_close(&subject->pidfd);
	vector_free(&watch->subjects);
	shared_data_free(&watch->state);
	shared_data_free(&watch->cpus);
	shared_data_free(&watch->followed);
	shared_data_free(&watch->ignored);
	fd_close(&watch->config_fd);
	fd_close(&watch->owners);
	fd_close(&watch->translator);
	context_maps_free(&tracer->watch.contexts);
	fd_close(&watch->follower);
}

void tracer_switch_off(struct tracer *tracer)
{
	tracer_state(tracer)->on = false;
}

static volatile __u8 *tracked_switch(struct tracer *tracer, enum tracked kind)
{
	volatile struct state *state = tracer_state(tracer);
	volatile __u8 *const switches[] = {
		[TRACKED_PID] = &state->by_task,
		[TRACKED_UID] = &state->by_uid,
		[TRACKED_GID] = &state->by_gid,
	};

	return switches[kind];
}

static int owners_call(struct tracer *tracer, enum bpf_cmd command, const uint64_t *key,
		       void *value)
{
	union bpf_attr attributes;

	memset(&attributes, 0, sizeof(attributes));
	attributes.map_fd = tracer->watch.owners;
	attributes.key = POINTER(key);
	attributes.value = POINTER(value);
	return KERNEL_BPF(command, &attributes);
}

static uint64_t owner_key(enum tracked kind, uint32_t id)
{
	return kind == TRACKED_UID ? OWNER_UID(id) : OWNER_GID(id);
}

static void tracked_clear(struct tracer *tracer, enum tracked kind)
{
	uint64_t key, next;

	if (kind == TRACKED_PID) {
		memset(tracer->watch.followed.memory, 0, tracer->watch.followed.size);
		return;
	}
	for (int end = owners_call(tracer, BPF_MAP_GET_NEXT_KEY, NULL, &next); !end;) {
		key = next;
		end = owners_call(tracer, BPF_MAP_GET_NEXT_KEY, &key, &next);
		if (key == owner_key(kind, key))
			owners_call(tracer, BPF_MAP_DELETE_ELEM, &key, NULL);
	}
}

void tracer_track_all(struct tracer *tracer, enum tracked kind, bool all)
{
	if (!tracer->config.changeable)
		return;
	*tracked_switch(tracer, kind) = !all;
	tracked_clear(tracer, kind);
}

struct sonde_error *tracer_track(struct tracer *tracer, enum tracked kind, uint32_t id, bool add)
{
	uint64_t key = owner_key(kind, id);
	uint8_t value = 1;

	if (!tracer->config.changeable)
		return error_new(ERROR_USAGE, "the scope of this tracer is fixed");
	if (!add && !*tracked_switch(tracer, kind))
		return error_new(ERROR_USAGE, "cannot leave out %u while all are tracked", id);

	if (kind == TRACKED_PID) {
		AUTO_ERROR struct sonde_error *error = process_follow(tracer, (int)id, add);

		/* A process that has ended is out already. */
		if (error && (add || error->code != ERROR_NOT_FOUND))
			return TAKE(error);
	} else if (!add) {
		owners_call(tracer, BPF_MAP_DELETE_ELEM, &key, NULL);
	} else if (owners_call(tracer, BPF_MAP_UPDATE_ELEM, &key, &value) < 0) {
		return error_new(ERROR_USAGE, "cannot track more than %d users and groups",
				 OWNERS_MAX);
	}
	*tracked_switch(tracer, kind) = true;
	return NULL;
}
