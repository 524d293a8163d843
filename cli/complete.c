/*
 * `sonde complete -- WORD...`: tells the scripts in completion/ what the last word may be.
 *
 * The first line of the answer says what follows, or what the shell should offer by itself:
 *
 *	words N		lines of WORD or WORD<tab>MEANING, for the word less its first N bytes
 *	files N		file names, likewise
 *	pids N		process ids, likewise
 *	users N		user names, likewise
 *	command N	whatever suits the command line that starts at word N, counted from 0
 */
#include <string.h>

#include "base/file.h"
#include "base/text.h"
#include "help.h"
#include "linux/constants.h"
#include "run/tool.h"
#include "session/channel.h"
#include "session/registry.h"
#include "session/rule.h"
#include "sources/syscalls/table/lookup.h"

struct completion {
	const struct command *root;
	const char *word; /* what is still to be completed */
	int skipped;	  /* the bytes of the typed word that come before it */
	bool names_calls; /* --syscall was given */
	struct arena *arena;
};

static void answer(const struct completion *completion, const char *kind)
{
	printf("%s %d\n", kind, completion->skipped);
}

static void skip_to(struct completion *completion, const char *rest)
{
	completion->skipped += (int)(rest - completion->word);
	completion->word = rest;
}

static void offer(const struct completion *completion, const char *word, const char *meaning)
{
	if (starts_with(word, completion->word))
		printf("%s%s%s\n", word, meaning ? "\t" : "", meaning ?: "");
}

static void complete_files(struct completion *completion)
{
	answer(completion, "files");
}

static void skip_list_items(struct completion *completion)
{
	const char *comma = strrchr(completion->word, ',');

	if (comma)
		skip_to(completion, comma + 1);
}

static void complete_pids(struct completion *completion)
{
	skip_list_items(completion);
	answer(completion, "pids");
}

static void complete_users(struct completion *completion)
{
	skip_list_items(completion);
	answer(completion, "users");
}

static void complete_contexts(struct completion *completion)
{
	answer(completion, "words");
	AUTO_ARENA struct arena arena = {};

	for (const char **name = context_names(&arena); *name; name++)
		offer(completion, *name, NULL);
}

/* A session that has died is left for a real command to tell of. */
static void complete_sessions(struct completion *completion)
{
	AUTO_REGISTRY struct registry registry = { .fd = -1 };
	const char **name = NULL;

	answer(completion, "words");
	error_free(registry_open(&registry)
			   ?: folder_list(registry.fd, ".", ENTRY_ANY, completion->arena, &name));
	for (; name && *name; name++)
		offer(completion, *name, NULL);
}

static void complete_tools(struct completion *completion)
{
	answer(completion, "words");
	for (const struct tool *tool = tools; tool->name; tool++)
		offer(completion, tool->name, tool_summary(tool, completion->arena));
}

static void complete_errors(struct completion *completion)
{
	answer(completion, "words");
	/* The numbers from 512 on are the kernel's own, and never reach a program. */
	for (int number = 1; number < 512; number++)
		if (errno_name(number))
			offer(completion, errno_name(number), errno_text(number));
}

static void complete_calls(struct completion *completion)
{
	struct syscall call;

	skip_list_items(completion);
	if (starts_with(completion->word, "trace="))
		skip_to(completion, completion->word + strlen("trace="));
	skip_to(completion, completion->word + strspn(completion->word, "!"));
	answer(completion, "words");
	for (uint32_t cursor = 0; syscall_next(&cursor, &call) && call.abi == ABI_NATIVE;)
		offer(completion, call.name, NULL);
	for (size_t i = 0; syscall_class_name(i); i++)
		offer(completion, syscall_class_name(i), NULL);
}

static void complete_events(struct completion *completion)
{
	if (completion->names_calls)
		return complete_calls(completion);

	AUTO_VECTOR tracepoint_vector tracepoints = {};

	skip_list_items(completion);
	answer(completion, "words");
	error_free(tracepoints_list(completion->arena, &tracepoints));
	vector_for_each(tracepoint, &tracepoints)
		offer(completion, tracepoint->lttng, NULL);
}

static void complete_probes(struct completion *completion)
{
	const char *word = completion->word, *pattern;

	/* Entry and return probes share their places, which `sonde list` names without a kind. */
	if (!strncmp(word, "p:", 2) || !strncmp(word, "r:", 2))
		word += word[2] == ':' ? 3 : 2;
	else if (!strncmp(word, "u:", 2) && !strchr(word + 2, ':'))
		skip_to(completion, word += 2);
	skip_to(completion, word);
	if (strpbrk(word, " (")) {
		answer(completion, "words");
	} else if (!strchr(word, ':') && strpbrk(word, "./")) {
		answer(completion, "files");
	} else {
		bool is_category = !strncmp(word, "t:", 2) && !strchr(word + 2, ':');

		answer(completion, "words");
		pattern = arena_printf(completion->arena, is_category ? "%s*:*" : "%s*", word);
		/* Every function of the kernel would be no help. */
		if (*word)
			command_main(completion->root, 5,
				     (char *[]){ "sonde", "list", "--names", "--", (char *)pattern,
						 NULL });
	}
}

/* What the help calls a value tells what it may be. */
static void complete_value(struct completion *completion, const char *placeholder)
{
	static const struct {
		const char *placeholder;
		void (*complete)(struct completion *completion);
	} kinds[] = {
		{ "PROBE", complete_probes },	  { "PATTERN", complete_probes },
		{ "LOC", complete_probes },	  { "SYMBOL", complete_probes },
		{ "CALL", complete_calls },	  { "EVENT", complete_events },
		{ "CONTEXT", complete_contexts }, { "PID", complete_pids },
		{ "TID", complete_pids },	  { "USER", complete_users },
		{ "FILE", complete_files },	  { "DIR", complete_files },
		{ "PATH", complete_files },	  { "HEADER", complete_files },
		{ "CGROUP", complete_files },	  { "SESSION", complete_sessions },
		{ "TOOL", complete_tools },	  { "TARGET", complete_probes },
		{ "ERROR", complete_errors },
	};

	placeholder += strspn(placeholder, "[('");
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (starts_with(placeholder, kinds[i].placeholder)) {
			kinds[i].complete(completion);
			return;
		}
	}
	answer(completion, "words");
}

static void complete_argument(struct completion *completion, const struct option_row *row)
{
	if (!row->choices) {
		complete_value(completion, row->value);
		return;
	}
	skip_list_items(completion);
	answer(completion, "words");
	for (const char *const *choice = row->choices; *choice; choice++)
		offer(completion, *choice, NULL);
}

static void complete_options(struct completion *completion, const struct option_table *table)
{
	answer(completion, "words");
	vector_for_each(entry, table) {
		if (!help_shows(entry))
			continue;
		if (entry->letter)
			offer(completion, (char[]){ '-', entry->letter, '\0' }, entry->row->help);
		if (entry->name)
			offer(completion, arena_printf(completion->arena, "--%s", entry->name),
			      entry->row->help);
	}
}

/*
 * The option in `word` that takes a value, if there is one. `*value` is where that starts in the
 * same word, or NULL if it is the next word.
 */
static const struct option_row *option_with_value(const struct option_table *table,
						  const char *word, const char **value)
{
	if (word[1] == '-') {
		size_t length = strcspn(word + 2, "=");

		*value = word[2 + length] ? word + 3 + length : NULL;
		vector_for_each(entry, table)
			if (entry->row->value && entry->name && strlen(entry->name) == length &&
			    !strncmp(entry->name, word + 2, length))
				return entry->row;
		return NULL;
	}
	for (word++; *word; word++) {
		*value = word[1] ? word + 1 : NULL;
		vector_for_each(entry, table)
			if (entry->row->value && entry->letter == *word)
				return entry->row;
	}
	return NULL;
}

/* words[at] is the first after the command's name, and words[last] is being completed. */
static void complete_arguments(struct completion *completion, const struct command *command,
			       const char **words, size_t at, size_t last)
{
	struct option_table table = option_table_build(command->groups, completion->arena);
	const struct option_row *row;
	const char *value;

	for (; at < last; at++) {
		bool is_dashes = !strcmp(words[at], "--"), is_option = words[at][0] == '-';

		if (is_dashes ? command->child : !is_option && command->child == CHILD_AT_OPERAND) {
			printf("command %zu\n", at + is_dashes);
			return;
		}
		completion->names_calls |= !strcmp(words[at], "--syscall");
		row = is_option ? option_with_value(&table, words[at], &value) : NULL;
		if (row && !value && ++at == last) {
			complete_argument(completion, row);
			return;
		}
	}

	if (words[last][0] != '-') {
		if (command->child == CHILD_AT_OPERAND)
			printf("command %zu\n", last);
		else
			complete_value(completion, command->usage ?: "");
		return;
	}
	row = option_with_value(&table, words[last], &value);
	if (row && value) {
		skip_to(completion, value);
		complete_argument(completion, row);
	} else {
		complete_options(completion, &table);
	}
}

static struct sonde_error *complete_run(struct invocation *invocation)
{
	const char **words = invocation->operands.items;
	size_t at = 0, last = invocation->operands.count - 1;
	struct completion completion = { invocation->root, words[last],
					 .arena = invocation->arena };
	const struct command *command = invocation->root, *const * sub;

	for (; command->subcommands && at < last; at++)
		for (sub = command->subcommands; *sub; sub++)
			if (!strcmp((*sub)->name, words[at]))
				command = *sub;
	if (command->variant_make && at < last && words[at][0] != '-')
		error_free(command->variant_make(words[at++], invocation->arena, &command));
	if (!command->subcommands) {
		complete_arguments(&completion, command, words, at, last);
		return NULL;
	}

	answer(&completion, "words");
	for (sub = command->subcommands; *sub; sub++)
		if (!(*sub)->hidden)
			offer(&completion, (*sub)->name, (*sub)->summary);
	if (completion.word[0] == '-') {
		offer(&completion, "--help", "describe the commands");
		offer(&completion, "--version", "print the version");
	}
	return NULL;
}

const struct command complete_command = {
	.name = "complete",
	.summary = "say how a shell may complete the last word",
	.usage = "-- WORD...",
	.min_operands = 1,
	.max_operands = OPERANDS_ANY,
	.run = complete_run,
	.hidden = true,
};
