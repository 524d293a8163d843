/*
 * The sink of a channel: puts each event into the block of its CPU.
 *
 * The parts of a split sink have lanes, files and caches of their own. They take turns only to add
 * to the description and to name an address.
 */
#include "base/clock.h"
#include "base/parallel.h"
#include "recording/codec.h"
#include "recording/writer.h"

#define FLUSH_INTERVAL (500 * NS_PER_MS)
#define EVENT_HEAD_MAX 16
#define TWINS_MAX 32

/* What a run has learnt about one of its schemas. */
struct known_schema {
	struct form_test test;
	const struct event_class *classes[FORM_COUNT];
	struct map twins;
};

struct channel_sink {
	struct sink sink;
	struct channel *channel;
	const char *const *contexts;
	const struct dump_scope *dump;
	struct symbolizer *symbolizer;
	struct arena arena;
	struct map schemas;
	struct encoder encoder;
	const struct record *record; /* whose addresses are being named */
	struct buffer frames;
	uint64_t now, flushed, lost;
	bool has_started, is_dumping, has_failed;

	uint64_t events;		/* that the recording's progress has not counted */
	struct channel_sink *whole;	/* of which this is a part, or NULL */
	struct channel_sink *next_part; /* of the whole, its first */
	char apart[64];			/* so that two parts share no cache line */
};

static struct channel_sink *self_of(struct sink *sink)
{
	return container_of(sink, struct channel_sink, sink);
}

/* Out of line, so that the path of an event has no gap on its stack. */
__attribute__((noinline)) static void fail(struct channel_sink *self,
					   const struct sonde_error *error)
{
	struct channel_sink *whole = self->whole ?: self;
	struct gap gap = { "failed", .begin = whole->flushed };
	TAKE_TURN;

	self->sink.done = true;
	if (whole->has_failed)
		return;
	self->has_failed = whole->has_failed = whole->sink.done = true;
	snprintf(gap.message, sizeof(gap.message), "the recording was cut short: %s",
		 error->number ? strerror(error->number) : error->message);
	vector_push(&self->channel->recording->gaps, gap);
}

/* A run reports its first failure only, and writes no event after it. */
static struct sonde_error *outcome(struct channel_sink *self, struct sonde_error *error)
{
	if (unlikely(error) && !self->has_failed)
		fail(self, error);
	return error;
}

static struct sonde_error *class_add(struct channel_sink *self, const struct schema *schema,
				     enum class_form form, uint32_t twin,
				     const struct event_class **class)
{
	AUTO_ARENA struct arena arena = {};
	struct event_class design = class_design(&arena, schema, self->contexts, form);

	design.stream_id = self->channel->id;
	design.twin = twin;
	design.is_dump = self->is_dumping;

	TAKE_TURN;

	return recording_class(self->channel->recording, &design, class);
}

/*
 * babeltrace2 up to 2.0.4 shows an empty string as what that field held in an earlier event of the
 * same class. So each pattern of empty strings has a twin class, where they are always empty.
 */
static struct sonde_error *twin_for(struct channel_sink *self, const struct schema *schema,
				    struct known_schema *known, enum class_form form,
				    const struct event_class **class)
{
	uint64_t twin = self->encoder.empties;

	*class = map_get(&known->twins, twin * FORM_COUNT + form);
	if (!*class && known->twins.count >= TWINS_MAX) {
		twin = 1;
		*class = map_get(&known->twins, twin * FORM_COUNT + form);
	}
	if (*class)
		return NULL;
	TRY(class_add(self, schema, form, twin, class));
	map_put(&known->twins, twin * FORM_COUNT + form, (void *)*class);
	return NULL;
}

/* Leaves the event's body in the encoder. */
static inline struct sonde_error *encode(struct channel_sink *self, const struct schema *schema,
					 const struct record *record, uint32_t token,
					 const struct event_class **class)
{
	struct known_schema *known = map_get(&self->schemas, (uintptr_t)schema);

	if (unlikely(!known)) {
		known = arena_new(&self->arena, struct known_schema);
		known->test = class_form_test(schema);
		map_put(&self->schemas, (uintptr_t)schema, known);
	}

	enum class_form form = class_form_of(&known->test, record, token);

	if (unlikely(!known->classes[form]))
		TRY(class_add(self, schema, form, 0, &known->classes[form]));
	*class = known->classes[form];
	event_encode(&self->encoder, *class, record,
		     self->channel->recording->description.identity.origin.hostname);
	return unlikely(self->encoder.empties) ? twin_for(self, schema, known, form, class) : NULL;
}

static struct frame name_address(void *context, uint64_t address, bool user, bool in_stack)
{
	struct channel_sink *self = context;
	struct frame frame = {};
	TAKE_TURN;

	if (self->symbolizer && in_stack)
		frame = symbolizer_source_frame(self->symbolizer, self->record, address, user,
						false);
	else if (self->symbolizer)
		frame = self->symbolizer->lookup(self->symbolizer, self->record, address, user);

	uint32_t number = recording_frame(self->channel->recording, &frame);

	buffer_add(&self->frames, &number, sizeof(number));
	return frame;
}

static inline bool is_same_thread(const struct lane *lane, const struct record *record)
{
	return lane->has_thread && lane->thread.tid == record->tid &&
	       lane->thread.pid == record->pid && lane->thread.flags == record->flags &&
	       (!memcmp(lane->comm, record->comm, COMM_SIZE) ||
		!strncmp(lane->comm, record->comm, COMM_SIZE));
}

static void add_counted(struct buffer *out, const struct buffer *items, size_t item_size)
{
	uint32_t count = items->size / item_size;

	buffer_add(out, &count, count ? sizeof(count) : 0);
	buffer_add(out, items->bytes, items->size);
}

static void add_remark(struct channel_sink *self, struct lane *lane, const struct record *record,
		       uint8_t parts)
{
	struct remark_head head = { .position = lane->block.events.size, .parts = parts };
	struct buffer *out = &lane->block.remarks;
	uint64_t lateness = lane->block.end - record->time;

	buffer_add(out, &head, sizeof(head));
	if (parts & REMARK_THREAD) {
		lane->has_thread = true;
		lane->thread = (struct remark_thread){ record->pid, record->tid, record->flags };
		memcpy(lane->comm, record->comm, COMM_SIZE);
		buffer_add(out, &lane->thread, sizeof(lane->thread));
		buffer_add(out, record->comm, strnlen(record->comm, COMM_SIZE));
		buffer_add_char(out, '\0');
	}
	if (parts & REMARK_LATE)
		buffer_add(out, &lateness, sizeof(lateness));
	add_counted(out, &self->encoder.oddities, sizeof(struct oddity));
	add_counted(out, &self->frames, sizeof(uint32_t));
}

/* CTF lets no stream go back in time, so a late event is stamped like the one before it. */
static inline void add_event(struct block *block, uint32_t id, uint64_t time,
			     const struct buffer *body)
{
	char *out = buffer_reserve(&block->events, EVENT_HEAD_MAX + body->size);
	uint64_t stamp = MAX(time, block->end);
	size_t id_size = 0, stamp_size = SHORT_TIME_SIZE;

	*out = (char)id;
	if (unlikely(stamp - block->end >= SHORT_TIME_RANGE || id > UINT16_MAX)) {
		*out = (char)TAG_EXTENDED;
		id_size = sizeof(uint32_t);
		stamp_size = sizeof(stamp);
	} else if (id >= TAG_WIDE) {
		*out = (char)TAG_WIDE;
		id_size = sizeof(uint16_t);
	}
	memcpy(out + 1, &id, sizeof(id));
	memcpy(out + 1 + id_size, &stamp, sizeof(stamp));
	memcpy(out + 1 + id_size + stamp_size, body->bytes, body->size);
	block->events.size += 1 + id_size + stamp_size + body->size;
	block->end = stamp;
}

static struct sonde_error *no_such_cpu(const struct channel *channel, uint32_t cpu)
{
	return error_new(ERROR_BUG, "an event of CPU %u, in a recording of %u CPUs", cpu,
			 channel->lane_count);
}

/* For a channel that keeps its oldest events: counts this one as lost, if there is no room. */
static bool is_discarded(struct channel_sink *self, struct lane *lane, const struct record *record)
{
	struct recording_progress *progress = &self->channel->recording->progress;

	lane->is_full |= lane->kept_size + lane->block.events.size + lane->block.remarks.size >=
			 self->channel->options.memory_size;
	if (!lane->is_full)
		return false;
	lane->lost++;
	lane->lost_by[LOST_BUFFER_FULL]++;
	lane->lost_time = record->time;
	progress->events -= !self->is_dumping;
	progress->lost++;
	return true;
}

static struct sonde_error *write_event(void *context, const struct schema *schema,
				       const struct record *record)
{
	struct channel_sink *self = context;
	struct channel *channel = self->channel;
	struct encoder *encoder = &self->encoder;
	const struct event_class *class;

	if (unlikely(record->cpu >= channel->lane_count))
		return no_such_cpu(channel, record->cpu);

	struct lane *lane = &channel->lanes[record->cpu];

	if (unlikely(channel->options.keeps_oldest) && is_discarded(self, lane, record))
		return NULL;
	TRY(encode(self, schema, record, lane->token, &class));
	self->frames.size = 0;
	if (class->named_fields) {
		self->record = record;
		class_visit_addresses(class, record, name_address, self);
	}
	if (unlikely(lane->lost) && lane->lost_time <= record->time)
		TRY(lane_settle(channel, lane, record->time));
	if (unlikely(lane->block.events.size + lane->block.remarks.size + encoder->body.size >
		     channel->block_size))
		TRY(lane_flush(channel, lane));
	/* A block must be readable without the one before it. */
	if (unlikely(class->implies_token && !lane->token))
		TRY(encode(self, schema, record, 0, &class));
	lane->token = class_token(class, record, lane->token);

	uint8_t parts = (is_same_thread(lane, record) ? 0 : REMARK_THREAD) |
			(record->time < lane->block.end ? REMARK_LATE : 0) |
			(encoder->oddities.size ? REMARK_ODDITIES : 0) |
			(self->frames.size ? REMARK_FRAMES : 0);

	if (parts)
		add_remark(self, lane, record, parts);
	add_event(&lane->block, class->id, record->time, &encoder->body);
	lane->block.count.all++;
	lane->block.count.of_dump += self->is_dumping;
	self->now = record->time;
	return NULL;
}

struct sonde_error *channel_dump(struct channel *channel)
{
	struct channel_sink *self = channel->sink ? self_of(channel->sink) : NULL;

	if (!self || !self->dump || self->has_failed)
		return NULL;
	self->is_dumping = true;

	struct sonde_error *error = dump_threads(self->dump, self->now, write_event, self);

	self->is_dumping = false;
	return outcome(self, error);
}

static struct sonde_error *on_start(struct sink *sink, const struct stream *stream)
{
	struct channel_sink *self = self_of(sink);

	self->symbolizer = stream->symbolizer;
	self->now = self->flushed = stream->start_time;
	TRY(outcome(self, channel_start(self->channel, stream)));
	self->has_started = true;
	self->channel->recording->run_count++;
	TRY(outcome(self, recording_checkpoint(self->channel->recording)));
	self->channel->sink = sink;
	return channel_dump(self->channel);
}

static struct sonde_error *on_event(struct sink *sink, const struct schema *schema,
				    const struct record *record)
{
	struct channel_sink *self = self_of(sink);

	if (unlikely(self->has_failed))
		return NULL;
	self->channel->recording->progress.events++;
	return outcome(self, write_event(self, schema, record));
}

static struct sonde_error *on_part_event(struct sink *sink, const struct schema *schema,
					 const struct record *record)
{
	struct channel_sink *self = self_of(sink);

	if (unlikely(self->has_failed))
		return NULL;
	self->events++;
	return outcome(self, write_event(self, schema, record));
}

static struct sink *on_split(struct sink *sink)
{
	static const struct sink_ops ops = { .event = on_part_event };
	struct channel_sink *self = self_of(sink), *part = memory_new(struct channel_sink);

	*part = (struct channel_sink){ .sink.ops = &ops,
				       .channel = self->channel,
				       .contexts = self->contexts,
				       .symbolizer = self->symbolizer,
				       .whole = self,
				       .next_part = self->next_part };
	self->next_part = part;
	return &part->sink;
}

/* Takes in what the parts have counted, and tells them of a failure. */
static void parts_meet(struct channel_sink *self)
{
	for (struct channel_sink *part = self->next_part; part; part = part->next_part) {
		self->channel->recording->progress.events += part->events;
		part->events = 0;
		part->has_failed = self->has_failed;
	}
}

static struct sonde_error *on_lost(struct sink *sink, const struct loss *loss)
{
	struct channel_sink *self = self_of(sink);

	if (self->has_failed)
		return NULL;
	if (loss->cpu >= self->channel->lane_count)
		return outcome(self, no_such_cpu(self->channel, loss->cpu));

	struct lane *lane = &self->channel->lanes[loss->cpu];

	if (lane->lost && lane->lost_time <= self->now && !lane->is_full)
		TRY(outcome(self, lane_settle(self->channel, lane, self->now)));
	lane->lost += loss->count;
	lane->lost_by[loss->cause] += loss->count;
	lane->lost_time = loss->time;
	self->lost += loss->count;
	self->channel->recording->progress.lost += loss->count;
	return NULL;
}

static struct sonde_error *on_gap(struct sink *sink, const struct gap *gap)
{
	struct channel_sink *self = self_of(sink);

	if (self->has_failed)
		return NULL;
	vector_push(&self->channel->recording->gaps, *gap);
	return outcome(self, recording_checkpoint(self->channel->recording));
}

static struct sonde_error *flush(struct channel_sink *self, uint64_t time)
{
	for (uint32_t cpu = 0; cpu < self->channel->lane_count; cpu++)
		TRY(outcome(self, lane_settle(self->channel, &self->channel->lanes[cpu], time)));
	return NULL;
}

static struct sonde_error *on_tick(struct sink *sink, uint64_t time)
{
	struct channel_sink *self = self_of(sink);

	parts_meet(self);
	self->now = MAX(self->now, time);
	if (self->has_failed || !self->channel->recording->folder ||
	    time < self->flushed + MIN(self->channel->options.flush_interval ?: UINT64_MAX,
				       FLUSH_INTERVAL))
		return NULL;
	self->flushed = time;
	return flush(self, time);
}

static struct sonde_error *flush_rest(struct channel_sink *self, const struct totals *totals)
{
	/* What a stage has counted and not passed on belongs to no CPU. */
	if (totals->lost > self->lost)
		TRY(on_lost(&self->sink, &(struct loss){ .time = self->now,
							 .count = totals->lost - self->lost }));
	TRY(flush(self, UINT64_MAX));
	return outcome(self, backlog_wait(self->channel->recording->backlog));
}

static struct sonde_error *on_finish(struct sink *sink, const struct totals *totals)
{
	struct channel_sink *self = self_of(sink);
	struct recording *recording = self->channel->recording;

	if (!self->has_started)
		return NULL;
	parts_meet(self);
	for (struct channel_sink *part = self->next_part; part; part = part->next_part)
		self->now = MAX(self->now, part->now);

	struct sonde_error *error = self->has_failed ? NULL : flush_rest(self, totals);

	self->channel->sink = NULL;
	recording->run_count--;
	recording->end_time = MAX(recording->end_time, self->now);
	if (!self->has_failed)
		return outcome(self, recording_checkpoint(recording));
	/* Even a full disk may have room for the reason. Without it, the recording has no end. */
	error_free(recording_checkpoint(recording));
	return error;
}

static void on_free(struct sink *sink)
{
	struct channel_sink *self = self_of(sink);

	if (self->next_part)
		on_free(&self->next_part->sink);
	encoder_free(&self->encoder);
	buffer_free(&self->frames);
	map_for_each(entry, &self->schemas)
		map_free(&((struct known_schema *)entry->value)->twins);
	map_free(&self->schemas);
	arena_free(&self->arena);
	free(self);
}

struct sink *channel_sink_new(struct channel *channel, const struct dump_scope *dump)
{
	static const struct sink_ops ops = {
		.start = on_start,
		.event = on_event,
		.lost = on_lost,
		.gap = on_gap,
		.tick = on_tick,
		.finish = on_finish,
		.split = on_split,
		.free = on_free,
	};
	struct channel_sink *self = memory_new(struct channel_sink);

	self->sink.ops = &ops;
	self->channel = channel;
	self->contexts = channel->options.contexts;
	self->dump = dump;
	return &self->sink;
}
