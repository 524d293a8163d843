/* Attaches a return probe to the exits of user functions, and finds the calls that it has lost. */
#include <bpf/bpf.h>
#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "sources/probes/source.h"
#include "tracer/file_watch.h"
#include "tracer/tracer_private.h"

/* A jump takes microseconds, so a call that is older than this is not about to arrive. */
#define JUMP_TIME_MAX (100 * NS_PER_MS)

static uint64_t exit_cookie(const struct probe *probe, const struct probe_event *event,
			    const struct exit *exit)
{
	return EXIT_COOKIE((uint64_t)(event - probe->events.items), exit->kind, exit->detail,
			   exit->frame, exit->jump ? exit - event->site->exits + 1 : 0);
}

struct sonde_error *pointer_jumps_new(const struct probe *probe, int *fd)
{
	struct map_spec spec = { "jumps", BPF_MAP_TYPE_HASH, sizeof(uint64_t),
				 sizeof(struct pointer_jump), .entries = 1 };

	vector_for_each(event, &probe->events)
		for (uint32_t i = 0; i < event->site->exit_count; i++)
			spec.entries += !!event->site->exits[i].jump;
	TRY(kernel_map_new(&spec, fd));
	vector_for_each(event, &probe->events) {
		for (uint32_t i = 0; i < event->site->exit_count; i++) {
			const struct exit *exit = &event->site->exits[i];
			uint64_t cookie = exit_cookie(probe, event, exit);

			if (exit->jump && bpf_map_update_elem(*fd, &cookie, exit->jump, BPF_ANY))
				return error_kernel(errno, "cannot fill a BPF map");
		}
	}
	return NULL;
}

struct sonde_error *exits_attach(struct probe_source *source, int program,
				 const struct probe_event *const *events, size_t count, bool multi)
{
	AUTO_VECTOR VECTOR(struct attachment) left = {}, points = {};

	for (size_t i = 0; i < count; i++) {
		if (events[i]->site->has_pointer_jump)
			vector_push(
				&source->return_programs,
				(struct return_program){ events[i], program, .is_multi = multi });
		for (uint32_t j = 0; j < events[i]->site->exit_count; j++) {
			const struct exit *exit = &events[i]->site->exits[j];

			vector_push(&left,
				    probe_place(source, events[i]->site, exit,
						exit_cookie(source->probe, events[i], exit)));
		}
	}
	/*
	 * One file at a time. At one instruction the newest probe runs first, so the order stays.
	 */
	while (left.count) {
		const char *path = left.items->point.path;
		size_t kept = 0;

		points.count = 0;
		vector_for_each(attachment, &left) {
			if (attachment->point.path == path)
				vector_push(&points, *attachment);
			else
				left.items[kept++] = *attachment;
		}
		left.count = kept;
		if (path != events[0]->site->point.path)
			TRY(file_watch_add(source->tracer, &points.items->point, &source->source));
		TRY(tracer_attach(source->tracer, &source->links, program, points.items,
				  points.count, false, multi));
	}
	return NULL;
}

struct sonde_error *later_exits_attach(struct probe_source *source,
				       const struct return_program *program, struct links *links,
				       const struct exit *exits, size_t count)
{
	AUTO_VECTOR VECTOR(struct attachment) points = {};

	for (const struct exit *exit = exits; exit < exits + count; exit++)
		vector_push(&points,
			    (struct attachment){ exit->point, exit_cookie(source->probe,
									  program->event, exit) });
	return tracer_attach(source->tracer, links, program->fd, points.items, count, false,
			     program->is_multi);
}

uint64_t calls_lost_in_jumps(const struct probe_source *source)
{
	AUTO_FREE struct entry *call = memory_alloc(source->config.entry_words * 8UL);
	const struct probe *probe = source->probe;
	int map = source->family->maps[MAP_ENTRIES];
	uint64_t count = 0, entries = 0, now = clock_of_events();
	bool follows_calls = false;
	struct entry_key key;

	vector_for_each(event, &probe->events)
		follows_calls |= event->site->follows_calls;
	if (!follows_calls || probe->target.kind != TARGET_RETURN)
		return 0;
	for (void *last = NULL; !bpf_map_get_next_key(map, last, &key); last = &key, entries++)
		count += !bpf_map_lookup_elem(map, &key, call) &&
			 (call->tag & ENTRY_STATE_MASK) == ENTRY_JUMPING &&
			 (source->tracer->ended || now - call->time > JUMP_TIME_MAX ||
			  (kill((pid_t)key.owner, 0) && errno == ESRCH));
	/* The kernel starts to evict before the table is quite full, and keeps no count. */
	if (entries > ENTRIES_MAX / 2)
		tracer_gap(
			source->tracer, (struct gap){ .cause = "calls_forgotten" },
			"%.*s: so many calls have not returned that the oldest may be forgotten, and their returns missing",
			(int)probe->target.span.length, probe->text + probe->target.span.start);
	return count;
}
