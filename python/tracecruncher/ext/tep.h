/* The types tep_handle, tep_event and tep_record. None can outlive the memory that it reads. */
#pragma once

#include "ext/formats.h"

/* A record holds a copy of its bytes. */
struct record {
	PyVarObject object;
	struct record *next; /* in a reader's queue */
	uint64_t time;
	int cpu;
	char data[];
};

/* NULL, with MemoryError raised, if there is no room. */
struct record *record_new(const void *data, size_t size, uint64_t time, int cpu);

static inline void record_release(struct record **record)
{
	Py_XDECREF(*record);
}

/* The id of the record's event, or -1. */
int record_event_id(const struct record *record);

/* A tep_event, which keeps `formats` alive. */
PyObject *event_new(PyObject *formats, struct tep_event *event);

bool tep_types_add(PyObject *module);
