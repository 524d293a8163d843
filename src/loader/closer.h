/*
 * Closes descriptors in the background.
 *
 * The last close() of a probe waits for grace periods, some 90 ms for each. A process that holds
 * nothing but those descriptors makes it, so that sonde can go on or exit at once.
 */
#pragma once

#include "base/macros.h"

/* A zeroed closer is empty. */
struct closer {
	struct closing *items;
	size_t count;
};

/* Takes the descriptor over. Never fails, so it is fit for clean-up after memory has run out. */
void closer_add(struct closer *closer, int fd);

/* The same for one that must stay open until the others are closed. */
void closer_add_last(struct closer *closer, int fd);

/* Lets go of them all. If no process can be made, it closes them here. */
void closer_flush(struct closer *closer);
