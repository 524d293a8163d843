/* Both ends of `view --follow`. */
#include "session/follow.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "output/output.h"
#include "session/control.h"
#include "session/rule.h"
#include "stages/calls.h"

/* Events that would put a viewer further behind than this are counted instead. */
#define BACKLOG_MAX ((off_t)16 << 20)
#define STAT_BLOCK_SIZE 512
#define READ_SIZE ((size_t)64 << 10)
#define IDLE_MS 50
#define FREE_SPACE (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE)

enum side {
	SIDE_VIEWER,
	SIDE_SESSION
};

/* What prints one channel's events for one viewer. */
struct tap {
	struct follower follower; /* with a descriptor of its own */
	struct sink *sink;	  /* NULL for no viewer, or after a failure */
	uint64_t skipped;
	bool is_behind;
};

struct follow_stage {
	struct sink sink;
	const struct followers *followers;
	const struct stream *stream;
	uint64_t latest; /* of the followers that it knows */
	uint32_t open_count;
	struct tap taps[FOLLOWERS_MAX];
};

static struct flock lock_of(enum side side)
{
	return (struct flock){ .l_type = F_WRLCK, .l_start = side, .l_len = 1 };
}

static bool side_join(int fd, enum side side)
{
	struct flock lock = lock_of(side);

	return !fcntl(fd, F_OFD_SETLK, &lock);
}

static bool side_lives(int fd, enum side side)
{
	struct flock lock = lock_of(side);

	return !fcntl(fd, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;
}

static void follower_drop(struct follower *follower)
{
	if (follower->serial)
		close(follower->fd);
	follower->serial = 0;
}

struct sonde_error *followers_add(struct followers *followers, const char *path, uint32_t pid)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct follower *vacant = NULL;

	if (fd < 0 || !side_lives(fd, SIDE_VIEWER) || !side_join(fd, SIDE_SESSION))
		return error_new(ERROR_OTHER, "no viewer waits at %s", path);
	for (struct follower *at = followers->places; at < followers->places + FOLLOWERS_MAX;
	     at++) {
		if (at->serial && !side_lives(at->fd, SIDE_VIEWER))
			follower_drop(at);
		vacant = at->serial ? vacant : at;
	}
	if (!vacant)
		return error_new(ERROR_OTHER, "at most %d viewers can follow a session",
				 FOLLOWERS_MAX);
	*vacant = (struct follower){ ++followers->latest, fd_take(&fd), pid };
	return NULL;
}

void followers_free(struct followers *followers)
{
	for (size_t i = 0; i < FOLLOWERS_MAX; i++)
		follower_drop(&followers->places[i]);
}

static struct follow_stage *stage_of(struct sink *sink)
{
	return container_of(sink, struct follow_stage, sink);
}

#define for_each_open(tap, stage)                                                                  \
	for (struct tap *tap = (stage)->taps;                                                      \
	     (stage)->open_count && tap < (stage)->taps + FOLLOWERS_MAX; tap++)                    \
		if (tap->sink)

static void tap_close(struct follow_stage *stage, struct tap *tap)
{
	if (!tap->sink)
		return;
	sink_free(TAKE(tap->sink));
	close(tap->follower.fd);
	stage->open_count--;
}

/* A viewer's failure is not the session's. The lock is given up, which ends that viewer. */
static void tap_check(struct follow_stage *stage, struct tap *tap, struct sonde_error *error)
{
	if (!error)
		return;
	fcntl(tap->follower.fd, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK });
	tap_close(stage, tap);
	error_free(error);
}

static void taps_update(struct follow_stage *stage)
{
	if (likely(stage->latest == stage->followers->latest))
		return;
	stage->latest = stage->followers->latest;
	for (size_t i = 0; i < FOLLOWERS_MAX; i++) {
		const struct follower *follower = &stage->followers->places[i];
		struct tap *tap = &stage->taps[i];

		if (tap->follower.serial == follower->serial)
			continue;
		tap_close(stage, tap);
		*tap = (struct tap){ .follower = *follower };
		if (!follower->serial)
			continue;
		tap->follower.fd = fcntl(follower->fd, F_DUPFD_CLOEXEC, 0);
		tap->sink = call_join_stage_new(
			true, text_sink_new((struct destination){ tap->follower.fd, "a viewer" },
					    &(struct text_options){ .style = TEXT_CALLS }));
		stage->open_count++;
		tap_check(stage, tap, sink_start(tap->sink, stage->stream));
	}
}

static struct sonde_error *skipped_tell(struct tap *tap, uint64_t time)
{
	struct loss loss = { LOST_BUFFER_FULL, .time = time, .count = tap->skipped };

	tap->skipped = 0;
	return loss.count ? sink_lost(tap->sink, &loss) : NULL;
}

static struct sonde_error *follow_start(struct sink *sink, const struct stream *stream)
{
	stage_of(sink)->stream = stream;
	return sink_start(sink->next, stream);
}

static struct sonde_error *follow_event(struct sink *sink, const struct schema *schema,
					const struct record *record)
{
	struct follow_stage *stage = stage_of(sink);

	taps_update(stage);
	for_each_open(tap, stage) {
		if (record->pid == tap->follower.pid)
			continue;
		if (tap->is_behind)
			tap->skipped++;
		else
			tap_check(stage, tap, sink_event(tap->sink, schema, record));
	}
	return sink_event(sink->next, schema, record);
}

static struct sonde_error *follow_lost(struct sink *sink, const struct loss *loss)
{
	struct follow_stage *stage = stage_of(sink);

	for_each_open(tap, stage)
		tap_check(stage, tap, sink_lost(tap->sink, loss));
	return sink_lost(sink->next, loss);
}

static struct sonde_error *follow_tick(struct sink *sink, uint64_t time)
{
	struct follow_stage *stage = stage_of(sink);
	struct stat status;

	for_each_open(tap, stage) {
		if (!side_lives(tap->follower.fd, SIDE_VIEWER) ||
		    fstat(tap->follower.fd, &status)) {
			/* The session keeps the file open, but need not keep its unread lines. */
			fallocate(tap->follower.fd, FREE_SPACE, 0, INT64_MAX);
			tap_close(stage, tap);
			continue;
		}
		tap->is_behind = status.st_blocks * STAT_BLOCK_SIZE > BACKLOG_MAX;
		if (!tap->is_behind)
			tap_check(stage, tap,
				  skipped_tell(tap, time) ?: sink_tick(tap->sink, time));
	}
	return sink_tick(sink->next, time);
}

static struct sonde_error *follow_finish(struct sink *sink, const struct totals *totals)
{
	struct follow_stage *stage = stage_of(sink);

	for_each_open(tap, stage)
		tap_check(stage, tap,
			  skipped_tell(tap, stage->stream->start_time)
				  ?: sink_finish(tap->sink, totals));
	return sink_finish(sink->next, totals);
}

static void follow_free(struct sink *sink)
{
	struct follow_stage *stage = stage_of(sink);

	for_each_open(tap, stage)
		tap_close(stage, tap);
	sink_free(sink->next);
	free(stage);
}

struct sink *follow_stage_new(const struct followers *followers, struct sink *next)
{
	static const struct sink_ops ops = { .start = follow_start,
					     .event = follow_event,
					     .lost = follow_lost,
					     .tick = follow_tick,
					     .finish = follow_finish,
					     .free = follow_free };
	struct follow_stage *stage = memory_new(struct follow_stage);

	*stage = (struct follow_stage){ { &ops, .next = next }, .followers = followers };
	return &stage->sink;
}

static struct sonde_error *lines_copy(int fd, int out, char *bytes)
{
	struct pollfd reader = { .fd = out };

	for (off_t offset = 0;;) {
		bool goes_on = side_lives(fd, SIDE_SESSION);
		ssize_t size = pread(fd, bytes, READ_SIZE, offset);

		if (size < 0)
			return error_errno(errno, "cannot read the session's events");
		if (!size && (!goes_on || poll(&reader, 1, IDLE_MS) > 0))
			return NULL;
		TRY(fd_write_all(out, "standard output", bytes, size));
		offset += size;
		if (size)
			fallocate(fd, FREE_SPACE, 0, offset);
	}
}

struct sonde_error *session_follow(struct registry *registry, const char *name, int out,
				   struct arena *arena, const struct warnings *warnings)
{
	char *path = arena_printf(arena, "%s/.viewer-XXXXXX", registry->path);
	AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);
	struct request request = { VERB_FOLLOW, .location = path, .size = getpid() };
	const char *text;

	if (fd < 0 || !side_join(fd, SIDE_VIEWER))
		return error_errno(errno, "cannot make a file in %s", registry->path);

	struct sonde_error *error =
		path_anchor(arena, &request.location)
			?: control_call(registry, name, &request, arena, warnings, &text);

	unlink(path);
	TRY(error);
	warn_user(warnings, "following session '%s' until it is destroyed", name);
	TRY(lines_copy(fd, out, arena_alloc(arena, READ_SIZE)));
	if (side_lives(fd, SIDE_SESSION))
		return NULL;

	AUTO_ERROR struct sonde_error *ended = control_call(
		registry, name, &(struct request){ .verb = VERB_SUMMARY }, arena, warnings, &text);

	if (ended)
		return NULL;
	return error_new(ERROR_OTHER, "session '%s' goes on, but cannot write its events to %s",
			 name, registry->path);
}
