/*
 * One run of tracing: whom it watches, its rings, and the sources that fill them.
 *
 *	tracer_new, add sources, tracer_start, tracer_poll until tracer_over, tracer_stop
 *
 * Sources may also come and go while it runs.
 */
#pragma once

#include "event/sink.h"

/* Whom to trace. With nothing set, everyone but sonde. */
struct tracee {
	char *const *command; /* ends with NULL; or NULL */
	/* The command narrows nothing, and gets SIGTERM if it outlasts the run. */
	bool is_companion;
	const char *run_as; /* the command's user */
	/* It does not inherit an ignored SIGPIPE or SIGXFSZ, as Python has them. */
	bool resets_signals;
	char *const *environment; /* the command's; NULL for sonde's own */
	/* Tracing does not end with the command, but with the last of them. */
	bool awaits_descendants;
	const int *pids, *tids;
	size_t pid_count, tid_count;
	bool no_inherit; /* leave out the children of these */
	bool has_uid;
	uint32_t uid;
	const char *cgroup;    /* a folder of the unified hierarchy */
	bool ends_with_cgroup; /* rather than going on in the next one of that path */
	const char *cpus;      /* "0,2-3" */
	bool include_self;
	bool probes_all; /* user probes are attached to files, and never bound to processes */
	bool changeable; /* by tracer_track() */
};

struct stack_options {
	bool wanted; /* some event has a user stack or symbol, so address spaces must be followed */
	bool is_still;	     /* they are not followed after all, but read when first needed */
	bool frame_pointers; /* walk those rather than unwind a copy */
	uint32_t max_depth;  /* 0 for the default */
	const char *vmlinux; /* for the lines of kernel frames, or NULL to look for it */
	const char *const
		*symbol_files; /* more files, matched by build id; ends with NULL, or is NULL */
};

struct overhead_options {
	bool is_watched;      /* a probe that costs the target much is mentioned, or taken off */
	double percent;	      /* of the target's time, past which it is taken off; or 0 */
	bool keeps_addresses; /* user probes do not move to where they cost less */
};

struct tracer_options {
	struct tracee scope;
	struct stack_options stacks;
	size_t buffer_size; /* for each CPU; 0 for the default */
	const struct warnings *warnings;
	struct overhead_options overhead;
	const struct context_set *contexts; /* of a session, whose filters may test others too */
	uint64_t read_interval; /* in nanoseconds, if quiet buffers are to be read more often */
	bool fills_slowly;	/* no CPU will send much over 128 bytes a microsecond */
	bool may_mask_probes;	/* see loader/call_hooks.h */
};

struct attachment;
struct links;
struct loader;
struct tracer;
struct source;

/* What a source has cost the target so far. */
struct source_cost {
	const char *name; /* for messages */
	int name_length;
	uint64_t hits;
	bool wants_time; /* set by the caller, since the first estimate takes milliseconds */
	uint64_t time;
};

/* `free` is required, and `schema` of one that makes records; the others may be NULL. */
struct source_ops {
	/* The schema of the records that carry this `event`. */
	const struct schema *(*schema)(struct source *source, uint16_t event);
	/*
	 * Makes a record of what a program sent with only its head, in `room` of RECORD_SIZE_MAX.
	 */
	const struct record *(*expand)(struct source *source, const struct record *head,
				       struct record *room);
	/* Sees each record before the sink does. True means that the source has kept it instead. */
	bool (*absorb)(struct source *source, const struct record *record);
	/* Takes each record in the sink's place, where records and events are not one to one. */
	struct sonde_error *(*deliver)(struct source *source, struct sink *sink,
				       const struct record *record);
	/* Comes before tracing is on and the command runs. The sink has then been started. */
	struct sonde_error *(*begin)(struct source *source);
	/* Comes when the tracer starts, once tracing is on and before the sink knows. */
	struct sonde_error *(*start)(struct source *source);
	/* Comes with every tick, for tables that are printed at intervals. */
	struct sonde_error *(*tick)(struct source *source, struct sink *sink, uint64_t time);
	/*
	 * Fills in, by cause, how many events were lost so far that record_lost() has not counted.
	 */
	void (*missed)(struct source *source, uint64_t counts[LOST_CAUSES]);
	/* For a source that may be taken off when it costs too much; see overhead.h. */
	void (*cost)(struct source *source, struct source_cost *cost);
	/* Detaches. Its records that are still on their way are delivered after this. */
	void (*detach)(struct source *source);
	/* Comes when all are detached and their records delivered. It may still make more. */
	struct sonde_error *(*end)(struct source *source);
	/* After its last record: delivers tables, and warnings what the user should know. */
	struct sonde_error *(*finish)(struct source *source, struct sink *sink);
	void (*free)(struct source *source);
};

struct source {
	const struct source_ops *ops;
	uint16_t id; /* for struct record; set by tracer_add_source() */
	/*
	 * Its records have no stacks, and several threads may take them through `expand`, `schema`
	 * and `absorb` at once, each CPU's in order.
	 */
	bool is_reentrant;
};

/*
 * Checks privileges and the scope, and finds the command. Nothing runs or is traced yet. What the
 * options point to must outlive the tracer. The command will get the signal mask, the ignored
 * signals and the limits that the caller has now.
 */
struct sonde_error *tracer_new(const struct tracer_options *options, struct tracer **tracer);
void tracer_free(struct tracer *tracer);
DEFINE_CLEANUP(struct tracer *, tracer_free)

const struct tracer_options *tracer_options(const struct tracer *tracer);
struct symbolizer *tracer_symbolizer(struct tracer *tracer);

/* With those that may yet come online. */
uint32_t tracer_cpu_count(const struct tracer *tracer);

/* For offsets into the kernel's structs. It stays the tracer's. */
struct loader *tracer_loader(struct tracer *tracer);

enum tracked {
	TRACKED_PID,
	TRACKED_UID,
	TRACKED_GID
};

/*
 * A changeable scope has a set of each kind, and takes in the tasks that are in all three. A set
 * starts as "all". Adding an id to "all" leaves that id alone in it; none can be taken from "all".
 */
struct sonde_error *tracer_track(struct tracer *tracer, enum tracked kind, uint32_t id, bool add);

/* No event is kept from here on. Any thread may call it. */
void tracer_switch_off(struct tracer *tracer);

/* Makes a set "all", or empty. */
void tracer_track_all(struct tracer *tracer, enum tracked kind, bool all);

/*
 * Leaves out the pager, terminal or other processes that carry what is written to `fd`, whose
 * events would cause more output for ever. A process that the scope names stays in.
 */
void tracer_ignore_readers(struct tracer *tracer, int fd);

/* The tracer owns the source from here on. The source attaches its programs afterwards. */
struct sonde_error *tracer_add_source(struct tracer *tracer, struct source *source);

/* The attached source that has these operations, or NULL. */
struct source *tracer_find_source(struct tracer *tracer, const struct source_ops *ops);

/* Detaches a source now, and finishes it once its records are delivered. */
void tracer_remove_source(struct tracer *tracer, struct source *source);

/*
 * Reports a span of time in which hits could not be counted, with a message for `gap`. The user is
 * told at once, and the run is incomplete in its summary and its recording. Call it at any time
 * until the last source has finished.
 */
void tracer_gap(struct tracer *tracer, struct gap gap, const char *format, ...) PRINTF(3);

/* No event is kept before this. Starts the sink, which stays the caller's, then the command. */
struct sonde_error *tracer_start(struct tracer *tracer, struct sink *sink);

/*
 * Waits for events, at most `timeout_ms` and less if a signal comes, and delivers those that are
 * due.
 */
struct sonde_error *tracer_poll(struct tracer *tracer, int timeout_ms);

/* Delivers all that the rings hold. For `begin` and `end`, when nothing else is writing. */
struct sonde_error *tracer_drain(struct tracer *tracer);

/* Ends the run, whose status is then this and not the command's. In `begin`, nothing starts. */
void tracer_quit(struct tracer *tracer, int status);

/* Readable whenever tracer_poll() has work, for event loops. */
int tracer_fd(const struct tracer *tracer);

/* Whether it is between tracer_start() and tracer_stop(). */
bool tracer_is_running(const struct tracer *tracer);

/* Whether what was traced has ended, or the sink is done. */
bool tracer_over(const struct tracer *tracer);

/* Ends tracing, delivers every event that is left, and finishes the sources and the sink. */
struct sonde_error *tracer_stop(struct tracer *tracer, struct totals *totals);

/* The command's pid, from tracer_start() until it is waited for; otherwise 0. */
int tracer_command_pid(const struct tracer *tracer);

#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND 127
#define STATUS_SIGNAL(number) (128 + (number))

/* Waits for the command, and gives its status as a shell would; 0 if there is none. */
int tracer_wait_command(struct tracer *tracer);

/* The path that running `name` would execute, to be freed. A missing one is ERROR_NOT_FOUND. */
struct sonde_error *command_find(const char *name, char **path);

/*
 * Attaches a source's kprobe or tracepoint program to points of one kind; with `multi`, as one
 * link. User points must be of one file, and are bound to the target's processes where they can be.
 */
struct sonde_error *tracer_attach(struct tracer *tracer, struct links *links, int program,
				  const struct attachment *points, size_t count, bool is_return,
				  bool multi);

/* Closes a source's links, and makes no more of them for new processes. */
void tracer_detach(struct tracer *tracer, struct links *links);
