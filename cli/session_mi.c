/*
 * The options before a subcommand of `sonde session`, and the frame of LTTng's machine interface.
 */
#include <stdarg.h>

#include "base/text.h"
#include "session.h"

#define MI_NAMESPACE "https://lttng.org/xml/ns/lttng-mi"
#define MI_VERSION "4.1"

/* A command that is not here has its own name, and no element around its answers. */
static const struct frame_row {
	const char *command, *name, *list;
} frames[] = {
	{ "add-context", NULL, "contexts" },
	{ "clear", NULL, "sessions" },
	{ "destroy", NULL, "sessions" },
	{ "disable-channel", NULL, "channels" },
	{ "enable-channel", NULL, "channels" },
	{ "enable-event", NULL, "events" },
	{ "list-triggers", "list-trigger", "triggers" },
	{ "set-session", NULL, "sessions" },
	{ "start", NULL, "sessions" },
	{ "status", "list", "sessions" },
	{ "stop", NULL, "sessions" },
	{ "track", NULL, "process_attr_trackers" },
	{ "untrack", NULL, "process_attr_trackers" },
};

struct xml *session_xml(const struct invocation *invocation)
{
	struct general_settings *general = invocation->shared;

	return general->interface ? &general->xml : NULL;
}

void session_say(const struct invocation *invocation, const char *format, ...)
{
	const struct general_settings *general = invocation->shared;
	va_list arguments;

	if (general->is_quiet || general->interface)
		return;
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
}

/* By the word after "session", so that `snapshot record` is "snapshot". */
static struct frame_row frame_find(const struct invocation *invocation)
{
	const char *word = list_split(invocation->arena, invocation->name)[2];
	struct frame_row frame = { .command = word };

	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		if (!strcmp(frames[i].command, word))
			frame = frames[i];
	frame.name = frame.name ?: word;
	return frame;
}

struct sonde_error *session_wrap(struct invocation *invocation)
{
	struct general_settings *general = invocation->shared;
	struct xml *xml = session_xml(invocation);

	if (!xml)
		return invocation->command->run(invocation);
	if (invocation->command == &session_view_command)
		return error_new(ERROR_USAGE, "view has no --mi; 'sonde report' writes JSON");

	struct frame_row frame = frame_find(invocation);
	struct sonde_error *error = NULL;

	xml->out = &general->answer;
	xml_text(xml, "name", frame.name);
	XML_ELEMENT(xml, "output") {
		if (frame.list)
			xml_open(xml, frame.list);
		error = invocation->command->run(invocation);
		if (frame.list)
			xml_close(xml, frame.list);
	}
	xml_flag(xml, "success", !error && !invocation->status);
	printf(XML_DECLARATION "<command xmlns=\"" MI_NAMESPACE "\" schemaVersion=\"" MI_VERSION
			       "\">%s</command>\n",
	       buffer_string(xml->out));
	buffer_free(xml->out);
	return error;
}

static struct sonde_error *interface_parse(const struct option_argument *argument)
{
	TRY(option_parse_choice(argument));
	*(int *)argument->field = 1;
	return NULL;
}

static struct sonde_error *daemon_option_ignore(const struct option_argument *argument)
{
	(void)argument;
	return NULL;
}

static const char *const interfaces[] = { "xml", NULL };

const struct option_row general_rows[] = {
	{ 'q', "quiet", NULL, "print only warnings and errors",
	  OPTION_FLAG(struct general_settings, is_quiet) },
	{ 'm', "mi", "FORMAT", "answer in LTTng's machine interface", interface_parse,
	  OPTION_FIELD(struct general_settings, interface), .choices = interfaces },
	{ 'n', "no-sessiond", NULL, NULL, OPTION_CALLBACK(daemon_option_ignore) },
	{ 'v', "verbose", NULL, NULL, OPTION_CALLBACK(daemon_option_ignore) },
	{ 'g', "group", "GROUP", NULL, OPTION_CALLBACK(daemon_option_ignore) },
	{ 0, "sessiond-path", "PATH", NULL, OPTION_CALLBACK(daemon_option_ignore) },
	{ 0, "relayd-path", "PATH", NULL, OPTION_CALLBACK(daemon_option_ignore) },
	{},
};
