#pragma once

#include "symbols/elf_file.h"

/*
 * Makes the 64-bit line tables of a file readable for a libdw that would refuse them. To be called
 * after libdw has unpacked the file's sections, and before it has read any lines.
 */
void wide_lines_repair(struct elf_file *file);
