/*
 * Indexes the prototypes in the kernel's BTF. This passes over every type once, so it reads
 * libbpf's tables as they are rather than importing each into the type model.
 */
#include "sites/prototypes.h"

#include <bpf/btf.h>
#include <errno.h>

#include "sites/clone.h"
#include "types/btf_peek.h"

#define SLOT_PARAMETERS 3
#define KEY_PLAIN_POINTER 1 /* to anything but a struct */
#define KEY_STRUCT_MIN 4096 /* the keys of scalars are their sizes, and of structs hashes */
#define HASH_FACTOR 0x9e3779b97f4a7c15ULL

/* A member of some struct that points to a function. */
struct slot {
	uint64_t signature, owner;
	const struct slot *next;	      /* at the same offset */
	uint64_t parameters[SLOT_PARAMETERS]; /* the keys of the first ones */
};

struct prototypes {
	struct kernel_code *code;
	bool only_fallible, has_landing_pads;
	VECTOR(struct btf *) files; /* the kernel's first */
	struct map by_name;
	struct map by_signature; /* to the first of those that are alike */
	struct map slots;	 /* by offset */
	struct map holders;	 /* a set of holder_key() */
	uint64_t *keys;		 /* of the kernel's own types, by id; 0 until asked for */
	uint32_t key_count;
	struct arena arena;
};

static const struct btf_type *type_bare(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	while (btf_is_mod(type) || btf_is_typedef(type))
		type = btf__type_by_id(btf, type->type);
	return type;
}

/* What a type points to, or NULL. */
static const struct btf_type *type_pointee(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = type_bare(btf, id);

	return btf_is_ptr(type) ? type_bare(btf, type->type) : NULL;
}

/* A struct is known by its name, since a module may have its own copy, or only a declaration. */
static uint64_t struct_key(const struct btf *btf, const struct btf_type *type)
{
	if (!type || !(btf_is_composite(type) || btf_is_fwd(type)))
		return 0;

	const char *name = btf__name_by_offset(btf, type->name_off);

	return hash_bytes(name, strlen(name));
}

static uint64_t type_key(struct prototypes *all, const struct btf *btf, uint32_t id)
{
	if (id < all->key_count && all->keys[id])
		return all->keys[id];

	const struct btf_type *type = type_bare(btf, id);
	uint64_t key = btf_is_ptr(type)
			       ? struct_key(btf, type_pointee(btf, id)) ?: KEY_PLAIN_POINTER
			       : 2 + MIN(type->size, KEY_STRUCT_MIN / 2);

	if (id < all->key_count)
		all->keys[id] = key;
	return key;
}

static uint64_t signature_of(struct prototypes *all, const struct btf *btf,
			     const struct btf_type *type)
{
	const struct btf_param *parameters = btf_params(type);
	uint64_t signature = type_key(all, btf, type->type);

	for (unsigned i = 0, count = btf_vlen(type); i < count; i++)
		signature = signature * HASH_FACTOR + type_key(all, btf, parameters[i].type);
	return signature;
}

/* A struct of one word, as struct fd is, comes back like a pointer. */
static enum result_kind result_kind_of(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = type_bare(btf, id);

	if (btf_is_ptr(type) || (btf_is_struct(type) && type->size == sizeof(void *)))
		return RESULT_POINTER;
	if (!btf_is_int(type))
		return RESULT_NONE;
	if (btf_int_encoding(type) & BTF_INT_BOOL)
		return RESULT_BOOL;
	return type->size == 4 ? RESULT_INT : type->size == 8 ? RESULT_LONG : RESULT_NONE;
}

static bool takes_error(const struct btf *btf, const struct btf_type *type)
{
	static const char *const names[] = { "err", "error",  "errno", "rc",
					     "res", "result", "ret",   "retval" };

	for (unsigned i = 0; i < btf_vlen(type); i++) {
		const struct btf_param *parameter = &btf_params(type)[i];
		const char *name = btf__name_by_offset(btf, parameter->name_off);

		for (size_t j = 0; j < ARRAY_SIZE(names); j++)
			if (!strcmp(name, names[j]) && btf_is_int(type_bare(btf, parameter->type)))
				return true;
	}
	return false;
}

static void function_add(struct prototypes *all, const struct btf *btf,
			 const struct btf_type *function)
{
	const char *name = btf__name_by_offset(btf, function->name_off);
	struct prototype *prototype = arena_new(&all->arena, struct prototype);
	const struct btf_type *type = btf__type_by_id(btf, function->type);

	*prototype = (struct prototype){ result_kind_of(btf, type->type), btf_vlen(type),
					 .btf = btf, .type = type };
	map_put_string(&all->by_name, name, prototype);
	if (all->only_fallible && prototype->result == RESULT_NONE)
		return;

	uint64_t signature = signature_of(all, btf, type);

	prototype->next_alike = map_get(&all->by_signature, signature);
	map_put(&all->by_signature, signature, prototype);
}

/* Stands for the fact that some struct points to `owner` at an offset. */
static uint64_t holder_key(uint64_t owner, uint32_t offset)
{
	return owner * HASH_FACTOR + offset;
}

static void slots_add(struct prototypes *all, const struct btf *btf, const struct btf_type *record)
{
	const struct btf_member *members = btf_members(record);

	for (unsigned i = 0, count = btf_vlen(record); i < count; i++) {
		uint64_t key = type_key(all, btf, members[i].type);
		uint32_t offset = members[i].offset % BIT(24) / 8; /* the rest sizes a bit-field */

		if (key >= KEY_STRUCT_MIN)
			map_put(&all->holders, holder_key(key, offset), all);
		if (key != KEY_PLAIN_POINTER)
			continue;

		const struct btf_type *type = type_pointee(btf, members[i].type);

		if (!btf_is_func_proto(type) || (all->only_fallible && !type->type))
			continue;

		struct slot slot = { signature_of(all, btf, type), struct_key(btf, record),
				     .next = map_get(&all->slots, offset) };

		for (unsigned j = 0; j < SLOT_PARAMETERS && j < btf_vlen(type); j++)
			slot.parameters[j] = type_key(all, btf, btf_params(type)[j].type);
		map_put(&all->slots, offset, arena_copy(&all->arena, &slot, sizeof(slot)));
	}
}

static void file_add(struct prototypes *all, struct btf *btf, uint32_t first)
{
	vector_push(&all->files, btf);
	for (uint32_t id = first, end = btf__type_cnt(btf); id < end; id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);
		unsigned kind = BTF_INFO_KIND(type->info);

		if (kind == BTF_KIND_FUNC)
			function_add(all, btf, type);
		else if (kind == BTF_KIND_STRUCT)
			slots_add(all, btf, type);
	}
}

static void modules_add(struct prototypes *all)
{
	AUTO_CLOSEDIR DIR *directory = opendir(BTF_DIRECTORY);

	for (struct dirent *entry; directory && (entry = readdir(directory));) {
		if (entry->d_name[0] == '.' || !strcmp(entry->d_name, "vmlinux"))
			continue;

		AUTO_FREE char *path = memory_printf(BTF_DIRECTORY "/%s", entry->d_name);
		struct btf *btf = btf__parse_raw_split(path, all->files.items[0]);

		if (btf)
			file_add(all, btf, all->key_count);
	}
}

struct sonde_error *prototypes_load(const struct kallsyms *kallsyms, struct kernel_code *code,
				    bool only_fallible, struct prototypes **loaded)
{
	struct btf *kernel = btf__parse_raw(BTF_VMLINUX);

	if (!kernel)
		return btf_open_error(errno);

	struct prototypes *all = *loaded = memory_new(struct prototypes);

	all->code = code;
	all->only_fallible = only_fallible;
	all->key_count = btf__type_cnt(kernel);
	all->keys = arena_array(&all->arena, uint64_t, all->key_count);
	file_add(all, kernel, 1);
	modules_add(all);
	vector_for_each(symbol, &kallsyms->symbols) {
		struct prototype *prototype = symbol->is_text && strncmp(symbol->name, "__pfx_", 6)
						      ? map_get_string(&all->by_name, symbol->name)
						      : NULL;

		if (prototype)
			*(prototype->symbol ? &prototype->namesake : &prototype->symbol) = symbol;
	}

	/* This one is called through pointers, so it has a pad if any function needs one. */
	const struct prototype *sample = prototype_find(all, "noop_llseek");
	struct kernel_function *function =
		sample && sample->symbol ? kernel_function_at(code, sample->symbol->address) : NULL;

	all->has_landing_pads = function && kernel_function_read(code, function)->has_landing_pad;
	return NULL;
}

void prototypes_free(struct prototypes *all)
{
	if (!all)
		return;
	while (all->files.count)
		btf__free(all->files.items[--all->files.count]);
	vector_free(&all->files);
	map_free(&all->by_name);
	map_free(&all->by_signature);
	map_free(&all->slots);
	map_free(&all->holders);
	arena_free(&all->arena);
	free(all);
}

const struct prototype *prototype_find(const struct prototypes *all, const char *name)
{
	struct prototype *prototype = map_get_bytes(&all->by_name, name, clone_source_length(name));

	if (prototype && prototype->result != RESULT_NONE)
		prototype->takes_error = takes_error(prototype->btf, prototype->type);
	return prototype;
}

static void members_add(const struct btf *btf, const struct btf_type *record, struct map *structs)
{
	for (unsigned i = 0; btf_is_composite(record) && i < btf_vlen(record); i++) {
		const struct btf_type *type = type_bare(btf, btf_members(record)[i].type);
		uint64_t key = btf_is_ptr(type) ? struct_key(btf, type_bare(btf, type->type)) : 0;

		if (key)
			map_put(structs, key, structs);
		members_add(btf, type, structs);
	}
}

static void struct_add(const struct btf *btf, uint32_t id, bool deep, struct map *structs)
{
	const struct btf_type *type = type_pointee(btf, id);
	uint64_t key = struct_key(btf, type);

	if (key)
		map_put(structs, key, structs);
	if (key && deep)
		members_add(btf, type, structs);
}

/* Adds the structs that a function takes or returns, and with `deep` what they point to. */
static void function_structs_add(const struct prototypes *all,
				 const struct kernel_function *function, bool deep,
				 struct map *structs)
{
	const char *name = function->symbol->name;
	const struct prototype *prototype =
		map_get_bytes(&all->by_name, name, clone_source_length(name));

	if (!prototype)
		return;
	struct_add(prototype->btf, prototype->type->type, deep, structs);
	for (unsigned i = 0; i < prototype->parameter_count; i++)
		struct_add(prototype->btf, btf_params(prototype->type)[i].type, deep, structs);
}

/* From the best evidence that a call goes through a slot down to the weakest. */
enum fit {
	FIT_PARAMETERS, /* it takes several structs, all at hand: that counts beside a holder too */
	FIT_HOLDER,
	FIT_STRUCTS,
	FIT_ANY_STRUCT,
	FIT_NONE,
};

static enum fit slot_fit(const struct prototypes *all, const struct slot *slot,
			 const struct kernel_call *holding, const struct map *structs)
{
	bool has_owner = map_get(structs, slot->owner);
	unsigned taken = 0, at_hand = 0;

	for (unsigned i = 0; i < SLOT_PARAMETERS; i++) {
		if (slot->parameters[i] >= KEY_STRUCT_MIN) {
			taken++;
			at_hand += !!map_get(structs, slot->parameters[i]);
		}
	}
	if (!at_hand && !has_owner)
		return FIT_NONE;
	if (holding && map_get(&all->holders, holder_key(slot->owner, holding->holder)))
		return FIT_HOLDER;
	if (at_hand == taken && taken > 1)
		return FIT_PARAMETERS;
	return has_owner || at_hand == taken ? FIT_STRUCTS : FIT_ANY_STRUCT;
}

static void target_add(const struct prototypes *all, const struct kernel_symbol *symbol,
		       kernel_function_vector *found)
{
	struct kernel_function *target =
		symbol ? kernel_function_at(all->code, symbol->address) : NULL;

	if (target &&
	    (!all->has_landing_pads || kernel_function_read(all->code, target)->has_landing_pad))
		vector_push(found, target);
}

static void slots_search(const struct prototypes *all, uint32_t offset,
			 const struct kernel_call *holding, const struct map *structs,
			 kernel_function_vector *found)
{
	AUTO_MAP struct map seen = {};
	enum fit best = FIT_ANY_STRUCT;

	for (const struct slot *slot = map_get(&all->slots, offset); slot; slot = slot->next) {
		enum fit fit = slot_fit(all, slot, holding, structs);

		best = MIN(best, fit == FIT_PARAMETERS ? FIT_STRUCTS : fit);
	}
	for (const struct slot *slot = map_get(&all->slots, offset); slot; slot = slot->next) {
		if (slot_fit(all, slot, holding, structs) > best || map_get(&seen, slot->signature))
			continue;
		map_put(&seen, slot->signature, &seen);
		for (const struct prototype *alike = map_get(&all->by_signature, slot->signature);
		     alike; alike = alike->next_alike) {
			target_add(all, alike->symbol, found);
			target_add(all, alike->namesake, found);
		}
	}
}

void prototypes_fitting(const struct prototypes *all, const struct kernel_function *caller,
			const struct kernel_call *call, struct map *structs,
			kernel_function_vector *found)
{
	if (!structs->count) {
		function_structs_add(all, caller, true, structs);
		for (uint32_t i = 0; i < caller->call_count; i++)
			if (caller->calls[i].callee)
				function_structs_add(all, caller->calls[i].callee, false, structs);
	}
	for (uint32_t i = 0; i < call->slot_count && !found->count; i++)
		slots_search(all, call->slots[i], !i && call->has_holder ? call : NULL, structs,
			     found);
}
