/* What user space is to do with a record of a script, other than to print its format. */
#pragma once

#include "event/schema.h"

/* As in bpftrace. */
#define JOINED_MAX 16

enum action_kind {
	ACTION_VALUE, /* print the only field */
	ACTION_TIME,  /* print the record's time in the format `text` */
	ACTION_JOIN,  /* print as many strings as the first field says, with `text` between them */
	ACTION_MAP,   /* print or reset the map `text`. The fields, if any, are `top` and `div` */

	/* The schema has a format, which gives a message, a path or a command. */
	ACTION_ERROR,
	ACTION_WARNING,
	ACTION_CAT,
	ACTION_SYSTEM,
};

enum map_reset {
	RESET_NONE,
	RESET_CLEAR,
	RESET_ZERO,
};

struct script_action {
	enum action_kind kind;
	const char *text;

	/* A print() and the clear() after it are one action, so that no update falls between. */
	bool prints;
	enum map_reset reset;

	/* Where an error or a warning stands in the file `text`, counting from 1. */
	uint32_t line, column, end_column;
};
