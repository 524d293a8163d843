/* What the operators do to 64-bit integers: the same as the generated code. */
#include "types/operator.h"

static bool is_less(bool is_signed, uint64_t left, uint64_t right)
{
	return is_signed ? (int64_t)left < (int64_t)right : left < right;
}

/* On magnitudes, so that the smallest number divided by -1 wraps rather than traps. */
static uint64_t divide(enum operator_kind op, bool is_signed, uint64_t left, uint64_t right)
{
	bool left_negative = is_less(is_signed, left, 0);
	bool right_negative = is_less(is_signed, right, 0);

	left = left_negative ? -left : left;
	right = right_negative ? -right : right;
	if (op == OP_MOD)
		return left_negative ? -(left % right) : left % right;
	return left_negative != right_negative ? -(left / right) : left / right;
}

bool operator_apply(enum operator_kind op, bool is_signed, uint64_t left, uint64_t right,
		    uint64_t *result)
{
	if (op == OP_DIV || op == OP_MOD) {
		if (right)
			*result = divide(op, is_signed, left, right);
		return right;
	}
	unsigned shift = right & 63;
	const uint64_t results[] = {
		[OP_ADD] = left + right,
		[OP_SUB] = left - right,
		[OP_MUL] = left * right,
		[OP_AND] = left & right,
		[OP_OR] = left | right,
		[OP_XOR] = left ^ right,
		[OP_SHL] = left << shift,
		[OP_SHR] = is_signed ? (uint64_t)((int64_t)left >> shift) : left >> shift,
		[OP_EQ] = left == right,
		[OP_NE] = left != right,
		[OP_LT] = is_less(is_signed, left, right),
		[OP_LE] = !is_less(is_signed, right, left),
		[OP_GT] = is_less(is_signed, right, left),
		[OP_GE] = !is_less(is_signed, left, right),
	};

	*result = results[op];
	return true;
}
