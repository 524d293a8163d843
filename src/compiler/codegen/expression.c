/* Generates the code of a checked expression. */
#include "arch/arch.h"
#include "bpf/context_layout.h"
#include "bpf/pattern.h"
#include "compiler/codegen/generator.h"

/* The kernel keeps its own pointer in the first word of a tracepoint's fields. */
#define TRACEPOINT_FIRST_FIELD 8

static struct ir_value certain_fault(struct generator *gen, ir_label fault)
{
	ir_jump(&gen->ir, fault);
	return ir_constant(0);
}

/* The word that a call has just filled, unless the call failed. */
static struct ir_value word_after(struct generator *gen, struct ir_value status, unsigned size,
				  ir_label fault)
{
	ir_branch(&gen->ir, BPF_JNE, status, ir_constant(0), fault);
	return ir_load(&gen->ir, gen->word, 0, size);
}

struct ir_value generate_read(struct generator *gen, struct ir_value address, unsigned size,
			      ir_label fault)
{
	bool is_whole = !(size & (size - 1));

	if (!is_whole)
		ir_store(&gen->ir, gen->word, 0, 8, ir_constant(0));
	return word_after(gen,
			  ir_call(&gen->ir, READER(gen, "memory_read"), gen->word,
				  ir_constant(size), address),
			  is_whole ? size : 8, fault);
}

static struct ir_value trampoline_register(struct generator *gen, unsigned number, ir_label fault)
{
	struct ir *ir = &gen->ir;

	if (!gen->at_entry && number == arch.result)
		return word_after(gen,
				  ir_helper(ir, BPF_FUNC_get_func_ret, gen->context, gen->word), 8,
				  fault);
	for (unsigned i = 0; i < arch.argument_count && gen->at_entry; i++) {
		if (arch.arguments[i] == number)
			return word_after(gen,
					  ir_helper(ir, BPF_FUNC_get_func_arg, gen->context,
						    ir_constant(i), gen->word),
					  8, fault);
	}
	return certain_fault(gen, fault);
}

/* A user probe may have been moved, and then these two registers differ from its site's. */
static struct ir_value saved_register(struct generator *gen, unsigned number)
{
	struct ir *ir = &gen->ir;
	struct ir_value value = ir_load(ir, gen->context, arch.registers[number].offset, 8);

	generator_reads(gen, BIT(number));
	if (gen->event->site->point.kind != POINT_USER ||
	    (number != arch.stack_pointer && number != arch.program_counter))
		return value;
	return ir_alu(ir, BPF_ADD, value,
		      ir_call(ir,
			      number == arch.stack_pointer ? "user_stack_shift" : "user_code_shift",
			      gen->context));
}

/* The address of the registers that a system call was made with. */
static struct ir_value call_registers(struct generator *gen)
{
	if (gen->request->lacks_registers)
		return ir_call(&gen->ir, "call_registers", gen->context);
	return ir_load(&gen->ir, gen->context, 0, 8);
}

struct ir_value generate_register(struct generator *gen, unsigned number, ir_label fault)
{
	struct ir *ir = &gen->ir;

	if (number >= arch.register_count || !arch.registers[number].name)
		return certain_fault(gen, fault);

	int offset = arch.registers[number].offset;

	switch (gen->request->context) {
	case CONTEXT_REGISTERS:
		return saved_register(gen, number);
	case CONTEXT_TRAMPOLINE:
		return trampoline_register(gen, number, fault);
	case CONTEXT_SYSCALL:
		return word_after(
			gen,
			ir_helper(ir, BPF_FUNC_probe_read_kernel, gen->word, ir_constant(8),
				  ir_alu(ir, BPF_ADD, call_registers(gen), ir_constant(offset))),
			8, fault);
	case CONTEXT_TRACEPOINT:
	case CONTEXT_ARGUMENTS:
		break;
	}
	return certain_fault(gen, fault);
}

/* Whether an address is a part of the context that the verifier lets a program load directly. */
static bool context_offset(const struct generator *gen, const struct expr *address, int64_t size,
			   int64_t *offset)
{
	*offset = 0;
	if (address->kind == EXPR_BINARY && address->op == OP_ADD &&
	    address->operands[1]->kind == EXPR_CONSTANT) {
		*offset = address->operands[1]->number;
		address = address->operands[0];
	}
	if (address->kind != EXPR_CONTEXT || size & (size - 1) || *offset < 0 || *offset % size)
		return false;
	if (gen->request->context == CONTEXT_TRACEPOINT)
		return *offset >= TRACEPOINT_FIRST_FIELD &&
		       *offset <= gen->body->fields_size - size;
	if (gen->event->site->point.kind == POINT_RAW_TRACEPOINT)
		return *offset <= gen->body->fields_size - size;
	return gen->request->context == CONTEXT_REGISTERS && *offset <= arch.registers_size - size;
}

/* A hit that was deferred has a copy of its tracepoint's fields. */
static struct ir_value hit_context(struct generator *gen)
{
	return gen->request->run == RUN_DEFERRED
		       ? ir_offset(&gen->ir, gen->entry, offsetof(struct entry, values))
		       : gen->context;
}

static struct ir_value context_load(struct generator *gen, int64_t offset, int64_t size)
{
	for (unsigned number = 0; number < arch.register_count; number++) {
		if (gen->request->context == CONTEXT_REGISTERS && size == 8 &&
		    arch.registers[number].name && arch.registers[number].offset == offset)
			return saved_register(gen, number);
	}
	generator_reads(gen, READS_EVERYTHING);
	return ir_load(&gen->ir, hit_context(gen), offset, size);
}

static struct ir_value load_generate(struct generator *gen, const struct expr *load, ir_label fault)
{
	const struct expr *address = load->operands[0];
	int64_t offset = address->number, size = load->number;

	if (address->kind == EXPR_LOCAL && !(size & (size - 1)) && offset >= 0 &&
	    !(offset % size) && offset <= gen->locals_size - size)
		return ir_load(&gen->ir, gen->locals, offset, size);
	if (context_offset(gen, load->operands[0], load->number, &offset))
		return context_load(gen, offset, size);
	return generate_read(gen, generate_value(gen, load->operands[0], fault), load->number,
			     fault);
}

static struct ir_value entry_word(struct generator *gen, size_t offset, unsigned fault_bit,
				  ir_label fault)
{
	struct ir_value faults = ir_load(&gen->ir, gen->entry, offsetof(struct entry, faults), 8);

	ir_branch(&gen->ir, BPF_JSET, faults, ir_constant((int64_t)BIT(fault_bit)), fault);
	return ir_load(&gen->ir, gen->entry, offset, 8);
}

static struct ir_value saved_generate(struct generator *gen, unsigned index, ir_label fault)
{
	if (gen->entry.kind && gen->request->phase == PHASE_RETURN)
		return entry_word(gen, offsetof(struct entry, values[index]), index, fault);

	bool was_at_entry = gen->at_entry;

	gen->at_entry = true;
	struct ir_value value = generate_value(gen, gen->body->saved[index], fault);

	gen->at_entry = was_at_entry;
	return value;
}

struct ir_value generate_clock(struct generator *gen, int helper)
{
	struct ir *ir = &gen->ir;
	struct ir_value now = ir_helper(ir, helper);

	if (gen->request->run != RUN_DEFERRED)
		return now;
	return ir_alu(ir, BPF_SUB, now, ir_load(ir, gen->entry, offsetof(struct entry, time), 8));
}

static struct ir_value builtin_generate(struct generator *gen, enum builtin builtin, ir_label fault)
{
	static const uint32_t extras[] = {
		[BUILTIN_UID] = EXTRA_UID,   [BUILTIN_GID] = EXTRA_GID,
		[BUILTIN_PPID] = EXTRA_PPID, [BUILTIN_VPID] = EXTRA_VPID,
		[BUILTIN_VTID] = EXTRA_VTID, [BUILTIN_PRIO] = EXTRA_PRIO,
		[BUILTIN_NICE] = EXTRA_NICE,
	};
	struct ir *ir = &gen->ir;
	int kind = (int)builtin - BUILTIN_CONTEXT;

	if (kind >= 0)
		return ir_call(ir,
			       kind < CONTEXT_PREEMPTIBLE ? "current_task_context"
							  : "current_preempt_context",
			       ir_constant(kind), ir_constant(generator_context_flags(gen)),
			       gen->context);
	switch (builtin) {
	case BUILTIN_TID:
		return ir_extend(ir, ir_call(ir, "current_ids"), 32, false);
	case BUILTIN_TGID:
		return ir_alu(ir, BPF_RSH, ir_call(ir, "current_ids"), ir_constant(32));
	case BUILTIN_CPU:
		return ir_helper(ir, BPF_FUNC_get_smp_processor_id);
	case BUILTIN_NSECS:
		return generate_clock(gen, BPF_FUNC_ktime_get_boot_ns);
	case BUILTIN_TASK:
		return ir_helper(ir, BPF_FUNC_get_current_task);
	case BUILTIN_COMM:
		return ir_call(ir, "current_comm");
	case BUILTIN_EVENT:
		return gen->event_id;
	case BUILTIN_EXIT:
		return generate_cookie_part(gen, EXIT_KIND_SHIFT, EXIT_KIND_BITS, false);
	case BUILTIN_LATENCY:
		return entry_word(gen, offsetof(struct entry, time), ENTRY_TIME_FAULT, fault);
	default:
		return ir_call(ir, "current_extra", ir_constant(extras[builtin]));
	}
}

/* The heavier first, which keeps the number of live values to the logarithm of the size. */
static void operands_generate(struct generator *gen, const struct expr *binary, ir_label fault,
			      struct ir_value values[2])
{
	int first = binary->operands[1]->weight > binary->operands[0]->weight &&
		    !(binary->uses & USE_EFFECT);

	values[first] = generate_value(gen, binary->operands[first], fault);
	values[!first] = generate_value(gen, binary->operands[!first], fault);
	gen->ir.span = binary->span;
}

/* `sign` is 0 or -1. */
static struct ir_value negated_if(struct ir *ir, struct ir_value value, struct ir_value sign)
{
	return ir_alu(ir, BPF_SUB, ir_alu(ir, BPF_XOR, value, sign), sign);
}

/* Older kernels divide only without sign, so the magnitudes are divided and the sign put back. */
static struct ir_value signed_division(struct ir *ir, int code, const struct ir_value values[2])
{
	struct ir_value signs[2], magnitudes[2];

	for (int i = 0; i < 2; i++) {
		signs[i] = ir_alu(ir, BPF_ARSH, values[i], ir_constant(63));
		magnitudes[i] = negated_if(ir, values[i], signs[i]);
	}
	struct ir_value result = ir_alu(ir, code, magnitudes[0], magnitudes[1]);

	return negated_if(ir, result,
			  code == BPF_MOD ? signs[0] : ir_alu(ir, BPF_XOR, signs[0], signs[1]));
}

static struct ir_value arithmetic_generate(struct generator *gen, const struct expr *binary,
					   ir_label fault)
{
	static const int codes[] = {
		[OP_ADD] = BPF_ADD, [OP_SUB] = BPF_SUB, [OP_MUL] = BPF_MUL, [OP_DIV] = BPF_DIV,
		[OP_MOD] = BPF_MOD, [OP_AND] = BPF_AND, [OP_OR] = BPF_OR,   [OP_XOR] = BPF_XOR,
		[OP_SHL] = BPF_LSH, [OP_SHR] = BPF_RSH,
	};
	int code = binary->op == OP_SHR && binary->is_signed ? BPF_ARSH : codes[binary->op];
	struct ir_value values[2];

	operands_generate(gen, binary, fault, values);
	if ((binary->op == OP_SHL || binary->op == OP_SHR) && values[1].kind == IR_CONSTANT)
		values[1].number &= 63;
	if (code != BPF_DIV && code != BPF_MOD)
		return ir_alu(&gen->ir, code, values[0], values[1]);
	/* BPF would answer 0. */
	if (values[1].kind == IR_CONSTANT && !values[1].number)
		return certain_fault(gen, fault);
	if (values[1].kind != IR_CONSTANT)
		ir_branch(&gen->ir, BPF_JEQ, values[1], ir_constant(0), fault);
	return binary->is_signed ? signed_division(&gen->ir, code, values)
				 : ir_alu(&gen->ir, code, values[0], values[1]);
}

static struct ir_value choice_generate(struct generator *gen, const struct expr *test,
				       const struct expr *yes, const struct expr *no,
				       ir_label fault)
{
	struct ir *ir = &gen->ir;
	struct ir_value result = ir_register(ir);
	ir_label other = ir_label_new(ir), done = ir_label_new(ir);
	/* The result counts as alive throughout the second arm, so that is the lighter one. */
	bool no_first = no->weight > yes->weight;

	generate_branch(gen, test, no_first, other, fault);
	ir_move(ir, result, generate_value(gen, no_first ? no : yes, fault));
	ir_jump(ir, done);
	ir_place(ir, other);
	ir_move(ir, result, generate_value(gen, no_first ? yes : no, fault));
	ir_place(ir, done);
	return result;
}

static struct ir_value match_generate(struct generator *gen, const struct expr *match,
				      ir_label fault)
{
	struct ir *ir = &gen->ir;
	struct ir_value text = generate_text(gen, match->text, fault);
	struct ir_value verdict =
		ir_call(ir, "match_end", text, ir_binding(ir, "probe_constants", match->number));

	ir_branch(ir, BPF_JEQ, verdict, ir_constant(MATCH_UNKNOWN), fault);
	return verdict;
}

/* Where a predicate that faults is tested again later, the fault goes on to bring that about. */
static struct ir_value failure_generate(struct generator *gen, const struct expr *test,
					ir_label fault)
{
	struct ir *ir = &gen->ir;
	struct ir_value result = ir_register(ir);
	ir_label unread = ir_label_new(ir), done = ir_label_new(ir), fails = ir_label_new(ir);

	generate_branch(gen, test, false, fails, unread);
	ir_move(ir, result, ir_constant(0));
	ir_jump(ir, done);
	if (ir->label_used.items[unread]) {
		ir_place(ir, unread);
		if (probe_is_call_filter(gen->request->probe) && gen->request->phase == PHASE_ENTRY)
			ir_jump(ir, fault);
		else if (gen->outcomes->may_retry.kind)
			ir_branch(ir, BPF_JNE, gen->outcomes->may_retry, ir_constant(0), fault);
	}
	ir_place(ir, fails);
	ir_move(ir, result, ir_constant(1));
	ir_place(ir, done);
	return result;
}

static struct ir_value site_generate(struct generator *gen, ir_label fault)
{
	if (gen->event->site->point.kind == POINT_KERNEL)
		return ir_helper(&gen->ir, BPF_FUNC_get_func_ip, gen->context);
	return generate_register(gen, arch.program_counter, fault);
}

static struct ir_value value_generate(struct generator *gen, const struct expr *expr,
				      ir_label fault)
{
	static const struct expr zero = { .kind = EXPR_CONSTANT },
				 one = { EXPR_CONSTANT, .number = 1 };
	struct ir *ir = &gen->ir;

	switch (expr->kind) {
	case EXPR_CONSTANT:
		return ir_constant(expr->number);
	case EXPR_FAULT:
		break;
	case EXPR_REGISTER:
		return generate_register(gen, expr->number, fault);
	case EXPR_SITE:
		return site_generate(gen, fault);
	case EXPR_CONTEXT:
		generator_reads(gen, READS_EVERYTHING);
		if (gen->request->context == CONTEXT_SYSCALL)
			return call_registers(gen);
		return ir_call(ir, "address_of", hit_context(gen));
	case EXPR_LITERAL:
		return ir_call(ir, "address_of", ir_binding(ir, "probe_constants", expr->number));
	case EXPR_BUILTIN:
		return builtin_generate(gen, expr->number, fault);
	case EXPR_SAVED:
		return saved_generate(gen, expr->number, fault);
	case EXPR_LOAD:
		return load_generate(gen, expr, fault);
	case EXPR_EXTEND:
		return ir_extend(ir, generate_value(gen, expr->operands[0], fault), expr->number,
				 expr->is_signed);
	case EXPR_SWAP:
		return ir_swap(ir, generate_value(gen, expr->operands[0], fault), expr->number);
	case EXPR_BINARY:
		if (operator_compares(expr->op))
			return choice_generate(gen, expr, &one, &zero, fault);
		return arithmetic_generate(gen, expr, fault);
	case EXPR_SELECT:
		return choice_generate(gen, expr->operands[0], expr->operands[1], expr->operands[2],
				       fault);
	case EXPR_MATCH:
		return match_generate(gen, expr, fault);
	case EXPR_FAILS:
		return failure_generate(gen, expr->operands[0], fault);
	case EXPR_LOCAL:
		return ir_alu(ir, BPF_ADD, ir_call(ir, "address_of", gen->locals),
			      ir_constant(expr->number));
	case EXPR_AFTER:
		generate_statement(gen, expr->effect);
		return generate_value(gen, expr->operands[0], fault);
	}
	return certain_fault(gen, fault);
}

/* Its operands are forgiven their own faults, so only the very part that failed becomes 0. */
static struct ir_value forgiven_generate(struct generator *gen, const struct expr *expr)
{
	struct ir *ir = &gen->ir;
	ir_label fault = ir_label_new(ir);
	struct ir_value value = value_generate(gen, expr, fault);

	if (!ir->label_used.items[fault])
		return value;

	struct ir_value result = ir_register(ir);
	ir_label done = ir_label_new(ir);

	ir_move(ir, result, value);
	ir_jump(ir, done);
	ir_place(ir, fault);
	generate_mishap(gen, MISHAP_FAULT);
	ir_move(ir, result, ir_constant(0));
	ir_place(ir, done);
	return result;
}

struct ir_value generate_value(struct generator *gen, const struct expr *expr, ir_label fault)
{
	struct span outer = gen->ir.span;

	gen->ir.span = expr->span.source ? expr->span : outer;
	struct ir_value value = gen->forgives_faults ? forgiven_generate(gen, expr)
						     : value_generate(gen, expr, fault);

	gen->ir.span = outer;
	return value;
}

static int comparison_code(const struct expr *comparison, bool when)
{
	/* Without sign, with sign, and the comparison that is its opposite. */
	static const struct {
		int codes[2];
		enum operator_kind opposite;
	} comparisons[] = {
		[OP_EQ] = { { BPF_JEQ, BPF_JEQ }, OP_NE },
		[OP_NE] = { { BPF_JNE, BPF_JNE }, OP_EQ },
		[OP_LT] = { { BPF_JLT, BPF_JSLT }, OP_GE },
		[OP_LE] = { { BPF_JLE, BPF_JSLE }, OP_GT },
		[OP_GT] = { { BPF_JGT, BPF_JSGT }, OP_LE },
		[OP_GE] = { { BPF_JGE, BPF_JSGE }, OP_LT },
	};

	return comparisons[when ? comparison->op : comparisons[comparison->op].opposite]
		.codes[comparison->is_signed];
}

/* This is how && and || come to jump rather than compute. */
static void select_branch(struct generator *gen, const struct expr *select, bool when,
			  ir_label label, ir_label fault)
{
	struct ir *ir = &gen->ir;
	ir_label other = ir_label_new(ir), done = ir_label_new(ir);
	bool first = select->operands[2]->kind != EXPR_CONSTANT;
	const struct expr *jumped_to = select->operands[first ? 1 : 2];

	if (jumped_to->kind == EXPR_CONSTANT)
		other = !!jumped_to->number == when ? label : done;
	generate_branch(gen, select->operands[0], first, other, fault);
	generate_branch(gen, select->operands[first ? 2 : 1], when, label, fault);
	if (jumped_to->kind != EXPR_CONSTANT) {
		ir_jump(ir, done);
		ir_place(ir, other);
		generate_branch(gen, jumped_to, when, label, fault);
	}
	ir_place(ir, done);
}

/* Jumps to `label` if the truth of the test is `when`. */
void generate_branch(struct generator *gen, const struct expr *test, bool when, ir_label label,
		     ir_label fault)
{
	struct ir_value values[2];

	if (test->kind == EXPR_CONSTANT) {
		if (!!test->number == when)
			ir_jump(&gen->ir, label);
	} else if (test->kind == EXPR_AFTER) {
		generate_statement(gen, test->effect);
		generate_branch(gen, test->operands[0], when, label, fault);
	} else if (test->kind == EXPR_SELECT) {
		select_branch(gen, test, when, label, fault);
	} else if (test->kind == EXPR_BINARY && operator_compares(test->op)) {
		operands_generate(gen, test, fault, values);
		ir_branch(&gen->ir, comparison_code(test, when), values[0], values[1], label);
	} else {
		ir_branch(&gen->ir, when ? BPF_JNE : BPF_JEQ, generate_value(gen, test, fault),
			  ir_constant(0), label);
	}
}
