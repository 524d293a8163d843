/* The insides of a source of system calls. */
#pragma once

#include "base/buffer.h"
#include "loader/attach.h"
#include "loader/maps.h"
#include "sources/syscalls/bpf/syscall_survey.h"
#include "sources/syscalls/syscalls.h"
#include "sources/syscalls/table/plan.h"
#include "stages/call_summary.h"
#include "tracer/sleepers.h"

#define PROGRAM_COUNT 5

struct plan_origin {
	struct plan_source from;
	const struct capture_plan *capture_plan; /* once an event has needed it */
};

/* The search for calls that are under way. */
struct survey {
	uint64_t min_duration;
	bool emits, only_failures;
	bool claims;		  /* threads may be in calls whose entries were not seen */
	call_filter_judge *judge; /* or NULL */
	const void *judge_context;
	VECTOR(struct binding) bindings; /* the source's maps, by descriptors of their own */

	struct sleepers *sleepers; /* once it is needed */
	uint64_t first_tick, due;
	struct map announced; /* by thread */
};

struct syscall_source {
	struct source source;
	struct tracer *tracer;
	struct arena arena;
	struct syscall_schema_options schema_options;
	uint32_t string_size;
	bool errno_summary;
	struct survey survey;
	uint64_t detached_at;

	VECTOR(struct plan_origin) plans; /* by number */
	VECTOR(const struct schema *) signal_schemas;
	const struct call_settings *settings;
	struct path_offsets *path_offsets; /* once a sleeping thread's socket has needed them */
	int programs[PROGRAM_COUNT];
	int counts; /* the map */
	bool has_counts, is_attached;
	bool has_lists;		  /* a selected call has an argument that is one */
	bool has_regions;	  /* or one whose pointers are followed */
	bool has_rings;		  /* io_uring_enter is selected */
	bool checks_files;	  /* what a selected call writes depends on its descriptor */
	struct shared_data muted; /* a byte for each index, if it narrows */
	struct links links;
};

/* syscall_plans.c: makes the map of struct call_plans. `selected` is NULL for all calls. */
struct sonde_error *syscall_plans_make(struct syscall_source *source,
				       const struct syscall_set *selected,
				       struct call_settings *settings, int *fd);

/* The number of a plan. A source that loads no programs gets each when it is first asked for. */
uint32_t plan_find(struct syscall_source *source, struct plan_source from);

/* The first variant of the row that applies to these arguments, or NULL. */
const struct variant *variant_find(const struct syscall_row *row, const __u64 *arguments);

/* Steps and schemas for one plan. They live as long as the source. */
const struct capture_plan *capture_plan_of(struct syscall_source *source, uint32_t plan);

/* syscall_raw.c: fills and returns `record`, which has RECORD_SIZE_MAX bytes, from a raw call. */
const struct record *raw_call_expand(const struct capture_plan *capture_plan, bool is_held,
				     const struct record *head, struct record *record);

/* signals.c: the event of a struct raw_signal. It is made in `record`. */
const struct record *signal_expand(struct syscall_source *source, const struct record *head,
				   struct record *record);

/* socket_name.c: `plain` is "socket:[INODE]", and `path` what a Unix socket is bound to. */
void socket_name_write(struct buffer *out, const char *plain, const struct raw_socket *socket,
		       const char *path, size_t path_size);

/* sleeper_socket.c: if `name` is a socket's plain one, and ends are wanted, replaces it. */
void sleeper_socket_name(struct syscall_source *source, const struct sleeper *thread, int fd,
			 struct buffer *name);

/* What it takes to name sockets, there and in the kernel. */
struct sonde_error *socket_offsets_find(struct loader *loader, struct call_settings *settings);

/* Sets the fields of an entry that are its arguments as they stand. */
void raw_integers_place(struct record *record, const struct capture_plan *capture_plan,
			const __u64 *arguments);

/* Appends to the list that a CAPTURE_MEMBER_PATHS makes when paths are shown. */
void named_descriptor_add(struct buffer *list, int fd, const struct buffer *name,
			  enum value_state state);

/* Until poll() returns, `revents` holds what an earlier call left there. This makes it 0. */
void raw_revents_clear(struct record *entry, const struct capture_plan *capture_plan);

/* syscall_counts.c: adds the kernel's counts to a summary, where a call has this name. */
struct sonde_error *syscall_counts_read(struct syscall_source *source,
					struct call_summary *summary);
const char *call_name(struct syscall_source *source, uint32_t index);

/* syscall_survey.c. It starts once tracing is on, and finishes into a `summary` if there is one. */
struct sonde_error *survey_start(struct syscall_source *source);
struct sonde_error *survey_tick(struct syscall_source *source, struct sink *sink, uint64_t time);
struct sonde_error *survey_finish(struct syscall_source *source, struct sink *sink,
				  struct call_summary *summary);
void survey_free(struct survey *survey);

/* Whether the record is an entry that the survey has already stood in for. */
bool survey_absorb(struct syscall_source *source, const struct record *record);

/*
 * sleeper.c: the entry of the thread's call, with no time and raw stacks, to be freed. Its `event`
 * is that of its plan, which is added to the source's if they lack it.
 */
struct record *sleeper_entry_make(struct syscall_source *source, const struct sleeper *thread,
				  uint32_t token);
