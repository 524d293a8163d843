/* What the functions of a script's library are made of: opaque types, constants and calls. */
#include "compiler/check/library.h"

#include "base/text.h"

struct opaque_type {
	struct type type;
	struct script_shape shape;
};

/* An opaque type is told from a struct by having this for its importer. */
static char opaque_marker;

static const char *const kind_names[] = {
	[SCRIPT_KSYM] = "ksym",		[SCRIPT_USYM] = "usym",
	[SCRIPT_KSTACK] = "kstack",	[SCRIPT_USTACK] = "ustack",
	[SCRIPT_INET] = "inet",		[SCRIPT_MAC] = "macaddr",
	[SCRIPT_BUFFER] = "buffer",	[SCRIPT_TIMESTAMP] = "timestamp",
	[SCRIPT_USERNAME] = "username", [SCRIPT_CGROUP_PATH] = "cgroup_path",
	[SCRIPT_DEPTH] = "len(ustack)", [SCRIPT_GFP] = "gfp",
};

struct script_context *checker_context(struct checker *checker)
{
	struct script *script = checker->script;

	if (!script->context) {
		script->context = arena_new(&script->arena, struct script_context);
		script->context->trailer = script->config.str_trunc_trailer;
		script->context->escapes_newlines = script->config.escape_newlines;
	}
	return script->context;
}

const struct type *type_opaque(struct checker *checker, enum script_kind kind, uint32_t size)
{
	struct opaque_type *opaque = arena_new(checker->make.arena, struct opaque_type);

	opaque->type =
		(struct type){ TYPE_STRUCT, kind_names[kind], size, .importer = &opaque_marker };
	opaque->shape = (struct script_shape){ { SHAPE_BYTES, SHOW_SCRIPT, .size = size },
					       kind,
					       checker_context(checker) };
	return &opaque->type;
}

const struct script_shape *type_opaque_shape(const struct type *type)
{
	return type->importer == &opaque_marker ? &((const struct opaque_type *)type)->shape : NULL;
}

struct sonde_error *typed_opaque(struct checker *checker, enum script_kind kind,
				 const struct expr *first, const struct expr *second,
				 const struct statement *code, struct typed *out)
{
	const struct type *type = type_opaque(checker, kind, second ? 16 : 8);
	uint32_t place;

	TRY(place_new(checker, type, &place));
	statement_add(&checker->make, &code, STATEMENT_STORE, place, .value = first);
	if (second)
		statement_add(&checker->make, &code, STATEMENT_STORE, place + 8, .value = second);
	*out = typed_local(checker, type, place, code);
	return NULL;
}

void opaque_store(struct checker *checker, struct typed value, const struct type *type,
		  uint32_t place, const struct statement **code)
{
	const struct expr_maker *make = &checker->make;
	uint32_t size = stored_size(value.type);

	if (value.expr->kind == EXPR_LOCAL)
		statement_add(make, code, STATEMENT_COPY, place, size, .from = value.expr->number);
	else
		statement_add(make, code, STATEMENT_READ, place, size, .value = value.expr);
	if (size < stored_size(type))
		statement_add(make, code, STATEMENT_ZERO, place + size,
			      .size = stored_size(type) - size);
}

const struct script_text *text_intern(struct checker *checker, const char *text)
{
	struct script_context *context = checker_context(checker);
	struct arena *arena = &checker->script->arena;

	for (const struct script_text *known = context->texts; known; known = known->next) {
		if (!strcmp(known->text, text))
			return known;
	}

	struct script_text added = { arena_strdup(arena, text),
				     context->texts ? context->texts->number + 1 : 1,
				     context->texts };

	return context->texts = arena_copy(arena, &added, sizeof(added));
}

struct typed typed_text(struct checker *checker, const char *text)
{
	size_t size = strlen(text) + 1;

	return typed_memory(checker, type_array_of(checker->make.arena, &type_char, size),
			    expr_literal(checker, text_intern(checker, text), text, size));
}

struct sonde_error *routine_add(struct checker *checker, const struct statement **code,
				struct routine_call call, const struct expr **result)
{
	struct statement statement = { STATEMENT_CALL, .uses = call.uses };

	for (size_t i = 0; i < ARRAY_SIZE(call.arguments); i++) {
		if (call.arguments[i].value)
			statement.uses |= call.arguments[i].value->uses;
		if (call.arguments[i].kind == ARGUMENT_CONTEXT)
			statement.uses |= USE_CONTEXT;
		/*
		 * Routines index what they are given, which the verifier allows in scratch memory.
		 */
		if (call.arguments[i].kind == ARGUMENT_PLACE)
			statement.uses |= USE_VARIABLES | USE_LOCALS;
	}
	if (call.locked_routine)
		statement.uses |= USE_MEMORY | USE_POINTER;
	if (result) {
		TRY(place_new(checker, type_int(8, false), &statement.place));
		statement.size = 8;
		*result = expr_word(&checker->make, statement.place);
	}
	statement.call = arena_copy(checker->make.arena, &call, sizeof(call));
	statement_then(&checker->make, code, statement_new(&checker->make, statement));
	return NULL;
}

struct sonde_error *expr_keep(struct checker *checker, const struct statement **code,
			      const struct expr **value)
{
	uint32_t place;

	if ((*value)->kind == EXPR_CONSTANT)
		return NULL;
	TRY(place_new(checker, type_int(8, false), &place));
	statement_add(&checker->make, code, STATEMENT_STORE, place, .value = *value);
	*value = expr_word(&checker->make, place);
	return NULL;
}

struct sonde_error *check_constant_text(struct checker *checker, const struct node *node,
					const char **text)
{
	struct typed value;

	*text = "";
	if (node->kind == NODE_STRING) {
		*text = node->token->text;
		return NULL;
	}
	TRY(check(checker, node, &value));
	if (!typed_literal_text(checker, &value))
		return error_at(node->span, "a string in double quotes is needed here");
	*text = arena_strdup(checker->make.arena, typed_literal_text(checker, &value));
	return NULL;
}

struct sonde_error *check_constant_count(struct checker *checker, const struct node *node,
					 uint64_t *count)
{
	struct typed value;

	TRY(check_integer(checker, node, &value));
	*count = value.expr->number;
	if (value.expr->kind != EXPR_CONSTANT || value.expr->number < 0)
		return error_at(node->span, "a constant that is not negative is needed here");
	return NULL;
}

struct sonde_error *check_any_address(struct checker *checker, const struct node *node,
				      struct typed *out)
{
	TRY(check(checker, node, out));
	*out = typed_widen(checker, *out, NULL);
	return typed_to_address(checker, out, "an address");
}

struct sonde_error *check_word(const struct node *node, const char *const *words, unsigned *index)
{
	AUTO_BUFFER struct buffer list = {};

	for (*index = 0; words[*index]; ++*index) {
		if (node->kind == NODE_NAME && !strcmp(node->token->text, words[*index]))
			return NULL;
		buffer_printf(&list, "%s%s",
			      !*index		  ? ""
			      : words[*index + 1] ? ", "
						  : " or ",
			      words[*index]);
	}
	return error_at(node->span, "%s is needed here", buffer_string(&list));
}

bool probe_is_one_of(const struct checker *checker, const char *kinds)
{
	AUTO_FREE char *word = memory_printf(" %s ", checker->probe->target.kind_name);

	return strstr(kinds, word);
}
