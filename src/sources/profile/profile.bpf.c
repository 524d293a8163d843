/*
 * Samples threads on a CPU, and their waits off it.
 *
 * A busy service waits too often for a stack to be copied each time. So a thread that leaves the
 * CPU only notes the time. Once the length of the wait is known, it is reported with a chance in
 * proportion to that length. The user stack can be read only by its own thread, and is still the
 * same when the system call returns, so it is copied there.
 */
#include <asm/errno.h>
#include <asm/unistd.h>

#include "bpf/profile.h"
#include "bpf/record.h"
#include "bpf/sleeper.h"
#include "bpf/syscall_registers.h"

#define TASK_DEAD 0x80
#define PF_FORKNOEXEC 0x40

/* A CPU reports so many waits in a row exactly. Then the grain doubles with every few more. */
#define BURST 256
#define REPORTS_PER_DOUBLING 16
#define GRAIN_MIN 1000ULL
#define DOUBLINGS_MAX 20 /* a wait of a second is always reported */

/* Of waits outside system calls: a usual length, and one that no other may stand for. */
#define WAIT_SHORT 1000000ULL
#define WAIT_LONG 100000000ULL

extern const volatile struct profile_settings profile_settings;
extern struct profile_state profile_state;
extern struct bpf_map scratch, waits;

/*
 * A thread has no user stack once it has begun to exit, nor while a program is being loaded. Until
 * the command's first program is, its stack is a copy of the tracer's.
 */
static __always_inline bool has_user_stack(struct task_struct *task)
{
	if (KERNEL_READ(__u32, task, profile_settings.task_flags) & PF_FORKNOEXEC &&
	    profile_state.command && task_visible_id((__u64)task) == profile_state.command)
		return false;
	return KERNEL_READ(__u64, KERNEL_READ(__u64, task, profile_settings.task_mm),
			   profile_settings.mm_start_code);
}

/* A record about `task` with no stacks, or NULL after counting the loss. */
static __always_inline struct record *raw_begin(enum raw_event event, struct task_struct *task)
{
	struct record *record = scratch_claim(&scratch);

	if (!record) {
		record_lost(LOST_NO_MEMORY);
		return NULL;
	}
	record->time = bpf_ktime_get_ns();
	record->fault = record->cut = 0;
	record_begin_for(record, task, bpf_get_smp_processor_id(), profile_settings.source, event);
	for (int slot = 0; slot < RAW_SLOTS; slot++)
		record->slots[slot] = 0;
	return record;
}

static __always_inline void raw_submit(struct record *record, __u64 size)
{
	OPAQUE(size);
	if (size <= RAW_SIZE_MAX)
		record_submit(record, size);
	scratch_release(record);
}

/* Sends the record with both stacks of the current thread. */
static __always_inline void stacks_submit(void *ctx, struct record *record)
{
	__u32 size = stack_add_kernel(ctx, record, RAW_KSTACK, RAW_HEAD_SIZE, 0);

	if (has_user_stack(bpf_get_current_task_btf()))
		size = stack_add_user(ctx, record, RAW_USTACK, size, 0);
	raw_submit(record, size);
}

/* On each CPU's clock. */
int profile_on_clock(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct record *record = task_selected(task) ? raw_begin(RAW_ON_CPU, task) : NULL;

	if (record)
		stacks_submit(ctx, record);
	return 0;
}

static __always_inline struct profile_cpu *cpu_own(void)
{
	__u64 cpu = bpf_get_smp_processor_id();

	OPAQUE(cpu);
	if (cpu >= config.cpu_count)
		cpu = 0;
	OPAQUE(cpu);
	return &profile_state.cpus[cpu];
}

static __always_inline void report_charge(__u64 now)
{
	struct profile_cpu *cpu = cpu_own();

	cpu->paid_at = (cpu->paid_at > now ? cpu->paid_at : now) + profile_settings.sample_cost;
}

/* The length below which waits are sampled. It settles where the CPU reports what it may. */
static __always_inline __u64 grain_now(__u64 now)
{
	__u64 paid_at = cpu_own()->paid_at;
	__u64 unpaid = paid_at > now ? (paid_at - now) / profile_settings.sample_cost : 0;

	if (unpaid < BURST)
		return 0;

	__u64 doublings = (unpaid - BURST) / REPORTS_PER_DOUBLING;

	return GRAIN_MIN << (doublings < DOUBLINGS_MAX ? doublings : DOUBLINGS_MAX);
}

/* The weight of a part of a wait, or 0 if it is not sampled. On average that is its length. */
static __noinline __u64 span_weigh(const struct wait *wait, __u64 begin, __u64 now)
{
	__u64 end = now < profile_state.ends_at ? now : profile_state.ends_at;
	__u64 length = end > begin ? end - begin : 0;

	if (wait->place == STACK_BEFORE || wait->place == STACK_SKIPPED)
		return length < WAIT_LONG ? length * wait->stride : length;

	__u64 grain = grain_now(now);

	if (length >= grain)
		return length;
	return (bpf_get_prandom_u32() * grain) >> 32 < length ? grain : 0;
}

/* Whether the thread is in a system call that will return to the stack which it has now. */
static __always_inline bool call_will_return(struct task_struct *task)
{
	const void *registers = registers_of(task);
	long number = number_read(registers);

	/* A thread can also wait on its way out of a call, by when it has a result. */
#ifdef __TARGET_ARCH_x86
	if (KERNEL_READ(long, registers, offsetof(struct pt_regs, rax)) != -ENOSYS)
		return false;
#else
	if (KERNEL_READ(long, registers, 0) != KERNEL_READ(long, registers, REGISTERS_SIZE))
		return false;
#endif
	return (int)number != -1 && !call_is_compat(task) && number != __NR_execve &&
	       number != __NR_execveat && number != __NR_exit && number != __NR_exit_group;
}

static __always_inline void wait_begin(struct wait *wait, struct task_struct *task)
{
	__u64 tid = TASK_MEMBER(__u32, task, config.offsets.task_pid);

	wait->woken_at = wait->asleep = wait->wakeup_id = 0;
	wait->stride = 1;
	if (wait->owes_stack)
		return;
	wait->stack_id = tid << 32 | (__u32)(wait->stack_id + 1);
	wait->place = !has_user_stack(task)    ? STACK_NONE
		      : call_will_return(task) ? STACK_AFTER
					       : STACK_BEFORE;
}

static __noinline int user_stack_send(void *ctx, const struct wait *wait)
{
	struct record *record = raw_begin(RAW_USER_STACK, bpf_get_current_task_btf());

	if (!record)
		return 0;
	record->slots[RAW_STACK_ID] = wait->stack_id;
	record->slots[RAW_STACK_PLACE] = wait->place;
	raw_submit(record, stack_add_user(ctx, record, RAW_USTACK, RAW_HEAD_SIZE, 0));
	return 0;
}

/* After a page fault or a preemption no event comes in time, so those are sampled in advance. */
static __always_inline void stack_send_before(void *ctx, struct wait *wait, __u64 now)
{
	if (now - wait->copied_at < WAIT_LONG)
		wait->stride += grain_now(now) / WAIT_SHORT;
	wait->copied_at = now;
	if (bpf_get_prandom_u32() % wait->stride) {
		wait->place = STACK_SKIPPED;
		wait->stride = 0;
	} else {
		user_stack_send(ctx, wait);
	}
}

static __always_inline void thread_leaves(void *ctx, struct task_struct *task, bool sleeps)
{
	if (!(sleeps || profile_settings.counts_runnable) || !task_selected(task) ||
	    !TASK_MEMBER(__u32, task, config.offsets.task_pid))
		return;

	struct wait *wait =
		bpf_task_storage_get(&waits, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	__u64 now = bpf_ktime_get_ns();

	if (!wait)
		return record_lost(LOST_NO_MEMORY);
	if (wait->since && !wait->was_found)
		record_lost(LOST_SWITCH_MISSED);
	wait_begin(wait, task);
	wait->was_found = false;
	if (!sleeps)
		wait->woken_at = now;
	if (wait->place == STACK_BEFORE)
		stack_send_before(ctx, wait, now);
	wait->since = now;
}

static __always_inline struct wait *wait_of(struct task_struct *task)
{
	return task_followed(task) ? bpf_task_storage_get(&waits, task, NULL, 0) : NULL;
}

/* Reports the wait if it is sampled. Once the thread runs, the kernel stack of its wait is gone. */
static __noinline int wait_end(struct wait *wait, struct task_struct *task, bool runs)
{
	__u64 since = wait && wait->since ? __sync_lock_test_and_set(&wait->since, 0) : 0;

	if (!since)
		return 0;

	__u64 now = bpf_ktime_get_ns(), asleep = wait->asleep, runnable = 0;

	/* A thread can be woken while it is still on its way off the CPU. */
	if (!wait->woken_at)
		asleep = span_weigh(wait, since, now);
	else if (profile_settings.counts_runnable)
		runnable = span_weigh(wait, wait->woken_at, now);
	if (!asleep && !runnable && wait->place != STACK_BEFORE)
		return 0;
	report_charge(now);

	struct record *record = raw_begin(RAW_OFF_CPU, task);

	if (!record)
		return 0;
	wait->owes_stack = wait->place == STACK_AFTER;
	record->flags |= RECORD_RAW_STACK;
	record->slots[RAW_ASLEEP] = asleep;
	record->slots[RAW_RUNNABLE] = runnable;
	record->slots[RAW_WAKEUP_ID] = wait->wakeup_id;
	record->slots[RAW_STACK_ID] = wait->stack_id;
	record->slots[RAW_STACK_PLACE] = wait->place;

	long limit = 8L * STACK_DEPTH_MAX;
	long length =
		runs ? -1 : bpf_get_task_stack(task, (char *)record + RAW_HEAD_SIZE, limit, 0);

	raw_submit(record, stack_close(record, RAW_KSTACK, RAW_HEAD_SIZE, length, limit));
	return 0;
}

/* On sched_switch, whose arguments are: preempted, previous, next, the previous one's state. */
int profile_on_switch(__u64 *arguments)
{
	struct task_struct *next = (struct task_struct *)arguments[2];
	__u32 state = arguments[3];

	wait_end(wait_of(next), next, false);
	if (!(state & TASK_DEAD))
		thread_leaves(arguments, bpf_get_current_task_btf(), !(__u8)arguments[0] && state);
	return 0;
}

/* On sched_waking, which unlike sched_wakeup always runs in the waker. */
int profile_on_waking(__u64 *arguments)
{
	struct wait *wait = wait_of((struct task_struct *)arguments[0]);
	__u64 since = wait ? wait->since : 0;

	if (!since || wait->woken_at)
		return 0;
	wait->woken_at = bpf_ktime_get_ns();
	wait->asleep = span_weigh(wait, since, wait->woken_at);
	if (!profile_settings.wants_wakers || !wait->asleep)
		return 0;

	struct record *record = raw_begin(RAW_WAKEUP, bpf_get_current_task_btf());

	if (!record)
		return 0;
	report_charge(wait->woken_at);
	wait->wakeup_id = ++cpu_own()->wakeups * config.cpu_count + record->cpu;
	record->slots[RAW_WAKEUP_ID] = wait->wakeup_id;
	stacks_submit(arguments, record);
	return 0;
}

/* On sys_exit. */
int profile_on_return(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct wait *wait = wait_of(task);

	if (!wait)
		return 0;

	/* Some kernels leave out a switch now and then, and the sleep may have been a long one. */
	if (wait->since && wait->place == STACK_AFTER && (wait->woken_at || !wait->was_found))
		wait_end(wait, task, true);
	if (wait->owes_stack) {
		wait->owes_stack = false;
		user_stack_send(ctx, wait);
	}
	return 0;
}

int sleeper_visit(struct task_struct *task, struct sleeper *thread, const __u64 *words)
{
	const struct wait_order *order = (const struct wait_order *)words;
	bool begins = order->verb == WAIT_BEGIN;

	if (begins && (!thread->state || thread->state & TASK_DEAD))
		return false;

	struct wait *wait = bpf_task_storage_get(&waits, task, NULL,
						 begins ? BPF_LOCAL_STORAGE_GET_F_CREATE : 0);

	/* A thread that has an id for its stack was seen leaving the CPU. */
	if (!wait || (begins && wait->stack_id))
		return false;
	if (begins) {
		wait_begin(wait, task);
		wait->was_found = true;
		wait->since = order->since;
	}
	*(struct wait *)thread->note = *wait;
	if (order->verb == WAIT_CLAIM)
		return __sync_val_compare_and_swap(&wait->since, order->since, 0) == order->since;
	return wait->since && (thread->state || wait->woken_at || !wait->was_found);
}
