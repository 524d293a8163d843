/* Shows values by their shapes. */
#include <arpa/inet.h>
#include <errno.h>
#include <float.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "linux/constants.h"
#include "output/escape.h"
#include "output/printer.h"
#include "output/refine.h"
#include "output/sockaddr.h"

#define FRAME_INDENT "        "

static const char *names_search(const struct names *names, uint64_t bits, uint64_t mask)
{
	for (uint32_t i = 0; names && i < names->count; i++)
		if (!((names->items[i].value ^ bits) & mask))
			return names->items[i].text;
	return NULL;
}

const char *names_find(const struct shape *shape, uint64_t bits)
{
	if (shape->show == SHOW_ERROR_NUMBER)
		return bits && bits <= INT_MAX ? errno_name((int)bits) : NULL;
	return names_search(shape->names, bits, shape_mask(shape));
}

static void name_show(struct buffer *out, const struct names *names, const char *text)
{
	size_t prefix = names && names->prefix ? strlen(names->prefix) : 0;

	if (prefix && !strncmp(text, names->prefix, prefix) && text[prefix])
		text += prefix;
	escape_name(out, text);
}

static void enum_show(struct buffer *out, const struct shape *shape, uint64_t bits)
{
	const char *text = names_find(shape, bits);

	if (text)
		name_show(out, shape->names, text);
	else
		put_integer(out, bits, shape->is_signed);
}

/* Bits that a name has taken match no later one, so tables list the wider names first. */
static void flags_show(struct buffer *out, const struct shape *shape, uint64_t bits)
{
	const struct names *names = shape->names;
	uint64_t taken = 0, all = shape_mask(shape);
	size_t start = out->size;

	bits &= all;
	for (uint32_t i = 0; names && i < names->count; i++) {
		const struct name *name = &names->items[i];
		uint64_t mask = (name->mask ?: name->value) & all;

		/* A name for zero with no mask stands for no flags at all. */
		if (mask ? (bits & mask) != (name->value & all) || !(mask & ~taken)
			 : bits || out->size > start)
			continue;
		if (out->size > start)
			buffer_add_char(out, '|');
		name_show(out, names, name->text);
		taken |= mask;
	}
	if (bits & ~taken) {
		if (out->size > start)
			buffer_add_char(out, '|');
		put_hex(out, bits & ~taken);
	} else if (out->size == start) {
		buffer_add_char(out, '0');
	}
}

static void named_show(struct printer *printer, struct buffer *out, const struct shape *shape,
		       uint64_t bits)
{
	struct memo *memo = memo_find(printer->memos, shape, bits);
	size_t start = out->size;

	if (!memo_put(memo, out, shape, bits)) {
		(shape->show == SHOW_ENUM ? enum_show : flags_show)(out, shape, bits);
		memo_keep(memo, out, start, shape, bits);
	}
}

static void signal_show(struct buffer *out, int number)
{
	const char *text = names_search(&signal_names, number, UINT64_MAX);

	if (text) {
		buffer_add_string(out, text);
	} else {
		put_literal(out, "signal ");
		put_unsigned(out, number);
	}
}

static void wait_status_show(struct buffer *out, int status)
{
	if (WIFEXITED(status)) {
		put_literal(out, "exited with ");
		put_unsigned(out, WEXITSTATUS(status));
	} else if (WIFCONTINUED(status)) {
		put_literal(out, "continued");
	} else if (WIFSTOPPED(status)) {
		put_literal(out, "stopped by ");
		signal_show(out, WSTOPSIG(status));
		if (status >> 16) {
			put_literal(out, " at ptrace event ");
			put_unsigned(out, (unsigned)status >> 16);
		}
	} else {
		put_literal(out, "killed by ");
		signal_show(out, WTERMSIG(status));
		if (WCOREDUMP(status))
			put_literal(out, " (core dumped)");
	}
}

static void errno_show(struct buffer *out, const struct value *value)
{
	int number = result_errno(*value);
	const char *name = number ? errno_name(number) : NULL;

	put_integer(out, value->bits, value->shape->is_signed || name);
	if (name) {
		put_literal(out, " (");
		buffer_add_string(out, name);
		buffer_add_char(out, ')');
	}
}

static void traced_name_show(struct printer *printer, struct buffer *out, const char *name)
{
	if (printer->exact)
		buffer_add_string(out, name);
	else
		printer->strays += escape_bare(out, name, strlen(name));
}

struct frame printer_frame(struct printer *printer, uint64_t address, bool user, bool is_return)
{
	if (!printer->symbolizer)
		return (struct frame){};
	return symbolizer_frame(printer->symbolizer, printer->record, address, user, is_return);
}

static void frame_name_show(struct printer *printer, struct buffer *out, const struct frame *frame)
{
	traced_name_show(printer, out, frame->symbol);
	buffer_add_char(out, '+');
	put_hex(out, frame->offset);
}

static void module_show(struct printer *printer, struct buffer *out, const struct frame *frame)
{
	if (!frame->module)
		return;
	put_literal(out, " [");
	traced_name_show(printer, out, basename(frame->module));
	buffer_add_char(out, ']');
}

void show_frame(struct printer *printer, struct buffer *out, uint64_t address, bool user,
		bool is_return, bool module, const char *unknown)
{
	struct frame frame = printer_frame(printer, address, user, is_return);

	if (frame.symbol)
		frame_name_show(printer, out, &frame);
	else if (unknown)
		buffer_add_string(out, unknown);
	else
		put_hex(out, address);
	if (module)
		module_show(printer, out, &frame);
}

static void symbol_show(struct printer *printer, struct buffer *out, uint64_t address, bool user)
{
	struct frame frame =
		address ? printer_frame(printer, address, user, false) : (struct frame){};

	if (!address)
		put_literal(out, "NULL");
	else if (frame.symbol && !frame.offset)
		traced_name_show(printer, out, frame.symbol);
	else
		show_frame(printer, out, address, user, false, false, NULL);
}

static void stack_frame_show(struct printer *printer, struct buffer *out, const struct frame *frame)
{
	if (frame->symbol)
		frame_name_show(printer, out, frame);
	else
		put_literal(out, "[unknown]");
	module_show(printer, out, frame);
	if (!frame->symbol && frame->offset) {
		put_literal(out, " offset ");
		put_hex(out, frame->offset);
	}
	if (frame->file) {
		put_literal(out, " at ");
		traced_name_show(printer, out, frame->file);
	}
	if (frame->line) {
		buffer_add_char(out, ':');
		put_unsigned(out, frame->line);
	}
	if (frame->is_inlined)
		put_literal(out, " (inlined)");
}

void show_stack(struct printer *printer, struct buffer *out, struct value stack, bool addresses)
{
	struct frames frames = printer_frames(printer, stack);
	struct frame frame;

	while (frames_next(&frames, &frame)) {
		put_literal(out, FRAME_INDENT);
		if (addresses) {
			size_t start = out->size;

			put_radix(out, frames.address, 4, false);
			put_insert(out, start, ' ', 16 - (out->size - start));
			buffer_add_char(out, ' ');
		}
		stack_frame_show(printer, out, &frame);
		buffer_add_char(out, '\n');
	}
	if (stack.state == VALUE_CUT)
		put_literal(out, FRAME_INDENT "... [truncated]\n");
	else if (stack.state == VALUE_FAULT)
		put_literal(out, FRAME_INDENT "<fault>\n");
}

static void address_show(struct buffer *out, uint64_t address)
{
	if (address)
		put_hex(out, address);
	else
		put_literal(out, "NULL");
}

/* REG|SUID|0755 */
static void file_mode_show(struct buffer *out, const struct shape *shape, uint64_t bits)
{
	if (bits & ~ACCESSPERMS) {
		flags_show(out, shape, bits & ~ACCESSPERMS);
		buffer_add_char(out, '|');
	}
	buffer_fill(out, '0', !!(bits & ACCESSPERMS));
	put_radix(out, bits & ACCESSPERMS, 3, false);
}

/*
 * Names come in the order in which descriptors are shown, so the search starts at the last found.
 */
struct value printer_descriptor(struct printer *printer, uint64_t fd)
{
	struct parts *parts = &printer->descriptors;
	struct value named;
	const char *name;

	for (int round = 0; round < 2 && parts->whole.data && (int)fd >= 0; round++) {
		while (parts_next(parts, &named, &name))
			if (value_member(named, "fd").bits == fd)
				return value_member(named, "path");
		*parts = (struct parts){ .whole = parts->whole };
	}
	return (struct value){ &shape_string, .state = VALUE_ABSENT };
}

static void path_show(struct buffer *out, struct value path)
{
	if (!value_has_data(path) || !path.size)
		return;
	buffer_add_char(out, '<');
	escape_bare(out, path.data, path.size);
	buffer_add_string(out, path.state == VALUE_CUT ? "...>" : ">");
}

static void integer_show(struct printer *printer, struct buffer *out, const struct value *value)
{
	const struct shape *shape = value->shape;
	uint64_t bits = value->bits;
	uint8_t byte = bits;

	switch (shape->show) {
	case SHOW_ENUM:
	case SHOW_FLAGS:
		return named_show(printer, out, shape, bits);
	case SHOW_POINTER:
		return address_show(out, bits & shape_mask(shape));
	case SHOW_HEX:
		return bits ? put_hex(out, bits & shape_mask(shape)) : put_literal(out, "0");
	case SHOW_OCTAL:
		buffer_fill(out, '0', !!bits);
		return put_radix(out, bits & shape_mask(shape), 3, false);
	case SHOW_ERROR_NUMBER:
		return enum_show(out, shape, bits);
	case SHOW_FILE_MODE:
		return file_mode_show(out, shape, bits);
	case SHOW_DEVICE:
		put_unsigned(out, major(bits));
		buffer_add_char(out, ':');
		return put_unsigned(out, minor(bits));
	case SHOW_DESCRIPTOR:
		put_integer(out, bits, shape->is_signed);
		return path_show(out, printer_descriptor(printer, bits));
	case SHOW_BOOL:
		if (bits > 1)
			break;
		return buffer_add_string(out, bits ? "true" : "false");
	case SHOW_CHAR:
		buffer_add_char(out, '\'');
		buffer_fill(out, '\\', byte == '\'' || byte == '\\');
		escape_bare(out, &byte, 1);
		return buffer_add_char(out, '\'');
	case SHOW_PROGRAM_ERRNO:
		if (result_errno(*value) == EPERM)
			break;
		return errno_show(out, value);
	case SHOW_ERRNO:
		return errno_show(out, value);
	case SHOW_DURATION:
		if (shape->is_signed && (int64_t)bits < 0) {
			buffer_add_char(out, '-');
			bits = -bits;
		}
		return put_duration(out, bits);
	case SHOW_KERNEL_SYMBOL:
	case SHOW_USER_SYMBOL:
		return symbol_show(printer, out, bits, shape->show == SHOW_USER_SYMBOL);
	case SHOW_WAIT_STATUS:
		return wait_status_show(out, (int)bits);
	default:
		break;
	}
	put_integer(out, bits, shape->is_signed);
}

/* With the fewest digits that read back as the same number. */
static void float_show(struct buffer *out, const struct value *value)
{
	bool narrow = value->shape->size == sizeof(float);
	double number = value_double(*value);
	char text[40];

	for (int digits = narrow ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, sizeof(text), "%.*g", digits, number);
		/* A program that links the library may have chosen a decimal comma. */
		bool same = (narrow ? strtof(text, NULL) : strtod(text, NULL)) == number;
		char *comma = strchr(text, ',');

		if (comma)
			*comma = '.';
		if (same)
			break;
	}
	buffer_add_string(out, text);
}

static void ip_show(struct buffer *out, const struct value *value)
{
	if (value->size == sizeof(struct in_addr)) {
		for (uint32_t i = 0; i < value->size; i++) {
			buffer_fill(out, '.', i > 0);
			put_unsigned(out, value->data[i]);
		}
	} else if (value->size == sizeof(struct in6_addr)) {
		char text[INET6_ADDRSTRLEN];

		buffer_add_string(out, inet_ntop(AF_INET6, value->data, text, sizeof(text)));
	} else {
		escape_quoted(out, value->data, value->size);
	}
}

static void hardware_address_show(struct buffer *out, const struct value *value)
{
	for (uint32_t i = 0; i < value->size; i++)
		buffer_printf(out, i ? ":%02x" : "%02x", value->data[i]);
}

/* A set with most signals in it shows those that it lacks: ~[KILL STOP]. */
static void sigset_show(struct buffer *out, const struct value *value)
{
	const struct names *names = value->shape->names ?: &signal_names;
	uint32_t size = MIN(value->size, sizeof(uint64_t));
	uint64_t set = 0;

	memcpy(&set, value->data, size);
	if ((uint32_t)__builtin_popcountll(set) > size * 4) {
		buffer_add_char(out, '~');
		set = bits_extend(~set, size * 8, false);
	}
	buffer_add_char(out, '[');
	while (set) {
		int number = fields_take(&set) + 1;
		const char *text = names_search(names, number, UINT64_MAX);

		if (text)
			name_show(out, names, text);
		else
			put_unsigned(out, number);
		buffer_fill(out, ' ', !!set);
	}
	buffer_add_char(out, ']');
}

static void parts_show(struct printer *printer, struct buffer *out, const struct value *value)
{
	const struct shape *shape = value->shape;
	bool named = shape->kind == SHAPE_STRUCT || shape->kind == SHAPE_GROUP;
	struct parts parts = { .whole = *value };
	struct value part;
	const char *name;
	const char *brackets = shape->show == SHOW_TUPLE ? "()" : named ? "{}" : "[]";

	buffer_add_char(out, brackets[0]);
	size_t start = out->size;

	while (parts_next(&parts, &part, &name)) {
		if (part.state == VALUE_ABSENT ||
		    (parts.detail == DETAIL_MINOR && !printer->verbose))
			continue;
		if (out->size > start)
			put_literal(out, ", ");
		if (name && *name && shape->show != SHOW_TUPLE) {
			escape_name(out, name);
			put_literal(out, ": ");
		}
		if (part.state == VALUE_FAULT && part.bits != FAULT_UNPLACED)
			address_show(out, part.bits);
		else if (shape_is_stack(shape))
			symbol_show(printer, out, part.bits, shape->show == SHOW_USER_STACK);
		else
			show_value(printer, out, &part);
	}
	if (value->state == VALUE_CUT)
		buffer_add_string(out, out->size > start ? ", ..." : "...");
	buffer_add_char(out, brackets[1]);
}

static void variant_show(struct printer *printer, struct buffer *out, const struct value *value)
{
	const char *name;
	struct value variant = value_chosen(*value, &name);

	if (value_has_data(variant)) {
		escape_name(out, name ?: "");
		if (!variant.shape->member_count)
			return;
		buffer_fill(out, ' ', variant.shape->show != SHOW_TUPLE);
	}
	show_value(printer, out, &variant);
}

void show_value(struct printer *printer, struct buffer *out, const struct value *value)
{
	const struct shape *shape = value->shape;

	if (unlikely(!value_has_data(*value)))
		return buffer_add_string(out, value->state == VALUE_FAULT ? "<fault>" : "<none>");
	if (unlikely(value_needs_refining(value))) {
		AUTO_ARENA struct arena arena = {};
		struct value refined = value_refine(*value, &arena);

		return show_value(printer, out, &refined);
	}
	if (shape->kind == SHAPE_INT)
		return integer_show(printer, out, value);
	if (shape->kind == SHAPE_FLOAT)
		return float_show(out, value);
	if (shape->show == SHOW_VARIANT)
		return variant_show(printer, out, value);
	if (shape->show == SHOW_SOCKADDR) {
		struct sockaddr_parts parts;
		struct value group = sockaddr_decode(*value, &parts);

		return parts_show(printer, out, &group);
	}
	if (shape->show == SHOW_IP)
		ip_show(out, value);
	else if (shape->show == SHOW_HARDWARE_ADDRESS)
		hardware_address_show(out, value);
	else if (shape->show == SHOW_NAME)
		escape_bare(out, value->data, value->size);
	else if (shape->show == SHOW_WIDE)
		put_wide(out, value_integer(*value));
	else if (shape->show == SHOW_WIDE_UNSIGNED)
		put_wide_unsigned(out, value_integer(*value));
	else if (shape->show == SHOW_SIGSET)
		sigset_show(out, value);
	else if (shape->kind == SHAPE_STRING || shape->kind == SHAPE_BYTES)
		escape_quoted(out, value->data, value->size);
	else
		return parts_show(printer, out, value);
	if (value->state == VALUE_CUT)
		put_literal(out, "...");
}

static void fault_show(struct buffer *out, const struct field *field, uint64_t address)
{
	if (field->shows_address)
		return address_show(out, address);
	buffer_add_char(out, '<');
	escape_name(out, field->missing ?: "fault");
	buffer_add_char(out, '>');
}

void show_field(struct printer *printer, struct buffer *out, const struct view *view, int index)
{
	struct value value = record_field(view->schema, printer->record, index);

	if (unlikely(value.state == VALUE_FAULT))
		return fault_show(out, &view->schema->fields[index], value.bits);
	if (likely(view->path_of[index] == NO_FIELD))
		return show_value(printer, out, &value);

	struct value path = printer_field(printer, view, view->path_of[index]);

	if (path.shape->kind == SHAPE_LIST)
		printer->descriptors.whole = path;
	show_value(printer, out, &value);
	printer->descriptors = (struct parts){};
	if (path.shape->kind != SHAPE_LIST)
		path_show(out, path);
}
