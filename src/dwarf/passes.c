/*
 * Makes a line of gcc's optimised code fire once each time that the program passes it.
 *
 * gcc marks the start of each copy of a statement, but gives the same line and column to later
 * parts of it, such as the statements of a macro. Only the flow of control tells the two apart.
 */
#include "dwarf/lines.h"
#include "symbols/instructions.h"

/* Which statement the program started last, as a set: an instruction may be reached both ways. */
enum arrival {
	FROM_OTHER = 1 << 0,
	FROM_SAME = 1 << 1,
};

struct step {
	struct instruction instruction;
	size_t first_row, row_count; /* the statements that start here */
	unsigned arrivals;	     /* enum arrival */
	unsigned departure;	     /* the same after those statements; 0 if they change nothing */
	bool starts_anew;	     /* another statement starts here before the line's own */
	bool is_entered;	     /* by a direct jump, or from the instruction before */
};

struct passes {
	struct scope *scope;
	const struct row *statement;
	VECTOR(struct step) steps;
	VECTOR(struct row) rows;
	struct map by_address;
};

static void passes_free(struct passes *passes)
{
	vector_free(&passes->steps);
	vector_free(&passes->rows);
	map_free(&passes->by_address);
}

static bool falls_through(const struct step *step)
{
	enum flow flow = step->instruction.flow;

	return flow == FLOW_NEXT || flow == FLOW_CALL || flow == FLOW_BRANCH;
}

static struct step *step_after(struct passes *passes, const struct step *step)
{
	return falls_through(step) ? map_get(&passes->by_address,
					     step->instruction.address + step->instruction.size)
				   : NULL;
}

static struct step *step_target(struct passes *passes, const struct step *step)
{
	return step->instruction.flow == FLOW_CALL
		       ? NULL
		       : map_get(&passes->by_address, step->instruction.target);
}

static bool steps_decode(struct passes *passes)
{
	AUTO_VECTOR instruction_vector code = {};
	Dwarf_Addr base, start, end;

	for (ptrdiff_t next = 0;
	     (next = dwarf_ranges(&passes->scope->frame, next, &base, &start, &end)) > 0;) {
		AUTO_ERROR struct sonde_error *error =
			instructions_decode(passes->scope->debug->code, start, end, &code);

		if (error)
			return false;
	}
	vector_for_each(instruction, &code)
		vector_push(&passes->steps, (struct step){ .instruction = *instruction });
	vector_for_each(step, &passes->steps)
		map_put(&passes->by_address, step->instruction.address, step);
	vector_for_each(step, &passes->steps) {
		if (step_after(passes, step))
			step_after(passes, step)->is_entered = true;
		if (step_target(passes, step))
			step_target(passes, step)->is_entered = true;
	}
	return code.count;
}

static void rows_assign(struct passes *passes)
{
	struct row last = {};
	Dwarf_Lines *lines;
	size_t count;

	if (dwarf_getsrclines(&passes->scope->unit, &lines, &count))
		return;
	for (size_t i = 0; i < count; i++) {
		struct row row = row_read(lines, i);
		struct step *step = map_get(&passes->by_address, row.address);

		row.view = row.address == last.address ? last.view + 1 : 0;
		last = row;
		if (!step || !row.is_statement)
			continue;
		if (!step->row_count++)
			step->first_row = passes->rows.count;
		vector_push(&passes->rows, row);
	}
}

static bool is_same_line(const struct row *a, const struct row *b)
{
	return a->line == b->line && !strcmp(a->file, b->file);
}

static bool is_same_statement(const struct row *a, const struct row *b)
{
	return is_same_line(a, b) && a->column == b->column;
}

static bool die_contains(Dwarf_Die *parent, const Dwarf_Die *die, int depth)
{
	if (depth < DIE_DEPTH_MAX)
		die_for_each_child(child, parent)
			if (child->addr == die->addr || die_contains(child, die, depth + 1))
				return true;
	return false;
}

/* The statements of an inlined function that the line calls are part of the line. */
static bool is_in_callee(struct passes *passes, const struct row *row)
{
	struct scope scope = *passes->scope;
	Dwarf_Die owner = row_owner(row, &scope.frame, &scope.function);

	return owner.addr != scope.function.addr && die_contains(&scope.function, &owner, 0);
}

/* Works out what the statements that start at an instruction do, when it is first reached. */
static void step_study(struct passes *passes, struct step *step)
{
	bool has_same = false;

	for (size_t i = 0; i < step->row_count; i++) {
		const struct row *row = &passes->rows.items[step->first_row + i];

		if (is_same_statement(row, passes->statement)) {
			step->starts_anew |= !has_same && step->departure;
			step->departure = FROM_SAME;
			has_same = true;
		} else if (step->departure != FROM_OTHER && !is_in_callee(passes, row)) {
			step->departure = FROM_OTHER;
		}
	}
}

static bool step_reach(struct passes *passes, struct step *step, unsigned arrivals)
{
	if (!step || !(arrivals & ~step->arrivals))
		return false;
	if (!step->arrivals)
		step_study(passes, step);
	step->arrivals |= arrivals;
	return true;
}

static void arrivals_spread(struct passes *passes)
{
	unsigned by_table = 0; /* a computed jump may lead to any code that nothing else leads to */

	for (bool has_changed = step_reach(passes, passes->steps.items, FROM_OTHER); has_changed;) {
		has_changed = false;
		vector_for_each(step, &passes->steps) {
			enum flow flow = step->instruction.flow;

			if (!step->is_entered)
				has_changed |= step_reach(passes, step, by_table);
			unsigned leaving = step->departure ?: step->arrivals;

			if ((flow == FLOW_SWITCH || flow == FLOW_INDIRECT) &&
			    (leaving & ~by_table)) {
				by_table |= leaving;
				has_changed = true;
			}
			has_changed |= step_reach(passes, step_after(passes, step), leaving);
			has_changed |= step_reach(passes, step_target(passes, step), leaving);
		}
	}
}

/* Whether a loop that goes back to `head` has another part of the `for` that starts in `row`. */
static bool loop_continues(struct passes *passes, const struct step *head, const struct row *row)
{
	bool has_part = false;

	for (const struct step *step = head + 1; step <= vector_last(&passes->steps); step++) {
		for (size_t i = 0; i < step->row_count; i++) {
			const struct row *part = &passes->rows.items[step->first_row + i];

			has_part |= is_same_line(part, row) && part->column > row->column;
		}
		if (has_part && step_target(passes, step) == head)
			return true;
	}
	return false;
}

/*
 * A statement with no code of its own shares the address of what follows. If that is the head of a
 * `for` loop, which shows as the loop's keyword and its first clause, the loop passes there too.
 */
static bool precedes_loop(struct passes *passes, const struct step *step)
{
	if (!passes->rows.count)
		return false;
	const struct row *rows = &passes->rows.items[step->first_row];
	bool has_started = false;

	for (size_t i = 0; i + 1 < step->row_count; i++) {
		has_started |= is_same_statement(&rows[i], passes->statement);
		if (has_started && is_same_line(&rows[i], &rows[i + 1]) &&
		    rows[i].column < rows[i + 1].column && loop_continues(passes, step, &rows[i]))
			return true;
	}
	return false;
}

void passes_choose(const struct row *statement, scope_vector *starts)
{
	CLEANUP(passes_free) struct passes passes = { starts->items, .statement = statement };
	size_t kept = 0;

	if (!steps_decode(&passes))
		return;
	rows_assign(&passes);
	if (starts->count > 1)
		arrivals_spread(&passes);
	vector_for_each(start, starts) {
		struct step *step = map_get(&passes.by_address, start->address);

		if (step && step->arrivals == FROM_SAME && !step->starts_anew)
			continue;
		if (step && step > passes.steps.items && step[-1].instruction.flow == FLOW_NEXT &&
		    step_after(&passes, step - 1) == step && precedes_loop(&passes, step))
			start->address = start->site_address = step[-1].instruction.address;
		starts->items[kept++] = *start;
	}
	starts->count = kept;
}
