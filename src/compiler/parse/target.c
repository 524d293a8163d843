/* Parses the first word of a probe. */
#include "compiler/parse/target.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "compiler/parse/lexer.h"

/* A part of the target's text. Inside double quotes nothing has a meaning. */
struct part {
	const char *start, *end;
};

struct target_parser {
	struct arena *arena;
	const char *text;
	struct target *target;
};

static struct span part_span(const struct target_parser *parser, struct part part)
{
	return (struct span){ parser->text, part.start - parser->text, part.end - part.start };
}

/*
 * The end of the receiver in a Go method's name, `.(*Server).`, if one starts at `at`; or NULL. A
 * generic type's arguments may hold anything, parentheses too. No C parameter list follows a dot.
 */
static const char *receiver_end(const char *at)
{
	unsigned open = 0;

	if (at[0] != '.' || at[1] != '(')
		return NULL;
	do {
		at++;
		open += (*at == '(') - (*at == ')');
	} while (*at && open);
	return *at && at[1] == '.' ? at + 1 : NULL;
}

/* The same for the arguments of a generic function of Go, `[go.shape.int]` or `[...]`. */
static const char *type_arguments_end(const char *at)
{
	unsigned open = 0;

	if (!starts_with(at, "[go.shape.") && !starts_with(at, "[...]"))
		return NULL;
	do
		open += (*at == '[') - (*at == ']');
	while (*at++ && open);
	return open ? NULL : at;
}

/*
 * Steps over one character, a whole quoted string, or a part of a Go name in which punctuation has
 * no meaning. NULL if the quote is never closed.
 */
static const char *step(const char *at)
{
	if (*at != '"')
		return receiver_end(at) ?: type_arguments_end(at) ?: at + 1;
	for (at++; *at && *at != '"'; at++)
		at += at[0] == '\\' && (at[1] == '"' || at[1] == '\\');
	return *at ? at + 1 : NULL;
}

static const char *part_text(const struct target_parser *parser, struct part part)
{
	char *text = arena_alloc(parser->arena, part.end - part.start + 1), *out = text;
	bool quoted = false;

	for (const char *at = part.start; at < part.end; at++) {
		if (*at == '"')
			quoted = !quoted;
		else if (quoted && at[0] == '\\' && (at[1] == '"' || at[1] == '\\'))
			*out++ = *++at;
		else
			*out++ = *at;
	}
	return text;
}

/* The last of `characters` outside quotes, or NULL. */
static const char *last_of(struct part part, const char *characters)
{
	const char *found = NULL;

	for (const char *at = part.start; at < part.end; at = step(at)) {
		if (at[0] == ':' && at + 1 < part.end && at[1] == ':')
			at++;
		else if (strchr(characters, *at) && !type_arguments_end(at))
			found = at;
	}
	return found;
}

/* Takes what follows the last lone colon, and leaves in `part` what comes before it. */
static struct part split_last(struct part *part)
{
	const char *colon = last_of(*part, ":");
	struct part last = { colon ? colon + 1 : part->start, part->end };

	part->end = colon ?: part->start;
	return last;
}

static bool part_number(struct part part, uint64_t *number)
{
	bool is_hex = part.end - part.start > 2 && !strncasecmp(part.start, "0x", 2);
	char *end;

	if (part.start == part.end || !isdigit((uint8_t)*part.start))
		return false;
	errno = 0;
	*number = strtoull(part.start, &end, is_hex ? 16 : 10);
	return end == part.end && !errno;
}

/* place = name [ "+" offset ] | glob | address | file "@" line | name "@+" lines */
static struct sonde_error *place_parse(const struct target_parser *parser, struct part place)
{
	struct target *target = parser->target;
	bool is_function = target->kind == TARGET_ENTRY || target->kind == TARGET_RETURN;
	const char *mark = is_function ? last_of(place, "+@") : NULL;

	if (is_function && part_number(place, &target->number)) {
		target->place = PLACE_ADDRESS;
	} else if (mark && part_number((struct part){ mark + 1, place.end }, &target->number)) {
		if (*mark == '@') {
			target->place = PLACE_LINE;
		} else if (mark > place.start && mark[-1] == '@') {
			target->place = PLACE_RELATIVE_LINE;
			mark--;
		} else {
			target->has_offset = true;
		}
		place.end = mark;
	}
	target->name = part_text(parser, place);
	target->name_span = part_span(parser, place);
	if (!*target->name)
		return error_at(target->span, "the probe names no %s",
				is_function ? "function" : "event");
	if (!last_of(place, "*?["))
		return NULL;
	if (target->place != PLACE_NAME || target->has_offset)
		return error_at(target->span, "an offset or a line needs one function, not a glob");
	target->place = PLACE_GLOB;
	return NULL;
}

static struct sonde_error *target_extent(const struct target_parser *parser, struct part *whole)
{
	const char *at = parser->text + blank_length(parser->text);

	*whole = (struct part){ at, at };
	while (*at && *at != '(' && !blank_length(at)) {
		const char *next = step(at);

		if (!next)
			return error_at(part_span(parser, (struct part){ at, at + 1 }),
					"this quote is never closed");
		/* A quote that opens no part of the target opens the format. */
		if (*at == '"' && at > whole->start && at[-1] != ':')
			break;
		TRY(typography_check(part_span(parser, (struct part){ at, next })));
		at = next;
	}
	whole->end = at;
	return NULL;
}

/* bpftrace's names for the kinds would be taken for libraries. */
static struct sonde_error *foreign_kind_check(const struct target *target)
{
	static const struct {
		const char *foreign, *form;
	} kinds[] = {
		{ "kprobe:", "FUNCTION" },
		{ "kretprobe:", "r::FUNCTION" },
		{ "uprobe:", "LIBRARY:FUNCTION" },
		{ "uretprobe:", "r:LIBRARY:FUNCTION" },
		{ "tracepoint:", "t:CATEGORY:EVENT" },
		{ "usdt:", "u:LIBRARY:NAME" },
		{ "k:", "FUNCTION" },
		{ "kr:", "r::FUNCTION" },
		{ "ur:", "r:LIBRARY:FUNCTION" },
		{ "fentry:", "FUNCTION" },
		{ "kfunc:", "FUNCTION" },
		{ "fexit:", "r::FUNCTION" },
		{ "kretfunc:", "r::FUNCTION" },
		{ "rawtracepoint:", "t:CATEGORY:EVENT" },
		{ "syscall:", "sys:NAME" },
	};
	struct span span = target->span;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		span.length = strlen(kinds[i].foreign);
		if (target->library &&
		    !strncmp(span.source + span.start, kinds[i].foreign, span.length))
			return error_at(span, "this kind of probe is written %s", kinds[i].form);
	}
	return NULL;
}

static bool ends_with(const char *text, const char *suffix)
{
	return strlen(text) >= strlen(suffix) &&
	       !strcmp(text + strlen(text) - strlen(suffix), suffix);
}

/* The ways of gdb, perf probe, DTrace and bpftrace would be taken for the names of odd files. */
static struct sonde_error *foreign_place_check(const struct target *target)
{
	const char *library = target->library ?: "", *last = strrchr(library, ':');

	if (target->kind > TARGET_RETURN)
		return NULL;
	if (ends_with(target->name, "%return") || (last && !strcmp(target->name, "return")))
		return error_at(target->span, "a return probe starts with r:, as in r:./app:parse");
	if (starts_with(library, "profile:") || starts_with(library, "interval:"))
		return error_at(target->span,
				"this is a timer of bpftrace's, and a one-line probe has none; "
				"--interval prints an aggregate every so often");
	if (!*library && (!strcmp(target->name, "BEGIN") || !strcmp(target->name, "END")))
		return error_at(target->span, "%s belongs in a program; run it with 'sonde script'",
				target->name);
	if (target->place == PLACE_ADDRESS && !starts_with(target->name, "0x") && last &&
	    strchr(last, '.') && !strchr(last, '/'))
		return error_at(target->span, "a line is written with '@', as in %s@%s", library,
				target->name);
	return NULL;
}

static struct sonde_error *target_check(const struct target *target)
{
	bool is_inside = (target->has_offset && target->number) || target->place == PLACE_LINE ||
			 target->place == PLACE_RELATIVE_LINE;

	if (target->kind == TARGET_TRACEPOINT && !target->library)
		return error_at(target->span, "a tracepoint is written t:CATEGORY:EVENT");
	if (target->kind == TARGET_USDT && !target->library)
		return error_at(target->span, "a USDT probe is written u:LIBRARY:[PROVIDER:]NAME");
	if (!target->library && target->place != PLACE_LINE && strchr(target->name, '/'))
		return error_at(
			target->span,
			"a program's function is written PATH:FUNCTION, and a path with a space or '(' goes in double quotes; a command to run goes after --");
	if (target->kind == TARGET_RETURN && is_inside)
		return error_at(target->span,
				"a return probe takes a whole function, with no offset or line");
	if (target->is_syscall && (is_inside || target->place == PLACE_ADDRESS))
		return error_at(target->span, "a system call is probed by its name alone");
	return NULL;
}

/*
 * target = [ [ kind ":" ] [ library ] ":" ] place
 *        | "t:" category ":" event
 *        | "u:" library ":" [ provider ":" ] name
 */
struct sonde_error *target_parse(struct arena *arena, const char *text, struct target *target)
{
	static const char kinds[] = { [TARGET_ENTRY] = 'p',
				      [TARGET_RETURN] = 'r',
				      [TARGET_TRACEPOINT] = 't',
				      [TARGET_USDT] = 'u',
				      '\0' };
	struct target_parser parser = { arena, text, target };
	struct part rest;

	if (strnlen(text, PROBE_LENGTH_MAX + 1) > PROBE_LENGTH_MAX)
		return error_new(ERROR_PROBE, "a probe may be at most %d bytes long",
				 PROBE_LENGTH_MAX);
	TRY(target_extent(&parser, &rest));
	*target = (struct target){ .span = part_span(&parser, rest) };
	if (rest.end - rest.start >= 2 && rest.start[1] == ':' && strchr(kinds, rest.start[0])) {
		target->kind = strchr(kinds, rest.start[0]) - kinds;
		rest.start += 2;
	} else if (rest.end - rest.start >= 2 && !strncmp(rest.start, "::", 2)) {
		rest.start += 2;
	}

	TRY(place_parse(&parser, split_last(&rest)));
	if (target->kind == TARGET_USDT && last_of(rest, ":"))
		target->provider = part_text(&parser, split_last(&rest));
	target->library_span = part_span(&parser, rest);
	if (rest.start < rest.end)
		target->library = part_text(&parser, rest);
	target->is_syscall = target->kind <= TARGET_RETURN && rest.end - rest.start == 3 &&
			     !strncmp(rest.start, "sys", 3);
	return foreign_kind_check(target) ?: foreign_place_check(target) ?: target_check(target);
}
