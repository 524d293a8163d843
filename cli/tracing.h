/* Runs a description as a command does: with signals, a command to wait for, and an exit status. */
#pragma once

#include "command.h"
#include "run/spec.h"

/* Traces until the end or a signal, finishes the output, and sets the exit status. */
struct sonde_error *tracing_run(struct invocation *invocation, const struct run_spec *spec);
