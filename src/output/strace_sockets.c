/* In strace's notation: a socket address under the names of its C struct, and netlink's records. */
#include <linux/if_packet.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sys/un.h>

#include "base/text.h"
#include "output/strace_notation.h"
#include "sources/syscalls/table/notation.h"

#define FAMILY_SIZE ((uint32_t)sizeof(sa_family_t))

/* A member is there if the address is long enough for it. */
static const struct address_member {
	sa_family_t family;
	uint8_t offset;
	const char *name;
	const struct shape *shape;
} members[] = {
	{ AF_INET, 2, "sin_port", &shape_be16 },
	{ AF_INET, 4, "sin_addr", &shape_ipv4 },
	{ AF_INET6, 2, "sin6_port", &shape_be16 },
	{ AF_INET6, 4, "sin6_flowinfo", &shape_be32 },
	{ AF_INET6, 8, "sin6_addr", &shape_ipv6 },
	{ AF_INET6, 24, "sin6_scope_id", &shape_ifindex },
	{ AF_NETLINK, 4, "nl_pid", &shape_s32 },
	{ AF_PACKET, 2, "sll_protocol", &shape_link_protocol16 },
	{ AF_PACKET, 4, "sll_ifindex", &shape_ifindex },
	{ AF_PACKET, 8, "sll_hatype", &shape_hardware_type },
	{ AF_PACKET, 10, "sll_pkttype", &shape_packet_type },
	{ AF_PACKET, 11, "sll_halen", &shape_u8 },
	{ AF_VSOCK, 8, "svm_cid", &shape_hex32 },
	{ AF_VSOCK, 4, "svm_port", &shape_hex32 },
};

static struct value member_of(struct value address, uint32_t offset, const struct shape *shape)
{
	struct value member = { shape, .data = address.data + offset,
				.size = shape->size ?: address.size - offset };

	if (shape_is_scalar(shape) && shape->size) {
		memcpy(&member.bits, member.data, shape->size);
		member.bits = bits_extend(member.bits, 8 * shape->size, shape->is_signed);
	}
	return member;
}

/* Every byte of an abstract name counts, and '@' stands for the first. */
static void unix_show(struct notation *notation, struct buffer *out, struct value address)
{
	bool is_abstract = !address.data[FAMILY_SIZE];
	struct value path = member_of(address, FAMILY_SIZE + is_abstract, &shape_bytes);

	if (!is_abstract)
		path.size = strnlen((const char *)path.data, path.size);
	buffer_add_string(out, is_abstract ? ", sun_path=@" : ", sun_path=");
	strace_string(notation, out, path, STRING_WHOLE);
}

static void link_address_show(struct buffer *out, struct value address)
{
	const uint32_t start = offsetof(struct sockaddr_ll, sll_addr);
	uint32_t length = address.data[offsetof(struct sockaddr_ll, sll_halen)];

	if (!length)
		return;
	put_literal(out, ", sll_addr=[");
	for (uint32_t i = 0; i < length; i++) {
		buffer_add_string(out, i ? ", " : "");
		if (start + i == address.size) {
			put_literal(out, "...");
			break;
		}
		buffer_printf(out, "%#02x", address.data[start + i]);
	}
	buffer_add_char(out, ']');
}

void strace_sockaddr(struct notation *notation, struct buffer *out, struct value address)
{
	if (address.size < FAMILY_SIZE)
		return strace_string(notation, out, address, STRING_WHOLE);

	uint64_t family = member_of(address, 0, &shape_u16).bits;

	put_literal(out, "{sa_family=");
	strace_value(notation, out, (struct value){ &shape_family, .bits = family });

	size_t start = out->size;

	for (const struct address_member *member = members; member < members + ARRAY_SIZE(members);
	     member++) {
		if (member->family != family || member->offset + member->shape->size > address.size)
			continue;

		struct value own = member_of(address, member->offset, member->shape);

		if (own.shape == &shape_link_protocol16 && !names_find(own.shape, own.bits))
			own.shape = &shape_be16;
		put_literal(out, ", ");
		strace_member(notation, out, address, member->name, own);
	}
	if (family == AF_NETLINK && address.size >= sizeof(struct sockaddr_nl)) {
		buffer_printf(out, ", nl_groups=%#08x",
			      (unsigned)member_of(address, offsetof(struct sockaddr_nl, nl_groups),
						  &shape_u32)
				      .bits);
	} else if (family == AF_PACKET && address.size >= offsetof(struct sockaddr_ll, sll_addr)) {
		link_address_show(out, address);
	} else if (family == AF_UNIX && address.size > FAMILY_SIZE) {
		unix_show(notation, out, address);
	} else if (out->size == start && address.size > FAMILY_SIZE) {
		put_literal(out, ", sa_data=");
		strace_string(notation, out, member_of(address, FAMILY_SIZE, &shape_bytes),
			      STRING_WHOLE);
	}
	buffer_add_string(out, address.state == VALUE_CUT ? ", ...}" : "}");
}

/* A header in braces, and in brackets with what follows it if anything does. */
static void record_show(struct notation *notation, struct buffer *out, struct value record)
{
	struct parts parts = { .whole = strace_decode(notation, record) };
	size_t start = out->size;
	bool has_body = false;
	struct value part;
	const char *name;

	if (!value_has_data(value_member(parts.whole, "nlmsg_len")) &&
	    !value_has_data(value_member(parts.whole, "nla_len")))
		return strace_value(notation, out, parts.whole);
	while (parts_next(&parts, &part, &name)) {
		if (part.state == VALUE_ABSENT)
			continue;
		if (!has_body && (starts_with(name, "nlmsg_") || starts_with(name, "nla_"))) {
			buffer_add_string(out, out->size > start ? ", " : "{");
			strace_member(notation, out, parts.whole, name, part);
			continue;
		}
		buffer_add_string(out, has_body ? ", " : "}, ");
		has_body = true;
		if (part.shape == &shape_bytes && value_has_data(part))
			strace_string(notation, out, part, STRING_IN_HEX);
		else
			strace_netlink(notation, out, part);
	}
	if (has_body)
		put_insert(out, start, '[', 1);
	buffer_add_char(out, has_body ? ']' : '}');
}

void strace_netlink(struct notation *notation, struct buffer *out, struct value value)
{
	struct parts parts = { .whole = strace_decode(notation, value) };
	struct value first, second;
	const char *name;

	if (!value_has_data(parts.whole) || parts.whole.shape->kind != SHAPE_LIST)
		return record_show(notation, out, parts.whole);
	/* One alone has no brackets of a list. */
	if (parts.whole.state == VALUE_WHOLE && parts_next(&parts, &first, &name) &&
	    !parts_next(&parts, &second, &name))
		return record_show(notation, out, first);
	strace_list(notation, out, parts.whole, ", ", record_show);
}
