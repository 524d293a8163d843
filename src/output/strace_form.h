/* How strace lays out the line of one system call. It is worked out once for each schema. */
#pragma once

#include "output/printer.h"
#include "output/strace.h"

/* Where strace shows an argument in another way than its shape says. */
enum manner {
	MANNER_PLAIN,
	MANNER_LEFT_OUT,
	MANNER_KEPT,	   /* as an address, although the call ignores it */
	MANNER_LIMITED,	   /* a string that -s cuts */
	MANNER_COUNTED,	   /* as its address and the count beside it, unless all is asked for */
	MANNER_UNSIZED,	   /* as its address if the size that follows it is 0 */
	MANNER_IN_HEX,	   /* bytes */
	MANNER_DECIMAL,	   /* a number */
	MANNER_BRACED,	   /* as a struct with this one member */
	MANNER_AS_GIVEN,   /* although the call rewrites it */
	MANNER_LATE,	   /* not before the call has returned */
	MANNER_POLLED,	   /* as given, and what came back follows the result */
	MANNER_SELECTED,   /* the same for a set of descriptors */
	MANNER_CPUS,	   /* a mask, as the numbers of its bits */
	MANNER_DATES,	   /* timespecs or timevals since 1970 */
	MANNER_CLONE_SIZE, /* follows what clone3 wrote back */
	MANNER_FILE_MODE,  /* with its type by name */
	MANNER_DEVICE,	   /* as makedev() */
	MANNER_STATX,	   /* flags, of which 0 has a name */
	MANNER_RSEQ,	   /* with a member that lies past its first size, as 0 */
	MANNER_IPC_KEY,	   /* of which 0 has a name */
	MANNER_IPC_MODE,   /* flags, and permissions in octal */
	MANNER_COMMAND,	   /* of ioctl */
	MANNER_SENT,	   /* messages, each with how much of it was sent */
};

enum result_manner {
	RESULT_PLAIN,
	RESULT_READY, /* how many descriptors are; which ones follows */
	RESULT_DATE,
	RESULT_FLAGS,
	RESULT_POINTED, /* what the argument after those that are shown points to */
};

enum transfer {
	TRANSFER_NONE,
	TRANSFER_READ,
	TRANSFER_WRITE,
};

struct argument {
	uint8_t position; /* among the registers */
	int field;	  /* or NO_FIELD, as for an output of a call that has not returned */
	int beside;	  /* a further field that comes from it, or NO_FIELD */
	enum manner manner;
	const char *label;  /* or NULL */
	const char *prefix; /* that its flags have in place of O_; or NULL */
	uint32_t if_flags; /* unless 0, it is shown exactly if the first register has one of them */
};

struct form {
	const struct view *view;
	const char *name;
	int number;
	bool is_raw, is_unabridged, is_selected, is_exit;
	int registers, token; /* fields, or NO_FIELD */

	struct argument arguments[SYSCALL_ARGUMENTS]; /* in the order in which they are shown */
	uint8_t argument_count;
	enum result_manner result;
	enum transfer transfer;
};

/*
 * `record` is any of the schema's. It tells which call one of i386's socketcall or ipc stands for.
 */
struct form *form_new(struct arena *arena, const struct view *view, const struct record *record,
		      const struct strace_options *options);
