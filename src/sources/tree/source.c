/* Attaches the probes of a tree, and gathers the chunks of its logs (bpf/tree.h). */
#include "sources/tree/source.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "sites/kernel.h"
#include "sources/probes/probes.h"
#include "tracer/binder.h"

#define STEPS_SIZE_MAX (64U << 20)
#define KERNEL_STACK_SIZE 16384
#define SEARCH_INTERVAL (200 * NS_PER_MS) /* for the logs of threads that have ended */

static struct tree_source *tree_source_of(struct source *source)
{
	return container_of(source, struct tree_source, source);
}

static const struct schema *chunk_schema(struct source *source, uint16_t event)
{
	static const struct schema schema = { EVENT_PROBE, .name = "chunk" };

	(void)source, (void)event;
	return &schema;
}

static struct sonde_error *tree_end(struct tree_source *source, struct sink *sink,
				    struct pending_tree *tree, enum tree_end end, uint64_t until)
{
	struct sonde_error *error = NULL;

	if (end != TREE_RETURNED && end != TREE_REJECTED && source->config.has_predicate)
		source->unjudged++;
	else if (end != TREE_REJECTED && !sink_done(sink))
		error = tree_deliver(source, sink, tree, end, until);
	buffer_free(&tree->steps);
	tree->is_open = false;
	return error;
}

static struct pending_tree *chunk_add(struct tree_source *source, const struct tree_chunk *chunk,
				      size_t size)
{
	struct pending_tree *tree = &source->pending[chunk->log % TREE_LOGS];

	/* If the log's last tree is still open, its end was lost, and counted as that. */
	if (!tree->is_open || tree->serial != chunk->serial) {
		buffer_free(&tree->steps);
		*tree = (struct pending_tree){ .serial = chunk->serial, .is_open = true };
	}
	tree->has_losses |= chunk->sequence != tree->sequence;
	tree->sequence = chunk->sequence + 1;
	/* The last chunk has the root's return. */
	if (tree->steps.size >= STEPS_SIZE_MAX && chunk->end == TREE_GOES_ON) {
		tree->has_losses = true;
		return tree;
	}
	buffer_add(&tree->steps, chunk + 1, size);
	tree_steps_time(source, &tree->steps, tree->steps.size - size);
	return tree;
}

static struct sonde_error *chunk_deliver(struct source *base, struct sink *sink,
					 const struct record *record)
{
	struct tree_source *source = tree_source_of(base);
	const struct tree_chunk *chunk = (const void *)(record + 1);
	struct pending_tree *tree = chunk_add(source, chunk, record->size - TREE_CHUNK_START);

	return chunk->end == TREE_GOES_ON ? NULL : tree_end(source, sink, tree, chunk->end, 0);
}

static bool owner_has_ended(const struct tree_source *source, const struct tree_log *log)
{
	const struct record *header = (const void *)log->header;
	uint32_t id =
		source->plan->root.entry->options.tree.by_goroutine ? header->pid : header->tid;

	return id && kill((pid_t)id, 0) && errno == ESRCH;
}

/* Takes the tree out of a log to which no program writes any more. */
static struct sonde_error *log_take(struct tree_source *source, struct sink *sink,
				    struct tree_log *log, uint64_t until)
{
	struct pending_tree *tree =
		chunk_add(source, &log->chunk, MIN(log->used, sizeof(log->steps)));

	bpf_map_delete_elem(source->owners, &log->key);
	__atomic_store_n(&log->busy, 0, __ATOMIC_RELEASE);
	return tree_end(source, sink, tree, TREE_GOES_ON, until);
}

/* Whether a log is still that of a thread that has ended, and all its chunks have come. */
static bool log_is_orphan(const struct tree_source *source, const struct tree_log *log,
			  uint64_t time)
{
	struct tree_key key = log->key;
	uint32_t index;

	/* A log's owner is entered last, so until then its header may be the previous one's. */
	return !bpf_map_lookup_elem(source->owners, &key, &index) && index == log->chunk.log &&
	       owner_has_ended(source, log) && ((const struct record *)log->header)->time < time &&
	       !bpf_map_lookup_elem(source->owners, &key, &index) && index == log->chunk.log;
}

static struct sonde_error *tree_start(struct source *base)
{
	tree_overhead_restart(tree_source_of(base), TREE_CALLEES_MAX);
	return NULL;
}

static struct sonde_error *tree_tick(struct source *base, struct sink *sink, uint64_t time)
{
	struct tree_source *source = tree_source_of(base);
	struct tree_log *logs = source->logs.memory;

	if (time > source->searched_at + SEARCH_INTERVAL) {
		source->searched_at = time;
		for (struct tree_log *log = logs; log < logs + TREE_LOGS; log++)
			if (__atomic_load_n(&log->busy, __ATOMIC_ACQUIRE) &&
			    log_is_orphan(source, log, time))
				TRY(log_take(source, sink, log, 0));
	}
	return tree_candidates_follow(source) ?: tree_overhead_check(source, time);
}

static struct sonde_error *tree_finish(struct source *base, struct sink *sink)
{
	struct tree_source *source = tree_source_of(base);
	const struct warnings *warnings = tracer_options(source->tracer)->warnings;
	const char *name = source->plan->callees.list.items[0]->name;
	volatile struct tree_state *state = tree_state_of(source);
	struct tree_log *logs = source->logs.memory;
	uint64_t now = clock_of_events();

	if (sink_done(sink))
		return NULL;
	for (struct tree_log *log = logs; log < logs + TREE_LOGS; log++)
		if (log->busy)
			TRY(log_take(source, sink, log,
				     owner_has_ended(source, log) || tracer_over(source->tracer)
					     ? 0
					     : now));

	uint64_t calls = state->roots, no_log = state->no_log;
	uint64_t unjudged = source->unjudged + state->abandoned;

	if (no_log)
		tracer_gap(source->tracer, (struct gap){ "too_many_trees", .hits = no_log },
			   "%" PRIu64 " calls of %s have no tree, since about %d were under way",
			   no_log, name, TREE_LOGS);
	if (unjudged)
		warn_user(
			warnings,
			"%" PRIu64
			" calls of %s were not seen to return, so the predicate was not tested for them",
			unjudged, name);
	if (!calls)
		warn_user(warnings,
			  "%s was never called, or only where the compiler has inlined it", name);
	else if (source->config.has_predicate)
		warn_user(warnings, "%" PRIu64 " of %" PRIu64 " calls of %s matched",
			  source->delivered, calls, name);
	return NULL;
}

static void tree_source_free(struct source *base)
{
	struct tree_source *source = tree_source_of(base);

	for (size_t i = 0; i < TREE_LOGS; i++)
		buffer_free(&source->pending[i].steps);
	shared_data_free(&source->state);
	shared_data_free(&source->logs);
	fd_close(&source->config_fd);
	fd_close(&source->owners);
	map_free(&source->probes);
	map_free(&source->explained);
	free(source->builder.record);
	free(source);
}

static const struct source_ops tree_source_ops = {
	.schema = chunk_schema,
	.deliver = chunk_deliver,
	.start = tree_start,
	.tick = tree_tick,
	.finish = tree_finish,
	.free = tree_source_free,
};

static struct sonde_error *logs_make(struct shared_data *logs)
{
	struct map_spec spec = { "tree_logs",	   BPF_MAP_TYPE_ARRAY,
				 sizeof(uint32_t), sizeof(struct tree_log),
				 TREE_LOGS,	   BPF_F_MMAPABLE };
	size_t size = TREE_LOGS * sizeof(struct tree_log);
	AUTO_CLOSE int fd = -1;

	TRY(kernel_map_new(&spec, &fd));

	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return error_errno(errno, "cannot map the logs of the trees");
	madvise(memory, size, MADV_DONTFORK);
	*logs = (struct shared_data){ memory, size, fd_take(&fd) };
	return NULL;
}

/* A kernel stack is aligned to its size, which KASAN doubles. */
static uint8_t kernel_stack_shift(struct tree_plan *plan)
{
	bool has_kasan = kallsyms_find(&finder_kernel(plan->finder)->kallsyms, "kasan_report");

	return __builtin_ctz(MAX(KERNEL_STACK_SIZE << has_kasan, getpagesize()));
}

static struct sonde_error *maps_make(struct tree_source *source)
{
	struct map_spec owners = { "tree_owners", BPF_MAP_TYPE_HASH, sizeof(struct tree_key),
				   sizeof(uint32_t), .entries = 2 * TREE_LOGS };
	struct tree_plan *plan = source->plan;
	struct tree_config *config = &source->config;

	config->source = source->source.id;
	config->stack_shift = tree_plan_is_of_kernel(plan) ? kernel_stack_shift(plan) : 0;
	config->has_predicate = plan->root.exit->syntax.predicate != NULL;
	vector_for_each(site, &plan->root.exit->sites) {
		/* One root of several may jump to another. */
		config->root_reenters |= plan->root.exit->sites.count > 1 && (*site)->follows_calls;
		for (uint32_t i = 0; i < (*site)->exit_count; i++)
			config->root_reenters |= (*site)->exits[i].kind == EXIT_REENTRY;
	}
	TRY(frozen_map_new("tree", config, sizeof(*config), &source->config_fd));
	TRY(shared_data_new("tree_state", sizeof(struct tree_state), &source->state));
	TRY(kernel_map_new(&owners, &source->owners));
	TRY(logs_make(&source->logs));
	source->bindings[0] = (struct binding){ "tree_config", source->config_fd, true,
						.frozen = config, .frozen_size = sizeof(*config) };
	source->bindings[1] = (struct binding){ "tree_state", source->state.fd, .is_data = true };
	source->bindings[2] = (struct binding){ "tree_logs", .fd = source->logs.fd };
	source->bindings[3] = (struct binding){ "tree_owners", .fd = source->owners };
	return NULL;
}

static struct sonde_error *part_attach(struct tree_source *source, struct probe *probe,
				       struct source **attached)
{
	struct attach_options options = { .max_probes = TREE_CALLEES_MAX,
					  .expects_silence = true,
					  .bindings = source->bindings,
					  .binding_count = ARRAY_SIZE(source->bindings) };

	if (!probe)
		return NULL;
	TRY(probe_attach(probe, source->tracer, &options, attached));
	map_put(&source->probes, (*attached)->id, probe);
	return NULL;
}

/*
 * At one instruction the newest probe runs first. So an entry comes before a return there, and a
 * tail callee's return before that of the root, which is attached first and ends the tree.
 */
struct sonde_error *tree_pair_attach(struct tree_source *source, struct probe_pair *pair)
{
	TRY(part_attach(source, pair->exit, &pair->exit_source));
	return part_attach(source, pair->entry, &pair->entry_source);
}

struct sonde_error *tree_callees_attach(struct tree_source *source)
{
	struct tree_plan *plan = source->plan;
	volatile struct tree_state *state = tree_state_of(source);

	if (plan->pairs.count > plan->first_pair)
		TRY(tree_pair_attach(source, vector_last(&plan->pairs)));
	state->generation = plan->generation;
	for (size_t i = 0; i < TREE_CALLEES_MAX; i++)
		state->called[i] = false;
	for (; source->removed < plan->first_pair; source->removed++) {
		tracer_remove_source(source->tracer,
				     plan->pairs.items[source->removed].entry_source);
		tracer_remove_source(source->tracer,
				     plan->pairs.items[source->removed].exit_source);
	}
	return NULL;
}

/* Callees such as strlen are busy in every process, and the user has not asked to slow those. */
static struct sonde_error *libraries_confine(struct tree_plan *plan, struct tracer *tracer)
{
	const char *program = plan->callees.list.items[0]->exit->point.path;

	if (tree_plan_is_of_kernel(plan))
		return NULL;
	vector_for_each(callee, &plan->callees.list)
		if ((*callee)->choice == CALLEE_PROBED &&
		    strcmp((*callee)->exit->point.path, program) != 0)
			return binder_take_command(tracer, program);
	return NULL;
}

struct sonde_error *tree_attach(struct tree_plan *plan, struct tracer *tracer)
{
	struct tree_source *source = memory_new(struct tree_source);

	source->source.ops = &tree_source_ops;
	source->plan = plan;
	source->tracer = tracer;
	source->config_fd = source->owners = -1;
	TRY(tracer_add_source(tracer, &source->source));
	TRY(maps_make(source));
	TRY(libraries_confine(plan, tracer));
	TRY(tree_pair_attach(source, &plan->root));
	TRY(tree_callees_attach(source));
	TRY(tree_candidates_attach(source));
	return tree_pair_attach(source, &plan->syscalls);
}
