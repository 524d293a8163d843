/* Makes Python objects of values, and keeps the strings that many events share. */
#include "module.h"

#include "event/histogram.h"
#include "output/json_value.h"
#include "output/put.h"
#include "output/refine.h"
#include "output/sockaddr.h"

static PyObject *name_new(const char *name)
{
	PyObject *string = string_new(name, strlen(name));

	if (string)
		PyUnicode_InternInPlace(&string);
	return string;
}

struct store *store_new(struct keeper *keeper)
{
	struct store *store = (struct store *)PyType_GenericAlloc(&store_type, 0);

	if (store)
		store->keeper = keeper;
	return store;
}

static void labels_free(struct labels *labels)
{
	for (uint32_t i = 0; i < labels->count; i++)
		Py_XDECREF(labels->keys[i]);
	Py_XDECREF(labels->name);
	free(labels);
}

const struct labels *store_labels(struct store *store, const struct schema *schema)
{
	struct labels *labels = map_get(&store->labels, (uintptr_t)schema);

	if (labels)
		return labels;
	labels = memory_alloc(sizeof(*labels) + schema->field_count * sizeof(PyObject *));
	labels->count = schema->field_count;
	labels->name = name_new(schema_event_name(schema));
	for (uint32_t i = 0; i < schema->field_count && !PyErr_Occurred(); i++) {
		const struct field *field = &schema->fields[i];

		if (field->role == ROLE_PATH && field->about < schema->field_count)
			field = &schema->fields[field->about];
		labels->keys[i] = name_new(field->name);
	}
	if (PyErr_Occurred()) {
		labels_free(labels);
		return NULL;
	}
	map_put(&store->labels, (uintptr_t)schema, labels);
	return labels;
}

PyObject *store_comm(struct store *store, const struct record *record)
{
	if (!store->comm || memcmp(store->comm_bytes, record->comm, COMM_SIZE) != 0) {
		memcpy(store->comm_bytes, record->comm, COMM_SIZE);
		Py_XSETREF(store->comm, string_new(record->comm, strlen(record->comm)));
	}
	return Py_XNewRef(store->comm);
}

static void store_free(PyObject *object)
{
	struct store *store = (struct store *)object;

	map_for_each(entry, &store->labels)
		labels_free(entry->value);
	map_free(&store->labels);
	Py_XDECREF(store->comm);
	keeper_free(store->keeper);
	PyObject_Free(store);
}

PyTypeObject store_type = {
	.ob_base = { PyObject_HEAD_INIT(NULL) 0 },
	.tp_name = "sonde._Store",
	.tp_basicsize = sizeof(struct store),
	.tp_dealloc = store_free,
	.tp_flags = Py_TPFLAGS_DEFAULT,
};

/* Consumes the item, which is NULL after a failure. */
static bool list_add(PyObject *list, PyObject *item)
{
	AUTO_REFERENCE PyObject *owned = item;

	return owned && !PyList_Append(list, owned);
}

static bool dict_add(PyObject *dict, const char *key, PyObject *item)
{
	AUTO_REFERENCE PyObject *owned = item;
	AUTO_REFERENCE PyObject *name = owned ? string_new(key, strlen(key)) : NULL;

	return name && !PyDict_SetItem(dict, name, owned);
}

static PyObject *hex_new(struct printer *printer, uint64_t number)
{
	printer->scratch.size = 0;
	put_hex(&printer->scratch, number);
	return string_new(printer->scratch.bytes, printer->scratch.size);
}

static PyObject *frame_new(struct printer *printer, const struct frame *frame, uint64_t address)
{
	AUTO_REFERENCE PyObject *dict = PyDict_New();

	if (!dict || !dict_add(dict, "addr", hex_new(printer, address)) ||
	    (frame->symbol && !dict_add(dict, "symbol", name_new(frame->symbol))) ||
	    ((frame->symbol || frame->offset) &&
	     !dict_add(dict, "offset", PyLong_FromUnsignedLongLong(frame->offset))) ||
	    (frame->module && !dict_add(dict, "module", name_new(frame->module))) ||
	    (frame->file && !dict_add(dict, "file", name_new(frame->file))) ||
	    (frame->line && !dict_add(dict, "line", PyLong_FromUnsignedLong(frame->line))) ||
	    (frame->is_inlined && !dict_add(dict, "inlined", PyBool_FromLong(true))))
		return NULL;
	return TAKE(dict);
}

static PyObject *stack_new(struct printer *printer, const struct value *stack)
{
	AUTO_REFERENCE PyObject *list = PyList_New(0);
	struct frames frames = printer_frames(printer, *stack);
	struct frame frame;

	while (list && frames_next(&frames, &frame))
		if (!list_add(list, frame_new(printer, &frame, frames.address)))
			return NULL;
	return TAKE(list);
}

PyObject *value_name_new(struct printer *printer, const struct value *value)
{
	struct value named;

	if (!value_find_name(value, &named))
		Py_RETURN_NONE;
	printer->scratch.size = 0;
	show_value(printer, &printer->scratch, &named);
	return string_new(printer->scratch.bytes, printer->scratch.size);
}

bool name_add(struct printer *printer, PyObject *dict, const char *key, const struct value *value)
{
	if (!shape_keeps_number(value->shape))
		return true;

	AUTO_REFERENCE PyObject *name = value_name_new(printer, value);
	AUTO_FREE char *own_key = memory_printf("%s" NAME_SUFFIX, key);

	return name && (name == Py_None || dict_add(dict, own_key, TAKE(name)));
}

static PyObject *parts_new(struct printer *printer, const struct value *value, enum form form)
{
	AUTO_REFERENCE PyObject *whole = form == FORM_OBJECT ? PyDict_New() : PyList_New(0);
	struct parts parts = { .whole = *value };
	char position[sizeof("4294967295")];
	struct value part;
	const char *name;

	while (whole && parts_next(&parts, &part, &name)) {
		if (part.state == VALUE_ABSENT)
			continue;
		if (form == FORM_OBJECT && !(name && *name)) {
			snprintf(position, sizeof(position), "%u", parts.index - 1);
			name = position;
		}

		PyObject *item = value_new(printer, &part);

		if (!(form == FORM_OBJECT ? dict_add(whole, name, item) : list_add(whole, item)))
			return NULL;
		if (form == FORM_OBJECT && !name_add(printer, whole, name, &part))
			return NULL;
	}
	return TAKE(whole);
}

static PyObject *bound_new(__int128 bound)
{
	return bound < 0 ? PyLong_FromLongLong((int64_t)bound)
			 : PyLong_FromUnsignedLongLong((uint64_t)bound);
}

static PyObject *histogram_new(const struct value *value)
{
	AUTO_REFERENCE PyObject *list = PyList_New(0);

	for (uint32_t i = 0; list && i < histogram_size(value); i++) {
		struct bucket bucket = histogram_bucket(value, i);

		if (bucket.count &&
		    !list_add(list, Py_BuildValue("{sNsNsK}", "min", bound_new(bucket.min), "max",
						  bound_new(bucket.max), "count", bucket.count)))
			return NULL;
	}
	return TAKE(list);
}

static PyObject *refined_new(struct printer *printer, const struct value *value)
{
	AUTO_ARENA struct arena arena = {};
	struct value refined = value_refine(*value, &arena);

	return value_new(printer, &refined);
}

PyObject *value_new(struct printer *printer, const struct value *value)
{
	enum form form = value_form(value);
	struct sockaddr_parts parts;
	struct value group;

	switch (form) {
	case FORM_NULL:
		Py_RETURN_NONE;
	case FORM_INTEGER:
		return value->shape->is_signed ? PyLong_FromLongLong((int64_t)value->bits)
					       : PyLong_FromUnsignedLongLong(value->bits);
	case FORM_WIDE:
		printer->scratch.size = 0;
		put_wide(&printer->scratch, value_integer(*value));
		return PyLong_FromString(buffer_string(&printer->scratch), NULL, 10);
	case FORM_BOOL:
		return PyBool_FromLong(value->bits != 0);
	case FORM_FLOAT:
		return PyFloat_FromDouble(value_double(*value));
	case FORM_HEX:
		return hex_new(printer, value->bits & shape_mask(value->shape));
	case FORM_STRING:
		return string_new(value->data, value->size);
	case FORM_TEXT:
		printer->scratch.size = 0;
		show_value(printer, &printer->scratch, value);
		return string_new(printer->scratch.bytes, printer->scratch.size);
	case FORM_REFINED:
		return refined_new(printer, value);
	case FORM_BARE:
		group = value_bare(*value);
		return value_new(printer, &group);
	case FORM_SOCKADDR:
		group = sockaddr_decode(*value, &parts);
		return parts_new(printer, &group, FORM_OBJECT);
	case FORM_STACK:
		return stack_new(printer, value);
	case FORM_HISTOGRAM:
		return histogram_new(value);
	default:
		return parts_new(printer, value, form);
	}
}
