/* access COUNT: makes a cheap system call that takes a path. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "loop.h"

static void ask(int number __attribute__((unused)))
{
	/* On the stack, since a literal's page cannot be read until the first call ends. */
	char path[] = "/etc/hostname";

	syscall(SYS_faccessat, AT_FDCWD, path, F_OK);
}

int main(int argc __attribute__((unused)), char **argv)
{
	return loop_main(argv, ask);
}
