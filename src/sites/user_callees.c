/* Reads the calls of a program's functions, across its libraries, and makes their sites. */
#include <inttypes.h>

#include "base/text.h"
#include "sites/callees.h"
#include "sites/user.h"
#include "symbols/demangle.h"

/* In a file with more code than this, only its data is searched for pointers to functions. */
#define POINTER_SEARCH_SIZE_MAX (512U << 10)

/* Their functions are leaves, unless the root is one: few ask what printf calls. */
static const char *const runtime_libraries[] = {
	"libc.so*", "libm.so*", "libstdc++.so*", "libc++*.so*", "libgcc_s.so*", "ld-*.so*", NULL,
};

/* Calls that compilers and profilers add. */
static const char *const instrumentation[] = {
	"mcount",   "_mcount",	"__fentry__",		"__cyg_profile_func_*", "__stack_chk_fail",
	"__asan_*", "__tsan_*", "__x86.get_pc_thunk.*", "__tls_get_addr",	NULL,
};

/* Go's runtime switches stacks and runs for no goroutine. Only where one waits is of interest. */
static const char *const go_runtime[] = { "runtime.*", "runtime/internal/*", "internal/runtime/*",
					  NULL };
static const char *const go_waits[] = { "runtime.chanrecv[12]", "runtime.chansend1",
					"runtime.selectgo", NULL };

static struct user_site *user_site_of(struct site *site)
{
	return container_of(site, struct user_site, site);
}

static struct user_site *root_of(const struct callees *callees)
{
	return user_site_of(callees->list.items[0]->exit);
}

static const struct symbol *symbol_starting_at(struct user_file *file, uint64_t address)
{
	const struct symbol *symbol = elf_file_symbol_at(file->elf, address);

	if (!symbol && elf_file_has_local_debug(file->elf))
		symbol = elf_file_symbol_at(elf_file_debug(file->elf), address);
	return symbol && symbol->address == address ? symbol : NULL;
}

/* `symbol` is the name that the caller knows it by, or NULL. */
static struct callee *function_add(struct callees *callees, struct user_file *file,
				   uint64_t address, const char *symbol, uint32_t depth)
{
	struct arena *arena = &callees->finder->arena;
	size_t known = callees->list.count;
	struct callee *callee = callee_add(
		callees, (struct callee){ .file = file, .address = address, .depth = depth });

	if (callees->list.count == known)
		return callee;

	const struct symbol *own = symbol ? NULL : symbol_starting_at(file, address);

	callee->symbol = own ? own->name : symbol;
	if (callee->symbol)
		callee->name = demangle(
			arena,
			arena_strndup(arena, callee->symbol, clone_source_length(callee->symbol)),
			false);
	else
		callee->name =
			arena_printf(arena, "%s+%#" PRIx64, basename(file->elf->path), address);
	callee->is_leaf = file != root_of(callees)->file &&
			  globs_match(runtime_libraries, elf_file_dynamic(file->elf)->soname ?: "");
	return callee;
}

static bool function_starts_at(struct user_file *file, uint64_t address)
{
	uint64_t start, end;

	return elf_file_is_code(file->elf, address) &&
	       user_code_extent(file, address, &start, &end) && start == address &&
	       !user_code_is_cold(file, address) && !instruction_stub_slot(file->elf, address);
}

static void import_follow(struct callees *callees, struct callee *caller,
			  const struct import *import, bool is_tail)
{
	AUTO_VECTOR definition_vector found = {};

	user_definitions(caller->file, import, &found);
	/* Where this call leads is then as unknown as for one through a pointer. */
	caller->calls_pointers |= !found.count;
	vector_for_each(each, &found)
		callee_link(caller,
			    function_add(callees, each->file, each->address, import->name,
					 caller->depth + 1),
			    is_tail);
}

static void part_queue(address_vector *parts, uint64_t start)
{
	vector_for_each(known, parts)
		if (*known == start)
			return;
	vector_push(parts, start);
}

/* `parts` are the starts of the function and of the cold pieces that it jumps to. */
static void branch_follow(struct callees *callees, struct callee *caller,
			  const struct instruction *branch, address_vector *parts)
{
	struct user_file *file = caller->file;
	const struct import *import = linkage_import(&file->linkage, branch);
	bool is_call = branch->flow == FLOW_CALL;
	uint64_t start, end;

	if (import)
		import_follow(callees, caller, import, !is_call);
	else if (!branch->target)
		caller->calls_pointers |= is_call || !user_code_has_frame(file, branch->address);
	else if (!user_code_extent(file, branch->target, &start, &end))
		return;
	else if (!is_call && user_code_is_cold(file, start))
		part_queue(parts, start);
	else if (start == branch->target && (is_call || start != caller->address))
		callee_link(caller, function_add(callees, file, start, NULL, caller->depth + 1),
			    !is_call);
}

static void function_read(struct callees *callees, struct callee *caller, void *context)
{
	struct user_file *file = caller->file;
	AUTO_VECTOR address_vector parts = {};
	uint64_t start, end;

	(void)context;
	vector_push(&parts, caller->address);
	for (size_t i = 0; i < parts.count; i++) {
		AUTO_VECTOR instruction_vector code = {};

		if (!user_code_extent(file, parts.items[i], &start, &end))
			continue;
		error_free(instructions_decode(file->elf, start, end, &code));
		vector_for_each(each, &code) {
			bool leaves = each->target < start || each->target >= end;

			if (each->flow == FLOW_CALL || each->flow == FLOW_INDIRECT ||
			    ((each->flow == FLOW_JUMP || each->flow == FLOW_BRANCH) && leaves))
				branch_follow(callees, caller, each, &parts);
		}
	}
}

/* The site of an entry probe on the function that `exit` is the return probe's site of. */
static struct sonde_error *entry_place(struct callee *callee, const struct user_site *exit)
{
	struct user_site *entry = arena_copy(&exit->site.finder->arena, exit, sizeof(*exit));

	entry->is_return = entry->site.follows_calls = entry->site.has_pointer_jump = false;
	entry->site.exits = NULL;
	entry->site.exit_count = 0;
	callee->entry = &entry->site;
	return user_code_place(entry);
}

static bool is_hidden_go(const struct callees *callees, struct callee *callee)
{
	if (!root_of(callees)->site.is_go ||
	    globs_match(go_runtime, callees->list.items[0]->name) ||
	    !globs_match(go_runtime, callee->name))
		return false;
	callee->is_leaf = true;
	return !globs_match(go_waits, callee->name);
}

static enum callee_choice function_place(struct callees *callees, struct callee *callee,
					 void *context)
{
	struct user_file *file = callee->file;
	struct user_site like = {
		.site = { .ops = &user_site_ops,
			  .finder = file->user->finder,
			  .name = callee->name,
			  .point = user_file_point(file),
			  .is_entry = true,
			  .is_32bit = file->elf->is_32bit },
		.file = file,
		.symbol = callee->symbol,
		.start = callee->address,
		.address = callee->address,
		.traits = clone_traits(callee->symbol ?: ""),
		.is_return = true,
		.is_from_glob = true,
	};

	(void)context;
	callee->is_leaf |= globs_match(instrumentation, callee->name);
	if (globs_match(instrumentation, callee->name) || is_hidden_go(callees, callee))
		return CALLEE_UNWANTED;
	/* Go's assembly and C have no goroutine in a register, by which a tree is found. */
	if ((user_code_is_go(&like) && !user_code_is_stack_go(&like)) !=
	    root_of(callees)->site.is_go) {
		callee->is_leaf = true;
		return CALLEE_UNWANTED;
	}

	struct user_site *exit = arena_copy(&callees->finder->arena, &like, sizeof(like));
	AUTO_ERROR struct sonde_error *error = user_code_place(exit) ?: entry_place(callee, exit);

	callee->exit = &exit->site;
	return error ? CALLEE_REFUSED : CALLEE_PROBED;
}

/* Where a file that is loaded at a fixed address has pointers, no relocation says so. */
static void data_words_list(struct elf_file *elf, address_vector *words)
{
	vector_for_each(segment, &elf->segments) {
		bool is_data = segment->p_type == PT_LOAD && !(segment->p_flags & PF_X) &&
			       segment->p_offset && segment->p_vaddr % sizeof(uint64_t) == 0;
		Elf_Data *data = is_data && segment->p_filesz <= POINTER_SEARCH_SIZE_MAX
					 ? elf_file_chunk(elf, segment->p_vaddr,
							  segment->p_filesz & ~7ULL, ELF_T_XWORD)
					 : NULL;

		for (size_t i = 0; data && i < data->d_size / sizeof(uint64_t); i++)
			vector_push(words, ((const uint64_t *)data->d_buf)[i]);
	}
}

/* All that the file's data holds or its code computes, and that may be a function's address. */
static void pointers_list(struct user_file *file, address_vector *pointers)
{
	AUTO_VECTOR relocation_vector relocations = {};
	uint64_t size = 0;

	elf_file_relocations(file->elf, &relocations);
	vector_for_each(relocation, &relocations)
		vector_push(pointers, relocation->r_addend);
	if (file->elf->header.e_type == ET_EXEC)
		data_words_list(file->elf, pointers);
	vector_for_each(segment, &file->elf->segments)
		size += segment->p_type == PT_LOAD && segment->p_flags & PF_X ? segment->p_filesz
									      : 0;
	if (size > POINTER_SEARCH_SIZE_MAX)
		return;
	vector_for_each(symbol, &elf_file_symbols(file->elf)->list) {
		AUTO_VECTOR instruction_vector code = {};

		if (symbol->type != STT_FUNC || symbol->address == file->elf->header.e_entry)
			continue;
		error_free(instructions_decode(file->elf, symbol->address,
					       symbol->address + symbol->size, &code));
		vector_for_each(each, &code)
			if (each->reference && !each->loads)
				vector_push(pointers, each->reference);
	}
}

/*
 * Which function a pointer leads to shows only when the call is made. So every function of the
 * root's file whose address is taken is probed, if there is room for all of them. A library such
 * as libc may call them back.
 */
static void pointer_targets_add(struct callees *callees)
{
	static const char *const startup[] = { "frame_dummy", "__do_global_*", "_GLOBAL__*", NULL };
	struct user_file *file = root_of(callees)->file;
	AUTO_VECTOR address_vector pointers = {}, functions = {};
	size_t room = callees->options->max_functions - callees->probed;
	uint32_t depth = UINT32_MAX;

	vector_for_each(callee, &callees->list)
		if ((*callee)->choice == CALLEE_PROBED &&
		    ((*callee)->calls_pointers || (*callee)->is_leaf))
			depth = MIN(depth, (*callee)->depth + 1);
	if (depth > callees->options->depth || root_of(callees)->site.is_go)
		return;
	pointers_list(file, &pointers);
	vector_for_each(pointer, &pointers) {
		const struct symbol *symbol = elf_file_symbol_at(file->elf, *pointer);

		if (functions.count <= room && function_starts_at(file, *pointer) &&
		    !(symbol && globs_match(startup, symbol->name)))
			part_queue(&functions, *pointer);
	}
	for (size_t i = 0; functions.count <= room && i < functions.count; i++)
		function_add(callees, file, functions.items[i], NULL, depth);
}

static struct sonde_error *named_add(struct callees *callees, const char *glob)
{
	struct user *user = root_of(callees)->file->user;
	struct elf_file *elf = root_of(callees)->file->elf;
	AUTO_ARENA struct arena scratch = {};
	bool has_match = false;

	for (size_t i = 0; elf; elf = libraries_nth(user->libraries, i++)) {
		vector_for_each(symbol, &elf_file_symbols(elf)->list) {
			if (symbol->type != STT_FUNC || clone_traits(symbol->name) & CLONE_COLD ||
			    !globs_match((const char *const[]){ glob, NULL },
					 demangle(&scratch, symbol->name, false)))
				continue;
			function_add(callees, user_file_of(user, elf), symbol->address,
				     symbol->name, 1);
			has_match = true;
		}
	}
	return has_match ? NULL
			 : error_new(ERROR_NOT_FOUND,
				     "no function of the program or its libraries matches '%s'",
				     glob);
}

struct sonde_error *user_callees_find(struct callees *callees, const site_vector *roots)
{
	static const struct callee_reader reader = { function_read, .place = function_place };

	vector_for_each(site, roots) {
		struct user_site *root = user_site_of(*site);
		struct callee *callee =
			callee_add(callees, (struct callee){ .name = (*site)->name,
							     .exit = *site,
							     .is_root = true,
							     .file = root->file,
							     .address = root->start });

		TRY(entry_place(callee, root));
	}
	for (const char *const *glob = callees->options->also; glob && *glob; glob++)
		TRY(named_add(callees, *glob));
	callees_walk(callees, 0, &reader);

	size_t reached = callees->list.count;

	pointer_targets_add(callees);
	callees_walk(callees, reached, &reader);
	return NULL;
}
