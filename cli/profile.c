/* `sonde profile`: shows where the time goes, on a CPU and off it. */
#include "profile.h"

#include "run_options.h"
#include "tracing.h"

struct profile_flags {
	struct run_settings run;
	struct profiler_options sampling;
	bool off_cpu, wall;
};

static const struct option_row mode_rows[] = {
	{ 0, "off-cpu", NULL, "time asleep, and not time on a CPU",
	  OPTION_FLAG(struct profile_flags, off_cpu) },
	{ 0, "wall", NULL, "all time: on a CPU, asleep, and waiting for a CPU",
	  OPTION_FLAG(struct profile_flags, wall) },
	{},
};

const struct option_row sampling_rows[] = {
	{ 0, "wakers", NULL, "add who ended each sleep",
	  OPTION_FLAG(struct profiler_options, wakers) },
	{ 0, "hz", "N", "samples a second on each CPU",
	  OPTION_INTEGER(struct profiler_options, hz, 1, PROFILE_HZ_MAX), .initial = "99" },
	{},
};

/* As in perf record. */
static const struct option_row letter_rows[] = {
	OPTION_LETTER('F', "hz"),  OPTION_LETTER('t', "tid"),	 OPTION_LETTER('u', "uid"),
	OPTION_LETTER('C', "cpu"), OPTION_LETTER('G', "cgroup"), {},
};

static struct sonde_error *profile_run(struct invocation *invocation)
{
	const struct profile_flags *settings = invocation->settings;
	struct profile_source profile = { PROFILE_SOURCE, .options = settings->sampling };
	struct run_spec spec;

	TRY(profile_mode_choose(settings->off_cpu, settings->wall, &profile.options.mode));
	TRY(run_describe(invocation, &settings->run, &spec));
	profile_source_describe(&profile, &spec);
	if (!invocation->child && !spec.duration && isatty(STDERR_FILENO))
		warn_user(invocation->warnings, "Ctrl-C ends the profile");
	return tracing_run(invocation, &spec);
}

#define RUN offsetof(struct profile_flags, run)

const struct command profile_command = {
	.name = "profile",
	.summary = "show where the time goes, on a CPU and off it",
	.usage = "[[--] COMMAND...]",
	.description =
		"Each sample has the kernel's frames and the program's, and needs neither frame "
		"pointers nor hardware counters. Weights are microseconds. Text is a table of "
		"functions. 'sonde record --profile' keeps the samples for 'sonde report'.",
	.examples =
		(const struct example[]){
			{ "sonde profile -- gzip -k big.tar", "Which functions use the CPU?" },
			{ "sonde profile --unit nginx --for 30s -o nginx.html",
			  "Draw a flame graph of a service." },
			{ "sonde profile --off-cpu --wakers -p 1234 --for 10s",
			  "Where does a process sleep, and who wakes it?" },
			{ "sonde profile --wall -o build.pb.gz -- make",
			  "Account for all of a build's time, for pprof." },
			{},
		},
	.groups =
		(const struct option_group[]){
			TARGET_GROUP(RUN),
			{ "Which time", mode_rows, 0 },
			{ "Which time", sampling_rows, offsetof(struct profile_flags, sampling) },
			UNWINDING_GROUP(RUN),
			OUTPUT_GROUP(RUN),
			RUNNING_GROUP(RUN),
			{ GROUP_HIDDEN, letter_rows, 0 },
			{},
		},
	.settings_size = sizeof(struct profile_flags),
	.child = CHILD_AT_OPERAND,
	.run = profile_run,
};
