/* Names the typographic dashes and quotes of a pasted command line. */
#include "pasted.h"

#include <string.h>
#include <unistd.h>

#include "compiler/parse/lexer.h"

static bool is_quote(const char *text)
{
	return typography_plain(text) && typography_plain(text) != '-';
}

static struct sonde_error *mark_error(const char *text)
{
	return typography_check((struct span){ text, 0, 1 });
}

struct sonde_error *pasted_operand_check(const char *word)
{
	if (typography_plain(word) != '-' || !access(word, F_OK))
		return NULL;

	AUTO_ERROR struct sonde_error *cause = mark_error(word);

	return error_new(ERROR_USAGE, "'%s': %s, or -- before a long option or a command", word,
			 cause->message);
}

void pasted_value_warn(const struct option_row *row, const char *text,
		       const struct warnings *warnings)
{
	if (!text || !is_quote(text) ||
	    (strcmp(row->value, "TEXT") != 0 && strcmp(row->value, "PATH") != 0))
		return;

	AUTO_ERROR struct sonde_error *cause = mark_error(text);

	warn_user(warnings, "%s is taken with its quotes: %s", text, cause->message);
}

struct sonde_error *pasted_explain(struct sonde_error *error)
{
	/* The probe language names the mark itself, and only where it is not inside a string. */
	if (!error || error->span.source || strstr(error->message, "typographic"))
		return error;
	for (const char *at = error->message; *at; at++) {
		bool starts_word = at == error->message || strchr(" '", at[-1]);

		/* Other errors name files, which may well hold a dash or an apostrophe. */
		if (error->code == ERROR_USAGE ? typography_plain(at)
					       : starts_word && is_quote(at)) {
			AUTO_ERROR struct sonde_error *cause = mark_error(at);

			return error_suffix(error, "%s", cause->message);
		}
	}
	return error;
}
