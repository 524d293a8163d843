/* Reads a function's code to decide where its probes may go. */
#include <inttypes.h>

#include "arch/arch.h"
#include "resolve/user.h"
#include "symbols/demangle.h"
#include "symbols/instructions.h"

#define PARTS_MAX 16
#define GO_CHECK_LENGTH_MAX 8 /* instructions */
#define GO_INFO_FLAGS 15
#define GO_INFO_SINCE_1_18 0x2

bool user_code_extent(struct user_file *file, uint64_t address, uint64_t *start, uint64_t *end)
{
	const struct symbol *symbol = elf_file_symbol_at(file->elf, address);

	if ((!symbol || !symbol->size) && elf_file_unwind_range(file->elf, address, start, end))
		return true;
	if (!symbol && elf_file_debug(file->elf))
		symbol = elf_file_symbol_at(elf_file_debug(file->elf), address);
	if (!symbol || !symbol->size || symbol->type == STT_OBJECT)
		return false;
	*start = symbol->address;
	*end = symbol->address + symbol->size;
	return true;
}

static struct sonde_error *extent_need(struct user_site *site)
{
	uint64_t start;

	if (site->end > site->start ||
	    (user_code_extent(site->file, site->start ?: site->address, &start, &site->end) &&
	     (site->start = site->start ?: start)))
		return NULL;
	return error_new(ERROR_UNSUPPORTED,
			 "%s does not say where the code around %#" PRIx64
			 " begins and ends, so sonde cannot tell its instructions apart",
			 site->file->elf->path, site->address);
}

struct sonde_error *user_code_check(struct user_site *site)
{
	AUTO_VECTOR instruction_vector code = {};

	if (site->address == site->start)
		return NULL;
	TRY(extent_need(site));
	if (site->address - site->start >= site->end - site->start)
		return error_new(ERROR_PROBE, "%s is only %#" PRIx64 " bytes long", site->site.name,
				 site->end - site->start);
	TRY(instructions_decode(site->file->elf, site->start, site->address, &code));
	if (!code.count || vector_last(&code)->address + vector_last(&code)->size == site->address)
		return NULL;
	uint64_t before = vector_last(&code)->address, after = before + vector_last(&code)->size;
	/* Answer in the terms of the question: offsets, or addresses. */
	uint64_t origin = site->symbol ? site->start : 0;
	const char *name = site->symbol ? site->site.name : "", *plus = site->symbol ? "+" : "";
	const char *next = after < site->end
				   ? arena_printf(&site->site.finder->arena, " and %s%#" PRIx64,
						  plus, after - origin)
				   : "";

	return error_new(ERROR_PROBE,
			 "%s%s%#" PRIx64
			 " is in the middle of an instruction; the nearest start at %s0x%" PRIx64
			 "%s",
			 name, plus, site->address - origin, plus, before - origin, next);
}

static void survey_symbol(struct user_file *file, const struct symbol *symbol)
{
	static const char *const unwinders[] = { "__gxx_personality_v0", "__cxa_throw",
						 "rust_eh_personality" };

	for (size_t i = 0; i < ARRAY_SIZE(unwinders); i++)
		file->unwinds |= !strcmp(symbol->name, unwinders[i]);
}

static void survey_go(struct user_file *file)
{
	Elf_Data *info = elf_section_data(elf_file_section(file->elf, ".go.buildinfo", NULL));
	uint64_t start = UINT64_MAX, end = 0;

	if (!info && !elf_file_section(file->elf, ".gopclntab", NULL))
		return;
	file->go_has_registers = info && info->d_size > GO_INFO_FLAGS &&
				 (((uint8_t *)info->d_buf)[GO_INFO_FLAGS] & GO_INFO_SINCE_1_18);
	/* C's functions lie before and after Go's, whose names have a package and a dot. */
	vector_for_each(symbol, &elf_file_symbols(file->elf)->list) {
		if (symbol->type != STT_FUNC || !strchr(symbol->name, '.') ||
		    clone_traits(symbol->name))
			continue;
		start = MIN(start, symbol->address);
		end = MAX(end, symbol->address + symbol->size);
		file->go_has_registers |= !!strstr(symbol->name, ".abi0");
	}
	file->go_has_registers &= !file->elf->is_32bit;
	file->go_start = end ? start : 0;
	file->go_end = end ?: UINT64_MAX;
}

static struct user_file *surveyed(struct user_file *file)
{
	if (file->is_surveyed)
		return file;
	file->is_surveyed = true;
	vector_for_each(symbol, &elf_file_dynamic_symbols(file->elf)->list)
		survey_symbol(file, symbol);
	if (!elf_file_dynamic(file->elf)->soname &&
	    elf_file_section(file->elf, ".gcc_except_table", NULL))
		vector_for_each(symbol, &elf_file_symbols(file->elf)->list)
			survey_symbol(file, symbol);
	survey_go(file);
	return file;
}

static bool is_go(struct user_site *site)
{
	return site->address >= surveyed(site->file)->go_start &&
	       site->address < site->file->go_end;
}

bool user_code_is_stack_go(struct user_site *site)
{
	return is_go(site) &&
	       (!site->file->go_has_registers || strstr(site->symbol ?: "", ".abi0"));
}

/* Whether the code from `address` on makes one call and then starts the function again. */
static bool go_grows_stack(const instruction_vector *code, uint64_t address)
{
	unsigned calls = 0;

	vector_for_each(instruction, code) {
		if (instruction->address < address || instruction->flow == FLOW_NEXT)
			continue;
		if (instruction->flow != FLOW_CALL)
			return calls == 1 && instruction->flow == FLOW_JUMP &&
			       instruction->target == code->items->address;
		calls++;
	}
	return false;
}

/* A Go function that must grow its stack, or is preempted, runs its first instructions twice. */
static struct sonde_error *go_entry_place(struct user_site *site)
{
	AUTO_VECTOR instruction_vector code = {};

	TRY(extent_need(site));
	TRY(instructions_decode(site->file->elf, site->start, site->end, &code));
	for (size_t i = 0; i < MIN(code.count, GO_CHECK_LENGTH_MAX); i++) {
		const struct instruction *instruction = &code.items[i];

		if (instruction->flow == FLOW_BRANCH && go_grows_stack(&code, instruction->target))
			site->probe_address = instruction->address + instruction->size;
		else if (instruction->flow != FLOW_NEXT)
			break;
	}
	return NULL;
}

/*
 * On arm64 one of Go's instructions can be several of the machine's. A goroutine that is preempted
 * among them starts again from the first, so only the last is sure to run once.
 */
static enum probing probing_of(struct user_site *site)
{
	struct elf_file *elf = site->file->elf;

	if (is_go(site) && instruction_sets_go_scratch(elf, site->probe_address))
		return PROBING_NEXT;
	return instruction_probing(elf, site->probe_address);
}

/* The kernel would fail in silence when the file is mapped later, or even corrupt the program. */
static struct sonde_error *probe_settle(struct user_site *site)
{
	AUTO_VECTOR instruction_vector code = {};
	uint64_t first = site->probe_address;
	enum probing probing = probing_of(site);

	if (probing == PROBING_NEXT) {
		TRY(extent_need(site));
		TRY(instructions_decode(site->file->elf, site->start, site->end, &code));
	}
	vector_for_each(instruction, &code) {
		if (instruction->address == site->probe_address &&
		    (probing = probing_of(site)) == PROBING_NEXT)
			site->probe_address += instruction->size;
	}
	vector_for_each(instruction, &code)
		if (instruction->target > first && instruction->target <= site->probe_address)
			probing = PROBING_FAILS;
	if (probing != PROBING_WORKS)
		return error_new(
			ERROR_UNSUPPORTED,
			"the kernel cannot probe the kind of instruction that is at %s+0x%" PRIx64
			"; give another offset",
			site->site.name, first - (site->start ?: first));
	return NULL;
}

/* The ways out of a function, and out of the code that it jumps to. */
struct exits {
	struct user_site *site;
	address_vector returns, tail_calls, parts;
	bool has_call;
	bool calls_back; /* calls or jumps through a pointer that is not the linker's */
};

static void exits_free(struct exits *exits)
{
	vector_free(&exits->returns);
	vector_free(&exits->tail_calls);
	vector_free(&exits->parts);
}

static bool is_in_plt(struct elf_file *elf, uint64_t address)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (elf_file_section(elf, names[i], &header) &&
		    address - header.sh_addr < header.sh_size)
			return true;
	return false;
}

bool user_code_has_no_frame(struct user_file *file, uint64_t address)
{
	struct elf_file *elf = file->elf;
	AUTO_FREE Dwarf_Frame *rules = NULL;
	Dwarf_Op *cfa;
	size_t count;

	return !dwarf_cfi_addrframe(elf_file_cfi(elf), address, &rules) &&
	       !dwarf_frame_cfa(rules, &cfa, &count) && count == 1 &&
	       cfa->number2 == (elf->is_32bit ? 4 : arch.call_push);
}

static struct sonde_error *exits_find(struct exits *exits, uint64_t start, uint64_t end)
{
	AUTO_VECTOR instruction_vector code = {};
	struct user_file *file = exits->site->file;
	uint64_t next, next_end;

	vector_for_each(part, &exits->parts)
		if (*part == start)
			return NULL;
	vector_push(&exits->parts, start);
	TRY(instructions_decode(file->elf, start, end, &code));
	vector_for_each(instruction, &code) {
		enum flow flow = instruction->flow;
		uint64_t target = instruction->target;
		bool is_tail_call =
			flow == FLOW_INDIRECT && user_code_has_no_frame(file, instruction->address);

		exits->has_call |= flow == FLOW_CALL;
		if (is_tail_call || flow == FLOW_CALL)
			exits->calls_back |= !target && !instruction->reference;
		if (flow == FLOW_RETURN)
			vector_push(&exits->returns, instruction->address);
		if (is_tail_call)
			vector_push(&exits->tail_calls, instruction->address);
		if ((flow == FLOW_RETURN || is_tail_call) &&
		    instruction_probing(file->elf, instruction->address) != PROBING_WORKS)
			return error_new(ERROR_UNSUPPORTED,
					 "the kernel cannot probe the one at %#" PRIx64,
					 instruction->address);
		if ((flow != FLOW_JUMP && flow != FLOW_BRANCH) || (target >= start && target < end))
			continue;
		if (exits->parts.count < PARTS_MAX && !is_in_plt(file->elf, target) &&
		    user_code_extent(file, target, &next, &next_end))
			TRY(exits_find(exits, next, next_end));
		else if (flow == FLOW_JUMP)
			vector_push(&exits->tail_calls, instruction->address);
		else
			return error_new(ERROR_UNSUPPORTED,
					 "it may leave by a conditional jump, at %#" PRIx64,
					 instruction->address);
	}
	return NULL;
}

/* Why the kernel's return probe, which replaces the return address, would do harm; or NULL. */
static const char *return_hazard(struct user_site *site)
{
	static const char *const address_users[] = { "setjmp",
						     "_setjmp",
						     "__sigsetjmp",
						     "getcontext",
						     "swapcontext",
						     "vfork",
						     "__vfork",
						     "dlopen",
						     "dlmopen",
						     "dlsym",
						     "dlvsym",
						     "dl_iterate_phdr",
						     "backtrace",
						     "_Unwind_Backtrace",
						     "_Unwind_RaiseException" };

	if (is_go(site))
		return "Go moves its stacks";
	for (size_t i = 0; site->symbol && i < ARRAY_SIZE(address_users); i++)
		if (!strcmp(site->symbol, address_users[i]))
			return "it uses its own return address";
	if (site->file->unwinds || symbol_is_mangled(site->symbol ?: ""))
		return "an exception could pass through it";
	return NULL;
}

/* An exception can pass through a C library too, from a function that it calls back. */
static bool program_unwinds(struct user *user)
{
	struct elf_file *program = libraries_nth(user->libraries, 0);

	return program && surveyed(user_file_of(user, program))->unwinds;
}

static void exits_keep(struct exits *exits)
{
	struct user_site *site = exits->site;
	struct finder *finder = site->site.finder;

	site->tail_calls = vector_keep(&exits->tail_calls, &finder->arena);
	site->tail_call_count = exits->tail_calls.count;
	vector_for_each(address, &exits->tail_calls)
		vector_push(&exits->returns, *address);
	vector_for_each(address, &exits->returns)
		elf_file_offset(site->file->elf, *address, address);
	site->site.returns = vector_keep(&exits->returns, &finder->arena);
	site->site.return_count = exits->returns.count;
	site->site.shares_returns = exits->parts.count > 1 || site->tail_call_count;
	if (site->tail_call_count && !site->is_from_glob)
		finder_note(
			finder,
			"%s may end in a jump to another function; such a call is reported at the jump, with no retval",
			site->site.name);
}

static struct sonde_error *returns_place(struct user_site *site)
{
	CLEANUP(exits_free) struct exits exits = { .site = site };
	const char *hazard = return_hazard(site);

	if (site->address == site->file->elf->header.e_entry)
		return error_new(ERROR_PROBE,
				 "%s is where the program starts, and has nowhere to return to",
				 site->site.name);
	if (!hazard && !program_unwinds(site->file->user))
		return NULL;
	struct sonde_error *error = extent_need(site) ?: exits_find(&exits, site->start, site->end);

	if (hazard && error)
		return error_prefix(error, "%s must be probed at its return instructions, since %s",
				    site->site.name, hazard);
	if (error && error->code == ERROR_OTHER)
		return error;

	/* A probe at a jump has no retval, a price that only a likely exception is worth. */
	bool is_worth_it =
		exits.tail_calls.count ? exits.calls_back : exits.has_call && exits.returns.count;

	if (!hazard && (error || !is_worth_it)) {
		error_free(error);
		return NULL;
	}
	if (!exits.returns.count && !exits.tail_calls.count)
		return error_new(ERROR_PROBE, "%s never returns", site->site.name);
	exits_keep(&exits);
	return NULL;
}

struct sonde_error *user_code_place(struct user_site *site)
{
	struct elf_file *elf = site->file->elf;

	site->probe_address = site->address;
	site->site.is_go = is_go(site) && !user_code_is_stack_go(site);
	if (!elf_file_is_code(elf, site->address))
		return error_new(ERROR_PROBE, "%s has no code at %#" PRIx64, elf->path,
				 site->address);
	if (is_go(site) && site->address == site->start)
		TRY(go_entry_place(site));
	TRY(probe_settle(site));
	if (site->is_return)
		TRY(returns_place(site));
	if (!elf_file_offset(elf, site->probe_address, &site->site.point.offset))
		return error_new(ERROR_CORRUPT, "%s is cut short", elf->path);
	return NULL;
}
