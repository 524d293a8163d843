/* Where a user probe is attached, and what the hits of any probe have cost the target. */
#include "loader/features.h"
#include "loader/trap_cost.h"
#include "sites/placement.h"
#include "sources/probes/source.h"
#include "tracer/tracer_private.h"

/* Nanoseconds to get into a program from the kernel, and for a program that is not timed. */
#define KERNEL_FUNCTION_COST 100
#define TRACEPOINT_COST 30
#define PROGRAM_COST 100

struct attachment probe_place(const struct probe_source *source, const struct site *site,
			      const struct exit *exit, uint64_t cookie)
{
	const struct tracer_options *options = tracer_options(source->tracer);
	struct attachment attachment = { exit ? exit->point : site->point,
					 cookie | source->member };
	struct loader *loader = tracer_loader(source->tracer);

	if (attachment.point.kind != POINT_USER)
		return attachment;

	/* The kernel's own walk of frame pointers looks at the probed instruction. */
	struct placement_rules rules = {
		.is_exact = !source->probe->has_claims || options->overhead.keeps_addresses ||
			    (options->stacks.wanted && !source->tracer->config.copies_stacks),
		.has_long_nops = kernel_has(loader, FEATURE_UPROBE_SYSCALL),
		.avoids_calls = kernel_has(loader, FEATURE_SHADOW_STACK),
	};
	struct placement placement = placement_choose(site, exit, &rules);

	attachment.point.offset = placement.offset;
	attachment.cookie |= placement.cookie;
	return attachment;
}

void probe_cost(struct source *base, struct source_cost *cost)
{
	const struct probe_source *source = container_of(base, struct probe_source, source);
	const struct probe *probe = source->probe;
	enum point_kind kind = probe->events.items[0].site->point.kind;

	/* The filter of a capture cannot go without it, and sonde runs the others itself. */
	if (source->capture || kind == POINT_CALLED || kind == POINT_ITERATOR)
		return;
	cost->name = probe->target.span.source + probe->target.span.start;
	cost->name_length = (int)probe->target.span.length;
	cost->hits = probe_counter_total(source, COUNTER_HITS);
	if (!cost->wants_time)
		return;

	uint64_t timed = probe_counter_total(source, COUNTER_TIMED_HITS);
	uint64_t each = timed ? probe_counter_total(source, COUNTER_TIME) / timed : PROGRAM_COST;

	if (kind != POINT_USER)
		each += kind == POINT_KERNEL ? KERNEL_FUNCTION_COST : TRACEPOINT_COST;
	cost->time = cost->hits * each;
	for (enum trap trap = 0; trap <= TRAP_UNTAKEN; trap++) {
		uint64_t count = probe_counter_total(source, COUNTER_TRAPS + trap);

		cost->time += count ? count * trap_cost(tracer_loader(source->tracer), trap) : 0;
	}
}
