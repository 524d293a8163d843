/*
 * How rustc returns a value: a scalar or a pair of scalars in registers, any other value of up to a
 * word as an integer, and the rest through a pointer. Which of these a type is follows from its
 * layout. Where versions differ, the producer's is asked.
 */
#include "arch/arch.h"
#include "base/text.h"
#include "dwarf/llvm.h"

#define WORD 8
#define DEPTH_MAX 16
#define PAIR_SIZE_MAX 32
#define ARM64_RESULT_ADDRESS 8
#define PRODUCER "rustc version 1."

/* The minor versions from which a rule holds, and up to which it does not. */
#define ONE_WORD_INTEGERS_SINCE 62 /* earlier ones returned two words as an integer */
#define MARKS_CHANGES_SINCE 65	   /* LLVM says in DWARF that it has dropped a part of a result */
#define MIXED_PAIRS_SINCE 80 /* variants may hold different integers or pointers of one size */
#define MIXED_PAIRS_NOT_UNTIL 75

struct scalar {
	uint32_t offset, size;
	enum type_kind kind; /* TYPE_INT, TYPE_FLOAT or TYPE_POINTER */
	bool is_signed;
	bool is_bit; /* only its lowest bit is set for certain */
};

struct form {
	enum {
		FORM_EMPTY,
		FORM_SCALAR,
		FORM_PAIR,
		FORM_MEMORY,
		FORM_UNKNOWN
	} kind;
	struct scalar scalars[2];
};

static const struct form in_memory = { .kind = FORM_MEMORY }, unknown = { .kind = FORM_UNKNOWN };

static struct form form_of(const struct type *type, long version, unsigned depth);

static struct form member_form(const struct type_member *member, long version, unsigned depth)
{
	struct form form = form_of(member->type, version, depth + 1);

	for (size_t i = 0; i < ARRAY_SIZE(form.scalars); i++)
		form.scalars[i].offset += member->bit_offset / 8;
	return form;
}

static struct form pair_of(struct scalar a, struct scalar b)
{
	return (struct form){ FORM_PAIR,
			      { a.offset < b.offset ? a : b, a.offset < b.offset ? b : a } };
}

/* Of the members of a struct or a variant, whatever lies around them. */
static struct form fields_form(const struct type *type, long version, unsigned depth)
{
	const struct type_member *fields[2];
	uint32_t count, filled = 0;

	for (const struct type_member *member = type_members(type, &count); count--; member++) {
		if (!type_size(member->type))
			continue;
		/* The variants of an enum whose tag is not described overlap. */
		if (filled && member->bit_offset == fields[0]->bit_offset)
			return unknown;
		if (filled == ARRAY_SIZE(fields))
			return in_memory;
		fields[filled++] = member;
	}
	if (filled < 2)
		return filled ? member_form(fields[0], version, depth) : (struct form){};

	struct form a = member_form(fields[0], version, depth);
	struct form b = member_form(fields[1], version, depth);

	if (a.kind == FORM_SCALAR && b.kind == FORM_SCALAR)
		return pair_of(a.scalars[0], b.scalars[0]);
	return a.kind == FORM_UNKNOWN || b.kind == FORM_UNKNOWN ? unknown : in_memory;
}

/* The tag is kept in a value that the one large variant's member cannot have. */
static struct form niche_form(const struct type *type, const struct type_member *large,
			      long version, unsigned depth)
{
	struct form form = fields_form(large->type, version, depth);

	for (const struct type_member *other = type->members;
	     other < type->members + type->member_count; other++)
		if (other->variant && other != large &&
		    fields_form(other->type, version, depth).kind != FORM_EMPTY)
			return in_memory;
	for (size_t i = 0; i < ARRAY_SIZE(form.scalars); i++)
		form.scalars[i].is_bit &=
			form.scalars[i].offset != large->variant->tag.bit_offset / 8;
	return form;
}

/* It is a pair of its tag and a scalar if no variant holds anything but that scalar. */
static struct form enum_form(const struct type *type, long version, unsigned depth)
{
	const struct type_member *end = type->members + type->member_count;
	struct form tag = member_form(&end[-1].variant->tag, version, depth), common = {};
	bool is_mixed = false;
	uint64_t values = 0;

	for (const struct type_member *variant = type->members; variant < end; variant++)
		if (variant->variant && variant->variant->is_default)
			return niche_form(type, variant, version, depth);
	for (const struct type_member *variant = type->members; variant < end; variant++) {
		if (!variant->variant)
			continue;
		values |= *variant->variant->values;

		struct form own = fields_form(variant->type, version, depth);
		const struct scalar *a = own.scalars, *b = common.scalars;

		if (own.kind == FORM_EMPTY)
			continue;
		if (own.kind != FORM_SCALAR)
			return own.kind == FORM_UNKNOWN ? unknown : in_memory;
		if (common.kind && (a->offset != b->offset || a->size != b->size ||
				    (a->kind == TYPE_FLOAT) != (b->kind == TYPE_FLOAT)))
			return in_memory;
		is_mixed |= common.kind && (a->kind != b->kind || a->is_signed != b->is_signed);
		own.scalars->is_bit &= !common.kind || b->is_bit;
		common = own;
	}
	if (is_mixed && version < MIXED_PAIRS_SINCE)
		return version <= MIXED_PAIRS_NOT_UNTIL ? in_memory : unknown;
	tag.scalars->is_bit = tag.scalars->size == 1 && values == 1;
	return common.kind ? pair_of(tag.scalars[0], common.scalars[0]) : tag;
}

static struct form scalar_form(const struct type *type)
{
	bool is_bit = type->kind == TYPE_BOOL ||
		      (type->kind == TYPE_ENUM && type->size == 1 && type->member_count == 2 &&
		       (type->members[0].value | type->members[1].value) == 1);
	enum type_kind kind = type->kind < TYPE_FLOAT ? TYPE_INT : type->kind;

	return type->size > WORD
		       ? unknown
		       : (struct form){ FORM_SCALAR,
					{ { 0, type->size, kind, type->is_signed, is_bit } } };
}

/* Whether it has the size that C would give it, which `packed` and `align` change. */
static bool is_natural(const struct form *form, uint64_t size)
{
	const struct scalar *a = &form->scalars[0], *b = &form->scalars[1];

	if (form->kind == FORM_SCALAR)
		return a->size == size;
	return form->kind != FORM_PAIR || (!a->offset && size == 2ULL * MAX(a->size, b->size));
}

static struct form form_of(const struct type *type, long version, unsigned depth)
{
	uint64_t size = type_size(type);

	type = type_strip(type);
	if (!size)
		return (struct form){};
	if (type->kind <= TYPE_POINTER)
		return scalar_form(type);
	if (type->kind == TYPE_ARRAY || size > PAIR_SIZE_MAX)
		return in_memory;
	if (type->kind != TYPE_STRUCT || !type->member_count || depth > DEPTH_MAX)
		return unknown;

	struct form form = type->members[type->member_count - 1].variant
				   ? enum_form(type, version, depth)
				   : fields_form(type, version, depth);

	return is_natural(&form, size) ? form : in_memory;
}

/* DWARF does not say that a function is `extern "C"`, but such a one does not return these. */
static bool is_only_for_rust(struct scope *scope, const struct type *type)
{
	const char *name = type->name ?: "";

	return name[0] == '(' || starts_with(name, "Option<") || starts_with(name, "Result<") ||
	       (type->member_count && type->members[type->member_count - 1].variant &&
		die_string(&scope->function, DW_AT_linkage_name));
}

/* Whether C would return it in the same registers. */
static bool is_as_in_c(const struct form *form, uint64_t size)
{
	return form->kind == FORM_SCALAR || size > 2ULL * WORD ||
	       (form->kind == FORM_PAIR && size == 2ULL * WORD);
}

/* An optimiser that sees every caller drops the half of a pair that none of them uses. */
static bool keeps_both_halves(struct scope *scope, long version)
{
	const struct symbol *symbol = elf_file_symbol_at(scope->debug->code, scope->address);
	AUTO_VECTOR die_vector parameters = {};
	struct variable described;

	if (version >= MARKS_CHANGES_SINCE || (symbol && symbol->is_global))
		return true;
	scope_parameters(scope, &parameters);
	vector_for_each(parameter, &parameters) {
		scope_variable_read(scope, parameter, &described);
		if (strcmp(described.missing ?: "", NOT_YET) != 0)
			return false;
	}
	return parameters.count;
}

static void registers_give(struct arena *arena, const struct form *form, struct variable *found)
{
	const unsigned registers[] = { arch.result, arch.second_result };
	struct piece *pieces = arena_array(arena, struct piece, ARRAY_SIZE(registers));

	for (const struct scalar *scalar = form->scalars;
	     scalar < form->scalars + (form->kind == FORM_PAIR ? 2 : 1); scalar++) {
		if (scalar->kind == TYPE_FLOAT)
			continue;

		const struct operand *value =
			operand_register(arena, registers[found->piece_count]);

		if (scalar->is_bit)
			value = operand_binary(arena, OP_AND, false, value,
					       operand_constant(arena, 1));
		pieces[found->piece_count++] =
			(struct piece){ scalar->offset, scalar->size, value };
	}
	if (found->piece_count)
		found->pieces = pieces;
	else
		found->missing = FLOAT_REGISTER_REASON;
}

bool rust_result_locate(struct scope *scope, struct variable *found)
{
	struct arena *arena = &scope->debug->index.arena;
	const char *producer = strstr(die_string(&scope->unit, DW_AT_producer) ?: "", PRODUCER);
	long version = producer ? strtol(producer + strlen(PRODUCER), NULL, 10) : 0;
	const struct type *type = type_strip(found->type);
	struct form form = form_of(type, version, 0);
	uint64_t size = type_size(type);

	if (scope->debug->code->is_32bit || version < ONE_WORD_INTEGERS_SINCE ||
	    form.kind == FORM_UNKNOWN || form.kind == FORM_EMPTY ||
	    (form.kind == FORM_PAIR && !keeps_both_halves(scope, version)) ||
	    !(is_only_for_rust(scope, type) || is_as_in_c(&form, size)))
		return false;
	*found = (struct variable){ .name = found->name, .type = found->type };
	if (form.kind == FORM_MEMORY && size > WORD) {
		/* An optimised function need not hand that address back. */
		found->entry_base = operand_register(
			arena, arch.abi == ABI_ARM64 ? ARM64_RESULT_ADDRESS : arch.arguments[0]);
		found->address = operand_constant(arena, 0);
		return true;
	}
	if (form.kind == FORM_MEMORY)
		form.scalars[0] = (struct scalar){ .size = size, .kind = TYPE_INT };
	registers_give(arena, &form, found);
	return true;
}
