/* Vectors, messages, control messages, and the structs of socket options. */
#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include "sources/syscalls/table/notation.h"

#define SOCKADDR_SIZE 128
#define OPTION_SIZE 128
#define LINUX_SCM_SECURITY 3
#define LINUX_SCM_PIDFD 4

/* clang-format off */
SAME(sockaddr, MEMORY, sockaddr, KERNEL(sockaddr), .limit = SOCKADDR_SIZE);

STRUCT(linger, 8, AT(0, l_onoff, s32), AT(4, l_linger, s32));
STRUCT(ucred, 12, AT(0, pid, s32), AT(4, uid, u32), AT(8, gid, u32));
STRUCT(ip_mreq, 12, AT(0, imr_multiaddr, ipv4), AT(4, imr_address, ipv4), AT(8, imr_ifindex, s32));
STRUCT(ipv6_mreq, 20, AT(0, ipv6mr_multiaddr, ipv6), AT(16, ipv6mr_ifindex, ifindex));
DECODED(group_req, 136, PART(0, gr_interface, ifindex), PART(8, gr_group, sockaddr));
DECODED(group_req32, 132, PART(0, gr_interface, ifindex), PART(4, gr_group, sockaddr));
STRUCT(packet_stats, 12, AT(0, tp_packets, u32), AT(4, tp_drops, u32), AT(8, tp_freeze_q_cnt, u32));
STRUCT(packet_ring, 28, AT(0, tp_block_size, u32), AT(4, tp_block_nr, u32),
	AT(8, tp_frame_size, u32), AT(12, tp_frame_nr, u32), AT(16, tp_retire_blk_tov, u32),
	AT(20, tp_sizeof_priv, u32), AT(24, tp_feature_req_word, hex32));
ENUM_SET(membership_type, uint16_t, "PACKET_MR_", NEW(PACKET_MR_MULTICAST, 0),
	NEW(PACKET_MR_PROMISC, 1), NEW(PACKET_MR_ALLMULTI, 2), NEW(PACKET_MR_UNICAST, 3));
DECODED(packet_mreq, 16, PART(0, mr_ifindex, ifindex), PART(4, mr_type, membership_type),
	PART(6, mr_alen, u16), PART(8, mr_address, hardware_address, SIZED(6, 2)));

#define INFO(at, name, ...) PART(at, tcpi_##name, u32, __VA_ARGS__)
#define WIDE_INFO(at, name, ...) PART(at, tcpi_##name, u64, __VA_ARGS__)

DECODED(tcp_info, 232, PART(0, tcpi_state, tcp_state), PART(1, tcpi_ca_state, u8, MINOR),
	PART(2, tcpi_retransmits, u8), PART(3, tcpi_probes, u8, MINOR),
	PART(4, tcpi_backoff, u8, MINOR), PART(5, tcpi_options, hex8, MINOR),
	BITS(6, 0, 4, tcpi_snd_wscale, u8, MINOR), BITS(6, 4, 4, tcpi_rcv_wscale, u8, MINOR),
	INFO(8, rto), INFO(12, ato, MINOR), INFO(16, snd_mss), INFO(20, rcv_mss, MINOR),
	INFO(24, unacked), INFO(28, sacked, MINOR), INFO(32, lost), INFO(36, retrans),
	INFO(40, fackets, MINOR), INFO(44, last_data_sent, MINOR), INFO(48, last_ack_sent, MINOR),
	INFO(52, last_data_recv, MINOR), INFO(56, last_ack_recv, MINOR), INFO(60, pmtu, MINOR),
	INFO(64, rcv_ssthresh, MINOR), INFO(68, rtt), INFO(72, rttvar), INFO(76, snd_ssthresh, MINOR),
	INFO(80, snd_cwnd), INFO(84, advmss, MINOR), INFO(88, reordering, MINOR),
	INFO(92, rcv_rtt, MINOR), INFO(96, rcv_space, MINOR), INFO(100, total_retrans),
	WIDE_INFO(104, pacing_rate, MINOR), WIDE_INFO(112, max_pacing_rate, MINOR),
	WIDE_INFO(120, bytes_acked), WIDE_INFO(128, bytes_received), INFO(136, segs_out, MINOR),
	INFO(140, segs_in, MINOR), INFO(144, notsent_bytes), INFO(148, min_rtt, MINOR),
	INFO(152, data_segs_in, MINOR), INFO(156, data_segs_out, MINOR),
	WIDE_INFO(160, delivery_rate, MINOR), WIDE_INFO(168, busy_time, MINOR),
	WIDE_INFO(176, rwnd_limited, MINOR), WIDE_INFO(184, sndbuf_limited, MINOR),
	INFO(192, delivered, MINOR), INFO(196, delivered_ce, MINOR), WIDE_INFO(200, bytes_sent, MINOR),
	WIDE_INFO(208, bytes_retrans, MINOR), INFO(216, dsack_dups, MINOR), INFO(220, reord_seen, MINOR),
	INFO(224, rcv_ooopack, MINOR), INFO(228, snd_wnd, MINOR));

INTEGER(pending_error, int32_t, SHOW_ERROR_NUMBER, .keeps_number = true);
ARRAY(pending_errors, 0, pending_error);
ARRAY(fds, 0, fd);

BLOB(option, 0, SHOW_SOCKET_OPTION);
SAME(option, MEMORY, option, .limit = OPTION_SIZE);
SAME(linger, MEMORY, linger);
SAME(ucred, MEMORY, ucred);
SAME(ipv4, MEMORY, ip, .limit = 12); /* an in_addr, or the bytes of an ip_mreqn */
SAME(ip_mreq, MEMORY, ip_mreq);
SAME(ipv6_mreq, MEMORY, ipv6_mreq);
LAYOUT(group_req, MEMORY, group_req, group_req32);
SAME(packet_stats, MEMORY, packet_stats);
SAME(packet_ring, MEMORY, packet_ring);
SAME(packet_mreq, MEMORY, packet_mreq);
SAME(tcp_info, MEMORY, tcp_info);
SAME(socket_error, MEMORY, pending_errors);
SAME(fds, MEMORY, fds);

/* Control messages. One of a kind that is not listed, or too short for its kind, is bytes. */

STRUCT(in_pktinfo, 12, AT(0, ipi_ifindex, ifindex), AT(4, ipi_spec_dst, ipv4), AT(8, ipi_addr, ipv4));
STRUCT(in6_pktinfo, 20, AT(0, ipi6_addr, ipv6), AT(16, ipi6_ifindex, ifindex));
DECODED(extended_error, 0, PART(0, ee_errno, u32), PART(4, ee_origin, u8), PART(5, ee_type, u8),
	PART(6, ee_code, u8), PART(8, ee_info, u32), PART(12, ee_data, u32),
	PART(16, offender, sockaddr));
ARRAY(timestamps, 48, timespec);
ARRAY(timestamps32, 24, timespec32);
ARRAY(boxed_int, 4, s32);
ARRAY(boxed_short, 2, u16);
ARRAY(boxed_byte, 1, u8);

#define TYPES(level, set) PART(4, cmsg_type, set, IF_IS(0, 4, level))
#define DATA(level, type, what)                                                                    \
	PART(8, cmsg_data, what, IF_IS(0, 4, level), AND_TEST(4, 4, UINT32_MAX, type, false))

DECODED(control_body, 0, PART(0, cmsg_level, socket_level), TYPES(SOL_SOCKET, socket_control),
	TYPES(SOL_IP, ip_control), TYPES(SOL_IPV6, ipv6_control), TYPES(SOL_UDP, udp_control),
	PART(4, cmsg_type, s32),
	DATA(SOL_SOCKET, SCM_RIGHTS, fds), DATA(SOL_SOCKET, SCM_CREDENTIALS, ucred),
	DATA(SOL_SOCKET, LINUX_SCM_SECURITY, string), DATA(SOL_SOCKET, LINUX_SCM_PIDFD, fds),
	DATA(SOL_SOCKET, SO_TIMESTAMP_OLD, timeval), DATA(SOL_SOCKET, SO_TIMESTAMP_OLD, timeval32),
	DATA(SOL_SOCKET, SO_TIMESTAMP_NEW, timeval), DATA(SOL_SOCKET, SO_TIMESTAMPNS_OLD, timespec),
	DATA(SOL_SOCKET, SO_TIMESTAMPNS_OLD, timespec32), DATA(SOL_SOCKET, SO_TIMESTAMPNS_NEW, timespec),
	DATA(SOL_SOCKET, SO_TIMESTAMPING_OLD, timestamps),
	DATA(SOL_SOCKET, SO_TIMESTAMPING_OLD, timestamps32),
	DATA(SOL_SOCKET, SO_TIMESTAMPING_NEW, timestamps), DATA(SOL_SOCKET, SO_RXQ_OVFL, ids),
	DATA(SOL_SOCKET, SO_MARK, ids),
	DATA(SOL_IP, IP_TOS, boxed_int), DATA(SOL_IP, IP_TOS, boxed_byte),
	DATA(SOL_IP, IP_TTL, boxed_int), DATA(SOL_IP, IP_PKTINFO, in_pktinfo),
	DATA(SOL_IP, IP_RECVERR, extended_error), DATA(SOL_IP, IP_ORIGDSTADDR, sockaddr),
	DATA(SOL_IP, IP_CHECKSUM, ids),
	DATA(SOL_IPV6, IPV6_PKTINFO, in6_pktinfo), DATA(SOL_IPV6, IPV6_HOPLIMIT, boxed_int),
	DATA(SOL_IPV6, IPV6_TCLASS, boxed_int), DATA(SOL_IPV6, IPV6_RECVERR, extended_error),
	DATA(SOL_IPV6, IPV6_ORIGDSTADDR, sockaddr),
	DATA(SOL_UDP, UDP_GRO, boxed_int), DATA(SOL_UDP, UDP_SEGMENT, boxed_short),
	PART(8, cmsg_data, bytes));
DECODED(control, 0, PART(0, cmsg_len, u64, MINOR), INLINE(8, control_body));
DECODED(control32, 0, PART(0, cmsg_len, u32, MINOR), INLINE(4, control_body));
RECORDS(controls, control, 0, 8, 8);
RECORDS(controls32, control32, 0, 4, 4);

/* These groups are as bpf/syscall_lists.bpf.c writes them. */

GROUP(vector, ITEM(iov_base, bytes), ITEM(iov_len, u64));
LIST(vectors, vector);
SAME(iovec, VECTORS, vectors, KERNEL(iovec));

#define MESSAGE_REST(controls)                                                                     \
	ITEM(msg_namelen, s32, MINOR), ITEM(msg_iov, vectors), ITEM(msg_iovlen, u64, MINOR),       \
	ITEM(msg_control, controls), ITEM(msg_controllen, u64, MINOR)
#define MESSAGES(suffix)                                                                           \
	GROUP(message_in##suffix, ITEM(msg_name, sockaddr), MESSAGE_REST(controls##suffix),        \
		ITEM(msg_flags, message_flags, MINOR));                                            \
	GROUP(message_out##suffix, ITEM(msg_name, sockaddr), ITEM(msg_nameroom, u8, MINOR),        \
		MESSAGE_REST(controls##suffix), ITEM(msg_flags, message_flags),                    \
		ITEM(msg_len, u32, MINOR));                                                        \
	LIST(messages_in##suffix, message_in##suffix);                                             \
	LIST(messages_out##suffix, message_out##suffix)

MESSAGES();
MESSAGES(32);
LAYOUT(message_in, MESSAGE, message_in, message_in32, KERNEL(user_msghdr));
LAYOUT(message_out, MESSAGE, message_out, message_out32, KERNEL(user_msghdr));
LAYOUT(messages_in, MESSAGES, messages_in, messages_in32, KERNEL(mmsghdr));
LAYOUT(messages_out, MESSAGES, messages_out, messages_out32, KERNEL(mmsghdr));
