/* Appends numbers and ready-made text to a buffer, without printf. */
#include "output/put.h"

#define DIGITS_MAX 24

#define TEN(tens)                                                                                  \
	tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"
static const char pairs[] =
	TEN("0") TEN("1") TEN("2") TEN("3") TEN("4") TEN("5") TEN("6") TEN("7") TEN("8") TEN("9");

static const uint64_t powers[] = {
	1e0,  1e1,  1e2,  1e3,	1e4,  1e5,  1e6,  1e7,	1e8,  1e9,
	1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
};

struct snippet snippet_take(struct arena *arena, struct buffer *text)
{
	struct snippet snippet = { .size = text->size };

	buffer_fill(text, '\0', SNIPPET_STRIDE);
	snippet.bytes = arena_copy(arena, text->bytes, text->size);
	text->size = 0;
	return snippet;
}

static inline unsigned digits_count(uint64_t number)
{
	/* 1233 / 4096 is log10(2), so this is right or one too few. */
	unsigned count = (64 - __builtin_clzll(number | 1)) * 1233 >> 12;

	return count + ((number | 1) >= powers[count]);
}

/* Writes the last `count` digits so that they end at `end`, and returns the others. */
static inline uint64_t digits_write(char *end, uint64_t number, unsigned count)
{
	for (; count >= 2; count -= 2, number /= 100)
		memcpy(end -= 2, pairs + number % 100 * 2, 2);
	if (!count)
		return number;
	end[-1] = (char)('0' + number % 10);
	return number / 10;
}

void put_digits(struct buffer *out, uint64_t number, unsigned width)
{
	char *at = buffer_reserve(out, width);

	out->size += width;
	digits_write(at + width, number, width);
}

void put_unsigned(struct buffer *out, uint64_t number)
{
	if (number < 10)
		buffer_add_char(out, (char)('0' + number));
	else
		put_digits(out, number, digits_count(number));
}

void put_wide_unsigned(struct buffer *out, unsigned __int128 number)
{
	const uint64_t ten_to_19 = 10000000000000000000U;

	if (number <= UINT64_MAX)
		return put_unsigned(out, number);
	put_wide_unsigned(out, number / ten_to_19);
	put_digits(out, number % ten_to_19, 19);
}

void put_wide(struct buffer *out, __int128 number)
{
	buffer_fill(out, '-', number < 0);
	put_wide_unsigned(out, number < 0 ? -(unsigned __int128)number : (unsigned __int128)number);
}

void put_fixed(struct buffer *out, int64_t number, unsigned width, unsigned decimals)
{
	uint64_t magnitude = number < 0 ? -(uint64_t)number : (uint64_t)number;
	unsigned whole = MAX(digits_count(magnitude), decimals + 1) - decimals;
	unsigned size = MIN(MAX((number < 0) + whole + 1 + decimals, width), DIGITS_MAX);
	char *at = buffer_reserve(out, DIGITS_MAX), *point = at + size - decimals - 1;

	out->size += size;
	memset(at, ' ', DIGITS_MAX);
	digits_write(point, digits_write(at + size, magnitude, decimals), whole);
	*point = '.';
	if (number < 0)
		*(point - whole - 1) = '-';
}

void put_radix(struct buffer *out, uint64_t number, unsigned bits_per_digit, bool upper)
{
	const char *digits = upper ? "0123456789ABCDEF" : "0123456789abcdef";
	unsigned count = (63 - __builtin_clzll(number | 1)) / bits_per_digit + 1;
	char *at = buffer_reserve(out, count);

	out->size += count;
	for (; count; number >>= bits_per_digit)
		at[--count] = digits[number & (BIT(bits_per_digit) - 1)];
}

void put_duration(struct buffer *out, uint64_t nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	unsigned unit = MIN((digits_count(nanoseconds) - 1) / 3, ARRAY_SIZE(units) - 1);

	if (unit) {
		put_fixed(out, (int64_t)(nanoseconds / powers[(size_t)(unit - 1) * 3]), 0, 3);
		while (out->bytes[out->size - 1] == '0')
			out->size--;
		out->size -= out->bytes[out->size - 1] == '.';
	} else {
		put_unsigned(out, nanoseconds);
	}
	buffer_add_string(out, units[unit]);
}

void put_insert(struct buffer *out, size_t offset, char byte, size_t count)
{
	buffer_reserve(out, count);
	memmove(out->bytes + offset + count, out->bytes + offset, out->size - offset);
	memset(out->bytes + offset, byte, count);
	out->size += count;
}

void put_column_end(struct buffer *out, size_t start, size_t width)
{
	size_t used = put_characters(out, start);

	buffer_fill(out, ' ', 1 + width - MIN(used, width));
}
