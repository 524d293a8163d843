/*
 * Fuzzes a session with a series of requests, one a line. Few changes to JSON leave it valid, so
 * a line may also be short for a request: VERB|NAMES|KIND|LOCATION|FILTER|CHANNEL|ATTRIBUTE|SIZES
 */
#include "fuzz.h"
#include "session/session.h"

#define REQUESTS_MAX 16

static char *part_take(char **rest)
{
	char *part = strsep(rest, "|");

	return part && *part ? part : NULL;
}

static int choice_take(char **rest, const char *const *names)
{
	const char *part = part_take(rest) ?: "";

	for (int i = 0; names[i]; i++) {
		if (!strcmp(names[i], part))
			return i;
	}
	return 0;
}

static void shorthand_expand(char *rest, struct buffer *out)
{
	struct request request = { .verb = choice_take(&rest, verb_names) };
	uint64_t *sizes[] = { &request.settings.subbuf_size, &request.settings.subbuf_count,
			      &request.settings.file_size, &request.settings.file_count };

	request.names = part_take(&rest);
	request.all = !request.names;
	request.kind = choice_take(&rest, rule_kind_names);
	request.location = part_take(&rest);
	request.filter = part_take(&rest);
	request.channel = part_take(&rest);
	request.attribute = choice_take(&rest, attribute_names);
	for (size_t i = 0; rest && i < ARRAY_SIZE(sizes); i++)
		*sizes[i] = strtoull(rest, &rest, 0);
	request.settings.mode = rest ? (uint8_t)*rest % LOSS_MODE_COUNT : LOSS_DEFAULT;
	request_format(&request, out);
}

/* The command must get the very text that the session gave. */
static void answer(void *session, struct request *request)
{
	AUTO_BUFFER struct buffer text = {};
	AUTO_BUFFER struct buffer line = {};
	AUTO_ARENA struct arena arena = {};
	struct reply heard = {};

	/* A snapshot or a viewer's lines would go wherever the input says. */
	if (request->verb == VERB_SNAPSHOT || request->verb == VERB_ADD_OUTPUT ||
	    request->verb == VERB_FOLLOW)
		request->location = NULL;

	AUTO_ERROR struct sonde_error *error = session_ops.handle(session, request, &text);

	reply_format(&(struct reply){ buffer_string(&text), .error = error }, &line);
	if (reply_parse(&arena, line.bytes, line.size, &heard) || !heard.error != !error ||
	    strcmp(heard.text, buffer_string(&text)) != 0)
		abort();
	error_consume(heard.error);
}

static void line_handle(void *session, char *line)
{
	AUTO_BUFFER struct buffer message = {};
	AUTO_ARENA struct arena arena = {};
	struct request request;
	struct reply reply = {};

	if (*line == '{') {
		buffer_add_string(&message, line);
		error_consume(reply_parse(&arena, message.bytes, message.size, &reply)
				      ?: reply.error);
	} else {
		shorthand_expand(line, &message);
	}

	struct sonde_error *error = request_parse(&arena, message.bytes, message.size, &request);

	if (!error)
		answer(session, &request);
	error_consume(error);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_ARENA struct arena arena = {};
	char *rest = arena_strndup(&arena, (const char *)bytes, size);
	char folder[] = FOLDER_TEMPLATE;
	void *session;

	if (!mkdtemp(folder))
		abort();

	/* An empty first line asks for a --snapshot session. */
	struct session_options options = { "fuzzed", arena_printf(&arena, "%s/output", folder),
					   .is_snapshot = *rest == '\n' };

	if (session_ops.open(&options, NULL, &session))
		abort();
	for (int i = 0; rest && i < REQUESTS_MAX; i++) {
		char *line = strsep(&rest, "\n");

		if (*line)
			line_handle(session, line);
	}
	session_ops.free(session);
	folder_remove(folder);
	return 0;
}
