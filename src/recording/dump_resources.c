/* The state dump's open descriptors, block devices and interrupts, from procfs and sysfs. */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "recording/dump.h"

#define BLOCK_FOLDER "/sys/class/block"
#define IRQ_FOLDER "/sys/kernel/irq"
#define ATTRIBUTE_MAX 4096
#define MINOR_BITS 20 /* of the kernel's own dev_t, which its tracepoints have */
#define FMODE_READ 1
#define FMODE_WRITE 2

#define DUMP_SCHEMA(what, list)                                                                    \
	{                                                                                          \
		EVENT_TRACEPOINT, "lttng_statedump_" what, .fields = (list),                       \
							   .field_count = ARRAY_SIZE(list)         \
	}

enum {
	FILE_PID,
	FILE_FD,
	FILE_FLAGS,
	FILE_MODE,
	FILE_NAME
};
enum {
	DEVICE_NUMBER,
	DEVICE_NAME
};
enum {
	IRQ_NUMBER,
	IRQ_CHIP,
	IRQ_ACTION
};

static const struct field descriptor_fields[] = {
	[FILE_PID] = { "pid", .shape = &shape_s32 },
	[FILE_FD] = { "fd", .shape = &shape_s32 },
	[FILE_FLAGS] = { "flags", .shape = &shape_u32 },
	[FILE_MODE] = { "fmode", .shape = &shape_u32 },
	[FILE_NAME] = { "filename", .shape = &shape_string },
};

static const struct field device_fields[] = {
	[DEVICE_NUMBER] = { "dev", .shape = &shape_u32 },
	[DEVICE_NAME] = { "diskname", .shape = &shape_string },
};

static const struct field interrupt_fields[] = {
	[IRQ_NUMBER] = { "irq", .shape = &shape_u32 },
	[IRQ_CHIP] = { "name", .shape = &shape_string },
	[IRQ_ACTION] = { "action", .shape = &shape_string },
};

static const struct schema descriptor_schema = DUMP_SCHEMA("file_descriptor", descriptor_fields);
static const struct schema device_schema = DUMP_SCHEMA("block_device", device_fields);
static const struct schema interrupt_schema = DUMP_SCHEMA("interrupt", interrupt_fields);

/* Whatever is listed may go away at any time, so what cannot be read is no failure. */
static const char **entries_list(struct arena *arena, const char *path)
{
	static const char *none[] = { NULL };
	const char **names;
	AUTO_ERROR struct sonde_error *gone = folder_list(AT_FDCWD, path, ENTRY_ANY, arena, &names);

	return gone ? none : names;
}

static char *attribute_read(struct dump *dump, struct arena *arena, const char *folder,
			    const char *entry, const char *name)
{
	dump->text.size = 0;
	error_free(file_read(AT_FDCWD, arena_printf(arena, "%s/%s/%s", folder, entry, name),
			     ATTRIBUTE_MAX, &dump->text));

	const char *text = buffer_string(&dump->text);

	return arena_strndup(arena, text, strcspn(text, "\n"));
}

/* To describe an epoll set or an io_uring, the kernel takes locks that their users need. */
static void flags_set(struct dump *dump, int pid, const char *fd, const char *target)
{
	if (starts_with(target, "anon_inode:"))
		return;

	AUTO_ERROR struct sonde_error *gone = process_file_read(&dump->text, pid, "fdinfo/%s", fd);
	const char *line = gone ? NULL : strstr(buffer_string(&dump->text), "\nflags:");

	if (line)
		builder_set_int(&dump->builder, FILE_FLAGS,
				strtoul(line + strlen("\nflags:"), NULL, 8));
}

static struct sonde_error *dump_descriptor(struct dump *dump, int pid, int thread, const char *fd)
{
	AUTO_FREE char *link = memory_printf("/proc/%d/fd/%s", thread, fd);
	struct builder *builder = &dump->builder;
	char target[PATH_MAX];
	ssize_t size = readlink(link, target, sizeof(target) - 1);
	struct stat status;

	if (size < 0 || lstat(link, &status))
		return NULL;
	target[size] = '\0';
	builder_start(builder, &descriptor_schema, dump->header);
	builder_set_int(builder, FILE_PID, pid);
	builder_set_int(builder, FILE_FD, strtoul(fd, NULL, 10));
	flags_set(dump, thread, fd, target);
	builder_set_int(builder, FILE_MODE,
			(status.st_mode & S_IRUSR ? FMODE_READ : 0) |
				(status.st_mode & S_IWUSR ? FMODE_WRITE : 0));
	builder_set_data(builder, FILE_NAME, target, size);
	return dump->emit(dump->context, &descriptor_schema, builder->record);
}

struct sonde_error *dump_descriptors(struct dump *dump, int pid)
{
	AUTO_ARENA struct arena arena = {};
	int thread = process_live_thread(pid);
	const char **fd = entries_list(&arena, arena_printf(&arena, "/proc/%d/fd", thread));

	for (; *fd; fd++)
		if (dump->descriptor_count++ < DUMP_DESCRIPTORS_MAX)
			TRY(dump_descriptor(dump, pid, thread, *fd));
	return NULL;
}

struct sonde_error *dump_block_devices(struct dump *dump)
{
	AUTO_ARENA struct arena arena = {};
	struct builder *builder = &dump->builder;

	for (const char **name = entries_list(&arena, BLOCK_FOLDER); *name; name++) {
		char *rest;
		uint64_t major = strtoul(attribute_read(dump, &arena, BLOCK_FOLDER, *name, "dev"),
					 &rest, 10);

		if (*rest != ':')
			continue;
		builder_start(builder, &device_schema, dump->header);
		builder_set_int(builder, DEVICE_NUMBER,
				major << MINOR_BITS | strtoul(rest + 1, NULL, 10));
		builder_set_data(builder, DEVICE_NAME, *name, strlen(*name));
		TRY(dump->emit(dump->context, &device_schema, builder->record));
	}
	return NULL;
}

/* An interrupt that several handlers share has an event for each. */
struct sonde_error *dump_interrupts(struct dump *dump)
{
	AUTO_ARENA struct arena arena = {};
	struct builder *builder = &dump->builder;

	for (const char **irq = entries_list(&arena, IRQ_FOLDER); *irq; irq++) {
		char *actions = attribute_read(dump, &arena, IRQ_FOLDER, *irq, "actions");

		if (!*actions)
			continue;

		const char *chip = attribute_read(dump, &arena, IRQ_FOLDER, *irq, "chip_name");

		for (const char *action; (action = strsep(&actions, ","));) {
			builder_start(builder, &interrupt_schema, dump->header);
			builder_set_int(builder, IRQ_NUMBER, strtoul(*irq, NULL, 10));
			builder_set_data(builder, IRQ_CHIP, chip, strlen(chip));
			builder_set_data(builder, IRQ_ACTION, action, strlen(action));
			TRY(dump->emit(dump->context, &interrupt_schema, builder->record));
		}
	}
	return NULL;
}
