/* Values in strace's notation, which is close to C's. */
#include <arpa/inet.h>
#include <net/if.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <time.h>

#include "base/clock.h"
#include "base/text.h"
#include "event/decode.h"
#include "linux/constants.h"
#include "linux/names.h"
#include "output/escape.h"
#include "output/refine.h"
#include "output/strace_notation.h"

#define DELETED " (deleted)"
#define PRIVATE_FUTEX "|FUTEX_PRIVATE_FLAG"
#define MESSAGE_OPENING "{msg_hdr="
#define TICKS_PER_SECOND 100 /* USER_HZ */

/* Where a number has several names, and strace picks another. */
static const struct {
	const char *ours, *theirs;
} spellings[] = {
	{ "EXT4_SUPER_MAGIC", "EXT2_SUPER_MAGIC" },
	{ "SCHED_NORMAL", "SCHED_OTHER" },
	{ "SIGRT_0", "SIGRTMIN" },
	{ "SO_RCVTIMEO", "SO_RCVTIMEO_OLD" },
	{ "SO_SNDTIMEO", "SO_SNDTIMEO_OLD" },
	{ "SO_TIMESTAMP", "SO_TIMESTAMP_OLD" },
	{ "SO_TIMESTAMPNS", "SO_TIMESTAMPNS_OLD" },
	{ "SO_TIMESTAMPING", "SO_TIMESTAMPING_OLD" },
	{ "FICLONE", "BTRFS_IOC_CLONE or FICLONE" },
	{ "FICLONERANGE", "BTRFS_IOC_CLONE_RANGE or FICLONERANGE" },
	{ "O_ASYNC", "FASYNC" },
	{ "NT_PRFPREG", "NT_FPREGSET" },
};

/* strace's names for several flags, for none, or in another order. They go before the set's own. */
static const struct {
	const struct shape *shape;
	struct name name;
} further_names[] = {
	{ &shape_statx_mask, NEW(STATX_ALL, 0xfff) },
	{ &shape_statx_mask, NEW(STATX_BASIC_STATS, 0x7ff) },
	{ &shape_map_flags, { "MAP_FILE", 0, 0xf } },
	{ &shape_eventfd_flags, N(EFD_SEMAPHORE) },
	{ &shape_eventfd_flags, N(EFD_CLOEXEC) },
};

enum member_manner {
	MEMBER_PLAIN,
	MEMBER_LIMIT,	/* 8192*1024 */
	MEMBER_TICKS,	/* with the seconds in a comment */
	MEMBER_ROOM,	/* 16 => 0 */
	MEMBER_CHANGED, /* the same, by what the argument held before the call */
	MEMBER_MODES,	/* of a terminal: nothing at all for none */
	MEMBER_KEYS,	/* of a terminal: [[VINTR]=0x3, ...] */
};

static const struct {
	const char *prefix;
	enum member_manner manner;
} member_manners[] = {
	{ "rlim_", MEMBER_LIMIT },
	{ "msg_namelen", MEMBER_ROOM },
	{ "tms_", MEMBER_TICKS },
	{ "si_utime", MEMBER_TICKS },
	{ "si_stime", MEMBER_TICKS },
	{ "iov_len", MEMBER_CHANGED },
	{ "prog_cnt", MEMBER_CHANGED },
	{ "info_len", MEMBER_CHANGED },
	{ "c_iflag", MEMBER_MODES },
	{ "c_lflag", MEMBER_MODES },
	{ "c_cc", MEMBER_KEYS },
	{ "jited_prog_len", MEMBER_CHANGED },
	{ "jited_line_info_rec_size", MEMBER_CHANGED },
	{ "xlated_prog_len", MEMBER_CHANGED },
	{ "nr_map_ids", MEMBER_CHANGED },
	{ "nr_jited_", MEMBER_CHANGED },
	{ "nr_func_info", MEMBER_CHANGED },
	{ "nr_line_info", MEMBER_CHANGED },
	{ "nr_prog_tags", MEMBER_CHANGED },
	{ "func_info_rec_size", MEMBER_CHANGED },
	{ "line_info_rec_size", MEMBER_CHANGED },
};

void strace_address(struct buffer *out, uint64_t address)
{
	if (address)
		put_hex(out, address);
	else
		put_literal(out, "NULL");
}

void strace_date(struct buffer *out, int64_t seconds, uint64_t fraction, unsigned decimals)
{
	struct tm local;
	char text[64];

	if (!localtime_r(&(time_t){ seconds }, &local))
		return;
	buffer_add(out, text, strftime(text, sizeof(text), "%FT%T", &local));
	if (fraction) {
		buffer_add_char(out, '.');
		put_digits(out, fraction, decimals);
	}
	buffer_add(out, text, strftime(text, sizeof(text), "%z", &local));
}

static bool is_text(uint8_t byte)
{
	return (byte >= ' ' && byte < 0x7f) || (byte >= '\t' && byte <= '\r');
}

/* `special` are printable characters that get a number all the same. */
static void bytes_escape(struct buffer *out, const uint8_t *bytes, size_t size, enum strace_hex hex,
			 const char *special)
{
	static const char digits[] = "0123456789abcdef";
	char *at = buffer_reserve(out, 4 * size);

	for (size_t i = 0; hex == STRACE_HEX_STRINGS && i < size; i++)
		hex = is_text(bytes[i]) ? hex : STRACE_HEX_ALL;
	for (size_t i = 0; i < size; i++) {
		uint8_t byte = bytes[i];

		if (hex != STRACE_HEX_ALL && is_text(byte) && !(special && strchr(special, byte))) {
			if (byte < ' ' || byte == '"' || byte == '\\')
				*at++ = '\\';
			*at++ = (char)(byte < ' ' ? "tnvfr"[byte - '\t'] : byte);
			continue;
		}
		*at++ = '\\';
		if (hex == STRACE_HEX_ALL || hex == STRACE_HEX_BYTES) {
			*at++ = 'x';
			*at++ = digits[byte >> 4];
			*at++ = digits[byte & 0xf];
			continue;
		}

		/* A digit that follows must not be taken for part of the number. */
		bool is_full = i + 1 < size && bytes[i + 1] >= '0' && bytes[i + 1] <= '7';

		for (int shift = is_full || byte >> 6 ? 6
				 : byte >> 3	      ? 3
						      : 0;
		     shift >= 0; shift -= 3)
			*at++ = digits[byte >> shift & 7];
	}
	out->size = at - out->bytes;
}

void strace_string(const struct notation *notation, struct buffer *out, struct value value,
		   enum string_manner manner)
{
	const struct strace_options *options = notation->options;
	uint32_t size = manner == STRING_WHOLE ? value.size : MIN(value.size, options->string_size);

	buffer_add_char(out, '"');
	bytes_escape(out, value.data, size, manner == STRING_IN_HEX ? STRACE_HEX_ALL : options->hex,
		     NULL);
	buffer_add_char(out, '"');
	if (size < value.size || value.state == VALUE_CUT)
		put_literal(out, "...");
}

static void device_node_show(struct buffer *out, struct value path)
{
	AUTO_FREE char *name = memory_printf("%.*s", (int)path.size, path.data);
	struct stat status;

	if (starts_with(name, "/dev/") && !stat(name, &status) &&
	    (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)))
		buffer_printf(out, "<%s %u:%u>", S_ISCHR(status.st_mode) ? "char" : "block",
			      major(status.st_rdev), minor(status.st_rdev));
}

void strace_path(const struct notation *notation, struct buffer *out, struct value path)
{
	const uint32_t mark = strlen(DELETED);

	if (!value_has_data(path) || !path.size)
		return;

	bool is_deleted = path.size > mark && !memcmp(path.data + path.size - mark, DELETED, mark);

	buffer_add_char(out, '<');
	path.size -= is_deleted ? mark : 0;
	/* What is no file describes itself, with arrows and quotes of its own. */
	if (*path.data == '/' || *path.data == '.')
		bytes_escape(out, path.data, path.size, notation->options->hex, "<>");
	else
		escape_bare(out, path.data, path.size);
	if (notation->options->shows_devices && *path.data == '/')
		device_node_show(out, path);
	buffer_add_string(out, path.state == VALUE_CUT ? "...>" : ">");
	buffer_add_string(out, is_deleted ? "(deleted)" : "");
}

/* The shape with its names as strace spells them, and with no prefix to leave out. */
static const struct shape *shape_respell(struct notation *notation, const struct shape *shape)
{
	struct shape *own = map_get(&notation->respelled, (uintptr_t)shape);
	struct arena *arena = &notation->printer.arena;

	if (likely(own))
		return own;

	uint32_t count = shape->names ? shape->names->count : 0;
	struct name *items = arena_array(arena, struct name, ARRAY_SIZE(further_names) + count);
	uint32_t first = 0;

	for (size_t i = 0; i < ARRAY_SIZE(further_names); i++)
		if (further_names[i].shape->names == shape->names)
			items[first++] = further_names[i].name;
	count += first;
	for (uint32_t i = first; i < count; i++) {
		items[i] = shape->names->items[i - first];
		for (size_t j = 0; j < ARRAY_SIZE(spellings); j++)
			if (!strcmp(spellings[j].ours, items[i].text))
				items[i].text = spellings[j].theirs;
	}
	own = arena_copy(arena, shape, sizeof(*shape));
	own->names = arena_copy(arena, &(struct names){ NULL, items, count }, sizeof(struct names));
	map_put(&notation->respelled, (uintptr_t)shape, own);
	return own;
}

static void named_show(struct notation *notation, struct buffer *out, struct value value)
{
	const struct shape *shape = value.shape;
	const char *prefix = shape->names ? shape->names->prefix : NULL;
	uint64_t bits = value.bits & shape_mask(shape);
	size_t start = out->size;

	value.shape = shape_respell(notation, shape);
	show_value(&notation->printer, out, &value);

	char *text = buffer_string(out) + start, *flag;

	if (*text == 'F' && (flag = strstr(text, PRIVATE_FUTEX))) {
		const char *rest = flag + strlen(PRIVATE_FUTEX);

		flag = mempcpy(flag, "_PRIVATE", strlen("_PRIVATE"));
		out->size -= rest - flag;
		memmove(flag, rest, strlen(rest));
	}
	/* A value that lacks a name says which kind of name that would be. */
	if (*text > '9' || starts_with(text, "1<<") || !bits || !prefix || !*prefix ||
	    prefix[strlen(prefix) - 1] != '_')
		return;
	out->size = start;
	put_hex(out, bits);
	buffer_printf(out, " /* %s??? */", prefix);
}

static void octal_show(struct buffer *out, uint64_t number)
{
	buffer_fill(out, '0', number < 010 ? 2 : 1);
	put_radix(out, number, 3, false);
}

static void file_mode_show(struct buffer *out, uint64_t mode)
{
	const char *type = names_find(&shape_file_type, mode & S_IFMT);

	if (!type && mode & S_IFMT)
		return octal_show(out, mode);
	if (type) {
		buffer_add_string(out, type);
		buffer_add_char(out, '|');
	}
	buffer_add_string(out, mode & S_ISUID ? "S_ISUID|" : "");
	buffer_add_string(out, mode & S_ISGID ? "S_ISGID|" : "");
	buffer_add_string(out, mode & S_ISVTX ? "S_ISVTX|" : "");
	octal_show(out, mode & ~(uint64_t)(S_IFMT | S_ISUID | S_ISGID | S_ISVTX));
}

static void wait_status_show(struct notation *notation, struct buffer *out, int status)
{
	struct value signal = { &shape_signal,
				.bits = WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status) };

	if (WIFEXITED(status))
		return buffer_printf(out, "{WIFEXITED(s) && WEXITSTATUS(s) == %d}",
				     WEXITSTATUS(status));
	if (WIFCONTINUED(status))
		return put_literal(out, "{WIFCONTINUED(s)}");
	buffer_add_string(out, WIFSTOPPED(status) ? "{WIFSTOPPED(s) && WSTOPSIG(s) == "
						  : "{WIFSIGNALED(s) && WTERMSIG(s) == ");
	named_show(notation, out, signal);
	buffer_add_string(out,
			  WIFSIGNALED(status) && WCOREDUMP(status) ? " && WCOREDUMP(s)}" : "}");
	if (status >> 16)
		buffer_printf(out, "|%#x<<16", (unsigned)status >> 16);
}

static void interface_show(struct notation *notation, struct buffer *out, uint32_t index)
{
	char name[IF_NAMESIZE];

	if (!index || !if_indextoname(index, name))
		return put_unsigned(out, index);
	put_literal(out, "if_nametoindex(");
	strace_string(notation, out, (struct value){ .data = (void *)name, .size = strlen(name) },
		      STRING_WHOLE);
	buffer_add_char(out, ')');
}

void strace_date_comment(struct buffer *out, int64_t seconds, uint64_t fraction, unsigned decimals)
{
	if ((!seconds && !fraction) ||
	    fraction >= (decimals == 9 ? NS_PER_S : NS_PER_S / NS_PER_US))
		return;
	put_literal(out, " /* ");
	strace_date(out, seconds, fraction, decimals);
	put_literal(out, " */");
}

static void integer_show(struct notation *notation, struct buffer *out, struct value value)
{
	const struct shape *shape = value.shape;
	uint64_t bits = value.bits & shape_mask(shape);

	switch (shape->show) {
	case SHOW_PLAIN:
	case SHOW_DATE:
		return put_integer(out, value.bits, shape->is_signed);
	case SHOW_ENUM:
	case SHOW_FLAGS:
		return named_show(notation, out, value);
	case SHOW_OCTAL:
		return octal_show(out, bits);
	case SHOW_FILE_MODE:
		return file_mode_show(out, bits);
	case SHOW_DEVICE:
		return buffer_printf(out, "makedev(%#x, %#x)", major(bits), minor(bits));
	case SHOW_WAIT_STATUS:
		return wait_status_show(notation, out, (int)bits);
	case SHOW_ERRNO:
		if (!errno_name(result_errno(value)))
			return put_integer(out, value.bits, shape->is_signed);
		return buffer_printf(out, "-%s", errno_name(result_errno(value)));
	case SHOW_DESCRIPTOR:
		put_integer(out, value.bits, shape->is_signed);
		return strace_path(notation, out,
				   printer_descriptor(&notation->printer, value.bits));
	case SHOW_INTERFACE:
		return interface_show(notation, out, bits);
	case SHOW_NETWORK_ORDER:
		return buffer_printf(out, "%s(%u)", shape->size == 2 ? "htons" : "htonl",
				     shape->size == 2 ? ntohs(bits) : ntohl(bits));
	default:
		return show_value(&notation->printer, out, &value);
	}
}

/* A set with two thirds of all signals or more shows those that it lacks: ~[KILL STOP]. */
static void sigset_show(struct notation *notation, struct buffer *out, struct value value)
{
	const struct shape *signals = shape_respell(notation, &shape_signal);
	uint32_t size = MIN(value.size, sizeof(uint64_t));
	uint64_t set = 0;

	memcpy(&set, value.data, size);
	if (size && (uint32_t)__builtin_popcountll(set) >= size * 8 * 2 / 3) {
		buffer_add_char(out, '~');
		set = bits_extend(~set, size * 8, false);
	}
	buffer_add_char(out, '[');
	while (set) {
		buffer_add_string(out, names_find(signals, fields_take(&set) + 1) + strlen("SIG"));
		buffer_fill(out, ' ', !!set);
	}
	buffer_add_char(out, ']');
}

struct value strace_decode(struct notation *notation, struct value value)
{
	while (value_has_data(value) && value.shape->kind != SHAPE_INT &&
	       value_needs_refining(&value))
		value = value_refine(value, &notation->trees);
	return value;
}

static void limit_show(struct buffer *out, struct value limit)
{
	uint64_t bits = limit.bits & shape_mask(limit.shape);

	if (bits == shape_mask(limit.shape))
		return buffer_add_string(out,
					 bits > UINT32_MAX ? "RLIM64_INFINITY" : "RLIM_INFINITY");
	put_unsigned(out, bits > 1024 && bits % 1024 == 0 ? bits / 1024 : bits);
	buffer_add_string(out, bits > 1024 && bits % 1024 == 0 ? "*1024" : "");
}

static enum member_manner member_manner_of(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(member_manners); i++)
		if (*name == *member_manners[i].prefix &&
		    starts_with(name, member_manners[i].prefix))
			return member_manners[i].manner;
	return MEMBER_PLAIN;
}

/* A time whose nanoseconds are a member beside it. statx has the two as a struct. */
static void time_show(struct notation *notation, struct buffer *out, struct value whole,
		      const char *name, int64_t seconds)
{
	uint64_t fraction =
		value_member(whole, arena_printf(&notation->trees, "%s_nsec", name)).bits;

	if (starts_with(name, "stx_"))
		buffer_printf(out, "{tv_sec=%jd, tv_nsec=%ju}", (intmax_t)seconds,
			      (uintmax_t)fraction);
	else
		put_integer(out, seconds, true);
	strace_date_comment(out, seconds, fraction, 9);
}

/* It may lie in a struct inside this one, as in bpf's arms, but not in the elements of a list. */
static struct value member_search(struct value whole, const char *name)
{
	struct parts parts = { .whole = whole };
	struct value member = value_member(whole, name), inner;

	while (!value_has_data(member) && value_has_data(whole) &&
	       whole.shape->kind == SHAPE_GROUP &&
	       parts_next(&parts, &inner, &(const char *){ NULL }))
		member = member_search(inner, name);
	return member;
}

static struct value given_member(struct notation *notation, const char *name)
{
	return member_search(strace_decode(notation, notation->given), name);
}

static void keys_show(struct notation *notation, struct buffer *out, struct value keys)
{
	struct parts parts = { .whole = keys };
	const char *name, *separator = "";
	struct value key;
	uint32_t index = 0;

	buffer_add_char(out, '[');
	for (; parts_next(&parts, &key, &name); separator = ", ", index++) {
		buffer_printf(out, "%s[%s]=", separator, name);
		strace_value(notation, out, key);
	}
	for (; index < keys.size; index++)
		buffer_printf(out, ", [%u]=%#x", index, keys.data[index]);
	buffer_add_char(out, ']');
}

void strace_member(struct notation *notation, struct buffer *out, struct value whole,
		   const char *name, struct value value)
{
	enum member_manner manner =
		value.shape->kind == SHAPE_INT || value.shape->kind == SHAPE_STRUCT
			? member_manner_of(name)
			: MEMBER_PLAIN;

	if (value.shape->show == SHOW_IP && value.size == sizeof(struct in6_addr)) {
		put_literal(out, "inet_pton(AF_INET6, \"");
		show_value(&notation->printer, out, &value);
		return buffer_printf(out, "\", &%s)", name);
	}
	buffer_add_string(out, name);
	buffer_add_char(out, '=');
	if (manner == MEMBER_LIMIT)
		return limit_show(out, value);
	if (manner == MEMBER_KEYS)
		return keys_show(notation, out, value);
	if (manner == MEMBER_MODES && !value.bits)
		return;
	if (manner == MEMBER_ROOM || (manner == MEMBER_CHANGED && notation->given.shape)) {
		struct value room = manner == MEMBER_ROOM ? value_member(whole, "msg_nameroom")
							  : given_member(notation, name);

		if (value_has_data(room) && room.bits != value.bits)
			buffer_printf(out, "%ju => ", (uintmax_t)room.bits);
	}
	if (value.shape->show == SHOW_DATE)
		return time_show(notation, out, whole, name, (int64_t)value.bits);
	if (value.shape == &shape_bytes && value_has_data(value) &&
	    !strcmp(name, "jited_prog_insns"))
		return strace_string(notation, out, value, STRING_IN_HEX);
	/* An error of netlink's repeats the message that it is about. */
	(strcmp(name, "msg") ? strace_value : strace_netlink)(notation, out, value);
	if (manner == MEMBER_TICKS && value.bits)
		buffer_printf(out, " /* %ju.%02ju s */", (uintmax_t)value.bits / TICKS_PER_SECOND,
			      (uintmax_t)value.bits % TICKS_PER_SECOND);
}

enum presence {
	PRESENCE_SHOWN,
	PRESENCE_ABRIDGED, /* "..." stands for it */
	PRESENCE_NONE,
};

static enum presence presence_of(const struct notation *notation, struct value whole,
				 const char *name, enum detail detail)
{
	/* A device has its numbers where a file has its size. */
	if (starts_with(name, "st_") && (!strcmp(name, "st_size") || !strcmp(name, "st_rdev"))) {
		uint64_t mode = value_member(whole, "st_mode").bits;

		return (S_ISCHR(mode) || S_ISBLK(mode)) == !strcmp(name, "st_rdev") ? PRESENCE_SHOWN
										    : PRESENCE_NONE;
	}
	if (notation->is_unabridged && starts_with(name, "stx_") && strstr(name, "_nsec"))
		return PRESENCE_NONE;
	if (!strcmp(name, "msg_control") && !value_member(whole, "msg_controllen").bits)
		return PRESENCE_NONE;
	if (starts_with(name, "msg_") || starts_with(name, "cmsg_"))
		return strcmp(name, "msg_nameroom") ? PRESENCE_SHOWN : PRESENCE_NONE;
	return detail && !notation->is_unabridged ? PRESENCE_ABRIDGED : PRESENCE_SHOWN;
}

static void struct_show(struct notation *notation, struct buffer *out, struct value value)
{
	struct parts parts = { .whole = value };
	bool is_abridged = value.state == VALUE_CUT;
	size_t opening = out->size;
	struct value part;
	const char *name;

	buffer_add_char(out, '{');
	while (parts_next(&parts, &part, &name)) {
		enum presence presence =
			part.state == VALUE_ABSENT
				? PRESENCE_NONE
				: presence_of(notation, value, name ?: "", parts.detail);

		is_abridged |= presence == PRESENCE_ABRIDGED;
		if (presence != PRESENCE_SHOWN)
			continue;
		/* The members before this one are those of a struct mmsghdr's first. */
		if (name && !strcmp(name, "msg_len")) {
			put_insert(out, opening, ' ', strlen(MESSAGE_OPENING));
			memcpy(out->bytes + opening, MESSAGE_OPENING, strlen(MESSAGE_OPENING));
			buffer_add_char(out, '}');
		}
		if (out->size > opening + 1)
			put_literal(out, ", ");
		if (name && *name)
			strace_member(notation, out, value, name, part);
		else
			strace_value(notation, out, part);
	}
	if (is_abridged)
		buffer_add_string(out, out->size > opening + 1 ? ", ..." : "...");
	buffer_add_char(out, '}');
}

void strace_list(struct notation *notation, struct buffer *out, struct value value,
		 const char *separator, strace_printer *show)
{
	uint32_t limit = notation->is_unabridged ? UINT32_MAX : notation->options->string_size;
	struct parts parts = { .whole = value };
	bool is_cut = value.state == VALUE_CUT;
	struct value part;
	const char *name;

	buffer_add_char(out, '[');

	size_t start = out->size;

	for (uint32_t shown = 0; parts_next(&parts, &part, &name);) {
		size_t before = out->size;

		if (shown == limit && !value.shape->size) {
			is_cut = true;
			break;
		}
		buffer_add_string(out, before > start ? separator : "");

		size_t own = out->size;

		if (part.state != VALUE_ABSENT)
			show(notation, out, part);
		shown += out->size > own;
		out->size = out->size > own ? out->size : before;
	}
	if (is_cut) {
		buffer_add_string(out, out->size > start ? separator : "");
		put_literal(out, "...");
	}
	buffer_add_char(out, ']');
}

/* Those of a list, as in argv, are cut like buffers. */
static void element_show(struct notation *notation, struct buffer *out, struct value value)
{
	if (value.shape->kind == SHAPE_STRING && value.shape->show == SHOW_PLAIN &&
	    value_has_data(value))
		strace_string(notation, out, value, STRING_LIMITED);
	else
		strace_value(notation, out, value);
}

void strace_value(struct notation *notation, struct buffer *out, struct value value)
{
	if (unlikely(!value_has_data(value)))
		return value.bits == FAULT_UNPLACED ? put_literal(out, "???")
						    : strace_address(out, value.bits);
	if (unlikely(notation->messages.shape) && value.shape == &shape_bytes) {
		value = notation->messages;
		notation->messages.shape = NULL;
		return strace_netlink(notation, out, value);
	}
	if (value.shape->kind != SHAPE_INT)
		value = strace_decode(notation, value);

	const struct shape *shape = value.shape;

	if (shape->kind == SHAPE_INT) {
		integer_show(notation, out, value);
	} else if (shape->kind == SHAPE_STRUCT || shape->kind == SHAPE_GROUP) {
		struct_show(notation, out, value);
	} else if (shape->kind == SHAPE_ARRAY || shape->kind == SHAPE_LIST) {
		strace_list(notation, out, value, ", ", element_show);
	} else if (shape->show == SHOW_SOCKADDR) {
		strace_sockaddr(notation, out, value);
	} else if (shape->show == SHOW_SIGSET) {
		sigset_show(notation, out, value);
	} else if (shape->show == SHOW_IP && value.size == sizeof(struct in_addr)) {
		put_literal(out, "inet_addr(\"");
		show_value(&notation->printer, out, &value);
		put_literal(out, "\")");
	} else if (shape->show == SHOW_IP && value.size == sizeof(struct in6_addr)) {
		put_literal(out, "inet_pton(AF_INET6, \"");
		show_value(&notation->printer, out, &value);
		put_literal(out, "\")");
	} else if (shape->show == SHOW_PLAIN && !shape_is_scalar(shape)) {
		strace_string(notation, out, value,
			      shape->kind == SHAPE_STRING ? STRING_WHOLE : STRING_LIMITED);
	} else {
		show_value(&notation->printer, out, &value);
	}
}
