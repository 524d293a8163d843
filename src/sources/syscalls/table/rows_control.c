/* fcntl and ioctl, whose commands decide what their last argument is. */
#include <asm/ioctls.h>
#include <asm/sockios.h>
#include <asm/termbits.h>
#include <linux/fcntl.h>
#include <linux/fs.h>
#include <linux/if_tun.h>
#include <linux/loop.h>
#include <linux/nsfs.h>
#include <linux/perf_event.h>
#include <linux/random.h>
#include <linux/sockios.h>

#include "sources/syscalls/table/rows.h"

/* clang-format off */
#define I386_F_GETLK64 12
#define I386_F_SETLK64 13
#define I386_F_SETLKW64 14

#define NEWER_F_DUPFD_QUERY 1027
#define NEWER_F_CREATED_QUERY 1028

#define QUERY(number, set) WHEN_NAMED(IS(1, number), set, [2] = IGNORED(arg))
#define COMMAND(number, argument) { { IS(1, number) }, { [2] = argument }, .result = R_SAME }
#define OPENS(number, argument) { { IS(1, number) }, { [2] = argument }, .result = R_FD }

ENUM_SET(owner_type, int32_t, "F_OWNER_", N(F_OWNER_TID), N(F_OWNER_PID), N(F_OWNER_PGRP));
FLAG_SET(directory_events, uint32_t, "DN_", N(DN_ACCESS), N(DN_MODIFY), N(DN_CREATE), N(DN_DELETE),
	N(DN_RENAME), N(DN_ATTRIB), N(DN_MULTISHOT));
STRUCT(file_owner, 8, AT(0, type, owner_type), AT(4, pid, s32));
SAME(file_owner, MEMORY, file_owner);

const struct variant fcntl_variants[] = {
	QUERY(F_GETFD, fd_flags),
	COMMAND(F_SETFD, AS(arg, fd_flags)),
	QUERY(F_GETFL, open_flags),
	COMMAND(F_SETFL, AS(arg, open_flags)),
	OPENS(F_DUPFD, INT(arg)),
	OPENS(F_DUPFD_CLOEXEC, INT(arg)),
	COMMAND(F_GETLK, INOUT(arg, held_lock)),
	COMMAND(F_SETLK, IN(arg, flock)),
	COMMAND(F_SETLKW, IN(arg, flock)),
	COMMAND(I386_F_GETLK64, INOUT(arg, held_lock64)),
	COMMAND(I386_F_SETLK64, IN(arg, flock64)),
	COMMAND(I386_F_SETLKW64, IN(arg, flock64)),
	COMMAND(F_OFD_GETLK, INOUT(arg, held_lock64)),
	COMMAND(F_OFD_SETLK, IN(arg, flock64)),
	COMMAND(F_OFD_SETLKW, IN(arg, flock64)),
	COMMAND(F_SETOWN, INT(arg)),
	COMMAND(F_GETOWN, IGNORED(arg)),
	COMMAND(F_SETSIG, AS(arg, signal)),
	QUERY(F_GETSIG, signal),
	COMMAND(F_SETLEASE, AS(arg, lease_type)),
	QUERY(F_GETLEASE, lease_type),
	COMMAND(F_SETPIPE_SZ, INT(arg)),
	COMMAND(F_GETPIPE_SZ, IGNORED(arg)),
	COMMAND(F_ADD_SEALS, AS(arg, seals)),
	QUERY(F_GET_SEALS, seals),
	COMMAND(F_SETOWN_EX, IN(arg, file_owner)),
	COMMAND(F_GETOWN_EX, OUT(arg, file_owner)),
	COMMAND(F_NOTIFY, AS(arg, directory_events)),
	COMMAND(F_GET_RW_HINT, OUT(arg, u64)),
	COMMAND(F_SET_RW_HINT, IN(arg, u64)),
	COMMAND(NEWER_F_DUPFD_QUERY, FD(arg)),
	COMMAND(NEWER_F_CREATED_QUERY, IGNORED(arg)),
	{},
};

/* Terminals. */

#define CHARACTER(index) { #index, &shape_hex8, .bit_offset = 8 * (index) }
#define TERMIOS AT(0, c_iflag, input_modes), AT(4, c_oflag, output_modes),                         \
	AT(8, c_cflag, control_modes), AT(12, c_lflag, local_modes),                               \
	AT(16, c_line, line_discipline, MINOR), AT(17, c_cc, control_characters, MINOR)

STRUCT(control_characters, NCCS, CHARACTER(VINTR), CHARACTER(VQUIT), CHARACTER(VERASE),
	CHARACTER(VKILL), CHARACTER(VEOF), CHARACTER(VTIME), CHARACTER(VMIN), CHARACTER(VSWTC),
	CHARACTER(VSTART), CHARACTER(VSTOP), CHARACTER(VSUSP), CHARACTER(VEOL), CHARACTER(VREPRINT),
	CHARACTER(VDISCARD), CHARACTER(VWERASE), CHARACTER(VLNEXT), CHARACTER(VEOL2));
STRUCT(termios, 36, TERMIOS);
STRUCT(termios2, 44, TERMIOS, AT(36, c_ispeed, u32, USEFUL), AT(40, c_ospeed, u32, USEFUL));
STRUCT(winsize, 8, AT(0, ws_row, u16), AT(2, ws_col, u16), AT(4, ws_xpixel, u16),
	AT(6, ws_ypixel, u16));
TEXT(typed_character, 1);
SAME(termios, MEMORY, termios);
SAME(termios2, MEMORY, termios2);
SAME(winsize, MEMORY, winsize);
SAME(typed_character, MEMORY, typed_character);
SAME(modem_lines, POINTED_INT, modem_lines);

/* Files and block devices. */

STRUCT(clone_range, 32, AT(0, src_fd, s64), AT(8, src_offset, u64), AT(16, src_length, u64),
	AT(24, dest_offset, u64));
STRUCT(trim_range, 24, AT(0, start, hex64), AT(8, len, u64), AT(16, minlen, u64));
STRUCT(fsxattr, 20, AT(0, fsx_xflags, inode_xflags), AT(4, fsx_extsize, u32),
	AT(8, fsx_nextents, u32), AT(12, fsx_projid, hex32), AT(16, fsx_cowextsize, u32));
ARRAY(block_range, 16, u64);
SAME(clone_range, MEMORY, clone_range);
SAME(trim_range, MEMORY, trim_range);
SAME(fsxattr, MEMORY, fsxattr);
SAME(block_range, MEMORY, block_range);
SAME(inode_flags, POINTED_INT, inode_flags);
SAME(block_count, POINTED_INT, u16);

/* Network interfaces. A struct ifreq is a name, and a member that depends on the command. */

#define NAME_SIZE 16
#define IFREQ(member, bytes, what)                                                                 \
	STRUCT(member, NAME_SIZE + (bytes), AT(0, ifr_name, interface_name),                       \
		AT(NAME_SIZE, member, what));                                                      \
	SAME(member, MEMORY, member)
#define GETS(number, member) COMMAND(number, INOUT(arg, member, .input_size = NAME_SIZE))
#define PROPERTY(name, member) GETS(SIOCGIF##name, member), COMMAND(SIOCSIF##name, IN(arg, member))

TEXT(interface_name, NAME_SIZE);
BLOB(interface_address, 16, SHOW_SOCKADDR);
BLOB(ethernet_address, 6, SHOW_HARDWARE_ADDRESS);
STRUCT(interface_hardware, 8, AT(0, sa_family, hardware_type), AT(2, sa_data, ethernet_address));
IFREQ(ifr_flags, 2, interface_flags16);
IFREQ(ifr_addr, 16, interface_address);
IFREQ(ifr_dstaddr, 16, interface_address);
IFREQ(ifr_broadaddr, 16, interface_address);
IFREQ(ifr_netmask, 16, interface_address);
IFREQ(ifr_hwaddr, 8, interface_hardware);
IFREQ(ifr_metric, 4, s32);
IFREQ(ifr_mtu, 4, s32);
IFREQ(ifr_qlen, 4, s32);
IFREQ(ifr_ifindex, 4, s32);
IFREQ(ifr_newname, NAME_SIZE, interface_name);
STRUCT(interface_by_index, 20, AT(NAME_SIZE, ifr_ifindex, s32), AT(0, ifr_name, interface_name));
STRUCT(tunnel, 18, AT(0, ifr_name, interface_name), AT(NAME_SIZE, ifr_flags, tunnel_flags));
STRUCT(listed_interface, 40, AT(0, ifr_name, interface_name), AT(16, ifr_addr, interface_address));
ARRAY(interfaces, 0, listed_interface);
ARRAY(interfaces32, 0, ifr_addr);
DECODED(ifconf, 16, PART(0, ifc_len, s32), FOLLOW(8, ifc_buf, interfaces, SIZED(0, 4)));
DECODED(ifconf32, 8, PART(0, ifc_len, s32), FOLLOW32(4, ifc_buf, interfaces32, SIZED(0, 4)));
SAME(interface_by_index, MEMORY, interface_by_index);
SAME(tunnel, MEMORY, tunnel);
LAYOUT(ifconf, MEMORY, ifconf, ifconf32);

static const struct variant ioctl_variants[] = {
	COMMAND(TCGETS, OUT(arg, termios)),
	COMMAND(TIOCGLCKTRMIOS, OUT(arg, termios)),
	COMMAND(TCSETS, IN(arg, termios)),
	COMMAND(TCSETSW, IN(arg, termios)),
	COMMAND(TCSETSF, IN(arg, termios)),
	COMMAND(TIOCSLCKTRMIOS, IN(arg, termios)),
	COMMAND(TCGETS2, OUT(arg, termios2)),
	COMMAND(TCSETS2, IN(arg, termios2)),
	COMMAND(TCSETSW2, IN(arg, termios2)),
	COMMAND(TCSETSF2, IN(arg, termios2)),
	COMMAND(TCFLSH, AS(arg, flush_queue)),
	COMMAND(TCXONC, AS(arg, flow_action)),
	COMMAND(TCSBRK, INT(arg)),
	COMMAND(TCSBRKP, INT(arg)),
	COMMAND(TIOCSCTTY, INT(arg)),
	COMMAND(TIOCSIG, AS(arg, signal)),
	COMMAND(TIOCGWINSZ, OUT(arg, winsize)),
	COMMAND(TIOCSWINSZ, IN(arg, winsize)),
	COMMAND(TIOCSTI, IN(arg, typed_character)),
	COMMAND(TIOCMGET, OUT(arg, modem_lines)),
	COMMAND(TIOCMSET, IN(arg, modem_lines)),
	COMMAND(TIOCMBIS, IN(arg, modem_lines)),
	COMMAND(TIOCMBIC, IN(arg, modem_lines)),
	COMMAND(TIOCGPGRP, OUT(arg, int)),
	COMMAND(TIOCGSID, OUT(arg, int)),
	COMMAND(TIOCOUTQ, OUT(arg, int)),
	COMMAND(TIOCGETD, OUT(arg, int)),
	COMMAND(TIOCGEXCL, OUT(arg, int)),
	COMMAND(TIOCGPKT, OUT(arg, int)),
	COMMAND(TIOCGPTLCK, OUT(arg, int)),
	COMMAND(TIOCGSOFTCAR, OUT(arg, int)),
	COMMAND(TIOCGPTN, OUT(arg, uint)),
	COMMAND(TIOCGDEV, OUT(arg, uint)),
	COMMAND(TIOCSPGRP, IN(arg, int)),
	COMMAND(TIOCSPTLCK, IN(arg, int)),
	COMMAND(TIOCSETD, IN(arg, int)),
	COMMAND(TIOCPKT, IN(arg, int)),
	COMMAND(TIOCSSOFTCAR, IN(arg, int)),
	COMMAND(TIOCNOTTY, IGNORED(arg)),
	COMMAND(TIOCEXCL, IGNORED(arg)),
	COMMAND(TIOCNXCL, IGNORED(arg)),
	COMMAND(TIOCCONS, IGNORED(arg)),
	COMMAND(TIOCSBRK, IGNORED(arg)),
	COMMAND(TIOCCBRK, IGNORED(arg)),
	COMMAND(TIOCVHANGUP, IGNORED(arg)),
	COMMAND(FIOCLEX, IGNORED(arg)),
	COMMAND(FIONCLEX, IGNORED(arg)),
	COMMAND(FIFREEZE, IGNORED(arg)),
	COMMAND(FITHAW, IGNORED(arg)),
	COMMAND(FIONREAD, OUT(arg, int)),
	COMMAND(FIOGETOWN, OUT(arg, int)),
	COMMAND(FIGETBSZ, OUT(arg, int)),
	COMMAND(FIONBIO, IN(arg, int)),
	COMMAND(FIOASYNC, IN(arg, int)),
	COMMAND(FIOSETOWN, IN(arg, int)),
	COMMAND(FIOQSIZE, OUT(arg, offset)),
	COMMAND(FICLONE, FD(arg)),
	COMMAND(FICLONERANGE, IN(arg, clone_range)),
	COMMAND(FITRIM, INOUT(arg, trim_range)),
	COMMAND(FS_IOC_GETFLAGS, OUT(arg, inode_flags)),
	COMMAND(FS_IOC32_GETFLAGS, OUT(arg, inode_flags)),
	COMMAND(FS_IOC_SETFLAGS, IN(arg, inode_flags)),
	COMMAND(FS_IOC32_SETFLAGS, IN(arg, inode_flags)),
	COMMAND(FS_IOC_FSGETXATTR, OUT(arg, fsxattr)),
	COMMAND(FS_IOC_FSSETXATTR, IN(arg, fsxattr)),
	COMMAND(FS_IOC_GETFSLABEL, OUT(arg, string)),
	COMMAND(FS_IOC_SETFSLABEL, STRING(arg)),
	COMMAND(BLKROGET, OUT(arg, int)),
	COMMAND(BLKSSZGET, OUT(arg, int)),
	COMMAND(BLKBSZGET, OUT(arg, int)),
	COMMAND(BLKALIGNOFF, OUT(arg, int)),
	COMMAND(BLKPBSZGET, OUT(arg, uint)),
	COMMAND(BLKIOMIN, OUT(arg, uint)),
	COMMAND(BLKIOOPT, OUT(arg, uint)),
	COMMAND(BLKDISCARDZEROES, OUT(arg, uint)),
	COMMAND(BLKGETSIZE, OUT(arg, long)),
	COMMAND(BLKRAGET, OUT(arg, long)),
	COMMAND(BLKGETSIZE64, OUT(arg, u64)),
	COMMAND(BLKGETDISKSEQ, OUT(arg, u64)),
	COMMAND(BLKSECTGET, OUT(arg, block_count)),
	COMMAND(BLKROTATIONAL, OUT(arg, block_count)),
	COMMAND(BLKROSET, IN(arg, int)),
	COMMAND(BLKBSZSET, IN(arg, int)),
	COMMAND(BLKDISCARD, IN(arg, block_range)),
	COMMAND(BLKSECDISCARD, IN(arg, block_range)),
	COMMAND(BLKZEROOUT, IN(arg, block_range)),
	COMMAND(BLKRRPART, IGNORED(arg)),
	COMMAND(BLKFLSBUF, IGNORED(arg)),
	COMMAND(LOOP_CLR_FD, IGNORED(arg)),
	COMMAND(LOOP_SET_CAPACITY, IGNORED(arg)),
	COMMAND(LOOP_CTL_GET_FREE, IGNORED(arg)),
	COMMAND(LOOP_SET_FD, FD(arg)),
	COMMAND(LOOP_CHANGE_FD, FD(arg)),
	COMMAND(BLKRASET, ULONG(arg)),
	COMMAND(LOOP_SET_DIRECT_IO, ULONG(arg)),
	COMMAND(LOOP_SET_BLOCK_SIZE, ULONG(arg)),
	COMMAND(LOOP_CTL_ADD, ULONG(arg)),
	COMMAND(LOOP_CTL_REMOVE, ULONG(arg)),
	COMMAND(SIOCATMARK, OUT(arg, int)),
	COMMAND(SIOCGPGRP, OUT(arg, int)),
	COMMAND(SIOCOUTQNSD, OUT(arg, int)),
	COMMAND(RNDGETENTCNT, OUT(arg, int)),
	COMMAND(SIOCSPGRP, IN(arg, int)),
	COMMAND(RNDADDTOENTCNT, IN(arg, int)),
	COMMAND(SIOCGSTAMP_OLD, OUT(arg, timeval)),
	COMMAND(SIOCGSTAMPNS_OLD, OUT(arg, timespec)),
	COMMAND(SIOCGIFNAME, OUT(arg, interface_by_index)),
	COMMAND(SIOCSIFNAME, IN(arg, ifr_newname)),
	COMMAND(SIOCGIFCONF, OUT(arg, ifconf)),
	COMMAND(SIOCBRADDBR, STRING(arg)),
	COMMAND(SIOCBRDELBR, STRING(arg)),
	COMMAND(PERF_EVENT_IOC_SET_FILTER, STRING(arg)),
	COMMAND(SIOCBRADDIF, IN(arg, ifr_ifindex)),
	COMMAND(SIOCBRDELIF, IN(arg, ifr_ifindex)),
	COMMAND(TUNSETIFF, INOUT(arg, tunnel)),
	COMMAND(TUNGETIFF, OUT(arg, tunnel)),
	COMMAND(NS_GET_OWNER_UID, OUT(arg, uint)),
	COMMAND(PERF_EVENT_IOC_SET_OUTPUT, FD(arg)),
	COMMAND(PERF_EVENT_IOC_SET_BPF, FD(arg)),
	COMMAND(PERF_EVENT_IOC_ID, OUT(arg, u64)),
	COMMAND(PERF_EVENT_IOC_PERIOD, IN(arg, u64)),
	GETS(SIOCGIFINDEX, ifr_ifindex),
	PROPERTY(FLAGS, ifr_flags),
	PROPERTY(ADDR, ifr_addr),
	PROPERTY(DSTADDR, ifr_dstaddr),
	PROPERTY(BRDADDR, ifr_broadaddr),
	PROPERTY(NETMASK, ifr_netmask),
	PROPERTY(HWADDR, ifr_hwaddr),
	PROPERTY(METRIC, ifr_metric),
	PROPERTY(MTU, ifr_mtu),
	PROPERTY(TXQLEN, ifr_qlen),
	OPENS(TIOCGPTPEER, AS(arg, open_flags)),
	OPENS(SIOCGSKNS, IGNORED(arg)),
	OPENS(NS_GET_USERNS, IGNORED(arg)),
	OPENS(NS_GET_PARENT, IGNORED(arg)),
	QUERY(NS_GET_NSTYPE, namespaces),
	{},
};

static const struct syscall_row rows[] = {
	VARIED(ioctl, ioctl, 16, 54, 29, DESC, R_INT, FD(fd), AS(cmd, ioctl), LONG_HEX(arg)),
	VARIED(fcntl, fcntl, 72, 55, 25, DESC, R_INT, FD(fd), AS(cmd, fcntl), LONG_HEX(arg)),
};
/* clang-format on */

const struct syscall_rows control_syscalls = { rows, ARRAY_SIZE(rows) };
