/* sonde.Event: a copy of one record, whose attributes are made when they are asked for. */
#include "module.h"

#include "base/clock.h"
#include "base/text.h"
#include "linux/constants.h"
#include "output/json_value.h"
#include "output/refine.h"

struct event {
	PyObject_VAR_HEAD struct store *store;
	PyObject *fields; /* once made */
	struct sonde_event event;
};

PyObject *event_new(struct store *store, const struct sonde_event *from)
{
	struct event *self = PyObject_NewVar(struct event, &event_type, from->size);

	if (self) {
		self->store = (struct store *)Py_NewRef(store);
		self->fields = NULL;
		memcpy((char *)self + offsetof(struct event, event), from, from->size);
	}
	return (PyObject *)self;
}

static void event_free(PyObject *object)
{
	struct event *self = (struct event *)object;

	Py_XDECREF(self->fields);
	Py_DECREF(self->store);
	PyObject_Free(self);
}

static struct printer *printer_of(const struct event *self)
{
	return &self->store->keeper->printer;
}

static PyObject *field_new(struct event *self, const struct view *view, int index)
{
	struct value value = printer_field(printer_of(self), view, index);

	return value_new(printer_of(self), &value);
}

static PyObject *dict_new(struct event *self, const struct view *view, uint64_t fields)
{
	const struct labels *labels = store_labels(self->store, view->schema);
	AUTO_REFERENCE PyObject *dict = labels ? PyDict_New() : NULL;

	fields &= view->distinct & ~record_absent(event_record(&self->event));
	while (dict && fields) {
		int index = fields_take(&fields);
		AUTO_REFERENCE PyObject *value = field_new(self, view, index);
		struct value own = printer_field(printer_of(self), view, index);

		if (!value || PyDict_SetItem(dict, labels->keys[index], value) ||
		    !name_add(printer_of(self), dict, view->schema->fields[index].name, &own))
			return NULL;
	}
	return TAKE(dict);
}

static PyObject *dict_or_none(struct event *self, const struct view *view, uint64_t fields)
{
	fields &= ~event_record(&self->event)->fault;
	return fields ? dict_new(self, view, fields) : Py_NewRef(Py_None);
}

static PyObject *named_new(struct event *self, const struct view *view, uint64_t fields,
			   const char *name)
{
	while (fields) {
		int index = fields_take(&fields);

		if (!strcmp(view->schema->fields[index].name, name))
			return field_new(self, view, index);
	}
	Py_RETURN_NONE;
}

static PyObject *time_make(struct event *self, const struct view *view)
{
	uint64_t time = sonde_event_time(&self->event);
	time_t second = (time_t)(time / NS_PER_S);
	char text[32];
	struct tm utc;

	(void)view;
	strftime(text, sizeof(text), "%FT%T", gmtime_r(&second, &utc));
	return PyUnicode_FromFormat("%s.%09uZ", text, (unsigned)(time % NS_PER_S));
}

static PyObject *event_make(struct event *self, const struct view *view)
{
	const struct labels *labels = store_labels(self->store, view->schema);

	return labels ? Py_NewRef(labels->name) : NULL;
}

static PyObject *may_be_make(struct event *self, const struct view *view)
{
	const char *names = view->schema->may_be;

	(void)self;
	if (!names)
		Py_RETURN_NONE;

	AUTO_REFERENCE PyObject *lines = string_new(names, strlen(names));

	return lines ? PyObject_CallMethod(lines, "split", "s", MAY_BE_SEPARATOR) : NULL;
}

static PyObject *fields_make(struct event *self, const struct view *view)
{
	enum event_kind kind = view->schema->kind;

	if (!self->fields)
		self->fields =
			dict_new(self, view,
				 kind_is_lifecycle(kind) || kind_is_row(kind) ? 0 : view->values);
	return Py_XNewRef(self->fields);
}

static PyObject *message_make(struct event *self, const struct view *view)
{
	struct buffer *text = &self->store->keeper->text;

	if (!view->schema->format || kind_is_row(view->schema->kind))
		Py_RETURN_NONE;
	text->size = 0;
	show_steps(printer_of(self), text, view);
	return string_new(buffer_string(text), text->size);
}

static PyObject *ret_make(struct event *self, const struct view *view)
{
	struct value result = printer_field(printer_of(self), view, view->result);

	if (result.state != VALUE_WHOLE)
		Py_RETURN_NONE;
	if (result_errno(result))
		return PyLong_FromLongLong((int64_t)result.bits);
	if (result.shape->show != SHOW_POINTER)
		result.shape = result.shape->is_signed ? &shape_s64 : &shape_u64;
	return value_new(printer_of(self), &result);
}

static PyObject *ret_name_make(struct event *self, const struct view *view)
{
	struct value result = printer_field(printer_of(self), view, view->result);

	return result_errno(result) ? Py_NewRef(Py_None)
				    : value_name_new(printer_of(self), &result);
}

static PyObject *error_make(struct event *self, const struct view *view)
{
	int number = result_errno(printer_field(printer_of(self), view, view->result));

	return Py_BuildValue("z", number ? errno_name(number) : NULL);
}

static PyObject *duration_ns_make(struct event *self, const struct view *view)
{
	return field_new(self, view, view->duration);
}

static PyObject *paths_make(struct event *self, const struct view *view)
{
	return dict_or_none(self, view, view->paths);
}

static PyObject *context_make(struct event *self, const struct view *view)
{
	return dict_or_none(self, view, view->contexts);
}

static PyObject *why_make(struct event *self, const struct view *view)
{
	return dict_or_none(self, view, view->why & ~record_absent(event_record(&self->event)));
}

static PyObject *is_syscall_make(struct event *self, const struct view *view)
{
	(void)self;
	return PyBool_FromLong(view->result != NO_FIELD);
}

static PyObject *own_keys_make(struct event *self, const struct view *view)
{
	enum event_kind kind = view->schema->kind;

	return dict_new(self, view,
			kind_is_lifecycle(kind) || kind == EVENT_CALL_SUMMARY ? view->values : 0);
}

static PyObject *kstack_make(struct event *self, const struct view *view)
{
	return named_new(self, view, view->stacks, "kstack");
}

static PyObject *ustack_make(struct event *self, const struct view *view)
{
	return named_new(self, view, view->stacks, "ustack");
}

static PyObject *cut_make(struct event *self, const struct view *view)
{
	uint64_t fields = (view->values | view->paths | view->stacks) & view->distinct;
	AUTO_REFERENCE PyObject *names = PyList_New(0);

	while (names && fields) {
		int index = fields_take(&fields);
		struct value value = printer_field(printer_of(self), view, index);
		const char *name = view->schema->fields[index].name;

		if (!value_is_cut(&value))
			continue;

		AUTO_REFERENCE PyObject *string = string_new(name, strlen(name));

		if (!string || PyList_Append(names, string))
			return NULL;
	}
	return TAKE(names);
}

static PyObject *compat_make(struct event *self, const struct view *view)
{
	(void)self;
	return PyBool_FromLong(kind_is_call(view->schema->kind) && view->schema->category);
}

static PyObject *aggregate_make(struct event *self, const struct view *view)
{
	const char *text = view->schema->format ?: "count()";

	(void)self;
	return view->schema->kind == EVENT_AGGREGATE ? string_new(text, strlen(text))
						     : Py_NewRef(Py_None);
}

static PyObject *name_make(struct event *self, const struct view *view)
{
	const char *name = view->schema->aggregate_name;

	(void)self;
	return name ? string_new(name, strlen(name)) : Py_NewRef(Py_None);
}

static PyObject *keys_make(struct event *self, const struct view *view)
{
	return view->schema->kind == EVENT_AGGREGATE
		       ? dict_new(self, view, view->values | view->stacks)
		       : Py_NewRef(Py_None);
}

static PyObject *value_make(struct event *self, const struct view *view)
{
	return field_new(self, view, view->aggregate);
}

typedef PyObject *attribute_maker(struct event *self, const struct view *view);

static PyObject *attribute_make(void *object, void *maker)
{
	struct event *self = object;

	return ((attribute_maker *)maker)(self, event_show(&self->event));
}

/*
 * A collection of garbage can run any code, and with it another thread or the attributes of
 * another event, which would take the printer from under this one.
 */
static PyObject *attribute_get(PyObject *self, void *maker)
{
	int collects = PyGC_Disable();
	PyObject *result = guarded(attribute_make, self, maker);

	if (collects)
		PyGC_Enable();
	return result;
}

static PyObject *number_get(PyObject *object, void *offset)
{
	const char *record = (const char *)event_record(&((struct event *)object)->event);

	return PyLong_FromUnsignedLong(*(const uint32_t *)(record + (uintptr_t)offset));
}

static PyObject *time_ns_get(PyObject *object, void *unused)
{
	(void)unused;
	return PyLong_FromUnsignedLongLong(sonde_event_time(&((struct event *)object)->event));
}

static PyObject *comm_get(PyObject *object, void *unused)
{
	struct event *self = (struct event *)object;

	(void)unused;
	return store_comm(self->store, event_record(&self->event));
}

#define NUMBER(name, doc)                                                                          \
	{                                                                                          \
#name, number_get, NULL, doc, (void *)offsetof(struct record, name)                \
	}
#define MADE(name, doc)                                                                            \
	{                                                                                          \
#name, attribute_get, NULL, doc, (void *)name##_make                               \
	}

static PyGetSetDef attributes[] = {
	MADE(time, "The time in UTC, as ISO 8601."),
	{ "time_ns", time_ns_get, NULL, "The time in nanoseconds since the Epoch.", NULL },
	NUMBER(cpu, "The CPU."),
	NUMBER(pid, "The process."),
	NUMBER(tid, "The thread."),
	{ "comm", comm_get, NULL, "The thread's name.", NULL },
	MADE(event, "The name of the function, tracepoint or system call."),
	MADE(may_be, "Where functions share their code, all that the call may be of."),
	MADE(message, "The text of the probe's format."),
	MADE(fields, "The values by name; None for one that could not be read."),
	MADE(ret, "A system call's result, negative for a failure."),
	MADE(ret_name, "What a result stands for, such as the flags of F_GETFL."),
	MADE(error, "The name of a system call's errno."),
	MADE(duration_ns, "How long the call took."),
	MADE(paths, "What descriptors and relative paths stand for, by field."),
	MADE(context, "The contexts of a recorded event."),
	MADE(why, "From why(): where a failed call's error began."),
	MADE(kstack, "The kernel stack, innermost frame first."),
	MADE(ustack, "The user stack, innermost frame first."),
	MADE(cut, "The names of the fields of which only the start is here."),
	MADE(compat, "Whether it is a 32-bit system call."),
	MADE(aggregate, "For a row of an aggregate, its text, such as 'count()'."),
	MADE(name, "The name that the probe gave that aggregate."),
	MADE(keys, "That row's keys."),
	MADE(value, "That row's value."),

	/* For the package's own Python code. */
	{ "_is_syscall", attribute_get, NULL, NULL, (void *)is_syscall_make },
	{ "_own_keys", attribute_get, NULL, NULL, (void *)own_keys_make },
	{},
};

/* Signals, exits and the rows of a summary have keys of their own in JSON. */
static PyObject *own_key_make(void *object, void *name)
{
	struct event *self = object;
	const struct view *view = event_show(&self->event);
	int index = schema_find(view->schema, name);

	if (index != NO_FIELD && view->values & BIT(index))
		return field_new(self, view, index);
	for (uint64_t fields = view->values; fields;) {
		index = fields_take(&fields);

		const char *key = view->schema->fields[index].name;
		struct value value = printer_field(printer_of(self), view, index);

		if (shape_keeps_number(value.shape) && starts_with(name, key) &&
		    !strcmp((const char *)name + strlen(key), NAME_SUFFIX))
			return value_name_new(printer_of(self), &value);
	}
	if (view->schema->kind == EVENT_CALL_SUMMARY && !strcmp(name, "syscall"))
		return event_make(self, view);
	return PyErr_Format(PyExc_AttributeError, "this %s event has no attribute '%s'", view->name,
			    name);
}

static PyObject *event_getattr(PyObject *object, PyObject *name)
{
	enum event_kind kind = ((struct event *)object)->event.schema->kind;
	PyObject *found = PyObject_GenericGetAttr(object, name);

	if (found || !(kind_is_lifecycle(kind) || kind == EVENT_CALL_SUMMARY) ||
	    !PyErr_ExceptionMatches(PyExc_AttributeError))
		return found;
	PyErr_Clear();

	const char *text = PyUnicode_AsUTF8(name);

	return text ? guarded(own_key_make, object, (void *)text) : NULL;
}

static PyObject *event_json(PyObject *object, PyObject *unused)
{
	const char *json;
	struct sonde_error *error = sonde_event_json(&((struct event *)object)->event, &json);

	(void)unused;
	return error ? error_raise(error) : PyUnicode_FromString(json);
}

static PyObject *event_repr(PyObject *object)
{
	AUTO_REFERENCE PyObject *json = event_json(object, NULL);

	return json ? PyUnicode_FromFormat("<sonde.Event %U>", json) : NULL;
}

static PyMethodDef methods[] = {
	{ "json", event_json, METH_NOARGS,
	  "json($self, /)\n--\n\nThe event as `--format json` prints it." },
	{},
};

PyTypeObject event_type = {
	.ob_base = { PyObject_HEAD_INIT(NULL) 0 },
	.tp_name = "sonde.Event",
	.tp_doc = "One event, with the keys of the JSON output as attributes.",
	.tp_basicsize = offsetof(struct event, event),
	.tp_itemsize = 1,
	.tp_dealloc = event_free,
	.tp_repr = event_repr,
	.tp_getattro = event_getattr,
	.tp_flags = Py_TPFLAGS_DEFAULT,
	.tp_methods = methods,
	.tp_getset = attributes,
};
