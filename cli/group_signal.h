/*
 * Tells whether a signal was sent to sonde's whole process group, and so has reached the command
 * already. The kernel does not say. So a child stands in the group with every signal blocked, and
 * is asked whether it has the same one pending. The kernel signals a group's newest member first.
 */
#pragma once

#include <stdbool.h>

/* Starts the child, and returns a socket to it or -1. It exits when the socket is closed. */
int group_signal_watch(void);

/* Whether the group got this signal since the last call. A signal handler may call it. */
bool group_signal_take(int socket, int number);
