/* A damaged recording gives no wrong event, and the reader notices the damage and survives it. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "recording/catalog.h"
#include "recording_support.h"

static void replace(const char *path, const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);

	ok(fd_write_all(fd, path, bytes, size));
}

static void damage_gives_no_wrong_event(void **state)
{
	struct world *world = *state;
	char *path = path_in(world, "r"), *file = path_in(world, "r/kernel/channel0_1");
	AUTO_BUFFER struct buffer bytes = {};
	size_t before = 0;

	begin(world, path, (struct channel_options){}, 4);
	run(world, world->channel, 400);
	ok(file_read(AT_FDCWD, file, SIZE_MAX / 2, &bytes));
	for (size_t size = 0; size < bytes.size; size += 1 + below(world, 200)) {
		replace(file, bytes.bytes, size);

		struct outcome outcome = read_back(world, path);

		refused(outcome.error,
			arena_printf(&world->arena, "channel0_1: offset %zu: the file is cut",
				     size));
		assert_true(outcome.events >= before);
		before = outcome.events;
	}
	assert_true(before > 390);
	for (int i = 0; i < 300; i++) {
		size_t at = below(world, bytes.size);
		char flip = (char)(1 + below(world, 255));

		bytes.bytes[at] ^= flip;
		replace(file, bytes.bytes, bytes.size);
		bytes.bytes[at] ^= flip;

		struct outcome outcome = read_back(world, path);

		if (outcome.error)
			refused(outcome.error, "channel0_1: offset ");
		else
			assert_true(outcome.events == 400 && outcome.lost == world->lost);
	}
}

static void any_flip_in_the_description_is_noticed(void **state)
{
	static const char *const names[] = { "r/sonde/catalog.jsonl", "r/kernel/metadata" };
	struct world *world = *state;

	begin(world, path_in(world, "r"), (struct channel_options){}, 2);
	run(world, world->channel, 20);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const char *file = path_in(world, names[i]);
		AUTO_BUFFER struct buffer text = {};

		ok(file_read(AT_FDCWD, file, SIZE_MAX / 2, &text));

		/* The first line's seal and the last line decide how the rest is checked. */
		size_t first_end = strcspn(buffer_string(&text), "\n");

		for (size_t try = 0; try < 400; try++) {
			size_t at = try < 30   ? first_end - MIN(try, first_end)
				    : try < 60 ? text.size - 1 - (try - 30)
					       : below(world, text.size);
			char flip = (char)BIT(below(world, 8));

			text.bytes[at] ^= flip;
			replace(file, text.bytes, text.size);
			text.bytes[at] ^= flip;

			struct outcome outcome = read_back(world, path_in(world, "r"));

			assert_true(outcome.error || outcome.gaps);
			error_free(outcome.error);
		}
		replace(file, text.bytes, text.size);
		assert_all_there(world, path_in(world, "r"));
	}
}

static void any_cut_of_the_catalog_is_noticed(void **state)
{
	struct world *world = *state;
	const char *path = path_in(world, "r"), *file = path_in(world, "r/sonde/catalog.jsonl");
	AUTO_BUFFER struct buffer text = {};

	/* A cut after the first run leaves a catalog that was whole once. */
	begin(world, path, (struct channel_options){}, 2);
	run(world, world->channel, 20);
	run(world, world->channel, 20);
	ok(file_read(AT_FDCWD, file, SIZE_MAX / 2, &text));
	for (size_t size = 0; size < text.size; size++) {
		if (size && text.bytes[size - 1] != '\n' && text.bytes[size] != '\n')
			continue;
		replace(file, text.bytes, size);

		struct outcome outcome = read_back(world, path);

		assert_true(outcome.error || outcome.gaps);
		error_free(outcome.error);
	}
}

static void seals_remove(struct buffer *text)
{
	for (char *seal; (seal = strstr(buffer_string(text), SEAL_START));) {
		char *brace = seal + SEAL_SIZE - 1;

		memmove(seal, brace, text->bytes + text->size - brace);
		text->size -= brace - seal;
	}
}

/* Checksums stop damage early, so it is a changed catalog without them that reaches the decoder. */
static void any_catalog_is_survived(void **state)
{
	struct world *world = *state;
	const char *path = path_in(world, "r"), *file = path_in(world, "r/sonde/catalog.jsonl");
	struct reader_options options = { .paths = &path, .path_count = 1, .with_host = true };
	AUTO_BUFFER struct buffer text = {};
	size_t failures = 0;

	begin(world, path, (struct channel_options){}, 4);
	run(world, world->channel, 100);
	ok(file_read(AT_FDCWD, file, SIZE_MAX / 2, &text));
	seals_remove(&text);
	for (int i = 0; i < 400; i++) {
		CLEANUP(reader_free_pointer) struct reader *reader = NULL;
		char *digit = strpbrk(buffer_string(&text) + below(world, text.size), "0123456789");
		struct reading reading;

		if (!digit)
			continue;

		char kept = *digit;

		*digit = (char)('0' + below(world, 10));
		replace(file, text.bytes, text.size);
		*digit = kept;

		AUTO_ERROR struct sonde_error *error = reader_open(&options, &reader);

		while (!error && !(error = reader_next(reader, &reading)) && reading.kind)
			assert_true(!reading.record || reading.record->size <= RECORD_SIZE_MAX);
		failures += error != NULL;
	}
	assert_true(failures > 10);
	replace(file, "{\"version\":3}\n", 14);
	refused(read_back(world, path).error, "format version 3");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(damage_gives_no_wrong_event),
		TEST(any_flip_in_the_description_is_noticed),
		TEST(any_cut_of_the_catalog_is_noticed),
		TEST(any_catalog_is_survived),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
