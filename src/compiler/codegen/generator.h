/* What the parts of the code generator share. */
#pragma once

#include "compiler/check/script.h"
#include "compiler/codegen/codegen.h"
#include "compiler/codegen/ir.h"
#include "sites/placement.h"

struct generator {
	struct ir ir;
	const struct program_request *request;
	const struct probe_event *event;
	const struct body *body;
	struct ir_value context, event_id;
	struct ir_value word;  /* 8 bytes of the frame, for reads */
	struct ir_value entry; /* in the frame; IR_NONE where entry values can still be computed */
	bool at_entry;	       /* registers are those of the entry */

	/* Parts of the main function's frame, once they are needed. */
	struct ir_value small_record, frame_locals, closure;
	uint32_t small_record_size;
	struct ir_value tree_hit; /* where records go to a tree's log, and not to a ring */

	/* Inside a predicate or a statement. */
	struct ir_value claimed; /* scratch memory, or IR_NONE */
	struct ir_value locals;	 /* there, or in the frame */
	uint32_t locals_size;
	bool forgives_faults; /* then no value jumps to its `fault` */
	bool is_locked;	      /* no read may wait for a page, as inside a loop over a map */
	const struct outcomes *outcomes;
	ir_label leave, loop_end, next_turn; /* for return, break and continue */
	ir_functions *functions;
};

/* The name of a routine that reads memory, or that of its twin that never sleeps. */
#define READER(gen, routine) ((gen)->is_locked ? routine "_locked" : routine)

static inline bool generator_rehearses(const struct generator *gen)
{
	return gen->request->run == RUN_REHEARSAL || gen->request->run == RUN_PAGING;
}

static inline bool rehearsal_drafts(const struct generator *gen)
{
	return generator_rehearses(gen) && probe_drafts_room(gen->request->probe);
}

/* rehearsal.c. The second gives false for a statement that a rehearsal runs as it is. */
void generate_drafts_begin(struct generator *gen);
bool generate_rehearsal(struct generator *gen, const struct statement *statement);

/* What one of the kernel's helpers for the time gave when the hit took place. */
struct ir_value generate_clock(struct generator *gen, int helper);

/* Each of these jumps to `fault` where a value cannot be had. */
struct ir_value generate_value(struct generator *gen, const struct expr *expr, ir_label fault);
void generate_branch(struct generator *gen, const struct expr *test, bool when, ir_label label,
		     ir_label fault);
struct ir_value generate_register(struct generator *gen, unsigned number, ir_label fault);
struct ir_value generate_read(struct generator *gen, struct ir_value address, unsigned size,
			      ir_label fault);

/* Appends an item to a record, and gives its offset there. */
struct ir_value generate_item(struct generator *gen, struct ir_value record,
			      const struct capture *capture);

/* Reads text into the second record of scratch memory, and gives that record. */
struct ir_value generate_text(struct generator *gen, const struct capture *capture, ir_label fault);

/* Whether the body's records are built in the frame, and not in scratch memory. */
bool record_is_small(const struct generator *gen);

/* The part of scratch memory that routines use. */
struct ir_value generate_scratch(struct generator *gen);

/* Where an event goes when it is not delivered. */
struct outcomes {
	ir_label done;
	ir_label predicate_fault;
	ir_label retry; /* after any fault, if `may_retry` is not 0 */
	struct ir_value may_retry;
};

void generate_retry(struct generator *gen, const struct outcomes *outcomes);

/* Tests the predicate and runs the statements. It ends with a jump to one of the outcomes. */
void generate_event(struct generator *gen, const struct outcomes *outcomes);

/* Jumps to `yes`, to `outcomes->done` or to `outcomes->predicate_fault`. */
void generate_verdict(struct generator *gen, ir_label yes, const struct outcomes *outcomes);

/* Fills `entry` with the values that the body needs from a call's entry. */
void generate_entry(struct generator *gen, struct ir_value tag);

/* At an entry, saves the call. At a return, finds it again, or else jumps to `outcomes->done`. */
void generate_pairing(struct generator *gen, const struct outcomes *outcomes);

/* At an exit of a user function: some bits of its cookie; and `extras` with the flag for there. */
struct ir_value generate_cookie_part(struct generator *gen, unsigned shift, unsigned bits,
				     bool is_signed);
struct ir_value generate_exit_extras(struct generator *gen, uint32_t extras);

/* The stack pointer at the entry of the function, and the top of a goroutine's stack. */
struct ir_value generate_kernel_frame(struct generator *gen, ir_label fault);
struct ir_value generate_user_frame(struct generator *gen, ir_label fault);
struct ir_value generate_stack_top(struct generator *gen, struct ir_value g, ir_label fault);

/* tree.c: the first two jump to `done` for a hit of no tree, and do nothing in other probes. */
void generate_tree_count(struct generator *gen, ir_label done);
void generate_tree_hit(struct generator *gen, ir_label done);
void generate_tree_event(struct generator *gen, const struct outcomes *outcomes);

/* statement.c */
void generate_statement(struct generator *gen, const struct statement *statement);
struct ir_value generate_place(struct generator *gen, uint32_t place);
void generate_zero(struct generator *gen, uint32_t place, uint32_t size);
void generate_copy(struct generator *gen, uint32_t place, struct ir_value base, uint32_t offset,
		   uint32_t size);

/* Counts it for the line of the script that is being generated. */
void generate_mishap(struct generator *gen, enum mishap mishap);
void generate_mishap_unless_zero(struct generator *gen, struct ir_value status, enum mishap mishap);

/* calls.c */
void generate_call(struct generator *gen, const struct statement *statement);

/* event.c */
struct ir_value generate_extras(struct generator *gen, uint32_t extras);

/* The flag that joins EXTRA_CONTEXTS at this site, or 0. */
uint32_t generator_context_flags(const struct generator *gen);
void generate_emit(struct generator *gen, const struct statement *emit);
void generate_tally(struct generator *gen, const struct statement *tally);

/* loops.c */
void generate_loops_begin(struct generator *gen);
void generate_loop(struct generator *gen, const struct statement *loop);
void generate_repeat(struct generator *gen, const struct statement *loop);
void generate_map_loop(struct generator *gen, const struct statement *loop);

/* maps.c */
struct ir_value generate_map_side(struct generator *gen, const struct script_map *map); /* 0 or 1 */
void generate_map_read(struct generator *gen, const struct statement *read);
void generate_map_write(struct generator *gen, const struct statement *write);
void generate_map_add(struct generator *gen, const struct statement *add);
void generate_map_tally(struct generator *gen, const struct statement *tally);
void generate_map_gather(struct generator *gen, const struct statement *gather);
void generate_map_find(struct generator *gen, const struct statement *find);

/* Computes what each column takes; and updates a row's cells with that, from column `first` on. */
void generate_measures(struct generator *gen, const struct statement *tally, ir_label fault,
		       struct ir_value *values);
void generate_cells(struct generator *gen, const struct statement *tally, uint32_t first,
		    struct ir_value row, const struct ir_value *values, ir_label missed);

/* Notes that the program needs these registers as they are at its site. */
static inline void generator_reads(struct generator *gen, uint64_t registers)
{
	if (gen->request->reads)
		*gen->request->reads |= registers;
}

/* What routines take to tell which of the user probes that share a program is hit. */
static inline struct ir_value member_context(const struct generator *gen)
{
	return gen->event->site->point.kind == POINT_USER ? gen->context : ir_constant(0);
}

static inline void generate_count(struct generator *gen, enum probe_counter counter, int amount)
{
	ir_call(&gen->ir, "counter_add", ir_constant(counter), ir_constant(amount),
		member_context(gen));
}
