/*
 * Attaches a `sys` probe: as programs of its own, or as the filter of the capture of whole calls.
 */
#include <linux/btf.h>

#include "loader/call_hooks.h"
#include "loader/loader.h"
#include "sources/probes/source.h"
#include "sources/syscalls/syscalls.h"
#include "types/btf_peek.h"

bool call_executes(const char *name)
{
	return !strncmp(name, "exec", 4);
}

bool call_loses_memory(const char *name)
{
	return call_executes(name) || !strncmp(name, "exit", 4) || strstr(name, "sigreturn");
}

/* Whether the probe takes its second look at an exec's arguments at BEFORE_EXEC. */
static bool looks_before_exec(const struct probe_source *source)
{
	const struct probe *probe = source->probe;

	/* That tracepoint does not pass the registers that `ctx` stands for. */
	if (probe_is_call_filter(probe) || probe->target.kind == TARGET_RETURN ||
	    (probe->uses & (USE_MEMORY | USE_CONTEXT)) != USE_MEMORY)
		return false;
	vector_for_each(event, &probe->events)
		if (call_executes(event->site->name))
			return btf_peek_id(tracer_loader(source->tracer)->btf, BTF_KIND_TYPEDEF,
					   "btf_trace_" BEFORE_EXEC);
	return false;
}

void call_tags_fill(const struct probe *probe, uint32_t tags[SYSCALL_INDEXES])
{
	vector_for_each(event, &probe->events) {
		const struct point *point = &event->site->point;
		enum syscall_abi abi = point->is_compat ? ABI_COMPAT : ABI_NATIVE;
		uint32_t tag = CALL_TAG(event->body, (uint32_t)(event - probe->events.items)) |
			       (call_loses_memory(event->site->name) ? TAG_FINAL : 0);
		struct syscall known;

		tags[SYSCALL_INDEX(abi, point->id)] = tag;
		for (uint32_t number = 0; point->id == SYSCALL_NUMBERS - 1 && number < point->id;
		     number++) {
			if (!syscall_by_number(abi, number, &known))
				tags[SYSCALL_INDEX(abi, number)] = tag;
		}
	}
}

struct sonde_error *call_tags_new(const struct probe_source *source, int *fd)
{
	const struct probe *probe = source->probe;
	bool retries_exec = looks_before_exec(source);
	uint32_t tags[SYSCALL_INDEXES] = {};

	call_tags_fill(probe, tags);
	for (uint32_t *tag = tags; retries_exec && tag < tags + SYSCALL_INDEXES; tag++)
		if (*tag && call_executes(probe->events.items[*tag & TAG_EVENT_MASK].site->name))
			*tag &= ~TAG_FINAL;
	return frozen_map_new("call_tags", tags, sizeof(tags), fd);
}

static bool probe_has_predicate(const struct probe *probe)
{
	return probe->bodies.items[0].predicate;
}

static struct sonde_error *call_filter_attach(struct probe_source *source)
{
	const struct probe *probe = source->probe;
	struct syscall_options options =
		source->options.calls ? *source->options.calls : (struct syscall_options){};
	struct program_request request = { probe, CONTEXT_SYSCALL, .phase = PHASE_ENTRY,
					   .lacks_registers = calls_go_through_perf(
						   tracer_loader(source->tracer)) };
	struct program_spec enter = {}, exit = {};
	uint32_t tags[SYSCALL_INDEXES] = {};
	AUTO_ARENA struct arena arena = {};
	struct syscall_set set = {};
	struct call_filter call_filter;
	bool has_any = false;

	call_tags_fill(probe, tags);
	for (uint32_t index = 0; index < SYSCALL_INDEXES; index++) {
		if (tags[index] && (!options.calls || syscall_set_has(options.calls, index))) {
			syscall_set_add(&set, index);
			has_any = true;
		}
	}
	if (!has_any)
		return error_new(
			ERROR_PROBE,
			"none of the selected calls has the parameters that the filter names");
	options.calls = &set;
	options.extras |= probe->options.extras;
	options.label = probe->options.label ?: options.label;
	options.string_size = probe->options.string_size ?: options.string_size;
	if (probe_has_predicate(probe)) {
		TRY(probe_program_prepare(source, &arena, &request, &enter));
		request.phase = PHASE_RETURN;
		TRY(probe_program_prepare(source, &arena, &request, &exit));
		call_filter = (struct call_filter){ enter.code,		exit.code,
						    exit.images,	exit.bindings,
						    exit.binding_count, probe_entry_words(probe),
						    probe_judge,	probe };
		options.call_filter = &call_filter;
	}
	return syscalls_add(source->tracer, &options, &source->capture);
}

static struct sonde_error *phase_attach(struct probe_source *source, enum phase phase)
{
	struct loader *loader = tracer_loader(source->tracer);
	struct program_request request = { source->probe, CONTEXT_SYSCALL, .phase = phase,
					   .lacks_registers = calls_go_through_perf(loader) };
	struct program_spec spec = { "call", .type = call_program_type(loader) };
	int program;

	TRY(probe_program_load(source, &request, spec, &program));
	if (phase == PHASE_RETURN && looks_before_exec(source)) {
		int raw = program;

		spec.type = BPF_PROG_TYPE_RAW_TRACEPOINT;
		if (calls_go_through_perf(loader))
			TRY(probe_program_load(source, &request, spec, &raw));
		TRY(attach_raw_tracepoint(&source->links, raw, BEFORE_EXEC));
	}
	return attach_call_hook(loader, &source->links, program,
				phase == PHASE_ENTRY ? HOOK_ENTER : HOOK_EXIT);
}

struct sonde_error *probe_calls_attach(struct probe_source *source)
{
	const struct probe *probe = source->probe;

	if (probe_is_call_filter(probe))
		return call_filter_attach(source);
	if (probe->target.kind == TARGET_RETURN ||
	    (probe->uses & USE_MEMORY && !probe->options.tree.role))
		TRY(phase_attach(source, PHASE_RETURN));
	return phase_attach(source, PHASE_ENTRY);
}
