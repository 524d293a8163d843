/* Runs the text of a script as `sonde script` does, for any command that has one. */
#pragma once

#include "run/script_source.h"
#include "run_options.h"

enum script_format {
	SCRIPT_FORMAT_TEXT,
	SCRIPT_FORMAT_JSON
};

struct script_settings {
	struct run_settings run;
	const char *companion; /* -c */
	struct string_list include_folders, includes;
	enum script_format format;
	enum buffering buffering;
	bool is_quiet, hides_warnings, is_unsafe, is_dry_run;

	/* As in struct script_run. With it, nothing is attached. */
	struct sonde_error *(*inspect)(struct script_run *run, const struct script *script);
};

/* -f, -o, -q and their like, for the struct script_settings that lies `at` an offset. */
extern const struct option_row script_output_rows[];
/* clang-format off */
#define SCRIPT_OUTPUT_GROUP(at) { "Output", script_output_rows, at }
/* clang-format on */

/*
 * `path` is the text's file, or NULL. The invocation's operands are the positional parameters, and
 * what follows its `--` is the named ones and then the command.
 */
struct sonde_error *script_execute(struct invocation *invocation,
				   const struct script_settings *settings, const char *text,
				   const char *path);

/* script_list.c: -l for a pattern such as "kprobe:vfs_*", or for the probes of a script. */
struct sonde_error *script_list_pattern(struct invocation *invocation,
					const struct run_settings *settings, const char *pattern,
					bool is_verbose);
void script_list_probes(const struct script *script, bool is_verbose);
