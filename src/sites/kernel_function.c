/* What is visible at a kernel function: its parameters, its result, and the kernel's types. */
#include "arch/arch.h"
#include "base/text.h"
#include "dwarf/convention.h"
#include "sites/kernel.h"

#define SYSCALL_ARGUMENTS 6

#define MOVED "moved by the compiler"
#define AMBIGUOUS "prototype is ambiguous"

/* A system call's entry point takes the caller's saved registers, which hold the arguments. */
static const struct wrapper {
	const char *prefix;
	bool is_32bit;
	bool has_native_parameters; /* the same as those of the 64-bit call */
} wrappers[] = {
	{ "__x64_sys_", false, true },		{ "__arm64_sys_", false, true },
	{ "__ia32_sys_", true, true },		{ "__ia32_compat_sys_", true, false },
	{ "__arm64_compat_sys_", true, false }, { "__x64_compat_sys_", false, false },
};

struct function_site {
	struct site site;
	struct kernel *kernel;
	struct kernel_match match;
	unsigned traits;
	const struct wrapper *wrapper; /* or NULL */
	const struct type *prototype;  /* as BTF has it under this name, or NULL */
	const struct type *call;       /* a wrapper's system call, once it is looked for */
	bool call_tried;
	struct scope scope;
	bool has_scope, scope_tried;
};

static struct function_site *function_of(struct site *site)
{
	return container_of(site, struct function_site, site);
}

/* The compiler inlines a call's own function, so BTF lacks it; the tracepoint has the types. */
static const struct type *call_prototype(struct function_site *function)
{
	struct arena *arena = &function->site.finder->arena;
	const char *name = function->match.symbol->name + strlen(function->wrapper->prefix);
	struct type_member parameters[SYSCALL_ARGUMENTS];
	struct event_format format;
	uint32_t count = 0;

	if (function->call_tried || !function->wrapper->has_native_parameters)
		return function->call;
	function->call_tried = true;

	AUTO_ERROR struct sonde_error *unknown = kernel_event_format(
		function->kernel, "syscalls", arena_printf(arena, "sys_enter_%s", name), &format);

	if (unknown)
		return NULL;
	/* The first field is the call's number. */
	for (; count + 1 < format.field_count && count < SYSCALL_ARGUMENTS; count++)
		parameters[count] = (struct type_member){ .name = format.fields[count + 1].name,
							  .type = format.fields[count + 1].type };
	return function->call = type_function(arena, type_int(8, true), parameters, count);
}

/* The prototype that gives the parameters their names, or NULL. */
static const struct type *parameters_of(struct function_site *function)
{
	if (function->site.signature)
		return function->site.signature;
	return function->wrapper ? call_prototype(function) : function->prototype;
}

/* A parameter list may stop early, and leaves the arguments after it as they are known. */
static bool is_declared(const struct function_site *function, uint32_t index)
{
	uint32_t count = 0;

	if (function->site.signature)
		type_members(function->site.signature, &count);
	return index < count;
}

/* The prototype that places and types an argument, or NULL. */
static const struct type *prototype_for(struct function_site *function, uint32_t index)
{
	if (is_declared(function, index))
		return function->site.signature;
	if (function->wrapper)
		return call_prototype(function);
	return function->match.has_namesake_nearby ? NULL : function->prototype;
}

static bool is_remapped(const struct function_site *function)
{
	return function->match.renamed && function->match.renamed->parameters[0].name;
}

static uint32_t parameter_count(struct function_site *function)
{
	const struct type *prototype = parameters_of(function);
	uint32_t count = 0;

	if (is_remapped(function) && !function->site.signature) {
		while (function->match.renamed->parameters[count].name)
			count++;
	} else if (prototype) {
		type_members(prototype, &count);
	}
	return count;
}

static const char *parameter_name(struct function_site *function, uint32_t index)
{
	uint32_t count;

	if (is_remapped(function) && !function->site.signature)
		return function->match.renamed->parameters[index].name;
	return type_members(parameters_of(function), &count)[index].name;
}

static struct sonde_error *wrapper_argument(struct function_site *function, uint32_t index,
					    struct variable *found)
{
	struct arena *arena = &function->site.finder->arena;
	bool is_32bit = function->wrapper->is_32bit;

	if (index >= SYSCALL_ARGUMENTS)
		return error_new(ERROR_PROBE, "there is no arg%u: a system call has at most %d",
				 index + 1, SYSCALL_ARGUMENTS);
	TRY(convention_argument(arena, CONVENTION_C, prototype_for(function, index), index, found));

	unsigned number =
		(is_32bit ? arch.compat_syscall_arguments : arch.syscall_arguments)[index];
	const struct operand *saved = operand_add(arena, operand_register(arena, arch.arguments[0]),
						  arch.registers[number].offset);

	*found = (struct variable){
		.name = found->name,
		.type = found->type,
		.value = operand_load(arena, saved, is_32bit ? 4 : 8,
				      found->type && type_strip(found->type)->is_signed),
		.is_parameter = true,
	};
	return NULL;
}

/* A parameter of the function that the user named, from those of its successor. */
static struct sonde_error *remapped_argument(struct function_site *function, uint32_t index,
					     struct variable *found)
{
	const struct renamed_function *renamed = function->match.renamed;
	struct arena *arena = &function->site.finder->arena;
	struct variable declared;
	struct type_member member;

	if (index >= RENAMED_PARAMETERS_MAX || !renamed->parameters[index].name)
		return error_new(ERROR_PROBE,
				 "there is no arg%u in %s; for its successor's, probe %s",
				 index + 1, renamed->name, renamed->successor);

	const struct renamed_parameter *parameter = &renamed->parameters[index];

	TRY(convention_argument(arena, CONVENTION_C, function->prototype, parameter->index, found));
	found->name = parameter->name;
	if (parameter->member && found->type && found->value &&
	    type_member_find(type_target(found->type), parameter->member, &member)) {
		found->type = member.type;
		found->value = operand_load(
			arena, operand_add(arena, found->value, (int64_t)member.bit_offset / 8),
			type_size(member.type), false);
	} else if (parameter->member) {
		variable_lose(found, "not passed to the successor");
	}
	if (is_declared(function, index)) {
		TRY(convention_argument(arena, CONVENTION_C, function->site.signature, index,
					&declared));
		found->name = declared.name;
		found->type = declared.type;
	}
	return NULL;
}

/* A user who names the clone itself and declares its parameters has looked at its code. */
static bool parameters_moved(const struct function_site *function, uint32_t index)
{
	return function->traits & CLONE_MOVED_PARAMETERS &&
	       !(is_declared(function, index) && !function->match.is_from_glob &&
		 !strcmp(function->site.name, function->match.symbol->name));
}

/* DWARF, where BTF and the calling convention cannot say where things are; or NULL. */
static struct scope *scope_of(struct function_site *function)
{
	const struct kernel_match *match = &function->match;

	if (function->site.signature || match->is_from_glob || is_remapped(function) ||
	    (function->site.is_entry && !match->scope && !match->has_namesake_nearby &&
	     !(function->traits & CLONE_MOVED_PARAMETERS)))
		return NULL;
	if (match->scope)
		function->scope = *match->scope;
	if (!function->scope_tried)
		function->has_scope =
			match->scope || kernel_scope_at(function->kernel, match->symbol,
							match->offset, &function->scope);
	function->scope_tried = true;
	return function->has_scope ? &function->scope : NULL;
}

static struct sonde_error *function_argument(struct site *site, uint32_t index,
					     struct variable *found)
{
	struct function_site *function = function_of(site);
	const char *symbol = function->match.symbol->name;

	if (scope_of(function))
		return scope_argument(scope_of(function), index, found);
	if (function->wrapper)
		TRY(wrapper_argument(function, index, found));
	else if (is_remapped(function))
		TRY(remapped_argument(function, index, found));
	else
		TRY(convention_argument(&site->finder->arena, CONVENTION_C,
					prototype_for(function, index), index, found));

	if (parameters_moved(function, index)) {
		variable_lose(found, MOVED);
		if (!function->match.is_from_glob)
			finder_warn(
				function->kernel->finder,
				"%s is a copy whose arguments the compiler may have moved or dropped, so "
				"they are not shown; if you know their order, probe '%s(PARAMETERS)'",
				symbol, symbol);
	} else if (!site->is_entry && found->address) {
		variable_lose(found, "on a stack that has moved since the entry");
	} else if (!site->is_entry) {
		finder_warn(function->kernel->finder,
			    "at %s+%#llx the registers may no longer hold the function's arguments",
			    symbol, (unsigned long long)function->match.offset);
	}
	return NULL;
}

static bool function_nth_variable(struct site *site, uint32_t index, struct variable *found)
{
	struct function_site *function = function_of(site);

	if (scope_of(function))
		return scope_nth_variable(scope_of(function), index, found);
	if (index >= parameter_count(function))
		return false;

	AUTO_ERROR struct sonde_error *error = function_argument(site, index, found);

	if (!error && function->match.has_namesake_nearby && !site->signature) {
		found->name = parameter_name(function, index);
		variable_lose(found, AMBIGUOUS);
		if (!function->match.is_from_glob)
			finder_warn(
				function->kernel->finder,
				"several functions are called %s, and BTF does not say whose parameters it "
				"has; use arg1, arg2 and so on, or give a parameter list",
				site->name);
	}
	return !error;
}

static bool global_find(struct function_site *function, const char *name, struct variable *found)
{
	bool is_per_cpu;

	if (!kernel_global(function->kernel, function->match.symbol->module, name, found,
			   &is_per_cpu))
		return false;
	if (is_per_cpu && found->address)
		kernel_this_cpu_place(function->kernel, found);
	return true;
}

static bool function_variable(struct site *site, const char *name, bool global,
			      struct variable *found, struct suggestion *near)
{
	struct function_site *function = function_of(site);

	if (global)
		return !function->match.is_from_glob && global_find(function, name, found);
	if (scope_of(function))
		return scope_variable(scope_of(function), name, found, near);
	for (uint32_t i = 0, count = parameter_count(function); i < count; i++) {
		const char *candidate = parameter_name(function, i);

		if (candidate && !strcmp(candidate, name))
			return function_nth_variable(site, i, found);
		if (candidate && near)
			suggestion_offer(near, candidate);
	}
	return false;
}

static struct sonde_error *function_result(struct site *site, struct variable *found)
{
	struct function_site *function = function_of(site);
	const struct type *prototype =
		function->match.has_namesake_nearby ? NULL : function->prototype;

	if (function->wrapper)
		prototype = type_function(&site->finder->arena, type_int(8, true), NULL, 0);
	TRY(convention_result(&site->finder->arena, CONVENTION_C, prototype, found));
	if (function->traits & CLONE_MOVED_RESULT) {
		variable_lose(found, MOVED);
		if (!function->match.is_from_glob)
			finder_warn(
				function->kernel->finder,
				"%s is a copy whose result the compiler may have dropped, so it is not "
				"shown; ctx->%s is the register",
				function->match.symbol->name, arch.registers[arch.result].name);
	}
	return NULL;
}

static const struct type *function_type(struct site *site, enum name_space space, const char *name,
					struct suggestion *near)
{
	struct function_site *function = function_of(site);

	return kernel_type(function->kernel, function->match.symbol->module, space, name, near);
}

static bool function_constant(struct site *site, const char *name, int64_t *value,
			      const struct type **type)
{
	struct function_site *function = function_of(site);

	return kernel_enumerator(function->kernel, function->match.symbol->module, name, value,
				 type);
}

static const struct site_ops function_ops = {
	.variable = function_variable,
	.nth_variable = function_nth_variable,
	.argument = function_argument,
	.result = function_result,
	.type = function_type,
	.constant = function_constant,
};

static bool fits_register(const struct type *type)
{
	enum type_kind kind = type_strip(type)->kind;

	return kind <= TYPE_POINTER && kind != TYPE_FLOAT && type_size(type) <= 8;
}

/* Every supported kernel's trampoline takes these, and gives them one word each. */
static bool trampoline_takes(const struct type *prototype)
{
	uint32_t count;
	const struct type_member *parameters = type_members(prototype, &count);

	for (uint32_t i = 0; i < count; i++)
		if (!fits_register(parameters[i].type))
			return false;
	return count <= arch.argument_count && !type_strip(prototype)->is_variadic &&
	       fits_register(type_target(prototype));
}

static void prototype_find(struct function_site *function)
{
	const struct kernel_symbol *symbol = function->match.symbol;
	struct btf_types *types = kernel_types(function->kernel, symbol->module);
	const char *source_name = arena_strndup(&function->site.finder->arena, symbol->name,
						strcspn(symbol->name, "."));
	struct point *point = &function->site.point;
	uint32_t id;

	function->prototype = types ? btf_types_function(types, source_name, &id) : NULL;

	/* The kernel finds an fentry program's function by its name in BTF. */
	if (!function->prototype || !point->symbol || point->offset ||
	    strcmp(source_name, symbol->name) != 0 || !trampoline_takes(function->prototype))
		return;

	int fd = symbol->module ? kernel_module_btf_fd(function->kernel, symbol->module) : 0;

	if (fd >= 0) {
		point->btf_id = id;
		point->btf_fd = fd;
	}
}

struct site *kernel_function_site(struct kernel *kernel, const struct kernel_match *match)
{
	struct function_site *function = arena_new(&kernel->finder->arena, struct function_site);
	const struct kernel_symbol *symbol = match->symbol;

	*function = (struct function_site){
		.site = { .ops = &function_ops,
			  .finder = kernel->finder,
			  .name = match->name,
			  .point = { .kind = POINT_KERNEL,
				     .symbol = match->has_namesake ? NULL : symbol->name,
				     .address =
					     symbol->address ? symbol->address + match->offset : 0,
				     .offset = match->offset,
				     .is_traceable = match->is_traceable },
			  .is_entry = !match->offset,
			  .knows_copies = match->knows_copies },
		.kernel = kernel,
		.match = *match,
		.traits = clone_traits(symbol->name),
	};
	for (size_t i = 0; i < ARRAY_SIZE(wrappers); i++)
		if (starts_with(symbol->name, wrappers[i].prefix))
			function->wrapper = &wrappers[i];
	prototype_find(function);
	return &function->site;
}
