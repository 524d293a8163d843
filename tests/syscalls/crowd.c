/* crowd COUNT: three processes make so many calls each on one CPU, and a fourth preempts them. */
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc __attribute__((unused)), char **argv)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);

	pid_t intruder = fork();

	if (!intruder) {
		/* A real-time task preempts at once, in the kernel's lazy mode too. */
		sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
		for (;;)
			usleep(2000);
	}
	for (int i = 0; i < 3; i++) {
		if (fork())
			continue;
		for (int left = atoi(argv[1]); left; left--)
			syscall(SYS_getpriority, 77, 5);
		return 0;
	}
	for (int i = 0; i < 3; i++)
		wait(NULL);
	return kill(intruder, SIGKILL);
}
