/* Finds the running kernel's vmlinux by its build id. */
#include "symbols/kernel_image.h"

#include <fcntl.h>
#include <sys/utsname.h>

#include "base/file.h"

#define NOTES_PATH "/sys/kernel/notes"
#define NOTES_SIZE_MAX 65536

const void *kernel_build_id_find(const struct buffer *notes, size_t *size)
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
struct sonde_error *kernel_image_open(const char *given, struct elf_file **found)
{
	static const char *const places[][2] = { { "/usr/lib/debug/boot/vmlinux-", "" },
						 { "/usr/lib/debug/lib/modules/", "/vmlinux" },
						 { "/lib/modules/", "/build/vmlinux" },
						 { "/boot/vmlinux-", "" } };
	AUTO_ARENA struct arena arena = {};
	AUTO_BUFFER struct buffer notes = {};
	AUTO_ELF_FILE struct elf_file *image = NULL;
	struct utsname system;
	size_t size = 0;

	TRY(file_read(AT_FDCWD, NOTES_PATH, NOTES_SIZE_MAX, &notes));
	const void *id = kernel_build_id_find(&notes, &size);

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
		image = elf_file_by_build_id(
			"",
			arena_printf(&arena, "%s%s%s", places[i][0], system.release, places[i][1]),
			id, size);
	if (!image)
		return error_new(
			ERROR_NOT_FOUND,
			"the kernel's lines and locals need its debug data; install its debug package (on Debian, linux-image-%s-dbg), or pass --vmlinux FILE",
			system.release);
	*found = TAKE(image);
	return NULL;
}

bool kernel_image_slide(struct elf_file *image, const struct kallsyms *kallsyms, uint64_t *slide)
{
	const struct kernel_symbol *start = kallsyms_find(kallsyms, "_stext");

	vector_for_each(symbol, &elf_file_symbols(image)->list) {
		if (start && start->address && !strcmp(symbol->name, start->name)) {
			*slide = start->address - symbol->address;
			return true;
		}
	}
	return false;
}
