/* Routines that follow a call of a user function from its entry to its return; see exit.h. */
#include "bpf/exit.h"
#include "bpf/routine.h"
#include "bpf/task.h"

#define KEY_OF_CALLER (1ULL << 32)

#ifdef __TARGET_ARCH_x86
#define PROGRAM_COUNTER offsetof(struct pt_regs, rip)
#else
#define PROGRAM_COUNTER offsetof(struct user_pt_regs, pc)
#endif

extern struct bpf_map entries, pointer_jumps, return_places;

static __always_inline enum entry_state state_of(const struct entry *call)
{
	return call->tag & ENTRY_STATE_MASK;
}

static __always_inline void state_set(struct entry *call, enum entry_state state)
{
	call->tag = (call->tag & ~(__u64)ENTRY_STATE_MASK) | state;
}

static __always_inline bool has_same_registers(const struct entry *a, const struct entry *b)
{
	return !((a->tag ^ b->tag) >> ENTRY_HASH_SHIFT);
}

/* While the stack is as the call has left it. Go's key holds no address of the stack. */
static __always_inline __u64 return_address(void *ctx __attribute__((unused)),
					    const struct entry_key *key __attribute__((unused)))
{
	__u64 address = 0;

	if (!probe_config.address_size)
		return 0;
#ifdef __TARGET_ARCH_x86
	bpf_probe_read_user(&address, probe_config.address_size, (void *)key->frame);
#else
	address = KERNEL_READ(__u64, ctx, offsetof(struct user_pt_regs, regs[30]));
#endif
	return address;
}

/*
 * A second key for a frame, under which a caller's probes and the call leave word for each other.
 * It has the low bits of the return address, so that no word reaches the call of another place.
 */
static __always_inline struct entry_key caller_key(const struct entry_key *key, __u64 returns_to)
{
	__u64 place = probe_config.address_size ? returns_to << 33 : 0;

	return (struct entry_key){ key->owner, key->frame, key->event | KEY_OF_CALLER | place };
}

/* Before entry_begin(): whether the caller has a probe at the place that it will return to. */
ROUTINE int entry_match_caller(struct entry_key *key, struct entry *call, void *ctx)
{
	__u64 returns_to = return_address(ctx, key) & ENTRY_RETURN_MASK;
	struct entry_key word = caller_key(key, returns_to);
	struct entry *found = bpf_map_lookup_elem(&entries, &word);

	call->faults |= returns_to << ENTRY_RETURN_SHIFT;
	if (!found)
		return 0;
	if (state_of(found) == ENTRY_ANNOUNCED)
		call->tag |= ENTRY_FROM_PROBED_CALLER;
	/* A call that is still awaited in this frame has returned unseen. */
	if (state_of(found) == ENTRY_ANNOUNCED || !(found->tag & ENTRY_FROM_PROBED_CALLER))
		bpf_map_delete_elem(&entries, &word);
	return 0;
}

/* Returns whether it is a new call. An entry that is there is this one's, or an unwound one's. */
ROUTINE int entry_begin(struct entry_key *key, struct entry *call)
{
	struct entry *earlier = bpf_map_lookup_elem(&entries, key);

	if (earlier) {
		enum entry_state state = state_of(earlier);

		/* The calls of a chain share one return, which is reported as the outermost's. */
		if (state == ENTRY_REENTERING || state == ENTRY_JUMPING)
			probe_count(&probe_state, COUNTER_UNRETURNED, 1);
		if (state == ENTRY_REENTERING || state == ENTRY_LOOPING) {
			state_set(earlier, ENTRY_RUNNING);
			return 0;
		}
		if (state == ENTRY_RUNNING)
			call->tag |= ENTRY_DISPLACED_ANOTHER;
	}
	call->time = bpf_ktime_get_ns();
	if (bpf_map_update_elem(&entries, key, call, BPF_ANY))
		bpf_map_delete_elem(&entries, key);
	return 1;
}

static __always_inline int call_take(struct entry_key *key, struct entry *saved, struct entry *call)
{
	entry_copy(call, saved);
	call->time = bpf_ktime_get_ns() - call->time;
	bpf_map_delete_elem(&entries, key);
	return 1;
}

/*
 * Coroutines that are copied on and off one stack have calls under way in the very same frame.
 * Their callee-saved registers tell them apart, and `call` arrives with the hash of those.
 */
static __always_inline int call_return(struct entry_key *key, struct entry *saved,
				       struct entry *call, bool is_shared)
{
	bool is_running = saved && state_of(saved) != ENTRY_LEFT;

	if (is_running &&
	    (!(saved->tag & ENTRY_DISPLACED_ANOTHER) || has_same_registers(saved, call)))
		return call_take(key, saved, call);
	if (is_shared && is_running)
		probe_count(&probe_state, COUNTER_UNRETURNED, 1);
	if (is_shared || (saved && !is_running))
		return 0;
	call->faults = ~0ULL;
	return 1;
}

/* Returns whether the call has returned, and then fills in `call`. */
ROUTINE int entry_step(struct entry_key *key, struct entry *call, __u64 cookie)
{
	enum exit_kind kind = exit_kind_of(cookie);
	struct entry *saved = bpf_map_lookup_elem(&entries, key);

	if (kind == EXIT_RETURN || kind == EXIT_SHARED_RETURN)
		return call_return(key, saved, call, kind == EXIT_SHARED_RETURN);
	if (!saved || state_of(saved) == ENTRY_LEFT)
		return 0;
	if (kind == EXIT_TAIL_JUMP)
		state_set(saved, ENTRY_JUMPING);
	else if (kind == EXIT_REENTRY)
		state_set(saved, ENTRY_REENTERING);
	else if (kind == EXIT_LOOP)
		state_set(saved, ENTRY_LOOPING);
	else if (kind == EXIT_ARRIVAL && state_of(saved) == ENTRY_RUNNING)
		/* The target was called, not jumped to, so the entry is that of an unwound call. */
		bpf_map_delete_elem(&entries, key);
	else
		state_set(saved, ENTRY_RUNNING);
	return 0;
}

static __always_inline bool jump_is_switch(void *ctx, __u64 cookie)
{
	const struct pointer_jump *jump = bpf_map_lookup_elem(&pointer_jumps, &cookie);

	if (!jump)
		return false;

	__u64 target = jump->displacement;

	if (jump->base >= 0)
		target += KERNEL_READ(__u64, ctx, jump->base);
	if (jump->index >= 0)
		target += KERNEL_READ(__u64, ctx, jump->index) * jump->scale;

	__u64 mask = jump->word_size == 4 ? 0xffffffff : ~0ULL;

	if (jump->loads)
		bpf_copy_from_user(&target, sizeof(target), (void *)(target & mask));
	return (target & mask) - (KERNEL_READ(__u64, ctx, PROGRAM_COUNTER) - jump->before) <
	       (__u64)jump->before + jump->after;
}

/* Asks for probes in a caller, before it calls or returns; see sources/probes/new_callers.c. */
static __always_inline void return_place_note(const struct entry_key *key, __u64 address)
{
	struct return_place place = { address, .event = key->event };
	__u32 tid;

	task_ids_read(bpf_get_current_task_btf(), &place.pid, &tid);
	if (bpf_map_update_elem(&return_places, &place, &(bool){ false }, BPF_NOEXIST))
		return;
	probe_count(&probe_state, COUNTER_RETURN_PLACES, 1);
	reader_wake();
}

/* With no probe in the caller, the jump may be the last that is seen of the call. */
static __always_inline int call_leave(void *ctx, struct entry_key *key, struct entry *call)
{
	struct entry *saved = bpf_map_lookup_elem(&entries, key);

	if (!saved || state_of(saved) == ENTRY_LEFT)
		return 0;

	struct entry_key word =
		caller_key(key, saved->faults >> ENTRY_RETURN_SHIFT & ENTRY_RETURN_MASK);

	state_set(saved, ENTRY_LEFT);
	entry_copy(call, saved);
	if (call->tag & ENTRY_FROM_PROBED_CALLER &&
	    !bpf_map_update_elem(&entries, &word, call, BPF_ANY))
		return 0;
	if (probe_config.learns_callers)
		return_place_note(key, return_address(ctx, key));
	if (probe_config.awaits_returns) {
		probe_count(&probe_state, COUNTER_AWAITED, 1);
		/* In a chain of jumps, the outermost call keeps the word. This one is lost. */
		bpf_map_update_elem(&entries, &word, call, BPF_NOEXIST);
		return 0;
	}
	call->faults |= 1ULL << ENTRY_TIME_FAULT;
	probe_count(&probe_state, COUNTER_LEFT_BY_POINTER, 1);
	return 1;
}

/* The same as entry_step(), for a function that may leave by a pointer jump. */
ROUTINE int entry_step_or_leave(struct entry_key *key, struct entry *call, __u64 cookie, void *ctx)
{
	enum exit_kind kind = exit_kind_of(cookie);

	if (kind == EXIT_LOADED) {
		if (probe_config.learns_callers)
			return_place_note(key, 0);
		return 0;
	}
	if (kind == EXIT_POINTER_JUMP)
		return !jump_is_switch(ctx, cookie) && call_leave(ctx, key, call);
	if (kind != EXIT_CALL && kind != EXIT_AFTER_CALL)
		return entry_step(key, call, cookie);

	__u64 here = KERNEL_READ(__u64, ctx, PROGRAM_COUNTER);
	struct entry_key word =
		caller_key(key, here + (kind == EXIT_CALL ? exit_detail_of(cookie) : 0));

	if (kind == EXIT_CALL) {
		state_set(call, ENTRY_ANNOUNCED);
		bpf_map_update_elem(&entries, &word, call, BPF_ANY);
		return 0;
	}

	struct entry *saved = bpf_map_lookup_elem(&entries, &word);
	bool has_left = saved && state_of(saved) == ENTRY_LEFT;

	if (has_left && saved->tag & ENTRY_FROM_PROBED_CALLER)
		return call_take(&word, saved, call);
	/*
	 * This probe came after the call began. Had that returned, the next one from here would
	 * have cleared the word on its entry, which a wrapper's need not reach.
	 */
	if (has_left && exit_detail_of(cookie) == EXIT_CALLED_ITSELF &&
	    has_same_registers(saved, call)) {
		probe_count(&probe_state, COUNTER_AWAITED, -1);
		return call_take(&word, saved, call);
	}
	bpf_map_delete_elem(&entries, &word);
	return 0;
}
