/* Names the addresses of the running system, and finishes the stacks that programs capture. */
#pragma once

#include "event/sink.h"

struct live_namer_options {
	bool frame_pointers; /* user stacks arrive as addresses, not as copies */
	uint32_t max_depth;
	const struct notes *notes;
};

/* Costs nothing until it is asked for a name or told to follow processes. */
struct live_namer;

struct live_namer *live_namer_new(const struct live_namer_options *options);
void live_namer_free(struct live_namer *live);
struct namer *live_namer_base(struct live_namer *live);

/* The file's symbols serve any mapped file of the same build id. */
struct sonde_error *live_namer_add_symbols(struct live_namer *live, const char *path);

/* Whose user addresses to name. Each includes descendants from now on. */
struct sonde_error *live_namer_follow_command(struct live_namer *live); /* before it is forked */
struct sonde_error *live_namer_follow_process(struct live_namer *live, int pid);
struct sonde_error *live_namer_follow_everyone(struct live_namer *live);

/* Every event before `time` has been delivered. Must come often while processes are followed. */
void live_namer_tick(struct live_namer *live, uint64_t time);

/*
 * For a record with RECORD_RAW_STACK: a copy, valid until the next call, whose user stack is
 * unwound and whose kernel stack has none of the tracer's own frames.
 */
const struct record *live_namer_finish_stacks(struct live_namer *live, const struct schema *schema,
					      const struct record *record);
