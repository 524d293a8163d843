/* Finds the tep_event of a record, without reading the thousands of formats that go unused. */
#include "ext/catalog.h"

#include "ext/tep.h"

/* Parses the event's format if it has this id. Events come and go, so a failure is a miss. */
static struct tep_event *event_try(struct catalog *catalog, const char *system, const char *name,
				   int id)
{
	AUTO_FREE char *number = tracefs_event_file_read(NULL, system, name, "id", NULL);
	AUTO_FREE char *format = NULL;
	struct tep_event *event = NULL;
	int size = 0;

	if (!number || strtol(number, NULL, 10) != id)
		return NULL;
	format = tracefs_event_file_read(NULL, system, name, "format", &size);
	if (format)
		tep_parse_format(formats_tep(catalog->formats), &event, format, size, system);
	return event;
}

static struct tep_event *search_enabled(struct catalog *catalog, int id)
{
	AUTO_FREE char *text = tracefs_instance_file_read(catalog->instance, "set_event", NULL);
	struct tep_event *event = NULL;

	for (char *rest = text; rest && !event;) {
		char *name = strsep(&rest, "\n");
		const char *system = strsep(&name, ":");

		if (name)
			event = event_try(catalog, system, name, id);
	}
	return event;
}

static struct tep_event *search_system(struct catalog *catalog, const char *system, int id)
{
	AUTO_LIST char **names = tracefs_system_events(NULL, system);
	struct tep_event *event = NULL;

	for (char **name = names; name && *name && !event; name++)
		event = event_try(catalog, system, *name, id);
	return event;
}

static struct tep_event *search_everywhere(struct catalog *catalog, int id)
{
	AUTO_LIST char **systems = tracefs_event_systems(NULL);
	struct tep_event *event = NULL;

	for (char **system = systems; system && *system && !event; system++)
		event = search_system(catalog, *system, id);
	return event;
}

PyObject *catalog_find(struct catalog *catalog, int id)
{
	PyObject *found = map_get(&catalog->events, id);
	struct tep_event *event;

	if (found)
		return found;
	if (!catalog->formats) {
		catalog->formats = formats_new(tep_alloc());
		if (!catalog->formats)
			return NULL;
		tep_set_long_size(formats_tep(catalog->formats), sizeof(long));
	}

	/* The records of tracers, stacks and markers are in "ftrace", which is never enabled. */
	event = search_enabled(catalog, id);
	event = event ?: search_system(catalog, "ftrace", id);
	event = event ?: search_everywhere(catalog, id);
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
