/* sonde session create: starts a session's process. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/text.h"
#include "session.h"
#include "session/control.h"
#include "session/rule.h"

#define CREATOR_FD 3
#define URL_SCHEME "file://"

/* Keeps nothing of the caller's open, or a pipe that it reads from would never end. */
static struct sonde_error *process_detach(int creator)
{
	if (setsid() < 0 || dup2(creator, CREATOR_FD) < 0)
		return error_errno(errno, "cannot start a background process");
	closefrom(CREATOR_FD + 1);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		close(fd);
		if (open("/dev/null", O_RDWR) < 0)
			return error_errno(errno, "cannot open /dev/null");
	}

	/* A limit on the size of files is then an error to report, as a full disk is. */
	signal(SIGXFSZ, SIG_IGN);
	return NULL;
}

static struct sonde_error *process_run(const struct session_options *options, int creator)
{
	AUTO_REGISTRY struct registry registry = { .fd = -1 };

	TRY(process_detach(creator));
	TRY(registry_open(&registry));
	if (chdir("/"))
		return error_errno(errno, "cannot leave the current folder");
	return control_serve(&registry, options, CREATOR_FD);
}

static struct sonde_error *options_choose(struct invocation *invocation,
					  struct session_options *options)
{
	const struct session_settings *settings = invocation->settings;
	const char *home = getenv("LTTNG_HOME") ?: getenv("HOME") ?: ".";
	bool is_named = invocation->operands.count;
	struct arena *arena = invocation->arena;
	char stamp[STAMP_SIZE];

	stamp_format(stamp);
	options->name =
		is_named ? invocation->operands.items[0] : arena_printf(arena, "auto-%s", stamp);
	options->is_snapshot = settings->is_snapshot;
	options->path = settings->output
				?: arena_printf(arena, "%s/lttng-traces/%s-%s", home,
						is_named ? options->name : "auto", stamp);
	if (starts_with(options->path, URL_SCHEME))
		options->path += strlen(URL_SCHEME);
	if (!*options->path)
		return error_new(ERROR_USAGE, "--output needs a folder");
	TRY(file_name_check("session", options->name));
	return path_anchor(arena, &options->path);
}

/* Frees the names of sessions that died. */
static struct sonde_error *registry_sweep(struct invocation *invocation)
{
	AUTO_REGISTRY struct registry registry = { .fd = -1 };
	AUTO_VECTOR session_names names = {};

	TRY(registry_open(&registry));
	return registry_list(&registry, invocation->arena, invocation->warnings, &names);
}

static struct sonde_error *create_run(struct invocation *invocation)
{
	struct session_options options = {};
	const char *text;
	int ends[2];

	TRY(options_choose(invocation, &options));
	TRY(registry_sweep(invocation));
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_errno(errno, "cannot start a background process");

	pid_t child = fork();

	if (child == 0)
		return process_run(&options, ends[1]);

	int number = errno;
	AUTO_CLOSE int answer = ends[0];

	close(ends[1]);
	if (child < 0)
		return error_errno(number, "cannot start a background process");
	TRY(control_receive(answer, options.name, invocation->arena, invocation->warnings, &text));
	printf("Session %s created.\n%s will be output to %s\n", options.name,
	       options.is_snapshot ? "Snapshots" : "Traces", options.path);
	return NULL;
}

static const struct option_row rows[] = {
	{ 'o', "output", "DIR", "where to record, if not in ~/lttng-traces",
	  OPTION_STRING(struct session_settings, output) },
	{ 0, "snapshot", NULL, "keep the newest events in memory, for 'snapshot record'",
	  OPTION_FLAG(struct session_settings, is_snapshot) },
	{},
};

const struct command session_create_command = {
	.name = "create",
	.summary = "make a session, and make it the current one",
	EXAMPLE("sonde session create demo -o demo", "Make a session that records into ./demo."),
	.usage = "[NAME]",
	.groups = (const struct option_group[]){ { "Options", rows, 0 }, {} },
	SESSION_SETTINGS,
	.max_operands = 1,
	.run = create_run,
};
