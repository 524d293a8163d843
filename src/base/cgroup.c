/* The unified cgroup hierarchy, as its file system shows it. */
#include "base/cgroup.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "base/memory.h"

#define MEMBERS_SIZE_MAX ((size_t)64 << 20)

static bool is_cgroup(const char *path)
{
	struct statfs system;

	return !statfs(path, &system) && system.f_type == CGROUP2_SUPER_MAGIC;
}

const char *cgroup_mount(void)
{
	static const char *const paths[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		if (is_cgroup(paths[i]))
			return paths[i];
	}
	return NULL;
}

/* A member outside this PID namespace is listed as 0. A cgroup may vanish during the walk. */
static void members_list(const char *path, const char *file, id_vector *ids)
{
	AUTO_ARENA struct arena arena = {};
	AUTO_BUFFER struct buffer text = {};
	const char **children = NULL;
	char *end;

	error_free(file_read(AT_FDCWD, arena_printf(&arena, "%s/%s", path, file), MEMBERS_SIZE_MAX,
			     &text));
	for (const char *at = buffer_string(&text);; at = end) {
		int id = (int)strtol(at, &end, 10);

		if (end == at)
			break;
		if (id)
			vector_push(ids, id);
	}
	error_free(folder_list(AT_FDCWD, path, DT_DIR, &arena, &children));
	for (; children && *children; children++)
		members_list(arena_printf(&arena, "%s/%s", path, *children), file, ids);
}

void cgroup_processes_list(const char *path, id_vector *pids)
{
	members_list(path, "cgroup.procs", pids);
}

void cgroup_threads_list(const char *path, id_vector *tids)
{
	members_list(path, "cgroup.threads", tids);
}

int cgroup_depth(const char *path)
{
	AUTO_FREE char *folder = realpath(path, NULL);
	int depth = 0;

	for (char *slash; folder && (slash = strrchr(folder, '/')); depth++) {
		*slash = '\0';
		if (!is_cgroup(folder))
			break;
	}
	return depth;
}

bool cgroup_is_populated(const char *path)
{
	AUTO_FREE char *file = memory_printf("%s/cgroup.events", path);
	AUTO_BUFFER struct buffer text = {};
	AUTO_ERROR struct sonde_error *gone = file_read(AT_FDCWD, file, MEMBERS_SIZE_MAX, &text);

	return strstr(buffer_string(&text), "populated 1");
}
