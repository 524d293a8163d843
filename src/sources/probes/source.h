/* A probe while it runs: its maps, programs and links. For the files of this folder. */
#pragma once

#include "base/map.h"
#include "compiler/codegen/codegen.h"
#include "loader/attach.h"
#include "loader/maps.h"
#include "loader/program.h"
#include "sites/callers.h"
#include "sources/probes/probes.h"
#include "sources/syscalls/syscalls.h"
#include "tracer/sampler.h"

/* Calls under way. Past this the oldest are forgotten, as are those whose thread has died. */
#define ENTRIES_MAX 32768

/* What a probe's routines declare `extern`. */
enum probe_map {
	MAP_CONFIG,
	MAP_CONSTANTS,
	MAP_SCRATCH,
	MAP_PAGING_SCRATCH,
	MAP_ENTRIES,
	MAP_POINTER_JUMPS,
	MAP_RETURN_PLACES,
	MAP_TABLE,
	MAP_TABLE_SPILL,
	MAP_BUCKET_RUNS,
	MAP_PATH_OFFSETS,
	MAP_CALL_TAGS,
	MAP_CALL_ENTRIES,
	MAP_SLOT_USES,
	MAP_COUNT
};

/* What the probes that one program serves have in common. Most probes are a family of one. */
struct probe_family {
	uint32_t size, joined, references;
	struct shared_data states;
	int maps[MAP_COUNT];
	int program; /* of a larger family, once loaded; it belongs to the first member */
};

/* The program at the exits of a function that has a pointer jump. */
struct return_program {
	const struct probe_event *event;
	int fd;
	bool is_multi;

	/* For new_callers.c. */
	caller_vector callers;
	size_t searched_callers;
	struct map searched_files;
};

struct probe_source {
	struct source source;
	const struct probe *probe;
	struct tracer *tracer;
	struct attach_options options;
	struct probe_config config;
	struct probe_family *family;
	uint32_t member; /* its number there */
	volatile struct probe_state *state;
	VECTOR(int) programs, deferred_programs;
	struct links links, return_links;
	VECTOR(struct sampler) samplers;
	VECTOR(struct return_program) return_programs;
	VECTOR(struct caller_probes *) caller_probes;
	size_t seen_callers;
	uint64_t return_places_seen;
	uint64_t kernel_missed, returns_missed; /* as they stood when the links were closed */
	uint64_t abandoned;			/* entries whose threads ended without a return */
	size_t closed_namesakes;		/* kernel functions of its name that were refused */
	struct sonde_error *namesake_refusal;	/* of the first of those */
	bool is_attached, is_detached, has_kretprobes;
	struct aggregate *table;
	struct source *capture; /* of whole calls, where the probe is only its filter */
};

/* family.c: gives each probe a reference to its family, in `families`. */
void families_form(struct probe *const *probes, size_t count, const struct tracer *tracer,
		   struct probe_family **families);
struct probe_family *family_new(void);
void family_release(struct probe_family *family);

/* Gives the source its number and its state. */
struct sonde_error *family_join(struct probe_source *source);

/* As probe_attach(). It takes over a reference to the family. */
struct sonde_error *member_attach(const struct probe *probe, struct probe_family *family,
				  struct tracer *tracer, const struct attach_options *options,
				  struct source **added);

/* All but `source` and `members`. */
void probe_config_fill(const struct probe *probe, const struct tracer *tracer,
		       struct probe_config *config);

/* Generates a program. `spec` gets its code and bindings. */
struct sonde_error *probe_program_prepare(struct probe_source *source, struct arena *arena,
					  const struct program_request *request,
					  struct program_spec *spec);

/* The same, and loads it. The descriptor stays the source's. */
struct sonde_error *probe_program_load(struct probe_source *source,
				       const struct program_request *request,
				       struct program_spec spec, int *fd);

/* attach.c and calls.c */
struct sonde_error *probe_sites_attach(struct probe_source *source);
struct sonde_error *probe_calls_attach(struct probe_source *source);
struct sonde_error *call_tags_new(const struct probe_source *source, int *fd);
void call_tags_fill(const struct probe *probe, uint32_t tags[SYSCALL_INDEXES]);
bool body_needs_entry(const struct body *body);

/* It fires when an exec has read its arguments, and the old program's memory is still there. */
#define BEFORE_EXEC "sched_prepare_exec"

bool call_executes(const char *name);

/* After these, a second look at the caller's memory would see another program's, or none. */
bool call_loses_memory(const char *name);

/* cold_pages.c. These come before the probe's own programs are attached. */
void cold_pages_configure(struct probe_source *source);
struct sonde_error *cold_pages_attach(struct probe_source *source);
enum run_kind cold_pages_run(const struct probe_source *source, const struct probe_event *event);

uint64_t probe_counter_total(const struct probe_source *source, enum probe_counter counter);

/* cost.c: the attachment for a site, or for one of its exits, where a hit costs least */
struct attachment probe_place(const struct probe_source *source, const struct site *site,
			      const struct exit *exit, uint64_t cookie);
void probe_cost(struct source *source, struct source_cost *cost);

/* script_points.c: the points that only scripts have */
struct sonde_error *probe_points_attach(struct probe_source *source);

/* returns.c: the exits of user functions */
struct sonde_error *exits_attach(struct probe_source *source, int program,
				 const struct probe_event *const *events, size_t count, bool multi);
struct sonde_error *pointer_jumps_new(const struct probe *probe, int *fd);

/* Adds exits, all in one file, to a function that is probed already. */
struct sonde_error *later_exits_attach(struct probe_source *source,
				       const struct return_program *program, struct links *links,
				       const struct exit *exits, size_t count);

/* Calls whose tail jump went to none of the functions that were expected. */
uint64_t calls_lost_in_jumps(const struct probe_source *source);

/* new_callers.c */
struct sonde_error *return_places_new(int *fd);
struct sonde_error *new_callers_start(struct probe_source *source);
void new_callers_probe(struct probe_source *source);
void new_callers_detach(struct probe_source *source);
void new_callers_free(struct probe_source *source);

/* callers.c */
struct sonde_error *slot_uses_new(const struct probe *probe, int *fd);

/* judge.c: the judge of a filter, whose `context` is the probe */
enum call_filter_verdict probe_judge(const void *context,
				     const struct call_filter_question *question);

/* table.c: an aggregate's rows */
struct aggregate *aggregate_new(const struct probe *probe, struct symbolizer *symbolizer,
				const struct attach_options *options);
void aggregate_free(struct aggregate *table);
void aggregate_absorb(struct aggregate *table, const struct record *record);
uint32_t aggregate_cell_size(const struct probe *probe);
struct sonde_error *aggregate_tick(struct probe_source *source, struct sink *sink, uint64_t time);
struct sonde_error *aggregate_finish(struct probe_source *source, struct sink *sink);
