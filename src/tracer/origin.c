/* Marks events with their host, its boot and their container. */
#include "tracer/origin.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/map.h"
#include "base/memory.h"
#include "event/value.h"
#include "loader/kernel.h"

#define FILEID_KERNFS 0xfe
#define CONTAINER_ID_LENGTH 64
#define CONTAINERS_CACHED 1024

static const char *const part_names[] = { "host", "boot", "container" };

struct container {
	uint64_t cgroup;
	enum value_state state;
	char id[CONTAINER_ID_LENGTH];
};

struct marked_schema {
	struct schema schema;
	int cgroup_field;
};

struct origin_stage {
	struct sink sink;
	uint32_t parts;
	const struct stream *stream;
	int hierarchy;
	struct arena arena;
	struct map schemas;
	struct builder builder;
	struct container containers[CONTAINERS_CACHED];
};

struct sonde_error *origin_parts_parse(const char *list, uint32_t *parts)
{
	AUTO_FREE char *copy = memory_strdup(list);
	char *state;

	for (char *name = strtok_r(copy, ", ", &state); name; name = strtok_r(NULL, ", ", &state)) {
		size_t i = 0;

		while (i < ARRAY_SIZE(part_names) && strcmp(name, part_names[i]) != 0)
			i++;
		if (i == ARRAY_SIZE(part_names))
			return error_new(
				ERROR_USAGE,
				"'%s' is not a context; there are host, boot and container", name);
		*parts |= BIT(i);
	}
	return NULL;
}

static int hierarchy_open(void)
{
	static const char *const paths[] = { "/sys/fs/cgroup", "/sys/fs/cgroup/unified" };
	struct statfs system;

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		if (!statfs(paths[i], &system) && system.f_type == CGROUP2_SUPER_MAGIC)
			return open(paths[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	}
	return -1;
}

/* Docker, Podman, containerd and CRI-O all name a container's cgroup after its id. */
static struct container container_find(int hierarchy, uint64_t cgroup)
{
	_Alignas(struct file_handle) char bytes[sizeof(struct file_handle) + sizeof(cgroup)];
	struct file_handle *handle = (struct file_handle *)bytes;
	struct container found = { cgroup, .state = VALUE_FAULT };
	char path[PATH_MAX] = "";

	*handle = (struct file_handle){ .handle_bytes = sizeof(cgroup),
					.handle_type = FILEID_KERNFS };
	memcpy(handle->f_handle, &cgroup, sizeof(cgroup));

	AUTO_CLOSE int fd = open_by_handle_at(hierarchy, handle, O_PATH | O_CLOEXEC);
	AUTO_FREE char *link = memory_printf("/proc/self/fd/%d", fd);

	if (fd < 0 || readlink(link, path, sizeof(path) - 1) < 0)
		return found;
	found.state = VALUE_ABSENT;
	for (const char *at = path; *at;) {
		size_t digits = strspn(at, "0123456789abcdef");

		if (digits == CONTAINER_ID_LENGTH) {
			memcpy(found.id, at, digits);
			found.state = VALUE_WHOLE;
		}
		at += digits ?: 1;
	}
	return found;
}

static struct value container_value(struct origin_stage *stage, uint64_t cgroup)
{
	struct container *known = &stage->containers[cgroup % CONTAINERS_CACHED];

	if (known->cgroup != cgroup)
		*known = container_find(stage->hierarchy, cgroup);
	return (struct value){ &shape_string, known->state, .data = (const uint8_t *)known->id,
			       .size = CONTAINER_ID_LENGTH };
}

/* The container takes the place of its cgroup. In an aggregate, it is one more key. */
static const struct marked_schema *schema_mark(struct origin_stage *stage,
					       const struct schema *schema)
{
	struct marked_schema *marked = arena_new(&stage->arena, struct marked_schema);
	struct field *fields = arena_array(&stage->arena, struct field, schema->field_count + 2);
	uint32_t count = schema->field_count;

	*marked = (struct marked_schema){ *schema, -1 };
	for (uint32_t i = 0; i < count; i++) {
		fields[i] = schema->fields[i];
		if (stage->parts & ORIGIN_CONTAINER && fields[i].shape == &shape_u64 &&
		    !strcmp(fields[i].name, "cgroup")) {
			fields[i] = (struct field){ "container", &shape_string,
						    .role = fields[i].role };
			marked->cgroup_field = (int)i;
		}
	}
	for (size_t i = 0; BIT(i) < ORIGIN_CONTAINER && count < RECORD_FIELDS_MAX; i++) {
		if (stage->parts & BIT(i))
			fields[count++] = (struct field){ part_names[i], &shape_string,
							  .role = ROLE_CONTEXT };
	}
	marked->schema.fields = fields;
	marked->schema.field_count = count;
	map_put(&stage->schemas, (uintptr_t)schema, marked);
	return marked;
}

static struct sonde_error *origin_event(struct sink *sink, const struct schema *schema,
					const struct record *record)
{
	struct origin_stage *stage = container_of(sink, struct origin_stage, sink);
	const struct marked_schema *marked =
		map_get(&stage->schemas, (uintptr_t)schema) ?: schema_mark(stage, schema);

	builder_start(&stage->builder, &marked->schema, record);
	for (uint32_t i = 0; i < schema->field_count; i++) {
		struct value value = record_field(schema, record, i);

		if ((int)i == marked->cgroup_field && value.state == VALUE_WHOLE)
			value = container_value(stage, value.bits);
		builder_set(&stage->builder, i, value);
	}
	for (uint32_t i = schema->field_count; i < marked->schema.field_count; i++) {
		const char *text = marked->schema.fields[i].name == part_names[0]
					   ? stage->stream->hostname
					   : stage->stream->boot_id;

		builder_set_data(&stage->builder, i, text, strlen(text));
	}
	return sink_event(sink->next, &marked->schema, stage->builder.record);
}

static struct sonde_error *origin_start(struct sink *sink, const struct stream *stream)
{
	container_of(sink, struct origin_stage, sink)->stream = stream;
	return sink_start(sink->next, stream);
}

static void origin_free(struct sink *sink)
{
	struct origin_stage *stage = container_of(sink, struct origin_stage, sink);

	sink_free(sink->next);
	fd_close(&stage->hierarchy);
	map_free(&stage->schemas);
	arena_free(&stage->arena);
	free(stage->builder.record);
	free(stage);
}

struct sink *origin_stage_new(uint32_t parts, const struct warnings *warnings, struct sink *next)
{
	static const struct sink_ops ops = { .start = origin_start,
					     .event = origin_event,
					     .free = origin_free };

	if (!parts)
		return next;

	struct origin_stage *stage = memory_new(struct origin_stage);

	stage->sink = (struct sink){ &ops, .next = next };
	stage->parts = parts;
	stage->hierarchy = parts & ORIGIN_CONTAINER ? hierarchy_open() : -1;
	if (parts & ORIGIN_CONTAINER && !capability_held(CAP_DAC_READ_SEARCH))
		warn_user(warnings,
			  "containers cannot be named; run as root or with CAP_DAC_READ_SEARCH");
	return &stage->sink;
}
