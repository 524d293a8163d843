/* What a finder knows of programs and libraries, for the files that find sites in them. */
#pragma once

#include "dwarf/scope.h"
#include "sites/clone.h"
#include "sites/finder.h"
#include "symbols/ifunc.h"
#include "symbols/linkage.h"
#include "symbols/usdt.h"

struct user {
	struct finder *finder;
	struct libraries *libraries;
	struct map files; /* struct elf_file -> struct user_file */
};

struct user_file {
	struct user *user;
	struct elf_file *elf;
	const char *attach_path;
	struct debug *own, *separate;
	bool has_sought_own, has_sought_separate;
	bool knows_copying;
	enum copying copying;
	struct linkage linkage;
	struct shared_types *shared_types; /* or NULL until shared_types.c needs it */

	/* Filled in by user_code.c. */
	bool is_surveyed, go_has_registers;
	uint64_t go_start, go_end;

	struct map claims; /* for placement.c, by address */
	struct jump_targets *targets;
	bool has_sought_targets;
};

struct user_site {
	struct site site;
	struct user_file *file;
	const char *symbol;	/* of the function, or NULL */
	const char *typed_name; /* by which the target names the function, or NULL */
	uint64_t start, end;	/* of the function; 0 if that is not known */
	uint64_t resolver;	/* of an indirect function, or 0 */
	uint64_t address;	/* that the user means */
	uint64_t probe_address; /* a little later, where a probe there would not do */
	unsigned traits;	/* enum clone_trait */
	bool is_return, is_from_glob;
	bool is_described; /* a separate debug file was needed to find it, so that types argN too */
	const struct usdt_note *usdt;

	struct scope scope;
	bool has_scope, has_sought_scope;
};

void user_free(struct user *user);

/* Makes the finder's `user`, if it has none yet. */
struct libraries *user_libraries(struct finder *finder);
struct sonde_error *user_file_find(struct finder *finder, const char *name,
				   struct user_file **file);
struct user_file *user_file_of(struct user *user, struct elf_file *elf);

/* A point in the file, with its offset still to be set. */
struct point user_file_point(struct user_file *file);

/* The DWARF inside the file, or else with `separate` that of its debug file; or NULL. */
struct debug *user_file_debug(struct user_file *file, bool separate);

/* The variable called `name`, also from the debug file. NULL if there is none, or are several. */
const struct symbol *user_file_object(struct user_file *file, const char *name);

/* The same for a thread-local one, whose address is an offset in the file's block. */
const struct symbol *user_file_thread_local(struct user_file *file, const char *name);

extern const struct site_ops user_site_ops;

/* user_tls.c: NULL where it cannot be read, as in 32-bit code. */
const struct operand *user_thread_pointer(struct user_site *site);

/* From the thread pointer to a program's own thread-local block. False for a library. */
bool user_tls_distance(struct elf_file *elf, int64_t *distance);

/* Takes the variable's dynamic symbol and its offset in this file's block; either may be NULL. */
void user_tls_locate(struct user_site *site, const char *name, const uint64_t *offset,
		     struct variable *found);

/* Finds the function around an address. */
bool user_code_extent(struct user_file *file, uint64_t address, uint64_t *start, uint64_t *end);

/* Whether the unwind tables say that the stack is not as a call leaves it. */
bool user_code_has_frame(struct user_file *file, uint64_t address);

/* Whether the code that starts here is a rarely run part of a function, which it jumps to. */
bool user_code_is_cold(struct user_file *file, uint64_t start);

/* The start of the function that follows the one that ends at `end`; or 0. */
uint64_t user_code_next(struct user_file *file, uint64_t end);

/* Moves past instructions that the kernel cannot probe, where that is the same. False if not. */
bool user_code_settle(struct user_file *file, uint64_t *address);

/* Fails unless an instruction starts at the site's address. */
struct sonde_error *user_code_check(struct user_site *site);

/* Decides where the probes go, so that they fire once a call and leave the program unharmed. */
struct sonde_error *user_code_place(struct user_site *site);

/* Whether a Go function takes its arguments on the stack, which sonde does not follow. */
bool user_code_is_stack_go(struct user_site *site);
bool user_code_is_go(struct user_site *site);
bool user_code_is_go_at(struct user_file *file, uint64_t address);

/* user_stretch.c: whether control gets to the code after `start`, up to `end`, only from there. */
bool user_stretch_is_closed(struct user_file *file, uint64_t start, uint64_t end);

typedef VECTOR(struct exit) exit_vector;

struct exit user_exit(struct user_file *file, uint64_t address, enum exit_kind kind);

/* user_exits.c: fills in the exits of a return probe's site. */
struct sonde_error *user_exits_find(struct user_site *site);

/* The same for an entry probe, whose only exits are the loops that run its instruction again. */
void user_loops_find(struct user_site *site);

/* user_links.c */
struct definition {
	struct user_file *file;
	uint64_t address;
};

typedef VECTOR(struct definition) definition_vector;

/* Appends every function that the dynamic linker may choose for one of a file's imports. */
void user_definitions(struct user_file *file, const struct import *import,
		      definition_vector *found);

typedef VECTOR(struct user_file *) user_file_vector;

/* Appends a file, the libraries that it needs, and all else that the traced program has loaded. */
void user_files_beside(struct user_file *file, user_file_vector *files);

/* Decodes the function around `address`. Gives the instruction that starts there, or NULL. */
const struct instruction *user_code_instruction(struct user_file *file, uint64_t address,
						instruction_vector *code);

/* Whether a neighbour jumps past the function's entry, as mempcpy does into memmove. */
bool user_code_is_entered_midway(struct user_site *site);

/* user_callers.c: appends an EXIT_CALL and an EXIT_AFTER_CALL for each call that leads there. */
void user_callers(struct user_site *site, exit_vector *exits);
