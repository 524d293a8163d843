/* What the pointers of system calls point to, in each ABI: `layout_timespec`. */
#pragma once

#include "event/schema.h"
#include "sources/syscalls/table/kernel_plan.h"

struct layout {
	enum step_kind capture;
	const struct shape *shapes[ABI_COUNT]; /* NULL where it stays an address */
	const char *struct_name;	       /* the kernel's, of the native layout */
	uint32_t limit; /* in bytes; 0 for the user's string size, which can raise a run's */
};

/* clang-format off */
#define LAYOUTS(X)                                                                                 \
	X(string) X(strings) X(text) X(task_name) X(bytes) X(int) X(uint) X(long) X(offset)        \
	X(address) X(signal) X(wait_status) X(option) X(ids) X(ids16) X(fd_pair) X(fd_set) X(cpus) \
	X(iovec) X(sockaddr) X(message_in) X(message_out) X(messages_in) X(messages_out)           \
	X(linger) X(ucred) X(stat) X(stat64) X(statx) X(statfs) X(statfs64) X(open_how) X(flock)   \
	X(flock64) X(timespec) X(timespec64) X(timeval) X(file_times) X(file_times64)              \
	X(file_timevals) X(utimbuf) X(itimerspec) X(itimerspec64) X(itimerval) X(rlimit)           \
	X(rlimit64) X(rusage) X(pollfds) X(epoll_event) X(epoll_events) X(sigset) X(old_sigset)    \
	X(sigaction) X(stack) X(child_info) X(siginfo) X(clone_args) X(utsname) X(sysinfo)         \
	X(sched_param) X(mount_attr) X(sembufs) X(cap_header)                                      \
	X(string_count) X(dirents) X(dirents64) X(all_dirents) X(all_dirents64) X(entry_count)     \
	X(held_lock) X(held_lock64) X(clone_results) X(cap_data) X(rseq) X(frame_mask)             \
	X(select_mask) X(group_req) X(packet_stats) X(packet_ring) X(packet_mreq) X(tcp_info)      \
	X(socket_error) X(fds) X(netlink) X(netlink_message)                                       \
	X(msgbuf) X(sigevent) X(timex64) X(io_events) X(aio_sigset) X(remote_vectors)              \
	X(u64) X(ipv4) X(ip_mreq) X(ipv6_mreq) X(socket_timeval) X(sock_fprog)
/* clang-format on */

#define LAYOUT_DECLARE(name) extern const struct layout layout_##name;
LAYOUTS(LAYOUT_DECLARE)

/* The shapes that several families of calls use. */
extern const struct shape shape_u8, shape_s8, shape_u16, shape_s16, shape_hex8, shape_hex16,
	shape_hex32, shape_mode, shape_octal32, shape_octal64, shape_pointer32, shape_id16,
	shape_id32, shape_wait_status, shape_be16, shape_be32, shape_fd, shape_ifindex,
	shape_device32, shape_device64, shape_date32, shape_date64, shape_error_number,
	shape_hardware_address, shape_sockaddr, shape_ip, shape_ipv4, shape_ipv6, shape_sigset,
	shape_sigset32, shape_task_name, shape_ints, shape_ids, shape_timespec, shape_timespec32,
	shape_timespec64, shape_timeval, shape_timeval32, shape_descriptors, shape_hex64s,
	shape_remote_vector, shape_remote_vector32, shape_remote_vectors, shape_remote_vectors32,
	shape_cpus, shape_sock_filters, shape_siginfo, shape_siginfo32;
