/* Trace instances and their files. NULL is the top-level buffer, as in libtracefs. */
#pragma once

#include "ext/module.h"

#include <tracefs.h>

#include "base/buffer.h"

DEFINE_CLEANUP(struct tracefs_instance *, tracefs_instance_free)
DEFINE_CLEANUP(char **, tracefs_list_free)
#define AUTO_INSTANCE CLEANUP(tracefs_instance_free_pointer)
#define AUTO_LIST CLEANUP(tracefs_list_free_pointer)

/* These raise tfs_error and return false if tracefs, or the instance, is not there. */
bool tracefs_require(void);
bool instance_find(const char *name, struct tracefs_instance **instance);
/* For a function whose only argument is `instance`. */
bool instance_parse(PyObject *args, PyObject *kwargs, struct tracefs_instance **instance);

/* To be freed. */
char *instance_path(struct tracefs_instance *instance, const char *file);

/* Fills an empty buffer with a file's text, less the last newline and with a NUL after it. */
struct sonde_error *instance_read(struct tracefs_instance *instance, const char *file,
				  struct buffer *text);

/* `mode` is O_TRUNC or O_APPEND. A refusal comes with what it added to the kernel's error_log. */
struct sonde_error *instance_write(struct tracefs_instance *instance, const char *file, int mode,
				   const char *text);

/* For files that hold 0 or 1. */
struct sonde_error *flag_read(struct tracefs_instance *instance, const char *file, bool *on);
struct sonde_error *flag_write(struct tracefs_instance *instance, const char *file, bool on);

/* As folder_list(). */
struct sonde_error *instance_list(struct tracefs_instance *instance, const char *directory,
				  unsigned char type, struct arena *arena, const char ***names);

/* A new list of the strings in an array that ends in NULL. */
PyObject *list_from_strings(const char *const *strings);
