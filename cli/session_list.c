/* sonde session list: the sessions, or the events that can be enabled. */
#include "recording/class.h"
#include "recording/lttng.h"
#include "session.h"
#include "session/rule.h"
#include "sources/probes/probes.h"

static const char *field_type(const struct shape *shape, bool is_xml)
{
	if (shape->kind == SHAPE_STRING)
		return is_xml ? "STRING" : "string";
	if (shape->kind == SHAPE_FLOAT)
		return is_xml ? "FLOAT" : "float";
	if (shape->kind == SHAPE_INT)
		return is_xml ? "INTEGER" : "integer";
	return is_xml ? "OTHER" : "other";
}

/* The fields are those of a recording, so they are found in the same way. */
static void fields_list(struct invocation *invocation, struct finder *finder,
			const struct tracepoint_name *tracepoint)
{
	CLEANUP(probe_free_pointer) struct probe *probe = NULL;
	struct xml *xml = session_xml(invocation);
	AUTO_ARENA struct arena arena = {};
	AUTO_ERROR struct sonde_error *error = probe_compile(
		finder,
		arena_printf(&arena, "t:\"%s\":\"%s\"", tracepoint->category, tracepoint->name),
		&(struct probe_options){ .all_fields = true }, NULL, &probe);

	if (error) {
		warn_user(invocation->warnings, "%s: %s", tracepoint->lttng, error->message);
		return;
	}

	const struct schema *schema = &probe->events.items->schema;
	struct event_class class =
		class_design(&arena, schema, (const char *[]){ NULL }, FORM_LEAN);

	for (const struct column *at = class.columns; at < class.columns + class.column_count;
	     at++) {
		const char *type = field_type(column_shape(schema, at), xml);

		session_say(invocation, "    field: %s (%s)\n", at->name, type);
		if (!xml)
			continue;
		XML_ELEMENT(xml, "event_field") {
			xml_text(xml, "name", at->name);
			xml_text(xml, "type", type);
			xml_number(xml, "nowrite", 0);
		}
	}
}

static void tracepoints_show(struct invocation *invocation, const tracepoint_vector *tracepoints)
{
	const struct session_settings *settings = invocation->settings;
	struct finder *finder = finder_new(&(struct finder_options){});
	struct xml *xml = session_xml(invocation);

	vector_for_each(tracepoint, tracepoints) {
		session_say(invocation, "%s (type: tracepoint) [%s:%s]\n", tracepoint->lttng,
			    tracepoint->category, tracepoint->name);
		if (!xml) {
			if (settings->with_fields)
				fields_list(invocation, finder, tracepoint);
			continue;
		}
		XML_ELEMENT(xml, "event") {
			xml_text(xml, "name", tracepoint->lttng);
			xml_text(xml, "type", "TRACEPOINT");
			if (settings->with_fields)
				XML_ELEMENT(xml, "event_fields")
					fields_list(invocation, finder, tracepoint);
		}
	}
	finder_free(finder);
}

static struct sonde_error *kernel_list(struct invocation *invocation)
{
	AUTO_VECTOR tracepoint_vector tracepoints = {};
	struct xml *xml = session_xml(invocation);

	TRY(tracepoints_list(invocation->arena, &tracepoints));
	if (!xml) {
		tracepoints_show(invocation, &tracepoints);
		return NULL;
	}
	XML_ELEMENT(xml, "domain") {
		xml_text(xml, "type", "KERNEL");
		xml_text(xml, "buffer_type", "GLOBAL");
		XML_ELEMENT(xml, "events")
			tracepoints_show(invocation, &tracepoints);
	}
	return NULL;
}

static struct sonde_error *calls_list(struct invocation *invocation)
{
	struct xml *xml = session_xml(invocation);
	struct syscall call;

	for (uint32_t cursor = 0; syscall_next(&cursor, &call);) {
		const char *name = lttng_call_name(call.name, call.abi == ABI_COMPAT);

		session_say(invocation, "%s (type: syscall) [%d-bit]\n", name,
			    call.abi == ABI_COMPAT ? 32 : 64);
		if (!xml)
			continue;
		XML_ELEMENT(xml, "event") {
			xml_text(xml, "name", name);
			xml_text(xml, "type", "SYSCALL");
		}
	}
	return NULL;
}

static struct sonde_error *sessions_list(struct invocation *invocation)
{
	const struct session_settings *settings = invocation->settings;
	AUTO_SESSIONS struct sessions sessions = { .registry.fd = -1 };

	if (settings->session)
		return session_send(invocation,
				    settings->only_domains ? VERB_DOMAINS : VERB_STATUS);
	if (settings->only_domains || settings->request.channel)
		return error_new(ERROR_USAGE, "--domain and --channel need the name of a session");
	TRY(sessions_open(invocation, &sessions));
	if (!sessions.names.count)
		session_say(invocation, "No recording session\n");
	sessions_send(invocation, &sessions, (struct request){ .verb = VERB_SUMMARY });
	return NULL;
}

static struct sonde_error *list_run(struct invocation *invocation)
{
	const struct session_settings *settings = invocation->settings;
	struct sonde_error *(*list)(struct invocation *) = sessions_list, *error = NULL;
	struct xml *xml = session_xml(invocation);

	TRY(session_operand_take(invocation));
	if (!settings->session && settings->lists)
		list = calls_list;
	else if (!settings->session && (settings->is_kernel || settings->with_fields))
		list = kernel_list;
	if (!xml)
		return list(invocation);
	XML_ELEMENT(xml, list == calls_list    ? "events"
			 : list == kernel_list ? "domains"
					       : "sessions")
		error = list(invocation);
	return error;
}

static const struct option_row rows[] = {
	{ 'k', "kernel", NULL, "list the tracepoints",
	  OPTION_FLAG(struct session_settings, is_kernel) },
	{ 'f', "fields", NULL, "and their fields",
	  OPTION_FLAG(struct session_settings, with_fields) },
	{ 0, "syscall", NULL, "list the system calls",
	  OPTION_FLAG(struct session_settings, lists) },
	{ 'c', "channel", "NAME", "only this channel of the session",
	  OPTION_STRING(struct session_settings, request.channel) },
	{ 'd', "domain", NULL, "only the session's domains",
	  OPTION_FLAG(struct session_settings, only_domains) },
	{},
};

const struct command session_list_command = {
	.name = "list",
	.summary = "list the sessions, or what can be enabled",
	EXAMPLE("sonde session list -k --syscall", "Which system calls can be enabled?"),
	.usage = "[SESSION]",
	SESSION_SETTINGS,
	.max_operands = 1,
	.groups = (const struct option_group[]){ { "Options", rows, 0 },
						 { "Target", session_rows, 0 },
						 { GROUP_HIDDEN, domain_rows, 0 },
						 {} },
	.run = list_run,
};
