/* The file that the running kernel was linked as, which holds its DWARF. */
#pragma once

#include "symbols/elf_file.h"
#include "symbols/kallsyms.h"

/* Opens `given`, or with NULL looks where debug packages put it. */
struct sonde_error *kernel_image_open(const char *given, struct elf_file **image);

/* How far the running kernel lies above the image's addresses. False if that cannot be told. */
bool kernel_image_slide(struct elf_file *image, const struct kallsyms *kallsyms, uint64_t *slide);

/* The build id among the notes that the kernel lists for itself or a module, or NULL. */
const void *kernel_build_id_find(const struct buffer *notes, size_t *size);

/*
 * kernel_module.c: a loaded module's file, whose DWARF has the module's run-time addresses; or
 * NULL.
 */
struct elf_file *kernel_module_open(const char *module);

/* The same while events wait: a file that would take long to link is left, with a warning. */
struct elf_file *kernel_module_open_small(const char *module, const struct warnings *warnings);

/* Appends what tells this load of a module from any other. */
void kernel_module_identify(const char *module, struct buffer *key);
