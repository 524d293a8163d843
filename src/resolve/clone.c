/* Reads the suffixes that compilers give to their copies of functions. */
#include "resolve/clone.h"

#include <string.h>

static const struct {
	const char *text;
	unsigned traits;
} suffixes[] = {
	{ ".constprop", CLONE_MOVED_PARAMETERS },
	{ ".specialized", CLONE_MOVED_PARAMETERS },
	{ ".isra", CLONE_MOVED_PARAMETERS | CLONE_MOVED_RESULT },
	{ ".part", CLONE_MOVED_PARAMETERS | CLONE_MOVED_RESULT | CLONE_PART },
	{ ".cold", CLONE_MOVED_PARAMETERS | CLONE_MOVED_RESULT | CLONE_COLD },
	{ ".lto_priv", 0 },
	{ ".llvm", 0 },
	{ ".__uniq", 0 },
	{ ".abi0", 0 },
};

/* A suffix is a whole word: Go's main.partition has none. */
static size_t suffixes_read(const char *symbol, unsigned *traits)
{
	const char *first = NULL;

	for (const char *dot = symbol; (dot = strchr(dot, '.')); dot++) {
		size_t length = 1 + strcspn(dot + 1, ".");

		for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
			if (!strncmp(dot, suffixes[i].text, length) && !suffixes[i].text[length]) {
				*traits |= suffixes[i].traits;
				first = first ?: dot;
			}
		}
	}
	return first ? (size_t)(first - symbol) : strlen(symbol);
}

unsigned clone_traits(const char *symbol)
{
	unsigned traits = 0;

	suffixes_read(symbol, &traits);
	return traits;
}

size_t clone_source_length(const char *symbol)
{
	return suffixes_read(symbol, &(unsigned){ 0 });
}
