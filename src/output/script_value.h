/* Shows one value of a script in bpftrace's notation. */
#pragma once

#include "output/printer.h"

void script_value_text(struct printer *printer, struct buffer *out, struct value value);
