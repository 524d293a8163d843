/* The types and integer macros of a user's own headers, as the system's C compiler sees them. */
#pragma once

#include "sites/finder.h"

/* Makes the headers of the finder's options visible at `count` sites, before their own names. */
struct sonde_error *headers_apply(struct finder *finder, struct site **sites, size_t count);
void headers_free(struct headers *headers);
