/* Finds the name that a user most likely meant, by edit distance. */
#include "base/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Insertions, deletions, replacements and swaps of neighbours. Case is free. */
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	unsigned rows[3][SUGGEST_NAME_MAX];

	for (size_t j = 0; j <= b_length; j++)
		rows[0][j] = j;
	for (size_t i = 1; i <= a_length; i++) {
		unsigned *row = rows[i % 3], *above = rows[(i - 1) % 3];

		row[0] = i;
		for (size_t j = 1; j <= b_length; j++) {
			bool differ = tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]);

			row[j] = MIN(MIN(row[j - 1], above[j]) + 1, above[j - 1] + differ);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				row[j] = MIN(row[j], rows[(i - 2) % 3][j - 2] + 1);
		}
	}
	return rows[a_length % 3][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	size_t typed = strlen(suggestion->typed), length = strlen(candidate);
	unsigned limit = suggestion->best[0] ? suggestion->distance : MIN(typed / 3, 3) + 1;

	if (typed >= SUGGEST_NAME_MAX || length >= SUGGEST_NAME_MAX ||
	    (unsigned)abs((int)typed - (int)length) >= limit)
		return;
	unsigned distance = edit_distance(suggestion->typed, typed, candidate, length);

	if (distance < limit) {
		memcpy(suggestion->best, candidate, length + 1);
		suggestion->distance = distance;
	}
}

const char *suggestion_text(struct suggestion *suggestion)
{
	if (!suggestion->best[0])
		return "";
	snprintf(suggestion->text, sizeof(suggestion->text), "; did you mean '%s'?",
		 suggestion->best);
	return suggestion->text;
}
