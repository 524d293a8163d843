/* What both extension modules need of Python's objects. It comes before any other header. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "base/cleanup.h"

static inline void reference_drop(PyObject **object)
{
	Py_XDECREF(*object);
}

#define AUTO_REFERENCE CLEANUP(reference_drop)

/* Bytes that are not UTF-8 become surrogates, as in os.fsdecode(). */
static inline PyObject *string_new(const void *bytes, size_t size)
{
	return PyUnicode_DecodeUTF8(bytes, (Py_ssize_t)size, "surrogateescape");
}
