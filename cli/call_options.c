/* The flags that select and sum up system calls. */
#include "call_options.h"

#include "lists.h"

const struct option_row call_rows[] = {
	{ 'e', "event", "CALLS", "names, globs and classes such as %file; ! leaves them out",
	  OPTION_STRINGS(struct call_flags, lists) },
	{ 0, "expr", "CALLS", NULL, OPTION_STRINGS(struct call_flags, lists) },
	{ 0, "filter", "EXPR", "only where this holds, such as 'flags & O_CREAT'",
	  OPTION_STRING(struct call_flags, filter) },
	{ 0, "failure", NULL, "only calls that fail",
	  OPTION_FLAG(struct call_flags, only_failures) },
	MIN_DURATION_ROWS(struct call_flags, min_duration),
	{ 'P', "path", "PATH", "only calls that touch this file",
	  OPTION_STRINGS(struct call_flags, paths) },
	{ 's', "summary", NULL, "print only a summary for each thread",
	  OPTION_FLAG(struct call_flags, summary_only) },
	{ 'S', "with-summary", NULL, "print the calls, then the summary",
	  OPTION_FLAG(struct call_flags, with_summary) },
	{ 0, "errno-summary", NULL, "count each error by name in the summary",
	  OPTION_FLAG(struct call_flags, errno_summary) },
	{},
};

struct sonde_error *call_flags_select(const struct call_flags *flags, struct arena *arena,
				      struct call_selection *selection)
{
	const char **paths = arena_array(arena, const char *, flags->paths.count + 1);

	for (size_t i = 0; i < flags->paths.count; i++) {
		paths[i] = flags->paths.items[i];
		if (!*paths[i])
			return error_new(ERROR_USAGE, "-P needs a path");
	}
	*selection = (struct call_selection){
		.only_failures = flags->only_failures,
		.min_duration = flags->min_duration,
		.only_paths = flags->paths.count ? paths : NULL,
	};
	return NULL;
}

struct sonde_error *call_flags_list(const struct call_flags *flags, struct arena *arena,
				    struct syscall_set *set)
{
	const char *list = list_join(arena, flags->lists);
	struct sonde_error *error = list ? syscall_select(list, set) : NULL;

	if (error)
		error->code = ERROR_USAGE;
	return error;
}
