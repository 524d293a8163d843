/* `-o` and `--format`. */
#pragma once

#include "options.h"
#include "run/output.h"

/* For a struct output_settings. */
extern const struct option_row output_rows[];
/* The same, for a command that writes only text or JSON. */
extern const struct option_row plain_output_rows[];
/* And for one that writes any format but a recording. */
extern const struct option_row file_output_rows[];
