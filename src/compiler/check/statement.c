/* Makes and compares checked statements. */
#include "compiler/check/statement.h"

static uint32_t own_uses(const struct statement *statement)
{
	switch (statement->kind) {
	case STATEMENT_LOOP:
	case STATEMENT_REPEAT:
	case STATEMENT_MAP_GATHER:
	case STATEMENT_MAP_LOOP:
		return USE_LOOP;
	case STATEMENT_READ:
		return read_uses(statement->value);
	case STATEMENT_TEXT:
		return capture_ends_at_nul(statement->captures) ? 0 : USE_MATCH;
	case STATEMENT_EMIT:
	case STATEMENT_TALLY:
		return statement_record_size(statement) >
				       offsetof(struct record, slots[statement->size])
			       ? USE_RECORD | USE_TAIL
			       : USE_RECORD;
	default:
		return 0;
	}
}

const struct statement *statement_new(const struct expr_maker *maker, struct statement statement)
{
	statement.span = maker->span;
	statement.uses |= USE_EFFECT | own_uses(&statement) |
			  (statement.value ? statement.value->uses : 0) |
			  (statement.body ? statement.body->uses : 0) |
			  (statement.other ? statement.other->uses : 0);
	for (uint32_t i = 0; i < statement.part_count; i++)
		statement.uses |= statement.parts[i]->uses;
	for (uint32_t i = 0; i < statement.capture_count; i++)
		statement.uses |= capture_uses(&statement.captures[i]);
	for (uint32_t i = 0; statement.measures && i < statement.column_count; i++)
		statement.uses |= statement.measures[i]->uses;
	return arena_copy(maker->arena, &statement, sizeof(statement));
}

const struct statement *statement_block(const struct expr_maker *maker,
					const struct statement *const *parts, size_t count)
{
	const struct statement **kept = arena_array(maker->arena, const struct statement *, count);
	struct statement block = { STATEMENT_BLOCK, .parts = kept };

	for (size_t i = 0; i < count; i++) {
		if (parts[i])
			kept[block.part_count++] = parts[i];
	}
	return block.part_count > 1 ? statement_new(maker, block) : block.part_count ? *kept : NULL;
}

void statement_then(const struct expr_maker *maker, const struct statement **all,
		    const struct statement *next)
{
	*all = statement_block(maker, (const struct statement *[]){ *all, next }, 2);
}

const struct expr *expr_after(const struct expr_maker *maker, const struct statement *first,
			      const struct expr *value)
{
	if (!first)
		return value;
	value = expr_settle(maker, &first, value);
	return expr_new(maker, (struct expr){ EXPR_AFTER, .effect = first, .operands = { value },
					      .uses = first->uses });
}

const struct expr *expr_settle(const struct expr_maker *maker, const struct statement **all,
			       const struct expr *value)
{
	if (value->kind != EXPR_AFTER)
		return value;
	statement_then(maker, all, value->effect);
	return value->operands[0];
}

const struct expr *expr_word(const struct expr_maker *maker, uint32_t place)
{
	return expr_load(maker, expr_leaf(maker, EXPR_LOCAL, place), 8);
}

static bool lists_same(const struct statement *a, const struct statement *b)
{
	if (a->part_count != b->part_count || a->capture_count != b->capture_count ||
	    a->column_count != b->column_count)
		return false;
	for (uint32_t i = 0; i < a->part_count; i++) {
		if (!statement_same(a->parts[i], b->parts[i]))
			return false;
	}
	for (uint32_t i = 0; i < a->capture_count; i++) {
		if (!capture_same(&a->captures[i], &b->captures[i]))
			return false;
	}
	for (uint32_t i = 0; i < a->column_count; i++) {
		if (!column_same(&a->columns[i], &b->columns[i]) ||
		    (a->measures && !expr_same(a->measures[i], b->measures[i])))
			return false;
	}
	return true;
}

static bool calls_same(const struct routine_call *a, const struct routine_call *b)
{
	if (!a || !b)
		return a == b;
	for (size_t i = 0; i < ARRAY_SIZE(a->arguments); i++) {
		const struct call_argument *x = &a->arguments[i], *y = &b->arguments[i];

		if (x->kind != y->kind || x->place != y->place || x->name != y->name ||
		    !expr_same(x->value, y->value))
			return false;
	}
	return a->routine == b->routine && a->helper == b->helper;
}

bool statement_same(const struct statement *a, const struct statement *b)
{
	if (a == b || !a || !b)
		return a == b;
	return a->kind == b->kind && a->place == b->place && a->size == b->size &&
	       a->from == b->from && a->key == b->key && a->map == b->map &&
	       a->output == b->output && expr_same(a->value, b->value) &&
	       statement_same(a->body, b->body) && statement_same(a->other, b->other) &&
	       calls_same(a->call, b->call) && lists_same(a, b);
}

size_t statement_record_size(const struct statement *statement)
{
	size_t size = offsetof(struct record, slots[statement->size]);

	for (uint32_t i = 0; i < statement->capture_count; i++)
		size += capture_size(&statement->captures[i]);
	return size;
}
