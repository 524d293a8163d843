/* Collects events into columns, which become NumPy arrays. NumPy is needed only at run time. */
#include "module.h"

#include "base/suggest.h"
#include "linux/constants.h"
#include "output/json_value.h"
#include "recording/reader.h"
#include "sources/syscalls/table/lookup.h"

enum cell {
	CELL_SIGNED,
	CELL_UNSIGNED,
	CELL_FLOAT,
	CELL_TIME,
	CELL_OBJECT,
};

static const char *const dtypes[] = { "int64", "uint64", "float64", "datetime64[ns]" };

struct column {
	const char *name;
	enum cell cell;
	struct buffer cells;   /* 8 bytes each; an object's is a reference, or NULL for None */
	struct buffer missing; /* a byte for each row up to the last that has no value */

	/* What the last object was made from. Runs of one value are common, and share it. */
	PyObject *last;
	const struct shape *last_shape;
	uint64_t last_bits;
	struct buffer last_data;
};

enum {
	COLUMN_TIME,
	COLUMN_CPU,
	COLUMN_PID,
	COLUMN_TID,
	COLUMN_COMM,
	COLUMN_FIXED
};

/* Where the fields of one schema go. */
struct route {
	const struct schema *schema;
	bool wanted;
	uint64_t fields;  /* those that have a column */
	uint64_t scalars; /* those of them that are integers */
	struct column *error;
	struct column *columns[];
};

struct collection {
	struct events *events;
	const char *name;
	struct arena arena;
	VECTOR(struct column *) columns;
	struct map routes; /* by schema */
	const struct route *last;
	size_t rows;
	char comm[COMM_SIZE]; /* of the last row */
};

static size_t column_rows(const struct column *column)
{
	return column->cells.size / sizeof(uint64_t);
}

/* Rows that were given no value so far are marked as missing. */
static void column_pad(struct column *column, size_t rows)
{
	size_t had = column_rows(column);

	if (had == rows)
		return;
	buffer_fill(&column->cells, 0, (rows - had) * sizeof(uint64_t));
	buffer_fill(&column->missing, false, had - column->missing.size);
	buffer_fill(&column->missing, true, rows - had);
}

static inline void cell_add(struct column *column, size_t row, uint64_t bits)
{
	if (unlikely(column_rows(column) != row))
		column_pad(column, row);
	buffer_add(&column->cells, &bits, sizeof(bits));
}

static inline void cell_repeat(struct column *column, size_t row)
{
	cell_add(column, row, (uintptr_t)column->last);
	Py_INCREF(column->last);
}

static PyObject **column_objects(const struct column *column)
{
	return (PyObject **)column->cells.bytes;
}

/* For a field that has several types, as the argument of ioctl has. */
static bool column_generalise(struct column *column)
{
	for (size_t i = 0; column->cell != CELL_OBJECT && i < column_rows(column); i++) {
		union {
			uint64_t bits;
			double number;
		} cell;
		PyObject *object = NULL;

		memcpy(&cell, &column_objects(column)[i], sizeof(cell));
		if (!PyErr_Occurred() && (i >= column->missing.size || !column->missing.bytes[i]))
			object = column->cell == CELL_FLOAT ? PyFloat_FromDouble(cell.number)
				 : column->cell == CELL_SIGNED
					 ? PyLong_FromLongLong((int64_t)cell.bits)
					 : PyLong_FromUnsignedLongLong(cell.bits);
		column_objects(column)[i] = object;
	}
	column->cell = CELL_OBJECT;
	return !PyErr_Occurred();
}

static struct column *column_find(struct collection *collection, const char *name, enum cell cell)
{
	vector_for_each(column, &collection->columns)
		if (!strcmp((*column)->name, name))
			return (*column)->cell == cell || column_generalise(*column) ? *column
										     : NULL;

	struct column *column = arena_new(&collection->arena, struct column);

	*column = (struct column){ .name = name, .cell = cell };
	vector_push(&collection->columns, column);
	return column;
}

static enum cell cell_of(const struct field *field)
{
	const struct shape *shape = field->shape;

	if (field->role == ROLE_RESULT || field->role == ROLE_DURATION)
		return CELL_SIGNED;
	if (shape->kind == SHAPE_FLOAT)
		return CELL_FLOAT;
	if (shape->kind != SHAPE_INT)
		return CELL_OBJECT;
	switch (shape->show) {
	case SHOW_ENUM:
	case SHOW_FLAGS:
	case SHOW_BOOL:
	case SHOW_WAIT_STATUS:
	case SHOW_ID:
	case SHOW_KERNEL_SYMBOL:
	case SHOW_USER_SYMBOL:
		return CELL_OBJECT;
	default:
		return shape->is_signed || shape->size < 8 ? CELL_SIGNED : CELL_UNSIGNED;
	}
}

/* A field such as kill's `pid` gives way to the event's own key of that name. */
static const char *column_name(struct collection *collection, const struct schema *schema,
			       const struct field *field)
{
	static const char *const taken[] = { "time", "cpu",   "pid",	     "tid", "comm",
					     "ret",  "error", "duration_ns", "cut" };

	if (field->role == ROLE_RESULT)
		return "ret";
	if (field->role == ROLE_DURATION)
		return "duration_ns";
	if (field->role == ROLE_AGGREGATE)
		return "value";
	if (field->role == ROLE_WHY)
		return arena_printf(&collection->arena, "why.%s", field->name);
	if (field->role == ROLE_CONTEXT)
		return arena_printf(&collection->arena, "context.%s", field->name);
	if (field->role == ROLE_PATH)
		return arena_printf(&collection->arena, "paths.%s",
				    schema->fields[field->about].name);
	if (schema->kind == EVENT_AGGREGATE &&
	    (!strcmp(field->name, "aggregate") || !strcmp(field->name, "value")))
		return arena_printf(&collection->arena, "fields.%s", field->name);
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		if (!strcmp(field->name, taken[i]))
			return arena_printf(&collection->arena, "fields.%s", field->name);
	return field->name;
}

static const struct route *route_new(struct collection *collection, const struct view *view)
{
	const struct schema *schema = view->schema;
	struct route *route = arena_alloc(
		&collection->arena, sizeof(*route) + schema->field_count * sizeof(struct column *));

	route->schema = schema;
	route->wanted = !strcmp(view->name, collection->name);
	for (uint32_t i = 0; route->wanted && i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];

		if (field->role == ROLE_HIDDEN || !(view->distinct & BIT(i)) ||
		    (field->role == ROLE_PATH && !(view->paths & BIT(i))))
			continue;
		route->columns[i] = column_find(collection, column_name(collection, schema, field),
						cell_of(field));
		if (!route->columns[i])
			return NULL;
		route->fields |= BIT(i);
		route->scalars |= field->shape->kind == SHAPE_INT ? BIT(i) : 0;
		if (field->role == ROLE_RESULT)
			route->error = column_find(collection, "error", CELL_OBJECT);
	}
	map_put(&collection->routes, (uintptr_t)schema, route);
	return route;
}

static inline bool object_add(struct column *column, size_t row, struct printer *printer,
			      const struct value *value)
{
	enum show show = value->shape->show;
	bool repeats = column->last && column->last_shape == value->shape &&
		       column->last_bits == value->bits && column->last_data.size == value->size &&
		       (!value->size || !memcmp(column->last_data.bytes, value->data, value->size));

	if (!repeats) {
		PyObject *object = value_new(printer, value);

		if (!object)
			return false;
		Py_XSETREF(column->last, object);
		/*
		 * Lists and dicts can be changed, and an address has another name in another
		 * process.
		 */
		column->last_shape =
			PyList_Check(object) || PyDict_Check(object) || show == SHOW_USER_SYMBOL
				? NULL
				: value->shape;
		column->last_bits = value->bits;
		column->last_data.size = 0;
		buffer_add(&column->last_data, value->data, value->size);
	}
	cell_repeat(column, row);
	return true;
}

static bool string_add(struct column *column, size_t row, struct printer *printer, const char *text)
{
	return object_add(column, row, printer,
			  &(struct value){ &shape_string, .data = (const uint8_t *)text,
					   .size = strlen(text) });
}

static bool field_add(struct column *column, size_t row, struct printer *printer,
		      const struct value *value)
{
	uint64_t bits = value->bits;

	if (!value_has_data(*value) || column_rows(column) > row)
		return true;
	if (column->cell == CELL_OBJECT)
		return object_add(column, row, printer, value);
	if (column->cell == CELL_FLOAT)
		memcpy(&bits, &(double){ value_double(*value) }, sizeof(bits));
	cell_add(column, row, bits);
	return true;
}

/* The usual field is an integer that needs no new object. Returns whether this one was. */
static inline bool integer_add(struct column *column, size_t row, const struct shape *shape,
			       uint64_t bits)
{
	if (column_rows(column) != row)
		return false;
	if (column->cell != CELL_OBJECT)
		cell_add(column, row, bits);
	else if (column->last_shape == shape && column->last_bits == bits)
		cell_repeat(column, row);
	else
		return false;
	return true;
}

/* The column "cut" appears with the first value that is not whole, and names their columns. */
static bool cut_add(struct collection *collection, size_t row, const struct route *route,
		    uint64_t fields)
{
	struct column *column = column_find(collection, "cut", CELL_OBJECT);
	AUTO_REFERENCE PyObject *names = PyList_New(0);

	while (names && fields) {
		const char *name = route->columns[fields_take(&fields)]->name;
		AUTO_REFERENCE PyObject *string = string_new(name, strlen(name));

		if (!string || PyList_Append(names, string))
			return false;
	}
	if (!names)
		return false;
	cell_add(column, row, (uintptr_t)names);
	return TAKE(names);
}

static bool fields_add(struct collection *collection, size_t row, const struct route *route,
		       const struct sonde_event *event)
{
	const struct schema *schema = event->schema;
	const struct record *record = event_record(event);
	uint64_t present = route->fields & ~record->fault, cut = 0;
	bool has_slots =
		record->size >= sizeof(*record) + schema->field_count * sizeof(*record->slots);
	uint64_t plain = has_slots ? present & route->scalars & ~record->cut : 0;

	while (plain) {
		int i = fields_take(&plain);

		if (integer_add(route->columns[i], row, schema->fields[i].shape, record->slots[i]))
			present &= ~BIT(i);
	}
	while (present) {
		int i = fields_take(&present);
		struct value value = record_field(schema, record, i);

		if (!field_add(route->columns[i], row, &event->keeper->printer, &value))
			return false;
		cut |= value_is_cut(&value) ? BIT(i) : 0;
	}
	return !cut || cut_add(collection, row, route, cut);
}

/* The aggregates of one table have a row each, and this column tells them apart. */
static bool aggregate_add(struct collection *collection, size_t row,
			  const struct sonde_event *event)
{
	const struct schema *schema = event->schema;
	struct column *column = column_find(collection, "aggregate", CELL_OBJECT);

	return column && string_add(column, row, &event->keeper->printer,
				    schema->aggregate_name ?: schema->format ?: "count()");
}

static bool row_add(struct collection *collection, const struct sonde_event *event)
{
	const struct route *route = collection->last;
	const struct view *view = event_show(event);
	const struct record *record = event_record(event);
	struct printer *printer = &event->keeper->printer;
	size_t row = collection->rows;

	if (!route || route->schema != event->schema) {
		route = map_get(&collection->routes, (uintptr_t)event->schema);
		route = collection->last = route ?: route_new(collection, view);
	}
	if (!route || !route->wanted)
		return route;

	struct column **fixed = collection->columns.items;

	collection->rows++;
	cell_add(fixed[COLUMN_TIME], row, sonde_event_time(event));
	cell_add(fixed[COLUMN_CPU], row, record->cpu);
	cell_add(fixed[COLUMN_PID], row, record->pid);
	cell_add(fixed[COLUMN_TID], row, record->tid);
	if (row && !memcmp(collection->comm, record->comm, COMM_SIZE))
		cell_repeat(fixed[COLUMN_COMM], row);
	else if (!string_add(fixed[COLUMN_COMM], row, printer, record->comm))
		return false;
	memcpy(collection->comm, record->comm, COMM_SIZE);
	if (!fields_add(collection, row, route, event))
		return false;
	if (event->schema->kind == EVENT_AGGREGATE && !aggregate_add(collection, row, event))
		return false;

	int number = route->error ? result_errno(printer_field(printer, view, view->result)) : 0;
	const char *error = number ? errno_name(number) : NULL;

	return !error || string_add(route->error, row, printer, error);
}

/* Moves the references into an array that holds None so far. */
static PyObject *objects_finish(PyObject *numpy, struct column *column, size_t rows)
{
	AUTO_REFERENCE PyObject *array =
		PyObject_CallMethod(numpy, "empty", "ns", (Py_ssize_t)rows, "object");
	Py_buffer view;

	if (!array || PyObject_GetBuffer(array, &view, PyBUF_CONTIG | PyBUF_FORMAT))
		return NULL;
	for (size_t i = 0; i < column_rows(column); i++)
		if (column_objects(column)[i])
			Py_XSETREF(((PyObject **)view.buf)[i], column_objects(column)[i]);
	buffer_free(&column->cells);
	PyBuffer_Release(&view);
	return TAKE(array);
}

/* Lends a column's memory to its array. A copy would cost as much as filling it did. */
struct cells {
	PyObject ob_base;
	struct buffer buffer;
};

static int cells_view(PyObject *object, Py_buffer *view, int flags)
{
	struct buffer *buffer = &((struct cells *)object)->buffer;

	return PyBuffer_FillInfo(view, object, buffer->bytes, (Py_ssize_t)buffer->size, false,
				 flags);
}

static void cells_free(PyObject *object)
{
	buffer_free(&((struct cells *)object)->buffer);
	PyObject_Free(object);
}

PyTypeObject cells_type = {
	.ob_base = { PyObject_HEAD_INIT(NULL) 0 },
	.tp_name = "sonde._Cells",
	.tp_basicsize = sizeof(struct cells),
	.tp_dealloc = cells_free,
	.tp_as_buffer = &(PyBufferProcs){ .bf_getbuffer = cells_view },
	.tp_flags = Py_TPFLAGS_DEFAULT,
};

static PyObject *array_new(PyObject *numpy, struct buffer *buffer, const char *dtype)
{
	buffer_reserve(buffer, 0);

	struct cells *cells = PyObject_New(struct cells, &cells_type);

	if (!cells)
		return NULL;
	cells->buffer = *buffer;
	*buffer = (struct buffer){};
	return PyObject_CallMethod(numpy, "frombuffer", "Ns", cells, dtype);
}

static PyObject *column_finish(PyObject *numpy, struct column *column, size_t rows)
{
	if (column->cell == CELL_OBJECT)
		return objects_finish(numpy, column, rows);
	column_pad(column, rows);

	AUTO_REFERENCE PyObject *array = array_new(numpy, &column->cells, dtypes[column->cell]);

	if (!array || !column->missing.size)
		return TAKE(array);
	buffer_fill(&column->missing, false, rows - column->missing.size);

	AUTO_REFERENCE PyObject *masked = PyImport_ImportModule("numpy.ma");

	return masked ? PyObject_CallMethod(masked, "masked_array", "ON", array,
					    array_new(numpy, &column->missing, "bool"))
		      : NULL;
}

static PyObject *collection_run(void *object, void *numpy)
{
	static const char *const names[COLUMN_FIXED] = { "time", "cpu", "pid", "tid", "comm" };
	struct collection *collection = object;

	for (int i = 0; i < COLUMN_FIXED; i++)
		column_find(collection, names[i],
			    i == COLUMN_TIME   ? CELL_TIME
			    : i == COLUMN_COMM ? CELL_OBJECT
					       : CELL_SIGNED);
	for (const struct sonde_event *event; (event = events_take(collection->events));) {
		/* As for an event's attributes, no other code may run meanwhile. */
		int collects = PyGC_Disable();
		bool added = row_add(collection, event);

		while (added && (event = handle_take(collection->events->sonde)))
			added = row_add(collection, event);
		if (collects)
			PyGC_Enable();
		if (!added)
			return NULL;
	}

	AUTO_REFERENCE PyObject *table = PyErr_Occurred() ? NULL : PyDict_New();

	if (!table)
		return NULL;
	vector_for_each(item, &collection->columns) {
		AUTO_REFERENCE PyObject *array = column_finish(numpy, *item, collection->rows);
		AUTO_REFERENCE PyObject *name =
			array ? string_new((*item)->name, strlen((*item)->name)) : NULL;

		if (!name || PyDict_SetItem(table, name, array))
			return NULL;
	}
	return TAKE(table);
}

static void column_free(struct column *column)
{
	for (size_t i = 0; column->cell == CELL_OBJECT && i < column_rows(column); i++)
		Py_XDECREF(column_objects(column)[i]);
	Py_XDECREF(column->last);
	buffer_free(&column->cells);
	buffer_free(&column->missing);
	buffer_free(&column->last_data);
}

/* A name that is neither recorded nor a system call is a slip, and not a wish for no rows. */
static PyObject *name_check(void *object, void *name)
{
	size_t count;
	const struct schema *const *schemas = reader_schemas(object, &count);
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < count; i++) {
		const char *own = schema_event_name(schemas[i]);

		if (!strcmp(own, name))
			Py_RETURN_NONE;
		suggestion_offer(&suggestion, own);
	}

	struct syscall_set calls;
	AUTO_ERROR struct sonde_error *unknown = syscall_select(name, &calls);

	if (!unknown && !strpbrk(name, "%*?[,! "))
		Py_RETURN_NONE;
	return error_raise(error_new(ERROR_NOT_FOUND, "no event is named '%s'%s", (char *)name,
				     suggestion_text(&suggestion)));
}

PyObject *columns_collect(struct events *events, const char *name)
{
	struct reader *reader = events->path ? events->sonde->reader : NULL;
	AUTO_REFERENCE PyObject *known =
		reader ? guarded(name_check, reader, (void *)name) : Py_NewRef(Py_None);
	AUTO_REFERENCE PyObject *numpy = known ? PyImport_ImportModule("numpy") : NULL;
	struct collection collection = { .events = events, .name = name };
	PyObject *table = numpy ? guarded(collection_run, &collection, numpy) : NULL;

	vector_for_each(column, &collection.columns)
		column_free(*column);
	vector_free(&collection.columns);
	map_free(&collection.routes);
	arena_free(&collection.arena);
	return table;
}
