/* Binds the types that a probe names. */
#include <string.h>

#include "compiler/check/check.h"
#include "sites/finder.h"

/* Known everywhere, so that a cast needs neither debug data nor BTF. */
static const struct {
	const char *names;
	uint8_t size; /* 0: that of a pointer */
	bool is_signed;
} common_typedefs[] = {
	{ " u8 __u8 uint8_t ", 1, false },
	{ " s8 __s8 int8_t ", 1, true },
	{ " u16 __u16 uint16_t __be16 __le16 umode_t ", 2, false },
	{ " s16 __s16 int16_t ", 2, true },
	{ " u32 __u32 uint32_t __be32 __le32 uid_t gid_t mode_t socklen_t ", 4, false },
	{ " s32 __s32 int32_t pid_t ", 4, true },
	{ " u64 __u64 uint64_t __be64 __le64 ", 8, false },
	{ " s64 __s64 int64_t loff_t off64_t ", 8, true },
	{ " size_t uintptr_t ", 0, false },
	{ " ssize_t intptr_t ptrdiff_t off_t time_t ", 0, true },
};

/* Programs hand these to the kernel as they are. Others, such as tm, only share a name with its. */
static const char shared_structs[] =
	" timespec timeval itimerspec itimerval iovec pollfd epoll_event stat statx rlimit rusage"
	" sockaddr sockaddr_in sockaddr_in6 sockaddr_un sockaddr_nl in_addr in6_addr pt_regs ";

static bool is_listed(const char *names, const char *name)
{
	AUTO_FREE char *word = memory_printf(" %s ", name);

	return strstr(names, word);
}

static const struct type *common_typedef(const struct site *site, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(common_typedefs); i++) {
		if (is_listed(common_typedefs[i].names, name))
			return type_int(common_typedefs[i].size ?: site_word_size(site),
					common_typedefs[i].is_signed);
	}
	return NULL;
}

static const struct type *site_type(struct site *site, enum name_space space, const char *name,
				    struct suggestion *near)
{
	const struct type *type = space == NAME_TYPEDEF ? common_typedef(site, name) : NULL;

	if (!type && site->ops->type)
		type = site->ops->type(site, space, name, near);
	if (type || !site->finder || site->is_32bit)
		return type;
	error_free(finder_kernel_type(site->finder, space, name, &type));
	if (type && site->point.kind == POINT_USER && !is_listed(shared_structs, name))
		finder_warn(
			site->finder,
			"the program does not describe '%s', so the kernel's type of that name is used, which may differ; -I can name a header that has the program's",
			name);
	return type;
}

static bool is_type(void *context, const char *name)
{
	struct site *site = context;
	struct variable variable = {};

	if (name_is_builtin(name) || (site->ops->variable && !common_typedef(site, name) &&
				      site->ops->variable(site, name, false, &variable, NULL)))
		return false;
	return site_type(site, NAME_TYPEDEF, name, NULL);
}

struct type_oracle site_type_oracle(struct site *site)
{
	return (struct type_oracle){ is_type, site };
}

const struct type *checker_pointer_to(const struct checker *checker, const struct type *target)
{
	struct type *pointer = arena_new(checker->make.arena, struct type);

	*pointer = (struct type){ TYPE_POINTER, .size = site_word_size(checker->site),
				  .target = target };
	return pointer;
}

const char *checker_type_text(const struct checker *checker, const struct type *type)
{
	return type_text(checker->make.arena, type, NULL);
}

struct sonde_error *check_rivals(struct span span, const struct type *type, const char *name)
{
	if (!name || !type_strip(type)->has_rival)
		return NULL;
	return error_at(
		span,
		"'%s' has several definitions that differ; -I can name a header that has the right one",
		name);
}

static struct sonde_error *named_type(struct checker *checker, const struct type_name *name,
				      bool may_be_opaque, const struct type **type)
{
	static const enum name_space spaces[] = { [BASE_TYPEDEF] = NAME_TYPEDEF,
						  [BASE_STRUCT] = NAME_STRUCT,
						  [BASE_UNION] = NAME_UNION,
						  [BASE_ENUM] = NAME_ENUM };
	struct suggestion near = { .typed = name->name };

	*type = site_type(checker->site, spaces[name->base], name->name, &near);
	if (*type)
		return check_rivals(name->span, *type, name->name);
	if (may_be_opaque) {
		struct type opaque = { TYPE_STRUCT, name->name, .is_declaration = true };

		*type = arena_copy(checker->make.arena, &opaque, sizeof(opaque));
		return NULL;
	}
	return error_at(name->span, "the type '%.*s' is not known%s", (int)name->span.length,
			name->span.source + name->span.start,
			near.best[0] ? suggestion_text(&near)
				     : "; -I can name a header that has it");
}

struct sonde_error *check_c_type(struct checker *checker, const struct type_name *name,
				 bool may_be_opaque, const struct type **type)
{
	if (name->base >= BASE_TYPEDEF)
		TRY(named_type(checker, name, may_be_opaque, type));
	else if (name->base == BASE_INT)
		*type = type_int(name->is_word ? site_word_size(checker->site) : name->size,
				 name->is_signed);
	else if (name->base == BASE_FLOAT)
		*type = name->size == 4 ? &type_float : &type_double;
	else
		*type = name->base == BASE_VOID	  ? &type_void
			: name->base == BASE_BOOL ? &type_bool
						  : &type_char;
	for (uint32_t i = 0; i < name->pointers; i++)
		*type = checker_pointer_to(checker, *type);
	return NULL;
}

struct sonde_error *check_type_name(struct checker *checker, const struct type_name *name,
				    const struct type **type)
{
	return check_c_type(checker, name, false, type);
}

struct sonde_error *check_signature(struct checker *checker, const struct syntax *syntax)
{
	struct arena *arena = checker->make.arena;
	struct type_member *parameters =
		arena_array(arena, struct type_member, syntax->parameter_count);

	for (uint32_t i = 0; i < syntax->parameter_count; i++) {
		const struct declared_parameter *parameter = &syntax->parameters[i];

		/* A prototype from a manual may point to types that only its headers know. */
		TRY(check_c_type(checker, &parameter->type, parameter->type.pointers,
				 &parameters[i].type));
		if (!type_size(parameters[i].type))
			return error_at(parameter->type.span,
					"a parameter of this type has no size");
		parameters[i].name = parameter->name;
	}
	struct type *signature = arena_copy(
		arena, type_function(arena, &type_void, parameters, syntax->parameter_count),
		sizeof(*signature));

	/* A list may stop early, and argN still reaches the arguments after it. */
	signature->is_variadic = true;
	checker->site->signature = signature;
	return NULL;
}
