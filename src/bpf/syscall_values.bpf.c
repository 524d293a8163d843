/* Runs the steps of a system call's plan, each of which fills a slot of the record. */
#include <asm/errno.h>

#include "bpf/syscall_registers.h"

#define ERESTART_RESTARTBLOCK 516
#define INTERPRETER_ARGUMENTS_MAX 10 /* five scripts deep, each with an option */

static __always_inline __u64 widened(__u64 value, const struct capture_step *step)
{
	value <<= step->shift;
	return step->is_signed ? (__u64)((__s64)value >> step->shift) : value >> step->shift;
}

static __always_inline __u64 step_count(struct workspace *work, const struct capture_step *step)
{
	__u64 given = argument_of(&work->call, step->source);
	__u32 pointed;

	switch (step->length) {
	case LENGTH_ARGUMENT:
		return (__u32)given;
	case LENGTH_RESULT:
		return smaller(work->result, given);
	case LENGTH_POINTED:
		bpf_probe_read_user(&pointed, sizeof(pointed), (void *)given);
		return smaller(pointed, work->call.room);
	}
	return 1;
}

/* VALUE_WHOLE if there is something to read. */
static __always_inline int output_state(const struct capture_step *step, __s64 result)
{
	bool written = !is_failure(result);

	if (step->written == WRITTEN_IF_POSITIVE)
		written = result > 0;
	else if (step->written == WRITTEN_IF_INTERRUPTED)
		written = result == -ERESTART_RESTARTBLOCK;
	return written ? VALUE_WHOLE : result == -EFAULT ? VALUE_FAULT : VALUE_ABSENT;
}

/* Appends what a step captures. An integer goes to `work->integer` instead. */
static __always_inline int simple_append(struct workspace *work, const struct capture_step *step)
{
	__u64 argument = argument_of(&work->call, step->argument), value = 0;

	switch (step->capture) {
	case CAPTURE_STRING:
		return string_append(work, argument);
	case CAPTURE_INT:
		work->integer = widened(argument, step);
		return VALUE_WHOLE;
	case CAPTURE_NUMBER:
		work->integer = (int)work->call.number;
		return VALUE_WHOLE;
	case CAPTURE_REGISTERS:
		bpf_probe_read_kernel(record_at(work, work->size),
				      SYSCALL_ARGUMENTS * sizeof(value), work->call.arguments);
		work->size += SYSCALL_ARGUMENTS * sizeof(value);
		return VALUE_WHOLE;
	case CAPTURE_POINTED_INT:
		if (bpf_probe_read_user(&value, smaller(masked(step->unit, 16), 8),
					(void *)argument))
			return fault_at(work, argument);
		work->integer = widened(value, step);
		if (step->is_room)
			work->call.room = value;
		return VALUE_WHOLE;
	case CAPTURE_NAME_ROOM:
		if (word_read(work, argument, MESSAGE_NAME_SIZE, &value))
			work->call.room = smaller((__u32)value, SOCKADDR_MAX);
		return VALUE_ABSENT;
	case CAPTURE_MEMORY:
		return memory_append(work, argument, step_count(work, step) * step->unit,
				     step->limit);
	}
	return VALUE_ABSENT;
}

static __always_inline int nested_append(__u32 key, struct workspace *work,
					 const struct capture_step *step)
{
	__u64 argument = argument_of(&work->call, step->argument);
	__u64 count = (__u32)argument_of(&work->call, step->source);

	if (step->length == LENGTH_RESULT)
		count = smaller(count, work->result);
	work->budget = step->is_output ? (__u64)work->result : ~0ULL;
	switch (step->capture) {
	case CAPTURE_STRINGS:
		work->call.string_count = 0;
		return put_strings(key, argument);
	case CAPTURE_VECTORS:
		return put_vectors(key, argument, count);
	case CAPTURE_MESSAGE:
		return put_message(key, argument, step->is_output, false);
	case CAPTURE_MESSAGES:
		return put_messages(key, argument, count, step->is_output);
	case CAPTURE_FD_SET:
		return put_fd_set(key, argument, count);
	case CAPTURE_RESULT_PATH:
		return put_place(key, CAPTURE_FD_PATH, work->result);
	}
	return put_place(key, step->capture, argument);
}

/* Returns VALUE_WHOLE if there is something to capture. */
static __always_inline int slot_open(struct workspace *work, const struct capture_step *step)
{
	work->value_start = work->size;
	work->faulted = false;
	if (step->if_bits && !(argument_of(&work->call, step->if_argument) & step->if_bits))
		return VALUE_ABSENT;
	return step->is_output ? output_state(step, work->result) : VALUE_WHOLE;
}

/* Returns whether a page was missing. */
static __always_inline int slot_close(struct workspace *work, const struct capture_step *step,
				      __u32 slot, int state)
{
	struct record *record = record_of(work);

	if (slot >= PLAN_SLOTS_MAX)
		return false;

	__u64 bit = 1ULL << slot, value = SLOT(work->value_start, work->size - work->value_start);

	if (state & VALUE_FAULT) {
		work->size = work->value_start;
		value = state == VALUE_FAULT ? argument_of(&work->call, step->argument) : 0;
	} else if (step->capture <= CAPTURE_POINTED_INT) {
		value = work->integer;
	}
	*slot_at(work, slot) = value;
	record->fault = (record->fault & ~bit) | (__u64)(state & 1) << slot;
	record->cut = (record->cut & ~bit) | (__u64)(state >> 1 & 1) << slot;
	return work->faulted;
}

VERIFIED_ONCE(3) int simple_fill(__u32 key, __u32 number, __u32 slot)
{
	WORKSPACE(work, key);
	const struct capture_step *step = step_at(number);

	return slot_close(work, step, slot, slot_open(work, step) ?: simple_append(work, step));
}

/* Apart from the above, whose frame would be too large to lie under all that this calls. */
VERIFIED_ONCE(3) int nested_fill(__u32 key, __u32 number, __u32 slot)
{
	WORKSPACE(work, key);
	const struct capture_step *step = step_at(number);

	return slot_close(work, step, slot,
			  slot_open(work, step) ?: nested_append(key, work, step));
}

static __always_inline int slot_fill(__u32 key, __u32 number, __u32 slot)
{
	if (step_at(number)->capture >= CAPTURE_STRINGS)
		return nested_fill(key, number, slot);
	return simple_fill(key, number, slot);
}

VERIFIED_ONCE(3) int steps_run(__u32 key, __u32 first, __u32 count)
{
	WORKSPACE(work, key);

	work->call.unread = 0;
#pragma nounroll
	for (__u32 i = 0; i < PLAN_STEPS_MAX; i++) {
		const struct capture_step *step = step_at(first + i);

		OPAQUE(count);
		if (i >= count)
			break;
		if (step->capture == CAPTURE_INT && !step->if_bits)
			*slot_at(work, step->slot) =
				widened(argument_of(&work->call, step->argument), step);
		else
			work->call.unread |= slot_fill(key, first + i, step->slot) << i;
	}
	return 0;
}

/*
 * Whether the new program may be an interpreter: the kernel puts the script's path among its first
 * arguments. A string is taken for that path if it has the same end in the same place.
 */
VERIFIED_ONCE(4) int exec_may_interpret(__u32 key, __u64 path, __u64 array, __u64 count)
{
	WORKSPACE(work, key);
	long size = bpf_probe_read_user_str(record_at(work, work->size), STRING_MAX, (void *)path);
	__u64 compared = smaller(size, sizeof(__u64)), end = 0, other = 0, string;

	OPAQUE(compared);
	if (size <= 0 || compared > sizeof(end) ||
	    bpf_probe_read_user(&end, compared, (char *)path + size - compared))
		return true;
#pragma nounroll
	for (__u64 i = 1; i <= INTERPRETER_ARGUMENTS_MAX; i++) {
		__u64 index = i;

		OPAQUE(index);
		if (index >= count)
			break;
		if (!word_read(work, array, index, &string) ||
		    bpf_probe_read_user(&other, compared, (char *)string + size - compared) ||
		    other == end)
			return true;
	}
	return false;
}

/*
 * After a successful exec the old memory is gone, but the new stack has the path and argv. A
 * script's interpreter has longer arguments, and a path from a descriptor is rewritten there.
 */
static __always_inline __u32 exec_relocate(__u32 key, struct workspace *work,
					   const struct capture_step *step)
{
	__u64 mm = KERNEL_READ(__u64, bpf_get_current_task(), call_settings.task_mm), count;
	__u64 stack = KERNEL_READ(__u64, mm, call_settings.mm_start_stack);
	__u64 path = KERNEL_READ(__u64, mm, call_settings.mm_env_end);
	__u64 *argument = &work->call.arguments[masked(step->argument, 8)];

	if (step->capture == CAPTURE_STRING) {
		*argument = path;
		return !step->argument || (int)work->call.arguments[0] == AT_FDCWD;
	}
	work->call.word_size = call_is_compat(bpf_get_current_task_btf()) ? 4 : 8;
	*argument = stack + work->call.word_size;
	/* The entry's count falls short if the array itself was on a missing page, or very long. */
	return word_read(work, stack, 0, &count) &&
	       (count == work->call.string_count ||
		!exec_may_interpret(key, path, *argument, count));
}

VERIFIED_ONCE(2) int step_may_repeat(__u32 key, __u32 position)
{
	WORKSPACE(work, key);
	const struct plan *plan = plan_at(work->call.plan);
	const struct capture_step *step = step_at(plan->first_step + position);

	if (!(work->call.unread >> position & 1) || step->late_slot == NO_SLOT)
		return 0;
	return !(plan->flags & PLAN_EXECUTES) || work->result || exec_relocate(key, work, step);
}

/* The kernel has read the inputs by now, so their pages are in memory. */
VERIFIED_ONCE(2) int steps_repeat(__u32 key, __u32 first)
{
#pragma nounroll
	for (__u32 i = 0; i < PLAN_STEPS_MAX; i++)
		if (step_may_repeat(key, i))
			slot_fill(key, first + i, step_at(first + i)->late_slot);
	return 0;
}
