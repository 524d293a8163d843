/* Finds the code at the other end of a call or jump, in whichever of the program's files it is. */
#include "arch/arch.h"
#include "sites/user.h"

/* Each takes two probes. The calls of further callers are reported at their pointer jump. */
#define CALLERS_MAX 128
/* How far from a function assembly that jumps into its middle is looked for. */
#define NEIGHBOURHOOD 1024

typedef VECTOR(struct user_file *) file_vector;

static void file_add(file_vector *files, struct user *user, struct elf_file *elf)
{
	vector_for_each(known, files)
		if ((*known)->elf == elf)
			return;
	if (elf)
		vector_push(files, user_file_of(user, elf));
}

/* A file, the libraries that it needs, and all else that the traced program has loaded. */
static void files_beside(struct user_file *file, file_vector *files)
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
	AUTO_VECTOR file_vector files = {};

	if (!import->name) {
		vector_for_each(symbol, &elf_file_symbols(file->elf)->list)
			if (symbol->address == import->resolver && symbol->type == STT_GNU_IFUNC &&
			    !found->count)
				definition_add(file, symbol, found);
		return;
	}
	files_beside(file, &files);
	vector_for_each(other, &files)
		vector_for_each(symbol, &elf_file_dynamic_symbols((*other)->elf)->list)
			if (!symbol->is_undefined && !strcmp(symbol->name, import->name))
				definition_add(*other, symbol, found);
}

/* Decodes the function around `address`. Gives the instruction that starts there, or NULL. */
static const struct instruction *instruction_at(struct user_file *file, uint64_t address,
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

/*
 * The instruction after a call shows that it has returned only if nothing else leads there.
 * Otherwise the code that catches an exception, or follows a longjmp, would pass for a return.
 */
static void caller_add(struct user_file *file, uint64_t address, exit_vector *exits)
{
	AUTO_VECTOR instruction_vector code = {};
	const struct instruction *call = instruction_at(file, address, &code);

	if (!call || call->flow != FLOW_CALL || call == vector_last(&code) ||
	    instructions_jump_to(&code, call[1].address) ||
	    instruction_probing(file->elf, call->address) != PROBING_WORKS ||
	    instruction_probing(file->elf, call[1].address) != PROBING_WORKS)
		return;

	int16_t push = (int16_t)(file->elf->is_32bit ? 4 : arch.call_push);

	vector_push(exits, user_exit(file, call->address, EXIT_CALL))->frame = (int16_t)-push;
	vector_push(exits, user_exit(file, call[1].address, EXIT_AFTER_CALL))->frame =
		(int16_t)-push;
}

void user_callers(struct user_site *site, exit_vector *exits)
{
	AUTO_VECTOR file_vector files = {};
	size_t limit = exits->count + 2UL * CALLERS_MAX;

	files_beside(site->file, &files);
	/* A library's calls of its own function come last, since the program's matter more. */
	for (size_t i = 1; i <= files.count; i++) {
		struct user_file *file = files.items[i % files.count];
		AUTO_VECTOR address_vector calls = {};

		linkage_calls(&file->linkage, file == site->file ? site->start : 0, site->symbol,
			      &calls);
		vector_for_each(call, &calls)
			if (exits->count < limit)
				caller_add(file, *call, exits);
	}
}

/* A call through a pointer may go to any function, and all of those would pay for its probes. */
static uint64_t named_call_before(struct user_file *file, uint64_t address)
{
	AUTO_VECTOR instruction_vector code = {};
	const struct instruction *next = instruction_at(file, address, &code);

	if (!next || next == code.items ||
	    !(next[-1].target || linkage_import(&file->linkage, &next[-1])))
		return 0;
	return next[-1].address;
}

bool caller_find(int pid, uint64_t return_address, struct caller *caller)
{
	CLEANUP(finder_free_pointer)
	struct finder *finder = finder_new(&(struct finder_options){ .pid = pid });
	struct libraries *libraries = user_libraries(finder);
	AUTO_VECTOR exit_vector exits = {};
	struct elf_file *elf;
	uint64_t bias, call;

	for (size_t i = 0; !exits.count && (elf = libraries_nth(libraries, i)); i++) {
		if (!libraries_bias(libraries, elf, &bias) ||
		    !elf_file_is_code(elf, return_address - bias))
			continue;

		struct user_file *file = user_file_of(finder->user, elf);

		if ((call = named_call_before(file, return_address - bias)))
			caller_add(file, call, &exits);
	}
	if (exits.count)
		*caller = (struct caller){ TAKE(finder), exits.items[0], exits.items[1] };
	return exits.count;
}

bool callers_equal(const struct caller *a, const struct caller *b)
{
	return a->call.point.offset == b->call.point.offset &&
	       elf_file_is_same(a->call.point.file->elf, b->call.point.file->elf);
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
		    instruction_at(site->file, jump->address, &code))
			return true;
	}
	return false;
}
