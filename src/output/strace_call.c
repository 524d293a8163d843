/* The arguments and the result of a system call in strace's notation. */
#include <linux/ioctl.h>

#include "base/text.h"
#include "linux/constants.h"
#include "output/strace_notation.h"
#include "sources/syscalls/table/layouts.h"

#define STATX_SYNC_TYPE 0x6000
#define RSEQ_FIRST_SIZE 32
#define SELECT_SETS_FIRST 1 /* the position of the set to read from */

static const struct shape shape_node_mode = { SHAPE_INT, SHOW_FILE_MODE, .size = 2 };

/* The kernel's own errors, after which a call may begin again and so has no result yet. */
static const struct {
	int number;
	const char *text;
} restarts[] = {
	{ 512, "ERESTARTSYS (To be restarted if SA_RESTART is set)" },
	{ 513, "ERESTARTNOINTR (To be restarted)" },
	{ 514, "ERESTARTNOHAND (To be restarted if no handler)" },
	{ 516, "ERESTART_RESTARTBLOCK (Interrupted by signal)" },
};

/* A field beside an argument that counts what lies there, and the word for that. */
static const struct {
	const char *field, *one, *many;
} counts[] = {
	{ "envc", "var", "vars" },
	{ "entries", "entries", "entries" },
};

const struct form *strace_form(struct notation *notation, const struct schema *schema,
			       const struct record *record)
{
	struct form *form = map_get(&notation->forms, (uintptr_t)schema);

	if (unlikely(!form)) {
		form = form_new(&notation->printer.arena,
				printer_find_view(&notation->printer, schema), record,
				notation->options);
		map_put(&notation->forms, (uintptr_t)schema, form);
	}
	return form;
}

static const struct field *field_of(const struct call *call, int field)
{
	return &call->form->view->schema->fields[field];
}

static bool register_of(const struct call *call, const struct argument *argument, uint64_t *bits)
{
	struct value all = call_value(call, call->form->registers);

	if (!all.data || all.size < (argument->position + 1U) * sizeof(*bits))
		return false;
	memcpy(bits, all.data + argument->position * sizeof(*bits), sizeof(*bits));
	if (call->form->view->schema->category)
		*bits = (uint32_t)*bits;
	return true;
}

/* What an argument held before the call rewrote it. */
static struct value value_given(const struct call *call, const struct argument *argument)
{
	const struct call *start = call->start;
	struct value given = { .state = VALUE_ABSENT };

	if (start && field_of(call, argument->field)->is_rewritten)
		given = call_value(start, schema_find(start->form->view->schema,
						      field_of(call, argument->field)->name));
	return value_has_data(given) ? given : call_value(call, argument->field);
}

static void pollfd_show(struct notation *notation, struct buffer *out, struct value pollfd,
			const char *events)
{
	struct value fd = value_member(pollfd, "fd");

	buffer_add_char(out, '{');
	strace_member(notation, out, pollfd, "fd", fd);
	if ((int)fd.bits >= 0) {
		put_literal(out, ", ");
		strace_member(notation, out, pollfd, events, value_member(pollfd, events));
	}
	buffer_add_char(out, '}');
}

static void polled_show(struct notation *notation, struct buffer *out, struct value pollfd)
{
	pollfd_show(notation, out, pollfd, "events");
}

static void ready_show(struct notation *notation, struct buffer *out, struct value pollfd)
{
	if (value_member(pollfd, "revents").bits)
		pollfd_show(notation, out, pollfd, "revents");
}

static void date_show(struct notation *notation, struct buffer *out, struct value time)
{
	struct value nanoseconds = value_member(time, "tv_nsec");
	bool is_fine = value_has_data(nanoseconds);
	uint64_t fraction = is_fine ? nanoseconds.bits : value_member(time, "tv_usec").bits;
	int64_t seconds = (int64_t)value_member(time, "tv_sec").bits;
	const char *name = names_find(nanoseconds.shape, nanoseconds.bits);

	if (name)
		return buffer_add_string(out, name);
	buffer_printf(out, "{tv_sec=%jd, tv_%csec=%ju}", (intmax_t)seconds, is_fine ? 'n' : 'u',
		      (uintmax_t)fraction);
	strace_date_comment(out, seconds, fraction, is_fine ? 9 : 6);
	(void)notation;
}

static void cpus_show(struct buffer *out, struct value mask)
{
	const char *separator = "";

	buffer_add_char(out, '[');
	for (uint32_t cpu = 0; cpu < 8 * mask.size; cpu++) {
		if (mask.data[cpu / 8] >> cpu % 8 & 1) {
			buffer_printf(out, "%s%u", separator, cpu);
			separator = " ";
		}
	}
	buffer_add_string(out, mask.state == VALUE_CUT ? " ...]" : "]");
}

static void command_show(struct notation *notation, struct buffer *out, struct value command)
{
	static const char *const directions[] = { "_IOC_NONE", "_IOC_WRITE", "_IOC_READ",
						  "_IOC_READ|_IOC_WRITE" };
	uint32_t bits = command.bits;

	if (names_find(command.shape, bits))
		return strace_value(notation, out, command);
	buffer_printf(out, "_IOC(%s, %#x, %#x, %#x)", directions[_IOC_DIR(bits)], _IOC_TYPE(bits),
		      _IOC_NR(bits), _IOC_SIZE(bits));
}

static void statx_flags_show(struct notation *notation, struct buffer *out, struct value flags)
{
	if (!(flags.bits & STATX_SYNC_TYPE))
		buffer_add_string(out,
				  flags.bits ? "AT_STATX_SYNC_AS_STAT|" : "AT_STATX_SYNC_AS_STAT");
	if (flags.bits)
		strace_value(notation, out, flags);
}

static void ipc_mode_show(struct notation *notation, struct buffer *out, struct value flags)
{
	unsigned mode = flags.bits & 0777;

	flags.bits -= mode;
	if (flags.bits) {
		strace_value(notation, out, flags);
		buffer_add_char(out, '|');
	}
	buffer_printf(out, "%#03o", mode);
}

/* A number that is pointed to: [16], or [128 => 16] if the call has changed it. */
static void pointed_show(struct notation *notation, struct buffer *out, struct value given,
			 struct value value)
{
	buffer_add_char(out, '[');
	if (given.bits != value.bits) {
		strace_value(notation, out, given);
		put_literal(out, " => ");
	}
	strace_value(notation, out, value);
	buffer_add_char(out, ']');
}

static void prefixed_show(struct notation *notation, struct buffer *out, struct value flags,
			  const char *prefix)
{
	AUTO_BUFFER struct buffer text = {};

	strace_value(notation, &text, flags);
	for (char *rest = buffer_string(&text), *flag; (flag = strsep(&rest, "|"));) {
		bool is_general = starts_with(flag, "O_");

		buffer_printf(out, "%s%s%s", is_general ? prefix : "",
			      flag + (is_general ? strlen("O_") : 0), rest ? "|" : "");
	}
}

static void sent_show(struct notation *notation, struct buffer *out, struct value messages,
		      struct value sent)
{
	struct parts parts = { .whole = messages }, lengths = { .whole = sent };
	const char *name, *separator = "";
	struct value message, length;

	buffer_add_char(out, '[');
	for (; parts_next(&parts, &message, &name); separator = ", ") {
		buffer_printf(out, "%s{msg_hdr=", separator);
		strace_value(notation, out, message);
		if (parts_next(&lengths, &length, &name))
			buffer_printf(out, ", msg_len=%ju",
				      (uintmax_t)value_member(length, "msg_len").bits);
		buffer_add_char(out, '}');
	}
	if (messages.state == VALUE_CUT)
		buffer_printf(out, "%s...", separator);
	buffer_add_char(out, ']');
}

static void value_show(struct notation *notation, struct buffer *out, const struct call *call,
		       const struct argument *argument, struct value value)
{
	const struct field *field = field_of(call, argument->field);

	if (argument->prefix)
		return prefixed_show(notation, out, value, argument->prefix);
	switch (argument->manner) {
	case MANNER_LIMITED:
		return strace_string(notation, out, value, STRING_LIMITED);
	case MANNER_IN_HEX:
		return strace_string(notation, out, value, STRING_IN_HEX);
	case MANNER_DECIMAL:
		return put_unsigned(out, value.bits);
	case MANNER_BRACED:
		buffer_add_char(out, '{');
		strace_member(notation, out, value, field->name, value);
		return buffer_add_char(out, '}');
	case MANNER_POLLED:
		return strace_list(notation, out, strace_decode(notation, value), ", ",
				   polled_show);
	case MANNER_SELECTED:
		return strace_list(notation, out, value, " ", strace_value);
	case MANNER_DATES:
		return strace_list(notation, out, strace_decode(notation, value), ", ", date_show);
	case MANNER_CPUS:
		if (value.shape != &shape_cpus && value.shape != &shape_bytes)
			break;
		return cpus_show(out, value);
	case MANNER_STATX:
		return statx_flags_show(notation, out, value);
	case MANNER_IPC_KEY:
		if (!value.bits)
			return put_literal(out, "IPC_PRIVATE");
		break;
	case MANNER_IPC_MODE:
		return ipc_mode_show(notation, out, value);
	case MANNER_COMMAND:
		return command_show(notation, out, value);
	case MANNER_SENT:
		return sent_show(notation, out, value, call_value(call, argument->beside));
	case MANNER_RSEQ:
		strace_value(notation, out, value);
		if (call_value(call, call->form->arguments[1].field).bits > RSEQ_FIRST_SIZE)
			return;
		out->size--;
		return put_literal(out, ", __reserved=0}");
	case MANNER_FILE_MODE:
		value.shape = &shape_node_mode;
		break;
	case MANNER_DEVICE:
		value.shape = &shape_device32;
		break;
	case MANNER_AS_GIVEN:
		value = value_given(call, argument);
		break;
	default:
		break;
	}
	if (field->shows_address && shape_is_scalar(value.shape))
		pointed_show(notation, out, value_given(call, argument), value);
	else
		strace_value(notation, out, value);
}

static void path_show(struct notation *notation, struct buffer *out, const struct call *call,
		      int field)
{
	int8_t path = call->form->view->path_of[field];

	/* That of a string is where it starts from, which strace does not show. */
	if (path != NO_FIELD && shape_is_scalar(field_of(call, field)->shape))
		strace_path(notation, out, call_value(call, path));
}

/* Lets the descriptors inside the field be shown with their files. */
static void descriptors_name(struct notation *notation, const struct call *call, int field)
{
	struct value names = call_value(call, call->form->view->path_of[field]);

	if (names.shape->kind == SHAPE_LIST)
		notation->printer.descriptors = (struct parts){ .whole = names };
}

static void count_show(struct buffer *out, const struct call *call, int field)
{
	struct value count = call_value(call, field);

	for (size_t i = 0; value_has_data(count) && i < ARRAY_SIZE(counts); i++)
		if (!strcmp(field_of(call, field)->name, counts[i].field))
			buffer_printf(out, " /* %ju%s %s */", (uintmax_t)count.bits,
				      count.state == VALUE_CUT ? "+" : "",
				      count.bits == 1 ? counts[i].one : counts[i].many);
}

static bool is_netlink(const struct call *call, int field)
{
	return value_has_data(call_value(call, field)) &&
	       !strcmp(field_of(call, field)->name, "netlink");
}

static bool is_shown_by_address(const struct call *call, const struct argument *argument)
{
	if (argument->manner == MANNER_UNSIZED)
		return !call_value(call, argument[1].field).bits;
	return argument->manner == MANNER_COUNTED && !call->form->is_unabridged;
}

static void argument_show(struct notation *notation, struct buffer *out, const struct call *call,
			  const struct argument *argument)
{
	struct value value = call_value(call, argument->field);
	uint64_t bits;

	if (argument->label)
		buffer_printf(out, "%s=", argument->label);
	if (call->form->is_raw && register_of(call, argument, &bits)) {
		buffer_printf(out, "%#jx", (uintmax_t)bits);
	} else if (value.state == VALUE_FAULT) {
		strace_value(notation, out, value);
	} else if (value.state == VALUE_ABSENT || is_shown_by_address(call, argument)) {
		if (register_of(call, argument, &bits))
			strace_address(out, bits);
		else
			put_literal(out, "???");
		count_show(out, call, argument->beside);
	} else {
		/* The messages stand in for the first buffer, be that the argument or inside it. */
		if (unlikely(is_netlink(call, argument->beside)))
			notation->messages = call_value(call, argument->beside);
		descriptors_name(notation, call, argument->field);
		if (unlikely(field_of(call, argument->field)->is_rewritten))
			notation->given = value_given(call, argument);
		value_show(notation, out, call, argument, value);
		notation->given.shape = NULL;
		notation->printer.descriptors = (struct parts){};
		notation->messages.shape = NULL;
		path_show(notation, out, call, argument->field);
		if (shape_is_scalar(value.shape))
			count_show(out, call, argument->beside);
	}
}

static bool waits_for_exit(const struct call *call, const struct argument *argument)
{
	enum manner manner = argument->manner;

	if (call->form->is_raw)
		return false;
	if (argument->field == NO_FIELD || manner == MANNER_LATE || manner == MANNER_SENT ||
	    manner == MANNER_CLONE_SIZE)
		return true;
	return field_of(call, argument->field)->is_rewritten && manner == MANNER_PLAIN;
}

/* An output that was not written is shown as its address, and an ignored input not at all. */
static bool is_left_out(const struct call *call, const struct argument *argument)
{
	uint64_t flags;

	if (call->form->is_raw || argument->field == NO_FIELD || argument->manner == MANNER_KEPT)
		return false;
	if (argument->if_flags && register_of(call, &(struct argument){ .position = 0 }, &flags))
		return !(flags & argument->if_flags);
	return argument->manner == MANNER_LEFT_OUT ||
	       (record_state(call->record, argument->field) == VALUE_ABSENT &&
		!field_of(call, argument->field)->shows_address) ||
	       (argument->label && record_state(call->record, argument->field) == VALUE_ABSENT);
}

static void clone_outputs_show(struct notation *notation, struct buffer *out,
			       const struct call *call)
{
	struct value written =
		strace_decode(notation, call_value(call, call->form->arguments[0].beside));
	struct value first;
	const char *name;

	if (value_has_data(written) &&
	    parts_next(&(struct parts){ .whole = written }, &first, &name)) {
		put_literal(out, " => ");
		descriptors_name(notation, call, call->form->arguments[0].beside);
		strace_value(notation, out, written);
		notation->printer.descriptors = (struct parts){};
	}
}

void strace_arguments(struct notation *notation, struct buffer *out, const struct call *call,
		      struct progress *progress)
{
	const struct form *form = call->form;
	bool has_ended = record_state(call->record, form->view->result) != VALUE_ABSENT;

	notation->is_unabridged = form->is_unabridged;
	for (; progress->passed < form->argument_count; progress->passed++) {
		const struct argument *argument = &form->arguments[progress->passed];

		if (!has_ended && waits_for_exit(call, argument))
			return;
		if (is_left_out(call, argument))
			continue;
		if (argument->manner == MANNER_CLONE_SIZE)
			clone_outputs_show(notation, out, call);
		if (progress->written++)
			put_literal(out, ", ");
		argument_show(notation, out, call, argument);
	}
}

static void failure_show(struct buffer *out, int number)
{
	const char *name = errno_name(number);

	for (size_t i = 0; i < ARRAY_SIZE(restarts); i++)
		if (restarts[i].number == number)
			return buffer_printf(out, "? %s", restarts[i].text);
	if (!name)
		return buffer_printf(out, "-1 (errno %d)", number);
	put_literal(out, "-1 ");
	buffer_add_string(out, name);
	put_literal(out, " (");
	buffer_add_string(out, errno_text(number));
	buffer_add_char(out, ')');
}

/* (in [3], left {tv_sec=0, tv_usec=10}) */
static void readiness_show(struct notation *notation, struct buffer *out, const struct call *call)
{
	static const char *const sets[] = { "in ", "out ", "except " };
	const struct form *form = call->form;
	size_t start = out->size;

	for (const struct argument *argument = form->arguments;
	     argument < form->arguments + form->argument_count; argument++) {
		bool is_polled = argument->manner == MANNER_POLLED;
		struct value value =
			call_value(call, is_polled ? argument->field : argument->beside);

		if (!value_has_data(value) || !value.size)
			continue;
		buffer_add_string(out, out->size > start ? ", " : " (");
		if (is_polled) {
			strace_list(notation, out, strace_decode(notation, value), ", ",
				    ready_show);
		} else if (argument->manner == MANNER_SELECTED) {
			buffer_add_string(out, sets[argument->position - SELECT_SETS_FIRST]);
			strace_list(notation, out, value, " ", strace_value);
		} else {
			put_literal(out, "left ");
			strace_value(notation, out, value);
		}
	}
	buffer_fill(out, ')', out->size > start);
}

static void named_result_show(struct notation *notation, struct buffer *out,
			      const struct form *form, struct value result)
{
	bool is_mask = result.shape->show == SHOW_FLAGS;
	size_t start;

	buffer_printf(out, is_mask ? "%#jx" : "%ju", (uintmax_t)result.bits);
	start = out->size;
	buffer_add_string(out, is_mask && form->result == RESULT_FLAGS ? " (flags " : " (");

	size_t name = out->size;

	strace_value(notation, out, result);
	buffer_add_char(out, ')');
	if (out->bytes[name] <= '9')
		out->size = start;
}

void strace_result(struct notation *notation, struct buffer *out, const struct call *call)
{
	const struct form *form = call->form;
	struct value result = call_value(call, form->view->result);
	int number = result_errno(result);

	if (number)
		return failure_show(out, number);
	if (form->is_raw)
		return buffer_printf(out, "%#jx", (uintmax_t)result.bits);
	if (form->result == RESULT_POINTED)
		result = call_value(call, form->arguments[form->argument_count].field);
	if (result.shape->names)
		return named_result_show(notation, out, form, result);
	strace_value(notation, out, result);
	path_show(notation, out, call, form->view->result);
	if (form->result == RESULT_READY && result.bits) {
		readiness_show(notation, out, call);
	} else if (form->result == RESULT_READY) {
		put_literal(out, " (Timeout)");
	} else if (form->result == RESULT_DATE) {
		put_literal(out, " (");
		strace_date(out, (int64_t)result.bits, 0, 0);
		buffer_add_char(out, ')');
	}
}
