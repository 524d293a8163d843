/* Reads the calls of kernel functions, and makes their sites. */
#include "sites/callees.h"
#include "sites/kernel.h"
#include "sites/prototypes.h"

/* The whole machine calls these all the time, and they say nothing about what a call did. */
static const char *const plumbing[] = {
	"_raw_*lock*",	   "__rcu_read_*", "rcu_all_qs", "__cond_resched",
	"preempt_count_*", "*might_sleep", "__might_*",	 "__stack_chk_fail",
	"__traceiter_*",   "__kasan_*",	   "__asan_*",	 "__ubsan_*",
	"__local_bh_*",	   "srso_*",	   "__memcpy",	 "__memset",
	"__memmove",	   NULL,
};

/* What lies beneath these is the scheduler's or the console's work, and not the caller's. */
static const char *const leaves[] = {
	"schedule", "preempt_schedule*", "_printk", "__warn_printk", "dump_stack", "panic", NULL
};

/* What it takes to go on with a search while the tree is traced. */
struct kernel_search {
	const struct kallsyms *kallsyms;
	struct kernel_code *code;
	struct prototypes *prototypes; /* from the first call through a pointer */
	size_t walked, candidates;
	VECTOR(struct callee *) nearer; /* to be read again */
};

static bool is_plumbing(const struct kernel_function *function)
{
	return globs_match(plumbing, function->symbol->name);
}

static struct callee *function_find(struct callees *callees, const struct kernel_function *function,
				    uint32_t depth)
{
	const struct kernel_symbol *symbol = function->symbol;

	return callee_add(callees, (struct callee){ .name = symbol->name,
						    .depth = depth,
						    .address = symbol->address });
}

static struct callee *function_add(struct callees *callees, const struct kernel_function *function,
				   uint32_t depth)
{
	struct callee *callee = function_find(callees, function, depth);

	if (depth < callee->depth) {
		callee->depth = depth;
		if (!callee->is_closed)
			vector_push(&callees->kernel->nearer, callee);
	}
	return callee;
}

static struct kernel_function *function_of(struct kernel_code *code, const struct callee *callee)
{
	return kernel_function_read(code, kernel_function_at(code, callee->address));
}

static void function_read(struct callees *callees, struct callee *caller, void *code)
{
	const struct kernel_function *function = function_of(code, caller);

	for (uint32_t i = 0; i < function->call_count; i++) {
		const struct kernel_call *call = &function->calls[i];

		if (!call->callee)
			caller->calls_pointers = true;
		else if (call->kind != KERNEL_REFERENCE &&
			 !kernel_function_is_return(call->callee) && !is_plumbing(call->callee))
			callee_link(caller, function_add(callees, call->callee, caller->depth + 1),
				    call->kind == KERNEL_TAIL_CALL);
	}
}

/* A function that ftrace cannot hook is passed through, as if it were inlined. */
static enum callee_choice function_place(struct callees *callees, struct callee *callee, void *code)
{
	(void)callees;
	callee->is_leaf = globs_match(leaves, callee->name);
	return function_of(code, callee)->has_hook ? CALLEE_PROBED : CALLEE_UNWANTED;
}

static struct sonde_error *named_add(struct callees *callees, struct kernel_code *code,
				     const struct kallsyms *kallsyms, const char *glob)
{
	bool has_match = false;

	vector_for_each(symbol, &kallsyms->symbols) {
		bool matches = symbol->is_text && !fnmatch(glob, symbol->name, 0) &&
			       !(clone_traits(symbol->name) & CLONE_COLD);
		struct kernel_function *function =
			matches ? kernel_function_at(code, symbol->address) : NULL;

		if (function)
			has_match = function_add(callees, function, 1);
	}
	return has_match ? NULL
			 : error_new(ERROR_NOT_FOUND, "no kernel function matches '%s'", glob);
}

/* All at once, since telling functions of one name apart takes a pass over every symbol. */
static void sites_make(struct callees *callees, struct kernel_code *code)
{
	AUTO_VECTOR VECTOR(const struct kernel_symbol *) symbols = {};
	AUTO_VECTOR site_vector sites = {};
	struct kernel *kernel = finder_kernel(callees->finder);
	size_t next = 0;

	vector_for_each(callee, &callees->list)
		if ((*callee)->choice == CALLEE_PROBED && !(*callee)->entry)
			vector_push(&symbols, function_of(code, *callee)->symbol);
	kernel_symbol_sites(kernel, symbols.items, symbols.count, &sites);
	vector_for_each(each, &callees->list) {
		struct callee *callee = *each;

		if (callee->choice != CALLEE_PROBED || callee->entry || next == sites.count)
			continue;
		callee->entry = callee->exit = sites.items[next];
		/*
		 * Assembly, which BTF lacks, may only seem to have a hook. The list is slow to
		 * read.
		 */
		if (!callee->entry->point.btf_id && !clone_traits(callee->name) &&
		    kernel_can_trace(kernel, function_of(code, callee)->symbol) == TRACEABLE_NO)
			callee->choice = CALLEE_UNWANTED;
		next++;
	}
}

static void graph_walk(struct callees *callees)
{
	struct kernel_search *search = callees->kernel;
	const struct callee_reader reader = { function_read, function_place, search->code };

	for (size_t i = 0;; i++) {
		callees_walk(callees, search->walked, &reader);
		search->walked = callees->list.count;
		if (i == search->nearer.count)
			break;
		callee_revisit(callees, search->nearer.items[i], &reader);
	}
	search->nearer.count = 0;
}

static bool calls_any(const struct kernel_function *function)
{
	for (const struct kernel_call *call = function->calls;
	     call < function->calls + function->call_count; call++)
		if (call->kind != KERNEL_REFERENCE && !(call->callee && is_plumbing(call->callee)))
			return true;
	return false;
}

/* Returns false for one that is not to be probed, or that is so already. */
static bool candidate_is_new(struct callees *callees, struct kernel_function *function)
{
	const struct callee *known = callee_at(callees, NULL, function->symbol->address);

	return (!known || known->choice == CALLEE_BEYOND) && !is_plumbing(function) &&
	       callee_name_is_wanted(callees->options, function->symbol->name) &&
	       kernel_function_read(callees->kernel->code, function)->has_hook;
}

static void candidates_add(struct callees *callees, const kernel_function_vector *targets,
			   uint32_t depth, size_t room)
{
	struct kernel_search *search = callees->kernel;
	size_t count = 0;

	vector_for_each(target, targets)
		count += candidate_is_new(callees, *target);
	if (search->candidates + count > room)
		return;
	vector_for_each(target, targets) {
		if (!candidate_is_new(callees, *target))
			continue;

		struct callee *callee = function_find(callees, *target, depth);

		callee->depth = MIN(callee->depth, depth);
		callee->choice = function_place(callees, callee, search->code);
		callee->is_candidate = true;
		callee->is_closed = !callee->is_leaf && calls_any(*target);
		search->candidates++;
	}
	search->walked = callees->list.count;
}

static struct sonde_error *pointers_follow(struct callees *callees, struct callee *caller,
					   size_t room)
{
	struct kernel_search *search = callees->kernel;
	const struct kernel_function *function = function_of(search->code, caller);
	AUTO_VECTOR kernel_function_vector targets = {};
	AUTO_MAP struct map structs = {};

	caller->has_candidates = true;
	if (!search->prototypes)
		TRY(prototypes_load(search->kallsyms, search->code, false, &search->prototypes));
	for (const struct kernel_call *call = function->calls;
	     call < function->calls + function->call_count; call++) {
		if (call->callee)
			continue;
		targets.count = 0;
		prototypes_fitting(search->prototypes, function, call, &structs, &targets);
		candidates_add(callees, &targets, caller->depth + 1, room);
	}
	return NULL;
}

bool kernel_callee_open(struct callees *callees, struct callee *callee)
{
	if (!callee->is_closed || callee->depth >= callees->options->depth)
		return false;
	callee->is_closed = false;
	vector_push(&callees->kernel->nearer, callee);
	return true;
}

static bool has_new_callee(const struct callee *caller)
{
	vector_for_each(callee, &caller->calls)
		if ((*callee)->choice == CALLEE_PROBED && !(*callee)->entry)
			return true;
	return false;
}

struct sonde_error *kernel_callees_extend(struct callees *callees, size_t room)
{
	struct kernel_search *search = callees->kernel;
	bool is_later = search->nearer.count;

	vector_for_each(opened, &search->nearer)
		(*opened)->has_grown = true;
	graph_walk(callees);
	for (size_t i = 0, count = callees->list.count; i < count; i++) {
		struct callee *caller = callees->list.items[i];

		if (caller->calls_pointers && !caller->has_candidates &&
		    caller->depth < callees->options->depth)
			TRY(pointers_follow(callees, caller, room));
	}
	vector_for_each(caller, &callees->list)
		(*caller)->has_grown |= is_later && (*caller)->entry && has_new_callee(*caller);

	const struct warnings *warnings = TAKE(callees->finder->options.warnings);

	sites_make(callees, search->code);
	callees->finder->options.warnings = warnings;
	return NULL;
}

static struct sonde_error *graph_read(struct callees *callees, const site_vector *roots,
				      const struct kallsyms *kallsyms, struct kernel_code *code)
{
	vector_for_each(site, roots) {
		if (!kernel_function_at(code, (*site)->point.address))
			return error_new(ERROR_UNSUPPORTED, "cannot find the code of %s",
					 (*site)->name);
		callee_add(callees, (struct callee){ .name = (*site)->name,
						     .entry = *site,
						     .exit = *site,
						     .is_root = true,
						     .address = (*site)->point.address });
	}
	for (const char *const *glob = callees->options->also; glob && *glob; glob++)
		TRY(named_add(callees, code, kallsyms, *glob));
	graph_walk(callees);
	sites_make(callees, code);
	return NULL;
}

struct sonde_error *kernel_callees_find(struct callees *callees, const site_vector *roots)
{
	const struct kallsyms *kallsyms;
	struct kernel_code *code;

	TRY(kernel_symbols(finder_kernel(callees->finder), &kallsyms));
	TRY(error_prefix(kernel_code_open(kallsyms, &code), "cannot find the callees of %s",
			 roots->items[0]->name));
	callees->kernel = memory_new(struct kernel_search);
	*callees->kernel = (struct kernel_search){ kallsyms, .code = code };
	return graph_read(callees, roots, kallsyms, code);
}

void kernel_search_free(struct kernel_search *search)
{
	if (!search)
		return;
	prototypes_free(search->prototypes);
	kernel_code_close(search->code);
	vector_free(&search->nearer);
	free(search);
}
