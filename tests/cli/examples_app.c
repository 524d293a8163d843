/* The "./app" and "./calls" of the reference pages. It does once whatever an example asks about. */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

struct job {
	int flags;
	const char *name;
};

void submit(struct job *job)
{
}

void parse(void)
{
}

void work(void)
{
}

void handle(int request)
{
	close(open("/etc/passwd", O_RDONLY));
	usleep(130000);
}

int main(int argc, char **argv)
{
	for (int left = argc > 1 ? atoi(argv[1]) : 0; left; left--)
		work();
	parse();
	submit(&(struct job){ 1, "backup" });
	setsockopt(socket(AF_INET, SOCK_STREAM, 0), IPPROTO_TCP, TCP_CONGESTION, "nosuch", 6);
	fsync(open("journal", O_WRONLY | O_CREAT, 0600));
	handle(60);
}
