/* The places that a target stands for, and the names that are visible at each. */
#pragma once

#include "base/process.h"
#include "base/suggest.h"
#include "base/vector.h"
#include "bpf/exit.h"
#include "bpf/hit_cause.h"
#include "dwarf/variable.h"
#include "sites/target.h"

enum point_kind {
	POINT_KERNEL,
	POINT_USER,
	POINT_TRACEPOINT,
	POINT_SYSCALL,
	POINT_RAW_TRACEPOINT,
	POINT_ITERATOR, /* `btf_id` names it, and its context has the object at `offset` */
	POINT_COUNTER,	/* a perf event on every CPU */
	POINT_CALLED,	/* sonde runs the program itself */
};

/* How a process may come to run a copy of a file's code. */
enum copying {
	COPYING_UNLIKELY,
	COPYING_BY_MMAP, /* only in memory that it maps as writable and executable at once */
	COPYING_BY_ANY_CALL,
};

/* What the runtime needs to attach. */
struct point {
	enum point_kind kind;

	/* POINT_KERNEL */
	const char *symbol; /* NULL if only the address tells it from others of its name */
	uint64_t address;   /* of the very place, `offset` included; 0 if the kernel hides it */
	uint32_t btf_id;    /* of the function, if fentry can name this very one; otherwise 0 */
	int btf_fd;	    /* of its module's BTF; 0 for the kernel's own */
	bool is_traceable;  /* its entry is known to be open to ftrace, as multi links need */

	/* POINT_USER */
	const char *path;      /* opens the file from sonde's own mount namespace */
	const char *file_name; /* for messages */
	const char *file_root; /* that `file_name` is relative to, or "" */
	uint64_t semaphore;    /* the file offset of a USDT probe's counter, or 0 */
	enum copying copying;
	struct user_file *file;
	uint64_t code_address; /* of the place, as the file is linked */

	uint64_t offset; /* from `symbol`, or in the file */
	uint32_t id;	 /* a tracepoint's id; a system call's number */
	bool is_compat;	 /* POINT_SYSCALL: the number is the 32-bit table's */

	/* POINT_COUNTER, as in struct perf_event_attr, whose `config` is the `id` */
	uint32_t counter_type;
	uint64_t period;
	bool is_frequency;
};

/* An instruction that a user function's return probe is attached to. */
struct exit {
	enum exit_kind kind;
	struct point point;
	int16_t frame;			 /* the entry's stack pointer less the one here */
	uint8_t detail;			 /* see bpf/exit.h */
	const struct pointer_jump *jump; /* of one that may be only a switch; or NULL */
};

struct site;

/* Any of these may be NULL. Lookups that find nothing offer their names to `near`, if given. */
struct site_ops {
	/*
	 * A local, a parameter or a tracepoint's field; or, with `global`, a global. In a return
	 * probe, a parameter's location is the one at the function's entry.
	 */
	bool (*variable)(struct site *site, const char *name, bool global, struct variable *found,
			 struct suggestion *near);
	/* The `index`th of the parameters and then the locals, or of a tracepoint's fields. */
	bool (*nth_variable)(struct site *site, uint32_t index, struct variable *found);
	/* argN, for N - 1. */
	struct sonde_error *(*argument)(struct site *site, uint32_t index, struct variable *found);
	/* retval, located at the return. */
	struct sonde_error *(*result)(struct site *site, struct variable *found);
	const struct type *(*type)(struct site *site, enum name_space space, const char *name,
				   struct suggestion *near);
	/* An enumerator, or a macro of an included header. */
	bool (*constant)(struct site *site, const char *name, int64_t *value,
			 const struct type **type);
	/* The address of a symbol of the site's own file, or NULL. */
	const struct operand *(*symbol)(struct site *site, const char *name);
};

/* The calls for which a site fires, where its code serves several functions. */
struct caller_filter {
	const struct slot_use *uses;
	size_t count;
	bool are_excluded; /* it fires for every call but these */
};

struct site {
	const struct site_ops *ops;
	struct finder *finder;
	const char *name;     /* of the event: the function, demangled, or the tracepoint */
	const char *category; /* of a tracepoint; a USDT probe's provider */
	const char *may_be;   /* as in a schema */
	const struct caller_filter *callers; /* NULL for all */
	struct point point;		     /* for a return probe, the function's entry */
	bool is_entry; /* a function's first instruction, where a call has just arrived */
	bool is_32bit; /* code with 4-byte pointers */
	bool is_go;
	bool knows_copies; /* debug data was searched for inlined copies of the function */

	/* Of a user function, by kind. An entry probe has only those that loop back to it. */
	const struct exit *exits;
	uint32_t exit_count;
	bool follows_calls; /* not every exit is a return of this function alone */
	bool has_pointer_jump;

	/* The user's parameter list, as a function type. It overrides any known parameters. */
	const struct type *signature;

	const char *module; /* of the kernel, or NULL */
};

typedef VECTOR(struct site *) site_vector;

struct finder_options {
	int pid;		    /* the process to trace, or 0 */
	const char *program;	    /* the path of the command to trace, or NULL */
	const char *vmlinux;	    /* the kernel's debug file, or NULL to look for it */
	const char *const *headers; /* -I; ends with NULL, or is NULL */
	bool inlined;		    /* look for inlined copies in separate debug files too */
	const struct warnings *warnings;
	struct id_list processes; /* instead of `pid`, where the target may have several */
};

/* Holds what sites are found in, and loads each part when first needed. Sites die with it. */
struct finder;

struct finder *finder_new(const struct finder_options *options);
void finder_free(struct finder *finder);
DEFINE_CLEANUP(struct finder *, finder_free)

/* Appends at least one site, or fails. `left_out` counts what a glob matched but cannot probe. */
struct sonde_error *finder_sites(struct finder *finder, const struct target *target,
				 site_vector *sites, size_t *left_out);

/*
 * Consumes the error from attaching to a kernel function, and returns one that names the cause if
 * that can be found out: the function is notrace or blacklisted, or its address is hidden.
 */
struct sonde_error *kernel_site_explain(const struct site *site, struct sonde_error *refusal);

/* For `$task`, and for casts where the site has no such type. Loads the kernel's BTF. */
struct sonde_error *finder_kernel_type(struct finder *finder, enum name_space space,
				       const char *name, const struct type **type);

/* The size of a pointer, and of a long. */
static inline unsigned site_word_size(const struct site *site)
{
	return site->is_32bit ? 4 : 8;
}

/* Whether it is a tracepoint that the kernel reaches only with interrupts off. */
bool site_has_interrupts_off(const struct site *site);

enum hit_cause site_hit_cause(const struct site *site);
