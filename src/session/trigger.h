/*
 * A trigger: when an event matches its rule, it sends requests to sessions. Like a session it is a
 * process of its own, so it needs no session to exist, and outlives those that it names.
 */
#pragma once

#include "run/rate_policy.h"
#include "session/rule.h"
#include "session/service.h"

#define ACTIONS_MAX 16

enum action_kind {
	ACTION_NOTIFY, /* is only counted */
	ACTION_START,
	ACTION_STOP,
	ACTION_ROTATE,
	ACTION_SNAPSHOT,
};

/* Which events of a system call match. */
enum call_side {
	CALL_BOTH,
	CALL_ENTRY,
	CALL_EXIT
};

/* As on the command line. Each ends with NULL. */
extern const char *const action_names[], *const call_side_names[];

struct action {
	enum action_kind kind;
	const char *session;
	struct rate_policy policy;
	const char *name, *path; /* of a snapshot; NULL for those of the session's output */
	uint64_t max_size;
};

struct trigger_options {
	const char *name;
	uint32_t owner;
	struct rule rule;
	enum call_side side;
	const char *pids; /* whose events alone match, between commas; or NULL */
	struct action actions[ACTIONS_MAX];
	size_t action_count;
};

/* It answers VERB_STATUS and VERB_DESTROY. */
extern const struct service_ops trigger_ops;

/* What has become of an action. */
struct action_state {
	struct rate rate;
	uint64_t due_at;  /* the time of the latest match that it has yet to act on, or 0 */
	uint64_t done_at; /* when it last began to act */
	uint64_t executions, failures;
	struct sonde_error *failure; /* the latest */
};

/* `lost` events may have matched too. */
void trigger_describe(const struct trigger_options *trigger, const struct action_state *states,
		      uint64_t lost, struct buffer *out);
void trigger_describe_xml(const struct trigger_options *trigger, const struct action_state *states,
			  uint64_t lost, struct buffer *out);
