/* Looks for an emulated instruction that can stand for a probe's own, and keeps probes in order. */
#include "sites/placement.h"

#include "arch/arch.h"
#include "sites/user.h"
#include "symbols/x86_effects.h"

/* How far a probe moves at most, in bytes of code and of stack. The cookie has room for these. */
#define REACH 64
#define STACK_REACH 4000

/* The probes on one instruction. */
struct claim {
	uint64_t reads;
	bool makes_events; /* or else they only follow a call through its jumps */
	bool goes_forward, goes_back;
};

/* The instructions from a probe's own to the one that it may move to, or the other way round. */
struct stretch {
	uint64_t start, end; /* `end` is the address of the last, which has not run yet */
	uint64_t writes;
	int64_t stack;
	struct x86_effect emulated;
};

static struct claim *claim_at(const struct user_file *file, uint64_t address)
{
	return map_get(&file->claims, address);
}

static bool is_return(enum exit_kind kind)
{
	return kind == EXIT_RETURN || kind == EXIT_SHARED_RETURN;
}

static struct claim *claim_add(const struct point *point, uint64_t reads)
{
	struct user_file *file = point->file;
	struct claim *claim = claim_at(file, point->code_address);

	if (!claim) {
		claim = arena_new(&file->user->finder->arena, struct claim);
		map_put(&file->claims, point->code_address, claim);
	}
	claim->reads |= reads;
	return claim;
}

void placement_claim(const struct site *site, uint64_t reads)
{
	struct claim *claim = claim_add(&site->point, reads);

	claim->makes_events = claim->goes_forward = true;
	for (size_t i = 0; i < site->exit_count; i++) {
		const struct exit *exit = &site->exits[i];
		bool may_move = is_return(exit->kind) || exit->kind == EXIT_ARRIVAL;

		claim = claim_add(&exit->point, may_move ? reads : READS_EVERYTHING);
		claim->goes_back |= is_return(exit->kind);
		claim->goes_forward |= exit->kind == EXIT_ARRIVAL;
		claim->makes_events |= is_return(exit->kind) || exit->kind == EXIT_POINTER_JUMP ||
				       exit->kind == EXIT_AFTER_CALL;
	}
}

static bool frame_pointer_is_set(struct user_file *file, uint64_t address)
{
	AUTO_FREE Dwarf_Frame *rules = NULL;
	Dwarf_Op *cfa;
	size_t count;

	return !dwarf_cfi_addrframe(elf_file_cfi(file->elf), address, &rules) &&
	       !dwarf_frame_cfa(rules, &cfa, &count) && count == 1 &&
	       cfa->number == arch.frame_pointer;
}

/*
 * A nop of one byte may be a USDT probe's, where the kernel would refuse a second probe with
 * another semaphore. A probe that has become a call would go astray in a copy of the code at
 * another address, which programs make of leaf routines but not of code with USDT probes.
 */
static bool is_stop(struct user_file *file, enum x86_kind kind, const struct placement_rules *rules)
{
	if (kind == X86_NOP)
		return !elf_file_section(file->elf, ".note.stapsdt", NULL);
	if (kind == X86_LONG_NOP)
		return rules->has_long_nops && !user_file_point(file).copying;
	if (kind == X86_CALL)
		return !rules->avoids_calls;
	return kind > X86_PLAIN;
}

/* Adds the instruction at the end to the stretch. Returns whether a probe can pass it. */
static bool stretch_extend(struct user_file *file, struct stretch *stretch,
			   struct x86_effect effect)
{
	if ((effect.kind != X86_PLAIN && effect.kind != X86_NOP && effect.kind != X86_LONG_NOP) ||
	    (effect.reads_frame && !frame_pointer_is_set(file, stretch->end)))
		return false;
	stretch->end += effect.size;
	stretch->writes |= effect.writes;
	stretch->stack += effect.stack;
	return stretch->end - stretch->start <= REACH && llabs(stretch->stack) <= STACK_REACH;
}

/* Finds the first emulated instruction from `address` on. That may be the one that is there. */
static bool stretch_forward(struct user_file *file, uint64_t address,
			    const struct placement_rules *rules, struct stretch *stretch)
{
	AUTO_FREE uint8_t *code = code_read(file->elf, address, REACH);

	*stretch = (struct stretch){ address, .end = address };
	while (code) {
		const uint8_t *bytes = code + (stretch->end - address);

		stretch->emulated = x86_effect_of(bytes);
		/*
		 * A USDT probe's nop may be followed by a long one, for kernels that prefer that.
		 */
		if (stretch->emulated.kind == X86_NOP && stretch->end == address) {
			struct x86_effect next = x86_effect_of(bytes + 1);

			if (next.kind == X86_LONG_NOP && rules->has_long_nops)
				*stretch =
					(struct stretch){ address, address + 1, .emulated = next };
			return true;
		}
		if (is_stop(file, stretch->emulated.kind, rules))
			return true;
		/*
		 * A signal handler may overwrite the variables of a frame that has been given up.
		 */
		if (!stretch_extend(file, stretch, stretch->emulated) || stretch->stack > 0)
			break;
	}
	return false;
}

static bool stretch_is_invisible(const struct stretch *stretch, const struct claim *claim)
{
	return !(claim->reads & (stretch->writes | READS_EVERYTHING)) && !(stretch->stack % 8);
}

static bool forward_find(const struct point *point, const struct claim *claim,
			 const struct placement_rules *rules, struct stretch *stretch)
{
	struct user_file *file = point->file;

	if (!stretch_forward(file, point->code_address, rules, stretch) ||
	    stretch->end == stretch->start || !stretch_is_invisible(stretch, claim))
		return false;
	for (uint64_t address = stretch->start + 1; address <= stretch->end; address++) {
		const struct claim *other = claim_at(file, address);

		if (other && (other->makes_events || address < stretch->end))
			return false;
	}
	return user_stretch_is_closed(file, stretch->start, stretch->end);
}

/* Whether an instruction starts there. A jump that runs many times in a call would not pay. */
static bool is_instruction_outside_loops(struct user_file *file, uint64_t address)
{
	AUTO_VECTOR instruction_vector code = {};
	bool is_instruction = false;
	uint64_t start, end;

	if (!user_code_extent(file, address, &start, &end))
		return false;

	AUTO_ERROR struct sonde_error *error = instructions_decode(file->elf, start, end, &code);

	vector_for_each(each, &code) {
		is_instruction |= each->address == address;
		if (is_instruction && each->flow != FLOW_CALL && each->target >= start &&
		    each->target <= address)
			return false;
	}
	return is_instruction && !error;
}

/* Finds the nop or the conditional jump after which control runs straight to a return. */
static bool stretch_back(struct user_file *file, uint64_t address,
			 const struct placement_rules *rules, struct stretch *stretch)
{
	uint64_t first = address - MIN(address, REACH);
	AUTO_FREE uint8_t *code = code_read(file->elf, first, REACH);

	for (uint64_t start = address; code && start-- > first;) {
		struct x86_effect effect = x86_effect_of(code + (start - first));

		if (effect.kind != X86_BRANCH &&
		    !(effect.kind == X86_NOP && is_stop(file, X86_NOP, rules)))
			continue;
		*stretch = (struct stretch){ start, start + effect.size, .emulated = effect };
		while (stretch->end < address)
			if (!stretch_extend(file, stretch,
					    x86_effect_of(code + (stretch->end - first))))
				break;
		if (stretch->end == address && llabs(stretch->stack) <= STACK_REACH &&
		    is_instruction_outside_loops(file, start))
			return true;
	}
	return false;
}

static bool backward_find(const struct point *point, const struct claim *claim,
			  const struct placement_rules *rules, struct stretch *stretch)
{
	struct user_file *file = point->file;

	if (!stretch_back(file, point->code_address, rules, stretch) ||
	    !stretch_is_invisible(stretch, claim))
		return false;
	for (uint64_t address = stretch->start - REACH; address < stretch->end; address++) {
		struct stretch ahead;

		if (claim_at(file, address) &&
		    (address >= stretch->start || (stretch_forward(file, address, rules, &ahead) &&
						   ahead.end >= stretch->start)))
			return false;
	}
	return user_stretch_is_closed(file, stretch->start, stretch->end);
}

static uint64_t cookie_part(int64_t value, unsigned shift, unsigned bits)
{
	return ((uint64_t)value & (BIT(bits) - 1)) << shift;
}

static enum trap trap_of(enum x86_kind kind, const struct placement_rules *rules)
{
	if (kind == X86_LONG_NOP)
		return rules->has_long_nops ? TRAP_NONE : TRAP_STEPPED;
	return kind > X86_PLAIN ? TRAP_EMULATED : TRAP_STEPPED;
}

/* `direction` is 1 if the probe moves to the stretch's end, and -1 if to its start. */
static struct placement placement_moved(const struct point *point, const struct stretch *stretch,
					int64_t direction, enum trap trap)
{
	int64_t distance = direction * (int64_t)(stretch->end - stretch->start);

	return (struct placement){
		point->offset + distance,
		cookie_part(trap, PLACEMENT_TRAP_SHIFT, 2) |
			cookie_part(stretch->emulated.condition, PLACEMENT_CONDITION_SHIFT, 4) |
			cookie_part(-direction * stretch->stack / 8, PLACEMENT_STACK_SHIFT,
				    PLACEMENT_STACK_BITS) |
			cookie_part(-distance, PLACEMENT_CODE_SHIFT, PLACEMENT_CODE_BITS),
	};
}

struct placement placement_choose(const struct site *site, const struct exit *exit,
				  const struct placement_rules *rules)
{
	const struct point *point = exit ? &exit->point : &site->point;
	struct user_file *file = point->file;
	const struct claim *claim = claim_at(file, point->code_address);
	struct stretch stretch;

	if (file->elf->header.e_machine != EM_X86_64 || file->elf->is_32bit)
		return (struct placement){ .offset = point->offset };

	/* Go's runtime resumes a function at places to which no jump leads. */
	bool may_move = claim && !rules->is_exact && claim->goes_forward != claim->goes_back &&
			!user_code_is_go_at(file, point->code_address);

	if (may_move && claim->goes_forward && forward_find(point, claim, rules, &stretch))
		return placement_moved(point, &stretch, 1, trap_of(stretch.emulated.kind, rules));
	if (may_move && claim->goes_back && backward_find(point, claim, rules, &stretch))
		return placement_moved(point, &stretch, -1,
				       stretch.emulated.kind == X86_BRANCH ? TRAP_UNTAKEN
									   : TRAP_EMULATED);

	AUTO_FREE uint8_t *code = code_read(file->elf, point->code_address, 1);
	enum trap trap = code ? trap_of(x86_effect_of(code).kind, rules) : TRAP_STEPPED;

	return (struct placement){ point->offset, cookie_part(trap, PLACEMENT_TRAP_SHIFT, 2) };
}
