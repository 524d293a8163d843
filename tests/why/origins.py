"""Where each failure of failures.c begins, by the source of Linux 6.12.

A row has the error, the chain of calls from below the system call's own function down to the one
that makes the error, and what else must be named. `a|b` are one function's names in different
versions. The compiler may have inlined any of them.
"""
from collections import namedtuple
from pathlib import Path

Case = namedtuple("Case", "call error chain notes")

SOURCE = (Path(__file__).parent / "failures.c").read_text()

OPEN = "do_sys_open do_sys_openat2 do_filp_open|do_file_open path_openat"
MKDIR = "do_mkdirat|filename_mkdirat"
MOUNT = "do_mount path_mount do_new_mount"
UMOUNT = "ksys_umount path_umount"
BIND = "__sys_bind __sys_bind_socket inet_bind inet_bind_sk __inet_bind"
SOCKET = "__sys_socket __sys_socket_create sock_create __sock_create inet_create"
SEND = "__sys_sendto __sock_sendmsg|sock_sendmsg sock_sendmsg_nosec inet_sendmsg"
MMAP = "ksys_mmap_pgoff vm_mmap_pgoff do_mmap"
WRITE = "ksys_write vfs_write"


def case(call, error, chain, **notes):
    return Case(call, error, [set(step.split("|")) for step in chain.split()], notes)


CASES = {
    "mkdir_existing": case("mkdir", "EEXIST", f"{MKDIR} filename_create"),
    "mkdir_long_name": case("mkdir", "ENAMETOOLONG", "getname getname_flags"),
    "open_missing": case(
        "openat", "ENOENT",
        f"{OPEN} open_last_lookups step_into handle_mounts traverse_mounts"),
    "open_folder": case("openat", "EISDIR", f"{OPEN} do_open may_open"),
    "open_loop": case(
        "openat", "ELOOP",
        f"{OPEN} open_last_lookups step_into pick_link reserve_stack"),
    "rmdir_full": case("rmdir", "ENOTEMPTY", "do_rmdir|filename_rmdir vfs_rmdir shmem_rmdir"),
    # vfs_llseek() makes this error, and is inlined although it has a symbol of its own.
    "seek_pipe": case("lseek", "ESPIPE", "ksys_lseek"),
    "write_full": case("write", "ENOSPC", f"{WRITE} write_full"),
    "link_across": case("link", "EXDEV", "do_linkat|filename_linkat"),
    "flock_held": case(
        "flock", "EAGAIN",
        "locks_lock_file_wait locks_lock_inode_wait flock_lock_inode_wait flock_lock_inode"),
    "exec_text": case(
        "execve", "ENOEXEC",
        "do_execve do_execveat_common bprm_execve exec_binprm search_binary_handler "
        "load_elf_binary"),
    "mount_unknown": case("mount", "ENODEV", MOUNT),
    "mount_option": case(
        "mount", "EINVAL",
        f"{MOUNT} parse_monolithic_mount_data shmem_parse_options|shmem_parse_monolithic "
        "vfs_parse_monolithic_sep vfs_parse_fs_string vfs_parse_fs_param shmem_parse_one"),
    "mount_module": case(
        "mount", "EINVAL",
        f"{MOUNT} vfs_get_tree ovl_get_tree|legacy_get_tree ovl_mount get_tree_nodev|mount_nodev "
        "vfs_get_super ovl_fill_super"),
    "umount_plain": case("umount2", "EINVAL", f"{UMOUNT} can_umount"),
    "umount_busy": case("umount2", "EBUSY", f"{UMOUNT} do_umount"),
    "mkdir_frozen": case(
        "mkdir", "EROFS",
        f"{MKDIR} filename_create mnt_want_write mnt_get_write_access|__mnt_want_write"),
    "congestion": case(
        "setsockopt", "ENOENT",
        "__sys_setsockopt do_sock_setsockopt sock_common_setsockopt tcp_setsockopt "
        "do_tcp_setsockopt tcp_set_congestion_control"),
    "bind_in_use": case("bind", "EADDRINUSE", f"{BIND} inet_csk_get_port"),
    "bind_foreign": case("bind", "EADDRNOTAVAIL", BIND),
    "connect_file": case(
        "connect", "ECONNREFUSED",
        "__sys_connect __sys_connect_file unix_stream_connect unix_find_other unix_find_bsd"),
    "socket_protocol": case("socket", "EPROTONOSUPPORT", SOCKET),
    "listen_udp": case("listen", "EOPNOTSUPP", "__sys_listen __sys_listen_socket sock_no_listen"),
    "send_nowhere": case("sendto", "EDESTADDRREQ", f"{SEND} udp_sendmsg"),
    "send_unconnected": case(
        "sendto", "EPIPE",
        f"{SEND} tcp_sendmsg tcp_sendmsg_locked sk_stream_wait_connect"),
    "mmap_empty": case("mmap", "EINVAL", MMAP),
    "mmap_read_only": case("mmap", "EACCES", MMAP),
    "mprotect_hole": case("mprotect", "ENOMEM", "do_mprotect_pkey"),
    "madvise_hole": case("madvise", "ENOMEM", "do_madvise madvise_walk_vmas"),
    "setns_file": case("setns", "EINVAL", "__x64_sys_setns|__arm64_sys_setns|__do_sys_setns"),
    "unshare_flags": case("unshare", "EINVAL", "ksys_unshare check_unshare_flags"),
    "uid_map_garbage": case("write", "EINVAL", f"{WRITE} proc_uid_map_write map_write"),
    "open_secret": case(
        "openat", "EACCES",
        f"{OPEN} do_open may_open inode_permission do_inode_permission generic_permission",
        capability="CAP_DAC_OVERRIDE"),
    "bind_low_port": case("bind", "EACCES", BIND, capability="CAP_NET_BIND_SERVICE"),
    "kill_parent": case(
        "kill", "EPERM",
        "kill_something_info kill_proc_info kill_pid_info kill_pid_info_type "
        "group_send_sig_info check_kill_permission",
        capability="CAP_KILL"),
    "chown_other": case(
        "chown", "EPERM",
        "do_fchownat chown_common notify_change shmem_setattr setattr_prepare",
        capability="CAP_CHOWN"),
    "socket_raw": case("socket", "EPERM", SOCKET, capability="CAP_NET_RAW"),
    "unshare_mounts": case(
        "unshare", "EPERM",
        "ksys_unshare unshare_nsproxy_namespaces",
        capability="CAP_SYS_ADMIN"),
    "landlock": case(
        "openat", "EACCES",
        f"{OPEN} do_open vfs_open do_dentry_open security_file_open hook_file_open",
        denied_by="landlock"),
    "seccomp": case("socket", "EPERM", "__secure_computing __seccomp_filter", denied_by="seccomp"),
}
