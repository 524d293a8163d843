/* What each fuzz target defines, for libFuzzer or for replay.c. */
#pragma once

#include <ftw.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Defines what takes the place of `name`, which meson.build must list. */
#define STAND_IN(result, name, ...)                                                                \
	typeof(name) stand_in_##name asm("__wrap_" #name);                                         \
	result stand_in_##name(__VA_ARGS__)

/* An error's text and caret are made from the input too. */
static inline void error_consume(struct sonde_error *error)
{
	AUTO_BUFFER struct buffer text = {};

	if (error)
		error_format(error, &text);
	error_free(error);
}

#define FOLDER_TEMPLATE "/dev/shm/sonde-fuzz-XXXXXX"

static inline int entry_remove(const char *path, const struct stat *status, int kind,
			       struct FTW *place)
{
	return remove(path);
}

static inline void folder_remove(const char *path)
{
	if (nftw(path, entry_remove, 8, FTW_DEPTH | FTW_PHYS))
		abort();
}
