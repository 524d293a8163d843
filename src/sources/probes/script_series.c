/* Turns the slots that one key has in a tseries() map into the points of its last intervals. */
#include "base/clock.h"
#include "sources/probes/script_maps.h"

static uint64_t cell_interval(const struct cell *cell)
{
	return cell->buckets[SERIES_INTERVAL];
}

static const struct cell *cell_at(const struct live_map *live, const void *bytes, size_t cpu)
{
	return (const struct cell *)((const char *)bytes + cpu * live->map->value_size);
}

/* CPUs that have taken no value lately still hold an earlier interval in the slot. */
static uint64_t slot_interval(const struct live_map *live, const void *bytes)
{
	uint64_t latest = 0;

	for (size_t cpu = 0; cpu < live->copies; cpu++)
		latest = MAX(latest, cell_interval(cell_at(live, bytes, cpu)));
	return latest;
}

uint64_t series_latest(const struct live_map *live, const struct snapshot *snapshot)
{
	uint64_t latest = 0;

	vector_for_each(element, &snapshot->elements)
		latest = MAX(latest, slot_interval(live, element->bytes));
	return latest;
}

/* Programs read the TAI clock, which is some whole seconds ahead of the time of day. */
static uint64_t leap_seconds(void)
{
	uint64_t real = clock_read(CLOCK_REALTIME);

	return (clock_read(CLOCK_TAI) - real) / NS_PER_S * NS_PER_S;
}

bool series_point_read(const struct live_map *live, const void *bytes, uint64_t latest,
		       struct series_point *point)
{
	const struct script_map *map = live->map;
	uint64_t interval = slot_interval(live, bytes), last = 0;
	struct total total = {};

	if (!interval || interval + map->series.slots <= latest)
		return false;
	for (size_t cpu = 0; cpu < live->copies; cpu++) {
		const struct cell *cell = cell_at(live, bytes, cpu);

		if (cell_interval(cell) != interval ||
		    (map->series.keeps_last && cell->buckets[SERIES_TIME] < last))
			continue;
		if (map->series.keeps_last)
			total = (struct total){};
		last = cell->buckets[SERIES_TIME];
		total_merge(&total, map->columns, cell);
	}
	*point = (struct series_point){ interval * map->series.interval - leap_seconds(),
					total_result(&total, map->columns) };
	return true;
}
