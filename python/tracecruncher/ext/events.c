/* Lists, enables and filters events. */
#include "ext/events.h"

#define NOT_A_PATTERN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static const char *name_or_null(const char *name)
{
	return name_is_given(name) ? name : NULL;
}

static bool name_is_plain(const char *name)
{
	return !name || !name[strspn(name, NOT_A_PATTERN)];
}

/* The file that controls all events, one system or one event. To be freed. */
static char *control_file(const char *system, const char *event, const char *file)
{
	return memory_printf("events/%s%s%s%s%s", system ?: "", system ? "/" : "", event ?: "",
			     event ? "/" : "", file);
}

/*
 * NULL if no one file stands for the choice. Then libtracefs walks every system's directory, and
 * takes both names as regular expressions.
 */
static char *enable_file(const char *system, const char *event)
{
	if ((event && !system) || !name_is_plain(system) || !name_is_plain(event))
		return NULL;
	return control_file(system, event, "enable");
}

static struct sonde_error *error_no_match(void)
{
	return error_new(ERROR_NOT_FOUND, "no event matches, or the kernel refused one");
}

PyObject *event_switch(struct tracefs_instance *instance, const char *system, const char *event,
		       bool on)
{
	AUTO_FREE char *file = NULL;
	struct sonde_error *error = NULL;

	system = name_or_null(system);
	event = name_or_null(event);
	file = enable_file(system, event);
	if (file)
		error = flag_write(instance, file, on);
	else if ((on ? tracefs_event_enable : tracefs_event_disable)(instance, system, event))
		error = error_no_match();
	return none_or_raise(error, "Failed to enable/disable event '%s' of system '%s'",
			     event ?: "all", system ?: "all");
}

static struct sonde_error *state_read(struct tracefs_instance *instance, const char *system,
				      const char *event, char *state)
{
	AUTO_FREE char *file = enable_file(system, event);
	AUTO_BUFFER struct buffer text = {};
	enum tracefs_enable_state found;

	if (file) {
		/* A star may follow, for an event that a trigger controls. */
		TRY(instance_read(instance, file, &text));
		*state = text.bytes[0];
		return NULL;
	}
	found = tracefs_event_is_enabled(instance, system, event);
	if (found == TRACEFS_ERROR)
		return error_no_match();
	*state = "01X"[found];
	return NULL;
}

PyObject *event_state(struct tracefs_instance *instance, const char *system, const char *event)
{
	struct sonde_error *error;
	char state = 0;

	system = name_or_null(system);
	event = name_or_null(event);
	error = state_read(instance, system, event, &state);
	if (error)
		return none_or_raise(error, "Failed to locate event '%s' of system '%s'",
				     event ?: "all", system ?: "all");
	return PyUnicode_FromStringAndSize(&state, 1);
}

static struct sonde_error *filter_write(struct tracefs_instance *instance, const char *system,
					const char *event, const char *filter)
{
	AUTO_FREE char *file = control_file(system, event, "filter");
	AUTO_BUFFER struct buffer before = {};
	struct sonde_error *error;
	bool had_one;

	TRY(name_check("system", system));
	TRY(event ? name_check("event", event) : NULL);
	if (!filter[0])
		return error_new(ERROR_USAGE, "'filter' is empty");
	TRY(instance_read(instance, file, &before));
	error = instance_write(instance, file, O_TRUNC, filter);

	/* The kernel drops the old filter if it refuses a new one. A system's file has a banner. */
	had_one = strcmp(before.bytes, "none") != 0 && before.bytes[0] != '#';
	if (error)
		error_free(instance_write(instance, file, O_TRUNC, had_one ? before.bytes : "0"));
	return error;
}

PyObject *event_filter(struct tracefs_instance *instance, const char *system, const char *event,
		       const char *filter, const char *kind)
{
	return none_or_raise(filter_write(instance, system, name_or_null(event), filter ?: "0"),
			     "Failed to %s %s filter on '%s/%s'", filter ? "set" : "clear", kind,
			     system, event);
}

static PyObject *directories_list(struct tracefs_instance *instance, const char *system)
{
	AUTO_FREE char *directory = control_file(system, NULL, "");
	AUTO_ARENA struct arena arena = {};
	struct sonde_error *error = system ? name_check("system", system) : NULL;
	const char **names = NULL;

	error = error ?: instance_list(instance, directory, DT_DIR, &arena, &names);
	if (error)
		return none_or_raise(error, "Failed to list the events of system '%s'",
				     system ?: "all");
	return list_from_strings(names);
}

/* Not tracefs_event_systems(), which leaves out "ftrace": scripts remove that themselves. */
FUNCTION(available_event_systems)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;

	return instance_parse(args, kwargs, &instance) ? directories_list(instance, NULL) : NULL;
}

FUNCTION(available_system_events)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	const char *system, *name = NULL;

	if (!PARSE("s|z", KEYWORDS("system", "instance"), &system, &name) ||
	    !instance_find(name, &instance))
		return NULL;
	return directories_list(instance, system);
}

static bool choice_parse(PyObject *args, PyObject *kwargs, struct tracefs_instance **instance,
			 const char **system, const char **event)
{
	const char *name = NULL;

	*system = *event = NULL;
	return PARSE("|zzz", KEYWORDS("instance", "system", "event"), &name, system, event) &&
	       instance_find(name, instance);
}

static PyObject *switch_one(PyObject *args, PyObject *kwargs, bool on)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	const char *system, *event;

	if (!choice_parse(args, kwargs, &instance, &system, &event))
		return NULL;
	return event_switch(instance, system, event, on);
}

FUNCTION(enable_event)
{
	return switch_one(args, kwargs, true);
}

FUNCTION(disable_event)
{
	return switch_one(args, kwargs, false);
}

FUNCTION(event_is_enabled)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	const char *system, *event;

	if (!choice_parse(args, kwargs, &instance, &system, &event))
		return NULL;
	return event_state(instance, system, event);
}

static bool means_all(PyObject *events)
{
	return events == Py_None ||
	       (PyUnicode_Check(events) && name_is_all(PyUnicode_AsUTF8(events)));
}

/* The names of events for each of `count` systems, or NULL if `events` does not give that. */
static const char ***event_lists_from(PyObject *events, Py_ssize_t count, struct arena *arena)
{
	static const char *all[] = { "all", NULL };
	const char ***lists = arena_array(arena, const char **, count);

	if (!means_all(events) && (!is_sequence(events) || PySequence_Size(events) != count))
		return NULL;
	for (Py_ssize_t i = 0; i < count; i++) {
		AUTO_REFERENCE PyObject *item =
			means_all(events) ? NULL : PySequence_GetItem(events, i);

		lists[i] = item ? strings_from(item, arena) : all;
		if (!lists[i] || PyErr_Occurred())
			return NULL;
	}
	return lists;
}

static PyObject *switch_many(PyObject *args, PyObject *kwargs, bool on)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	AUTO_ARENA struct arena arena = {};
	PyObject *systems = Py_None, *events = Py_None;
	const char *name = NULL, **names, ***lists;
	Py_ssize_t count = 0;

	if (!PARSE("|zOO", KEYWORDS("instance", "systems", "events"), &name, &systems, &events) ||
	    !instance_find(name, &instance))
		return NULL;
	if (systems == Py_None && means_all(events))
		return event_switch(instance, NULL, NULL, on);
	if (systems == Py_None)
		return raise_from_pending(tfs_error,
					  "Failed to enable events for unspecified system: "
					  "'events' must be 'all' without 'systems'");
	names = strings_from(systems, &arena);
	if (!names)
		return raise_from_pending(
			tfs_error, "Inconsistent \"systems\" argument. Give a list of names.");
	while (names[count])
		count++;
	lists = event_lists_from(events, count, &arena);
	if (!lists)
		return raise_from_pending(tfs_error,
					  "Inconsistent \"events\" argument. Give 'all', "
					  "or one list of names for each system.");

	for (Py_ssize_t i = 0; i < count; i++) {
		for (const char **event = lists[i]; *event; event++) {
			AUTO_REFERENCE PyObject *done =
				event_switch(instance, names[i], *event, on);

			if (!done)
				return NULL;
		}
	}
	Py_RETURN_NONE;
}

FUNCTION(enable_events)
{
	return switch_many(args, kwargs, true);
}

FUNCTION(disable_events)
{
	return switch_many(args, kwargs, false);
}

FUNCTION(set_event_filter)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	const char *system, *event, *filter, *name = NULL;

	if (!PARSE("sss|z", KEYWORDS("system", "event", "filter", "instance"), &system, &event,
		   &filter, &name) ||
	    !instance_find(name, &instance))
		return NULL;
	return event_filter(instance, system, event, filter, "event");
}

FUNCTION(clear_event_filter)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	const char *system, *event, *name = NULL;

	if (!PARSE("ss|z", KEYWORDS("system", "event", "instance"), &system, &event, &name) ||
	    !instance_find(name, &instance))
		return NULL;
	return event_filter(instance, system, event, NULL, "event");
}

PyMethodDef event_functions[] = {
	METHOD(available_event_systems, "instance=None", "The names of the event systems."),
	METHOD(available_system_events, "system, instance=None", "The names of a system's events."),
	METHOD(enable_event, "instance=None, system=None, event=None",
	       "Enable an event. A name that is 'all' or left out stands for every one."),
	METHOD(disable_event, "instance=None, system=None, event=None",
	       "Disable an event. A name that is 'all' or left out stands for every one."),
	METHOD(event_is_enabled, "instance=None, system=None, event=None",
	       "'1' if the chosen events are enabled, '0' if none is, 'X' if some are."),
	METHOD(enable_events, "instance=None, systems=None, events=None",
	       "Enable events: 'all', or one list of names for each system."),
	METHOD(disable_events, "instance=None, systems=None, events=None",
	       "Disable events: 'all', or one list of names for each system."),
	METHOD(set_event_filter, "system, event, filter, instance=None",
	       "Record an event only when the filter holds."),
	METHOD(clear_event_filter, "system, event, instance=None", "Remove an event's filter."),
	{},
};
