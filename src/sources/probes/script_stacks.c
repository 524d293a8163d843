/* Unwinds and names each stack that a script's programs send, while its process is still known. */
#include "sources/probes/script_stacks.h"

#include <bpf/libbpf.h>
#include <errno.h>

#include "bpf/script_stack.h"
#include "event/script_shape.h"
#include "event/value.h"
#include "loader/maps.h"
#include "symbols/live_symbolizer.h"
#include "tracer/tracer_private.h"

/* Room for the new stacks of one tick: at least 300 copies, and mostly some thousands. */
#define RING_SIZE (8 << 20)

struct stack_store {
	struct source source;
	struct tracer *tracer;
	int scratch, ring;
	struct shared_data sent;
	struct ring_buffer *reader;

	struct arena arena;
	struct map by_id, by_frames; /* to a struct saved_stack */
	struct map lost;	     /* the ids that were asked for in vain */
	struct builder shortened;
};

static const struct shape shape_symbol = { SHAPE_INT, SHOW_USER_SYMBOL, .size = 8 };

static const struct field fields[STACK_EVENTS] = {
	[STACK_EVENT_KERNEL] = { "kstack", .shape = &shape_kernel_stack },
	[STACK_EVENT_USER] = { "ustack", .shape = &shape_user_stack },
	[STACK_EVENT_SYMBOL] = { "usym", .shape = &shape_symbol },
};

static const struct schema schemas[STACK_EVENTS] = {
	{ .name = "kstack", .fields = &fields[STACK_EVENT_KERNEL], .field_count = 1 },
	{ .name = "ustack", .fields = &fields[STACK_EVENT_USER], .field_count = 1 },
	{ .name = "usym", .fields = &fields[STACK_EVENT_SYMBOL], .field_count = 1 },
};

static struct stack_store *store_of(struct source *source)
{
	return container_of(source, struct stack_store, source);
}

static const struct record *record_finish(struct stack_store *store, const struct schema *schema,
					  const struct record *record)
{
	struct symbolizer *symbolizer = tracer_symbolizer(store->tracer);
	uint64_t limit = record->slots[STACK_SLOT_LIMIT] * sizeof(uint64_t);

	if (record->flags & RECORD_RAW_STACK)
		record = live_symbolizer_finish_stacks(store->tracer->symbolizer, schema, record);

	struct value frames = record_field(schema, record, 0);

	if (frames.size >= limit) {
		frames.size = limit;
		frames.state = VALUE_WHOLE;
	}
	builder_start(&store->shortened, schema, record);
	builder_set(&store->shortened, 0, frames);
	return symbolizer->pin(symbolizer, schema, store->shortened.record);
}

static int stack_take(void *context, void *data, size_t size)
{
	struct stack_store *store = context;
	const struct record *record = data;

	if (record->flags & RECORD_STACK_PAGE) {
		live_symbolizer_add_page(store->tracer->symbolizer, (const void *)(record + 1));
		return 0;
	}
	if (size < STACK_HEAD_SIZE || record->event >= STACK_EVENTS)
		return 0;

	const struct schema *schema = &schemas[record->event];
	uint64_t id = record->slots[STACK_SLOT_ID];

	if (map_get(&store->by_id, id))
		return 0;
	record = record_finish(store, schema, record);

	/* All that follows the thread's name says which frames they are. */
	size_t start = offsetof(struct record, fault);
	struct saved_stack *saved = map_get_bytes(&store->by_frames, (const char *)record + start,
						  record->size - start);

	if (!saved) {
		saved = arena_new(&store->arena, struct saved_stack);
		*saved = (struct saved_stack){ id, schema,
					       arena_copy(&store->arena, record, record->size) };
		map_put_bytes(&store->by_frames, (const char *)saved->record + start,
			      record->size - start, saved);
	}
	map_put(&store->by_id, id, saved);
	return 0;
}

static const struct saved_stack *stack_find(void *context, uint64_t id)
{
	struct stack_store *store = context;

	if (!map_get(&store->by_id, id))
		ring_buffer__consume(store->reader);

	const struct saved_stack *saved = map_get(&store->by_id, id);

	if (!saved)
		map_put(&store->lost, id, store);
	return saved;
}

bool stored_stacks_unify(const struct shape *shape, void *bytes)
{
	const struct script_shape *own = script_shape_of(shape);
	bool has_stack = false;

	for (uint32_t i = 0; i < shape->member_count; i++)
		has_stack |= stored_stacks_unify(shape->members[i].shape,
						 (char *)bytes + shape->members[i].bit_offset / 8);
	if (!own || (own->kind != SCRIPT_KSTACK && own->kind != SCRIPT_USTACK &&
		     own->kind != SCRIPT_USYM && own->kind != SCRIPT_DEPTH))
		return has_stack;

	struct stack_value *stack = bytes;
	const struct saved_stack *saved =
		stack->id ? stack_find(own->context->store, stack->id) : NULL;

	if (saved && own->kind == SCRIPT_DEPTH && saved_stack_is_whole(saved))
		*stack = (struct stack_value){ .depth = saved_stack_depth(saved) };
	else if (saved)
		*stack = (struct stack_value){ saved->id, .mode = stack->mode };
	return true;
}

static struct sonde_error *store_tick(struct source *source, struct sink *sink, uint64_t time)
{
	(void)sink, (void)time;
	ring_buffer__consume(store_of(source)->reader);
	return NULL;
}

void script_stacks_report(const struct script *script)
{
	struct stack_store *store = script->context ? script->context->store : NULL;

	if (store && store->lost.count)
		tracer_gap(store->tracer, (struct gap){ "lost_stack", .hits = store->lost.count },
			   "%zu stacks came faster than they could be unwound, and show as [lost]",
			   store->lost.count);
}

static void store_free(struct source *source)
{
	struct stack_store *store = store_of(source);

	ring_buffer__free(store->reader);
	fd_close(&store->ring);
	fd_close(&store->scratch);
	shared_data_free(&store->sent);
	map_free(&store->by_id);
	map_free(&store->by_frames);
	map_free(&store->lost);
	arena_free(&store->arena);
	free(store->shortened.record);
	free(store);
}

struct sonde_error *script_stacks_attach(const struct script *script, struct tracer *tracer,
					 binding_vector *bindings)
{
	static const struct source_ops ops = { .tick = store_tick, .free = store_free };
	static const struct map_spec ring = { "stacks", BPF_MAP_TYPE_RINGBUF,
					      .entries = RING_SIZE };

	if (!script->context || !script->context->saves_stacks)
		return NULL;

	struct stack_store *store = memory_new(struct stack_store);

	*store = (struct stack_store){
		.source.ops = &ops, .tracer = tracer, .scratch = -1, .ring = -1
	};
	TRY(tracer_add_source(tracer, &store->source));
	TRY(scratch_map_new(sizeof(struct stack_work), &store->scratch));
	TRY(shared_data_new("sent_stacks", sizeof(struct sent_stacks), &store->sent));
	TRY(kernel_map_new(&ring, &store->ring));
	store->reader = ring_buffer__new(store->ring, stack_take, store, NULL);
	if (!store->reader)
		return error_errno(errno, "cannot map the ring of stacks");
	if (!script->config.show_debug_info)
		live_symbolizer_omit_lines(tracer->symbolizer);
	if (!script->config.cpp_demangle)
		live_symbolizer_keep_mangling(tracer->symbolizer);
	script->context->stack_find = stack_find;
	script->context->store = store;
	vector_push(bindings, (struct binding){ "stack_scratch", .fd = store->scratch });
	vector_push(bindings, (struct binding){ "stack_ring", .fd = store->ring });
	vector_push(bindings, (struct binding){ "sent_stacks", store->sent.fd, .is_data = true });
	return NULL;
}
