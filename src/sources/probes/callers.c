/* The map by which a probe's programs tell the calls of functions that share their code. */
#include <bpf/bpf.h>
#include <errno.h>

#include "sources/probes/source.h"
#include "symbols/slot_uses.h"

static struct sonde_error *use_add(int map, uint64_t mark, uint64_t event,
				   struct slot_use_proof proof)
{
	if (bpf_map_update_elem(map, &(struct slot_use_key){ mark, event }, &proof, BPF_ANY))
		return error_kernel(errno, "cannot list a function's callers for the kernel");
	return NULL;
}

struct sonde_error *slot_uses_new(const struct probe *probe, int *fd)
{
	struct map_spec spec = { "slot_uses", BPF_MAP_TYPE_HASH, sizeof(struct slot_use_key),
				 sizeof(struct slot_use_proof), .entries = 0 };

	vector_for_each(event, &probe->events)
		spec.entries += event->site->callers ? event->site->callers->count + 1 : 0;
	TRY(kernel_map_new(&spec, fd));
	vector_for_each(event, &probe->events) {
		const struct caller_filter *callers = event->site->callers;
		uint64_t id = event - probe->events.items;

		if (!callers)
			continue;
		TRY(use_add(*fd, callers->are_excluded ? SLOT_USE_ANY_OTHER : SLOT_USE_ONLY_THESE,
			    id, (struct slot_use_proof){}));
		for (size_t i = 0; i < callers->count; i++)
			TRY(use_add(*fd, callers->uses[i].mark, id, callers->uses[i].proof));
	}
	return NULL;
}
