/* Makes the calls that a file lists. A filter refuses them all, so none has any effect. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PLACE ((void *)0x10000000)
#define DATA_SIZE 0x10000 /* then come a count, and a number and six arguments for each call */
#define WAY_OUT 0x5eed1e55

int main(int count, char **words)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit_group, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[1])),
		BPF_JUMP(BPF_JMP | BPF_JEQ, WAY_OUT, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 33),
	};
	struct sock_fprog program = { sizeof(filter) / sizeof(*filter), filter };
	int fd = count == 2 ? open(words[1], O_RDONLY) : -1;

	if (mmap(PLACE, lseek(fd, 0, SEEK_END), PROT_READ,
		 MAP_PRIVATE | MAP_FIXED_NOREPLACE | MAP_POPULATE, fd, 0) != PLACE ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
		return 1;

	const long *call = PLACE + DATA_SIZE;

	for (long left = *call++; left; left--, call += 7)
		syscall(call[0], call[1], call[2], call[3], call[4], call[5], call[6]);
	syscall(SYS_exit_group, 0, WAY_OUT);
}
