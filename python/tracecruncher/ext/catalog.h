/* Finds the tep_event of a record. It reads a format only when the first record needs it. */
#pragma once

#include "ext/instance.h"

#include "base/map.h"

/* Starts zeroed, but for the instance. */
struct catalog {
	struct tracefs_instance *instance;
	PyObject *formats;
	struct map events; /* id -> tep_event, or None */
};

/* A borrowed reference: None if the kernel has no such event any more, NULL on an exception. */
PyObject *catalog_find(struct catalog *catalog, int id);
void catalog_free(struct catalog *catalog);
