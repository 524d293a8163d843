/* The formats of probes: printf's, with %K, %U and %v. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Literal text, then one conversion. The last directive has none: `conversion` is 0. */
struct directive {
	const char *text;
	char conversion; /* one of "diuxXocspfFeEgGKUvr" */
	char style;	 /* the x of %rx or the h of %rh, or 0 */
	uint8_t length;	 /* in bytes, from hh h l ll z t j; 0 if none was given */
	bool left, zero, plus, space, alternate;
	int width, precision; /* -1 if not given */
	uint32_t start, size; /* of the conversion, in the format */
};

struct format {
	const struct directive *directives;
	uint32_t count;
};

/* An error's span points into `text`. */
struct sonde_error *format_parse(struct arena *arena, const char *text, struct format *format);
