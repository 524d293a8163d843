/*
 * The lines of strace's log: calls, which may be cut in two, signals, exits and losses.
 *
 * A call's start waits unwritten, so that most calls are written once and whole. It is written
 * when another line has to come first, or when the call has lasted long enough to be missed.
 */
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "event/call.h"
#include "event/call_summary.h"
#include "linux/names.h"
#include "output/escape.h"
#include "output/strace_log.h"

#define WAITING_MAX (100 * NS_PER_MS)

static void start_take(struct strace_sink *strace, struct thread *thread, const struct call *call)
{
	const struct strace_options *options = strace->options;
	/* Whether a line is selected by its status is known only at its end. */
	bool is_shown = options->shows_lines && options->statuses == STRACE_ANY_STATUS;

	strace_log_interrupt(strace, thread->log);
	thread->start_record.size = 0;
	buffer_add(&thread->start_record, call->record, call->record->size);
	thread->start = (struct call){ call->form, .record = (void *)thread->start_record.bytes };
	thread->state = CALL_WAITING;
	thread->log->open = is_shown ? thread : NULL;
}

static void stack_show(struct strace_sink *strace, struct buffer *out, const struct call *call)
{
	struct frames frames = strace_call_frames(strace, call);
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
		strace_seconds_show(out, duration.bits, 0, options->durations.decimals);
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
	struct thread *leader = strace_thread_get(strace, pid), *former = *thread;
	uint32_t tid = former->tid;

	strace_log_interrupt(strace, former->log);
	strace_log_interrupt(strace, leader->log);
	leader->state = former->state;
	leader->progress = former->progress;
	leader->token = former->token;
	leader->number = former->number;
	*thread = leader;
	TRY(strace_thread_forget(strace, former));
	if (strace->options->shows_lines &&
	    !(strace->options->quiet & BIT(STRACE_QUIET_THREAD_EXECVE))) {
		strace_heading_show(strace, leader, (struct heading){ .time = time });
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
	bool was_killed = record->flags & RECORD_KILLED;

	if (unlikely(was_killed)) {
		status = STRACE_UNFINISHED;
		duration.state = VALUE_ABSENT;
	}
	/* After a loss, the start that was kept may be that of another call. */
	if (thread->state && strcmp(thread->start.form->name, call.form->name) != 0) {
		strace_log_interrupt(strace, thread->log);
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
		strace_log_interrupt(strace, log);
	log->open = NULL;
	thread->state = CALL_NONE;
	if (is_selected)
		call_count(strace, view->name, status, duration.bits);
	if (!is_selected || !strace->options->shows_lines ||
	    (state == CALL_CUT && status == STRACE_DETACHED))
		return NULL;
	if (state == CALL_CUT) {
		strace_heading_show(strace, thread, (struct heading){ end, &call });
		put_literal(&log->out, "<... ");
		buffer_add_string(&log->out, call.form->name);
		put_literal(&log->out, " resumed>");
	} else if (state != CALL_OPEN) {
		strace_call_begin(strace, thread, &call);
	}
	strace_arguments(&strace->notation, &log->out,
			 was_killed && call.start ? call.start : &call, &thread->progress);
	if (was_killed && thread->progress.passed < call.form->argument_count)
		put_literal(&log->out, " <unfinished ...>");
	end_show(strace, log, &call, status, duration);
	strace_signals_show(strace, thread, end);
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
		strace_signals_show(strace, thread, record->time);
}

static struct sonde_error *exit_take(struct strace_sink *strace, struct thread *thread,
				     const struct record *record)
{
	const struct strace_options *options = strace->options;
	struct buffer *out = &thread->log->out;
	int status = (int)record->slots[0];

	if (WIFEXITED(status) ? !options->shows_lines || options->quiet & BIT(STRACE_QUIET_EXIT)
			      : !signal_is_shown(options, WTERMSIG(status)))
		return strace_thread_forget(strace, thread);
	strace_log_interrupt(strace, thread->log);
	strace_heading_show(strace, thread, (struct heading){ .time = record->time });
	if (WIFEXITED(status)) {
		buffer_printf(out, "+++ exited with %d", WEXITSTATUS(status));
	} else {
		put_literal(out, "+++ killed by ");
		signal_name_show(strace, out, WTERMSIG(status));
		buffer_add_string(out, WCOREDUMP(status) ? " (core dumped)" : "");
	}
	put_literal(out, " +++\n");
	return strace_thread_forget(strace, thread);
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
	strace_log_interrupt(strace, log);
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
	strace_log_interrupt(strace, thread->log);
	strace_heading_show(strace, thread, (struct heading){ .time = call->record->time });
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

	struct thread *thread = strace_thread_get(strace, record->tid);

	if (thread->log->out.size >= WRITER_BATCH)
		TRY(strace_log_flush(strace, thread->log));
	/* A thread's own file ends with its exit. */
	losses_tell(strace, schema->kind == EVENT_EXIT ? UINT64_MAX : record->time);
	if (schema->kind == EVENT_EXIT || schema->kind == EVENT_CALL_BLOCKED)
		strace_signals_show(strace, thread, record->time);
	if (schema->kind == EVENT_EXIT)
		return exit_take(strace, thread, record);
	if (schema->kind == EVENT_SIGNAL) {
		signal_take(strace, thread, schema, record);
		return NULL;
	}

	struct call call = { strace_form(&strace->notation, schema, record), .record = record };

	token_take(strace, thread, &call);
	thread->number =
		strace->options->captures_every_call || call.form->is_exit ? call.form->number : -1;
	if (unlikely(!call.form->is_selected))
		return NULL;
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
		strace_start_show(strace, log->open);
	return strace_log_flush(strace, log);
}

static struct sonde_error *strace_tick(struct sink *sink, uint64_t time)
{
	struct strace_sink *strace = (struct strace_sink *)sink;

	losses_tell(strace, time);
	map_for_each(entry, &strace->threads) {
		struct thread *thread = entry->value;

		if (thread->signals_since + WAITING_MAX <= time)
			strace_signals_show(strace, thread, thread->signals_since);
		TRY(log_tick(strace, &thread->own, time));
	}
	sink->done |= strace->reader_has_gone;
	return log_tick(strace, &strace->shared, time);
}

static struct sonde_error *strace_start(struct sink *sink, const struct stream *stream)
{
	struct strace_sink *strace = (struct strace_sink *)sink;

	TRY(writer_start(sink, stream));
	TRY(outbox_new(strace_bytes_deliver, strace, &strace->outbox));
	if (stream->command_pid)
		strace_thread_new(strace, stream->command_pid);
	vector_for_each(tid, &strace->options->attached)
		strace_thread_get(strace, *tid);
	return strace_log_flush(strace, &strace->shared);
}

static struct sonde_error *strace_finish(struct sink *sink, const struct totals *totals)
{
	struct strace_sink *strace = (struct strace_sink *)sink;

	(void)totals;
	losses_tell(strace, UINT64_MAX);
	map_for_each(entry, &strace->threads) {
		struct thread *thread = entry->value;

		strace_signals_show(strace, thread, thread->signals_since);
		strace_log_interrupt(strace, thread->log);
	}
	/* Without lines there are no exits, by which to tell who is left. */
	if (strace->options->shows_lines) {
		map_for_each(entry, &strace->threads)
			strace_attachment_tell(strace, entry->key, "detached");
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
		strace_thread_free(entry->value);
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
