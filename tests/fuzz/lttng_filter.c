/* Fuzzes LTTng's filters, from the parser to the generated code. */
#include "compile.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_ARENA struct arena arena = {};
	const char *filters[] = { arena_strndup(&arena, (const char *)bytes, size), NULL };
	struct probe_options options = { .lttng_filters = filters };

	compile(size % 2 ? "t:sched:sched_sample" : "app:f", &options);
	/* To find a call in the table takes longer than all the rest. */
	if (size % 16 == 0)
		compile("r:sys:openat", &options);
	return 0;
}
