/* The probes of one run. */
#include "sources/probes/probes.h"

#include "arch/arch.h"
#include "bpf/config.h"
#include "sites/placement.h"
#include "sources/probes/source.h"

#define SLOW_RECORD_MAX 128

struct probes {
	struct finder *finder;
	const struct warnings *warnings;
	VECTOR(struct probe *) list;
};

struct probes *probes_new(const struct finder_options *options)
{
	struct probes *probes = memory_new(struct probes);

	probes->finder = finder_new(options);
	probes->warnings = options->warnings;
	return probes;
}

void probes_free(struct probes *probes)
{
	if (!probes)
		return;
	vector_for_each(probe, &probes->list)
		probe_free(*probe);
	vector_free(&probes->list);
	finder_free(probes->finder);
	free(probes);
}

/* Following a call takes the callee-saved registers, whatever the body reads. */
static void places_claim(const struct probe *probe, uint32_t body, uint64_t reads)
{
	uint64_t callee_saved = 0;

	for (unsigned i = 0; i < arch.callee_saved_count; i++)
		callee_saved |= BIT(arch.callee_saved[i]);
	vector_for_each(event, &probe->events)
		if (event->body == body && event->site->point.kind == POINT_USER)
			placement_claim(event->site,
					reads | (event->site->follows_calls ? callee_saved : 0));
}

/* Generates each kind of program that the probe can have, to list it or to know that it fits. */
struct sonde_error *probe_generate(struct probe *probe, struct buffer *listing)
{
	bool is_return = probe->target.kind == TARGET_RETURN, is_syscall = probe->target.is_syscall;
	uint32_t next_body = 0;

	vector_for_each(event, &probe->events) {
		if (event->body != next_body || (is_syscall && next_body))
			continue;
		bool is_paired = is_return && (body_needs_entry(&probe->bodies.items[next_body]) ||
					       event->site->follows_calls);
		uint64_t reads = 0;
		struct program_request request = { probe,
						   context_of_point(event->site->point.kind),
						   .event = event,
						   .event_id = (int)(event - probe->events.items),
						   .is_paired = is_paired,
						   .reads = &reads };
		AUTO_ARENA struct arena arena = {};
		struct code code;

		next_body++;
		request.phase = !is_return || is_paired || is_syscall ? PHASE_ENTRY : PHASE_RETURN;
		for (; request.phase <= (is_return || is_syscall ? PHASE_RETURN : PHASE_ENTRY);
		     request.phase++) {
			TRY(program_generate(&arena, &request, &code));
			if (!listing)
				continue;
			buffer_printf(listing, "%s, at its %s:\n",
				      is_syscall ? "a system call" : event->schema.name,
				      request.phase == PHASE_ENTRY ? "entry" : "return");
			code_list(&code, listing);
		}
		places_claim(probe, event->body, reads);
	}
	probe->has_claims = true;
	return NULL;
}

struct sonde_error *probes_compile(struct probes *probes, const char *text,
				   const struct probe_options *options,
				   const struct probe **compiled)
{
	CLEANUP(probe_free_pointer) struct probe *probe = NULL;

	if (probes->list.count == PROBES_MAX)
		return error_new(ERROR_USAGE, "a run has at most %d probes; a glob counts as one",
				 PROBES_MAX);
	TRY(probe_compile(probes->finder, text, options, probes->warnings, &probe));
	TRY(probe_generate(probe, NULL));
	vector_push(&probes->list, probe);
	if (compiled)
		*compiled = probe;
	probe = NULL;
	return NULL;
}

/* A user probe is reached by a trap, and so hardly more often than once a microsecond. */
static bool probe_sends_slowly(const struct probe *probe)
{
	vector_for_each(body, &probe->bodies)
		if (body->record_size + EXTRAS_SIZE_MAX(probe->options.extras) > SLOW_RECORD_MAX)
			return false;
	return probe->events.items[0].site->point.kind == POINT_USER;
}

struct probes_traits probes_traits(const struct probes *probes)
{
	struct probes_traits traits = { .sends_nothing = true, .sends_slowly = true };

	vector_for_each(item, &probes->list) {
		const struct probe *probe = *item;

		traits.has_actions |= probe->has_action || probe_is_call_filter(probe);
		traits.has_aggregates |= probe->aggregate != AGGREGATE_NONE;
		traits.has_histograms |=
			probe->aggregate && !syntax_gives_one_number(&probe->syntax);
		traits.has_events |= probe->aggregate == AGGREGATE_NONE;
		traits.has_calls |= probe_is_call_filter(probe);
		traits.sees_kernel |= !probe->target.is_syscall && !probe->target.library;
		traits.names_user_code |= probe->names_user_code;
		traits.sends_nothing &= probe_has_table(probe);
		traits.sends_slowly &= probe_has_table(probe) || probe_sends_slowly(probe);
	}
	traits.needs_raw_calls = probes_need_raw_calls(probes->list.items, probes->list.count);
	return traits;
}

bool probes_need_raw_calls(struct probe *const *probes, size_t count)
{
	/* A perf event takes 64 programs, from all the tracers of the machine together. */
	enum {
		CALL_PROBES_MAX = 16
	};
	size_t call_probes = 0;

	for (size_t i = 0; i < count; i++) {
		if (!probes[i]->sites.count)
			continue;

		enum point_kind kind = probes[i]->sites.items[0]->point.kind;

		if (kind == POINT_KERNEL || kind == POINT_TRACEPOINT || kind == POINT_COUNTER)
			return true;
		call_probes += kind == POINT_SYSCALL;
	}
	return call_probes > CALL_PROBES_MAX;
}

struct sonde_error *probes_attach(struct probes *probes, struct tracer *tracer,
				  const struct attach_options *options)
{
	size_t count = probes->list.count;
	AUTO_FREE struct probe_family **families = memory_alloc((count + 1) * sizeof(void *));
	struct sonde_error *error = NULL;

	families_form(probes->list.items, count, tracer, families);
	for (size_t i = 0; i < count; i++) {
		if (error)
			family_release(families[i]);
		else
			error = member_attach(probes->list.items[i], families[i], tracer, options,
					      NULL);
	}
	return error;
}

struct sonde_error *probes_listing(struct probes *probes, struct buffer *out)
{
	vector_for_each(probe, &probes->list)
		TRY(probe_generate(*probe, out));
	return NULL;
}
