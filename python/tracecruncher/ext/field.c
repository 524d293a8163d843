/* Turns a field of a record into a Python value. */
#include "ext/field.h"

#include "base/text.h"

#define NIL "(nil)"

struct bytes {
	const char *start;
	size_t size;
};

struct integer_type {
	const char *name;
	unsigned size;
	bool is_signed;
};

/*
 * A format file leaves out the size of an array's elements if the array is dynamic or a kprobe's,
 * and calls every argument of a system call an unsigned long. The type's name tells the truth.
 */
static const struct integer_type integer_types[] = {
	{ "u8", 1, false },
	{ "u16", 2, false },
	{ "u32", 4, false },
	{ "u64", 8, false },
	{ "s8", 1, true },
	{ "s16", 2, true },
	{ "s32", 4, true },
	{ "s64", 8, true },
	{ "unsigned char", 1, false },
	{ "unsigned short", 2, false },
	{ "unsigned int", 4, false },
	{ "unsigned", 4, false },
	{ "unsigned long", sizeof(long), false },
	{ "short", 2, true },
	{ "int", 4, true },
	{ "long", sizeof(long), true },
	{ "umode_t", 2, false },
	{ "uid_t", 4, false },
	{ "gid_t", 4, false },
	{ "qid_t", 4, false },
	{ "pid_t", 4, true },
	{ "clockid_t", 4, true },
	{ "timer_t", 4, true },
	{ "mqd_t", 4, true },
	{ "key_t", 4, true },
	{ "key_serial_t", 4, true },
	{ "rwf_t", 4, true },
	{ "off_t", sizeof(long), true },
	{ "loff_t", 8, true },
};

/* The type of a field or of its elements: "u8" for "__data_loc const __u8[]". */
static struct bytes type_base(const char *type)
{
	static const char *const prefixes[] = { "__data_loc ", "__rel_loc ", "const ", "__" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(type, prefixes[i]))
			type += strlen(prefixes[i]);
	return (struct bytes){ type, strcspn(type, "[") };
}

static bool bytes_equal(struct bytes bytes, const char *text)
{
	return !strncmp(bytes.start, text, bytes.size) && !text[bytes.size];
}

static bool has_type(const struct tep_format_field *field, const char *base)
{
	return bytes_equal(type_base(field->type), base);
}

static const struct integer_type *integer_type_of(const struct tep_format_field *field)
{
	struct bytes base = type_base(field->type);

	for (size_t i = 0; i < ARRAY_SIZE(integer_types); i++)
		if (bytes_equal(base, integer_types[i].name))
			return &integer_types[i];
	return NULL;
}

static bool is_integer_size(size_t size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* The record is this machine's, and both architectures put the low bytes first. */
static uint64_t integer_load(const char *at, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, at, size);
	return value;
}

static PyObject *integer_value(const char *at, size_t size, bool is_signed)
{
	uint64_t value = bits_extend(integer_load(at, size), size * 8, is_signed);

	return is_signed ? PyLong_FromLongLong((int64_t)value) : PyLong_FromUnsignedLongLong(value);
}

static PyObject *scalar_value(const struct tep_format_field *field, struct bytes bytes)
{
	const struct integer_type *type = NULL;

	if (!is_integer_size(bytes.size))
		return PyBytes_FromStringAndSize(bytes.start, (Py_ssize_t)bytes.size);
	if (field->event->system && !strcmp(field->event->system, "syscalls"))
		type = integer_type_of(field);
	if (type)
		return integer_value(bytes.start, MIN(type->size, bytes.size), type->is_signed);
	return integer_value(bytes.start, bytes.size,
			     field->flags & TEP_FIELD_IS_SIGNED &&
				     !(field->flags & TEP_FIELD_IS_POINTER));
}

static PyObject *array_value(const struct tep_format_field *field, struct bytes bytes)
{
	const struct integer_type *type = integer_type_of(field);
	size_t size = type ? type->size : field->elementsize;
	bool is_signed = type ? type->is_signed : field->flags & TEP_FIELD_IS_SIGNED;
	AUTO_REFERENCE PyObject *list = NULL;

	if (has_type(field, "char") || has_type(field, STRING_ARRAY_TYPE))
		return string_new(bytes.start, strnlen(bytes.start, bytes.size));
	if (!is_integer_size(size) || (!type && field->flags & TEP_FIELD_IS_DYNAMIC))
		return PyBytes_FromStringAndSize(bytes.start, (Py_ssize_t)bytes.size);

	list = PyList_New((Py_ssize_t)(bytes.size / size));
	for (Py_ssize_t i = 0; list && i < PyList_GET_SIZE(list); i++) {
		PyObject *item = integer_value(bytes.start + i * size, size, is_signed);

		if (!item)
			return NULL;
		PyList_SET_ITEM(list, i, item);
	}
	return TAKE(list);
}

static PyObject *error_outside(const struct tep_format_field *field)
{
	return PyErr_Format(tep_error, "Field '%s' of event '%s' lies outside the record",
			    field->name, field->event->name);
}

/* The four bytes at `offset` hold a length above a place. A fetch that faulted has no length. */
static PyObject *dynamic_value(const struct tep_format_field *field, struct bytes record,
			       size_t offset)
{
	uint32_t locator = integer_load(record.start + offset, sizeof(locator));
	size_t start = locator & 0xffff, size = locator >> 16;

	if (!size)
		return PyUnicode_FromString(NIL);
	if (field->flags & TEP_FIELD_IS_RELATIVE)
		start += offset + sizeof(locator);
	if (start + size > record.size)
		return error_outside(field);
	return array_value(field, (struct bytes){ record.start + start, size });
}

/* A kprobe's string[N] is N locators in a row. */
static PyObject *dynamic_values(const struct tep_format_field *field, struct bytes record)
{
	AUTO_REFERENCE PyObject *list = PyList_New(field->size / (Py_ssize_t)sizeof(uint32_t));

	for (Py_ssize_t i = 0; list && i < PyList_GET_SIZE(list); i++) {
		PyObject *item = dynamic_value(field, record, field->offset + i * sizeof(uint32_t));

		if (!item)
			return NULL;
		PyList_SET_ITEM(list, i, item);
	}
	return TAKE(list);
}

/* A flexible array, or the frames of a stack, which are as many as there were. */
static bool fills_the_record(const struct tep_format_field *field)
{
	return field->flags & TEP_FIELD_IS_ARRAY && !field->next &&
	       (!field->size || !strcmp(field->event->name, "kernel_stack"));
}

PyObject *field_value(const struct tep_format_field *field, const char *data, size_t size)
{
	struct bytes record = { data, size }, bytes;
	size_t offset = field->offset;

	if (offset > size)
		return error_outside(field);
	bytes = (struct bytes){ data + offset,
				fills_the_record(field) ? size - offset : (size_t)field->size };
	if (bytes.size > size - offset)
		return error_outside(field);
	if (!bytes.size)
		return PyUnicode_FromString(NIL);

	if (field->flags & TEP_FIELD_IS_DYNAMIC) {
		if (bytes.size < sizeof(uint32_t))
			return error_outside(field);
		return has_type(field, STRING_ARRAY_TYPE) ? dynamic_values(field, record)
							  : dynamic_value(field, record, offset);
	}
	return field->flags & TEP_FIELD_IS_ARRAY ? array_value(field, bytes)
						 : scalar_value(field, bytes);
}
