/* The control protocol of sessions: what is sent arrives, and no bytes upset the parser. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "session/protocol.h"

static const struct request sample = {
	.verb = VERB_ENABLE_EVENT,
	.names = "a,b",
	.all = true,
	.kind = RULE_SPEC,
	.filter = "x == \"\\*\"\n",
	.attribute = ATTRIBUTE_GID,
	.settings = { .file_size = BIT(60), .mode = LOSS_OVERWRITE },
};

static void a_request_carries_every_byte(void **state)
{
	AUTO_ARENA struct arena arena = {};
	AUTO_BUFFER struct buffer line = {};
	struct request sent = sample, got;
	char bytes[256];

	(void)state;
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (char)(i + 1);
	sent.location = bytes;
	request_format(&sent, &line);
	assert_ptr_equal(memchr(line.bytes, '\n', line.size), line.bytes + line.size - 1);
	assert_null(request_parse(&arena, line.bytes, line.size, &got));
	assert_string_equal(got.location, bytes);
	assert_string_equal(got.filter, sent.filter);
	assert_null(got.channel);
	assert_true(got.verb == sent.verb && got.kind == sent.kind && got.all);
	assert_true(got.attribute == sent.attribute && got.settings.mode == LOSS_OVERWRITE);
	assert_int_equal(got.settings.file_size, BIT(60));
}

static void an_error_keeps_its_place(void **state)
{
	AUTO_ERROR struct sonde_error *error = error_at((struct span){ "a \xff c", 2, 1 }, "bad");
	AUTO_ARENA struct arena arena = {};
	AUTO_BUFFER struct buffer line = {};
	struct reply got;

	(void)state;
	reply_format(&(struct reply){ "out", (const char *[]){ "noted" }, 1, error }, &line);
	assert_null(reply_parse(&arena, line.bytes, line.size, &got));
	assert_string_equal(got.text, "out");
	assert_int_equal(got.warning_count, 1);
	assert_string_equal(got.warnings[0], "noted");
	assert_string_equal(got.error->message, "bad");
	assert_string_equal(got.error->span.source, "a \xff c");
	assert_true(got.error->code == ERROR_PROBE && got.error->span.start == 2);
	error_free(got.error);
}

static void malformed_requests_are_refused(void **state)
{
	static const char *const lines[] = {
		"",
		"[]",
		"{\"version\":1}",
		"{\"version\":2,\"verb\":\"stop\"}",
		"{\"version\":1,\"verb\":7}",
		"{\"version\":1,\"verb\":\"stop\",\"verb\":\"start\"}",
		"{\"version\":1,\"verb\":\"stop\",\"file_size\":-1}",
		"{\"version\":1,\"verb\":\"stop\",\"names\":\"a\\u0000b\"}",
		"{\"version\":1,\"verb\":\"stop\",\"names\":\"\\u0100\"}",
		"{\"version\":1,\"verb\":\"stop\",\"names\":[]}",
	};
	AUTO_ARENA struct arena arena = {};
	struct request request;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		AUTO_ERROR struct sonde_error *error =
			request_parse(&arena, lines[i], strlen(lines[i]), &request);

		assert_true(error && error->code == ERROR_CORRUPT);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_request_carries_every_byte),
		cmocka_unit_test(an_error_keeps_its_place),
		cmocka_unit_test(malformed_requests_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
