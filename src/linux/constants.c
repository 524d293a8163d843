/* Finds Linux's named numbers, and names errors and signals. */
#include "linux/constants.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "linux/names.h"

#define ERRNO_LAST 133

/* clang-format off */
#define REALTIME(n) NEW(SIGRT_##n, 32 + (n))

static const struct name signals[] = {
	N(SIGHUP), N(SIGINT), N(SIGQUIT), N(SIGILL), N(SIGTRAP), N(SIGABRT), N(SIGBUS), N(SIGFPE),
	N(SIGKILL), N(SIGUSR1), N(SIGSEGV), N(SIGUSR2), N(SIGPIPE), N(SIGALRM), N(SIGTERM),
	N(SIGSTKFLT), N(SIGCHLD), N(SIGCONT), N(SIGSTOP), N(SIGTSTP), N(SIGTTIN), N(SIGTTOU),
	N(SIGURG), N(SIGXCPU), N(SIGXFSZ), N(SIGVTALRM), N(SIGPROF), N(SIGWINCH), N(SIGIO),
	N(SIGPWR), N(SIGSYS),
	/* By the kernel's count. The C library keeps the first two for itself. */
	REALTIME(0), REALTIME(1), REALTIME(2), REALTIME(3), REALTIME(4), REALTIME(5), REALTIME(6),
	REALTIME(7), REALTIME(8), REALTIME(9), REALTIME(10), REALTIME(11), REALTIME(12),
	REALTIME(13), REALTIME(14), REALTIME(15), REALTIME(16), REALTIME(17), REALTIME(18),
	REALTIME(19), REALTIME(20), REALTIME(21), REALTIME(22), REALTIME(23), REALTIME(24),
	REALTIME(25), REALTIME(26), REALTIME(27), REALTIME(28), REALTIME(29), REALTIME(30),
	REALTIME(31), REALTIME(32),
};

/* Second spellings and masks, which are typed but never shown. */
static const struct name aliases[] = {
	N(EWOULDBLOCK), N(ENOTSUP), N(EDEADLOCK), N(WUNTRACED), NEW(O_ACCMODE, 3),
	NEW(S_IFMT, 0170000), NEW(AF_LOCAL, 1), NEW(MAP_ANON, 0x20), NEW(FUTEX_CMD_MASK, 0x7f),
};
/* clang-format on */

const struct names signal_names = { "", signals, ARRAY_SIZE(signals) };
const struct shape shape_signal = { SHAPE_INT, SHOW_ENUM, 4, true, .names = &signal_names };
const struct shape shape_signal64 = { SHAPE_INT, SHOW_ENUM, 8, .names = &signal_names };

/*
 * Errors that the C library may be too old to know, and then codes that a tracer sees although the
 * kernel should never hand them to a program.
 */
static const struct inner_errno {
	int number;
	const char *name, *text;
} inner_errnos[] = {
	{ 134, "EFTYPE", "Wrong file type for the intended operation" },
	{ 512, "ERESTARTSYS", "Interrupted; restarts unless a handler lacks SA_RESTART" },
	{ 513, "ERESTARTNOINTR", "Interrupted; always restarts" },
	{ 514, "ERESTARTNOHAND", "Interrupted; restarts unless a handler runs" },
	{ 515, "ENOIOCTLCMD", "No such ioctl command" },
	{ 516, "ERESTART_RESTARTBLOCK", "Interrupted; resumes unless a handler runs" },
	{ 517, "EPROBE_DEFER", "The driver asks to be probed again" },
	{ 518, "EOPENSTALE", "The directory entry is stale" },
	{ 524, "ENOTSUPP", "Operation not supported" },
	{ 529, "EIOCBQUEUED", "The request was queued" },
};

static const struct inner_errno *inner_errno_find(int number)
{
	for (size_t i = 0; i < ARRAY_SIZE(inner_errnos); i++)
		if (inner_errnos[i].number == number)
			return &inner_errnos[i];
	return NULL;
}

const char *errno_name(int number)
{
	if (number > 0 && number <= ERRNO_LAST)
		return strerrorname_np(number);

	const struct inner_errno *inner = inner_errno_find(number);

	return inner ? inner->name : strerrorname_np(number ?: -1);
}

const char *errno_text(int number)
{
	const struct inner_errno *inner = number > ERRNO_LAST ? inner_errno_find(number) : NULL;

	return inner ? inner->text : strerrordesc_np(number) ?: "Unknown error";
}

static bool names_find(const struct name *items, size_t count, const char *name, int64_t *value)
{
	for (size_t i = 0; i < count; i++) {
		if (!strcmp(items[i].text, name)) {
			*value = (int64_t)items[i].value;
			return true;
		}
	}
	return false;
}

#define NAME_SET_ADDRESS(set) &shape_##set,

bool linux_constant(const char *name, int64_t *value)
{
	static const struct shape *const sets[] = { NAME_SETS(NAME_SET_ADDRESS) & shape_signal };

	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		if (names_find(sets[i]->names->items, sets[i]->names->count, name, value))
			return true;
	for (int number = 1; number <= inner_errnos[ARRAY_SIZE(inner_errnos) - 1].number;
	     number++) {
		const char *known = errno_name(number);

		if (known && !strcmp(known, name)) {
			*value = number;
			return true;
		}
	}
	return names_find(aliases, ARRAY_SIZE(aliases), name, value);
}
