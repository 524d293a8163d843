/* A profile as text: each function's own share and that of all it calls, or how those changed. */
#include <math.h>

#include "base/text.h"
#include "output/profile.h"

/* In percent. A function below both is left out. */
#define SELF_SHOWN 0.1
#define TOTAL_SHOWN 1.0

#define UNNAMED_TOLD 20.0

#define WEIGHT_WIDTH 10

struct share {
	__int128 self, total;
};

struct row {
	const struct profile_function *function;
	const struct profile_function *owner; /* the thread of a waker, or the caller of a sleep */
	struct share now, before;
	const struct profile_stack *counted; /* a recursive function counts once in a stack */
	double self, total;		     /* in percent: the share, or its change */
};

typedef VECTOR(struct row) row_vector;

static double percent(__int128 part, __int128 whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

static void stack_share(const struct profile_stack *stack, struct row *rows)
{
	for (uint32_t i = 0; i < stack->own; i++) {
		struct row *row = &rows[stack->frames[i]->index];

		if (row->counted != stack) {
			row->now.total += stack->weight;
			row->before.total += stack->baseline;
			row->counted = stack;
		}
		if (i == stack->own - 1) {
			row->now.self += stack->weight;
			row->before.self += stack->baseline;
		}
	}
}

static int row_compare(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	if (fabs(a->self) != fabs(b->self))
		return fabs(a->self) < fabs(b->self) ? 1 : -1;
	if (fabs(a->total) != fabs(b->total))
		return fabs(a->total) < fabs(b->total) ? 1 : -1;
	return (a->function->index < b->function->index) -
	       (a->function->index > b->function->index);
}

static void rows_sort(const struct profile *profile, row_vector *rows)
{
	__int128 now = profile->sums.weight, before = profile->baseline.weight;

	vector_for_each(row, rows) {
		row->self = percent(row->now.self, now) - percent(row->before.self, before);
		row->total = percent(row->now.total, now) - percent(row->before.total, before);
	}
	vector_sort(rows, row_compare);
}

static void weight_write(const struct profile *profile, struct buffer *out, __int128 weight)
{
	size_t start = out->size;

	profile_put_weight(profile, out, weight);
	put_insert(out, start, ' ', WEIGHT_WIDTH - MIN(out->size - start, WEIGHT_WIDTH - 1));
}

static void function_write(struct buffer *out, const struct profile_function *function)
{
	buffer_add_string(out, function->name);
	if (*function->module && *function->name != '[')
		buffer_printf(out, *function->module == '[' ? " %s" : " [%s]",
			      basename(function->module));
}

static void row_write(const struct profile *profile, struct buffer *out, const struct row *row)
{
	if (profile->has_baseline) {
		buffer_printf(out, "%+7.1f %+7.1f", row->self, row->total);
		weight_write(profile, out, row->before.self);
		weight_write(profile, out, row->now.self);
	} else {
		buffer_printf(out, "%6.1f%% %6.1f%%", row->self, row->total);
		weight_write(profile, out, row->now.self);
		weight_write(profile, out, row->now.total);
	}
	put_literal(out, "  ");
	if (row->owner && row->owner != row->function)
		buffer_printf(out, "%s: ", row->owner->name);
	function_write(out, row->function);
	buffer_add_char(out, '\n');
}

static void rows_write(const struct profile *profile, struct buffer *out, row_vector *rows,
		       const char *title)
{
	size_t hidden = 0;
	__int128 hidden_weight = 0;

	rows_sort(profile, rows);
	buffer_printf(out, "\n%7s %7s%*s%*s  %s\n", "SELF%", "TOTAL%", WEIGHT_WIDTH,
		      profile->has_baseline ? "BEFORE" : "SELF", WEIGHT_WIDTH,
		      profile->has_baseline ? "AFTER" : "TOTAL", title);
	vector_for_each(row, rows) {
		if (fabs(row->self) >= SELF_SHOWN || fabs(row->total) >= TOTAL_SHOWN) {
			row_write(profile, out, row);
		} else if (row->now.total || row->before.total) {
			hidden++;
			hidden_weight += row->now.self;
		}
	}
	if (hidden)
		buffer_printf(out, "and %zu more, with %.1f%% in all\n", hidden,
			      percent(hidden_weight, profile->sums.weight));
}

/* A waker is its thread, and the innermost function of its program rather than of a library. */
static struct row waker_of(const struct profile_stack *stack)
{
	if (stack->own == stack->count)
		return (struct row){};

	const struct profile_function *thread = stack->frames[stack->count - 1];
	struct row row = { thread, .owner = thread };

	for (uint32_t i = stack->count - 1; i > stack->own; i--) {
		const struct profile_function *function = stack->frames[i];

		if (function_is_of_program(function))
			row.function = function;
	}
	return row;
}

/* A statically linked program has the C library's functions among its own. */
static bool function_is_private(const struct profile_function *function)
{
	if (function_is_of_program(function))
		return starts_with(function->name, "__");
	return function->was_inlined || strchr("_[", *function->name);
}

/*
 * A sleep is the innermost function of the program, and the library's that entered the kernel. Its
 * private functions are passed over, since one of them serves many calls.
 */
static struct row sleep_of(const struct profile_stack *stack)
{
	struct row row = {};

	for (uint32_t i = 0; stack->state == SAMPLE_ASLEEP && i < stack->own; i++) {
		const struct profile_function *function = stack->frames[i];

		if (function->kind != FUNCTION_USER ||
		    (row.function && function_is_private(function) &&
		     !strcmp(function->module, row.function->module)))
			continue;
		row.function = function;
		if (function_is_of_program(function))
			row.owner = function;
	}
	row.owner = row.owner ?: row.function;
	return row;
}

/* A table in which each stack counts for one row at most. */
static void places_write(const struct profile *profile, struct buffer *out,
			 struct row (*place_of)(const struct profile_stack *), const char *title)
{
	AUTO_VECTOR row_vector rows = {};
	AUTO_MAP struct map places = {}; /* to an index in `rows`, plus one */

	vector_for_each(item, &profile->stacks) {
		const struct profile_stack *stack = *item;
		struct row place = place_of(stack);

		if (!place.function)
			continue;

		uint64_t key = (uint64_t)place.owner->index << 32 | place.function->index;

		if (!map_get(&places, key)) {
			vector_push(&rows, place);
			map_put(&places, key, (void *)rows.count);
		}

		struct row *row = &rows.items[(size_t)map_get(&places, key) - 1];

		row->now.total = row->now.self += stack->weight;
		row->before.total = row->before.self += stack->baseline;
	}
	if (rows.count)
		rows_write(profile, out, &rows, title);
}

/* The kernel names shared memory, in which a JIT compiler may put code, as if it were a file. */
static bool module_is_file(const char *module)
{
	return *module == '/' && !starts_with(module, "/memfd:") &&
	       !starts_with(module, "/dev/zero") && !starts_with(module, "/SYSV") &&
	       !starts_with(module, "/anon_hugepage");
}

/* Such a function is named by its file and offset, in brackets. */
static bool function_lacks_name(const struct profile_function *function)
{
	return function->kind == FUNCTION_USER && *function->name == '[' &&
	       module_is_file(function->module);
}

/* Tells how to get names, if one file's code without them takes much of the time. Spoils `rows`. */
static void names_advise(const struct profile *profile, struct buffer *out, row_vector *rows)
{
	AUTO_MAP struct map by_module = {};
	const struct row *most = NULL;

	/* The first row of each file collects the others. */
	vector_for_each(row, rows) {
		if (!function_lacks_name(row->function))
			continue;

		struct row *sum = map_get_string(&by_module, row->function->module);

		if (sum)
			sum->now.self += row->now.self;
		else
			map_put_string(&by_module, row->function->module, sum = row);
		if (!most || sum->now.self > most->now.self)
			most = sum;
	}
	if (most && percent(most->now.self, profile->sums.weight) >= UNNAMED_TOLD)
		buffer_printf(
			out,
			"\n%.0f%% is in functions of %s that have no symbols.\nIts debug package has "
			"them, or a server that DEBUGINFOD_URLS names.\n",
			percent(most->now.self, profile->sums.weight),
			basename(most->function->module));
}

void profile_table(const struct profile *profile, struct buffer *out)
{
	AUTO_VECTOR row_vector rows = {};

	if (profile->has_baseline) {
		put_literal(out, "before: ");
		profile_describe(profile, &profile->baseline, out);
		put_literal(out, "\nafter:  ");
	}
	profile_describe(profile, &profile->sums, out);
	buffer_add_char(out, '\n');
	vector_for_each(function, &profile->functions)
		vector_push(&rows, (struct row){ .function = *function });
	if (!rows.count || !profile->stacks.count)
		return;
	vector_for_each(stack, &profile->stacks)
		stack_share(*stack, rows.items);
	rows_write(profile, out, &rows, "FUNCTION");
	places_write(profile, out, sleep_of, "ASLEEP IN");
	places_write(profile, out, waker_of, "WOKEN BY");
	names_advise(profile, out, &rows);
}
