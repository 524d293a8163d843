/* The `sys` library: system calls as sites, typed from the table of calls. */
#include <ctype.h>

#include "arch/arch.h"
#include "sites/kernel.h"
#include "sources/syscalls/table/lookup.h"

struct syscall_site {
	struct site site;
	struct syscall call;
};

/* The kernel's BTF is loaded only if the probe looks inside the struct. */
static void struct_complete(struct type *type)
{
	const struct type *found =
		kernel_type(finder_kernel(type->importer), NULL, NAME_STRUCT, type->name, NULL);

	if (found)
		*type = *type_strip(found);
}

static const struct type *parameter_type(struct finder *finder, struct syscall_type described)
{
	struct type pointer = { TYPE_POINTER, .size = described.size, .target = &type_void };
	struct type record = { TYPE_STRUCT, described.struct_name, .is_declaration = true,
			       .complete = struct_complete, .importer = finder };

	if (described.kind == SYSCALL_INT)
		return type_int(described.size, described.is_signed);
	if (described.kind == SYSCALL_STRING || described.kind == SYSCALL_STRINGS)
		pointer.target = &type_char;
	if (described.kind == SYSCALL_STRINGS)
		pointer.target = arena_copy(&finder->arena, &pointer, sizeof(pointer));
	if (described.kind == SYSCALL_STRUCT)
		pointer.target = arena_copy(&finder->arena, &record, sizeof(record));
	return arena_copy(&finder->arena, &pointer, sizeof(pointer));
}

static bool syscall_nth_variable(struct site *site, uint32_t index, struct variable *found)
{
	const struct syscall *call = &container_of(site, struct syscall_site, site)->call;
	const unsigned *registers =
		site->point.is_compat ? arch.compat_syscall_arguments : arch.syscall_arguments;
	uint32_t count = call->parameter_count;
	const struct type_member *given =
		site->signature ? type_members(site->signature, &count) : NULL;

	if (index >= SYSCALL_ARGUMENTS)
		return false;
	*found = (struct variable){ .value = operand_register(&site->finder->arena,
							      registers[index]),
				    .is_parameter = true };
	if (index >= count)
		return false;
	found->name = given ? given[index].name : call->parameters[index].name;
	found->type = given ? given[index].type
			    : parameter_type(site->finder, call->parameters[index].type);
	if (!given && call->parameters[index].type.kind == SYSCALL_INT)
		found->shape = call->parameters[index].shape;
	return true;
}

static bool syscall_variable(struct site *site, const char *name, bool global,
			     struct variable *found, struct suggestion *near)
{
	for (uint32_t i = 0; !global && syscall_nth_variable(site, i, found); i++) {
		if (found->name && !strcmp(found->name, name))
			return true;
		if (found->name && near)
			suggestion_offer(near, found->name);
	}
	return false;
}

static struct sonde_error *syscall_argument(struct site *site, uint32_t index,
					    struct variable *found)
{
	if (index >= SYSCALL_ARGUMENTS)
		return error_new(ERROR_PROBE, "a system call has at most %d arguments",
				 SYSCALL_ARGUMENTS);
	if (!syscall_nth_variable(site, index, found) && site->point.is_compat)
		found->value = operand_extend(&site->finder->arena, found->value, 4, false);
	return NULL;
}

static struct sonde_error *syscall_result(struct site *site, struct variable *found)
{
	*found = (struct variable){ .type = type_int(8, true),
				    .value = operand_register(&site->finder->arena, arch.result) };
	return NULL;
}

/* A filter's names are looked up for every call that lacks them, so only capitals cost a search. */
static bool syscall_constant(struct site *site, const char *name, int64_t *value,
			     const struct type **type)
{
	return isupper((uint8_t)name[0]) &&
	       kernel_enumerator(finder_kernel(site->finder), NULL, name, value, type);
}

static const struct site_ops syscall_ops = {
	.variable = syscall_variable,
	.nth_variable = syscall_nth_variable,
	.argument = syscall_argument,
	.result = syscall_result,
	.type = kernel_site_type,
	.constant = syscall_constant,
};

static void site_add(struct finder *finder, const struct syscall *call, site_vector *sites)
{
	struct syscall_site *added = arena_new(&finder->arena, struct syscall_site);
	bool is_compat = call->abi == ABI_COMPAT;

	added->call = *call;
	added->site = (struct site){ &syscall_ops,
				     finder,
				     call->name,
				     is_compat ? "compat" : NULL,
				     .point = { POINT_SYSCALL, .id = call->number,
						.is_compat = is_compat },
				     .is_32bit = is_compat };
	vector_push(sites, &added->site);
}

struct sonde_error *syscall_sites(struct finder *finder, const struct target *target,
				  site_vector *sites)
{
	struct syscall_set set;
	struct syscall call;

	TRY(syscall_select(target->name, &set));
	for (uint32_t cursor = 0; syscall_next(&cursor, &call);) {
		if (syscall_set_has(&set, call.index))
			site_add(finder, &call, sites);
	}
	/* The last number stands for all that the table lacks. */
	for (enum syscall_abi abi = 0; abi < ABI_COUNT; abi++) {
		if (syscall_set_has(&set, SYSCALL_INDEX(abi, SYSCALL_NUMBERS)))
			site_add(finder,
				 &(struct syscall){ "unknown", .abi = abi,
						    .number = SYSCALL_NUMBERS - 1 },
				 sites);
	}
	return sites->count ? NULL
			    : error_new(ERROR_NOT_FOUND, "%s has no system call '%s'", arch.name,
					target->name);
}
