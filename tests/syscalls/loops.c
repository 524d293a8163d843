/* Many calls: `loops burst N`, `loops turns N`, or `loops serve` for a burst for each line. */
#include <pthread.h>

#include "scene.h"

static int pipes[2][2];
static long total;

static void burst(long count)
{
	for (long i = 0; i < count; i++)
		syscall(SYS_getpgid, -++total);
}

static void *turns_take(void *argument)
{
	long side = (long)argument, left;
	cpu_set_t cpus = {};

	CPU_SET(side, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
	do {
		read(pipes[side][0], &left, sizeof(left));
		if (left-- > 0)
			syscall(side ? SYS_getsid : SYS_getpgid, -++total);
		write(pipes[!side][1], &left, sizeof(left));
	} while (left >= 0);
	return NULL;
}

int main(int count, char **arguments)
{
	long number = count > 2 ? atol(arguments[2]) : 0;
	pthread_t thread;

	if (!strcmp(arguments[1], "burst")) {
		burst(number);
	} else if (!strcmp(arguments[1], "turns")) {
		pipe(pipes[0]);
		pipe(pipes[1]);
		write(pipes[0][1], &number, sizeof(number));
		pthread_create(&thread, NULL, turns_take, (void *)1);
		turns_take(NULL);
		pthread_join(thread, NULL);
	} else {
		do {
			burst(number);
			dprintf(1, "made %ld\n", total);
		} while (scanf("%ld", &number) == 1);
	}
}
