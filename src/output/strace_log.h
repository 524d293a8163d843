/* The state of the sink that writes strace's log, and the steps that its lines are made of. */
#pragma once

#include "output/outbox.h"
#include "output/strace_notation.h"
#include "output/writer.h"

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
	int number;	/* of its latest call, or -1 if that is not known */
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
struct sonde_error *strace_bytes_deliver(void *context, uint64_t address, const char *bytes,
					 size_t size);

struct sonde_error *strace_log_flush(struct strace_sink *strace, struct log *log);

void strace_seconds_show(struct buffer *out, uint64_t time, unsigned width, unsigned decimals);

struct frames strace_call_frames(const struct strace_sink *strace, const struct call *call);

void strace_heading_show(struct strace_sink *strace, struct thread *thread, struct heading heading);

void strace_call_begin(struct strace_sink *strace, struct thread *thread, const struct call *call);

void strace_start_show(struct strace_sink *strace, struct thread *thread);

/* Makes way for another line. */
void strace_log_interrupt(struct strace_sink *strace, struct log *log);

void strace_signals_show(struct strace_sink *strace, struct thread *thread, uint64_t time);

/* As strace words it, since scripts wait for these lines. */
void strace_attachment_tell(struct strace_sink *strace, uint32_t tid, const char *change);

struct thread *strace_thread_new(struct strace_sink *strace, uint32_t tid);

struct thread *strace_thread_get(struct strace_sink *strace, uint32_t tid);

void strace_thread_free(struct thread *thread);

struct sonde_error *strace_thread_forget(struct strace_sink *strace, struct thread *thread);
