/* Writes the losses and gaps of a summary. */
#include "output/json_totals.h"

#include <inttypes.h>

#include "base/clock.h"
#include "output/escape.h"

void json_time_member(struct buffer *out, const char *key, uint64_t real)
{
	time_t second = (time_t)(real / NS_PER_S);
	char text[64];
	struct tm utc;

	strftime(text, sizeof(text), "%FT%T", gmtime_r(&second, &utc));
	buffer_printf(out, ",\"%s\":\"%s.%09uZ\"", key, text, (unsigned)(real % NS_PER_S));
}

static void gap_write(struct buffer *out, const struct gap *gap, int64_t epoch_offset)
{
	buffer_add_string(out, "{\"cause\":");
	escape_json_name(out, gap->cause);
	if (gap->begin)
		json_time_member(out, "begin", gap->begin + epoch_offset);
	if (gap->end)
		json_time_member(out, "end", gap->end + epoch_offset);
	if (gap->hits)
		buffer_printf(out, ",\"hits\":%" PRIu64, gap->hits);
	buffer_add_string(out, ",\"message\":");
	if (escape_json(out, gap->message, strlen(gap->message))) {
		buffer_add_string(out, ",\"bytes\":{\"message\":");
		escape_percent(out, gap->message, strlen(gap->message));
		buffer_add_char(out, '}');
	}
	buffer_add_char(out, '}');
}

static void causes_write(struct buffer *out, const struct totals *totals)
{
	bool has_any = false;

	for (enum loss_cause cause = 0; cause < LOST_CAUSES; cause++) {
		if (!totals->lost_by[cause])
			continue;
		buffer_printf(out, "%s\"%s\":%" PRIu64, has_any ? "," : ",\"lost_by\":{",
			      loss_cause_name(cause), totals->lost_by[cause]);
		has_any = true;
	}
	if (has_any)
		buffer_add_char(out, '}');
}

void json_totals(struct buffer *out, const struct totals *totals, int64_t epoch_offset)
{
	buffer_printf(out, "\"lost\":%" PRIu64, totals->lost);
	causes_write(out, totals);
	if (!totals->gap_count)
		return;
	buffer_add_string(out, ",\"incomplete\":true,\"gaps\":[");
	for (size_t i = 0; i < MIN(totals->gap_count, GAPS_KEPT); i++) {
		buffer_add_string(out, i ? "," : "");
		gap_write(out, &totals->gaps[i], epoch_offset);
	}
	buffer_add_char(out, ']');
	if (totals->gap_count > GAPS_KEPT)
		buffer_printf(out, ",\"more_gaps\":%zu", totals->gap_count - GAPS_KEPT);
}
