/* Splits a file into the texts of its probes. */
#include "compiler/parse/probe_file.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/text.h"
#include "compiler/parse/lexer.h"

#define BYTE_ORDER_MARK "\ufeff"
#define TAB_WIDTH 8

struct line {
	char *text;	    /* without its indentation, comment and trailing white space */
	size_t indentation; /* in columns */
	int opened;	    /* parentheses, less those closed */
};

static size_t columns_count(const char *start, const char *end)
{
	size_t columns = 0;

	/* A no-break space has further bytes, which start with the bits 10. */
	for (; start < end; start++)
		columns +=
			*start == '\t' ? TAB_WIDTH - columns % TAB_WIDTH : (*start & 0xc0) != 0x80;
	return columns;
}

static struct line line_read(char *start)
{
	char *end = start + blank_length(start), quote = 0;
	struct line line = { .text = end, .indentation = columns_count(start, end) };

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
	return (*word && strchr("(),%$=<>!&|", *word)) || starts_with(word, "by ") ||
	       (length && word[length - 1] == ',');
}

/* As in `c:open` or `r::vfs_read`. */
static bool names_library(const char *text)
{
	return text[0] != '"' && text[strcspn(text, ": \t(?")] == ':' && text[0] != ':';
}

/* An operator counts only as a word by itself, since a glob or a C++ name may end like one. */
static bool ends_in_midst(const char *text)
{
	const char *end = strchr(text, '\0'), *word = end;

	while (word > text && !isblank((unsigned char)word[-1]))
		word--;
	return strchr(",\\", end[-1]) ||
	       (word > text && (!strcmp(word, "by") || !word[strspn(word, "+-*/%&|^~?:=<>!")]));
}

static void probe_finish(struct arena *arena, struct buffer *text, probe_text_vector *probes)
{
	if (text->size)
		vector_last(probes)->text = arena_strdup(arena, buffer_string(text));
	text->size = 0;
}

uint32_t probe_text_line(const struct probe_text *probe, struct span place)
{
	uint32_t line = probe->line;

	if (place.source && !strcmp(place.source, probe->text))
		for (uint32_t i = 0; i < place.start; i++)
			line += probe->text[i] == '\n';
	return line;
}

struct sonde_error *probe_file_split(struct arena *arena, const char *bytes, size_t size,
				     probe_text_vector *probes)
{
	char *next = arena_strndup(arena, bytes, size);
	AUTO_BUFFER struct buffer probe = {};
	struct line first = {};
	bool is_unfinished = false;
	uint32_t last = 0;

	if (strlen(next) != size)
		return error_new(ERROR_PROBE,
				 "this is not UTF-8 text, as it holds a NUL; save it as UTF-8");
	if (starts_with(next, BYTE_ORDER_MARK))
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
			/* Empty lines stay, so that an error can tell its line. */
			buffer_fill(&probe, '\n', number - last);
			first.opened += line.opened;
		} else {
			probe_finish(arena, &probe, probes);
			vector_push(probes, (struct probe_text){ .line = number });
			first = line;
		}
		buffer_add_string(&probe, line.text);
		is_unfinished = first.opened > 0 || ends_in_midst(line.text);
		last = number;
	}
	probe_finish(arena, &probe, probes);
	return NULL;
}
