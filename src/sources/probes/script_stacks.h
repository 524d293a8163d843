/* Keeps the stacks and user symbols that a script's values name by their ids. */
#pragma once

#include "compiler/check/script.h"
#include "loader/program.h"
#include "tracer/tracer.h"

typedef VECTOR(struct binding) binding_vector;

/* Adds what the programs must be given, if the script has any stack. */
struct sonde_error *script_stacks_attach(const struct script *script, struct tracer *tracer,
					 binding_vector *bindings);

/* Gives equal stacks within a stored value the same id. Returns whether it holds any stack. */
bool stored_stacks_unify(const struct shape *shape, void *bytes);

/* Once all is printed, tells the user of the stacks that never arrived. */
void script_stacks_report(const struct script *script);
