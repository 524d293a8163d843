/* Shows the rows of an aggregate as an aligned table, or as histograms. */
#include "output/table.h"

#include <stdio.h>

#include "event/histogram.h"
#include "output/call_summary.h"
#include "output/escape.h"

#define BAR_WIDTH 40
#define GAP 2

/* As a duration, or with a binary suffix where that is exact. */
static void bound_show(struct buffer *out, __int128 bound, bool duration)
{
	static const char *const suffixes[] = { "", "K", "M", "G", "T", "P", "E" };
	size_t suffix = 0;

	if (bound < 0) {
		buffer_add_char(out, '-');
		bound = -bound;
	}
	if (duration && bound && bound <= UINT64_MAX)
		return put_duration(out, bound);
	for (; bound && bound % 1024 == 0; bound /= 1024)
		suffix++;
	buffer_printf(out, "%llu%s", (unsigned long long)bound, suffixes[suffix]);
}

static void bucket_show(struct buffer *out, const struct value *histogram, uint32_t index,
			bool duration)
{
	struct bucket bucket = histogram_bucket(histogram, index);
	bool is_open = histogram_scale(histogram)->step && index + 1 == histogram_size(histogram);

	buffer_add_string(out, index ? "[" : "(...");
	if (index)
		bound_show(out, bucket.min, duration);
	if (is_open)
		return put_literal(out, ", ...)");
	if (index && bucket.min == bucket.max && (!duration || !bucket.min))
		return buffer_add_char(out, ']');
	put_literal(out, ", ");
	bound_show(out, bucket.max + 1, duration);
	buffer_add_char(out, ')');
}

void histogram_show(struct buffer *out, struct value value)
{
	bool duration = value.shape->element && value.shape->element->show == SHOW_DURATION;
	uint32_t first = UINT32_MAX, last = 0;
	size_t width = duration ? 22 : 12, start = out->size;
	uint64_t most = 0;

	for (uint32_t i = 0; i < histogram_size(&value); i++) {
		uint64_t count = histogram_bucket(&value, i).count;

		if (count) {
			first = MIN(first, i);
			last = i;
			most = MAX(most, count);
		}
	}
	for (uint32_t i = first; i <= last; i++) {
		bucket_show(out, &value, i, duration);
		width = MAX(width, out->size - start);
		out->size = start;
	}
	for (uint32_t i = first; most && i <= last; i++) {
		uint64_t count = histogram_bucket(&value, i).count;
		/* Rounded up, so that no bucket with a count looks empty. */
		size_t bar = ((unsigned __int128)count * BAR_WIDTH + most - 1) / most;

		start = out->size;
		bucket_show(out, &value, i, duration);
		put_column_end(out, start, width);
		buffer_printf(out, "%10llu |", (unsigned long long)count);
		buffer_fill(out, '@', bar);
		buffer_fill(out, ' ', BAR_WIDTH - bar);
		put_literal(out, "|\n");
	}
}

/* The aggregates that are histograms, or the others. All but one of a row's are hidden fields. */
static uint64_t aggregates_of(const struct view *view, bool histograms)
{
	uint64_t found = 0;

	for (uint32_t i = 0; i < view->schema->field_count; i++) {
		const struct field *field = &view->schema->fields[i];

		if ((field->role == ROLE_AGGREGATE || field->role == ROLE_HIDDEN) &&
		    (field->shape->show == SHOW_HISTOGRAM) == histograms)
			found |= BIT(i);
	}
	return found;
}

/* The keys that are stacks, or those that fit on a line. */
static uint64_t keys_of(const struct view *view, bool stacks)
{
	uint64_t keys = stacks ? view->stacks : 0;

	for (uint64_t fields = view->values; fields;) {
		int index = fields_take(&fields);

		if (shape_is_stack(view->schema->fields[index].shape) == stacks)
			keys |= BIT(index);
	}
	return keys;
}

static uint64_t columns_of(const struct view *view)
{
	return keys_of(view, false) | aggregates_of(view, false);
}

static void stacks_show(const struct table *table, struct printer *printer, struct buffer *out,
			const struct view *view)
{
	for (uint64_t stacks = keys_of(view, true); stacks;)
		show_stack(printer, out, printer_field(printer, view, fields_take(&stacks)),
			   table->addresses);
}

static void title_show(struct buffer *out, const struct view *view, const char *clock)
{
	buffer_printf(out, "\n%s%s", clock, *clock ? " " : "");
	escape_name(out, view->name);
	buffer_add_char(out, ':');
}

static const char *head_of(const struct view *view, int index)
{
	const char *name = view->schema->fields[index].name;

	return index == view->aggregate && !view->schema->aggregate_name
		       ? view->schema->format ?: name
		       : name;
}

/* Each function under a glob has a schema of its own, and they share a table. */
static bool heads_match(const struct view *left, const struct view *right)
{
	if (columns_of(left) != columns_of(right))
		return false;
	for (uint64_t columns = columns_of(left); columns;) {
		int index = fields_take(&columns);

		if (strcmp(head_of(left, index), head_of(right, index)) != 0)
			return false;
	}
	return true;
}

/* The heads of the columns are the table's first row. */
static void table_start(struct table *table, const struct view *view, const char *clock)
{
	table->view = view;
	table->has_several_events = false;
	snprintf(table->clock, sizeof(table->clock), "%s", clock);
	put_literal(&table->text, "FUNC");
	vector_push(&table->ends, table->text.size);
	for (uint64_t columns = columns_of(view); columns;) {
		escape_name(&table->text, head_of(view, fields_take(&columns)));
		vector_push(&table->ends, table->text.size);
	}
	vector_push(&table->ends, table->text.size);
}

static void histogram_row(struct table *table, struct printer *printer, struct buffer *out,
			  const struct view *view, int index, const char *clock)
{
	uint64_t keys = keys_of(view, false);

	title_show(out, view, clock);
	buffer_add_char(out, ' ');
	escape_name(out, head_of(view, index));
	if (keys) {
		put_literal(out, " for ");
		show_pairs(printer, out, view, keys);
	}
	buffer_add_char(out, '\n');
	stacks_show(table, printer, out, view);
	histogram_show(out, printer_field(printer, view, index));
}

/* In a table that has numbers too, a row's histograms stand under it. */
static void histograms_show(struct printer *printer, struct buffer *out, const struct view *view)
{
	for (uint64_t fields = aggregates_of(view, true); fields;) {
		int index = fields_take(&fields);

		escape_name(out, head_of(view, index));
		put_literal(out, ":\n");
		histogram_show(out, printer_field(printer, view, index));
		buffer_fill(out, '\n', !fields);
	}
}

/* A row of the tally stage, as bcc's -A prints it. */
static void tally_row(struct table *table, struct printer *printer, struct buffer *out,
		      const struct view *view)
{
	escape_name(out, view->name);
	for (uint64_t keys = keys_of(view, false) & ~record_absent(printer->record); keys;) {
		buffer_add_char(out, ' ');
		show_field_bare(printer, out, view, fields_take(&keys));
	}
	buffer_add_char(out, '\n');
	stacks_show(table, printer, out, view);
	put_literal(out, "-->COUNT ");
	show_field(printer, out, view, view->aggregate);
	put_literal(out, "\n\n");
}

void table_row(struct table *table, struct printer *printer, struct buffer *out,
	       const struct view *view, const char *clock)
{
	/* The record of a row's last column has all the others too. */
	if (printer->record->flags & RECORD_ROW_GOES_ON)
		return;
	if (table->view && table->view != view && !heads_match(table->view, view))
		table_flush(table, out);
	if (view->schema->kind == EVENT_CALL_SUMMARY)
		return call_summary_row(&table->call_total, out, view->schema, printer->record);
	if (view->aggregate != NO_FIELD && !aggregates_of(view, false)) {
		for (uint64_t fields = aggregates_of(view, true); fields;)
			histogram_row(table, printer, out, view, fields_take(&fields), clock);
		return;
	}
	if (view->aggregate != NO_FIELD && !view->schema->format)
		return tally_row(table, printer, out, view);
	if (!table->view)
		table_start(table, view, clock);
	table->has_several_events |= strcmp(view->name, table->view->name) != 0;
	escape_name(&table->text, view->name);
	vector_push(&table->ends, table->text.size);
	for (uint64_t columns = columns_of(view); columns;) {
		show_field_bare(printer, &table->text, view, fields_take(&columns));
		vector_push(&table->ends, table->text.size);
	}
	stacks_show(table, printer, &table->text, view);
	histograms_show(printer, &table->text, view);
	vector_push(&table->ends, table->text.size);
	if (printer->record->flags & RECORD_LAST_ROW)
		table_flush(table, out);
}

/* Cell `index` of all that the table holds. */
static struct buffer cell_get(const struct table *table, size_t index)
{
	size_t start = index ? table->ends.items[index - 1] : 0;

	return (struct buffer){ table->text.bytes + start, table->ends.items[index] - start, 0 };
}

void table_flush(struct table *table, struct buffer *out)
{
	if (!table->view)
		return;

	uint64_t columns = columns_of(table->view);
	size_t count = 1 + __builtin_popcountll(columns), widths[RECORD_FIELDS_MAX + 2] = {};

	buffer_reserve(&table->text, 1);
	for (size_t i = 0; i < table->ends.count; i++) {
		struct buffer cell = cell_get(table, i);

		widths[i % (count + 1)] = MAX(widths[i % (count + 1)], put_characters(&cell, 0));
	}
	if (!table->has_several_events)
		title_show(out, table->view, table->clock);
	else if (*table->clock)
		buffer_printf(out, "\n%s", table->clock);
	buffer_add_char(out, '\n');
	for (size_t row = 0; row < table->ends.count; row += count + 1) {
		uint64_t left = columns;

		for (size_t i = table->has_several_events ? 0 : 1; i < count; i++) {
			const struct field *fields = table->view->schema->fields;
			const struct shape *shape =
				i ? fields[fields_take(&left)].shape : &shape_string;
			bool right = shape->show == SHOW_WIDE ||
				     (shape_is_scalar(shape) &&
				      (shape->show == SHOW_PLAIN || shape->show == SHOW_DURATION));
			struct buffer cell = cell_get(table, row + i);
			size_t padding = widths[i] - put_characters(&cell, 0);

			buffer_fill(out, ' ', right ? padding : 0);
			buffer_add(out, cell.bytes, cell.size);
			if (left)
				buffer_fill(out, ' ', GAP + (right ? 0 : padding));
		}
		buffer_add_char(out, '\n');

		struct buffer under = cell_get(table, row + count);

		buffer_add(out, under.bytes, under.size);
	}
	table->view = NULL;
	table->text.size = 0;
	table->ends.count = 0;
}

void table_free(struct table *table)
{
	buffer_free(&table->text);
	vector_free(&table->ends);
}
