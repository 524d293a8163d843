/* The compiled part of ftracepy: its set-up, its errors, and what happens at exit and fork. */
#include "ext/module.h"

#include <pthread.h>

#include "base/buffer.h"
#include "ext/run.h"
#include "ext/tep.h"

PyObject *tfs_error, *tep_error, *tc_error;
struct ledger owned;

struct call {
	PyObject *(*body)(PyObject *args, PyObject *kwargs);
	PyObject *args, *kwargs, *result;
};

static struct sonde_error *call_make(void *context)
{
	struct call *call = context;

	call->result = call->body(call->args, call->kwargs);
	return NULL;
}

PyObject *call_guarded(PyObject *(*body)(PyObject *args, PyObject *kwargs), PyObject *args,
		       PyObject *kwargs)
{
	struct call call = { body, args, kwargs, NULL };
	AUTO_ERROR struct sonde_error *error = memory_guard(call_make, &call);

	return error ? PyErr_NoMemory() : call.result;
}

PyObject *none_or_raise(struct sonde_error *error, const char *what, ...)
{
	AUTO_FREE char *text = NULL;
	va_list arguments;

	if (!error)
		Py_RETURN_NONE;
	va_start(arguments, what);
	text = memory_vprintf(what, arguments);
	va_end(arguments);
	PyErr_Format(tfs_error, "%s: %s", text, error->message);
	error_free(error);
	return NULL;
}

static PyObject *exception_take(void)
{
	PyObject *type, *value, *traceback;

	PyErr_Fetch(&type, &value, &traceback);
	PyErr_NormalizeException(&type, &value, &traceback);
	if (traceback)
		PyException_SetTraceback(value, traceback);
	Py_XDECREF(type);
	Py_XDECREF(traceback);
	return value;
}

PyObject *raise_from_pending(PyObject *type, const char *format, ...)
{
	AUTO_REFERENCE PyObject *raised = NULL;
	PyObject *cause;
	va_list arguments;

	if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
		return NULL; /* Ctrl-C stays what it is */
	cause = exception_take();
	va_start(arguments, format);
	PyErr_FormatV(type, format, arguments);
	va_end(arguments);
	raised = exception_take();
	PyException_SetCause(raised, cause);
	PyErr_SetObject(type, raised);
	return NULL;
}

bool list_add_text(PyObject *list, const char *text)
{
	AUTO_REFERENCE PyObject *item = string_new(text, strlen(text));

	return item && !PyList_Append(list, item);
}

PyObject *text_escaped(const char *bytes, size_t size)
{
	AUTO_REFERENCE PyObject *decoded = string_new(bytes, size);
	AUTO_BUFFER struct buffer text = {};

	if (!decoded)
		return NULL;
	for (Py_ssize_t i = 0; i < PyUnicode_GET_LENGTH(decoded); i++) {
		Py_UCS4 point = PyUnicode_READ_CHAR(decoded, i);
		bool is_raw_byte = Py_UNICODE_IS_SURROGATE(point);
		size_t length =
			is_raw_byte ? 1 : 1 + (point > 0x7f) + (point > 0x7ff) + (point > 0xffff);
		bool is_control = point < ' ' ? point != '\n' && point != '\t'
					      : point >= 0x7f && point < 0xa0;

		if (is_raw_byte || is_control)
			buffer_printf(&text, "\\x%02x", point & 0xff);
		else
			buffer_add(&text, bytes, length);
		bytes += length;
	}
	return PyUnicode_FromString(buffer_string(&text));
}

const char **strings_from(PyObject *sequence, struct arena *arena)
{
	AUTO_REFERENCE PyObject *items = is_sequence(sequence) ? PySequence_Tuple(sequence) : NULL;
	const char **strings;

	if (!items)
		return NULL;
	strings = arena_array(arena, const char *, PyTuple_GET_SIZE(items) + 1);
	for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items); i++) {
		AUTO_REFERENCE PyObject *bytes = NULL;

		if (!PyUnicode_FSConverter(PyTuple_GET_ITEM(items, i), (void *)&bytes))
			return NULL;
		strings[i] = arena_strdup(arena, PyBytes_AS_STRING(bytes));
	}
	return strings;
}

struct sonde_error *name_check(const char *argument, const char *name)
{
	bool bad = !name[0] || !strcmp(name, ".") || !strcmp(name, "..");

	for (const char *at = name; *at; at++)
		bad |= *at == '/' || (unsigned char)*at < ' ';
	if (bad)
		return error_new(ERROR_USAGE,
				 "'%s' must not be empty, '.' or '..', nor hold a slash or a "
				 "control character",
				 argument);
	return NULL;
}

static struct sonde_error *owned_remove(void *Py_UNUSED(context))
{
	struct sonde_error *error;

	runs_close_all();
	error = ledger_remove_all(&owned, LEDGER_INSTANCE);
	return error_first(error, ledger_remove_all(&owned, LEDGER_EVENT));
}

/* Runs after the interpreter has gone, so that a script's own exit handlers can still trace. */
static void process_exits(void)
{
	AUTO_ERROR struct sonde_error *error = memory_guard(owned_remove, NULL);

	if (error)
		fprintf(stderr, "tracecruncher: %s; try `sonde doctor --clean` later\n",
			error->message);
}

/* The child owns nothing, and must not keep the ledger's lock alive after its parent. */
static void process_forked(void)
{
	runs_abandon_all();
	ledger_abandon(&owned);
}

static bool errors_add(PyObject *module)
{
	static const struct {
		PyObject **type;
		const char *name, *text;
	} errors[] = {
		{ &tfs_error, "tracecruncher.ftracepy.tfs_error", "A request to tracefs failed." },
		{ &tep_error, "tracecruncher.ftracepy.tep_error",
		  "An event or a field was not found or could not be read." },
		{ &tc_error, "tracecruncher.ftracepy.tc_error", "The module was misused." },
	};

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		PyObject *type =
			PyErr_NewExceptionWithDoc(errors[i].name, errors[i].text, NULL, NULL);

		*errors[i].type = type;
		if (!type || PyModule_AddType(module, (PyTypeObject *)type))
			return false;
	}
	return true;
}

PyMODINIT_FUNC PyInit__tracefs(void)
{
	static PyModuleDef definition = {
		PyModuleDef_HEAD_INIT,
		.m_name = "tracecruncher._tracefs",
		.m_doc = "Instances, events, kprobes and their records, through tracefs.",
		.m_size = -1,
	};
	PyMethodDef *const tables[] = {
		dynamic_functions, event_functions,   instance_functions, kprobe_functions,
		program_functions, setting_functions, tracing_functions,
	};
	AUTO_REFERENCE PyObject *module = PyModule_Create(&definition);

	if (!module || !errors_add(module) || !tep_types_add(module))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		if (PyModule_AddFunctions(module, tables[i]))
			return NULL;
	if (Py_AtExit(process_exits) || pthread_atfork(NULL, NULL, process_forked))
		return PyErr_Format(PyExc_ImportError, "cannot arrange to clean up at exit");
	return TAKE(module);
}
