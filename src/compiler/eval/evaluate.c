/* Computes a checked expression from a record. */
#include <byteswap.h>

#include "bpf/pattern.h"
#include "compiler/eval/record_site.h"

/* An address is a mark that is not canonical on any machine, a region, and an offset into it. */
#define ADDRESS_MARK 0x5a5aULL
#define REGION_COMM RECORD_FIELDS_MAX
#define REGION_CONSTANTS (REGION_COMM + 1)

static uint64_t region_address(uint32_t region, uint32_t offset)
{
	return ADDRESS_MARK << 48 | (uint64_t)region << 32 | offset;
}

/* The bytes from an address to the end of what was recorded there. */
static struct value bytes_at(const struct evaluation *on, uint64_t address)
{
	uint32_t region = address >> 32 & UINT16_MAX, offset = address;
	struct value bytes = { .state = VALUE_FAULT };

	if (address >> 48 != ADDRESS_MARK)
		return on->thread ? on->thread->memory_read(on->thread, address) : bytes;
	if (region < on->schema->field_count)
		bytes = record_field(on->schema, on->record, region);
	else if (region == REGION_COMM)
		bytes = (struct value){ &shape_string, .data = (const uint8_t *)on->record->comm,
					.size = strnlen(on->record->comm, COMM_SIZE) };
	else if (region == REGION_CONSTANTS)
		bytes = (struct value){ &shape_bytes, .data = (const uint8_t *)on->constants->bytes,
					.size = on->constants->size };
	if (bytes.state & VALUE_FAULT || !bytes.data || offset > bytes.size)
		return (struct value){ .state = VALUE_FAULT };
	bytes.data += offset;
	bytes.size -= offset;
	return bytes;
}

static bool load(const struct evaluation *on, uint64_t address, size_t size, uint64_t *value)
{
	struct value bytes = bytes_at(on, address);

	if (bytes.state == VALUE_FAULT)
		return false;
	*value = 0;
	memcpy(value, bytes.data, MIN(size, bytes.size));
	/* A string was recorded without its NUL. */
	return size <=
	       bytes.size + (bytes.shape->kind == SHAPE_STRING && bytes.state == VALUE_WHOLE);
}

static bool field_read(const struct evaluation *on, int index, uint64_t *value)
{
	if (index < 0)
		return false;

	struct value field = record_field(on->schema, on->record, index);
	bool is_there = !(field.state & VALUE_FAULT);

	*value = is_there && !shape_is_scalar(field.shape) ? region_address(index, 0) : field.bits;
	return is_there || (field.state == VALUE_FAULT && on->schema->fields[index].shows_address);
}

static bool builtin_read(const struct evaluation *on, enum builtin builtin, uint64_t *value)
{
	switch (builtin) {
	case BUILTIN_UID:
	case BUILTIN_GID:
		for (uint32_t i = 0; i < on->schema->field_count; i++) {
			const struct field *field = &on->schema->fields[i];

			if (field->role == ROLE_CONTEXT &&
			    !strcmp(field->name, builtin == BUILTIN_UID ? "uid" : "gid"))
				return field_read(on, (int)i, value);
		}
		return false;
	case BUILTIN_LATENCY:
		return field_read(on, schema_find_duration(on->schema), value);
	case BUILTIN_COMM:
		*value = region_address(REGION_COMM, 0);
		return true;
	default:
		*value = builtin == BUILTIN_TID	   ? on->record->tid
			 : builtin == BUILTIN_TGID ? on->record->pid
						   : on->record->cpu;
		return builtin < BUILTIN_CONTEXT;
	}
}

static bool match(const struct evaluation *on, const struct expr *expr, uint64_t *value)
{
	const struct pattern *pattern =
		(const struct pattern *)(on->constants->bytes + expr->number);
	struct pattern_state state = { { 1 } };
	uint64_t address, size;

	if (expr->text->kind == CAPTURE_INT || expr->text->kind >= CAPTURE_PATH ||
	    !expr_evaluate(on, expr->text->value, &address))
		return false;

	struct value text = bytes_at(on, address);

	if (text.state == VALUE_FAULT)
		return false;
	if (!expr->text->size)
		size = strnlen((const char *)text.data, text.size);
	else if (!expr_evaluate(on, expr->text->size, &size))
		return false;
	for (size_t i = 0; i < MIN(size, text.size); i++)
		pattern_step(pattern, &state, text.data[i]);
	*value = pattern_result(pattern, &state,
				expr->text->size ? size > text.size
						 : size == text.size && text.state == VALUE_CUT);
	return *value != MATCH_UNKNOWN;
}

static bool is_thread_leaf(const struct expr *expr)
{
	if (expr->kind != EXPR_BUILTIN)
		return expr->kind == EXPR_REGISTER || expr->kind == EXPR_SAVED;
	return expr->number != BUILTIN_TID && expr->number != BUILTIN_TGID &&
	       expr->number != BUILTIN_CPU && expr->number != BUILTIN_COMM;
}

bool expr_evaluate(const struct evaluation *on, const struct expr *expr, uint64_t *value)
{
	uint64_t first = 0, second;

	if (on->thread && is_thread_leaf(expr))
		return on->thread->leaf_read(on->thread, expr, value);
	if (expr->operands[0] && !expr_evaluate(on, expr->operands[0], &first))
		return false;
	switch (expr->kind) {
	case EXPR_CONSTANT:
		*value = expr->number;
		return true;
	case EXPR_REGISTER:
		return field_read(on, (int)expr->number, value);
	case EXPR_LITERAL:
		*value = region_address(REGION_CONSTANTS, expr->number);
		return true;
	case EXPR_BUILTIN:
		return builtin_read(on, expr->number, value);
	case EXPR_LOAD:
		return load(on, first, expr->number, value);
	case EXPR_EXTEND:
		*value = bits_extend(first, expr->number, expr->is_signed);
		return true;
	case EXPR_FAILS:
		*value = !first;
		return true;
	case EXPR_SWAP:
		*value = bswap_64(first) >> (64 - expr->number * 8);
		return true;
	case EXPR_BINARY:
		return expr_evaluate(on, expr->operands[1], &second) &&
		       operator_apply(expr->op, expr->is_signed, first, second, value);
	case EXPR_SELECT:
		return expr_evaluate(on, expr->operands[first ? 1 : 2], value);
	case EXPR_MATCH:
		return match(on, expr, value);
	default:
		return false;
	}
}

struct value capture_evaluate(const struct evaluation *on, const struct capture *capture,
			      const struct shape *shape, uint64_t *word)
{
	const struct value fault = { shape, .state = VALUE_FAULT };
	uint64_t size = 0;

	if (capture->kind >= CAPTURE_PATH || !expr_evaluate(on, capture->value, word) ||
	    (capture->size && !expr_evaluate(on, capture->size, &size)))
		return fault;
	if (capture->kind == CAPTURE_SCALAR)
		return (struct value){ shape, VALUE_WHOLE, .bits = *word };

	struct value bytes = capture->kind == CAPTURE_INT
				     ? (struct value){ shape, VALUE_WHOLE, .data = (uint8_t *)word,
						       capture->limit }
				     : bytes_at(on, *word);

	if (!value_has_data(bytes))
		return fault;
	if (!capture->size)
		size = bytes.size;
	if (capture->kind == CAPTURE_CHARS)
		size = MIN(size, capture->limit);

	size_t there = MIN(size, bytes.size);
	bool is_whole = size <= bytes.size && (capture->size || bytes.state == VALUE_WHOLE);

	if (shape->kind == SHAPE_STRING) {
		size_t length = strnlen((const char *)bytes.data, there);

		is_whole |= length < there ||
			    (bytes.shape->kind == SHAPE_STRING && bytes.state == VALUE_WHOLE);
		there = length;
	}
	return (struct value){ shape, is_whole && there <= capture->limit ? VALUE_WHOLE : VALUE_CUT,
			       .data = bytes.data, MIN(there, capture->limit) };
}
