/* Shows generated instructions as text, in the notation of the kernel's verifier. */
#include "compiler/codegen/codegen.h"

static const char *const arithmetic[16] = {
	[BPF_ADD >> 4] = "+=",	[BPF_SUB >> 4] = "-=",	[BPF_MUL >> 4] = "*=",
	[BPF_DIV >> 4] = "/=",	[BPF_OR >> 4] = "|=",	[BPF_AND >> 4] = "&=",
	[BPF_LSH >> 4] = "<<=", [BPF_RSH >> 4] = ">>=", [BPF_MOD >> 4] = "%=",
	[BPF_XOR >> 4] = "^=",	[BPF_MOV >> 4] = "=",	[BPF_ARSH >> 4] = "s>>=",
};

static const char *const comparisons[16] = {
	[BPF_JEQ >> 4] = "==",	 [BPF_JNE >> 4] = "!=",	  [BPF_JGT >> 4] = ">",
	[BPF_JGE >> 4] = ">=",	 [BPF_JLT >> 4] = "<",	  [BPF_JLE >> 4] = "<=",
	[BPF_JSGT >> 4] = "s>",	 [BPF_JSGE >> 4] = "s>=", [BPF_JSLT >> 4] = "s<",
	[BPF_JSLE >> 4] = "s<=", [BPF_JSET >> 4] = "&",
};

#define HELPER_NAME(name) "bpf_" #name
static const char *const helpers[] = { __BPF_FUNC_MAPPER(HELPER_NAME) };

static void source_list(const struct bpf_insn *insn, char width, struct buffer *out)
{
	if (BPF_SRC(insn->code) == BPF_X)
		buffer_printf(out, "%c%d", width, insn->src_reg);
	else
		buffer_printf(out, "%d", insn->imm);
}

static void jump_list(const struct bpf_insn *insn, uint32_t at, const char *name,
		      struct buffer *out)
{
	int op = BPF_OP(insn->code);

	if (op == BPF_CALL) {
		buffer_printf(out, "call %s", name ?: helpers[insn->imm]);
	} else if (op == BPF_EXIT) {
		buffer_add_string(out, "exit");
	} else {
		if (op != BPF_JA) {
			buffer_printf(out, "if r%d %s ", insn->dst_reg, comparisons[op >> 4]);
			source_list(insn, 'r', out);
			buffer_add_char(out, ' ');
		}
		buffer_printf(out, "goto %u", at + 1 + insn->off);
	}
}

static void instruction_list(const struct bpf_insn *insn, uint32_t at, const char *name,
			     struct buffer *out)
{
	static const int bits[] = {
		[BPF_B >> 3] = 8, [BPF_H >> 3] = 16, [BPF_W >> 3] = 32, [BPF_DW >> 3] = 64
	};
	int class = BPF_CLASS(insn->code), size = bits[BPF_SIZE(insn->code) >> 3];
	char width = class == BPF_ALU ? 'w' : 'r';

	if (class == BPF_JMP) {
		jump_list(insn, at, name, out);
	} else if (class == BPF_LD && name) {
		buffer_printf(out, "r%d = &%s + %d", insn->dst_reg, name, insn[1].imm);
	} else if (class == BPF_LD && insn->src_reg == BPF_PSEUDO_FUNC) {
		buffer_printf(out, "r%d = the function at %u", insn->dst_reg, at + 1 + insn->imm);
	} else if (class == BPF_LD) {
		buffer_printf(out, "r%d = 0x%x%08x", insn->dst_reg, insn[1].imm, insn->imm);
	} else if (class == BPF_LDX) {
		buffer_printf(out, "r%d = *(u%d *)(r%d %+d)", insn->dst_reg, size, insn->src_reg,
			      insn->off);
	} else if (class == BPF_STX) {
		buffer_printf(out, "*(u%d *)(r%d %+d) = r%d", size, insn->dst_reg, insn->off,
			      insn->src_reg);
	} else if (BPF_OP(insn->code) == BPF_END) {
		buffer_printf(out, "r%d = be%d r%d", insn->dst_reg, insn->imm, insn->dst_reg);
	} else {
		buffer_printf(out, "%c%d %s ", width, insn->dst_reg,
			      arithmetic[BPF_OP(insn->code) >> 4]);
		source_list(insn, width, out);
	}
}

void code_list(const struct code *code, struct buffer *out)
{
	const struct reference *reference = code->references,
			       *end = reference + code->reference_count;
	struct span shown = {};

	for (uint32_t at = 0; at < code->count; at++) {
		const char *name =
			reference < end && reference->at == at ? reference++->name : NULL;
		struct span span = code->spans[at];

		if (span.source && (span.start != shown.start || span.length != shown.length))
			buffer_printf(out, "; %.*s\n", (int)span.length, span.source + span.start);
		shown = span;
		buffer_printf(out, "%5u: ", at);
		instruction_list(&code->instructions[at], at, name, out);
		buffer_add_char(out, '\n');
		at += BPF_CLASS(code->instructions[at].code) == BPF_LD;
	}
}
