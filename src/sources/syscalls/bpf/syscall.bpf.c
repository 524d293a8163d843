/*
 * Follows each system call from its entry to its exit, and decides what is emitted when.
 * sources/syscalls/syscalls.h describes the routines that a filter calls.
 */
#include <asm/errno.h>
#include <linux/signal.h>

#include "bpf/record.h"
#include "sources/syscalls/bpf/syscall_work.h"

#define RECORD_LIMIT (CALL_RECORD_MAX - 9 * ITEM_RESERVE)
#define HELD_LIMIT (HELD_RECORD_MAX - 3 * ITEM_RESERVE)

extern struct bpf_map call_states, held_entries;

static __always_inline __u64 plan_key(__u32 number)
{
	const struct condition *conditions = plan_at(number)->conditions;

	return (__u64)conditions[0].value << 32 | conditions[1].value;
}

/* 1 if a < b. A branch would double the paths that the verifier follows at each halving. */
static __always_inline __u64 borrow_of(__u64 a, __u64 b)
{
	__u64 difference = a - b;

	OPAQUE(difference);

	__u64 borrow = ((~a & b) | (~(a ^ b) & difference)) >> 63;

	OPAQUE(borrow);
	return borrow;
}

/* The plan that applies, of the run that starts at `number`; or 0. */
VERIFIED_ONCE(1) int plan_search(struct workspace *work, __u32 number)
{
	if (!work)
		return 0;

	const struct kernel_plan *plan = plan_at(number);
	const struct condition *first = &plan->conditions[0], *second = &plan->conditions[1];
	__u64 left = plan->run;
	__u64 key = (argument_of(work, first->argument) & first->mask) << 32 |
		    (argument_of(work, second->argument) & second->mask);

#pragma nounroll
	for (int i = 0; i < RUN_HALVINGS_MAX && left > 1; i++) {
		number += left / 2 & (borrow_of(key, plan_key(number + left / 2)) - 1);
		left -= left / 2;
	}
	return plan_key(number) == key ? (int)number : 0;
}

static __always_inline int runs_search(struct workspace *work, __u32 number)
{
#pragma nounroll
	for (int i = 0; i < RUNS_OF_PLANS_MAX && plan_at(number)->run; i++) {
		int found = plan_search(work, number);

		if (found)
			return found;
		number += plan_at(number)->run;
	}
	return (int)number;
}

/* Makes the call's block its arguments, and returns the plan for those. See struct kernel_plan. */
VERIFIED_ONCE(1) int block_enter(struct workspace *work, __u32 number)
{
	if (!work)
		return 0;

	const struct kernel_plan *outer = plan_at(number);
	__u32 *block = (__u32 *)work->spare;

	__builtin_memset(block, 0, SYSCALL_ARGUMENTS * sizeof(*block));
	if (bpf_probe_read_user(block, masked(plan_at(outer->inner)->arguments, 8) * sizeof(*block),
				(void *)argument_of(work, outer->arguments - 1)))
		return (int)number;
#pragma unroll
	for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
		entry_of(work)->words[i] = block[i];
	return runs_search(work, outer->inner);
}

VERIFIED_ONCE(1) int plan_choose(struct workspace *work, __u32 number)
{
	number = runs_search(work, number);
	return plan_at(number)->inner ? block_enter(work, number) : (int)number;
}

/* Notes the current call in the workspace. `index` is that of its number. */
static __always_inline void call_begin(struct workspace *work, const struct pt_regs *registers,
				       __u32 number, __u32 index, __u32 token)
{
	struct call_state *call = &work->call;
	bool compat = index >= SYSCALL_INDEX(ABI_COMPAT, 0);

	call->token = token;
	call->number = number;
	call->word_size = compat ? 4 : 8;
	call->room = ~0ULL;
	call->unread = 0;
	call->plan = call_plans.first[index];
	arguments_read(entry_of(work)->words, registers, compat);
	if (plan_at(call->plan)->flags & PLAN_VARIANT)
		call->plan = plan_choose(work, call->plan);
}

static __always_inline void raw_begin(struct raw_call *raw, struct task_struct *task, __u32 cpu,
				      __u32 event, __u32 token)
{
	record_begin_for(head_of(raw), task, cpu, call_settings.source, event);
	raw->token = token;
	raw->extras = 0;
}

/* Returns whether the entry was sent. */
static __always_inline bool entry_send(struct workspace *work)
{
	return record_submit(head_of(entry_of(work)), smaller(work->size, WORKSPACE_RECORD_MAX));
}

static __always_inline void exit_send(struct raw_call *raw, __u32 size)
{
	if (!record_send(head_of(raw), size) && !call_settings.joined)
		record_lost(LOST_BUFFER_FULL);
}

/* Notes in the call's `unread` those that met a missing page. */
static __always_inline void steps_run(struct workspace *work, __u32 first, __u64 count)
{
#pragma nounroll
	for (__u64 i = 0; i < PLAN_STEPS_MAX; i++) {
		OPAQUE(count);
		if (i >= count)
			break;
		if (step_run(work, first + i, false))
			work->call.unread |= 1 << i;
	}
}

/* The commonest of all, without the loop and the call. */
static __always_inline void string_step_run(struct workspace *work, const struct capture_step *step)
{
	piece_begin(work);
	work->call.unread = piece_close(work, step, false,
					string_append(work, argument_of(work, step->argument)));
}

/* After the string of a path. As in nested_append(), an absolute one gets an empty name. */
static __always_inline void start_step_run(struct workspace *work, __u32 number)
{
	const struct capture_step *step = step_at(number);
	const char *path = record_at(work, work->piece) + sizeof(struct raw_piece);

	if (!work->call.unread && work->size > work->piece + sizeof(struct raw_piece) &&
	    *path == '/' &&
	    (step->capture == CAPTURE_START_PATH ||
	     (int)argument_of(work, step->argument) == AT_FDCWD)) {
		piece_begin(work);
		piece_close(work, step, false, VALUE_WHOLE);
	} else {
		nested_step_run(work, number, false);
	}
}

/* Builds the entry, all but the time and the extras. Its pieces overwrite unused arguments. */
static __always_inline void entry_build(struct workspace *work, struct task_struct *task,
					__u32 limit)
{
	const struct kernel_plan *plan = plan_at(work->call.plan);

	raw_begin(entry_of(work), task, work->cpu, EVENT_OF_ENTRY(work->call.plan),
		  work->call.token);
	work->size = RAW_CALL_SIZE(plan->arguments);
	work->limit = limit;
	work->call.unread = 0;
	if (plan->flags & PLAN_ONE_STRING) {
		string_step_run(work, step_at(plan->first_step));
		if (call_settings.hides_paths && plan->entry_steps > 1)
			start_step_run(work, plan->first_step + 1);
	} else {
		steps_run(work, plan->first_step, plan->entry_steps);
	}
	if (work->call.unread)
		head_of(entry_of(work))->flags = RECORD_INCOMPLETE;
}

/*
 * Whether the call was interrupted only to end its thread. Any fatal signal but SIGKILL is shown as
 * sent to the first thread, whose call it interrupts as other signals do.
 */
static __always_inline bool call_was_killed(__s64 result)
{
	if (!call_settings.marks_killed ||
	    (result != -EINTR && (result > -ERESTARTSYS || result < -ERESTART_RESTARTBLOCK)))
		return false;

	__u64 group = KERNEL_READ(__u64, bpf_get_current_task(), call_settings.task_signal);

	if (!(KERNEL_READ(__u32, group, call_settings.signal_flags) & SIGNAL_GROUP_EXIT))
		return false;

	__u32 signal = KERNEL_READ(__u32, group, call_settings.signal_exit_code) & EXIT_CODE_SIGNAL;
	__u64 ids = bpf_get_current_pid_tgid();

	return !signal || signal == SIGKILL || ids >> 32 != (__u32)ids;
}

static __always_inline void exit_emit(struct bpf_raw_tracepoint_args *ctx, struct workspace *work,
				      struct task_struct *task, __u64 now)
{
	const struct kernel_plan *plan = plan_at(work->call.plan);
	struct raw_call *raw = (struct raw_call *)record_at(work, EXIT_START);

	head_of(raw)->time = now;
	raw_begin(raw, task, work->cpu, EVENT_OF_EXIT(work->call.plan), work->call.token);
	if (call_was_killed(work->result))
		head_of(raw)->flags = RECORD_KILLED;
	raw->words[0] = work->result;
	raw->words[1] = now - work->call.start;
	work->size = EXIT_START + RAW_CALL_SIZE(1 + call_settings.holds);
	work->limit = RECORD_LIMIT;
	if (work->call.unread) {
		head_of(raw)->flags = RECORD_COMPLETES;
		steps_repeat(work, plan->first_step);
	}
	steps_run(work, plan->first_step + plan->entry_steps, plan->exit_steps);
	if (call_settings.exit_extras) {
		extras_add_to_exit(ctx);
		exit_send(raw, smaller(masked(work->size - EXIT_START, 2ULL * CALL_RECORD_MAX),
				       CALL_RECORD_MAX + EXTRAS_HEAD_MAX));
	} else {
		exit_send(raw, masked(work->size - EXIT_START, CALL_RECORD_MAX));
	}
}

/* Most exits are no more than this, and need no workspace. */
static __always_inline void plain_exit_emit(struct call_state *call, struct task_struct *task,
					    __u64 result)
{
	__u64 memory[RAW_CALL_SIZE(1) / sizeof(__u64)];
	struct raw_call *raw = (struct raw_call *)memory;

	call->phase = PHASE_IDLE;
	raw_begin(raw, task, bpf_get_smp_processor_id(), EVENT_OF_EXIT(call->plan), call->token);
	if (call_was_killed((__s64)result))
		head_of(raw)->flags = RECORD_KILLED;
	raw->words[0] = result;
	head_of(raw)->time = bpf_ktime_get_ns();
	exit_send(raw, sizeof(memory));
}

static __always_inline struct saved_call *saved_of(struct task_struct *task, __u64 flags)
{
	return bpf_task_storage_get(&call_states, task, NULL, flags);
}

static __always_inline void call_suspend(struct workspace *work, struct saved_call *saved)
{
	if (!call_settings.holds && !call_settings.counts && !call_settings.exit_extras &&
	    work->call.phase == PHASE_ENTERED && !work->call.unread &&
	    !plan_at(work->call.plan)->exit_steps) {
		saved->call.token = work->call.token;
		saved->call.plan = work->call.plan;
		saved->call.phase = PHASE_PLAIN;
		return;
	}
	saved->call = work->call;
	__builtin_memcpy(saved->arguments, entry_of(work)->words, sizeof(saved->arguments));
}

static __always_inline void call_resume(struct workspace *work, struct saved_call *saved)
{
	work->call = saved->call;
	__builtin_memcpy(entry_of(work)->words, saved->arguments, sizeof(saved->arguments));
	saved->call.phase = PHASE_IDLE;
}

/* Keeps the record that was just built for the exit, unless it has to be built again there. */
static __always_inline bool entry_keep(struct workspace *work, struct task_struct *task)
{
	__u64 size = work->size;

	if (record_is_full(work) && !(plan_at(work->call.plan)->flags & PLAN_EXECUTES))
		return false;

	void *kept =
		bpf_task_storage_get(&held_entries, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);

	OPAQUE(size);
	if (!kept || size > HELD_RECORD_MAX)
		return false;
	head_of(entry_of(work))->size = size;
	bpf_probe_read_kernel(kept, size, work->record);
	return true;
}

static __always_inline int call_enter(struct bpf_raw_tracepoint_args *ctx, struct task_struct *task,
				      __u32 index, bool undecided)
{
	struct saved_call *saved = saved_of(task, BPF_LOCAL_STORAGE_GET_F_CREATE);
	struct workspace *work = workspace_of(false);

	if (!saved || !work)
		return record_lost(LOST_NO_MEMORY), 0;

	/*
	 * Tokens are odd, so never 0. They start apart, for threads that share the id 0 outside the
	 * tracer's namespace.
	 */
	call_begin(work, registers_at(ctx, task), ctx->args[1], index,
		   (saved->call.token ?: bpf_get_prandom_u32() | 1) + 2);
	work->call.undecided = undecided;
	if (call_settings.emits && !undecided && !call_settings.only_failures &&
	    !call_settings.min_duration) {
		head_of(entry_of(work))->time = work->call.start = bpf_ktime_get_ns();
		entry_build(work, task, RECORD_LIMIT);
		if (call_settings.extras)
			extras_add_at_entry(ctx);
		work->call.phase = entry_send(work) ? PHASE_ENTERED : PHASE_DISCARDED;
	} else {
		work->call.phase = PHASE_HELD;
		if (call_settings.emits && plan_at(work->call.plan)->flags & PLAN_PERISHABLE) {
			entry_build(work, task, HELD_LIMIT);
			if (entry_keep(work, task))
				work->call.phase = PHASE_KEPT;
		}
		work->call.start = bpf_ktime_get_ns();
	}
	call_suspend(work, saved);
	return 0;
}

/* Emits an entry that was held, or never seen. */
static __always_inline bool entry_release(struct bpf_raw_tracepoint_args *ctx,
					  struct workspace *work, struct task_struct *task,
					  __u64 now)
{
	struct record *kept = NULL, *record = head_of(entry_of(work));

	if (call_settings.holds && work->call.phase == PHASE_KEPT)
		kept = bpf_task_storage_get(&held_entries, task, NULL, 0);
	if (kept) {
		work->size = kept->size;
		bpf_probe_read_kernel(record, smaller(masked(work->size, 4096), HELD_RECORD_MAX),
				      kept);
		record->cpu = work->cpu;
	} else if (plan_at(work->call.plan)->flags & PLAN_EXECUTES && !work->result) {
		/* The arguments' addresses mean something else in the new program. */
		if (!work->call.token)
			return true;
		return record_lost(LOST_ARGUMENTS_GONE), false;
	} else {
		entry_build(work, task, RECORD_LIMIT);
	}
	record->time = work->call.start ?: now;
	record->flags |= RECORD_BACKDATED;
	if (call_settings.extras)
		extras_add_at_exit(ctx);
	return entry_send(work);
}

/* Ends the call that the workspace has. */
static __always_inline int call_finish(struct bpf_raw_tracepoint_args *ctx, struct workspace *work,
				       struct task_struct *task)
{
	__u8 phase = work->call.phase;

	work->result = result_at_exit(ctx);
	if (call_settings.only_failures && !is_failure(work->result))
		return 0;

	__u64 now = bpf_ktime_get_ns();
	__u64 duration = work->call.start ? now - work->call.start : 0;

	if (duration < call_settings.min_duration)
		return 0;
	if (call_settings.counts && !call_was_killed(work->result))
		call_count(work, duration);
	if (!call_settings.emits)
		return 0;
	if ((phase == PHASE_HELD || phase == PHASE_KEPT) && !entry_release(ctx, work, task, now))
		phase = PHASE_DISCARDED;
	if (phase != PHASE_DISCARDED || !call_settings.joined)
		exit_emit(ctx, work, task, now);
	return 0;
}

static __always_inline int call_wanted(struct bpf_raw_tracepoint_args *ctx,
				       struct task_struct *task)
{
	if (!task_selected(task))
		return -1;

	__u32 index = index_of(task, ctx->args[1]);

	return index_selected(index) ? (int)index : -1;
}

/* Whether a call that is ending can be a selected one. */
static __always_inline bool exit_may_matter(struct bpf_raw_tracepoint_args *ctx,
					    struct task_struct *task)
{
	return call_settings.selects_all ||
	       call_plans.may_end[index_of(task, number_at_exit(ctx, task))];
}

/*
 * Whether the call that is ending is the one that the survey claimed. The thread may have left that
 * just before the claim was written. An exec has cleared the registers.
 */
static __always_inline bool claim_holds(struct workspace *work, struct task_struct *task,
					struct saved_call *saved, bool succeeded)
{
	struct claimed_call *claimed = &saved->claimed;
	__u32 index = index_of(task, claimed->number);

	/* call_begin() may put a block in the place of the registers. */
	arguments_read(entry_of(work)->words, registers_of(task),
		       index >= SYSCALL_INDEX(ABI_COMPAT, 0));

	bool is_alike = arguments_equal(claimed->arguments, entry_of(work)->words);

	call_begin(work, registers_of(task), claimed->number, index, 0);
	work->call.start = claimed->time;
	work->call.phase = PHASE_HELD;
	claimed->time = 0;
	if (!work->call.plan || (int)claimed->number != number_read(registers_of(task)))
		return false;
	return is_alike || (succeeded && plan_at(work->call.plan)->flags & PLAN_EXECUTES);
}

/* Makes a claimed call a held one, with the token 0. Returns whether there was one. */
VERIFIED_ONCE(ctx) int claim_take(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct saved_call *saved = saved_of(task, 0);
	struct workspace *work = workspace_of(true);

	if (!saved || !work || !claim_holds(work, task, saved, !result_at_exit(ctx)))
		return false;
	call_suspend(work, saved);
	return true;
}

/* Whether the thread has a call to end. */
static __always_inline bool call_is_open(struct bpf_raw_tracepoint_args *ctx,
					 struct saved_call *saved)
{
	return saved && (saved->call.phase != PHASE_IDLE ||
			 (!call_settings.has_command && saved->claimed.time && claim_take(ctx)));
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
	__u32 index = index_of(task, number), plan = call_plans.first[index];
	struct workspace *work = workspace_of(true);

	if (!work || !index_selected(index) || number == -1 || !context_selected(task))
		return 0;
	if (!result_at_exit(ctx) && plan_at(plan)->flags & (PLAN_FORKS | PLAN_EXECUTES))
		return 0;
	call_begin(work, registers_of(task), number, index, 0);
	work->call.start = 0;
	work->call.phase = PHASE_HELD;
	return 1;
}

VERIFIED_ONCE(ctx) int syscall_wanted(struct bpf_raw_tracepoint_args *ctx)
{
	return call_wanted(ctx, bpf_get_current_task_btf());
}

VERIFIED_ONCE(ctx) int syscall_hold(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return call_enter(ctx, task, index_of(task, ctx->args[1]), true);
}

VERIFIED_ONCE(ctx) int syscall_enter(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return call_enter(ctx, task, index_of(task, ctx->args[1]), false);
}

static __always_inline struct saved_call *call_pending(struct task_struct *task)
{
	struct saved_call *saved = saved_of(task, 0);

	return saved && saved->call.phase != PHASE_IDLE ? saved : NULL;
}

VERIFIED_ONCE(ctx) int syscall_pending(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!task_followed(task) || !state.on || !exit_may_matter(ctx, task))
		return -1;

	struct saved_call *saved = saved_of(task, 0);

	return call_is_open(ctx, saved) ? plan_at(saved->call.plan)->index : -1;
}

VERIFIED_ONCE(ctx) int syscall_is_held(struct bpf_raw_tracepoint_args *ctx)
{
	struct saved_call *saved = call_pending(bpf_get_current_task_btf());

	(void)ctx;
	return saved && saved->call.undecided;
}

VERIFIED_ONCE(ctx) int syscall_exit(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct saved_call *saved = call_pending(task);
	struct workspace *work = workspace_of(true);

	if (!saved || !work)
		return 0;
	call_resume(work, saved);
	return call_finish(ctx, work, task);
}

VERIFIED_ONCE(ctx) int syscall_drop(struct bpf_raw_tracepoint_args *ctx)
{
	struct saved_call *saved = call_pending(bpf_get_current_task_btf());

	(void)ctx;
	if (saved)
		saved->call.phase = PHASE_IDLE;
	return 0;
}

/* The main functions of a source with no filter. Their 1 leaves the event to perf's other users. */
int syscall_on_enter(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	int index = call_wanted(ctx, task);

	if (index >= 0)
		call_enter(ctx, task, index, false);
	return 1;
}

static __always_inline int call_exit(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!task_followed(task) || !state.on || !exit_may_matter(ctx, task))
		return 0;

	struct saved_call *saved = saved_of(task, 0);

	if (saved && saved->call.phase == PHASE_PLAIN)
		return plain_exit_emit(&saved->call, task, result_at_exit(ctx)), 0;

	struct workspace *work = workspace_of(true);

	/* Before a command's exec, the calls are those of sonde's child. */
	if (!work || (!saved && call_settings.has_command && !is_failure(result_at_exit(ctx))))
		return 0;
	if (call_is_open(ctx, saved))
		call_resume(work, saved);
	else if (!call_adopt(ctx))
		return 0;
	return call_finish(ctx, work, task);
}

int syscall_on_exit(struct bpf_raw_tracepoint_args *ctx)
{
	call_exit(ctx);
	return 1;
}
