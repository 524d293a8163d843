/* Describes a recording in TSDL, the language of CTF 1.8. */
#include "recording/metadata.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/memory.h"

#define NAME_SIZE_MAX 200

struct writer {
	struct buffer *out;
	struct arena arena;
	bool with_enums;      /* LTTng gives the kernel's own events plain numbers */
	unsigned named_depth; /* how many named structs enclose what is being added */
};

/* Control characters and other bytes stay escaped even once a reader has undone the quoting. */
static void add_quoted(struct buffer *out, const char *text)
{
	buffer_add_char(out, '"');
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (*at < ' ' || *at > '~')
			buffer_printf(out, "\\\\x%02x", *at);
		else
			buffer_printf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
	buffer_add_char(out, '"');
}

void datetime_format(uint64_t epoch_ns, char text[DATETIME_SIZE])
{
	time_t seconds = (time_t)(epoch_ns / NS_PER_S);
	struct tm parts = {};

	localtime_r(&seconds, &parts);
	strftime(text, DATETIME_SIZE, "%Y%m%dT%H%M%S%z", &parts);
}

static void add_environment(struct buffer *out, const struct identity *identity, const char *name)
{
	char created[DATETIME_SIZE];

	datetime_format(identity->start_time + identity->epoch_offset, created);

	/* Trace Compass picks its names for events by the tracer's name and version. */
	const char *const entries[][2] = {
		{ "hostname", identity->origin.hostname },
		{ "domain", "kernel" },
		{ "sysname", "Linux" },
		{ "kernel_release", identity->origin.kernel_release },
		{ "kernel_version", identity->origin.kernel_version },
		{ "trace_name", name },
		{ "trace_creation_datetime", created },
		{ "producer", "sonde " SONDE_VERSION },
		{ "tracer_name", "lttng-modules" },
	};

	buffer_add_string(out, "env {\n");
	for (size_t i = 0; i < ARRAY_SIZE(entries); i++) {
		buffer_printf(out, "\t%s = ", entries[i][0]);
		add_quoted(out, entries[i][1]);
		buffer_add_string(out, ";\n");
	}
	buffer_printf(out,
		      "\ttracer_major = 2;\n"
		      "\ttracer_minor = 13;\n"
		      "\ttracer_patchlevel = 0;\n"
		      "\tsonde_format_version = %d;\n"
		      "};\n\n",
		      RECORDING_VERSION);
}

static void add_clock(struct buffer *out, int64_t offset)
{
	int64_t second = NS_PER_S;

	buffer_add_string(out, "clock {\n"
			       "\tname = \"monotonic\";\n"
			       "\tdescription = \"Monotonic Clock\";\n"
			       "\tfreq = 1000000000;\n"
			       "\tabsolute = true;\n");
	/* `offset` has no sign, and a machine with no clock of its own starts in 1970. */
	if (offset < 0) {
		buffer_printf(out, "\toffset_s = %" PRId64 ";\n", offset / second - 1);
		offset = offset % second + second;
	}
	buffer_printf(out, "\toffset = %" PRId64 ";\n};\n\n", offset);
}

void metadata_add_start(struct buffer *out, const struct identity *identity, const char *name)
{
	char uuid[UUID_TEXT_SIZE];

	uuid_format(identity->uuid, uuid);
	buffer_add_string(out, "/* CTF 1.8 */\n\n");
	for (int bits = 8; bits <= 64; bits *= 2)
		buffer_printf(
			out,
			"typealias integer { size = %d; align = 8; signed = false; } := uint%d_t;\n",
			bits, bits);
	buffer_printf(out,
		      "\ntrace {\n"
		      "\tmajor = 1;\n"
		      "\tminor = 8;\n"
		      "\tuuid = \"%s\";\n"
		      "\tbyte_order = le;\n"
		      "\tpacket.header := struct {\n"
		      "\t\tuint32_t magic;\n"
		      "\t\tuint8_t uuid[16];\n"
		      "\t\tuint32_t stream_id;\n"
		      "\t\tuint64_t stream_instance_id;\n"
		      "\t};\n"
		      "};\n\n",
		      uuid);
	add_environment(out, identity, name);
	add_clock(out, identity->epoch_offset);
	for (int bits = SHORT_TIME_SIZE * 8; bits; bits = bits == 64 ? 0 : 64)
		buffer_printf(out,
			      "typealias integer { size = %d; align = 8; signed = false; "
			      "map = clock.monotonic.value; } := uint%d_clock_monotonic_t;\n",
			      bits, bits);
	buffer_printf(out,
		      "\nstruct packet_context {\n"
		      "\tuint64_clock_monotonic_t timestamp_begin;\n"
		      "\tuint64_clock_monotonic_t timestamp_end;\n"
		      "\tuint64_t content_size;\n"
		      "\tuint64_t packet_size;\n"
		      "\tuint64_t packet_seq_num;\n"
		      "\tuint64_t events_discarded;\n"
		      "\tuint32_t cpu_id;\n"
		      "};\n\n"
		      "struct event_header {\n"
		      "\tenum : uint8_t { compact = 0 ... %d, wide = %d, extended = %d } id;\n"
		      "\tvariant <id> {\n"
		      "\t\tstruct { uint24_clock_monotonic_t timestamp; } compact;\n"
		      "\t\tstruct { uint16_t id; uint24_clock_monotonic_t timestamp; } wide;\n"
		      "\t\tstruct { uint32_t id; uint64_clock_monotonic_t timestamp; } extended;\n"
		      "\t} v;\n"
		      "};\n",
		      TAG_WIDE - 1, TAG_WIDE, TAG_EXTENDED);
}

void metadata_add_stream(struct buffer *out, uint32_t id)
{
	buffer_printf(out,
		      "\nstream {\n"
		      "\tid = %u;\n"
		      "\tevent.header := struct event_header;\n"
		      "\tpacket.context := struct packet_context;\n"
		      "};\n",
		      id);
}

/* `file->f_flags` becomes file_f_flags. */
static const char *identifier(struct arena *arena, const char *text)
{
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
	char name[NAME_SIZE_MAX];
	size_t size = 0;
	bool gap = false;

	for (; text && *text && size + 2 < sizeof(name); text++) {
		if (!strchr(allowed, *text)) {
			gap = size;
			continue;
		}
		if (gap)
			name[size++] = '_';
		name[size++] = *text;
		gap = false;
	}
	return size ? arena_strndup(arena, name, size) : "field";
}

/* babeltrace2 drops one more leading underscore each time that it copies a named struct. */
static const char *name_prefix(const struct writer *writer, const char *stem)
{
	static const char keywords[] =
		" align callsite char clock const double enum env event float floating_point int "
		"integer long short signed stream string struct trace typealias typedef uint8_t "
		"uint16_t uint32_t uint64_t unsigned variant void ";
	AUTO_FREE char *word = memory_printf(" %s ", stem);

	if (!writer->named_depth)
		return "_";
	return strchr("_0123456789", *stem) || strstr(keywords, word) ? "field_" : "";
}

/*
 * A name that no other field of the struct has, with the underscore that sets it apart from
 * TSDL's keywords. babeltrace2 confuses names that differ only in their leading underscores.
 */
static const char *claim_name(struct writer *writer, struct map *taken, const char *text)
{
	const char *stem = identifier(&writer->arena, text);
	const char *prefix = name_prefix(writer, stem);
	char *name = arena_printf(&writer->arena, "%s%s", prefix, stem);

	for (unsigned n = 2;
	     map_get_string(taken, name + strspn(name, "_")) || !strcmp(name, "_Bool") ||
	     !strcmp(name, "_Complex") || !strcmp(name, "_Imaginary");
	     n++)
		name = arena_printf(&writer->arena, "%s%s_%u", prefix, stem, n);
	map_put_string(taken, name + strspn(name, "_"), name);
	return name;
}

static void add_integer(struct buffer *out, const struct shape *shape)
{
	bool is_hex = shape->show == SHOW_HEX || shape->show == SHOW_POINTER ||
		      shape->show == SHOW_KERNEL_SYMBOL || shape->show == SHOW_USER_SYMBOL;

	buffer_printf(out, "integer { size = %u; align = 8; signed = %d; base = %d; }",
		      shape->size * 8, shape->is_signed, is_hex ? 16 : 10);
}

/* Trace Compass refuses a whole trace for one enumerator that is too large for a Java long. */
static bool is_ctf_enum(const struct shape *shape)
{
	if (shape->show != SHOW_ENUM || !shape->names)
		return false;
	for (uint32_t i = 0; !shape->is_signed && i < shape->names->count; i++)
		if (bits_extend(shape->names->items[i].value, shape->size * 8, false) > INT64_MAX)
			return false;
	return shape->names->count;
}

/* Some readers refuse two names for one value. */
static void add_enum(struct buffer *out, const struct shape *shape)
{
	AUTO_MAP struct map seen = {};

	buffer_add_string(out, "enum : ");
	add_integer(out, shape);
	for (uint32_t i = 0; i < shape->names->count; i++) {
		const struct name *name = &shape->names->items[i];
		uint64_t value = bits_extend(name->value, shape->size * 8, shape->is_signed);

		if (map_get(&seen, value) || (shape->is_signed && value == BIT(63) && i))
			continue;
		map_put(&seen, value, out);
		buffer_add_string(out, i ? ", " : " { ");
		add_quoted(out, name->text);
		buffer_printf(out, shape->is_signed ? " = %" PRId64 : " = %" PRIu64, value);
	}
	buffer_add_string(out, " }");
}

static void add_struct(struct writer *writer, const struct shape *shape, unsigned depth);

static void add_type(struct writer *writer, const struct shape *shape, unsigned depth)
{
	static const struct shape byte = { .kind = SHAPE_INT, .show = SHOW_HEX, .size = 1 };
	struct buffer *out = writer->out;

	switch (shape->kind) {
	case SHAPE_INT:
		if (writer->with_enums && is_ctf_enum(shape))
			add_enum(out, shape);
		else
			add_integer(out, shape);
		break;
	case SHAPE_FLOAT:
		buffer_printf(out, "floating_point { exp_dig = %d; mant_dig = %d; align = 8; }",
			      shape->size == 4 ? 8 : 11, shape->size == 4 ? 24 : 53);
		break;
	case SHAPE_STRING:
		buffer_add_string(out,
				  "integer { size = 8; align = 8; signed = 0; encoding = UTF8; }");
		break;
	case SHAPE_BYTES:
		add_integer(out, &byte);
		break;
	case SHAPE_ARRAY:
		add_type(writer, shape_is_fixed(shape->element) ? shape->element : &byte, depth);
		break;
	case SHAPE_LIST:
		shape = shape->element;
		if (shape->kind == SHAPE_STRING)
			buffer_add_string(out, "string");
		else if (!shape_is_sequence(shape))
			add_type(writer, shape, depth);
		else
			add_struct(writer,
				   &(struct shape){ .kind = SHAPE_GROUP,
						    .members = &(struct member){ .name = "data",
										 .shape = shape },
						    .member_count = 1 },
				   depth);
		break;
	default:
		add_struct(writer, shape, depth);
	}
}

static void add_dimensions(struct buffer *out, const struct shape *shape)
{
	if (shape->kind == SHAPE_STRING || shape->kind == SHAPE_BYTES) {
		buffer_printf(out, "[%u]", shape->size);
	} else if (shape->kind == SHAPE_ARRAY) {
		buffer_printf(out, "[%u]", array_length(shape, shape->size));
		if (shape_is_fixed(shape->element))
			add_dimensions(out, shape->element);
	}
}

static void add_members(struct writer *writer, struct map *taken, const struct shape *shape,
			unsigned depth);

/*
 * Trace Compass gives up on a trace at a sequence whose items hold sequences, such as writev's
 * vectors. It does read arrays of them, so the same bytes are declared as an array for each length.
 */
static void add_nested_list(struct writer *writer, const char *name, const char *length,
			    const struct shape *shape, unsigned depth)
{
	const char *item = arena_printf(&writer->arena, "struct item%u_%s", depth, name);
	int limit = (int)nested_list_limit(shape);
	struct member data = { .name = "data", .shape = shape->element };
	struct shape wrapped = { .kind = SHAPE_GROUP, .members = &data, .member_count = 1 };
	struct buffer *out = writer->out;
	AUTO_MAP struct map taken = {};

	buffer_add_string(out, "enum : uint16_t { n0 = 0");
	for (int count = 1; count <= limit; count++)
		buffer_printf(out, ", n%d = %d", count, count);
	buffer_printf(out, " } %s;\n", length);
	buffer_fill(out, '\t', depth);
	buffer_printf(out, "variant <%s> { struct { } n0; %s {\n", length, item);
	writer->named_depth++;
	add_members(writer, &taken, shape->element->kind == SHAPE_GROUP ? shape->element : &wrapped,
		    depth + 1);
	writer->named_depth--;
	buffer_fill(out, '\t', depth);
	buffer_add_string(out, "} n1[1];");
	for (int count = 2; count <= limit; count++)
		buffer_printf(out, " %s n%d[%d];", item, count, count);
	buffer_printf(out, " } %s;\n", name);
}

/* A string is an array of characters inside a struct, and otherwise ends at its NUL. */
static void add_field(struct writer *writer, struct map *taken, const char *name,
		      const struct shape *shape, bool in_struct, unsigned depth)
{
	struct buffer *out = writer->out;
	const struct shape *element = shape->element;
	const char *length = NULL;

	buffer_fill(out, '\t', depth);
	if (shape->kind == SHAPE_STRING && !in_struct) {
		buffer_printf(out, "string %s;\n", name);
		return;
	}
	if (shape_is_sequence(shape)) {
		length = claim_name(writer, taken, arena_printf(&writer->arena, "%s_length", name));
		if (nested_list_limit(shape)) {
			add_nested_list(writer, name, length, shape, depth);
			return;
		}
		buffer_printf(out, "uint16_t %s;\n", length);
		buffer_fill(out, '\t', depth);
	}
	add_type(writer, shape, depth);
	buffer_printf(out, " %s", name);
	if (!length) {
		add_dimensions(out, shape);
	} else {
		buffer_printf(out, "[%s]", length);
		if (element && shape_is_fixed(element) &&
		    !(shape->kind == SHAPE_LIST && element->kind == SHAPE_STRING))
			add_dimensions(out, element);
	}
	buffer_add_string(out, ";\n");
}

/* The members get their names before any length does. */
static void add_members(struct writer *writer, struct map *taken, const struct shape *shape,
			unsigned depth)
{
	const char **names = arena_array(&writer->arena, const char *, shape->member_count);
	bool in_struct = shape->kind == SHAPE_STRUCT;

	for (uint32_t i = 0; i < shape->member_count; i++)
		names[i] = claim_name(writer, taken, shape->members[i].name);
	for (uint32_t i = 0; i < shape->member_count; i++)
		if (!in_struct || member_is_recorded(shape, &shape->members[i]))
			add_field(writer, taken, names[i], shape->members[i].shape, in_struct,
				  depth);
}

static void add_struct(struct writer *writer, const struct shape *shape, unsigned depth)
{
	AUTO_MAP struct map taken = {};

	buffer_add_string(writer->out, "struct {\n");
	add_members(writer, &taken, shape, depth + 1);
	buffer_fill(writer->out, '\t', depth);
	buffer_add_char(writer->out, '}');
}

/* The contexts or the payload, as a group. */
static struct shape scope_shape(struct arena *arena, const struct event_class *class, bool context)
{
	struct member *members = arena_array(arena, struct member, class->column_count);
	struct shape group = { .kind = SHAPE_GROUP, .members = members };

	for (const struct column *column = class->columns;
	     column < class->columns + class->column_count; column++)
		if (column->is_context == context)
			members[group.member_count++] =
				(struct member){ .name = column->name, .shape = column->shape };
	return group;
}

void metadata_add_class(struct buffer *out, const struct event_class *class)
{
	static const char *const masks[] = { "sonde_fault", "sonde_cut" };
	struct writer writer = {
		.out = out,
		.with_enums =
			class->schema->kind == EVENT_PROBE || class->schema->kind == EVENT_RETURN,
	};
	struct shape contexts = scope_shape(&writer.arena, class, true);
	struct shape payload = scope_shape(&writer.arena, class, false);
	AUTO_MAP struct map taken = {};

	buffer_add_string(out, "\nevent {\n\tname = ");
	add_quoted(out, *class->name ? class->name : "event");
	buffer_printf(out, ";\n\tid = %u;\n\tstream_id = %u;\n", class->id, class->stream_id);
	if (contexts.member_count) {
		buffer_add_string(out, "\tcontext := ");
		add_struct(&writer, &contexts, 1);
		buffer_add_string(out, ";\n");
	}
	buffer_add_string(out, "\tfields := struct {\n");
	for (size_t i = 0; i < ARRAY_SIZE(masks); i++)
		claim_name(&writer, &taken, masks[i]);
	add_members(&writer, &taken, &payload, 2);
	for (size_t i = 0; class->mask_size && i < ARRAY_SIZE(masks); i++)
		buffer_printf(out, "\t\tinteger { size = %u; align = 8; signed = 0; } _%s;\n",
			      class->mask_size * 8, masks[i]);
	buffer_add_string(out, "\t};\n};\n");
	arena_free(&writer.arena);
}
