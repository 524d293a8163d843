/* What the parts of the state dump share. */
#pragma once

#include "recording/writer.h"

struct dump {
	const struct dump_scope *scope;
	struct sonde_error *(*emit)(void *context, const struct schema *schema,
				    const struct record *record);
	void *context;
	const struct record *header;
	struct builder builder;
	struct buffer text;
	struct map cgroup_threads;
	uint32_t descriptor_count; /* with those that were left out */
};

/* Events wait in the rings while the dump is written, so it must not take long. */
#define DUMP_DESCRIPTORS_MAX 16384

struct sonde_error *dump_descriptors(struct dump *dump, int pid);
struct sonde_error *dump_block_devices(struct dump *dump);
struct sonde_error *dump_interrupts(struct dump *dump);
