/*
 * The scripts of tools/, which the build embeds. A script's opening comment is its help:
 *
 *	// what it does, in a line
 *	//
 *	// Paragraphs that say how to read it.
 *	//
 *	// Operand: NAME, or [NAME=DEFAULT], if it takes one as $1
 */
#pragma once

#include "base/arena.h"

struct tool {
	const char *name, *text;
};

/* Ends with {}. */
extern const struct tool tools[];

const char *tool_summary(const struct tool *tool, struct arena *arena);
