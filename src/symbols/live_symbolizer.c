/* Joins kallsyms, the history of address spaces and the unwinder into a symbolizer. */
#include "symbols/live_symbolizer.h"

#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"
#include "bpf/config.h"
#include "event/value.h"
#include "symbols/kernel_image.h"
#include "symbols/module_lines.h"
#include "symbols/runtime_hint.h"
#include "symbols/sideband.h"
#include "symbols/unwind.h"

#define X86_CALL 0xe8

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

	/* Generated code that had no name may get one later: Java writes its map as it ends. */
	struct generated {
		uint64_t address, time;
		uint64_t pid; /* 0 for other code */
	} generated;
};

struct live_symbolizer {
	struct symbolizer symbolizer;
	struct live_symbolizer_options options;
	struct builder finished, pinning;
	uint64_t time; /* of the last tick */

	struct kallsyms kallsyms;
	uint64_t kallsyms_read_at;
	struct elf_file *kernel_image;
	struct source_lines kernel_lines;
	struct map kernel_sources; /* address -> struct frame, with only the source set */
	uint64_t kernel_slide;
	bool has_sought_kernel_image;
	struct module_lines module_lines;

	struct spaces spaces;
	struct sideband sideband;
	struct stack_pages pages;
	const struct stack_reader *reader;
	struct runtime_hints hints;
	bool follows_everyone, told_of_loss;
	bool is_pinning, met_unnamed; /* in generated code */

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
	module_lines_doubt(&live->module_lines);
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

static struct frame generated_frame(struct live_symbolizer *live, struct space *space,
				    const struct mapping *mapping, uint64_t time, uint64_t address)
{
	struct code_name name = jit_map_name(&space->jit, space->pid, time, address);

	if (name.symbol)
		return (struct frame){ name.symbol, name.offset,
				       .module = mapping->file ? mapping->file->path
							       : space->jit.path };
	if (mapping->file)
		return (struct frame){ .offset = address - mapping->start + mapping->offset,
				       .module = mapping->file->path };
	live->met_unnamed = true;
	if (!live->is_pinning)
		runtime_hints_note_unnamed(&live->hints, space, time);
	return (struct frame){};
}

static struct frame pinned_frame(struct live_symbolizer *live, uint64_t address)
{
	const struct pinned *pinned = map_get(&live->pinned_by_address, address);

	if (!pinned)
		return (struct frame){};

	const struct generated *code = &pinned->generated;
	struct space *space =
		code->pid ? spaces_find(&live->spaces, (int)code->pid, code->time) : NULL;

	if (!space)
		return pinned->frame;

	struct frame frame = generated_frame(live, space, &(struct mapping){},
					     MAX(live->time, code->time), code->address);

	frame.is_pinned = true;
	return frame;
}

static struct frame user_frame(struct live_symbolizer *live, const struct record *record,
			       uint64_t address, bool with_source)
{
	if (record->pid == PINNED_PID)
		return pinned_frame(live, address);

	struct space *space = space_of(live, record);
	const struct mapping *mapping = space_find(space, record->time, address);

	if (!mapping && space_reread(live, record)) {
		space = space_of(live, record);
		mapping = space_find(space, record->time, address);
	}
	if (!mapping)
		return (struct frame){};
	if (!space_open(space, mapping))
		return generated_frame(live, space, mapping, record->time, address);

	uint64_t offset = address - mapping->start + mapping->offset;

	if (with_source) {
		const struct code_source *source = mapped_file_source(mapping->file, offset);

		if (source->is_python_loop)
			runtime_hints_note_python(&live->hints, space, record->time);
		return source->frame;
	}

	struct code_name name = mapped_file_name(mapping->file, offset);

	return (struct frame){ name.symbol, name.symbol ? name.offset : offset,
			       .module = mapping->file->path };
}

static void kernel_lines_open(struct live_symbolizer *live)
{
	const struct live_symbolizer_options *options = &live->options;
	AUTO_ERROR struct sonde_error *error =
		kernel_image_open(options->vmlinux, &live->kernel_image);

	live->has_sought_kernel_image = true;
	if (error && options->vmlinux)
		warn_user(options->warnings, "%s", error->message);
	if (!error && kernel_image_slide(live->kernel_image, &live->kallsyms, &live->kernel_slide))
		source_lines_open(&live->kernel_lines, options->line_reader, live->kernel_image,
				  live->kernel_image,
				  options->vmlinux || mapped_files_have_symbols(&live->spaces.files,
										live->kernel_image),
				  options->warnings);
}

/* The kernel's entry code for interrupts and exceptions. */
static bool is_interrupt_entry(const char *name)
{
	return starts_with(name, "asm_sysvec_") || starts_with(name, "asm_exc_") ||
	       !strcmp(name, "asm_common_interrupt") || starts_with(name, "el1h_64_");
}

/* A tracepoint's stack starts with a return address, where others start with an instruction. */
static bool follows_tracepoint(struct live_symbolizer *live, uint64_t address)
{
	struct __attribute__((packed)) {
		uint8_t opcode;
		int32_t distance;
	} call;

	if (live->kernel_image->header.e_machine != EM_X86_64 ||
	    !elf_file_read(live->kernel_image, address - live->kernel_slide - sizeof(call), &call,
			   sizeof(call)) ||
	    call.opcode != X86_CALL)
		return false;

	const struct symbol *callee = elf_file_symbol_at(
		live->kernel_image, address - live->kernel_slide + call.distance);

	return callee && starts_with(callee->name, "__SCT__tp_func_");
}

static struct frame kernel_frame(struct live_symbolizer *live, uint64_t time, uint64_t address,
				 bool with_source)
{
	const struct kernel_symbol *symbol = kernel_symbol_at(live, time, address);

	if (!symbol)
		return (struct frame){};

	struct frame frame = { symbol->name, address - symbol->address,
			       .module = symbol->module ?: "kernel" };

	if (!with_source || !live->options.line_reader)
		return frame;
	if (symbol->module) {
		module_lines_find(&live->module_lines, live->options.line_reader,
				  live->options.warnings, address, &frame);
		return frame;
	}
	if (!live->has_sought_kernel_image)
		kernel_lines_open(live);
	if (!live->kernel_lines.index)
		return frame;

	struct frame *known = map_get(&live->kernel_sources, address);

	if (!known) {
		frame.interrupts =
			is_interrupt_entry(symbol->name) && !strstr(symbol->name, "_handler");

		bool is_return = follows_tracepoint(live, address);

		frame.offset -= is_return;
		source_lines_find(&live->kernel_lines, address - is_return - live->kernel_slide,
				  &frame);
		frame.offset += is_return;
		frame_trim_entry(&frame);
		known = arena_copy(&live->arena, &frame, sizeof(frame));
		map_put(&live->kernel_sources, address, known);
	}
	/* The name belongs to kallsyms, which may have been read again. */
	known->symbol = symbol->name;
	return *known;
}

static struct frame live_lookup(struct symbolizer *symbolizer, const struct record *record,
				uint64_t address, bool user)
{
	struct live_symbolizer *live = container_of(symbolizer, struct live_symbolizer, symbolizer);

	return user ? user_frame(live, record, address, false)
		    : kernel_frame(live, record->time, address, false);
}

static struct frame live_lookup_source(struct symbolizer *symbolizer, const struct record *record,
				       uint64_t address, bool user)
{
	struct live_symbolizer *live = container_of(symbolizer, struct live_symbolizer, symbolizer);

	return user ? user_frame(live, record, address, true)
		    : kernel_frame(live, record->time, address, true);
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
	struct copied_stack copied = { copy.data, copy.size, .reader = live->reader };
	uint64_t serial = 0;

	if (copy.size >= sizeof(struct stack_copy))
		memcpy(&serial, copy.data + offsetof(struct stack_copy, serial), sizeof(serial));
	if (serial)
		copied.pages = stack_pages_take(&live->pages, serial);
	stack_unwind(space_of(live, record), record->time, &copied, stack);
	if (stack->met_unknown && space_reread(live, record))
		stack_unwind(space_of(live, record), record->time, &copied, stack);
	if (stack->is_cut && stack->ends_in_generated)
		runtime_hints_note_cut(&live->hints, space_of(live, record), record->time);
	vector_free(&copied.pages);
}

void live_symbolizer_set_reader(struct live_symbolizer *live, const struct stack_reader *reader)
{
	live->reader = reader;
}

void live_symbolizer_add_page(struct live_symbolizer *live, const struct stack_page *page)
{
	stack_pages_add(&live->pages, page);
}

/* Points the value at `addresses`, which it fills. Returns how many they are. */
static uint32_t stack_take(struct value *stack, uint64_t addresses[UNWOUND_DEPTH_MAX])
{
	uint32_t count = MIN(stack->size / sizeof(*addresses), UNWOUND_DEPTH_MAX);

	if (count)
		memcpy(addresses, stack->data, count * sizeof(*addresses));
	stack->data = (const uint8_t *)addresses;
	stack->size = count * sizeof(*addresses);
	return count;
}

static struct value kernel_stack_finish(struct live_symbolizer *live, uint64_t time,
					struct value stack, uint64_t addresses[UNWOUND_DEPTH_MAX])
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
	uint64_t addresses[UNWOUND_DEPTH_MAX];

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
		/* In a hit, a column holds a column_operand(), whatever shape its total has. */
		if (schema->fields[i].role == ROLE_AGGREGATE)
			builder_set_int(&live->finished, i, record->slots[i]);
		else
			builder_set(&live->finished, i, value);
	}
	return live->finished.record;
}

/* A place keeps the address at which it was first seen, unless another place has that one. */
static uint64_t address_pin(struct live_symbolizer *live, const struct record *record,
			    uint64_t address, struct frame frame)
{
	struct buffer *key = &live->place;
	struct generated generated = { address, record->time,
				       live->met_unnamed && !frame.symbol ? record->pid : 0 };

	live->met_unnamed = false;
	if (!address)
		return 0;
	frame.is_pinned = true;
	key->size = 0;
	frame_key(&frame, key);
	if (!frame.module) {
		buffer_add(key, &address, sizeof(address));
		buffer_add(key, &generated.pid, sizeof(generated.pid));
	}

	struct pinned *pinned = map_get_bytes(&live->pinned_by_place, key->bytes, key->size);

	if (pinned)
		return pinned->address;
	while (map_get(&live->pinned_by_address, address))
		address += BIT(48);
	pinned = arena_new(&live->arena, struct pinned);
	*pinned = (struct pinned){ address, frame_copy(&live->arena, &frame), generated };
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
		addresses[i] = address_pin(live, record, addresses[i], frame);
	}
}

static struct record *live_pin(struct symbolizer *symbolizer, const struct schema *schema,
			       const struct record *record)
{
	struct live_symbolizer *live = container_of(symbolizer, struct live_symbolizer, symbolizer);
	uint64_t addresses[UNWOUND_DEPTH_MAX];

	builder_start(&live->pinning, schema, record);
	live->is_pinning = true;
	live->met_unnamed = false;
	for (uint32_t i = 0; i < schema->field_count; i++) {
		struct value value = record_field(schema, record, i);

		if (value.shape->show == SHOW_KERNEL_STACK && value.size)
			value = kernel_stack_finish(live, record->time, value, addresses);
		if (value.shape->show == SHOW_USER_SYMBOL && value.state == VALUE_WHOLE)
			value.bits = address_pin(live, record, value.bits,
						 live_lookup(symbolizer, record, value.bits, true));
		if (value.shape->show == SHOW_USER_STACK && value.size)
			stack_pin(live, record, addresses, stack_take(&value, addresses));
		builder_set(&live->pinning, i, value);
	}
	live->is_pinning = false;
	live->pinning.record->pid = PINNED_PID;
	return live->pinning.record;
}

struct live_symbolizer *live_symbolizer_new(const struct live_symbolizer_options *options)
{
	struct live_symbolizer *live = memory_new(struct live_symbolizer);

	live->symbolizer = (struct symbolizer){ .lookup = live_lookup,
						.pin = live_pin,
						.lookup_source = live_lookup_source };
	live->options = *options;
	live->spaces.files.line_reader = options->line_reader;
	live->spaces.files.warnings = options->warnings;
	return live;
}

void live_symbolizer_omit_lines(struct live_symbolizer *live)
{
	live->options.line_reader = live->spaces.files.line_reader = NULL;
}

void live_symbolizer_keep_mangling(struct live_symbolizer *live)
{
	live->spaces.files.keeps_mangling = true;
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
	source_lines_close(&live->kernel_lines);
	elf_file_close(live->kernel_image);
	map_free(&live->kernel_sources);
	module_lines_free(&live->module_lines);
	stack_pages_free(&live->pages);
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
	return sideband_listen(&live->sideband, SIDEBAND_NEXT_COMMAND, live->options.cpu_count);
}

static void all_spaces_read(struct live_symbolizer *live)
{
	AUTO_VECTOR id_vector pids = {};

	processes_list(&pids);
	vector_for_each(pid, &pids)
		spaces_read(&live->spaces, *pid, false);
}

struct sonde_error *live_symbolizer_follow_everyone(struct live_symbolizer *live)
{
	if (live->follows_everyone)
		return NULL;
	live->follows_everyone = true;
	sideband_free(&live->sideband);
	TRY(sideband_listen(&live->sideband, SIDEBAND_EVERYONE, live->options.cpu_count));
	all_spaces_read(live);
	return NULL;
}

/* The events that follow a thread are the thread's, and outlast any change of CPUs. */
struct sonde_error *live_symbolizer_follow_cpus(struct live_symbolizer *live, id_vector *arrived)
{
	if (!live->follows_everyone)
		return NULL;
	TRY(sideband_renew(&live->sideband, &live->spaces, arrived));
	if (arrived->count) {
		changes_apply(live);
		spaces_doubt(&live->spaces, live->sideband.heard_until);
		all_spaces_read(live);
	}
	return NULL;
}

struct sonde_error *live_symbolizer_follow_process(struct live_symbolizer *live, int pid)
{
	AUTO_VECTOR id_vector tids = {};

	process_threads_list(pid, &tids);
	if (live->follows_everyone ||
	    live->sideband.fds.count + tids.count * live->options.cpu_count > THREAD_EVENTS_MAX)
		return live_symbolizer_follow_everyone(live);
	vector_for_each(tid, &tids)
		TRY(sideband_listen(&live->sideband, *tid, live->options.cpu_count));
	spaces_read(&live->spaces, pid, true);
	return NULL;
}

void live_symbolizer_tick(struct live_symbolizer *live, uint64_t time)
{
	live->time = time;
	if (live->sideband.rings.count)
		changes_apply(live);
	runtime_hints_tell(&live->hints, &live->spaces, time, live->options.warnings);
	if (time > live->spaces.settled + SETTLE_INTERVAL)
		spaces_settle(&live->spaces, time);
}

void live_symbolizer_finish(struct live_symbolizer *live)
{
	runtime_hints_tell(&live->hints, &live->spaces, UINT64_MAX, live->options.warnings);
}
