/* Takes a socket address apart, so that every output shows it as it shows any struct. */
#pragma once

#include "event/value.h"

struct sockaddr_parts {
	uint8_t items[192];
	uint32_t size;
};

/* Turns a SHOW_SOCKADDR into a SHAPE_GROUP whose data lies in `parts`. */
struct value sockaddr_decode(struct value value, struct sockaddr_parts *parts);
