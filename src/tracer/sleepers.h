/*
 * Looks at threads that are asleep: their call, registers, memory and stacks. A task iterator does
 * the looking, so a thread is never stopped or woken, and may be in an uninterruptible sleep or
 * under a debugger. It may also wake at any time: list it again to learn whether it has.
 */
#pragma once

#include "base/vector.h"
#include "bpf/sleeper.h"
#include "event/value.h"
#include "loader/program.h"

struct tracer;

typedef VECTOR(struct sleeper) sleeper_vector;

/* Where the sleeper_visit() of bpf/sleeper.h is found, and what it declares `extern`. */
struct sleeper_visitor {
	const struct bpf_image *image;
	const struct binding *bindings;
	size_t binding_count;
};

struct sleepers;

/* Sees the threads in the tracer's scope. `visitor` may be NULL. */
struct sonde_error *sleepers_new(struct tracer *tracer, const struct sleeper_visitor *visitor,
				 struct sleepers **sleepers);
void sleepers_free(struct sleepers *sleepers);

/* From now on, a thread that is asked about by its id may lie outside the scope. */
void sleepers_see_strangers(struct sleepers *sleepers);

/*
 * Makes `threads` all that are in the scope, or with a `tid` only that one, unless it has gone. The
 * visitor gets the `order_size` bytes of `order`, and then zeros.
 */
struct sonde_error *sleepers_list(struct sleepers *sleepers, uint32_t tid, const void *order,
				  size_t order_size, sleeper_vector *threads);

/* Reads a thread's memory as far as it is mapped, and returns how many bytes that was. */
size_t sleeper_read(struct sleepers *sleepers, const struct sleeper *thread, uint64_t address,
		    void *out, size_t size);

/* Reads up to a page of the kernel's memory. It fails if the thread has gone. */
bool sleeper_kernel_read(struct sleepers *sleepers, const struct sleeper *thread, uint64_t address,
			 void *out, size_t size);

/* A record's header for the thread, without a time. */
void sleeper_header(const struct sleeper *thread, struct record *header);

/*
 * Sets the fields from `first` on, which describe a set of enum extra. Stacks are left as a program
 * would send them, for sleeper_record_finish().
 */
void sleeper_extras_fill(struct sleepers *sleepers, const struct sleeper *thread, uint32_t extras,
			 struct builder *builder, uint32_t first);

/* The record with its stacks unwound. It lasts until the tracer's next event. */
const struct record *sleeper_record_finish(struct sleepers *sleepers, const struct schema *schema,
					   const struct record *record);

/*
 * The same for a stack of any depth. What the copy lacks is read from the thread, and then
 * `has_read` is set: the stack is right only if the thread has still not run.
 */
const struct record *sleeper_record_finish_deep(struct sleepers *sleepers,
						const struct sleeper *thread,
						const struct schema *schema,
						const struct record *record, bool *has_read);
