/* Schemas, classes and frames as JSON. Enums go by name, so their numbers are free to change. */
#include "recording/catalog.h"

#include <lzma.h>

#include "base/memory.h"
#include "event/decode.h"
#include "sources/syscalls/table/lookup.h"

#define SHAPE_DEPTH_MAX 64

struct words {
	const char *const *items;
	size_t count;
};

#define WORDS(name, ...)                                                                           \
	static const char *const name##_items[] = { __VA_ARGS__ };                                 \
	static const struct words name = { name##_items, ARRAY_SIZE(name##_items) }

/* clang-format off */
WORDS(shape_kinds,
	[SHAPE_INT] = "int", [SHAPE_FLOAT] = "float", [SHAPE_STRING] = "string",
	[SHAPE_BYTES] = "bytes", [SHAPE_ARRAY] = "array", [SHAPE_STRUCT] = "struct",
	[SHAPE_LIST] = "list", [SHAPE_GROUP] = "group");
WORDS(shows,
	[SHOW_PLAIN] = "plain", [SHOW_HEX] = "hex", [SHOW_OCTAL] = "octal",
	[SHOW_POINTER] = "pointer", [SHOW_BOOL] = "bool", [SHOW_CHAR] = "char",
	[SHOW_ENUM] = "enum", [SHOW_FLAGS] = "flags", [SHOW_ERRNO] = "errno",
	[SHOW_DURATION] = "duration", [SHOW_KERNEL_SYMBOL] = "kernel symbol",
	[SHOW_USER_SYMBOL] = "user symbol", [SHOW_WAIT_STATUS] = "wait status", [SHOW_IP] = "ip",
	[SHOW_SOCKADDR] = "sockaddr", [SHOW_SIGSET] = "sigset",
	[SHOW_ID] = "id", [SHOW_SOCKET_OPTION] = "socket option",
	[SHOW_CONTROL_MESSAGE] = "control message", [SHOW_WIDE] = "wide",
	[SHOW_WIDE_UNSIGNED] = "wide unsigned",
	[SHOW_FILE_MODE] = "file mode", [SHOW_DEVICE] = "device", [SHOW_DATE] = "date",
	[SHOW_NETWORK_ORDER] = "network order", [SHOW_DESCRIPTOR] = "descriptor",
	[SHOW_INTERFACE] = "interface", [SHOW_HARDWARE_ADDRESS] = "hardware address",
	[SHOW_DECODED] = "decoded", [SHOW_ERROR_NUMBER] = "error number",
	[SHOW_CHOICE] = "choice", [SHOW_VARIANT] = "variant",
	[SHOW_TUPLE] = "tuple", [SHOW_PROGRAM_ERRNO] = "program errno",
	[SHOW_KERNEL_STACK] = "kernel stack", [SHOW_USER_STACK] = "user stack",
	[SHOW_HISTOGRAM] = "histogram");
WORDS(roles,
	[ROLE_VALUE] = "value", [ROLE_RESULT] = "result", [ROLE_DURATION] = "duration",
	[ROLE_PATH] = "path", [ROLE_CONTEXT] = "context", [ROLE_STACK] = "stack",
	[ROLE_WHY] = "why", [ROLE_HIDDEN] = "hidden");
WORDS(event_kinds,
	[EVENT_PROBE] = "probe", [EVENT_RETURN] = "return", [EVENT_TRACEPOINT] = "tracepoint",
	[EVENT_CALL_ENTRY] = "call entry", [EVENT_CALL_EXIT] = "call exit",
	[EVENT_SIGNAL] = "signal", [EVENT_EXIT] = "exit");
WORDS(sources,
	[COLUMN_FIELD] = "field", [COLUMN_PID] = "pid", [COLUMN_TID] = "tid",
	[COLUMN_ABSENT] = "absent", [COLUMN_COMM] = "comm",
	[COLUMN_HOST] = "host", [COLUMN_RWBS] = "rwbs");
/* clang-format on */

static json_t *put_array(json_t *object, const char *key)
{
	json_put(object, key, json_array());
	return json_object_get(object, key);
}

/* What is zero or NULL is left out. */
static void put_number(json_t *object, const char *key, uint64_t number)
{
	if (number)
		json_put(object, key, json_integer((json_int_t)number));
}

/* Text that is not UTF-8 becomes an array of its bytes. */
static void put_text(json_t *object, const char *key, const char *text)
{
	json_t *string = text ? json_string(text) : NULL;

	if (string)
		json_put(object, key, string);
	else if (text)
		for (json_t *bytes = put_array(object, key); *text; text++)
			json_push(bytes, json_integer((uint8_t)*text));
}

/* A value that has no word gets one that cannot be read back. */
static void put_word(json_t *object, const char *key, const struct words *words, size_t value)
{
	put_text(object, key, value < words->count ? words->items[value] ?: "?" : "?");
}

static json_t *entry(const char *key, json_t *value)
{
	json_t *object = memory_checked(json_object());

	json_put(object, key, value);
	return object;
}

void uuid_format(const uint8_t *uuid, char text[UUID_TEXT_SIZE])
{
	for (int i = 0; i < UUID_SIZE; i++)
		text += sprintf(text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
				uuid[i]);
}

static void put_uuid(json_t *object, const char *key, const uint8_t *uuid)
{
	char text[UUID_TEXT_SIZE];

	uuid_format(uuid, text);
	put_text(object, key, text);
}

json_t *identity_to_json(const struct identity *identity)
{
	json_t *json = entry("version", json_integer(RECORDING_VERSION));

	put_uuid(json, "id", identity->id);
	put_uuid(json, "uuid", identity->uuid);
	put_number(json, "start_time", identity->start_time);
	put_number(json, "epoch_offset", identity->epoch_offset);
	put_number(json, "cpu_count", identity->cpu_count);
	put_text(json, "hostname", identity->origin.hostname);
	put_text(json, "boot_id", identity->origin.boot_id);
	put_text(json, "kernel_release", identity->origin.kernel_release);
	put_text(json, "kernel_version", identity->origin.kernel_version);
	return json;
}

static json_t *shape_to_json(const struct shape *shape)
{
	json_t *json = memory_checked(json_object());

	put_word(json, "kind", &shape_kinds, shape->kind);
	put_word(json, "show", &shows, shape->show);
	put_number(json, "size", shape->size);
	put_number(json, "signed", shape->is_signed);
	put_number(json, "keeps_number", shape->keeps_number);
	put_text(json, "decoder", shape->decoder ? shape->decoder->name : NULL);
	if (shape->names) {
		json_t *names = put_array(json, "names");

		put_text(json, "prefix", shape->names->prefix);
		for (uint32_t i = 0; i < shape->names->count; i++) {
			json_t *name = json_push(names, json_object());

			put_text(name, "text", shape->names->items[i].text);
			put_number(name, "value", shape->names->items[i].value);
			put_number(name, "mask", shape->names->items[i].mask);
		}
	}
	if (shape->element)
		json_put(json, "element", shape_to_json(shape->element));

	json_t *members = shape->member_count ? put_array(json, "members") : NULL;

	for (uint32_t i = 0; i < shape->member_count; i++) {
		json_t *member = json_push(members, json_object());

		put_text(member, "name", shape->members[i].name);
		put_number(member, "bit_offset", shape->members[i].bit_offset);
		put_number(member, "bit_size", shape->members[i].bit_size);
		put_number(member, "detail", shape->members[i].detail);
		json_put(member, "shape", shape_to_json(shape->members[i].shape));
	}
	return json;
}

json_t *schema_to_json(const struct schema *schema)
{
	json_t *json = memory_checked(json_object());

	put_word(json, "kind", &event_kinds, schema->kind);
	put_text(json, "name", schema->name);
	put_text(json, "category", schema->category);
	put_text(json, "label", schema->label);
	put_text(json, "may_be", schema->may_be);
	put_text(json, "predicate", schema->predicate);
	put_text(json, "format", schema->format);

	json_t *fields = put_array(json, "fields");

	for (uint32_t i = 0; i < schema->field_count; i++) {
		const struct field *field = &schema->fields[i];
		json_t *item = json_push(fields, json_object());

		put_text(item, "name", field->name);
		put_word(item, "role", &roles, field->role);
		put_number(item, "about", field->about);
		put_number(item, "shows_address", field->shows_address);
		put_text(item, "missing", field->missing);
		json_put(item, "shape", shape_to_json(field->shape));
	}
	return entry("schema", json);
}

json_t *class_to_json(const struct event_class *class, uint32_t schema_number)
{
	json_t *json = memory_checked(json_object());

	put_text(json, "name", class->name);
	put_number(json, "schema", schema_number);
	put_number(json, "stream", class->stream_id);
	put_number(json, "mask_size", class->mask_size);
	put_number(json, "dump", class->is_dump);
	put_number(json, "twin", class->twin);

	json_t *columns = put_array(json, "columns");

	for (uint32_t i = 0; i < class->column_count; i++) {
		const struct column *column = &class->columns[i];
		json_t *item = json_push(columns, json_object());

		put_text(item, "name", column->name);
		put_word(item, "source", &sources, column->source);
		put_number(item, "context", column->is_context);
		put_number(item, "short", column->is_short);
		put_number(item, "field", column->field);
		put_number(item, "bit", (int64_t)column->bit);
		put_number(item, "addend", (int64_t)column->addend);
	}
	return entry("class", json);
}

static void put_inlined(json_t *object, const struct frame *frame)
{
	json_t *calls = put_array(object, "inlined");

	for (uint32_t i = 0; i < frame->inlined_count; i++) {
		json_t *call = memory_checked(json_object());

		put_text(call, "symbol", frame->inlined[i].symbol);
		put_number(call, "start", frame->inlined[i].start);
		put_text(call, "file", frame->inlined[i].file);
		put_number(call, "line", frame->inlined[i].line);
		json_push(calls, call);
	}
}

json_t *frame_to_json(const struct frame *frame)
{
	json_t *json = memory_checked(json_object());

	put_text(json, "symbol", frame->symbol);
	put_number(json, "offset", frame->offset);
	put_text(json, "module", frame->module);
	put_number(json, "function", frame->function);
	put_text(json, "file", frame->file);
	put_number(json, "line", frame->line);
	put_number(json, "interrupts", frame->interrupts);
	if (frame->inlined_count)
		put_inlined(json, frame);
	return entry("frame", json);
}

json_t *gap_to_json(const struct gap *gap)
{
	json_t *json = memory_checked(json_object());

	put_text(json, "cause", gap->cause);
	put_number(json, "begin", gap->begin);
	put_number(json, "end", gap->end);
	put_number(json, "hits", gap->hits);
	put_text(json, "message", gap->message);
	return json;
}

/* The first thing that is wrong clears `valid`, and reading goes on with a harmless value. */
struct parser {
	struct arena *arena;
	bool valid;
};

static bool require(struct parser *parser, bool condition)
{
	parser->valid &= condition;
	return condition;
}

static int64_t get_ranged(struct parser *parser, json_t *object, const char *key, int64_t low,
			  int64_t high)
{
	json_t *json = json_object_get(object, key);
	int64_t number = json_integer_value(json);

	require(parser, !json || json_is_integer(json));
	return require(parser, number >= low && number <= high) ? number : low;
}

static uint64_t get_number(struct parser *parser, json_t *object, const char *key)
{
	return get_ranged(parser, object, key, INT64_MIN, INT64_MAX);
}

static const char *get_optional(struct parser *parser, json_t *object, const char *key)
{
	json_t *json = json_object_get(object, key);

	if (json_is_string(json))
		return arena_strdup(parser->arena, json_string_value(json));
	if (!json || !require(parser, json_is_array(json)))
		return NULL;

	char *text = arena_alloc(parser->arena, json_array_size(json) + 1);

	for (size_t i = 0; i < json_array_size(json); i++)
		text[i] = (char)json_integer_value(json_array_get(json, i));
	return text;
}

static const char *get_text(struct parser *parser, json_t *object, const char *key)
{
	const char *text = get_optional(parser, object, key);

	return require(parser, text) ? text : "";
}

static size_t get_word(struct parser *parser, json_t *object, const char *key,
		       const struct words *words)
{
	const char *word = json_string_value(json_object_get(object, key));

	for (size_t i = 0; word && i < words->count; i++)
		if (words->items[i] && !strcmp(words->items[i], word))
			return i;
	return require(parser, false);
}

static void get_uuid(struct parser *parser, json_t *object, const char *key, uint8_t *uuid)
{
	const char *text = get_text(parser, object, key);

	for (int i = 0; i < UUID_SIZE; i++, text += 2) {
		text += *text == '-';
		if (!require(parser, strspn(text, "0123456789abcdef") >= 2))
			return;
		uuid[i] = strtoul((char[]){ text[0], text[1], '\0' }, NULL, 16);
	}
}

bool identity_from_json(struct arena *arena, json_t *json, struct identity *identity)
{
	struct parser parser = { arena, true };

	identity->version = get_ranged(&parser, json, "version", 1, RECORDING_VERSION);
	get_uuid(&parser, json, "id", identity->id);
	get_uuid(&parser, json, "uuid", identity->uuid);
	identity->start_time = get_number(&parser, json, "start_time");
	identity->epoch_offset = (int64_t)get_number(&parser, json, "epoch_offset");
	identity->cpu_count = get_ranged(&parser, json, "cpu_count", 1, CPU_COUNT_MAX);
	identity->origin.hostname = get_text(&parser, json, "hostname");
	identity->origin.boot_id = get_text(&parser, json, "boot_id");
	identity->origin.kernel_release = get_text(&parser, json, "kernel_release");
	identity->origin.kernel_version = get_text(&parser, json, "kernel_version");
	return parser.valid;
}

static const struct names *get_names(struct parser *parser, json_t *json)
{
	json_t *list = json_object_get(json, "names");

	if (!list)
		return NULL;

	struct name *items = arena_array(parser->arena, struct name, json_array_size(list));
	struct names *names = arena_new(parser->arena, struct names);

	*names = (struct names){
		.prefix = get_optional(parser, json, "prefix"),
		.items = items,
		.count = json_array_size(list),
	};
	for (uint32_t i = 0; i < names->count; i++) {
		items[i].text = get_text(parser, json_array_get(list, i), "text");
		items[i].value = get_number(parser, json_array_get(list, i), "value");
		items[i].mask = get_number(parser, json_array_get(list, i), "mask");
	}
	return names;
}

/* Sinks take a shape's word for what kind of value it shows. */
static bool shape_is_sound(const struct shape *shape)
{
	bool has_element = shape->kind == SHAPE_ARRAY || shape->kind == SHAPE_LIST;
	bool has_members = shape->kind == SHAPE_STRUCT || shape->kind == SHAPE_GROUP;

	if (has_element != (shape->element != NULL) || (shape->member_count && !has_members))
		return false;
	if (shape_is_scalar(shape) && shape->size != 4 && shape->size != 8 &&
	    (shape->kind == SHAPE_FLOAT || (shape->size != 1 && shape->size != 2)))
		return false;
	if (shape->decoder && (shape->kind != SHAPE_BYTES || shape->size))
		return false;
	switch (shape->show) {
	case SHOW_KERNEL_STACK:
	case SHOW_USER_STACK:
	case SHOW_HISTOGRAM:
		return shape->kind == SHAPE_ARRAY && shape->element->kind == SHAPE_INT &&
		       shape->element->size == sizeof(uint64_t);
	case SHOW_CHOICE:
	case SHOW_VARIANT:
		return shape->kind == SHAPE_GROUP;
	case SHOW_NETWORK_ORDER:
		return shape->kind == SHAPE_INT;
	default:
		return true;
	}
}

static const struct shape *get_shape(struct parser *parser, json_t *json, unsigned depth)
{
	if (!require(parser, json_is_object(json) && depth < SHAPE_DEPTH_MAX))
		return &shape_u32;

	json_t *element = json_object_get(json, "element");
	json_t *list = json_object_get(json, "members");
	struct member *members = arena_array(parser->arena, struct member, json_array_size(list));
	struct shape *shape = arena_new(parser->arena, struct shape);
	const char *decoder = get_optional(parser, json, "decoder");

	*shape = (struct shape){
		.kind = get_word(parser, json, "kind", &shape_kinds),
		.show = get_word(parser, json, "show", &shows),
		.size = get_ranged(parser, json, "size", 0, RECORD_SIZE_MAX),
		.is_signed = get_number(parser, json, "signed"),
		.names = get_names(parser, json),
		.element = element ? get_shape(parser, element, depth + 1) : NULL,
		.members = members,
		.member_count = json_array_size(list),
		.decoder = decoder ? syscall_decoder(decoder) : NULL,
		.keeps_number = get_number(parser, json, "keeps_number"),
	};
	for (uint32_t i = 0; i < shape->member_count; i++) {
		json_t *item = json_array_get(list, i);

		members[i] = (struct member){
			.name = get_optional(parser, item, "name"),
			.shape = get_shape(parser, json_object_get(item, "shape"), depth + 1),
			.bit_offset = get_ranged(parser, item, "bit_offset", 0, UINT32_MAX),
			.bit_size = get_ranged(parser, item, "bit_size", 0, 64),
			.detail = get_ranged(parser, item, "detail", 0, DETAIL_MINOR),
		};
		require(parser, !members[i].bit_size || members[i].shape->kind == SHAPE_INT);
	}
	require(parser, shape_is_sound(shape));
	return shape;
}

struct schema *schema_from_json(struct arena *arena, json_t *json)
{
	struct parser parser = { arena, true };
	json_t *list = json_object_get(json, "fields");
	size_t count = json_array_size(list);

	if (count > RECORD_FIELDS_MAX)
		return NULL;

	struct field *fields = arena_array(arena, struct field, count);
	struct schema *schema = arena_new(arena, struct schema);

	*schema = (struct schema){
		.kind = get_word(&parser, json, "kind", &event_kinds),
		.name = get_text(&parser, json, "name"),
		.category = get_optional(&parser, json, "category"),
		.label = get_optional(&parser, json, "label"),
		.may_be = get_optional(&parser, json, "may_be"),
		.predicate = get_optional(&parser, json, "predicate"),
		.format = get_optional(&parser, json, "format"),
		.fields = fields,
		.field_count = count,
	};
	for (size_t i = 0; i < count; i++) {
		json_t *item = json_array_get(list, i);

		fields[i] = (struct field){
			.name = get_text(&parser, item, "name"),
			.shape = get_shape(&parser, json_object_get(item, "shape"), 0),
			.role = get_word(&parser, item, "role", &roles),
			.about = get_ranged(&parser, item, "about", 0, UINT8_MAX),
			.shows_address = get_number(&parser, item, "shows_address"),
			.missing = get_optional(&parser, item, "missing"),
		};
	}
	return parser.valid ? schema : NULL;
}

struct event_class *class_from_json(struct arena *arena, json_t *json,
				    const struct schema *const *schemas, size_t schema_count)
{
	struct parser parser = { arena, true };
	json_t *list = json_object_get(json, "columns");
	size_t number = get_number(&parser, json, "schema"), count = json_array_size(list);

	if (number >= schema_count || count > COLUMNS_MAX)
		return NULL;

	struct column *columns = arena_array(arena, struct column, count);
	struct event_class *class = arena_new(arena, struct event_class);

	*class = (struct event_class){
		.stream_id = get_ranged(&parser, json, "stream", 0, UINT32_MAX),
		.name = get_text(&parser, json, "name"),
		.schema = schemas[number],
		.columns = columns,
		.column_count = count,
		.mask_size = get_ranged(&parser, json, "mask_size", 0, sizeof(uint64_t)),
		.is_dump = get_number(&parser, json, "dump"),
	};
	for (size_t i = 0; i < count; i++) {
		json_t *item = json_array_get(list, i);
		struct column *column = &columns[i];

		*column = (struct column){
			.name = get_text(&parser, item, "name"),
			.source = get_word(&parser, item, "source", &sources),
			.is_context = get_number(&parser, item, "context"),
			.is_short = get_number(&parser, item, "short"),
			.field = get_ranged(&parser, item, "field", 0, RECORD_FIELDS_MAX - 1),
			.bit = (int8_t)get_ranged(&parser, item, "bit", -1, RECORD_FIELDS_MAX - 1),
			.addend =
				(int32_t)get_ranged(&parser, item, "addend", INT32_MIN, INT32_MAX),
		};
		if (column->source == COLUMN_FIELD &&
		    (column->field >= class->schema->field_count || column->bit < 0))
			return NULL;
		column->shape = column_shape(class->schema, column);
	}
	class_complete(class);
	return parser.valid ? class : NULL;
}

struct frame *frame_from_json(struct arena *arena, json_t *json)
{
	struct parser parser = { arena, json_is_object(json) };
	struct frame *frame = arena_new(arena, struct frame);

	frame->symbol = get_optional(&parser, json, "symbol");
	frame->offset = get_number(&parser, json, "offset");
	frame->module = get_optional(&parser, json, "module");
	frame->function = get_number(&parser, json, "function");
	frame->file = get_optional(&parser, json, "file");
	frame->line = get_ranged(&parser, json, "line", 0, UINT32_MAX);
	frame->interrupts = get_ranged(&parser, json, "interrupts", 0, 1);

	json_t *list = json_object_get(json, "inlined");
	struct inlined_call *calls = arena_array(arena, struct inlined_call, json_array_size(list));

	for (frame->inlined = calls; frame->inlined_count < json_array_size(list); calls++) {
		json_t *call = json_array_get(list, frame->inlined_count++);

		calls->symbol = get_text(&parser, call, "symbol");
		calls->start = (int64_t)get_number(&parser, call, "start");
		calls->file = get_optional(&parser, call, "file");
		calls->line = get_ranged(&parser, call, "line", 0, UINT32_MAX);
	}
	return parser.valid ? frame : NULL;
}

bool gap_from_json(json_t *json, struct gap *gap)
{
	AUTO_ARENA struct arena arena = {};
	struct parser parser = { &arena, true };

	snprintf(gap->cause, sizeof(gap->cause), "%s", get_text(&parser, json, "cause"));
	gap->begin = get_number(&parser, json, "begin");
	gap->end = get_number(&parser, json, "end");
	gap->hits = get_number(&parser, json, "hits");
	snprintf(gap->message, sizeof(gap->message), "%s", get_text(&parser, json, "message"));
	return parser.valid;
}

static void seal_make(const char *text, size_t size, uint32_t *crc, char seal[SEAL_SIZE + 1])
{
	*crc = lzma_crc32((const uint8_t *)text, size, *crc);
	snprintf(seal, SEAL_SIZE + 1, SEAL_START "%08x\"}", *crc);
}

uint32_t catalog_seal(struct buffer *out, const struct buffer *lines, uint32_t crc)
{
	const char *line = lines->bytes, *end = line + lines->size;
	char seal[SEAL_SIZE + 1];

	for (const char *newline; (newline = memchr(line, '\n', end - line)); line = newline + 1) {
		size_t size = newline - line - strlen("}");

		seal_make(line, size, &crc, seal);
		buffer_add(out, line, size);
		buffer_add(out, seal, SEAL_SIZE);
		buffer_add_char(out, '\n');
	}
	return crc;
}

bool line_has_seal(const char *line, size_t size)
{
	return size > SEAL_SIZE && !memcmp(line + size - SEAL_SIZE, SEAL_START, strlen(SEAL_START));
}

bool line_matches_seal(const char *line, size_t size, uint32_t *crc)
{
	char seal[SEAL_SIZE + 1];

	if (size <= SEAL_SIZE)
		return false;
	seal_make(line, size - SEAL_SIZE, crc, seal);
	return !memcmp(line + size - SEAL_SIZE, seal, SEAL_SIZE);
}
