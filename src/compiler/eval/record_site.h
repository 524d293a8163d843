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

struct evaluation {
	const struct schema *schema;
	const struct record *record;
	const struct buffer *constants;
};

/* False if the expression faults. */
bool expr_evaluate(const struct evaluation *on, const struct expr *expr, uint64_t *value);
