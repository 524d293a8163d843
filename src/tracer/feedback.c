/* Finds the processes that carry sonde's output, so that tracing does not feed on itself. */
#include <fcntl.h>
#include <linux/major.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/process.h"
#include "tracer/tracer_private.h"

#define PTMX_MINOR 2

/* A pipe, by its inode, or a pseudo-terminal, by its index. */
struct channel {
	enum {
		CHANNEL_NONE,
		CHANNEL_PIPE,
		CHANNEL_TERMINAL
	} kind;
	uint64_t number;
};

/* A process that holds a pipe's reading end or a terminal's master. */
struct reader {
	int pid;
	struct channel channel;
};

typedef VECTOR(struct reader) reader_vector;

static struct channel channel_written(const struct stat *status)
{
	if (S_ISFIFO(status->st_mode))
		return (struct channel){ CHANNEL_PIPE, status->st_ino };
	if (S_ISCHR(status->st_mode) && major(status->st_rdev) == UNIX98_PTY_SLAVE_MAJOR)
		return (struct channel){ CHANNEL_TERMINAL, minor(status->st_rdev) };
	return (struct channel){};
}

/* As stat(), but it never waits for the server of a network or FUSE file system. */
static bool descriptor_status(int directory, const char *name, struct stat *status)
{
	struct statx found;

	if (statx(directory, name, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &found))
		return false;
	status->st_mode = found.stx_mode;
	status->st_ino = found.stx_ino;
	status->st_rdev = makedev(found.stx_rdev_major, found.stx_rdev_minor);
	return true;
}

static struct channel channel_read(int pid, int descriptors, const char *name)
{
	struct stat file, link;

	if (!descriptor_status(descriptors, name, &file))
		return (struct channel){};

	/* The permissions of the link show how the file is open. */
	if (S_ISFIFO(file.st_mode) && !fstatat(descriptors, name, &link, AT_SYMLINK_NOFOLLOW) &&
	    link.st_mode & S_IRUSR)
		return channel_written(&file);
	if (!S_ISCHR(file.st_mode) || file.st_rdev != makedev(TTYAUX_MAJOR, PTMX_MINOR))
		return (struct channel){};

	AUTO_BUFFER struct buffer text = {};
	AUTO_ERROR struct sonde_error *gone = process_file_read(&text, pid, "fdinfo/%s", name);
	const char *line = strstr(buffer_string(&text), "tty-index:");

	if (!line)
		return (struct channel){};
	return (struct channel){ CHANNEL_TERMINAL, strtoul(line + strlen("tty-index:"), NULL, 10) };
}

static void process_scan(int pid, reader_vector *readers)
{
	AUTO_FREE char *path = memory_printf("/proc/%d/fd", pid);
	AUTO_CLOSEDIR DIR *descriptors = opendir(path);

	for (struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
		struct channel channel = channel_read(pid, dirfd(descriptors), entry->d_name);

		if (channel.kind)
			vector_push(readers, (struct reader){ pid, channel });
	}
}

/* Goes on to where each reader writes: through grep and a pager, say, to a terminal. */
static void channel_ignore(struct tracer *tracer, const reader_vector *readers,
			   struct channel channel, struct buffer *names)
{
	vector_for_each(reader, readers) {
		if (reader->channel.kind != channel.kind ||
		    reader->channel.number != channel.number || !watch_ignore(tracer, reader->pid))
			continue;

		AUTO_FREE char *output = memory_printf("/proc/%d/fd/1", reader->pid);
		AUTO_BUFFER struct buffer text = {};
		AUTO_ERROR struct sonde_error *gone = process_file_read(&text, reader->pid, "comm");
		const char *name = buffer_string(&text);
		struct stat status;

		buffer_add_string(names, names->size ? ", " : "");
		for (; name[0] && name[1]; name++)
			buffer_add_char(names, *name >= ' ' && *name <= '~' ? *name : '?');
		buffer_printf(names, " (%d)", reader->pid);
		if (descriptor_status(AT_FDCWD, output, &status))
			channel_ignore(tracer, readers, channel_written(&status), names);
	}
}

void tracer_ignore_readers(struct tracer *tracer, int fd)
{
	AUTO_VECTOR reader_vector readers = {};
	AUTO_BUFFER struct buffer names = {};
	struct stat status;

	if (!watch_takes_strangers(tracer) || fstat(fd, &status) || !channel_written(&status).kind)
		return;

	AUTO_VECTOR id_vector pids = {};

	processes_list(&pids);
	vector_for_each(pid, &pids)
		if (*pid != getpid())
			process_scan(*pid, &readers);
	channel_ignore(tracer, &readers, channel_written(&status), &names);
	if (names.size)
		warn_user(tracer->options.warnings, "not tracing what carries this output: %s",
			  buffer_string(&names));
}
