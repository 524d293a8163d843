/* The messages of NETLINK_SOCK_DIAG, by which ss lists sockets. */
#include <sys/socket.h>

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/netlink_diag.h>
#include <linux/packet_diag.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>

#include "sources/syscalls/table/netlink.h"

/* clang-format off */
ENUM_SET(diagnostics_message, uint16_t, "", CONTROL_TYPES, N(TCPDIAG_GETSOCK),
	N(SOCK_DIAG_BY_FAMILY), N(SOCK_DESTROY));

#define WANTS(name) { "1<<(" #name "-1)", 1 << ((name) - 1), 0 }

FLAG_SET(inet_extensions, uint8_t, "", WANTS(INET_DIAG_MEMINFO), WANTS(INET_DIAG_INFO),
	WANTS(INET_DIAG_VEGASINFO), WANTS(INET_DIAG_CONG), WANTS(INET_DIAG_TOS),
	WANTS(INET_DIAG_TCLASS), WANTS(INET_DIAG_SKMEMINFO), WANTS(INET_DIAG_SHUTDOWN));
ARRAY(socket_cookie, 8, u32);

#define INET_SHAPES(version)                                                                       \
	STRUCT(version##_id, 48, AT(0, idiag_sport, be16), AT(2, idiag_dport, be16),               \
		AT(4, idiag_src, version), AT(20, idiag_dst, version), AT(36, idiag_if, ifindex),  \
		AT(40, idiag_cookie, socket_cookie));                                              \
	STRUCT(version##_request, 56, AT(0, sdiag_family, family8),                                \
		AT(1, sdiag_protocol, ip_protocol8), AT(2, idiag_ext, inet_extensions),            \
		AT(4, idiag_states, tcp_states), AT(8, id, version##_id));                         \
	STRUCT(version##_answer, 72, AT(0, idiag_family, family8), AT(1, idiag_state, tcp_state),  \
		AT(2, idiag_timer, u8), AT(3, idiag_retrans, u8), AT(4, id, version##_id),         \
		AT(52, idiag_expires, u32), AT(56, idiag_rqueue, u32), AT(60, idiag_wqueue, u32),  \
		AT(64, idiag_uid, u32), AT(68, idiag_inode, u32))

INET_SHAPES(ipv4);
INET_SHAPES(ipv6);
STRUCT(inet_memory, 16, AT(0, idiag_rmem, u32), AT(4, idiag_wmem, u32), AT(8, idiag_fmem, u32),
	AT(12, idiag_tmem, u32));

#define OPTION(bit, name) BITS(0, bit, 1, name, u16, UNLESS_ZERO)

DECODED(inet_options, 2, OPTION(0, recverr), OPTION(1, is_icsk), OPTION(2, freebind),
	OPTION(3, hdrincl), OPTION(4, mc_loop), OPTION(5, transparent), OPTION(6, mc_all),
	OPTION(7, nodefrag), OPTION(8, bind_address_no_port), OPTION(9, recverr_rfc4884),
	OPTION(10, defer_connect));
ATTRIBUTES(inet_request_attributes, ATTRIBUTE(INET_DIAG_REQ_BYTECODE, bytes),
	ATTRIBUTE(INET_DIAG_REQ_SK_BPF_STORAGES, any_attributes),
	ATTRIBUTE(INET_DIAG_REQ_PROTOCOL, ip_protocol));
ATTRIBUTES(inet_attributes, ATTRIBUTE(INET_DIAG_MEMINFO, inet_memory),
	ATTRIBUTE(INET_DIAG_INFO, bytes), ATTRIBUTE(INET_DIAG_VEGASINFO, ids),
	ATTRIBUTE(INET_DIAG_CONG, string), ATTRIBUTE(INET_DIAG_TOS, u8), ATTRIBUTE(INET_DIAG_TCLASS, u8),
	ATTRIBUTE(INET_DIAG_SKMEMINFO, ids), ATTRIBUTE(INET_DIAG_SHUTDOWN, u8),
	ATTRIBUTE(INET_DIAG_DCTCPINFO, bytes), ATTRIBUTE(INET_DIAG_PROTOCOL, ip_protocol8),
	ATTRIBUTE(INET_DIAG_SKV6ONLY, u8), ATTRIBUTE(INET_DIAG_PAD, bytes),
	ATTRIBUTE(INET_DIAG_MARK, u32), ATTRIBUTE(INET_DIAG_BBRINFO, ids),
	ATTRIBUTE(INET_DIAG_CLASS_ID, u32), ATTRIBUTE(INET_DIAG_ULP_INFO, any_attributes),
	ATTRIBUTE(INET_DIAG_CGROUP_ID, u64), ATTRIBUTE(INET_DIAG_SOCKOPT, inet_options));

FLAG_SET(unix_wanted, uint32_t, "UDIAG_SHOW_", N(UDIAG_SHOW_NAME), N(UDIAG_SHOW_VFS),
	N(UDIAG_SHOW_PEER), N(UDIAG_SHOW_ICONS), N(UDIAG_SHOW_RQLEN), N(UDIAG_SHOW_MEMINFO),
	N(UDIAG_SHOW_UID));
STRUCT(unix_request, 24, AT(0, sdiag_family, family8), AT(1, sdiag_protocol, u8),
	AT(4, udiag_states, tcp_states), AT(8, udiag_ino, u32), AT(12, udiag_show, unix_wanted),
	AT(16, udiag_cookie, socket_cookie));
STRUCT(unix_answer, 16, AT(0, udiag_family, family8), AT(1, udiag_type, socket_type8),
	AT(2, udiag_state, tcp_state), AT(4, udiag_ino, u32), AT(8, udiag_cookie, socket_cookie));
STRUCT(unix_file, 8, AT(4, udiag_vfs_dev, hex32), AT(0, udiag_vfs_ino, u32));
STRUCT(unix_queues, 8, AT(0, udiag_rqueue, u32), AT(4, udiag_wqueue, u32));
DECODED(unix_name, 0, INLINE(0, string, IF_NOT(0, 1, 0)), INLINE(0, bytes, IF_IS(0, 1, 0)));
ATTRIBUTES(unix_attributes, ATTRIBUTE(UNIX_DIAG_NAME, unix_name), ATTRIBUTE(UNIX_DIAG_VFS, unix_file),
	ATTRIBUTE(UNIX_DIAG_PEER, u32), ATTRIBUTE(UNIX_DIAG_ICONS, ids),
	ATTRIBUTE(UNIX_DIAG_RQLEN, unix_queues), ATTRIBUTE(UNIX_DIAG_MEMINFO, ids),
	ATTRIBUTE(UNIX_DIAG_SHUTDOWN, u8), ATTRIBUTE(UNIX_DIAG_UID, u32));

FLAG_SET(netlink_wanted, uint32_t, "NDIAG_SHOW_", N(NDIAG_SHOW_MEMINFO), N(NDIAG_SHOW_GROUPS),
	N(NDIAG_SHOW_RING_CFG), N(NDIAG_SHOW_FLAGS));
STRUCT(netlink_request, 20, AT(0, sdiag_family, family8), AT(1, sdiag_protocol, u8),
	AT(4, ndiag_ino, u32), AT(8, ndiag_show, netlink_wanted), AT(12, ndiag_cookie, socket_cookie));
STRUCT(netlink_answer, 28, AT(0, ndiag_family, family8), AT(1, ndiag_type, socket_type8),
	AT(2, ndiag_protocol, u8), AT(3, ndiag_state, u8), AT(4, ndiag_portid, u32),
	AT(8, ndiag_dst_portid, u32), AT(12, ndiag_dst_group, u32), AT(16, ndiag_ino, u32),
	AT(20, ndiag_cookie, socket_cookie));
ATTRIBUTES(netlink_attributes, ATTRIBUTE(NETLINK_DIAG_MEMINFO, ids),
	ATTRIBUTE(NETLINK_DIAG_GROUPS, bytes), ATTRIBUTE(NETLINK_DIAG_FLAGS, hex32));

FLAG_SET(packet_wanted, uint32_t, "PACKET_SHOW_", N(PACKET_SHOW_INFO), N(PACKET_SHOW_MCLIST),
	N(PACKET_SHOW_RING_CFG), N(PACKET_SHOW_FANOUT), N(PACKET_SHOW_MEMINFO), N(PACKET_SHOW_FILTER));
STRUCT(packet_request, 20, AT(0, sdiag_family, family8), AT(1, sdiag_protocol, u8),
	AT(4, pdiag_ino, u32), AT(8, pdiag_show, packet_wanted), AT(12, pdiag_cookie, socket_cookie));
STRUCT(packet_answer, 16, AT(0, pdiag_family, family8), AT(1, pdiag_type, socket_type8),
	AT(2, pdiag_num, hex16), AT(4, pdiag_ino, u32), AT(8, pdiag_cookie, socket_cookie));
ATTRIBUTES(packet_attributes, ATTRIBUTE(PACKET_DIAG_INFO, ids), ATTRIBUTE(PACKET_DIAG_MCLIST, bytes),
	ATTRIBUTE(PACKET_DIAG_RX_RING, ids), ATTRIBUTE(PACKET_DIAG_TX_RING, ids),
	ATTRIBUTE(PACKET_DIAG_FANOUT, u32), ATTRIBUTE(PACKET_DIAG_UID, u32),
	ATTRIBUTE(PACKET_DIAG_MEMINFO, ids), ATTRIBUTE(PACKET_DIAG_FILTER, bytes));

#define FAMILY(family, id, asked, answered)                                                        \
	{ SOCK_DIAG_BY_FAMILY, SOCK_DESTROY, family, true, &shape_##id##_request, &shape_##asked },\
	{ SOCK_DIAG_BY_FAMILY, SOCK_DESTROY, family, false, &shape_##id##_answer, &shape_##answered }

const struct netlink_protocol diagnostics_protocol = {
	&shape_diagnostics_message, (const struct message_kind[]){
		FAMILY(AF_INET, ipv4, inet_request_attributes, inet_attributes),
		FAMILY(AF_INET6, ipv6, inet_request_attributes, inet_attributes),
		{ SOCK_DIAG_BY_FAMILY, SOCK_DESTROY, AF_UNIX, true, &shape_unix_request,
		  &shape_any_attributes },
		{ SOCK_DIAG_BY_FAMILY, SOCK_DESTROY, AF_UNIX, false, &shape_unix_answer,
		  &shape_unix_attributes },
		FAMILY(AF_NETLINK, netlink, any_attributes, netlink_attributes),
		FAMILY(AF_PACKET, packet, any_attributes, packet_attributes),
		{},
	}
};
