/* Routines for generated code: compares, searches and joins the strings in a script's locals. */
#include "bpf/routine.h"

struct comparison {
	const __u8 *left, *right;
	__u64 last;
};

static long byte_compare(__u64 index, const struct comparison *comparison)
{
	index = at_most(index, comparison->last);
	return comparison->left[index] != comparison->right[index];
}

/* -1, 0 or 1, by the first `count` bytes of two runs that have `size`. */
ROUTINE __s64 bytes_compare(const __u8 *left, const __u8 *right, __u64 size, __u64 count)
{
	struct comparison comparison = { left, right, size - 1 };
	long steps = bpf_loop(at_most(count, size), byte_compare, &comparison, 0);

	if (steps <= 0)
		return 0;

	__u64 index = at_most(steps - 1, size - 1);

	return (left[index] > right[index]) - (left[index] < right[index]);
}

/* In map memory, where the verifier does not follow it from one step to the next. */
struct progress {
	__u64 start, matched;
};

struct search {
	const char *haystack, *needle;
	struct progress *progress;
	__u64 haystack_last, needle_last;
};

static long search_step(__u64 step __attribute__((unused)), const struct search *search)
{
	struct progress *at = search->progress;
	char wanted = search->needle[at_most(at->matched, search->needle_last)];
	char found = search->haystack[at_most(at->start + at->matched, search->haystack_last)];

	if (!wanted)
		return 1;
	if (!found) {
		at->start = -1;
		return 1;
	}
	if (found == wanted) {
		at->matched++;
	} else {
		at->start++;
		at->matched = 0;
	}
	return 0;
}

/* The most turns that bpf_loop() takes. */
#define STEPS_MAX (1 << 23)

/* Where the needle first starts, or -1. Each string has a NUL at its `last` byte, if not before. */
ROUTINE __s64 text_search(const char *haystack, __u64 haystack_last, const char *needle,
			  __u64 needle_last, struct progress *progress)
{
	struct search search = { haystack, needle, progress, haystack_last, needle_last };

	*progress = (struct progress){};
	bpf_loop(STEPS_MAX, search_step, &search, 0);
	return progress->start;
}

/* Appends to a string of at most `own` characters one of at most `added`. */
ROUTINE int text_append(char *to, __u64 own, const char *from, __u64 added)
{
	__u64 length = bpf_probe_read_kernel_str(to, own + 1, to) - 1;

	bpf_probe_read_kernel_str(to + at_most(length, own), added + 1, from);
	return 0;
}
