/*
 * Routines for generated code: the keys and cells of aggregates, in a probe's table or a named map.
 */
#include <asm/errno.h>

#include "bpf/routine.h"

#define RAISE_TRIES 16
#define INSERT_TRIES 3

extern struct bpf_map table, table_spill, bucket_runs;

/* An aggregate's key is a record without time or thread, and with zeros to the end of the key. */
ROUTINE int key_begin(struct record *key, __u32 event, __u32 size, void *ctx)
{
	const struct probe_state *own = member_state(ctx);

	*key = (struct record){
		.time = own->epoch, .size = size, .source = own->source, .event = event
	};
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

static __always_inline bool cell_take(struct cell *cell, __u64 value, enum cell_update update,
				      __u64 buckets)
{
	if (update == CELL_RAISE && !cell_raise(cell, value))
		return false;
	__sync_fetch_and_add(&cell->count, 1);
	if (update == CELL_ADD_SIGNED || update == CELL_ADD_UNSIGNED)
		cell_add(cell, value, update == CELL_ADD_SIGNED);
	else if (update == CELL_SORT)
		__sync_fetch_and_add(&cell->buckets[at_most(value, buckets - 1)], 1);
	return true;
}

/* Gives 0, unless the value could not be taken in. */
ROUTINE __u64 cell_update(struct cell *cell, __u64 value, enum cell_update update, __u64 buckets)
{
	return !cell_take(cell, value, update, buckets);
}

ROUTINE __u64 sort_logarithmic(__u64 value, __u64 is_signed, __u64 bits)
{
	return logarithmic_bucket(value, is_signed, bits);
}

ROUTINE __u64 sort_linear(__u64 value, __u64 is_signed, __s64 min, __s64 max, __u64 step)
{
	return linear_bucket(value, is_signed, min, max, step);
}

ROUTINE __u64 sort_percentile(__u64 value, __u64 is_signed)
{
	return percentile_bucket(value, is_signed);
}

/*
 * Gives the element, which starts as zeros, or NULL. The kernel takes a new one from a small stock
 * that it refills from an interrupt, so an insertion that failed may work the next time.
 */
static __always_inline void *element_get(struct bpf_map *map, const void *key)
{
	void *element = bpf_map_lookup_elem(map, key);

	for (int tries = 0; !element && tries < INSERT_TRIES; tries++) {
		bpf_map_update_elem(map, key, (const void *)probe_config.zeros, BPF_NOEXIST);
		element = bpf_map_lookup_elem(map, key);
	}
	return element;
}

/*
 * The kernel keeps only a few pages of per-CPU memory at hand, which a burst of new keys uses up.
 * A row that it cannot make then goes to a hash that all CPUs share, unless `map` is full. CPUs
 * that must not share it there give a word of the key as `cpu_mark`.
 */
static __always_inline struct cell *row_get(struct bpf_map *map, struct bpf_map *spill,
					    const void *key, __u64 *cpu_mark)
{
	struct cell *row = bpf_map_lookup_elem(map, key);

	if (row)
		return row;

	long error = bpf_map_update_elem(map, key, (const void *)probe_config.zeros, BPF_NOEXIST);

	row = bpf_map_lookup_elem(map, key);
	if (row)
		return row;
	if (cpu_mark)
		*cpu_mark |= (__u64)bpf_get_smp_processor_id() << 32;
	return (int)error == -E2BIG ? bpf_map_lookup_elem(spill, key) : element_get(spill, key);
}

/* Gives the id that the cell has by now. */
static __always_inline __u64 cell_id_offer(struct cell *cell, __u64 id)
{
	return __sync_val_compare_and_swap(&cell->value, 0, id) ?: id;
}

/* The CPUs agree on a sparse cell's id through the cell of CPU 0, and each then keeps a copy. */
static __always_inline __u64 cell_id_agree(struct record *key, struct cell *cell, __u64 offset)
{
	void *first = bpf_map_lookup_percpu_elem(&table, key, 0);
	__u64 id = __sync_fetch_and_add(&probe_state.sparse_cells, 1) + 1;

	return cell_id_offer(cell, first ? cell_id_offer(first + offset, id) : id);
}

/* Counts in a bucket of the sparse cell at `offset`. Gives 0, unless there was no room. */
ROUTINE __u64 sparse_update(struct record *key, void *row, __u64 offset, __u64 bucket)
{
	struct cell *cell = row + offset;
	struct bucket_run_key run = { cell->value, bucket - bucket % RUN_BUCKETS };

	if (!run.cell)
		run.cell = cell_id_agree(key, cell, offset);

	__u64 *counts = element_get(&bucket_runs, &run);

	if (!counts)
		return 1;
	__sync_fetch_and_add(&counts[bucket % RUN_BUCKETS], 1);
	return 0;
}

/* Updates the first cell of the key's row and gives the row, or counts a miss and gives NULL. */
ROUTINE struct cell *table_update(struct record *key, __u64 value, enum cell_update update,
				  __u64 buckets, void *ctx)
{
	struct cell *cell = row_get(&table, &table_spill, key, NULL);

	if (cell && cell_take(cell, value, update, buckets))
		return cell;
	probe_count(member_state(ctx), COUNTER_TABLE_MISSES, 1);
	return NULL;
}

/*
 * Takes a value into the slot of the present interval. The value arrives in the key, where the slot
 * then goes. Gives 0, unless there was no room.
 */
ROUTINE __u64 series_update(struct bpf_map *map, struct bpf_map *spill, void *key, __u64 length,
			    __u64 form)
{
	__u64 now = bpf_ktime_get_tai_ns(), interval = now / length;
	__u64 *slot = key + (form >> 16 & 0xffff), value = *slot;
	bool keeps_last = form >> 8 & 1;

	*slot = interval % (form >> 32);

	/* CPUs cannot share a cell that starts anew with each interval. */
	struct cell *cell = row_get(map, spill, key, slot);

	if (!cell)
		return 1;
	if (keeps_last || cell->buckets[SERIES_INTERVAL] != interval)
		cell->count = cell->value = cell->wraps = 0;
	cell->buckets[SERIES_INTERVAL] = interval;
	cell->buckets[SERIES_TIME] = now;
	return !cell_take(cell, value, form & 0xff, 1);
}

/* No program changes its CPU while it runs. The result is used so that this is a full barrier. */
ROUTINE __u64 updating_add(__u64 amount)
{
	struct cpu_state *cpu = cpu_state_of(bpf_get_smp_processor_id());

	return cpu ? __sync_fetch_and_add(&cpu->updating, amount) : 0;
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
