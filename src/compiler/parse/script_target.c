/* Parses what a script's probes attach to. */
#include "compiler/parse/parser.h"

/* bpftrace's kinds of probe, and how a one-liner's target for the same place starts. */
static const struct probe_kind {
	const char *name, *short_name, *prefix;
} probe_kinds[] = {
	{ "kprobe", "k", "p::" },    { "kretprobe", "kr", "r::" }, { "uprobe", "u", "p:" },
	{ "uretprobe", "ur", "r:" }, { "tracepoint", "t", "t:" },  { "usdt", "U", "u:" },
};

static struct sonde_error *kind_find(const char *name, struct span word,
				     const struct probe_kind **found)
{
	for (size_t i = 0; i < ARRAY_SIZE(probe_kinds); i++) {
		*found = &probe_kinds[i];
		if (!strcmp(name, (*found)->name) || !strcmp(name, (*found)->short_name))
			return NULL;
	}
	return error_at(
		word,
		"expected a kprobe, kretprobe, uprobe, uretprobe, tracepoint or usdt probe, not '%s'",
		name);
}

/* target = kind ":" place */
struct sonde_error *script_target_parse(struct arena *arena, char *rest, struct span word,
					struct script_probe *probe)
{
	struct target *target = &probe->target;
	const struct probe_kind *kind;

	TRY(kind_find(strsep(&rest, ":"), word, &kind));

	const char *text = arena_printf(arena, "%s%s", kind->prefix, rest ?: "");
	AUTO_ERROR struct sonde_error *error = target_parse(arena, text, target);

	if (error)
		return error_at(word, "%s", error->message);
	if (text[target->span.length])
		return error_at(word, "a name with '(' or '\"' in it goes in double quotes");
	if (target->is_syscall)
		return error_at(word,
				"a system call is probed as tracepoint:syscalls:sys_enter_NAME");
	target->kind_name = kind->name;
	target->span = target->library_span = target->name_span = word;
	return NULL;
}
