/* The system call bpf, each of whose commands has its own arm of union bpf_attr. */
#include <linux/bpf.h>

#include "sources/syscalls/table/rows.h"

/* clang-format off */
#define TOKEN_CREATE 36
#define HAS_TOKEN (1 << 16) /* BPF_F_TOKEN_FD */

/* The union is larger than any arm, and a program may pass all of it. */
#define ARM(id, ...) DECODED(id, 256, __VA_ARGS__); PLAIN(id)

TEXT(bpf_name, BPF_OBJ_NAME_LEN);

ARM(bpf_map, PART(0, map_type, bpf_map_type), PART(4, key_size, u32), PART(8, value_size, u32),
	PART(12, max_entries, u32), PART(16, map_flags, bpf_map_flags), PART(20, inner_map_fd, fd),
	PART(24, numa_node, u32, IF_ANY(16, 4, BPF_F_NUMA_NODE)), PART(28, map_name, bpf_name),
	PART(44, map_ifindex, ifindex), PART(48, btf_fd, fd), PART(52, btf_key_type_id, u32),
	PART(56, btf_value_type_id, u32), PART(60, btf_vmlinux_value_type_id, u32),
	PART(64, map_extra, u64), PART(72, value_type_btf_obj_fd, fd, UNLESS_ZERO),
	PART(76, map_token_fd, fd, IF_ANY(16, 4, HAS_TOKEN)));
ARM(bpf_key, PART(0, map_fd, fd), PART(8, key, pointer));
ARM(bpf_element, INLINE(0, bpf_key), PART(16, value, pointer), PART(24, flags, bpf_update_flags));
ARM(bpf_next_key, INLINE(0, bpf_key), PART(16, next_key, pointer));
ARM(bpf_frozen, PART(0, map_fd, fd));

DECODED(bpf_batch_arm, 56, PART(0, in_batch, pointer), PART(8, out_batch, pointer),
	PART(16, keys, pointer), PART(24, values, pointer), PART(32, count, u32), PART(36, map_fd, fd),
	PART(40, elem_flags, bpf_update_flags), PART(48, flags, hex64));
ARM(bpf_batch, PART(0, batch, bpf_batch_arm));

ARM(bpf_program, PART(0, prog_type, bpf_program_type), PART(4, insn_cnt, u32),
	PART(8, insns, pointer), FOLLOW(16, license, string), PART(24, log_level, u32),
	PART(28, log_size, u32), PART(32, log_buf, pointer), PART(40, kern_version, hex32),
	PART(44, prog_flags, bpf_program_flags), PART(48, prog_name, bpf_name),
	PART(64, prog_ifindex, ifindex), PART(68, expected_attach_type, bpf_attach_type),
	PART(72, prog_btf_fd, fd), PART(76, func_info_rec_size, u32), PART(80, func_info, pointer),
	PART(88, func_info_cnt, u32), PART(92, line_info_rec_size, u32), PART(96, line_info, pointer),
	PART(104, line_info_cnt, u32), PART(108, attach_btf_id, u32), PART(112, attach_prog_fd, fd),
	PART(116, core_relo_cnt, u32, UNLESS_ZERO), PART(120, fd_array, pointer),
	PART(144, prog_token_fd, fd, IF_ANY(44, 4, HAS_TOKEN)));
ARM(bpf_object, FOLLOW(0, pathname, string), PART(8, bpf_fd, fd), PART(12, file_flags, bpf_map_flags),
	PART(16, path_fd, dirfd, UNLESS_ZERO));
ARM(bpf_attachment, PART(0, target_fd, fd), PART(4, attach_bpf_fd, fd),
	PART(8, attach_type, bpf_attach_type), PART(12, attach_flags, bpf_attach_flags),
	PART(16, replace_bpf_fd, fd));

DECODED(bpf_test_arm, 76, PART(0, prog_fd, fd), PART(4, retval, u32), PART(8, data_size_in, u32),
	PART(12, data_size_out, u32), PART(16, data_in, pointer), PART(24, data_out, pointer),
	PART(32, repeat, u32), PART(36, duration, u32), PART(40, ctx_size_in, u32),
	PART(44, ctx_size_out, u32), PART(48, ctx_in, pointer), PART(56, ctx_out, pointer),
	PART(64, flags, hex32), PART(68, cpu, u32), PART(72, batch_size, u32));
ARM(bpf_test, PART(0, test, bpf_test_arm));

#define BY_ID(id, member)                                                                          \
	ARM(id, PART(0, member, u32), PART(4, next_id, u32), PART(8, open_flags, bpf_map_flags))

BY_ID(bpf_next_id, start_id);
BY_ID(bpf_program_id, prog_id);
BY_ID(bpf_map_id, map_id);
ARM(bpf_btf_id, PART(0, btf_id, u32));
ARM(bpf_link_id, PART(0, link_id, u32));

DECODED(bpf_info_arm, 16, PART(0, bpf_fd, fd), PART(4, info_len, u32), PART(8, info, pointer));
ARM(bpf_info, PART(0, info, bpf_info_arm));

DECODED(bpf_query_arm, 28, PART(0, target_fd, fd), PART(4, attach_type, bpf_attach_type),
	PART(8, query_flags, hex32), PART(12, attach_flags, bpf_attach_flags),
	PART(16, prog_ids, pointer), PART(24, prog_cnt, u32));
ARM(bpf_query, PART(0, query, bpf_query_arm));

DECODED(bpf_tracepoint_arm, 24, FOLLOW(0, name, string), PART(8, prog_fd, fd),
	PART(16, cookie, hex64));
ARM(bpf_tracepoint, PART(0, raw_tracepoint, bpf_tracepoint_arm));

ARM(bpf_btf, FOLLOW(0, btf, bytes, SIZED(16, 4)), PART(8, btf_log_buf, pointer),
	PART(16, btf_size, u32), PART(20, btf_log_size, u32), PART(24, btf_log_level, u32));

DECODED(bpf_task_arm, 48, PART(0, pid, s32), PART(4, fd, fd), PART(8, flags, u32),
	PART(12, buf_len, u32), PART(16, buf, pointer), PART(24, prog_id, u32), PART(28, fd_type, u32),
	PART(32, probe_offset, hex64), PART(40, probe_addr, hex64));
ARM(bpf_task, PART(0, task_fd_query, bpf_task_arm));

#define IF_ATTACHES(type) IF_IS(8, 4, type)
#define UPROBE_MULTI 48

DECODED(bpf_kprobes, 32, PART(0, flags, hex32), PART(4, cnt, u32), PART(8, syms, pointer),
	PART(16, addrs, pointer), PART(24, cookies, pointer));
DECODED(bpf_uprobes, 44, FOLLOW(0, path, string), FOLLOW(8, offsets, hex64s, COUNTED(32, 4)),
	PART(16, ref_ctr_offsets, pointer), PART(24, cookies, pointer), PART(32, cnt, u32),
	PART(36, flags, hex32), PART(40, pid, s32));
DECODED(bpf_perf_event, 8, PART(0, bpf_cookie, hex64));
DECODED(bpf_link_arm, 64, PART(0, prog_fd, fd), PART(4, target_fd, fd),
	PART(8, attach_type, bpf_attach_type), PART(12, flags, hex32),
	PART(16, perf_event, bpf_perf_event, IF_ATTACHES(BPF_PERF_EVENT)),
	PART(16, kprobe_multi, bpf_kprobes, IF_ATTACHES(BPF_TRACE_KPROBE_MULTI)),
	PART(16, uprobe_multi, bpf_uprobes, IF_ATTACHES(UPROBE_MULTI)));
ARM(bpf_link, PART(0, link_create, bpf_link_arm));

/* An arm that the union has under a name, with these members. */
#define NAMED_ARM(id, name, size, ...)                                                             \
	DECODED(id##_arm, size, __VA_ARGS__);                                                      \
	ARM(id, PART(0, name, id##_arm))

NAMED_ARM(bpf_link_update, link_update, 16, PART(0, link_fd, fd), PART(4, new_prog_fd, fd),
	PART(8, flags, bpf_attach_flags), PART(12, old_prog_fd, fd, IF_ANY(8, 4, BPF_F_REPLACE)));
NAMED_ARM(bpf_link_detach, link_detach, 4, PART(0, link_fd, fd));
NAMED_ARM(bpf_statistics, enable_stats, 4, PART(0, type, u32));
NAMED_ARM(bpf_iterator, iter_create, 8, PART(0, link_fd, fd), PART(4, flags, hex32));
NAMED_ARM(bpf_binding, prog_bind_map, 12, PART(0, prog_fd, fd), PART(4, map_fd, fd),
	PART(8, flags, hex32));
NAMED_ARM(bpf_token, token_create, 8, PART(0, flags, hex32), PART(4, bpffs_fd, fd));

#define READS(command, arm) WHEN(IS(0, command), [1] = IN(uattr, arm, BYTES(2)))
#define ANSWERS(command, arm) WHEN(IS(0, command), [1] = INOUT(uattr, arm, BYTES(2)))
#define OPENS(command, arm) WHEN_OPENS(IS(0, command), [1] = IN(uattr, arm, BYTES(2)))

static const struct variant bpf_variants[] = {
	OPENS(BPF_MAP_CREATE, bpf_map),
	READS(BPF_MAP_LOOKUP_ELEM, bpf_element),
	READS(BPF_MAP_UPDATE_ELEM, bpf_element),
	READS(BPF_MAP_DELETE_ELEM, bpf_key),
	READS(BPF_MAP_GET_NEXT_KEY, bpf_next_key),
	OPENS(BPF_PROG_LOAD, bpf_program),
	READS(BPF_OBJ_PIN, bpf_object),
	OPENS(BPF_OBJ_GET, bpf_object),
	READS(BPF_PROG_ATTACH, bpf_attachment),
	READS(BPF_PROG_DETACH, bpf_attachment),
	ANSWERS(BPF_PROG_TEST_RUN, bpf_test),
	ANSWERS(BPF_PROG_GET_NEXT_ID, bpf_next_id),
	ANSWERS(BPF_MAP_GET_NEXT_ID, bpf_next_id),
	OPENS(BPF_PROG_GET_FD_BY_ID, bpf_program_id),
	OPENS(BPF_MAP_GET_FD_BY_ID, bpf_map_id),
	ANSWERS(BPF_OBJ_GET_INFO_BY_FD, bpf_info),
	ANSWERS(BPF_PROG_QUERY, bpf_query),
	OPENS(BPF_RAW_TRACEPOINT_OPEN, bpf_tracepoint),
	OPENS(BPF_BTF_LOAD, bpf_btf),
	OPENS(BPF_BTF_GET_FD_BY_ID, bpf_btf_id),
	ANSWERS(BPF_TASK_FD_QUERY, bpf_task),
	READS(BPF_MAP_LOOKUP_AND_DELETE_ELEM, bpf_element),
	READS(BPF_MAP_FREEZE, bpf_frozen),
	ANSWERS(BPF_BTF_GET_NEXT_ID, bpf_next_id),
	ANSWERS(BPF_MAP_LOOKUP_BATCH, bpf_batch),
	ANSWERS(BPF_MAP_LOOKUP_AND_DELETE_BATCH, bpf_batch),
	ANSWERS(BPF_MAP_UPDATE_BATCH, bpf_batch),
	ANSWERS(BPF_MAP_DELETE_BATCH, bpf_batch),
	OPENS(BPF_LINK_CREATE, bpf_link),
	READS(BPF_LINK_UPDATE, bpf_link_update),
	OPENS(BPF_LINK_GET_FD_BY_ID, bpf_link_id),
	ANSWERS(BPF_LINK_GET_NEXT_ID, bpf_next_id),
	OPENS(BPF_ENABLE_STATS, bpf_statistics),
	OPENS(BPF_ITER_CREATE, bpf_iterator),
	READS(BPF_LINK_DETACH, bpf_link_detach),
	READS(BPF_PROG_BIND_MAP, bpf_binding),
	OPENS(TOKEN_CREATE, bpf_token),
	{},
};

static const struct syscall_row rows[] = {
	VARIED(bpf, bpf, 321, 357, 280, DESC, R_INT, AS(cmd, bpf), ADDRESS(uattr), UINT(size)),
};
/* clang-format on */

const struct syscall_rows bpf_syscalls = { rows, ARRAY_SIZE(rows) };
