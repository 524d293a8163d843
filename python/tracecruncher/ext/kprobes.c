/* Defines and removes kprobes, all in the event system KPROBE_SYSTEM. */
#include "ext/dynamic.h"
#include "ext/events.h"

static struct sonde_error *kprobe_define(const char *type, const char *event, const char *function,
					 const char *probe)
{
	if (!tracefs_file_exists(NULL, "kprobe_events"))
		return error_new(ERROR_UNSUPPORTED, "this kernel has no CONFIG_KPROBE_EVENTS");
	return event_define(type, KPROBE_SYSTEM, event, function, probe);
}

FUNCTION(tc_event_system)
{
	return PARSE_NOTHING() ? PyUnicode_FromString(KPROBE_SYSTEM) : NULL;
}

FUNCTION(register_kprobe)
{
	const char *event, *function, *probe;

	if (!PARSE("sss", KEYWORDS("event", "function", "probe"), &event, &function, &probe) ||
	    !tracefs_require())
		return NULL;
	return none_or_raise(kprobe_define("p", event, function, probe),
			     "Failed to register kprobe '%s'", event);
}

FUNCTION(register_kretprobe)
{
	const char *event, *function, *probe = "$retval";

	if (!PARSE("ss|s", KEYWORDS("event", "function", "probe"), &event, &function, &probe) ||
	    !tracefs_require())
		return NULL;
	return none_or_raise(kprobe_define("r", event, function, probe),
			     "Failed to register kretprobe '%s'", event);
}

/* Everyone's kprobes, as lines "TYPE:GROUP/EVENT PLACE FETCH..." or as GROUP/EVENT alone. */
static struct sonde_error *kprobes_read(bool names_only, struct arena *arena, const char ***lines)
{
	AUTO_VECTOR VECTOR(const char *) found = {};
	AUTO_BUFFER struct buffer text = {};

	TRY(instance_read(NULL, "kprobe_events", &text));
	for (char *rest = text.size ? text.bytes : NULL; rest;) {
		char *line = strsep(&rest, "\n");

		if (names_only) {
			strsep(&line, ":");
			line = strsep(&line, " ");
		}
		if (line)
			vector_push(&found, arena_strdup(arena, line));
	}
	vector_push(&found, NULL);
	*lines = vector_keep(&found, arena);
	return NULL;
}

static bool kprobe_exists(const char *name)
{
	AUTO_FREE char *directory = memory_printf("events/%s", name);

	return tracefs_dir_exists(NULL, directory);
}

static struct sonde_error *kprobes_remove(bool everyones)
{
	AUTO_ARENA struct arena arena = {};
	struct sonde_error *error = NULL;
	const char **names;

	TRY(kprobes_read(true, &arena, &names));
	for (; *names; names++)
		/* An event has a line for each of its places. */
		if (everyones ? kprobe_exists(*names) : ledger_owns(&owned, LEDGER_EVENT, *names))
			error = error_first(error, ledger_remove(&owned, LEDGER_EVENT, *names));
	return error;
}

static struct sonde_error *kprobe_undefine(const char *event, bool force)
{
	AUTO_FREE char *name = memory_printf(KPROBE_SYSTEM "/%s", event);

	if (name_is_all(event))
		return kprobes_remove(force);
	TRY(event_name_check(event));
	if (!kprobe_exists(name))
		return error_new(ERROR_NOT_FOUND, "it does not exist");
	if (!force && !ledger_owns(&owned, LEDGER_EVENT, name))
		return error_new(ERROR_PERMISSION,
				 "another process made it; force=True removes it all the same");
	return ledger_remove(&owned, LEDGER_EVENT, name);
}

FUNCTION(unregister_kprobe)
{
	const char *event;
	int force = false;

	if (!PARSE("s|p", KEYWORDS("event", "force"), &event, &force) || !tracefs_require())
		return NULL;
	return none_or_raise(kprobe_undefine(event, force), "Failed to unregister kprobe '%s'",
			     event);
}

static PyObject *kprobes_list(PyObject *args, PyObject *kwargs, bool names_only)
{
	AUTO_ARENA struct arena arena = {};
	struct sonde_error *error;
	const char **lines = NULL;

	if (!PARSE_NOTHING() || !tracefs_require())
		return NULL;
	error = kprobes_read(names_only, &arena, &lines);
	return error ? none_or_raise(error, "Failed to list kprobes") : list_from_strings(lines);
}

FUNCTION(registered_kprobes)
{
	return kprobes_list(args, kwargs, false);
}

FUNCTION(registered_kprobe_names)
{
	return kprobes_list(args, kwargs, true);
}

static bool kprobe_parse(PyObject *args, PyObject *kwargs, const char **event,
			 struct tracefs_instance **instance)
{
	const char *name = NULL;

	return PARSE("s|z", KEYWORDS("event", "instance"), event, &name) &&
	       instance_find(name, instance);
}

FUNCTION(set_kprobe_filter)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	const char *event, *filter, *name = NULL;

	if (!PARSE("ss|z", KEYWORDS("event", "filter", "instance"), &event, &filter, &name) ||
	    !instance_find(name, &instance))
		return NULL;
	return event_filter(instance, KPROBE_SYSTEM, event, filter, "kprobe");
}

FUNCTION(clear_kprobe_filter)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	const char *event;

	if (!kprobe_parse(args, kwargs, &event, &instance))
		return NULL;
	return event_filter(instance, KPROBE_SYSTEM, event, NULL, "kprobe");
}

static PyObject *kprobe_switch(PyObject *args, PyObject *kwargs, bool on)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	const char *event;

	if (!kprobe_parse(args, kwargs, &event, &instance))
		return NULL;
	return event_switch(instance, KPROBE_SYSTEM, event, on);
}

FUNCTION(enable_kprobe)
{
	return kprobe_switch(args, kwargs, true);
}

FUNCTION(disable_kprobe)
{
	return kprobe_switch(args, kwargs, false);
}

FUNCTION(kprobe_is_enabled)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	const char *event;

	if (!kprobe_parse(args, kwargs, &event, &instance))
		return NULL;
	return event_state(instance, KPROBE_SYSTEM, event);
}

PyMethodDef kprobe_functions[] = {
	METHOD(tc_event_system, "", "The event system of this module's kprobes."),
	METHOD(register_kprobe, "event, function, probe",
	       "Define a kprobe that lasts until this process exits."),
	METHOD(register_kretprobe, "event, function, probe='$retval'",
	       "Define a return probe that lasts until this process exits."),
	METHOD(unregister_kprobe, "event, force=False",
	       "Remove a kprobe of this process, or 'ALL'. With force, those of others too."),
	METHOD(registered_kprobes, "", "The lines of kprobe_events."),
	METHOD(registered_kprobe_names, "", "Everyone's kprobes, as 'system/event'."),
	METHOD(set_kprobe_filter, "event, filter, instance=None",
	       "Record a kprobe only when the filter holds."),
	METHOD(clear_kprobe_filter, "event, instance=None", "Remove a kprobe's filter."),
	METHOD(enable_kprobe, "event, instance=None", "Enable a kprobe."),
	METHOD(disable_kprobe, "event, instance=None", "Disable a kprobe."),
	METHOD(kprobe_is_enabled, "event, instance=None", "'1' if a kprobe is enabled, else '0'."),
	{},
};
