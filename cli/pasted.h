/* Names the typographic dashes and quotes of a pasted command line. No word is ever changed. */
#pragma once

#include "options.h"

/* Fails for an option that its dash has made an operand, unless a file has that name. */
struct sonde_error *pasted_operand_check(const char *word);

/* Says so if a text or path that would match nothing in silence starts with a quote. */
void pasted_value_warn(const struct option_row *row, const char *text,
		       const struct warnings *warnings);

/* Consumes an error, and adds the cause if it repeats a word with such a mark. NULL stays NULL. */
struct sonde_error *pasted_explain(struct sonde_error *error);
