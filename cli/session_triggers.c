/* sonde session add-trigger, list-triggers and remove-trigger. */
#include "base/text.h"
#include "compiler/parse/target.h"
#include "flight_options.h"
#include "lists.h"
#include "session.h"
#include "session/trigger.h"

/* As in LTTng, an option belongs to the --condition or --action before it. */
struct trigger_settings {
	struct trigger_options trigger;
	const char *owner, *event_name, *capture;
	enum {
		PART_TRIGGER,
		PART_CONDITION,
		PART_ACTION
	} part;
};

/* Each may also be spelled with "kernel:" before it. */
static const struct {
	const char *name;
	enum rule_kind kind;
	enum call_side side;
} types[] = {
	{ "kernel", RULE_TRACEPOINT, CALL_BOTH },
	{ "tracepoint", RULE_TRACEPOINT, CALL_BOTH },
	{ "syscall", RULE_SYSCALL, CALL_BOTH },
	{ "syscall:entry+exit", RULE_SYSCALL, CALL_BOTH },
	{ "syscall:entry", RULE_SYSCALL, CALL_ENTRY },
	{ "syscall:exit", RULE_SYSCALL, CALL_EXIT },
	{ "kprobe", RULE_PROBE, CALL_BOTH },
	{ "uprobe", RULE_USERSPACE, CALL_BOTH },
};

static struct sonde_error *condition_parse(const struct option_argument *argument)
{
	struct trigger_settings *settings = argument->field;

	if (strcmp(argument->text, "event-rule-matches") != 0)
		return error_new(ERROR_USAGE, "the only condition is event-rule-matches");
	settings->part = PART_CONDITION;
	return NULL;
}

static struct sonde_error *kind_set(struct trigger_settings *settings, enum rule_kind kind)
{
	if (settings->trigger.rule.kind)
		return error_new(ERROR_USAGE, "a trigger has one --type or --spec");
	settings->trigger.rule.kind = kind;
	settings->part = PART_CONDITION;
	return NULL;
}

static struct sonde_error *type_parse(const struct option_argument *argument)
{
	struct trigger_settings *settings = argument->field;
	const char *name = argument->text;

	name += starts_with(name, "kernel:") ? strlen("kernel:") : 0;
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		if (!strcmp(types[i].name, name)) {
			settings->trigger.side = types[i].side;
			return kind_set(settings, types[i].kind);
		}
	}
	return error_new(ERROR_USAGE,
			 "sonde has only the kernel domain, so '%s' is none of its types: kernel, "
			 "syscall[:entry|:exit], kprobe and kernel:uprobe",
			 argument->text);
}

static struct sonde_error *spec_parse(const struct option_argument *argument)
{
	struct trigger_settings *settings = argument->field;
	struct target target;

	TRY(target_parse(argument->arena, argument->text, &target));
	settings->trigger.rule.location = argument->text;
	settings->trigger.side = target.kind == TARGET_RETURN ? CALL_EXIT : CALL_ENTRY;
	return kind_set(settings, RULE_SPEC);
}

static struct sonde_error *action_parse(const struct option_argument *argument)
{
	struct trigger_settings *settings = argument->field;
	struct trigger_options *trigger = &settings->trigger;
	struct option_argument choice = *argument;

	if (trigger->action_count == ACTIONS_MAX)
		return error_new(ERROR_USAGE, "a trigger has at most %d actions", ACTIONS_MAX);
	settings->part = PART_ACTION;
	choice.field = &trigger->actions[trigger->action_count++].kind;
	return option_parse_choice(&choice);
}

static struct action *action_at_hand(struct trigger_settings *settings)
{
	struct trigger_options *trigger = &settings->trigger;

	return settings->part == PART_ACTION ? &trigger->actions[trigger->action_count - 1] : NULL;
}

static struct sonde_error *name_parse(const struct option_argument *argument)
{
	struct trigger_settings *settings = argument->field;
	struct action *action = action_at_hand(settings);

	if (action && action->kind == ACTION_SNAPSHOT)
		action->name = argument->text;
	else if (settings->part == PART_CONDITION && !settings->trigger.rule.name)
		settings->trigger.rule.name = argument->text;
	else
		settings->trigger.name = argument->text;
	return NULL;
}

static struct sonde_error *policy_parse(const struct option_argument *argument)
{
	struct action *action = action_at_hand(argument->field);
	struct option_argument policy = *argument;

	if (!action)
		return error_new(ERROR_USAGE, "it goes after the --action that it is for");
	policy.field = &action->policy;
	return option_parse_rate_policy(&policy);
}

/* For --max-size, whose row has a largest value, and for the folder. */
static struct sonde_error *output_parse(const struct option_argument *argument)
{
	struct action *action = action_at_hand(argument->field);
	struct option_argument size = *argument;

	if (!action || action->kind != ACTION_SNAPSHOT)
		return error_new(ERROR_USAGE, "it goes after --action snapshot-session");
	size.field = &action->max_size;
	if (argument->row->max)
		return option_parse_size(&size);
	action->path = argument->text;
	return url_resolve(argument->arena, &action->path);
}

static struct sonde_error *rule_finish(struct invocation *invocation)
{
	struct trigger_settings *settings = invocation->settings;
	struct rule *rule = &settings->trigger.rule;
	bool is_placed = rule->kind > RULE_SYSCALL;

	if (!rule->kind)
		return error_new(
			ERROR_USAGE,
			"expected --condition event-rule-matches --type TYPE, or --spec PROBE");
	if (is_placed && !rule->location)
		return error_new(ERROR_USAGE, "a kprobe or uprobe needs a --location");
	if (settings->capture)
		warn_user(invocation->warnings,
			  "--capture has no effect: no program can be notified");

	/* A probe has no pattern, so a --name in its condition is the trigger's. */
	if (is_placed) {
		settings->trigger.name = settings->trigger.name ?: rule->name;
		rule->name = settings->event_name ?: "probe";
	}
	rule->name = rule->name ?: "*";
	rule->is_enabled = true;
	return is_placed ? location_anchor(invocation->arena, rule->kind, &rule->location) : NULL;
}

/* The operands are the sessions of the actions that take one, in their order. */
static struct sonde_error *actions_finish(struct invocation *invocation,
					  const struct sessions *sessions)
{
	struct trigger_options *trigger =
		&((struct trigger_settings *)invocation->settings)->trigger;
	size_t taken = 0;

	if (!trigger->action_count)
		return error_new(ERROR_USAGE, "expected an --action");
	for (struct action *action = trigger->actions;
	     action < trigger->actions + trigger->action_count; action++) {
		if (action->kind == ACTION_NOTIFY)
			continue;
		if (taken == invocation->operands.count)
			return error_new(ERROR_USAGE, "expected a session after --action %s",
					 action_names[action->kind]);
		action->session = invocation->operands.items[taken++];
		TRY(file_name_check("session", action->session));
		if (action->name)
			TRY(file_name_check("snapshot", action->name));
		if (!sessions_have(sessions, action->session))
			warn_user(invocation->warnings,
				  "there is no session '%s' yet; until there is, %s does nothing",
				  action->session, action_names[action->kind]);
	}
	if (taken < invocation->operands.count)
		return error_new(ERROR_USAGE, "unexpected argument '%s'",
				 invocation->operands.items[taken]);
	return NULL;
}

static struct sonde_error *triggers_open(struct invocation *invocation, struct sessions *triggers)
{
	AUTO_REGISTRY struct registry sessions = { .fd = -1 };

	TRY(registry_open(&sessions));
	TRY(registry_open_triggers(&sessions, invocation->arena, &triggers->registry));
	return registry_list(&triggers->registry, invocation->arena, invocation->warnings,
			     &triggers->names);
}

static struct sonde_error *add_run(struct invocation *invocation)
{
	struct trigger_settings *settings = invocation->settings;
	struct trigger_options *trigger = &settings->trigger;
	AUTO_SESSIONS struct sessions sessions = { .registry.fd = -1 };
	AUTO_SESSIONS struct sessions triggers = { .registry.fd = -1 };

	trigger->owner = geteuid();
	if (settings->owner)
		TRY(user_id_parse(settings->owner, &trigger->owner));
	TRY(rule_finish(invocation));
	TRY(sessions_open(invocation, &sessions));
	TRY(actions_finish(invocation, &sessions));
	TRY(triggers_open(invocation, &triggers));
	for (int number = 0; !trigger->name; number++) {
		const char *name = arena_printf(invocation->arena, "trigger%d", number);

		trigger->name = sessions_have(&triggers, name) ? NULL : name;
	}
	TRY(file_name_check("trigger", trigger->name));
	TRY(service_spawn(invocation,
			  &(struct service){ &trigger_ops, trigger, trigger->name, NULL }, true));
	session_say(invocation, "Added trigger `%s`.\n", trigger->name);
	if (!session_xml(invocation))
		return NULL;
	return session_send_to(invocation, &triggers.registry, trigger->name,
			       (struct request){ .verb = VERB_STATUS });
}

static struct sonde_error *list_run(struct invocation *invocation)
{
	AUTO_SESSIONS struct sessions triggers = { .registry.fd = -1 };

	TRY(triggers_open(invocation, &triggers));
	sessions_send(invocation, &triggers, (struct request){ .verb = VERB_STATUS });
	return NULL;
}

static struct sonde_error *remove_run(struct invocation *invocation)
{
	AUTO_SESSIONS struct sessions triggers = { .registry.fd = -1 };
	const char *name = invocation->operands.items[0];

	TRY(triggers_open(invocation, &triggers));
	if (!sessions_have(&triggers, name))
		return error_new(ERROR_NOT_FOUND, "there is no trigger '%s'; see list-triggers",
				 name);
	return session_send_to(invocation, &triggers.registry, name,
			       (struct request){ .verb = VERB_DESTROY });
}

static const struct option_row owner_rows[] = {
	{ 0, "owner-uid", "UID", NULL, OPTION_STRING(struct trigger_settings, owner) },
	{},
};

static const struct option_row condition_rows[] = {
	{ 'n', "name", "NAME",
	  "first, the trigger's; in the condition, a name or glob of events; in an action, the snapshot's",
	  OPTION_CALLBACK(name_parse) },
	{ 0, "condition", "TYPE", "event-rule-matches", OPTION_CALLBACK(condition_parse) },
	{ 't', "type", "TYPE", "kernel, syscall[:entry|:exit], kprobe or kernel:uprobe",
	  OPTION_CALLBACK(type_parse) },
	{ 'L', "location", "LOC", "of a kprobe or uprobe, as enable-event takes it",
	  OPTION_STRING(struct trigger_settings, trigger.rule.location) },
	{ 'E', "event-name", "NAME", NULL, OPTION_STRING(struct trigger_settings, event_name) },
	{ 0, "spec", "PROBE", "in place of those: a probe as 'sonde trace' takes it",
	  OPTION_CALLBACK(spec_parse) },
	{ 'f', "filter", "EXPR", "only where this holds, in LTTng's syntax",
	  OPTION_STRING(struct trigger_settings, trigger.rule.filter) },
	{ 'p', "pid", "PID,...", "only in these processes",
	  OPTION_STRING(struct trigger_settings, trigger.pids) },
	{ 0, "capture", "FIELD", NULL, OPTION_STRING(struct trigger_settings, capture) },
	{},
};

static const struct option_row action_rows[] = {
	{ 0, "action", "ACTION", "what to do; all but notify are followed by a session",
	  OPTION_CALLBACK(action_parse), .size = sizeof(enum action_kind),
	  .choices = action_names },
	{ 0, "rate-policy", "POLICY", "at which matches: every:N, once-after:N or once-per:TIME",
	  OPTION_CALLBACK(policy_parse) },
	{ 'm', "max-size", "SIZE", "of a snapshot", OPTION_CALLBACK(output_parse),
	  .size = sizeof(uint64_t), .max = BIT(60) },
	{ 0, "path", "DIR", "for a snapshot, if not the session's output",
	  OPTION_CALLBACK(output_parse) },
	{ 0, "url", "URL", NULL, OPTION_CALLBACK(output_parse) },
	{},
};

static const struct example add_examples[] = {
	{ "sonde session add-trigger --spec 'r:./app:handle ($latency > 100ms)' --action snapshot-session demo --rate-policy once-per:10s",
	  "Save what the session demo holds when a request is slow." },
	{ "sonde session add-trigger --condition event-rule-matches --type kernel --name oom_mark_victim --action stop-session demo",
	  "Stop recording when memory runs out." },
	{},
};

const struct command session_add_trigger_command = {
	.name = "add-trigger",
	.summary = "take a snapshot, rotate, start or stop when an event matches",
	.usage = "--action ACTION [SESSION]...",
	.examples = add_examples,
	.settings_size = sizeof(struct trigger_settings),
	.groups = (const struct option_group[]){ { "Condition", condition_rows, 0 },
						 { "Actions", action_rows, 0 },
						 { GROUP_HIDDEN, owner_rows, 0 },
						 { GROUP_HIDDEN, relay_rows, 0 },
						 {} },
	.max_operands = OPERANDS_ANY,
	.run = add_run,
};

const struct command session_list_triggers_command = {
	.name = "list-triggers",
	.summary = "show the triggers, and what they have done",
	EXAMPLE("sonde session list-triggers", "How often has each one matched?"),
	.run = list_run,
};

const struct command session_remove_trigger_command = {
	.name = "remove-trigger",
	.summary = "end a trigger",
	EXAMPLE("sonde session remove-trigger trigger0", "End the first trigger that had no name."),
	.usage = "NAME",
	.settings_size = sizeof(struct trigger_settings),
	.groups = (const struct option_group[]){ { GROUP_HIDDEN, owner_rows, 0 }, {} },
	.min_operands = 1,
	.max_operands = 1,
	.run = remove_run,
};
