/* What the files that make up a session share. */
#pragma once

#include "session/channel.h"
#include "session/follow.h"
#include "session/session.h"
#include "session/xml.h"

#define DEFAULT_CHANNEL "channel0"

/* Where snapshots go. A session has one, or with no `path` none. */
struct snapshot_output {
	uint32_t id;
	const char *name, *path;
	uint64_t max_size;
};

struct rotation_schedule {
	uint64_t period, size; /* in microseconds and bytes; 0 for none */
	uint64_t due, bytes_before;
};

struct session {
	struct session_options options;
	const struct warnings *warnings;
	struct arena arena;
	struct recording *recording;
	VECTOR(struct session_channel *) channels;
	struct tracking tracking;
	struct session_target target; /* of the last start */
	struct followers followers;
	struct snapshot_output output;
	struct rotation_schedule schedule;
	bool is_active, was_started;
	uint32_t snapshots;
	char *last_written;	     /* the path of the latest snapshot or archive */
	struct totals untold;	     /* the losses of ended runs, until `stop` tells them */
	struct sonde_error *failure; /* what stopped it, until that is returned */
};

/* Stops the session if there is an error, and returns one that says so. */
struct sonde_error *session_abort(struct session *session, struct sonde_error *error);

/* Returns when the recording has every event from before this call. */
struct sonde_error *session_catch_up(struct session *session);

struct session_channel *session_find_channel(const struct session *session, const char *name);

/* The folder of its recording or snapshots, or NULL. */
static inline const char *session_path(const struct session *session)
{
	return session->options.is_snapshot ? session->output.path : session->options.path;
}

typedef struct sonde_error *session_handler(struct session *session, const struct request *request,
					    struct buffer *out);

/* output.c */
session_handler session_rotate, session_schedule, session_snapshot, session_add_output,
	session_list_output, session_delete_output, session_clear, session_regenerate,
	session_locate;
void session_output_default(struct session *session);
void schedule_restart(struct session *session);
struct sonde_error *schedule_poll(struct session *session);

/* save.c, with the elements that the machine interface has too */
session_handler session_save;
void settings_write(struct xml *xml, const struct channel_settings *settings);
void rule_write(struct xml *xml, const struct rule *rule, bool is_saved);
void schedules_write(struct xml *xml, const char *tag, uint64_t period, uint64_t size);
void tracker_write(struct xml *xml, const struct session *session, enum attribute attribute,
		   bool is_saved);

/* mi.c: appends the XML that answers a request which was just handled. */
void session_answer_xml(const struct session *session, const struct request *request,
			bool has_failed, struct buffer *out);
