/* The command's end of the control socket. */
#include <errno.h>
#include <sys/socket.h>

#include "base/file.h"
#include "session/control.h"

struct sonde_error *control_receive(int fd, const char *name, struct arena *arena,
				    const struct warnings *warnings, const char **text)
{
	AUTO_BUFFER struct buffer bytes = {};
	AUTO_ERROR struct sonde_error *error =
		fd_read_all(fd, "the control socket", REPLY_SIZE_MAX, &bytes);
	struct reply reply;

	*text = "";
	if (!bytes.size)
		return error_new(ERROR_OTHER, "the process of '%s' ended before it answered", name);
	/* A session that ends with a request unread resets the connection, after its last words. */
	if (error && error->number != ECONNRESET)
		return TAKE(error);
	TRY(reply_parse(arena, bytes.bytes, bytes.size, &reply));
	for (size_t i = 0; i < reply.warning_count; i++)
		warn_user(warnings, "%s", reply.warnings[i]);
	*text = reply.text;
	return reply.error;
}

struct sonde_error *control_call(struct registry *registry, const char *name,
				 const struct request *request, struct arena *arena,
				 const struct warnings *warnings, const char **text)
{
	AUTO_BUFFER struct buffer line = {};
	AUTO_CLOSE int fd = -1;

	*text = "";
	request_format(request, &line);
	if (line.size > REQUEST_SIZE_MAX)
		return error_new(ERROR_USAGE, "a command may send a session at most %zu bytes",
				 REQUEST_SIZE_MAX);
	TRY(registry_connect(registry, name, &fd));
	for (size_t done = 0; done < line.size;) {
		ssize_t sent = send(fd, line.bytes + done, line.size - done, MSG_NOSIGNAL);

		if (sent < 0 && errno == EPIPE)
			break;
		if (sent < 0 && errno != EINTR)
			return error_errno(errno, "cannot reach session '%s'", name);
		done += MAX(sent, 0);
	}
	return control_receive(fd, name, arena, warnings, text);
}
