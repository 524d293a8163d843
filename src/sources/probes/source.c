/* A probe as a source of a tracer: its maps, what it has lost, and what it says at the end. */
#include "sources/probes/source.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "bpf/config.h"
#include "bpf/pattern.h"
#include "event/context.h"
#include "loader/offsets.h"
#include "tracer/interrupts.h"
#include "tracer/tracer_private.h"

#define TABLE_ROWS_MAX 65536
#define LIVE_EPOCHS_MAX 8 /* with room to spare: each is emptied before the next but one */
#define BUCKET_RUNS_MAX 524288

extern const struct bpf_image probe_events_bpf_image, probe_values_bpf_image, probe_calls_bpf_image,
	probe_returns_bpf_image, probe_callers_bpf_image, probe_maps_bpf_image,
	probe_stacks_bpf_image, probe_strings_bpf_image, probe_tree_bpf_image,
	probe_placement_bpf_image;

static struct probe_source *probe_source_of(struct source *source)
{
	return container_of(source, struct probe_source, source);
}

/* The kernel takes 16 bytes for each possible row at once, so a table with no keys is small. */
static uint32_t table_rows(const struct probe_source *source)
{
	size_t events = source->probe->events.count * source->family->size;

	return probe_is_keyless(source->probe) ? MIN(events * LIVE_EPOCHS_MAX, TABLE_ROWS_MAX)
					       : TABLE_ROWS_MAX;
}

static struct sonde_error *map_make(struct probe_source *source, enum probe_map which, int *fd)
{
	const struct probe *probe = source->probe;
	const struct probe_config *config = &source->config;
	struct map_spec entries = { "entries", BPF_MAP_TYPE_LRU_HASH, sizeof(struct entry_key),
				    config->entry_words * 8, .entries = ENTRIES_MAX };
	struct map_spec table = { "table",
				  BPF_MAP_TYPE_PERCPU_HASH,
				  config->key_size,
				  aggregate_cell_size(probe),
				  table_rows(source),
				  BPF_F_NO_PREALLOC };
	struct map_spec runs = { "bucket_runs",
				 BPF_MAP_TYPE_HASH,
				 sizeof(struct bucket_run_key),
				 RUN_BUCKETS * sizeof(uint64_t),
				 BUCKET_RUNS_MAX,
				 BPF_F_NO_PREALLOC };

	switch (which) {
	case MAP_CONFIG:
		return frozen_map_new("probe", config, sizeof(*config), fd);
	case MAP_CONSTANTS:
		return frozen_map_new("constants", probe->constants.bytes.bytes,
				      probe->constants.bytes.size, fd);
	case MAP_SCRATCH:
	case MAP_PAGING_SCRATCH:
		return scratch_map_new(
			probe_locals_room(probe) + config->capacity * 2 + SCRATCH_WALK_SIZE, fd);
	case MAP_ENTRIES:
		return kernel_map_new(&entries, fd);
	case MAP_POINTER_JUMPS:
		return pointer_jumps_new(probe, fd);
	case MAP_RETURN_PLACES:
		return return_places_new(fd);
	case MAP_TABLE:
		return kernel_map_new(&table, fd);
	case MAP_TABLE_SPILL:
		table.type = BPF_MAP_TYPE_HASH;
		return kernel_map_new(&table, fd);
	case MAP_BUCKET_RUNS:
		return kernel_map_new(&runs, fd);
	case MAP_PATH_OFFSETS:
		return path_offsets_new(tracer_loader(source->tracer), fd);
	case MAP_SLOT_USES:
		return slot_uses_new(probe, fd);
	case MAP_CALL_TAGS:
		return call_tags_new(source, fd);
	default:
		return task_storage_new("calls", config->entry_words * 8, fd);
	}
}

static const struct {
	const char *name;
	bool is_data;
} probe_maps[MAP_COUNT] = {
	[MAP_CONFIG] = { "probe_config", true },
	[MAP_CONSTANTS] = { "probe_constants", true },
	[MAP_SCRATCH] = { "scratch", false },
	[MAP_PAGING_SCRATCH] = { "paging_scratch", false },
	[MAP_ENTRIES] = { "entries", false },
	[MAP_POINTER_JUMPS] = { "pointer_jumps", false },
	[MAP_RETURN_PLACES] = { "return_places", false },
	[MAP_TABLE] = { "table", false },
	[MAP_TABLE_SPILL] = { "table_spill", false },
	[MAP_BUCKET_RUNS] = { "bucket_runs", false },
	[MAP_PATH_OFFSETS] = { "path_offsets", true },
	[MAP_CALL_TAGS] = { "call_tags", true },
	[MAP_SLOT_USES] = { "slot_uses", false },
	[MAP_CALL_ENTRIES] = { "call_entries", false },
};

/* The linker asks for a map when it meets an instruction that uses it. */
static struct sonde_error *map_get_or_make(void *context, const char *name, int *fd)
{
	struct probe_source *source = context;
	enum probe_map map = 0;

	while (strcmp(probe_maps[map].name, name) != 0)
		map++;
	if (source->family->maps[map] < 0)
		TRY(map_make(source, map, &source->family->maps[map]));
	*fd = source->family->maps[map];
	return NULL;
}

struct sonde_error *probe_program_prepare(struct probe_source *source, struct arena *arena,
					  const struct program_request *request,
					  struct program_spec *spec)
{
	static const struct bpf_image *const images[] = { &probe_events_bpf_image,
							  &probe_values_bpf_image,
							  &probe_calls_bpf_image,
							  &probe_returns_bpf_image,
							  &probe_maps_bpf_image,
							  &probe_callers_bpf_image,
							  &probe_strings_bpf_image,
							  &probe_stacks_bpf_image,
							  &probe_tree_bpf_image,
							  &probe_placement_bpf_image,
							  NULL };
	struct binding *bindings =
		arena_array(arena, struct binding, MAP_COUNT + 1 + source->options.binding_count);
	struct code *code = arena_new(arena, struct code);

	TRY(program_generate(arena, request, code));
	spec->code = code;
	spec->images = images;
	spec->bindings = bindings;
	for (size_t i = 0; i < source->options.binding_count; i++)
		bindings[spec->binding_count++] = source->options.bindings[i];
	bindings[spec->binding_count++] =
		(struct binding){ "probe_state", source->family->states.fd, .is_data = true };
	for (enum probe_map map = 0; map < MAP_COUNT; map++)
		bindings[spec->binding_count++] = (struct binding){
			probe_maps[map].name,
			.is_data = probe_maps[map].is_data,
			.frozen = map == MAP_CONFIG ? &source->config : NULL,
			.frozen_size = sizeof(source->config),
			.get = map_get_or_make,
			.context = source,
		};
	return NULL;
}

struct sonde_error *probe_program_load(struct probe_source *source,
				       const struct program_request *request,
				       struct program_spec spec, int *fd)
{
	AUTO_ARENA struct arena arena = {};

	TRY(probe_program_prepare(source, &arena, request, &spec));
	TRY(program_load(tracer_loader(source->tracer), &spec, fd));
	vector_push(&source->programs, *fd);
	return NULL;
}

void probe_config_fill(const struct probe *probe, const struct tracer *tracer,
		       struct probe_config *config)
{
	enum point_kind kind = probe->events.items[0].site->point.kind;
	uint32_t uses = probe->uses;
	bool has_pointer_jump = false;
	size_t size = 0;

	vector_for_each(event, &probe->events) {
		size = MAX(size, probe->bodies.items[event->body].record_size);
		has_pointer_jump |= event->site->has_pointer_jump;
	}
	uses |= has_pointer_jump ? USE_MEMORY : 0;

	memset(config, 0, sizeof(*config));
	config->extras_size = EXTRAS_SIZE_MAX(probe->options.extras);
	size = ALIGN_UP(size + config->extras_size, 8);
	config->key_size = probe_is_keyless(probe) ? offsetof(struct record, pid) : size;
	if (uses & USE_MATCH)
		size = MAX(size, offsetof(struct record, slots[PATTERN_WORDS + 1]) +
					 MAX(probe->options.string_size, PATH_MAX));
	/* Strings and paths are read with some room to spare. */
	config->capacity = ALIGN_UP(size, 8) + ITEM_SLACK;
	config->entry_words = probe_entry_words(probe);
	/* The kernel gives no perf counter to a program that may sleep. */
	config->may_sleep = kind == POINT_USER && uses & USE_MEMORY &&
			    !(probe->options.contexts && probe->options.contexts->counter_count);
	config->is_weighed =
		tracer_options(tracer)->overhead.is_watched || probe->options.tree.role;
	config->keyed_by_process = probe->names_user_code;

	const struct site *site = probe->events.items[0].site;

	if (has_pointer_jump && !site->is_go)
		config->address_size = site_word_size(site);
	if (has_pointer_jump && probe->target.kind == TARGET_RETURN && !probe->options.tree.role) {
		config->learns_callers = !site->is_go;
		/* A script has no <fault>, and would go on with a wrong result or time. */
		config->awaits_returns = probe->script && uses & (USE_RESULT | USE_CLOCK);
	}
}

static const struct schema *probe_schema(struct source *base, uint16_t event)
{
	return probe_output(probe_source_of(base)->probe, event);
}

static bool probe_absorb(struct source *base, const struct record *record)
{
	struct probe_source *source = probe_source_of(base);

	if (source->table &&
	    sink_admits(source->tracer->sink, probe_schema(base, record->event), record))
		aggregate_absorb(source->table, record);
	return source->table;
}

static struct sonde_error *probe_tick(struct source *base, struct sink *sink, uint64_t time)
{
	struct probe_source *source = probe_source_of(base);

	vector_for_each(sampler, &source->samplers)
		TRY(sampler_tick(sampler, time));
	new_callers_probe(source);
	return source->table ? aggregate_tick(source, sink, time) : NULL;
}

/* Entries that no return took, although their thread is gone. */
static uint64_t abandoned_entries(int map)
{
	struct entry_key key;
	uint64_t count = 0;

	for (void *last = NULL; !bpf_map_get_next_key(map, last, &key); last = &key)
		count += kill((pid_t)key.owner, 0) && errno == ESRCH;
	return count;
}

static void kernel_counts_read(struct probe_source *source)
{
	if (source->is_detached)
		return;
	source->returns_missed = links_missed(&source->return_links);
	source->kernel_missed = links_missed(&source->links);
	vector_for_each(program, &source->programs)
		source->kernel_missed += program_missed(*program);
}

uint64_t probe_counter_total(const struct probe_source *source, enum probe_counter counter)
{
	uint64_t total = 0;

	for (uint32_t cpu = 0; cpu < tracer_cpu_count(source->tracer); cpu++)
		total += source->state->cpus[cpu].counters[counter];
	return total;
}

static void probe_missed(struct source *base, uint64_t counts[LOST_CAUSES])
{
	struct probe_source *source = probe_source_of(base);

	if (!source->state)
		return;
	kernel_counts_read(source);
	counts[LOST_SKIPPED] = source->kernel_missed;
	/* A kernel that reports its missed returns counts the same ones as the entries do. */
	counts[LOST_RETURN_MISSED] =
		MAX(source->returns_missed,
		    probe_counter_total(source, COUNTER_UNRETURNED) + source->abandoned);
	/*
	 * A tree finds the return that a chain of tail calls shares, and marks a call that has
	 * none.
	 */
	if (source->probe->options.tree.role && source->probe->target.library)
		counts[LOST_RETURN_MISSED] = 0;
	counts[LOST_TABLE_FULL] = probe_counter_total(source, COUNTER_TABLE_MISSES);
	if (!source->is_detached)
		return;

	uint64_t deferred = probe_counter_total(source, COUNTER_DEFERRED), skipped = 0;

	/* Most of the exits that the kernel skips have no hit waiting for them. */
	vector_for_each(program, &source->deferred_programs)
		skipped = MIN(deferred, skipped + program_missed(*program));
	counts[LOST_SKIPPED] += skipped;
	counts[LOST_ARGUMENTS_GONE] = deferred - skipped;
	counts[LOST_RETURN_MISSED] += probe_counter_total(source, COUNTER_AWAITED);
}

static void probe_detach(struct source *base)
{
	struct probe_source *source = probe_source_of(base);

	kernel_counts_read(source);
	if (source->family->maps[MAP_ENTRIES] >= 0 && source->is_attached && !source->is_detached)
		source->abandoned = source->has_kretprobes
					    ? abandoned_entries(source->family->maps[MAP_ENTRIES])
					    : calls_lost_in_jumps(source);
	source->is_detached = true;
	vector_for_each(sampler, &source->samplers)
		sampler_close(sampler);
	new_callers_detach(source);
	tracer_detach(source->tracer, &source->links);
	tracer_detach(source->tracer, &source->return_links);
}

static const char *silence_hint(const struct probe *probe)
{
	const struct site *site = probe->events.items[0].site;

	if (probe->target.kind > TARGET_RETURN || probe->target.is_syscall ||
	    probe->target.place != PLACE_NAME || site->knows_copies ||
	    strstr(site->point.symbol ?: "", arch.syscall_prefix))
		return "";
	if (site->point.kind == POINT_KERNEL)
		return "; if it was called, the compiler may have inlined it there";
	return "; if it was called, the compiler may have inlined it there, and only debug data (-g, --inlined) finds such copies";
}

static void counters_warn(const struct probe_source *source, const char *name)
{
	const struct warnings *warnings = tracer_options(source->tracer)->warnings;
	uint64_t count;

	/* A tree marks each such callee. */
	if (source->probe->options.tree.role != TREE_CALLEE &&
	    (count = probe_counter_total(source, COUNTER_LEFT_BY_POINTER)))
		warn_user(
			warnings,
			"%s: %" PRIu64
			" calls ended in a jump through a pointer, and their callers are not known; they are reported at the jump, with no retval or $latency",
			name, count);
	if ((count = probe_counter_total(source, COUNTER_PREDICATE_FAULTS)))
		tracer_gap(source->tracer, (struct gap){ "unreadable_predicate", .hits = count },
			   "%s: the predicate could not be read in %" PRIu64
			   " hits, which count as false",
			   name, count);
	if ((count = probe_counter_total(source, COUNTER_MEASURE_FAULTS)))
		tracer_gap(source->tracer, (struct gap){ "unreadable_value", .hits = count },
			   "%s: the value to aggregate could not be read in %" PRIu64
			   " hits, which are left out",
			   name, count);
	if ((count = probe_counter_total(source, COUNTER_TABLE_MISSES)))
		warn_user(
			warnings,
			"%s: %" PRIu64
			" hits found no room in the table, which holds %d keys; use fewer keys, or --interval",
			name, count, TABLE_ROWS_MAX);
}

static struct sonde_error *probe_finish(struct source *base, struct sink *sink)
{
	struct probe_source *source = probe_source_of(base);
	const struct warnings *warnings = tracer_options(source->tracer)->warnings;
	struct span target = source->probe->target.span;
	AUTO_FREE char *name =
		memory_printf("%.*s", (int)target.length, target.source + target.start);

	if (!source->is_attached)
		return NULL;
	if (source->table)
		TRY(aggregate_finish(source, sink));
	if (!source->state->fired && !source->capture && !source->options.expects_silence)
		warn_user(warnings, "%s never fired%s", name, silence_hint(source->probe));
	counters_warn(source, name);
	/*
	 * As with losses, a run that ended because it had all the events that it wanted lacks none.
	 */
	if (source->closed_namesakes && !sink_done(sink))
		tracer_gap(source->tracer, (struct gap){ .cause = "not_attached" },
			   "%s: the calls of %zu of the %zu kernel functions of that name are "
			   "missing (the first: %s)",
			   name, source->closed_namesakes, source->probe->events.count,
			   source->namesake_refusal->message);
	return NULL;
}

static void probe_source_free(struct source *base)
{
	struct probe_source *source = probe_source_of(base);

	tracer_detach(source->tracer, &source->links);
	tracer_detach(source->tracer, &source->return_links);
	vector_for_each(program, &source->programs)
		close(*program);
	vector_free(&source->programs);
	vector_for_each(program, &source->deferred_programs)
		close(*program);
	vector_free(&source->deferred_programs);
	vector_free(&source->samplers);
	new_callers_free(source);
	vector_free(&source->return_programs);
	family_release(source->family);
	aggregate_free(source->table);
	error_free(source->namesake_refusal);
	free(source);
}

static const struct source_ops probe_source_ops = {
	.schema = probe_schema,
	.absorb = probe_absorb,
	.tick = probe_tick,
	.missed = probe_missed,
	.cost = probe_cost,
	.detach = probe_detach,
	.finish = probe_finish,
	.free = probe_source_free,
};

static struct sonde_error *probe_source_start(struct probe_source *source)
{
	const struct probe *probe = source->probe;

	TRY(family_join(source));
	probe_config_fill(probe, source->tracer, &source->config);
	source->config.source = source->source.id;
	source->config.members = source->family->size;
	cold_pages_configure(source);
	if (probe->aggregate)
		source->table =
			aggregate_new(probe, tracer_symbolizer(source->tracer), &source->options);
	if (probe->target.kind > TARGET_USDT)
		return probe_points_attach(source);
	if (probe->target.is_syscall)
		return probe_calls_attach(source);
	TRY(cold_pages_attach(source));
	TRY(probe_sites_attach(source));
	return new_callers_start(source);
}

struct sonde_error *member_attach(const struct probe *probe, struct probe_family *family,
				  struct tracer *tracer, const struct attach_options *options,
				  struct source **added)
{
	struct probe_source *source = memory_new(struct probe_source);

	*source = (struct probe_source){
		.source.ops = &probe_source_ops,
		.source.is_reentrant = !probe->aggregate && !(probe->options.extras & EXTRA_STACKS),
		.probe = probe,
		.tracer = tracer,
		.options = *options,
		.family = family,
	};
	TRY(tracer_add_source(tracer, &source->source));
	vector_for_each(site, &probe->sites) {
		if (site_hit_cause(*site) != CAUSE_TASK)
			interrupts_locate(tracer);
	}

	struct sonde_error *error = probe_source_start(source);

	source->is_attached = !error;
	if (error)
		tracer_remove_source(tracer, &source->source);
	else if (added)
		*added = source->capture ?: &source->source;
	return error_place(error, probe->target.span);
}

struct sonde_error *probe_attach(const struct probe *probe, struct tracer *tracer,
				 const struct attach_options *options, struct source **added)
{
	return member_attach(probe, family_new(), tracer, options, added);
}
