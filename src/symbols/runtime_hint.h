/* Tells the user which switch makes a language's runtime name its frames. */
#pragma once

#include "symbols/spaces.h"

enum runtime_hint {
	HINT_PYTHON,
	HINT_NODE,
	HINT_JAVA_MAP,
	HINT_JAVA_FRAMES,
	HINT_COUNT
};

/* Zeroed, it has nothing to tell. Each hint is told at most once. */
struct runtime_hints {
	struct suspicion {
		int pid; /* 0 while there is none */
		uint64_t time;
		bool is_told;
	} suspicions[HINT_COUNT];
};

/* A frame lies in generated code, and has no name. */
void runtime_hints_note_unnamed(struct runtime_hints *hints, const struct space *space,
				uint64_t time);

/* A stack is cut in generated code. */
void runtime_hints_note_cut(struct runtime_hints *hints, const struct space *space, uint64_t time);

/* A frame lies in a file for which runtime_is_python_loop() was true. */
void runtime_hints_note_python(struct runtime_hints *hints, const struct space *space,
			       uint64_t time);

/* Whether a function is the interpreter's loop in a Python that can name its frames. */
bool runtime_is_python_loop(struct elf_file *file, const char *symbol);

/*
 * Tells what is still so a moment after it was noted, since a runtime writes no map as it starts.
 */
void runtime_hints_tell(struct runtime_hints *hints, struct spaces *spaces, uint64_t time,
			const struct warnings *warnings);
