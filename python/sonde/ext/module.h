/* What the files of the extension share. */
#pragma once

#include "objects.h"

#include "api/handle.h"

/* The strings of a schema, made once. */
struct labels {
	PyObject *name;
	uint32_t count;
	PyObject *keys[];
};

/* Owns a handle's keeper. Events refer to this, so they keep no probe or file alive. */
struct store {
	PyObject_HEAD struct keeper *keeper;
	struct map labels; /* by schema */
	PyObject *comm;	   /* the last that was asked for */
	char comm_bytes[COMM_SIZE];
};

struct events {
	PyObject_HEAD struct sonde *sonde; /* NULL once closed */
	struct store *store;
	PyObject *path, *keywords; /* of a recording, to read it again */
	struct buffer warnings;	   /* not logged so far; each ends with a NUL */
	struct totals totals;	   /* a copy, since another thread may be in the handle */
	int64_t epoch_offset;
	bool has_whole_totals; /* of the recording, as columns() found */
	int status;	       /* of the command, or -1 */
	int command;	       /* the pid of one that has outlived the handle, or 0 */
	bool told_losses;

	/* While one thread is in the library without the GIL, others can only ask it for these. */
	bool busy, wants_stop, wants_close;
};

extern PyTypeObject store_type, cells_type, event_type, events_type;

/* module.c */

/* Consumes the error, and returns NULL. */
PyObject *error_raise(struct sonde_error *error);

/* For code that may run out of memory inside the library. */
PyObject *guarded(PyObject *(*body)(void *object, void *argument), void *object, void *argument);

/* keywords.c */

/* These return false with an exception set. What they make lives in `arena`. */
bool keywords_parse(PyObject *keywords, enum handle_kind kind, struct arena *arena,
		    struct sonde_options *options);
bool strings_parse(PyObject *object, const char *name, struct arena *arena,
		   const char *const **strings);

/* events.c */

/* `targets` are the probes, or the path of a recording. */
PyObject *events_open(enum handle_kind kind, PyObject *targets, PyObject *keywords);

/* Waits for the next event. NULL at the end, or with an exception set. */
const struct sonde_event *events_take(struct events *events);

/* event.c */

PyObject *event_new(struct store *store, const struct sonde_event *event);

/* values.c */

struct store *store_new(struct keeper *keeper);
const struct labels *store_labels(struct store *store, const struct schema *schema);
PyObject *store_comm(struct store *store, const struct record *record);

/* What the value is in JSON. */
PyObject *value_new(struct printer *printer, const struct value *value);

/* The name of a number that keeps its own key, or None; and the same added to a dict, if any. */
PyObject *value_name_new(struct printer *printer, const struct value *value);
bool name_add(struct printer *printer, PyObject *dict, const char *key, const struct value *value);

/* columns.c */

PyObject *columns_collect(struct events *events, const char *name);
