/*
 * The description of a run: whom it traces, its sources, its stages and its output. A front end
 * fills one in, where zero is the default of every member, and gives it to run_open().
 */
#pragma once

#include "run/output.h"
#include "stages/chain.h"
#include "tracer/tracer.h"

#define RUN_SOURCES_MAX 4

struct run_source;

/* What every source adds to its events. */
struct run_context {
	bool kernel_stack, user_stack;
	bool paths;	      /* of descriptors, and of where relative paths start */
	bool verbose;	      /* system calls bring what is costly and seldom wanted, as `envp` */
	bool plain_sockets;   /* their paths are socket:[INODE], without the two ends */
	bool registers;	      /* they have their arguments undecoded too */
	bool marks_killed;    /* those that their process's end interrupts are RECORD_KILLED */
	uint32_t string_size; /* the longest string or buffer that is read */
	uint32_t extras;      /* enum extra, besides those that the other members ask for */
	const struct context_set *set; /* of EXTRA_CONTEXTS */
	uint32_t origin;	       /* enum origin_part */
};

/* A front end's own stage, which comes after the usual ones and before the output. */
struct run_stage {
	/* Returns a sink that feeds `next`, and takes it over. */
	struct sink *(*make)(void *context, struct sink *next);
	void *context;
};

/* What its members point to must outlive the run. */
struct run_spec {
	struct tracee scope;
	const char *unit, *container; /* each stands for a cgroup */
	uint64_t duration;	      /* nanoseconds after which tracing ends */

	struct run_source *sources[RUN_SOURCES_MAX];
	struct run_context context;
	struct stack_options stacks; /* `wanted` follows from the context and the sources */
	size_t buffer_size;	     /* for each CPU */
	uint64_t read_interval;	     /* as in a tracer's options */
	struct overhead_options overhead;
	bool is_dry; /* the sources are prepared, and nothing is loaded */

	struct chain stages; /* `calls` is CHAIN_CALLS_BLOCKED_TOO, or follows from the sources */
	struct run_stage stage;

	/* Events go to `sink`, which stays the caller's, or without one to `output`. */
	struct sink *sink;
	struct output_settings output;
	struct output_options layout;

	const struct warnings *warnings;
};

static inline bool run_spec_records(const struct run_spec *spec)
{
	return !spec->sink && spec->output.format == FORMAT_CTF;
}

/* The context as a source asks the kernel side for it. */
uint32_t run_spec_extras(const struct run_spec *spec);
