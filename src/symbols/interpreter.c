/*
 * Follows a program to its interpreters, by the rules of the kernel's binfmt_script and binfmt_elf.
 */
#include "symbols/interpreter.h"

#include <errno.h>
#include <string.h>

#include "base/memory.h"
#include "symbols/elf_file.h"

#define SCRIPT_HEAD_SIZE 256 /* the kernel's BINPRM_BUF_SIZE */
#define INTERPRETERS_MAX 6

/* A carriage return does not end the name, which is why a script with CRLF fails. */
static char *interpreter_read(const char *root, const char *path, int fd)
{
	char head[SCRIPT_HEAD_SIZE + 1] = "";

	if (pread(fd, head, SCRIPT_HEAD_SIZE, 0) > 2 && !memcmp(head, "#!", 2)) {
		char *name = head + 2 + strspn(head + 2, " \t");

		name[strcspn(name, " \t\n")] = '\0';
		return *name ? memory_strdup(name) : NULL;
	}

	AUTO_ELF_FILE struct elf_file *file = NULL;
	AUTO_ERROR struct sonde_error *error = elf_file_open(root, path, &file);
	const char *loader = error ? NULL : elf_file_dynamic(file)->interpreter;

	return loader ? memory_strdup(loader) : NULL;
}

char *interpreter_missing(const char *root, const char *path)
{
	AUTO_FREE char *needed = NULL;

	for (int level = 0; level <= INTERPRETERS_MAX; level++) {
		AUTO_CLOSE int fd = -1;
		AUTO_ERROR struct sonde_error *error = file_open_in_root(root, path, &fd);

		if (error)
			return error->number == ENOENT ? TAKE(needed) : NULL;

		char *next = interpreter_read(root, path, fd);

		free(needed);
		path = needed = next;
		/* A relative name starts from a working directory that is not known here. */
		if (!path || *path != '/')
			break;
	}
	return NULL;
}
