/*
 * The vocabulary of the table of system calls. One row says how a call is selected, captured,
 * shown, filtered and recorded:
 *
 *	CALL(rename, 82, 38, NONE, FILES, R_INT, PATH(oldname), PATH(newname))
 *
 * That is its name, its numbers on x86-64, i386 and arm64, its classes, its result, and its
 * parameters under the kernel's names. notation.h says how to describe what they point to.
 */
#pragma once

#include "sources/syscalls/table/kernel_plan.h"
#include "sources/syscalls/table/notation.h"

enum machine {
	MACHINE_X86_64,
	MACHINE_I386,
	MACHINE_ARM64,
	MACHINE_COUNT,
};

#define NONE (-1)

enum syscall_class {
	FILES = 1 << 0,
	DESC = 1 << 1,
	NET = 1 << 2,
	PROCESS = 1 << 3,
	MEMORY = 1 << 4,
	SIGNAL = 1 << 5,
	IPC = 1 << 6,
};

enum result {
	R_SAME, /* in a variant: as in its row */
	R_INT,
	R_FD,
	R_ADDRESS,
	R_MODE,
	R_FORK, /* 0 in the child */
	R_EXEC,
};

enum direction {
	INPUT = 1 << 0,
	OUTPUT = 1 << 1,
};

enum place {
	PLACE_NONE,
	PLACE_FD,
	PLACE_DIRFD,
	PLACE_PATH, /* from the working directory */
	PLACE_RING,
};

struct call_parameter {
	const char *name;
	const struct shape *shape;   /* of an integer, or of a pointer that is not followed */
	const struct layout *layout; /* or what it points to */
	const char *struct_name;
	const char *output_name;	      /* if what comes out is shown beside what went in */
	const struct call_parameter *beside;  /* a further field that comes from this argument */
	const struct call_parameter *verbose; /* takes its place if more is asked for */
	uint32_t if_bits;
	uint8_t if_argument;
	uint8_t direction, place;
	uint8_t length, source, header, written; /* as in struct capture_step */
	bool in_bytes;				 /* the length, rather than in elements */
	uint8_t unit;				 /* unless 0, the bytes that it counts in */
	uint16_t input_size; /* unless 0, only this much of the struct goes in */
	bool is_room, is_ignored;
	bool is_implied;     /* it is in no register; these come last */
	bool is_for_strace;  /* a field beside another that only that notation shows */
	bool is_overwritten; /* an input that the call changes, so that it cannot be read late */
};

/* What a call looks like when its arguments meet the conditions. Unnamed parameters stay. */
struct variant {
	struct condition conditions[2];
	struct call_parameter parameters[SYSCALL_ARGUMENTS];
	enum result result;
	const struct shape *result_names;
	/* The last argument points to those of the row of this name; or to its first few. */
	const char *block_of;
	uint8_t block_size;
};

struct syscall_row {
	const char *name;
	int16_t numbers[MACHINE_COUNT];
	uint8_t classes, result;
	uint8_t parameter_count;
	const struct call_parameter *parameters;
	const struct variant *variants; /* the first that applies counts; ends with {} */
	const struct shape *result_names;
};

struct syscall_rows {
	const struct syscall_row *items;
	uint32_t count;
};

/* clang-format off */
/* Each is in its rows_*.c. i386 has the calls that only it has, or that differ there. */
#define FAMILIES(X)                                                                                \
	X(files) X(control) X(polling) X(net) X(memory) X(process) X(signals) X(time)              \
	X(scheduling) X(ipc) X(mounts) X(asynchronous) X(security) X(tracing) X(bpf)               \
	X(registration) X(system) X(i386)
#define FAMILY_DECLARE(family) extern const struct syscall_rows family##_syscalls;
FAMILIES(FAMILY_DECLARE)

/* Those that i386's own calls share. */
extern const struct variant fcntl_variants[], futex_variants[], futex_time64_variants[],
	ipc_variants[];

#define PARAMETERS(...) ((const struct call_parameter[]){ __VA_ARGS__ })
#define ROW(variants, names, name, x86_64, i386, arm64, classes, result, ...)                      \
	{ name, { x86_64, i386, arm64 }, classes, result, ARRAY_SIZE(PARAMETERS(__VA_ARGS__)),     \
	  PARAMETERS(__VA_ARGS__), variants, names }

#define CALL(name, ...) ROW(NULL, NULL, #name, __VA_ARGS__)
#define VARIED(name, variants, ...) ROW(variants##_variants, NULL, #name, __VA_ARGS__)
#define NAMED(name, set, ...) ROW(NULL, &shape_##set, #name, __VA_ARGS__) /* its result has names */
#define BARE(name, x86_64, i386, arm64, classes, result)                                           \
	{ #name, { x86_64, i386, arm64 }, classes, result, 0, NULL, NULL, NULL }

/* Variants. Those next to each other that test the same bits cost one binary search. */
#define IS(position, number) { position, UINT32_MAX, (uint32_t)(number) }
#define HAS(position, bits) { position, bits, bits }
#define WHEN(condition, ...) { { condition }, { __VA_ARGS__ }, .result = R_SAME }
#define WHEN_BOTH(first, second, ...) { { first, second }, { __VA_ARGS__ }, .result = R_SAME }
#define WHEN_OPENS(condition, ...) { { condition }, { __VA_ARGS__ }, .result = R_FD }
#define WHEN_NAMED(condition, set, ...)                                                            \
	{ { condition }, { __VA_ARGS__ }, .result_names = &shape_##set }
#define WHEN_BLOCK(condition, row, ...) { { condition }, .block_of = #row, __VA_ARGS__ }

/* Integers. A long has 32 bits in a 32-bit call. */
#define AS(id, set, ...) { #id, &shape_##set, .direction = INPUT, __VA_ARGS__ }
#define INT(id, ...) AS(id, s32, __VA_ARGS__)
#define UINT(id, ...) AS(id, u32, __VA_ARGS__)
#define LONG(id, ...) AS(id, s64, __VA_ARGS__)
#define ULONG(id, ...) AS(id, u64, __VA_ARGS__)
#define HEX(id, ...) AS(id, hex32, __VA_ARGS__)
#define LONG_HEX(id, ...) AS(id, hex64, __VA_ARGS__)
#define ID(name) AS(name, id32)
#define MODE(id, ...) AS(id, mode, __VA_ARGS__)
#define FD(id, ...) AS(id, s32, .place = PLACE_FD, __VA_ARGS__)
#define RING(id, flags, bit) AS(id, s32, .place = PLACE_RING, .if_argument = (flags), .header = (bit))
#define DIRFD(id) AS(id, dirfd, .place = PLACE_DIRFD)
#define IGNORED(id) AS(id, hex64, .is_ignored = true)

/* Pointers that are not followed. */
#define ADDRESS(id, ...) AS(id, pointer, __VA_ARGS__)
#define ADDRESS_OF(id, type) AS(id, pointer, .struct_name = #type)

/* Pointers to a layout, which the call reads, writes or both. */
#define TO(id, what, way, ...) { #id, .layout = &layout_##what, .direction = way, __VA_ARGS__ }
#define IN(id, what, ...) TO(id, what, INPUT, __VA_ARGS__)
#define OUT(id, what, ...) TO(id, what, OUTPUT, __VA_ARGS__)
#define INOUT(id, what, ...) TO(id, what, INPUT | OUTPUT, __VA_ARGS__)
#define STRING(id, ...) IN(id, string, __VA_ARGS__)
#define PATH(id) IN(id, string, .place = PLACE_PATH)
#define TIMEOUT(id, what) IN(id, what, .is_overwritten = true)
#define TIMEOUT_AND_LEFT(id, what, position)                                                       \
	IN(id, what, .is_overwritten = true,                                                       \
	   BESIDE(OUT(left, what, ONLY_IF(position, ~0U), .is_for_strace = true)))
#define ROOM(id) INOUT(id, int, .is_room = true)
#define FD_SET_OF(id) INOUT(id, fd_set, COUNT(0), .output_name = #id "_ready")
/* clang-format on */

/*
 * How many bytes or elements there are. The number is a parameter's position. Where no parameter
 * bounds the result, a pointer gives its own position, for an address is larger than any limit.
 */
#define COUNT(position) .length = LENGTH_ARGUMENT, .source = (position)
#define RESULT_UP_TO(position) .length = LENGTH_RESULT, .source = (position)
#define BYTES(position) COUNT(position), .in_bytes = true
#define RESULT_BYTES(position) RESULT_UP_TO(position), .in_bytes = true
#define POINTED(position) .length = LENGTH_POINTED, .source = (position), .in_bytes = true

/* The struct has its own size at this offset; or the size of what follows its header. */
#define OWN_SIZE(offset, least)                                                                    \
	.length = LENGTH_OWN, .source = (offset), .header = (least), .in_bytes = true
#define OWN_SIZE_AFTER(offset, size)                                                               \
	.length = LENGTH_OWN_AFTER, .source = (offset), .header = (size), .in_bytes = true
#define SHORT_SIZE_AFTER(offset, size)                                                             \
	.length = LENGTH_SHORT_AFTER, .source = (offset), .header = (size), .in_bytes = true

/* The size is at this offset of the struct that another parameter points to. */
#define SIZE_INSIDE(position, offset)                                                              \
	.length = LENGTH_INSIDE, .source = (position), .header = (offset), .in_bytes = true

/* So many bytes follow a header. */
#define BYTES_AFTER(position, size) BYTES(position), .header = (size)
#define RESULT_BYTES_AFTER(position, size) RESULT_BYTES(position), .header = (size)

/* An element for each page of a length; and the words of a mask of NUMA nodes. */
#define PAGES(position) .length = LENGTH_PAGES, .source = (position)
#define NODES(position) .length = LENGTH_NODES, .source = (position)

#define BESIDE(...) .beside = PARAMETERS(__VA_ARGS__)
#define OR_NETLINK(WAY, ...) BESIDE(WAY(netlink, netlink, __VA_ARGS__))
#define OR_NETLINK_MESSAGE(WAY) BESIDE(WAY(netlink, netlink_message))
#define IF_VERBOSE(...) .verbose = PARAMETERS(__VA_ARGS__)

#define ONLY_IF(position, bits) .if_argument = (position), .if_bits = (bits)
#define EVEN_IF_FAILED .written = WRITTEN_ALWAYS
#define IF_POSITIVE .written = WRITTEN_IF_POSITIVE
#define IF_IT_FITS .written = WRITTEN_IF_IT_FITS
#define IF_INTERRUPTED .written = WRITTEN_IF_INTERRUPTED
#define IF_CHILD_FOUND(info) .written = WRITTEN_IF_CHILD_FOUND, .if_argument = (info)
#define IF_READ_END .written = WRITTEN_IF_READ_END
#define UNLESS_DISCARDED(flags) .written = WRITTEN_UNLESS_DISCARDED, .if_argument = (flags)
