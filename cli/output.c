/* `-o` and `--format`. */
#include "output.h"

const struct option_row output_rows[] = {
	{ 'o', "output", "FILE",
	  "write there: a folder for ctf, - for standard output; .json, .folded, .html or .pb.gz chooses the format",
	  OPTION_STRING(struct output_settings, path) },
	{ 0, "format", "FORMAT", "what to write",
	  OPTION_CHOICE(struct output_settings, format, output_format_names) },
	{},
};

static const char *const plain_formats[] = { [FORMAT_TEXT] = "text", [FORMAT_JSON] = "json", NULL };

const struct option_row plain_output_rows[] = {
	{ 'o', "output", "FILE", "write there: - for standard output; .json chooses the format",
	  OPTION_STRING(struct output_settings, path) },
	{ 0, "format", "FORMAT", "what to write",
	  OPTION_CHOICE(struct output_settings, format, plain_formats) },
	{},
};

static const char *const file_formats[] = {
	[FORMAT_TEXT] = "text",
	[FORMAT_JSON] = "json",
	[FORMAT_PERFETTO] = "perfetto",
	[FORMAT_FOLDED] = "folded",
	[FORMAT_FLAMEGRAPH] = "flamegraph",
	[FORMAT_PPROF] = "pprof",
	NULL,
};

const struct option_row file_output_rows[] = {
	{ 'o', "output", "FILE",
	  "write there: - for standard output; .json, .folded, .html or .pb.gz chooses the format",
	  OPTION_STRING(struct output_settings, path) },
	{ 0, "format", "FORMAT", "what to write",
	  OPTION_CHOICE(struct output_settings, format, file_formats) },
	{},
};
