/* Takes netlink messages and their nested attributes apart, and describes generic netlink. */
#include "sources/syscalls/table/netlink.h"

#include <linux/genetlink.h>
#include <linux/netlink.h>

#define TYPE_FLAGS (NLA_F_NESTED | NLA_F_NET_BYTEORDER)
#define ECHOES_MAX                                                                                 \
	2 /* an error holds the message that caused it, which may claim to be an error             \
	   */

FLAG_SET(attribute_type, uint16_t, "", N(NLA_F_NESTED), N(NLA_F_NET_BYTEORDER));

static const struct attribute *attribute_find(const struct attribute *table, uint16_t type)
{
	for (; table && table->name; table++)
		if (table->type == (type & ~TYPE_FLAGS))
			return table;
	return NULL;
}

static struct value type_name(struct decoding *decoding, const char *name, uint16_t type)
{
	const char *nested = type & NLA_F_NESTED ? "NLA_F_NESTED|" : "";
	const char *order = type & NLA_F_NET_BYTEORDER ? "NLA_F_NET_BYTEORDER|" : "";

	if (!(type & TYPE_FLAGS))
		return value_of_name(name);

	char *text = decoding_alloc(decoding, strlen(nested) + strlen(order) + strlen(name) + 1);

	stpcpy(stpcpy(stpcpy(text, nested), order), name);
	return value_of_name(text);
}

static struct value attribute_decode(struct decoding *decoding, const struct decoder *decoder,
				     struct value bytes, uint16_t length)
{
	uint16_t type = bytes_number(bytes, offsetof(struct nlattr, nla_type), 2);
	const struct attribute *known = attribute_find(decoder->table, type);
	const struct shape *shape = known ? known->shape : decoder->element;
	struct value payload = bytes_slice(bytes, NLA_HDRLEN, length - NLA_HDRLEN);
	struct tree attribute = tree_struct(decoding);

	if (!shape)
		shape = type & NLA_F_NESTED ? &shape_any_attributes : &shape_bytes;
	if (shape_is_scalar(shape) && (payload.size != shape->size || type & NLA_F_NET_BYTEORDER))
		shape = &shape_bytes;
	tree_add(&attribute, "nla_len", value_of_number(&shape_u16, length));
	tree_add(&attribute, "nla_type",
		 known ? type_name(decoding, known->name, type)
		       : value_of_number(&shape_attribute_type, type));
	if (length > NLA_HDRLEN)
		tree_add(&attribute, "value", bytes_as(decoding, payload, shape));
	return attribute.value;
}

struct value decode_attributes(struct decoding *decoding, struct value bytes)
{
	struct tree list = tree_list(decoding);

	for (uint32_t at = 0; at < bytes.size;) {
		struct value rest = bytes_slice(bytes, at, UINT64_MAX);
		uint16_t length = bytes_number(rest, 0, 2);

		if (bytes.state == VALUE_CUT && MAX(length, NLA_HDRLEN) > rest.size)
			break;
		if (length < NLA_HDRLEN || length > rest.size) {
			tree_add(&list, NULL, rest);
			break;
		}
		tree_add(&list, NULL,
			 attribute_decode(decoding, bytes.shape->decoder, rest, length));
		at += NLA_ALIGN(length);
	}
	list.value.state = bytes.state;
	return list.value;
}

/* clang-format off */
DECODED_BY(any_attributes, decode_attributes, .table = NULL);

#define COMMON_FLAGS N(NLM_F_REQUEST), N(NLM_F_MULTI), N(NLM_F_ACK), N(NLM_F_ECHO),                \
	N(NLM_F_DUMP_INTR), N(NLM_F_DUMP_FILTERED)

FLAG_SET(netlink_flags, uint16_t, "NLM_F_", COMMON_FLAGS);
FLAG_SET(netlink_get_flags, uint16_t, "NLM_F_", COMMON_FLAGS, N(NLM_F_DUMP), N(NLM_F_ROOT),
	N(NLM_F_MATCH), N(NLM_F_ATOMIC));
FLAG_SET(netlink_new_flags, uint16_t, "NLM_F_", COMMON_FLAGS, N(NLM_F_REPLACE), N(NLM_F_EXCL),
	N(NLM_F_CREATE), N(NLM_F_APPEND));
FLAG_SET(netlink_delete_flags, uint16_t, "NLM_F_", COMMON_FLAGS, N(NLM_F_NONREC), N(NLM_F_BULK));
FLAG_SET(netlink_error_flags, uint16_t, "NLM_F_", COMMON_FLAGS, N(NLM_F_CAPPED), N(NLM_F_ACK_TLVS));
ENUM_SET(netlink_type, uint16_t, "", CONTROL_TYPES);
INTEGER(netlink_error, int32_t, SHOW_ERRNO);

ATTRIBUTES(error_attributes, ATTRIBUTE(NLMSGERR_ATTR_MSG, string), ATTRIBUTE(NLMSGERR_ATTR_OFFS, u32),
	ATTRIBUTE(NLMSGERR_ATTR_COOKIE, bytes), ATTRIBUTE(NLMSGERR_ATTR_POLICY, any_attributes),
	ATTRIBUTE(NLMSGERR_ATTR_MISS_TYPE, u32), ATTRIBUTE(NLMSGERR_ATTR_MISS_NEST, u32));

/* The kernel numbers the other generic families as they register, so only this one is known. */
ENUM_SET(generic_type, uint16_t, "", CONTROL_TYPES, NEW(nlctrl, GENL_ID_CTRL));
ENUM_SET(family_command, uint8_t, "CTRL_CMD_", N(CTRL_CMD_UNSPEC), N(CTRL_CMD_NEWFAMILY),
	N(CTRL_CMD_DELFAMILY), N(CTRL_CMD_GETFAMILY), N(CTRL_CMD_NEWOPS), N(CTRL_CMD_DELOPS),
	N(CTRL_CMD_GETOPS), N(CTRL_CMD_NEWMCAST_GRP), N(CTRL_CMD_DELMCAST_GRP),
	N(CTRL_CMD_GETMCAST_GRP), N(CTRL_CMD_GETPOLICY));
FLAG_SET(operation_flags, uint32_t, "GENL_", N(GENL_ADMIN_PERM), N(GENL_CMD_CAP_DO),
	N(GENL_CMD_CAP_DUMP), N(GENL_CMD_CAP_HASPOL), N(GENL_UNS_ADMIN_PERM));
STRUCT(family_header, 4, AT(0, cmd, family_command), AT(1, version, u8));
STRUCT(generic_header, 4, AT(0, cmd, hex8), AT(1, version, u8));
ATTRIBUTES(family_operation, ATTRIBUTE(CTRL_ATTR_OP_ID, hex32),
	ATTRIBUTE(CTRL_ATTR_OP_FLAGS, operation_flags));
ATTRIBUTES(family_group, ATTRIBUTE(CTRL_ATTR_MCAST_GRP_NAME, string),
	ATTRIBUTE(CTRL_ATTR_MCAST_GRP_ID, hex32));
ATTRIBUTE_ARRAY(family_operations, family_operation);
ATTRIBUTE_ARRAY(family_groups, family_group);
ATTRIBUTES(family_attributes, ATTRIBUTE(CTRL_ATTR_FAMILY_ID, hex16),
	ATTRIBUTE(CTRL_ATTR_FAMILY_NAME, string), ATTRIBUTE(CTRL_ATTR_VERSION, u32),
	ATTRIBUTE(CTRL_ATTR_HDRSIZE, u32), ATTRIBUTE(CTRL_ATTR_MAXATTR, u32),
	ATTRIBUTE(CTRL_ATTR_OPS, family_operations), ATTRIBUTE(CTRL_ATTR_MCAST_GROUPS, family_groups),
	ATTRIBUTE(CTRL_ATTR_POLICY, any_attributes), ATTRIBUTE(CTRL_ATTR_OP_POLICY, any_attributes),
	ATTRIBUTE(CTRL_ATTR_OP, u32));

static const struct netlink_protocol generic_protocol = {
	&shape_generic_type, (const struct message_kind[]){
		{ GENL_ID_CTRL, GENL_ID_CTRL, ANY_FAMILY, false, &shape_family_header,
		  &shape_family_attributes },
		{ GENL_ID_CTRL, UINT16_MAX, ANY_FAMILY, false, &shape_generic_header,
		  &shape_any_attributes },
		{},
	}
};
static const struct netlink_protocol other_protocol = {
	&shape_netlink_type, (const struct message_kind[]){ {} }
};
/* clang-format on */

struct message {
	struct decoding *decoding;
	const struct netlink_protocol *protocol;
	uint16_t type, flags;
	struct value body;
	struct tree tree;
};

/* What the upper flags mean depends on whether the message asks, makes or deletes. */
static const struct shape *flags_shape(const struct message *message)
{
	static const struct shape *const routing[] = { &shape_netlink_new_flags,
						       &shape_netlink_delete_flags,
						       &shape_netlink_get_flags,
						       &shape_netlink_flags };

	if (message->type < NLMSG_MIN_TYPE)
		return &shape_netlink_error_flags;
	if (message->protocol == &route_protocol)
		return routing[message->type % ARRAY_SIZE(routing)];
	return message->protocol == &diagnostics_protocol ? &shape_netlink_get_flags
							  : &shape_netlink_flags;
}

static void attributes_add(struct message *message, uint64_t offset, const struct shape *shape)
{
	if (offset < message->body.size)
		tree_add(&message->tree, "attributes",
			 bytes_as(message->decoding, bytes_slice(message->body, offset, UINT64_MAX),
				  shape));
}

static void payload_add(struct message *message)
{
	const struct message_kind *kind = message->protocol->kinds;
	int family = (int)bytes_number(message->body, 0, 1);

	while (kind->payload && (message->type < kind->first || message->type > kind->last ||
				 (kind->family != ANY_FAMILY && kind->family != family) ||
				 (kind->is_request && !(message->flags & NLM_F_REQUEST))))
		kind++;
	tree_add(&message->tree, "payload",
		 bytes_as(message->decoding,
			  bytes_slice(message->body, 0,
				      kind->payload ? shape_extent(kind->payload) : UINT64_MAX),
			  kind->payload ?: &shape_bytes));
	if (kind->payload)
		attributes_add(message, NLMSG_ALIGN(shape_extent(kind->payload)), kind->attributes);
}

static struct value message_decode(struct decoding *decoding,
				   const struct netlink_protocol *protocol, struct value bytes,
				   unsigned echoes);

static void error_add(struct message *message, unsigned echoes)
{
	struct decoding *decoding = message->decoding;
	struct tree payload = tree_struct(decoding);
	uint64_t echoed = message->flags & NLM_F_CAPPED
				  ? NLMSG_HDRLEN
				  : bytes_number(message->body, sizeof(int), sizeof(uint32_t));
	struct value echo = bytes_slice(message->body, sizeof(int), MAX(echoed, NLMSG_HDRLEN));

	tree_add(&payload, "error", bytes_as(decoding, message->body, &shape_netlink_error));
	if (echo.size)
		tree_add(&payload, "msg",
			 message_decode(decoding, message->protocol, echo, echoes + 1));
	tree_add(&message->tree, "payload", payload.value);
	attributes_add(message, sizeof(int) + NLMSG_ALIGN(echo.size), &shape_error_attributes);
}

static struct value message_decode(struct decoding *decoding,
				   const struct netlink_protocol *protocol, struct value bytes,
				   unsigned echoes)
{
	struct nlmsghdr header;

	if (bytes.size < sizeof(header) || echoes > ECHOES_MAX)
		return bytes;
	memcpy(&header, bytes.data, sizeof(header));

	struct message message = { decoding,
				   protocol,
				   header.nlmsg_type,
				   header.nlmsg_flags,
				   bytes_slice(bytes, sizeof(header),
					       MAX(header.nlmsg_len, sizeof(header)) -
						       sizeof(header)),
				   tree_struct(decoding) };
	struct tree *tree = &message.tree;

	tree_add(tree, "nlmsg_len", value_of_number(&shape_u32, header.nlmsg_len));
	tree_add(tree, "nlmsg_type", value_of_number(protocol->types, message.type));
	tree_add(tree, "nlmsg_flags", value_of_number(flags_shape(&message), message.flags));
	tree_add(tree, "nlmsg_seq", value_of_number(&shape_u32, header.nlmsg_seq));
	tree_add(tree, "nlmsg_pid", value_of_number(&shape_s32, (int32_t)header.nlmsg_pid));
	if (!message.body.size)
		return tree->value;
	if (message.type == NLMSG_ERROR) {
		error_add(&message, echoes);
	} else if (message.type == NLMSG_DONE) {
		tree_add(tree, "payload", bytes_as(decoding, message.body, &shape_netlink_error));
		attributes_add(&message, sizeof(int), &shape_error_attributes);
	} else {
		payload_add(&message);
	}
	return tree->value;
}

/* The kernel side puts the socket's protocol before the messages. */
static struct value messages_decode(struct decoding *decoding, struct value bytes)
{
	uint32_t number = bytes_number(bytes, 0, sizeof(number));
	const struct netlink_protocol *protocol = number == NETLINK_ROUTE ? &route_protocol
						  : number == NETLINK_SOCK_DIAG
							  ? &diagnostics_protocol
						  : number == NETLINK_GENERIC ? &generic_protocol
									      : &other_protocol;
	struct tree list = tree_list(decoding);

	for (uint64_t at = sizeof(number); at < bytes.size;) {
		struct value rest = bytes_slice(bytes, at, UINT64_MAX);
		uint64_t length = bytes_number(rest, 0, sizeof(uint32_t));

		tree_add(&list, NULL, message_decode(decoding, protocol, rest, 0));
		if (length < NLMSG_HDRLEN)
			break;
		at += ALIGN_UP(length, (uint64_t)NLMSG_ALIGNTO);
	}
	list.value.state = bytes.state;
	return list.value;
}

DECODED_BY(netlink, messages_decode, .table = NULL);
SAME(netlink, NETLINK, netlink);
SAME(netlink_message, NETLINK_MESSAGE, netlink);
