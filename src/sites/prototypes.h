/* An index of the prototypes of all kernel functions, to tell where a pointer to one may lead. */
#pragma once

#include "base/map.h"
#include "bpf/result_kind.h"
#include "symbols/kernel_code.h"

struct prototype {
	enum result_kind result;
	unsigned parameter_count;
	bool takes_error; /* a parameter is an error that the function may just hand back */

	const struct btf *btf;
	const struct btf_type *type;
	const struct kernel_symbol *symbol, *namesake; /* two of this name; either may be NULL */
	const struct prototype *next_alike;	       /* of another function with the same types */
};

typedef VECTOR(struct kernel_function *) kernel_function_vector;

struct prototypes;

/*
 * Reads the BTF of the kernel and of its loaded modules. With `only_fallible`, pointers lead only
 * to functions whose result can tell of a failure. `kallsyms` and `code` must outlive the index.
 */
struct sonde_error *prototypes_load(const struct kallsyms *kallsyms, struct kernel_code *code,
				    bool only_fallible, struct prototypes **all);
void prototypes_free(struct prototypes *all);

/* A copy that the compiler made has the prototype of its original. NULL if BTF has none. */
const struct prototype *prototype_find(const struct prototypes *all, const char *name);

/*
 * Fills an empty vector with the functions that a call through a pointer may reach: those with the
 * type of a member at the offset that it was loaded from. Many structs have one there, so that one
 * or those that its function takes must be among the structs that the caller has at hand.
 * `structs` starts empty, and keeps those between the calls of one caller.
 */
void prototypes_fitting(const struct prototypes *all, const struct kernel_function *caller,
			const struct kernel_call *call, struct map *structs,
			kernel_function_vector *found);
