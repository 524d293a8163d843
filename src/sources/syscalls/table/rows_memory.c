/* The system calls of memory. */
#include <linux/mempolicy.h>
#include <linux/mman.h>

#include "sources/syscalls/table/rows.h"

/* clang-format off */
#define MOVES (MREMAP_FIXED | MREMAP_DONTUNMAP)

ARRAY(hex32s, 0, hex32);
LAYOUT(nodes, MEMORY, hex64s, hex32s);
SAME(memory_policy, POINTED_INT, memory_policy);

ARRAY(pages, 0, pointer);
ARRAY(pages32, 0, pointer32);
TWINS(pages);
PLAIN(ints);

ARRAY(residency, 0, u8);
PLAIN(residency);

/* With this flag, the policy is the number of a node. */
static const struct variant policy_query_variants[] = {
	WHEN(HAS(4, MPOL_F_NODE), [0] = OUT(policy, int)),
	{},
};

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
	CALL(mincore, 27, 218, 232, MEMORY, R_INT, ADDRESS(start), ULONG(len),
		OUT(vec, residency, PAGES(1))),
	CALL(madvise, 28, 219, 233, MEMORY, R_INT, ADDRESS(start), ULONG(len_in),
		AS(behavior, madvice)),
	CALL(mlock, 149, 150, 228, MEMORY, R_INT, ADDRESS(start), ULONG(len)),
	CALL(munlock, 150, 151, 229, MEMORY, R_INT, ADDRESS(start), ULONG(len)),
	CALL(mlockall, 151, 152, 230, MEMORY, R_INT, AS(flags, mlockall_flags)),
	BARE(munlockall, 152, 153, 231, MEMORY, R_INT),
	CALL(remap_file_pages, 216, 257, 234, MEMORY, R_INT, ADDRESS(start), ULONG(size),
		AS(prot, prot), ULONG(pgoff), LONG_HEX(flags)),
	CALL(mbind, 237, 274, 235, MEMORY, R_INT, ADDRESS(start), ULONG(len),
		AS(mode, memory_policy64), IN(nmask, nodes, NODES(4)), ULONG(maxnode),
		AS(flags, mbind_flags)),
	CALL(set_mempolicy, 238, 276, 237, MEMORY, R_INT, AS(mode, memory_policy),
		IN(nmask, nodes, NODES(2)), ULONG(maxnode)),
	VARIED(get_mempolicy, policy_query, 239, 275, 236, MEMORY, R_INT,
		OUT(policy, memory_policy), OUT(nmask, nodes, NODES(2)), ULONG(maxnode),
		ADDRESS(addr), AS(flags, policy_query_flags)),
	CALL(migrate_pages, 256, 294, 238, MEMORY, R_INT, INT(pid), ULONG(maxnode),
		IN(old_nodes, nodes, NODES(1)), IN(new_nodes, nodes, NODES(1))),
	CALL(move_pages, 279, 317, 239, MEMORY, R_INT, INT(pid), ULONG(nr_pages),
		IN(pages, pages, COUNT(1)), IN(nodes, ints, COUNT(1)), OUT(status, ints, COUNT(1)),
		AS(flags, mbind_flags)),
	CALL(memfd_create, 319, 356, 279, DESC, R_FD, STRING(uname), AS(flags, memfd_flags)),
	CALL(userfaultfd, 323, 374, 282, DESC, R_FD, AS(flags, nonblock_flags)),
	CALL(mlock2, 325, 376, 284, MEMORY, R_INT, ADDRESS(start), ULONG(len),
		AS(flags, mlock_flags)),
	CALL(pkey_mprotect, 329, 380, 288, MEMORY, R_INT, ADDRESS(start), ULONG(len),
		AS(prot, prot), INT(pkey)),
	CALL(pkey_alloc, 330, 381, 289, 0, R_INT, LONG_HEX(flags), AS(init_val, pkey_rights)),
	CALL(pkey_free, 331, 382, 290, 0, R_INT, INT(pkey)),
	CALL(process_madvise, 440, 440, 440, DESC, R_INT, AS(pidfd, pidfd, .place = PLACE_FD),
		IN(vec, remote_vectors, COUNT(2)), ULONG(vlen), AS(behavior, madvice), HEX(flags)),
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
