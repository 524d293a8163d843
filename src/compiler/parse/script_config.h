/* What a script is given besides its text, and the variables of its `config` block. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All of it must outlive the script. Each list ends with NULL, and may be NULL itself. */
struct script_input {
	const char *path;		    /* of its file, beside which imports lie; or NULL */
	const char *const *positional;	    /* $1, $2, ... */
	const char *const *named;	    /* for getopt(): NAME or NAME=VALUE, without dashes */
	const char *const *include_folders; /* in which #include looks for the user's headers */
	const char *const *environment;	    /* whose BPFTRACE_* variables override `config` */
	const char *const *includes;	    /* headers that are read before the script */
	bool is_unsafe;			    /* it may call what changes the system */
};

enum stack_mode {
	STACK_MODE_BPFTRACE,
	STACK_MODE_PERF,
	STACK_MODE_RAW,
};

enum missing_probes {
	MISSING_PROBES_ERROR,
	MISSING_PROBES_WARN,
	MISSING_PROBES_IGNORE,
	MISSING_PROBES_FALLBACK, /* a list stands for the first of its probes that is there */
	MISSING_PROBES_UNSET,	 /* an error, unless another probe of the same list is there */
};

/* How many places of one probe may be attached one by one, as in bpftrace. */
#define SCRIPT_PROBES_DEFAULT 1024

struct script_config {
	uint32_t max_strlen; /* with the NUL */
	uint32_t max_map_keys;
	uint32_t max_cat_bytes;
	uint32_t max_probes;	/* 0 unless it is set */
	uint32_t perf_rb_pages; /* 0 unless it is set */
	enum stack_mode stack_mode;
	enum missing_probes missing_probes;
	const char *str_trunc_trailer;
	bool cpp_demangle, show_debug_info, print_maps_on_exit;
	bool confine_probes;  /* to the target; if not, the script asks `is_traced` */
	bool escape_newlines; /* and tabs, in traced text */
};

#define SCRIPT_CONFIG_DEFAULT                                                                      \
	((struct script_config){ .max_strlen = 1024,                                               \
				 .max_map_keys = 65536,                                            \
				 .max_cat_bytes = 10240,                                           \
				 .missing_probes = MISSING_PROBES_UNSET,                           \
				 .str_trunc_trailer = "..",                                        \
				 .confine_probes = true,                                           \
				 .cpp_demangle = true,                                             \
				 .print_maps_on_exit = true })
