/* Opens the DWARF of each module that a stack leads into, and keeps the answers. */
#include "symbols/module_lines.h"

#include "symbols/kernel_image.h"

struct module_load {
	const char *name;
	struct elf_file *file; /* NULL if none with DWARF was found */
	struct source_lines lines;
	struct map frames; /* by address */
};

static struct module_load *load_find(struct module_lines *lines, const struct line_reader *reader,
				     const struct warnings *warnings, const char *module)
{
	struct module_load *load = map_get_string(&lines->by_name, module);
	AUTO_BUFFER struct buffer key = {};

	if (load)
		return load;
	kernel_module_identify(module, &key);
	load = map_get_bytes(&lines->by_load, key.bytes, key.size);
	if (!load) {
		load = arena_new(&lines->arena, struct module_load);
		map_put_bytes(&lines->by_load, arena_copy(&lines->arena, key.bytes, key.size),
			      key.size, load);
		load->name = arena_strdup(&lines->arena, module);
		load->file = kernel_module_open_small(module, warnings);
		source_lines_open(&load->lines, reader, load->file, load->file, true, warnings);
	}
	map_put_string(&lines->by_name, load->name, load);
	return load;
}

void module_lines_find(struct module_lines *lines, const struct line_reader *reader,
		       const struct warnings *warnings, uint64_t address, struct frame *frame)
{
	struct module_load *load = load_find(lines, reader, warnings, frame->module);

	if (!load->lines.index)
		return;

	struct frame *known = map_get(&load->frames, address);

	if (!known) {
		known = arena_copy(&lines->arena, frame, sizeof(*frame));
		source_lines_find(&load->lines, address, known);
		frame_trim_entry(known);
		map_put(&load->frames, address, known);
	}
	/* The names belong to kallsyms, which may have been read again. */
	known->symbol = frame->symbol;
	known->module = frame->module;
	*frame = *known;
}

void module_lines_doubt(struct module_lines *lines)
{
	map_free(&lines->by_name);
}

void module_lines_free(struct module_lines *lines)
{
	map_for_each(entry, &lines->by_load) {
		struct module_load *load = entry->value;

		source_lines_close(&load->lines);
		elf_file_close(load->file);
		map_free(&load->frames);
	}
	map_free(&lines->by_load);
	map_free(&lines->by_name);
	arena_free(&lines->arena);
}
