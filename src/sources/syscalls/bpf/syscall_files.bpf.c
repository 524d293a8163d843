/* Looks at a call's descriptor, where that decides what its buffers hold. */
#include "bpf/path.h"
#include "sources/syscalls/bpf/syscall_work.h"

#define FMODE_WRITE 2
#define SOCK_STREAM 1
#define NETLINK_VECTORS_MAX 8
#define FILE_NAME_SIZE 16

/* The struct file of the first argument, or 0. */
static __always_inline __u64 file_of_call(struct workspace *work)
{
	return work ? file_of_descriptor(argument_of(work, 0)) : 0;
}

VERIFIED_ONCE(0) int descriptor_is_read_only(struct workspace *work)
{
	__u64 file = file_of_call(work);

	return file && !(KERNEL_READ(__u32, file, call_settings.file_mode) & FMODE_WRITE);
}

/*
 * Whether MSG_TRUNC makes this socket throw data away, as TCP does. A Unix stream ignores the flag,
 * and a datagram fills the buffer all the same. A socket that is gone may have been any.
 */
VERIFIED_ONCE(0) int socket_discards(struct workspace *work)
{
	__u64 socket = KERNEL_READ(__u64, file_of_call(work), call_settings.file_private);
	__u64 operations = KERNEL_READ(__u64, socket, call_settings.socket_operations);

	return !operations ||
	       (KERNEL_READ(__u16, socket, call_settings.socket_type) == SOCK_STREAM &&
		KERNEL_READ(__u32, operations, call_settings.operations_family) != AF_UNIX);
}

/* As a region at the address ~fd. That of an anonymous inode tells its kind, such as "bpf-map". */
VERIFIED_ONCE(1) int put_file_name(struct workspace *work, __u64 fd)
{
	__u64 file = file_of_descriptor(fd);

	if (!work || !file || record_is_full(work))
		return VALUE_ABSENT;

	__u64 dentry = PATH_WORD(file, path_offsets.file_path + sizeof(__u64));
	char *region = record_at(work, work->size);
	__u64 *address = (__u64 *)(region + sizeof(struct item)), *name = address + 1;

	*(__u32 *)region = sizeof(*address) + FILE_NAME_SIZE;
	*address = ~fd;
	__builtin_memset(name, 0, FILE_NAME_SIZE);
	bpf_probe_read_kernel_str(name, FILE_NAME_SIZE, (void *)PATH_READ(dentry, dentry_name));
	work->size += sizeof(struct item) + sizeof(*address) + FILE_NAME_SIZE;
	return VALUE_WHOLE;
}

/* Appends the vector to the piece, as far as the budget goes. */
VERIFIED_ONCE(1) int put_netlink_vector(struct workspace *work, __u64 index)
{
	if (!work)
		return VALUE_CUT;

	__u64 *vector = work->spare;

	if (!vector_read(work, message_word(work, MESSAGE_VECTORS), index, vector))
		return VALUE_CUT;

	__u64 size = smaller(vector[1], work->budget), used = work->size - work->piece;

	work->budget -= size;
	if (size && (used >= CALL_VALUE_MAX ||
		     memory_append(work, vector[0], size, CALL_VALUE_MAX - used) != VALUE_WHOLE))
		return VALUE_CUT;
	return VALUE_WHOLE;
}

VERIFIED_ONCE(3) int put_netlink(struct workspace *work, __u32 number, __u64 address, __u64 size)
{
	__u64 socket = KERNEL_READ(__u64, file_of_call(work), call_settings.file_private);
	__u64 operations = KERNEL_READ(__u64, socket, call_settings.socket_operations);

	if (!work || KERNEL_READ(__u32, operations, call_settings.operations_family) != AF_NETLINK)
		return VALUE_ABSENT;
	*(__u32 *)record_at(work, work->size) =
		KERNEL_READ(__u16, KERNEL_READ(__u64, socket, call_settings.socket_sock),
			    call_settings.sock_protocol);
	work->size += sizeof(__u32);
	if (step_at(number)->capture == CAPTURE_NETLINK)
		return memory_append(work, address, size, CALL_VALUE_MAX);
#pragma nounroll
	for (__u64 i = 0; i < NETLINK_VECTORS_MAX; i++) {
		__u64 index = i;

		OPAQUE(index);
		if (index >= message_word(work, MESSAGE_VECTOR_COUNT))
			return work->size - work->piece > sizeof(struct raw_piece) + sizeof(__u32)
				       ? VALUE_WHOLE
				       : VALUE_ABSENT;
		if (put_netlink_vector(work, index) != VALUE_WHOLE)
			break;
	}
	return VALUE_CUT;
}
