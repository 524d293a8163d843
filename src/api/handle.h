/* The inside of a handle, for libsonde's own files and for the Python package. */
#pragma once

#include "api/keeper.h"
#include "api/reports.h"
#include "sonde.h"

enum handle_kind {
	HANDLE_TRACE = 1 << 0,
	HANDLE_SYSCALLS = 1 << 1,
	HANDLE_READ = 1 << 2,
	HANDLE_PROFILE = 1 << 3,
	HANDLE_THREADS = 1 << 4,
	HANDLE_WHY = 1 << 5,
	HANDLE_TREE = 1 << 6,
	HANDLE_SCRIPT = 1 << 7,
	HANDLE_TOOL = 1 << 8,
};

#define HANDLE_ANY_SCRIPT (HANDLE_SCRIPT | HANDLE_TOOL)

enum option_type {
	OPTION_FLAG,
	OPTION_NUMBER,
	OPTION_STRING,
	OPTION_STRINGS,
	OPTION_IDS,
	OPTION_UID,
};

/* A member or flag of struct sonde_options. */
struct option_spec {
	const char *name; /* the command line's, as a Python keyword */
	enum option_type type;
	unsigned kinds; /* enum handle_kind */
	size_t offset;
	uint64_t limit; /* of a number; or the flag */
};

extern const struct option_spec option_specs[]; /* ends with {} */

/* Checks the caller's options, of whichever release, and copies them with all they point to. */
struct sonde_error *options_copy(const struct sonde_options *given, enum handle_kind kind,
				 struct arena *arena, struct sonde_options *options);

enum phase {
	PHASE_READY,
	PHASE_RUNNING,
	PHASE_STOPPED,
};

struct sonde {
	enum handle_kind kind;
	struct sonde_options options;
	struct arena arena;
	struct warnings warnings;
	int process; /* a forked child shares the kernel's objects, and must leave them alone */
	enum phase phase;

	struct run *run; /* or, for a recording: */
	struct reader *reader;
	struct sink *stages; /* of the reader; the last of them is `queue` */
	bool has_command;    /* or a script, whose exit() gives a status as a command does */
	struct reports reports;

	struct sink queue;
	struct buffer events;  /* a run of struct sonde_event */
	struct buffer retired; /* the queue as it was when the caller stopped tracing */
	size_t taken;
	struct totals totals;
	int64_t epoch_offset;
	struct buffer losses;	     /* as sonde_losses_json() last gave them */
	struct sonde_error *failure; /* comes after the events before it */
	struct keeper *keeper;
	bool lends_keeper; /* it is somebody else's to free */
};

struct sonde *handle_new(void);

/* `targets` ends with NULL: the probes, or one folder, tree's target, script or tool's name. */
struct sonde_error *handle_open(enum handle_kind kind, const char *const *targets,
				const struct sonde_options *options, struct sonde **sonde);

/* Gives a run its sources, for a kind from HANDLE_PROFILE on. */
struct sonde_error *command_describe(struct sonde *sonde, const char *target,
				     struct run_spec *spec);

/* The next event that needs no waiting or reading, or NULL. */
static inline const struct sonde_event *handle_take(struct sonde *sonde)
{
	if (sonde->taken == sonde->events.size)
		return NULL;

	const struct sonde_event *event = (const void *)(sonde->events.bytes + sonde->taken);

	sonde->taken += event->size;
	return event;
}

/* When all events were taken: fetches some more, or none. Waits for one tick at most. */
struct sonde_error *handle_refill(struct sonde *sonde, int timeout_ms);

/* Whether sonde_wait() would return at once. Waits for that, but for `timeout_ms` at most. */
bool handle_command_ended(struct sonde *sonde, int timeout_ms);

/*
 * Before closing: gives what sonde_wait() does and returns 0 or, if the command runs on, returns
 * its pid, which is then the caller's to reap.
 */
int handle_leave_command(struct sonde *sonde, int *status);

/* memory_guard(), with the caret of a fault in a probe made a part of the message. */
struct sonde_error *api_guard(struct sonde_error *(*body)(void *context), void *context);
