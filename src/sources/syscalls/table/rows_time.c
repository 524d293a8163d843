/* The system calls of clocks and timers. */
#include "sources/syscalls/table/rows.h"

/* clang-format off */
static const struct syscall_row rows[] = {
	CALL(nanosleep, 35, 162, 101, 0, R_INT, IN(rqtp, timespec),
		OUT(rmtp, timespec, IF_INTERRUPTED)),
	CALL(getitimer, 36, 105, 102, 0, R_INT, AS(which, itimer), OUT(value, itimerval)),
	CALL(alarm, 37, 27, NONE, 0, R_INT, UINT(seconds)),
	CALL(setitimer, 38, 104, 103, 0, R_INT, AS(which, itimer), IN(value, itimerval),
		OUT(ovalue, itimerval)),
	CALL(gettimeofday, 96, 78, 169, 0, R_INT, OUT(tv, timeval), ADDRESS_OF(tz, timezone)),
	CALL(times, 100, 43, 153, 0, R_INT, ADDRESS_OF(tbuf, tms)),
	CALL(adjtimex, 159, 124, 171, 0, R_INT, ADDRESS_OF(txc_p, __kernel_timex)),
	CALL(settimeofday, 164, 79, 170, 0, R_INT, IN(tv, timeval), ADDRESS_OF(tz, timezone)),
	CALL(time, 201, 13, NONE, 0, R_INT, OUT(tloc, long)),
	CALL(timer_create, 222, 259, 107, 0, R_INT, AS(which_clock, clock),
		ADDRESS_OF(timer_event_spec, sigevent), OUT(created_timer_id, int)),
	CALL(timer_settime, 223, 260, 110, 0, R_INT, INT(timer_id), AS(flags, timer_flags),
		IN(new_setting, itimerspec), OUT(old_setting, itimerspec)),
	CALL(timer_gettime, 224, 261, 108, 0, R_INT, INT(timer_id), OUT(setting, itimerspec)),
	CALL(timer_getoverrun, 225, 262, 109, 0, R_INT, INT(timer_id)),
	CALL(timer_delete, 226, 263, 111, 0, R_INT, INT(timer_id)),
	CALL(clock_settime, 227, 264, 112, 0, R_INT, AS(which_clock, clock), IN(tp, timespec)),
	CALL(clock_gettime, 228, 265, 113, 0, R_INT, AS(which_clock, clock), OUT(tp, timespec)),
	CALL(clock_getres, 229, 266, 114, 0, R_INT, AS(which_clock, clock), OUT(tp, timespec)),
	CALL(clock_nanosleep, 230, 267, 115, 0, R_INT, AS(which_clock, clock),
		AS(flags, timer_flags), IN(rqtp, timespec), OUT(rmtp, timespec, IF_INTERRUPTED)),
	CALL(timerfd_create, 283, 322, 85, DESC, R_FD, AS(clockid, clock),
		AS(flags, nonblock_flags)),
	CALL(timerfd_settime, 286, 325, 86, DESC, R_INT, FD(ufd), AS(flags, timerfd_flags),
		IN(utmr, itimerspec), OUT(otmr, itimerspec)),
	CALL(timerfd_gettime, 287, 326, 87, DESC, R_INT, FD(ufd), OUT(otmr, itimerspec)),
	CALL(clock_adjtime, 305, 343, 266, 0, R_INT, AS(which_clock, clock),
		ADDRESS_OF(utx, __kernel_timex)),
};
/* clang-format on */

const struct syscall_rows time_syscalls = { rows, ARRAY_SIZE(rows) };
