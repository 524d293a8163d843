/* The data that a call read or wrote, in hex and as text: strace's `-e read` and `-e write`. */
#include "output/strace_notation.h"

#define ROW_BYTES 16

static void bytes_dump(struct buffer *out, struct value bytes)
{
	for (uint32_t row = 0; row < bytes.size; row += ROW_BYTES) {
		buffer_printf(out, " | %05x ", row);
		for (uint32_t i = row; i < row + ROW_BYTES; i++) {
			buffer_fill(out, ' ', i == row + ROW_BYTES / 2 ? 2 : 1);
			if (i < bytes.size) {
				put_radix(out, bytes.data[i] >> 4, 4, false);
				put_radix(out, bytes.data[i] & 0xf, 4, false);
			} else {
				put_literal(out, "  ");
			}
		}
		put_literal(out, "  ");
		for (uint32_t i = row; i < row + ROW_BYTES; i++) {
			uint8_t byte = i < bytes.size ? bytes.data[i] : ' ';

			buffer_add_char(out, (char)(byte >= ' ' && byte < 0x7f ? byte : '.'));
		}
		put_literal(out, " |\n");
	}
	if (bytes.state == VALUE_CUT)
		buffer_printf(out, " * only the first %u bytes were captured\n", bytes.size);
	else if (bytes.state == VALUE_FAULT)
		put_literal(out, " * the data could not be read\n");
}

/* Looks through messages and vectors for their buffers. */
static void vectors_dump(struct notation *notation, struct buffer *out, struct value whole)
{
	struct parts parts = { .whole = strace_decode(notation, whole) };
	struct value part;
	const char *name;

	if (!value_has_data(parts.whole) || parts.whole.shape->kind < SHAPE_ARRAY)
		return;
	for (uint32_t index = 0; parts_next(&parts, &part, &name); index++) {
		struct value buffer = value_member(part, "iov_base");

		if (buffer.state == VALUE_ABSENT) {
			vectors_dump(notation, out, part);
		} else if (buffer.size) {
			buffer_printf(out, " * %u bytes in buffer %u\n", buffer.size, index);
			bytes_dump(out, buffer);
		}
	}
	if (whole.state == VALUE_CUT)
		put_literal(out, " * further buffers were not captured\n");
}

void strace_dump(struct notation *notation, struct buffer *out, const struct call *call)
{
	const struct form *form = call->form;
	const struct strace_descriptors *set = form->transfer == TRANSFER_READ
						       ? &notation->options->reads
						       : &notation->options->writes;

	if (!form->transfer || (!set->listed.count && !set->is_inverted))
		return;

	struct value fd = call_value(call, form->arguments[0].field);
	struct value data = call_value(call, form->arguments[1].field);
	bool is_listed = false;

	vector_for_each(listed, &set->listed)
		is_listed |= *listed == (int)fd.bits;
	if (!value_has_data(fd) || is_listed == set->is_inverted || data.state == VALUE_ABSENT)
		return;
	if (data.shape->kind == SHAPE_BYTES && !data.shape->decoder)
		bytes_dump(out, data);
	else
		vectors_dump(notation, out, data);
}
