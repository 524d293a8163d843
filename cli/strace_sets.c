/*
 * The expressions that strace takes after -e: a qualifier, and a set of calls or of other things.
 */
#include <ctype.h>
#include <regex.h>
#include <signal.h>
#include <strings.h>

#include "base/suggest.h"
#include "base/text.h"
#include "linux/constants.h"
#include "strace.h"

#define STOPS "it needs the program stopped at each call, and sonde never stops it"

static const struct {
	const char *name, *reason;
} refusals[] = {
	{ "inject", STOPS },
	{ "fault", STOPS },
	{ "kvm", STOPS },
	{ "namespace", STOPS },
	{ "secontext", "SELinux contexts are not shown" },
	{ "trace-fds", "select by the file instead, with -P PATH" },
	{ "trace-fd", "select by the file instead, with -P PATH" },
	{ "decode-pids", "ids are shown as the program sees them; 'sonde syscalls' names threads" },
	{ "detach-on", "tracing cannot end at an execve; see --syscall-limit and --for" },
	{ "daemonize", "sonde stays the command's parent; start the command, and give -p" },
	{ "interruptible", "a signal always ends the tracing, and is passed on to the command" },
	{ "kill-on-exit", "a command is never harmed by the end of sonde" },
	{ "argv0", "run the command through bash -c 'exec -a NAME ...'" },
	{ "const-print-style", "constants are always named; -e raw=CALLS shows numbers" },
	{ "arg-names", "'sonde syscalls' names the arguments" },
	{ "summary-syscall-overhead", "no stops are counted into the times" },
	{ "debug", "see 'sonde doctor'" },
	{ "tips", "see 'sonde strace --help'" },
};

/* The classes that only strace has. The others are those of syscall_select(). */
static const struct {
	const char *name, *pattern;
} classes[] = {
	{ "%stat", "^(old)?stat(64)?$" },
	{ "%lstat", "^(old)?lstat(64)?$" },
	{ "%fstat", "^((old|new)?fstat(at)?(64)?|statx)$" },
	{ "%%stat", "^(old|new)?[fl]?stat(at|x)?(64)?$" },
	{ "%statfs", "^statfs" },
	{ "%fstatfs", "^fstatfs" },
	{ "%%statfs", "statfs|^ustat$" },
	{ "%clock", "^(s?time|adjtimex|[gs]ettimeofday|clock_(adjtime|[gs]ettime|getres).*)$" },
	{ "%creds", "^([gs]et(e|re|res|fs)?[ug]id(32)?|[gs]etgroups(32)?|cap[gs]et|prctl)$" },
	{ "%pure", "^get(e?[ug]id(32)?|pgrp|p?pid|tid)$" },
};

struct sonde_error *strace_refusal(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
		if (!strcmp(refusals[i].name, name))
			return error_new(ERROR_USAGE, "'%s' is not supported: %s", name,
					 refusals[i].reason);
	return NULL;
}

/* A set as it was typed. */
struct list {
	const char **items; /* ends with NULL */
	bool is_inverted;
	struct arena *arena;
};

static struct sonde_error *list_parse(const char *text, struct arena *arena, struct list *list)
{
	*list = (struct list){ .arena = arena };
	for (; *text == '!'; text++)
		list->is_inverted = !list->is_inverted;
	list->items = list_split(arena, text);
	if (!*list->items)
		return error_new(ERROR_USAGE, "the set is empty; write 'none' for that");
	if (!list->items[1] && (!strcmp(*list->items, "all") || !strcmp(*list->items, "none"))) {
		list->is_inverted ^= !strcmp(*list->items, "all");
		list->items++;
	}
	return NULL;
}

static struct sonde_error *pattern_select(const char *pattern, struct syscall_set *set)
{
	CLEANUP(regfree) regex_t compiled = {};
	int fault = regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB);
	struct syscall call;
	bool matches = false;
	char message[128];

	if (fault) {
		regerror(fault, &compiled, message, sizeof(message));
		return error_new(ERROR_USAGE, "'%s' is no regular expression: %s", pattern,
				 message);
	}
	for (uint32_t cursor = 0; syscall_next(&cursor, &call);) {
		if (!regexec(&compiled, call.name, 0, NULL, 0)) {
			syscall_set_add(set, call.index);
			matches = true;
		}
	}
	return matches ? NULL : error_new(ERROR_NOT_FOUND, "no system call matches '%s'", pattern);
}

static struct sonde_error *name_select(const char *name, struct syscall_set *set)
{
	char *end;
	unsigned long number = strtoul(name, &end, 10);

	if (isdigit((unsigned char)*name) && !*end) {
		if (number >= SYSCALL_NUMBERS)
			return error_new(ERROR_NOT_FOUND, "there is no system call %s", name);
		syscall_set_add(set, SYSCALL_INDEX(ABI_NATIVE, number));
		return NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		if (!strcmp(classes[i].name, name))
			return pattern_select(classes[i].pattern, set);
	return *name == '/' ? pattern_select(name + 1, set) : syscall_select(name, set);
}

/* item: ['?'] (NAME | NUMBER | CLASS | '/' REGEX) ['@64' | '@32' | '@x32'] */
static struct sonde_error *item_select(const char *item, struct arena *arena,
				       struct syscall_set *set)
{
	char *name = arena_strdup(arena, item + strspn(item, "?")), *abi = strrchr(name, '@');
	struct syscall_set own = {};

	if (abi)
		*abi++ = '\0';
	if (abi && strcmp(abi, "64") != 0 && strcmp(abi, "32") != 0 && strcmp(abi, "x32") != 0)
		return error_new(ERROR_USAGE, "'@%s' is not one of @64, @32 and @x32", abi);

	AUTO_ERROR struct sonde_error *error = name_select(name, &own);

	if (error && (*item != '?' || error->code != ERROR_NOT_FOUND)) {
		error->code = ERROR_USAGE;
		return TAKE(error);
	}
	for (uint32_t index = 0; index < SYSCALL_INDEXES; index++)
		if (syscall_set_has(&own, index) &&
		    (!abi || !strcmp(abi, index / SYSCALL_NUMBERS == ABI_COMPAT ? "32" : "64")))
			syscall_set_add(set, index);
	return NULL;
}

static struct sonde_error *calls_parse(struct list list, struct syscall_set *set)
{
	*set = (struct syscall_set){};
	for (const char **item = list.items; *item; item++)
		TRY(item_select(*item, list.arena, set));
	for (size_t i = 0; list.is_inverted && i < ARRAY_SIZE(set->words); i++)
		set->words[i] = ~set->words[i];
	return NULL;
}

static struct sonde_error *trace_parse(struct strace_settings *settings, struct list list)
{
	return calls_parse(list, &settings->log.calls);
}

static struct sonde_error *raw_parse(struct strace_settings *settings, struct list list)
{
	return calls_parse(list, &settings->log.raw);
}

static struct sonde_error *abbrev_parse(struct strace_settings *settings, struct list list)
{
	list.is_inverted = !list.is_inverted;
	settings->run.context.verbose = true;
	return calls_parse(list, &settings->log.unabridged);
}

static struct sonde_error *verbose_parse(struct strace_settings *settings, struct list list)
{
	(void)settings;
	if (list.is_inverted && !*list.items)
		return NULL;
	return error_new(ERROR_USAGE, "'verbose' is supported only as verbose=all; "
				      "-e raw=CALLS leaves arguments undecoded");
}

/* A word's bit is its place in `words`, where spellings of one word have '|' between them. */
static struct sonde_error *words_parse(struct list list, const char *words, uint64_t *mask)
{
	const char **known = list_split(list.arena, words);
	size_t count = 0;

	while (known[count])
		count++;
	*mask = 0;
	for (const char **item = list.items; *item; item++) {
		const char *typed = arena_printf(list.arena, "|%s|", *item);
		size_t i = 0;

		while (i < count && !strcasestr(arena_printf(list.arena, "|%s|", known[i]), typed))
			i++;
		if (i == count)
			return error_new(ERROR_USAGE, "'%s' is not one of %s", *item, words);
		*mask |= BIT(i);
	}
	*mask ^= list.is_inverted ? BIT(count) - 1 : 0;
	return NULL;
}

static struct sonde_error *status_parse(struct strace_settings *settings, struct list list)
{
	return words_parse(list, "successful, failed, unfinished, unavailable, detached",
			   &settings->log.statuses);
}

static struct sonde_error *quiet_parse(struct strace_settings *settings, struct list list)
{
	return words_parse(
		list, "attach, exit|exits, thread-execve|superseded, path-resolution, personality",
		&settings->log.quiet);
}

static struct sonde_error *decode_fds_parse(struct strace_settings *settings, struct list list)
{
	enum {
		SOCKETS,
		DEVICES
	};
	uint64_t mask;

	TRY(words_parse(list, "socket, dev, path, eventfd, pidfd, signalfd", &mask));
	settings->run.context.paths = mask;
	settings->names_sockets = mask & BIT(SOCKETS);
	settings->log.shows_devices = mask & BIT(DEVICES);
	return NULL;
}

static long signal_number(const char *text)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (!*end)
		return number;
	text += strncasecmp(text, "SIG", 3) ? 0 : 3;
	text = strcasecmp(text, "RTMIN") ? text : "RT_0";
	for (uint32_t i = 0; i < signal_names.count; i++)
		if (!strcasecmp(signal_names.items[i].text + 3, text))
			return (long)signal_names.items[i].value;
	return -1;
}

static struct sonde_error *signal_parse(struct strace_settings *settings, struct list list)
{
	uint64_t mask = 0;

	for (const char **item = list.items; *item; item++) {
		long number = signal_number(*item);

		if (number < 1 || number > 64)
			return error_new(ERROR_USAGE, "there is no signal '%s'", *item);
		mask |= BIT(number - 1);
	}
	settings->log.signals = list.is_inverted ? ~mask : mask;
	return NULL;
}

static struct sonde_error *descriptors_parse(struct list list, struct strace_descriptors *set)
{
	AUTO_VECTOR id_vector numbers = {};

	for (const char **item = list.items; *item; item++) {
		char *end;
		long number = strtol(*item, &end, 10);

		if (*end || number < 0 || number > INT32_MAX)
			return error_new(ERROR_USAGE, "'%s' is not a descriptor's number", *item);
		vector_push(&numbers, (int)number);
	}
	*set = (struct strace_descriptors){
		{ numbers.count ? vector_keep(&numbers, list.arena) : NULL, numbers.count },
		list.is_inverted
	};
	return NULL;
}

static struct sonde_error *read_parse(struct strace_settings *settings, struct list list)
{
	return descriptors_parse(list, &settings->log.reads);
}

static struct sonde_error *write_parse(struct strace_settings *settings, struct list list)
{
	return descriptors_parse(list, &settings->log.writes);
}

static const struct {
	const char *names[4];
	struct sonde_error *(*parse)(struct strace_settings *settings, struct list list);
} qualifiers[] = {
	{ { "trace", "t" }, trace_parse },
	{ { "signal", "signals", "s" }, signal_parse },
	{ { "status" }, status_parse },
	{ { "read", "reads", "r" }, read_parse },
	{ { "write", "writes", "w" }, write_parse },
	{ { "raw", "x" }, raw_parse },
	{ { "abbrev", "a" }, abbrev_parse },
	{ { "verbose", "v" }, verbose_parse },
	{ { "quiet", "silent", "silence", "q" }, quiet_parse },
	{ { "decode-fds", "decode-fd" }, decode_fds_parse },
};

struct sonde_error *strace_expression_parse(struct strace_settings *settings, const char *text,
					    struct arena *arena)
{
	size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz-");
	bool is_qualified = text[length] == '=';
	const char *name = is_qualified ? arena_strndup(arena, text, length) : "trace";
	struct suggestion suggestion = { .typed = name };
	struct list list;

	TRY(strace_refusal(name));
	TRY(list_parse(is_qualified ? text + length + 1 : text, arena, &list));
	for (size_t i = 0; i < ARRAY_SIZE(qualifiers); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(qualifiers[i].names); j++)
			if (!strcmp(qualifiers[i].names[j] ?: "=", name))
				return qualifiers[i].parse(settings, list);
		suggestion_offer(&suggestion, qualifiers[i].names[0]);
	}
	return error_new(ERROR_USAGE, "there is no qualifier '%s'%s", name,
			 suggestion_text(&suggestion));
}
