/* Carries out requests on a session. */
#include "session/session.h"

#include <inttypes.h>
#include <time.h>

#include "session/channel.h"
#include "session/registry.h"
#include "session/tracking.h"

#define DEFAULT_CHANNEL "channel0"
#define DEFAULT_SNAPSHOT "snapshot-1"

struct session {
	struct session_options options;
	struct recording *recording;
	VECTOR(struct session_channel *) channels;
	struct tracking tracking;
	bool is_active, was_started;
	uint32_t snapshots;
	char *last_snapshot;	     /* its path */
	struct totals untold;	     /* the losses of ended runs, until `stop` tells them */
	struct sonde_error *failure; /* what stopped it, until that is returned */
};

struct sonde_error *session_new(const struct session_options *options, struct session **made)
{
	CLEANUP(tracer_free_pointer) struct tracer *trial = NULL;
	struct recording *recording;

	TRY(tracer_new(&(struct tracer_options){ .buffer_size = 1 }, &trial));
	TRY(recording_new(
		&(struct recording_options){ .path = options->is_snapshot ? NULL : options->path,
					     .name = options->name },
		&recording));
	*made = memory_new(struct session);
	**made = (struct session){ *options, .recording = recording };
	return NULL;
}

static struct sonde_error *channel_prepare(struct session *session, struct session_channel *channel)
{
	TRY(session_channel_prepare(channel));
	return channel_run_track(channel->run, &session->tracking);
}

/* The first channel lists the running threads. */
static struct sonde_error *channel_start(struct session *session, struct session_channel *channel)
{
	static const struct dump_scope everyone = {};
	bool is_first = channel == session->channels.items[0];

	session->was_started = true;
	return channel_run_start(channel->run,
				 channel_sink_new(channel->recorded, is_first ? &everyone : NULL));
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
	}
	vector_for_each(channel, &session->channels)
		channel_run_free(TAKE((*channel)->run));
	session->is_active = false;
	return error;
}

void session_free(struct session *session)
{
	if (!session)
		return;
	error_free(channels_stop(session));
	vector_for_each(channel, &session->channels)
		session_channel_free(*channel);
	vector_free(&session->channels);
	recording_free(session->recording);
	tracking_free(&session->tracking);
	error_free(session->failure);
	free(session->last_snapshot);
	free(session);
}

size_t session_fds(const struct session *session, struct pollfd *fds)
{
	size_t count = session->is_active ? session->channels.count : 0;

	for (size_t i = 0; i < count; i++)
		fds[i] = (struct pollfd){
			tracer_fd(channel_run_tracer(session->channels.items[i]->run)), POLLIN, 0
		};
	return count;
}

/* Stops the session if there is an error, and returns one that says so. */
static struct sonde_error *session_abort(struct session *session, struct sonde_error *error)
{
	if (error)
		error_free(channels_stop(session));
	return error_prefix(error, "session '%s' has stopped", session->options.name);
}

void session_poll(struct session *session)
{
	for (size_t i = 0; session->is_active && i < session->channels.count; i++) {
		struct tracer *tracer = channel_run_tracer(session->channels.items[i]->run);

		session->failure = error_first(session->failure,
					       session_abort(session, tracer_poll(tracer, 0)));
	}
}

static struct sonde_error *session_catch_up(struct session *session)
{
	for (size_t i = 0; session->is_active && i < session->channels.count; i++)
		TRY(session_abort(session, channel_run_catch_up(session->channels.items[i]->run)));
	return NULL;
}

static struct session_channel *channel_find(const struct session *session, const char *name)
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
	TRY(session_channel_new(session->recording, session->options.is_snapshot, name, settings,
				session->options.warnings, &channel));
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
	if (!channel_find(session, name))
		TRY(channel_add(session, name, &(struct channel_settings){}));
	*channel = channel_find(session, name);
	return NULL;
}

static struct sonde_error *enable_channel(struct session *session, const struct request *request,
					  struct buffer *out)
{
	const char *name = request->channel ?: DEFAULT_CHANNEL;

	if (channel_find(session, name))
		return error_new(ERROR_OTHER,
				 "session '%s' has a channel %s already, whose settings are fixed",
				 session->options.name, name);
	TRY(channel_add(session, name, &request->settings));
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

static struct sonde_error *disable_event(struct session *session, const struct request *request,
					 struct buffer *out)
{
	const char *name = request->channel ?: DEFAULT_CHANNEL;
	struct session_channel *channel = channel_find(session, name);

	if (!channel)
		return error_new(ERROR_NOT_FOUND, "session '%s' has no channel %s",
				 session->options.name, name);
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

static struct sonde_error *start(struct session *session, const struct request *request,
				 struct buffer *out)
{
	struct sonde_error *error;

	(void)request;
	if (session->is_active) {
		warn_user(session->options.warnings, "session '%s' is active already",
			  session->options.name);
		return NULL;
	}
	if (!session->channels.count)
		warn_user(session->options.warnings,
			  "session '%s' has no events so far; see enable-event",
			  session->options.name);
	error = channels_start(session);
	if (error)
		return error_first(error, channels_stop(session));
	session->is_active = true;
	buffer_printf(out, "Tracing started for session %s\n", session->options.name);
	return NULL;
}

/* Also the first half of destroying it, which the owner finishes with session_free(). */
static struct sonde_error *stop(struct session *session, const struct request *request,
				struct buffer *out)
{
	struct sonde_error *error = error_first(TAKE(session->failure), channels_stop(session));

	if (session->untold.lost)
		warn_user(session->options.warnings, "session '%s' lost %" PRIu64 " events",
			  session->options.name, session->untold.lost);
	totals_warn_losses(&session->untold, session->options.warnings,
			   "enable fewer events, or raise --subbuf-size");
	session->untold = (struct totals){};
	buffer_printf(out,
		      request->verb == VERB_DESTROY ? "Session %s destroyed\n"
						    : "Tracing stopped for session %s\n",
		      session->options.name);
	return error;
}

static struct sonde_error *started_check(const struct session *session)
{
	if (session->was_started)
		return NULL;
	return error_new(ERROR_OTHER,
			 "session '%s' has recorded nothing; enable events, and start it",
			 session->options.name);
}

static struct sonde_error *rotate(struct session *session, const struct request *request,
				  struct buffer *out)
{
	AUTO_FREE char *path = NULL;

	(void)request;
	if (session->options.is_snapshot)
		return error_new(ERROR_OTHER,
				 "session '%s' records to memory; 'snapshot record' writes it out",
				 session->options.name);
	TRY(started_check(session));
	TRY(session_catch_up(session));
	TRY(recording_rotate(session->recording, &path));
	buffer_printf(out, "Trace chunk archive for session %s is now readable at %s\n",
		      session->options.name, path);
	return NULL;
}

static struct sonde_error *snapshot(struct session *session, const struct request *request,
				    struct buffer *out)
{
	const char *name = request->names ?: DEFAULT_SNAPSHOT;
	char stamp[STAMP_SIZE];

	if (!session->options.is_snapshot)
		return error_new(
			ERROR_OTHER,
			"session '%s' was not created with --snapshot; 'rotate' sets aside "
			"what it has recorded",
			session->options.name);
	TRY(file_name_check("snapshot", name));
	TRY(started_check(session));
	TRY(session_catch_up(session));

	AUTO_FREE char *path =
		memory_printf("%s/%s-%s-%u", request->location ?: session->options.path, name,
			      stamp_format(stamp), session->snapshots);

	TRY(recording_snapshot(session->recording, path));
	session->snapshots++;
	buffer_printf(out, "Snapshot recorded successfully for session %s in %s\n",
		      session->options.name, path);
	free(session->last_snapshot);
	session->last_snapshot = TAKE(path);
	return NULL;
}

static struct sonde_error *describe(struct session *session, const struct request *request,
				    struct buffer *out)
{
	struct recording_progress progress = recording_progress(session->recording);
	const struct session_options *options = &session->options;

	buffer_printf(out, "Recording session %s: [%s%s]\n    Trace output: %s\n", options->name,
		      session->is_active ? "active" : "inactive",
		      options->is_snapshot ? " snapshot" : "", options->path);
	if (request->verb == VERB_SUMMARY)
		return NULL;
	buffer_printf(out, "    Process: %d\n    Events: %" PRIu64 " recorded, %" PRIu64 " lost\n",
		      getpid(), progress.events, progress.lost);
	for (enum attribute attribute = 0; attribute < ATTRIBUTE_COUNT; attribute++) {
		buffer_add_string(out, "    ");
		tracked_describe(session, attribute, out);
	}
	vector_for_each(channel, &session->channels)
		session_channel_describe(*channel, out);
	return NULL;
}

static struct sonde_error *locate(struct session *session, const struct request *request,
				  struct buffer *out)
{
	(void)request;
	TRY(started_check(session));
	if (session->options.is_snapshot && !session->snapshots)
		return error_new(ERROR_OTHER,
				 "session '%s' records to memory; run 'snapshot record' first",
				 session->options.name);
	TRY(session_catch_up(session));
	if (session->is_active)
		TRY(recording_flush(session->recording));
	buffer_add_string(out, session->last_snapshot ?: session->options.path);
	return NULL;
}

static struct sonde_error *(*const handlers[VERB_COUNT])(struct session *, const struct request *,
							 struct buffer *) = {
	[VERB_ENABLE_CHANNEL] = enable_channel,
	[VERB_ENABLE_EVENT] = enable_event,
	[VERB_DISABLE_EVENT] = disable_event,
	[VERB_ADD_CONTEXT] = add_context,
	[VERB_TRACK] = track,
	[VERB_UNTRACK] = track,
	[VERB_START] = start,
	[VERB_STOP] = stop,
	[VERB_DESTROY] = stop,
	[VERB_ROTATE] = rotate,
	[VERB_SNAPSHOT] = snapshot,
	[VERB_SUMMARY] = describe,
	[VERB_STATUS] = describe,
	[VERB_LOCATE] = locate,
};

struct sonde_error *session_handle(struct session *session, const struct request *request,
				   struct buffer *out)
{
	/* Every command tells of a failure, until one fails with it or the session starts anew. */
	if (session->failure && handlers[request->verb] != stop)
		warn_user(session->options.warnings, "%s", session->failure->message);
	if (request->verb == VERB_START)
		error_free(TAKE(session->failure));
	return handlers[request->verb](session, request, out);
}

const char *stamp_format(char stamp[STAMP_SIZE])
{
	time_t now = time(NULL);
	struct tm local;

	strftime(stamp, STAMP_SIZE, "%Y%m%d-%H%M%S", localtime_r(&now, &local));
	return stamp;
}
