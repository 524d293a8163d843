/* Attaches the sites that only scripts have, and runs the programs that sonde calls itself. */
#include <bpf/bpf.h>
#include <errno.h>

#include "sources/probes/source.h"

static struct sonde_error *counter_attach(struct probe_source *source, const struct site *site,
					  int program)
{
	struct perf_event_attr event = { .type = site->point.counter_type,
					 .config = site->point.id,
					 .sample_period = site->point.period,
					 .freq = site->point.is_frequency };

	return sampler_open(vector_push(&source->samplers, (struct sampler){}), source->tracer,
			    event, program, site->name);
}

static struct sonde_error *point_attach(struct probe_source *source,
					const struct probe_event *event)
{
	const struct site *site = event->site;
	struct program_spec spec = { .name = "probe", .type = BPF_PROG_TYPE_RAW_TRACEPOINT };
	struct program_request request = { source->probe, context_of_point(site->point.kind),
					   PHASE_ENTRY, event,
					   .event_id = (int)(event - source->probe->events.items) };
	int program;

	if (site->point.kind == POINT_COUNTER)
		spec.type = BPF_PROG_TYPE_PERF_EVENT;
	if (site->point.kind == POINT_ITERATOR)
		spec = (struct program_spec){ "probe", BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER,
					      .attach_btf_id = site->point.btf_id };
	TRY(probe_program_load(source, &request, spec, &program));
	if (site->point.kind == POINT_COUNTER)
		return counter_attach(source, site, program);
	if (site->point.kind == POINT_RAW_TRACEPOINT)
		return attach_raw_tracepoint(&source->links, program, site->name);
	return NULL;
}

struct sonde_error *probe_points_attach(struct probe_source *source)
{
	vector_for_each(event, &source->probe->events)
		TRY(point_attach(source, event));
	return NULL;
}

/* Reading an iterator runs its program. The kernel pauses after each million objects. */
static int iterator_run(int program)
{
	struct link_request request = { .program = program, .attach_type = BPF_TRACE_ITER };
	AUTO_CLOSE int link = KERNEL_BPF(BPF_LINK_CREATE, &request);
	AUTO_CLOSE int walk = link < 0 ? link : bpf_iter_create(link);

	if (walk < 0)
		return -walk;
	while (read(walk, &(char){ 0 }, 1) < 0) {
		if (errno != EAGAIN && errno != EINTR)
			return errno;
	}
	return 0;
}

int probe_call(struct source *base)
{
	const struct probe_source *source = container_of(base, struct probe_source, source);

	vector_for_each(program, &source->programs) {
		int failure = source->probe->target.kind == TARGET_ITERATOR
				      ? iterator_run(*program)
				      : -bpf_prog_test_run_opts(*program, NULL);

		if (failure)
			return failure;
	}
	return 0;
}
