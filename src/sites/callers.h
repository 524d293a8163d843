/* Finds, in running processes, callers of a function that ends in a pointer jump (bpf/exit.h). */
#pragma once

#include "sites/site.h"

/* A call by name, as the two exits that show it going and coming back. */
struct caller {
	struct exit call, after_call;
};

typedef VECTOR(struct caller) caller_vector;

/*
 * Both append to `found`. The callers' files stay open for as long as the site lives.
 *
 * The first takes the call that returns to an address, if it is by name and can be probed. The
 * second takes those that may lead to the site's function, file by file.
 */
void caller_find_before(const struct site *site, int pid, uint64_t return_address,
			caller_vector *found);
void callers_find(const struct site *site, int pid, caller_vector *found);

/*
 * An EXIT_LOADED at the code that runs when a process loads the site's file. False if no other file
 * can name the function, or if the file has no such code, as the C library has none.
 */
bool site_loading_find(const struct site *site, struct exit *loading);

/* The inode of the site's file, by which /proc lists its mappings. */
uint64_t site_inode(const struct site *site);
