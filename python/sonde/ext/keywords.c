/* Turns keyword arguments into struct sonde_options, by the library's table of them. */
#include "module.h"

#include "base/clock.h"
#include "base/suggest.h"

static bool type_refuse(const char *name, const char *expected, PyObject *object)
{
	PyErr_Format(PyExc_TypeError, "%s must be %s, not %s", name, expected,
		     Py_TYPE(object)->tp_name);
	return false;
}

static bool is_string(PyObject *object)
{
	return PyUnicode_Check(object) || PyBytes_Check(object) ||
	       PyObject_HasAttrString(object, "__fspath__");
}

static bool string_parse(PyObject *object, const char *name, struct arena *arena,
			 const char **string)
{
	AUTO_REFERENCE PyObject *bytes = NULL;

	if (!is_string(object))
		return type_refuse(name, "a string", object);
	if (!PyUnicode_FSConverter(object, &bytes))
		return false;
	*string = arena_strdup(arena, PyBytes_AS_STRING(bytes));
	return true;
}

/* A tuple of the items, or of the one thing that stands for a list of itself. */
static PyObject *items_of(PyObject *object)
{
	return is_string(object) || !Py_TYPE(object)->tp_iter ? PyTuple_Pack(1, object)
							      : PySequence_Tuple(object);
}

bool strings_parse(PyObject *object, const char *name, struct arena *arena,
		   const char *const **strings)
{
	AUTO_REFERENCE PyObject *items = items_of(object);

	if (!items)
		return false;

	const char **list = arena_array(arena, const char *, PyTuple_GET_SIZE(items) + 1);

	for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items); i++)
		if (!string_parse(PyTuple_GET_ITEM(items, i), name, arena, &list[i]))
			return false;
	*strings = list;
	return true;
}

static bool number_parse(PyObject *object, const char *name, long long least, long long most,
			 uint64_t *number)
{
	int overflow;

	if (PyBool_Check(object) || !PyIndex_Check(object))
		return type_refuse(name, "an integer", object);

	long long value = PyLong_AsLongLongAndOverflow(object, &overflow);

	if (PyErr_Occurred())
		return false;
	if (overflow || value < least || value > most)
		return error_raise(
			error_new(ERROR_USAGE, "%s must be from %lld to %lld", name, least, most));
	*number = value;
	return true;
}

static bool time_parse(PyObject *object, const char *name, uint64_t unit, uint64_t *nanoseconds)
{
	if (!PyNumber_Check(object))
		return type_refuse(name, "a number", object);

	double value = PyFloat_AsDouble(object) * (double)unit;

	if (PyErr_Occurred())
		return false;
	if (!(value >= 0 && value < (double)INT64_MAX))
		return error_raise(error_new(ERROR_USAGE, "%s is out of range", name));
	*nanoseconds = (uint64_t)llround(value);
	return true;
}

static bool ids_parse(PyObject *object, const char *name, struct arena *arena, const int **ids)
{
	AUTO_REFERENCE PyObject *items = items_of(object);
	uint64_t id;

	if (!items)
		return false;

	int *list = arena_array(arena, int, PyTuple_GET_SIZE(items) + 1);

	for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items); i++) {
		if (!number_parse(PyTuple_GET_ITEM(items, i), name, 1, INT32_MAX, &id))
			return false;
		list[i] = (int)id;
	}
	*ids = list;
	return true;
}

static bool option_parse(const struct option_spec *spec, PyObject *object, struct arena *arena,
			 struct sonde_options *options)
{
	void *member = (char *)options + spec->offset;
	uint64_t uid;
	int truth;

	switch (spec->type) {
	case OPTION_FLAG:
		truth = PyObject_IsTrue(object);
		options->flags |= truth > 0 ? spec->limit : 0;
		return truth >= 0;
	case OPTION_STRING:
		return string_parse(object, spec->name, arena, member);
	case OPTION_STRINGS:
		return strings_parse(object, spec->name, arena, member);
	case OPTION_IDS:
		return ids_parse(object, spec->name, arena, member);
	case OPTION_UID:
		if (!number_parse(object, spec->name, 0, UINT32_MAX, &uid))
			return false;
		options->uid = arena_copy(arena, &(uint32_t){ uid }, sizeof(uint32_t));
		return true;
	case OPTION_NUMBER:
		break;
	}
	/* Times have the units that a bare number has on the command line. */
	if (member == &options->duration_ns || member == &options->min_time_ns)
		return time_parse(object, spec->name, NS_PER_MS, member);
	if (member == &options->interval_ns || member == &options->begin_ns)
		return time_parse(object, spec->name, NS_PER_S, member);
	if (member == &options->end_ns || member == &options->for_ns) {
		bool parsed = time_parse(object, spec->name, NS_PER_S, member);

		/* The library takes 0 for no end. */
		*(uint64_t *)member = MAX(*(uint64_t *)member, (uint64_t)1);
		return parsed;
	}
	return number_parse(object, spec->name, 1, (long long)MIN(spec->limit, INT64_MAX), member);
}

/* For system calls this also asks for the stack, as it does on the command line. */
static bool call_graph_parse(PyObject *object, enum handle_kind kind, struct arena *arena,
			     struct sonde_options *options)
{
	const char *mode = "";

	if (!string_parse(object, "call_graph", arena, &mode))
		return false;
	if (strcmp(mode, "fp") != 0 && strcmp(mode, "dwarf") != 0)
		return error_raise(error_new(ERROR_USAGE, "call_graph must be 'dwarf' or 'fp'"));
	options->flags |= strcmp(mode, "fp") ? 0 : SONDE_FRAME_POINTERS;
	options->flags |= kind & (HANDLE_SYSCALLS | HANDLE_READ) ? SONDE_USER_STACK : 0;
	return true;
}

static bool pages_parse(PyObject *object, struct sonde_options *options)
{
	uint64_t pages = 0;

	if (!number_parse(object, "buffer_pages", 1, INT32_MAX, &pages))
		return false;
	options->buffer_size = pages * getpagesize();
	return true;
}

static bool keyword_parse(const char *name, PyObject *object, enum handle_kind kind,
			  struct arena *arena, struct sonde_options *options)
{
	struct suggestion suggestion = { .typed = name };
	const struct option_spec *spec = option_specs;

	/* The first two are bcc's names, which `sonde trace` has. */
	if (!strcmp(name, "buffer_pages"))
		return object == Py_None || pages_parse(object, options);
	if (!strcmp(name, "cgroup_path"))
		return object == Py_None || string_parse(object, name, arena, &options->cgroup);
	if (!strcmp(name, "call_graph"))
		return object == Py_None || call_graph_parse(object, kind, arena, options);
	for (; spec->name && strcmp(spec->name, name) != 0; spec++)
		suggestion_offer(&suggestion, spec->name);
	if (!spec->name)
		return PyErr_Format(PyExc_TypeError, "unexpected keyword argument '%s'%s", name,
				    suggestion_text(&suggestion));
	return object == Py_None || option_parse(spec, object, arena, options);
}

bool keywords_parse(PyObject *keywords, enum handle_kind kind, struct arena *arena,
		    struct sonde_options *options)
{
	PyObject *key, *object;

	for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &key, &object);) {
		const char *name = PyUnicode_AsUTF8(key);

		if (!name || !keyword_parse(name, object, kind, arena, options))
			return false;
	}
	return true;
}
