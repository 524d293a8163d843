/* forks COUNT: starts processes, each of which runs this program anew and calls work() once. */
#include <sys/wait.h>
#include <unistd.h>

#include "loop.h"

static char *self;

__attribute__((noipa)) int work(void)
{
	return getpid() < 0;
}

static void spawn(int number __attribute__((unused)))
{
	if (!fork())
		_exit(execl(self, self, NULL));
	wait(NULL);
}

int main(int argc, char **argv)
{
	self = argv[0];
	return argc > 1 ? loop_main(argv, spawn) : work();
}
