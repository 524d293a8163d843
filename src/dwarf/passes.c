/*
 * Makes a line of gcc's optimised code fire once each time that the program passes it.
 *
 * gcc marks the start of each copy of a statement, but gives the same line and column to later
 * parts of it, such as the statements of a macro. Only the flow of control tells the two apart.
 * It also shows where the marks cannot give the count, in any compiler's code.
 */
#include "dwarf/lines.h"
#include "symbols/instructions.h"

/* Which statement the program started last, as a set: an instruction may be reached both ways. */
enum arrival {
	FROM_OTHER = 1 << 0,
	FROM_SAME = 1 << 1,
};

enum walk {
	WALK_UNPROBED = 1 << 0,	  /* from the entry, up to the first probe */
	WALK_AFTER_CODE = 1 << 1, /* on from the line's code that no probe precedes */
	WALK_SCRATCH = 1 << 2,
};

struct step {
	struct instruction instruction;
	size_t first_row, row_count; /* the statements that start here */
	unsigned arrivals;	     /* enum arrival */
	unsigned departure;	     /* the same after those statements; 0 if they change nothing */
	bool starts_anew;	     /* another statement starts here before the line's own */
	bool is_entered;	     /* by a direct jump, or from the instruction before */
	bool is_jumped_to, is_probed;
	bool is_of_line; /* a row gives the instruction itself to the line */
	uint8_t walks;	 /* the set of enum walk that have come here */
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
			step_target(passes, step)->is_entered =
				step_target(passes, step)->is_jumped_to = true;
	}
	return code.count;
}

static bool is_same_line(const struct row *a, const struct row *b)
{
	return a->line == b->line && !strcmp(a->file, b->file);
}

/* Whether a row is of the line, in the copy of its function that is being studied. */
static bool is_own_line(struct passes *passes, const struct row *row)
{
	struct scope scope = *passes->scope;

	return is_same_line(row, passes->statement) &&
	       row_owner(row, &scope.frame, &scope.function).addr == scope.function.addr;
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
		if (step)
			step->is_of_line = is_own_line(passes, &row);
		if (!step || !row.is_statement)
			continue;
		if (!step->row_count++)
			step->first_row = passes->rows.count;
		vector_push(&passes->rows, row);
	}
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

static const struct row *step_row(const struct passes *passes, const struct step *step,
				  size_t index)
{
	return &passes->rows.items[step->first_row + index];
}

static bool is_exit(struct passes *passes, const struct step *step)
{
	enum flow flow = step->instruction.flow;

	return flow == FLOW_RETURN || (flow == FLOW_JUMP && !step_target(passes, step));
}

static bool is_probed(const struct step *step)
{
	return step->is_probed;
}

static bool starts_statement(const struct step *step)
{
	return step->row_count;
}

/* Marks what can run after `from`. A step for which `stops` holds is marked and not left. */
static void walk(struct passes *passes, struct step *from, enum walk mark,
		 bool (*stops)(const struct step *))
{
	AUTO_VECTOR VECTOR(struct step *) pending = {};

	if (mark == WALK_SCRATCH)
		vector_for_each(step, &passes->steps)
			step->walks &= ~mark;
	for (struct step *step = from; step;
	     step = pending.count ? pending.items[--pending.count] : NULL) {
		struct step *nexts[] = { step_after(passes, step), step_target(passes, step) };

		for (size_t i = 0; i < ARRAY_SIZE(nexts); i++) {
			if (!nexts[i] || nexts[i]->walks & mark)
				continue;
			nexts[i]->walks |= mark;
			if (!stops || !stops(nexts[i]))
				vector_push(&pending, nexts[i]);
		}
		if (step->instruction.flow != FLOW_SWITCH &&
		    step->instruction.flow != FLOW_INDIRECT)
			continue;
		vector_for_each(other, &passes->steps) {
			if (other->is_entered || other == passes->steps.items ||
			    other->instruction.is_nop || other->walks & mark)
				continue;
			other->walks |= mark;
			if (!stops || !stops(other))
				vector_push(&pending, other);
		}
	}
}

static bool is_unprobed(const struct step *step, enum walk mark)
{
	return step->walks & mark && !step->is_probed;
}

/* Whether a call can run some of the line's code, and return, without meeting a probe. */
static bool has_unmarked_code(struct passes *passes)
{
	vector_for_each(step, &passes->steps) {
		if (step->is_of_line && is_unprobed(step, WALK_UNPROBED)) {
			step->walks |= WALK_AFTER_CODE;
			walk(passes, step, WALK_AFTER_CODE, is_probed);
		}
	}
	vector_for_each(step, &passes->steps)
		if (is_unprobed(step, WALK_AFTER_CODE) && is_exit(passes, step))
			return true;
	return false;
}

enum sequel {
	SEQUEL_STATEMENT = 1 << 0,
	SEQUEL_EXIT = 1 << 1,
};

/* What can follow the last statement that starts at a step, as a set of enum sequel. */
static unsigned step_sequels(struct passes *passes, struct step *from)
{
	unsigned sequels = is_exit(passes, from) ? SEQUEL_EXIT : 0;

	walk(passes, from, WALK_SCRATCH, starts_statement);
	vector_for_each(step, &passes->steps)
		if (step->walks & WALK_SCRATCH)
			sequels |= step->row_count	   ? SEQUEL_STATEMENT
				   : is_exit(passes, step) ? SEQUEL_EXIT
							   : 0;
	return sequels;
}

static bool is_last_line(struct passes *passes)
{
	vector_for_each(row, &passes->rows)
		if (row->line > passes->statement->line &&
		    !strcmp(row->file, passes->statement->file) && !is_in_callee(passes, row))
			return false;
	return true;
}

/*
 * A function with a result ends in a `return`, after which no statement starts. So where a test
 * leads either to another statement or straight out, gcc has dropped the mark of a `return`. The
 * last one is the likeliest to lose marks, and a path that has lost its looks like an early return.
 */
static bool has_unmarked_return(struct passes *passes)
{
	struct scope *scope = passes->scope;
	bool is_return = false;

	if (scope->function.addr != scope->frame.addr ||
	    !dwarf_hasattr_integrate(&scope->frame, DW_AT_type))
		return false;
	vector_for_each(step, &passes->steps)
		is_return |= step->is_probed && step->row_count &&
			     is_same_line(step_row(passes, step, step->row_count - 1),
					  passes->statement) &&
			     (step_sequels(passes, step) == SEQUEL_EXIT || is_last_line(passes));
	vector_for_each(step, &passes->steps) {
		if (!is_return || !is_unprobed(step, WALK_UNPROBED))
			continue;
		if (is_exit(passes, step) && is_last_line(passes))
			return true;
		if (step->row_count &&
		    step_sequels(passes, step) == (SEQUEL_STATEMENT | SEQUEL_EXIT))
			return true;
	}
	return false;
}

/* Whether the statement starts twice at one instruction, with another statement in between. */
static bool has_merged_passes(struct passes *passes, const struct step *step)
{
	bool has_started = false, has_left = false;

	for (size_t i = 0; i < step->row_count; i++) {
		const struct row *row = step_row(passes, step, i);
		bool is_same =
			is_same_statement(row, passes->statement) && is_own_line(passes, row);

		if (is_same && has_left)
			return true;
		has_left |= has_started && !is_same_line(row, passes->statement) &&
			    !is_in_callee(passes, row);
		has_started |= is_same;
	}
	return false;
}

/* The line of the last statement that starts at or before a step. */
static int line_before(const struct passes *passes, const struct step *step)
{
	while (step > passes->steps.items && !step->row_count)
		step--;
	return step->row_count ? step_row(passes, step, step->row_count - 1)->line : 0;
}

/*
 * A statement with no code of its own shares the address of the next. If a jump leads there, the
 * table does not say which of the two it jumps to. It may well skip the first if that ends a nested
 * block, or if the jump closes a loop whose test comes later in the source.
 */
static bool shares_label(struct passes *passes, const struct step *step)
{
	const struct row *own = passes->statement, *next = NULL;
	bool has_started = false;

	if (!step->is_jumped_to || step == passes->steps.items ||
	    step_after(passes, step - 1) != step || step[-1].instruction.is_nop)
		return false;
	for (size_t i = 0; i < step->row_count && !next; i++) {
		const struct row *row = step_row(passes, step, i);

		if (has_started && !is_same_line(row, own) && !is_in_callee(passes, row))
			next = row;
		has_started |= is_same_statement(row, own);
	}
	if (!next || next->line < own->line || next->column < own->column)
		return next;
	for (const struct step *jump = step; jump <= vector_last(&passes->steps); jump++)
		if (step_target(passes, jump) == step && line_before(passes, jump) > own->line)
			return true;
	return false;
}

static bool is_in_loop(struct passes *passes, struct step *step, bool (*stops)(const struct step *))
{
	walk(passes, step, WALK_SCRATCH, stops);
	return step->walks & WALK_SCRATCH;
}

/* Only gcc leaves marks of the passes of a loop that it has turned into straight code. */
static bool is_vectorised(struct passes *passes, bool is_marked)
{
	vector_for_each(step, &passes->steps)
		if (step->is_of_line && step->instruction.is_packed &&
		    (!is_marked || is_in_loop(passes, step, NULL)))
			return true;
	return false;
}

static bool has_unprobed_loop(struct passes *passes)
{
	vector_for_each(step, &passes->steps)
		if (step->is_of_line && !step->is_probed && is_in_loop(passes, step, is_probed))
			return true;
	return false;
}

/* Whether the loop that `jump` closes has statements from both sides of the line, but no probe. */
static bool loop_omits_line(struct passes *passes, const struct step *jump)
{
	const struct row *own = passes->statement;
	bool has_before = false, has_after = false;

	for (const struct step *step = step_target(passes, jump); step && step <= jump; step++) {
		if (step->is_probed)
			return false;
		for (size_t i = 0; i < step->row_count; i++) {
			struct row row = *step_row(passes, step, i);
			struct scope scope = *passes->scope;

			if (!row.line || strcmp(row.file, own->file) != 0 ||
			    row_owner(&row, &scope.frame, &scope.function).addr !=
				    scope.function.addr)
				continue;
			has_before |= row.line < own->line;
			has_after |= row.line > own->line;
		}
	}
	return has_before && has_after;
}

const char *passes_doubt(const struct row *statement, const scope_vector *starts)
{
	CLEANUP(passes_free) struct passes passes = { starts->items, .statement = statement };
	bool is_marked = unit_marks_statements(&passes.scope->unit);
	struct step *entry;

	if (!steps_decode(&passes))
		return starts->count > 1
			       ? "has marked it in several places, in code that sonde cannot follow"
			       : NULL;
	rows_assign(&passes);
	vector_for_each(start, starts) {
		struct step *step = map_get(&passes.by_address, start->address);

		if (!step)
			continue;
		step->is_probed = true;
		if (is_marked && has_merged_passes(&passes, step))
			return "has merged several passes into one instruction";
		if (is_marked && shares_label(&passes, step))
			return "has left it no instruction of its own, and other paths reach the one that it shares";
	}
	if (is_vectorised(&passes, is_marked))
		return "uses vector instructions for it, which may do several passes at once";
	if (!is_marked && has_unprobed_loop(&passes))
		return "has put some of its code in a loop that does not pass the probe";
	vector_for_each(step, &passes.steps)
		if (!is_marked && step->instruction.flow == FLOW_BRANCH &&
		    loop_omits_line(&passes, step))
			return "has made a loop of the lines around it, in which it does not mark it";
	entry = passes.steps.items;
	if (!entry || entry->is_probed)
		return NULL;
	entry->walks |= WALK_UNPROBED;
	walk(&passes, entry, WALK_UNPROBED, is_probed);
	if (has_unmarked_code(&passes))
		return "has put some of its code on a path where it does not mark the line";
	if (is_marked && has_unmarked_return(&passes))
		return "does not mark it on every way out of the function, and the others may be copies of it";
	return NULL;
}
