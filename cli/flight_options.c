/* The options of triggers: when `sonde record` takes a snapshot, and how often any trigger acts. */
#include "flight_options.h"

#include "base/clock.h"
#include "base/text.h"

struct sonde_error *option_parse_rate_policy(const struct option_argument *argument)
{
	static const struct option_row number = {
		.size = sizeof(uint64_t), .min = 1, .max = INT64_MAX, .unit = NS_PER_S
	};
	const char *text = argument->text + strspn(argument->text, " \t");
	struct rate_policy *policy = argument->field;

	for (policy->kind = 0; rate_policy_names[policy->kind]; policy->kind++) {
		size_t length = strlen(rate_policy_names[policy->kind]);

		if (starts_with(text, rate_policy_names[policy->kind]) && text[length] == ':')
			return (policy->kind == RATE_ONCE_PER
					? option_parse_duration
					: option_parse_integer)(&(struct option_argument){
				&number, text + length + 1, &policy->value, argument->arena });
	}
	return error_new(ERROR_USAGE, "'%s' is not every:N, once-after:N or once-per:TIME", text);
}

const struct option_row flight_rows[] = {
	{ 0, "snapshot-on", "PROBE", "keep events in memory, and write them only when this fires",
	  OPTION_STRING(struct flight_settings, trigger) },
	{ 0, "keep", "TIME", "how far a snapshot reaches back, if not as far as memory does",
	  OPTION_DURATION(struct flight_settings, options.keep, NS_PER_S) },
	{ 0, "keep-size", "SIZE", "the memory for each CPU's events",
	  OPTION_SIZE(struct flight_settings, options.memory_size, BIT(16), BIT(34)),
	  .initial = "16M" },
	{ 0, "rate-policy", "POLICY",
	  "which matches take one: every:N, once-after:N, once-per:TIME", option_parse_rate_policy,
	  OPTION_FIELD(struct flight_settings, options.policy), .initial = "once-per:1s" },
	{ 0, "max-snapshots", "N", "end after so many",
	  OPTION_INTEGER(struct flight_settings, options.max_snapshots, 1, UINT32_MAX),
	  .initial = "100" },
	{},
};
