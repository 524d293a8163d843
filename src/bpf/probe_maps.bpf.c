/* Routines for generated code: the keys and cells of aggregates, in a probe's table or a named map.
 */
#include "bpf/routine.h"

#define RAISE_TRIES 4

extern struct bpf_map table;

/* An aggregate's key is a record without time or thread, and with zeros to the end of the key. */
ROUTINE int key_begin(struct record *key, __u32 event, __u32 size)
{
	*key = (struct record){ .time = probe_state.epoch, .size = size, .event = event };
	if (probe_config.keyed_by_process)
		task_ids_read(bpf_get_current_task_btf(), &key->pid, &(__u32){ 0 });
	return 0;
}

ROUTINE int key_end(struct record *key)
{
	__u64 size = at_most(key->size, probe_config.capacity);

#pragma nounroll
	for (__u64 at = sizeof(*key); at < probe_config.key_size; at += 8)
		*(volatile __u64 *)((char *)key + size + (at - sizeof(*key))) = 0;
	return 0;
}

/* Even a CPU's own cell needs atomic updates, since a program can be preempted by another. */
static __always_inline bool cell_raise(struct cell *cell, __u64 value)
{
	for (int tries = 0; tries < RAISE_TRIES; tries++) {
		__u64 old = *(volatile __u64 *)&cell->value;

		if (old >= value || __sync_val_compare_and_swap(&cell->value, old, value) == old)
			return true;
	}
	return false;
}

static __always_inline void cell_add(struct cell *cell, __u64 value, bool is_signed)
{
	__u64 old = __sync_fetch_and_add(&cell->value, value), sum = old + value;

	if (is_signed ? (__s64)((old ^ sum) & (value ^ sum)) < 0 : sum < old)
		__sync_fetch_and_add(&cell->wraps, is_signed ? (__s64)value >> 63 | 1 : 1);
}

static __always_inline bool cell_take(struct cell *cell, __u64 value, enum cell_update update)
{
	if (update == CELL_RAISE && !cell_raise(cell, value))
		return false;
	__sync_fetch_and_add(&cell->count, 1);
	if (update == CELL_ADD_SIGNED || update == CELL_ADD_UNSIGNED) {
		cell_add(cell, value, update == CELL_ADD_SIGNED);
	} else if (update >= CELL_SORT_SIGNED) {
		__u64 bucket = histogram_bucket(value, update == CELL_SORT_SIGNED);

		__sync_fetch_and_add(&cell->buckets[at_most(bucket, HISTOGRAM_BUCKETS - 1)], 1);
	}
	return true;
}

/* Gives 0, unless the value could not be taken in. */
ROUTINE __u64 cell_update(struct cell *cell, __u64 value, enum cell_update update)
{
	return !cell_take(cell, value, update);
}

/* Updates the first cell of the key's row and gives the row, or counts a miss and gives NULL. */
ROUTINE struct cell *table_update(struct record *key, __u64 value, enum cell_update update)
{
	struct cell *cell = bpf_map_lookup_elem(&table, key);

	if (!cell) {
		bpf_map_update_elem(&table, key, (const void *)probe_config.zeros, BPF_NOEXIST);
		cell = bpf_map_lookup_elem(&table, key);
	}
	if (cell && cell_take(cell, value, update))
		return cell;
	probe_count(COUNTER_TABLE_MISSES, 1);
	return NULL;
}

/* Gives what the word was. */
ROUTINE __u64 word_add(__u64 *word, __u64 amount)
{
	return __sync_fetch_and_add(word, amount);
}

struct gathering {
	struct bpf_map *map;
	const void *key;
	struct cell *total;
	__u64 offset, update;
};

static long cell_gather(__u64 cpu, const struct gathering *gathering)
{
	const void *row = bpf_map_lookup_percpu_elem(gathering->map, gathering->key, cpu);
	struct cell *total = gathering->total;

	if (!row)
		return 1;

	const struct cell *cell = row + gathering->offset;

	total->count += cell->count;
	total->wraps += cell->wraps;
	if (gathering->update != CELL_RAISE)
		cell_add(total, cell->value, gathering->update == CELL_ADD_SIGNED);
	else if (cell->value > total->value)
		total->value = cell->value;
	return 0;
}

/* Adds to `total` what every CPU has in the cell at `offset` of the key's row. */
ROUTINE int cells_gather(struct bpf_map *map, const void *key, struct cell *total, __u64 offset,
			 enum cell_update update)
{
	struct gathering gathering = { map, key, total, offset, update };

	bpf_loop(config.cpu_count, cell_gather, &gathering, 0);
	return 0;
}
