/* Tells a script's programs when the run began, and which process its command is. */
#include "sources/probes/script_facts.h"

#include "base/clock.h"
#include "base/memory.h"
#include "bpf/script_facts.h"
#include "loader/maps.h"
#include "loader/offsets.h"

struct facts_source {
	struct source source;
	struct tracer *tracer;
	struct shared_data data;
};

static struct sonde_error *facts_begin(struct source *base)
{
	struct facts_source *source = container_of(base, struct facts_source, source);
	volatile struct script_facts *facts = source->data.memory;

	facts->start_time = clock_read(CLOCK_BOOTTIME);
	facts->command_pid = tracer_command_pid(source->tracer);
	return NULL;
}

static void facts_free(struct source *base)
{
	struct facts_source *source = container_of(base, struct facts_source, source);

	shared_data_free(&source->data);
	free(source);
}

struct sonde_error *script_facts_attach(struct tracer *tracer, bool finds_tasks,
					struct binding *binding)
{
	static const struct source_ops ops = { .begin = facts_begin, .free = facts_free };
	struct facts_source *source = memory_new(struct facts_source);

	*source = (struct facts_source){ .source.ops = &ops, .tracer = tracer };
	TRY(tracer_add_source(tracer, &source->source));
	TRY(shared_data_new("facts", sizeof(struct script_facts), &source->data));
	*binding = (struct binding){ "script_facts", source->data.fd, .is_data = true };

	struct script_facts *facts = source->data.memory;

	return finds_tasks ? offsets_find(tracer_loader(tracer), OFFSETS_PID_NAMESPACE, &facts->ids)
			   : NULL;
}
