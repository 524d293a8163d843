/* Finds the name that a user most likely meant. */
#pragma once

#include "base/macros.h"

#define SUGGEST_NAME_MAX 128

/* Start as `{ .typed = name }`, offer every candidate, then put the text in the message. */
struct suggestion {
	const char *typed;
	char best[SUGGEST_NAME_MAX]; /* empty while nothing is near enough */
	unsigned distance;
	char text[SUGGEST_NAME_MAX + 24];
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);

/* "; did you mean 'NAME'?", or "" if nothing was near. */
const char *suggestion_text(struct suggestion *suggestion);
