/* Starts so many threads that wait for one mutex, says so, and stays until its input ends. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *contend(void *unused)
{
	pthread_mutex_lock(&mutex);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	pthread_mutex_lock(&mutex);
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
		if (pthread_create(&thread, NULL, contend, NULL))
			return 1;
	puts("ready");
	fflush(stdout);
	getchar();
	return 0;
}
