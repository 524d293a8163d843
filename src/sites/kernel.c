/* Loads what the kernel says of itself: symbols, types, tracefs. */
#include "sites/kernel.h"

#include <bpf/bpf.h>

#include "base/file.h"
#include "linux/constants.h"
#include "linux/kernel_fs.h"
#include "types/btf_peek.h"

#define TRACEFS_FILE_LIMIT ((size_t)256 << 20)

struct kernel_module {
	struct btf_types *types; /* NULL if it has none */
	int btf_fd;		 /* 0 until it is looked for */
};

static const enum type_kind space_kinds[] = {
	[NAME_TYPEDEF] = TYPE_TYPEDEF,
	[NAME_STRUCT] = TYPE_STRUCT,
	[NAME_UNION] = TYPE_UNION,
	[NAME_ENUM] = TYPE_ENUM,
};

struct sonde_error *kernel_symbols(struct kernel *kernel, const struct kallsyms **kallsyms)
{
	*kallsyms = &kernel->kallsyms;
	return kernel->kallsyms.symbols.count ? NULL : kallsyms_load(&kernel->kallsyms);
}

struct sonde_error *kernel_tracefs(struct kernel *kernel, int *root)
{
	if (kernel->tracefs < 0)
		TRY(tracefs_root_open(&kernel->tracefs));
	*root = kernel->tracefs;
	return NULL;
}

static struct sonde_error *types_load(struct kernel *kernel)
{
	return kernel->types ? NULL : btf_types_load(&kernel->types);
}

static struct kernel_module *module_get(struct kernel *kernel, const char *name)
{
	struct kernel_module *module = map_get_string(&kernel->modules, name);

	if (!module) {
		module = arena_new(&kernel->finder->arena, struct kernel_module);
		module->types = btf_types_load_module(kernel->types, name);
		map_put_string(&kernel->modules, arena_strdup(&kernel->finder->arena, name),
			       module);
	}
	return module;
}

struct btf_types *kernel_types(struct kernel *kernel, const char *module)
{
	error_free(types_load(kernel));
	return kernel->types && module ? module_get(kernel, module)->types : kernel->types;
}

static int module_btf_open(const char *module)
{
	for (uint32_t id = 0; !bpf_btf_get_next_id(id, &id);) {
		char name[64] = "";
		struct bpf_btf_info info = { .name = (uintptr_t)name, .name_len = sizeof(name) };
		uint32_t size = sizeof(info);
		AUTO_CLOSE int fd = bpf_btf_get_fd_by_id(id);

		if (fd >= 0 && !bpf_obj_get_info_by_fd(fd, &info, &size) && info.kernel_btf &&
		    !strcmp(name, module))
			return fd_take(&fd);
	}
	return -1;
}

int kernel_module_btf_fd(struct kernel *kernel, const char *name)
{
	if (!kernel_types(kernel, name))
		return -1;

	struct kernel_module *module = module_get(kernel, name);

	if (!module->btf_fd)
		module->btf_fd = module_btf_open(name);
	return module->btf_fd;
}

static const struct type *type_in_any_module(struct kernel *kernel, enum type_kind kind,
					     const char *name)
{
	AUTO_CLOSEDIR DIR *directory = opendir(BTF_DIRECTORY);

	for (struct dirent *entry; directory && (entry = readdir(directory));) {
		if (entry->d_name[0] == '.' || !strcmp(entry->d_name, "vmlinux"))
			continue;

		struct btf_types *types = kernel_types(kernel, entry->d_name);
		const struct type *type =
			types ? btf_types_find_own(types, kind, name, NULL) : NULL;

		if (type)
			return type;
	}
	return NULL;
}

static const struct type *type_find(struct kernel *kernel, const char *module, enum type_kind kind,
				    const char *name, struct suggestion *near)
{
	struct btf_types *types = kernel_types(kernel, module) ?: kernel->types;

	if (!types)
		return NULL;

	const struct type *type = btf_types_find(types, kind, name, near);

	/* The parser asks of many a name whether it is a typedef, so that miss must stay cheap. */
	return type || kind == TYPE_TYPEDEF ? type : type_in_any_module(kernel, kind, name);
}

const struct type *kernel_type(struct kernel *kernel, const char *module, enum name_space space,
			       const char *name, struct suggestion *near)
{
	const struct type *type = type_find(kernel, module, space_kinds[space], name, near);
	const char *successor = !type && space == NAME_STRUCT ? linux_struct_rename(name) : NULL;

	if (successor && (type = type_find(kernel, module, TYPE_STRUCT, successor, NULL)))
		finder_warn(kernel->finder,
			    "struct %s has another name in this kernel; using struct %s", name,
			    successor);
	return type;
}

const struct type *kernel_site_type(struct site *site, enum name_space space, const char *name,
				    struct suggestion *near)
{
	return kernel_type(finder_kernel(site->finder), NULL, space, name, near);
}

bool kernel_enumerator(struct kernel *kernel, const char *module, const char *name, int64_t *value,
		       const struct type **type)
{
	/* A name that sonde knows anyway is no reason to load BTF. */
	if (linux_constant(name, &(int64_t){ 0 }))
		return false;

	struct btf_types *types = kernel_types(kernel, module) ?: kernel->types;

	return types && btf_types_enumerator(types, name, value, type);
}

struct sonde_error *finder_kernel_type(struct finder *finder, enum name_space space,
				       const char *name, const struct type **type)
{
	struct kernel *kernel = finder_kernel(finder);

	AUTO_FREE char *key = memory_printf("%d %s", space, name);

	/* A search goes through all the kernel's types, and each site of a glob asks anew. */
	if ((*type = map_get_string(&kernel->found_types, key)))
		return NULL;
	TRY(types_load(kernel));
	*type = kernel_type(kernel, NULL, space, name, NULL);
	if (!*type)
		return error_new(ERROR_NOT_FOUND, "the kernel has no type '%s'", name);
	map_put_string(&kernel->found_types, arena_strdup(&finder->arena, key), (void *)*type);
	return NULL;
}

static const struct type *source_find(struct type_source *source, enum type_kind kind,
				      const char *name)
{
	return type_find(container_of(source, struct kernel, source), NULL, kind, name, NULL);
}

static struct sonde_error *tracefs_read(struct kernel *kernel, const char *path,
					struct buffer *text)
{
	int root;

	TRY(kernel_tracefs(kernel, &root));
	return file_read(root, path, TRACEFS_FILE_LIMIT, text);
}

enum traceability kernel_can_trace(struct kernel *kernel, const struct kernel_symbol *symbol)
{
	if (!kernel->traceable_tried) {
		AUTO_ERROR struct sonde_error *unknown =
			tracefs_read(kernel, "available_filter_functions", &kernel->traceable_text);
		char *rest = unknown ? NULL : buffer_string(&kernel->traceable_text);

		for (char *line; (line = strsep(&rest, "\n")) && *line;)
			map_put_string(&kernel->traceable, line, line);
		kernel->traceable_tried = true;
	}
	if (!kernel->traceable.count)
		return TRACEABLE_UNKNOWN;

	AUTO_FREE char *line =
		symbol->module ? memory_printf("%s [%s]", symbol->name, symbol->module) : NULL;

	return map_get_string(&kernel->traceable, line ?: symbol->name) ? TRACEABLE_YES
									: TRACEABLE_NO;
}

struct sonde_error *kernel_event_format(struct kernel *kernel, const char *category,
					const char *name, struct event_format *format)
{
	AUTO_FREE char *path = memory_printf("events/%s/%s/format", category, name);
	AUTO_BUFFER struct buffer text = {};

	TRY(tracefs_read(kernel, path, &text));
	return error_prefix(event_format_parse(&kernel->finder->arena, category,
					       buffer_string(&text), &kernel->source, format),
			    "tracepoint %s:%s", category, name);
}

struct kernel *finder_kernel(struct finder *finder)
{
	if (!finder->kernel) {
		finder->kernel = memory_new(struct kernel);
		*finder->kernel = (struct kernel){ .finder = finder,
						   .source = { source_find },
						   .tracefs = -1 };
	}
	return finder->kernel;
}

void kernel_free(struct kernel *kernel)
{
	if (!kernel)
		return;
	map_for_each(entry, &kernel->modules) {
		struct kernel_module *module = entry->value;

		btf_types_free(module->types);
		if (module->btf_fd)
			fd_close(&module->btf_fd);
	}
	map_free(&kernel->modules);
	map_free(&kernel->found_types);
	btf_types_free(kernel->types);
	kallsyms_free(&kernel->kallsyms);
	kernel_module_debugs_free(kernel);
	debug_close(kernel->debug);
	elf_file_close(kernel->image);
	map_free(&kernel->traceable);
	buffer_free(&kernel->traceable_text);
	fd_close(&kernel->tracefs);
	free(kernel);
}
