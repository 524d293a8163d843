/* Fuzzes files of probes, targets, and all from the parser to the generated code. */
#include "compile.h"
#include "compiler/parse/probe_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO_VECTOR probe_text_vector texts = {};
	AUTO_ARENA struct arena arena = {};
	struct probe_options options = { .binary_compare = size % 8 == 0, .all_fields = size % 2 };

	error_consume(probe_file_split(&arena, (const char *)bytes, size, &texts));
	compile(arena_strndup(&arena, (const char *)bytes, size), &options);
	return 0;
}
