/*
 * Walks the kernel's BTF in place, as far as a question needs.
 *
 * Newer kernels let the file be mapped. Older ones give a page for each read, so there a page is
 * read when it is first looked at; they also put the types that matter here first.
 */
#include "types/btf_peek.h"

#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/vector.h"

#define PIECE_SIZE 4096
#define MARK_STRIDE 64

/* Each step of a walk waits for the last, and the processor does not look past a page by itself. */
#define PREFETCH_DISTANCE 2048

struct cursor {
	uint32_t id, offset;
};

struct named {
	uint32_t offset, name;
};

struct btf_peek {
	int fd;
	char *bytes;
	size_t size;
	bool *present; /* for each piece; NULL if the file itself is mapped */
	uint32_t types_end, strings;

	struct cursor frontier;	      /* the first type that no walk has passed */
	VECTOR(uint32_t) marks;	      /* the offsets of types 1, 1 + MARK_STRIDE, ... */
	VECTOR(struct named) records; /* the named structs passed */
	VECTOR(struct named) found;   /* those that were asked for, as most are again */
};

/* What follows a type's header: so many bytes, and so many for each of its `vlen` items. */
static const struct {
	uint8_t fixed, each;
} tails[32] = {
	[BTF_KIND_INT] = { sizeof(uint32_t), 0 },
	[BTF_KIND_ARRAY] = { sizeof(struct btf_array), 0 },
	[BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
	[BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
	[BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
	[BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
	[BTF_KIND_VAR] = { sizeof(struct btf_var), 0 },
	[BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
	[BTF_KIND_DECL_TAG] = { sizeof(struct btf_decl_tag), 0 },
	[BTF_KIND_ENUM64] = { 0, sizeof(struct btf_enum64) },
};

static bool pieces_read(struct btf_peek *peek, size_t offset, size_t size)
{
	for (size_t piece = offset / PIECE_SIZE; piece * PIECE_SIZE < offset + size; piece++) {
		size_t start = piece * PIECE_SIZE, length = MIN(PIECE_SIZE, peek->size - start);

		if (!peek->present[piece] &&
		    pread(peek->fd, peek->bytes + start, length, (off_t)start) != (ssize_t)length)
			return false;
		peek->present[piece] = true;
	}
	return true;
}

static inline const void *bytes_at(struct btf_peek *peek, size_t offset, size_t size)
{
	if (offset + size > peek->size || (peek->present && !pieces_read(peek, offset, size)))
		return NULL;
	return peek->bytes + offset;
}

static bool name_is(struct btf_peek *peek, uint32_t offset, const char *name, size_t length)
{
	const char *text = bytes_at(peek, (size_t)peek->strings + offset, length + 1);

	return text && text[0] == name[0] && !text[length] && !memcmp(text, name, length);
}

/* The header of the type at the cursor, which moves on. NULL at the end. */
static inline const struct btf_type *cursor_next(struct btf_peek *peek, struct cursor *cursor)
{
	const struct btf_type *type = bytes_at(peek, cursor->offset, sizeof(*type));

	/* Nothing tells the size of an unknown kind, so what follows one is out of reach. */
	if (cursor->offset >= peek->types_end || !type || btf_kind(type) > BTF_KIND_ENUM64)
		return NULL;
	cursor->offset += sizeof(*type) + tails[btf_kind(type)].fixed +
			  tails[btf_kind(type)].each * btf_vlen(type);
	cursor->id++;
	__builtin_prefetch((const char *)type + PREFETCH_DISTANCE);
	return type;
}

static inline bool frontier_advance(struct btf_peek *peek)
{
	struct cursor here = peek->frontier;
	const struct btf_type *type = cursor_next(peek, &peek->frontier);

	if (!type)
		return false;
	if (here.id % MARK_STRIDE == 1)
		vector_push(&peek->marks, here.offset);
	if (btf_is_struct(type) && type->name_off)
		vector_push(&peek->records, (struct named){ here.offset, type->name_off });
	return true;
}

/* Makes what follows a type's header readable. */
static const struct btf_type *type_whole(struct btf_peek *peek, const struct btf_type *type)
{
	struct cursor end = { .offset = (const char *)type - peek->bytes };
	uint32_t start = end.offset;

	return cursor_next(peek, &end) ? bytes_at(peek, start, end.offset - start) : NULL;
}

/* The type behind any typedefs and qualifiers. */
static const struct btf_type *type_resolve(struct btf_peek *peek, uint32_t id)
{
	while (id) {
		while (peek->frontier.id <= id)
			if (!frontier_advance(peek))
				return NULL;

		uint32_t mark = (id - 1) / MARK_STRIDE;
		struct cursor cursor = { mark * MARK_STRIDE + 1, peek->marks.items[mark] };
		const struct btf_type *type;

		do
			type = cursor_next(peek, &cursor);
		while (cursor.id <= id);
		if (!btf_is_mod(type) && !btf_is_typedef(type))
			return type_whole(peek, type);
		id = type->type;
	}
	return NULL;
}

static const struct btf_type *record_find(struct btf_peek *peek, const char *name)
{
	size_t length = strlen(name);

	vector_for_each(record, &peek->found)
		if (name_is(peek, record->name, name, length))
			return (const void *)(peek->bytes + record->offset);
	for (size_t i = 0;; i++) {
		while (i == peek->records.count)
			if (!frontier_advance(peek))
				return NULL;

		struct named record = peek->records.items[i];

		if (!name_is(peek, record.name, name, length))
			continue;

		const struct btf_type *type =
			type_whole(peek, (const void *)(peek->bytes + record.offset));

		if (type)
			vector_push(&peek->found, record);
		return type;
	}
}

/* The member's type. Adds its place to `bits`. */
static const struct btf_type *member_find(struct btf_peek *peek, const struct btf_type *record,
					  const char *name, size_t length, uint32_t *bits)
{
	if (!record || !btf_is_composite(record))
		return NULL;
	for (uint32_t i = 0; i < btf_vlen(record); i++) {
		const struct btf_member *member = &btf_members(record)[i];
		const struct btf_type *found = NULL;

		if (!member->name_off)
			found = member_find(peek, type_resolve(peek, member->type), name, length,
					    bits);
		else if (name_is(peek, member->name_off, name, length))
			found = type_resolve(peek, member->type);
		if (found) {
			*bits += btf_member_bit_offset(record, i);
			return found;
		}
	}
	return NULL;
}

static uint32_t size_of(struct btf_peek *peek, const struct btf_type *type)
{
	if (type && btf_is_array(type))
		return btf_array(type)->nelems *
		       size_of(peek, type_resolve(peek, btf_array(type)->type));
	return !type ? 0 : btf_is_ptr(type) ? sizeof(void *) : type->size;
}

struct sonde_error *btf_peek_member(struct btf_peek *peek, const char *record, const char *path,
				    uint32_t *offset, uint32_t *size)
{
	const struct btf_type *type = record_find(peek, record);
	uint32_t bits = 0;

	if (!type)
		return error_new(ERROR_NOT_FOUND, "the kernel's BTF has no struct %s", record);
	for (const char *name = path; *name;) {
		size_t length = strcspn(name, ".");

		type = member_find(peek, type, name, length, &bits);
		if (!type)
			return error_new(ERROR_NOT_FOUND, "the kernel's struct %s has no member %s",
					 record, path);
		name += length + (name[length] == '.');
	}
	if (offset)
		*offset = bits / 8;
	if (size)
		*size = size_of(peek, type);
	return NULL;
}

uint32_t btf_peek_id(struct btf_peek *peek, unsigned kind, const char *name)
{
	struct cursor cursor = { 1, peek->marks.items[0] };
	size_t length = strlen(name);

	for (const struct btf_type *type; (type = cursor_next(peek, &cursor));)
		if (btf_kind(type) == kind && name_is(peek, type->name_off, name, length))
			return cursor.id - 1;
	return 0;
}

struct sonde_error *btf_open_error(int number)
{
	if (number == ENOENT)
		return error_new(ERROR_UNSUPPORTED,
				 "this kernel does not describe its types: " BTF_VMLINUX
				 " is missing; mount sysfs, or boot a kernel built with "
				 "CONFIG_DEBUG_INFO_BTF=y");
	return error_errno(number, "cannot read the kernel's types from " BTF_VMLINUX);
}

static struct sonde_error *file_map(struct btf_peek *peek)
{
	struct stat status;

	peek->fd = open(BTF_VMLINUX, O_RDONLY | O_CLOEXEC);
	if (peek->fd < 0 || fstat(peek->fd, &status))
		return btf_open_error(errno);

	void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, peek->fd, 0);

	if (bytes == MAP_FAILED) {
		peek->present = memory_alloc(status.st_size / PIECE_SIZE + 1);
		bytes = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	}
	if (bytes == MAP_FAILED)
		return btf_open_error(errno);
	peek->bytes = bytes;
	peek->size = status.st_size;
	return NULL;
}

struct sonde_error *btf_peek_open(struct btf_peek **result)
{
	AUTO_BTF_PEEK struct btf_peek *peek = memory_new(struct btf_peek);

	TRY(file_map(peek));

	const struct btf_header *header = bytes_at(peek, 0, sizeof(*header));

	if (header && header->magic == BTF_MAGIC) {
		peek->frontier = (struct cursor){ 1, header->hdr_len + header->type_off };
		peek->types_end = peek->frontier.offset + header->type_len;
		peek->strings = header->hdr_len + header->str_off;
	}
	if (!frontier_advance(peek))
		return error_new(ERROR_CORRUPT, BTF_VMLINUX " does not hold BTF");
	*result = TAKE(peek);
	return NULL;
}

void btf_peek_close(struct btf_peek *peek)
{
	if (!peek)
		return;
	if (peek->bytes)
		munmap(peek->bytes, peek->size);
	fd_close(&peek->fd);
	free(peek->present);
	vector_free(&peek->marks);
	vector_free(&peek->records);
	vector_free(&peek->found);
	free(peek);
}
