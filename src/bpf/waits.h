/* The kernel's objects that a thread can wait for. Both sides include this. */
#pragma once

#include <linux/types.h>

/* Where members lie in the running kernel's structs, in bytes. */
struct wait_offsets {
	__u32 task_flags, task_exit_state, task_mm, task_exit_word, task_tracees;
	__u32 file_inode, file_mode, file_position, file_private, inode_mode, inode_size;
	__u32 socket_file, socket_sock, sock_socket, sock_family;
	__u32 sock_receive_timeout, sock_send_timeout;
	__u32 unix_peer; /* 0 where local sockets are a module */

	/* A gate is one of the semaphores by which a frozen file system holds up its writers. */
	__u32 super_list, super_name, super_device, super_frozen, super_gates;
	__u32 gate_size, gate_waiters, waiter_link, waiter_task;
};

/* An open descriptor of a file that was asked about. */
struct descriptor {
	__u64 inode, file; /* addresses in the kernel */
	__u32 pid, tid;	   /* 0 outside the tracer's PID namespace */
	__u32 fd, mode;	   /* the file's FMODE_ bits */
};
