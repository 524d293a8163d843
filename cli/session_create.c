/* sonde session create: starts a session's process, as add-trigger does a trigger's. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>

#include "run/flight.h"
#include "session.h"
#include "session/rule.h"
#include "session/session.h"

#define CREATOR_FD 3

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

static struct sonde_error *process_run(const struct service *service, bool is_trigger, int creator)
{
	AUTO_REGISTRY struct registry sessions = { .fd = -1 };
	AUTO_REGISTRY struct registry triggers = { .fd = -1 };
	AUTO_ARENA struct arena arena = {};

	TRY(process_detach(creator));
	TRY(registry_open(&sessions));
	if (is_trigger)
		TRY(registry_open_triggers(&sessions, &arena, &triggers));

	/* A trigger looks for the sessions again, after the folder has changed. */
	const char *anchored = sessions.path;

	TRY(path_anchor(&arena, &anchored));
	setenv(REGISTRY_VARIABLE, anchored, 1);
	if (chdir("/"))
		return error_errno(errno, "cannot leave the current folder");
	return control_serve(is_trigger ? &triggers : &sessions, service, CREATOR_FD);
}

struct sonde_error *service_spawn(struct invocation *invocation, const struct service *service,
				  bool is_trigger)
{
	const char *text;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_errno(errno, "cannot start a background process");

	pid_t child = fork();

	if (child == 0) {
		struct sonde_error *error = process_run(service, is_trigger, ends[1]);

		exit(error ? (error_free(error), EXIT_FAILURE) : EXIT_SUCCESS);
	}

	int number = errno;
	AUTO_CLOSE int answer = ends[0];

	close(ends[1]);
	if (child < 0)
		return error_errno(number, "cannot start a background process");
	return control_receive(answer, service->name, invocation->arena, invocation->warnings,
			       &text);
}

static struct sonde_error *options_choose(struct invocation *invocation,
					  struct session_options *options)
{
	const struct session_settings *settings = invocation->settings;
	bool is_named = invocation->operands.count;
	struct arena *arena = invocation->arena;
	char stamp[STAMP_SIZE];

	stamp_format(stamp);
	options->name =
		is_named ? invocation->operands.items[0] : arena_printf(arena, "auto-%s", stamp);
	options->is_snapshot = settings->is_snapshot;
	TRY(file_name_check("session", options->name));
	if (settings->has_no_output)
		return settings->output
			       ? error_new(ERROR_USAGE, "give either an output or --no-output")
			       : NULL;
	options->path = settings->output
				?: arena_printf(arena, "%s/lttng-traces/%s-%s", lttng_home(),
						is_named ? options->name : "auto", stamp);
	return url_resolve(arena, &options->path);
}

static struct sonde_error *create_run(struct invocation *invocation)
{
	AUTO_SESSIONS struct sessions sessions = { .registry.fd = -1 };
	struct session_options options = {};

	TRY(options_choose(invocation, &options));
	if (option_given(invocation, "shm-path"))
		warn_user(invocation->warnings,
			  "--shm-path has no effect: buffers are the kernel's, "
			  "and do not outlast a crash");
	TRY(sessions_open(invocation, &sessions));
	TRY(service_spawn(invocation,
			  &(struct service){ &session_ops, &options, options.name, options.path },
			  false));
	TRY(registry_set_current(&sessions.registry, options.name));
	session_say(invocation, "Session %s created.\n", options.name);
	if (options.path)
		session_say(invocation, "%s will be output to %s\n",
			    options.is_snapshot ? "Snapshots" : "Traces", options.path);
	if (!session_xml(invocation))
		return NULL;
	return session_send_to(invocation, &sessions.registry, options.name,
			       (struct request){ .verb = VERB_SUMMARY });
}

static const struct option_row rows[] = {
	{ 'o', "output", "DIR", "where to record, if not in ~/lttng-traces",
	  OPTION_STRING(struct session_settings, output) },
	{ 'U', "set-url", "URL", "the same, as file://DIR",
	  OPTION_STRING(struct session_settings, output) },
	{ 0, "no-output", NULL, "write nothing; for 'view --follow' or 'snapshot add-output'",
	  OPTION_FLAG(struct session_settings, has_no_output) },
	{ 0, "snapshot", NULL, "keep the newest events in memory, for 'snapshot record'",
	  OPTION_FLAG(struct session_settings, is_snapshot) },
	{ 0, "shm-path", "DIR", NULL, OPTION_STRING(struct session_settings, input) },
	{},
};

const struct command session_create_command = {
	.name = "create",
	.summary = "make a session, and make it the current one",
	EXAMPLE("sonde session create demo -o demo", "Make a session that records into ./demo."),
	.usage = "[NAME]",
	.groups = (const struct option_group[]){ { "Options", rows, 0 },
						 { GROUP_HIDDEN, relay_rows, 0 },
						 {} },
	SESSION_SETTINGS,
	.max_operands = 1,
	.run = create_run,
};
