/* Finds system calls in the table, and selects them by name, glob and class. */
#include "sources/syscalls/table/lookup.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "base/suggest.h"
#include "base/text.h"
#include "event/call.h"
#include "sources/syscalls/table/plan.h"

#define ITEM_SIZE_MAX 128

#ifdef __x86_64__
static const enum machine abi_machines[ABI_COUNT] = { MACHINE_X86_64, MACHINE_I386 };
#else
/* The table has no numbers for 32-bit Arm. */
static const enum machine abi_machines[ABI_COUNT] = { MACHINE_ARM64, MACHINE_COUNT };
#endif

static const struct {
	const char *name, *inner_name;
} inner_names[] = {
	{ "stat", "newstat" },	 { "fstat", "newfstat" }, { "lstat", "newlstat" },
	{ "uname", "newuname" }, { "umount2", "umount" }, { "sendfile", "sendfile64" },
};

static const struct {
	const char *name;
	enum syscall_class members;
} classes[] = {
	{ "%file", FILES },	 { "%desc", DESC },	{ "%net", NET },       { "%network", NET },
	{ "%process", PROCESS }, { "%memory", MEMORY }, { "%signal", SIGNAL }, { "%ipc", IPC },
};

#define FAMILY_ADDRESS(family) &family##_syscalls,
#define FAMILY_COUNT(family) +family##_syscalls.count // NOLINT(bugprone-macro-parentheses)

static uint32_t row_count(void)
{
	return FAMILIES(FAMILY_COUNT);
}

static const struct syscall_row *row_at(uint32_t position)
{
	static const struct syscall_rows *const families[] = { FAMILIES(FAMILY_ADDRESS) };
	const struct syscall_rows *const *family = families;

	for (; position >= (*family)->count; family++)
		position -= (*family)->count;
	return &(*family)->items[position];
}

static int row_number(const struct syscall_row *row, enum syscall_abi abi)
{
	return abi_machines[abi] == MACHINE_COUNT ? NONE : row->numbers[abi_machines[abi]];
}

const char *syscall_inner_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(inner_names); i++)
		if (!strcmp(inner_names[i].name, name))
			return inner_names[i].inner_name;
	return name;
}

static struct syscall_type parameter_type(const struct call_parameter *parameter,
					  enum syscall_abi abi)
{
	const struct layout *layout = parameter->layout;
	struct syscall_type type = { SYSCALL_POINTER, abi_word_size(abi), false, NULL };

	/* A call's event has only the address of the environment, but a probe can print it. */
	if (!strcmp(parameter->name, "envp"))
		layout = &layout_strings;
	if (!layout && parameter->shape != &shape_pointer) {
		type.kind = SYSCALL_INT;
		type.size = MIN(type.size, parameter->shape->size);
		type.is_signed = parameter->shape->is_signed;
	} else if (layout == &layout_string || layout == &layout_text || layout == &layout_bytes) {
		type.kind = SYSCALL_STRING;
	} else if (layout == &layout_strings) {
		type.kind = abi == ABI_NATIVE ? SYSCALL_STRINGS : SYSCALL_POINTER;
	} else if (abi == ABI_NATIVE || (layout && layout->capture == CAPTURE_MEMORY &&
					 layout->shapes[abi] == layout->shapes[ABI_NATIVE])) {
		type.struct_name = layout ? layout->struct_name : parameter->struct_name;
		type.kind = type.struct_name ? SYSCALL_STRUCT : SYSCALL_POINTER;
	}
	return type;
}

static void syscall_fill(const struct syscall_row *row, enum syscall_abi abi, struct syscall *call)
{
	uint32_t number = row_number(row, abi);

	*call = (struct syscall){
		.name = row->name,
		.inner_name = syscall_inner_name(row->name),
		.abi = abi,
		.number = number,
		.index = SYSCALL_INDEX(abi, number),
		.parameter_count = row->parameter_count,
		.result = result_shape(row->result),
		.row = row,
	};
	while (call->parameter_count && row->parameters[call->parameter_count - 1].is_implied)
		call->parameter_count--;
	for (uint32_t i = 0; i < call->parameter_count; i++) {
		struct call_parameter parameter = parameter_for_abi(&row->parameters[i], abi);

		call->parameters[i] = (struct syscall_parameter){
			.name = parameter.name,
			.type = parameter_type(&parameter, abi),
			.shape = parameter.shape,
			.is_input = parameter.direction & INPUT,
			.is_output = parameter.direction & OUTPUT,
		};
	}
}

bool syscall_next(uint32_t *cursor, struct syscall *call)
{
	while (*cursor < ABI_COUNT * row_count()) {
		const struct syscall_row *row = row_at(*cursor % row_count());
		enum syscall_abi abi = (*cursor)++ / row_count();

		if (row_number(row, abi) != NONE) {
			syscall_fill(row, abi, call);
			return true;
		}
	}
	return false;
}

bool syscall_by_number(enum syscall_abi abi, uint32_t number, struct syscall *call)
{
	for (uint32_t i = 0; i < row_count() && number < SYSCALL_NUMBERS; i++) {
		if (row_number(row_at(i), abi) == (int)number) {
			syscall_fill(row_at(i), abi, call);
			return true;
		}
	}
	return false;
}

bool syscall_by_name(enum syscall_abi abi, const char *name, struct syscall *call)
{
	const struct syscall_row *found = NULL;

	/* A call's own name wins: i386 has both umount and umount2. */
	for (uint32_t i = 0; i < row_count(); i++) {
		const struct syscall_row *row = row_at(i);

		if (row_number(row, abi) == NONE)
			continue;
		if (!strcmp(row->name, name) ||
		    (!found && !strcmp(syscall_inner_name(row->name), name)))
			found = row;
	}
	if (found)
		syscall_fill(found, abi, call);
	return found;
}

const struct syscall_row *syscall_block_row(const struct variant *variant)
{
	for (uint32_t i = 0; variant && variant->block_of && i < row_count(); i++)
		if (!strcmp(row_at(i)->name, variant->block_of))
			return row_at(i);
	return NULL;
}

static const struct decoder *decoder_within(const struct shape *shape, const char *name)
{
	if (!shape)
		return NULL;
	if (shape->decoder)
		return strcmp(shape->decoder->name, name) != 0 ? NULL : shape->decoder;

	const struct decoder *found = decoder_within(shape->element, name);

	for (uint32_t i = 0; !found && i < shape->member_count; i++)
		found = decoder_within(shape->members[i].shape, name);
	return found;
}

static const struct decoder *decoder_among(const struct call_parameter *parameters, size_t count,
					   const char *name)
{
	const struct decoder *found = NULL;

	for (const struct call_parameter *at = parameters; !found && count--; at++) {
		for (int abi = 0; !found && at->layout && abi < ABI_COUNT; abi++)
			found = decoder_within(at->layout->shapes[abi], name);
		found = found ?: decoder_among(at->beside, !!at->beside, name);
		found = found ?: decoder_among(at->verbose, !!at->verbose, name);
	}
	return found;
}

const struct decoder *syscall_decoder(const char *name)
{
	const struct decoder *found = NULL;

	for (uint32_t i = 0; !found && i < row_count(); i++) {
		const struct syscall_row *row = row_at(i);

		found = decoder_among(row->parameters, row->parameter_count, name);
		for (const struct variant *variant = row->variants;
		     !found && variant && variant->conditions[0].mask; variant++)
			found = decoder_among(variant->parameters, SYSCALL_ARGUMENTS, name);
	}
	return found;
}

const char *syscall_class_name(size_t index)
{
	return index < ARRAY_SIZE(classes) ? classes[index].name : NULL;
}

struct list_item {
	char text[ITEM_SIZE_MAX];
	bool negated;
	int classes;
};

/* Takes the next item off `*list`. Returns false at its end. */
static bool item_take(const char **list, struct list_item *item)
{
	const char *at = *list + strspn(*list, LIST_SEPARATORS);

	/* strace's prefix, which each use of -e may bring. */
	if (starts_with(at, "trace="))
		at += strlen("trace=");
	if (!*at)
		return false;
	*item = (struct list_item){ .negated = *at == '!' };
	at += strspn(at, "! \t");

	size_t length = strcspn(at, LIST_SEPARATORS);

	memcpy(item->text, at, MIN(length, sizeof(item->text) - 1));
	*list = at + length;
	if (!strcmp(item->text, "all"))
		strcpy(item->text, "*");
	/* strace still takes a class without its %, and so does this unless it is a call. */
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		if (!strcmp(classes[i].name + (*item->text != '%'), item->text))
			item->classes = classes[i].members;
	return true;
}

static bool name_matches(const char *pattern, const char *name)
{
	return strpbrk(pattern, "*?[") ? !fnmatch(pattern, name, 0) : !strcmp(pattern, name);
}

static bool item_matches(const struct list_item *item, const char *name, int members)
{
	/* A glob goes by the names that are shown, or "new*" would be a surprise. */
	return (item->classes & members) || name_matches(item->text, name) ||
	       !strcmp(item->text, syscall_inner_name(name));
}

static bool list_has_any(const char *list, const char *const *names, size_t count, int members)
{
	bool inverted = false, selected = false;
	struct list_item item;

	for (bool first = true; item_take(&list, &item); first = false) {
		if (first)
			selected = inverted = item.negated;
		for (size_t i = 0; i < count; i++)
			if (names[i] && item_matches(&item, names[i], members))
				selected = !inverted && !item.negated;
	}
	return selected;
}

static bool list_has(const char *list, const char *name, int members)
{
	return list_has_any(list, &name, 1, members);
}

bool syscall_list_has(const char *list, const char *const *names, size_t count)
{
	for (uint32_t i = 0; i < row_count(); i++)
		if (!strcmp(row_at(i)->name, names[0]))
			return list_has_any(list, names, count, row_at(i)->classes);
	return list_has_any(list, names, count, 0);
}

/* The number in "syscall_N", or -1. */
static long unknown_number(const char *name)
{
	const size_t prefix = strlen(UNKNOWN_CALL_PREFIX);
	char *end;

	if (!starts_with(name, UNKNOWN_CALL_PREFIX) || !isdigit((unsigned char)name[prefix]))
		return -1;

	long number = strtol(name + prefix, &end, 10);

	return *end ? -1 : number;
}

static struct sonde_error *item_check(const struct list_item *item)
{
	struct suggestion suggestion = { .typed = item->text };
	long number = unknown_number(item->text);

	if (number >= SYSCALL_NUMBERS - 1)
		return error_new(ERROR_NOT_FOUND,
				 "'%s' cannot be selected alone; 'syscall_*' is every unknown call",
				 item->text);
	if (number >= 0 || name_matches(item->text, UNKNOWN_CALL_PREFIX))
		return NULL;
	for (uint32_t i = 0; i < row_count(); i++)
		if (item_matches(item, row_at(i)->name, row_at(i)->classes))
			return NULL;
	if (*item->text == '%')
		return error_new(ERROR_NOT_FOUND,
				 "there is no class '%s'; the classes are %%file, %%desc, %%net, "
				 "%%process, %%memory, %%signal and %%ipc",
				 item->text);
	/* The kernel's functions and tracepoints have a prefix: sys_enter_openat. */
	const char *prefix = strstr(item->text, "sys_");

	if (prefix)
		suggestion.typed = prefix + strlen(strstr(prefix, "sys_enter_")	 ? "sys_enter_"
						   : strstr(prefix, "sys_exit_") ? "sys_exit_"
										 : "sys_");
	for (uint32_t i = 0; i < row_count(); i++)
		suggestion_offer(&suggestion, row_at(i)->name);
	return error_new(ERROR_NOT_FOUND, "no system call matches '%s'%s", item->text,
			 suggestion_text(&suggestion));
}

struct sonde_error *syscall_select(const char *list, struct syscall_set *set)
{
	struct syscall_set known = {};
	const char *rest = list;
	struct list_item item;

	if (!item_take(&rest, &item))
		return error_new(ERROR_USAGE, "the list of system calls is empty");
	do
		TRY(item_check(&item));
	while (item_take(&rest, &item));

	*set = (struct syscall_set){};
	for (uint32_t i = 0; i < row_count(); i++) {
		const struct syscall_row *row = row_at(i);
		bool selected = list_has(list, row->name, row->classes);

		for (int abi = 0; abi < ABI_COUNT; abi++) {
			int number = row_number(row, abi);

			if (number != NONE)
				syscall_set_add(&known, SYSCALL_INDEX(abi, number));
			if (number != NONE && selected)
				syscall_set_add(set, SYSCALL_INDEX(abi, number));
		}
	}
	for (uint32_t index = 0; index < SYSCALL_INDEXES; index++) {
		char name[sizeof(UNKNOWN_CALL_PREFIX) + 8];

		if (syscall_set_has(&known, index))
			continue;
		snprintf(name, sizeof(name), UNKNOWN_CALL_PREFIX "%u", index % SYSCALL_NUMBERS);
		if (list_has(list, name, 0))
			syscall_set_add(set, index);
	}
	return NULL;
}
