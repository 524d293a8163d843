/* The sink of a script, which writes what bpftrace would: as text, or as its JSON Lines. */
#pragma once

#include "output/output.h"
#include "output/script_map.h"

enum buffering {
	BUFFERING_LINE, /* whatever has come is written many times a second */
	BUFFERING_FULL,
	BUFFERING_NONE,
};

struct script_style {
	bool is_json;
	bool is_quiet;	     /* the number of probes is not announced */
	bool hides_warnings; /* of warnf() */
	enum buffering buffering;
	size_t probe_count;

	/* For a caller that is not a command. Either may be NULL. */
	struct buffer *maps;		/* gains each printed map, by script_map_exact() */
	const struct warnings *remarks; /* in place of standard error */
};

/* Its events are a script's records, other than those that act on a map, a file or a command. */
struct sink *script_output_new(struct destination destination, const struct script_style *style);

/* The rest of these take such a sink. The first flush also says that the probes are attached. */
struct sonde_error *script_output_flush(struct sink *sink);

/* Text from outside the script. `type` is its name in JSON. */
struct sonde_error *script_output_text(struct sink *sink, const char *type,
				       const struct buffer *text);

struct sonde_error *script_output_map(struct sink *sink, const struct map_listing *map);

/* Comes between what the probes have printed and the maps at the end. */
void script_output_separate(struct sink *sink);

/* A line for standard error, after all that has been printed so far. */
struct sonde_error *script_output_complain(struct sink *sink, const char *format, ...) PRINTF(2);

struct format_piece {
	size_t value_start; /* in the buffer; the text before it is the format's own */
	bool is_traced;	    /* the value is text that the script's author did not write */
};

/* Appends one step of the event's format, unescaped. Returns false if there is no such step. */
bool script_output_piece(struct sink *sink, const struct schema *schema,
			 const struct record *record, uint32_t index, struct buffer *out,
			 struct format_piece *piece);
