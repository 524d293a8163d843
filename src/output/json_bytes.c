/*
 * Writes the key "bytes". A JSON string cannot hold a byte that is not UTF-8, so each part of the
 * object is written once more, percent-encoded, and taken back unless it had such a byte.
 */
#include "output/json_bytes.h"

#include "output/json_value.h"

struct pass {
	struct printer *printer;
	struct buffer *out;
	const struct view *view;
};

/* Where a part starts, and the printer's count of stray bytes there. */
struct mark {
	size_t start;
	uint32_t strays;
};

static struct mark part_open(const struct pass *pass, const char *key)
{
	struct mark mark = { pass->out->size, pass->printer->strays };

	buffer_add_string(pass->out, key);
	return mark;
}

static void part_close(const struct pass *pass, struct mark mark)
{
	if (pass->printer->strays == mark.strays)
		pass->out->size = mark.start;
}

static void string_write(const struct pass *pass, const char *key, const char *text, size_t limit)
{
	struct mark mark = part_open(pass, key);

	json_text(pass->printer, pass->out, text, strnlen(text, limit));
	part_close(pass, mark);
}

static void members_write(const struct pass *pass, uint64_t fields)
{
	while (fields) {
		struct mark mark = part_open(pass, "");

		json_members(pass->printer, pass->out, pass->view, BIT(fields_take(&fields)));
		part_close(pass, mark);
	}
}

static void object_write(const struct pass *pass, const char *key, uint64_t fields)
{
	struct mark mark = part_open(pass, key);
	size_t start = pass->out->size;

	members_write(pass, fields);
	json_enclose(pass->out, start);
	part_close(pass, mark);
}

static void title_write(const struct pass *pass)
{
	const struct schema *schema = pass->view->schema;

	string_write(pass, ",\"event\":", schema_event_name(schema), RECORD_SIZE_MAX);

	struct mark mark = part_open(pass, "");

	json_may_be(pass->printer, pass->out, schema->may_be ?: "");
	part_close(pass, mark);
}

static void aggregate_write(const struct pass *pass)
{
	const struct view *view = pass->view;
	struct value value = printer_field(pass->printer, view, view->aggregate);

	string_write(pass, ",\"aggregate\":", view->schema->format ?: "", RECORD_SIZE_MAX);
	title_write(pass);
	object_write(pass, ",\"keys\":", view->values | view->stacks);

	struct mark mark = part_open(pass, ",\"value\":");

	json_value(pass->printer, pass->out, &value);
	part_close(pass, mark);
}

static void event_write(const struct pass *pass)
{
	const struct view *view = pass->view;

	title_write(pass);
	if (view->schema->format) {
		struct mark mark = part_open(pass, "");

		json_message(pass->printer, pass->out, view);
		part_close(pass, mark);
	}
	if (kind_is_lifecycle(view->schema->kind))
		members_write(pass, view->values);
	else
		object_write(pass, ",\"fields\":", view->values);
	object_write(pass, ",\"paths\":", view->paths);
	members_write(pass, view->stacks);
}

void json_bytes(struct printer *printer, struct buffer *out, const struct view *view)
{
	const struct pass pass = { printer, out, view };
	enum event_kind kind = view->schema->kind;
	struct mark mark = part_open(&pass, ",\"bytes\":");
	size_t start = out->size;

	printer->exact = true;
	if (kind != EVENT_AGGREGATE)
		string_write(&pass, ",\"comm\":", printer->record->comm, COMM_SIZE);
	if (kind == EVENT_AGGREGATE)
		aggregate_write(&pass);
	else if (kind == EVENT_CALL_SUMMARY)
		members_write(&pass, view->values);
	else
		event_write(&pass);
	object_write(&pass, ",\"context\":", view->contexts);
	printer->exact = false;
	json_enclose(out, start);
	part_close(&pass, mark);
}
