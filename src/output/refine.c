/* Picks the type of an id, a socket option or a control message by what it holds. */
#include "output/refine.h"

#include <netinet/in.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include "event/decode.h"
#include "linux/names.h"
#include "output/printer.h"

#define ANY_INTS 0
#define LINUX_SCM_PIDFD 4

static const struct shape shape_u8 = { SHAPE_INT, .size = 1 };
static const struct shape shape_chars = { SHAPE_ARRAY, .element = &shape_u8 };
static const struct shape shape_ints = { SHAPE_ARRAY, .element = &shape_s32 };
static const struct shape shape_ipv4 = { SHAPE_BYTES, SHOW_IP, .size = sizeof(struct in_addr) };
static const struct shape shape_ipv6 = { SHAPE_BYTES, SHOW_IP, .size = sizeof(struct in6_addr) };

/* clang-format off */
#define AT(offset, name, what) { #name, &shape_##what, .bit_offset = (offset) * 8 }
#define MEMBERS(how, id, ...)                                                                      \
	static const struct member id##_members[] = { __VA_ARGS__ };                               \
	static const struct shape shape_##id = {                                                   \
		how, .members = id##_members, .member_count = ARRAY_SIZE(id##_members)             \
	}
#define CONTROL(what)                                                                              \
	MEMBERS(SHAPE_GROUP, what##_control, AT(0, cmsg_level, socket_level),                      \
		AT(0, cmsg_type, s32), AT(0, cmsg_data, what))
#define STRUCT_CONTROL(id, ...) MEMBERS(SHAPE_STRUCT, id, __VA_ARGS__); CONTROL(id)

CONTROL(bytes);
CONTROL(chars);
CONTROL(ints);
STRUCT_CONTROL(ucred, AT(0, pid, s32), AT(4, uid, u32), AT(8, gid, u32));
STRUCT_CONTROL(timeval, AT(0, tv_sec, s64), AT(8, tv_usec, s64));
STRUCT_CONTROL(timespec, AT(0, tv_sec, s64), AT(8, tv_nsec, s64));
STRUCT_CONTROL(in_pktinfo, AT(0, ipi_ifindex, s32), AT(4, ipi_spec_dst, ipv4),
	AT(8, ipi_addr, ipv4));
STRUCT_CONTROL(in6_pktinfo, AT(0, ipi6_addr, ipv6), AT(16, ipi6_ifindex, s32));

/* A control message of any other kind or size is shown as bytes. */
static const struct control {
	int level, type;
	uint32_t size;
	const struct shape *shape;
} controls[] = {
	{ SOL_SOCKET, SCM_RIGHTS, ANY_INTS, &shape_ints_control },
	{ SOL_SOCKET, SCM_CREDENTIALS, 12, &shape_ucred_control },
	{ SOL_SOCKET, LINUX_SCM_PIDFD, 4, &shape_ints_control },
	{ SOL_SOCKET, SO_TIMESTAMP_OLD, 16, &shape_timeval_control },
	{ SOL_SOCKET, SO_TIMESTAMP_NEW, 16, &shape_timeval_control },
	{ SOL_SOCKET, SO_TIMESTAMPNS_OLD, 16, &shape_timespec_control },
	{ SOL_SOCKET, SO_TIMESTAMPNS_NEW, 16, &shape_timespec_control },
	{ SOL_IP, IP_TOS, 1, &shape_chars_control },
	{ SOL_IP, IP_TOS, 4, &shape_ints_control },
	{ SOL_IP, IP_TTL, 4, &shape_ints_control },
	{ SOL_IP, IP_PKTINFO, 12, &shape_in_pktinfo_control },
	{ SOL_IPV6, IPV6_PKTINFO, 20, &shape_in6_pktinfo_control },
	{ SOL_IPV6, IPV6_HOPLIMIT, 4, &shape_ints_control },
	{ SOL_IPV6, IPV6_TCLASS, 4, &shape_ints_control },
	{ SOL_UDP, UDP_GRO, 4, &shape_ints_control },
};
/* clang-format on */

static const struct shape *control_shape(struct value message)
{
	struct parts parts = { .whole = message };
	struct value level, type, data;
	const char *name;

	parts.whole.shape = &shape_bytes_control;
	if (!parts_next(&parts, &level, &name) || !parts_next(&parts, &type, &name) ||
	    !parts_next(&parts, &data, &name))
		return &shape_bytes_control;
	for (const struct control *known = controls; known < controls + ARRAY_SIZE(controls);
	     known++) {
		bool fits = known->size == ANY_INTS ? data.size % sizeof(int) == 0
						    : data.size == known->size;

		if (fits && known->level == (int)level.bits && known->type == (int)type.bits)
			return known->shape;
	}
	return &shape_bytes_control;
}

/* The kernel takes an option that is a number as an int or, at some levels, as one byte. */
static const struct shape *option_shape(struct value option)
{
	if (option.state == VALUE_WHOLE && option.size == sizeof(int))
		return &shape_ints;
	return option.state == VALUE_WHOLE && option.size == 1 ? &shape_chars : &shape_bytes;
}

struct value value_refine(struct value value, struct arena *arena)
{
	if (value.shape->decoder)
		return value_decode(value, arena);
	if (value.shape->show == SHOW_CHOICE)
		return value_chosen(value, &(const char *){ NULL });
	if (value.shape->show == SHOW_NETWORK_ORDER) {
		value.bits = __builtin_bswap64(value.bits) >> (64 - 8 * value.shape->size);
		value.shape = &shape_u64;
	} else if (value.shape->show == SHOW_SOCKET_OPTION) {
		value.shape = option_shape(value);
	} else if (value.shape->show == SHOW_CONTROL_MESSAGE) {
		value.shape = control_shape(value);
	} else {
		if (value.bits == shape_mask(value.shape))
			value.bits = UINT64_MAX;
		value.shape = &shape_s64;
	}
	return value;
}

struct value value_bare(struct value value)
{
	static const struct shape octal = { SHAPE_INT, SHOW_OCTAL, .size = sizeof(uint64_t) };
	const struct shape *shape = value.shape;

	if (shape->show == SHOW_FILE_MODE || shape->show == SHOW_FLAGS) {
		value.bits &= shape_mask(shape);
		value.shape = shape->show == SHOW_FLAGS ? &shape_hex64 : &octal;
	} else {
		value.shape = shape->is_signed ? &shape_s64 : &shape_u64;
	}
	return value;
}

static bool flags_have_name(const struct shape *shape, uint64_t bits)
{
	for (uint32_t i = 0; shape->names && i < shape->names->count; i++) {
		const struct name *name = &shape->names->items[i];
		uint64_t mask = (name->mask ?: name->value ?: UINT64_MAX) & shape_mask(shape);

		if (!((bits ^ name->value) & mask))
			return true;
	}
	return false;
}

bool value_find_name(const struct value *value, struct value *named)
{
	struct parts parts = { .whole = *value };
	const char *name;

	*named = *value;
	if (value->state != VALUE_WHOLE || !shape_keeps_number(value->shape) ||
	    (value->shape->kind == SHAPE_ARRAY &&
	     (!parts_next(&parts, named, &name) || parts.offset != value->size)) ||
	    named->shape->kind != SHAPE_INT)
		return false;
	if (named->shape->show == SHOW_FLAGS || named->shape->show == SHOW_FILE_MODE)
		return flags_have_name(named->shape, named->bits);
	return names_find(named->shape, named->bits);
}
