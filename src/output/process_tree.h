/* The sink that shows who ran what and for how long, when tracing ends. */
#pragma once

#include "output/output.h"

/* What it needs of joined calls. It takes the exits of threads too, and ignores all else. */
#define PROCESS_TREE_CALLS "fork,vfork,clone,clone3,execve,execveat,exit_group"
#define PROCESS_TREE_EXTRAS (EXTRA_PPID | EXTRA_VPID)

struct sink *process_tree_sink_new(struct destination destination);
