/* Names the addresses of the running system, and finishes the stacks that programs capture. */
#pragma once

#include "base/process.h"
#include "event/sink.h"

struct line_reader;
struct stack_page;

struct live_symbolizer_options {
	bool frame_pointers; /* user stacks arrive as addresses, not as copies */
	uint32_t max_depth;
	uint32_t cpu_count;		       /* with those that may yet come online */
	const struct line_reader *line_reader; /* NULL to read no DWARF */
	const char *vmlinux;		       /* the kernel's debug file, or NULL to look for it */
	const struct warnings *warnings;
};

/* Costs nothing until it is asked for a name or told to follow processes. */
struct live_symbolizer;

struct live_symbolizer *live_symbolizer_new(const struct live_symbolizer_options *options);
void live_symbolizer_free(struct live_symbolizer *live);
struct symbolizer *live_symbolizer_base(struct live_symbolizer *live);

/* Before any address is named: spares the reading of DWARF, or leaves names as files have them. */
void live_symbolizer_omit_lines(struct live_symbolizer *live);
void live_symbolizer_keep_mangling(struct live_symbolizer *live);

/* The file's symbols serve any mapped file of the same build id. */
struct sonde_error *live_symbolizer_add_symbols(struct live_symbolizer *live, const char *path);

/* Whose user addresses to name. Each includes descendants from now on. */
struct sonde_error *
live_symbolizer_follow_command(struct live_symbolizer *live); /* before it is forked */
struct sonde_error *live_symbolizer_follow_process(struct live_symbolizer *live, int pid);
struct sonde_error *live_symbolizer_follow_everyone(struct live_symbolizer *live);

/* Appends the CPUs that have come online, and on which changes were missed until now. */
struct sonde_error *live_symbolizer_follow_cpus(struct live_symbolizer *live, id_vector *arrived);

/* Every event before `time` has been delivered. Must come often while processes are followed. */
void live_symbolizer_tick(struct live_symbolizer *live, uint64_t time);

/* After the last lookup: gives the warnings that were still held back. */
void live_symbolizer_finish(struct live_symbolizer *live);

/* A further page of the copied stack that has its serial, in a record that is still to come. */
void live_symbolizer_add_page(struct live_symbolizer *live, const struct stack_page *page);

/*
 * For a record with RECORD_RAW_STACK: a copy, valid until the next call, whose user stack is
 * unwound and whose kernel stack has none of the tracer's own frames.
 */
const struct record *live_symbolizer_finish_stacks(struct live_symbolizer *live,
						   const struct schema *schema,
						   const struct record *record);

struct stack_reader;

/* Until it is set to NULL again, what a copied stack lacks is asked of the reader. */
void live_symbolizer_set_reader(struct live_symbolizer *live, const struct stack_reader *reader);
