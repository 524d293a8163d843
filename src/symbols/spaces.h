/* Which code each process had at which address, and when. */
#pragma once

#include "symbols/jit_map.h"

struct mapping {
	uint64_t start, end, offset;
	uint64_t since;
	struct mapped_file *file; /* NULL for anonymous memory */
};

/* A process from one fork or exec to the next. */
struct space {
	int pid, parent;
	uint64_t since;
	VECTOR(struct mapping) mappings; /* a later one covers an earlier one */
	struct jit_map jit;
	uint64_t read_at;     /* when /proc last told its mappings */
	struct space *former; /* what had this pid before */
};

/* A zeroed set is empty. */
struct spaces {
	struct mapped_files files;
	struct map by_pid; /* the latest space of each */
	VECTOR(struct departure) departures;
	uint64_t settled; /* no event from before this is still to come */
};

/* Changes must come in the order of their times. */
void spaces_fork(struct spaces *spaces, int pid, int parent, uint64_t time);
void spaces_exec(struct spaces *spaces, int pid, uint64_t time);
void spaces_exit(struct spaces *spaces, int pid, uint64_t time);
void spaces_map(struct spaces *spaces, int pid, struct mapping mapping,
		const struct file_identity *identity, const char *path);

/* Changes from `time` on were missed, so nothing that is known holds beyond it. */
void spaces_doubt(struct spaces *spaces, uint64_t time);

/* Adds what /proc says of a process's mappings to its latest space, where that has a gap. */
void spaces_read(struct spaces *spaces, int pid, bool open_files);

/* Forgets what no event after `time` can need. */
void spaces_settle(struct spaces *spaces, uint64_t time);
void spaces_free(struct spaces *spaces);

/* These give NULL for what is not known. Both last until the next change. */
struct space *spaces_find(struct spaces *spaces, int pid, uint64_t time);
const struct mapping *space_find(const struct space *space, uint64_t time, uint64_t address);

/* The mapping's file, if it has one that can be opened. */
struct mapped_file *space_open(const struct space *space, const struct mapping *mapping);
