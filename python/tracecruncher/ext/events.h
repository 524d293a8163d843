/* Switches and filters of events. Each raises tfs_error and returns NULL if it fails. */
#pragma once

#include "ext/instance.h"

/* A system or event that is NULL, empty or "all" stands for every one. */
PyObject *event_switch(struct tracefs_instance *instance, const char *system, const char *event,
		       bool on);
PyObject *event_state(struct tracefs_instance *instance, const char *system, const char *event);

/* A NULL filter clears. `kind` is what the message calls the event. */
PyObject *event_filter(struct tracefs_instance *instance, const char *system, const char *event,
		       const char *filter, const char *kind);
