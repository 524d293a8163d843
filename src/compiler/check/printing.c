/* Decides how a value of a script gets into a record, under a conversion or by itself. */
#include "compiler/check/containers.h"
#include "compiler/check/library.h"
#include "event/format.h"

static const struct shape *text_shape(struct checker *checker, enum script_kind kind)
{
	struct script_shape shape = { { SHAPE_STRING, .show = SHOW_SCRIPT },
				      kind,
				      checker_context(checker) };

	return arena_copy(checker->make.arena, &shape, sizeof(shape));
}

static struct sonde_error *text_describe(struct checker *checker, struct typed *value)
{
	bool is_literal = value->held == HELD_MEMORY && value->expr->kind == EXPR_LITERAL;
	uint64_t own = kind_of(value->type) == TYPE_ARRAY ? type_size(value->type) : 0;

	if (value->held != HELD_CAPTURE)
		TRY(typed_to_text(checker, value,
				  MAX(checker_string_size(checker), MIN(own, LOCALS_SIZE_MAX))));
	if (value->shape->kind == SHAPE_STRING)
		value->shape = text_shape(checker, is_literal ? SCRIPT_LITERAL : SCRIPT_TEXT);
	/*
	 * The header has the thread's name, so the slot leads there and the record needs no tail.
	 */
	if (capture_is_comm(&value->capture))
		value->capture = (struct capture){
			CAPTURE_SCALAR,
			.value = expr_constant(&checker->make,
					       SLOT(offsetof(struct record, comm), COMM_SIZE)),
		};
	return NULL;
}

static struct sonde_error *scalar_describe(struct checker *checker, struct typed *value)
{
	const struct shape *named = value->shape;

	TRY(typed_to_scalar(checker, value));
	*value = typed_capture(checker, (struct capture){ CAPTURE_SCALAR, .value = value->expr },
			       named && named->show == SHOW_ENUM ? named
			       : kind_of(value->type) == TYPE_POINTER
				       ? &shape_pointer
				       : shape_of_type(checker, value->type));
	return NULL;
}

static struct sonde_error *whole_describe(struct checker *checker, struct typed *value)
{
	uint64_t size = type_size(value->type);

	if (value->held == HELD_CAPTURE ||
	    (type_is_text(value->type) && kind_of(value->type) != TYPE_POINTER))
		return text_describe(checker, value);
	if (type_is_scalar(value->type))
		return scalar_describe(checker, value);
	if (value->held != HELD_MEMORY || !size || size > LOCALS_SIZE_MAX ||
	    kind_of(value->type) == TYPE_FLOAT || container_of_type(value->type).kind ||
	    type_has_variants(value->type))
		return describe_by_type(checker, value);
	*value = typed_capture(checker,
			       (struct capture){ CAPTURE_BYTES, value->expr,
						 expr_constant(&checker->make, (int64_t)size),
						 .limit = size },
			       shape_of_type(checker, value->type));
	return NULL;
}

struct sonde_error *script_describe(struct checker *checker, const struct directive *directive,
				    struct typed *value)
{
	const struct script_shape *opaque = type_opaque_shape(value->type);
	char conversion = directive ? directive->conversion : 'v';
	const char *given =
		value->held == HELD_CAPTURE ? "a string" : stored_type_text(checker, value->type);

	if (conversion == 'r' && (!opaque || opaque->kind != SCRIPT_BUFFER))
		return error_at(value->span, "%%r takes what buf() gives, but this is %s", given);
	if (conversion == 's' && type_is_text(value->type))
		return text_describe(checker, value);
	if (strchr(type_is_depth(value->type) ? "svdiuxXo" : "rsv", conversion))
		return whole_describe(checker, value);
	if (conversion == 'g' && directive[1].text[0] == 'r')
		return error_at(value->span, "%%gr is not supported; print GFP flags with %%x");
	if (!strchr("diuxXocp", conversion))
		return error_at(value->span,
				"a script has no %%%c; use one of %%d %%u %%x %%o %%c "
				"%%p %%s %%r",
				conversion);
	if (value->held == HELD_CAPTURE || type_is_record(value->type) ||
	    (kind_of(value->type) == TYPE_ARRAY && conversion != 'p'))
		return error_at(value->span, "%%%c takes an integer, but this is %s; use %%s",
				conversion, type_is_text(value->type) ? "a string" : given);
	return scalar_describe(checker, value);
}
