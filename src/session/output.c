/* The requests that concern a session's files: rotations, snapshots, clearing and regenerating. */
#include <inttypes.h>

#include "base/clock.h"
#include "run/flight.h"
#include "session/registry.h"
#include "session/state.h"

static struct sonde_error *started_check(const struct session *session)
{
	if (session->was_started)
		return NULL;
	return error_new(ERROR_OTHER,
			 "session '%s' has recorded nothing; enable events, and start it",
			 session->options.name);
}

static struct sonde_error *files_check(const struct session *session)
{
	if (session->options.is_snapshot)
		return error_new(ERROR_OTHER,
				 "session '%s' records to memory; 'snapshot record' writes it out",
				 session->options.name);
	if (!session->options.path)
		return error_new(ERROR_OTHER, "session '%s' was created with --no-output",
				 session->options.name);
	return NULL;
}

static struct sonde_error *memory_check(const struct session *session)
{
	if (session->options.is_snapshot)
		return NULL;
	return error_new(ERROR_OTHER,
			 "session '%s' was not created with --snapshot; 'rotate' sets aside "
			 "what it has recorded",
			 session->options.name);
}

static uint64_t period_ns(const struct rotation_schedule *schedule)
{
	return MIN(schedule->period, INT64_MAX / NS_PER_US) * NS_PER_US;
}

void schedule_restart(struct session *session)
{
	session->schedule.due = clock_now() + period_ns(&session->schedule);
}

static struct sonde_error *archive_make(struct session *session)
{
	char *path;

	TRY(recording_rotate(session->recording, &path));
	free(session->last_written);
	session->last_written = path;
	session->schedule.bytes_before = recording_progress(session->recording).bytes;
	return NULL;
}

/* A rotation by size does not wait for the events on their way, which would only add to it. */
struct sonde_error *schedule_poll(struct session *session)
{
	struct rotation_schedule *schedule = &session->schedule;

	if (!session->is_active || !session->channels.count)
		return NULL;
	if (schedule->period && clock_now() >= schedule->due) {
		TRY(session_catch_up(session));
		schedule->due += period_ns(schedule);
		if (schedule->due < clock_now())
			schedule_restart(session);
	} else if (!schedule->size || recording_progress(session->recording).bytes <
					      schedule->bytes_before + schedule->size) {
		return NULL;
	}
	return session_abort(session, archive_make(session));
}

struct sonde_error *session_rotate(struct session *session, const struct request *request,
				   struct buffer *out)
{
	(void)request;
	TRY(files_check(session));
	TRY(started_check(session));
	TRY(session_catch_up(session));
	TRY(archive_make(session));
	buffer_printf(out, "Trace chunk archive for session %s is now readable at %s\n",
		      session->options.name, session->last_written);
	return NULL;
}

struct sonde_error *session_schedule(struct session *session, const struct request *request,
				     struct buffer *out)
{
	bool enables = request->verb == VERB_ENABLE_ROTATION;
	struct {
		const char *name;
		uint64_t asked, *value;
	} kinds[] = { { "timer", request->period, &session->schedule.period },
		      { "size", request->size, &session->schedule.size } };

	TRY(files_check(session));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (kinds[i].asked && enables == !!*kinds[i].value)
			return error_new(
				ERROR_OTHER,
				enables ? "session '%s' rotates by --%s already; disable that first"
					: "session '%s' does not rotate by --%s",
				session->options.name, kinds[i].name);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!kinds[i].asked)
			continue;
		*kinds[i].value = enables ? kinds[i].asked : 0;
		buffer_printf(out, "%s rotation by %s for session %s\n",
			      enables ? "Enabled" : "Disabled", kinds[i].name,
			      session->options.name);
	}
	if (request->period)
		schedule_restart(session);
	return NULL;
}

static void output_set(struct session *session, const char *name, const char *path, uint64_t size)
{
	struct arena *arena = &session->arena;
	uint32_t id = session->output.id + 1;

	session->output = (struct snapshot_output){ id,
						    name ? arena_strdup(arena, name)
							 : arena_printf(arena, "snapshot-%u", id),
						    arena_strdup(arena, path), size };
}

void session_output_default(struct session *session)
{
	if (session->options.is_snapshot && session->options.path)
		output_set(session, NULL, session->options.path, 0);
}

struct sonde_error *session_add_output(struct session *session, const struct request *request,
				       struct buffer *out)
{
	TRY(memory_check(session));
	if (session->output.path)
		return error_new(ERROR_OTHER,
				 "session '%s' has a snapshot output already; 'snapshot del-output "
				 "%u' removes it",
				 session->options.name, session->output.id);
	if (!request->location)
		return error_new(ERROR_USAGE, "a snapshot output needs a folder");
	if (request->names)
		TRY(file_name_check("snapshot", request->names));
	output_set(session, request->names, request->location, request->size);
	return session_list_output(session, request, out);
}

struct sonde_error *session_list_output(struct session *session, const struct request *request,
					struct buffer *out)
{
	const struct snapshot_output *output = &session->output;

	(void)request;
	TRY(memory_check(session));
	buffer_printf(out, "Snapshot output list for session %s\n    ", session->options.name);
	if (output->path)
		buffer_printf(out, "[%u] %s: %s", output->id, output->name, output->path);
	if (output->path && output->max_size)
		buffer_printf(out, " (max size: %" PRIu64 " bytes)", output->max_size);
	buffer_add_string(out, output->path ? "\n" : "None\n");
	return NULL;
}

struct sonde_error *session_delete_output(struct session *session, const struct request *request,
					  struct buffer *out)
{
	AUTO_FREE char *id = memory_printf("%u", session->output.id);
	const char *named = request->names ?: "";

	TRY(memory_check(session));
	if (!session->output.path ||
	    (strcmp(named, id) != 0 && strcmp(named, session->output.name) != 0))
		return error_new(
			ERROR_NOT_FOUND,
			"session '%s' has no snapshot output '%s'; see 'snapshot list-output'",
			session->options.name, named);
	session->output.path = NULL;
	buffer_printf(out, "Snapshot output %s deleted for session %s\n", named,
		      session->options.name);
	return NULL;
}

struct sonde_error *session_snapshot(struct session *session, const struct request *request,
				     struct buffer *out)
{
	const struct snapshot_output *output = &session->output;
	const char *name = request->names ?: output->path ? output->name : "snapshot-1";
	struct snapshot_limits limits = { request->size
						  ?: request->location ? 0
								       : output->max_size,
					  0 };
	char stamp[STAMP_SIZE];

	TRY(memory_check(session));
	TRY(file_name_check("snapshot", name));
	if (!request->location && !output->path)
		return error_new(ERROR_OTHER,
				 "session '%s' has no snapshot output; name a folder, or run "
				 "'snapshot add-output DIR'",
				 session->options.name);
	TRY(started_check(session));
	TRY(session_catch_up(session));

	AUTO_FREE char *path = memory_printf("%s/%s-%s-%u", request->location ?: output->path, name,
					     stamp_format(stamp), session->snapshots);

	TRY(recording_snapshot(session->recording, path, limits));
	session->snapshots++;
	buffer_printf(out, "Snapshot recorded successfully for session %s in %s\n",
		      session->options.name, path);
	free(session->last_written);
	session->last_written = TAKE(path);
	return NULL;
}

struct sonde_error *session_clear(struct session *session, const struct request *request,
				  struct buffer *out)
{
	(void)request;
	TRY(session_catch_up(session));
	TRY(session_abort(session, recording_clear(session->recording)));
	session->schedule.bytes_before = recording_progress(session->recording).bytes;
	buffer_printf(out, "Session %s cleared\n", session->options.name);
	return NULL;
}

struct sonde_error *session_regenerate(struct session *session, const struct request *request,
				       struct buffer *out)
{
	bool is_dump = request->verb == VERB_REGENERATE_DUMP;

	TRY(started_check(session));
	if (is_dump && !session->is_active)
		return error_new(ERROR_OTHER,
				 "session '%s' is stopped; 'start' dumps the state too",
				 session->options.name);
	TRY(session_catch_up(session));
	TRY(session_abort(session, is_dump ? channel_dump(session->channels.items[0]->recorded)
					   : recording_set_clock(session->recording)));
	buffer_printf(out, "%s successfully regenerated for session %s\n",
		      is_dump ? "State dump" : "Metadata", session->options.name);
	return NULL;
}

struct sonde_error *session_locate(struct session *session, const struct request *request,
				   struct buffer *out)
{
	bool has_snapshot = session->options.is_snapshot && session->snapshots;

	(void)request;
	TRY(started_check(session));
	if (!has_snapshot)
		TRY(files_check(session));
	TRY(session_catch_up(session));
	if (session->is_active)
		TRY(recording_flush(session->recording));
	buffer_add_string(out, has_snapshot ? session->last_written : session->options.path);
	return NULL;
}
