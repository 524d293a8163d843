/* Looks at a call's descriptor, where that decides whether the call writes to its buffers. */
#include "bpf/path.h"
#include "sources/syscalls/bpf/syscall_work.h"

#define FMODE_WRITE 2
#define SOCK_STREAM 1
#define AF_UNIX 1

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
