/* The sonde command: the list of its subcommands. */
#include <fcntl.h>
#include <jansson.h>
#include <unistd.h>

#include "base/memory.h"
#include "command.h"

/* NAME stands for NAME_command in NAME.c. The help shows them in this order. */
/* clang-format off */
#define COMMANDS(X) \
	X(trace) \
	X(syscalls) \
	X(strace) \
	X(profile) \
	X(threads) \
	X(why) \
	X(tree) \
	X(tool) \
	X(script) \
	X(record) \
	X(session) \
	X(report) \
	X(list) \
	X(doctor) \
	X(complete) \
	X(manual)
/* clang-format on */

#define DECLARE(name) extern const struct command name##_command;
#define ADDRESS(name) &name##_command,

COMMANDS(DECLARE)

static const struct question questions[] = {
	{ "What are this function's values?", &trace_command },
	{ "What does it ask of the kernel?", &syscalls_command },
	{ "Where does the time go?", &profile_command },
	{ "What is it waiting for, right now?", &threads_command },
	{ "Why did that call fail?", &why_command },
	{ "What happened inside that slow call?", &tree_command },
	{ "Is there a script for it, or can I write one?", &tool_command },
	{ "What happened earlier?", &record_command },
	{ "What can be traced here?", &list_command },
	{},
};

static const struct example examples[] = {
	{ "sonde profile -p 1234 --for 10s", "It is slow." },
	{ "sonde threads -p 1234", "It hangs." },
	{ "sonde syscalls --failure -- git status", "It fails." },
	{},
};

static const struct command sonde_command = {
	.name = "sonde",
	.summary = "find out why a program on Linux is slow, hangs or fails",
	.description = "Tracing needs Linux 6.1 or later with BTF, and root or CAP_BPF with "
		       "CAP_PERFMON; reading a recording needs neither. Text has colour on a "
		       "terminal, unless NO_COLOR is set. 'sonde --version' prints the version.",
	.examples = examples,
	.questions = questions,
	.subcommands = (const struct command *const[]){ COMMANDS(ADDRESS) NULL },
};

/* No file may take a closed stream's number. A command still finds the stream closed. */
static void streams_reserve(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) < 0)
			return;
}

int main(int argc, char **argv)
{
	streams_reserve();
	/* Left to itself, jansson skips the bytes of a string that it finds no memory for. */
	json_set_alloc_funcs(memory_alloc, free);
	return command_main(&sonde_command, argc, argv);
}
