/* The merge of rings, on rings made in plain memory and filled as the kernel would. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <linux/bpf.h>

#include "tracer/rings.h"

#define RING_SIZE (1 << 20)
#define RECORD_SPACE (BPF_RINGBUF_HDR_SZ + sizeof(struct record))

struct bench {
	struct rings rings;
	struct merge merge;
	uint64_t positions[RINGS_MAX][2];
	VECTOR(struct record) got;
};

static struct sonde_error *keep(void *context, const struct record *record)
{
	vector_push(&((struct bench *)context)->got, *record);
	return NULL;
}

static int bench_new(void **state)
{
	struct bench *bench = memory_new(struct bench);

	bench->rings = (struct rings){ .count = RINGS_MAX };
	for (int i = 0; i < RINGS_MAX; i++)
		bench->rings.list[i] = (struct ring){ .consumer = &bench->positions[i][0],
						      .producer = &bench->positions[i][1],
						      .data = memory_alloc(RING_SIZE),
						      .size = RING_SIZE,
						      .mapped = SIZE_MAX };
	bench->merge = (struct merge){ bench->rings.list, bench->rings.list + RINGS_MAX, keep,
				       .context = bench };
	*state = bench;
	return 0;
}

static int bench_free(void **state)
{
	struct bench *bench = *state;

	for (int i = 0; i < RINGS_MAX; i++) {
		free((void *)bench->rings.list[i].data);
		vector_free(&bench->rings.list[i].sorted);
	}
	free(bench->merge.restamped);
	vector_free(&bench->got);
	free(bench);
	return 0;
}

/* Returns the header. `pid` tells the records apart. */
static uint32_t *submit(struct bench *bench, int ring, uint64_t time, uint32_t pid, uint32_t flags)
{
	char *place = (char *)bench->rings.list[ring].data + bench->positions[ring][1];

	*(uint32_t *)place = sizeof(struct record);
	*(struct record *)(place + BPF_RINGBUF_HDR_SZ) = (struct record){
		.time = time, .size = sizeof(struct record), .pid = pid, .flags = flags
	};
	bench->positions[ring][1] += RECORD_SPACE;
	return (uint32_t *)place;
}

static void drain(struct bench *bench)
{
	do
		assert_null(rings_deliver(&bench->rings, &bench->merge, UINT64_MAX));
	while (bench->merge.behind);
}

static void disorder_within_the_window_is_sorted_and_times_are_kept(void **state)
{
	enum {
		COUNT = 30000,
		STEP = 1000,
		DISORDER = 500000
	};
	struct bench *bench = *state;
	unsigned seed = 7;

	/* Two rings are so busy that they take several rounds, while the others run ahead. */
	for (uint32_t i = 0; i < COUNT; i++) {
		uint32_t time = 1 + i * STEP + rand_r(&seed) % DISORDER;

		submit(bench, rand_r(&seed) % (i % 4 ? 2 : RINGS_MAX), time, time, 0);
	}
	for (int i = 0; i < RINGS_MAX; i++)
		bench->rings.list[i].size = 16UL * RING_SIZE;
	drain(bench);
	assert_int_equal(bench->got.count, COUNT);
	for (uint32_t i = 0; i < COUNT; i++) {
		assert_int_equal(bench->got.items[i].time, bench->got.items[i].pid);
		assert_true(!i || bench->got.items[i - 1].time <= bench->got.items[i].time);
	}
	for (int i = 0; i < RINGS_MAX; i++)
		assert_int_equal(bench->positions[i][0], bench->positions[i][1]);
}

static void a_late_record_is_restamped_unless_it_is_backdated(void **state)
{
	struct bench *bench = *state;

	drain(bench);

	uint64_t reached = bench->merge.time;

	submit(bench, 0, 20, 1, 0);
	submit(bench, 1, 10, 2, RECORD_BACKDATED);
	drain(bench);
	assert_int_equal(bench->got.count, 2);
	assert_int_equal(bench->got.items[0].time, 10);
	assert_int_equal(bench->got.items[1].time, reached);
}

static void a_record_that_is_being_written_holds_back_the_other_rings(void **state)
{
	struct bench *bench = *state;
	uint32_t *header = submit(bench, 0, 10, 1, 0);

	*header |= BPF_RINGBUF_BUSY_BIT;
	submit(bench, 0, 20, 2, 0);
	submit(bench, 1, 30, 3, 0);
	drain(bench);
	assert_int_equal(bench->got.count, 0);

	*header &= ~BPF_RINGBUF_BUSY_BIT;
	drain(bench);
	assert_int_equal(bench->got.count, 3);
	for (uint32_t i = 0; i < 3; i++)
		assert_int_equal(bench->got.items[i].time, 10 * (i + 1));
}

static void space_is_kept_for_a_record_that_waits(void **state)
{
	struct bench *bench = *state;

	submit(bench, 0, 10, 1, 0);
	submit(bench, 0, UINT64_MAX / 2, 2, 0);
	submit(bench, 0, 20, 3, 0);
	drain(bench);
	assert_int_equal(bench->got.count, 2);
	assert_int_equal(bench->positions[0][0], RECORD_SPACE);
}

static void a_merge_keeps_to_its_rings_and_stops_at_the_limit(void **state)
{
	struct bench *bench = *state;

	bench->merge.end = bench->merge.first + 2;
	submit(bench, 0, 10, 1, 0);
	submit(bench, 1, 5000, 2, 0);
	submit(bench, 2, 20, 3, 0);
	assert_null(rings_deliver(&bench->rings, &bench->merge, 100));
	assert_int_equal(bench->got.count, 1);
	assert_true(bench->merge.behind);
	assert_int_equal(bench->merge.time, 5000);
	assert_int_equal(merge_backlog(&bench->merge), RECORD_SPACE);
	drain(bench);
	assert_int_equal(bench->got.count, 2);
	assert_int_equal(bench->got.items[1].time, 5000);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, bench_new, bench_free)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(disorder_within_the_window_is_sorted_and_times_are_kept),
		TEST(a_late_record_is_restamped_unless_it_is_backdated),
		TEST(a_record_that_is_being_written_holds_back_the_other_rings),
		TEST(space_is_kept_for_a_record_that_waits),
		TEST(a_merge_keeps_to_its_rings_and_stops_at_the_limit),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
