/*
 * A script's named maps in the kernel: makes them, reads them, and resets them.
 *
 * A program that has found an element may add to it just after the element was read and deleted.
 * So a map that is printed and cleared *alternates* between two kernel maps. The side that the
 * programs have left is emptied only once every update that may have chosen it has ended.
 */
#include "sources/probes/script_maps.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "loader/maps.h"
#include "tracer/tracer_private.h"

#define BATCH_BYTES ((size_t)256 * 1024)

/* For the slots of all keys of a tseries() together. */
#define SERIES_ROOM (1 << 20)

void snapshot_free(struct snapshot *snapshot)
{
	vector_free(&snapshot->elements);
	arena_free(&snapshot->arena);
	*snapshot = (struct snapshot){};
}

struct sonde_error *live_map_open(struct live_map *live, const struct script_map *map,
				  struct tracer *tracer, volatile uint64_t *side)
{
	uint64_t keys = map->is_keyless ? 1 : map->max_keys, room = MAX(keys, SERIES_ROOM);
	bool is_per_cpu = script_map_is_per_cpu(map);
	struct map_spec spec = { "map",
				 is_per_cpu ? BPF_MAP_TYPE_PERCPU_HASH : BPF_MAP_TYPE_HASH,
				 script_map_key_size(map),
				 map->value_size,
				 MIN(keys * (map->series.slots ?: 1), room),
				 script_map_is_preallocated(map) ? 0 : BPF_F_NO_PREALLOC };
	struct map_spec spill = spec;

	spill.type = BPF_MAP_TYPE_HASH;
	if (map->is_lru && !map->is_keyless)
		spec.type = is_per_cpu ? BPF_MAP_TYPE_LRU_PERCPU_HASH : BPF_MAP_TYPE_LRU_HASH;
	*live = (struct live_map){ map,
				   is_per_cpu ? tracer_cpu_count(tracer) : 1,
				   .fds = { -1, -1 },
				   .spills = { -1, -1 },
				   .side = side,
				   .tracer = tracer };
	for (int i = 0; i <= script_map_alternates(map); i++) {
		TRY(error_prefix(kernel_map_new(&spec, &live->fds[i]), "%s", map->name));
		if (script_map_spills(map))
			TRY(error_prefix(kernel_map_new(&spill, &live->spills[i]), "%s",
					 map->name));
	}
	return NULL;
}

void live_map_close(struct live_map *live)
{
	for (int i = 0; i < 2; i++) {
		fd_close(&live->fds[i]);
		fd_close(&live->spills[i]);
	}
}

static size_t element_size(const struct live_map *live)
{
	return (size_t)live->copies * live->map->value_size;
}

/* An element of the spill has the size of one CPU's, and gets zeros for the others. */
static void element_add(const struct live_map *live, struct snapshot *snapshot, const void *key,
			const void *bytes, size_t size)
{
	vector_push(
		&snapshot->elements,
		(struct element){
			arena_copy(&snapshot->arena, key, script_map_key_size(live->map)),
			memcpy(arena_alloc(&snapshot->arena, element_size(live)), bytes, size) });
}

/* A batch takes whole buckets under their locks, so no key is skipped or read twice. */
static struct sonde_error *elements_read(const struct live_map *live, int fd, size_t size,
					 bool deletes, struct snapshot *snapshot)
{
	size_t key_size = script_map_key_size(live->map);
	uint32_t room = BATCH_BYTES / (key_size + size) + 1, bucket = 0;

	for (int failure = 0; failure != ENOENT;) {
		AUTO_FREE char *keys = memory_resize(NULL, room, key_size);
		AUTO_FREE char *values = memory_resize(NULL, room, size);
		uint32_t count = room;

		failure = -(deletes ? bpf_map_lookup_and_delete_batch : bpf_map_lookup_batch)(
			fd, &bucket, &bucket, keys, values, &count, NULL);
		if (failure == ENOSPC) {
			room *= 2;
			continue;
		}
		if (failure && failure != ENOENT)
			return error_errno(failure, "cannot read %s", live->map->name);
		for (size_t i = 0; i < count; i++)
			element_add(live, snapshot, keys + i * key_size, values + i * size, size);
	}
	return NULL;
}

/* A key that a program has added or deleted meanwhile is left as it is. */
static void zeros_write(const struct live_map *live, const struct snapshot *keys, uint64_t flags)
{
	AUTO_FREE void *zeros = memory_alloc(element_size(live));
	int fd = live->fds[*live->side], spill = live->spills[*live->side];

	vector_for_each(element, &keys->elements) {
		int failure = -bpf_map_update_elem(fd, element->key, zeros, flags);

		if (spill >= 0 && (failure == ENOMEM || flags == BPF_EXIST))
			bpf_map_update_elem(spill, element->key, zeros, flags);
	}
}

/* An update takes nanoseconds, unless its thread is preempted. Later ones choose the new side. */
static void sides_swap(struct live_map *live)
{
	const volatile struct cpu_state *cpus = live->tracer->watch.cpus.memory;

	*live->side = !*live->side;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (uint32_t cpu = 0; cpu < tracer_cpu_count(live->tracer); cpu++) {
		while (cpus[cpu].updating)
			nanosleep(&(struct timespec){ .tv_nsec = 1 }, NULL);
	}
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}

struct sonde_error *live_map_read(struct live_map *live, enum map_reset reset,
				  struct snapshot *snapshot)
{
	bool swaps = reset && script_map_alternates(live->map);
	bool deletes = swaps || reset == RESET_CLEAR;
	int fd = live->fds[*live->side], spill = live->spills[*live->side];

	if (swaps)
		sides_swap(live);
	TRY(elements_read(live, fd, element_size(live), deletes, snapshot));
	if (spill >= 0)
		TRY(elements_read(live, spill, live->map->value_size, deletes, snapshot));
	if (reset == RESET_ZERO)
		zeros_write(live, snapshot, swaps ? BPF_NOEXIST : BPF_EXIST);
	return NULL;
}
