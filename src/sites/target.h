/* Where a probe goes, as its user named the place. */
#pragma once

#include "base/error.h"

enum target_kind {
	TARGET_ENTRY,
	TARGET_RETURN,
	TARGET_TRACEPOINT,
	TARGET_USDT
};

enum place_kind {
	PLACE_NAME, /* name, or name+offset */
	PLACE_GLOB,
	PLACE_ADDRESS,
	PLACE_LINE,	     /* file@line; `name` is the file */
	PLACE_RELATIVE_LINE, /* name@+lines */
};

struct target {
	enum target_kind kind;
	const char *kind_name; /* as a script names it in full, such as "kprobe"; or NULL */
	const char *library; /* NULL for the kernel; a tracepoint's category, which may be a glob */
	bool is_syscall;     /* the library is sys */
	const char *provider; /* of a USDT probe, or NULL for any */
	enum place_kind place;
	const char *name;
	bool has_offset;
	uint64_t number; /* the offset, address or line */
	struct span span, library_span, name_span;
};
