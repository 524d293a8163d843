/* Names a socket by its protocol and its ends: TCP:[127.0.0.1:40112->127.0.0.1:80]. */
#include <arpa/inet.h>

#include "base/text.h"
#include "linux/names.h"
#include "sources/syscalls/source.h"

static void end_write(struct buffer *out, int family, const void *address, uint16_t port)
{
	char text[INET6_ADDRSTRLEN];

	inet_ntop(family, address, text, sizeof(text));
	buffer_printf(out, family == AF_INET6 ? "[%s]:%u" : "%s:%u", text, port);
}

static void inet_ends_write(struct buffer *out, const struct raw_socket *socket)
{
	end_write(out, socket->family, socket->own, socket->port);
	if (!socket->peer_port)
		return;
	buffer_add_string(out, "->");
	end_write(out, socket->family, socket->peer, ntohs(socket->peer_port));
}

/* As ss does, this shows each NUL of an abstract name as '@'. */
static void unix_ends_write(struct buffer *out, const struct raw_socket *socket, const char *path,
			    size_t size)
{
	bool is_abstract = size && !*path;

	if (socket->number)
		buffer_printf(out, "->%u", socket->number);
	if (!size)
		return;
	buffer_add_string(out, is_abstract ? ",@\"" : ",\"");
	for (size_t i = is_abstract; i < size && (is_abstract || path[i]); i++)
		buffer_add_char(out, (char)(path[i] ?: '@'));
	buffer_add_char(out, '"');
}

static void netlink_end_write(struct buffer *out, const struct raw_socket *socket)
{
	const struct names *names = shape_netlink_protocol.names;

	for (const struct name *name = names->items; name < names->items + names->count; name++)
		if (name->value == socket->port)
			return buffer_printf(out, "%s:%u", name->text + strlen(names->prefix),
					     socket->number);
	buffer_printf(out, "%u:%u", socket->port, socket->number);
}

void socket_name_write(struct buffer *out, const char *plain, const struct raw_socket *socket,
		       const char *path, size_t path_size)
{
	const char *inode = plain + strlen(SOCKET_NAME_START);
	bool is_inet = socket->family == AF_INET || socket->family == AF_INET6;

	buffer_printf(out, "%.*s:[", (int)sizeof(socket->protocol), socket->protocol);
	if (is_inet && socket->port)
		inet_ends_write(out, socket);
	else if (socket->family == AF_NETLINK && socket->number)
		netlink_end_write(out, socket);
	else
		buffer_add(out, inode, strcspn(inode, "]"));
	if (socket->family == AF_UNIX)
		unix_ends_write(out, socket, path, path_size);
	buffer_add_char(out, ']');
}
