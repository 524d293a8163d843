/* The system calls of memory. */
#include <linux/mman.h>

#include "sources/syscalls/table/rows.h"

/* clang-format off */
#define MOVES (MREMAP_FIXED | MREMAP_DONTUNMAP)

static const struct syscall_row rows[] = {
	CALL(mmap, 9, NONE, 222, DESC | MEMORY, R_ADDRESS, ADDRESS(addr), ULONG(len),
		AS(prot, prot), AS(flags, map_flags), FD(fd), LONG_HEX(off)),
	CALL(mprotect, 10, 125, 226, MEMORY, R_INT, ADDRESS(start), ULONG(len), AS(prot, prot)),
	CALL(munmap, 11, 91, 215, MEMORY, R_INT, ADDRESS(addr), ULONG(len)),
	CALL(brk, 12, 45, 214, MEMORY, R_ADDRESS, ADDRESS(brk)),
	CALL(mremap, 25, 163, 216, MEMORY, R_ADDRESS, ADDRESS(addr), ULONG(old_len),
		ULONG(new_len), AS(flags, mremap_flags), ADDRESS(new_addr, ONLY_IF(3, MOVES))),
	CALL(msync, 26, 144, 227, MEMORY, R_INT, ADDRESS(start), ULONG(len),
		AS(flags, msync_flags)),
	CALL(mincore, 27, 218, 232, MEMORY, R_INT, ADDRESS(start), ULONG(len), ADDRESS(vec)),
	CALL(madvise, 28, 219, 233, MEMORY, R_INT, ADDRESS(start), ULONG(len_in),
		AS(behavior, madvice)),
	CALL(mlock, 149, 150, 228, MEMORY, R_INT, ADDRESS(start), ULONG(len)),
	CALL(munlock, 150, 151, 229, MEMORY, R_INT, ADDRESS(start), ULONG(len)),
	CALL(mlockall, 151, 152, 230, MEMORY, R_INT, AS(flags, mlockall_flags)),
	BARE(munlockall, 152, 153, 231, MEMORY, R_INT),
	CALL(remap_file_pages, 216, 257, 234, MEMORY, R_INT, ADDRESS(start), ULONG(size),
		AS(prot, prot), ULONG(pgoff), LONG_HEX(flags)),
	CALL(mbind, 237, 274, 235, MEMORY, R_INT, ADDRESS(start), ULONG(len), ULONG(mode),
		ADDRESS(nmask), ULONG(maxnode), HEX(flags)),
	CALL(set_mempolicy, 238, 276, 237, MEMORY, R_INT, INT(mode), ADDRESS(nmask),
		ULONG(maxnode)),
	CALL(get_mempolicy, 239, 275, 236, MEMORY, R_INT, ADDRESS(policy), ADDRESS(nmask),
		ULONG(maxnode), ADDRESS(addr), LONG_HEX(flags)),
	CALL(migrate_pages, 256, 294, 238, MEMORY, R_INT, INT(pid), ULONG(maxnode),
		ADDRESS(old_nodes), ADDRESS(new_nodes)),
	CALL(move_pages, 279, 317, 239, MEMORY, R_INT, INT(pid), ULONG(nr_pages), ADDRESS(pages),
		ADDRESS(nodes), ADDRESS(status), HEX(flags)),
	CALL(memfd_create, 319, 356, 279, DESC, R_FD, STRING(uname), AS(flags, memfd_flags)),
	CALL(userfaultfd, 323, 374, 282, DESC, R_FD, AS(flags, nonblock_flags)),
	CALL(mlock2, 325, 376, 284, MEMORY, R_INT, ADDRESS(start), ULONG(len), HEX(flags)),
	CALL(pkey_mprotect, 329, 380, 288, MEMORY, R_INT, ADDRESS(start), ULONG(len),
		AS(prot, prot), INT(pkey)),
	CALL(pkey_alloc, 330, 381, 289, 0, R_INT, LONG_HEX(flags), ULONG(init_val)),
	CALL(pkey_free, 331, 382, 290, 0, R_INT, INT(pkey)),
	CALL(process_madvise, 440, 440, 440, DESC, R_INT, FD(pidfd), ADDRESS_OF(vec, iovec),
		ULONG(vlen), AS(behavior, madvice), HEX(flags)),
	CALL(memfd_secret, 447, 447, 447, DESC, R_FD, HEX(flags)),
	CALL(process_mrelease, 448, 448, 448, DESC, R_INT, FD(pidfd), HEX(flags)),
	CALL(set_mempolicy_home_node, 450, 450, 450, MEMORY, R_INT, ADDRESS(start), ULONG(len),
		ULONG(home_node), LONG_HEX(flags)),
	CALL(map_shadow_stack, 453, 453, 453, MEMORY, R_ADDRESS, ADDRESS(addr), ULONG(size),
		HEX(flags)),
	CALL(mseal, 462, 462, 462, MEMORY, R_INT, ADDRESS(start), ULONG(len), LONG_HEX(flags)),
};
/* clang-format on */

const struct syscall_rows memory_syscalls = { rows, ARRAY_SIZE(rows) };
