/* The numbers, strings and times that system calls point to. The 32-bit ones are i386's. */
#include "linux/constants.h"
#include "sources/syscalls/table/notation.h"

/* clang-format off */
INTEGER(u8, uint8_t, SHOW_PLAIN);
INTEGER(s8, int8_t, SHOW_PLAIN);
INTEGER(u16, uint16_t, SHOW_PLAIN);
INTEGER(s16, int16_t, SHOW_PLAIN);
INTEGER(hex8, uint8_t, SHOW_HEX);
INTEGER(hex16, uint16_t, SHOW_HEX);
INTEGER(hex32, uint32_t, SHOW_HEX);
INTEGER(mode, uint16_t, SHOW_OCTAL);
INTEGER(octal32, uint32_t, SHOW_OCTAL);
INTEGER(octal64, uint64_t, SHOW_OCTAL);
INTEGER(pointer32, uint32_t, SHOW_POINTER);
INTEGER(id16, uint16_t, SHOW_ID);
INTEGER(id32, uint32_t, SHOW_ID);
INTEGER(wait_status, int32_t, SHOW_WAIT_STATUS);
INTEGER(be16, uint16_t, SHOW_NETWORK_ORDER);
INTEGER(be32, uint32_t, SHOW_NETWORK_ORDER);
INTEGER(fd, int32_t, SHOW_DESCRIPTOR);
INTEGER(ifindex, int32_t, SHOW_INTERFACE);
INTEGER(device32, uint32_t, SHOW_DEVICE);
INTEGER(device64, uint64_t, SHOW_DEVICE);
INTEGER(error_number, int32_t, SHOW_ERROR_NUMBER);
INTEGER(date32, int32_t, SHOW_DATE);
INTEGER(date64, int64_t, SHOW_DATE);

BLOB(sockaddr, 0, SHOW_SOCKADDR);
BLOB(hardware_address, 0, SHOW_HARDWARE_ADDRESS);
BLOB(ip, 0, SHOW_IP);
BLOB(ipv4, 4, SHOW_IP);
BLOB(ipv6, 16, SHOW_IP);
const struct shape shape_sigset = { SHAPE_BYTES, SHOW_SIGSET, 8, .names = &signal_names };
const struct shape shape_sigset32 = { SHAPE_BYTES, SHOW_SIGSET, 4, .names = &signal_names };
TEXT(task_name, COMM_SIZE);

/* Text, bytes and numbers. */

LIST(strings, string);
ARRAY(ints, 0, s32);
ARRAY(ids, 0, u32);
ARRAY(ids16, 0, u16);
ARRAY(fd_pair, 8, fd);
ARRAY(cpus, 0, hex32);
ARRAY(descriptors, 0, fd);
ARRAY(hex64s, 0, hex64);

SAME(string, STRING, string);
SAME(strings, STRINGS, strings);
SAME(string_count, STRING_COUNT, u32);
SAME(text, MEMORY, string, .limit = STRING_MAX);
SAME(task_name, MEMORY, task_name);
SAME(bytes, MEMORY, bytes);
SAME(int, POINTED_INT, s32);
SAME(uint, POINTED_INT, u32);
LAYOUT(long, POINTED_INT, s64, s32);
SAME(offset, POINTED_INT, s64);
LAYOUT(address, POINTED_INT, pointer, pointer32);
SAME(signal, POINTED_INT, signal);
SAME(wait_status, POINTED_INT, wait_status);
SAME(u64, POINTED_INT, u64);
SAME(ids, MEMORY, ids);
SAME(ids16, MEMORY, ids16);
SAME(fd_pair, MEMORY, fd_pair);
SAME(fd_set, FD_SET, descriptors);
SAME(cpus, MEMORY, cpus);

/* Vectors whose bytes lie in another process, or mean nothing yet. */
STRUCT(remote_vector, 16, AT(0, iov_base, pointer), AT(8, iov_len, u64));
STRUCT(remote_vector32, 8, AT(0, iov_base, pointer32), AT(4, iov_len, u32));
ARRAY(remote_vectors, 0, remote_vector);
ARRAY(remote_vectors32, 0, remote_vector32);
TWINS(remote_vectors, KERNEL(iovec));

STRUCT(sock_filter, 8, AT(0, code, hex16), AT(2, jt, u8), AT(3, jf, u8), AT(4, k, hex32));
ARRAY(sock_filters, 0, sock_filter);
DECODED(sock_fprog, 16, PART(0, len, u16), FOLLOW(8, filter, sock_filters, COUNTED(0, 2)));
DECODED(sock_fprog32, 8, PART(0, len, u16), FOLLOW32(4, filter, sock_filters, COUNTED(0, 2)));
LAYOUT(sock_fprog, MEMORY, sock_fprog, sock_fprog32);

/* Time. */

STRUCT(timespec, 16, AT(0, tv_sec, s64), AT(8, tv_nsec, s64));
STRUCT(timespec32, 8, AT(0, tv_sec, s32), AT(4, tv_nsec, s32));
/* The kernel ignores the upper half of a 32-bit program's nanoseconds. */
STRUCT(timespec64, 16, AT(0, tv_sec, s64), AT(8, tv_nsec, s32));
STRUCT(timeval, 16, AT(0, tv_sec, s64), AT(8, tv_usec, s64));
STRUCT(timeval32, 8, AT(0, tv_sec, s32), AT(4, tv_usec, s32));
STRUCT(file_time, 16, AT(0, tv_sec, s64), AT(8, tv_nsec, nanoseconds));
STRUCT(file_time32, 8, AT(0, tv_sec, s32), LOW(4, tv_nsec, nanoseconds));
STRUCT(file_time64, 16, AT(0, tv_sec, s64), LOW(8, tv_nsec, nanoseconds));
ARRAY(file_times, 32, file_time);
ARRAY(file_times32, 16, file_time32);
ARRAY(file_times64, 32, file_time64);
ARRAY(file_timevals, 32, timeval);
ARRAY(file_timevals32, 16, timeval32);
STRUCT(utimbuf, 16, AT(0, actime, s64), AT(8, modtime, s64));
STRUCT(utimbuf32, 8, AT(0, actime, s32), AT(4, modtime, s32));
STRUCT(itimerspec, 32, AT(0, it_interval, timespec), AT(16, it_value, timespec));
STRUCT(itimerspec32, 16, AT(0, it_interval, timespec32), AT(8, it_value, timespec32));
STRUCT(itimerspec64, 32, AT(0, it_interval, timespec64), AT(16, it_value, timespec64));
STRUCT(itimerval, 32, AT(0, it_interval, timeval), AT(16, it_value, timeval));
STRUCT(itimerval32, 16, AT(0, it_interval, timeval32), AT(8, it_value, timeval32));

LAYOUT(timespec, MEMORY, timespec, timespec32, KERNEL(__kernel_timespec));
LAYOUT(timespec64, MEMORY, timespec, timespec64, KERNEL(__kernel_timespec));
LAYOUT(timeval, MEMORY, timeval, timeval32, KERNEL(__kernel_old_timeval));
SAME(socket_timeval, MEMORY, timeval);
LAYOUT(file_times, MEMORY, file_times, file_times32, KERNEL(__kernel_timespec));
LAYOUT(file_times64, MEMORY, file_times, file_times64);
LAYOUT(file_timevals, MEMORY, file_timevals, file_timevals32, KERNEL(__kernel_old_timeval));
LAYOUT(utimbuf, MEMORY, utimbuf, utimbuf32, KERNEL(utimbuf));
LAYOUT(itimerspec, MEMORY, itimerspec, itimerspec32, KERNEL(__kernel_itimerspec));
LAYOUT(itimerspec64, MEMORY, itimerspec, itimerspec64);
LAYOUT(itimerval, MEMORY, itimerval, itimerval32, KERNEL(__kernel_old_itimerval));

/* Scheduling and semaphores. */

STRUCT(sched_param, 4, AT(0, sched_priority, s32));
STRUCT(sembuf, 6, AT(0, sem_num, u16), AT(2, sem_op, s16), AT(4, sem_flg, semaphore_flags));
ARRAY(sembufs, 0, sembuf);

SAME(sched_param, MEMORY, sched_param, KERNEL(sched_param));
SAME(sembufs, MEMORY, sembufs, KERNEL(sembuf));
