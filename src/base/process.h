/* Other processes, as /proc shows them. */
#pragma once

#include <stdbool.h>

/*
 * A thread that still has the process's memory and files; `pid` itself if it does, or if none does.
 * The first thread may exit before the others, and then its folder in /proc shows neither.
 */
int process_live_thread(int pid);

/* Whether the first thread has exited, and another goes on and is not just slower to end. */
bool process_outlives_first_thread(int pid);
