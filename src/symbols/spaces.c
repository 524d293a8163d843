/* Keeps the history of address spaces, for events that are named some time after they happen. */
#include "symbols/spaces.h"

#include <errno.h>
#include <signal.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "base/process.h"

/* Stages may hold an event back, so the last few spaces stay a while longer. */
#define DEPARTED_KEPT 256
#define FORMER_KEPT 2

struct departure {
	int pid;
	uint64_t time;
};

static void space_free(struct space *space)
{
	for (struct space *former; space; space = former) {
		former = space->former;
		vector_for_each(mapping, &space->mappings)
			mapped_file_release(mapping->file);
		vector_free(&space->mappings);
		jit_map_free(&space->jit);
		free(space);
	}
}

static struct space *space_begin(struct spaces *spaces, int pid, uint64_t time)
{
	struct space *space = memory_new(struct space), *last = space;

	*space = (struct space){ .pid = pid,
				 .since = time,
				 .former = map_get(&spaces->by_pid, pid) };
	space->parent = space->former ? space->former->parent : 0;
	map_put(&spaces->by_pid, pid, space);

	for (int kept = 0; last->former && (kept < FORMER_KEPT || last->since >= spaces->settled);
	     kept++)
		last = last->former;
	space_free(TAKE(last->former));
	return space;
}

static struct space *space_latest(struct spaces *spaces, int pid)
{
	return map_get(&spaces->by_pid, pid) ?: space_begin(spaces, pid, 0);
}

void spaces_fork(struct spaces *spaces, int pid, int parent, uint64_t time)
{
	struct space *child = space_begin(spaces, pid, time);
	const struct space *source = map_get(&spaces->by_pid, parent);

	child->parent = parent;
	if (!source || source == child)
		return;
	vector_for_each(mapping, &source->mappings)
		mapped_file_hold(vector_push(&child->mappings, *mapping)->file);
}

void spaces_exec(struct spaces *spaces, int pid, uint64_t time)
{
	space_begin(spaces, pid, time);
}

void spaces_exit(struct spaces *spaces, int pid, uint64_t time)
{
	vector_push(&spaces->departures, (struct departure){ pid, time });
}

void spaces_doubt(struct spaces *spaces, uint64_t time)
{
	AUTO_VECTOR VECTOR(int) pids = {};

	map_for_each(entry, &spaces->by_pid)
		vector_push(&pids, (int)entry->key);
	vector_for_each(pid, &pids) {
		if (space_latest(spaces, *pid)->mappings.count)
			space_begin(spaces, *pid, time);
		if (kill(*pid, 0) && errno == ESRCH)
			spaces_exit(spaces, *pid, clock_of_events());
	}
}

static bool mapping_covers(const struct mapping *outer, const struct mapping *inner)
{
	return outer->start <= inner->start && inner->end <= outer->end;
}

/* A program that loads and unloads libraries in a loop would otherwise add mappings for ever. */
static void space_prune(struct space *space, uint64_t settled)
{
	struct mapping *all = space->mappings.items;
	size_t kept = 0;

	for (size_t i = 0; i < space->mappings.count; i++) {
		bool covered = false;

		for (size_t j = i + 1;
		     j < space->mappings.count && all[j].since < settled && !covered; j++)
			covered = mapping_covers(&all[j], &all[i]);
		if (covered)
			mapped_file_release(all[i].file);
		else
			all[kept++] = all[i];
	}
	space->mappings.count = kept;
}

static struct sighting sighting_of(const struct space *space, const struct mapping *mapping)
{
	return (struct sighting){ space->pid, space->parent, mapping->start, mapping->end };
}

static void space_add(struct spaces *spaces, struct space *space, struct mapping mapping,
		      const struct file_identity *identity, const char *path, bool open_file)
{
	struct sighting sighting = sighting_of(space, &mapping);
	bool is_file = (path[0] == '/' && strcmp(path, "//anon") != 0) ||
		       (!strcmp(path, "[vdso]") && mapping.start > UINT32_MAX);

	if (is_file)
		mapping.file = mapped_file_get(&spaces->files, identity, path);
	if (is_file && open_file)
		mapped_file_open_early(mapping.file, &sighting);
	if (space->mappings.count == space->mappings.capacity)
		space_prune(space, spaces->settled);
	vector_push(&space->mappings, mapping);
}

void spaces_map(struct spaces *spaces, int pid, struct mapping mapping,
		const struct file_identity *identity, const char *path)
{
	struct space *space = space_latest(spaces, pid);
	const struct mapping *old = space_find(space, mapping.since, mapping.start);

	/* A compiler that protects its code anew for each function reports that memory again. */
	if (!strcmp(path, "//anon") && old && !old->file && mapping_covers(old, &mapping))
		return;
	space_add(spaces, space, mapping, identity, path, true);
}

/* A line is "START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH". */
static void maps_line_add(struct spaces *spaces, struct space *space, char *line, bool open_file)
{
	struct mapping mapping = { .start = strtoull(line, &line, 16) };
	struct file_identity identity = {};

	mapping.end = strtoull(line + (*line == '-'), &line, 16);
	if (strlen(line) < sizeof(" r-xp") || line[3] != 'x' ||
	    space_find(space, UINT64_MAX, mapping.start))
		return;
	mapping.offset = strtoull(line + strlen(" r-xp"), &line, 16);

	unsigned major = strtoul(line, &line, 16);
	unsigned minor = strtoul(line + (*line == ':'), &line, 16);

	identity.device = makedev(major, minor);
	identity.inode = strtoull(line, &line, 10);
	space_add(spaces, space, mapping, &identity, line + strspn(line, " "), open_file);
}

void spaces_read(struct spaces *spaces, int pid, bool open_files)
{
	AUTO_BUFFER struct buffer text = {};
	AUTO_ERROR struct sonde_error *gone =
		process_file_read(&text, process_live_thread(pid), "maps");
	bool is_new = !map_get(&spaces->by_pid, pid);
	struct space *space = space_latest(spaces, pid);
	char *rest = buffer_string(&text);

	space->read_at = clock_of_events();
	if (gone && is_new)
		spaces_exit(spaces, pid, space->read_at);
	for (char *line; (line = strsep(&rest, "\n")) && *line;)
		maps_line_add(spaces, space, line, open_files);
}

void spaces_settle(struct spaces *spaces, uint64_t time)
{
	size_t kept = 0, count = spaces->departures.count;

	spaces->settled = time;
	for (size_t i = 0; i < count; i++) {
		struct departure departure = spaces->departures.items[i];
		struct space *space = map_get(&spaces->by_pid, departure.pid);

		/* With a later space, the pid is in use again. Threads may outlive the first. */
		if (!space || space->since > departure.time)
			continue;
		if (departure.time >= time || count - i <= DEPARTED_KEPT ||
		    !kill(departure.pid, 0) || errno != ESRCH)
			spaces->departures.items[kept++] = departure;
		else
			space_free(map_remove(&spaces->by_pid, departure.pid));
	}
	spaces->departures.count = kept;
	mapped_files_trim(&spaces->files, time);
}

void spaces_free(struct spaces *spaces)
{
	map_for_each(entry, &spaces->by_pid)
		space_free(entry->value);
	map_free(&spaces->by_pid);
	vector_free(&spaces->departures);
	mapped_files_free(&spaces->files);
}

struct space *spaces_find(struct spaces *spaces, int pid, uint64_t time)
{
	struct space *space = map_get(&spaces->by_pid, pid);

	while (space && space->since > time)
		space = space->former;
	return space;
}

const struct mapping *space_find(const struct space *space, uint64_t time, uint64_t address)
{
	for (size_t i = space ? space->mappings.count : 0; i--;) {
		const struct mapping *mapping = &space->mappings.items[i];

		if (address >= mapping->start && address < mapping->end && mapping->since <= time)
			return mapping;
	}
	return NULL;
}

struct mapped_file *space_open(const struct space *space, const struct mapping *mapping)
{
	if (!mapping || !mapping->file)
		return NULL;

	struct sighting sighting = sighting_of(space, mapping);

	return mapped_file_open(mapping->file, &sighting) ? mapping->file : NULL;
}
