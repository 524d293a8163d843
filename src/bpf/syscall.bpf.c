/*
 * Follows each system call from its entry to its exit, and decides what is emitted when.
 * runtime/syscalls.h describes the routines that a gate calls.
 */
#include "bpf/record.h"
#include "bpf/syscall_registers.h"

#define RECORD_LIMIT (CALL_RECORD_MAX - 8 * ITEM_RESERVE)
#define HELD_LIMIT (HELD_RECORD_MAX - 2 * ITEM_RESERVE)

enum phase {
	PHASE_IDLE,
	PHASE_ENTERED,
	PHASE_HELD,	/* and not captured yet */
	PHASE_KEPT,	/* held, with its record in `held_entries` */
	PHASE_DISCARDED /* its entry was lost */
};

extern struct bpf_map call_states, held_entries;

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
	__u32 index = index_of(task, number), plan = call_plans.first[index];
	bool compat = index >= SYSCALL_INDEX(ABI_COMPAT, 0);

	arguments_read(call->arguments, registers_of(task), compat);
	call->token = token + 1 ?: 1;
	call->number = number;
	call->word_size = compat ? 4 : 8;
	call->room = SOCKADDR_MAX;
	call->unread = 0;
	call->plan = plan_at(plan)->flags & PLAN_VARIANT ? (__u32)plan_choose(key, plan) : plan;
}

static __always_inline void record_open(struct workspace *work, struct task_struct *task,
					__u32 event, __u32 slots, __u32 limit)
{
	record_begin_for(record_of(work), task, call_settings.source, event);
	work->size = sizeof(struct record) + slots * sizeof(__u64);
	work->limit = limit;
}

/* Returns whether the record was sent. */
static __always_inline bool record_close(struct workspace *work, bool counts_as_lost)
{
	if (record_send(record_of(work), smaller(work->size, WORKSPACE_RECORD_MAX)))
		return true;
	if (counts_as_lost)
		record_lost();
	return false;
}

/* Builds the entry's record, all but the extras. */
static __always_inline void entry_build(__u32 key, struct workspace *work, struct task_struct *task,
					__u32 limit)
{
	const struct plan *plan = plan_at(work->call.plan);

	record_open(work, task, EVENT_OF_ENTRY(work->call.plan),
		    plan->entry_slots + call_settings.extra_slots, limit);
	steps_run(key, plan->first_step, plan->entry_steps);
	record_of(work)->flags = work->call.unread ? RECORD_INCOMPLETE : 0;
	*slot_at(work, plan->entry_slots - 1) = work->call.token;
}

static __always_inline void exit_emit(__u32 key, struct workspace *work, struct task_struct *task,
				      __u64 now)
{
	const struct plan *plan = plan_at(work->call.plan);
	struct record *record = record_of(work);

	record_open(work, task, EVENT_OF_EXIT(work->call.plan), plan->exit_slots, RECORD_LIMIT);
	record->time = now ?: record->time;
	record->fault = record->cut = plan->late_slots;
	record->slots[0] = work->result;
	*slot_at(work, plan->exit_slots - 1) = work->call.token;
	if (call_settings.holds) {
		__u64 unknown = (__u64)!work->call.start << (plan->exit_slots - 2);

		*slot_at(work, plan->exit_slots - 2) = now - work->call.start;
		record->fault |= unknown;
		record->cut |= unknown;
	}
	if (work->call.unread)
		steps_repeat(key, plan->first_step);
	if (plan->exit_steps)
		steps_run(key, plan->first_step + plan->entry_steps, plan->exit_steps);
	record_close(work, !call_settings.joined);
}

static __always_inline struct call_state *state_of(struct task_struct *task, __u64 flags)
{
	return bpf_task_storage_get(&call_states, task, NULL, flags);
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

	bool holds = !call_settings.emits || undecided || call_settings.only_failures ||
		     call_settings.min_duration;
	bool builds = !holds || (call_settings.emits && flags & PLAN_PERISHABLE);

	if (builds)
		entry_build(key, work, task, holds ? HELD_LIMIT : RECORD_LIMIT);
	if (holds) {
		work->call.phase = builds && entry_keep(work, task) ? PHASE_KEPT : PHASE_HELD;
		work->call.start = bpf_ktime_get_ns();
	} else {
		work->call.start = record_of(work)->time;
		if (call_settings.extras)
			extras_add_at_entry(ctx);
		work->call.phase = record_close(work, true) ? PHASE_ENTERED : PHASE_DISCARDED;
	}
	*saved = work->call;
	return 0;
}

/* Emits an entry that was held, or never seen. */
static __always_inline bool entry_release(struct bpf_raw_tracepoint_args *ctx, __u32 key,
					  struct workspace *work, struct task_struct *task,
					  __u64 now)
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
		entry_build(key, work, task, RECORD_LIMIT);
	}
	record->time = work->call.start ?: now;
	record->flags |= RECORD_BACKDATED;
	if (call_settings.extras)
		extras_add_at_exit(ctx);
	return record_close(work, true);
}

/* Ends the call that the workspace has. */
static __always_inline int call_finish(struct bpf_raw_tracepoint_args *ctx, __u32 key,
				       struct workspace *work, struct task_struct *task)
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
	    !entry_release(ctx, key, work, task, now))
		phase = PHASE_DISCARDED;
	if (phase != PHASE_DISCARDED || !call_settings.joined)
		exit_emit(key, work, task, now);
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
	if (call_settings.selects_all)
		return true;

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
	struct task_struct *task = bpf_get_current_task_btf();
	struct call_state *saved = call_pending(task);
	__u32 key = workspace_key(true);
	struct workspace *work = workspace_of(key);

	if (!saved || !work)
		return 0;
	call_resume(work, saved);
	return call_finish(ctx, key, work, task);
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
		call_enter(ctx, false);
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
	return call_finish(ctx, key, work, task);
}
