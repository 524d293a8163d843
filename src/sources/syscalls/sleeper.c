/*
 * Makes the entry of the call that a thread sleeps in. The kernel-side steps can read only the
 * current task, so this runs the same steps from outside, with the same layouts and limits.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "sources/syscalls/source.h"

#define SOCKADDR_MAX 128

struct reading {
	struct sleepers *sleepers;
	const struct sleeper *thread;
	__u64 arguments[SYSCALL_ARGUMENTS]; /* its registers, or the block that they point to */
	size_t word;			    /* the size of a pointer in the call's ABI */
	uint32_t string_size;
	const struct pointee *pointees;
	struct syscall_source *source;
	struct buffer bytes; /* of the value that is being read */
};

/* The members of a msghdr each take a word, and an mmsghdr has one more. */
enum {
	NAME,
	NAME_SIZE,
	VECTORS,
	VECTOR_COUNT,
	CONTROL,
	CONTROL_SIZE,
	FLAGS,
	MMSGHDR_WORDS = 8
};

static bool bytes_read(struct reading *reading, uint64_t address, void *out, size_t size)
{
	return address &&
	       sleeper_read(reading->sleepers, reading->thread, address, out, size) == size;
}

static bool words_read(struct reading *reading, uint64_t address, uint64_t *words, size_t count)
{
	char bytes[MMSGHDR_WORDS * sizeof(*words)];

	if (!bytes_read(reading, address, bytes, count * reading->word))
		return false;
	for (size_t i = 0; i < count; i++) {
		words[i] = 0;
		memcpy(&words[i], bytes + i * reading->word, reading->word);
	}
	return true;
}

static bool is_full(const struct reading *reading)
{
	return reading->bytes.size >= CALL_VALUE_MAX;
}

/* Each put_*() appends to the value and returns its state. */
static enum value_state put_memory(struct reading *reading, uint64_t address, uint64_t size,
				   uint64_t limit)
{
	char bytes[CALL_VALUE_MAX];
	size_t kept = MIN(MIN(size, limit), sizeof(bytes));

	if (!bytes_read(reading, address, bytes, kept))
		return VALUE_FAULT;
	buffer_add(&reading->bytes, bytes, kept);
	return kept < size ? VALUE_CUT : VALUE_WHOLE;
}

static enum value_state put_string(struct reading *reading, uint64_t address)
{
	char text[STRING_MAX + 1];
	size_t size = 0, got = 1;

	/* Page by page, so that none past the string's end is brought in. */
	while (got && size < sizeof(text) && !memchr(text, 0, size)) {
		size_t piece = STACK_PIECE_SIZE - (address + size) % STACK_PIECE_SIZE;

		got = sleeper_read(reading->sleepers, reading->thread, address + size, text + size,
				   MIN(piece, sizeof(text) - size));
		size += got;
	}
	if (!got)
		return VALUE_FAULT;
	size = strnlen(text, size);
	buffer_add(&reading->bytes, text, MIN(size, STRING_MAX));
	return size > STRING_MAX ? VALUE_CUT : VALUE_WHOLE;
}

static size_t item_open(struct reading *reading)
{
	buffer_fill(&reading->bytes, 0, sizeof(struct item));
	return reading->bytes.size;
}

/* `address` is where the item's value lay. */
static void item_close(struct reading *reading, size_t start, enum value_state state,
		       uint64_t address)
{
	if (state == VALUE_FAULT) {
		reading->bytes.size = start;
		buffer_add(&reading->bytes, &address, sizeof(address));
	}
	memcpy(reading->bytes.bytes + start - sizeof(struct item),
	       &(struct item){ reading->bytes.size - start, state }, sizeof(struct item));
}

static void item_int(struct reading *reading, uint64_t value, size_t size)
{
	buffer_add(&reading->bytes, &(struct item){ size, VALUE_WHOLE }, sizeof(struct item));
	buffer_add(&reading->bytes, &value, size);
}

static void item_memory(struct reading *reading, uint64_t address, uint64_t size, uint64_t limit)
{
	size_t item = item_open(reading);

	item_close(reading, item, put_memory(reading, address, size, limit), address);
}

static enum value_state put_strings(struct reading *reading, uint64_t array)
{
	for (uint64_t i = 0, string; i < CALL_STRINGS_MAX && !is_full(reading); i++) {
		if (!words_read(reading, array + i * reading->word, &string, 1))
			return i ? VALUE_CUT : VALUE_FAULT;
		if (!string)
			return VALUE_WHOLE;

		size_t item = item_open(reading);

		item_close(reading, item, put_string(reading, string), string);
	}
	return VALUE_CUT;
}

static enum value_state put_vectors(struct reading *reading, uint64_t array, uint64_t count)
{
	for (uint64_t i = 0, vector[2]; i < count; i++) {
		if (i == CALL_VECTORS_MAX || is_full(reading))
			return VALUE_CUT;
		if (!words_read(reading, array + 2 * i * reading->word, vector, 2))
			return i ? VALUE_CUT : VALUE_FAULT;

		size_t group = item_open(reading);

		item_memory(reading, vector[0], vector[1], reading->string_size);
		item_int(reading, vector[1], sizeof(*vector));
		item_close(reading, group, VALUE_WHOLE, 0);
	}
	return array ? VALUE_WHOLE : VALUE_FAULT;
}

static enum value_state put_message(struct reading *reading, uint64_t address)
{
	uint64_t message[FLAGS + 1];

	if (!words_read(reading, address, message, ARRAY_SIZE(message)))
		return VALUE_FAULT;
	item_memory(reading, message[NAME], (uint32_t)message[NAME_SIZE], SOCKADDR_MAX);
	item_int(reading, message[NAME_SIZE], sizeof(uint32_t));

	size_t item = item_open(reading);

	item_close(reading, item, put_vectors(reading, message[VECTORS], message[VECTOR_COUNT]),
		   message[VECTORS]);
	item_int(reading, message[VECTOR_COUNT], sizeof(uint64_t));
	item_memory(reading, message[CONTROL], message[CONTROL_SIZE], CALL_CONTROL_SIZE_MAX);
	item_int(reading, message[CONTROL_SIZE], sizeof(uint64_t));
	item_int(reading, message[FLAGS], sizeof(uint32_t));
	return VALUE_WHOLE;
}

static enum value_state put_messages(struct reading *reading, uint64_t array, uint64_t count)
{
	for (uint64_t i = 0; array && i < count; i++) {
		if (i == CALL_MESSAGES_MAX || is_full(reading))
			return VALUE_CUT;

		uint64_t message = array + i * MMSGHDR_WORDS * reading->word;
		size_t item = item_open(reading);

		item_close(reading, item, put_message(reading, message), message);
	}
	return array ? VALUE_WHOLE : VALUE_FAULT;
}

static uint64_t number_read(struct reading *reading, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return size && bytes_read(reading, address, &number, size) ? number : 0;
}

/* A `size` of UINT64_MAX stands for a string. */
static enum value_state put_region(struct reading *reading, uint64_t address, uint64_t size,
				   uint64_t limit)
{
	if (is_full(reading))
		return VALUE_CUT;

	size_t item = item_open(reading);

	buffer_add(&reading->bytes, &address, sizeof(address));

	enum value_state state = size == UINT64_MAX ? put_string(reading, address)
						    : put_memory(reading, address, size, limit);

	item_close(reading, item, state, address);
	return state;
}

static void put_vector_regions(struct reading *reading, uint64_t array, uint64_t count)
{
	for (uint64_t i = 0, vector[2];
	     i < MIN(count, CALL_VECTORS_MAX) &&
	     words_read(reading, array + 2 * i * reading->word, vector, ARRAY_SIZE(vector));
	     i++)
		put_region(reading, vector[0], MIN(vector[1], UINT32_MAX), reading->string_size);
}

static void put_string_regions(struct reading *reading, uint64_t array, uint64_t count)
{
	for (uint64_t i = 0; array && i < MIN(count, CALL_VECTORS_MAX); i++) {
		uint64_t address = number_read(reading, array + 8 * i, 8);

		if (address)
			put_region(reading, address, UINT64_MAX, 0);
	}
}

/* Of the `size` bytes at `element`. Returns whether any was cut. */
static bool put_pointees(struct reading *reading, const struct capture_step *step, uint64_t element,
			 uint64_t size)
{
	uint64_t addresses[1 + STEP_POINTEES_MAX] = { element };
	bool is_cut = false;

	for (int i = 0; i < step->pointee_count; i++) {
		const struct pointee *pointee = &reading->pointees[step->first_pointee + i];
		uint64_t base = addresses[pointee->parent], count = 1;

		if (!base || (!pointee->parent && pointee->offset + pointee->size > size) ||
		    pointee->flags & (POINTEE_OUTPUT | POINTEE_DESCRIPTOR) ||
		    ((number_read(reading, base + pointee->test_offset, pointee->test_size) &
		      pointee->mask) == pointee->value) == pointee->is_negated)
			continue;
		addresses[i + 1] = number_read(reading, base + pointee->offset, pointee->size);
		if (pointee->count_size)
			count = number_read(reading, base + pointee->count_offset,
					    pointee->count_size);
		if (pointee->flags & POINTEE_ARGUMENT_COUNTS)
			count = (uint32_t)reading->arguments[pointee->argument];
		if (pointee->flags & POINTEE_STRINGS)
			put_string_regions(reading, addresses[i + 1], count);
		else if (pointee->flags & POINTEE_VECTORS)
			put_vector_regions(reading, addresses[i + 1], count);
		count = pointee->unit ? MIN(count, UINT32_MAX) * pointee->unit : UINT64_MAX;
		is_cut |= addresses[i + 1] &&
			  put_region(reading, addresses[i + 1], count, pointee->limit) == VALUE_CUT;
	}
	return is_cut;
}

static enum value_state put_regions(struct reading *reading, const struct capture_step *step,
				    uint64_t address, uint64_t size)
{
	enum value_state state = put_region(reading, address, size, step->limit);

	size = MIN(size, step->limit);
	for (uint64_t i = 0, at = 0; state != VALUE_FAULT && i < CALL_VECTORS_MAX && at < size;
	     i++) {
		if (put_pointees(reading, step, address + at, size - at))
			state = VALUE_CUT;
		at += step->stride ?: size;
	}
	return state;
}

static ssize_t link_read(const struct reading *reading, const char *name, char path[STRING_MAX])
{
	AUTO_FREE char *link = memory_printf("/proc/%u/task/%u/%s", reading->thread->pid,
					     reading->thread->tid, name);

	return readlink(link, path, STRING_MAX);
}

/* /proc starts paths at the reader's root, and the kernel side at the thread's own. */
static enum value_state put_place(struct reading *reading, const char *name)
{
	char path[STRING_MAX], root[STRING_MAX];
	ssize_t size = link_read(reading, name, path), skipped = link_read(reading, "root", root);

	if (size <= 0)
		return VALUE_ABSENT;
	if (skipped <= 1 || skipped > size || memcmp(path, root, skipped) != 0 ||
	    (skipped < size && path[skipped] != '/'))
		skipped = 0;
	if (skipped == size)
		buffer_add_char(&reading->bytes, '/');
	buffer_add(&reading->bytes, path + skipped, size - skipped);
	return VALUE_WHOLE;
}

static enum value_state put_descriptor(struct reading *reading, int fd)
{
	AUTO_FREE char *name = memory_printf("fd/%d", fd);

	return put_place(reading, name);
}

static void put_member_path(struct reading *reading, int fd)
{
	struct reading name = *reading;

	name.bytes = (struct buffer){};

	bool is_open = put_descriptor(&name, fd) == VALUE_WHOLE;

	if (is_open && reading->source->schema_options.hides_paths) {
		buffer_add(&reading->bytes, buffer_string(&name.bytes), name.bytes.size + 1);
	} else if (is_open) {
		sleeper_socket_name(reading->source, reading->thread, fd, &name.bytes);
		named_descriptor_add(&reading->bytes, fd, &name.bytes, VALUE_WHOLE);
	}
	buffer_free(&name.bytes);
}

/* The descriptors of a set for select(), or with `as_paths` their files. */
static enum value_state put_fd_set(struct reading *reading, uint64_t set, uint64_t count,
				   bool as_paths)
{
	uint8_t bits[CALL_DESCRIPTORS_MAX / 8];
	int known = (int)MIN(count, CALL_DESCRIPTORS_MAX);

	if (!bytes_read(reading, set, bits, (known + 7) / 8))
		return as_paths ? VALUE_ABSENT : VALUE_FAULT;
	for (int fd = 0; fd < known; fd++) {
		if (!(bits[fd / 8] & BIT(fd % 8)))
			continue;
		if (is_full(reading))
			return VALUE_CUT;
		if (as_paths)
			put_member_path(reading, fd);
		else
			buffer_add(&reading->bytes, &fd, sizeof(fd));
	}
	return count > CALL_DESCRIPTORS_MAX ? VALUE_CUT : VALUE_WHOLE;
}

/* Of the `size` bytes at `address`. Descriptors that lie behind further pointers get no names. */
static enum value_state put_member_paths(struct reading *reading, const struct capture_step *step,
					 uint64_t address, uint64_t size)
{
	const struct pointee *place = &reading->pointees[step->first_pointee];
	int words[2 * CALL_DESCRIPTORS_MAX];
	size_t known = MIN(size, step->stride ? sizeof(words) : place->unit);

	if (place->size || !bytes_read(reading, address, words, known))
		return VALUE_ABSENT;
	for (size_t i = 0; i < known / sizeof(*words); i++) {
		size_t position = i % (place->unit / sizeof(*words));

		if (is_full(reading))
			return VALUE_CUT;
		if (position < 64 && place->descriptors & BIT(position))
			put_member_path(reading, words[i]);
	}
	return step->stride && known < size ? VALUE_CUT : VALUE_WHOLE;
}

static uint64_t step_count(struct reading *reading, const struct capture_step *step)
{
	const __u64 *arguments = reading->arguments;

	if (step->length == LENGTH_ONE)
		return 1;
	if (step->length == LENGTH_INSIDE)
		return number_read(reading, arguments[step->source] + step->header, 4);
	if (step->length < LENGTH_OWN) {
		uint64_t given = MIN(bits_extend(arguments[step->source], step->bits ?: 32, false),
				     UINT32_MAX);

		if (step->length == LENGTH_NODES)
			return (given + 8ULL * step->unit - 2) / (8ULL * step->unit);
		return given + step->header;
	}

	uint64_t own = number_read(reading, arguments[step->argument] + step->source, 4);

	return step->length == LENGTH_OWN ? MAX(own, step->header) : own + step->header;
}

static enum value_state put_step(struct reading *reading, const struct capture_step *step)
{
	const struct sleeper *thread = reading->thread;
	uint64_t argument = reading->arguments[step->argument];
	uint64_t count = step_count(reading, step);
	char first = 0;

	switch (step->capture) {
	case CAPTURE_NUMBER:
		buffer_add(&reading->bytes, &thread->number, sizeof(thread->number));
		return VALUE_WHOLE;
	case CAPTURE_REGISTERS:
		buffer_add(&reading->bytes, thread->arguments, sizeof(thread->arguments));
		return VALUE_WHOLE;
	case CAPTURE_POINTED_INT:
		return put_memory(reading, argument, step->unit, step->unit);
	case CAPTURE_STRING:
		return put_string(reading, argument);
	case CAPTURE_MEMORY:
		return put_memory(reading, argument, count * step->unit, step->limit);
	case CAPTURE_REGIONS:
		return put_regions(reading, step, argument, count * step->unit);
	case CAPTURE_STRINGS:
		return put_strings(reading, argument);
	case CAPTURE_VECTORS:
		return put_vectors(reading, argument, count);
	case CAPTURE_MESSAGE:
		return put_message(reading, argument);
	case CAPTURE_MESSAGES:
		return put_messages(reading, argument, count);
	case CAPTURE_FD_SET:
	case CAPTURE_FD_SET_PATHS:
		return put_fd_set(reading, argument, count, step->capture == CAPTURE_FD_SET_PATHS);
	case CAPTURE_MEMBER_PATHS:
		return put_member_paths(reading, step, argument, count * step->unit);
	case CAPTURE_RING_PATH:
		return reading->arguments[step->if_argument] & BIT(step->header)
			       ? VALUE_ABSENT
			       : put_descriptor(reading, (int)argument);
	case CAPTURE_DIRFD_PATH:
	case CAPTURE_FD_PATH:
		return step->capture == CAPTURE_DIRFD_PATH && (int)argument == AT_FDCWD
			       ? put_place(reading, "cwd")
			       : put_descriptor(reading, (int)argument);
	case CAPTURE_START_PATH:
		return bytes_read(reading, argument, &first, 1) && first != '/'
			       ? put_place(reading, "cwd")
			       : VALUE_ABSENT;
	default:
		return VALUE_ABSENT;
	}
}

/* A descriptor's link in /proc has the permissions that it was opened with. */
static bool descriptor_is_writable(const struct sleeper *thread, int fd)
{
	AUTO_FREE char *link =
		memory_printf("/proc/%u/task/%u/fd/%d", thread->pid, thread->tid, fd);
	struct stat status;

	return !lstat(link, &status) && status.st_mode & S_IWUSR;
}

static bool step_applies(const struct reading *reading, const struct capture_step *step)
{
	if (step->written == WRITTEN_IF_READ_END)
		return descriptor_is_writable(reading->thread, (int)reading->arguments[0]);
	return step->slot != NO_SLOT &&
	       (!step->if_bits || reading->arguments[step->if_argument] & step->if_bits);
}

static struct value step_read(struct reading *reading, const struct capture_step *step,
			      const struct shape *shape)
{
	struct value value = { .shape = shape };

	reading->bytes.size = 0;
	value.state = put_step(reading, step);
	if (step->capture == CAPTURE_FD_PATH)
		sleeper_socket_name(reading->source, reading->thread,
				    (int)reading->arguments[step->argument], &reading->bytes);
	if (value.state == VALUE_FAULT) {
		value.bits = reading->arguments[step->argument];
	} else if (shape_is_scalar(shape)) {
		memcpy(&value.bits, buffer_string(&reading->bytes),
		       MIN(reading->bytes.size, sizeof(value.bits)));
		value.bits = bits_extend(value.bits, 8 * shape->size, shape->is_signed);
	} else if (value.state != VALUE_ABSENT) {
		value.data = (const uint8_t *)buffer_string(&reading->bytes);
		value.size = reading->bytes.size;
	}
	return value;
}

/* Finds the call's arguments too. */
static uint32_t plan_choose(struct reading *reading)
{
	const struct sleeper *thread = reading->thread;
	enum syscall_abi abi = thread->is_compat ? ABI_COMPAT : ABI_NATIVE;
	struct plan_source from = { .index = SYSCALL_INDEX(abi, thread->number) };
	uint64_t block[SYSCALL_ARGUMENTS] = {};
	struct syscall call;

	memcpy(reading->arguments, thread->arguments, sizeof(reading->arguments));
	if (!syscall_by_number(abi, thread->number, &call))
		return plan_find(reading->source, from);
	from.row = call.row;
	from.variant = variant_find(from.row, reading->arguments);

	const struct syscall_row *inner = syscall_block_row(from.variant);

	if (inner && words_read(reading, thread->arguments[from.row->parameter_count - 1], block,
				from.variant->block_size ?: inner->parameter_count)) {
		memcpy(reading->arguments, block, sizeof(block));
		from.inner_row = inner;
		from.inner_variant = variant_find(inner, reading->arguments);
	}
	return plan_find(reading->source, from);
}

struct record *sleeper_entry_make(struct syscall_source *source, const struct sleeper *thread,
				  uint32_t token)
{
	struct reading reading = { source->survey.sleepers, thread,
				   .word = thread->is_compat ? 4 : 8,
				   .string_size = source->string_size, .source = source };
	uint32_t plan = plan_choose(&reading);
	const struct capture_plan *capture_plan = capture_plan_of(source, plan);
	const struct schema *schema = capture_plan->schemas.entry;
	struct record header;
	struct builder builder = {};

	reading.pointees = capture_plan->pointees;
	sleeper_header(thread, &header);
	header.event = EVENT_OF_ENTRY(plan);
	builder_start(&builder, schema, &header);
	builder_set_int(&builder, capture_plan->entry_slots - 1, token);
	raw_integers_place(builder.record, capture_plan, reading.arguments);
	if (capture_plan->registers_slot != NO_SLOT)
		builder_set_data(&builder, capture_plan->registers_slot, reading.arguments,
				 capture_plan->kernel.arguments * sizeof(*thread->arguments));
	sleeper_extras_fill(reading.sleepers, thread, source->schema_options.extras, &builder,
			    capture_plan->entry_slots);
	for (int i = 0; i < capture_plan->kernel.entry_steps; i++) {
		const struct capture_step *step = &capture_plan->steps[i];

		if (step_applies(&reading, step))
			builder_set(&builder, step->slot,
				    step_read(&reading, step, schema->fields[step->slot].shape));
	}
	raw_revents_clear(builder.record, capture_plan);
	buffer_free(&reading.bytes);
	return builder.record;
}
