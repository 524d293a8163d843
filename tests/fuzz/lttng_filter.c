/* Fuzzes LTTng's filters, from the parser to the generated code. */
#include "compile.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const char *const targets[] = { "r:sys:openat", "t:sched:sched_sample", "app:f" };
	AUTO_ARENA struct arena arena = {};
	const char *filters[] = { arena_strndup(&arena, (const char *)bytes, size), NULL };

	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		compile(targets[i], &(struct probe_options){ .lttng_filters = filters });
	return 0;
}
