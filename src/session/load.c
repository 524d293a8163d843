/* Turns a saved session into requests. */
#include "session/load.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "session/context.h"
#include "session/registry.h"
#include "session/rule.h"

const char *const saved_kinds[RULE_KIND_COUNT] = {
	[RULE_ANY] = "ALL",
	[RULE_TRACEPOINT] = "TRACEPOINT",
	[RULE_SYSCALL] = "SYSCALL",
	[RULE_PROBE] = "PROBE",
	[RULE_FUNCTION] = "FUNCTION",
	[RULE_FUNCTION_ENTRY] = "FUNCTION_ENTRY",
	[RULE_USERSPACE] = "USERSPACE_PROBE",
	[RULE_SPEC] = "NOOP",
};

const struct saved_setting saved_settings[] = {
	{ "subbuffer_size", offsetof(struct channel_settings, subbuf_size) },
	{ "subbuffer_count", offsetof(struct channel_settings, subbuf_count) },
	{ "switch_timer_interval", offsetof(struct channel_settings, switch_timer) },
	{ "read_timer_interval", offsetof(struct channel_settings, read_timer) },
	{ "monitor_timer_interval", offsetof(struct channel_settings, monitor_timer) },
	{ "tracefile_size", offsetof(struct channel_settings, file_size) },
	{ "tracefile_count", offsetof(struct channel_settings, file_count) },
	{},
};

/*
 * The readers of values note the first fault here and go on, so that their callers need not check.
 */
struct session_reader {
	struct arena *arena;
	const struct warnings *warnings;
	VECTOR(struct request) requests;
	struct sonde_error *error;
};

static void fault_note(struct session_reader *reader, const struct xml_node *node,
		       const char *problem)
{
	if (!reader->error)
		reader->error = error_new(ERROR_CORRUPT, "line %lu: <%s> %s", node->line, node->tag,
					  problem);
}

static const char *text_at(const struct xml_node *node, const char *path)
{
	node = xml_find(node, path);
	return node && *node->text ? node->text : NULL;
}

static const char *text_needed(struct session_reader *reader, const struct xml_node *node,
			       const char *path)
{
	const char *text = text_at(node, path);

	if (!text)
		fault_note(reader, node, arena_printf(reader->arena, "has no <%s>", path));
	return text ?: "";
}

static uint64_t number_at(struct session_reader *reader, const struct xml_node *node,
			  const char *path)
{
	const char *text = text_at(node, path) ?: "0";
	char *end;

	errno = 0;

	uint64_t number = strtoull(text, &end, 10);

	if (!isdigit((uint8_t)*text) || *end || errno)
		fault_note(reader, xml_find(node, path), "is not a number");
	return number;
}

/* LTTng writes "no limit" as 0 or as the largest number. */
static uint64_t limit_at(struct session_reader *reader, const struct xml_node *node,
			 const char *path)
{
	uint64_t number = number_at(reader, node, path);

	return number > INT64_MAX ? 0 : number;
}

/* Gives the index of the element's text in `choices`. */
static size_t choice_at(struct session_reader *reader, const struct xml_node *node,
			const char *path, const char *const *choices, size_t count, size_t absent)
{
	const char *text = text_at(node, path);

	for (size_t i = 0; text && i < count; i++)
		if (!strcmp(text, choices[i]))
			return i;
	if (text)
		fault_note(reader, xml_find(node, path),
			   arena_printf(reader->arena, "cannot be '%s'", text));
	return absent;
}

static bool flag_at(struct session_reader *reader, const struct xml_node *node, const char *path,
		    bool absent)
{
	static const char *const flags[] = { "false", "true", "0", "1" };

	return choice_at(reader, node, path, flags, ARRAY_SIZE(flags), absent) % 2;
}

static void request_add(struct session_reader *reader, struct request request)
{
	request.is_replayed = true;
	vector_push(&reader->requests, request);
}

static const char *place_read(struct session_reader *reader, const struct xml_node *event,
			      enum rule_kind kind)
{
	const struct xml_node *attributes = xml_find(event, "attributes");
	const struct xml_node *place = attributes ? attributes->children : NULL;
	const char *symbol = text_at(place, "symbol_name");
	uint64_t offset = number_at(reader, place, "offset");

	if (!place) {
		fault_note(reader, event, "has no <attributes>");
		return NULL;
	}
	if (kind == RULE_USERSPACE) {
		struct user_location user = { text_needed(reader, place, "binary_path"),
					      text_at(place, "provider_name"), NULL };

		user.name =
			text_needed(reader, place, user.provider ? "probe_name" : "function_name");
		return user_location_text(reader->arena, user);
	}
	if (!symbol)
		return text_needed(reader, place, "address");
	return offset ? arena_printf(reader->arena, "%s+%" PRIu64, symbol, offset) : symbol;
}

static enum rule_kind kind_read(struct session_reader *reader, const struct xml_node *event)
{
	const char *type = text_at(event, "type") ?: "";

	if (!strcmp(type, "KPROBE") || !strcmp(type, "KRETPROBE"))
		return !strcmp(type, "KPROBE") ? RULE_PROBE : RULE_FUNCTION;
	return choice_at(reader, event, "type", saved_kinds, RULE_KIND_COUNT, RULE_TRACEPOINT);
}

static void event_read(struct session_reader *reader, const struct xml_node *event,
		       const char *channel)
{
	struct request request = { VERB_ENABLE_EVENT,
				   channel,
				   text_at(event, "name") ?: "*",
				   .kind = kind_read(reader, event),
				   .filter = text_at(event, "filter"),
				   .is_disabled = !flag_at(reader, event, "enabled", true) };

	request.all = request.kind == RULE_ANY && !strcmp(request.names, "*");
	if (request.kind > RULE_SYSCALL)
		request.location = place_read(reader, event, request.kind);
	if (xml_find(event, "exclusions/exclusion"))
		fault_note(reader, event, "has exclusions, which the kernel domain does not take");
	request_add(reader, request);
}

static const char *counter_read(struct session_reader *reader, const struct xml_node *perf)
{
	struct perf_counter saved = { text_needed(reader, perf, "name"),
				      MIN(number_at(reader, perf, "type"), UINT32_MAX),
				      number_at(reader, perf, "config") };
	const char *name = perf_counter_context(reader->arena, &saved);

	if (!name)
		fault_note(reader, perf, "has the type and config of no known counter");
	return name ?: "";
}

static const char *context_read(struct session_reader *reader, const struct xml_node *context)
{
	if (xml_find(context, "perf"))
		return counter_read(reader, xml_find(context, "perf"));

	char *name = arena_strdup(reader->arena, text_needed(reader, context, "type"));

	for (char *at = name; *at; at++)
		*at = (char)tolower((uint8_t)*at);
	if (starts_with(name, "callstack_"))
		name[strlen("callstack")] = '-';
	return name;
}

static void channel_read(struct session_reader *reader, const struct xml_node *channel)
{
	static const char *const modes[] = { "DISCARD", "OVERWRITE" };
	static const char *const outputs[] = { "SPLICE", "MMAP" };
	const struct xml_node *events = xml_find(channel, "events");
	const struct xml_node *contexts = xml_find(channel, "contexts");
	const char *name = text_needed(reader, channel, "name");
	struct channel_settings settings = {
		.mode = choice_at(reader, channel, "overwrite_mode", modes, 2, 0) ? LOSS_OVERWRITE
										  : LOSS_DISCARD,
		.is_mmap = choice_at(reader, channel, "output_type", outputs, 2, 0),
	};

	for (const struct saved_setting *setting = saved_settings; setting->tag; setting++)
		*(uint64_t *)((char *)&settings + setting->offset) =
			number_at(reader, channel, setting->tag);
	request_add(reader, (struct request){ VERB_ENABLE_CHANNEL, name, .settings = settings });
	xml_for_each(event, events)
		event_read(reader, event, name);
	xml_for_each(context, contexts)
		request_add(reader, (struct request){ VERB_ADD_CONTEXT, name,
						      .names = context_read(reader, context) });
	if (!flag_at(reader, channel, "enabled", true))
		request_add(reader, (struct request){ VERB_DISABLE_CHANNEL, .channel = name });
}

/* Each id has a request of its own, so that one whose process has ended can fail alone. */
static void ids_read(struct session_reader *reader, const struct xml_node *values,
		     enum attribute attribute)
{
	request_add(reader, (struct request){ VERB_UNTRACK, .all = true, .attribute = attribute });
	xml_for_each(value, values)
		if (value->children)
			request_add(reader, (struct request){ VERB_TRACK, .attribute = attribute,
							      .names = value->children->text });
}

static void trackers_read(struct session_reader *reader, const struct xml_node *domain)
{
	const struct xml_node *trackers = xml_find(domain, "process_attr_trackers");
	const struct xml_node *targets = xml_find(domain, "trackers/pid_tracker/targets");

	/* LTTng wrote this before its version 2.12. */
	if (targets)
		ids_read(reader, targets, ATTRIBUTE_PID);
	xml_for_each(tracker, trackers) {
		enum attribute attribute = 0;

		while (attribute < ATTRIBUTE_COUNT &&
		       strcmp(tracker->tag, arena_printf(reader->arena, "%s" TRACKER_SUFFIX,
							 attribute_names[attribute])) != 0)
			attribute++;
		if (attribute == ATTRIBUTE_COUNT)
			fault_note(reader, tracker, "tracks what sonde cannot");
		else
			ids_read(reader, xml_find(tracker, "process_attr_values"), attribute);
	}
}

static void domain_read(struct session_reader *reader, const struct xml_node *domain,
			const char *session)
{
	const struct xml_node *channels = xml_find(domain, "channels");
	const char *type = text_needed(reader, domain, "type");

	if (strcmp(type, "KERNEL") == 0) {
		xml_for_each(channel, channels)
			channel_read(reader, channel);
		trackers_read(reader, domain);
	} else if (xml_find(channels, "channel")) {
		warn_user(reader->warnings,
			  "the %s domain of session '%s' is left out: sonde has only the kernel's",
			  type, session);
	}
}

static const char *path_read(struct session_reader *reader, const struct xml_node *output)
{
	const struct xml_node *relay = xml_find(output, "consumer_output/destination/net_output");
	const char *path = text_at(output, "consumer_output/destination/path");

	if (relay)
		fault_note(reader, relay,
			   "needs a relay daemon; give a folder with --override-url");
	if (path)
		reader->error = error_first(reader->error, path_anchor(reader->arena, &path));
	return flag_at(reader, output, "consumer_output/enabled", true) ? path : NULL;
}

static void output_read(struct session_reader *reader, const struct xml_node *session,
			const char *override, struct session_options *options)
{
	const struct xml_node *output = xml_find(
		session, options->is_snapshot ? "output/snapshot_outputs/output" : "output");
	const struct xml_node *schedules = xml_find(session, "attributes/rotation_schedules");
	struct request rotation = { VERB_ENABLE_ROTATION,
				    .period = limit_at(reader, schedules, "periodic/time_us"),
				    .size = limit_at(reader, schedules, "size_threshold/bytes") };
	const char *path = override ?: path_read(reader, output);

	if (!options->is_snapshot)
		options->path = path;
	else if (path)
		request_add(reader,
			    (struct request){ VERB_ADD_OUTPUT, .names = text_at(output, "name"),
					      .location = path,
					      .size = limit_at(reader, output, "max_size") });
	if (rotation.period || rotation.size)
		request_add(reader, rotation);
}

struct sonde_error *saved_session_read(struct arena *arena, const struct xml_node *node,
				       const char *output, const struct warnings *warnings,
				       struct saved_session *saved)
{
	struct session_reader reader = { arena, .warnings = warnings };
	const struct xml_node *domains = xml_find(node, "domains");
	struct session_options options = {
		text_needed(&reader, node, "name"),
		.is_snapshot = flag_at(&reader, node, "attributes/snapshot_mode", false),
	};

	output_read(&reader, node, output, &options);
	xml_for_each(domain, domains)
		domain_read(&reader, domain, options.name);
	if (flag_at(&reader, node, "started", false))
		request_add(&reader, (struct request){ .verb = VERB_START });
	*saved = (struct saved_session){ options, vector_keep(&reader.requests, arena),
					 reader.requests.count };
	vector_free(&reader.requests);
	return reader.error;
}

struct sonde_error *saved_file_read(struct arena *arena, const char *path,
				    const struct xml_node **sessions)
{
	AUTO_BUFFER struct buffer bytes = {};

	TRY(file_read(AT_FDCWD, path, SAVED_SIZE_MAX, &bytes));
	TRY(error_prefix(xml_parse(arena, &bytes, sessions), "%s", path));
	if (strcmp((*sessions)->tag, "sessions") != 0)
		return error_new(ERROR_CORRUPT, "%s holds <%s>, and not saved <sessions>", path,
				 (*sessions)->tag);
	return NULL;
}
