/* Finds the paths that a cgroup's id stands for, in each hierarchy that is mounted. */
#include <fnmatch.h>
#include <fts.h>
#include <mntent.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/vector.h"
#include "output/script_library.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

struct hierarchy {
	const char *name;
	char *mount;
	bool is_unified;
};

static int hierarchy_compare(const void *left, const void *right)
{
	const struct hierarchy *a = left, *b = right;

	return b->is_unified - a->is_unified ?: strcmp(a->name, b->name);
}

/* A cgroup's id is the inode number of its folder. */
static void path_show(const struct printer *printer, struct buffer *out,
		      const struct hierarchy *hierarchy, uint64_t id, size_t start)
{
	FTS *walk = fts_open((char *const[]){ hierarchy->mount, NULL },
			     FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV | FTS_NOSTAT, NULL);
	struct stat status;

	if (!walk)
		return;
	for (FTSENT *entry; (entry = fts_read(walk));) {
		if (entry->fts_info != FTS_D || stat(entry->fts_path, &status) ||
		    status.st_ino != id)
			continue;

		const char *path =
			entry->fts_level ? entry->fts_path + strlen(hierarchy->mount) : "/";

		buffer_printf(out, "%s%s:", out->size > start ? "," : "", hierarchy->name);
		script_traced(printer, out, path, strlen(path));
		break;
	}
	fts_close(walk);
}

void cgroup_paths_show(const struct printer *printer, struct buffer *out, uint64_t id,
		       const char *filter)
{
	AUTO_VECTOR VECTOR(struct hierarchy) hierarchies = {};
	AUTO_ARENA struct arena arena = {};
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	size_t start = out->size;
	struct mntent entry;
	char strings[4096];

	if (!mounts)
		return;
	while (getmntent_r(mounts, &entry, strings, sizeof(strings))) {
		if (!starts_with(entry.mnt_type, "cgroup") ||
		    !starts_with(entry.mnt_dir, CGROUP_ROOT))
			continue;

		char *mount = arena_strdup(&arena, entry.mnt_dir);
		bool is_unified = !strcmp(entry.mnt_type, "cgroup2");

		vector_push(&hierarchies,
			    (struct hierarchy){ is_unified ? "unified" : strrchr(mount, '/') + 1,
						mount, is_unified });
	}
	endmntent(mounts);
	vector_sort(&hierarchies, hierarchy_compare);
	vector_for_each(hierarchy, &hierarchies) {
		if (!fnmatch(filter, hierarchy->name, 0))
			path_show(printer, out, hierarchy, id, start);
	}
}
