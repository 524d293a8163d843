/* `-o` and `--format`. */
#pragma once

#include "options.h"
#include "run/output.h"

/* For a struct output_settings. */
extern const struct option_row output_rows[];
