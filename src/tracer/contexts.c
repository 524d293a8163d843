/* Finds where the kernel keeps a session's contexts, and opens its perf counters. */
#include "tracer/contexts.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/syscall.h>

#include "tracer/tracer_private.h"
#include "types/btf_peek.h"

static const struct {
	const char *record, *member;
	const char *owner, *pointer; /* what leads to that record, if a member does */
} places[CONTEXT_KINDS] = {
	[CONTEXT_EUID] = { "cred", .member = "euid" },
	[CONTEXT_SUID] = { "cred", .member = "suid" },
	[CONTEXT_EGID] = { "cred", .member = "egid" },
	[CONTEXT_SGID] = { "cred", .member = "sgid" },
	[CONTEXT_VUID] = { "cred", .member = "uid" },
	[CONTEXT_VEUID] = { "cred", .member = "euid" },
	[CONTEXT_VSUID] = { "cred", .member = "suid" },
	[CONTEXT_VGID] = { "cred", .member = "gid" },
	[CONTEXT_VEGID] = { "cred", .member = "egid" },
	[CONTEXT_VSGID] = { "cred", .member = "sgid" },
	[CONTEXT_CGROUP_NS] = { "cgroup_namespace", "ns.inum", "nsproxy", "cgroup_ns" },
	[CONTEXT_IPC_NS] = { "ipc_namespace", "ns.inum", "nsproxy", "ipc_ns" },
	[CONTEXT_MNT_NS] = { "mnt_namespace", "ns.inum", "nsproxy", "mnt_ns" },
	[CONTEXT_NET_NS] = { "net", "ns.inum", "nsproxy", "net_ns" },
	[CONTEXT_TIME_NS] = { "time_namespace", "ns.inum", "nsproxy", "time_ns" },
	[CONTEXT_UTS_NS] = { "uts_namespace", "ns.inum", "nsproxy", "uts_ns" },
	[CONTEXT_PID_NS] = { "pid_namespace", .member = "ns.inum" },
	[CONTEXT_USER_NS] = { "user_namespace", "ns.inum", "cred", "user_ns" },
	[CONTEXT_MIGRATABLE] = { "task_struct", .member = "migration_disabled" },
};

static struct sonde_error *id_map_find(struct btf_peek *btf, const char *name,
				       struct id_map_offsets *map)
{
	uint32_t start;

	TRY(btf_peek_member(btf, "user_namespace", name, &start, NULL));
	TRY(btf_peek_member(btf, "uid_gid_map", "nr_extents", &map->count, NULL));
	TRY(btf_peek_member(btf, "uid_gid_map", "extent", &map->extents, NULL));
	TRY(btf_peek_member(btf, "uid_gid_map", "forward", &map->many_extents, NULL));
	map->count += start;
	map->extents += start;
	map->many_extents += start;
	return NULL;
}

static struct sonde_error *place_find(struct btf_peek *btf, int kind, struct context_place *place)
{
	if (places[kind].owner)
		TRY(btf_peek_member(btf, places[kind].owner, places[kind].pointer, &place->pointer,
				    NULL));
	return btf_peek_member(btf, places[kind].record, places[kind].member, &place->member, NULL);
}

static struct sonde_error *offsets_map_new(int *fd)
{
	AUTO_BTF_PEEK struct btf_peek *btf = NULL;
	struct context_offsets offsets = {};

	TRY(btf_peek_open(&btf));
	TRY(btf_peek_member(btf, "task_struct", "cred", &offsets.task_cred, NULL));
	TRY(btf_peek_member(btf, "task_struct", "nsproxy", &offsets.task_nsproxy, NULL));
	TRY(btf_peek_member(btf, "cred", "user_ns", &offsets.cred_user_ns, NULL));
	TRY(id_map_find(btf, "uid_map", &offsets.uid_map));
	TRY(id_map_find(btf, "gid_map", &offsets.gid_map));
	/* A kernel may be built without a kind of namespace, which then cannot be read. */
	for (int kind = 0; kind < CONTEXT_KINDS; kind++)
		if (places[kind].record)
			error_free(place_find(btf, kind, &offsets.places[kind]));
	return frozen_map_new("contexts", &offsets, sizeof(offsets), fd);
}

#ifdef __x86_64__
DEFINE_CLEANUP(struct btf *, btf__free)

static const struct btf_var_secinfo *per_cpu_find(const struct btf *btf, const char *name)
{
	int id = btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC);
	const struct btf_type *section = id > 0 ? btf__type_by_id(btf, id) : NULL;

	for (uint32_t i = 0; section && i < btf_vlen(section); i++) {
		const struct btf_var_secinfo *variable = &btf_var_secinfos(section)[i];

		if (!strcmp(btf__name_by_offset(btf,
						btf__type_by_id(btf, variable->type)->name_off),
			    name))
			return variable;
	}
	return NULL;
}

/* The count is a per-CPU variable, or in some kernels a member of one. Its top bit is the flag. */
static struct sonde_error *preempt_place_find(struct btf_peek *peek, struct preempt_place *place)
{
	CLEANUP(btf__free_pointer) struct btf *btf = btf__parse_raw(BTF_VMLINUX);
	uint32_t member = 0, size = 0;

	if (!btf)
		return btf_open_error(errno);
	error_free(btf_peek_member(peek, "pcpu_hot", "preempt_count", &member, &size));

	const struct btf_var_secinfo *queue = per_cpu_find(btf, "runqueues");
	const struct btf_var_secinfo *count =
		per_cpu_find(btf, size ? "pcpu_hot" : "__preempt_count");

	if (!queue || !count)
		return error_new(ERROR_UNSUPPORTED, "the kernel's BTF lacks its per-CPU variables");
	place->offset = (int64_t)count->offset + member - queue->offset;
	place->no_reschedule_bit = BIT(8 * (size ?: count->size) - 1);

	/* Only a kernel that can be preempted has this member. */
	AUTO_ERROR struct sonde_error *absence =
		btf_peek_member(peek, "task_struct", "rcu_read_lock_nesting", &member, NULL);

	place->is_counted = !absence;
	TRY(btf_peek_member(peek, "task_struct", "se.cfs_rq", &place->task_fair_queue, NULL));
	return btf_peek_member(peek, "cfs_rq", "rq", &place->fair_queue_owner, NULL);
}
#else
/* The count is the lower half of a word of the task, and the flag is the upper. */
static struct sonde_error *preempt_place_find(struct btf_peek *btf, struct preempt_place *place)
{
	uint32_t member;

	TRY(btf_peek_member(btf, "task_struct", "thread_info.preempt_count", &member, NULL));
	*place = (struct preempt_place){ .offset = member, .no_reschedule_bit = BIT(32) };
	return NULL;
}
#endif

static struct sonde_error *preempt_map_new(int *fd)
{
	AUTO_BTF_PEEK struct btf_peek *btf = NULL;
	struct preempt_place place = {};

	TRY(btf_peek_open(&btf));

	struct sonde_error *error = preempt_place_find(btf, &place);

	if (error)
		return error_prefix(error,
				    "cannot read preemptible, interruptible or need_reschedule");
	return frozen_map_new("preempt", &place, sizeof(place), fd);
}

/* A filter that comes while the session runs may be the first to need one of the two. */
static struct sonde_error *map_get_once(void *context, const char *name, int *fd)
{
	struct context_maps *maps = context;
	bool is_offsets = !strcmp(name, "context_offsets");
	int *made = is_offsets ? &maps->offsets : &maps->preempt_place;
	struct sonde_error *error = NULL;

	pthread_mutex_lock(&maps->lock);
	if (*made <= 0)
		error = is_offsets ? offsets_map_new(made) : preempt_map_new(made);
	*fd = *made;
	pthread_mutex_unlock(&maps->lock);
	return error;
}

/* It is pinned, since a counter that takes turns with others would count only part of the time. */
static int counter_open(const struct perf_counter *counter, int cpu, bool counts)
{
	struct perf_event_attr event = {
		.type = counter->type,
		.size = sizeof(event),
		.config = counter->config,
		.pinned = 1,
		.disabled = !counts,
	};

	return (int)syscall(SYS_perf_event_open, &event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

static struct sonde_error *counter_error(const struct perf_counter *counter, int number)
{
	if (number != ENOENT && number != EOPNOTSUPP && number != EINVAL && number != ENODEV)
		return error_kernel(number, "cannot open the counter %s", counter->name);
	return error_new(ERROR_UNSUPPORTED,
			 "this machine has no counter for %s; a virtual one often has only the "
			 "kernel's own, such as perf:cpu:cpu-clock and perf:cpu:faults",
			 counter->name);
}

struct sonde_error *perf_counter_check(const struct perf_counter *counter)
{
	AUTO_CLOSE int fd = counter_open(counter, sched_getcpu(), false);

	return fd < 0 ? counter_error(counter, errno) : NULL;
}

/* The map holds the counters. A CPU that is offline now has none, and its fields are unreadable. */
static struct sonde_error *counters_open(const struct context_set *set, uint32_t cpus, int *map)
{
	TRY(kernel_map_new(&(struct map_spec){ "counters", BPF_MAP_TYPE_PERF_EVENT_ARRAY,
					       sizeof(uint32_t), sizeof(int),
					       .entries = set->counter_count * cpus },
			   map));
	for (uint32_t index = 0; index < set->counter_count * cpus; index++) {
		const struct perf_counter *counter = &set->counters[index / cpus];
		AUTO_CLOSE int fd = counter_open(counter, (int)(index % cpus), true);

		if (fd < 0 && errno == ENODEV)
			continue;
		if (fd < 0 || bpf_map_update_elem(*map, &index, &fd, BPF_ANY))
			return counter_error(counter, errno);
	}
	return NULL;
}

struct sonde_error *context_maps_start(struct tracer *tracer)
{
	const struct context_set *set = tracer->options.contexts;
	struct context_maps *maps = &tracer->watch.contexts;

	if (!set)
		return NULL;
	tracer->config.context_kinds = set->kinds;
	tracer->config.context_count = __builtin_popcount(set->kinds);
	tracer->config.counter_count = set->counter_count;
	if (set->counter_count)
		TRY(counters_open(set, tracer->config.cpu_count, &maps->counters));

	const struct binding bindings[] = {
		{ "context_offsets", .is_data = true, .get = map_get_once, .context = maps },
		{ "preempt_place", .is_data = true, .get = map_get_once, .context = maps },
		{ "perf_counters", .fd = maps->counters },
	};

	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++)
		vector_push(&tracer->loader.bindings, bindings[i]);
	return NULL;
}

void context_maps_free(struct context_maps *maps)
{
	const int fds[] = { maps->offsets, maps->preempt_place, maps->counters };

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		if (fds[i] > 0)
			close(fds[i]);
}
