/* What the tests of libsonde and of the Python package trace. The first argument picks a part. */
#include <fcntl.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct point {
	int x, y;
};

int work(int n, const char *text, struct point *point)
{
	(void)text, (void)point;
	return -n;
}

static void signal_take(int number)
{
	(void)number;
}

static void calls_make(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(80) };
	char byte;

	open("/none/\xff", O_RDONLY);
	if (read(open("/dev/null", O_RDONLY), &byte, 1) < 0)
		abort();
	close(open("/dev/null", O_WRONLY | O_CREAT, 0600));
	if (!bind(-1, (struct sockaddr *)&address, sizeof(address)))
		abort();
	signal(SIGUSR1, signal_take);
	kill(getpid(), SIGUSR1);
	usleep(300000);
}

int main(int argc, char **argv)
{
	const char *part = argc > 1 ? argv[1] : "";

	if (!strcmp(part, "calls")) {
		calls_make();
	} else if (!strcmp(part, "serve")) {
		while (getchar() != EOF)
			work(1, "served", NULL);
	} else if (!strcmp(part, "hang")) {
		work(1, "hanging", NULL);
		pause();
	} else if (!strcmp(part, "fork")) {
		work(!!fork(), "forked", NULL);
		wait(NULL);
	} else {
		for (int i = 0; i < strtol(part, NULL, 10); i++)
			work(i, i == 1 ? NULL : "hello", &(struct point){ i, -i });
	}
	return 3;
}
