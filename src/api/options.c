/* Checks and copies the options of a handle. */
#include <assert.h>

#include "api/handle.h"
#include "bpf/config.h"
#include "compiler/check/probe.h"
#include "event/tree_call.h"
#include "sources/profile/profiler.h"

#define PLAIN (HANDLE_TRACE | HANDLE_SYSCALLS)
#define EVENTS (PLAIN | HANDLE_READ)
#define UNWOUND (PLAIN | HANDLE_PROFILE | HANDLE_THREADS)
#define LIVE (UNWOUND | HANDLE_WHY | HANDLE_TREE | HANDLE_ANY_SCRIPT)
#define ANY (LIVE | HANDLE_READ)

#define MEMBER(name, member, type, kinds)                                                          \
	{                                                                                          \
		name, type, kinds, offsetof(struct sonde_options, member), 0                       \
	}
#define NUMBER(name, member, kinds, limit)                                                         \
	{                                                                                          \
		name, OPTION_NUMBER, kinds, offsetof(struct sonde_options, member), limit          \
	}
#define FLAG(name, flag, kinds)                                                                    \
	{                                                                                          \
		name, OPTION_FLAG, kinds, offsetof(struct sonde_options, flags), flag              \
	}

const struct option_spec option_specs[] = {
	MEMBER("command", command, OPTION_STRINGS, LIVE),
	MEMBER("user", user, OPTION_STRING, LIVE),
	MEMBER("pid", pids, OPTION_IDS, ANY),
	MEMBER("tid", tids, OPTION_IDS, ANY),
	MEMBER("uid", uid, OPTION_UID, LIVE),
	MEMBER("cgroup", cgroup, OPTION_STRING, LIVE),
	MEMBER("unit", unit, OPTION_STRING, LIVE),
	MEMBER("container", container, OPTION_STRING, LIVE),
	MEMBER("cpu", cpus, OPTION_STRING, LIVE),
	MEMBER("event", calls, OPTION_STRING, HANDLE_WHY | HANDLE_SYSCALLS | HANDLE_READ),
	MEMBER("filter", filter, OPTION_STRING, EVENTS),
	MEMBER("path", paths, OPTION_STRINGS, HANDLE_SYSCALLS | HANDLE_READ),
	MEMBER("name", name, OPTION_STRING, EVENTS),
	MEMBER("msg_filter", message, OPTION_STRING, EVENTS),
	MEMBER("include", headers, OPTION_STRINGS, HANDLE_TRACE),
	MEMBER("sym_file_list", symbol_files, OPTION_STRINGS, UNWOUND),
	MEMBER("vmlinux", vmlinux, OPTION_STRING, HANDLE_TRACE),
	MEMBER("table", table, OPTION_STRING, HANDLE_READ),
	MEMBER("error", error, OPTION_STRING, HANDLE_WHY),
	MEMBER("only", only, OPTION_STRINGS, HANDLE_TREE),
	MEMBER("skip", skip, OPTION_STRINGS, HANDLE_TREE),
	MEMBER("also", also, OPTION_STRINGS, HANDLE_TREE),
	MEMBER("parameters", parameters, OPTION_STRINGS, HANDLE_ANY_SCRIPT),
	MEMBER("named", named, OPTION_STRINGS, HANDLE_ANY_SCRIPT),
	MEMBER("include_dir", include_folders, OPTION_STRINGS, HANDLE_SCRIPT),
	MEMBER("file", file, OPTION_STRING, HANDLE_SCRIPT),
	NUMBER("duration", duration_ns, HANDLE_SYSCALLS | HANDLE_READ, INT64_MAX),
	NUMBER("for_", for_ns, LIVE, INT64_MAX),
	NUMBER("begin", begin_ns, HANDLE_READ, INT64_MAX),
	NUMBER("end", end_ns, HANDLE_READ, INT64_MAX),
	NUMBER("max_events", max_events, EVENTS | HANDLE_TREE, UINT64_MAX),
	NUMBER("string_size", string_size, PLAIN | HANDLE_THREADS | HANDLE_WHY | HANDLE_TREE,
	       STRING_SIZE_MAX),
	NUMBER("buffer_size", buffer_size, LIVE & ~HANDLE_THREADS, BIT(30)),
	NUMBER("max_stack", max_stack, UNWOUND, UNWOUND_DEPTH_MAX),
	NUMBER("max_probes", max_probes, HANDLE_TRACE | HANDLE_WHY | HANDLE_TREE, SITES_MAX),
	NUMBER("interval", interval_ns, HANDLE_TRACE | HANDLE_READ, INT64_MAX),
	NUMBER("top", top, HANDLE_TRACE | HANDLE_READ, INT64_MAX),
	NUMBER("hz", hz, HANDLE_PROFILE, PROFILE_HZ_MAX),
	NUMBER("depth", depth, HANDLE_TREE, TREE_DEPTH_MAX),
	NUMBER("min_time", min_time_ns, HANDLE_TREE, INT64_MAX),
	NUMBER("max_overhead", max_overhead, HANDLE_TREE, 10000),
	FLAG("kernel_stack", SONDE_KERNEL_STACK, PLAIN),
	FLAG("user_stack", SONDE_USER_STACK, PLAIN),
	FLAG("call_graph", SONDE_FRAME_POINTERS, UNWOUND),
	FLAG("no_inherit", SONDE_NO_INHERIT, LIVE),
	FLAG("probe_all", SONDE_PROBE_ALL, LIVE),
	FLAG("end_command", SONDE_END_COMMAND, LIVE),
	FLAG("include_self", SONDE_INCLUDE_SELF, LIVE),
	FLAG("bin_cmp", SONDE_BINARY_COMPARE, HANDLE_TRACE),
	FLAG("inlined", SONDE_INLINED, HANDLE_TRACE),
	FLAG("aggregate", SONDE_AGGREGATE, EVENTS),
	FLAG("failure", SONDE_FAILURE, HANDLE_SYSCALLS | HANDLE_READ),
	FLAG("decode_fds", SONDE_PATHS, PLAIN | HANDLE_WHY),
	FLAG("summary", SONDE_SUMMARY, HANDLE_SYSCALLS | HANDLE_READ),
	FLAG("with_summary", SONDE_WITH_SUMMARY, HANDLE_SYSCALLS | HANDLE_READ),
	FLAG("errno_summary", SONDE_ERRNO_SUMMARY, HANDLE_SYSCALLS | HANDLE_READ),
	FLAG("off_cpu", SONDE_OFF_CPU, HANDLE_PROFILE),
	FLAG("wall", SONDE_WALL, HANDLE_PROFILE),
	FLAG("wakers", SONDE_WAKERS, HANDLE_PROFILE),
	FLAG("unsafe", SONDE_UNSAFE, HANDLE_SCRIPT),
	{},
};

/* In the order of enum handle_kind. */
static const char *const subjects[] = { "probes",    "system calls", "a recording",
					"a profile", "threads",	     "the origins of errors",
					"a tree",    "a script",     "a tool" };

static const void *strings_copy(struct arena *arena, const char *const *strings)
{
	size_t count = 0;

	while (strings[count])
		count++;

	const char **copy = arena_array(arena, const char *, count + 1);

	for (size_t i = 0; i < count; i++)
		copy[i] = arena_strdup(arena, strings[i]);
	return copy;
}

static const void *ids_copy(struct arena *arena, const int *ids)
{
	size_t count = 0;

	while (ids[count])
		count++;
	return arena_copy(arena, ids, (count + 1) * sizeof(*ids));
}

static struct sonde_error *pointer_copy(const struct option_spec *spec, struct arena *arena,
					void *member)
{
	const void *pointer;

	memcpy(&pointer, member, sizeof(pointer));
	/* An empty list of processes must not come to mean all of them. */
	if ((spec->type == OPTION_IDS && !*(const int *)pointer) ||
	    (spec->type == OPTION_STRINGS && !*(const char *const *)pointer))
		return error_new(ERROR_USAGE, "the option '%s' is an empty list", spec->name);
	if (spec->type == OPTION_STRING)
		pointer = arena_strdup(arena, pointer);
	else if (spec->type == OPTION_STRINGS)
		pointer = strings_copy(arena, pointer);
	else if (spec->type == OPTION_IDS)
		pointer = ids_copy(arena, pointer);
	else
		pointer = arena_copy(arena, pointer, sizeof(uint32_t));
	memcpy(member, &pointer, sizeof(pointer));
	return NULL;
}

/* A caller built against a later header may pass a larger struct, if it sets nothing new. */
static struct sonde_error *size_adapt(const struct sonde_options *given,
				      struct sonde_options *options)
{
	if (given->size < sizeof(given->size) || given->size % sizeof(uint64_t))
		return error_new(ERROR_USAGE,
				 "set the options' size to sizeof(struct sonde_options)");
	for (size_t i = sizeof(*options); i < given->size; i++)
		if (((const char *)given)[i])
			return error_new(ERROR_UNSUPPORTED,
					 "an option is newer than libsonde " SONDE_VERSION);
	memcpy(options, given, MIN(given->size, sizeof(*options)));
	return NULL;
}

struct sonde_error *options_copy(const struct sonde_options *given, enum handle_kind kind,
				 struct arena *arena, struct sonde_options *options)
{
	static_assert(sizeof(void *) == sizeof(uint64_t), "every member is read as 64 bits");
	*options = (struct sonde_options){};
	if (given)
		TRY(size_adapt(given, options));

	uint64_t unknown = options->flags;

	for (const struct option_spec *spec = option_specs; spec->name; spec++) {
		void *member = (char *)options + spec->offset;
		uint64_t bits;

		memcpy(&bits, member, sizeof(bits));
		if (spec->type == OPTION_FLAG) {
			bits &= spec->limit;
			unknown &= ~spec->limit;
		}
		if (!bits)
			continue;
		if (!(spec->kinds & kind))
			return error_new(ERROR_USAGE, "the option '%s' does not apply to %s",
					 spec->name, subjects[__builtin_ctz(kind)]);
		if (spec->type == OPTION_NUMBER && bits > spec->limit)
			return error_new(ERROR_USAGE, "the option '%s' can be at most %ju",
					 spec->name, (uintmax_t)spec->limit);
		if (spec->type != OPTION_NUMBER && spec->type != OPTION_FLAG)
			TRY(pointer_copy(spec, arena, member));
	}
	if (unknown)
		return error_new(ERROR_UNSUPPORTED, "a flag is newer than libsonde " SONDE_VERSION);
	return NULL;
}
