/* Has cc compile a user's headers, and reads their types and constants from the DWARF. */
#include "sites/headers.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/text.h"
#include "dwarf/scope.h"

#define COMPLAINT_SIZE_MAX 4096

/* Headers that were written for BPF programs take these for granted. */
#define KERNEL_INTEGERS                                                                            \
	"#include <stdbool.h>\n#include <stdint.h>\n#include <sys/types.h>\n"                      \
	"#include <linux/types.h>\n"                                                               \
	"typedef __u8 u8; typedef __u16 u16; typedef __u32 u32; typedef __u64 u64;\n"              \
	"typedef __s8 s8; typedef __s16 s16; typedef __s32 s32; typedef __s64 s64;\n"

/* cc writes to a file in memory, so that no way of ending sonde leaves anything behind. */
#define OUTPUT_FILENO 3
#define OUTPUT_PATH "/proc/self/fd/3"

struct compiled {
	struct elf_file *elf;
	struct scope scope; /* of no function */
};

struct headers {
	struct finder *finder;
	VECTOR(const char *) names;
	const char *prelude;
	struct compiled *all[2]; /* for 64-bit and 32-bit sites */
	struct map macros[2];	 /* name -> struct compiled */
	VECTOR(struct compiled *) kept;
};

struct header_ops {
	struct site_ops ops;
	const struct site_ops *inner;
};

/* BTF has what these declare. */
static bool is_kernel_header(const char *name)
{
	static const char *const folders[] = {
		"linux/", "uapi/",  "asm/",	"asm-generic/", "net/",	    "kernel/",	 "fs/",
		"mm/",	  "block/", "drivers/", "trace/",	"scsi/",    "crypto/",	 "sound/",
		"rdma/",  "drm/",   "xen/",	"arch/",	"include/", "security/", "bcc/"
	};

	if (strstr(name, "/linux-headers-") || strstr(name, "/lib/modules/") ||
	    strstr(name, "/src/kernels/"))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(folders); i++)
		if (starts_with(name, folders[i]))
			return access(name, F_OK) && (strcmp(folders[i], "include/") != 0 ||
						      is_kernel_header(name + strlen(folders[i])));
	return false;
}

static struct sonde_error *compiler_run(char *const *argv, int source, int complaints, int output)
{
	posix_spawn_file_actions_t actions;
	int status, number;
	pid_t child;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, source, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, complaints, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, complaints, STDERR_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output, OUTPUT_FILENO);
	number = posix_spawnp(&child, argv[0], &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (number)
		return error_errno(number, "-I needs a C compiler, and cannot run cc");
	while (waitpid(child, &status, 0) < 0 && errno == EINTR)
		;
	return NULL;
}

static struct sonde_error *compiler_complaint(int complaints)
{
	char text[COMPLAINT_SIZE_MAX + 1] = "", *line;

	if (pread(complaints, text, COMPLAINT_SIZE_MAX, 0) < 0)
		return error_errno(errno, "cannot read what cc said");
	line = strstr(text, "error") ?: text;
	while (line > text && line[-1] != '\n')
		line--;
	return error_new(ERROR_OTHER, "cc cannot compile the headers of -I: %.*s",
			 (int)strcspn(line, "\n"), line);
}

/* Only a linked file has DWARF that can be read without relocating it. */
static struct sonde_error *source_compile(struct headers *headers, bool is_32bit, const char *tail,
					  struct elf_file **elf)
{
	static const char *const flags[] = {
		"cc",	 "-g",	    "-w",	 "-fno-eliminate-unused-debug-types",
		"-fPIC", "-shared", "-nostdlib", "-I.",
		"-xc",	 "-",	    "-o",	 OUTPUT_PATH
	};
	AUTO_CLOSE int source = memfd_create("sonde-source", MFD_CLOEXEC),
		       complaints = memfd_create("sonde-cc", MFD_CLOEXEC),
		       output = memfd_create("sonde-headers", MFD_CLOEXEC);
	AUTO_FREE char *path = memory_printf("/proc/self/fd/%d", output);
	AUTO_VECTOR VECTOR(const char *) argv = {};
	AUTO_BUFFER struct buffer text = {};

	buffer_add_string(&text, headers->prelude);
	vector_for_each(name, &headers->names)
		buffer_printf(&text, "#include \"%s\"\n", *name);
	buffer_printf(&text, "%s\nint sonde_anchor;\n", tail);
	if (source < 0 || complaints < 0 || output < 0 ||
	    pwrite(source, text.bytes, text.size, 0) != (ssize_t)text.size)
		return error_errno(errno, "cannot hand the headers of -I to cc");
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		vector_push(&argv, flags[i]);
	vector_push(&argv, is_32bit ? "-m32" : NULL);
	vector_push(&argv, NULL);
	TRY(compiler_run((char *const *)argv.items, source, complaints, output));
	return lseek(output, 0, SEEK_END) > 0 ? elf_file_open(NULL, path, elf)
					      : compiler_complaint(complaints);
}

/* Compiles the headers, with `tail` after them. */
static struct sonde_error *headers_compile(struct headers *headers, bool is_32bit, const char *tail,
					   struct compiled **result)
{
	struct compiled *compiled = arena_new(&headers->finder->arena, struct compiled);

	TRY(source_compile(headers, is_32bit, tail, &compiled->elf));
	vector_push(&headers->kept, compiled);
	compiled->scope.debug = debug_open(compiled->elf, compiled->elf, NULL);
	if (!compiled->scope.debug)
		return error_new(ERROR_OTHER, "cc -g wrote no DWARF for the headers of -I");
	*result = compiled;
	return NULL;
}

static struct sonde_error *headers_list(struct headers *headers)
{
	headers->names.count = 0;
	for (const char *const *name = headers->finder->options.headers; *name; name++) {
		AUTO_CLOSE int fd = -1;

		if (is_kernel_header(*name))
			continue;
		if (strpbrk(*name, "\"\n"))
			return error_new(
				ERROR_USAGE,
				"C cannot include a header with a quote or a newline in its name");
		/*
		 * cc would wait for a FIFO. A name that is not here may be one of the system's
		 * headers.
		 */
		if (!access(*name, F_OK))
			TRY(file_open_regular(AT_FDCWD, *name, &fd));
		vector_push(&headers->names, *name);
	}
	return NULL;
}

static struct sonde_error *headers_load(struct headers *headers, bool is_32bit)
{
	if (headers->all[is_32bit])
		return NULL;
	AUTO_ERROR struct sonde_error *plain =
		headers_compile(headers, is_32bit, "", &headers->all[is_32bit]);

	if (!plain || *headers->prelude)
		return TAKE(plain);
	headers->prelude = KERNEL_INTEGERS;
	error_free(headers_compile(headers, is_32bit, "", &headers->all[is_32bit]));
	return headers->all[is_32bit] ? NULL : TAKE(plain);
}

static const struct site_ops *inner_ops(const struct site *site)
{
	return container_of(site->ops, struct header_ops, ops)->inner;
}

static const struct type *header_type(struct site *site, enum name_space space, const char *name,
				      struct suggestion *near)
{
	const struct type *type =
		scope_type(&site->finder->headers->all[site->is_32bit]->scope, space, name, near);

	return type || !inner_ops(site)->type ? type
					      : inner_ops(site)->type(site, space, name, near);
}

/* Only the compiler can say what a macro comes to. An enumerator's value must be an integer. */
static bool macro_find(struct headers *headers, bool is_32bit, const char *name, int64_t *value,
		       const struct type **type)
{
	struct arena *arena = &headers->finder->arena;
	struct compiled *compiled = map_get_string(&headers->macros[is_32bit], name);

	if (!compiled) {
		compiled = headers->all[is_32bit];
		error_free(headers_compile(
			headers, is_32bit,
			arena_printf(
				arena,
				"enum { sonde_value = (%s) }; typedef __typeof__((%s) + 0) sonde_type;",
				name, name),
			&compiled));
		map_put_string(&headers->macros[is_32bit], arena_strdup(arena, name), compiled);
	}
	if (!scope_constant(&compiled->scope, "sonde_value", value, type))
		return false;
	*type = type_strip(scope_type(&compiled->scope, NAME_TYPEDEF, "sonde_type", NULL) ?: *type);
	return true;
}

static bool header_constant(struct site *site, const char *name, int64_t *value,
			    const struct type **type)
{
	struct headers *headers = site->finder->headers;

	return scope_constant(&headers->all[site->is_32bit]->scope, name, value, type) ||
	       macro_find(headers, site->is_32bit, name, value, type) ||
	       (inner_ops(site)->constant && inner_ops(site)->constant(site, name, value, type));
}

struct sonde_error *headers_apply(struct finder *finder, struct site **sites, size_t count)
{
	if (!finder->options.headers)
		return NULL;
	if (!finder->headers) {
		finder->headers = arena_new(&finder->arena, struct headers);
		*finder->headers = (struct headers){ .finder = finder, .prelude = "" };
	}
	TRY(headers_list(finder->headers));
	for (size_t i = 0; finder->headers->names.count && i < count; i++) {
		struct header_ops *ops = arena_new(&finder->arena, struct header_ops);

		TRY(headers_load(finder->headers, sites[i]->is_32bit));
		*ops = (struct header_ops){ *sites[i]->ops, sites[i]->ops };
		ops->ops.type = header_type;
		ops->ops.constant = header_constant;
		sites[i]->ops = &ops->ops;
	}
	return NULL;
}

void headers_free(struct headers *headers)
{
	if (!headers)
		return;
	vector_for_each(compiled, &headers->kept) {
		debug_close((*compiled)->scope.debug);
		elf_file_close((*compiled)->elf);
	}
	vector_free(&headers->kept);
	vector_free(&headers->names);
	map_free(&headers->macros[0]);
	map_free(&headers->macros[1]);
}
