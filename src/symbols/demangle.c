/* The names that C++ and Rust symbols stand for. */
#include "symbols/demangle.h"

#include <ctype.h>
#include <setjmp.h>

#include "base/buffer.h"
#include "base/text.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* Back references let a short symbol stand for an exponentially long name. */
#define NAME_MAX_LENGTH 8192

struct demangling {
	char text[NAME_MAX_LENGTH + 1];
	size_t length;
	jmp_buf too_long;
};

static void demangling_add(const char *text, size_t length, void *context)
{
	struct demangling *out = context;

	if (length > NAME_MAX_LENGTH - out->length)
		longjmp(out->too_long, 1);
	memcpy(out->text + out->length, text, length);
	out->length += length;
	out->text[out->length] = '\0';
}

static bool demangling_run(struct demangling *out, const char *symbol, bool parameters)
{
	const int options = parameters ? DMGL_PARAMS | DMGL_ANSI : 0;

	if (!symbol_is_mangled(symbol))
		return false;
	if (setjmp(out->too_long))
		return false;
	/* Rust's older symbols are valid C++ ones too, so it has the first try. */
	out->length = 0;
	if (rust_demangle_callback(symbol, options, demangling_add, out) && out->length)
		return true;
	out->length = 0;
	return cplus_demangle_v3_callback(symbol, options, demangling_add, out) && out->length;
}

/* The end of the brackets that open at `text`. */
static const char *brackets_skip(const char *text, char open, char close)
{
	for (int depth = 0; *text; text++) {
		depth += (*text == open) - (*text == close);
		if (!depth)
			return text + 1;
	}
	return text;
}

const char *demangle(struct arena *arena, const char *symbol, bool parameters)
{
	struct demangling out;

	if (!demangling_run(&out, symbol, parameters))
		return symbol;
	/* Tags such as [abi:cxx11] are the library's business. */
	for (char *tag = out.text; (tag = strstr(tag, "[abi:"));) {
		const char *rest = brackets_skip(tag, '[', ']');

		memmove(tag, rest, strlen(rest) + 1);
	}
	return arena_strdup(arena, out.text);
}

/* Spaces do not count, and what a compiler adds to a name may be left out. */
static bool name_matches(const char *name, const char *typed)
{
	static const char anonymous[] = "(anonymous namespace)::";

	for (const char *start = name; *name || *typed;) {
		bool is_operator = name - start >= 8 && memmem(start, name - start, "operator", 8);

		if (*typed == ' ')
			typed++;
		else if (*name == ' ')
			name++;
		else if (*name == *typed)
			name++, typed++;
		else if (starts_with(name, anonymous))
			name += strlen(anonymous);
		else if (starts_with(name, "[abi:"))
			name = brackets_skip(name, '[', ']');
		else if (*name == '<' && name > start && !is_operator)
			name = brackets_skip(name, '<', '>');
		else if (starts_with(name, "::<"))
			name = brackets_skip(name + 2, '<', '>');
		else
			return false;
	}
	return true;
}

/* Demangling is slow. A symbol spells out the last word of its name, unless that is abbreviated. */
static bool may_match(const char *symbol, const char *typed)
{
	const char *end = typed + strcspn(typed, "(<[ "), *start = end;

	while (start > typed && (isalnum((uint8_t)start[-1]) || start[-1] == '_'))
		start--;
	return strstr(typed, "operator") || starts_with(typed, "std::") ||
	       memmem(symbol, strlen(symbol), start, end - start);
}

bool demangle_matches(const char *symbol, const char *typed)
{
	struct demangling out;

	if (!strcmp(symbol, typed))
		return true;
	if (!symbol_is_mangled(symbol) || !may_match(symbol, typed))
		return false;
	if (demangling_run(&out, symbol, false) && name_matches(out.text, typed))
		return true;
	return strchr(typed, '(') && demangling_run(&out, symbol, true) &&
	       name_matches(out.text, typed);
}
