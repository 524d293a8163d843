/* Turns requests and replies into bytes and back. */
#include "session/protocol.h"

#include "base/json.h"
#include "base/memory.h"

const char *const verb_names[] = {
	[VERB_ENABLE_CHANNEL] = "enable-channel",
	[VERB_ENABLE_EVENT] = "enable-event",
	[VERB_DISABLE_EVENT] = "disable-event",
	[VERB_ADD_CONTEXT] = "add-context",
	[VERB_TRACK] = "track",
	[VERB_UNTRACK] = "untrack",
	[VERB_START] = "start",
	[VERB_STOP] = "stop",
	[VERB_DESTROY] = "destroy",
	[VERB_ROTATE] = "rotate",
	[VERB_SNAPSHOT] = "snapshot",
	[VERB_SUMMARY] = "summary",
	[VERB_STATUS] = "status",
	[VERB_LOCATE] = "locate",
	[VERB_DISABLE_CHANNEL] = "disable-channel",
	[VERB_CLEAR] = "clear",
	[VERB_REGENERATE_METADATA] = "metadata",
	[VERB_REGENERATE_DUMP] = "statedump",
	[VERB_ENABLE_ROTATION] = "enable-rotation",
	[VERB_DISABLE_ROTATION] = "disable-rotation",
	[VERB_ADD_OUTPUT] = "add-output",
	[VERB_LIST_OUTPUT] = "list-output",
	[VERB_DELETE_OUTPUT] = "del-output",
	[VERB_DOMAINS] = "domains",
	[VERB_SAVE] = "save",
	[VERB_FOLLOW] = "follow",
	NULL,
};

const char *const rule_kind_names[] = {
	[RULE_ANY] = "any",
	[RULE_TRACEPOINT] = "tracepoint",
	[RULE_SYSCALL] = "syscall",
	[RULE_PROBE] = "probe",
	[RULE_FUNCTION] = "function",
	[RULE_FUNCTION_ENTRY] = "function:entry",
	[RULE_USERSPACE] = "userspace-probe",
	[RULE_SPEC] = "spec",
	NULL,
};

const char *const attribute_names[] = { "pid", "vpid", "uid", "gid", NULL };
static const char *const loss_mode_names[] = { "default", "discard", "overwrite", NULL };

enum key_type {
	KEY_TEXT,
	KEY_FLAG,
	KEY_NUMBER,
	KEY_CHOICE
};

#define KEY(name, type, member, choices)                                                           \
	{                                                                                          \
		name, type, offsetof(struct request, member), choices                              \
	}

static const struct key {
	const char *name;
	enum key_type type;
	size_t offset;
	const char *const *choices;
} request_keys[] = {
	KEY("verb", KEY_CHOICE, verb, verb_names),
	KEY("channel", KEY_TEXT, channel, NULL),
	KEY("names", KEY_TEXT, names, NULL),
	KEY("all", KEY_FLAG, all, NULL),
	KEY("kind", KEY_CHOICE, kind, rule_kind_names),
	KEY("location", KEY_TEXT, location, NULL),
	KEY("filter", KEY_TEXT, filter, NULL),
	KEY("attribute", KEY_CHOICE, attribute, attribute_names),
	KEY("subbuf_size", KEY_NUMBER, settings.subbuf_size, NULL),
	KEY("subbuf_count", KEY_NUMBER, settings.subbuf_count, NULL),
	KEY("file_size", KEY_NUMBER, settings.file_size, NULL),
	KEY("file_count", KEY_NUMBER, settings.file_count, NULL),
	KEY("mode", KEY_CHOICE, settings.mode, loss_mode_names),
	KEY("switch_timer", KEY_NUMBER, settings.switch_timer, NULL),
	KEY("read_timer", KEY_NUMBER, settings.read_timer, NULL),
	KEY("monitor_timer", KEY_NUMBER, settings.monitor_timer, NULL),
	KEY("is_mmap", KEY_FLAG, settings.is_mmap, NULL),
	KEY("pids", KEY_TEXT, target.pids, NULL),
	KEY("unit", KEY_TEXT, target.unit, NULL),
	KEY("container", KEY_TEXT, target.container, NULL),
	KEY("cgroup", KEY_TEXT, target.cgroup, NULL),
	KEY("no_inherit", KEY_FLAG, target.no_inherit, NULL),
	KEY("probes_all", KEY_FLAG, target.probes_all, NULL),
	KEY("duration", KEY_NUMBER, target.duration, NULL),
	KEY("size", KEY_NUMBER, size, NULL),
	KEY("period", KEY_NUMBER, period, NULL),
	KEY("is_disabled", KEY_FLAG, is_disabled, NULL),
	KEY("is_replayed", KEY_FLAG, is_replayed, NULL),
	KEY("as_xml", KEY_FLAG, as_xml, NULL),
};

static json_t *text_pack(const char *text)
{
	AUTO_BUFFER struct buffer wide = {};

	if (!text)
		return json_null();
	for (const uint8_t *byte = (const uint8_t *)text; *byte; byte++) {
		if (*byte >= 0x80)
			buffer_add_char(&wide, (char)(0xc0 | *byte >> 6));
		buffer_add_char(&wide, (char)(*byte >= 0x80 ? *byte & 0xbf : *byte));
	}
	return json_string(buffer_string(&wide));
}

/* jansson has checked that the string is UTF-8 and holds no NUL. */
static bool text_unpack(struct arena *arena, const json_t *value, const char **text)
{
	const uint8_t *wide = (const uint8_t *)json_string_value(value);
	char *out;

	*text = NULL;
	if (!wide)
		return json_is_null(value);
	*text = out = arena_alloc(arena, json_string_length(value) + 1);
	for (; *wide; wide += 1 + (*wide >= 0x80)) {
		if (*wide > 0xc3)
			return false;
		*out++ = (char)(*wide >= 0x80 ? *wide << 6 | (wide[1] & 0x3f) : *wide);
	}
	return true;
}

static void message_format(json_t *message, struct buffer *out)
{
	json_put(message, "version", json_integer(PROTOCOL_VERSION));

	json_add_line(out, json_incref(message));
}

static struct sonde_error *message_parse(const void *bytes, size_t size, size_t limit,
					 json_t **message)
{
	json_error_t why;

	if (size > limit)
		return error_new(ERROR_CORRUPT, "a control message may be at most %zu bytes long",
				 limit);
	*message = json_loadb(size ? bytes : "", size, JSON_REJECT_DUPLICATES, &why);
	if (!*message)
		return error_new(ERROR_CORRUPT, "a control message is not JSON, at byte %d",
				 why.position);
	if (json_integer_value(json_object_get(*message, "version")) != PROTOCOL_VERSION)
		return error_new(ERROR_CORRUPT,
				 "a control message is not of version %d; use the sonde that "
				 "created the session",
				 PROTOCOL_VERSION);
	return NULL;
}

static json_t *key_pack(const struct key *key, const void *member)
{
	switch (key->type) {
	case KEY_TEXT:
		return text_pack(*(const char *const *)member);
	case KEY_FLAG:
		return json_boolean(*(const bool *)member);
	case KEY_NUMBER:
		return json_integer(*(const json_int_t *)member);
	default:
		return json_string(key->choices[*(const unsigned *)member]);
	}
}

static bool key_unpack(struct arena *arena, const struct key *key, const json_t *value,
		       void *member)
{
	switch (key->type) {
	case KEY_TEXT:
		return text_unpack(arena, value, member);
	case KEY_FLAG:
		*(bool *)member = json_is_true(value);
		return json_is_boolean(value);
	case KEY_NUMBER:
		*(uint64_t *)member = json_integer_value(value);
		return json_is_integer(value) && json_integer_value(value) >= 0;
	default:
		for (unsigned i = 0; json_is_string(value) && key->choices[i]; i++) {
			if (!strcmp(key->choices[i], json_string_value(value))) {
				*(unsigned *)member = i;
				return true;
			}
		}
		return false;
	}
}

void request_format(const struct request *request, struct buffer *out)
{
	AUTO_JSON json_t *message = json_object();

	for (const struct key *key = request_keys; key < request_keys + ARRAY_SIZE(request_keys);
	     key++)
		json_put(message, key->name, key_pack(key, (const char *)request + key->offset));
	message_format(message, out);
}

struct sonde_error *request_parse(struct arena *arena, const void *bytes, size_t size,
				  struct request *request)
{
	AUTO_JSON json_t *message = NULL;

	*request = (struct request){};
	TRY(message_parse(bytes, size, REQUEST_SIZE_MAX, &message));
	if (!json_object_get(message, "verb"))
		return error_new(ERROR_CORRUPT, "a request has no verb");
	for (const struct key *key = request_keys; key < request_keys + ARRAY_SIZE(request_keys);
	     key++) {
		const json_t *value = json_object_get(message, key->name);

		if (value && !key_unpack(arena, key, value, (char *)request + key->offset))
			return error_new(ERROR_CORRUPT, "a request has a bad '%s'", key->name);
	}
	return NULL;
}

void reply_format(const struct reply *reply, struct buffer *out)
{
	AUTO_JSON json_t *message = json_object();
	const struct sonde_error *error = reply->error;
	json_t *warnings = json_array();

	json_put(message, "text", text_pack(reply->text ?: ""));
	json_put(message, "warnings", warnings);
	for (size_t i = 0; i < reply->warning_count; i++)
		json_push(warnings, text_pack(reply->warnings[i]));
	if (error)
		json_put(message, "error",
			 json_pack("{si so so si si}", "code", error->code, "message",
				   text_pack(error->message), "source",
				   text_pack(error->span.source), "start", error->span.start,
				   "length", error->span.length));
	message_format(message, out);
}

static bool error_unpack(struct arena *arena, json_t *value, struct sonde_error **error)
{
	json_t *packed_message, *packed_source;
	const char *message, *source;
	int code, start, length;

	if (json_unpack(value, "{si so so si si}", "code", &code, "message", &packed_message,
			"source", &packed_source, "start", &start, "length", &length) ||
	    !text_unpack(arena, packed_message, &message) || !message ||
	    !text_unpack(arena, packed_source, &source) || code < 0 || code > ERROR_BUG)
		return false;
	*error = error_new(code, "%s", message);
	if (source && start >= 0 && length >= 0 && (size_t)start + length <= strlen(source))
		*error = error_place(*error, (struct span){ source, start, length });
	return true;
}

struct sonde_error *reply_parse(struct arena *arena, const void *bytes, size_t size,
				struct reply *reply)
{
	AUTO_JSON json_t *message = NULL;

	*reply = (struct reply){};
	TRY(message_parse(bytes, size, REPLY_SIZE_MAX, &message));

	json_t *packed = json_object_get(message, "warnings");
	json_t *error = json_object_get(message, "error");
	const char **warnings = arena_array(arena, const char *, json_array_size(packed));
	bool is_sound =
		text_unpack(arena, json_object_get(message, "text"), &reply->text) && reply->text;

	reply->warnings = warnings;
	reply->warning_count = json_array_size(packed);
	for (size_t i = 0; is_sound && i < reply->warning_count; i++)
		is_sound =
			text_unpack(arena, json_array_get(packed, i), &warnings[i]) && warnings[i];
	if (!is_sound || (error && !error_unpack(arena, error, &reply->error)))
		return error_new(ERROR_CORRUPT, "a reply is malformed");
	return NULL;
}
