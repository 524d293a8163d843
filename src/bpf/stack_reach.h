/*
 * Kernel side: finds how far a thread's user stack reaches, and which other stacks it leads on to.
 * Nothing here unwinds. The results lie in the copy, which the verifier does not look into, so the
 * paths through these functions merge.
 */
#pragma once

#include "bpf/task.h"

/* The kernel's signal frame lies at the top of its stack, below the vector registers. */
#define SIGNAL_FRAME_ALIGNMENT 16
#define SIGNAL_FRAME_DISTANCE_MAX 16384

/* From `uc_stack` in a ucontext_t to the interrupted stack pointer. */
#ifdef __TARGET_ARCH_x86
#define SIGNAL_STACK_POINTER 144
#else
#define SIGNAL_STACK_POINTER 416
#endif

/* The member of Go's `m` that has its goroutine: until Go 1.24, and since. */
#define GO_RUNNING_1_24 192
#define GO_RUNNING_1_25 184
#define GO_STACK_SIZE_MAX (1 << 30)

/* The start of Go's `g`. */
struct go_routine {
	__u64 low, high, guards[2], panics, defers, thread, stack_pointer, program_counter;
};

static __always_inline __u64 user_word(__u64 address)
{
	__u64 word;

	bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline __u64 thread_pointer(void)
{
	return KERNEL_READ(__u64, bpf_get_current_task(), config.offsets.task_thread_pointer);
}

/*
 * No frame lies above a process's first stack pointer, nor above the control block that libc puts
 * at the top of a thread's stack. A stack that is near neither gets a copy of the usual size.
 */
static __always_inline void stack_span_find(volatile struct stack_span *span, __u64 start)
{
	__u64 memory = KERNEL_READ(__u64, bpf_get_current_task(), config.offsets.task_mm);
	__u64 first = KERNEL_READ(__u64, memory, config.offsets.mm_start_stack);
	__u64 block = thread_pointer(), ids = bpf_get_current_pid_tgid();

	span->start = start;
	if (first - start < STACK_REACH)
		span->end = first + sizeof(first);
	else if (block - start < STACK_REACH && ids >> 32 != (__u32)ids)
		span->end = block;
	else
		span->end = (start & -(__u64)STACK_PIECE_SIZE) + STACK_PIECES * STACK_PIECE_SIZE;
}

/* A signal frame describes the stack that it lies on, and is known by that. */
static long signal_frame_try(__u64 index, struct stack_copy **held)
{
	volatile struct stack_span *spans = (*held)->spans;
	__u64 end = spans[SPAN_OWN].end, base = spans[SPAN_INTERRUPTED].start;
	__u64 at = (end & -(__u64)SIGNAL_FRAME_ALIGNMENT) - (index + 2) * SIGNAL_FRAME_ALIGNMENT;

	if (at < spans[SPAN_OWN].start)
		return 1;
	if (user_word(at) != base || user_word(at + 2 * sizeof(at)) != end - base)
		return 0;
	stack_span_find(&spans[SPAN_INTERRUPTED], user_word(at + SIGNAL_STACK_POINTER));
	return 1;
}

static __always_inline void signal_stack_find(struct stack_copy *copy)
{
	volatile struct stack_span *spans = copy->spans;
	__u64 base = KERNEL_READ(__u64, bpf_get_current_task(), config.offsets.task_signal_stack);
	__u64 size = KERNEL_READ(__u64, bpf_get_current_task(), config.offsets.task_signal_size);

	if (spans[SPAN_OWN].start - base >= size)
		return;
	spans[SPAN_OWN].end = base + size;
	spans[SPAN_INTERRUPTED].start = base;
	bpf_loop(SIGNAL_FRAME_DISTANCE_MAX / SIGNAL_FRAME_ALIGNMENT, signal_frame_try, &copy, 0);
}

/*
 * On x86, Go keeps its `g` in the first word of thread-local storage. Other data fails the checks.
 */
static __always_inline void goroutine_find(struct stack_copy *copy __attribute__((unused)))
{
#ifdef __TARGET_ARCH_x86
	volatile struct stack_span *spans = copy->spans;
	volatile struct go_stack *found = &copy->goroutine;
	__u64 current = user_word(thread_pointer() - sizeof(current));

	if (current < STACK_PIECE_SIZE || current % sizeof(current) ||
	    user_word(current + offsetof(struct go_routine, high)) - user_word(current) - 1 >=
		    GO_STACK_SIZE_MAX)
		return;

	__u64 thread = user_word(current + offsetof(struct go_routine, thread));
	__u64 running = thread ? user_word(thread + GO_RUNNING_1_24) : 0;

	if (thread && !running)
		running = user_word(thread + GO_RUNNING_1_25);
	if (!running || user_word(running + offsetof(struct go_routine, thread)) != thread)
		return;
	found->low = user_word(running);
	found->high = user_word(running + offsetof(struct go_routine, high));
	found->stack_pointer = user_word(running + offsetof(struct go_routine, stack_pointer));
	found->program_counter = user_word(running + offsetof(struct go_routine, program_counter));
	if (spans[SPAN_OWN].start - found->low < found->high - found->low) {
		spans[SPAN_OWN].end = found->high;
		return;
	}
	spans[SPAN_GOROUTINE].end = found->high;
	if (spans[SPAN_INTERRUPTED].start - found->low < found->high - found->low) {
		spans[SPAN_GOROUTINE].start = spans[SPAN_INTERRUPTED].start;
		spans[SPAN_INTERRUPTED].end = 0;
	} else {
		/* A call of the vDSO changes stacks, and saves no stack pointer. */
		spans[SPAN_GOROUTINE].start = current != running && found->stack_pointer
						      ? found->stack_pointer
						      : found->low;
	}
#endif
}

static __always_inline void stack_spans_find(struct stack_copy *copy, __u64 stack_pointer)
{
	__builtin_memset(copy->spans, 0, sizeof(copy->spans));
	__builtin_memset(&copy->goroutine, 0, sizeof(copy->goroutine));
	stack_span_find(&copy->spans[SPAN_OWN], stack_pointer);
	signal_stack_find(copy);
	goroutine_find(copy);
}

/* In record.h, with the rings. Returns false if there is no room to spare. */
static __always_inline bool stack_page_send(__u64 serial, __u64 address);

/* Takes the next page off SPAN_COUNT spans, and gives its address; or 0 once they are empty. */
static __always_inline __u64 stack_spans_next(volatile struct stack_span *span)
{
	span += span->start >= span->end;
	span += span->start >= span->end;
	if (span->start >= span->end)
		return 0;

	__u64 address = span->start & -(__u64)STACK_PIECE_SIZE;

	span->start = address + STACK_PIECE_SIZE;
	return address;
}

static long stack_page_next(__u64 index __attribute__((unused)), struct stack_copy **held)
{
	__u64 address = stack_spans_next((*held)->spans);

	return !address || !stack_page_send((*held)->serial, address);
}

static __always_inline __u64 stack_serial_new(void)
{
	return bpf_ktime_get_ns() << 16 | (__u16)bpf_get_smp_processor_id();
}

/* Sends what is left in the spans. */
static __always_inline void stack_pages_send(struct stack_copy *copy)
{
	volatile struct stack_span *spans = copy->spans;

	if (spans[SPAN_OWN].start >= spans[SPAN_OWN].end &&
	    !(spans[SPAN_INTERRUPTED].end | spans[SPAN_GOROUTINE].end))
		return;
	copy->serial = stack_serial_new();
	bpf_loop(config.stack_pages, stack_page_next, &copy, 0);
}
