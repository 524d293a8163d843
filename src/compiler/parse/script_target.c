/* Parses what a script's probes attach to. */
#include <ctype.h>
#include <signal.h>

#include "base/clock.h"
#include "base/suggest.h"
#include "base/text.h"
#include "compiler/parse/parser.h"
#include "linux/constants.h"

/* A target whose kind has been read. */
struct place {
	struct arena *arena;
	char *rest; /* after the first colon, or NULL */
	struct span word;
	struct target *target;
};

/* Scripts and one-liners name these places alike, after a prefix that tells the kind. */
static struct sonde_error *shared_parse(struct place *place, const char *rest)
{
	static const char prefixes[] = { [TARGET_ENTRY] = 'p',
					 [TARGET_RETURN] = 'r',
					 [TARGET_TRACEPOINT] = 't',
					 [TARGET_USDT] = 'u' };
	struct target *target = place->target;
	const char *text = arena_printf(place->arena, "%c:%s", prefixes[target->kind], rest);
	AUTO_ERROR struct sonde_error *error = target_parse(place->arena, text, target);

	if (error)
		return error_at(place->word, "%s", error->message);
	if (text[target->span.length])
		return error_at(place->word, "a name with '(' or '\"' in it goes in double quotes");
	if (target->library && strstr(target->library, "!/"))
		return error_at(place->word, "a library inside a ZIP archive is not supported");
	if (target->is_syscall)
		return error_at(place->word,
				"a system call is probed as tracepoint:syscalls:sys_enter_NAME");
	return NULL;
}

static const char *module_take(struct place *place)
{
	return strchr(place->rest, ':') ? strsep(&place->rest, ":") : NULL;
}

/* [ module ":" ] ( function [ "+" offset ] | address ) */
static struct sonde_error *kernel_parse(struct place *place)
{
	const char *module = module_take(place);

	if (module && !strcmp(module, "bpf"))
		return error_at(place->word, "probes on BPF programs are not supported");
	if (strchr(place->rest, ':'))
		return error_at(place->word, "a kernel function is named as [MODULE:]FUNCTION");
	TRY(shared_parse(place, arena_printf(place->arena, ":%s", place->rest)));
	place->target->module = module;
	return NULL;
}

/* file ":" [ "cpp:" ] ( function [ "+" offset ] | address ) | file "@" source ":" line */
static struct sonde_error *user_parse(struct place *place)
{
	char *language = strstr(place->rest, ":cpp:");
	char *colon = strchr(place->rest, ':'), *at = strchr(place->rest, '@');

	if (!colon || colon == place->rest)
		return error_at(place->word, "a program's function is named as FILE:FUNCTION");
	if (language)
		memmove(language, language + strlen(":cpp"), strlen(language + strlen(":cpp")) + 1);
	if (at && at < colon && isdigit((uint8_t)colon[1]) && !starts_with(colon, ":0x")) {
		if (strchr(colon + 1, ':'))
			return error_at(place->word,
					"a column is not supported; give just the line");
		*at = ':';
		*colon = '@';
	}
	return shared_parse(place, place->rest);
}

/* category ":" event */
static struct sonde_error *tracepoint_parse(struct place *place)
{
	if (strchr(place->rest, ':'))
		return shared_parse(place, place->rest);
	if (!strchr(place->rest, '*'))
		return error_at(place->word, "a tracepoint is named as CATEGORY:EVENT");
	return shared_parse(place, arena_printf(place->arena, "%s:*", place->rest));
}

/* file ":" [ [ provider ] ":" ] name */
static struct sonde_error *usdt_parse(struct place *place)
{
	char *gap = strstr(place->rest, "::");

	if (!strchr(place->rest, ':') || *place->rest == ':')
		return error_at(place->word, "a USDT probe is named as FILE:[PROVIDER:]NAME");
	if (gap)
		memmove(gap, gap + 1, strlen(gap));
	return shared_parse(place, place->rest);
}

static void name_set(struct target *target, const char *name)
{
	target->name = name;
	target->place = strpbrk(name, "*?[") ? PLACE_GLOB : PLACE_NAME;
}

/* [ module ":" ] event */
static struct sonde_error *raw_tracepoint_parse(struct place *place)
{
	place->target->module = module_take(place);
	name_set(place->target, place->rest);
	return NULL;
}

static struct sonde_error *iterator_parse(struct place *place)
{
	if (strchr(place->rest, ':'))
		return error_at(place->word, "pinning an iterator is not supported");
	name_set(place->target, place->rest);
	return NULL;
}

/* Reads a count such as 1000, 1_000 or 1e3. Gives what follows it, or NULL if it is none. */
static const char *count_read(const char *text, uint64_t *count)
{
	bool is_too_large = false;

	if (!isdigit((uint8_t)*text))
		return NULL;
	for (*count = 0; isdigit((uint8_t)*text) || *text == '_'; text++) {
		if (*text != '_')
			is_too_large |= __builtin_mul_overflow(*count, 10, count) ||
					__builtin_add_overflow(*count, *text - '0', count);
	}
	if (*text == 'e' && isdigit((uint8_t)text[1])) {
		char *end;

		for (unsigned long zeros = strtoul(text + 1, &end, 10);
		     zeros && *count && !is_too_large; zeros--)
			is_too_large = __builtin_mul_overflow(*count, 10, count);
		text = end;
	}
	return is_too_large || !*count || *count > INT64_MAX ? NULL : text;
}

/* In nanoseconds; 0 if there is no such unit. */
static uint64_t unit_find(const char *name)
{
	static const struct {
		const char *name;
		uint64_t length;
	} units[] = {
		{ "", 1 },
		{ "ns", 1 },
		{ "us", NS_PER_US },
		{ "ms", NS_PER_MS },
		{ "s", NS_PER_S },
		{ "m", 60 * NS_PER_S },
		{ "h", 3600 * NS_PER_S },
		{ "d", 86400 * NS_PER_S },
	};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (!strcmp(name, units[i].name))
			return units[i].length;
	}
	return 0;
}

/* "hz:" rate | unit ":" count | count [ unit ] */
static struct sonde_error *period_parse(struct place *place)
{
	struct target *target = place->target;

	target->name = arena_strdup(place->arena, place->rest);

	const char *unit = module_take(place), *suffix = count_read(place->rest, &target->number);

	target->is_frequency = unit && !strcmp(unit, "hz");
	if (suffix && !(unit && *suffix) &&
	    (target->is_frequency ||
	     (!__builtin_mul_overflow(target->number, unit_find(unit ?: suffix), &target->number) &&
	      target->number && target->number <= INT64_MAX)))
		return NULL;
	return error_at(place->word, "expected a time above 0, as in %s:1s, %s:ms:100 or %s:hz:99",
			target->kind_name, target->kind_name, target->kind_name);
}

/* event [ ":" [ count ] ] */
static struct sonde_error *counter_parse(struct place *place)
{
	name_set(place->target, strsep(&place->rest, ":"));
	if (!place->rest || !*place->rest || !strcmp(place->rest, "*"))
		return NULL;

	const char *suffix = count_read(place->rest, &place->target->number);

	if (!suffix || *suffix)
		return error_at(place->word, "expected a count above 0 after the event's name");
	return NULL;
}

/* "signal:" name */
static struct sonde_error *signal_parse(struct place *place)
{
	const char *name = place->rest + strlen("signal:");
	int64_t number;

	if (!starts_with(place->rest, "signal:SIG") || !linux_constant(name, &number) ||
	    number < 1 || number >= 32)
		return error_at(place->word, "expected a signal, as in self:signal:SIGUSR1");
	if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGKILL ||
	    number == SIGSTOP)
		return error_at(place->word, "%s stops sonde, and cannot run a probe; use SIGUSR1",
				name);
	place->target->name = place->rest;
	place->target->number = number;
	return NULL;
}

static const struct probe_kind {
	const char *name, *short_name, *old_name;
	enum target_kind kind;
	struct sonde_error *(*parse)(struct place *place); /* NULL if nothing follows the name */
} probe_kinds[] = {
	{ "begin", "", "", TARGET_BEGIN, NULL },
	{ "end", "", "", TARGET_END, NULL },
	{ "interval", "i", "", TARGET_INTERVAL, period_parse },
	{ "self", "", "", TARGET_SIGNAL, signal_parse },
	{ "profile", "p", "", TARGET_PROFILE, period_parse },
	{ "software", "s", "", TARGET_SOFTWARE, counter_parse },
	{ "hardware", "h", "", TARGET_HARDWARE, counter_parse },
	{ "kprobe", "k", "", TARGET_ENTRY, kernel_parse },
	{ "kretprobe", "kr", "", TARGET_RETURN, kernel_parse },
	{ "fentry", "f", "kfunc", TARGET_ENTRY, kernel_parse },
	{ "fexit", "fr", "kretfunc", TARGET_RETURN, kernel_parse },
	{ "uprobe", "u", "", TARGET_ENTRY, user_parse },
	{ "uretprobe", "ur", "", TARGET_RETURN, user_parse },
	{ "tracepoint", "t", "", TARGET_TRACEPOINT, tracepoint_parse },
	{ "rawtracepoint", "rt", "", TARGET_RAW_TRACEPOINT, raw_tracepoint_parse },
	{ "usdt", "U", "", TARGET_USDT, usdt_parse },
	{ "iter", "it", "", TARGET_ITERATOR, iterator_parse },
};

static struct sonde_error *kind_find(const char *name, struct span word,
				     const struct probe_kind **found)
{
	static const char *const refused[] = { "watchpoint", "w", "asyncwatchpoint", "aw" };
	struct suggestion near = { .typed = name };

	for (size_t i = 0; *name && i < ARRAY_SIZE(probe_kinds); i++) {
		*found = &probe_kinds[i];
		if (!strcasecmp(name, (*found)->name) || !strcmp(name, (*found)->short_name) ||
		    !strcmp(name, (*found)->old_name))
			return NULL;
		suggestion_offer(&near, (*found)->name);
	}
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		if (!strcmp(name, refused[i]))
			return error_at(word, "'%s' probes are not supported", name);
	}
	return error_at(word, "there is no kind of probe '%s'%s", name, suggestion_text(&near));
}

/* target = kind [ ":" place ] */
struct sonde_error *script_target_parse(struct arena *arena, char *rest, struct span word,
					struct script_probe *probe)
{
	struct target *target = &probe->target;
	const struct probe_kind *kind = probe_kinds;

	const char *name = strsep(&rest, ":");

	/* With `return:$1`, one script serves the functions of programs and of the kernel. */
	if (!strcmp(name, "return"))
		name = rest && strchr(rest, ':') ? "uretprobe" : "kretprobe";
	TRY(kind_find(name, word, &kind));
	*target = (struct target){ .kind = kind->kind, .kind_name = kind->name, .name = "" };
	if (!kind->parse && rest)
		return error_at(word, "nothing follows the name of this probe, '%s'", kind->name);
	if (kind->parse && (!rest || !*rest))
		return error_at(word, "expected ':' and what to probe after '%s'", kind->name);
	if (kind->parse)
		TRY(kind->parse(&(struct place){ arena, rest, word, target }));
	target->kind_name = kind->name;
	target->span = target->library_span = target->name_span = word;
	return NULL;
}
