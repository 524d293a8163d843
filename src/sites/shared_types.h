/*
 * Which values have a known type in code that serves several functions. DWARF describes such code
 * as one function's, and a call of another would be shown with that one's types.
 */
#pragma once

#include "sites/user.h"

#define SHARED_RESULT (-1)
#define SHARED_LOCAL (-2)

void shared_types_free(struct shared_types *types);

/* Moves the scope to the function that the site's target names, if DWARF has that one here too. */
void shared_types_choose(struct user_site *site, struct scope *scope);

/*
 * Takes the place from a variable of the site's scope unless every call that may arrive there gives
 * it that name and type. `position` is a parameter's, or one of the two above.
 */
void shared_types_check(struct user_site *site, int position, struct variable *found);
