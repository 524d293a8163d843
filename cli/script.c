/* `sonde script`: runs a program in bpftrace's language. */
#include "sources/probes/script.h"
#include "base/file.h"
#include "output/output.h"
#include "run/source.h"
#include "run_options.h"
#include "tracing.h"

struct script_settings {
	struct run_settings run;
	const char *text;
	bool only_list;
};

struct script_run {
	struct run_source source;
	const struct script_settings *settings;
	struct finder *finder;
	struct script *script;
};

static struct sonde_error *script_run_prepare(struct run_source *source,
					      const struct run_spec *spec,
					      const struct run_target *target,
					      struct run_traits *traits)
{
	struct script_run *run = container_of(source, struct script_run, source);
	AUTO_BUFFER struct buffer listing = {};

	run->finder = finder_new(&(struct finder_options){ .processes = target->processes,
							   .program = target->program,
							   .warnings = spec->warnings });
	TRY(script_compile(run->finder, run->settings->text, &(struct script_input){},
			   spec->warnings, &run->script));
	TRY(script_generate(run->script, run->settings->only_list ? &listing : NULL));
	vector_for_each(probe, &run->script->probes) {
		traits->names_user_code |= (*probe)->names_user_code;
		traits->sees_kernel |=
			(*probe)->target.kind == TARGET_TRACEPOINT || !(*probe)->target.library;
	}
	return fd_write_all(STDOUT_FILENO, "standard output", listing.bytes, listing.size);
}

static struct sonde_error *script_run_attach(struct run_source *source, const struct run_spec *spec,
					     struct tracer *tracer)
{
	(void)spec;
	return script_attach(container_of(source, struct script_run, source)->script, tracer,
			     &(struct attach_options){});
}

static void script_run_free(struct run_source *source)
{
	struct script_run *run = container_of(source, struct script_run, source);

	script_free(TAKE(run->script));
	finder_free(TAKE(run->finder));
}

static struct sink *script_sink_new(void *context, struct destination destination)
{
	(void)context;
	return script_text_sink_new(destination);
}

static struct sonde_error *script_command_run(struct invocation *invocation)
{
	static const struct run_source_ops ops = { script_run_prepare, script_run_attach,
						   script_run_free };
	const struct script_settings *settings = invocation->settings;
	struct script_run run = { { &ops }, .settings = settings };
	struct run_spec spec;

	if (!settings->text)
		return error_new(ERROR_USAGE, "give a program with -e");
	TRY(run_describe(invocation, &settings->run, &spec));
	spec.sources[0] = &run.source;
	spec.layout.sink_new = script_sink_new;
	spec.is_dry = settings->only_list;
	return tracing_run(invocation, &spec);
}

static const struct option_row script_rows[] = {
	{ 'e', "program", "PROGRAM", "the program to run",
	  OPTION_STRING(struct script_settings, text) },
	{ 0, "ebpf", NULL, "print the generated programs, and exit without attaching",
	  OPTION_FLAG(struct script_settings, only_list) },
	{},
};

const struct command script_command = {
	.name = "script",
	.summary = "run probes with variables, maps and loops",
	.usage = "-e PROGRAM [-- COMMAND...]",
	.description =
		"A program is written in a part of bpftrace's language: function, tracepoint "
		"and USDT probes, with variables, maps, aggregates, tuples, if, while, for, "
		"printf(), delete() and has_key(). Maps are printed at the end.",
	EXAMPLE("sonde script -e 'uprobe:c:malloc { @bytes[comm] = sum(arg0); }' -- make",
		"How much does each program of a build allocate?"),
	.groups =
		(const struct option_group[]){ { "Program", script_rows, 0 },
					       TARGET_GROUP(offsetof(struct script_settings, run)),
					       RUNNING_GROUP(offsetof(struct script_settings, run)),
					       {} },
	.settings_size = sizeof(struct script_settings),
	.child = CHILD_AFTER_DASHES,
	.run = script_command_run,
};
