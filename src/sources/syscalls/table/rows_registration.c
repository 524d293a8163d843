/* The system call io_uring_register, each of whose operations has a struct of its own. */
#include "sources/syscalls/table/rows.h"

/* clang-format off */
ENUM_SET(ring_file_slot, int32_t, "IORING_", NEW(IORING_REGISTER_FILES_SKIP, -2));
FLAG_SET(ring_resource_flags, uint32_t, "IORING_RSRC_REGISTER_", NEW(IORING_RSRC_REGISTER_SPARSE, 1));

DECODED(ring_update, 4, INLINE(0, ring_file_slot, IF_IS(0, 4, -2)), INLINE(0, fd, IF_NOT(0, 4, -2)));
DECODED_ARRAY(ring_updates, 0, ring_update);
DECODED(ring_files_update, 16, PART(0, offset, u32), FOLLOW(8, fds, ring_updates, COUNTED_BY(3)));

#define RESOURCES(id, what)                                                                        \
	DECODED(id, 32, PART(0, nr, u32), PART(4, flags, ring_resource_flags),                     \
		FOLLOW(16, data, what, COUNTED(0, 4)), FOLLOW(24, tags, hex64s, COUNTED(0, 4)))
#define UPDATE(id, what)                                                                           \
	DECODED(id, 32, PART(0, offset, u32), FOLLOW(8, data, what, COUNTED(24, 4)),               \
		FOLLOW(16, tags, hex64s, COUNTED(24, 4)), PART(24, nr, u32))

RESOURCES(ring_tagged_files, descriptors);
RESOURCES(ring_tagged_buffers, remote_vectors);
RESOURCES(ring_tagged_buffers32, remote_vectors32);
UPDATE(ring_new_files, ring_updates);
UPDATE(ring_new_buffers, remote_vectors);
UPDATE(ring_new_buffers32, remote_vectors32);
PLAIN(descriptors);
PLAIN(ring_files_update);
PLAIN(ring_tagged_files);
TWINS(ring_tagged_buffers);
PLAIN(ring_new_files);
TWINS(ring_new_buffers);

FLAG_SET(ring_support, uint16_t, "IO_URING_OP_", NEW(IO_URING_OP_SUPPORTED, 1));
STRUCT(ring_ability, 8, AT(0, op, ring_operation), AT(2, flags, ring_support));
ARRAY(ring_abilities, 0, ring_ability);
DECODED(ring_probe, 0, PART(0, last_op, ring_operation), PART(1, ops_len, u8),
	PART(16, ops, ring_abilities, COUNTED(1, 1)));
PLAIN(ring_probe);

ENUM_SET(ring_restriction_kind, uint16_t, "IORING_RESTRICTION_",
	NEW(IORING_RESTRICTION_REGISTER_OP, 0), NEW(IORING_RESTRICTION_SQE_OP, 1),
	NEW(IORING_RESTRICTION_SQE_FLAGS_ALLOWED, 2), NEW(IORING_RESTRICTION_SQE_FLAGS_REQUIRED, 3));
DECODED(ring_restriction, 16, PART(0, opcode, ring_restriction_kind),
	BITS(2, 0, 8, register_op, ring_registration, IF_IS(0, 2, 0)),
	PART(2, sqe_op, ring_operation, IF_IS(0, 2, 1)),
	PART(2, sqe_flags, ring_entry_flags, IF_MASKED(0, 2, 0xfffe, 2)));
DECODED_ARRAY(ring_restrictions, 0, ring_restriction);
DECODED(task_restrictions, 0, PART(0, flags, hex16), PART(2, nr_res, u16),
	PART(16, restrictions, ring_restrictions, COUNTED(2, 2)));
PLAIN(ring_restrictions);
PLAIN(task_restrictions);

FLAG_SET(ring_filter_flags, uint32_t, "IO_URING_BPF_FILTER_", NEW(IO_URING_BPF_FILTER_DENY_REST, 1),
	NEW(IO_URING_BPF_FILTER_SZ_STRICT, 2));
ENUM_SET(ring_filter_command, uint16_t, "IO_URING_BPF_CMD_", NEW(IO_URING_BPF_CMD_FILTER, 1));
DECODED(ring_filter, 24, BITS(0, 0, 8, opcode, ring_operation), PART(4, flags, ring_filter_flags),
	PART(8, filter_len, u32), PART(12, pdu_size, u8),
	FOLLOW(16, filter_ptr, sock_filters, COUNTED(8, 4)));
DECODED(ring_bpf, 32, PART(0, cmd_type, ring_filter_command), PART(2, cmd_flags, hex16),
	PART(8, filter, ring_filter, IF_IS(0, 2, 1)));
PLAIN(ring_bpf);

#define SMALL(id, ...) DECODED(id, __VA_ARGS__); PLAIN(id)

/* With this flag, the number is an index among what is registered, and so has no file's name. */
#define FD_OR_INDEX(at, id, flags, flag) PART(at, id, s32, IF_ANY(flags, 4, flag)), PART(at, id, fd)
#define CANCEL_FD_FIXED 8
#define SRC_REGISTERED 1

FLAG_SET(ring_buffer_flags, uint16_t, "IOU_PBUF_RING_", NEW(IOU_PBUF_RING_MMAP, 1),
	NEW(IOU_PBUF_RING_INC, 2));
FLAG_SET(ring_clone_flags, uint32_t, "IORING_REGISTER_", NEW(IORING_REGISTER_SRC_REGISTERED, 1),
	NEW(IORING_REGISTER_DST_REPLACE, 2));
ENUM_SET(napi_operation, uint8_t, "IO_URING_NAPI_", NEW(IO_URING_NAPI_REGISTER_OP, 0),
	NEW(IO_URING_NAPI_STATIC_ADD_ID, 1), NEW(IO_URING_NAPI_STATIC_DEL_ID, 2));
ENUM_SET(napi_tracking, uint32_t, "IO_URING_NAPI_TRACKING_", NEW(IO_URING_NAPI_TRACKING_DYNAMIC, 0),
	NEW(IO_URING_NAPI_TRACKING_STATIC, 1), NEW(IO_URING_NAPI_TRACKING_INACTIVE, 255));
FLAG_SET(ring_region_flags, uint64_t, "IORING_MEM_REGION_REG_", NEW(IORING_MEM_REGION_REG_WAIT_ARG, 1));
FLAG_SET(ring_message_flags, uint32_t, "IORING_MSG_RING_", NEW(IORING_MSG_RING_CQE_SKIP, 1),
	NEW(IORING_MSG_RING_FLAGS_PASS, 2));

STRUCT(ring_slot, 16, AT(0, offset, s32), AT(8, data, fd));
DECODED(ring_free_slot, 16, PART(0, offset, u32), PART(8, data, hex64, UNLESS_ZERO));
ARRAY(ring_slots, 0, ring_slot);
DECODED_ARRAY(ring_free_slots, 0, ring_free_slot);
ARRAY(ring_workers, 8, u32);
PLAIN(ring_slots);
PLAIN(ring_free_slots);
PLAIN(ring_workers);
SMALL(ring_buffers, 20, PART(0, ring_addr, pointer), PART(8, ring_entries, u32), PART(12, bgid, u16),
	PART(14, flags, ring_buffer_flags), PART(16, min_left, u32));
SMALL(ring_buffer_status, 8, PART(0, buf_group, hex32), PART(4, head, hex32));
SMALL(ring_range, 8, PART(0, off, u32), PART(4, len, u32));
SMALL(ring_cancellation, 33, PART(0, addr, pointer), FD_OR_INDEX(8, fd, 12, CANCEL_FD_FIXED),
	PART(12, flags, ring_cancel_flags), PART(16, timeout, timespec), PART(32, opcode, ring_operation));
SMALL(ring_napi, 12, PART(0, busy_poll_to, hex32), PART(4, prefer_busy_poll, hex8),
	PART(5, opcode, napi_operation), PART(8, op_param, napi_tracking, IF_IS(5, 1, 0)),
	PART(8, op_param, hex32));
SMALL(ring_clock, 4, PART(0, clockid, clock));
SMALL(ring_clone, 20, FD_OR_INDEX(0, src_fd, 4, SRC_REGISTERED), PART(4, flags, ring_clone_flags),
	PART(8, src_off, u32), PART(12, dst_off, u32), PART(16, nr, u32));
SMALL(ring_note, 56, PART(0, opcode, ring_operation), PART(1, flags, ring_entry_flags),
	PART(2, ioprio, u16), PART(4, fd, fd), PART(8, off, hex64), PART(16, addr, hex64),
	PART(24, len, u32), PART(28, msg_ring_flags, ring_message_flags, IF_IS(0, 1, 40)),
	PART(28, rw_flags, hex32, IF_NOT(0, 1, 40)), PART(32, user_data, hex64),
	PART(40, buf_index, hex16), PART(42, personality, u16), PART(44, file_index, hex32),
	PART(48, optval, hex64));
SMALL(ring_sizes, 12, PART(0, sq_entries, u32), PART(4, cq_entries, u32),
	PART(8, flags, ring_setup_flags));
FLAG_SET(ring_memory_flags, uint32_t, "IORING_MEM_REGION_TYPE_", NEW(IORING_MEM_REGION_TYPE_USER, 1));
STRUCT(ring_memory, 32, AT(0, user_addr, pointer), AT(8, size, u64), AT(16, flags, ring_memory_flags),
	AT(20, id, u32), AT(24, mmap_offset, hex64));
SMALL(ring_region, 16, FOLLOW(0, region_uptr, ring_memory), PART(8, flags, ring_region_flags));

/* Receiving without a copy. */

FLAG_SET(zcrx_flags, uint32_t, "ZCRX_REG_", NEW(ZCRX_REG_IMPORT, 1), NEW(ZCRX_REG_NODEV, 2));
FLAG_SET(zcrx_area_flags, uint32_t, "IORING_ZCRX_AREA_", NEW(IORING_ZCRX_AREA_DMABUF, 1));
FLAG_SET(zcrx_features, uint32_t, "ZCRX_FEATURE_", NEW(ZCRX_FEATURE_RX_PAGE_SIZE, 1),
	NEW(ZCRX_FEATURE_EVENT, 2));
ENUM_SET(zcrx_operation, uint32_t, "ZCRX_CTRL_", NEW(ZCRX_CTRL_FLUSH_RQ, 0), NEW(ZCRX_CTRL_EXPORT, 1),
	NEW(ZCRX_CTRL_ARM_EVENT, 2), NEW(ZCRX_CTRL_ADD_AREA, 3));
ENUM_SET(zcrx_event, uint32_t, "ZCRX_EVENT_", NEW(ZCRX_EVENT_ALLOC_FAIL, 0), NEW(ZCRX_EVENT_COPY, 1));

STRUCT(zcrx_offsets, 12, AT(0, head, u32), AT(4, tail, u32), AT(8, rqes, u32));
STRUCT(zcrx_export, 4, AT(0, zcrx_fd, s32));
STRUCT(zcrx_arming, 4, AT(0, event_type, zcrx_event));
STRUCT(zcrx_memory, 32, AT(0, addr, pointer), AT(8, len, u64), AT(16, rq_area_token, hex64),
	AT(24, flags, zcrx_area_flags), AT(28, dmabuf_fd, s32));
DECODED(zcrx_area, 8, FOLLOW(0, area_ptr, zcrx_memory));
SMALL(zcrx_queue, 80, PART(0, if_idx, u32), PART(4, if_rxq, u32), PART(8, rq_entries, u32),
	PART(12, flags, zcrx_flags), FOLLOW(16, area_ptr, zcrx_memory),
	FOLLOW(24, region_ptr, ring_memory), PART(32, offsets, zcrx_offsets), PART(64, zcrx_id, u32), PART(68, rx_buf_len, u32),
	PART(72, event_desc, pointer));
SMALL(zcrx_control, 32, PART(0, zcrx_id, u32), PART(4, op, zcrx_operation),
	PART(24, zc_export, zcrx_export, IF_IS(4, 4, 1)),
	PART(24, zc_arm_event, zcrx_arming, IF_IS(4, 4, 2)), PART(24, zc_area, zcrx_area, IF_IS(4, 4, 3)));

/* Queries make a list, of which the first four are followed. */

ENUM_SET(ring_query_kind, uint32_t, "IO_URING_QUERY_", NEW(IO_URING_QUERY_OPCODES, 0),
	NEW(IO_URING_QUERY_ZCRX, 1), NEW(IO_URING_QUERY_SCQ, 2), NEW(IO_URING_QUERY_ZCRX_EVENT, 3));

DECODED(ring_opcodes, 44, PART(0, nr_request_opcodes, u32), PART(4, nr_register_opcodes, u32),
	PART(8, feature_flags, ring_features), PART(16, ring_setup_flags, ring_setup_flags),
	PART(24, enter_flags, ring_enter_flags), PART(32, sqe_flags, ring_entry_flags),
	PART(40, nr_query_opcodes, u32));
DECODED(zcrx_abilities, 32, PART(0, register_flags, zcrx_flags), PART(8, area_flags, zcrx_area_flags),
	PART(16, nr_ctrl_opcodes, u32), PART(20, features, zcrx_features), PART(24, rq_hdr_size, u32),
	PART(28, rq_hdr_alignment, u32));
DECODED(ring_headers, 16, PART(0, hdr_size, u64), PART(8, hdr_alignment, u64));
DECODED(zcrx_events, 12, PART(0, event_flags, hex32), PART(4, stats_size, u32),
	PART(8, stats_off_alignment, u32));

#define ANSWER(kind, what) FOLLOW(8, query_data, what, SIZED(20, 4), IF_IS(16, 4, kind))

DECODED(ring_question, 28, PART(16, query_op, ring_query_kind), PART(20, size, u32),
	PART(24, result, s32), ANSWER(0, ring_opcodes), ANSWER(1, zcrx_abilities),
	ANSWER(2, ring_headers), ANSWER(3, zcrx_events), PART(8, query_data, pointer));

/* Only a few pointers can be followed, so an answer of any kind is captured through one. */
BLOB(ring_answer, 48, SHOW_PLAIN);
static const struct part answer_part = FOLLOW(8, query_data, ring_answer, SIZED(20, 4));

static struct value question_decode(struct decoding *decoding, struct value bytes)
{
	return bytes_as(decoding, bytes, &shape_ring_question);
}

DECODED_BY(ring_any_question, question_decode, .size = 28, .parts = &answer_part, .part_count = 1);

#define QUERY(id, ...) DECODED(id, 28, INLINE(0, ring_any_question), __VA_ARGS__)

QUERY(ring_fourth_query, PART(0, next_entry, pointer));
QUERY(ring_third_query, FOLLOW(0, next_entry, ring_fourth_query));
QUERY(ring_second_query, FOLLOW(0, next_entry, ring_third_query));
QUERY(ring_query, FOLLOW(0, next_entry, ring_second_query));
PLAIN(ring_query);

/* By the numbers of ring_registration, whose top bit says that the ring is a registered one. */
#define OPCODE(number) { 1, INT32_MAX, number }
#define TAKES(number, argument) { { OPCODE(number) }, { [2] = argument }, .result = R_SAME }

static const struct variant ring_register_variants[] = {
	{ { OPCODE(11), IS(0, -1) },
	  { [2] = IN(arg, task_restrictions, .length = LENGTH_SHORT_AFTER, .source = 2, .header = 1,
		     .unit = 16) }, .result = R_SAME },
	TAKES(0, IN(arg, remote_vectors, COUNT(3))),
	TAKES(2, IN(arg, descriptors, COUNT(3))),
	TAKES(4, IN(arg, descriptors, COUNT(3))),
	TAKES(6, IN(arg, ring_files_update)),
	TAKES(7, IN(arg, descriptors, COUNT(3))),
	TAKES(8, OUT(arg, ring_probe, COUNT(3), .header = 2, .unit = 8)),
	TAKES(11, IN(arg, ring_restrictions, COUNT(3))),
	TAKES(13, IN(arg, ring_tagged_files, BYTES(3))),
	TAKES(14, IN(arg, ring_new_files, BYTES(3))),
	TAKES(15, IN(arg, ring_tagged_buffers, BYTES(3))),
	TAKES(16, IN(arg, ring_new_buffers, BYTES(3))),
	TAKES(17, IN(arg, cpus, BYTES(3))),
	TAKES(19, IN(arg, ring_workers, .is_overwritten = true)),
	TAKES(20, INOUT(arg, ring_slots, COUNT(3))),
	TAKES(21, IN(arg, ring_free_slots, COUNT(3))),
	TAKES(22, IN(arg, ring_buffers)),
	TAKES(23, IN(arg, ring_buffers)),
	TAKES(24, IN(arg, ring_cancellation)),
	TAKES(25, IN(arg, ring_range)),
	TAKES(26, INOUT(arg, ring_buffer_status)),
	TAKES(27, IN(arg, ring_napi, .is_overwritten = true)),
	TAKES(28, OUT(arg, ring_napi)),
	TAKES(29, IN(arg, ring_clock)),
	TAKES(30, IN(arg, ring_clone)),
	TAKES(31, IN(arg, ring_note)),
	TAKES(32, INOUT(arg, zcrx_queue)),
	TAKES(33, IN(arg, ring_sizes, .is_overwritten = true)),
	TAKES(34, IN(arg, ring_region)),
	TAKES(35, INOUT(arg, ring_query)),
	TAKES(36, INOUT(arg, zcrx_control)),
	TAKES(37, IN(arg, ring_bpf, .is_overwritten = true)),
	{},
};

static const struct syscall_row rows[] = {
	VARIED(io_uring_register, ring_register, 427, 427, 427, DESC | MEMORY, R_INT, RING(fd, 1, 31),
		AS(opcode, ring_registration), ADDRESS(arg), UINT(nr_args)),
};
/* clang-format on */

const struct syscall_rows registration_syscalls = { rows, ARRAY_SIZE(rows) };
