/* Opens tracefs and debugfs. libtracefs would mount them for the whole system. */
#include "linux/kernel_fs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "base/file.h"

static struct sonde_error *root_open(const char *type, long magic, const char *path, int *fd)
{
	struct statfs status;

	*fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (*fd >= 0 && !fstatfs(*fd, &status) && status.f_type == magic)
		return NULL;
	fd_close(fd);

	AUTO_CLOSE int context = fsopen(type, FSOPEN_CLOEXEC);

	if (context >= 0 && !fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		*fd = fsmount(context, FSMOUNT_CLOEXEC, 0);
	if (*fd >= 0)
		return NULL;
	if (errno == ENODEV)
		return error_new(ERROR_UNSUPPORTED, "this kernel was built without %s", type);
	return error_suffix(
		error_errno(errno, "%s is not mounted, and sonde cannot mount it", type),
		"run as root or with CAP_SYS_ADMIN, or mount it with 'mount -t %s %s %s'", type,
		type, path);
}

struct sonde_error *tracefs_root_open(int *fd)
{
	return root_open("tracefs", TRACEFS_MAGIC, "/sys/kernel/tracing", fd);
}

struct sonde_error *debugfs_root_open(int *fd)
{
	return root_open("debugfs", DEBUGFS_MAGIC, "/sys/kernel/debug", fd);
}

struct sonde_error *tracefs_events_list(int root, const char *category, struct arena *arena,
					const char ***names)
{
	struct sonde_error *error = error_prefix(
		folder_list(root, arena_printf(arena, "events/%s", category), DT_DIR, arena, names),
		"tracefs");

	return error && error->number == EACCES
		       ? error_suffix(error, "run as root or with CAP_DAC_READ_SEARCH")
		       : error;
}
