/*
 * Kernel side: what the parts of the capture of system calls share.
 *
 * Routines named put_*() append to the workspace's record and return an enum value_state. The
 * kernel allows eight frames, and a vector of a message in an mmsghdr takes the last of them. Their
 * stacks and a filter's share 512 bytes, each rounded up to 32 by older kernels.
 */
#pragma once

#include "bpf/kernel.h"
#include "bpf/syscall_registers.h"
#include "sources/syscalls/table/kernel_plan.h"

#define ERRNO_MAX 4095
#define ERESTARTSYS 512
#define ERESTART_RESTARTBLOCK 516 /* the last of its kin */
#define AT_FDCWD (-100)
#define SOCKADDR_MAX 128
#define ROOM_UNKNOWN 255 /* for a message's address: this much or more */
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16

/* Past the record's limit, this is enough for every item that closes a value which met it. */
#define ITEM_RESERVE 128

/* Where an exit is built in the workspace, which keeps the call's arguments before it. */
#define EXIT_START RAW_CALL_SIZE(SYSCALL_ARGUMENTS)

extern const volatile struct call_settings call_settings;
extern const struct call_plans call_plans;
extern struct bpf_map workspaces;
extern volatile __u8 muted_calls[SYSCALL_INDEXES];

/* The members of a msghdr and an mmsghdr each take a word, in both ABIs. */
enum message_word {
	MESSAGE_NAME,
	MESSAGE_NAME_SIZE,
	MESSAGE_VECTORS,
	MESSAGE_VECTOR_COUNT,
	MESSAGE_CONTROL,
	MESSAGE_CONTROL_SIZE,
	MESSAGE_FLAGS,
	MESSAGE_LENGTH,
	MESSAGE_WORDS,
};

/* syscall_values.bpf.c. The first two append a piece, and return whether a page was missing. */
int simple_step_run(struct workspace *work, __u32 number, __u32 is_late);
int nested_step_run(struct workspace *work, __u32 number, __u32 is_late);
int steps_repeat(struct workspace *work, __u32 first);

/* syscall_regions.bpf.c. A `size` of ~0 stands for a string. */
int put_region(struct workspace *work, __u64 address, __u64 size, __u64 limit);

/* Code takes time to load, so syscall_stubs.bpf.c stands in for those of these that are unused. */
int put_strings(struct workspace *work, __u64 array);
int put_vectors(struct workspace *work, __u64 array, __u64 count);
int put_message(struct workspace *work, __u64 message, __u64 is_output, __u64 is_element);
int put_messages(struct workspace *work, __u64 array, __u64 count, __u64 is_output);
int put_count(struct workspace *work, __u32 number, __u64 address);
int put_frame_mask(struct workspace *work);
int put_netlink(struct workspace *work, __u32 number, __u64 address, __u64 size);
int put_fd_set(struct workspace *work, __u64 set, __u64 count);
int put_regions(struct workspace *work, __u32 number, __u64 address, __u64 size);
int put_submissions(struct workspace *work);
int put_place(struct workspace *work, __u32 capture, __u64 argument);
int put_member_paths(struct workspace *work, __u32 number, __u64 address, __u64 count);
int put_file_name(struct workspace *work, __u64 fd);
int descriptor_is_read_only(struct workspace *work);
int socket_discards(struct workspace *work);
int call_count(struct workspace *work, __u64 duration);
int extras_add_at_entry(struct bpf_raw_tracepoint_args *ctx);
int extras_add_at_exit(struct bpf_raw_tracepoint_args *ctx);
int extras_add_to_exit(struct bpf_raw_tracepoint_args *ctx);

static __always_inline struct workspace *workspace_of(bool at_exit)
{
	__u32 cpu = bpf_get_smp_processor_id(), key = cpu * WORKSPACES_PER_CPU + at_exit;
	struct workspace *work = bpf_map_lookup_elem(&workspaces, &key);

	if (work)
		work->cpu = cpu;
	return work;
}

static __always_inline struct raw_call *entry_of(struct workspace *work)
{
	return (struct raw_call *)work->record;
}

/* Only the members before `fault` are there. */
static __always_inline struct record *head_of(struct raw_call *raw)
{
	return (struct record *)raw;
}

static __always_inline __u64 masked(__u64 value, __u64 count)
{
	OPAQUE(value);
	return value & (count - 1);
}

static __always_inline __u64 smaller(__u64 a, __u64 b)
{
	return a < b ? a : b;
}

static __always_inline bool index_selected(__u32 index)
{
	return call_plans.first[index] && !(call_settings.narrows && muted_calls[index]);
}

static __always_inline bool arguments_equal(const __u64 *a, const __u64 *b)
{
	__u64 difference = 0;

#pragma unroll
	for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
		difference |= a[i] ^ b[i];
	OPAQUE(difference);
	return !difference;
}

static __always_inline bool is_failure(__s64 result)
{
	return (__u64)result >= (__u64)-ERRNO_MAX;
}

/* Opaque, or clang works out the address anew for each member. */
static __always_inline const struct kernel_plan *plan_at(__u32 number)
{
	const struct kernel_plan *plan = &call_plans.plans[masked(number, PLANS_MAX)];

	OPAQUE(plan);
	return plan;
}

static __always_inline const struct capture_step *step_at(__u32 number)
{
	const struct capture_step *step = &call_plans.steps[masked(number, STEPS_MAX)];

	OPAQUE(step);
	return step;
}

/* The mask is for the verifier, which asks only that this stay within the workspace. */
static __always_inline __u64 *argument_at(struct workspace *work, __u32 position)
{
	return &entry_of(work)->words[masked(position, 8)];
}

static __always_inline __u64 argument_of(struct workspace *work, __u32 position)
{
	return *argument_at(work, position);
}

static __always_inline int step_run(struct workspace *work, __u32 number, bool is_late)
{
	if (step_at(number)->capture >= CAPTURE_STRINGS)
		return nested_step_run(work, number, is_late);
	return simple_step_run(work, number, is_late);
}

static __always_inline char *record_at(struct workspace *work, __u32 offset)
{
	return (char *)work->record + masked(offset, CALL_RECORD_MAX);
}

/* `size`, or what the record has room for if that is less. */
static __always_inline __u64 room_for(struct workspace *work, __u64 size)
{
	__s64 room = (__s64)work->limit - work->size;

	OPAQUE(room);
	size = room < 0 ? 0 : smaller(size, room);
	OPAQUE(size);
	return size > CALL_VALUE_MAX ? CALL_VALUE_MAX : size;
}

static __always_inline bool record_is_full(const struct workspace *work)
{
	return work->size >= work->limit;
}

static __always_inline int fault_at(struct workspace *work, __u64 address)
{
	work->faulted |= address != 0;
	return VALUE_FAULT;
}

/* A pointer or long of the call's ABI. Returns false if it cannot be read. */
static __always_inline bool word_read(struct workspace *work, __u64 base, __u64 index, __u64 *word)
{
	__u64 size = work->call.word_size & 12;

	*word = 0;
	OPAQUE(size);
	return size <= 8 && !bpf_probe_read_user(word, size, (char *)base + index * size);
}

/* Reads an iovec into `vector`, which has room for two words of 64 bits. */
static __always_inline bool vector_read(struct workspace *work, __u64 array, __u64 index,
					__u64 *vector)
{
	if (work->call.word_size == 8)
		return !bpf_probe_read_user(vector, 16, (char *)array + 16 * index);

	bool is_read = !bpf_probe_read_user(vector, 8, (char *)array + 8 * index);

	vector[1] = vector[0] >> 32;
	vector[0] = (__u32)vector[0];
	return is_read;
}

/* 0 if it cannot be read. */
static __always_inline __u64 number_at(struct workspace *work, __u64 address, __u64 size)
{
	__u64 *number = work->spare;

	*number = 0;
	OPAQUE(size);
	if (size && size <= sizeof(*number))
		bpf_probe_read_user(number, size, (void *)address);
	return *number;
}

static __always_inline const struct pointee *pointee_at(__u32 number)
{
	const struct pointee *pointee = &call_plans.pointees[masked(number, POINTEES_MAX)];

	OPAQUE(pointee);
	return pointee;
}

/* Where the pointer of the struct at `base` leads, or 0 if it is not to be followed. */
static __always_inline __u64 pointee_address(struct workspace *work, const struct pointee *pointee,
					     __u64 base)
{
	if (((number_at(work, base + pointee->test_offset, pointee->test_size) & pointee->mask) ==
	     pointee->value) == pointee->is_negated)
		return 0;
	return number_at(work, base + pointee->offset, pointee->size);
}

/* How many units lie there, or have room there. */
static __always_inline __u64 pointee_count(struct workspace *work, const struct pointee *pointee,
					   __u64 base)
{
	if (pointee->flags & POINTEE_ARGUMENT_COUNTS)
		return (__u32)argument_of(work, pointee->argument);
	if (!pointee->count_size)
		return 1;
	return smaller(number_at(work, base + pointee->count_offset, pointee->count_size), ~0U);
}

/* Of the message that was last copied to the workspace. */
static __always_inline __u64 message_word(struct workspace *work, enum message_word index)
{
	__u64 size = work->call.word_size & 12;
	__u64 bytes = *(__u64 *)((char *)work->message + index * size);

	return bytes & ~0ULL >> (64 - 8 * size);
}

static __always_inline int memory_append(struct workspace *work, __u64 address, __u64 size,
					 __u64 limit)
{
	__u64 kept = room_for(work, smaller(size, limit));

	if (!address || bpf_probe_read_user(record_at(work, work->size), kept, (void *)address))
		return fault_at(work, address);
	work->size += kept;
	return kept < size ? VALUE_CUT : VALUE_WHOLE;
}

static __always_inline int string_append(struct workspace *work, __u64 address)
{
	/* One byte past the limit tells a string that just fits from one that does not. */
	__u64 limit = room_for(work, STRING_MAX);
	long size =
		bpf_probe_read_user_str(record_at(work, work->size), limit + 2, (void *)address);

	if (size < 0)
		return fault_at(work, address);

	/* The NUL is counted, but by older kernels not that of an empty string. */
	__u64 length = size - !!size;

	work->size += smaller(length, limit);
	return length > limit ? VALUE_CUT : VALUE_WHOLE;
}

static __always_inline void piece_begin(struct workspace *work)
{
	work->piece = work->size;
	work->size += sizeof(struct raw_piece);
	work->faulted = false;
}

/* Returns whether a page was missing. */
static __always_inline int piece_close(struct workspace *work, const struct capture_step *step,
				       bool is_late, int state)
{
	struct raw_piece *piece = (struct raw_piece *)record_at(work, work->piece);

	if (state == VALUE_ABSENT) {
		work->size = work->piece;
		return work->faulted;
	}
	if (state == VALUE_FAULT) {
		*(__u64 *)(piece + 1) = argument_of(work, step->argument);
		work->size = work->piece + sizeof(*piece) + sizeof(__u64);
	}
	*(__u32 *)piece = (work->size - work->piece - sizeof(*piece)) | state << 16 |
			  (is_late ? step->late_slot : step->slot) << 24;
	return work->faulted;
}

void *bpf_rdonly_cast(__u64 address, __u32 type);

/* A call that is not selected pays for little else, so this avoids the helper where it can. */
static __always_inline const struct pt_regs *registers_at(struct bpf_raw_tracepoint_args *ctx,
							  struct task_struct *task)
{
	if (call_settings.registers_type && !call_settings.through_perf)
		return bpf_rdonly_cast(ctx->args[0], call_settings.registers_type);
	return registers_of(task);
}

static __always_inline int number_at_exit(struct bpf_raw_tracepoint_args *ctx,
					  struct task_struct *task)
{
	if (call_settings.through_perf)
		return (int)ctx->args[1];
	return number_read(registers_at(ctx, task));
}

/* In assembly, since the verifier allows only loads at a fixed place in the context. */
static __always_inline __s64 result_at_exit(struct bpf_raw_tracepoint_args *ctx)
{
	__s64 result;

	if (call_settings.through_perf)
		asm volatile("%0 = *(u64 *)(%1 + 16)" : "=r"(result) : "r"(ctx));
	else
		asm volatile("%0 = *(u64 *)(%1 + 8)" : "=r"(result) : "r"(ctx));
	return result;
}

static __always_inline __u32 index_of(struct task_struct *task, __u32 number)
{
	return masked(SYSCALL_INDEX(call_is_compat(task), number), SYSCALL_INDEXES);
}
