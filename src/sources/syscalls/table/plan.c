/* Lays out a system call's entry and exit. Steps and fields come from one pass, so they agree. */
#include "sources/syscalls/table/plan.h"

#include <string.h>
#include <unistd.h>

#include "event/call.h"
#include "event/context.h"
#include "event/decode.h"

#define EXTRA_FIELDS_MAX (16 + CONTEXT_FIELDS_MAX)

static const struct shape shape_address_result = { SHAPE_INT, SHOW_HEX, 8, .is_signed = true };
static const struct shape shape_mode_result = { SHAPE_INT, SHOW_OCTAL, 8, .is_signed = true };
static const struct shape shape_registers = { SHAPE_ARRAY, .size = 8 * SYSCALL_ARGUMENTS,
					      .element = &shape_hex64 };

/* clang-format off */
GROUP(named_descriptor, ITEM(fd, s32), ITEM(path, string));
LIST(named_descriptors, named_descriptor);
/* clang-format on */

/* An entry or an exit. */
struct side {
	struct field fields[PLAN_SLOTS_MAX + EXTRA_FIELDS_MAX];
	struct capture_step steps[PLAN_STEPS_MAX];
	uint8_t field_count, step_count;
};

struct draft {
	const struct capture_plan_request *request;
	struct syscall_row row; /* whose parameters are captured */
	const struct variant *variant;
	struct arena *arena;
	struct capture_plan *capture_plan;
	enum syscall_abi abi;
	struct side entry, exit;
	uint8_t pollfds_slot;
	bool reads_memory, writes_memory, names_places;
};

const struct shape *result_shape(enum result result)
{
	if (result == R_ADDRESS)
		return &shape_address_result;
	return result == R_MODE ? &shape_mode_result : &shape_s64;
}

struct call_parameter parameter_for_abi(const struct call_parameter *parameter,
					enum syscall_abi abi)
{
	struct call_parameter own = *parameter;

	if (own.layout)
		own.shape = own.layout->shapes[abi];
	if (!own.shape)
		return (struct call_parameter){ own.name, &shape_pointer, .direction = INPUT };
	return own;
}

static uint8_t field_add(struct side *side, struct field field)
{
	side->fields[side->field_count] = field;
	return side->field_count++;
}

static struct capture_step *step_add(struct side *side, struct capture_step step,
				     struct field field)
{
	step.slot = field_add(side, field);
	step.late_slot = NO_SLOT;
	side->steps[side->step_count] = step;
	return &side->steps[side->step_count++];
}

static const char *name_join(struct draft *draft, const char *first, const char *second)
{
	return draft->arena ? arena_printf(draft->arena, "%s%s", first, second) : NULL;
}

static struct call_parameter parameter_at(const struct draft *draft, uint8_t position)
{
	const struct capture_plan_request *request = draft->request;
	const struct call_parameter *parameter = &draft->row.parameters[position];

	if (draft->variant && draft->variant->parameters[position].name)
		parameter = &draft->variant->parameters[position];
	if (request->options->verbose && parameter->verbose)
		parameter = parameter->verbose;
	return parameter_for_abi(parameter, draft->abi);
}

static void memory_measure(struct draft *draft, const struct call_parameter *parameter,
			   struct capture_step *step)
{
	const struct shape *shape = parameter->shape;
	uint32_t string_size = draft->request->string_size;

	step->unit = parameter->in_bytes ? 1 : shape_extent(shape) ?: shape_stride(shape);
	step->unit = parameter->unit ?: step->unit;
	step->limit = shape->size ?: parameter->layout->limit ?: capture_limit(shape, string_size);
	if (shape->decoder && !shape_extent(shape))
		step->limit = MAX(step->limit, string_size);
	if (decoder_has_pointers(shape->decoder))
		pointees_add(draft->capture_plan, step, shape, string_size);
}

static struct capture_step parameter_step(struct draft *draft,
					  const struct call_parameter *parameter, uint8_t position)
{
	const struct shape *shape = parameter->shape;
	struct capture_step step = {
		.capture = parameter->layout ? parameter->layout->capture : CAPTURE_INT,
		.argument = position,
		.length = parameter->length,
		.source = parameter->source,
		.written = parameter->written,
		.is_signed = shape->is_signed,
		.if_argument = parameter->if_argument,
		.if_bits = parameter->if_bits,
		.header = parameter->header,
	};

	if (step.length >= LENGTH_ARGUMENT && step.length <= LENGTH_NODES) {
		const struct shape *count = step.source == position
						    ? &shape_pointer
						    : parameter_at(draft, step.source).shape;

		step.bits = 8 * MIN(count->size, abi_word_size(draft->abi));
		step.is_signed = count->is_signed;
	}
	if (step.length == LENGTH_PAGES)
		step.header = __builtin_ctz(getpagesize());
	if (parameter->is_ignored) {
		step.capture = CAPTURE_ABSENT;
	} else if (step.capture == CAPTURE_INT) {
		step.bits = 8 * MIN(shape->size, abi_word_size(draft->abi));
	} else if (step.capture == CAPTURE_POINTED_INT) {
		step.unit = shape->size;
	} else if (step.capture == CAPTURE_MEMORY) {
		memory_measure(draft, parameter, &step);
	}
	return step;
}

/* Returns the input's slot, or NO_SLOT. */
static uint8_t parameter_add(struct draft *draft, const struct call_parameter *parameter,
			     uint8_t position)
{
	struct capture_step step = parameter_step(draft, parameter, position);
	struct field field = { parameter->name,
			       parameter->shape,
			       ROLE_VALUE,
			       position,
			       .shows_address = parameter->layout,
			       .is_rewritten = parameter->direction == (INPUT | OUTPUT) };
	uint8_t slot = NO_SLOT;

	if (parameter->direction & INPUT) {
		struct capture_step *input = step_add(&draft->entry, step, field);

		slot = input->slot;
		input->is_room = parameter->is_room;
		input->unit = parameter->input_size ?: input->unit;
		draft->reads_memory |= !!parameter->layout;
		draft->writes_memory |= parameter->is_overwritten;
		if (parameter->layout == &layout_pollfds)
			draft->pollfds_slot = slot;
		/* What the call overwrites cannot be read again. */
		if (parameter->layout && !(parameter->direction & OUTPUT) &&
		    !parameter->is_overwritten) {
			struct field late = field;

			late.name = name_join(draft, CALL_LATE_PREFIX, field.name);
			late.role = ROLE_HIDDEN;
			input->late_slot = field_add(&draft->exit, late);
		}
	}
	if (parameter->direction & OUTPUT) {
		if (step.capture == CAPTURE_MESSAGE || step.capture == CAPTURE_MESSAGES) {
			draft->entry.steps[draft->entry.step_count++] =
				(struct capture_step){ CAPTURE_NAME_ROOM,
						       position,
						       NO_SLOT,
						       NO_SLOT,
						       .length = step.length ? LENGTH_ARGUMENT
									     : LENGTH_ONE,
						       .source = step.source };
			draft->reads_memory = true;
		}
		step.is_output = true;
		field.name = parameter->output_name ?: field.name;
		step_add(&draft->exit, step, field);
		draft->writes_memory = true;
	}
	return slot;
}

static void place_add(struct draft *draft, struct side *side, struct capture_step step,
		      uint8_t about)
{
	const char *name = name_join(draft, side->fields[about].name, CALL_PATH_SUFFIX);
	enum role role = draft->request->options->hides_paths ? ROLE_HIDDEN : ROLE_PATH;

	step_add(side, step, (struct field){ name, &shape_string, role, .about = about });
}

/* The step that names the descriptors inside what `value` captures; or CAPTURE_ABSENT. */
static struct capture_step member_paths_step(struct draft *draft, const struct capture_step *value,
					     const struct shape *shape)
{
	struct capture_plan *capture_plan = draft->capture_plan;
	struct pointee place = { .descriptors = shape_descriptors_find(shape),
				 .unit = shape_stride(shape) > 1 ? shape_stride(shape)
								 : shape_extent(shape) };
	struct capture_step step = *value;

	step.capture = CAPTURE_MEMBER_PATHS;
	step.pointee_count = 0;
	step.stride = shape_stride(shape) > 1 ? shape_stride(shape) : 0;
	if (value->capture == CAPTURE_FD_SET) {
		step.capture = CAPTURE_FD_SET_PATHS;
		step.unit = place.unit = 1;
	} else if (value->capture == CAPTURE_MESSAGE || value->capture == CAPTURE_MESSAGES) {
		step.capture = CAPTURE_CONTROL_PATHS;
		place = (struct pointee){ .descriptors = 1, .unit = sizeof(int) };
	} else if (value->capture != CAPTURE_MEMORY && value->capture != CAPTURE_REGIONS) {
		place.descriptors = 0;
	}
	/* A struct that has none of its own may point to some. */
	for (int i = 0; !place.descriptors && i < value->pointee_count; i++)
		if (!capture_plan->pointees[value->first_pointee + i].parent)
			place = capture_plan->pointees[value->first_pointee + i];
	if (!place.descriptors)
		return (struct capture_step){ .capture = CAPTURE_ABSENT };
	pointee_keep(capture_plan, &step, place);
	return step;
}

/*
 * Hidden paths serve only to select calls, which goes by no members but those of poll and select.
 */
static void member_paths_add(struct draft *draft, struct side *side)
{
	bool is_hidden = draft->request->options->hides_paths;

	for (uint8_t i = 0, count = side->step_count; i < count; i++) {
		const struct capture_step *value = &side->steps[i];

		if (value->slot == NO_SLOT)
			continue;

		const struct field *field = &side->fields[value->slot];
		bool selects = value->capture == CAPTURE_FD_SET ||
			       field->shape == layout_pollfds.shapes[draft->abi];

		if ((is_hidden && !selects) || (value->is_output && field->is_rewritten))
			continue;

		struct capture_step step = member_paths_step(draft, value, field->shape);
		const char *suffix = selects ? CALL_MEMBER_PATHS_SUFFIX : CALL_MEMBER_FILES_SUFFIX;

		if (step.capture == CAPTURE_ABSENT)
			continue;
		step_add(side, step,
			 (struct field){ name_join(draft, field->name, suffix),
					 is_hidden ? &shape_bytes : &shape_named_descriptors,
					 is_hidden ? ROLE_HIDDEN : ROLE_PATH,
					 .about = value->slot });
		draft->names_places |= side == &draft->entry;
	}
}

static void parameters_add(struct draft *draft, enum result result)
{
	static const uint8_t captures[] = {
		[PLACE_FD] = CAPTURE_FD_PATH,
		[PLACE_DIRFD] = CAPTURE_DIRFD_PATH,
		[PLACE_PATH] = CAPTURE_START_PATH,
		[PLACE_RING] = CAPTURE_RING_PATH,
	};
	const struct capture_plan_request *request = draft->request;
	struct capture_step places[SYSCALL_ARGUMENTS] = {};
	uint8_t slots[SYSCALL_ARGUMENTS];

	for (uint8_t i = 0; i < draft->row.parameter_count; i++) {
		struct call_parameter parameter = parameter_at(draft, i);

		slots[i] = parameter_add(draft, &parameter, i);
		if (parameter.place)
			places[i] = (struct capture_step){ captures[parameter.place], i,
							   .if_argument = parameter.if_argument,
							   .header = parameter.header };
		if (parameter.beside &&
		    (!parameter.beside->is_for_strace || request->options->registers)) {
			parameter = parameter_for_abi(parameter.beside, draft->abi);
			parameter_add(draft, &parameter, i);
		}
	}
	if (!request->options->paths)
		return;
	member_paths_add(draft, &draft->entry);
	member_paths_add(draft, &draft->exit);
	for (uint8_t i = 0; i < SYSCALL_ARGUMENTS; i++) {
		if (!places[i].capture)
			continue;
		place_add(draft, &draft->entry, places[i], slots[i]);
		draft->names_places = true;
	}
	if (result == R_FD)
		place_add(draft, &draft->exit,
			  (struct capture_step){ CAPTURE_RESULT_PATH, .is_output = true }, 0);
}

/* As LTTng has it, the exit repeats what the entry says. */
static void unknown_add(struct side *side, enum role role)
{
	step_add(side, (struct capture_step){ CAPTURE_NUMBER, .unit = shape_s32.size },
		 (struct field){ "id", &shape_s32, .role = role });
	step_add(side, (struct capture_step){ CAPTURE_REGISTERS, .unit = shape_registers.size },
		 (struct field){ "args", &shape_registers, role, .about = 1 });
}

/* Hands a side's steps to whoever runs them. Returns how many are the kernel's. */
static uint8_t steps_deal(const struct side *side, struct capture_plan *capture_plan, uint8_t first)
{
	uint8_t count = 0;

	for (const struct capture_step *step = side->steps; step < side->steps + side->step_count;
	     step++) {
		if (step->capture == CAPTURE_INT)
			capture_plan->integers[capture_plan->integer_count++] = *step;
		else if (step->capture != CAPTURE_ABSENT)
			capture_plan->steps[first + count++] = *step;
	}
	return count;
}

static const struct schema *side_schema(struct draft *draft, const struct side *side,
					enum event_kind kind)
{
	const struct capture_plan_request *request = draft->request;
	struct schema *schema = arena_new(draft->arena, struct schema);

	*schema = (struct schema){
		.kind = kind,
		.name = request->from.row ? request->from.row->name : CALL_UNKNOWN,
		.category = draft->abi == ABI_COMPAT ? "compat" : NULL,
		.label = request->options->label,
		.fields = arena_copy(draft->arena, side->fields,
				     side->field_count * sizeof(*side->fields)),
		.field_count = side->field_count,
	};
	if (schema->label)
		schema->label = arena_strdup(draft->arena, schema->label);
	return schema;
}

static uint8_t plan_flags(const struct draft *draft, enum result result)
{
	uint8_t flags = draft->variant ? PLAN_VARIANT : 0;

	if (result == R_FORK)
		flags |= PLAN_FORKS;
	if (result == R_EXEC)
		flags |= PLAN_EXECUTES | PLAN_PERISHABLE;
	if (draft->names_places || (draft->reads_memory && draft->writes_memory))
		flags |= PLAN_PERISHABLE;
	return flags;
}

/* The shape of a result that has names, or NULL. */
static const struct shape *result_named(const struct draft *draft)
{
	const struct shape *set = draft->variant ? draft->variant->result_names : NULL;

	set = set ?: draft->row.result_names;
	if (!set || !draft->arena)
		return NULL;

	struct shape shape = { SHAPE_INT, set->show, 8, true, set->names, .keeps_number = true };

	return arena_copy(draft->arena, &shape, sizeof(shape));
}

static void row_choose(struct draft *draft)
{
	const struct plan_source *from = &draft->request->from;

	draft->row = (struct syscall_row){ .result = R_INT, .parameter_count = SYSCALL_ARGUMENTS };
	draft->variant = from->inner_row ? from->inner_variant : from->variant;
	draft->capture_plan->block_call = 0;
	if (from->row)
		draft->row = *(from->inner_row ?: from->row);
	if (!from->row || !from->inner_row)
		return;
	draft->row.parameter_count = from->variant->block_size ?: draft->row.parameter_count;
	/* Of the registers, only the one that says which call it is remains. */
	if (from->row->parameter_count > 1) {
		const struct call_parameter *call = from->row->parameters;

		field_add(&draft->entry,
			  (struct field){ call->name, call->shape, .role = ROLE_VALUE });
		draft->capture_plan->block_call = from->variant->conditions[0].value;
	}
}

void capture_plan_make(const struct capture_plan_request *request, struct arena *arena,
		       struct capture_plan *capture_plan)
{
	const struct field token = { CALL_TOKEN, &shape_u32, .role = ROLE_HIDDEN };
	struct draft draft = { request, .arena = arena, capture_plan,
			       request->from.index / SYSCALL_NUMBERS, .pollfds_slot = NO_SLOT };
	struct side *entry = &draft.entry, *exit = &draft.exit;

	row_choose(&draft);

	enum result result = (draft.variant ? draft.variant->result : R_SAME) ?: draft.row.result;

	capture_plan->pointee_count = 0;
	capture_plan->overflows = false;
	field_add(exit, (struct field){ "ret", result_named(&draft) ?: result_shape(result),
					.role = ROLE_RESULT });
	if (request->from.row) {
		parameters_add(&draft, result);
	} else {
		unknown_add(entry, ROLE_VALUE);
		unknown_add(exit, ROLE_HIDDEN);
	}
	if (request->options->held)
		field_add(exit,
			  (struct field){ "duration", &shape_duration, .role = ROLE_DURATION });
	capture_plan->registers_slot =
		request->options->registers
			? field_add(entry, (struct field){ CALL_REGISTERS, &shape_registers,
							   .role = ROLE_HIDDEN })
			: NO_SLOT;
	field_add(entry, token);
	field_add(exit, token);

	capture_plan->kernel = (struct kernel_plan){
		.index = request->from.index,
		.arguments = draft.row.parameter_count,
		.flags = plan_flags(&draft, result),
	};
	if (draft.variant)
		memcpy(capture_plan->kernel.conditions, draft.variant->conditions,
		       sizeof(capture_plan->kernel.conditions));
	capture_plan->pollfds_slot = draft.pollfds_slot;
	capture_plan->integer_count = 0;
	capture_plan->kernel.entry_steps = steps_deal(entry, capture_plan, 0);
	capture_plan->kernel.exit_steps =
		steps_deal(exit, capture_plan, capture_plan->kernel.entry_steps);
	capture_plan->entry_slots = entry->field_count;
	capture_plan->exit_slots = exit->field_count;
	if (!arena)
		return;
	entry->field_count += extras_describe(request->options->extras, request->options->contexts,
					      entry->fields + entry->field_count);
	exit->field_count +=
		extras_describe(request->options->exit_extras, request->options->contexts,
				exit->fields + exit->field_count);
	capture_plan->schemas = (struct syscall_schemas){
		.entry = side_schema(&draft, entry, EVENT_CALL_ENTRY),
		.exit = side_schema(&draft, exit, EVENT_CALL_EXIT),
	};
}
