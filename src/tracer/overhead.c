/* Weighs the sources at every tick, and names or takes off the one that costs most. */
#include "tracer/overhead.h"

#include <inttypes.h>

#include "base/clock.h"
#include "tracer/tracer_private.h"

#define WINDOW NS_PER_S
/* With no limit, a probe that takes more than this many percent is mentioned. */
#define NOTABLE_PERCENT 20
/* With no limit, fewer hits than this in a window are not worth measuring their cost. */
#define NOTABLE_HITS 2000
/* Fewer hits than this in a window do not show at what rate a probe will go on. */
#define STEADY_HITS 100

/* Of one source, by its id. */
struct account {
	struct source_cost cost;
	uint64_t time_before, hits_before; /* when the window began */
	bool is_mentioned;
};

struct overhead {
	struct source source;
	struct tracer *tracer;
	VECTOR(struct account) accounts;
	uint64_t began, cpu_time_before; /* the window */
	uint64_t spent;			 /* in it, as of the last tick */
};

static uint64_t process_cpu_time(int pid)
{
	struct timespec time;
	clockid_t clock;

	if (!pid || clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &time))
		return 0;
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

static uint64_t target_cpu_time(const struct tracer *tracer)
{
	const struct tracee *scope = &tracer->options.scope;
	uint64_t time = scope->is_companion ? 0 : process_cpu_time(tracer_command_pid(tracer));

	for (size_t i = 0; i < scope->pid_count; i++)
		time += process_cpu_time(scope->pids[i]);
	return time;
}

/* The target's time in the window, if that is taken to last `length`. */
static uint64_t target_time(const struct overhead *overhead, uint64_t length)
{
	uint64_t now = target_cpu_time(overhead->tracer);

	return MAX(length, now - MIN(now, overhead->cpu_time_before));
}

static uint64_t account_spent(const struct account *account)
{
	return account->cost.time - MIN(account->cost.time, account->time_before);
}

static void window_begin(struct overhead *overhead, uint64_t now)
{
	vector_for_each(account, &overhead->accounts) {
		account->time_before = account->cost.time;
		account->hits_before = account->cost.hits;
	}
	overhead->began = now;
	overhead->cpu_time_before = target_cpu_time(overhead->tracer);
	overhead->spent = 0;
}

static void account_update(struct overhead *overhead, struct account *account,
			   struct source *source)
{
	bool had_time = account->cost.time;

	account->cost.wants_time = had_time || overhead->tracer->options.overhead.percent;
	source->ops->cost(source, &account->cost);
	if (account->cost.wants_time || account->cost.hits - account->hits_before < NOTABLE_HITS)
		return;
	account->cost.wants_time = true;
	source->ops->cost(source, &account->cost);
	account->time_before = account->cost.time / account->cost.hits * account->hits_before;
}

static double percent_of(uint64_t part, uint64_t whole)
{
	return MIN(100.0, 100.0 * (double)part / (double)MAX(whole, 1));
}

static void account_mention(struct overhead *overhead, struct account *account, uint64_t length)
{
	uint64_t spent = account_spent(account);

	if (account->is_mentioned || spent < WINDOW / 100 * NOTABLE_PERCENT ||
	    percent_of(spent, target_time(overhead, MAX(length, WINDOW))) <= NOTABLE_PERCENT)
		return;
	account->is_mentioned = true;
	warn_user(overhead->tracer->options.warnings,
		  "%.*s costs the target about %.0f%% of its time, at %.2f microseconds a hit; "
		  "--max-overhead sets a limit",
		  account->cost.name_length, account->cost.name,
		  percent_of(spent, target_time(overhead, length)),
		  (double)account->cost.time / (double)account->cost.hits / NS_PER_US);
}

static void source_take_off(struct overhead *overhead, size_t id, uint64_t now)
{
	struct tracer *tracer = overhead->tracer;
	const struct account *account = &overhead->accounts.items[id];

	tracer_remove_source(tracer, tracer->sources.items[id].source);
	tracer_gap(tracer, (struct gap){ "overhead", .begin = now },
		   "took off %.*s %.3f s into the run, after %" PRIu64
		   " hits: it was costing the target about %.0f%% of its time, and --max-overhead "
		   "allows %g%% in all; its events from then on are missing",
		   account->cost.name_length, account->cost.name,
		   (double)(now - tracer->stream.start_time) / NS_PER_S, account->cost.hits,
		   percent_of(account_spent(account), target_time(overhead, now - overhead->began)),
		   tracer->options.overhead.percent);
}

static bool source_is_weighed(const struct source_slot *slot)
{
	return !slot->detached_at && slot->source->ops->cost;
}

/* What the probes with so many hits have cost in the window. `dearest` gets the id of one. */
static uint64_t spent_by(const struct overhead *overhead, uint64_t hits, size_t *dearest)
{
	uint64_t spent = 0, most = 0;

	for (size_t id = 0; id < overhead->accounts.count; id++) {
		const struct account *account = &overhead->accounts.items[id];

		if (!source_is_weighed(&overhead->tracer->sources.items[id]) ||
		    account->cost.hits - account->hits_before < hits)
			continue;
		spent += account_spent(account);
		if (account_spent(account) > most) {
			most = account_spent(account);
			*dearest = id;
		}
	}
	return spent;
}

/* The dearest goes, and with it as many as bring the rate of the others within the limit. */
static void dearest_take_off(struct overhead *overhead, size_t dearest, uint64_t now)
{
	uint64_t length = target_time(overhead, now - overhead->began);

	do
		source_take_off(overhead, dearest, now);
	while (percent_of(spent_by(overhead, STEADY_HITS, &dearest), length) >
	       overhead->tracer->options.overhead.percent);
	closer_flush(&overhead->tracer->loader.closer);
}

static struct sonde_error *overhead_tick(struct source *base, struct sink *sink, uint64_t time)
{
	struct overhead *overhead = container_of(base, struct overhead, source);
	struct tracer *tracer = overhead->tracer;
	double percent = tracer->options.overhead.percent;
	uint64_t now = clock_of_events();
	size_t dearest = 0;

	(void)sink, (void)time;
	if (tracer->ended)
		return NULL;
	for (size_t id = 0; id < tracer->sources.count; id++) {
		const struct source_slot *slot = &tracer->sources.items[id];

		if (id == overhead->accounts.count)
			vector_push(&overhead->accounts, (struct account){});
		if (!source_is_weighed(slot))
			continue;

		struct account *account = &overhead->accounts.items[id];

		account_update(overhead, account, slot->source);
		if (!percent)
			account_mention(overhead, account, now - overhead->began);
	}

	uint64_t spent = spent_by(overhead, 0, &dearest);
	/* Until the next tick, and until a probe is gone, as much may come as since the last. */
	uint64_t foreseen = spent + 2 * (spent - MIN(spent, overhead->spent));
	uint64_t length = MAX(WINDOW, now - overhead->began);
	bool is_over = percent && percent_of(foreseen, length) > percent &&
		       percent_of(foreseen, target_time(overhead, length)) > percent;

	overhead->spent = spent;
	if (is_over)
		dearest_take_off(overhead, dearest, now);
	if (is_over || now - overhead->began >= WINDOW)
		window_begin(overhead, now);
	return NULL;
}

static struct sonde_error *overhead_start(struct source *base)
{
	window_begin(container_of(base, struct overhead, source), clock_of_events());
	return NULL;
}

static void overhead_free(struct source *base)
{
	struct overhead *overhead = container_of(base, struct overhead, source);

	vector_free(&overhead->accounts);
	free(overhead);
}

struct sonde_error *overhead_watch(struct tracer *tracer)
{
	static const struct source_ops ops = { .start = overhead_start,
					       .tick = overhead_tick,
					       .free = overhead_free };

	if (!tracer->options.overhead.is_watched)
		return NULL;

	struct overhead *overhead = memory_new(struct overhead);

	*overhead = (struct overhead){ .source.ops = &ops, .tracer = tracer };
	return tracer_add_source(tracer, &overhead->source);
}
