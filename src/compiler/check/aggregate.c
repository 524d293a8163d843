/* Checks the call of an aggregate: the value that it takes, and the constants that follow it. */
#include "compiler/check/check.h"

#define HIST_BITS_MAX 5
#define LHIST_BUCKETS_MAX 1000

static struct sonde_error *constant_check(struct checker *checker, const struct node *node,
					  int64_t *number)
{
	struct typed value;

	TRY(check_integer(checker, node, &value));
	if (value.expr->kind != EXPR_CONSTANT)
		return error_at(node->span, "a histogram's buckets are laid out by constants");
	if (value.expr->number < 0 && !type_is_signed(value.type))
		return error_at(node->span, "this must be less than 2^63");
	*number = value.expr->number;
	return NULL;
}

static struct sonde_error *logarithmic_check(struct checker *checker, const struct node *node,
					     struct scale *scale)
{
	int64_t bits = 0;

	TRY(constant_check(checker, node, &bits));
	if (bits < 0 || bits > HIST_BITS_MAX)
		return error_at(
			node->span,
			"hist(VALUE, K) has 2^K buckets for each power of two, and K is from 0 to %d",
			HIST_BITS_MAX);
	scale->bits = bits;
	return NULL;
}

static struct sonde_error *linear_check(struct checker *checker, const struct node *call,
					struct scale *scale)
{
	int64_t step = 0;

	TRY(constant_check(checker, call->operands[1], &scale->min));
	TRY(constant_check(checker, call->operands[2], &scale->max));
	TRY(constant_check(checker, call->operands[3], &step));
	if (scale->max <= scale->min)
		return error_at(call->operands[2]->span,
				"in lhist(VALUE, MIN, MAX, STEP), MAX must be greater than MIN");
	if (step <= 0)
		return error_at(call->operands[3]->span, "the step must be at least 1");

	uint64_t least = ((uint64_t)scale->max - scale->min - 1) / LHIST_BUCKETS_MAX + 1;

	if ((uint64_t)step < least)
		return error_at(
			call->operands[3]->span,
			"lhist() has at most %d buckets, so here the step must be at least %llu",
			LHIST_BUCKETS_MAX, (unsigned long long)least);
	scale->step = step;
	/* In a script, as in bpftrace, a last bucket that would be narrower joins the rest. */
	if (checker->script && scale->step <= (uint64_t)scale->max - scale->min)
		scale->max -= (int64_t)(((uint64_t)scale->max - scale->min) % scale->step);
	return NULL;
}

struct sonde_error *check_aggregate(struct checker *checker, const struct node *call,
				    struct map_column *column, struct typed *measure)
{
	*column = (struct map_column){ aggregate_find(call->token->text),
				       .millionths = percentile_millionths(call->token->text) };
	*measure = typed_value(checker, type_int(8, false), expr_constant(&checker->make, 1));
	if (column->kind == AGGREGATE_PERCENTILE && checker->script)
		return error_at(call->span,
				"a map cannot hold percentiles; 'sonde trace' has them");
	if (call->operand_count)
		TRY(check_integer(checker, call->operands[0], measure));
	/* A function's result is unsigned in a script, yet its errors belong below 0. */
	if (checker->script && (column->kind == AGGREGATE_HIST || column->kind == AGGREGATE_LHIST))
		measure->type = type_int(8, true);
	column->is_signed = type_is_signed(measure->type);
	if (column->kind == AGGREGATE_LHIST)
		return linear_check(checker, call, &column->scale);
	return call->operand_count > 1
		       ? logarithmic_check(checker, call->operands[1], &column->scale)
		       : NULL;
}
