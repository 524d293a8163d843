/* Runs the steps of a system call's plan, each of which appends a piece to the raw call. */
#include <asm/errno.h>

#include "sources/syscalls/bpf/syscall_work.h"

#define CAPABILITY_VERSION_2 0x20071026
#define CAPABILITY_VERSION_3 0x20080522
#define NETLINK_HEADER_SIZE 16
#define NETLINK_SIZE_MAX (1 << 24)
#define MSG_TRUNC 0x20
#define MSG_ERRQUEUE 0x2000
#define INTERPRETER_ARGUMENTS_MAX 10 /* five scripts deep, each with an option */

/* The count that the call was given, at the width that the kernel reads. */
static __always_inline __u64 step_given(struct workspace *work, const struct capture_step *step)
{
	__u64 given = argument_of(work, step->source);

	/*
	 * Any count past 32 bits is past every limit too. The bound keeps products from wrapping.
	 */
	return step->bits == 64 ? smaller(given, ~0U) : (__u32)given;
}

static __always_inline __u64 step_count(struct workspace *work, const struct capture_step *step)
{
	if (step->length == LENGTH_ONE)
		return 1;
	if (step->length == LENGTH_ARGUMENT)
		return step_given(work, step) + step->header;
	if (step->length == LENGTH_RESULT)
		return smaller(work->result, step_given(work, step)) + step->header;
	if (step->length == LENGTH_PAGES)
		return (step_given(work, step) + (1 << step->header) - 1) >> step->header;
	if (step->length == LENGTH_NODES)
		return (step_given(work, step) + 8ULL * step->unit - 2) / (8ULL * step->unit);

	__u32 *pointed = (__u32 *)work->spare;
	__u64 address = step->length < LENGTH_OWN
				? argument_of(work, step->source) + step->header
				: argument_of(work, step->argument) + step->source;

	bpf_probe_read_user(pointed, sizeof(*pointed), (void *)address);
	if (step->length == LENGTH_CAPABILITIES)
		return *pointed == CAPABILITY_VERSION_2 || *pointed == CAPABILITY_VERSION_3 ? 24
											    : 12;
	if (step->length < LENGTH_OWN)
		return *pointed;
	if (step->length == LENGTH_OWN)
		return *pointed < step->header ? step->header : *pointed;
	return (__u64)(step->length == LENGTH_OWN_AFTER ? *pointed : (__u16)*pointed) +
	       step->header;
}

/* VALUE_WHOLE if there is something to read. */
static __always_inline int output_state(const struct capture_step *step, __s64 result)
{
	bool written = !is_failure(result);

	if (step->written == WRITTEN_ON_SUCCESS && written)
		return VALUE_WHOLE;
	if (step->written == WRITTEN_ALWAYS)
		written = true;
	else if (step->written == WRITTEN_IF_POSITIVE)
		written = result > 0;
	else if (step->written == WRITTEN_IF_INTERRUPTED)
		written = result == -ERESTART_RESTARTBLOCK;
	return written ? VALUE_WHOLE : result == -EFAULT ? VALUE_FAULT : VALUE_ABSENT;
}

/*
 * The call replaces each msg_namelen with the size of the whole address, even if less of it fitted.
 * A message that cannot be read now gets no room, so that its address is shown as cut.
 */
VERIFIED_ONCE(2) int name_rooms_note(struct workspace *work, __u64 array, __u64 count)
{
	if (!work)
		return VALUE_ABSENT;
	work->call.room = 0;
#pragma nounroll
	for (__u64 i = 0; i < CALL_MESSAGES_MAX; i++) {
		__u64 index = i, size;

		OPAQUE(index);
		if (index >= count ||
		    !word_read(work, array, index * MESSAGE_WORDS + MESSAGE_NAME_SIZE, &size))
			break;
		work->call.room |= smaller((__u32)size, ROOM_UNKNOWN) << 8 * index;
	}
	return VALUE_ABSENT;
}

_Static_assert(CALL_MESSAGES_MAX <= sizeof(((struct call_state *)0)->room), "a byte for each");

static __always_inline int simple_append(struct workspace *work, const struct capture_step *step)
{
	__u64 argument = argument_of(work, step->argument);

	if (step->capture == CAPTURE_STRING)
		return string_append(work, argument);
	if (step->capture == CAPTURE_MEMORY)
		return memory_append(work, argument, step_count(work, step) * step->unit,
				     step->length == LENGTH_POINTED
					     ? smaller(step->limit, work->call.room)
					     : step->limit);
	if (step->capture == CAPTURE_NAME_ROOM)
		return name_rooms_note(work, argument, step_count(work, step));
	/* An output whose room cannot be read is shown as cut. */
	if (step->is_room)
		work->call.room = 0;

	/* These few bytes are never cut. */
	void *end = record_at(work, work->size);

	if (step->capture == CAPTURE_NUMBER)
		*(__u32 *)end = work->call.number;
	else if (step->capture == CAPTURE_REGISTERS)
		bpf_probe_read_kernel(end, SYSCALL_ARGUMENTS * sizeof(argument),
				      argument_at(work, 0));
	else if (bpf_probe_read_user(end, masked(step->unit, 16), (void *)argument))
		return fault_at(work, argument);
	else if (step->is_room)
		work->call.room = *(__u32 *)end;
	work->size += step->unit;
	return VALUE_WHOLE;
}

/* Whether the step would name the working directory for a path that does not start from there. */
static __always_inline bool start_is_unused(struct workspace *work, const struct capture_step *step)
{
	char *first = (char *)work->message;
	__u64 path = argument_of(work, step->argument);

	if (step->capture == CAPTURE_DIRFD_PATH && (int)path == AT_FDCWD)
		path = argument_of(work, step->argument + 1);
	else if (step->capture != CAPTURE_START_PATH)
		return false;
	bpf_probe_read_user(first, 1, (void *)path);
	return *first == '/';
}

/* Only argv is read late, and only its count has to last until then. */
static __always_inline int strings_append(struct workspace *work, const struct capture_step *step,
					  __u64 array)
{
	work->message_item = work->call.string_count;
	work->call.string_count = 0;

	int state = put_strings(work, array);

	if (step->late_slot == NO_SLOT)
		work->call.string_count = work->message_item;
	return state;
}

static __always_inline int nested_append(struct workspace *work, const struct capture_step *step,
					 __u32 number)
{
	__u64 argument = argument_of(work, step->argument);
	__u64 count = (__u32)argument_of(work, step->source);

	if (step->length == LENGTH_RESULT)
		count = smaller(count, work->result);
	work->budget = step->is_output ? (__u64)work->result : ~0ULL;
	switch (step->capture) {
	case CAPTURE_STRINGS:
		return strings_append(work, step, argument);
	case CAPTURE_STRING_COUNT:
	case CAPTURE_ENTRY_COUNT:
		return put_count(work, number, argument);
	case CAPTURE_FRAME_MASK:
		return put_frame_mask(work);
	case CAPTURE_NETLINK:
	case CAPTURE_NETLINK_MESSAGE:
		return put_netlink(work, number, argument, count);
	case CAPTURE_VECTORS:
		return put_vectors(work, argument, count);
	case CAPTURE_MESSAGE:
		return put_message(work, argument, step->is_output, false);
	case CAPTURE_MESSAGES:
		return put_messages(work, argument, count, step->is_output);
	case CAPTURE_FD_SET:
		return put_fd_set(work, argument, count);
	case CAPTURE_REGIONS:
	case CAPTURE_MEMBER_PATHS:
	case CAPTURE_FD_SET_PATHS:
	case CAPTURE_CONTROL_PATHS:
		count = step_count(work, step);
		if (step->capture == CAPTURE_REGIONS)
			return put_regions(work, number, argument, count * step->unit);
		return put_member_paths(work, number, argument, count);
	case CAPTURE_SUBMISSIONS:
		return put_submissions(work);
	case CAPTURE_RING_PATH:
		if (argument_of(work, step->if_argument) >> step->header & 1)
			return VALUE_ABSENT;
		break;
	case CAPTURE_RESULT_PATH:
		return put_place(work, CAPTURE_FD_PATH, work->result);
	}
	/* An empty name takes less room in a recording than an absent one. */
	if (call_settings.hides_paths && start_is_unused(work, step))
		return VALUE_WHOLE;
	return put_place(work, step->capture, argument);
}

/* Whether the call's descriptor, or what else it wrote, leaves this step nothing to capture. */
static __always_inline bool descriptor_rules_out(struct workspace *work,
						 const struct capture_step *step)
{
	if (step->written == WRITTEN_IF_CHILD_FOUND) {
		bpf_probe_read_user(work->spare, sizeof(int),
				    (void *)argument_of(work, step->if_argument));
		return !*(int *)work->spare;
	}
	if (step->written == WRITTEN_IF_READ_END) {
		if (descriptor_is_read_only(work))
			return !step->is_output;
		/* The exit's step stands in for an input that was on a missing page. */
		return step->is_output && !work->call.unread;
	}
	work->discarded =
		(argument_of(work, step->if_argument) & (MSG_TRUNC | MSG_ERRQUEUE)) == MSG_TRUNC &&
		work->result > 0 && socket_discards(work);
	/* A message still has its address, control messages and flags. */
	return work->discarded && step->capture == CAPTURE_MEMORY;
}

/* seccomp can answer with any result in the kernel's place, and such a call has no entry. */
static __always_inline bool call_may_be_faked(const struct workspace *work)
{
	return !work->call.token && !work->call.start && call_settings.task_seccomp &&
	       KERNEL_READ(__u32, bpf_get_current_task(), call_settings.task_seccomp);
}

/* Returns VALUE_WHOLE if there is something to capture. */
static __always_inline int piece_open(struct workspace *work, const struct capture_step *step)
{
	piece_begin(work);
	if (step->if_bits && !(argument_of(work, step->if_argument) & step->if_bits))
		return VALUE_ABSENT;
	if (step->is_output && call_may_be_faked(work))
		return VALUE_ABSENT;
	work->discarded = false;
	if (step->written >= WRITTEN_IF_CHILD_FOUND && descriptor_rules_out(work, step))
		return VALUE_ABSENT;
	/* The kernel refuses a negative count, so no memory belongs to the call. */
	if (step->length == LENGTH_ARGUMENT && step->is_signed && (__s32)step_given(work, step) < 0)
		return step->is_output ? VALUE_ABSENT : VALUE_FAULT;
	/* Given no room, getxattr and its like only tell how much they would have written. */
	if (step->length == LENGTH_RESULT && work->result > 0 &&
	    step_given(work, step) <
		    (step->written == WRITTEN_IF_IT_FITS ? (__u64)work->result : 1))
		return VALUE_ABSENT;
	return step->is_output ? output_state(step, work->result) : VALUE_WHOLE;
}

VERIFIED_ONCE(2) int simple_step_run(struct workspace *work, __u32 number, __u32 is_late)
{
	const struct capture_step *step = step_at(number);

	return work && piece_close(work, step, is_late,
				   piece_open(work, step) ?: simple_append(work, step));
}

/*
 * Whether the bytes that the step before has copied start with the length of a netlink message.
 * This spares nearly all other traffic a look at its socket.
 */
static __always_inline bool may_be_netlink(struct workspace *work, const struct capture_step *step)
{
	__u32 item = step->capture == CAPTURE_NETLINK ? work->piece : work->first_vector;
	__u32 length = *(__u32 *)(record_at(work, item) + sizeof(struct item));

	return item && work->size > work->piece && !work->faulted &&
	       (call_settings.string_size < sizeof(length) ||
		length - NETLINK_HEADER_SIZE < NETLINK_SIZE_MAX);
}

/* Apart from the above, whose frame would be too large to lie under all that this calls. */
VERIFIED_ONCE(2) int nested_step_run(struct workspace *work, __u32 number, __u32 is_late)
{
	const struct capture_step *step = step_at(number);

	if (!work || (step->capture >= CAPTURE_NETLINK && !may_be_netlink(work, step)))
		return false;
	return piece_close(work, step, is_late,
			   piece_open(work, step) ?: nested_append(work, step, number));
}

/*
 * Whether the new program may be an interpreter: the kernel puts the script's path among its first
 * arguments. A string is taken for that path if it has the same end in the same place.
 */
VERIFIED_ONCE(3)
int exec_may_interpret(struct workspace *work, __u64 path, __u64 array, __u64 count)
{
	if (!work)
		return true;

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
static __always_inline __u32 exec_relocate(struct workspace *work, const struct capture_step *step)
{
	__u64 mm = KERNEL_READ(__u64, bpf_get_current_task(), call_settings.task_mm), count;
	__u64 stack = KERNEL_READ(__u64, mm, call_settings.mm_start_stack);
	__u64 path = KERNEL_READ(__u64, mm, call_settings.mm_env_end);
	__u64 *argument = argument_at(work, step->argument);

	if (step->capture == CAPTURE_STRING) {
		*argument = path;
		return !step->argument || (int)argument_of(work, 0) == AT_FDCWD;
	}
	work->call.word_size = call_is_compat(bpf_get_current_task_btf()) ? 4 : 8;
	*argument = stack + work->call.word_size;
	/* The entry's count falls short if the array itself was on a missing page, or very long. */
	return word_read(work, stack, 0, &count) &&
	       (count == work->call.string_count ||
		!exec_may_interpret(work, path, *argument, count));
}

/* Whether the call was given this argument for an output too, as in nanosleep(&time, &time). */
VERIFIED_ONCE(2) int argument_is_output(struct workspace *work, __u64 address, __u32 position)
{
	if (!work)
		return false;

	const struct kernel_plan *plan = plan_at(work->call.plan);
	const struct capture_step *step = step_at(plan->first_step + plan->entry_steps + position);

	return position < plan->exit_steps && step->capture != CAPTURE_RESULT_PATH &&
	       argument_of(work, step->argument) == address &&
	       output_state(step, work->result) == VALUE_WHOLE;
}

VERIFIED_ONCE(1) int step_may_repeat(struct workspace *work, __u32 position)
{
	if (!work)
		return false;

	const struct kernel_plan *plan = plan_at(work->call.plan);
	const struct capture_step *step = step_at(plan->first_step + position);

	if (!(work->call.unread >> position & 1) || step->late_slot == NO_SLOT)
		return 0;
#pragma nounroll
	for (__u32 i = 0; i < SYSCALL_ARGUMENTS; i++)
		if (argument_is_output(work, argument_of(work, step->argument), i))
			return 0;
	return !(plan->flags & PLAN_EXECUTES) || work->result || exec_relocate(work, step);
}

/* The kernel has read the inputs by now, so their pages are in memory. */
VERIFIED_ONCE(1) int steps_repeat(struct workspace *work, __u32 first)
{
#pragma nounroll
	for (__u32 i = 0; i < PLAN_STEPS_MAX; i++)
		if (step_may_repeat(work, i))
			step_run(work, first + i, true);
	return 0;
}
