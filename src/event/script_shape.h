/* The values of a script that become text only when they are printed: symbols, stacks, times. */
#pragma once

#include "event/value.h"

enum script_kind {
	SCRIPT_TEXT,	    /* a string that may have been cut */
	SCRIPT_LITERAL,	    /* a string that the user wrote, which needs no escaping */
	SCRIPT_KSYM,	    /* an address */
	SCRIPT_USYM,	    /* struct stack_value, of one frame */
	SCRIPT_KSTACK,	    /* struct stack_value */
	SCRIPT_USTACK,	    /* struct stack_value */
	SCRIPT_DEPTH,	    /* struct stack_value, of a user stack whose frames are counted */
	SCRIPT_INET,	    /* struct inet_value */
	SCRIPT_MAC,	    /* six bytes */
	SCRIPT_BUFFER,	    /* struct buffer_value */
	SCRIPT_TIMESTAMP,   /* struct timestamp_value */
	SCRIPT_USERNAME,    /* a uid, in a word */
	SCRIPT_CGROUP_PATH, /* struct cgroup_value */
	SCRIPT_GFP,	    /* the flags of an allocation in the kernel, in a word */
};

struct inet_value {
	uint64_t family;
	uint8_t address[16];
};

struct buffer_value {
	uint32_t size, is_cut;
	uint8_t bytes[];
};

struct timestamp_value {
	uint64_t time;
	uint32_t format; /* the number of a script_text */
	uint32_t clock;
};

struct cgroup_value {
	uint64_t id;
	uint64_t filter; /* the number of a script_text */
};

/* A constant that only user space needs, so that a value carries just its number. */
struct script_text {
	const char *text;
	uint32_t number;
	const struct script_text *next;
};

/* A stack as user space keeps it: the only field of a pinned record. */
struct saved_stack {
	uint64_t id; /* the first of those that gave these frames */
	const struct schema *schema;
	const struct record *record;
};

static inline uint32_t saved_stack_depth(const struct saved_stack *saved)
{
	return record_field(saved->schema, saved->record, 0).size / sizeof(uint64_t);
}

static inline bool saved_stack_is_whole(const struct saved_stack *saved)
{
	return record_state(saved->record, 0) == VALUE_WHOLE;
}

/* What the values of one script refer to. */
struct script_context {
	const char *trailer; /* marks what was cut */
	const struct script_text *texts;
	bool saves_stacks, finds_tasks, escapes_newlines;

	/* Set while the script runs. It gives NULL for a stack that was lost. */
	const struct saved_stack *(*stack_find)(void *store, uint64_t id);
	void *store;
};

/* A shape that is shown as SHOW_SCRIPT is the start of one of these. */
struct script_shape {
	struct shape shape;
	enum script_kind kind;
	const struct script_context *context;
};

static inline const struct script_shape *script_shape_of(const struct shape *shape)
{
	return shape->show == SHOW_SCRIPT ? (const struct script_shape *)shape : NULL;
}

static inline bool shape_is_script_kind(const struct shape *shape, enum script_kind kind)
{
	return script_shape_of(shape) && script_shape_of(shape)->kind == kind;
}
