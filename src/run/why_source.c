/*
 * Failed system calls with the kernel function in which each error began, as the source of a run.
 */
#include "run/why_source.h"

#include <strings.h>

#include "base/text.h"
#include "linux/constants.h"

#define ERRNO_MAX 4095

/* As people write it: ENOENT, enoent, -ENOENT or 2. */
static struct sonde_error *errno_parse(const char *text, int *error)
{
	AUTO_ARENA struct arena arena = {};
	const char **words = list_split(&arena, text);
	char *end;

	if (!words[0] || words[1])
		return error_new(ERROR_USAGE, "--error takes one error, such as ENOENT");

	const char *word = words[0] + (*words[0] == '-');
	long number = strtol(word, &end, 10);
	int64_t alias;

	for (int i = 1; *end && i <= ERRNO_MAX; i++)
		if (errno_name(i) && !strcasecmp(word, errno_name(i)))
			return *error = i, NULL;
	if (*end)
		number = starts_with(word, "E") && !starts_with(word, "EPOLL") &&
					 !strchr(word, '_') && linux_constant(word, &alias)
				 ? alias
				 : 0;
	if (number < 1 || number > ERRNO_MAX)
		return error_new(ERROR_USAGE, "there is no error '%s'; give a name such as ENOENT",
				 words[0]);
	*error = (int)number;
	return NULL;
}

static struct sonde_error *why_source_prepare(struct run_source *base, const struct run_spec *spec,
					      const struct run_target *target,
					      struct run_traits *traits)
{
	struct why_source *source = container_of(base, struct why_source, source);

	traits->needs_raw_calls = true; /* its own programs must run in their order */
	(void)target;
	(void)traits;
	if (!spec->sink && spec->output.format != FORMAT_TEXT && spec->output.format != FORMAT_JSON)
		return error_new(ERROR_USAGE,
				 "%s cannot hold the origins of errors; use text or json",
				 output_format_names[spec->output.format]);
	source->options = (struct why_options){ source->list ? &source->calls.set : NULL,
						.max_probes = source->max_probes };
	return source->error ? errno_parse(source->error, &source->options.error) : NULL;
}

static struct sonde_error *why_source_attach(struct run_source *base, const struct run_spec *spec,
					     struct tracer *tracer)
{
	struct why_source *source = container_of(base, struct why_source, source);

	(void)spec;
	return why_add(tracer, &source->options, &source->why);
}

static struct sink *stage_make(void *context, struct sink *next)
{
	return why_stage_new(((struct why_source *)context)->why, next);
}

void why_source_describe(struct why_source *source, struct run_spec *spec)
{
	static const struct run_source_ops ops = { why_source_prepare,
						   .attach = why_source_attach };

	source->source.ops = &ops;
	source->calls = (struct call_source){ CALL_SOURCE, .list = source->list,
					      .only_failures = true, .needs_paths = true };
	spec->sources[0] = &source->source;
	spec->sources[1] = &source->calls.source;
	spec->stage = (struct run_stage){ stage_make, source };
}
