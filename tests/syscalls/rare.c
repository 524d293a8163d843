/* Calls with structs of their own, which succeed and leave nothing behind. */
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/bpf.h>
#include <linux/io_uring.h>
#include <linux/landlock.h>
#include <linux/perf_event.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "scene.h"

static char room[8192] __attribute__((aligned(8)));

static void ring(const char *name, unsigned flags)
{
	struct io_uring_params parameters = { .flags = flags };
	int step = flags & IORING_SETUP_SQE128 ? 2 : 1;

	scene(name);

	int fd = syscall(SYS_io_uring_setup, 4, &parameters);
	char *queue = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entries =
		mmap(0, 512 * step / 2, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQES);
	unsigned *order = (void *)queue + parameters.sq_off.array;
	unsigned *tail = (void *)queue + parameters.sq_off.tail;

	entries[0] = (struct io_uring_sqe){ IORING_OP_NOP, .user_data = 1 };
	entries[step] = (struct io_uring_sqe){ IORING_OP_READ, .fd = 99, .len = 5, .user_data = 2 };
	entries[2 * step] = (struct io_uring_sqe){ IORING_OP_OPENAT, .fd = AT_FDCWD, .user_data = 3,
						   .addr = (unsigned long)strcpy(room, "/absent") };
	/* The second round wraps around the end of the queue. */
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < 3; i++)
			order[(*tail)++ % 4] = 2 - i;
		syscall(SYS_io_uring_enter, fd, 8, 3, IORING_ENTER_GETEVENTS, 0, 0);
	}
	syscall(SYS_io_uring_enter, 1, 1, 0, 0, 0, 0);
}

int main(void)
{
	if (unshare(CLONE_NEWIPC))
		return 1;
	ring("ring", 0);
	ring("wide ring", IORING_SETUP_SQE128);

	scene("messages");
	struct {
		long type;
		char text[5];
	} message = { 7, "hello" };
	int id = syscall(SYS_msgget, IPC_PRIVATE, 0640);

	syscall(SYS_msgsnd, id, &message, 5, 0);
	syscall(SYS_msgctl, id, IPC_STAT, room);
	syscall(SYS_msgrcv, id, memset(room, 'x', 99), 64, 0, 0);
	syscall(SYS_shmctl, syscall(SYS_shmget, IPC_PRIVATE, 5000, 0600), IPC_STAT, room);
	syscall(SYS_semctl, syscall(SYS_semget, IPC_PRIVATE, 3, 0600), 0, IPC_STAT, room);

	scene("tracing");
	union bpf_attr map = { .map_type = BPF_MAP_TYPE_ARRAY,
			       .key_size = 4,
			       .value_size = 8,
			       .max_entries = 2,
			       .map_name = "pair" };
	struct perf_event_attr event = { PERF_TYPE_SOFTWARE, sizeof(event),   PERF_COUNT_SW_DUMMY,
					 .disabled = 1,	     .precise_ip = 2, .exclude_kernel = 1 };

	syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map));
	syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
	syscall(SYS_bpf, BPF_MAP_CREATE | 1 << 16, &map, sizeof(map), (int[6]){ [3] = 2 }, 24);

	scene("aio");
	aio_context_t context = 0;
	struct iocb block = { .aio_data = 9,
			      .aio_lio_opcode = IOCB_CMD_PWRITE,
			      .aio_nbytes = 3,
			      .aio_fildes = memfd_create("", 0),
			      .aio_buf = (unsigned long)strcpy(room, "abc") };
	struct iocb *blocks[] = { &block };

	syscall(SYS_io_setup, 1, &context);
	syscall(SYS_io_submit, context, 1, blocks);
	syscall(SYS_io_getevents, context, 1, 4, room, 0);

	scene("others");
	struct sigevent notice = { .sigev_signo = SIGUSR1, .sigev_value.sival_int = 5 };
	struct landlock_ruleset_attr rules = { LANDLOCK_ACCESS_FS_EXECUTE };
	char *pages = mmap(0, 8192, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	*pages = 1;
	syscall(SYS_mincore, pages, 4097, room);
	syscall(SYS_timer_create, 1, &notice, room);
	syscall(SYS_sched_getattr, 0, room, 200, 0);
	syscall(SYS_landlock_create_ruleset, &rules, 8, 0);

#ifdef __i386__
	scene("multiplexed");
	struct sockaddr_in address = { AF_INET, htons(80), { htonl(INADDR_LOOPBACK) } };

	syscall(SYS_socketcall, 3, (long[]){ -1, (long)&address, sizeof(address) });
	syscall(SYS_ipc, 11, id, 5, 0, &message, 0);
#endif
	scene("end");
}
