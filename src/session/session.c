/* Carries out requests on a session. */
#include <inttypes.h>

#include "base/clock.h"
#include "session/state.h"

static struct sonde_error *session_open(const void *given, const struct warnings *warnings,
					void **made)
{
	const struct session_options *options = given;
	CLEANUP(tracer_free_pointer) struct tracer *trial = NULL;
	struct recording *recording;

	TRY(tracer_new(&(struct tracer_options){ .buffer_size = 1 }, &trial));
	TRY(recording_new(
		&(struct recording_options){ .path = options->is_snapshot ? NULL : options->path,
					     .name = options->name },
		&recording));

	struct session *session = *made = memory_new(struct session);

	*session = (struct session){ *options, warnings, .recording = recording };
	session_output_default(session);
	return NULL;
}

static struct sonde_error *channel_prepare(struct session *session, struct session_channel *channel)
{
	TRY(session_channel_prepare(channel, &session->target));
	return channel_run_track(channel->run, &session->tracking);
}

/* The first channel lists the running threads. */
static struct sonde_error *channel_start(struct session *session, struct session_channel *channel)
{
	static const struct dump_scope everyone = {};
	bool is_first = channel == session->channels.items[0];

	session->was_started = true;

	struct sink *sink = channel_sink_new(channel->recorded, is_first ? &everyone : NULL);

	return channel_run_start(channel->run, follow_stage_new(&session->followers, sink));
}

static struct sonde_error *channels_stop(struct session *session)
{
	struct sonde_error *error = NULL;

	vector_for_each(channel, &session->channels) {
		struct totals totals = {};

		if ((*channel)->run)
			error = error_first(error, channel_run_stop((*channel)->run, &totals));
		for (enum loss_cause cause = 0; cause < LOST_CAUSES; cause++)
			totals_add_loss(&session->untold, cause, totals.lost_by[cause]);
		channel_take_losses((*channel)->recorded, &session->untold);
	}
	vector_for_each(channel, &session->channels)
		channel_run_free(TAKE((*channel)->run));
	session->is_active = false;
	return error;
}

static void session_free(void *self)
{
	struct session *session = self;

	error_free(channels_stop(session));
	vector_for_each(channel, &session->channels)
		session_channel_free(*channel);
	vector_free(&session->channels);
	recording_free(session->recording);
	tracking_free(&session->tracking);
	error_free(session->failure);
	followers_free(&session->followers);
	arena_free(&session->arena);
	free(session->last_written);
	free(session);
}

static size_t session_fds(const void *self, struct pollfd *fds)
{
	const struct session *session = self;
	size_t count = session->is_active ? session->channels.count : 0;

	for (size_t i = 0; i < count; i++)
		fds[i] = (struct pollfd){
			tracer_fd(channel_run_tracer(session->channels.items[i]->run)), POLLIN, 0
		};
	return count;
}

struct sonde_error *session_abort(struct session *session, struct sonde_error *error)
{
	if (error)
		error_free(channels_stop(session));
	return error_prefix(error, "session '%s' has stopped", session->options.name);
}

static bool target_is_over(const struct session *session)
{
	vector_for_each(channel, &session->channels)
		if (channel_run_over((*channel)->run))
			return true;
	return false;
}

/* A failure stops the session, which tells of it when asked. */
static struct sonde_error *session_poll(void *self)
{
	struct session *session = self;

	for (size_t i = 0; session->is_active && i < session->channels.count; i++) {
		struct tracer *tracer = channel_run_tracer(session->channels.items[i]->run);

		session->failure = error_first(session->failure,
					       session_abort(session, tracer_poll(tracer, 0)));
	}
	if (session->is_active && target_is_over(session))
		session->failure = error_first(session->failure, channels_stop(session));
	session->failure = error_first(session->failure, schedule_poll(session));
	return NULL;
}

struct sonde_error *session_catch_up(struct session *session)
{
	for (size_t i = 0; session->is_active && i < session->channels.count; i++)
		TRY(session_abort(session, channel_run_catch_up(session->channels.items[i]->run)));
	return NULL;
}

struct session_channel *session_find_channel(const struct session *session, const char *name)
{
	vector_for_each(channel, &session->channels) {
		if (!strcmp((*channel)->name, name))
			return *channel;
	}
	return NULL;
}

static struct sonde_error *channel_add(struct session *session, const char *name,
				       const struct channel_settings *settings)
{
	struct session_channel *channel;

	if (session->channels.count == CHANNELS_MAX)
		return error_new(ERROR_OTHER, "a session has at most %d channels", CHANNELS_MAX);
	TRY(session_channel_new(session->recording, &session->options, name, settings,
				session->warnings, &channel));
	vector_push(&session->channels, channel);
	if (!session->is_active)
		return NULL;
	return session_abort(session,
			     channel_prepare(session, channel) ?: channel_start(session, channel));
}

/* As in LTTng, a channel that a command names comes into being with the default settings. */
static struct sonde_error *channel_need(struct session *session, const char *name,
					struct session_channel **channel)
{
	name = name ?: DEFAULT_CHANNEL;
	if (!session_find_channel(session, name))
		TRY(channel_add(session, name, &(struct channel_settings){}));
	*channel = session_find_channel(session, name);
	return NULL;
}

static struct sonde_error *enable_channel(struct session *session, const struct request *request,
					  struct buffer *out)
{
	const char *name = request->channel ?: DEFAULT_CHANNEL;
	struct session_channel *known = session_find_channel(session, name);

	if (known && known->is_enabled)
		return error_new(ERROR_OTHER,
				 "session '%s' has a channel %s already, whose settings are fixed",
				 session->options.name, name);
	TRY(known ? session_channel_switch(known, true)
		  : channel_add(session, name, &request->settings));
	buffer_printf(out, "Kernel channel %s enabled for session %s\n", name,
		      session->options.name);
	return NULL;
}

static struct sonde_error *enable_event(struct session *session, const struct request *request,
					struct buffer *out)
{
	struct session_channel *channel;

	TRY(channel_need(session, request->channel, &channel));
	return session_channel_enable(channel, request, out);
}

static struct sonde_error *channel_named(const struct session *session, const char *name,
					 struct session_channel **channel)
{
	name = name ?: DEFAULT_CHANNEL;
	*channel = session_find_channel(session, name);
	if (*channel)
		return NULL;
	return error_new(ERROR_NOT_FOUND, "session '%s' has no channel %s", session->options.name,
			 name);
}

static struct sonde_error *disable_channel(struct session *session, const struct request *request,
					   struct buffer *out)
{
	struct session_channel *channel;

	TRY(channel_named(session, request->channel, &channel));
	TRY(session_channel_switch(channel, false));
	buffer_printf(out, "Kernel channel %s disabled for session %s\n", channel->name,
		      session->options.name);
	return NULL;
}

static struct sonde_error *disable_event(struct session *session, const struct request *request,
					 struct buffer *out)
{
	struct session_channel *channel;

	TRY(channel_named(session, request->channel, &channel));
	return session_channel_disable(channel, request, out);
}

static struct sonde_error *add_context(struct session *session, const struct request *request,
				       struct buffer *out)
{
	struct session_channel *named = NULL;
	struct sonde_error *error = NULL;

	if (session->is_active)
		return error_new(ERROR_OTHER, "session '%s' is active; stop it to add contexts",
				 session->options.name);
	if (request->channel || !session->channels.count)
		TRY(channel_need(session, request->channel, &named));
	vector_for_each(channel, &session->channels) {
		if (!named || *channel == named)
			error = error_first(
				error, session_channel_add_contexts(*channel, request->names, out));
	}
	return error;
}

static void tracked_describe(const struct session *session, enum attribute attribute,
			     struct buffer *out)
{
	buffer_printf(out, "Tracked %ss: ", attribute_names[attribute]);
	tracked_set_format(&session->tracking.sets[attribute], out);
	buffer_add_char(out, '\n');
}

static struct sonde_error *track(struct session *session, const struct request *request,
				 struct buffer *out)
{
	if (session->is_active && session->target.pids)
		return error_new(ERROR_OTHER,
				 "session '%s' was started with -p; stop it to track others",
				 session->options.name);
	TRY(tracking_change(&session->tracking, request));
	for (size_t i = 0; session->is_active && i < session->channels.count; i++)
		TRY(session_abort(session, channel_run_track(session->channels.items[i]->run,
							     &session->tracking)));
	tracked_describe(session, request->attribute, out);
	return NULL;
}

/* Attaching takes a while, so every channel does it before any starts. */
static struct sonde_error *channels_start(struct session *session)
{
	vector_for_each(channel, &session->channels)
		TRY(channel_prepare(session, *channel));
	vector_for_each(channel, &session->channels)
		TRY(channel_start(session, *channel));
	return NULL;
}

static void target_describe(const struct session_target *target, struct buffer *out)
{
	if (target->pids)
		buffer_printf(out, " -p %s%s", target->pids,
			      target->no_inherit ? " --no-inherit" : "");
	if (target->unit)
		buffer_printf(out, " --unit %s", target->unit);
	if (target->container)
		buffer_printf(out, " --container %s", target->container);
	if (target->cgroup)
		buffer_printf(out, " --cgroup %s", target->cgroup);
	if (target->duration)
		buffer_printf(out, " --for %gs", (double)target->duration / NS_PER_S);
}

static bool target_is_set(const struct session_target *target)
{
	return target->pids || target->unit || target->container || target->cgroup ||
	       target->duration;
}

static struct sonde_error *target_set(struct session *session, struct session_target target)
{
	const char **texts[] = { &target.pids, &target.unit, &target.container, &target.cgroup };

	if (target_is_set(&target) && (session->is_active || !session->channels.count))
		return error_new(
			ERROR_OTHER,
			session->is_active
				? "session '%s' is active; stop it to give it a target or a time"
				: "session '%s' has no events so far; see enable-event",
			session->options.name);
	for (enum attribute attribute = 0; attribute < ATTRIBUTE_COUNT; attribute++)
		if (target.pids && session->tracking.sets[attribute].is_restricted)
			return error_new(
				ERROR_OTHER,
				"-p does not go with tracked %ss; undo those with 'track --%s --all'",
				attribute_names[attribute], attribute_names[attribute]);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		*texts[i] = *texts[i] ? arena_strdup(&session->arena, *texts[i]) : NULL;
	if (!session->is_active)
		session->target = target;
	return NULL;
}

static struct sonde_error *start(struct session *session, const struct request *request,
				 struct buffer *out)
{
	struct sonde_error *error;

	TRY(target_set(session, request->target));
	if (session->is_active) {
		warn_user(request->is_replayed ? NULL : session->warnings,
			  "session '%s' is active already", session->options.name);
		return NULL;
	}
	if (!session->channels.count)
		warn_user(session->warnings, "session '%s' has no events so far; see enable-event",
			  session->options.name);
	error = channels_start(session);
	if (error)
		return error_first(error, channels_stop(session));
	session->is_active = true;
	schedule_restart(session);
	buffer_printf(out, "Tracing started for session %s\n", session->options.name);
	return NULL;
}

/* Also the first half of destroying it, which the server finishes with session_free(). */
static struct sonde_error *stop(struct session *session, const struct request *request,
				struct buffer *out)
{
	struct sonde_error *error = error_first(TAKE(session->failure), channels_stop(session));

	if (session->untold.lost)
		warn_user(session->warnings, "session '%s' lost %" PRIu64 " events",
			  session->options.name, session->untold.lost);
	totals_warn_losses(&session->untold, session->warnings,
			   "enable fewer events, or raise --subbuf-size");
	session->untold = (struct totals){};
	buffer_printf(out,
		      request->verb == VERB_DESTROY ? "Session %s destroyed\n"
						    : "Tracing stopped for session %s\n",
		      session->options.name);
	return error;
}

static struct sonde_error *follow(struct session *session, const struct request *request,
				  struct buffer *out)
{
	(void)out;
	TRY(session_catch_up(session));
	return followers_add(&session->followers, request->location ?: "", request->size);
}

static struct sonde_error *describe(struct session *session, const struct request *request,
				    struct buffer *out)
{
	struct recording_progress progress = recording_progress(session->recording);
	const struct session_options *options = &session->options;
	struct session_channel *named = NULL;

	if (request->channel)
		TRY(channel_named(session, request->channel, &named));
	buffer_printf(out, "Recording session %s: [%s%s]\n    Trace output: %s\n", options->name,
		      session->is_active ? "active" : "inactive",
		      options->is_snapshot ? " snapshot" : "", session_path(session) ?: "none");
	if (session->schedule.period)
		buffer_printf(out, "    Rotation: every %" PRIu64 " us\n",
			      session->schedule.period);
	if (session->schedule.size)
		buffer_printf(out, "    Rotation: at %" PRIu64 " bytes\n", session->schedule.size);
	if (session->is_active && target_is_set(&session->target)) {
		buffer_add_string(out, "    Started with:");
		target_describe(&session->target, out);
		buffer_add_char(out, '\n');
	}
	if (request->verb == VERB_DOMAINS)
		buffer_printf(out, "    Domains: %s\n",
			      session->channels.count ? "kernel" : "none");
	if (request->verb != VERB_STATUS)
		return NULL;
	buffer_printf(out, "    Process: %d\n    Events: %" PRIu64 " recorded, %" PRIu64 " lost\n",
		      getpid(), progress.events, progress.lost);
	for (enum attribute attribute = 0; attribute < ATTRIBUTE_COUNT; attribute++) {
		buffer_add_string(out, "    ");
		tracked_describe(session, attribute, out);
	}
	vector_for_each(channel, &session->channels)
		if (!named || *channel == named)
			session_channel_describe(*channel, out);
	return NULL;
}

static session_handler *const handlers[VERB_COUNT] = {
	[VERB_ENABLE_CHANNEL] = enable_channel,
	[VERB_ENABLE_EVENT] = enable_event,
	[VERB_DISABLE_EVENT] = disable_event,
	[VERB_ADD_CONTEXT] = add_context,
	[VERB_TRACK] = track,
	[VERB_UNTRACK] = track,
	[VERB_START] = start,
	[VERB_STOP] = stop,
	[VERB_DESTROY] = stop,
	[VERB_ROTATE] = session_rotate,
	[VERB_SNAPSHOT] = session_snapshot,
	[VERB_SUMMARY] = describe,
	[VERB_STATUS] = describe,
	[VERB_LOCATE] = session_locate,
	[VERB_DISABLE_CHANNEL] = disable_channel,
	[VERB_CLEAR] = session_clear,
	[VERB_REGENERATE_METADATA] = session_regenerate,
	[VERB_REGENERATE_DUMP] = session_regenerate,
	[VERB_ENABLE_ROTATION] = session_schedule,
	[VERB_DISABLE_ROTATION] = session_schedule,
	[VERB_ADD_OUTPUT] = session_add_output,
	[VERB_LIST_OUTPUT] = session_list_output,
	[VERB_DELETE_OUTPUT] = session_delete_output,
	[VERB_DOMAINS] = describe,
	[VERB_SAVE] = session_save,
	[VERB_FOLLOW] = follow,
};

static struct sonde_error *session_handle(void *self, const struct request *request,
					  struct buffer *out)
{
	struct session *session = self;
	AUTO_BUFFER struct buffer words = {};

	/* Every command tells of a failure, until one fails with it or the session starts anew. */
	if (session->failure && handlers[request->verb] != stop)
		warn_user(session->warnings, "%s", session->failure->message);
	if (request->verb == VERB_START)
		error_free(TAKE(session->failure));

	struct sonde_error *error =
		handlers[request->verb](session, request, request->as_xml ? &words : out);

	if (request->as_xml)
		session_answer_xml(session, request, error, out);
	return error;
}

const struct service_ops session_ops = { session_open, session_handle, session_fds, session_poll,
					 session_free };
