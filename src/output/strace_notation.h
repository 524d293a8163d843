/* What the files that write strace's notation share. */
#pragma once

#include "output/strace_form.h"

/* A zeroed notation needs only its options. */
struct notation {
	const struct strace_options *options;
	struct printer printer;
	struct map respelled;  /* for a shape with names, one that spells them as strace does */
	struct map forms;      /* by schema */
	struct arena trees;    /* what was decoded for the line at hand */
	bool is_unabridged;    /* that line has every member and element */
	struct value messages; /* of netlink, to show for the next buffer; or has no shape */
	struct value given;    /* what the argument at hand was before the call; or has no shape */
};

/* strace_value.c: values by their shapes. */

enum string_manner {
	STRING_WHOLE,
	STRING_LIMITED, /* by -s */
	STRING_IN_HEX,	/* and limited too */
};

typedef void strace_printer(struct notation *notation, struct buffer *out, struct value value);

strace_printer strace_value;

/* An element for which `show` writes nothing is left out. */
void strace_list(struct notation *notation, struct buffer *out, struct value value,
		 const char *separator, strace_printer *show);
void strace_string(const struct notation *notation, struct buffer *out, struct value value,
		   enum string_manner manner);
void strace_address(struct buffer *out, uint64_t address);
void strace_date(struct buffer *out, int64_t seconds, uint64_t fraction, unsigned decimals);
void strace_date_comment(struct buffer *out, int64_t seconds, uint64_t fraction, unsigned decimals);

/* "name=value", with whatever strace adds to a member of that name. */
void strace_member(struct notation *notation, struct buffer *out, struct value whole,
		   const char *name, struct value value);

/* <path>, after the descriptor that it is about. */
void strace_path(const struct notation *notation, struct buffer *out, struct value path);

/* Decodes a value that has a decoder. */
struct value strace_decode(struct notation *notation, struct value value);

/* strace_sockets.c: an address, and a list of netlink's messages or attributes. */

strace_printer strace_sockaddr, strace_netlink;

/* strace_call.c: arguments and results. */

/* A call as far as it is known. */
struct call {
	const struct form *form;
	const struct record *record;
	const struct call *start; /* as it was before it returned, or NULL */
};

const struct form *strace_form(struct notation *notation, const struct schema *schema,
			       const struct record *record);

static inline struct value call_value(const struct call *call, int field)
{
	if (field == NO_FIELD)
		return (struct value){ &shape_u64, .state = VALUE_ABSENT };
	return record_field(call->form->view->schema, call->record, field);
}

/* How far a line's arguments have been written. */
struct progress {
	uint8_t passed, written;
};

/* Writes the arguments from `progress` on: for a call that has not returned, those it has. */
void strace_arguments(struct notation *notation, struct buffer *out, const struct call *call,
		      struct progress *progress);

/* What follows "= ", for a call that has returned. */
void strace_result(struct notation *notation, struct buffer *out, const struct call *call);

/* strace_dump.c: the lines that `-e read` and `-e write` ask for. */
void strace_dump(struct notation *notation, struct buffer *out, const struct call *call);

/* strace_summary.c: the table of -c. */

struct strace_row {
	const char *name;
	uint64_t calls, errors, total, min, max;
};

/* A zeroed summary is empty. */
struct strace_summary {
	struct map rows;
	struct arena arena;
};

void strace_summary_add(struct strace_summary *summary, const struct strace_row *more);
void strace_summary_show(const struct strace_summary *summary, const struct strace_options *options,
			 struct buffer *out);
void strace_summary_free(struct strace_summary *summary);
