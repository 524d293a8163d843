/* Names the descriptors of system calls, and the directories that relative paths start from. */
#include "sources/syscalls/bpf/syscall_work.h"

/*
 * The registers start with a plain word, so a cast to them reads any word with a load that the
 * kernel guards. That gives 0 for a bad address as the helper does, at a fraction of its cost.
 */
static __always_inline __u64 kernel_word(__u64 address)
{
	if (call_settings.registers_type)
		return *(volatile __u64 *)bpf_rdonly_cast(address, call_settings.registers_type);
	return KERNEL_READ(__u64, address, 0);
}

#define PATH_WORD(object, offset) kernel_word((__u64)(object) + (offset))
#include "bpf/path.h"

#define STEPS_PER_RUN 4
#define RUNS_MAX 128
#define MEMBERS_PER_RUN 32
#define POLLFD_SIZE 8

VERIFIED_ONCE(0) int walk_further(struct workspace *work)
{
	return work && path_continue((struct path_walk *)work->spare, STEPS_PER_RUN);
}

/* The address of a struct path, or 0. */
static __always_inline __u64 place_find(enum step_kind capture, __u64 argument)
{
	char first;

	if (capture == CAPTURE_START_PATH) {
		/* A path that cannot be read yet may turn out to be relative. */
		bpf_probe_read_user(&first, 1, (void *)argument);
		return argument && first != '/' ? path_of_working_directory() : 0;
	}
	if (capture == CAPTURE_DIRFD_PATH && (int)argument == AT_FDCWD)
		return path_of_working_directory();

	__u64 file = file_of_descriptor(argument);

	return file ? file + path_offsets.file_path : 0;
}

/* `path` is the address of a struct path. */
VERIFIED_ONCE(1) int put_walked_path(struct workspace *work, __u64 path)
{
	if (!work)
		return VALUE_FAULT;

	struct path_walk *walk = (struct path_walk *)work->spare;

	if (!path_begin(walk, path))
		return VALUE_ABSENT;
#pragma nounroll
	for (int i = 0; i < RUNS_MAX && walk_further(work); i++)
		;

	__u64 room = room_for(work, PATH_SIZE);
	__u32 length = path_copy(walk, record_at(work, work->size), room);

	work->size += smaller(length, room);
	return length > room ? VALUE_CUT : VALUE_WHOLE;
}

#define SOCK_READ(type, object, member) KERNEL_READ(type, object, call_settings.member)
#define SOCK_COPY(to, size, sock, member)                                                          \
	bpf_probe_read_kernel(to, size, (char *)(sock) + call_settings.member)

static __always_inline void unix_ends_append(struct workspace *work, struct raw_socket *ends,
					     __u64 sock)
{
	__u64 peer = SOCK_READ(__u64, SOCK_READ(__u64, sock, unix_peer), sock_socket);

	ends->number = PATH_READ(SOCK_READ(__u64, SOCK_READ(__u64, peer, socket_file), file_inode),
				 inode_number);

	__u64 address = SOCK_READ(__u64, sock, unix_address);
	__u64 size = SOCK_READ(__u32, address, address_size) - sizeof(ends->family);

	OPAQUE(size);
	if (size < SOCKADDR_MAX &&
	    !bpf_probe_read_kernel(ends + 1, size,
				   (char *)address + call_settings.address_name +
					   sizeof(ends->family)))
		work->size += size;
}

/* Appends a NUL and a struct raw_socket to the plain name of the socket that was just walked. */
VERIFIED_ONCE(1) int put_socket_ends(struct workspace *work, __u64 file)
{
	if (!work || work->size + 1 + sizeof(struct raw_socket) + SOCKADDR_MAX > work->limit)
		return VALUE_WHOLE;

	__u64 sock = SOCK_READ(__u64, SOCK_READ(__u64, file, file_private), socket_sock);
	char *end = record_at(work, work->size);
	struct raw_socket *ends = (struct raw_socket *)(end + 1);
	__u16 family = SOCK_READ(__u16, sock, sock_family);

	if (!family)
		return VALUE_WHOLE;
	*end = '\0';
	bpf_probe_read_kernel_str(
		ends->protocol, sizeof(ends->protocol),
		(void *)PATH_READ(((struct path_walk *)work->spare)->at.dentry, dentry_name));
	work->size += 1 + sizeof(*ends);
	ends->family = family;
	ends->number = 0;
	ends->port = 0;
	if (family == AF_UNIX && call_settings.unix_peer) {
		unix_ends_append(work, ends, sock);
	} else if (family == AF_NETLINK) {
		SOCK_COPY(&ends->port, 2, sock, sock_protocol);
		SOCK_COPY(&ends->number, 4, sock, netlink_port);
	} else if (family == AF_INET || (family == AF_INET6 && call_settings.sock_peer6)) {
		SOCK_COPY(&ends->port, 2, sock, sock_port);
		SOCK_COPY(&ends->peer_port, 2, sock, sock_peer_port);
		if (family == AF_INET) {
			SOCK_COPY(ends->own, 4, sock, sock_address);
			SOCK_COPY(ends->peer, 4, sock, sock_peer);
		} else {
			SOCK_COPY(ends->own, 16, sock, sock_address6);
			SOCK_COPY(ends->peer, 16, sock, sock_peer6);
		}
	}
	return VALUE_WHOLE;
}

VERIFIED_ONCE(2) int put_place(struct workspace *work, __u32 capture, __u64 argument)
{
	__u64 path = place_find(capture, argument);

	if (!work || !path)
		return VALUE_ABSENT;

	int state = put_walked_path(work, path);
	const char *name = record_at(work, work->piece) + sizeof(struct raw_piece);

	/* These are the bytes of SOCKET_NAME_START. A path starts with a slash or with dots. */
	if (call_settings.plain_sockets || state != VALUE_WHOLE ||
	    *(__u64 *)name != 0x5b3a74656b636f73)
		return state;
	return put_socket_ends(work, path - path_offsets.file_path);
}

/* The workspace's copy of a msghdr is free to hold these while a set of descriptors is named. */
enum member_word {
	MEMBER_CAPTURE,
	MEMBER_SET,
	MEMBER_COUNT,
	MEMBER_NEXT,
	MEMBER_PATH, /* the struct path of the one before the next, or 0 */
};

/* Steps to the next place in the set. Gives VALUE_ABSENT unless that ends the set. */
VERIFIED_ONCE(0) int member_find(struct workspace *work)
{
	if (!work)
		return VALUE_FAULT;

	__u64 *words = work->message, place = words[MEMBER_NEXT]++;
	char *set = (char *)words[MEMBER_SET];
	__u32 fd = 0;

	if (place >= words[MEMBER_COUNT])
		return VALUE_WHOLE;
	if (record_is_full(work) || work->size - work->piece > CALL_VALUE_MAX)
		return VALUE_CUT;
	words[MEMBER_PATH] = 0;
	if (words[MEMBER_CAPTURE] == CAPTURE_POLL_PATHS) {
		if (bpf_probe_read_user(&fd, sizeof(fd), set + place * POLLFD_SIZE))
			return VALUE_CUT;
	} else {
		if (bpf_probe_read_user(&fd, 1, set + place / 8))
			return VALUE_CUT;
		if (!(fd >> place % 8 & 1))
			return VALUE_ABSENT;
		fd = place;
	}
	words[MEMBER_PATH] = place_find(CAPTURE_FD_PATH, fd);
	return VALUE_ABSENT;
}

VERIFIED_ONCE(0) int put_some_member_paths(struct workspace *work)
{
	if (!work)
		return VALUE_FAULT;
#pragma nounroll
	for (int i = 0; i < MEMBERS_PER_RUN; i++) {
		int state = member_find(work);

		if (state != VALUE_ABSENT)
			return state;
		if (!work->message[MEMBER_PATH])
			continue;
		if (put_walked_path(work, work->message[MEMBER_PATH]) == VALUE_CUT)
			return VALUE_CUT;
		*record_at(work, work->size++) = '\0';
	}
	return VALUE_ABSENT;
}

/* The files of an array for poll() or a set for select(). It is cut if any may be missing. */
VERIFIED_ONCE(3) int put_member_paths(struct workspace *work, __u32 capture, __u64 set, __u64 count)
{
	if (!work || !set)
		return VALUE_ABSENT;
	work->message[MEMBER_CAPTURE] = capture;
	work->message[MEMBER_SET] = set;
	work->message[MEMBER_COUNT] = count;
	work->message[MEMBER_NEXT] = 0;
#pragma nounroll
	for (int i = 0; i < CALL_DESCRIPTORS_MAX / MEMBERS_PER_RUN; i++) {
		int state = put_some_member_paths(work);

		if (state != VALUE_ABSENT)
			return state;
	}
	return count > CALL_DESCRIPTORS_MAX ? VALUE_CUT : VALUE_WHOLE;
}
