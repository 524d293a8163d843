/*
 * A tree of the programs that ran. A process that executes a second program has a second line.
 *
 * A fork is delivered when it returns, which can be after all that its child did. So a process is
 * made by whichever comes first, and gets its place when both are known.
 */
#include "output/process_tree.h"

#include <linux/sched.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/vector.h"
#include "output/escape.h"
#include "output/refine.h"
#include "output/writer.h"

/* Lines that lie deeper are indented no further, or a long chain would take quadratic room. */
#define DEPTH_MAX 64

struct process;

struct line {
	struct process *process;
	uint64_t start;
	const char *command;
	bool has_executed; /* or else `command` is a thread's name */
	struct line *parent, *first_child, *next;
};

struct process {
	uint32_t pid;
	uint64_t end; /* of its latest thread, once the first has ended; or 0 */
	int status;
	bool has_seen_fork;
	struct line *first, *latest;
};

struct tree_sink {
	struct writer writer;
	struct arena arena;
	struct map processes; /* the latest with each id */
	VECTOR(struct line *) lines;
	uint64_t time;
};

static struct line *line_add(struct tree_sink *tree, struct process *process, uint64_t start)
{
	struct line *line = arena_new(&tree->arena, struct line);

	*line = (struct line){ process, start, .parent = process->latest };
	vector_push(&tree->lines, line);
	return process->latest = line;
}

static struct process *process_add(struct tree_sink *tree, uint32_t pid,
				   const struct record *record)
{
	struct process *process = arena_new(&tree->arena, struct process);

	process->pid = pid;
	process->first = line_add(tree, process, record->time);
	process->first->command = arena_strndup(&tree->arena, record->comm, comm_size(record));
	map_put(&tree->processes, pid, process);
	return process;
}

static struct value field_named(const struct schema *schema, const struct record *record,
				const char *name)
{
	int index = schema_find(schema, name);

	return index < 0 ? (struct value){ &shape_u64, .state = VALUE_ABSENT }
			 : record_field(schema, record, index);
}

static struct process *process_of(struct tree_sink *tree, const struct schema *schema,
				  const struct record *record)
{
	struct process *process = map_get(&tree->processes, record->pid);

	/* A first thread that acts after its end is that of a new process with the same id. */
	if (process && !(process->end && record->tid == record->pid && record->time > process->end))
		return process;

	struct process *parent =
		map_get(&tree->processes, field_named(schema, record, "ppid").bits);

	process = process_add(tree, record->pid, record);
	process->first->parent = parent && !parent->end ? parent->latest : NULL;
	return process;
}

static uint64_t clone_flags_of(struct tree_sink *tree, const struct schema *schema,
			       const struct record *record)
{
	if (!starts_with(schema->name, "clone"))
		return 0;

	struct value flags = record_field(schema, record, 0);
	const char *name;

	if (value_has_data(flags) && value_needs_refining(&flags))
		flags = value_refine(flags, &tree->arena);
	/* They are the first member of clone3's struct. */
	if (value_has_data(flags) && !shape_is_scalar(flags.shape))
		parts_next(&(struct parts){ .whole = flags }, &flags, &name);
	return flags.bits;
}

/* The parent's id at the child's first call is only a guess, since the parent may have gone. */
static void fork_take(struct tree_sink *tree, struct process *parent, uint32_t pid,
		      const struct schema *schema, const struct record *record)
{
	/* In another PID namespace, the result is none of our ids. */
	if (field_named(schema, record, "vpid").bits != record->pid ||
	    clone_flags_of(tree, schema, record) & CLONE_THREAD)
		return;

	struct process *child = map_get(&tree->processes, pid);

	if (!child || child->has_seen_fork || child->first->start < record->time)
		child = process_add(tree, pid, record);
	child->has_seen_fork = true;
	child->first->start = record->time;
	child->first->parent = parent->latest;
}

static void word_add(struct buffer *text, struct value word)
{
	bool is_plain = word.size && !memchr(word.data, ' ', word.size);

	if (!value_has_data(word))
		return put_literal(text, "?");
	if (is_plain)
		escape_bare(text, word.data, word.size);
	else
		escape_quoted(text, word.data, word.size);
	buffer_add_string(text, word.state == VALUE_CUT ? "..." : "");
}

static void exec_take(struct tree_sink *tree, struct process *process, const struct schema *schema,
		      const struct record *record)
{
	struct parts words = { .whole = field_named(schema, record, "argv") };
	struct line *line = process->latest;
	AUTO_BUFFER struct buffer text = {};
	struct value word;
	const char *name;

	while (value_has_data(words.whole) && parts_next(&words, &word, &name)) {
		buffer_fill(&text, ' ', !!text.size);
		word_add(&text, word);
	}
	if (!text.size)
		word_add(&text, field_named(schema, record, "filename"));
	if (words.whole.state == VALUE_CUT)
		put_literal(&text, " ...");
	if (line->has_executed)
		line = line_add(tree, process, record->time);
	line->has_executed = true;
	line->command = arena_strdup(&tree->arena, buffer_string(&text));
}

static struct sonde_error *tree_event(struct sink *sink, const struct schema *schema,
				      const struct record *record)
{
	struct tree_sink *tree = (struct tree_sink *)sink;

	tree->time = MAX(tree->time, record->time);
	if (schema->kind != EVENT_EXIT && schema->kind != EVENT_CALL &&
	    schema->kind != EVENT_CALL_CONTINUED)
		return NULL;

	struct process *process = process_of(tree, schema, record);
	struct value result = field_named(schema, record, "ret");

	if (schema->kind == EVENT_EXIT && (process->end || record->tid == record->pid)) {
		process->end = record->time;
		process->status = (int)record->slots[0];
	}
	if (result.state != VALUE_WHOLE || result_errno(result))
		return NULL;
	if (starts_with(schema->name, "execve"))
		exec_take(tree, process, schema, record);
	else if (result.bits)
		fork_take(tree, process, result.bits, schema, record);
	return NULL;
}

static struct sonde_error *tree_tick(struct sink *sink, uint64_t time)
{
	struct tree_sink *tree = (struct tree_sink *)sink;

	tree->time = MAX(tree->time, time);
	return NULL;
}

static void line_show(struct tree_sink *tree, const struct line *line, size_t depth)
{
	const struct process *process = line->process;
	uint64_t begin = MAX(line->start, tree->writer.stream.start_time);
	struct buffer *out = &tree->writer.out;

	put_fixed(out, (int64_t)((begin - tree->writer.stream.start_time) / NS_PER_US), 11, 3);
	put_fixed(out, (int64_t)((MAX(process->end ?: tree->time, begin) - begin) / NS_PER_US), 12,
		  3);
	buffer_printf(out, " %7u  ", process->pid);
	buffer_fill(out, ' ', 2 * MIN(depth, (size_t)DEPTH_MAX));
	if (line->has_executed) {
		buffer_add_string(out, line->command);
	} else {
		buffer_add_char(out, '(');
		escape_name(out, line->command);
		buffer_add_char(out, ')');
	}
	if (line == process->latest && !process->end) {
		put_literal(out, "  [still running]");
	} else if (line == process->latest && process->status) {
		const struct shape status = { SHAPE_INT, SHOW_WAIT_STATUS, .size = sizeof(int) };

		put_literal(out, "  [");
		show_value(&tree->writer.printer, out,
			   &(struct value){ &status, .bits = process->status });
		buffer_add_char(out, ']');
	}
	buffer_add_char(out, '\n');
}

static int latest_first(const void *left, const void *right)
{
	const struct line *a = *(struct line *const *)left, *b = *(struct line *const *)right;

	return (a->start < b->start) - (a->start > b->start);
}

static struct sonde_error *tree_finish(struct sink *sink, const struct totals *totals)
{
	struct tree_sink *tree = (struct tree_sink *)sink;
	struct line root = {};
	size_t depth = 0;

	(void)totals;
	vector_sort(&tree->lines, latest_first);
	vector_for_each(line, &tree->lines) {
		struct line *parent = (*line)->parent ?: &root;

		(*line)->next = parent->first_child;
		parent->first_child = *line;
	}
	put_literal(&tree->writer.out, " START (ms)   TIME (ms)     PID  COMMAND\n");
	for (const struct line *line = root.first_child; line;) {
		line_show(tree, line, depth);
		TRY(writer_batch(&tree->writer));
		if (line->first_child) {
			line = line->first_child;
			depth++;
			continue;
		}
		for (; !line->next && line->parent; depth--)
			line = line->parent;
		line = line->next;
	}
	return writer_flush(&tree->writer);
}

static void tree_free(struct sink *sink)
{
	struct tree_sink *tree = (struct tree_sink *)sink;

	vector_free(&tree->lines);
	map_free(&tree->processes);
	arena_free(&tree->arena);
	writer_free(sink);
}

struct sink *process_tree_sink_new(struct destination destination)
{
	static const struct sink_ops ops = {
		.start = writer_start,
		.event = tree_event,
		.tick = tree_tick,
		.finish = tree_finish,
		.free = tree_free,
	};

	return writer_new(sizeof(struct tree_sink), &ops, destination);
}
