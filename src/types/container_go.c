/* The strings, slices, interfaces and errors of Go. */
#include "types/container.h"

/* A named type such as `type Label string` is known by its kind. */
static const struct container_row
	strings[] = { { "*", CONTAINER_TEXT, "str", .extent = "len" }, {} },
	slices[] = { { "*", CONTAINER_SEQUENCE, "array", .extent = "len" }, {} },
	interfaces[] = { { "runtime.iface", CONTAINER_INTERFACE, "data", .extent = "tab" },
			 { "runtime.eface", CONTAINER_INTERFACE, "data", .extent = "_type" },
			 {} };

const struct go_error go_errors[] = {
	{ "*errors.errorString", "{s}", true },
	{ "syscall.Errno", NULL, true },
	{ "*fmt.wrapError", "{msg}", false },
	{ "*fmt.wrapErrors", "{msg}", false },
	{ "*io/fs.PathError", "{Op} {Path}: {Err}", false },
	{ "*os.LinkError", "{Op} {Old} {New}: {Err}", false },
	{ "*os.SyscallError", "{Syscall}: {Err}", false },
	{},
};

struct container go_container(const struct type *type)
{
	return container_by_rows(type, type->go_kind == GO_STRING  ? strings
				       : type->go_kind == GO_SLICE ? slices
								   : interfaces);
}

/* Go 1.21 moved these structs to a package of their own, and gave their members capitals. */
static bool member_find(const struct type *type, const char *older, const char *newer,
			struct type_member *found)
{
	return type_member_find(type, older, found) || type_member_find(type, newer, found);
}

bool go_runtime_type_find(const struct container *interface, struct go_runtime_type *found)
{
	const struct type *type = type_target(interface->extent.type);

	*found = (struct go_runtime_type){};
	if (member_find(type, "_type", "Type", &found->pointer))
		type = type_target(found->pointer.type);
	return member_find(type, "size", "Size_", &found->size) &&
	       member_find(type, "tflag", "TFlag", &found->flags) &&
	       member_find(type, "kind", "Kind_", &found->kind) &&
	       member_find(type, "str", "Str", &found->name);
}
