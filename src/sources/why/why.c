/* The source of explanations: chooses and attaches the probes, and reads the logs that come. */
#include "sources/why/why.h"

#include <errno.h>

#include "base/clock.h"
#include "loader/attach.h"
#include "loader/features.h"
#include "loader/loader.h"
#include "loader/maps.h"
#include "sites/kernel.h"
#include "types/btf_peek.h"

#define SINGLE_PROBES_DEFAULT 1000
#define SINGLE_PROBE_TIME (3 * NS_PER_MS)
#define LINKED_PROBES_DEFAULT 40000
#define DEEPER_PROBES 100 /* for each failure whose origin is in doubt */
#define PROBES_WORTH_A_WORD 300
#define PROGRESS_INTERVAL (4 * NS_PER_S)
#define RETURN_POOL_SIZE_MAX (512 << 20)

/* Where probes are few, these have them from the start unless the user names calls. */
#define USUAL_CALLS                                                                                \
	"openat,newfstatat,statx,access,mkdir,unlink,rename,execve,socket,bind,connect,setsockopt,mount"

extern const struct bpf_image why_bpf_image;

enum why_program {
	ON_ENTER,
	ON_EXIT,
	ON_RETURN,
	ON_CAPABLE,
	PROGRAM_COUNT
};

struct why {
	struct source source;
	struct tracer *tracer;
	struct why_options options;
	int programs[PROGRAM_COUNT];
	struct links links;

	bool has_probes, is_multi;
	struct reach reach;
	suspect_vector probed; /* by the index in a cookie */
	size_t limit;
	bool is_cut;		/* the limit, or the choice of calls, has left out some functions */
	suspect_vector doubted; /* origins whose callees are to get probes */
	struct map deepened;	/* those that have been among them */
	uint64_t missed, missed_entries;

	struct findings findings;
	uint64_t unsettled; /* failures that must be seen again */
};

static struct why *why_of(struct source *source)
{
	return container_of(source, struct why, source);
}

static const struct warnings *warnings_of(const struct why *why)
{
	return tracer_options(why->tracer)->warnings;
}

static struct attachment attachment_of(const struct suspect *suspect, uint64_t index)
{
	return (struct attachment){ { POINT_KERNEL, .address = suspect->function->symbol->address },
				    (uint64_t)suspect->result << 32 | index };
}

/* One function that the kernel will not probe fails a whole link, which is then halved. */
static struct sonde_error *range_attach(struct why *why, size_t first, size_t count)
{
	AUTO_FREE struct attachment *points = memory_resize(NULL, count, sizeof(*points));
	struct suspect **suspects = why->probed.items + first;

	for (size_t i = 0; i < count; i++)
		points[i] = attachment_of(suspects[i], first + i);

	struct sonde_error *error = attach_kernel_points(&why->links, why->programs[ON_RETURN],
							 points, count, true, why->is_multi);

	if (!error) {
		for (uint64_t i = 0, now = clock_of_events(); i < count; i++)
			suspects[i]->probed_at = now;
		return NULL;
	}
	if (error->number != EINVAL && error->number != ENOENT && error->code != ERROR_PROBE)
		return error;
	error_free(error);
	if (count > 1)
		return range_attach(why, first, count / 2)
			       ?: range_attach(why, first + count / 2, count - count / 2);
	suspects[0]->is_refused = true;
	return NULL;
}

static struct sonde_error *suspects_attach(struct why *why, const suspect_vector *chosen)
{
	size_t first = why->probed.count, count = chosen->count;
	uint64_t start = clock_now(), told = start;

	vector_for_each(suspect, chosen)
		vector_push(&why->probed, *suspect);
	if (why->is_multi)
		return count ? range_attach(why, first, count) : NULL;
	for (size_t done = 1; done <= count; done++) {
		TRY(range_attach(why, first + done - 1, 1));
		if (count < PROBES_WORTH_A_WORD || clock_now() < told + PROGRESS_INTERVAL)
			continue;
		told = clock_now();
		warn_user(warnings_of(why), "attached %zu of %zu probes; about %.0f s to go", done,
			  count,
			  (double)(told - start) / NS_PER_S * (double)(count - done) /
				  (double)done);
	}
	return NULL;
}

/*
 * Until Linux 6.14 a link has two spare frames for each function and CPU, and each CPU has room
 * for a pointer to every one of them. On a large machine that would take gigabytes.
 */
static size_t limit_choose(struct why *why)
{
	size_t cpus = cpus_possible(), bytes_each = 2 * cpus * (64 + 2 * cpus * sizeof(void *));

	if (why->options.max_probes)
		return why->options.max_probes;
	if (!why->is_multi)
		return SINGLE_PROBES_DEFAULT;
	if (!kallsyms_find(&finder_kernel(why->reach.finder)->kallsyms, "fprobe_exit_handler"))
		return LINKED_PROBES_DEFAULT;
	return MIN(LINKED_PROBES_DEFAULT, RETURN_POOL_SIZE_MAX / bytes_each);
}

static void cost_announce(const struct why *why, size_t count)
{
	if (count < PROBES_WORTH_A_WORD)
		return;
	if (why->is_multi)
		warn_user(
			warnings_of(why),
			"probing %zu kernel functions, which can take seconds; they are slower for "
			"every process until tracing ends%s",
			count, why->options.calls ? "" : ", and -e narrows them");
	else
		warn_user(
			warnings_of(why),
			"this kernel attaches probes one by one; %s%zu kernel functions will take "
			"about %.0f s, and longer to remove in the background",
			why->is_cut ? "the nearest " : "", count,
			(double)(count * SINGLE_PROBE_TIME) / NS_PER_S);
}

/* A 32-bit call is rare, so where probes are few it gets its own when it first fails. */
static struct sonde_error *roots_find(struct why *why, suspect_vector *roots)
{
	const struct syscall_set *calls = why->options.calls;
	struct syscall_set usual;

	if (!calls && !why->is_multi) {
		TRY(syscall_select(USUAL_CALLS, &usual));
		calls = &usual;
		why->is_cut = true;
	}
	for (uint32_t index = 0; index < (why->is_multi ? SYSCALL_INDEXES : SYSCALL_NUMBERS);
	     index++) {
		struct suspect *root = !calls || syscall_set_has(calls, index)
					       ? suspect_of_call(&why->reach, index)
					       : NULL;

		if (root)
			vector_push(roots, root);
	}
	return NULL;
}

static struct sonde_error *functions_attach(struct why *why)
{
	AUTO_VECTOR suspect_vector roots = {};
	AUTO_VECTOR suspect_vector chosen = {};

	why->limit = limit_choose(why);
	TRY(roots_find(why, &roots));
	why->is_cut |= !reach_search(
		&why->reach,
		&(struct search){ &roots, why->limit, why->options.error, why->is_multi }, &chosen);
	cost_announce(why, chosen.count);
	TRY(suspects_attach(why, &chosen));
	if (!why->reach.capable)
		return NULL;

	struct attachment capable = attachment_of(why->reach.capable, 0);

	return attach_kernel_points(&why->links, why->programs[ON_CAPABLE], &capable, 1, false,
				    why->is_multi);
}

static struct sonde_error *programs_make(struct why *why)
{
	static const struct bpf_image *const images[] = { &why_bpf_image, NULL };
	struct loader *loader = tracer_loader(why->tracer);
	struct why_settings settings = { why->source.id, .error = why->options.error };
	struct syscall_set calls;
	AUTO_CLOSE int settings_map = -1, calls_map = -1, threads_map = -1;

	memset(&calls, 0xff, sizeof(calls));
	TRY(btf_peek_member(loader->btf, "task_struct", "stack", &settings.task_stack, NULL));
	error_free(btf_peek_member(loader->btf, "task_struct", "seccomp.mode",
				   &settings.task_seccomp_mode, NULL));
	TRY(frozen_map_new("why", &settings, sizeof(settings), &settings_map));
	TRY(frozen_map_new("why_calls", why->options.calls ?: &calls, sizeof(calls), &calls_map));
	TRY(task_storage_new("why_logs", sizeof(struct why_thread), &threads_map));

	const struct binding maps[] = {
		{ "why_settings", settings_map, true, &settings, .frozen_size = sizeof(settings) },
		{ "why_calls", calls_map, .is_data = true },
		{ "why_threads", threads_map, .is_data = false },
	};
	uint32_t type = why->is_multi ? ATTACH_KPROBE_MULTI : 0;
	struct program_spec specs[PROGRAM_COUNT] = {
		[ON_ENTER] = { "why_enter", BPF_PROG_TYPE_RAW_TRACEPOINT, .entry = "why_on_enter" },
		[ON_EXIT] = { "why_exit", BPF_PROG_TYPE_RAW_TRACEPOINT, .entry = "why_on_exit" },
		[ON_RETURN] = { "why_return", BPF_PROG_TYPE_KPROBE, type,
				.entry = "why_on_return" },
		[ON_CAPABLE] = { "why_cap", BPF_PROG_TYPE_KPROBE, type, .entry = "why_on_capable" },
	};

	for (int i = 0; i < PROGRAM_COUNT; i++) {
		specs[i].images = images;
		specs[i].bindings = maps;
		specs[i].binding_count = ARRAY_SIZE(maps);
	}
	return programs_load(loader, specs, why->has_probes ? PROGRAM_COUNT : ON_RETURN,
			     why->programs);
}

static struct sonde_error *why_attach(struct why *why)
{
	struct loader *loader = tracer_loader(why->tracer);
	AUTO_ERROR struct sonde_error *lack =
		kernel_has(loader, FEATURE_KPROBE)
			? reach_open(&why->reach, warnings_of(why))
			: error_new(ERROR_UNSUPPORTED,
				    "this kernel has no function probes (CONFIG_KPROBE_EVENTS)");

	if (lack)
		warn_user(warnings_of(why), "failed calls are shown without their origin: %s",
			  lack->message);
	why->has_probes = !lack;
	why->is_multi = why->has_probes && kernel_has(loader, FEATURE_KPROBE_MULTI);
	TRY(programs_make(why));
	if (why->has_probes)
		TRY(functions_attach(why));
	TRY(attach_raw_tracepoint(&why->links, why->programs[ON_ENTER], "sys_enter"));
	return attach_raw_tracepoint(&why->links, why->programs[ON_EXIT], "sys_exit");
}

/* A call looks as if it had never begun, too, when the kernel has skipped the program there. */
static bool entry_was_missed(struct why *why)
{
	uint64_t before = why->missed_entries;

	why->missed_entries = program_missed(why->programs[ON_ENTER]);
	return why->missed_entries != before;
}

static void seccomp_explain(struct why *why, struct explanation *explanation)
{
	static const char *const path[] = { "__secure_computing", "__seccomp_filter" };

	explanation->denied_by = "seccomp";
	for (size_t i = 0; why->has_probes && i < ARRAY_SIZE(path); i++) {
		struct suspect *suspect = suspect_named(&why->reach, path[i]);

		if (suspect) {
			explanation->path[explanation->depth] = suspect;
			explanation->places[explanation->depth++] =
				suspect->function->symbol->address;
		}
	}
}

/* Where the first search was cut short, the next probes go beneath the origins that are found. */
static void doubt_settle(struct why *why, struct explanation *explanation, uint64_t start)
{
	struct suspect *origin = explanation->path[explanation->depth - 1];
	const uint64_t *deepened_at = map_get(&why->deepened, (uintptr_t)origin);

	if (deepened_at && *deepened_at < start)
		return;
	if (!deepened_at) {
		map_put(&why->deepened, (uintptr_t)origin,
			arena_copy(&why->reach.arena, &(uint64_t){ NEVER }, sizeof(uint64_t)));
		vector_push(&why->doubted, origin);
	}
	explanation->doubt = DOUBT_UNPROBED_YET;
	why->unsettled++;
}

static void probes_explain(struct why *why, const struct return_log *log,
			   struct explanation *explanation)
{
	log_explain(&why->reach, &why->probed, log, explanation);
	if (explanation->doubt == DOUBT_UNPROBED && explanation->depth &&
	    (why->is_cut || !why->is_multi))
		doubt_settle(why, explanation, log->start);
	if (!why->is_multi)
		return;

	/* The kernel does not say whose return it has missed, so it may have been this thread's. */
	uint64_t missed = links_missed(&why->links);

	if (missed != why->missed && !explanation->doubt)
		explanation->doubt = DOUBT_MISSED;
	why->missed = missed;
}

static bool why_absorb(struct source *source, const struct record *record)
{
	const struct return_log *log = (const struct return_log *)(record + 1);
	struct why *why = why_of(source);
	struct explanation *explanation =
		findings_add(&why->findings, (struct failure){ record->tid, (int)log->error,
							       log->start, record->time });

	if (log->flags & (LOG_SECCOMP | LOG_UNSEEN) && entry_was_missed(why))
		explanation->doubt = DOUBT_MISSED;
	else if (log->flags & LOG_SECCOMP)
		seccomp_explain(why, explanation);
	else if (why->has_probes && log->flags & LOG_UNSEEN)
		explanation->doubt = DOUBT_UNSEEN;
	else if (why->has_probes)
		probes_explain(why, log, explanation);
	return true;
}

bool why_wants(const struct why *why, int error)
{
	return error && (!why->options.error || error == why->options.error);
}

const struct explanation *why_take(struct why *why, struct failure call)
{
	static const struct explanation none, lost = { .doubt = DOUBT_LOST };

	return findings_take(&why->findings, call) ?: why->has_probes ? &lost : &none;
}

static struct sonde_error *why_tick(struct source *source, struct sink *sink, uint64_t time)
{
	struct why *why = why_of(source);

	(void)sink;
	(void)time;
	if (!why->doubted.count || why->probed.count >= 2 * why->limit ||
	    !tracer_is_running(why->tracer) || tracer_over(why->tracer))
		return NULL;

	struct suspect *origin = why->doubted.items[--why->doubted.count];
	suspect_vector roots = { &origin, 1, 1 };
	AUTO_VECTOR suspect_vector chosen = {};

	reach_search(&why->reach,
		     &(struct search){ &roots, DEEPER_PROBES, why->options.error, why->is_multi },
		     &chosen);

	AUTO_ERROR struct sonde_error *error = suspects_attach(why, &chosen);

	*(uint64_t *)map_get(&why->deepened, (uintptr_t)origin) = clock_of_events();
	if (error) {
		warn_user(warnings_of(why), "no more probes are added: %s", error->message);
		why->limit = 0;
	} else if (chosen.count) {
		warn_user(
			warnings_of(why),
			"added %zu probes beneath %s; its failure must happen again to be traced further",
			chosen.count, origin->name);
	}
	return NULL;
}

static const struct schema *why_schema(struct source *source, uint16_t event)
{
	static const struct schema schema = { .name = "log" };

	(void)source;
	(void)event;
	return &schema;
}

static void why_detach(struct source *source)
{
	tracer_detach(why_of(source)->tracer, &why_of(source)->links);
}

static struct sonde_error *why_finish(struct source *source, struct sink *sink)
{
	struct why *why = why_of(source);

	(void)sink;
	if (why->unsettled)
		warn_user(
			warnings_of(why),
			"%ju of the failures may have begun below the functions that had probes; to see "
			"further, have one happen again with -e CALL and --error NAME",
			(uintmax_t)why->unsettled);
	return NULL;
}

static void why_free(struct source *source)
{
	struct why *why = why_of(source);

	for (int i = 0; i < PROGRAM_COUNT; i++)
		fd_close(&why->programs[i]);
	findings_free(&why->findings);
	map_free(&why->deepened);
	vector_free(&why->doubted);
	vector_free(&why->probed);
	reach_close(&why->reach);
	free(why);
}

struct sonde_error *why_add(struct tracer *tracer, const struct why_options *options,
			    struct why **added)
{
	static const struct source_ops ops = {
		.schema = why_schema,
		.absorb = why_absorb,
		.tick = why_tick,
		.detach = why_detach,
		.finish = why_finish,
		.free = why_free,
	};
	struct why *why = memory_new(struct why);

	*why = (struct why){ { .ops = &ops }, tracer, *options, .programs = { -1, -1, -1, -1 } };
	TRY(tracer_add_source(tracer, &why->source));

	struct sonde_error *error = why_attach(why);

	if (error)
		tracer_remove_source(tracer, &why->source);
	*added = why;
	return error;
}
