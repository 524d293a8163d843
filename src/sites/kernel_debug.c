/* The running kernel's DWARF: its lines and inlined copies, from a debug package or a vmlinux. */
#include <fcntl.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "dwarf/scope.h"
#include "sites/kernel.h"

#define NOTES_PATH "/sys/kernel/notes"
#define NOTES_SIZE_MAX 65536

static const void *build_id_find(const struct buffer *notes, size_t *size)
{
	GElf_Nhdr header;

	for (size_t at = 0; at + sizeof(header) <= notes->size;) {
		memcpy(&header, notes->bytes + at, sizeof(header));
		size_t name = at + sizeof(header),
		       body = name + ALIGN_UP((size_t)header.n_namesz, 4);

		at = body + ALIGN_UP((size_t)header.n_descsz, 4);
		*size = header.n_descsz;
		if (at <= notes->size && header.n_type == NT_GNU_BUILD_ID && header.n_namesz == 4 &&
		    !memcmp(notes->bytes + name, "GNU", 4))
			return notes->bytes + body;
	}
	return NULL;
}

/* The addresses of another build would put probes in the wrong places, so the ids must agree. */
static struct sonde_error *image_find(struct kernel *kernel)
{
	static const char *const places[][2] = { { "/usr/lib/debug/boot/vmlinux-", "" },
						 { "/usr/lib/debug/lib/modules/", "/vmlinux" },
						 { "/lib/modules/", "/build/vmlinux" },
						 { "/boot/vmlinux-", "" } };
	const char *given = kernel->finder->options.vmlinux;
	AUTO_BUFFER struct buffer notes = {};
	AUTO_ELF_FILE struct elf_file *image = NULL;
	struct utsname system;
	size_t size = 0;

	TRY(file_read(AT_FDCWD, NOTES_PATH, NOTES_SIZE_MAX, &notes));
	const void *id = build_id_find(&notes, &size);

	uname(&system);
	if (!id)
		return error_new(ERROR_UNSUPPORTED,
				 "the kernel has no build id to match a debug file against");
	if (given) {
		TRY(elf_file_open(NULL, given, &image));
		if (image->build_id_size != size || memcmp(image->build_id, id, size) != 0)
			return error_new(
				ERROR_OTHER,
				"%s is not the kernel that is running (%s): their build ids differ",
				given, system.release);
	}
	for (size_t i = 0; !image && i < ARRAY_SIZE(places); i++)
		image = elf_file_by_build_id("",
					     arena_printf(&kernel->finder->arena, "%s%s%s",
							  places[i][0], system.release,
							  places[i][1]),
					     id, size);
	if (!image)
		return error_new(
			ERROR_NOT_FOUND,
			"the kernel's lines and locals need its debug data; install its debug package (on Debian, linux-image-%s-dbg), or pass --vmlinux FILE",
			system.release);
	kernel->image = TAKE(image);
	return NULL;
}

struct sonde_error *kernel_debug_load(struct kernel *kernel)
{
	const struct kernel_symbol *start = kallsyms_find(&kernel->kallsyms, "_stext");
	uint64_t linked = 0;

	if (kernel->debug)
		return NULL;
	if (!kernel->image)
		TRY(image_find(kernel));
	if (!start || !start->address)
		return error_new(
			ERROR_PERMISSION,
			"the kernel hides its addresses; run as root or with CAP_SYSLOG, and the sysctl kernel.kptr_restrict below 2");
	vector_for_each(symbol, &elf_file_symbols(kernel->image)->list)
		if (!strcmp(symbol->name, start->name))
			linked = symbol->address;
	kernel->slide = start->address - linked;
	kernel->debug = linked ? debug_open(kernel->image, kernel->image, NULL) : NULL;
	return kernel->debug
		       ? NULL
		       : error_new(
				 ERROR_NOT_FOUND,
				 "the kernel's image has no debug data; install its debug package, or pass --vmlinux FILE");
}

struct debug *kernel_debug(struct kernel *kernel)
{
	if (!kernel->debug_tried)
		error_free(kernel_debug_load(kernel));
	kernel->debug_tried = true;
	return kernel->debug;
}

bool kernel_scope_at(struct kernel *kernel, const struct kernel_symbol *symbol, uint64_t offset,
		     struct scope *scope)
{
	if (symbol->module || !kernel_debug(kernel) ||
	    !scope_at(kernel->debug, symbol->address + offset - kernel->slide, !offset, scope))
		return false;
	scope->is_clone = clone_traits(symbol->name) & CLONE_MOVED_PARAMETERS;
	return scope_prototype(scope);
}

bool kernel_scope_match(struct kernel *kernel, struct scope *scope, struct kernel_match *match)
{
	uint64_t address = scope->address + kernel->slide;
	const struct kernel_symbol *symbol = kallsyms_at(&kernel->kallsyms, address);

	if (!symbol || !symbol->is_text || symbol->module)
		return false;
	scope->is_clone = clone_traits(symbol->name) & CLONE_MOVED_PARAMETERS;
	*match = (struct kernel_match){ .symbol = symbol,
					.name = scope_name(scope),
					.offset = address - symbol->address,
					.scope = arena_copy(&kernel->finder->arena, scope,
							    sizeof(*scope)) };
	return true;
}
