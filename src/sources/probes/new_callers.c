/*
 * Probes the callers that turn up while a return probe runs.
 *
 * A function that ends in a jump through a pointer is seen to return only in its caller
 * (bpf/exit.h). The callers in the traced program are known from the start. Other programs are
 * searched if they have the function's library, or when they load it. A call from a place that is
 * still unknown leaves its return address in a map.
 */
#include <bpf/bpf.h>

#include "sources/probes/source.h"
#include "symbols/mappings.h"
#include "tracer/file_watch.h"
#include "tracer/watch.h"

/* Those that only may call have a limit of their own, so that they leave room for those that do. */
#define SEARCHED_CALLERS_MAX 128
#define SEEN_CALLERS_MAX 32

/* Looking at a process takes a millisecond or more, in which no events are read. */
#define LOOKS_PER_TICK 4

/* Those in one file. They are a source of their own, so that they go alone if it is overwritten. */
struct caller_probes {
	struct source source;
	struct tracer *tracer;
	struct links links;
};

struct sonde_error *return_places_new(int *fd)
{
	struct map_spec spec = { "return_places", BPF_MAP_TYPE_LRU_HASH,
				 sizeof(struct return_place), sizeof(bool), .entries = 1024 };

	return kernel_map_new(&spec, fd);
}

static bool exit_is_at(const struct exit *exit, const struct exit *other)
{
	return exit->point.file == other->point.file && exit->point.offset == other->point.offset;
}

static bool caller_is_new(const struct return_program *program, const struct caller *caller)
{
	const struct site *site = program->event->site;

	for (uint32_t i = 0; i < site->exit_count; i++)
		if (site->exits[i].kind == EXIT_CALL && exit_is_at(&site->exits[i], &caller->call))
			return false;
	vector_for_each(known, &program->callers)
		if (exit_is_at(&known->call, &caller->call))
			return false;
	return true;
}

static struct caller_probes *caller_probes_of(struct source *source)
{
	return container_of(source, struct caller_probes, source);
}

static void caller_probes_detach(struct source *source)
{
	tracer_detach(caller_probes_of(source)->tracer, &caller_probes_of(source)->links);
}

static void caller_probes_free(struct source *source)
{
	free(caller_probes_of(source));
}

static struct sonde_error *file_attach(struct probe_source *source,
				       const struct return_program *program,
				       const struct exit *exits, size_t count)
{
	static const struct source_ops ops = { .detach = caller_probes_detach,
					       .free = caller_probes_free };
	struct caller_probes *probes = memory_new(struct caller_probes);

	*probes = (struct caller_probes){ .source.ops = &ops, .tracer = source->tracer };
	TRY(tracer_add_source(source->tracer, &probes->source));
	vector_push(&source->caller_probes, probes);
	TRY(file_watch_add_aside(source->tracer, &exits->point, &probes->source));
	return later_exits_attach(source, program, &probes->links, exits, count);
}

/* The place after a call comes first, so that no announced call can return unseen. */
static void callers_attach(struct probe_source *source, struct return_program *program,
			   caller_vector *found, size_t *count, size_t limit)
{
	AUTO_VECTOR VECTOR(struct exit) exits = {};

	vector_for_each(caller, found) {
		if (*count < limit && caller_is_new(program, caller)) {
			++*count;
			vector_push(&program->callers, *caller);
			vector_push(&exits, caller->after_call);
			vector_push(&exits, caller->call);
		}
		if (exits.count && (caller == vector_last(found) ||
				    caller[1].call.point.file != caller->call.point.file)) {
			/* The calls of a caller that cannot be probed are reported as before. */
			error_free(file_attach(source, program, exits.items, exits.count));
			exits.count = 0;
		}
	}
}

/* Whether the process has the function's file, and code that was not searched in another. */
static bool process_is_new(struct return_program *program, int pid)
{
	AUTO_VECTOR mapping_vector mappings = {};
	AUTO_ERROR struct sonde_error *gone = mappings_read(process_live_thread(pid), &mappings);
	uint64_t inode = site_inode(program->event->site);
	size_t searched = program->searched_files.count;
	bool has_file = false;

	vector_for_each(mapping, &mappings)
		has_file |= mapping->inode == inode;
	vector_for_each(mapping, &mappings) {
		uint64_t file[] = { mapping->device, mapping->inode };

		if (has_file && mapping->is_code && mapping->inode)
			map_put(&program->searched_files, hash_bytes(file, sizeof(file)), program);
	}
	return program->searched_files.count > searched;
}

/* This and the next return whether they have looked at the process's files. */
static bool process_search(struct probe_source *source, struct return_program *program, int pid)
{
	AUTO_VECTOR caller_vector found = {};

	if (program->searched_callers == SEARCHED_CALLERS_MAX || !process_is_new(program, pid))
		return false;
	callers_find(program->event->site, pid, &found);
	callers_attach(source, program, &found, &program->searched_callers, SEARCHED_CALLERS_MAX);
	return true;
}

static bool place_probe(struct probe_source *source, const struct return_place *place)
{
	AUTO_VECTOR caller_vector found = {};
	struct return_program *program = NULL;

	vector_for_each(each, &source->return_programs)
		program =
			each->event == &source->probe->events.items[place->event] ? each : program;
	if (program && !place->address)
		return process_search(source, program, (int)place->pid);
	if (!program || source->seen_callers == SEEN_CALLERS_MAX)
		return false;
	caller_find_before(program->event->site, (int)place->pid, place->address, &found);
	callers_attach(source, program, &found, &source->seen_callers, SEEN_CALLERS_MAX);
	return true;
}

struct sonde_error *new_callers_start(struct probe_source *source)
{
	AUTO_VECTOR id_vector pids = {};
	struct exit loading;

	vector_for_each(program, &source->return_programs) {
		if (!source->config.learns_callers ||
		    !site_loading_find(program->event->site, &loading))
			continue;
		TRY(later_exits_attach(source, program, &source->links, &loading, 1));
		if (!pids.count)
			watch_candidates_list(source->tracer, &pids);
		vector_for_each(pid, &pids)
			process_search(source, program, *pid);
	}
	return NULL;
}

void new_callers_probe(struct probe_source *source)
{
	AUTO_VECTOR VECTOR(struct return_place) places = {};
	int map = source->family->maps[MAP_RETURN_PLACES], looks = 0;
	struct return_place next;
	bool is_seen;

	if (map < 0)
		return;

	uint64_t count = probe_counter_total(source, COUNTER_RETURN_PLACES);

	if (count == source->return_places_seen)
		return;
	for (void *last = NULL; !bpf_map_get_next_key(map, last, &next); last = &next)
		if (!bpf_map_lookup_elem(map, &next, &is_seen) && !is_seen)
			vector_push(&places, next);
	vector_for_each(place, &places) {
		if (looks == LOOKS_PER_TICK)
			return;
		/* A process may load the library again, as another program. */
		if (place->address)
			bpf_map_update_elem(map, place, &(bool){ true }, BPF_EXIST);
		else
			bpf_map_delete_elem(map, place);
		looks += place_probe(source, place);
	}
	source->return_places_seen = count;
}

void new_callers_detach(struct probe_source *source)
{
	vector_for_each(probes, &source->caller_probes)
		caller_probes_detach(&(*probes)->source);
}

void new_callers_free(struct probe_source *source)
{
	vector_free(&source->caller_probes);
	vector_for_each(program, &source->return_programs) {
		vector_free(&program->callers);
		map_free(&program->searched_files);
	}
}
