/*
 * Takes the breakpoints of user probes out of a copy of the code, before the copy runs.
 *
 * The kernel knows a breakpoint by the file that is mapped at its address. In a copy it is an
 * ordinary trap, whose SIGTRAP kills the process. Making the copy takes no system call, but sealing
 * it or putting it in place does, and at the start of that call the copy is still writable. A copy
 * that stays writable needs no such call, and is repaired when its breakpoint is hit.
 */
#include <linux/mman.h>

#include "bpf/copy_guard.h"
#include "bpf/task.h"

/* The kernel's own constants, which BTF does not have. */
#define MMF_HAS_UPROBES 19
#define VM_WRITE 0x2
#define VM_SHARED 0x8
#define VM_HUGETLB 0x400000
#define SIGSTOP 19

/* Runtimes protect gigabytes that they have only reserved. A copy has no hole of this size. */
#define ABSENT_PAGES_MAX 1024
/* Up to so many offsets, reading each costs less than copying the page. */
#define PEEKS_MAX 8

extern const volatile struct guard_config guard_config;
extern volatile struct guard_state guard_state;
extern struct bpf_map breakpoints, scans, reports;

/* Breakpoints in a private mapping of a file are live ones, and must stay. */
static long mapping_classify(struct task_struct *task __attribute__((unused)), void *vma,
			     struct scan **held)
{
	struct scan *scan = *held;
	__u64 flags = KERNEL_READ(__u64, vma, guard_config.vma_flags);

	scan->is_file_code = KERNEL_READ(__u64, vma, guard_config.vma_ops) &&
			     !(flags & (VM_SHARED | VM_HUGETLB));
	if (flags & VM_SHARED && flags & VM_WRITE) {
		__u64 file = KERNEL_READ(__u64, vma, guard_config.vma_file);
		__u64 inode = KERNEL_READ(__u64, file, guard_config.file_inode);

		scan->inode = KERNEL_READ(__u64, inode, guard_config.inode_number);
	}
	return 0;
}

/* Returns whether the search at this offset is over. */
VERIFIED_ONCE(1) int breakpoint_repair(struct scan *scan, __u32 nth)
{
	if (!scan)
		return 1;

	struct scan *held = scan;
	__u32 key = BREAKPOINT_KEY(scan->offset, nth);
	const struct breakpoint *breakpoint = bpf_map_lookup_elem(&breakpoints, &key);

	if (!breakpoint)
		return 1;

	__u64 at = breakpoint->context_offset;

	if (at > COPY_PAGE_SIZE - CONTEXT_SIZE ||
	    !breakpoint_is_in(breakpoint, (__u64 *)(scan->page + at)))
		return 0;
	if (scan->last != scan->address) {
		scan->is_file_code = false;
		bpf_find_vma(bpf_get_current_task_btf(), scan->address + scan->offset,
			     mapping_classify, &held, 0);
		if (scan->is_file_code)
			return 1;
	}
	scan->first = scan->first ?: scan->address;
	scan->last = scan->address;
	scan->file = breakpoint->file;
	if (!guard_config.may_write || bpf_probe_write_user((void *)scan->address + scan->offset,
							    &breakpoint->original, sizeof(opcode)))
		scan->is_dirty = true;
	return 1;
}

static long breakpoint_try(__u32 nth, struct scan **held)
{
	return breakpoint_repair(*held, nth) != 0;
}

static long offset_try(__u64 index, struct scan **held)
{
	struct scan *scan = *held;
	__u64 offset = guard_state.offsets[index % COPY_PAGE_SIZE];

	offset &= COPY_PAGE_SIZE - sizeof(opcode);
	if (*(opcode *)(scan->page + offset) != BREAKPOINT_OPCODE)
		return 0;
	scan->offset = offset;
	bpf_loop(guard_state.counts[offset], breakpoint_try, held, 0);
	return 0;
}

/* Whether the page is there, and is seen to have no breakpoint at any of a few offsets. */
static __always_inline bool page_is_plain(const struct scan *scan)
{
	__u32 count = guard_state.offset_count;
	opcode found;

	for (__u32 i = 0; i < PEEKS_MAX && i < count; i++)
		if (bpf_probe_read_user(&found, sizeof(found),
					(void *)scan->address + guard_state.offsets[i]) ||
		    found == BREAKPOINT_OPCODE)
			return false;
	return true;
}

static long page_try(__u64 index, struct scan **held)
{
	struct scan *scan = *held;

	scan->address = scan->start + index * COPY_PAGE_SIZE;
	if (!scan->absent && guard_state.offset_count <= PEEKS_MAX && page_is_plain(scan))
		return 0;
	if (bpf_probe_read_user(scan->page, COPY_PAGE_SIZE, (void *)scan->address))
		return ++scan->absent > ABSENT_PAGES_MAX;
	scan->absent = 0;
	bpf_loop(guard_state.offset_count, offset_try, held, 0);
	return 0;
}

/* A call after which a range of memory may run, or can no longer be written. */
struct sealing {
	__u64 start, size;
	__u64 destination; /* where the range is afterwards; 0 if it is unmapped */
};

static __always_inline bool sealing_read(const volatile struct guard_abi *abi,
					 struct task_struct *task, __u32 number, __u64 mask,
					 struct sealing *call)
{
	if (number != abi->mprotect && number != abi->pkey_mprotect && number != abi->mremap &&
	    number != abi->munmap)
		return false;

	__u64 regs = bpf_task_pt_regs(task);

#define ARGUMENT(index) (KERNEL_READ(__u64, regs, abi->arguments[index]) & mask)
	*call = (struct sealing){ ARGUMENT(0), ARGUMENT(1), 0 };
	/* libhugetlbfs writes its copy to a file of huge pages, and unmaps that to map it anew. */
	if (number == abi->munmap)
		return !((call->start | call->size) % COPY_HUGE_PAGE_SIZE);
	if (number == abi->mremap) {
		call->destination = ARGUMENT(4);
		return ARGUMENT(3) & MREMAP_FIXED;
	}
	call->destination = call->start;
	return ARGUMENT(2) & PROT_EXEC || ARGUMENT(2) == PROT_READ;
}

/*
 * A copy lasts, so it matters whether its process can be in the scope later: on another CPU, once
 * tracing is on, or when root has become the traced user, as servers do after they have started.
 */
static __always_inline bool task_may_be_selected(struct task_struct *task)
{
	__u32 uid = bpf_get_current_uid_gid();

	return task_followed(task) && !task_ignored(task) &&
	       (!config.by_uid || uid == config.uid || !uid) &&
	       (!config.by_cgroup || cgroup_selected());
}

static __always_inline void copy_report(struct task_struct *task, const struct scan *scan,
					const struct sealing *call, bool may_stop)
{
	struct copy_report report;
	__u64 distance = call->destination - call->start;

	__builtin_memset(&report, 0, sizeof(report));
	task_ids_read(task, &report.pid, &report.tid);
	report.time = bpf_ktime_get_ns();
	report.start = scan->first + distance;
	report.end = scan->last + COPY_PAGE_SIZE + distance;
	report.inode = call->destination ? 0 : scan->inode;
	report.file = scan->file;
	report.is_traced = task_may_be_selected(task);
	if (scan->is_dirty)
		report.outcome = report.pid && may_stop ? COPY_STOPPED : COPY_UNREPAIRED;
	/* Nobody would continue a process that has no report. */
	if (bpf_map_push_elem(&reports, &report, 0))
		__sync_fetch_and_add(&guard_state.unreported, report.is_traced || scan->is_dirty);
	else if (report.outcome == COPY_STOPPED)
		bpf_send_signal_thread(SIGSTOP);
}

/* NULL if the process has no probes, and so nothing to copy. */
static __always_inline struct scan *scan_begin(struct task_struct *task)
{
	__u64 mm = KERNEL_READ(__u64, task, guard_config.task_mm);

	if (!(KERNEL_READ(__u64, mm, guard_config.mm_flags) >> MMF_HAS_UPROBES & 1))
		return NULL;

	struct scan *scan = bpf_map_lookup_elem(&scans, &(__u32){ 0 });

	if (scan)
		__builtin_memset(scan, 0, offsetof(struct scan, page));
	return scan;
}

/*
 * On sys_enter, for every process: a probe on a file is planted in all that map it. See
 * loader/call_hooks.h for the context and the result.
 */
int copy_guard(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 number = arguments[1];
	struct sealing call;

	if (call_is_compat(task) ? !sealing_read(&guard_config.compat, task, number, ~0U, &call)
				 : !sealing_read(&guard_config.native, task, number, ~0ULL, &call))
		return 1;

	struct scan *scan = scan_begin(task), *held = scan;

	if (!scan)
		return 1;
	/* Allocators unmap gigabytes in whole huge pages, and only a shared file outlives that. */
	if (!call.destination && !bpf_find_vma(task, call.start, mapping_classify, &held, 0) &&
	    !scan->inode)
		return 1;
	scan->start = call.start;
	bpf_loop((call.size + COPY_PAGE_SIZE - 1) / COPY_PAGE_SIZE, page_try, &scan, 0);
	if (scan->first && (call.destination || scan->inode))
		copy_report(task, scan, &call, guard_state.may_stop);
	return 1;
}

/* Reads what surrounds the trap at `start` to where it would be, were it at this offset. */
static long trap_try(__u64 index, struct scan **held)
{
	struct scan *scan = *held;
	__u64 offset = guard_state.offsets[index % COPY_PAGE_SIZE] % COPY_PAGE_SIZE;
	__u64 at = context_offset_of(offset);

	OPAQUE(at);
	scan->offset = offset;
	scan->address = scan->start - offset;
	if (at <= COPY_PAGE_SIZE - CONTEXT_SIZE &&
	    !bpf_probe_read_user(scan->page + at, CONTEXT_SIZE, (void *)scan->address + at))
		bpf_loop(guard_state.counts[offset], breakpoint_try, held, 0);
	return scan->first != 0;
}

/*
 * On uprobe_notify_resume(), which handles each trap of a process that has probes. After one that
 * is no probe's it reads the instruction again, and if the breakpoint has gone, restarts it
 * unsignalled.
 */
int copy_guard_trap(void *context __attribute__((unused)))
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct scan *scan = scan_begin(task), *held = scan;
	opcode found;

	if (!scan)
		return 0;
	scan->start = KERNEL_READ(__u64, bpf_task_pt_regs(task), guard_config.program_counter) -
		      sizeof(opcode);
	if (bpf_probe_read_user(&found, sizeof(found), (void *)scan->start) ||
	    found != BREAKPOINT_OPCODE)
		return 0;

	bool is_classified = !bpf_find_vma(task, scan->start, mapping_classify, &held, 0);

	if (scan->is_file_code)
		return 0;
	bpf_loop(guard_state.offset_count, trap_try, &held, 0);
	if (scan->first && (is_classified || !scan->is_dirty))
		copy_report(task, scan, &(struct sealing){ scan->start, 0, scan->start }, false);
	return 0;
}

/* Never run. It loads only with CAP_SYS_ADMIN, on a kernel that is not locked down. */
int copy_guard_may_write(__u64 *arguments)
{
	opcode nothing = 0;

	return bpf_probe_write_user((void *)arguments[0], &nothing, sizeof(nothing));
}
