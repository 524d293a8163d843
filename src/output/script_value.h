/* Shows one value of a script as bpftrace does, in text or in JSON. */
#pragma once

#include "output/printer.h"

void script_value_text(struct printer *printer, struct buffer *out, struct value value);
void script_value_json(struct printer *printer, struct buffer *out, struct value value);

/* JSON that loses nothing: integers of any size, and strings that are percent-encoded. */
void script_value_exact(struct printer *printer, struct buffer *out, struct value value);

/* One that a double cannot hold is a string, so that no reader rounds it. */
void script_number_json(struct buffer *out, __int128 number);

/* A map's key: what stands between the brackets, or a JSON string. */
void script_key_text(struct printer *printer, struct buffer *out, struct value key);
void script_key_json(struct printer *printer, struct buffer *out, struct value key);
