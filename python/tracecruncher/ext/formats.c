/*
 * Reads the format files of events into libtraceevent.
 *
 * tracefs_local_events() would also load kallsyms and parse every event's way of printing itself.
 * Few scripts need those, and they take most of its time.
 */
#include "ext/formats.h"

#include "base/file.h"
#include "ext/instance.h"

#define FORMAT_LIMIT (1 << 20)

static void formats_free(PyObject *formats)
{
	tep_free(formats_tep(formats));
}

PyObject *formats_new(void)
{
	struct tep_handle *tep = tep_alloc();
	PyObject *formats = tep ? PyCapsule_New(tep, NULL, formats_free) : PyErr_NoMemory();

	if (formats)
		tep_set_long_size(tep, sizeof(long));
	else
		tep_free(tep);
	return formats;
}

struct tep_handle *formats_tep(PyObject *formats)
{
	return PyCapsule_GetPointer(formats, NULL);
}

static void format_simplify(struct buffer *text, bool for_printing)
{
	static const char replacement[] = STRING_ARRAY_TYPE "[]";
	char *at = strstr(buffer_string(text), "\nprint fmt:");

	if (at && !for_printing) {
		text->size = at - text->bytes;
		buffer_add_string(text, "\nprint fmt: \"\"\n");
	}
	for (at = buffer_string(text); (at = strstr(at, "char[]["));) {
		memset(at, ' ', strcspn(at, " "));
		at = mempcpy(at, replacement, strlen(replacement));
	}
}

/* Events come and go, so one that cannot be read is not an error. */
static struct tep_event *format_read(PyObject *formats, const char *directory, const char *system,
				     const char *name, int id, bool for_printing)
{
	AUTO_FREE char *path = memory_printf("%s/events/%s/%s/format", directory, system, name);
	AUTO_BUFFER struct buffer text = {};
	AUTO_ERROR struct sonde_error *error = file_read(AT_FDCWD, path, FORMAT_LIMIT, &text);
	const char *number = error ? NULL : strstr(buffer_string(&text), "\nID:");
	struct tep_event *event = NULL;

	if (!number || (id >= 0 && strtol(number + strlen("\nID:"), NULL, 10) != id))
		return NULL;
	format_simplify(&text, for_printing);
	tep_parse_format(formats_tep(formats), &event, text.bytes, text.size, system);
	return event;
}

struct tep_event *formats_add(PyObject *formats, const char *directory, const char *system,
			      const char *name, int id)
{
	return format_read(formats, directory, system, name, id, false);
}

struct tep_event *formats_add_printable(PyObject *formats, const char *system, const char *name)
{
	return format_read(formats, tracefs_tracing_dir(), system, name, -1, true);
}

static const char **subdirectories(const char *path, struct arena *arena)
{
	const char **names = NULL;

	error_free(folder_list(AT_FDCWD, path, DT_DIR, arena, &names));
	return names;
}

struct tep_event *formats_add_systems(PyObject *formats, const char *directory,
				      const char *const *systems, int id)
{
	AUTO_ARENA struct arena arena = {};
	const char *events = arena_printf(&arena, "%s/events", directory);
	struct tep_event *event = NULL;

	for (systems = systems ?: subdirectories(events, &arena); systems && *systems; systems++) {
		const char *path = arena_printf(&arena, "%s/%s", events, *systems);

		for (const char **name = subdirectories(path, &arena); name && *name; name++) {
			event = formats_add(formats, directory, *systems, *name, id) ?: event;
			if (event && id >= 0)
				return event;
		}
	}
	return event;
}
