/* Makes and compares checked expressions. */
#include "compiler/check/expr.h"

#include "bpf/context_layout.h"

#include "arch/arch.h"
#include "bpf/layout.h"
#include "compiler/check/statement.h"

static bool register_is_passed(unsigned number)
{
	for (unsigned i = 0; i < arch.argument_count; i++) {
		if (arch.arguments[i] == number)
			return true;
	}
	return number == arch.result;
}

/* The function graph tracer saves these, though on arm64 not the stack pointer of a return. */
static bool register_is_saved(unsigned number)
{
	return register_is_passed(number) || number == arch.program_counter ||
	       number == arch.frame_pointer || number == arch.kernel_frame;
}

/* Whether the address is that of such a register in the context. */
static bool is_saved_register(const struct expr *address)
{
	if (address->kind != EXPR_BINARY || address->op != OP_ADD ||
	    address->operands[0]->kind != EXPR_CONTEXT)
		return false;
	for (unsigned i = 0; i < arch.register_count; i++) {
		if (register_is_saved(i) &&
		    expr_is_constant(address->operands[1], arch.registers[i].offset))
			return true;
	}
	return false;
}

uint32_t read_uses(const struct expr *address)
{
	while (address->kind == EXPR_AFTER)
		address = address->operands[0];
	if (address->kind == EXPR_BINARY && address->op == OP_ADD)
		return read_uses(address->operands[0]) | read_uses(address->operands[1]);
	return address->operands[0] && address->uses & (USE_CONTEXT | USE_LOCALS)
		       ? USE_MEMORY | USE_POINTER
		       : USE_MEMORY;
}

static uint32_t own_uses(const struct expr *expr)
{
	switch (expr->kind) {
	case EXPR_REGISTER:
		return (register_is_passed(expr->number) ? 0 : USE_FRAME) |
		       (register_is_saved(expr->number) ? 0 : USE_ALL_REGISTERS);
	case EXPR_SITE:
		return USE_FRAME;
	case EXPR_CONTEXT:
		return USE_FRAME | USE_CONTEXT | USE_ALL_REGISTERS;
	case EXPR_LOAD:
		return expr->operands[0]->kind == EXPR_LOCAL ? 0 : read_uses(expr->operands[0]);
	case EXPR_LOCAL:
		return USE_LOCALS;
	case EXPR_MATCH:
		return USE_MATCH | capture_uses(expr->text);
	case EXPR_BUILTIN:
		if (expr->number >= BUILTIN_CONTEXT)
			return CONTEXTS_OF_KPROBES >> (expr->number - BUILTIN_CONTEXT) & 1
				       ? USE_FRAME
				       : 0;
		return expr->number == BUILTIN_LATENCY ? USE_LATENCY : 0;
	default:
		return 0;
	}
}

/* The heavier of two operands goes first, so only a tie needs one more place. */
static uint32_t weight_add(uint32_t weight, const struct expr *operand)
{
	if (!operand)
		return weight;
	return operand->weight == weight ? weight + 1 : MAX(weight, operand->weight);
}

const struct expr *expr_new(const struct expr_maker *maker, struct expr expr)
{
	for (size_t i = 0; i < ARRAY_SIZE(expr.operands) && expr.operands[i]; i++) {
		expr.uses |= expr.operands[i]->uses;
		expr.weight = weight_add(expr.weight, expr.operands[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(expr.operands) && expr.operands[i]; i++) {
		if (expr.operands[i]->kind == EXPR_FAULT && !(expr.uses & USE_EFFECT) &&
		    (expr.kind != EXPR_SELECT || i == 0))
			return expr.operands[i];
	}
	if (expr.text) {
		if (expr.text->value->kind == EXPR_FAULT)
			return expr.text->value;
		expr.weight = weight_add(expr.text->value->weight, expr.text->size);
	}
	expr.uses |= own_uses(&expr);
	if (expr.kind == EXPR_LOAD && is_saved_register(expr.operands[0]))
		expr.uses &= ~USE_ALL_REGISTERS;
	expr.weight = expr.weight ?: expr.kind != EXPR_CONSTANT;
	expr.span = maker->span;
	return arena_copy(maker->arena, &expr, sizeof(expr));
}

const struct expr *expr_leaf(const struct expr_maker *maker, enum expr_kind kind, int64_t number)
{
	return expr_new(maker, (struct expr){ kind, .number = number });
}

const struct expr *expr_constant(const struct expr_maker *maker, int64_t value)
{
	return expr_leaf(maker, EXPR_CONSTANT, value);
}

const struct expr *expr_fault(const struct expr_maker *maker, const char *missing)
{
	return expr_new(maker, (struct expr){ EXPR_FAULT, .missing = missing });
}

const struct expr *expr_load(const struct expr_maker *maker, const struct expr *address,
			     unsigned size)
{
	if (address->kind == EXPR_AFTER)
		return expr_after(maker, address->effect,
				  expr_load(maker, address->operands[0], size));
	return expr_new(maker, (struct expr){ EXPR_LOAD, .number = size, .operands = { address } });
}

static bool is_truth(const struct expr *value)
{
	if (value->kind == EXPR_SELECT)
		return is_truth(value->operands[1]) && is_truth(value->operands[2]);
	return value->kind == EXPR_MATCH || expr_is_constant(value, 0) ||
	       expr_is_constant(value, 1) ||
	       (value->kind == EXPR_BINARY && operator_compares(value->op));
}

/* Whether a value is known to fit a width already. */
static bool fits(const struct expr *value, unsigned bits, bool is_signed)
{
	unsigned own = value->kind == EXPR_LOAD ? value->number * 8 : value->number;

	if (value->kind == EXPR_EXTEND && value->is_signed)
		return is_signed && own <= bits;
	if (value->kind == EXPR_EXTEND || value->kind == EXPR_LOAD)
		return own + is_signed <= bits;
	return bits > 1 && is_truth(value);
}

const struct expr *expr_extend(const struct expr_maker *maker, const struct expr *value,
			       unsigned bits, bool is_signed)
{
	if (bits >= 64 || fits(value, bits, is_signed))
		return value;
	if (value->kind == EXPR_CONSTANT)
		return expr_constant(maker, (int64_t)bits_extend(value->number, bits, is_signed));
	if (value->kind == EXPR_EXTEND && value->number >= bits)
		value = value->operands[0];
	return expr_new(maker, (struct expr){ EXPR_EXTEND, .is_signed = is_signed, .number = bits,
					      .operands = { value } });
}

const struct expr *expr_binary(const struct expr_maker *maker, enum operator_kind op,
			       bool is_signed, const struct expr *left, const struct expr *right)
{
	uint64_t folded;

	if (left->kind == EXPR_CONSTANT && right->kind == EXPR_CONSTANT &&
	    operator_apply(op, is_signed, left->number, right->number, &folded))
		return expr_constant(maker, (int64_t)folded);
	if (expr_is_constant(right, 0) && (op == OP_DIV || op == OP_MOD) &&
	    !(left->uses & USE_EFFECT))
		return expr_fault(maker, "division by zero");
	if (expr_is_constant(right, 0) && (op == OP_ADD || op == OP_SHL || op == OP_SHR))
		return left;
	if (expr_is_constant(right, 1) && (op == OP_MUL || op == OP_DIV))
		return left;
	if (op == OP_ADD && right->kind == EXPR_CONSTANT && left->kind == EXPR_AFTER)
		return expr_after(maker, left->effect,
				  expr_binary(maker, op, is_signed, left->operands[0], right));
	/* A chain of members is one offset. */
	if (op == OP_ADD && right->kind == EXPR_CONSTANT && left->kind == EXPR_LOCAL)
		return expr_leaf(maker, EXPR_LOCAL,
				 (int64_t)((uint64_t)left->number + right->number));
	if (op == OP_ADD && right->kind == EXPR_CONSTANT && left->kind == EXPR_BINARY &&
	    left->op == OP_ADD && left->operands[1]->kind == EXPR_CONSTANT)
		return expr_binary(maker, OP_ADD, false, left->operands[0],
				   expr_binary(maker, OP_ADD, false, left->operands[1], right));
	return expr_new(maker,
			(struct expr){ EXPR_BINARY, op, is_signed, .operands = { left, right } });
}

const struct expr *expr_with(const struct expr_maker *maker, const struct expr *left,
			     enum operator_kind op, int64_t right)
{
	return expr_binary(maker, op, false, left, expr_constant(maker, right));
}

const struct expr *expr_select(const struct expr_maker *maker, const struct expr *condition,
			       const struct expr *yes, const struct expr *no)
{
	if (condition->kind == EXPR_CONSTANT)
		return condition->number ? yes : no;
	return expr_new(maker, (struct expr){ EXPR_SELECT, .operands = { condition, yes, no } });
}

const struct expr *expr_truth(const struct expr_maker *maker, const struct expr *value)
{
	return is_truth(value) ? value : expr_with(maker, value, OP_NE, 0);
}

const struct expr *expr_from_operand(const struct expr_maker *maker, const struct operand *operand,
				     const struct expr *site)
{
	if (operand->kind == OPERAND_CONSTANT)
		return expr_constant(maker, operand->number);
	if (operand->kind == OPERAND_REGISTER)
		return expr_leaf(maker, EXPR_REGISTER, operand->number);
	if (operand->kind == OPERAND_NEAR)
		return expr_with(maker, site, OP_ADD, operand->number);
	if (operand->kind == OPERAND_CONTEXT)
		return expr_leaf(maker, EXPR_CONTEXT, 0);
	if (operand->kind == OPERAND_EXIT)
		return expr_leaf(maker, EXPR_BUILTIN, BUILTIN_EXIT);
	if (operand->kind == OPERAND_TASK)
		return expr_leaf(maker, EXPR_BUILTIN, BUILTIN_TASK);
	if (operand->kind == OPERAND_CPU)
		return expr_leaf(maker, EXPR_BUILTIN, BUILTIN_CPU);

	const struct expr *left = expr_from_operand(maker, operand->left, site);

	if (operand->kind == OPERAND_BINARY)
		return expr_binary(maker, operand->op, operand->is_signed, left,
				   expr_from_operand(maker, operand->right, site));
	if (operand->kind == OPERAND_LOAD)
		left = expr_load(maker, left, operand->size);
	return expr_extend(maker, left, operand->size * 8, operand->is_signed);
}

bool expr_same(const struct expr *a, const struct expr *b)
{
	if (a == b || !a || !b)
		return a == b;
	if (a->kind != b->kind || a->op != b->op || a->is_signed != b->is_signed ||
	    a->number != b->number || !capture_same(a->text, b->text) ||
	    !statement_same(a->effect, b->effect))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(a->operands); i++) {
		if (!expr_same(a->operands[i], b->operands[i]))
			return false;
	}
	return true;
}

bool capture_same(const struct capture *a, const struct capture *b)
{
	if (!a || !b)
		return a == b;
	if (a->kind != b->kind || a->limit != b->limit || a->part_count != b->part_count ||
	    a->start != b->start || a->is_text != b->is_text)
		return false;
	for (uint32_t i = 0; i < a->part_count; i++) {
		if (!capture_same(&a->parts[i], &b->parts[i]))
			return false;
	}
	return expr_same(a->value, b->value) && expr_same(a->size, b->size) &&
	       expr_same(a->condition, b->condition);
}

uint32_t capture_uses(const struct capture *capture)
{
	uint32_t uses = (capture->value ? capture->value->uses : 0) |
			(capture->size ? capture->size->uses : 0) |
			(capture->condition ? capture->condition->uses : 0);

	for (uint32_t i = 0; i < capture->part_count; i++)
		uses |= capture_uses(&capture->parts[i]);
	if (capture->value && (capture_ends_at_nul(capture) || capture->kind == CAPTURE_BYTES))
		uses |= read_uses(capture->value);
	return capture->kind > CAPTURE_INT ? uses | USE_MEMORY : uses;
}

size_t capture_size(const struct capture *capture)
{
	/* A fault leaves an address in place of the data. */
	size_t size = sizeof(struct item) + MAX(capture->limit, sizeof(uint64_t));

	for (uint32_t i = 0; i < capture->part_count && capture->kind != CAPTURE_JOINED; i++)
		size += capture_size(&capture->parts[i]);
	return capture->kind == CAPTURE_SCALAR ? 0 : size;
}
