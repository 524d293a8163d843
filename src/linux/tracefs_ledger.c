/*
 * Keeps the ledger of tracefs objects, and removes them.
 *
 * The file is a journal, changed by one write at a time, so that it makes sense whenever its owner
 * dies. A line is "+KIND INODE NAME" or "-KIND INODE NAME", and the last about an object holds.
 */
#include "linux/tracefs_ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <tracefs.h>

#include "base/file.h"

#define LEDGER_PARENT "/run/sonde"
#define JOURNAL_LIMIT (64 << 20)
#define BUSY_TRIES 20
#define BUSY_PAUSE_US 10000

static struct sonde_error *event_remove(const char *name);
static struct sonde_error *instance_remove(const char *name);

static const struct {
	const char *word, *directory;
	struct sonde_error *(*remove)(const char *name);
} kinds[] = {
	[LEDGER_EVENT] = { "event", "events", event_remove },
	[LEDGER_INSTANCE] = { "instance", "instances", instance_remove },
};

static char *object_path(enum ledger_kind kind, const char *name)
{
	return memory_printf("%s/%s/%s", tracefs_tracing_dir(), kinds[kind].directory, name);
}

/* 0 if there is no such object. tracefs gives each directory that it makes a new number. */
static uint64_t object_inode(enum ledger_kind kind, const char *name)
{
	AUTO_FREE char *path = object_path(kind, name);
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ino;
}

/* `instance` is NULL for the top-level buffer. */
static int event_disable_in(const char *instance, void *name)
{
	AUTO_FREE char *folder = memory_printf("%s%s/events/%s", instance ? "instances/" : ".",
					       instance ?: "", (const char *)name);
	AUTO_FREE char *enable = memory_printf("%s/enable", folder);
	AUTO_FREE char *triggers = memory_printf("%s/trigger", folder);

	tracefs_instance_file_write(NULL, enable, "0");
	tracefs_instance_file_clear(NULL, triggers);
	return 0;
}

static struct sonde_error *event_remove(const char *name)
{
	AUTO_FREE char *command = memory_printf("-:%s\n", name);

	/* The kernel keeps an event that a buffer uses. Its refusal covers failures here. */
	event_disable_in(NULL, (void *)name);
	tracefs_instances_walk(event_disable_in, (void *)name);
	if (tracefs_instance_file_append(NULL, "dynamic_events", command) < 0)
		return error_errno(errno, "cannot remove event %s", name);
	return NULL;
}

/* An event with a trigger counts as enabled. A trigger stays while another reads its variables. */
static void triggers_clear(const char *instance)
{
	AUTO_FREE char *list = memory_printf("instances/%s/set_event", instance);
	AUTO_FREE char *events = tracefs_instance_file_read(NULL, list, NULL);

	for (char *rest = events, *event; (event = strsep(&rest, "\n"));) {
		char *colon = strchr(event, ':');

		if (colon) {
			*colon = '/';
			event_disable_in(instance, event);
		}
	}
}

static struct sonde_error *instance_remove(const char *name)
{
	AUTO_FREE char *path = object_path(LEDGER_INSTANCE, name);

	/*
	 * Triggers with variables keep an instance busy, and so does a file that was just closed
	 * while a thread still polls it.
	 */
	for (int tries = 1; rmdir(path); tries++) {
		if (errno != EBUSY || tries == BUSY_TRIES)
			return error_errno(errno, "cannot remove instance %s", name);
		triggers_clear(name);
		usleep(BUSY_PAUSE_US);
	}
	return NULL;
}

static struct ledger_entry *entry_find(const struct ledger *ledger, enum ledger_kind kind,
				       const char *name)
{
	vector_for_each(entry, &ledger->entries)
		if (entry->kind == kind && !strcmp(entry->name, name))
			return entry;
	return NULL;
}

static struct ledger_entry *entry_put(struct ledger *ledger, enum ledger_kind kind,
				      const char *name, uint64_t inode)
{
	struct ledger_entry *entry = entry_find(ledger, kind, name);

	if (!entry)
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has grown the vector */
		entry = vector_push(&ledger->entries, { kind, memory_strdup(name), 0 });
	entry->inode = inode;
	return entry;
}

static void entry_erase(struct ledger *ledger, struct ledger_entry *entry)
{
	free(entry->name);
	ledger->entries.count--;
	memmove(entry, entry + 1,
		(ledger->entries.items + ledger->entries.count - entry) * sizeof(*entry));
}

static bool entry_is_current(const struct ledger_entry *entry)
{
	uint64_t inode = object_inode(entry->kind, entry->name);

	return inode && (!entry->inode || entry->inode == inode);
}

/* Returns 0 or an errno. */
static int journal_create(struct ledger *ledger)
{
	if ((mkdir(LEDGER_PARENT, 0700) && errno != EEXIST) ||
	    (mkdir(LEDGER_DIRECTORY, 0700) && errno != EEXIST))
		return errno;

	/* A sweep can take the new file for a dead owner's before it is locked. */
	while (!ledger->path) {
		AUTO_FREE char *path = memory_printf(LEDGER_DIRECTORY "/%d-XXXXXX", getpid());
		AUTO_CLOSE int fd = mkostemp(path, O_APPEND | O_CLOEXEC);
		struct stat status;

		if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) || fstat(fd, &status))
			return errno;
		if (status.st_nlink) {
			ledger->path = TAKE(path);
			ledger->fd = fd_take(&fd);
		}
	}
	return 0;
}

static struct sonde_error *journal_add(const struct ledger *ledger, char sign,
				       const struct ledger_entry *entry)
{
	AUTO_FREE char *line = memory_printf("%c%s %" PRIu64 " %s\n", sign, kinds[entry->kind].word,
					     entry->inode, entry->name);

	return ledger->path ? fd_write_all(ledger->fd, ledger->path, line, strlen(line)) : NULL;
}

static void journal_replay_line(struct ledger *ledger, char *line)
{
	const char *word = strsep(&line, " "), *inode = strsep(&line, " "), *name = line;

	for (size_t kind = 0; kind < ARRAY_SIZE(kinds); kind++) {
		struct ledger_entry *entry;

		if (!name || !word[0] || strcmp(word + 1, kinds[kind].word) != 0)
			continue;
		entry = entry_put(ledger, kind, name, strtoull(inode, NULL, 10));
		if (word[0] != '+')
			entry_erase(ledger, entry);
	}
}

static struct sonde_error *journal_replay(struct ledger *ledger)
{
	AUTO_BUFFER struct buffer text = {};

	TRY(fd_read_all(ledger->fd, ledger->path, JOURNAL_LIMIT, &text));
	for (char *line = buffer_string(&text), *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		journal_replay_line(ledger, line);
	}
	return NULL;
}

static void ledger_drop_if_empty(struct ledger *ledger)
{
	if (ledger->entries.count)
		return;
	if (ledger->path)
		unlink(ledger->path);
	ledger_abandon(ledger);
}

static void ledger_forget(struct ledger *ledger, struct ledger_entry *entry)
{
	/* If this fails, a removed object is still not taken for a later one: its inode is gone. */
	error_free(journal_add(ledger, '-', entry));
	entry_erase(ledger, entry);
	ledger_drop_if_empty(ledger);
}

struct sonde_error *ledger_adopt(struct ledger *ledger, enum ledger_kind kind, const char *name)
{
	struct ledger_entry *entry;
	struct sonde_error *error;
	int number;

	/* Someone who may use tracefs but not write to /run has a ledger in memory only. */
	number = ledger->path ? 0 : journal_create(ledger);
	if (number && number != EACCES && number != EROFS)
		return error_errno(number, "cannot make a file in " LEDGER_DIRECTORY);

	entry = entry_put(ledger, kind, name, object_inode(kind, name));
	error = journal_add(ledger, '+', entry);
	if (error)
		ledger_forget(ledger, entry);
	return error;
}

struct sonde_error *ledger_claim(struct ledger *ledger, enum ledger_kind kind, const char *name)
{
	if (object_inode(kind, name))
		return error_new(ERROR_USAGE, "it exists already; if a script that was killed "
					      "left it, `sonde doctor --clean` removes it");
	return ledger_adopt(ledger, kind, name);
}

void ledger_settle(struct ledger *ledger, enum ledger_kind kind, const char *name, bool made)
{
	struct ledger_entry *entry = entry_put(ledger, kind, name, object_inode(kind, name));

	if (made)
		error_free(journal_add(ledger, '+', entry)); /* the claim stands without it */
	else
		ledger_forget(ledger, entry);
}

bool ledger_owns(const struct ledger *ledger, enum ledger_kind kind, const char *name)
{
	const struct ledger_entry *entry = entry_find(ledger, kind, name);

	return entry && entry_is_current(entry);
}

void ledger_release(struct ledger *ledger, enum ledger_kind kind, const char *name)
{
	struct ledger_entry *entry = entry_find(ledger, kind, name);

	if (entry)
		ledger_forget(ledger, entry);
}

struct sonde_error *ledger_remove(struct ledger *ledger, enum ledger_kind kind, const char *name)
{
	TRY(kinds[kind].remove(name));
	ledger_release(ledger, kind, name);
	return NULL;
}

struct sonde_error *ledger_remove_all(struct ledger *ledger, enum ledger_kind kind)
{
	struct sonde_error *error = NULL;

	for (size_t i = ledger->entries.count; i--;) {
		struct ledger_entry *entry = &ledger->entries.items[i];

		if (entry->kind != kind)
			continue;
		if (entry_is_current(entry))
			error = error_first(error, ledger_remove(ledger, kind, entry->name));
		else
			ledger_forget(ledger, entry);
	}
	return error;
}

void ledger_abandon(struct ledger *ledger)
{
	vector_for_each(entry, &ledger->entries)
		free(entry->name);
	vector_free(&ledger->entries);
	if (ledger->path)
		close(ledger->fd);
	free(TAKE(ledger->path));
}

static struct sonde_error *journal_sweep(const char *file, bool remove,
					 const struct warnings *warnings, size_t *count)
{
	CLEANUP(ledger_abandon) struct ledger ledger = {};
	AUTO_FREE char *path = memory_printf(LEDGER_DIRECTORY "/%s", file);
	struct sonde_error *error = NULL;
	int owner = (int)strtol(file, NULL, 10);

	ledger.fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (ledger.fd < 0)
		return errno == ENOENT ? NULL : error_errno(errno, "cannot open %s", path);
	ledger.path = TAKE(path);
	if (flock(ledger.fd, LOCK_EX | LOCK_NB))
		return errno == EAGAIN ? NULL : error_errno(errno, "cannot lock %s", ledger.path);
	TRY(journal_replay(&ledger));
	if (ledger.entries.count && !tracefs_tracing_dir())
		return error_new(ERROR_UNSUPPORTED, "cannot check %s: tracefs is not mounted",
				 ledger.path);

	for (size_t i = ledger.entries.count; i--;) {
		const struct ledger_entry *entry = &ledger.entries.items[i];
		struct sonde_error *failure;

		if (!entry_is_current(entry))
			continue;
		++*count;
		failure = remove ? kinds[entry->kind].remove(entry->name) : NULL;
		if (!failure)
			warn_user(warnings, "%s %s %s, left by process %d",
				  remove ? "removed" : "found", kinds[entry->kind].word,
				  entry->name, owner);
		error = error_first(error, failure);
	}
	if (remove && !error)
		unlink(ledger.path);
	return error;
}

struct sonde_error *ledger_sweep(bool remove, const struct warnings *warnings, size_t *count)
{
	AUTO_CLOSEDIR DIR *directory = opendir(LEDGER_DIRECTORY);
	struct sonde_error *error = NULL;

	*count = 0;
	if (!directory)
		return errno == ENOENT ? NULL : error_errno(errno, "cannot read " LEDGER_DIRECTORY);
	for (const struct dirent *file; (file = readdir(directory));)
		if (file->d_name[0] != '.')
			error = error_first(error,
					    journal_sweep(file->d_name, remove, warnings, count));
	return error;
}
