/* `sonde why`: names the kernel function in which each failed system call's error began. */
#include "lists.h"
#include "output/why_text.h"
#include "run/why_source.h"
#include "run_options.h"
#include "tracing.h"

struct why_flags {
	struct run_settings run;
	struct string_list lists;
	const char *error;
	uint32_t max_probes;
};

static const struct option_row why_rows[] = {
	{ 'e', "event", "CALLS", "names, globs and classes such as %file; ! leaves them out",
	  OPTION_STRINGS(struct why_flags, lists) },
	{ 0, "error", "ERROR", "only this error, such as EINVAL",
	  OPTION_STRING(struct why_flags, error) },
	{ 0, "max-probes", "N", "probe at most so many kernel functions at the start",
	  OPTION_INTEGER(struct why_flags, max_probes, 1, 100000) },
	{},
};

static struct sink *text_new(void *context, struct destination destination)
{
	(void)context;
	return why_text_sink_new(destination);
}

static struct sonde_error *why_run(struct invocation *invocation)
{
	const struct why_flags *flags = invocation->settings;
	struct why_source source = { .list = list_join(invocation->arena, flags->lists),
				     .error = flags->error,
				     .max_probes = flags->max_probes };
	struct run_spec spec;

	TRY(run_describe(invocation, &flags->run, &spec));
	why_source_describe(&source, &spec);
	spec.layout.to_stderr = true;
	if (spec.output.format == FORMAT_TEXT)
		spec.layout.sink_new = text_new;
	return tracing_run(invocation, &spec);
}

#define RUN offsetof(struct why_flags, run)

const struct command why_command = {
	.name = "why",
	.summary = "name the kernel function in which a failed call's error began",
	.usage = "[[--] COMMAND...]",
	.description =
		"Text goes to standard error when tracing ends, with each distinct failure once. JSON has every failure as it happens.",
	.examples =
		(const struct example[]){
			{ "sonde why -e mount -- mount -t tmpfs -o size=x none /mnt",
			  "Why does a command fail?" },
			{ "sonde why --error EPERM -p 1234 --for 10s",
			  "Which capability does a process lack, or who refuses it?" },
			{},
		},
	.groups =
		(const struct option_group[]){
			TARGET_GROUP(RUN),
			{ "Which failures", why_rows, 0 },
			VALUE_GROUP(RUN),
			PLAIN_OUTPUT_GROUP(RUN),
			RUNNING_GROUP(RUN),
			{},
		},
	.settings_size = sizeof(struct why_flags),
	.child = CHILD_AT_OPERAND,
	.run = why_run,
};
