/*
 * A profile as one HTML file: the page in flamegraph/, with its style, its script and the stacks.
 */
#include "base/clock.h"
#include "bpf/image.h"
#include "output/escape.h"
#include "output/profile.h"

/* The build embeds these files in the same way as it does BPF objects. */
extern const struct bpf_image flamegraph_html, flamegraph_css, flamegraph_js;

/* No "</script>" or "<!--" in a name can end the element that holds it. */
static void text_write(struct buffer *out, const char *text)
{
	AUTO_BUFFER struct buffer json = {};

	escape_json_name(&json, text);
	for (size_t i = 0; i < json.size; i++) {
		if (json.bytes[i] == '<')
			put_literal(out, "\\u003c");
		else
			buffer_add_char(out, json.bytes[i]);
	}
}

static void sums_write(const struct profile *profile, const struct profile_sums *sums,
		       struct buffer *out)
{
	AUTO_BUFFER struct buffer summary = {};

	profile_describe(profile, sums, &summary);
	put_literal(out, "{\"summary\":");
	text_write(out, buffer_string(&summary));
	put_literal(out, ",\"host\":");
	text_write(out, sums->hostname);
	buffer_printf(out, ",\"start\":%ju}", (uintmax_t)(sums->start / NS_PER_MS));
}

/* flamegraph/flamegraph.js describes this object. */
static void data_write(const struct profile *profile, struct buffer *out)
{
	buffer_printf(out, "{\"timed\":%s,\"run\":", profile->is_timed ? "true" : "false");
	sums_write(profile, &profile->sums, out);
	if (profile->has_baseline) {
		put_literal(out, ",\"baseline\":");
		sums_write(profile, &profile->baseline, out);
	}
	put_literal(out, ",\"functions\":[");
	vector_for_each(function, &profile->functions) {
		buffer_printf(out, "%s\n[%d,", (*function)->index ? "," : "", (*function)->kind);
		text_write(out, (*function)->name);
		buffer_add_char(out, ',');
		text_write(out, basename((*function)->module));
		buffer_add_char(out, ']');
	}
	put_literal(out, "],\"stacks\":[");
	vector_for_each(item, &profile->stacks) {
		const struct profile_stack *stack = *item;

		buffer_printf(out, "%s\n[%d,%u,", item > profile->stacks.items ? "," : "",
			      stack->state, stack->own);
		put_wide(out, stack->weight);
		buffer_add_char(out, ',');
		put_wide(out, stack->baseline);
		for (uint32_t i = 0; i < stack->count; i++) {
			buffer_add_char(out, ',');
			put_unsigned(out, stack->frames[i]->index);
		}
		buffer_add_char(out, ']');
	}
	put_literal(out, "]}");
}

/* Copies the page up to a mark, and leaves `*at` after it. */
static void page_copy(struct buffer *out, const char **at, const char *mark)
{
	const char *end = (const char *)flamegraph_html.bytes + flamegraph_html.size;
	const char *found = mark ? memmem(*at, end - *at, mark, strlen(mark)) : NULL;

	buffer_add(out, *at, (found ?: end) - *at);
	*at = found ? found + strlen(mark) : end;
}

void profile_flamegraph(const struct profile *profile, struct buffer *out)
{
	const char *at = flamegraph_html.bytes;

	page_copy(out, &at, "@STYLE@");
	buffer_add(out, flamegraph_css.bytes, flamegraph_css.size);
	page_copy(out, &at, "@PROFILE@");
	data_write(profile, out);
	page_copy(out, &at, "@SCRIPT@");
	buffer_add(out, flamegraph_js.bytes, flamegraph_js.size);
	page_copy(out, &at, NULL);
}
