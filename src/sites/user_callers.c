/* Finds the calls that lead to a function which ends in a pointer jump, and is seen back there. */
#include "arch/arch.h"
#include "sites/callers.h"
#include "sites/user.h"

/* Each takes two probes. The calls of further callers are reported at their pointer jump. */
#define CALLERS_MAX 128
#define WRAPPERS_MAX 16
/* Searching more code than this, for callers that may never call, would hold up the run. */
#define SEARCH_SIZE_MAX (8 << 20)

/* The function and its wrappers: those in its file that end in a jump to it, or to each other. */
struct entrances {
	address_vector starts;
	VECTOR(const char *) names;
};

static void entrances_free(struct entrances *entrances)
{
	vector_free(&entrances->starts);
	vector_free(&entrances->names);
}

static bool file_is_searchable(const struct elf_file *elf)
{
	uint64_t size = 0;

	vector_for_each(segment, &elf->segments)
		size += segment->p_type == PT_LOAD && segment->p_flags & PF_X ? segment->p_filesz
									      : 0;
	return size <= SEARCH_SIZE_MAX;
}

static void entrance_add(struct entrances *entrances, struct user_file *file, uint64_t start)
{
	vector_for_each(known, &entrances->starts)
		if (*known == start)
			return;
	vector_push(&entrances->starts, start);
	vector_for_each(symbol, &elf_file_dynamic_symbols(file->elf)->list)
		if (symbol->address == start && symbol->type == STT_FUNC && !symbol->is_undefined)
			vector_push(&entrances->names, symbol->name);
}

/* The function that the bytes at `address` are a tail jump of; or 0. */
static uint64_t wrapper_at(struct user_file *file, uint64_t address)
{
	AUTO_VECTOR instruction_vector code = {};
	const struct instruction *jump = user_code_instruction(file, address, &code);

	if (!jump || jump->flow == FLOW_CALL || jump->flow == FLOW_NEXT ||
	    user_code_is_cold(file, code.items->address))
		return 0;
	/* The stubs of a procedure linkage table pass for one function, which bears no name. */
	if (!jump->target && !elf_file_symbol_at(file->elf, address))
		return 0;
	return code.items->address;
}

static void entrances_find(const struct user_site *site, struct entrances *entrances)
{
	struct user_file *file = site->file;
	AUTO_VECTOR address_vector jumps = {};

	entrance_add(entrances, file, site->start);
	/* Callers name an indirect function, not the code that it resolves to. */
	if (site->resolver && site->symbol)
		vector_push(&entrances->names, site->symbol);
	if (site->is_from_glob || site->site.is_go || !file_is_searchable(file->elf))
		return;
	for (size_t start = 0, name = 0; start < entrances->starts.count; start++) {
		jumps.count = 0;
		linkage_jumps(&file->linkage, entrances->starts.items[start], NULL, &jumps);
		for (; name < entrances->names.count; name++)
			linkage_jumps(&file->linkage, 0, entrances->names.items[name], &jumps);
		vector_for_each(jump, &jumps) {
			uint64_t wrapper = wrapper_at(file, *jump);

			if (wrapper && entrances->starts.count <= WRAPPERS_MAX)
				entrance_add(entrances, file, wrapper);
		}
	}
}

static bool calls_itself(const struct user_site *site, struct user_file *file,
			 const struct instruction *call)
{
	const struct import *import = linkage_import(&file->linkage, call);

	if (import)
		return import->name && site->symbol && !strcmp(import->name, site->symbol);
	return call->target == site->start && elf_file_is_same(file->elf, site->file->elf);
}

/*
 * The instruction after a call shows that it has returned only if nothing else leads there.
 * Otherwise the code that catches an exception, or follows a longjmp, would pass for a return.
 */
static void caller_add(const struct user_site *site, struct user_file *file, uint64_t address,
		       caller_vector *callers)
{
	AUTO_VECTOR instruction_vector code = {};

	vector_for_each(known, callers)
		if (known->call.point.file == file && known->call.point.code_address == address)
			return;

	const struct instruction *call = user_code_instruction(file, address, &code);

	if (!call || call->flow != FLOW_CALL || call == vector_last(&code) ||
	    instructions_jump_to(&code, call[1].address) ||
	    instruction_probing(file->elf, call->address) != PROBING_WORKS ||
	    instruction_probing(file->elf, call[1].address) != PROBING_WORKS)
		return;

	struct caller caller = { user_exit(file, call->address, EXIT_CALL),
				 user_exit(file, call[1].address, EXIT_AFTER_CALL) };

	caller.call.frame = caller.after_call.frame =
		(int16_t) - (file->elf->is_32bit ? 4 : arch.call_push);
	caller.call.detail = call->size;
	caller.after_call.detail = calls_itself(site, file, call) ? EXIT_CALLED_ITSELF : 0;
	vector_push(callers, caller);
}

/* The function's own calls come before those of its wrappers, in case there are too many. */
static void file_search(const struct user_site *site, const struct entrances *entrances,
			struct user_file *file, caller_vector *callers)
{
	bool is_own = file == site->file;
	AUTO_VECTOR address_vector calls = {};

	for (size_t i = 0; i < MAX(entrances->starts.count, entrances->names.count); i++)
		linkage_calls(
			&file->linkage,
			is_own && i < entrances->starts.count ? entrances->starts.items[i] : 0,
			i < entrances->names.count ? entrances->names.items[i] : NULL, &calls);
	vector_for_each(call, &calls)
		if (callers->count < CALLERS_MAX)
			caller_add(site, file, *call, callers);
}

void user_callers(struct user_site *site, exit_vector *exits)
{
	CLEANUP(entrances_free) struct entrances entrances = {};
	AUTO_VECTOR user_file_vector files = {};
	AUTO_VECTOR caller_vector callers = {};

	entrances_find(site, &entrances);
	user_files_beside(site->file, &files);
	/* A library's calls of its own function come last, since the program's matter more. */
	for (size_t i = 1; i <= files.count; i++)
		file_search(site, &entrances, files.items[i % files.count], &callers);
	vector_for_each(caller, &callers) {
		vector_push(exits, caller->call);
		vector_push(exits, caller->after_call);
	}
}

static const struct user_site *user_site_of(const struct site *site)
{
	return container_of(site, struct user_site, site);
}

/* Moves callers from the finder of a process, which holds all its files open, to that of a site. */
static void callers_keep(const struct site *site, const caller_vector *callers, caller_vector *kept)
{
	struct user *user = user_site_of(site)->file->user;

	vector_for_each(caller, callers) {
		const struct point *point = &caller->call.point;
		struct elf_file *elf = libraries_share(user->libraries, point->file->elf);

		if (!elf)
			continue;

		struct user_file *file = user_file_of(user, elf);

		/* Only the process tells whether a file's code may be copied. */
		file->copying = MAX(file->copying, point->copying);
		file->knows_copying = true;
		caller_add(user_site_of(site), file, point->code_address, kept);
	}
}

void callers_find(const struct site *site, int pid, caller_vector *found)
{
	CLEANUP(finder_free_pointer)
	struct finder *finder = finder_new(&(struct finder_options){ .pid = pid });
	CLEANUP(entrances_free) struct entrances entrances = {};
	const struct user_site *own = user_site_of(site);
	struct libraries *libraries = user_libraries(finder);
	AUTO_VECTOR caller_vector callers = {};
	struct elf_file *elf;

	entrances_find(own, &entrances);
	for (size_t i = 0; (elf = libraries_nth(libraries, i)); i++)
		if (file_is_searchable(elf) && !elf_file_is_same(elf, own->file->elf))
			file_search(own, &entrances, user_file_of(finder->user, elf), &callers);
	callers_keep(site, &callers, found);
}

/* A call through a pointer may go to any function, and all of those would pay for its probes. */
static uint64_t named_call_before(struct user_file *file, uint64_t address)
{
	AUTO_VECTOR instruction_vector code = {};
	const struct instruction *next = user_code_instruction(file, address, &code);

	if (!next || next == code.items ||
	    !(next[-1].target || linkage_import(&file->linkage, &next[-1])))
		return 0;
	return next[-1].address;
}

void caller_find_before(const struct site *site, int pid, uint64_t return_address,
			caller_vector *found)
{
	CLEANUP(finder_free_pointer)
	struct finder *finder = finder_new(&(struct finder_options){ .pid = pid });
	struct libraries *libraries = user_libraries(finder);
	AUTO_VECTOR caller_vector callers = {};
	struct elf_file *elf;
	uint64_t bias, call;

	for (size_t i = 0; !callers.count && (elf = libraries_nth(libraries, i)); i++) {
		if (!libraries_bias(libraries, elf, &bias) ||
		    !elf_file_is_code(elf, return_address - bias))
			continue;

		struct user_file *file = user_file_of(finder->user, elf);

		if ((call = named_call_before(file, return_address - bias)))
			caller_add(user_site_of(site), file, call, &callers);
	}
	callers_keep(site, &callers, found);
}

bool site_loading_find(const struct site *site, struct exit *loading)
{
	CLEANUP(entrances_free) struct entrances entrances = {};
	const struct user_site *own = user_site_of(site);
	uint64_t address = elf_file_dynamic_value(own->file->elf, DT_INIT);

	if (own->is_from_glob || !address || !user_code_settle(own->file, &address))
		return false;
	entrances_find(own, &entrances);
	*loading = user_exit(own->file, address, EXIT_LOADED);
	return entrances.names.count;
}

uint64_t site_inode(const struct site *site)
{
	return user_site_of(site)->file->elf->status.st_ino;
}
