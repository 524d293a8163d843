/* strace's summary: one table of system calls for all threads together. */
#include "base/clock.h"
#include "output/strace_notation.h"

static const struct {
	const char *head;
	int width;
} columns[STRACE_COLUMNS] = {
	[STRACE_SHARE] = { "% time", 6 },	 [STRACE_TOTAL] = { "seconds", 11 },
	[STRACE_MIN] = { "shortest", 8 },	 [STRACE_MAX] = { "longest", 8 },
	[STRACE_AVERAGE] = { "usecs/call", 11 }, [STRACE_CALLS] = { "calls", 9 },
	[STRACE_ERRORS] = { "errors", 9 },	 [STRACE_NAME] = { "syscall", 16 },
};

struct sheet {
	const struct strace_options *options;
	struct strace_row total;
	int widths[STRACE_COLUMNS];
};

static void row_add(struct strace_row *row, const struct strace_row *more)
{
	row->min = row->calls ? MIN(row->min, more->min) : more->min;
	row->max = MAX(row->max, more->max);
	row->calls += more->calls;
	row->errors += more->errors;
	row->total += more->total;
}

void strace_summary_add(struct strace_summary *summary, const struct strace_row *more)
{
	if (!more->calls)
		return;

	struct strace_row *row = map_get_string(&summary->rows, more->name);

	if (!row) {
		row = arena_new(&summary->arena, struct strace_row);
		row->name = arena_strdup(&summary->arena, more->name);
		map_put_string(&summary->rows, row->name, row);
	}
	row_add(row, more);
}

static uint64_t row_figure(const struct strace_row *row, enum strace_column column)
{
	const uint64_t figures[STRACE_COLUMNS + 1] = {
		[STRACE_SHARE] = row->total,
		[STRACE_TOTAL] = row->total,
		[STRACE_MIN] = row->min,
		[STRACE_MAX] = row->max,
		[STRACE_AVERAGE] = row->total / row->calls,
		[STRACE_CALLS] = row->calls,
		[STRACE_ERRORS] = row->errors,
	};

	return figures[column];
}

static uint64_t row_number(const struct strace_row *row)
{
	struct syscall call;

	return syscall_by_name(ABI_NATIVE, row->name, &call) ? call.number : UINT64_MAX;
}

static int row_compare(const void *left, const void *right, void *context)
{
	const struct strace_row *a = left, *b = right;
	enum strace_column order = ((const struct sheet *)context)->options->order;
	uint64_t first = order == STRACE_COLUMNS ? row_number(b) : row_figure(a, order);
	uint64_t second = order == STRACE_COLUMNS ? row_number(a) : row_figure(b, order);

	return (first < second) - (first > second) ?: strcmp(a->name, b->name);
}

static void cell_text(const struct sheet *sheet, const struct strace_row *row,
		      enum strace_column column, struct buffer *out)
{
	uint64_t figure = row_figure(row, column);

	if (column == STRACE_NAME)
		buffer_add_string(out, row->name);
	else if (column == STRACE_SHARE)
		put_fixed(out,
			  (int64_t)(1e4 * (double)figure / (double)(sheet->total.total ?: 1) + .5),
			  0, 2);
	else if (column <= STRACE_MAX)
		put_fixed(out, (int64_t)((figure + NS_PER_US / 2) / NS_PER_US), 0, 6);
	else if (column == STRACE_AVERAGE)
		put_unsigned(out, figure / NS_PER_US);
	else if (figure)
		put_unsigned(out, figure);
}

/* Without a row, the heads. */
static void line_show(const struct sheet *sheet, const struct strace_row *row, struct buffer *out)
{
	AUTO_BUFFER struct buffer text = {};
	uint32_t count = sheet->options->column_count;

	for (uint32_t i = 0; i < count; i++) {
		enum strace_column column = sheet->options->columns[i];
		int width = sheet->widths[column];

		text.size = 0;
		if (row)
			cell_text(sheet, row, column, &text);
		else
			buffer_add_string(&text, columns[column].head);
		if (column == STRACE_NAME)
			width = i + 1 == count ? 0 : -width;
		buffer_printf(out, "%*s%c", width, buffer_string(&text),
			      i + 1 == count ? '\n' : ' ');
	}
}

static void rule_show(const struct sheet *sheet, struct buffer *out)
{
	for (uint32_t i = 0; i < sheet->options->column_count; i++) {
		buffer_fill(out, '-', sheet->widths[sheet->options->columns[i]]);
		buffer_add_char(out, i + 1 == sheet->options->column_count ? '\n' : ' ');
	}
}

static void widths_fit(struct sheet *sheet, const struct strace_row *row)
{
	AUTO_BUFFER struct buffer text = {};

	for (enum strace_column column = 0; column < STRACE_COLUMNS; column++) {
		text.size = 0;
		cell_text(sheet, row, column, &text);
		sheet->widths[column] =
			MAX(sheet->widths[column], MAX(columns[column].width, (int)text.size));
	}
}

void strace_summary_show(const struct strace_summary *summary, const struct strace_options *options,
			 struct buffer *out)
{
	AUTO_VECTOR VECTOR(struct strace_row) rows = {};
	struct sheet sheet = { options, .total = { "total" } };

	map_for_each(entry, &summary->rows)
		row_add(&sheet.total, vector_push(&rows, *(struct strace_row *)entry->value));
	if (!rows.count)
		return;
	qsort_r(rows.items, rows.count, sizeof(*rows.items), row_compare, &sheet);
	widths_fit(&sheet, &sheet.total);
	vector_for_each(row, &rows)
		widths_fit(&sheet, row);
	line_show(&sheet, NULL, out);
	rule_show(&sheet, out);
	vector_for_each(row, &rows)
		line_show(&sheet, row, out);
	rule_show(&sheet, out);
	line_show(&sheet, &sheet.total, out);
}

void strace_summary_free(struct strace_summary *summary)
{
	map_free(&summary->rows);
	arena_free(&summary->arena);
}
