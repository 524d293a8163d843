/* Reads the format files of events into libtraceevent. */
#pragma once

#include "ext/module.h"

#include <event-parse.h>

/* libtraceevent cannot parse "char[][N]", a kprobe's string[N]. It is given this type for it. */
#define STRING_ARRAY_TYPE "strs"

/* An object that holds events, none at first, until the last reference to it goes. */
PyObject *formats_new(void);
struct tep_handle *formats_tep(PyObject *formats);

/* Adds an event of a tracefs directory if it has this id, or if `id` is negative. Else NULL. */
struct tep_event *formats_add(PyObject *formats, const char *directory, const char *system,
			      const char *name, int id);

/*
 * The same for some systems, in an array that ends in NULL, or for all if `systems` is NULL. With
 * an id it stops at that event. Returns the last that it added.
 */
struct tep_event *formats_add_systems(PyObject *formats, const char *directory,
				      const char *const *systems, int id);

/* Adds an event of this machine with its way of printing itself. NULL if there is none. */
struct tep_event *formats_add_printable(PyObject *formats, const char *system, const char *name);
