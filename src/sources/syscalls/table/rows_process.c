/* The system calls of processes, their ids and their limits. */
#include <linux/prctl.h>
#include <linux/sched.h>
#include <linux/wait.h>

#include "sources/syscalls/table/rows.h"

/* clang-format off */
#define ARCH_GET_FS 0x1003
#define ARCH_GET_GS 0x1004

#define CHILD_TID (CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID)
#define PARENT_TID (CLONE_PARENT_SETTID | CLONE_PIDFD)

#define SET_MDWE 65
#define GET_MDWE 66
#define SET_MEMORY_MERGE 67
#define GET_AUXV 0x41555856
#define ARCH_GET_CPUID 0x1011
#define ARCH_GET_XCOMP_SUPP 0x1021
#define ARCH_GET_XCOMP_PERM 0x1022
#define ARCH_GET_XCOMP_GUEST_PERM 0x1024
#define ARCH_SHSTK_ENABLE 0x5001
#define ARCH_SHSTK_DISABLE 0x5002
#define ARCH_SHSTK_LOCK 0x5003
#define ARCH_SHSTK_STATUS 0x5005
#define SECCOMP_MODE_FILTER 2

/* An environment may hold secrets, so only its size is captured unless more is asked for. */
#define ENVIRONMENT(id)                                                                            \
	ADDRESS(id, BESIDE(IN(envc, string_count, .is_overwritten = true)),                        \
		IF_VERBOSE(IN(id, strings, .is_overwritten = true)))
#define CLONE_RESULTS BESIDE(OUT(written, clone_results, .is_for_strace = true))
#define CAPABILITY_SETS .length = LENGTH_CAPABILITIES, .in_bytes = true

SAME(tsc_mode, POINTED_INT, tsc_mode);
SAME(xfeatures, POINTED_INT, xfeatures);
SAME(shadow_stack_features, POINTED_INT, shadow_stack_features);

/* The options of STRICT refuse other arguments than 0, so those are shown. */
#define NO_MORE IGNORED(arg3), IGNORED(arg4), IGNORED(arg5)
#define OPTION(number, argument) WHEN(IS(0, number), [1] = argument, NO_MORE)
#define STRICT(number, ...) WHEN(IS(0, number), [1] = __VA_ARGS__)
#define QUERY(number, set) WHEN_NAMED(IS(0, number), set, [1] = IGNORED(arg2), NO_MORE)

static const struct variant prctl_variants[] = {
	WHEN_BOTH(IS(0, PR_SET_SECCOMP), IS(1, SECCOMP_MODE_FILTER), [1] = AS(arg2, prctl_seccomp),
		IN(arg3, sock_fprog), IGNORED(arg4), IGNORED(arg5)),
	WHEN_BOTH(IS(0, PR_CAP_AMBIENT), IS(1, PR_CAP_AMBIENT_CLEAR_ALL),
		[1] = AS(arg2, ambient_operation)),
	WHEN_BOTH(IS(0, PR_MCE_KILL), IS(1, PR_MCE_KILL_SET), [1] = AS(arg2, machine_check_operation),
		AS(arg3, machine_check_policy)),
	OPTION(PR_SET_NAME, STRING(arg2)),
	OPTION(PR_GET_NAME, OUT(arg2, task_name)),
	OPTION(PR_SET_PDEATHSIG, AS(arg2, signal64)),
	OPTION(PR_GET_PDEATHSIG, OUT(arg2, signal)),
	OPTION(PR_SET_DUMPABLE, AS(arg2, dumpable)),
	QUERY(PR_GET_DUMPABLE, dumpable),
	OPTION(PR_SET_KEEPCAPS, ULONG(arg2)),
	OPTION(PR_GET_KEEPCAPS, IGNORED(arg2)),
	OPTION(PR_CAPBSET_READ, AS(arg2, capability)),
	OPTION(PR_CAPBSET_DROP, AS(arg2, capability)),
	STRICT(PR_CAP_AMBIENT, AS(arg2, ambient_operation), AS(arg3, capability)),
	OPTION(PR_SET_SECUREBITS, AS(arg2, secure_bits)),
	QUERY(PR_GET_SECUREBITS, secure_bits),
	OPTION(PR_SET_CHILD_SUBREAPER, ULONG(arg2)),
	OPTION(PR_GET_CHILD_SUBREAPER, OUT(arg2, int)),
	OPTION(PR_SET_TIMERSLACK, ULONG(arg2)),
	OPTION(PR_GET_TIMERSLACK, IGNORED(arg2)),
	OPTION(PR_SET_TIMING, ULONG(arg2)),
	OPTION(PR_GET_TIMING, IGNORED(arg2)),
	OPTION(PR_SET_SECCOMP, AS(arg2, prctl_seccomp)),
	QUERY(PR_GET_SECCOMP, prctl_seccomp),
	OPTION(PR_SET_TSC, AS(arg2, tsc_mode)),
	OPTION(PR_GET_TSC, OUT(arg2, tsc_mode)),
	OPTION(PR_SET_PTRACER, AS(arg2, ptracer)),
	OPTION(PR_GET_TID_ADDRESS, OUT(arg2, address)),
	OPTION(PR_TASK_PERF_EVENTS_DISABLE, IGNORED(arg2)),
	OPTION(PR_TASK_PERF_EVENTS_ENABLE, IGNORED(arg2)),
	STRICT(PR_SET_NO_NEW_PRIVS, ULONG(arg2)),
	STRICT(PR_SET_THP_DISABLE, ULONG(arg2)),
	STRICT(PR_SET_IO_FLUSHER, ULONG(arg2)),
	STRICT(SET_MEMORY_MERGE, ULONG(arg2)),
	STRICT(PR_MCE_KILL, AS(arg2, machine_check_operation)),
	WHEN_NAMED(IS(0, PR_MCE_KILL_GET), machine_check_policy),
	STRICT(PR_SET_MM, AS(arg2, memory_map_field)),
	STRICT(PR_SET_SPECULATION_CTRL, AS(arg2, speculation), AS(arg3, speculation_state),
		IGNORED(arg4), IGNORED(arg5)),
	WHEN_NAMED(IS(0, PR_GET_SPECULATION_CTRL), speculation_state, [1] = AS(arg2, speculation),
		NO_MORE),
	STRICT(SET_MDWE, AS(arg2, mdwe_flags)),
	WHEN_NAMED(IS(0, GET_MDWE), mdwe_flags),
	STRICT(PR_SET_SYSCALL_USER_DISPATCH, AS(arg2, dispatch_mode), [4] = ADDRESS(arg5)),
	STRICT(PR_SCHED_CORE, AS(arg2, core_operation), INT(arg3), AS(arg4, core_scope), ADDRESS(arg5)),
	STRICT(GET_AUXV, ADDRESS(arg2), ULONG(arg3)),
	STRICT(PR_SET_VMA, AS(arg2, vma_operation), ADDRESS(arg3), ULONG(arg4), STRING(arg5)),
	{},
};

#define ARCH_OPTION(number, argument) WHEN(IS(0, number), [1] = argument)

static const struct variant arch_prctl_variants[] = {
	ARCH_OPTION(ARCH_GET_FS, OUT(arg2, address)),
	ARCH_OPTION(ARCH_GET_GS, OUT(arg2, address)),
	ARCH_OPTION(ARCH_GET_CPUID, IGNORED(arg2)),
	ARCH_OPTION(ARCH_GET_XCOMP_SUPP, OUT(arg2, xfeatures)),
	ARCH_OPTION(ARCH_GET_XCOMP_PERM, OUT(arg2, xfeatures)),
	ARCH_OPTION(ARCH_GET_XCOMP_GUEST_PERM, OUT(arg2, xfeatures)),
	ARCH_OPTION(ARCH_SHSTK_ENABLE, AS(arg2, shadow_stack_features)),
	ARCH_OPTION(ARCH_SHSTK_DISABLE, AS(arg2, shadow_stack_features)),
	ARCH_OPTION(ARCH_SHSTK_LOCK, AS(arg2, shadow_stack_features)),
	ARCH_OPTION(ARCH_SHSTK_STATUS, OUT(arg2, shadow_stack_features)),
	{},
};

/* The result is 0 whether or not there was a child, and so does not tell if `ru` was written. */
static const struct variant waitid_variants[] = {
	WHEN(HAS(3, WNOHANG), [4] = OUT(ru, rusage, IF_CHILD_FOUND(2))),
	{},
};

DECODED(user_desc, 16, PART(0, entry_number, s32), PART(4, base_addr, hex32), PART(8, limit, hex32),
	BITS(12, 0, 1, seg_32bit, u8), BITS(12, 1, 2, contents, u8), BITS(12, 3, 1, read_exec_only, u8),
	BITS(12, 4, 1, limit_in_pages, u8), BITS(12, 5, 1, seg_not_present, u8),
	BITS(12, 6, 1, useable, u8));
PLAIN(user_desc, KERNEL(user_desc));

static const struct variant modify_ldt_variants[] = {
	WHEN(IS(0, 0), [1] = OUT(ptr, bytes, RESULT_UP_TO(2))),
	WHEN(IS(0, 1), [1] = IN(ptr, user_desc)),
	WHEN(IS(0, 2), [1] = OUT(ptr, bytes, RESULT_UP_TO(2))),
	WHEN(IS(0, 0x11), [1] = IN(ptr, user_desc)),
	{},
};

static const struct syscall_row rows[] = {
	BARE(getpid, 39, 20, 172, 0, R_INT),
	CALL(clone, 56, NONE, NONE, PROCESS, R_FORK, AS(clone_flags, clone_flags), ADDRESS(newsp),
		OUT(parent_tidptr, int, ONLY_IF(0, PARENT_TID)),
		ADDRESS(child_tidptr, ONLY_IF(0, CHILD_TID)),
		ADDRESS(tls, ONLY_IF(0, CLONE_SETTLS))),
	CALL(clone, NONE, 120, 220, PROCESS, R_FORK, AS(clone_flags, clone_flags), ADDRESS(newsp),
		OUT(parent_tidptr, int, ONLY_IF(0, PARENT_TID)),
		ADDRESS(tls, ONLY_IF(0, CLONE_SETTLS)),
		ADDRESS(child_tidptr, ONLY_IF(0, CHILD_TID))),
	BARE(fork, 57, 2, NONE, PROCESS, R_FORK),
	BARE(vfork, 58, 190, NONE, PROCESS, R_FORK),
	CALL(execve, 59, 11, 221, FILES | PROCESS, R_EXEC, PATH(filename), IN(argv, strings),
		ENVIRONMENT(envp)),
	CALL(exit, 60, 1, 93, PROCESS, R_INT, INT(error_code)),
	CALL(wait4, 61, 114, 260, PROCESS, R_INT, INT(upid),
		OUT(stat_addr, wait_status, IF_POSITIVE), AS(options, wait_options),
		OUT(ru, rusage, IF_POSITIVE)),
	CALL(getrlimit, 97, 76, 163, 0, R_INT, AS(resource, resource), OUT(rlim, rlimit)),
	CALL(getrusage, 98, 77, 165, 0, R_INT, AS(who, rusage_who), OUT(ru, rusage)),
	BARE(getuid, 102, 24, 174, 0, R_INT),
	BARE(getgid, 104, 47, 176, 0, R_INT),
	CALL(setuid, 105, NONE, 146, 0, R_INT, ID(uid)),
	CALL(setgid, 106, NONE, 144, 0, R_INT, ID(gid)),
	BARE(geteuid, 107, 49, 175, 0, R_INT),
	BARE(getegid, 108, 50, 177, 0, R_INT),
	CALL(setpgid, 109, 57, 154, 0, R_INT, INT(pid), INT(pgid)),
	BARE(getppid, 110, 64, 173, 0, R_INT),
	BARE(getpgrp, 111, 65, NONE, 0, R_INT),
	BARE(setsid, 112, 66, 157, 0, R_INT),
	CALL(setreuid, 113, NONE, 145, 0, R_INT, ID(ruid), ID(euid)),
	CALL(setregid, 114, NONE, 143, 0, R_INT, ID(rgid), ID(egid)),
	CALL(getgroups, 115, NONE, 158, 0, R_INT, INT(gidsetsize),
		OUT(grouplist, ids, RESULT_UP_TO(0))),
	CALL(setgroups, 116, NONE, 159, 0, R_INT, INT(gidsetsize), IN(grouplist, ids, COUNT(0))),
	CALL(setresuid, 117, NONE, 147, 0, R_INT, ID(ruid), ID(euid), ID(suid)),
	CALL(getresuid, 118, NONE, 148, 0, R_INT, OUT(ruidp, uint), OUT(euidp, uint),
		OUT(suidp, uint)),
	CALL(setresgid, 119, NONE, 149, 0, R_INT, ID(rgid), ID(egid), ID(sgid)),
	CALL(getresgid, 120, NONE, 150, 0, R_INT, OUT(rgidp, uint), OUT(egidp, uint),
		OUT(sgidp, uint)),
	CALL(getpgid, 121, 132, 155, 0, R_INT, INT(pid)),
	CALL(setfsuid, 122, NONE, 151, 0, R_INT, ID(uid)),
	CALL(setfsgid, 123, NONE, 152, 0, R_INT, ID(gid)),
	CALL(getsid, 124, 147, 156, 0, R_INT, INT(pid)),
	CALL(capget, 125, 184, 90, 0, R_INT, IN(header, cap_header, .is_overwritten = true),
		OUT(dataptr, cap_data, CAPABILITY_SETS)),
	CALL(capset, 126, 185, 91, 0, R_INT, IN(header, cap_header, .is_overwritten = true),
		IN(data, cap_data, CAPABILITY_SETS)),
	NAMED(personality, personality, 135, 136, 92, 0, R_INT, AS(personality, personality)),
	VARIED(modify_ldt, modify_ldt, 154, 123, NONE, 0, R_INT, INT(func), ADDRESS(ptr),
		ULONG(bytecount)),
	VARIED(prctl, prctl, 157, 172, 167, 0, R_INT, AS(option, prctl), LONG_HEX(arg2),
		LONG_HEX(arg3), LONG_HEX(arg4), LONG_HEX(arg5)),
	VARIED(arch_prctl, arch_prctl, 158, 384, NONE, 0, R_INT, AS(option, arch_prctl),
		LONG_HEX(arg2)),
	CALL(setrlimit, 160, 75, 164, 0, R_INT, AS(resource, resource), IN(rlim, rlimit)),
	BARE(gettid, 186, 224, 178, 0, R_INT),
	CALL(set_thread_area, 205, 243, NONE, 0, R_INT, INOUT(u_info, user_desc)),
	CALL(get_thread_area, 211, 244, NONE, 0, R_INT, OUT(u_info, user_desc)),
	CALL(set_tid_address, 218, 258, 96, 0, R_INT, ADDRESS(tidptr)),
	CALL(exit_group, 231, 252, 94, PROCESS, R_INT, INT(error_code)),
	VARIED(waitid, waitid, 247, 284, 95, PROCESS, R_INT, AS(which, id_type), INT(upid),
		OUT(infop, child_info), AS(options, wait_options), OUT(ru, rusage)),
	CALL(unshare, 272, 310, 97, 0, R_INT, AS(unshare_flags, unshare_flags)),
	CALL(prlimit64, 302, 340, 261, 0, R_INT, INT(pid), AS(resource, resource),
		IN(new_rlim, rlimit64), OUT(old_rlim, rlimit64)),
	CALL(setns, 308, 346, 268, DESC, R_INT, FD(fd), AS(flags, namespaces)),
	CALL(execveat, 322, 358, 281, FILES | DESC | PROCESS, R_EXEC, DIRFD(fd), STRING(filename),
		IN(argv, strings), ENVIRONMENT(envp), AS(flags, exec_flags)),
	CALL(rseq, 334, 386, 293, 0, R_INT, IN(rseq, rseq, .is_overwritten = true), UINT(rseq_len),
		AS(flags, rseq_flags), HEX(sig)),
	CALL(pidfd_open, 434, 434, 434, DESC, R_FD, INT(pid), AS(flags, pidfd_flags)),
	CALL(clone3, 435, 435, 435, PROCESS, R_FORK, IN(uargs, clone_args, BYTES(1), CLONE_RESULTS),
		ULONG(size)),
	CALL(pidfd_getfd, 438, 438, 438, DESC, R_FD, FD(pidfd), INT(fd), HEX(flags)),
	BARE(rseq_slice_yield, 471, 471, 471, 0, R_INT),
};
/* clang-format on */

const struct syscall_rows process_syscalls = { rows, ARRAY_SIZE(rows) };
