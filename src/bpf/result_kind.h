/* How a kernel function's result can tell of a failure. Both sides include this. */
#pragma once

enum result_kind {
	RESULT_NONE,	/* it cannot */
	RESULT_UNTYPED, /* BTF leaves out some functions that the compiler has changed */
	RESULT_INT,
	RESULT_LONG,
	RESULT_POINTER,
	RESULT_BOOL,
};
