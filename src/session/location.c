/* Turns LTTng's ways of naming a place into the probe language's. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#include "compiler/parse/target.h"
#include "session/rule.h"
#include "tracer/tracer.h"

static const char *escaped(struct arena *arena, const char *text, const char *special)
{
	char *copy = arena_alloc(arena, 2 * strlen(text) + 1), *out = copy;

	for (; *text; text++) {
		if (strchr(special, *text))
			*out++ = '\\';
		*out++ = *text;
	}
	return copy;
}

static const char *quoted(struct arena *arena, const char *text)
{
	return arena_printf(arena, "\"%s\"", escaped(arena, text, "\"\\"));
}

/* Takes the text up to a colon. A backslash escapes one, and the "::" of C++ is none. */
static const char *part_take(struct arena *arena, const char **rest)
{
	char *part = arena_alloc(arena, strlen(*rest) + 1), *out = part;
	const char *at = *rest;

	while (*at && (*at != ':' || at[1] == ':')) {
		if (*at == ':')
			*out++ = *at++;
		else if (*at == '\\' && at[1])
			at++;
		*out++ = *at++;
	}
	*rest = *at ? at + 1 : NULL;
	return part;
}

bool user_location_parse(struct arena *arena, const char *text, struct user_location *location)
{
	const char *parts[4], *rest = text;
	bool is_whole = true;
	size_t count = 0;

	for (; rest && count < ARRAY_SIZE(parts); count++) {
		parts[count] = part_take(arena, &rest);
		is_whole &= *parts[count] != '\0';
	}
	is_whole &= !rest;
	if (is_whole && count == 4 && !strcmp(parts[0], "sdt"))
		*location = (struct user_location){ parts[1], parts[2], parts[3] };
	else if (is_whole && (count == 2 || (count == 3 && !strcmp(parts[0], "elf"))))
		*location = (struct user_location){ parts[count - 2], NULL, parts[count - 1] };
	else
		return false;
	return true;
}

static struct sonde_error *user_location_refuse(const char *text)
{
	return error_new(ERROR_USAGE,
			 "'%s' is neither [elf:]PATH:SYMBOL nor sdt:PATH:PROVIDER:NAME", text);
}

/* Octal after a 0, hexadecimal after 0x, and otherwise decimal. */
static bool number_parse(const char *text, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, 0);
	return isdigit((uint8_t)*text) && !*end && !errno;
}

bool kernel_location_parse(struct arena *arena, const char *text, struct kernel_location *location)
{
	const char *plus = strchrnul(text, '+');

	*location = (struct kernel_location){};
	if (number_parse(text, &location->number))
		return true;
	*location = (struct kernel_location){ arena_strndup(arena, text, plus - text), 0 };
	return plus != text && !isdigit((uint8_t)*text) &&
	       (!*plus || number_parse(plus + 1, &location->number));
}

static struct sonde_error *kernel_place(struct arena *arena, const struct rule *rule,
					const char **place)
{
	struct kernel_location at;

	if (!kernel_location_parse(arena, rule->location, &at))
		return error_new(ERROR_USAGE,
				 "'%s' is not an address, SYMBOL or SYMBOL+OFFSET; numbers are "
				 "decimal, octal after 0 and hexadecimal after 0x",
				 rule->location);
	if (!at.symbol) {
		*place = arena_printf(arena, "0x%" PRIx64, at.number);
		return NULL;
	}
	if (at.number && rule->kind != RULE_PROBE)
		return error_new(ERROR_USAGE,
				 "--%s takes the entry of a function; --probe takes an offset",
				 rule_kind_names[rule->kind]);
	*place = quoted(arena, at.symbol);
	if (at.number)
		*place = arena_printf(arena, "%s+0x%" PRIx64, *place, at.number);
	return NULL;
}

struct sonde_error *location_probe(struct arena *arena, const struct rule *rule, bool is_return,
				   const char **text)
{
	struct user_location user;
	const char *place = NULL;

	if (rule->kind == RULE_SPEC) {
		*text = rule->location;
	} else if (rule->kind != RULE_USERSPACE) {
		TRY(kernel_place(arena, rule, &place));
		*text = arena_printf(arena, "%c::%s", is_return ? 'r' : 'p', place);
	} else {
		if (!user_location_parse(arena, rule->location, &user))
			return user_location_refuse(rule->location);
		place = quoted(arena, user.name);
		if (user.provider)
			place = arena_printf(arena, "%s:%s", quoted(arena, user.provider), place);
		*text = arena_printf(arena, "%c:%s:%s", user.provider ? 'u' : 'p',
				     quoted(arena, user.path), place);
	}
	return NULL;
}

struct sonde_error *path_anchor(struct arena *arena, const char **path)
{
	if (**path == '/')
		return NULL;

	AUTO_FREE char *here = getcwd(NULL, 0);

	if (!here)
		return error_errno(errno, "cannot find the current folder");
	*path = arena_printf(arena, "%s/%s", here, *path + (strncmp(*path, "./", 2) ? 0 : 2));
	return NULL;
}

const char *user_location_text(struct arena *arena, struct user_location user)
{
	const char *path = escaped(arena, user.path, ":\\"),
		   *name = escaped(arena, user.name, ":\\");

	return user.provider ? arena_printf(arena, "sdt:%s:%s:%s", path,
					    escaped(arena, user.provider, ":\\"), name)
			     : arena_printf(arena, "elf:%s:%s", path, name);
}

/* A bare name is a file here, or a program; or else it is left for the search among libraries. */
static struct sonde_error *user_location_anchor(struct arena *arena, const char **location)
{
	AUTO_FREE char *program = NULL;
	struct user_location user;

	if (!user_location_parse(arena, *location, &user))
		return user_location_refuse(*location);
	if (!strchr(user.path, '/') && access(user.path, F_OK)) {
		AUTO_ERROR struct sonde_error *missing = command_find(user.path, &program);

		if (missing)
			return NULL;
		user.path = program;
	}
	TRY(path_anchor(arena, &user.path));
	*location = user_location_text(arena, user);
	return NULL;
}

static struct sonde_error *spec_anchor(struct arena *arena, const char **text)
{
	struct target target;

	TRY(target_parse(arena, *text, &target));
	if (!target.library || *target.library == '/' || !strchr(target.library, '/'))
		return NULL;
	TRY(path_anchor(arena, &target.library));
	*text = arena_printf(arena, "%.*s%s%s", (int)target.library_span.start, *text,
			     quoted(arena, target.library),
			     *text + target.library_span.start + target.library_span.length);
	return NULL;
}

struct sonde_error *location_anchor(struct arena *arena, enum rule_kind kind, const char **location)
{
	if (kind == RULE_USERSPACE)
		return user_location_anchor(arena, location);
	return kind == RULE_SPEC ? spec_anchor(arena, location) : NULL;
}
