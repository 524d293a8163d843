/*
 * A process that hangs entered its last call before tracing began. /proc has that call's number
 * and registers, and this fills in as much of its entry as is simple to read.
 */
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/process.h"
#include "event/value.h"
#include "sources/syscalls/source.h"

#define SMALL_FILE_MAX 8192

struct sleeper {
	int directory, memory;
	uint64_t arguments[SYSCALL_ARGUMENTS];
	struct builder builder;
};

static const char *small_file(int directory, const char *name, struct buffer *text)
{
	text->size = 0;
	error_free(file_read(directory, name, SMALL_FILE_MAX, text));
	return buffer_string(text);
}

/* /proc does not say by which ABI's numbers a call goes, so only 64-bit programs are looked at. */
static bool is_native(int directory)
{
	AUTO_CLOSE int program = openat(directory, "exe", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	unsigned char identity[EI_NIDENT];

	return pread(program, identity, sizeof(identity), 0) == sizeof(identity) &&
	       identity[EI_CLASS] == ELFCLASS64;
}

static bool variant_applies(const struct variant *variant, const uint64_t *arguments)
{
	for (size_t i = 0; variant && i < ARRAY_SIZE(variant->conditions); i++) {
		const struct condition *condition = &variant->conditions[i];

		if ((arguments[condition->argument] & condition->mask) != condition->value)
			return false;
	}
	return true;
}

/* 0 if the call is not selected. */
static uint32_t plan_find(struct syscall_source *source, uint32_t number, const uint64_t *arguments)
{
	for (uint32_t plan = 1; plan < source->plans.count; plan++) {
		const struct plan_origin *origin = &source->plans.items[plan];

		if (origin->index == SYSCALL_INDEX(ABI_NATIVE, number) && origin->row &&
		    variant_applies(origin->variant, arguments))
			return plan;
	}
	return 0;
}

static void link_fill(struct sleeper *sleeper, const struct capture_step *step, int fd)
{
	char name[sizeof("fd/-2147483648")] = "cwd", path[STRING_MAX];

	if (fd != AT_FDCWD || step->capture == CAPTURE_FD_PATH)
		snprintf(name, sizeof(name), "fd/%d", fd);

	ssize_t size = readlinkat(sleeper->directory, name, path, sizeof(path));

	if (size > 0)
		builder_set_data(&sleeper->builder, step->slot, path, size);
}

/* What cannot be read, or takes more than one read, stays an address. */
static void memory_fill(struct sleeper *sleeper, const struct capture_step *step,
			const struct shape *shape)
{
	uint64_t address = sleeper->arguments[step->argument];
	uint64_t given = bits_extend(sleeper->arguments[step->source], step->bits ?: 32, false);
	uint64_t count = step->length == LENGTH_ONE ? 1 : MIN(given, UINT32_MAX);
	struct value value = { shape, VALUE_FAULT, .bits = address };
	uint8_t bytes[CALL_VALUE_MAX];

	if (step->capture == CAPTURE_STRING) {
		ssize_t size = pread(sleeper->memory, bytes, STRING_MAX, (off_t)address);

		if (size > 0 && memchr(bytes, 0, size))
			value = (struct value){ shape, .data = bytes,
						.size = strlen((char *)bytes) };
	} else if (step->capture == CAPTURE_MEMORY && address) {
		size_t size = MIN(count * step->unit, step->limit);

		if (pread(sleeper->memory, bytes, size, (off_t)address) == (ssize_t)size)
			value = (struct value){ shape,
						size < count * step->unit ? VALUE_CUT : VALUE_WHOLE,
						.data = bytes, .size = size };
	}
	builder_set(&sleeper->builder, step->slot, value);
}

static void step_fill(struct sleeper *sleeper, const struct capture_step *step,
		      const struct schema *schema)
{
	uint64_t argument = sleeper->arguments[step->argument];

	if (step->if_bits && !(sleeper->arguments[step->if_argument] & step->if_bits))
		return;
	switch (step->capture) {
	case CAPTURE_INT:
		return builder_set_int(&sleeper->builder, step->slot,
				       bits_extend(argument, step->bits, step->is_signed));
	case CAPTURE_FD_PATH:
	case CAPTURE_DIRFD_PATH:
		return link_fill(sleeper, step, (int)argument);
	case CAPTURE_NAME_ROOM:
	case CAPTURE_START_PATH:
		return;
	default:
		return memory_fill(sleeper, step, schema->fields[step->slot].shape);
	}
}

static struct sonde_error *thread_deliver(struct syscall_source *source, struct sink *sink,
					  uint64_t time, int tid)
{
	AUTO_FREE char *path = memory_printf("/proc/%d/task/%d", tid, tid);
	AUTO_CLOSE int directory = open(path, O_PATH | O_CLOEXEC);
	AUTO_BUFFER struct buffer text = {};
	struct sleeper sleeper = { .directory = directory };
	char *rest, *start = (char *)small_file(directory, "syscall", &text);
	long number = strtol(start, &rest, 10);

	if (rest == start || number < 0 || !is_native(directory))
		return NULL;
	for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
		sleeper.arguments[i] = strtoull(rest, &rest, 16);

	uint32_t plan = plan_find(source, number, sleeper.arguments);
	const char *group = strstr(small_file(directory, "status", &text), "\nTgid:");

	if (!plan || !group)
		return NULL;

	const struct capture_plan *capture_plan = capture_plan_of(source, plan);
	const struct schema *schema = capture_plan->schemas.entry;
	AUTO_CLOSE int memory = openat(directory, "mem", O_RDONLY | O_CLOEXEC);
	struct record header = { .time = time,
				 .pid = strtoul(group + strlen("\nTgid:"), NULL, 10),
				 .tid = tid,
				 .flags = RECORD_ALREADY_BLOCKED };
	const char *comm = small_file(directory, "comm", &text);

	memcpy(header.comm, comm, MIN(text.size - !!text.size, COMM_SIZE - 1));
	sleeper.memory = memory;
	builder_start(&sleeper.builder, schema, &header);
	builder_set_int(&sleeper.builder, capture_plan->entry_slots - 1, 0);
	for (int i = 0; i < capture_plan->integer_count; i++)
		step_fill(&sleeper, &capture_plan->integers[i], schema);
	for (int i = 0; i < capture_plan->kernel.entry_steps; i++)
		step_fill(&sleeper, &capture_plan->steps[i], schema);

	AUTO_FREE struct record *record = sleeper.builder.record;

	return sink_event(sink, schema, record);
}

struct sonde_error *blocked_calls_deliver(struct syscall_source *source, struct sink *sink,
					  uint64_t time)
{
	const struct tracee *scope = &tracer_options(source->tracer)->scope;

	if (scope->has_uid || scope->cgroup || scope->cpus)
		return NULL;
	for (size_t i = 0; i < scope->tid_count; i++)
		TRY(thread_deliver(source, sink, time, scope->tids[i]));

	AUTO_VECTOR id_vector tids = {};

	for (size_t i = 0; i < scope->pid_count; i++)
		process_threads_list(scope->pids[i], &tids);
	vector_for_each(tid, &tids)
		TRY(thread_deliver(source, sink, time, *tid));
	return NULL;
}
