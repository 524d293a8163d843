/* The functions that a function may call, near or far, found by reading its code. */
#pragma once

#include "base/map.h"
#include "sites/site.h"

struct callee_options {
	uint32_t depth;		 /* how many calls away a function may be */
	uint32_t max_functions;	 /* to probe; the nearest come first */
	const char *const *only; /* globs; each list ends with NULL, or is NULL */
	const char *const *skip;
	const char *const *also; /* functions to take in although no direct call leads to them */
};

enum callee_choice {
	CALLEE_PROBED,
	CALLEE_UNWANTED, /* by the user, or as a part of the runtime that nobody asks about */
	CALLEE_BEYOND,	 /* the depth, or the number of functions */
	CALLEE_REFUSED,	 /* no probe can be put there */
};

struct callee {
	const char *name;
	enum callee_choice choice;
	struct site *entry, *exit; /* of one that is probed */
	uint32_t depth;		   /* by the shortest way from a root */
	bool is_root;
	bool is_leaf; /* its own calls are of no interest */
	bool is_hot;  /* it was dropped while tracing, for what its probes cost */
	bool calls_pointers;

	/* In the kernel, a function is a candidate if its type fits a call through a pointer. */
	bool is_candidate;
	bool is_closed;	      /* its callees are not sought until it has been called */
	bool has_candidates;  /* those of its own calls through pointers have been sought */
	bool has_grown;	      /* it has callees that were chosen later than itself */
	uint64_t whole_since; /* when the last of those got their probes */

	VECTOR(struct callee *) calls, tail_calls; /* the second are among the first */

	/* Where it is: in a struct user_file, or with NULL in the kernel. */
	void *file;
	uint64_t address;
	const char *symbol;
};

/* Start zeroed. Its parts lie in the finder's arena. */
struct callees {
	VECTOR(struct callee *) list; /* the roots, and then breadth first */
	struct map by_place;
	struct finder *finder;
	const struct callee_options *options;
	size_t probed, crowded_out;
	struct kernel_search *kernel; /* or NULL */
};

/* `roots` are the sites of a return probe. */
struct sonde_error *callees_find(struct callees *callees, const site_vector *roots,
				 const struct callee_options *options);
void callees_free(struct callees *callees);

/* Reads a closed function whose callees are within the depth, and says whether it was such. */
bool kernel_callee_open(struct callees *callees, struct callee *callee);

/*
 * Chooses what the opened functions lead to, and candidates for calls through pointers: all of a
 * call's or none, and at most `room` in all, besides `max_functions`.
 */
struct sonde_error *kernel_callees_extend(struct callees *callees, size_t room);

bool callee_name_is_wanted(const struct callee_options *options, const char *name);
bool globs_match(const char *const *globs, const char *name);

/* The rest is for user_callees.c and kernel_callees.c. */
struct callee_reader {
	/* Tells callee_link() of each of its calls. */
	void (*read)(struct callees *callees, struct callee *callee, void *context);
	/* Gets a function ready to be probed, or says why it is not to be. */
	enum callee_choice (*place)(struct callees *callees, struct callee *callee, void *context);
	void *context;
};

/* NULL if the search has not come to this place. */
struct callee *callee_at(const struct callees *callees, const void *file, uint64_t address);

/* The function at the place that `like` gives. A new one is a copy of `like`, and is queued. */
struct callee *callee_add(struct callees *callees, struct callee like);
void callee_link(struct callee *caller, struct callee *callee, bool is_tail);

/* Chooses and reads the functions that are queued from `first` on, and all that they lead to. */
void callees_walk(struct callees *callees, size_t first, const struct callee_reader *reader);

/* The same for one that has been through that, and has come nearer. New ones are only queued. */
void callee_revisit(struct callees *callees, struct callee *callee,
		    const struct callee_reader *reader);

void kernel_search_free(struct kernel_search *search);
struct sonde_error *user_callees_find(struct callees *callees, const site_vector *roots);
struct sonde_error *kernel_callees_find(struct callees *callees, const site_vector *roots);
