/*
 * Binds user probes to the target's processes, so that other users of the probed file run at full
 * speed.
 *
 * The kernel offers two ways. A probe on a file fires in every process that maps it, and misses
 * nothing. A probe that is bound to a process costs nobody else, but does not pass to a child,
 * which can be bound only once it runs. Perf's `inherit` is no way out: the kernel reads the
 * probe's path from the memory of the forking process, and fails its fork.
 *
 * So where descendants are followed, a program is probed as a file, and a shared library is bound
 * to each process. The time until a new one is bound is reported as a gap.
 */
#pragma once

#include "loader/attach.h"

struct tracer;

struct binder;

/* Attaches user points in the way that fits the scope, and from then on to new processes too. */
struct sonde_error *binder_attach(struct tracer *tracer, struct links *links,
				  const struct user_points *points);

/*
 * Has points in shared libraries bound to the command too, from before it runs, if the command is
 * `program` itself. Any other command is likely to start that program, which would begin with a
 * gap.
 */
struct sonde_error *binder_take_command(struct tracer *tracer, const char *program);

/* Before `links` are closed. `binder` may be NULL. */
void binder_forget(struct binder *binder, const struct links *links);

/* How many sets of points are bound, and a way back to that number. `binder` may be NULL. */
size_t binder_count(const struct binder *binder);
void binder_truncate(struct binder *binder, size_t count);
