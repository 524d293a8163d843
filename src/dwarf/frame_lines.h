/* The file, the line and the inlined calls of a frame, by DWARF. */
#pragma once

#include "symbols/line_reader.h"

extern const struct line_reader dwarf_line_reader;
