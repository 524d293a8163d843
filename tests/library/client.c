/* Uses every function of libsonde. The arguments are a probe, the workload and a recording. */
#undef NDEBUG
#include <assert.h>
#include <sonde.h>
#include <stdio.h>
#include <string.h>

static void refused(struct sonde_error *error, enum sonde_code code, const char *text)
{
	assert(error && sonde_error_code(error) == code);
	assert(strstr(sonde_error_message(error), text));
	sonde_error_free(error);
}

static void options_check(const char *recording)
{
	struct {
		struct sonde_options known;
		uint64_t newer;
	} later = { .known.size = sizeof(later) };
	struct sonde_options earlier = { .size = 2 * sizeof(uint64_t), .user = "not looked at" };
	struct sonde *sonde;

	assert(!sonde_read(recording, &later.known, &sonde));
	sonde_close(sonde);
	assert(!sonde_read(recording, &earlier, &sonde));
	sonde_close(sonde);
	later.newer = 1;
	refused(sonde_read(recording, &later.known, &sonde), SONDE_ERROR_UNSUPPORTED, "newer");
	assert(!sonde);
	earlier.flags = 1ULL << 63;
	refused(sonde_read(recording, &earlier, &sonde), SONDE_ERROR_UNSUPPORTED, "newer");
	earlier.size = 0;
	refused(sonde_read(recording, &earlier, &sonde), SONDE_ERROR_USAGE, "size");
}

static void events_print(struct sonde *sonde)
{
	const struct sonde_event *event;
	const char *text;
	const void *bytes;
	size_t size;
	int64_t n;

	refused(sonde_next(sonde, 0, &event), SONDE_ERROR_USAGE, "sonde_start");
	assert(!sonde_start(sonde));
	refused(sonde_start(sonde), SONDE_ERROR_USAGE, "once");
	for (int i = 0; i < 2; i++) {
		assert(!sonde_next(sonde, -1, &event) && event);
		/* The event in hand lasts through this. */
		assert(!i || !sonde_stop(sonde));
		assert(sonde_event_int(event, "n", &n) == SONDE_WHOLE && n == i);
		assert(sonde_event_int(event, "text", &n) == SONDE_ABSENT);
		assert(sonde_event_bytes(event, "text", &bytes, &size) ==
		       (i ? SONDE_FAULT : SONDE_WHOLE));
		assert(i ? !size : size == 5 && !memcmp(bytes, "hello", size));
		refused(sonde_event_text(event, "none", &text), SONDE_ERROR_NOT_FOUND, "none");
		assert(!sonde_event_may_be(event));
		assert(!sonde_event_text(event, NULL, &text));
		printf("[\"%s\", \"%s\", \"%s\", %d, %d, %d, %llu, ", text, sonde_event_name(event),
		       sonde_event_comm(event), sonde_event_cpu(event), sonde_event_pid(event),
		       sonde_event_tid(event), (unsigned long long)sonde_event_time(event));
		assert(!sonde_event_json(event, &text));
		printf("%s]\n", text);
	}
	assert(!sonde_next(sonde, -1, &event) && !event && sonde_ended(sonde) &&
	       !sonde_lost(sonde) && !sonde_incomplete(sonde) &&
	       !strcmp(sonde_losses_json(sonde), "{\"lost\":0}"));
}

static void aggregates_check(const char *workload)
{
	struct sonde_options options = { .size = sizeof(options),
					 .command = (const char *[]){ workload, "3", NULL },
					 .top = 1 };
	const struct sonde_event *event;
	struct sonde *sonde;
	const char *text;
	char probe[4096];
	int64_t value;

	snprintf(probe, sizeof(probe), "%s:work sum(n), high = p99(n) by n > 0", workload);
	assert(!sonde_trace((const char *[]){ probe, NULL }, &options, &sonde));
	assert(!sonde_start(sonde));
	for (int expected = 3; expected >= 2; expected--) {
		assert(!sonde_next(sonde, -1, &event) && event);
		assert(sonde_event_int(event, "value", &value) == SONDE_WHOLE && value == expected);
		assert(sonde_event_int(event, "sum(n)", &value) == SONDE_WHOLE && value == 3);
		assert(!sonde_event_text(event, "high", &text) && !strcmp(text, "2"));
	}
	assert(!sonde_next(sonde, -1, &event) && !event);
	sonde_close(sonde);
}

int main(int argc, char **argv)
{
	assert(argc == 4);

	struct sonde_options options = { .size = sizeof(options),
					 .command = (const char *[]){ argv[2], "2", NULL } };
	struct sonde *sonde;

	printf("\"%s\"\n", sonde_version());
	options_check(argv[3]);
	aggregates_check(argv[2]);
	refused(sonde_trace((const char *[]){ "sys:read (", NULL }, &options, &sonde),
		SONDE_ERROR_PROBE, "^");

	assert(!sonde_trace((const char *[]){ argv[1], NULL }, &options, &sonde));
	assert(sonde_fd(sonde) >= 0);
	events_print(sonde);
	assert(sonde_wait(sonde) == 3);
	sonde_close(sonde);

	assert(!sonde_read(argv[3], NULL, &sonde));
	events_print(sonde);
	assert(sonde_fd(sonde) == -1 && sonde_wait(sonde) == -1);
	sonde_close(sonde);
	return 0;
}
