/* What the parts of the code generator share. */
#pragma once

#include "compiler/codegen/codegen.h"
#include "compiler/codegen/ir.h"

struct generator {
	struct ir ir;
	const struct program_request *request;
	const struct probe_event *event;
	const struct body *body;
	struct ir_value context, event_id;
	struct ir_value word;  /* 8 bytes of the frame, for reads */
	struct ir_value entry; /* in the frame; IR_NONE where entry values can still be computed */
	struct ir_value small_record; /* in the frame, once it is needed */
	struct ir_value scratch;      /* IR_NONE unless it is claimed */
	bool at_entry;		      /* registers are those of the entry */
};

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

/* Where an event goes when it is not delivered. */
struct outcomes {
	ir_label done;
	ir_label predicate_fault;
	ir_label retry; /* after any fault, if `may_retry` is not 0 */
	struct ir_value may_retry;
};

void generate_retry(struct generator *gen, const struct outcomes *outcomes);

/* Tests the predicate and delivers the event. It ends with a jump to one of the outcomes. */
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

static inline void generate_count(struct generator *gen, enum probe_counter counter, int amount)
{
	ir_call(&gen->ir, "counter_add", ir_constant(counter), ir_constant(amount));
}
