/* Does what a script's cat() and system() ask for. */
#include "sources/probes/script_commands.h"

#include <errno.h>
#include <fcntl.h>
#include <paths.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/vector.h"
#include "output/escape.h"
#include "output/script_output.h"

/* Appends up to `limit` bytes. Returns 0 or an errno. */
static int bytes_read(int fd, size_t limit, struct buffer *out)
{
	while (out->size < limit) {
		size_t room = MIN(limit - out->size, (size_t)64 * 1024);
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, buffer_reserve(out, room), room));

		if (got <= 0)
			return got && errno != EAGAIN ? errno : 0;
		out->size += got;
	}
	return 0;
}

struct sonde_error *script_cat(struct sink *output, const struct schema *schema,
			       const struct record *record, size_t limit)
{
	AUTO_BUFFER struct buffer path = {}, shown = {}, text = {};
	struct format_piece piece;

	for (uint32_t i = 0; script_output_piece(output, schema, record, i, &path, &piece);)
		i++;

	/* A traced path may name a FIFO or a terminal, which must not stall or take over sonde. */
	AUTO_CLOSE int fd =
		open(buffer_string(&path), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	int failure = fd < 0 ? errno : bytes_read(fd, limit, &text);

	if (!failure)
		return script_output_text(output, "cat", &text);
	escape_name(&shown, buffer_string(&path));
	return script_output_complain(output, "ERROR: failed to %s file '%s' (%s)\n",
				      fd < 0 ? "open" : "read", buffer_string(&shown),
				      strerror(failure));
}

/* The quote that is open at the end of a piece of shell, or 0. */
static char quote_open(const char *text)
{
	char quote = 0;

	for (; *text; text++) {
		if (*text == '\\' && quote != '\'' && text[1])
			text++;
		else if ((*text == '\'' || *text == '"') && (!quote || quote == *text))
			quote = quote ? 0 : *text;
	}
	return quote;
}

typedef VECTOR(char *) word_vector;

/*
 * Traced text is given to the shell as an argument, and the command only refers to it. Whatever a
 * process has called itself or its files, the shell so never parses it.
 */
static void shell_words_make(struct sink *output, const struct schema *schema,
			     const struct record *record, struct arena *arena, word_vector *words)
{
	AUTO_BUFFER struct buffer command = {};
	struct format_piece piece;

	vector_push(words, "sh");
	vector_push(words, "-c");
	vector_push(words, NULL);
	vector_push(words, "sh");
	for (uint32_t i = 0, count = 0;
	     script_output_piece(output, schema, record, i, &command, &piece); i++) {
		if (!piece.is_traced)
			continue;
		vector_push(words,
			    arena_strdup(arena, buffer_string(&command) + piece.value_start));
		command.size = piece.value_start;

		char quote = quote_open(buffer_string(&command));

		buffer_printf(&command,
			      quote == '"' ? "${%u}"
			      : quote	   ? "'\"${%u}\"'"
					   : "\"${%u}\"",
			      ++count);
	}
	words->items[2] = arena_strdup(arena, buffer_string(&command));
	vector_push(words, NULL);
}

/* The shell gets none of the signals that sonde blocks or ignores. Returns 0 or an errno. */
static int shell_start(char *const *words, int output, pid_t *pid)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none, ignored;

	sigemptyset(&none);
	sigemptyset(&ignored);
	sigaddset(&ignored, SIGPIPE);
	sigaddset(&ignored, SIGXFSZ);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &ignored);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&files);

	int failure =
		posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO)
			?: posix_spawn(pid, _PATH_BSHELL, &files, &attributes, words, environ);

	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return failure;
}

static int shell_run(char *const *words, struct buffer *text)
{
	int ends[2];
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		return errno;

	AUTO_CLOSE int reader = ends[0];
	int failure = shell_start(words, ends[1], &pid);

	close(ends[1]);
	if (failure)
		return failure;
	failure = bytes_read(reader, SIZE_MAX, text);
	fd_close(&reader);
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return failure;
}

struct sonde_error *script_system(struct sink *output, const struct schema *schema,
				  const struct record *record)
{
	AUTO_VECTOR word_vector words = {};
	AUTO_BUFFER struct buffer text = {};
	AUTO_ARENA struct arena arena = {};

	shell_words_make(output, schema, record, &arena, &words);
	TRY(script_output_flush(output));

	int failure = shell_run(words.items, &text);

	if (failure)
		return script_output_complain(output, "ERROR: cannot run %s (%s)\n", _PATH_BSHELL,
					      strerror(failure));
	return script_output_text(output, "syscall", &text);
}
