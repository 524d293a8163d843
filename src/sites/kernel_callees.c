/* Reads the calls of kernel functions, and makes their sites. */
#include "sites/callees.h"
#include "sites/kernel.h"
#include "symbols/kernel_code.h"

/* The whole machine calls these all the time, and they say nothing about what a call did. */
static const char *const plumbing[] = {
	"_raw_*lock*",	"__rcu_read_*", "rcu_all_qs",	    "__cond_resched", "preempt_count_*",
	"*might_sleep", "__might_*",	"__stack_chk_fail", "__traceiter_*",  "__kasan_*",
	"__asan_*",	"__ubsan_*",	"__local_bh_*",	    "srso_*",	      NULL,
};

/* What lies beneath these is the scheduler's or the console's work, and not the caller's. */
static const char *const leaves[] = {
	"schedule", "preempt_schedule*", "_printk", "__warn_printk", "dump_stack", "panic", NULL
};

static struct callee *function_add(struct callees *callees, const struct kernel_function *function,
				   uint32_t depth)
{
	const struct kernel_symbol *symbol = function->symbol;

	return callee_add(callees, (struct callee){ .name = symbol->name,
						    .depth = depth,
						    .address = symbol->address });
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
			 !kernel_function_is_return(call->callee) &&
			 !globs_match(plumbing, call->callee->symbol->name))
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
		if ((*callee)->choice == CALLEE_PROBED && !(*callee)->is_root)
			vector_push(&symbols, function_of(code, *callee)->symbol);
	kernel_symbol_sites(kernel, symbols.items, symbols.count, &sites);
	vector_for_each(each, &callees->list) {
		struct callee *callee = *each;

		if (callee->choice != CALLEE_PROBED || callee->is_root || next == sites.count)
			continue;
		callee->entry = callee->exit = sites.items[next];
		/* Assembly, which BTF lacks, may only seem to have a hook. The list is slow to
		 * read. */
		if (!callee->entry->point.btf_id && !clone_traits(callee->name) &&
		    kernel_can_trace(kernel, function_of(code, callee)->symbol) == TRACEABLE_NO)
			callee->choice = CALLEE_UNWANTED;
		next++;
	}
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
	callees_walk(callees, 0, &(struct callee_reader){ function_read, function_place, code });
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

	struct sonde_error *error = graph_read(callees, roots, kallsyms, code);

	kernel_code_close(code);
	return error;
}
