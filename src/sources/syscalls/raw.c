/* Makes records of what the kernel side sends for system calls. */
#include "sources/syscalls/table/raw_call.h"

#include <poll.h>

#include "event/call.h"
#include "event/value.h"
#include "sources/syscalls/source.h"

_Static_assert(sizeof(struct record) + RECORD_FIELDS_MAX * sizeof(__u64) + WORKSPACE_RECORD_MAX <=
		       RECORD_SIZE_MAX,
	       "a raw call may not fit its record");

/* A record in the making. Its tail is a copy of all that follows the raw call's words. */
struct expansion {
	struct record *record;
	const struct schema *schema;
	const struct raw_call *raw;
	uint32_t shift; /* from an offset in the raw call to the one in the record */
};

void raw_integers_place(struct record *record, const struct capture_plan *capture_plan,
			const __u64 *arguments)
{
	if (unlikely(capture_plan->block_call))
		record_set(record, 0, capture_plan->block_call, VALUE_WHOLE);
	for (int i = 0; i < capture_plan->integer_count; i++) {
		const struct capture_step *step = &capture_plan->integers[i];

		if (!step->if_bits || arguments[step->if_argument] & step->if_bits)
			record_set(
				record, step->slot,
				bits_extend(arguments[step->argument], step->bits, step->is_signed),
				VALUE_WHOLE);
	}
}

void raw_revents_clear(struct record *entry, const struct capture_plan *capture_plan)
{
	if (likely(capture_plan->pollfds_slot == NO_SLOT))
		return;

	struct value array =
		record_field(capture_plan->schemas.entry, entry, capture_plan->pollfds_slot);

	for (size_t i = 0; i < array.size / sizeof(struct pollfd); i++)
		memset((char *)entry + SLOT_OFFSET(entry->slots[capture_plan->pollfds_slot]) +
			       i * sizeof(struct pollfd) + offsetof(struct pollfd, revents),
		       0, sizeof(short));
}

void named_descriptor_add(struct buffer *list, int fd, const struct buffer *name,
			  enum value_state state)
{
	const struct item items[] = { { 2 * sizeof(struct item) + sizeof(fd) + name->size,
					VALUE_WHOLE },
				      { sizeof(fd), VALUE_WHOLE } };

	buffer_add(list, items, sizeof(items));
	buffer_add(list, &fd, sizeof(fd));
	buffer_add(list, &(struct item){ name->size, state }, sizeof(struct item));
	buffer_add(list, name->bytes ?: "", name->size);
}

/* A socket's plain name may have its ends after it. Returns whether it had. */
static bool name_write(struct buffer *out, const char *plain, size_t size)
{
	size_t start = strnlen(plain, size) + 1, path = start + sizeof(struct raw_socket);

	if (path > size)
		return false;
	socket_name_write(out, plain, (const void *)(plain + start), plain + path, size - path);
	return true;
}

static void name_list_write(struct buffer *out, const char *list, size_t size)
{
	AUTO_BUFFER struct buffer name = {};
	struct {
		struct item group, fd_item;
		int fd;
		struct item name;
	} head;

	for (size_t at = 0; at + sizeof(head) <= size; at += head.name.size) {
		memcpy(&head, list + at, sizeof(head));
		at += sizeof(head);
		name.size = 0;
		if (!name_write(&name, list + at, head.name.size))
			buffer_add(&name, list + at, head.name.size);
		named_descriptor_add(out, head.fd, &name, head.name.state);
	}
}

/* Returns the field's slot. If it names sockets, it is written anew after the record. */
static uint64_t names_place(struct record *record, const struct field *field, uint64_t slot)
{
	const char *bytes = (const char *)record + SLOT_OFFSET(slot);
	bool is_list = field->role == ROLE_PATH && field->shape->kind == SHAPE_LIST;

	if (likely(!is_list && (*bytes != *SOCKET_NAME_START || !call_field_is_path(field))))
		return slot;

	AUTO_BUFFER struct buffer names = {};

	if (is_list)
		name_list_write(&names, bytes, SLOT_SIZE(slot));
	else
		name_write(&names, bytes, SLOT_SIZE(slot));
	if (!names.size || record->size + names.size > RECORD_SIZE_MAX)
		return slot;
	memcpy((char *)record + record->size, names.bytes, names.size);
	record->size += names.size;
	return SLOT(record->size - names.size, names.size);
}

static void pieces_place(const struct expansion *expansion, uint32_t at, uint32_t end)
{
	const char *bytes = (const char *)expansion->raw;

	while (at + sizeof(struct raw_piece) <= end) {
		const struct raw_piece *piece = (const void *)(bytes + at);
		const struct shape *shape = expansion->schema->fields[piece->slot].shape;
		uint64_t slot = 0;

		at += sizeof(*piece);
		if (piece->state == VALUE_FAULT) {
			memcpy(&slot, bytes + at, sizeof(slot));
		} else if (shape_is_scalar(shape)) {
			memcpy(&slot, bytes + at, shape->size);
			slot = bits_extend(slot, 8 * shape->size, shape->is_signed);
		} else {
			slot = SLOT(at + expansion->shift, piece->size);
			if (piece->size > sizeof(struct raw_socket))
				slot = names_place(expansion->record,
						   &expansion->schema->fields[piece->slot], slot);
		}
		record_set(expansion->record, piece->slot, slot, piece->state);
		at += piece->size;
	}
}

static void extras_place(const struct expansion *expansion, uint32_t first_slot)
{
	const struct raw_call *raw = expansion->raw;
	union {
		struct record record;
		char bytes[EXTRAS_HEAD_MAX];
	} aligned;
	const struct record *extras = &aligned.record;

	memcpy(&aligned, (const char *)raw + raw->extras,
	       offsetof(struct record, slots[expansion->schema->field_count - first_slot]));
	expansion->record->flags |= extras->flags;
	for (uint32_t i = first_slot; i < expansion->schema->field_count; i++) {
		enum value_state state = record_state(extras, i - first_slot);
		uint64_t slot = extras->slots[i - first_slot];

		if (!shape_is_scalar(expansion->schema->fields[i].shape) && !(state & VALUE_FAULT))
			slot = SLOT(SLOT_OFFSET(slot) + raw->extras + expansion->shift,
				    SLOT_SIZE(slot));
		record_set(expansion->record, i, slot, state);
	}
}

const struct record *raw_call_expand(const struct capture_plan *capture_plan, bool is_held,
				     const struct record *head, struct record *record)
{
	const struct raw_call *raw = (const void *)head;
	bool is_exit = head->event % 2;
	const struct schema *schema =
		is_exit ? capture_plan->schemas.exit : capture_plan->schemas.entry;
	uint32_t token_slot = (is_exit ? capture_plan->exit_slots : capture_plan->entry_slots) - 1;
	uint32_t pieces = RAW_CALL_SIZE(is_exit ? 1 + is_held : capture_plan->kernel.arguments);
	uint32_t tail = offsetof(struct record, slots[schema->field_count]);
	bool has_registers = !is_exit && capture_plan->registers_slot != NO_SLOT;
	uint32_t registers = has_registers ? pieces - RAW_CALL_SIZE(0) : 0;
	struct expansion expansion = { record, schema, raw, tail + registers - pieces };

	memcpy(record, raw->head, sizeof(raw->head));
	record->size += expansion.shift;
	record->fault = record->cut = BIT(schema->field_count) - 1;
	memset(record->slots, 0, tail - sizeof(*record));
	record_set(record, token_slot, raw->token, VALUE_WHOLE);
	if (is_exit) {
		record_set(record, 0, raw->words[0], VALUE_WHOLE);
		if (is_held && raw->token)
			record_set(record, token_slot - 1, raw->words[1], VALUE_WHOLE);
	} else {
		raw_integers_place(record, capture_plan, raw->words);
	}
	if (has_registers) {
		memcpy((char *)record + tail, raw->words, registers);
		record_set(record, capture_plan->registers_slot, SLOT(tail, registers),
			   VALUE_WHOLE);
		tail += registers;
	}
	if (head->size == pieces)
		return record;
	memcpy((char *)record + tail, (const char *)raw + pieces, head->size - pieces);
	pieces_place(&expansion, pieces, raw->extras ?: head->size);
	if (!is_exit)
		raw_revents_clear(record, capture_plan);
	if (raw->extras)
		extras_place(&expansion, token_slot + 1);
	return record;
}
