/* Makes system calls whose arguments the checks of tracecruncher know. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NO_FILE 999
#define PATH_ADDRESS 0x7100000000

/* The offsets count up. With `hop`, the calls move from one CPU to the other. */
static void seek(long count, int hop)
{
	for (long i = 0; i < count; i++) {
		cpu_set_t cpus;

		CPU_ZERO(&cpus);
		CPU_SET(i / 20 % 2, &cpus);
		if (hop && i % 20 == 0 && sched_setaffinity(0, sizeof(cpus), &cpus))
			exit(1);
		lseek(NO_FILE, i, SEEK_SET);
	}
}

static void seek_after_signal(long count)
{
	sigset_t signals;
	int number;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	lseek(NO_FILE, -1, SEEK_SET);
	sigwait(&signals, &number);
	seek(count, 0);
}

/* Tries the path, from a known address, and then an address that faults. */
static void try_open(const char *path)
{
	char *copy = mmap((void *)PATH_ADDRESS, 4096, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

	openat(AT_FDCWD, strncpy(copy, path, 4095), O_WRONLY | O_CREAT, 0640);
	openat(AT_FDCWD, (const char *)8, O_RDONLY);
}

int twice(int number)
{
	return 2 * number;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	if (!strcmp(argv[1], "open"))
		try_open(argv[2]);
	else if (!strcmp(argv[1], "twice"))
		return twice(twice((int)strtol(argv[2], NULL, 10))) == 1;
	else if (!strcmp(argv[1], "signalled"))
		seek_after_signal(strtol(argv[2], NULL, 10));
	else
		seek(strtol(argv[2], NULL, 10), !strcmp(argv[1], "hop"));
	return 0;
}
