/* Finds and reads Go's pclntab: the names of its functions, and the sizes of their frames. */
#include "symbols/go_table.h"

#include <string.h>

#include "base/map.h"
#include "base/text.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FUNCTIONS_MAX (1 << 24)

/* The words of the table's header, after its first 8 bytes. */
enum {
	HEADER_COUNT,
	HEADER_TEXT = 2,
	HEADER_NAMES,
	HEADER_VALUES = 6,
	HEADER_FUNCTIONS,
	HEADER_WORDS
};

/* The words of the runtime's `moduledata`, which starts with the address of the table. */
enum {
	MODULE_NAMES = 1,
	MODULE_TEXT = 22
};

/* Offsets in the description of a function. */
enum {
	FUNCTION_NAME = 4,
	FUNCTION_FRAME_SIZES = 16,
	FUNCTION_KIND_1_18 = 36,
	FUNCTION_KIND_1_20 = 40
};

enum {
	FLAG_TOP_FRAME = 1 << 0,
	FLAG_WRITES_SP = 1 << 1,
	FLAG_ASSEMBLY = 1 << 2
};

struct go_function {
	const char *name;
	uint64_t start, end;
	uint32_t frame_sizes; /* an offset among the table's values, or 0 */
	uint8_t kind, flags;  /* an ordinary function's kind is 0, and a wrapper's the highest */
};

static unsigned word_size(const struct elf_file *file)
{
	return file->is_32bit ? 4 : 8;
}

/* 0 past the table's end. */
static uint64_t number_at(const struct go_table *table, uint64_t at, unsigned size)
{
	uint64_t value = 0;

	if (at < table->size && table->size - at >= size)
		memcpy(&value, table->bytes + at, size);
	return value;
}

static uint64_t header_word(const struct elf_file *file, const struct go_table *table,
			    uint64_t index)
{
	return number_at(table, 8 + index * word_size(file), word_size(file));
}

/* Rows are sorted by address. One more than `count` has the end of the last function. */
static uint64_t row_start(const struct go_table *table, uint64_t index)
{
	return table->text + number_at(table, table->functions + index * 8, 4);
}

static bool function_read(const struct go_table *table, uint64_t index,
			  struct go_function *function)
{
	uint64_t at = table->functions + number_at(table, table->functions + index * 8 + 4, 4);
	uint64_t name = table->names + number_at(table, at + FUNCTION_NAME, 4);

	if (name >= table->size || !memchr(table->bytes + name, 0, table->size - name))
		return false;
	*function = (struct go_function){
		.name = (const char *)table->bytes + name,
		.start = row_start(table, index),
		.end = row_start(table, index + 1),
		.frame_sizes = number_at(table, at + FUNCTION_FRAME_SIZES, 4),
		.kind = number_at(table, at + table->kind_offset, 1),
		.flags = number_at(table, at + table->kind_offset + 1, 1),
	};
	return function->start <= function->end;
}

/* Whether a table starts at `bytes`. The check is strict, since any data may be offered. */
static bool header_read(const struct elf_file *file, const uint8_t *bytes, uint64_t size,
			struct go_table *table)
{
	*table = (struct go_table){ .bytes = bytes, .size = size };

	uint32_t magic = number_at(table, 0, 4);

	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || number_at(table, 4, 2) ||
	    number_at(table, 7, 1) != word_size(file))
		return false;
	table->quantum = number_at(table, 6, 1);
	table->kind_offset = magic == MAGIC_1_18 ? FUNCTION_KIND_1_18 : FUNCTION_KIND_1_20;
	table->count = header_word(file, table, HEADER_COUNT);
	table->names = header_word(file, table, HEADER_NAMES);
	table->values = header_word(file, table, HEADER_VALUES);
	table->functions = header_word(file, table, HEADER_FUNCTIONS);
	return table->quantum && table->count && table->count <= FUNCTIONS_MAX &&
	       table->names >= 8 + HEADER_WORDS * word_size(file) && table->names < table->values &&
	       table->values < table->functions && table->functions < size &&
	       table->count * 8 < size - table->functions;
}

/* A pointer in the file's data. lld and mold leave its value to a relocation alone. */
static uint64_t pointer_at(struct elf_file *file, const relocation_vector *relocations,
			   uint64_t address)
{
	uint64_t value = 0;

	vector_for_each(relocation, relocations)
		if (relocation->r_offset == address && relocation->r_addend)
			return relocation->r_addend;
	elf_file_read(file, address, &value, word_size(file));
	return value;
}

/* The start of the text, if `module` is the runtime's description of the table; or else 0. */
static uint64_t module_text(struct elf_file *file, const relocation_vector *relocations,
			    uint64_t module, uint64_t names)
{
	uint64_t word = word_size(file);

	if (pointer_at(file, relocations, module + MODULE_NAMES * word) != names)
		return 0;
	return pointer_at(file, relocations, module + MODULE_TEXT * word);
}

/* Rows count from the start of Go's text, which since Go 1.26 only `moduledata` has. */
static uint64_t text_find(struct elf_file *file, const struct go_table *table, uint64_t address)
{
	AUTO_VECTOR relocation_vector relocations = {};
	uint64_t word = word_size(file), names = address + table->names;

	elf_file_relocations(file, &relocations);

	uint64_t text = pointer_at(file, &relocations, address + 8 + HEADER_TEXT * word);

	vector_for_each(relocation, &relocations)
		if (!text && (uint64_t)relocation->r_addend == address)
			text = module_text(file, &relocations, relocation->r_offset, names);
	vector_for_each(segment, &file->segments) {
		if (text || segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;

		const Elf_Data *data =
			elf_file_chunk(file, segment->p_vaddr, segment->p_filesz, ELF_T_BYTE);

		for (uint64_t at = -segment->p_vaddr % word;
		     data && !text && at + word <= data->d_size; at += word)
			if (!memcmp((const char *)data->d_buf + at, &address, word))
				text = module_text(file, &relocations, segment->p_vaddr + at,
						   names);
	}
	return text;
}

/* Looks through `data`, which is loaded at `address`. */
static bool table_search(struct elf_file *file, const Elf_Data *data, uint64_t address,
			 struct go_table *table)
{
	const uint8_t *bytes = data ? data->d_buf : NULL;

	for (uint64_t at = -address % 4; bytes && at + 4 < data->d_size; at += 4) {
		if (bytes[at + 3] != 0xff ||
		    !header_read(file, bytes + at, data->d_size - at, table))
			continue;
		table->text = text_find(file, table, address + at);
		table->start = row_start(table, 0);
		table->end = row_start(table, table->count);
		return table->text && elf_file_is_code(file, table->start);
	}
	return false;
}

static bool table_find(struct elf_file *file, struct go_table *table)
{
	/* An external linker merges the table of a position-independent file into the last. */
	static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab",
						".data.rel.ro" };
	GElf_Shdr header;

	if (!elf_file_has_sections(file)) {
		vector_for_each(segment, &file->segments)
			if (segment->p_type == PT_LOAD &&
			    table_search(file,
					 elf_file_chunk(file, segment->p_vaddr, segment->p_filesz,
							ELF_T_BYTE),
					 segment->p_vaddr, table))
				return true;
		return false;
	}
	if (!elf_file_section(file, ".go.buildinfo", NULL) &&
	    !elf_file_section(file, sections[0], NULL))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		Elf_Data *data = elf_section_data(elf_file_section(file, sections[i], &header));

		if (data && table_search(file, data, header.sh_addr, table))
			return true;
	}
	return false;
}

const struct go_table *go_table_get(struct elf_file *file)
{
	struct go_table table;

	if (!file->has_sought_go && table_find(file, &table))
		file->go = arena_copy(&file->arena, &table, sizeof(table));
	file->has_sought_go = true;
	return file->go;
}

/* Only the runtime's own packages may write assembly that takes its arguments in registers. */
static bool is_stack_assembly(const struct go_function *function)
{
	static const char *const privileged[] = { "runtime.", "runtime/", "reflect.", "internal/" };

	for (size_t i = 0; i < ARRAY_SIZE(privileged); i++)
		if (starts_with(function->name, privileged[i]))
			return false;
	return function->flags & FLAG_ASSEMBLY;
}

/*
 * The table has one name for a function and for the wrapper through which assembly calls it.
 * Without the linker's ".abi0" on the one that takes its arguments on the stack, a call would be
 * seen twice, and once with the wrong arguments.
 */
void go_table_symbols(struct elf_file *file, struct symbol_table *symbols)
{
	const struct go_table *table = go_table_get(file);
	AUTO_VECTOR VECTOR(struct go_function) functions = {};
	AUTO_MAP struct map wrapped = {};
	struct go_function read;

	for (uint64_t i = 0; table && i < table->count; i++)
		if (function_read(table, i, &read))
			vector_push(&functions, read);
	vector_for_each(function, &functions) {
		const struct go_function *other = map_get_string(&wrapped, function->name);

		if (!other || function->kind < other->kind)
			map_put_string(&wrapped, function->name, function);
	}
	vector_for_each(function, &functions) {
		const struct go_function *real = map_get_string(&wrapped, function->name);
		bool is_wrapper = function->kind > real->kind && !strchr(function->name, '[');
		bool takes_stack = !file->is_32bit && (is_wrapper ? !is_stack_assembly(real)
								  : is_stack_assembly(function));

		vector_push(&symbols->list,
			    (struct symbol){ .name = takes_stack
							     ? arena_printf(&file->arena, "%s.abi0",
									    function->name)
							     : function->name,
					     .address = function->start,
					     .size = function->end - function->start,
					     .type = STT_FUNC });
	}
}

static uint32_t varint_read(const struct go_table *table, uint64_t *at)
{
	uint32_t value = 0;

	for (unsigned shift = 0; shift < 32; shift += 7) {
		uint32_t byte = number_at(table, (*at)++, 1);

		value |= (byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return value;
}

/* The sizes are pairs: a change in zigzag form, and the instructions for which it holds. */
static bool frame_size_find(const struct go_table *table, const struct go_function *function,
			    uint64_t address, uint32_t *size)
{
	uint64_t at = table->values + function->frame_sizes, end = function->start;

	for (*size = UINT32_MAX; function->frame_sizes && end <= address;) {
		uint32_t change = varint_read(table, &at);

		if (!change)
			return false;
		*size += change & 1 ? ~(change >> 1) : change >> 1;
		end += (uint64_t)varint_read(table, &at) * table->quantum;
	}
	return *size <= INT32_MAX;
}

bool go_table_frame(struct elf_file *file, uint64_t address, struct go_frame *frame)
{
	const struct go_table *table = go_table_get(file);
	struct go_function function;
	uint64_t low = 0;

	if (!table || address < table->start || address >= table->end)
		return false;
	for (uint64_t high = table->count; high - low > 1;) {
		uint64_t middle = (low + high) / 2;

		*(row_start(table, middle) <= address ? &low : &high) = middle;
	}
	if (!function_read(table, low, &function) ||
	    !frame_size_find(table, &function, address, &frame->size))
		return false;

	/* The runtime's walks end at its signal handler, but the interrupted code lies beyond. */
	bool is_handler = !strcmp(function.name, "runtime.sigtramp");

	frame->is_outermost = function.flags & FLAG_TOP_FRAME && !is_handler;
	frame->switches_stacks = function.flags & FLAG_WRITES_SP || is_handler;
	frame->is_injected = !strcmp(function.name, "runtime.asyncPreempt") ||
			     !strcmp(function.name, "runtime.sigpanic") ||
			     !strcmp(function.name, "runtime.sigpanic0");
	return true;
}
