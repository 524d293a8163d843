/* What DWARF says about a program or the kernel: its places, and the names visible at each. */
#pragma once

#include "base/suggest.h"
#include "base/vector.h"
#include "dwarf/convention.h"
#include "dwarf/variable.h"
#include "symbols/elf_file.h"
#include "types/dwarf_types.h"

#define OPTIMISED_OUT "optimised out"
#define NOT_YET "not yet set, so early in the function"

struct debug {
	struct elf_file *code;	      /* has the unwind tables */
	struct elf_file *shared_file; /* what dwz moved out, or NULL */
	Dwarf *shared;
	struct elf_file *package_file; /* the .dwp, or NULL */
	struct dwarf_index index;      /* its arena holds all that is made here */
	struct dwarf_types types;
	struct map censuses; /* for optimisation.c, by unit */
};

/*
 * `data` is `code` or its debug file, and both must outlive the result. NULL without DWARF. What is
 * there but cannot be read is named in a warning.
 */
struct debug *debug_open(struct elf_file *code, struct elf_file *data,
			 const struct warnings *warnings);
void debug_close(struct debug *debug);

/* An address, and the function of the source that it is taken to be in. */
struct scope {
	struct debug *debug;
	uint64_t address;
	uint64_t site_address; /* where the probe is, which OPERAND_NEAR counts from */
	Dwarf_Die unit;
	Dwarf_Die frame;    /* the function that has the stack frame */
	Dwarf_Die function; /* that one, or a copy of another that is inlined into it */
	bool is_entry;	    /* of `frame` */
	bool is_inlined_entry;
	bool is_clone; /* the symbol's name says that the compiler changed the parameters */
};

/* In the innermost inlined copy, or with `outermost` in none. False if DWARF does not cover it. */
bool scope_at(struct debug *debug, uint64_t address, bool outermost, struct scope *scope);

/* Whether clang or rustc has optimised the function. It is not for other compilers' code. */
bool scope_is_optimised(struct scope *scope);

/* The function's name, with its namespaces. */
const char *scope_name(struct scope *scope);

/* NULL if the file was built with too little debug data to say. */
const struct type *scope_prototype(struct scope *scope);

/* These are as in `struct site_ops`. */
bool scope_variable(struct scope *scope, const char *name, struct variable *found,
		    struct suggestion *near);
bool scope_nth_variable(struct scope *scope, uint32_t index, struct variable *found);
struct sonde_error *scope_argument(struct scope *scope, uint32_t index, struct variable *found);
struct sonde_error *scope_result(struct scope *scope, struct variable *found);

/*
 * Without optimisation, clang does not describe an unused class that is passed by its address. The
 * parameters after it then have the wrong numbers, and the convention cannot place them.
 */
bool scope_omits_parameters(struct scope *scope);

/* Moves from the entry of a function past its prologue, if only that shows its parameters. */
bool scope_skip_prologue(struct scope *scope);

/* These look in the scope's own unit first. The scope may have only `debug` and `site_address`. */
const struct type *scope_type(struct scope *scope, enum name_space space, const char *name,
			      struct suggestion *near);
bool scope_constant(struct scope *scope, const char *name, int64_t *value,
		    const struct type **type);

/* If the global is declared but not defined in this file, `found` has a type and nothing else. */
bool scope_global(struct scope *scope, const char *name, struct variable *found, bool *is_external,
		  struct suggestion *near);

typedef VECTOR(struct scope) scope_vector;

/* Appends the entry of each copy of a function that was inlined somewhere. */
void debug_inlined(struct debug *debug, const char *name, scope_vector *scopes);

/*
 * Unrolling a loop repeats an inlined copy, and DWARF still gives it one entry. Appends the other
 * entries where gcc marks them, and returns false if there are signs of unmarked ones.
 */
bool debug_inlined_repeats(scope_vector *copies);

/* Appends where a line starts, in each function and copy that has it. `file` is a path's end. */
struct sonde_error *debug_line(struct debug *debug, const char *file, uint64_t line,
			       const struct warnings *warnings, scope_vector *scopes);

bool debug_has_source(struct debug *debug, const char *file);

/*
 * The same as debug_line() for the line that is `lines` after the start of each of `functions`,
 * within them.
 */
struct sonde_error *debug_relative_line(const scope_vector *functions, uint64_t lines,
					const struct warnings *warnings, scope_vector *scopes);

/* For the files that implement the above. */
bool die_covers(Dwarf_Die *die, uint64_t address);
bool die_entry(Dwarf_Die *function, uint64_t *address);
const char *die_function_name(struct debug *debug, Dwarf_Die *function);
bool unit_may_cover(Dwarf_Die *unit, uint64_t address);
bool unit_is_gcc(Dwarf_Die *unit);

/* Appends the inlined copies and blocks inside `parent` that hold an address, outermost first. */
void dies_around(Dwarf_Die *parent, uint64_t address, die_vector *dies);

/* The first address at which a function's parameters are in their stack slots. */
uint64_t scope_prologue_end(struct scope *scope);

/* The parameters in the source's order, each as this copy of the function has it, if it does. */
void scope_parameters(struct scope *scope, die_vector *parameters);

/* A variable's name and type, and its place as DWARF alone gives it. */
void scope_variable_read(struct scope *scope, Dwarf_Die *die, struct variable *found);

/* Fills in where a variable, whose type is set, is at the scope's address. */
void scope_locate(struct scope *scope, Dwarf_Die *variable, struct variable *found);
