/* What every part of tracecruncher.ftracepy shares: errors, arguments and the ledger. */
#pragma once

#include "objects.h"

#include "base/error.h"
#include "base/vector.h"
#include "linux/tracefs_ledger.h"

#define KPROBE_SYSTEM "tcrunch"

extern PyObject *tfs_error, *tep_error, *tc_error;

/* The dynamic events and instances of this process. The GIL guards it. */
extern struct ledger owned;

extern PyMethodDef event_functions[], instance_functions[], kprobe_functions[], dynamic_functions[],
	program_functions[], setting_functions[], tracing_functions[];

/* Runs `body` under memory_guard(), and turns exhaustion into MemoryError. */
PyObject *call_guarded(PyObject *(*body)(PyObject *args, PyObject *kwargs), PyObject *args,
		       PyObject *kwargs);

/* Starts the definition of a function of the module. Its body sees `args` and `kwargs`. */
#define FUNCTION(name)                                                                             \
	static PyObject *name##_body(PyObject *args, PyObject *kwargs);                            \
	static PyObject *py_##name(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs)  \
	{                                                                                          \
		return call_guarded(name##_body, args, kwargs);                                    \
	}                                                                                          \
	static PyObject *name##_body(PyObject *args, PyObject *kwargs)

/* The row of py_NAME in a table of methods. help() and inspect read the parameters. */
#define METHOD(name, parameters, text)                                                             \
	{                                                                                          \
#name, (PyCFunction)(void (*)(void))py_##name, METH_VARARGS | METH_KEYWORDS,       \
			#name "(" parameters ")\n--\n\n" text                                      \
	}

#define KEYWORDS(...) ((char *[]){ __VA_ARGS__, NULL })
#define PARSE(format, ...) PyArg_ParseTupleAndKeywords(args, kwargs, format, __VA_ARGS__)
#define PARSE_NOTHING() PARSE("", (char *[]){ NULL })

/*
 * Returns None if there is no error. Otherwise consumes it, and raises tfs_error with the message
 * "WHAT: CAUSE". Scripts match the first words of WHAT, so those are part of the interface.
 */
PyObject *none_or_raise(struct sonde_error *error, const char *what, ...) PRINTF(2);

/* Raises `type`, with the exception that is pending, if any, as its cause. Returns NULL. */
PyObject *raise_from_pending(PyObject *type, const char *format, ...) PRINTF(2);

/* Appends a string to a list. Both must be there; false means that an exception is pending. */
bool list_add_text(PyObject *list, const char *text);

/* A string with its control characters escaped, for bytes that a traced program chose. */
PyObject *text_escaped(const char *bytes, size_t size);

/* A list or tuple of strings as an array that ends in NULL. NULL for anything else. */
const char **strings_from(PyObject *sequence, struct arena *arena);

static inline bool is_sequence(PyObject *object)
{
	return PyList_Check(object) || PyTuple_Check(object);
}

static inline bool name_is_all(const char *name)
{
	return name && !strcasecmp(name, "all");
}

/* Whether an optional name picks something out, and does not stand for everything. */
static inline bool name_is_given(const char *name)
{
	return name && name[0] && !name_is_all(name);
}

/* Refuses a name that is not one entry of a directory. `argument` is for the message. */
struct sonde_error *name_check(const char *argument, const char *name);
