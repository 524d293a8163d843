/* The system calls of clocks and timers. */
#include "sources/syscalls/table/rows.h"

/* clang-format off */
STRUCT(timezone, 8, AT(0, tz_minuteswest, s32), AT(4, tz_dsttime, s32));
PLAIN(timezone, KERNEL(timezone));

#define TMS(id, word, ticks)                                                                       \
	STRUCT(id, 4 * (word), AT(0, tms_utime, ticks), AT(word, tms_stime, ticks),                \
		AT(2 * (word), tms_cutime, ticks), AT(3 * (word), tms_cstime, ticks))

TMS(tms, 8, u64);
TMS(tms32, 4, u32);
TWINS(tms, KERNEL(tms));

#define TIMEX(id, word, number, when)                                                              \
	STRUCT(id, 20 * (word) + 4, AT(0, modes, adjust_modes), AT(word, offset, number),          \
		AT(2 * (word), freq, number), AT(3 * (word), maxerror, number),                    \
		AT(4 * (word), esterror, number), AT(5 * (word), status, clock_status),            \
		AT(6 * (word), constant, number), AT(7 * (word), precision, number),               \
		AT(8 * (word), tolerance, number), AT(9 * (word), time, when),                     \
		AT(11 * (word), tick, number), AT(12 * (word), ppsfreq, number),                   \
		AT(13 * (word), jitter, number), AT(14 * (word), shift, s32),                      \
		AT(15 * (word), stabil, number), AT(16 * (word), jitcnt, number),                  \
		AT(17 * (word), calcnt, number), AT(18 * (word), errcnt, number),                  \
		AT(19 * (word), stbcnt, number), AT(20 * (word), tai, s32))

TIMEX(timex, 8, s64, timeval);
TIMEX(timex32, 4, s32, timeval32);
TWINS(timex, KERNEL(__kernel_timex));
SAME(timex64, MEMORY, timex, KERNEL(__kernel_timex));

#define NOTIFY_THREAD 4 /* SIGEV_THREAD_ID */
#define SIGEVENT(id, word, address)                                                                \
	STRUCT(id##_value, word, AT(0, sival_int, s32), AT(0, sival_ptr, address));                \
	DECODED(id, (word) + 12, PART(0, sigev_value, id##_value, UNLESS_ZERO),                    \
		PART(word, sigev_signo, signal), PART((word) + 4, sigev_notify, sigevent_notify),  \
		PART((word) + 8, sigev_notify_thread_id, s32, IF_IS((word) + 4, 4, NOTIFY_THREAD)))

SIGEVENT(sigevent, 8, pointer);
SIGEVENT(sigevent32, 4, pointer32);
TWINS(sigevent, KERNEL(sigevent));

static const struct syscall_row rows[] = {
	CALL(nanosleep, 35, 162, 101, 0, R_INT, IN(rqtp, timespec),
		OUT(rmtp, timespec, IF_INTERRUPTED)),
	CALL(getitimer, 36, 105, 102, 0, R_INT, AS(which, itimer), OUT(value, itimerval)),
	CALL(alarm, 37, 27, NONE, 0, R_INT, UINT(seconds)),
	CALL(setitimer, 38, 104, 103, 0, R_INT, AS(which, itimer), IN(value, itimerval),
		OUT(ovalue, itimerval)),
	CALL(gettimeofday, 96, 78, 169, 0, R_INT, OUT(tv, timeval), OUT(tz, timezone)),
	CALL(times, 100, 43, 153, 0, R_INT, OUT(tbuf, tms)),
	NAMED(adjtimex, clock_state, 159, 124, 171, 0, R_INT, INOUT(txc_p, timex)),
	CALL(settimeofday, 164, 79, 170, 0, R_INT, IN(tv, timeval), IN(tz, timezone)),
	CALL(time, 201, 13, NONE, 0, R_INT, OUT(tloc, long)),
	CALL(timer_create, 222, 259, 107, 0, R_INT, AS(which_clock, clock),
		IN(timer_event_spec, sigevent), OUT(created_timer_id, int)),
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
	NAMED(clock_adjtime, clock_state, 305, 343, 266, 0, R_INT, AS(which_clock, clock),
		INOUT(utx, timex)),
};
/* clang-format on */

const struct syscall_rows time_syscalls = { rows, ARRAY_SIZE(rows) };
