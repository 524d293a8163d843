/* What the subcommands of `sonde session` share. */
#pragma once

#include "command.h"
#include "run_options.h"
#include "session/control.h"
#include "session/xml.h"

/* The options before the subcommand. */
struct general_settings {
	bool is_quiet;
	int interface;	      /* 0 for text, or 1 for LTTng's machine interface */
	struct buffer answer; /* the XML so far */
	struct xml xml;	      /* writes to it */
};

/* Each subcommand has rows for the members that it uses. */
struct session_settings {
	const char *session;
	const char *output, *input, *viewer, *new_name;
	bool is_kernel, is_snapshot, lists, all_sessions, is_ignored;
	bool has_no_output, with_fields, only_domains, follows, forces;
	struct request request;
	struct run_settings run; /* of `start` */
	struct string_list types;
	const char *ids[ATTRIBUTE_COUNT]; /* "" for an attribute that was named without any */
};

#define SESSION_SETTINGS .settings_size = sizeof(struct session_settings)

/* --session; --kernel, which is the only domain there is; and those that need a relay daemon. */
extern const struct option_row session_rows[], domain_rows[], relay_rows[];

/* The living sessions, or triggers. Opening this tells of those that died. */
struct sessions {
	struct registry registry;
	session_names names;
};

struct sonde_error *sessions_open(struct invocation *invocation, struct sessions *sessions);
void sessions_close(struct sessions *sessions);
#define AUTO_SESSIONS CLEANUP(sessions_close)

bool sessions_have(const struct sessions *sessions, const char *name);

/* The one that was named, or else the current one. */
struct sonde_error *sessions_choose(struct invocation *invocation, struct sessions *sessions,
				    const char **name);

/* For the commands whose operand is a session. */
struct sonde_error *session_operand_take(struct invocation *invocation);

/* Sends the request to the chosen session, and gives its answer as text. */
struct sonde_error *session_ask(struct invocation *invocation, enum verb verb, const char **text);

/* These print the answer. One failure among all the sessions keeps no other from being asked. */
struct sonde_error *session_send(struct invocation *invocation, enum verb verb);
struct sonde_error *session_send_to(struct invocation *invocation, struct registry *registry,
				    const char *name, struct request request);
void sessions_send(struct invocation *invocation, struct sessions *sessions,
		   struct request request);

/* For the commands that are named as their verb is. */
struct sonde_error *session_verb_run(struct invocation *invocation);

/* Starts a background process, and waits until it is ready. */
struct sonde_error *service_spawn(struct invocation *invocation, const struct service *service,
				  bool is_trigger);

/* Makes an absolute path of a folder or a file:// URL, and refuses any other URL. */
struct sonde_error *url_resolve(struct arena *arena, const char **url);

/* A time, into microseconds, which is also what a bare number counts. */
#define OPTION_MICROSECONDS(field)                                                                 \
	.parse = option_parse_microseconds, OPTION_FIELD(struct session_settings, field),          \
	.unit = 1000
struct sonde_error *option_parse_microseconds(const struct option_argument *argument);

const char *lttng_home(void);

/* session_mi.c */
extern const struct option_row general_rows[];
struct sonde_error *session_wrap(struct invocation *invocation);

/* Where the answer goes with --mi xml; otherwise NULL. */
struct xml *session_xml(const struct invocation *invocation);

/* Prints, unless there is --quiet or --mi. */
void session_say(const struct invocation *invocation, const char *format, ...) PRINTF(2);

extern const struct command session_create_command, session_enable_channel_command,
	session_disable_channel_command, session_enable_event_command,
	session_disable_event_command, session_add_context_command, session_track_command,
	session_untrack_command, session_list_command, session_view_command,
	session_enable_rotation_command, session_disable_rotation_command, session_snapshot_command,
	session_regenerate_command, session_metadata_command, session_save_command,
	session_load_command, session_add_trigger_command, session_list_triggers_command,
	session_remove_trigger_command;
