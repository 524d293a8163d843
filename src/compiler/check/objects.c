/* Checks members and addresses, and reads the value of an object wherever it is held. */
#include <string.h>

#include "compiler/check/containers.h"
#include "compiler/check/library.h"
#include "linux/renames.h"

struct typed typed_value(const struct checker *checker, const struct type *type,
			 const struct expr *value)
{
	return (struct typed){ type, checker->make.span, HELD_VALUE, .expr = value };
}

struct typed typed_memory(const struct checker *checker, const struct type *type,
			  const struct expr *address)
{
	return (struct typed){ type, checker->make.span, HELD_MEMORY, .expr = address };
}

/* Keeps an object's type, and forgets its place. */
static struct typed typed_lose(struct typed typed, const char *reason)
{
	return (struct typed){ typed.type, typed.span, HELD_PIECES, .missing = reason };
}

/* Where a virtual base lies depends on the whole object's class, so its vtable has the distance. */
static struct typed virtual_base_reach(const struct checker *checker, struct typed base,
				       const struct type_member *member)
{
	const struct expr_maker *make = &checker->make;
	unsigned word = site_word_size(checker->site);
	struct type_member inner;

	if (base.held == HELD_MEMORY) {
		const struct expr *slot = expr_with(make, expr_load(make, base.expr, word), OP_SUB,
						    member->vtable_slot);

		base.expr =
			expr_binary(make, OP_ADD, false, base.expr,
				    expr_extend(make, expr_load(make, slot, word), word * 8, true));
	} else {
		base = typed_lose(base, "in a virtual base of an object that is not in memory");
	}
	return member->sought && type_member_find(base.type, member->sought, &inner)
		       ? typed_part(checker, &base, &inner)
		       : base;
}

const struct expr *variant_is_in_use(const struct checker *checker, const struct typed *whole,
				     const struct enum_variant *variant)
{
	const struct expr_maker *make = &checker->make;
	struct typed tag = typed_part(checker, whole, &variant->tag);
	const struct expr *bits = typed_bits(checker, &tag), *matches = expr_constant(make, 0);

	for (uint32_t i = 0; i < variant->value_count; i++) {
		uint64_t value = bits_extend(variant->values[i], (type_size(tag.type) ?: 8) * 8,
					     type_is_signed(tag.type));

		matches = expr_binary(make, OP_OR, false, matches,
				      expr_with(make, bits, OP_EQ, (int64_t)value));
	}
	return variant->is_default ? expr_with(make, matches, OP_EQ, 0) : matches;
}

/* Makes reading an object a fault unless `condition` holds. */
void typed_guard(const struct checker *checker, struct typed *typed, const struct expr *condition)
{
	const struct expr_maker *make = &checker->make;
	const struct expr *fault = expr_fault(make, NULL);
	struct checked_piece *pieces =
		arena_copy(make->arena, typed->pieces, typed->piece_count * sizeof(*pieces));

	if (typed->held == HELD_MEMORY)
		typed->expr = expr_select(make, condition, typed->expr, fault);
	for (uint32_t i = 0; i < typed->piece_count; i++)
		pieces[i].value = expr_select(make, condition, pieces[i].value, fault);
	typed->pieces = pieces;
}

struct typed typed_part(const struct checker *checker, const struct typed *whole,
			const struct type_member *member)
{
	struct typed part = *whole;

	part.type = member->type;
	part.size = NULL;
	part.shape = NULL;
	part.show = SHOW_PLAIN;
	part.bit_offset += member->bit_offset;
	part.bit_size = member->bit_size;
	if (part.held == HELD_MEMORY) {
		part.expr = expr_with(&checker->make, part.expr, OP_ADD,
				      (int64_t)(part.bit_offset / 8));
		part.bit_offset %= 8;
	}
	if (member->variant)
		typed_guard(checker, &part, variant_is_in_use(checker, whole, member->variant));
	return member->vtable_slot ? virtual_base_reach(checker, part, member) : part;
}

struct sonde_error *check_unambiguous(struct span span, const struct type_member *member)
{
	const char *name = member->sought ?: member->name;

	if (!member->has_rival)
		return NULL;
	return error_at(span, "several base classes have a member '%s'; write BASE::%s for one",
			name, name);
}

static const struct expr *pieces_bits(const struct expr_maker *make, const struct typed *typed,
				      unsigned bits)
{
	const struct expr *value = NULL;
	uint64_t covered = 0, start = typed->bit_offset, end = start + bits;

	for (uint32_t i = 0; i < typed->piece_count; i++) {
		const struct checked_piece *piece = &typed->pieces[i];
		uint64_t from = MAX(start, piece->offset * 8ULL);
		uint64_t to = MIN(end, (piece->offset + piece->size) * 8ULL);

		if (from >= to)
			continue;
		const struct expr *part = expr_with(make, piece->value, OP_SHR,
						    (int64_t)(from - piece->offset * 8ULL));

		part = expr_with(make, expr_extend(make, part, to - from, false), OP_SHL,
				 (int64_t)(from - start));
		value = value ? expr_binary(make, OP_OR, false, value, part) : part;
		covered += to - from;
	}
	return covered == bits && value ? value : expr_fault(make, typed->missing);
}

static const struct expr *memory_bits(const struct expr_maker *make, const struct typed *typed,
				      unsigned bits)
{
	int64_t shift = (int64_t)typed->bit_offset;
	unsigned size = (shift + bits + 7) / 8;
	const struct expr *low =
		expr_with(make, expr_load(make, typed->expr, MIN(size, 8)), OP_SHR, shift);

	if (size <= 8)
		return low;
	/* Only a bit-field of a packed struct reaches into a ninth byte. */
	const struct expr *high = expr_load(make, expr_with(make, typed->expr, OP_ADD, 8), 1);

	return expr_binary(make, OP_OR, false, low, expr_with(make, high, OP_SHL, 64 - shift));
}

/* The value of an object of at most 8 bytes. */
const struct expr *typed_bits(const struct checker *checker, const struct typed *typed)
{
	const struct expr_maker *make = &checker->make;
	unsigned bits = MIN(typed->bit_size ?: type_size(typed->type) * 8, 64);

	if (typed->held == HELD_VALUE)
		return typed->expr;
	return expr_extend(make,
			   typed->held == HELD_MEMORY ? memory_bits(make, typed, bits)
						      : pieces_bits(make, typed, bits),
			   bits, type_is_signed(typed->type));
}

static const struct expr *typed_address(const struct checker *checker, const struct typed *typed)
{
	if (typed->held == HELD_MEMORY)
		return typed->expr;
	return typed->held == HELD_PIECES && !typed->piece_count
		       ? expr_fault(&checker->make, typed->missing)
		       : NULL;
}

/* Reads an integer or a pointer; an array or a function becomes a pointer to it. */
struct sonde_error *typed_to_scalar(struct checker *checker, struct typed *typed)
{
	if (typed->held == HELD_CAPTURE)
		return error_at(
			typed->span,
			"this can be printed or tested against a string, but not computed with");

	if (typed->held == HELD_VALUE && typed->type == &type_void)
		return error_at(typed->span, "this gives no value");
	if (type_is_depth(typed->type))
		return error_at(typed->span,
				"len(ustack) can be printed or be a key, but not computed with: "
				"sonde unwinds a user stack only after the probe has run");

	struct container container = typed_container(checker, typed);

	if (container.kind == CONTAINER_OPTIONAL)
		return error_at(
			typed->span,
			"this is an optional; test it with .has_value(), or read it with *");
	if (container.kind == CONTAINER_INTERFACE)
		*typed = typed_value(checker, checker_pointer_to(checker, &type_void),
				     member_bits(checker, typed, &container.extent));
	if (container.kind == CONTAINER_POINTER && type_is_record(typed->type))
		*typed = typed_value(checker, checker_pointer_to(checker, container.element),
				     expr_with(&checker->make,
					       member_bits(checker, typed, &container.data), OP_ADD,
					       (int64_t)container.element_offset));

	enum type_kind kind = kind_of(typed->type);

	if (kind == TYPE_ARRAY || kind == TYPE_FUNCTION) {
		typed->expr = typed_address(checker, typed);
		if (!typed->expr)
			return error_at(
				typed->span,
				"this array is in registers here, so it takes only a constant index");
		typed->type = checker_pointer_to(
			checker, kind == TYPE_ARRAY ? type_target(typed->type) : typed->type);
	} else if (type_is_integer(typed->type) || kind == TYPE_POINTER) {
		typed->expr = typed_bits(checker, typed);
	} else if (kind == TYPE_VOID && typed->held == HELD_MEMORY) {
		return error_at(
			typed->span,
			"only the address of this is known; give its type, as in *(long *)&%.*s",
			(int)typed->span.length, typed->span.source + typed->span.start);
	} else {
		return error_at(typed->span,
				"an integer or a pointer is needed here, but this is %s%s",
				checker_type_text(checker, typed->type),
				kind == TYPE_FLOAT ? ", which the kernel cannot compute with" : "");
	}
	typed->held = HELD_VALUE;
	typed->size = NULL;
	typed->bit_offset = 0;
	return NULL;
}

/* Reads a pointer, or an integer that is wide enough to hold one. */
struct sonde_error *typed_to_address(struct checker *checker, struct typed *typed,
				     const char *needed)
{
	TRY(typed_to_scalar(checker, typed));
	if (kind_of(typed->type) == TYPE_POINTER)
		return NULL;
	if (type_size(typed->type) < site_word_size(checker->site))
		return error_at(typed->span, "%s is needed here, but this is %s", needed,
				checker_type_text(checker, typed->type));
	typed->expr = expr_extend(&checker->make, typed->expr, type_size(typed->type) * 8, false);
	return NULL;
}

/* A built-in prototype only names its structs, and a header settles which of several is meant. */
static const struct type *definition_of(struct site *site, const struct type *type)
{
	const struct type *record = type_strip(type);

	if (!record->name || !site->ops->type || record->kind != TYPE_STRUCT ||
	    !(record->has_rival || (record->is_declaration && !record->importer)))
		return type;
	return site->ops->type(site, NAME_STRUCT, record->name, NULL) ?: type;
}

struct sonde_error *typed_dereference(struct checker *checker, struct typed *typed)
{
	if (typed->is_untyped)
		return error_at(
			typed->span,
			"the type of this is not known; cast it, or give the probe a parameter list");
	if (kind_of(typed->type) != TYPE_POINTER)
		return error_at(typed->span, "a pointer is needed here, but this is %s",
				checker_type_text(checker, typed->type));
	const struct type *target = type_target(typed->type);

	if (kind_of(target) == TYPE_VOID)
		return error_at(typed->span,
				"this is a void pointer; cast it to the type that it points to");
	target = definition_of(checker->site, target);
	TRY(check_rivals(typed->span, target, type_strip(target)->name));
	*typed = typed_memory(checker, target, typed->expr);
	return NULL;
}

struct sonde_error *typed_follow(struct checker *checker, struct typed *typed)
{
	struct container container = typed_container(checker, typed);

	if (container.kind == CONTAINER_OPTIONAL || container.is_transparent) {
		*typed = container_content(checker, typed, &container);
		return NULL;
	}
	TRY(typed_to_scalar(checker, typed));
	return typed_dereference(checker, typed);
}

/* As in C++, a reference stands for what it refers to. A class of unknown size stays an address. */
struct sonde_error *typed_follow_reference(struct checker *checker, struct typed *typed)
{
	if (!type_strip(typed->type)->is_reference || !type_size(type_target(typed->type)))
		return NULL;
	TRY(typed_to_scalar(checker, typed));
	return typed_dereference(checker, typed);
}

/* Go and Rust, which name their pointer types *T and &T, follow them at a dot. */
static bool follows_at_dot(const struct type *type)
{
	type = type_strip(type);
	return type->kind == TYPE_POINTER &&
	       (type->is_reference || (type->name && strspn(type->name, "*&")));
}

static void members_offer(const struct type *type, struct suggestion *near, unsigned depth)
{
	uint32_t count;
	const struct type_member *members = type_members(type, &count);

	for (uint32_t i = 0; i < count; i++) {
		if (members[i].name)
			suggestion_offer(near, members[i].name);
		else if (depth && type_is_record(members[i].type))
			members_offer(members[i].type, near, depth - 1);
	}
	for (uint32_t i = 0; depth && i < type_strip(type)->virtual_base_count; i++)
		members_offer(type_strip(type)->virtual_bases[i].type, near, depth - 1);
}

/* Follows a dotted path of members. */
static bool path_follow(const struct checker *checker, const char *path, struct typed *typed)
{
	char *rest = arena_strdup(checker->make.arena, path);
	struct type_member member;

	for (const char *name; (name = strsep(&rest, "."));) {
		if (!type_is_record(typed->type) || !type_member_find(typed->type, name, &member))
			return false;
		*typed = typed_part(checker, typed, &member);
	}
	return true;
}

struct sonde_error *check_member(struct checker *checker, const struct node *node,
				 struct typed *out)
{
	const struct node *base = node->operands[0];

	if (checker->site->point.kind == POINT_TRACEPOINT && base->kind == NODE_NAME &&
	    !strcmp(base->token->text, "args"))
		return check_tracepoint_field(checker, node->token, out);
	TRY(check(checker, base, out));
	if (out->held == HELD_CAPTURE)
		return error_at(base->span, "this has no members");
	enum container_kind kind = container_of_type(out->type).kind;
	struct type_member own;

	if (node->op == OP_DEREFERENCE && type_is_record(out->type) && kind != CONTAINER_POINTER &&
	    kind != CONTAINER_OPTIONAL)
		return error_at(base->span, "this is %s, not a pointer; write '.' for '->'",
				checker_type_text(checker, out->type));
	if (container_of_type(out->type).is_transparent &&
	    !type_member_find(out->type, node->token->text, &own))
		typed_container_behind(checker, out);
	else if (node->op == OP_DEREFERENCE || follows_at_dot(out->type))
		TRY(typed_follow(checker, out));
	else if (kind_of(out->type) == TYPE_POINTER)
		return error_at(base->span, "this is a pointer; write '->' for '.'");
	return typed_member(checker, node->token, base->span, out);
}

struct sonde_error *typed_member(struct checker *checker, const struct token *member_name,
				 struct span span, struct typed *typed)
{
	const struct type *record = type_strip(typed->type);
	const char *name = member_name->text;
	struct type_member member;

	if (!type_is_record(record))
		return error_at(span, "%s has no members", checker_type_text(checker, typed->type));
	if (record->is_declaration)
		return error_at(
			span,
			"the members of %s are not known here; -I can name a header that has them",
			checker_type_text(checker, record));
	if (type_member_find(record, name, &member))
		TRY(check_unambiguous(member_name->span, &member));
	if (path_follow(checker, name, typed))
		return typed_follow_reference(checker, typed);

	const char *alias = record->name ? linux_member_alias(record->name, name) : NULL;
	struct suggestion near = { .typed = name };

	if (alias && path_follow(checker, alias, typed))
		return NULL;
	members_offer(record, &near, 8);
	return error_at(member_name->span, "%s has no member '%s'%s",
			checker_type_text(checker, record), name, suggestion_text(&near));
}

struct sonde_error *check_address(struct checker *checker, const struct node *node,
				  struct typed *out)
{
	TRY(check(checker, node->operands[0], out));
	const struct expr *address = typed_address(checker, out);

	if (!address || out->bit_size)
		return error_at(out->span, "this has no address here: it is %s",
				out->bit_size ? "a bit-field" : "not in memory");
	*out = typed_value(checker, checker_pointer_to(checker, out->type), address);
	return NULL;
}
