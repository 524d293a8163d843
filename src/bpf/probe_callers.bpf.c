/* The routine that tells by which name a function was called; see call_site.h. */
#include "bpf/call_site.h"
#include "bpf/routine.h"

#define OPCODE_CALL 0xe8
#define OPCODE_THROUGH_SLOT 0xff
#define OPERAND_CALL 0x15
#define OPERAND_JUMP 0x25

/* A stub may have endbr64, a move to r11 and a prefix before its jump. */
#define STUB_LEAD_MAX 10

extern struct bpf_map slot_uses;

/* A direct call is these bytes less the first. */
struct slot_use {
	__u8 opcode, operand;
	__s32 displacement;
} __attribute__((packed));

static __always_inline long user_read(void *to, __u32 size, __u64 address)
{
	return bpf_probe_read_user(to, size, (void *)address) &&
	       (!probe_config.may_sleep || bpf_copy_from_user(to, size, (void *)address));
}

/* Gives the end of the instruction that read a slot on the way here, or 0. */
static __always_inline __u64 slot_use_find(__u64 stack, __s32 *displacement)
{
	__u8 stub[STUB_LEAD_MAX + sizeof(struct slot_use)];
	struct slot_use use;
	__u64 back;

	if (user_read(&back, sizeof(back), stack) ||
	    user_read(&use, sizeof(use), back - sizeof(use)))
		return 0;
	*displacement = use.displacement;
	if (use.opcode == OPCODE_THROUGH_SLOT && use.operand == OPERAND_CALL)
		return back;

	__u64 target = back + use.displacement;

	if (use.operand != OPCODE_CALL || user_read(stub, sizeof(stub), target))
		return 0;
#pragma unroll
	for (int at = 0; at <= STUB_LEAD_MAX; at++) {
		if (stub[at] == OPCODE_THROUGH_SLOT && stub[at + 1] == OPERAND_JUMP) {
			*displacement = ((struct slot_use *)(stub + at))->displacement;
			return target + at + sizeof(use);
		}
	}
	return 0;
}

static __always_inline struct slot_use_proof *slot_use_get(__u64 mark, __u64 event)
{
	return bpf_map_lookup_elem(&slot_uses, &(struct slot_use_key){ mark, event });
}

/* Whether `event` is the one for this call. `stack` points to the return address. */
ROUTINE __u64 caller_selects(__u64 event, __u64 stack)
{
	bool wants_listed = slot_use_get(SLOT_USE_ONLY_THESE, event);
	__s32 displacement = 0;
	__u64 build_id;

	if (!wants_listed && !slot_use_get(SLOT_USE_ANY_OTHER, event))
		return true;

	__u64 end = slot_use_find(stack, &displacement);
	struct slot_use_proof *proof =
		end ? slot_use_get(SLOT_USE_MARK(end, displacement), event) : NULL;

	if (!proof ||
	    user_read(&build_id, sizeof(build_id), end + displacement + proof->distance) ||
	    build_id != proof->build_id)
		return !wants_listed;
	return wants_listed;
}
