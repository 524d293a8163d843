/* Tells a script's programs when the run began, and which process its command is. */
#pragma once

#include "loader/program.h"
#include "tracer/tracer.h"

/* Must come before the sources of the probes that read the facts as soon as the tracer starts. */
struct sonde_error *script_facts_attach(struct tracer *tracer, bool finds_tasks,
					struct binding *binding);
