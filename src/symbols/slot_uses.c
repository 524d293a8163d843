/* Finds the slots that hold some indirect functions, and the instructions that go through them. */
#include "symbols/slot_uses.h"

#include "base/map.h"

/* ff 15 is a call through a slot, and ff 25 a jump. The slot's displacement follows. */
#define CALL_THROUGH_SLOT "\xff\x15"
#define JUMP_THROUGH_SLOT "\xff\x25"
#define USE_SIZE 6

#define BUILD_ID_IN_NOTE (sizeof(GElf_Nhdr) + sizeof("GNU"))

struct scan {
	struct elf_file *file;
	struct map slots; /* address -> struct symbol */
	uint64_t build_id_address, build_id;
	slot_use_vector *uses;
};

static const char *import_name(struct elf_file *file, Elf_Data *symbols, size_t strings,
			       const GElf_Rela *relocation)
{
	uint32_t type = GELF_R_TYPE(relocation->r_info);
	GElf_Sym symbol;

	if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
	    !gelf_getsym(symbols, (int)GELF_R_SYM(relocation->r_info), &symbol))
		return NULL;
	return elf_strptr(file->elf, strings, symbol.st_name);
}

/* Returns whether code may call through one directly, as it does when built with -fno-plt. */
static bool slots_find(struct scan *scan, bool is_owner, const symbol_vector *functions)
{
	AUTO_VECTOR relocation_vector relocations = {};
	GElf_Shdr header = {};
	Elf_Data *symbols = elf_section_data(elf_file_section(scan->file, ".dynsym", &header));
	bool has_direct = false;

	elf_file_relocations(scan->file, &relocations);
	vector_for_each(relocation, &relocations) {
		const char *name = import_name(scan->file, symbols, header.sh_link, relocation);
		bool is_own = is_owner && GELF_R_TYPE(relocation->r_info) == R_X86_64_IRELATIVE;

		for (size_t i = 0; (name || is_own) && i < functions->count; i++) {
			const struct symbol *function = functions->items[i];

			if (name ? strcmp(name, function->name) != 0
				 : (uint64_t)relocation->r_addend != function->address)
				continue;
			map_put(&scan->slots, relocation->r_offset, (void *)function);
			has_direct |= GELF_R_TYPE(relocation->r_info) == R_X86_64_GLOB_DAT;
		}
	}
	return has_direct;
}

static void section_scan(struct scan *scan, const char *name, const char *opcode)
{
	GElf_Shdr header;
	Elf_Data *data = elf_section_data(elf_file_section(scan->file, name, &header));

	if (!data || !data->d_buf)
		return;

	const char *start = data->d_buf, *end = start + data->d_size;

	for (const char *at = start; (at = memmem(at, end - at, opcode, 2)) && end - at >= USE_SIZE;
	     at++) {
		uint64_t after = header.sh_addr + (at - start) + USE_SIZE;
		int32_t displacement;

		memcpy(&displacement, at + 2, sizeof(displacement));

		uint64_t slot = after + displacement;
		const struct symbol *function = map_get(&scan->slots, slot);

		if (function)
			vector_push(scan->uses,
				    (struct slot_use){ SLOT_USE_MARK(after, displacement),
						       { (int64_t)(scan->build_id_address - slot),
							 scan->build_id },
						       function->address });
	}
}

void slot_uses_find(struct elf_file *caller, const struct elf_file *owner,
		    const symbol_vector *functions, slot_use_vector *uses)
{
	static const char *const stubs[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	struct scan scan = { .file = caller, .uses = uses };
	GElf_Shdr note;

	if (caller->header.e_machine != EM_X86_64 || caller->is_32bit ||
	    caller->build_id_size < sizeof(scan.build_id) ||
	    !elf_file_section(caller, ".note.gnu.build-id", &note))
		return;
	scan.build_id_address = note.sh_addr + BUILD_ID_IN_NOTE;
	memcpy(&scan.build_id, caller->build_id, sizeof(scan.build_id));
	if (slots_find(&scan, caller == owner, functions))
		section_scan(&scan, ".text", CALL_THROUGH_SLOT);
	for (size_t i = 0; scan.slots.count && i < ARRAY_SIZE(stubs); i++)
		section_scan(&scan, stubs[i], JUMP_THROUGH_SLOT);
	map_free(&scan.slots);
}
