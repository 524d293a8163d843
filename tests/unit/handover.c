/* Wherever the instant of a handover falls among the two sources' records, each hit passes once. */
#include "session/handover.h"

#include "sinks_support.h"

#define HITS 60
#define THREADS 3

enum {
	OLD,
	NEW
};

/* Each hit has its number in `flags`. */
struct tally {
	struct sink sink;
	int passed[HITS];
};

static struct sonde_error *tally_event(struct sink *sink, const struct schema *schema,
				       const struct record *record)
{
	(void)schema;
	container_of(sink, struct tally, sink)->passed[record->flags]++;
	return NULL;
}

static void tally_free(struct sink *sink)
{
	(void)sink;
}

static int time_compare(const void *a, const void *b)
{
	return (int)(((const struct record *)a)->time - ((const struct record *)b)->time);
}

/* Hit N is at 100 (N + 1), and the new source stamps it up to two other threads' hits later. */
static void handover_check(uint64_t *seed, int choosy)
{
	static const struct sink_ops ops = { .event = tally_event, .free = tally_free };
	static const struct schema schemas[] = { { .name = "hit" }, { .name = "hit" } };
	struct handover handover = { 2000, 2300 + random_next(seed) % 1400, 4000 };
	AUTO_VECTOR VECTOR(struct record) records = {};
	struct tally tally = { .sink.ops = &ops };
	bool is_picked[HITS];
	struct handovers handovers;

	for (int hit = 0; hit < HITS; hit++) {
		struct record record = { 100 * (hit + 1), .tid = hit % THREADS, .flags = hit };

		is_picked[hit] = random_next(seed) % 2;
		if (record.time < handover.end && (choosy != OLD || is_picked[hit]))
			vector_push(&records, record);
		if (record.time < handover.start || (choosy == NEW && !is_picked[hit]))
			continue;
		record.source = NEW;
		record.time += 1 + random_next(seed) % (100 * THREADS - 1);
		vector_push(&records, record);
	}
	vector_sort(&records, time_compare);
	handovers_init(&handovers);
	handovers.sink.next = &tally.sink;
	handover_arrive(&handovers, OLD, (struct handover){ 1, 1, 1 });
	handover_depart(&handovers, OLD, handover);
	handover_arrive(&handovers, NEW, handover);
	vector_for_each(record, &records)
		assert_null(sink_event(&handovers.sink, &schemas[record->source], record));
	sink_free(&handovers.sink);
	for (int hit = 0; hit < HITS; hit++)
		assert_in_range(tally.passed[hit], is_picked[hit], 1);
}

/* One of the two has a filter, which picks some of the hits. */
static void what_both_sources_want_passes_once(void **state)
{
	uint64_t seed = 1;

	(void)state;
	for (int round = 0; round < 2000; round++)
		handover_check(&seed, round % 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(what_both_sources_want_passes_once) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
