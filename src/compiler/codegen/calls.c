/* Generates the call of a routine or a helper by which a function of a script's library works. */
#include "compiler/codegen/generator.h"

static struct ir_value pointer_generate(struct generator *gen, const struct call_argument *argument)
{
	switch (argument->kind) {
	case ARGUMENT_PLACE:
		return generate_place(gen, argument->place);
	case ARGUMENT_CONTEXT:
		return gen->context;
	case ARGUMENT_BINDING:
		return ir_binding(&gen->ir, argument->name, argument->place);
	case ARGUMENT_PARAMETER:
		return ir_load(&gen->ir, gen->context, argument->place * sizeof(uint64_t), 8);
	default:
		return (struct ir_value){};
	}
}

void generate_call(struct generator *gen, const struct statement *statement)
{
	const struct routine_call *call = statement->call;
	struct ir_instruction instruction = {
		.code = call->helper,
		.name = gen->is_locked && call->locked_routine ? call->locked_routine
							       : call->routine,
	};

	if (call->arguments->kind == ARGUMENT_PARAMETER &&
	    gen->request->context != CONTEXT_TRAMPOLINE)
		return;

	/* Values come first, so that few registers are alive while one is computed. */
	for (size_t i = 0; i < ARRAY_SIZE(call->arguments); i++) {
		const struct call_argument *argument = &call->arguments[i];

		if (argument->kind == ARGUMENT_VALUE)
			instruction.operands[i] = generate_value(gen, argument->value, gen->leave);
		else if (argument->kind == ARGUMENT_EXTRAS)
			instruction.operands[i] = generate_extras(gen, argument->place);
	}
	for (size_t i = 0; i < ARRAY_SIZE(call->arguments); i++) {
		if (!instruction.operands[i].kind)
			instruction.operands[i] = pointer_generate(gen, &call->arguments[i]);
	}

	if (call->acts && generator_rehearses(gen))
		return;

	bool is_clock =
		call->helper == BPF_FUNC_ktime_get_ns || call->helper == BPF_FUNC_ktime_get_tai_ns;
	struct ir_value result =
		is_clock ? generate_clock(gen, call->helper) : ir_add_call(&gen->ir, instruction);

	if (statement->size)
		ir_store(&gen->ir, gen->locals, statement->place, 8, result);
	if (call->may_fault || call->may_fill_map)
		generate_mishap_unless_zero(gen, result,
					    call->may_fault ? MISHAP_FAULT : MISHAP_MAP_FULL);
}
