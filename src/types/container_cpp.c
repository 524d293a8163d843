/* The containers of C++, in libstdc++ and libc++. No program may use their members' names. */
#include <string.h>

#include "types/container.h"

#define GNU_STRING "basic_string<char, std::char_traits<char>, std::allocator<char> >"
#define GNU_STRING_POINTER "_Alloc_hider"
#define LLVM_STRING "basic_string<char, std::__1::char_traits<char>, std::__1::allocator<char> >"

/* clang-format off */
static const struct container_row rows[] = {
	/* libstdc++ */
	{ "basic_string<*", CONTAINER_TEXT, "_M_dataplus._M_p", "_M_string_length", .is_owner = true },
	{ "basic_string_view<*", CONTAINER_TEXT, "_M_str", .extent = "_M_len" },
	{ "vector<*", CONTAINER_SEQUENCE, "_M_impl._M_start", "_M_impl._M_finish", MEASURE_END, true },
	{ "span<*", CONTAINER_SEQUENCE, "_M_ptr", .extent = "_M_extent._M_extent_value" },
	{ "array<*", CONTAINER_WRAPPER, .data = "_M_elems" },
	{ "optional<*", CONTAINER_OPTIONAL, "_M_payload._M_payload._M_value",
	  .extent = "_M_payload._M_engaged" },
	{ "unique_ptr<*", CONTAINER_POINTER, .data = "_M_t._M_t.^_Head_base<0._M_head_impl" },
	{ "shared_ptr<*", CONTAINER_POINTER, .data = "_M_ptr" },
	{ "weak_ptr<*", CONTAINER_POINTER, .data = "_M_ptr" },

	/* libc++, whose later versions have dropped an underscore here and a wrapper there */
	{ "basic_string<*", CONTAINER_TEXT, "?__r_.?__value_.?__rep_.__l.__data_",
	  "?__r_.?__value_.?__rep_.__l.__size_", MEASURE_COUNT_OR_INSIDE, true },
	{ "basic_string_view<*", CONTAINER_TEXT, "?__data.?__data_", .extent = "?__size.?__size_" },
	{ "vector<*", CONTAINER_SEQUENCE, "__begin_", "__end_", MEASURE_END, true },
	{ "span<*", CONTAINER_SEQUENCE, "?__data.?__data_", .extent = "?__size.?__size_" },
	{ "array<*", CONTAINER_WRAPPER, .data = "__elems_" },
	{ "optional<*", CONTAINER_OPTIONAL, "__val_", .extent = "__engaged_" },
	{ "unique_ptr<*", CONTAINER_POINTER, .data = "__ptr_.?__value_" },
	{ "shared_ptr<*", CONTAINER_POINTER, .data = "__ptr_" },
	{ "weak_ptr<*", CONTAINER_POINTER, .data = "__ptr_" },
	{},
};
/* clang-format on */

struct container cpp_container(const struct type *type)
{
	struct container found = container_by_rows(type, rows);

	/* libc++ can be built with the pointer first, and then marks a short string elsewhere. */
	if (found.measure == MEASURE_COUNT_OR_INSIDE && !found.data.bit_offset)
		return (struct container){};
	return found;
}

static const struct type *struct_new(struct arena *arena, uint64_t size,
				     const struct type_member *members, uint32_t count)
{
	struct type type = { TYPE_STRUCT, .size = size, .member_count = count,
			     .members = arena_copy(arena, members, count * sizeof(*members)) };

	return arena_copy(arena, &type, sizeof(type));
}

bool cpp_may_fill(const char *name)
{
	return !strcmp(name, GNU_STRING) || !strcmp(name, GNU_STRING_POINTER) ||
	       !strcmp(name, LLVM_STRING);
}

/*
 * clang leaves the description of std::string, or of a part of it, to the library's own build. The
 * inline namespace names the ABI.
 */
bool cpp_declaration_fill(struct arena *arena, struct type *type, const char *scope, unsigned word)
{
	struct type pointer = { TYPE_POINTER, .size = word, .target = &type_char };
	const struct type *text = arena_copy(arena, &pointer, sizeof(pointer));
	const struct type *size = type_int(word, false), *layout;
	struct type_member data = { "_M_p", .type = text };
	uint64_t bits = word * 8ULL;

	if (!strcmp(scope, GNU_STRING) && !strcmp(type->name, GNU_STRING_POINTER)) {
		layout = struct_new(arena, word, &data, 1);
	} else if (!strcmp(scope, "__cxx11") && !strcmp(type->name, GNU_STRING)) {
		struct type_member members[] = {
			{ "_M_dataplus", .type = struct_new(arena, word, &data, 1) },
			{ "_M_string_length", size, .bit_offset = bits },
			{ "_M_local_buf", type_array_of(arena, &type_char, 16),
			  .bit_offset = 2 * bits },
		};

		layout = struct_new(arena, 2 * word + 16, members, ARRAY_SIZE(members));
	} else if (!strcmp(scope, "__1") && !strcmp(type->name, LLVM_STRING)) {
		struct type_member members[] = { { "__cap_", .type = size },
						 { "__size_", size, .bit_offset = bits },
						 { "__data_", text, .bit_offset = 2 * bits } };
		struct type_member form = { "__l", .type = struct_new(arena, 3ULL * word, members,
								      ARRAY_SIZE(members)) };

		layout = struct_new(arena, 3ULL * word, &form, 1);
	} else {
		return false;
	}
	type->size = layout->size;
	type->members = layout->members;
	type->member_count = layout->member_count;
	type->is_declaration = false;
	type->passing = PASSING_BY_ADDRESS;
	return true;
}
