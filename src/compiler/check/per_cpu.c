/*
 * Checks the functions that reach one CPU's copy of the kernel's per-CPU data, by the kernel's
 * names.
 */
#include <bpf/libbpf.h>

#include "compiler/check/check.h"
#include "sites/kernel.h"

static struct sonde_error *kernel_need(struct checker *checker, struct kernel **kernel)
{
	const struct kallsyms *kallsyms;

	if (!checker->site->finder)
		return error_at(checker->make.span, "a recording does not hold this");
	*kernel = finder_kernel(checker->site->finder);
	return kernel_symbols(*kernel, &kallsyms);
}

/*
 * The CPU is the call's second argument, or else the one that fires. One that does not exist
 * faults.
 */
static struct sonde_error *copy_address(struct checker *checker, const struct node *call,
					const struct expr **address)
{
	const struct expr_maker *make = &checker->make;
	struct typed cpu = { .expr = expr_leaf(make, EXPR_BUILTIN, BUILTIN_CPU) };
	struct kernel *kernel = NULL;
	uint64_t distances;

	TRY(kernel_need(checker, &kernel));
	if (call->operand_count > 1)
		TRY(check_integer(checker, call->operands[1], &cpu));
	if (!kernel_per_cpu_table(kernel, &distances))
		return error_at(call->span, "this kernel does not say where its per-CPU data lies");

	const struct expr *row =
		expr_with(make, expr_with(make, cpu.expr, OP_MUL, 8), OP_ADD, (int64_t)distances);

	*address = expr_select(make, expr_with(make, cpu.expr, OP_LT, libbpf_num_possible_cpus()),
			       expr_binary(make, OP_ADD, false, *address, expr_load(make, row, 8)),
			       expr_fault(make, "no such CPU"));
	return NULL;
}

static struct sonde_error *call_per_cpu(struct checker *checker, const struct node *call,
					struct typed *out)
{
	const struct node *name = call->operands[0];
	struct kernel *kernel = NULL;
	struct variable variable;
	bool is_per_cpu = false;

	TRY(kernel_need(checker, &kernel));
	if (name->kind != NODE_NAME ||
	    !kernel_global(kernel, checker->site->module, name->token->text, &variable,
			   &is_per_cpu) ||
	    !is_per_cpu)
		return error_at(
			name->span,
			"this is not the name of a per-CPU variable that the kernel lists; per_cpu_ptr() takes a pointer");
	TRY(check_variable(checker, &variable, out));
	return out->held == HELD_MEMORY ? copy_address(checker, call, &out->expr) : NULL;
}

static struct sonde_error *call_per_cpu_ptr(struct checker *checker, const struct node *call,
					    struct typed *out)
{
	const struct expr_maker *make = &checker->make;

	TRY(check(checker, call->operands[0], out));
	TRY(typed_to_address(checker, out, "a per-CPU pointer"));

	const struct expr *address = out->expr;

	/* NULL plus a CPU's distance would be an address that can be read. */
	TRY(copy_address(checker, call, &address));
	out->expr = expr_select(make, out->expr, address, expr_constant(make, 0));
	return NULL;
}

const struct function per_cpu_functions[] = {
	{ "per_cpu", 2, 2, call_per_cpu },
	{ "per_cpu_ptr", 2, 2, call_per_cpu_ptr },
	{ "this_cpu_ptr", 1, 1, call_per_cpu_ptr },
	{},
};
