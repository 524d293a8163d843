/* Values and formats as text and as JSON. printf and jansson are the judges. */
#include "sinks_support.h"

#include <arpa/inet.h>
#include <jansson.h>
#include <linux/netlink.h>
#include <math.h>
#include <signal.h>
#include <sys/un.h>

#include "linux/constants.h"
#include "output/escape.h"
#include "output/json_value.h"

/* The message for one field. */
static const char *message_of(const char *format, struct field field, struct value value)
{
	struct field fields[] = { field };
	struct schema schema = SCHEMA(EVENT_PROBE, "f", format, fields);
	struct printer printer = { .symbolizer = &symbolizer };

	fields[0].name = "x";
	fields[0].shape = value.shape;
	event_start(&schema);
	builder_set(&builder, 0, value);
	written.size = 0;
	show_message(&printer, &written, printer_begin(&printer, &schema, builder.record));
	printer_free(&printer);
	return buffer_string(&written);
}

static const char *formatted(const char *format, const struct shape *shape, uint64_t bits)
{
	return message_of(format, (struct field){}, (struct value){ .shape = shape, .bits = bits });
}

static struct value bytes_of(const struct shape *shape, const void *data, size_t size)
{
	return (struct value){ .shape = shape, .data = data, .size = size };
}

static void shown_as(struct value value, const char *text, const char *json)
{
	struct printer printer = { .symbolizer = &symbolizer };

	assert_string_equal(message_of("%v", (struct field){}, value), text);
	/* The second time comes from the printer's memory. */
	for (int i = 0; i < 2; i++) {
		written.size = 0;
		json_value(&printer, &written, &value);
		assert_string_equal(buffer_string(&written), json);
	}
	printer_free(&printer);
}

static void number_shown_as(struct shape shape, uint64_t bits, const char *text, const char *json)
{
	shape.size = shape.size ?: 8;
	shown_as((struct value){ .shape = &shape, .bits = bits }, text, json);
}

static void random_conversion(uint64_t *seed, struct buffer *format, const char *ending)
{
	format->size = 0;
	buffer_add_string(format, "a%%[%");
	for (const char *flag = "-0+ #"; *flag; flag++)
		buffer_fill(format, *flag, random_next(seed) % 4 == 0);
	if (random_next(seed) % 2)
		buffer_printf(format, "%d", (int)(1 + random_next(seed) % 30));
	if (random_next(seed) % 3 == 0)
		buffer_printf(format, ".%d", (int)(random_next(seed) % 25));
	buffer_printf(format, "%s]", ending);
	buffer_string(format);
}

static void formats_print_what_printf_prints(void **state)
{
	static const struct shape shape_double = { .kind = SHAPE_FLOAT, .size = 8 };
	static const char *const endings[] = { "d",  "i",  "u",	 "x",	"X",   "o",   "hhd", "hhu",
					       "hd", "hx", "ld", "lld", "llu", "llx", "zu",  "lo",
					       "p",  "c",  "s",	 "f",	"e",   "G",   "g" };
	AUTO_BUFFER struct buffer format = {};
	uint64_t seed = 1;
	char expected[512];

	(void)state;
	for (int round = 0; round < 100000; round++) {
		const char *ending = endings[random_next(&seed) % ARRAY_SIZE(endings)];
		char letter = ending[strlen(ending) - 1];
		uint64_t bits = random_next(&seed) >> random_next(&seed) % 64;
		struct value value = { .shape = &shape_s64 };

		bits = (uint64_t[]){ bits, bits, -bits, 0 }[random_next(&seed) % 4];
		random_conversion(&seed, &format, ending);
		if (letter == 's') {
			const char *text = &"some \"text\" \\ here"[bits % 19];

			value = bytes_of(&shape_string, text, strlen(text));
			snprintf(expected, sizeof(expected), format.bytes, text);
		} else if (strchr("feGg", letter)) {
			double number = (double)(int64_t)bits / 1024;

			value.shape = &shape_double;
			memcpy(&bits, &number, sizeof(bits));
			snprintf(expected, sizeof(expected), format.bytes, number);
		} else if (strchr("lzp", *ending)) {
			snprintf(expected, sizeof(expected), format.bytes, bits);
		} else {
			bits = letter == 'c' ? ' ' + bits % 95 : bits_extend(bits, 32, true);
			value.shape = &shape_s32;
			snprintf(expected, sizeof(expected), format.bytes, (int)bits);
			/* The checker narrows a register to its conversion's length. */
			if (*ending == 'h')
				bits = bits_extend(bits, ending[1] == 'h' ? 8 : 16, letter == 'd');
		}
		value.bits = bits;
		if (strcmp(message_of(format.bytes, (struct field){}, value), expected) != 0)
			fail_msg("%s gave %s, not %s", format.bytes, written.bytes, expected);
	}
}

static void numbers_match_printf_at_every_length(void **state)
{
	char expected[128];

	(void)state;
	for (uint64_t power = 1, digits = 1; digits <= 20; digits++, power *= 10) {
		for (uint64_t number = power - 1; number <= power + 1; number++) {
			int64_t negative = -(int64_t)(number % 1000000000000000);

			written.size = 0;
			put_unsigned(&written, number);
			put_fixed(&written, negative, 10, 3);
			snprintf(expected, sizeof(expected), "%lu%10.3Lf", number,
				 (long double)negative / 1000);
			assert_string_equal(buffer_string(&written), expected);
		}
	}
}

static void a_format_never_cuts_a_value(void **state)
{
	struct value wide = { .shape = &shape_s64, .bits = 0x12345678ffffffea };

	(void)state;
	assert_string_equal(formatted("%d", &shape_s64, wide.bits), "1311768469162688490");
	assert_string_equal(formatted("%hhx", &shape_pointer, wide.bits), "12345678ffffffea");
	assert_string_equal(formatted("%x", &shape_s32, -22), "ffffffea");
	assert_string_equal(formatted("%K", &shape_u64, 0x1010), "vfs_read+0x10");
	assert_string_equal(formatted("%U", &shape_u64, 0x2000), "main+0x0 [app]");
	assert_string_equal(formatted("%-8K|", &shape_u64, 0x9000), "0x9000  |");
}

static void bad_formats_point_at_the_conversion(void **state)
{
	static const char *const bad[] = { "ab %n", "ab %", "ab %*d", "ab %99999999999d", "ab %l" };
	AUTO_ARENA struct arena arena = {};
	struct format format;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		AUTO_ERROR struct sonde_error *error = format_parse(&arena, bad[i], &format);

		assert_non_null(error);
		assert_int_equal(error->span.start, 3);
	}
}

static void what_is_missing_says_so(void **state)
{
	struct value fault = { .shape = &shape_string, .state = VALUE_FAULT, .bits = 0x10 };
	struct value cut = { &shape_string, VALUE_CUT, 0, (const uint8_t *)"abc", 3 };

	(void)state;
	shown_as(fault, "<fault>", "null");
	assert_string_equal(message_of("%9s|", (struct field){}, fault), "  <fault>|");
	assert_string_equal(message_of("%d", (struct field){ .missing = "optimised out" }, fault),
			    "<optimised out>");
	assert_string_equal(message_of(NULL, (struct field){ .shows_address = true }, fault),
			    "x=0x10");
	assert_string_equal(message_of("%s", (struct field){}, cut), "abc...");
	assert_string_equal(message_of("%.2s", (struct field){}, cut), "ab");
	assert_string_equal(message_of(NULL, (struct field){}, cut), "x=\"abc\"...");
}

static void integers_show_by_their_shape(void **state)
{
	static const struct name items[] = {
		{ "O_RDONLY", 0, 3 },	{ "O_WRONLY", 1, 3 }, { "O_SYNC", 0x30, 0 },
		{ "O_DSYNC", 0x10, 0 }, { "O_CWD", -100, 0 },
	};
	static const struct names names = { "O_", items, ARRAY_SIZE(items) };
	struct shape flags = { .show = SHOW_FLAGS, .size = 4, .names = &names };
	struct shape choice = { .show = SHOW_ENUM, .size = 4, .names = &names };
	struct shape status = { .show = SHOW_WAIT_STATUS };

	(void)state;
	number_shown_as(flags, 0x10, "RDONLY|DSYNC", "\"RDONLY|DSYNC\"");
	number_shown_as(flags, 0x131, "WRONLY|SYNC|0x100", "\"WRONLY|SYNC|0x100\"");
	number_shown_as(choice, 0xffffff9c, "CWD", "\"CWD\"");
	number_shown_as(choice, 7, "7", "7");
	number_shown_as(shape_pointer, 0, "NULL", "\"0x0\"");
	number_shown_as(shape_u64, UINT64_MAX, "18446744073709551615", "18446744073709551615");
	number_shown_as(shape_duration, 1500, "1.5us", "1500");
	number_shown_as(shape_duration, 100000000000, "100s", "100000000000");
	number_shown_as((struct shape){ .show = SHOW_OCTAL }, 0644, "0644", "\"0644\"");
	number_shown_as((struct shape){ .show = SHOW_BOOL }, 1, "true", "true");
	number_shown_as((struct shape){ .show = SHOW_CHAR }, '\n', "'\\n'", "10");
	number_shown_as((struct shape){ .show = SHOW_ERRNO, .is_signed = true }, -22,
			"-22 (EINVAL)", "-22");
	number_shown_as((struct shape){ .show = SHOW_KERNEL_SYMBOL }, 0x1000, "vfs_read",
			"\"vfs_read\"");
	number_shown_as(status, 0x300, "exited with 3", "\"exited with 3\"");
	number_shown_as(status, 0x80 | SIGSEGV, "killed by SIGSEGV (core dumped)",
			"\"killed by SIGSEGV (core dumped)\"");
	number_shown_as((struct shape){ .kind = SHAPE_FLOAT, .size = 4 }, 0x3dcccccd, "0.1", "0.1");
	number_shown_as((struct shape){ .kind = SHAPE_FLOAT }, 0x7ff0000000000000, "inf",
			"\"inf\"");
}

static void structs_and_lists_show_their_parts(void **state)
{
	static const struct shape pair = { .kind = SHAPE_ARRAY, .size = 8, .element = &shape_s32 };
	static const struct member members[] = { { "a", &shape_u32, 0, .bit_size = 3 },
						 { "b", &shape_s32, 3, .bit_size = 7 },
						 { "fds", &pair, 32, .bit_size = 0 } };
	static const struct shape record = {
		.kind = SHAPE_STRUCT, .size = 12, .members = members, .member_count = 3
	};
	static const struct shape list = { .kind = SHAPE_LIST, .element = &shape_string };
	struct {
		unsigned a : 3;
		int b : 7;
		int fds[2];
	} sample = { 5, -9, { 3, -1 } };
	struct value argv = bytes_of(&list, "\2\0\0\0ls\1\0\2\0-\1\0\1\0\x10", 16);
	struct value cut = bytes_of(&record, &sample, 6);

	(void)state;
	shown_as(bytes_of(&record, &sample, sizeof(sample)), "{a: 5, b: -9, fds: [3, -1]}",
		 "{\"a\":5,\"b\":-9,\"fds\":[3,-1]}");
	cut.state = VALUE_CUT;
	shown_as(cut, "{a: 5, b: -9, ...}", "{\"a\":5,\"b\":-9}");
	shown_as(argv, "[\"ls\", \"-\"..., 0x10]", "[\"ls\",\"-\",null]");
	assert_true(value_is_cut(&argv));
}

static void addresses_and_signal_sets_are_decoded(void **state)
{
	static const struct shape address = { .kind = SHAPE_BYTES, .show = SHOW_SOCKADDR };
	static const struct shape sigset = { .kind = SHAPE_BYTES,
					     .show = SHOW_SIGSET,
					     .names = &signal_names };
	struct sockaddr_in in = { AF_INET, htons(80), { htonl(INADDR_LOOPBACK) }, {} };
	struct sockaddr_in6 in6 = { AF_INET6, htons(443), 0, IN6ADDR_LOOPBACK_INIT, 2 };
	struct sockaddr_un path = { AF_UNIX, "/run/x" }, abstract = { AF_UNIX, "\0a\0b" };
	struct sockaddr_nl netlink = { AF_NETLINK, 0, 7, 17 };
	uint64_t few = BIT(SIGINT - 1) | BIT(SIGTERM - 1), most = ~BIT(SIGKILL - 1);

	(void)state;
	shown_as(bytes_of(&address, &in, sizeof(in)), "{family: INET, addr: 127.0.0.1, port: 80}",
		 "{\"family\":\"INET\",\"addr\":\"127.0.0.1\",\"port\":80}");
	shown_as(bytes_of(&address, &in, 4), "{family: INET, data: \"\\x00P\"}",
		 "{\"family\":\"INET\",\"data\":\"\\u0000P\"}");
	shown_as(bytes_of(&address, &in6, sizeof(in6)),
		 "{family: INET6, addr: ::1, port: 443, scope_id: 2}",
		 "{\"family\":\"INET6\",\"addr\":\"::1\",\"port\":443,\"scope_id\":2}");
	shown_as(bytes_of(&address, &path, sizeof(path)), "{family: UNIX, path: \"/run/x\"}",
		 "{\"family\":\"UNIX\",\"path\":\"/run/x\"}");
	shown_as(bytes_of(&address, &abstract, 6), "{family: UNIX, abstract: \"@a\\x00b\"}",
		 "{\"family\":\"UNIX\",\"abstract\":\"@a\\u0000b\"}");
	shown_as(bytes_of(&address, &netlink, sizeof(netlink)),
		 "{family: NETLINK, pid: 7, groups: 0x11}",
		 "{\"family\":\"NETLINK\",\"pid\":7,\"groups\":\"0x11\"}");
	shown_as(bytes_of(&sigset, &few, 8), "[SIGINT SIGTERM]", "\"[SIGINT SIGTERM]\"");
	shown_as(bytes_of(&sigset, &most, 8), "~[SIGKILL]", "\"~[SIGKILL]\"");
}

static void traced_bytes_stay_text(void **state)
{
	static const char nasty[] =
		"a\n\"\033[2J\\ \xc3\xa9 \xc2\x9b \xe2\x80\xae\xe2\x80\xac \xe2\x82";

	(void)state;
	shown_as(
		bytes_of(&shape_string, nasty, strlen(nasty)),
		"\"a\\n\\\"\\x1b[2J\\\\ \xc3\xa9 \\xc2\\x9b \\xe2\\x80\\xae\\xe2\\x80\\xac \\xe2\\x82\"",
		"\"a\\n\\\"\\u001b[2J\\\\ \xc3\xa9 \\u009b \\u202e\\u202c \\\\xe2\\\\x82\"");
}

static void any_bytes_make_valid_json_and_one_line(void **state)
{
	uint64_t seed = 2;

	(void)state;
	for (int round = 0; round < 50000; round++) {
		size_t size = random_next(&seed) % 40, odds = 1 + random_next(&seed) % 20;
		char bytes[40];

		for (size_t i = 0; i < size; i++)
			bytes[i] = (char)(random_next(&seed) % odds ? 'a' + i : random_next(&seed));
		written.size = 0;
		escape_json(&written, bytes, size);

		json_t *read = json_loadb(written.bytes, written.size,
					  JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
		json_t *original = json_stringn(bytes, size);

		assert_non_null(read);
		assert_true(!original || json_equal(read, original));
		json_decref(read);
		json_decref(original);
		written.size = 0;
		escape_bare(&written, bytes, size);
		read = json_stringn(written.bytes, written.size);
		assert_non_null(read);
		json_decref(read);
		for (size_t i = 0; i < written.size; i++)
			assert_true((uint8_t)written.bytes[i] >= ' ' && written.bytes[i] != 0x7f);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(formats_print_what_printf_prints),
		cmocka_unit_test(numbers_match_printf_at_every_length),
		cmocka_unit_test(a_format_never_cuts_a_value),
		cmocka_unit_test(bad_formats_point_at_the_conversion),
		cmocka_unit_test(what_is_missing_says_so),
		cmocka_unit_test(integers_show_by_their_shape),
		cmocka_unit_test(structs_and_lists_show_their_parts),
		cmocka_unit_test(addresses_and_signal_sets_are_decoded),
		cmocka_unit_test(traced_bytes_stay_text),
		cmocka_unit_test(any_bytes_make_valid_json_and_one_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
