/* Fuzzes files of probes, targets, and all from the parser to the generated code. */
#include "fuzz.h"
#include "lang/probe_file.h"
#include "runtime/probes.h"

/* A finder takes long to load the kernel's types, and holds all that it ever made. */
#define RUNS_FOR_EACH_FINDER 500

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct probes *probes;
	static unsigned runs;
	AUTO_VECTOR probe_text_vector texts = {};
	AUTO_BUFFER struct buffer listing = {};
	AUTO_ARENA struct arena arena = {};
	const char *text = arena_strndup(&arena, (const char *)bytes, size);
	struct target target;

	error_consume(probe_file_split(&arena, (const char *)bytes, size, &texts));

	struct sonde_error *error = target_parse(&arena, text, &target);

	if (error) {
		error_consume(error);
		return 0;
	}
	if (runs++ % RUNS_FOR_EACH_FINDER == 0) {
		if (probes)
			error_consume(probes_listing(probes, &listing));
		probes_free(probes);
		probes = probes_new(&(struct finder_options){});
	}
	/* The target is replaced, since the input's could name any file of this machine. */
	text = arena_printf(&arena, "%ssys:openat%s", target.kind == TARGET_RETURN ? "r:" : "",
			    text + target.span.start + target.span.length);
	error_consume(probes_compile(probes, text,
				     &(struct probe_options){ .binary_compare = target.has_offset },
				     NULL));
	return 0;
}
