/* Keeps an aggregate's rows, sorts them, and makes records of them. */
#include "stages/rows.h"

static void rows_clear(struct rows *rows)
{
	map_free(&rows->by_id);
	arena_free(&rows->arena);
}

void rows_free(struct rows *rows)
{
	rows_clear(rows);
	map_free(&rows->schemas);
	arena_free(&rows->lasting);
	free(rows->builder.record);
}

struct row *rows_add(struct rows *rows, const struct probe_event *event, const struct record *key,
		     const void *id, size_t size)
{
	struct row *row =
		arena_alloc(&rows->arena, offsetof(struct row, totals[event->column_count]));

	row->event = event;
	row->key = arena_copy(&rows->arena, key, key->size);
	row->id = id == key ? row->key : arena_copy(&rows->arena, id, size);
	row->id_size = size;
	for (uint32_t i = 0; i < event->column_count; i++)
		row->totals[i] = total_new(&rows->arena, &event->columns[i]);
	map_put_bytes(&rows->by_id, row->id, size, row);
	return row;
}

void row_take(struct row *row, const __u64 *operands)
{
	for (uint32_t i = 0; i < row->event->column_count; i++) {
		if (!row->event->columns[i].twin_distance)
			total_add(&row->totals[i], &row->event->columns[i], operands[i]);
	}
}

static int row_compare(const void *left, const void *right)
{
	const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;

	if (a->rank != b->rank)
		return a->rank > b->rank ? -1 : 1;
	return memcmp(a->id, b->id, MIN(a->id_size, b->id_size));
}

/* `wide` has the fields whose sums do not fit 64 bits, and which get 128. */
static const struct schema *column_schema(struct rows *rows, const struct probe_event *event,
					  uint32_t column, uint64_t wide)
{
	const uint64_t id[] = { (uintptr_t)event, column, wide };
	struct schema *schema = map_get_bytes(&rows->schemas, id, sizeof(id));

	if (schema)
		return schema;
	schema = arena_copy(&rows->lasting, &event->schema, sizeof(*schema));

	uint32_t shown = schema_find_role(schema, ROLE_AGGREGATE) + column;
	struct field *fields =
		arena_copy(&rows->lasting, schema->fields, schema->field_count * sizeof(*fields));

	for (uint32_t i = 0; i < schema->field_count; i++) {
		if (wide & BIT(i))
			fields[i].shape = &shape_wide;
		if (fields[i].role == ROLE_AGGREGATE && i != shown)
			fields[i].role = ROLE_HIDDEN;
	}
	schema->fields = fields;
	schema->format = event->columns[column].text;
	schema->aggregate_name = event->columns[column].name;
	map_put_bytes(&rows->schemas, arena_copy(&rows->lasting, id, sizeof(id)), sizeof(id),
		      schema);
	return schema;
}

/* Leaves the row in the builder, and gives the fields that are wide. */
static uint64_t row_build(struct builder *builder, const struct row *row)
{
	const struct probe_event *event = row->event;
	const struct schema *schema = &event->schema;
	uint32_t field = schema_find_role(schema, ROLE_AGGREGATE);
	uint64_t wide = 0;

	builder_start(builder, schema, row->key);
	for (uint32_t i = 0; i < schema->field_count; i++) {
		if (schema->fields[i].role != ROLE_AGGREGATE)
			builder_set(builder, i, record_field(schema, row->key, i));
	}
	for (uint32_t i = 0; i < event->column_count; i++, field++) {
		const struct map_column *column = &event->columns[i];
		const struct total *total = &row->totals[i - column->twin_distance];
		const struct shape *shape = schema->fields[field].shape;
		__int128 result = total_result(total, column);

		if (!shape_is_scalar(shape)) {
			builder_set(builder, field, total_data(total, column, shape));
		} else if (column->is_signed ? result == (int64_t)result
					     : result == (uint64_t)result) {
			builder_set_int(builder, field, result);
		} else {
			builder_set_data(builder, field, &result, sizeof(result));
			wide |= BIT(field);
		}
	}
	return wide;
}

static struct sonde_error *row_deliver(struct rows *rows, const struct row *row, bool is_last,
				       struct sink *sink, uint64_t time)
{
	uint64_t wide = row_build(&rows->builder, row);
	struct record *record = rows->builder.record;
	uint32_t flags =
		(record->flags & RECORD_ORIGIN_MASK) | (rows->is_periodic ? RECORD_PERIODIC : 0);

	record->time = time;
	for (uint32_t i = 0; i < row->event->column_count; i++) {
		if (i + 1 < row->event->column_count)
			record->flags = flags | RECORD_ROW_GOES_ON;
		else
			record->flags = flags | (is_last ? RECORD_LAST_ROW : 0);
		TRY(sink_event(sink, column_schema(rows, row->event, i, wide), record));
	}
	return NULL;
}

struct sonde_error *rows_deliver(struct rows *rows, struct sink *sink, uint64_t time)
{
	AUTO_VECTOR VECTOR(struct row *) sorted = {};

	map_for_each(entry, &rows->by_id) {
		struct row *row = entry->value;

		row->rank = total_result(row->totals, row->event->columns);
		if (row->totals[0].count)
			vector_push(&sorted, row);
	}
	vector_sort(&sorted, row_compare);
	if (rows->top)
		sorted.count = MIN(sorted.count, rows->top);
	vector_for_each(row, &sorted)
		TRY(row_deliver(rows, *row, row == vector_last(&sorted), sink, time));
	rows_clear(rows);
	return NULL;
}
