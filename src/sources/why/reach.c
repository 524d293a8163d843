/*
 * Searches the kernel's call graph from system calls downwards. An error travels only as a result,
 * so the search never enters a function that has none. That leaves out most of the kernel, and with
 * it the scheduler, interrupts and locks.
 */
#include "sources/why/reach.h"

#include <fnmatch.h>

#include "arch/arch.h"
#include "base/text.h"
#include "sites/kernel.h"
#include "sources/syscalls/table/lookup.h"

#define DISTANCE_MAX 64
#define HELPER_DISTANCE 5 /* a helper's NULL or false is worth less than an origin */
#define UNPROBED_DEPTH 3  /* how far below a function with no probe its errors are looked for */
#define ANY_ERROR 4000	  /* a number that no code tests for */

/*
 * Functions that a probe itself runs through or that switch stacks, and those so hot that a probe
 * would slow the whole machine. No error that a user would ask about begins in them.
 */
// clang-format off
static const char *const shunned[] = {
	"rcu_*", "__rcu_*", "*srcu_*", "*ftrace*", "*kprobe*", "*fprobe*", "*rethook*",
	"trace_*", "__trace*", "perf_trace_*", "bpf_get_*", "bpf_probe_*", "bpf_*_storage_*",
	"bpf_ringbuf_*", "bpf_dispatcher_*", "__bpf_prog_e*", "bpf_ktime_*", "*_nofault*",
	"ktime_get*", "*sched_clock*", "_raw_*", "*mutex_*lock*", "down_*", "*rwsem*", "osq_*",
	"*schedule*", "*cond_resched*", "*wake_up*", "*switch_to*", "finish_task_switch*",
	"*_idle*", "*nmi_*", "*printk*", "*panic*", "*text_poke*", "*stop_machine*", "*unwind_*",
	"*kmalloc*", "*kmem_cache_*", "*alloc_pages*", "*_frozen_pages*", "*slab_alloc*",
	"__memcg_*", "*static_call*", "*_sys_*sigreturn", "is_endbr",
};
// clang-format on

static const struct {
	const char *prefix, *name;
} security_modules[] = {
	{ "apparmor_", "apparmor" },
	{ "selinux_", "selinux" },
	{ "smack_", "smack" },
	{ "tomoyo_", "tomoyo" },
	{ "yama_", "yama" },
	{ "hook_", "landlock" },
	{ "lockdown_is_", "lockdown" },
	{ "bpf_lsm_", "bpf" },
	{ "loadpin_", "loadpin" },
	{ "safesetid_", "safesetid" },
	{ "ipe_", "ipe" },
	{ "ima_", "ima" },
	{ "evm_", "evm" },
};

/* A function that waits for its turn. A helper gets a probe, but is not entered. */
struct lead {
	struct suspect *suspect;
	bool is_helper;
};

struct searcher {
	struct reach *reach;
	const struct search *search;
	VECTOR(struct lead) leads[DISTANCE_MAX];
};

const char *security_module_of(const char *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(security_modules); i++)
		if (starts_with(function, security_modules[i].prefix))
			return security_modules[i].name;
	return NULL;
}

static bool is_shunned(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(shunned); i++)
		if ((*shunned[i] == '*' || *shunned[i] == *name) && !fnmatch(shunned[i], name, 0))
			return true;
	return false;
}

struct suspect *suspect_of(struct reach *reach, struct kernel_function *function)
{
	if (!function || function->user)
		return function ? function->user : NULL;

	struct suspect *suspect = function->user = arena_new(&reach->arena, struct suspect);
	const char *name = function->symbol->name;

	suspect->function = function;
	suspect->name = arena_strndup(&reach->arena, name, clone_source_length(name));
	suspect->prototype = prototype_find(reach->prototypes, name);
	suspect->result = suspect->prototype ? suspect->prototype->result : RESULT_UNTYPED;
	suspect->is_shunned = suspect->result == RESULT_NONE || clone_traits(name) & CLONE_COLD ||
			      is_shunned(name);
	suspect->probed_at = NEVER;
	return suspect;
}

struct suspect *suspect_at(struct reach *reach, uint64_t address)
{
	return suspect_of(reach, kernel_function_at(reach->code, address));
}

struct suspect *suspect_named(struct reach *reach, const char *name)
{
	const struct prototype *prototype = prototype_find(reach->prototypes, name);

	return prototype && prototype->symbol ? suspect_at(reach, prototype->symbol->address)
					      : NULL;
}

/* BTF has only one of the names of a function that has several, as many system calls do. */
static struct suspect *root_named(struct reach *reach, const char *prefix, const char *call,
				  bool may_be_alias)
{
	AUTO_FREE char *name = memory_printf("%s%s", prefix, call);
	struct suspect *root = suspect_named(reach, name);

	if (!root && may_be_alias) {
		const struct kernel_symbol *symbol =
			kallsyms_find(&finder_kernel(reach->finder)->kallsyms, name);

		root = symbol ? suspect_at(reach, symbol->address) : NULL;
	}
	if (root)
		root->is_root = true;
	return root;
}

struct suspect *suspect_of_call(struct reach *reach, uint32_t index)
{
	bool is_x86 = arch.abi == ABI_X86_64;
	struct syscall call;

	if (!syscall_by_number(index / SYSCALL_NUMBERS, index % SYSCALL_NUMBERS, &call))
		return NULL;
	if (call.abi == ABI_NATIVE)
		return root_named(reach, arch.syscall_prefix, call.inner_name, true);
	return root_named(reach, is_x86 ? "__ia32_compat_sys_" : "__arm64_compat_sys_",
			  call.inner_name, false)
		       ?: root_named(reach, is_x86 ? "__ia32_sys_" : arch.syscall_prefix,
				     call.inner_name, false);
}

static const char *security_modules_read(struct reach *reach, const struct kallsyms *kallsyms)
{
	const struct kernel_symbol *symbol = kallsyms_find(kallsyms, "lsm_names");
	char names[128] = "";
	uint64_t address;

	if (!symbol || !kernel_code_read(reach->code, symbol->address, &address, sizeof(address)) ||
	    !kernel_code_read(reach->code, address, names, sizeof(names) - 1))
		return NULL;
	return arena_strdup(&reach->arena, names);
}

struct sonde_error *reach_open(struct reach *reach, const struct warnings *warnings)
{
	const struct kallsyms *kallsyms;

	reach->finder = finder_new(&(struct finder_options){ .warnings = warnings });
	TRY(kernel_symbols(finder_kernel(reach->finder), &kallsyms));
	TRY(kernel_code_open(kallsyms, &reach->code));
	TRY(result_flow_new(reach->code, &reach->flow));
	TRY(prototypes_load(kallsyms, reach->code, true, &reach->prototypes));
	reach->capable = suspect_named(reach, "security_capable");
	reach->security_modules = security_modules_read(reach, kallsyms);
	return NULL;
}

void reach_close(struct reach *reach)
{
	prototypes_free(reach->prototypes);
	result_flow_free(reach->flow);
	kernel_code_close(reach->code);
	if (reach->finder)
		finder_free(reach->finder);
	arena_free(&reach->arena);
	*reach = (struct reach){};
}

/*
 * Where the hooks of security modules are kept in lists, their names tell them better than types.
 */
static void hooks_find(struct reach *reach, const char *hook, suspect_vector *found)
{
	for (size_t i = 0; i <= ARRAY_SIZE(security_modules); i++) {
		bool is_module = i < ARRAY_SIZE(security_modules);

		if (is_module && reach->security_modules &&
		    !strstr(reach->security_modules, security_modules[i].name))
			continue;

		AUTO_FREE char *name = memory_printf(
			"%s%s", is_module ? security_modules[i].prefix : "cap_", hook);
		struct suspect *suspect = suspect_named(reach, name);

		if (suspect)
			vector_push(found, suspect);
	}
}

/* Sets `found` to what a call may lead to. `structs` is kept between the calls of one function. */
static void targets_find(struct reach *reach, const struct suspect *caller,
			 const struct kernel_call *call, struct map *structs, suspect_vector *found)
{
	AUTO_VECTOR kernel_function_vector targets = {};

	found->count = 0;
	if (call->callee) {
		vector_push(found, suspect_of(reach, call->callee));
		return;
	}
	if (starts_with(caller->name, "security_"))
		return hooks_find(reach, caller->name + strlen("security_"), found);
	prototypes_fitting(reach->prototypes, caller->function, call, structs, &targets);
	vector_for_each(target, &targets)
		vector_push(found, suspect_of(reach, *target));
}

static bool call_passes_error(struct reach *reach, const struct kernel_call *call, int error)
{
	if (call->kind != KERNEL_CALL)
		return true;

	const struct result_fate *fate = result_follow(reach->flow, call->next, error);
	const struct suspect *callee = suspect_of(reach, call->callee);

	/*
	 * A file's name is handed on without a look, and some functions are made to take an error.
	 */
	for (unsigned i = 0; callee && i < fate->handover_count; i++) {
		const struct suspect *taker = suspect_at(reach, fate->handovers[i].callee);

		if (strstr(callee->name, "getname") ||
		    (taker && taker->prototype && taker->prototype->takes_error))
			return true;
	}
	return fate->is_returned;
}

static void lead_add(struct searcher *searcher, struct suspect *suspect, bool is_helper,
		     unsigned distance)
{
	is_helper |= suspect->result == RESULT_BOOL;
	if (!suspect->is_shunned &&
	    (is_helper ? suspect->chosen_by : suspect->entered_by) != searcher->reach->searches)
		vector_push(&searcher->leads[MIN(distance, DISTANCE_MAX - 1)],
			    (struct lead){ suspect, is_helper });
}

/* Without these, a refused capability could not be told from one that some other call lacked. */
static unsigned helper_distance(const struct suspect *helper)
{
	return strstr(helper->name, "capable") ? 0 : HELPER_DISTANCE;
}

static void callees_add(struct searcher *searcher, const struct suspect *caller, unsigned distance)
{
	const struct search *search = searcher->search;
	const struct kernel_function *function = caller->function;
	struct reach *reach = searcher->reach;
	AUTO_VECTOR suspect_vector targets = {};
	AUTO_MAP struct map structs = {};

	for (uint32_t i = 0; i < function->call_count; i++) {
		const struct kernel_call *call = &function->calls[i];
		struct suspect *callee = suspect_of(reach, call->callee);

		if (callee && callee->is_shunned)
			continue;
		if (callee && (callee->result == RESULT_BOOL ||
			       !call_passes_error(reach, call, search->error ?: ANY_ERROR))) {
			if (search->is_linked || callee->result >= RESULT_POINTER)
				lead_add(searcher, callee, true,
					 distance + helper_distance(callee));
			continue;
		}
		if (!callee && !call_passes_error(reach, call, search->error ?: ANY_ERROR))
			continue;
		/* The more targets a pointer may have, the less likely is each. */
		targets_find(reach, caller, call, &structs, &targets);
		vector_for_each(target, &targets)
			lead_add(searcher, *target, false,
				 distance + 1 + (63 - __builtin_clzll(targets.count)) / 2);
	}
}

static bool wants_probe(struct searcher *searcher, const struct suspect *suspect)
{
	struct reach *reach = searcher->reach;

	if (suspect->probed_at != NEVER || suspect->is_refused ||
	    suspect->chosen_by == reach->searches || !suspect->function->has_hook)
		return false;
	/* The kernel refuses a single probe by itself, but a whole link for one bad function. */
	return !searcher->search->is_linked ||
	       kernel_can_trace(finder_kernel(reach->finder), suspect->function->symbol) !=
		       TRACEABLE_NO;
}

static bool leads_follow(struct searcher *searcher, suspect_vector *chosen)
{
	struct reach *reach = searcher->reach;

	for (unsigned distance = 0; distance < DISTANCE_MAX; distance++) {
		for (size_t i = 0; i < searcher->leads[distance].count; i++) {
			struct lead lead = searcher->leads[distance].items[i];

			kernel_function_read(reach->code, lead.suspect->function);
			if (wants_probe(searcher, lead.suspect)) {
				if (chosen->count == searcher->search->limit)
					return false;
				vector_push(chosen, lead.suspect);
			}
			lead.suspect->chosen_by = reach->searches;
			if (lead.is_helper || lead.suspect->entered_by == reach->searches)
				continue;
			lead.suspect->entered_by = reach->searches;
			callees_add(searcher, lead.suspect, distance);
		}
	}
	return true;
}

bool reach_search(struct reach *reach, const struct search *search, suspect_vector *chosen)
{
	struct searcher searcher = { reach, .search = search };

	reach->searches++;
	if (reach->capable)
		lead_add(&searcher, reach->capable, false, 0);
	vector_for_each(root, search->roots)
		lead_add(&searcher, *root, false, 0);

	bool is_whole = leads_follow(&searcher, chosen);

	for (unsigned distance = 0; distance < DISTANCE_MAX; distance++)
		vector_free(&searcher.leads[distance]);
	return is_whole;
}

/* Whether the instruction at an offset loads an error: mov or and on x86, and movn on arm64. */
static bool loads_error(const uint8_t *bytes, int error)
{
	uint32_t word;

	if (arch.abi == ABI_ARM64) {
		memcpy(&word, bytes, sizeof(word));
		return (word & 0x7fffffe0) == (0x12800000 | (uint32_t)(error - 1) << 5);
	}
	if (bytes[0] == 0x83)
		return bytes[1] >> 3 == 0x1c && (int8_t)bytes[2] == -error;
	if (bytes[0] >> 3 != 0x17 && bytes[0] != 0xc7)
		return false;
	/* On the stack, a SIB byte and a displacement come before the constant. */
	memcpy(&word, bytes + (bytes[0] != 0xc7 ? 1 : bytes[1] == 0x44 ? 4 : 2), sizeof(word));
	return word == (uint32_t)-error;
}

static unsigned error_places_find(const struct kernel_function *function, int error, uint64_t *last)
{
	unsigned count = 0;

	for (uint32_t at = 0; at < function->size; at += arch.abi == ABI_ARM64 ? 4 : 1) {
		if (loads_error(function->bytes + at, error)) {
			*last = function->symbol->address + at;
			count++;
		}
	}
	return count;
}

uint64_t suspect_error_place(const struct suspect *suspect, int error)
{
	uint64_t place = 0;

	return error_places_find(suspect->function, error, &place) == 1 ? place : 0;
}

static struct coverage coverage_find(struct reach *reach, struct suspect *caller, int error,
				     unsigned depth);

/* A function with no probe does no harm if neither it nor its callees can make the error. */
static struct coverage callee_coverage(struct reach *reach, struct suspect *callee, int error,
				       unsigned depth)
{
	if (callee->probed_at != NEVER)
		return (struct coverage){ callee->probed_at, callee };
	if (callee->result == RESULT_NONE || callee->result == RESULT_BOOL)
		return (struct coverage){};
	if (depth == UNPROBED_DEPTH ||
	    error_places_find(kernel_function_read(reach->code, callee->function), error,
			      &(uint64_t){ 0 }))
		return (struct coverage){ NEVER, callee };
	if (callee->is_shunned)
		return (struct coverage){};
	return (struct coverage){ coverage_find(reach, callee, error, depth + 1).since, callee };
}

static struct coverage coverage_find(struct reach *reach, struct suspect *caller, int error,
				     unsigned depth)
{
	const struct kernel_function *function = caller->function;
	AUTO_VECTOR suspect_vector targets = {};
	AUTO_MAP struct map structs = {};
	struct coverage worst = {};

	for (uint32_t i = 0; i < function->call_count && worst.since != NEVER; i++) {
		const struct kernel_call *call = &function->calls[i];

		if (call->kind == KERNEL_REFERENCE || !call_passes_error(reach, call, error))
			continue;
		targets_find(reach, caller, call, &structs, &targets);
		if (!targets.count && !starts_with(caller->name, "security_"))
			return (struct coverage){ NEVER, NULL };
		vector_for_each(target, &targets) {
			struct coverage coverage = callee_coverage(reach, *target, error, depth);

			if (coverage.since > worst.since)
				worst = (struct coverage){ coverage.since,
							   call->callee ? *target : NULL };
			if (worst.since == NEVER)
				break;
		}
	}
	return worst;
}

struct coverage reach_coverage(struct reach *reach, struct suspect *suspect, int error)
{
	if (suspect->covered_error != error || suspect->covered_search != reach->searches)
		suspect->coverage = coverage_find(reach, suspect, error, 0);
	suspect->covered_error = error;
	suspect->covered_search = reach->searches;
	return suspect->coverage;
}
