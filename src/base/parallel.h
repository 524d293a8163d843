/* Does several jobs at once, each in a thread that lasts only as long as the call. */
#pragma once

#include <pthread.h>

#include "base/cleanup.h"
#include "base/error.h"

struct job {
	struct sonde_error *(*run)(void *context);
	void *context;
};

/* Returns when both have ended. `aside` gets a thread, which takes none of the caller's signals. */
struct sonde_error *parallel_run(struct job aside, struct job here);

/* The same for one or more jobs, which may take turns at what they share. */
struct sonde_error *parallel_run_all(const struct job *jobs, size_t count);

/*
 * Until the end of this block, no other job of the same parallel_run_all() is in such a block.
 * Outside one it does nothing.
 */
#define TAKE_TURN CLEANUP(turn_end) bool has_turn = turn_begin()
bool turn_begin(void);
void turn_end(const bool *has_turn);

/* Starts a thread that takes no signals, which are to end the caller's wait. Returns an errno. */
int thread_start(pthread_t *thread, void *(*body)(void *context), void *context);
