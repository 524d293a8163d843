/* Turns values and events into text. Every sink that shows text owns a printer. */
#pragma once

#include "base/map.h"
#include "event/format.h"
#include "event/sink.h"
#include "event/value.h"
#include "output/memo.h"

#define NO_FIELD (-1)

/* Literal text, then a field. */
struct step {
	struct snippet text;
	int field;			   /* or NO_FIELD */
	const struct directive *directive; /* NULL to show it by its shape */
};

/* What is worked out once for each schema. The masks have a bit for each field. */
struct view {
	const struct schema *schema;
	const char *name;	  /* schema_event_name(), or all that it may be: "price|weight" */
	const struct step *steps; /* of the message, or of a call's arguments */
	uint32_t step_count;
	bool is_call; /* shown as name(parameter: value) = result */
	int result, duration, aggregate;
	uint64_t values, contexts, stacks, paths, why;
	uint64_t distinct;		   /* no earlier field of the same role has its name */
	int8_t path_of[RECORD_FIELDS_MAX]; /* the ROLE_PATH about each field, or NO_FIELD */
	const struct snippet *keys;	   /* ,"name": for each field */
	struct snippet title;		   /* the sink's own, to make when it first needs it */
};

/* A zeroed printer is ready, and names no addresses. */
struct printer {
	struct symbolizer *symbolizer;
	const struct record *record; /* the event being shown */
	bool raw;		     /* leave %s and %c unescaped, for JSON to escape in its way */
	bool verbose;		     /* text has the minor members of structs too */
	bool exact;		     /* leave symbols so too, and percent-encode JSON's strings */
	bool colour;
	uint32_t strays; /* goes up with each string or symbol that has a byte that is not UTF-8 */
	struct parts descriptors; /* the names of those inside the value being shown, if any */
	struct view *last;
	struct map views;
	struct arena arena;
	struct buffer scratch; /* for text on its way into JSON */
	struct memo memos[MEMO_COUNT], json_memos[MEMO_COUNT];
};

void printer_free(struct printer *printer);

struct view *printer_find_view(struct printer *printer, const struct schema *schema);

/* Makes this the event being shown. */
static inline struct view *printer_begin(struct printer *printer, const struct schema *schema,
					 const struct record *record)
{
	printer->record = record;
	if (unlikely(!printer->last || printer->last->schema != schema))
		printer->last = printer_find_view(printer, schema);
	return printer->last;
}

static inline struct value printer_field(const struct printer *printer, const struct view *view,
					 int index)
{
	if (index == NO_FIELD)
		return (struct value){ .shape = &shape_u64, .state = VALUE_ABSENT };
	return record_field(view->schema, printer->record, index);
}

/* Removes the first field from a mask that has one, and returns it. */
static inline int fields_take(uint64_t *mask)
{
	int index = __builtin_ctzll(*mask);

	*mask &= *mask - 1;
	return index;
}

static inline uint64_t record_absent(const struct record *record)
{
	return record->fault & record->cut;
}

/* A table may hold -100 for a field that is an unsigned int, or the other way round. */
static inline uint64_t shape_mask(const struct shape *shape)
{
	return shape->size && shape->size < 8 ? BIT(shape->size * 8) - 1 : UINT64_MAX;
}

static inline bool kind_is_call(enum event_kind kind)
{
	return kind >= EVENT_CALL_ENTRY && kind <= EVENT_CALL_CONTINUED;
}

/* The name that a session gave it, unless it is a system call; or else its own. */
static inline const char *schema_event_name(const struct schema *schema)
{
	return schema->label && !kind_is_call(schema->kind) ? schema->label : schema->name;
}

/* A signal or an exit, which happens to a thread and has no fields in JSON. */
static inline bool kind_is_lifecycle(enum event_kind kind)
{
	return kind == EVENT_SIGNAL || kind == EVENT_EXIT;
}

static inline bool kind_is_row(enum event_kind kind)
{
	return kind == EVENT_AGGREGATE || kind == EVENT_CALL_SUMMARY;
}

static inline bool shape_is_stack(const struct shape *shape)
{
	return shape->kind == SHAPE_ARRAY &&
	       (shape->show == SHOW_KERNEL_STACK || shape->show == SHOW_USER_STACK);
}

#define COLOUR_DIM "\033[2m"
#define COLOUR_BOLD "\033[1m"
#define COLOUR_RED "\033[31m"
#define COLOUR_CYAN "\033[36m"
#define COLOUR_OFF "\033[m"

static inline void printer_colour(const struct printer *printer, struct buffer *out,
				  const char *colour)
{
	if (unlikely(printer->colour))
		buffer_add_string(out, colour);
}

/* show.c: values by their shapes. */

void show_value(struct printer *printer, struct buffer *out, const struct value *value);

/* Also says why a field has no value, and adds the path that it stands for. */
void show_field(struct printer *printer, struct buffer *out, const struct view *view, int index);

/* The file of a descriptor inside the value being shown. It is absent if that is not known. */
struct value printer_descriptor(struct printer *printer, uint64_t fd);

/* The name of a SHOW_ENUM's value, with its prefix; or NULL. */
const char *names_find(const struct shape *shape, uint64_t bits);

/* `is_return`: the address is one of a stack, and not its first. */
struct frame printer_frame(struct printer *printer, uint64_t address, bool user, bool is_return);

/* For frames_next(), over a stack of the event being shown. */
static inline struct frames printer_frames(const struct printer *printer, struct value stack)
{
	return (struct frames){ printer->symbolizer, printer->record, .stack = stack };
}

/* symbol+0x1f, with " [module]" if asked; `unknown` or, if that is NULL, the address otherwise. */
void show_frame(struct printer *printer, struct buffer *out, uint64_t address, bool user,
		bool is_return, bool module, const char *unknown);

/* A line for each frame. */
void show_stack(struct printer *printer, struct buffer *out, struct value stack, bool addresses);

/* conversion.c: one conversion of a format. */

void show_conversion(struct printer *printer, struct buffer *out, const struct view *view,
		     const struct step *step);

/* The low `size` bytes of an integer; and the spaces that widen what was put from `start` on. */
void conversion_integer(struct buffer *out, const struct directive *directive, uint64_t bits,
			unsigned size);
void conversion_pad(struct buffer *out, size_t start, const struct directive *directive);

/* As under %s: a string has no quotes. */
void show_field_bare(struct printer *printer, struct buffer *out, const struct view *view,
		     int index);

/* message.c: what an event says. */

/* The format's text, "name=value ...", or the decoded call. */
void show_message(struct printer *printer, struct buffer *out, const struct view *view);

/* The steps alone: the message or, for a call, what stands between the parentheses. */
void show_steps(struct printer *printer, struct buffer *out, const struct view *view);

/* " = 3", " = -1 ENOENT (No such file or directory)" or " = ?". */
void show_result(struct printer *printer, struct buffer *out, const struct view *view);

/* "name: value, ..." for those of these fields that apply. */
void show_pairs(struct printer *printer, struct buffer *out, const struct view *view,
		uint64_t fields);
