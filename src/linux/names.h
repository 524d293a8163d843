/* The sets of named numbers, each as the shape of an integer: `shape_open_flags`. */
#pragma once

#include "event/schema.h"

/* clang-format off */
#define NAME_SETS(X)                                                                               \
	/* names_files.c */                                                                        \
	X(dirfd) X(open_flags) X(cloexec_flags) X(access_mode) X(access_flags) X(at_flags)         \
	X(unlink_flags) X(rename_flags) X(statx_mask) X(statx_attributes) X(whence) X(fcntl)       \
	X(fd_flags) X(lock_type) X(flock) X(seals) X(resolve_flags) X(rw_flags) X(fallocate_mode)  \
	X(fadvice) X(xattr_flags) X(mount_flags) X(umount_flags) X(mount_attributes) X(fsconfig)   \
	X(move_mount_flags) X(poll_events) X(epoll_events) X(epoll_op) X(inotify_mask)             \
	X(inotify_flags) X(eventfd_flags) X(splice_flags) X(close_range_flags) X(memfd_flags)      \
	X(file_type) X(filesystem) X(nonblock_flags) X(pipe_flags) X(stat_flags)                   \
	X(link_flags) X(exec_flags) X(handle_flags) X(mount_at_flags) X(open_flags64)              \
	X(whence16) X(lease_type) X(mount_attributes64)                                            \
	/* names_process.c */                                                                      \
	X(prot) X(map_flags) X(mremap_flags) X(msync_flags) X(mlockall_flags) X(madvice)           \
	X(clone_flags) X(wait_options) X(id_type) X(futex_op) X(resource)                          \
	X(limit) X(compat_limit) X(rusage_who) X(priority_which) X(scheduler) X(clock)             \
	X(timer_flags) X(timerfd_flags) X(itimer) X(nanoseconds) X(random_flags) X(sigmask_how)    \
	X(action_flags) X(stack_flags) X(ptrace) X(seccomp) X(bpf) X(ipc_flags) X(shmget_flags)    \
	X(msgsnd_flags) X(msgrcv_flags) X(sem_command) X(shm_command) X(msg_command) X(ipc_call)   \
	X(handler) X(clone3_flags) X(unshare_flags) X(namespaces) X(policy) X(personality)         \
	X(ipc_sem_command) X(ipc_shm_command) X(ipc_msg_command)                                   \
	/* names_control.c */                                                                      \
	X(ioctl) X(input_modes) X(output_modes) X(control_modes) X(local_modes) X(line_discipline) \
	X(flush_queue) X(flow_action) X(modem_lines) X(inode_flags) X(inode_xflags)                \
	X(tunnel_flags)                                                                            \
	/* names_tasks.c */                                                                        \
	X(prctl) X(arch_prctl) X(capability) X(capability_bits) X(capability_version)              \
	X(ambient_operation) X(secure_bits) X(dumpable) X(prctl_seccomp) X(speculation)            \
	X(speculation_state) X(machine_check_operation) X(machine_check_policy)                    \
	X(memory_map_field) X(vma_operation) X(ptracer) X(tsc_mode) X(mdwe_flags) X(dispatch_mode) \
	X(core_operation) X(core_scope) X(xfeatures) X(shadow_stack_features) X(rseq_cpu)          \
	X(rseq_flags) X(futex_bitset) X(futex_wake_operation) X(futex2_flags) X(signal_code)       \
	X(sigill_code) X(sigfpe_code) X(sigsegv_code) X(sigbus_code) X(sigtrap_code)               \
	X(sigchld_code) X(sigio_code) X(sigsys_code) X(signal_arch)                                \
	/* names_tracing.c */                                                                      \
	X(bpf_map_type) X(bpf_map_flags) X(bpf_update_flags) X(bpf_program_type)                   \
	X(bpf_program_flags) X(bpf_attach_type) X(bpf_attach_flags) X(perf_type) X(perf_hardware)  \
	X(perf_software) X(perf_size) X(perf_sample) X(perf_format) X(perf_branches) X(perf_flags) \
	X(breakpoint_type) X(ptrace_options) X(register_set) X(kcmp_type) X(peek_flags)            \
	X(stop_kind) X(bpf_register) X(bpf_memory_code) X(bpf_arithmetic_code) X(bpf_jump_code)    \
	X(bpf_query_flags) X(bpf_link_type)                                                        \
	/* names_asynchronous.c */                                                                 \
	X(ring_setup_flags) X(ring_features) X(ring_enter_flags) X(ring_registration)              \
	X(ring_operation) X(ring_entry_flags) X(ring_timeout_flags) X(ring_cancel_flags)           \
	X(aio_operation) X(aio_flags)                                                              \
	/* names_security.c */                                                                     \
	X(seccomp_flags) X(seccomp_action) X(landlock_files) X(landlock_network)                   \
	X(landlock_scopes) X(landlock_create_flags) X(landlock_rule) X(landlock_rule_flags)        \
	X(landlock_restrict_flags) X(lsm_id) X(lsm_attribute) X(lsm_flags) X(key_operation)        \
	X(key_serial) X(key_default) X(key_rights) X(key_move_flags) X(key_abilities)              \
	X(key_features0) X(key_features1)                                                          \
	/* names_mounts.c */                                                                       \
	X(open_tree_flags) X(fsopen_flags) X(fsmount_flags) X(fspick_flags) X(statmount_mask)      \
	X(statmount_flags) X(listmount_flags) X(quota_format) X(fanotify_init_flags)               \
	X(fanotify_mark_flags) X(fanotify_events)                                                  \
	/* names_system.c */                                                                       \
	X(sched_flags) X(ioprio_who) X(membarrier_command) X(membarrier_flags) X(adjust_modes)     \
	X(clock_status) X(clock_state) X(sigevent_notify) X(semaphore_flags) X(shmat_flags)        \
	X(mbind_flags) X(policy_query_flags) X(memory_policy) X(mlock_flags) X(pkey_rights)        \
	X(sync_range_flags) X(pidfd_flags) X(pidfd_signal_flags) X(reboot_magic) X(reboot_command) \
	X(module_flags) X(kexec_file_flags)                                                        \
	X(sched_query_flags) X(pidfd) X(memory_policy64)                                           \
	/* names_net.c */                                                                          \
	X(family) X(socket_type) X(socket_flags) X(ip_protocol) X(netlink_protocol)                \
	X(message_flags) X(shutdown) X(socket_level) X(socket_option) X(ip_option) X(ipv6_option)  \
	X(udp_option) X(netlink_option) X(packet_option) X(socket_control) X(ip_control)           \
	X(ipv6_control) X(udp_control) X(family8) X(socket_type8) X(ip_protocol8) X(hardware_type) \
	X(interface_flags) X(interface_flags16) X(tcp_state) X(tcp_states)                         \
	X(tcp_option) X(socket_call) X(get_filter) X(link_protocol) X(link_protocol16)             \
	X(packet_type)
/* clang-format on */

#define NAME_SET_DECLARE(set) extern const struct shape shape_##set;
NAME_SETS(NAME_SET_DECLARE)

/* clang-format off */
/* A name whose value the headers supply; one that counts under a mask; one that they lack. */
#define N(name) { #name, (uint64_t)(name), 0 }
#define MASKED(name, mask) { #name, (name), (mask) }
#define NEW(name, value) { #name, (uint64_t)(value), 0 }
#define WHOLE(name) { #name, (uint64_t)(name), UINT64_MAX }

#define NAME_SET(how, set, type, prefix, ...)                                                      \
	static const struct name set##_items[] = { __VA_ARGS__ };                                  \
	static const struct names set##_names = { prefix, set##_items, ARRAY_SIZE(set##_items) };  \
	const struct shape shape_##set = {                                                         \
		SHAPE_INT, how, sizeof(type), (type)-1 < 1, .names = &set##_names                  \
	}
/* The names of `set`, for a parameter or member of another width. */
#define RESIZED(how, id, set, type)                                                                \
	const struct shape shape_##id = {                                                          \
		SHAPE_INT, how, sizeof(type), (type)-1 < 1, .names = &set##_names                  \
	}
/* A set for a key that JSON has as a number. The names go beside it; see struct shape. */
#define KEPT_SET(how, set, type, prefix, ...)                                                      \
	static const struct name set##_items[] = { __VA_ARGS__ };                                  \
	static const struct names set##_names = { prefix, set##_items, ARRAY_SIZE(set##_items) };  \
	const struct shape shape_##set = {                                                         \
		SHAPE_INT, how, sizeof(type), (type)-1 < 1, &set##_names, .keeps_number = true     \
	}
#define FLAG_SET(...) NAME_SET(SHOW_FLAGS, __VA_ARGS__)
#define ENUM_SET(...) NAME_SET(SHOW_ENUM, __VA_ARGS__)
/* clang-format on */

extern const struct shape shape_signal, shape_signal64;
