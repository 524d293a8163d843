/* The flags that select and sum up system calls, which `syscalls` and `report` share. */
#pragma once

#include "base/clock.h"
#include "options.h"
#include "sources/syscalls/table/lookup.h"
#include "stages/calls.h"

struct call_flags {
	struct string_list lists, paths;
	const char *filter;
	bool only_failures;
	uint64_t min_duration;
	bool summary_only, with_summary, errno_summary;
};

/* One option with two names, which `tree` has too. */
/* clang-format off */
#define MIN_DURATION_ROWS(type, field) \
	{ 0, "duration", "MS", "only calls that take at least this long", OPTION_DURATION(type, field, NS_PER_MS) }, \
	{ 0, "min-time", "MS", "the same", OPTION_DURATION(type, field, NS_PER_MS) }
/* clang-format on */

extern const struct option_row call_rows[];

/* What the flags select among joined calls: all but the list and the filter. */
struct sonde_error *call_flags_select(const struct call_flags *flags, struct arena *arena,
				      struct call_selection *selection);

/* The calls that -e names. Leaves `set` as it is without -e. */
struct sonde_error *call_flags_list(const struct call_flags *flags, struct arena *arena,
				    struct syscall_set *set);

/* --errno-summary alone stands for -s too, as it does in perf. */
static inline bool call_flags_summarise(const struct call_flags *flags)
{
	return flags->summary_only || flags->with_summary || flags->errno_summary;
}

static inline bool call_flags_show_calls(const struct call_flags *flags)
{
	return flags->with_summary || !call_flags_summarise(flags);
}
