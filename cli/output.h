/* `-o` and `--format`. */
#pragma once

#include "options.h"
#include "run/output.h"

/* For a struct output_settings. */
extern const struct option_row output_rows[];
/* The same, for a command that writes only text or JSON. */
extern const struct option_row plain_output_rows[];
