/* The messages of NETLINK_ROUTE: links, addresses, routes, neighbours, rules and queues. */
#include <sys/socket.h>

#include <linux/fib_rules.h>
#include <linux/if_addr.h>
#include <linux/if_link.h>
#include <linux/neighbour.h>
#include <linux/net_namespace.h>
#include <linux/rtnetlink.h>

#include "sources/syscalls/table/netlink.h"

/* clang-format off */
#define VERBS(noun) N(RTM_NEW##noun), N(RTM_DEL##noun), N(RTM_GET##noun)

ENUM_SET(route_message, uint16_t, "", CONTROL_TYPES, VERBS(LINK), N(RTM_SETLINK), VERBS(ADDR),
	VERBS(ROUTE), VERBS(NEIGH), VERBS(RULE), VERBS(QDISC), VERBS(TCLASS), VERBS(TFILTER),
	VERBS(ACTION), N(RTM_NEWPREFIX), N(RTM_GETMULTICAST), N(RTM_GETANYCAST), N(RTM_NEWNEIGHTBL),
	N(RTM_GETNEIGHTBL), N(RTM_SETNEIGHTBL), N(RTM_NEWNDUSEROPT), VERBS(ADDRLABEL), N(RTM_GETDCB),
	N(RTM_SETDCB), VERBS(NETCONF), VERBS(MDB), VERBS(NSID), N(RTM_NEWSTATS), N(RTM_GETSTATS),
	N(RTM_SETSTATS), VERBS(CHAIN), VERBS(NEXTHOP), VERBS(LINKPROP), VERBS(VLAN),
	VERBS(NEXTHOPBUCKET), VERBS(TUNNEL));

/* Links. */

FLAG_SET(link_filter, uint32_t, "RTEXT_FILTER_", N(RTEXT_FILTER_VF), N(RTEXT_FILTER_BRVLAN),
	N(RTEXT_FILTER_BRVLAN_COMPRESSED), N(RTEXT_FILTER_SKIP_STATS), N(RTEXT_FILTER_MRP),
	N(RTEXT_FILTER_CFM_CONFIG), N(RTEXT_FILTER_CFM_STATUS), N(RTEXT_FILTER_MST));
ENUM_SET(xdp_mode, uint8_t, "XDP_ATTACHED_", N(XDP_ATTACHED_NONE), N(XDP_ATTACHED_DRV),
	N(XDP_ATTACHED_SKB), N(XDP_ATTACHED_HW), N(XDP_ATTACHED_MULTI));

#define LINK_STATS(id, word, count)                                                                \
	STRUCT(id, 24 * (word), AT(0, rx_packets, count), AT(word, tx_packets, count),             \
		AT(2 * (word), rx_bytes, count), AT(3 * (word), tx_bytes, count),                  \
		AT(4 * (word), rx_errors, count), AT(5 * (word), tx_errors, count),                \
		AT(6 * (word), rx_dropped, count), AT(7 * (word), tx_dropped, count),              \
		AT(8 * (word), multicast, count), AT(9 * (word), collisions, count),               \
		AT(10 * (word), rx_length_errors, count), AT(11 * (word), rx_over_errors, count),  \
		AT(12 * (word), rx_crc_errors, count), AT(13 * (word), rx_frame_errors, count),    \
		AT(14 * (word), rx_fifo_errors, count), AT(15 * (word), rx_missed_errors, count),  \
		AT(16 * (word), tx_aborted_errors, count), AT(17 * (word), tx_carrier_errors, count),\
		AT(18 * (word), tx_fifo_errors, count), AT(19 * (word), tx_heartbeat_errors, count),\
		AT(20 * (word), tx_window_errors, count), AT(21 * (word), rx_compressed, count),   \
		AT(22 * (word), tx_compressed, count), AT(23 * (word), rx_nohandler, count))

LINK_STATS(link_stats, 4, u32);
LINK_STATS(link_stats64, 8, u64);
STRUCT(link_map, 28, AT(0, mem_start, hex64), AT(8, mem_end, hex64), AT(16, base_addr, hex64),
	AT(24, irq, u16), AT(26, dma, u8), AT(27, port, u8));
STRUCT(ifinfomsg, 16, AT(0, ifi_family, family8), AT(2, ifi_type, hardware_type),
	AT(4, ifi_index, ifindex), AT(8, ifi_flags, interface_flags), AT(12, ifi_change, hex32));
ATTRIBUTES(link_info, ATTRIBUTE(IFLA_INFO_KIND, string), ATTRIBUTE(IFLA_INFO_DATA, any_attributes),
	ATTRIBUTE(IFLA_INFO_XSTATS, bytes), ATTRIBUTE(IFLA_INFO_SLAVE_KIND, string),
	ATTRIBUTE(IFLA_INFO_SLAVE_DATA, any_attributes));
ATTRIBUTES(link_xdp, ATTRIBUTE(IFLA_XDP_FD, fd), ATTRIBUTE(IFLA_XDP_ATTACHED, xdp_mode),
	ATTRIBUTE(IFLA_XDP_FLAGS, hex32), ATTRIBUTE(IFLA_XDP_PROG_ID, u32),
	ATTRIBUTE(IFLA_XDP_DRV_PROG_ID, u32), ATTRIBUTE(IFLA_XDP_SKB_PROG_ID, u32),
	ATTRIBUTE(IFLA_XDP_HW_PROG_ID, u32), ATTRIBUTE(IFLA_XDP_EXPECTED_FD, fd));
ATTRIBUTES(link_properties, ATTRIBUTE(IFLA_ALT_IFNAME, string));
ARRAY(counters, 0, u64);
STRUCT(link_cache, 16, AT(0, max_reasm_len, u32), AT(4, tstamp, u32), AT(8, reachable_time, u32),
	AT(12, retrans_time, u32));
ATTRIBUTES(link_inet, ATTRIBUTE(IFLA_INET_CONF, ints));
ATTRIBUTES(link_inet6, ATTRIBUTE(IFLA_INET6_FLAGS, hex32), ATTRIBUTE(IFLA_INET6_CONF, ints),
	ATTRIBUTE(IFLA_INET6_STATS, counters), ATTRIBUTE(IFLA_INET6_CACHEINFO, link_cache),
	ATTRIBUTE(IFLA_INET6_ICMP6STATS, counters), ATTRIBUTE(IFLA_INET6_TOKEN, ip),
	ATTRIBUTE(IFLA_INET6_ADDR_GEN_MODE, u8), ATTRIBUTE(IFLA_INET6_RA_MTU, u32));
ATTRIBUTES(link_families, ATTRIBUTE(AF_INET, link_inet), ATTRIBUTE(AF_INET6, link_inet6));

/* A bridge's ports give IFLA_AF_SPEC another meaning. */
#define LINK_ATTRIBUTES(id, families)                                                              \
	ATTRIBUTES(id, ATTRIBUTE(IFLA_ADDRESS, hardware_address),                                  \
	ATTRIBUTE(IFLA_BROADCAST, hardware_address), ATTRIBUTE(IFLA_IFNAME, string),               \
	ATTRIBUTE(IFLA_MTU, u32), ATTRIBUTE(IFLA_LINK, u32), ATTRIBUTE(IFLA_QDISC, string),        \
	ATTRIBUTE(IFLA_STATS, link_stats), ATTRIBUTE(IFLA_MASTER, u32),                            \
	ATTRIBUTE(IFLA_WIRELESS, bytes), ATTRIBUTE(IFLA_PROTINFO, any_attributes),                 \
	ATTRIBUTE(IFLA_TXQLEN, u32), ATTRIBUTE(IFLA_MAP, link_map), ATTRIBUTE(IFLA_WEIGHT, u32),   \
	ATTRIBUTE(IFLA_OPERSTATE, u8), ATTRIBUTE(IFLA_LINKMODE, u8),                               \
	ATTRIBUTE(IFLA_LINKINFO, link_info), ATTRIBUTE(IFLA_NET_NS_PID, u32),                      \
	ATTRIBUTE(IFLA_IFALIAS, string), ATTRIBUTE(IFLA_NUM_VF, u32),                              \
	ATTRIBUTE(IFLA_VFINFO_LIST, any_attributes), ATTRIBUTE(IFLA_STATS64, link_stats64),        \
	ATTRIBUTE(IFLA_AF_SPEC, families), ATTRIBUTE(IFLA_GROUP, u32),                             \
	ATTRIBUTE(IFLA_NET_NS_FD, fd), ATTRIBUTE(IFLA_EXT_MASK, link_filter),                      \
	ATTRIBUTE(IFLA_PROMISCUITY, u32), ATTRIBUTE(IFLA_NUM_TX_QUEUES, u32),                      \
	ATTRIBUTE(IFLA_NUM_RX_QUEUES, u32), ATTRIBUTE(IFLA_CARRIER, u8),                           \
	ATTRIBUTE(IFLA_PHYS_PORT_ID, bytes), ATTRIBUTE(IFLA_CARRIER_CHANGES, u32),                 \
	ATTRIBUTE(IFLA_PHYS_SWITCH_ID, bytes), ATTRIBUTE(IFLA_LINK_NETNSID, s32),                  \
	ATTRIBUTE(IFLA_PHYS_PORT_NAME, string), ATTRIBUTE(IFLA_PROTO_DOWN, u8),                    \
	ATTRIBUTE(IFLA_GSO_MAX_SEGS, u32), ATTRIBUTE(IFLA_GSO_MAX_SIZE, u32),                      \
	ATTRIBUTE(IFLA_PAD, bytes), ATTRIBUTE(IFLA_XDP, link_xdp), ATTRIBUTE(IFLA_EVENT, u32),     \
	ATTRIBUTE(IFLA_NEW_NETNSID, s32), ATTRIBUTE(IFLA_IF_NETNSID, s32),                         \
	ATTRIBUTE(IFLA_CARRIER_UP_COUNT, u32), ATTRIBUTE(IFLA_CARRIER_DOWN_COUNT, u32),            \
	ATTRIBUTE(IFLA_NEW_IFINDEX, ifindex), ATTRIBUTE(IFLA_MIN_MTU, u32),                        \
	ATTRIBUTE(IFLA_MAX_MTU, u32), ATTRIBUTE(IFLA_PROP_LIST, link_properties),                  \
	ATTRIBUTE(IFLA_ALT_IFNAME, string), ATTRIBUTE(IFLA_PERM_ADDRESS, hardware_address),        \
	ATTRIBUTE(IFLA_PROTO_DOWN_REASON, any_attributes), ATTRIBUTE(IFLA_PARENT_DEV_NAME, string),\
	ATTRIBUTE(IFLA_PARENT_DEV_BUS_NAME, string), ATTRIBUTE(IFLA_GRO_MAX_SIZE, u32),            \
	ATTRIBUTE(IFLA_TSO_MAX_SIZE, u32), ATTRIBUTE(IFLA_TSO_MAX_SEGS, u32),                      \
	ATTRIBUTE(IFLA_ALLMULTI, u32), NEW_ATTRIBUTE(IFLA_DEVLINK_PORT, 62, any_attributes),       \
	NEW_ATTRIBUTE(IFLA_GSO_IPV4_MAX_SIZE, 63, u32), NEW_ATTRIBUTE(IFLA_GRO_IPV4_MAX_SIZE, 64, u32),\
	NEW_ATTRIBUTE(IFLA_DPLL_PIN, 65, any_attributes),                                          \
	NEW_ATTRIBUTE(IFLA_MAX_PACING_OFFLOAD_HORIZON, 66, bytes),                                 \
	NEW_ATTRIBUTE(IFLA_NETNS_IMMUTABLE, 67, u8), NEW_ATTRIBUTE(IFLA_HEADROOM, 68, u16),        \
	NEW_ATTRIBUTE(IFLA_TAILROOM, 69, u16))

LINK_ATTRIBUTES(link_attributes, link_families);
LINK_ATTRIBUTES(port_attributes, any_attributes);

/* Addresses. */

#define ADDRESS_FLAGS N(IFA_F_SECONDARY), N(IFA_F_NODAD), N(IFA_F_OPTIMISTIC), N(IFA_F_DADFAILED), \
	N(IFA_F_HOMEADDRESS), N(IFA_F_DEPRECATED), N(IFA_F_TENTATIVE), N(IFA_F_PERMANENT)

FLAG_SET(address_flags8, uint8_t, "IFA_F_", ADDRESS_FLAGS);
FLAG_SET(address_flags, uint32_t, "IFA_F_", ADDRESS_FLAGS, N(IFA_F_MANAGETEMPADDR),
	N(IFA_F_NOPREFIXROUTE), N(IFA_F_MCAUTOJOIN), N(IFA_F_STABLE_PRIVACY));
ENUM_SET(route_scope, uint8_t, "RT_SCOPE_", N(RT_SCOPE_UNIVERSE), N(RT_SCOPE_SITE), N(RT_SCOPE_LINK),
	N(RT_SCOPE_HOST), N(RT_SCOPE_NOWHERE));
STRUCT(ifaddrmsg, 8, AT(0, ifa_family, family8), AT(1, ifa_prefixlen, u8),
	AT(2, ifa_flags, address_flags8), AT(3, ifa_scope, route_scope), AT(4, ifa_index, ifindex));
STRUCT(address_cache, 16, AT(0, ifa_prefered, u32), AT(4, ifa_valid, u32), AT(8, cstamp, u32),
	AT(12, tstamp, u32));
ATTRIBUTES(address_attributes, ATTRIBUTE(IFA_ADDRESS, ip), ATTRIBUTE(IFA_LOCAL, ip),
	ATTRIBUTE(IFA_LABEL, string), ATTRIBUTE(IFA_BROADCAST, ip), ATTRIBUTE(IFA_ANYCAST, ip),
	ATTRIBUTE(IFA_CACHEINFO, address_cache), ATTRIBUTE(IFA_MULTICAST, ip),
	ATTRIBUTE(IFA_FLAGS, address_flags), ATTRIBUTE(IFA_RT_PRIORITY, u32),
	ATTRIBUTE(IFA_TARGET_NETNSID, s32), ATTRIBUTE(IFA_PROTO, u8));

/* Routes and rules. */

ENUM_SET(route_table, uint32_t, "RT_TABLE_", N(RT_TABLE_UNSPEC), N(RT_TABLE_COMPAT),
	N(RT_TABLE_DEFAULT), N(RT_TABLE_MAIN), N(RT_TABLE_LOCAL));
RESIZED(SHOW_ENUM, route_table8, route_table, uint8_t);
ENUM_SET(route_origin, uint8_t, "RTPROT_", N(RTPROT_UNSPEC), N(RTPROT_REDIRECT), N(RTPROT_KERNEL),
	N(RTPROT_BOOT), N(RTPROT_STATIC), N(RTPROT_RA), N(RTPROT_ZEBRA), N(RTPROT_BIRD),
	N(RTPROT_DHCP), N(RTPROT_KEEPALIVED), N(RTPROT_BABEL), N(RTPROT_BGP), N(RTPROT_ISIS),
	N(RTPROT_OSPF), N(RTPROT_RIP));
ENUM_SET(route_type, uint8_t, "RTN_", N(RTN_UNSPEC), N(RTN_UNICAST), N(RTN_LOCAL), N(RTN_BROADCAST),
	N(RTN_ANYCAST), N(RTN_MULTICAST), N(RTN_BLACKHOLE), N(RTN_UNREACHABLE), N(RTN_PROHIBIT),
	N(RTN_THROW), N(RTN_NAT), N(RTN_XRESOLVE));
FLAG_SET(route_flags, uint32_t, "RTM_F_", N(RTM_F_NOTIFY), N(RTM_F_CLONED), N(RTM_F_EQUALIZE),
	N(RTM_F_PREFIX), N(RTM_F_LOOKUP_TABLE), N(RTM_F_FIB_MATCH), N(RTM_F_OFFLOAD), N(RTM_F_TRAP),
	N(RTM_F_OFFLOAD_FAILED));
STRUCT(rtmsg, 12, AT(0, rtm_family, family8), AT(1, rtm_dst_len, u8), AT(2, rtm_src_len, u8),
	AT(3, rtm_tos, hex8), AT(4, rtm_table, route_table8), AT(5, rtm_protocol, route_origin),
	AT(6, rtm_scope, route_scope), AT(7, rtm_type, route_type), AT(8, rtm_flags, route_flags));
STRUCT(route_cache, 32, AT(0, rta_clntref, u32), AT(4, rta_lastuse, u32), AT(8, rta_expires, u32),
	AT(12, rta_error, u32), AT(16, rta_used, u32), AT(20, rta_id, hex32), AT(24, rta_ts, u32),
	AT(28, rta_tsage, u32));
ATTRIBUTES(route_metrics, ATTRIBUTE(RTAX_LOCK, u32), ATTRIBUTE(RTAX_MTU, u32),
	ATTRIBUTE(RTAX_WINDOW, u32), ATTRIBUTE(RTAX_RTT, u32), ATTRIBUTE(RTAX_RTTVAR, u32),
	ATTRIBUTE(RTAX_SSTHRESH, u32), ATTRIBUTE(RTAX_CWND, u32), ATTRIBUTE(RTAX_ADVMSS, u32),
	ATTRIBUTE(RTAX_REORDERING, u32), ATTRIBUTE(RTAX_HOPLIMIT, u32), ATTRIBUTE(RTAX_INITCWND, u32),
	ATTRIBUTE(RTAX_FEATURES, u32), ATTRIBUTE(RTAX_RTO_MIN, u32), ATTRIBUTE(RTAX_INITRWND, u32),
	ATTRIBUTE(RTAX_QUICKACK, u32), ATTRIBUTE(RTAX_CC_ALGO, string));

extern const struct shape shape_route_attributes;

DECODED(next_hop, 0, PART(0, rtnh_len, u16), PART(2, rtnh_flags, hex8), PART(3, rtnh_hops, u8),
	PART(4, rtnh_ifindex, ifindex), PART(8, attributes, route_attributes));
RECORDS(next_hops, next_hop, 0, 2, 4);
DECODED(route_via, 0, PART(0, rtvia_family, family8), PART(2, rtvia_addr, ip));
ATTRIBUTES(route_attributes, ATTRIBUTE(RTA_DST, ip), ATTRIBUTE(RTA_SRC, ip),
	ATTRIBUTE(RTA_IIF, ifindex), ATTRIBUTE(RTA_OIF, ifindex), ATTRIBUTE(RTA_GATEWAY, ip),
	ATTRIBUTE(RTA_PRIORITY, u32), ATTRIBUTE(RTA_PREFSRC, ip), ATTRIBUTE(RTA_METRICS, route_metrics),
	ATTRIBUTE(RTA_MULTIPATH, next_hops), ATTRIBUTE(RTA_FLOW, u32),
	ATTRIBUTE(RTA_CACHEINFO, route_cache), ATTRIBUTE(RTA_TABLE, route_table),
	ATTRIBUTE(RTA_MARK, u32), ATTRIBUTE(RTA_VIA, route_via), ATTRIBUTE(RTA_NEWDST, bytes),
	ATTRIBUTE(RTA_PREF, u8), ATTRIBUTE(RTA_ENCAP_TYPE, u16), ATTRIBUTE(RTA_ENCAP, any_attributes),
	ATTRIBUTE(RTA_EXPIRES, u32), ATTRIBUTE(RTA_PAD, bytes), ATTRIBUTE(RTA_UID, u32),
	ATTRIBUTE(RTA_TTL_PROPAGATE, u8), ATTRIBUTE(RTA_IP_PROTO, u8), ATTRIBUTE(RTA_SPORT, be16),
	ATTRIBUTE(RTA_DPORT, be16), ATTRIBUTE(RTA_NH_ID, u32));

ENUM_SET(rule_action, uint8_t, "FR_ACT_", N(FR_ACT_UNSPEC), N(FR_ACT_TO_TBL), N(FR_ACT_GOTO),
	N(FR_ACT_NOP), N(FR_ACT_BLACKHOLE), N(FR_ACT_UNREACHABLE), N(FR_ACT_PROHIBIT));
FLAG_SET(rule_flags, uint32_t, "FIB_RULE_", N(FIB_RULE_PERMANENT), N(FIB_RULE_INVERT),
	N(FIB_RULE_UNRESOLVED), N(FIB_RULE_IIF_DETACHED), N(FIB_RULE_OIF_DETACHED),
	N(FIB_RULE_FIND_SADDR));
STRUCT(rule_header, 12, AT(0, family, family8), AT(1, dst_len, u8), AT(2, src_len, u8),
	AT(3, tos, hex8), AT(4, table, route_table8), AT(7, action, rule_action),
	AT(8, flags, rule_flags));
STRUCT(rule_ids, 8, AT(0, start, u32), AT(4, end, u32));
STRUCT(rule_ports, 4, AT(0, start, u16), AT(2, end, u16));
ATTRIBUTES(rule_attributes, ATTRIBUTE(FRA_DST, ip), ATTRIBUTE(FRA_SRC, ip),
	ATTRIBUTE(FRA_IIFNAME, string), ATTRIBUTE(FRA_GOTO, u32), ATTRIBUTE(FRA_PRIORITY, u32),
	ATTRIBUTE(FRA_FWMARK, u32), ATTRIBUTE(FRA_FLOW, u32), ATTRIBUTE(FRA_SUPPRESS_IFGROUP, u32),
	ATTRIBUTE(FRA_SUPPRESS_PREFIXLEN, u32), ATTRIBUTE(FRA_TABLE, route_table),
	ATTRIBUTE(FRA_FWMASK, u32), ATTRIBUTE(FRA_OIFNAME, string), ATTRIBUTE(FRA_L3MDEV, u8),
	ATTRIBUTE(FRA_UID_RANGE, rule_ids), ATTRIBUTE(FRA_PROTOCOL, route_origin),
	ATTRIBUTE(FRA_IP_PROTO, ip_protocol8), ATTRIBUTE(FRA_SPORT_RANGE, rule_ports),
	ATTRIBUTE(FRA_DPORT_RANGE, rule_ports));

/* Neighbours, queues and namespaces. */

FLAG_SET(neighbour_state, uint16_t, "NUD_", N(NUD_NONE), N(NUD_INCOMPLETE), N(NUD_REACHABLE),
	N(NUD_STALE), N(NUD_DELAY), N(NUD_PROBE), N(NUD_FAILED), N(NUD_NOARP), N(NUD_PERMANENT));
FLAG_SET(neighbour_flags, uint8_t, "NTF_", N(NTF_USE), N(NTF_SELF), N(NTF_MASTER), N(NTF_PROXY),
	N(NTF_EXT_LEARNED), N(NTF_OFFLOADED), N(NTF_STICKY), N(NTF_ROUTER));
STRUCT(ndmsg, 12, AT(0, ndm_family, family8), AT(4, ndm_ifindex, ifindex),
	AT(8, ndm_state, neighbour_state), AT(10, ndm_flags, neighbour_flags),
	AT(11, ndm_type, route_type));
STRUCT(neighbour_cache, 16, AT(0, ndm_confirmed, u32), AT(4, ndm_used, u32),
	AT(8, ndm_updated, u32), AT(12, ndm_refcnt, u32));
ATTRIBUTES(neighbour_attributes, ATTRIBUTE(NDA_DST, ip), ATTRIBUTE(NDA_LLADDR, hardware_address),
	ATTRIBUTE(NDA_CACHEINFO, neighbour_cache), ATTRIBUTE(NDA_PROBES, u32),
	ATTRIBUTE(NDA_VLAN, u16), ATTRIBUTE(NDA_PORT, be16), ATTRIBUTE(NDA_VNI, u32),
	ATTRIBUTE(NDA_IFINDEX, ifindex), ATTRIBUTE(NDA_MASTER, ifindex),
	ATTRIBUTE(NDA_LINK_NETNSID, u32), ATTRIBUTE(NDA_SRC_VNI, u32),
	ATTRIBUTE(NDA_PROTOCOL, route_origin), ATTRIBUTE(NDA_NH_ID, u32));

STRUCT(tcmsg, 20, AT(0, tcm_family, family8), AT(4, tcm_ifindex, ifindex), AT(8, tcm_handle, u32),
	AT(12, tcm_parent, u32), AT(16, tcm_info, u32));
STRUCT(queue_stats, 36, AT(0, bytes, u64), AT(8, packets, u32), AT(12, drops, u32),
	AT(16, overlimits, u32), AT(20, bps, u32), AT(24, pps, u32), AT(28, qlen, u32),
	AT(32, backlog, u32));
ATTRIBUTES(queue_attributes, ATTRIBUTE(TCA_KIND, string), ATTRIBUTE(TCA_OPTIONS, bytes),
	ATTRIBUTE(TCA_STATS, queue_stats), ATTRIBUTE(TCA_XSTATS, bytes), ATTRIBUTE(TCA_RATE, bytes),
	ATTRIBUTE(TCA_FCNT, u32), ATTRIBUTE(TCA_STATS2, any_attributes),
	ATTRIBUTE(TCA_STAB, any_attributes), ATTRIBUTE(TCA_PAD, bytes),
	ATTRIBUTE(TCA_DUMP_INVISIBLE, bytes), ATTRIBUTE(TCA_CHAIN, u32), ATTRIBUTE(TCA_HW_OFFLOAD, u8),
	ATTRIBUTE(TCA_INGRESS_BLOCK, u32), ATTRIBUTE(TCA_EGRESS_BLOCK, u32));

STRUCT(rtgenmsg, 1, AT(0, rtgen_family, family8));
ATTRIBUTES(namespace_attributes, ATTRIBUTE(NETNSA_NSID, s32), ATTRIBUTE(NETNSA_PID, u32),
	ATTRIBUTE(NETNSA_FD, fd), ATTRIBUTE(NETNSA_TARGET_NSID, s32),
	ATTRIBUTE(NETNSA_CURRENT_NSID, s32));

#define KIND(first, last, payload, attributes)                                                     \
	{ RTM_NEW##first, RTM_NEW##last + 3, ANY_FAMILY, false, &shape_##payload, &shape_##attributes }

const struct netlink_protocol route_protocol = {
	&shape_route_message, (const struct message_kind[]){
		{ RTM_NEWLINK, RTM_SETLINK, AF_BRIDGE, false, &shape_ifinfomsg, &shape_port_attributes },
		KIND(LINK, LINK, ifinfomsg, link_attributes),
		KIND(LINKPROP, LINKPROP, ifinfomsg, link_attributes),
		KIND(ADDR, ADDR, ifaddrmsg, address_attributes),
		KIND(ROUTE, ROUTE, rtmsg, route_attributes),
		KIND(NEIGH, NEIGH, ndmsg, neighbour_attributes),
		KIND(RULE, RULE, rule_header, rule_attributes),
		KIND(QDISC, TFILTER, tcmsg, queue_attributes),
		KIND(CHAIN, CHAIN, tcmsg, queue_attributes),
		KIND(NSID, NSID, rtgenmsg, namespace_attributes),
		{},
	}
};
