/* Failures and warnings as values. */
#include "base/error.h"

#include <errno.h>
#include <string.h>

#include "base/buffer.h"
#include "base/memory.h"

/* How much of a long line is shown on either side of the caret. */
#define CARET_CONTEXT 100

#define FORMATTED(format)                                                                          \
	({                                                                                         \
		va_list arguments_;                                                                \
		va_start(arguments_, format);                                                      \
		char *text_ = memory_vprintf(format, arguments_);                                  \
		va_end(arguments_);                                                                \
		text_;                                                                             \
	})

static const struct sonde_error out_of_memory = { .code = ERROR_MEMORY,
						  .number = ENOMEM,
						  .message = "out of memory" };

struct sonde_error *error_out_of_memory(void)
{
	return (struct sonde_error *)&out_of_memory;
}

/* One allocation holds the error, its message and the user's text. */
static struct sonde_error *error_build(enum error_code code, int number, struct span span,
				       const char *head, const char *joint, const char *tail)
{
	size_t size = strlen(head) + strlen(joint) + strlen(tail) + strlen(span.source ?: "") + 2;
	struct sonde_error *error = memory_alloc(sizeof(*error) + size);
	char *message = (char *)(error + 1);
	char *source = stpcpy(stpcpy(stpcpy(message, head), joint), tail) + 1;

	if (span.source) {
		stpcpy(source, span.source);
		span.source = source;
	}
	*error = (struct sonde_error){ code, number, message, span };
	return error;
}

struct sonde_error *error_new(enum error_code code, const char *format, ...)
{
	AUTO_FREE char *message = FORMATTED(format);

	return error_build(code, 0, (struct span){}, message, "", "");
}

struct sonde_error *error_errno(int number, const char *format, ...)
{
	AUTO_FREE char *message = FORMATTED(format);
	enum error_code code = ERROR_SYSTEM;

	if (number == EPERM || number == EACCES)
		code = ERROR_PERMISSION;
	else if (number == ENOENT || number == ESRCH)
		code = ERROR_NOT_FOUND;
	else if (number == ENOMEM)
		code = ERROR_MEMORY;
	return error_build(code, number, (struct span){}, message, ": ", strerror(number));
}

struct sonde_error *error_at(struct span span, const char *format, ...)
{
	AUTO_FREE char *message = FORMATTED(format);

	return error_build(ERROR_PROBE, 0, span, message, "", "");
}

struct sonde_error *error_prefix(struct sonde_error *error, const char *format, ...)
{
	AUTO_ERROR struct sonde_error *old = error;

	if (!old)
		return NULL;
	AUTO_FREE char *text = FORMATTED(format);
	return error_build(old->code, old->number, old->span, text, ": ", old->message);
}

struct sonde_error *error_suffix(struct sonde_error *error, const char *format, ...)
{
	AUTO_ERROR struct sonde_error *old = error;

	if (!old)
		return NULL;
	AUTO_FREE char *text = FORMATTED(format);
	return error_build(old->code, old->number, old->span, old->message, "; ", text);
}

struct sonde_error *error_place(struct sonde_error *error, struct span span)
{
	if (!error || error->span.source)
		return error;
	AUTO_ERROR struct sonde_error *old = error;
	return error_build(old->code, old->number, span, old->message, "", "");
}

struct sonde_error *error_first(struct sonde_error *first, struct sonde_error *second)
{
	if (!first)
		return second;
	error_free(second);
	return first;
}

void error_free(struct sonde_error *error)
{
	if (error != &out_of_memory)
		free(error);
}

static bool starts_character(char byte)
{
	return (byte & 0xc0) != 0x80;
}

static bool is_control(char byte)
{
	return (unsigned char)byte < ' ' || byte == 0x7f;
}

static void caret_format(struct span span, struct buffer *out)
{
	const char *fault = span.source + MIN(span.start, strlen(span.source));
	const char *start = fault, *end = strchrnul(fault, '\n');

	while (start > span.source && start[-1] != '\n' &&
	       (fault - start < CARET_CONTEXT || !starts_character(*start)))
		start--;
	while (end > fault && (end - fault > CARET_CONTEXT || !starts_character(*end)))
		end--;

	buffer_add_string(out, "  ");
	for (const char *at = start; at < end; at++)
		buffer_add_char(out, is_control(*at) ? ' ' : *at);
	buffer_add_string(out, "\n  ");
	for (const char *at = start; at < fault; at++)
		buffer_fill(out, ' ', starts_character(*at));
	buffer_add_char(out, '^');
	for (const char *at = fault + 1; at < end && at < fault + span.length; at++)
		buffer_fill(out, '~', starts_character(*at));
	buffer_add_char(out, '\n');
}

void error_format(const struct sonde_error *error, struct buffer *out)
{
	/* Messages quote names that a traced program may have chosen. */
	for (const char *at = error->message; *at; at++) {
		if (is_control(*at) && *at != '\n')
			buffer_printf(out, "\\x%02x", *at);
		else
			buffer_add_char(out, *at);
	}
	buffer_add_char(out, '\n');
	if (error->span.source)
		caret_format(error->span, out);
}

void warn_user(const struct warnings *warnings, const char *format, ...)
{
	if (!warnings || !warnings->say)
		return;
	AUTO_FREE char *message = FORMATTED(format);
	warnings->say(warnings->context, message);
}
