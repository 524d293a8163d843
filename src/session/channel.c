/* Keeps a channel's settings, contexts and rules. */
#include "session/channel.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/suggest.h"
#include "base/text.h"

/* LTTng's defaults for a kernel channel. */
#define SUBBUF_SIZE_DEFAULT BIT(20)
#define SUBBUF_COUNT_DEFAULT 4
#define SUBBUF_SIZE_MIN 4096
#define BUFFER_SIZE_MAX BIT(30)

static uint64_t power_of_two_above(uint64_t number)
{
	return number > 1 ? BIT(64 - __builtin_clzll(number - 1)) : 1;
}

static uint64_t buffer_size_of(const struct channel_settings *settings)
{
	return settings->subbuf_size * settings->subbuf_count;
}

/*
 * An event waits to be read, for the exit of a call before it, and for its block to be closed. Each
 * of those gets this share of the switch timer, and one is left for sorting and writing. 0 for any.
 */
static uint64_t delay_share(const struct channel_settings *settings)
{
	return settings->switch_timer ? MAX(settings->switch_timer * NS_PER_US / 4, NS_PER_MS) : 0;
}

static struct sonde_error *settings_settle(struct channel_settings *settings, bool is_snapshot)
{
	enum loss_mode mode = is_snapshot ? LOSS_OVERWRITE : LOSS_DISCARD;
	uint64_t size = settings->subbuf_size ?: SUBBUF_SIZE_DEFAULT;
	uint64_t count = settings->subbuf_count ?: SUBBUF_COUNT_DEFAULT;

	settings->subbuf_size = power_of_two_above(MAX(size, SUBBUF_SIZE_MIN));
	settings->subbuf_count = power_of_two_above(count);
	if (settings->subbuf_size > BUFFER_SIZE_MAX / settings->subbuf_count)
		return error_new(ERROR_USAGE,
				 "--subbuf-size times --num-subbuf may be at most 1G for each CPU");
	if (settings->file_count > UINT32_MAX || (settings->file_count && !settings->file_size))
		return error_new(ERROR_USAGE, "--tracefile-count needs --tracefile-size");
	if (settings->file_size && is_snapshot)
		return error_new(ERROR_USAGE, "a snapshot is bounded by --subbuf-size and "
					      "--num-subbuf, not by --tracefile-size");
	if (MAX(settings->switch_timer, settings->read_timer) > UINT32_MAX)
		return error_new(ERROR_USAGE, "a channel's timer is at most %u microseconds",
				 UINT32_MAX);
	settings->mode = settings->mode ?: mode;
	return NULL;
}

struct sonde_error *session_channel_new(struct recording *recording,
					const struct session_options *session, const char *name,
					const struct channel_settings *settings,
					const struct warnings *warnings,
					struct session_channel **made)
{
	bool is_snapshot = session->is_snapshot;
	struct session_channel channel = { .settings = *settings,
					   .warnings = warnings,
					   .is_enabled = true };

	TRY(settings_settle(&channel.settings, is_snapshot));
	channel.is_in_memory = is_snapshot || channel.settings.mode == LOSS_OVERWRITE;

	struct channel_options options = {
		.name = name,
		.file_size = settings->file_size,
		.file_count = settings->file_count,
		/* With no output, events are only counted and shown. */
		.memory_size =
			is_snapshot || session->path ? buffer_size_of(&channel.settings) : BIT(16),
		.keeps_oldest = is_snapshot && channel.settings.mode == LOSS_DISCARD,
		.overwrites = channel.settings.mode == LOSS_OVERWRITE,
		.flush_interval = delay_share(settings),
	};

	TRY(recording_add_channel(recording, &options, &channel.recorded));
	channel.name = arena_strdup(&channel.arena, name);
	*made = memory_new(struct session_channel);
	**made = channel;
	return NULL;
}

void session_channel_free(struct session_channel *channel)
{
	channel_run_free(channel->run);
	vector_free(&channel->rules);
	arena_free(&channel->arena);
	free(channel);
}

static struct sonde_error *probes_update(struct session_channel *channel)
{
	if (!channel->run)
		return NULL;
	return channel_run_apply(channel->run, channel->rules.items,
				 channel->is_enabled ? channel->rules.count : 0);
}

struct sonde_error *session_channel_switch(struct session_channel *channel, bool is_enabled)
{
	bool was_enabled = channel->is_enabled;

	channel->is_enabled = is_enabled;

	struct sonde_error *error = probes_update(channel);

	if (error)
		channel->is_enabled = was_enabled;
	return error;
}

struct sonde_error *session_channel_prepare(struct session_channel *channel,
					    const struct session_target *target)
{
	/* The kernel's buffer can drop only new events, so it is not the one that overwrites. */
	struct channel_run_options options = { channel->contexts.extras,
					       channel->is_in_memory
						       ? 0
						       : buffer_size_of(&channel->settings),
					       channel->warnings,
					       channel->contexts.set,
					       *target,
					       delay_share(&channel->settings) };

	channel->run = channel_run_new(&options);
	return probes_update(channel);
}

static bool text_same(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

/* Only the last of several failures is returned; the others go before it as warnings. */
static void failure_add(const struct session_channel *channel, struct sonde_error **last,
			struct sonde_error *error)
{
	if (!error)
		return;
	if (*last && strcmp((*last)->message, error->message) != 0)
		warn_user(channel->warnings, "%s", (*last)->message);
	error_free(*last);
	*last = error;
}

/* A script may name the events of a module that is not loaded yet, or of another kernel. */
static struct sonde_error *rule_admit(struct session_channel *channel, const struct rule *rule,
				      bool is_replayed)
{
	if (!rule->is_enabled)
		return rule_check(rule);

	AUTO_ERROR struct sonde_error *error =
		rule_try(rule, !channel->run || !channel->is_enabled, channel->warnings);

	if (!error || error->code != ERROR_NOT_FOUND || rule->kind != RULE_TRACEPOINT ||
	    !(is_replayed || tracepoint_is_foreign(rule->name)))
		return TAKE(error);
	warn_user(channel->warnings,
		  "no tracepoint matches '%s' now; each start and change of events looks again",
		  rule->name);
	return NULL;
}

static struct sonde_error *rule_enable(struct session_channel *channel, struct rule rule,
				       bool is_replayed)
{
	struct rule *known = NULL;

	vector_for_each(other, &channel->rules) {
		bool is_namesake = !strcmp(other->name, rule.name);
		bool is_same =
			other->kind == rule.kind && text_same(other->location, rule.location);

		if (is_namesake && is_same && text_same(other->filter, rule.filter))
			known = other;
		if (is_namesake && !is_same && other->is_enabled && rule.is_enabled &&
		    other->location && rule.location)
			return error_new(ERROR_OTHER,
					 "event '%s' is --%s %s already; disable it, or choose "
					 "another name",
					 rule.name, rule_kind_names[other->kind], other->location);
	}
	if (!known && channel->rules.count == RULES_MAX)
		return error_new(ERROR_OTHER, "a channel has at most %d event rules", RULES_MAX);
	TRY(rule_admit(channel, &rule, is_replayed));
	if (known) {
		known->is_enabled |= rule.is_enabled;
		return NULL;
	}
	rule.name = text_keep(&channel->arena, rule.name);
	rule.location = text_keep(&channel->arena, rule.location);
	rule.filter = text_keep(&channel->arena, rule.filter);
	vector_push(&channel->rules, rule);
	return NULL;
}

static struct sonde_error *name_enable(struct session_channel *channel,
				       const struct request *request, const char *name)
{
	struct rule rule = { request->kind ?: RULE_TRACEPOINT, name, request->location,
			     request->filter, !request->is_disabled };

	TRY(rule_enable(channel, rule, request->is_replayed));
	rule.kind = RULE_SYSCALL;
	return request->all && request->kind == RULE_ANY
		       ? rule_enable(channel, rule, request->is_replayed)
		       : NULL;
}

static struct sonde_error *name_disable(struct session_channel *channel,
					const struct request *request, const char *name)
{
	struct suggestion near = { .typed = name };
	bool is_found = request->all;

	vector_for_each(rule, &channel->rules) {
		if (request->kind != RULE_ANY && rule->kind != request->kind)
			continue;
		suggestion_offer(&near, rule->name);
		if (request->all || !strcmp(rule->name, name)) {
			rule->is_enabled = false;
			is_found = true;
		}
	}
	if (is_found)
		return NULL;
	return error_new(ERROR_NOT_FOUND, "no such event was enabled as '%s' in channel %s%s", name,
			 channel->name,
			 near.best[0] ? suggestion_text(&near)
				      : "; give the name or glob that enable-event was given");
}

/* Changes the rules name by name, then the running probes at once; if that fails, nothing. */
static struct sonde_error *rules_change(struct session_channel *channel,
					const struct request *request, bool enables,
					struct buffer *out)
{
	AUTO_ARENA struct arena arena = {};
	AUTO_ERROR struct sonde_error *failure = NULL;
	const char **names = list_split(&arena, request->all ? "*" : request->names);
	const struct rule *before = vector_keep(&channel->rules, &arena);
	size_t count_before = channel->rules.count, said_before = out->size;

	if (!*names)
		return error_new(ERROR_USAGE, "expected the names of events, or --all");
	for (; *names; names++) {
		struct sonde_error *error =
			(enables ? name_enable : name_disable)(channel, request, *names);

		if (!error)
			buffer_printf(out, "Kernel event %s %s in channel %s\n", *names,
				      enables ? "enabled" : "disabled", channel->name);
		failure_add(channel, &failure, error);
	}

	struct sonde_error *refusal = probes_update(channel);

	if (refusal) {
		for (size_t i = 0; i < count_before; i++)
			channel->rules.items[i] = before[i];
		channel->rules.count = count_before;
		out->size = said_before;
	}
	failure_add(channel, &failure, refusal);
	return TAKE(failure);
}

struct sonde_error *session_channel_enable(struct session_channel *channel,
					   const struct request *request, struct buffer *out)
{
	return rules_change(channel, request, true, out);
}

struct sonde_error *session_channel_disable(struct session_channel *channel,
					    const struct request *request, struct buffer *out)
{
	return rules_change(channel, request, false, out);
}

struct sonde_error *session_channel_add_contexts(struct session_channel *channel, const char *list,
						 struct buffer *out)
{
	AUTO_ARENA struct arena arena = {};
	struct sonde_error *failure = NULL;

	for (const char **name = list_split(&arena, list); *name; name++) {
		struct sonde_error *error =
			channel_contexts_add(&channel->contexts, &channel->arena, *name);

		if (!error)
			buffer_printf(out, "Kernel context %s added to channel %s\n", *name,
				      channel->name);
		failure_add(channel, &failure, error);
	}
	channel_set_contexts(channel->recorded, channel->contexts.names);
	return failure;
}

void session_channel_describe(const struct session_channel *channel, struct buffer *out)
{
	const struct channel_settings *settings = &channel->settings;

	buffer_printf(out, "\nChannel %s: %s, %" PRIu64 " x %" PRIu64 " bytes for each CPU%s\n",
		      channel->name, settings->mode == LOSS_OVERWRITE ? "overwrite" : "discard",
		      settings->subbuf_count, settings->subbuf_size,
		      channel->is_enabled ? "" : " [disabled]");
	if (settings->switch_timer)
		buffer_printf(out, "    Switch timer: %" PRIu64 " us\n", settings->switch_timer);
	if (settings->file_size)
		buffer_printf(out, "    Trace file size: %" PRIu64 " bytes\n", settings->file_size);
	if (settings->file_count)
		buffer_printf(out, "    Trace file count: %" PRIu64 "\n", settings->file_count);
	for (const char *const *context = channel->contexts.names; *context; context++)
		buffer_printf(out, "%s %s%s",
			      context == channel->contexts.names ? "    Contexts:" : "", *context,
			      context[1] ? "" : "\n");
	vector_for_each(rule, &channel->rules) {
		buffer_printf(out, "    %s (type: %s) [%s]\n", rule->name,
			      rule_kind_names[rule->kind],
			      rule->is_enabled ? "enabled" : "disabled");
		if (rule->location)
			buffer_printf(out, "        Location: %s\n", rule->location);
		if (rule->filter)
			buffer_printf(out, "        Filter: %s\n", rule->filter);
	}
}
