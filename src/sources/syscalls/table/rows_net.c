/* The system calls of sockets. */
#include <asm/socket.h>
#include <linux/if_packet.h>
#include <linux/in.h>
#include <linux/in6.h>
#include <linux/netlink.h>
#include <linux/tcp.h>

#include "sources/syscalls/table/rows.h"

/* clang-format off */
/* The C library's headers, which have these, clash with the kernel's. */
#define AF_INET 2
#define AF_INET6 10
#define AF_NETLINK 16
#define AF_PACKET 17
#define SOL_PACKET 263
#define SOL_NETLINK 270
#define NEWER_SO_PEERPIDFD 77

static const struct variant socket_variants[] = {
	WHEN(IS(0, AF_INET), [2] = AS(protocol, ip_protocol)),
	WHEN(IS(0, AF_INET6), [2] = AS(protocol, ip_protocol)),
	WHEN(IS(0, AF_NETLINK), [2] = AS(protocol, netlink_protocol)),
	WHEN(IS(0, AF_PACKET), [2] = AS(protocol, link_protocol)),
	{},
};

#define SOCKET_OPTION(level, number, set, ...)                                                     \
	{ { IS(1, level), IS(2, number) }, { [2] = AS(optname, set##_option), __VA_ARGS__ }, .result = R_SAME }
#define SOCKET_LEVEL(level, set, ...)                                                              \
	{ { IS(1, level) }, { [2] = AS(optname, set##_option), __VA_ARGS__ }, .result = R_SAME }

/* An option that is not listed is an int if it has the size of one, and bytes otherwise. */
#define SOCKET_OPTIONS(WAY, size)                                                                  \
	SOCKET_OPTION(SOL_SOCKET, SO_RCVTIMEO_OLD, socket, WAY(optval, timeval, size)),            \
	SOCKET_OPTION(SOL_SOCKET, SO_SNDTIMEO_OLD, socket, WAY(optval, timeval, size)),            \
	SOCKET_OPTION(SOL_SOCKET, SO_RCVTIMEO_NEW, socket, WAY(optval, socket_timeval, size)),     \
	SOCKET_OPTION(SOL_SOCKET, SO_SNDTIMEO_NEW, socket, WAY(optval, socket_timeval, size)),     \
	SOCKET_OPTION(SOL_SOCKET, SO_LINGER, socket, WAY(optval, linger, size)),                   \
	SOCKET_OPTION(SOL_SOCKET, SO_PEERCRED, socket, WAY(optval, ucred, size)),                  \
	SOCKET_OPTION(SOL_SOCKET, SO_BINDTODEVICE, socket, WAY(optval, text, size)),               \
	SOCKET_OPTION(SOL_SOCKET, SO_PEERSEC, socket, WAY(optval, text, size)),                    \
	SOCKET_OPTION(SOL_SOCKET, SO_PEERNAME, socket, WAY(optval, sockaddr, size)),               \
	SOCKET_OPTION(SOL_SOCKET, SO_PEERGROUPS, socket, WAY(optval, ids, size)),                  \
	SOCKET_OPTION(SOL_SOCKET, SO_MEMINFO, socket, WAY(optval, ids, size)),                     \
	SOCKET_OPTION(SOL_SOCKET, SO_MARK, socket, WAY(optval, ids, size)),                        \
	SOCKET_OPTION(SOL_SOCKET, SO_MAX_PACING_RATE, socket, WAY(optval, bytes, size)),           \
	SOCKET_OPTION(IPPROTO_TCP, TCP_CONGESTION, tcp, WAY(optval, text, size)),                  \
	SOCKET_OPTION(IPPROTO_TCP, TCP_ULP, tcp, WAY(optval, text, size)),                         \
	SOCKET_OPTION(IPPROTO_TCP, TCP_INFO, tcp, WAY(optval, tcp_info, size)),                      \
	SOCKET_OPTION(IPPROTO_TCP, TCP_QUEUE_SEQ, tcp, WAY(optval, ids, size)),                    \
	SOCKET_OPTION(IPPROTO_TCP, TCP_TIMESTAMP, tcp, WAY(optval, ids, size)),                    \
	SOCKET_OPTION(IPPROTO_IP, IP_OPTIONS, ip, WAY(optval, bytes, size)),                       \
	SOCKET_OPTION(IPPROTO_IP, IP_UNICAST_IF, ip, WAY(optval, bytes, size)),                    \
	SOCKET_OPTION(IPPROTO_IP, IP_MULTICAST_IF, ip, WAY(optval, ipv4, size)),                   \
	SOCKET_OPTION(IPPROTO_IP, IP_ADD_MEMBERSHIP, ip, WAY(optval, ip_mreq, size)),              \
	SOCKET_OPTION(IPPROTO_IP, IP_DROP_MEMBERSHIP, ip, WAY(optval, ip_mreq, size)),             \
	SOCKET_OPTION(IPPROTO_IPV6, IPV6_UNICAST_IF, ipv6, WAY(optval, bytes, size)),              \
	SOCKET_OPTION(IPPROTO_IPV6, IPV6_ADD_MEMBERSHIP, ipv6, WAY(optval, ipv6_mreq, size)),      \
	SOCKET_OPTION(IPPROTO_IPV6, IPV6_DROP_MEMBERSHIP, ipv6, WAY(optval, ipv6_mreq, size)),     \
	SOCKET_OPTION(IPPROTO_IP, MCAST_JOIN_GROUP, ip, WAY(optval, group_req, size)),             \
	SOCKET_OPTION(IPPROTO_IP, MCAST_LEAVE_GROUP, ip, WAY(optval, group_req, size)),            \
	SOCKET_OPTION(IPPROTO_IPV6, MCAST_JOIN_GROUP, ipv6, WAY(optval, group_req, size)),         \
	SOCKET_OPTION(IPPROTO_IPV6, MCAST_LEAVE_GROUP, ipv6, WAY(optval, group_req, size)),        \
	SOCKET_OPTION(SOL_NETLINK, NETLINK_LIST_MEMBERSHIPS, netlink, WAY(optval, ids, size)),     \
	SOCKET_OPTION(SOL_PACKET, PACKET_ADD_MEMBERSHIP, packet, WAY(optval, packet_mreq, size)),  \
	SOCKET_OPTION(SOL_PACKET, PACKET_DROP_MEMBERSHIP, packet, WAY(optval, packet_mreq, size)), \
	SOCKET_OPTION(SOL_PACKET, PACKET_RX_RING, packet, WAY(optval, packet_ring, size)),         \
	SOCKET_OPTION(SOL_PACKET, PACKET_TX_RING, packet, WAY(optval, packet_ring, size)),         \
	SOCKET_OPTION(SOL_PACKET, PACKET_STATISTICS, packet, WAY(optval, packet_stats, size)),     \
	SOCKET_LEVEL(IPPROTO_UDP, udp, WAY(optval, option, size)),                                 \
	SOCKET_LEVEL(SOL_NETLINK, netlink, WAY(optval, option, size)),                             \
	SOCKET_LEVEL(SOL_PACKET, packet, WAY(optval, option, size)),                               \
	SOCKET_LEVEL(SOL_SOCKET, socket, WAY(optval, option, size)),                               \
	SOCKET_LEVEL(IPPROTO_TCP, tcp, WAY(optval, option, size)),                                 \
	SOCKET_LEVEL(IPPROTO_IP, ip, WAY(optval, option, size)),                                   \
	SOCKET_LEVEL(IPPROTO_IPV6, ipv6, WAY(optval, option, size))

static const struct variant setsockopt_variants[] = {
	SOCKET_OPTION(SOL_SOCKET, SO_ATTACH_FILTER, socket, IN(optval, sock_fprog, BYTES(4))),
	SOCKET_OPTION(SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, socket, IN(optval, sock_fprog, BYTES(4))),
	SOCKET_OPTIONS(IN, BYTES(4)),
	{},
};
static const struct variant getsockopt_variants[] = {
	/* Its length counts instructions. */
	{ { IS(1, SOL_SOCKET), IS(2, SO_GET_FILTER) },
	  { [2] = AS(optname, get_filter), ADDRESS(optval) }, .result = R_SAME },
	SOCKET_OPTION(SOL_SOCKET, SO_ERROR, socket, OUT(optval, socket_error, POINTED(4))),
	SOCKET_OPTION(SOL_SOCKET, NEWER_SO_PEERPIDFD, socket, OUT(optval, fds, POINTED(4))),
	SOCKET_OPTIONS(OUT, POINTED(4)),
	{},
};

STRUCT(sent_message, 64, AT(56, msg_len, u32));
STRUCT(sent_message32, 32, AT(28, msg_len, u32));
ARRAY(sent_messages, 0, sent_message);
ARRAY(sent_messages32, 0, sent_message32);
TWINS(sent_messages);

static const struct syscall_row rows[] = {
	VARIED(socket, socket, 41, 359, 198, NET, R_FD, AS(family, family), AS(type, socket_type),
		INT(protocol)),
	CALL(connect, 42, 362, 203, NET, R_INT, FD(fd), IN(uservaddr, sockaddr, COUNT(2)),
		INT(addrlen)),
	CALL(accept, 43, NONE, 202, NET, R_FD, FD(fd), OUT(upeer_sockaddr, sockaddr, POINTED(2)),
		ROOM(upeer_addrlen)),
	CALL(sendto, 44, 369, 206, NET, R_INT, FD(fd),
		IN(buff, bytes, COUNT(2), OR_NETLINK(IN, COUNT(2))), ULONG(len),
		AS(flags, message_flags), IN(addr, sockaddr, COUNT(5)), INT(addr_len)),
	CALL(recvfrom, 45, 371, 207, NET, R_INT, FD(fd),
		OUT(ubuf, bytes, RESULT_UP_TO(2), UNLESS_DISCARDED(3),
		    OR_NETLINK(OUT, RESULT_UP_TO(2))), ULONG(size),
		AS(flags, message_flags), OUT(addr, sockaddr, POINTED(5)), ROOM(addr_len)),
	CALL(sendmsg, 46, 370, 211, NET, R_INT, FD(fd), IN(msg, message_in, OR_NETLINK_MESSAGE(IN)),
		AS(flags, message_flags)),
	CALL(recvmsg, 47, 372, 212, NET, R_INT, FD(fd),
		OUT(msg, message_out, UNLESS_DISCARDED(2), OR_NETLINK_MESSAGE(OUT)),
		AS(flags, message_flags)),
	CALL(shutdown, 48, 373, 210, NET, R_INT, FD(fd), AS(how, shutdown)),
	CALL(bind, 49, 361, 200, NET, R_INT, FD(fd), IN(umyaddr, sockaddr, COUNT(2)), INT(addrlen)),
	CALL(listen, 50, 363, 201, NET, R_INT, FD(fd), INT(backlog)),
	CALL(getsockname, 51, 367, 204, NET, R_INT, FD(fd), OUT(usockaddr, sockaddr, POINTED(2)),
		ROOM(usockaddr_len)),
	CALL(getpeername, 52, 368, 205, NET, R_INT, FD(fd), OUT(usockaddr, sockaddr, POINTED(2)),
		ROOM(usockaddr_len)),
	CALL(socketpair, 53, 360, 199, NET, R_INT, AS(family, family), AS(type, socket_type),
		INT(protocol), OUT(usockvec, fd_pair)),
	VARIED(setsockopt, setsockopt, 54, 366, 208, NET, R_INT, FD(fd), AS(level, socket_level),
		INT(optname), IN(optval, bytes, COUNT(4)), INT(optlen)),
	VARIED(getsockopt, getsockopt, 55, 365, 209, NET, R_INT, FD(fd), AS(level, socket_level),
		INT(optname), OUT(optval, bytes, POINTED(4)), ROOM(optlen)),
	CALL(accept4, 288, 364, 242, NET, R_FD, FD(fd), OUT(upeer_sockaddr, sockaddr, POINTED(2)),
		ROOM(upeer_addrlen), AS(flags, socket_flags)),
	CALL(recvmmsg, 299, 337, 243, NET, R_INT, FD(fd),
		OUT(mmsg, messages_out, RESULT_UP_TO(2), UNLESS_DISCARDED(3)), UINT(vlen),
		AS(flags, message_flags), TIMEOUT(timeout, timespec)),
	CALL(sendmmsg, 307, 345, 269, NET, R_INT, FD(fd),
		IN(mmsg, messages_in, COUNT(2),
		   BESIDE(OUT(sent, sent_messages, RESULT_UP_TO(2), .is_for_strace = true))),
		UINT(vlen), AS(flags, message_flags)),
};
/* clang-format on */

const struct syscall_rows net_syscalls = { rows, ARRAY_SIZE(rows) };
