/* Imports types from the BTF of the running kernel and of its modules. */
#pragma once

#include "base/error.h"
#include "base/suggest.h"
#include "types/type.h"

/* The types of the kernel, or those of one module together with the kernel's. */
struct btf_types;

struct sonde_error *btf_types_load(struct btf_types **kernel);

/* NULL if the module has no BTF. It must be freed before `kernel`. */
struct btf_types *btf_types_load_module(struct btf_types *kernel, const char *module);
void btf_types_free(struct btf_types *types);

/* `kind` is TYPE_TYPEDEF, TYPE_STRUCT, TYPE_UNION or TYPE_ENUM. `near` may be NULL. */
const struct type *btf_types_find(struct btf_types *types, enum type_kind kind, const char *name,
				  struct suggestion *near);

/* The same, but a module does not look among the kernel's. */
const struct type *btf_types_find_own(struct btf_types *types, enum type_kind kind,
				      const char *name, struct suggestion *near);

/* The prototype of a function of this very module, or of the kernel proper; or NULL. */
const struct type *btf_types_function(struct btf_types *types, const char *name, uint32_t *id);

/* The type of a per-CPU variable of this very module, or of the kernel proper; or NULL. */
const struct type *btf_types_per_cpu(struct btf_types *types, const char *name);

bool btf_types_enumerator(struct btf_types *types, const char *name, int64_t *value,
			  const struct type **type);
