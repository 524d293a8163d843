/*
 * Generates what a rehearsal does in place of a statement that has an effect. It must take the way
 * that the hit will take, so it keeps a draft of what it would have written to each map.
 */
#include "compiler/codegen/generator.h"

/* A draft is known by this much of its key. A mix-up only leads the rehearsal astray. */
#define DRAFT_KEY_SIZE_MAX 64
#define DRAFT_MULTIPLIER 0x2545f491

static size_t draft_offset(const struct generator *gen, size_t index, size_t member)
{
	return probe_locals_room(gen->request->probe) -
	       (index % DRAFT_COUNT + 1) * sizeof(struct draft) + member;
}

#define DRAFT(gen, index, member) draft_offset(gen, index, offsetof(struct draft, member))

void generate_drafts_begin(struct generator *gen)
{
	for (size_t i = 0; i < DRAFT_COUNT; i++)
		ir_store(&gen->ir, gen->claimed, DRAFT(gen, i, element), 8, ir_constant(0));
}

static struct ir_value element_hash(struct generator *gen, const struct statement *statement)
{
	struct ir_value hash = ir_constant((int64_t)(statement->map->index + 1) << 40);
	struct ir *ir = &gen->ir;

	for (uint32_t at = 0; at < MIN(statement->map->key_size, DRAFT_KEY_SIZE_MAX); at += 8) {
		hash = ir_alu(ir, BPF_XOR, ir_load(ir, gen->locals, statement->key + at, 8), hash);
		hash = ir_alu(ir, BPF_MUL, hash, ir_constant(DRAFT_MULTIPLIER));
	}
	return hash;
}

static void draft_write(struct generator *gen, const struct statement *statement,
			struct ir_value value)
{
	uint32_t index = statement->map->index;

	ir_store(&gen->ir, gen->locals, DRAFT(gen, index, value), 8, value);
	ir_store(&gen->ir, gen->locals, DRAFT(gen, index, element), 8,
		 element_hash(gen, statement));
}

/* Reads the element, or finds it, as it would be by now. Of its value, a draft has one word. */
static void draft_read(struct generator *gen, struct statement statement, enum statement_kind kind)
{
	uint32_t index = statement.map->index;
	bool finds = kind == STATEMENT_MAP_FIND;
	struct ir *ir = &gen->ir;
	ir_label done = ir_label_new(ir);

	statement.kind = kind;
	statement.size = statement.map->value_size;
	(finds ? generate_map_find : generate_map_read)(gen, &statement);

	struct ir_value hash = element_hash(gen, &statement);

	ir_branch(ir, BPF_JNE, hash, ir_load(ir, gen->locals, DRAFT(gen, index, element), 8), done);
	ir_store(ir, gen->locals, statement.place, 8,
		 finds ? ir_constant(1) : ir_load(ir, gen->locals, DRAFT(gen, index, value), 8));
	ir_place(ir, done);
}

static void draft_add(struct generator *gen, const struct statement *add)
{
	draft_read(gen, *add, STATEMENT_MAP_READ);

	struct ir_value amount = generate_value(gen, add->value, gen->leave);

	draft_write(
		gen, add,
		ir_alu(&gen->ir, BPF_ADD, ir_load(&gen->ir, gen->locals, add->place, 8), amount));
}

bool generate_rehearsal(struct generator *gen, const struct statement *statement)
{
	switch (statement->kind) {
	case STATEMENT_EXIT:
		ir_jump(&gen->ir, gen->leave);
		return true;
	case STATEMENT_MAP_READ:
		draft_read(gen, *statement, STATEMENT_MAP_READ);
		return true;
	case STATEMENT_MAP_FIND:
	case STATEMENT_MAP_DELETE:
		draft_read(gen, *statement, STATEMENT_MAP_FIND);
		return true;
	case STATEMENT_MAP_WRITE:
		draft_write(gen, statement, ir_load(&gen->ir, gen->locals, statement->from, 8));
		return true;
	case STATEMENT_MAP_ADD:
		draft_add(gen, statement);
		return true;
	case STATEMENT_MAP_TALLY:
		generate_value(gen, statement->measures[0], gen->leave);
		return true;
	case STATEMENT_MAP_LOOP:
		return true;
	default:
		return false;
	}
}
