/* Variables that release what they hold when they go out of scope. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* To be released is a use, which older versions of clang do not see. */
#define CLEANUP(function) __attribute__((cleanup(function), unused))

/* Defines `release##_pointer`, for `CLEANUP(release##_pointer) type name`. */
#define DEFINE_CLEANUP(type, release)                                                              \
	static inline void release##_pointer(type *pointer)                                        \
	{                                                                                          \
		if (*pointer)                                                                      \
			release(*pointer);                                                         \
	}

DEFINE_CLEANUP(FILE *, fclose)
DEFINE_CLEANUP(DIR *, closedir)

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

/* Closes a descriptor unless it is negative, and leaves -1. */
static inline void fd_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

#define AUTO_FREE CLEANUP(free_pointer)
#define AUTO_CLOSE CLEANUP(fd_close)
#define AUTO_FCLOSE CLEANUP(fclose_pointer)
#define AUTO_CLOSEDIR CLEANUP(closedir_pointer)

/* Move a value out of a variable that would otherwise release it. */
#define TAKE(pointer)                                                                              \
	({                                                                                         \
		__auto_type taken_ = (pointer);                                                    \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

static inline int fd_take(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}
