/* A probe, compiled as far as possible without the kernel: sites, schemas, checked expressions. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "bpf/tree.h"
#include "compiler/check/statement.h"
#include "compiler/parse/syntax.h"
#include "event/schema.h"
#include "sites/site.h"

#define STRING_SIZE_DEFAULT 256
#define STRING_SIZE_MAX 16384
#define SAVED_MAX 16
#define SITES_MAX 65535

/* What a probe is to a tree of calls (bpf/tree.h). */
struct tree_member {
	enum tree_role role;
	uint32_t generation; /* of a TREE_CALLEE */
	bool by_goroutine;
	uint32_t
		first_callee; /* the index of its first event among the callees of its generation */
};

struct probe_options {
	uint32_t string_size; /* 0 for the default */
	bool binary_compare;  /* STRCMP's literal is a list of bytes */
	bool selects_hits; /* a stage picks or counts the hits, so aggregates are summed after it */
	uint32_t extras;   /* enum extra */
	const struct context_set *contexts; /* of EXTRA_CONTEXTS */
	const char *label;		    /* for the schemas */

	/* A probe with no action takes its parameters, a tracepoint's fields, or the result. */
	bool all_fields;
	/* The fields start with `ip`, and with `parent_ip` after it. */
	bool with_ip, with_parent_ip;

	struct tree_member tree;

	/* Narrows a `sys` probe to these calls; or NULL. */
	const struct syscall_set *calls;

	const char *filter; /* a predicate that must hold as well */
	/* So must one of these, in LTTng's syntax. Ends with NULL, or is NULL. */
	const char *const *lttng_filters;
	const char *const *lttng_excluded; /* and none of these */
	/* Gives a tracepoint's own name for an LTTng filter's field, and what LTTng adds to it. */
	const char *(*lttng_field)(const char *category, const char *name, int64_t *added);
};

/* What happens at a site. Sites whose expressions came out the same share one. */
struct body {
	const struct expr *predicate;	    /* or NULL */
	const struct statement *statements; /* or NULL */
	uint32_t predicate_locals_size, locals_size;
	uint32_t record_size;		     /* of its largest, without what the extras append */
	const struct expr *saved[SAVED_MAX]; /* computed at the entry, for EXPR_SAVED */
	uint32_t saved_count;
	const struct expr *named_tasks[2]; /* the threads that a scheduler event is about */
	int64_t fields_size; /* of a tracepoint's fixed fields, as far as the body names them */
	uint32_t uses;	     /* enum use, of all these */
};

/* A site of a probe. The `event` of a record is its index times `output_count`, plus the output. */
struct probe_event {
	struct site *site;
	struct schema schema;	      /* a one-liner's only output; in a script it has no fields */
	const struct schema *outputs; /* one for each statement that emits a record */
	uint32_t body;
	const struct map_column *columns; /* of an aggregate: its ROLE_AGGREGATE fields, in order */
	uint32_t column_count;
};

/* Literals and patterns, as the programs read them. Start zeroed. */
struct constants {
	struct buffer bytes;
	struct map places; /* by the address of a literal's token, and its use */
};

typedef VECTOR(const struct node *) node_vector;

struct probe {
	struct arena arena;
	const char *text;
	struct probe_options
		options; /* `extras` includes the stacks that are an aggregate's keys */
	struct target target;
	struct syntax syntax;
	const struct node *filter;
	node_vector lttng_filters, lttng_excluded;
	struct script *script; /* that it is a part of, or NULL */
	site_vector sites;
	size_t left_out; /* what a glob matched but cannot probe */
	enum aggregate_kind aggregate;
	uint32_t uses; /* of all its bodies */
	uint64_t maps; /* a bit for each that it names, by its index modulo 64 */
	bool has_action;
	bool overrides;	      /* it calls override() */
	bool has_claims;      /* probe_generate() has said what its user sites need */
	bool tells_callers;   /* some site fires only for some callers */
	bool names_user_code; /* a field is a user stack or symbol */
	VECTOR(struct probe_event) events;
	VECTOR(struct body) bodies;
	struct constants constants;
	uint32_t output_count;
	uint32_t locals_size; /* the most that a body needs */

	/* What checking has to tell the user. */
	const char *warning;
	size_t unfit;
	struct sonde_error *first_misfit;
};

/* The probe refers to the finder's sites, so it must be freed first. Nothing else is kept. */
struct sonde_error *probe_compile(struct finder *finder, const char *text,
				  const struct probe_options *options,
				  const struct warnings *warnings, struct probe **probe);

/*
 * The same for a part of a tree, at sites that are already found. It takes the parameters or the
 * result, and only a return probe keeps the predicate of `target`'s text, which must outlive it.
 */
struct sonde_error *probe_compile_for_tree(const struct target *target, const site_vector *sites,
					   const struct probe_options *options,
					   struct probe **probe);
void probe_free(struct probe *probe);
DEFINE_CLEANUP(struct probe *, probe_free)

/* The steps of compiling, for a probe whose target and syntax are set. Checking can be repeated. */
struct sonde_error *probe_find_sites(struct probe *probe, struct finder *finder);
struct sonde_error *probe_check(struct probe *probe);
void probe_warn_outcome(const struct probe *probe, const struct warnings *warnings);

static inline const struct schema *probe_output(const struct probe *probe, uint16_t event)
{
	return &probe->events.items[event / probe->output_count]
			.outputs[event % probe->output_count];
}

/* A `sys` probe with no action: the capture program describes the call; the probe only picks. */
static inline bool probe_is_call_filter(const struct probe *probe)
{
	return probe->target.is_syscall && !probe->has_action;
}

void constants_free(struct constants *constants);
