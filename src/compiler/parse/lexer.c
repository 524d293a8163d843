/* Splits the text of a probe, a filter or a script into tokens. */
#include "compiler/parse/lexer.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/vector.h"

struct lexer {
	struct arena *arena;
	const char *text, *at;
	bool keep_escapes, is_script;
};

static const char *const punctuators[] = {
	"->", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "(", ")", "[", "]", ".", ",",
	"?",  ":",  "+",  "-",	"*",  "/",  "%",  "&",	"|",  "^", "~", "!", "<", ">", "@",
};

/* These come before the above, of which some are their start. */
static const char *const script_punctuators[] = {
	"<<=", ">>=", "+=", "-=", "*=", "/=", "%=", "&=", "|=",
	"^=",  "++",  "--", "..", "==", "=",  "{",  "}",  ";",
};

static const struct {
	const char *name;
	uint64_t factor;
} units[] = {
	{ "ns", 1 },	   { "us", NS_PER_US }, { "µs", NS_PER_US }, { "ms", NS_PER_MS },
	{ "s", NS_PER_S }, { "KiB", BIT(10) },	{ "MiB", BIT(20) },  { "GiB", BIT(30) },
};

size_t blank_length(const char *text)
{
	static const char *const blanks[] = { " ",	"\t",	  "\n",	    "\r",   "\f",    "\v",
					      "\u00a0", "\u202f", "\ufeff", "\\\n", "\\\r\n" };
	size_t length = 0;

	for (size_t i = 0; i < ARRAY_SIZE(blanks);) {
		if (starts_with(text + length, blanks[i])) {
			length += strlen(blanks[i]);
			i = 0;
		} else {
			i++;
		}
	}
	return length;
}

size_t script_blank_length(const char *text)
{
	for (const char *at = text, *end;; at = end) {
		at += blank_length(at);
		if (starts_with(at, "//"))
			end = strchrnul(at, '\n');
		else if (starts_with(at, "/*") && (end = strstr(at + 2, "*/")))
			end += 2;
		else
			return at - text;
	}
}

static const struct mark {
	const char *typographic;
	char plain;
} marks[] = {
	{ "“", '"' },  { "”", '"' },  { "„", '"' }, { "«", '"' }, { "»", '"' },
	{ "‘", '\'' }, { "’", '\'' }, { "–", '-' }, { "—", '-' }, { "−", '-' },
};

static struct mark mark_at(const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (starts_with(text, marks[i].typographic))
			return marks[i];
	return (struct mark){};
}

char typography_plain(const char *text)
{
	return mark_at(text).plain;
}

struct sonde_error *typography_check(struct span span)
{
	struct mark mark = mark_at(span.source + span.start);

	if (!mark.plain)
		return NULL;
	return error_at(span,
			"%s is a typographic %s, as web pages make them; type %c in its place",
			mark.typographic, mark.plain == '-' ? "dash" : "quote", mark.plain);
}

static struct span span_from(const struct lexer *lexer, const char *start)
{
	return (struct span){ lexer->text, start - lexer->text, lexer->at - start };
}

static bool is_name_byte(char byte)
{
	return isalnum((uint8_t)byte) || byte == '_' || byte == '$';
}

/* The first of C's candidate types that holds the value. */
static void number_type(struct token *token, bool is_decimal, bool is_unsigned, bool is_long)
{
	token->size = 4;
	token->is_signed = !is_unsigned && token->number <= INT32_MAX;
	if (!is_long &&
	    (token->is_signed || ((is_unsigned || !is_decimal) && token->number <= UINT32_MAX)))
		return;
	token->size = 8;
	token->is_signed = !is_unsigned && token->number <= INT64_MAX;
}

static const char *integer_suffix(const char *suffix, bool *is_unsigned, bool *is_long)
{
	for (;; suffix++) {
		if (!*is_unsigned && tolower((uint8_t)*suffix) == 'u') {
			*is_unsigned = true;
		} else if (!*is_long && tolower((uint8_t)*suffix) == 'l') {
			*is_long = true;
			suffix += suffix[1] == suffix[0];
		} else {
			return suffix;
		}
	}
}

/* A decimal, which may have a fraction, times a unit. False if no unit follows it. */
static bool quantity_read(const char *start, const char *end, unsigned __int128 *value)
{
	const char *unit = start + strspn(start, "0123456789.");

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		if (!starts_with(unit, units[i].name) || unit + strlen(units[i].name) != end)
			continue;
		unsigned __int128 divisor = 0;

		*value = 0;
		for (const char *at = start; at < unit; at++) {
			if (unit - start > 24 || (*at == '.' && divisor))
				return false;
			divisor = *at == '.' ? 1 : divisor * 10;
			*value = *at == '.' ? *value : *value * 10 + (*at - '0');
		}
		*value = *value * units[i].factor / (divisor ?: 1);
		return true;
	}
	return false;
}

static struct sonde_error *number_read(struct lexer *lexer, struct token *token)
{
	const char *start = lexer->at;
	bool is_binary = !strncasecmp(start, "0b", 2), is_unsigned = false, is_long = false;
	unsigned __int128 quantity;
	char *suffix;

	while (is_name_byte(*lexer->at) || *lexer->at == '.' || starts_with(lexer->at, "µ"))
		lexer->at += starts_with(lexer->at, "µ") ? strlen("µ") : 1;
	struct span span = span_from(lexer, start);

	token->kind = TOKEN_NUMBER;
	errno = 0;
	if (quantity_read(start, lexer->at, &quantity)) {
		errno = quantity > INT64_MAX ? ERANGE : 0;
		token->number = quantity;
		is_long = true;
	} else {
		token->number = strtoull(start + (is_binary ? 2 : 0), &suffix, is_binary ? 2 : 0);
		if (*suffix == '.' && suffix < lexer->at)
			return error_at(
				span,
				"a fraction needs a unit, as in 1.5ms: the kernel computes with integers only");
		if (integer_suffix(suffix, &is_unsigned, &is_long) != lexer->at ||
		    (is_binary && suffix == start + 2))
			return error_at(
				span,
				"this is not a number; the units are ns, us, ms, s, KiB, MiB and GiB");
	}
	if (errno)
		return error_at(span, "this number does not fit in 64 bits");
	number_type(token, *start != '0', is_unsigned, is_long);
	return NULL;
}

/* What a script's number is multiplied by, for the text after its digits; or 0. */
static unsigned __int128 script_factor(const char *suffix, bool is_decimal)
{
	static const struct {
		const char *name;
		uint64_t seconds;
	} long_units[] = { { "m", 60 }, { "h", 3600 }, { "d", 86400 } };
	unsigned __int128 factor = 1;
	bool is_unsigned = false, is_long = false;

	if (is_decimal && tolower((uint8_t)suffix[0]) == 'e' && isdigit((uint8_t)suffix[1])) {
		char *end;

		for (unsigned long power = strtoul(suffix + 1, &end, 10);
		     power-- && factor <= UINT64_MAX;)
			factor *= 10;
		suffix = end;
	}
	for (size_t i = 0; is_decimal && factor == 1 && i < ARRAY_SIZE(long_units); i++) {
		if (!strcmp(suffix, long_units[i].name))
			return (unsigned __int128)long_units[i].seconds * NS_PER_S;
	}
	return *integer_suffix(suffix, &is_unsigned, &is_long) ? 0 : factor;
}

/* A script's numbers may have underscores, exponents and longer units. C's suffixes say nothing. */
static struct sonde_error *script_number_read(struct lexer *lexer, struct token *token)
{
	const char *start = lexer->at;

	while (is_name_byte(*lexer->at) || (*lexer->at == '.' && isdigit((uint8_t)lexer->at[1])))
		lexer->at++;

	struct span span = span_from(lexer, start);
	char *digits = arena_alloc(lexer->arena, span.length + 1), *end = digits, *suffix;
	bool is_binary = !strncasecmp(start, "0b", 2);
	unsigned __int128 value;

	for (const char *at = start; at < lexer->at; at++) {
		if (*at != '_')
			*end++ = *at;
	}
	errno = 0;
	if (!quantity_read(digits, end, &value)) {
		value = strtoull(digits + (is_binary ? 2 : 0), &suffix, is_binary ? 2 : 0);

		unsigned __int128 factor =
			script_factor(suffix, *start != '0' || suffix == digits + 1);

		if (*suffix == '.')
			return error_at(
				span,
				"a fraction needs a unit, as in 1.5ms: the kernel computes with integers only");
		if (!factor || (is_binary && suffix == digits + 2))
			return error_at(
				span,
				"this is not a number; the units are ns, us, ms, s, m, h and d");
		value = factor > UINT64_MAX && value ? factor : value * factor;
	}
	if (errno || value > UINT64_MAX)
		return error_at(span, "this number does not fit in 64 bits");
	*token = (struct token){ TOKEN_NUMBER, .text = "", .size = 8, .number = value };
	return NULL;
}

/* One character of a literal, after its backslash. An escape that C lacks stays as it is. */
static char escape_read(struct lexer *lexer)
{
	static const char names[] = "abefnrtv\\'\"", bytes[] = "\a\b\033\f\n\r\t\v\\'\"";
	const char *name = *lexer->at ? strchr(names, *lexer->at) : NULL;
	bool is_hex = lexer->at[0] == 'x' && isxdigit((uint8_t)lexer->at[1]);
	char digits[4] = {}, *end;

	if (name) {
		lexer->at++;
		return bytes[name - names];
	}
	if (!is_hex && (*lexer->at < '0' || *lexer->at > '7'))
		return '\\';
	lexer->at += is_hex;
	memcpy(digits, lexer->at, strnlen(lexer->at, is_hex ? 2 : 3));
	unsigned long value = strtoul(digits, &end, is_hex ? 16 : 8);

	lexer->at += end - digits;
	return (char)value;
}

static struct sonde_error *quoted_read(struct lexer *lexer, struct token *token)
{
	const char *start = lexer->at++, *end = lexer->at;

	while (*end && *end != *start)
		end += end[0] == '\\' && end[1] ? 2 : 1;
	if (!*end) {
		const char *closer = strstr(start, "”");

		if (closer)
			return typography_check(
				(struct span){ lexer->text, closer - lexer->text, 1 });
		return error_at(span_from(lexer, start), "this quote is never closed");
	}
	char *bytes = arena_alloc(lexer->arena, end - start);

	while (lexer->at < end) {
		char byte = *lexer->at++;

		if (byte == '\\' && !lexer->keep_escapes)
			byte = escape_read(lexer);
		bytes[token->size++] = byte;
	}
	lexer->at = end + 1;
	if (*start == '"') {
		token->kind = TOKEN_STRING;
		token->text = bytes;
		return NULL;
	}
	if (token->size != 1)
		return error_at(span_from(lexer, start),
				"single quotes hold one character; a string takes double quotes");
	*token = (struct token){ TOKEN_NUMBER, .text = "", .size = 4, .is_signed = true,
				 .number = (int64_t)bytes[0] };
	return NULL;
}

static bool punctuator_read(struct lexer *lexer, const char *const *list, size_t count,
			    struct token *token)
{
	for (size_t i = 0; i < count; i++) {
		if (starts_with(lexer->at, list[i])) {
			lexer->at += strlen(list[i]);
			token->kind = TOKEN_PUNCTUATOR;
			token->text = list[i];
			return true;
		}
	}
	return false;
}

/* The length of the ".9" that belongs to the name in "p99.9(", or 0. */
static size_t percentile_decimals(const char *name, const char *end)
{
	static const char digits[] = "0123456789";

	if (*name != 'p' || *end != '.' || name + 1 + strspn(name + 1, digits) != end)
		return 0;

	size_t length = 1 + strspn(end + 1, digits);

	return length > 1 && end[length + strspn(end + length, " ")] == '(' ? length : 0;
}

static struct sonde_error *token_read(struct lexer *lexer, struct token *token)
{
	const char *start = lexer->at;
	bool is_map = lexer->is_script && *start == '@';
	bool is_member = lexer->is_script && start - lexer->text >= 2 && start[-1] == '.' &&
			 start[-2] != '.';

	if (isdigit((uint8_t)*start) && !is_member)
		return (lexer->is_script ? script_number_read : number_read)(lexer, token);
	if (*start == '"' || *start == '\'')
		return quoted_read(lexer, token);
	if (is_name_byte(*start) || is_map) {
		lexer->at += lexer->is_script && starts_with(start, "$#") ? 2 : is_map;
		while (is_name_byte(*lexer->at)) {
			lexer->at++;
			if (starts_with(lexer->at, "::") && is_name_byte(lexer->at[2]))
				lexer->at += strlen("::");
		}
		lexer->at += percentile_decimals(start, lexer->at);
		token->kind = TOKEN_NAME;
		token->text = arena_strndup(lexer->arena, start, lexer->at - start);
		return NULL;
	}
	if (lexer->is_script && starts_with(start, "/*"))
		return error_at((struct span){ lexer->text, start - lexer->text, 2 },
				"this comment is never closed");
	if ((lexer->is_script &&
	     punctuator_read(lexer, script_punctuators, ARRAY_SIZE(script_punctuators), token)) ||
	    punctuator_read(lexer, punctuators, ARRAY_SIZE(punctuators), token))
		return NULL;
	lexer->at++;
	TRY(typography_check(span_from(lexer, start)));
	if (!lexer->is_script && (*start == '{' || (*start == '=' && strstr(lexer->text, " @"))))
		return error_at(span_from(lexer, start),
				"blocks and maps belong in a program, which 'sonde script' runs; a "
				"one-line probe is TARGET (PREDICATE) ACTION");
	if (*start == '=') {
		token->kind = TOKEN_PUNCTUATOR;
		token->text = "=";
		return NULL;
	}
	return error_at(span_from(lexer, start), "this character has no meaning here");
}

struct sonde_error *tokens_read(struct arena *arena, const char *text, uint32_t start,
				bool keep_escapes, const struct token **tokens)
{
	struct lexer lexer = { arena, text, text + start, .keep_escapes = keep_escapes };
	AUTO_VECTOR VECTOR(struct token) list = {};

	if (strnlen(text, PROBE_LENGTH_MAX + 1) > PROBE_LENGTH_MAX)
		return error_new(ERROR_PROBE, "an expression may be at most %d bytes long",
				 PROBE_LENGTH_MAX);
	do {
		struct token token = { .text = "" };
		const char *from = lexer.at += blank_length(lexer.at);

		if (*from)
			TRY(token_read(&lexer, &token));
		token.span = span_from(&lexer, from);
		vector_push(&list, token);
	} while (vector_last(&list)->kind != TOKEN_END);
	*tokens = vector_keep(&list, arena);
	return NULL;
}

struct sonde_error *script_token_read(struct arena *arena, const char *text, uint32_t *at,
				      struct token *token)
{
	struct lexer lexer = { arena, text, text + *at, .is_script = true };

	*token = (struct token){ .text = "" };
	if (*lexer.at)
		TRY(token_read(&lexer, token));
	token->span = span_from(&lexer, text + *at);
	*at = lexer.at - text;
	return NULL;
}
