/* Reads the ends of a sleeping thread's socket from outside, as syscall_paths.bpf.c does inside. */
#include <sys/socket.h>
#include <sys/un.h>

#include "base/text.h"
#include "bpf/path_offsets.h"
#include "loader/offsets.h"
#include "sources/syscalls/source.h"

struct reader {
	struct sleepers *sleepers;
	const struct sleeper *thread;
	const struct call_settings *at;
	const struct path_offsets *paths;
};

static bool copy(const struct reader *reader, uint64_t object, uint64_t offset, void *out,
		 size_t size)
{
	return object &&
	       sleeper_kernel_read(reader->sleepers, reader->thread, object + offset, out, size);
}

/* 0 if it cannot be read. */
static uint64_t member(const struct reader *reader, uint64_t object, uint64_t offset, size_t size)
{
	uint64_t value = 0;

	return copy(reader, object, offset, &value, size) ? value : 0;
}

static uint64_t word(const struct reader *reader, uint64_t object, uint64_t offset)
{
	return member(reader, object, offset, sizeof(uint64_t));
}

static uint32_t inode_of(const struct reader *reader, uint64_t file)
{
	return member(reader, word(reader, file, reader->at->file_inode),
		      reader->paths->inode_number, sizeof(uint32_t));
}

static uint64_t file_find(const struct reader *reader, uint32_t fd)
{
	const struct path_offsets *paths = reader->paths;
	uint64_t table = word(reader, word(reader, reader->thread->task, paths->task_files),
			      paths->files_table);

	return word(reader, word(reader, table, paths->table_files), fd * sizeof(uint64_t));
}

/* Returns the size of the path. */
static size_t unix_ends_read(const struct reader *reader, uint64_t sock, struct raw_socket *ends,
			     struct sockaddr_un *own)
{
	const struct call_settings *at = reader->at;
	uint64_t peer = word(reader, word(reader, sock, at->unix_peer), at->sock_socket);
	uint64_t address = word(reader, sock, at->unix_address);
	size_t size = MIN(member(reader, address, at->address_size, sizeof(int)), sizeof(*own));

	ends->number = inode_of(reader, word(reader, peer, at->socket_file));
	if (size <= sizeof(own->sun_family) || !copy(reader, address, at->address_name, own, size))
		return 0;
	return size - sizeof(own->sun_family);
}

static void inet_ends_read(const struct reader *reader, uint64_t sock, struct raw_socket *ends)
{
	const struct call_settings *at = reader->at;
	bool is_v4 = ends->family == AF_INET;
	size_t size = is_v4 ? 4 : 16;

	if (copy(reader, sock, is_v4 ? at->sock_address : at->sock_address6, ends->own, size) &&
	    copy(reader, sock, is_v4 ? at->sock_peer : at->sock_peer6, ends->peer, size)) {
		ends->port = member(reader, sock, at->sock_port, sizeof(ends->port));
		ends->peer_port = member(reader, sock, at->sock_peer_port, sizeof(ends->peer_port));
	}
}

struct sonde_error *socket_offsets_find(struct loader *loader, struct call_settings *settings)
{
	TRY(offsets_find(loader, OFFSETS_SOCKET_ENDS, settings));
	error_free(offsets_find(loader, OFFSETS_IPV6_ENDS, settings));
	error_free(offsets_find(loader, OFFSETS_UNIX_ENDS, settings));
	return NULL;
}

static const struct path_offsets *path_offsets_of(struct syscall_source *source)
{
	if (!source->path_offsets) {
		source->path_offsets = arena_new(&source->arena, struct path_offsets);
		error_free(offsets_find(tracer_loader(source->tracer), OFFSETS_PATHS,
					source->path_offsets));
	}
	return source->path_offsets;
}

void sleeper_socket_name(struct syscall_source *source, const struct sleeper *thread, int fd,
			 struct buffer *name)
{
	const struct call_settings *at = source->settings;

	if (!at || !at->sock_family || !starts_with(buffer_string(name), SOCKET_NAME_START))
		return;

	const struct reader *reader =
		&(struct reader){ source->survey.sleepers, thread, at, path_offsets_of(source) };
	AUTO_FREE char *plain = memory_printf("%s", buffer_string(name));
	uint64_t file = file_find(reader, fd);
	uint64_t sock = word(reader, word(reader, file, at->file_private), at->socket_sock);
	uint64_t dentry = word(reader, file, reader->paths->file_path + sizeof(uint64_t));
	struct raw_socket ends = { .family = member(reader, sock, at->sock_family, 2) };
	struct sockaddr_un own = {};
	size_t size = 0;

	/* Another thread may have reused the descriptor since its plain name was read. */
	if (inode_of(reader, file) != strtoul(plain + strlen(SOCKET_NAME_START), NULL, 10) ||
	    !copy(reader, word(reader, dentry, reader->paths->dentry_name), 0, ends.protocol,
		  sizeof(ends.protocol)))
		return;
	if (ends.family == AF_UNIX && at->unix_peer) {
		size = unix_ends_read(reader, sock, &ends, &own);
	} else if (ends.family == AF_NETLINK) {
		ends.port = member(reader, sock, at->sock_protocol, sizeof(ends.port));
		ends.number = member(reader, sock, at->netlink_port, sizeof(ends.number));
	} else if (ends.family == AF_INET || (ends.family == AF_INET6 && at->sock_peer6)) {
		inet_ends_read(reader, sock, &ends);
	}
	name->size = 0;
	socket_name_write(name, plain, &ends, own.sun_path, size);
}
