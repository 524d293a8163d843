/* What the source of system calls and its kernel-side programs share. Both sides include this. */
#pragma once

#include "bpf/config.h"
#include "bpf/syscall_index.h"
#include "sources/syscalls/table/raw_call.h"

/* Powers of two, so that a mask bounds an index for the verifier. */
#define PLANS_MAX 4096
#define STEPS_MAX 8192
#define POINTEES_MAX 512

#define PLAN_STEPS_MAX 10 /* at entry, and again at exit */
#define STEP_POINTEES_MAX 7
#define RUNS_OF_PLANS_MAX 32 /* for one call; see struct kernel_plan */
#define RUN_HALVINGS_MAX 10  /* so a run has at most 1,024 plans */

#define CALL_RECORD_MAX 32768
#define CALL_VALUE_MAX 16384
#define HELD_RECORD_MAX 3968 /* newer kernels allocate task storage only in small sizes */
#define EXTRAS_HEAD_MAX 384  /* the header and slots of their record */
#define WORKSPACE_RECORD_MAX                                                                       \
	(CALL_RECORD_MAX + EXTRAS_HEAD_MAX + EXTRAS_SIZE_MAX(EXTRA_KERNEL_STACK | EXTRA_USER_STACK))
#define STRING_MAX 4096

/* The most items of each kind of list. */
#define CALL_STRINGS_MAX 1024
#define CALL_VECTORS_MAX 32
#define CALL_MESSAGES_MAX 8
#define CALL_CONTROL_SIZE_MAX 2048
#define CALL_DESCRIPTORS_MAX 1024
#define CALL_SUBMISSIONS_MAX 32

#define SUBMISSION_SIZE 64

/*
 * The kernel side has nothing to do for the first two. From CAPTURE_STRINGS on, each takes
 * routines of its own.
 */
enum step_kind {
	CAPTURE_INT,	/* the register */
	CAPTURE_ABSENT, /* an argument that the call ignores */
	CAPTURE_NUMBER,
	CAPTURE_POINTED_INT,
	CAPTURE_REGISTERS,
	CAPTURE_STRING,
	CAPTURE_MEMORY,
	CAPTURE_NAME_ROOM, /* fills no slot: how much room each msghdr has for an address */
	CAPTURE_STRINGS,
	CAPTURE_VECTORS,
	CAPTURE_MESSAGE,
	CAPTURE_MESSAGES,
	CAPTURE_STRING_COUNT,
	CAPTURE_ENTRY_COUNT, /* of a directory; `header` is the offset of an entry's length */
	CAPTURE_FRAME_MASK,  /* the signal mask that rt_sigreturn finds on the stack */
	CAPTURE_FD_SET,
	CAPTURE_REGIONS,     /* CAPTURE_MEMORY becomes this if its shape has pointers */
	CAPTURE_SUBMISSIONS, /* what io_uring_enter is about to take from its queue, as regions */
	CAPTURE_FD_PATH,
	CAPTURE_DIRFD_PATH,
	CAPTURE_START_PATH, /* the working directory, if the string is a relative path */
	CAPTURE_RESULT_PATH,
	/* A descriptor's, unless bit `header` of `if_argument` makes it an index. */
	CAPTURE_RING_PATH,
	/*
	 * The files of the descriptors inside a value. If paths are hidden, each has a NUL after
	 * it; otherwise they are a list of groups, each of a descriptor and its file.
	 */
	CAPTURE_MEMBER_PATHS, /* its one pointee says where they lie */
	CAPTURE_FD_SET_PATHS,
	CAPTURE_CONTROL_PATHS, /* those that messages pass */
	/* If the buffer or message of the step before is netlink's: the protocol, and all of it. */
	CAPTURE_NETLINK,
	CAPTURE_NETLINK_MESSAGE,
};

#define CAPTURE_IS_LIST(capture) ((capture) >= CAPTURE_STRINGS && (capture) <= CAPTURE_FD_SET)

/* How many units lie behind a pointer. `source` is an argument. */
enum length {
	LENGTH_ONE,
	LENGTH_ARGUMENT,     /* and `header` more */
	LENGTH_RESULT,	     /* but no more than the argument; and `header` more */
	LENGTH_PAGES,	     /* of 1 << `header` bytes, that the argument's bytes take */
	LENGTH_NODES,	     /* words, for one bit fewer than the argument says */
	LENGTH_POINTED,	     /* what the argument points to, but no more than it did at entry */
	LENGTH_CAPABILITIES, /* as the version that the argument points to has it */
	LENGTH_INSIDE,	     /* the __u32 at offset `header` of what the argument points to */
	/* These are a __u32 in the struct itself, and `source` is its offset. */
	LENGTH_OWN,	    /* but at least `header` */
	LENGTH_OWN_AFTER,   /* and `header` more */
	LENGTH_SHORT_AFTER, /* the same, with a __u16 */
};

/* When an output has been written. */
enum written {
	WRITTEN_ON_SUCCESS,
	WRITTEN_IF_POSITIVE,
	WRITTEN_IF_INTERRUPTED,
	WRITTEN_ALWAYS,
	WRITTEN_IF_IT_FITS,	/* a result past the room only tells how much is needed */
	WRITTEN_IF_CHILD_FOUND, /* as the siginfo that `if_argument` points to tells */
	/* These two depend on the descriptor in the first argument. */
	WRITTEN_UNLESS_DISCARDED, /* by TCP, if the flags in `if_argument` have MSG_TRUNC */
	WRITTEN_IF_READ_END,	  /* of a pipe; at its other end, the argument is an input */
};

#define NO_SLOT 0xff

/* Fills one slot of a record. */
struct capture_step {
	__u8 capture, argument;
	__u8 slot, late_slot; /* the second is in the exit's record, or NO_SLOT */
	__u8 length, source;
	__u8 written;
	__u8 bits, is_signed; /* of CAPTURE_INT, or else of the count in `source` */
	__u8 is_output;
	__u8 is_room; /* LENGTH_POINTED's bound */
	__u8 if_argument;
	__u32 if_bits;	   /* unless 0, the value is absent when `if_argument` has none of them */
	__u16 unit, limit; /* in bytes */
	__u16 first_pointee, stride; /* each element has these pointees; no stride, one element */
	__u8 pointee_count, header;
};

enum pointee_flag {
	/*
	 * It is followed only at the exit, and no further than the count that the entry found,
	 * which is all the room that the program gave.
	 */
	POINTEE_OUTPUT = 1 << 0,
	POINTEE_RESULT_COUNTS = 1 << 1,
	POINTEE_ARGUMENT_COUNTS = 1 << 2,
	POINTEE_VECTORS = 1 << 3,    /* iovecs, whose buffers are copied too */
	POINTEE_DESCRIPTOR = 1 << 4, /* it leads to the last part of its file's name */
	POINTEE_STRINGS = 1 << 5,    /* with POINTEE_VECTORS: 64-bit pointers to strings instead */
};

/* What a pointer inside a struct leads to. Offsets are from the start of that struct. */
struct pointee {
	__u64 mask, value; /* it is followed if the tested number has these bits */
	__u64 descriptors; /* for CAPTURE_MEMBER_PATHS: a bit for each int of a unit that is one */
	__u16 offset, count_offset, test_offset;
	__u8 size, count_size, test_size;
	__u8 is_negated;
	__u8 parent;	   /* 0 for the step's own struct, N for its Nth pointee */
	__u16 unit, limit; /* in bytes; a string has no unit */
	__u8 flags;
	__u8 argument, header; /* the one that counts; and how many more units there are */
};

/* Holds if the argument's bits under `mask` equal `value`; so always, when it is zeroed. */
struct condition {
	__u32 argument, mask, value;
};

enum plan_flag {
	PLAN_FORKS = 1 << 0,
	PLAN_EXECUTES = 1 << 1,
	PLAN_PERISHABLE = 1 << 2, /* its inputs cannot be captured after the call */
	PLAN_VARIANT = 1 << 3,	  /* it applies only if its conditions hold */
	PLAN_ONE_STRING = 1 << 4, /* its entry captures a string, and at most where it starts */
};

/*
 * How a call is captured. Its steps are those of the entry, then those of the exit. Variants that
 * test the same bits make a run, which is sorted by their values for a binary search. A call's runs
 * are tried in turn, and the plan after the last has no conditions.
 *
 * i386 passes the arguments of some calls in a block, which the last register points to. A variant
 * of such a call has `inner` plans, among which the search goes on with the block as the arguments.
 */
struct kernel_plan {
	struct condition conditions[2];
	__u16 first_step;
	__u16 index;
	__u8 entry_steps, exit_steps;
	__u8 arguments; /* how many the call takes */
	__u8 flags;
	__u16 run;   /* in the first plan of a run, its length */
	__u16 inner; /* the first of those, or 0 */
};

/* The `event` of a record. There is no plan 0. */
#define EVENT_OF_SIGNAL 0
#define EVENT_OF_TASK_EXIT 1
#define EVENT_OF_ENTRY(plan) (2 * (plan))
#define EVENT_OF_EXIT(plan) (2 * (plan) + 1)

#define EXIT_CODE_SIGNAL 0x7f
#define SIGNAL_GROUP_EXIT 4 /* among the flags of a signal_struct */

#define SIGNAL_INFO_SIZE 48 /* what the kernel keeps of a siginfo */

/* In place of the slots of a signal's record. */
struct raw_signal {
	__u64 info[SIGNAL_INFO_SIZE / 8];
	__u32 has_info; /* or else only its number */
	__u32 is_ignored;
};

#define SOCKET_NAME_START "socket:["

/* A socket's plain name and a NUL come before this, and a Unix socket's path after it. */
struct raw_socket {
	char protocol[16];
	__u8 own[16], peer[16];
	__u32 number; /* the inode of a Unix socket's peer, or a netlink socket's port */
	__u16 family;
	__u16 port;	 /* or netlink's protocol */
	__u16 peer_port; /* in network order */
} __attribute__((packed));

/* Frozen, so that what is not asked for is dead code. */
struct call_settings {
	__u64 min_duration;
	__u32 extras, extra_slots;
	__u32 exit_extras, exit_extra_slots;
	__u32 string_size;
	__u32 call_filter_words; /* the size of what a filter keeps of an entry, or 0 */
	__u16 source;
	__u8 emits, counts, holds, only_failures, joined;
	__u8 has_command, selects_all, narrows, hides_paths, plain_sockets, marks_killed;
	__u8 through_perf; /* see loader/call_hooks.h */

	/* Where members lie in the kernel's structs. */
	__u32 task_mm, task_signal, task_exit_code, signal_exit_code, signal_exec_task;
	__u32 task_seccomp; /* 0 on a kernel without it */
	__u32 mm_start_stack, mm_env_end;
	__u32 file_mode, file_private, socket_type, socket_operations, operations_family;

	__u32 socket_sock, sock_protocol;

	/* For naming sockets. Each is 0 unless it is needed and the kernel has it. */
	__u32 sock_family, sock_address, sock_peer, sock_port, sock_peer_port, sock_socket;
	__u32 socket_file, file_inode, sock_address6, sock_peer6, netlink_port;
	__u32 unix_address, address_size, address_name, unix_peer;

	/* For judging whether the receiver of an ignored signal is in the scope. */
	__u32 signal_flags, task_cred, cred_uid, cred_gid;

	/* For finding who sent a fatal signal. */
	__u32 task_pending, signal_pending, queued_info;

	/* For reading the queue of an io_uring. The last is 0 unless the kernel has them all. */
	__u32 task_rings, registered_rings, ring_flags, ring_size, ring_head, ring_order;
	__u32 ring_entries, ring_shared, shared_tail, shared_mask, shared_size;

	__u32 registers_type; /* for bpf_rdonly_cast(), or 0 */
};

struct call_plans {
	__u16 first[SYSCALL_INDEXES];  /* 0 for a call that is not selected */
	__u8 may_end[SYSCALL_INDEXES]; /* whether a selected call can end with this index */
	struct kernel_plan plans[PLANS_MAX];
	struct capture_step steps[STEPS_MAX];
	struct pointee pointees[POINTEES_MAX];
};

enum phase {
	PHASE_IDLE,
	PHASE_PLAIN, /* entered, with only its token and plan saved: its exit has no pieces */
	PHASE_ENTERED,
	PHASE_HELD,	/* and not captured yet */
	PHASE_KEPT,	/* held, with its record in `held_entries` */
	PHASE_DISCARDED /* its entry was lost */
};

/* What a call's exit needs to know of its entry. */
struct call_state {
	__u64 start; /* if the entry was not seen, the time of its claim or 0 */
	__u32 token; /* 0 if the entry was not seen */
	__u32 number;
	__u64 room; /* for an output, in bytes; for messages, a byte for each one's address */
	__u16 plan;
	__u16 unread; /* the entry's steps that met a page that was not in memory */
	__u16 string_count;
	__u8 phase, word_size;
	__u8 undecided; /* a filter held it */
};

/* A call that a thread was found asleep in, although its entry had not been seen. */
struct claimed_call {
	__u64 time; /* 0 if there is none */
	__u64 arguments[SYSCALL_ARGUMENTS];
	__u32 number;
};

/* In a thread's own storage. */
struct saved_call {
	struct call_state call;
	__u64 arguments[SYSCALL_ARGUMENTS];
	struct claimed_call claimed;
};

struct count_key {
	__u32 thread;
	__u16 index, error;
};

struct count {
	__u64 calls, total, min, max;
	__u64 squares_low, squares_high;
	__u64 time; /* of the first */
	__u32 pid, tid;
	char comm[COMM_SIZE];
};

/* How far the descriptors inside a value have been named. Addresses are the program's. */
struct member_walk {
	__u64 element, elements_end; /* the structs or messages that lead to runs */
	__u64 control, control_end;  /* what is left of a message's control messages */
	__u64 at, end, stride;	     /* a run of structs that hold descriptors */
	__u64 descriptors, left;     /* as in struct pointee; and those left at `at` */
	__u64 path;		     /* the struct path of `fd`, or 0 */
	__u32 fd, step;
};

/*
 * Where a raw call is built. Steps find the arguments among the words of the entry, so an exit is
 * built after those. `spare` is for stacks, path walks and the verifier's worst case.
 */
struct workspace {
	struct call_state call;
	__s64 result;
	__u64 message[8]; /* a copy of a msghdr */
	__u64 budget;	  /* bytes that are left for a call's vectors */
	__u32 cpu, size, limit, piece, message_item;
	__u32 first_vector; /* where the item of its bytes lies in the record */
	__u8 faulted;
	__u8 discarded; /* the call threw its data away, and left its buffers as they were */
	__u8 is_output; /* the struct whose pointers are being followed */
	__u8 vector_flags;
	__u64 vectors, vector_count; /* that one of them has led to */
	struct member_walk members;
	__u64 record[CALL_RECORD_MAX / 8];
	__u64 spare[(WORKSPACE_RECORD_MAX - CALL_RECORD_MAX) / 8 + 8];
};

_Static_assert(sizeof(((struct workspace *)0)->spare) > CALL_VALUE_MAX, "no room for a value");

/* Each CPU has one for each of the two programs. The kernel never nests a program in itself. */
#define WORKSPACES_PER_CPU 2
