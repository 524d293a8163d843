/* Binds user probes to the target's processes, old and new. */
#include "tracer/binder.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/kcmp.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "loader/features.h"
#include "symbols/elf_file.h"
#include "tracer/tracer_private.h"

/* Each process takes a link for each probe, and each hit walks the links of all. */
#define PROCESSES_MAX 256

#define BIRTHS_SIZE (256 * 1024)
#define LEADERS_PER_TICK 8
#define PRUNE_INTERVAL NS_PER_S

/* The gaps of so many new processes are reported one by one, and those of the rest as one. */
#define GAPS_REPORTED 3

extern const struct bpf_image follow_bpf_image;

struct bound_points {
	struct links *links;
	struct user_points points;
};

/* A source of no events, which is there for its ticks. */
struct binder {
	struct source source;
	struct tracer *tracer;
	struct arena arena;
	VECTOR(struct bound_points) sets; /* in the order of attaching, which the kernel keeps */
	id_vector pids;
	uint64_t listed_at, pruned_at;
	bool has_given_up; /* points are attached to their files */

	struct links links;
	int births_fd;
	struct ring_buffer *births;
	VECTOR(struct birth) unbound;

	size_t next_leader;
	uint64_t round_began, leaders_seen_at; /* all had their first threads after this */

	size_t gap_count;
	struct gap later_gaps;
	uint64_t longest_gap;
};

static struct binder *binder_of(struct source *source)
{
	return container_of(source, struct binder, source);
}

static bool process_is_gone(int pid)
{
	return kill(pid, 0) && errno == ESRCH;
}

static void birth_gap_report(struct binder *binder, const struct birth *birth)
{
	uint64_t begin = MAX(birth->time, binder->tracer->stream.start_time);
	uint64_t end = clock_of_events();

	if (++binder->gap_count <= GAPS_REPORTED) {
		tracer_gap(
			binder->tracer, (struct gap){ "new_process", begin, .end = end },
			"probes on shared libraries may have missed the first %.1f ms of the new "
			"process %u; --probe-all misses nothing, but slows their other users",
			(double)(end - begin) / NS_PER_MS, birth->pid);
		return;
	}
	binder->later_gaps.begin = MIN(binder->later_gaps.begin ?: begin, begin);
	binder->later_gaps.end = end;
	binder->longest_gap = MAX(binder->longest_gap, end - begin);
}

static int birth_take(void *context, void *data, size_t size)
{
	struct binder *binder = context;
	const struct birth *birth = data;

	(void)size;
	if (birth->time > binder->listed_at || !ids_have(&binder->pids, (int)birth->pid))
		vector_push(&binder->unbound, *birth);
	return 0;
}

/*
 * A perf event's kernel return probe fires in every process that has a probe on the entry, even
 * after its own process has ended. One is enough, and a second would double every return.
 */
static bool serves_all_processes(const struct user_points *points)
{
	return points->is_return && !points->is_multi;
}

static void process_bind(struct binder *binder, const struct birth *birth)
{
	int pid = (int)birth->pid;
	AUTO_ERROR struct sonde_error *error = NULL;

	if (!process_has_exited(pid)) {
		vector_push(&binder->pids, pid);
		vector_for_each(set, &binder->sets)
			if (!error && !serves_all_processes(&set->points))
				error = attach_user_points(set->links, &set->points, pid);
	}
	if (error && !process_has_exited(pid))
		tracer_gap(binder->tracer, (struct gap){ "not_attached", .begin = birth->time },
			   "the new process %d is not probed: %s", pid, error->message);
	else
		birth_gap_report(binder, birth);
}

/* Older kernels tell processes by their memory, so a child of vfork() would count twice. */
static bool shares_memory(const struct birth *birth)
{
	return birth->memory_owner &&
	       !syscall(SYS_kcmp, birth->pid, birth->memory_owner, KCMP_VM, 0, 0);
}

static void births_bind(struct binder *binder)
{
	size_t waiting = 0;

	ring_buffer__consume(binder->births);
	vector_for_each(birth, &binder->unbound) {
		if (shares_memory(birth))
			binder->unbound.items[waiting++] = *birth;
		else
			process_bind(binder, birth);
	}
	binder->unbound.count = waiting;
}

/* Closing takes a helper process, so the links of those that have ended go in batches. */
static void ended_prune(struct binder *binder)
{
	size_t kept = 0;

	vector_for_each(pid, &binder->pids) {
		if (!process_is_gone(*pid)) {
			binder->pids.items[kept++] = *pid;
			continue;
		}
		vector_for_each(set, &binder->sets)
			if (!serves_all_processes(&set->points))
				links_close_process(tracer_loader(binder->tracer), set->links,
						    *pid);
	}
	binder->pids.count = kept;
}

/*
 * For the kernel, a process is its first thread. A perf event dies with that thread, and a multi
 * link misses what is mapped afterwards. Returns a process that runs on without it, or 0.
 */
static int leaderless_find(struct binder *binder, uint64_t time)
{
	for (size_t i = 0; i < MIN(binder->pids.count, LEADERS_PER_TICK); i++) {
		if (binder->next_leader >= binder->pids.count) {
			binder->next_leader = 0;
			binder->leaders_seen_at = binder->round_began;
			binder->round_began = time;
		}

		int pid = binder->pids.items[binder->next_leader++];

		if (process_outlives_first_thread(pid))
			return pid;
	}
	return (int)tracer_state(binder->tracer)->leader_replaced;
}

static void leader_gap_report(struct binder *binder, int pid, uint64_t end, const char *outcome)
{
	tracer_gap(binder->tracer, (struct gap){ "detached", binder->leaders_seen_at, .end = end },
		   "the first thread of process %d has %s, and the kernel had tied the user probes "
		   "to it; %s",
		   pid,
		   tracer_state(binder->tracer)->leader_replaced ? "ended in another's exec"
								 : "exited",
		   outcome);
}

/* Closing takes long, so all of it comes first: no return goes without its entry. */
static struct sonde_error *files_attach(struct binder *binder)
{
	vector_for_each(set, &binder->sets)
		links_drop_bound(set->links);
	vector_for_each(set, &binder->sets)
		TRY(attach_user_points(set->links, &set->points, 0));
	binder->has_given_up = true;
	tracer_detach(binder->tracer, &binder->links);
	return NULL;
}

/* Nothing more is bound, so those that still wait have had no probe until now. */
static void births_abandon(struct binder *binder)
{
	if (binder->births)
		ring_buffer__consume(binder->births);
	vector_for_each(birth, &binder->unbound)
		birth_gap_report(binder, birth);
	binder->unbound.count = 0;
}

static struct sonde_error *binder_tick(struct source *source, struct sink *sink, uint64_t time)
{
	struct binder *binder = binder_of(source);

	(void)sink;
	if (binder->has_given_up || binder->tracer->ended)
		return NULL;

	int leaderless = leaderless_find(binder, time);

	if (leaderless) {
		TRY(files_attach(binder));
		births_abandon(binder);
		leader_gap_report(binder, leaderless, clock_of_events(),
				  "they are attached again, but hits in between are missing");
		return NULL;
	}
	if (binder->births)
		births_bind(binder);
	if (time > binder->pruned_at + PRUNE_INTERVAL) {
		ended_prune(binder);
		binder->pruned_at = time;
	}
	return NULL;
}

static void binder_detach(struct source *source)
{
	struct binder *binder = binder_of(source);
	struct tracer *tracer = binder->tracer;
	volatile struct state *state = tracer_state(tracer);

	tracer_detach(tracer, &binder->links);
	if (!tracer->sink)
		return;
	if (!binder->has_given_up && state->leader_replaced)
		leader_gap_report(binder, (int)state->leader_replaced, 0,
				  "hits since then are missing");
	if (!binder->has_given_up)
		births_abandon(binder);
	if (binder->gap_count > GAPS_REPORTED)
		tracer_gap(tracer, binder->later_gaps,
			   "probes on shared libraries may have missed up to the first %.1f ms of "
			   "%zu more new processes",
			   (double)binder->longest_gap / NS_PER_MS,
			   binder->gap_count - GAPS_REPORTED);
	if (state->births_lost)
		tracer_gap(tracer, (struct gap){ "new_process", .begin = state->births_lost },
			   "processes were started faster than probes on shared libraries could be "
			   "bound to them, so some were never probed; use --probe-all");
}

static void binder_free(struct source *source)
{
	struct binder *binder = binder_of(source);

	binder->tracer->watch.binder = NULL;
	ring_buffer__free(binder->births);
	fd_close(&binder->births_fd);
	vector_free(&binder->sets);
	vector_free(&binder->pids);
	vector_free(&binder->unbound);
	arena_free(&binder->arena);
	free(binder);
}

static struct sonde_error *routine_attach(struct binder *binder, const char *entry,
					  const char *tracepoint)
{
	struct program_spec spec = {
		.name = "bind",
		.type = BPF_PROG_TYPE_RAW_TRACEPOINT,
		.entry = entry,
		.images = (const struct bpf_image *const[]){ &follow_bpf_image, NULL },
		.bindings = &(struct binding){ "births", binder->births_fd, .is_data = false },
		.binding_count = binder->births_fd >= 0,
	};
	AUTO_CLOSE int program = -1;

	TRY(program_load(tracer_loader(binder->tracer), &spec, &program));
	return attach_raw_tracepoint(&binder->links, program, tracepoint);
}

/* Each birth wakes the tracer, since every moment until it is bound is a gap. */
static struct sonde_error *births_watch(struct binder *binder)
{
	struct map_spec spec = { "births", BPF_MAP_TYPE_RINGBUF, .entries = BIRTHS_SIZE };
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	TRY(kernel_map_new(&spec, &binder->births_fd));
	binder->births = ring_buffer__new(binder->births_fd, birth_take, binder, NULL);
	if (!binder->births ||
	    epoll_ctl(binder->tracer->epoll, EPOLL_CTL_ADD, binder->births_fd, &event))
		return error_kernel(errno, "cannot watch for new processes");
	return routine_attach(binder, "follow_birth", "task_newtask");
}

/* The command is forked by now, and is held until all sources have started. */
static struct sonde_error *command_bind(struct source *source)
{
	struct binder *binder = binder_of(source);
	int pid = binder->tracer->child.pid;

	if (!pid || binder->has_given_up || ids_have(&binder->pids, pid))
		return NULL;
	vector_push(&binder->pids, pid);
	vector_for_each(set, &binder->sets) {
		AUTO_ERROR struct sonde_error *error =
			attach_user_points(set->links, &set->points, pid);

		if (error)
			tracer_gap(binder->tracer, (struct gap){ .cause = "not_attached" },
				   "some functions of %s are not probed: %s",
				   set->points.items->point.path, error->message);
	}
	return NULL;
}

static struct sonde_error *binder_start(struct tracer *tracer)
{
	static const struct source_ops ops = { .start = command_bind,
					       .tick = binder_tick,
					       .detach = binder_detach,
					       .free = binder_free };
	struct binder *binder = memory_new(struct binder);

	*binder = (struct binder){ .source.ops = &ops,
				   .tracer = tracer,
				   .births_fd = -1,
				   .later_gaps.cause = "new_process" };
	TRY(tracer_add_source(tracer, &binder->source));
	tracer->watch.binder = binder;
	TRY(routine_attach(binder, "follow_exec", "sched_process_exec"));
	if (tracer->config.follow_children)
		TRY(births_watch(binder));
	watch_processes_list(tracer, &binder->pids);
	binder->listed_at = clock_of_events();

	binder->has_given_up = binder->pids.count > PROCESSES_MAX;
	if (binder->has_given_up)
		warn_user(
			tracer->options.warnings,
			"the target has more than %d processes, so user probes are not bound to them "
			"and slow every user of the probed files",
			PROCESSES_MAX);
	vector_for_each(pid, &binder->pids)
		binder->has_given_up |= process_live_thread(*pid) != *pid;
	if (binder->has_given_up)
		tracer_detach(tracer, &binder->links);
	return NULL;
}

static bool is_shared_library(const char *path)
{
	AUTO_ELF_FILE struct elf_file *file = NULL;
	AUTO_ERROR struct sonde_error *error = elf_file_open(NULL, path, &file);

	return !error && file->header.e_type == ET_DYN &&
	       (elf_file_dynamic(file)->soname || !elf_file_dynamic(file)->interpreter);
}

static bool should_bind(const struct tracer *tracer, const struct user_points *points)
{
	const struct tracee *scope = &tracer->options.scope;

	if (scope->changeable || scope->probes_all ||
	    !(scope->pid_count + scope->tid_count || tracer->watch.binder))
		return false;
	return !tracer->config.follow_children || is_shared_library(points->items->point.path);
}

struct sonde_error *binder_take_command(struct tracer *tracer, const char *program)
{
	const struct tracee *scope = &tracer->options.scope;
	struct stat command, file;

	/* Without multi links the binding is a perf event, which a set-user-ID file would end. */
	if (!tracer->child.path || scope->changeable || scope->probes_all || scope->is_companion ||
	    tracer->watch.binder || !kernel_has(tracer_loader(tracer), FEATURE_UPROBE_MULTI) ||
	    stat(tracer->child.path, &command) || stat(program, &file) ||
	    command.st_dev != file.st_dev || command.st_ino != file.st_ino)
		return NULL;
	return binder_start(tracer);
}

struct sonde_error *binder_attach(struct tracer *tracer, struct links *links,
				  const struct user_points *points)
{
	bool binds = should_bind(tracer, points);

	if (binds && !tracer->watch.binder)
		TRY(binder_start(tracer));

	struct binder *binder = tracer->watch.binder;

	if (!binds || binder->has_given_up)
		return attach_user_points(links, points, 0);
	vector_for_each(pid, &binder->pids) {
		AUTO_ERROR struct sonde_error *error = attach_user_points(links, points, *pid);

		if (error && !process_has_exited(*pid))
			return TAKE(error);
		if (!error && serves_all_processes(points))
			break;
	}

	struct bound_points *set =
		vector_push(&binder->sets, (struct bound_points){ links, *points });

	set->points.items =
		arena_copy(&binder->arena, points->items, points->count * sizeof(*points->items));
	return NULL;
}

void binder_forget(struct binder *binder, const struct links *links)
{
	size_t kept = 0;

	if (!binder)
		return;
	vector_for_each(set, &binder->sets)
		if (set->links != links)
			binder->sets.items[kept++] = *set;
	binder->sets.count = kept;
}

size_t binder_count(const struct binder *binder)
{
	return binder ? binder->sets.count : 0;
}

void binder_truncate(struct binder *binder, size_t count)
{
	if (binder)
		binder->sets.count = count;
}
