/* Explains an execve() that fails with ENOENT although the program is there. */
#pragma once

/*
 * The file that a program needs in order to run, and that does not exist: the interpreter after a
 * script's #!, or an ELF file's loader. It is to be freed, and NULL if there is no such file.
 * `root` is as for elf_file_open().
 */
char *interpreter_missing(const char *root, const char *path);
