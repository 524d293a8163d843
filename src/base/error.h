/* Failures and warnings as values. A function that can fail returns NULL or an error. */
#pragma once

#include "base/cleanup.h"
#include "base/macros.h"

struct buffer;

enum error_code {
	ERROR_OTHER,
	ERROR_MEMORY,
	ERROR_USAGE, /* options that make no sense */
	ERROR_PROBE, /* a fault in the text of a probe or filter */
	ERROR_NOT_FOUND,
	ERROR_PERMISSION,
	ERROR_UNSUPPORTED, /* by this kernel or machine */
	ERROR_CORRUPT,	   /* a file or message that is not what it should be */
	ERROR_SYSTEM,	   /* a system call failed; see `number` */
	ERROR_BUG,
};

/* A stretch of a user's text. `source` is the whole text, or NULL for no place at all. */
struct span {
	const char *source;
	uint32_t start, length;
};

struct sonde_error {
	enum error_code code;
	int number; /* errno, or 0 */
	const char *message;
	struct span span; /* points into the error's own copy of the text */
};

struct sonde_error *error_new(enum error_code code, const char *format, ...) PRINTF(2) MUST_CHECK
	__attribute__((returns_nonnull));

/* "MESSAGE: strerror(number)", with a code that fits the number. */
struct sonde_error *error_errno(int number, const char *format, ...) PRINTF(2) MUST_CHECK
	__attribute__((returns_nonnull));

/* An ERROR_PROBE that points into the user's text. */
struct sonde_error *error_at(struct span span, const char *format, ...) PRINTF(2) MUST_CHECK
	__attribute__((returns_nonnull));

/* These consume `error`, and join the text to it with ": " or "; ". NULL stays NULL. */
struct sonde_error *error_prefix(struct sonde_error *error, const char *format, ...) PRINTF(2);
struct sonde_error *error_suffix(struct sonde_error *error, const char *format, ...) PRINTF(2);
struct sonde_error *error_place(struct sonde_error *error, struct span span); /* if it has none */

/* Returns the first that is an error, and frees the other. */
struct sonde_error *error_first(struct sonde_error *first, struct sonde_error *second);

struct sonde_error *error_out_of_memory(void);
void error_free(struct sonde_error *error);

/* Appends the message and, under it, the text with a caret. Ends with a newline. */
void error_format(const struct sonde_error *error, struct buffer *out);

DEFINE_CLEANUP(struct sonde_error *, error_free)
#define AUTO_ERROR CLEANUP(error_free_pointer)

#define TRY(call)                                                                                  \
	do {                                                                                       \
		struct sonde_error *failed_ = (call);                                              \
		if (unlikely(failed_))                                                             \
			return failed_;                                                            \
	} while (0)

static inline struct span span_join(struct span first, struct span last)
{
	first.length = last.start + last.length - first.start;
	return first;
}

/* Where the library says what a user should know although nothing failed. */
struct warnings {
	void (*say)(void *context, const char *message);
	void *context;
};

/* Does nothing if `warnings` or its callback is NULL. The message has no final newline. */
void warn_user(const struct warnings *warnings, const char *format, ...) PRINTF(2);
