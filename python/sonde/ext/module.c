/* The module sonde._sonde: its functions and exceptions. */
#include "module.h"

#include "base/file.h"
#include "base/private.h"

static PyObject *error_types[SONDE_ERROR_BUG + 1];

PyObject *error_raise(struct sonde_error *error)
{
	AUTO_REFERENCE PyObject *message = string_new(error->message, strlen(error->message));

	if (message)
		PyErr_SetObject(error_types[error->code] ?: error_types[SONDE_ERROR_OTHER],
				message);
	error_free(error);
	return NULL;
}

struct guarded_call {
	PyObject *(*body)(void *object, void *argument);
	void *object, *argument;
	PyObject *result;
};

static struct sonde_error *guarded_run(void *context)
{
	struct guarded_call *call = context;

	call->result = call->body(call->object, call->argument);
	return NULL;
}

PyObject *guarded(PyObject *(*body)(void *object, void *argument), void *object, void *argument)
{
	struct guarded_call call = { body, object, argument, NULL };

	return memory_guard(guarded_run, &call) ? PyErr_NoMemory() : call.result;
}

static PyObject *module_trace(PyObject *module, PyObject *probes, PyObject *keywords)
{
	(void)module;
	return events_open(HANDLE_TRACE, probes, keywords);
}

static PyObject *module_syscalls(PyObject *module, PyObject *arguments, PyObject *keywords)
{
	(void)module;
	if (!PyArg_UnpackTuple(arguments, "syscalls", 0, 0))
		return NULL;
	return events_open(HANDLE_SYSCALLS, NULL, keywords);
}

static PyObject *module_why(PyObject *module, PyObject *arguments, PyObject *keywords)
{
	(void)module;
	if (!PyArg_UnpackTuple(arguments, "why", 0, 0))
		return NULL;
	return events_open(HANDLE_WHY, NULL, keywords);
}

/* For the commands of whose events the package's Python code makes a result. */
static PyObject *module_start(PyObject *module, PyObject *arguments, PyObject *keywords)
{
	static const struct {
		const char *name;
		enum handle_kind kind;
	} commands[] = {
		{ "profile", HANDLE_PROFILE }, { "threads", HANDLE_THREADS },
		{ "tree", HANDLE_TREE },       { "script", HANDLE_SCRIPT },
		{ "tool", HANDLE_TOOL },
	};
	PyObject *target = NULL;
	const char *name;

	(void)module;
	if (!PyArg_ParseTuple(arguments, "s|U:_start", &name, &target))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i].name, name))
			return events_open(commands[i].kind, target, keywords);
	return error_raise(error_new(ERROR_USAGE, "there is no command '%s'", name));
}

static struct sonde_error *file_save(void *context)
{
	PyObject **arguments = context;
	const char *path = PyBytes_AS_STRING(arguments[0]);
	AUTO_CLOSE int fd = -1;

	TRY(private_file_create(path, &fd));
	return fd_write_all(fd, path, PyBytes_AS_STRING(arguments[1]),
			    PyBytes_GET_SIZE(arguments[1]));
}

/* Writes a file with the command's care, since the caller is root and the folder may be /tmp. */
static PyObject *module_save(PyObject *module, PyObject *arguments)
{
	AUTO_REFERENCE PyObject *path = NULL;
	PyObject *bytes;

	(void)module;
	if (!PyArg_ParseTuple(arguments, "O&S:_save", PyUnicode_FSConverter, &path, &bytes))
		return NULL;

	struct sonde_error *error = api_guard(file_save, (PyObject *[]){ path, bytes });

	return error ? error_raise(error) : Py_NewRef(Py_None);
}

static PyObject *module_read(PyObject *module, PyObject *arguments, PyObject *keywords)
{
	AUTO_REFERENCE PyObject *path = NULL;

	(void)module;
	if (!PyArg_ParseTuple(arguments, "O&:read", PyUnicode_FSConverter, &path))
		return NULL;

	/* columns() opens it again, perhaps after a chdir(). */
	AUTO_FREE char *real = realpath(PyBytes_AS_STRING(path), NULL);

	if (real)
		Py_SETREF(path, PyBytes_FromString(real));
	return path ? events_open(HANDLE_READ, path, keywords) : NULL;
}

#define FUNCTION(name, doc)                                                                        \
	{                                                                                          \
#name, (PyCFunction)(void (*)(void))module_##name, METH_VARARGS | METH_KEYWORDS,   \
			doc                                                                        \
	}

static PyMethodDef functions[] = {
	FUNCTION(trace, "trace(*probes, **options)\n--\n\n"
			"Attach probes as `sonde trace` does, and return their Events."),
	FUNCTION(syscalls, "syscalls(**options)\n--\n\n"
			   "Trace system calls as `sonde syscalls` does, and return their Events."),
	FUNCTION(why, "why(**options)\n--\n\n"
		      "Explain failed calls as `sonde why` does, and return their Events."),
	{ "_start", (PyCFunction)(void (*)(void))module_start, METH_VARARGS | METH_KEYWORDS, NULL },
	{ "_save", module_save, METH_VARARGS, NULL },
	FUNCTION(read,
		 "read(folder, /, **options)\n--\n\nOpen a recording, and return its Events."),
	{},
};

static PyModuleDef definition = {
	PyModuleDef_HEAD_INIT,
	.m_name = "sonde._sonde",
	.m_size = -1,
	.m_methods = functions,
};

/* Each is a sonde.Error, and also the built-in exception that a caller would think of. */
static bool errors_add(PyObject *module)
{
	const struct {
		enum sonde_code code;
		const char *name, *doc;
		PyObject *builtin;
	} rows[] = {
		{ SONDE_ERROR_OTHER, "sonde.Error", "Any failure of sonde.", PyExc_Exception },
		{ SONDE_ERROR_USAGE, "sonde.UsageError", "Options or calls that make no sense.",
		  PyExc_ValueError },
		{ SONDE_ERROR_PROBE, "sonde.ProbeError", "A fault in a probe or filter.",
		  PyExc_ValueError },
		{ SONDE_ERROR_NOT_FOUND, "sonde.NotFoundError",
		  "No such file, function, command or process.", PyExc_LookupError },
		{ SONDE_ERROR_PERMISSION, "sonde.PrivilegeError", "Tracing is not permitted.",
		  PyExc_PermissionError },
	};

	error_types[SONDE_ERROR_MEMORY] = PyExc_MemoryError;
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		AUTO_REFERENCE PyObject *bases =
			i ? PyTuple_Pack(2, error_types[SONDE_ERROR_OTHER], rows[i].builtin)
			  : PyTuple_Pack(1, rows[i].builtin);
		PyObject *type =
			bases ? PyErr_NewExceptionWithDoc(rows[i].name, rows[i].doc, bases, NULL)
			      : NULL;

		error_types[rows[i].code] = type;
		if (PyModule_AddObjectRef(module, strchr(rows[i].name, '.') + 1, type))
			return false;
	}
	return true;
}

PyMODINIT_FUNC PyInit__sonde(void)
{
	AUTO_REFERENCE PyObject *module = PyModule_Create(&definition);

	if (!module || !errors_add(module) || PyType_Ready(&store_type) ||
	    PyType_Ready(&cells_type) || PyModule_AddType(module, &event_type) ||
	    PyModule_AddType(module, &events_type) ||
	    PyModule_AddStringConstant(module, "__version__", sonde_version()))
		return NULL;
	return TAKE(module);
}
