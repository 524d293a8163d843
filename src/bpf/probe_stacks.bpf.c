/*
 * Routines for generated code: gives a stack an id, and sends it to user space if that is new.
 *
 * A user stack is unwound there from a copy. Its id must differ wherever the frames do, and should
 * not change with the locals between them, so it is a hash of just those words that may be return
 * addresses. Stale ones can give equal stacks several ids, whose rows user space merges.
 */
#include "bpf/routine.h"
#include "bpf/script_stack.h"

#define ADDRESS_MIN 0x10000
#define ADDRESS_BITS 48
#define VERDICT_BITS 2
#define PAGE_WORDS (STACK_PIECE_SIZE / 8)

/* Libraries lie within this distance of a process's mmap_base. */
#define LIBRARY_REACH (1ULL << 40)

extern struct bpf_map stack_scratch, stack_ring;
extern struct sent_stacks sent_stacks;

static __always_inline __u64 hash_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

/* `code` is the eight bytes on either side of an address. */
#ifdef __TARGET_ARCH_x86
static __always_inline bool follows_call(const __u64 code[2])
{
	/* An indirect call is ff /2, and takes 2, 3, 4, 6 or 7 bytes. */
#define INDIRECT(length) ((code[0] >> (64 - 8 * (length)) & 0x38ff) == 0x10ff)
	return (code[0] >> 24 & 0xff) == 0xe8 || INDIRECT(2) || INDIRECT(3) || INDIRECT(4) ||
	       INDIRECT(6) || INDIRECT(7);
}

/* mov $__NR_rt_sigreturn, %rax; syscall */
static __always_inline bool ends_signal(const __u64 code[2])
{
	return code[1] == 0x0f0000000fc0c748 || code[1] << 8 == 0x050f0000000fb800;
}
#else
static __always_inline bool follows_call(const __u64 code[2])
{
	__u32 last = code[0] >> 32;

	/* bl; and blr, with or without authentication */
	return (last & 0xfc000000) == 0x94000000 || (last & 0xfefff000) == 0xd63f0000;
}

/* mov x8, #__NR_rt_sigreturn */
static __always_inline bool ends_signal(const __u64 code[2])
{
	return (__u32)code[1] == 0xd2801168;
}
#endif

enum verdict {
	VERDICT_DATA,
	VERDICT_RETURN_ADDRESS,
	VERDICT_ENDS_SIGNAL
};

static __always_inline enum verdict address_judge(const struct stack_work *work, __u64 word)
{
	bool in_program = word >= work->code_start && word <= work->code_end;
	__u64 code[2];

	/* Code that is not paged in cannot be told from data, so it counts. */
	if (bpf_probe_read_user(code, sizeof(code), (void *)(word - 8)))
		return in_program || word - work->mmap_base + LIBRARY_REACH < 2 * LIBRARY_REACH;
	return ends_signal(code) ? VERDICT_ENDS_SIGNAL : in_program || follows_call(code);
}

/* A read that faults takes microseconds, so the verdict on each address is remembered. */
static __always_inline bool may_be_return_address(struct stack_work *work, __u64 word)
{
#ifndef __TARGET_ARCH_x86
	/* The top of a return address may hold its signature. */
	word &= (1ULL << ADDRESS_BITS) - 1;
#endif
	if (word < ADDRESS_MIN || word >> ADDRESS_BITS ||
	    (word >= work->heap_start && word < work->heap_end))
		return false;

	__u64 tag = hash_mix(work->code_id, word), index = tag >> VERDICT_BITS;

	OPAQUE(index);
	volatile __u64 *known = &work->verdicts[index % STACK_VERDICTS];

	if ((*known ^ tag) >> VERDICT_BITS)
		*known = tag >> VERDICT_BITS << VERDICT_BITS | address_judge(work, word);

	enum verdict verdict = *known % (1 << VERDICT_BITS);

	/* The place that a signal interrupted lies further on, and follows no call. */
	work->takes_all = verdict == VERDICT_ENDS_SIGNAL;
	return verdict != VERDICT_DATA;
}

static __always_inline struct stack_copy *copy_of(struct stack_work *work)
{
	return (void *)work->record + STACK_HEAD_SIZE;
}

static __always_inline void word_take(struct stack_work *work, __u64 word, __u64 index)
{
	if (work->takes_all || may_be_return_address(work, word))
		work->hash = hash_mix(work->hash, word ^ index << ADDRESS_BITS);
}

static long user_word_take(__u64 index, struct stack_work **pointer)
{
	struct stack_work *work = *pointer;
	const __u64 *words = (__u64 *)(copy_of(work) + 1);
	__u64 word =
		words[at_most(index, (STACK_COPY_SIZE_MAX - sizeof(struct stack_copy)) / 8 - 1)];

	word_take(work, word, index);
	return 0;
}

/* One loop serves for the pages and their words, as a script's own loops need the call depth. */
static long deep_word_take(__u64 index, struct stack_work **pointer)
{
	struct stack_work *work = *pointer;
	__u64 at = index % PAGE_WORDS;

	OPAQUE(at);
	if (!at) {
		__u64 address = stack_spans_next(work->spans);

		if (!address)
			return 1;
		bpf_probe_read_user(work->page, sizeof(work->page), (void *)address);
		work->page_count++;
	}
	word_take(work, work->page[at_most(at, PAGE_WORDS - 1)], index);
	return 0;
}

static long deep_page_send(__u64 index __attribute__((unused)), struct stack_work **pointer)
{
	struct stack_copy *copy = copy_of(*pointer);

	return !stack_page_put(&stack_ring, 2, copy->serial, stack_spans_next(copy->spans));
}

static long return_take(__u64 index, struct stack_work **pointer)
{
	struct stack_work *work = *pointer;

	work->hash = hash_mix(
		work->hash, copy_of(work)->returns[at_most(index, STACK_RETURNS_MAX - 1)].address);
	return 0;
}

static long kernel_frame_take(__u64 index, struct stack_work **pointer)
{
	struct stack_work *work = *pointer;
	const struct record *record = (struct record *)work->record;
	__u64 first = SLOT_OFFSET(record->slots[STACK_SLOT_FRAMES]) / 8;

	work->hash =
		hash_mix(work->hash, work->record[at_most(first + index, STACK_RECORD_SIZE / 8)]);
	return 0;
}

static __always_inline __u64 current_memory(void)
{
	return KERNEL_READ(__u64, bpf_get_current_task(), config.offsets.task_mm);
}

/* What an address means depends on the process, and changes when that runs another program. */
static __always_inline void process_take(struct stack_work *work)
{
	work->hash = hash_mix(work->hash, bpf_get_current_pid_tgid() >> 32);
	work->hash = hash_mix(work->hash, current_memory());
	work->hash = hash_mix(work->hash,
			      KERNEL_READ(__u64, current_memory(), config.offsets.mm_start_stack));
}

static __always_inline struct stack_work *work_begin(enum stack_event event, __u64 limit)
{
	struct stack_work *work = scratch_claim(&stack_scratch);

	if (work) {
		struct record *record = (struct record *)work->record;

		record_begin(record, 0, event);
		record->size = STACK_HEAD_SIZE;
		record->slots[STACK_SLOT_LIMIT] = limit;
		work->hash = hash_mix(event + 1, limit << 8);
		work->page_count = 0;
	}
	return work;
}

static __always_inline bool work_send(struct stack_work *work, bool is_user_stack)
{
	struct record *record = (struct record *)work->record;
	struct stack_work *pointer = work;

	if (is_user_stack && work->page_count) {
		copy_of(work)->serial = stack_serial_new();
		bpf_loop(at_most(work->page_count, STACK_PAGES_MAX), deep_page_send, &pointer, 0);
	}
	return !bpf_ringbuf_output(&stack_ring, record, at_most(record->size, STACK_RECORD_SIZE),
				   BPF_RB_NO_WAKEUP);
}

/* A stack that finds the ring full is not marked as sent, so its next hit tries again. */
static __always_inline __u64 work_end(struct stack_work *work, struct stack_value *value,
				      bool is_user_stack)
{
	struct record *record = (struct record *)work->record;
	__u64 id = work->hash | 1, index = id >> 1;

	OPAQUE(index);
	__u64 *pair = sent_stacks.pairs[index % STACK_ID_PAIRS];

	value->id = record->slots[STACK_SLOT_ID] = id;
	if (pair[0] != id && pair[1] != id && work_send(work, is_user_stack)) {
		pair[1] = pair[0];
		pair[0] = id;
	}
	scratch_release(work);
	return 0;
}

/* Each of these fills in the value's id, and gives 0 unless it cannot. */

ROUTINE __u64 kstack_save(void *ctx, struct stack_value *value, __u64 limit, __u32 extras)
{
	struct stack_work *work = work_begin(STACK_EVENT_KERNEL, limit), *pointer = work;

	if (!work)
		return 1;

	struct record *record = (struct record *)work->record;

	record->size = stack_add_kernel(ctx, record, STACK_SLOT_FRAMES, STACK_HEAD_SIZE, extras);

	__u64 depth = SLOT_SIZE(record->slots[STACK_SLOT_FRAMES]) / 8;

	/* The program's own frames may come first, and user space takes them off. */
	bpf_loop(at_most(depth, limit + OWN_FRAMES_MAX), kernel_frame_take, &pointer, 0);
	value->depth = at_most(depth, limit);
	return work_end(work, value, false);
}

static __always_inline void copy_take(struct stack_work *work, __u64 size, __u64 pages)
{
	const volatile struct kernel_offsets *at = &config.offsets;
	const struct stack_copy *copy = copy_of(work);
	__u64 memory = current_memory(), top = STACK_POINTER(copy->registers);
	struct stack_work *pointer = work;

	process_take(work);
	work->code_id = hash_mix(work->hash, KERNEL_READ(__u64, memory, at->mm_exec_vm));
#ifdef __TARGET_ARCH_x86
	work->hash = hash_mix(work->hash, ((const struct pt_regs *)copy->registers)->rip);
#else
	const struct user_pt_regs *registers = (const void *)copy->registers;

	work->hash = hash_mix(hash_mix(work->hash, registers->pc), registers->regs[30]);
#endif
	/* The stack of 32-bit code has words of another size. */
	work->takes_all = !(top >> 32) | top % 8;
	work->code_start = KERNEL_READ(__u64, memory, at->mm_start_code);
	work->code_end = KERNEL_READ(__u64, memory, at->mm_end_code);
	work->heap_start = KERNEL_READ(__u64, memory, at->mm_start_brk);
	work->heap_end = KERNEL_READ(__u64, memory, at->mm_brk);
	work->mmap_base = KERNEL_READ(__u64, memory, at->mm_mmap_base);
	bpf_loop(copy->return_count, return_take, &pointer, 0);
	/*
	 * Without the bound, clang may leave junk in the upper half, which an inlined loop refuses.
	 */
	bpf_loop(at_most((size - sizeof(*copy)) / 8, STACK_COPY_SIZE_MAX / 8), user_word_take,
		 &pointer, 0);
	__builtin_memcpy(work->spans, copy->spans, sizeof(work->spans));
	bpf_loop(pages * PAGE_WORDS, deep_word_take, &pointer, 0);
}

ROUTINE __u64 ustack_save(void *ctx, struct stack_value *value, __u64 limit, __u32 extras)
{
	struct stack_work *work = work_begin(STACK_EVENT_USER, limit);

	if (!work)
		return 1;

	struct record *record = (struct record *)work->record;

	/* Further pages are sent only with a new id, and through the ring of stacks. */
	record->size = stack_add_user(ctx, record, STACK_SLOT_FRAMES, STACK_HEAD_SIZE,
				      extras | EXTRAS_ONE_RECORD);

	__u64 size = SLOT_SIZE(*(volatile __u64 *)&record->slots[STACK_SLOT_FRAMES]);

	if (size >= sizeof(struct stack_copy))
		copy_take(work, size, at_most(limit * STACK_PAGES_PER_FRAME, config.stack_pages));
	return work_end(work, value, true);
}

ROUTINE __u64 usym_save(struct stack_value *value, __u64 address)
{
	struct stack_work *work = work_begin(STACK_EVENT_SYMBOL, 1);

	if (!work)
		return 1;
	((struct record *)work->record)->slots[STACK_SLOT_FRAMES] = address;
	process_take(work);
	work->hash = hash_mix(work->hash, address);
	return work_end(work, value, false);
}
