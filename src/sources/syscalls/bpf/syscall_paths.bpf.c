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
#define SOL_SOCKET 1
#define SCM_RIGHTS 1
#define SCM_PIDFD 4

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

static __always_inline int name_append(struct workspace *work, __u64 path)
{
	const char *name = record_at(work, work->size);
	int state = put_walked_path(work, path);

	/* These are the bytes of SOCKET_NAME_START. A path starts with a slash or with dots. */
	if (call_settings.plain_sockets || state != VALUE_WHOLE ||
	    *(__u64 *)name != 0x5b3a74656b636f73)
		return state;
	return put_socket_ends(work, path - path_offsets.file_path);
}

VERIFIED_ONCE(2) int put_place(struct workspace *work, __u32 capture, __u64 argument)
{
	__u64 path = place_find(capture, argument);

	return work && path ? name_append(work, path) : VALUE_ABSENT;
}

static __always_inline void run_begin(struct member_walk *walk, __u64 address, __u64 size)
{
	walk->at = address - walk->stride;
	walk->end = address + size;
}

static __always_inline void control_next(struct workspace *work, struct member_walk *walk)
{
	__u64 word = work->call.word_size, header = word + 2 * sizeof(int);
	__u64 size = number_at(work, walk->control, word);
	__u64 kind = number_at(work, walk->control + word, 2 * sizeof(int));

	if (size < header || size > walk->control_end - walk->control)
		size = walk->control_end - walk->control;
	else if (kind == (SOL_SOCKET | (__u64)SCM_RIGHTS << 32) ||
		 kind == (SOL_SOCKET | (__u64)SCM_PIDFD << 32))
		run_begin(walk, walk->control + header, size - header);
	walk->control += (size + word - 1) & -word;
}

/* Looks for the next run of descriptors. Gives VALUE_ABSENT unless there are no more. */
VERIFIED_ONCE(0) int run_find(struct workspace *work)
{
	if (!work)
		return VALUE_FAULT;

	struct member_walk *walk = &work->members;
	const struct capture_step *step = step_at(walk->step);
	const struct pointee *pointee = pointee_at(step->first_pointee);
	__u64 base = walk->element, word = work->call.word_size;

	if (walk->control < walk->control_end) {
		control_next(work, walk);
	} else if (base >= walk->elements_end) {
		return VALUE_WHOLE;
	} else if (step->capture == CAPTURE_CONTROL_PATHS) {
		walk->element += MESSAGE_WORDS * word;
		walk->control = number_at(work, base + MESSAGE_CONTROL * word, word);
		walk->control_end =
			walk->control +
			smaller(number_at(work, base + MESSAGE_CONTROL_SIZE * word, word),
				CALL_CONTROL_SIZE_MAX);
	} else {
		walk->element = step->stride ? base + step->stride : walk->elements_end;
		walk->path = pointee_address(work, pointee, base);
		if (walk->path)
			run_begin(walk, walk->path,
				  pointee_count(work, pointee, base) * walk->stride);
		walk->path = 0;
	}
	return VALUE_ABSENT;
}

/* Takes one step towards the next descriptor. Gives VALUE_ABSENT unless that ends the walk. */
VERIFIED_ONCE(0) int member_find(struct workspace *work)
{
	if (!work)
		return VALUE_FAULT;

	struct member_walk *walk = &work->members;

	walk->path = 0;
	if (!walk->left) {
		if (walk->at + walk->stride >= walk->end)
			return run_find(work);
		walk->at += walk->stride;
		walk->left = walk->descriptors;
	}
	if (record_is_full(work) || work->size - work->piece > CALL_VALUE_MAX)
		return VALUE_CUT;

	/* Opaque, or clang counts trailing zeros, for which it has no BPF code. */
	__u64 below = ~walk->left & (walk->left - 1);

	OPAQUE(below);

	__u64 at = walk->at + __builtin_popcountll(below) * sizeof(int);

	walk->left &= walk->left - 1;
	if (step_at(walk->step)->capture == CAPTURE_FD_SET_PATHS) {
		/* A set's run has a unit for each bit, as if that were a byte. */
		__u64 place = walk->at - walk->element;

		if (bpf_probe_read_user(&walk->fd, 1, (char *)walk->element + place / 8))
			return VALUE_CUT;
		if (!(walk->fd >> place % 8 & 1))
			return VALUE_ABSENT;
		walk->fd = place;
	} else if (at + sizeof(int) > walk->end) {
		return VALUE_ABSENT;
	} else if (bpf_probe_read_user(&walk->fd, sizeof(walk->fd), (void *)at)) {
		return VALUE_CUT;
	}
	walk->path = place_find(CAPTURE_FD_PATH, walk->fd);
	return VALUE_ABSENT;
}

/* Before the name come four words: the item of the group, the descriptor's with it, and its own. */
static __always_inline int member_append(struct workspace *work)
{
	if (call_settings.hides_paths) {
		int state = put_walked_path(work, work->members.path);

		*record_at(work, work->size++) = '\0';
		return state;
	}

	__u32 *words = (__u32 *)record_at(work, work->size);

	words[1] = sizeof(work->members.fd);
	words[2] = work->members.fd;
	work->size += 4 * sizeof(*words);
	work->message_item = work->size;

	int state = name_append(work, work->members.path);

	words[3] = (work->size - work->message_item) | state << 16;
	words[0] = work->size - work->message_item + 3 * sizeof(*words);
	return state;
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
		if (work->members.path && member_append(work) == VALUE_CUT)
			return VALUE_CUT;
	}
	return VALUE_ABSENT;
}

/*
 * The files of the descriptors inside `count` units of the step. It is cut if any may be missing.
 */
VERIFIED_ONCE(3)
int put_member_paths(struct workspace *work, __u32 number, __u64 address, __u64 count)
{
	if (!work || !address)
		return VALUE_ABSENT;

	const struct capture_step *step = step_at(number);
	const struct pointee *pointee = pointee_at(step->first_pointee);
	struct member_walk *walk = &work->members;

	__builtin_memset(walk, 0, sizeof(*walk));
	walk->step = number;
	walk->element = address;
	walk->stride = pointee->unit;
	walk->descriptors = pointee->descriptors;
	if (step->capture == CAPTURE_CONTROL_PATHS)
		walk->elements_end = address + smaller(count, CALL_MESSAGES_MAX) * MESSAGE_WORDS *
						       work->call.word_size;
	else if (pointee->size)
		walk->elements_end = address + count * step->unit;
	else
		run_begin(walk, address,
			  step->stride ? count * step->unit
				       : smaller(count * step->unit, walk->stride));
#pragma nounroll
	for (int i = 0; i < CALL_DESCRIPTORS_MAX / MEMBERS_PER_RUN; i++) {
		int state = put_some_member_paths(work);

		if (state != VALUE_ABSENT)
			return state;
	}
	return member_find(work) == VALUE_WHOLE ? VALUE_WHOLE : VALUE_CUT;
}
