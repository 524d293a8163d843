/* Events that stand on their own: with copies of their schemas, and their addresses named. */
#include "api/keeper.h"

#include "event/histogram.h"
#include "output/json_value.h"
#include "output/output.h"

struct kept_schema {
	struct schema schema;
	bool names_addresses;
};

static const char *string_keep(struct keeper *keeper, const char *text)
{
	char *kept = text ? map_get_string(&keeper->strings, text) : NULL;

	if (text && !kept) {
		kept = arena_strdup(&keeper->arena, text);
		map_put_string(&keeper->strings, kept, kept);
	}
	return kept;
}

static const struct names *names_keep(struct keeper *keeper, const struct names *names)
{
	struct names *kept = arena_new(&keeper->arena, struct names);
	struct name *items = arena_array(&keeper->arena, struct name, names->count);

	for (uint32_t i = 0; i < names->count; i++) {
		items[i] = names->items[i];
		items[i].text = string_keep(keeper, items[i].text);
	}
	*kept = (struct names){ string_keep(keeper, names->prefix), items, names->count };
	return kept;
}

static const struct shape *shape_keep(struct keeper *keeper, const struct shape *shape)
{
	struct shape *kept = shape ? map_get(&keeper->shapes, (uintptr_t)shape) : NULL;

	if (!shape || kept)
		return kept;

	struct member *members = arena_array(&keeper->arena, struct member, shape->member_count);

	for (uint32_t i = 0; i < shape->member_count; i++) {
		members[i] = shape->members[i];
		members[i].name = string_keep(keeper, members[i].name);
		members[i].shape = shape_keep(keeper, members[i].shape);
	}
	kept = arena_copy(&keeper->arena, shape, sizeof(*shape));
	kept->members = members;
	kept->element = shape_keep(keeper, shape->element);
	if (shape->scale)
		kept->scale = arena_copy(&keeper->arena, shape->scale, sizeof(*shape->scale));
	kept->names = shape->names ? names_keep(keeper, shape->names) : NULL;
	map_put(&keeper->shapes, (uintptr_t)shape, kept);
	return kept;
}

static bool shape_names_addresses(const struct shape *shape)
{
	for (uint32_t i = 0; i < shape->member_count; i++)
		if (shape_names_addresses(shape->members[i].shape))
			return true;
	return shape_is_stack(shape) || shape->show == SHOW_KERNEL_SYMBOL ||
	       shape->show == SHOW_USER_SYMBOL ||
	       (shape->element && shape_names_addresses(shape->element));
}

static const struct kept_schema *schema_keep(struct keeper *keeper, const struct schema *schema)
{
	struct kept_schema *kept = map_get(&keeper->schemas, (uintptr_t)schema);

	if (kept)
		return kept;

	struct field *fields = arena_array(&keeper->arena, struct field, schema->field_count);
	const struct view *view = printer_find_view(&keeper->finder, schema);

	kept = arena_new(&keeper->arena, struct kept_schema);
	for (uint32_t i = 0; i < schema->field_count; i++) {
		fields[i] = schema->fields[i];
		fields[i].name = string_keep(keeper, fields[i].name);
		fields[i].missing = string_keep(keeper, fields[i].missing);
		fields[i].shape = shape_keep(keeper, fields[i].shape);
		kept->names_addresses |= shape_names_addresses(fields[i].shape);
	}
	for (uint32_t i = 0; i < view->step_count; i++) {
		const struct directive *directive = view->steps[i].directive;

		kept->names_addresses |=
			directive && (directive->conversion == 'K' || directive->conversion == 'U');
	}
	kept->schema = *schema;
	kept->schema.name = string_keep(keeper, schema->name);
	kept->schema.category = string_keep(keeper, schema->category);
	kept->schema.label = string_keep(keeper, schema->label);
	kept->schema.may_be = string_keep(keeper, schema->may_be);
	kept->schema.format = string_keep(keeper, schema->format);
	kept->schema.predicate = string_keep(keeper, schema->predicate);
	kept->schema.aggregate_name = string_keep(keeper, schema->aggregate_name);
	kept->schema.fields = fields;
	map_put(&keeper->schemas, (uintptr_t)schema, kept);
	return kept;
}

static struct frame frame_remember(struct keeper *keeper, struct named_address named,
				   struct frame frame)
{
	struct buffer *key = &keeper->frame_key;

	key->size = 0;
	frame_key(&frame, key);
	named.frame = map_get_bytes(&keeper->frames, key->bytes, key->size);
	if (!named.frame) {
		struct frame *kept = arena_new(&keeper->arena, struct frame);

		*kept = frame_copy(&keeper->arena, &frame);
		map_put_bytes(&keeper->frames, arena_copy(&keeper->arena, key->bytes, key->size),
			      key->size, kept);
		named.frame = kept;
	}
	return *vector_push(&keeper->addresses, named)->frame;
}

static struct frame address_remember(struct symbolizer *symbolizer, const struct record *record,
				     uint64_t address, bool user)
{
	struct keeper *keeper = container_of(symbolizer, struct keeper, noting);
	struct symbolizer *source = keeper->source_symbolizer;

	return frame_remember(keeper, (struct named_address){ address, user, .has_source = false },
			      source->lookup(source, record, address, user));
}

static struct frame source_remember(struct symbolizer *symbolizer, const struct record *record,
				    uint64_t address, bool user)
{
	struct keeper *keeper = container_of(symbolizer, struct keeper, noting);

	return frame_remember(
		keeper, (struct named_address){ address, user, .has_source = true },
		symbolizer_source_frame(keeper->source_symbolizer, record, address, user, false));
}

static struct frame frame_recall(struct keeper *keeper, uint64_t address, bool user,
				 bool needs_source)
{
	const struct sonde_event *event = keeper->shown;
	const struct named_address *addresses =
		(const struct named_address *)((const char *)event + event->size) -
		event->address_count;

	for (uint32_t i = 0; i < event->address_count; i++) {
		const struct named_address *named =
			&addresses[keeper->hint++ % event->address_count];

		if (named->address == address && named->user == user &&
		    (named->has_source || !needs_source))
			return *named->frame;
	}
	return (struct frame){};
}

static struct frame address_recall(struct symbolizer *symbolizer, const struct record *record,
				   uint64_t address, bool user)
{
	(void)record;
	return frame_recall(container_of(symbolizer, struct keeper, recalling), address, user,
			    false);
}

static struct frame source_recall(struct symbolizer *symbolizer, const struct record *record,
				  uint64_t address, bool user)
{
	(void)record;
	return frame_recall(container_of(symbolizer, struct keeper, recalling), address, user,
			    true);
}

struct keeper *keeper_new(void)
{
	struct keeper *keeper = memory_new(struct keeper);

	keeper->noting.lookup = address_remember;
	keeper->noting.lookup_source = source_remember;
	keeper->recalling.lookup = address_recall;
	keeper->recalling.lookup_source = source_recall;
	keeper->printer.symbolizer = &keeper->recalling;
	return keeper;
}

void keeper_start(struct keeper *keeper, const struct stream *stream)
{
	keeper->stream = (struct stream){ .start_time = stream->start_time,
					  .epoch_offset = stream->epoch_offset,
					  .symbolizer = &keeper->recalling };
	keeper->source_symbolizer = stream->symbolizer;
	keeper->finder.symbolizer = stream->symbolizer ? &keeper->noting : NULL;
}

/* A source can name an address only while it delivers the event, so every name is asked for now. */
static void addresses_find(struct keeper *keeper, const struct schema *schema,
			   const struct record *record)
{
	struct printer *finder = &keeper->finder;
	const struct view *view = printer_begin(finder, schema, record);

	keeper->discarded.size = 0;
	if (schema->format)
		show_steps(finder, &keeper->discarded, view);
	json_members(finder, &keeper->discarded, view, UINT64_MAX);
}

void keeper_add(struct keeper *keeper, const struct schema *schema, const struct record *record,
		struct buffer *out)
{
	if (schema != keeper->last_schema) {
		keeper->last_kept = schema_keep(keeper, schema);
		keeper->last_schema = schema;
	}
	keeper->addresses.count = 0;
	if (keeper->last_kept->names_addresses)
		addresses_find(keeper, schema, record);

	size_t names = keeper->addresses.count * sizeof(struct named_address);
	size_t size = sizeof(struct sonde_event) + ALIGN_UP((size_t)record->size, 8) + names;
	struct sonde_event *event = (struct sonde_event *)buffer_reserve(out, size);
	struct record *copy = (struct record *)(event + 1);

	*event = (struct sonde_event){ keeper, &keeper->last_kept->schema, size,
				       keeper->addresses.count };
	memcpy(copy, record, record->size);
	copy->comm[COMM_SIZE - 1] = '\0';
	if (names)
		memcpy((char *)event + size - names, keeper->addresses.items, names);
	out->size += size;
}

void keeper_free(struct keeper *keeper)
{
	if (!keeper)
		return;
	sink_free(keeper->json);
	printer_free(&keeper->finder);
	printer_free(&keeper->printer);
	map_free(&keeper->schemas);
	map_free(&keeper->frames);
	buffer_free(&keeper->frame_key);
	map_free(&keeper->shapes);
	map_free(&keeper->strings);
	buffer_free(&keeper->discarded);
	buffer_free(&keeper->text);
	vector_free(&keeper->addresses);
	arena_free(&keeper->arena);
	free(keeper);
}
