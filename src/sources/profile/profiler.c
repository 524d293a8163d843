/* The source of a profile: loads the programs, and makes samples of their records. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/btf.h>

#include "base/clock.h"
#include "base/file.h"
#include "loader/loader.h"
#include "loader/offsets.h"
#include "sources/profile/source.h"
#include "types/btf_peek.h"

/* For each sample of its clock, a CPU may report so many waits. */
#define WAITS_PER_PERIOD 4

#define RATE_LIMIT_PATH "/proc/sys/kernel/perf_event_max_sample_rate"

extern const struct bpf_image profile_bpf_image;

enum profiler_map {
	MAP_SETTINGS,
	MAP_SCRATCH,
	MAP_WAITS,
	MAP_STATE, /* the only one that stays open */
	MAP_COUNT
};

static const struct field raw_fields[RAW_SLOTS] = {
	[RAW_ASLEEP] = { "asleep", .shape = &shape_u64 },
	[RAW_RUNNABLE] = { "runnable", .shape = &shape_u64 },
	[RAW_WAKEUP_ID] = { "wakeup", .shape = &shape_u64 },
	[RAW_STACK_ID] = { "stack", .shape = &shape_u64 },
	[RAW_STACK_PLACE] = { "place", .shape = &shape_u64 },
	[RAW_KSTACK] = { "kstack", .shape = &shape_kernel_stack },
	[RAW_USTACK] = { "ustack", .shape = &shape_user_stack },
};

const struct schema raw_schema = { .name = "raw", .fields = raw_fields, .field_count = RAW_SLOTS };

static struct profiler *profiler_of(struct source *source)
{
	return container_of(source, struct profiler, source);
}

struct sonde_error *sample_deliver(struct profiler *profiler, struct sink *sink,
				   enum sample_kind kind, uint64_t weight, const struct record *raw,
				   struct value user_stack)
{
	const struct schema *schema = &sample_schemas[kind];
	struct value kernel_stack = record_field(&raw_schema, raw, RAW_KSTACK);
	struct builder *builder = &profiler->builder;
	int wakeup = schema_find(schema, SAMPLE_WAKEUP_ID);

	weight = (weight + NS_PER_US / 2) / NS_PER_US;
	if (sink_done(sink) || (!weight && kind != SAMPLE_WAKEUP))
		return NULL;
	builder_start(builder, schema, raw);
	if (kind != SAMPLE_WAKEUP) {
		builder_set_int(builder, schema_find(schema, SAMPLE_WEIGHT), weight);
		profiler->samples++;
		profiler->cut_samples +=
			kernel_stack.state == VALUE_CUT || kernel_stack.state == VALUE_FAULT ||
			user_stack.state == VALUE_CUT || user_stack.state == VALUE_FAULT;
	}
	if (wakeup >= 0 && raw->slots[RAW_WAKEUP_ID])
		builder_set_int(builder, wakeup, raw->slots[RAW_WAKEUP_ID]);
	builder_set(builder, schema->field_count - 2, kernel_stack);
	builder_set(builder, schema->field_count - 1, user_stack);
	return sink_event(sink, schema, builder->record);
}

static const struct schema *profiler_schema(struct source *source, uint16_t event)
{
	(void)source;
	(void)event;
	return &raw_schema;
}

static struct sonde_error *profiler_deliver(struct source *source, struct sink *sink,
					    const struct record *raw)
{
	struct profiler *profiler = profiler_of(source);
	struct value user_stack = record_field(&raw_schema, raw, RAW_USTACK);

	if (raw->event == RAW_ON_CPU)
		return sample_deliver(profiler, sink, SAMPLE_RUNNING, profiler->period, raw,
				      user_stack);
	if (raw->event == RAW_WAKEUP)
		return sample_deliver(profiler, sink, SAMPLE_WAKEUP, 0, raw, user_stack);
	return waits_join(profiler, sink, raw);
}

static struct sonde_error *profiler_start(struct source *source)
{
	struct profiler *profiler = profiler_of(source);
	struct profile_state *state = profiler->state.memory;
	uint64_t now = clock_of_events(), duration = profiler->options.duration;

	state->command = tracer_command_pid(profiler->tracer);
	if (duration && duration < UINT64_MAX - now)
		state->ends_at = now + duration;
	if (!profiler->sleepers || tracer_options(profiler->tracer)->scope.command)
		return NULL;
	return waits_begin(profiler, now);
}

static struct sonde_error *profiler_tick(struct source *source, struct sink *sink, uint64_t time)
{
	(void)sink;
	return sampler_tick(&profiler_of(source)->clocks, time);
}

static void profiler_missed(struct source *source, uint64_t counts[LOST_CAUSES])
{
	struct profiler *profiler = profiler_of(source);

	for (int i = 0; i < PROFILER_PROGRAMS; i++)
		if (profiler->programs[i] >= 0)
			counts[LOST_SKIPPED] += program_missed(profiler->programs[i]);
}

static void profiler_detach(struct source *source)
{
	struct profiler *profiler = profiler_of(source);
	struct profile_state *state = profiler->state.memory;

	sampler_close(&profiler->clocks);
	if (profiler->sleepers && tracer_is_running(profiler->tracer)) {
		uint64_t now = clock_of_events();

		state->ends_at = MIN(state->ends_at, now);

		AUTO_ERROR struct sonde_error *error = waits_end(profiler, state->ends_at);

		if (error)
			tracer_gap(profiler->tracer, (struct gap){ .cause = "failed" },
				   "threads that were still asleep are missing: %s",
				   error->message);
	}
	tracer_detach(profiler->tracer, &profiler->links);
}

static struct sonde_error *profiler_finish(struct source *source, struct sink *sink)
{
	struct profiler *profiler = profiler_of(source);

	TRY(waits_finish(profiler, sink));
	if (!profiler->samples && profiler->options.mode == PROFILE_CPU)
		warn_user(
			tracer_options(profiler->tracer)->warnings,
			"no sample found the target on a CPU; profile its wall time to see where it waits, or raise --hz");
	if (profiler->cut_samples)
		warn_user(
			tracer_options(profiler->tracer)->warnings,
			"%" PRIu64 " of %" PRIu64
			" samples have a cut stack, which does not reach the thread's first function",
			profiler->cut_samples, profiler->samples);
	return NULL;
}

static void profiler_free(struct source *source)
{
	struct profiler *profiler = profiler_of(source);

	for (int i = 0; i < PROFILER_PROGRAMS; i++)
		fd_close(&profiler->programs[i]);
	waits_free(profiler);
	shared_data_free(&profiler->state);
	free(profiler->builder.record);
	free(profiler);
}

static struct sonde_error *maps_make(struct profiler *profiler, struct profile_settings *settings,
				     struct binding maps[MAP_COUNT])
{
	TRY(offsets_find(tracer_loader(profiler->tracer), OFFSETS_PROFILE, settings));
	TRY(frozen_map_new("profile", settings, sizeof(*settings), &maps[MAP_SETTINGS].fd));
	TRY(scratch_map_new(RAW_SIZE_MAX, &maps[MAP_SCRATCH].fd));
	TRY(task_storage_new("waits", sizeof(struct wait), &maps[MAP_WAITS].fd));
	TRY(shared_data_new(
		"profile_state",
		offsetof(struct profile_state, cpus[tracer_cpu_count(profiler->tracer)]),
		&profiler->state));
	maps[MAP_STATE].fd = profiler->state.fd;
	((struct profile_state *)profiler->state.memory)->ends_at = UINT64_MAX;
	return NULL;
}

/* Past its limit the kernel stops a clock for a while, and tells no program of it. */
static struct sonde_error *rate_check(uint32_t hz)
{
	AUTO_BUFFER struct buffer text = {};

	error_free(file_read(AT_FDCWD, RATE_LIMIT_PATH, 64, &text));

	unsigned long limit = strtoul(buffer_string(&text), NULL, 10);

	if (!limit || hz <= limit)
		return NULL;
	return error_new(ERROR_USAGE,
			 "this kernel takes at most %lu samples a second; ask for fewer, or raise "
			 "the sysctl kernel.perf_event_max_sample_rate",
			 limit);
}

/*
 * A cpu-clock event on each CPU needs no hardware counter. Events that are bound to threads would
 * each start a new period, and so never sample a thread that lives for less than one.
 */
static struct sonde_error *clocks_open(struct profiler *profiler)
{
	struct perf_event_attr event = { .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_CPU_CLOCK,
					 .sample_period = profiler->period,
					 .exclude_idle = 1 };

	TRY(rate_check(profiler->options.hz));
	return sampler_open(&profiler->clocks, profiler->tracer, event,
			    profiler->programs[ON_CLOCK], "the clock");
}

static struct sonde_error *programs_attach(struct profiler *profiler,
					   const struct binding maps[MAP_COUNT])
{
	static const struct bpf_image *const images[] = { &profile_bpf_image, NULL };
	/* A thread's storage takes a pointer whose type the verifier knows, as BTF gives it. */
	static const struct {
		const char *name, *entry;
		enum bpf_prog_type type;
		const char *prototype;
	} programs[PROFILER_PROGRAMS] = {
		[ON_RETURN] = { "sys_exit", "profile_on_return", BPF_PROG_TYPE_RAW_TRACEPOINT },
		[ON_WAKING] = { "sched_waking", "profile_on_waking", BPF_PROG_TYPE_TRACING,
				"btf_trace_sched_waking" },
		[ON_SWITCH] = { "sched_switch", "profile_on_switch", BPF_PROG_TYPE_TRACING,
				"btf_trace_sched_switch" },
		[ON_CLOCK] = { "clock", "profile_on_clock", BPF_PROG_TYPE_PERF_EVENT },
	};
	struct loader *loader = tracer_loader(profiler->tracer);
	enum profile_mode mode = profiler->options.mode;
	int first = mode == PROFILE_CPU ? ON_CLOCK : 0;
	int end = mode == PROFILE_OFF_CPU ? ON_CLOCK : PROFILER_PROGRAMS;
	struct program_spec specs[PROFILER_PROGRAMS];

	for (int i = first; i < end; i++) {
		specs[i] = (struct program_spec){
			programs[i].name, programs[i].type, .entry = programs[i].entry,
			.images = images, .bindings = maps, .binding_count = MAP_COUNT
		};
		if (!programs[i].prototype)
			continue;
		specs[i].attach_type = BPF_TRACE_RAW_TP;
		specs[i].attach_btf_id =
			btf_peek_id(loader->btf, BTF_KIND_TYPEDEF, programs[i].prototype);
	}
	TRY(programs_load(loader, specs + first, end - first, profiler->programs + first));
	for (int i = first; i < ON_CLOCK; i++)
		TRY(attach_raw_tracepoint(&profiler->links, profiler->programs[i],
					  programs[i].prototype ? NULL : programs[i].name));
	if (mode != PROFILE_CPU)
		TRY(sleepers_new(profiler->tracer,
				 &(struct sleeper_visitor){ &profile_bpf_image, maps, MAP_COUNT },
				 &profiler->sleepers));
	return mode == PROFILE_OFF_CPU ? NULL : clocks_open(profiler);
}

static struct sonde_error *profiler_attach(struct profiler *profiler)
{
	struct profile_settings settings = {
		.sample_cost = profiler->period / WAITS_PER_PERIOD,
		.source = profiler->source.id,
		.counts_runnable = profiler->options.mode == PROFILE_WALL,
		.wants_wakers = profiler->options.wakers,
	};
	struct binding maps[MAP_COUNT] = {
		[MAP_SETTINGS] = { "profile_settings", -1, true, &settings,
				   .frozen_size = sizeof(settings) },
		[MAP_SCRATCH] = { "scratch", -1, .is_data = false },
		[MAP_WAITS] = { "waits", -1, .is_data = false },
		[MAP_STATE] = { "profile_state", -1, .is_data = true },
	};
	struct sonde_error *error =
		maps_make(profiler, &settings, maps) ?: programs_attach(profiler, maps);

	for (int i = 0; i < MAP_STATE; i++)
		fd_close(&maps[i].fd);
	return error;
}

struct sonde_error *profiler_add(struct tracer *tracer, const struct profiler_options *options)
{
	static const struct source_ops ops = {
		.schema = profiler_schema,
		.deliver = profiler_deliver,
		.start = profiler_start,
		.tick = profiler_tick,
		.missed = profiler_missed,
		.detach = profiler_detach,
		.finish = profiler_finish,
		.free = profiler_free,
	};
	struct profiler *profiler = memory_new(struct profiler);

	*profiler = (struct profiler){
		{ .ops = &ops }, tracer, *options, .programs = { -1, -1, -1, -1 }
	};
	profiler->options.hz = options->hz ?: PROFILE_HZ_DEFAULT;
	profiler->period = NS_PER_S / profiler->options.hz;
	TRY(tracer_add_source(tracer, &profiler->source));

	struct sonde_error *error = profiler_attach(profiler);

	if (error)
		tracer_remove_source(tracer, &profiler->source);
	return error;
}
