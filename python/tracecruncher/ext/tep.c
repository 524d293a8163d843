/* The types tep_handle, tep_event and tep_record. */
#include "ext/tep.h"

#include "base/suggest.h"
#include "ext/field.h"
#include "ext/printer.h"

struct handle {
	PyObject object;
	PyObject *formats; /* NULL before init_local() */
	struct printer printer;
};

struct event {
	PyObject object;
	PyObject *formats;
	struct tep_event *event;
};

static PyObject *record_time(PyObject *self, PyObject *Py_UNUSED(none))
{
	return PyLong_FromUnsignedLongLong(((struct record *)self)->time);
}

static PyObject *record_cpu(PyObject *self, PyObject *Py_UNUSED(none))
{
	return PyLong_FromLong(((struct record *)self)->cpu);
}

static PyMethodDef record_methods[] = {
	{ "time", record_time, METH_NOARGS,
	  "time($self)\n--\n\nWhen it happened, by the instance's trace clock." },
	{ "CPU", record_cpu, METH_NOARGS, "CPU($self)\n--\n\nThe CPU on which it happened." },
	{},
};

static PyTypeObject record_type = {
	.ob_base = { PyObject_HEAD_INIT(NULL) 0 },
	.tp_name = "tracecruncher.ftracepy.tep_record",
	.tp_doc = "One occurrence of an event. It may be kept after the callback returns.",
	.tp_basicsize = offsetof(struct record, data),
	.tp_itemsize = 1,
	.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
	.tp_methods = record_methods,
};

struct record *record_new(const void *data, size_t size, uint64_t time, int cpu)
{
	struct record *record = PyObject_NewVar(struct record, &record_type, (Py_ssize_t)size);

	if (record) {
		record->next = NULL;
		record->time = time;
		record->cpu = cpu;
		memcpy(record->data, data, size);
	}
	return record;
}

int record_event_id(const struct record *record)
{
	uint16_t common_type;

	if ((size_t)record->object.ob_size < sizeof(common_type))
		return -1;
	memcpy(&common_type, record->data, sizeof(common_type));
	return common_type;
}

static struct tep_event *event_of(PyObject *self)
{
	return ((struct event *)self)->event;
}

static PyObject *event_name(PyObject *self, PyObject *Py_UNUSED(none))
{
	return PyUnicode_FromString(event_of(self)->name);
}

static PyObject *event_id(PyObject *self, PyObject *Py_UNUSED(none))
{
	return PyLong_FromLong(event_of(self)->id);
}

static PyObject *event_field_names(PyObject *self, PyObject *Py_UNUSED(none))
{
	const struct tep_format *format = &event_of(self)->format;
	const struct tep_format_field *groups[] = { format->common_fields, format->fields };
	AUTO_REFERENCE PyObject *list = PyList_New(0);

	for (size_t i = 0; list && i < ARRAY_SIZE(groups); i++)
		for (const struct tep_format_field *field = groups[i]; field; field = field->next)
			if (!list_add_text(list, field->name))
				return NULL;
	return TAKE(list);
}

static PyObject *event_read(struct tep_event *event, const struct record *record, const char *name)
{
	const struct tep_format_field *field = tep_find_field(event, name);
	struct suggestion suggestion = { .typed = name };

	if (field && record_event_id(record) != event->id)
		return PyErr_Format(tep_error, "'record' is not a record of event '%s'",
				    event->name);
	field = field ?: tep_find_common_field(event, name);
	if (field)
		return field_value(field, record->data, record->object.ob_size);

	for (field = event->format.fields; field; field = field->next)
		suggestion_offer(&suggestion, field->name);
	return PyErr_Format(tep_error, "Failed to find field '%s' in event '%s'%s", name,
			    event->name, suggestion_text(&suggestion));
}

static PyObject *py_parse_record_field(PyObject *self, PyObject *args, PyObject *kwargs)
{
	struct record *record;
	const char *name;

	if (!PARSE("O!s", KEYWORDS("record", "field"), &record_type, &record, &name))
		return NULL;
	return event_read(event_of(self), record, name);
}

static PyObject *py_get_pid(PyObject *self, PyObject *args, PyObject *kwargs)
{
	struct record *record;

	if (!PARSE("O!", KEYWORDS("record"), &record_type, &record))
		return NULL;
	return event_read(event_of(self), record, "common_pid");
}

static void event_free(PyObject *self)
{
	Py_DECREF(((struct event *)self)->formats);
	PyObject_Free(self);
}

static PyMethodDef event_methods[] = {
	{ "name", event_name, METH_NOARGS, "name($self)\n--\n\nThe event's name." },
	{ "id", event_id, METH_NOARGS, "id($self)\n--\n\nThe kernel's number for the event." },
	{ "field_names", event_field_names, METH_NOARGS,
	  "field_names($self)\n--\n\nIts fields, the common ones first." },
	METHOD(get_pid, "$self, record", "The thread in which a record was made."),
	METHOD(parse_record_field, "$self, record, field",
	       "A field's value; '(nil)' for a dynamic field that is empty or faulted."),
	{},
};

static PyTypeObject event_type = {
	.ob_base = { PyObject_HEAD_INIT(NULL) 0 },
	.tp_name = "tracecruncher.ftracepy.tep_event",
	.tp_doc = "The format of an event, by which its records are read.",
	.tp_basicsize = sizeof(struct event),
	.tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
	.tp_dealloc = event_free,
	.tp_methods = event_methods,
};

PyObject *event_new(PyObject *formats, struct tep_event *event)
{
	struct event *object = PyObject_New(struct event, &event_type);

	if (object) {
		object->formats = Py_NewRef(formats);
		object->event = event;
	}
	return (PyObject *)object;
}

static struct sonde_error *sources_check(const char *directory, const char *const *systems)
{
	AUTO_FREE char *events = memory_printf("%s/events", directory);

	for (; systems && *systems; systems++)
		TRY(name_check("systems", *systems));
	return access(events, R_OK | X_OK) ? error_errno(errno, "cannot read %s", events) : NULL;
}

FUNCTION(formats_load)
{
	AUTO_ARENA struct arena arena = {};
	AUTO_REFERENCE PyObject *path = NULL;
	PyObject *systems = Py_None, *formats;
	const char **names = NULL, *directory;
	struct sonde_error *error;

	if (!PARSE("O&|O", KEYWORDS("dir", "systems"), PyUnicode_FSConverter, &path, &systems))
		return NULL;
	if (systems != Py_None) {
		AUTO_REFERENCE PyObject *list =
			PyUnicode_Check(systems) ? PyTuple_Pack(1, systems) : Py_NewRef(systems);

		names = list ? strings_from(list, &arena) : NULL;
		if (!names)
			return raise_from_pending(
				tfs_error,
				"Inconsistent \"systems\" argument. Give a list of names.");
	}
	directory = PyBytes_AS_STRING(path);
	error = sources_check(directory, names);
	if (error)
		return none_or_raise(error, "Failed to get local events from '%s'", directory);
	formats = formats_new();
	if (formats)
		formats_add_systems(formats, directory, names, -1);
	return formats;
}

static PyObject *py_init_local(PyObject *self, PyObject *args, PyObject *kwargs)
{
	PyObject *formats = py_formats_load(NULL, args, kwargs);

	if (!formats)
		return NULL;
	Py_XSETREF(((struct handle *)self)->formats, formats);
	Py_RETURN_NONE;
}

static PyObject *py_get_event(PyObject *self, PyObject *args, PyObject *kwargs)
{
	const struct handle *handle = (struct handle *)self;
	const char *system, *name;
	struct tep_event *event;

	if (!PARSE("ss", KEYWORDS("system", "name"), &system, &name))
		return NULL;
	if (!handle->formats)
		return PyErr_Format(tc_error, "The handle has no events; call init_local() first");
	event = tep_find_event_by_name(formats_tep(handle->formats), system, name);
	if (!event)
		return PyErr_Format(tep_error, "Failed to find event '%s' in system '%s'", name,
				    system);
	return event_new(handle->formats, event);
}

static PyObject *record_print(PyObject *self, PyObject *args, PyObject *kwargs, enum printed part)
{
	struct record *record;
	struct event *event;

	if (!PARSE("O!O!", KEYWORDS("event", "record"), &event_type, &event, &record_type, &record))
		return NULL;
	if (record_event_id(record) != event->event->id)
		return PyErr_Format(tep_error, "'record' is not a record of event '%s'",
				    event->event->name);
	return printer_print(&((struct handle *)self)->printer, event->event, record, part);
}

static PyObject *py_info(PyObject *self, PyObject *args, PyObject *kwargs)
{
	return record_print(self, args, kwargs, PRINTED_FIELDS);
}

static PyObject *py_process(PyObject *self, PyObject *args, PyObject *kwargs)
{
	return record_print(self, args, kwargs, PRINTED_PROCESS);
}

static PyObject *py_event_record(PyObject *self, PyObject *args, PyObject *kwargs)
{
	return record_print(self, args, kwargs, PRINTED_ALL);
}

static PyObject *py_short_kprobe_print(PyObject *self, PyObject *args, PyObject *kwargs)
{
	const char *system, *event;
	int id;

	if (!PARSE("ss|i", KEYWORDS("system", "event", "id"), &system, &event, &id))
		return NULL;
	return printer_shorten(&((struct handle *)self)->printer, system, event);
}

static void handle_free(PyObject *self)
{
	printer_free(&((struct handle *)self)->printer);
	Py_XDECREF(((struct handle *)self)->formats);
	Py_TYPE(self)->tp_free(self);
}

static PyMethodDef handle_methods[] = {
	METHOD(init_local, "$self, dir, systems=None",
	       "Read the formats of the events in a tracefs directory, or of some systems."),
	METHOD(get_event, "$self, system, name", "One of the events that init_local() read."),
	METHOD(info, "$self, event, record", "A record's fields, as the kernel would print them."),
	METHOD(process, "$self, event, record", "The name and id of a record's thread."),
	METHOD(event_record, "$self, event, record", "A record's time, thread, CPU and fields."),
	METHOD(short_kprobe_print, "$self, system, event, id=-1",
	       "Leave the probe's address out of what info() prints for this event."),
	{},
};

static PyTypeObject handle_type = {
	.ob_base = { PyObject_HEAD_INIT(NULL) 0 },
	.tp_name = "tracecruncher.ftracepy.tep_handle",
	.tp_doc = "A set of event formats.",
	.tp_basicsize = sizeof(struct handle),
	.tp_flags = Py_TPFLAGS_DEFAULT,
	.tp_new = PyType_GenericNew,
	.tp_dealloc = handle_free,
	.tp_methods = handle_methods,
};

bool tep_types_add(PyObject *module)
{
	return !PyModule_AddType(module, &handle_type) && !PyModule_AddType(module, &event_type) &&
	       !PyModule_AddType(module, &record_type);
}
