/* Linux's named numbers. */
#pragma once

#include "event/schema.h"

/* Any name of the flag, errno and signal tables: O_CREAT, EINVAL, SIGKILL. */
bool linux_constant(const char *name, int64_t *value);

/* kernel_constants.c: a name that only the kernel's headers have, such as TASK_RUNNING. */
bool kernel_constant(const char *name, int64_t *value);

/* "ENOENT" for 2, the kernel's inner codes such as ERESTARTSYS too; NULL if it has no name. */
const char *errno_name(int number);

/* "No such file or directory" for 2. Never NULL. */
const char *errno_text(int number);

extern const struct names signal_names;
