/* Pairs logs with calls by their times, so that a loss of either leaves no wrong pair. */
#include "sources/why/findings.h"

#include "base/clock.h"

/* Several times as long as any stage holds a call. */
#define WAIT_TIME_MAX (2 * NS_PER_S)

struct finding {
	struct failure failure;
	struct finding *next;
	struct explanation explanation;
};

/* Of one thread. */
struct queue {
	struct finding *oldest, *latest;
};

static struct finding *queue_pop(struct queue *queue)
{
	struct finding *finding = queue->oldest;

	queue->oldest = finding->next;
	return finding;
}

struct explanation *findings_add(struct findings *findings, struct failure logged)
{
	struct queue *queue = map_get(&findings->threads, logged.tid) ?: memory_new(struct queue);
	struct finding *finding = memory_new(struct finding);

	map_put(&findings->threads, logged.tid, queue);
	while (queue->oldest && queue->oldest->failure.end + WAIT_TIME_MAX < logged.end)
		free(queue_pop(queue));
	finding->failure = logged;
	*(queue->oldest ? &queue->latest->next : &queue->oldest) = finding;
	queue->latest = finding;
	return &finding->explanation;
}

const struct explanation *findings_take(struct findings *findings, struct failure call)
{
	struct queue *queue = map_get(&findings->threads, call.tid);

	free(findings->taken);
	findings->taken = NULL;
	/* The call's own log is the last to have begun before it ended. */
	while (queue && queue->oldest && queue->oldest->failure.start <= call.end) {
		free(findings->taken);
		findings->taken = queue_pop(queue);
	}
	if (queue && !queue->oldest)
		free(map_remove(&findings->threads, call.tid));

	const struct finding *last = findings->taken;

	return last && last->failure.error == call.error && last->failure.end >= call.start
		       ? &last->explanation
		       : NULL;
}

void findings_free(struct findings *findings)
{
	map_for_each(entry, &findings->threads) {
		struct queue *queue = entry->value;

		while (queue->oldest)
			free(queue_pop(queue));
		free(queue);
	}
	map_free(&findings->threads);
	free(findings->taken);
}
