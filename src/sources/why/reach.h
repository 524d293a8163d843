/* Finds the kernel functions from which an error can reach a system call, and so need a probe. */
#pragma once

#include "sites/prototypes.h"
#include "sources/why/log.h"
#include "symbols/result_flow.h"

#define NEVER UINT64_MAX

/* Since when every callee that could give a function an error has had a probe. */
struct coverage {
	uint64_t since;		    /* or NEVER */
	const struct suspect *last; /* the one that came last or has none; NULL for a pointer */
};

/* A kernel function, as a possible origin. */
struct suspect {
	struct kernel_function *function;
	const char *name;		   /* as in the source */
	const struct prototype *prototype; /* or NULL */
	enum result_kind result;
	bool is_root;	    /* a system call starts here */
	bool is_shunned;    /* neither it nor what it calls is worth the risk of a probe */
	bool is_refused;    /* the kernel would not probe it */
	uint64_t probed_at; /* or NEVER */

	unsigned entered_by, chosen_by; /* the numbers of the last searches that did so */

	/* The last answer of reach_coverage(), and what it was for. */
	struct coverage coverage;
	int covered_error;
	unsigned covered_search;
};

typedef VECTOR(struct suspect *) suspect_vector;

struct reach {
	struct finder *finder;
	struct kernel_code *code;
	struct result_flow *flow;
	struct prototypes *prototypes;
	struct suspect *capable;      /* security_capable(), or NULL */
	const char *security_modules; /* the names of the active ones, or NULL if not known */
	unsigned searches;
	struct arena arena;
};

/* `reach` must be zeroed, and closed after a failure too. */
struct sonde_error *reach_open(struct reach *reach, const struct warnings *warnings);
void reach_close(struct reach *reach);

/* Each gives NULL if there is no such function. */
struct suspect *suspect_of(struct reach *reach, struct kernel_function *function);
struct suspect *suspect_at(struct reach *reach, uint64_t address);
struct suspect *suspect_named(struct reach *reach, const char *name);
struct suspect *suspect_of_call(struct reach *reach, uint32_t syscall_index);

struct search {
	const suspect_vector *roots;
	size_t limit;
	int error;	/* the one that is sought, or 0 */
	bool is_linked; /* they share one link, so more of them cost little */
};

/* Appends those that have no probe yet, nearest first. False if the limit has left some out. */
bool reach_search(struct reach *reach, const struct search *search, suspect_vector *chosen);

struct coverage reach_coverage(struct reach *reach, struct suspect *suspect, int error);

/* The address of the only instruction in which a function names an error; or 0. */
uint64_t suspect_error_place(const struct suspect *suspect, int error);

/* The security module that a hook's name belongs to, or NULL. */
const char *security_module_of(const char *function);
