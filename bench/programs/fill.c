/*
 * fill COUNT: stops its tracer, makes COUNT calls on each of two CPUs, and lets the tracer go on.
 * It then says when that was, so that the time to read two filled rings can be told.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../src/base/clock.h"

static int count;

static void *calls_make(void *cpu)
{
	char path[] = "/etc/hostname";
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(*(int *)cpu, &set);
	if (sched_setaffinity(0, sizeof(set), &set))
		abort();
	for (int left = count; left; left--)
		syscall(SYS_faccessat, AT_FDCWD, path, F_OK);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t other;

	count = argc > 1 ? atoi(argv[1]) : 1;
	kill(getppid(), SIGSTOP);
	if (pthread_create(&other, NULL, calls_make, &(int){ 1 }))
		abort();
	calls_make(&(int){ 0 });
	pthread_join(other, NULL);
	fprintf(stderr, "filled_s=%.6f\n", (double)clock_now() / NS_PER_S);
	return kill(getppid(), SIGCONT);
}
