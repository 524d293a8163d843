/* Where a run or a report writes, in which format, and the sink that does it. */
#pragma once

#include "output/output.h"

enum output_format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_PERFETTO,
	FORMAT_FOLDED,
	FORMAT_FLAMEGRAPH,
	FORMAT_PPROF,
	FORMAT_CTF, /* last, since a list of formats without it must have no hole */
};

/* Whether it holds the weights of stacks, and so is written only at the end. */
static inline bool format_is_of_stacks(enum output_format format)
{
	return format == FORMAT_FOLDED || format == FORMAT_FLAMEGRAPH || format == FORMAT_PPROF;
}

struct output_settings {
	const char *path; /* NULL for the command's usual stream, "-" for standard output */
	enum output_format format;
	const struct destination *opened; /* in place of `path`, and stays the caller's; or NULL */
};

extern const char *const output_format_names[]; /* ends with NULL */

/*
 * The format that a file's name stands for, or else FORMAT_TEXT. A name such as x.svg, which stands
 * for one that sonde does not write, is refused. `path` may be NULL.
 */
struct sonde_error *output_format_of(const char *path, enum output_format *format);

/* Whether text that goes to this descriptor should have colours. */
bool output_wants_colour(int fd);

struct flight_options;
struct profile;
struct recording;

/* What a command says about its output. */
struct output_options {
	struct text_options text;    /* `colour` is decided here */
	bool to_stderr;		     /* where text goes without -o */
	bool of_threads;	     /* text and JSON are those of output/threads.h */
	bool has_tables;	     /* aggregates or summaries, which some formats cannot hold */
	bool is_profile;	     /* text is a table of functions, and not the events */
	struct profile *baseline;    /* that a profile is compared with, or NULL */
	const struct origin *origin; /* for CTF, unless the events are this machine's */
	const struct flight_options *flight; /* for CTF that is written only at triggers; or NULL */

	/* A format of the front end's own, in place of the one in the settings. May be NULL. */
	struct sink *(*sink_new)(void *context, struct destination destination);
	void *context;

	/* A stage that shows how a recording grows. May be NULL. */
	struct sink *(*recording_status_new)(const struct recording *recording, const char *path,
					     struct sink *next);
};

/* A zeroed output is closed. It must outlive its sink. */
struct output {
	struct destination destination;
	bool owns_fd;
	struct recording *recording;
};

/* Refuses a combination that makes no sense. It touches nothing, so it can come first. */
struct sonde_error *output_check(const struct output_settings *settings,
				 const struct output_options *options);

struct dump_scope;

/* Checks, creates the file or folder, and makes the sink. `dump` is for CTF, and may be NULL. */
struct sonde_error *output_open(struct output *output, const struct output_settings *settings,
				const struct output_options *options, const struct dump_scope *dump,
				struct sink **sink);
void output_close(struct output *output);
#define AUTO_OUTPUT CLEANUP(output_close)
