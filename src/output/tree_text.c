/* Trees of calls as text, with repeated calls folded and the slowest path marked. */
#include "base/clock.h"
#include "output/escape.h"
#include "output/tree.h"
#include "output/writer.h"

/* Fewer calls of one function by one caller are shown one by one. */
#define FOLD_MIN 4
#define DURATION_WIDTH 10
#define INDENT_MAX 40

static const char *const mark_texts[] = {
	"left with no return seen",  "had not returned",     "left by a jump through a pointer",
	"may call through pointers", "goes deeper",	     "calls what cannot be probed",
	"a hot callee was dropped",  "some calls were lost",
};

struct call {
	const struct schema *schema;
	const struct record *record;
	uint64_t duration;
	struct call *first, *last, *next; /* its callees, and its sibling */
	struct call *next_alike;	  /* in its line */
};

/* One call, or several of one function. */
struct line {
	struct call *first, *last, *slowest;
	uint64_t count, duration, probe_time;
};

typedef VECTOR(struct line) line_vector;

struct tree_text {
	struct writer writer;
	struct arena arena;	    /* of one tree */
	VECTOR(struct call *) open; /* by depth */
};

static uint64_t call_number(const struct call *call, enum tree_field field)
{
	return tree_number(call->schema, call->record, field);
}

static void line_add(struct line *line, struct call *call)
{
	*(line->first ? &line->last->next_alike : &line->first) = call;
	line->last = call;
	call->next_alike = NULL;
	line->count++;
	line->duration += call->duration;
	line->probe_time += call_number(call, TREE_PROBE_TIME);
	if (!line->slowest || call->duration > line->slowest->duration)
		line->slowest = call;
}

/* All the callees of one function, and the line that holds those that are folded. */
struct group {
	struct line all;
	size_t line; /* counted from 1 */
};

/* A call that took longer than all its like together, or never returned, is what a reader seeks. */
static bool stands_alone(const struct line *callers, const struct group *group,
			 const struct call *call)
{
	if (callers->count > 1)
		return false;
	return group->all.count < FOLD_MIN || call->duration > group->all.duration / 2 ||
	       call_number(call, TREE_MARKS) & MARK_UNFINISHED;
}

/* The lines for what a line's calls have called, in the order of their first calls. */
static void lines_gather(const struct line *callers, line_vector *lines)
{
	AUTO_ARENA struct arena arena = {};
	AUTO_MAP struct map groups = {};

	for (struct call *caller = callers->first; caller; caller = caller->next_alike) {
		for (struct call *call = caller->first; call; call = call->next) {
			struct group *group = map_get(&groups, (uintptr_t)call->schema)
						      ?: arena_new(&arena, struct group);

			map_put(&groups, (uintptr_t)call->schema, group);
			line_add(&group->all, call);
		}
	}
	for (struct call *caller = callers->first; caller; caller = caller->next_alike) {
		for (struct call *call = caller->first; call; call = call->next) {
			struct group *group = map_get(&groups, (uintptr_t)call->schema);
			bool is_alone = stands_alone(callers, group, call);

			if (is_alone || !group->line)
				vector_push(lines, (struct line){});
			if (!is_alone && !group->line)
				group->line = lines->count;
			line_add(&lines->items[(is_alone ? lines->count : group->line) - 1], call);
		}
	}
}

static void call_show(struct writer *writer, const struct call *call)
{
	struct printer *printer = &writer->printer;
	const struct view *view = printer_begin(printer, call->schema, call->record);
	int result = tree_field(call->schema, TREE_RESULT);
	struct buffer *out = &writer->out;

	buffer_add_char(out, '(');
	show_pairs(printer, out, view, tree_arguments(call->schema));
	buffer_add_char(out, ')');
	if (record_state(call->record, result) == VALUE_ABSENT)
		return;
	if (tree_call_is_syscall(call->schema))
		return show_result(printer, out, view);
	put_literal(out, " = ");
	show_field(printer, out, view, result);
}

static void marks_show(struct writer *writer, uint64_t marks)
{
	const char *separator = "  [";

	if (!marks)
		return;
	printer_colour(&writer->printer, &writer->out, COLOUR_DIM);
	for (; marks; separator = "; ") {
		buffer_add_string(&writer->out, separator);
		buffer_add_string(&writer->out, mark_texts[fields_take(&marks)]);
	}
	buffer_add_char(&writer->out, ']');
	printer_colour(&writer->printer, &writer->out, COLOUR_OFF);
}

static void duration_show(struct writer *writer, uint64_t duration, bool is_open_ended)
{
	struct buffer *text = &writer->printer.scratch;

	text->size = 0;
	buffer_add_string(text, is_open_ended ? ">" : "");
	put_duration(text, duration);
	buffer_printf(&writer->out, "%*s", DURATION_WIDTH, buffer_string(text));
}

/* `own_time` is given for the line at which the slowest path ends. */
static void line_show(struct writer *writer, const struct line *line, uint32_t depth,
		      bool is_slowest, uint64_t own_time, uint64_t own_probe_time)
{
	const struct schema *schema = line->first->schema;
	struct buffer *out = &writer->out;
	uint64_t marks = 0;

	for (const struct call *call = line->first; call; call = call->next_alike)
		marks |= call_number(call, TREE_MARKS);
	if (is_slowest)
		printer_colour(&writer->printer, out, COLOUR_BOLD);
	duration_show(writer, line->duration, marks & MARKS_NO_RETURN);
	buffer_add_string(out, is_slowest ? " * " : "   ");
	buffer_fill(out, ' ', 2UL * MIN(depth, INDENT_MAX));
	if (depth > INDENT_MAX)
		buffer_printf(out, "%u: ", depth);
	buffer_add_string(out, tree_call_is_syscall(schema) ? "sys:" : "");
	escape_name(out, schema->name);
	printer_colour(&writer->printer, out, COLOUR_OFF);
	if (line->count == 1) {
		call_show(writer, line->first);
	} else {
		buffer_printf(out, " x%llu, longest ", (unsigned long long)line->count);
		put_duration(out, line->slowest->duration);
	}
	marks_show(writer, marks);
	if (own_time) {
		printer_colour(&writer->printer, out, COLOUR_RED);
		put_literal(out, "  <- ");
		put_duration(out, own_time);
		put_literal(out, " here");
		if (own_probe_time > own_time / 10) {
			put_literal(out, ", about ");
			put_duration(out, MIN(own_probe_time, own_time));
			put_literal(out, " of it in probes");
		}
		printer_colour(&writer->printer, out, COLOUR_OFF);
	}
	buffer_add_char(out, '\n');
}

/* The slowest path goes on to the longest callee, unless the caller itself took longer. */
static void lines_show(struct writer *writer, const struct line *line, uint32_t depth,
		       bool is_slowest)
{
	AUTO_VECTOR line_vector callees = {};
	const struct line *longest = NULL;
	uint64_t own_time = line->duration, own_probe_time = line->probe_time;

	lines_gather(line, &callees);
	vector_for_each(callee, &callees) {
		own_time -= MIN(own_time, callee->duration);
		own_probe_time -= MIN(own_probe_time, callee->probe_time);
		if (!longest || callee->duration > longest->duration)
			longest = callee;
	}
	if (!is_slowest || (longest && longest->duration < own_time))
		longest = NULL;
	line_show(writer, line, depth, is_slowest, is_slowest && !longest ? own_time : 0,
		  own_probe_time);
	vector_for_each(callee, &callees)
		lines_show(writer, callee, depth + 1, callee == longest);
}

static void heading_show(struct writer *writer, const struct call *root)
{
	const struct record *record = root->record;
	uint64_t real = record->time + writer->stream.epoch_offset;
	uint64_t probe_time = call_number(root, TREE_PROBE_TIME);
	time_t second = (time_t)(real / NS_PER_S);
	struct buffer *out = &writer->out;
	struct tm local = {};

	localtime_r(&second, &local);
	buffer_printf(out, "%02d:%02d:%02d.%06u ", local.tm_hour, local.tm_min, local.tm_sec,
		      (unsigned)(real % NS_PER_S / NS_PER_US));
	printer_colour(&writer->printer, out, COLOUR_CYAN);
	escape_bare(out, record->comm, comm_size(record));
	buffer_printf(out, "/%u", record->tid);
	printer_colour(&writer->printer, out, COLOUR_OFF);
	if (probe_time) {
		put_literal(out, "; probes added about ");
		put_duration(out, probe_time);
	}
	buffer_add_char(out, '\n');
}

static struct sonde_error *tree_text_event(struct sink *sink, const struct schema *schema,
					   const struct record *record)
{
	struct tree_text *text = (struct tree_text *)sink;
	struct call *call = arena_new(&text->arena, struct call);
	struct line root = {};

	*call = (struct call){ schema, arena_copy(&text->arena, record, record->size),
			       .duration = tree_number(schema, record, TREE_DURATION) };
	text->open.count = call_number(call, TREE_DEPTH);
	if (text->open.count) {
		struct call *caller = *vector_last(&text->open);

		*(caller->first ? &caller->last->next : &caller->first) = call;
		caller->last = call;
	}
	vector_push(&text->open, call);
	if (!call_number(call, TREE_IS_LAST))
		return NULL;
	line_add(&root, text->open.items[0]);
	heading_show(&text->writer, root.first);
	lines_show(&text->writer, &root, 0, true);
	buffer_add_char(&text->writer.out, '\n');
	arena_free(&text->arena);
	return writer_batch(&text->writer);
}

static struct sonde_error *tree_text_start(struct sink *sink, const struct stream *stream)
{
	struct writer *writer = (struct writer *)sink;

	TRY(writer_start(sink, stream));
	buffer_printf(&writer->out, "%*s   CALL (* marks the slowest path)\n", DURATION_WIDTH,
		      "TIME");
	return writer_flush(writer);
}

static struct sonde_error *tree_text_finish(struct sink *sink, const struct totals *totals)
{
	(void)totals;
	return writer_flush((struct writer *)sink);
}

static void tree_text_free(struct sink *sink)
{
	struct tree_text *text = (struct tree_text *)sink;

	arena_free(&text->arena);
	vector_free(&text->open);
	writer_free(sink);
}

struct sink *tree_text_sink_new(struct destination destination, bool colour)
{
	static const struct sink_ops ops = {
		.start = tree_text_start,
		.event = tree_text_event,
		.tick = writer_tick,
		.finish = tree_text_finish,
		.free = tree_text_free,
	};
	struct tree_text *text = writer_new(sizeof(*text), &ops, destination);

	text->writer.printer.colour = colour;
	return &text->writer.sink;
}
