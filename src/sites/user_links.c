/* Finds the code at the other end of a call or jump, in whichever of the program's files it is. */
#include "sites/user.h"

/* How far from a function assembly that jumps into its middle is looked for. */
#define NEIGHBOURHOOD 1024

static void file_add(user_file_vector *files, struct user *user, struct elf_file *elf)
{
	vector_for_each(known, files)
		if ((*known)->elf == elf)
			return;
	if (elf)
		vector_push(files, user_file_of(user, elf));
}

void user_files_beside(struct user_file *file, user_file_vector *files)
{
	struct user *user = file->user;
	struct elf_file *elf;

	vector_push(files, file);
	for (size_t i = 0; (elf = libraries_nth(user->libraries, i)); i++)
		if (elf->is_32bit == file->elf->is_32bit)
			file_add(files, user, elf);
	vector_for_each(needed, &elf_file_dynamic(file->elf)->needed)
		file_add(files, user, libraries_needed(user->libraries, file->elf, *needed));
}

static void definition_add(struct user_file *file, const struct symbol *symbol,
			   definition_vector *found)
{
	AUTO_VECTOR address_vector starts = {};

	if (symbol->type == STT_GNU_IFUNC)
		error_free(ifunc_resolve(file->user->libraries, file->user->finder->options.pid,
					 file->elf, symbol, &starts));
	else if (symbol->type == STT_FUNC)
		vector_push(&starts, symbol->address);
	vector_for_each(start, &starts)
		vector_push(found, (struct definition){ file, *start });
}

void user_definitions(struct user_file *file, const struct import *import, definition_vector *found)
{
	AUTO_VECTOR user_file_vector files = {};

	if (!import->name) {
		vector_for_each(symbol, &elf_file_symbols(file->elf)->list)
			if (symbol->address == import->resolver && symbol->type == STT_GNU_IFUNC &&
			    !found->count)
				definition_add(file, symbol, found);
		return;
	}
	user_files_beside(file, &files);
	vector_for_each(other, &files)
		vector_for_each(symbol, &elf_file_dynamic_symbols((*other)->elf)->list)
			if (!symbol->is_undefined && !strcmp(symbol->name, import->name))
				definition_add(*other, symbol, found);
}

const struct instruction *user_code_instruction(struct user_file *file, uint64_t address,
						instruction_vector *code)
{
	uint64_t start, end;

	if (!user_code_extent(file, address, &start, &end))
		return NULL;

	AUTO_ERROR struct sonde_error *error = instructions_decode(file->elf, start, end, code);

	vector_for_each(instruction, code)
		if (!error && instruction->address == address)
			return instruction;
	return NULL;
}

bool user_code_is_entered_midway(struct user_site *site)
{
	struct elf_file *elf = site->file->elf;
	AUTO_VECTOR branch_vector jumps = {};
	uint64_t start, end;

	vector_for_each(segment, &elf->segments) {
		uint64_t before = site->start - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && before < segment->p_filesz)
			branches_scan(elf, site->start - MIN(before, NEIGHBOURHOOD),
				      MIN(site->end + NEIGHBOURHOOD,
					  segment->p_vaddr + segment->p_filesz),
				      FLOW_JUMP, &jumps);
	}
	vector_for_each(jump, &jumps) {
		AUTO_VECTOR instruction_vector code = {};

		if (jump->target > site->start && jump->target < site->end &&
		    (jump->address < site->start || jump->address >= site->end) &&
		    user_code_extent(site->file, jump->address, &start, &end) &&
		    !user_code_is_cold(site->file, start) &&
		    user_code_instruction(site->file, jump->address, &code))
			return true;
	}
	return false;
}
