/* Turns the slots that one key has in a tseries() map into the points of its last intervals. */
#include "base/clock.h"
#include "sources/probes/script_maps.h"

static uint64_t cell_interval(const struct cell *cell)
{
	return cell->buckets[SERIES_INTERVAL];
}

uint64_t series_latest(const struct live_map *live, const struct snapshot *snapshot)
{
	uint64_t latest = 0;

	vector_for_each(element, &snapshot->elements)
		for (size_t cpu = 0; cpu < live->copies; cpu++)
			latest = MAX(latest,
				     cell_interval(element->bytes + cpu * live->map->value_size));
	return latest;
}

/* Programs read the TAI clock, which is some whole seconds ahead of the time of day. */
static uint64_t leap_seconds(void)
{
	uint64_t real = clock_read(CLOCK_REALTIME);

	return (clock_read(CLOCK_TAI) - real) / NS_PER_S * NS_PER_S;
}

static int slot_compare(const void *left, const void *right)
{
	const struct cell *a = *(const struct cell *const *)left,
			  *b = *(const struct cell *const *)right;
	int by = cell_interval(a) != cell_interval(b) ? SERIES_INTERVAL : SERIES_TIME;

	return (a->buckets[by] > b->buckets[by]) - (a->buckets[by] < b->buckets[by]);
}

struct value series_points(const struct script_map *map, struct arena *arena, slot_vector *slots,
			   uint64_t latest)
{
	struct series_point *points = arena_array(arena, struct series_point, slots->count);
	struct total total = {};
	size_t count = 0;

	vector_sort(slots, slot_compare);
	vector_for_each(slot, slots) {
		uint64_t interval = cell_interval(*slot);
		bool is_last = slot == vector_last(slots) || cell_interval(slot[1]) != interval;

		/* CPUs that have taken no value lately still hold an earlier interval. */
		if (!interval || interval + map->series.slots <= latest)
			continue;
		if (is_last || !map->series.keeps_last)
			total_merge(&total, map->columns, *slot);
		if (!is_last)
			continue;
		points[count++] =
			(struct series_point){ interval * map->series.interval - leap_seconds(),
					       total_result(&total, map->columns) };
		total = (struct total){};
	}
	return (struct value){ &shape_bytes, .data = (const uint8_t *)points,
			       .size = count * sizeof(*points) };
}
