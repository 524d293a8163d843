/* Writes XML, and reads it into a tree with expat. */
#include "session/xml.h"

#include <expat.h>
#include <inttypes.h>

#include "base/json.h"

#define DEPTH_MAX 32
#define BLANKS " \t\r\n"
#define REPLACEMENT "\xef\xbf\xbd"

static void line_start(struct xml *xml)
{
	if (xml->is_indented)
		buffer_fill(xml->out, '\t', xml->depth);
}

bool xml_open(struct xml *xml, const char *tag)
{
	line_start(xml);
	buffer_printf(xml->out, "<%s>%s", tag, xml->is_indented ? "\n" : "");
	xml->depth++;
	return true;
}

bool xml_close(struct xml *xml, const char *tag)
{
	xml->depth--;
	line_start(xml);
	buffer_printf(xml->out, "</%s>%s", tag, xml->is_indented ? "\n" : "");
	return false;
}

void xml_text(struct xml *xml, const char *tag, const char *text)
{
	if (!text)
		return;

	/* jansson makes a string only of UTF-8. */
	AUTO_JSON json_t *is_utf8 = json_string(text);

	line_start(xml);
	buffer_printf(xml->out, "<%s>", tag);
	for (const uint8_t *at = (const uint8_t *)text; *at; at++) {
		bool is_foreign = *at < ' ' ? !strchr(BLANKS, *at) : *at >= 0x80 && !is_utf8;

		xml->has_replaced |= is_foreign;
		if (is_foreign)
			buffer_add_string(xml->out, REPLACEMENT);
		else if (strchr("<>&", *at))
			buffer_add_string(xml->out, *at == '<'	 ? "&lt;"
						    : *at == '>' ? "&gt;"
								 : "&amp;");
		else if (*at == '\r')
			buffer_add_string(xml->out, "&#13;");
		else
			buffer_add_char(xml->out, (char)*at);
	}
	buffer_printf(xml->out, "</%s>%s", tag, xml->is_indented ? "\n" : "");
}

void xml_number(struct xml *xml, const char *tag, uint64_t number)
{
	char digits[sizeof("18446744073709551615")];

	snprintf(digits, sizeof(digits), "%" PRIu64, number);
	xml_text(xml, tag, digits);
}

void xml_flag(struct xml *xml, const char *tag, bool flag)
{
	xml_text(xml, tag, flag ? "true" : "false");
}

struct xml_reader {
	XML_Parser parser;
	struct arena *arena;
	struct xml_node *open[DEPTH_MAX];
	struct xml_node **link; /* where the next element goes */
	size_t depth;
	struct buffer text;
	const char *refusal;
};

/* expat 2.9 prefers a function of 64 bits, which older ones lack. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static unsigned long line_of(const struct xml_reader *reader)
{
	return XML_GetCurrentLineNumber(reader->parser);
}
#pragma GCC diagnostic pop

static void reader_refuse(struct xml_reader *reader, const char *why)
{
	reader->refusal = why;
	XML_StopParser(reader->parser, XML_FALSE);
}

static void element_start(void *context, const char *tag, const char **attributes)
{
	struct xml_reader *reader = context;
	struct xml_node *node = arena_new(reader->arena, struct xml_node);

	(void)attributes;
	if (reader->depth == DEPTH_MAX) {
		reader_refuse(reader, "the elements are nested too deeply");
		return;
	}
	*node = (struct xml_node){ arena_strdup(reader->arena, tag), "", .line = line_of(reader) };
	*reader->link = reader->open[reader->depth++] = node;
	reader->link = &node->children;
	reader->text.size = 0;
}

static void element_end(void *context, const char *tag)
{
	struct xml_reader *reader = context;

	(void)tag;
	if (reader->refusal)
		return;

	struct xml_node *node = reader->open[--reader->depth];
	const char *text = buffer_string(&reader->text), *end = text + reader->text.size;

	text += strspn(text, BLANKS);
	while (end > text && strchr(BLANKS, end[-1]))
		end--;
	node->text = arena_strndup(reader->arena, text, end - text);
	reader->link = &node->next;
	reader->text.size = 0;
}

static void text_add(void *context, const char *text, int size)
{
	buffer_add(&((struct xml_reader *)context)->text, text, size);
}

/* Only a document type can declare entities, with which a small file could grow without end. */
static void type_refuse(void *context, const char *name, const char *system, const char *public,
			int has_subset)
{
	(void)name, (void)system, (void)public, (void)has_subset;
	reader_refuse(context, "a DOCTYPE is not allowed");
}

struct sonde_error *xml_parse(struct arena *arena, const struct buffer *bytes,
			      const struct xml_node **root)
{
	struct xml_node *first = NULL;
	struct xml_reader reader = { memory_checked(XML_ParserCreate(NULL)), arena,
				     .link = &first };
	struct sonde_error *error = NULL;

	XML_SetUserData(reader.parser, &reader);
	XML_SetElementHandler(reader.parser, element_start, element_end);
	XML_SetCharacterDataHandler(reader.parser, text_add);
	XML_SetStartDoctypeDeclHandler(reader.parser, type_refuse);
	if (XML_Parse(reader.parser, bytes->bytes, (int)bytes->size, XML_TRUE) != XML_STATUS_OK)
		error = error_new(ERROR_CORRUPT, "line %lu: %s", line_of(&reader),
				  reader.refusal
					  ?: XML_ErrorString(XML_GetErrorCode(reader.parser)));
	XML_ParserFree(reader.parser);
	buffer_free(&reader.text);
	*root = first;
	return error;
}

const struct xml_node *xml_find(const struct xml_node *node, const char *path)
{
	size_t length = strcspn(path, "/");

	xml_for_each(child, node)
		if (!strncmp(child->tag, path, length) && !child->tag[length])
			return path[length] ? xml_find(child, path + length + 1) : child;
	return NULL;
}
