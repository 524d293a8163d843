/* Runs programs that iterate over tasks, or over their descriptors. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Makes a link to one thread, or to all if `tid` is 0. */
struct sonde_error *iterator_attach(int program, uint32_t tid, int *link);

/* Iterates once, and appends what the program wrote. */
struct sonde_error *iterator_run(int link, struct buffer *out);
