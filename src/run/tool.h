/*
 * The scripts of tools/, which the build embeds. A script's opening comment is its help:
 *
 *	// what it does, in a line
 *	//
 *	// Paragraphs that say how to read it.
 *	//
 *	// Operand: NAME, or [NAME=DEFAULT], if it takes one as $1
 *
 * Its named parameters are its options. Each is a boolean, or a number that is not negative.
 */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct tool {
	const char *name, *text;
};

/* Ends with {}. */
extern const struct tool tools[];

struct tool_help {
	const char *description;     /* with each paragraph on one line */
	const char *operand;	     /* "NAME" or "[NAME]"; NULL if it takes none */
	const char *default_operand; /* or NULL */
};

struct sonde_error *tool_find(const char *name, const struct tool **found);
const char *tool_summary(const struct tool *tool, struct arena *arena);
struct tool_help tool_help(const struct tool *tool, struct arena *arena);
