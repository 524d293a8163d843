/* Calls hit() and its kin in the ways that the tests of delivery and scope need. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define THREADS_MAX 200

static int pipes[THREADS_MAX][2];
static long threads, rounds;
static pthread_barrier_t barrier;

void hit(long number)
{
	(void)number;
}

void hit_odd(long number)
{
	(void)number;
}

long nap(long number)
{
	pthread_barrier_wait(&barrier);
	return number;
}

static void pin(long number)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(number % sysconf(_SC_NPROCESSORS_ONLN), &set);
	sched_setaffinity(0, sizeof(set), &set);
}

static void pass(long to, long number)
{
	if (write(pipes[to][1], &number, sizeof(number)) < 0)
		abort();
}

static long take(long self)
{
	long number;

	if (read(pipes[self][0], &number, sizeof(number)) < 0)
		abort();
	return number;
}

static void *take_turns(void *self)
{
	pin((long)self);
	for (long i = 0; i < rounds; i++) {
		long number = take((long)self);

		(number % 2 ? hit_odd : hit)(number);
		pass(((long)self + 1) % threads, number + 1);
	}
	return NULL;
}

static void *flood(void *self)
{
	pin((long)self);
	for (long i = 0; i < rounds; i++)
		hit(i);
	return NULL;
}

static void *sleep_together(void *self)
{
	return (void *)nap((long)self);
}

static void *hit_once(void *number)
{
	hit((long)number);
	return NULL;
}

static void *hit_on_request(void *unused)
{
	for (pass(1, gettid());; pass(1, gettid()))
		hit(take(0));
	return unused;
}

/* Answers each line, "VERB NUMBER", with the id of the thread or child that it concerned. */
static void serve(void)
{
	pthread_t thread;
	char verb[16];
	long number, id;

	pthread_create(&thread, NULL, hit_on_request, NULL);
	printf("%d %ld\n", getpid(), take(1));
	while (fflush(stdout), scanf("%15s %ld", verb, &number) == 2) {
		id = getpid();
		if (!strcmp(verb, "main")) {
			hit(number);
		} else if (!strcmp(verb, "old")) {
			pass(0, number);
			id = take(1);
		} else if (!strcmp(verb, "new")) {
			pthread_create(&thread, NULL, hit_once, (void *)number);
			pthread_join(thread, NULL);
		} else if (!strcmp(verb, "child")) {
			id = fork();
			if (!id) {
				hit(number);
				_exit(0);
			}
			wait(NULL);
		} else if (!strcmp(verb, "burst")) {
			for (long i = 0; i < number; i++)
				hit(i);
		} else if (!strcmp(verb, "cpu")) {
			pin(number);
		}
		printf("%ld\n", id);
	}
}

/* With no argument it serves. Otherwise: turns|flood|sleep THREADS ROUNDS */
int main(int argc, char **argv)
{
	pthread_t all[THREADS_MAX];

	threads = argc > 3 ? atol(argv[2]) : 2;
	rounds = argc > 3 ? atol(argv[3]) : 0;
	for (long i = 0; i < threads; i++)
		if (pipe(pipes[i]))
			abort();
	if (argc <= 3) {
		serve();
		return 0;
	}

	void *(*body)(void *) = !strcmp(argv[1], "turns")   ? take_turns
				: !strcmp(argv[1], "flood") ? flood
							    : sleep_together;

	pthread_barrier_init(&barrier, NULL, threads);
	pass(0, 0);
	for (long i = 0; i < threads; i++)
		pthread_create(&all[i], NULL, body, (void *)i);
	for (long i = 0; i < threads; i++)
		pthread_join(all[i], NULL);
	return 0;
}
