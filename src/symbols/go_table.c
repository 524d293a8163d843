/* Finds and reads Go's pclntab: the names, frame sizes and lines of its functions. */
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
	HEADER_UNITS,
	HEADER_FILES,
	HEADER_VALUES,
	HEADER_FUNCTIONS,
	HEADER_WORDS
};

/* The words of the runtime's `moduledata`, which starts with the address of the table. */
enum {
	MODULE_NAMES = 1,
	MODULE_TEXT = 22,
	MODULE_FUNCTION_DATA_1_18 = 38,
	MODULE_FUNCTION_DATA_1_20 = 40
};

/* Offsets in the description of a function. */
enum {
	FUNCTION_NAME = 4,
	FUNCTION_FRAME_SIZES = 16,
	FUNCTION_FILES = 20,
	FUNCTION_LINES = 24,
	FUNCTION_TABLE_COUNT = 28,
	FUNCTION_UNIT = 32,
	FUNCTION_KIND_1_18 = 36,
	FUNCTION_KIND_1_20 = 40
};

/* A description ends with the offsets of more tables by address, and then of more data. */
enum {
	TABLE_INLINED_INDEX = 2,
	DATA_INLINED_TREE = 3
};

#define INLINED_DEPTH_MAX 128

enum {
	FLAG_TOP_FRAME = 1 << 0,
	FLAG_WRITES_SP = 1 << 1,
	FLAG_ASSEMBLY = 1 << 2
};

struct go_function {
	const char *name;
	uint64_t start, end;
	uint64_t at;	     /* where its description is in the table */
	uint8_t kind, flags; /* an ordinary function's kind is 0, and a wrapper's the highest */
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

static const char *string_at(const struct go_table *table, uint64_t at)
{
	if (at >= table->size || !memchr(table->bytes + at, 0, table->size - at))
		return NULL;
	return (const char *)table->bytes + at;
}

static bool function_read(const struct go_table *table, uint64_t index,
			  struct go_function *function)
{
	uint64_t at = table->functions + number_at(table, table->functions + index * 8 + 4, 4);

	*function = (struct go_function){
		.name = string_at(table, table->names + number_at(table, at + FUNCTION_NAME, 4)),
		.start = row_start(table, index),
		.end = row_start(table, index + 1),
		.at = at,
		.kind = number_at(table, at + table->kind_offset, 1),
		.flags = number_at(table, at + table->kind_offset + 1, 1),
	};
	return function->name && function->start <= function->end;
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
	table->units = header_word(file, table, HEADER_UNITS);
	table->files = header_word(file, table, HEADER_FILES);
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

/* The address of the runtime's `moduledata` for the table at `address`, or 0. */
static uint64_t module_find(struct elf_file *file, const relocation_vector *relocations,
			    const struct go_table *table, uint64_t address)
{
	uint64_t word = word_size(file), names = address + table->names;

	vector_for_each(relocation, relocations)
		if ((uint64_t)relocation->r_addend == address &&
		    pointer_at(file, relocations, relocation->r_offset + MODULE_NAMES * word) ==
			    names)
			return relocation->r_offset;
	vector_for_each(segment, &file->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;

		const Elf_Data *data =
			elf_file_chunk(file, segment->p_vaddr, segment->p_filesz, ELF_T_BYTE);

		for (uint64_t at = -segment->p_vaddr % word; data && at + word <= data->d_size;
		     at += word)
			if (!memcmp((const char *)data->d_buf + at, &address, word) &&
			    pointer_at(file, relocations,
				       segment->p_vaddr + at + MODULE_NAMES * word) == names)
				return segment->p_vaddr + at;
	}
	return 0;
}

/* Rows count from the start of Go's text, which since Go 1.26 only `moduledata` has. */
static void bases_find(struct elf_file *file, struct go_table *table, uint64_t address)
{
	AUTO_VECTOR relocation_vector relocations = {};
	uint64_t word = word_size(file);
	uint64_t data = table->kind_offset == FUNCTION_KIND_1_18 ? MODULE_FUNCTION_DATA_1_18
								 : MODULE_FUNCTION_DATA_1_20;

	elf_file_relocations(file, &relocations);

	uint64_t module = module_find(file, &relocations, table, address);

	table->text = pointer_at(file, &relocations, address + 8 + HEADER_TEXT * word);
	if (!module)
		return;
	table->text = table->text ?: pointer_at(file, &relocations, module + MODULE_TEXT * word);
	table->function_data = pointer_at(file, &relocations, module + data * word);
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
		bases_find(file, table, address + at);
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

/* A walk over a table by address, whose runs are a change in zigzag form and then a length. */
struct run {
	uint64_t at, start, end;
	uint32_t value;
};

/* `field` is the offset, in the function's description, of the table's own offset. */
static struct run runs_begin(const struct go_table *table, const struct go_function *function,
			     uint64_t field)
{
	uint64_t offset = number_at(table, function->at + field, 4);

	return (struct run){ offset ? table->values + offset : table->size, 0, function->start,
			     UINT32_MAX };
}

static bool runs_next(const struct go_table *table, struct run *run)
{
	uint32_t change = varint_read(table, &run->at);

	/* Only the first run may keep the value that the walk starts with. */
	if (run->at > table->size || (!change && run->start))
		return false;
	run->value += change & 1 ? ~(change >> 1) : change >> 1;
	run->start = run->end;
	run->end += (uint64_t)varint_read(table, &run->at) * table->quantum;
	return true;
}

/* Negative where the table has none. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint64_t field, uint64_t address)
{
	for (struct run run = runs_begin(table, function, field); runs_next(table, &run);)
		if (address < run.end)
			return (int32_t)run.value;
	return -1;
}

static bool function_find(const struct go_table *table, uint64_t address,
			  struct go_function *function)
{
	uint64_t low = 0;

	if (!table || address < table->start || address >= table->end)
		return false;
	for (uint64_t high = table->count; high - low > 1;) {
		uint64_t middle = (low + high) / 2;

		*(row_start(table, middle) <= address ? &low : &high) = middle;
	}
	return function_read(table, low, function);
}

bool go_table_frame(struct elf_file *file, uint64_t address, struct go_frame *frame)
{
	const struct go_table *table = go_table_get(file);
	struct go_function function;

	if (!function_find(table, address, &function))
		return false;
	frame->size = value_at(table, &function, FUNCTION_FRAME_SIZES, address);

	/* The runtime's walks end at its signal handler, but the interrupted code lies beyond. */
	bool is_handler = !strcmp(function.name, "runtime.sigtramp");

	/* mcall() leaves the goroutine for good, and starts the thread's own stack anew. */
	frame->is_outermost = (function.flags & FLAG_TOP_FRAME && !is_handler) ||
			      !strcmp(function.name, "runtime.mcall");
	frame->switches = !strcmp(function.name, "runtime.systemstack")	 ? GO_SWITCH_SYSTEM
			  : !strcmp(function.name, "runtime.asmcgocall") ? GO_SWITCH_C
			  : !strcmp(function.name, "runtime.morestack")	 ? GO_SWITCH_GROW
			  : function.flags & FLAG_WRITES_SP		 ? GO_SWITCH_OTHER
									 : GO_SWITCH_NONE;
	frame->is_injected = !strcmp(function.name, "runtime.asyncPreempt") ||
			     !strcmp(function.name, "runtime.sigpanic") ||
			     !strcmp(function.name, "runtime.sigpanic0");
	return frame->size <= INT32_MAX;
}

static void position_read(const struct go_table *table, const struct go_function *function,
			  uint64_t address, const char **file, uint32_t *line)
{
	int32_t index = value_at(table, function, FUNCTION_FILES, address);
	uint64_t row = number_at(table, function->at + FUNCTION_UNIT, 4) + index;

	*file = index < 0 ? NULL
			  : string_at(table,
				      table->files + number_at(table, table->units + row * 4, 4));
	*line = *file ? MAX(value_at(table, function, FUNCTION_LINES, address), 0) : 0;
}

/* Reads a node of the tree of inlined calls: its function, and an instruction of its call. */
static const char *inlined_read(struct elf_file *file, const struct go_function *function,
				uint32_t index, uint64_t *call)
{
	const struct go_table *table = file->go;
	bool is_old = table->kind_offset == FUNCTION_KIND_1_18;
	uint64_t tables = number_at(table, function->at + FUNCTION_TABLE_COUNT, 4);
	uint64_t tree = number_at(
		table, function->at + table->kind_offset + 4 * (1 + tables + DATA_INLINED_TREE), 4);
	struct {
		uint32_t name, call;
	} node;

	if (!table->function_data ||
	    !elf_file_read(file,
			   table->function_data + tree +
				   (is_old ? index * 20ULL + 12 : index * 16ULL + 4),
			   &node, sizeof(node)))
		return NULL;
	*call = function->start + node.call;

	/* A name starts after another's end, which rules out most of what is no tree. */
	if (*call >= function->end || number_at(table, table->names + node.name - 1, !!node.name))
		return NULL;
	return string_at(table, table->names + node.name);
}

bool go_table_source(struct elf_file *file, uint64_t address, struct frame *frame)
{
	const struct go_table *table = go_table_get(file);
	struct inlined_call calls[INLINED_DEPTH_MAX];
	struct go_function function;
	uint64_t origin = address - frame->offset, lowest = address;
	uint32_t count = 0;

	if (!function_find(table, address, &function))
		return false;

	uint64_t indexes = table->kind_offset + 4 * (1 + TABLE_INLINED_INDEX);
	bool inlines =
		number_at(table, function.at + FUNCTION_TABLE_COUNT, 4) > TABLE_INLINED_INDEX;

	for (int32_t index;
	     inlines && (index = value_at(table, &function, indexes, address)) >= 0;) {
		if (count == INLINED_DEPTH_MAX)
			return false;

		struct inlined_call *call = &calls[count++];

		for (struct run run = runs_begin(table, &function, indexes);
		     runs_next(table, &run);)
			if (run.value == (uint32_t)index)
				lowest = MIN(lowest, run.start);
		call->start = (int64_t)(lowest - origin);
		position_read(table, &function, address, &call->file, &call->line);
		call->symbol = inlined_read(file, &function, index, &address);
		if (!call->symbol)
			return false;
	}
	position_read(table, &function, address, &frame->file, &frame->line);
	frame->inlined = arena_copy(&file->arena, calls, count * sizeof(*calls));
	frame->inlined_count = count;
	return true;
}
