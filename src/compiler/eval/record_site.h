/*
 * A schema as a site, so that the type checker of probes serves recordings too.
 *
 * Field N is register N. Data that a field holds gets an address that no real pointer has.
 */
#pragma once

#include "compiler/check/probe.h"
#include "event/value.h"

struct record_site {
	struct site site;
	struct arena *arena;
	const struct schema *schema;
};

void record_site_init(struct record_site *site, struct arena *arena, const struct schema *schema);

/*
 * A copy of an expression in which each part that was recorded under its text, as `file->f_flags`
 * is, reads that field. Fails if it names a built-in value that the schema lacks.
 */
struct sonde_error *record_site_adapt(struct record_site *site, const struct node *node,
				      const struct node **adapted);

/* The field that an adapted expression does no more than name, or -1. */
int record_site_field(struct record_site *site, const struct node *node);

/* Where registers and memory come from when they are a thread's own, and not a record's fields. */
struct live_thread {
	/* For a register, a saved value, or a builtin that the record's header does not have. */
	bool (*leaf_read)(struct live_thread *thread, const struct expr *leaf, uint64_t *value);
	/* The bytes from an address on, as a cut value that lasts until the next. */
	struct value (*memory_read)(struct live_thread *thread, uint64_t address);
};

struct evaluation {
	const struct schema *schema;
	const struct record *record;
	const struct buffer *constants;
	struct live_thread *thread; /* or NULL */
};

/* False if the expression faults. */
bool expr_evaluate(const struct evaluation *on, const struct expr *expr, uint64_t *value);

/* What a capture would have put in a record. Its data may lie in `word`. */
struct value capture_evaluate(const struct evaluation *on, const struct capture *capture,
			      const struct shape *shape, uint64_t *word);
