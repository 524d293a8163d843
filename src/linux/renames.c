/* Tables of what the kernel has renamed, or names only through a macro. */
#include "linux/renames.h"

#include <string.h>

static const struct renamed_function functions[] = {
	{ "do_sys_open", "do_sys_openat2", .is_bypassed = true,
	  .parameters = { { "dfd", 0, NULL },
			  { "filename", 1, NULL },
			  { "flags", 2, "flags" },
			  { "mode", 2, "mode" } } },
	{ "kfree_skb", .successor = "kfree_skb_reason" },
	{ "kfree_skb", "sk_skb_reason_drop", .parameters = { { "skb", 1, NULL } } },
	{ "kfree_skb_reason", "sk_skb_reason_drop",
	  .parameters = { { "skb", 1, NULL }, { "reason", 2, NULL } } },
	{ "blk_account_io_start", .successor = "__blk_account_io_start" },
	{ "blk_account_io_done", .successor = "__blk_account_io_done" },
	{ "do_filp_open", .successor = "do_file_open" },
	{ "do_unlinkat", .successor = "filename_unlinkat" },
	{ "do_rmdir", .successor = "filename_rmdir" },
	{ "do_mkdirat", .successor = "filename_mkdirat" },
	{ "do_mknodat", .successor = "filename_mknodat" },
	{ "do_symlinkat", .successor = "filename_symlinkat" },
	{ "do_linkat", .successor = "filename_linkat" },
	{ "do_renameat2", .successor = "filename_renameat2" },
	{ "getname", "getname_flags", .parameters = { { "filename", 0, NULL } } },
	{ "pipe_read", .successor = "anon_pipe_read" },
	{ "pipe_write", .successor = "anon_pipe_write" },
	{ "del_timer", .successor = "timer_delete" },
	{ "del_timer_sync", .successor = "timer_delete_sync" },
	{ "_do_fork", .successor = "kernel_clone" },
};

static const struct {
	const char *name, *successor;
} structs[] = {
	{ "timespec", "__kernel_timespec" },   { "itimerspec", "__kernel_itimerspec" },
	{ "timeval", "__kernel_old_timeval" }, { "itimerval", "__kernel_old_itimerval" },
	{ "timex", "__kernel_timex" },
};

#define SOCK(name)                                                                                 \
	{                                                                                          \
		"sock", "sk_" #name, "__sk_common.skc_" #name                                      \
	}
#define INET(name)                                                                                 \
	{                                                                                          \
		"inet_sock", "inet_" #name, "sk.__sk_common.skc_" #name                            \
	}
#define TIMEWAIT(name)                                                                             \
	{                                                                                          \
		"inet_timewait_sock", "tw_" #name, "__tw_common.skc_" #name                        \
	}
#define REQUEST(name, common)                                                                      \
	{                                                                                          \
		"inet_request_sock", name, "req.__req_common.skc_" #common                         \
	}

static const struct {
	const char *record, *member, *path;
} aliases[] = {
	SOCK(node),
	SOCK(nulls_node),
	SOCK(refcnt),
	SOCK(tx_queue_mapping),
	SOCK(rx_queue_mapping),
	SOCK(hash),
	SOCK(portpair),
	SOCK(num),
	SOCK(dport),
	SOCK(addrpair),
	SOCK(daddr),
	SOCK(rcv_saddr),
	SOCK(family),
	SOCK(state),
	SOCK(reuse),
	SOCK(reuseport),
	SOCK(ipv6only),
	SOCK(net_refcnt),
	SOCK(bound_dev_if),
	SOCK(bind_node),
	SOCK(prot),
	SOCK(net),
	SOCK(v6_daddr),
	SOCK(v6_rcv_saddr),
	SOCK(cookie),
	SOCK(incoming_cpu),
	SOCK(flags),
	SOCK(rxhash),
	INET(daddr),
	INET(rcv_saddr),
	INET(dport),
	INET(num),
	TIMEWAIT(family),
	TIMEWAIT(state),
	TIMEWAIT(daddr),
	TIMEWAIT(rcv_saddr),
	TIMEWAIT(v6_daddr),
	TIMEWAIT(v6_rcv_saddr),
	TIMEWAIT(dport),
	TIMEWAIT(num),
	REQUEST("ir_loc_addr", rcv_saddr),
	REQUEST("ir_rmt_addr", daddr),
	REQUEST("ir_num", num),
	REQUEST("ir_rmt_port", dport),
	REQUEST("ir_v6_loc_addr", v6_rcv_saddr),
	REQUEST("ir_v6_rmt_addr", v6_daddr),
	REQUEST("ireq_family", family),
	{ "in6_addr", "s6_addr", "in6_u.u6_addr8" },
	{ "in6_addr", "s6_addr16", "in6_u.u6_addr16" },
	{ "in6_addr", "s6_addr32", "in6_u.u6_addr32" },
	{ "file", "f_dentry", "f_path.dentry" },
	{ "task_struct", "state", "__state" },
};

const struct renamed_function *linux_function_rename(const char *name,
						     const struct renamed_function *after)
{
	for (size_t i = after ? after - functions + 1 : 0; i < ARRAY_SIZE(functions); i++)
		if (!strcmp(functions[i].name, name))
			return &functions[i];
	return NULL;
}

const char *linux_struct_rename(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(structs); i++)
		if (!strcmp(structs[i].name, name))
			return structs[i].successor;
	return NULL;
}

const char *linux_member_alias(const char *record, const char *member)
{
	for (size_t i = 0; record && i < ARRAY_SIZE(aliases); i++)
		if (!strcmp(aliases[i].record, record) && !strcmp(aliases[i].member, member))
			return aliases[i].path;
	return NULL;
}
