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
	X(threads) \
	X(tool) \
	X(why) \
	X(script) \
	X(profile) \
	X(tree) \
	X(record) \
	X(report) \
	X(session) \
	X(list) \
	X(doctor) \
	X(complete) \
	X(manual)
/* clang-format on */

#define DECLARE(name) extern const struct command name##_command;
#define ADDRESS(name) &name##_command,

COMMANDS(DECLARE)

static const struct example examples[] = {
	{ "sonde trace 'c:open \"%s\", arg1' -- cat /etc/hostname",
	  "Which files does a command open through libc?" },
	{ "sonde syscalls --failure -e %file -- git status", "Which of its file calls fail?" },
	{},
};

static const struct command sonde_command = {
	.name = "sonde",
	.summary = "trace functions, tracepoints and system calls on Linux",
	.description = "Tracing needs Linux 6.1 or later with BTF, and root or CAP_BPF with "
		       "CAP_PERFMON; reading a recording needs neither. Text has colour on a "
		       "terminal, unless NO_COLOR is set. 'sonde --version' prints the version.",
	.examples = examples,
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
