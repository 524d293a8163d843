/* A task iterator that looks at other threads from outside, and neither stops nor wakes them. */
#include <asm/errno.h>

#include "bpf/cgroup.h"
#include "bpf/record.h"
#include "bpf/sleeper.h"
#include "bpf/syscall_registers.h"

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_FROZEN 0x8000

extern const volatile struct sleeper_settings sleeper_settings;
extern struct sleeper_exchange sleeper_exchange;

/* The kernel's struct bpf_iter__task, and how its struct bpf_iter_meta starts. */
struct task_iteration {
	struct {
		struct seq_file *file;
	} * meta;
	struct task_struct *task;
};

/* What context_selected() tests of the current task. The CPU is the one that it last ran on. */
static __always_inline bool thread_in_scope(struct task_struct *task, const struct sleeper *thread)
{
	__u32 uid = thread->contexts[SLEEPER_UID], gid = thread->contexts[SLEEPER_GID];

	if (config.ignores &&
	    id_set_has(&ignored, TASK_MEMBER(__u32, task, config.offsets.task_tgid)))
		return false;
	if (config.by_uid && uid != config.uid)
		return false;
	if (config.by_cpu) {
		struct cpu_state *cpu = cpu_state_of(thread->cpu);

		if (!cpu || !cpu->selected)
			return false;
	}
	if (config.changeable && ((state.by_uid && !owner_listed(OWNER_UID(uid))) ||
				  (state.by_gid && !owner_listed(OWNER_GID(gid)))))
		return false;
	return !config.by_cgroup ||
	       task_is_in_cgroup(&sleeper_settings.cgroups, (__u64)task, state.cgroup);
}

static __always_inline void identity_read(struct task_struct *task, struct sleeper *thread)
{
	const volatile struct kernel_offsets *at = &config.offsets;
	__u64 address = (__u64)task, *contexts = thread->contexts;
	__u64 cred = KERNEL_READ(__u64, task, sleeper_settings.task_cred);

	thread->tid = task_visible_id(address);
	thread->pid = task_visible_id(task_leader(address));
	thread->cpu = KERNEL_READ(__u32, task, sleeper_settings.task_cpu);
	bpf_probe_read_kernel(thread->comm, COMM_SIZE, (char *)task + at->task_comm);
	contexts[SLEEPER_PPID] =
		task_visible_id(task_leader(KERNEL_READ(__u64, task, at->task_real_parent)));
	contexts[SLEEPER_VPID] = task_own_id(task_leader(address));
	contexts[SLEEPER_VTID] = task_own_id(address);
	contexts[SLEEPER_PRIO] = KERNEL_READ(int, task, at->task_prio) - MAX_RT_PRIO;
	contexts[SLEEPER_NICE] = KERNEL_READ(int, task, at->task_static_prio) - DEFAULT_PRIO;
	contexts[SLEEPER_UID] = KERNEL_READ(__u32, cred, sleeper_settings.cred_uid);
	contexts[SLEEPER_GID] = KERNEL_READ(__u32, cred, sleeper_settings.cred_gid);
	contexts[SLEEPER_CGROUP] = cgroup_id(&sleeper_settings.cgroups,
					     task_cgroup(&sleeper_settings.cgroups, address));
}

/*
 * A thread also sleeps on its way out of a call, as when its cgroup is frozen. x86 keeps the call's
 * number then, but has replaced the -ENOSYS that stands in for the result. arm64 drops the number.
 */
static __always_inline bool call_is_unfinished(const struct pt_regs *registers)
{
#ifdef __TARGET_ARCH_x86
	if ((long)registers->rax != -ENOSYS)
		return false;
#endif
	return number_read(registers) != -1;
}

static __always_inline void call_read(struct task_struct *task, struct sleeper *thread)
{
	const struct pt_regs *registers = (const struct pt_regs *)thread->registers;

	thread->task = (__u64)task;
	thread->switches = KERNEL_READ(__u64, task, sleeper_settings.task_yields) +
			   KERNEL_READ(__u64, task, sleeper_settings.task_preemptions);
	thread->is_on_cpu = KERNEL_READ(__u8, task, sleeper_settings.task_on_cpu);
	bpf_probe_read_kernel(thread->registers, REGISTERS_SIZE, registers_of(task));
	thread->state = KERNEL_READ(__u32, task, sleeper_settings.task_state);
	thread->has_user_mode = registers_are_user(registers);
	thread->is_compat = call_is_compat(task);
	thread->number = number_read(registers_of(task));
	arguments_read(thread->arguments, registers_of(task), thread->is_compat);
	thread->in_call = thread->has_user_mode && call_is_unfinished(registers_of(task)) &&
			  thread->state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE | TASK_FROZEN);
}

/* Each of these fills in the answer and returns its size, which is not positive if it has none. */
static __always_inline long thread_answer(struct task_struct *task)
{
	struct sleeper *thread = &sleeper_exchange.answer.thread;

	identity_read(task, thread);
	if (!sleeper_exchange.ignores_scope && !thread_in_scope(task, thread))
		return 0;
	call_read(task, thread);
	if (sleeper_settings.has_visitor && !sleeper_visit(task, thread, sleeper_exchange.order))
		return 0;
	return sizeof(*thread);
}

static __always_inline long memory_answer(struct task_struct *task)
{
	__u64 size = sleeper_exchange.size;

	OPAQUE(size);
	if (size > sizeof(sleeper_exchange.answer))
		return 0;
	if (sleeper_exchange.question == ASK_KERNEL_MEMORY)
		return bpf_probe_read_kernel(&sleeper_exchange.answer, size,
					     (void *)sleeper_exchange.address)
			       ?: (long)size;
	return bpf_copy_from_user_task(&sleeper_exchange.answer, size,
				       (void *)sleeper_exchange.address, task, 0)
		       ?: (long)size;
}

int sleepers_iterate(struct task_iteration *iteration)
{
	struct task_struct *task = iteration->task;
	long size;

	if (!task || (!sleeper_exchange.ignores_scope && !task_followed(task)))
		return 0;
	if (sleeper_exchange.question == ASK_MEMORY ||
	    sleeper_exchange.question == ASK_KERNEL_MEMORY)
		size = memory_answer(task);
	else if (sleeper_exchange.question == ASK_KERNEL_STACK)
		size = bpf_get_task_stack(task, &sleeper_exchange.answer, 8 * STACK_DEPTH_MAX, 0);
	else
		size = thread_answer(task);
	if (size <= 0)
		return 0;
	OPAQUE(size);
	if ((__u64)size <= sizeof(sleeper_exchange.answer))
		bpf_seq_write(iteration->meta->file, &sleeper_exchange.answer, size);
	return 0;
}
