/* The sink that writes system calls as strace does. It takes CHAIN_CALLS_STARTS_TOO. */
#pragma once

#include "base/process.h"
#include "output/output.h"
#include "sources/syscalls/table/lookup.h"

/* How a call ended, in the order of the words of `-e status`. */
enum strace_status {
	STRACE_SUCCESSFUL,
	STRACE_FAILED,
	STRACE_UNFINISHED,  /* it never returns */
	STRACE_UNAVAILABLE, /* its exit was lost */
	STRACE_DETACHED,    /* tracing ended first */
	STRACE_STATUSES,
};

#define STRACE_ANY_STATUS (BIT(STRACE_STATUSES) - 1)

enum strace_quiet {
	STRACE_QUIET_ATTACH,
	STRACE_QUIET_EXIT,
	STRACE_QUIET_THREAD_EXECVE,
};

enum strace_hex {
	STRACE_HEX_NONE,
	STRACE_HEX_STRINGS, /* that have a byte which is not ASCII text */
	STRACE_HEX_ALL,
	STRACE_HEX_BYTES, /* only such bytes */
};

enum strace_clock {
	STRACE_CLOCK_NONE,
	STRACE_CLOCK_DAY,
	STRACE_CLOCK_UNIX,
};

enum strace_column {
	STRACE_SHARE,
	STRACE_TOTAL,
	STRACE_MIN,
	STRACE_MAX,
	STRACE_AVERAGE,
	STRACE_CALLS,
	STRACE_ERRORS,
	STRACE_NAME,
	STRACE_COLUMNS, /* as an order: that of the calls' numbers */
};

struct strace_time {
	bool is_shown;
	uint8_t decimals;
};

struct strace_descriptors {
	struct id_list listed;
	bool is_inverted;
};

struct strace_options {
	/* Whose lines, and where they go. */
	struct id_list attached; /* the threads that are traced from the start, if not a command */
	bool only_first_thread;	 /* of the command */
	bool always_shows_pid;
	bool is_stderr;
	const char *separate_path; /* each thread has the file of this name, a dot and its id */
	bool appends;		   /* to those files */

	/* Which lines. The masks have a bit for each of their enum, and for signal N bit N-1. */
	uint64_t statuses, signals, quiet;
	uint64_t call_limit;	  /* 0 for none */
	bool captures_every_call; /* so that a thread's last record is of its last call */
	bool gets_every_call; /* of those captured, so that a gap in a thread's tokens is a loss */
	bool shows_lines, shows_summary;
	struct strace_descriptors reads, writes; /* whose data is dumped */

	/* What a line holds. */
	enum strace_clock clock;
	uint8_t clock_decimals;
	struct strace_time gaps, durations;
	bool shows_numbers, shows_pointers, shows_stacks, shows_devices;
	uint32_t result_column, string_size;
	enum strace_hex hex;
	struct syscall_set raw, unabridged;
	struct syscall_set
		calls; /* which may leave out some of those that socketcall or ipc makes */

	enum strace_column columns[STRACE_COLUMNS], order;
	uint32_t column_count;
};

/* Adds i386's socketcall and ipc to a set that has any of the calls that they make. */
void strace_multiplexers_add(struct syscall_set *set);

/* Adds exit and exit_group, for the number on a thread's last line. They get no line by this. */
void strace_exits_add(struct syscall_set *set);

/* The options must outlive the sink. */
struct sink *strace_sink_new(struct destination destination, const struct strace_options *options);
