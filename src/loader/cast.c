/* Asks the kernel whether it takes a cast. */
#include "loader/cast.h"

#include <linux/btf.h>

#include "tracer/tracer_private.h"
#include "types/btf_peek.h"

static bool cast_loads(struct tracer *tracer, struct cast cast)
{
	const struct bpf_insn instructions[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K,
		  .dst_reg = BPF_REG_2,
		  .imm = (int)cast.type },
		{ .code = BPF_JMP | BPF_CALL,
		  .src_reg = BPF_PSEUDO_KFUNC_CALL,
		  .imm = (int)cast.function },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	struct code code = { .instructions = instructions, .count = ARRAY_SIZE(instructions) };
	struct program_spec spec = { "feature", BPF_PROG_TYPE_RAW_TRACEPOINT, .code = &code };
	AUTO_CLOSE int program = -1;

	error_free(program_load(tracer, &spec, &program));
	return program >= 0;
}

struct cast cast_find(struct tracer *tracer, const char *record)
{
	struct cast cast = { btf_peek_id(tracer->btf, BTF_KIND_FUNC, "bpf_rdonly_cast"),
			     btf_peek_id(tracer->btf, BTF_KIND_STRUCT, record) };

	return cast.function && cast_loads(tracer, cast) ? cast : (struct cast){};
}
