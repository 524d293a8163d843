/*
 * Does a known amount of all that the tools report, once a line comes on standard input. It prints
 * NAME VALUE for what a test cannot know beforehand. With a disk as its argument, it also does what
 * needs a guest.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/openat2.h>
#include <linux/tcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(test) ((test) ? (void)0 : (perror(#test), exit(99)))

static _Alignas(4096) char bytes[65536];

static void say(const char *name, long value)
{
	dprintf(STDOUT_FILENO, "%s %ld\n", name, value);
}

static pid_t child_run(const char *name, void (*work)(void))
{
	pid_t child = fork();

	if (!child) {
		prctl(PR_SET_NAME, name);
		work();
		_exit(0);
	}
	say(name, child);
	return child;
}

static void child_finish(const char *name, void (*work)(void))
{
	waitpid(child_run(name, work), NULL, 0);
}

static void exec_do(void)
{
	char *words[] = { "true", "two words", "", "new\nline", NULL };

	execv("/no/such/program", words);
	syscall(SYS_execveat, AT_FDCWD, "/bin/true", words, environ, 0);
}

static void *rest(void *unused)
{
	for (;;)
		pause();
}

/* The C library may block signals in a child until fork() has returned. */
static volatile bool *has_started;

static void sleep_do(void)
{
	*has_started = true;
	rest(NULL);
}

static void threads_exit(void)
{
	for (int i = 0; i < 4; i++)
		pthread_create(&(pthread_t){ 0 }, NULL, rest, NULL);
	_exit(7);
}

static void processes_do(void)
{
	child_finish("exec", exec_do);
	child_finish("threads", threads_exit);

	has_started = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	pid_t child = child_run("sleeper", sleep_do);

	while (!*has_started)
		;
	kill(child, 0);
	kill(child, SIGWINCH);
	kill(child, SIGTERM);
	waitpid(child, NULL, 0);
	kill(child, SIGUSR1);
}

static void files_do(void)
{
	int out = open("data", O_RDWR | O_CREAT | O_TRUNC, 0600), copy = creat("copy", 0600);
	int in = syscall(SYS_openat2, AT_FDCWD, "./data", &(struct open_how){},
			 sizeof(struct open_how));
	struct stat status;

	say("fd", in);
	open("missing\nfile", O_RDONLY);
	MUST(write(out, bytes, 1000) == 1000 && pwrite(out, bytes, 200, 1000) == 200);
	MUST(writev(out, &(struct iovec){ bytes, 30 }, 1) == 30);
	MUST(read(in, bytes, 5000) == 1200 && write(in, bytes, 9) < 0 && read(9999, bytes, 9) < 0);
	MUST(sendfile(copy, in, &(off_t){ 0 }, 50) == 50);
	stat("data", &status);
	fstat(in, &status);
	lstat("absent", &status);
	statx(AT_FDCWD, "copy", 0, STATX_SIZE, &(struct statx){});
	statfs(".", &(struct statfs){});
	for (int i = 0; i < 17; i++)
		syscall(SYS_getpgid, i < 12 ? 0 : -5);
}

__attribute__((noipa)) int nap(int depth)
{
	usleep(2000);
	return depth ? nap(depth - 1) + 1 : 0;
}

static void privileges_use(void)
{
	for (int i = 0; i < 3; i++)
		MUST(!chroot("/"));
	MUST(!setuid(1234) && chroot("/") < 0);
	MUST(mmap(NULL, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static int port_of(int fd, union address *address)
{
	MUST(!getsockname(fd, &address->any, &(socklen_t){ sizeof(*address) }));
	return ntohs(address->v4.sin_port);
}

static int bound(const char *name, int family)
{
	union address address = { .any.sa_family = family };
	int fd = socket(family, SOCK_STREAM, 0);

	if (family == AF_INET)
		address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	else
		address.v6.sin6_addr = in6addr_loopback;
	MUST(!bind(fd, &address.any, sizeof(address)));
	say(name, port_of(fd, &address));
	return fd;
}

static int client_of(const char *name, int server)
{
	union address address;

	port_of(server, &address);

	int fd = socket(address.any.sa_family, SOCK_STREAM, 0);

	if (connect(fd, &address.any, sizeof(address)))
		return -1;
	say(name, port_of(fd, &address));
	return fd;
}

static struct tcp_info info_of(int fd)
{
	struct tcp_info info;

	MUST(!getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }));
	return info;
}

/* The client sends 300 bytes and the server 4000. A filter can drop the first tries of the 300. */
static void talk(const char *name, int listener, int drops)
{
	struct sock_fprog nothing = { 1, &(struct sock_filter)BPF_STMT(BPF_RET, 0) };
	int client = client_of(name, listener), server = accept(listener, NULL, NULL);

	if (drops)
		MUST(!setsockopt(server, SOL_SOCKET, SO_ATTACH_FILTER, &nothing, sizeof(nothing)));
	MUST(write(client, bytes, 300) == 300);
	while (drops && info_of(client).tcpi_total_retrans < 2)
		usleep(50000);
	if (drops)
		MUST(!setsockopt(server, SOL_SOCKET, SO_DETACH_FILTER, &drops, sizeof(drops)));
	MUST(recv(server, bytes, 300, MSG_WAITALL) == 300 && write(server, bytes, 4000) == 4000);
	MUST(recv(client, bytes, 4000, MSG_WAITALL) == 4000);
	MUST(!shutdown(client, SHUT_WR) && !read(server, bytes, 1));
	MUST(!shutdown(server, SHUT_WR) && !read(client, bytes, 1));
	while (info_of(server).tcpi_state != 7 /* TCP_CLOSE */)
		usleep(10000);
	if (drops)
		say("retransmitted", info_of(client).tcpi_total_retrans);
}

static void disk_use(const char *path)
{
	int disk = open(path, O_RDWR | O_DIRECT);

	for (int i = 0; i < 5; i++)
		MUST(pwrite(disk, bytes, 8192, i * 65536) == 8192);
	for (int i = 0; i < 3; i++)
		MUST(pread(disk, bytes, 4096, i * 4096) == 4096);
}

static void naps_take(void)
{
	for (int i = 0; i < 30; i++)
		usleep(1000);
}

/* The third number of schedstat counts the times that a task got a CPU. */
static void turns_count(void)
{
	pid_t child = child_run("napper", naps_take);
	long turns;

	MUST(!waitid(P_PID, child, &(siginfo_t){}, WEXITED | WNOWAIT));
	sprintf(bytes, "/proc/%d/schedstat", child);
	MUST(fscanf(fopen(bytes, "r"), "%*d %*d %ld", &turns) == 1);
	say("turns", turns);
	waitpid(child, NULL, 0);
}

static void memory_exhaust(void)
{
	MUST(write(open("/sys/fs/cgroup/small/cgroup.procs", O_WRONLY), "0", 1) == 1);
	for (;;)
		memset(malloc(1 << 20), 1, 1 << 20);
}

int main(int argc, char **argv)
{
	int old_listener = bound("server4", AF_INET);

	MUST(!listen(old_listener, 1));
	say("ready", getpid());
	MUST(read(STDIN_FILENO, bytes, 1) == 1);
	processes_do();
	files_do();
	nap(4);
	child_finish("privileged", privileges_use);

	int listener = bound("server6", AF_INET6);

	MUST(!listen(listener, 1));
	talk("client4", old_listener, 0);
	talk("client6", listener, argc > 1);
	MUST(client_of("never", bound("closed", AF_INET)) < 0 && errno == ECONNREFUSED);
	if (argc > 1) {
		disk_use(argv[1]);
		turns_count();
		child_finish("hog", memory_exhaust);
	}
	return 0;
}
