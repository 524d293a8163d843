/* Gives a CPU that began with a small ring its full one, as soon as it sends in earnest. */
#pragma once

#include "tracer/rings.h"

/* Comes once the rings are made. `epoll` gets each new ring. Sets the rings' table. */
struct sonde_error *growth_start(struct rings *rings, int epoll);

/* Adds the new rings to the list. Programs write to none before this can see it. */
void growth_adopt(struct rings *rings);

/* Ends the threads, and frees the table and the rings that were not adopted. */
void growth_stop(struct rings *rings);
