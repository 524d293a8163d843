/* Finds where the kernel counts the interrupts that it is serving. */
#include "tracer/interrupts.h"

#include "arch/arch.h"
#include "loader/offsets.h"
#include "tracer/tracer_private.h"

/* In struct pcpu_hot of Linux 6.2 to 6.14, the count follows the pointer to the current task. */
#define HOT_PREEMPT_COUNT 8

extern const struct bpf_image follow_bpf_image;

static uint64_t symbol_address(int program, struct symbol_query query)
{
	union bpf_attr attributes;

	memset(&attributes, 0, sizeof(attributes));
	attributes.test.prog_fd = program;
	attributes.test.ctx_in = POINTER(&query);
	attributes.test.ctx_size_in = sizeof(query);
	return KERNEL_BPF(BPF_PROG_TEST_RUN, &attributes) < 0 ? 0 : query.address;
}

static struct sonde_error *per_cpu_count_locate(struct tracer *tracer, struct state *state)
{
	static const struct bpf_image *const images[] = { &follow_bpf_image, NULL };
	static const struct program_spec spec = { "symbol", BPF_PROG_TYPE_SYSCALL,
						  .sleepable = true, .entry = "follow_symbol",
						  .images = images };
	AUTO_CLOSE int program = -1;

	TRY(program_load(tracer_loader(tracer), &spec, &program));

	uint64_t offsets =
		symbol_address(program, (struct symbol_query){ .name = "__per_cpu_offset" });
	uint64_t hot = symbol_address(program, (struct symbol_query){ .name = "pcpu_hot" });
	uint64_t count =
		hot ? hot + HOT_PREEMPT_COUNT
		    : symbol_address(program, (struct symbol_query){ .name = "__preempt_count" });

	if (!offsets || !count)
		return error_new(ERROR_UNSUPPORTED,
				 "the kernel hides its variables, or lacks CONFIG_KALLSYMS_ALL");
	state->cpu_preempt_count = count;
	state->per_cpu_offsets = offsets;
	return NULL;
}

void interrupts_locate(struct tracer *tracer)
{
	struct state *state = tracer->watch.state.memory;

	if (!tracer->config.ignores || tracer->watch.has_sought_interrupts)
		return;
	tracer->watch.has_sought_interrupts = true;

	AUTO_ERROR struct sonde_error *error =
		arch.abi == ABI_ARM64
			? offsets_find(tracer_loader(tracer), OFFSETS_PREEMPTION, state)
			: per_cpu_count_locate(tracer, state);
	const struct config *config = &tracer->config;

	/* A scope that names a target, or may come to, does not promise every interrupt. */
	if (error && !config->by_uid && !config->by_cgroup && !config->changeable)
		warn_user(tracer->options.warnings,
			  "probes will miss the interrupts that come while sonde itself runs: %s",
			  error->message);
}
