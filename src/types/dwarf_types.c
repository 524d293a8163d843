/* Imports types from DWARF. A C++ reference is a pointer, a base class a nameless member. */
#include "types/dwarf_types.h"

#include "base/text.h"
#include "types/container.h"

/* Attributes of Go's own, which older headers lack. */
#define AT_GO_KIND 0x2900
#define AT_GO_RUNTIME_TYPE 0x2904

struct imported {
	struct type type;
	Dwarf_Die die;
};

typedef VECTOR(struct type_member) member_vector;

/* Stands for a type in a unit that is missing. Taken for void, it would shift later arguments. */
static const struct type type_unreadable = { .kind = TYPE_STRUCT, .is_declaration = true };

static struct arena *arena_of(const struct type *type)
{
	return &((struct dwarf_types *)type->importer)->index->arena;
}

static Dwarf_Die *die_of(struct type *type)
{
	return &container_of(type, struct imported, type)->die;
}

static void members_keep(struct type *type, member_vector *members)
{
	type->members = vector_keep(members, arena_of(type));
	type->member_count = members->count;
}

bool dwarf_constant(Dwarf_Die *die, const struct type *type, int64_t *value)
{
	Dwarf_Attribute attribute;
	uint64_t bits;

	/* A negative number has a signed form or the type's full width. */
	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_const_value, &attribute), &bits))
		return false;
	*value = (int64_t)(type->size && type->size < 8
				   ? bits_extend(bits, type->size * 8, type->is_signed)
				   : bits);
	return true;
}

static void target_complete(struct type *type)
{
	type->target = dwarf_types_of(type->importer, die_of(type));
}

static void enum_complete(struct type *type)
{
	AUTO_VECTOR member_vector members = {};
	const struct type *base = type_strip(dwarf_types_of(type->importer, die_of(type)));

	type->is_signed = base->kind == TYPE_VOID || base->is_signed;
	type->size = type->size ?: base->size;
	die_for_each_child(die, die_of(type)) {
		struct type_member member = { .name = dwarf_diename(die), .type = type };

		if (member.name && dwarf_constant(die, type, &member.value))
			vector_push(&members, member);
	}
	members_keep(type, &members);
}

static void array_complete(struct type *type)
{
	AUTO_VECTOR VECTOR(uint64_t) lengths = {};

	die_for_each_child(die, die_of(type))
		if (dwarf_tag(die) == DW_TAG_subrange_type)
			vector_push(&lengths,
				    die_number_or(
					    die, DW_AT_count,
					    die_number_or(die, DW_AT_upper_bound, UINT64_MAX) + 1));
	type->target = dwarf_types_of(type->importer, die_of(type));
	while (lengths.count > 1)
		type->target =
			type_array_of(arena_of(type), type->target, lengths.items[--lengths.count]);
	type->length = lengths.count ? lengths.items[0] : 0;
}

/* False for what has no fixed place in an object: a static member, a virtual base. */
static bool member_read(struct dwarf_types *types, Dwarf_Die *die, struct type_member *member)
{
	Dwarf_Attribute attribute;
	uint64_t offset = 0, from_top;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_hasattr(die, DW_AT_declaration))
		return false;
	if (dwarf_attr(die, DW_AT_data_member_location, &attribute) &&
	    dwarf_formudata(&attribute, &offset)) {
		if (dwarf_getlocation(&attribute, &ops, &count) || count != 1 ||
		    ops->atom != DW_OP_plus_uconst)
			return false;
		offset = ops->number;
	}
	*member = (struct type_member){
		.name = dwarf_diename(die),
		.type = dwarf_types_of(types, die),
		.bit_offset = die_number_or(die, DW_AT_data_bit_offset, offset * 8),
		.bit_size = die_number_or(die, DW_AT_bit_size, 0),
		.alignment = die_number_or(die, DW_AT_alignment, 0),
	};
	/* The older form counts from the most significant bit of the field's storage. */
	if (die_number(die, DW_AT_bit_offset, &from_top))
		member->bit_offset +=
			8 * die_number_or(die, DW_AT_byte_size, type_size(member->type)) -
			from_top - member->bit_size;
	return member->bit_size <= 64;
}

/* The Itanium ABI's compilers write: dup, deref, the slot, minus, deref, plus. */
static bool virtual_base_read(struct dwarf_types *types, Dwarf_Die *die, struct type_member *base)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_getlocation(dwarf_attr(die, DW_AT_data_member_location, &attribute), &ops,
			      &count) ||
	    count != 6 || ops[0].atom != DW_OP_dup || ops[3].atom != DW_OP_minus)
		return false;
	bool is_literal = ops[2].atom >= DW_OP_lit0 && ops[2].atom <= DW_OP_lit31;

	*base = (struct type_member){
		.type = dwarf_types_of(types, die),
		.vtable_slot = is_literal ? (uint64_t)ops[2].atom - DW_OP_lit0 : ops[2].number,
	};
	return base->vtable_slot;
}

/* What a method says of how the objects of its class are copied. */
enum copying {
	COPYING_BY_CODE = 1 << 0,
	COPYING_BY_BYTES = 1 << 1,
	COPYING_FORBIDDEN = 1 << 2, /* unless another constructor allows it */
	COPYING_PERHAPS_BY_CODE = 1 << 3,
};

/* The tag of the reference through which a method first takes an object of its class; or 0. */
static int own_reference(Dwarf_Die *method, const char *class_name, bool *takes_more)
{
	AUTO_VECTOR die_vector parameters = {};
	Dwarf_Die type;

	dwarf_parameters(method, false, &parameters);
	*takes_more = parameters.count > 2;
	if (parameters.count < 2 || !die_follow(&parameters.items[1], DW_AT_type, &type) ||
	    dwarf_peel_type(&type, &type))
		return 0;

	int tag = dwarf_tag(&type);

	if ((tag != DW_TAG_reference_type && tag != DW_TAG_rvalue_reference_type) ||
	    !die_follow(&type, DW_AT_type, &type) || dwarf_peel_type(&type, &type))
		return 0;
	return strcmp(dwarf_diename(&type) ?: "", class_name) ? 0 : tag;
}

static enum copying method_copying(Dwarf_Die *class, Dwarf_Die *method)
{
	const char *name = dwarf_diename(method) ?: "", *class_name = dwarf_diename(class) ?: "";
	size_t length = strcspn(class_name, "<");
	bool is_deleted = die_flag(method, DW_AT_deleted);
	bool has_code = die_number_or(method, DW_AT_defaulted, 0) != DW_DEFAULTED_in_class;
	bool takes_more;

	if (die_number_or(method, DW_AT_virtuality, 0))
		return COPYING_BY_CODE;
	if (die_flag(method, DW_AT_artificial))
		return 0;
	if (name[0] == '~')
		return has_code && !is_deleted ? COPYING_BY_CODE : 0;
	/* Declaring a move assignment deletes the implicit constructors that copy and move. */
	if (!strcmp(name, "operator=") &&
	    own_reference(method, class_name, &takes_more) == DW_TAG_rvalue_reference_type)
		return COPYING_FORBIDDEN;
	if (strncmp(name, class_name, length) != 0 || name[length] ||
	    !own_reference(method, class_name, &takes_more))
		return 0;
	/* It is a copy constructor if the other parameters have defaults, which gcc leaves out. */
	if (takes_more)
		return COPYING_PERHAPS_BY_CODE;
	return is_deleted ? COPYING_FORBIDDEN : has_code ? COPYING_BY_CODE : COPYING_BY_BYTES;
}

/* The enclosing namespace or class tells two C++ types of one name apart. */
static bool has_same_scope(Dwarf_Die *declaration, struct dwarf_entry *definition)
{
	AUTO_FREE Dwarf_Die *scopes = NULL;

	if (!language_is_cpp(die_language(declaration)) ||
	    dwarf_getscopes_die(declaration, &scopes) < 2)
		return true;
	if (!tag_is_container(dwarf_tag(&scopes[1])))
		return !tag_is_container(dwarf_tag(&definition->parent));
	return !strcmp(dwarf_diename(&scopes[1]) ?: "", dwarf_diename(&definition->parent) ?: "");
}

static void definition_find(struct type *type)
{
	struct dwarf_types *types = type->importer;
	enum entry_kind kind = type->kind == TYPE_UNION ? ENTRY_UNION : ENTRY_STRUCT;

	Dwarf_Die declaration = *die_of(type);
	struct dwarf_entry *first = NULL;

	for (struct dwarf_entry *entry =
		     dwarf_index_find(types->index, NULL, kind, type->name, NULL);
	     entry && !type->has_rival; entry = entry->next) {
		if (strcmp(dwarf_diename(&entry->die), type->name) != 0 ||
		    (first && !dwarf_entries_differ(first, entry)) ||
		    !has_same_scope(&declaration, entry))
			continue;
		type->has_rival = first;
		first = first ?: entry;
	}
	if (first) {
		*die_of(type) = first->die;
		type->is_declaration = false;
	}
}

/* An enum of Rust's reads as a tagged union: `tag`, and then each variant under its name. */
static void variants_read(struct type *type, Dwarf_Die *part, member_vector *members)
{
	struct enum_variant *fallback = arena_new(arena_of(type), struct enum_variant);
	AUTO_VECTOR VECTOR(int64_t) values = {};
	struct type_member tag = {}, member;
	Dwarf_Die tag_die;

	if (die_follow(part, DW_AT_discr, &tag_die) &&
	    member_read(type->importer, &tag_die, &tag)) {
		tag.name = tag.name ?: "tag";
		vector_push(members, tag);
	}
	die_for_each_child(die, part) {
		struct enum_variant *variant = fallback;
		uint64_t value;

		if (die_number(die, DW_AT_discr_value, &value)) {
			variant = arena_new(arena_of(type), struct enum_variant);
			*variant = (struct enum_variant){
				tag, arena_copy(arena_of(type), &value, sizeof(value)), 1, false
			};
			vector_push(&values, (int64_t)value);
		}
		die_for_each_child(inner, die) {
			if (dwarf_tag(inner) != DW_TAG_member ||
			    !member_read(type->importer, inner, &member))
				continue;
			member.variant = tag.type && type_size(tag.type) <= 8 ? variant : NULL;
			vector_push(members, member);
		}
	}
	*fallback = (struct enum_variant){ tag, vector_keep(&values, arena_of(type)), values.count,
					   true };
}

/* clang says how a class is passed. For gcc it follows from the Itanium ABI's rules. */
static enum passing record_passing(struct type *type, unsigned copying)
{
	uint64_t stated = die_number_or(die_of(type), DW_AT_calling_convention, 0);

	if (stated)
		return stated == DW_CC_pass_by_reference ? PASSING_BY_ADDRESS : PASSING_BY_VALUE;
	/* Every basic_string has a destructor, whatever its characters. */
	if (type->is_declaration)
		return starts_with(type->name ?: "", "basic_string<") ? PASSING_BY_ADDRESS
								      : PASSING_UNKNOWN;
	if (copying & COPYING_BY_CODE)
		return PASSING_BY_ADDRESS;
	if (copying & COPYING_PERHAPS_BY_CODE)
		return PASSING_UNKNOWN;
	return copying == COPYING_FORBIDDEN ? PASSING_UNCOPYABLE : PASSING_BY_MEMBERS;
}

static bool library_class_fill(struct type *type)
{
	AUTO_FREE Dwarf_Die *scopes = NULL;
	uint8_t word = sizeof(void *);

	return cpp_may_fill(type->name) && dwarf_diecu(die_of(type), &(Dwarf_Die){}, &word, NULL) &&
	       dwarf_getscopes_die(die_of(type), &scopes) >= 2 &&
	       cpp_declaration_fill(arena_of(type), type, dwarf_diename(&scopes[1]) ?: "",
				    word == 4 ? 4 : 8);
}

static void record_complete(struct type *type)
{
	AUTO_VECTOR member_vector members = {}, virtual_bases = {};
	Dwarf_Die *record = die_of(type);
	struct type_member member;
	unsigned copying = 0;

	if (type->is_declaration && type->name)
		definition_find(type);
	if (type->is_declaration && type->name && library_class_fill(type))
		return;
	type->size = die_number_or(record, DW_AT_byte_size, 0);
	type->alignment = die_number_or(record, DW_AT_alignment, 0);
	die_for_each_child(die, record) {
		int tag = dwarf_tag(die);

		if ((tag == DW_TAG_member || tag == DW_TAG_inheritance) &&
		    member_read(type->importer, die, &member)) {
			vector_push(&members, member);
		} else if (tag == DW_TAG_variant_part) {
			variants_read(type, die, &members);
		} else if (tag == DW_TAG_inheritance) {
			copying |= COPYING_BY_CODE;
			if (virtual_base_read(type->importer, die, &member))
				vector_push(&virtual_bases, member);
		} else if (tag == DW_TAG_template_type_parameter) {
			if (type->language == LANGUAGE_RUST && !type->argument)
				type->argument = dwarf_types_of(type->importer, die);
		} else if (tag == DW_TAG_subprogram) {
			copying |= method_copying(record, die);
		}
	}
	type->passing = record_passing(type, copying);
	type->virtual_bases = vector_keep(&virtual_bases, arena_of(type));
	type->virtual_base_count = virtual_bases.count;
	members_keep(type, &members);
}

void dwarf_parameters(Dwarf_Die *function, bool results, die_vector *parameters)
{
	die_for_each_child(die, function) {
		if (dwarf_tag(die) == DW_TAG_formal_parameter &&
		    die_flag(die, DW_AT_variable_parameter) == results)
			vector_push(parameters, *die);
		if (dwarf_tag(die) == DW_TAG_GNU_formal_parameter_pack && !results)
			die_for_each_child(packed, die)
				vector_push(parameters, *packed);
	}
}

static void parameters_import(struct type *function, bool results, member_vector *members)
{
	AUTO_VECTOR die_vector parameters = {};

	dwarf_parameters(die_of(function), results, &parameters);
	vector_for_each(die, &parameters)
		vector_push(members, (struct type_member){
					     .name = dwarf_diename(die),
					     .type = dwarf_types_of(function->importer, die) });
}

/* Several results of a Go function become one nameless struct. */
static const struct type *results_join(struct type *function, member_vector *results)
{
	struct type *all = arena_new(arena_of(function), struct type);

	*all = (struct type){ .kind = TYPE_STRUCT, .importer = function->importer };
	vector_for_each(result, results) {
		if (!result->name || result->name[0] == '~')
			result->name =
				arena_printf(arena_of(function), "r%td", result - results->items);
		result->bit_offset = all->size * 8;
		all->size += ALIGN_UP(type_size(result->type), 8);
	}
	members_keep(all, results);
	return all;
}

static void function_complete(struct type *type)
{
	AUTO_VECTOR member_vector parameters = {}, results = {};
	Dwarf_Die origin = die_origin(die_of(type));

	parameters_import(type, false, &parameters);
	parameters_import(type, true, &results);
	members_keep(type, &parameters);
	if (results.count)
		type->target =
			results.count == 1 ? results.items[0].type : results_join(type, &results);
	else
		target_complete(type);
	die_for_each_child(die, &origin)
		type->is_variadic |= dwarf_tag(die) == DW_TAG_unspecified_parameters;
}

/* It is laid out and passed like a struct of its two parts. */
static void complex_fill(struct type *type)
{
	struct type_member *parts = arena_array(arena_of(type), struct type_member, 2);
	const struct type *part = type->size == 8 ? &type_float : &type_double;

	parts[0] = (struct type_member){ .name = "real", .type = part };
	parts[1] =
		(struct type_member){ .name = "imag", .type = part, .bit_offset = type->size * 4 };
	type->kind = TYPE_STRUCT;
	type->members = parts;
	type->member_count = 2;
}

static void base_fill(struct type *type, Dwarf_Die *die)
{
	uint64_t encoding = die_number_or(die, DW_AT_encoding, 0);

	type->kind =
		__builtin_popcountll(type->size) == 1 && type->size <= 16 ? TYPE_INT : TYPE_STRUCT;
	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	type->is_char = type->size == 1 && !strcmp(type->name ?: "", "char");
	if (encoding == DW_ATE_boolean && type->size == 1)
		type->kind = TYPE_BOOL;
	else if (encoding == DW_ATE_complex_float && (type->size == 8 || type->size == 16))
		complex_fill(type);
	else if (encoding == DW_ATE_float || encoding == DW_ATE_complex_float ||
		 encoding == DW_ATE_decimal_float)
		type->kind = TYPE_FLOAT;
}

static bool is_qualifier(int tag)
{
	return tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
	       tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type;
}

/* A unit that dwz has made has no language. Its types count as C++'s, whose names are its own. */
static void language_fill(struct type *type, Dwarf_Die *die)
{
	int language = die_language(die);

	if (language == DW_LANG_Go) {
		type->language = LANGUAGE_GO;
		type->go_kind = die_number_or(die, AT_GO_KIND, 0);
		Dwarf_Addr offset;

		if (!dwarf_formaddr(dwarf_attr(die, AT_GO_RUNTIME_TYPE, &(Dwarf_Attribute){}),
				    &offset))
			type->go_offset = offset;
	} else if (language == DW_LANG_Rust) {
		type->language = LANGUAGE_RUST;
	} else if (language_is_cpp(language) || language < 0) {
		type->language = LANGUAGE_CPP;
	}
}

static void type_fill(struct type *type, Dwarf_Die *die)
{
	static const struct {
		int tag;
		enum type_kind kind;
		void (*complete)(struct type *type);
	} kinds[] = {
		{ DW_TAG_typedef, TYPE_TYPEDEF, target_complete },
		{ DW_TAG_pointer_type, TYPE_POINTER, target_complete },
		{ DW_TAG_reference_type, TYPE_POINTER, target_complete },
		{ DW_TAG_rvalue_reference_type, TYPE_POINTER, target_complete },
		{ DW_TAG_array_type, TYPE_ARRAY, array_complete },
		{ DW_TAG_enumeration_type, TYPE_ENUM, enum_complete },
		{ DW_TAG_structure_type, TYPE_STRUCT, record_complete },
		{ DW_TAG_class_type, TYPE_STRUCT, record_complete },
		{ DW_TAG_union_type, TYPE_UNION, record_complete },
		{ DW_TAG_subroutine_type, TYPE_FUNCTION, function_complete },
		{ DW_TAG_subprogram, TYPE_FUNCTION, function_complete },
		{ DW_TAG_inlined_subroutine, TYPE_FUNCTION, function_complete },
	};
	int tag = dwarf_tag(die);
	uint8_t word = sizeof(void *);
	Dwarf_Die other;

	dwarf_diecu(die, &other, &word, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (kinds[i].tag == tag) {
			type->kind = kinds[i].kind;
			type->complete = kinds[i].complete;
		}
	}
	type->is_declaration =
		type->complete == record_complete && dwarf_hasattr(die, DW_AT_declaration);
	if (type->kind == TYPE_POINTER) {
		type->size = word == 4 ? 4 : 8;
		type->is_reference = tag != DW_TAG_pointer_type;
	} else if (tag == DW_TAG_base_type) {
		base_fill(type, die);
	} else if (tag == DW_TAG_unspecified_type && strstr(type->name ?: "", "nullptr")) {
		*type = (struct type){ .kind = TYPE_POINTER, .size = word == 4 ? 4 : 8 };
	} else if (tag == DW_TAG_ptr_to_member_type) {
		bool is_method = die_follow(die, DW_AT_type, &other) &&
				 dwarf_tag(&other) == DW_TAG_subroutine_type;

		*type = *type_int(is_method ? 2 * word : word, true);
	} else if (die_flag(die, DW_AT_GNU_vector) && !dwarf_aggregate_size(die, &type->size)) {
		*type = (struct type){ .kind = TYPE_FLOAT, .name = "vector", .size = type->size };
	}
}

const struct type *dwarf_types_import(struct dwarf_types *types, Dwarf_Die *start)
{
	Dwarf_Die die = *start;
	struct imported *imported;

	for (int depth = 0; is_qualifier(dwarf_tag(&die)); depth++)
		if (depth > DIE_DEPTH_MAX || !die_follow(&die, DW_AT_type, &die))
			return dwarf_hasattr(&die, DW_AT_type) ? &type_unreadable : &type_void;
	die_follow(&die, DW_AT_signature, &die);
	imported = map_get(&types->imported, (uintptr_t)die.addr);
	if (imported)
		return &imported->type;
	imported = arena_new(&types->index->arena, struct imported);
	*imported = (struct imported){ { .name = dwarf_diename(&die),
					 .size = die_number_or(&die, DW_AT_byte_size, 0),
					 .importer = types },
				       die };
	map_put(&types->imported, (uintptr_t)die.addr, imported);
	language_fill(&imported->type, &die);
	type_fill(&imported->type, &die);
	return &imported->type;
}

const struct type *dwarf_types_of(struct dwarf_types *types, Dwarf_Die *die)
{
	Dwarf_Die type;

	if (die_follow(die, DW_AT_type, &type))
		return dwarf_types_import(types, &type);
	return dwarf_hasattr_integrate(die, DW_AT_type) ? &type_unreadable : &type_void;
}

void dwarf_types_free(struct dwarf_types *types)
{
	map_free(&types->imported);
}
