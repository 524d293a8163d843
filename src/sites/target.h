/* Where a probe goes, as its user named the place. */
#pragma once

#include <fnmatch.h>

#include "base/error.h"

enum target_kind {
	TARGET_ENTRY,
	TARGET_RETURN,
	TARGET_TRACEPOINT,
	TARGET_USDT,

	/* Only scripts have these. */
	TARGET_RAW_TRACEPOINT,
	TARGET_ITERATOR,
	TARGET_PROFILE,
	TARGET_SOFTWARE,
	TARGET_HARDWARE,
	TARGET_BEGIN,
	TARGET_END,
	TARGET_INTERVAL,
	TARGET_SIGNAL,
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
	uint64_t number;    /* the offset, address, line, period or signal */
	bool is_frequency;  /* `number` is a rate in Hz, and not a period */
	const char *module; /* a glob, to which the kernel proper is "vmlinux"; or NULL for any */
	struct span span, library_span, name_span;
};

/* `module` is NULL for the kernel proper. */
static inline bool target_admits_module(const struct target *target, const char *module)
{
	return !target->module || !fnmatch(target->module, module ?: "vmlinux", 0);
}
