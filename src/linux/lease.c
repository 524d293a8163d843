/* Takes read leases, and tells who waits for them. */
#include "linux/lease.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/memory.h"

#define LOCKS_SIZE_MAX ((size_t)64 << 20)

int lease_take(int fd)
{
	AUTO_FREE char *path = memory_printf("/proc/self/fd/%d", fd);
	AUTO_CLOSE int lease = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	/* Taking a lease asks for SIGIO, which kills. Until that is undone, SIGURG does not. */
	if (lease < 0 || fcntl(lease, F_SETSIG, SIGURG) || fcntl(lease, F_SETLEASE, F_RDLCK) ||
	    fcntl(lease, F_SETOWN, 0))
		return -1;
	return fd_take(&lease);
}

bool lease_is_broken(int lease)
{
	return fcntl(lease, F_GETLEASE) != F_RDLCK;
}

/* Under the line of a lease, which has "MAJOR:MINOR:INODE", each waiter has one with an arrow. */
bool lease_has_waiter(int lease)
{
	AUTO_BUFFER struct buffer text = {};
	AUTO_ERROR struct sonde_error *unknown =
		file_read(AT_FDCWD, "/proc/locks", LOCKS_SIZE_MAX, &text);
	struct stat file;
	bool is_of_file = false;

	if (unknown || fstat(lease, &file))
		return false;

	AUTO_FREE char *inode = memory_printf(":%ju ", (uintmax_t)file.st_ino);

	for (char *rest = buffer_string(&text), *line; (line = strsep(&rest, "\n"));) {
		if (is_of_file && strstr(line, "->"))
			return true;
		is_of_file = strstr(line, " BREAKING ") && strstr(line, inode);
	}
	return false;
}
