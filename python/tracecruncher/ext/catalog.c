/* Finds the tep_event of a record, without reading the thousands of formats that go unused. */
#include "ext/catalog.h"

#include "ext/tep.h"

static struct tep_event *search_enabled(struct catalog *catalog, int id)
{
	AUTO_FREE char *text = tracefs_instance_file_read(catalog->instance, "set_event", NULL);
	struct tep_event *event = NULL;

	for (char *rest = text; rest && !event;) {
		char *name = strsep(&rest, "\n");
		const char *system = strsep(&name, ":");

		if (name)
			event = formats_add(catalog->formats, tracefs_tracing_dir(), system, name,
					    id);
	}
	return event;
}

PyObject *catalog_find(struct catalog *catalog, int id)
{
	static const char *const ftrace[] = { "ftrace", NULL };
	PyObject *found = map_get(&catalog->events, id);
	struct tep_event *event;

	if (found)
		return found;
	catalog->formats = catalog->formats ?: formats_new();
	if (!catalog->formats)
		return NULL;

	/* The records of tracers, stacks and markers are in "ftrace", which is never enabled. */
	event = search_enabled(catalog, id);
	event = event ?: formats_add_systems(catalog->formats, tracefs_tracing_dir(), ftrace, id);
	event = event ?: formats_add_systems(catalog->formats, tracefs_tracing_dir(), NULL, id);
	found = event ? event_new(catalog->formats, event) : Py_NewRef(Py_None);
	if (found)
		map_put(&catalog->events, id, found);
	return found;
}

void catalog_free(struct catalog *catalog)
{
	map_for_each(entry, &catalog->events)
		Py_DECREF((PyObject *)entry->value);
	map_free(&catalog->events);
	Py_CLEAR(catalog->formats);
}
