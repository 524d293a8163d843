/* Finds the members by which a library's type stands for a string, a sequence or a pointer. */
#include "types/container.h"

#include <string.h>

#define DEPTH_MAX 8
#define STEP_SIZE_MAX 64

static bool base_find(const struct type *type, const char *prefix, unsigned depth,
		      struct type_member *found)
{
	uint32_t count;

	for (const struct type_member *base = type_members(type, &count); count--; base++) {
		if (base->name || type_strip(base->type)->kind != TYPE_STRUCT)
			continue;
		if (!strncmp(type_strip(base->type)->name ?: "", prefix, strlen(prefix))) {
			*found = *base;
			return true;
		}
		if (depth && base_find(base->type, prefix, depth - 1, found)) {
			found->bit_offset += base->bit_offset;
			return true;
		}
	}
	return false;
}

bool type_path_find(const struct type *type, const char *path, struct type_member *found)
{
	*found = (struct type_member){ .type = type };
	for (size_t length; *path; path += length + !!path[length]) {
		bool is_optional = *path == '?';
		char step[STEP_SIZE_MAX] = "";
		struct type_member next;

		path += is_optional;
		length = strcspn(path, ".");
		memcpy(step, path, MIN(length, sizeof(step) - 1));
		if (*step == '^' ? base_find(found->type, step + 1, 4, &next)
				 : type_member_find(found->type, step, &next)) {
			if (next.vtable_slot || next.variant)
				return false;
			next.bit_offset += found->bit_offset;
			*found = next;
		} else if (!is_optional) {
			return false;
		}
	}
	return true;
}

/* Follows a path, and then goes into structs that only wrap a pointer or a number. */
static enum type_kind scalar_find(const struct type *type, const char *path,
				  struct type_member *found)
{
	if (!type_path_find(type, path, found))
		return TYPE_VOID;
	for (unsigned depth = 0; depth < DEPTH_MAX && type_strip(found->type)->kind == TYPE_STRUCT;
	     depth++) {
		uint32_t count;
		const struct type_member *member = type_members(found->type, &count);

		while (count && type_size(member->type) != type_size(found->type))
			count--, member++;
		if (!count || member->variant)
			return TYPE_VOID;
		found->type = member->type;
	}
	return type_size(found->type) && type_size(found->type) <= 8 ? type_strip(found->type)->kind
								     : TYPE_VOID;
}

static bool row_fits(const struct type *type, const struct container_row *row,
		     struct container *found)
{
	*found = (struct container){ row->kind, row->measure, .is_owner = row->is_owner };
	if (row->kind == CONTAINER_OPTIONAL || row->kind == CONTAINER_WRAPPER) {
		if (!type_path_find(type, row->data, &found->data) ||
		    !type_size(found->data.type) || type_strip(found->data.type) == type)
			return false;
		found->element = found->data.type;
	} else {
		if (scalar_find(type, row->data, &found->data) != TYPE_POINTER)
			return false;
		found->element = type_target(found->data.type);
	}
	if (!row->extent)
		return true;

	enum type_kind extent = scalar_find(type, row->extent, &found->extent);

	if (row->kind == CONTAINER_TEXT && type_size(found->element) != 1)
		return false;
	if (row->kind == CONTAINER_INTERFACE)
		return extent == TYPE_POINTER;
	if (row->measure == MEASURE_END)
		return extent == TYPE_POINTER && type_size(found->element);
	return extent == TYPE_INT || extent == TYPE_BOOL;
}

static bool name_fits(const char *name, const char *pattern)
{
	size_t length = strlen(pattern) - 1;

	return pattern[length] == '*' ? !strncmp(name, pattern, length) : !strcmp(name, pattern);
}

struct container container_by_rows(const struct type *type, const struct container_row *rows)
{
	struct container found;

	for (; type->kind == TYPE_STRUCT && type->name && rows->name; rows++)
		if (name_fits(type->name, rows->name) && row_fits(type, rows, &found))
			return found;
	return (struct container){};
}

struct container container_of_type(const struct type *type)
{
	type = type_strip(type);
	switch (type->language) {
	case LANGUAGE_CPP:
		return cpp_container(type);
	case LANGUAGE_RUST:
		return rust_container(type);
	case LANGUAGE_GO:
		return go_container(type);
	default:
		return (struct container){};
	}
}
