/* `sonde report`: replays recordings through the sinks of a live run. */
#include <ctype.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "call_options.h"
#include "columns.h"
#include "command.h"
#include "compiler/eval/eval.h"
#include "lists.h"
#include "output.h"
#include "output/overview.h"
#include "output/profile.h"
#include "recording/scope.h"
#include "stages/chain.h"
#include "status.h"

enum style {
	STYLE_AUTO,
	STYLE_CALLS,
	STYLE_COLUMNS,
	STYLE_PROFILE
};

struct report_settings {
	struct output_settings output;
	struct column_settings columns;
	struct table_settings table;
	const char *aggregate;
	struct call_flags calls;
	struct string_list pids, tids, cpus, users, contexts;
	const char *begin, *end, *baseline;
	enum style style;
	bool overview;
};

static const char *const styles[] = { [STYLE_AUTO] = "auto",
				      [STYLE_CALLS] = "calls",
				      [STYLE_COLUMNS] = "columns",
				      [STYLE_PROFILE] = "profile",
				      NULL };

static const char *const contexts[] = { "host", "boot", NULL };

static const struct option_row scope_rows[] = {
	{ 'p', "pid", "PID", "only these processes", OPTION_STRINGS(struct report_settings, pids) },
	{ 't', "tid", "TID", "only these threads", OPTION_STRINGS(struct report_settings, tids) },
	{ 'C', "cpu", "CPUS", "only these CPUs, such as 0,2-3",
	  OPTION_STRINGS(struct report_settings, cpus) },
	{ 'u', "uid", "USER", "only this user, if a session recorded the context uid",
	  OPTION_STRINGS(struct report_settings, users) },
	{ 0, "begin", "TIME",
	  "only from then: 1.5s after the start, 11:17:01.5, or a date and time",
	  OPTION_STRING(struct report_settings, begin) },
	{ 0, "end", "TIME", "only until then", OPTION_STRING(struct report_settings, end) },
	{},
};

static const struct option_row aggregate_rows[] = {
	{ 0, "table", "EXPR", "aggregates as in a probe, such as 'count(), p99($latency) by $comm'",
	  OPTION_STRING(struct report_settings, aggregate) },
	{},
};

static const struct option_row layout_rows[] = {
	{ 0, "overview", NULL,
	  "say what is there: span, processes, counts by event, losses and gaps",
	  OPTION_FLAG(struct report_settings, overview) },
	{ 0, "style", "STYLE",
	  "calls as in syscalls, columns as in trace, or a profile's table; auto fits the recording",
	  OPTION_CHOICE(struct report_settings, style, styles), .initial = "auto" },
	{ 0, "baseline", "DIR", "compare the profile with this earlier one",
	  OPTION_STRING(struct report_settings, baseline) },
	{ 0, "context", "LIST", "show where each event was recorded: host, boot",
	  OPTION_STRINGS(struct report_settings, contexts), .choices = contexts },
	{},
};

/* What the recordings hold. */
struct contents {
	const struct schema *const *schemas;
	size_t count;
	bool has_calls, has_messages, has_stacks, has_uid;
	bool has_samples, has_others;
};

static struct contents contents_of(const struct reader *reader)
{
	struct contents contents = {};

	contents.schemas = reader_schemas(reader, &contents.count);
	for (size_t i = 0; i < contents.count; i++) {
		const struct schema *schema = contents.schemas[i];

		contents.has_calls |=
			schema->kind == EVENT_CALL_ENTRY || schema->kind == EVENT_CALL_EXIT;
		*(schema_sample_kind(schema) ? &contents.has_samples : &contents.has_others) = true;
		contents.has_messages |= schema->format != NULL;
		for (const struct field *field = schema->fields;
		     field < schema->fields + schema->field_count; field++) {
			contents.has_messages |= field->role == ROLE_VALUE;
			contents.has_stacks |= field->role == ROLE_STACK;
			contents.has_uid |=
				field->role == ROLE_CONTEXT && !strcmp(field->name, "uid");
		}
	}
	return contents;
}

static struct sonde_error *users_parse(struct arena *arena, struct string_list uses,
				       struct id_list *list)
{
	AUTO_VECTOR id_vector uids = {};

	for (const char **user = list_items(arena, uses); *user; user++)
		TRY(user_id_parse(*user, (uint32_t *)vector_push(&uids, 0)));
	*list = (struct id_list){ vector_keep(&uids, arena), uids.count };
	return uses.count && !uids.count ? error_new(ERROR_USAGE, "-u needs a user") : NULL;
}

/* 2026-12-25T11:17:01.5Z as in JSON, or with less: no zone is local, no day is the start's. */
static bool clock_time_parse(const char *text, const struct stream *stream, uint64_t *time)
{
	static const char *const formats[] = {
		"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M",
		"%Y-%m-%d",	     "%H:%M:%S",	  "%H:%M"
	};
	time_t start = (time_t)((stream->start_time + stream->epoch_offset) / NS_PER_S);
	const char *rest = NULL;
	struct tm parts = {}, zone = {};
	int64_t fraction = 0;

	for (size_t i = 0; !rest && i < ARRAY_SIZE(formats); i++) {
		localtime_r(&start, &parts);
		parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
		parts.tm_isdst = -1;
		rest = strptime(text, formats[i], &parts);
	}
	if (rest && *rest == '.')
		for (int64_t unit = NS_PER_S; isdigit((unsigned char)*++rest);)
			fraction += (*rest - '0') * (unit /= 10);

	bool has_zone = rest && *rest;

	if (has_zone)
		rest = strptime(rest, " %z", &zone);
	if (!rest || *rest)
		return false;

	__int128 real = (has_zone ? timegm(&parts) - zone.tm_gmtoff : mktime(&parts));

	real = real * NS_PER_S + fraction - stream->epoch_offset;
	*time = MIN(MAX(real, 0), UINT64_MAX);
	return true;
}

static struct sonde_error *time_parse(const char *option, const char *text,
				      const struct stream *stream, uint64_t *time)
{
	struct option_row row = { .name = option, .unit = NS_PER_S };
	uint64_t since_start;

	if (!text || clock_time_parse(text, stream, time))
		return NULL;

	AUTO_ERROR struct sonde_error *error =
		option_parse_duration(&(struct option_argument){ &row, text, &since_start, NULL });

	if (error)
		return error_new(
			ERROR_USAGE,
			"--%s takes a time since the start (1.5s), a time of day (11:17:01.5) or a "
			"date and time (2026-12-25T11:17:01Z), not '%s'",
			option, text);
	*time = stream->start_time + since_start;
	return NULL;
}

static struct sonde_error *scope_parse(struct invocation *invocation, const struct stream *stream,
				       const struct contents *contents, struct replay_scope *scope)
{
	const struct report_settings *settings = invocation->settings;
	struct arena *arena = invocation->arena;

	*scope = (struct replay_scope){
		.end = UINT64_MAX,
		.names = list_join(arena, settings->calls.lists),
		.only_calls = settings->calls.only_failures || settings->calls.paths.count,
		.min_duration = settings->calls.min_duration,
	};
	if (settings->users.count && !contents->has_uid)
		return error_new(ERROR_USAGE,
				 "the recording does not know its events' users; record with "
				 "'sonde session add-context -k -t uid'");
	TRY(users_parse(arena, settings->users, &scope->uids));
	TRY(ids_parse(arena, "--pid", settings->pids, ID_RECORDED_TASK, &scope->pids));
	TRY(ids_parse(arena, "--tid", settings->tids, ID_RECORDED_TASK, &scope->tids));
	TRY(ids_parse(arena, "--cpu", settings->cpus, ID_CPU, &scope->cpus));
	TRY(time_parse("begin", settings->begin, stream, &scope->begin));
	TRY(time_parse("end", settings->end, stream, &scope->end));
	if (scope->end < scope->begin)
		return error_new(ERROR_USAGE, "--end lies before --begin");
	if (scope->names && !*list_items(arena, settings->calls.lists))
		return error_new(ERROR_USAGE, "-e needs a name");
	return scope_names_check(scope->names ?: "", contents->schemas, contents->count);
}

static struct sonde_error *reader_prepare(struct invocation *invocation, struct reader **reader)
{
	const struct report_settings *settings = invocation->settings;
	struct reader_options options = { .paths = invocation->operands.items,
					  .path_count = invocation->operands.count };

	for (const char **name = list_items(invocation->arena, settings->contexts); *name; name++) {
		if (!strcmp(*name, "host"))
			options.with_host = true;
		else if (!strcmp(*name, "boot"))
			options.with_boot = true;
		else
			return error_new(
				ERROR_USAGE,
				"--context takes host and boot, not '%s'; other contexts are shown "
				"if they were recorded",
				*name);
	}
	return reader_open(&options, reader);
}

/* Whether stacks are weighed, where otherwise events would be shown. */
static bool is_profile(const struct report_settings *settings, const struct contents *contents)
{
	if (settings->output.format != FORMAT_TEXT)
		return format_is_of_stacks(settings->output.format);
	if (settings->style != STYLE_AUTO)
		return settings->style == STYLE_PROFILE;
	return !settings->overview && !settings->aggregate &&
	       (settings->baseline || (contents->has_samples && !contents->has_others));
}

static struct sonde_error *aggregate_check(const struct report_settings *settings)
{
	bool gives_one_number;

	if (!settings->aggregate)
		return settings->table.interval || settings->table.top
			       ? error_new(ERROR_USAGE, "--interval and --top need --table")
			       : NULL;
	if (settings->overview || call_flags_summarise(&settings->calls) || settings->columns.tally)
		return error_new(
			ERROR_USAGE,
			"--table is a summary of its own; leave out --overview, -s, -S and -A");
	TRY(aggregation_check(settings->aggregate, &gives_one_number));
	if (format_is_of_stacks(settings->output.format) && !gives_one_number)
		return error_new(
			ERROR_USAGE,
			"--format %s needs one number for each stack; use count() or sum()",
			output_format_names[settings->output.format]);
	return NULL;
}

static struct sonde_error *settings_check(const struct report_settings *settings,
					  const struct reader *reader,
					  const struct contents *contents)
{
	enum output_format format = settings->output.format;

	TRY(aggregate_check(settings));
	if (settings->overview && format != FORMAT_TEXT && format != FORMAT_JSON)
		return error_new(ERROR_USAGE, "--overview is text or json, not %s",
				 output_format_names[format]);
	if (settings->overview &&
	    (call_flags_summarise(&settings->calls) || settings->columns.tally))
		return error_new(ERROR_USAGE,
				 "--overview is a summary of its own; leave out -s, -S and -A");
	if (format_is_of_stacks(format) && !contents->has_stacks && !settings->aggregate)
		return error_new(ERROR_USAGE, "--format %s needs stacks: record with -K or -U",
				 output_format_names[format]);
	if (is_profile(settings, contents) && !contents->has_stacks && !settings->aggregate)
		return error_new(ERROR_USAGE,
				 "a profile needs stacks: record with --profile, -K or -U");
	if (settings->baseline && (!is_profile(settings, contents) || format == FORMAT_PPROF))
		return error_new(
			ERROR_USAGE,
			"--baseline gives a table of functions, folded stacks or a flamegraph");
	if (format != FORMAT_CTF)
		return NULL;
	if (settings->calls.filter || settings->calls.only_failures ||
	    settings->calls.min_duration || settings->calls.paths.count)
		return error_new(ERROR_USAGE,
				 "ctf keeps entries and exits apart, so --filter, --failure, "
				 "--duration and --path do not apply to it");
	if (reader_origin_count(reader) > 1)
		return error_new(ERROR_USAGE,
				 "a recording is of one machine and run; make a ctf copy of "
				 "each by itself");
	return NULL;
}

static struct sonde_error *chain_choose(struct invocation *invocation,
					const struct contents *contents, struct chain *chain)
{
	const struct report_settings *settings = invocation->settings;
	enum output_format format = settings->output.format;
	const struct call_flags *flags = &settings->calls;
	bool shows_blocked = format == FORMAT_TEXT && !settings->overview && !flags->filter &&
			     !flags->only_failures && !flags->min_duration && !settings->aggregate;

	*chain = (struct chain){
		.filter = flags->filter,
		.selection = settings->columns.selection,
		.summary = call_flags_summarise(flags),
		.with_calls = flags->with_summary,
		.errno_summary = flags->errno_summary,
		.tally = settings->columns.tally,
		.aggregation = { settings->aggregate, settings->table.interval,
				 settings->table.top },
		.warnings = invocation->warnings,
	};

	TRY(call_flags_select(flags, invocation->arena, &chain->call_selection));
	if (contents->has_calls && format != FORMAT_CTF)
		chain->calls = shows_blocked ? CHAIN_CALLS_BLOCKED_TOO : CHAIN_CALLS_JOINED;
	return flags->filter ? filter_check(flags->filter) : NULL;
}

/* Whether a line of progress would be in nobody's way. A pipe may lead to a pager. */
static bool leaves_terminal_free(const struct report_settings *settings, int fd)
{
	bool prints_at_end = !call_flags_show_calls(&settings->calls) || settings->columns.tally ||
			     settings->overview || format_is_of_stacks(settings->output.format) ||
			     (settings->aggregate && !settings->table.interval);
	struct stat status;

	return !fstat(fd, &status) && !S_ISFIFO(status.st_mode) && (prints_at_end || !isatty(fd));
}

static void gaps_warn(const struct totals *totals, const struct warnings *warnings)
{
	for (size_t i = 0; i < MIN(totals->gap_count, GAPS_KEPT); i++)
		reader_warn_gap(&totals->gaps[i], warnings);
	if (totals->gap_count > GAPS_KEPT)
		warn_user(warnings, "incomplete: there are %zu more gaps",
			  totals->gap_count - GAPS_KEPT);
}

static struct sink *overview_open(void *options, struct destination destination)
{
	return overview_sink_new(destination, options);
}

/* Puts the overview in place of the sink that would print the events. */
static void overview_choose(struct invocation *invocation, const struct reader *reader,
			    struct output_options *options)
{
	const struct report_settings *settings = invocation->settings;
	struct overview_options *overview = arena_new(invocation->arena, struct overview_options);
	uint32_t count = reader_origin_count(reader);
	const char **hosts = arena_array(invocation->arena, const char *, count);

	for (uint32_t i = 0; i < count; i++)
		hosts[i] = reader_origin(reader, i)->hostname ?: "";
	*overview =
		(struct overview_options){ settings->output.format == FORMAT_JSON, hosts, count };
	options->sink_new = overview_open;
	options->context = overview;
}

/* The baseline is selected from in the same way as what it is compared with. */
static struct sonde_error *baseline_read(struct invocation *invocation, bool of_samples,
					 struct profile *profile)
{
	const struct report_settings *settings = invocation->settings;
	CLEANUP(reader_free_pointer) struct reader *reader = NULL;
	AUTO_SINK struct sink *sink = profile_baseline_sink_new(profile);
	struct replay_scope scope;
	struct chain chain;
	struct totals totals = {};

	TRY(reader_open(&(struct reader_options){ &settings->baseline, .path_count = 1 }, &reader));

	struct contents contents = contents_of(reader);

	TRY(settings_check(settings, reader, &contents));
	if (contents.has_samples != of_samples)
		return error_new(ERROR_USAGE,
				 "only one of the two was recorded with --profile, and "
				 "times cannot be compared with counts");
	TRY(scope_parse(invocation, reader_stream(reader), &contents, &scope));
	TRY(chain_choose(invocation, &contents, &chain));
	TRY(chain_build(&chain, &sink));
	sink = scope_stage_new(&scope, &totals, sink);
	TRY(reader_replay(reader, sink));
	totals_warn_losses(&totals, invocation->warnings, "record less, or with larger buffers");
	gaps_warn(&totals, invocation->warnings);
	return NULL;
}

static struct sonde_error *report_run(struct invocation *invocation)
{
	struct report_settings *settings = invocation->settings;
	CLEANUP(reader_free_pointer) struct reader *reader = NULL;
	CLEANUP(profile_free_pointer) struct profile *baseline = NULL;
	AUTO_OUTPUT struct output output = {};
	AUTO_SINK struct sink *sink = NULL;
	struct replay_scope scope;
	struct chain chain;
	struct totals totals = {};

	if (!option_given(invocation, "format"))
		TRY(output_format_of(settings->output.path, &settings->output.format));
	TRY(reader_prepare(invocation, &reader));

	struct contents contents = contents_of(reader);
	struct output_options options = {
		.text = columns_text_options(&settings->columns),
		.has_tables = call_flags_summarise(&settings->calls) || settings->columns.tally ||
			      settings->aggregate,
		.is_profile = is_profile(settings, &contents),
		.origin = reader_origin(reader, 0),
		.recording_status_new = recording_status_new,
	};

	options.text.has_messages = contents.has_messages;
	if (settings->style == STYLE_CALLS || (settings->style == STYLE_AUTO && contents.has_calls))
		options.text.style = TEXT_CALLS;
	if (settings->overview)
		overview_choose(invocation, reader, &options);
	TRY(settings_check(settings, reader, &contents));
	TRY(scope_parse(invocation, reader_stream(reader), &contents, &scope));
	TRY(chain_choose(invocation, &contents, &chain));
	if (settings->baseline) {
		options.baseline = baseline = profile_new();
		TRY(error_prefix(baseline_read(invocation, contents.has_samples, baseline),
				 "--baseline"));
	}
	/* Last, so that a report that is refused leaves an old file as it is. */
	TRY(output_open(&output, &settings->output, &options, NULL, &sink));
	TRY(chain_build(&chain, &sink));
	sink = scope_stage_new(&scope, &totals, sink);
	if (leaves_terminal_free(settings, output.destination.fd))
		sink = reader_status_new(reader, sink);

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	struct sonde_error *error = reader_replay(reader, sink);

	totals_warn_losses(&totals, invocation->warnings, "record less, or with larger buffers");
	gaps_warn(&totals, invocation->warnings);
	return error;
}

const struct command report_command = {
	.name = "report",
	.summary = "print, filter and summarise recordings, on any machine",
	.usage = "DIR...",
	.description =
		"Every recording in or below the folders is read, and all are merged by real time. "
		"In the style of calls, -T shows the monotonic clock, as it does in 'sonde syscalls'.",
	.examples =
		(const struct example[]){
			{ "sonde report run1 --overview", "What does it hold?" },
			{ "sonde report run1 --failure -e %file", "Which file calls failed?" },
			{ "sonde report run1 -s --begin 2s --end 3s",
			  "What went on in the third second?" },
			{ "sonde report run1 -e read --table 'count(), p99($latency) by $comm'",
			  "Who read how often, and how slowly?" },
			{ "sonde report run1 --format perfetto -o run1.json",
			  "Look at it in ui.perfetto.dev." },
			{ "sonde report after --baseline before -o change.html",
			  "What changed between two profiles?" },
			{ "sonde report web1 web2 --context host --format json",
			  "Merge the recordings of two machines." },
			{},
		},
	.groups =
		(const struct option_group[]){
			{ "Calls and events", call_rows, offsetof(struct report_settings, calls) },
			{ "Whose and when", scope_rows, 0 },
			{ "Aggregates", aggregate_rows, 0 },
			{ "Aggregates", table_rows, offsetof(struct report_settings, table) },
			{ "Lines", selection_rows, offsetof(struct report_settings, columns) },
			{ "Lines", column_rows, offsetof(struct report_settings, columns) },
			{ "Layout", layout_rows, 0 },
			{ "Output", output_rows, offsetof(struct report_settings, output) },
			{},
		},
	.settings_size = sizeof(struct report_settings),
	.min_operands = 1,
	.max_operands = OPERANDS_ANY,
	.run = report_run,
};
