/* The events of a profile: what they are called, and how a sink knows them, live or recorded. */
#pragma once

#include "event/schema.h"

enum sample_kind {
	SAMPLE_NONE, /* any other event */
	SAMPLE_RUNNING,
	SAMPLE_ASLEEP,
	SAMPLE_RUNNABLE,
	SAMPLE_WAKEUP, /* weighs nothing: the stacks of the thread that ended a sampled sleep */
	SAMPLE_KINDS
};

/* Microseconds that the sample stands for. */
#define SAMPLE_WEIGHT "weight_us"

/* A number that a sleep shares with the earlier SAMPLE_WAKEUP that ended it. */
#define SAMPLE_WAKEUP_ID "wakeup"

/* The last two fields of each are the kernel's stack and the user's. */
extern const struct schema sample_schemas[SAMPLE_KINDS];

enum sample_kind schema_sample_kind(const struct schema *schema);
