/* Linked last, in place of the parts of the capture of system calls that a source never calls. */
#include "sources/syscalls/bpf/syscall_work.h"

#pragma clang diagnostic ignored "-Wunused-parameter"

VERIFIED_ONCE(1) int put_strings(struct workspace *work, __u64 array)
{
	return VALUE_ABSENT;
}

VERIFIED_ONCE(2) int put_vectors(struct workspace *work, __u64 array, __u64 count)
{
	return VALUE_ABSENT;
}

VERIFIED_ONCE(3)
int put_message(struct workspace *work, __u64 message, __u64 is_output, __u64 is_element)
{
	return VALUE_ABSENT;
}

VERIFIED_ONCE(3) int put_messages(struct workspace *work, __u64 array, __u64 count, __u64 is_output)
{
	return VALUE_ABSENT;
}

VERIFIED_ONCE(2) int put_count(struct workspace *work, __u32 number, __u64 address)
{
	return VALUE_ABSENT;
}

VERIFIED_ONCE(0) int put_frame_mask(struct workspace *work)
{
	return VALUE_ABSENT;
}

VERIFIED_ONCE(3) int put_netlink(struct workspace *work, __u32 number, __u64 address, __u64 size)
{
	return VALUE_ABSENT;
}

VERIFIED_ONCE(2) int put_fd_set(struct workspace *work, __u64 set, __u64 count)
{
	return VALUE_ABSENT;
}

VERIFIED_ONCE(3) int put_regions(struct workspace *work, __u32 number, __u64 address, __u64 size)
{
	return VALUE_ABSENT;
}

VERIFIED_ONCE(0) int put_submissions(struct workspace *work)
{
	return VALUE_ABSENT;
}

VERIFIED_ONCE(2) int put_place(struct workspace *work, __u32 capture, __u64 argument)
{
	return VALUE_ABSENT;
}

VERIFIED_ONCE(3)
int put_member_paths(struct workspace *work, __u32 number, __u64 address, __u64 count)
{
	return VALUE_ABSENT;
}

VERIFIED_ONCE(1) int put_file_name(struct workspace *work, __u64 fd)
{
	return VALUE_ABSENT;
}

VERIFIED_ONCE(0) int descriptor_is_read_only(struct workspace *work)
{
	return false;
}

VERIFIED_ONCE(0) int socket_discards(struct workspace *work)
{
	return false;
}

VERIFIED_ONCE(1) int call_count(struct workspace *work, __u64 duration)
{
	return 0;
}

VERIFIED_ONCE(ctx) int extras_add_at_entry(struct bpf_raw_tracepoint_args *ctx)
{
	return 0;
}

VERIFIED_ONCE(ctx) int extras_add_to_exit(struct bpf_raw_tracepoint_args *ctx)
{
	return 0;
}

VERIFIED_ONCE(ctx) int extras_add_at_exit(struct bpf_raw_tracepoint_args *ctx)
{
	return 0;
}
