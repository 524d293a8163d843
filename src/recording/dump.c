/* Lists the threads that exist when a recording starts, as LTTng's state dump does. */
#include "recording/dump.h"

#include <fcntl.h>

#include "base/file.h"
#include "base/process.h"

#define CGROUP_FILE_MAX ((size_t)64 << 20)
#define PF_KTHREAD 0x00200000

/* The fields of /proc/PID/stat, counted as proc(5) does. */
enum {
	STAT_STATE = 3,
	STAT_PPID = 4,
	STAT_FLAGS = 9,
	STAT_CPU = 39
};

/* LTTng's numbers. */
enum {
	THREAD_USER = 0,
	THREAD_KERNEL = 1,
	MODE_UNKNOWN = 5,
	SUBMODE_NONE = 0,
	STATUS_WAIT_CPU = 2,
	STATUS_ZOMBIE = 4,
	STATUS_WAIT = 5,
	STATUS_DEAD = 7,
};

enum {
	TID,
	PID,
	PPID,
	NAME,
	TYPE,
	MODE,
	SUBMODE,
	STATUS,
	CPU
};

static const struct shape shape_comm = { .kind = SHAPE_STRING, .size = COMM_SIZE };

static const struct field thread_fields[] = {
	[TID] = { .name = "tid", .shape = &shape_s32 },
	[PID] = { .name = "pid", .shape = &shape_s32 },
	[PPID] = { .name = "ppid", .shape = &shape_s32 },
	[NAME] = { .name = "name", .shape = &shape_comm },
	[TYPE] = { .name = "type", .shape = &shape_s32 },
	[MODE] = { .name = "mode", .shape = &shape_s32 },
	[SUBMODE] = { .name = "submode", .shape = &shape_s32 },
	[STATUS] = { .name = "status", .shape = &shape_s32 },
	[CPU] = { .name = "cpu", .shape = &shape_u32 },
};

static const struct schema start_schema = { EVENT_TRACEPOINT, .name = "lttng_statedump_start" };
static const struct field end_field = { "descriptors_left_out", .shape = &shape_u32 };
static const struct schema end_schema = { EVENT_TRACEPOINT, .name = "lttng_statedump_end",
					  .fields = &end_field, .field_count = 1 };
static const struct schema thread_schema = {
	.kind = EVENT_TRACEPOINT,
	.name = "lttng_statedump_process_state",
	.fields = thread_fields,
	.field_count = ARRAY_SIZE(thread_fields),
};

/* Threads and cgroups go away at any time, so a file that cannot be read is no failure. */
static char *thread_file(struct dump *dump, int pid, int tid, const char *name)
{
	AUTO_ERROR struct sonde_error *gone =
		process_file_read(&dump->text, pid, "task/%d/%s", tid, name);

	return gone ? "" : buffer_string(&dump->text);
}

static void gather_cgroup(struct dump *dump, int parent, const char *path)
{
	int fd = openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO_CLOSEDIR DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder)
		return;
	dump->text.size = 0;

	AUTO_ERROR struct sonde_error *gone =
		file_read(fd, "cgroup.threads", CGROUP_FILE_MAX, &dump->text);

	if (gone)
		return;
	for (char *text = buffer_string(&dump->text), *line; (line = strsep(&text, "\n"));)
		map_put(&dump->cgroup_threads, strtol(line, NULL, 10), dump);
	for (struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
		    strcmp(entry->d_name, "..") != 0)
			gather_cgroup(dump, dirfd(folder), entry->d_name);
}

static bool contains(const int *ids, size_t count, int id)
{
	while (count--)
		if (ids[count] == id)
			return true;
	return false;
}

static bool is_wanted(struct dump *dump, int pid, int tid)
{
	const struct dump_scope *scope = dump->scope;

	if ((scope->pid_count || scope->tid_count) &&
	    !contains(scope->pids, scope->pid_count, pid) &&
	    !contains(scope->tids, scope->tid_count, tid))
		return false;
	if (scope->cgroup && !map_get(&dump->cgroup_threads, tid))
		return false;
	if (!scope->has_uid)
		return true;

	const char *line = strstr(thread_file(dump, pid, tid, "status"), "\nUid:");

	return line && strtoul(line + strlen("\nUid:"), NULL, 10) == scope->uid;
}

static struct sonde_error *dump_thread(struct dump *dump, int pid, int tid)
{
	struct builder *builder = &dump->builder;
	const char *fields[STAT_CPU + 1];
	char *text = thread_file(dump, pid, tid, "stat");
	char *name = strchr(text, '('), *name_end = strrchr(text, ')'), *rest;

	if (!name || name_end < name)
		return NULL;
	for (int i = STAT_STATE; i <= STAT_CPU; i++)
		fields[i] = strtok_r(i == STAT_STATE ? name_end + 1 : NULL, " ", &rest) ?: "0";

	char state = *fields[STAT_STATE];
	bool is_kernel = strtoul(fields[STAT_FLAGS], NULL, 10) & PF_KTHREAD;

	builder_start(builder, &thread_schema, dump->header);
	builder_set_int(builder, TID, tid);
	builder_set_int(builder, PID, pid);
	builder_set_int(builder, PPID, strtoul(fields[STAT_PPID], NULL, 10));
	builder_set_data(builder, NAME, name + 1, MIN(name_end - name - 1, COMM_SIZE - 1));
	builder_set_int(builder, TYPE, is_kernel ? THREAD_KERNEL : THREAD_USER);
	builder_set_int(builder, MODE, MODE_UNKNOWN);
	builder_set_int(builder, SUBMODE, SUBMODE_NONE);
	builder_set_int(builder, STATUS,
			state == 'R'   ? STATUS_WAIT_CPU
			: state == 'Z' ? STATUS_ZOMBIE
			: state == 'X' ? STATUS_DEAD
				       : STATUS_WAIT);
	builder_set_int(builder, CPU, strtoul(fields[STAT_CPU], NULL, 10));
	return dump->emit(dump->context, &thread_schema, builder->record);
}

static struct sonde_error *dump_process(struct dump *dump, int pid)
{
	AUTO_VECTOR id_vector tids = {};
	bool is_listed = false;

	process_threads_list(pid, &tids);
	vector_for_each(tid, &tids) {
		if (!is_wanted(dump, pid, *tid))
			continue;
		TRY(dump_thread(dump, pid, *tid));
		is_listed = true;
	}
	return is_listed && pid != getpid() ? dump_descriptors(dump, pid) : NULL;
}

static struct sonde_error *dump_all(struct dump *dump)
{
	const struct dump_scope *scope = dump->scope;
	AUTO_VECTOR id_vector pids = {};

	if (!scope->nobody)
		processes_list(&pids);
	TRY(dump->emit(dump->context, &start_schema, dump->header));
	if (scope->cgroup)
		gather_cgroup(dump, AT_FDCWD, scope->cgroup);
	vector_for_each(pid, &pids)
		if (!scope->pid_count || scope->tid_count ||
		    contains(scope->pids, scope->pid_count, *pid))
			TRY(dump_process(dump, *pid));
	TRY(dump_block_devices(dump));
	TRY(dump_interrupts(dump));
	builder_start(&dump->builder, &end_schema, dump->header);
	builder_set_int(&dump->builder, 0,
			MAX(dump->descriptor_count, DUMP_DESCRIPTORS_MAX) - DUMP_DESCRIPTORS_MAX);
	return dump->emit(dump->context, &end_schema, dump->builder.record);
}

struct sonde_error *dump_threads(const struct dump_scope *scope, uint64_t time,
				 struct sonde_error *(*emit)(void *context,
							     const struct schema *schema,
							     const struct record *record),
				 void *context)
{
	struct record header = {
		.time = time,
		.size = sizeof(header),
		.pid = getpid(),
		.tid = gettid(),
		.comm = "sonde",
	};
	struct dump dump = { .scope = scope, .emit = emit, .context = context, .header = &header };
	struct sonde_error *error = dump_all(&dump);

	free(dump.builder.record);
	buffer_free(&dump.text);
	map_free(&dump.cgroup_threads);
	return error;
}
