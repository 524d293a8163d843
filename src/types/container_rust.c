/* The containers of Rust. Its enums need no rows, since the debug data describes their variants. */
#include "base/text.h"
#include "types/container.h"

#define BOX "alloc::boxed::Box<"
#define SLICE "data_ptr", "length", MEASURE_COUNT
#define VEC(at) at "buf.?inner.ptr", at "len", MEASURE_COUNT

/* clang-format off */
static const struct container_row rows[] = {
	{ "&str", CONTAINER_TEXT, SLICE, false },
	{ "&mut str", CONTAINER_TEXT, SLICE, false },
	{ "&std::path::Path", CONTAINER_TEXT, SLICE, false },
	{ "&std::ffi::os_str::OsStr", CONTAINER_TEXT, SLICE, false },
	{ BOX "str,*", CONTAINER_TEXT, SLICE, true },
	{ "String", CONTAINER_TEXT, VEC("vec."), true },
	{ "OsString", CONTAINER_TEXT, VEC("inner.inner."), true },
	{ "PathBuf", CONTAINER_TEXT, VEC("inner.inner.inner."), true },
	{ "&[*", CONTAINER_SEQUENCE, SLICE, false },
	{ "&mut [*", CONTAINER_SEQUENCE, SLICE, false },
	{ BOX "[*", CONTAINER_SEQUENCE, SLICE, true },
	{ "Vec<*", CONTAINER_SEQUENCE, VEC(""), true },
	{ "Rc<*", CONTAINER_POINTER, "ptr", .is_owner = true },
	{ "Arc<*", CONTAINER_POINTER, "ptr", .is_owner = true },
	{},
};
/* clang-format on */

/* A reference or a Box whose target has a fixed size is a plain pointer. */
static struct container pointer_container(const struct type *type)
{
	bool is_box = starts_with(type->name, BOX);

	if (!is_box && type->name[0] != '&')
		return (struct container){};
	return (struct container){ CONTAINER_POINTER, .is_owner = is_box, .is_transparent = true,
				   .data.type = type, .element = type_target(type) };
}

struct container rust_container(const struct type *type)
{
	if (type->kind == TYPE_POINTER && type->name)
		return pointer_container(type);

	struct container found = container_by_rows(type, rows);
	struct type_member value;

	/* Since Rust 1.82 the pointer in a Vec is to bytes, whatever the elements are. */
	if (found.kind == CONTAINER_SEQUENCE && starts_with(type->name, "Vec<"))
		found.element = type->argument;
	if (found.kind == CONTAINER_POINTER) {
		if (!type_member_find(found.element, "strong", &value) ||
		    !(type_member_find(found.element, "value", &value) ||
		      type_member_find(found.element, "data", &value)))
			return (struct container){};
		found.is_transparent = true;
		found.element = value.type;
		found.element_offset = value.bit_offset / 8;
	}
	return found.element ? found : (struct container){};
}
