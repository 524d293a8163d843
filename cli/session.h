/* What the subcommands of `sonde session` share. */
#pragma once

#include "command.h"
#include "session/protocol.h"

/* Each subcommand has rows for the members that it uses. */
struct session_settings {
	const char *session;
	const char *output;
	bool is_kernel, is_snapshot, lists, all_sessions;
	struct request request;
	struct string_list types;
	const char *ids[ATTRIBUTE_COUNT]; /* "" for an attribute that was named without any */
};

#define SESSION_SETTINGS .settings_size = sizeof(struct session_settings)

/* --session; and --kernel, which is the only domain there is. */
extern const struct option_row session_rows[], domain_rows[];

/* Sends the request to the chosen session, and prints its answer. */
struct sonde_error *session_send(struct invocation *invocation, enum verb verb);

/* Prints the tracepoints or the system calls that can be enabled. */
struct sonde_error *session_list_kernel(struct invocation *invocation);

extern const struct command session_create_command, session_enable_channel_command,
	session_enable_event_command, session_disable_event_command, session_add_context_command,
	session_track_command, session_untrack_command;
