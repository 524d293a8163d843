/*
 * Reads the files of `lttng save`: a session becomes its options and the requests that rebuild it.
 */
#pragma once

#include "base/vector.h"
#include "session/session.h"
#include "session/xml.h"

#define SAVED_SUFFIX ".lttng"
#define SAVED_SIZE_MAX ((size_t)16 << 20)
#define TRACKER_SUFFIX "_process_attr_tracker"

/* The type of each kind of rule. A probe of sonde's own is a NOOP, whose symbol is its text. */
extern const char *const saved_kinds[RULE_KIND_COUNT];

/* The numbers of a struct channel_settings. Ends with {}. */
extern const struct saved_setting {
	const char *tag;
	size_t offset;
} saved_settings[];

/* Writes a context's element, which the machine interface has too. */
void context_write(struct xml *xml, const char *name);

struct saved_session {
	struct session_options options;
	const struct request *requests;
	size_t request_count;
};

/* Gives the element whose children are the sessions. */
struct sonde_error *saved_file_read(struct arena *arena, const char *path,
				    const struct xml_node **sessions);

/* `output`, unless NULL, replaces the folder that was saved. */
struct sonde_error *saved_session_read(struct arena *arena, const struct xml_node *node,
				       const char *output, const struct warnings *warnings,
				       struct saved_session *saved);
