/* Shows a script's map as bpftrace does, in text or in JSON. */
#include "output/script_map.h"

#include "base/clock.h"
#include "event/histogram.h"
#include "output/escape.h"
#include "output/script_value.h"

#define LABEL_WIDTH 16
#define BAR_WIDTH 52
#define GRAPH_WIDTH 53
#define TIME_TEXT_MAX 64

static const char *const types[] = { [LISTING_MAP] = "map",
				     [LISTING_STATS] = "stats",
				     [LISTING_HIST] = "hist",
				     [LISTING_TSERIES] = "tseries" };

/* The buckets from the first that has a count to the last. */
struct extent {
	uint32_t first, end;
	uint64_t most;
};

static struct extent extent_of(const struct value *histogram)
{
	struct extent extent = {};

	for (uint32_t i = 0; i < histogram_size(histogram); i++) {
		uint64_t count = histogram_bucket(histogram, i).count;

		if (!count)
			continue;
		extent = (struct extent){ extent.most ? extent.first : i, i + 1,
					  MAX(extent.most, count) };
	}
	return extent;
}

static bool is_open_above(const struct value *histogram, uint32_t index)
{
	return histogram_scale(histogram)->step && index == histogram_size(histogram) - 1;
}

/* A bound takes the largest binary suffix that the width of its bucket is a multiple of. */
static void bound_write(struct buffer *out, const struct scale *scale, __int128 bound)
{
	static const char *const suffixes[] = { "", "K", "M", "G", "T", "P", "E" };
	unsigned power;

	if (scale->step)
		power = bound ? MIN(__builtin_ctzll(scale->step | (uint64_t)bound), 20) : 0;
	else
		power = (bound >> 64 ? 64 : 63 - __builtin_clzll((uint64_t)bound)) - scale->bits;
	put_wide(out, bound >> power / 10 * 10);
	buffer_add_string(out, suffixes[power / 10]);
}

static void label_write(struct buffer *out, const struct value *histogram, uint32_t index)
{
	const struct scale *scale = histogram_scale(histogram);
	struct bucket bucket = histogram_bucket(histogram, index);

	if (!index) {
		put_literal(out, "(..., ");
		scale->step ? bound_write(out, scale, scale->min) : put_literal(out, "0");
		return buffer_add_char(out, ')');
	}
	buffer_add_char(out, '[');
	if (is_open_above(histogram, index)) {
		bound_write(out, scale, bucket.min);
		put_literal(out, ", ...)");
	} else if (scale->step ? scale->step == 1 : bucket.min == bucket.max) {
		put_wide(out, bucket.min);
		buffer_add_char(out, ']');
	} else {
		bound_write(out, scale, bucket.min);
		put_literal(out, ", ");
		bound_write(out, scale, bucket.max + 1);
		buffer_add_char(out, ')');
	}
}

static void pad_to(struct buffer *out, size_t end)
{
	buffer_fill(out, ' ', end > out->size ? end - out->size : 0);
}

static void histogram_text(struct buffer *out, const struct value *histogram, uint64_t divisor)
{
	struct extent extent = extent_of(histogram);
	uint64_t most = extent.most / divisor;

	for (uint32_t i = extent.first; i < extent.end; i++) {
		uint64_t count = histogram_bucket(histogram, i).count / divisor;
		size_t start = out->size;
		size_t bar = most ? (size_t)((float)count / (float)most * BAR_WIDTH) : 0;

		label_write(out, histogram, i);
		pad_to(out, start + LABEL_WIDTH);
		buffer_printf(out, "%8ju |", (uintmax_t)count);
		buffer_fill(out, '@', bar);
		buffer_fill(out, ' ', BAR_WIDTH - bar);
		put_literal(out, "|\n");
	}
}

static void member_json(struct buffer *out, const char *name, __int128 number)
{
	buffer_printf(out, "\"%s\": ", name);
	script_number_json(out, number);
	put_literal(out, ", ");
}

static void histogram_json(struct buffer *out, const struct value *histogram, uint64_t divisor)
{
	struct extent extent = extent_of(histogram);

	buffer_add_char(out, '[');
	for (uint32_t i = extent.first; i < extent.end; i++) {
		struct bucket bucket = histogram_bucket(histogram, i);

		buffer_add_string(out, i > extent.first ? ",{" : "{");
		if (i)
			member_json(out, "min", bucket.min);
		if (!is_open_above(histogram, i))
			member_json(out, "max", bucket.max);
		buffer_printf(out, "\"count\": %ju}", (uintmax_t)(bucket.count / divisor));
	}
	buffer_add_char(out, ']');
}

/* How exact the times of a series are shown. bpftrace pads the title by its bytes. */
static const struct precision {
	uint64_t unit;
	unsigned decimals;
	const char *title;
} precisions[] = {
	{ NS_PER_S, 0, "hh:mm:ss" },
	{ NS_PER_MS, 3, "hh:mm:ss.ms" },
	{ NS_PER_US, 6, "hh:mm:ss.\u03bcs" },
	{ 1, 9, "hh:mm:ss.ns" },
};

#define NANOSECONDS (&precisions[ARRAY_SIZE(precisions) - 1])

static void time_write(struct buffer *out, const char *format, uint64_t time,
		       const struct precision *precision)
{
	struct tm parts;

	localtime_r(&(time_t){ (time_t)(time / NS_PER_S) }, &parts);
	out->size += strftime(buffer_reserve(out, TIME_TEXT_MAX), TIME_TEXT_MAX, format, &parts);
	if (!precision->decimals)
		return;
	buffer_add_char(out, '.');
	put_digits(out, time % NS_PER_S / precision->unit, precision->decimals);
}

struct graph {
	__int128 low, high;
};

static size_t graph_column(struct graph graph, __int128 value)
{
	return (size_t)((value - graph.low) * (GRAPH_WIDTH - 1) / (graph.high - graph.low));
}

static void graph_bounds_write(struct buffer *out, struct graph graph, size_t margin)
{
	size_t start = out->size + margin;

	pad_to(out, start);
	put_wide(out, graph.low);
	pad_to(out, start + GRAPH_WIDTH - 1);
	put_wide(out, graph.high);
	buffer_add_char(out, '\n');
}

static void graph_rule_write(struct buffer *out, const char *title, char edge, size_t margin)
{
	buffer_printf(out, "%-*s%c", (int)margin, title, edge);
	buffer_fill(out, '_', GRAPH_WIDTH - 2);
	buffer_printf(out, "%c\n", edge);
}

/* `point` is NULL for an interval that took no value. */
static void graph_line_write(struct buffer *out, struct graph graph,
			     const struct series_point *point)
{
	char line[GRAPH_WIDTH];

	memset(line, ' ', sizeof(line));
	line[0] = line[GRAPH_WIDTH - 1] = '|';
	if (graph.low < 0 && graph.high > 0)
		line[graph_column(graph, 0)] = '.';
	if (point)
		line[graph_column(graph, point->value)] = '*';
	buffer_add_char(out, ' ');
	buffer_add(out, line, sizeof(line));
	buffer_add_char(out, ' ');
	point ? put_wide(out, point->value) : put_literal(out, "-");
	buffer_add_char(out, '\n');
}

static void series_text(struct buffer *out, const struct value *series, uint64_t interval)
{
	const struct series_point *first = (const void *)series->data;
	const struct series_point *end = first + series->size / sizeof(*first);
	const struct precision *precision = end - first == 1 ? NANOSECONDS : precisions;

	while (interval < precision->unit)
		precision++;

	size_t margin = sizeof("hh:mm:ss") + !!precision->decimals + precision->decimals;

	if (first == end)
		return put_literal(out, "<no data>\n");

	struct graph graph = { first->value, first->value };

	for (const struct series_point *point = first; point < end; point++)
		graph = (struct graph){ MIN(graph.low, point->value),
					MAX(graph.high, point->value) };
	if (graph.low == graph.high)
		graph = (struct graph){ graph.low - 1, graph.high + 1 };
	graph_bounds_write(out, graph, margin);
	graph_rule_write(out, precision->title, '|', margin);
	for (uint64_t time = first->time; first < end; time += interval) {
		time_write(out, "%H:%M:%S", time, precision);
		graph_line_write(out, graph, first->time <= time ? first++ : NULL);
	}
	graph_rule_write(out, "", 'v', margin);
	graph_bounds_write(out, graph, margin);
}

static void series_json(struct buffer *out, const struct value *series)
{
	const struct series_point *points = (const void *)series->data;

	buffer_add_char(out, '[');
	for (size_t i = 0; i < series->size / sizeof(*points); i++) {
		buffer_printf(out, "%s{\"interval_start\":\"", i ? "," : "");
		time_write(out, "%Y-%m-%d %H:%M:%S", points[i].time, NANOSECONDS);
		put_literal(out, "\",\"value\":");
		script_number_json(out, points[i].value);
		buffer_add_char(out, '}');
	}
	buffer_add_char(out, ']');
}

void script_map_text(struct printer *printer, struct buffer *out, const struct map_listing *map)
{
	for (const struct listing_row *row = map->rows; row < map->rows + map->row_count; row++) {
		buffer_add_string(out, map->name);
		if (!map->is_keyless) {
			buffer_add_char(out, '[');
			script_key_text(printer, out, row->key);
			buffer_add_char(out, ']');
		}
		buffer_add_string(out, map->kind >= LISTING_HIST ? ":\n" : ": ");
		if (map->kind == LISTING_HIST)
			histogram_text(out, &row->value, map->divisor);
		else if (map->kind == LISTING_TSERIES)
			series_text(out, &row->value, map->interval);
		else
			script_value_text(printer, out, row->value);
		buffer_add_char(out, '\n');
	}
}

void script_map_json(struct printer *printer, struct buffer *out, const struct map_listing *map)
{
	if (!map->row_count)
		return;
	buffer_printf(out, "{\"type\": \"%s\", \"data\": {\"%s\": ", types[map->kind], map->name);
	for (const struct listing_row *row = map->rows; row < map->rows + map->row_count; row++) {
		if (!map->is_keyless) {
			buffer_add_string(out, row > map->rows ? ", " : "{");
			script_key_json(printer, out, row->key);
			put_literal(out, ": ");
		}
		if (map->kind == LISTING_HIST)
			histogram_json(out, &row->value, map->divisor);
		else if (map->kind == LISTING_TSERIES)
			series_json(out, &row->value);
		else
			script_value_json(printer, out, row->value);
	}
	buffer_add_string(out, map->is_keyless ? "}}\n" : "}}}\n");
}

static void histogram_exact(struct buffer *out, const struct value *histogram, uint64_t divisor)
{
	size_t start = out->size;

	for (uint32_t i = 0; i < histogram_size(histogram); i++) {
		struct bucket bucket = histogram_bucket(histogram, i);

		if (!bucket.count)
			continue;
		buffer_add_string(out, out->size > start ? ",{\"min\":" : "{\"min\":");
		put_wide(out, bucket.min);
		put_literal(out, ",\"max\":");
		put_wide(out, bucket.max);
		buffer_printf(out, ",\"count\":%ju}", (uintmax_t)(bucket.count / divisor));
	}
}

static void series_exact(struct buffer *out, const struct value *series)
{
	const struct series_point *points = (const void *)series->data;

	for (size_t i = 0; i < series->size / sizeof(*points); i++) {
		buffer_printf(out, "%s[%ju,", i ? "," : "", (uintmax_t)points[i].time);
		put_wide(out, points[i].value);
		buffer_add_char(out, ']');
	}
}

void script_map_exact(struct printer *printer, struct buffer *out, const struct map_listing *map)
{
	buffer_printf(out, "{\"name\":\"%s\",\"type\":\"%s\",\"has_keys\":%s,\"rows\":[", map->name,
		      types[map->kind], map->is_keyless ? "false" : "true");
	for (const struct listing_row *row = map->rows; row < map->rows + map->row_count; row++) {
		buffer_add_string(out, row > map->rows ? ",[" : "[");
		if (map->is_keyless)
			put_literal(out, "null");
		else
			script_value_exact(printer, out, row->key);
		buffer_add_string(out, map->kind >= LISTING_HIST ? ",[" : ",");
		if (map->kind == LISTING_HIST)
			histogram_exact(out, &row->value, map->divisor);
		else if (map->kind == LISTING_TSERIES)
			series_exact(out, &row->value);
		else
			script_value_exact(printer, out, row->value);
		buffer_add_string(out, map->kind >= LISTING_HIST ? "]]" : "]");
	}
	put_literal(out, "]}\n");
}
