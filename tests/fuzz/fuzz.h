/* What each fuzz target defines, for libFuzzer or for replay.c. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* An error's text and caret are made from the input too. */
static inline void error_consume(struct sonde_error *error)
{
	AUTO_BUFFER struct buffer text = {};

	if (error)
		error_format(error, &text);
	error_free(error);
}
