/* Tells someone who gives `sonde syscalls` a flag of strace's how it is spelt there. */
#pragma once

#include "call_options.h"
#include "run_options.h"

/* For the letters that mean nothing there. Each is an error. */
extern const struct option_row strace_hint_rows[];

/* For those that mean something else, and were given what only strace's take. */
struct sonde_error *strace_habits_check(const struct invocation *invocation,
					const struct run_settings *run,
					const struct call_flags *calls);
