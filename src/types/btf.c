/* Turns BTF into the type model, one type at a time and only when it is asked for. */
#include "types/btf.h"

#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/memory.h"
#include "types/btf_peek.h"

/* Indexing the functions costs about as much as this many searches without an index. */
#define SEARCHES_BEFORE_INDEX 4

struct btf_types {
	struct btf *btf;
	struct btf_types *kernel; /* NULL for the kernel itself */
	uint32_t first, end;	  /* its own ids */
	struct arena arena;
	struct map imported;  /* id -> type */
	struct map functions; /* name -> id */
	struct map answers;   /* kind and name -> struct answer */
	unsigned searches;
};

/* What a search by name gave. Each reads all types, and a script names the same few many times. */
struct answer {
	bool is_known;
	const struct type *type; /* NULL if there is none */
	int64_t value;		 /* of an enumerator */
};

static const struct type *type_import(struct btf_types *types, uint32_t id);

static const char *name_at(const struct btf_types *types, uint32_t offset)
{
	return offset ? btf__name_by_offset(types->btf, offset) : NULL;
}

static enum type_kind kind_of(const struct btf_type *raw)
{
	static const enum type_kind kinds[32] = {
		[BTF_KIND_INT] = TYPE_INT,     [BTF_KIND_PTR] = TYPE_POINTER,
		[BTF_KIND_ARRAY] = TYPE_ARRAY, [BTF_KIND_STRUCT] = TYPE_STRUCT,
		[BTF_KIND_UNION] = TYPE_UNION, [BTF_KIND_ENUM] = TYPE_ENUM,
		[BTF_KIND_ENUM64] = TYPE_ENUM, [BTF_KIND_TYPEDEF] = TYPE_TYPEDEF,
		[BTF_KIND_FLOAT] = TYPE_FLOAT, [BTF_KIND_FUNC_PROTO] = TYPE_FUNCTION,
	};

	return kinds[btf_kind(raw)];
}

static struct type_member member_import(struct btf_types *types, const struct btf_type *record,
					uint32_t index)
{
	const struct btf_member *raw = &btf_members(record)[index];
	struct type_member member = {
		.name = name_at(types, raw->name_off),
		.type = type_import(types, raw->type),
		.bit_offset = btf_member_bit_offset(record, index),
		.bit_size = btf_member_bitfield_size(record, index),
	};

	/* Without the struct's flag, a bit-field is a member whose integer type is narrow. */
	const struct btf_type *base =
		btf__type_by_id(types->btf, btf__resolve_type(types->btf, raw->type));

	if (!btf_kflag(record) && base && btf_is_int(base) && btf_int_bits(base) < base->size * 8) {
		member.bit_offset += btf_int_offset(base);
		member.bit_size = btf_int_bits(base);
	}
	return member;
}

static const char *enumerator_name(const struct btf_types *types, const struct btf_type *raw,
				   uint32_t index)
{
	return name_at(types, btf_is_enum64(raw) ? btf_enum64(raw)[index].name_off
						 : btf_enum(raw)[index].name_off);
}

/* Encoders from before the sign flag wrote every enum as unsigned, negative values and all. */
static bool enum_is_signed(const struct btf_type *raw)
{
	if (btf_kflag(raw) || btf_is_enum64(raw))
		return btf_kflag(raw);
	for (uint32_t i = 0; i < btf_vlen(raw); i++)
		if (btf_enum(raw)[i].val < -4095)
			return false;
	for (uint32_t i = 0; i < btf_vlen(raw); i++)
		if (btf_enum(raw)[i].val < 0)
			return true;
	return false;
}

static struct type_member enumerator_import(struct btf_types *types, const struct type *type,
					    const struct btf_type *raw, uint32_t index)
{
	return (struct type_member){
		.name = enumerator_name(types, raw, index),
		.type = type,
		.value = (int64_t)(btf_is_enum64(raw) ? btf_enum64_value(&btf_enum64(raw)[index])
						      : bits_extend(btf_enum(raw)[index].val, 32,
								    type->is_signed)),
	};
}

static void members_complete(struct type *type)
{
	struct btf_types *types = type->importer;
	const struct btf_type *raw = btf__type_by_id(types->btf, type->id);
	uint32_t count = btf_vlen(raw);
	struct type_member *members = arena_array(&types->arena, struct type_member, count);

	if (type->kind == TYPE_FUNCTION) {
		type->target = type_import(types, raw->type);
		type->is_variadic = count && !btf_params(raw)[count - 1].type;
		count -= type->is_variadic;
	}
	for (uint32_t i = 0; i < count; i++) {
		if (type->kind == TYPE_ENUM) {
			members[i] = enumerator_import(types, type, raw, i);
		} else if (type->kind == TYPE_FUNCTION) {
			members[i].name = name_at(types, btf_params(raw)[i].name_off);
			members[i].type = type_import(types, btf_params(raw)[i].type);
		} else {
			members[i] = member_import(types, raw, i);
		}
	}
	type->members = members;
	type->member_count = count;
}

static void target_complete(struct type *type)
{
	struct btf_types *types = type->importer;
	const struct btf_type *raw = btf__type_by_id(types->btf, type->id);

	type->target = type_import(types, btf_is_array(raw) ? btf_array(raw)->type : raw->type);
}

static void declaration_complete(struct type *type)
{
	const struct type *definition =
		btf_types_find(type->importer, type->kind, type->name, NULL);

	if (definition)
		*type = *type_strip(definition);
}

static void type_fill(struct type *type, const struct btf_type *raw)
{
	switch (btf_kind(raw)) {
	case BTF_KIND_INT:
		type->size = raw->size;
		type->is_signed = btf_int_encoding(raw) & BTF_INT_SIGNED;
		type->is_char = type->name && !strcmp(type->name, "char");
		if (btf_int_encoding(raw) & BTF_INT_BOOL)
			type->kind = TYPE_BOOL;
		break;
	case BTF_KIND_FLOAT:
		type->size = raw->size;
		break;
	case BTF_KIND_PTR:
		type->size = sizeof(void *);
		type->complete = target_complete;
		break;
	case BTF_KIND_ARRAY:
		type->length = btf_array(raw)->nelems;
		type->complete = target_complete;
		break;
	case BTF_KIND_TYPEDEF:
		type->complete = target_complete;
		break;
	case BTF_KIND_FWD:
		type->kind = btf_kflag(raw) ? TYPE_UNION : TYPE_STRUCT;
		type->is_declaration = true;
		type->complete = declaration_complete;
		break;
	case BTF_KIND_FUNC_PROTO:
		type->complete = members_complete;
		break;
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
		type->size = raw->size;
		type->is_signed = type->kind == TYPE_ENUM && enum_is_signed(raw);
		type->complete = members_complete;
		break;
	}
}

static const struct type *type_import(struct btf_types *types, uint32_t id)
{
	const struct btf_type *raw = btf__type_by_id(types->btf, id);

	while (raw && btf_is_mod(raw)) {
		id = raw->type;
		raw = btf__type_by_id(types->btf, id);
	}
	if (!raw || !id)
		return &type_void;
	if (id < types->first)
		types = types->kernel;

	struct type *type = map_get(&types->imported, id);

	if (!type) {
		type = arena_new(&types->arena, struct type);
		*type = (struct type){ .kind = kind_of(raw),
				       .name = name_at(types, raw->name_off),
				       .importer = types,
				       .id = id };
		type_fill(type, raw);
		map_put(&types->imported, id, type);
	}
	return type;
}

/* BTF repeats a type wherever something that it refers to, however remotely, came out otherwise. */
static bool definitions_differ(const struct btf_type *a, const struct btf_type *b)
{
	if (!btf_is_composite(a))
		return false;
	if (a->size != b->size || btf_vlen(a) != btf_vlen(b))
		return true;
	for (uint32_t i = 0; i < btf_vlen(a); i++)
		if (btf_members(a)[i].name_off != btf_members(b)[i].name_off ||
		    btf_member_bit_offset(a, i) != btf_member_bit_offset(b, i))
			return true;
	return false;
}

/* Enumerators have the kind TYPE_VOID. */
static struct answer *answer_get(struct btf_types *types, enum type_kind kind, const char *name)
{
	AUTO_FREE char *key = memory_printf("%d %s", kind, name);
	struct answer *answer = map_get_string(&types->answers, key);

	if (!answer) {
		answer = arena_new(&types->arena, struct answer);
		map_put_string(&types->answers, arena_strdup(&types->arena, key), answer);
	}
	return answer;
}

static const struct type *type_search(struct btf_types *types, enum type_kind kind,
				      const char *name, struct suggestion *near)
{
	const struct btf_type *first = NULL;
	const struct type *found = NULL;

	for (uint32_t id = types->first; id < types->end; id++) {
		const struct btf_type *raw = btf__type_by_id(types->btf, id);

		/* An enum with no enumerators only declares one. */
		if (kind_of(raw) != kind || !raw->name_off || (kind == TYPE_ENUM && !btf_vlen(raw)))
			continue;
		if (strcmp(name_at(types, raw->name_off), name) != 0) {
			if (near && !found)
				suggestion_offer(near, name_at(types, raw->name_off));
		} else if (!found) {
			first = raw;
			found = type_import(types, id);
		} else if (definitions_differ(first, raw)) {
			return type_with_rival(&types->arena, found);
		}
	}
	return found;
}

const struct type *btf_types_find_own(struct btf_types *types, enum type_kind kind,
				      const char *name, struct suggestion *near)
{
	struct answer *answer = answer_get(types, kind, name);

	if (!answer->is_known)
		*answer = (struct answer){ true, .type = type_search(types, kind, name, NULL) };
	return answer->type || !near ? answer->type : type_search(types, kind, name, near);
}

const struct type *btf_types_find(struct btf_types *types, enum type_kind kind, const char *name,
				  struct suggestion *near)
{
	const struct type *type = btf_types_find_own(types, kind, name, near);

	return type || !types->kernel ? type : btf_types_find_own(types->kernel, kind, name, near);
}

static uint32_t function_find(struct btf_types *types, const char *name)
{
	if (types->searches > SEARCHES_BEFORE_INDEX)
		return (uintptr_t)map_get_string(&types->functions, name);

	bool indexing = ++types->searches > SEARCHES_BEFORE_INDEX;

	for (uint32_t id = types->first; id < types->end; id++) {
		const struct btf_type *raw = btf__type_by_id(types->btf, id);
		const char *own = btf_is_func(raw) ? name_at(types, raw->name_off) : NULL;

		if (own && indexing)
			map_put_string(&types->functions, own, (void *)(uintptr_t)id);
		else if (own && !strcmp(own, name))
			return id;
	}
	return indexing ? function_find(types, name) : 0;
}

const struct type *btf_types_function(struct btf_types *types, const char *name, uint32_t *id)
{
	*id = function_find(types, name);
	return *id ? type_import(types, btf__type_by_id(types->btf, *id)->type) : NULL;
}

const struct type *btf_types_per_cpu(struct btf_types *types, const char *name)
{
	for (uint32_t id = types->first; id < types->end; id++) {
		const struct btf_type *section = btf__type_by_id(types->btf, id);

		if (!btf_is_datasec(section) ||
		    strcmp(name_at(types, section->name_off) ?: "", ".data..percpu") != 0)
			continue;
		for (uint32_t i = 0; i < btf_vlen(section); i++) {
			const struct btf_type *variable =
				btf__type_by_id(types->btf, btf_var_secinfos(section)[i].type);

			if (variable && !strcmp(name_at(types, variable->name_off) ?: "", name))
				return type_import(types, variable->type);
		}
	}
	return NULL;
}

static bool enumerator_search(struct btf_types *types, const char *name, int64_t *value,
			      const struct type **type)
{
	bool is_found = false;

	for (uint32_t id = types->first; id < types->end; id++) {
		const struct btf_type *raw = btf__type_by_id(types->btf, id);

		for (uint32_t i = 0; btf_is_any_enum(raw) && i < btf_vlen(raw); i++) {
			if (strcmp(enumerator_name(types, raw, i) ?: "", name) != 0)
				continue;

			const struct type *own = type_import(types, id);
			int64_t number = enumerator_import(types, own, raw, i).value;

			if (!is_found) {
				*type = own;
				*value = number;
			} else if (number != *value) {
				*type = type_with_rival(&types->arena, *type);
				return true;
			}
			is_found = true;
		}
	}
	return is_found;
}

bool btf_types_enumerator(struct btf_types *types, const char *name, int64_t *value,
			  const struct type **type)
{
	struct answer *answer = answer_get(types, TYPE_VOID, name);

	if (!answer->is_known && !enumerator_search(types, name, &answer->value, &answer->type))
		answer->type = NULL;
	answer->is_known = true;
	if (!answer->type)
		return types->kernel && btf_types_enumerator(types->kernel, name, value, type);
	*type = answer->type;
	*value = answer->value;
	return true;
}

static struct btf_types *types_new(struct btf *btf, struct btf_types *kernel)
{
	struct btf_types *types = memory_new(struct btf_types);

	types->btf = btf;
	types->kernel = kernel;
	types->first = kernel ? kernel->end : 1;
	types->end = btf__type_cnt(btf);
	return types;
}

/* Where the kernel lets the file be mapped, that takes half the time of reading it. */
static struct btf *vmlinux_parse(void)
{
	AUTO_CLOSE int fd = open(BTF_VMLINUX, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return NULL;

	void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);

	if (bytes == MAP_FAILED)
		return btf__parse_raw(BTF_VMLINUX);

	struct btf *btf = btf__new(bytes, status.st_size);

	munmap(bytes, status.st_size);
	return btf;
}

struct sonde_error *btf_types_load(struct btf_types **kernel)
{
	struct btf *btf = vmlinux_parse();

	if (!btf)
		return btf_open_error(errno);
	*kernel = types_new(btf, NULL);
	return NULL;
}

struct btf_types *btf_types_load_module(struct btf_types *kernel, const char *module)
{
	AUTO_FREE char *path = memory_printf(BTF_DIRECTORY "/%s", module);
	/* libbpf would complain of a missing file on standard error. */
	struct btf *btf = access(path, R_OK) ? NULL : btf__parse_raw_split(path, kernel->btf);

	return btf ? types_new(btf, kernel) : NULL;
}

void btf_types_free(struct btf_types *types)
{
	if (!types)
		return;
	btf__free(types->btf);
	arena_free(&types->arena);
	map_free(&types->imported);
	map_free(&types->functions);
	map_free(&types->answers);
	free(types);
}
