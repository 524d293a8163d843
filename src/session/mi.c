/* A session's answers in LTTng's machine interface. The command puts the elements around them. */
#include "base/text.h"
#include "session/load.h"
#include "session/state.h"

static void channel_write(struct xml *xml, const struct session_channel *channel, bool with_events)
{
	xml_text(xml, "name", channel->name);
	xml_flag(xml, "enabled", channel->is_enabled);
	XML_ELEMENT(xml, "attributes")
		settings_write(xml, &channel->settings);
	if (!with_events) {
		xml_flag(xml, "success", true);
		return;
	}
	XML_ELEMENT(xml, "events")
		vector_for_each(rule, &channel->rules)
			XML_ELEMENT(xml, "event")
				rule_write(xml, rule, false);
}

static void domain_write(struct xml *xml, const struct session *session,
			 const struct request *request)
{
	xml_text(xml, "type", "KERNEL");
	xml_text(xml, "buffer_type", "GLOBAL");
	if (request->verb != VERB_STATUS)
		return;
	XML_ELEMENT(xml, "process_attr_trackers")
		for (enum attribute attribute = 0; attribute < ATTRIBUTE_COUNT; attribute++)
			tracker_write(xml, session, attribute, false);
	XML_ELEMENT(xml, "channels")
		vector_for_each(channel, &session->channels)
			if (!request->channel || !strcmp(request->channel, (*channel)->name))
				XML_ELEMENT(xml, "channel")
					channel_write(xml, *channel, true);
}

static void session_write(struct xml *xml, const struct session *session,
			  const struct request *request)
{
	xml_text(xml, "name", session->options.name);
	xml_text(xml, "path", session_path(session) ?: "");
	xml_flag(xml, "enabled", session->is_active);
	xml_number(xml, "snapshot_mode", session->options.is_snapshot);
	xml_number(xml, "live_timer_interval", 0);
	schedules_write(xml, "rotation_schedules", session->schedule.period,
			session->schedule.size);
	if (request->verb != VERB_STATUS && request->verb != VERB_DOMAINS)
		return;
	XML_ELEMENT(xml, "domains")
		if (session->channels.count)
			XML_ELEMENT(xml, "domain")
				domain_write(xml, session, request);
}

/* Some events of a list may have failed, so each is looked up. */
static void events_write(struct xml *xml, const struct session_channel *channel,
			 const struct request *request)
{
	bool enables = request->verb == VERB_ENABLE_EVENT;
	AUTO_ARENA struct arena arena = {};

	for (const char **name = list_split(&arena, request->all ? "*" : request->names); *name;
	     name++) {
		struct rule shown = { request->kind ?: RULE_TRACEPOINT, *name, request->location,
				      request->filter, false };
		bool has_succeeded = request->all && !enables;

		vector_for_each(rule, &channel->rules) {
			if (strcmp(rule->name, *name) != 0 || rule->is_enabled != enables ||
			    (request->kind && request->kind != rule->kind) ||
			    (enables && strcmp(rule->filter ?: "", request->filter ?: "") != 0))
				continue;
			shown = *rule;
			has_succeeded = true;
		}
		XML_ELEMENT(xml, "event") {
			rule_write(xml, &shown, false);
			xml_flag(xml, "success", has_succeeded);
		}
	}
}

static void contexts_write(struct xml *xml, const char *names)
{
	AUTO_ARENA struct arena arena = {};

	for (const char **name = list_split(&arena, names); *name; name++)
		context_write(xml, *name);
}

static void rotation_write(struct xml *xml, const struct session *session)
{
	xml_text(xml, "session_name", session->options.name);
	xml_text(xml, "state", "COMPLETED");
	XML_ELEMENT(xml, "location")
		XML_ELEMENT(xml, "local")
			xml_text(xml, "absolute_path", session->last_written);
}

static void schedule_result_write(struct xml *xml, const struct request *request, bool of_period)
{
	bool enables = request->verb == VERB_ENABLE_ROTATION;
	uint64_t value = of_period ? request->period : request->size;

	if (!value)
		return;
	XML_ELEMENT(xml, "rotation_schedule_result") {
		XML_ELEMENT(xml, "rotation_schedule")
			XML_ELEMENT(xml, of_period ? "periodic" : "size_threshold")
				if (enables)
					xml_number(xml, of_period ? "time_us" : "bytes", value);
		xml_flag(xml, "success", true);
	}
}

static void output_write(struct xml *xml, const struct session *session, const char *path)
{
	XML_ELEMENT(xml, "snapshot") {
		xml_number(xml, "id", session->output.id);
		xml_text(xml, "name", session->output.name);
		xml_text(xml, "session_name", session->options.name);
		xml_text(xml, "ctrl_url", path);
		xml_number(xml, "max_size", session->output.max_size);
	}
}

static void snapshot_action_write(struct xml *xml, const struct session *session, enum verb verb)
{
	xml_text(xml, "name", verb == VERB_SNAPSHOT ? "record-output" : verb_names[verb]);
	xml_open(xml, "output");
	if (verb == VERB_LIST_OUTPUT) {
		XML_ELEMENT(xml, "session") {
			xml_text(xml, "name", session->options.name);
			XML_ELEMENT(xml, "snapshots")
				if (session->output.path)
					output_write(xml, session, session->output.path);
		}
	} else {
		output_write(xml, session,
			     verb == VERB_SNAPSHOT ? session->last_written : session->output.path);
	}
	xml_close(xml, "output");
}

void session_answer_xml(const struct session *session, const struct request *request,
			bool has_failed, struct buffer *out)
{
	const struct session_channel *channel =
		session_find_channel(session, request->channel ?: DEFAULT_CHANNEL);
	struct xml *xml = &(struct xml){ .out = out };

	if (request->verb == VERB_ENABLE_EVENT && channel)
		events_write(xml, channel, request);
	if (request->verb == VERB_DISABLE_EVENT && channel) {
		XML_ELEMENT(xml, "channel") {
			xml_text(xml, "name", channel->name);
			XML_ELEMENT(xml, "events")
				events_write(xml, channel, request);
		}
	}
	if (has_failed)
		return;
	switch (request->verb) {
	case VERB_ENABLE_EVENT:
	case VERB_DISABLE_EVENT:
		break;
	case VERB_ENABLE_CHANNEL:
	case VERB_DISABLE_CHANNEL:
		XML_ELEMENT(xml, "channel")
			channel_write(xml, channel, false);
		break;
	case VERB_ADD_CONTEXT:
		contexts_write(xml, request->names);
		break;
	case VERB_TRACK:
	case VERB_UNTRACK:
		tracker_write(xml, session, request->attribute, false);
		break;
	case VERB_ROTATE:
		XML_ELEMENT(xml, "rotation")
			rotation_write(xml, session);
		break;
	case VERB_ENABLE_ROTATION:
	case VERB_DISABLE_ROTATION:
		XML_ELEMENT(xml, "rotation_schedule_results") {
			xml_text(xml, "session_name", session->options.name);
			schedule_result_write(xml, request, true);
			schedule_result_write(xml, request, false);
		}
		break;
	case VERB_SNAPSHOT:
	case VERB_ADD_OUTPUT:
	case VERB_LIST_OUTPUT:
	case VERB_DELETE_OUTPUT:
		XML_ELEMENT(xml, "snapshot_action")
			snapshot_action_write(xml, session, request->verb);
		break;
	case VERB_REGENERATE_METADATA:
	case VERB_REGENERATE_DUMP:
		XML_ELEMENT(xml, "regenerate_action")
			xml_text(xml, "name", verb_names[request->verb]);
		break;
	default:
		XML_ELEMENT(xml, "session")
			session_write(xml, session, request);
	}
}
