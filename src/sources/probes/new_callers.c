/*
 * Probes the callers that turn up while a return probe runs.
 *
 * A function that ends in a jump through a pointer is seen to return only in its caller
 * (bpf/exit.h). The callers in the traced program are known from the start. A call from any other
 * place, such as a plugin or a program that starts later, leaves its return address in a map.
 */
#include <bpf/bpf.h>

#include "sources/probes/source.h"

/* Each keeps its process's files open. */
#define NEW_CALLERS_MAX 32

/* Looking at one takes a millisecond or more, in which no events are read. */
#define LOOKS_PER_TICK 4

struct sonde_error *return_places_new(int *fd)
{
	struct map_spec spec = { "return_places", BPF_MAP_TYPE_LRU_HASH,
				 sizeof(struct return_place), sizeof(bool), .entries = 1024 };

	return kernel_map_new(&spec, fd);
}

static bool caller_is_known(const struct probe_source *source, const struct new_caller *caller)
{
	vector_for_each(known, &source->new_callers) {
		if (known->event == caller->event && callers_equal(&known->found, &caller->found))
			return true;
	}
	return false;
}

static struct sonde_error *place_probe(struct probe_source *source,
				       const struct return_place *place)
{
	struct new_caller caller = { .event = &source->probe->events.items[place->event] };
	const struct return_program *program = NULL;

	vector_for_each(each, &source->return_programs)
		program = each->event == caller.event ? each : program;
	if (!program || source->new_callers.count == NEW_CALLERS_MAX ||
	    !caller_find((int)place->pid, place->address, &caller.found))
		return NULL;
	if (caller_is_known(source, &caller)) {
		finder_free(caller.found.finder);
		return NULL;
	}

	const struct caller *found = &vector_push(&source->new_callers, caller)->found;

	/* The place after the call comes first, so that no announced call can return unseen. */
	TRY(exit_attach(source, program, &found->after_call));
	return exit_attach(source, program, &found->call);
}

void new_callers_probe(struct probe_source *source)
{
	int map = source->family->maps[MAP_RETURN_PLACES], looks = 0;
	struct return_place place;
	bool is_seen;

	if (map < 0)
		return;

	uint64_t count = probe_counter_total(source, COUNTER_RETURN_PLACES);

	if (count == source->return_places_seen)
		return;
	for (void *last = NULL; !bpf_map_get_next_key(map, last, &place); last = &place) {
		if (bpf_map_lookup_elem(map, &place, &is_seen) || is_seen)
			continue;
		if (looks++ == LOOKS_PER_TICK)
			return;
		bpf_map_update_elem(map, &place, &(bool){ true }, BPF_EXIST);
		/* The calls of a caller that cannot be probed are reported as they were before. */
		error_free(place_probe(source, &place));
	}
	source->return_places_seen = count;
}
