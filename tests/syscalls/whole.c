/* Calls whose values have to be decoded: lists, unions, nested attributes, and results. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/rtnetlink.h>
#include <linux/sched.h>
#include <net/if.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char buffer[32768];

static void scene(const char *name)
{
	write(-2, name, strlen(name));
}

static void files(void)
{
	char name[] = "listed/00";

	mkdir("listed", 0700);
	for (int i = 0; i < 98; i++) {
		name[7] = '0' + i / 10, name[8] = '0' + i % 10;
		close(creat(name, 0600));
	}

	int folder = open("listed", O_RDONLY | O_NONBLOCK), terminal = open("/dev/ptmx", O_RDWR);

	scene("files");
	syscall(SYS_getdents64, folder, buffer, sizeof(buffer));
	syscall(SYS_fcntl, folder, F_GETFL);
	ioctl(terminal, TCGETS, buffer);
}

static void sockets(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sock_filter accept[] = { BPF_STMT(BPF_RET, 0xffff) };
	int server = socket(AF_INET, SOCK_DGRAM, 0), client = socket(AF_INET, SOCK_DGRAM, 0), error;
	socklen_t size = sizeof(address);

	/* A socket that is connected to itself takes nothing from the client. */
	bind(server, (void *)&address, size);
	getsockname(server, (void *)&address, &size);
	connect(server, (void *)&address, size);
	connect(client, (void *)&address, size);
	write(client, "x", 1);
	poll(&(struct pollfd){ client }, 1, -1);
	scene("sockets");
	syscall(SYS_getsockname, client, &address, &size);
	syscall(SYS_getpeername, client, &address, &size);
	syscall(SYS_getsockopt, client, SOL_SOCKET, SO_ERROR, &error, &(int){ sizeof(error) });
	syscall(SYS_setsockopt, client, SOL_SOCKET, SO_ATTACH_FILTER,
		&(struct sock_fprog){ 1, accept }, sizeof(struct sock_fprog));
	ioctl(client, SIOCGIFINDEX, &(struct ifreq){ .ifr_name = "lo" });
	syscall(SYS_sendto, server, "\x10\0\0\0 looks like one", 19, 0, NULL, 0);
}

static void netlink(void)
{
	struct {
		struct nlmsghdr header;
		struct ifinfomsg link;
	} request = { { sizeof(request), RTM_GETLINK, NLM_F_REQUEST, 7 }, { .ifi_index = 1 } };
	struct iovec halves[] = { { buffer, 100 }, { buffer + 100, 8000 } };
	int route = socket(AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);

	scene("netlink");
	syscall(SYS_sendto, route, &request, sizeof(request), 0, NULL, 0);
	syscall(SYS_recvmsg, route, &(struct msghdr){ .msg_iov = halves, .msg_iovlen = 2 }, 0);
	request.link.ifi_index = 1 << 30;
	syscall(SYS_sendto, route, &request, sizeof(request), 0, NULL, 0);
	syscall(SYS_recvfrom, route, buffer, sizeof(buffer), 0, NULL, NULL);
}

static void handle(int number)
{
}

static void signals(void)
{
	uint64_t mask = 1 << (SIGHUP - 1);
	int ends[2];

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handle, .sa_flags = SA_SIGINFO }, 0);
	signal(SIGPIPE, SIG_IGN);
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, 8);
	pipe(ends);
	close(ends[0]);
	scene("signals");
	sigqueue(getpid(), SIGUSR1, (union sigval){ .sival_ptr = (void *)42 });
	write(ends[1], "x", 1);
	syscall(SYS_pselect6, 0, 0, 0, 0, (long[2]){}, (long[]){ (long)&mask, 8 });
}

static void processes(void)
{
	struct rusage usage;
	siginfo_t info;
	int ends[2], child;
	char secret[] = "A=secret", other[] = "B=2"; /* on a page that the child has */

	pipe(ends);
	scene("processes");
	syscall(SYS_capget, &(struct __user_cap_header_struct){ _LINUX_CAPABILITY_VERSION_3 },
		buffer);
	prctl(PR_CAPBSET_READ, CAP_KILL, 0, 0, 0);
	if (!syscall(SYS_clone, CLONE_PARENT_SETTID | SIGCHLD, 0, &child, 0, 0)) {
		read(ends[0], buffer, 1);
		execve("/none", (char *[]){ "none", 0 }, (char *[]){ secret, other, 0 });
		kill(getpid(), SIGKILL);
	}
	syscall(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOHANG, &usage);
	write(ends[1], "x", 1);
	syscall(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOWAIT, NULL);
	syscall(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOHANG, &usage);
}

int main(void)
{
	files();
	sockets();
	netlink();
	signals();
	processes();
	return 0;
}
