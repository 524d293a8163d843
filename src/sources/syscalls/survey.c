/*
 * Finds the calls that are under way and have sent no entry: those that began before tracing, and
 * those that the kernel holds back until their exit. A process hangs in just such a call.
 *
 * The survey lists the sleeping threads now and then. It claims a call whose entry was not seen, so
 * that the kernel times it from then on and reports its exit. Once a call is known to be selected,
 * the survey announces it with an entry of its own making, and drops the kernel's when that comes.
 */
#include "base/clock.h"
#include "sources/syscalls/source.h"
#include "tracer/tracer_private.h"

#define SURVEY_INTERVAL (100 * NS_PER_MS)

/* With very many threads, the survey rests this many times as long as it worked. */
#define REST_FACTOR 50

/* The kernel's entry is the more exact, so a held call is given this long to return. */
#define HELD_PATIENCE (200 * NS_PER_MS)

struct announcement {
	uint64_t since;
	uint32_t token;
	uint16_t event;
	uint64_t over_at; /* the time of a later record of the thread, once there is one */
};

enum pass {
	PASS_START, /* only claims */
	PASS_RUNNING,
	PASS_END, /* calls that begin after the end are none of ours, so this claims nothing */
};

/* One look at all threads. */
struct round {
	struct syscall_source *source;
	enum pass pass;
	struct sink *sink;
	uint64_t time;		      /* that the stream has reached, or at which tracing ended */
	struct call_summary *summary; /* or NULL */
	bool has_claimed;
};

static struct call_note note_of(const struct sleeper *thread)
{
	struct call_note note;

	memcpy(&note, thread->note, sizeof(note));
	return note;
}

static uint32_t index_of(const struct sleeper *thread)
{
	return SYSCALL_INDEX(thread->is_compat ? ABI_COMPAT : ABI_NATIVE, thread->number);
}

static enum call_filter_verdict call_filter_ask(struct survey *survey, const struct sleeper *thread,
						uint64_t latency, __u64 *kept)
{
	struct call_filter_question question = { survey->sleepers, thread, index_of(thread),
						 latency, kept };

	return survey->judge ? survey->judge(survey->judge_context, &question) : FILTER_ACCEPTS;
}

static struct sonde_error *call_claim(struct round *round, const struct sleeper *thread)
{
	struct survey *survey = &round->source->survey;
	struct call_claim claim = { .is_given = true, .number = thread->number };
	AUTO_VECTOR sleeper_vector claimed = {};

	if (call_filter_ask(survey, thread, 0, claim.kept) == FILTER_REJECTS)
		return NULL;
	memcpy(claim.arguments, thread->arguments, sizeof(claim.arguments));
	round->has_claimed = true;
	return sleepers_list(survey->sleepers, thread->tid, &claim, sizeof(claim), &claimed);
}

static struct sonde_error *call_announce(struct round *round, const struct sleeper *thread)
{
	struct syscall_source *source = round->source;
	struct survey *survey = &source->survey;
	struct announcement *known = map_get(&survey->announced, thread->tid);
	struct call_note note = note_of(thread);

	if (known && known->since == note.since)
		return NULL;

	AUTO_FREE struct record *entry = sleeper_entry_make(source, thread, note.token);
	const struct schema *schema = capture_plan_of(source, entry->event / 2)->schemas.entry;
	AUTO_VECTOR sleeper_vector again = {};

	/* If the call has returned meanwhile, what was read may belong to the next. */
	TRY(sleepers_list(survey->sleepers, thread->tid, NULL, 0, &again));
	if (!again.count || note_of(again.items).since != note.since)
		return NULL;
	entry->source = source->source.id;
	entry->time = note.token || survey->min_duration ? note.since : round->time;
	entry->flags |= RECORD_BACKDATED;
	known = known ?: memory_new(struct announcement);
	*known = (struct announcement){ note.since, note.token, .event = entry->event };
	map_put(&survey->announced, thread->tid, known);
	return sink_event(round->sink, schema,
			  sleeper_record_finish(survey->sleepers, schema, entry));
}

static void call_sum_up(struct round *round, const struct sleeper *thread, uint64_t elapsed)
{
	struct syscall_source *source = round->source;

	call_summary_add(round->summary,
			 &(struct call_sample){
				 .thread = watch_kernel_id(source->tracer, thread->tid),
				 .pid = thread->pid,
				 .tid = thread->tid,
				 .time = round->time,
				 .comm = thread->comm,
				 .name = call_name(source, index_of(thread)),
				 .is_unfinished = true,
				 .unfinished = elapsed,
			 });
}

static struct sonde_error *thread_survey(struct round *round, const struct sleeper *thread)
{
	struct survey *survey = &round->source->survey;
	struct call_note note = note_of(thread);
	bool is_unseen = note.phase == PHASE_IDLE, ends = round->pass == PASS_END;
	bool is_held = note.phase == PHASE_HELD || note.phase == PHASE_KEPT;

	if (is_unseen && !note.since)
		return survey->claims && !ends ? call_claim(round, thread) : NULL;
	/*
	 * Until the stream has reached the call, earlier events of its thread may be on their way.
	 */
	if (round->pass == PASS_START || survey->only_failures || note.since > round->time)
		return NULL;

	uint64_t elapsed = round->time - note.since;
	bool announces = survey->emits && (is_unseen || is_held);

	if (elapsed < survey->min_duration || (is_held && !ends && elapsed < HELD_PATIENCE) ||
	    (!announces && !round->summary))
		return NULL;
	if ((is_unseen || note.undecided) &&
	    call_filter_ask(survey, thread, ends ? elapsed : 0, NULL) != FILTER_ACCEPTS)
		return NULL;
	if (round->summary)
		call_sum_up(round, thread, elapsed);
	return announces && !sink_done(round->sink) ? call_announce(round, thread) : NULL;
}

/* Only once the stream has passed their end, since several readers keep no order until then. */
static void announcements_forget(struct survey *survey, uint64_t time)
{
	AUTO_VECTOR VECTOR(uint64_t) threads = {};

	map_for_each(entry, &survey->announced) {
		const struct announcement *known = entry->value;

		if (known->over_at && known->over_at < time)
			vector_push(&threads, entry->key);
	}
	vector_for_each(thread, &threads)
		free(map_remove(&survey->announced, *thread));
}

static struct sonde_error *round_run(struct round *round)
{
	extern const struct bpf_image syscall_survey_bpf_image;
	struct survey *survey = &round->source->survey;
	struct sleeper_visitor visitor = { &syscall_survey_bpf_image, survey->bindings.items,
					   survey->bindings.count };
	AUTO_VECTOR sleeper_vector threads = {};

	if (!survey->sleepers)
		TRY(sleepers_new(round->source->tracer, &visitor, &survey->sleepers));

	uint64_t began = clock_of_events();

	announcements_forget(survey, round->time);
	TRY(sleepers_list(survey->sleepers, 0, NULL, 0, &threads));
	survey->due = began + MAX(SURVEY_INTERVAL, REST_FACTOR * (clock_of_events() - began));
	vector_for_each(thread, &threads)
		TRY(thread_survey(round, thread));
	if (round->has_claimed && round->time < survey->first_tick + SURVEY_INTERVAL)
		survey->due = clock_of_events();
	return NULL;
}

struct sonde_error *survey_start(struct syscall_source *source)
{
	/*
	 * A filter leaves no trace of what it rejects, so it shows an unseen call only if claimed.
	 */
	if (!source->survey.claims || !source->survey.judge)
		return NULL;
	return round_run(&(struct round){ source, .pass = PASS_START });
}

struct sonde_error *survey_tick(struct syscall_source *source, struct sink *sink, uint64_t time)
{
	struct survey *survey = &source->survey;
	bool may_announce = survey->emits && !survey->only_failures && source->schema_options.held;

	if (!survey->claims && !may_announce)
		return NULL;
	/* A source that joins a running tracer is heard only from about its first tick on. */
	if (!survey->first_tick) {
		survey->first_tick = clock_of_events();
		survey->due = survey->first_tick + (survey->claims ? 0 : HELD_PATIENCE);
	}
	return time < survey->due
		       ? NULL
		       : round_run(&(struct round){ source, PASS_RUNNING, sink, .time = time });
}

struct sonde_error *survey_finish(struct syscall_source *source, struct sink *sink,
				  struct call_summary *summary)
{
	struct survey *survey = &source->survey;

	if (survey->only_failures ||
	    (!survey->sleepers && !summary && !source->schema_options.held))
		return NULL;
	return round_run(
		&(struct round){ source, PASS_END, sink, source->detached_at, .summary = summary });
}

bool survey_absorb(struct syscall_source *source, const struct record *record)
{
	struct map *announced = &source->survey.announced;
	uint32_t plan = record->event / 2;
	struct announcement *known = announced->count ? map_get(announced, record->tid) : NULL;

	if (likely(!known) || plan >= PLANS_MAX) /* a signal */
		return false;

	bool is_over = __atomic_load_n(&known->over_at, __ATOMIC_RELAXED);

	if (record->event == known->event && (!is_over || record->time <= known->since) &&
	    record->slots[capture_plan_of(source, plan)->entry_slots - 1] == known->token)
		return true;
	if (!is_over)
		__atomic_store_n(&known->over_at, record->time, __ATOMIC_RELAXED);
	return false;
}

void survey_free(struct survey *survey)
{
	sleepers_free(survey->sleepers);
	vector_for_each(binding, &survey->bindings)
		fd_close(&binding->fd);
	vector_free(&survey->bindings);
	map_for_each(entry, &survey->announced)
		free(entry->value);
	map_free(&survey->announced);
}
