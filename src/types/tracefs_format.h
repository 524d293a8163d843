/* Imports the fields of a tracepoint from its `format` file. */
#pragma once

#include "base/error.h"
#include "types/type.h"

enum field_storage {
	FIELD_INLINE,
	/* 16 bits of offset and 16 of size. The offset counts from the record's start, */
	FIELD_DATA_LOC,
	/* or from the end of those 32 bits. */
	FIELD_REL_LOC,
};

struct format_field {
	const char *name;
	const struct type *type; /* unless inline, an array of unknown length */
	uint32_t offset;
	enum field_storage storage;
};

struct event_format {
	uint32_t id;
	const struct format_field *fields; /* without the common ones */
	uint32_t field_count;
};

/* Finds the types that a format only names. It is asked when such a type is first looked into. */
struct type_source {
	const struct type *(*find)(struct type_source *source, enum type_kind kind,
				   const char *name);
};

/* `source` must live as long as the arena. */
struct sonde_error *event_format_parse(struct arena *arena, const char *category, const char *text,
				       struct type_source *source, struct event_format *format);
