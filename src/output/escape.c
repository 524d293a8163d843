/* Makes untrusted bytes safe to show. */
#include "output/escape.h"

/* The most that one byte grows to: \u001b. */
#define GROWTH 6

enum dialect {
	DIALECT_BARE,
	DIALECT_QUOTED,
	DIALECT_JSON
};

#define EACH(byte) (0x0101010101010101ULL * (byte))

/* Whether all eight bytes are printable ASCII, and neither a quote nor a backslash. */
static inline bool word_is_plain(uint64_t word)
{
	uint64_t quotes = word ^ EACH('"'), backslashes = word ^ EACH('\\');

	return !((word | (word - EACH(' ')) | (word + EACH(1)) | (quotes - EACH(1)) |
		  (backslashes - EACH(1))) &
		 EACH(0x80));
}

/* The length of the character at `at`, or 0 if it is not well-formed. */
static unsigned utf8_decode(const uint8_t *at, size_t left, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	unsigned length = *at < 0x80 ? 1 : *at < 0xc0 ? 0 : *at < 0xe0 ? 2 : *at < 0xf0 ? 3 : 4;

	if (!length || length > left || *at > 0xf4)
		return 0;
	*code = length == 1 ? *at : *at & (0x7f >> length);
	for (unsigned i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (at[i] & 0x3f);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff))
		return 0;
	return length;
}

/* C0, DEL and C1; the line separators; and the marks that change the direction of text. */
static bool is_control(uint32_t code)
{
	return code < ' ' || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static char *hex_write(char *to, const char *prefix, uint32_t number, unsigned digits)
{
	to = stpcpy(to, prefix);
	while (digits--)
		*to++ = "0123456789abcdef"[number >> digits * 4 & 0xf];
	return to;
}

/* Writes the one character or stray byte at `*from`, and steps over it. */
static char *character_escape(char *to, const uint8_t **from, size_t left, enum dialect dialect,
			      bool *has_stray)
{
	static const char letters[128] = {
		['\n'] = 'n', ['\t'] = 't', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'
	};
	const uint8_t *at = *from;
	uint32_t code;
	unsigned length = utf8_decode(at, left, &code);

	*from += length ?: 1;
	*has_stray |= !length;
	if (!length)
		return hex_write(to, dialect == DIALECT_JSON ? "\\\\x" : "\\x", *at, 2);
	if (length == 1 && letters[code] && (code < ' ' || dialect != DIALECT_BARE)) {
		*to++ = '\\';
		*to++ = letters[code];
		return to;
	}
	if (!is_control(code))
		return mempcpy(to, at, length);
	if (dialect == DIALECT_JSON)
		return hex_write(to, "\\u", code, 4);
	for (unsigned i = 0; i < length; i++)
		to = hex_write(to, "\\x", at[i], 2);
	return to;
}

static inline __attribute__((always_inline)) bool escape(struct buffer *out, const uint8_t *from,
							 size_t size, enum dialect dialect)
{
	char *to = buffer_reserve(out, size * GROWTH + 2);
	const uint8_t *end = size ? from + size : from;
	bool has_stray = false;
	uint64_t word;

	if (dialect != DIALECT_BARE)
		*to++ = '"';
	/* Nearly all text is plain, and goes a word at a time; the last word may overlap. */
	for (size_t done = 0; size >= sizeof(word) && from < end;) {
		size_t step = MIN(size - done, sizeof(word));

		memcpy(&word, from + step - sizeof(word), sizeof(word));
		if (!word_is_plain(word))
			break;
		memcpy(to + step - sizeof(word), &word, sizeof(word));
		from += step;
		to += step;
		done += step;
	}
	while (from < end) {
		if (*from >= ' ' && *from < 0x7f && *from != '"' && *from != '\\')
			*to++ = (char)*from++;
		else
			to = character_escape(to, &from, end - from, dialect, &has_stray);
	}
	if (dialect != DIALECT_BARE)
		*to++ = '"';
	out->size = to - out->bytes;
	return has_stray;
}

bool escape_bare(struct buffer *out, const void *bytes, size_t size)
{
	return escape(out, bytes, size, DIALECT_BARE);
}

void escape_quoted(struct buffer *out, const void *bytes, size_t size)
{
	escape(out, bytes, size, DIALECT_QUOTED);
}

bool escape_json(struct buffer *out, const void *bytes, size_t size)
{
	return escape(out, bytes, size, DIALECT_JSON);
}

bool escape_percent(struct buffer *out, const void *bytes, size_t size)
{
	char *to = buffer_reserve(out, size * strlen("%ff") + 2);
	const uint8_t *from = bytes;
	bool has_stray = false;
	uint32_t code;

	*to++ = '"';
	for (size_t i = 0, next_character = 0; i < size; i++) {
		if (i == next_character) {
			unsigned length = utf8_decode(from + i, size - i, &code);

			has_stray |= !length;
			next_character += length ?: 1;
		}
		/* Some decoders of URLs take a plus for a space. */
		if (from[i] < ' ' || from[i] >= 0x7f || strchr("%+\"\\", from[i]))
			to = hex_write(to, "%", from[i], 2);
		else
			*to++ = (char)from[i];
	}
	*to++ = '"';
	out->size = to - out->bytes;
	return has_stray;
}
