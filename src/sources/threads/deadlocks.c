/*
 * Finds deadlocks. A pipe, a file lock or a child can be dealt with by any thread of a process, so
 * a cycle alone proves nothing. A thread is stuck if all who could end its wait are stuck. A
 * deadlock is a set of stuck threads that all lead to each other, and to nobody else.
 */
#include "base/clock.h"
#include "sources/threads/look.h"

/* Between the two looks. A thread that had been woken but not yet run has then shown itself. */
#define PAUSE (50 * NS_PER_MS)

/* Walks the threads that could end a wait. Start with the first two set. */
struct releasers {
	const struct look *look;
	const struct wait *wait;
	size_t process, thread;
};

static struct thread *releaser_next(struct releasers *walk)
{
	const struct wait *wait = walk->wait;

	if (wait->owner)
		return walk->thread++ ? NULL : wait->owner;
	for (; walk->process < wait->pids.count; walk->process++, walk->thread = 0) {
		const struct process *process =
			map_get(&walk->look->processes, wait->pids.items[walk->process]);

		if (walk->thread < process->threads.count)
			return process->threads.items[walk->thread++];
	}
	return NULL;
}

#define releasers_for_each(other, of_look, waiter)                                                 \
	for (struct releasers walk = { of_look, .wait = &(waiter)->wait };                         \
	     ((other) = releaser_next(&walk));)

static bool may_be_stuck(const struct look *look, const struct thread *thread)
{
	const struct wait *wait = &thread->wait;

	if (!wait->kind || wait->is_timed || wait->is_open)
		return false;
	/* A process that has just exited has ended the wait, or is about to. */
	vector_for_each(pid, &wait->pids)
		if (!((const struct process *)map_get(&look->processes, *pid))->threads.count)
			return false;
	return wait->owner || wait->pids.count;
}

/* Clears `is_stuck` wherever somebody could end the wait. Returns whether any thread keeps it. */
static bool stuck_narrow(const struct look *look)
{
	bool has_changed = true, has_any = false;
	struct thread *other;

	while (has_changed) {
		has_changed = has_any = false;
		vector_for_each(item, &look->threads) {
			struct thread *thread = *item;

			if (!thread->is_stuck)
				continue;
			releasers_for_each(other, look, thread)
			{
				if (other->is_stuck)
					continue;
				thread->is_stuck = false;
				has_changed = true;
				break;
			}
			has_any |= thread->is_stuck;
		}
	}
	return has_any;
}

/* Tarjan's search for strongly connected components. */
struct search {
	const struct look *look;
	thread_vector stack;
	uint32_t visits;
	deadlock_vector *deadlocks;
};

static void cycle_list(const struct look *look, struct thread *thread, thread_vector *cycle)
{
	struct thread *other;

	thread->is_listed = true;
	vector_push(cycle, thread);
	releasers_for_each(other, look, thread) if (!other->is_listed)
		cycle_list(look, other, cycle);
}

static void component_take(struct search *search, const struct thread *root)
{
	struct thread *member, *lowest = NULL;
	bool has_way_out = false;

	do {
		member = search->stack.items[--search->stack.count];
		member->component = root->order;
		has_way_out |= member->has_way_out;
		if (!lowest || member->seen.tid < lowest->seen.tid)
			lowest = member;
	} while (member != root);
	if (!has_way_out)
		cycle_list(search->look, lowest, vector_push(search->deadlocks, (thread_vector){}));
}

/* Returns the earliest visit that the thread leads back to. */
static uint32_t thread_visit(struct search *search, struct thread *thread)
{
	uint32_t earliest = thread->order = ++search->visits;
	struct thread *other;

	vector_push(&search->stack, thread);
	releasers_for_each(other, search->look, thread)
	{
		uint32_t reached = other->order ?: thread_visit(search, other);

		if (other->component)
			thread->has_way_out = true;
		else
			earliest = MIN(earliest, reached);
	}
	if (earliest == thread->order)
		component_take(search, thread);
	return earliest;
}

struct sonde_error *deadlocks_find(struct look *look, struct look *again,
				   deadlock_vector *deadlocks)
{
	struct search search = { again, .deadlocks = deadlocks };

	vector_for_each(thread, &look->threads)
		(*thread)->is_stuck = may_be_stuck(look, *thread);
	if (!stuck_narrow(look))
		return NULL;

	nanosleep(&(struct timespec){ .tv_nsec = PAUSE }, NULL);
	vector_for_each(before, &look->threads) {
		struct thread *thread =
			(*before)->is_stuck ? look_thread(again, (int)(*before)->seen.tid) : NULL;

		/* Its stacks are the same, or else it is found to have moved. */
		if (thread) {
			thread->is_target = (*before)->is_target;
			thread->schema = (*before)->schema;
			thread->record = (*before)->record;
		}
	}
	TRY(waits_find(again));

	/* None has run from the first look until now, so all of these waits held at one time. */
	vector_for_each(thread, &again->threads) {
		const struct thread *before = map_get(&look->by_tid, (*thread)->seen.tid);

		(*thread)->is_stuck = before && before->is_stuck && may_be_stuck(again, *thread) &&
				      thread_is_unmoved(look, before);
	}
	stuck_narrow(again);
	vector_for_each(thread, &again->threads)
		if ((*thread)->is_stuck && (*thread)->is_target && !(*thread)->order)
			thread_visit(&search, *thread);
	vector_free(&search.stack);
	return NULL;
}

void deadlocks_free(deadlock_vector *deadlocks)
{
	vector_for_each(deadlock, deadlocks)
		vector_free(deadlock);
	vector_free(deadlocks);
}
