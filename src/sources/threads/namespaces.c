/* Translates the ids by which programs name each other into those of the tracer. */
#include <sys/stat.h>

#include "sources/threads/look.h"

/* Appends a line of /proc/TID/status, which has an id for each namespace from the tracer's down. */
static void ids_read(int tid, const char *name, id_vector *ids)
{
	AUTO_BUFFER struct buffer text = {};
	AUTO_FREE char *key = memory_printf("\n%s:", name);

	error_free(process_file_read(&text, tid, "status"));

	char *at = strstr(buffer_string(&text), key);

	if (!at)
		return;
	for (at += strlen(key); *at == '\t';)
		vector_push(ids, (int)strtol(at + 1, &at, 10));
}

int namespace_depth(int tid)
{
	AUTO_VECTOR id_vector ids = {};

	ids_read(tid, "NSpid", &ids);
	return ids.count ? (int)ids.count - 1 : 0;
}

int namespace_id(int tid, const char *name, int depth)
{
	AUTO_VECTOR id_vector ids = {};

	ids_read(tid, name, &ids);
	return (size_t)depth < ids.count ? ids.items[depth] : 0;
}

static ino_t namespace_of(int tid)
{
	AUTO_FREE char *path = memory_printf("/proc/%d/ns/pid", tid);
	struct stat status;

	return stat(path, &status) ? 0 : status.st_ino;
}

struct thread *namespace_thread_find(struct look *look, const struct thread *viewer, int id)
{
	int depth = namespace_depth((int)viewer->seen.tid);
	ino_t namespace = namespace_of((int)viewer->seen.tid);
	AUTO_VECTOR id_vector pids = {};
	AUTO_VECTOR id_vector tids = {};

	if (!depth)
		return look_thread(look, id);
	processes_list(&pids);
	vector_for_each(pid, &pids)
		if (namespace && namespace_of(*pid) == namespace)
			process_threads_list(*pid, &tids);
	vector_for_each(tid, &tids)
		if (namespace_id(*tid, "NSpid", depth) == id)
			return look_thread(look, *tid);
	return NULL;
}
