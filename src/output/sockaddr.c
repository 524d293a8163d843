/* Takes a socket address apart, so that every output shows it as it shows any struct. */
#include "output/sockaddr.h"

#include <linux/netlink.h>
#include <netinet/in.h>
#include <sys/un.h>

#define N(name)                                                                                    \
	{                                                                                          \
#name, name, 0                                                                     \
	}
static const struct name family_items[] = {
	N(AF_UNSPEC), N(AF_UNIX),      N(AF_INET), N(AF_INET6), N(AF_NETLINK), N(AF_PACKET),
	N(AF_CAN),    N(AF_BLUETOOTH), N(AF_ALG),  N(AF_VSOCK), N(AF_TIPC),    N(AF_XDP),
};
static const struct names family_names = { "AF_", family_items, ARRAY_SIZE(family_items) };
static const struct shape shape_family = {
	.kind = SHAPE_INT, .show = SHOW_ENUM, .size = 2, .names = &family_names
};
static const struct shape shape_ip = { .kind = SHAPE_BYTES, .show = SHOW_IP };
static const struct shape shape_hex32 = { .kind = SHAPE_INT, .show = SHOW_HEX, .size = 4 };

enum part {
	PART_FAMILY,
	PART_ADDR,
	PART_PORT,
	PART_FLOWINFO,
	PART_SCOPE_ID,
	PART_PATH,
	PART_ABSTRACT,
	PART_PID,
	PART_GROUPS,
	PART_DATA,
	PART_COUNT
};

/* One group serves every family: the members that a family lacks are absent. */
static const struct member members[PART_COUNT] = {
	[PART_FAMILY] = { .name = "family", .shape = &shape_family },
	[PART_ADDR] = { .name = "addr", .shape = &shape_ip },
	[PART_PORT] = { .name = "port", .shape = &shape_u32 },
	[PART_FLOWINFO] = { .name = "flowinfo", .shape = &shape_hex32 },
	[PART_SCOPE_ID] = { .name = "scope_id", .shape = &shape_u32 },
	[PART_PATH] = { .name = "path", .shape = &shape_string },
	[PART_ABSTRACT] = { .name = "abstract", .shape = &shape_bytes },
	[PART_PID] = { .name = "pid", .shape = &shape_u32 },
	[PART_GROUPS] = { .name = "groups", .shape = &shape_hex32 },
	[PART_DATA] = { .name = "data", .shape = &shape_bytes },
};
static const struct shape shape_parts = { .kind = SHAPE_GROUP,
					  .members = members,
					  .member_count = PART_COUNT };

struct decoder {
	struct sockaddr_parts *parts;
	enum part next;
};

static void part_add(struct decoder *decoder, enum part part, const void *data, size_t size)
{
	struct sockaddr_parts *parts = decoder->parts;

	for (; decoder->next <= part; decoder->next++) {
		struct item item = { .state = VALUE_ABSENT };

		if (decoder->next == part)
			item = (struct item){ .size = size };
		memcpy(parts->items + parts->size, &item, sizeof(item));
		parts->size += sizeof(item);
	}
	memcpy(parts->items + parts->size, data, size);
	parts->size += size;
}

static void part_add_number(struct decoder *decoder, enum part part, uint32_t number)
{
	part_add(decoder, part, &number, sizeof(number));
}

struct value sockaddr_decode(struct value value, struct sockaddr_parts *parts)
{
	union {
		struct sockaddr_storage any;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
		struct sockaddr_un un;
		struct sockaddr_nl nl;
	} address = {};
	struct decoder decoder = { .parts = parts };
	size_t size = MIN(value.size, sizeof(address)), head = sizeof(sa_family_t);
	char *rest = (char *)&address + head;

	if (size)
		memcpy(&address, value.data, size);
	parts->size = 0;
	sa_family_t family = address.any.ss_family;

	if (size >= head)
		part_add(&decoder, PART_FAMILY, &family, head);
	if (family == AF_INET && size >= offsetof(struct sockaddr_in, sin_zero)) {
		part_add(&decoder, PART_ADDR, &address.in.sin_addr, sizeof(struct in_addr));
		part_add_number(&decoder, PART_PORT, ntohs(address.in.sin_port));
	} else if (family == AF_INET6 && size >= offsetof(struct sockaddr_in6, sin6_scope_id)) {
		part_add(&decoder, PART_ADDR, &address.in6.sin6_addr, sizeof(struct in6_addr));
		part_add_number(&decoder, PART_PORT, ntohs(address.in6.sin6_port));
		if (address.in6.sin6_flowinfo)
			part_add_number(&decoder, PART_FLOWINFO, ntohl(address.in6.sin6_flowinfo));
		if (size >= sizeof(address.in6) && address.in6.sin6_scope_id)
			part_add_number(&decoder, PART_SCOPE_ID, address.in6.sin6_scope_id);
	} else if (family == AF_UNIX && size > head && *rest) {
		part_add(&decoder, PART_PATH, rest, size - head);
	} else if (family == AF_UNIX && size > head) {
		/* Every byte of an abstract name counts. ss(8) too shows the first as '@'. */
		*rest = '@';
		part_add(&decoder, PART_ABSTRACT, rest, size - head);
	} else if (family == AF_NETLINK && size >= sizeof(address.nl)) {
		part_add_number(&decoder, PART_PID, address.nl.nl_pid);
		part_add_number(&decoder, PART_GROUPS, address.nl.nl_groups);
	} else if (size > head) {
		part_add(&decoder, PART_DATA, rest, size - head);
	} else if (size && size < head) {
		part_add(&decoder, PART_DATA, &address, size);
	}
	return (struct value){ &shape_parts, value.state, 0, parts->items, parts->size };
}
