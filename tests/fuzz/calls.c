/* Gives the input to every field of every system call and variant, and prints it in each format. */
#include <fcntl.h>

#include "../unit/plan_sources.h"
#include "base/map.h"
#include "base/vector.h"
#include "event/decode.h"
#include "fuzz.h"
#include "output/output.h"
#include "output/strace_notation.h"
#include "sources/syscalls/source.h"

static struct arena arena;
static VECTOR(const struct schema *) schemas; /* one for each shape, with just that field */
static struct map seen;

static void fields_collect(const struct schema *schema)
{
	for (uint32_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];
		struct schema own = { EVENT_CALL, schema->name, .fields = field, .field_count = 1 };

		if (map_get(&seen, (uintptr_t)field->shape) ||
		    (field->role != ROLE_VALUE && field->role != ROLE_RESULT))
			continue;
		map_put(&seen, (uintptr_t)field->shape, &seen);
		vector_push(&schemas, arena_copy(&arena, &own, sizeof(own)));

		/* Two decoders of one name would be mistaken for each other in a recording. */
		const struct decoder *decoder = field->shape->decoder;

		if (decoder && syscall_decoder(decoder->name) != decoder)
			abort();
	}
}

static void plan_collect(struct plan_source from)
{
	for (int verbose = 0; verbose < 2; verbose++) {
		const struct syscall_schema_options options = { .paths = true,
								.verbose = verbose,
								.registers = true };
		struct capture_plan plan;

		capture_plan_make(&(struct capture_plan_request){ from, &options,
								  SYSCALL_STRING_SIZE_DEFAULT },
				  &arena, &plan);
		fields_collect(plan.schemas.entry);
		fields_collect(plan.schemas.exit);
	}
}

static void region_add(struct buffer *out, uint64_t address, const uint8_t *bytes, size_t size)
{
	buffer_add(out, &(struct item){ sizeof(address) + size, VALUE_WHOLE }, sizeof(struct item));
	buffer_add(out, &address, sizeof(address));
	buffer_add(out, bytes, size);
}

static void strace_print(const struct schema *schema, const struct record *record)
{
	static const struct strace_options options = { .string_size = 32 };
	static struct notation notation = { .options = &options };
	AUTO_BUFFER struct buffer out = {};

	for (int i = 0; i < 2; i++) {
		notation.is_unabridged = i;
		strace_value(&notation, &out, record_field(schema, record, 0));
	}
	arena_free(&notation.trees);
}

/*
 * The input lies at the addresses 1 to 3 too, so that pointers in it lead somewhere, and the
 * descriptors 0 to 3 are the objects of BPF.
 */
static void value_print(struct sink *const sinks[2], const struct schema *schema,
			const uint8_t *bytes, size_t size)
{
	static const char *const kinds[] = { "bpf-map", "bpf-prog", "btf", "bpf_link" };
	static struct builder builder;
	struct value value = { schema->fields->shape, size % 2 ? VALUE_CUT : VALUE_WHOLE,
			       .data = bytes, .size = size };
	AUTO_BUFFER struct buffer regions = {};

	memcpy(&value.bits, bytes, MIN(size, sizeof(value.bits)));
	if (size % 8 != 7 && decoder_has_pointers(value.shape->decoder)) {
		for (uint64_t address = 0; address < 4; address++)
			region_add(&regions, address, bytes, size);
		for (uint64_t fd = 0; fd < ARRAY_SIZE(kinds); fd++)
			region_add(&regions, ~fd, (const uint8_t *)kinds[fd],
				   strlen(kinds[fd]) + 1);
		value.data = (const uint8_t *)regions.bytes;
		value.size = regions.size;
	}
	builder_start(&builder, schema, NULL);
	builder_set(&builder, 0, value);

	/* A copy of just its size lets a sanitizer see a read past its end. */
	AUTO_FREE struct record *record =
		memcpy(memory_alloc(builder.record->size), builder.record, builder.record->size);

	for (int i = 0; i < 2; i++)
		error_consume(sink_event(sinks[i], schema, record));
	strace_print(schema, record);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct sink *sinks[2];

	if (!sinks[0]) {
		struct destination nowhere = { open("/dev/null", O_WRONLY), "nowhere" };

		plan_sources_visit(plan_collect);
		sinks[0] = text_sink_new(
			nowhere, &(struct text_options){ .style = TEXT_CALLS, .verbose = true });
		sinks[1] = json_sink_new(nowhere);
	}
	vector_for_each(schema, &schemas)
		value_print(sinks, *schema, bytes ?: (const uint8_t *)"", MIN(size, STRING_MAX));
	return 0;
}
