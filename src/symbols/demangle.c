/* The names that C++ and Rust symbols stand for. */
#include "symbols/demangle.h"

#include <ctype.h>
#include <setjmp.h>

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* Back references let a short symbol stand for an exponentially long name. */
#define NAME_MAX_LENGTH 8192

struct demangling {
	char text[NAME_MAX_LENGTH + 1];
	size_t length;
	bool is_rust;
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

/* The end of the brackets that open at `text`. Rust's arrow closes none. */
static const char *brackets_skip(const char *text, char open, char close)
{
	for (int depth = 0; *text; text += 1 + starts_with(text, "->")) {
		depth += (*text == open) - (*text == close);
		if (!depth)
			return text + 1;
	}
	return text;
}

/*
 * The parts of a Rust name of the form <TYPE>::METHOD or <TYPE as TRAIT>::METHOD. Older symbols
 * also have MODULE::<impl TYPE>::METHOD and MODULE::<impl TRAIT for TYPE>::METHOD.
 */
struct rust_method {
	const char *type, *trait, *method; /* `trait` may be NULL; `method` starts with "::" */
	int type_length, trait_length;
};

static bool rust_method_split(const char *name, struct rust_method *parts)
{
	const char *open = strchrnul(name, '<'), *method = brackets_skip(open, '<', '>');
	bool is_impl = starts_with(open, "<impl ");
	const char *joint = is_impl ? " for " : " as ";

	if ((open != name && !is_impl) || !starts_with(method, "::"))
		return false;

	const char *first = open + (is_impl ? strlen("<impl ") : 1), *end = method - 1, *at = first;

	while (at < end && !starts_with(at, joint))
		at = *at == '<' ? brackets_skip(at, '<', '>') : at + 1;
	if (at >= end) {
		*parts = (struct rust_method){ first, NULL, method, (int)(end - first), 0 };
		return true;
	}

	const char *second = at + strlen(joint);
	int first_length = (int)(at - first), second_length = (int)(end - second);

	*parts =
		is_impl ? (struct rust_method){ second, first, method, second_length, first_length }
			: (struct rust_method){ first, second, method, first_length,
						second_length };
	return true;
}

/* Rust's v0 symbols have <a::Type>::method where its older ones, and people, have no brackets. */
static void rust_method_unwrap(char *name)
{
	struct rust_method parts;

	if (*name == '<' && rust_method_split(name, &parts) && !parts.trait &&
	    (isalpha((uint8_t)*parts.type) || *parts.type == '_') &&
	    !starts_with(parts.type, "dyn ")) {
		memmove(name, parts.type, parts.type_length);
		memmove(name + parts.type_length, parts.method, strlen(parts.method) + 1);
	}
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
	out->is_rust = rust_demangle_callback(symbol, options, demangling_add, out) && out->length;
	if (out->is_rust) {
		rust_method_unwrap(out->text);
		return true;
	}
	out->length = 0;
	return cplus_demangle_v3_callback(symbol, options, demangling_add, out) && out->length;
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
	/*
	 * A suffix such as .cold or .resolver sets the code apart from the function, as it does in
	 * C.
	 */
	return arena_printf(arena, "%s%s", out.text, out.is_rust ? "" : strchrnul(symbol, '.'));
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

/* Crates are written in lower case, so a name that starts with a capital has left out its path. */
static bool rust_path_matches(const char *name, const char *typed)
{
	const char *end = name + strcspn(name, "<");

	if (name_matches(name, typed))
		return true;
	if (!isupper((uint8_t)*typed) || !strstr(typed, "::"))
		return false;
	for (const char *at = name; (at = strstr(at, "::")) && at < end; at += 2)
		if (name_matches(at + 2, typed))
			return true;
	return false;
}

static bool rust_method_matches(const char *owner, int length, const char *method,
				const char *typed)
{
	AUTO_FREE char *name = memory_printf("%.*s%s", length, owner, method);

	return rust_path_matches(name, typed);
}

/* A trait's method goes by TYPE::METHOD too, and by TRAIT::METHOD for every type that has it. */
static bool rust_matches(const char *name, const char *typed)
{
	AUTO_FREE char *unwrapped = memory_printf("%s", typed);
	struct rust_method parts;

	rust_method_unwrap(unwrapped);
	return rust_path_matches(name, unwrapped) ||
	       (rust_method_split(name, &parts) &&
		(rust_method_matches(parts.type, parts.type_length, parts.method, unwrapped) ||
		 (parts.trait &&
		  rust_method_matches(parts.trait, parts.trait_length, parts.method, unwrapped))));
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

/*
 * Code that a compiler makes on a function's behalf has its symbol and a suffix, but not its calls.
 */
static bool is_helper(const char *symbol)
{
	static const char *const suffixes[] = {
		".resolver", "._omp_",	 ".omp_outlined", ".actor",
		".resume",   ".destroy", ".cleanup",	  ".cfi_jt"
	};
	const char *suffix = strchr(symbol, '.');

	for (size_t i = 0; suffix && i < ARRAY_SIZE(suffixes); i++)
		if (strstr(suffix, suffixes[i]))
			return true;
	return false;
}

bool demangle_matches(const char *symbol, const char *typed)
{
	struct demangling out;

	if (!strcmp(symbol, typed))
		return true;
	if (!symbol_is_mangled(symbol) || !may_match(symbol, typed))
		return false;
	if (!demangling_run(&out, symbol, false))
		return false;
	if (out.is_rust)
		return rust_matches(out.text, typed);
	if (is_helper(symbol))
		return false;
	if (name_matches(out.text, typed))
		return true;
	return strchr(typed, '(') && demangling_run(&out, symbol, true) &&
	       name_matches(out.text, typed);
}
