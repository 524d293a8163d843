/* sonde session save and load: sessions in LTTng's files. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/private.h"
#include "recording/recording.h"
#include "run/flight.h"
#include "session.h"
#include "session/load.h"

#define SYSTEM_FOLDER "/etc/lttng/sessions"

typedef VECTOR(struct saved_session) saved_vector;

static const char *own_folder(struct arena *arena)
{
	return arena_printf(arena, "%s/.lttng/sessions", lttng_home());
}

static void outcome_write(struct invocation *invocation, const char *path)
{
	const struct session_settings *settings = invocation->settings;
	bool loads = invocation->command == &session_load_command;
	struct xml *xml = session_xml(invocation);

	if (!xml)
		return;
	XML_ELEMENT(xml, invocation->command->name) {
		XML_ELEMENT(xml, "session")
			xml_text(xml, "name", settings->session ?: "*");
		xml_text(xml, "path", path);
		if (loads) {
			XML_ELEMENT(xml, "overrides") {
				xml_text(xml, "name", settings->new_name);
				xml_text(xml, "url", settings->output);
			}
		}
	}
}

static struct sonde_error *session_store(struct invocation *invocation, struct registry *registry,
					 const char *name, const char *folder)
{
	const struct session_settings *settings = invocation->settings;
	char *path = arena_printf(invocation->arena, "%s/%s" SAVED_SUFFIX, folder, name);
	AUTO_CLOSE int fd = -1;
	const char *text;

	if (!settings->forces && !access(path, F_OK))
		return error_new(ERROR_OTHER, "%s exists; --force replaces it", path);
	TRY(control_call(registry, name, &(struct request){ .verb = VERB_SAVE }, invocation->arena,
			 invocation->warnings, &text));
	TRY(private_parents_make(path));
	TRY(private_file_create(path, &fd));
	TRY(fd_write_all(fd, path, text, strlen(text)));
	session_say(invocation, "Session %s saved in %s\n", name, path);
	return NULL;
}

static struct sonde_error *save_run(struct invocation *invocation)
{
	struct session_settings *settings = invocation->settings;
	AUTO_SESSIONS struct sessions sessions = { .registry.fd = -1 };
	const char *folder = settings->output ?: own_folder(invocation->arena), *chosen = NULL;

	TRY(session_operand_take(invocation));
	TRY(url_resolve(invocation->arena, &folder));
	TRY(sessions_open(invocation, &sessions));
	if (settings->session)
		TRY(sessions_choose(invocation, &sessions, &chosen));
	if (!sessions.names.count)
		session_say(invocation, "No recording session\n");
	vector_for_each(name, &sessions.names) {
		AUTO_ERROR struct sonde_error *error =
			chosen && strcmp(*name, chosen) != 0
				? NULL
				: session_store(invocation, &sessions.registry, *name, folder);

		if (error) {
			error_print(error);
			invocation->status = EXIT_FAILURE;
		}
	}
	outcome_write(invocation, folder);
	return NULL;
}

/* Of two sessions with one name, the first that is found counts. */
static struct sonde_error *file_search(struct invocation *invocation, const char *path,
				       saved_vector *found)
{
	const struct session_settings *settings = invocation->settings;
	const struct xml_node *sessions;

	TRY(saved_file_read(invocation->arena, path, &sessions));
	xml_for_each(node, sessions) {
		const struct xml_node *name = xml_find(node, "name");
		bool is_wanted =
			!settings->session || (name && !strcmp(name->text, settings->session));
		struct saved_session saved;

		vector_for_each(other, found)
			is_wanted &= !name || strcmp(other->options.name, name->text) != 0;
		if (!is_wanted)
			continue;
		TRY(error_prefix(saved_session_read(invocation->arena, node, settings->output,
						    invocation->warnings, &saved),
				 "%s", path));
		vector_push(found, saved);
	}
	return NULL;
}

static struct sonde_error *path_search(struct invocation *invocation, const char *path,
				       bool may_be_absent, saved_vector *found)
{
	struct stat status;
	const char **name;

	if (stat(path, &status))
		return may_be_absent && errno == ENOENT
			       ? NULL
			       : error_errno(errno, "cannot open %s", path);
	if (!S_ISDIR(status.st_mode))
		return file_search(invocation, path, found);
	TRY(folder_list(AT_FDCWD, path, ENTRY_ANY, invocation->arena, &name));
	for (; *name; name++)
		if (!fnmatch("*" SAVED_SUFFIX, *name, 0))
			TRY(file_search(invocation,
					arena_printf(invocation->arena, "%s/%s", path, *name),
					found));
	return NULL;
}

/* The session that was saved has usually recorded into its folder since, and that is kept. */
static void folder_choose(struct invocation *invocation, struct session_options *options)
{
	const char *saved = options->path;
	char stamp[STAMP_SIZE];

	for (int n = 0; options->path && recording_exists(options->path); n++)
		options->path =
			arena_printf(invocation->arena, "%s-%s-%d", saved, stamp_format(stamp), n);
	if (options->path != saved)
		warn_user(invocation->warnings,
			  "%s holds a recording, so session '%s' records into %s", saved,
			  options->name, options->path);
}

static struct sonde_error *request_send(struct invocation *invocation, struct registry *registry,
					const char *name, const struct request *request)
{
	const char *text;
	AUTO_ERROR struct sonde_error *error = control_call(
		registry, name, request, invocation->arena, invocation->warnings, &text);

	if (!error || request->verb != VERB_TRACK || error->code != ERROR_NOT_FOUND)
		return TAKE(error);
	warn_user(invocation->warnings, "%s, so session '%s' does not track it", error->message,
		  name);
	return NULL;
}

/* A session is loaded whole or not at all. */
static struct sonde_error *session_rebuild(struct invocation *invocation, struct sessions *sessions,
					   struct saved_session *saved)
{
	static const struct request destroy = { .verb = VERB_DESTROY };
	struct session_options *options = &saved->options;
	struct registry *registry = &sessions->registry;
	struct sonde_error *error = NULL;

	if (sessions_have(sessions, options->name))
		TRY(request_send(invocation, registry, options->name, &destroy));
	folder_choose(invocation, options);
	TRY(service_spawn(invocation,
			  &(struct service){ &session_ops, options, options->name, options->path },
			  false));
	for (size_t i = 0; !error && i < saved->request_count; i++)
		error = request_send(invocation, registry, options->name, &saved->requests[i]);
	if (error)
		return error_first(error,
				   request_send(invocation, registry, options->name, &destroy));
	session_say(invocation, "Session %s has been loaded successfully\n", options->name);
	return registry_set_current(registry, options->name);
}

static struct sonde_error *load_run(struct invocation *invocation)
{
	struct session_settings *settings = invocation->settings;
	AUTO_SESSIONS struct sessions sessions = { .registry.fd = -1 };
	const char *path = settings->input ?: own_folder(invocation->arena);
	AUTO_VECTOR saved_vector found = {};

	TRY(session_operand_take(invocation));
	if (settings->new_name && !settings->session)
		return error_new(ERROR_USAGE,
				 "--override-name needs the name of the saved session");
	if (settings->output)
		TRY(url_resolve(invocation->arena, &settings->output));
	TRY(path_search(invocation, path, !settings->input, &found));
	if (!settings->input)
		TRY(path_search(invocation, SYSTEM_FOLDER, true, &found));
	if (!found.count)
		return error_new(ERROR_NOT_FOUND, "there is no saved session%s%s in %s%s",
				 settings->session ? " " : "", settings->session ?: "", path,
				 settings->input ? "" : " or " SYSTEM_FOLDER);
	TRY(sessions_open(invocation, &sessions));
	vector_for_each(saved, &found) {
		saved->options.name = settings->new_name ?: saved->options.name;
		TRY(file_name_check("session", saved->options.name));
		if (!settings->forces && sessions_have(&sessions, saved->options.name))
			return error_new(ERROR_OTHER,
					 "there is a session '%s' already; --force replaces it",
					 saved->options.name);
	}
	vector_for_each(saved, &found)
		TRY(error_prefix(session_rebuild(invocation, &sessions, saved),
				 "cannot load session '%s'", saved->options.name));
	outcome_write(invocation, path);
	return NULL;
}

static const struct option_row save_rows[] = {
	{ 'a', "all", NULL, "every session, as when none is named",
	  OPTION_FLAG(struct session_settings, all_sessions) },
	{ 'f', "force", NULL, "replace files that exist",
	  OPTION_FLAG(struct session_settings, forces) },
	{ 'o', "output-path", "DIR", "where to save, if not in ~/.lttng/sessions",
	  OPTION_STRING(struct session_settings, output) },
	{},
};

static const struct option_row load_rows[] = {
	{ 'a', "all", NULL, "every saved session, as when none is named",
	  OPTION_FLAG(struct session_settings, all_sessions) },
	{ 'f', "force", NULL, "destroy a session that has the same name",
	  OPTION_FLAG(struct session_settings, forces) },
	{ 'i', "input-path", "PATH",
	  "a file or folder, if not ~/.lttng/sessions and " SYSTEM_FOLDER,
	  OPTION_STRING(struct session_settings, input) },
	{ 0, "override-name", "NAME", "what to call the session",
	  OPTION_STRING(struct session_settings, new_name) },
	{ 0, "override-url", "DIR", "where it is to record",
	  OPTION_STRING(struct session_settings, output) },
	{},
};

const struct command session_save_command = {
	.name = "save",
	.summary = "write the settings of sessions to files, in LTTng's format",
	EXAMPLE("sonde session save demo -o .", "Write ./demo.lttng."),
	.usage = "[SESSION]",
	SESSION_SETTINGS,
	.groups = (const struct option_group[]){ { "Options", save_rows, 0 }, {} },
	.max_operands = 1,
	.run = save_run,
};

const struct command session_load_command = {
	.name = "load",
	.summary = "make sessions from saved files",
	EXAMPLE("sonde session load -i demo.lttng", "Make the session that the file describes."),
	.usage = "[SESSION]",
	SESSION_SETTINGS,
	.groups = (const struct option_group[]){ { "Options", load_rows, 0 }, {} },
	.max_operands = 1,
	.run = load_run,
};
