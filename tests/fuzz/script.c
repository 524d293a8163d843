/* Fuzzes scripts, from the preprocessor to the generated code. */
#include <glob.h>

#include "base/buffer.h"
#include "base/file.h"
#include "compile.h"
#include "sources/probes/script.h"

typeof(file_read) real_file_read asm("__real_file_read");

/* Whatever a script imports or includes has this text, so that no input reads a real file. */
STAND_IN(struct sonde_error *, file_read, int directory, const char *path, size_t limit,
	 struct buffer *out)
{
	if (limit != SCRIPT_LENGTH_MAX)
		return real_file_read(directory, path, limit, out);
	buffer_add_string(out, "#define N 4\nstruct other { int a[N]; };\nmacro two() { 2 }\n");
	return NULL;
}

/* Nor does a wildcard search real folders. With 64-bit offsets, glob() has this name. */
STAND_IN(int, glob64, const char *pattern, int flags, int (*failed)(const char *, int),
	 glob64_t *found)
{
	(void)pattern, (void)flags, (void)failed, (void)found;
	return GLOB_NOMATCH;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static const char *const positional[] = { "42", "text", NULL };
	static const struct script_input input = { .positional = positional };
	AUTO_ARENA struct arena arena = {};
	CLEANUP(script_free_pointer) struct script *script = NULL;
	AUTO_BUFFER struct buffer listing = {};
	const char *text = arena_strndup(&arena, (const char *)bytes, size);

	error_consume(script_compile(shared_finder(), text, &input, NULL, &script)
			      ?: script_generate(script, &listing));
	return 0;
}
