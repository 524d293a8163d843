/* Checks the functions of a script that are settled before it runs, and those that are refused. */
#include "compiler/check/library.h"
#include "event/format.h"
#include "sites/kernel.h"

static struct typed typed_truth(struct checker *checker, bool holds)
{
	return typed_value(checker, &type_bool, expr_constant(&checker->make, holds));
}

static struct sonde_error *call_is(struct checker *checker, const struct node *node,
				   struct typed *out)
{
	const char *what = node->token->text + strlen("is_");
	struct typed value;

	TRY(check(checker, node->operands[0], &value));

	enum type_kind kind = kind_of(value.type);
	bool is_integer = kind == TYPE_INT || kind == TYPE_ENUM;
	bool is_literal =
		value.expr &&
		value.expr->kind == (value.held == HELD_VALUE ? EXPR_CONSTANT : EXPR_LITERAL);
	const struct {
		const char *what;
		bool holds;
	} answers[] = {
		{ "str", typed_is_text(&value) },
		{ "array", kind == TYPE_ARRAY && !typed_is_text(&value) },
		{ "ptr", kind == TYPE_POINTER },
		{ "integer", is_integer },
		{ "unsigned_integer", is_integer && !type_is_signed(value.type) },
		{ "literal", is_literal },
	};

	for (size_t i = 0; i < ARRAY_SIZE(answers); i++) {
		if (!strcmp(what, answers[i].what))
			*out = typed_truth(checker, answers[i].holds);
	}
	return NULL;
}

static struct sonde_error *call_has_arg(struct checker *checker, const struct node *node,
					struct typed *out)
{
	struct site *site = checker->site;
	const char *name;

	TRY(check_constant_text(checker, node->operands[0], &name));
	*out = typed_truth(checker,
			   site->ops->variable && site->ops->variable(site, name, false,
								      &(struct variable){}, NULL));
	return NULL;
}

static struct sonde_error *call_assert_str(struct checker *checker, const struct node *node,
					   struct typed *out)
{
	TRY(check(checker, node->operands[0], out));

	enum type_kind kind = kind_of(out->type);

	if (!typed_is_text(out) && ((kind != TYPE_POINTER && kind != TYPE_ARRAY) ||
				    type_size(type_target(out->type)) != 1))
		return error_at(out->span,
				"a string, or an array of or pointer to bytes, is needed");
	*out = typed_nothing(checker, NULL);
	return NULL;
}

static struct sonde_error *call_static_assert(struct checker *checker, const struct node *node,
					      struct typed *out)
{
	const char *message;

	TRY(check_scalar(checker, node->operands[0], out));
	TRY(check_constant_text(checker, node->operands[1], &message));
	if (out->expr->kind != EXPR_CONSTANT)
		return error_at(out->span,
				"this is not known before the script runs; use assert()");
	if (!out->expr->number)
		return error_at(node->span, "%s", message);
	*out = typed_nothing(checker, NULL);
	return NULL;
}

static struct sonde_error *constant_show(struct checker *checker, const struct node *node,
					 struct buffer *message)
{
	struct typed value;
	const char *text;

	TRY(check(checker, node, &value));
	if (value.held == HELD_VALUE && value.expr->kind == EXPR_CONSTANT) {
		buffer_printf(message, type_is_signed(value.type) ? "%lld" : "%llu",
			      (long long)value.expr->number);
		return NULL;
	}
	TRY(check_constant_text(checker, node, &text));
	buffer_add_string(message, text);
	return NULL;
}

static struct sonde_error *call_fail(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	AUTO_BUFFER struct buffer message = {};
	struct format format;
	const char *text;

	(void)out;
	TRY(check_constant_text(checker, node->operands[0], &text));

	AUTO_ERROR struct sonde_error *error = format_parse(checker->make.arena, text, &format);

	if (error || format.count != node->operand_count)
		return error_at(node->span, "%s", text);
	for (uint32_t i = 0; i < format.count; i++) {
		if (i)
			TRY(constant_show(checker, node->operands[i], &message));
		buffer_add_string(&message, format.directives[i].text);
	}
	return error_at(node->span, "%s", buffer_string(&message));
}

static struct sonde_error *call_default_str_length(struct checker *checker, const struct node *node,
						   struct typed *out)
{
	(void)node;
	*out = typed_value(checker, type_int(8, false),
			   expr_constant(&checker->make, checker->script->config.max_strlen));
	return NULL;
}

static struct typed typed_count(struct checker *checker, uint32_t count)
{
	return typed_value(checker, type_int(8, false), expr_constant(&checker->make, count));
}

/* A record of the settings that sonde heeds. */
static struct sonde_error *call_config(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	static const char *const on_missing[] = { [MISSING_PROBES_ERROR] = "error",
						  [MISSING_PROBES_WARN] = "warn",
						  [MISSING_PROBES_IGNORE] = "ignore",
						  [MISSING_PROBES_FALLBACK] = "fallback",
						  [MISSING_PROBES_UNSET] = "error" };
	const struct script_config *config = &checker->script->config;
	struct {
		const char *name;
		struct typed value;
	} settings[] = {
		{ "cpp_demangle", typed_truth(checker, config->cpp_demangle) },
		{ "print_maps_on_exit", typed_truth(checker, config->print_maps_on_exit) },
		{ "show_debug_info", typed_truth(checker, config->show_debug_info) },
		{ "max_cat_bytes", typed_count(checker, config->max_cat_bytes) },
		{ "max_map_keys", typed_count(checker, config->max_map_keys) },
		{ "max_probes", typed_count(checker, config->max_probes ?: SCRIPT_PROBES_DEFAULT) },
		{ "max_strlen", typed_count(checker, config->max_strlen) },
		{ "perf_rb_pages", typed_count(checker, config->perf_rb_pages) },
		{ "str_trunc_trailer", typed_text(checker, config->str_trunc_trailer) },
		{ "missing_probes", typed_text(checker, on_missing[config->missing_probes]) },
		{ "stack_mode", typed_text(checker, stack_mode_names[config->stack_mode]) },
	};
	size_t count = ARRAY_SIZE(settings);
	struct type_member *members = arena_array(checker->make.arena, struct type_member, count);
	const struct statement *code = NULL;
	uint32_t place;

	(void)node;
	for (size_t i = 0; i < count; i++) {
		members[i].name = settings[i].name;
		TRY(typed_to_stored(checker, &settings[i].value, &members[i].type));
	}

	const struct type *type = type_tuple(checker->make.arena, members, count);

	TRY(place_new(checker, type, &place));
	for (size_t i = 0; i < count; i++)
		typed_store(checker, settings[i].value, members[i].type,
			    place + members[i].bit_offset / 8, &code);
	*out = typed_local(checker, type, place, code);
	return NULL;
}

static struct sonde_error *call_kfunc_exist(struct checker *checker, const struct node *node,
					    struct typed *out)
{
	struct btf_types *types = kernel_types(finder_kernel(checker->site->finder), NULL);
	const char *name;
	uint32_t id;

	TRY(check_constant_text(checker, node->operands[0], &name));
	*out = typed_truth(checker, types && btf_types_function(types, name, &id));
	return NULL;
}

static struct sonde_error *call_refused(struct checker *checker, const struct node *node,
					struct typed *out)
{
	static const char *const reasons[][2] = {
		{ "kfunc_allowed", "a script cannot call the kernel's functions" },
		{ "skboutput", "print a packet's bytes with buf()" },
		{ "unwatch", "there are no watchpoints" },
		{ "write_user", "sonde never writes to what it traces" },
	};
	size_t i = 0;

	(void)checker, (void)out;
	while (!token_is(node->token, reasons[i][0]))
		i++;
	return error_at(node->token->span, "%s() is not supported; %s", reasons[i][0],
			reasons[i][1]);
}

const struct function static_functions[] = {
	{ "is_str", 1, 1, call_is },
	{ "is_array", 1, 1, call_is },
	{ "is_ptr", 1, 1, call_is },
	{ "is_integer", 1, 1, call_is },
	{ "is_unsigned_integer", 1, 1, call_is },
	{ "is_literal", 1, 1, call_is },
	{ "has_arg", 1, 1, call_has_arg },
	{ "assert_str", 1, 1, call_assert_str },
	{ "static_assert", 2, 2, call_static_assert },
	{ "fail", 1, UINT32_MAX, call_fail },
	{ "default_str_length", 0, 0, call_default_str_length },
	{ "kfunc_exist", 1, 1, call_kfunc_exist },
	{ "config", 0, 0, call_config },
	{ "kfunc_allowed", 0, UINT32_MAX, call_refused },
	{ "skboutput", 0, UINT32_MAX, call_refused },
	{ "unwatch", 0, UINT32_MAX, call_refused },
	{ "write_user", 0, UINT32_MAX, call_refused },
	{},
};
