/* What is visible at a site in a program: arguments, variables and types, from whatever says so. */
#include <inttypes.h>

#include "arch/arch.h"
#include "linux/constants.h"
#include "linux/libc.h"
#include "sites/shared_types.h"
#include "symbols/anchor.h"
#include "symbols/instructions.h"

#define MOVED "moved by the compiler"
#define ANCHOR ".LANCHOR"

static struct user_site *user_of(struct site *site)
{
	return container_of(site, struct user_site, site);
}

static struct arena *arena_of(struct user_site *site)
{
	return &site->site.finder->arena;
}

/* NULL without DWARF. If that does not cover the site, only what is global can be asked for. */
static struct scope *scope_of(struct user_site *site, bool separate)
{
	struct debug *debug = user_file_debug(site->file, separate);

	if (!debug)
		return NULL;
	if (!site->has_sought_scope) {
		site->has_scope = scope_at(debug, site->address, site->site.is_entry, &site->scope);
		shared_types_choose(site, &site->scope);
	}
	site->has_sought_scope = true;
	site->scope.site_address = site->probe_address;
	site->scope.is_clone = site->traits & CLONE_MOVED_PARAMETERS;
	return &site->scope;
}

/* The same, but only inside a function whose parameters are described. */
static struct scope *function_scope(struct user_site *site, bool separate)
{
	struct scope *scope = user_code_is_stack_go(site) ? NULL : scope_of(site, separate);

	return scope && site->has_scope && scope_prototype(scope) ? scope : NULL;
}

/* Says why a name was not found, where DWARF covers a function but not its variables. */
static void lines_only_warn(struct user_site *site)
{
	if (site->has_scope && !site->is_from_glob && !site->site.is_go &&
	    !user_code_is_stack_go(site) && !scope_prototype(&site->scope))
		finder_warn(
			site->site.finder,
			"the debug data of %s has lines but no variables, as from assembly, -g1 or -gline-tables-only",
			site->site.name);
}

/* The prototype of one of libc's common functions, which spares opening a large debug file. */
static const struct type *known_prototype(struct user_site *site)
{
	const char *library = elf_file_dynamic(site->file->elf)->soname;

	if (!site->symbol || !site->site.is_entry || !library || !libc_is_named(library))
		return NULL;
	return libc_prototype(arena_of(site), site->symbol, site_word_size(&site->site));
}

static enum convention convention_of(const struct site *site)
{
	return site->is_go ? CONVENTION_GO : site->is_32bit ? CONVENTION_I386 : CONVENTION_C;
}

static const struct operand *near_address(struct user_site *site, uint64_t address)
{
	return operand_near(arena_of(site), (int64_t)(address - site->probe_address));
}

/* The last adrp need not be the one that ran, so the register must confirm its page. */
static const struct operand *usdt_anchored(struct user_site *site,
					   const struct usdt_argument *argument)
{
	struct elf_file *elf = site->file->elf;
	struct arena *arena = arena_of(site);
	uint64_t start, end, page, address;

	if (!user_code_extent(site->file, site->address, &start, &end))
		return NULL;
	page = instructions_page(elf, start, site->address, argument->base);
	address = page ? anchor_resolve(elf, site->address, page, argument->number, argument->size)
		       : 0;
	if (!address)
		return NULL;
	return operand_provided(arena,
				operand_binary(arena, OP_EQ, false,
					       operand_register(arena, argument->base),
					       near_address(site, page)),
				near_address(site, address));
}

/*
 * The linker turns a program's `call __tls_get_addr` into a read of the thread pointer, so there an
 * offset from the block is one from the thread.
 */
static const struct operand *usdt_thread_offset(struct user_site *site,
						const struct usdt_argument *argument)
{
	const struct symbol *symbol =
		argument->symbol ? user_file_thread_local(site->file, argument->symbol) : NULL;
	int64_t distance = 0;

	if (!symbol || (!user_tls_distance(site->file->elf, &distance) &&
			argument->symbol_use == USDT_FROM_THREAD))
		return NULL;
	return operand_constant(arena_of(site),
				distance + (int64_t)symbol->address + argument->number);
}

/* The symbol and the number. */
static const struct operand *usdt_displacement(struct user_site *site,
					       const struct usdt_argument *argument)
{
	if (argument->symbol_use != USDT_ADDRESS)
		return usdt_thread_offset(site, argument);
	if (!argument->symbol)
		return operand_constant(arena_of(site), argument->number);

	const struct symbol *symbol = user_file_object(site->file, argument->symbol);

	if (symbol)
		return near_address(site, symbol->address + argument->number);
	return argument->is_in_page && !strncmp(argument->symbol, ANCHOR, strlen(ANCHOR))
		       ? usdt_anchored(site, argument)
		       : NULL;
}

static const struct operand *usdt_sum(struct user_site *site, const struct usdt_argument *argument)
{
	const struct operand *thread = argument->is_in_thread ? user_thread_pointer(site) : NULL;
	const struct operand *sum = usdt_displacement(site, argument);
	struct arena *arena = arena_of(site);

	if (!sum || (argument->is_in_thread && !thread))
		return NULL;
	if (thread)
		sum = operand_binary(arena, OP_ADD, false, thread, sum);
	if (argument->base != USDT_NO_REGISTER && !argument->is_in_page)
		sum = operand_binary(arena, OP_ADD, false, operand_register(arena, argument->base),
				     sum);
	if (argument->index != USDT_NO_REGISTER)
		sum = operand_binary(arena, OP_ADD, false, sum,
				     operand_binary(arena, OP_MUL, false,
						    operand_register(arena, argument->index),
						    operand_constant(arena, argument->scale)));
	if (argument->is_high_byte)
		sum = operand_binary(arena, OP_SHR, false, sum, operand_constant(arena, 8));
	return argument->is_memory && site->site.is_32bit ? operand_extend(arena, sum, 4, false)
							  : sum;
}

static struct sonde_error *usdt_argument(struct user_site *site, uint32_t index,
					 struct variable *found)
{
	struct arena *arena = arena_of(site);
	struct usdt_argument argument;
	uint32_t count = 0;

	if (!usdt_argument_parse(arena, site->file->elf->header.e_machine, site->usdt->arguments,
				 index, &argument))
		return error_new(ERROR_PROBE, "%s:%s has no arg%u", site->usdt->provider,
				 site->usdt->name, index + 1);
	const struct type_member *declared =
		site->site.signature ? type_members(site->site.signature, &count) : NULL;
	const struct operand *value = argument.is_understood ? usdt_sum(site, &argument) : NULL;

	*found = (struct variable){ .name = arena_printf(arena, "arg%u", index + 1),
				    .type = type_int(argument.size, argument.is_signed),
				    .is_parameter = true };
	if (argument.is_float)
		found->type = argument.size == 4 ? &type_float : &type_double;
	if (index < count) {
		found->name = declared[index].name ?: found->name;
		found->type = declared[index].type;
	}
	if (!value && (strstr(argument.text, "%xmm") || argument.is_float))
		found->missing = FLOAT_REGISTER_REASON;
	else if (!value)
		found->missing =
			arena_printf(arena, "at %s, which sonde cannot locate", argument.text);
	else if (argument.is_memory)
		found->value = operand_load(arena, value, argument.size, argument.is_signed);
	else
		found->value = operand_extend(arena, value, argument.size, argument.is_signed);
	return NULL;
}

static bool is_declared(const struct site *site, uint32_t index)
{
	uint32_t count = 0;

	if (site->signature)
		type_members(site->signature, &count);
	return index < count;
}

/* A parameter list renames and retypes what DWARF locates; at a plain entry it stands alone. */
static struct sonde_error *described_argument(struct user_site *site, struct scope *scope,
					      uint32_t index, struct variable *found)
{
	struct variable declared;

	TRY(scope_argument(scope, index, found));
	if (scope_omits_parameters(scope))
		variable_lose(found,
			      "known only by name, as the debug data leaves out a parameter");
	if (!is_declared(&site->site, index)) {
		shared_types_check(site, (int)index, found);
		return NULL;
	}
	TRY(convention_argument(arena_of(site), convention_of(&site->site), site->site.signature,
				index, &declared));
	if (found->type && declared.type && !found->missing &&
	    type_size(declared.type) > type_size(found->type))
		variable_lose(found, "narrower than the parameter list says");
	found->name = declared.name;
	found->type = declared.type;
	return NULL;
}

/* On 32-bit x86, gcc and clang pass a static function's arguments in registers of their choice. */
static bool may_take_registers(struct user_site *site)
{
	struct elf_file *elf = site->file->elf;

	if (convention_of(&site->site) != CONVENTION_I386 || site->resolver)
		return false;
	vector_for_each(symbol, &elf_file_symbols(elf)->list)
		if (symbol->address == site->start && symbol->is_global)
			return false;
	return elf_file_symbol_at(elf, site->start);
}

static struct sonde_error *site_argument(struct site *base, uint32_t index, struct variable *found)
{
	struct user_site *site = user_of(base);
	bool has_moved = site->traits & CLONE_MOVED_PARAMETERS;

	if (site->usdt)
		return usdt_argument(site, index, found);
	struct scope *scope = is_declared(base, index) && base->is_entry && !has_moved
				      ? NULL
				      : function_scope(site, site->is_described || has_moved);

	if (scope)
		return described_argument(site, scope, index, found);
	TRY(convention_argument(arena_of(site), convention_of(base), base->signature, index,
				found));
	if (!found->type && known_prototype(site) && index < known_prototype(site)->member_count)
		found->held_type = known_prototype(site)->members[index].type;
	/* Whoever names a clone itself and declares its parameters has looked at its code. */
	if (has_moved &&
	    !(is_declared(base, index) && !site->is_from_glob && !strcmp(base->name, site->symbol)))
		variable_lose(found, MOVED);
	else if (!is_declared(base, index) && may_take_registers(site))
		variable_lose(found,
			      "perhaps in a register, as the function is static; build with -g");
	else if (user_code_is_stack_go(site))
		variable_lose(found, "passed in Go's older way, on the stack");
	else if (!base->is_entry &&
		 (found->address || (found->value && found->value->kind == OPERAND_LOAD)))
		variable_lose(found, "on a stack that has moved since the entry");
	else if (!base->is_entry)
		finder_warn(base->finder,
			    "at %s+%#" PRIx64
			    " the registers may no longer hold the function's arguments",
			    base->name, site->address - site->start);
	return NULL;
}

/*
 * Makes an operand fault for a call that is reported at its pointer jump, before it has a result.
 */
static const struct operand *unless_tail_call(struct user_site *site, const struct operand *value)
{
	struct arena *arena = arena_of(site);

	if (!value || !site->site.has_pointer_jump)
		return value;
	return operand_provided(arena,
				operand_binary(arena, OP_NE, false, operand_exit(arena),
					       operand_constant(arena, EXIT_POINTER_JUMP)),
				value);
}

/* A stripped function's result, by libc's table or a debug file that need not be downloaded. */
static bool stripped_result(struct user_site *site, struct variable *found)
{
	const struct type *prototype = known_prototype(site);
	struct scope *scope = !prototype && elf_file_has_local_debug(site->file->elf)
				      ? function_scope(site, true)
				      : NULL;

	if (!prototype && !scope)
		return false;
	AUTO_ERROR struct sonde_error *error =
		scope ? scope_result(scope, found)
		      : convention_result(arena_of(site), convention_of(&site->site), prototype,
					  found);

	return !error && found->type;
}

/*
 * In a stripped file, retval is a long whether or not a debug package is installed, so that a probe
 * means the same on every machine. A known type only says how to widen the register.
 */
static struct sonde_error *result_locate(struct user_site *site, struct variable *found)
{
	struct scope *scope = function_scope(site, site->is_described);
	struct variable known = {};

	if (scope) {
		TRY(scope_result(scope, found));
		shared_types_check(site, SHARED_RESULT, found);
		return NULL;
	}
	TRY(convention_result(arena_of(site), convention_of(&site->site), NULL, found));
	if (!found->value || !stripped_result(site, &known))
		return NULL;
	const struct type *type = type_strip(known.type);

	if (type->kind == TYPE_FLOAT && known.missing)
		variable_lose(found, known.missing);
	if (!known.value || !type_size(type) || type_size(type) > 8 ||
	    (type->kind != TYPE_INT && type->kind != TYPE_ENUM && type->kind != TYPE_BOOL &&
	     type->kind != TYPE_POINTER))
		return NULL;
	found->held_type = type;
	if (type_size(type) < site_word_size(&site->site))
		found->value = operand_extend(arena_of(site), found->value, type_size(type),
					      type->is_signed);
	return NULL;
}

/*
 * Some programs return a negated errno as the kernel does. The C library and Go never do, and a
 * type with a name of its own, such as ngx_int_t, has codes of its own.
 */
static enum errno_use errno_use_of(struct user_site *site, const struct type *type)
{
	const char *library = elf_file_dynamic(site->file->elf)->soname;

	if (!type || site->site.is_go || (library && libc_is_named(library)) ||
	    type_size(type) < sizeof(int) ||
	    (type->kind == TYPE_TYPEDEF && strcmp(type->name ?: "", "ssize_t") != 0))
		return ERRNO_NONE;
	return ERRNO_BELOW_MINUS_ONE;
}

static struct sonde_error *site_result(struct site *base, struct variable *found)
{
	struct user_site *site = user_of(base);

	TRY(result_locate(site, found));
	found->errno_use = errno_use_of(site, found->type);
	if (site->traits & CLONE_MOVED_RESULT)
		variable_lose(found, MOVED);
	else if (user_code_is_stack_go(site))
		variable_lose(found, "returned in Go's older way, on the stack");
	struct piece *pieces =
		arena_copy(arena_of(site), found->pieces, found->piece_count * sizeof(*pieces));

	for (uint32_t i = 0; i < found->piece_count; i++)
		pieces[i].value = unless_tail_call(site, pieces[i].value);
	found->pieces = found->piece_count ? pieces : NULL;
	found->value = unless_tail_call(site, found->value);
	found->address = unless_tail_call(site, found->address);
	return NULL;
}

static bool known_parameter(struct user_site *site, uint32_t index, struct variable *found)
{
	const struct type *prototype = known_prototype(site);

	if (!prototype || index >= prototype->member_count)
		return false;
	AUTO_ERROR struct sonde_error *error = convention_argument(
		arena_of(site), convention_of(&site->site), prototype, index, found);

	return !error;
}

/* Passes on whether DWARF has the variable, and finds a thread-local one's place. */
static bool described_place(struct user_site *site, bool is_described, struct variable *found)
{
	if (is_described && found->is_thread_local)
		user_tls_locate(site, found->symbol, &found->thread_offset, found);
	return is_described;
}

/* The same for a parameter or a local. */
static bool described_own(struct user_site *site, bool is_described, struct variable *found)
{
	uint32_t count = 0;
	const struct type_member *parameters = type_members(scope_prototype(&site->scope), &count);
	int position = SHARED_LOCAL;

	if (!described_place(site, is_described, found))
		return false;
	for (uint32_t i = 0; found->is_parameter && i < count; i++)
		if (!strcmp(parameters[i].name ?: "", found->name ?: ""))
			position = (int)i;
	shared_types_check(site, position, found);
	return true;
}

static bool site_nth_variable(struct site *base, uint32_t index, struct variable *found)
{
	struct user_site *site = user_of(base);
	struct scope *scope;
	uint32_t count = UINT32_MAX;

	if (!site->usdt && !base->signature) {
		scope = function_scope(site, true);
		if (scope)
			return described_own(site, scope_nth_variable(scope, index, found), found);
		return known_parameter(site, index, found);
	}
	if (!site->usdt)
		type_members(base->signature, &count);
	AUTO_ERROR struct sonde_error *error =
		index < count ? site_argument(base, index, found) : NULL;

	return index < count && !error;
}

/* A symbol has a size but no type: it is taken for an integer of that size, or else for bytes. */
static struct variable untyped_global(struct user_site *site, const struct symbol *symbol)
{
	if (symbol->size > 8 || __builtin_popcountll(symbol->size) != 1)
		return (struct variable){ .name = symbol->name,
					  .type = type_array_of(arena_of(site), type_int(1, false),
								symbol->size) };
	finder_warn(
		site->site.finder,
		"the type of %s is not known, so it is read as a signed integer; *(TYPE *)&%s gives it one",
		symbol->name, symbol->name);
	return (struct variable){ .name = symbol->name, .type = type_int(symbol->size, true) };
}

/* A name that sonde knows anyway is no reason to open a large debug file. */
static bool is_worth_opening(const char *name)
{
	int64_t value;

	return !linux_constant(name, &value) && strcmp(name, "NULL") != 0 &&
	       strcmp(name, "true") != 0 && strcmp(name, "false") != 0;
}

/* One that DWARF does not place: it has only a symbol, or is defined in another file. */
static bool thread_local_find(struct user_site *site, const char *name, bool is_described,
			      struct variable *found)
{
	const struct symbol *symbol = user_file_thread_local(site->file, name);
	struct variable placed = { .name = name };

	if (!symbol && !is_described)
		return false;
	placed.type = is_described ? found->type : untyped_global(site, symbol).type;
	user_tls_locate(site, name, symbol ? &symbol->address : NULL, &placed);
	if (symbol || placed.address)
		*found = placed;
	return symbol || placed.address;
}

/* An exported variable may live in another file, even one that this file defines itself. */
static bool global_find(struct user_site *site, struct scope *scope, const char *name,
			struct variable *found, struct suggestion *near)
{
	struct arena *arena = arena_of(site);
	bool is_external = true;
	/* With -g1, gcc lists globals without their types. */
	bool is_described = scope && scope_global(scope, name, found, &is_external, near) &&
			    (found->type != &type_void || !user_file_object(site->file, name));

	if (!is_described && !is_worth_opening(name))
		return false;
	if (is_described && found->is_thread_local)
		return described_place(site, true, found);

	bool is_located =
		is_described && (found->address || found->value || found->pieces || found->missing);
	const struct symbol *symbol = is_located ? NULL : user_file_object(site->file, name);
	uint64_t slot = is_external ? elf_file_slot(site->file->elf, name) : 0;

	if (!is_located && !symbol && !slot && thread_local_find(site, name, is_described, found))
		return true;
	if (!is_described && !symbol)
		return false;
	if (!is_described)
		*found = untyped_global(site, symbol);
	if (slot)
		*found = (struct variable){ .name = found->name,
					    .type = found->type,
					    .address = operand_load(arena, near_address(site, slot),
								    site->site.is_32bit ? 4 : 8,
								    false) };
	else if (symbol)
		found->address = near_address(site, symbol->address);
	else if (!is_located)
		found->missing = "defined in another file, and not used by this one";
	return true;
}

static bool site_variable(struct site *base, const char *name, bool global, struct variable *found,
			  struct suggestion *near)
{
	struct user_site *site = user_of(base);
	bool is_worth = is_worth_opening(name);
	uint32_t count = 0;
	const struct type_member *declared =
		base->signature ? type_members(base->signature, &count) : NULL;

	if (global && global_find(site, scope_of(site, is_worth), name, found, near))
		return true;
	if (global && is_worth)
		lines_only_warn(site);
	if (global)
		return false;
	for (uint32_t i = 0; i < count; i++) {
		if (declared[i].name && !strcmp(declared[i].name, name))
			return site_nth_variable(base, i, found);
		if (declared[i].name && near)
			suggestion_offer(near, declared[i].name);
	}
	struct scope *scope = function_scope(site, is_worth);

	if (scope && described_own(site, scope_variable(scope, name, found, near), found))
		return true;
	for (uint32_t i = 0; known_parameter(site, i, found); i++) {
		if (!strcmp(found->name, name))
			return true;
		if (near)
			suggestion_offer(near, found->name);
	}
	return false;
}

static const struct type *site_type(struct site *base, enum name_space space, const char *name,
				    struct suggestion *near)
{
	struct scope *scope = is_worth_opening(name) ? scope_of(user_of(base), true) : NULL;

	return scope ? scope_type(scope, space, name, near) : NULL;
}

static bool site_constant(struct site *base, const char *name, int64_t *value,
			  const struct type **type)
{
	struct scope *scope = scope_of(user_of(base), is_worth_opening(name));

	return scope && scope_constant(scope, name, value, type);
}

static const struct operand *site_symbol(struct site *base, const char *name)
{
	const struct symbol *symbol = user_file_object(user_of(base)->file, name);

	return symbol ? near_address(user_of(base), symbol->address) : NULL;
}

const struct site_ops user_site_ops = {
	.variable = site_variable,
	.nth_variable = site_nth_variable,
	.argument = site_argument,
	.result = site_result,
	.type = site_type,
	.constant = site_constant,
	.symbol = site_symbol,
};
