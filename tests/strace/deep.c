/* Calls whose values lie behind further pointers, in blocks or in lists. None leaves a trace. */
#include <linux/aio_abi.h>
#include <linux/bpf.h>
#include <linux/dqblk_xfs.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/io_uring.h>
#include <linux/keyctl.h>
#include <linux/quota.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdint.h>
#include <sys/ioctl.h>
#include <sys/msg.h>
#include <sys/personality.h>
#include <sys/ptrace.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "scene.h"

#define WIDE(pointer) ((uint64_t)(uintptr_t)(pointer))
#define WORDS(...) ((uint32_t[32]){ __VA_ARGS__ })
#define LONGS(...) ((uint64_t[16]){ __VA_ARGS__ })
#define BLOCK(...) ((long[]){ __VA_ARGS__ })
#define PAIR(low, high) ((uint32_t)(low) | (uint64_t)(high) << 32)
#define QUERY(kind, size, next) LONGS(WIDE(next), WIDE(LONGS(0)), PAIR(kind, size))

static char room[8192] __attribute__((aligned(8))), other[512] __attribute__((aligned(8)));
static struct iovec vectors[] = { { "ab", 2 }, { "cde", 3 } };

/* What a call does not write shows as x. */
static void *stale(void *memory)
{
	return memset(memory, 'x', sizeof(other));
}

static void descriptors(void)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(2 * sizeof(int))];
	} control = { { CMSG_LEN(2 * sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct mmsghdr messages[2] = { { { NULL, 0, vectors, 2, &control, sizeof(control) } },
				       { { NULL, 0, vectors, 1 } } };
	struct iovec answer = { room, 16 };
	int ends[2], pair[2];
	fd_set set = {};

	scene("descriptors");
	pipe2(ends, 0);
	socketpair(AF_UNIX, SOCK_DGRAM, 0, pair);
	poll((struct pollfd[]){ { ends[1], POLLOUT }, { -1 }, { 99, POLLIN }, { pair[0], POLLIN } },
	     4, 0);
	FD_SET(ends[1], &set);
	FD_SET(pair[1], &set);
	syscall(SYS_pselect6, pair[1] + 1, NULL, &set, NULL, NULL, NULL);
	memcpy(CMSG_DATA(&control.header), ends, sizeof(ends));
	sendmmsg(pair[0], messages, 2, 0);
	sendmmsg(-1, messages + 1, 1, 0);
	recvmsg(pair[1], &(struct msghdr){ NULL, 0, &answer, 1, other, 64 }, 0);
	close_range(3, 99, 0);
}

static void objects(void)
{
	struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV, .imm = 7 },
				   { BPF_STX | BPF_MEM | BPF_W, 10, 0, -4 },
				   { BPF_JMP | BPF_EXIT } };
	uint64_t query[8] = { PAIR(0, BPF_FLOW_DISSECTOR), 0, WIDE(other), 4 };

	scene("bpf");

	int map = syscall(SYS_bpf, BPF_MAP_CREATE, WORDS(BPF_MAP_TYPE_ARRAY, 4, 8, 2), 16);
	int program =
		syscall(SYS_bpf, BPF_PROG_LOAD,
			LONGS(PAIR(BPF_PROG_TYPE_FLOW_DISSECTOR, 3), WIDE(code), WIDE("GPL")), 24);

	syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, LONGS(PAIR(map, 24), WIDE(stale(room))), 16);
	syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, LONGS(PAIR(program, 8), WIDE(stale(room))), 16);
	syscall(SYS_bpf, BPF_PROG_BIND_MAP, WORDS(program, map), 12);
	/* There is room for all instructions, and then for one. */
	for (int size = 64; size >= 8; size -= 56) {
		struct bpf_prog_info info = { .jited_prog_len = size,
					      .jited_prog_insns = WIDE(stale(room)),
					      .xlated_prog_len = size,
					      .xlated_prog_insns = WIDE(stale(other)),
					      .nr_map_ids = 4,
					      .map_ids = WIDE(stale(room + 1024)) };

		syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, LONGS(PAIR(program, 64), WIDE(&info)), 16);
	}
	syscall(SYS_bpf, BPF_PROG_ATTACH, WORDS(0, program, BPF_FLOW_DISSECTOR), 16);
	query[0] |= open("/proc/self/ns/net", O_RDONLY);
	stale(other);
	syscall(SYS_bpf, BPF_PROG_QUERY, query, sizeof(query));
	query[3] = 0;
	stale(other);
	syscall(SYS_bpf, BPF_PROG_QUERY, query, sizeof(query));
	syscall(SYS_bpf, 37, LONGS(WIDE(stale(room)), PAIR(64, 1), program), 20);
	syscall(SYS_bpf, BPF_LINK_CREATE,
		LONGS(PAIR(-1, -1), BPF_TRACE_KPROBE_MULTI, PAIR(0, 2), 0, WIDE(LONGS(0x10, 0x20)),
		      WIDE(LONGS(0x11, 0x21))),
		48);
	syscall(SYS_bpf, BPF_LINK_CREATE,
		LONGS(PAIR(-1, -1), BPF_TRACE_KPROBE_MULTI, PAIR(0, 3),
		      WIDE(LONGS(WIDE("vfs_read"), 0, WIDE("vfs_write")))),
		48);
	syscall(SYS_bpf, BPF_LINK_CREATE,
		LONGS(PAIR(-1, -1), 48, WIDE("app"), WIDE(LONGS(0x30)), WIDE(LONGS(0x31)),
		      WIDE(LONGS(0x32)), 1),
		64);
	syscall(SYS_bpf, 38, WORDS(map, program), 12);
	close_range(3, 99, 0);
}

static void tracee(void)
{
	int child = fork();

	if (!child) {
		sigprocmask(SIG_BLOCK, &(sigset_t){ { 1 << (SIGUSR1 - 1) } }, NULL);
		ptrace(PTRACE_TRACEME);
		kill(getpid(), SIGUSR1);
		kill(getpid(), SIGSTOP);
		syscall(SYS_getpgid, 0, 2, 3, 4, 5, 6);
		_exit(0);
	}
	waitpid(child, NULL, 0);
	ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESYSGOOD);
	scene("ptrace");
	ptrace(PTRACE_PEEKSIGINFO, child, LONGS(0, PAIR(1, 4)), stale(room));
	for (int set = 1; set <= 2; set++) {
		ptrace(PTRACE_GETREGSET, child, set, &(struct iovec){ stale(room), 1024 });
		ptrace(PTRACE_SETREGSET, child, set, &(struct iovec){ room, 16 });
	}
	ptrace(PTRACE_GETREGSET, child, 0x202, &(struct iovec){ stale(room), 1024 });
	ptrace(PTRACE_GETREGSET, 0, 1, &(struct iovec){ stale(room), 1024 });
#if defined(__x86_64__) || defined(__i386__)
	ptrace(PTRACE_GETREGS, child, 0, stale(room));
	ptrace(PTRACE_SETREGS, child, 0, room);
	ptrace(PTRACE_GETFPREGS, child, 0, stale(room));
#endif
	for (int stop = 0; stop < 2; stop++) {
		ptrace(PTRACE_SYSCALL, child, 0, 0);
		waitpid(child, NULL, 0);
		ptrace(PTRACE_GET_SYSCALL_INFO, child, 88, stale(room));
	}
	scene("tracee's end");
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

static void registrations(void)
{
	struct io_uring_params parameters = { .flags = IORING_SETUP_R_DISABLED };
	int ring = syscall(SYS_io_uring_setup, 4, &parameters),
	    files[] = { open("/", O_RDONLY), -2 };
	struct iovec buffer = { room, 64 };
	const struct {
		unsigned opcode;
		void *argument;
		unsigned count;
	} calls[] = {
		{ 8, memset(room + 4096, 0, 64), 2 },
		{ 13, LONGS(1, 0, WIDE(files), WIDE(LONGS(5))), 32 },
		{ 6, LONGS(0, WIDE(files)), 2 },
		{ 14, LONGS(0, WIDE(files), WIDE(LONGS(6, 0)), 2), 32 },
		{ 15, LONGS(1, 0, WIDE(&buffer)), 32 },
		{ 16, LONGS(0, WIDE(&buffer), 0, 1), 32 },
		{ 17, WORDS(1), 8 },
		{ 21, WORDS(3), 1 },
		{ 22, LONGS(0, PAIR(4, 0x10007)), 1 },
		{ 26, WORDS(7), 1 },
		{ 24, LONGS(9, PAIR(files[0], 2), 1, 2), 1 },
		{ 28, WORDS(0), 1 },
		{ 29, WORDS(7), 0 },
		{ 30, WORDS(ring, 2, 0, 0, 1), 1 },
		{ 31, LONGS(PAIR(40, -1), 5, 0, 6), 1 },
		{ 32, LONGS(PAIR(1, 2), 3, WIDE(LONGS(0x1000, 0x2000)), WIDE(LONGS(0, 9))), 1 },
		{ 33, WORDS(8, 16), 1 },
		{ 34, LONGS(WIDE(LONGS(0x1000, 7, 1)), 1), 1 },
		{ 35, QUERY(0, 48, QUERY(2, 16, QUERY(1, 40, QUERY(3, 48, QUERY(2, 16, NULL))))),
		  0 },
		/* The count gets it refused, so the answer stays as it is on any kernel. */
		{ 35, LONGS(0, WIDE(WORDS(3, 16, 8)), PAIR(3, 48)), 1 },
		{ 36, WORDS(1, 2), 1 },
		{ 37, LONGS(1, PAIR(18, 1), 0), 1 },
		{ 11, WORDS(0x20000, 0, 0, 0, 0x160001, 0, 0, 0, 0x40002), 3 },
		{ 1U << 31 | 29, WORDS(7), 0 },
	};

	scene("io_uring");
	for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++)
		syscall(SYS_io_uring_register, ring, calls[i].opcode, calls[i].argument,
			calls[i].count);
	close_range(3, 99, 0);
}

static void keys(void)
{
	scene("keyctl");
	syscall(SYS_keyctl, KEYCTL_CAPABILITIES, stale(room), 8);
	syscall(SYS_keyctl, KEYCTL_SETPERM, 0, 0x3f010000);
	syscall(SYS_keyctl, KEYCTL_DH_COMPUTE, WORDS(0, 0, 0), room, 8,
		BLOCK((long)"sha256", (long)"abc", 3));
	syscall(SYS_keyctl, KEYCTL_PKEY_QUERY, 0, 0, "enc=raw", room);
	syscall(SYS_keyctl, KEYCTL_PKEY_SIGN, WORDS(0, 2, 9), "enc=raw", "abc", room);
	syscall(SYS_keyctl, KEYCTL_PKEY_VERIFY, WORDS(0, 2, 3), "enc=raw", "abc", "defg");
}

static void files(void)
{
	int fd = open("file", O_RDWR | O_CREAT, 0600);
	struct iovec answer = { room, 4 };
	struct iocb blocks[] = { { 1, .aio_lio_opcode = IOCB_CMD_PWRITEV, 0, fd, WIDE(vectors), 2 },
				 { 2, .aio_lio_opcode = IOCB_CMD_PREADV, 0, fd, WIDE(&answer),
				   1 } };
	struct fs_disk_quota quota = { 1, FS_USER_QUOTA, 1, 5, 100, 90 };
	aio_context_t context = 0;

	syscall(SYS_io_setup, 2, &context);
	syscall(SYS_fsetxattr, fd, "trusted.a", "value", 5, 0);
	syscall(SYS_statx, AT_FDCWD, ".", 0, 0x4000, other);
	scene("files");
	syscall(SYS_io_submit, context, 2, (struct iocb *[]){ blocks, blocks + 1 });
	syscall(464, AT_FDCWD, "file", 0, "trusted.a", LONGS(WIDE(stale(room)), 64), 16);
	syscall(464, AT_FDCWD, "file", 0, "trusted.a", LONGS(WIDE(stale(room)), 0), 16);
	syscall(457, LONGS(24, ((uint64_t *)other)[18], 0x400), room, sizeof(room), 0);
	syscall(SYS_quotactl, QCMD(Q_XSETQLIM, USRQUOTA), "absent", 5, &quota);
	syscall(SYS_quotactl, QCMD(Q_XQUOTAON, USRQUOTA), "absent", 0, WORDS(3));
	syscall(SYS_quotactl, QCMD(Q_XQUOTARM, GRPQUOTA), "absent", 0, WORDS(5));
	for (int i = 0; i < 3; i++)
		syscall(443, fd,
			QCMD(((int[]){ Q_XGETQSTAT, Q_XGETQSTATV, Q_XGETQUOTA })[i], USRQUOTA), 0,
			memset(memset(room, 0, 256), 1, 1));
	close_range(3, 99, 0);
}

static void notation(void)
{
	struct sockaddr_ll link = { AF_PACKET, htons(ETH_P_ARP), 1, .sll_halen = 2, { 0, 0xab } };
	int ends[2], terminal = open("/dev/ptmx", O_RDWR | O_NOCTTY);

	pipe2(ends, 0);
	scene("notation");
	vmsplice(ends[1], vectors, 2, 0);
	syscall(SYS_capset, WORDS(0x20080522, -1), WORDS(0x21, 1, 0, 4));
	bind(socket(AF_PACKET, SOCK_DGRAM, htons(ETH_P_ARP)), (void *)&link, sizeof(link));
	ioctl(terminal, TCSETS, WORDS(0, 0, 0, 0, 0x300));
	syscall(SYS_sched_setaffinity, -1, 1, WORDS(5));
	syscall(SYS_clone, CLONE_PIDFD | CLONE_SIGHAND, 0, 8, 0, 0);
	syscall(SYS_bpf, BPF_LINK_CREATE, WORDS(-1, ends[0], BPF_XDP), 16);
	syscall(SYS_io_uring_register, -1, 30, WORDS(ends[0], 1), 1);
	close_range(3, 99, 0);
}

static void others(void)
{
	struct stat status;

	stat(".", &status);
	scene("others");
	syscall(SYS_personality, PER_LINUX | ADDR_NO_RANDOMIZE);
	syscall(SYS_personality, PER_SVR4);
	syscall(SYS_personality, 0xffffffff);
	syscall(SYS_personality, 0);
	syscall(SYS_get_mempolicy, NULL, stale(room), 65, 0, 4);
	syscall(SYS_mincore, (uintptr_t)room & -4096, 4096, other);
#ifdef SYS_ustat
	syscall(SYS_ustat, (unsigned)status.st_dev, stale(room));
	syscall(SYS_sysfs, 1, "tmpfs");
	syscall(SYS_sysfs, 2, 0, stale(room));
	syscall(SYS_modify_ldt, 1, WORDS(0, 0x1000, 0xfff, 0x41), 16);
#endif
}

#ifdef __i386__
static void oldest(void)
{
	struct sockaddr_un name = { AF_UNIX, "socket" };
	int server = socket(AF_UNIX, SOCK_STREAM, 0), size = 4, id;
	struct {
		long type;
		char text[5];
	} message = { 7, "hello" };
	fd_set set = {};

	scene("socketcall");

	int client = syscall(SYS_socketcall, 1, BLOCK(AF_UNIX, SOCK_STREAM, 0));

	syscall(SYS_socketcall, 2, BLOCK(server, (long)&name, 9));
	syscall(SYS_socketcall, 4, BLOCK(server, 1));
	syscall(SYS_socketcall, 3, BLOCK(client, (long)&name, 9));

	int peer = syscall(SYS_socketcall, 5, BLOCK(server, (long)stale(room), (long)&size));

	size = 64;
	syscall(SYS_socketcall, 7, BLOCK(client, (long)stale(room), (long)&size));
	syscall(SYS_socketcall, 9, BLOCK(client, (long)"ping", 4, 0));
	syscall(SYS_socketcall, 10, BLOCK(peer, (long)stale(room), 64, 0));
	syscall(SYS_socketcall, 16,
		BLOCK(client, (long)&(struct msghdr){ NULL, 0, vectors, 2 }, 0));
	syscall(SYS_socketcall, 12, BLOCK(peer, (long)stale(room), 64, 0, 0, 0));
	syscall(SYS_socketcall, 14, BLOCK(peer, SOL_SOCKET, SO_LINGER, (long)WORDS(1, 2), 8));
	syscall(SYS_socketcall, 15,
		BLOCK(peer, SOL_SOCKET, SO_ERROR, (long)stale(room), (long)&size));
	syscall(SYS_socketcall, 3, 8);
	FD_SET(client, &set);
	syscall(82, BLOCK(client + 1, 0, (long)&set, 0, 0));
	syscall(SYS_readdir, open(".", O_RDONLY), stale(room), 1);

	scene("ipc");
	id = syscall(SYS_ipc, 13, IPC_PRIVATE, 0600);
	for (int i = 0; i < 2; i++)
		syscall(SYS_ipc, 11, id, 5, 0, &message);
	syscall(SYS_ipc, 12, id, 64, 0, BLOCK((long)stale(room), 7));
	syscall(SYS_ipc, 1 << 16 | 12, id, 64, IPC_NOWAIT, stale(room), 7);
	syscall(SYS_ipc, 14, id, 0x100 | IPC_STAT, 0, stale(room));
	syscall(SYS_ipc, 11, id, 5, 0, &message);
	syscall(SYS_ipc, 14, id, IPC_SET, 0, WORDS(0, 0x60005, 0, 0640, [12] = 999));
	syscall(SYS_ipc, 14, id, IPC_STAT, 0, stale(room));
	syscall(SYS_ipc, 14, id, 0x100 | IPC_STAT, 0, stale(room));
	syscall(SYS_ipc, 14, id, IPC_INFO, 0, stale(room));
	syscall(SYS_ipc, 14, id, 0x100 | IPC_RMID, 0, NULL);
	id = syscall(SYS_ipc, 2, IPC_PRIVATE, 3, 0600);
	syscall(SYS_ipc, 1, id, 1, 0, &(struct sembuf){ 0, 1 });
	syscall(SYS_ipc, 3, id, 0, 0x100 | IPC_STAT, BLOCK((long)stale(room)));
	syscall(SYS_ipc, 3, id, 1, 0x100 | SETVAL, BLOCK(5));
	syscall(SYS_ipc, 3, id, 0, IPC_SET, BLOCK((long)WORDS(0, 0x60005, 0, 0640)));
	syscall(SYS_ipc, 3, id, 0, IPC_STAT, BLOCK((long)stale(room)));
	syscall(SYS_ipc, 3, id, 0, 0x100 | IPC_STAT, BLOCK((long)stale(room)));
	syscall(SYS_ipc, 3, id, 0, SEM_INFO, BLOCK((long)stale(room)));
	id = syscall(SYS_ipc, 23, IPC_PRIVATE, 5000, 0600);
	syscall(SYS_ipc, 21, id, 0, other, NULL);
	syscall(SYS_ipc, 24, id, 0x100 | IPC_STAT, 0, stale(room));
	syscall(SYS_ipc, 24, id, IPC_SET, 0, WORDS(0, 0x60005, 0, 0640));
	syscall(SYS_ipc, 24, id, IPC_STAT, 0, stale(room));
	syscall(SYS_ipc, 24, id, 0x100 | IPC_STAT, 0, stale(room));
	syscall(SYS_ipc, 24, 0, IPC_INFO, 0, stale(room));
	syscall(SYS_ipc, 24, 0, 0x100 | SHM_INFO, 0, stale(room));
	syscall(SYS_ipc, 22, 0, 0, 0, *(long *)other);
}
#endif

int main(void)
{
	if (unshare(CLONE_NEWIPC | CLONE_NEWNET))
		return 1;
	folder_enter();
	if (mount("none", "/tmp", "tmpfs", 0, "size=1m,usrquota"))
		mount("none", "/tmp", "tmpfs", 0, "size=1m,mode=700");
	chdir("/tmp");
	close_range(3, 99, 0);
	descriptors();
	objects();
	tracee();
	registrations();
	keys();
	files();
	notation();
	others();
#ifdef __i386__
	oldest();
#endif
	scene("end");
}
