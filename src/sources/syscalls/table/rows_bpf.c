/* The system call bpf, each of whose commands has its own arm of union bpf_attr. */
#include <linux/bpf.h>

#include "sources/syscalls/table/rows.h"

/* clang-format off */
#define TOKEN_CREATE 36
#define PROG_STREAM_READ_BY_FD 37
#define PROG_ASSOC_STRUCT_OPS 38
#define TCX_INGRESS 46
#define NETKIT_PRIMARY 54
#define COMMON_ATTRS (1 << 16) /* in a command */
#define HAS_TOKEN (1 << 16) /* BPF_F_TOKEN_FD */

/* The union is larger than any arm, and a program may pass all of it. */
#define ARM(id, ...) DECODED(id, 256, __VA_ARGS__); PLAIN(id)

/* For XDP, and the two directions of TCX and of netkit, the target is the index of an interface. */
#define TARGET(at, type)                                                                           \
	PART(at, target_fd, s32, IF_IS(type, 4, BPF_XDP)),                                         \
	PART(at, target_fd, s32, IF_MASKED(type, 4, ~1U, TCX_INGRESS)),                            \
	PART(at, target_fd, s32, IF_MASKED(type, 4, ~1U, NETKIT_PRIMARY)), PART(at, target_fd, fd)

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

#define IF_CLASS(bits, class) IF_MASKED(0, 1, bits, class)

DECODED(bpf_instruction, 8, PART(0, code, bpf_memory_code, IF_CLASS(4, 0)),
	PART(0, code, bpf_arithmetic_code, IF_CLASS(7, BPF_ALU)),
	PART(0, code, bpf_arithmetic_code, IF_CLASS(7, BPF_ALU64)), PART(0, code, bpf_jump_code),
	BITS(1, 0, 4, dst_reg, bpf_register), BITS(1, 4, 4, src_reg, bpf_register), PART(2, off, s16),
	PART(4, imm, hex32));
DECODED_ARRAY(bpf_instructions, 0, bpf_instruction);
DECODED(bpf_program_rest, 256, FOLLOW(16, license, string), PART(24, log_level, u32),
	PART(28, log_size, u32), PART(32, log_buf, pointer), PART(40, kern_version, hex32),
	PART(44, prog_flags, bpf_program_flags), PART(48, prog_name, bpf_name),
	PART(64, prog_ifindex, ifindex), PART(68, expected_attach_type, bpf_attach_type),
	PART(72, prog_btf_fd, fd), PART(76, func_info_rec_size, u32), PART(80, func_info, pointer),
	PART(88, func_info_cnt, u32), PART(92, line_info_rec_size, u32), PART(96, line_info, pointer),
	PART(104, line_info_cnt, u32), PART(108, attach_btf_id, u32), PART(112, attach_prog_fd, fd),
	PART(116, core_relo_cnt, u32, UNLESS_ZERO), PART(120, fd_array, pointer),
	PART(144, prog_token_fd, fd, IF_ANY(44, 4, HAS_TOKEN)));

#define PROGRAM(id, ...)                                                                           \
	ARM(id, PART(0, prog_type, bpf_program_type), PART(4, insn_cnt, u32), __VA_ARGS__,         \
		INLINE(0, bpf_program_rest))

PROGRAM(bpf_program, PART(8, insns, pointer));
PROGRAM(bpf_whole_program, FOLLOW(8, insns, bpf_instructions, COUNTED(4, 4)));
ARM(bpf_object, FOLLOW(0, pathname, string), PART(8, bpf_fd, fd), PART(12, file_flags, bpf_map_flags),
	PART(16, path_fd, dirfd, UNLESS_ZERO));
ARM(bpf_attachment, TARGET(0, 8), PART(4, attach_bpf_fd, fd),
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

BLOB(bpf_tag, BPF_TAG_SIZE, SHOW_PLAIN);
DECODED(bpf_map_info, 88, PART(0, type, bpf_map_type), PART(4, id, u32), PART(8, key_size, u32),
	PART(12, value_size, u32), PART(16, max_entries, u32), PART(20, map_flags, bpf_map_flags),
	PART(24, name, bpf_name), PART(40, ifindex, ifindex), PART(44, btf_vmlinux_value_type_id, u32),
	PART(48, netns_dev, device64), PART(56, netns_ino, u64), PART(64, btf_id, u32),
	PART(68, btf_key_type_id, u32), PART(72, btf_value_type_id, u32), PART(76, btf_vmlinux_id, u32),
	PART(80, map_extra, u64));
DECODED(bpf_program_info, 232, PART(0, type, bpf_program_type), PART(4, id, u32), PART(8, tag, bpf_tag),
	PART(16, jited_prog_len, u32), FOLLOW(24, jited_prog_insns, bytes, SIZED(16, 4), WRITTEN),
	PART(20, xlated_prog_len, u32),
	FOLLOW(32, xlated_prog_insns, bpf_instructions, SIZED(20, 4), WRITTEN), PART(40, load_time, u64),
	PART(48, created_by_uid, id32), PART(52, nr_map_ids, u32),
	FOLLOW(56, map_ids, ids, COUNTED(52, 4), WRITTEN),
	PART(64, name, bpf_name), PART(80, ifindex, ifindex), BITS(84, 0, 1, gpl_compatible, u8),
	PART(88, netns_dev, device64), PART(96, netns_ino, u64), PART(104, nr_jited_ksyms, u32),
	PART(108, nr_jited_func_lens, u32), PART(112, jited_ksyms, pointer),
	PART(120, jited_func_lens, pointer), PART(128, btf_id, u32), PART(132, func_info_rec_size, u32),
	PART(136, func_info, pointer), PART(144, nr_func_info, u32), PART(148, nr_line_info, u32),
	PART(152, line_info, pointer), PART(160, jited_line_info, pointer),
	PART(168, nr_jited_line_info, u32), PART(172, line_info_rec_size, u32),
	PART(176, jited_line_info_rec_size, u32), PART(180, nr_prog_tags, u32),
	PART(184, prog_tags, pointer), PART(192, run_time_ns, u64), PART(200, run_cnt, u64),
	PART(208, recursion_misses, u64), PART(216, verified_insns, u32),
	PART(220, attach_btf_obj_id, u32), PART(224, attach_btf_id, u32));
DECODED(bpf_btf_info, 32, PART(0, btf, pointer), PART(8, btf_size, u32), PART(12, id, u32),
	PART(16, name, pointer), PART(24, name_len, u32), PART(28, kernel_btf, u32));
DECODED(bpf_link_info, 12, PART(0, type, bpf_link_type), PART(4, id, u32), PART(8, prog_id, u32));

/*
 * Which of those `info` is depends on the kind of the descriptor. The largest is captured, and at
 * the entry too, when it says how much room a program's arrays have.
 */
static const struct part info_parts[] = {
	FILE_NAME_OF(0),
	FOLLOW(8, info, bpf_program_info, SIZED(4, 4)),
};
static const struct {
	const char *file;
	const struct shape *shape;
} info_kinds[] = {
	{ "bpf-map", &shape_bpf_map_info }, { "bpf-prog", &shape_bpf_program_info },
	{ "btf", &shape_bpf_btf_info }, { "bpf_link", &shape_bpf_link_info },
};
/* clang-format on */

static struct value info_decode(struct decoding *decoding, struct value bytes)
{
	struct value file = part_decode(decoding, &info_parts[0], bytes);
	struct part info = PART(8, info, pointer);
	struct tree arm = tree_struct(decoding);

	for (size_t i = 0; value_has_data(file) && i < ARRAY_SIZE(info_kinds); i++) {
		if (file.size == strlen(info_kinds[i].file) &&
		    !memcmp(file.data, info_kinds[i].file, file.size)) {
			info = info_parts[1];
			info.shape = info_kinds[i].shape;
		}
	}
	tree_add(&arm, NULL, bytes_as(decoding, bytes_slice(bytes, 0, 8), &shape_bpf_info_arm));
	tree_add(&arm, info.name, part_decode(decoding, &info, bytes));
	return arm.value;
}

/* clang-format off */
DECODED_BY(bpf_whole_info_arm, info_decode, .size = 16, .parts = info_parts,
	.part_count = ARRAY_SIZE(info_parts));
ARM(bpf_whole_info, PART(0, info, bpf_whole_info_arm));

#define ANSWERED(at, id, what) FOLLOW(at, id, what, COUNTED(24, 4), WRITTEN)

ARRAY(bpf_attachments, 0, bpf_attach_flags);
DECODED(bpf_query_arm, 64, TARGET(0, 4), PART(4, attach_type, bpf_attach_type),
	PART(8, query_flags, bpf_query_flags), PART(12, attach_flags, bpf_attach_flags),
	ANSWERED(16, prog_ids, ids), PART(24, prog_cnt, u32),
	ANSWERED(32, prog_attach_flags, bpf_attachments), ANSWERED(40, link_ids, ids),
	ANSWERED(48, link_attach_flags, bpf_attachments), PART(56, revision, hex64));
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

/* The kernel takes these pointers to have 64 bits in a 32-bit program too. */
DECODED(bpf_symbol, 8, INLINE(0, string, .pointer_size = 8));
DECODED_ARRAY(bpf_symbols, 0, bpf_symbol);
DECODED(bpf_kprobes, 32, PART(0, flags, hex32), PART(4, cnt, u32),
	FOLLOW(8, syms, bpf_symbols, COUNTED(4, 4), WITH_STRINGS),
	FOLLOW(16, addrs, hex64s, COUNTED(4, 4)), FOLLOW(24, cookies, hex64s, COUNTED(4, 4)));
DECODED(bpf_uprobes, 48, FOLLOW(0, path, string), FOLLOW(8, offsets, hex64s, COUNTED(32, 4)),
	FOLLOW(16, ref_ctr_offsets, hex64s, COUNTED(32, 4)), FOLLOW(24, cookies, hex64s, COUNTED(32, 4)),
	PART(32, cnt, u32), PART(36, flags, hex32), PART(40, pid, s32), PART(44, path_fd, fd));
DECODED(bpf_perf_event, 8, PART(0, bpf_cookie, hex64));
DECODED(bpf_link_arm, 64, PART(0, prog_fd, fd), TARGET(4, 8),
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
NAMED_ARM(bpf_stream_read, prog_stream_read, 20,
	FOLLOW(0, stream_buf, bytes, COUNTED(8, 4), WRITTEN_BYTES(0)), PART(8, stream_buf_len, u32),
	PART(12, stream_id, u32), PART(16, prog_fd, fd));
NAMED_ARM(bpf_association, prog_assoc_struct_ops, 12, PART(0, map_fd, fd), PART(4, prog_fd, fd),
	PART(8, flags, hex32));

DECODED(bpf_common_attr, 24, PART(0, log_buf, hex64), PART(8, log_size, u32),
	PART(12, log_level, u32), PART(16, log_true_size, u32));
PLAIN(bpf_common_attr);

#define COMMAND(number) { 0, ~(uint32_t)COMMON_ATTRS, number }
#define READS(command, arm) WHEN(COMMAND(command), [1] = IN(uattr, arm, BYTES(2)))
#define ANSWERS(command, arm) WHEN(COMMAND(command), [1] = INOUT(uattr, arm, BYTES(2)))
#define OPENS(command, arm) WHEN_OPENS(COMMAND(command), [1] = IN(uattr, arm, BYTES(2)))

static const struct variant bpf_variants[] = {
	OPENS(BPF_MAP_CREATE, bpf_map),
	READS(BPF_MAP_LOOKUP_ELEM, bpf_element),
	READS(BPF_MAP_UPDATE_ELEM, bpf_element),
	READS(BPF_MAP_DELETE_ELEM, bpf_key),
	READS(BPF_MAP_GET_NEXT_KEY, bpf_next_key),
	WHEN_OPENS(COMMAND(BPF_PROG_LOAD), [1] = IN(uattr, bpf_program, BYTES(2),
		IF_VERBOSE(IN(uattr, bpf_whole_program, BYTES(2))))),
	READS(BPF_OBJ_PIN, bpf_object),
	OPENS(BPF_OBJ_GET, bpf_object),
	READS(BPF_PROG_ATTACH, bpf_attachment),
	READS(BPF_PROG_DETACH, bpf_attachment),
	ANSWERS(BPF_PROG_TEST_RUN, bpf_test),
	ANSWERS(BPF_PROG_GET_NEXT_ID, bpf_next_id),
	ANSWERS(BPF_MAP_GET_NEXT_ID, bpf_next_id),
	OPENS(BPF_PROG_GET_FD_BY_ID, bpf_program_id),
	OPENS(BPF_MAP_GET_FD_BY_ID, bpf_map_id),
	WHEN(COMMAND(BPF_OBJ_GET_INFO_BY_FD), [1] = INOUT(uattr, bpf_info, BYTES(2),
		IF_VERBOSE(INOUT(uattr, bpf_whole_info, BYTES(2))))),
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
	ANSWERS(PROG_STREAM_READ_BY_FD, bpf_stream_read),
	READS(PROG_ASSOC_STRUCT_OPS, bpf_association),
	{},
};

static const struct syscall_row rows[] = {
	VARIED(bpf, bpf, 321, 357, 280, DESC, R_INT, AS(cmd, bpf), ADDRESS(uattr), UINT(size),
		IN(uattr_common, bpf_common_attr, BYTES(4), ONLY_IF(0, COMMON_ATTRS)),
		UINT(size_common, ONLY_IF(0, COMMON_ATTRS))),
};
/* clang-format on */

const struct syscall_rows bpf_syscalls = { rows, ARRAY_SIZE(rows) };
