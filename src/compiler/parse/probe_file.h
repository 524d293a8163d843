/* Splits a file into the texts of its probes. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#define PROBE_FILE_SIZE_MAX ((size_t)1 << 20)

struct probe_text {
	const char *text;
	uint32_t line; /* where it starts */
};

typedef VECTOR(struct probe_text) probe_text_vector;

/*
 * A probe is a line, and the lines that plainly go on with it: those indented further, and those
 * after an open parenthesis, a comma, an operator or a backslash. A `#` that starts a word starts
 * a comment.
 */
struct sonde_error *probe_file_split(struct arena *arena, const char *bytes, size_t size,
				     probe_text_vector *probes);

/* The file's line of a place in the probe, or with no place its first. */
uint32_t probe_text_line(const struct probe_text *probe, struct span place);

/* Whether a word cannot start a probe, and so is a piece of the one before it. */
bool is_probe_fragment(const char *word);
