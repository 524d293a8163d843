/* fcntl and ioctl, whose commands decide what their last argument is. */
#include <asm/ioctls.h>
#include <asm/termbits.h>
#include <linux/fcntl.h>
#include <linux/fs.h>

#include "sources/syscalls/table/rows.h"

/* clang-format off */
#define I386_F_GETLK64 12
#define I386_F_SETLK64 13
#define I386_F_SETLKW64 14

#define COMMAND(number, argument) { { IS(1, number) }, { [2] = argument }, .result = R_SAME }
#define OPENS(number, argument) { { IS(1, number) }, { [2] = argument }, .result = R_FD }

const struct variant fcntl_variants[] = {
	COMMAND(F_GETFD, IGNORED(arg)),
	COMMAND(F_SETFD, AS(arg, fd_flags)),
	COMMAND(F_GETFL, IGNORED(arg)),
	COMMAND(F_SETFL, AS(arg, open_flags)),
	OPENS(F_DUPFD, INT(arg)),
	OPENS(F_DUPFD_CLOEXEC, INT(arg)),
	COMMAND(F_GETLK, INOUT(arg, flock)),
	COMMAND(F_SETLK, IN(arg, flock)),
	COMMAND(F_SETLKW, IN(arg, flock)),
	COMMAND(I386_F_GETLK64, INOUT(arg, flock64)),
	COMMAND(I386_F_SETLK64, IN(arg, flock64)),
	COMMAND(I386_F_SETLKW64, IN(arg, flock64)),
	COMMAND(F_OFD_GETLK, INOUT(arg, flock64)),
	COMMAND(F_OFD_SETLK, IN(arg, flock64)),
	COMMAND(F_OFD_SETLKW, IN(arg, flock64)),
	COMMAND(F_SETOWN, INT(arg)),
	COMMAND(F_GETOWN, IGNORED(arg)),
	COMMAND(F_SETSIG, AS(arg, signal)),
	COMMAND(F_GETSIG, IGNORED(arg)),
	COMMAND(F_SETLEASE, AS(arg, lease_type)),
	COMMAND(F_GETLEASE, IGNORED(arg)),
	COMMAND(F_SETPIPE_SZ, INT(arg)),
	COMMAND(F_GETPIPE_SZ, IGNORED(arg)),
	COMMAND(F_ADD_SEALS, AS(arg, seals)),
	COMMAND(F_GET_SEALS, IGNORED(arg)),
	{},
};

static const struct variant ioctl_variants[] = {
	COMMAND(TCGETS, OUT(arg, termios)),
	COMMAND(TCSETS, IN(arg, termios)),
	COMMAND(TCSETSW, IN(arg, termios)),
	COMMAND(TCSETSF, IN(arg, termios)),
	COMMAND(TCGETS2, OUT(arg, termios)),
	COMMAND(TCSETS2, IN(arg, termios)),
	COMMAND(TCSETSW2, IN(arg, termios)),
	COMMAND(TCSETSF2, IN(arg, termios)),
	COMMAND(TIOCGWINSZ, OUT(arg, winsize)),
	COMMAND(TIOCSWINSZ, IN(arg, winsize)),
	COMMAND(TIOCGPGRP, OUT(arg, int)),
	COMMAND(TIOCSPGRP, IN(arg, int)),
	COMMAND(TIOCGSID, OUT(arg, int)),
	COMMAND(TIOCGPTN, OUT(arg, uint)),
	COMMAND(TIOCSPTLCK, IN(arg, int)),
	OPENS(TIOCGPTPEER, AS(arg, open_flags)),
	COMMAND(TIOCOUTQ, OUT(arg, int)),
	COMMAND(TIOCNOTTY, IGNORED(arg)),
	COMMAND(FIONREAD, OUT(arg, int)),
	COMMAND(FIONBIO, IN(arg, int)),
	COMMAND(FIOASYNC, IN(arg, int)),
	COMMAND(FIOCLEX, IGNORED(arg)),
	COMMAND(FIONCLEX, IGNORED(arg)),
	COMMAND(FICLONE, FD(arg)),
	COMMAND(BLKSSZGET, OUT(arg, int)),
	COMMAND(BLKGETSIZE64, OUT(arg, u64)),
	{},
};

static const struct syscall_row rows[] = {
	VARIED(ioctl, ioctl, 16, 54, 29, DESC, R_INT, FD(fd), AS(cmd, ioctl), LONG_HEX(arg)),
	VARIED(fcntl, fcntl, 72, 55, 25, DESC, R_INT, FD(fd), AS(cmd, fcntl), LONG_HEX(arg)),
};
/* clang-format on */

const struct syscall_rows control_syscalls = { rows, ARRAY_SIZE(rows) };
