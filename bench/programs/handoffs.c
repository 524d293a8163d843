/* Two threads that do nothing but wake each other: the worst case for a profile of sleeps. */
#include <pthread.h>
#include <unistd.h>

#include "loop.h"

static int there[2], back[2];

static void *echo(void *unused)
{
	char byte;

	while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
		continue;
	return unused;
}

static void step(int number)
{
	char byte = (char)number;

	if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1)
		exit(1);
}

int main(int argc, char **argv)
{
	pthread_t thread;

	(void)argc;
	if (pipe(there) || pipe(back) || pthread_create(&thread, NULL, echo, NULL))
		return 1;
	return loop_main(argv, step);
}
