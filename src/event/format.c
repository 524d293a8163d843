/* Parses the formats of probes. */
#include "event/format.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/text.h"
#include "base/vector.h"

#define WIDTH_MAX 4096

static const struct {
	const char *text;
	uint8_t bytes;
} lengths[] = {
	{ "hh", 1 }, { "h", 2 }, { "ll", 8 }, { "l", 8 },
	{ "z", 8 },  { "t", 8 }, { "j", 8 },  { "L", 8 },
};

/* Stops growing once it is past the limit. */
static int number_parse(const char **at)
{
	int number = 0;

	for (; isdigit((unsigned char)**at); ++*at)
		number = MIN(number * 10 + **at - '0', WIDTH_MAX + 1);
	return number;
}

/* conversion = "%" { flag } [ width ] [ "." precision ] [ length ] letter */
static struct sonde_error *conversion_parse(const char *text, const char **cursor,
					    struct directive *directive)
{
	const char *start = *cursor, *at = start + 1;

	for (; *at && strchr("-0+ #", *at); at++) {
		directive->left |= *at == '-';
		directive->zero |= *at == '0';
		directive->plus |= *at == '+';
		directive->space |= *at == ' ';
		directive->alternate |= *at == '#';
	}
	if (isdigit((unsigned char)*at))
		directive->width = number_parse(&at);
	if (*at == '.') {
		at++;
		directive->precision = number_parse(&at);
	}
	for (size_t i = 0; i < ARRAY_SIZE(lengths) && !directive->length; i++) {
		if (starts_with(at, lengths[i].text)) {
			directive->length = lengths[i].bytes;
			at += strlen(lengths[i].text);
		}
	}

	struct span span = { text, start - text, at - start + !!*at };

	if (!*at)
		return error_at(span,
				"the format ends inside a conversion; a percent sign is %%%%");
	if (*at == '*')
		return error_at(span, "a width or precision must be a number, not '*'");
	if (!strchr("diuxXocspfFeEgGKUvr", *at))
		return error_at(span, "unknown conversion; use one of %%d %%u %%x %%o %%c %%s %%p "
				      "%%f %%e %%g %%K %%U %%v, or %%%% for a percent sign");
	if (directive->width > WIDTH_MAX || directive->precision > WIDTH_MAX)
		return error_at(span, "a width or precision can be at most %d", WIDTH_MAX);
	directive->conversion = *at;
	if (*at == 'r' && (at[1] == 'x' || at[1] == 'h' || at[1] == 'w')) {
		directive->style = *++at;
		span.length++;
	}
	directive->start = span.start;
	directive->size = span.length;
	*cursor = at + 1;
	return NULL;
}

struct sonde_error *format_parse(struct arena *arena, const char *text, struct format *format)
{
	AUTO_VECTOR VECTOR(struct directive) directives = {};
	AUTO_BUFFER struct buffer literal = {};
	const char *at = text;

	do {
		struct directive directive = { .width = -1, .precision = -1 };

		for (literal.size = 0; *at && (*at != '%' || at[1] == '%'); at += 1 + (*at == '%'))
			buffer_add_char(&literal, *at);
		directive.text = arena_strdup(arena, buffer_string(&literal));
		if (*at)
			TRY(conversion_parse(text, &at, &directive));
		vector_push(&directives, directive);
	} while (vector_last(&directives)->conversion);
	*format = (struct format){ vector_keep(&directives, arena), directives.count };
	return NULL;
}
