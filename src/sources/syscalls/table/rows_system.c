/* The system calls that concern the whole machine, and those that were never written. */
#include "sources/syscalls/table/rows.h"

/* clang-format off */
static const struct syscall_row rows[] = {
	CALL(uname, 63, 122, 160, 0, R_INT, OUT(name, utsname)),
	CALL(sysinfo, 99, 116, 179, 0, R_INT, OUT(info, sysinfo)),
	CALL(syslog, 103, 103, 116, 0, R_INT, INT(type), ADDRESS(buf), INT(len)),
	BARE(vhangup, 153, 111, 58, 0, R_INT),
	BARE(_sysctl, 156, 149, NONE, 0, R_INT),
	CALL(acct, 163, 51, 89, FILES, R_INT, PATH(name)),
	CALL(reboot, 169, 88, 142, 0, R_INT, HEX(magic1), HEX(magic2), HEX(cmd), ADDRESS(arg)),
	CALL(sethostname, 170, 74, 161, 0, R_INT, IN(name, text, COUNT(1)), INT(len)),
	CALL(setdomainname, 171, 121, 162, 0, R_INT, IN(name, text, COUNT(1)), INT(len)),
	CALL(iopl, 172, 110, NONE, 0, R_INT, UINT(level)),
	CALL(ioperm, 173, 101, NONE, 0, R_INT, ULONG(from), ULONG(num), INT(turn_on)),
	BARE(create_module, 174, 127, NONE, 0, R_INT),
	CALL(init_module, 175, 128, 105, 0, R_INT, ADDRESS(umod), ULONG(len), STRING(uargs)),
	CALL(delete_module, 176, 129, 106, 0, R_INT, STRING(name_user), HEX(flags)),
	BARE(get_kernel_syms, 177, 130, NONE, 0, R_INT),
	BARE(query_module, 178, 167, NONE, 0, R_INT),
	BARE(nfsservctl, 180, 169, 42, 0, R_INT),
	BARE(getpmsg, 181, 188, NONE, NET, R_INT),
	BARE(putpmsg, 182, 189, NONE, NET, R_INT),
	BARE(afs_syscall, 183, 137, NONE, 0, R_INT),
	BARE(tuxcall, 184, NONE, NONE, 0, R_INT),
	BARE(security, 185, NONE, NONE, 0, R_INT),
	BARE(lookup_dcookie, 212, 253, 18, 0, R_INT),
	BARE(vserver, 236, 273, NONE, 0, R_INT),
	CALL(kexec_load, 246, 283, 104, 0, R_INT, ADDRESS(entry), ULONG(nr_segments),
		ADDRESS_OF(segments, kexec_segment), LONG_HEX(flags)),
	CALL(finit_module, 313, 350, 273, DESC, R_INT, FD(fd), STRING(uargs), HEX(flags)),
	CALL(getrandom, 318, 355, 278, 0, R_INT, OUT(ubuf, bytes, RESULT_UP_TO(1)), ULONG(len),
		AS(flags, random_flags)),
	CALL(kexec_file_load, 320, NONE, 294, DESC, R_INT, FD(kernel_fd), FD(initrd_fd),
		ULONG(cmdline_len), STRING(cmdline_ptr), LONG_HEX(flags)),
};
/* clang-format on */

const struct syscall_rows system_syscalls = { rows, ARRAY_SIZE(rows) };
