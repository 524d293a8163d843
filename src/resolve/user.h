/* What a finder knows of programs and libraries, for the files that find sites in them. */
#pragma once

#include "resolve/clone.h"
#include "resolve/debug.h"
#include "resolve/finder.h"
#include "symbols/ifunc.h"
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
	bool knows_copying, may_be_copied;

	/* Filled in by user_code.c. */
	bool is_surveyed, unwinds, go_has_registers;
	uint64_t go_start, go_end;
};

struct user_site {
	struct site site;
	struct user_file *file;
	const char *symbol;	/* of the function, or NULL */
	uint64_t start, end;	/* of the function; 0 if that is not known */
	uint64_t address;	/* that the user means */
	uint64_t probe_address; /* a little later, where a probe there would not do */
	unsigned traits;	/* enum clone_trait */
	bool is_return, is_from_glob;
	bool is_described; /* a separate debug file was needed to find it, so that types argN too */
	const struct usdt_note *usdt;

	struct scope scope;
	bool has_scope, has_sought_scope;

	/* Those of `site.returns` that leave for another function, which computes the result. */
	const uint64_t *tail_calls;
	uint32_t tail_call_count;
};

void user_free(struct user *user);
struct sonde_error *user_file_find(struct finder *finder, const char *name,
				   struct user_file **file);
struct user_file *user_file_of(struct user *user, struct elf_file *elf);

/* Whether there is a sign that some process may run a copy of the file's code. */
bool user_file_may_be_copied(struct user_file *file);

/* The DWARF inside the file, or else with `separate` that of its debug file; or NULL. */
struct debug *user_file_debug(struct user_file *file, bool separate);

/* The variable called `name`, also from the debug file. NULL if there is none, or are several. */
const struct symbol *user_file_object(struct user_file *file, const char *name);

extern const struct site_ops user_site_ops;

/* Finds the function around an address. */
bool user_code_extent(struct user_file *file, uint64_t address, uint64_t *start, uint64_t *end);

/* Whether the stack is as a call leaves it, as at an entry or a tail call. */
bool user_code_has_no_frame(struct user_file *file, uint64_t address);

/* Fails unless an instruction starts at the site's address. */
struct sonde_error *user_code_check(struct user_site *site);

/* Decides where the probes go, so that they fire once a call and leave the program unharmed. */
struct sonde_error *user_code_place(struct user_site *site);

/* Whether a Go function takes its arguments on the stack, which sonde does not follow. */
bool user_code_is_stack_go(struct user_site *site);
