/*
 * Explanations that wait for their calls. A log is read as it comes, but a stage may hold its call
 * back behind another thread's, and the thread may fail again meanwhile.
 */
#pragma once

#include "base/map.h"
#include "sources/why/explain.h"

/* A failed call, as far as it is known. Its end may be stamped late, and its start may be 0. */
struct failure {
	uint32_t tid;
	int error;
	uint64_t start, end;
};

/* Zeroed, it is empty. */
struct findings {
	struct map threads;
	struct finding *taken;
};

/* Gives an empty explanation, to be filled in. */
struct explanation *findings_add(struct findings *findings, struct failure logged);

/* NULL if the call's log was lost. What is given lasts until the next call. */
const struct explanation *findings_take(struct findings *findings, struct failure call);

void findings_free(struct findings *findings);
