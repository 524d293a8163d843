/*
 * Writes recordings: CTF 1.8 in LTTng's layout, with what `sonde report` needs beside it.
 *
 *	recording_new, recording_add_channel, then a channel_sink_new for each run of a tracer
 *
 * A recording and its channels and sinks belong to one thread, but for the parts of a split sink.
 */
#pragma once

#include "event/sink.h"

/* The machine that the events come from. */
struct origin {
	const char *hostname, *boot_id, *kernel_release, *kernel_version;
};

struct recording_options {
	/* The folder, made with its parents. NULL keeps the newest events in memory instead. */
	const char *path;
	const char *name;	     /* NULL for the folder's */
	const struct origin *origin; /* NULL for this machine */
};

struct channel_options {
	const char *name; /* NULL for "channel0" */
	/*
	 * What CTF readers see with each event, in this order; ends with NULL, or is NULL. "pid",
	 * "tid", "procname" and "hostname" need nothing from the source. Any other name places
	 * the extra of that name, such as "ppid"; extras that are not named follow. Stacks end the
	 * payload, named or not.
	 */
	const char *const *contexts;
	uint64_t file_size;   /* of each stream file; 0 for one file of any size */
	uint32_t file_count;  /* how many of those to keep for each CPU; 0 for all */
	uint64_t memory_size; /* for each CPU's events, while they are in memory; 0 for 4 MiB */
	bool keeps_oldest;    /* of a recording in memory: when that is full, new events are lost */
	bool overwrites;      /* of one on disk: when that falls behind, the oldest are lost */
	uint64_t flush_interval; /* in nanoseconds, if it is to be less than half a second */
};

/* Whose threads are listed at the start. With nothing set, everyone's. */
struct dump_scope {
	const int *pids, *tids;
	size_t pid_count, tid_count;
	bool nobody; /* as for a command, which is not running yet */
	bool has_uid;
	uint32_t uid;
	const char *cgroup;
};

struct recording_progress {
	uint64_t events, lost, bytes;
};

struct recording;
struct channel;

bool recording_exists(const char *path);

/* Refuses a folder that holds a recording. Options are copied, here and below. */
struct sonde_error *recording_new(const struct recording_options *options,
				  struct recording **recording);

/* After its sinks. A recording that never started leaves nothing on disk. */
void recording_free(struct recording *recording);
DEFINE_CLEANUP(struct recording *, recording_free)

/* At any time. The channel lives as long as the recording. */
struct sonde_error *recording_add_channel(struct recording *recording,
					  const struct channel_options *options,
					  struct channel **channel);

/* Replaces the contexts, from the next sink on. */
void channel_set_contexts(struct channel *channel, const char *const *contexts);

/*
 * A sink for one run, from start to finish; a channel has one at a time. It takes the entries and
 * exits of calls as they are. A schema's label is the event's whole name, so the two halves of a
 * pair are labelled NAME_entry and NAME_exit; only a system call's label gets those endings here.
 * `dump` is NULL for no list of threads, and must last as long as the sink.
 */
struct sink *channel_sink_new(struct channel *channel, const struct dump_scope *dump);

/* Puts every event that the sinks were given on disk. They do so themselves twice a second. */
struct sonde_error *recording_flush(struct recording *recording);

/* Moves what was written into archives/BEGIN-END-N, and goes on. `path` is to be freed. */
struct sonde_error *recording_rotate(struct recording *recording, char **path);

/* A snapshot leaves out the oldest blocks of events to meet these. Zero is no limit. */
struct snapshot_limits {
	uint64_t size;	/* of all its files */
	uint64_t since; /* it need not reach further back than this time */
};

/* Writes what a recording in memory holds as a new recording at `path`, and keeps it too. */
struct sonde_error *recording_snapshot(struct recording *recording, const char *path,
				       struct snapshot_limits limits);

/* Removes every event that is in no archive, and goes on. */
struct sonde_error *recording_clear(struct recording *recording);

/* Takes the time of day anew, for all events that are in no archive, as after the clock was set. */
struct sonde_error *recording_set_clock(struct recording *recording);

/* Lists the threads again, through the sink that the channel has now. */
struct sonde_error *channel_dump(struct channel *channel);

/* Adds the events that were dropped since the last call, because the disk fell behind. */
void channel_take_losses(struct channel *channel, struct totals *totals);

struct recording_progress recording_progress(const struct recording *recording);
