/* The system calls of this machine: their numbers, parameters and events. */
#pragma once

#include "base/error.h"
#include "bpf/syscall_index.h"
#include "event/schema.h"

enum syscall_type_kind {
	SYSCALL_INT,
	SYSCALL_STRING,	 /* char * */
	SYSCALL_STRINGS, /* char ** */
	SYSCALL_POINTER, /* void * */
	SYSCALL_STRUCT,	 /* struct NAME * */
};

/* A 32-bit call's pointer to something that has another layout there is a SYSCALL_POINTER. */
struct syscall_type {
	enum syscall_type_kind kind;
	uint8_t size; /* how much of the register counts: 2, 4 or 8 bytes, for a pointer too */
	bool is_signed;
	const char *struct_name; /* the kernel's */
};

/* Parameter N is in argument register N. */
struct syscall_parameter {
	const char *name; /* the kernel's */
	struct syscall_type type;
	const struct shape *shape; /* of the integer, or of what is read through the pointer */
	bool is_input, is_output;
};

/* A call as one ABI has it. */
struct syscall {
	const char *name;	/* as in __NR_fstat */
	const char *inner_name; /* as in sys_newfstat */
	enum syscall_abi abi;
	uint32_t number;
	uint32_t index; /* SYSCALL_INDEX(abi, number) */
	struct syscall_parameter parameters[SYSCALL_ARGUMENTS];
	uint32_t parameter_count;
	const struct shape *result;
	const struct syscall_row *row;
};

/* Walks the native calls, then the 32-bit ones. Start with `*cursor` at 0. */
bool syscall_next(uint32_t *cursor, struct syscall *call);

bool syscall_by_number(enum syscall_abi abi, uint32_t number, struct syscall *call);
bool syscall_by_name(enum syscall_abi abi, const char *name, struct syscall *call); /* either */

/* For the name of any machine's call: its inner name, or `name` itself if that is no other. */
const char *syscall_inner_name(const char *name);

/* The decoder of some call's parameter, or NULL. */
const struct decoder *syscall_decoder(const char *name);

/* Calls by index. Numbers that the table lacks can be members too. */
struct syscall_set {
	uint64_t words[SYSCALL_INDEXES / 64];
};

static inline void syscall_set_add(struct syscall_set *set, uint32_t index)
{
	set->words[index / 64] |= BIT(index % 64);
}

static inline bool syscall_set_has(const struct syscall_set *set, uint32_t index)
{
	return set->words[index / 64] & BIT(index % 64);
}

/*
 * A list is names, globs and classes (%file) between commas. `!` before the first leaves all of
 * them out; before a later one, that one. "*" and "all" take in the calls that the table lacks.
 *
 * This sets `set` to the calls of both ABIs that the list selects. An item that matches no call
 * of any machine is an ERROR_NOT_FOUND, with a suggestion.
 */
struct sonde_error *syscall_select(const char *list, struct syscall_set *set);

/* The `index`th class that a list may name, such as "%file"; NULL past the last. */
const char *syscall_class_name(size_t index);

/* Whether a list selects any machine's event, by its name or others, which may be NULL. */
bool syscall_list_has(const char *list, const char *const *names, size_t count);

struct syscall_schema_options {
	const char *label;
	uint32_t extras;		    /* they ride with the entry */
	uint32_t exit_extras;		    /* those of them that the exit has too */
	const struct context_set *contexts; /* of EXTRA_CONTEXTS */
	bool paths;	  /* ROLE_PATH fields for descriptors and relative paths */
	bool hides_paths; /* they are ROLE_HIDDEN instead, and serve only to select by */
	bool verbose;	  /* see struct syscall_options */
	bool registers;	  /* the entry has CALL_REGISTERS */
	bool held;	  /* an entry may be kept back until the exit, which then has a duration */
};

/*
 * An entry has the inputs, the paths and the extras. An exit has:
 *   "ret"          ROLE_RESULT
 *   the outputs    ROLE_VALUE; `about` is the parameter's position, as for the inputs
 *   the inputs that lie in memory, as ROLE_HIDDEN fields named "late_" and the input's name:
 *                  absent unless the entry's faulted
 * Both have the ROLE_HIDDEN "call_token", a token that pairs them; it is 0 if the start was not
 * seen.
 *
 * Both are named after the call. Where one argument decides the meaning of others, as for
 * ioctl, a running source has several such pairs for one call.
 * Calls that the table lacks are named "unknown", and have "id" and the array "args".
 */
struct syscall_schemas {
	const struct schema *entry, *exit;
};
