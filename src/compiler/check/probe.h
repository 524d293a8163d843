/* A probe, compiled as far as possible without the kernel: sites, schemas, checked expressions. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "compiler/check/column.h"
#include "compiler/check/expr.h"
#include "compiler/parse/syntax.h"
#include "event/schema.h"
#include "sites/site.h"

#define STRING_SIZE_DEFAULT 256
#define STRING_SIZE_MAX 16384
#define SAVED_MAX 16
#define SITES_MAX 65535

struct probe_options {
	uint32_t string_size; /* 0 for the default */
	bool binary_compare;  /* STRCMP's literal is a list of bytes */
	bool selects_hits; /* a stage picks or counts the hits, so aggregates are summed after it */
	uint32_t extras;   /* enum extra */
	const char *label; /* for the schemas */

	/* A probe with no action takes its parameters, a tracepoint's fields, or the result. */
	bool all_fields;
	/* The fields start with `ip`, and with `parent_ip` after it. */
	bool with_ip, with_parent_ip;

	/* Narrows a `sys` probe to these calls; or NULL. */
	const struct syscall_set *calls;

	const char *filter; /* a predicate that must hold as well */
	/* So must one of these, in LTTng's syntax. Ends with NULL, or is NULL. */
	const char *const *lttng_filters;
	/* Gives a tracepoint's own name for an LTTng filter's field, and what LTTng adds to it. */
	const char *(*lttng_field)(const char *category, const char *name, int64_t *added);
};

/* What happens at a site. Sites whose expressions came out the same share one. */
struct body {
	const struct expr *predicate;	/* or NULL */
	const struct capture *captures; /* the schema's first fields; the extras follow */
	uint32_t capture_count;
	const struct expr *measure;	     /* of an aggregate */
	const struct expr *saved[SAVED_MAX]; /* computed at the entry, for EXPR_SAVED */
	uint32_t saved_count;
	const struct expr *named_tasks[2]; /* the threads that a scheduler event is about */
	int64_t fields_size; /* of a tracepoint's fixed fields, as far as the body names them */
	bool measure_is_signed;
	uint32_t uses; /* enum use, of all these */
};

/* Its index is the `event` of its records. */
struct probe_event {
	struct site *site;
	struct schema schema;
	uint32_t body;
	const struct map_column *columns; /* of an aggregate: its ROLE_AGGREGATE fields, in order */
	uint32_t column_count;
};

/* Literals and patterns, as the programs read them. Start zeroed. */
struct constants {
	struct buffer bytes;
	struct map places; /* by the address of a literal's token, and its use */
};

struct probe {
	struct arena arena;
	const char *text;
	struct probe_options
		options; /* `extras` includes the stacks that are an aggregate's keys */
	struct target target;
	enum aggregate_kind aggregate;
	uint32_t uses; /* of all its bodies */
	bool has_action;
	bool tells_callers;   /* some site fires only for some callers */
	bool names_user_code; /* a field is a user stack or symbol */
	VECTOR(struct probe_event) events;
	VECTOR(struct body) bodies;
	struct constants constants;
};

/* The probe refers to the finder's sites, so it must be freed first. Nothing else is kept. */
struct sonde_error *probe_compile(struct finder *finder, const char *text,
				  const struct probe_options *options,
				  const struct warnings *warnings, struct probe **probe);
void probe_free(struct probe *probe);
DEFINE_CLEANUP(struct probe *, probe_free)

/* A `sys` probe with no action: the capture program describes the call; the probe only picks. */
static inline bool probe_is_call_filter(const struct probe *probe)
{
	return probe->target.is_syscall && !probe->has_action;
}

void constants_free(struct constants *constants);
