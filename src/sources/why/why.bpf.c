/*
 * Logs what kernel functions return during a system call, and sends the log if the call fails.
 *
 * There are no probes on entries. The order of the returns, the depth of the stack and the address
 * that each goes back to are enough to tell who called whom. A function that succeeds has handled
 * whatever failed beneath it, so its return takes those off the log, which therefore stays short.
 */
#include "bpf/record.h"
#include "bpf/syscall_registers.h"
#include "sources/why/log.h"

#define ERRNO_MAX 4095
#define SECCOMP_MODE_FILTER 2
#define DROPS_MAX 24

/* A call with many arguments pushes some, and so looks this much deeper than its siblings. */
#define PUSHED_ARGUMENTS_MAX 48

#ifdef __TARGET_ARCH_x86
#define REGISTER(ctx, x86, arm64) (((const struct pt_regs *)(ctx))->x86)
#else
#define REGISTER(ctx, x86, arm64) (((const struct user_pt_regs *)(ctx))->arm64)
#endif

/* At a return, arm64's newer kernels do not give the stack pointer. */
#define FRAME(ctx) REGISTER(ctx, rsp, regs[29])

enum phase {
	PHASE_UNKNOWN,
	PHASE_OUTSIDE,
	PHASE_IGNORING,
	PHASE_LOGGING,
};

extern const volatile struct why_settings why_settings;
extern const __u64 why_calls[SYSCALL_INDEXES / 64];
extern struct bpf_map why_threads;

static __always_inline struct why_thread *thread_of(struct task_struct *task, __u64 flags)
{
	return task_followed(task) && state.on
		       ? bpf_task_storage_get(&why_threads, task, NULL, flags)
		       : NULL;
}

/* Starts a log if the call is selected. */
static __always_inline bool log_begin(struct return_log *log, struct task_struct *task,
				      __u32 number)
{
	__u64 index = SYSCALL_INDEX(call_is_compat(task), number);

	OPAQUE(index);
	index %= SYSCALL_INDEXES;
	if (!(why_calls[index / 64] >> index % 64 & 1) || !context_selected(task))
		return false;
	log->start = bpf_ktime_get_ns();
	log->call = index;
	log->flags = log->count = 0;
	return true;
}

int why_on_enter(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct why_thread *thread = thread_of(task, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!thread)
		return 0;
	if (!thread->stack_top) {
		thread->stack_bottom = KERNEL_READ(__u64, task, why_settings.task_stack);
		thread->stack_top = ctx->args[0]; /* the saved registers lie there */
	}
	thread->phase =
		log_begin(&thread->log, task, ctx->args[1]) ? PHASE_LOGGING : PHASE_IGNORING;
	return 0;
}

int why_on_exit(struct bpf_raw_tracepoint_args *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct why_thread *thread = thread_of(task, BPF_LOCAL_STORAGE_GET_F_CREATE);
	__u64 error = -ctx->args[1];

	if (!thread)
		return 0;

	struct return_log *log = &thread->log;
	__u32 phase = thread->phase;

	thread->phase = PHASE_OUTSIDE;
	if (phase == PHASE_IGNORING || !error || error > ERRNO_MAX ||
	    (why_settings.error && error != why_settings.error))
		return 0;
	/* seccomp refuses a call before the tracepoint at its entry. */
	if (phase != PHASE_LOGGING) {
		if (!log_begin(log, task, number_read(registers_of(task))))
			return 0;
		log->flags =
			phase == PHASE_OUTSIDE && why_settings.task_seccomp_mode &&
					KERNEL_READ(int, task, why_settings.task_seccomp_mode) ==
						SECCOMP_MODE_FILTER
				? LOG_SECCOMP
				: LOG_UNSEEN;
	}
	log->error = error;

	struct record *record = (struct record *)thread->record;
	__u64 size = sizeof(*record) + offsetof(struct return_log, returns) +
		     log->count * sizeof(*log->returns);

	record_begin(record, why_settings.source, 0);
	OPAQUE(size);
	/* If the ring is full, the call is shown without its log or is itself counted as lost. */
	if (size <= sizeof(*record) + sizeof(*log))
		record_send(record, size);
	return 0;
}

/* An interrupt has a stack of its own, and what it calls is no part of the system call. */
static __always_inline struct why_thread *thread_logging(void *ctx)
{
	struct why_thread *thread = thread_of(bpf_get_current_task_btf(), 0);
	__u64 pointer = FRAME(ctx);

	if (!thread || thread->phase != PHASE_LOGGING || pointer < thread->stack_bottom ||
	    pointer > thread->stack_top)
		return NULL;
	return thread;
}

/* At the entry of security_capable(). */
int why_on_capable(void *ctx)
{
	struct why_thread *thread = thread_logging(ctx);

	if (thread)
		thread->capability = REGISTER(ctx, rdx, regs[2]);
	return 0;
}

static __always_inline int outcome_of(enum result_kind kind, __u64 value)
{
	if (kind == RESULT_BOOL)
		return (__u8)value ? OUTCOME_SUCCESS : OUTCOME_FALSE;
	if (kind == RESULT_POINTER && !value)
		return OUTCOME_NULL;
	if (kind == RESULT_INT || (kind == RESULT_UNTYPED && !(value >> 32)))
		value = (int)value;
	return value >= (__u64)-ERRNO_MAX ? (int)value : OUTCOME_SUCCESS;
}

static __always_inline struct logged_return *return_at(struct return_log *log, __u64 index)
{
	OPAQUE(index);
	return &log->returns[index % LOG_RETURNS_MAX];
}

/* Whether a success at this depth makes an earlier return pointless. */
static __always_inline bool is_superseded(const struct logged_return *earlier, __u32 depth)
{
	if (earlier->outcome < 0)
		return earlier->depth > depth + PUSHED_ARGUMENTS_MAX;
	if (earlier->outcome == OUTCOME_FALSE)
		return earlier->depth > depth;
	return earlier->depth >= depth;
}

int why_on_return(void *ctx)
{
	struct why_thread *thread = thread_logging(ctx);

	if (!thread)
		return 0;

	struct return_log *log = &thread->log;
	volatile __u32 *count = &log->count;
	__u64 cookie = bpf_get_attach_cookie(ctx);
	__u32 depth = thread->stack_top - FRAME(ctx);
	int outcome = outcome_of(cookie >> 32, REGISTER(ctx, rax, regs[0]));

	/* What lies beneath a `false` stays, since a refused capability comes back as one. */
	if (outcome == OUTCOME_SUCCESS || outcome == OUTCOME_NULL) {
#pragma nounroll
		for (int i = 0; i < DROPS_MAX; i++) {
			if (!*count || !is_superseded(return_at(log, *count - 1), depth))
				break;
			--*count;
		}
	}
	if (*count >= LOG_RETURNS_MAX) {
		log->flags |= LOG_OVERFLOWED;
		*count = 0;
	}
	*return_at(log, (*count)++) = (struct logged_return){ REGISTER(ctx, rip, pc), cookie, depth,
							      outcome, thread->capability };
	return 0;
}
