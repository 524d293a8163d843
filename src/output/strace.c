/*
 * The lines of strace's log: what stands before and after a call, calls that are cut in two,
 * signals and exits.
 *
 * A call's start waits unwritten, so that most calls are written once and whole. It is written
 * when another line has to come first, or when the call has lasted long enough to be missed.
 */
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/private.h"
#include "base/text.h"
#include "event/call.h"
#include "event/call_summary.h"
#include "linux/names.h"
#include "output/escape.h"
#include "output/outbox.h"
#include "output/strace_notation.h"
#include "output/writer.h"

#define WAITING_MAX (100 * NS_PER_MS)

/* In an address for the outbox, beside a thread's id: its file has been written to before. */
#define FILE_IS_BEGUN BIT(32)

struct thread;

/* A file of lines. */
struct log {
	uint64_t address;
	struct buffer out;
	ssize_t line_start;  /* in `out`; negative if part of the line has left */
	struct thread *open; /* whose call the last line is about, if that has no end yet */
};

enum call_state {
	CALL_NONE,
	CALL_WAITING, /* it has begun, and nothing of it is written */
	CALL_OPEN,    /* the last line is its start */
	CALL_CUT,     /* its start has been ended by <unfinished ...> */
};

struct thread {
	uint32_t tid;
	struct log own, *log;

	enum call_state state;
	struct call start;
	struct buffer start_record;
	struct progress progress;

	struct buffer signals; /* lines that wait for the end of the call */
	uint64_t signals_since;
	int number;	/* of its latest call */
	uint32_t token; /* of that too, or 0 */
};

struct strace_sink {
	struct writer writer; /* its buffer belongs to the outbox's thread */
	const struct strace_options *options;
	struct outbox *outbox;
	_Atomic bool reader_has_gone;

	struct notation notation;
	struct strace_summary summary;
	struct log shared;
	struct map threads;
	struct map begun_files; /* by thread id, since a later thread may have the same */
	struct thread *recent;
	uint64_t calls, line_time;
	uint64_t lost[LOST_CAUSES], lost_by; /* not yet told; and when that was learnt, or 0 */
	time_t second;			     /* that `clock` shows */
	char clock[sizeof("HH:MM:SS")];
};

/* What a line says before its subject. */
struct heading {
	uint64_t time;
	const struct call *call; /* or NULL */
};

/* Runs on the outbox's thread. A thread's file is not kept open, for there may be thousands. */
static struct sonde_error *bytes_deliver(void *context, uint64_t address, const char *bytes,
					 size_t size)
{
	struct strace_sink *strace = context;
	const struct strace_options *options = strace->options;

	if (!options->separate_path) {
		struct writer writer = { .fd = strace->writer.fd,
					 .name = strace->writer.name,
					 .out = { (char *)bytes, size } };
		struct sonde_error *error = strace->reader_has_gone ? NULL : writer_flush(&writer);

		strace->reader_has_gone |= writer.sink.done;
		return error;
	}

	AUTO_FREE char *path = memory_printf("%s.%u", options->separate_path, (uint32_t)address);
	AUTO_CLOSE int fd = -1;

	TRY(options->appends || address & FILE_IS_BEGUN ? private_file_append(path, &fd)
							: private_file_create(path, &fd));
	return fd_write_all(fd, path, bytes, size);
}

static struct sonde_error *log_flush(struct strace_sink *strace, struct log *log)
{
	uint64_t address = log->address;
	size_t size = log->out.size;

	if (!size)
		return NULL;
	log->out.size = 0;
	log->line_start -= (ssize_t)size;
	log->address |= FILE_IS_BEGUN;
	return outbox_put(strace->outbox, address, log->out.bytes, size);
}

static void seconds_show(struct buffer *out, uint64_t time, unsigned width, unsigned decimals)
{
	static const uint32_t divisors[] = { [3] = NS_PER_MS, [6] = NS_PER_US, [9] = 1 };

	if (decimals)
		put_fixed(out, (int64_t)(time / divisors[decimals]), width + 1 + decimals,
			  decimals);
	else
		buffer_printf(out, "%*ju", (int)width, (uintmax_t)(time / NS_PER_S));
}

static void clock_show(struct strace_sink *strace, struct buffer *out, uint64_t time)
{
	uint64_t real = time + strace->writer.stream.epoch_offset;
	time_t second = (time_t)(real / NS_PER_S);
	struct tm local;

	if (strace->options->clock == STRACE_CLOCK_UNIX)
		return seconds_show(out, real, 0, strace->options->clock_decimals);
	if (second != strace->second && localtime_r(&second, &local))
		strftime(strace->clock, sizeof(strace->clock), "%H:%M:%S", &local);
	strace->second = second;
	/* The last digit of the seconds comes with their decimals. */
	buffer_add(out, strace->clock, sizeof(strace->clock) - 2);
	seconds_show(out, real % (10 * NS_PER_S), 0, strace->options->clock_decimals);
}

static void times_show(struct strace_sink *strace, struct buffer *out, uint64_t time)
{
	const struct strace_options *options = strace->options;

	if (options->clock) {
		clock_show(strace, out, time);
		buffer_add_string(out, options->gaps.is_shown ? " (+" : " ");
	}
	if (options->gaps.is_shown) {
		seconds_show(out, time - MIN(strace->line_time ?: time, time), 6,
			     options->gaps.decimals);
		buffer_add_string(out, options->clock ? ") " : " ");
		strace->line_time = time;
	}
}

static struct frames call_frames(const struct strace_sink *strace, const struct call *call)
{
	const struct view *view = call->form->view;
	struct value stack = { &shape_user_stack, .state = VALUE_ABSENT };

	if (view->stacks)
		stack = record_field(view->schema, call->record, __builtin_ctzll(view->stacks));
	return (struct frames){ strace->writer.stream.symbolizer, call->record, .stack = stack };
}

static void pointer_show(const struct strace_sink *strace, struct buffer *out,
			 const struct call *call)
{
	struct value stack = call ? call_frames(strace, call).stack : (struct value){};
	uint64_t address;

	if (stack.size < sizeof(address))
		return put_literal(out, "[????????????????] ");
	memcpy(&address, stack.data, sizeof(address));
	buffer_printf(out, "[%016jx] ", (uintmax_t)address);
}

static void heading_show(struct strace_sink *strace, struct thread *thread, struct heading heading)
{
	const struct strace_options *options = strace->options;
	struct buffer *out = &thread->log->out;
	size_t start = out->size;

	thread->log->line_start = (ssize_t)start;
	if (options->is_stderr && (options->always_shows_pid || strace->threads.count > 1)) {
		put_literal(out, "[pid ");
		put_unsigned(out, thread->tid);
		put_insert(out, start + 5, ' ', 10 - MIN(out->size - start, (size_t)10));
		put_literal(out, "] ");
	} else if (options->always_shows_pid) {
		put_unsigned(out, thread->tid);
		put_column_end(out, start, 5);
	}
	times_show(strace, out, heading.time);
	if (heading.call)
		thread->number = heading.call->form->number;
	if (options->shows_numbers)
		buffer_printf(out, "[%4d] ", thread->number);
	if (options->shows_pointers)
		pointer_show(strace, out, heading.call);
}

static void call_begin(struct strace_sink *strace, struct thread *thread, const struct call *call)
{
	struct buffer *out = &thread->log->out;

	heading_show(strace, thread, (struct heading){ call->record->time, call });
	buffer_add_string(out, call->form->name);
	buffer_add_char(out, '(');
	thread->progress = (struct progress){};
}

static void start_show(struct strace_sink *strace, struct thread *thread)
{
	if (thread->state != CALL_WAITING)
		return;
	call_begin(strace, thread, &thread->start);
	strace_arguments(&strace->notation, &thread->log->out, &thread->start, &thread->progress);
	thread->state = CALL_OPEN;
}

/* Makes way for another line. */
static void log_interrupt(struct strace_sink *strace, struct log *log)
{
	struct thread *thread = TAKE(log->open);

	if (!thread)
		return;
	start_show(strace, thread);
	put_literal(&log->out, " <unfinished ...>\n");
	thread->state = CALL_CUT;
}

static void signals_show(struct strace_sink *strace, struct thread *thread, uint64_t time)
{
	struct buffer *text = &thread->signals;

	for (size_t at = 0, size; at < text->size; at += size) {
		size = (char *)rawmemchr(text->bytes + at, '\n') + 1 - (text->bytes + at);
		log_interrupt(strace, thread->log);
		heading_show(strace, thread, (struct heading){ .time = time });
		buffer_add(&thread->log->out, text->bytes + at, size);
	}
	text->size = 0;
}

/* As strace words it, since scripts wait for these lines. */
static void attachment_tell(struct strace_sink *strace, uint32_t tid, const char *change)
{
	const struct strace_options *options = strace->options;

	if (options->quiet & BIT(STRACE_QUIET_ATTACH))
		return;
	if (!options->is_stderr) {
		dprintf(STDERR_FILENO, "strace: Process %u %s\n", tid, change);
		return;
	}
	log_interrupt(strace, &strace->shared);
	buffer_printf(&strace->shared.out, "strace: Process %u %s\n", tid, change);
}

static struct thread *thread_new(struct strace_sink *strace, uint32_t tid)
{
	struct thread *thread = memory_new(struct thread);

	thread->tid = tid;
	thread->log = &strace->shared;
	if (strace->options->separate_path) {
		thread->log = &thread->own;
		thread->own.address =
			tid | (map_get(&strace->begun_files, tid) ? FILE_IS_BEGUN : 0);
		map_put(&strace->begun_files, tid, strace);
	}
	map_put(&strace->threads, tid, thread);
	return thread;
}

static struct thread *thread_get(struct strace_sink *strace, uint32_t tid)
{
	struct thread *thread = strace->recent;

	if (unlikely(!thread || thread->tid != tid))
		thread = map_get(&strace->threads, tid);
	if (unlikely(!thread)) {
		attachment_tell(strace, tid, "attached");
		thread = thread_new(strace, tid);
	}
	return strace->recent = thread;
}

static void thread_free(struct thread *thread)
{
	buffer_free(&thread->own.out);
	buffer_free(&thread->start_record);
	buffer_free(&thread->signals);
	free(thread);
}

static struct sonde_error *thread_forget(struct strace_sink *strace, struct thread *thread)
{
	if (thread->log->open == thread)
		log_interrupt(strace, thread->log);

	struct sonde_error *error = log_flush(strace, &thread->own);

	map_remove(&strace->threads, thread->tid);
	strace->recent = NULL;
	thread_free(thread);
	return error;
}

static void start_take(struct strace_sink *strace, struct thread *thread, const struct call *call)
{
	const struct strace_options *options = strace->options;
	/* Whether a line is selected by its status is known only at its end. */
	bool is_shown = options->shows_lines && options->statuses == STRACE_ANY_STATUS;

	log_interrupt(strace, thread->log);
	thread->start_record.size = 0;
	buffer_add(&thread->start_record, call->record, call->record->size);
	thread->start = (struct call){ call->form, .record = (void *)thread->start_record.bytes };
	thread->state = CALL_WAITING;
	thread->log->open = is_shown ? thread : NULL;
}

static void stack_show(struct strace_sink *strace, struct buffer *out, const struct call *call)
{
	struct frames frames = call_frames(strace, call);
	struct frame frame;

	while (frames_next(&frames, &frame)) {
		put_literal(out, " > ");
		escape_name(out, frame.module ?: "");
		buffer_add_char(out, '(');
		if (frame.symbol) {
			escape_name(out, frame.symbol);
			buffer_add_char(out, '+');
			put_hex(out, frame.offset);
		}
		put_literal(out, ") [");
		put_hex(out, frame.symbol || !frame.offset ? frames.address : frame.offset);
		put_literal(out, "]\n");
	}
	if (frames.stack.state == VALUE_CUT)
		put_literal(out, " > too many stack frames\n");
}

static void end_show(struct strace_sink *strace, struct log *log, const struct call *call,
		     enum strace_status status, struct value duration)
{
	const struct strace_options *options = strace->options;
	struct buffer *out = &log->out;

	if (status == STRACE_DETACHED)
		return put_literal(out, " <detached ...>\n");
	put_literal(out, ") ");

	size_t column = (size_t)((ssize_t)out->size - log->line_start);

	if (column < options->result_column)
		buffer_fill(out, ' ', options->result_column - column);
	put_literal(out, "= ");
	if (status == STRACE_UNFINISHED)
		put_literal(out, "?");
	else if (status == STRACE_UNAVAILABLE)
		put_literal(out, "? <unavailable>");
	else
		strace_result(&strace->notation, out, call);
	if (options->durations.is_shown && duration.state == VALUE_WHOLE) {
		put_literal(out, " <");
		seconds_show(out, duration.bits, 0, options->durations.decimals);
		buffer_add_char(out, '>');
	}
	buffer_add_char(out, '\n');
	strace_dump(&strace->notation, out, call);
	if (options->shows_stacks)
		stack_show(strace, out, call);
}

/* The kernel gives a thread that executes a program the id of its process. */
static struct sonde_error *leader_supersede(struct strace_sink *strace, struct thread **thread,
					    uint32_t pid, uint64_t time)
{
	struct thread *leader = thread_get(strace, pid), *former = *thread;
	uint32_t tid = former->tid;

	log_interrupt(strace, former->log);
	log_interrupt(strace, leader->log);
	leader->state = former->state;
	leader->progress = former->progress;
	leader->token = former->token;
	*thread = leader;
	TRY(thread_forget(strace, former));
	if (strace->options->shows_lines &&
	    !(strace->options->quiet & BIT(STRACE_QUIET_THREAD_EXECVE))) {
		heading_show(strace, leader, (struct heading){ .time = time });
		buffer_printf(&leader->log->out, "+++ superseded by execve in pid %u +++\n", tid);
	}
	return NULL;
}

static enum strace_status status_of(const struct schema *schema, struct value result)
{
	if (result.state == VALUE_FAULT)
		return STRACE_UNAVAILABLE;
	if (result.state == VALUE_ABSENT)
		return schema->kind == EVENT_CALL ? STRACE_UNFINISHED : STRACE_DETACHED;
	return result_errno(result) ? STRACE_FAILED : STRACE_SUCCESSFUL;
}

static void call_count(struct strace_sink *strace, const char *name, enum strace_status status,
		       uint64_t time)
{
	if (strace->options->shows_summary && status <= STRACE_FAILED)
		strace_summary_add(
			&strace->summary,
			&(struct strace_row){ name, 1, status == STRACE_FAILED, time, time, time });
	if (++strace->calls == strace->options->call_limit)
		strace->writer.sink.done = true;
}

static struct sonde_error *end_take(struct strace_sink *strace, struct thread *thread,
				    struct call call)
{
	const struct view *view = call.form->view;
	const struct record *record = call.record;
	struct value duration = record_field(view->schema, record, view->duration);
	enum strace_status status =
		status_of(view->schema, record_field(view->schema, record, view->result));
	uint64_t end = record->time + duration.bits;

	/* After a loss, the start that was kept may be that of another call. */
	if (thread->state && strcmp(thread->start.form->name, call.form->name) != 0) {
		log_interrupt(strace, thread->log);
		thread->state = CALL_NONE;
	}
	if (unlikely(record->tid != record->pid) && status == STRACE_SUCCESSFUL &&
	    starts_with(view->name, "execve"))
		TRY(leader_supersede(strace, &thread, record->pid, end));
	else if (thread->state)
		call.start = &thread->start;

	struct log *log = thread->log;
	enum call_state state = thread->state;
	bool is_selected = strace->options->statuses & BIT(status);

	if (log->open != thread)
		log_interrupt(strace, log);
	log->open = NULL;
	thread->state = CALL_NONE;
	if (is_selected)
		call_count(strace, view->name, status, duration.bits);
	if (!is_selected || !strace->options->shows_lines ||
	    (state == CALL_CUT && status == STRACE_DETACHED))
		return NULL;
	if (state == CALL_CUT) {
		heading_show(strace, thread, (struct heading){ end, &call });
		put_literal(&log->out, "<... ");
		buffer_add_string(&log->out, call.form->name);
		put_literal(&log->out, " resumed>");
	} else if (state != CALL_OPEN) {
		call_begin(strace, thread, &call);
	}
	strace_arguments(&strace->notation, &log->out, &call, &thread->progress);
	end_show(strace, log, &call, status, duration);
	signals_show(strace, thread, end);
	return NULL;
}

static bool signal_is_shown(const struct strace_options *options, uint64_t number)
{
	return options->shows_lines && number - 1 < 64 && options->signals & BIT(number - 1);
}

static void signal_name_show(struct strace_sink *strace, struct buffer *out, uint64_t number)
{
	strace_value(&strace->notation, out, (struct value){ &shape_signal, .bits = number });
}

static void signal_take(struct strace_sink *strace, struct thread *thread,
			const struct schema *schema, const struct record *record)
{
	struct buffer *text = &thread->signals;
	uint64_t number = record->slots[0];
	int ignored = schema_find(schema, SIGNAL_IGNORED);

	if (number == SIGKILL || !signal_is_shown(strace->options, number))
		return;
	if (!text->size)
		thread->signals_since = record->time;
	put_literal(text, "--- ");
	signal_name_show(strace, text, number);
	put_literal(text, " {si_signo=");
	signal_name_show(strace, text, number);
	for (int i = 1; i < (int)schema->field_count; i++) {
		struct value value = record_field(schema, record, i);

		if (i == ignored || !value_has_data(value))
			continue;
		put_literal(text, ", ");
		strace_member(&strace->notation, text, value, schema->fields[i].name, value);
	}
	put_literal(text, "} ---\n");
	if (number == SIGSTOP)
		put_literal(text, "--- stopped by SIGSTOP ---\n");
	/* One that is ignored is seen as it is sent, and strace shows it once the call is over. */
	if (ignored < 0 || !thread->state)
		signals_show(strace, thread, record->time);
}

static struct sonde_error *exit_take(struct strace_sink *strace, struct thread *thread,
				     const struct record *record)
{
	const struct strace_options *options = strace->options;
	struct buffer *out = &thread->log->out;
	int status = (int)record->slots[0];

	if (WIFEXITED(status) ? !options->shows_lines || options->quiet & BIT(STRACE_QUIET_EXIT)
			      : !signal_is_shown(options, WTERMSIG(status)))
		return thread_forget(strace, thread);
	log_interrupt(strace, thread->log);
	heading_show(strace, thread, (struct heading){ .time = record->time });
	if (WIFEXITED(status)) {
		buffer_printf(out, "+++ exited with %d", WEXITSTATUS(status));
	} else {
		put_literal(out, "+++ killed by ");
		signal_name_show(strace, out, WTERMSIG(status));
		buffer_add_string(out, WCOREDUMP(status) ? " (core dumped)" : "");
	}
	put_literal(out, " +++\n");
	return thread_forget(strace, thread);
}

static void row_take(struct strace_sink *strace, const struct schema *schema,
		     const struct record *record)
{
	struct value name = record_field(schema, record, SUMMARY_NAME);
	const __u64 *slots = record->slots;

	strace_summary_add(&strace->summary,
			   &(struct strace_row){ arena_strndup(&strace->notation.trees,
							       (const char *)name.data, name.size),
						 slots[SUMMARY_CALLS], slots[SUMMARY_ERRORS],
						 slots[SUMMARY_TOTAL], slots[SUMMARY_MIN],
						 slots[SUMMARY_MAX] });
}

static void log_remark(struct strace_sink *strace, struct log *log, const char *text)
{
	log_interrupt(strace, log);
	buffer_printf(&log->out, "+++ %s +++\n", text);
}

/* Nobody knows whose events are missing, so the file of every thread says it. */
static void logs_remark(struct strace_sink *strace, const char *text)
{
	if (!strace->options->separate_path)
		return log_remark(strace, &strace->shared, text);
	map_for_each(entry, &strace->threads)
		log_remark(strace, ((struct thread *)entry->value)->log, text);
}

/* A loss is learnt of while all that filled the ring is still to come, and is told after that. */
static void losses_tell(struct strace_sink *strace, uint64_t time)
{
	if (likely(!strace->lost_by) || time < strace->lost_by)
		return;
	for (enum loss_cause cause = 0; cause < LOST_CAUSES; cause++) {
		uintmax_t count = strace->lost[cause];

		if (count)
			logs_remark(strace,
				    arena_printf(&strace->notation.trees, "lost %ju event%s (%s)",
						 count, count == 1 ? "" : "s",
						 loss_cause_name(cause)));
		strace->lost[cause] = 0;
	}
	strace->lost_by = 0;
}

/* Marks the very place at which calls of a thread are missing. */
static void token_take(struct strace_sink *strace, struct thread *thread, const struct call *call)
{
	uint32_t token = call_value(call, call->form->token).bits;
	uint32_t steps = thread->token && token ? (token - thread->token) / CALL_TOKEN_STEP : 0;

	thread->token = token ?: thread->token;
	if (likely(steps <= 1) || !strace->options->gets_every_call ||
	    !strace->options->shows_lines)
		return;
	log_interrupt(strace, thread->log);
	heading_show(strace, thread, (struct heading){ .time = call->record->time });
	buffer_printf(&thread->log->out, "<... %u call%s missing here ...>\n", steps - 1,
		      steps == 2 ? "" : "s");
}

static struct sonde_error *strace_event(struct sink *sink, const struct schema *schema,
					const struct record *record)
{
	struct strace_sink *strace = (struct strace_sink *)sink;

	if (unlikely(strace->notation.trees.blocks))
		arena_free(&strace->notation.trees);
	if (sink->done || (strace->options->only_first_thread && record->tid != record->pid))
		return NULL;
	if (schema->kind == EVENT_CALL_SUMMARY) {
		row_take(strace, schema, record);
		return NULL;
	}

	struct thread *thread = thread_get(strace, record->tid);

	if (thread->log->out.size >= WRITER_BATCH)
		TRY(log_flush(strace, thread->log));
	/* A thread's own file ends with its exit. */
	losses_tell(strace, schema->kind == EVENT_EXIT ? UINT64_MAX : record->time);
	if (schema->kind == EVENT_EXIT || schema->kind == EVENT_CALL_BLOCKED)
		signals_show(strace, thread, record->time);
	if (schema->kind == EVENT_EXIT)
		return exit_take(strace, thread, record);
	if (schema->kind == EVENT_SIGNAL) {
		signal_take(strace, thread, schema, record);
		return NULL;
	}

	struct call call = { strace_form(&strace->notation, schema), .record = record };

	token_take(strace, thread, &call);
	if (schema->kind != EVENT_CALL_BLOCKED)
		return end_take(strace, thread, call);
	start_take(strace, thread, &call);
	return NULL;
}

static struct sonde_error *strace_lost(struct sink *sink, const struct loss *loss)
{
	struct strace_sink *strace = (struct strace_sink *)sink;

	strace->lost[loss->cause] += loss->count;
	strace->lost_by = strace->lost_by ?: clock_of_events();
	return NULL;
}

static struct sonde_error *strace_gap(struct sink *sink, const struct gap *gap)
{
	logs_remark((struct strace_sink *)sink, gap->message);
	return NULL;
}

static struct sonde_error *log_tick(struct strace_sink *strace, struct log *log, uint64_t time)
{
	if (log->open && log->open->start.record->time + WAITING_MAX <= time)
		start_show(strace, log->open);
	return log_flush(strace, log);
}

static struct sonde_error *strace_tick(struct sink *sink, uint64_t time)
{
	struct strace_sink *strace = (struct strace_sink *)sink;

	losses_tell(strace, time);
	map_for_each(entry, &strace->threads) {
		struct thread *thread = entry->value;

		if (thread->signals_since + WAITING_MAX <= time)
			signals_show(strace, thread, thread->signals_since);
		TRY(log_tick(strace, &thread->own, time));
	}
	sink->done |= strace->reader_has_gone;
	return log_tick(strace, &strace->shared, time);
}

static struct sonde_error *strace_start(struct sink *sink, const struct stream *stream)
{
	struct strace_sink *strace = (struct strace_sink *)sink;

	TRY(writer_start(sink, stream));
	TRY(outbox_new(bytes_deliver, strace, &strace->outbox));
	if (stream->command_pid)
		thread_new(strace, stream->command_pid);
	vector_for_each(tid, &strace->options->attached)
		thread_get(strace, *tid);
	return log_flush(strace, &strace->shared);
}

static struct sonde_error *strace_finish(struct sink *sink, const struct totals *totals)
{
	struct strace_sink *strace = (struct strace_sink *)sink;

	(void)totals;
	losses_tell(strace, UINT64_MAX);
	map_for_each(entry, &strace->threads) {
		struct thread *thread = entry->value;

		signals_show(strace, thread, thread->signals_since);
		log_interrupt(strace, thread->log);
	}
	/* Without lines there are no exits, by which to tell who is left. */
	if (strace->options->shows_lines) {
		map_for_each(entry, &strace->threads)
			attachment_tell(strace, entry->key, "detached");
	}
	strace_summary_show(&strace->summary, strace->options, &strace->shared.out);
	TRY(strace_tick(sink, 0));
	return outbox_drain(strace->outbox);
}

static void strace_free(struct sink *sink)
{
	struct strace_sink *strace = (struct strace_sink *)sink;

	outbox_free(strace->outbox);
	map_for_each(entry, &strace->threads)
		thread_free(entry->value);
	map_free(&strace->threads);
	map_free(&strace->begun_files);
	buffer_free(&strace->shared.out);
	strace_summary_free(&strace->summary);
	map_free(&strace->notation.respelled);
	map_free(&strace->notation.forms);
	arena_free(&strace->notation.trees);
	printer_free(&strace->notation.printer);
	writer_free(sink);
}

struct sink *strace_sink_new(struct destination destination, const struct strace_options *options)
{
	static const struct sink_ops ops = {
		.start = strace_start,
		.event = strace_event,
		.lost = strace_lost,
		.gap = strace_gap,
		.tick = strace_tick,
		.finish = strace_finish,
		.free = strace_free,
	};
	struct strace_sink *strace = writer_new(sizeof(*strace), &ops, destination);

	strace->options = strace->notation.options = options;
	return &strace->writer.sink;
}
