/* Tells the programs how to capture stacks, and the symbolizer whose address spaces to follow. */
#include "tracer/stacks.h"

#include "arch/arch.h"
#include "tracer/tracer_private.h"
#include "types/btf_peek.h"

static struct sonde_error *returns_locate(struct btf_peek *btf, struct kernel_offsets *at)
{
	TRY(btf_peek_member(btf, "uprobe_task", "return_instances", &at->utask_returns, NULL));
	TRY(btf_peek_member(btf, "return_instance", "stack", &at->return_stack, NULL));
	TRY(btf_peek_member(btf, "return_instance", "orig_ret_vaddr", &at->return_address, NULL));
	TRY(btf_peek_member(btf, "return_instance", "next", &at->return_next, NULL));
	return btf_peek_member(btf, "task_struct", "utask", &at->task_utask, NULL);
}

static struct sonde_error *kretprobes_locate(struct btf_peek *btf, struct kernel_offsets *at)
{
	TRY(btf_peek_member(btf, "kretprobe_instance", "llist", &at->kretprobe_link, NULL));
	TRY(btf_peek_member(btf, "kretprobe_instance", "fp", &at->kretprobe_frame, NULL));
	TRY(btf_peek_member(btf, "kretprobe_instance", "ret_addr", &at->kretprobe_address, NULL));
	return btf_peek_member(btf, "task_struct", "kretprobe_instances", &at->task_kretprobes,
			       NULL);
}

struct sonde_error *stacks_configure(struct tracer *tracer)
{
	const struct stack_options *stacks = &tracer->options.stacks;
	struct config *config = &tracer->config;

	config->stack_depth = MIN(stacks->max_depth ?: STACK_DEPTH_MAX, STACK_DEPTH_MAX);
	config->copies_stacks = stacks->wanted && !stacks->frame_pointers;

	if (config->copies_stacks) {
		struct kernel_offsets *at = &config->offsets;

		TRY(btf_peek_member(tracer->btf, "task_struct", "mm", &at->task_mm, NULL));
		TRY(btf_peek_member(tracer->btf, "mm_struct", "start_stack", &at->mm_start_stack,
				    NULL));

		/* Without these a stack ends, marked as cut, at a function with a return probe. */
		error_free(returns_locate(tracer->btf, at));
	}
	if (arch.abi == ABI_ARM64)
		error_free(kretprobes_locate(tracer->btf, &config->offsets));

	tracer->symbolizer = live_symbolizer_new(&(struct live_symbolizer_options){
		.frame_pointers = !config->copies_stacks,
		.max_depth = config->stack_depth,
		.warnings = tracer->options.warnings,
	});
	for (const char *const *path = stacks->symbol_files; path && *path; path++)
		TRY(live_symbolizer_add_symbols(tracer->symbolizer, *path));
	return NULL;
}

struct sonde_error *stacks_start(struct tracer *tracer)
{
	const struct tracer_options *options = &tracer->options;

	if (!options->stacks.wanted)
		return NULL;
	if (options->scope.command && !options->scope.changeable)
		return live_symbolizer_follow_command(tracer->symbolizer);
	if (options->scope.changeable || !tracer->watch.subjects.count)
		return live_symbolizer_follow_everyone(tracer->symbolizer);
	vector_for_each(subject, &tracer->watch.subjects)
		TRY(live_symbolizer_follow_process(tracer->symbolizer, subject->pid));
	return NULL;
}
