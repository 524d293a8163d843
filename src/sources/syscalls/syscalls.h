/* System calls as a source of events. Several such sources can live in one tracer. */
#pragma once

#include "loader/program.h"
#include "sources/syscalls/table/lookup.h"
#include "tracer/tracer.h"

/* About a call that a thread sleeps in, and that the filter's programs have not decided. */
struct call_filter_question {
	struct sleepers *sleepers;
	const struct sleeper *thread;
	uint32_t index;
	uint64_t latency; /* how long the call had lasted when tracing ended; 0 before that */
	__u64 *kept;	  /* NULL, or zeroed room for what the program at the exit will need */
};

enum call_filter_verdict {
	FILTER_REJECTS,
	FILTER_ACCEPTS,
	FILTER_WAITS, /* for the exit, and has filled in `kept` */
};

typedef enum call_filter_verdict call_filter_judge(const void *context,
						   const struct call_filter_question *question);

/*
 * Generated main functions for the raw tracepoints sys_enter and sys_exit. They decide about each
 * call through these global routines, which all take the tracepoint's context and return an int.
 *
 * At entry:
 *   syscall_wanted   the call's index if it is in scope and selected, or -1
 *   syscall_enter    captures the inputs and emits the entry
 *   syscall_hold     captures them, and keeps the entry until the exit decides
 * A call for which neither of the last two is called leaves no trace.
 *
 * At exit:
 *   syscall_pending  the index of the call that was entered or held, or -1: nothing is left to do
 *   syscall_is_held  1 if it was held, else 0
 *   syscall_exit     emits the exit, a held entry first; failure and duration are tested here
 *   syscall_drop     forgets a held call
 * A pending call needs one of the last two.
 */
struct call_filter {
	const struct code *enter, *exit;
	const struct bpf_image *const *images; /* of other routines; ends with NULL, or is NULL */
	const struct binding *bindings;
	size_t binding_count;
	uint32_t kept_words; /* the size of a value of its map "call_entries" */
	call_filter_judge *judge;
	const void *judge_context; /* it must last as long as the source */
};

enum syscall_summary {
	SUMMARY_NONE,
	SUMMARY_ONLY, /* EVENT_CALL_SUMMARY rows at the end, and no other events */
	SUMMARY_TOO,
};

struct syscall_options {
	const struct syscall_set *calls; /* NULL for all */
	bool narrows;			 /* syscalls_narrow() will be called */
	bool only_failures;
	uint64_t min_duration; /* nanoseconds */
	enum syscall_summary summary;
	bool errno_summary;

	bool paths;	      /* name descriptors, and where relative paths start */
	bool hides_paths;     /* the names are only to select by */
	bool plain_sockets;   /* a socket's name is socket:[INODE], without its ends */
	bool verbose;	      /* capture environments, and all that a directory gave */
	bool registers;	      /* entries have their arguments undecoded too */
	bool marks_killed;    /* set RECORD_KILLED, and leave such calls out of the summary */
	uint32_t string_size; /* bytes of a buffer; 0 for the default */
	uint32_t extras;
	uint32_t exit_extras;		    /* those of them, but no stacks, that an exit has too */
	const struct context_set *contexts; /* of EXTRA_CONTEXTS */
	const char *label;
	bool signals, exits; /* EVENT_SIGNAL and EVENT_EXIT too */

	/*
	 * The events go straight to the stage that joins them, so a loss counts calls rather than
	 * records: a call is lost with its entry, and shown without a result if only its exit is.
	 */
	bool joined;

	const struct call_filter *call_filter; /* or NULL */
};

#define SYSCALL_STRING_SIZE_DEFAULT 32
#define SYSCALL_STRING_SIZE_MAX 16384

/* Loads and attaches. Nothing in `options` is needed afterwards. `source` may be NULL. */
struct sonde_error *syscalls_add(struct tracer *tracer, const struct syscall_options *options,
				 struct source **source);

/* From now on, only those of its calls that are in `calls` begin. One under way still ends. */
void syscalls_narrow(struct source *source, const struct syscall_set *calls);
