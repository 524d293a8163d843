/* Finds gcc's section anchors on arm64, whose names (.LANCHOR0) the assembler discards. */
#pragma once

#include "symbols/elf_file.h"

/*
 * The code at `user` reads `size` bytes at `offset` from an anchor, which it knows to lie in
 * `page`. Gives their address, or 0 unless only one is possible.
 */
uint64_t anchor_resolve(struct elf_file *file, uint64_t user, uint64_t page, uint64_t offset,
			unsigned size);
