/* Loads the iterator of bpf/sleepers.bpf.c, and asks it about threads. */
#include "tracer/sleepers.h"

#include <linux/btf.h>

#include "arch/arch.h"
#include "base/file.h"
#include "loader/iterator.h"
#include "loader/offsets.h"
#include "symbols/unwind.h"
#include "tracer/tracer_private.h"
#include "types/btf_peek.h"

extern const struct bpf_image sleepers_bpf_image;

struct sleepers {
	struct tracer *tracer;
	struct shared_data exchange;
	int program;
	int link; /* to the thread that was last asked about, or to all if `linked_tid` is 0 */
	uint32_t linked_tid;
	bool sees_strangers;
	struct buffer answer;
};

static struct sonde_error *iterator_load(struct sleepers *sleepers,
					 const struct sleeper_visitor *visitor)
{
	struct loader *loader = tracer_loader(sleepers->tracer);
	struct sleeper_settings settings = { .has_visitor = visitor != NULL };
	AUTO_VECTOR VECTOR(struct binding) bindings = {};
	AUTO_CLOSE int frozen = -1;

	error_free(offsets_find(loader, OFFSETS_CGROUPS, &settings.cgroups));
	TRY(offsets_find(loader, OFFSETS_SLEEPERS, &settings));
	TRY(frozen_map_new("sleepers", &settings, sizeof(settings), &frozen));
	TRY(shared_data_new("exchange", sizeof(struct sleeper_exchange), &sleepers->exchange));
	vector_push(&bindings, (struct binding){ "sleeper_settings", frozen, true, &settings,
						 .frozen_size = sizeof(settings) });
	vector_push(&bindings,
		    (struct binding){ "sleeper_exchange", sleepers->exchange.fd, .is_data = true });
	for (size_t i = 0; visitor && i < visitor->binding_count; i++)
		vector_push(&bindings, visitor->bindings[i]);

	const struct bpf_image *images[] = { &sleepers_bpf_image, visitor ? visitor->image : NULL,
					     NULL };
	struct program_spec spec = {
		.name = "sleepers",
		.type = BPF_PROG_TYPE_TRACING,
		.attach_type = BPF_TRACE_ITER,
		.attach_btf_id = btf_peek_id(loader->btf, BTF_KIND_FUNC, "bpf_iter_task"),
		.sleepable = true,
		.entry = "sleepers_iterate",
		.images = images,
		.bindings = bindings.items,
		.binding_count = bindings.count,
	};

	return program_load(tracer_loader(sleepers->tracer), &spec, &sleepers->program);
}

struct sonde_error *sleepers_new(struct tracer *tracer, const struct sleeper_visitor *visitor,
				 struct sleepers **out)
{
	struct sleepers *sleepers = memory_new(struct sleepers);

	*sleepers = (struct sleepers){ tracer, .program = -1, .link = -1 };

	struct sonde_error *error = iterator_load(sleepers, visitor);

	if (error)
		sleepers_free(TAKE(sleepers));
	*out = sleepers;
	return error;
}

void sleepers_free(struct sleepers *sleepers)
{
	if (!sleepers)
		return;
	fd_close(&sleepers->link);
	fd_close(&sleepers->program);
	shared_data_free(&sleepers->exchange);
	buffer_free(&sleepers->answer);
	free(sleepers);
}

static struct sonde_error *link_make(struct sleepers *sleepers, uint32_t tid)
{
	if (sleepers->link >= 0 && sleepers->linked_tid == tid)
		return NULL;
	fd_close(&sleepers->link);
	sleepers->linked_tid = tid;
	return iterator_attach(sleepers->program, tid, &sleepers->link);
}

/* Runs the iterator, and leaves in `answer` what it wrote. */
static struct sonde_error *question_ask(struct sleepers *sleepers, uint32_t tid,
					enum sleeper_question question)
{
	struct sleeper_exchange *exchange = sleepers->exchange.memory;

	sleepers->answer.size = 0;
	exchange->question = question;
	exchange->ignores_scope = tid && sleepers->sees_strangers;
	TRY(link_make(sleepers, tid));
	return iterator_run(sleepers->link, &sleepers->answer);
}

void sleepers_see_strangers(struct sleepers *sleepers)
{
	sleepers->sees_strangers = true;
}

struct sonde_error *sleepers_list(struct sleepers *sleepers, uint32_t tid, const void *order,
				  size_t order_size, sleeper_vector *threads)
{
	struct sleeper_exchange *exchange = sleepers->exchange.memory;

	threads->count = 0;
	memset(exchange->order, 0, sizeof(exchange->order));
	if (order_size)
		memcpy(exchange->order, order, order_size);
	TRY(question_ask(sleepers, tid, ASK_THREAD));
	for (size_t i = 0; i < sleepers->answer.size / sizeof(struct sleeper); i++)
		vector_push(threads, ((const struct sleeper *)sleepers->answer.bytes)[i]);
	return NULL;
}

size_t sleeper_read(struct sleepers *sleepers, const struct sleeper *thread, uint64_t address,
		    void *out, size_t size)
{
	struct sleeper_exchange *exchange = sleepers->exchange.memory;
	size_t done = 0;

	while (done < size) {
		exchange->address = address + done;
		exchange->size =
			MIN(size - done, STACK_PIECE_SIZE - exchange->address % STACK_PIECE_SIZE);
		error_free(question_ask(sleepers, thread->tid, ASK_MEMORY));
		if (sleepers->answer.size != exchange->size)
			break;
		memcpy((char *)out + done, sleepers->answer.bytes, exchange->size);
		done += exchange->size;
	}
	return done;
}

bool sleeper_kernel_read(struct sleepers *sleepers, const struct sleeper *thread, uint64_t address,
			 void *out, size_t size)
{
	struct sleeper_exchange *exchange = sleepers->exchange.memory;

	exchange->address = address;
	exchange->size = size;
	error_free(question_ask(sleepers, thread->tid, ASK_KERNEL_MEMORY));
	if (sleepers->answer.size != size)
		return false;
	memcpy(out, sleepers->answer.bytes, size);
	return true;
}

void sleeper_header(const struct sleeper *thread, struct record *header)
{
	*header = (struct record){ .pid = thread->pid, .tid = thread->tid, .cpu = thread->cpu };
	memcpy(header->comm, thread->comm, COMM_SIZE);
}

static uint64_t register_of(const struct sleeper *thread, unsigned number)
{
	return thread->registers[arch.registers[number].offset / sizeof(*thread->registers)];
}

static struct value stack_value(const struct shape *shape, const struct buffer *bytes, bool is_cut)
{
	return (struct value){ shape, is_cut ? VALUE_CUT : VALUE_WHOLE,
			       .data = (const uint8_t *)bytes->bytes, .size = bytes->size };
}

static struct value kernel_stack_read(struct sleepers *sleepers, const struct sleeper *thread)
{
	error_free(question_ask(sleepers, thread->tid, ASK_KERNEL_STACK));
	if (!sleepers->answer.size)
		return (struct value){ &shape_kernel_stack, .state = VALUE_FAULT };
	return stack_value(&shape_kernel_stack, &sleepers->answer,
			   sleepers->answer.size == STACK_DEPTH_MAX * sizeof(uint64_t));
}

/* Makes `out` a struct stack_copy and its pieces. */
static struct value user_stack_copy(struct sleepers *sleepers, const struct sleeper *thread,
				    struct buffer *out)
{
	uint64_t top = register_of(thread, arch.stack_pointer);
	size_t before = top % STACK_PIECE_SIZE, size = STACK_PIECES * STACK_PIECE_SIZE - before;

	buffer_fill(out, 0, sizeof(struct stack_copy) + size);

	struct stack_copy *copy = (struct stack_copy *)out->bytes;

	size = sleeper_read(sleepers, thread, top, copy + 1, size);
	memcpy(copy->registers, thread->registers, sizeof(copy->registers));
	copy->readable = BIT((before + size) / STACK_PIECE_SIZE) - 1;
	out->size = sizeof(*copy) + size;
	return stack_value(&shape_user_stack, out, false);
}

/* Each frame pointer points to the one before it, which the return address follows. */
static struct value user_stack_walk(struct sleepers *sleepers, const struct sleeper *thread,
				    struct buffer *out)
{
	size_t word = thread->is_compat ? 4 : 8, limit = 8UL * sleepers->tracer->config.stack_depth;
	uint64_t address = register_of(thread, arch.program_counter);
	uint64_t frame = register_of(thread, arch.frame_pointer);
	char pair[2 * sizeof(uint64_t)];

	buffer_add(out, &address, sizeof(address));
	while (out->size < limit &&
	       sleeper_read(sleepers, thread, frame, pair, 2 * word) == 2 * word) {
		frame = address = 0;
		memcpy(&frame, pair, word);
		memcpy(&address, pair + word, word);
		buffer_add(out, &address, sizeof(address));
	}
	return stack_value(&shape_user_stack, out, out->size == limit);
}

void sleeper_extras_fill(struct sleepers *sleepers, const struct sleeper *thread, uint32_t extras,
			 struct builder *builder, uint32_t first)
{
	AUTO_BUFFER struct buffer stack = {};

	for (int i = 0; i < SLEEPER_CONTEXTS; i++)
		if (extras & BIT(i))
			builder_set_int(builder, first++, thread->contexts[i]);
	if (extras & EXTRA_CONTEXTS)
		first += context_set_size(sleepers->tracer->options.contexts);
	if (extras & EXTRA_KERNEL_STACK)
		builder_set(builder, first++, kernel_stack_read(sleepers, thread));
	if (extras & EXTRA_USER_STACK && thread->has_user_mode)
		builder_set(builder, first,
			    sleepers->tracer->config.copies_stacks
				    ? user_stack_copy(sleepers, thread, &stack)
				    : user_stack_walk(sleepers, thread, &stack));
	if (extras & (EXTRA_KERNEL_STACK | EXTRA_USER_STACK))
		builder->record->flags |= RECORD_RAW_STACK;
}

const struct record *sleeper_record_finish(struct sleepers *sleepers, const struct schema *schema,
					   const struct record *record)
{
	return record->flags & RECORD_RAW_STACK
		       ? live_symbolizer_finish_stacks(sleepers->tracer->symbolizer, schema, record)
		       : record;
}

struct deep_reading {
	struct sleepers *sleepers;
	const struct sleeper *thread;
	bool has_read;
};

static bool deep_read(void *context, uint64_t address, void *out, size_t size)
{
	struct deep_reading *reading = context;

	reading->has_read = true;
	return sleeper_read(reading->sleepers, reading->thread, address, out, size) == size;
}

const struct record *sleeper_record_finish_deep(struct sleepers *sleepers,
						const struct sleeper *thread,
						const struct schema *schema,
						const struct record *record, bool *has_read)
{
	struct deep_reading reading = { sleepers, thread, false };
	struct stack_reader reader = { deep_read, &reading };

	live_symbolizer_set_reader(sleepers->tracer->symbolizer, &reader);
	record = sleeper_record_finish(sleepers, schema, record);
	live_symbolizer_set_reader(sleepers->tracer->symbolizer, NULL);
	*has_read = reading.has_read;
	return record;
}
