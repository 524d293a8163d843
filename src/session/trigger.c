/* Watches for a trigger's events, and carries out its actions. */
#include "session/trigger.h"

#include "base/clock.h"
#include "session/channel_run.h"
#include "session/control.h"

static const enum verb action_verbs[] = {
	[ACTION_START] = VERB_START,
	[ACTION_STOP] = VERB_STOP,
	[ACTION_ROTATE] = VERB_ROTATE,
	[ACTION_SNAPSHOT] = VERB_SNAPSHOT,
};

struct trigger {
	struct sink sink;
	const struct trigger_options *options;
	const struct warnings *warnings;
	struct registry sessions;
	struct channel_run *run;
	struct action_state states[ACTIONS_MAX];
	uint64_t lost;
};

/*
 * Matches can come faster than a session can write snapshots. One execution does for all that came
 * before it began, so no backlog builds up.
 */
static struct sonde_error *trigger_event(struct sink *sink, const struct schema *schema,
					 const struct record *record)
{
	struct trigger *trigger = container_of(sink, struct trigger, sink);
	const struct trigger_options *options = trigger->options;

	if ((options->side == CALL_ENTRY && schema->kind == EVENT_CALL_EXIT) ||
	    (options->side == CALL_EXIT && schema->kind == EVENT_CALL_ENTRY))
		return NULL;
	for (size_t i = 0; i < options->action_count; i++) {
		struct action_state *state = &trigger->states[i];

		if (!rate_takes(&state->rate, record->time))
			continue;
		if (options->actions[i].kind == ACTION_NOTIFY)
			state->executions++;
		else if (record->time >= state->done_at)
			state->due_at = record->time;
	}
	return NULL;
}

static struct sonde_error *trigger_lost(struct sink *sink, const struct loss *loss)
{
	container_of(sink, struct trigger, sink)->lost += loss->count;
	return NULL;
}

/* The sink is part of the trigger. */
static void trigger_sink_free(struct sink *sink)
{
	(void)sink;
}

static void action_execute(struct trigger *trigger, const struct action *action,
			   struct action_state *state)
{
	struct request request = { action_verbs[action->kind], .names = action->name,
				   .location = action->path, .size = action->max_size,
				   .is_replayed = true };
	AUTO_ARENA struct arena arena = {};
	const char *text;

	state->due_at = 0;
	state->done_at = clock_of_events();

	struct sonde_error *error = control_call(&trigger->sessions, action->session, &request,
						 &arena, trigger->warnings, &text);

	*(error ? &state->failures : &state->executions) += 1;
	state->failure = error_first(error, state->failure);
}

static void actions_execute(struct trigger *trigger)
{
	for (size_t i = 0; i < trigger->options->action_count; i++)
		if (trigger->states[i].due_at)
			action_execute(trigger, &trigger->options->actions[i], &trigger->states[i]);
}

static void trigger_free(void *self)
{
	struct trigger *trigger = self;

	if (trigger->run)
		error_free(channel_run_stop(trigger->run, NULL));
	channel_run_free(trigger->run);
	for (size_t i = 0; i < ACTIONS_MAX; i++)
		error_free(trigger->states[i].failure);
	registry_close(&trigger->sessions);
	free(trigger);
}

static struct sonde_error *trigger_open(const void *given, const struct warnings *warnings,
					void **made)
{
	static const struct sink_ops ops = { .event = trigger_event,
					     .lost = trigger_lost,
					     .free = trigger_sink_free };
	const struct trigger_options *options = given;
	struct trigger *trigger = *made = memory_new(struct trigger);
	CLEANUP(tracking_free) struct tracking tracking = {};

	*trigger = (struct trigger){ { .ops = &ops }, options, warnings, .sessions.fd = -1 };
	for (size_t i = 0; i < options->action_count; i++)
		trigger->states[i].rate.policy = options->actions[i].policy;
	if (options->pids)
		TRY(tracking_change(&tracking,
				    &(struct request){ VERB_TRACK, .names = options->pids,
						       .attribute = ATTRIBUTE_PID }));
	TRY(registry_open(&trigger->sessions));
	TRY(rule_try(&options->rule, false, warnings));
	trigger->run = channel_run_new(&(struct channel_run_options){ .warnings = warnings });
	TRY(channel_run_apply(trigger->run, &options->rule, 1));
	TRY(channel_run_track(trigger->run, &tracking));
	return channel_run_start(trigger->run, &trigger->sink);
}

static size_t trigger_fds(const void *self, struct pollfd *fds)
{
	const struct trigger *trigger = self;

	*fds = (struct pollfd){ tracer_fd(channel_run_tracer(trigger->run)), POLLIN, 0 };
	return 1;
}

static struct sonde_error *trigger_poll(void *self)
{
	struct trigger *trigger = self;

	TRY(tracer_poll(channel_run_tracer(trigger->run), 0));
	actions_execute(trigger);
	return NULL;
}

/* It first acts on every match so far, so a script can rely on that when the command returns. */
static struct sonde_error *trigger_handle(void *self, const struct request *request,
					  struct buffer *out)
{
	struct trigger *trigger = self;

	if (request->verb != VERB_STATUS && request->verb != VERB_DESTROY)
		return error_new(ERROR_USAGE, "a trigger cannot %s", verb_names[request->verb]);
	TRY(channel_run_catch_up(trigger->run));
	actions_execute(trigger);
	if (request->as_xml)
		trigger_describe_xml(trigger->options, trigger->states, trigger->lost, out);
	else if (request->verb == VERB_STATUS)
		trigger_describe(trigger->options, trigger->states, trigger->lost, out);
	else
		buffer_printf(out, "Removed trigger `%s`.\n", trigger->options->name);
	for (size_t i = 0; request->verb == VERB_DESTROY && i < ACTIONS_MAX; i++)
		if (trigger->states[i].failure)
			warn_user(trigger->warnings, "an action had failed: %s",
				  trigger->states[i].failure->message);
	return NULL;
}

const struct service_ops trigger_ops = { trigger_open, trigger_handle, trigger_fds, trigger_poll,
					 trigger_free };
