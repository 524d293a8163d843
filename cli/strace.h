/* What the options of `sonde strace` fill in. */
#pragma once

#include "output/strace.h"
#include "run_options.h"

struct strace_settings {
	struct strace_options log;
	struct run_settings run;
	struct string_list paths, environment;
	const char *output;

	/* How often each letter was given. */
	uint8_t follow, clock, quiet, hex, descriptors;
	bool separates, is_verbose, summary_only, with_summary, wall_clock, wants_version;
	bool names_sockets;
};

extern const struct option_group strace_groups[];

/* strace_sets.c: parses "QUALIFIER=SET" as after -e. Without a qualifier, it is `trace`. */
struct sonde_error *strace_expression_parse(struct strace_settings *settings, const char *text,
					    struct arena *arena);

/* Why an option or a qualifier of this name is refused, or NULL if it is not. */
struct sonde_error *strace_refusal(const char *name);
