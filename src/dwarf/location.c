/* Where DWARF says that a variable is: at an address, in a value, or in pieces. */
#include "arch/arch.h"
#include "dwarf/machine.h"

#define VALUE_SIZE_MAX 256 /* of a variable that lies in pieces */
#define MS_ABI_HOME_SIZE 32

typedef VECTOR(struct piece) piece_vector;

static void bytes_add(struct arena *arena, const void *bytes, uint64_t size, uint32_t offset,
		      piece_vector *pieces)
{
	for (uint32_t at = 0; at < MIN(size, VALUE_SIZE_MAX); at += 8) {
		int64_t value = 0;

		memcpy(&value, (const char *)bytes + at, MIN(size - at, 8));
		vector_push(pieces, (struct piece){ offset + at, MIN(size - at, 8),
						    operand_constant(arena, value) });
	}
}

static bool gives_value(const Dwarf_Op *end)
{
	uint8_t last = end[-1].atom;

	return last == DW_OP_stack_value || last == DW_OP_regx ||
	       (last >= DW_OP_reg0 && last <= DW_OP_reg31);
}

/* Adds `size` bytes of a variable from the place that one program gives. */
static void part_add(struct evaluation *evaluation, Dwarf_Attribute *attribute, Dwarf_Op *ops,
		     Dwarf_Op *end, uint32_t offset, uint64_t size, piece_vector *pieces)
{
	struct arena *arena = evaluation->arena;
	Dwarf_Block block;

	if (ops->atom == DW_OP_implicit_value &&
	    !dwarf_getlocation_implicit_value(attribute, ops, &block)) {
		bytes_add(arena, block.data, MIN(block.length, size), offset, pieces);
		return;
	}
	const struct operand *result = program_evaluate(evaluation, attribute, ops, end);

	if (evaluation->failure)
		return;
	if (gives_value(end)) {
		vector_push(pieces, (struct piece){ offset, MIN(size, 8), result });
		return;
	}
	for (uint32_t at = 0; at < MIN(size, VALUE_SIZE_MAX); at += 8)
		vector_push(pieces,
			    (struct piece){ offset + at, MIN(size - at, 8),
					    operand_load(arena, operand_add(arena, result, at),
							 MIN(size - at, 8), false) });
}

static void pieces_keep(struct arena *arena, piece_vector *pieces, const char *otherwise,
			struct variable *found)
{
	enum type_kind kind = type_strip(found->type)->kind;

	if (!pieces->count) {
		found->missing = otherwise;
	} else if (kind <= TYPE_POINTER && !pieces->items->offset &&
		   pieces->items->size >= type_size(found->type)) {
		found->value = pieces->items->value;
	} else {
		found->pieces = vector_keep(pieces, arena);
		found->piece_count = pieces->count;
	}
}

/* In a split unit, gcc gives the variable's address in the file's image of the block instead. */
static bool thread_offset_settle(const struct elf_file *file, uint64_t *offset)
{
	vector_for_each(segment, &file->segments) {
		if (segment->p_type != PT_TLS)
			continue;
		bool is_address = *offset - segment->p_vaddr < segment->p_memsz;
		bool is_offset = *offset < segment->p_memsz;

		*offset -= is_address ? segment->p_vaddr : 0;
		return is_address != is_offset;
	}
	return false;
}

static bool thread_offset_read(const struct elf_file *file, Dwarf_Attribute *attribute,
			       Dwarf_Op *op, uint64_t *offset)
{
	Dwarf_Attribute indexed;

	*offset = op->number;
	if (op->atom == DW_OP_constx || op->atom == DW_OP_GNU_const_index)
		return !dwarf_getlocation_attr(attribute, op, &indexed) &&
		       !dwarf_formudata(&indexed, offset) && thread_offset_settle(file, offset);
	return op->atom == DW_OP_addr || (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts);
}

static void program_locate(struct evaluation *evaluation, Dwarf_Attribute *attribute, Dwarf_Op *ops,
			   Dwarf_Op *end, struct variable *found)
{
	AUTO_VECTOR piece_vector pieces = {};
	const char *failure = OPTIMISED_OUT;
	uint64_t bits = 0;

	if (end[-1].atom == DW_OP_form_tls_address || end[-1].atom == DW_OP_GNU_push_tls_address) {
		found->missing = THREAD_LOCAL_REASON;
		found->is_thread_local =
			end - ops == 2 && thread_offset_read(evaluation->scope->debug->code,
							     attribute, ops, &found->thread_offset);
		return;
	}
	if (end[-1].atom != DW_OP_piece && end[-1].atom != DW_OP_bit_piece) {
		if (gives_value(end) || ops->atom == DW_OP_implicit_value) {
			part_add(evaluation, attribute, ops, end, 0, type_size(found->type),
				 &pieces);
		} else {
			const struct operand *address =
				program_evaluate(evaluation, attribute, ops, end);

			found->address = evaluation->failure ? NULL : address;
		}
		if (!found->address)
			pieces_keep(evaluation->arena, &pieces, evaluation->failure ?: failure,
				    found);
		return;
	}
	for (Dwarf_Op *op = ops; op < end && bits < 8ULL * VALUE_SIZE_MAX; op++) {
		if (op->atom != DW_OP_piece && op->atom != DW_OP_bit_piece)
			continue;
		uint64_t size = op->atom == DW_OP_piece ? op->number * 8 : op->number;

		if (op > ops && size && size % 8 == 0 && bits % 8 == 0 &&
		    (op->atom == DW_OP_piece || !op->number2))
			part_add(evaluation, attribute, ops, op, bits / 8, size / 8, &pieces);
		failure = TAKE(evaluation->failure) ?: failure;
		bits += size;
		ops = op + 1;
	}
	pieces_keep(evaluation->arena, &pieces, failure, found);
}

static void constant_locate(struct arena *arena, Dwarf_Die *variable, struct variable *found)
{
	AUTO_VECTOR piece_vector pieces = {};
	const struct type *type = type_strip(found->type);
	const char *text = die_string(variable, DW_AT_const_value);
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	int64_t value;

	if (dwarf_constant(variable, type, &value))
		bytes_add(arena, &value, MIN(type_size(type), 8), 0, &pieces);
	else if (text && type->kind == TYPE_ARRAY)
		bytes_add(arena, text, MIN(strlen(text) + 1, type_size(type)), 0, &pieces);
	else if (!dwarf_formblock(dwarf_attr_integrate(variable, DW_AT_const_value, &attribute),
				  &block))
		bytes_add(arena, block.data, MIN(block.length, type_size(type)), 0, &pieces);
	pieces_keep(arena, &pieces, OPTIMISED_OUT, found);
}

static bool is_list(Dwarf_Attribute *attribute)
{
	unsigned form = dwarf_whatform(attribute);

	return form == DW_FORM_sec_offset || form == DW_FORM_loclistx || form == DW_FORM_data4 ||
	       form == DW_FORM_data8;
}

/* The caller wrote what lies above gcc's frame address, except in the room that ms_abi leaves. */
static bool is_passed_on_stack(struct scope *scope, const Dwarf_Op *ops)
{
	bool may_have_room = arch.abi == ABI_X86_64 && !scope->debug->code->is_32bit;

	return ops->atom == DW_OP_fbreg && unit_is_gcc(&scope->unit) &&
	       (int64_t)ops->number >= (may_have_room ? MS_ABI_HOME_SIZE : 0);
}

/* Whether a location, or a piece of it, lies below the stack pointer. */
static bool is_in_red_zone(struct scope *scope, const Dwarf_Op *ops, size_t count)
{
	unsigned atom =
		scope->debug->code->is_32bit ? DW_OP_breg4 : DW_OP_breg0 + arch.stack_pointer;

	for (size_t i = 0; i < count; i++)
		if (ops[i].atom == atom && (int64_t)ops[i].number < 0)
			return true;
	return false;
}

void scope_locate(struct scope *scope, Dwarf_Die *variable, struct variable *found)
{
	struct evaluation evaluation = { .scope = scope,
					 .arena = &scope->debug->index.arena,
					 .word = scope->debug->code->is_32bit ? 4 : 8 };
	bool takes_empty = found->is_parameter && (scope->is_entry || scope->is_inlined_entry);
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	if (!dwarf_attr_integrate(variable, DW_AT_location, &attribute)) {
		constant_locate(evaluation.arena, variable, found);
		return;
	}
	if (!program_at(scope, &attribute, takes_empty, &ops, &count)) {
		found->missing = OPTIMISED_OUT;
		return;
	}
	program_locate(&evaluation, &attribute, ops, ops + count, found);
	if (found->is_thread_local)
		found->symbol = die_string(variable, DW_AT_linkage_name)
					?: die_flag(variable, DW_AT_external) ? found->name
									      : NULL;
	/* A place that is given for a whole function holds only after its prologue. */
	evaluation.uses_frame |=
		found->address && ops->atom >= DW_OP_breg0 && ops->atom <= DW_OP_breg31;
	if (evaluation.uses_frame && !is_list(&attribute) &&
	    !(found->is_parameter && is_passed_on_stack(scope, ops)) &&
	    (scope->is_entry || scope->address < scope_prologue_end(scope)))
		variable_lose(found, NOT_YET);
	/* clang 19 may give a slot from before the first instruction, which is yet to fill it. */
	if (scope->is_entry && found->is_parameter && is_in_red_zone(scope, ops, count))
		variable_lose(found, NOT_YET);
}
