/* Splits a file into the texts of its probes. */
#include "lang/probe_file.h"

#include "base/buffer.h"
#include "lang/lexer.h"

#define BYTE_ORDER_MARK "\ufeff"

struct line {
	char *text; /* without its indentation, comment and trailing white space */
	size_t indentation;
	int opened; /* parentheses, less those closed */
};

static struct line line_read(char *start)
{
	struct line line = { .indentation = blank_length(start) };
	char *end = line.text = start + line.indentation, quote = 0;

	for (char *at = line.text; *at;) {
		size_t blank = quote ? 0 : blank_length(at);

		if (blank) {
			at += blank;
			continue;
		}
		if (!quote && *at == '#' && (at == line.text || at > end))
			break;
		if (!quote)
			line.opened += (*at == '(') - (*at == ')');
		if (*at == quote)
			quote = 0;
		else if (!quote && (*at == '"' || *at == '\''))
			quote = *at;
		end = at += quote && at[0] == '\\' && at[1] ? 2 : 1;
	}
	*end = '\0';
	return line;
}

bool is_probe_fragment(const char *word)
{
	word += blank_length(word);
	size_t length = strcspn(word, " \t\r\n(\"");

	if (*word == '"')
		return !strstr(word, "\":");
	return (*word && strchr("(),%$=<>!&|", *word)) || (length && word[length - 1] == ',');
}

/* As in `c:open` or `r::vfs_read`. */
static bool names_library(const char *text)
{
	return text[0] != '"' && text[strcspn(text, ": \t(?")] == ':' && text[0] != ':';
}

struct sonde_error *probe_file_split(struct arena *arena, const char *bytes, size_t size,
				     probe_text_vector *probes)
{
	char *next = arena_strndup(arena, bytes, size);
	AUTO_BUFFER struct buffer probe = {};
	struct line first = {};
	bool is_unfinished = false;

	if (strlen(next) != size)
		return error_new(ERROR_PROBE,
				 "this is not UTF-8 text, as it holds a NUL; save it as UTF-8");
	if (!strncmp(next, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		next += strlen(BYTE_ORDER_MARK);
	for (uint32_t number = 1; *next; number++) {
		char *start = next, *end = next + strcspn(next, "\r\n");

		next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
		*end = '\0';

		struct line line = line_read(start);

		if (!*line.text)
			continue;
		if (probe.size &&
		    (is_unfinished || is_probe_fragment(line.text) ||
		     (line.indentation > first.indentation && !names_library(line.text)))) {
			buffer_add_char(&probe, '\n');
			first.opened += line.opened;
		} else {
			if (probe.size)
				vector_last(probes)->text =
					arena_strdup(arena, buffer_string(&probe));
			vector_push(probes, (struct probe_text){ .line = number });
			probe.size = 0;
			first = line;
		}
		buffer_add_string(&probe, line.text);
		is_unfinished = first.opened > 0 || strchr(",\\", line.text[strlen(line.text) - 1]);
	}
	if (probe.size)
		vector_last(probes)->text = arena_strdup(arena, buffer_string(&probe));
	return NULL;
}
