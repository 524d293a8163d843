/* `sonde script`: runs a program in bpftrace's language, with bpftrace's flags. */
#include "script.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "tracing.h"

struct command_settings {
	struct script_settings script;
	const char *text;
	bool inherits, lists, is_verbose, shows_code, shows_version, ignored;
};

/* Splits -c's command at blanks, outside quotes. No shell is involved. */
static struct sonde_error *words_split(struct arena *arena, const char *text, char ***words)
{
	char *out = arena_strdup(arena, text), quote = 0;
	bool is_in_word = false;
	size_t count = 0;

	*words = arena_array(arena, char *, strlen(text) + 1);
	for (; *text; text++) {
		bool is_blank = !quote && isspace((uint8_t)*text);

		if (!is_blank && !is_in_word)
			(*words)[count++] = out;
		is_in_word = !is_blank;
		if (quote ? *text == quote : *text == '\'' || *text == '"')
			quote = quote ? 0 : *text;
		else
			*out++ = is_blank ? '\0' : *text;
	}
	*out = '\0';
	if (quote)
		return error_new(ERROR_USAGE, "-c: a quote is never closed");
	return count ? NULL : error_new(ERROR_USAGE, "-c: expected a command");
}

static const char *const *list_close(struct arena *arena, struct string_list list)
{
	const char **items = arena_array(arena, const char *, list.count + 1);

	for (size_t i = 0; i < list.count; i++)
		items[i] = list.items[i];
	return items;
}

/* Takes the leading --NAME[=VALUE] words off the command. Another `--` ends them too. */
static const char *const *named_take(struct invocation *invocation)
{
	struct string_list named = {};
	char **word = invocation->child;

	while (word && *word && starts_with(*word, "--") && (*word++)[2])
		string_list_add(&named, word[-1] + 2, invocation->arena);
	invocation->child = word && *word ? word : NULL;
	return list_close(invocation->arena, named);
}

/* `-- --help` asks a script for its named parameters, which takes only its parser. */
static struct sonde_error *help_show(struct arena *arena, const struct script_run *run, bool *shown)
{
	struct script_syntax syntax;

	if (!*run->input.named)
		return NULL;
	TRY(script_error_locate(&syntax, script_parse(arena, script_text_clean(arena, run->text),
						      &run->input, &syntax)));
	*shown = syntax.help;
	return *shown ? fd_write_all(STDOUT_FILENO, "standard output", syntax.help,
				     strlen(syntax.help))
		      : NULL;
}

static void signal_drop(int number)
{
	(void)number;
}

struct sonde_error *script_execute(struct invocation *invocation,
				   const struct script_settings *settings, const char *text,
				   const char *path)
{
	struct arena *arena = invocation->arena;
	struct script_run run = {
		.text = text,
		.input = { path, list_close(arena, invocation->operands), named_take(invocation),
			   list_close(arena, settings->include_folders),
			   (const char *const *)environ, list_close(arena, settings->includes),
			   .is_unsafe = settings->is_unsafe },
		.style = { settings->format == SCRIPT_FORMAT_JSON, settings->is_quiet,
			   settings->hides_warnings, .buffering = settings->buffering },
		.only_attaches = settings->is_dry_run,
		.inspect = settings->inspect,
	};
	struct run_spec spec;
	bool has_helped = false;

	TRY(help_show(arena, &run, &has_helped));
	if (has_helped)
		return NULL;
	if (settings->companion && (invocation->child || settings->run.pids.count))
		return error_new(ERROR_USAGE, "-c does not go with -p, or a command after '--'");
	if (settings->companion)
		TRY(words_split(arena, settings->companion, &invocation->child));
	/*
	 * bpftrace writes to a file of any name what -f says, and its scripts print what they like.
	 */
	struct run_settings unnamed = settings->run;

	unnamed.output.path = NULL;
	TRY(run_describe(invocation, &unnamed, &spec));
	spec.output.path = settings->run.output.path;
	TRY(overhead_describe(invocation, &spec));
	script_run_describe(&run, &spec);
	spec.scope.is_companion = settings->companion != NULL;
	spec.is_dry = settings->inspect != NULL;
	if (settings->hides_warnings)
		spec.warnings = NULL;
	/*
	 * People send SIGUSR1 because bpftrace 0.17 prints its maps then, and dying of it would
	 * lose them. SIG_IGN would reach the commands of system().
	 */
	if (!invocation->child)
		sigaction(SIGUSR1,
			  &(struct sigaction){ .sa_handler = signal_drop, .sa_flags = SA_RESTART },
			  NULL);
	return tracing_run(invocation, &spec);
}

static struct sonde_error *text_read(struct arena *arena, const char *path, const char **text)
{
	bool is_input = !strcmp(path, "-");
	AUTO_CLOSE int fd = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	AUTO_BUFFER struct buffer bytes = {};

	if (fd < 0 && strchr(path, '{'))
		return error_new(ERROR_USAGE, "a program on the command line goes after -e");
	if (fd < 0)
		return error_errno(errno, "cannot open %s", path);
	TRY(fd_read_all(fd, is_input ? "standard input" : path, SCRIPT_LENGTH_MAX, &bytes));
	*text = arena_strdup(arena, buffer_string(&bytes));
	if (strlen(*text) < bytes.size)
		return error_new(ERROR_PROBE, "%s holds a NUL, so it is not a script in UTF-8",
				 path);
	return NULL;
}

static struct sonde_error *code_show(struct script_run *run, const struct script *script)
{
	AUTO_BUFFER struct buffer listing = {};

	(void)run;
	TRY(script_generate(script, &listing));
	return fd_write_all(STDOUT_FILENO, "standard output", listing.bytes, listing.size);
}

static struct sonde_error *probes_show(struct script_run *run, const struct script *script)
{
	(void)run;
	script_list_probes(script, false);
	return NULL;
}

static struct sonde_error *arguments_show(struct script_run *run, const struct script *script)
{
	(void)run;
	script_list_probes(script, true);
	return NULL;
}

static bool is_file(const char *path)
{
	struct stat status;

	return !strcmp(path, "-") || (!stat(path, &status) && !S_ISDIR(status.st_mode));
}

static bool is_number(const char *word)
{
	char *end;

	strtoull(word, &end, 0);
	return end > word && !*end;
}

/* A number is no command, so after `--` it starts more parameters, as it does for bpftrace. */
static void late_parameters_take(struct invocation *invocation)
{
	char **word = invocation->child, **kept;

	while (word && *word && starts_with(*word, "--") && (*word)[2])
		word++;
	if (!word || !*word || !is_number(*word))
		return;
	for (kept = word; *word; word++) {
		if (starts_with(*word, "--"))
			*kept++ = *word;
		else
			string_list_add(&invocation->operands, *word, invocation->arena);
	}
	*kept = NULL;
}

static struct sonde_error *script_command_run(struct invocation *invocation)
{
	struct command_settings *settings = invocation->settings;
	struct script_settings *script = &settings->script;
	struct string_list *operands = &invocation->operands;
	const char *text = settings->text, *path = operands->count ? operands->items[0] : NULL;

	if (settings->shows_version) {
		puts("sonde " SONDE_VERSION ", with the language of bpftrace v0.27");
		return NULL;
	}
	late_parameters_take(invocation);
	script->run.no_inherit |= script->run.pids.count && !settings->inherits;
	if (settings->lists && !text && (!path || !is_file(path)))
		return script_list_pattern(invocation, &script->run, path ?: "*",
					   settings->is_verbose);
	if (settings->lists)
		script->inspect = settings->is_verbose ? arguments_show : probes_show;
	if (settings->shows_code)
		script->inspect = code_show;
	if (text)
		return script_execute(invocation, script, text, NULL);
	if (!path)
		return error_new(ERROR_USAGE, "give the file of a script, or a program with -e");
	TRY(text_read(invocation->arena, path, &text));
	*operands = (struct string_list){ operands->items + 1, operands->count - 1 };
	return script_execute(invocation, script, text, strcmp(path, "-") != 0 ? path : NULL);
}

static struct sonde_error *option_ignore(const struct option_argument *argument)
{
	(void)argument;
	return NULL;
}

static struct sonde_error *option_refuse(const struct option_argument *argument)
{
	(void)argument;
	return error_new(ERROR_USAGE, "sonde does not have this option of bpftrace's");
}

static const char *const formats[] = {
	[SCRIPT_FORMAT_TEXT] = "text", [SCRIPT_FORMAT_JSON] = "json", NULL
};

static const char *const bufferings[] = {
	[BUFFERING_LINE] = "line", [BUFFERING_FULL] = "full", [BUFFERING_NONE] = "none", NULL
};

const struct option_row script_output_rows[] = {
	{ 'f', "format", "FORMAT", "text, or bpftrace's json",
	  OPTION_CHOICE(struct script_settings, format, formats) },
	{ 'o', "output", "FILE", "write there, and not to standard output",
	  OPTION_STRING(struct script_settings, run.output.path) },
	{ 'q', "quiet", NULL, "do not say how many probes are attached",
	  OPTION_FLAG(struct script_settings, is_quiet) },
	{ 'B', "buffering", "MODE", "line, full or none",
	  OPTION_CHOICE(struct script_settings, buffering, bufferings) },
	{ 0, "no-warnings", NULL, "give no warnings, except of lost events",
	  OPTION_FLAG(struct script_settings, hides_warnings) },
	{},
};

static const struct option_row program_rows[] = {
	{ 'e', "program", "PROGRAM", "the program to run, in place of a file",
	  OPTION_STRING(struct command_settings, text) },
	{ 'c', "command", "COMMAND", "run this meanwhile, and trace everyone; its pid is cpid",
	  OPTION_STRING(struct command_settings, script.companion) },
	{ 'I', "include-dir", "DIR", "look for #include files there too",
	  OPTION_STRINGS(struct command_settings, script.include_folders) },
	{ 0, "include", "FILE", "#include this before the script",
	  OPTION_STRINGS(struct command_settings, script.includes) },
	{ 0, "unsafe", NULL, "allow system(), signal() and override()",
	  OPTION_FLAG(struct command_settings, script.is_unsafe) },
	{ 0, "dry-run", NULL, "attach the probes, and end without running any",
	  OPTION_FLAG(struct command_settings, script.is_dry_run) },
	{ 'l', "list", NULL, "list the probes that match a pattern, or those of the program",
	  OPTION_FLAG(struct command_settings, lists) },
	{ 'v', "verbose", NULL, "with -l, show their arguments too",
	  OPTION_FLAG(struct command_settings, is_verbose) },
	{ 0, "ebpf", NULL, "print the generated programs, and exit without attaching",
	  OPTION_FLAG(struct command_settings, shows_code) },
	{ 'V', "version", NULL, "print sonde's version, and that of the language",
	  OPTION_FLAG(struct command_settings, shows_version) },

	/*
	 * sonde always counts failed reads, raises USDT semaphores by file, and unwinds everyone.
	 */
	{ 0, "dwarf-pid", "PID", NULL, OPTION_CALLBACK(option_ignore) },
	{ 'k', "warnings", NULL, NULL, OPTION_FLAG(struct command_settings, ignored) },
	{ 0, "usdt-file-activation", NULL, NULL, OPTION_FLAG(struct command_settings, ignored) },

	{ 'd', "debug", "STAGE", NULL, OPTION_CALLBACK(option_refuse) },
	{ 0, "debuginfo", "DIR", NULL, OPTION_CALLBACK(option_refuse) },
	{ 0, "no-feature", "LIST", NULL, OPTION_CALLBACK(option_refuse) },
	{ 0, "probe-filter", "REGEX", NULL, OPTION_CALLBACK(option_refuse) },
	{ 0, "traceable-functions", "FILE", NULL, OPTION_CALLBACK(option_refuse) },
	{ 0, "info", NULL, NULL, OPTION_CALLBACK(option_refuse) },
	{ 0, "fmt", NULL, NULL, OPTION_CALLBACK(option_refuse) },
	{ 0, "test", NULL, NULL, OPTION_CALLBACK(option_refuse) },
	{ 0, "bench", NULL, NULL, OPTION_CALLBACK(option_refuse) },
	{ 0, "mode", "MODE", NULL, OPTION_CALLBACK(option_refuse) },
	{ 0, "emit-elf", "FILE", NULL, OPTION_CALLBACK(option_refuse) },
	{ 0, "emit-llvm", "FILE", NULL, OPTION_CALLBACK(option_refuse) },
	{ 0, "verify-llvm-ir", NULL, NULL, OPTION_CALLBACK(option_refuse) },
	{},
};

/* These come before the common rows, and so take the place of their -p. */
static const struct option_row process_rows[] = {
	{ 'p', "pid", "PID", "these processes, between commas; the script ends with them",
	  OPTION_STRINGS(struct command_settings, script.run.pids) },
	{ 0, "inherit", NULL, "with -p, their descendants too",
	  OPTION_FLAG(struct command_settings, inherits) },
	{},
};

#define RUN_SETTINGS offsetof(struct command_settings, script.run)

const struct command script_command = {
	.name = "script",
	.summary = "run a program in bpftrace's language",
	.usage = "(FILE | -e PROGRAM) [PARAMETER...] [-- [--NAME[=VALUE]...] [COMMAND...]]",
	.description =
		"A script has probes, variables, maps and loops, and is written, run and printed as "
		"bpftrace's are. It ends at exit(), at Ctrl-C, or with what it traces; then its end "
		"probes run and its maps are printed. A FILE of '-' is standard input. Every probe "
		"is confined to a COMMAND after '--', and none to that of -c.",
	.examples =
		(const struct example[]){
			{ "sonde script -e 'uprobe:c:malloc { @bytes[comm] = sum(arg0); }' -- make",
			  "How much does each program of a build allocate?" },
			{ "sonde script -lv 'tracepoint:sched:sched_process_*'",
			  "Which probes are there, and what are their arguments?" },
			{} },
	.groups = (const struct option_group[]){ { "Program", program_rows, 0 },
						 SCRIPT_OUTPUT_GROUP(
							 offsetof(struct command_settings, script)),
						 { "Whom to trace", process_rows, 0 },
						 TARGET_GROUP(RUN_SETTINGS),
						 RUNNING_GROUP(RUN_SETTINGS),
						 OVERHEAD_GROUP(RUN_SETTINGS),
						 {} },
	.settings_size = sizeof(struct command_settings),
	.max_operands = OPERANDS_ANY,
	.child = CHILD_AFTER_DASHES,
	.run = script_command_run,
};
