/* The subcommands of `sonde session` that choose what is recorded. */
#include "base/clock.h"
#include "base/text.h"
#include "lists.h"
#include "session.h"
#include "session/channel.h"
#include "session/load.h"

/* A row's `min` is the kind, mode or attribute that it stands for. */
#define STANDS_FOR(function, value) OPTION_CALLBACK(function), .min = (value)

static struct sonde_error *kind_parse(const struct option_argument *argument)
{
	struct request *request = &((struct session_settings *)argument->field)->request;

	if (request->kind != RULE_ANY)
		return error_new(ERROR_USAGE, "cannot go with --%s: give one kind of event",
				 rule_kind_names[request->kind]);
	request->kind = argument->row->min;
	request->location = argument->text;
	return NULL;
}

static struct sonde_error *mode_parse(const struct option_argument *argument)
{
	((struct session_settings *)argument->field)->request.settings.mode = argument->row->min;
	return NULL;
}

static struct sonde_error *tracked_parse(const struct option_argument *argument)
{
	const char **ids = &((struct session_settings *)argument->field)->ids[argument->row->min];

	*ids = arena_printf(argument->arena, "%s,%s", *ids ?: "", argument->text ?: "");
	return NULL;
}

struct sonde_error *option_parse_microseconds(const struct option_argument *argument)
{
	uint64_t *field = argument->field;

	TRY(option_parse_duration(argument));
	*field = (*field + NS_PER_US - 1) / NS_PER_US;
	return NULL;
}

static struct sonde_error *channels_run(struct invocation *invocation)
{
	struct session_settings *settings = invocation->settings;
	bool enables = invocation->command == &session_enable_channel_command;

	for (const char **name = list_split(invocation->arena, invocation->operands.items[0]);
	     *name; name++) {
		settings->request.channel = *name;
		TRY(session_send(invocation, enables ? VERB_ENABLE_CHANNEL : VERB_DISABLE_CHANNEL));
	}
	return settings->request.channel ? NULL : error_new(ERROR_USAGE, "expected a name");
}

static struct sonde_error *names_take(struct invocation *invocation)
{
	struct request *request = &((struct session_settings *)invocation->settings)->request;

	if (request->location && (request->all || !invocation->operands.count))
		return error_new(ERROR_USAGE, "expected a name for the event, as in --%s %s NAME",
				 rule_kind_names[request->kind], request->location);
	if (request->all == !!invocation->operands.count)
		return error_new(ERROR_USAGE, "expected either the names of events or -a");
	request->names = list_join(invocation->arena, invocation->operands) ?: "";
	return NULL;
}

static struct sonde_error *enable_event_run(struct invocation *invocation)
{
	struct request *request = &((struct session_settings *)invocation->settings)->request;

	TRY(names_take(invocation));
	TRY(location_anchor(invocation->arena, request->kind, &request->location));
	return session_send(invocation, VERB_ENABLE_EVENT);
}

static struct sonde_error *disable_event_run(struct invocation *invocation)
{
	TRY(names_take(invocation));
	return session_send(invocation, VERB_DISABLE_EVENT);
}

static struct sonde_error *add_context_run(struct invocation *invocation)
{
	struct session_settings *settings = invocation->settings;

	if (settings->lists) {
		for (const char **name = context_names(invocation->arena); *name; name++)
			if (session_xml(invocation))
				context_write(session_xml(invocation), *name);
			else
				puts(*name);
		return NULL;
	}
	if (!settings->types.count)
		return error_new(ERROR_USAGE, "expected --type; --list shows the types");
	settings->request.names = list_join(invocation->arena, settings->types);
	return session_send(invocation, VERB_ADD_CONTEXT);
}

static struct sonde_error *track_run(struct invocation *invocation)
{
	struct session_settings *settings = invocation->settings;
	enum verb verb = invocation->command == &session_track_command ? VERB_TRACK : VERB_UNTRACK;

	for (enum attribute attribute = 0; attribute < ATTRIBUTE_COUNT; attribute++) {
		if (!settings->ids[attribute])
			continue;
		settings->request.attribute = attribute;
		settings->request.names = settings->ids[attribute];
		TRY(session_send(invocation, verb));
	}
	if (!settings->request.names)
		return error_new(ERROR_USAGE, "expected --pid, --vpid, --uid or --gid");
	return NULL;
}

static const struct option_row channel_rows[] = {
	{ 'c', "channel", "NAME", "the channel, if not channel0",
	  OPTION_STRING(struct session_settings, request.channel) },
	{},
};

static const char *const transports[] = { "splice", "mmap", NULL };

static const struct option_row enable_channel_rows[] = {
	{ 0, "discard", NULL, "when the buffer is full, drop and count new events",
	  STANDS_FOR(mode_parse, LOSS_DISCARD) },
	{ 0, "overwrite", NULL, "drop the oldest instead (the default with --snapshot)",
	  STANDS_FOR(mode_parse, LOSS_OVERWRITE) },
	{ 0, "subbuf-size", "SIZE", "a CPU's buffer is this size times --num-subbuf",
	  OPTION_SIZE(struct session_settings, request.settings.subbuf_size, 1, BIT(30)),
	  .initial = "1M" },
	{ 0, "num-subbuf", "N", "see --subbuf-size",
	  OPTION_INTEGER(struct session_settings, request.settings.subbuf_count, 1, BIT(18)),
	  .initial = "4" },
	{ 'C', "tracefile-size", "SIZE", "start a new file for a CPU at this size",
	  OPTION_SIZE(struct session_settings, request.settings.file_size, 0, BIT(60)) },
	{ 'W', "tracefile-count", "N", "keep only so many of those files",
	  OPTION_INTEGER(struct session_settings, request.settings.file_count, 0, UINT32_MAX) },
	{ 0, "switch-timer", "TIME", "have each event in its file within this time",
	  OPTION_MICROSECONDS(request.settings.switch_timer) },
	{ 0, "read-timer", "TIME", NULL, OPTION_MICROSECONDS(request.settings.read_timer) },
	{ 0, "monitor-timer", "TIME", NULL, OPTION_MICROSECONDS(request.settings.monitor_timer) },
	{ 0, "output", "TYPE", NULL,
	  OPTION_CHOICE(struct session_settings, request.settings.is_mmap, transports) },
	{ 0, "buffers-global", NULL, NULL, OPTION_FLAG(struct session_settings, is_ignored) },
	{},
};

static const struct option_row enable_event_rows[] = {
	{ 0, "tracepoint", NULL, "tracepoints, by name or glob (the default)",
	  STANDS_FOR(kind_parse, RULE_TRACEPOINT) },
	{ 0, "syscall", NULL, "system calls, by name or glob",
	  STANDS_FOR(kind_parse, RULE_SYSCALL) },
	{ 0, "probe", "LOC", "a kernel ADDRESS, SYMBOL or SYMBOL+OFFSET",
	  STANDS_FOR(kind_parse, RULE_PROBE) },
	{ 0, "function", "LOC", "a kernel function, as NAME_entry and NAME_exit",
	  STANDS_FOR(kind_parse, RULE_FUNCTION) },
	{ 0, "function:entry", "SYMBOL", "a kernel function's entry alone",
	  STANDS_FOR(kind_parse, RULE_FUNCTION_ENTRY) },
	{ 0, "userspace-probe", "PATH:NAME", "[elf:]PATH:SYMBOL or sdt:PATH:PROVIDER:NAME",
	  STANDS_FOR(kind_parse, RULE_USERSPACE) },
	{ 0, "spec", "PROBE", "a probe as 'sonde trace' takes it",
	  STANDS_FOR(kind_parse, RULE_SPEC) },
	{ 'a', "all", NULL, "all tracepoints and system calls, or all of the kind given",
	  OPTION_FLAG(struct session_settings, request.all) },
	{ 'f', "filter", "EXPR", "only where this holds, in LTTng's syntax",
	  OPTION_STRING(struct session_settings, request.filter) },
	{},
};

static const struct option_row disable_event_rows[] = {
	{ 0, "tracepoint", NULL, "only tracepoints", STANDS_FOR(kind_parse, RULE_TRACEPOINT) },
	{ 0, "syscall", NULL, "only system calls", STANDS_FOR(kind_parse, RULE_SYSCALL) },
	{ 0, "probe", NULL, "only --probe events", STANDS_FOR(kind_parse, RULE_PROBE) },
	{ 0, "function", NULL, "only --function events", STANDS_FOR(kind_parse, RULE_FUNCTION) },
	{ 0, "function:entry", NULL, "only --function:entry events",
	  STANDS_FOR(kind_parse, RULE_FUNCTION_ENTRY) },
	{ 0, "userspace-probe", NULL, "only --userspace-probe events",
	  STANDS_FOR(kind_parse, RULE_USERSPACE) },
	{ 0, "spec", NULL, "only --spec events", STANDS_FOR(kind_parse, RULE_SPEC) },
	{ 'a', "all-events", NULL, "all events, or all of the kind given",
	  OPTION_FLAG(struct session_settings, request.all) },
	{},
};

static const struct option_row add_context_rows[] = {
	{ 't', "type", "CONTEXT", "a field to add to every event; may be repeated",
	  OPTION_STRINGS(struct session_settings, types) },
	{ 'c', "channel", "NAME", "the channel, if not all of them",
	  OPTION_STRING(struct session_settings, request.channel) },
	{ 0, "list", NULL, "list the types", OPTION_FLAG(struct session_settings, lists) },
	{},
};

#define IDS(attribute) STANDS_FOR(tracked_parse, attribute), .is_optional = true

static const struct option_row track_rows[] = {
	{ 'p', "pid", "PID,...", "processes", IDS(ATTRIBUTE_PID) },
	{ 0, "vpid", "PID,...", "processes, by their ids in their own namespaces",
	  IDS(ATTRIBUTE_VPID) },
	{ 0, "uid", "USER,...", "users", IDS(ATTRIBUTE_UID) },
	{ 0, "gid", "GROUP,...", "groups", IDS(ATTRIBUTE_GID) },
	{ 'a', "all", NULL, "all ids, of the attributes that are named without any",
	  OPTION_FLAG(struct session_settings, request.all) },
	{},
};

#define GROUPS(...)                                                                                \
	SESSION_SETTINGS, .groups = (const struct option_group[])                                  \
	{                                                                                          \
		__VA_ARGS__, { "Session", session_rows, 0 }, { "Domain", domain_rows, 0 },         \
		{                                                                                  \
		}                                                                                  \
	}

const struct command session_enable_channel_command = {
	.name = "enable-channel",
	.summary = "add a channel, with buffers and files of its own",
	EXAMPLE("sonde session enable-channel -k busy --subbuf-size 8M -C 100M -W 10",
		"Keep the newest gigabyte for each CPU."),
	.usage = "NAME[,NAME]...",
	GROUPS({ "Options", enable_channel_rows, 0 }),
	.min_operands = 1,
	.max_operands = 1,
	.run = channels_run,
};

const struct command session_disable_channel_command = {
	.name = "disable-channel",
	.summary = "pause a channel, until enable-channel names it again",
	EXAMPLE("sonde session disable-channel -k busy", "Record nothing more in one channel."),
	.usage = "NAME[,NAME]...",
	SESSION_SETTINGS,
	.groups = (const struct option_group[]){ { "Session", session_rows, 0 },
						 { "Domain", domain_rows, 0 },
						 {} },
	.min_operands = 1,
	.max_operands = 1,
	.run = channels_run,
};

static const struct example enable_event_examples[] = {
	{ "sonde session enable-event -k sched_switch -f 'next_comm == \"nginx*\"'",
	  "When does nginx get a CPU?" },
	{ "sonde session enable-event -k --syscall openat,close", "Record two system calls." },
	{ "sonde session enable-event -k --function do_unlinkat gone",
	  "Record a kernel function as gone_entry and gone_exit." },
	{ "sonde session enable-event --spec 'c:malloc (arg1 > 1MiB) arg1' big",
	  "Use the whole probe language." },
	{},
};

const struct command session_enable_event_command = {
	.name = "enable-event",
	.summary = "record events, from now on or from the start",
	.usage = "[EVENT[,EVENT]...]",
	.examples = enable_event_examples,
	GROUPS({ "Options", enable_event_rows, 0 }, { "Channel", channel_rows, 0 }),
	.max_operands = OPERANDS_ANY,
	.run = enable_event_run,
};

const struct command session_disable_event_command = {
	.name = "disable-event",
	.summary = "take back an enable-event",
	EXAMPLE("sonde session disable-event -k --syscall openat",
		"Stop recording one system call."),
	.usage = "[EVENT[,EVENT]...]",
	GROUPS({ "Options", disable_event_rows, 0 }, { "Channel", channel_rows, 0 }),
	.max_operands = OPERANDS_ANY,
	.run = disable_event_run,
};

const struct command session_add_context_command = {
	.name = "add-context",
	.summary = "add fields about the current thread to every event",
	EXAMPLE("sonde session add-context -k -t pid -t procname", "Say whose each event is."),
	GROUPS({ "Options", add_context_rows, 0 }),
	.run = add_context_run,
};

const struct command session_track_command = {
	.name = "track",
	.summary = "record only some processes, users or groups",
	EXAMPLE("sonde session track -k --pid 1234", "Record one process alone."),
	GROUPS({ "Options", track_rows, 0 }),
	.run = track_run,
};

const struct command session_untrack_command = {
	.name = "untrack",
	.summary = "take processes, users or groups off those tracked",
	EXAMPLE("sonde session untrack -k --pid 1234", "Stop recording a tracked process."),
	GROUPS({ "Options", track_rows, 0 }),
	.run = track_run,
};
