/* The system calls of sandboxes, security modules and keys. */
#include <linux/keyctl.h>
#include <linux/seccomp.h>

#include "sources/syscalls/table/rows.h"

/* Each byte has flags of its own. */
static struct value key_features_decode(struct decoding *decoding, struct value bytes)
{
	static const struct shape *const known[] = { &shape_key_features0, &shape_key_features1 };
	struct tree list = tree_list(decoding);

	for (uint32_t i = 0; i < bytes.size; i++)
		tree_add(&list, NULL,
			 value_of_number(i < ARRAY_SIZE(known) ? known[i] : &shape_hex8,
					 bytes.data[i]));
	list.value.state = bytes.state;
	return list.value;
}

/* clang-format off */
#define KEY(id) AS(id, key_serial)
#define KEY_OPERATION(name, ...) WHEN(IS(0, KEYCTL_##name), [1] = __VA_ARGS__)
#define THREE_LESS IGNORED(arg3), IGNORED(arg4), IGNORED(arg5)
#define TWO_LESS IGNORED(arg4), IGNORED(arg5)
#define KEY_ANSWER(what) OUT(arg3, what, RESULT_UP_TO(3), IF_IT_FITS), ULONG(arg4), IGNORED(arg5)

STRUCT(key_exchange, 12, AT(0, private, key_serial), AT(4, prime, key_serial), AT(8, base, key_serial));
DECODED(key_derivation, 20, FOLLOW(0, hashname, string), FOLLOW(8, otherinfo, bytes, SIZED(16, 4)),
	PART(16, otherinfolen, u32));
DECODED(key_derivation32, 12, FOLLOW32(0, hashname, string),
	FOLLOW32(4, otherinfo, bytes, SIZED(8, 4)), PART(8, otherinfolen, u32));
STRUCT(key_query, 16, AT(0, supported_ops, key_abilities), AT(4, key_size, u32),
	AT(8, max_data_size, u16), AT(10, max_sig_size, u16), AT(12, max_enc_size, u16),
	AT(14, max_dec_size, u16));
STRUCT(key_job, 12, AT(0, key_id, key_serial), AT(4, in_len, u32), AT(8, out_len, u32));
STRUCT(key_check, 12, AT(0, key_id, key_serial), AT(4, in_len, u32), AT(8, in2_len, u32));
DECODED_BY(key_features, key_features_decode);
PLAIN(key_exchange);
TWINS(key_derivation);
PLAIN(key_query);
PLAIN(key_job);
PLAIN(key_check);
PLAIN(key_features);

#define KEY_INPUT STRING(arg3), IN(arg4, bytes, SIZE_INSIDE(1, 4))
#define KEY_JOB IN(arg2, key_job), KEY_INPUT, OUT(arg5, bytes, RESULT_UP_TO(4))

static const struct variant keyctl_variants[] = {
	KEY_OPERATION(GET_KEYRING_ID, KEY(arg2), INT(arg3), TWO_LESS),
	KEY_OPERATION(JOIN_SESSION_KEYRING, STRING(arg2), THREE_LESS),
	KEY_OPERATION(UPDATE, KEY(arg2), IN(arg3, bytes, COUNT(3)), ULONG(arg4), IGNORED(arg5)),
	KEY_OPERATION(REVOKE, KEY(arg2), THREE_LESS),
	KEY_OPERATION(CHOWN, KEY(arg2), ID(arg3), ID(arg4), IGNORED(arg5)),
	KEY_OPERATION(SETPERM, KEY(arg2), AS(arg3, key_rights), TWO_LESS),
	KEY_OPERATION(DESCRIBE, KEY(arg2), KEY_ANSWER(text)),
	KEY_OPERATION(CLEAR, KEY(arg2), THREE_LESS),
	KEY_OPERATION(LINK, KEY(arg2), KEY(arg3), TWO_LESS),
	KEY_OPERATION(UNLINK, KEY(arg2), KEY(arg3), TWO_LESS),
	KEY_OPERATION(SEARCH, KEY(arg2), STRING(arg3), STRING(arg4), KEY(arg5)),
	KEY_OPERATION(READ, KEY(arg2), KEY_ANSWER(bytes)),
	KEY_OPERATION(INSTANTIATE, KEY(arg2), IN(arg3, bytes, COUNT(3)), ULONG(arg4), KEY(arg5)),
	KEY_OPERATION(NEGATE, KEY(arg2), UINT(arg3), KEY(arg4), IGNORED(arg5)),
	KEY_OPERATION(SET_REQKEY_KEYRING, AS(arg2, key_default), THREE_LESS),
	KEY_OPERATION(SET_TIMEOUT, KEY(arg2), UINT(arg3), TWO_LESS),
	KEY_OPERATION(ASSUME_AUTHORITY, KEY(arg2), THREE_LESS),
	KEY_OPERATION(GET_SECURITY, KEY(arg2), KEY_ANSWER(text)),
	KEY_OPERATION(SESSION_TO_PARENT, IGNORED(arg2), THREE_LESS),
	KEY_OPERATION(REJECT, KEY(arg2), UINT(arg3), AS(arg4, error_number), KEY(arg5)),
	KEY_OPERATION(INSTANTIATE_IOV, KEY(arg2), IN(arg3, iovec, COUNT(3)), ULONG(arg4), KEY(arg5)),
	KEY_OPERATION(INVALIDATE, KEY(arg2), THREE_LESS),
	KEY_OPERATION(GET_PERSISTENT, ID(arg2), KEY(arg3), TWO_LESS),
	KEY_OPERATION(RESTRICT_KEYRING, KEY(arg2), STRING(arg3), STRING(arg4), IGNORED(arg5)),
	KEY_OPERATION(MOVE, KEY(arg2), KEY(arg3), KEY(arg4), AS(arg5, key_move_flags)),
	KEY_OPERATION(DH_COMPUTE, IN(arg2, key_exchange), OUT(arg3, bytes, RESULT_UP_TO(3)),
		ULONG(arg4), IN(arg5, key_derivation)),
	KEY_OPERATION(PKEY_QUERY, KEY(arg2), LONG_HEX(arg3), STRING(arg4), OUT(arg5, key_query)),
	KEY_OPERATION(PKEY_ENCRYPT, KEY_JOB),
	KEY_OPERATION(PKEY_DECRYPT, KEY_JOB),
	KEY_OPERATION(PKEY_SIGN, KEY_JOB),
	KEY_OPERATION(PKEY_VERIFY, IN(arg2, key_check), KEY_INPUT, IN(arg5, bytes, SIZE_INSIDE(1, 8))),
	KEY_OPERATION(CAPABILITIES, OUT(arg2, key_features, RESULT_BYTES(2)), ULONG(arg3), TWO_LESS),
	KEY_OPERATION(WATCH_KEY, KEY(arg2), FD(arg3), INT(arg4), IGNORED(arg5)),
	{},
};

SAME(seccomp_action, POINTED_INT, seccomp_action);
STRUCT(seccomp_sizes, 6, AT(0, seccomp_notif, u16), AT(2, seccomp_notif_resp, u16),
	AT(4, seccomp_data, u16));
PLAIN(seccomp_sizes);

static const struct variant seccomp_variants[] = {
	WHEN(IS(0, SECCOMP_SET_MODE_FILTER), [1] = AS(flags, seccomp_flags), IN(uargs, sock_fprog)),
	WHEN(IS(0, SECCOMP_GET_ACTION_AVAIL), [2] = IN(uargs, seccomp_action)),
	WHEN(IS(0, SECCOMP_GET_NOTIF_SIZES), [2] = OUT(uargs, seccomp_sizes)),
	{},
};

DECODED(landlock_ruleset, 48, PART(0, handled_access_fs, landlock_files),
	PART(8, handled_access_net, landlock_network), PART(16, scoped, landlock_scopes),
	PART(24, quiet_access_fs, landlock_files), PART(32, quiet_access_net, landlock_network),
	PART(40, quiet_scoped, landlock_scopes));
STRUCT(landlock_path, 12, AT(0, allowed_access, landlock_files), AT(8, parent_fd, fd));
STRUCT(landlock_port, 16, AT(0, allowed_access, landlock_network), AT(8, port, u64));
PLAIN(landlock_ruleset, KERNEL(landlock_ruleset_attr));
PLAIN(landlock_path);
PLAIN(landlock_port);

/* With a flag, the result is a version or a mask. */
static const struct variant landlock_create_variants[] = {
	WHEN_OPENS(IS(2, 0)),
	{},
};

static const struct variant landlock_rule_variants[] = {
	WHEN(IS(1, 1), [2] = IN(rule_attr, landlock_path)),
	WHEN(IS(1, 2), [2] = IN(rule_attr, landlock_port)),
	{},
};

DECODED(lsm_context, 0, PART(0, id, lsm_id), PART(8, flags, hex64), PART(16, len, u64),
	PART(24, ctx_len, u64), PART(32, ctx, string, SIZED(24, 8)));
RECORDS(lsm_contexts, lsm_context, 16, 8, 1);
ARRAY(lsm_ids, 0, lsm_id);
PLAIN(lsm_context, KERNEL(lsm_ctx));
PLAIN(lsm_contexts, KERNEL(lsm_ctx));
PLAIN(lsm_ids);

static const struct syscall_row rows[] = {
	CALL(add_key, 248, 286, 217, 0, R_INT, STRING(_type), STRING(_description),
		IN(_payload, bytes, COUNT(3)), ULONG(plen), KEY(ringid)),
	CALL(request_key, 249, 287, 218, 0, R_INT, STRING(_type), STRING(_description),
		STRING(_callout_info), KEY(destringid)),
	VARIED(keyctl, keyctl, 250, 288, 219, 0, R_INT, AS(option, key_operation), LONG_HEX(arg2),
		LONG_HEX(arg3), LONG_HEX(arg4), LONG_HEX(arg5)),
	VARIED(seccomp, seccomp, 317, 354, 277, 0, R_INT, AS(op, seccomp), HEX(flags),
		ADDRESS(uargs)),
	VARIED(landlock_create_ruleset, landlock_create, 444, 444, 444, DESC, R_INT,
		IN(attr, landlock_ruleset, BYTES(1)), ULONG(size),
		AS(flags, landlock_create_flags)),
	VARIED(landlock_add_rule, landlock_rule, 445, 445, 445, DESC, R_INT, FD(ruleset_fd),
		AS(rule_type, landlock_rule), ADDRESS(rule_attr), AS(flags, landlock_rule_flags)),
	CALL(landlock_restrict_self, 446, 446, 446, DESC, R_INT, FD(ruleset_fd),
		AS(flags, landlock_restrict_flags)),
	CALL(lsm_get_self_attr, 459, 459, 459, 0, R_INT, AS(attr, lsm_attribute),
		OUT(ctx, lsm_contexts, POINTED(2)), ROOM(size), AS(flags, lsm_flags)),
	CALL(lsm_set_self_attr, 460, 460, 460, 0, R_INT, AS(attr, lsm_attribute),
		IN(ctx, lsm_context, BYTES(2)), UINT(size), HEX(flags)),
	CALL(lsm_list_modules, 461, 461, 461, 0, R_INT, OUT(ids, lsm_ids, POINTED(1)), ROOM(size),
		HEX(flags)),
};
/* clang-format on */

const struct syscall_rows security_syscalls = { rows, ARRAY_SIZE(rows) };
