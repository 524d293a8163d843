/* Runs the programs of DWARF's stack machine on operands in place of numbers. */
#include "dwarf/machine.h"
#include "arch/arch.h"

#define STACK_MAX 32
#define WEIGHT_MAX 200 /* operations in one operand, each use of a copy counted */
#define STEPS_MAX 2000
#define NESTING_MAX 8
#define CALLERS_MAX 8

#define TOO_COMPLEX "in a place that sonde cannot compute"

struct item {
	const struct operand *operand;
	unsigned weight;
	uint8_t size; /* of its type; 0 for the generic one */
	bool is_signed;
};

struct machine {
	struct evaluation *evaluation;
	Dwarf_Attribute *attribute; /* that holds the program, or NULL */
	Dwarf_Frame *callee;	    /* if set, registers are those of this frame's caller */
	struct item stack[STACK_MAX];
	unsigned depth;
};

static struct item machine_run(struct machine machine, Dwarf_Op *op, Dwarf_Op *end);

static struct item leaf(const struct operand *operand)
{
	return (struct item){ .operand = operand, .weight = 1 };
}

static struct item constant(struct evaluation *evaluation, uint64_t value)
{
	return leaf(operand_constant(evaluation->arena, (int64_t)value));
}

static struct item fail(struct evaluation *evaluation, const char *reason)
{
	evaluation->failure = evaluation->failure ?: reason;
	return constant(evaluation, 0);
}

static struct item near(struct evaluation *evaluation, uint64_t address)
{
	return leaf(operand_near(evaluation->arena,
				 (int64_t)(address - evaluation->scope->site_address)));
}

static struct item extend(struct evaluation *evaluation, struct item item, unsigned size,
			  bool is_signed)
{
	if (size < 8)
		item.operand = operand_extend(evaluation->arena, item.operand, size, is_signed);
	return item;
}

static struct item load(struct evaluation *evaluation, struct item address, uint64_t size)
{
	if (!size || size > 8)
		return fail(evaluation, TOO_COMPLEX);
	return (struct item){ .operand =
				      operand_load(evaluation->arena, address.operand, size, false),
			      .weight = address.weight + 1 };
}

static struct item combine(struct evaluation *evaluation, enum operator_kind op, bool is_signed,
			   struct item left, struct item right)
{
	left.weight += right.weight + 1;
	if (left.weight > WEIGHT_MAX)
		return fail(evaluation, TOO_COMPLEX);
	left.operand =
		operand_binary(evaluation->arena, op, is_signed, left.operand, right.operand);
	return left;
}

static struct item offset_by(struct evaluation *evaluation, struct item item, uint64_t offset)
{
	item.operand = operand_add(evaluation->arena, item.operand, (int64_t)offset);
	return extend(evaluation, item, evaluation->word, false);
}

/* `condition ? yes : no`, for a condition of 0 or 1. */
static struct item choose(struct evaluation *evaluation, struct item condition, struct item yes,
			  struct item no)
{
	struct item change = combine(evaluation, OP_SUB, false, yes, no);

	return combine(evaluation, OP_ADD, false, no,
		       combine(evaluation, OP_MUL, false, condition, change));
}

static struct item pop(struct machine *machine)
{
	return machine->depth ? machine->stack[--machine->depth]
			      : fail(machine->evaluation, TOO_COMPLEX);
}

static struct item pick(struct machine *machine, uint64_t index)
{
	return index < machine->depth ? machine->stack[machine->depth - 1 - index]
				      : fail(machine->evaluation, TOO_COMPLEX);
}

static void push(struct machine *machine, struct item item)
{
	if (machine->depth == STACK_MAX)
		fail(machine->evaluation, TOO_COMPLEX);
	else
		machine->stack[machine->depth++] = item;
}

static struct item program_run(struct evaluation *evaluation, Dwarf_Attribute *attribute,
			       Dwarf_Op *ops, size_t count)
{
	return machine_run((struct machine){ .evaluation = evaluation, .attribute = attribute },
			   ops, ops + count);
}

/* The unwind rules at an address, to be freed; or NULL. */
static Dwarf_Frame *rules_at(struct debug *debug, uint64_t address)
{
	Dwarf_Frame *frame = NULL;

	if (dwarf_cfi_addrframe(elf_file_cfi(debug->code), address, &frame) &&
	    dwarf_cfi_addrframe(dwarf_getcfi(debug->index.dwarf), address, &frame))
		return NULL;
	return frame;
}

/* The canonical frame address: the caller's stack pointer. */
static struct item frame_address(struct machine *machine)
{
	struct evaluation *evaluation = machine->evaluation;
	AUTO_FREE Dwarf_Frame *rules =
		rules_at(evaluation->scope->debug, evaluation->scope->address);
	Dwarf_Op *ops;
	size_t count;

	if (machine->callee || !rules || dwarf_frame_cfa(rules, &ops, &count) || !count)
		return fail(evaluation, machine->callee ? OPTIMISED_OUT
							: "in a frame that has no unwind table");
	return program_run(evaluation, NULL, ops, count);
}

static struct item register_read(struct machine *machine, uint64_t number)
{
	struct evaluation *evaluation = machine->evaluation;
	struct machine own = { .evaluation = evaluation };
	Dwarf_Op room[3], *ops;
	size_t count;

	/* A call site uses only registers that calls preserve: if no rule moves one, it stands. */
	if (machine->callee &&
	    !dwarf_frame_register(machine->callee, (int)number, room, &ops, &count) && count) {
		struct item saved = program_run(evaluation, NULL, ops, count);

		return ops[count - 1].atom == DW_OP_stack_value || ops[0].atom == DW_OP_regx
			       ? saved
			       : load(evaluation, saved, evaluation->word);
	}
	if (evaluation->word == 4)
		number = number < arch.compat_register_count ? arch.compat_registers[number]
							     : UINT64_MAX;
	if (machine->callee && number == arch.stack_pointer)
		return frame_address(&own);
	if (number >= arch.register_count || !arch.registers[number].name)
		return fail(evaluation, FLOAT_REGISTER_REASON);
	return leaf(operand_register(evaluation->arena, number));
}

bool program_at(struct scope *scope, Dwarf_Attribute *attribute, bool takes_empty, Dwarf_Op **ops,
		size_t *count)
{
	Dwarf_Addr base, start, end;

	/* Go writes DWARF 3's form in DWARF 4, which libdw refuses. Short ones are the same. */
	if (attribute->form == DW_FORM_block1 && !dwarf_formblock(attribute, &(Dwarf_Block){}) &&
	    *attribute->valp < 0x80)
		attribute->form = DW_FORM_exprloc;
	for (ptrdiff_t next = 0;
	     takes_empty &&
	     (next = dwarf_getlocations(attribute, next, &base, &start, &end, ops, count)) > 0;)
		if (start == scope->address && end == start && *count)
			return true;
	return dwarf_getlocation_addr(attribute, scope->address, ops, count, 1) > 0 && *count;
}

static struct item frame_base(struct machine *machine)
{
	struct evaluation *evaluation = machine->evaluation;
	struct scope *scope = evaluation->scope;
	Dwarf_Attribute attribute;
	Dwarf_Op *ops, *cfa;
	size_t count, cfa_count;

	if (machine->callee || !dwarf_attr(&scope->frame, DW_AT_frame_base, &attribute) ||
	    !program_at(scope, &attribute, false, &ops, &count))
		return fail(evaluation, OPTIMISED_OUT);
	evaluation->uses_frame = true;
	/* clang names the frame pointer for the whole function, even where it is the caller's. */
	if (evaluation->word == 8 && ops->atom == DW_OP_reg0 + arch.frame_pointer) {
		AUTO_FREE Dwarf_Frame *rules = rules_at(scope->debug, scope->address);

		if (rules && !dwarf_frame_cfa(rules, &cfa, &cfa_count) && cfa_count == 1 &&
		    cfa->number == arch.stack_pointer)
			return fail(evaluation, "in a frame that is not set up here");
	}
	return program_run(evaluation, &attribute, ops, count);
}

/* The calls of one function, and what each passes in one register. */
struct callers {
	struct machine machine;
	Dwarf_Die function;
	uint8_t atom; /* the register's DW_OP_regN */
	struct item return_address, value, matches;
	unsigned count;
	bool has_tail_call;
};

static bool attribute_program(Dwarf_Die *die, unsigned name, unsigned older_name,
			      Dwarf_Attribute *attribute, Dwarf_Op **ops, size_t *count)
{
	return (dwarf_attr(die, name, attribute) || dwarf_attr(die, older_name, attribute)) &&
	       !dwarf_getlocation(attribute, ops, count) && *count;
}

static void caller_add(struct callers *callers, Dwarf_Die *call)
{
	struct evaluation *evaluation = callers->machine.evaluation;
	struct machine machine = callers->machine;
	Dwarf_Attribute attribute;
	Dwarf_Addr after;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_formaddr(dwarf_attr(call, DW_AT_call_return_pc, &attribute), &after) &&
	    dwarf_lowpc(call, &after))
		return;
	die_for_each_child(parameter, call) {
		if (!attribute_program(parameter, DW_AT_location, DW_AT_location, &attribute, &ops,
				       &count) ||
		    ops->atom != callers->atom ||
		    !attribute_program(parameter, DW_AT_call_value, DW_AT_GNU_call_site_value,
				       &attribute, &ops, &count))
			continue;
		machine.attribute = &attribute;
		struct item value = machine_run(machine, ops, ops + count);
		struct item is_caller = combine(evaluation, OP_EQ, false, callers->return_address,
						near(evaluation, after));

		if (!TAKE(evaluation->failure) && callers->count++ < CALLERS_MAX) {
			callers->value =
				combine(evaluation, OP_ADD, false, callers->value,
					combine(evaluation, OP_MUL, false, is_caller, value));
			callers->matches =
				combine(evaluation, OP_OR, false, callers->matches, is_caller);
		}
	}
}

static void callers_find(struct callers *callers, Dwarf_Die *parent, int depth)
{
	Dwarf_Die called;

	if (depth > DIE_DEPTH_MAX)
		return;
	die_for_each_child(die, parent) {
		int tag = dwarf_tag(die);

		if (tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site) {
			callers_find(callers, die, depth + 1);
			continue;
		}
		bool is_known = die_follow(
			die, tag == DW_TAG_call_site ? DW_AT_call_origin : DW_AT_abstract_origin,
			&called);

		if (!is_known || (called.addr != callers->function.addr &&
				  called.addr != die_origin(&callers->function).addr))
			continue;
		if (dwarf_hasattr(die, DW_AT_call_tail_call) ||
		    dwarf_hasattr(die, DW_AT_GNU_tail_call))
			callers->has_tail_call = true;
		else
			caller_add(callers, die);
	}
}

/*
 * What a register held at the entry. Later, only the caller can say: the return address picks one
 * of the unit's calls, and for any other caller the operand reads address 0, which is a fault.
 */
static struct item entry_value(struct machine *machine, Dwarf_Op *op)
{
	struct evaluation *evaluation = machine->evaluation;
	struct scope *scope = evaluation->scope;
	AUTO_FREE Dwarf_Frame *rules = rules_at(scope->debug, scope->address);
	Dwarf_Attribute inner;
	Dwarf_Op *ops;
	size_t count;

	if (machine->callee || dwarf_getlocation_attr(machine->attribute, op, &inner) ||
	    dwarf_getlocation(&inner, &ops, &count) || count != 1)
		return fail(evaluation, OPTIMISED_OUT);
	if (scope->is_entry)
		return program_run(evaluation, &inner, ops, count);
	if (!rules || evaluation->failure || ops->atom < DW_OP_reg0 || ops->atom > DW_OP_reg31)
		return fail(evaluation, OPTIMISED_OUT);
	struct callers callers = { .machine = { .evaluation = evaluation, .callee = rules },
				   .function = scope->frame,
				   .atom = ops->atom,
				   .value = constant(evaluation, 0),
				   .matches = constant(evaluation, 0) };

	callers.return_address =
		register_read(&callers.machine, dwarf_frame_info(rules, NULL, NULL, NULL));
	if (!evaluation->failure)
		callers_find(&callers, &scope->unit, 0);
	if (!callers.count || callers.has_tail_call || evaluation->failure) {
		evaluation->failure = NULL;
		return fail(evaluation, OPTIMISED_OUT);
	}
	callers.value.operand =
		operand_provided(evaluation->arena, callers.matches.operand, callers.value.operand);
	callers.value.weight += callers.matches.weight;
	return callers.value;
}

/* Gives an item the integer type that an operation names. Offset 0 names the generic type. */
static struct item retype(struct machine *machine, Dwarf_Op *op, uint64_t offset, struct item item)
{
	struct evaluation *evaluation = machine->evaluation;
	const struct type *type = type_int(evaluation->word, false);
	Dwarf_Die die;

	if (offset)
		type = dwarf_getlocation_die(machine->attribute, op, &die)
			       ? &type_void
			       : dwarf_types_import(&evaluation->scope->debug->types, &die);
	if (type->kind == TYPE_FLOAT)
		return fail(evaluation, FLOAT_REGISTER_REASON);
	if (type->kind != TYPE_INT || type->size > 8)
		return fail(evaluation, TOO_COMPLEX);
	item = extend(evaluation, item, type->size, type->is_signed);
	item.size = offset ? type->size : 0;
	item.is_signed = type->is_signed;
	return item;
}

static bool binary_step(struct machine *machine, uint8_t atom)
{
	static const struct binary {
		uint8_t atom;
		enum operator_kind op;
		bool is_signed;
	} binaries[] = {
		{ DW_OP_plus, OP_ADD, false }, { DW_OP_minus, OP_SUB, false },
		{ DW_OP_mul, OP_MUL, false },  { DW_OP_div, OP_DIV, true },
		{ DW_OP_mod, OP_MOD, false },  { DW_OP_and, OP_AND, false },
		{ DW_OP_or, OP_OR, false },    { DW_OP_xor, OP_XOR, false },
		{ DW_OP_shl, OP_SHL, false },  { DW_OP_shr, OP_SHR, false },
		{ DW_OP_shra, OP_SHR, true },  { DW_OP_eq, OP_EQ, false },
		{ DW_OP_ne, OP_NE, false },    { DW_OP_lt, OP_LT, true },
		{ DW_OP_le, OP_LE, true },     { DW_OP_gt, OP_GT, true },
		{ DW_OP_ge, OP_GE, true },
	};
	struct evaluation *evaluation = machine->evaluation;

	for (const struct binary *row = binaries; row < binaries + ARRAY_SIZE(binaries); row++) {
		if (row->atom != atom)
			continue;
		struct item right = pop(machine), left = pop(machine);
		bool is_signed = left.size && row->op != OP_SHR ? left.is_signed : row->is_signed;
		unsigned size = left.size ?: evaluation->word;
		struct item result = combine(evaluation, row->op, is_signed,
					     extend(evaluation, left, size, is_signed),
					     extend(evaluation, right, size, is_signed));

		push(machine, extend(evaluation, result, size, left.size && left.is_signed));
		return true;
	}
	return false;
}

static struct item indexed(struct machine *machine, Dwarf_Op *op)
{
	Dwarf_Attribute attribute;
	Dwarf_Addr address;

	if (dwarf_getlocation_attr(machine->attribute, op, &attribute) ||
	    dwarf_formaddr(&attribute, &address))
		return fail(machine->evaluation, TOO_COMPLEX);
	return address ? near(machine->evaluation, address)
		       : fail(machine->evaluation, OPTIMISED_OUT);
}

/* Each operation here leaves one new item, which it returns. */
static struct item item_step(struct machine *machine, Dwarf_Op *op)
{
	struct evaluation *evaluation = machine->evaluation;
	struct item top;

	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return constant(evaluation, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return constant(evaluation, op->number);
	case DW_OP_addr:
		return op->number ? near(evaluation, op->number) : fail(evaluation, OPTIMISED_OUT);
	case DW_OP_addrx:
	case DW_OP_GNU_addr_index:
		return indexed(machine, op);
	case DW_OP_reg0 ... DW_OP_reg31:
		return register_read(machine, op->atom - DW_OP_reg0);
	case DW_OP_regx:
		return register_read(machine, op->number);
	case DW_OP_breg0 ... DW_OP_breg31:
		return offset_by(evaluation, register_read(machine, op->atom - DW_OP_breg0),
				 op->number);
	case DW_OP_bregx:
		return offset_by(evaluation, register_read(machine, op->number), op->number2);
	case DW_OP_fbreg:
		return offset_by(evaluation, frame_base(machine), op->number);
	case DW_OP_call_frame_cfa:
		return frame_address(machine);
	case DW_OP_plus_uconst:
		return offset_by(evaluation, pop(machine), op->number);
	case DW_OP_deref:
		return load(evaluation, pop(machine), evaluation->word);
	case DW_OP_deref_size:
		return load(evaluation, pop(machine), op->number);
	case DW_OP_dup:
		return pick(machine, 0);
	case DW_OP_over:
		return pick(machine, 1);
	case DW_OP_pick:
		return pick(machine, op->number);
	case DW_OP_neg:
		return combine(evaluation, OP_MUL, false, pop(machine),
			       constant(evaluation, UINT64_MAX));
	case DW_OP_not:
		return combine(evaluation, OP_XOR, false, pop(machine),
			       constant(evaluation, UINT64_MAX));
	case DW_OP_abs:
		top = pop(machine);
		top = extend(evaluation, top, top.size ?: evaluation->word, true);
		return choose(
			evaluation, combine(evaluation, OP_LT, true, top, constant(evaluation, 0)),
			combine(evaluation, OP_SUB, false, constant(evaluation, 0), top), top);
	case DW_OP_convert:
	case DW_OP_GNU_convert:
		return retype(machine, op, op->number, pop(machine));
	case DW_OP_regval_type:
	case DW_OP_GNU_regval_type:
		return retype(machine, op, op->number2, register_read(machine, op->number));
	case DW_OP_deref_type:
	case DW_OP_GNU_deref_type:
		return retype(machine, op, op->number2, load(evaluation, pop(machine), op->number));
	case DW_OP_entry_value:
	case DW_OP_GNU_entry_value:
		return entry_value(machine, op);
	case DW_OP_implicit_pointer:
	case DW_OP_GNU_implicit_pointer:
	case DW_OP_GNU_parameter_ref:
	case DW_OP_GNU_variable_value:
		return fail(evaluation, OPTIMISED_OUT);
	default:
		return fail(evaluation, TOO_COMPLEX);
	}
}

/* Only a jump forward can be followed. */
static Dwarf_Op *jump_target(struct machine *machine, Dwarf_Op *op, Dwarf_Op *end)
{
	uint64_t offset = op->offset + 3 + (int16_t)op->number;

	if ((int16_t)op->number < 0)
		fail(machine->evaluation, TOO_COMPLEX);
	while (op < end && op->offset < offset)
		op++;
	return op;
}

static struct item machine_run(struct machine machine, Dwarf_Op *op, Dwarf_Op *end)
{
	struct evaluation *evaluation = machine.evaluation;
	struct item a, b, c;

	if (evaluation->nesting == NESTING_MAX)
		return fail(evaluation, TOO_COMPLEX);
	evaluation->nesting++;
	for (; op < end && !evaluation->failure; op++) {
		if (evaluation->steps++ > STEPS_MAX)
			fail(evaluation, TOO_COMPLEX);
		switch (op->atom) {
		case DW_OP_nop:
		case DW_OP_stack_value:
			break;
		case DW_OP_drop:
			pop(&machine);
			break;
		case DW_OP_swap:
			a = pop(&machine), b = pop(&machine);
			push(&machine, a), push(&machine, b);
			break;
		case DW_OP_rot:
			a = pop(&machine), b = pop(&machine), c = pop(&machine);
			push(&machine, a), push(&machine, c), push(&machine, b);
			break;
		case DW_OP_skip:
			op = jump_target(&machine, op, end) - 1;
			break;
		case DW_OP_bra:
			c = combine(evaluation, OP_NE, false, pop(&machine),
				    constant(evaluation, 0));
			a = machine_run(machine, jump_target(&machine, op, end), end);
			b = machine_run(machine, op + 1, end);
			push(&machine, choose(evaluation, c, a, b));
			op = end - 1;
			break;
		default:
			if (!binary_step(&machine, op->atom))
				push(&machine, item_step(&machine, op));
		}
	}
	evaluation->nesting--;
	return pop(&machine);
}

const struct operand *program_evaluate(struct evaluation *evaluation, Dwarf_Attribute *attribute,
				       Dwarf_Op *ops, Dwarf_Op *end)
{
	return program_run(evaluation, attribute, ops, end - ops).operand;
}
