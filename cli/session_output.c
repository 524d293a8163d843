/* The subcommands of `sonde session` that concern what was recorded, and where it goes. */
#include <errno.h>

#include "base/clock.h"
#include "lists.h"
#include "session.h"
#include "session/follow.h"

extern const struct command report_command;

static struct sonde_error *follow_run(struct invocation *invocation)
{
	const struct session_settings *settings = invocation->settings;
	AUTO_SESSIONS struct sessions sessions = { .registry.fd = -1 };
	const char *name;

	if (settings->viewer || settings->input)
		return error_new(ERROR_USAGE, "--follow takes no --viewer or --trace-path");
	TRY(sessions_open(invocation, &sessions));
	TRY(sessions_choose(invocation, &sessions, &name));
	return session_follow(&sessions.registry, name, STDOUT_FILENO, invocation->arena,
			      invocation->warnings);
}

/* As in LTTng, the viewer's text is split at its spaces, and no shell reads it. */
static struct sonde_error *viewer_run(struct arena *arena, const char *viewer, const char *path)
{
	struct string_list words = {};

	for (const char *const *word =
		     list_finish(arena, (struct string_list){ &viewer, 1 }, " \t");
	     *word; word++)
		string_list_add(&words, *word, arena);
	if (!words.count)
		return error_new(ERROR_USAGE, "--viewer needs a command");
	string_list_add(&words, path, arena);
	string_list_add(&words, NULL, arena);
	execvp(words.items[0], (char **)words.items);
	return error_errno(errno, "cannot run %s", words.items[0]);
}

static struct sonde_error *view_run(struct invocation *invocation)
{
	const struct session_settings *settings = invocation->settings;
	const char *path = settings->input;

	TRY(session_operand_take(invocation));
	if (settings->follows)
		return follow_run(invocation);
	if (!path)
		TRY(session_ask(invocation, VERB_LOCATE, &path));
	if (settings->viewer)
		return viewer_run(invocation->arena, settings->viewer, path);
	invocation->status =
		command_main(&report_command, 3, (char *[]){ "report", "--", (char *)path, NULL });
	return NULL;
}

static struct sonde_error *schedule_run(struct invocation *invocation)
{
	struct request *request = &((struct session_settings *)invocation->settings)->request;
	bool by_timer = option_given(invocation, "timer"),
	     by_size = option_given(invocation, "size");

	if (!by_timer && !by_size)
		return error_new(ERROR_USAGE, "expected --timer or --size");
	if (invocation->command == &session_disable_rotation_command) {
		request->period = by_timer;
		request->size = by_size;
	}
	if (by_timer && !request->period)
		return error_new(ERROR_USAGE, "--timer needs a time above 0");
	return session_verb_run(invocation);
}

static struct sonde_error *snapshot_run(struct invocation *invocation)
{
	struct request *request = &((struct session_settings *)invocation->settings)->request;

	if (invocation->operands.count) {
		request->location = invocation->operands.items[0];
		TRY(url_resolve(invocation->arena, &request->location));
	}
	return session_send(invocation, strcmp(invocation->command->name, "record")
						? VERB_ADD_OUTPUT
						: VERB_SNAPSHOT);
}

static struct sonde_error *del_output_run(struct invocation *invocation)
{
	((struct session_settings *)invocation->settings)->request.names =
		invocation->operands.items[0];
	return session_send(invocation, VERB_DELETE_OUTPUT);
}

static struct sonde_error *metadata_run(struct invocation *invocation)
{
	return session_send(invocation, VERB_REGENERATE_METADATA);
}

static const struct option_row view_rows[] = {
	{ 'f', "follow", NULL, "print the events from now on, as they come",
	  OPTION_FLAG(struct session_settings, follows) },
	{ 'e', "viewer", "COMMAND", "run this on the folder, in place of 'sonde report'",
	  OPTION_STRING(struct session_settings, viewer) },
	{ 't', "trace-path", "DIR", "this recording, and no session's",
	  OPTION_STRING(struct session_settings, input) },
	{},
};

static const struct option_row enable_rotation_rows[] = {
	{ 0, "timer", "TIME", "so often; a bare number counts microseconds",
	  OPTION_MICROSECONDS(request.period) },
	{ 0, "size", "SIZE", "whenever so much has been written",
	  OPTION_SIZE(struct session_settings, request.size, 1, BIT(60)) },
	{},
};

static const struct option_row disable_rotation_rows[] = {
	{ 0, "timer", NULL, "the rotation by time",
	  OPTION_FLAG(struct session_settings, is_ignored) },
	{ 0, "size", NULL, "the rotation by size",
	  OPTION_FLAG(struct session_settings, is_ignored) },
	{},
};

static const struct option_row snapshot_rows[] = {
	{ 'n', "name", "NAME", "what a snapshot's folder starts with",
	  OPTION_STRING(struct session_settings, request.names) },
	{ 'm', "max-size", "SIZE", "leave out the oldest events, to stay within this",
	  OPTION_SIZE(struct session_settings, request.size, 0, BIT(60)) },
	{},
};

#define GROUPS(rows)                                                                               \
	SESSION_SETTINGS, .groups = (const struct option_group[])                                  \
	{                                                                                          \
		{ "Options", rows, 0 }, { "Target", session_rows, 0 },                             \
		{                                                                                  \
		}                                                                                  \
	}

static const struct option_group plain_groups[] = { { "Options", session_rows, 0 }, {} };
static const struct option_group snapshot_groups[] = {
	{ "Options", snapshot_rows, 0 },
	{ "Target", session_rows, 0 },
	{ GROUP_HIDDEN, relay_rows, 0 },
	{},
};

const struct command session_view_command = {
	.name = "view",
	.summary = "print what a session has recorded, or follow it",
	EXAMPLE("sonde session view --follow", "Watch the current session's events as they come."),
	.usage = "[SESSION]",
	GROUPS(view_rows),
	.max_operands = 1,
	.run = view_run,
};

const struct command session_enable_rotation_command = {
	.name = "enable-rotation",
	.summary = "rotate by time or by size",
	EXAMPLE("sonde session enable-rotation --timer 5m --size 256M",
		"Make an archive every five minutes, or sooner if it grows large."),
	GROUPS(enable_rotation_rows),
	.run = schedule_run,
};

const struct command session_disable_rotation_command = {
	.name = "disable-rotation",
	.summary = "take back an enable-rotation",
	EXAMPLE("sonde session disable-rotation --timer", "Stop rotating by time."),
	GROUPS(disable_rotation_rows),
	.run = schedule_run,
};

static const struct command record_snapshot_command = {
	.name = "record",
	.summary = "write the events that the session holds to a new folder",
	EXAMPLE("sonde session snapshot record -n outage", "Keep what has just happened."),
	.usage = "[DIR]",
	SESSION_SETTINGS,
	.groups = snapshot_groups,
	.max_operands = 1,
	.run = snapshot_run,
};

static const struct command add_output_command = {
	.name = "add-output",
	.summary = "say where snapshots go",
	EXAMPLE("sonde session snapshot add-output -m 10M /var/tmp/snapshots",
		"Write snapshots of at most 10M there."),
	.usage = "DIR",
	SESSION_SETTINGS,
	.groups = snapshot_groups,
	.min_operands = 1,
	.max_operands = 1,
	.run = snapshot_run,
};

static const struct command list_output_command = {
	.name = "list-output",
	.summary = "show where snapshots go",
	EXAMPLE("sonde session snapshot list-output", "Show the output's number, name and folder."),
	SESSION_SETTINGS,
	.groups = plain_groups,
	.run = session_verb_run,
};

static const struct command del_output_command = {
	.name = "del-output",
	.summary = "take back an add-output, or the output of create",
	EXAMPLE("sonde session snapshot del-output 1", "Make room for another output."),
	.usage = "NUMBER|NAME",
	SESSION_SETTINGS,
	.groups = plain_groups,
	.min_operands = 1,
	.max_operands = 1,
	.run = del_output_run,
};

const struct command session_snapshot_command = {
	.name = "snapshot",
	.summary = "write out a --snapshot session",
	EXAMPLE("sonde session snapshot record -n outage", "Keep what has just happened."),
	.subcommands =
		(const struct command *const[]){ &record_snapshot_command, &add_output_command,
						 &list_output_command, &del_output_command, NULL },
};

static const struct command metadata_command = {
	.name = "metadata",
	.summary = "date the events anew, after the time of day was set",
	EXAMPLE("sonde session regenerate metadata", "Follow a clock that NTP has stepped."),
	SESSION_SETTINGS,
	.groups = plain_groups,
	.run = session_verb_run,
};

static const struct command statedump_command = {
	.name = "statedump",
	.summary = "record the state of the system again",
	EXAMPLE("sonde session regenerate statedump", "Have the next snapshot name every thread."),
	SESSION_SETTINGS,
	.groups = plain_groups,
	.run = session_verb_run,
};

const struct command session_regenerate_command = {
	.name = "regenerate",
	.summary = "write the metadata or the state dump again",
	EXAMPLE("sonde session regenerate statedump", "Have the next snapshot name every thread."),
	.subcommands =
		(const struct command *const[]){ &metadata_command, &statedump_command, NULL },
};

static const struct command old_metadata_command = {
	.name = "regenerate",
	.summary = "the same as 'regenerate metadata'",
	EXAMPLE("sonde session metadata regenerate", "Follow a clock that NTP has stepped."),
	SESSION_SETTINGS,
	.groups = plain_groups,
	.run = metadata_run,
};

const struct command session_metadata_command = {
	.name = "metadata",
	.summary = "LTTng's older spelling of 'regenerate metadata'",
	EXAMPLE("sonde session metadata regenerate", "Follow a clock that NTP has stepped."),
	.subcommands = (const struct command *const[]){ &old_metadata_command, NULL },
	.hidden = true,
};
