/* `sonde strace`: system calls with strace's flags and in its notation. */
#include "strace.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/private.h"
#include "lists.h"
#include "run/call_source.h"
#include "tracing.h"

/* Four times the usual. A user of strace does not expect to lose a line. */
#define RING_SIZE (32 * BIT(20))
#define RINGS_SIZE_MAX (256 * BIT(20))

#define READER_NICENESS (-15)

/* What -o names, unless it is a file that the run can create by itself. */
struct log_file {
	struct destination destination;
	FILE *pipe;
};

static void log_file_close(struct log_file *file)
{
	if (file->pipe)
		pclose(file->pipe);
	else
		fd_close(&file->destination.fd);
}

static bool output_is_piped(const struct strace_settings *settings)
{
	return settings->output && (*settings->output == '|' || *settings->output == '!');
}

static struct sonde_error *log_file_open(const struct strace_settings *settings,
					 struct run_spec *spec, struct log_file *file)
{
	const char *output = settings->output, *name;

	if (!output_is_piped(settings) && !settings->log.separate_path &&
	    !(output && settings->log.appends)) {
		spec->output.path = output;
		return NULL;
	}
	file->destination.name = output;
	spec->output.opened = &file->destination;
	if (settings->log.separate_path) {
		/* The first file is made only once the command runs, which is late for an error. */
		AUTO_CLOSE int folder = -1;

		return private_parent_open(output, &folder, &name);
	}
	if (!output_is_piped(settings))
		return private_file_append(output, &file->destination.fd);
	file->pipe = popen(output + 1, "we"); /* NOLINT(cert-env33-c): that is what was asked for */
	if (!file->pipe)
		return error_errno(errno, "cannot run '%s'", output + 1);
	file->destination.fd = fileno(file->pipe);
	return NULL;
}

static char *const *environment_make(struct string_list changes, struct arena *arena)
{
	AUTO_VECTOR VECTOR(const char *) variables = {};

	for (char **variable = environ; *variable; variable++)
		vector_push(&variables, *variable);
	vector_for_each(change, &changes) {
		size_t length = strcspn(*change, "="), kept = 0;
		const char *setting = (*change)[length] ? *change : NULL;

		vector_for_each(variable, &variables) {
			bool is_named =
				!strncmp(*variable, *change, length) && (*variable)[length] == '=';

			if (!is_named || setting)
				variables.items[kept++] = is_named ? TAKE(setting) : *variable;
		}
		variables.count = kept;
		if (setting)
			vector_push(&variables, setting);
	}
	vector_push(&variables, NULL);
	return (char *const *)vector_keep(&variables, arena);
}

/* Without -f, strace follows just the threads that were named. */
static void scope_settle(struct strace_settings *settings, struct tracee *scope,
			 struct arena *arena)
{
	AUTO_VECTOR id_vector threads = {};

	scope->environment = environment_make(settings->environment, arena);
	scope->no_inherit |= !settings->follow;
	scope->awaits_descendants = settings->follow;
	settings->log.only_first_thread = scope->command && !settings->follow;
	if (scope->command)
		return;
	if (!settings->follow) {
		scope->tids = TAKE(scope->pids);
		scope->tid_count = scope->pid_count;
		scope->pid_count = 0;
		settings->log.attached = (struct id_list){ scope->tids, scope->tid_count };
		return;
	}
	for (size_t i = 0; i < scope->pid_count; i++)
		process_threads_list(scope->pids[i], &threads);
	if (threads.count)
		settings->log.attached =
			(struct id_list){ vector_keep(&threads, arena), threads.count };
}

/* Turns the letters that count by how often they are given into what they stand for. */
static void letters_settle(struct strace_settings *settings, bool has_command)
{
	struct strace_options *log = &settings->log;

	if (settings->clock) {
		log->clock = settings->clock > 2 ? STRACE_CLOCK_UNIX : STRACE_CLOCK_DAY;
		log->clock_decimals = settings->clock > 1 ? 6 : 0;
	}
	log->hex = MIN(settings->hex, STRACE_HEX_BYTES);
	log->quiet |= BIT(MIN(settings->quiet, STRACE_QUIET_THREAD_EXECVE + 1)) - 1;
	if (settings->output && has_command)
		log->quiet |= BIT(STRACE_QUIET_ATTACH);
	settings->run.context.paths |= settings->descriptors > 0;
	settings->names_sockets |= settings->descriptors > 1;
	log->shows_devices |= settings->descriptors > 1;
	if (settings->is_verbose) {
		memset(&log->unabridged, 0xff, sizeof(log->unabridged));
		settings->run.context.verbose = true;
	}
	log->shows_lines = !settings->summary_only;
	log->shows_summary = settings->summary_only || settings->with_summary;
	log->is_stderr = !settings->output;
	if (settings->follow > 1 || settings->separates)
		log->separate_path = settings->output;
}

static bool names_cgroup(const struct run_settings *run)
{
	return run->unit || run->container || run->cgroup;
}

static struct sonde_error *settings_check(const struct strace_settings *settings, bool has_command)
{
	if (!has_command && !settings->run.pids.count && !names_cgroup(&settings->run))
		return error_new(ERROR_USAGE, "give a command to run, or -p PID");
	if (settings->summary_only && settings->with_summary)
		return error_new(ERROR_USAGE, "-c and -C do not go together");
	if (settings->log.separate_path && output_is_piped(settings))
		return error_new(ERROR_USAGE, "-ff needs files, and so does not go with a pipe");
	if (settings->log.separate_path && settings->log.shows_summary)
		return error_new(ERROR_USAGE, "-ff does not go with -c or -C");
	if (settings->wall_clock && !settings->log.shows_summary)
		return error_new(ERROR_USAGE, "-w needs -c or -C");
	vector_for_each(path, &settings->paths)
		if (!**path)
			return error_new(ERROR_USAGE, "-P needs a path");
	return NULL;
}

static bool dumps(struct strace_descriptors set)
{
	return set.listed.count || set.is_inverted;
}

static void capture_describe(const struct strace_settings *settings, struct arena *arena,
			     struct run_spec *spec)
{
	const struct strace_options *log = &settings->log;
	const char **paths = arena_array(arena, const char *, settings->paths.count + 1);

	for (size_t i = 0; i < settings->paths.count; i++)
		paths[i] = settings->paths.items[i];
	spec->stages.call_selection.only_paths = *paths ? paths : NULL;
	spec->stages.calls = CHAIN_CALLS_STARTS_TOO;
	/* Then no call has to leave the kernel. Otherwise the log counts its own lines. */
	spec->stages.summary =
		!log->shows_lines && !log->call_limit &&
		(log->statuses == STRACE_ANY_STATUS || log->statuses == BIT(STRACE_FAILED));
	spec->context.registers = spec->context.marks_killed = true;
	spec->context.plain_sockets = !settings->names_sockets;
	spec->context.string_size = dumps(log->reads) || dumps(log->writes)
					    ? SYSCALL_STRING_SIZE_MAX
					    : MAX(log->string_size, SYSCALL_STRING_SIZE_DEFAULT);
	spec->context.user_stack = log->shows_lines && (log->shows_stacks || log->shows_pointers);
	if (!log->shows_stacks)
		spec->stacks = (struct stack_options){ .frame_pointers = true, .max_depth = 1 };
	if (!spec->buffer_size && !spec->stages.summary)
		spec->buffer_size = MIN(RING_SIZE, RINGS_SIZE_MAX / sysconf(_SC_NPROCESSORS_ONLN));
}

static struct sink *log_new(void *context, struct destination destination)
{
	return strace_sink_new(destination, context);
}

/*
 * The thread that drains the rings must get a CPU before they fill, however busy the machine is.
 * The command and the thread that writes have been started by now, and so do not inherit this.
 */
static struct sonde_error *haste_start(struct sink *sink, const struct stream *stream)
{
	TRY(sink_start(sink->next, stream));
	setpriority(PRIO_PROCESS, gettid(), READER_NICENESS);
	return NULL;
}

static struct sonde_error *haste_event(struct sink *sink, const struct schema *schema,
				       const struct record *record)
{
	return sink_event(sink->next, schema, record);
}

static void haste_free(struct sink *sink)
{
	sink_free(sink->next);
	free(sink);
}

static struct sink *haste_new(void *context, struct sink *next)
{
	static const struct sink_ops ops = { haste_start, haste_event, .free = haste_free };
	struct sink *sink = memory_new(struct sink);

	(void)context;
	*sink = (struct sink){ &ops, .next = next };
	return sink;
}

static bool set_is_whole(const struct syscall_set *set)
{
	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
		if (~set->words[i])
			return false;
	return true;
}

static struct sonde_error *strace_trace(struct invocation *invocation)
{
	struct strace_settings *settings = invocation->settings;
	struct strace_options *log = &settings->log;
	CLEANUP(log_file_close) struct log_file file = { .destination.fd = -1 };
	struct call_source calls = {
		CALL_SOURCE,
		.has_set = !set_is_whole(&log->calls),
		.set = log->calls,
		.only_failures = log->statuses == BIT(STRACE_FAILED),
	};
	struct run_spec spec;

	letters_settle(settings, invocation->child);
	TRY(settings_check(settings, invocation->child));
	TRY(run_describe(invocation, &settings->run, &spec));
	scope_settle(settings, &spec.scope, invocation->arena);
	log->always_shows_pid |= settings->output && !log->separate_path &&
				 (settings->follow || log->attached.count > 1);
	log->always_shows_pid |= !log->separate_path && !invocation->child && !log->attached.count;
	log->gets_every_call = !calls.only_failures && !settings->paths.count;
	log->captures_every_call = log->gets_every_call && !calls.has_set;
	capture_describe(settings, invocation->arena, &spec);
	/* The kernel's summary would count all that they make, under their own names. */
	if (!spec.stages.summary)
		strace_multiplexers_add(&calls.set);
	if (log->shows_numbers && log->shows_lines)
		strace_exits_add(&calls.set);
	spec.sources[0] = &calls.source;
	spec.stage.make = haste_new;
	spec.layout.to_stderr = true;
	spec.layout.sink_new = log_new;
	spec.layout.context = log;
	TRY(log_file_open(settings, &spec, &file));
	TRY(tracing_run(invocation, &spec));
	if (log->shows_summary && !settings->wall_clock && !settings->quiet)
		warn_user(invocation->warnings, "the times are wall-clock, as with -w");
	return NULL;
}

static struct sonde_error *strace_run(struct invocation *invocation)
{
	if (((const struct strace_settings *)invocation->settings)->wants_version) {
		puts("sonde " SONDE_VERSION);
		return NULL;
	}

	struct sonde_error *error = strace_trace(invocation);

	/* As strace does, it fails with 1, and dies as its command did but leaves no core. */
	if (error) {
		invocation->status = EXIT_FAILURE;
	} else if (invocation->fatal_signal) {
		sigset_t fatal;

		prctl(PR_SET_DUMPABLE, 0);
		signal(invocation->fatal_signal, SIG_DFL);
		sigemptyset(&fatal);
		sigaddset(&fatal, invocation->fatal_signal);
		sigprocmask(SIG_UNBLOCK, &fatal, NULL);
		raise(invocation->fatal_signal);
	}
	return error;
}

const struct command strace_command = {
	.name = "strace",
	.summary = "show system calls with strace's flags and in its notation",
	.usage = "(-p PID | [--] COMMAND...)",
	.description =
		"The program is never stopped, so what needs that is refused, such as -e inject. "
		"A set of calls has names, classes such as %file, and /REGEX; a ! before it inverts it. "
		"strace's long options work too, such as --trace=SET. Lines go to standard error.",
	.examples =
		(const struct example[]){
			{ "sonde strace -f -e trace=%file -o log make",
			  "Which files does a build touch?" },
			{ "sonde strace -tt -T -yy -p 1234",
			  "What is a process doing, when, and for how long?" },
			{ "sonde strace -c -f ./configure",
			  "Which calls does a command make most?" },
			{},
		},
	.groups = strace_groups,
	.settings_size = sizeof(struct strace_settings),
	.child = CHILD_AT_OPERAND,
	.run = strace_run,
};
