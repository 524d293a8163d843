/* Generates the statements on named maps, and the update of a row's cells. */
#include <errno.h>

#include "compiler/codegen/generator.h"

struct ir_value generate_map_side(struct generator *gen, const struct script_map *map)
{
	struct ir_value side = ir_binding(&gen->ir, "script_control",
					  offsetof(struct script_control, sides[map->index]));

	return ir_load(&gen->ir, side, 0, 8);
}

/* The kernel's map of one of two names. Of one that alternates, the side that is in use now. */
static struct ir_value side_generate(struct generator *gen, const struct script_map *map,
				     const char *const names[2])
{
	struct ir *ir = &gen->ir;

	if (!script_map_alternates(map))
		return ir_binding(ir, names[0], 0);

	struct ir_value chosen = ir_register(ir);
	ir_label done = ir_label_new(ir);

	ir_move(ir, chosen, ir_binding(ir, names[0], 0));
	ir_branch(ir, BPF_JEQ, generate_map_side(gen, map), ir_constant(0), done);
	ir_move(ir, chosen, ir_binding(ir, names[1], 0));
	ir_place(ir, done);
	return chosen;
}

static struct ir_value map_generate(struct generator *gen, const struct script_map *map)
{
	return side_generate(gen, map, map->sides);
}

/* From choosing a side until its last addition, an update keeps user space from emptying it. */
static void updating_generate(struct generator *gen, const struct script_map *map, int amount)
{
	if (script_map_alternates(map))
		ir_call(&gen->ir, "updating_add", ir_constant(amount));
}

static struct ir_value map_helper(struct generator *gen, int helper, struct ir_value map,
				  const struct statement *statement)
{
	return ir_helper(&gen->ir, helper, map, generate_place(gen, statement->key));
}

static struct ir_value update_generate(struct generator *gen, struct ir_value map,
				       const struct statement *statement, struct ir_value value,
				       int flags)
{
	return ir_helper(&gen->ir, BPF_FUNC_map_update_elem, map,
			 generate_place(gen, statement->key), value, ir_constant(flags));
}

/* Gives the kernel's answer. */
static struct ir_value zeros_insert(struct generator *gen, struct ir_value map,
				    const struct statement *statement)
{
	return update_generate(gen, map, statement, ir_binding(&gen->ir, "script_zeros", 0),
			       BPF_NOEXIST);
}

/* Sets `element`, and jumps to `found` if there is one. */
static void lookup_generate(struct generator *gen, struct ir_value map,
			    const struct statement *statement, struct ir_value element,
			    ir_label found)
{
	ir_move(&gen->ir, element, map_helper(gen, BPF_FUNC_map_lookup_elem, map, statement));
	ir_branch(&gen->ir, BPF_JNE, element, ir_constant(0), found);
}

/* The element, which starts as zeros. If the map has no room for it, this jumps to `done`. */
static struct ir_value element_generate(struct generator *gen, const struct statement *statement,
					ir_label done)
{
	struct ir *ir = &gen->ir;
	struct ir_value element = ir_register(ir), map = map_generate(gen, statement->map);
	ir_label found = ir_label_new(ir);

	lookup_generate(gen, map, statement, element, found);

	struct ir_value error = zeros_insert(gen, map, statement);

	lookup_generate(gen, map, statement, element, found);
	if (script_map_spills(statement->map)) {
		struct ir_value spill = side_generate(gen, statement->map, statement->map->spills);
		ir_label full = ir_label_new(ir);

		/* A full map takes no new key. Some kernels leave junk above the error. */
		ir_branch(ir, BPF_JEQ, ir_alu(ir, BPF_AND, error, ir_constant(UINT16_MAX)),
			  ir_constant((uint16_t)-E2BIG), full);
		zeros_insert(gen, spill, statement);
		ir_place(ir, full);
		lookup_generate(gen, spill, statement, element, found);
	}
	generate_mishap(gen, MISHAP_MAP_FULL);
	ir_jump(ir, done);
	ir_place(ir, found);
	return element;
}

void generate_map_read(struct generator *gen, const struct statement *read)
{
	struct ir *ir = &gen->ir;
	ir_label missing = ir_label_new(ir), done = ir_label_new(ir);
	struct ir_value element =
		map_helper(gen, BPF_FUNC_map_lookup_elem, map_generate(gen, read->map), read);

	ir_branch(ir, BPF_JEQ, element, ir_constant(0), missing);
	generate_copy(gen, read->place, element, 0, read->size);
	ir_jump(ir, done);
	ir_place(ir, missing);
	generate_zero(gen, read->place, read->size);
	ir_place(ir, done);
}

void generate_map_write(struct generator *gen, const struct statement *write)
{
	updating_generate(gen, write->map, 1);

	struct ir_value map = map_generate(gen, write->map);

	generate_mishap_unless_zero(
		gen, update_generate(gen, map, write, generate_place(gen, write->from), BPF_ANY),
		MISHAP_MAP_FULL);
	updating_generate(gen, write->map, -1);
}

void generate_map_add(struct generator *gen, const struct statement *add)
{
	struct ir *ir = &gen->ir;
	ir_label done = ir_label_new(ir);

	generate_zero(gen, add->place, 8);
	updating_generate(gen, add->map, 1);

	struct ir_value element = element_generate(gen, add, done);

	ir_store(ir, gen->locals, add->place, 8,
		 ir_call(ir, "word_add", element, generate_value(gen, add->value, done)));
	ir_place(ir, done);
	updating_generate(gen, add->map, -1);
}

/* As column_operand() does. */
static struct ir_value operand_generate(struct ir *ir, const struct map_column *column,
					struct ir_value value)
{
	struct ir_value is_signed = ir_constant(column->is_signed);
	const struct scale *scale = &column->scale;
	uint64_t mask = column_mask(column);

	switch (column->kind) {
	case AGGREGATE_HIST:
		return ir_call(ir, "sort_logarithmic", value, is_signed, ir_constant(scale->bits));
	case AGGREGATE_LHIST:
		return ir_call(ir, "sort_linear", value, is_signed, ir_constant(scale->min),
			       ir_constant(scale->max), ir_constant((int64_t)scale->step));
	case AGGREGATE_PERCENTILE:
		return ir_call(ir, "sort_percentile", value, is_signed);
	default:
		return mask ? ir_alu(ir, BPF_XOR, value, ir_constant((int64_t)mask)) : value;
	}
}

void generate_measures(struct generator *gen, const struct statement *tally, ir_label fault,
		       struct ir_value *values)
{
	for (uint32_t i = 0; i < tally->column_count; i++) {
		const struct map_column *column = &tally->columns[i];

		values[i] =
			column->twin_distance
				? ir_constant(0)
				: operand_generate(&gen->ir, column,
						   generate_value(gen, tally->measures[i], fault));
	}
}

void generate_cells(struct generator *gen, const struct statement *tally, uint32_t first,
		    struct ir_value row, const struct ir_value *values, ir_label missed)
{
	struct ir *ir = &gen->ir;

	for (uint32_t i = first; i < tally->column_count; i++) {
		const struct map_column *column = &tally->columns[i];

		if (column->twin_distance)
			continue;
		ir_branch(ir, BPF_JNE,
			  ir_call(ir, "cell_update", ir_offset(ir, row, column->offset), values[i],
				  ir_constant(column_update(column)),
				  ir_constant(column_cell_buckets(column))),
			  ir_constant(0), missed);
	}
}

void generate_map_tally(struct generator *gen, const struct statement *tally)
{
	struct ir *ir = &gen->ir;
	ir_label missed = ir_label_new(ir), done = ir_label_new(ir);
	struct ir_value values[RECORD_FIELDS_MAX];

	generate_measures(gen, tally, gen->leave, values);
	updating_generate(gen, tally->map, 1);
	generate_cells(gen, tally, 0, element_generate(gen, tally, done), values, missed);
	ir_jump(ir, done);
	ir_place(ir, missed);
	generate_mishap(gen, MISHAP_MAP_FULL);
	ir_place(ir, done);
	updating_generate(gen, tally->map, -1);
}

void generate_map_gather(struct generator *gen, const struct statement *gather)
{
	struct ir *ir = &gen->ir;

	if (!script_map_is_per_cpu(gather->map)) {
		struct statement read = *gather;

		read.size = sizeof(struct cell);
		generate_map_read(gen, &read);
		return;
	}
	generate_zero(gen, gather->place, sizeof(struct cell));

	struct ir_value map = map_generate(gen, gather->map);
	struct ir_value key = generate_place(gen, gather->key);

	ir_call(ir, "cells_gather", map, key, generate_place(gen, gather->place),
		ir_constant(gather->columns->offset), ir_constant(column_update(gather->columns)));
}

/* Also deletes. A lookup gives 0 if there is no such element, and a deletion if there was one. */
void generate_map_find(struct generator *gen, const struct statement *find)
{
	bool deletes = find->kind == STATEMENT_MAP_DELETE;
	struct ir *ir = &gen->ir;
	ir_label done = ir_label_new(ir);

	generate_zero(gen, find->place, 8);
	ir_branch(ir, deletes ? BPF_JNE : BPF_JEQ,
		  map_helper(gen, deletes ? BPF_FUNC_map_delete_elem : BPF_FUNC_map_lookup_elem,
			     map_generate(gen, find->map), find),
		  ir_constant(0), done);
	ir_store(ir, gen->locals, find->place, 8, ir_constant(1));
	ir_place(ir, done);
}
