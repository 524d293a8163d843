/* Reads the suffixes that compilers give to their copies of functions. */
#include "sites/clone.h"

#include <string.h>

#define DIGITS "0123456789"

static const struct {
	const char *text;
	unsigned traits;
	bool is_numbered; /* always, so that Go's main.part is not taken for one */
} suffixes[] = {
	{ ".constprop", CLONE_MOVED_PARAMETERS, true },
	{ ".specialized", CLONE_MOVED_PARAMETERS, true },
	{ ".argprom", CLONE_MOVED_PARAMETERS, false },
	{ ".argelim", CLONE_MOVED_PARAMETERS, false },
	{ ".retelim", CLONE_MOVED_RESULT, false },
	{ ".isra", CLONE_MOVED_PARAMETERS | CLONE_MOVED_RESULT, true },
	{ ".part", CLONE_MOVED_PARAMETERS | CLONE_MOVED_RESULT | CLONE_PART, true },
	{ ".cold", CLONE_MOVED_PARAMETERS | CLONE_MOVED_RESULT | CLONE_COLD, false },
	{ ".__part", CLONE_MOVED_PARAMETERS | CLONE_MOVED_RESULT | CLONE_COLD, true },
	{ ".lto_priv", 0, true },
	{ ".localalias", 0, false },
	{ ".llvm", 0, true },
	{ ".__uniq", 0, true },
	{ ".cfi", 0, false },
	{ ".ifunc", 0, false },
	{ ".abi0", 0, false },
};

/* Nested functions, and static ones that LLVM has linked together, get a bare number: helper.12. */
static bool is_number(const char *dot)
{
	size_t length = strspn(dot + 1, DIGITS);

	return length && (!dot[length + 1] || dot[length + 1] == '.');
}

/* A suffix is a whole word: Go's main.partition has none. Nor has its main.init.0. */
static size_t suffixes_read(const char *symbol, unsigned *traits)
{
	const char *dot = strchr(symbol, '.');
	const char *first =
		dot && dot > symbol && is_number(dot) && !strchr(symbol, '/') ? dot : NULL;

	for (; dot; dot = strchr(dot + 1, '.')) {
		size_t length = 1 + strcspn(dot + 1, ".");

		for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
			if (!strncmp(dot, suffixes[i].text, length) && !suffixes[i].text[length] &&
			    (!suffixes[i].is_numbered ||
			     (dot[length] && is_number(dot + length)))) {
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
