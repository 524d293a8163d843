/*
 * What a command and a session say to each other: one request, then one reply, each a line of
 * JSON. Every string is bytes, sent as the code points 1 to 255, since a path need not be UTF-8.
 */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define PROTOCOL_VERSION 1
#define REQUEST_SIZE_MAX ((size_t)256 * 1024)
#define REPLY_SIZE_MAX ((size_t)16 * 1024 * 1024)

enum verb {
	VERB_ENABLE_CHANNEL,
	VERB_ENABLE_EVENT,
	VERB_DISABLE_EVENT,
	VERB_ADD_CONTEXT,
	VERB_TRACK,
	VERB_UNTRACK,
	VERB_START,
	VERB_STOP,
	VERB_DESTROY,
	VERB_ROTATE,
	VERB_SNAPSHOT,
	VERB_SUMMARY,
	VERB_STATUS,
	VERB_LOCATE, /* flushes, and answers with nothing but the recording's path */
	VERB_DISABLE_CHANNEL,
	VERB_CLEAR,
	VERB_REGENERATE_METADATA,
	VERB_REGENERATE_DUMP,
	VERB_ENABLE_ROTATION,
	VERB_DISABLE_ROTATION,
	VERB_ADD_OUTPUT,
	VERB_LIST_OUTPUT,
	VERB_DELETE_OUTPUT,
	VERB_DOMAINS,
	VERB_SAVE,   /* answers with the file that describes the session */
	VERB_FOLLOW, /* see follow.h */
	VERB_COUNT
};

enum rule_kind {
	RULE_ANY, /* no kind was named */
	RULE_TRACEPOINT,
	RULE_SYSCALL,
	RULE_PROBE,
	RULE_FUNCTION,
	RULE_FUNCTION_ENTRY,
	RULE_USERSPACE,
	RULE_SPEC,
	RULE_KIND_COUNT
};

enum attribute {
	ATTRIBUTE_PID,
	ATTRIBUTE_VPID,
	ATTRIBUTE_UID,
	ATTRIBUTE_GID,
	ATTRIBUTE_COUNT
};

enum loss_mode {
	LOSS_DEFAULT,
	LOSS_DISCARD,
	LOSS_OVERWRITE,
	LOSS_MODE_COUNT
};

/* As on the command line. Each ends with NULL. */
extern const char *const verb_names[], *const rule_kind_names[], *const attribute_names[];

/* Zero stands for the default. */
struct channel_settings {
	uint64_t subbuf_size, subbuf_count;
	uint64_t file_size, file_count;
	enum loss_mode mode;
	uint64_t switch_timer, read_timer, monitor_timer; /* in microseconds */
	bool is_mmap; /* LTTng's --output, which is only kept for `save` */
};

/* Whom a session records from one start to its stop, and for how long. Zeros narrow nothing. */
struct session_target {
	const char *pids; /* between commas */
	const char *unit, *container, *cgroup;
	bool no_inherit, probes_all;
	uint64_t duration; /* in nanoseconds */
};

/* A verb uses the members that it needs. Any string may be NULL. */
struct request {
	enum verb verb;
	const char *channel;
	const char *names; /* of events or contexts, or ids, between commas; a snapshot's name */
	bool all;	   /* in place of names */
	enum rule_kind kind;
	const char *location; /* where a probe or a snapshot goes */
	const char *filter;
	enum attribute attribute;
	struct channel_settings settings;
	struct session_target target;
	uint64_t size, period; /* of a rotation, in bytes and microseconds; a snapshot's limit */
	bool is_disabled;      /* the event is added, but not enabled */
	bool is_replayed;      /* by `load` or a trigger: no person has just typed it */
	bool as_xml;	       /* the answer is a part of LTTng's machine interface */
};

/* Appends the line. */
void request_format(const struct request *request, struct buffer *out);

/* Takes any bytes. Enumerations come out in range, and strings live in the arena. */
struct sonde_error *request_parse(struct arena *arena, const void *bytes, size_t size,
				  struct request *request);

struct reply {
	const char *text; /* for standard output */
	const char *const *warnings;
	size_t warning_count;
	struct sonde_error *error; /* how the request failed, or NULL */
};

void reply_format(const struct reply *reply, struct buffer *out);

/* Takes any bytes. The reply's error is the caller's to free. */
struct sonde_error *reply_parse(struct arena *arena, const void *bytes, size_t size,
				struct reply *reply);
