/*
 * What an event is: a name and typed fields.
 *
 * A schema is plain data that refers to no type system or source, so it can be stored with a
 * recording and read back on another machine. It stays at its address and unchanged for as long
 * as any sink that saw it lives, so sinks may key caches by that address.
 */
#pragma once

#include "base/arena.h"
#include "bpf/layout.h"

/* How bytes are laid out. The first two are scalars. */
enum shape_kind {
	SHAPE_INT,    /* of 1, 2, 4 or 8 bytes */
	SHAPE_FLOAT,  /* the bits of a float or a double */
	SHAPE_STRING, /* text up to the first NUL or the end of the data */
	SHAPE_BYTES,
	SHAPE_ARRAY,  /* as many `element`s, of a fixed size, as the data holds */
	SHAPE_STRUCT, /* `members`, of fixed sizes, at their offsets */
	SHAPE_LIST,   /* struct items, each an `element`: argv, iovecs */
	SHAPE_GROUP,  /* struct items, one for each of `members`: msghdr */
};

/* How a value is shown when no format says otherwise. */
enum show {
	SHOW_PLAIN,
	/* integers */
	SHOW_HEX,
	SHOW_OCTAL,
	SHOW_POINTER,
	SHOW_BOOL,
	SHOW_CHAR,
	SHOW_ENUM,     /* one of `names`, or else the number */
	SHOW_FLAGS,    /* all of `names` that match, and what is left in hex */
	SHOW_ERRNO,    /* -4095 to -1 by name */
	SHOW_DURATION, /* nanoseconds */
	SHOW_KERNEL_SYMBOL,
	SHOW_USER_SYMBOL,
	SHOW_WAIT_STATUS,
	SHOW_ID,	    /* a user or group: unsigned, but for -1, which means "no change" */
	SHOW_ERROR_NUMBER,  /* a positive errno by name */
	SHOW_PROGRAM_ERRNO, /* -4095 to -2 by name */
	SHOW_FILE_MODE,	    /* a type from `names`, and permissions in octal */
	SHOW_DEVICE,	    /* a dev_t */
	SHOW_NETWORK_ORDER, /* a number whose bytes are swapped, as a port's are */
	SHOW_DESCRIPTOR,    /* with its file, if a ROLE_PATH names it */
	SHOW_INTERFACE,	    /* these two are plain numbers but in strace's notation */
	SHOW_DATE,	    /* seconds since 1970 */
	/* bytes */
	SHOW_DECODED, /* by `decoder`, or as they are if a recording names one that is not known */
	SHOW_HARDWARE_ADDRESS,
	SHOW_IP, /* 4 or 16 bytes in network order */
	SHOW_SOCKADDR,
	SHOW_SIGSET,	    /* bit N-1 is signal N, named by `names` */
	SHOW_SOCKET_OPTION, /* a number if it has the size of one */
	SHOW_WIDE, /* a signed integer of 16 bytes, such as a sum that 64 bits cannot hold */
	SHOW_WIDE_UNSIGNED,
	/* a group of level, type and bytes, as recordings of format 1 have them */
	SHOW_CONTROL_MESSAGE,
	/* groups of which one member is present */
	SHOW_CHOICE,  /* as that member */
	SHOW_VARIANT, /* by its name, and then its own members: Err(NotFound) */
	/* a group or a struct */
	SHOW_TUPLE, /* in parentheses, without the names of its members */
	/* arrays of 8-byte integers */
	SHOW_KERNEL_STACK, /* addresses, innermost first */
	SHOW_USER_STACK,
	SHOW_HISTOGRAM, /* counts; see histogram.h. `element->show` is that of the values */
	/* only in what a decoder makes, and never recorded */
	SHOW_TREE, /* a group or list whose data is its first struct tree_part */
	SHOW_NAME, /* a string that is the name of a constant */
	/* only in a script, and never recorded */
	SHOW_SCRIPT, /* see script_shape.h */
};

/*
 * As a flag, a name matches when the bits under `mask` (or, if that is 0, under `value`) equal
 * `value`.
 */
struct name {
	const char *text;
	uint64_t value, mask;
};

struct names {
	const char *prefix; /* "O_": left out when shown, where a name starts with it */
	const struct name *items;
	uint32_t count;
};

/* When a member is worth its room on a line. JSON has them all. */
enum detail {
	DETAIL_NONE,
	DETAIL_USEFUL, /* strace's notation has it only when verbose */
	DETAIL_MINOR,  /* and so has sonde's */
};

struct member {
	const char *name;
	const struct shape *shape;
	uint32_t bit_offset;
	uint32_t bit_size; /* 0 unless it is a bit-field */
	enum detail detail;
};

struct decoder;
struct scale;

struct shape {
	enum shape_kind kind;
	enum show show;
	uint32_t size; /* 0 where it varies */
	bool is_signed;
	const struct names *names;
	const struct shape *element;
	const struct member *members;
	uint32_t member_count;
	const struct scale *scale; /* of a histogram; NULL for a bucket for each power of two */
	const struct decoder *decoder;
	bool keeps_number; /* in JSON, where what text shows is then under its key and "_name" */
};

extern const struct shape shape_s32, shape_u32, shape_s64, shape_u64, shape_hex64, shape_pointer,
	shape_duration, shape_string, shape_bytes, shape_kernel_stack, shape_user_stack, shape_wide;

static inline bool shape_is_scalar(const struct shape *shape)
{
	return shape->kind <= SHAPE_FLOAT;
}

enum role {
	ROLE_VALUE,	/* what the user asked for; the only role under "fields" in JSON */
	ROLE_RESULT,	/* of a system call, negative for a failure; absent if it did not return */
	ROLE_DURATION,	/* of a system call or function */
	ROLE_PATH,	/* what the descriptor or relative path in field `about` stands for */
	ROLE_CONTEXT,	/* an extra other than a stack */
	ROLE_STACK,	/* an extra stack */
	ROLE_AGGREGATE, /* the value of a row; the ROLE_VALUE fields are its keys */
	ROLE_WHY,	/* explains a failed call; see why.h */
	ROLE_HIDDEN,	/* between a source and a later stage; recorded, never shown */
};

struct field {
	const char *name;
	const struct shape *shape;
	enum role role;
	uint8_t about;
	bool shows_address;  /* a fault is shown as NULL or the address, as for a call's pointer */
	bool is_rewritten;   /* an input that the call's exit brings again; never recorded */
	const char *missing; /* shown in place of "fault": "optimised out" */
};

enum event_kind {
	EVENT_PROBE,  /* a function's entry, a place inside it, a USDT probe */
	EVENT_RETURN, /* a function's return */
	EVENT_TRACEPOINT,
	EVENT_CALL_ENTRY,     /* a system call's inputs */
	EVENT_CALL_EXIT,      /* its result and outputs */
	EVENT_CALL,	      /* both, joined, and stamped with the start */
	EVENT_CALL_BLOCKED,   /* EVENT_CALL's fields, for a call that has not returned so far */
	EVENT_CALL_CONTINUED, /* the whole call, after EVENT_CALL_BLOCKED has shown its start */
	EVENT_SIGNAL,	      /* delivered to the thread */
	EVENT_EXIT,	      /* of the thread or process */
	EVENT_AGGREGATE,      /* a row of a table */
	EVENT_CALL_SUMMARY,   /* a row of the summary of system calls */
};

struct schema {
	enum event_kind kind;
	const char *name;     /* the function, tracepoint or call */
	const char *category; /* a tracepoint's; "compat" for a 32-bit call; or NULL */
	const char *label;    /* the name that a session gave the event, or NULL */
	/*
	 * A format whose conversions take the ROLE_VALUE fields in turn, or NULL for
	 * "name=value ...". For EVENT_AGGREGATE, the aggregate's source text: "hist($latency)".
	 */
	const char *format;
	const struct field *fields;
	uint32_t field_count;
	const char *predicate; /* the text of the probe's, or NULL */
	/*
	 * Where functions share their code: all that may have been called, `name` first. Or NULL.
	 */
	const char *may_be;
	const struct script_action *script_action; /* of a script's record; or NULL */
	const char *aggregate_name; /* the user's name for an EVENT_AGGREGATE's value, or NULL */
};

/* Between the names of `may_be`. A C++ operator's name can hold any punctuation. */
#define MAY_BE_SEPARATOR "\n"

struct context_set;

/* Writes the fields for a set of enum extra, and returns how many they are. */
uint32_t extras_describe(uint32_t extras, const struct context_set *contexts, struct field *fields);
