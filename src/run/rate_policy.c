/* Which of the events that match a trigger make it act. */
#include "run/rate_policy.h"

#include <inttypes.h>

#include "base/clock.h"

const char *const rate_policy_names[] = { "every", "once-after", "once-per", NULL };

bool rate_takes(struct rate *rate, uint64_t time)
{
	uint64_t value = rate->policy.value ?: 1;

	rate->matches++;
	if (rate->policy.kind == RATE_EVERY)
		return rate->matches % value == 0;
	if (rate->policy.kind == RATE_ONCE_AFTER)
		return rate->matches == value;
	if (rate->taken_at && time < rate->taken_at + value)
		return false;
	rate->taken_at = time;
	return true;
}

void rate_policy_format(struct rate_policy policy, struct buffer *out)
{
	buffer_printf(out, "%s:", rate_policy_names[policy.kind]);
	if (policy.kind == RATE_ONCE_PER)
		buffer_printf(out, "%gs", (double)policy.value / NS_PER_S);
	else
		buffer_printf(out, "%" PRIu64, policy.value ?: 1);
}
