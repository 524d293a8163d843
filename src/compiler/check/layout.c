/* Binds the types that a script names, and lays out its own structs as a C compiler would. */
#include "arch/arch.h"
#include "compiler/check/dialect.h"

#define TYPE_SIZE_MAX (1ULL << 32)

/* One of the script's structs or unions, at one site. */
struct own_record {
	struct type type;
	const char *failure; /* why it has no layout, which matters only if it is used */
	struct span failure_span;
};

struct binder {
	struct checker *checker;
	struct own_record *records; /* by index, once they are needed */
	bool is_member;		    /* what it points to need not be known */
};

static struct sonde_error *type_bind(struct binder *binder, const struct type_name *name,
				     bool is_pointed_to, const struct type **type);

static uint64_t alignment_of(const struct site *site, const struct type *type, unsigned depth)
{
	uint64_t alignment = 1;
	uint32_t count;

	type = type_strip(type);
	if (type->alignment || !depth)
		return type->alignment ?: 1;
	if (type->kind == TYPE_ARRAY)
		return alignment_of(site, type_target(type), depth - 1);
	if (!type_is_record(type))
		return MAX(1, MIN(type->size, site->is_32bit ? 4 : 16));
	for (const struct type_member *member = type_members(type, &count); count--; member++) {
		uint64_t own = alignment_of(site, member->type, depth - 1);

		/* Debug data does not say that a struct is packed, but its offsets do. */
		if (!member->bit_size && (member->bit_offset / 8 % own || type->size % own))
			return 1;
		alignment = MAX(alignment, own);
	}
	return alignment;
}

/* Where a member starts if the one before it ends at the bit `end`. */
static uint64_t member_place(const struct member_syntax *member, bool is_packed, uint64_t size,
			     uint64_t alignment, uint64_t end)
{
	uint64_t unit = alignment * 8;

	if (member->alignment)
		end = ALIGN_UP(end, member->alignment * 8ULL);
	if (member->bit_size < 0)
		return ALIGN_UP(end, is_packed ? 8 : unit);
	if (!member->bit_size || (!is_packed && end % unit + member->bit_size > size * 8))
		return ALIGN_UP(end, unit);
	return end;
}

static struct sonde_error *record_lay_out(struct binder *binder, const struct record_syntax *record,
					  struct type *type, struct span *reached)
{
	struct checker *checker = binder->checker;
	struct type_member *members =
		arena_array(&checker->script->arena, struct type_member, record->member_count);
	uint64_t end = 0, most = MAX(record->alignment, 1);
	uint32_t count = 0;

	for (uint32_t i = 0; i < record->member_count; i++) {
		const struct member_syntax *member = &record->members[i];
		bool is_packed = record->is_packed || member->is_packed;
		bool is_padding = !member->name && member->bit_size >= 0;
		const struct type *own;

		*reached = member->type.span;
		TRY(type_bind(binder, &member->type, false, &own));
		if (type_strip(own)->is_declaration || kind_of(own) == TYPE_VOID)
			return error_at(member->type.span, "the size of %s is not known here",
					script_type_text(checker, own));
		if (member->bit_size >= 0 &&
		    (!type_is_integer(own) || (uint64_t)member->bit_size > type_size(own) * 8))
			return error_at(member->type.span,
					"a bit-field needs an integer type that is wide enough");

		uint64_t alignment = alignment_of(checker->site, own, 16);
		uint64_t start = member_place(member, is_packed, type_size(own), alignment,
					      record->is_union ? 0 : end);
		uint64_t bits =
			member->bit_size < 0 ? type_size(own) * 8 : (uint64_t)member->bit_size;

		end = MAX(end, start + bits);
		if (end > TYPE_SIZE_MAX * 8)
			return error_at(member->type.span, "this makes its struct too large");
		/* Only on arm64 does a bit-field with no name align its struct. */
		if (!is_padding || arch.abi == ABI_ARM64)
			most = MAX(most, MAX(is_packed ? 1 : alignment, member->alignment));
		if (!is_padding)
			members[count++] =
				(struct type_member){ member->name, own, start,
						      .bit_size = MAX(member->bit_size, 0) };
	}
	*type = (struct type){ type->kind,	  type->name,	      ALIGN_UP((end + 7) / 8, most),
			       .alignment = most, .members = members, .member_count = count };
	return NULL;
}

/* In the order of their closing braces, each comes after all that it holds by value. */
static struct own_record *records_lay_out(struct checker *checker)
{
	struct script *script = checker->script;
	struct own_record *records = map_get(&script->inference.records, (uintptr_t)checker->site);
	const struct script_syntax *syntax = &script->syntax;

	if (records)
		return records;
	records = arena_array(&script->arena, struct own_record, syntax->record_count);
	map_put(&script->inference.records, (uintptr_t)checker->site, records);
	for (uint32_t i = 0; i < syntax->record_count; i++)
		records[i].type =
			(struct type){ syntax->records[i]->is_union ? TYPE_UNION : TYPE_STRUCT,
				       syntax->records[i]->name, .is_declaration = true };
	for (uint32_t i = 0; i < syntax->record_count; i++) {
		AUTO_ERROR struct sonde_error *error = record_lay_out(
			&(struct binder){ checker, records, true }, syntax->records[i],
			&records[i].type, &records[i].failure_span);

		if (error)
			records[i].failure = arena_strdup(&script->arena, error->message);
	}
	return records;
}

static struct sonde_error *own_record_bind(struct binder *binder, const struct type_name *name,
					   bool is_pointed_to, const struct type **type)
{
	const struct own_record *record =
		&(binder->records ?: records_lay_out(binder->checker))[name->record->index];

	*type = &record->type;
	if (!record->failure || (binder->is_member && is_pointed_to))
		return NULL;
	return error_at(record->failure_span, "%s", record->failure);
}

/* The expression is never run. */
static struct sonde_error *value_type(struct checker *checker, const struct node *node,
				      const struct type **type)
{
	struct typed value;

	TRY(check(checker, node, &value));
	*type = value.type;
	return value.held == HELD_CAPTURE || typed_is_nothing(&value)
		       ? typed_to_stored(checker, &value, type)
		       : NULL;
}

static struct sonde_error *array_bind(struct binder *binder, const struct type_name *name,
				      const struct type **type)
{
	TRY(type_bind(binder, name->element, false, type));
	if (!type_size(*type))
		return error_at(name->span, "the elements of an array need a size");
	if (name->length > TYPE_SIZE_MAX / type_size(*type))
		return error_at(name->span, "an array has from 0 bytes to 4 GiB");
	*type = type_array_of(binder->checker->make.arena, *type, name->length);
	return NULL;
}

static struct sonde_error *base_bind(struct binder *binder, const struct type_name *name,
				     bool is_pointed_to, const struct type **type)
{
	struct checker *checker = binder->checker;
	struct type_name base = *name;

	if (name->base == BASE_ARRAY)
		return array_bind(binder, name, type);
	if (name->record && name->record->is_defined)
		return own_record_bind(binder, name, is_pointed_to, type);
	if (name->base == BASE_STRING && name->length > LOCALS_SIZE_MAX)
		return error_at(name->span, "a string has at most %d bytes", LOCALS_SIZE_MAX);
	if (name->base == BASE_STRING || name->known) {
		*type = name->known ?: type_string(checker->make.arena, name->length);
		return NULL;
	}
	if (name->base == BASE_TYPEOF || (name->of && name->of->kind != NODE_NAME))
		return value_type(checker, name->of, type);
	base.pointers = 0;

	struct sonde_error *error =
		check_c_type(checker, &base, binder->is_member && is_pointed_to, type);

	if (!error || !name->of)
		return error;
	error_free(error);
	return value_type(checker, name->of, type);
}

static struct sonde_error *type_bind(struct binder *binder, const struct type_name *name,
				     bool is_pointed_to, const struct type **type)
{
	TRY(base_bind(binder, name, is_pointed_to || name->pointers, type));
	for (uint32_t i = 0; i < name->pointers; i++)
		*type = checker_pointer_to(binder->checker, *type);
	return NULL;
}

struct sonde_error *script_type_bind(struct checker *checker, const struct type_name *name,
				     const struct type **type)
{
	return type_bind(&(struct binder){ .checker = checker }, name, false, type);
}
