/* Describes a session in the format of `lttng save`. load.c reads it. */
#include <ctype.h>

#include "session/load.h"
#include "session/state.h"

void settings_write(struct xml *xml, const struct channel_settings *settings)
{
	xml_text(xml, "overwrite_mode", settings->mode == LOSS_OVERWRITE ? "OVERWRITE" : "DISCARD");
	xml_text(xml, "output_type", settings->is_mmap ? "MMAP" : "SPLICE");
	for (const struct saved_setting *setting = saved_settings; setting->tag; setting++)
		xml_number(xml, setting->tag,
			   *(const uint64_t *)((const char *)settings + setting->offset));
}

static void user_place_write(struct xml *xml, struct user_location user)
{
	XML_ELEMENT(xml, user.provider ? "userspace_probe_tracepoint_attributes"
				       : "userspace_probe_function_attributes") {
		xml_text(xml, "lookup_method", user.provider ? "SDT" : "ELF");
		xml_text(xml, "binary_path", user.path);
		xml_text(xml, user.provider ? "probe_name" : "function_name", user.name);
		xml_text(xml, "provider_name", user.provider);
	}
}

/* The machine interface has no elements for a place in a program. */
static void place_write(struct xml *xml, const struct rule *rule, bool is_saved)
{
	AUTO_ARENA struct arena arena = {};
	struct kernel_location kernel;
	struct user_location user;

	if (rule->kind == RULE_USERSPACE && is_saved &&
	    user_location_parse(&arena, rule->location, &user)) {
		user_place_write(xml, user);
	} else if ((rule->kind == RULE_PROBE || rule->kind == RULE_FUNCTION) &&
		   kernel_location_parse(&arena, rule->location, &kernel)) {
		XML_ELEMENT(xml, "probe_attributes") {
			xml_text(xml, "symbol_name", kernel.symbol);
			xml_number(xml, kernel.symbol ? "offset" : "address", kernel.number);
		}
	} else {
		XML_ELEMENT(xml, "function_attributes")
			xml_text(xml, "symbol_name", rule->location);
	}
}

void rule_write(struct xml *xml, const struct rule *rule, bool is_saved)
{
	xml_text(xml, "name", rule->name);
	xml_flag(xml, "enabled", rule->is_enabled);
	xml_text(xml, "type", saved_kinds[rule->kind]);
	xml_text(xml, is_saved ? "filter" : "filter_expression", rule->filter);
	if (rule->location)
		XML_ELEMENT(xml, "attributes")
			place_write(xml, rule, is_saved);
}

void context_write(struct xml *xml, const char *name)
{
	AUTO_ARENA struct arena arena = {};
	char *type = arena_strdup(&arena, name);
	struct perf_counter counter;

	if (perf_counter_parse(name, &counter)) {
		XML_ELEMENT(xml, "context")
			XML_ELEMENT(xml, "perf") {
				xml_number(xml, "type", counter.type);
				xml_number(xml, "config", counter.config);
				xml_text(xml, "name", perf_counter_field(&arena, name));
			}
		return;
	}
	for (char *at = type; *at; at++)
		*at = (char)(*at == '-' ? '_' : toupper((uint8_t)*at));
	XML_ELEMENT(xml, "context")
		xml_text(xml, "type", type);
}

void schedules_write(struct xml *xml, const char *tag, uint64_t period, uint64_t size)
{
	if (!period && !size)
		return;
	XML_ELEMENT(xml, tag) {
		if (period)
			XML_ELEMENT(xml, "periodic")
				xml_number(xml, "time_us", period);
		if (size)
			XML_ELEMENT(xml, "size_threshold")
				xml_number(xml, "bytes", size);
	}
}

/* A set of everyone is left out of a file. The machine interface wraps each id in a type. */
void tracker_write(struct xml *xml, const struct session *session, enum attribute attribute,
		   bool is_saved)
{
	const struct tracked_set *set = &session->tracking.sets[attribute];
	const char *name = attribute_names[attribute];
	AUTO_FREE char *tag = memory_printf("%s" TRACKER_SUFFIX, name);

	if (!set->is_restricted && is_saved)
		return;
	xml_open(xml, tag);
	XML_ELEMENT(xml, "process_attr_values") {
		if (!set->is_restricted)
			XML_ELEMENT(xml, name)
				XML_ELEMENT(xml, "type")
					xml_flag(xml, "all", true);
		vector_for_each(id, &set->ids) {
			xml_open(xml, name);
			if (is_saved)
				xml_number(xml, "id", *id);
			else
				XML_ELEMENT(xml, "type")
					xml_number(xml, "id", *id);
			xml_close(xml, name);
		}
	}
	xml_close(xml, tag);
}

static void channel_write(struct xml *xml, const struct session_channel *channel)
{
	xml_text(xml, "name", channel->name);
	xml_flag(xml, "enabled", channel->is_enabled);
	settings_write(xml, &channel->settings);
	XML_ELEMENT(xml, "events")
		vector_for_each(rule, &channel->rules)
			XML_ELEMENT(xml, "event")
				rule_write(xml, rule, true);
	XML_ELEMENT(xml, "contexts")
		for (const char *const *context = channel->contexts.names; *context; context++)
			context_write(xml, *context);
}

static void domain_write(struct xml *xml, const struct session *session)
{
	xml_text(xml, "type", "KERNEL");
	xml_text(xml, "buffer_type", "GLOBAL");
	XML_ELEMENT(xml, "channels")
		vector_for_each(channel, &session->channels)
			XML_ELEMENT(xml, "channel")
				channel_write(xml, *channel);
	XML_ELEMENT(xml, "process_attr_trackers")
		for (enum attribute attribute = 0; attribute < ATTRIBUTE_COUNT; attribute++)
			tracker_write(xml, session, attribute, true);
}

static void destination_write(struct xml *xml, const char *path)
{
	XML_ELEMENT(xml, "consumer_output") {
		xml_flag(xml, "enabled", true);
		XML_ELEMENT(xml, "destination")
			xml_text(xml, "path", path);
	}
}

static void output_write(struct xml *xml, const struct session *session)
{
	if (!session->options.is_snapshot) {
		destination_write(xml, session->options.path);
		return;
	}
	XML_ELEMENT(xml, "snapshot_outputs") {
		XML_ELEMENT(xml, "output") {
			xml_text(xml, "name", session->output.name);
			xml_number(xml, "max_size", session->output.max_size);
			destination_write(xml, session->output.path);
		}
	}
}

static void session_write(struct xml *xml, const struct session *session)
{
	xml_text(xml, "name", session->options.name);
	XML_ELEMENT(xml, "domains")
		XML_ELEMENT(xml, "domain")
			domain_write(xml, session);
	xml_flag(xml, "started", session->is_active);
	XML_ELEMENT(xml, "attributes") {
		if (session->options.is_snapshot)
			xml_flag(xml, "snapshot_mode", true);
		schedules_write(xml, "rotation_schedules", session->schedule.period,
				session->schedule.size);
	}
	if (session_path(session))
		XML_ELEMENT(xml, "output")
			output_write(xml, session);
}

struct sonde_error *session_save(struct session *session, const struct request *request,
				 struct buffer *out)
{
	struct xml xml = { out, .is_indented = true };

	(void)request;
	buffer_add_string(out, XML_DECLARATION);
	XML_ELEMENT(&xml, "sessions")
		XML_ELEMENT(&xml, "session")
			session_write(&xml, session);
	if (!xml.has_replaced)
		return NULL;
	return error_new(ERROR_UNSUPPORTED,
			 "session '%s' has a name, path or filter that XML cannot hold: it must be "
			 "UTF-8, with no control character",
			 session->options.name);
}
