/* Checks named maps: their inferred types, reads, updates, aggregates, and loops over them. */
#include "compiler/check/dialect.h"
#include "compiler/check/library.h"

/* One element of a map: `code` leaves its key at the place `key`. */
struct element {
	struct script_map *map;
	uint32_t key;
	const struct statement *code;
};

static struct script_map *map_get_or_add(struct checker *checker, const struct node *node)
{
	struct script *script = checker->script;

	vector_for_each(map, &script->maps) {
		if (!strcmp((*map)->name, node->token->text))
			return *map;
	}

	struct script_map *map = arena_new(&script->arena, struct script_map);

	map->name = node->token->text;
	map->max_keys = script->config.max_map_keys;
	for (uint32_t i = 0; i < script->syntax.map_count; i++) {
		if (!strcmp(script->syntax.maps[i].name, map->name)) {
			map->max_keys = script->syntax.maps[i].max_keys;
			map->is_lru = script->syntax.maps[i].is_lru;
		}
	}
	for (int side = 0; side < 2; side++) {
		map->sides[side] = arena_printf(&script->arena, "%s%.*s", map->name, side, "'");
		map->spills[side] = arena_printf(&script->arena, "%s+", map->sides[side]);
	}
	map->index = script->maps.count;
	return *vector_push(&script->maps, map);
}

static struct script_map *map_find(struct checker *checker, const struct node *node)
{
	struct script_map *map = map_get_or_add(checker, node);

	checker->probe->maps |= BIT(map->index % 64);
	return map;
}

static struct sonde_error *series_refuse(const struct script_map *map, const struct node *node)
{
	if (!map->series.slots)
		return NULL;
	return error_at(node->span, "%s is a tseries(), which can only be printed or cleared",
			map->name);
}

static struct sonde_error *key_check(struct checker *checker, const struct node *node,
				     struct element *element)
{
	struct script_map *map = map_find(checker, node);
	struct typed key =
		typed_value(checker, type_int(8, false), expr_constant(&checker->make, 0));
	const struct type *type = key.type;

	*element = (struct element){ .map = map };
	if (map->key && map->is_keyless != !node->operand_count)
		return error_at(node->span, "%s is used elsewhere %s a key", map->name,
				map->is_keyless ? "without" : "with");
	if (node->operand_count) {
		TRY(check(checker, node->operands[0], &key));
		TRY(typed_to_stored(checker, &key, &type));
	}
	TRY(type_learn(checker, &map->key, type, key.span,
		       arena_printf(checker->make.arena, "the key of %s", map->name)));
	map->is_keyless = !node->operand_count;
	map->key_size = stored_size(map->key);
	map->key_shape = shape_of_type(checker, map->key);
	/* A tuple that has just been made for the purpose needs no copy. */
	if (node->operand_count && node->operands[0]->kind == NODE_TUPLE &&
	    types_lie_alike(type, map->key)) {
		element->key = expr_settle(&checker->make, &element->code, key.expr)->number;
		return NULL;
	}
	return typed_store_new(checker, key, map->key, &element->key, &element->code);
}

static struct sonde_error *element_check(struct checker *checker, const struct node *node,
					 struct element *element)
{
	return key_check(checker, node, element) ?: series_refuse(element->map, node);
}

static void element_then(struct checker *checker, struct element *element, struct statement next)
{
	element->map->is_read |= next.kind != STATEMENT_MAP_TALLY &&
				 next.kind != STATEMENT_MAP_WRITE && next.kind != STATEMENT_MAP_ADD;
	next.map = element->map;
	next.key = element->key;
	statement_then(&checker->make, &element->code, statement_new(&checker->make, next));
}

/* `kind` is the aggregate that takes the value, or AGGREGATE_NONE. */
static struct sonde_error *value_learn(struct checker *checker, struct script_map *map,
				       enum aggregate_kind kind, const struct type *type,
				       struct span span)
{
	enum aggregate_kind known = map->columns ? map->columns->kind : AGGREGATE_NONE;

	if (map->value && known != kind)
		return known ? error_at(span, "%s is a %s() elsewhere", map->name,
					aggregate_names[known])
			     : error_at(span, "%s holds plain values elsewhere", map->name);
	TRY(type_learn(checker, &map->value, type, span, map->name));
	map->value_shape = shape_of_type(checker, map->value);
	map->value_size = stored_size(map->value);
	if (!kind)
		return NULL;
	map->columns->is_signed = type_is_signed(map->value);
	map->columns->adds_signed = true;
	map->value_shape = column_value_shape(&checker->script->arena, map->columns, SHOW_PLAIN);
	map->column_count = 1;
	map->value_size = column_end(map->columns);
	return NULL;
}

static struct sonde_error *value_require(struct checker *checker, const struct node *node,
					 struct script_map *map)
{
	struct suggestion near = { .typed = map->name };

	if (!map->value && map->is_assigned && checker->script->inference.guesses)
		return value_learn(checker, map, AGGREGATE_NONE, type_natural(1), node->span);
	if (map->value)
		return NULL;
	vector_for_each(other, &checker->script->maps) {
		if ((*other)->is_assigned && *other != map)
			suggestion_offer(&near, (*other)->name);
	}

	struct sonde_error *error = type_await(checker, node->token);

	return near.best[0] ? error_suffix(error, "did you mean '%s'?", near.best) : error;
}

/* The kernel computes in 64 bits, so there a sum that has wrapped is a fault. */
static const struct expr *cell_result(const struct expr_maker *make,
				      const struct map_column *column, uint32_t cell)
{
	const struct expr *count = expr_word(make, cell + offsetof(struct cell, count));
	const struct expr *value = expr_word(make, cell + offsetof(struct cell, value));
	const struct expr *wraps = expr_word(make, cell + offsetof(struct cell, wraps));

	if (column->kind == AGGREGATE_COUNT)
		return count;
	/* The cell counts wraps as for a signed sum, and an unsigned one fits up to 2^64. */
	if (!column->is_signed && column_update(column) == CELL_ADD_SIGNED)
		wraps = expr_binary(make, OP_GT, true, wraps, expr_with(make, value, OP_SHR, 63));
	if (column->kind == AGGREGATE_AVG)
		value = expr_binary(make, OP_DIV, column->is_signed, value, count);
	else if (column_mask(column))
		value = expr_with(make, value, OP_XOR, (int64_t)column_mask(column));
	return expr_select(make, wraps, expr_fault(make, "too large"),
			   expr_select(make, count, value, count));
}

/* Appends what reads the element to its code, which the value then includes. */
static struct sonde_error *element_read(struct checker *checker, const struct node *node,
					struct element *element, struct typed *out)
{
	const struct script_map *map = element->map;
	struct arena *arena = checker->make.arena;
	uint32_t place;

	TRY(value_require(checker, node, element->map));
	if (!map->columns) {
		TRY(place_new(checker, map->value, &place));
		element_then(
			checker, element,
			(struct statement){ STATEMENT_MAP_READ, place, .size = map->value_size });
		*out = typed_local(checker, map->value, place, element->code);
		return NULL;
	}
	if (map->columns->kind == AGGREGATE_STATS)
		return error_at(node->span, "%s is a stats(), which has no single value",
				map->name);
	if (column_buckets(map->columns))
		return error_at(node->span, "%s is a histogram, which has no single value",
				map->name);
	TRY(place_new(checker, type_string(arena, sizeof(struct cell)), &place));
	element_then(checker, element,
		     (struct statement){ STATEMENT_MAP_GATHER, place, .columns = map->columns,
					 .column_count = 1 });
	*out = typed_value(checker, type_int(8, map->columns->is_signed),
			   expr_after(&checker->make, element->code,
				      cell_result(&checker->make, map->columns, place)));
	return NULL;
}

struct sonde_error *check_map(struct checker *checker, const struct node *node, struct typed *out)
{
	struct element element;

	TRY(element_check(checker, node, &element));
	return element_read(checker, node, &element, out);
}

/* Appends what writes a value to the element's code, and gives the place where it is left. */
static struct sonde_error *element_write(struct checker *checker, struct element *element,
					 struct typed value, uint32_t *from)
{
	const struct type *type;

	TRY(typed_to_stored(checker, &value, &type));
	TRY(value_learn(checker, element->map, AGGREGATE_NONE, type, value.span));
	TRY(typed_store_new(checker, value, element->map->value, from, &element->code));
	element->map->is_overwritten = true;
	element_then(checker, element, (struct statement){ STATEMENT_MAP_WRITE, .from = *from });
	return NULL;
}

static struct sonde_error *target_check(struct checker *checker, const struct node *assignment,
					struct element *element)
{
	map_find(checker, assignment->operands[0])->is_assigned = true;
	return element_check(checker, assignment->operands[0], element);
}

static struct sonde_error *series_assign(struct checker *checker, const struct node *node,
					 struct typed *out)
{
	const struct node *call = node->operands[1];
	struct map_column column = {};
	struct element element;
	struct series series;
	struct typed measure;
	const struct type *type;

	map_find(checker, node->operands[0])->is_assigned = true;
	TRY(key_check(checker, node->operands[0], &element));
	TRY(check_series(checker, call, &series, &column.kind, &measure));
	TRY(typed_to_stored(checker, &measure, &type));

	struct script_map *map = element.map;

	if (!map->value) {
		map->columns = arena_copy(&checker->script->arena, &column, sizeof(column));
		map->series = series;
	}
	if (series.interval != map->series.interval || series.slots != map->series.slots ||
	    series.keeps_last != map->series.keeps_last || column.kind != map->columns->kind)
		return error_at(call->span, "%s is not such a tseries() elsewhere", map->name);
	TRY(value_learn(checker, map, column.kind, type, call->span));
	map->value_size = offsetof(struct cell, buckets[SERIES_WORDS]);
	TRY(series_update_add(checker, map, element.key, measure.expr, &element.code));
	*out = typed_nothing(checker, element.code);
	return NULL;
}

struct sonde_error *check_map_assign(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	struct element element;
	struct typed value;
	uint32_t from;

	if (node->operands[1]->kind == NODE_CALL && token_is(node->operands[1]->token, "tseries"))
		return series_assign(checker, node, out);
	TRY(target_check(checker, node, &element));
	TRY(check(checker, node->operands[1], &value));
	TRY(element_write(checker, &element, value, &from));
	*out = typed_nothing(checker, element.code);
	return NULL;
}

/* Adding is atomic, so that no update is lost where several CPUs count under one key. */
static struct sonde_error *element_add(struct checker *checker, const struct node *node,
				       struct element *element, struct typed *out)
{
	const struct expr_maker *make = &checker->make;
	const struct type *type = element->map->value;
	struct typed change;
	uint32_t amount, old;

	TRY(typed_update(checker, node, typed_value(checker, type, expr_constant(make, 0)),
			 &change));
	TRY(value_learn(checker, element->map, AGGREGATE_NONE, change.type, node->span));
	TRY(typed_store_new(checker, change, type, &amount, &element->code));
	TRY(place_new(checker, type, &old));
	element_then(
		checker, element,
		(struct statement){ STATEMENT_MAP_ADD, old, .value = expr_word(make, amount) });

	const struct expr *result = expr_word(make, old);

	if (node->kind == NODE_UPDATE)
		result = expr_binary(make, OP_ADD, false, result, expr_word(make, amount));
	*out = typed_value(checker, element->map->value, expr_after(make, element->code, result));
	return NULL;
}

struct sonde_error *check_map_update(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	struct element element;
	struct typed old = {}, new;
	uint32_t from;

	TRY(target_check(checker, node, &element));
	if (!element.map->value || element.map->columns)
		TRY(value_learn(checker, element.map, AGGREGATE_NONE, type_int(8, true),
				node->span));
	if (node->op == OP_ADD || node->op == OP_SUB)
		return element_add(checker, node, &element, out);
	TRY(element_read(checker, node->operands[0], &element, &old));
	element.code = NULL;
	old.expr = expr_settle(&checker->make, &element.code, old.expr);
	TRY(typed_update(checker, node, old, &new));
	TRY(element_write(checker, &element, new, &from));
	*out = typed_local(checker, element.map->value, from, element.code);
	return NULL;
}

struct sonde_error *check_map_aggregate(struct checker *checker, const struct node *node,
					struct typed *out)
{
	const struct node *call = node->operands[1];
	struct map_column column;
	struct typed measure;
	struct element element;
	const struct type *type;

	TRY(target_check(checker, node, &element));
	TRY(check_aggregate(checker, call, &column, &measure));
	TRY(typed_to_stored(checker, &measure, &type));
	if (!element.map->value)
		element.map->columns = arena_copy(&checker->script->arena, &column, sizeof(column));
	TRY(value_learn(checker, element.map, column.kind, type, call->span));
	column.is_signed = element.map->columns->is_signed;
	if (!column_same(&column, element.map->columns))
		return error_at(call->span, "%s has other buckets elsewhere", element.map->name);
	element_then(checker, &element,
		     (struct statement){ STATEMENT_MAP_TALLY, .columns = element.map->columns,
					 .measures = arena_copy(checker->make.arena, &measure.expr,
								sizeof(struct expr *)),
					 .column_count = 1 });
	*out = typed_nothing(checker, element.code);
	return NULL;
}

struct sonde_error *check_whole_map(struct checker *checker, const struct node *node,
				    struct script_map **map)
{
	*map = map_find(checker, node);
	TRY(value_require(checker, node, *map));
	return (*map)->key ? NULL : type_await(checker, node->token);
}

struct sonde_error *check_map_loop(struct checker *checker, const struct node *node,
				   struct typed *out)
{
	const struct node *name = node->operands[0];
	struct element element = { .map = map_find(checker, name) };
	const struct script_map *map = element.map;
	struct arena *arena = checker->make.arena;
	const struct statement *body = NULL, *block;
	struct typed total = {};

	TRY(value_require(checker, name, element.map));
	if (!map->key)
		return type_await(checker, name->token);
	if (map->is_keyless)
		return error_at(name->span, "%s has no keys to loop over", map->name);

	TRY(series_refuse(map, name));

	struct type_member *pair = arena_array(arena, struct type_member, 2);
	const struct type **type = arena_new(arena, const struct type *);

	pair[0] = (struct type_member){ "0", .type = map->key };
	pair[1] = (struct type_member){ "1", .type = map->columns
							     ? type_int(8, map->columns->is_signed)
							     : map->value };
	*type = type_tuple(arena, pair, 2);
	TRY(place_new(checker, *type, &element.key));

	uint32_t value = element.key + stored_size(map->key);

	if (map->columns) {
		TRY(element_read(checker, name, &element, &total));
		typed_store(checker, total, pair[1].type, value, &body);
	}
	TRY(check_loop_body(checker, node,
			    &(struct local){ node->token, type, element.key, .is_read_only = true },
			    &block));
	statement_then(&checker->make, &body, block);
	element.code = NULL;
	element_then(checker, &element,
		     (struct statement){ STATEMENT_MAP_LOOP, value,
					 map->columns ? 0 : map->value_size, .body = body });
	*out = typed_nothing(checker, element.code);
	return NULL;
}

static struct sonde_error *element_call(struct checker *checker, const struct node *node,
					enum statement_kind kind, struct typed *out)
{
	const struct node *argument = node->operands[0];
	struct element element;
	uint32_t result;

	if (argument->kind != NODE_MAP || node->operand_count > 1)
		return error_at(argument->span, "%s() takes a map and a key", node->token->text);
	TRY(element_check(checker, argument, &element));
	TRY(value_require(checker, argument, element.map));
	TRY(place_new(checker, &type_bool, &result));
	element_then(checker, &element, (struct statement){ kind, .place = result });
	*out = typed_local(checker, &type_bool, result, element.code);
	return NULL;
}

static struct sonde_error *call_delete(struct checker *checker, const struct node *node,
				       struct typed *out)
{
	return element_call(checker, node, STATEMENT_MAP_DELETE, out);
}

static struct sonde_error *call_has_key(struct checker *checker, const struct node *node,
					struct typed *out)
{
	return element_call(checker, node, STATEMENT_MAP_FIND, out);
}

/* find(@m, key, $x) assigns the value if there is one, and gives whether there is. */
static struct sonde_error *call_find(struct checker *checker, const struct node *node,
				     struct typed *out)
{
	struct node keyed = *node->operands[0];
	const struct statement *code, *assignment = NULL;
	struct element element;
	struct typed value = {};
	uint32_t found;

	if (keyed.kind != NODE_MAP || keyed.operand_count ||
	    node->operands[2]->kind != NODE_VARIABLE)
		return error_at(node->span, "find() takes a map, a key and a variable");
	keyed.operands = &node->operands[1];
	keyed.operand_count = 1;
	TRY(element_check(checker, &keyed, &element));
	TRY(place_new(checker, &type_bool, &found));
	element_then(checker, &element, (struct statement){ STATEMENT_MAP_FIND, .place = found });
	code = TAKE(element.code);
	TRY(element_read(checker, &keyed, &element, &value));
	TRY(local_assign(checker, node->operands[2]->token, value, &assignment));
	statement_add(&checker->make, &code, STATEMENT_IF,
		      .value = expr_word(&checker->make, found), .body = assignment);
	*out = typed_local(checker, &type_bool, found, code);
	return NULL;
}

static struct sonde_error *call_len(struct checker *checker, const struct node *node,
				    struct typed *out)
{
	const struct node *argument = node->operands[0];
	const struct expr_maker *make = &checker->make;
	const struct statement *body = NULL;
	struct element element = {};
	uint32_t count;

	if (argument->kind == NODE_MAP && !argument->operand_count)
		TRY(check_whole_map(checker, argument, &element.map));
	if (!element.map || element.map->is_keyless)
		return check_stack_length(checker, node, out);
	TRY(series_refuse(element.map, argument));
	TRY(place_new(checker, element.map->key, &element.key));
	TRY(place_new(checker, type_int(8, true), &count));
	statement_add(make, &element.code, STATEMENT_ZERO, count, .size = 8);
	statement_add(make, &body, STATEMENT_STORE, count,
		      .value = expr_with(make, expr_word(make, count), OP_ADD, 1));
	element_then(checker, &element, (struct statement){ STATEMENT_MAP_LOOP, .body = body });
	*out = typed_local(checker, type_int(8, true), count, element.code);
	return NULL;
}

const struct function map_functions[] = {
	{ "find", 3, 3, call_find },
	{ "len", 1, 1, call_len },
	{ "delete", 1, 2, call_delete },
	{ "has_key", 1, 2, call_has_key },
	{},
};
