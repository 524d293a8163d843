/* Finds and runs a subcommand, and turns its outcome into a message and an exit status. */
#include "command.h"

#include <errno.h>
#include <signal.h>

#include "base/buffer.h"
#include "base/suggest.h"
#include "help.h"
#include "pasted.h"

#define EXIT_USAGE 2

struct dispatch {
	struct invocation invocation;
	int argc;
	char **argv; /* argv[0] is the word that named the invocation's command */
};

void error_print(const struct sonde_error *error)
{
	AUTO_BUFFER struct buffer text = {};

	/* Formatting would allocate. */
	if (error->code == ERROR_MEMORY) {
		fprintf(stderr, "sonde: %s\n", error->message);
		return;
	}
	error_format(error, &text);
	fprintf(stderr, "sonde: %s", buffer_string(&text));
}

static void warning_print(void *context, const char *message)
{
	AUTO_ERROR struct sonde_error *note = error_new(ERROR_OTHER, "%s", message);

	(void)context;
	error_print(note);
}

bool option_given(const struct invocation *invocation, const char *name)
{
	vector_for_each(entry, &invocation->options)
		if (entry->given && entry->row->name && !strcmp(entry->row->name, name))
			return true;
	return false;
}

static struct sonde_error *enter_subcommand(struct invocation *invocation, const char *word)
{
	struct suggestion suggestion = { .typed = word };

	for (const struct command *const *sub = invocation->command->subcommands; *sub; sub++) {
		if (!strcmp((*sub)->name, word)) {
			invocation->command = *sub;
			invocation->name =
				arena_printf(invocation->arena, "%s %s", invocation->name, word);
			return NULL;
		}
		if (!(*sub)->hidden)
			suggestion_offer(&suggestion, (*sub)->name);
	}
	if (word[0] == '-')
		return error_new(ERROR_USAGE, "expected a command before the option '%s'", word);
	return error_new(ERROR_USAGE, "unknown command '%s'%s", word, suggestion_text(&suggestion));
}

static struct sonde_error *take_operands(struct invocation *invocation, struct option_rest *rest)
{
	const struct command *command = invocation->command;

	if (command->child == CHILD_NONE) {
		for (char **word = rest->command; word && *word; word++)
			string_list_add(&rest->operands, *word, invocation->arena);
	} else if (rest->command && !rest->command[0]) {
		return error_new(ERROR_USAGE, "expected a command to run after '--'");
	} else {
		invocation->child = rest->command;
	}

	invocation->operands = rest->operands;
	if (rest->operands.count < command->min_operands)
		return error_new(ERROR_USAGE, "too few arguments: expected %s", command->usage);
	if (rest->operands.count <= command->max_operands)
		return NULL;

	const char *extra = rest->operands.items[command->max_operands];

	if (command->child && *extra && !extra[strspn(extra, "0123456789")])
		return error_new(ERROR_USAGE,
				 "unexpected argument '%s'; for a process, write -p %s", extra,
				 extra);
	return error_new(ERROR_USAGE, "unexpected argument '%s'%s", extra,
			 command->child ? "; a command to run goes after '--'" : "");
}

/* Parses the options that precede a subcommand, and says how many words they are. */
static struct sonde_error *take_shared_options(struct invocation *invocation, int argc, char **argv,
					       bool *help, int *count)
{
	struct option_table table =
		option_table_build(invocation->command->groups, invocation->arena);
	struct option_rest rest = {};

	TRY(options_parse(&table, argc, argv, true, invocation->shared, &rest, invocation->arena,
			  invocation->warnings));
	*help |= rest.help;
	*count = (rest.command ? (int)(rest.command - argv) : argc) - 1;
	return NULL;
}

static struct sonde_error *dispatch_run(void *context)
{
	struct dispatch *dispatch = context;
	struct invocation *invocation = &dispatch->invocation;
	struct option_rest rest = {};
	const struct command *command, *wrapper = NULL;
	char **argv = dispatch->argv;
	int argc = dispatch->argc;

	for (int taken; invocation->command->subcommands && argc > 1;
	     argc -= taken, argv += taken) {
		const char *word = argv[1];

		taken = 1;
		if (!wrapper && invocation->command->wrap) {
			wrapper = invocation->command;
			invocation->shared = arena_alloc(invocation->arena, wrapper->settings_size);
		}
		if (!strcmp(word, "version") || !strcmp(word, "--version") || !strcmp(word, "-V")) {
			puts("sonde " SONDE_VERSION);
			return NULL;
		}
		if (!strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h"))
			rest.help = true;
		else if (invocation->command == wrapper && word[0] == '-' && word[1])
			TRY(take_shared_options(invocation, argc, argv, &rest.help, &taken));
		else
			TRY(enter_subcommand(invocation, word));
	}

	if (invocation->command->variant_make && argc > 1 && argv[1][0] != '-') {
		TRY(invocation->command->variant_make(argv[1], invocation->arena,
						      &invocation->command));
		invocation->name =
			arena_printf(invocation->arena, "%s %s", invocation->name, *++argv);
		argc--;
	}

	command = invocation->command;
	if (!command->subcommands && !rest.help) {
		invocation->options = option_table_build(command->groups, invocation->arena);
		invocation->settings = arena_alloc(invocation->arena, command->settings_size);
		TRY(options_parse(&invocation->options, argc, argv,
				  command->child == CHILD_AT_OPERAND, invocation->settings, &rest,
				  invocation->arena, invocation->warnings));
	}
	if (command->subcommands || rest.help) {
		help_print(command, invocation->name, rest.help ? stdout : stderr);
		invocation->status = rest.help ? EXIT_SUCCESS : EXIT_USAGE;
		return NULL;
	}
	TRY(take_operands(invocation, &rest));
	return (wrapper ? wrapper->wrap : command->run)(invocation);
}

static struct sonde_error *dispatch_explained(void *context)
{
	return pasted_explain(dispatch_run(context));
}

int command_main(const struct command *root, int argc, char **argv)
{
	static const struct warnings warnings = { .say = warning_print };
	AUTO_ARENA struct arena arena = {};
	struct dispatch dispatch = {
		{ .root = root,
		  .command = root,
		  .name = root->name,
		  .arena = &arena,
		  .warnings = &warnings },
		argc,
		argv,
	};
	AUTO_ERROR struct sonde_error *error = memory_guard(dispatch_explained, &dispatch);

	/* A reader that has gone away, such as head(1), has all that it wanted. */
	if ((fflush(stdout) || ferror(stdout)) && errno != EPIPE && !error)
		error = error_errno(errno, "cannot write to standard output");
	/* A shell goes on with its script after Ctrl-C, unless what it waited for died of it. */
	if (!error && dispatch.invocation.interrupted) {
		signal(SIGINT, SIG_DFL);
		raise(SIGINT);
	}
	if (!error)
		return dispatch.invocation.status;
	error_print(error);
	if (error->code != ERROR_USAGE)
		return dispatch.invocation.status ?: EXIT_FAILURE;
	fprintf(stderr, "Try '%s --help'.\n", dispatch.invocation.name);
	return EXIT_USAGE;
}
