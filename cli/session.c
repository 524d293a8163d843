/* sonde session: finds the session that a command is for, and has the commands that drive it. */
#include "session.h"

#include "base/suggest.h"
#include "session/control.h"
#include "session/rule.h"

extern const struct command report_command;

/* The living sessions. Opening this tells of those that died. */
struct sessions {
	struct registry registry;
	session_names names;
};

static void sessions_close(struct sessions *sessions)
{
	registry_close(&sessions->registry);
	vector_free(&sessions->names);
}

#define AUTO_SESSIONS CLEANUP(sessions_close)

static struct sonde_error *sessions_open(struct invocation *invocation, struct sessions *sessions)
{
	TRY(registry_open(&sessions->registry));
	return registry_list(&sessions->registry, invocation->arena, invocation->warnings,
			     &sessions->names);
}

static struct sonde_error *sessions_choose(struct invocation *invocation, struct sessions *sessions,
					   const char **name)
{
	const struct session_settings *settings = invocation->settings;

	*name = settings->session ?: registry_current(&sessions->registry, invocation->arena);

	struct suggestion near = { .typed = *name };

	for (size_t i = 0; *name && i < sessions->names.count; i++) {
		if (!strcmp(sessions->names.items[i], *name))
			return NULL;
		suggestion_offer(&near, sessions->names.items[i]);
	}
	if (settings->session)
		return error_new(ERROR_NOT_FOUND, "there is no session '%s'%s", *name,
				 suggestion_text(&near));
	return error_new(ERROR_NOT_FOUND, "there is no current session; %s",
			 sessions->names.count ? "name one, or run 'sonde session set-session NAME'"
					       : "'sonde session create' makes one");
}

static struct sonde_error *session_ask(struct invocation *invocation, enum verb verb,
				       const char **text)
{
	struct session_settings *settings = invocation->settings;
	AUTO_SESSIONS struct sessions sessions = {};
	const char *name;

	TRY(sessions_open(invocation, &sessions));
	TRY(sessions_choose(invocation, &sessions, &name));
	settings->request.verb = verb;
	return control_call(&sessions.registry, name, &settings->request, invocation->arena,
			    invocation->warnings, text);
}

struct sonde_error *session_send(struct invocation *invocation, enum verb verb)
{
	const char *text = "";
	struct sonde_error *error = session_ask(invocation, verb, &text);

	fputs(text, stdout);
	return error;
}

/* One session's failure keeps no other from being asked. */
static struct sonde_error *sessions_send(struct invocation *invocation, enum verb verb)
{
	AUTO_SESSIONS struct sessions sessions = {};

	TRY(sessions_open(invocation, &sessions));
	if (!sessions.names.count)
		puts("No recording session");
	vector_for_each(name, &sessions.names) {
		const char *text;
		AUTO_ERROR struct sonde_error *error =
			control_call(&sessions.registry, *name, &(struct request){ .verb = verb },
				     invocation->arena, invocation->warnings, &text);

		fputs(text, stdout);
		if (error) {
			error_print(error);
			invocation->status = EXIT_FAILURE;
		}
	}
	return NULL;
}

/* For the commands whose operand is a session. */
static struct sonde_error *operand_take(struct invocation *invocation)
{
	struct session_settings *settings = invocation->settings;

	if (invocation->operands.count + !!settings->session + settings->all_sessions > 1)
		return error_new(ERROR_USAGE, "name one session, or give --all");
	if (invocation->operands.count)
		settings->session = invocation->operands.items[0];
	return NULL;
}

/* For the commands that are named as their verb is. */
static struct sonde_error *verb_run(struct invocation *invocation)
{
	const struct session_settings *settings = invocation->settings;
	enum verb verb = 0;

	while (strcmp(verb_names[verb], invocation->command->name) != 0)
		verb++;
	TRY(operand_take(invocation));
	return (settings->all_sessions ? sessions_send : session_send)(invocation, verb);
}

static struct sonde_error *list_run(struct invocation *invocation)
{
	const struct session_settings *settings = invocation->settings;

	TRY(operand_take(invocation));
	if (settings->session)
		return session_send(invocation, VERB_STATUS);
	if (settings->is_kernel || settings->lists)
		return session_list_kernel(invocation);
	return sessions_send(invocation, VERB_SUMMARY);
}

static struct sonde_error *view_run(struct invocation *invocation)
{
	const char *path = NULL;

	TRY(operand_take(invocation));
	TRY(session_ask(invocation, VERB_LOCATE, &path));
	invocation->status =
		command_main(&report_command, 2, (char *[]){ "report", (char *)path, NULL });
	return NULL;
}

static struct sonde_error *set_session_run(struct invocation *invocation)
{
	AUTO_SESSIONS struct sessions sessions = {};
	const char *name;

	TRY(operand_take(invocation));
	TRY(sessions_open(invocation, &sessions));
	TRY(sessions_choose(invocation, &sessions, &name));
	TRY(registry_set_current(&sessions.registry, name));
	printf("Session set to %s\n", name);
	return NULL;
}

static struct sonde_error *snapshot_run(struct invocation *invocation)
{
	struct request *request = &((struct session_settings *)invocation->settings)->request;

	if (invocation->operands.count) {
		request->location = invocation->operands.items[0];
		TRY(path_anchor(invocation->arena, &request->location));
	}
	return session_send(invocation, VERB_SNAPSHOT);
}

static struct sonde_error *domain_refuse(const struct option_argument *argument)
{
	(void)argument;
	return error_new(ERROR_USAGE, "sonde has only the kernel domain; --userspace-probe and "
				      "--spec reach into programs");
}

const struct option_row session_rows[] = {
	{ 's', "session", "SESSION", "the session, if not the current one",
	  OPTION_STRING(struct session_settings, session) },
	{},
};

const struct option_row domain_rows[] = {
	{ 'k', "kernel", NULL, "the kernel domain, which is the only one",
	  OPTION_FLAG(struct session_settings, is_kernel) },
	{ 'u', "userspace", NULL, NULL, OPTION_CALLBACK(domain_refuse) },
	{},
};

static const struct option_row all_rows[] = {
	{ 'a', "all", NULL, "every session", OPTION_FLAG(struct session_settings, all_sessions) },
	{},
};

static const struct option_row list_rows[] = {
	{ 'k', "kernel", NULL, "list the tracepoints",
	  OPTION_FLAG(struct session_settings, is_kernel) },
	{ 0, "syscall", NULL, "list the system calls",
	  OPTION_FLAG(struct session_settings, lists) },
	{},
};

static const struct option_row snapshot_rows[] = {
	{ 'n', "name", "NAME", "what the snapshot's folder starts with",
	  OPTION_STRING(struct session_settings, request.names) },
	{},
};

static const struct option_group one_groups[] = { { "Options", session_rows, 0 }, {} };
static const struct option_group any_groups[] = {
	{ "Options", all_rows, 0 },
	{ "Target", session_rows, 0 },
	{},
};
static const struct option_group list_groups[] = {
	{ "Options", list_rows, 0 },
	{ "Target", session_rows, 0 },
	{},
};
static const struct option_group snapshot_groups[] = {
	{ "Options", snapshot_rows, 0 },
	{ "Target", session_rows, 0 },
	{},
};

#define ON_SESSION .usage = "[SESSION]", SESSION_SETTINGS, .max_operands = 1

static const struct command start_command = {
	.name = "start",
	.summary = "start recording",
	EXAMPLE("sonde session start", "Start the current session."),
	ON_SESSION,
	.groups = any_groups,
	.run = verb_run,
};

static const struct command stop_command = {
	.name = "stop",
	.summary = "stop recording",
	EXAMPLE("sonde session stop --all", "Stop every session."),
	ON_SESSION,
	.groups = any_groups,
	.run = verb_run,
};

static const struct command destroy_command = {
	.name = "destroy",
	.summary = "end a session, and keep its recording",
	EXAMPLE("sonde session destroy demo", "End the session demo."),
	ON_SESSION,
	.groups = any_groups,
	.run = verb_run,
};

static const struct command status_command = {
	.name = "status",
	.summary = "show a session's channels and events",
	EXAMPLE("sonde session status", "What does the current session record?"),
	ON_SESSION,
	.groups = one_groups,
	.run = verb_run,
};

static const struct command list_command = {
	.name = "list",
	.summary = "list the sessions, or what can be enabled",
	EXAMPLE("sonde session list -k --syscall", "Which system calls can be enabled?"),
	ON_SESSION,
	.groups = list_groups,
	.run = list_run,
};

static const struct command view_command = {
	.name = "view",
	.summary = "print what a session has recorded",
	EXAMPLE("sonde session view demo", "Print the events of the session demo."),
	ON_SESSION,
	.groups = one_groups,
	.run = view_run,
};

static const struct command rotate_command = {
	.name = "rotate",
	.summary = "set aside what is recorded so far",
	EXAMPLE("sonde session rotate", "Move the events so far into archives/, and go on."),
	ON_SESSION,
	.groups = one_groups,
	.run = verb_run,
};

static const struct command set_session_command = {
	.name = "set-session",
	.summary = "choose the current session",
	EXAMPLE("sonde session set-session demo", "Let later commands act on demo."),
	.usage = "SESSION",
	SESSION_SETTINGS,
	.min_operands = 1,
	.max_operands = 1,
	.run = set_session_run,
};

static const struct command snapshot_record_command = {
	.name = "record",
	.summary = "write the events that the session holds to a new folder",
	EXAMPLE("sonde session snapshot record -n outage", "Keep what has just happened."),
	.usage = "[DIR]",
	SESSION_SETTINGS,
	.groups = snapshot_groups,
	.max_operands = 1,
	.run = snapshot_run,
};

static const struct command snapshot_command = {
	.name = "snapshot",
	.summary = "write out a --snapshot session",
	EXAMPLE("sonde session snapshot record -n outage", "Keep what has just happened."),
	.subcommands = (const struct command *const[]){ &snapshot_record_command, NULL },
};

static const struct command *const subcommands[] = {
	&session_create_command,
	&session_enable_channel_command,
	&session_enable_event_command,
	&session_disable_event_command,
	&session_add_context_command,
	&session_track_command,
	&session_untrack_command,
	&start_command,
	&stop_command,
	&destroy_command,
	&status_command,
	&list_command,
	&view_command,
	&rotate_command,
	&snapshot_command,
	&set_session_command,
	NULL,
};

static const struct example examples[] = {
	{ "sonde session create demo -o demo", "Make a session that records into ./demo." },
	{ "sonde session enable-event -k 'sched_*'", "Choose events, before or after the start." },
	{ "sonde session start", "Record in the background, until 'stop' or 'destroy'." },
	{},
};

const struct command session_command = {
	.name = "session",
	.summary = "record in the background, with LTTng's commands",
	.examples = examples,
	.subcommands = subcommands,
};
