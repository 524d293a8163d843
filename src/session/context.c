/* Turns LTTng's names of contexts into what the kernel side is asked for. */
#include "session/context.h"

#include <ctype.h>
#include <inttypes.h>
#include <linux/perf_event.h>

#include "base/suggest.h"
#include "base/text.h"
#include "base/vector.h"
#include "tracer/contexts.h"

#define PERF_PREFIX "perf:cpu:"
#define OLD_PERF_PREFIX "perf:"
#define RAW_DIGITS_MAX 16
#define COUNTER_NAME_MAX 255

static const struct {
	const char *name;
	uint32_t extra; /* 0 for what every record has */
} plain_contexts[PLAIN_CONTEXTS] = {
	{ "pid", 0 },
	{ "tid", 0 },
	{ "ppid", EXTRA_PPID },
	{ "vpid", EXTRA_VPID },
	{ "vtid", EXTRA_VTID },
	{ "procname", 0 },
	{ "prio", EXTRA_PRIO },
	{ "nice", EXTRA_NICE },
	{ "uid", EXTRA_UID },
	{ "gid", EXTRA_GID },
	{ "hostname", 0 },
	{ "callstack-kernel", EXTRA_KERNEL_STACK },
	{ "callstack-user", EXTRA_USER_STACK },
};

#define HARDWARE(name, event)                                                                      \
	{                                                                                          \
		name, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##event                                    \
	}
#define SOFTWARE(name, event)                                                                      \
	{                                                                                          \
		name, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##event                                    \
	}
#define CACHE(name, cache, operation, result)                                                      \
	{                                                                                          \
		name, PERF_TYPE_HW_CACHE,                                                          \
			PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_##operation << 8 |    \
				PERF_COUNT_HW_CACHE_RESULT_##result << 16                          \
	}
#define CACHE_LOADS(name, cache)                                                                   \
	CACHE(name "-loads", cache, READ, ACCESS), CACHE(name "-load-misses", cache, READ, MISS)
#define CACHE_ALL(name, cache)                                                                     \
	CACHE_LOADS(name, cache), CACHE(name "-stores", cache, WRITE, ACCESS),                     \
		CACHE(name "-store-misses", cache, WRITE, MISS),                                   \
		CACHE(name "-prefetches", cache, PREFETCH, ACCESS),                                \
		CACHE(name "-prefetch-misses", cache, PREFETCH, MISS)

static const struct perf_counter counters[] = {
	HARDWARE("cpu-cycles", CPU_CYCLES),
	HARDWARE("cycles", CPU_CYCLES),
	HARDWARE("stalled-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("idle-cycles-frontend", STALLED_CYCLES_FRONTEND),
	HARDWARE("stalled-cycles-backend", STALLED_CYCLES_BACKEND),
	HARDWARE("idle-cycles-backend", STALLED_CYCLES_BACKEND),
	HARDWARE("instructions", INSTRUCTIONS),
	HARDWARE("cache-references", CACHE_REFERENCES),
	HARDWARE("cache-misses", CACHE_MISSES),
	HARDWARE("branch-instructions", BRANCH_INSTRUCTIONS),
	HARDWARE("branches", BRANCH_INSTRUCTIONS),
	HARDWARE("branch-misses", BRANCH_MISSES),
	HARDWARE("bus-cycles", BUS_CYCLES),
	CACHE_ALL("L1-dcache", L1D),
	CACHE_ALL("L1-icache", L1I),
	CACHE_ALL("LLC", LL),
	CACHE_ALL("dTLB", DTLB),
	CACHE_LOADS("iTLB", ITLB),
	CACHE_LOADS("branch", BPU),
	SOFTWARE("cpu-clock", CPU_CLOCK),
	SOFTWARE("task-clock", TASK_CLOCK),
	SOFTWARE("page-fault", PAGE_FAULTS),
	SOFTWARE("faults", PAGE_FAULTS),
	SOFTWARE("major-faults", PAGE_FAULTS_MAJ),
	SOFTWARE("minor-faults", PAGE_FAULTS_MIN),
	SOFTWARE("context-switches", CONTEXT_SWITCHES),
	SOFTWARE("cs", CONTEXT_SWITCHES),
	SOFTWARE("cpu-migrations", CPU_MIGRATIONS),
	SOFTWARE("migrations", CPU_MIGRATIONS),
	SOFTWARE("alignment-faults", ALIGNMENT_FAULTS),
	SOFTWARE("emulation-faults", EMULATION_FAULTS),
};

const char **context_names(struct arena *arena)
{
	const char **names = arena_array(arena, const char *,
					 PLAIN_CONTEXTS + CONTEXT_KINDS + ARRAY_SIZE(counters) + 1);
	const char **next = names;

	for (size_t i = 0; i < PLAIN_CONTEXTS; i++)
		*next++ = plain_contexts[i].name;
	for (size_t i = 0; i < CONTEXT_KINDS; i++)
		*next++ = context_fields[i].name;
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		*next++ = arena_printf(arena, PERF_PREFIX "%s", counters[i].name);
	*next = NULL;
	return names;
}

/* Takes "raw:rN:NAME", where N is hexadecimal. */
static bool raw_counter_parse(const char *text, uint64_t *config)
{
	if (!starts_with(text, "raw:r"))
		return false;
	text += strlen("raw:r");

	size_t digits = strspn(text, "0123456789abcdefABCDEF");

	*config = strtoull(text, NULL, 16);
	return digits && digits <= RAW_DIGITS_MAX && text[digits] == ':' && text[digits + 1];
}

bool perf_counter_parse(const char *name, struct perf_counter *counter)
{
	if (!starts_with(name, OLD_PERF_PREFIX) || strlen(name) > COUNTER_NAME_MAX)
		return false;

	const char *rest =
		name + strlen(starts_with(name, PERF_PREFIX) ? PERF_PREFIX : OLD_PERF_PREFIX);

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++) {
		if (!strcmp(counters[i].name, rest)) {
			*counter =
				(struct perf_counter){ name, counters[i].type, counters[i].config };
			return true;
		}
	}
	*counter = (struct perf_counter){ name, PERF_TYPE_RAW, 0 };
	return raw_counter_parse(rest, &counter->config);
}

const char *perf_counter_field(struct arena *arena, const char *name)
{
	char *field = arena_strdup(arena, name);

	for (char *at = field; *at; at++)
		if (!isalnum((uint8_t)*at))
			*at = '_';
	return field;
}

/* Of the names for one counter, the saved one is preferred. */
const char *perf_counter_context(struct arena *arena, const struct perf_counter *saved)
{
	const char *found = NULL, *raw_prefix = "perf_cpu_raw_r";

	if (saved->type == PERF_TYPE_RAW && starts_with(saved->name, raw_prefix)) {
		const char *digits = saved->name + strlen(raw_prefix), *end = strchr(digits, '_');

		if (end && strtoull(digits, NULL, 16) == saved->config)
			return arena_printf(arena, PERF_PREFIX "raw:r%.*s:%s", (int)(end - digits),
					    digits, end + 1);
	}
	if (saved->type == PERF_TYPE_RAW)
		return arena_printf(arena, PERF_PREFIX "raw:r%" PRIx64 ":%s", saved->config,
				    saved->name);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(counters); i++) {
		const struct perf_counter *counter = &counters[i / 2];

		if (counter->type != saved->type || counter->config != saved->config)
			continue;

		const char *name = arena_printf(
			arena, "%s%s", i % 2 ? OLD_PERF_PREFIX : PERF_PREFIX, counter->name);

		if (!found || !strcmp(perf_counter_field(arena, name), saved->name))
			found = name;
	}
	return found;
}

static struct sonde_error *context_unknown(const char *name)
{
	AUTO_ARENA struct arena arena = {};
	struct suggestion near = { .typed = name };

	if (starts_with(name, PERF_PREFIX "raw"))
		return error_new(ERROR_USAGE,
				 "there is no context '%s'; a raw counter is written " PERF_PREFIX
				 "raw:rN:NAME, where N is hexadecimal",
				 name);
	for (const char **known = context_names(&arena); *known; known++)
		suggestion_offer(&near, *known);
	return error_new(ERROR_NOT_FOUND, "there is no context '%s'%s", name,
			 near.best[0]
				 ? suggestion_text(&near)
				 : "; 'sonde session add-context --list' shows those there are");
}

static struct sonde_error *context_ask(struct channel_contexts *contexts, const char *name)
{
	struct context_set *set = &contexts->set;
	int kind = context_kind_find(name);
	struct perf_counter counter;

	for (size_t i = 0; i < PLAIN_CONTEXTS; i++) {
		if (!strcmp(plain_contexts[i].name, name)) {
			contexts->extras |= plain_contexts[i].extra;
			return NULL;
		}
	}
	if (kind >= 0) {
		set->kinds |= BIT(kind);
	} else if (!perf_counter_parse(name, &counter)) {
		return context_unknown(name);
	} else if (set->counter_count == PERF_COUNTERS_MAX) {
		return error_new(ERROR_USAGE, "a channel has at most %d perf counters",
				 PERF_COUNTERS_MAX);
	} else {
		TRY(perf_counter_check(&counter));
		set->counters[set->counter_count++] = counter;
	}
	contexts->extras |= EXTRA_CONTEXTS;
	return NULL;
}

struct sonde_error *channel_contexts_add(struct channel_contexts *contexts, struct arena *arena,
					 const char *name)
{
	const char **slot = contexts->names;

	for (; *slot; slot++)
		if (!strcmp(*slot, name))
			return NULL;
	name = arena_strdup(arena, name);
	TRY(context_ask(contexts, name));
	*slot = name;
	return NULL;
}
