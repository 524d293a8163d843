/* The system calls of sandboxes, security modules and keys. */
#include "sources/syscalls/table/rows.h"

/* clang-format off */
static const struct syscall_row rows[] = {
	CALL(add_key, 248, 286, 217, 0, R_INT, STRING(_type), STRING(_description),
		ADDRESS(_payload), ULONG(plen), INT(ringid)),
	CALL(request_key, 249, 287, 218, 0, R_INT, STRING(_type), STRING(_description),
		STRING(_callout_info), INT(destringid)),
	CALL(keyctl, 250, 288, 219, 0, R_INT, INT(option), LONG_HEX(arg2), LONG_HEX(arg3),
		LONG_HEX(arg4), LONG_HEX(arg5)),
	CALL(seccomp, 317, 354, 277, 0, R_INT, AS(op, seccomp), HEX(flags), ADDRESS(uargs)),
	CALL(landlock_create_ruleset, 444, 444, 444, DESC, R_INT,
		ADDRESS_OF(attr, landlock_ruleset_attr), ULONG(size), HEX(flags)),
	CALL(landlock_add_rule, 445, 445, 445, DESC, R_INT, FD(ruleset_fd), UINT(rule_type),
		ADDRESS(rule_attr), HEX(flags)),
	CALL(landlock_restrict_self, 446, 446, 446, DESC, R_INT, FD(ruleset_fd), HEX(flags)),
	CALL(lsm_get_self_attr, 459, 459, 459, 0, R_INT, UINT(attr), ADDRESS_OF(ctx, lsm_ctx),
		ADDRESS(size), HEX(flags)),
	CALL(lsm_set_self_attr, 460, 460, 460, 0, R_INT, UINT(attr), ADDRESS_OF(ctx, lsm_ctx),
		UINT(size), HEX(flags)),
	CALL(lsm_list_modules, 461, 461, 461, 0, R_INT, ADDRESS(ids), ADDRESS(size), HEX(flags)),
};
/* clang-format on */

const struct syscall_rows security_syscalls = { rows, ARRAY_SIZE(rows) };
