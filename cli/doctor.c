/* sonde doctor: what this kernel offers, and the remedy for what it lacks. */
#include <sys/utsname.h>

#include "command.h"
#include "linux/kernel_fs.h"
#include "linux/tracefs_ledger.h"
#include "loader/attach.h"
#include "loader/features.h"
#include "loader/kernel.h"
#include "tracer/tracer.h"
#include "types/btf_peek.h"

struct doctor_settings {
	bool clean;
};

static const struct {
	enum feature feature;
	const char *name, *use;
} feature_rows[] = {
	{ FEATURE_UPROBE, "uprobes", "user functions and USDT probes" },
	{ FEATURE_UPROBE_MULTI, "uprobe_multi", "many user probes attach and detach at once" },
	{ FEATURE_KPROBE, "kprobes", "kernel functions, and places inside them" },
	{ FEATURE_KPROBE_MULTI, "kprobe_multi", "many kernel probes attach and detach at once" },
	{ FEATURE_FENTRY, "fentry", "kernel functions, at a lower cost" },
};

/* Prints what the thing is good for or, taking the error, why it is missing. */
static bool row_print(const char *name, const char *use, struct sonde_error *lack)
{
	printf("%-14s%-5s%s\n", name, lack ? "no" : "yes", lack ? lack->message : use);
	error_free(lack);
	return !lack;
}

static struct sonde_error *tracefs_check(void)
{
	AUTO_CLOSE int fd = -1;

	return tracefs_root_open(&fd);
}

static struct sonde_error *missed_hits_check(struct btf_peek *btf)
{
	AUTO_ERROR struct sonde_error *error =
		btf_peek_member(btf, "bpf_link_info", "perf_event.kprobe.missed", NULL, NULL);

	if (!error || error->code != ERROR_NOT_FOUND)
		return TAKE(error);
	return error_new(ERROR_UNSUPPORTED, "this kernel does not say when it skips a kprobe, so "
					    "such hits are not counted; Linux 6.7 and later do");
}

/* Returns whether sonde can trace at all. */
static bool kernel_examine(void)
{
	CLEANUP(tracer_free_pointer) struct tracer *tracer = NULL;
	AUTO_BTF_PEEK struct btf_peek *btf = NULL;
	bool allowed = row_print("privileges", "CAP_BPF and CAP_PERFMON", privilege_check());
	bool typed = row_print("BTF", "the kernel's types", btf_peek_open(&btf));

	if (!allowed || !typed ||
	    !row_print("BPF", "programs, maps and ring buffers",
		       tracer_new(&(struct tracer_options){ .buffer_size = 1 }, &tracer)))
		return false;
	row_print("tracefs", "tracepoints", tracefs_check());
	for (size_t i = 0; i < ARRAY_SIZE(feature_rows); i++) {
		enum feature feature = feature_rows[i].feature;

		row_print(feature_rows[i].name, feature_rows[i].use,
			  kernel_has(tracer_loader(tracer), feature) ? NULL
								     : error_feature(feature));
	}
	row_print("missed hits", "those that the kernel skips are counted as lost",
		  missed_hits_check(btf));
	return true;
}

static void leftover_print(void *context, const char *message)
{
	(void)context;
	puts(message);
}

static struct sonde_error *doctor_run(struct invocation *invocation)
{
	static const struct warnings warnings = { .say = leftover_print };
	const struct doctor_settings *settings = invocation->settings;
	struct utsname system;
	size_t count = 0;

	if (!settings->clean) {
		uname(&system);
		printf("sonde %s on Linux %s, %s\n", SONDE_VERSION, system.release, system.machine);
		if (!kernel_examine()) {
			invocation->status = EXIT_FAILURE;
			return NULL;
		}
	}

	AUTO_ERROR struct sonde_error *error = ledger_sweep(settings->clean, &warnings, &count);

	/* Only root can have made what the ledger lists, and only root can look. */
	if (error && (settings->clean || error->code != ERROR_PERMISSION))
		return TAKE(error);
	if (settings->clean && !count)
		puts("nothing was left behind");
	else if (!settings->clean && count)
		puts("'sonde doctor --clean' removes what was left behind");
	return NULL;
}

static const struct option_row rows[] = {
	{ 0, "clean", NULL, "remove the events and instances that killed scripts left in tracefs",
	  OPTION_FLAG(struct doctor_settings, clean) },
	{},
};

const struct command doctor_command = {
	.name = "doctor",
	.summary = "say what this kernel offers, and what to do about the rest",
	.description = "Exits with 1 if sonde cannot trace at all.",
	.examples =
		(const struct example[]){
			{ "sonde doctor", "What can be traced here?" },
			{ "sonde doctor --clean", "Tidy up after a killed tracecruncher script." },
			{},
		},
	.groups = (const struct option_group[]){ { "Options", rows, 0 }, {} },
	.settings_size = sizeof(struct doctor_settings),
	.run = doctor_run,
};
