/* The options that choose and lay out the lines of the tracing commands and of `report`. */
#pragma once

#include "options.h"
#include "output/output.h"

struct column_settings {
	bool timestamp, unix_timestamp, time, cpu, addresses;
	bool tally;
	struct selection selection;
};

struct table_settings {
	uint64_t interval, top;
};

extern const struct option_row selection_rows[], column_rows[], table_rows[];

struct text_options columns_text_options(const struct column_settings *settings);
