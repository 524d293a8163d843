/* Prints records as the kernel would. It reads an event's way of printing when first asked. */
#pragma once

#include "ext/tep.h"

/* Starts zeroed. */
struct printer {
	PyObject *formats;
	VECTOR(const struct tep_event *) shortened; /* probes whose address is left out */
	bool has_symbols;
};

enum printed {
	PRINTED_FIELDS,
	PRINTED_PROCESS,
	PRINTED_ALL,
};

/* These return NULL when they have raised an exception. */
PyObject *printer_print(struct printer *printer, const struct tep_event *event,
			struct record *record, enum printed part);
PyObject *printer_shorten(struct printer *printer, const char *system, const char *name);

void printer_free(struct printer *printer);
