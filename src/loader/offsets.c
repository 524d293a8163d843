/* The members of the kernel's structs that the routines read, in one table. */
#include "loader/offsets.h"

#include "bpf/config.h"
#include "bpf/copy_guard.h"
#include "bpf/path_offsets.h"
#include "bpf/profile.h"
#include "bpf/sleeper.h"
#include "bpf/waits.h"
#include "loader/loader.h"
#include "loader/maps.h"
#include "sources/syscalls/table/kernel_plan.h"
#include "types/btf_peek.h"

/* The word whose bits say that a task is making a 32-bit call, and its thread pointer. */
#ifdef __x86_64__
#define TASK_MODE "thread_info.status"
#define THREAD_POINTER "thread.fsbase"
#else
#define TASK_MODE "thread_info.flags"
#define THREAD_POINTER "thread.uw.tp_value"
#endif

#define IN(type, field) offsetof(struct type, field)

static const struct {
	enum offset_group group;
	size_t field;
	const char *record, *path;
} members[] = {
	{ OFFSETS_TASKS, IN(kernel_offsets, task_pid), "task_struct", "pid" },
	{ OFFSETS_TASKS, IN(kernel_offsets, task_tgid), "task_struct", "tgid" },
	{ OFFSETS_TASKS, IN(kernel_offsets, task_comm), "task_struct", "comm" },
	{ OFFSETS_TASKS, IN(kernel_offsets, task_thread_pid), "task_struct", "thread_pid" },
	{ OFFSETS_TASKS, IN(kernel_offsets, task_group_leader), "task_struct", "group_leader" },
	{ OFFSETS_TASKS, IN(kernel_offsets, task_real_parent), "task_struct", "real_parent" },
	{ OFFSETS_TASKS, IN(kernel_offsets, task_prio), "task_struct", "prio" },
	{ OFFSETS_TASKS, IN(kernel_offsets, task_static_prio), "task_struct", "static_prio" },
	{ OFFSETS_TASKS, IN(kernel_offsets, task_mode), "task_struct", TASK_MODE },
	{ OFFSETS_TASKS, IN(kernel_offsets, pid_level), "pid", "level" },
	{ OFFSETS_TASKS, IN(kernel_offsets, pid_numbers), "pid", "numbers" },

	{ OFFSETS_PID_NAMESPACE, IN(id_offsets, namespace_ids), "pid_namespace",
	  "idr.idr_rt.xa_head" },
	{ OFFSETS_PID_NAMESPACE, IN(id_offsets, node_shift), "xa_node", "shift" },
	{ OFFSETS_PID_NAMESPACE, IN(id_offsets, node_slots), "xa_node", "slots" },
	{ OFFSETS_PID_NAMESPACE, IN(id_offsets, pid_tasks), "pid", "tasks" },
	{ OFFSETS_PID_NAMESPACE, IN(id_offsets, task_pid_links), "task_struct", "pid_links" },

	{ OFFSETS_PREEMPTION, IN(state, task_preempt_count), "task_struct",
	  "thread_info.preempt_count" },

	{ OFFSETS_STACK_COPIES, IN(kernel_offsets, task_mm), "task_struct", "mm" },
	{ OFFSETS_STACK_COPIES, IN(kernel_offsets, mm_start_stack), "mm_struct", "start_stack" },
	{ OFFSETS_STACK_COPIES, IN(kernel_offsets, mm_start_code), "mm_struct", "start_code" },
	{ OFFSETS_STACK_COPIES, IN(kernel_offsets, mm_end_code), "mm_struct", "end_code" },
	{ OFFSETS_STACK_COPIES, IN(kernel_offsets, mm_start_brk), "mm_struct", "start_brk" },
	{ OFFSETS_STACK_COPIES, IN(kernel_offsets, mm_brk), "mm_struct", "brk" },
	{ OFFSETS_STACK_COPIES, IN(kernel_offsets, mm_mmap_base), "mm_struct", "mmap_base" },
	{ OFFSETS_STACK_COPIES, IN(kernel_offsets, mm_exec_vm), "mm_struct", "exec_vm" },
	{ OFFSETS_STACK_COPIES, IN(kernel_offsets, task_thread_pointer), "task_struct",
	  THREAD_POINTER },
	{ OFFSETS_STACK_COPIES, IN(kernel_offsets, task_signal_stack), "task_struct", "sas_ss_sp" },
	{ OFFSETS_STACK_COPIES, IN(kernel_offsets, task_signal_size), "task_struct",
	  "sas_ss_size" },

	{ OFFSETS_URETPROBES, IN(kernel_offsets, utask_returns), "uprobe_task",
	  "return_instances" },
	{ OFFSETS_URETPROBES, IN(kernel_offsets, return_stack), "return_instance", "stack" },
	{ OFFSETS_URETPROBES, IN(kernel_offsets, return_address), "return_instance",
	  "orig_ret_vaddr" },
	{ OFFSETS_URETPROBES, IN(kernel_offsets, return_next), "return_instance", "next" },
	{ OFFSETS_URETPROBES, IN(kernel_offsets, task_utask), "task_struct", "utask" },

	{ OFFSETS_KRETPROBES, IN(kernel_offsets, kretprobe_link), "kretprobe_instance", "llist" },
	{ OFFSETS_KRETPROBES, IN(kernel_offsets, kretprobe_frame), "kretprobe_instance", "fp" },
	{ OFFSETS_KRETPROBES, IN(kernel_offsets, kretprobe_address), "kretprobe_instance",
	  "ret_addr" },
	{ OFFSETS_KRETPROBES, IN(kernel_offsets, task_kretprobes), "task_struct",
	  "kretprobe_instances" },

	{ OFFSETS_PATHS, IN(path_offsets, task_fs), "task_struct", "fs" },
	{ OFFSETS_PATHS, IN(path_offsets, task_files), "task_struct", "files" },
	{ OFFSETS_PATHS, IN(path_offsets, fs_root), "fs_struct", "root" },
	{ OFFSETS_PATHS, IN(path_offsets, fs_pwd), "fs_struct", "pwd" },
	{ OFFSETS_PATHS, IN(path_offsets, files_table), "files_struct", "fdt" },
	{ OFFSETS_PATHS, IN(path_offsets, table_size), "fdtable", "max_fds" },
	{ OFFSETS_PATHS, IN(path_offsets, table_files), "fdtable", "fd" },
	{ OFFSETS_PATHS, IN(path_offsets, file_path), "file", "f_path" },
	{ OFFSETS_PATHS, IN(path_offsets, dentry_parent), "dentry", "d_parent" },
	{ OFFSETS_PATHS, IN(path_offsets, dentry_name), "dentry", "d_name.name" },
	{ OFFSETS_PATHS, IN(path_offsets, dentry_inode), "dentry", "d_inode" },
	{ OFFSETS_PATHS, IN(path_offsets, dentry_super), "dentry", "d_sb" },
	{ OFFSETS_PATHS, IN(path_offsets, dentry_hashed), "dentry", "d_hash.pprev" },
	{ OFFSETS_PATHS, IN(path_offsets, mount_public), "mount", "mnt" },
	{ OFFSETS_PATHS, IN(path_offsets, mount_root), "vfsmount", "mnt_root" },
	{ OFFSETS_PATHS, IN(path_offsets, mount_parent), "mount", "mnt_parent" },
	{ OFFSETS_PATHS, IN(path_offsets, mount_point), "mount", "mnt_mountpoint" },
	{ OFFSETS_PATHS, IN(path_offsets, inode_number), "inode", "i_ino" },
	{ OFFSETS_PATHS, IN(path_offsets, inode_private), "inode", "i_private" },
	{ OFFSETS_PATHS, IN(path_offsets, super_magic), "super_block", "s_magic" },
	{ OFFSETS_PATHS, IN(path_offsets, namespace_operations), "ns_common", "ops" },

	{ OFFSETS_CALLS, IN(call_settings, task_mm), "task_struct", "mm" },
	{ OFFSETS_CALLS, IN(call_settings, task_signal), "task_struct", "signal" },
	{ OFFSETS_CALLS, IN(call_settings, task_exit_code), "task_struct", "exit_code" },
	{ OFFSETS_CALLS, IN(call_settings, signal_exit_code), "signal_struct", "group_exit_code" },
	{ OFFSETS_CALLS, IN(call_settings, signal_exec_task), "signal_struct", "group_exec_task" },
	{ OFFSETS_CALLS, IN(call_settings, mm_start_stack), "mm_struct", "start_stack" },
	{ OFFSETS_CALLS, IN(call_settings, mm_env_end), "mm_struct", "env_end" },
	{ OFFSETS_CALLS, IN(call_settings, file_mode), "file", "f_mode" },
	{ OFFSETS_CALLS, IN(call_settings, file_private), "file", "private_data" },
	{ OFFSETS_CALLS, IN(call_settings, socket_type), "socket", "type" },
	{ OFFSETS_CALLS, IN(call_settings, socket_operations), "socket", "ops" },
	{ OFFSETS_CALLS, IN(call_settings, operations_family), "proto_ops", "family" },
	{ OFFSETS_CALLS, IN(call_settings, socket_sock), "socket", "sk" },
	{ OFFSETS_CALLS, IN(call_settings, sock_protocol), "sock", "sk_protocol" },

	{ OFFSETS_SIGNALS, IN(call_settings, signal_flags), "signal_struct", "flags" },
	{ OFFSETS_SIGNALS, IN(call_settings, task_cred), "task_struct", "cred" },
	{ OFFSETS_SIGNALS, IN(call_settings, cred_uid), "cred", "uid" },
	{ OFFSETS_SIGNALS, IN(call_settings, cred_gid), "cred", "gid" },
	{ OFFSETS_SIGNALS, IN(call_settings, task_pending), "task_struct", "pending" },
	{ OFFSETS_SIGNALS, IN(call_settings, signal_pending), "signal_struct", "shared_pending" },
	{ OFFSETS_SIGNALS, IN(call_settings, queued_info), "sigqueue", "info" },

	{ OFFSETS_SOCKET_ENDS, IN(call_settings, sock_family), "sock_common", "skc_family" },
	{ OFFSETS_SOCKET_ENDS, IN(call_settings, sock_address), "sock_common", "skc_rcv_saddr" },
	{ OFFSETS_SOCKET_ENDS, IN(call_settings, sock_peer), "sock_common", "skc_daddr" },
	{ OFFSETS_SOCKET_ENDS, IN(call_settings, sock_port), "sock_common", "skc_num" },
	{ OFFSETS_SOCKET_ENDS, IN(call_settings, sock_peer_port), "sock_common", "skc_dport" },
	{ OFFSETS_SOCKET_ENDS, IN(call_settings, sock_socket), "sock", "sk_socket" },
	{ OFFSETS_SOCKET_ENDS, IN(call_settings, socket_file), "socket", "file" },
	{ OFFSETS_SOCKET_ENDS, IN(call_settings, file_inode), "file", "f_inode" },
	{ OFFSETS_SOCKET_ENDS, IN(call_settings, netlink_port), "netlink_sock", "portid" },
	{ OFFSETS_IPV6_ENDS, IN(call_settings, sock_address6), "sock_common", "skc_v6_rcv_saddr" },
	{ OFFSETS_IPV6_ENDS, IN(call_settings, sock_peer6), "sock_common", "skc_v6_daddr" },
	{ OFFSETS_UNIX_ENDS, IN(call_settings, address_size), "unix_address", "len" },
	{ OFFSETS_UNIX_ENDS, IN(call_settings, address_name), "unix_address", "name" },
	{ OFFSETS_UNIX_ENDS, IN(call_settings, unix_address), "unix_sock", "addr" },
	{ OFFSETS_UNIX_ENDS, IN(call_settings, unix_peer), "unix_sock", "peer" },

	{ OFFSETS_RINGS, IN(call_settings, task_rings), "task_struct", "io_uring" },
	{ OFFSETS_RINGS, IN(call_settings, registered_rings), "io_uring_task", "registered_rings" },
	{ OFFSETS_RINGS, IN(call_settings, ring_flags), "io_ring_ctx", "flags" },
	{ OFFSETS_RINGS, IN(call_settings, ring_size), "io_ring_ctx", "sq_entries" },
	{ OFFSETS_RINGS, IN(call_settings, ring_head), "io_ring_ctx", "cached_sq_head" },
	{ OFFSETS_RINGS, IN(call_settings, ring_order), "io_ring_ctx", "sq_array" },
	{ OFFSETS_RINGS, IN(call_settings, ring_entries), "io_ring_ctx", "sq_sqes" },
	{ OFFSETS_RINGS, IN(call_settings, ring_shared), "io_ring_ctx", "rings" },
	{ OFFSETS_RINGS, IN(call_settings, shared_tail), "io_rings", "sq.tail" },
	{ OFFSETS_RINGS, IN(call_settings, shared_mask), "io_rings", "sq_ring_mask" },
	{ OFFSETS_RINGS, IN(call_settings, shared_size), "io_rings", "sq_ring_entries" },

	{ OFFSETS_SECCOMP, IN(call_settings, task_seccomp), "task_struct", "seccomp.mode" },

	{ OFFSETS_SLEEPERS, IN(sleeper_settings, task_state), "task_struct", "__state" },
	{ OFFSETS_SLEEPERS, IN(sleeper_settings, task_cpu), "task_struct", "thread_info.cpu" },
	{ OFFSETS_SLEEPERS, IN(sleeper_settings, task_cred), "task_struct", "cred" },
	{ OFFSETS_SLEEPERS, IN(sleeper_settings, cred_uid), "cred", "uid" },
	{ OFFSETS_SLEEPERS, IN(sleeper_settings, cred_gid), "cred", "gid" },
	{ OFFSETS_SLEEPERS, IN(sleeper_settings, task_yields), "task_struct", "nvcsw" },
	{ OFFSETS_SLEEPERS, IN(sleeper_settings, task_preemptions), "task_struct", "nivcsw" },
	{ OFFSETS_SLEEPERS, IN(sleeper_settings, task_on_cpu), "task_struct", "on_cpu" },

	{ OFFSETS_WAITS, IN(wait_offsets, task_flags), "task_struct", "flags" },
	{ OFFSETS_WAITS, IN(wait_offsets, task_exit_state), "task_struct", "exit_state" },
	{ OFFSETS_WAITS, IN(wait_offsets, task_mm), "task_struct", "mm" },
	{ OFFSETS_WAITS, IN(wait_offsets, task_exit_word), "task_struct", "clear_child_tid" },
	{ OFFSETS_WAITS, IN(wait_offsets, task_tracees), "task_struct", "ptraced" },
	{ OFFSETS_WAITS, IN(wait_offsets, file_inode), "file", "f_inode" },
	{ OFFSETS_WAITS, IN(wait_offsets, file_mode), "file", "f_mode" },
	{ OFFSETS_WAITS, IN(wait_offsets, file_position), "file", "f_pos" },
	{ OFFSETS_WAITS, IN(wait_offsets, file_private), "file", "private_data" },
	{ OFFSETS_WAITS, IN(wait_offsets, inode_mode), "inode", "i_mode" },
	{ OFFSETS_WAITS, IN(wait_offsets, inode_size), "inode", "i_size" },
	{ OFFSETS_WAITS, IN(wait_offsets, socket_file), "socket", "file" },
	{ OFFSETS_WAITS, IN(wait_offsets, socket_sock), "socket", "sk" },
	{ OFFSETS_WAITS, IN(wait_offsets, sock_socket), "sock", "sk_socket" },
	{ OFFSETS_WAITS, IN(wait_offsets, sock_family), "sock_common", "skc_family" },
	{ OFFSETS_WAITS, IN(wait_offsets, sock_receive_timeout), "sock", "sk_rcvtimeo" },
	{ OFFSETS_WAITS, IN(wait_offsets, sock_send_timeout), "sock", "sk_sndtimeo" },
	{ OFFSETS_WAITS, IN(wait_offsets, super_list), "super_block", "s_list" },
	{ OFFSETS_WAITS, IN(wait_offsets, super_name), "super_block", "s_id" },
	{ OFFSETS_WAITS, IN(wait_offsets, super_device), "super_block", "s_dev" },
	{ OFFSETS_WAITS, IN(wait_offsets, super_frozen), "super_block", "s_writers.frozen" },
	{ OFFSETS_WAITS, IN(wait_offsets, super_gates), "super_block", "s_writers.rw_sem" },
	{ OFFSETS_WAITS, IN(wait_offsets, gate_waiters), "percpu_rw_semaphore", "waiters.head" },
	{ OFFSETS_WAITS, IN(wait_offsets, waiter_link), "wait_queue_entry", "entry" },
	{ OFFSETS_WAITS, IN(wait_offsets, waiter_task), "wait_queue_entry", "private" },

	{ OFFSETS_UNIX_SOCKETS, IN(wait_offsets, unix_peer), "unix_sock", "peer" },

	{ OFFSETS_CGROUPS, IN(cgroup_offsets, set_cgroup), "css_set", "dfl_cgrp" },
	{ OFFSETS_CGROUPS, IN(cgroup_offsets, cgroup_parent), "cgroup", "self.parent" },
	{ OFFSETS_CGROUPS, IN(cgroup_offsets, cgroup_node), "cgroup", "kn" },
	{ OFFSETS_CGROUPS, IN(cgroup_offsets, node_id), "kernfs_node", "id" },
	{ OFFSETS_CGROUPS, IN(cgroup_offsets, task_cgroups), "task_struct", "cgroups" },

	{ OFFSETS_PROFILE, IN(profile_settings, task_flags), "task_struct", "flags" },
	{ OFFSETS_PROFILE, IN(profile_settings, task_mm), "task_struct", "mm" },
	{ OFFSETS_PROFILE, IN(profile_settings, mm_start_code), "mm_struct", "start_code" },

	{ OFFSETS_COPY_GUARD, IN(guard_config, task_mm), "task_struct", "mm" },
	{ OFFSETS_COPY_GUARD, IN(guard_config, mm_flags), "mm_struct", "flags" },
	{ OFFSETS_COPY_GUARD, IN(guard_config, vma_ops), "vm_area_struct", "vm_ops" },
	{ OFFSETS_COPY_GUARD, IN(guard_config, vma_file), "vm_area_struct", "vm_file" },
	{ OFFSETS_COPY_GUARD, IN(guard_config, file_inode), "file", "f_inode" },
	{ OFFSETS_COPY_GUARD, IN(guard_config, inode_number), "inode", "i_ino" },
	{ OFFSETS_COPY_GUARD, IN(guard_config, vma_flags), "vm_area_struct", "vm_flags" },
};

struct sonde_error *offsets_find(struct loader *loader, enum offset_group group, void *offsets)
{
	for (size_t i = 0; i < ARRAY_SIZE(members); i++)
		if (members[i].group == group)
			TRY(btf_peek_member(loader->btf, members[i].record, members[i].path,
					    (uint32_t *)((char *)offsets + members[i].field),
					    NULL));
	return NULL;
}

struct sonde_error *path_offsets_new(struct loader *loader, int *fd)
{
	struct path_offsets offsets;

	TRY(offsets_find(loader, OFFSETS_PATHS, &offsets));
	return frozen_map_new("path_offsets", &offsets, sizeof(offsets), fd);
}
