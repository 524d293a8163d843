/* Finds an indirect function's implementation: in the process, in sonde, or in the resolver. */
#include "symbols/ifunc.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

#include "base/process.h"
#include "base/text.h"
#include "symbols/instructions.h"

/* The file's own calls go through a slot that the linker filled with the resolver's answer. */
static bool chosen_by_process(struct libraries *libraries, int pid, struct elf_file *file,
			      const struct symbol *symbol, uint64_t *address)
{
	const uint32_t type =
		file->header.e_machine == EM_X86_64 ? R_X86_64_IRELATIVE : R_AARCH64_IRELATIVE;
	AUTO_FREE char *path = memory_printf("/proc/%d/mem", process_live_thread(pid));
	AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
	AUTO_VECTOR relocation_vector relocations = {};
	uint64_t bias, slot;

	if (!libraries_bias(libraries, file, &bias))
		return false;
	elf_file_relocations(file, &relocations);
	vector_for_each(relocation, &relocations) {
		if (GELF_R_TYPE(relocation->r_info) == type &&
		    (uint64_t)relocation->r_addend == symbol->address &&
		    pread(memory, &slot, sizeof(slot), (off_t)(bias + relocation->r_offset)) ==
			    sizeof(slot)) {
			*address = slot - bias;
			return true;
		}
	}
	return false;
}

/* glibc's choices depend on the processor and on this variable alone. */
static bool has_same_tunables(int pid)
{
	AUTO_BUFFER struct buffer all = {};
	const char *theirs = "", name[] = "GLIBC_TUNABLES=";

	error_free(process_file_read(&all, process_live_thread(pid), "environ"));
	for (const char *at = buffer_string(&all); at < all.bytes + all.size; at += strlen(at) + 1)
		if (starts_with(at, name))
			theirs = at + strlen(name);
	return !strcmp(theirs, getenv("GLIBC_TUNABLES") ?: "");
}

/* Only a library that sonde runs on anyway is asked. */
static bool chosen_by_sonde(struct elf_file *file, const struct symbol *symbol, uint64_t *address)
{
	const char *soname = elf_file_dynamic(file)->soname;
	void *handle =
		soname && !strchr(soname, '/') ? dlopen(soname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	struct link_map *map;
	struct stat status;
	void *code = NULL;

	if (!handle)
		return false;
	if (!dlinfo(handle, RTLD_DI_LINKMAP, &map) && !stat(map->l_name, &status) &&
	    status.st_dev == file->status.st_dev && status.st_ino == file->status.st_ino) {
		code = symbol->version ? dlvsym(handle, symbol->name, symbol->version)
				       : dlsym(handle, symbol->name);
		*address = (uintptr_t)code - map->l_addr;
	}
	dlclose(handle);
	return code;
}

/* What the linker puts in a slot of the global offset table, if that lies in the same file. */
static uint64_t slot_value(struct elf_file *file, const relocation_vector *relocations,
			   uint64_t slot)
{
	Elf_Data *symbols = elf_section_data(elf_file_section(file, ".dynsym", NULL));
	GElf_Sym symbol = {};

	vector_for_each(relocation, relocations) {
		if (relocation->r_offset == slot) {
			gelf_getsym(symbols, (int)GELF_R_SYM(relocation->r_info), &symbol);
			return symbol.st_value + relocation->r_addend;
		}
	}
	return 0;
}

static struct sonde_error *candidates_find(struct elf_file *file, const struct symbol *symbol,
					   address_vector *found)
{
	AUTO_VECTOR instruction_vector resolver = {};
	AUTO_VECTOR relocation_vector relocations = {};
	size_t before = found->count;
	uint64_t start, end;

	TRY(instructions_decode(file, symbol->address, symbol->address + symbol->size, &resolver));
	elf_file_relocations(file, &relocations);
	vector_for_each(instruction, &resolver) {
		uint64_t address = instruction->loads
					   ? slot_value(file, &relocations, instruction->reference)
					   : instruction->reference;

		if (address && elf_file_unwind_range(file, address, &start, &end) &&
		    start == address)
			vector_push(found, address);
	}
	if (found->count == before)
		return error_new(
			ERROR_UNSUPPORTED,
			"%s chooses its implementation at run time (IFUNC), and sonde cannot tell which; probe the implementation by its own name",
			symbol->name);
	return NULL;
}

struct sonde_error *ifunc_resolve(struct libraries *libraries, int pid, struct elf_file *file,
				  const struct symbol *symbol, address_vector *found)
{
	uint64_t address;

	if (!(pid && chosen_by_process(libraries, pid, file, symbol, &address)) &&
	    !((!pid || has_same_tunables(pid)) && chosen_by_sonde(file, symbol, &address)))
		return candidates_find(file, symbol, found);
	if (!elf_file_is_code(file, address))
		return error_new(
			ERROR_UNSUPPORTED,
			"calls of %s go to code outside %s, such as the kernel's vDSO, which cannot be probed",
			symbol->name, file->path);
	vector_push(found, address);
	return NULL;
}
