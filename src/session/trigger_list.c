/* Describes a trigger for `list-triggers`, as text and in LTTng's machine interface. */
#include <inttypes.h>

#include "session/trigger.h"
#include "session/xml.h"

const char *const action_names[] = { "notify",	       "start-session",	   "stop-session",
				     "rotate-session", "snapshot-session", NULL };
const char *const call_side_names[] = { "entry+exit", "entry", "exit", NULL };

static const char *const action_tags[] = { "action_notify", "action_start", "action_stop",
					   "action_rotate_session", "action_snapshot_session" };

static void line_add(struct buffer *out, const char *label, const char *text)
{
	if (text)
		buffer_printf(out, "    %s: %s\n", label, text);
}

void trigger_describe(const struct trigger_options *trigger, const struct action_state *states,
		      uint64_t lost, struct buffer *out)
{
	const struct rule *rule = &trigger->rule;

	buffer_printf(
		out,
		"- name: %s\n  owner uid: %u\n  process: %d\n  condition: event rule matches\n"
		"    rule: %s (type: %s)\n",
		trigger->name, trigger->owner, getpid(), rule->name, rule_kind_names[rule->kind]);
	line_add(out, "at", rule->kind == RULE_SYSCALL ? call_side_names[trigger->side] : NULL);
	line_add(out, "location", rule->location);
	line_add(out, "filter", rule->filter);
	line_add(out, "processes", trigger->pids);
	buffer_printf(out, "    matches: %" PRIu64 ", and %" PRIu64 " lost\n  actions:\n",
		      states->rate.matches, lost);
	for (size_t i = 0; i < trigger->action_count; i++) {
		const struct action *action = &trigger->actions[i];

		buffer_printf(out, "    %s%s%s, ", action_names[action->kind],
			      action->session ? " " : "", action->session ?: "");
		rate_policy_format(action->policy, out);
		buffer_printf(out, ": %" PRIu64 " done, %" PRIu64 " failed\n", states[i].executions,
			      states[i].failures);
		line_add(out, "  into", action->path);
		line_add(out, "  last failure",
			 states[i].failure ? states[i].failure->message : NULL);
	}
}

static void counter_write(struct xml *xml, const char *name, const char *meaning, uint64_t value)
{
	XML_ELEMENT(xml, "error_query_results") {
		XML_ELEMENT(xml, "error_query_result") {
			xml_text(xml, "name", name);
			xml_text(xml, "description", meaning);
			XML_ELEMENT(xml, "error_query_result_counter")
				xml_number(xml, "value", value);
		}
	}
}

static void user_place_write(struct xml *xml, struct user_location user)
{
	XML_ELEMENT(xml, user.provider ? "userspace_probe_location_tracepoint"
				       : "userspace_probe_location_function") {
		xml_text(xml, user.provider ? "probe_name" : "name", user.name);
		xml_text(xml, "provider_name", user.provider);
		xml_text(xml, "binary_path", user.path);
		xml_text(xml, "instrumentation_type", user.provider ? NULL : "ENTRY");
		XML_ELEMENT(xml, "userspace_probe_location_lookup_method")
			xml_text(xml,
				 user.provider
					 ? "userspace_probe_location_lookup_method_tracepoint_sdt"
					 : "userspace_probe_location_lookup_method_function_elf",
				 "");
	}
}

static void kernel_place_write(struct xml *xml, struct kernel_location at)
{
	XML_ELEMENT(xml, at.symbol ? "kernel_probe_location_symbol_offset"
				   : "kernel_probe_location_address") {
		xml_text(xml, "name", at.symbol);
		xml_number(xml, at.symbol ? "offset" : "address", at.number);
	}
}

/* A probe of sonde's own has no element, and stands as a kprobe whose symbol is its text. */
static void condition_write(struct xml *xml, const struct trigger_options *trigger)
{
	const struct rule *rule = &trigger->rule;
	AUTO_ARENA struct arena arena = {};
	struct kernel_location kernel = { rule->location, 0 };
	struct user_location user;
	bool is_call = rule->kind == RULE_SYSCALL;

	if (rule->kind == RULE_PROBE)
		kernel_location_parse(&arena, rule->location, &kernel);
	if (!rule->location) {
		XML_ELEMENT(xml, is_call ? "event_rule_kernel_syscall"
					 : "event_rule_kernel_tracepoint") {
			xml_text(xml, "emission_site",
				 is_call ? call_side_names[trigger->side] : NULL);
			xml_text(xml, "name_pattern", rule->name);
			xml_text(xml, "filter_expression", rule->filter);
		}
	} else if (rule->kind == RULE_USERSPACE &&
		   user_location_parse(&arena, rule->location, &user)) {
		XML_ELEMENT(xml, "event_rule_kernel_uprobe") {
			xml_text(xml, "event_name", rule->name);
			XML_ELEMENT(xml, "userspace_probe_location")
				user_place_write(xml, user);
		}
	} else {
		XML_ELEMENT(xml, "event_rule_kernel_kprobe") {
			xml_text(xml, "event_name", rule->name);
			XML_ELEMENT(xml, "kernel_probe_location")
				kernel_place_write(xml, kernel);
		}
	}
}

/* once-per has no element, and stands as the policy that takes every match. */
static void action_write(struct xml *xml, const struct action *action)
{
	bool is_once = action->policy.kind == RATE_ONCE_AFTER;
	uint64_t count = action->policy.kind == RATE_ONCE_PER ? 1 : action->policy.value ?: 1;

	xml_text(xml, "session_name", action->session);
	XML_ELEMENT(xml, "rate_policy")
		XML_ELEMENT(xml, is_once ? "rate_policy_once_after_n" : "rate_policy_every_n")
			xml_number(xml, is_once ? "threshold" : "interval", count);
	if (!action->name && !action->path && !action->max_size)
		return;
	XML_ELEMENT(xml, "output") {
		xml_text(xml, "name", action->name);
		xml_text(xml, "ctrl_url", action->path);
		xml_number(xml, "max_size", action->max_size);
	}
}

void trigger_describe_xml(const struct trigger_options *trigger, const struct action_state *states,
			  uint64_t lost, struct buffer *out)
{
	struct xml *xml = &(struct xml){ .out = out };

	xml_open(xml, "trigger");
	xml_text(xml, "name", trigger->name);
	xml_number(xml, "owner_uid", trigger->owner);
	XML_ELEMENT(xml, "condition") {
		XML_ELEMENT(xml, "condition_event_rule_matches") {
			XML_ELEMENT(xml, "event_rule")
				condition_write(xml, trigger);
			xml_text(xml, "capture_descriptors", "");
		}
		counter_write(xml, "discarded tracer messages", "Events that were lost", lost);
	}
	xml_open(xml, "action");
	XML_ELEMENT(xml, "action_list") {
		for (size_t i = 0; i < trigger->action_count; i++) {
			XML_ELEMENT(xml, "action") {
				XML_ELEMENT(xml, action_tags[trigger->actions[i].kind])
					action_write(xml, &trigger->actions[i]);
				counter_write(xml, "total execution failures",
					      "How often the action has failed",
					      states[i].failures);
			}
		}
	}
	xml_close(xml, "action");
	xml_close(xml, "trigger");
}
