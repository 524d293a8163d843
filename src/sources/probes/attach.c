/* Chooses how each site of a probe is attached, and loads one program for sites that are alike. */
#include <errno.h>
#include <string.h>

#include "event/context.h"
#include "loader/features.h"
#include "sites/kernel.h"
#include "sources/probes/source.h"
#include "tracer/binder.h"
#include "tracer/file_watch.h"
#include "tracer/tracer_private.h"

enum mechanism {
	BY_PERF, /* a kprobe, uprobe or tracepoint, one by one */
	BY_MULTI,
	BY_TRAMPOLINE,
};

/* Events that one program serves. */
struct batch {
	enum mechanism mechanism;
	VECTOR(const struct probe_event *) events;
};

struct attacher {
	struct probe_source *source;
	VECTOR(struct batch) batches;
	size_t done, one_by_one;
	size_t refused;
	struct sonde_error *first_refusal;
};

static void attacher_free(struct attacher *attacher)
{
	vector_for_each(batch, &attacher->batches)
		vector_free(&batch->events);
	vector_free(&attacher->batches);
	error_free(attacher->first_refusal);
}

bool body_needs_entry(const struct body *body)
{
	return body->saved_count || body->uses & USE_LATENCY;
}

static const struct body *body_of(const struct probe *probe, const struct probe_event *event)
{
	return &probe->bodies.items[event->body];
}

/* Such links save only some registers, and their returns come in the entries' order. */
static bool multi_uses_function_graph(const struct site *site)
{
	const struct kallsyms *kallsyms;
	AUTO_ERROR struct sonde_error *error =
		kernel_symbols(finder_kernel(site->finder), &kallsyms);

	return !error && kallsyms_find(kallsyms, "fprobe_return");
}

/* Trampolines cost least and never miss a return, but have no registers and go one by one. */
static enum mechanism kernel_mechanism(struct probe_source *source, const struct probe_event *event)
{
	const struct probe *probe = source->probe;
	const struct site *site = event->site;
	bool is_return = probe->target.kind == TARGET_RETURN;

	if (probe->target.place == PLACE_GLOB && site->point.is_traceable &&
	    kernel_has(tracer_loader(source->tracer), FEATURE_KPROBE_MULTI) &&
	    !(body_of(probe, event)->uses & USE_ALL_REGISTERS && multi_uses_function_graph(site)))
		return BY_MULTI;
	/* A trampoline needs a program of its own, which is too slow for the many of a tree. */
	if (probe->options.tree.role == TREE_CALLEE &&
	    kernel_has(tracer_loader(source->tracer), FEATURE_KPROBE))
		return BY_PERF;
	if (!site->point.btf_id || !site->is_entry || body_of(probe, event)->uses & USE_FRAME ||
	    !kernel_has(tracer_loader(source->tracer), FEATURE_FENTRY))
		return BY_PERF;
	if (probe->options.contexts && probe->options.contexts->kinds & CONTEXTS_OF_KPROBES &&
	    kernel_has(tracer_loader(source->tracer), FEATURE_KPROBE))
		return BY_PERF;
	/* A kprobe's stack starts with the function itself. */
	if (!is_return && probe->options.extras & EXTRA_KERNEL_STACK &&
	    kernel_has(tracer_loader(source->tracer), FEATURE_KPROBE))
		return BY_PERF;
	return BY_TRAMPOLINE;
}

static enum mechanism mechanism_choose(struct probe_source *source, const struct probe_event *event)
{
	if (event->site->point.kind == POINT_KERNEL)
		return kernel_mechanism(source, event);
	if (event->site->point.kind == POINT_USER &&
	    kernel_has(tracer_loader(source->tracer), FEATURE_UPROBE_MULTI))
		return BY_MULTI;
	return BY_PERF;
}

/* A kretprobe's turn comes from its entry, so there the order is turned round once more. */
bool probe_runs_newest_first(const struct probe *probe, struct tracer *tracer)
{
	struct probe_source source = { .probe = probe, .tracer = tracer };
	const struct probe_event *event = probe->events.items;
	enum point_kind kind = event->site->point.kind;

	if (kind != POINT_KERNEL)
		return kind == POINT_USER || kind == POINT_COUNTER;

	enum mechanism mechanism = kernel_mechanism(&source, event);

	return probe->target.kind != TARGET_RETURN || mechanism == BY_TRAMPOLINE ||
	       (mechanism == BY_MULTI && multi_uses_function_graph(event->site));
}

static bool events_alike(const struct probe_event *a, const struct probe_event *b)
{
	const struct site *x = a->site, *y = b->site;

	return a->body == b->body && x->is_go == y->is_go && x->is_32bit == y->is_32bit &&
	       x->is_entry == y->is_entry && x->follows_calls == y->follows_calls &&
	       x->has_pointer_jump == y->has_pointer_jump &&
	       site_has_interrupts_off(x) == site_has_interrupts_off(y) &&
	       !strcmp(x->point.path ?: "", y->point.path ?: "");
}

static void batch_join(struct attacher *attacher, const struct probe_event *event,
		       enum mechanism mechanism)
{
	struct batch *found = NULL;

	vector_for_each(batch, &attacher->batches) {
		if (mechanism != BY_TRAMPOLINE && batch->mechanism == mechanism &&
		    events_alike(batch->events.items[0], event))
			found = batch;
	}
	found = found ?: vector_push(&attacher->batches, (struct batch){ .mechanism = mechanism });
	vector_push(&found->events, event);
}

static struct sonde_error *batch_program_load(struct probe_source *source,
					      const struct batch *batch, enum phase phase,
					      bool is_paired, int *fd)
{
	const struct probe_event *first = batch->events.items[0];
	const struct point *point = &first->site->point;
	struct program_spec spec = { "probe", BPF_PROG_TYPE_KPROBE,
				     .sleepable = source->config.may_sleep };
	struct program_request request = { source->probe,
					   CONTEXT_REGISTERS,
					   phase,
					   first,
					   batch->events.count > 1
						   ? EVENT_FROM_COOKIE
						   : (int)(first - source->probe->events.items),
					   .is_paired = is_paired };

	if (source->member) {
		*fd = source->family->program;
		return NULL;
	}
	request.has_flags = point->kind == POINT_KERNEL && batch->mechanism == BY_PERF;
	if (point->kind == POINT_TRACEPOINT) {
		request.context = CONTEXT_TRACEPOINT;
		request.run = cold_pages_run(source, first);
		spec.type = BPF_PROG_TYPE_TRACEPOINT;
		spec.sleepable = false;
	} else if (batch->mechanism == BY_MULTI) {
		spec.attach_type =
			point->kind == POINT_USER ? ATTACH_UPROBE_MULTI : ATTACH_KPROBE_MULTI;
	} else if (batch->mechanism == BY_TRAMPOLINE) {
		request.context = CONTEXT_TRAMPOLINE;
		spec.type = BPF_PROG_TYPE_TRACING;
		spec.attach_type = phase == PHASE_ENTRY ? BPF_TRACE_FENTRY : BPF_TRACE_FEXIT;
		spec.attach_btf_id = point->btf_id;
		spec.attach_btf_fd = point->btf_fd;
	}
	TRY(probe_program_load(source, &request, spec, fd));
	source->family->program = *fd;
	return NULL;
}

/* Attaches `count` events of a batch, from `first` on, at one phase. */
static struct sonde_error *events_attach(struct probe_source *source, const struct batch *batch,
					 size_t first, size_t count, enum phase phase, int program)
{
	AUTO_VECTOR VECTOR(struct attachment) points = {};
	bool is_return = phase == PHASE_RETURN;

	if (batch->mechanism == BY_TRAMPOLINE)
		return attach_trampoline(&source->links, program);
	if (is_return && batch->events.items[0]->site->point.kind == POINT_USER)
		return exits_attach(source, program, &batch->events.items[first], count,
				    batch->mechanism == BY_MULTI);
	for (size_t i = first; i < first + count; i++) {
		const struct probe_event *event = batch->events.items[i];

		vector_push(&points, probe_place(source, event->site, NULL,
						 event - source->probe->events.items));
	}
	return tracer_attach(source->tracer, is_return ? &source->return_links : &source->links,
			     program, points.items, points.count, is_return,
			     batch->mechanism == BY_MULTI);
}

static bool batch_is_paired(struct probe_source *source, const struct batch *batch)
{
	const struct probe_event *first = batch->events.items[0];
	const struct body *body = body_of(source->probe, first);

	if (source->probe->target.kind != TARGET_RETURN)
		return first->site->follows_calls;
	/* A trampoline keeps the arguments for the return itself. */
	if (batch->mechanism == BY_TRAMPOLINE)
		return body->uses & USE_LATENCY;
	/* A kretprobe has few instances, and older kernels say nothing when they run out. */
	if (batch->mechanism == BY_PERF && first->site->point.kind == POINT_KERNEL)
		return source->has_kretprobes = true;
	return body_needs_entry(body) || first->site->follows_calls;
}

/* All or nothing: what a failure left behind would fire twice once it is tried again. */
static struct sonde_error *range_attach(struct probe_source *source, const struct batch *batch,
					size_t first, size_t count, const int programs[2])
{
	/* A function's first instruction may be its last, and there the newest probe runs first. */
	bool returns_first = batch->events.items[0]->site->exit_count;
	size_t links = source->links.list.count, return_links = source->return_links.list.count;
	size_t bound = binder_count(source->tracer->watch.binder);
	size_t return_programs = source->return_programs.count;
	struct sonde_error *error = NULL;

	for (int i = 0; i < 2 && !error; i++) {
		enum phase phase = i == returns_first ? PHASE_ENTRY : PHASE_RETURN;

		if (programs[phase] >= 0)
			error = events_attach(source, batch, first, count, phase, programs[phase]);
	}
	if (error) {
		links_truncate(&source->links, links);
		links_truncate(&source->return_links, return_links);
		binder_truncate(source->tracer->watch.binder, bound);
		source->return_programs.count = return_programs;
	}
	if (error && error->number == EINVAL && source->probe->overrides)
		return error_suffix(error, "override() works only on the functions in "
					   "/sys/kernel/debug/error_injection/list");
	return error;
}

/*
 * Among the many matches of a glob, a place that the kernel refuses is only left out. So is one of
 * several kernel functions of a name, if it is closed to probes.
 */
static struct sonde_error *refusal_take(struct attacher *attacher, struct sonde_error *error)
{
	const struct probe *probe = attacher->source->probe;
	bool is_closed = error && error->code == ERROR_UNSUPPORTED &&
			 probe->events.items[0].site->point.kind == POINT_KERNEL;

	if (!error || (probe->target.place != PLACE_GLOB && !is_closed) ||
	    error->code == ERROR_MEMORY || error->number == EMFILE)
		return error;
	attacher->refused++;
	attacher->first_refusal = error_first(attacher->first_refusal, error);
	return NULL;
}

/* One bad place fails a whole multi link, so the halves are tried until it stands alone. */
static struct sonde_error *multi_attach(struct attacher *attacher, const struct batch *batch,
					size_t first, size_t count, const int programs[2])
{
	struct sonde_error *error = range_attach(attacher->source, batch, first, count, programs);

	if (!error || count == 1 || error->code == ERROR_PERMISSION)
		return count == 1 ? refusal_take(attacher, error) : error;
	error_free(error);
	TRY(multi_attach(attacher, batch, first, count / 2, programs));
	return multi_attach(attacher, batch, first + count / 2, count - count / 2, programs);
}

static struct sonde_error *batch_attach(struct attacher *attacher, const struct batch *batch)
{
	struct probe_source *source = attacher->source;
	bool is_return = source->probe->target.kind == TARGET_RETURN,
	     is_paired = batch_is_paired(source, batch);
	int programs[2] = { -1, -1 };

	TRY(file_watch_add(source->tracer, &batch->events.items[0]->site->point, &source->source));
	if (is_return || is_paired)
		TRY(batch_program_load(source, batch, PHASE_RETURN, is_paired,
				       &programs[PHASE_RETURN]));
	if (!is_return || is_paired)
		TRY(batch_program_load(source, batch, PHASE_ENTRY, is_paired,
				       &programs[PHASE_ENTRY]));
	if (batch->mechanism == BY_MULTI)
		return multi_attach(attacher, batch, 0, batch->events.count, programs);
	for (size_t i = 0; i < batch->events.count; i++) {
		struct sonde_error *error = kernel_site_explain(
			batch->events.items[i]->site, range_attach(source, batch, i, 1, programs));

		TRY(batch->mechanism == BY_TRAMPOLINE ? error : refusal_take(attacher, error));
		if (source->options.progress)
			source->options.progress(source->options.context, ++attacher->done,
						 attacher->one_by_one);
	}
	return NULL;
}

static struct sonde_error *batches_plan(struct attacher *attacher)
{
	struct probe_source *source = attacher->source;
	const struct probe *probe = source->probe;
	size_t limit = source->options.max_probes ?: MAX_PROBES_DEFAULT;

	vector_for_each(event, &probe->events) {
		enum mechanism mechanism = mechanism_choose(source, event);

		if (event->site->point.kind == POINT_KERNEL && mechanism == BY_PERF &&
		    !kernel_has(tracer_loader(source->tracer), FEATURE_KPROBE))
			return error_new(
				ERROR_UNSUPPORTED,
				"%s; tracepoints (t:), system calls (sys:) and user probes work without",
				kernel_has(tracer_loader(source->tracer), FEATURE_FENTRY)
					? "this probe needs a kprobe, and this kernel was built without CONFIG_KPROBES"
					: "this kernel has neither kprobes (CONFIG_KPROBES) nor fentry, so its functions cannot be probed");
		attacher->one_by_one += mechanism != BY_MULTI;
		batch_join(attacher, event, mechanism);
	}
	if (attacher->one_by_one > limit && probe->target.place == PLACE_GLOB &&
	    probe->target.kind <= TARGET_RETURN)
		return error_new(
			ERROR_OTHER,
			"this kernel attaches these %zu functions one by one, which takes a while; narrow the glob, or %s %zu",
			attacher->one_by_one,
			probe->script ? "set max_probes to" : "pass --max-probes",
			attacher->one_by_one);
	return NULL;
}

struct sonde_error *probe_sites_attach(struct probe_source *source)
{
	CLEANUP(attacher_free) struct attacher attacher = { .source = source };
	struct span target = source->probe->target.span;

	TRY(batches_plan(&attacher));
	vector_for_each(batch, &attacher.batches) {
		struct sonde_error *error = batch_attach(&attacher, batch);

		/* Trampolines are refused for some prototypes, and functions that ftrace skips. */
		if (error && batch->mechanism == BY_TRAMPOLINE &&
		    kernel_has(tracer_loader(source->tracer), FEATURE_KPROBE)) {
			error_free(error);
			batch->mechanism = BY_PERF;
			error = batch_attach(&attacher, batch);
		}
		TRY(batch->mechanism == BY_TRAMPOLINE ? refusal_take(&attacher, error) : error);
	}
	if (attacher.refused == source->probe->events.count)
		return TAKE(attacher.first_refusal);
	if (attacher.refused && source->probe->target.place == PLACE_NAME &&
	    !source->probe->events.items[0].site->point.symbol) {
		source->closed_namesakes = attacher.refused;
		source->namesake_refusal = TAKE(attacher.first_refusal);
	} else if (attacher.refused) {
		tracer_gap(source->tracer, (struct gap){ .cause = "not_attached" },
			   "%.*s: the kernel refused %zu of the %zu places (the first: %s)",
			   (int)target.length, target.source + target.start, attacher.refused,
			   source->probe->events.count, attacher.first_refusal->message);
	}
	return NULL;
}
