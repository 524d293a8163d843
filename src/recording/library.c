/* Finds recordings and their stream files, and loads their catalogs. */
#include "recording/library.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <lzma.h>
#include <sys/stat.h>

#include "base/file.h"

#define CATALOG_SIZE_MAX ((size_t)1 << 30)
#define DAMAGE_LINES_MAX 10

struct loader {
	struct library *library;
	const struct reader_options *options;
	struct trace *trace;
	VECTOR(const struct schema *) schemas;
	json_t *checkpoint; /* the last such line */
	bool is_sealed;
	bool has_ended; /* the last line is a checkpoint that says so */
	uint32_t crc;
};

typedef VECTOR(const char *) path_vector;

static void add_gap(struct library *library, struct gap gap, const char *message)
{
	snprintf(gap.message, sizeof(gap.message), "%s", message);
	vector_push(&library->gaps, (struct found_gap){ .gap = gap });
}

void library_add_damage(struct library *library, struct sonde_error *error)
{
	if (!error)
		return;
	add_gap(library, (struct gap){ .cause = GAP_DAMAGED }, error->message);
	if (!library->damage_count++)
		library->damage = error_new(ERROR_CORRUPT, "%s", error->message);
	else if (library->damage_count <= DAMAGE_LINES_MAX)
		library->damage = error_suffix(library->damage, "%s", error->message);
	else if (library->damage_count == DAMAGE_LINES_MAX + 1)
		library->damage = error_suffix(library->damage, "more files are damaged");
	error_free(error);
}

static int compare_paths(const void *left, const void *right)
{
	return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* The paths of what a folder holds that is not hidden, in order. */
static struct sonde_error *list_folder(struct arena *arena, const char *path, path_vector *paths)
{
	const char **name;

	TRY(folder_list(AT_FDCWD, path, ENTRY_ANY, arena, &name));
	for (; *name; name++)
		vector_push(paths, arena_printf(arena, "%s/%s", path, *name));
	vector_sort(paths, compare_paths);
	return NULL;
}

static bool has_context(const struct schema *schema, const char *name)
{
	for (uint32_t i = 0; i < schema->field_count; i++)
		if (schema->fields[i].role == ROLE_CONTEXT && !strcmp(schema->fields[i].name, name))
			return true;
	return false;
}

/* The contexts that the reader fills in are further fields, which no class has a column for. */
static struct schema *with_contexts(const struct loader *loader, struct schema *schema)
{
	const char *const names[] = { loader->options->with_host ? "host" : NULL,
				      loader->options->with_boot ? "boot" : NULL };

	if (!schema || schema->field_count + ARRAY_SIZE(names) > RECORD_FIELDS_MAX)
		return schema;

	struct field *fields = arena_array(&loader->library->arena, struct field,
					   schema->field_count + ARRAY_SIZE(names));

	memcpy(fields, schema->fields, schema->field_count * sizeof(*fields));
	schema->fields = fields;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (names[i] && !has_context(schema, names[i]))
			fields[schema->field_count++] = (struct field){ .name = names[i],
									.shape = &shape_string,
									.role = ROLE_CONTEXT };
	return schema;
}

static void *remember(struct library *library, struct map *map, const char *line, size_t size,
		      void *value)
{
	if (value)
		map_put_bytes(map, arena_copy(&library->arena, line, size), size, value);
	return value;
}

static bool load_checkpoint(struct loader *loader, json_t *line)
{
	json_t *gaps = json_object_get(line, "gaps");

	for (size_t i = 0; i < json_array_size(gaps); i++) {
		struct found_gap found = { .trace = loader->trace };

		if (!gap_from_json(json_array_get(gaps, i), &found.gap))
			return false;
		/* The copy of a damaged recording is itself sound, so no error will tell of it. */
		if (!strcmp(found.gap.cause, GAP_DAMAGED))
			snprintf(found.gap.cause, sizeof(found.gap.cause), "damaged_original");
		vector_push(&loader->library->gaps, found);
	}
	json_decref(loader->checkpoint);
	loader->checkpoint = json_incref(line);
	loader->trace->end_time = json_integer_value(json_object_get(line, "time"));
	loader->has_ended = json_is_true(json_object_get(line, "ended"));
	return true;
}

/* A seal in a catalog whose first line has none shows that the first line is damaged. */
static bool line_is_sound(struct loader *loader, const char *line, size_t size)
{
	return loader->is_sealed ? line_matches_seal(line, size, &loader->crc)
				 : !line_has_seal(line, size);
}

static bool load_line(struct loader *loader, const char *line, size_t size)
{
	struct library *library = loader->library;
	struct arena *arena = &library->arena;
	size_t key_size = size - (loader->is_sealed ? SEAL_SIZE : 0);
	const struct schema *schema = map_get_bytes(&library->schemas, line, key_size);
	const struct frame *frame = map_get_bytes(&library->frames, line, key_size);
	const struct event_class *class = NULL;
	AUTO_JSON json_t *json = schema || frame ? NULL : json_loadb(line, size, 0, NULL);
	json_t *value;

	if ((value = json_object_get(json, "schema")))
		schema = remember(library, &library->schemas, line, key_size,
				  with_contexts(loader, schema_from_json(arena, value)));
	else if ((value = json_object_get(json, "frame")))
		frame = remember(library, &library->frames, line, key_size,
				 frame_from_json(arena, value));
	else if ((value = json_object_get(json, "class")))
		class = class_from_json(arena, value, loader->schemas.items, loader->schemas.count);
	else if (json_object_get(json, "sizes"))
		return load_checkpoint(loader, json);
	if (schema)
		vector_push(&loader->schemas, schema);
	if (frame)
		vector_push(&loader->trace->frames, frame);
	if (class)
		vector_push(&loader->trace->classes, class);
	return schema || frame || class;
}

static struct sonde_error *load_identity(struct loader *loader, const char *path, const char *line,
					 size_t size)
{
	AUTO_JSON json_t *json = json_loadb(line, size, 0, NULL);
	long long version = json_integer_value(json_object_get(json, "version"));

	loader->is_sealed = line_has_seal(line, size);
	if (!line_is_sound(loader, line, size))
		version = 0;
	if (version > RECORDING_VERSION)
		return error_new(ERROR_UNSUPPORTED,
				 "%s is of format version %lld, and this sonde reads up to %d; "
				 "use a newer sonde",
				 path, version, RECORDING_VERSION);
	if (version < 1 ||
	    !identity_from_json(&loader->library->arena, json, &loader->trace->identity))
		return error_new(ERROR_CORRUPT, "%s: offset 0: the line is damaged", path);
	return NULL;
}

/* A last line with no newline was being written, and no packet needs it. */
static struct sonde_error *load_catalog(struct loader *loader, const char *path)
{
	AUTO_BUFFER struct buffer text = {};

	TRY(file_read(AT_FDCWD, path, CATALOG_SIZE_MAX, &text));

	const char *start = buffer_string(&text), *end = start + text.size;
	const char *newline = memchr(start, '\n', text.size) ?: end;

	TRY(load_identity(loader, path, start, newline - start));
	for (const char *line = newline + 1; line < end; line = newline + 1) {
		newline = memchr(line, '\n', end - line);
		loader->has_ended = false;
		if (newline && !(line_is_sound(loader, line, newline - line) &&
				 load_line(loader, line, newline - line)))
			library_add_damage(loader->library,
					   error_new(ERROR_CORRUPT,
						     "%s: offset %td: the line is damaged", path,
						     line - start));
		else if (newline)
			continue;
		break;
	}
	return NULL;
}

/* `cursors` has the trace's stream files by their paths. */
static void check_size(struct loader *loader, const struct map *cursors, const char *path,
		       uint64_t size)
{
	struct cursor *cursor = map_get_string(cursors, path);
	struct stat status;

	if (cursor) {
		/* A file that grew after the end shows that the catalog has lost a later run. */
		loader->has_ended &= cursor->size <= size;
		/* A cut between two blocks shows only by this; the cursor finds any other. */
		cursor->size = MAX(cursor->size, size);
	} else if (stat(path, &status)) {
		library_add_damage(loader->library, error_errno(errno, "cannot open %s", path));
	} else if ((uint64_t)status.st_size < size) {
		library_add_damage(loader->library,
				   error_new(ERROR_CORRUPT, "%s: offset %jd: the file is cut short",
					     path, (intmax_t)status.st_size));
	}
}

static void check_sizes(struct loader *loader, const char *folder, size_t first_cursor)
{
	struct library *library = loader->library;
	AUTO_MAP struct map cursors = {};
	const char *name;
	json_t *size;

	for (size_t i = first_cursor; i < library->cursors.count; i++)
		map_put_string(&cursors, library->cursors.items[i].path,
			       &library->cursors.items[i]);
	json_object_foreach(json_object_get(loader->checkpoint, "sizes"), name, size)
	{
		check_size(loader, &cursors, arena_printf(&library->arena, "%s/%s", folder, name),
			   json_integer_value(size));
	}
	/* Each of these can be read without the others, so to remove one is no damage. */
	json_object_foreach(json_object_get(loader->checkpoint, "parts"), name, size)
	{
		const char *path = arena_printf(&library->arena, "%s/%s", folder, name);

		if (map_get_string(&cursors, path))
			check_size(loader, &cursors, path, json_integer_value(size));
		else
			add_gap(library, (struct gap){ .cause = "missing_file" },
				arena_printf(&library->arena, "%s is missing", path));
	}
}

/* Only CTF readers need the metadata, so they would be misled where sonde is not. */
static struct sonde_error *check_metadata(struct loader *loader, const char *folder)
{
	json_t *sizes = json_object_get(loader->checkpoint, "sizes");
	json_t *crc = json_object_get(loader->checkpoint, "metadata_crc32");
	AUTO_FREE char *path = memory_printf("%s/" METADATA_FILE, folder);
	AUTO_BUFFER struct buffer text = {};
	AUTO_ERROR struct sonde_error *error = file_read(AT_FDCWD, path, CATALOG_SIZE_MAX, &text);

	/* check_sizes() tells of one that is missing or cut, and a later run makes it longer. */
	if (error ||
	    (json_int_t)text.size != json_integer_value(json_object_get(sizes, METADATA_FILE)) ||
	    lzma_crc32((uint8_t *)text.bytes, text.size, 0) == json_integer_value(crc))
		return NULL;
	return error_new(ERROR_CORRUPT, "%s: the bytes do not match their checksum", path);
}

/*
 * The first release wrote no seals, and a checkpoint only after a run. So what it left behind by
 * rotating a stopped session is whole, and has nothing but an empty block in each file.
 */
static bool unsealed_is_whole(const struct loader *loader, size_t first_cursor)
{
	const size_t empty =
		sizeof(struct block_head) + sizeof(uint32_t) + sizeof(struct packet_head);
	bool has_events = false;

	for (size_t i = first_cursor; i < loader->library->cursors.count; i++)
		has_events |= loader->library->cursors.items[i].size > empty;
	return loader->checkpoint || !has_events;
}

static void check_end(struct loader *loader, const char *root, size_t first_cursor)
{
	if (loader->is_sealed ? loader->has_ended : unsealed_is_whole(loader, first_cursor))
		return;
	add_gap(loader->library, (struct gap){ .cause = "no_end" },
		arena_printf(&loader->library->arena,
			     "%s has no end: it was cut short, or is still being recorded", root));
}

/* The files are measured before the catalog is read, since a writer may still be at work. */
static struct sonde_error *load_trace(struct loader *loader, const char *root)
{
	struct library *library = loader->library;
	const char *folder = arena_printf(&library->arena, "%s/" STREAMS_FOLDER, root);
	size_t first_cursor = library->cursors.count;
	AUTO_VECTOR path_vector paths = {};
	struct stat status;

	TRY(list_folder(&library->arena, folder, &paths));
	vector_for_each(path, &paths)
		if (strcmp(basename(*path), METADATA_FILE) != 0 && !stat(*path, &status) &&
		    S_ISREG(status.st_mode))
			vector_push(&library->cursors, (struct cursor){ .trace = loader->trace,
									.path = *path,
									.size = status.st_size });
	TRY(load_catalog(loader, arena_printf(&library->arena, "%s/" CATALOG_PATH, root)));
	vector_for_each(other, &library->traces)
		if (!memcmp((*other)->identity.uuid, loader->trace->identity.uuid, UUID_SIZE))
			return NULL;
	check_sizes(loader, folder, first_cursor);
	if (loader->is_sealed)
		library_add_damage(library, check_metadata(loader, folder));
	check_end(loader, root, first_cursor);
	vector_push(&library->traces, loader->trace);
	return NULL;
}

/* One that was named twice, or is there twice, is read once. */
static struct sonde_error *add_trace(struct library *library, const char *root,
				     const struct reader_options *options)
{
	struct loader loader = { library, options,
				 .trace = arena_new(&library->arena, struct trace) };
	size_t traces = library->traces.count, cursors = library->cursors.count;
	size_t gaps = library->gaps.count;
	struct sonde_error *error = load_trace(&loader, root);

	if (library->traces.count == traces) {
		library->cursors.count = cursors;
		library->gaps.count = gaps;
		vector_free(&loader.trace->classes);
		vector_free(&loader.trace->frames);
	}
	vector_free(&loader.schemas);
	json_decref(loader.checkpoint);
	return error;
}

/* 0 if it is there, or else an errno. */
static int probe(struct library *library, const char *root, const char *name)
{
	return access(arena_printf(&library->arena, "%s/%s", root, name), F_OK) ? errno : 0;
}

/* A link counts only if it leads straight to a recording, and so never around a whole disk. */
static bool is_searched(struct library *library, const char *path, bool follows_links)
{
	struct stat status;

	if (lstat(path, &status))
		return false;
	return S_ISDIR(status.st_mode) ||
	       (S_ISLNK(status.st_mode) && follows_links && !probe(library, path, CATALOG_PATH));
}

/* No link is followed within a recording, so the search cannot go in a circle. */
static struct sonde_error *search(struct library *library, const char *root,
				  const struct reader_options *options, bool follows_links,
				  size_t *found)
{
	int absence = probe(library, root, CATALOG_PATH);
	AUTO_VECTOR path_vector paths = {};

	if (absence == EACCES)
		return error_suffix(error_errno(absence, "cannot read %s", root),
				    "a recording is for its owner alone until chown or chmod -R "
				    "shares it");
	if (!absence) {
		struct sonde_error *error = add_trace(library, root, options);

		if (error && error->code != ERROR_CORRUPT)
			return error;
		library_add_damage(library, error);
		++*found;
		follows_links = false;
	}
	TRY(list_folder(&library->arena, root, &paths));
	vector_for_each(path, &paths)
		if (is_searched(library, *path, follows_links))
			TRY(search(library, *path, options, follows_links, found));
	return NULL;
}

struct sonde_error *library_add(struct library *library, const char *given,
				const struct reader_options *options)
{
	char *path = arena_strdup(&library->arena, given);
	size_t found = 0;

	for (size_t size = strlen(path); size > 1 && path[size - 1] == '/'; size--)
		path[size - 1] = '\0';

	/* People give babeltrace2 and Trace Compass the trace's own folder too. */
	if (!probe(library, path, METADATA_FILE) && !probe(library, path, "../" CATALOG_PATH))
		return add_trace(library, arena_printf(&library->arena, "%s/..", path), options);
	TRY(search(library, path, options, true, &found));
	if (found)
		return NULL;
	if (!probe(library, path, STREAMS_FOLDER "/" METADATA_FILE) ||
	    !probe(library, path, METADATA_FILE))
		return error_new(ERROR_NOT_FOUND,
				 "%s is a CTF trace without sonde's " CATALOG_PATH
				 "; read it with babeltrace2",
				 given);
	return error_new(ERROR_NOT_FOUND,
			 "%s holds no recording; make one with 'sonde record -o DIR'", given);
}

void library_free(struct library *library)
{
	vector_for_each(cursor, &library->cursors) {
		buffer_free(&cursor->bytes);
		error_free(cursor->damage);
	}
	vector_for_each(trace, &library->traces) {
		vector_free(&(*trace)->classes);
		vector_free(&(*trace)->frames);
	}
	vector_free(&library->cursors);
	vector_free(&library->traces);
	vector_free(&library->gaps);
	map_free(&library->schemas);
	map_free(&library->frames);
	error_free(library->damage);
	arena_free(&library->arena);
}
