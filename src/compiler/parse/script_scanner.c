/* Moves through a script's text: past comments and directives, and into the files that it names. */
#include "compiler/parse/script_scanner.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"
#include "compiler/parse/parser.h"

#define SOURCES_MAX 256

char *script_text_clean(struct arena *arena, const char *text)
{
	char *clean = arena_strndup(arena, text, SCRIPT_LENGTH_MAX + 1), *end = clean;

	if (strlen(clean) > SCRIPT_LENGTH_MAX)
		return clean;
	for (const char *at = clean + (starts_with(clean, "\ufeff") ? 3 : 0); *at; at++) {
		if (at[0] != '\r' || at[1] != '\n')
			*end++ = *at == '\r' ? '\n' : *at;
	}
	*end = '\0';
	return clean;
}

static void source_enter(struct scanner *scanner, const char *path, const char *text,
			 bool is_header)
{
	vector_push(&scanner->outer, scanner->cursor);
	scanner->cursor = (struct cursor){ path, text, .is_header = is_header,
					   .outer_conditions = scanner->conditions.count };
}

/* What bpftrace and the kernel's headers would have defined. */
static const char *prelude_text(struct arena *arena)
{
	struct utsname system;
	unsigned long version = 0;
	char *at = system.release;

	uname(&system);
	for (int i = 0; i < 3; i++) {
		unsigned long part = strtoul(at + (*at == '.'), &at, 10);

		version = version << 8 | MIN(part, 255UL);
	}
	return arena_printf(
		arena,
		"#define BPFTRACE_HAVE_BTF 1\n"
		"#define __%s__ 1\n"
		"#define LINUX_VERSION_CODE %lu\n"
		"#define KERNEL_VERSION(a, b, c) ((a) << 16 | (b) << 8 | ((c) > 255 ? 255 : (c)))\n",
		system.machine, version);
}

static const char *includes_text(const struct scanner *scanner)
{
	const char *text = "";

	for (const char *const *name = scanner->input->includes; name && *name; name++)
		text = arena_printf(scanner->arena, "%s#include \"%s\"\n", text, *name);
	return text;
}

void scanner_start(struct scanner *scanner, const char *text)
{
	scanner->cursor = (struct cursor){ scanner->input->path, .text = text };
	scanner->size = strlen(text);
	vector_push(&scanner->sources, (struct script_file){ scanner->input->path, text });
	source_enter(scanner, NULL, includes_text(scanner), true);
	source_enter(scanner, NULL, prelude_text(scanner->arena), true);
}

void scanner_free(struct scanner *scanner)
{
	vector_free(&scanner->outer);
	vector_free(&scanner->sources);
	vector_free(&scanner->conditions);
	map_free(&scanner->defines);
}

static struct sonde_error *file_enter(struct scanner *scanner, const char *path, bool is_header,
				      struct span span)
{
	AUTO_FREE char *real = realpath(path, NULL);
	AUTO_BUFFER struct buffer bytes = {};

	path = real ?: path;
	vector_for_each(source, &scanner->sources) {
		if (source->path && !strcmp(source->path, path))
			return NULL;
	}
	if (scanner->sources.count == SOURCES_MAX)
		return error_at(span, "a script may be made of at most %d files", SOURCES_MAX);
	TRY(error_place(file_read(AT_FDCWD, path, SCRIPT_LENGTH_MAX, &bytes), span));
	if (strlen(buffer_string(&bytes)) != bytes.size)
		return error_at(span, "%s is not UTF-8 text, as it holds a NUL; save it as UTF-8",
				path);
	scanner->size += bytes.size;
	if (scanner->size > SCRIPT_LENGTH_MAX)
		return error_at(span, "a script and its files may be at most %d bytes long",
				SCRIPT_LENGTH_MAX);

	struct script_file source = { arena_strdup(scanner->arena, path),
				      script_text_clean(scanner->arena, bytes.bytes) };

	vector_push(&scanner->sources, source);
	source_enter(scanner, source.path, source.text, is_header);
	return NULL;
}

static const char *path_beside(const struct scanner *scanner, const char *name)
{
	const char *path = scanner->cursor.path, *slash = path ? strrchr(path, '/') : NULL;

	if (!slash || *name == '/')
		return name;
	return arena_printf(scanner->arena, "%.*s/%s", (int)(slash - path), path, name);
}

struct sonde_error *scanner_import(struct scanner *scanner, const char *name, struct span span)
{
	const char *path = path_beside(scanner, name), *extension = strrchr(name, '.') ?: "";
	const char *slash = strrchr(path, '/');
	struct stat folder;

	if (strcmp(extension, ".bt") != 0 && strcmp(extension, ".h") != 0)
		return error_at(span,
				"sonde imports .bt and .h files, but no BPF C and no directory");
	if (!stat(slash ? arena_strndup(scanner->arena, path, slash - path + 1) : ".", &folder) &&
	    folder.st_mode & S_IWOTH)
		return error_at(span, "%s is not imported, as anyone can write to its directory",
				path);
	return file_enter(scanner, path, extension[1] == 'h', span);
}

/* BTF has what the kernel's headers declare, so only the user's own are read. */
static struct sonde_error *include_run(struct scanner *scanner, const char *line, struct span span)
{
	const char *end = *line == '<' || *line == '"' ? strpbrk(line + 1, ">\"") : NULL;

	if (!end)
		return error_at(span, "#include takes <FILE> or \"FILE\"");

	const char *name = arena_strndup(scanner->arena, line + 1, end - line - 1);
	const char *path = path_beside(scanner, name);

	if (*line == '"' && !access(path, F_OK))
		return file_enter(scanner, path, true, span);
	if (starts_with(name, "linux/") || starts_with(name, "uapi/") || starts_with(name, "net/"))
		return NULL;
	for (const char *const *folder = scanner->input->include_folders; folder && *folder;
	     folder++) {
		path = arena_printf(scanner->arena, "%s/%s", *folder, name);
		if (!access(path, F_OK))
			return file_enter(scanner, path, true, span);
	}
	source_enter(scanner, NULL, libc_header_text(scanner, name), true);
	return NULL;
}

static bool is_skipping(const struct scanner *scanner)
{
	return scanner->conditions.count && !vector_last(&scanner->conditions)->is_taken;
}

/* #if, #ifdef, #ifndef, #elif, #else or #endif */
static struct sonde_error *branch_run(struct scanner *scanner, const char *name, const char *line,
				      struct span span)
{
	if (starts_with(name, "if") && scanner->conditions.count == NESTING_MAX)
		return error_at(span, "#if may nest at most %d deep", NESTING_MAX);
	if (starts_with(name, "if"))
		vector_push(&scanner->conditions,
			    (struct condition){ span, .was_taken = is_skipping(scanner) });
	else if (scanner->conditions.count == scanner->cursor.outer_conditions)
		return error_at(span, "#%s has no #if before it", name);
	if (!strcmp(name, "endif")) {
		scanner->conditions.count--;
		return NULL;
	}

	struct condition *condition = vector_last(&scanner->conditions);

	condition->is_taken = !condition->was_taken;
	if (condition->is_taken && strstr(name, "def"))
		condition->is_taken = !map_get_string(&scanner->defines, line) == (name[2] == 'n');
	else if (condition->is_taken && strcmp(name, "else") != 0)
		TRY(condition_evaluate(scanner, line, span, &condition->is_taken));
	condition->was_taken |= condition->is_taken;
	return NULL;
}

/* Takes the rest of the line, and those that a backslash or a comment joins to it. */
static char *line_take(struct scanner *scanner)
{
	AUTO_BUFFER struct buffer line = {};
	const char *at = scanner_rest(scanner), *end;
	bool is_quoted = false;

	while (*at && *at != '\n') {
		if (starts_with(at, "\\\n")) {
			at += 2;
		} else if (!is_quoted && starts_with(at, "//")) {
			at = strchrnul(at, '\n');
		} else if (!is_quoted && starts_with(at, "/*")) {
			end = strstr(at + 2, "*/");
			at = end ? end + 2 : strchr(at, '\0');
			buffer_add_char(&line, ' ');
		} else {
			size_t length = at[0] == '\\' && at[1] ? 2 : 1;

			is_quoted ^= *at == '"';
			buffer_add(&line, at, length);
			at += length;
		}
	}
	scanner->cursor.at = at - scanner->cursor.text;
	while (line.size && strchr(" \t", line.bytes[line.size - 1]))
		line.size--;
	return arena_strdup(scanner->arena, buffer_string(&line));
}

static struct sonde_error *directive_run(struct scanner *scanner)
{
	struct span span = { scanner->cursor.text, scanner->cursor.at,
			     strcspn(scanner_rest(scanner), "\n") };
	const char *line = line_take(scanner) + 1;

	line += blank_length(line);

	const char *name =
		arena_strndup(scanner->arena, line, strspn(line, "abcdefghijklmnopqrstuvwxyz"));

	line += strlen(name);
	line += blank_length(line);
	if (strstr(" if ifdef ifndef elif else endif ", arena_printf(scanner->arena, " %s ", name)))
		return branch_run(scanner, name, line, span);
	if (is_skipping(scanner) || !strcmp(name, "warning") ||
	    (!*name && (!*line || *line == '!')))
		return NULL;
	if (!strcmp(name, "include"))
		return include_run(scanner, line, span);
	if (!strcmp(name, "define"))
		return define_add(scanner, line, span);
	if (!strcmp(name, "error"))
		return error_at(span, "#error %s", line);
	if (!strcmp(name, "pragma") && starts_with(line, "pack"))
		return error_at(span, "#pragma pack is not supported; use __attribute__((packed))");
	if (!strcmp(name, "undef"))
		map_remove_bytes(&scanner->defines, line, strlen(line));
	else if (strcmp(name, "pragma") != 0)
		return error_at(span, "this is no directive; a comment starts with //");
	return NULL;
}

struct sonde_error *scanner_skip(struct scanner *scanner)
{
	for (struct cursor *cursor = &scanner->cursor;;) {
		cursor->at += script_blank_length(scanner_rest(scanner));

		char next = *scanner_rest(scanner);

		if (next == '#')
			TRY(directive_run(scanner));
		else if (next && is_skipping(scanner))
			line_take(scanner);
		else if (!next && scanner->conditions.count > cursor->outer_conditions)
			return error_at(vector_last(&scanner->conditions)->span,
					"this has no #endif");
		else if (!next && scanner->outer.count)
			*cursor = scanner->outer.items[--scanner->outer.count];
		else
			return NULL;
	}
}

/* How far the brackets of a stretch are open. */
struct nesting {
	int braces, parentheses;
	bool is_function; /* the outermost brace follows a parenthesis */
};

static bool stretch_ends(enum stretch stretch, struct nesting *open, const token_vector *list)
{
	const struct token *last = vector_last(list);

	if (token_is(last, "{") && !open->braces && list->count > 1)
		open->is_function = token_is(last - 1, ")") && !token_is(list->items, "typedef") &&
				    !token_is(list->items, "struct");
	open->braces += token_is(last, "{") - token_is(last, "}");
	if (open->braces > 0)
		return false;
	open->parentheses += token_is(last, "(") - token_is(last, ")");
	if (token_is(last, "}"))
		return stretch == STRETCH_DECLARATION ? open->is_function : open->parentheses <= 0;
	return token_is(last, ";");
}

static struct sonde_error *token_take(struct scanner *scanner, token_vector *list)
{
	TRY(scanner_skip(scanner));
	return script_token_read(scanner->arena, scanner->cursor.text, &scanner->cursor.at,
				 vector_push(list, (struct token){}));
}

static struct sonde_error *attributes_take(struct scanner *scanner, token_vector *list)
{
	for (int open = 0;;) {
		TRY(scanner_skip(scanner));
		if (!*scanner_rest(scanner) ||
		    (open <= 0 && !starts_with(scanner_rest(scanner), "__") &&
		     *scanner_rest(scanner) != '('))
			return NULL;
		TRY(token_take(scanner, list));
		open += token_is(vector_last(list), "(") - token_is(vector_last(list), ")");
	}
}

struct sonde_error *scanner_tokens(struct scanner *scanner, enum stretch stretch,
				   const struct token **tokens)
{
	AUTO_VECTOR token_vector list = {}, expanded = {};
	struct nesting open = {};

	do {
		TRY(token_take(scanner, &list));
		if (!open.braces && list.count > 1 && token_is(vector_last(&list), "/")) {
			TRY(scanner_skip(scanner));
			if (*scanner_rest(scanner) == '{')
				vector_last(&list)->text = PREDICATE_END;
		}
	} while (vector_last(&list)->kind != TOKEN_END && !stretch_ends(stretch, &open, &list));
	if (stretch == STRETCH_DEFINITION)
		TRY(attributes_take(scanner, &list));
	TRY(defines_expand(scanner, list.items, list.count, &expanded));
	/* A parser may look one token past the end. */
	for (int i = 0; i < 2; i++)
		vector_push(&expanded,
			    (struct token){ TOKEN_END,
					    { scanner->cursor.text, scanner->cursor.at, 0 },
					    .text = "" });
	*tokens = vector_keep(&expanded, scanner->arena);
	return NULL;
}
