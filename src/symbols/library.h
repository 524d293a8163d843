/* Finds the file that a library's or program's name means to the program that is traced. */
#pragma once

#include "symbols/elf_file.h"

/* Owns every file that it returns, and returns the same object for the same file. */
struct libraries;

/* For the process `pid`, the command `program`, or with 0 and NULL for the whole system. */
struct libraries *libraries_new(int pid, const char *program);
void libraries_free(struct libraries *libraries);

/*
 * `name` is a path, a short name such as c, a file name such as libc.so.6, or a program on PATH.
 * `is_loaded` says that the traced process has mapped the file, or that the command starts with it.
 */
struct sonde_error *libraries_find(struct libraries *libraries, const char *name,
				   struct elf_file **file, bool *is_loaded);

/* The program called `name` on PATH, or NULL. */
struct elf_file *libraries_on_path(struct libraries *libraries, const char *name);

/* The traced program and then its libraries, a command's in the order of search; NULL past them. */
struct elf_file *libraries_nth(struct libraries *libraries, size_t index);

/* The library that `file` would get for one of its DT_NEEDED names, or NULL. */
struct elf_file *libraries_needed(struct libraries *libraries, struct elf_file *file,
				  const char *name);

/* The same file as one that others own, or NULL, also if it has changed since it was shared. */
struct elf_file *libraries_share(struct libraries *libraries, const struct elf_file *file);

/* What the traced process adds to the addresses of `file`. False if it has not mapped it. */
bool libraries_bias(struct libraries *libraries, const struct elf_file *file, uint64_t *bias);

/* Whether a probe on a file's code reaches what the traced process runs. */
enum code_state {
	CODE_MAPPED, /* it does, or will once the file is loaded */
	CODE_MOVED,  /* the process has put anonymous memory in its place */
	CODE_HIDDEN, /* the process runs it from an overlay's lower layer, which cannot be found */
	CODE_UNSURE, /* it may do so, and only CAP_SYS_ADMIN can tell */
};

enum code_state libraries_code_state(struct libraries *libraries, const struct elf_file *file,
				     uint64_t offset);

/* Since 2.34, glibc has the functions of libpthread and some others in libc itself. */
bool library_is_stub(struct elf_file *file);
