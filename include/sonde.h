/*
 * libsonde: trace a running Linux system, or read a recording, as one stream of events.
 *
 *	sonde_trace, sonde_syscalls or sonde_read; sonde_start; sonde_next ...; sonde_close
 *
 * A call that can fail returns NULL, or an error for the caller to free. A handle and its events
 * belong to one thread at a time. The library prints nothing and sets no signal handler.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

struct sonde;
struct sonde_error;
struct sonde_event;

const char *sonde_version(void);

enum sonde_code {
	SONDE_ERROR_OTHER,
	SONDE_ERROR_MEMORY,
	SONDE_ERROR_USAGE, /* options or calls that make no sense */
	SONDE_ERROR_PROBE, /* a fault in the text of a probe or filter */
	SONDE_ERROR_NOT_FOUND,
	SONDE_ERROR_PERMISSION,
	SONDE_ERROR_UNSUPPORTED, /* by this kernel or machine */
	SONDE_ERROR_CORRUPT,
	SONDE_ERROR_SYSTEM,
	SONDE_ERROR_BUG,
};

enum sonde_code sonde_error_code(const struct sonde_error *error);

/* A fault in a probe adds two lines: its text, and a caret. */
const char *sonde_error_message(const struct sonde_error *error);
void sonde_error_free(struct sonde_error *error);

enum sonde_flag {
	SONDE_KERNEL_STACK = 1 << 0,   /* -K */
	SONDE_USER_STACK = 1 << 1,     /* -U */
	SONDE_FRAME_POINTERS = 1 << 2, /* --call-graph fp */
	SONDE_NO_INHERIT = 1 << 3,
	SONDE_INCLUDE_SELF = 1 << 4,
	SONDE_BINARY_COMPARE = 1 << 5, /* -B */
	SONDE_INLINED = 1 << 6,
	SONDE_AGGREGATE = 1 << 7, /* -A */
	SONDE_FAILURE = 1 << 8,
	SONDE_PATHS = 1 << 9,	 /* -y */
	SONDE_SUMMARY = 1 << 10, /* -s */
	SONDE_WITH_SUMMARY = 1 << 11,
	SONDE_ERRNO_SUMMARY = 1 << 12,
	SONDE_END_COMMAND = 1 << 13, /* in sonde_close(): SIGTERM, and after 2 s SIGKILL */
	SONDE_PROBE_ALL = 1 << 14,
	SONDE_OFF_CPU = 1 << 15,
	SONDE_WALL = 1 << 16,
	SONDE_WAKERS = 1 << 17,
	SONDE_UNSAFE = 1 << 18,
};

/*
 * The command line's options. Zero is the default of each, and lists end with NULL or 0.
 * Everything is copied. An option that does not apply to the call is refused.
 */
struct sonde_options {
	size_t size;	/* sizeof(struct sonde_options) */
	uint64_t flags; /* enum sonde_flag */

	const char *const *command; /* to run and trace */
	const char *user;	    /* to run it as */
	const int *pids, *tids;
	const uint32_t *uid; /* points to one */
	const char *cgroup, *cpus;

	const char *calls;	  /* -e */
	const char *filter;	  /* a predicate that must hold */
	const char *const *paths; /* -P */
	const char *name;	  /* a part of the thread's name */
	const char *message;	  /* a part of the message */
	uint64_t duration_ns;	  /* the least, of a system call */
	uint64_t max_events;
	uint64_t begin_ns, end_ns; /* since the start of a recording */

	uint64_t string_size, buffer_size, max_stack, max_probes, interval_ns;
	const char *const *headers;	 /* -I */
	const char *const *symbol_files; /* -s */
	const char *vmlinux;

	/* Is told what the user should know although nothing failed, from within a call. */
	void (*note)(void *context, const char *message);
	void *context;

	const char *unit, *container;
	uint64_t for_ns; /* tracing ends so long after sonde_start() */
	uint64_t top;	 /* an aggregate's table has at most so many rows */

	const char *table; /* aggregates over a recording, as for report --table */
	uint64_t hz;	   /* of a profile */
	const char *error; /* the only one that sonde_why() explains, such as "EINVAL" */

	/* Of a tree. `max_events` counts whole trees. */
	uint64_t depth, min_time_ns, max_overhead;
	const char *const *only, *const *skip, *const *also;

	/* Of a script or a tool. */
	const char *const *parameters; /* $1, $2, ...; a tool's operand */
	const char *const *named;      /* for getopt(): "NAME" or "NAME=VALUE" */
	const char *const *include_folders;
	const char *file; /* that the script's text came from, beside which its imports lie */
};

/* These three check, compile and attach. `options` may be NULL. `probes` ends with NULL. */
struct sonde_error *sonde_trace(const char *const *probes, const struct sonde_options *options,
				struct sonde **sonde);
struct sonde_error *sonde_syscalls(const struct sonde_options *options, struct sonde **sonde);
struct sonde_error *sonde_read(const char *path, const struct sonde_options *options,
			       struct sonde **sonde);

/* So do these, for the commands of their names. A script gives no events, only reports. */
struct sonde_error *sonde_profile(const struct sonde_options *options, struct sonde **sonde);
struct sonde_error *sonde_threads(const struct sonde_options *options, struct sonde **sonde);
struct sonde_error *sonde_why(const struct sonde_options *options, struct sonde **sonde);
struct sonde_error *sonde_tree(const char *target, const struct sonde_options *options,
			       struct sonde **sonde);
struct sonde_error *sonde_script(const char *text, const struct sonde_options *options,
				 struct sonde **sonde);
struct sonde_error *sonde_tool(const char *name, const struct sonde_options *options,
			       struct sonde **sonde);

/* Events count from here on, and the command starts. */
struct sonde_error *sonde_start(struct sonde *sonde);

/*
 * Gives the next event, which lasts until the next call of this function or of sonde_close().
 * It gives NULL at the end, and when `timeout_ms` has passed; -1 is no limit. After an error the
 * stream has ended.
 */
struct sonde_error *sonde_next(struct sonde *sonde, int timeout_ms,
			       const struct sonde_event **event);

/* Whether the last event has been taken. */
bool sonde_ended(const struct sonde *sonde);

/* When readable, call sonde_next() with no timeout until it gives NULL. -1 for a recording. */
int sonde_fd(const struct sonde *sonde);

/* Ends tracing. sonde_next() still gives the events so far, and then those of aggregates. */
struct sonde_error *sonde_stop(struct sonde *sonde);

/*
 * Once tracing has ended: what the command would have written. The format is "text" for a profile,
 * threads or a script; "folded", "flamegraph", "pprof" or "stacks" for a profile; or "maps" for a
 * script. The bytes last until sonde_close(), and a NUL follows them.
 */
struct sonde_error *sonde_report(struct sonde *sonde, const char *format, const char **bytes,
				 size_t *size);

uint64_t sonde_lost(const struct sonde *sonde);

/*
 * Whether hits may be missing that sonde_lost() does not count. It is final once the stream ends.
 */
bool sonde_incomplete(const struct sonde *sonde);

/*
 * The losses by cause and the gaps so far, as the object that ends the command's JSON, without
 * "events". It lasts until the next call of this function. NULL if memory runs out.
 */
const char *sonde_losses_json(struct sonde *sonde);

/*
 * Waits for the command, and gives its status as a shell would. -1 if none was started, or if the
 * status is lost because the caller ignores SIGCHLD or has reaped the command. A script's exit()
 * sets the status, with or without a command.
 */
int sonde_wait(struct sonde *sonde);

/* Detaches everything. A command that still runs goes on, and is reaped later. Takes NULL too. */
void sonde_close(struct sonde *sonde);

const char *sonde_event_name(const struct sonde_event *event);
/* Where functions share their code: all that the call may be of, one on each line. Or NULL. */
const char *sonde_event_may_be(const struct sonde_event *event);
const char *sonde_event_comm(const struct sonde_event *event);
uint64_t sonde_event_time(const struct sonde_event *event); /* nanoseconds since the Epoch */
int sonde_event_cpu(const struct sonde_event *event);
int sonde_event_pid(const struct sonde_event *event);
int sonde_event_tid(const struct sonde_event *event);

enum sonde_state {
	SONDE_WHOLE,
	SONDE_FAULT,  /* it could not be read */
	SONDE_CUT,    /* only its start is here */
	SONDE_ABSENT, /* the event has no such field, or not of this type */
};

/*
 * Fields by their names in JSON, and "ret", "duration_ns" and an aggregate's "value". Unless the
 * state is SONDE_WHOLE or SONDE_CUT, the value is zero. Bytes do not end with a NUL. A sum that
 * 64 bits cannot hold is SONDE_ABSENT as an integer: its bytes are an __int128, and its text is
 * exact. A table with several aggregates gives an event for each, in their order, and every one of
 * those has all the row's aggregates by their names or texts too, such as "p99($latency)".
 */
enum sonde_state sonde_event_int(const struct sonde_event *event, const char *field,
				 int64_t *value);
enum sonde_state sonde_event_double(const struct sonde_event *event, const char *field,
				    double *value); /* of a float or a double */
enum sonde_state sonde_event_bytes(const struct sonde_event *event, const char *field,
				   const void **bytes, size_t *size);

/*
 * A field as the command shows it or, if `field` is NULL, the event's message; and the event as
 * a line of JSON. The text lasts until the next call of either.
 */
struct sonde_error *sonde_event_text(const struct sonde_event *event, const char *field,
				     const char **text);
struct sonde_error *sonde_event_json(const struct sonde_event *event, const char **json);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
