/* Joins kallsyms, the history of address spaces and the unwinder into a symbolizer. */
#include "symbols/live_symbolizer.h"

#include <sys/sysinfo.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"
#include "bpf/config.h"
#include "event/value.h"
#include "symbols/kallsyms.h"
#include "symbols/sideband.h"
#include "symbols/unwind.h"

/* An unknown address may be new code or only garbage, so these bound the cost of looking again. */
#define KALLSYMS_REREAD_INTERVAL (2 * NS_PER_S)
#define MAPS_REREAD_INTERVAL (100 * NS_PER_MS)

#define SETTLE_INTERVAL (100 * NS_PER_MS)

/* Following a thread takes a perf event on each CPU. Past this many, following all is cheaper. */
#define THREAD_EVENTS_MAX 1024

/* No process has this number. */
#define PINNED_PID UINT32_MAX

struct pinned {
	uint64_t address;
	struct frame frame;
};

struct live_symbolizer {
	struct symbolizer symbolizer;
	struct live_symbolizer_options options;
	struct builder finished, pinning;

	struct kallsyms kallsyms;
	uint64_t kallsyms_read_at;

	struct spaces spaces;
	struct sideband sideband;
	bool follows_everyone, told_of_loss;

	struct arena arena;
	struct map pinned_by_place, pinned_by_address;
	struct buffer place;
};

static const struct kernel_symbol *kernel_symbol_at(struct live_symbolizer *live, uint64_t time,
						    uint64_t address)
{
	const struct kernel_symbol *symbol = kallsyms_at(&live->kallsyms, address);

	/* Modules and programs come and go. */
	if (live->kallsyms_read_at &&
	    ((symbol && !symbol->module) || (int64_t)address >= 0 ||
	     time < live->kallsyms_read_at + KALLSYMS_REREAD_INTERVAL * (symbol ? 5 : 1)))
		return symbol;
	kallsyms_free(&live->kallsyms);
	error_free(kallsyms_load(&live->kallsyms));
	if (!live->kallsyms_read_at && !live->kallsyms.has_addresses)
		warn_user(
			live->options.warnings,
			"the kernel hides its addresses, so they have no names; run "
			"as root or with CAP_SYSLOG, and the sysctl kernel.kptr_restrict below 2");
	live->kallsyms_read_at = live->kallsyms.has_addresses ? clock_of_events() : UINT64_MAX / 2;
	return kallsyms_at(&live->kallsyms, address);
}

static void changes_apply(struct live_symbolizer *live)
{
	sideband_drain(&live->sideband, &live->spaces);
	if (live->sideband.has_lost && !live->told_of_loss) {
		warn_user(live->options.warnings,
			  "processes came and went faster than sonde could follow; "
			  "some of their frames will be unknown");
		live->told_of_loss = true;
	}
}

static struct space *space_of(struct live_symbolizer *live, const struct record *record)
{
	if (record->time >= live->sideband.heard_until)
		changes_apply(live);
	return spaces_find(&live->spaces, (int)record->pid, record->time);
}

/* perf says nothing of mremap(), nor of a followed process once it has run a set-user-ID file. */
static bool space_reread(struct live_symbolizer *live, const struct record *record)
{
	int pid = (int)record->pid;
	struct space *space = spaces_find(&live->spaces, pid, UINT64_MAX);

	if (pid <= 0 ||
	    (space && space->read_at && record->time < space->read_at + MAPS_REREAD_INTERVAL))
		return false;
	changes_apply(live);
	space = spaces_find(&live->spaces, pid, UINT64_MAX);
	if (space && space->since > record->time)
		return false;
	spaces_read(&live->spaces, pid, false);
	return true;
}

/* `place` becomes what tells the address from others of its module: the offset in the file. */
static struct frame user_frame(struct live_symbolizer *live, const struct record *record,
			       uint64_t address, uint64_t *place)
{
	struct space *space = space_of(live, record);
	const struct mapping *mapping = space_find(space, record->time, address);
	struct code_name name = {};

	if (!mapping && space_reread(live, record)) {
		space = space_of(live, record);
		mapping = space_find(space, record->time, address);
	}
	*place = address;
	if (!mapping)
		return (struct frame){};
	if (mapping->file)
		*place = address - mapping->start + mapping->offset;
	if (space_open(space, mapping))
		name = mapped_file_name(mapping->file, *place);
	else
		name = jit_map_name(&space->jit, space->pid, record->time, address);
	return (struct frame){ name.symbol, name.symbol || !mapping->file ? name.offset : *place,
			       .module = mapping->file ? mapping->file->path
					 : name.symbol ? space->jit.path
						       : NULL };
}

static struct frame live_lookup(struct symbolizer *symbolizer, const struct record *record,
				uint64_t address, bool user)
{
	struct live_symbolizer *live = container_of(symbolizer, struct live_symbolizer, symbolizer);
	uint64_t place;

	if (!user) {
		const struct kernel_symbol *symbol = kernel_symbol_at(live, record->time, address);

		return symbol ? (struct frame){ symbol->name, address - symbol->address,
						.module = symbol->module ?: "kernel" }
			      : (struct frame){};
	}
	if (record->pid != PINNED_PID)
		return user_frame(live, record, address, &place);

	const struct pinned *pinned = map_get(&live->pinned_by_address, address);

	return pinned ? pinned->frame : (struct frame){};
}

static bool is_trampoline(const struct kernel_symbol *symbol)
{
	return symbol && starts_with(symbol->name, "bpf_trampoline_");
}

/* A program that has been unloaded since has no symbol. */
static bool is_tracing_code(const struct kernel_symbol *symbol)
{
	static const char *const prefixes[] = { "bpf_trace_run", "__bpf_trace_", "bpf_get_stack",
						"__bpf_get_stack", "__traceiter_" };

	for (size_t i = 0; symbol && i < ARRAY_SIZE(prefixes); i++)
		if (starts_with(symbol->name, prefixes[i]))
			return true;
	return !symbol || (symbol->module && !strcmp(symbol->module, "bpf"));
}

/*
 * A stack that a program takes by itself starts with that program. A function with an fexit
 * program is called by its trampoline, which the function's own first instruction has called.
 */
static uint32_t kernel_stack_trim(struct live_symbolizer *live, uint64_t time, uint64_t *addresses,
				  uint32_t count)
{
	uint32_t kept = 0;
	bool after_trampoline = false;

	for (uint32_t i = 0; i < count; i++) {
		const struct kernel_symbol *symbol = kernel_symbol_at(live, time, addresses[i]);

		if (!live->kallsyms.has_addresses)
			return count;
		if (kept ? !is_trampoline(symbol) : !is_tracing_code(symbol)) {
			if (!kept || !after_trampoline ||
			    symbol != kernel_symbol_at(live, time, addresses[kept - 1]))
				addresses[kept++] = addresses[i];
		}
		after_trampoline = is_trampoline(symbol);
	}
	return kept;
}

static void user_stack_unwind(struct live_symbolizer *live, const struct record *record,
			      struct value copy, struct unwound *stack)
{
	stack_unwind(space_of(live, record), record->time, copy.data, copy.size, stack);
	if (stack->met_unknown && space_reread(live, record))
		stack_unwind(space_of(live, record), record->time, copy.data, copy.size, stack);
}

/* Points the value at `addresses`, which it fills. Returns how many they are. */
static uint32_t stack_take(struct value *stack, uint64_t addresses[STACK_DEPTH_MAX])
{
	uint32_t count = MIN(stack->size / sizeof(*addresses), STACK_DEPTH_MAX);

	if (count)
		memcpy(addresses, stack->data, count * sizeof(*addresses));
	stack->data = (const uint8_t *)addresses;
	stack->size = count * sizeof(*addresses);
	return count;
}

static struct value kernel_stack_finish(struct live_symbolizer *live, uint64_t time,
					struct value stack, uint64_t addresses[STACK_DEPTH_MAX])
{
	uint32_t count = kernel_stack_trim(live, time, addresses, stack_take(&stack, addresses));

	if (count > live->options.max_depth)
		stack.state = VALUE_CUT;
	stack.size = MIN(count, live->options.max_depth) * sizeof(*addresses);
	return stack;
}

const struct record *live_symbolizer_finish_stacks(struct live_symbolizer *live,
						   const struct schema *schema,
						   const struct record *record)
{
	uint64_t addresses[STACK_DEPTH_MAX];

	builder_start(&live->finished, schema, record);
	live->finished.record->flags &= ~RECORD_RAW_STACK;
	for (uint32_t i = 0; i < schema->field_count; i++) {
		struct value value = record_field(schema, record, i);
		enum show show = value.size ? value.shape->show : SHOW_PLAIN;

		if (show == SHOW_KERNEL_STACK) {
			value = kernel_stack_finish(live, record->time, value, addresses);
		} else if (show == SHOW_USER_STACK && !live->options.frame_pointers) {
			struct unwound stack = { addresses, .capacity = live->options.max_depth };

			user_stack_unwind(live, record, value, &stack);
			value.data = (const uint8_t *)addresses;
			value.size = stack.count * sizeof(*addresses);
			value.state = stack.is_cut ? VALUE_CUT : VALUE_WHOLE;
		}
		builder_set(&live->finished, i, value);
	}
	return live->finished.record;
}

/* A place keeps the address at which it was first seen, unless another place has that one. */
static uint64_t address_pin(struct live_symbolizer *live, uint64_t address, struct frame frame)
{
	struct buffer *key = &live->place;

	if (!address)
		return 0;
	frame.is_pinned = true;
	key->size = 0;
	frame_key(&frame, key);
	if (!frame.module)
		buffer_add(key, &address, sizeof(address));

	struct pinned *pinned = map_get_bytes(&live->pinned_by_place, key->bytes, key->size);

	if (pinned)
		return pinned->address;
	while (map_get(&live->pinned_by_address, address))
		address += BIT(48);
	pinned = arena_new(&live->arena, struct pinned);
	*pinned = (struct pinned){ address, frame_copy(&live->arena, &frame) };
	map_put_bytes(&live->pinned_by_place, arena_copy(&live->arena, key->bytes, key->size),
		      key->size, pinned);
	map_put(&live->pinned_by_address, address, pinned);
	return address;
}

static void stack_pin(struct live_symbolizer *live, const struct record *record,
		      uint64_t *addresses, uint32_t count)
{
	struct frame frame = { .interrupts = true };

	for (uint32_t i = 0; i < count; i++) {
		frame = symbolizer_source_frame(&live->symbolizer, record, addresses[i], true,
						!frame.interrupts);
		addresses[i] = address_pin(live, addresses[i], frame);
	}
}

static struct record *live_pin(struct symbolizer *symbolizer, const struct schema *schema,
			       const struct record *record)
{
	struct live_symbolizer *live = container_of(symbolizer, struct live_symbolizer, symbolizer);
	uint64_t addresses[STACK_DEPTH_MAX];

	builder_start(&live->pinning, schema, record);
	for (uint32_t i = 0; i < schema->field_count; i++) {
		struct value value = record_field(schema, record, i);

		if (value.shape->show == SHOW_KERNEL_STACK && value.size)
			value = kernel_stack_finish(live, record->time, value, addresses);
		if (value.shape->show == SHOW_USER_SYMBOL && value.state == VALUE_WHOLE)
			value.bits = address_pin(live, value.bits,
						 live_lookup(symbolizer, record, value.bits, true));
		if (value.shape->show == SHOW_USER_STACK && value.size)
			stack_pin(live, record, addresses, stack_take(&value, addresses));
		builder_set(&live->pinning, i, value);
	}
	live->pinning.record->pid = PINNED_PID;
	return live->pinning.record;
}

struct live_symbolizer *live_symbolizer_new(const struct live_symbolizer_options *options)
{
	struct live_symbolizer *live = memory_new(struct live_symbolizer);

	live->symbolizer = (struct symbolizer){ .lookup = live_lookup, .pin = live_pin };
	live->options = *options;
	return live;
}

struct symbolizer *live_symbolizer_base(struct live_symbolizer *live)
{
	return &live->symbolizer;
}

void live_symbolizer_free(struct live_symbolizer *live)
{
	if (!live)
		return;
	free(live->finished.record);
	free(live->pinning.record);
	kallsyms_free(&live->kallsyms);
	sideband_free(&live->sideband);
	spaces_free(&live->spaces);
	map_free(&live->pinned_by_place);
	map_free(&live->pinned_by_address);
	buffer_free(&live->place);
	arena_free(&live->arena);
	free(live);
}

struct sonde_error *live_symbolizer_add_symbols(struct live_symbolizer *live, const char *path)
{
	return mapped_files_add_symbols(&live->spaces.files, path);
}

struct sonde_error *live_symbolizer_follow_command(struct live_symbolizer *live)
{
	return sideband_listen(&live->sideband, SIDEBAND_NEXT_COMMAND);
}

struct sonde_error *live_symbolizer_follow_everyone(struct live_symbolizer *live)
{
	AUTO_VECTOR id_vector pids = {};

	if (live->follows_everyone)
		return NULL;
	live->follows_everyone = true;
	sideband_free(&live->sideband);
	TRY(sideband_listen(&live->sideband, SIDEBAND_EVERYONE));
	processes_list(&pids);
	vector_for_each(pid, &pids)
		spaces_read(&live->spaces, *pid, false);
	return NULL;
}

struct sonde_error *live_symbolizer_follow_process(struct live_symbolizer *live, int pid)
{
	AUTO_VECTOR id_vector tids = {};

	process_threads_list(pid, &tids);
	if (live->follows_everyone ||
	    live->sideband.fds.count + tids.count * get_nprocs() > THREAD_EVENTS_MAX)
		return live_symbolizer_follow_everyone(live);
	vector_for_each(tid, &tids)
		TRY(sideband_listen(&live->sideband, *tid));
	spaces_read(&live->spaces, pid, true);
	return NULL;
}

void live_symbolizer_tick(struct live_symbolizer *live, uint64_t time)
{
	if (live->sideband.rings.count)
		changes_apply(live);
	if (time > live->spaces.settled + SETTLE_INTERVAL)
		spaces_settle(&live->spaces, time);
}
