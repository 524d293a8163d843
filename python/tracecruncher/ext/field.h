/* Turns a field of a record into a Python value. */
#pragma once

#include "ext/formats.h"

/* Raises tep_error, and reads nothing, if the field does not lie within the record's bytes. */
PyObject *field_value(const struct tep_format_field *field, const char *data, size_t size);
