/* What the classes of ftracepy are built on: files, dynamic events, and who owns an object. */
#include "ext/dynamic.h"

#define EVENT_NAME_MAX 63 /* the kernel's MAX_EVENT_NAME_LEN, less the NUL */

/* In dynamic_events a newline starts another command, and the kernel ignores all after a '#'. */
static bool fits_a_command(const char *text, bool may_have_blanks)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		bool blank = *at == ' ' || *at == '\t';

		if (blank ? !may_have_blanks : *at < ' ' || *at == '#')
			return false;
	}
	return true;
}

struct sonde_error *event_name_check(const char *event)
{
	bool good = event[0] && !Py_ISDIGIT(event[0]) && strlen(event) <= EVENT_NAME_MAX;

	for (const char *at = event; *at; at++)
		good &= Py_ISALNUM(*at) || *at == '_';
	if (!good)
		return error_new(ERROR_USAGE,
				 "'event' must be a C identifier of at most %d characters",
				 EVENT_NAME_MAX);
	if (name_is_all(event))
		return error_new(ERROR_USAGE, "that 'event' stands for every kprobe");
	return NULL;
}

struct sonde_error *event_define(const char *type, const char *system, const char *event,
				 const char *place, const char *fetches)
{
	AUTO_FREE char *name = memory_printf("%s/%s", system, event);
	AUTO_FREE char *command = memory_printf("%s:%s %s %s\n", type, name, place, fetches);
	/* Of its two parsers of "p:", dynamic_events would report the failure of the wrong one. */
	const char *file = !strchr("pr", type[0]) ? "dynamic_events"
			   : strchr(place, '/')	  ? "uprobe_events"
						  : "kprobe_events";
	struct sonde_error *error;

	TRY(event_name_check(event));
	if (!place[0] || !fits_a_command(place, false))
		return error_new(ERROR_USAGE, "'function' must be one word, without '#'");
	if (!fits_a_command(fetches, true))
		return error_new(ERROR_USAGE, "'probe' must be one line, without '#'");
	if (ledger_owns(&owned, LEDGER_EVENT, name))
		return instance_write(NULL, file, O_APPEND, command);
	TRY(ledger_claim(&owned, LEDGER_EVENT, name));
	error = instance_write(NULL, file, O_APPEND, command);
	ledger_settle(&owned, LEDGER_EVENT, name, !error);
	return error;
}

FUNCTION(event_define)
{
	const char *type, *system, *event, *place, *fetches;

	if (!PARSE("sssss", KEYWORDS("type", "system", "event", "place", "fetches"), &type, &system,
		   &event, &place, &fetches) ||
	    !tracefs_require())
		return NULL;
	return none_or_raise(event_define(type, system, event, place, fetches),
			     "Failed to register dynamic event '%s'", event);
}

FUNCTION(file_read)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	AUTO_BUFFER struct buffer text = {};
	struct sonde_error *error;
	const char *name, *file;

	if (!PARSE("zs", KEYWORDS("instance", "file"), &name, &file) ||
	    !instance_find(name, &instance))
		return NULL;
	error = instance_read(instance, file, &text);
	return error ? none_or_raise(error, "Failed to read '%s'", file)
		     : text_escaped(text.bytes, text.size);
}

FUNCTION(file_write)
{
	AUTO_INSTANCE struct tracefs_instance *instance = NULL;
	const char *name, *file, *text;
	int append = false;

	if (!PARSE("zss|p", KEYWORDS("instance", "file", "text", "append"), &name, &file, &text,
		   &append) ||
	    !instance_find(name, &instance))
		return NULL;
	return none_or_raise(instance_write(instance, file, append ? O_APPEND : O_TRUNC, text),
			     "Failed to write '%s'", text);
}

static bool object_parse(PyObject *args, PyObject *kwargs, enum ledger_kind *kind,
			 const char **name)
{
	int is_instance = false;
	bool parsed = PARSE("sp", KEYWORDS("name", "is_instance"), name, &is_instance);

	*kind = is_instance ? LEDGER_INSTANCE : LEDGER_EVENT;
	return parsed && tracefs_require();
}

FUNCTION(object_remove)
{
	enum ledger_kind kind;
	const char *name;

	if (!object_parse(args, kwargs, &kind, &name))
		return NULL;
	return none_or_raise(ledger_remove(&owned, kind, name), "Failed to destroy '%s'", name);
}

FUNCTION(object_is_owned)
{
	enum ledger_kind kind;
	const char *name;

	if (!object_parse(args, kwargs, &kind, &name))
		return NULL;
	return PyBool_FromLong(ledger_owns(&owned, kind, name));
}

FUNCTION(object_set_owned)
{
	int is_instance, is_owned;
	enum ledger_kind kind;
	const char *name;

	if (!PARSE("spp", KEYWORDS("name", "is_instance", "owned"), &name, &is_instance,
		   &is_owned) ||
	    !tracefs_require())
		return NULL;
	kind = is_instance ? LEDGER_INSTANCE : LEDGER_EVENT;
	if (is_owned)
		return none_or_raise(ledger_adopt(&owned, kind, name), "Failed to attach '%s'",
				     name);
	ledger_release(&owned, kind, name);
	Py_RETURN_NONE;
}

FUNCTION(set_dir)
{
	AUTO_REFERENCE PyObject *path = NULL;

	if (!PARSE("O&", KEYWORDS("path"), PyUnicode_FSConverter, &path))
		return NULL;
	if (tracefs_set_tracing_dir(PyBytes_GET_SIZE(path) ? PyBytes_AS_STRING(path) : NULL))
		return PyErr_NoMemory();
	Py_RETURN_NONE;
}

FUNCTION(set_ftrace_loglevel)
{
	int level;

	if (!PARSE("i", KEYWORDS("level"), &level))
		return NULL;
	tracefs_set_loglevel(MIN(MAX(level, (int)TEP_LOG_NONE), (int)TEP_LOG_ALL));
	Py_RETURN_NONE;
}

PyMethodDef dynamic_functions[] = {
	METHOD(set_dir, "path", "Use the tracefs that is mounted here; the usual one if empty."),
	METHOD(set_ftrace_loglevel, "level", "How much libtracefs says, from 0 to 6."),
	METHOD(file_read, "instance, file", "A file's text, with control characters escaped."),
	METHOD(file_write, "instance, file, text, append=False", "Write a file of an instance."),
	METHOD(event_define, "type, system, event, place, fetches",
	       "Define a dynamic event that lasts until this process exits."),
	METHOD(object_remove, "name, is_instance", "Remove an instance or a dynamic event."),
	METHOD(object_is_owned, "name, is_instance", "Whether it goes when this process exits."),
	METHOD(object_set_owned, "name, is_instance, owned", "Have it go at exit, or stay."),
	{},
};
