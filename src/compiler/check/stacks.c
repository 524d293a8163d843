/* Checks the functions of a script that name code: stacks and symbols. */
#include "bpf/script_stack.h"
#include "compiler/check/containers.h"
#include "compiler/check/library.h"

const char *const stack_mode_names[] = { [STACK_MODE_BPFTRACE] = "bpftrace",
					 [STACK_MODE_PERF] = "perf",
					 [STACK_MODE_RAW] = "raw",
					 NULL };

/* Calls a routine of bpf/probe_stacks.bpf.c, whose argument number `at` is the value to fill. */
static struct sonde_error *stack_save(struct checker *checker, enum script_kind kind, unsigned mode,
				      struct routine_call call, unsigned at, struct typed *out)
{
	const struct type *type = type_opaque(checker, kind, sizeof(struct stack_value));
	const struct statement *code = NULL;
	uint32_t place;

	checker_context(checker)->saves_stacks = true;
	checker->probe->names_user_code |= kind != SCRIPT_KSTACK;
	TRY(place_new(checker, type, &place));
	statement_add(&checker->make, &code, STATEMENT_ZERO, place, .size = 8);
	statement_add(&checker->make, &code, STATEMENT_STORE,
		      place + offsetof(struct stack_value, mode),
		      .value = expr_constant(&checker->make, mode));
	call.arguments[at] = argument_place(place);
	call.may_fault = call.acts = true;
	TRY(routine_add(checker, &code, call, NULL));
	*out = typed_local(checker, type, place, code);
	return NULL;
}

/* stack = ( "kstack" | "ustack" ) [ "(" [ mode "," ] [ limit ] ")" ] */
static struct sonde_error *call_stack(struct checker *checker, const struct node *node,
				      struct typed *out)
{
	bool in_kernel = token_is(node->token, "kstack");
	unsigned mode = checker->script->config.stack_mode;
	uint64_t limit = in_kernel ? STACK_DEPTH_MAX : UINT16_MAX;
	uint32_t next = 0;

	if (node->operand_count && node->operands[0]->kind == NODE_NAME &&
	    token_is(node->operands[0]->token, "build_id"))
		return error_at(
			node->operands[0]->span,
			"the stack mode build_id is not supported; perf names each frame's file");
	if (node->operand_count == 2 ||
	    (node->operand_count && node->operands[0]->kind == NODE_NAME))
		TRY(check_word(node->operands[next++], stack_mode_names, &mode));
	if (next < node->operand_count)
		TRY(check_constant_count(checker, node->operands[next], &limit));

	struct routine_call call = {
		in_kernel ? "kstack_save" : "ustack_save",
		/* Only a real kprobe's stack starts with the function itself. */
		.uses = in_kernel && probe_is_one_of(checker, " kprobe ") ? USE_FRAME : 0,
		.arguments = { [0] = { .kind = ARGUMENT_CONTEXT },
			       [2] = argument_constant(checker, (int64_t)MIN(limit, UINT16_MAX)),
			       [3] = { ARGUMENT_EXTRAS, .place = in_kernel ? EXTRA_KERNEL_STACK
									   : EXTRA_USER_STACK } },
	};

	return stack_save(checker, in_kernel ? SCRIPT_KSTACK : SCRIPT_USTACK, mode, call, 1, out);
}

static struct sonde_error *call_ksym(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	TRY(check_any_address(checker, node->operands[0], out));
	return typed_opaque(checker, SCRIPT_KSYM, out->expr, NULL, NULL, out);
}

/* The address is named at once, as its process may be gone when a map is printed. */
static struct sonde_error *call_usym(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	TRY(check_any_address(checker, node->operands[0], out));
	return stack_save(checker, SCRIPT_USYM, 0,
			  (struct routine_call){ "usym_save",
						 .arguments = { [1] = argument_value(out->expr) } },
			  0, out);
}

struct sonde_error *check_stack_length(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	const struct node *argument = node->operands[0];

	TRY(check(checker, argument, out));

	const struct script_shape *shape = type_opaque_shape(out->type);

	if (shape && shape->kind == SCRIPT_USTACK) {
		out->type = type_opaque(checker, SCRIPT_DEPTH, sizeof(struct stack_value));
		out->span = node->span;
		return NULL;
	}
	if (container_of_type(out->type).kind)
		return container_length(checker, out);
	if (!shape || shape->kind != SCRIPT_KSTACK)
		return error_at(argument->span, "len() takes a map that has keys, or a stack");
	*out = typed_value(
		checker, type_int(8, true),
		expr_load(make,
			  expr_with(make, out->expr, OP_ADD, offsetof(struct stack_value, depth)),
			  4));
	return NULL;
}

const struct function stack_functions[] = {
	{ "kstack", 0, 2, call_stack },	   { "ustack", 0, 2, call_stack },
	{ "dw_ustack", 0, 2, call_stack }, { "ksym", 1, 1, call_ksym },
	{ "usym", 1, 1, call_usym },	   {},
};
