/* The key "bytes" of a JSON object, which gives back the bytes that are not UTF-8. */
#pragma once

#include "output/printer.h"

/* ,"bytes":{...} with those parts of the printer's event or row that hold such a byte. */
void json_bytes(struct printer *printer, struct buffer *out, const struct view *view);
