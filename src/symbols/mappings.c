/* Reads a process's mappings, and finds the layer of an overlay from which one comes. */
#include "symbols/mappings.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"

/* An entry of /proc/PID/pagemap. Without CAP_SYS_ADMIN, the frame reads as 0. */
#define PAGE_IS_PRESENT BIT(63)
#define PAGE_IS_FILE BIT(61)
#define PAGE_FRAME (BIT(55) - 1)

#define PAGES_TRIED 4

struct sonde_error *mappings_read(int pid, mapping_vector *mappings)
{
	AUTO_BUFFER struct buffer text = {};

	TRY(process_file_read(&text, pid, "maps"));
	for (char *rest = buffer_string(&text), *line; (line = strsep(&rest, "\n")) && *line;) {
		struct mapping mapping = { .start = strtoull(line, &line, 16) };

		mapping.end = strtoull(line + 1, &line, 16);
		mapping.is_code = line[3] == 'x';
		mapping.offset = strtoull(line + strlen(" r-xp"), &line, 16);

		unsigned major = strtoul(line, &line, 16), minor = strtoul(line + 1, &line, 16);

		mapping.device = makedev(major, minor);
		mapping.inode = strtoull(line, NULL, 10);
		vector_push(mappings, mapping);
	}
	return NULL;
}

static bool mapping_shares_file(const struct mapping *a, const struct mapping *b)
{
	return a->inode == b->inode && a->device == b->device;
}

bool mappings_border_copy(const mapping_vector *mappings, const struct mapping *mapping)
{
	const struct mapping *before = mapping > mappings->items ? mapping - 1 : NULL;
	const struct mapping *after = mapping < vector_last(mappings) ? mapping + 1 : NULL;

	return (before && before->is_code && before->end == mapping->start &&
		!mapping_shares_file(before, mapping)) ||
	       (after && after->is_code && after->start == mapping->end &&
		!mapping_shares_file(after, mapping));
}

bool mappings_lack_code(const mapping_vector *mappings, const struct mapping *of, uint64_t offset)
{
	bool has_copy = false;

	vector_for_each(mapping, mappings) {
		if (!mapping_shares_file(mapping, of))
			continue;
		if (mapping->is_code && offset - mapping->offset < mapping->end - mapping->start)
			return false;
		has_copy |= mappings_border_copy(mappings, mapping);
	}
	return has_copy;
}

/* The frame of the page cache that is mapped at an address, or 0. Reading brings the page in. */
static uint64_t frame_at(const char *process, uint64_t address)
{
	AUTO_FREE char *memory_path = memory_printf("%s/mem", process);
	AUTO_FREE char *pagemap_path = memory_printf("%s/pagemap", process);
	AUTO_CLOSE int memory = open(memory_path, O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int pagemap = open(pagemap_path, O_RDONLY | O_CLOEXEC);
	uint64_t entry;

	if (pread(memory, &entry, 1, (off_t)address) != 1 ||
	    pread(pagemap, &entry, sizeof(entry),
		  (off_t)(address / getpagesize() * sizeof(entry))) != sizeof(entry))
		return 0;
	return entry & PAGE_IS_PRESENT && entry & PAGE_IS_FILE ? entry & PAGE_FRAME : 0;
}

/*
 * A page that a process has from a file. Inode numbers cannot tell an overlay's layers apart, since
 * a copy keeps its number, but two mappings share a frame only if they are of one file.
 */
struct witness {
	char process[32];
	uint64_t address, offset;
};

static bool witness_find(struct witness *witness, const mapping_vector *mappings,
			 const struct mapping *of)
{
	vector_for_each(mapping, mappings) {
		if (!mapping_shares_file(mapping, of))
			continue;
		for (uint64_t at = 0;
		     at < MIN(mapping->end - mapping->start, (uint64_t)PAGES_TRIED * getpagesize());
		     at += getpagesize()) {
			witness->address = mapping->start + at;
			witness->offset = mapping->offset + at;
			if (frame_at(witness->process, witness->address))
				return true;
		}
	}
	return false;
}

static bool witness_is_from(const struct witness *witness, int fd)
{
	void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, (off_t)witness->offset);

	if (page == MAP_FAILED)
		return false;

	uint64_t own = frame_at("/proc/self", (uintptr_t)page);
	bool is_same = own && own == frame_at(witness->process, witness->address);

	munmap(page, 1);
	return is_same;
}

/* Takes the next item off a list of mountinfo's, and undoes its octal escapes. */
static char *item_next(char **list, const char *separators)
{
	char *item = strsep(list, separators), *to = item;

	for (const char *from = item; from && *from; to++) {
		if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
			*to = (char)((from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0'));
			from += 4;
		} else {
			*to = *from++;
		}
	}
	if (to)
		*to = '\0';
	return item;
}

/*
 * A layer is named as whoever mounted the overlay wrote it: in a container runtime's namespace, or
 * relative to a folder that nothing records. A wrong guess is harmless, as the witness refuses it.
 */
static int layer_search(const struct witness *witness, const char *layer, const char *mount_point,
			const char *inside)
{
	AUTO_ARENA struct arena arena = {};
	const char *root = arena_printf(&arena, "%s/root", witness->process);
	const char *absolute[] = { "", "/proc/1/root", root, NULL };
	const char *relative[] = { ".", arena_printf(&arena, "%s/cwd", witness->process),
				   arena_printf(&arena, "%s%s/..", root, mount_point),
				   "/var/lib/docker/overlay2", NULL };

	for (const char **base = *layer == '/' ? absolute : relative; *base; base++) {
		AUTO_CLOSE int fd = -1;

		error_free(file_open_regular(
			AT_FDCWD, arena_printf(&arena, "%s/%s/%s", *base, layer, inside), &fd));
		if (fd >= 0 && witness_is_from(witness, fd))
			return fcntl(fd, F_DUPFD_CLOEXEC, 0);
	}
	return -1;
}

/* `line` is of mountinfo: id, parent, device, root, mount point, …, "-", type, source, options. */
static int mount_search(const struct witness *witness, char *line, const char *path)
{
	char *options = strstr(line, " - overlay ") ? strrchr(line, ' ') + 1 : NULL;
	const char *fields[5];
	int fd = -1;

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		fields[i] = item_next(&line, " ") ?: "";
	if (!options || !starts_with(path, fields[4]))
		return -1;

	/* A file that is mounted by itself is the whole of its mount's root. */
	const char *rest = path + strlen(fields[4]);
	AUTO_FREE char *inside = memory_printf("%s%s%s", fields[3], *rest ? "/" : "", rest);

	for (char *option; fd < 0 && (option = item_next(&options, ","));) {
		if (!starts_with(option, "lowerdir") || !strchr(option, '='))
			continue;
		for (char *layers = strchr(option, '=') + 1; fd < 0 && layers;)
			fd = layer_search(witness, strsep(&layers, ":"), fields[4], inside);
	}
	return fd;
}

bool mapping_follow_overlay(int pid, const mapping_vector *mappings, const struct mapping *mapping,
			    const char *path, int *fd)
{
	AUTO_BUFFER struct buffer mounts = {};
	struct witness witness;
	struct statfs system;

	snprintf(witness.process, sizeof(witness.process), "/proc/%d", pid);
	if (fstatfs(*fd, &system) || system.f_type != OVERLAYFS_SUPER_MAGIC ||
	    !witness_find(&witness, mappings, mapping) || witness_is_from(&witness, *fd))
		return true;
	error_free(process_file_read(&mounts, pid, "mountinfo"));
	for (char *rest = buffer_string(&mounts), *line; (line = strsep(&rest, "\n"));) {
		int lower = mount_search(&witness, line, path);

		if (lower >= 0) {
			close(*fd);
			*fd = lower;
			return true;
		}
	}
	return false;
}

/* In clock ticks since the boot, as the 22nd field of stat. The second is a name in parentheses. */
static uint64_t process_start_ticks(int pid)
{
	AUTO_BUFFER struct buffer text = {};

	error_free(process_file_read(&text, pid, "stat"));

	const char *field = strrchr(buffer_string(&text), ')');

	for (int number = 2; field && number < 22; number++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

bool overlay_file_is_newer(int fd, int pid)
{
	struct timespec now, uptime;
	struct statfs system;
	struct statx status;

	if (fstatfs(fd, &system) || system.f_type != OVERLAYFS_SUPER_MAGIC ||
	    statx(fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_CTIME, &status))
		return false;
	clock_gettime(CLOCK_REALTIME, &now);
	clock_gettime(CLOCK_BOOTTIME, &uptime);

	struct statx_timestamp made =
		status.stx_mask & STATX_BTIME ? status.stx_btime : status.stx_ctime;
	int64_t since_boot = (made.tv_sec - now.tv_sec + uptime.tv_sec) * (int64_t)NS_PER_S +
			     made.tv_nsec - now.tv_nsec + uptime.tv_nsec;

	return since_boot > (int64_t)(process_start_ticks(pid) * (NS_PER_S / sysconf(_SC_CLK_TCK)));
}
