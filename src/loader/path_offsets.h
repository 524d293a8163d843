/* What the walk of bpf/path.h needs to know about the running kernel. */
#pragma once

#include "types/btf_peek.h"

/* Makes the data for the binding "path_offsets". The caller closes the descriptor. */
struct sonde_error *path_offsets_new(struct btf_peek *peek, int *fd);
