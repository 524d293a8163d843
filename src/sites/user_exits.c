/* Finds the exits of a user function (bpf/exit.h): its returns, and those of what it jumps to. */
#include <inttypes.h>

#include "arch/arch.h"
#include "sites/user.h"

/* Tail jumps beyond this many functions are treated as jumps through pointers are. */
#define PARTS_MAX 64
/* So that a jump table whose end is not known cannot run on for ever. */
#define SWITCH_CASES_MAX 4096

/* A function, or a piece that the compiler has put apart from the rest, that a call may run. */
struct part {
	struct user_file *file;
	uint64_t start, end;
	uint64_t entry;	   /* where a probe sees that a call arrives; 0 if none does */
	bool is_exclusive; /* nothing runs it but calls of the probed function */
};

struct search {
	struct user_site *site;
	VECTOR(struct part) parts;
	exit_vector exits;
	bool has_pointer_jump;
};

static void search_free(struct search *search)
{
	vector_free(&search->parts);
	vector_free(&search->exits);
}

static struct sonde_error *exit_add(struct search *search, struct user_file *file, uint64_t address,
				    enum exit_kind kind)
{
	uint64_t probed = address;

	if (!user_code_settle(file, &probed))
		return error_new(ERROR_UNSUPPORTED,
				 "the kernel cannot probe the instruction at %#" PRIx64 " in %s",
				 address, file->elf->path);
	vector_push(&search->exits, user_exit(file, probed, kind));
	return NULL;
}

static struct part *part_find(struct search *search, const struct user_file *file, uint64_t address)
{
	vector_for_each(part, &search->parts)
		if (part->file == file && address >= part->start && address < part->end)
			return part;
	return NULL;
}

/* A retpoline calls into itself, overwrites the return address with a pointer, and returns. */
static bool is_retpoline(const instruction_vector *code)
{
	return code->count && code->items->flow == FLOW_CALL &&
	       code->items->target > code->items->address &&
	       code->items->target <= vector_last(code)->address;
}

/* Queues the code at `address` for part_search(). Gives NULL if it cannot be followed. */
static struct part *part_reach(struct search *search, const struct part *from,
			       struct user_file *file, uint64_t address)
{
	struct part *known = part_find(search, file, address), part = { .file = file };
	AUTO_VECTOR instruction_vector code = {};

	if (known)
		return known;
	if (search->parts.count == PARTS_MAX ||
	    !user_code_extent(file, address, &part.start, &part.end))
		return NULL;

	AUTO_ERROR struct sonde_error *error =
		instructions_decode(file->elf, part.start, part.end, &code);

	if (error || is_retpoline(&code))
		return NULL;
	part.is_exclusive = from->is_exclusive && user_code_is_cold(file, part.start);
	return vector_push(&search->parts, part);
}

/*
 * Has a probe see calls arrive at `address`, if a function starts there. Returns whether one does.
 */
static bool arrival_add(struct search *search, struct part *part, uint64_t address)
{
	if (address != part->start || user_code_is_cold(part->file, address))
		return false;
	if (!part->entry && user_code_settle(part->file, &address)) {
		part->entry = address;
		vector_push(&search->exits, user_exit(part->file, address, EXIT_ARRIVAL));
	}
	return part->entry;
}

/*
 * Marks a jump that will pass an entry or an arrival, so that the call is not taken for a new one.
 */
static struct sonde_error *jump_mark(struct search *search, const struct part *part,
				     const struct instruction *jump, enum exit_kind kind)
{
	if (jump->flow == FLOW_BRANCH)
		TRY(exit_add(search, part->file, jump->address + jump->size, EXIT_NOT_TAKEN));
	return exit_add(search, part->file, jump->address, kind);
}

static struct sonde_error *pointer_jump_add(struct search *search, const struct part *part,
					    const struct instruction *jump)
{
	struct pointer_jump operand;

	/* No probe sees such a call again, so it is counted as lost. */
	if (jump->flow != FLOW_INDIRECT && jump->flow != FLOW_JUMP)
		return jump_mark(search, part, jump, EXIT_TAIL_JUMP);
	TRY(exit_add(search, part->file, jump->address, EXIT_POINTER_JUMP));
	search->has_pointer_jump = true;
	if (jump->flow == FLOW_INDIRECT &&
	    instruction_pointer_jump(part->file->elf, jump->address, &operand)) {
		operand.before = jump->address - part->start;
		operand.after = part->end - jump->address;
		vector_last(&search->exits)->jump =
			arena_copy(&search->site->site.finder->arena, &operand, sizeof(operand));
	}
	return NULL;
}

/* For a jump out of a part, or the last instruction of one that runs on into the next. */
static struct sonde_error *jump_follow(struct search *search, const struct part *from,
				       const struct instruction *jump)
{
	const struct import *import = linkage_import(&from->file->linkage, jump);
	AUTO_VECTOR definition_vector targets = {};
	bool is_followed = false, arrives = false, reenters = false;

	if (import)
		user_definitions(from->file, import, &targets);
	else if (jump->target)
		vector_push(&targets, (struct definition){ from->file, jump->target });
	vector_for_each(target, &targets) {
		struct part *part = part_reach(search, from, target->file, target->address);

		if (!part)
			continue;
		is_followed = true;
		if (part == search->parts.items)
			reenters |= target->address == part->start;
		else
			arrives |= arrival_add(search, part, target->address);
	}
	if (!is_followed)
		return jump->flow == FLOW_NEXT ? NULL : pointer_jump_add(search, from, jump);
	if (!arrives && !reenters)
		return NULL;
	return jump_mark(search, from, jump, reenters ? EXIT_REENTRY : EXIT_TAIL_JUMP);
}

/* A case of a switch can lie in a cold part to which nothing but the jump table leads. */
static void cold_cases_reach(struct search *search, const struct part *part, uint64_t table)
{
	struct elf_file *elf = part->file->elf;
	AUTO_FREE int32_t *cases = memory_resize(NULL, SWITCH_CASES_MAX, sizeof(*cases));
	uint64_t offset, start, end;

	if (elf_file_is_code(elf, table) || !elf_file_offset(elf, table, &offset))
		return;

	ssize_t size = pread(elf->fd, cases, SWITCH_CASES_MAX * sizeof(*cases), (off_t)offset);

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(*cases); i++) {
		/* A table holds distances from itself, or else addresses below 2 GiB. */
		uint64_t target = cases[i] < 0 ? table + cases[i] : (uint64_t)cases[i];

		if (!target || part_find(search, part->file, target))
			continue;
		if (!user_code_extent(part->file, target, &start, &end) ||
		    !user_code_is_cold(part->file, start))
			return;
		part_reach(search, part, part->file, target);
	}
}

/* arm64's kernel cannot probe retaa, but the instruction before it has the same result in hand. */
static struct sonde_error *return_add(struct search *search, const struct part *part,
				      const instruction_vector *code,
				      const struct instruction *instruction)
{
	enum exit_kind kind = part->is_exclusive ? EXIT_RETURN : EXIT_SHARED_RETURN;
	struct elf_file *elf = part->file->elf;
	int16_t frame;

	if (instruction_probing(elf, instruction->address) == PROBING_WORKS ||
	    instruction == code->items || instructions_jump_to(code, instruction->address) ||
	    !instruction_releases_frame(elf, instruction[-1].address, &frame))
		return exit_add(search, part->file, instruction->address, kind);
	TRY(exit_add(search, part->file, instruction[-1].address, kind));
	vector_last(&search->exits)->frame = frame;
	return NULL;
}

static struct sonde_error *instruction_search(struct search *search, const struct part *part,
					      const instruction_vector *code,
					      const struct instruction *instruction)
{
	switch (instruction->flow) {
	case FLOW_RETURN:
		return return_add(search, part, code, instruction);
	case FLOW_INDIRECT:
		return user_code_has_frame(part->file, instruction->address)
			       ? NULL
			       : jump_follow(search, part, instruction);
	case FLOW_JUMP:
	case FLOW_BRANCH:
		if (instruction->target < part->start || instruction->target >= part->end)
			return jump_follow(search, part, instruction);
		return NULL;
	default:
		return NULL;
	}
}

static struct sonde_error *part_search(struct search *search, size_t index)
{
	/* A copy, since the vector grows. */
	struct part part = search->parts.items[index];
	AUTO_VECTOR instruction_vector code = {};
	bool has_switch = false;

	TRY(instructions_decode(part.file->elf, part.start, part.end, &code));
	vector_for_each(instruction, &code) {
		TRY(instruction_search(search, &part, &code, instruction));
		has_switch |=
			instruction->flow == FLOW_SWITCH || instruction->flow == FLOW_INDIRECT;
	}
	vector_for_each(instruction, &code)
		if (has_switch && instruction->reference)
			cold_cases_reach(search, &part, instruction->reference);
	while (code.count && vector_last(&code)->is_nop)
		code.count--;
	if (!code.count || vector_last(&code)->flow != FLOW_NEXT)
		return NULL;

	/* Assembly may run on, through the padding, into the function that follows it. */
	struct instruction last = *vector_last(&code);

	last.target = user_code_next(part.file, part.end);
	last.reference = 0;
	return jump_follow(search, &part, &last);
}

/* Go's check of the stack jumps back to the start too, but from before the probe at the entry. */
static struct sonde_error *loops_mark(struct search *search, const struct part *part)
{
	AUTO_VECTOR instruction_vector code = {};
	bool enters_late = part == search->parts.items && user_code_is_go(search->site) &&
			   part->entry != part->start;

	if (!part->entry || enters_late)
		return NULL;
	TRY(instructions_decode(part->file->elf, part->start, part->end, &code));
	vector_for_each(jump, &code)
		if (jump->flow != FLOW_CALL && jump->target == part->start)
			TRY(jump_mark(search, part, jump, EXIT_LOOP));
	return NULL;
}

static struct sonde_error *exits_search(struct search *search)
{
	struct user_site *site = search->site;

	vector_push(&search->parts,
		    (struct part){ site->file, site->start, site->end, site->probe_address,
				   !user_code_is_entered_midway(site) });
	for (size_t i = 0; i < search->parts.count; i++)
		TRY(part_search(search, i));
	vector_for_each(part, &search->parts)
		TRY(loops_mark(search, part));
	if (search->has_pointer_jump)
		user_callers(site, &search->exits);
	return NULL;
}

static int exit_compare(const void *left, const void *right)
{
	const struct exit *a = left, *b = right;

	return a->kind != b->kind
		       ? (int)a->kind - (int)b->kind
		       : (a->point.offset > b->point.offset) - (a->point.offset < b->point.offset);
}

static void exits_keep(struct search *search)
{
	struct site *site = &search->site->site;

	vector_sort(&search->exits, exit_compare);
	site->exits = vector_keep(&search->exits, &site->finder->arena);
	site->exit_count = search->exits.count;
	site->has_pointer_jump = search->has_pointer_jump;
	vector_for_each(exit, &search->exits)
		site->follows_calls |= exit->kind != EXIT_RETURN || exit->frame;
}

struct sonde_error *user_exits_find(struct user_site *site)
{
	CLEANUP(search_free) struct search search = { .site = site };

	TRY(error_prefix(exits_search(&search), "cannot find every return of %s", site->site.name));
	exits_keep(&search);
	if (!site->is_from_glob &&
	    (!search.exits.count || search.exits.items->kind > EXIT_TAIL_JUMP))
		finder_warn(site->site.finder, "%s never returns, so its return probe cannot fire",
			    site->site.name);
	return NULL;
}

void user_loops_find(struct user_site *site)
{
	CLEANUP(search_free) struct search search = { .site = site };
	struct part function = { site->file, site->start, site->end, .entry = site->probe_address };
	AUTO_VECTOR branch_vector jumps = {};
	bool may_loop = false;

	/* Most functions have no such loop, and their bytes show it sooner than a decoder would. */
	branches_scan(site->file->elf, site->start, MAX(site->start, site->end), FLOW_JUMP, &jumps);
	vector_for_each(jump, &jumps)
		may_loop |= jump->target == site->start;
	if (!may_loop)
		return;

	AUTO_ERROR struct sonde_error *error =
		loops_mark(&search, vector_push(&search.parts, function));

	if (!error)
		exits_keep(&search);
}
