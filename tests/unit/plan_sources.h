/* Walks all that the plans of system calls are made from. */
#pragma once

#include "sources/syscalls/table/plan.h"

typedef void plan_visitor(struct plan_source from);

static inline void row_visit(struct plan_source from, plan_visitor *visit)
{
	const struct variant **own = from.inner_row ? &from.inner_variant : &from.variant;

	visit(from);
	for (*own = (from.inner_row ?: from.row)->variants; *own && (*own)->conditions[0].mask;
	     ++*own) {
		struct plan_source inner = from;

		visit(from);
		inner.inner_row = syscall_block_row(*own);
		if (inner.inner_row)
			row_visit(inner, visit);
	}
}

static inline void plan_sources_visit(plan_visitor *visit)
{
	struct syscall call;

	for (uint32_t cursor = 0; syscall_next(&cursor, &call);)
		row_visit((struct plan_source){ call.index, .row = call.row }, visit);
}
