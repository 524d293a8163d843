/* The insides of the source of threads: one look at them, and at whom they wait for. */
#pragma once

#include "base/map.h"
#include "base/process.h"
#include "bpf/path_offsets.h"
#include "bpf/waits.h"
#include "event/thread.h"
#include "sources/syscalls/decoder.h"
#include "tracer/tracer.h"

/* What all looks share. */
struct observer {
	struct tracer *tracer;
	struct sleepers *sleepers;
	struct call_decoder *decoder;
	struct wait_offsets at;
	struct path_offsets path_at;
	struct arena arena;
	struct map schemas; /* of threads, by that of their call's entry */
	struct builder builder;
};

typedef VECTOR(struct thread *) thread_vector;

struct process {
	int pid;
	thread_vector threads; /* those that have not exited */
	struct map by_inner_id, by_exit_word;
};

/* A request for a file lock, or a lock that is held. */
struct file_lock {
	enum {
		LOCK_FLOCK,
		LOCK_POSIX,
		LOCK_OFD
	} kind;
	bool is_exclusive;
	int64_t first, last; /* bytes */
};

struct wait {
	const char *kind; /* NULL if the thread waits for nothing that is known */
	const char *type, *path;
	uint64_t address;
	bool is_timed, owner_gone;

	/* Whom it waits for: one thread, or any thread of some processes. */
	struct thread *owner;
	id_vector pids;
	bool is_open; /* somebody else could end the wait too */

	/*
	 * A file whose other users are still to be found; they have `mode`, or a conflicting lock.
	 */
	uint64_t inode, file;
	uint32_t mode;
	struct file_lock lock;
};

enum activity {
	ACTIVITY_RUNNING,
	ACTIVITY_SLEEPING,
	ACTIVITY_DISK,
	ACTIVITY_STOPPED,
	ACTIVITY_ZOMBIE,
};

struct thread {
	struct sleeper seen;
	enum activity activity;
	bool is_target;
	bool is_interrupted; /* it is not in its call, and will begin it again when it goes on */

	/* The thread's event, with its call and its stacks. NULL until it is captured. */
	const struct schema *schema;
	struct record *record;

	struct wait wait;
	const char *frozen_fs;

	/* For the search for deadlocks. */
	bool is_stuck, is_listed, has_way_out;
	uint32_t order, component;
};

struct kin {
	int pid, parent;
};

/* A zeroed look with an observer is empty. */
struct look {
	struct observer *observer;
	struct arena arena;
	thread_vector threads; /* the target's, and then those that they lead to */
	struct map by_tid, processes;
	VECTOR(struct kin) kin; /* of all processes, once it is needed */
	struct map frozen;	/* a writer's task -> its super block */
	bool has_sought_frozen;
};

/* look.c */

struct thread *look_add(struct look *look, const struct sleeper *seen);

/* These add what the look does not have yet. A thread that has gone is NULL. */
struct thread *look_thread(struct look *look, int tid);
struct process *look_process(struct look *look, int pid);
void look_free(struct look *look);

/* Reads the thread's call and stacks as they are at one instant. False if it has gone. */
bool thread_capture(struct look *look, struct thread *thread);

/* Whether the thread has stayed off every CPU since it was seen. */
bool thread_is_unmoved(const struct look *look, const struct thread *thread);

/* An integer of the kernel's, or 0 if it cannot be read. `thread` is any that still exists. */
uint64_t kernel_integer(const struct look *look, const struct thread *thread, uint64_t address,
			size_t size);

static inline uint64_t kernel_word(const struct look *look, const struct thread *thread,
				   uint64_t address)
{
	return kernel_integer(look, thread, address, sizeof(uint64_t));
}

bool thread_read(const struct look *look, const struct thread *thread, uint64_t address, void *out,
		 size_t size);

/* For frames_next(), over one of a captured thread's stacks. */
struct frames thread_frames(const struct look *look, const struct thread *thread,
			    enum thread_field stack);
bool thread_is_within(const struct look *look, const struct thread *thread, enum thread_field stack,
		      const char *part_of_name);

/* waits.c: finds whom each thread waits for, and adds those to the look. */
struct sonde_error *waits_find(struct look *look);

/* Each of these fills in the wait of a thread that is in a call of its kind. */
void futex_wait_find(struct look *look, struct thread *thread);
void read_wait_find(struct look *look, struct thread *thread);
void write_wait_find(struct look *look, struct thread *thread);
void flock_wait_find(struct look *look, struct thread *thread);
void fcntl_wait_find(struct look *look, struct thread *thread);
void wait4_wait_find(struct look *look, struct thread *thread);
void waitid_wait_find(struct look *look, struct thread *thread);
void vfork_wait_find(struct look *look, struct thread *thread);

/* children.c: appends the children of the thread's process, zombies too. */
void children_list(struct look *look, const struct thread *thread, id_vector *pids);

/* files.c: completes the waits that have an `inode`, of the threads from `first` on. */
struct sonde_error *file_users_find(struct look *look, size_t first);

/* frozen.c: names the frozen file system that holds the thread up, or gives NULL. */
const char *frozen_fs_find(struct look *look, const struct thread *thread);

/* namespaces.c: programs name each other by the ids of their own PID namespace. */

/* How far the thread's namespace lies below the tracer's. */
int namespace_depth(int tid);

/* The thread's "NSpid", "NSpgid" or other id at such a depth; 0 if it has none. */
int namespace_id(int tid, const char *name, int depth);

/* The thread, of any process, that `viewer` knows by this id; or NULL. */
struct thread *namespace_thread_find(struct look *look, const struct thread *viewer, int id);

/* deadlocks.c */

typedef VECTOR(thread_vector) deadlock_vector;

/* Gives the deadlocks among the threads of `look` that a look into `again` shows to stand. */
struct sonde_error *deadlocks_find(struct look *look, struct look *again,
				   deadlock_vector *deadlocks);
void deadlocks_free(deadlock_vector *deadlocks);
