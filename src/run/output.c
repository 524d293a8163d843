/* Where a run or a report writes, in which format, and the sink that does it. */
#include "run/output.h"

#include <fnmatch.h>
#include <string.h>

#include "base/private.h"
#include "output/profile.h"
#include "output/threads.h"
#include "run/flight.h"

const char *const output_format_names[] = {
	[FORMAT_TEXT] = "text",
	[FORMAT_JSON] = "json",
	[FORMAT_PERFETTO] = "perfetto",
	[FORMAT_FOLDED] = "folded",
	[FORMAT_FLAMEGRAPH] = "flamegraph",
	[FORMAT_PPROF] = "pprof",
	[FORMAT_CTF] = "ctf",
	NULL,
};

#define NO_PICTURE "a flame graph is a page, not a picture; name it FILE.html"
#define NO_TABLE "sonde writes no CSV; name the file FILE.json"
#define NO_PACKING "sonde compresses only pprof's FILE.pb.gz; pipe other output to a compressor"

/* The first that fits counts. */
static const struct ending {
	const char *pattern;
	enum output_format format;
	const char *refusal; /* for a name that promises what sonde does not write */
} endings[] = {
	{ "*.json", .format = FORMAT_JSON },
	{ "*.jsonl", .format = FORMAT_JSON },
	{ "*.ndjson", .format = FORMAT_JSON },
	{ "*.folded", .format = FORMAT_FOLDED },
	{ "*.collapsed", .format = FORMAT_FOLDED },
	{ "*.html", .format = FORMAT_FLAMEGRAPH },
	{ "*.htm", .format = FORMAT_FLAMEGRAPH },
	{ "*.pb.gz", .format = FORMAT_PPROF },
	{ "*.pprof", .format = FORMAT_PPROF },
	{ "*.pftrace", .format = FORMAT_PERFETTO },
	{ "*.perfetto-trace", .format = FORMAT_PERFETTO },
	{ "*.ctf", .format = FORMAT_CTF },
	{ "*.svg", .refusal = NO_PICTURE },
	{ "*.png", .refusal = NO_PICTURE },
	{ "*.pdf", .refusal = NO_PICTURE },
	{ "*.csv", .refusal = NO_TABLE },
	{ "*.pb", .refusal = "a file for pprof is compressed; name it FILE.pb.gz" },
	{ "*.[gx]z", .refusal = NO_PACKING },
	{ "*.bz2", .refusal = NO_PACKING },
	{ "*.zst", .refusal = NO_PACKING },
	{ "*.zip", .refusal = NO_PACKING },
};

struct sonde_error *output_format_of(const char *path, enum output_format *format)
{
	*format = FORMAT_TEXT;
	for (const struct ending *row = endings; path && row < endings + ARRAY_SIZE(endings);
	     row++) {
		if (fnmatch(row->pattern, path, FNM_CASEFOLD))
			continue;
		if (row->refusal)
			return error_new(ERROR_USAGE, "%s, or choose a format with --format",
					 row->refusal);
		*format = row->format;
		break;
	}
	return NULL;
}

static profile_format *const stack_formats[] = {
	[FORMAT_FOLDED] = profile_folded,
	[FORMAT_FLAMEGRAPH] = profile_flamegraph,
	[FORMAT_PPROF] = profile_pprof,
};

static bool names_file(const struct output_settings *settings)
{
	return settings->path && strcmp(settings->path, "-") != 0;
}

struct sonde_error *output_check(const struct output_settings *settings,
				 const struct output_options *options)
{
	enum output_format format = settings->format;

	if (options->of_threads && format != FORMAT_TEXT && format != FORMAT_JSON)
		return error_new(ERROR_USAGE, "threads are shown as text or json, not as %s",
				 output_format_names[format]);
	if (options->has_tables && (format == FORMAT_CTF || format == FORMAT_PERFETTO))
		return error_new(ERROR_USAGE,
				 "%s holds events, not aggregates or summaries; use --format text, "
				 "json or folded",
				 output_format_names[format]);
	if (options->flight && format != FORMAT_CTF)
		return error_new(ERROR_USAGE, "snapshots are recordings; leave out --format");
	if (format == FORMAT_CTF && !names_file(settings))
		return error_new(ERROR_USAGE, "a CTF recording is a folder; name it with -o DIR");
	if (format == FORMAT_PPROF && !names_file(settings) && isatty(STDOUT_FILENO))
		return error_new(ERROR_USAGE, "pprof is not text; name a file with -o FILE.pb.gz");
	return NULL;
}

static struct sonde_error *recording_open(struct output *output, const char *path,
					  const struct output_options *options,
					  const struct dump_scope *dump, struct sink **sink)
{
	/* Without it, other readers could not tell whose an event is. */
	static const char *const contexts[] = { "tid", NULL };
	struct channel *channel;

	if (options->flight)
		return flight_open(options->flight, path,
				   &(struct channel_options){ .contexts = contexts },
				   &output->recording, sink);
	TRY(recording_new(&(struct recording_options){ .path = path, .origin = options->origin },
			  &output->recording));
	TRY(recording_add_channel(output->recording,
				  &(struct channel_options){ .contexts = contexts }, &channel));
	*sink = channel_sink_new(channel, dump);
	if (options->recording_status_new)
		*sink = options->recording_status_new(output->recording, path, *sink);
	return NULL;
}

/* By the convention of no-color.org. */
bool output_wants_colour(int fd)
{
	return isatty(fd) && !*(getenv("NO_COLOR") ?: "") &&
	       strcmp(getenv("TERM") ?: "dumb", "dumb");
}

struct sonde_error *output_open(struct output *output, const struct output_settings *settings,
				const struct output_options *options, const struct dump_scope *dump,
				struct sink **sink)
{
	struct destination *destination = &output->destination;
	struct text_options text = options->text;

	TRY(output_check(settings, options));
	*destination = (struct destination){ -1, settings->path };
	if (settings->format == FORMAT_CTF)
		return recording_open(output, settings->path, options, dump, sink);

	if (settings->opened) {
		*destination = *settings->opened;
	} else if (names_file(settings)) {
		TRY(private_file_create(settings->path, &destination->fd));
		output->owns_fd = true;
	} else if (options->to_stderr && !settings->path) {
		*destination = (struct destination){ STDERR_FILENO, "standard error" };
	} else {
		*destination = (struct destination){ STDOUT_FILENO, "standard output" };
	}

	text.colour = output_wants_colour(destination->fd);
	if (options->sink_new)
		*sink = options->sink_new(options->context, *destination);
	else if (options->of_threads)
		*sink = settings->format == FORMAT_JSON
				? threads_json_sink_new(*destination)
				: threads_text_sink_new(*destination, &text);
	else if (settings->format == FORMAT_TEXT && options->is_profile)
		*sink = profile_sink_new(*destination, profile_table, options->baseline);
	else if (settings->format == FORMAT_TEXT)
		*sink = text_sink_new(*destination, &text);
	else if (settings->format == FORMAT_JSON)
		*sink = json_sink_new(*destination);
	else if (settings->format == FORMAT_PERFETTO)
		*sink = perfetto_sink_new(*destination);
	else
		*sink = profile_sink_new(*destination, stack_formats[settings->format],
					 options->baseline);
	return NULL;
}

void output_close(struct output *output)
{
	if (output->owns_fd)
		close(output->destination.fd);
	recording_free(output->recording);
	*output = (struct output){};
}
