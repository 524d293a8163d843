/* Decides how a value of a script gets into a record, under a conversion or by itself. */
#include "base/text.h"
#include "compiler/check/containers.h"
#include "compiler/check/library.h"
#include "event/format.h"

/* The flags, width, precision and length that follow a percent sign. */
static size_t modifiers_length(const char *text)
{
	size_t length = strspn(text, "-0+ #");

	length += strspn(text + length, "0123456789.");
	return length + strspn(text + length, "hlztjL");
}

void script_format_translate(struct arena *arena, struct syntax *syntax)
{
	const struct node **values = arena_array(arena, const struct node *, syntax->value_count);
	struct token format = *syntax->format;
	AUTO_BUFFER struct buffer text = {};
	uint32_t count = 0;

	for (const char *at = format.text; *at;) {
		buffer_add_char(&text, *at);
		if (*at++ != '%')
			continue;

		const char *letter = at + modifiers_length(at);
		bool is_gfp = starts_with(letter, "gr");

		if (!is_gfp && (!*letter || !strchr("diuxXocspr", *letter))) {
			buffer_add_char(&text, '%');
			at += *at == '%';
			continue;
		}
		if (count == syntax->value_count)
			return;

		const struct node *value = values[count] = syntax->values[count];

		if (is_gfp) {
			buffer_printf(&text, "%.*ss", (int)(letter - at), at);
			at = letter + strlen("gr");
			values[count] = node_new(
				arena,
				(struct node){
					NODE_CALL, .span = value->span,
					.token = node_named(arena, NODE_CALL, value->span, "$gfp")
							 ->token,
					OPERANDS(value), .height = value->height + 1 });
		}
		count++;
	}
	/* A mistake is shown in the format as it was written. */
	if (count < syntax->value_count || strlen(format.text) != format.size)
		return;
	format.text = arena_strdup(arena, buffer_string(&text));
	format.size = text.size;
	syntax->format = arena_copy(arena, &format, sizeof(format));
	syntax->values = values;
}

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
	if (!strchr("diuxXocp", conversion))
		return error_at(value->span,
				"a script has no %%%c; use one of %%d %%u %%x %%o %%c "
				"%%p %%s %%r %%gr",
				conversion);
	if (value->held == HELD_CAPTURE || type_is_record(value->type) ||
	    (kind_of(value->type) == TYPE_ARRAY && conversion != 'p'))
		return error_at(value->span, "%%%c takes an integer, but this is %s; use %%s",
				conversion, type_is_text(value->type) ? "a string" : given);
	return scalar_describe(checker, value);
}
