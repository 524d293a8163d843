/*
 * The "./server" of docs/cookbook.md. For each byte of its input it does a little of everything
 * that a recipe asks about, and for a 'b' it is busy too. With an argument, it deadlocks.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct request {
	const char *url;
	int size;
};

int parse(const char *token, int depth);

static pthread_mutex_t cache = PTHREAD_MUTEX_INITIALIZER, journal = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_begun;
static void *volatile remembered;

static void cache_add(int size)
{
	remembered = malloc(size);
}

static int search(const char *url)
{
	free(malloc(3 << 20));
	usleep(20000);
	return 200;
}

int handle(struct request *request)
{
	parse(request->url, 2);
	if (strcmp(request->url, "/gone") == 0)
		return -2;
	cache_add(request->size);
	return strcmp(request->url, "/search") == 0 ? search(request->url) : 200;
}

static void compress(void)
{
	for (volatile int i = 0; i < 3000000; i++)
		;
}

static void checksum(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
}

static void render(void)
{
	for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 3;)
		compress(), checksum();
}

static void config_load(void)
{
	char bytes[64];

	read(open("/etc/passwd", O_RDONLY), bytes, sizeof(bytes));
	open("/etc/server.conf", O_RDONLY);
	unlink("/run/server/old.lock");
}

static void backend_ask(int listener)
{
	struct sockaddr_in address;
	int client = socket(AF_INET, SOCK_STREAM, 0), served;
	char bytes[8];

	getsockname(listener, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) });
	connect(client, (struct sockaddr *)&address, sizeof(address));
	setsockopt(client, IPPROTO_TCP, TCP_KEEPCNT, &(int){ -1 }, sizeof(int));
	write(client, "hello", 5);
	served = accept(listener, NULL, NULL);
	read(served, bytes, sizeof(bytes));
	close(served), close(client);
}

static void helper_run(void)
{
	int ends[2];
	char bytes[7];

	pipe(ends);
	if (!fork()) {
		usleep(100000);
		write(ends[1], "", 1);
		execl("/bin/true", "true", "child", NULL);
	}
	read(ends[0], bytes, sizeof(bytes));
	wait(NULL);
	close(ends[0]), close(ends[1]);
}

static void lock_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&both_begun);
	pthread_mutex_lock(second);
}

static void *flusher(void *unused)
{
	lock_both(&journal, &cache);
	return NULL;
}

int main(int argc, char **argv)
{
	static struct request requests[] = {
		{ "/index", 512 }, { "/cart", 96 },   { "/search", 2048 },
		{ "/gone", 0 },	   { "/index", 512 }, { "/index", 512 },
	};
	struct sockaddr_in address = { AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	pthread_t thread;

	if (argc > 1) {
		pthread_barrier_init(&both_begun, NULL, 2);
		pthread_create(&thread, NULL, flusher, NULL);
		lock_both(&cache, &journal);
	}
	bind(listener, (struct sockaddr *)&address, sizeof(address));
	listen(listener, 1);
	signal(SIGUSR1, SIG_IGN);
	for (int byte; (byte = getchar()) != EOF;) {
		config_load();
		raise(SIGUSR1);
		backend_ask(listener);
		helper_run();
		for (size_t i = 0; i < sizeof(requests) / sizeof(*requests); i++)
			handle(&requests[i]);
		if (byte == 'b')
			render();
		if (byte == 'c')
			handle(NULL);
		puts("served"), fflush(stdout);
	}
}
