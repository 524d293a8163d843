/* Shows the values of a script that become text only here: symbols, stacks, addresses, times. */
#include <arpa/inet.h>
#include <pwd.h>

#include "base/clock.h"
#include "bpf/script_stack.h"
#include "compiler/parse/script_config.h"
#include "output/escape.h"
#include "output/script_library.h"

/* Pinning tells equal addresses of different processes apart by the bits above these. */
#define USER_ADDRESS_MASK (BIT(48) - 1)

/* No machine has been up for 31 years, so a larger timestamp counts from the Epoch. */
#define UPTIME_MAX (NS_PER_S * NS_PER_S)

#define TIME_TEXT_MAX 1024

/* Stored values lie at any alignment in a record. */
#define VALUE_AS(type, value)                                                                      \
	({                                                                                         \
		type copy_ = {};                                                                   \
		memcpy(&copy_, (value).data, MIN(sizeof(copy_), (value).size));                    \
		copy_;                                                                             \
	})

static uint64_t value_word(struct value value)
{
	uint64_t word = 0;

	memcpy(&word, value.data, MIN(sizeof(word), value.size));
	return word;
}

void script_traced(const struct printer *printer, struct buffer *out, const void *bytes,
		   size_t size)
{
	const char *text = bytes, *end = text + size;

	if (printer->raw)
		return buffer_add(out, bytes, size);
	for (const char *at = text; at < end; at++) {
		if (*at != '\n' && *at != '\t')
			continue;
		escape_bare(out, text, at - text);
		buffer_add_char(out, *at);
		text = at + 1;
	}
	escape_bare(out, text, end - text);
}

static void name_show(const struct printer *printer, struct buffer *out, const char *name)
{
	if (printer->raw)
		buffer_add_string(out, name);
	else
		escape_name(out, name);
}

static const char *text_find(const struct script_context *context, uint64_t number)
{
	const struct script_text *text = context->texts;

	while (text && text->number != number)
		text = text->next;
	return text ? text->text : "";
}

static void symbol_show(const struct printer *printer, struct buffer *out, struct frame frame,
			uint64_t address)
{
	if (frame.symbol)
		name_show(printer, out, frame.symbol);
	else
		put_hex(out, address);
}

static void frames_show(const struct printer *printer, struct buffer *out, struct frames frames,
			enum stack_mode mode, const char *indent)
{
	bool is_user = frames.stack.shape->show == SHOW_USER_STACK;
	struct frame frame;

	buffer_add_char(out, '\n');
	while (frames_next(&frames, &frame)) {
		uint64_t address = is_user ? frames.address & USER_ADDRESS_MASK : frames.address;

		if (mode == STACK_MODE_RAW && frame.is_inlined)
			continue;
		buffer_add_string(out, indent);
		if (mode != STACK_MODE_BPFTRACE)
			put_radix(out, address, 4, false);
		if (mode != STACK_MODE_RAW) {
			buffer_fill(out, ' ', mode == STACK_MODE_PERF);
			buffer_add_string(out, frame.is_inlined ? "[inlined] " : "");
			symbol_show(printer, out, frame, address);
		}
		if (mode != STACK_MODE_RAW && frame.symbol && !frame.is_inlined) {
			buffer_add_char(out, '+');
			put_unsigned(out, frame.offset);
		}
		if (mode == STACK_MODE_BPFTRACE && frame.file && frame.line) {
			buffer_add_char(out, '@');
			name_show(printer, out, frame.file);
			buffer_add_char(out, ':');
			put_unsigned(out, frame.line);
		}
		if (mode == STACK_MODE_PERF && is_user) {
			put_literal(out, " (");
			name_show(printer, out, frame.module ?: "[unknown]");
			buffer_add_char(out, ')');
		}
		buffer_add_char(out, '\n');
	}
	if (frames.stack.state == VALUE_CUT)
		buffer_printf(out, "%s[truncated]\n", indent);
}

static void saved_show(struct printer *printer, struct buffer *out, struct value value,
		       bool is_indented)
{
	static const char *const indents[] = {
		[STACK_MODE_BPFTRACE] = "        ", [STACK_MODE_PERF] = "\t", [STACK_MODE_RAW] = ""
	};
	const struct script_shape *shape = script_shape_of(value.shape);
	struct stack_value stack = VALUE_AS(struct stack_value, value);

	if (!stack.id || stack.mode >= ARRAY_SIZE(indents))
		return;

	const struct saved_stack *saved =
		shape->context->stack_find(shape->context->store, stack.id);
	const char *indent = is_indented || stack.mode ? indents[stack.mode] : "";

	if (!saved && shape->kind == SCRIPT_USYM)
		return put_literal(out, "[lost]");
	if (!saved)
		return buffer_printf(out, "\n%s[lost]\n", indent);

	struct value field = record_field(saved->schema, saved->record, 0);

	if (shape->kind == SCRIPT_USYM)
		symbol_show(printer, out,
			    symbolizer_frame(printer->symbolizer, saved->record, field.bits, true,
					     false),
			    field.bits & USER_ADDRESS_MASK);
	else
		frames_show(printer, out,
			    (struct frames){ printer->symbolizer, saved->record, .stack = field },
			    stack.mode, indent);
}

bool script_depth_count(struct value value, uint64_t *depth)
{
	const struct script_context *context = script_shape_of(value.shape)->context;
	struct stack_value stack = VALUE_AS(struct stack_value, value);
	const struct saved_stack *saved =
		stack.id ? context->stack_find(context->store, stack.id) : NULL;

	*depth = saved ? saved_stack_depth(saved) : stack.depth;
	return saved ? saved_stack_is_whole(saved) : !stack.id;
}

static void depth_show(struct buffer *out, struct value value)
{
	uint64_t depth;
	bool is_known = script_depth_count(value, &depth);

	if (!is_known && !depth)
		return put_literal(out, "[lost]");
	put_unsigned(out, depth);
	buffer_fill(out, '+', !is_known);
}

static void inet_show(struct buffer *out, struct inet_value inet)
{
	char text[INET6_ADDRSTRLEN];

	buffer_add_string(out, inet_ntop((int)inet.family, inet.address, text, sizeof(text)) ?: "");
}

struct value script_buffer_bytes(struct value buffer)
{
	static const struct shape byte = { SHAPE_INT, .size = 1 };
	static const struct shape bytes = { SHAPE_ARRAY, .element = &byte };
	struct buffer_value head = VALUE_AS(struct buffer_value, buffer);
	uint32_t start = MIN(sizeof(head), buffer.size);

	return (struct value){ &bytes, head.is_cut ? VALUE_CUT : VALUE_WHOLE,
			       .data = buffer.data + start,
			       .size = MIN(head.size, buffer.size - start) };
}

/* Strings that each end in a NUL, as a command line. Quotes show where an odd one ends. */
static void words_show(struct buffer *out, const char *word, const char *end)
{
	for (const char *first = word; word < end;) {
		size_t length = strnlen(word, end - word);
		bool is_plain = length;

		for (size_t i = 0; i < length; i++)
			is_plain &= (uint8_t)word[i] > ' ' && !strchr("\"'\\", word[i]);
		buffer_fill(out, ' ', word != first);
		if (is_plain)
			escape_bare(out, word, length);
		else
			escape_quoted(out, word, length);
		word += length + 1;
	}
}

void script_buffer_show(struct buffer *out, struct value buffer, char style)
{
	struct value bytes = script_buffer_bytes(buffer);

	if (style == 'w')
		words_show(out, (const char *)bytes.data, (const char *)bytes.data + bytes.size);
	for (uint32_t i = 0; style != 'w' && i < bytes.size; i++) {
		uint8_t byte = bytes.data[i];

		if (!style && byte >= ' ' && byte <= '~') {
			buffer_add_char(out, (char)byte);
			continue;
		}
		buffer_add_string(out, style != 'h' ? "\\x" : i ? " " : "");
		buffer_fill(out, '0', byte < 16);
		put_radix(out, byte, 4, false);
	}
	if (bytes.state == VALUE_CUT)
		buffer_add_string(out, script_shape_of(buffer.shape)->context->trailer);
}

static void timestamp_show(struct buffer *out, const struct script_context *context,
			   struct timestamp_value stamp)
{
	AUTO_BUFFER struct buffer format = {};
	uint64_t time = stamp.time;
	struct tm parts;

	if (time < UPTIME_MAX)
		time += clock_read(CLOCK_REALTIME) - clock_of_events() -
			(stamp.clock == CLOCK_BOOTTIME ? clock_read(CLOCK_BOOTTIME) - clock_now()
						       : 0);
	for (const char *at = text_find(context, stamp.format); *at; at++) {
		if (at[0] == '%' && at[1] == 'f')
			put_digits(&format, time % NS_PER_S / NS_PER_US, 6);
		else
			buffer_add(&format, at, 1 + (at[0] == '%' && at[1]));
		at += at[0] == '%' && at[1];
	}
	localtime_r(&(time_t){ (time_t)(time / NS_PER_S) }, &parts);
	out->size += strftime(buffer_reserve(out, TIME_TEXT_MAX), TIME_TEXT_MAX,
			      buffer_string(&format), &parts);
}

static void username_show(const struct printer *printer, struct buffer *out, uid_t uid)
{
	struct passwd entry, *found = NULL;
	char strings[4096];

	getpwuid_r(uid, &entry, strings, sizeof(strings), &found);
	if (found)
		name_show(printer, out, found->pw_name);
	else
		put_unsigned(out, uid);
}

/* Only the bits that are the same in every kernel have names. Sets come before their parts. */
static void gfp_show(struct buffer *out, uint32_t flags)
{
	static const struct {
		uint32_t bits;
		const char *name;
	} names[] = {
		{ 0x100cca, "GFP_HIGHUSER_MOVABLE" },
		{ 0x100cc2, "GFP_HIGHUSER" },
		{ 0x100cc0, "GFP_USER" },
		{ 0x400cc0, "GFP_KERNEL_ACCOUNT" },
		{ 0xcc0, "GFP_KERNEL" },
		{ 0xc40, "GFP_NOFS" },
		{ 0x820, "GFP_ATOMIC" },
		{ 0xc00, "GFP_NOIO" },
		{ 0x2800, "GFP_NOWAIT" },
		{ 0x1, "GFP_DMA" },
		{ 0x4, "GFP_DMA32" },
		{ 0x2, "__GFP_HIGHMEM" },
		{ 0x8, "__GFP_MOVABLE" },
		{ 0x10, "__GFP_RECLAIMABLE" },
		{ 0x20, "__GFP_HIGH" },
		{ 0x40, "__GFP_IO" },
		{ 0x80, "__GFP_FS" },
		{ 0x100, "__GFP_ZERO" },
		{ 0x400, "__GFP_DIRECT_RECLAIM" },
		{ 0x800, "__GFP_KSWAPD_RECLAIM" },
		{ 0x1000, "__GFP_WRITE" },
		{ 0x2000, "__GFP_NOWARN" },
		{ 0x4000, "__GFP_RETRY_MAYFAIL" },
		{ 0x8000, "__GFP_NOFAIL" },
		{ 0x10000, "__GFP_NORETRY" },
		{ 0x20000, "__GFP_MEMALLOC" },
		{ 0x40000, "__GFP_COMP" },
		{ 0x80000, "__GFP_NOMEMALLOC" },
		{ 0x100000, "__GFP_HARDWALL" },
		{ 0x200000, "__GFP_THISNODE" },
		{ 0x400000, "__GFP_ACCOUNT" },
		{ 0x800000, "__GFP_ZEROTAGS" },
	};
	size_t start = out->size;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (~flags & names[i].bits)
			continue;
		buffer_fill(out, '|', out->size > start);
		buffer_add_string(out, names[i].name);
		flags &= ~names[i].bits;
	}
	if (flags || out->size == start)
		buffer_printf(out, "%s%#x", out->size > start ? "|" : "", flags);
}

void script_kind_show(struct printer *printer, struct buffer *out, struct value value,
		      bool is_indented)
{
	const struct script_shape *shape = script_shape_of(value.shape);
	const struct script_context *context = shape->context;

	if (!value.data)
		return;
	switch (shape->kind) {
	case SCRIPT_TEXT:
		if (context->escapes_newlines && !printer->raw)
			escape_bare(out, value.data, value.size);
		else
			script_traced(printer, out, value.data, value.size);
		return buffer_add_string(out, value.state == VALUE_CUT ? context->trailer : "");
	case SCRIPT_LITERAL:
		return buffer_add(out, value.data, value.size);
	case SCRIPT_KSYM:
		return symbol_show(printer, out,
				   printer_frame(printer, value_word(value), false, false),
				   value_word(value));
	case SCRIPT_USYM:
	case SCRIPT_KSTACK:
	case SCRIPT_USTACK:
		return saved_show(printer, out, value, is_indented);
	case SCRIPT_DEPTH:
		return depth_show(out, value);
	case SCRIPT_INET:
		return inet_show(out, VALUE_AS(struct inet_value, value));
	case SCRIPT_MAC:
		for (unsigned i = 0; i < 6; i++)
			buffer_printf(out, "%s%02X", i ? ":" : "",
				      (uint8_t)(value_word(value) >> 8 * i));
		return;
	case SCRIPT_BUFFER:
		return script_buffer_show(out, value, 0);
	case SCRIPT_TIMESTAMP:
		return timestamp_show(out, context, VALUE_AS(struct timestamp_value, value));
	case SCRIPT_GFP:
		return gfp_show(out, (uint32_t)value_word(value));
	case SCRIPT_USERNAME:
		return username_show(printer, out, value_word(value));
	case SCRIPT_CGROUP_PATH:
		return cgroup_paths_show(
			printer, out, value_word(value),
			text_find(context, VALUE_AS(struct cgroup_value, value).filter));
	}
}
