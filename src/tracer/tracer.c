/* One run of tracing: its start, the delivery of events to a sink, and its end. */
#include "tracer/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/parallel.h"
#include "linux/cpu_hotplug.h"
#include "tracer/binder.h"
#include "tracer/copy_guard.h"
#include "tracer/ring_growth.h"
#include "tracer/stacks.h"
#include "tracer/tracer_private.h"

/* Programs do not wake the reader for each event, so a quiet stream is read on this timer. */
#define TICK_INTERVAL (20 * NS_PER_MS)

/* Asking for missed hits costs a system call for each link. */
#define MISSED_INTERVAL NS_PER_S

/* How long a program that was running when tracing went off is given to submit. */
#define SETTLE_TIME (2 * NS_PER_MS)

#define SOURCES_MAX (UINT16_MAX + 1)

/* A ring is readable while it holds anything, the sort window too, so edges are wanted. */
static struct sonde_error *waiting_add(struct tracer *tracer, int fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	if (fd < 0 || epoll_ctl(tracer->epoll, EPOLL_CTL_ADD, fd, &event))
		return error_kernel(errno, "cannot prepare to wait for events");
	return NULL;
}

static struct sonde_error *waiting_prepare(struct tracer *tracer)
{
	tracer->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (tracer->epoll >= 0)
		tracer->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	return waiting_add(tracer, tracer->timer);
}

static struct sonde_error *rings_job(void *tracer)
{
	return rings_create(&((struct tracer *)tracer)->rings);
}

/* The scope needs no ring, and is soon set up. Then this thread helps with the rings. */
static struct sonde_error *watch_job(void *tracer)
{
	return watch_start(tracer) ?: rings_job(tracer);
}

static struct sonde_error *rings_bind(struct tracer *tracer)
{
	for (uint32_t i = 0; i < tracer->rings.count; i++)
		TRY(waiting_add(tracer, tracer->rings.list[i].fd));

	TRY(tracer->config.rings_grow ? growth_start(&tracer->rings, tracer->epoll)
				      : rings_tabulate(&tracer->rings));
	vector_push(&tracer->loader.bindings,
		    (struct binding){ "ring_table", tracer->rings.table, .is_data = false });

	/* A CPU that comes online later shares a ring. */
	for (uint32_t i = 0; i < NAMED_RINGS; i++)
		vector_push(&tracer->loader.bindings,
			    (struct binding){ arena_printf(&tracer->arena, "ring%u", i),
					      tracer->rings.list[i % tracer->rings.count].fd,
					      .is_data = false });
	return NULL;
}

/* Where probes attach one by one, each takes a descriptor. */
static void descriptor_limit_raise(struct tracer *tracer)
{
	struct rlimit *files = &tracer->files;

	tracer->raised_files =
		!getrlimit(RLIMIT_NOFILE, files) && files->rlim_cur < files->rlim_max &&
		!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files->rlim_max, files->rlim_max });
}

/* The limit is the whole process's, and passes to whatever else the caller starts. */
static void descriptor_limit_restore(struct tracer *tracer)
{
	if (tracer->raised_files)
		setrlimit(RLIMIT_NOFILE, &tracer->files);
	tracer->raised_files = false;
}

/* Stacks keep mapped files open, and a changeable tracer or a new process may get more probes. */
static bool needs_descriptors(const struct tracer *tracer)
{
	AUTO_CLOSE int next = fcntl(tracer->epoll, F_DUPFD_CLOEXEC, 0);

	return tracer->options.stacks.wanted || tracer->options.scope.changeable ||
	       tracer->watch.binder || next < 0 || (rlim_t)next > tracer->files.rlim_cur / 4;
}

struct sonde_error *tracer_new(const struct tracer_options *options, struct tracer **out)
{
	CLEANUP(tracer_free_pointer) struct tracer *tracer = memory_new(struct tracer);
	const struct tracee *scope = &options->scope;

	*out = NULL;
	tracer->options = *options;
	tracer->epoll = tracer->timer = -1;
	tracer->watch =
		(struct watch){ .config_fd = -1, .owners = -1, .translator = -1, .follower = -1 };
	if (scope->command)
		TRY(child_prepare(&tracer->child, scope->command, scope->run_as));
	if (scope->resets_signals) {
		sigdelset(&tracer->child.ignored, SIGPIPE);
		sigdelset(&tracer->child.ignored, SIGXFSZ);
	}
	descriptor_limit_raise(tracer);
	TRY(privilege_check());
	TRY(loader_open(&tracer->loader));
	TRY(stacks_configure(tracer));
	TRY(rings_plan(&tracer->rings, options->buffer_size, options->fills_slowly,
		       &tracer->config));
	TRY(waiting_prepare(tracer));
	TRY(parallel_run((struct job){ rings_job, tracer }, (struct job){ watch_job, tracer }));
	TRY(watch_check(tracer));
	TRY(rings_bind(tracer));
	tracer->loader.may_mask_probes = options->may_mask_probes;
	tracer->lost = arena_array(&tracer->arena, uint64_t,
				   (size_t)tracer->config.cpu_count * LOST_CAUSES);
	*out = TAKE(tracer);
	return NULL;
}

/* No count goes down, since some can no longer be asked for once their links are closed. */
static void source_count_missed(struct source_slot *slot)
{
	uint64_t counts[LOST_CAUSES] = {};

	if (slot->detached_at || !slot->source->ops->missed)
		return;
	slot->source->ops->missed(slot->source, counts);
	for (enum loss_cause cause = 0; cause < LOST_CAUSES; cause++)
		slot->missed[cause] = MAX(slot->missed[cause], counts[cause]);
}

static void source_detach(struct source_slot *slot)
{
	if (slot->detached_at)
		return;
	if (slot->source->ops->detach)
		slot->source->ops->detach(slot->source);
	/* Some losses show only now. */
	source_count_missed(slot);
	slot->detached_at = clock_of_events();
}

void tracer_free(struct tracer *tracer)
{
	if (!tracer)
		return;
	if (tracer_state(tracer))
		tracer_state(tracer)->on = false;
	vector_for_each(slot, &tracer->sources) {
		source_detach(slot);
		slot->source->ops->free(slot->source);
	}
	watch_free(tracer);
	live_symbolizer_free(tracer->symbolizer);
	readers_free(&tracer->readers);
	rings_free(&tracer->rings);
	fd_close(&tracer->epoll);
	fd_close(&tracer->timer);
	loader_close(&tracer->loader);
	descriptor_limit_restore(tracer);
	child_free(&tracer->child);
	vector_free(&tracer->sources);
	vector_free(&tracer->gaps);
	arena_free(&tracer->arena);
	free(tracer);
}

const struct tracer_options *tracer_options(const struct tracer *tracer)
{
	return &tracer->options;
}

struct symbolizer *tracer_symbolizer(struct tracer *tracer)
{
	return live_symbolizer_base(tracer->symbolizer);
}

uint32_t tracer_cpu_count(const struct tracer *tracer)
{
	return tracer->config.cpu_count;
}

struct loader *tracer_loader(struct tracer *tracer)
{
	return &tracer->loader;
}

struct sonde_error *tracer_attach(struct tracer *tracer, struct links *links, int program,
				  const struct attachment *points, size_t count, bool is_return,
				  bool multi)
{
	if (!count)
		return NULL;
	if (points->point.kind != POINT_USER)
		return attach_kernel_points(links, program, points, count, is_return, multi);
	TRY(copy_guard_add(tracer, points, count));
	return binder_attach(tracer, links,
			     &(struct user_points){ program, points, count, is_return, multi });
}

void tracer_detach(struct tracer *tracer, struct links *links)
{
	links_close(&tracer->loader, links);
	binder_forget(tracer->watch.binder, links);
}

/* An id is never used again, since a probe may fire for a while after its source has gone. */
struct sonde_error *tracer_add_source(struct tracer *tracer, struct source *source)
{
	if (tracer->sources.count == SOURCES_MAX) {
		source->ops->free(source);
		return error_new(ERROR_USAGE, "one run can have at most %d probes", SOURCES_MAX);
	}
	source->id = tracer->sources.count;
	vector_push(&tracer->sources, (struct source_slot){ .source = source });
	return NULL;
}

struct source *tracer_find_source(struct tracer *tracer, const struct source_ops *ops)
{
	vector_for_each(slot, &tracer->sources)
		if (slot->source->ops == ops && !slot->detached_at)
			return slot->source;
	return NULL;
}

void tracer_remove_source(struct tracer *tracer, struct source *source)
{
	struct source_slot *slot = &tracer->sources.items[source->id];

	source_count_missed(slot);
	source_detach(slot);
	/* Each flush forks, so the many sources that go at once wait for the next poll. */
	if (!tracer->sink)
		closer_flush(&tracer->loader.closer);
	slot->finished |= !tracer->sink;
}

static void stream_describe(struct tracer *tracer)
{
	AUTO_BUFFER struct buffer boot_id = {};
	struct stream *stream = &tracer->stream;

	error_free(file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, &boot_id));
	stream->boot_id = arena_strndup(&tracer->arena, buffer_string(&boot_id),
					strcspn(buffer_string(&boot_id), "\n"));
	uname(&tracer->system);
	stream->hostname = tracer->system.nodename;
	stream->command_pid = tracer->child.pid;
	stream->cpu_count = tracer->config.cpu_count;
	stream->symbolizer = live_symbolizer_base(tracer->symbolizer);
	stream->start_time = clock_of_events();
	stream->epoch_offset = (int64_t)(clock_read(CLOCK_REALTIME) - stream->start_time);
}

static struct sonde_error *sink_open(struct tracer *tracer, struct sink *sink)
{
	if (!tracer->sink)
		TRY(sink_start(sink, &tracer->stream));
	tracer->sink = sink;
	return NULL;
}

struct sonde_error *tracer_start(struct tracer *tracer, struct sink *sink)
{
	long interval = (long)MIN(tracer->options.read_interval ?: TICK_INTERVAL, TICK_INTERVAL);
	struct itimerspec ticks = { { .tv_nsec = interval }, { .tv_nsec = interval } };
	struct child *child = &tracer->child;

	TRY(stacks_start(tracer));
	if (child->arguments) {
		child->environment = tracer->options.scope.environment;
		TRY(child_fork(child, tracer->watch.followed.memory));
		TRY(watch_add_subject(tracer, child->pid, 0));
	}
	if (tracer->raised_files && !needs_descriptors(tracer))
		descriptor_limit_restore(tracer);
	stream_describe(tracer);
	tracer->missed_at = tracer->stream.start_time;
	readers_start(tracer, tracer->stream.start_time);

	vector_for_each(slot, &tracer->sources)
		if (!slot->detached_at && slot->source->ops->begin)
			TRY(sink_open(tracer, sink) ?: slot->source->ops->begin(slot->source));
	if (tracer->has_quit) {
		child_wait(child);
		return NULL;
	}

	/* Scripts wait for a sink's header and then act, so tracing is on before it. */
	tracer_state(tracer)->on = true;
	vector_for_each(slot, &tracer->sources)
		if (!slot->detached_at && slot->source->ops->start)
			TRY(slot->source->ops->start(slot->source));
	TRY(sink_open(tracer, sink));
	readers_split(tracer);
	timerfd_settime(tracer->timer, 0, &ticks, NULL);
	return child->held ? child_release(child, watch_kernel_id(tracer, child->pid)) : NULL;
}

static void missed_refresh(struct tracer *tracer)
{
	tracer->missed_at = clock_of_events();
	vector_for_each(slot, &tracer->sources)
		source_count_missed(slot);
}

static struct sonde_error *loss_report(struct tracer *tracer, uint32_t cpu, enum loss_cause cause,
				       uint64_t so_far)
{
	uint64_t *reported = &tracer->lost[cpu * LOST_CAUSES + cause];

	if (so_far <= *reported)
		return NULL;

	struct loss loss = { cause, cpu, tracer->readers.time, so_far - *reported };

	*reported = so_far;
	totals_add_loss(&tracer->totals, cause, loss.count);
	return sink_lost(tracer->sink, &loss);
}

/* The kernel does not say on which CPU it missed a hit, so the first is given those. */
static struct sonde_error *losses_report(struct tracer *tracer)
{
	const volatile struct cpu_state *cpus = tracer->watch.cpus.memory;
	uint64_t missed[LOST_CAUSES] = {};

	if (sink_done(tracer->sink))
		return NULL;
	vector_for_each(slot, &tracer->sources)
		for (enum loss_cause cause = 0; cause < LOST_CAUSES; cause++)
			missed[cause] += slot->missed[cause];
	for (uint32_t cpu = 0; cpu < tracer->config.cpu_count; cpu++)
		for (enum loss_cause cause = 0; cause < LOST_CAUSES; cause++)
			TRY(loss_report(tracer, cpu, cause,
					cpus[cpu].lost[cause] + (cpu ? 0 : missed[cause])));
	return NULL;
}

static void gap_add(struct tracer *tracer, const struct gap *gap)
{
	totals_add_gap(&tracer->totals, gap);
	vector_push(&tracer->gaps, *gap);
}

void tracer_gap(struct tracer *tracer, struct gap gap, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(gap.message, sizeof(gap.message), format, arguments);
	va_end(arguments);
	warn_user(tracer->options.warnings, "%s", gap.message);
	gap_add(tracer, &gap);
}

void tracer_cpus_gap(struct tracer *tracer, const id_vector *cpus, uint64_t since, const char *cost)
{
	struct gap gap = { "cpu_online", .begin = since, .end = clock_of_events() };

	if (cpus->count == 1)
		tracer_gap(tracer, gap, "CPU %d came online, and %s", cpus->items[0], cost);
	else if (cpus->count)
		tracer_gap(tracer, gap, "%zu CPUs came online, and %s", cpus->count, cost);
}

static struct sonde_error *gaps_report(struct tracer *tracer)
{
	struct sonde_error *error = NULL;

	vector_for_each(gap, &tracer->gaps)
		error = error ?: sink_gap(tracer->sink, gap);
	tracer->gaps.count = 0;
	return error;
}

/*
 * Sinks may hold on to a source's schemas for as long as they live, so a finished source is kept
 * until the tracer is freed.
 */
static struct sonde_error *source_finish(struct tracer *tracer, struct source_slot *slot)
{
	if (slot->finished)
		return NULL;
	slot->finished = true;
	return slot->source->ops->finish ? slot->source->ops->finish(slot->source, tracer->sink)
					 : NULL;
}

static struct sonde_error *sources_tick(struct tracer *tracer)
{
	uint64_t time = tracer->readers.time;

	/* By index, since a source may add others. */
	for (size_t i = 0; i < tracer->sources.count; i++) {
		struct source_slot *slot = &tracer->sources.items[i];

		if (slot->detached_at && time > slot->detached_at + SETTLE_TIME)
			TRY(source_finish(tracer, slot));
		else if (!slot->detached_at && slot->source->ops->tick)
			TRY(slot->source->ops->tick(slot->source, tracer->sink, time));
	}
	return NULL;
}

static struct sonde_error *events_deliver(struct tracer *tracer, int timeout_ms)
{
	struct epoll_event events[RINGS_MAX + 2];
	uint64_t expirations;

	closer_flush(&tracer->loader.closer);
	if (epoll_wait(tracer->epoll, events, ARRAY_SIZE(events), timeout_ms) < 0 && errno != EINTR)
		return error_errno(errno, "cannot wait for events");
	if (read(tracer->timer, &expirations, sizeof(expirations)) < 0 && errno != EAGAIN)
		return error_errno(errno, "cannot read the timer");
	tracer->ended = watch_ended(tracer);

	/* Under a flood this returns all the same, and the timer has by then run out again. */
	uint64_t now = clock_of_events();

	TRY(readers_deliver(tracer, now + TICK_INTERVAL));
	if (now > tracer->missed_at + MISSED_INTERVAL)
		missed_refresh(tracer);
	TRY(losses_report(tracer));
	TRY(sources_tick(tracer));
	if (now > tracer->cpus_checked_at + CPU_CHECK_INTERVAL)
		TRY(stacks_follow_cpus(tracer));
	TRY(gaps_report(tracer));
	live_symbolizer_tick(tracer->symbolizer, tracer->readers.time);
	return sink_tick(tracer->sink, tracer->readers.time);
}

/* A failure ends the run early. The caller tells the user, and the gap tells the summary. */
struct sonde_error *tracer_poll(struct tracer *tracer, int timeout_ms)
{
	struct sonde_error *error = events_deliver(tracer, timeout_ms);

	if (error) {
		struct gap gap = { "failed", .begin = tracer->readers.time };

		snprintf(gap.message, sizeof(gap.message), "tracing failed: %s", error->message);
		gap_add(tracer, &gap);
	}
	return error;
}

int tracer_fd(const struct tracer *tracer)
{
	return tracer->epoll;
}

bool tracer_is_running(const struct tracer *tracer)
{
	return tracer->sink;
}

bool tracer_over(const struct tracer *tracer)
{
	return tracer->ended || tracer->has_quit || (tracer->sink && sink_done(tracer->sink));
}

void tracer_quit(struct tracer *tracer, int status)
{
	tracer->has_quit = true;
	tracer->quit_status = status;
}

struct sonde_error *tracer_drain(struct tracer *tracer)
{
	return readers_drain(tracer) ?: losses_report(tracer);
}

static struct sonde_error *rest_deliver(struct tracer *tracer)
{
	if (!tracer->ended || tracer->options.scope.is_companion)
		nanosleep(&(struct timespec){ .tv_nsec = SETTLE_TIME }, NULL);
	TRY(tracer_drain(tracer));
	TRY(stacks_follow_cpus(tracer));
	vector_for_each(slot, &tracer->sources)
		if (!slot->finished && slot->source->ops->end)
			TRY(slot->source->ops->end(slot->source));
	vector_for_each(slot, &tracer->sources)
		TRY(source_finish(tracer, slot));
	watch_finish(tracer);
	TRY(gaps_report(tracer));
	TRY(sink_finish(tracer->sink, &tracer->totals));
	live_symbolizer_finish(tracer->symbolizer);
	return NULL;
}

struct sonde_error *tracer_stop(struct tracer *tracer, struct totals *totals)
{
	struct sonde_error *error = NULL;

	tracer_state(tracer)->on = false;
	timerfd_settime(tracer->timer, 0, &(struct itimerspec){}, NULL);
	missed_refresh(tracer);
	vector_for_each(slot, &tracer->sources)
		source_detach(slot);
	tracer_detach(tracer, &tracer->watch.links);
	closer_flush(&tracer->loader.closer);
	if (tracer->sink)
		error = rest_deliver(tracer);
	tracer->sink = NULL;
	tracer->ended = true;
	if (tracer->options.scope.is_companion && tracer->child.pid)
		kill(tracer->child.pid, SIGTERM);
	if (totals)
		*totals = tracer->totals;
	return error;
}

int tracer_command_pid(const struct tracer *tracer)
{
	return tracer->child.pid;
}

int tracer_wait_command(struct tracer *tracer)
{
	int status = child_wait(&tracer->child);

	return tracer->has_quit ? tracer->quit_status : status;
}
