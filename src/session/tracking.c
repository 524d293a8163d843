/* Keeps the tracked ids, and hands them to tracers. */
#include "session/tracking.h"

#include <ctype.h>
#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>

#include "base/process.h"
#include "base/text.h"
#include "bpf/config.h"

static struct sonde_error *id_parse(enum attribute attribute, const char *text, uint32_t *id)
{
	bool is_process = attribute == ATTRIBUTE_PID || attribute == ATTRIBUTE_VPID;
	char *end;
	unsigned long long number = strtoull(text, &end, 10);

	*id = number;
	if (isdigit((uint8_t)*text) && !*end && number < (is_process ? TASK_ID_LIMIT : UINT32_MAX))
		return NULL;

	const struct passwd *user = attribute == ATTRIBUTE_UID ? getpwnam(text) : NULL;
	const struct group *group = attribute == ATTRIBUTE_GID ? getgrnam(text) : NULL;

	if (!user && !group)
		return error_new(ERROR_USAGE, "'%s' is not a %s", text, attribute_names[attribute]);
	*id = user ? user->pw_uid : group->gr_gid;
	return NULL;
}

static uint32_t *set_find(const struct tracked_set *set, uint32_t id)
{
	vector_for_each(member, &set->ids) {
		if (*member == id)
			return member;
	}
	return NULL;
}

static void set_free(struct tracked_set *set)
{
	vector_free(&set->ids);
}

static struct sonde_error *set_change(struct tracked_set *set, const struct request *request,
				      const char *text)
{
	const char *what = attribute_names[request->attribute];
	uint32_t id, *member;

	TRY(id_parse(request->attribute, text, &id));
	member = set_find(set, id);
	if (request->verb == VERB_UNTRACK) {
		if (!member)
			return error_new(
				ERROR_NOT_FOUND, "%s %s is not among those tracked%s", what, text,
				set->is_restricted ? "" : " by name; 'track' those to keep");
		*member = set->ids.items[--set->ids.count];
	} else if (!member) {
		if (request->attribute == ATTRIBUTE_PID &&
		    (!id || (tgkill((pid_t)id, (pid_t)id, 0) && errno == ESRCH)))
			return error_new(ERROR_NOT_FOUND, "there is no process %u", id);
		if (set->ids.count == TRACKED_MAX)
			return error_new(ERROR_OTHER, "a session tracks at most %d %ss",
					 TRACKED_MAX, what);
		vector_push(&set->ids, id);
	}
	set->is_restricted = true;
	return NULL;
}

struct sonde_error *tracking_change(struct tracking *tracking, const struct request *request)
{
	struct tracked_set *set = &tracking->sets[request->attribute];
	CLEANUP(set_free) struct tracked_set changed = { request->verb == VERB_UNTRACK, {} };
	AUTO_ARENA struct arena arena = {};
	const char **ids = list_split(&arena, request->names);

	if (request->all == !!*ids)
		return error_new(ERROR_USAGE, "--%s takes either ids or --all",
				 attribute_names[request->attribute]);
	if (!request->all) {
		changed.is_restricted = set->is_restricted;
		vector_for_each(id, &set->ids)
			vector_push(&changed.ids, *id);
	}
	for (; *ids; ids++)
		TRY(set_change(&changed, request, *ids));
	set_free(set);
	*set = changed;
	changed = (struct tracked_set){};
	return NULL;
}

/* The kernel side knows tasks by one id, so virtual ones are looked up among those alive. */
static void processes_find(const struct tracking *tracking, struct tracked_set *found)
{
	const struct tracked_set *pids = &tracking->sets[ATTRIBUTE_PID];
	AUTO_VECTOR id_vector all = {};

	processes_list(&all);
	vector_for_each(pid, &all) {
		if ((!pids->is_restricted || set_find(pids, *pid)) &&
		    set_find(&tracking->sets[ATTRIBUTE_VPID], process_inner_id(*pid)))
			vector_push(&found->ids, *pid);
	}
}

/* An id that is in both the old set and the new is traced throughout. */
static struct sonde_error *set_apply(const struct tracked_set *set, struct tracked_set *applied,
				     enum tracked kind, struct tracer *tracer)
{
	vector_for_each(id, &applied->ids) {
		if (set->is_restricted && !set_find(set, *id))
			TRY(tracer_track(tracer, kind, *id, false));
	}
	applied->ids.count = 0;
	vector_for_each(id, &set->ids) {
		AUTO_ERROR struct sonde_error *error = tracer_track(tracer, kind, *id, true);

		/* A process may have ended since it was named. */
		if (!error)
			vector_push(&applied->ids, *id);
		else if (error->code != ERROR_NOT_FOUND)
			return TAKE(error);
	}
	if (!applied->ids.count)
		tracer_track_all(tracer, kind, !set->is_restricted);
	return NULL;
}

struct sonde_error *tracking_apply(const struct tracking *tracking, struct tracking *applied,
				   struct tracer *tracer)
{
	CLEANUP(set_free) struct tracked_set found = { .is_restricted = true };
	const struct tracked_set *sets = tracking->sets;
	bool by_vpid = sets[ATTRIBUTE_VPID].is_restricted;

	if (by_vpid)
		processes_find(tracking, &found);
	TRY(set_apply(by_vpid ? &found : &sets[ATTRIBUTE_PID], &applied->sets[ATTRIBUTE_PID],
		      TRACKED_PID, tracer));
	TRY(set_apply(&sets[ATTRIBUTE_UID], &applied->sets[ATTRIBUTE_UID], TRACKED_UID, tracer));
	return set_apply(&sets[ATTRIBUTE_GID], &applied->sets[ATTRIBUTE_GID], TRACKED_GID, tracer);
}

void tracked_set_format(const struct tracked_set *set, struct buffer *out)
{
	if (!set->ids.count)
		buffer_add_string(out, set->is_restricted ? "none" : "all");
	vector_for_each(id, &set->ids)
		buffer_printf(out, "%s%u", id == set->ids.items ? "" : ", ", *id);
}

void tracking_free(struct tracking *tracking)
{
	for (size_t i = 0; i < ATTRIBUTE_COUNT; i++)
		set_free(&tracking->sets[i]);
}
