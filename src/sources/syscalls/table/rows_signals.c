/* The system calls of signals. */
#include "sources/syscalls/table/rows.h"

/* clang-format off */
static const struct syscall_row rows[] = {
	CALL(rt_sigaction, 13, 174, 134, SIGNAL, R_INT, AS(sig, signal), IN(act, sigaction),
		OUT(oact, sigaction), ULONG(sigsetsize)),
	CALL(rt_sigprocmask, 14, 175, 135, SIGNAL, R_INT, AS(how, sigmask_how), IN(nset, sigset),
		OUT(oset, sigset), ULONG(sigsetsize)),
	CALL(rt_sigreturn, 15, 173, 139, SIGNAL, R_INT,
		IN(mask, frame_mask, .is_implied = true, .is_overwritten = true)),
	BARE(pause, 34, 29, NONE, SIGNAL, R_INT),
	CALL(kill, 62, 37, 129, PROCESS | SIGNAL, R_INT, INT(pid), AS(sig, signal)),
	CALL(rt_sigpending, 127, 176, 136, SIGNAL, R_INT, OUT(uset, sigset, BYTES(1)),
		ULONG(sigsetsize)),
	CALL(rt_sigtimedwait, 128, 177, 137, SIGNAL, R_INT, IN(uthese, sigset),
		OUT(uinfo, siginfo), IN(uts, timespec), ULONG(sigsetsize)),
	CALL(rt_sigqueueinfo, 129, 178, 138, PROCESS | SIGNAL, R_INT, INT(pid), AS(sig, signal),
		IN(uinfo, siginfo)),
	CALL(rt_sigsuspend, 130, 179, 133, SIGNAL, R_INT, IN(unewset, sigset), ULONG(sigsetsize)),
	CALL(sigaltstack, 131, 186, 132, SIGNAL, R_INT, IN(uss, stack), OUT(uoss, stack)),
	CALL(tkill, 200, 238, 130, PROCESS | SIGNAL, R_INT, INT(pid), AS(sig, signal)),
	BARE(restart_syscall, 219, 0, 128, 0, R_INT),
	CALL(tgkill, 234, 270, 131, PROCESS | SIGNAL, R_INT, INT(tgid), INT(pid), AS(sig, signal)),
	CALL(signalfd, 282, 321, NONE, DESC | SIGNAL, R_FD, FD(ufd), IN(user_mask, sigset),
		LONG_HEX(sizemask)),
	CALL(signalfd4, 289, 327, 74, DESC | SIGNAL, R_FD, FD(ufd), IN(user_mask, sigset),
		LONG_HEX(sizemask), AS(flags, nonblock_flags)),
	CALL(rt_tgsigqueueinfo, 297, 335, 240, PROCESS | SIGNAL, R_INT, INT(tgid), INT(pid),
		AS(sig, signal), IN(uinfo, siginfo)),
	CALL(pidfd_send_signal, 424, 424, 424, DESC | PROCESS | SIGNAL, R_INT,
		AS(pidfd, pidfd, .place = PLACE_FD), AS(sig, signal), IN(info, siginfo),
		AS(flags, pidfd_signal_flags)),
};
/* clang-format on */

const struct syscall_rows signals_syscalls = { rows, ARRAY_SIZE(rows) };
