/* The little of XML that LTTng's files and machine interface need: elements and their text. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define XML_DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"

struct xml {
	struct buffer *out;
	bool is_indented;
	uint32_t depth;
	bool has_replaced; /* some byte that XML cannot hold, with U+FFFD */
};

/* They return true and false, for XML_ELEMENT. */
bool xml_open(struct xml *xml, const char *tag);
bool xml_close(struct xml *xml, const char *tag);

/* Puts an element around what the next statement writes. That must not leave early. */
#define XML_ELEMENT(xml, tag)                                                                      \
	for (bool is_open_ = xml_open(xml, tag); is_open_; is_open_ = xml_close(xml, tag))

/* Writes nothing for a NULL text. */
void xml_text(struct xml *xml, const char *tag, const char *text);
void xml_number(struct xml *xml, const char *tag, uint64_t number);
void xml_flag(struct xml *xml, const char *tag, bool flag);

struct xml_node {
	const char *tag;
	const char *text; /* without the blanks around it */
	unsigned long line;
	struct xml_node *children, *next;
};

/* Gives the outermost element. Attributes are ignored. */
struct sonde_error *xml_parse(struct arena *arena, const struct buffer *bytes,
			      const struct xml_node **root);

/* The first element at a path of tags, such as "output/path", or NULL. `node` may be NULL. */
const struct xml_node *xml_find(const struct xml_node *node, const char *path);

#define xml_for_each(child, parent)                                                                \
	for (const struct xml_node *child = (parent) ? (parent)->children : NULL; child;           \
	     child = child->next)
