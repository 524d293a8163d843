/* Checks the argument of path(): a descriptor, or one of the kernel's structs that names a file. */
#include <limits.h>
#include <string.h>

#include "compiler/check/containers.h"

/* Each struct either starts a walk, or has a member that leads to another of these. */
static const struct path_holder {
	const char *name, *member;
	enum path_start start;
} holders[] = {
	{ "file", .start = PATH_OF_FILE },     { "path", .start = PATH_OF_PATH },
	{ "dentry", .start = PATH_OF_DENTRY }, { "address_space", .member = "host" },
	{ "kiocb", .member = "ki_filp" },      { "linux_binprm", .member = "file" },
	{ "mm_struct", .member = "exe_file" }, { "nameidata", .member = "path" },
	{ "socket", .member = "file" },	       { "vm_area_struct", .member = "vm_file" },
	{ "vm_fault", .member = "vma" },
};

/* An inode has no name but those of the dentries that refer to it. This gives the first. */
static struct sonde_error *alias_find(struct checker *checker, struct typed *inode)
{
	const struct expr_maker *make = &checker->make;
	struct type_member list, link;
	const struct type *dentry;

	TRY(finder_kernel_type(checker->site->finder, NAME_STRUCT, "dentry", &dentry));
	if (!type_path_find(inode->type, "i_dentry.first", &list) ||
	    !type_path_find(dentry, "?d_u.d_alias", &link))
		return error_at(inode->span, "sonde cannot find the names of this kernel's inodes");
	*inode = typed_memory(checker, dentry,
			      expr_with(make, member_bits(checker, inode, &list), OP_SUB,
					(int64_t)link.bit_offset / 8));
	return NULL;
}

/* Leaves `capture->value` NULL if the object names no file. */
static struct sonde_error *object_path(struct checker *checker, struct typed object,
				       struct capture *capture)
{
	struct type_member member;

	if (kind_of(object.type) == TYPE_POINTER)
		object = typed_memory(checker, type_target(object.type),
				      typed_bits(checker, &object));

	const char *name = type_strip(object.type)->name ?: "";

	if (object.held != HELD_MEMORY || kind_of(object.type) != TYPE_STRUCT)
		return NULL;
	if (!strcmp(name, "inode"))
		return alias_find(checker, &object) ?: object_path(checker, object, capture);
	/* A name that a call was given is text already, and may be relative. */
	if (!strcmp(name, "filename") && type_member_find(object.type, "name", &member))
		*capture = (struct capture){ CAPTURE_STRING, member_bits(checker, &object, &member),
					     .limit = PATH_MAX };
	for (const struct path_holder *row = holders; row < holders + ARRAY_SIZE(holders); row++) {
		if (strcmp(name, row->name) != 0)
			continue;
		if (!row->member)
			*capture = (struct capture){ CAPTURE_PATH, object.expr, .limit = PATH_MAX,
						     .start = row->start };
		else if (checker->site->point.kind != POINT_USER &&
			 type_member_find(object.type, row->member, &member))
			return object_path(checker, typed_part(checker, &object, &member), capture);
	}
	return NULL;
}

struct sonde_error *check_path(struct checker *checker, const struct node *node,
			       struct capture *capture)
{
	enum point_kind place = checker->site->point.kind;
	struct typed value;

	TRY(check(checker, node, &value));
	*capture = (struct capture){ CAPTURE_PATH, .limit = PATH_MAX };
	if (value.held != HELD_CAPTURE && type_is_integer(value.type)) {
		/* In the kernel, a register of unknown type is more likely to hold a file. */
		bool is_file = value.is_untyped && place != POINT_USER && place != POINT_SYSCALL;

		capture->start = is_file ? PATH_OF_FILE : PATH_OF_DESCRIPTOR;
		capture->value = typed_bits(checker, &value);
	} else if (value.held != HELD_CAPTURE) {
		TRY(object_path(checker, value, capture));
	}
	if (capture->value)
		return NULL;
	return error_at(
		node->span,
		"path() takes a descriptor, or a struct of the kernel's that names a file, such as a file, path, dentry or inode; but this is %s",
		value.held == HELD_CAPTURE ? "text" : checker_type_text(checker, value.type));
}
