/*
 * The ring buffers, and their merge into one stream in time order.
 *
 * A program takes its time stamp before it submits, so records arrive slightly out of order and
 * wait in a short window. No window is long enough for a program that sleeps or loses its CPU.
 * Such a record is restamped to the time that the stream has reached: the record had not been
 * submitted by then, so the new time too is one at which its probe was running.
 */
#include "tracer/rings.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/buffer.h"
#include "base/parallel.h"
#include "loader/maps.h"
#include "tracer/ring_growth.h"

#define MIB (1UL << 20)
#define SORT_WINDOW NS_PER_MS

/* The kernel takes a quarter of a millisecond to make each MiB. */
#define DEFAULT_RING_SIZE (8 * MIB)
#define DEFAULT_TOTAL_SIZE (64 * MIB)
/* One busy thread has only its CPU's ring, however many others are idle. */
#define DEFAULT_RING_SIZE_MIN (2 * MIB)
#define STACK_COPY_FACTOR 4 /* a record with a copy of a stack takes kilobytes */
#define RING_SIZE_MAX (1024 * MIB)
#define WAKE_BYTES_MAX (MIB / 2)

/* It holds 16 ms or more of a user probe's small records, and growing takes about 2. */
#define FIRST_RING_SIZE (2 * MIB)

/* mmap() enters every page at once, and most runs never get far into most rings. */
#define FIRST_MAPPING (MIB / 8)

/* So few that the records are still in the cache when they are delivered. */
#define ROUND_RECORDS 4096

static size_t power_of_two_above(size_t value)
{
	size_t power = 1;

	while (power < value)
		power *= 2;
	return power;
}

static struct sonde_error *ring_map_data(const struct rings *rings, struct ring *ring, size_t size)
{
	char *memory = mmap(NULL, rings->page_size + size, PROT_READ, MAP_SHARED, ring->fd,
			    (off_t)rings->page_size);

	if (memory == MAP_FAILED)
		return error_errno(errno, "cannot map a ring buffer of %zu bytes", size);
	madvise(memory, rings->page_size + size, MADV_DONTFORK);
	if (ring->producer)
		munmap((void *)ring->producer, rings->page_size + ring->mapped);
	ring->producer = (const uint64_t *)memory;
	ring->data = memory + rings->page_size;
	ring->mapped = size;
	return NULL;
}

/* The kernel repeats the data after its end, so that a record that wraps is in one piece. */
static size_t whole_mapping(const struct ring *ring)
{
	return ring->size + MIN(ring->size, 2UL * RECORD_SIZE_MAX);
}

struct sonde_error *ring_create(const struct rings *rings, struct ring *ring, size_t size)
{
	struct map_spec spec = { .name = "ring", .type = BPF_MAP_TYPE_RINGBUF, .entries = size };

	ring->size = size;
	TRY(kernel_map_new(&spec, &ring->fd));

	void *page = mmap(NULL, rings->page_size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);

	if (page == MAP_FAILED)
		return error_errno(errno, "cannot map a ring buffer");
	madvise(page, rings->page_size, MADV_DONTFORK);
	ring->consumer = page;
	return ring_map_data(rings, ring, MIN(FIRST_MAPPING, size));
}

struct sonde_error *rings_plan(struct rings *rings, size_t size, bool fill_slowly,
			       struct config *config)
{
	uint32_t cpus = cpus_online(), count = MIN(cpus, (uint32_t)RINGS_MAX);
	size_t sharers = (cpus + count - 1) / count;

	config->ring_mask = power_of_two_above(count) - 1;
	if (size > RING_SIZE_MAX / sharers)
		return error_new(ERROR_USAGE, "a buffer can have at most %zu MiB for each CPU",
				 RING_SIZE_MAX / sharers / MIB);

	size_t share = MAX(DEFAULT_TOTAL_SIZE / (config->ring_mask + 1), DEFAULT_RING_SIZE_MIN);

	bool may_grow = fill_slowly && !size && count <= NAMED_RINGS && !config->copies_stacks;

	size = size * sharers
		       ?: MIN(DEFAULT_RING_SIZE, share) *
				  (config->copies_stacks ? STACK_COPY_FACTOR : 1);
	clock_align();
	rings->page_size = sysconf(_SC_PAGESIZE);
	rings->size = power_of_two_above(MAX(size, rings->page_size));
	rings->first_size = may_grow ? MIN(FIRST_RING_SIZE, rings->size) : rings->size;
	config->rings_grow = rings->first_size < rings->size;
	config->wake_bytes = MIN(rings->size / 4 / sharers, WAKE_BYTES_MAX);
	rings->table = -1;
	while (rings->count < count)
		rings->list[rings->count++].fd = -1;
	return NULL;
}

struct sonde_error *rings_create(struct rings *rings)
{
	uint32_t next;

	while ((next = __atomic_fetch_add(&rings->begun, 1, __ATOMIC_RELAXED)) < rings->count)
		TRY(ring_create(rings, &rings->list[next], rings->first_size));
	return NULL;
}

struct table_part {
	const struct rings *rings;
	uint32_t first, count;
};

/* With a thread for each ring, all the updates wait for the same grace period or two. */
static struct sonde_error *table_fill(void *context)
{
	const struct table_part *part = context;
	const struct rings *rings = part->rings;
	struct table_part low = { rings, part->first, part->count / 2 };
	struct table_part high = { rings, low.first + low.count, part->count - low.count };

	if (part->count == 1)
		return map_table_put(rings->table, part->first, rings->list[part->first].fd);
	return parallel_run((struct job){ table_fill, &low }, (struct job){ table_fill, &high });
}

struct sonde_error *rings_tabulate(struct rings *rings)
{
	if (rings->count <= NAMED_RINGS)
		return NULL;
	TRY(map_table_new("ring_table", rings->list->fd, rings->count, &rings->table));
	return table_fill(&(struct table_part){ rings, 0, rings->count });
}

void ring_free(const struct rings *rings, struct ring *ring)
{
	if (ring->consumer)
		munmap(ring->consumer, rings->page_size);
	if (ring->producer)
		munmap((void *)ring->producer, rings->page_size + ring->mapped);
	fd_close(&ring->fd);
	vector_free(&ring->sorted);
}

void rings_free(struct rings *rings)
{
	growth_stop(rings);
	if (rings->count > NAMED_RINGS)
		fd_close(&rings->table);
	for (struct ring *ring = rings->list; ring < rings->list + rings->count; ring++)
		ring_free(rings, ring);
}

static const struct record *ring_record(const struct ring *ring, uint64_t position)
{
	return (const void *)(ring->data + (position & (ring->size - 1)) + BPF_RINGBUF_HDR_SZ);
}

/* Nearly every record belongs at the end. Equal times keep their order. */
static void ring_insert(struct ring *ring, struct ring_entry entry)
{
	struct ring_entry *place = vector_push(&ring->sorted, entry);

	if (likely(entry.time >= ring->latest)) {
		ring->latest = entry.time;
		return;
	}
	for (; place > ring->sorted.items && place[-1].time > entry.time; place--)
		place[0] = place[-1];
	*place = entry;
}

/* Sorts new records up to `end`. Returns whether it stopped at one that is being written. */
static bool ring_scan(struct ring *ring, uint64_t end, const struct merge *merge)
{
	for (int i = 0; i < ROUND_RECORDS && ring->cursor < end; i++) {
		const struct record *record = ring_record(ring, ring->cursor);
		const uint32_t *header = (const void *)((const char *)record - BPF_RINGBUF_HDR_SZ);
		uint32_t length = __atomic_load_n(header, __ATOMIC_ACQUIRE);

		if (length & BPF_RINGBUF_BUSY_BIT)
			return true;
		if (likely(!(length & BPF_RINGBUF_DISCARD_BIT))) {
			if (unlikely(record->flags & RECORD_STACK_PAGE))
				merge->deliver_page(merge->context, (const void *)(record + 1));
			else
				ring_insert(ring,
					    (struct ring_entry){ record->time, ring->cursor });
		}
		length &= ~BPF_RINGBUF_DISCARD_BIT;
		ring->cursor += ALIGN_UP(BPF_RINGBUF_HDR_SZ + length, 8);
	}
	return false;
}

/* Scans every ring, and gives the time up to which nothing more is expected. */
static struct sonde_error *rings_scan(struct rings *rings, struct merge *merge, uint64_t *horizon)
{
	uint64_t seen = clock_of_events(), window = SORT_WINDOW;
	bool is_whole = true;

	/*
	 * Rings that grow have one merge. This comes after the clock is read, so that a ring which
	 * it misses has nothing older.
	 */
	if (rings->growth) {
		growth_adopt(rings);
		merge->end = rings->list + rings->count;
	}
	merge->behind = false;
	for (struct ring *ring = merge->first; ring < merge->end; ring++) {
		uint64_t end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);

		if (unlikely(end > ring->mapped && ring->mapped < whole_mapping(ring)))
			TRY(ring_map_data(rings, ring, whole_mapping(ring)));

		bool is_blocked = ring_scan(ring, end, merge);

		if (ring->cursor < end) {
			seen = MIN(seen, ring->latest);
			merge->behind |= !is_blocked || merge->everything;
			is_whole = false;
		}
		/* The window must not hold up so much of a small ring that events are lost. */
		if (ring->cursor - *ring->consumer > ring->size / 4)
			window = 0;
	}
	*horizon = merge->everything && is_whole ? clock_of_events() : seen - MIN(seen, window);
	return NULL;
}

static const struct record *record_restamp(struct merge *merge, const struct record *record)
{
	if (record->flags & RECORD_BACKDATED)
		return record;
	merge->restamped = memory_resize(merge->restamped, 1, MAX(record->size, RECORD_SIZE_MAX));
	memcpy(merge->restamped, record, record->size);
	merge->restamped->time = merge->time;
	return merge->restamped;
}

static uint64_t ring_next_time(const struct ring *ring)
{
	if (ring->delivered == ring->sorted.count)
		return UINT64_MAX;
	return ring->sorted.items[ring->delivered].time;
}

/* The rings that have records due, with the one whose next is earliest first. */
struct heap {
	uint32_t count;
	struct heap_entry {
		uint64_t time;
		struct ring *ring;
	} items[RINGS_MAX];
};

/* Puts `entry` at `place` or below it. */
static void heap_sink(struct heap *heap, uint32_t place, struct heap_entry entry)
{
	for (uint32_t child; (child = 2 * place + 1) < heap->count; place = child) {
		child += child + 1 < heap->count &&
			 heap->items[child + 1].time < heap->items[child].time;
		if (entry.time <= heap->items[child].time)
			break;
		heap->items[place] = heap->items[child];
	}
	heap->items[place] = entry;
}

static struct sonde_error *ring_deliver_until(struct ring *ring, struct merge *merge,
					      uint64_t limit)
{
	while (ring_next_time(ring) <= limit) {
		struct ring_entry entry = ring->sorted.items[ring->delivered++];
		const struct record *record = ring_record(ring, entry.position);

		if (likely(entry.time >= merge->time))
			merge->time = entry.time;
		else
			record = record_restamp(merge, record);
		TRY(merge->deliver(merge->context, record));
	}
	return NULL;
}

/* Takes runs of records from the ring with the earliest, each up to the next of any other. */
static struct sonde_error *rings_merge(struct merge *merge, uint64_t horizon)
{
	struct heap heap;

	heap.count = 0;
	for (struct ring *ring = merge->first; ring < merge->end; ring++)
		if (ring_next_time(ring) <= horizon)
			heap.items[heap.count++] =
				(struct heap_entry){ ring_next_time(ring), ring };
	for (uint32_t place = heap.count / 2; place--;)
		heap_sink(&heap, place, heap.items[place]);

	while (heap.count) {
		struct heap_entry first = heap.items[0];
		uint64_t limit = horizon;

		for (uint32_t child = 1; child <= 2 && child < heap.count; child++)
			limit = MIN(limit, heap.items[child].time);
		TRY(ring_deliver_until(first.ring, merge, limit));
		first.time = ring_next_time(first.ring);
		if (first.time > horizon)
			first = heap.items[--heap.count];
		heap_sink(&heap, 0, first);
	}
	return NULL;
}

/* Gives the kernel back everything before the first record that still waits. */
static void ring_release(struct ring *ring)
{
	uint64_t position = ring->cursor;

	if (ring->delivered) {
		ring->sorted.count -= ring->delivered;
		memmove(ring->sorted.items, ring->sorted.items + ring->delivered,
			ring->sorted.count * sizeof(*ring->sorted.items));
		ring->delivered = 0;
	}
	vector_for_each(entry, &ring->sorted)
		position = MIN(position, entry->position);
	if (position != *ring->consumer)
		__atomic_store_n(ring->consumer, position, __ATOMIC_RELEASE);
}

struct sonde_error *rings_deliver(struct rings *rings, struct merge *merge, uint64_t limit)
{
	uint64_t horizon;

	TRY(rings_scan(rings, merge, &horizon));
	horizon = MAX(horizon, merge->time);
	TRY(rings_merge(merge, MIN(horizon, MAX(limit, merge->time))));
	for (struct ring *ring = merge->first; ring < merge->end; ring++) {
		if (ring_next_time(ring) <= horizon) {
			horizon = ring_next_time(ring);
			merge->behind = true;
		}
		ring_release(ring);
	}
	merge->time = horizon;
	return NULL;
}

uint64_t merge_backlog(const struct merge *merge)
{
	uint64_t bytes = 0;

	for (const struct ring *ring = merge->first; ring < merge->end; ring++)
		bytes += __atomic_load_n(ring->producer, __ATOMIC_RELAXED) - *ring->consumer;
	return bytes;
}
