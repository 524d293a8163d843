/* The system calls that concern the whole machine, and those that were never written. */
#include "sources/syscalls/table/rows.h"

/* clang-format off */
STRUCT(kexec_segment, 32, AT(0, buf, pointer), AT(8, bufsz, u64), AT(16, mem, pointer),
	AT(24, memsz, u64));
STRUCT(kexec_segment32, 16, AT(0, buf, pointer32), AT(4, bufsz, u32), AT(8, mem, pointer32),
	AT(12, memsz, u32));
ARRAY(kexec_segments, 0, kexec_segment);
ARRAY(kexec_segments32, 0, kexec_segment32);
TWINS(kexec_segments, KERNEL(kexec_segment));

KEPT_SET(SHOW_ENUM, syslog_action, int32_t, "SYSLOG_ACTION_", NEW(SYSLOG_ACTION_CLOSE, 0),
	NEW(SYSLOG_ACTION_OPEN, 1), NEW(SYSLOG_ACTION_READ, 2), NEW(SYSLOG_ACTION_READ_ALL, 3),
	NEW(SYSLOG_ACTION_READ_CLEAR, 4), NEW(SYSLOG_ACTION_CLEAR, 5),
	NEW(SYSLOG_ACTION_CONSOLE_OFF, 6), NEW(SYSLOG_ACTION_CONSOLE_ON, 7),
	NEW(SYSLOG_ACTION_CONSOLE_LEVEL, 8), NEW(SYSLOG_ACTION_SIZE_UNREAD, 9),
	NEW(SYSLOG_ACTION_SIZE_BUFFER, 10));

#define SYSLOG_READS(action) WHEN(IS(0, action), [1] = OUT(buf, bytes, RESULT_UP_TO(2)))

static const struct variant syslog_variants[] = {
	SYSLOG_READS(2),
	SYSLOG_READS(3),
	SYSLOG_READS(4),
	{},
};

static const struct syscall_row rows[] = {
	CALL(uname, 63, 122, 160, 0, R_INT, OUT(name, utsname)),
	CALL(sysinfo, 99, 116, 179, 0, R_INT, OUT(info, sysinfo)),
	VARIED(syslog, syslog, 103, 103, 116, 0, R_INT, AS(type, syslog_action), ADDRESS(buf),
		INT(len)),
	BARE(vhangup, 153, 111, 58, 0, R_INT),
	BARE(_sysctl, 156, 149, NONE, 0, R_INT),
	CALL(acct, 163, 51, 89, FILES, R_INT, PATH(name)),
	CALL(reboot, 169, 88, 142, 0, R_INT, AS(magic1, reboot_magic), AS(magic2, reboot_magic),
		AS(cmd, reboot_command), ADDRESS(arg)),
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
		IN(segments, kexec_segments, COUNT(1)), LONG_HEX(flags)),
	CALL(finit_module, 313, 350, 273, DESC, R_INT, FD(fd), STRING(uargs),
		AS(flags, module_flags)),
	CALL(getrandom, 318, 355, 278, 0, R_INT, OUT(ubuf, bytes, RESULT_UP_TO(1)), ULONG(len),
		AS(flags, random_flags)),
	CALL(kexec_file_load, 320, NONE, 294, DESC, R_INT, FD(kernel_fd), FD(initrd_fd),
		ULONG(cmdline_len), IN(cmdline_ptr, text, COUNT(2)), AS(flags, kexec_file_flags)),
};
/* clang-format on */

const struct syscall_rows system_syscalls = { rows, ARRAY_SIZE(rows) };
