/* Reads which function each of a file's slots imports, and indexes its calls by their targets. */
#include "symbols/linkage.h"

void linkage_free(struct linkage *linkage)
{
	vector_free(&linkage->imports);
	vector_free(&linkage->calls);
	vector_free(&linkage->jumps);
}

static int import_compare(const void *left, const void *right)
{
	const struct import *a = left, *b = right;

	return (a->slot > b->slot) - (a->slot < b->slot);
}

static void imports_read(struct linkage *linkage)
{
	struct elf_file *file = linkage->file;
	/* 32-bit x86 has x86-64's numbers for the first two, and keeps a resolver in the slot. */
	bool is_arm64 = file->header.e_machine == EM_AARCH64;
	uint32_t lazy = is_arm64 ? R_AARCH64_JUMP_SLOT : R_X86_64_JUMP_SLOT;
	uint32_t eager = is_arm64 ? R_AARCH64_GLOB_DAT : R_X86_64_GLOB_DAT;
	uint32_t indirect = is_arm64 ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE;
	AUTO_VECTOR relocation_vector relocations = {};
	GElf_Shdr header = {};
	Elf_Data *symbols = elf_section_data(elf_file_section(file, ".dynsym", &header));
	GElf_Sym symbol;

	if (linkage->has_imports)
		return;
	linkage->has_imports = true;
	elf_file_relocations(file, &relocations);
	vector_for_each(relocation, &relocations) {
		struct import import = { .slot = relocation->r_offset };
		uint32_t type = GELF_R_TYPE(relocation->r_info);

		if (type == indirect && !file->is_32bit)
			import.resolver = relocation->r_addend;
		else if ((type == lazy || type == eager) &&
			 gelf_getsym(symbols, (int)GELF_R_SYM(relocation->r_info), &symbol) &&
			 GELF_ST_TYPE(symbol.st_info) != STT_OBJECT)
			import.name = elf_strptr(file->elf, header.sh_link, symbol.st_name);
		if (import.name || import.resolver)
			vector_push(&linkage->imports, import);
	}
	vector_sort(&linkage->imports, import_compare);
}

const struct import *linkage_import(struct linkage *linkage, const struct instruction *branch)
{
	struct import key = { .slot = branch->target
					      ? instruction_stub_slot(linkage->file, branch->target)
					      : branch->reference };

	if (!key.slot)
		return NULL;
	imports_read(linkage);
	return linkage->imports.count ? bsearch(&key, linkage->imports.items,
						linkage->imports.count, sizeof(key), import_compare)
				      : NULL;
}

static int branch_compare(const void *left, const void *right)
{
	const struct branch *a = left, *b = right;

	return a->target != b->target ? (a->target > b->target) - (a->target < b->target)
				      : (a->address > b->address) - (a->address < b->address);
}

static void branches_read(struct elf_file *file, enum flow flow, branch_vector *branches)
{
	vector_for_each(segment, &file->segments)
		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
			branches_scan(file, segment->p_vaddr, segment->p_vaddr + segment->p_filesz,
				      flow, branches);
}

/* As a struct branch has them. */
static void targets_list(struct linkage *linkage, uint64_t address, const char *name,
			 address_vector *targets)
{
	/* A function that is only a jump through a variable looks just like a stub. */
	if (address)
		vector_push(targets, instruction_stub_slot(linkage->file, address) ?: address);
	imports_read(linkage);
	vector_for_each(import, &linkage->imports)
		if (name && import->name && !strcmp(import->name, name))
			vector_push(targets, import->slot);
}

static void calls_of(const branch_vector *calls, uint64_t target, address_vector *places)
{
	size_t low = 0;

	for (size_t high = calls->count; low < high;) {
		size_t middle = (low + high) / 2;

		if (calls->items[middle].target < target)
			low = middle + 1;
		else
			high = middle;
	}
	for (; low < calls->count && calls->items[low].target == target; low++)
		vector_push(places, calls->items[low].address);
}

void linkage_calls(struct linkage *linkage, uint64_t address, const char *name,
		   address_vector *places)
{
	AUTO_VECTOR address_vector targets = {};

	targets_list(linkage, address, name, &targets);
	if (targets.count && !linkage->has_calls) {
		linkage->has_calls = true;
		branches_read(linkage->file, FLOW_CALL, &linkage->calls);
		vector_sort(&linkage->calls, branch_compare);
	}
	vector_for_each(target, &targets)
		calls_of(&linkage->calls, *target, places);
}

void linkage_jumps(struct linkage *linkage, uint64_t address, const char *name,
		   address_vector *places)
{
	AUTO_VECTOR address_vector targets = {};

	targets_list(linkage, address, name, &targets);
	if (targets.count && !linkage->has_jumps) {
		linkage->has_jumps = true;
		branches_read(linkage->file, FLOW_JUMP, &linkage->jumps);
	}
	vector_for_each(target, &targets)
		vector_for_each(jump, &linkage->jumps)
			if (jump->target == *target)
				vector_push(places, jump->address);
}
