/* Values as JSON. */
#pragma once

#include "output/escape.h"
#include "output/printer.h"

/* What a value becomes in JSON, and so in Python. */
enum form {
	FORM_NULL,
	FORM_INTEGER,
	FORM_WIDE, /* an integer past 64 bits */
	FORM_BOOL,
	FORM_FLOAT,
	FORM_HEX,     /* a string: "0x1f" */
	FORM_STRING,  /* its own bytes */
	FORM_TEXT,    /* a string, as show_value() gives it */
	FORM_REFINED, /* whatever value_refine() makes of it */
	FORM_BARE,    /* or value_bare() */
	FORM_SOCKADDR,
	FORM_STACK,
	FORM_HISTOGRAM,
	FORM_ARRAY,
	FORM_OBJECT,
};

enum form value_form(const struct value *value);

/* Whether it, or any part of it, was cut. */
bool value_is_cut(const struct value *value);

static inline void json_text(struct printer *printer, struct buffer *out, const void *bytes,
			     size_t size)
{
	printer->strays += unlikely(printer->exact) ? escape_percent(out, bytes, size)
						    : escape_json(out, bytes, size);
}

static inline void json_name(struct printer *printer, struct buffer *out, const char *name)
{
	json_text(printer, out, name, strlen(name));
}

void json_value(struct printer *printer, struct buffer *out, const struct value *value);

/* ,"name":value for those of these fields that apply. Returns those that were cut. */
uint64_t json_members(struct printer *printer, struct buffer *out, const struct view *view,
		      uint64_t fields);

/* Makes an object of the members written since `start`. */
static inline void json_enclose(struct buffer *out, size_t start)
{
	if (out->size == start)
		buffer_add_char(out, '{');
	out->bytes[start] = '{';
	buffer_add_char(out, '}');
}

/* ,"context":{...}, unless there is none. Returns the fields that were cut. */
uint64_t json_contexts(struct printer *printer, struct buffer *out, const struct view *view);

/* ,"may_be":[...], from a schema's list of names. */
void json_may_be(struct printer *printer, struct buffer *out, const char *names);

/* ,"message":"...", for a schema with a format. */
void json_message(struct printer *printer, struct buffer *out, const struct view *view);

/* All that follows an event's name: its message, fields, result, contexts, stacks and cuts. */
void json_event_members(struct printer *printer, struct buffer *out, const struct view *view,
			bool nest_fields);

/* ,"cut":["name"], unless the mask is empty. */
void json_cut(struct buffer *out, const struct view *view, uint64_t fields);
