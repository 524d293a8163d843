/* What the kernel's own headers #define. Unlike their enums, these are not in BTF. */
#include <unistd.h>

#include <string.h>

#include "linux/constants.h"
#include "linux/names.h"

/* Only those that have had one value on all the kernels and machines that sonde supports. */
static const struct name constants[] = {
	/* linux/sched.h */
	NEW(TASK_RUNNING, 0),
	NEW(TASK_INTERRUPTIBLE, 0x1),
	NEW(TASK_UNINTERRUPTIBLE, 0x2),
	NEW(__TASK_STOPPED, 0x4),
	NEW(__TASK_TRACED, 0x8),
	NEW(EXIT_DEAD, 0x10),
	NEW(EXIT_ZOMBIE, 0x20),
	NEW(TASK_PARKED, 0x40),
	NEW(TASK_DEAD, 0x80),
	NEW(TASK_WAKEKILL, 0x100),
	NEW(TASK_WAKING, 0x200),
	NEW(TASK_NOLOAD, 0x400),
	NEW(TASK_NEW, 0x800),
	NEW(TASK_NORMAL, 0x3),
	NEW(TASK_KILLABLE, 0x102),
	NEW(TASK_STOPPED, 0x104),
	NEW(TASK_IDLE, 0x402),
	NEW(TASK_REPORT, 0x7f),
	NEW(PF_IDLE, 0x2),
	NEW(PF_EXITING, 0x4),
	NEW(PF_IO_WORKER, 0x10),
	NEW(PF_WQ_WORKER, 0x20),
	NEW(PF_FORKNOEXEC, 0x40),
	NEW(PF_MEMALLOC, 0x800),
	NEW(PF_KSWAPD, 0x20000),
	NEW(PF_KTHREAD, 0x200000),
	NEW(MAX_RT_PRIO, 100),
	NEW(MAX_PRIO, 140),
	/* linux/fs.h, linux/kdev_t.h, linux/limits.h, linux/err.h */
	NEW(MAY_EXEC, 0x1),
	NEW(MAY_WRITE, 0x2),
	NEW(MAY_READ, 0x4),
	NEW(MAY_APPEND, 0x8),
	NEW(MAY_ACCESS, 0x10),
	NEW(MAY_OPEN, 0x20),
	NEW(FMODE_READ, 0x1),
	NEW(FMODE_WRITE, 0x2),
	NEW(FMODE_EXEC, 0x20),
	NEW(MINORBITS, 20),
	NEW(MINORMASK, 0xfffff),
	NEW(NAME_MAX, 255),
	NEW(PATH_MAX, 4096),
	NEW(MAX_ERRNO, 4095),
	/* linux/blk_types.h, linux/blkdev.h */
	NEW(REQ_OP_BITS, 8),
	NEW(REQ_OP_MASK, 0xff),
	NEW(SECTOR_SHIFT, 9),
	NEW(SECTOR_SIZE, 512),
	NEW(DISK_NAME_LEN, 32),
	/* asm/siginfo.h */
	NEW(SI_USER, 0),
	NEW(SI_KERNEL, 0x80),
	NEW(SI_QUEUE, -1),
	NEW(SI_TKILL, -6),
	/* linux/mm.h */
	NEW(VM_READ, 0x1),
	NEW(VM_WRITE, 0x2),
	NEW(VM_EXEC, 0x4),
	NEW(VM_SHARED, 0x8),
	/* linux/if.h, linux/if_ether.h, net/tcp.h */
	NEW(IFNAMSIZ, 16),
	NEW(ETH_ALEN, 6),
	NEW(ETH_HLEN, 14),
	NEW(ETH_P_IP, 0x0800),
	NEW(ETH_P_ARP, 0x0806),
	NEW(ETH_P_8021Q, 0x8100),
	NEW(ETH_P_IPV6, 0x86dd),
	NEW(TCPHDR_FIN, 0x01),
	NEW(TCPHDR_SYN, 0x02),
	NEW(TCPHDR_RST, 0x04),
	NEW(TCPHDR_PSH, 0x08),
	NEW(TCPHDR_ACK, 0x10),
	NEW(TCPHDR_URG, 0x20),
	NEW(TCPHDR_ECE, 0x40),
	NEW(TCPHDR_CWR, 0x80),
	/* linux/time64.h */
	NEW(MSEC_PER_SEC, 1000),
	NEW(USEC_PER_MSEC, 1000),
	NEW(NSEC_PER_USEC, 1000),
	NEW(USEC_PER_SEC, 1000000),
	NEW(NSEC_PER_MSEC, 1000000),
	NEW(NSEC_PER_SEC, 1000000000),
};

bool kernel_constant(const char *name, int64_t *value)
{
	if (!strcmp(name, "PAGE_SIZE")) {
		*value = getpagesize();
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
		if (!strcmp(constants[i].text, name)) {
			*value = (int64_t)constants[i].value;
			return true;
		}
	}
	return false;
}
