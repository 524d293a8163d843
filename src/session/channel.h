/* A channel of a session: its buffers, contexts and rules, and its run while the session is on. */
#pragma once

#include "recording/recording.h"
#include "session/channel_run.h"
#include "session/context.h"
#include "session/session.h"

#define RULES_MAX 4096

struct session_channel {
	struct arena arena;
	const char *name;
	struct channel_settings settings; /* with the defaults filled in */
	const struct warnings *warnings;
	struct channel *recorded;
	bool is_enabled;
	bool is_in_memory; /* its buffer's size bounds what the recording holds, not the kernel */

	struct channel_contexts contexts;
	VECTOR(struct rule) rules;
	struct channel_run *run; /* or NULL */
};

struct sonde_error *session_channel_new(struct recording *recording,
					const struct session_options *session, const char *name,
					const struct channel_settings *settings,
					const struct warnings *warnings,
					struct session_channel **channel);
void session_channel_free(struct session_channel *channel);

/* A disabled channel keeps its rules and files, and has no probes. */
struct sonde_error *session_channel_switch(struct session_channel *channel, bool is_enabled);

/* Of several events, the good ones are enabled or disabled even if others fail. */
struct sonde_error *session_channel_enable(struct session_channel *channel,
					   const struct request *request, struct buffer *out);
struct sonde_error *session_channel_disable(struct session_channel *channel,
					    const struct request *request, struct buffer *out);

struct sonde_error *session_channel_add_contexts(struct session_channel *channel, const char *list,
						 struct buffer *out);

/* Makes the run and attaches its probes, which keep no event yet. */
struct sonde_error *session_channel_prepare(struct session_channel *channel,
					    const struct session_target *target);

void session_channel_describe(const struct session_channel *channel, struct buffer *out);
