/*
 * Provokes the tools of bpftrace that tests/tools/workload.c leaves idle. It runs in a guest, as
 * `scenes NAME [ARGUMENT]`.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netdb.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(test) ((test) ? (void)0 : (perror(#test), exit(99)))
#define COUNT(array) (sizeof(array) / sizeof(*(array)))

static char bytes[8192];
static const char *argument;

static void children_await(void)
{
	while (wait(NULL) > 0)
		;
}

static void hosts(void)
{
	struct in_addr address = { htonl(INADDR_LOOPBACK) };
	struct addrinfo *list;
	struct hostent entry, *found;
	int error;

	MUST(!getaddrinfo("localhost", NULL, NULL, &list));
	MUST(!getaddrinfo(NULL, "80", NULL, &list));
	MUST(gethostbyname("localhost") && gethostbyname2("127.0.0.1", AF_INET));
	MUST(!gethostbyname_r("localhost", &entry, bytes, sizeof(bytes), &found, &error));
	MUST(gethostbyaddr(&address, sizeof(address), AF_INET));
}

static void signals(void)
{
	signal(SIGUSR2, SIG_IGN);
	signal(40, SIG_IGN);
	MUST(!kill(getpid(), 40) && !syscall(SYS_tkill, gettid(), SIGUSR2));
	MUST(!tgkill(getpid(), gettid(), SIGWINCH));
	MUST(kill(-32000, 0) < 0 && kill(getpid(), -3) < 0);
}

static void naps(void)
{
	MUST(!syscall(SYS_nanosleep, &(struct timespec){ 1, 7000000 }, NULL));
	MUST(!syscall(SYS_nanosleep, &(struct timespec){ 0, 0 }, NULL));
	MUST(syscall(SYS_nanosleep, &(struct timespec){ 0, -1 }, NULL) < 0);
	MUST(!usleep(25000));
}

static void uids(void)
{
	setfsuid(77);
	setfsuid(0);
	MUST(!setresuid(-1, 5, -1) && !setresuid(-1, 0, -1) && !setresuid(0, 0, 4000000000));
	MUST(!setuid(1234) && setuid(0) < 0);
}

static void syncs(void)
{
	int fd = open("synced", O_RDWR | O_CREAT, 0600);

	MUST(write(fd, bytes, sizeof(bytes)) > 0 && !fsync(fd) && !fdatasync(fd) && !syncfs(fd));
	MUST(!sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE));
	MUST(!msync(mmap(NULL, 4096, PROT_READ, MAP_SHARED, fd, 0), 4096, MS_SYNC));
	sync();
}

static void flushes(void)
{
	int fd = open(argument, O_WRONLY);

	for (int i = 0; i < 3; i++)
		MUST(write(fd, bytes, sizeof(bytes)) > 0 && !fsync(fd));
}

static void files(void)
{
	for (int i = 0; i < 20; i++) {
		int fd = open("file", O_RDWR | O_CREAT, 0600);

		for (int j = 0; j < 100; j++)
			MUST(pwrite(fd, bytes, 10, 0) == 10 && pread(fd, bytes, 10, 0) == 10);
		MUST(!fsync(fd) && !fallocate(fd, 0, 0, 4096) && !close(fd));
		MUST(!mkdir("folder", 0700) && !symlink("file", "soft") && !link("file", "hard"));
		MUST(!truncate("soft", 1) && !rename("hard", "file") && !rmdir("folder"));
		MUST(!unlink("soft") && !unlink("hard") && !unlink("file"));
	}
}

static void swaps(void)
{
	size_t size = 50 * 4096;
	volatile char *pages =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t i = 0; i < size; i++)
		pages[i] = i % 251;
	MUST(!madvise((void *)pages, size, MADV_PAGEOUT));
	for (size_t i = 0; i < size; i += 4096)
		MUST(pages[i] == (char)(i % 251));
}

static void *first_worker(void *unused)
{
	return unused;
}

/* bpftrace can name a function only while its process lives. */
static void threads(void)
{
	pthread_t thread;

	MUST(!pthread_create(&thread, NULL, first_worker, NULL) && !pthread_join(thread, NULL));
	MUST(!pthread_create(&thread, NULL, (void *)sched_yield, NULL));
	sleep(8);
}

static void forks(void)
{
	for (int i = 0; i < 40; i++) {
		if (!fork())
			_exit(0);
		children_await();
	}
}

/* Every value of a byte, and then one message of the given size. */
static void messages(void)
{
	static const int types[] = { SOCK_STREAM, SOCK_DGRAM };
	char got[sizeof(bytes)];
	int pair[2], size = atoi(argument);

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = i < 256 ? i : 'a' + i % 26;
	for (size_t i = 0; i < COUNT(types); i++) {
		MUST(!socketpair(AF_UNIX, types[i], 0, pair));
		for (int at = 0; at < 256; at += 32)
			MUST(write(pair[0], bytes + at, 32) == read(pair[1], got, sizeof(got)));
		MUST(write(pair[0], bytes + 256, size) == read(pair[1], got, sizeof(got)));
	}
}

static int listener_new(int backlog, struct sockaddr_in *address)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	*address = (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	MUST(!bind(fd, address, sizeof(*address)) && !listen(fd, backlog));
	MUST(!getsockname(fd, address, &(socklen_t){ sizeof(*address) }));
	return fd;
}

static void backlog(void)
{
	struct sockaddr_in address;

	listener_new(9, &address);
	for (int i = 0; i < 10; i++)
		MUST(!connect(socket(AF_INET, SOCK_STREAM, 0), &address, sizeof(address)));
}

/* A packet that is dropped on its way out still has its socket, which tcpdrop needs. */
static void drops(void)
{
	struct {
		struct nlmsghdr head;
		struct tcmsg queue;
		struct rtattr kind;
		char name[12];
	} request = { { sizeof(request), RTM_NEWQDISC, NLM_F_REQUEST | NLM_F_CREATE },
		      { .tcm_ifindex = 1, .tcm_parent = TC_H_ROOT },
		      { RTA_LENGTH(sizeof("blackhole")), TCA_KIND },
		      "blackhole" };
	struct sockaddr_in address;

	MUST(!unshare(CLONE_NEWNET));

	int client = socket(AF_INET, SOCK_STREAM, 0);

	MUST(!ioctl(client, SIOCSIFFLAGS,
		    &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }));
	listener_new(1, &address);
	MUST(!connect(client, &address, sizeof(address)));
	MUST(write(socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE), &request, sizeof(request)) > 0);
	MUST(write(client, bytes, 100) == 100);
	/* A reset leaves no timer that would send again while only one of the tracers runs. */
	MUST(!setsockopt(client, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			 sizeof(struct linger)));
}

/* Keeps four tasks runnable. */
static void spins(void)
{
	for (int i = 0; i < 4; i++) {
		if (!fork()) {
			alarm(atoi(argument));
			for (;;)
				;
		}
	}
	children_await();
}

static void switches(void)
{
	int there[2], back[2];

	MUST(!pipe(there) && !pipe(back));

	pid_t child = fork();

	for (int i = 0; i < 10000; i++) {
		if (child)
			MUST(write(there[1], bytes, 1) == 1 && read(back[0], bytes, 1) == 1);
		else
			MUST(read(there[0], bytes, 1) == 1 && write(back[1], bytes, 1) == 1);
	}
	children_await();
}

/* More calls and names than a top ten holds, each more often than anything else in the guest. */
static void calls(void)
{
	static const long numbers[] = {
		SYS_getppid, SYS_getuid, SYS_geteuid, SYS_getgid,    SYS_getegid,
		SYS_getpgid, SYS_getsid, SYS_umask,   SYS_getgroups, SYS_sched_getscheduler,
		SYS_times
	};

	for (size_t i = 0; i < COUNT(numbers); i++) {
		sprintf(bytes, "caller %zu", i);
		prctl(PR_SET_NAME, bytes);
		for (size_t j = 0; j < 15000 + 100 * i; j++)
			syscall(numbers[i], 0, 0);
	}
}

int main(int argc, char **argv)
{
#define SCENE(name)                                                                                \
	{                                                                                          \
#name, name                                                                        \
	}
	static const struct {
		const char *name;
		void (*play)(void);
	} scenes[] = { SCENE(hosts),   SCENE(signals), SCENE(naps),	SCENE(uids),
		       SCENE(syncs),   SCENE(flushes), SCENE(files),	SCENE(swaps),
		       SCENE(threads), SCENE(forks),   SCENE(messages), SCENE(backlog),
		       SCENE(drops),   SCENE(spins),   SCENE(switches), SCENE(calls) };

	MUST(argc > 1);
	argument = argv[2];
	for (size_t i = 0; i < COUNT(scenes); i++) {
		if (!strcmp(scenes[i].name, argv[1])) {
			scenes[i].play();
			return 0;
		}
	}
	return 2;
}
