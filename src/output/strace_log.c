/* The files of strace's log, the threads that write to them, and what every line starts with. */
#include "output/strace_log.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/private.h"

/* In an address for the outbox, beside a thread's id: its file has been written to before. */
#define FILE_IS_BEGUN BIT(32)

struct sonde_error *strace_bytes_deliver(void *context, uint64_t address, const char *bytes,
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

struct sonde_error *strace_log_flush(struct strace_sink *strace, struct log *log)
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

void strace_seconds_show(struct buffer *out, uint64_t time, unsigned width, unsigned decimals)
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
		return strace_seconds_show(out, real, 0, strace->options->clock_decimals);
	if (second != strace->second && localtime_r(&second, &local))
		strftime(strace->clock, sizeof(strace->clock), "%H:%M:%S", &local);
	strace->second = second;
	/* The last digit of the seconds comes with their decimals. */
	buffer_add(out, strace->clock, sizeof(strace->clock) - 2);
	strace_seconds_show(out, real % (10 * NS_PER_S), 0, strace->options->clock_decimals);
}

static void times_show(struct strace_sink *strace, struct buffer *out, uint64_t time)
{
	const struct strace_options *options = strace->options;

	if (options->clock) {
		clock_show(strace, out, time);
		buffer_add_string(out, options->gaps.is_shown ? " (+" : " ");
	}
	if (options->gaps.is_shown) {
		strace_seconds_show(out, time - MIN(strace->line_time ?: time, time), 6,
				    options->gaps.decimals);
		buffer_add_string(out, options->clock ? ") " : " ");
		strace->line_time = time;
	}
}

struct frames strace_call_frames(const struct strace_sink *strace, const struct call *call)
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
	struct value stack = call ? strace_call_frames(strace, call).stack : (struct value){};
	uint64_t address;

	if (stack.size < sizeof(address))
		return put_literal(out, "[????????????????] ");
	memcpy(&address, stack.data, sizeof(address));
	buffer_printf(out, "[%016jx] ", (uintmax_t)address);
}

void strace_heading_show(struct strace_sink *strace, struct thread *thread, struct heading heading)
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
	if (options->shows_numbers && !heading.call && thread->number < 0)
		put_literal(out, "[   ?] ");
	else if (options->shows_numbers)
		buffer_printf(out, "[%4d] ",
			      heading.call ? heading.call->form->number : thread->number);
	if (options->shows_pointers)
		pointer_show(strace, out, heading.call);
}

void strace_call_begin(struct strace_sink *strace, struct thread *thread, const struct call *call)
{
	struct buffer *out = &thread->log->out;

	strace_heading_show(strace, thread, (struct heading){ call->record->time, call });
	buffer_add_string(out, call->form->name);
	buffer_add_char(out, '(');
	thread->progress = (struct progress){};
}

void strace_start_show(struct strace_sink *strace, struct thread *thread)
{
	if (thread->state != CALL_WAITING)
		return;
	strace_call_begin(strace, thread, &thread->start);
	strace_arguments(&strace->notation, &thread->log->out, &thread->start, &thread->progress);
	thread->state = CALL_OPEN;
}

void strace_log_interrupt(struct strace_sink *strace, struct log *log)
{
	struct thread *thread = TAKE(log->open);

	if (!thread)
		return;
	strace_start_show(strace, thread);
	put_literal(&log->out, " <unfinished ...>\n");
	thread->state = CALL_CUT;
}

void strace_signals_show(struct strace_sink *strace, struct thread *thread, uint64_t time)
{
	struct buffer *text = &thread->signals;

	for (size_t at = 0, size; at < text->size; at += size) {
		size = (char *)rawmemchr(text->bytes + at, '\n') + 1 - (text->bytes + at);
		strace_log_interrupt(strace, thread->log);
		strace_heading_show(strace, thread, (struct heading){ .time = time });
		buffer_add(&thread->log->out, text->bytes + at, size);
	}
	text->size = 0;
}

void strace_attachment_tell(struct strace_sink *strace, uint32_t tid, const char *change)
{
	const struct strace_options *options = strace->options;

	if (options->quiet & BIT(STRACE_QUIET_ATTACH))
		return;
	if (!options->is_stderr) {
		dprintf(STDERR_FILENO, "strace: Process %u %s\n", tid, change);
		return;
	}
	strace_log_interrupt(strace, &strace->shared);
	buffer_printf(&strace->shared.out, "strace: Process %u %s\n", tid, change);
}

struct thread *strace_thread_new(struct strace_sink *strace, uint32_t tid)
{
	struct thread *thread = memory_new(struct thread);

	thread->tid = tid;
	thread->number = -1;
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

struct thread *strace_thread_get(struct strace_sink *strace, uint32_t tid)
{
	struct thread *thread = strace->recent;

	if (unlikely(!thread || thread->tid != tid))
		thread = map_get(&strace->threads, tid);
	if (unlikely(!thread)) {
		strace_attachment_tell(strace, tid, "attached");
		thread = strace_thread_new(strace, tid);
	}
	return strace->recent = thread;
}

void strace_thread_free(struct thread *thread)
{
	buffer_free(&thread->own.out);
	buffer_free(&thread->start_record);
	buffer_free(&thread->signals);
	free(thread);
}

struct sonde_error *strace_thread_forget(struct strace_sink *strace, struct thread *thread)
{
	if (thread->log->open == thread)
		strace_log_interrupt(strace, thread->log);

	struct sonde_error *error = strace_log_flush(strace, &thread->own);

	map_remove(&strace->threads, thread->tid);
	strace->recent = NULL;
	strace_thread_free(thread);
	return error;
}
