/* Finds the processes that had moved their program's code before it was probed. */
#include "tracer/earlier_copies.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "symbols/mappings.h"
#include "tracer/tracer_private.h"

struct probed_place {
	const char *name;
	uint64_t device, inode, offset;
};

void earlier_copies_add(struct earlier_copies *copies, int fd, const char *name, uint64_t offset)
{
	struct stat file;

	if (!fstat(fd, &file))
		vector_push(&copies->places,
			    (struct probed_place){ name, file.st_dev, file.st_ino, offset });
}

/* /proc shows another device than stat() does on some file systems, so only inodes are compared. */
static bool place_is_moved(const mapping_vector *mappings, const struct probed_place *place)
{
	vector_for_each(mapping, mappings)
		if (mapping->inode == place->inode)
			return mappings_lack_code(mappings, mapping, place->offset);
	return false;
}

/* Reading the mappings of every process would take long, so its program is compared first. */
static const struct probed_place *moved_place_find(const struct earlier_copies *copies, int pid)
{
	AUTO_FREE char *path = memory_printf("/proc/%d/exe", pid);
	AUTO_VECTOR mapping_vector mappings = {};
	struct statx program;

	/* The program may lie on a file system that does not answer. */
	if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, STATX_INO, &program))
		return NULL;
	vector_for_each(place, &copies->places) {
		if (place->inode != program.stx_ino ||
		    place->device != makedev(program.stx_dev_major, program.stx_dev_minor))
			continue;
		if (!mappings.count)
			error_free(mappings_read(pid, &mappings));
		if (place_is_moved(&mappings, place))
			return place;
	}
	return NULL;
}

int earlier_copies_next(struct earlier_copies *copies, const struct tracer *tracer,
			const char **name)
{
	if (copies->places.count && !copies->pids.count)
		watch_candidates_list(tracer, &copies->pids);
	for (;;) {
		int pid = copies->pids.count ? copies->pids.items[--copies->pids.count] : 0;
		const struct probed_place *place = pid ? moved_place_find(copies, pid) : NULL;

		if (place)
			*name = place->name;
		if (!copies->pids.count)
			copies->places.count = 0;
		if (place || !pid)
			return pid;
	}
}

void earlier_copies_free(struct earlier_copies *copies)
{
	vector_free(&copies->places);
	vector_free(&copies->pids);
}
