/* Events that stand on their own: with copies of their schemas, and their addresses named. */
#pragma once

#include "base/vector.h"
#include "output/printer.h"

struct named_address {
	uint64_t address;
	bool user, has_source;
	const struct frame *frame;
};

/* A record follows it, and then its named addresses. It can be moved with memcpy(). */
struct sonde_event {
	struct keeper *keeper;
	const struct schema *schema;
	uint32_t size; /* of the whole, a multiple of 8 */
	uint32_t address_count;
};

/*
 * All that events refer to, so that they can outlive their source. One thread may add events
 * while another shows earlier ones: the two halves share nothing that changes.
 */
struct keeper {
	struct stream stream; /* with the symbolizer of the event being shown */

	struct symbolizer noting;
	struct symbolizer *source_symbolizer;
	struct printer finder; /* shows events only to learn which addresses they name */
	struct arena arena;
	struct map schemas, shapes, strings, frames;
	const struct schema *last_schema;
	const struct kept_schema *last_kept;
	struct buffer discarded, frame_key;
	VECTOR(struct named_address) addresses;

	struct symbolizer recalling;
	const struct sonde_event *shown;
	uint32_t hint; /* the address that is likely to be asked for next */
	struct printer printer;
	struct buffer text;
	struct sink *json;
};

struct keeper *keeper_new(void);
void keeper_free(struct keeper *keeper);

void keeper_start(struct keeper *keeper, const struct stream *stream);

/* Appends a struct sonde_event to `out`. */
void keeper_add(struct keeper *keeper, const struct schema *schema, const struct record *record,
		struct buffer *out);

static inline const struct record *event_record(const struct sonde_event *event)
{
	return (const struct record *)(event + 1);
}

/* Makes it the event that the keeper's printer shows. */
static inline struct view *event_show(const struct sonde_event *event)
{
	event->keeper->shown = event;
	return printer_begin(&event->keeper->printer, event->schema, event_record(event));
}
