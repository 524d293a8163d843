/* Fuzzes LTTng's filters, from the parser to the generated code. */
#include "fuzz.h"
#include "runtime/probes.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	CLEANUP(probes_free_pointer) struct probes *probes = probes_new(&(struct finder_options){});
	AUTO_ARENA struct arena arena = {};
	const char *filters[] = { arena_strndup(&arena, (const char *)bytes, size), NULL };
	struct probe_options options = { .lttng_filters = filters };

	error_consume(probes_compile(probes, "sys:openat", &options, NULL));
	return 0;
}
