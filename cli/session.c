/* sonde session: finds the session that a command is for, and has the commands that drive it. */
#include "session.h"

#include "base/suggest.h"
#include "base/text.h"
#include "lists.h"
#include "session/rule.h"

#define FILE_SCHEME "file://"
#define NO_RELAY                                                                                   \
	"sonde has no relay daemon, and records into folders; 'view --follow' shows a running session"

void sessions_close(struct sessions *sessions)
{
	registry_close(&sessions->registry);
	vector_free(&sessions->names);
}

struct sonde_error *sessions_open(struct invocation *invocation, struct sessions *sessions)
{
	TRY(registry_open(&sessions->registry));
	return registry_list(&sessions->registry, invocation->arena, invocation->warnings,
			     &sessions->names);
}

bool sessions_have(const struct sessions *sessions, const char *name)
{
	vector_for_each(other, &sessions->names)
		if (!strcmp(*other, name))
			return true;
	return false;
}

struct sonde_error *sessions_choose(struct invocation *invocation, struct sessions *sessions,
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

struct sonde_error *session_ask(struct invocation *invocation, enum verb verb, const char **text)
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

struct sonde_error *session_send_to(struct invocation *invocation, struct registry *registry,
				    const char *name, struct request request)
{
	struct xml *xml = session_xml(invocation);
	const char *text;

	request.as_xml = xml;

	struct sonde_error *error = control_call(registry, name, &request, invocation->arena,
						 invocation->warnings, &text);

	if (xml)
		buffer_add_string(xml->out, text);
	session_say(invocation, "%s", text);
	return error;
}

struct sonde_error *session_send(struct invocation *invocation, enum verb verb)
{
	struct session_settings *settings = invocation->settings;
	AUTO_SESSIONS struct sessions sessions = {};
	const char *name;

	TRY(sessions_open(invocation, &sessions));
	TRY(sessions_choose(invocation, &sessions, &name));
	settings->request.verb = verb;
	return session_send_to(invocation, &sessions.registry, name, settings->request);
}

void sessions_send(struct invocation *invocation, struct sessions *sessions, struct request request)
{
	vector_for_each(name, &sessions->names) {
		AUTO_ERROR struct sonde_error *error =
			session_send_to(invocation, &sessions->registry, *name, request);

		if (error) {
			error_print(error);
			invocation->status = EXIT_FAILURE;
		}
	}
}

struct sonde_error *session_operand_take(struct invocation *invocation)
{
	struct session_settings *settings = invocation->settings;

	if (invocation->operands.count + !!settings->session + settings->all_sessions > 1)
		return error_new(ERROR_USAGE, "name one session, or give --all");
	if (invocation->operands.count)
		settings->session = invocation->operands.items[0];
	return NULL;
}

struct sonde_error *session_verb_run(struct invocation *invocation)
{
	const struct session_settings *settings = invocation->settings;
	AUTO_SESSIONS struct sessions sessions = { .registry.fd = -1 };
	enum verb verb = 0;

	while (strcmp(verb_names[verb], invocation->command->name) != 0)
		verb++;
	TRY(session_operand_take(invocation));
	if (!settings->all_sessions)
		return session_send(invocation, verb);
	TRY(sessions_open(invocation, &sessions));
	if (!sessions.names.count)
		session_say(invocation, "No recording session\n");
	sessions_send(invocation, &sessions,
		      (struct request){ verb, .target = settings->request.target });
	return NULL;
}

static struct sonde_error *start_run(struct invocation *invocation)
{
	struct session_settings *settings = invocation->settings;
	const struct run_settings *run = &settings->run;
	struct session_target *target = &settings->request.target;
	AUTO_BUFFER struct buffer list = {};
	struct id_list pids;

	TRY(ids_parse(invocation->arena, "-p", run->pids, ID_TASK, &pids));
	vector_for_each(pid, &pids)
		buffer_printf(&list, "%s%d", list.size ? "," : "", *pid);
	*target = (struct session_target){
		.pids = pids.count ? arena_strdup(invocation->arena, buffer_string(&list)) : NULL,
		.unit = run->unit,
		.container = run->container,
		.cgroup = run->cgroup,
		.no_inherit = run->no_inherit,
		.probes_all = run->probes_all,
		.duration = run->duration,
	};
	if (target->cgroup && *target->cgroup)
		TRY(path_anchor(invocation->arena, &target->cgroup));
	return session_verb_run(invocation);
}

static struct sonde_error *set_session_run(struct invocation *invocation)
{
	AUTO_SESSIONS struct sessions sessions = { .registry.fd = -1 };
	const char *name;

	TRY(session_operand_take(invocation));
	TRY(sessions_open(invocation, &sessions));
	TRY(sessions_choose(invocation, &sessions, &name));
	TRY(registry_set_current(&sessions.registry, name));
	session_say(invocation, "Session set to %s\n", name);
	return session_xml(invocation) ? session_send(invocation, VERB_SUMMARY) : NULL;
}

const char *lttng_home(void)
{
	return getenv("LTTNG_HOME") ?: getenv("HOME") ?: ".";
}

struct sonde_error *url_resolve(struct arena *arena, const char **url)
{
	if (starts_with(*url, FILE_SCHEME))
		*url += strlen(FILE_SCHEME);
	else if (starts_with(*url + strspn(*url, "abcdefghijklmnopqrstuvwxyz6"), "://"))
		return error_new(ERROR_UNSUPPORTED, "%s: " NO_RELAY, *url);
	return **url ? path_anchor(arena, url)
		     : error_new(ERROR_USAGE, "the output needs a folder");
}

static struct sonde_error *relay_refuse(const struct option_argument *argument)
{
	(void)argument;
	return error_new(ERROR_UNSUPPORTED, NO_RELAY);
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

const struct option_row relay_rows[] = {
	{ 'C', "ctrl-url", "URL", NULL, OPTION_CALLBACK(relay_refuse) },
	{ 'D', "data-url", "URL", NULL, OPTION_CALLBACK(relay_refuse) },
	{ 0, "live", "DELAY", NULL, OPTION_CALLBACK(relay_refuse), .is_optional = true },
	{},
};

static const struct option_row all_rows[] = {
	{ 'a', "all", NULL, "every session", OPTION_FLAG(struct session_settings, all_sessions) },
	{},
};

/* Events reach the recording within moments, so there is no wait that is worth skipping. */
static const struct option_row wait_rows[] = {
	{ 'n', "no-wait", NULL, "accepted; the command still returns when it is done",
	  OPTION_FLAG(struct session_settings, is_ignored) },
	{},
};

static const struct option_group one_groups[] = { { "Options", session_rows, 0 }, {} };
static const struct option_group any_groups[] = {
	{ "Options", all_rows, 0 },
	{ "Target", session_rows, 0 },
	{},
};
static const struct option_group start_groups[] = {
	{ "Options", all_rows, 0 },
	{ "Options", deadline_rows, offsetof(struct session_settings, run) },
	{ "Target", session_rows, 0 },
	{ "Whom to trace", target_rows, offsetof(struct session_settings, run) },
	{},
};
static const struct option_group ending_groups[] = {
	{ "Options", all_rows, 0 },
	{ "Options", wait_rows, 0 },
	{ "Target", session_rows, 0 },
	{},
};
static const struct option_group rotate_groups[] = {
	{ "Options", wait_rows, 0 },
	{ "Target", session_rows, 0 },
	{},
};

#define ON_SESSION .usage = "[SESSION]", SESSION_SETTINGS, .max_operands = 1

static const struct command start_command = {
	.name = "start",
	.summary = "start recording",
	.examples =
		(const struct example[]){
			{ "sonde session start", "Start the current session." },
			{ "sonde session start --unit nginx --for 30s",
			  "Record one service for half a minute." },
			{},
		},
	ON_SESSION,
	.groups = start_groups,
	.run = start_run,
};

static const struct command stop_command = {
	.name = "stop",
	.summary = "stop recording",
	EXAMPLE("sonde session stop --all", "Stop every session."),
	ON_SESSION,
	.groups = ending_groups,
	.run = session_verb_run,
};

static const struct command destroy_command = {
	.name = "destroy",
	.summary = "end a session, and keep its recording",
	EXAMPLE("sonde session destroy demo", "End the session demo."),
	ON_SESSION,
	.groups = ending_groups,
	.run = session_verb_run,
};

static const struct command status_command = {
	.name = "status",
	.summary = "show a session's channels and events",
	EXAMPLE("sonde session status", "What does the current session record?"),
	ON_SESSION,
	.groups = one_groups,
	.run = session_verb_run,
};

static const struct command clear_command = {
	.name = "clear",
	.summary = "delete what is recorded, but for archives and snapshots",
	EXAMPLE("sonde session clear", "Forget the warm-up, and go on recording."),
	ON_SESSION,
	.groups = any_groups,
	.run = session_verb_run,
};

static const struct command rotate_command = {
	.name = "rotate",
	.summary = "set aside what is recorded so far",
	EXAMPLE("sonde session rotate", "Move the events so far into archives/, and go on."),
	ON_SESSION,
	.groups = rotate_groups,
	.run = session_verb_run,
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

static const struct command *const subcommands[] = {
	&session_create_command,
	&session_enable_channel_command,
	&session_disable_channel_command,
	&session_enable_event_command,
	&session_disable_event_command,
	&session_add_context_command,
	&session_track_command,
	&session_untrack_command,
	&start_command,
	&stop_command,
	&destroy_command,
	&status_command,
	&session_list_command,
	&session_view_command,
	&clear_command,
	&rotate_command,
	&session_enable_rotation_command,
	&session_disable_rotation_command,
	&session_snapshot_command,
	&session_add_trigger_command,
	&session_list_triggers_command,
	&session_remove_trigger_command,
	&session_regenerate_command,
	&session_metadata_command,
	&session_save_command,
	&session_load_command,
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
	.groups = (const struct option_group[]){ { "Options", general_rows, 0 }, {} },
	.settings_size = sizeof(struct general_settings),
	.subcommands = subcommands,
	.wrap = session_wrap,
};
