/* Runs a handle: its source pushes events into a queue, from which the caller pulls them. */
#include "api/handle.h"

#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/process.h"
#include "output/json_totals.h"
#include "recording/reader.h"
#include "run/run.h"

/* A recording is read in batches that stay in the cache. */
#define BATCH_SIZE ((size_t)32 * 1024)
#define BATCH_READINGS 4096

/* How long a command has between SIGTERM and SIGKILL. */
#define GRACE_MS 2000

static struct sonde_error *queue_start(struct sink *sink, const struct stream *stream)
{
	struct sonde *sonde = container_of(sink, struct sonde, queue);

	sonde->epoch_offset = stream->epoch_offset;
	keeper_start(sonde->keeper, stream);
	return NULL;
}

static struct sonde_error *queue_event(struct sink *sink, const struct schema *schema,
				       const struct record *record)
{
	struct sonde *sonde = container_of(sink, struct sonde, queue);

	keeper_add(sonde->keeper, schema, record, &sonde->events);
	return NULL;
}

static struct sonde_error *queue_lost(struct sink *sink, const struct loss *loss)
{
	totals_add_loss(&container_of(sink, struct sonde, queue)->totals, loss->cause, loss->count);
	return NULL;
}

static struct sonde_error *queue_gap(struct sink *sink, const struct gap *gap)
{
	struct sonde *sonde = container_of(sink, struct sonde, queue);

	totals_add_gap(&sonde->totals, gap);
	/* A tracer tells of its gaps itself. */
	if (sonde->reader)
		reader_warn_gap(gap, &sonde->warnings);
	return NULL;
}

/* The queue is a part of the handle. */
static void queue_free(struct sink *sink)
{
	(void)sink;
}

struct sonde *handle_new(void)
{
	static const struct sink_ops ops = {
		.start = queue_start,
		.event = queue_event,
		.lost = queue_lost,
		.gap = queue_gap,
		.free = queue_free,
	};
	struct sonde *sonde = memory_new(struct sonde);

	sonde->process = getpid();
	sonde->queue.ops = &ops;
	sonde->stages = &sonde->queue;
	sonde->keeper = keeper_new();
	return sonde;
}

static struct sonde_error *process_check(const struct sonde *sonde)
{
	if (sonde->process == getpid())
		return NULL;
	return error_new(ERROR_USAGE, "a handle cannot be used in a forked child; open one there");
}

static struct sonde_error *start_run(void *context)
{
	struct sonde *sonde = context;

	TRY(process_check(sonde));
	if (sonde->phase != PHASE_READY)
		return error_new(ERROR_USAGE, "a handle can be started only once");
	sonde->phase = PHASE_STOPPED;
	if (sonde->reader)
		TRY(sink_start(sonde->stages, reader_stream(sonde->reader)));
	else
		TRY(run_start(sonde->run));
	sonde->has_command = sonde->options.command || sonde->kind & HANDLE_ANY_SCRIPT;
	sonde->phase = PHASE_RUNNING;
	return NULL;
}

struct sonde_error *sonde_start(struct sonde *sonde)
{
	return api_guard(start_run, sonde);
}

static struct sonde_error *source_stop(struct sonde *sonde)
{
	sonde->phase = PHASE_STOPPED;

	struct sonde_error *error = sonde->reader ? sink_finish(sonde->stages, &sonde->totals)
						  : run_stop(sonde->run, &sonde->totals);

	totals_warn_losses(&sonde->totals, &sonde->warnings,
			   sonde->reader ? "record less, or with larger buffers"
					 : "trace less, read sooner, or raise buffer_size");
	return error;
}

static struct sonde_error *stop_run(void *context)
{
	struct sonde *sonde = context;

	TRY(process_check(sonde));
	if (sonde->phase != PHASE_RUNNING)
		return NULL;

	/* The caller may hold an event, so the queue must not move: the rest goes to a copy. */
	struct buffer rest = {};

	if (sonde->taken < sonde->events.size)
		buffer_add(&rest, sonde->events.bytes + sonde->taken,
			   sonde->events.size - sonde->taken);
	sonde->retired = sonde->events;
	sonde->events = rest;
	sonde->taken = 0;
	return source_stop(sonde);
}

struct sonde_error *sonde_stop(struct sonde *sonde)
{
	return api_guard(stop_run, sonde);
}

static struct sonde_error *recording_pump(struct sonde *sonde, bool *over)
{
	struct reading reading = {};

	for (int i = 0; i < BATCH_READINGS && sonde->events.size < BATCH_SIZE; i++) {
		TRY(reader_next(sonde->reader, &reading));
		if (reading.kind == READING_EVENT)
			TRY(sink_event(sonde->stages, reading.schema, reading.record));
		else if (reading.kind == READING_LOSS)
			TRY(sink_lost(sonde->stages, &reading.loss));
		else if (reading.kind == READING_GAP)
			TRY(sink_gap(sonde->stages, reading.gap));
		else
			break;
	}
	*over = reading.kind == READING_END || sink_done(sonde->stages);
	return NULL;
}

struct refill {
	struct sonde *sonde;
	int timeout_ms;
};

static struct sonde_error *refill_run(void *context)
{
	const struct refill *refill = context;
	struct sonde *sonde = refill->sonde;
	bool over = false;

	TRY(process_check(sonde));
	if (sonde->phase == PHASE_READY)
		return error_new(ERROR_USAGE, "call sonde_start() before sonde_next()");
	sonde->taken = sonde->events.size = 0;
	if (sonde->phase == PHASE_RUNNING) {
		/* It stays so if memory runs out, which leaves the source fit only to be freed. */
		sonde->phase = PHASE_STOPPED;
		if (sonde->reader) {
			sonde->failure = recording_pump(sonde, &over);
		} else {
			/* A script can end as it starts, and then nothing would end the wait. */
			if (!run_over(sonde->run))
				sonde->failure = run_poll(sonde->run, refill->timeout_ms);
			over = run_over(sonde->run);
		}
		sonde->phase = PHASE_RUNNING;
		if (over || sonde->failure)
			sonde->failure = error_first(sonde->failure, source_stop(sonde));
	}
	return sonde->events.size ? NULL : TAKE(sonde->failure);
}

struct sonde_error *handle_refill(struct sonde *sonde, int timeout_ms)
{
	return api_guard(refill_run, &(struct refill){ sonde, timeout_ms });
}

struct sonde_error *sonde_next(struct sonde *sonde, int timeout_ms,
			       const struct sonde_event **event)
{
	*event = handle_take(sonde);
	if (*event)
		return NULL;

	uint64_t now = clock_now(), deadline = now + MAX(timeout_ms, 0) * NS_PER_MS;

	do {
		TRY(handle_refill(
			sonde,
			timeout_ms < 0 ? -1 : (int)((deadline - now + NS_PER_MS - 1) / NS_PER_MS)));
		*event = handle_take(sonde);
		now = clock_now();
	} while (!*event && !sonde_ended(sonde) && (timeout_ms < 0 || now < deadline));
	return NULL;
}

bool sonde_ended(const struct sonde *sonde)
{
	return sonde->phase == PHASE_STOPPED && sonde->taken == sonde->events.size &&
	       !sonde->failure;
}

int sonde_fd(const struct sonde *sonde)
{
	return sonde->run ? tracer_fd(run_tracer(sonde->run)) : -1;
}

struct report_request {
	struct sonde *sonde;
	const char *format;
	struct buffer *found;
};

static struct sonde_error *report_run(void *context)
{
	struct report_request *request = context;

	TRY(process_check(request->sonde));
	if (request->sonde->phase != PHASE_STOPPED)
		return error_new(ERROR_USAGE, "a report is ready only when tracing has ended");
	return reports_read(&request->sonde->reports, request->format ?: "text", &request->found);
}

struct sonde_error *sonde_report(struct sonde *sonde, const char *format, const char **bytes,
				 size_t *size)
{
	struct report_request request = { sonde, format, NULL };
	struct sonde_error *error = api_guard(report_run, &request);

	*bytes = error ? NULL : request.found->bytes;
	*size = error ? 0 : request.found->size;
	return error;
}

uint64_t sonde_lost(const struct sonde *sonde)
{
	return sonde->totals.lost;
}

bool sonde_incomplete(const struct sonde *sonde)
{
	return sonde->totals.gap_count;
}

static struct sonde_error *losses_render(void *context)
{
	struct sonde *sonde = context;

	sonde->losses.size = 0;
	buffer_add_char(&sonde->losses, '{');
	json_totals(&sonde->losses, &sonde->totals, sonde->epoch_offset);
	buffer_add(&sonde->losses, "}", sizeof("}"));
	return NULL;
}

const char *sonde_losses_json(struct sonde *sonde)
{
	AUTO_ERROR struct sonde_error *error = memory_guard(losses_render, sonde);

	return error ? NULL : sonde->losses.bytes;
}

bool handle_command_ended(struct sonde *sonde, int timeout_ms)
{
	int pid = sonde->has_command ? tracer_command_pid(run_tracer(sonde->run)) : 0;
	siginfo_t ended = {};

	if (!pid || waitid(P_PID, pid, &ended, WEXITED | WNOWAIT | WNOHANG) || ended.si_pid)
		return true;

	AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, pid, 0);

	return poll(&(struct pollfd){ .fd = process, .events = POLLIN }, 1, timeout_ms) > 0;
}

int sonde_wait(struct sonde *sonde)
{
	return sonde->has_command && sonde->process == getpid()
		       ? tracer_wait_command(run_tracer(sonde->run))
		       : -1;
}

static void command_end(struct sonde *sonde)
{
	int pid = tracer_command_pid(run_tracer(sonde->run));

	kill(pid, SIGTERM);
	kill(pid, SIGCONT);
	if (!handle_command_ended(sonde, GRACE_MS))
		kill(pid, SIGKILL);
	handle_command_ended(sonde, -1);
}

int handle_leave_command(struct sonde *sonde, int *status)
{
	if (sonde->options.flags & SONDE_END_COMMAND && !handle_command_ended(sonde, 0))
		command_end(sonde);

	int pid = handle_command_ended(sonde, 0) ? 0 : tracer_command_pid(run_tracer(sonde->run));

	*status = pid ? -1 : sonde_wait(sonde);
	sonde->has_command = false;
	return pid;
}

static struct sonde_error *close_run(void *context)
{
	struct sonde *sonde = context;

	sink_free(sonde->stages);
	run_free(sonde->run);
	reports_free(&sonde->reports);
	if (sonde->reader)
		reader_free(sonde->reader);
	return NULL;
}

void sonde_close(struct sonde *sonde)
{
	if (!sonde || sonde->process != getpid())
		return;

	int status, running = handle_leave_command(sonde, &status);

	if (running)
		process_reap_later(running);
	error_free(memory_guard(close_run, sonde));
	if (!sonde->lends_keeper)
		keeper_free(sonde->keeper);
	error_free(sonde->failure);
	buffer_free(&sonde->events);
	buffer_free(&sonde->retired);
	buffer_free(&sonde->losses);
	arena_free(&sonde->arena);
	free(sonde);
}
