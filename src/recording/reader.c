/* Merges the stream files of recordings by time, and names addresses as the writer did. */
#include "recording/reader.h"

#include "base/clock.h"
#include "recording/library.h"

#define TICK_INTERVAL (10 * NS_PER_MS)

/* A stage may ask for an address long after its event. At least this many stay known. */
#define NAMES_KEPT ((size_t)1 << 19)

struct reader {
	struct library library;
	struct reader_options options;
	struct stream stream;
	VECTOR(const struct identity *) origins;
	VECTOR(const struct schema *) schemas;
	VECTOR(struct cursor *) heap; /* the earliest first */
	struct builder builder;
	size_t gaps_given;

	struct symbolizer symbolizer;
	struct map names, older_names, pinned_names;
	struct buffer pinned;
	const struct record *pinning;
	uint32_t pin_count;
	const struct trace *trace; /* of the event whose addresses are being learnt */
	struct input frames;
};

static uint64_t address_key(const struct record *record, uint64_t address, bool user)
{
	uint64_t space = user ? BIT(32) | record_key(record, record->pid) : record_key(record, 0);

	return address ^ hash_bytes(&space, sizeof(space));
}

static struct frame *find_name(struct reader *reader, const struct record *record, uint64_t address,
			       bool user)
{
	static const struct frame unknown;
	uint64_t key = address_key(record, address, user);

	return map_get(&reader->names, key) ?: map_get(&reader->older_names, key) ?: map_get(&reader->pinned_names, key) ?: (void *)&unknown;
}

static struct frame look_up(struct symbolizer *symbolizer, const struct record *record,
			    uint64_t address, bool user)
{
	return *find_name(container_of(symbolizer, struct reader, symbolizer), record, address,
			  user);
}

static struct frame pin_address(void *context, uint64_t address, bool user, bool in_stack)
{
	struct reader *reader = context;
	struct frame *frame = find_name(reader, reader->pinning, address, user);

	(void)in_stack;
	map_put(&reader->pinned_names,
		address_key((struct record *)reader->pinned.bytes, address, user), frame);
	return *frame;
}

/* Only the kernel's aggregates compare pinned records, so here each gets a process of its own. */
static struct record *pin(struct symbolizer *symbolizer, const struct schema *schema,
			  const struct record *record)
{
	struct reader *reader = container_of(symbolizer, struct reader, symbolizer);
	struct event_class class = { .schema = schema };

	reader->pinning = record;
	reader->pinned.size = 0;
	buffer_add(&reader->pinned, record, record->size);
	((struct record *)reader->pinned.bytes)->pid = UINT32_MAX - reader->pin_count++;
	class_complete(&class);
	class_visit_addresses(&class, record, pin_address, reader);
	return (struct record *)reader->pinned.bytes;
}

static struct frame learn_address(void *context, uint64_t address, bool user, bool in_stack)
{
	static const struct frame unknown;
	struct reader *reader = context;
	uint64_t number = input_number(&reader->frames, sizeof(uint32_t));
	const struct frame *frame = &unknown;

	(void)in_stack;
	if (!reader->frames.failed && number < reader->trace->frames.count)
		frame = reader->trace->frames.items[number];
	else
		reader->frames.failed = true;
	if (reader->names.count == NAMES_KEPT) {
		map_free(&reader->older_names);
		reader->older_names = reader->names;
		reader->names = (struct map){};
	}
	map_put(&reader->names, address_key(reader->builder.record, address, user), (void *)frame);
	return *frame;
}

/* Equal times go by the order of the files. */
static inline bool is_before(const struct cursor *left, const struct cursor *right)
{
	uint64_t first = left->time + left->trace->shift,
		 second = right->time + right->trace->shift;

	return first != second ? first < second : left < right;
}

static inline void sift_down(struct reader *reader, size_t at)
{
	struct cursor **heap = reader->heap.items, *moved = heap[at];

	for (size_t child; (child = 2 * at + 1) < reader->heap.count; at = child) {
		child += child + 1 < reader->heap.count && is_before(heap[child + 1], heap[child]);
		if (!is_before(heap[child], moved))
			break;
		heap[at] = heap[child];
	}
	heap[at] = moved;
}

static uint32_t origin_of(struct reader *reader, const struct identity *identity)
{
	for (size_t i = 0; i < reader->origins.count; i++)
		if (!memcmp(reader->origins.items[i]->id, identity->id, UUID_SIZE))
			return i;
	vector_push(&reader->origins, identity);
	return reader->origins.count - 1;
}

/* The clock is that of the machine that booted first, so that no time becomes negative. */
static void join_clocks(struct reader *reader)
{
	const struct identity *first = &reader->library.traces.items[0]->identity;
	struct stream *stream = &reader->stream;

	*stream = (struct stream){
		.start_time = UINT64_MAX,
		.epoch_offset = first->epoch_offset,
		.hostname = first->origin.hostname,
		.boot_id = first->origin.boot_id,
		.symbolizer = &reader->symbolizer,
	};
	vector_for_each(trace, &reader->library.traces)
		stream->epoch_offset = MIN(stream->epoch_offset, (*trace)->identity.epoch_offset);
	vector_for_each(item, &reader->library.traces) {
		struct trace *trace = *item;

		trace->origin = origin_of(reader, &trace->identity);
		trace->shift = (uint64_t)trace->identity.epoch_offset - stream->epoch_offset;
		stream->start_time =
			MIN(stream->start_time, trace->identity.start_time + trace->shift);
		stream->cpu_count = MAX(stream->cpu_count, trace->identity.cpu_count);
	}
}

static void list_schemas(struct reader *reader)
{
	AUTO_MAP struct map seen = {};

	vector_for_each(trace, &reader->library.traces) {
		vector_for_each(class, &(*trace)->classes) {
			const struct schema *schema = (*class)->schema;

			if (((*class)->is_dump && !reader->options.with_dump) ||
			    map_get(&seen, (uintptr_t)schema))
				continue;
			map_put(&seen, (uintptr_t)schema, reader);
			vector_push(&reader->schemas, schema);
		}
	}
}

struct sonde_error *reader_open(const struct reader_options *options, struct reader **opened)
{
	CLEANUP(reader_free_pointer) struct reader *reader = memory_new(struct reader);
	struct library *library = &reader->library;

	reader->options = *options;
	reader->symbolizer = (struct symbolizer){ .lookup = look_up, .pin = pin };
	reader->builder.record = memory_alloc(RECORD_SIZE_MAX);
	for (size_t i = 0; i < options->path_count; i++)
		TRY(library_add(library, options->paths[i], options));
	if (!library->traces.count)
		return TAKE(library->damage) ?: error_new(ERROR_USAGE, "no recording was named");
	join_clocks(reader);
	list_schemas(reader);
	if (reader->origins.count > UINT16_MAX)
		return error_new(ERROR_UNSUPPORTED, "cannot merge more than %d recordings",
				 UINT16_MAX);
	vector_for_each(cursor, &library->cursors) {
		cursor_open(cursor);
		vector_push(&reader->heap, cursor);
	}
	for (size_t i = reader->heap.count / 2; i--;)
		sift_down(reader, i);
	*opened = TAKE(reader);
	return NULL;
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	library_free(&reader->library);
	vector_free(&reader->origins);
	vector_free(&reader->schemas);
	vector_free(&reader->heap);
	map_free(&reader->names);
	map_free(&reader->older_names);
	map_free(&reader->pinned_names);
	buffer_free(&reader->pinned);
	free(reader->builder.record);
	free(reader);
}

const struct stream *reader_stream(const struct reader *reader)
{
	return &reader->stream;
}

const struct schema *const *reader_schemas(const struct reader *reader, size_t *count)
{
	*count = reader->schemas.count;
	return reader->schemas.items;
}

uint32_t reader_origin_count(const struct reader *reader)
{
	return reader->origins.count;
}

const struct origin *reader_origin(const struct reader *reader, uint32_t index)
{
	return &reader->origins.items[index]->origin;
}

/* They are the last fields, if the schema had room for them. */
static void add_contexts(struct reader *reader, const struct schema *schema,
			 const struct origin *origin)
{
	uint32_t index = schema->field_count;

	while (index-- && schema->fields[index].shape == &shape_string) {
		const char *text = strcmp(schema->fields[index].name, "host") ? origin->boot_id
									      : origin->hostname;

		builder_set_data(&reader->builder, index, text, strlen(text));
	}
}

static bool take_event(struct reader *reader, struct cursor *cursor, struct reading *reading)
{
	const struct event_class *class = cursor->class;
	struct record *record = reader->builder.record;

	if (!cursor_read(cursor, record, &reader->frames))
		return false;
	if (class->named_fields) {
		reader->trace = cursor->trace;
		class_visit_addresses(class, record, learn_address, reader);
		if (reader->frames.failed)
			return cursor_refuse(cursor,
					     "the event's symbols are not in " CATALOG_PATH);
	}
	if (reader->options.with_host || reader->options.with_boot)
		add_contexts(reader, class->schema, &cursor->trace->identity.origin);
	*reading = (struct reading){
		.kind = READING_EVENT,
		.time = record->time,
		.cpu = record->cpu,
		.origin = cursor->trace->origin,
		.schema = class->schema,
		.record = record,
	};
	return !class->is_dump || reader->options.with_dump;
}

static void take_gap(struct reader *reader, struct reading *reading)
{
	struct found_gap *found = &reader->library.gaps.items[reader->gaps_given++];
	struct gap *gap = &found->gap;

	gap->begin += gap->begin ? found->trace->shift : 0;
	gap->end += gap->end ? found->trace->shift : 0;
	*reading = (struct reading){ .kind = READING_GAP, .gap = gap };
}

void reader_warn_gap(const struct gap *gap, const struct warnings *warnings)
{
	if (strcmp(gap->cause, GAP_DAMAGED) != 0)
		warn_user(warnings, "incomplete: %s", gap->message);
}

struct sonde_error *reader_next(struct reader *reader, struct reading *reading)
{
	struct library *library = &reader->library;

	while (reader->heap.count && reader->gaps_given == library->gaps.count) {
		struct cursor *cursor = reader->heap.items[0];
		bool found = cursor->place == CURSOR_LOSS;

		if (cursor->place == CURSOR_EVENT)
			found = take_event(reader, cursor, reading);
		else if (found)
			*reading = (struct reading){
				.kind = READING_LOSS,
				.time = cursor->time + cursor->trace->shift,
				.cpu = cursor->packet.cpu,
				.origin = cursor->trace->origin,
				.loss = { cursor->loss.cause, cursor->packet.cpu,
					  cursor->time + cursor->trace->shift, cursor->loss.count },
			};
		if (cursor->place != CURSOR_END)
			cursor_advance(cursor);
		if (cursor->place == CURSOR_END) {
			library_add_damage(library, TAKE(cursor->damage));
			reader->heap.items[0] = reader->heap.items[--reader->heap.count];
		}
		sift_down(reader, 0);
		if (found)
			return NULL;
	}
	if (reader->gaps_given < library->gaps.count) {
		take_gap(reader, reading);
		return NULL;
	}
	*reading = (struct reading){ .kind = READING_END };
	return TAKE(library->damage);
}

static struct sonde_error *feed(struct reader *reader, struct sink *sink, struct totals *totals)
{
	uint64_t ticked = reader->stream.start_time;
	struct reading reading;

	while (!sink_done(sink)) {
		TRY(reader_next(reader, &reading));
		if (reading.kind == READING_END)
			break;
		if (reading.time > ticked + TICK_INTERVAL) {
			ticked = reading.time;
			TRY(sink_tick(sink, ticked));
		}
		if (reading.kind == READING_EVENT) {
			TRY(sink_event(sink, reading.schema, reading.record));
		} else if (reading.kind == READING_LOSS) {
			totals_add_loss(totals, reading.loss.cause, reading.loss.count);
			TRY(sink_lost(sink, &reading.loss));
		} else {
			totals_add_gap(totals, reading.gap);
			TRY(sink_gap(sink, reading.gap));
		}
	}
	/*
	 * A call that never returned has lasted until the end, which may be long after any event.
	 */
	uint64_t end = ticked;

	vector_for_each(trace, &reader->library.traces)
		end = MAX(end, (*trace)->end_time ? (*trace)->end_time + (*trace)->shift : 0);
	if (end > ticked && !sink_done(sink))
		TRY(sink_tick(sink, end));
	/* A sink that is done early has still been fed from files that are known to be damaged. */
	return TAKE(reader->library.damage);
}

struct sonde_error *reader_replay(struct reader *reader, struct sink *sink)
{
	struct totals totals = {};

	TRY(sink_start(sink, &reader->stream));

	struct sonde_error *error = feed(reader, sink, &totals);

	return error_first(error, sink_finish(sink, &totals));
}

void reader_progress(const struct reader *reader, uint64_t *done, uint64_t *total)
{
	*done = *total = 0;
	vector_for_each(cursor, &reader->library.cursors) {
		*done += cursor->place == CURSOR_END ? cursor->size : cursor->offset;
		*total += cursor->size;
	}
}
