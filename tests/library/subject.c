/* What the tests of profiles, threads, trees and scripts trace. The first argument picks a part. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct reading {
	float ratio;
	double mean;
};

static pthread_mutex_t locks[2] = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
static pthread_barrier_t both_hold;

void measure(struct reading *reading, int count)
{
	(void)reading, (void)count;
}

long leaf(long size, const char *name)
{
	(void)name;
	return size * 2;
}

int missing_open(void)
{
	return open("/none/such", O_RDONLY);
}

long handle(long n)
{
	return leaf(n, "a,b") + leaf(100 * n, "\xff%41") + missing_open();
}

void spin(void)
{
	while (clock() < CLOCKS_PER_SEC / 10)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

void rest(void)
{
	usleep(200000);
}

static void *cross(void *second)
{
	pthread_mutex_lock(&locks[!!second]);
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(&locks[!second]);
	return NULL;
}

int main(int argc, char **argv)
{
	const char *part = argc > 1 ? argv[1] : "";
	pthread_t other;

	if (!strcmp(part, "time")) {
		spin();
		rest();
	} else if (!strcmp(part, "deadlock")) {
		pthread_barrier_init(&both_hold, NULL, 2);
		pthread_create(&other, NULL, cross, &other);
		cross(NULL);
	} else {
		for (long n = 1; n <= 3; n++)
			handle(n);
		measure(&(struct reading){ 0.25f, -1.5e100 }, 7);
		measure(NULL, 8);
	}
	return 3;
}
