/* Compiles the literal of a string test into an automaton. */
#pragma once

#include "bpf/pattern.h"
#include "compiler/parse/lexer.h"

enum pattern_kind {
	PATTERN_EXACT,
	PATTERN_PREFIX,
	PATTERN_GLOB,
	PATTERN_BYTES, /* "{0x6c, 0x00}" */
};

/* `needed` becomes the number of bytes that always decide the test. */
struct sonde_error *pattern_compile(enum pattern_kind kind, const struct token *literal,
				    struct pattern *pattern, uint32_t *needed);
