/* Makes events by hand, and collects what a sink writes for them. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/file.h"
#include "output/output.h"
#include "output/printer.h"

#define SCHEMA(kind_, name_, format_, fields_)                                                     \
	{                                                                                          \
		.kind = (kind_), .name = (name_), .format = (format_), .fields = (fields_),        \
		.field_count = ARRAY_SIZE(fields_)                                                 \
	}

static inline uint64_t random_next(uint64_t *seed)
{
	*seed ^= *seed << 13;
	*seed ^= *seed >> 7;
	return *seed ^= *seed << 17;
}

/* Addresses from 0x1000 to 0x2fff have names. */
static inline struct frame frame_lookup(struct symbolizer *symbolizer, const struct record *record,
					uint64_t address, bool user)
{
	static const char *const symbols[2][2] = { { "vfs_read", "ksys_read" },
						   { "load", "main" } };

	(void)symbolizer;
	(void)record;
	if (address < 0x1000 || address >= 0x3000)
		return (struct frame){};
	return (struct frame){ symbols[user][address / 0x1000 - 1], address % 0x1000,
			       .module = user ? "/opt/app" : "kernel" };
}

static struct symbolizer symbolizer = { .lookup = frame_lookup };

/* It starts at 2001-09-09T01:46:40Z. */
static const struct stream stream = { .start_time = 1000000000,
				      .epoch_offset = 999999999000000000,
				      .cpu_count = 2,
				      .symbolizer = &symbolizer };

static struct builder builder;
static struct buffer written;

static inline struct record *event_start(const struct schema *schema)
{
	builder_start(&builder, schema,
		      &(struct record){
			      .time = 1000165000, .pid = 41, .tid = 42, .cpu = 1, .comm = "app" });
	return builder.record;
}

static inline void set_string(uint32_t index, const char *text)
{
	builder_set_data(&builder, index, text, strlen(text));
}

static inline void set_fault(uint32_t index, uint64_t address)
{
	builder_set(&builder, index, (struct value){ .state = VALUE_FAULT, .bits = address });
}

static struct destination capture = { -1, "the capture" };

static inline struct destination capture_open(void)
{
	fd_close(&capture.fd);
	capture.fd = memfd_create("capture", 0);
	return capture;
}

static inline struct sink *started(struct sink *sink)
{
	assert_null(sink_start(sink, &stream));
	return sink;
}

static inline void deliver(struct sink *sink, const struct schema *schema)
{
	assert_null(sink_event(sink, schema, builder.record));
}

/* Finishes and frees the sink, and returns all that it wrote. */
static inline const char *captured(struct sink *sink)
{
	assert_null(sink_finish(sink, &(struct totals){ .lost = 3 }));
	sink_free(sink);
	written.size = 0;
	lseek(capture.fd, 0, SEEK_SET);
	assert_null(fd_read_all(capture.fd, capture.name, SIZE_MAX / 2, &written));
	return buffer_string(&written);
}
