/* What to write in a one-line probe for the names that people bring from other tracers. */
#pragma once

/* Both give NULL for a name that no other tracer has. A leading '$' makes no difference. */
const char *foreign_name_advice(const char *name);
const char *foreign_function_advice(const char *name);
