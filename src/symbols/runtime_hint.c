/* Knows runtimes by the files that they map. */
#include "symbols/runtime_hint.h"

#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"

#define GRACE NS_PER_S
#define PYTHON_3_12 0x030c0000

static const char *const messages[HINT_COUNT] = {
	[HINT_PYTHON] = "to see Python's own functions in stacks, run python with -X perf, or set "
			"PYTHONPERFSUPPORT=1",
	[HINT_NODE] = "to name JavaScript's frames, run node with --perf-basic-prof "
		      "--interpreted-frames-native-stack",
	[HINT_JAVA_MAP] = "to name Java's frames, run java with -XX:+PreserveFramePointer, and "
			  "`jcmd PID Compiler.perfmap` before tracing; for an aggregate, "
			  "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit does too",
	[HINT_JAVA_FRAMES] = "stacks are cut in Java's compiled code; run java with "
			     "-XX:+PreserveFramePointer",
};

static bool space_has(const struct space *space, const char *prefix)
{
	vector_for_each(mapping, &space->mappings)
		if (mapping->file && starts_with(basename(mapping->file->path), prefix))
			return true;
	return false;
}

static bool is_open(const struct runtime_hints *hints, enum runtime_hint hint)
{
	return !hints->suspicions[hint].pid && !hints->suspicions[hint].is_told;
}

static void suspect(struct runtime_hints *hints, enum runtime_hint hint, const struct space *space,
		    uint64_t time)
{
	hints->suspicions[hint] = (struct suspicion){ space->pid, .time = time };
}

void runtime_hints_note_unnamed(struct runtime_hints *hints, const struct space *space,
				uint64_t time)
{
	if (space->jit.symbols.count)
		return;
	if (is_open(hints, HINT_JAVA_MAP) && space_has(space, "libjvm.so"))
		suspect(hints, HINT_JAVA_MAP, space, time);
	if (is_open(hints, HINT_NODE) && (space_has(space, "node") || space_has(space, "libnode.")))
		suspect(hints, HINT_NODE, space, time);
}

/* The flag is a variable of the JVM's, and the command line is the one place that shows it. */
void runtime_hints_note_cut(struct runtime_hints *hints, const struct space *space, uint64_t time)
{
	static const char flag[] = "+PreserveFramePointer";
	AUTO_BUFFER struct buffer text = {};

	if (!is_open(hints, HINT_JAVA_FRAMES) || !space_has(space, "libjvm.so"))
		return;
	error_free(process_file_read(&text, space->pid, "cmdline"));
	suspect(hints, HINT_JAVA_FRAMES, space, time);
	hints->suspicions[HINT_JAVA_FRAMES].is_told =
		memmem(buffer_string(&text), text.size, flag, strlen(flag));
}

void runtime_hints_note_python(struct runtime_hints *hints, const struct space *space,
			       uint64_t time)
{
	if (!space->jit.symbols.count && is_open(hints, HINT_PYTHON))
		suspect(hints, HINT_PYTHON, space, time);
}

bool runtime_is_python_loop(struct elf_file *file, const char *symbol)
{
	uint32_t version = 0;

	if (!symbol || !starts_with(symbol, "_PyEval_EvalFrameDefault"))
		return false;
	vector_for_each(each, &elf_file_dynamic_symbols(file)->list)
		if (!each->is_undefined && !strcmp(each->name, "Py_Version"))
			elf_file_read(file, each->address, &version, sizeof(version));
	return version >= PYTHON_3_12;
}

static bool has_map(struct spaces *spaces, const struct suspicion *suspicion)
{
	struct space *space = spaces_find(spaces, suspicion->pid, suspicion->time);

	if (space)
		jit_map_name(&space->jit, space->pid, UINT64_MAX, 0);
	return space && space->jit.symbols.count;
}

void runtime_hints_tell(struct runtime_hints *hints, struct spaces *spaces, uint64_t time,
			const struct warnings *warnings)
{
	for (int hint = 0; hint < HINT_COUNT; hint++) {
		struct suspicion *suspicion = &hints->suspicions[hint];

		if (!suspicion->pid || suspicion->is_told || time < suspicion->time + GRACE)
			continue;

		/*
		 * A map that Java wrote as it ended came too late for the frames that were shown.
		 */
		suspicion->is_told = hint >= HINT_JAVA_MAP || !has_map(spaces, suspicion);
		suspicion->pid = 0;
		if (!suspicion->is_told)
			continue;
		warn_user(warnings, "%s", messages[hint]);
		if (hint == HINT_JAVA_MAP)
			hints->suspicions[HINT_JAVA_FRAMES].is_told = true;
	}
}
