/*
 * Checks `@m[key] = tseries(...)`. In the kernel's map the key has one more word, a slot, which the
 * intervals take in turn. Each slot is a cell that also says which interval it holds.
 */
#include "compiler/check/library.h"

#define SERIES_SLOTS_MAX 1000000

static struct sonde_error *method_check(struct checker *checker, const struct node *node,
					enum aggregate_kind *kind)
{
	const char *name;

	TRY(check_constant_text(checker, node, &name));
	*kind = aggregate_find(name);
	if (*kind < AGGREGATE_SUM || *kind > AGGREGATE_MAX)
		return error_at(node->span, "\"avg\", \"max\", \"min\" or \"sum\" is needed here");
	return NULL;
}

struct sonde_error *check_series(struct checker *checker, const struct node *call,
				 struct series *series, enum aggregate_kind *kind,
				 struct typed *measure)
{
	if (call->operand_count < 3 || call->operand_count > 4)
		return error_at(call->span, "write tseries(VALUE, INTERVAL, COUNT[, \"METHOD\"])");
	*series = (struct series){ .keeps_last = call->operand_count == 3 };
	*kind = AGGREGATE_SUM;
	TRY(check_integer(checker, call->operands[0], measure));
	TRY(check_constant_count(checker, call->operands[1], &series->interval));
	TRY(check_constant_count(checker, call->operands[2], &series->slots));
	if (!series->interval)
		return error_at(call->operands[1]->span, "an interval must be longer than 0");
	if (!series->slots || series->slots > SERIES_SLOTS_MAX)
		return error_at(call->operands[2]->span, "a series has 1 to %d intervals",
				SERIES_SLOTS_MAX);
	return series->keeps_last ? NULL : method_check(checker, call->operands[3], kind);
}

struct sonde_error *series_update_add(struct checker *checker, const struct script_map *map,
				      uint32_t key, const struct expr *measure,
				      const struct statement **code)
{
	const struct expr_maker *make = &checker->make;
	uint64_t form = SERIES_FORM(map->series.slots, map->key_size, map->series.keeps_last,
				    column_update(map->columns));
	const char *spill = script_map_spills(map) ? map->spills[0] : map->name;
	uint32_t place;

	TRY(place_new(checker, type_string(make->arena, script_map_key_size(map)), &place));
	statement_add(make, code, STATEMENT_COPY, place, map->key_size, .from = key);
	statement_add(make, code, STATEMENT_STORE, place + map->key_size,
		      .value =
			      expr_with(make, measure, OP_XOR, (int64_t)column_mask(map->columns)));
	return routine_add(
		checker, code,
		(struct routine_call){
			"series_update", .may_fill_map = true, .acts = true,
			.arguments = { { ARGUMENT_BINDING, .name = map->name },
				       { ARGUMENT_BINDING, .name = spill },
				       argument_place(place),
				       argument_constant(checker, (int64_t)map->series.interval),
				       argument_constant(checker, (int64_t)form) } },
		NULL);
}
