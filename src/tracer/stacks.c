/* Tells the programs how to capture stacks, and the symbolizer whose address spaces to follow. */
#include "tracer/stacks.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "dwarf/frame_lines.h"
#include "loader/kernel.h"
#include "loader/offsets.h"
#include "tracer/tracer_private.h"

struct sonde_error *stacks_configure(struct tracer *tracer)
{
	const struct stack_options *stacks = &tracer->options.stacks;
	struct config *config = &tracer->config;
	uint32_t depth = MIN(stacks->max_depth ?: UNWOUND_DEPTH_MAX, UNWOUND_DEPTH_MAX);

	config->stack_depth = MIN(depth, STACK_DEPTH_MAX);
	config->stack_pages = MIN(depth * STACK_PAGES_PER_FRAME, STACK_PAGES_MAX);
	config->copies_stacks = stacks->wanted && !stacks->frame_pointers;

	if (config->copies_stacks) {
		TRY(offsets_find(&tracer->loader, OFFSETS_STACK_COPIES, &config->offsets));
		/* Without these a stack ends, marked as cut, at another tracer's return probe. */
		error_free(offsets_find(&tracer->loader, OFFSETS_URETPROBES, &config->offsets));
	}
	if (arch.abi == ABI_ARM64)
		error_free(offsets_find(&tracer->loader, OFFSETS_KRETPROBES, &config->offsets));

	tracer->symbolizer = live_symbolizer_new(&(struct live_symbolizer_options){
		.frame_pointers = !config->copies_stacks,
		.max_depth = depth,
		.cpu_count = cpus_possible(),
		.line_reader = &dwarf_line_reader,
		.vmlinux = stacks->vmlinux,
		.warnings = tracer->options.warnings,
	});
	for (const char *const *path = stacks->symbol_files; path && *path; path++)
		TRY(live_symbolizer_add_symbols(tracer->symbolizer, *path));
	return NULL;
}

struct sonde_error *stacks_start(struct tracer *tracer)
{
	const struct tracer_options *options = &tracer->options;

	tracer->cpus_checked_at = clock_of_events();
	if (!options->stacks.wanted || options->stacks.is_still)
		return NULL;
	if (options->scope.command && !options->scope.is_companion && !options->scope.changeable)
		return live_symbolizer_follow_command(tracer->symbolizer);
	if (options->scope.changeable || !tracer->watch.subjects.count)
		return live_symbolizer_follow_everyone(tracer->symbolizer);
	vector_for_each(subject, &tracer->watch.subjects)
		TRY(live_symbolizer_follow_process(tracer->symbolizer, subject->pid));
	return NULL;
}

struct sonde_error *stacks_follow_cpus(struct tracer *tracer)
{
	AUTO_VECTOR id_vector arrived = {};
	uint64_t since = tracer->cpus_checked_at;

	tracer->cpus_checked_at = clock_of_events();
	TRY(live_symbolizer_follow_cpus(tracer->symbolizer, &arrived));
	tracer_cpus_gap(tracer, &arrived, since,
			"what processes mapped there was not seen at first; "
			"user stacks of those moments may be cut or misnamed");
	return NULL;
}
