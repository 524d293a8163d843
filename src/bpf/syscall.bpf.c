/* Captures system calls by their plans. runtime/syscalls.h describes the routines for a gate. */
#include <asm/errno.h>

#include "bpf/record.h"
#include "bpf/syscall_values.h"

#define ERRNO_MAX 4095
#define ERESTART_RESTARTBLOCK 516
#define RECORD_LIMIT (CALL_RECORD_MAX - 8 * ITEM_RESERVE)

enum phase {
	PHASE_IDLE,
	PHASE_ENTERED,
	PHASE_HELD,	/* and not captured yet */
	PHASE_KEPT,	/* held, with its record in `held_entries` */
	PHASE_DISCARDED /* its entry was lost */
};

extern const struct call_plans call_plans;
extern struct bpf_map call_states, held_entries, call_counts;

#ifdef __TARGET_ARCH_x86
#define MODE_COMPAT 0x2 /* TS_COMPAT, in thread_info.status */

static __always_inline void arguments_read(__u64 *to, const struct pt_regs *regs, bool compat)
{
	if (compat) {
		to[0] = (__u32)regs->rbx;
		to[1] = (__u32)regs->rcx;
		to[2] = (__u32)regs->rdx;
		to[3] = (__u32)regs->rsi;
		to[4] = (__u32)regs->rdi;
		to[5] = (__u32)regs->rbp;
		/* The verifier wants each load from a kernel struct at one fixed offset. */
		asm volatile("" ::: "memory");
		return;
	}
	to[0] = regs->rdi;
	to[1] = regs->rsi;
	to[2] = regs->rdx;
	to[3] = regs->r10;
	to[4] = regs->r8;
	to[5] = regs->r9;
}

static __always_inline int number_read(const struct pt_regs *regs)
{
	return (int)regs->orig_rax;
}
#else
#define MODE_COMPAT (1 << 22) /* TIF_32BIT, in thread_info.flags */

/* How the kernel's struct starts. The result replaces x0. */
struct pt_regs {
	struct user_pt_regs user;
	__u64 orig_x0;
	__s32 syscallno;
};

static __always_inline void arguments_read(__u64 *to, const struct pt_regs *regs, bool compat)
{
	__u64 mask = compat ? ~0U : ~0ULL;

	to[0] = regs->orig_x0 & mask;
#pragma unroll
	for (int i = 1; i < SYSCALL_ARGUMENTS; i++)
		to[i] = regs->user.regs[i] & mask;
}

static __always_inline int number_read(const struct pt_regs *regs)
{
	return regs->syscallno;
}
#endif

static __always_inline const struct pt_regs *registers_of(struct task_struct *task)
{
	return (const struct pt_regs *)bpf_task_pt_regs(task);
}

/* The kernel sets this for each call, so it is right for int $0x80 too. */
static __always_inline bool call_is_compat(struct task_struct *task)
{
	return *(volatile __u32 *)((char *)task + call_settings.task_mode) & MODE_COMPAT;
}

static __always_inline __u32 index_of(struct task_struct *task, __u32 number)
{
	return masked(SYSCALL_INDEX(call_is_compat(task), number), SYSCALL_INDEXES);
}

static __always_inline const struct plan *plan_at(__u32 number)
{
	return &call_plans.plans[masked(number, PLANS_MAX)];
}

static __always_inline const struct step *step_at(__u32 number)
{
	return &call_plans.steps[masked(number, STEPS_MAX)];
}

static __always_inline __u64 argument_of(const struct call_state *call, __u32 position)
{
	return call->arguments[masked(position, 8)];
}

static __always_inline __u64 *slot_at(struct workspace *work, __u32 slot)
{
	return &record_of(work)->slots[masked(slot, PLAN_SLOTS_MAX)];
}

static __always_inline __u64 widened(__u64 value, const struct step *step)
{
	value <<= step->shift;
	return step->is_signed ? (__u64)((__s64)value >> step->shift) : value >> step->shift;
}

static __always_inline bool is_failure(__s64 result)
{
	return (__u64)result >= (__u64)-ERRNO_MAX;
}

static __always_inline __u32 workspace_key(bool at_exit)
{
	return bpf_get_smp_processor_id() * WORKSPACES_PER_CPU + at_exit;
}

static __always_inline __u64 step_count(struct workspace *work, const struct step *step)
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
static __always_inline int output_state(const struct step *step, __s64 result)
{
	bool written = !is_failure(result);

	if (step->written == WRITTEN_IF_POSITIVE)
		written = result > 0;
	else if (step->written == WRITTEN_IF_INTERRUPTED)
		written = result == -ERESTART_RESTARTBLOCK;
	return written ? VALUE_WHOLE : result == -EFAULT ? VALUE_FAULT : VALUE_ABSENT;
}

/* Appends what a step captures. An integer goes to `work->integer` instead. */
static __always_inline int step_append(__u32 key, struct workspace *work, const struct step *step)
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
	case CAPTURE_STRINGS:
		work->call.string_count = 0;
		return put_strings(key, argument);
	case CAPTURE_RESULT_PATH:
		return path_append(key, CAPTURE_FD_PATH, work->result);
	case CAPTURE_FD_PATH:
	case CAPTURE_DIRFD_PATH:
	case CAPTURE_START_PATH:
		return path_append(key, step->capture, argument);
	}

	__u64 count = step_count(work, step);

	work->budget = step->is_output ? (__u64)work->result : ~0ULL;
	switch (step->capture) {
	case CAPTURE_MEMORY:
		return memory_append(work, argument, count * step->unit, step->limit);
	case CAPTURE_VECTORS:
		return put_vectors(key, argument, count);
	case CAPTURE_MESSAGE:
		return put_message(key, argument, step->is_output);
	case CAPTURE_MESSAGES:
		return put_messages(key, argument, count, step->is_output);
	case CAPTURE_FD_SET:
		return put_fd_set(key, argument, count);
	}
	return VALUE_ABSENT;
}

/* Fills a slot and sets its state. Returns whether a page was missing. */
VERIFIED_ONCE(3) int slot_fill(__u32 key, __u32 number, __u32 slot)
{
	WORKSPACE(work, key);
	const struct step *step = step_at(number);
	struct record *record = record_of(work);
	__u32 start = work->size;
	int state = step->is_output ? output_state(step, work->result) : VALUE_WHOLE;

	if (step->if_bits && !(argument_of(&work->call, step->if_argument) & step->if_bits))
		state = VALUE_ABSENT;
	work->faulted = false;
	if (state == VALUE_WHOLE)
		state = step_append(key, work, step);
	if (slot >= PLAN_SLOTS_MAX)
		return false;

	__u64 bit = 1ULL << slot, value = SLOT(start, work->size - start);

	if (state & VALUE_FAULT) {
		work->size = start;
		value = state == VALUE_FAULT ? argument_of(&work->call, step->argument) : 0;
	} else if (step->capture <= CAPTURE_POINTED_INT) {
		value = work->integer;
	}
	*slot_at(work, slot) = value;
	record->fault = (record->fault & ~bit) | (__u64)(state & 1) << slot;
	record->cut = (record->cut & ~bit) | (__u64)(state >> 1 & 1) << slot;
	return work->faulted;
}

/* Returns a mask of the steps that met a missing page. */
VERIFIED_ONCE(3) int steps_run(__u32 key, __u32 first, __u32 count)
{
	struct workspace *work = workspace_of(key);
	__u32 unread = 0;

	if (!work)
		return 0;
#pragma nounroll
	for (__u32 i = 0; i < PLAN_STEPS_MAX; i++) {
		const struct step *step = step_at(first + i);

		OPAQUE(count);
		if (i >= count)
			break;
		if (step->capture == CAPTURE_INT && !step->if_bits)
			*slot_at(work, step->slot) =
				widened(argument_of(&work->call, step->argument), step);
		else
			unread |= slot_fill(key, first + i, step->slot) << i;
	}
	return (int)unread;
}

static __always_inline bool condition_holds(const struct call_state *call,
					    const struct condition *condition)
{
	return (argument_of(call, condition->argument) & condition->mask) == condition->value;
}

VERIFIED_ONCE(2) int plan_applies(__u32 key, __u32 number)
{
	WORKSPACE(work, key);
	const struct plan *plan = plan_at(number);

	return condition_holds(&work->call, &plan->conditions[0]) &&
	       condition_holds(&work->call, &plan->conditions[1]);
}

/* The last plan of a call has no conditions. */
VERIFIED_ONCE(2) int plan_choose(__u32 key, __u32 number)
{
#pragma nounroll
	for (int i = 0; i < VARIANTS_MAX && !plan_applies(key, number); i++)
		number++;
	return (int)number;
}

/* Notes the current call in the workspace. `token` is that of the thread's last call. */
static __always_inline void call_begin(__u32 key, struct workspace *work, struct task_struct *task,
				       __u32 number, __u32 token)
{
	struct call_state *call = &work->call;
	bool compat = call_is_compat(task);
	__u32 plan = call_plans.first[index_of(task, number)];

	arguments_read(call->arguments, registers_of(task), compat);
	call->token = token + 1 ?: 1;
	call->number = number;
	call->word_size = compat ? 4 : 8;
	call->room = SOCKADDR_MAX;
	call->unread = 0;
	call->plan = plan_at(plan)->flags & PLAN_VARIANT ? (__u32)plan_choose(key, plan) : plan;
}

static __always_inline void record_start(struct workspace *work, __u32 event, __u32 slots,
					 __u32 limit)
{
	record_begin(record_of(work), call_settings.source, event);
	work->size = sizeof(struct record) + slots * sizeof(__u64);
	work->limit = limit;
	work->overflowed = false;
}

static __always_inline __u32 extra_slots(void)
{
	__u32 count = 0, extras = call_settings.extras;

#pragma unroll
	for (int bit = 0; bit < 16; bit++)
		count += extras >> bit & 1;
	return count;
}

/* Builds the entry's record, all but the extras. */
static __always_inline void entry_build(__u32 key, struct workspace *work, __u32 limit)
{
	const struct plan *plan = plan_at(work->call.plan);
	__u32 slots = plan->entry_slots;

	if (call_settings.extras)
		slots += extra_slots();
	record_start(work, EVENT_OF_ENTRY(work->call.plan), slots, limit);
	work->call.unread =
		plan->entry_steps ? steps_run(key, plan->first_step, plan->entry_steps) : 0;
	record_of(work)->flags = work->call.unread ? RECORD_INCOMPLETE : 0;
	*slot_at(work, plan->entry_slots - 1) = work->call.token;
}

static __always_inline bool entry_submit(void *ctx, struct workspace *work)
{
	__u32 slot = masked(plan_at(work->call.plan)->entry_slots, PLAN_SLOTS_MAX);
	__u32 size = record_add_extras(ctx, record_of(work), slot,
				       masked(work->size, CALL_RECORD_MAX), call_settings.extras);

	return record_submit(record_of(work), size);
}

/*
 * After a successful exec the old memory is gone, but the new stack has the path and argv. A
 * script's interpreter has longer arguments, and a path from a descriptor is rewritten there.
 */
static __always_inline __u32 exec_relocate(struct workspace *work, const struct step *step)
{
	__u64 mm = KERNEL_READ(__u64, bpf_get_current_task(), call_settings.task_mm), count;
	__u64 stack = KERNEL_READ(__u64, mm, call_settings.mm_start_stack);
	__u64 *argument = &work->call.arguments[masked(step->argument, 8)];

	if (step->capture == CAPTURE_STRING) {
		*argument = KERNEL_READ(__u64, mm, call_settings.mm_env_end);
		return !step->argument || (int)work->call.arguments[0] == AT_FDCWD;
	}
	work->call.word_size = call_is_compat(bpf_get_current_task_btf()) ? 4 : 8;
	*argument = stack + work->call.word_size;
	return word_read(work, stack, 0, &count) && count == work->call.string_count;
}

/* The kernel has read the inputs by now, so their pages are in memory. */
VERIFIED_ONCE(2) int step_repeat(__u32 key, __u32 position)
{
	WORKSPACE(work, key);
	const struct plan *plan = plan_at(work->call.plan);
	__u32 number = plan->first_step + position;
	const struct step *step = step_at(number);

	if (!(work->call.unread >> position & 1) || step->late_slot == NO_SLOT)
		return 0;
	if (plan->flags & PLAN_EXECUTES && !work->result && !exec_relocate(work, step))
		return 0;
	return slot_fill(key, number, step->late_slot);
}

static __always_inline void steps_repeat(__u32 key)
{
#pragma nounroll
	for (__u32 i = 0; i < PLAN_STEPS_MAX; i++)
		step_repeat(key, i);
}

static __always_inline void exit_emit(__u32 key, struct workspace *work, __u64 now)
{
	const struct plan *plan = plan_at(work->call.plan);
	struct record *record = record_of(work);

	record_start(work, EVENT_OF_EXIT(work->call.plan), plan->exit_slots, RECORD_LIMIT);
	record->fault = record->cut = plan->late_slots;
	record->slots[0] = work->result;
	*slot_at(work, plan->exit_slots - 1) = work->call.token;
	if (call_settings.holds) {
		__u64 unknown = (__u64)!work->call.start << (plan->exit_slots - 2);

		record->time = now;
		*slot_at(work, plan->exit_slots - 2) = now - work->call.start;
		record->fault |= unknown;
		record->cut |= unknown;
	}
	if (work->call.unread)
		steps_repeat(key);
	if (plan->exit_steps)
		steps_run(key, plan->first_step + plan->entry_steps, plan->exit_steps);

	__u32 size = masked(work->size, CALL_RECORD_MAX);

	if (!record_send(record, size) && !call_settings.joined)
		record_lost();
}

/* A thread has its own counts, so nothing races for them. */
VERIFIED_ONCE(2) int call_count(__u32 key, __u64 duration)
{
	WORKSPACE(work, key);
	struct count_key id = {
		.thread = bpf_get_current_pid_tgid(),
		.index = plan_at(work->call.plan)->index,
		.error = is_failure(work->result) ? -work->result : 0,
	};

	if (!call_settings.counts)
		return 0;

	struct count *count = bpf_map_lookup_elem(&call_counts, &id);

	if (!count) {
		struct record *header = record_of(work);
		struct count first = { .min = ~0ULL };

		record_begin(header, 0, 0);
		first.time = header->time;
		first.pid = header->pid;
		first.tid = header->tid;
		__builtin_memcpy(first.comm, header->comm, COMM_SIZE);
		bpf_map_update_elem(&call_counts, &id, &first, BPF_NOEXIST);
		count = bpf_map_lookup_elem(&call_counts, &id);
		if (!count)
			return record_lost(), 0;
	}

	__u64 high = duration >> 32, low = (__u32)duration, cross = high * low;
	__u64 square = duration * duration;

	count->calls++;
	count->total += duration;
	count->min = smaller(count->min, duration);
	count->max = duration > count->max ? duration : count->max;
	count->squares_low += square;
	count->squares_high +=
		high * high + ((cross + (low * low >> 33)) >> 31) + (count->squares_low < square);
	return 0;
}

static __always_inline struct call_state *state_of(struct task_struct *task, __u64 flags)
{
	return bpf_task_storage_get(&call_states, task, NULL, flags);
}

/* Keeps the record that was just built for the exit, unless it has to be built again there. */
static __always_inline bool entry_keep(struct workspace *work, struct task_struct *task)
{
	__u64 size = work->size;

	if (work->overflowed && !(plan_at(work->call.plan)->flags & PLAN_EXECUTES))
		return false;

	void *kept =
		bpf_task_storage_get(&held_entries, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	OPAQUE(size);
	if (!kept || size > HELD_RECORD_MAX)
		return false;
	record_of(work)->size = size;
	bpf_probe_read_kernel(kept, size, work->record);
	return true;
}

static __always_inline int call_enter(struct bpf_raw_tracepoint_args *ctx, bool undecided)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct call_state *saved = state_of(task, BPF_LOCAL_STORAGE_GET_F_CREATE);
	__u32 key = workspace_key(false);
	struct workspace *work = workspace_of(key);

	if (!saved || !work)
		return record_lost(), 0;

	/* Tokens start apart, for threads that share the id 0 outside the tracer's namespace. */
	call_begin(key, work, task, ctx->args[1], saved->token ?: bpf_get_prandom_u32());

	__u32 flags = plan_at(work->call.plan)->flags;

	work->call.undecided = undecided;
	if (!call_settings.emits || undecided || call_settings.only_failures ||
	    call_settings.min_duration) {
		work->call.phase = PHASE_HELD;
		if (call_settings.emits && call_settings.holds && flags & PLAN_PERISHABLE) {
			entry_build(key, work, HELD_RECORD_MAX - 2 * ITEM_RESERVE);
			if (entry_keep(work, task))
				work->call.phase = PHASE_KEPT;
		}
		work->call.start = bpf_ktime_get_ns();
	} else {
		entry_build(key, work, RECORD_LIMIT);
		work->call.start = record_of(work)->time;
		work->call.phase = entry_submit(ctx, work) ? PHASE_ENTERED : PHASE_DISCARDED;
	}
	*saved = work->call;
	return 0;
}

/* Emits an entry that was held, or never seen. */
static __always_inline bool entry_release(void *ctx, __u32 key, struct workspace *work,
					  struct task_struct *task, __u64 now)
{
	struct record *kept = NULL, *record = record_of(work);

	if (call_settings.holds && work->call.phase == PHASE_KEPT)
		kept = bpf_task_storage_get(&held_entries, task, NULL, 0);
	if (kept) {
		work->size = kept->size;
		bpf_probe_read_kernel(record, smaller(masked(work->size, 4096), HELD_RECORD_MAX),
				      kept);
		record->cpu = bpf_get_smp_processor_id();
	} else if (plan_at(work->call.plan)->flags & PLAN_EXECUTES && !work->result) {
		/* The arguments' addresses mean something else in the new program. */
		return record_lost(), false;
	} else {
		entry_build(key, work, RECORD_LIMIT);
	}
	record->time = work->call.start ?: now;
	record->flags |= RECORD_BACKDATED;
	return entry_submit(ctx, work);
}

/* Ends the call that the workspace has. */
static __always_inline int call_finish(struct bpf_raw_tracepoint_args *ctx, __u32 key,
				       struct workspace *work)
{
	__u8 phase = work->call.phase;
	__u64 now = 0;

	work->result = (__s64)ctx->args[1];
	if (call_settings.only_failures && !is_failure(work->result))
		return 0;
	if (call_settings.holds || call_settings.counts || phase != PHASE_ENTERED)
		now = bpf_ktime_get_ns();

	__u64 duration = work->call.start ? now - work->call.start : 0;

	if (duration < call_settings.min_duration)
		return 0;
	if (call_settings.counts)
		call_count(key, duration);
	if (!call_settings.emits)
		return 0;
	if ((phase == PHASE_HELD || phase == PHASE_KEPT) &&
	    !entry_release(ctx, key, work, bpf_get_current_task_btf(), now))
		phase = PHASE_DISCARDED;
	if (phase != PHASE_DISCARDED || !call_settings.joined)
		exit_emit(key, work, now);
	return 0;
}

static __always_inline int call_wanted(struct bpf_raw_tracepoint_args *ctx)
{
	if (!task_selected())
		return -1;

	__u32 index = index_of(bpf_get_current_task_btf(), ctx->args[1]);

	return call_plans.first[index] ? (int)index : -1;
}

/*
 * Whether a call that is ending can be a selected one. rt_sigreturn ends with the number -1, and
 * an exec with the number and ABI of the new program.
 */
static __always_inline bool exit_may_matter(struct bpf_raw_tracepoint_args *ctx,
					    struct task_struct *task)
{
	int number = number_read(registers_of(task));

	return call_plans.first[index_of(task, number)] || number == -1 ||
	       (call_settings.follows_exec && !ctx->args[1]);
}

static __always_inline void call_resume(struct workspace *work, struct call_state *saved)
{
	work->call = *saved;
	saved->phase = PHASE_IDLE;
}

/*
 * An exit with no entry: the call began before tracing did, or seccomp refused it, which happens
 * before the tracepoint. It is shown whole, with the token 0 for its unknown duration.
 * Returns whether the workspace now has such a call.
 */
VERIFIED_ONCE(ctx) int call_adopt(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	int number = number_read(registers_of(task));
	__u32 key = workspace_key(true), plan = call_plans.first[index_of(task, number)];
	struct workspace *work = workspace_of(key);

	if (!work || !plan || number == -1 || !context_selected())
		return 0;
	if (!ctx->args[1] && plan_at(plan)->flags & (PLAN_FORKS | PLAN_EXECUTES))
		return 0;
	call_begin(key, work, task, number, 0);
	work->call.token = 0;
	work->call.start = 0;
	work->call.phase = PHASE_HELD;
	return 1;
}

VERIFIED_ONCE(ctx) int syscall_wanted(struct bpf_raw_tracepoint_args *ctx)
{
	return call_wanted(ctx);
}

VERIFIED_ONCE(ctx) int syscall_hold(struct bpf_raw_tracepoint_args *ctx)
{
	return call_enter(ctx, true);
}

VERIFIED_ONCE(ctx) int syscall_enter(struct bpf_raw_tracepoint_args *ctx)
{
	return call_enter(ctx, false);
}

static __always_inline struct call_state *call_pending(struct task_struct *task)
{
	struct call_state *saved = state_of(task, 0);

	return saved && saved->phase != PHASE_IDLE ? saved : NULL;
}

VERIFIED_ONCE(ctx) int syscall_pending(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!thread_followed(bpf_get_current_pid_tgid()) || !state.on ||
	    !exit_may_matter(ctx, task))
		return -1;

	struct call_state *saved = call_pending(task);

	return saved ? plan_at(saved->plan)->index : -1;
}

VERIFIED_ONCE(ctx) int syscall_is_held(struct bpf_raw_tracepoint_args *ctx)
{
	struct call_state *saved = call_pending(bpf_get_current_task_btf());

	(void)ctx;
	return saved && saved->undecided;
}

VERIFIED_ONCE(ctx) int syscall_exit(struct bpf_raw_tracepoint_args *ctx)
{
	struct call_state *saved = call_pending(bpf_get_current_task_btf());
	__u32 key = workspace_key(true);
	struct workspace *work = workspace_of(key);

	if (!saved || !work)
		return 0;
	call_resume(work, saved);
	return call_finish(ctx, key, work);
}

VERIFIED_ONCE(ctx) int syscall_drop(struct bpf_raw_tracepoint_args *ctx)
{
	struct call_state *saved = call_pending(bpf_get_current_task_btf());

	(void)ctx;
	if (saved)
		saved->phase = PHASE_IDLE;
	return 0;
}

/* The main functions of a source with no gate. */
int syscall_on_enter(struct bpf_raw_tracepoint_args *ctx)
{
	if (call_wanted(ctx) >= 0)
		syscall_enter(ctx);
	return 0;
}

int syscall_on_exit(struct bpf_raw_tracepoint_args *ctx)
{
	if (!thread_followed(bpf_get_current_pid_tgid()) || !state.on)
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();

	if (!exit_may_matter(ctx, task))
		return 0;

	struct call_state *saved = state_of(task, 0);
	__u32 key = workspace_key(true);
	struct workspace *work = workspace_of(key);

	/* Before a command's exec, the calls are those of sonde's child. */
	if (!work || (!saved && call_settings.has_command && !is_failure((__s64)ctx->args[1])))
		return 0;
	if (saved && saved->phase != PHASE_IDLE)
		call_resume(work, saved);
	else if (!call_adopt(ctx))
		return 0;
	return call_finish(ctx, key, work);
}
