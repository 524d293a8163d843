/* Joins generated code and the routines that it reaches into the instructions of one program. */
#include "loader/linker.h"

#include <libelf.h>

#include "base/map.h"
#include "loader/maps.h"
#include "loader/specialise.h"

#define INSN_SIZE sizeof(struct bpf_insn)
#define ONCE_SECTION "once/"
#define OP_CALL (BPF_JMP | BPF_CALL)

/* An embedded image. These come from sonde's own build, so their structure is trusted. */
struct object {
	Elf *elf;
	const Elf64_Sym *symbols;
	size_t symbol_count, names;
	struct map constants; /* from a section's index to its binding */
};

struct routine {
	struct object *object;
	const Elf64_Sym *symbol;
	struct loose_insn *code; /* each target is an Elf64_Sym */
	uint32_t count;
	uint32_t start; /* in the program */
};

struct linker {
	const struct program_spec *spec;
	const struct binding *common;
	size_t common_count;
	struct linked *out;
	struct arena arena;
	VECTOR(struct object) objects;
	VECTOR(struct routine) routines;
};

static void linker_free(struct linker *linker)
{
	vector_for_each(object, &linker->objects) {
		elf_end(object->elf);
		map_free(&object->constants);
	}
	vector_free(&linker->objects);
	vector_free(&linker->routines);
	arena_free(&linker->arena);
}

/* With a valid image, libelf fails only for lack of memory. */
static Elf_Data *section_data(const struct object *object, size_t index)
{
	Elf_Data *data = elf_getdata(elf_getscn(object->elf, index), NULL);

	if (!data)
		memory_exhausted();
	return data;
}

static const Elf64_Shdr *section_header(const struct object *object, size_t index)
{
	return elf64_getshdr(elf_getscn(object->elf, index));
}

static void object_open(struct linker *linker, const struct bpf_image *image)
{
	struct object *object = vector_push(&linker->objects, (struct object){});
	const Elf64_Shdr *header;

	elf_version(EV_CURRENT);
	object->elf = elf_memory((char *)image->bytes, image->size);
	if (!object->elf)
		memory_exhausted();
	for (size_t index = 1; (header = section_header(object, index)); index++) {
		if (header->sh_type != SHT_SYMTAB)
			continue;
		object->symbols = section_data(object, index)->d_buf;
		object->symbol_count = header->sh_size / sizeof(Elf64_Sym);
		object->names = header->sh_link;
	}
}

static const char *symbol_name(const struct object *object, const Elf64_Sym *symbol)
{
	return elf_strptr(object->elf, object->names, symbol->st_name) ?: "";
}

static const char *section_name(const struct object *object, size_t index)
{
	size_t names = 0;

	elf_getshdrstrndx(object->elf, &names);
	return elf_strptr(object->elf, names, section_header(object, index)->sh_name) ?: "";
}

static void function_begin(struct linked *out, const char *name, const char *section)
{
	struct linked_function function = { .name = arena_strdup(&out->names, name),
					    .start = out->instructions.count };

	if (function.start && !strncmp(section, ONCE_SECTION, strlen(ONCE_SECTION))) {
		function.once = arena_strdup(&out->names, section + strlen(ONCE_SECTION));
		out->needs_btf = true;
	}
	vector_push(&out->functions, function);
}

static const struct binding *binding_among(const struct binding *bindings, size_t count,
					   const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(bindings[i].name, name))
			return &bindings[i];
	return NULL;
}

static const struct binding *binding_find(const struct linker *linker, const char *name)
{
	return binding_among(linker->spec->bindings, linker->spec->binding_count, name)
		       ?: binding_among(linker->common, linker->common_count, name);
}

static void relocations_read(struct linker *linker, struct routine *routine, size_t section)
{
	const struct object *object = routine->object;
	const Elf_Data *data = section_data(object, section);
	const Elf64_Rel *entries = data->d_buf;

	for (size_t i = 0; i < data->d_size / sizeof(*entries); i++) {
		uint64_t at = (entries[i].r_offset - routine->symbol->st_value) / INSN_SIZE;
		const Elf64_Sym *symbol = &object->symbols[ELF64_R_SYM(entries[i].r_info)];

		if (at >= routine->count)
			continue;
		routine->code[at].target = symbol;
		if (symbol->st_shndx == SHN_UNDEF)
			routine->code[at].binding =
				binding_find(linker, symbol_name(object, symbol));
	}
}

static void routine_read(struct linker *linker, struct routine *routine)
{
	const Elf64_Sym *own = routine->symbol;
	const struct bpf_insn *code = section_data(routine->object, own->st_shndx)->d_buf;
	const Elf64_Shdr *header;

	routine->count = own->st_size / INSN_SIZE;
	routine->code = arena_array(&linker->arena, struct loose_insn, routine->count);
	for (uint32_t i = 0; i < routine->count; i++) {
		struct bpf_insn insn = code[own->st_value / INSN_SIZE + i];
		/* A call of a static function has no relocation, and counts from itself. */
		Elf64_Sym here = { .st_shndx = own->st_shndx,
				   .st_value = own->st_value + i * INSN_SIZE };

		routine->code[i].insn = insn;
		if (insn.code == OP_CALL && insn.src_reg == BPF_PSEUDO_CALL)
			routine->code[i].target = arena_copy(&linker->arena, &here, sizeof(here));
	}
	for (size_t index = 1; (header = section_header(routine->object, index)); index++)
		if (header->sh_type == SHT_REL && header->sh_info == own->st_shndx)
			relocations_read(linker, routine, index);
}

/* Where a routine starts in the program. Appends it, to be relocated later, if it is new. */
static uint32_t routine_place(struct linker *linker, struct object *object, const Elf64_Sym *symbol)
{
	vector_for_each(routine, &linker->routines)
		if (routine->symbol == symbol)
			return routine->start;

	struct routine routine = { object, symbol, .start = linker->out->instructions.count };

	routine_read(linker, &routine);
	routine.count = function_specialise(routine.code, routine.count);
	function_begin(linker->out, symbol_name(object, symbol),
		       section_name(object, symbol->st_shndx));
	for (uint32_t i = 0; i < routine.count; i++)
		vector_push(&linker->out->instructions, routine.code[i].insn);
	return vector_push(&linker->routines, routine)->start;
}

static struct sonde_error *routine_named(struct linker *linker, const char *name, uint32_t *start)
{
	vector_for_each(object, &linker->objects) {
		for (size_t i = 0; i < object->symbol_count; i++) {
			const Elf64_Sym *symbol = &object->symbols[i];

			if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
			    ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ||
			    strcmp(symbol_name(object, symbol), name) != 0)
				continue;
			*start = routine_place(linker, object, symbol);
			return NULL;
		}
	}
	return error_new(ERROR_BUG, "no BPF routine or binding is called '%s'", name);
}

static struct sonde_error *routine_at(struct linker *linker, struct object *object, size_t section,
				      uint64_t offset, uint32_t *start)
{
	for (size_t i = 0; i < object->symbol_count; i++) {
		const Elf64_Sym *symbol = &object->symbols[i];

		if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || symbol->st_shndx != section ||
		    symbol->st_value != offset)
			continue;
		*start = routine_place(linker, object, symbol);
		return NULL;
	}
	return error_new(ERROR_BUG, "no BPF routine starts at %#jx", (uintmax_t)offset);
}

/* Aims a call, or the load of a callback's address. */
static void patch_function(struct linked *out, uint32_t at, uint32_t start)
{
	struct bpf_insn *insn = &out->instructions.items[at];

	insn->imm = (int32_t)(start - at - 1);
	insn->src_reg = insn->code == OP_CALL ? BPF_PSEUDO_CALL : BPF_PSEUDO_FUNC;
	out->needs_btf |= insn->code != OP_CALL;
}

static void patch_binding(struct linked *out, uint32_t at, const struct binding *binding,
			  uint32_t offset)
{
	struct bpf_insn *insn = &out->instructions.items[at];

	insn[0].src_reg = binding->is_data ? BPF_PSEUDO_MAP_VALUE : BPF_PSEUDO_MAP_FD;
	insn[0].imm = binding->fd;
	insn[1].imm = binding->is_data ? (int32_t)offset : 0;
}

static struct sonde_error *resolve_name(struct linker *linker, uint32_t at, const char *name,
					uint32_t offset)
{
	const struct binding *binding = binding_find(linker, name);
	struct bpf_insn *insn = &linker->out->instructions.items[at];
	uint32_t start = 0;

	if (binding && binding->function) {
		insn->src_reg = BPF_PSEUDO_KFUNC_CALL;
		insn->imm = (int32_t)binding->function;
		return NULL;
	}
	if (binding && insn->code != OP_CALL) {
		struct binding map = *binding;

		if (map.get)
			TRY(map.get(map.context, name, &map.fd));
		patch_binding(linker->out, at, &map, offset);
		return NULL;
	}
	TRY(routine_named(linker, name, &start));
	patch_function(linker->out, at, start);
	return NULL;
}

/* String literals and constant tables: each such section becomes a frozen map. */
static struct sonde_error *resolve_constant(struct linker *linker, struct object *object,
					    uint32_t at, size_t section, uint32_t offset)
{
	struct binding *binding = map_get(&object->constants, section);

	if (section_header(object, section)->sh_flags & SHF_WRITE)
		return error_new(ERROR_BUG, "a BPF routine has a variable that is not extern");
	if (!binding) {
		const Elf_Data *data = section_data(object, section);

		binding = arena_new(&linker->arena, struct binding);
		binding->is_data = true;
		TRY(frozen_map_new("constants", data->d_buf, data->d_size, &binding->fd));
		vector_push(&linker->out->maps, binding->fd);
		map_put(&object->constants, section, binding);
	}
	patch_binding(linker->out, at, binding, offset);
	return NULL;
}

/* A call's `imm` counts instructions from the one after `symbol`, and a load's counts bytes. */
static struct sonde_error *resolve_symbol(struct linker *linker, struct object *object, uint32_t at,
					  const Elf64_Sym *symbol)
{
	struct bpf_insn insn = linker->out->instructions.items[at];
	int64_t addend = insn.code == OP_CALL ? (insn.imm + 1) * (int64_t)INSN_SIZE : insn.imm;
	uint64_t offset = symbol->st_value + addend;
	uint32_t start = 0;

	if (symbol->st_shndx == SHN_UNDEF)
		return resolve_name(linker, at, symbol_name(object, symbol), offset);
	if (!(section_header(object, symbol->st_shndx)->sh_flags & SHF_EXECINSTR))
		return resolve_constant(linker, object, at, symbol->st_shndx, offset);
	TRY(routine_at(linker, object, symbol->st_shndx, offset, &start));
	patch_function(linker->out, at, start);
	return NULL;
}

static struct sonde_error *routine_relocate(struct linker *linker, struct routine routine)
{
	for (uint32_t i = 0; i < routine.count; i++)
		if (routine.code[i].target)
			TRY(resolve_symbol(linker, routine.object, routine.start + i,
					   routine.code[i].target));
	return NULL;
}

/*
 * Since Linux 6.13 a program's stack may be memory of the CPU, not of the task. But a user probe
 * can sleep or be preempted, and run again on that CPU meanwhile, and the two then overwrite each
 * other's values and pointers. A program with a tail call keeps the task's stack, even if it never
 * makes it.
 */
static void private_stack_refuse(struct linked *out)
{
	static const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K },
		{ .code = BPF_JMP | BPF_JEQ | BPF_K, .off = 1 },
		{ .code = OP_CALL, .imm = BPF_FUNC_tail_call },
	};

	for (size_t i = 0; i < ARRAY_SIZE(code); i++)
		vector_push(&out->instructions, code[i]);
}

static struct sonde_error *code_place(struct linker *linker, const struct code *code)
{
	function_begin(linker->out, "probe", "");
	if (linker->spec->type == BPF_PROG_TYPE_KPROBE || linker->spec->sleepable)
		private_stack_refuse(linker->out);

	uint32_t start = linker->out->instructions.count;

	for (uint32_t i = 0, next = 0; i < code->count; i++) {
		if (next < code->callback_count && code->callbacks[next] == i) {
			function_begin(linker->out, "turn", "");
			linker->out->needs_btf = true;
			next++;
		}
		vector_push(&linker->out->instructions, code->instructions[i]);
	}
	for (uint32_t i = 0; i < code->reference_count; i++) {
		const struct reference *reference = &code->references[i];
		const struct bpf_insn *insn = &code->instructions[reference->at];

		TRY(resolve_name(linker, start + reference->at, reference->name,
				 insn->code == OP_CALL ? 0 : insn[1].imm));
	}
	return NULL;
}

struct sonde_error *program_link(const struct program_spec *spec, const struct binding *common,
				 size_t common_count, struct linked *linked)
{
	CLEANUP(linker_free)
	struct linker linker = {
		.spec = spec, .common = common, .common_count = common_count, .out = linked
	};
	uint32_t start;

	for (const struct bpf_image *const *image = spec->images; image && *image; image++)
		object_open(&linker, *image);
	TRY(spec->code ? code_place(&linker, spec->code)
		       : routine_named(&linker, spec->entry, &start));

	/* The list grows as calls are found. */
	for (size_t i = 0; i < linker.routines.count; i++)
		TRY(routine_relocate(&linker, linker.routines.items[i]));
	return NULL;
}

void linked_free(struct linked *linked)
{
	vector_for_each(fd, &linked->maps)
		close(*fd);
	vector_free(&linked->maps);
	vector_free(&linked->functions);
	vector_free(&linked->instructions);
	arena_free(&linked->names);
}
