/* Arguments that are easy to take for something else. It builds for 32 and for 64 bits. */
#include <arpa/inet.h>
#include <linux/openat2.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/msg.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/xattr.h>

#include "scene.h"

static void names(void)
{
	scene("names");
	syscall(SYS_shmctl, -1, SHM_LOCK, 0);
	syscall(SYS_msgctl, -1, MSG_STAT, 0);
	syscall(SYS_shmget, 1, 0, SHM_HUGETLB);
	syscall(SYS_msgrcv, -1, 0, 0, 0, IPC_NOWAIT | MSG_NOERROR);
	mount(NULL, "missing", NULL, MS_MGC_VAL | MS_RDONLY, NULL);
	linkat(-1, "a", -1, "b", AT_SYMLINK_FOLLOW | 0x6000);
	syscall(SYS_epoll_create1, O_NONBLOCK);
	syscall(SYS_sched_setscheduler, -1, 0x101, NULL);
	setns(-1, CLONE_NEWNET | SIGCHLD);
	syscall(SYS_openat2, -1, "a", &(struct open_how){ 1ULL << 32, 1ULL << 33 }, 24);
	fcntl(-1, F_SETLEASE, 0x10001);
	fchownat(-1, "a", 3000000000, -1, 0);
}

static void sizes(void)
{
	char buffer[64] = "stale";

	scene("setup");
	mkdir("folder", 0700);
	setxattr("folder", "trusted.a", "value", 5, 0);
	scene("sizes");
	getxattr("folder", "trusted.a", buffer, 0);
	syscall(SYS_write, -1, buffer, sizeof(long) == 8 ? (1ULL << 32) + 2 : 64);
	syscall(SYS_connect, -1, buffer, -1);
	syscall(SYS_sched_setaffinity, -1, 1, "\3");
}

static void options(void)
{
	struct ip_mreq group = { { inet_addr("224.0.0.3") }, { inet_addr("127.0.0.1") } };

	scene("options");
	syscall(SYS_setsockopt, -1, SOL_IP, IP_MULTICAST_TTL, &(char){ 16 }, 1);
	syscall(SYS_setsockopt, -1, SOL_IP, IP_ADD_MEMBERSHIP, &group, sizeof(group));
	syscall(SYS_setsockopt, -1, SOL_IP, IP_MULTICAST_IF, &group.imr_interface, 4);
	syscall(SYS_setsockopt, -1, SOL_IP, IP_OPTIONS, "abcd", 4);
	syscall(SYS_setsockopt, -1, SOL_SOCKET, SO_MARK, &(unsigned){ 3000000000 }, 4);
	syscall(SYS_setsockopt, -1, SOL_TCP, TCP_MD5SIG, "abcdefgh", 8);
	syscall(SYS_setsockopt, -1, SOL_TCP, TCP_NODELAY, "ab", 2);
}

static void control_send(int level, int type, const void *data, size_t size)
{
	struct cmsghdr control[8] = { { CMSG_LEN(size), level, type } };

	memcpy(CMSG_DATA(control), data, size);
	syscall(SYS_sendmsg, -1,
		&(struct msghdr){ .msg_control = control, .msg_controllen = CMSG_SPACE(size) }, 0);
}

static void controls(void)
{
	scene("controls");
	control_send(SOL_SOCKET, SCM_CREDENTIALS, &(struct ucred){ 1, 3000000000, 2 }, 12);
	control_send(SOL_IP, IP_PKTINFO, &(struct in_pktinfo){ 1, { inet_addr("127.0.0.2") } }, 12);
	control_send(SOL_IP, IP_TOS, "\x10", 1);
	control_send(SOL_SOCKET, 3, "a label", 7);
}

/* The call writes over an input that sonde could not read at its start. */
static void overwritten(void)
{
	scene("setup");
	int fd = memfd_create("time", 0);

	pwrite(fd, &(struct timespec){ 0, 1000000 }, sizeof(struct timespec), 0);
	void *time = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	void *set = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);

	scene("overwritten");
	syscall(SYS_ppoll, NULL, 0, time, NULL, 8);
	syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, set, set, 8);
}

int main(void)
{
	folder_enter();
	names();
	sizes();
	options();
	controls();
	overwritten();
	scene("end");
}
