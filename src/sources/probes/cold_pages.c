/*
 * Lets a script's probe on a system call's entry read memory that the process has not touched yet.
 *
 * A hit that has begun cannot be taken back, so each is first rehearsed: another program makes its
 * reads, leaves out its effects, and notes a page that is missing. Where the kernel lets a program
 * sleep, a second rehearsal then brings the page in. Some kernels skip a program for all other
 * tasks on a CPU while it sleeps there, so nothing else is left to that one.
 *
 * Where that one does not run, the hit is deferred, with its arguments and its time, to the call's
 * exit, by when the call itself has read the page.
 */
#include "base/text.h"
#include "compiler/check/script.h"
#include "loader/features.h"
#include "loader/maps.h"
#include "sites/kernel.h"
#include "sources/probes/source.h"

#define ENTRY_PREFIX "sys_enter_"

static bool site_is_call(const struct site *site)
{
	return site->point.kind == POINT_TRACEPOINT && !strcmp(site->category, "syscalls");
}

/* The name of the call at whose entry the site is, or NULL. */
static const char *site_call(const struct site *site)
{
	return site_is_call(site) && starts_with(site->name, ENTRY_PREFIX)
		       ? site->name + strlen(ENTRY_PREFIX)
		       : NULL;
}

static size_t entries_count(const struct probe *probe)
{
	size_t count = 0;

	vector_for_each(event, &probe->events)
		count += site_call(event->site) != NULL;
	return count;
}

static bool probe_is_on_entries(const struct probe *probe)
{
	return entries_count(probe) == probe->events.count;
}

/* A probe that is on entries and on other events too would lose its place in the order. */
bool probe_attaches_first(const struct probe *probe)
{
	if (!probe_is_on_entries(probe))
		return false;
	vector_for_each(other, &probe->script->probes) {
		if (entries_count(*other) && !probe_is_on_entries(*other))
			return false;
	}
	return true;
}

static bool event_is_rehearsed(const struct probe *probe, const struct probe_event *event)
{
	const struct body *body = &probe->bodies.items[event->body];

	return probe->script && site_call(event->site) && body->uses & USE_POINTER &&
	       body->fields_size > CALL_ARGUMENTS_OFFSET && body->fields_size <= CALL_FIELDS_SIZE;
}

static bool probes_share_event(const struct probe *a, const struct probe *b)
{
	vector_for_each(first, &a->events)
		vector_for_each(second, &b->events)
			if (first->site->point.id == second->site->point.id)
				return true;
	return false;
}

/* Whether `other` can run in the same thread between the entry of a call and its exit. */
static bool probe_comes_between(const struct probe *probe, const struct probe *other, bool is_later)
{
	vector_for_each(event, &other->events) {
		enum point_kind kind = event->site->point.kind;

		if (!site_is_call(event->site) && kind != POINT_USER && kind != POINT_CALLED &&
		    kind != POINT_ITERATOR)
			return true;
	}
	return is_later && probe_is_on_entries(other) && probes_share_event(probe, other);
}

/* A hit must not be deferred past another that uses the same map. */
static bool probe_may_be_deferred(const struct probe *probe)
{
	bool is_later = false;

	vector_for_each(other, &probe->script->probes) {
		if (*other == probe)
			is_later = true;
		else if ((*other)->maps & probe->maps &&
			 probe_comes_between(probe, *other, is_later))
			return false;
	}
	return probe_attaches_first(probe);
}

void cold_pages_configure(struct probe_source *source)
{
	const struct probe *probe = source->probe;
	struct probe_config *config = &source->config;
	bool rehearses = false;

	vector_for_each(event, &probe->events)
		rehearses |= event_is_rehearsed(probe, event);
	if (!rehearses)
		return;
	config->defers_calls = probe_may_be_deferred(probe);
	config->entry_words = (sizeof(struct entry) + CALL_FIELDS_SIZE) / 8;
}

enum run_kind cold_pages_run(const struct probe_source *source, const struct probe_event *event)
{
	return source->config.defers_calls && event_is_rehearsed(source->probe, event)
		       ? RUN_DEFERRABLE
		       : RUN_PLAIN;
}

typedef VECTOR(struct attachment) attachment_vector;

/* Adds a tracepoint, unless it is there already. Gives false if the kernel lacks it. */
static bool tracepoint_add(attachment_vector *points, const struct site *site, const char *category,
			   const char *name)
{
	struct event_format format;
	AUTO_ERROR struct sonde_error *missing =
		kernel_event_format(finder_kernel(site->finder), category, name, &format);

	if (missing)
		return false;
	vector_for_each(known, points) {
		if (known->point.id == format.id)
			return true;
	}
	vector_push(points, (struct attachment){ .point = { POINT_TRACEPOINT, .id = format.id } });
	return true;
}

/* Adds the places where a deferred hit of this site runs. Gives false if it cannot be deferred. */
static bool exits_add(attachment_vector *exits, const struct site *site)
{
	const char *call = site_call(site);
	AUTO_FREE char *name = memory_printf("sys_exit_%s", call);

	if (call_loses_memory(call) &&
	    !(call_executes(call) && tracepoint_add(exits, site, "sched", BEFORE_EXEC)))
		return false;
	return tracepoint_add(exits, site, "syscalls", name);
}

/* The program that sleeps has settings of its own, which come before the source's. */
static struct sonde_error *paging_bind(const struct probe_source *source, struct arena *arena,
				       struct program_spec *spec, int *fd)
{
	struct probe_config *config = arena_copy(arena, &source->config, sizeof(*config));
	struct binding *bindings = arena_array(arena, struct binding, spec->binding_count + 1);

	config->may_sleep = true;
	TRY(frozen_map_new("paging", config, sizeof(*config), fd));
	bindings[0] = (struct binding){ "probe_config", *fd, true, config,
					.frozen_size = sizeof(*config) };
	memcpy(bindings + 1, spec->bindings, spec->binding_count++ * sizeof(*bindings));
	spec->bindings = bindings;
	spec->sleepable = true;
	return NULL;
}

static struct sonde_error *run_attach(struct probe_source *source, const struct probe_event *event,
				      enum run_kind run, const attachment_vector *points)
{
	static const char *const names[] = {
		[RUN_REHEARSAL] = "rehearsal", [RUN_PAGING] = "paging", [RUN_DEFERRED] = "deferred"
	};
	struct program_request request = { source->probe, CONTEXT_TRACEPOINT, PHASE_ENTRY,
					   event,	  EVENT_FROM_COOKIE,  .run = run };
	struct program_spec spec = { names[run], .type = BPF_PROG_TYPE_TRACEPOINT };
	AUTO_ARENA struct arena arena = {};
	AUTO_CLOSE int program = -1, config = -1;

	if (!points->count)
		return NULL;
	/* It is not among the source's programs, since not every skip of it loses a hit. */
	TRY(probe_program_prepare(source, &arena, &request, &spec));
	if (run == RUN_PAGING)
		TRY(paging_bind(source, &arena, &spec, &config));
	TRY(program_load(tracer_loader(source->tracer), &spec, &program));
	TRY(attach_kernel_points(&source->links, program, points->items, points->count, false,
				 false));
	if (run == RUN_DEFERRED)
		vector_push(&source->deferred_programs, fd_take(&program));
	return NULL;
}

static struct sonde_error *body_attach(struct probe_source *source, uint32_t body)
{
	const struct probe *probe = source->probe;
	AUTO_VECTOR attachment_vector entries = {};
	AUTO_VECTOR attachment_vector exits = {};
	const struct probe_event *any = NULL;

	vector_for_each(event, &probe->events) {
		if (event->body != body || !event_is_rehearsed(probe, event) ||
		    (source->config.defers_calls && !exits_add(&exits, event->site)))
			continue;
		any = event;
		vector_push(&entries, (struct attachment){ .point = event->site->point,
							   .cookie = event - probe->events.items });
	}
	if (source->config.defers_calls)
		TRY(run_attach(source, any, RUN_DEFERRED, &exits)
			    ?: run_attach(source, any, RUN_REHEARSAL, &entries));
	return any && kernel_has(tracer_loader(source->tracer), FEATURE_SLEEPING_CALLS)
		       ? run_attach(source, any, RUN_PAGING, &entries)
		       : NULL;
}

struct sonde_error *cold_pages_attach(struct probe_source *source)
{
	if (source->probe->target.kind != TARGET_TRACEPOINT)
		return NULL;
	for (uint32_t body = 0; body < source->probe->bodies.count; body++)
		TRY(body_attach(source, body));
	return NULL;
}
