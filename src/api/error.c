/* Errors and the version, as callers of the library see them. */
#include <assert.h>

#include "api/handle.h"

#define SAME_CODE(name) static_assert((int)SONDE_##name == (int)name, #name)
SAME_CODE(ERROR_OTHER);
SAME_CODE(ERROR_MEMORY);
SAME_CODE(ERROR_USAGE);
SAME_CODE(ERROR_PROBE);
SAME_CODE(ERROR_NOT_FOUND);
SAME_CODE(ERROR_PERMISSION);
SAME_CODE(ERROR_UNSUPPORTED);
SAME_CODE(ERROR_CORRUPT);
SAME_CODE(ERROR_SYSTEM);
SAME_CODE(ERROR_BUG);

const char *sonde_version(void)
{
	return SONDE_VERSION;
}

enum sonde_code sonde_error_code(const struct sonde_error *error)
{
	return (enum sonde_code)error->code;
}

const char *sonde_error_message(const struct sonde_error *error)
{
	return error->message;
}

void sonde_error_free(struct sonde_error *error)
{
	error_free(error);
}

static struct sonde_error *error_spell_out(void *context)
{
	const struct sonde_error *error = context;
	AUTO_BUFFER struct buffer text = {};

	error_format(error, &text);
	return error_new(error->code, "%.*s", (int)text.size - 1, text.bytes);
}

struct sonde_error *api_guard(struct sonde_error *(*body)(void *context), void *context)
{
	AUTO_ERROR struct sonde_error *error = memory_guard(body, context);

	return error ? memory_guard(error_spell_out, error) : NULL;
}
