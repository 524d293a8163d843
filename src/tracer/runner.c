/* Takes one perf sample of a running thread, and lays its stacks out as a program would. */
#include "tracer/runner.h"

#include <linux/perf_event.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/user.h>

#include "arch/arch.h"
#include "base/clock.h"
#include "tracer/tracer_private.h"

#define PERIOD (100 * NS_PER_US)
#define PATIENCE_MS 20
#define RING_SIZE ((size_t)64 * 1024)
#define STACK_SIZE ((STACK_PIECES - 1) * STACK_PIECE_SIZE)

/* The registers that perf is asked for, and for each in turn its word in a struct pt_regs. */
#ifdef __x86_64__
#define REGISTER_MASK 0xff0fffULL
#define WORD(name) (offsetof(struct user_regs_struct, name) / sizeof(uint64_t))
static const uint8_t register_words[] = {
	WORD(rax), WORD(rbx), WORD(rcx),    WORD(rdx), WORD(rsi), WORD(rdi), WORD(rbp),
	WORD(rsp), WORD(rip), WORD(eflags), WORD(cs),  WORD(ss),  WORD(r8),  WORD(r9),
	WORD(r10), WORD(r11), WORD(r12),    WORD(r13), WORD(r14), WORD(r15),
};
#define REGISTER_WORD(index) register_words[index]
#else
#define REGISTER_MASK (BIT(33) - 1)
#define REGISTER_WORD(index) (index)
#endif

static struct value stack_value(const struct shape *shape, const void *bytes, size_t size)
{
	return (struct value){ shape, VALUE_WHOLE, .data = bytes, .size = size };
}

/* A call chain holds the kernel's frames and then the user's, each after a mark. */
static struct value chain_part(const uint64_t *chain, uint64_t mark, const struct shape *shape)
{
	const uint64_t *at = chain + 1, *end = at + *chain;
	size_t count = 0;

	while (at < end && *at++ != mark)
		continue;
	while (at + count < end && at[count] < PERF_CONTEXT_MAX)
		count++;

	struct value stack = stack_value(shape, at, count * sizeof(*at));

	stack.state = count >= STACK_DEPTH_MAX ? VALUE_CUT : VALUE_WHOLE;
	return stack;
}

/* `words` are the registers, the room for the stack, the stack, and how much of it was read. */
static struct value stack_copy_make(const struct sleeper *thread, const uint64_t *words,
				    struct buffer *out)
{
	uint64_t registers[ARRAY_SIZE(thread->registers)];
	struct stack_copy copy = {};

	memcpy(registers, thread->registers, sizeof(registers));
	for (int i = 0; i < __builtin_popcountll(REGISTER_MASK); i++)
		registers[REGISTER_WORD(i)] = *words++;

	uint64_t top = registers[arch.registers[arch.stack_pointer].offset / sizeof(*registers)];
	uint64_t room = *words++, size = room ? words[room / sizeof(*words)] : 0;
	uint64_t before = top % STACK_PIECE_SIZE, pieces = (before + size) / STACK_PIECE_SIZE;

	memcpy(copy.registers, registers, sizeof(registers));
	copy.readable = BIT(pieces) - 1;
	buffer_add(out, &copy, sizeof(copy));
	buffer_add(out, words, pieces ? pieces * STACK_PIECE_SIZE - before : 0);
	return stack_value(&shape_user_stack, out->bytes, out->size);
}

static void sample_read(const struct tracer *tracer, const struct sleeper *thread,
			const uint64_t *chain, struct builder *builder, uint32_t first)
{
	const uint64_t *abi = chain + 1 + *chain;
	AUTO_BUFFER struct buffer copy = {};

	builder_set(builder, first, chain_part(chain, PERF_CONTEXT_KERNEL, &shape_kernel_stack));
	if (*abi != PERF_SAMPLE_REGS_ABI_NONE)
		builder_set(builder, first + 1,
			    tracer->config.copies_stacks
				    ? stack_copy_make(thread, abi + 1, &copy)
				    : chain_part(chain, PERF_CONTEXT_USER, &shape_user_stack));
	builder->record->flags |= RECORD_RAW_STACK;
}

bool runner_stacks_fill(struct tracer *tracer, const struct sleeper *thread,
			struct builder *builder, uint32_t first)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(attributes),
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = PERIOD,
		.sample_type =
			PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = REGISTER_MASK,
		.sample_stack_user = STACK_SIZE,
		.exclude_callchain_user = tracer->config.copies_stacks,
		.disabled = true,
		.wakeup_events = 1,
	};
	AUTO_CLOSE int event = (int)syscall(SYS_perf_event_open, &attributes, thread->tid, -1, -1,
					    PERF_FLAG_FD_CLOEXEC);
	size_t page = getpagesize();
	struct perf_event_mmap_page *ring =
		event < 0 ? MAP_FAILED
			  : mmap(NULL, page + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, event,
				 0);

	if (ring == MAP_FAILED)
		return false;
	/* The event switches itself off after one sample. */
	ioctl(event, PERF_EVENT_IOC_REFRESH, 1);
	poll(&(struct pollfd){ event, .events = POLLIN }, 1, PATIENCE_MS);

	const struct perf_event_header *header = (const void *)((char *)ring + page);
	bool has_sample = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE) &&
			  header->type == PERF_RECORD_SAMPLE;

	if (has_sample)
		sample_read(tracer, thread, (const uint64_t *)(header + 1), builder, first);
	munmap(ring, page + RING_SIZE);
	return has_sample;
}
