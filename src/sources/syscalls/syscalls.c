/* The source of system calls: makes the maps, loads the programs, and gives the schemas. */
#include "event/context.h"
#include "sources/syscalls/source.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/parallel.h"
#include "loader/call_hooks.h"
#include "loader/features.h"
#include "loader/maps.h"
#include "loader/offsets.h"

#define COUNTS_MAX (1 << 18)
#define NO_HOOK (-1)

extern const struct bpf_image syscall_bpf_image, syscall_counts_bpf_image, syscall_extras_bpf_image,
	syscall_files_bpf_image, syscall_lists_bpf_image, syscall_paths_bpf_image,
	syscall_regions_bpf_image, syscall_rings_bpf_image, syscall_stubs_bpf_image,
	syscall_tasks_bpf_image, syscall_values_bpf_image;

enum call_map {
	MAP_SETTINGS,
	MAP_PLANS,
	MAP_PATH_OFFSETS,
	MAP_WORKSPACES,
	MAP_STATES,
	MAP_HELD,
	MAP_COUNTS,
	MAP_CAST, /* a function, but bound like the maps */
	MAP_COUNT,
};

typedef VECTOR(struct binding) binding_vector;
typedef VECTOR(const struct bpf_image *) image_vector;

static const struct field exit_fields[] = { { "status", .shape = &shape_wait_status } };
static const struct schema exit_schema = { EVENT_EXIT, "task_exit", .fields = exit_fields,
					   .field_count = 1 };

/* The schemas of signals are numbered after all plans. */
static const struct schema *syscall_schema(struct source *base, uint16_t event)
{
	struct syscall_source *source = container_of(base, struct syscall_source, source);
	uint32_t plan = event / 2;

	if (unlikely(!plan || plan >= source->plans.count)) {
		TAKE_TURN;

		if (plan - PLANS_MAX < source->signal_schemas.count)
			return source->signal_schemas.items[plan - PLANS_MAX];
		return event == EVENT_OF_TASK_EXIT ? &exit_schema : NULL;
	}

	const struct syscall_schemas *schemas = &capture_plan_of(source, plan)->schemas;

	return event % 2 ? schemas->exit : schemas->entry;
}

static const struct record *syscall_expand(struct source *base, const struct record *head,
					   struct record *room)
{
	struct syscall_source *source = container_of(base, struct syscall_source, source);
	uint32_t plan = head->event / 2;

	if (unlikely(!plan))
		return head->event == EVENT_OF_SIGNAL ? signal_expand(source, head, room) : head;
	return raw_call_expand(capture_plan_of(source, plan), source->schema_options.held, head,
			       room);
}

static bool syscall_absorb(struct source *base, const struct record *record)
{
	return survey_absorb(container_of(base, struct syscall_source, source), record);
}

static struct sonde_error *syscall_start(struct source *base)
{
	return survey_start(container_of(base, struct syscall_source, source));
}

static struct sonde_error *syscall_tick(struct source *base, struct sink *sink, uint64_t time)
{
	return survey_tick(container_of(base, struct syscall_source, source), sink, time);
}

static void syscall_missed(struct source *base, uint64_t counts[LOST_CAUSES])
{
	struct syscall_source *source = container_of(base, struct syscall_source, source);

	for (int i = 0; i < PROGRAM_COUNT; i++)
		if (source->programs[i] >= 0)
			counts[LOST_SKIPPED] += program_missed(source->programs[i]);
}

static void syscall_detach(struct source *base)
{
	struct syscall_source *source = container_of(base, struct syscall_source, source);

	source->detached_at = clock_of_events();
	tracer_detach(source->tracer, &source->links);
}

static struct sonde_error *syscall_finish(struct source *base, struct sink *sink)
{
	struct syscall_source *source = container_of(base, struct syscall_source, source);
	CLEANUP(call_summary_free) struct call_summary summary = {};

	if (!source->is_attached)
		return NULL;
	if (!source->has_counts)
		return survey_finish(source, sink, NULL);
	TRY(syscall_counts_read(source, &summary));
	TRY(survey_finish(source, sink, &summary));
	return call_summary_deliver(&summary, source->errno_summary, clock_of_events(), sink);
}

static void syscall_free(struct source *base)
{
	struct syscall_source *source = container_of(base, struct syscall_source, source);

	syscall_detach(base);
	for (int i = 0; i < PROGRAM_COUNT; i++)
		fd_close(&source->programs[i]);
	fd_close(&source->counts);
	survey_free(&source->survey);
	shared_data_free(&source->muted);
	vector_free(&source->plans);
	vector_free(&source->signal_schemas);
	arena_free(&source->arena);
	free(source);
}

/* Two things that each take milliseconds, and so are done side by side. */
struct groundwork {
	struct syscall_source *source;
	const struct syscall_options *options;
	struct call_settings *settings;
	struct binding *maps;
	struct cast cast;
};

static struct sonde_error *plans_job(void *context)
{
	const struct groundwork *work = context;

	return syscall_plans_make(work->source, work->options->calls, work->settings,
				  &work->maps[MAP_PLANS].fd);
}

static struct sonde_error *cast_job(void *context)
{
	struct groundwork *work = context;
	struct loader *loader = tracer_loader(work->source->tracer);

	if (work->options->paths || !calls_go_through_perf(loader))
		work->cast = cast_find(loader, "pt_regs");
	return NULL;
}

static struct sonde_error *maps_make(struct syscall_source *source,
				     const struct syscall_options *options,
				     struct binding maps[MAP_COUNT])
{
	struct loader *loader = tracer_loader(source->tracer);
	struct call_settings settings = {
		.min_duration = options->min_duration,
		.extras = options->extras,
		.extra_slots = __builtin_popcount(options->extras & ~EXTRA_CONTEXTS) +
			       context_set_size(options->contexts),
		.exit_extras = options->exit_extras,
		.exit_extra_slots = __builtin_popcount(options->exit_extras & ~EXTRA_CONTEXTS) +
				    context_set_size(options->contexts),
		.string_size = source->string_size,
		.call_filter_words = options->call_filter ? options->call_filter->kept_words : 0,
		.source = source->source.id,
		.emits = options->summary != SUMMARY_ONLY,
		.counts = source->has_counts,
		.holds = source->schema_options.held,
		.only_failures = options->only_failures,
		.joined = options->joined,
		.narrows = options->narrows,
		.hides_paths = options->paths && options->hides_paths,
		.plain_sockets = options->plain_sockets,
		.marks_killed = options->marks_killed,
		.through_perf = calls_go_through_perf(loader),
		.has_command = tracer_options(source->tracer)->scope.command != NULL,
	};
	struct map_spec workspaces = { "workspaces", BPF_MAP_TYPE_ARRAY, sizeof(uint32_t),
				       sizeof(struct workspace),
				       .entries = tracer_cpu_count(source->tracer) *
						  WORKSPACES_PER_CPU };
	struct map_spec counts = { "call_counts",
				   BPF_MAP_TYPE_HASH,
				   sizeof(struct count_key),
				   sizeof(struct count),
				   settings.counts ? COUNTS_MAX : 1,
				   BPF_F_NO_PREALLOC };

	TRY(offsets_find(loader, OFFSETS_CALLS, &settings));
	error_free(offsets_find(loader, OFFSETS_SECCOMP, &settings));
	if ((options->signals && settings.emits) || options->marks_killed)
		TRY(offsets_find(loader, OFFSETS_SIGNALS, &settings));
	if (options->paths && !options->plain_sockets)
		TRY(socket_offsets_find(loader, &settings));

	struct groundwork work = { source, options, &settings, .maps = maps };

	TRY(parallel_run((struct job){ cast_job, &work }, (struct job){ plans_job, &work }));
	maps[MAP_CAST].function = work.cast.function;
	settings.registers_type = work.cast.type;
	if (source->has_rings)
		error_free(offsets_find(loader, OFFSETS_RINGS, &settings));
	TRY(frozen_map_new("call_settings", &settings, sizeof(settings), &maps[MAP_SETTINGS].fd));
	if (options->paths || source->checks_files || source->has_rings)
		TRY(path_offsets_new(loader, &maps[MAP_PATH_OFFSETS].fd));
	source->settings = arena_copy(&source->arena, &settings, sizeof(settings));
	maps[MAP_SETTINGS].frozen = source->settings;
	maps[MAP_SETTINGS].frozen_size = sizeof(settings);
	if (options->narrows)
		TRY(shared_data_new("muted_calls", SYSCALL_INDEXES, &source->muted));
	TRY(kernel_map_new(&workspaces, &maps[MAP_WORKSPACES].fd));
	TRY(task_storage_new("call_states", sizeof(struct saved_call), &maps[MAP_STATES].fd));
	TRY(task_storage_new("held_entries", HELD_RECORD_MAX, &maps[MAP_HELD].fd));
	return kernel_map_new(&counts, &maps[MAP_COUNTS].fd);
}

static image_vector images_choose(const struct syscall_source *source,
				  const struct syscall_options *options)
{
	const struct bpf_image *const *others =
		options->call_filter ? options->call_filter->images : NULL;
	const struct bpf_image *own[] = {
		&syscall_bpf_image,
		&syscall_values_bpf_image,
		&syscall_tasks_bpf_image,
		source->has_lists ? &syscall_lists_bpf_image : NULL,
		source->has_regions || source->has_rings ? &syscall_regions_bpf_image : NULL,
		source->has_rings ? &syscall_rings_bpf_image : NULL,
		source->checks_files ? &syscall_files_bpf_image : NULL,
		options->paths ? &syscall_paths_bpf_image : NULL,
		options->summary != SUMMARY_NONE ? &syscall_counts_bpf_image : NULL,
		options->extras ? &syscall_extras_bpf_image : NULL,
		&syscall_stubs_bpf_image,
	};
	image_vector images = {};

	for (size_t i = 0; i < ARRAY_SIZE(own); i++)
		if (own[i])
			vector_push(&images, own[i]);
	for (; others && *others; others++)
		vector_push(&images, *others);
	vector_push(&images, NULL);
	return images;
}

/* The survey's program is loaded only when it is needed, long after the others. */
static struct sonde_error *survey_bind(struct survey *survey, const binding_vector *bindings)
{
	static const char *const names[] = { "call_settings", "call_plans", "call_states",
					     "call_entries", "muted_calls" };

	vector_for_each(binding, bindings) {
		for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
			if (strcmp(binding->name, names[i]) != 0)
				continue;

			struct binding *own = vector_push(&survey->bindings, *binding);

			own->fd = fcntl(binding->fd, F_DUPFD_CLOEXEC, 0);
			if (own->fd < 0)
				return error_kernel(errno, "cannot keep a BPF map");
		}
	}
	return NULL;
}

static struct sonde_error *programs_attach(struct syscall_source *source,
					   const struct syscall_options *options,
					   const struct binding maps[MAP_COUNT])
{
	const struct call_filter *call_filter =
		options->call_filter ?: &(const struct call_filter){};
	struct loader *loader = tracer_loader(source->tracer);
	bool emits = options->summary != SUMMARY_ONLY;
	const struct {
		const char *tracepoint, *entry;
		const struct code *code;
		bool wanted;
		int hook; /* an enum call_hook; signals come with interrupts off, and need none */
	} programs[PROGRAM_COUNT] = {
		/* The exit comes first, so that no entry goes without one. */
		{ "sys_exit", "syscall_on_exit", call_filter->exit, true, HOOK_EXIT },
		{ "sys_enter", "syscall_on_enter", call_filter->enter, true, HOOK_ENTER },
		{ "signal_deliver", "syscall_on_signal", NULL, emits && options->signals, NO_HOOK },
		{ "signal_generate", "syscall_on_ignored_signal", NULL, emits && options->signals,
		  NO_HOOK },
		{ "sched_process_exit", "syscall_on_task_exit", NULL, emits && options->exits,
		  HOOK_TASK_EXIT },
	};
	AUTO_VECTOR binding_vector bindings = {};
	AUTO_VECTOR image_vector images = images_choose(source, options);
	struct program_spec specs[PROGRAM_COUNT];
	size_t count = 0;

	/* The first of a name counts, and a filter's offsets of paths are there whenever needed. */
	for (size_t i = 0; i < call_filter->binding_count; i++)
		vector_push(&bindings, call_filter->bindings[i]);
	for (int i = 0; i < MAP_COUNT; i++)
		vector_push(&bindings, maps[i]);
	if (options->narrows)
		vector_push(&bindings,
			    (struct binding){ "muted_calls", source->muted.fd, .is_data = true });
	TRY(survey_bind(&source->survey, &bindings));
	for (int i = 0; i < PROGRAM_COUNT; i++) {
		if (!programs[i].wanted)
			continue;
		specs[count++] = (struct program_spec){
			.name = programs[i].tracepoint,
			.type = programs[i].hook != NO_HOOK ? call_program_type(loader)
							    : BPF_PROG_TYPE_RAW_TRACEPOINT,
			.code = programs[i].code,
			.entry = programs[i].code ? NULL : programs[i].entry,
			.images = images.items,
			.workspace_size = sizeof(struct workspace),
			.bindings = bindings.items,
			.binding_count = bindings.count,
		};
	}
	TRY(programs_load(loader, specs, count, source->programs));
	for (int i = 0, *fd = source->programs; i < PROGRAM_COUNT; i++) {
		if (programs[i].wanted && programs[i].hook != NO_HOOK)
			TRY(attach_call_hook(loader, &source->links, *fd++, programs[i].hook));
		else if (programs[i].wanted)
			TRY(attach_raw_tracepoint(&source->links, *fd++, programs[i].tracepoint));
	}
	return NULL;
}

static struct sonde_error *source_attach(struct syscall_source *source,
					 const struct syscall_options *options)
{
	struct binding maps[MAP_COUNT] = {
		[MAP_SETTINGS] = { "call_settings", -1, .is_data = true },
		[MAP_PLANS] = { "call_plans", -1, .is_data = true },
		[MAP_PATH_OFFSETS] = { "path_offsets", -1, .is_data = true },
		[MAP_WORKSPACES] = { "workspaces", -1, .is_data = false },
		[MAP_STATES] = { "call_states", -1, .is_data = false },
		[MAP_HELD] = { "held_entries", -1, .is_data = false },
		[MAP_COUNTS] = { "call_counts", -1, .is_data = false },
		[MAP_CAST] = { "bpf_rdonly_cast", -1, .is_data = false },
	};
	struct sonde_error *error =
		maps_make(source, options, maps) ?: programs_attach(source, options, maps);

	source->counts = fd_take(&maps[MAP_COUNTS].fd);
	for (int i = 0; i < MAP_COUNT; i++)
		fd_close(&maps[i].fd);
	return error;
}

struct sonde_error *syscalls_add(struct tracer *tracer, const struct syscall_options *options,
				 struct source **added)
{
	static const struct source_ops ops = {
		.schema = syscall_schema,
		.expand = syscall_expand,
		.absorb = syscall_absorb,
		.start = syscall_start,
		.tick = syscall_tick,
		.missed = syscall_missed,
		.detach = syscall_detach,
		.finish = syscall_finish,
		.free = syscall_free,
	};
	struct syscall_source *source = memory_new(struct syscall_source);
	bool held = options->only_failures || options->min_duration || options->call_filter;

	*source = (struct syscall_source){
		.source = { .ops = &ops, .is_reentrant = !(options->extras & EXTRA_STACKS) },
		.tracer = tracer,
		.schema_options = { .extras = options->extras,
				    .exit_extras = options->exit_extras,
				    .contexts = options->contexts,
				    .paths = options->paths,
				    .hides_paths = options->hides_paths,
				    .verbose = options->verbose,
				    .registers = options->registers,
				    .held = held },
		.string_size = MIN(options->string_size ?: SYSCALL_STRING_SIZE_DEFAULT,
				   SYSCALL_STRING_SIZE_MAX),
		.errno_summary = options->errno_summary,
		.survey = { .min_duration = options->min_duration,
			    .emits = options->summary != SUMMARY_ONLY,
			    .only_failures = options->only_failures,
			    .claims = !tracer_options(tracer)->scope.command,
			    .judge = options->call_filter ? options->call_filter->judge : NULL,
			    .judge_context = options->call_filter
						     ? options->call_filter->judge_context
						     : NULL },
		.programs = { -1, -1, -1, -1, -1 },
		.counts = -1,
		.has_counts = options->summary != SUMMARY_NONE,
	};
	if (options->label)
		source->schema_options.label = arena_strdup(&source->arena, options->label);
	TRY(tracer_add_source(tracer, &source->source));

	struct sonde_error *error = source_attach(source, options);

	if (!error && tracer_is_running(tracer))
		error = survey_start(source);
	source->is_attached = !error;
	if (error) {
		tracer_remove_source(tracer, &source->source);
	} else if (added) {
		*added = &source->source;
	}
	return error;
}

void syscalls_narrow(struct source *source, const struct syscall_set *calls)
{
	volatile uint8_t *muted = container_of(source, struct syscall_source, source)->muted.memory;

	for (uint32_t index = 0; index < SYSCALL_INDEXES; index++)
		muted[index] = !syscall_set_has(calls, index);
}
