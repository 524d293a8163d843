/* Writes one look at threads as text: deadlocks in plain words, then threads by their stacks. */
#include "base/vector.h"
#include "event/thread.h"
#include "output/escape.h"
#include "output/threads.h"
#include "output/writer.h"

/* Of a wait's processes, so many are named. */
#define PIDS_SHOWN 8
#define LINE_WIDTH 96

/* Threads of one group whose calls and waits read the same. */
struct party {
	const char *text;
	struct buffer names;
	size_t line_start;
};

/* Threads in the same state with the same stacks. */
struct group {
	const char *state, *stacks;
	size_t size, index;
	bool is_deadlocked;
	VECTOR(struct party *) parties;
};

struct threads_text {
	struct writer writer;
	bool addresses;
	struct arena arena;
	uint64_t deadlock; /* the number of the latest */
	struct map deadlocked, groups_by_text, parties_by_text;
	VECTOR(struct group *) groups;
};

static bool is(struct value value, const char *text)
{
	return value_has_data(value) && value.size == strlen(text) &&
	       !memcmp(value.data, text, value.size);
}

static void bare_show(struct buffer *out, const char *before, struct value text, const char *after)
{
	if (!value_has_data(text))
		return;
	buffer_add_string(out, before);
	escape_bare(out, text.data, text.size);
	buffer_add_string(out, after);
}

static void name_show(struct buffer *out, const struct record *record)
{
	escape_bare(out, record->comm, comm_size(record));
	buffer_printf(out, "/%u", record->tid);
}

static void whom_show(struct buffer *out, const struct value *wait, const struct record *waiter)
{
	struct parts pids = { .whole = wait[WAIT_PIDS] };
	size_t count = pids.whole.size / sizeof(uint32_t);
	bool is_thread = value_has_data(wait[WAIT_TID]);
	uint32_t id = wait[is_thread ? WAIT_TID : WAIT_PID].bits;
	const char *name;
	struct value pid;

	if (id == (is_thread ? waiter->tid : waiter->pid))
		return buffer_add_string(out, is_thread ? "itself" : "its own process");
	buffer_add_string(out, is_thread ? "" : count ? "processes " : "process ");
	bare_show(out, "", wait[WAIT_COMM], "/");
	put_unsigned(out, id);
	if (is_thread && wait[WAIT_PID].bits != waiter->pid && wait[WAIT_PID].bits != id)
		buffer_printf(out, " of process %u", (uint32_t)wait[WAIT_PID].bits);
	for (size_t i = 0; i < MIN(count, PIDS_SHOWN) && parts_next(&pids, &pid, &name); i++)
		if (i)
			buffer_printf(out, ", %u%s", (uint32_t)pid.bits,
				      pid.bits == waiter->pid ? " (its own)" : "");
	if (count > PIDS_SHOWN)
		buffer_printf(out, " and %zu more", count - PIDS_SHOWN);
}

/* Says what is waited for, and returns the words that lead on to whom. */
static const char *object_show(struct buffer *out, const struct value *wait)
{
	struct value kind = wait[WAIT_KIND], type = wait[WAIT_TYPE];

	if (is(kind, "join"))
		return "to join ";
	if (is(kind, "child")) {
		buffer_add_string(out, "for a child");
		return ": ";
	}
	if (is(kind, "mutex")) {
		bare_show(out, "for the ", type, is(type, "rwlock") ? "" : " mutex");
		buffer_printf(out, "%s at %#llx", value_has_data(type) ? "" : "for the mutex",
			      (unsigned long long)wait[WAIT_ADDRESS].bits);
		return is(type, "rwlock") ? ", held for writing by " : ", held by ";
	}
	if (is(kind, "file-lock")) {
		buffer_add_string(out, is(type, "flock") ? "for a flock"
				       : is(type, "ofd") ? "for an OFD lock"
							 : "for a POSIX lock");
		bare_show(out, " on ", wait[WAIT_PATH], "");
		return ", held by ";
	}
	buffer_add_string(out, is(type, "read") ? "to read from the " : "to write to the ");
	if (is(kind, "pipe"))
		buffer_add_string(out, is(type, "read") ? "empty " : "full ");
	bare_show(out, "", kind, "");
	bare_show(out, " <", wait[WAIT_PATH], ">");
	return ", whose other end is open in ";
}

static void wait_show(struct buffer *out, struct value whole, const struct record *waiter)
{
	struct value wait[WAIT_MEMBERS] = {};
	struct parts parts = { .whole = whole };
	const char *name;

	for (int i = 0; i < WAIT_MEMBERS; i++)
		if (!parts_next(&parts, &wait[i], &name))
			wait[i].state = VALUE_ABSENT;
	buffer_add_string(out, value_has_data(wait[WAIT_TIMED]) ? "waits, with a time limit, "
								: "waits ");

	const char *lead = object_show(out, wait);

	if (value_has_data(wait[WAIT_PID])) {
		buffer_add_string(out, lead);
		whom_show(out, wait, waiter);
	} else if (value_has_data(wait[WAIT_OWNER_GONE])) {
		put_literal(out, ", whose owner has exited or did not survive a fork");
	}
	buffer_add_char(out, '\n');
}

static void deadlock_show(struct threads_text *text, const struct record *record)
{
	struct buffer *out = &text->writer.out;

	if (record->slots[DEADLOCK_NUMBER] != text->deadlock) {
		buffer_fill(out, '\n', !!text->deadlock);
		printer_colour(&text->writer.printer, out, COLOUR_RED);
		put_literal(out, "Deadlock: none of these threads can go on.");
		printer_colour(&text->writer.printer, out, COLOUR_OFF);
		buffer_add_char(out, '\n');
	}
	text->deadlock = record->slots[DEADLOCK_NUMBER];
	map_put(&text->deadlocked, record->tid, text);
	put_literal(out, "  ");
	name_show(out, record);
	buffer_add_char(out, ' ');
	wait_show(out, record_field(&deadlock_schema, record, DEADLOCK_WAITS_FOR), record);
}

static struct group *group_find(struct threads_text *text, const struct schema *schema,
				const struct record *record)
{
	AUTO_BUFFER struct buffer key = {};

	bare_show(&key, "", thread_field(schema, record, THREAD_STATE), "");
	buffer_add_char(&key, '\0');
	for (enum thread_field stack = THREAD_KERNEL_STACK; stack <= THREAD_USER_STACK; stack++)
		show_stack(&text->writer.printer, &key, thread_field(schema, record, stack),
			   text->addresses);

	struct group *group = map_get_bytes(&text->groups_by_text, key.bytes, key.size);

	if (group)
		return group;
	group = arena_new(&text->arena, struct group);
	group->state = arena_copy(&text->arena, buffer_string(&key), key.size + 1);
	group->stacks = group->state + strlen(group->state) + 1;
	group->index = text->groups.count;
	map_put_bytes(&text->groups_by_text, group->state, key.size, group);
	return *vector_push(&text->groups, group);
}

static struct party *party_find(struct threads_text *text, struct group *group,
				const struct view *view, const struct record *record)
{
	struct value wait = thread_field(view->schema, record, THREAD_WAITS_FOR);
	AUTO_BUFFER struct buffer key = {};

	buffer_add(&key, &group->index, sizeof(group->index));
	if (view->is_call) {
		put_literal(&key, "    in ");
		show_message(&text->writer.printer, &key, view);
		buffer_add_char(&key, '\n');
	}
	if (value_has_data(wait)) {
		put_literal(&key, "    ");
		wait_show(&key, wait, record);
	}
	bare_show(&key, "    waits for the frozen file system ",
		  thread_field(view->schema, record, THREAD_FROZEN_FS), " to be thawed\n");

	struct party *party = map_get_bytes(&text->parties_by_text, key.bytes, key.size);

	if (party)
		return party;

	const char *kept = arena_copy(&text->arena, buffer_string(&key), key.size + 1);

	party = arena_new(&text->arena, struct party);
	party->text = kept + sizeof(group->index);
	map_put_bytes(&text->parties_by_text, kept, key.size, party);
	return *vector_push(&group->parties, party);
}

static void thread_add(struct threads_text *text, const struct schema *schema,
		       const struct record *record)
{
	const struct view *view = printer_begin(&text->writer.printer, schema, record);
	struct group *group = group_find(text, schema, record);
	struct party *party = party_find(text, group, view, record);
	struct buffer *names = &party->names;

	if (names->size > party->line_start + LINE_WIDTH - COMM_SIZE) {
		buffer_add_char(names, '\n');
		party->line_start = names->size;
	}
	buffer_add_string(names, names->size == party->line_start ? "  " : " ");
	name_show(names, record);
	group->is_deadlocked |= map_get(&text->deadlocked, record->tid) != NULL;
	group->size++;
}

static struct sonde_error *threads_text_event(struct sink *sink, const struct schema *schema,
					      const struct record *record)
{
	if (schema == &deadlock_schema)
		deadlock_show((struct threads_text *)sink, record);
	else if (schema_is_of_thread(schema))
		thread_add((struct threads_text *)sink, schema, record);
	return NULL;
}

/* What explains a hang comes first, and a pool of idle threads last. */
static int group_compare(const void *a, const void *b)
{
	const struct group *one = *(struct group *const *)a, *other = *(struct group *const *)b;

	return (other->is_deadlocked - one->is_deadlocked)
		       ?: (!strcmp(other->state, "disk") - !strcmp(one->state, "disk"))
		       ?: ((int)one->size - (int)other->size)
			  ?: ((int)one->index - (int)other->index);
}

static struct sonde_error *threads_text_finish(struct sink *sink, const struct totals *totals)
{
	struct threads_text *text = (struct threads_text *)sink;
	struct writer *writer = &text->writer;
	bool has_text = text->deadlock;

	(void)totals;
	vector_sort(&text->groups, group_compare);
	vector_for_each(item, &text->groups) {
		const struct group *group = *item;

		buffer_fill(&writer->out, '\n', has_text);
		has_text = true;
		printer_colour(&writer->printer, &writer->out, COLOUR_BOLD);
		buffer_printf(&writer->out, "%zu thread%s, %s", group->size,
			      group->size == 1 ? "" : "s",
			      strcmp(group->state, "disk") ? group->state
							   : "in uninterruptible sleep (disk)");
		printer_colour(&writer->printer, &writer->out, COLOUR_OFF);
		buffer_add_char(&writer->out, '\n');
		vector_for_each(party, &group->parties)
			buffer_printf(&writer->out, "%s\n%s", buffer_string(&(*party)->names),
				      (*party)->text);
		buffer_add_string(&writer->out, group->stacks);
		TRY(writer_batch(writer));
	}
	return writer_flush(writer);
}

static void threads_text_free(struct sink *sink)
{
	struct threads_text *text = (struct threads_text *)sink;

	vector_for_each(group, &text->groups) {
		vector_for_each(party, &(*group)->parties)
			buffer_free(&(*party)->names);
		vector_free(&(*group)->parties);
	}
	vector_free(&text->groups);
	map_free(&text->deadlocked);
	map_free(&text->groups_by_text);
	map_free(&text->parties_by_text);
	arena_free(&text->arena);
	writer_free(sink);
}

struct sink *threads_text_sink_new(struct destination destination,
				   const struct text_options *options)
{
	static const struct sink_ops ops = {
		.start = writer_start,
		.event = threads_text_event,
		.finish = threads_text_finish,
		.free = threads_text_free,
	};
	struct threads_text *text = writer_new(sizeof(*text), &ops, destination);

	text->addresses = options->addresses;
	text->writer.printer.colour = options->colour;
	return &text->writer.sink;
}
