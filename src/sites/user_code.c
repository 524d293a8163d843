/* Reads a function's code to decide where its probes may go. */
#include <inttypes.h>

#include "arch/arch.h"
#include "sites/user.h"
#include "symbols/go_table.h"
#include "symbols/instructions.h"

#define PADDING_MAX 64	      /* bytes between two functions */
#define I386_STACK_POINTER 4  /* DWARF's number */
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

static void survey_go(struct user_file *file)
{
	Elf_Data *info = elf_section_data(elf_file_section(file->elf, ".go.buildinfo", NULL));
	uint64_t start = UINT64_MAX, end = 0;
	const struct go_table *table = go_table_get(file->elf);

	if (table) {
		file->go_has_registers = !file->elf->is_32bit;
		file->go_start = table->start;
		file->go_end = table->end;
		return;
	}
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
	survey_go(file);
	return file;
}

bool user_code_is_go_at(struct user_file *file, uint64_t address)
{
	return address >= surveyed(file)->go_start && address < file->go_end;
}

bool user_code_is_go(struct user_site *site)
{
	return user_code_is_go_at(site->file, site->address);
}

bool user_code_is_stack_go(struct user_site *site)
{
	return user_code_is_go(site) &&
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
static enum probing probing_of(struct user_file *file, uint64_t address)
{
	if (user_code_is_go_at(file, address) && instruction_sets_go_scratch(file->elf, address))
		return PROBING_NEXT;
	return instruction_probing(file->elf, address);
}

bool user_code_settle(struct user_file *file, uint64_t *address)
{
	AUTO_VECTOR instruction_vector code = {};
	enum probing probing = probing_of(file, *address);
	uint64_t start, end;

	if (probing != PROBING_NEXT || !user_code_extent(file, *address, &start, &end))
		return probing == PROBING_WORKS;

	AUTO_ERROR struct sonde_error *error = instructions_decode(file->elf, start, end, &code);

	vector_for_each(instruction, &code) {
		if (instruction->address != *address ||
		    (probing = probing_of(file, *address)) != PROBING_NEXT)
			continue;
		*address += instruction->size;
		if (instructions_jump_to(&code, *address))
			return false;
	}
	return !error && probing == PROBING_WORKS;
}

/* The kernel would fail in silence when the file is mapped later, or even corrupt the program. */
static struct sonde_error *probe_settle(struct user_site *site)
{
	uint64_t first = site->probe_address;

	if (user_code_settle(site->file, &site->probe_address))
		return NULL;
	return error_new(ERROR_UNSUPPORTED,
			 "the kernel cannot probe the kind of instruction that is at %s+0x%" PRIx64
			 "; give another offset",
			 site->site.name, first - (site->start ?: first));
}

bool user_code_has_frame(struct user_file *file, uint64_t address)
{
	struct elf_file *elf = file->elf;
	AUTO_FREE Dwarf_Frame *rules = NULL;
	Dwarf_Op *cfa;
	size_t count;
	uint64_t stack_pointer = elf->is_32bit ? I386_STACK_POINTER : arch.stack_pointer;

	return !dwarf_cfi_addrframe(elf_file_cfi(elf), address, &rules) &&
	       !dwarf_frame_cfa(rules, &cfa, &count) &&
	       (count != 1 || cfa->number != stack_pointer ||
		cfa->number2 != (elf->is_32bit ? 4 : arch.call_push));
}

bool user_code_is_cold(struct user_file *file, uint64_t start)
{
	const struct symbol *symbol = elf_file_symbol_at(file->elf, start);

	return user_code_has_frame(file, start) ||
	       (symbol && clone_traits(symbol->name) & CLONE_COLD);
}

uint64_t user_code_next(struct user_file *file, uint64_t end)
{
	uint64_t start, next_end;

	for (uint64_t address = end; address < end + PADDING_MAX; address++)
		if (user_code_extent(file, address, &start, &next_end))
			return start == address ? address : 0;
	return 0;
}

struct exit user_exit(struct user_file *file, uint64_t address, enum exit_kind kind)
{
	struct exit exit = { kind, .point = user_file_point(file) };

	exit.point.code_address = address;
	elf_file_offset(file->elf, address, &exit.point.offset);
	return exit;
}

static struct sonde_error *returns_place(struct user_site *site)
{
	if (site->address == site->file->elf->header.e_entry)
		return error_new(ERROR_PROBE,
				 "%s is where the program starts, and has nowhere to return to",
				 site->site.name);
	TRY(extent_need(site));
	return user_exits_find(site);
}

struct sonde_error *user_code_place(struct user_site *site)
{
	struct elf_file *elf = site->file->elf;

	site->probe_address = site->address;
	site->site.is_go = user_code_is_go(site) && !user_code_is_stack_go(site);
	if (!elf_file_is_code(elf, site->address))
		return error_new(ERROR_PROBE, "%s has no code at %#" PRIx64, elf->path,
				 site->address);
	if (user_code_is_go(site) && site->address == site->start)
		TRY(go_entry_place(site));
	TRY(probe_settle(site));
	if (site->is_return)
		TRY(returns_place(site));
	else if (site->site.is_entry)
		user_loops_find(site);
	site->site.point.code_address = site->probe_address;
	if (!elf_file_offset(elf, site->probe_address, &site->site.point.offset))
		return error_new(ERROR_CORRUPT, "%s is cut short", elf->path);
	return NULL;
}
