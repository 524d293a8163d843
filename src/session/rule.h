/* What `enable-event` asks for, and the probes that a channel's rules come to. */
#pragma once

#include "base/vector.h"
#include "session/protocol.h"
#include "sources/syscalls/table/lookup.h"

struct rule {
	enum rule_kind kind;
	const char *name;     /* a glob for tracepoints and calls; otherwise the event's name */
	const char *location; /* as LTTng writes it, or a probe's text; otherwise NULL */
	const char *filter;   /* or NULL */
	bool is_enabled;
};

/* One probe, however many rules asked for it. */
struct source_spec {
	const char *text;
	const char *label;
	bool with_ip, with_parent_ip;
	const char *const *filters; /* any may hold; ends with NULL; NULL to keep every event */
	const char *const
		*excluded;	   /* the filters of other probes that keep these events already */
	struct syscall_set *calls; /* what `text` is narrowed to, or NULL */
	bool only_widens;	   /* as long as it is enabled, rules can only add filters */
	bool is_optional;	   /* only a glob asked for it */
};

typedef VECTOR(struct source_spec) source_spec_vector;

/*
 * Appends probes that give each event of the enabled rules once. With `must_match`, a rule that
 * selects nothing is an error. All that the wants point to is in the arena, or the rules'.
 */
struct sonde_error *rules_plan(struct arena *arena, const struct rule *rules, size_t count,
			       bool must_match, source_spec_vector *specs);

/* Chooses the text of a probe for system calls, which depends on its filters. */
struct sonde_error *source_spec_settle(struct arena *arena, struct source_spec *needed);

/* Whether no tracepoint has this name or one like it, so that it is hardly a slip of the hand. */
bool tracepoint_is_foreign(const char *pattern);

/* Checks a rule's name, and the form of its location and filter. */
struct sonde_error *rule_check(const struct rule *rule);

/* The location with its file made absolute, for a process with another folder and PATH. */
struct sonde_error *location_anchor(struct arena *arena, enum rule_kind kind,
				    const char **location);

/* The text of the probe at a rule's location; with `is_return`, at that function's return. */
struct sonde_error *location_probe(struct arena *arena, const struct rule *rule, bool is_return,
				   const char **text);

/* A place in the kernel: SYMBOL+OFFSET, or with no symbol an address. */
struct kernel_location {
	const char *symbol;
	uint64_t number;
};

/* [elf:]PATH:SYMBOL, or with a provider sdt:PATH:PROVIDER:NAME */
struct user_location {
	const char *path, *provider, *name;
};

/* These return whether the text has that form. */
bool kernel_location_parse(struct arena *arena, const char *text, struct kernel_location *location);
bool user_location_parse(struct arena *arena, const char *text, struct user_location *location);

const char *user_location_text(struct arena *arena, struct user_location location);

/* `path` itself, if it is absolute. It need not exist. */
struct sonde_error *path_anchor(struct arena *arena, const char **path);

struct tracepoint_name {
	const char *category, *name;
	const char *lttng; /* what recordings call it */
};

typedef VECTOR(struct tracepoint_name) tracepoint_vector;

/* The running kernel's, sorted by LTTng's names. */
struct sonde_error *tracepoints_list(struct arena *arena, tracepoint_vector *tracepoints);
