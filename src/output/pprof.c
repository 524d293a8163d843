/* A profile in pprof's format: the protocol buffer of its profile.proto, in a gzip stream. */
#define ZLIB_CONST
#include <limits.h>
#include <zlib.h>

#include "output/profile.h"

#define WIRE_VARINT 0
#define WIRE_BYTES 2

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8
#define GZIP_STEP 65536

/* The numbers of the fields, message by message. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_COMMENT = 13,

	TYPE_NAME = 1,
	TYPE_UNIT,

	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL,

	LABEL_KEY = 1,
	LABEL_TEXT,

	MAPPING_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_HAS_FUNCTIONS = 7,

	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_LINE = 4,

	LINE_FUNCTION = 1,
	LINE_NUMBER,

	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_FILE = 4,
};

struct pprof {
	struct buffer whole, message, part;
	struct map strings, mappings; /* to their numbers */
};

static void varint_put(struct buffer *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		buffer_add_char(out, (char)(number | 0x80));
	buffer_add_char(out, (char)number);
}

static void number_put(struct buffer *out, unsigned field, uint64_t number)
{
	varint_put(out, field << 3 | WIRE_VARINT);
	varint_put(out, number);
}

static void bytes_put(struct buffer *out, unsigned field, const char *bytes, size_t size)
{
	varint_put(out, field << 3 | WIRE_BYTES);
	varint_put(out, size);
	buffer_add(out, bytes, size);
}

/* Empties `message`. */
static void message_put(struct buffer *out, unsigned field, struct buffer *message)
{
	bytes_put(out, field, message->bytes, message->size);
	message->size = 0;
}

/* A string is an index into a table, whose first entry is empty. `text` must last. */
static void string_put(struct pprof *pprof, struct buffer *out, unsigned field, const char *text)
{
	size_t index = (size_t)map_get_string(&pprof->strings, text);

	if (!index) {
		index = pprof->strings.count + 1;
		map_put_string(&pprof->strings, text, (void *)index);
		bytes_put(&pprof->whole, PROFILE_STRING, text, strlen(text));
	}
	number_put(out, field, index);
}

static void type_write(struct pprof *pprof, const char *name, const char *unit)
{
	string_put(pprof, &pprof->message, TYPE_NAME, name);
	string_put(pprof, &pprof->message, TYPE_UNIT, unit);
	message_put(&pprof->whole, PROFILE_SAMPLE_TYPE, &pprof->message);
}

/* The last type is the one that pprof shows first. */
static void types_write(struct pprof *pprof, const struct profile *profile)
{
	const struct profile_sums *sums = &profile->sums;

	type_write(pprof, "samples", "count");
	if (!profile->is_timed && sums->events)
		type_write(pprof, "weight", "count");
	else if (sums->weight == sums->by_state[SAMPLE_RUNNING])
		type_write(pprof, "cpu", "microseconds");
	else
		type_write(pprof,
			   sums->weight == sums->by_state[SAMPLE_ASLEEP] ? "off-cpu" : "wall",
			   "microseconds");
}

/* A mapping that says it has functions keeps pprof from looking for the file. */
static size_t mapping_write(struct pprof *pprof, const char *module)
{
	size_t id = (size_t)map_get_string(&pprof->mappings, module);

	if (id)
		return id;
	id = pprof->mappings.count + 1;
	map_put_string(&pprof->mappings, module, (void *)id);
	number_put(&pprof->message, MAPPING_ID, id);
	string_put(pprof, &pprof->message, MAPPING_FILE, module);
	number_put(&pprof->message, MAPPING_HAS_FUNCTIONS, true);
	message_put(&pprof->whole, PROFILE_MAPPING, &pprof->message);
	return id;
}

/* pprof takes the first mapping for the program. */
static void program_write(struct pprof *pprof, const struct profile *profile)
{
	const char *program = NULL;
	__int128 heaviest = 0;

	vector_for_each(item, &profile->stacks) {
		const struct profile_stack *stack = *item;

		for (uint32_t i = 0; i < stack->own && stack->weight > heaviest; i++) {
			if (function_is_of_program(stack->frames[i])) {
				program = stack->frames[i]->module;
				heaviest = stack->weight;
			}
		}
	}
	if (program)
		mapping_write(pprof, program);
}

static void function_write(struct pprof *pprof, const struct profile_function *function)
{
	size_t mapping = *function->module ? mapping_write(pprof, function->module) : 0;
	uint64_t id = function->index + 1;

	number_put(&pprof->message, FUNCTION_ID, id);
	string_put(pprof, &pprof->message, FUNCTION_NAME, function->name);
	if (function->file)
		string_put(pprof, &pprof->message, FUNCTION_FILE, function->file);
	message_put(&pprof->whole, PROFILE_FUNCTION, &pprof->message);

	number_put(&pprof->message, LOCATION_ID, id);
	number_put(&pprof->message, LOCATION_MAPPING, mapping);
	number_put(&pprof->part, LINE_FUNCTION, id);
	number_put(&pprof->part, LINE_NUMBER, function->line);
	message_put(&pprof->message, LOCATION_LINE, &pprof->part);
	message_put(&pprof->whole, PROFILE_LOCATION, &pprof->message);
}

static void label_write(struct pprof *pprof, const char *key, const char *text)
{
	string_put(pprof, &pprof->part, LABEL_KEY, key);
	string_put(pprof, &pprof->part, LABEL_TEXT, text);
	message_put(&pprof->message, SAMPLE_LABEL, &pprof->part);
}

static void stack_write(struct pprof *pprof, const struct profile_stack *stack)
{
	for (uint32_t i = stack->count; i--;)
		varint_put(&pprof->part, stack->frames[i]->index + 1);
	message_put(&pprof->message, SAMPLE_LOCATIONS, &pprof->part);
	varint_put(&pprof->part, stack->events);
	varint_put(&pprof->part, MIN(stack->weight, INT64_MAX));
	message_put(&pprof->message, SAMPLE_VALUES, &pprof->part);
	if (stack->state)
		label_write(pprof, "state", sample_schemas[stack->state].name);
	message_put(&pprof->whole, PROFILE_SAMPLE, &pprof->message);
}

static void gzip_write(struct buffer *out, const struct buffer *plain)
{
	CLEANUP(deflateEnd) z_stream stream = {};
	size_t done = 0;

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			 GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		memory_exhausted();
	for (int result = Z_OK; result == Z_OK; done = stream.total_in) {
		size_t left = plain->size - done;

		stream.next_in = (const Bytef *)plain->bytes + done;
		stream.avail_in = MIN(left, UINT_MAX);
		stream.next_out = (Bytef *)buffer_reserve(out, GZIP_STEP);
		stream.avail_out = GZIP_STEP;
		result = deflate(&stream, left <= UINT_MAX ? Z_FINISH : Z_NO_FLUSH);
		out->size += GZIP_STEP - stream.avail_out;
	}
}

static void pprof_free(struct pprof *pprof)
{
	buffer_free(&pprof->whole);
	buffer_free(&pprof->message);
	buffer_free(&pprof->part);
	map_free(&pprof->strings);
	map_free(&pprof->mappings);
}

void profile_pprof(const struct profile *profile, struct buffer *out)
{
	CLEANUP(pprof_free) struct pprof pprof = {};
	AUTO_BUFFER struct buffer comment = {};

	bytes_put(&pprof.whole, PROFILE_STRING, "", 0);
	types_write(&pprof, profile);
	program_write(&pprof, profile);
	vector_for_each(function, &profile->functions)
		function_write(&pprof, *function);
	vector_for_each(stack, &profile->stacks)
		stack_write(&pprof, *stack);
	number_put(&pprof.whole, PROFILE_TIME, profile->sums.start);
	number_put(&pprof.whole, PROFILE_DURATION, profile->sums.duration);
	profile_describe(profile, &profile->sums, &comment);
	string_put(&pprof, &pprof.whole, PROFILE_COMMENT, buffer_string(&comment));
	gzip_write(out, &pprof.whole);
}
