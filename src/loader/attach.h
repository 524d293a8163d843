/* Attaches loaded programs, and keeps their links. */
#pragma once

#include "base/vector.h"
#include "sites/site.h"

struct loader;

/* The attach type of a program for a multi link, which older headers lack. */
#define ATTACH_KPROBE_MULTI 42
#define ATTACH_UPROBE_MULTI 48

/* The links of one source. A zeroed set is empty. */
struct links {
	VECTOR(struct link) list;
};

struct link {
	int fd;
	bool is_slow; /* closing it waits for a grace period */
	int pid;      /* of the process that a user probe is bound to, or 0 */
};

struct attachment {
	struct point point;
	uint64_t cookie;
};

/* Points of one file that one program serves. */
struct user_points {
	int program;
	const struct attachment *items;
	size_t count;
	bool is_return, is_multi;
};

/* Attaches a kprobe or tracepoint program to points of one kind; with `multi`, as one link. */
struct sonde_error *attach_kernel_points(struct links *links, int program,
					 const struct attachment *points, size_t count,
					 bool is_return, bool multi);

/* Binds the points to the process `pid`, or with 0 attaches them to their file. */
struct sonde_error *attach_user_points(struct links *links, const struct user_points *points,
				       int pid);

/* Closes the links that are bound to any process, and waits until they fire no more. */
void links_drop_bound(struct links *links);

/* Closes all but the first `count` links, and waits until they fire no more. */
void links_truncate(struct links *links, size_t count);

/* As links_close(), for those that are bound to the process `pid`. */
void links_close_process(struct loader *loader, struct links *links, int pid);

/* An fentry or fexit program, whose function was given at load. */
struct sonde_error *attach_trampoline(struct links *links, int program);
struct sonde_error *attach_raw_tracepoint(struct links *links, int program, const char *name);

/* Hits that the kernel skipped and reports, for these links and for a program. */
uint64_t links_missed(const struct links *links);
uint64_t program_missed(int program);

/* Detaches without making the caller wait for the kernel's grace periods. */
void links_close(struct loader *loader, struct links *links);
