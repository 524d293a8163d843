/* Turns the addresses of a stack into frames. */
#include "event/frame.h"

#include <string.h>

/*
 * A return address belongs to whatever follows the call: often another line or another inlined
 * function, and after a call that never returns even the next function.
 */
static struct frame frame_find(struct symbolizer *symbolizer, typeof(symbolizer->lookup) lookup,
			       const struct record *record, uint64_t address, bool user,
			       bool is_return)
{
	struct frame frame = lookup(symbolizer, record, address, user);

	/* The kernel makes a signal handler return to the first instruction of a trampoline. */
	if (!is_return || frame.is_pinned || !frame_needs_call(&frame) ||
	    (user && frame.interrupts))
		return frame;
	frame = lookup(symbolizer, record, address - 1, user);
	frame.offset++;
	if ((frame.symbol || frame.file) && !frame.is_pinned)
		return frame;

	uint64_t function = frame.is_pinned ? 0 : frame.function;

	frame = lookup(symbolizer, record, address, user);
	frame.function = function ?: frame.function;
	return frame;
}

struct frame symbolizer_frame(struct symbolizer *symbolizer, const struct record *record,
			      uint64_t address, bool user, bool is_return)
{
	return frame_find(symbolizer, symbolizer->lookup, record, address, user, is_return);
}

struct frame symbolizer_source_frame(struct symbolizer *symbolizer, const struct record *record,
				     uint64_t address, bool user, bool is_return)
{
	return frame_find(symbolizer, symbolizer->lookup_source ?: symbolizer->lookup, record,
			  address, user, is_return);
}

bool frames_next(struct frames *frames, struct frame *frame)
{
	struct frame *whole = &frames->whole;

	if (!frames->left) {
		size_t at = frames->index * sizeof(frames->address);

		if (at + sizeof(frames->address) > frames->stack.size)
			return false;
		memcpy(&frames->address, frames->stack.data + at, sizeof(frames->address));
		if (frames->symbolizer)
			*whole = symbolizer_source_frame(
				frames->symbolizer, frames->record, frames->address,
				frames->stack.shape->show == SHOW_USER_STACK,
				frames->index && !whole->interrupts);
		frames->index++;
		frames->left = whole->inlined_count + 1;
	}
	if (!--frames->left) {
		*frame = *whole;
		return true;
	}

	const struct inlined_call *call = &whole->inlined[whole->inlined_count - frames->left];

	*frame = (struct frame){ .symbol = call->symbol,
				 .offset = whole->offset - call->start,
				 .module = whole->module,
				 .file = call->file,
				 .line = call->line,
				 .is_inlined = true };
	return true;
}

static void text_key(const char *text, struct buffer *key)
{
	buffer_add_char(key, text ? '+' : '-');
	buffer_add(key, text, text ? strlen(text) + 1 : 0);
}

void frame_key(const struct frame *frame, struct buffer *key)
{
	buffer_add(key, &frame->offset, sizeof(frame->offset));
	buffer_add(key, &frame->line, sizeof(frame->line));
	buffer_add_char(key, (char)(frame->interrupts | frame->is_pinned << 1));
	text_key(frame->symbol, key);
	text_key(frame->module, key);
	text_key(frame->file, key);
	for (uint32_t i = 0; i < frame->inlined_count; i++) {
		const struct inlined_call *call = &frame->inlined[i];

		buffer_add(key, &call->start, sizeof(call->start));
		buffer_add(key, &call->line, sizeof(call->line));
		text_key(call->symbol, key);
		text_key(call->file, key);
	}
}

static const char *text_copy(struct arena *arena, const char *text)
{
	return text ? arena_strdup(arena, text) : NULL;
}

struct frame frame_copy(struct arena *arena, const struct frame *frame)
{
	struct inlined_call *calls = arena_array(arena, struct inlined_call, frame->inlined_count);
	struct frame copy = *frame;

	copy.symbol = text_copy(arena, frame->symbol);
	copy.module = text_copy(arena, frame->module);
	copy.file = text_copy(arena, frame->file);
	copy.inlined = calls;
	for (uint32_t i = 0; i < frame->inlined_count; i++) {
		calls[i] = frame->inlined[i];
		calls[i].symbol = text_copy(arena, calls[i].symbol);
		calls[i].file = text_copy(arena, calls[i].file);
	}
	return copy;
}
