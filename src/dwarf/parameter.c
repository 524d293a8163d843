/*
 * Where a function's parameters and result are. At the entry the calling convention knows more than
 * DWARF, which at -O0 names slots that are not yet written; but DWARF does not say which convention
 * a function has, so the usual one is trusted only where no parameter's location contradicts it.
 */
#include <ctype.h>

#include "arch/arch.h"
#include "base/text.h"
#include "dwarf/llvm.h"
#include "symbols/demangle.h"
#include "symbols/instructions.h"

#define CLANG_PRODUCER "clang version "
#define GO_PRODUCER "Go cmd/compile go1."

static struct arena *arena_of(struct scope *scope)
{
	return &scope->debug->index.arena;
}

static bool is_inlined(struct scope *scope)
{
	return scope->function.addr != scope->frame.addr;
}

static enum convention convention_of(struct scope *scope)
{
	if (dwarf_srclang(&scope->unit) == DW_LANG_Go)
		return CONVENTION_GO;
	return scope->debug->code->is_32bit ? CONVENTION_I386 : CONVENTION_C;
}

/*
 * The entry whose parameters are the source's. A copy may drop and reorder them; but the origin of
 * a C++ constructor has more than each of its copies, and that of a Go function lacks the nameless.
 */
static Dwarf_Die declaring_die(struct scope *scope)
{
	int language = die_language(&scope->function);
	bool is_own = !is_inlined(scope) && !scope->is_clone &&
		      (language_is_cpp(language) || language == DW_LANG_Go);

	return is_own ? scope->function : die_origin(&scope->function);
}

/* With -g1, and in assembly, every function looks as if it took and returned nothing. */
static bool unit_has_types(Dwarf_Die *unit)
{
	die_for_each_child(die, unit)
		if (dwarf_tag(die) == DW_TAG_base_type || dwarf_tag(die) == DW_TAG_imported_unit)
			return true;
	return false;
}

const struct type *scope_prototype(struct scope *scope)
{
	Dwarf_Die die = declaring_die(scope);
	const struct type *prototype = dwarf_types_import(&scope->debug->types, &die);
	int language = die_language(&die);
	uint32_t count;

	type_members(prototype, &count);
	if (language == DW_LANG_Mips_Assembler)
		return NULL;
	if (count || die_flag(&die, DW_AT_prototyped) || type_target(prototype) != &type_void)
		return prototype;
	return language != DW_LANG_Go && unit_has_types(&scope->unit) ? prototype : NULL;
}

void scope_variable_read(struct scope *scope, Dwarf_Die *die, struct variable *found)
{
	*found = (struct variable){
		.name = dwarf_diename(die),
		.type = dwarf_types_of(&scope->debug->types, die),
		.is_parameter = dwarf_tag(die) == DW_TAG_formal_parameter &&
				!die_flag(die, DW_AT_variable_parameter),
	};
	scope_locate(scope, die, found);
	if (!found->address)
		return;

	enum slot_content content = slot_content(scope, die, found->type);

	if (content == SLOT_ADDRESS)
		found->address = operand_load(arena_of(scope), found->address,
					      scope->debug->code->is_32bit ? 4 : 8, false);
	else if (content == SLOT_DOUBTFUL)
		variable_lose(found, OPTIMISED_OUT);
}

void scope_parameters(struct scope *scope, die_vector *parameters)
{
	AUTO_VECTOR die_vector own = {};
	Dwarf_Die declaring = declaring_die(scope);

	dwarf_parameters(&declaring, false, parameters);
	dwarf_parameters(&scope->function, false, &own);
	vector_for_each(die, &own) {
		void *origin = die_origin(die).addr;

		vector_for_each(parameter, parameters)
			if (parameter->addr == origin)
				*parameter = *die;
	}
}

/* Whether a Go function is the code that instances of a generic one share, not a closure in it. */
static bool go_is_shaped(const char *name)
{
	static const char *const closures[] = { "func", "gowrap", "deferwrap" };

	if (!strstr(name, "go.shape.") || !strrchr(name, ']'))
		return false;
	const char *method = strrchr(name, ']') + 1;

	method += strspn(method, ").");
	for (size_t i = 0; i < ARRAY_SIZE(closures); i++)
		if (starts_with(method, closures[i]) &&
		    isdigit((uint8_t)method[strlen(closures[i])]))
			return false;
	return !strpbrk(method, ".-");
}

/*
 * Before which parameter a generic Go function takes a dictionary of its types that DWARF does not
 * list; or UINT32_MAX. Since Go 1.20 a method's receiver comes before it.
 */
static uint32_t go_dictionary_index(struct scope *scope, const struct type *prototype)
{
	const char *name = dwarf_diename(&scope->function) ?: "";
	const char *producer = die_string(&scope->unit, DW_AT_producer) ?: "";
	uint32_t count;
	const struct type_member *parameters = type_members(prototype, &count);

	if (convention_of(scope) != CONVENTION_GO || !go_is_shaped(name))
		return UINT32_MAX;
	for (uint32_t i = 0; i < count; i++)
		if (!strcmp(parameters[i].name ?: "", ".dict"))
			return UINT32_MAX;
	bool is_old =
		starts_with(producer, GO_PRODUCER "18") || starts_with(producer, GO_PRODUCER "19");

	return count && !is_old && strcmp(strrchr(name, ']') ?: "", "]") != 0;
}

/* The prototype as callers see it: with Go's dictionary, and with K&R's doubles for floats. */
static const struct type *passed_prototype(struct scope *scope, const struct type *prototype)
{
	AUTO_VECTOR VECTOR(struct type_member) passed = {};
	uint32_t count, dictionary = go_dictionary_index(scope, prototype);
	const struct type_member *parameters = type_members(prototype, &count);
	bool promotes = language_is_c(die_language(&scope->function)) &&
			!die_flag(&scope->function, DW_AT_prototyped);

	if (dictionary == UINT32_MAX && !promotes)
		return prototype;
	for (uint32_t i = 0; i <= count; i++) {
		if (i == dictionary)
			vector_push(&passed, (struct type_member){ .type = type_int(8, false) });
		if (i == count)
			break;
		vector_push(&passed, parameters[i]);
		if (promotes && type_strip(parameters[i].type)->kind == TYPE_FLOAT &&
		    type_size(parameters[i].type) == sizeof(float))
			vector_last(&passed)->type = &type_double;
	}
	struct type *copy = arena_copy(arena_of(scope), type_strip(prototype), sizeof(*copy));

	copy->members = vector_keep(&passed, arena_of(scope));
	copy->member_count = passed.count;
	return copy;
}

/*
 * Before version 18, LLVM splits and misaligns an __int128 for which x86-64 has too few registers.
 */
static bool follows_spilled_int128(struct scope *scope, const struct type *prototype,
				   uint32_t index)
{
	const char *clang = strstr(die_string(&scope->unit, DW_AT_producer) ?: "", CLANG_PRODUCER);
	uint32_t count;
	const struct type_member *parameters = type_members(prototype, &count);
	struct variable earlier;

	if (arch.abi != ABI_X86_64 || !clang ||
	    strtol(clang + strlen(CLANG_PRODUCER), NULL, 10) >= 18)
		return false;
	for (uint32_t i = 0; i <= index && i < count; i++) {
		if (type_strip(parameters[i].type)->kind != TYPE_INT ||
		    type_size(parameters[i].type) != 16)
			continue;
		AUTO_ERROR struct sonde_error *error = convention_argument(
			arena_of(scope), convention_of(scope), prototype, i, &earlier);

		if (error || earlier.address)
			return true;
	}
	return false;
}

/* Where the usual convention puts the parameter that DWARF lists at `index`. */
static struct sonde_error *expected_argument(struct scope *scope, uint32_t index,
					     struct variable *found)
{
	const struct type *prototype = scope_prototype(scope);

	if (prototype) {
		index += index >= go_dictionary_index(scope, prototype);
		prototype = passed_prototype(scope, prototype);
	}
	TRY(convention_argument(arena_of(scope), convention_of(scope), prototype, index, found));
	if (prototype && follows_spilled_int128(scope, prototype, index))
		variable_lose(found, UNKNOWN_PASSING_REASON);
	return NULL;
}

static bool is_register(const struct operand *operand)
{
	return operand && operand->kind == OPERAND_REGISTER;
}

static const struct operand *first_value(const struct variable *variable)
{
	return variable->pieces ? variable->pieces->value : variable->value;
}

static bool is_same_register(const struct operand *a, const struct operand *b)
{
	return is_register(a) && is_register(b) && a->number == b->number;
}

/* The register that an address is a constant distance from, or NULL. Adds that to `offset`. */
static const struct operand *address_base(const struct operand *address, int64_t *offset)
{
	for (; address && !is_register(address); address = address->left) {
		if (address->kind == OPERAND_BINARY && address->op == OP_ADD &&
		    address->right->kind == OPERAND_CONSTANT)
			*offset += address->right->number;
		else if (address->kind != OPERAND_EXTEND)
			return NULL;
	}
	return address;
}

/* How far above the caller's stack pointer an address at the entry is; or a negative number. */
static int64_t stack_offset(struct scope *scope, const struct operand *address)
{
	int64_t offset = scope->debug->code->is_32bit ? -4 : -(int64_t)arch.call_push;
	const struct operand *base = address_base(address, &offset);

	return base && base->number == arch.stack_pointer ? offset : -1;
}

/* The slot that unoptimised code gives a parameter for the whole function. */
struct slot {
	int64_t offset; /* above the caller's stack pointer; negative in the function's own frame */
	bool holds_address;
};

static bool slot_read(struct scope *scope, Dwarf_Die *parameter, struct slot *slot)
{
	bool is_32bit = scope->debug->code->is_32bit;
	Dwarf_Attribute attribute;
	Dwarf_Op *base, *ops;
	size_t count;

	if (dwarf_getlocation(dwarf_attr(&scope->frame, DW_AT_frame_base, &attribute), &base,
			      &count) ||
	    count != 1 ||
	    dwarf_getlocation(dwarf_attr(parameter, DW_AT_location, &attribute), &ops, &count) ||
	    !count || ops->atom != DW_OP_fbreg)
		return false;
	*slot = (struct slot){ (int64_t)ops->number, count == 2 && ops[1].atom == DW_OP_deref };
	slot->holds_address |=
		slot_content(scope, parameter, dwarf_types_of(&scope->debug->types, parameter)) ==
		SLOT_ADDRESS;
	/* On x86, the return address and the caller's frame pointer lie above the frame pointer. */
	if (arch.abi == ABI_X86_64 && base->atom == (is_32bit ? DW_OP_reg5 : DW_OP_reg6))
		slot->offset -= is_32bit ? 8 : 16;
	else if (base->atom != DW_OP_call_frame_cfa)
		return false;
	return true;
}

/* Whether a slot shows that the parameter did not arrive at `expected`. */
static bool slot_contradicts(struct scope *scope, const struct slot *slot,
			     const struct variable *expected)
{
	const struct operand *address = expected->address;

	if (slot->holds_address && address && address->kind == OPERAND_LOAD)
		address = address->left;
	else if (slot->holds_address && (!address || stack_offset(scope, address) >= 0))
		return true;
	/* Microsoft's convention has the caller leave room for what it passes in registers. */
	return slot->offset >= 0 && slot->offset != stack_offset(scope, address);
}

/* Whether a later piece is in a register, and the convention has something else there. */
static bool pieces_contradict(const struct variable *described, const struct variable *expected)
{
	for (uint32_t i = 0; described->pieces && i < described->piece_count; i++) {
		const struct piece *piece = &described->pieces[i];
		bool agrees = !piece->offset || !is_register(piece->value);

		for (uint32_t k = 0; expected->pieces && k < expected->piece_count; k++)
			agrees |= expected->pieces[k].offset == piece->offset &&
				  is_same_register(expected->pieces[k].value, piece->value);
		if (!agrees)
			return true;
	}
	return false;
}

/* Whether the place that optimised code gives for the entry is not the expected one. */
static bool place_contradicts(struct scope *scope, const struct variable *described,
			      const struct variable *expected)
{
	const struct operand *first = first_value(expected);
	int64_t offset = stack_offset(scope, described->address);
	const struct operand *base = address_base(described->address, &(int64_t){ 0 });

	if (is_register(described->value))
		return !is_same_register(described->value, first);
	if (scope_is_llvms(scope) && pieces_contradict(described, expected))
		return true;
	if (described->pieces && !described->pieces->offset &&
	    is_register(described->pieces->value))
		return !is_same_register(described->pieces->value, first);
	if (offset >= 0)
		return offset != stack_offset(scope, expected->address);
	return base && base->number != arch.stack_pointer &&
	       !is_same_register(base, expected->address);
}

/*
 * Reads a parameter at the entry. Without optimisation, clang starts the location of a class that
 * is passed by its address only in the prologue, though in the register in which that has arrived.
 */
static void entry_parameter_read(struct scope *scope, Dwarf_Die *parameter,
				 const struct variable *expected, struct variable *described)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr base, start, end;
	Dwarf_Op *ops;
	size_t count;

	scope_variable_read(scope, parameter, described);
	if (scope->is_entry && !is_inlined(scope) && described->missing &&
	    is_register(expected->address) && language_is_cpp(die_language(parameter)) &&
	    dwarf_attr(parameter, DW_AT_location, &attribute) &&
	    dwarf_getlocations(&attribute, 0, &base, &start, &end, &ops, &count) > 0 &&
	    count == 1 && ops->atom == DW_OP_breg0 + expected->address->number && !ops->number &&
	    start <= scope_prologue_end(scope))
		*described =
			(struct variable){ described->name, described->type,
					   .address = expected->address, .is_parameter = true };
}

/* How many parameters a demangled name of C++ lists, not counting an ellipsis. */
static uint32_t listed_count(const char *name)
{
	const char *end = strrchr(name, ')');
	uint32_t commas = 0;
	int depth = 0;

	for (const char *at = end; at && at >= name; at--) {
		depth += !!strchr(")>]}", *at) - !!strchr("(<[{", *at);
		commas += *at == ',' && depth == 1;
		if (!depth)
			return at + 1 == end ? 0 : commas + (end[-1] != '.');
	}
	return 0;
}

bool scope_omits_parameters(struct scope *scope)
{
	AUTO_VECTOR die_vector parameters = {};
	AUTO_ARENA struct arena arena = {};
	const char *symbol = die_string(&scope->function, DW_AT_linkage_name);
	uint32_t count = 0;

	if (!symbol || !symbol_is_mangled(symbol) || !scope_is_llvms(scope) ||
	    !language_is_cpp(die_language(&scope->function)) || scope_is_optimised(scope))
		return false;
	scope_parameters(scope, &parameters);
	vector_for_each(parameter, &parameters)
		count += !die_flag(parameter, DW_AT_artificial);
	return count < listed_count(demangle(&arena, symbol, true));
}

/* Whether DWARF shows another convention than the usual one, such as ms_abi's or regparm's. */
static bool has_other_convention(struct scope *scope)
{
	AUTO_VECTOR die_vector parameters = {};
	enum convention convention = convention_of(scope);
	bool has_own_slot = false, has_callers_slot = false;
	struct variable described, expected;
	struct slot slot;

	if (die_number_or(&scope->function, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal)
		return true;
	/* Go has one convention, and only the place of a dictionary is inferred. */
	if (convention == CONVENTION_GO && !go_is_shaped(dwarf_diename(&scope->function) ?: ""))
		return false;
	scope_parameters(scope, &parameters);
	for (uint32_t i = 0; i < parameters.count; i++) {
		AUTO_ERROR struct sonde_error *error = expected_argument(scope, i, &expected);

		if (error)
			return true;
		if (!strcmp(expected.missing ?: "", UNKNOWN_PASSING_REASON))
			break;
		scope_variable_read(scope, &parameters.items[i], &described);
		if (convention == CONVENTION_GO) {
			if (is_register(described.value) &&
			    place_contradicts(scope, &described, &expected))
				return true;
		} else if (slot_read(scope, &parameters.items[i], &slot)) {
			if (slot_contradicts(scope, &slot, &expected))
				return true;
			*(slot.offset < 0 ? &has_own_slot : &has_callers_slot) = true;
		} else if (place_contradicts(scope, &described, &expected)) {
			return true;
		}
	}
	/* 32-bit x86 passes all on the stack, so some parameter should have stayed there. */
	return convention == CONVENTION_I386 && has_own_slot && !has_callers_slot;
}

/* Rust has no fixed convention, but passes scalars and references as C would. */
static bool rust_passes_as_c(const struct type *type)
{
	type = type_strip(type);
	return type->kind <= TYPE_POINTER ? type->size <= 8 : type->name && type->name[0] == '&';
}

/*
 * A parameter whose address is taken has a slot in optimised code too. LLVM's DWARF then has only
 * that, even if callers no longer pass the parameter, or the slot is filled late or never.
 */
static bool has_only_optimised_slot(struct scope *scope, const struct variable *described)
{
	return !strcmp(described->missing ?: "", NOT_YET) && scope_is_llvms(scope) &&
	       scope_is_optimised(scope);
}

static uint32_t register_bit(const struct operand *operand)
{
	return is_register(operand) ? 1U << operand->number : 0;
}

/* Whether the function uses each register in which the convention has a parameter. */
static bool registers_are_used(struct scope *scope, const struct variable *expected)
{
	uint32_t wanted = register_bit(expected->value) | register_bit(expected->address);

	for (uint32_t i = 0; expected->pieces && i < expected->piece_count; i++)
		wanted |= register_bit(expected->pieces[i].value);
	return !wanted || !(wanted & ~spill_registers_used(scope));
}

/* Whether the code leaves in doubt that a parameter with only a slot arrives at `expected`. */
static bool slot_is_unconfirmed(struct scope *scope, Dwarf_Die *parameter,
				const struct variable *expected, bool is_fixed)
{
	struct variable traced = { expected->name, expected->type, .missing = NOT_YET };
	bool is_on_stack = stack_offset(scope, expected->address) >= 0;
	bool is_optimised = scope_is_optimised(scope);

	if ((!is_on_stack && !is_register(first_value(expected))) ||
	    (dwarf_srclang(&scope->unit) != DW_LANG_Rust && !is_optimised))
		return false;
	spill_locate(scope, parameter, &traced);
	if (is_on_stack && !traced.missing)
		return !is_fixed && stack_offset(scope, traced.address) !=
					    stack_offset(scope, expected->address);
	if (traced.pieces && !traced.pieces->offset && type_strip(traced.type)->kind != TYPE_BOOL &&
	    !is_same_register(first_value(&traced), first_value(expected)))
		return true;
	return !is_fixed && is_optimised &&
	       (is_on_stack || !spills_are_followed(scope) || !registers_are_used(scope, expected));
}

/*
 * A compiler that sees every call of a function may pass its arguments as it likes. gcc then
 * renames it, except on 32-bit x86; clang does not, and only the parameters' locations give it
 * away.
 */
static bool may_be_rearranged(struct scope *scope)
{
	AUTO_VECTOR die_vector parameters = {};
	const struct type *prototype = scope_prototype(scope);
	bool is_rust = dwarf_srclang(&scope->unit) == DW_LANG_Rust;
	bool is_gcc = unit_is_gcc(&scope->unit);
	bool is_fixed = die_flag(&scope->function, DW_AT_external) ||
			(is_gcc && convention_of(scope) == CONVENTION_C);
	struct variable described, expected;

	if (convention_of(scope) == CONVENTION_GO)
		return false;
	if (scope->is_clone || scope_omits_parameters(scope) ||
	    (is_rust && prototype && !rust_passes_as_c(type_target(prototype))))
		return true;
	scope_parameters(scope, &parameters);
	for (uint32_t i = 0; i < parameters.count; i++) {
		AUTO_ERROR struct sonde_error *error = expected_argument(scope, i, &expected);

		if (error)
			return true;
		entry_parameter_read(scope, &parameters.items[i], &expected, &described);
		/* Short of registers, C puts all of a slice on the stack, and Rust only a half. */
		if (is_rust && (!rust_passes_as_c(described.type) || expected.address))
			return true;
		if (!is_fixed && !strcmp(described.missing ?: "", OPTIMISED_OUT))
			return true;
		if (scope_is_llvms(scope) && !strcmp(described.missing ?: "", NOT_YET) &&
		    slot_is_unconfirmed(scope, &parameters.items[i], &expected, is_fixed))
			return true;
		/* Link-time optimisation propagates constants into external functions too. */
		if (!(is_fixed && is_gcc) && described.value && !is_register(described.value))
			return true;
	}
	return false;
}

static bool is_by_convention(struct scope *scope)
{
	return scope->is_entry && !is_inlined(scope) && !may_be_rearranged(scope) &&
	       !has_other_convention(scope);
}

/*
 * DWARF calls a function external even when link-time optimisation has made it local, and has then
 * replaced a pointer among its parameters with the value that it points to.
 */
static bool is_falsely_external(struct scope *scope)
{
	if (!die_flag(&scope->function, DW_AT_external))
		return false;

	const struct symbol *symbol = elf_file_symbol_at(scope->debug->code, scope->address);

	return !symbol || symbol->address != scope->address || !symbol->is_global;
}

/*
 * clang's callers do not bother to pass what a function does not use, and its DWARF then has no
 * place for it. But it may also have none for what is used, which only the code shows.
 */
static bool may_be_unpassed(struct scope *scope, const struct variable *described,
			    const struct variable *expected)
{
	if (has_only_optimised_slot(scope, described))
		return spills_are_followed(scope) && !registers_are_used(scope, expected);
	if (!scope_is_llvms(scope) ||
	    (!described->pieces && strcmp(described->missing ?: "", OPTIMISED_OUT) != 0))
		return false;
	return !spills_are_followed(scope) || !is_register(first_value(expected)) ||
	       !registers_are_used(scope, expected) || is_falsely_external(scope);
}

struct sonde_error *scope_argument(struct scope *scope, uint32_t index, struct variable *found)
{
	AUTO_VECTOR die_vector parameters = {};
	struct variable described;

	TRY(expected_argument(scope, index, found));
	scope_parameters(scope, &parameters);
	described = *found;
	if (index < parameters.count)
		entry_parameter_read(scope, &parameters.items[index], found, &described);
	else
		variable_lose(&described, "not described by the debug data");
	described.name = found->name;
	if (!is_by_convention(scope) || may_be_unpassed(scope, &described, found) ||
	    !strcmp(found->missing ?: "", UNKNOWN_PASSING_REASON))
		*found = described;
	if (!found->missing || index >= parameters.count || !scope->is_entry || is_inlined(scope))
		return NULL;
	if (dwarf_srclang(&scope->unit) == DW_LANG_Rust || scope_omits_parameters(scope) ||
	    (scope_is_llvms(scope) && scope_is_optimised(scope)))
		spill_locate(scope, &parameters.items[index], found);
	/* At the end of the prologue, a slot of the function's own may still hold anything. */
	if (has_only_optimised_slot(scope, found) &&
	    !spill_is_needless(scope, &parameters.items[index]))
		variable_lose(found, OPTIMISED_OUT);
	return NULL;
}

/* Whether each call passes `address` exactly once: a function's body may start with a loop. */
static bool is_passed_once(struct scope *scope, uint64_t address)
{
	AUTO_VECTOR instruction_vector code = {};
	Dwarf_Addr base, start, end;

	if (dwarf_ranges(&scope->frame, 0, &base, &start, &end) <= 0 || start != scope->address)
		return false;
	AUTO_ERROR struct sonde_error *error =
		instructions_decode(scope->debug->code, start, end, &code);

	vector_for_each(instruction, &code)
		if ((instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH) &&
		    (instruction->address < address
			     ? instruction->target > address
			     : instruction->target >= start && instruction->target <= address))
			return false;
	return !error;
}

bool scope_skip_prologue(struct scope *scope)
{
	AUTO_VECTOR die_vector parameters = {};
	struct variable found;
	bool is_early = false;

	if (convention_of(scope) == CONVENTION_GO || !scope_prototype(scope))
		return false;
	scope_parameters(scope, &parameters);
	for (uint32_t i = 0; i < parameters.count && !is_early; i++) {
		AUTO_ERROR struct sonde_error *error = scope_argument(scope, i, &found);

		is_early = !error && !strcmp(found.missing ?: "", NOT_YET);
	}
	uint64_t end = is_early ? scope_prologue_end(scope) : 0;

	if (end <= scope->address || !is_passed_once(scope, end))
		return false;
	scope->address = scope->site_address = end;
	scope->is_entry = false;
	return true;
}

struct sonde_error *scope_result(struct scope *scope, struct variable *found)
{
	const struct type *prototype = scope_prototype(scope);

	TRY(convention_result(arena_of(scope), convention_of(scope),
			      prototype ? passed_prototype(scope, prototype) : NULL, found));
	if (!found->type)
		return NULL;
	/* All conventions agree on a scalar, and on returning the address of a result in memory. */
	bool is_agreed = type_strip(found->type)->kind <= TYPE_POINTER
				 ? type_size(found->type) <= 8
				 : is_register(found->address);

	if (die_number_or(&scope->function, DW_AT_calling_convention, DW_CC_normal) ==
		    DW_CC_nocall ||
	    (dwarf_srclang(&scope->unit) == DW_LANG_Rust
		     ? !rust_passes_as_c(found->type) && !rust_result_locate(scope, found)
		     : !is_agreed && !scope->is_clone && has_other_convention(scope)))
		variable_lose(found, "returned in a way that the compiler chose");
	return NULL;
}
