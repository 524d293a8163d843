/* Compiles the literal of a string test into an automaton. */
#include "compiler/check/pattern.h"

#include <limits.h>
#include <string.h>

static void state_set(struct pattern_state *state, uint32_t bit)
{
	if (bit <= PATTERN_LENGTH_MAX)
		state->words[bit / 64] |= BIT(bit % 64);
}

/* A class such as [a-z] or [!/], from after its bracket. Returns where it ends, or NULL. */
static const uint8_t *class_read(const uint8_t *at, const uint8_t *end, bool takes[256])
{
	bool negated = at < end && (*at == '!' || *at == '^');
	const uint8_t *first = at += negated;

	while (at < end && (*at != ']' || at == first)) {
		bool is_range = end - at > 2 && at[1] == '-' && at[2] != ']';

		for (unsigned byte = at[0]; byte <= at[is_range ? 2 : 0]; byte++)
			takes[byte] = true;
		at += is_range ? 3 : 1;
	}
	for (unsigned byte = 0; byte < 256; byte++)
		takes[byte] ^= negated;
	return at < end ? at + 1 : NULL;
}

static struct sonde_error *glob_compile(const struct token *literal, struct pattern *pattern,
					uint32_t *length, bool *is_open)
{
	const uint8_t *at = (const uint8_t *)literal->text, *end = at + literal->size;

	while (at < end) {
		bool takes[256] = {};
		uint8_t byte = *at++;

		if (byte == '*') {
			state_set(&pattern->stars, *length);
			*is_open |= at < end;
			continue;
		}
		if (byte == '?')
			memset(takes, true, sizeof(takes));
		else if (byte == '[')
			at = class_read(at, end, takes);
		else
			takes[byte == '\\' && at < end ? *at++ : byte] = true;
		if (!at)
			return error_at(literal->span, "a '[' in this pattern is never closed");
		++*length;
		for (unsigned i = 0; i < 256; i++) {
			if (takes[i])
				state_set(&pattern->accepts[i], *length);
		}
	}
	return NULL;
}

static struct sonde_error *bytes_compile(const struct token *literal, struct pattern *pattern,
					 uint32_t *length)
{
	const char *at = literal->text + strspn(literal->text, "{ \t");

	do {
		char *end;
		long byte = strtol(at, &end, 0);

		if (end == at || byte < SCHAR_MIN || byte > UCHAR_MAX)
			return error_at(
				literal->span,
				"with -B, STRCMP takes a list of bytes such as \"{0x6c, 0x00}\"");
		state_set(&pattern->accepts[(uint8_t)byte], ++*length);
		at = end + strspn(end, ",} \t");
	} while (*at);
	return NULL;
}

struct sonde_error *pattern_compile(enum pattern_kind kind, const struct token *literal,
				    struct pattern *pattern, uint32_t *needed)
{
	uint32_t length = 0;
	bool is_open = false;

	memset(pattern, 0, sizeof(*pattern));
	if (kind == PATTERN_GLOB) {
		TRY(glob_compile(literal, pattern, &length, &is_open));
	} else if (kind == PATTERN_BYTES) {
		TRY(bytes_compile(literal, pattern, &length));
	} else {
		for (; length < literal->size; length++)
			state_set(&pattern->accepts[(uint8_t)literal->text[length]], length + 1);
	}
	if (length > PATTERN_LENGTH_MAX)
		return error_at(literal->span, "a string test takes at most %d characters",
				PATTERN_LENGTH_MAX);
	if (kind == PATTERN_PREFIX || kind == PATTERN_BYTES)
		state_set(&pattern->stars, length);
	state_set(&pattern->end, length);
	*needed = is_open ? PATH_MAX : length;
	return NULL;
}
