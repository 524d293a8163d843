/* Puts the stages before a sink in their one right order. */
#include "stages/chain.h"

#include <string.h>

#include "compiler/eval/eval.h"

/* Each stage goes in front of those that come after it. */
struct sonde_error *chain_build(const struct chain *chain, struct sink **sink)
{
	const char *name = chain->selection.name;

	if (name && strlen(name) >= COMM_SIZE)
		return error_new(ERROR_USAGE,
				 "the kernel keeps %d bytes of a thread's name, so none contains "
				 "'%s'; try '%.*s'",
				 COMM_SIZE - 1, name, COMM_SIZE - 1, name);
	if (chain->aggregation.text)
		TRY(aggregate_stage_new(&chain->aggregation, chain->warnings, *sink, sink));
	if (chain->tally)
		*sink = tally_stage_new(*sink);
	if (chain->summary)
		*sink = call_summary_stage_new(chain->with_calls, chain->errno_summary, *sink);

	struct selection selection = chain->selection;

	selection.warnings = chain->warnings;
	*sink = select_stage_new(&selection, *sink);
	if (chain->filter)
		TRY(filter_stage_new(chain->filter, chain->warnings, *sink, sink));
	if (chain->calls >= CHAIN_CALLS_JOINED) {
		*sink = call_select_stage_new(&chain->call_selection, chain->warnings, *sink);
		*sink = chain->calls == CHAIN_CALLS_STARTS_TOO
				? call_starts_stage_new(*sink)
				: call_join_stage_new(chain->calls == CHAIN_CALLS_BLOCKED_TOO,
						      *sink);
	}
	if (chain->calls == CHAIN_CALLS_APART || chain->calls == CHAIN_CALLS_STARTS_TOO)
		*sink = call_patch_stage_new(*sink, 0);
	return NULL;
}
