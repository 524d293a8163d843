/* Makes a type of one of the declarations in libc_declarations.c, when a probe first needs it. */
#include "linux/libc.h"

#include "base/text.h"
#include "base/vector.h"

static const struct integer {
	const char *name;
	uint8_t size; /* 0: that of a pointer */
	bool is_signed;
} integers[] = {
	{ "int", 4, true },
	{ "unsigned", 4, false },
	{ "long", 0, true },
	{ "unsigned long", 0, false },
	{ "long long", 8, true },
	{ "unsigned long long", 8, false },
	{ "unsigned char", 1, false },
	{ "uint16_t", 2, false },
	{ "uint32_t", 4, false },
	{ "size_t", 0, false },
	{ "ssize_t", 0, true },
	{ "intptr_t", 0, true },
	{ "off_t", 0, true },
	{ "off64_t", 8, true },
	{ "time_t", 0, true },
	{ "clock_t", 0, true },
	{ "clockid_t", 4, true },
	{ "pid_t", 4, true },
	{ "uid_t", 4, false },
	{ "gid_t", 4, false },
	{ "id_t", 4, false },
	{ "idtype_t", 4, false },
	{ "mode_t", 4, false },
	{ "dev_t", 8, false },
	{ "key_t", 4, true },
	{ "socklen_t", 4, false },
	{ "nfds_t", 0, false },
	{ "useconds_t", 4, false },
	{ "pthread_t", 0, false },
	{ "pthread_key_t", 4, false },
};

/* The structs behind typedefs, as glibc calls them. Any other typedef's name stands for void. */
static const char *const records[][2] = { { "FILE", "_IO_FILE" }, { "DIR", "__dirstream" } };

static bool ends_with(const char *text, const char *suffix)
{
	return strlen(text) >= strlen(suffix) &&
	       !strcmp(text + strlen(text) - strlen(suffix), suffix);
}

struct reader {
	struct arena *arena;
	unsigned word_size;
};

bool libc_is_named(const char *soname)
{
	static const char *const names[] = { "libc.so", "libc.musl", "libpthread.so", "libdl.so",
					     "librt.so" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (starts_with(soname, names[i]))
			return true;
	return false;
}

static const struct type *type_keep(const struct reader *reader, struct type type)
{
	return arena_copy(reader->arena, &type, sizeof(type));
}

static const struct type *base_read(const struct reader *reader, const char *text)
{
	const char *tag = starts_with(text, "struct ") ? text + strlen("struct ") : NULL;

	for (const struct integer *row = integers; row < integers + ARRAY_SIZE(integers); row++)
		if (!strcmp(text, row->name))
			return type_keep(reader, (struct type){ TYPE_INT, row->name,
								row->size ?: reader->word_size,
								.is_signed = row->is_signed });
	for (size_t i = 0; i < ARRAY_SIZE(records); i++)
		if (!strcmp(text, records[i][0]))
			tag = records[i][1];
	if (tag)
		return type_keep(reader, (struct type){ TYPE_STRUCT, tag, .is_declaration = true });
	if (ends_with(text, "_fn"))
		return type_keep(reader, (struct type){ TYPE_FUNCTION, .is_variadic = true });
	return !strcmp(text, "char")	 ? &type_char
	       : !strcmp(text, "double") ? &type_double
					 : &type_void;
}

/* declaration: "const"? base ("*" "const"?)* name */
static struct type_member declaration_read(const struct reader *reader, char *text)
{
	char *name = text + strlen(text);

	while (name[-1] != ' ' && name[-1] != '*')
		name--;
	text += strspn(text, " ");
	text += starts_with(text, "const ") ? strlen("const ") : 0;
	const char *end = strchr(text, '*') ?: name;
	const struct type *type =
		base_read(reader, arena_strndup(reader->arena, text, end - 1 - text));

	for (; end < name; end++)
		if (*end == '*')
			type = type_keep(reader,
					 (struct type){ TYPE_POINTER, .size = reader->word_size,
							.target = type });
	return (struct type_member){ .name = name, .type = type };
}

/* A copy of the function's declaration, without its closing parenthesis; or NULL. */
static char *declaration_find(struct arena *arena, const char *name, size_t length)
{
	AUTO_FREE char *sought = memory_printf("%.*s(", (int)length, name);

	for (const char *at = libc_declarations; (at = strstr(at + 1, sought));) {
		if (at[-1] != ' ' && at[-1] != '*')
			continue;
		while (at[-1] != ';')
			at--;
		return arena_strndup(arena, at, strcspn(at, ")"));
	}
	return NULL;
}

const struct type *libc_prototype(struct arena *arena, const char *name, unsigned word_size)
{
	AUTO_VECTOR VECTOR(struct type_member) parameters = {};
	struct reader reader = { arena, word_size };
	char *text = declaration_find(arena, name, strlen(name));
	struct type function = { .kind = TYPE_FUNCTION };

	/* Where offsets have 64 bits anyway, open64 is open. */
	if (!text && word_size == 8 && ends_with(name, "64"))
		text = declaration_find(arena, name, strlen(name) - strlen("64"));
	if (!text)
		return NULL;
	function.target = declaration_read(&reader, strsep(&text, "(")).type;
	for (char *parameter; (parameter = strsep(&text, ","));) {
		if (ends_with(parameter, "..."))
			function.is_variadic = true;
		else if (strcmp(parameter, "void") != 0)
			vector_push(&parameters, declaration_read(&reader, parameter));
	}
	function.members = vector_keep(&parameters, arena);
	function.member_count = parameters.count;
	return type_keep(&reader, function);
}
